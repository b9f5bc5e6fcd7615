//! Validation of a provider's results against its description and its inputs.

use super::ContractViolation::{FalseEffect, HidesReference, Malformed};
use super::Fault;
use crate::provider::{Argument, Fragment, Item, Operation, Outcome, Passing, Type, TypeInfo, Word};
use crate::tree::MAX_DEPTH;

type CheckResult = Result<(), Fault>;

/// Whether every group is closed, and the nesting depth is at most `MAX_DEPTH`.
pub fn is_balanced(items: &[Item]) -> bool {
    let depth = items.iter().try_fold(0, |depth: usize, item| match item {
        Item::Ordered | Item::Unordered => (depth < MAX_DEPTH).then_some(depth + 1),
        Item::End => depth.checked_sub(1),
        _ => Some(depth),
    });
    depth == Some(0)
}

/// The opaque words in a provider's input. Any other opaque word in its output could be a dangling reference.
struct InputWords<'a> {
    variables: &'a [String],
    /// Sorted pairs of a type variable's index (`None` for a `tid`) and a word.
    words: Vec<(Option<usize>, Word)>,
    /// Bit sets for the common case: words 0..64 of type variables 0 and 1. These are not in `words`.
    small_word_masks: [u64; 2],
}

impl<'a> InputWords<'a> {
    fn from_call(operation: &'a Operation, arguments: &[Argument], answers: &[Word]) -> Self {
        let mut inputs = Self { variables: &operation.type_parameters, words: Vec::new(), small_word_masks: [0; _] };
        for (parameter, argument) in operation.argument_parameters().zip(arguments) {
            match (&parameter.ty, argument) {
                (Type::Own(_, types), Argument::Value(items)) => inputs.add_items(types, items),
                (ty, &Argument::Word(word)) => inputs.add_word(ty, word),
                _ => {}
            }
        }
        for callback in operation
            .parameters
            .iter()
            .filter(|candidate| matches!(candidate.passing, Passing::Lazy | Passing::Function(_)))
        {
            answers.iter().for_each(|&answer| inputs.add_word(&callback.ty, answer));
        }
        inputs.words.sort_unstable();
        inputs
    }

    fn from_value(ty: &'a TypeInfo, items: &[Item]) -> Self {
        let mut inputs = Self { variables: &ty.parameters, words: Vec::new(), small_word_masks: [0; _] };
        inputs.add_items(&(0..ty.parameters.len()).map(Type::Variable).collect::<Vec<_>>(), items);
        inputs.words.sort_unstable();
        inputs
    }

    fn add_word(&mut self, ty: &Type, word: Word) {
        match *ty {
            Type::Variable(variable @ 0..2) if (0..64).contains(&word) => self.small_word_masks[variable] |= 1 << word,
            Type::Variable(variable) => self.words.push((Some(variable), word)),
            Type::Tid => self.words.push((None, word)),
            _ => {}
        }
    }

    fn add_items(&mut self, types: &[Type], items: &[Item]) {
        for &item in items {
            match item {
                Item::Element(variable, word) if let Some(ty) = types.get(usize::from(variable)) => {
                    self.add_word(ty, word)
                }
                Item::Tid(word) => self.add_word(&Type::Tid, word),
                _ => {}
            }
        }
    }

    #[inline]
    fn check_word(&self, ty: &Type, word: Word) -> CheckResult {
        let require_input = |variable| {
            let is_input = match variable {
                Some(variable @ 0..2) if (0..64).contains(&word) => self.small_word_masks[variable] >> word & 1 != 0,
                _ => self.words.binary_search(&(variable, word)).is_ok(),
            };
            HidesReference.require(is_input, "it gives an element or a tid that is not among those it was given")
        };
        let is_valid = match *ty {
            Type::Variable(variable) => match self.variables.get(variable) {
                Some(name) if name.starts_with("integral$") || name.starts_with("real$") => true,
                _ => return require_input(Some(variable)),
            },
            Type::Tid => return require_input(None),
            Type::Boolean => word == 0 || word == 1,
            Type::Int => i32::try_from(word).is_ok(),
            Type::Float => u32::try_from(word).is_ok(),
            Type::Long | Type::Double => true,
            Type::String | Type::Own(..) => false,
        };
        Malformed.require(is_valid, "it returns a word that is not a value of the declared type")
    }

