//! Step-by-step execution of a model, with undo and redo.

mod menu;
mod query;

use std::ops::ControlFlow;

pub use self::menu::DisabledStep;
use super::explain::Detail;
use super::file::{Choice, PositionCache, Trail, TrailStep};
use super::names::{GlobalReferents, NameTable};
use super::replay::{Replay, ReplayError, replay_to_end};
use super::step_formatter::StepFormatter;
use super::{Changes, Step, state_text};
use crate::engine::ModelInstance;
use crate::engine::execution::Execution;
use crate::engine::interpreter::{Transition, TransitionOutcome, WriteRanges};
use crate::frontend::source::Position;
use crate::ir::violation::{Kind, Violation};

/// Identifies a transition in the same way as a trail does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TransitionChoice {
    /// `None` for `init`.
    thread_step: Option<(usize, Position)>,
    choices: Box<[Choice]>,
    failure: Option<(Kind, Position)>,
}

/// The effects of a transition.
pub struct StepDescription {
    pub step: Step,
    pub changes: Changes,
    pub failure: Option<Violation>,
}

pub struct Simulation<'a> {
    formatter: StepFormatter<'a>,
    replay: Replay<'a>,
    positions: PositionCache<'a>,
    write_ranges: WriteRanges,
    checks_deadlock: bool,
    /// The transitions taken. The first is that of `init`, even if the model declares no `init`.
    history: Vec<TransitionChoice>,
    /// The undone transitions. The last element is redone first.
    redo_stack: Vec<TransitionChoice>,
}

impl TransitionChoice {
    /// `None` if `assume` drops `transition`.
    fn from_transition(transition: &Transition, positions: &mut PositionCache) -> Option<Self> {
        let failure = match transition.outcome {
            TransitionOutcome::Successor { .. } => None,
            TransitionOutcome::Violation { violation, .. } => {
                Some((violation.kind, positions.get_position(violation.anchor)))
            }
            TransitionOutcome::Dropped { .. } => return None,
        };
        let thread_step = transition.thread.map(|thread| (thread, positions.get_position(transition.label.span)));
        Some(Self { thread_step, choices: positions.convert_choices(transition.label).collect(), failure })
    }
}

impl<'a> Simulation<'a> {
    /// Before `init`.
    pub fn new(instance: ModelInstance<'a>, checks_deadlock: bool) -> Self {
        let program = instance.values.program;
        let write_ranges = WriteRanges::from_store_targets(instance.values.program);
        let names = NameTable::new(program, instance.initial, &GlobalReferents::new(program), &write_ranges);
        Self {
            formatter: StepFormatter::new(instance, Detail::Folded.get_limits(), names),
            replay: Replay::without_trail(instance),
            positions: PositionCache::new(instance.source),
            write_ranges,
            checks_deadlock,
            history: Vec::new(),
            redo_stack: Vec::new(),
        }
    }

