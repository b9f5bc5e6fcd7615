//! One execution of an operation: decodes its arguments and encodes its results.

use std::cell::OnceCell;
use std::rc::Rc;

use super::{ExtensionType, Output, Parameter};
use crate::control::Answers;
use crate::provider::{Argument, Audit, Item, Outcome, Type, Word};
use crate::{Encode, OrFail, Step, Tree};

pub(super) const DECODE_ERROR: &str = "`decode` rejects a value that `encode` made";

pub(super) fn decode_items<T: Encode>(items: &[Item]) -> Option<T> {
    T::decode(&Tree::from_items(items)?)
}

pub(super) type OperationFn = fn(&mut Call) -> Step;

pub struct Call<'a> {
    arguments: std::slice::Iter<'a, Argument>,
    parameter_index: usize,
    answer_words: &'a [Word],
    /// Initialized only for operations with a `Choice`, `Lazy` or `Function` parameter.
    answers: OnceCell<Rc<Answers>>,
    receiver: Option<Vec<Item>>,
    result: Option<Argument>,
    /// Set only by `into_audit`: the findings, and each argument's encoding before the operation ran.
    audit: Option<(Audit, Vec<Tree>)>,
}

impl<'a> Call<'a> {
    pub(super) fn new(arguments: &'a [Argument], answer_words: &'a [Word]) -> Self {
        let arguments = arguments.iter();
        let answers = OnceCell::new();
        Self { arguments, parameter_index: 0, answer_words, answers, receiver: None, result: None, audit: None }
    }

    pub(super) fn into_outcome(mut self, run: OperationFn) -> Outcome {
        let result = run(&mut self);
        match self.answers.get().map_or(Ok(()), |answers| answers.check_no_pending_request()).and(result) {
            Ok(()) => Outcome::Done { receiver: self.receiver, result: self.result },
            Err(stop) => stop.0,
        }
    }

    pub(super) fn into_audit(mut self, run: OperationFn) -> Audit {
        self.audit = Some(Default::default());
        // Ignore the result, which `into_outcome` reports in a separate execution.
        _ = run(&mut self);
        self.audit.unwrap_or_default().0
    }

    pub(super) fn next_argument(&mut self) -> Option<&'a Argument> {
        self.arguments.next()
    }

    pub(super) fn remaining_argument_count(&self) -> usize {
        self.arguments.len()
    }

    pub(super) fn next_parameter(&mut self) -> usize {
        self.parameter_index += 1;
        self.parameter_index - 1
    }

    pub(super) fn get_answers(&self) -> Rc<Answers> {
        Rc::clone(self.answers.get_or_init(|| Rc::new(Answers::new(self.answer_words))))
    }

    pub fn take<T: Parameter>(&mut self) -> Step<T> {
        let value = T::take(self)?;
        if let Some((_, original_contents)) = &mut self.audit {
            original_contents.extend(value.content());
        }
        Ok(value)
    }

    pub fn finish(&mut self, result: impl Output) -> Step {
        self.result = result.encode_result(self)?;
        Ok(())
    }

    pub fn write(&mut self, receiver: &impl ExtensionType) -> Step {
        self.receiver = Some(self.encode(receiver)?);
        Ok(())
    }

    pub fn audit_read_only_argument(&mut self, argument: &impl Parameter) {
        if let Some((audit, original_contents)) = &mut self.audit {
            audit.modifies_read_only_argument |=
                argument.content().is_some_and(|content| !original_contents.contains(&content));
        }
    }

    pub(super) fn encode<T: ExtensionType>(&mut self, value: &T) -> Step<Vec<Item>> {
        let tree = value.encode();
        if let Some((audit, _)) = &mut self.audit {
            audit.loses_information |= !round_trips(value, &tree);
        }
        // Elements are numbered by the type's variables, which need not be the operation's.
        if T::type_arguments().iter().enumerate().all(|(index, ty)| *ty == Type::Variable(index)) {
            return Ok(tree.to_items());
        }
        Ok(T::Declared::decode(&tree).or_fail(DECODE_ERROR)?.encode().to_items())
    }
}

/// Whether `tree` decodes to `value`, also with its unordered groups reversed.
fn round_trips<T: ExtensionType>(value: &T, tree: &Tree) -> bool {
    let mut reversed = tree.clone();
    reversed.reorder_groups(&mut |members| members.reverse());
    #[expect(clippy::eq_op, reason = "a value that holds a NaN equals nothing")]
    let is_reflexive = value == value;
    !is_reflexive || [tree, &reversed].into_iter().all(|tree| T::decode(tree).as_ref() == Some(value))
}