    fn check_value(&self, ty: Option<&Type>, items: &[Item]) -> CheckResult {
        let Some(Type::Own(_, types)) = ty else {
            return Err(Malformed.with_detail("it gives an encoded value where none is declared"));
        };
        Malformed.require(is_balanced(items), "the groups of a value do not balance, or nest too deeply")?;
        items.iter().try_for_each(|&item| match item {
            Item::Element(variable, word) => match types.get(usize::from(variable)) {
                Some(ty) => self.check_word(ty, word),
                None => Err(Malformed.with_detail("an element names a type variable that its type lacks")),
            },
            Item::Tid(word) => self.check_word(&Type::Tid, word),
            _ => Ok(()),
        })
    }
}

pub fn check_outcome(
    operation: &Operation,
    arguments: &[Argument],
    answers: &[Word],
    outcome: &Outcome,
) -> CheckResult {
    let collect_inputs = || InputWords::from_call(operation, arguments, answers);
    match outcome {
        Outcome::Done { receiver, result } => {
            let inputs = collect_inputs();
            if let Some(items) = receiver {
                FalseEffect.require(operation.writes, "it changes its receiver, but is not declared to write")?;
                inputs.check_value(operation.parameters.first().map(|first| &first.ty), items)?;
            }
            match (&operation.result, result) {
                (None, None) => Ok(()),
                (Some(ty), Some(Argument::Word(word))) => inputs.check_word(ty, *word),
                (Some(ty), Some(Argument::Value(items))) => inputs.check_value(Some(ty), items),
                _ => Err(Malformed.with_detail("its result is not of the declared type")),
            }
        }
        Outcome::Choose(count) => {
            FalseEffect.require(operation.chooses, "it chooses, but is not declared to")?;
            Malformed.require(*count > 0, "it chooses among no alternatives")
        }
        Outcome::Ask { parameter, arguments } => {
            let types = match operation.parameters.get(*parameter).map(|parameter| &parameter.passing) {
                Some(Passing::Lazy) => &[][..],
                Some(Passing::Function(types)) => types,
                _ => return Err(Malformed.with_detail("it asks for a parameter that is neither lazy nor a function")),
            };
            Malformed.require(types.len() == arguments.len(), "it gives a function the wrong number of arguments")?;
            let inputs = collect_inputs();
            types.iter().zip(arguments).try_for_each(|(ty, &word)| inputs.check_word(ty, word))
        }
        Outcome::Block => FalseEffect.require(operation.blocks, "it blocks, but is not declared to"),
        Outcome::Fail(_) => Ok(()),
    }
}

pub fn check_elements(ty: &TypeInfo, value: &[Item], elements: &[Word]) -> CheckResult {
    let element = ty.element.as_ref().ok_or_else(|| Malformed.with_detail("the type is not a collection"))?;
    let inputs = InputWords::from_value(ty, value);
    elements.iter().try_for_each(|&word| inputs.check_word(element, word))
}

pub fn check_fragments(ty: &TypeInfo, value: &[Item], fragments: &[Fragment]) -> CheckResult {
    let inputs = InputWords::from_value(ty, value);
    fragments.iter().try_for_each(|fragment| match *fragment {
        Fragment::Text(_) => Ok(()),
        Fragment::Element(variable, word) => inputs.check_word(&Type::Variable(variable.into()), word),
        Fragment::Tid(word) => inputs.check_word(&Type::Tid, word),
    })
}
