//! The monitors of `linearizable` properties.
//!
//! A *configuration* is a state of the specification, with the outcome of each pending call that has taken effect. The
//! monitor holds every configuration that some linearization of the history so far leads to, so the history is
//! linearizable while there is one. This is the subset construction on the specification's automaton.

mod monitor;
mod specification;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

pub use self::monitor::{CallOutcome, Monitor};
use self::monitor::{Configuration, PendingCall};
use self::specification::{Specification, capture_state};
use crate::engine::pure::{HistoryEvaluator, HistoryFailure};
use crate::frontend::sema::model::LinearizabilityId;
use crate::ir::{FAILED_MONITOR, HistoryEvent};
use crate::state::heap_order::HeapCanonicalizer;
use crate::state::unpacked::State;
use crate::state::values::ValueInterner;
use crate::support::arithmetic::Word;
use crate::support::cancellation::CancellationToken;

/// Moves the globals of each specification from `state`, the result of the initialisers, into its monitor.
pub(super) fn start_monitors(values: &ValueInterner, state: &mut State) {
    let model = &values.program.model;
    for (id, check) in model.linearizability_checks.iter_enumerated() {
        if model.find_property(check.span).is_some() {
            let configuration = Configuration { state: capture_state(values, id, state), outcomes: SmallVec::new() };
            let monitor = Monitor { pending_calls: Vec::new(), configurations: vec![configuration] };
            state.globals[usize::from(check.monitor)] = monitor.intern(values, id);
        }
    }
    if !model.linearizability_checks.is_empty() {
        let globals = model.linearizability_checks.iter().flat_map(|check| &check.specification_globals);
        globals.for_each(|&global| state.globals[usize::from(global)] = 0);
        state.canonicalize(values, &mut HeapCanonicalizer::default());
    }
}

pub struct Monitors<'a> {
    values: &'a ValueInterner<'a>,
    cancellation: &'a CancellationToken,
    /// Each is created at its first call.
    specifications: FxHashMap<LinearizabilityId, Specification<'a>>,
    last_failure: HistoryFailure,
}

impl<'a> Monitors<'a> {
    pub fn new(values: &'a ValueInterner<'a>, cancellation: &'a CancellationToken) -> Self {
        Self { values, cancellation, specifications: FxHashMap::default(), last_failure: HistoryFailure::Mismatch }
    }

    /// Adds each configuration in which further pending calls have taken effect, in any order.
    fn add_linearizations(&mut self, id: LinearizabilityId, monitor: &mut Monitor) -> Result<(), HistoryFailure> {
        let specification =
            self.specifications.entry(id).or_insert_with(|| Specification::new(self.values, id, self.cancellation));
        let mut configurations: IndexSet<_, FxBuildHasher> = monitor.configurations.drain(..).collect();
        let mut next_index = 0;
        while let Some(source) = configurations.get_index(next_index).cloned() {
            next_index += 1;
            specification.check_cancellation(configurations.len())?;
            for (index, call) in monitor.pending_calls.iter().enumerate() {
                if source.outcomes[index].is_some() {
                    continue;
                }
                for &(state, outcome) in specification.list_steps(source.state, call)? {
                    let mut outcomes = source.outcomes.clone();
                    outcomes[index] = Some(outcome);
                    configurations.insert(Configuration { state, outcomes });
                }
            }
        }
        monitor.configurations.extend(configurations);
        Ok(())
    }

    fn compute_next_monitor(
        &mut self,
        id: LinearizabilityId,
        event: HistoryEvent,
        arguments: &[Word],
    ) -> Result<Word, HistoryFailure> {
        let &[word @ (1..), tid, ref operands @ ..] = arguments else { return Ok(0) };
        // `init` has a negative `tid`.
        let tid = tid.max(0);
        let mut monitor = Monitor::decode(self.values, id, word);
        match (event, monitor.find_pending_call(tid)) {
            (HistoryEvent::Call(_), Some(_)) => return Ok(word),
            (HistoryEvent::Call(operation), None) => {
                monitor.pending_calls.push(PendingCall { tid, operation, arguments: operands.into() });
                monitor.configurations.iter_mut().for_each(|configuration| configuration.outcomes.push(None));
                self.add_linearizations(id, &mut monitor)?;
            }
            (HistoryEvent::Return, index) => {
                let index = index.expect("only a recorded call returns");
                let outcome = Some(CallOutcome::from_words(operands[0], operands[1]));
                monitor.pending_calls.remove(index);
                monitor.configurations.retain_mut(|configuration| configuration.outcomes.remove(index) == outcome);
                if monitor.configurations.is_empty() {
                    return Err(HistoryFailure::Mismatch);
                }
            }
        }
        Ok(monitor.intern(self.values, id))
    }
}

impl HistoryEvaluator for Monitors<'_> {
    fn apply_event(&mut self, id: LinearizabilityId, event: HistoryEvent, arguments: &[Word]) -> Word {
        self.compute_next_monitor(id, event, arguments).unwrap_or_else(|failure| {
            self.last_failure = failure;
            FAILED_MONITOR
        })
    }

    fn get_last_failure(&self) -> &HistoryFailure {
        &self.last_failure
    }
}
