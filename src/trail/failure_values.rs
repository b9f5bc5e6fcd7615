//! The values on which a failing action or property depends. An action may take several steps to read them.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::VariableValue;
use super::inputs::PointFormatter;
use super::names::{HeapObject, ObjectIdentity};
use super::references::References;
use super::view::{FREED, StateView};
use crate::engine::interpreter::{ExecutionTrace, StableLocation, StableWord, TraceEvent};
use crate::ir::TraceKind;
use crate::ir::violation::Violation;
use crate::state::unpacked::{Location, Thread};
use crate::support::arithmetic::Word;

enum Reading {
    Location {
        location: StableLocation,
        word: StableWord,
        step_number: usize,
    },
    /// The result of a call, or the witness of a quantifier.
    Computed(VariableValue),
}

/// What the current action of each call frame of one thread has read, outermost frame first.
#[derive(Default)]
pub struct ActionReadings(Vec<Vec<Reading>>);

impl ActionReadings {
    /// Appends the thread's next step, or a property.
    pub fn record_trace(&mut self, mut formatter: PointFormatter, trace: &ExecutionTrace, step_number: usize) {
        for event in trace.iter_events() {
            let reading = match event {
                TraceEvent::Read(location, word) => {
                    formatter.record_read(location, word);
                    Reading::Location { location, word, step_number }
                }
                TraceEvent::Point(event) => {
                    match formatter.get_point(event).kind {
                        TraceKind::Action => {
                            self.0.truncate(event.frame_count - 1);
                            self.0.resize_with(event.frame_count, Vec::new);
                        }
                        TraceKind::Return(_) => self.0.truncate(event.frame_count),
                        TraceKind::History(..) => continue,
                        _ => {}
                    }
                    let Some(input) = formatter.describe_value(event) else { continue };
                    let value = VariableValue::new(input.expression, input.value);
                    Reading::Computed(VariableValue { origin: input.origin, ..value })
                }
                _ => continue,
            };
            match self.0.last_mut() {
                Some(readings) => readings.push(reading),
                None => self.0.push(vec![reading]),
            }
        }
    }

    /// The locals of `thread` in the failing expression, followed by the last `max_count` readings of the innermost
    /// action, and the number of earlier ones. `view` is the last state.
    pub fn into_values(
        mut self,
        view: StateView,
        violation: &Violation,
        thread: Option<&Thread>,
        max_count: usize,
    ) -> (Vec<VariableValue>, usize) {
        let used_locals = References::collect(&view.program().model, violation.span).locals;
        let locals = thread.and_then(|thread| Some(view.read_locals(thread, *thread.frames.last()?, false)));
        let locals = (locals.into_iter().flatten())
            .filter(|(variable, _)| used_locals.contains(&variable.span))
            .map(|(variable, value)| VariableValue::new(variable.name.clone(), view.format_value(value)));
        let locals = locals.collect_vec();
        let last_state = LastState::new(view);
        let mut seen = FxHashSet::default();
        let readings = self.0.pop().into_iter().flatten().filter_map(|reading| match reading {
            Reading::Computed(value) => Some((true, value)),
            Reading::Location { location, word, .. } if !seen.insert((location, word)) => None,
            Reading::Location { location, word, step_number } => {
                Some((false, last_state.describe_read(location, word, step_number)?))
            }
        });
        let readings = readings.unique_by(|(_, variable)| (variable.place.clone(), variable.value.clone()));
        let readings = readings.filter(|(_, variable)| !locals.contains(variable)).collect_vec();
        let omitted_count = readings.len().saturating_sub(max_count);
        let listed = readings.into_iter().skip(omitted_count).sorted_by_key(|&(is_computed, _)| is_computed);
        (locals.into_iter().chain(listed.map(|(_, variable)| variable)).collect(), omitted_count)
    }
}

/// The last state, with the number of each of its objects.
struct LastState<'a> {
    view: StateView<'a>,
    object_numbers: FxHashMap<ObjectIdentity, Word>,
}

impl<'a> LastState<'a> {
    fn new(view: StateView<'a>) -> Self {
        let objects = HeapObject::iter_all(view.program(), view.state);
        Self { view, object_numbers: objects.map(|object| (object.get_identity(view.state), object.number)).collect() }
    }

    /// `None` if the object no longer exists.
    fn find_location(&self, StableLocation(location): StableLocation) -> Option<Location> {
        let get_number = |object| self.object_numbers.get(&object).copied();
        Some(match location {
            Location::Global(_) => location,
            Location::Field(column, object) => Location::Field(column, get_number(object)?),
            Location::Element(column, object, index) => Location::Element(column, get_number(object)?, index),
        })
    }

    /// Describes a read of `word` in step `step_number`, which is 0 for `init`.
    fn describe_read(&self, location: StableLocation, word: StableWord, step_number: usize) -> Option<VariableValue> {
        let view = self.view;
        if let Some(object) = view.find_freed_object(location, word) {
            return Some(VariableValue::new(object, FREED.into()));
        }
        let is_unchanged = |&current: &_| view.read_location(current).is_some_and(|value| value.to_stable() == word);
        match self.find_location(location).filter(is_unchanged) {
            Some(current) => view.read_variables(&[current]).pop(),
            None => {
                let read_in_step = (step_number > 0).then_some(step_number);
                Some(VariableValue { read_in_step, ..view.describe_access(location, word)? })
            }
        }
    }
}
