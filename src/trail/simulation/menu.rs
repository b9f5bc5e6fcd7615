//! The enabled transitions of a simulation's state, and the reasons why other steps are disabled.

use std::ops::ControlFlow;
use std::sync::Arc;

use itertools::Itertools;

use super::{Simulation, StepDescription, TransitionChoice};
use crate::engine::interpreter::Choice;
use crate::frontend::source::Span;
use crate::ir::Program;
use crate::trail::{ReplayError, WaitReason, final_state};

#[derive(Default)]
pub struct TransitionMenu {
    /// Ordered by thread index.
    pub transitions: Vec<TransitionChoice>,
    pub disabled_steps: Vec<DisabledStep>,
    /// Whether a thread reached `MAX_TRANSITIONS_PER_THREAD`.
    pub is_truncated: bool,
}

/// A step that has no successor: it is blocked, or `assume` drops it.
#[derive(PartialEq)]
pub struct DisabledStep {
    pub thread: Arc<str>,
    pub span: Span,
    /// Empty for a step that is enabled, but that `assume` drops.
    pub wait_reasons: Vec<WaitReason>,
}

impl Simulation<'_> {
    pub const MAX_TRANSITIONS_PER_THREAD: usize = 100_000;

    pub fn build_menu(&mut self) -> Result<TransitionMenu, ReplayError> {
        let mut menu = TransitionMenu::default();
        self.replay.interpreter.reads = Some(Vec::new());
        let result = self
            .get_running_threads()
            .into_iter()
            .try_for_each(|thread| self.add_thread_transitions(&mut menu, thread));
        self.replay.interpreter.reads = None;
        result.map(|()| menu)
    }

    /// Describes a transition by executing it and then restoring the state.
    pub fn preview_transition(&mut self, transition_choice: &TransitionChoice) -> Result<StepDescription, ReplayError> {
        let saved = (self.formatter.names.clone(), self.replay.before.clone(), self.replay.state.clone());
        self.replay.set_tracing(true);
        let description =
            self.execute_transition(transition_choice).map(|step| self.describe_step(transition_choice, step));
        (self.formatter.names, self.replay.before, self.replay.state) = saved;
        self.replay.set_tracing(false);
        self.replay.failure = None;
        description
    }

    fn add_thread_transitions(&mut self, menu: &mut TransitionMenu, thread: Option<usize>) -> Result<(), ReplayError> {
        let first_index = menu.transitions.len();
        let mut executed_spans = Vec::new();
        let mut dropped = Vec::new();
        self.replay.interpreter.for_each_transition(&self.replay.state, thread, |transition| {
            let label = transition.label;
            let inner_spans = label
                .choices
                .iter()
                .filter_map(|choice| if let Choice::Step(span) = choice { Some(*span) } else { None });
            let spans = [label.span].into_iter().chain(inner_spans).collect_vec();
            match TransitionChoice::from_transition(&transition, &mut self.positions) {
                Some(transition_choice) => menu.transitions.push(transition_choice),
                None => dropped.extend(spans.last()),
            }
            executed_spans.extend(spans);
            let is_full = menu.transitions.len() - first_index == Self::MAX_TRANSITIONS_PER_THREAD;
            menu.is_truncated |= is_full;
            if is_full { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        let Some(thread_index) = thread else { return Ok(()) };
        let view = self.formatter.create_view(&self.replay.state);
        let thread = self.formatter.names.get_thread_name(thread_index);
        let executed_spans = executed_spans.into_iter().unique().collect_vec();
        // A transition may end at a later step that blocks. That step is not a disabled step of this state.
        let blocked_steps =
            self.replay.interpreter.blocked_steps.iter().unique_by(|blocked_step| blocked_step.span).filter(
                |blocked_step| {
                    executed_spans.is_empty()
                        || !executed_spans.contains(&blocked_step.span)
                            && is_alternative_to(view.program(), blocked_step.span, &executed_spans)
                },
            );
        let blocked_steps = blocked_steps.map(|blocked_step| {
            (blocked_step.span, final_state::find_wait_reasons(view, thread_index, std::slice::from_ref(blocked_step)))
        });
        let dropped_steps = dropped.into_iter().unique().map(|span| (span, Vec::new()));
        menu.disabled_steps.extend(blocked_steps.chain(dropped_steps).map(|(span, wait_reasons)| DisabledStep {
            thread: thread.clone(),
            span,
            wait_reasons,
        }));
        Ok(())
    }
}

/// Whether `step` and one of `others` are alternatives at the same control point.
fn is_alternative_to(program: &Program, step: Span, others: &[Span]) -> bool {
    let mut alternatives = program.points.keys().map(|point| program.get_steps(point));
    alternatives.any(|steps| {
        steps.iter().any(|alternative| alternative.span == step)
            && steps.iter().any(|alternative| others.contains(&alternative.span))
    })
}
