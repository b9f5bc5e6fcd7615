//! Extracts the calls and returns of a `linearizable` property from a trail.

use std::sync::Arc;

use itertools::Itertools;
use serde::Serialize;

use super::file::Trail;
use super::names::NameTable;
use super::replay::{Replay, ReplayError};
use super::view::{StateView, Value};
use crate::engine::ModelInstance;
use crate::engine::interpreter::{CallOutcome, Monitor, PointEvent, StableLocation, StableWord, TraceEvent};
use crate::frontend::sema::model::LinearizabilityId;
use crate::ir::{HistoryPoint, TraceKind};
use crate::state::unpacked::Location;
use crate::support::arithmetic::Word;

/// A history that is not linearizable. Without its last return, it is.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct History {
    /// In the order in which they begin.
    pub calls: Vec<HistoryCall>,
    /// The index of the call whose return no order explains.
    pub failing_call: usize,
    /// The outcomes that the specification allows for that call. There is none if it blocks in every order.
    pub possible_outcomes: Vec<Outcome>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct HistoryCall {
    pub thread: Arc<str>,
    pub function: String,
    pub arguments: Vec<String>,
    pub call: EventTime,
    /// `None` while the call is pending, as is `outcome`.
    #[serde(rename = "return")]
    pub end: Option<EventTime>,
    pub outcome: Option<Outcome>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct EventTime {
    /// The position among all calls and returns, from 0.
    pub event: usize,
    /// The number of the step, from 1. `init` has 0.
    pub step: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Outcome {
    Return { value: Option<String> },
    Throw { record: String },
}

struct HistoryBuilder {
    id: LinearizabilityId,
    history: History,
    event_count: usize,
    /// The last monitor that was read.
    monitor: Word,
}

/// `names` must be new, and the last step of `trail` must be the return that violates the check `id`.
pub fn extract_history(
    instance: ModelInstance,
    trail: &Trail,
    id: LinearizabilityId,
    mut names: NameTable,
) -> Result<History, ReplayError> {
    let mut replay = Replay::start_traced(instance, trail)?;
    let mut builder = HistoryBuilder { id, history: History::default(), event_count: 0, monitor: 0 };
    for step in 0..=trail.steps.len() {
        let mut tid = 0;
        if let Some(index) = step.checked_sub(1) {
            replay.replay_step(index)?;
            tid = trail.steps[index].thread as Word + 1;
        }
        names.register_state(&replay.before);
        names.register_state(&replay.state);
        let view = StateView { values: instance.values, names: &names, state: &replay.state };
        for event in replay.get_trace().into_iter().flat_map(|trace| trace.iter_events()) {
            builder.record_event(view, event, tid, step);
        }
    }
    Ok(builder.history)
}

impl HistoryBuilder {
    fn record_event(&mut self, view: StateView, event: TraceEvent, tid: Word, step: usize) {
        let program = view.program();
        let check = &program.model.linearizability_checks[self.id];
        let event = match event {
            TraceEvent::Read(StableLocation(Location::Global(global)), monitor) if global == check.monitor => {
                return self.monitor = monitor.word;
            }
            TraceEvent::Point(event) => event,
            _ => return,
        };
        let point = &program.trace.points[event.id];
        let thread = if tid == 0 { "init".into() } else { view.names.get_thread_name(tid as usize - 1) };
        let time = EventTime { event: self.event_count, step };
        match point.kind {
            TraceKind::History(id, _) if id != self.id => {}
            TraceKind::History(_, HistoryPoint::Call(operation)) => {
                let function = program.model.bodies[check.operations[operation].function].name.clone();
                let call =
                    HistoryCall { thread, function, arguments: Vec::new(), call: time, end: None, outcome: None };
                self.history.calls.push(call);
                self.event_count += 1;
            }
            TraceKind::History(_, HistoryPoint::Argument) => {
                if let (Some(call), Some((_, _, ty)), Some(word)) =
                    (self.history.calls.last_mut(), &point.value, event.value)
                {
                    call.arguments.push(view.format_value(Value::new(ty, word)));
                }
            }
            TraceKind::History(_, kind) => {
                let Some(index) = self.history.calls.iter().rposition(|call| call.thread == thread) else { return };
                self.record_return(view, index, kind, event, tid);
                self.history.calls[index].end = Some(time);
                self.event_count += 1;
            }
            _ => {}
        }
    }

    /// Makes the call at `index` the failing one, until a later call returns.
    fn record_return(&mut self, view: StateView, index: usize, kind: HistoryPoint, event: PointEvent, tid: Word) {
        let program = view.program();
        let monitor = Monitor::decode(view.values, self.id, self.monitor);
        let position = monitor.find_pending_call(tid).expect("only a recorded call returns");
        let operation =
            &program.model.linearizability_checks[self.id].operations[monitor.pending_calls[position].operation];
        let describe_outcome = |outcome| match outcome {
            CallOutcome::Throw(class) => {
                Outcome::Throw { record: program.model.format_type(&program.classes[class as usize]) }
            }
            CallOutcome::Return(word) => {
                let word = StableWord { sort: program.globals[operation.result], word };
                let ty = program.model.bodies[operation.function].result.as_ref();
                Outcome::Return { value: ty.map(|ty| view.format_value(Value::new(ty, word))) }
            }
        };
        let word = event.value.map_or(0, |value| value.word);
        let outcome =
            if kind == HistoryPoint::Throw { CallOutcome::from_words(word, 0) } else { CallOutcome::Return(word) };
        let possible = monitor.configurations.iter().filter_map(|configuration| configuration.outcomes[position]);
        self.history.possible_outcomes = possible.unique().map(describe_outcome).sorted().collect();
        self.history.calls[index].outcome = Some(describe_outcome(outcome));
        self.history.failing_call = index;
    }
}
