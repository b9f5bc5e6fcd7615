//! Runs the abstract system of a `refines`, to decide whether two snapshots of the concrete state are a step of it.

use std::collections::BTreeSet;
use std::collections::hash_map::Entry;
use std::ops::ControlFlow;

use bir_ext::provider::Item;
use rustc_hash::{FxHashMap, FxHashSet};

use super::execute::Actor;
use super::{Interpreter, TransitionOutcome};
use crate::engine::limits::LimitExceeded;
use crate::frontend::sema::model::{BodyId, StateAccessors, TransitionCheck, Type};
use crate::frontend::source::Span;
use crate::ir::{Program, Sort};
use crate::state::unpacked::State;
use crate::state::values::ValueInterner;
use crate::support::arithmetic::Word;
use crate::support::cancellation::CancellationToken;

const MAX_CACHED_STEPS: usize = 1 << 18;
const MAX_CACHED_WORDS: usize = 1 << 21;

/// Snapshots are words of the concrete interner, and *abstract states* words of the abstract one.
pub struct AbstractSystem<'a> {
    concrete_values: &'a ValueInterner<'a>,
    snapshot_sort: Sort,
    interpreter: Interpreter<'a>,
    accessors: StateAccessors,
    /// The state after the globals' initialisers, whose threads every abstract state has. `None` if they fail.
    template: Option<State>,
    initial_states: Option<FxHashSet<Word>>,
    /// By abstract state: the state vectors of its successors.
    successors: FxHashMap<Word, FxHashSet<Vec<Word>>>,
    /// The total length of those vectors.
    successor_word_count: usize,
    /// Pairs of snapshots that are known to be a step.
    steps: FxHashSet<(Word, Word)>,
    converted_values: FxHashMap<(Sort, Sort, Word), Word>,
}

/// The type and the sort of the first parameter of `body`, which is a snapshot.
pub fn get_snapshot_type(program: &Program, body: BodyId) -> (&Type, Sort) {
    (&program.model.bodies[body].locals.raw[0].ty, program.bodies[body].locals[0].sort)
}

impl<'a> AbstractSystem<'a> {
    /// `check` must be that of a `refines`.
    pub fn new(
        concrete_values: &'a ValueInterner<'a>,
        check: TransitionCheck,
        cancellation: &'a CancellationToken,
    ) -> Result<Self, LimitExceeded> {
        let values = &concrete_values.abstract_values[check.abstract_system.expect("the check is a refinement")];
        let mut interpreter = Interpreter::new(values, cancellation);
        Ok(Self {
            concrete_values,
            snapshot_sort: get_snapshot_type(concrete_values.program, check.condition).1,
            accessors: values.program.model.state_accessors.expect("an abstract system has accessors"),
            template: interpreter.run_initializers()?.ok(),
            interpreter,
            initial_states: None,
            successors: FxHashMap::default(),
            successor_word_count: 0,
            steps: FxHashSet::default(),
            converted_values: FxHashMap::default(),
        })
    }

    pub fn values(&self) -> &'a ValueInterner<'a> {
        self.interpreter.values
    }

    /// The type and the sort of the abstract states.
    pub fn get_state_type(&self) -> (&'a Type, Sort) {
        get_snapshot_type(self.interpreter.program, self.accessors.write)
    }

    pub fn convert_snapshot(&mut self, snapshot: Word) -> Word {
        self.convert_value(self.snapshot_sort, self.get_state_type().1, snapshot)
    }

    /// The type checker has ensured that both sorts have the same structure, and the lowering that they have
    /// every field.
    fn convert_value(&mut self, sort: Sort, abstract_sort: Sort, word: Word) -> Word {
        let (Sort::Value(ty), Sort::Value(abstract_type)) = (sort, abstract_sort) else { return word };
        if let Some(&converted) = self.converted_values.get(&(sort, abstract_sort, word)) {
            return converted;
        }
        let [parameters, abstract_parameters] = [(self.concrete_values, ty), (self.values(), abstract_type)]
            .map(|(values, ty)| &values.program.value_types[ty].parameters);
        let mut items = self.concrete_values.to_vec(ty, word);
        for item in &mut items {
            if let Item::Element(parameter, word) = item {
                *word = self.convert_value(
                    parameters[usize::from(*parameter)],
                    abstract_parameters[usize::from(*parameter)],
                    *word,
                );
            }
        }
        let converted = self.values().intern(abstract_type, &mut items);
        self.converted_values.insert((sort, abstract_sort, word), converted);
        converted
    }

    /// `None` if an array is `null`.
    fn read_state(&mut self, state: &State) -> Result<Option<Word>, LimitExceeded> {
        Ok(self.interpreter.call_fun(state, self.accessors.read, &[])?.ok())
    }

    pub fn is_initial(&mut self, snapshot: Word) -> Result<bool, LimitExceeded> {
        if self.initial_states.is_none() {
            self.initial_states = Some(self.list_initial_states()?.into_iter().collect());
        }
        let state = self.convert_snapshot(snapshot);
        Ok(self.initial_states.as_ref().is_some_and(|states| states.contains(&state)))
    }

