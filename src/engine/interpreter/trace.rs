//! An optional trace of one transition or property, for explaining a trail. It holds only the path that was taken.

use itertools::Itertools;

use super::Interpreter;
use crate::engine::weak_memory::{MemoryCall, MemoryOutcome};
use crate::frontend::source::Span;
use crate::ir::{
    BlockId, ColumnId, FunctionId, MemoryOperation, Operand, Program, PureFunction, RegionId, Sort, TraceKind,
    TracePointId,
};
use crate::state::unpacked::{Location, State};
use crate::state::values::ValueInterner;
use crate::state::weak_memory::get_layout;
use crate::support::arithmetic::Word;

/// A log that reaches this length keeps only its first and its last quarter.
const MAX_LOG_LENGTH: usize = 1 << 16;

/// Identifies an object across all states of a run. Never 0.
pub type ObjectIdentity = Word;

pub fn get_object_identity(state: &State, region: RegionId, number: Word) -> ObjectIdentity {
    state.pool(region).serial_numbers[number as usize - 1] as Word + 1
}

/// A location with an [`ObjectIdentity`] in place of the object's number, which garbage collection changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StableLocation(pub Location);

impl StableLocation {
    pub fn new(program: &Program, state: &State, location: Location) -> Self {
        let get_identity =
            |column: ColumnId, number| get_object_identity(state, program.columns[column].region, number);
        Self(match location {
            Location::Global(_) => location,
            Location::Field(column, number) => Location::Field(column, get_identity(column, number)),
            Location::Element(column, number, index) => Location::Element(column, get_identity(column, number), index),
        })
    }

    pub fn get_object(self) -> Option<ObjectIdentity> {
        match self.0 {
            Location::Global(_) => None,
            Location::Field(_, object) | Location::Element(_, object, _) => Some(object),
        }
    }
}

/// A word whose references are replaced by object identities, so that it is comparable across states.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StableWord {
    pub sort: Sort,
    pub word: Word,
}

