//! Runs a trail on the interpreter, and confirms that it ends in its violation.

use std::fmt;
use std::ops::ControlFlow;

use super::file::{Choice, EMPTY_TRAIL, PositionCache, Trail, format_position};
use super::mismatch;
use crate::engine::LimitExceeded;
use crate::engine::ModelInstance;
use crate::engine::edge::EdgeLabel;
use crate::engine::interpreter::{
    ExecutionTrace, Interpreter, Transition, TransitionOutcome, make_non_termination_violation,
};
use crate::frontend::sema::model::{Property, PropertyKind};
use crate::frontend::source::{Position, Span};
use crate::ir::violation::{Kind, Violation};
use crate::state::unpacked::{State, Thread};

/// Why a trail did not reach its violation.
#[derive(Debug)]
pub enum ReplayError {
    /// The model's behaviour differs from the trail: the reason, and the span if there is one.
    Mismatch(String, Option<Span>),
    LimitExceeded(LimitExceeded),
}

impl fmt::Display for ReplayError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Mismatch(reason, _) => f.write_str(reason),
            Self::LimitExceeded(exceeded) => exceeded.limit.fmt(f),
        }
    }
}

impl From<LimitExceeded> for ReplayError {
    fn from(exceeded: LimitExceeded) -> Self {
        Self::LimitExceeded(exceeded)
    }
}

pub(super) struct Replay<'a> {
    pub interpreter: Interpreter<'a>,
    /// The state before the last step.
    pub before: State,
    /// The state after the last step, which is a partial state if the step failed.
    pub state: State,
    /// The violation of the last step, if it failed.
    pub failure: Option<Violation>,
    trail: &'a Trail,
    positions: PositionCache<'a>,
}

pub(super) struct ExecutedStep {
    pub span: Span,
    /// The position at which an `atomic` blocked after it had modified the state.
    pub torn: Option<Span>,
    /// `None` for `init`.
    pub edge: Option<EdgeLabel>,
}

pub fn replay_to_end(instance: ModelInstance, trail: &Trail) -> Result<State, ReplayError> {
    let mut replay = Replay::start(instance, trail)?;
    (0..trail.steps.len()).try_for_each(|index| replay.replay_step(index).map(drop))?;
    Ok(replay.state)
}

impl<'a> Replay<'a> {
    /// Starts before `init`. The caller selects each transition with [`Self::take_transition`].
    pub fn without_trail(instance: ModelInstance<'a>) -> Self {
        Self {
            interpreter: Interpreter::with_edge_recording(instance.values, instance.cancellation),
            before: State::default(),
            state: instance.initial.clone(),
            failure: None,
            trail: &EMPTY_TRAIL,
            positions: PositionCache::new(instance.source),
        }
    }

    /// Runs `init`.
    pub fn start(instance: ModelInstance<'a>, trail: &'a Trail) -> Result<Self, ReplayError> {
        Self { trail, ..Self::without_trail(instance) }.replay_init()
    }

    /// As [`Self::start`], with tracing enabled.
    pub fn start_traced(instance: ModelInstance<'a>, trail: &'a Trail) -> Result<Self, ReplayError> {
        let mut replay = Self { trail, ..Self::without_trail(instance) };
        replay.set_tracing(true);
        replay.replay_init()
    }

    pub fn set_tracing(&mut self, is_enabled: bool) {
        let trace = &mut self.interpreter.trace;
        *trace = is_enabled.then(|| trace.take().unwrap_or_default());
    }

    /// The trace of the last transition or property. `None` if it was not traced, or does not terminate.
    pub fn get_trace(&self) -> Option<&ExecutionTrace> {
        self.interpreter.trace.as_deref().filter(|_| !self.has_diverged())
    }

    fn replay_init(mut self) -> Result<Self, ReplayError> {
        let trail = self.trail;
        let expected_failure = trail.get_expected_failure().filter(|_| trail.steps.is_empty());
        match self.take_transition(None, &trail.init, expected_failure)? {
            Some(_) => Ok(self),
            None => Err(self.explain_mismatch("`init`", None, &trail.init, expected_failure)),
        }
    }

    pub fn replay_step(&mut self, index: usize) -> Result<ExecutedStep, ReplayError> {
        let step = &self.trail.steps[index];
        let step_number = index + 1;
        let thread = step.thread;
        if !self.state.threads.get(thread).is_some_and(Thread::is_running) {
            let message = format!("step {step_number} is by thread #{thread}, which is not running");
            return Err(ReplayError::Mismatch(message, None));
        }
        let expected_failure = self.trail.get_expected_failure().filter(|_| step_number == self.trail.steps.len());
        let thread_step = Some((thread, step.position));
        self.take_transition(thread_step, &step.choices, expected_failure)?.ok_or_else(|| {
            let position = format_position(self.positions.source, step.position);
            let subject = format!("step {step_number} (thread #{thread} at {position})");
            self.explain_mismatch(&subject, thread_step, &step.choices, expected_failure)
        })
    }