    pub fn list_initial_states(&mut self) -> Result<Vec<Word>, LimitExceeded> {
        let mut states = Vec::new();
        if let Some(template) = &self.template {
            self.interpreter
                .expand_initial_states(template, &mut |transition| collect_successor(transition, &mut states))?;
        }
        states.iter().filter_map(|(_, state)| self.read_state(state).transpose()).collect()
    }

    /// `None` if an initialiser fails.
    fn write_state(&mut self, abstract_state: Word) -> Result<Option<State>, LimitExceeded> {
        let Some(mut state) = self.template.clone() else { return Ok(None) };
        state.auxiliary_thread.push_frame(self.interpreter.program, self.accessors.write, &[abstract_state]);
        let mut written = Vec::new();
        self.interpreter
            .expand_actor(&state, Actor::Setup, &mut |transition| collect_successor(transition, &mut written))?;
        Ok(written.pop().map(|(_, state)| state))
    }

    fn list_successors(&mut self, source: Word) -> Result<Vec<(Span, State)>, LimitExceeded> {
        let mut successors = Vec::new();
        if let Some(state) = self.write_state(source)? {
            self.interpreter.expand(&state, &mut |transition| collect_successor(transition, &mut successors))?;
        }
        Ok(successors)
    }

    /// Returns each step from the abstract state `source`, with the abstract state after it. A step that fails, or that
    /// blocks inside `atomic`, is none.
    pub fn list_steps(&mut self, source: Word) -> Result<Vec<(Span, Word)>, LimitExceeded> {
        let successors = self.list_successors(source)?;
        let steps = successors.iter().map(|(span, state)| Ok(self.read_state(state)?.map(|word| (*span, word))));
        steps.filter_map(Result::transpose).collect()
    }

    /// The steps that no thread can take in the abstract state `source`, and that are blocked for some thread.
    pub fn list_disabled_steps(&mut self, source: Word) -> Result<BTreeSet<Span>, LimitExceeded> {
        let mut spans = BTreeSet::new();
        let Some(state) = self.write_state(source)? else { return Ok(spans) };
        for thread in 0..state.threads.len() {
            self.interpreter.expand_thread(&state, thread, &mut |_| ControlFlow::Continue(()))?;
            spans.extend(self.interpreter.blocked_steps.iter().map(|step| step.span));
        }
        self.list_steps(source)?.iter().for_each(|(span, _)| _ = spans.remove(span));
        Ok(spans)
    }

    pub fn has_step(&mut self, old_snapshot: Word, new_snapshot: Word) -> Result<bool, LimitExceeded> {
        if self.steps.contains(&(old_snapshot, new_snapshot)) {
            return Ok(true);
        }
        if self.steps.len().max(self.converted_values.len()) >= MAX_CACHED_STEPS {
            self.steps.clear();
            self.converted_values.clear();
        }
        let [source, target] = [old_snapshot, new_snapshot].map(|snapshot| self.convert_snapshot(snapshot));
        // Equal abstract states have different vectors only if a step makes two globals share an array.
        let is_step = self.has_successor_vector(source, target)?
            || self.list_steps(source)?.iter().any(|&(_, state)| state == target);
        self.steps.extend(is_step.then_some((old_snapshot, new_snapshot)));
        Ok(is_step)
    }

    /// Compares state vectors, which costs less than reading the abstract state of each successor of `source`.
    fn has_successor_vector(&mut self, source: Word, target: Word) -> Result<bool, LimitExceeded> {
        let program = self.interpreter.program;
        if !self.successors.contains_key(&source) {
            if self.successor_word_count >= MAX_CACHED_WORDS {
                self.successors.clear();
                self.successor_word_count = 0;
            }
            let vectors: FxHashSet<_> =
                self.list_successors(source)?.iter().map(|(_, state)| state.to_state_vector(program)).collect();
            self.successor_word_count += 1 + vectors.iter().map(Vec::len).sum::<usize>();
            self.successors.insert(source, vectors);
        }
        Ok(self
            .write_state(target)?
            .is_some_and(|state| self.successors[&source].contains(&state.to_state_vector(program))))
    }
}

fn collect_successor(transition: super::Transition, successors: &mut Vec<(Span, State)>) -> ControlFlow<()> {
    if let TransitionOutcome::Successor { state, torn: None } = transition.outcome {
        successors.push((transition.label.span, state.clone()));
    }
    ControlFlow::Continue(())
}

/// The abstract systems of a program, each created when it is first needed.
#[derive(Default)]
pub struct AbstractSystems<'a>(FxHashMap<BodyId, AbstractSystem<'a>>);

impl<'a> AbstractSystems<'a> {
    pub fn get_or_create(
        &mut self,
        values: &'a ValueInterner<'a>,
        check: TransitionCheck,
        cancellation: &'a CancellationToken,
    ) -> Result<&mut AbstractSystem<'a>, LimitExceeded> {
        Ok(match self.0.entry(check.snapshot) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(AbstractSystem::new(values, check, cancellation)?),
        })
    }
}