impl StableWord {
    pub fn new(values: &ValueInterner, state: &State, sort: Sort, word: Word) -> Self {
        let to_identity = |sort, word| match sort {
            Sort::Reference(region) if word != 0 => get_object_identity(state, region, word),
            _ => word,
        };
        let word =
            if values.program.holds_references(sort) { values.map_words(sort, word, &to_identity) } else { word };
        Self { sort, word }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum TraceEvent {
    Read(StableLocation, StableWord),
    Write {
        location: StableLocation,
        old: StableWord,
        new: StableWord,
    },
    /// A block that uses locals is executed.
    Block(BlockId),
    /// The alternative with this zero-based `index` is chosen among `count`.
    Choice {
        index: u32,
        count: u32,
    },
    Point(PointEvent),
}

/// The execution of a trace point.
#[derive(Clone, Copy, Debug)]
pub struct PointEvent {
    pub id: TracePointId,
    pub value: Option<StableWord>,
    pub collection: Option<StableWord>,
    /// The number of frames of the executing thread.
    pub frame_count: usize,
    pub is_in_selection: bool,
}

/// An operation of a weak memory model.
pub struct MemoryEvent {
    pub call: MemoryCall,
    pub outcome: MemoryOutcome,
    pub span: Span,
    pub location: Option<StableLocation>,
    /// Under `tso`, the stores that leave their buffers first.
    pub flushed: Vec<(StableLocation, StableWord)>,
    pub read_value: StableWord,
    pub stored_value: StableWord,
}

/// Orders the events of a trace. It also serves as a mark to which the trace can be truncated.
pub(super) type SequenceNumber = u64;

#[derive(Default)]
struct EventLog(Vec<(SequenceNumber, TraceEvent)>);

impl EventLog {
    fn push(&mut self, number: SequenceNumber, event: TraceEvent) {
        if self.0.len() == MAX_LOG_LENGTH {
            self.0.drain(MAX_LOG_LENGTH / 4..MAX_LOG_LENGTH / 4 * 3);
        }
        self.0.push((number, event));
    }

    fn truncate(&mut self, mark: SequenceNumber) {
        self.0.truncate(self.0.partition_point(|&(number, _)| number < mark));
    }
}

/// A selection that is being evaluated.
struct OpenSelection {
    /// The start of the events that are discarded unless the current candidate becomes a witness.
    mark: SequenceNumber,
    has_witness: bool,
}

#[derive(Default)]
pub struct ExecutionTrace {
    accesses: EventLog,
    /// The choices and the trace points. Of a selection, only those of its witnesses remain.
    points: EventLog,
    memory_events: Vec<(SequenceNumber, MemoryEvent)>,
    selections: Vec<OpenSelection>,
    next_number: SequenceNumber,
}

impl ExecutionTrace {
    /// The events in execution order.
    pub fn iter_events(&self) -> impl Iterator<Item = TraceEvent> {
        let is_earlier = |left: &&(SequenceNumber, _), right: &&(SequenceNumber, _)| left.0 < right.0;
        self.accesses.0.iter().merge_by(&self.points.0, is_earlier).map(|&(_, event)| event)
    }

    pub fn iter_memory_events(&self) -> impl Iterator<Item = &MemoryEvent> {
        self.memory_events.iter().map(|(_, event)| event)
    }

    fn take_number(&mut self) -> SequenceNumber {
        self.next_number += 1;
        self.next_number - 1
    }

    fn record_access(&mut self, event: TraceEvent) {
        let number = self.take_number();
        self.accesses.push(number, event);
    }

    pub(super) fn record_choice(&mut self, index: u32, count: u32) {
        let number = self.take_number();
        self.points.push(number, TraceEvent::Choice { index, count });
    }

    fn record_point(&mut self, kind: &TraceKind, event: PointEvent) {
        let number = self.take_number();
        let is_in_selection = !self.selections.is_empty();
        match (kind, self.selections.last_mut()) {
            (TraceKind::BeginSelection, _) => self.selections.push(OpenSelection { mark: number, has_witness: false }),
            (TraceKind::NextCandidate, Some(selection)) => self.points.truncate(selection.mark),
            // A quantifier over an unordered collection continues after the element that decides it.
            (&TraceKind::Witness { is_count }, Some(selection)) => {
                if is_count || !selection.has_witness {
                    selection.mark = number;
                }
                selection.has_witness = true;
            }
            (TraceKind::EndSelection, Some(selection)) => {
                self.points.truncate(selection.mark);
                self.selections.pop();
            }
            _ => self.points.push(number, TraceEvent::Point(PointEvent { is_in_selection, ..event })),
        }
    }
}

impl Interpreter<'_> {
    #[inline]
    pub(super) fn get_trace_mark(&self) -> SequenceNumber {
        self.trace.as_ref().map_or(0, |trace| trace.next_number)
    }

    /// Discards the events since `mark`, which must not lie inside a selection.
    #[inline]
    pub(super) fn truncate_trace(&mut self, mark: SequenceNumber) {
        if let Some(trace) = &mut self.trace {
            trace.accesses.truncate(mark);
            trace.points.truncate(mark);
            trace.memory_events.truncate(trace.memory_events.partition_point(|&(number, _)| number < mark));
            trace.selections.clear();
        }
    }

    /// Records a load from `location`, or a store of `stored_word` that is about to happen.
    pub(super) fn trace_access(&mut self, location: Location, stored_word: Option<Word>) {
        let Self { program, values, working_state, trace: Some(trace), .. } = self else { return };
        if program.memory_layout.as_ref().is_some_and(|layout| location == Location::Global(layout.global)) {
            return;
        }
        let stable_location = StableLocation::new(program, working_state, location);
        let stabilize = |word| StableWord::new(values, working_state, location.get_sort(program), word);
        let current = stabilize(working_state.get(program, location));
        trace.record_access(match stored_word {
            Some(word) => TraceEvent::Write { location: stable_location, old: current, new: stabilize(word) },
            None => TraceEvent::Read(stable_location, current),
        });
    }

    /// Records a call that is about to happen, if `function` is an operation of the memory model.
    pub(super) fn trace_memory_call(&mut self, function: FunctionId, arguments: &[Word]) {
        use MemoryOperation::*;
        let Self { program, values, working_state, trace: Some(trace), .. } = self else { return };
        let PureFunction::Memory(function) = &program.functions[function] else { return };
        let layout = get_layout(values);
        let call = MemoryCall::new(layout, function, arguments);
        if let CountChoices { .. } = call.operation {
            return;
        }
        let (outcome, next_memory) = call.run(values);
        let flushed = call.list_flushed_stores(values, &next_memory).into_iter().map(|(address, value)| {
            let location = address.to_location(program, layout);
            let value = value.unwrap_or_else(|| working_state.get(program, location));
            let value = StableWord::new(values, working_state, location.get_sort(program), value);
            (StableLocation::new(program, working_state, location), value)
        });
        let flushed = flushed.collect();
        let location = function.target.map(|_| call.address.to_location(program, layout));
        let sort =
            location.filter(|_| call.operation.has_newest_value()).map_or(Sort::Scalar, |it| it.get_sort(program));
        let [read_value, stored_value] =
            [outcome.read_value, call.value].map(|word| StableWord::new(values, working_state, sort, word));
        let location = location.map(|location| StableLocation::new(program, working_state, location));
        // The preceding load has only fetched the newest value.
        match (call.operation, trace.accesses.0.last_mut()) {
            (Read(_) | Peek(_), Some((_, TraceEvent::Read(_, word)))) => *word = read_value,
            (Write(_), Some((_, TraceEvent::Read(..)))) => _ = trace.accesses.0.pop(),
            _ => {}
        }
        let number = trace.take_number();
        let event = MemoryEvent { call, outcome, span: function.span, location, flushed, read_value, stored_value };
        trace.memory_events.push((number, event));
    }

    pub(super) fn trace_block(&mut self, block: BlockId) {
        if let Some(trace) = &mut self.trace {
            trace.record_access(TraceEvent::Block(block));
        }
    }

    pub(super) fn trace_point(&mut self, id: TracePointId, frame_count: usize, get_word: impl Fn(Operand) -> Word) {
        let Self { program, values, working_state, trace: Some(trace), .. } = self else { return };
        let point = &program.trace.points[id];
        let stabilize = |operand, sort| StableWord::new(values, working_state, sort, get_word(operand));
        let value = point.value.as_ref().map(|&(operand, sort, _)| stabilize(operand, sort));
        let collection = point.collection.map(|(operand, sort)| stabilize(operand, sort));
        trace.record_point(&point.kind, PointEvent { id, value, collection, frame_count, is_in_selection: false });
    }
}
