//! Runs the functions of a sequential specification on its interned states, and caches the steps.

use std::ops::ControlFlow;

use bir_ext::provider::Item;
use rustc_hash::FxHashMap;

use super::super::{Actor, Interpreter, TransitionOutcome};
use super::monitor::{CallOutcome, Configuration, PendingCall, get_word};
use crate::engine::Limit;
use crate::engine::pure::HistoryFailure;
use crate::frontend::sema::model::LinearizabilityId;
use crate::ir::violation::Kind;
use crate::state::heap_order::HeapCanonicalizer;
use crate::state::unpacked::{Location, State, Thread};
use crate::state::values::ValueInterner;
use crate::support::arithmetic::Word;
use crate::support::cancellation::CancellationToken;

const MAX_CACHED_CALLS: usize = 1 << 16;
/// A larger monitor requests its memory as it grows.
const LARGE_CONFIGURATION_COUNT: usize = 1 << 12;

pub struct Specification<'a> {
    id: LinearizabilityId,
    interpreter: Interpreter<'a>,
    /// For a state and a call, each next state with the call's outcome.
    steps: FxHashMap<(Word, PendingCall), Vec<(Word, CallOutcome)>>,
}

/// Interns the specification's part of `state`: its globals, and for each region the object count and the objects.
pub fn capture_state(values: &ValueInterner, id: LinearizabilityId, state: &State) -> Word {
    let program = values.program;
    let layout = &program.history_layouts[id];
    let mut own_state = State { pools: state.pools.clone(), ..State::empty(program) };
    let globals = || program.model.linearizability_checks[id].specification_globals.iter().map(|&id| usize::from(id));
    globals().for_each(|global| own_state.globals[global] = state.globals[global]);
    own_state.canonicalize(values, &mut HeapCanonicalizer::default());
    let mut items: Vec<_> =
        globals().zip(&layout.globals).map(|(global, encoding)| encoding.encode(own_state.globals[global])).collect();
    for &region in &layout.regions {
        let object_count = own_state.object_count(region) as Word;
        items.push(Item::Data(object_count));
        for object in 1..=object_count {
            for &column in &program.regions[region].fields {
                items.push(layout.columns[column].encode(own_state.get(program, Location::Field(column, object))));
            }
            for &column in &program.regions[region].vectors {
                let row = own_state.row(program, column, object);
                items.push(Item::Data(row.len() as Word));
                items.extend(row.iter().map(|&word| layout.columns[column].encode(word)));
            }
        }
    }
    values.intern(layout.state_type, &mut items)
}

/// The inverse of [`capture_state`].
fn restore_state(values: &ValueInterner, id: LinearizabilityId, word: Word) -> State {
    let program = values.program;
    let layout = &program.history_layouts[id];
    let mut words = values.to_vec(layout.state_type, word).into_iter().map(get_word);
    let mut take_word = || words.next().expect("the items follow the layout");
    let mut state = State::empty(program);
    for &global in &program.model.linearizability_checks[id].specification_globals {
        state.globals[usize::from(global)] = take_word();
    }
    for &region in &layout.regions {
        for _ in 0..take_word() {
            let object = state.allocate(program, region);
            for &column in &program.regions[region].fields {
                state.set(program, Location::Field(column, object), take_word());
            }
            for &column in &program.regions[region].vectors {
                *state.row_mut(program, column, object) = (0..take_word()).map(|_| take_word()).collect();
            }
        }
    }
    state
}

impl<'a> Specification<'a> {
    pub fn new(values: &'a ValueInterner<'a>, id: LinearizabilityId, cancellation: &'a CancellationToken) -> Self {
        Self { id, interpreter: Interpreter::without_checks(values, cancellation), steps: FxHashMap::default() }
    }

    /// The number of configurations can be exponential in that of the pending calls.
    pub fn check_cancellation(&self, configuration_count: usize) -> Result<(), HistoryFailure> {
        let cancellation = self.interpreter.cancellation;
        if configuration_count > LARGE_CONFIGURATION_COUNT {
            cancellation.request_memory(size_of::<Configuration>());
        }
        if cancellation.is_cancelled() { Err(HistoryFailure::Limit(Limit::Cancelled)) } else { Ok(()) }
    }

    /// Each state in which `call` can end if it runs in `state`, with its outcome. There is none if it blocks.
    pub fn list_steps(&mut self, state: Word, call: &PendingCall) -> Result<&[(Word, CallOutcome)], HistoryFailure> {
        let key = (state, call.clone());
        if !self.steps.contains_key(&key) {
            if self.steps.len() >= MAX_CACHED_CALLS {
                self.steps.clear();
            }
            let steps = self.run_call(state, call)?;
            self.steps.insert(key.clone(), steps);
        }
        Ok(&self.steps[&key])
    }

    fn run_call(&mut self, state: Word, call: &PendingCall) -> Result<Vec<(Word, CallOutcome)>, HistoryFailure> {
        let Self { id, ref mut interpreter, .. } = *self;
        let values = interpreter.values;
        let check = &values.program.model.linearizability_checks[id];
        let operation = &check.operations[call.operation];
        let mut state = restore_state(values, id, state);
        // The driver runs as the calling thread, so that `self` names it.
        let actor = (call.tid as usize).checked_sub(1).map_or(Actor::Setup, Actor::Thread);
        state.threads.resize_with(call.tid as usize, Thread::default);
        actor.get_thread_mut(&mut state).push_frame(values.program, operation.driver, &call.arguments);
        let mut steps = Vec::new();
        let mut fault = None;
        let result = interpreter.expand_actor(&state, actor, &mut |transition| {
            match transition.outcome {
                TransitionOutcome::Successor { state, .. } if !state.threads.iter().any(Thread::is_running) => {
                    let [thrown, result] =
                        [check.thrown, operation.result].map(|global| state.globals[usize::from(global)]);
                    steps.push((capture_state(values, id, state), CallOutcome::from_words(thrown, result)));
                }
                // `Actor::Setup` reports blocking as a deadlock.
                TransitionOutcome::Violation { violation, .. } if violation.kind != Kind::Deadlock => {
                    fault = Some(violation.clone());
                    return ControlFlow::Break(());
                }
                _ => {}
            }
            ControlFlow::Continue(())
        });
        result.map_err(|exceeded| HistoryFailure::Limit(exceeded.limit))?;
        fault.map_or(Ok(steps), |violation| Err(HistoryFailure::Fault(Box::new(violation))))
    }
}
