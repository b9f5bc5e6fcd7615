//! Describes the steps of a replay with the model's identifiers.

use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::changes::{ActingThread, DiffLimits, StateDiff};
use super::file::Choice;
use super::inputs::{self, PointFormatter};
use super::names::NameTable;
use super::origins::OriginTable;
use super::replay::Replay;
use super::view::StateView;
use super::{Change, Changes, Origin, VariableValue, weak_memory};
use crate::engine::ModelInstance;
use crate::engine::interpreter::{ExecutionTrace, StableLocation, TraceEvent};
use crate::frontend::source::Span;
use crate::state::unpacked::State;
use crate::support::arithmetic::Word;

const MAX_ACCESSES_PER_STEP: usize = 4;
const MAX_CHOICE_LINES: usize = 8;

pub(super) struct StepFormatter<'a> {
    pub instance: ModelInstance<'a>,
    pub limits: DiffLimits,
    pub names: NameTable<'a>,
    pub origins: OriginTable,
}

impl<'a> StepFormatter<'a> {
    pub fn new(instance: ModelInstance<'a>, limits: DiffLimits, names: NameTable<'a>) -> Self {
        Self { instance, limits, names, origins: OriginTable::default() }
    }

    pub fn create_view<'w>(&'w self, state: &'w State) -> StateView<'w> {
        StateView { values: self.instance.values, names: &self.names, state }
    }

    pub fn create_point_formatter<'w>(&'w self, replay: &'w Replay) -> PointFormatter<'w> {
        PointFormatter::new(self.create_view(&replay.state), self.instance.source, &self.origins)
    }

    /// Records the last step of `replay` as the origin of the elements that it added.
    pub fn record_origins(&mut self, replay: &Replay, thread: &Arc<str>, step_number: usize) {
        let view = StateView { values: self.instance.values, names: &self.names, state: &replay.state };
        if let Some(trace) = replay.get_trace() {
            self.origins.record_step(view, trace, &Origin { thread: thread.clone(), step: step_number });
        }
    }

    /// The changes from `previous` to the current state of `replay`.
    pub fn diff_states(&self, previous: &State, replay: &Replay, actor: Option<ActingThread>) -> Changes {
        if replay.has_diverged() {
            return Changes::default();
        }
        let step_failed = replay.failure.is_some();
        StateDiff::compute_changes(
            self.create_view(previous),
            self.create_view(&replay.state),
            actor,
            step_failed,
            self.limits,
        )
    }

    /// The inputs and changes of `init`, which must be the last transition of `replay`.
    pub fn describe_init(&self, replay: &Replay) -> Changes {
        self.add_inputs(self.diff_states(&replay.before, replay, None), replay)
    }

    /// The inputs and changes of the last step of `replay`.
    pub fn describe_step(&self, replay: &Replay, thread: usize, span: Span, choices: &[Choice]) -> Changes {
        let trace = replay.get_trace().filter(|_| replay.failure.is_none());
        // A freed object may be garbage after the step, so the states do not show every `free`.
        let frees = trace.into_iter().flat_map(ExecutionTrace::iter_events).filter_map(|event| match event {
            TraceEvent::Write { location, new, .. } => self.create_view(&replay.state).find_freed_object(location, new),
            _ => None,
        });
        let frees = frees.map(|object| Change::Free { object }).collect_vec();
        let describe_accesses = &|| {
            trace
                .filter(|_| frees.is_empty())
                .map_or_else(Vec::new, |trace| self.describe_accesses(&replay.before, trace))
        };
        let actor = ActingThread { thread, span, describe_accesses, origins: &self.origins };
        let mut changes = self.diff_states(&replay.before, replay, Some(actor));
        changes.listed.splice(0..0, frees);
        let lines = choices
            .iter()
            .filter_map(|choice| if let Choice::Step(position) = choice { Some(position.line) } else { None })
            .collect_vec();
        if self.instance.values.program.model.presentation.is_some() {
            self.present_changes(&mut changes, replay, thread);
        } else if (1..=MAX_CHOICE_LINES).contains(&lines.len()) {
            changes.listed.insert(0, Change::Choose { lines });
        }
        let mut changes = self.add_inputs(changes, replay);
        weak_memory::describe_single_step(self.create_view(&replay.state), replay.get_trace(), &mut changes);
        changes
    }

    /// In a translated model: drops the clearing of dead variables, and the acting thread's name from its own locals.
    fn present_changes(&self, changes: &mut Changes, replay: &Replay, thread: usize) {
        let view = self.create_view(&replay.state);
        let mut is_clearing = false;
        let mut is_cleared = FxHashMap::default();
        for event in replay.get_trace().into_iter().flat_map(ExecutionTrace::iter_events) {
            match event {
                TraceEvent::Point(event) => is_clearing = view.program().trace.points[event.id].span == Span::default(),
                TraceEvent::Write { location, .. } => {
                    _ = is_cleared.insert(view.format_stable_location(location), is_clearing)
                }
                _ => {}
            }
        }
        let prefix = format!("{}:", self.names.get_thread_name(thread));
        changes.listed.retain_mut(|change| {
            let (Change::Set { place, .. }
            | Change::Read(VariableValue { place, .. })
            | Change::Write(VariableValue { place, .. })) = change
            else {
                return true;
            };
            let is_shown = is_cleared.get(place) != Some(&true);
            *place = place.strip_prefix(&prefix).unwrap_or(place).into();
            is_shown
        });
    }

    fn add_inputs(&self, changes: Changes, replay: &Replay) -> Changes {
        let Some(trace) = replay.get_trace() else { return changes };
        let (inputs, omitted_input_count) =
            inputs::collect_inputs(self.create_point_formatter(replay), trace, self.limits.max_changes);
        Changes { inputs, omitted_input_count, ..changes }
    }

    /// The writes of a step without changes or, if there are none, its reads. `before` is the state before the step.
    fn describe_accesses(&self, before: &State, trace: &ExecutionTrace) -> Vec<Change> {
        let view = self.create_view(before);
        let is_preexisting = |location: StableLocation| {
            location.get_object().is_none_or(|object| object <= before.allocation_count as Word)
        };
        let describe = |select: fn(TraceEvent) -> Option<_>| {
            let accesses = trace.iter_events().filter_map(select).filter(|&(location, _)| is_preexisting(location));
            let accesses = accesses.unique_by(|&(location, _)| location);
            accesses.filter_map(|(location, word)| view.describe_access(location, word)).take(MAX_ACCESSES_PER_STEP)
        };
        let writes = describe(|event| match event {
            TraceEvent::Write { location, old, .. } => Some((location, old)),
            _ => None,
        });
        let writes = writes.map(Change::Write).collect_vec();
        let reads =
            describe(|event| if let TraceEvent::Read(location, word) = event { Some((location, word)) } else { None });
        if writes.is_empty() { reads.map(Change::Read).collect() } else { writes }
    }
}