    pub fn instance(&self) -> ModelInstance<'a> {
        self.formatter.instance
    }

    /// The number of steps taken, or `None` before `init`.
    pub fn step_count(&self) -> Option<usize> {
        self.history.len().checked_sub(1)
    }

    pub fn has_failed(&self) -> bool {
        self.replay.failure.is_some()
    }

    /// Takes every transition of `trail`.
    pub fn load_trail(&mut self, trail: &Trail) -> Result<(), ReplayError> {
        replay_to_end(self.instance(), trail)?;
        let steps = trail.steps.iter().map(|step| (Some((step.thread, step.position)), &*step.choices));
        let transitions = [(None, &*trail.init)].into_iter().chain(steps);
        let mut transitions: Vec<_> = transitions
            .map(|(thread_step, choices)| TransitionChoice { thread_step, choices: choices.into(), failure: None })
            .collect();
        transitions.last_mut().expect("the list starts with the transition of `init`").failure =
            trail.get_expected_failure();
        transitions.into_iter().try_for_each(|choice| self.take_transition(choice).map(drop))
    }

    /// Takes `choice`. Pops it from `redo_stack` if it is on top, and otherwise clears the stack.
    pub fn take_transition(&mut self, choice: TransitionChoice) -> Result<Step, ReplayError> {
        let step = self.execute_transition(&choice)?;
        if self.redo_stack.pop().is_some_and(|next| next != choice) {
            self.redo_stack.clear();
        }
        self.history.push(choice);
        Ok(step)
    }

    pub fn take_and_describe(&mut self, choice: TransitionChoice) -> Result<StepDescription, ReplayError> {
        self.replay.set_tracing(true);
        let description = self.take_transition(choice.clone()).map(|step| self.describe_step(&choice, step));
        self.replay.set_tracing(false);
        description
    }

    /// The undone transitions, in execution order.
    pub fn redo_transitions(&self) -> impl ExactSizeIterator<Item = &TransitionChoice> {
        self.redo_stack.iter().rev()
    }

    /// Undoes up to `transition_count` transitions, `init` included. No states are stored, so the rest is replayed.
    pub fn undo_transitions(&mut self, transition_count: usize) -> Result<(), ReplayError> {
        let mut history = std::mem::take(&mut self.history);
        let mut redo_stack = std::mem::take(&mut self.redo_stack);
        redo_stack.extend(history.drain(history.len().saturating_sub(transition_count)..).rev());
        *self = Self::new(self.instance(), self.checks_deadlock);
        history.into_iter().try_for_each(|choice| self.take_transition(choice).map(drop))?;
        self.redo_stack = redo_stack;
        Ok(())
    }

    /// Chooses an enabled thread uniformly, and then one of its transitions uniformly.
    pub fn choose_random_transition(
        &mut self,
        rng: &mut fastrand::Rng,
    ) -> Result<Option<TransitionChoice>, ReplayError> {
        let mut threads = self.get_running_threads();
        rng.shuffle(&mut threads);
        let mut chosen = None;
        let mut count = 0;
        while let (None, Some(thread)) = (&chosen, threads.pop()) {
            self.replay.interpreter.for_each_transition(&self.replay.state, thread, |transition| {
                if !matches!(transition.outcome, TransitionOutcome::Dropped { .. }) {
                    count += 1;
                    if rng.u64(..count) == 0 {
                        chosen = TransitionChoice::from_transition(&transition, &mut self.positions);
                    }
                }
                ControlFlow::Continue(())
            })?;
        }
        Ok(chosen)
    }

    /// The last step's violation, or else the current state's first one by kind and position.
    pub fn find_violation(&mut self) -> Result<Option<Violation>, ReplayError> {
        if self.replay.failure.is_some() || self.history.is_empty() {
            return Ok(self.replay.failure.clone());
        }
        let violations = self.replay.interpreter.find_state_violations(&self.replay.state, self.checks_deadlock)?;
        Ok(violations.into_iter().min_by_key(|violation| (violation.kind, violation.anchor)))
    }

    /// Why no transition is enabled, for a state without a violation.
    pub fn get_termination_reason(&mut self) -> Result<&'static str, ReplayError> {
        let Replay { interpreter, state, .. } = &mut self.replay;
        Ok(if state.threads.is_empty() {
            "every thread has ended"
        } else if !self.history.is_empty() && interpreter.find_false_constraint(state)?.is_some() {
            "a constraint is false"
        } else if self.history.is_empty() || interpreter.check_dead_end(state)?.is_some() {
            "`assume` drops every transition"
        } else {
            "no step is enabled"
        })
    }

    /// The trail of the transitions taken, ending in `violation`. `init` must have been taken.
    pub fn build_trail(&self, violation: &Violation) -> Trail {
        let ModelInstance { source, values, .. } = self.instance();
        let steps = self.history.iter().filter_map(|choice| {
            choice.thread_step.map(|(thread, position)| TrailStep { thread, position, choices: choice.choices.clone() })
        });
        let mut trail = Trail::new(Execution::default(), violation, &values.program.model, source);
        trail.init = self.history[0].choices.to_vec();
        trail.steps = steps.collect();
        trail
    }

    pub fn format_state(&self) -> Vec<String> {
        let Replay { before, state, failure, .. } = &self.replay;
        let displayed_state = if self.replay.has_diverged() { before } else { state };
        let mut formatter = StepFormatter::new(self.instance(), self.formatter.limits, self.formatter.names.clone());
        formatter.names.register_state(state);
        state_text::format_state_lines(
            formatter.create_view(displayed_state),
            self.instance().source,
            failure.is_some(),
        )
    }

    /// The indices of the running threads: `[None]` before `init`, and empty after a failure.
    fn get_running_threads(&self) -> Vec<Option<usize>> {
        let running = self.replay.state.threads.iter().enumerate().filter(|(_, thread)| thread.is_running());
        match (&self.replay.failure, self.step_count()) {
            (Some(_), _) => Vec::new(),
            (None, None) => vec![None],
            (None, Some(_)) => running.map(|(thread_index, _)| Some(thread_index)).collect(),
        }
    }

    fn execute_transition(&mut self, choice: &TransitionChoice) -> Result<Step, ReplayError> {
        let program = self.instance().values.program;
        let Self { formatter: StepFormatter { names, .. }, replay, .. } = &mut *self;
        let thread = choice.thread_step.map_or_else(|| "init".into(), |(thread, _)| names.get_thread_name(thread));
        let taken = replay.take_transition(choice.thread_step, &choice.choices, choice.failure);
        if !matches!(taken, Ok(Some(_))) {
            std::mem::swap(&mut replay.before, &mut replay.state);
        }
        let taken = taken?.ok_or_else(|| ReplayError::Mismatch("the step cannot be taken".into(), None))?;
        let mut span = taken.span;
        if choice.thread_step.is_none() {
            // Later steps are unknown, so an object is named by its path only if no step can write that path.
            self.formatter.names =
                NameTable::new(program, &self.replay.state, &GlobalReferents::new(program), &self.write_ranges);
            self.formatter.names.register_state(&self.replay.before);
            span = program.model.bodies[program.model.init.unwrap_or(program.model.initialisers)].span;
        }
        self.formatter.names.register_state(&self.replay.state);
        Ok(Step { thread, span, torn_at: taken.torn })
    }

    fn describe_step(&self, choice: &TransitionChoice, step: Step) -> StepDescription {
        let changes = match choice.thread_step {
            Some((thread, _)) => self.formatter.describe_step(&self.replay, thread, step.span, &choice.choices),
            None => self.formatter.describe_init(&self.replay),
        };
        StepDescription { step, changes, failure: self.replay.failure.clone() }
    }
}