    /// Explains why [`Self::take_transition`] has just found no transition for these arguments.
    fn explain_mismatch(
        &mut self,
        subject: &str,
        thread_step: Option<(usize, Position)>,
        choices: &[Choice],
        expected_failure: Option<(Kind, Position)>,
    ) -> ReplayError {
        let Self { interpreter, before, positions, .. } = self;
        let reason = match mismatch::find_reason(interpreter, before, positions, thread_step, choices) {
            Ok(reason) => reason,
            Err(exceeded) => return exceeded.into(),
        };
        let problem = match expected_failure {
            Some((kind, Position { line, .. })) => format!("does not end in the recorded `{kind}` at line {line}"),
            None => "cannot be taken".into(),
        };
        let point = thread_step.and_then(|(thread, _)| before.threads[thread].point());
        let span = point.map(|point| interpreter.program.points[point].span);
        ReplayError::Mismatch(format!("{subject} {problem}: {reason}"), span)
    }

    /// Takes the transition that matches `thread_step` (`None` for `init`), `choices` and `expected_failure`. Returns
    /// `None` if there is no such transition.
    pub fn take_transition(
        &mut self,
        thread_step: Option<(usize, Position)>,
        choices: &[Choice],
        expected_failure: Option<(Kind, Position)>,
    ) -> Result<Option<ExecutedStep>, LimitExceeded> {
        let Self { interpreter, before, state, failure, positions, .. } = self;
        let program = interpreter.program;
        let mut taken = None;
        std::mem::swap(before, state);
        let mut sink = |transition: Transition| {
            let edge = thread_step.map(|_| EdgeLabel::from_transition(program, before, &transition));
            let Transition { label, outcome, .. } = transition;
            if thread_step.is_some_and(|(_, position)| positions.get_position(label.span) != position)
                || positions.convert_choices(label).ne(choices.iter().copied())
            {
                return ControlFlow::Continue(());
            }
            let (successor, torn) = match outcome {
                TransitionOutcome::Successor { state, torn } if expected_failure.is_none() => (state, torn),
                TransitionOutcome::Violation { violation, state }
                    if expected_failure == Some((violation.kind, positions.get_position(violation.anchor))) =>
                {
                    *failure = Some(violation.clone());
                    (state, None)
                }
                _ => return ControlFlow::Continue(()),
            };
            state.clone_from(successor);
            taken = Some(ExecutedStep { span: label.span, torn: torn.map(|point| program.points[point].span), edge });
            ControlFlow::Break(())
        };
        match thread_step {
            Some((thread, _)) => drop(interpreter.expand_thread(before, thread, &mut sink)?),
            None => interpreter.expand_initial_states(before, &mut sink)?,
        }
        Ok(taken)
    }

    /// Whether the last step does not terminate, in which case it has no successor state.
    pub fn has_diverged(&self) -> bool {
        self.failure.as_ref().is_some_and(|failure| failure.kind == Kind::Divergence)
    }

    /// Checks that the recorded violation occurs, and returns it. Call this after the last step.
    pub fn confirm_violation(&mut self) -> Result<Violation, ReplayError> {
        if let Some(failure) = &self.failure {
            return Ok(failure.clone());
        }
        let recorded = &self.trail.violation;
        let violation = match &recorded.property {
            Some(name) => {
                let id = self.interpreter.program.model.properties.position(|property| property.name == *name);
                let id =
                    id.ok_or_else(|| ReplayError::Mismatch(format!("the model has no property `{name}`"), None))?;
                let Property { span, kind, .. } = self.interpreter.program.model.properties[id];
                // Temporal violations are confirmed later, by `lasso::validate_lasso` and by a search.
                let message = recorded.message.clone();
                let property = Some(id);
                match (recorded.kind, kind, self.trail.loop_start) {
                    (Kind::Ltl, PropertyKind::Ltl, Some(_))
                    | (Kind::Ctl, PropertyKind::Ctl, _)
                    | (Kind::LockFreedom, PropertyKind::Lockfree, _) => {
                        Some(Violation { kind: recorded.kind, message, anchor: span, span, property })
                    }
                    _ => self.interpreter.evaluate_property(&self.state, id)?.err(),
                }
            }
            None if recorded.kind == Kind::Race => {
                let program = self.interpreter.program;
                let position = Position { file: recorded.file, line: recorded.line, column: recorded.column };
                let mut races =
                    self.interpreter.find_races(&self.state)?.into_iter().map(|race| race.violation(program));
                races.find(|race| self.positions.get_position(race.anchor) == position)
            }
            None if recorded.kind == Kind::LocalDeadlock => {
                self.interpreter.check_local_deadlock(&self.state, &self.trail.deadlocked_threads)?
            }
            None if recorded.kind == Kind::NonTermination => {
                make_non_termination_violation(self.interpreter.program, &self.state)
            }
            None if recorded.kind == Kind::None => Some(Violation::none(recorded.message.clone())),
            None if recorded.kind == Kind::DeadEnd => self.interpreter.check_dead_end(&self.state)?,
            None => self.interpreter.expand(&self.state, &mut |_| ControlFlow::Break(()))?,
        };
        violation.filter(|violation| violation.kind == recorded.kind).ok_or_else(|| {
            ReplayError::Mismatch(format!("every step can be taken, but they lead to no `{}`", recorded.kind), None)
        })
    }
}
