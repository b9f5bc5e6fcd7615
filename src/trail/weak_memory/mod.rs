//! Explains what weak memory does in a trail, and confirms that `c11` allows it.

mod axioms;
mod graph;
mod race;

use self::axioms::HappensBefore;
use self::graph::{EventGraph, EventKind};
use super::explain::collect_object_names;
use super::replay::{Replay, ReplayError};
use super::view::StateView;
use super::{Change, Changes, MemoryEffect, Race, StepInput, Trail, VariableValue};
use crate::engine::interpreter::ExecutionTrace;
use crate::engine::{Limit, LimitExceeded, ModelInstance};

/// The axioms take cubic time. A longer execution is accepted only where the search is exact.
const MAX_CHECKED_EVENTS: usize = 2_048;

#[derive(Default)]
pub(super) struct MemoryExplanation {
    /// By step index.
    effects: Vec<Vec<MemoryEffect>>,
    /// Set if the last step races with an earlier one.
    pub race: Option<Race>,
}

impl MemoryExplanation {
    /// Fails with [`Limit::Buffer`] if `trail` may be a run only because the search has merged old stores.
    pub fn new(instance: ModelInstance, trail: &Trail) -> Result<Self, ReplayError> {
        let Some(layout) = &instance.values.program.memory_layout else { return Ok(Self::default()) };
        let mut names = collect_object_names(instance, trail)?;
        let mut replay = Replay::start_traced(instance, trail)?;
        let mut graph = EventGraph::default();
        names.register_state(&replay.before);
        names.register_state(&replay.state);
        for (index, step) in trail.steps.iter().enumerate() {
            let thread = names.get_thread_name(step.thread);
            replay.replay_step(index)?;
            names.register_state(&replay.state);
            graph.add_step(layout, thread, replay.get_trace());
        }
        let view = StateView { values: instance.values, names: &names, state: &replay.state };
        let mut explanation = Self { effects: graph.describe_steps(view), race: None };
        if layout.is_tso() {
            return Ok(explanation);
        }
        let happens_before = HappensBefore::new(&graph);
        explanation.race = race::describe_race(&graph, &happens_before, view);
        let is_race_confirmed = explanation.race.is_some() || !graph.events.iter().any(|event| event.is_racing);
        let is_checked = graph.events.len() <= MAX_CHECKED_EVENTS;
        let is_allowed = is_race_confirmed && (!is_checked || axioms::is_consistent(&graph, &happens_before));
        // A loop could use a merged store for ever, although a fair run leaves each store behind in the end.
        let is_in_loop = |step: usize| trail.loop_start.is_some_and(|start| step > start);
        match graph.events.iter().rfind(|event| event.is_merged) {
            Some(event) if !is_allowed || !is_checked || is_in_loop(event.step) => {
                Err(LimitExceeded { limit: Limit::Buffer, span: event.span }.into())
            }
            _ if is_allowed => Ok(explanation),
            _ => Err(ReplayError::Mismatch("it breaks the axioms of RC11".into(), None)),
        }
    }

    /// Replaces the effects that [`describe_single_step`] has found for the step at `index`.
    pub fn annotate_step(&self, index: usize, changes: &mut Changes) {
        if let Some(effects) = self.effects.get(index) {
            changes.inputs.retain(|input| !matches!(input, StepInput::Memory(_)));
            add_effects(effects.clone(), changes);
        }
    }
}

/// Adds the effects of one step to `changes`, without references to other steps.
pub(super) fn describe_single_step(view: StateView, trace: Option<&ExecutionTrace>, changes: &mut Changes) {
    if let Some(layout) = &view.program().memory_layout {
        let mut graph = EventGraph::default();
        graph.add_step(layout, "".into(), trace);
        add_effects(graph.describe_steps(view).concat(), changes);
    }
}

fn add_effects(effects: Vec<MemoryEffect>, changes: &mut Changes) {
    for effect in &effects {
        // The effect describes the same access.
        if let MemoryEffect::StaleRead { place, .. } | MemoryEffect::EarlyStore { place, .. } = effect {
            changes
                .listed
                .retain(|it| !matches!(it, Change::Read(access) | Change::Write(access) if access.place == *place));
        }
    }
    changes.inputs.splice(0..0, effects.into_iter().map(StepInput::Memory));
}

impl EventGraph {
    /// The effects of each step.
    fn describe_steps(&self, view: StateView) -> Vec<Vec<MemoryEffect>> {
        let mut effects = vec![Vec::new(); self.step_threads.len()];
        for event in &self.events {
            let effects = &mut effects[event.step - 1];
            let describe = |word| view.describe_access(event.location?, word);
            let get_origin = |id: Option<usize>| id.map(|id| self.get_origin(id));
            let Some(VariableValue { place, value, .. }) = event.value.and_then(describe) else {
                effects.extend((event.kind == EventKind::Propagation).then_some(MemoryEffect::Propagation));
                continue;
            };
            let source = get_origin(event.source);
            let missed = get_origin(event.overtaken);
            match event.kind {
                EventKind::Read if event.is_stale => {
                    let missed_value =
                        event.overtaken.and_then(|id| describe(self.events[id].value?)).map(|it| it.value);
                    effects.push(MemoryEffect::StaleRead { place, value, source, missed, missed_value })
                }
                EventKind::Read => effects.extend(source.map(|source| MemoryEffect::Read { place, value, source })),
                EventKind::Write => {
                    if event.is_stale {
                        effects.push(MemoryEffect::EarlyStore {
                            place: place.clone(),
                            value: value.clone(),
                            before: missed,
                        });
                    }
                    let flushed_in_step = event.flush_step;
                    effects.extend(event.is_buffered.then_some(MemoryEffect::DelayedStore {
                        place,
                        value,
                        flushed_in_step,
                    }));
                }
                EventKind::Flush => effects.push(MemoryEffect::Flush { place, value, source }),
                _ => {}
            }
        }
        effects
    }
}
