//! An execution of the model, represented by its choices.

use std::ops::ControlFlow;

use super::interpreter::{Interpreter, Transition, TransitionLabel, TransitionOutcome};
use super::selection::PersistentSetSelector;
use crate::frontend::sema::model::Fairness;
use crate::frontend::source::Span;
use crate::ir::violation::Violation;
use crate::state::unpacked::State;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Execution {
    /// The choices of `init`, which may itself be what fails.
    pub init_label: TransitionLabel,
    /// If a step fails, it is the last one.
    pub steps: Vec<ExecutionStep>,
    pub evidence: LivenessEvidence,
}

/// The additional data with which an execution demonstrates a temporal violation or a local deadlock.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LivenessEvidence {
    /// The number of steps before the loop. If it equals the step count, the last state stutters.
    pub loop_start: Option<usize>,
    /// The fairness of all threads, if it overrides the model's declarations.
    pub fairness: Option<Fairness>,
    /// Ordered by position in the execution.
    pub subformula_values: Vec<SubformulaValue>,
    /// The permanently blocked threads.
    pub blocked_threads: Vec<usize>,
}

/// The truth value of a subformula at a position in an execution.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SubformulaValue {
    /// The number of steps before that position. `None` if the value applies throughout the loop.
    pub step_index: Option<usize>,
    pub span: Span,
    pub holds: bool,
    /// The quantifiers' variables, as in `i = 1`.
    pub bindings: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ExecutionStep {
    pub thread: usize,
    pub label: TransitionLabel,
}

/// The reason why a path from the search cannot be converted to an execution.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TraceError {
    /// The searched program has no such path, so the search's stored data is invalid.
    InvalidPath,
    /// The path exists only in the reduced program.
    Spurious,
    /// A limit or an interrupt cancelled the construction. The violation is real.
    Cancelled,
}

impl Execution {
    /// The execution that [`Self::replay_path`] follows, and the instance of `violation` that it produces.
    pub fn from_path(
        interpreter: &mut Interpreter,
        initialized_state: &State,
        path: &[u32],
        violation: &Violation,
    ) -> Result<(Self, Violation), TraceError> {
        let mut execution = Self::default();
        let mut found_violation = None;
        Self::replay_path(interpreter, initialized_state, path, violation, |_, transition| {
            match transition.thread {
                Some(thread) => execution.steps.push(ExecutionStep { thread, label: transition.label.clone() }),
                None => execution.init_label = transition.label.clone(),
            }
            if let TransitionOutcome::Violation { violation, .. } = transition.outcome {
                found_violation = Some(violation.clone());
            }
        })?;
        Ok((execution, found_violation.unwrap_or_else(|| violation.clone())))
    }

    /// Follows the successor indices in `path`, the first of which selects an initial state, and then the failing step
    /// if `violation` has one. Calls `visit` with each transition and its source state.
    pub fn replay_path(
        interpreter: &mut Interpreter,
        initialized_state: &State,
        path: &[u32],
        violation: &Violation,
        mut visit: impl FnMut(&State, &Transition),
    ) -> Result<(), TraceError> {
        let mut current_state = initialized_state.clone();
        let mut next_state = State::default();
        let mut selector = PersistentSetSelector::default();
        let failing_step = (path.is_empty() || violation.is_step_violation()).then_some(None);
        for (depth, mut successor_index) in path.iter().copied().map(Some).chain(failing_step).enumerate() {
            let mut is_taken = false;
            let mut sink = |transition: Transition| {
                match (&transition.outcome, &mut successor_index) {
                    (TransitionOutcome::Successor { state: successor, .. }, Some(0)) => {
                        next_state.clone_from(successor)
                    }
                    (TransitionOutcome::Successor { .. }, Some(skip_count)) => {
                        *skip_count -= 1;
                        return ControlFlow::Continue(());
                    }
                    (TransitionOutcome::Violation { violation: actual, .. }, None)
                        if actual.has_same_kind_and_anchor(violation) => {}
                    _ => return ControlFlow::Continue(()),
                }
                visit(&current_state, &transition);
                is_taken = true;
                ControlFlow::Break(())
            };
            let expansion_result = match depth {
                0 => selector.expand_initial_states(interpreter, &current_state, &mut sink),
                _ => selector.expand(interpreter, &current_state, &mut sink).map(drop),
            };
            if expansion_result.is_err() || !is_taken {
                return Err(TraceError::InvalidPath);
            }
            std::mem::swap(&mut current_state, &mut next_state);
        }
        Ok(())
    }
}
