//! The execution graph of a trail: its events, with reads-from and coherence order.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::engine::interpreter::{ExecutionTrace, MemoryEvent, StableLocation, StableWord};
use crate::frontend::sema::model::MemoryOrder;
use crate::frontend::source::Span;
use crate::ir::{AccessOrder, MemoryLayout, MemoryOperation, MemoryStatus};
use crate::support::arithmetic::Word;
use crate::trail::Origin;

/// An index into [`EventGraph::events`].
pub type EventId = usize;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum EventKind {
    Read,
    Write,
    Fence,
    Allocation,
    Free,
    /// An operation of a thread or a lock.
    #[default]
    Synchronization,
    /// Not in program order, as for `Flush`.
    Propagation,
    Flush,
}

#[derive(Clone, Copy, Default)]
pub struct Event {
    pub kind: EventKind,
    /// Unlike a `tid`, it is not reused.
    pub thread: usize,
    /// Step numbers start at 1.
    pub step: usize,
    pub span: Span,
    pub order: AccessOrder,
    pub location: Option<StableLocation>,
    /// For a read or a write, an index into [`EventGraph::histories`].
    pub history: Option<usize>,
    pub value: Option<StableWord>,
    /// The store that a read reads or a flush flushes. `None` for a value from before the first step.
    pub source: Option<EventId>,
    /// Whether it is a write that forms a read-modify-write with the preceding event.
    pub is_update: bool,
    /// An event of another thread or a lock that happens before it.
    pub predecessor: Option<EventId>,
    /// Whether it is coherence-ordered before an earlier store, of which `overtaken` is the first.
    pub is_stale: bool,
    pub overtaken: Option<EventId>,
    pub is_merged: bool,
    pub is_racing: bool,
    pub is_buffered: bool,
    pub flush_step: Option<usize>,
}

#[derive(Default)]
pub struct EventGraph {
    /// In execution order.
    pub events: Vec<Event>,
    /// The stores to each location in coherence order. A reused object has new locations.
    pub histories: Vec<Vec<EventId>>,
    /// The name of the thread of each step.
    pub step_threads: Vec<Arc<str>>,
    pub thread_count: usize,
    history_indices: FxHashMap<StableLocation, usize>,
    threads_by_tid: FxHashMap<Word, usize>,
    ends_by_tid: FxHashMap<Word, EventId>,
    last_releases: FxHashMap<StableLocation, EventId>,
}

impl EventGraph {
    pub fn add_step(&mut self, layout: &MemoryLayout, thread: Arc<str>, trace: Option<&ExecutionTrace>) {
        self.step_threads.push(thread);
        let operations = trace.into_iter().flat_map(ExecutionTrace::iter_memory_events);
        operations
            .filter(|operation| operation.call.tid > 0)
            .for_each(|operation| self.add_operation(layout, operation));
    }

    pub fn get_origin(&self, id: EventId) -> Origin {
        let step = self.events[id].step;
        Origin { thread: self.step_threads[step - 1].clone(), step }
    }

    fn push(&mut self, event: Event) -> EventId {
        self.events.push(event);
        self.events.len() - 1
    }

    fn get_thread(&mut self, tid: Word) -> usize {
        *self.threads_by_tid.entry(tid).or_insert_with(|| {
            self.thread_count += 1;
            self.thread_count - 1
        })
    }

    fn get_history_index(&mut self, location: StableLocation) -> usize {
        *self.history_indices.entry(location).or_insert_with(|| {
            self.histories.push(Vec::new());
            self.histories.len() - 1
        })
    }

    fn add_operation(&mut self, layout: &MemoryLayout, operation: &MemoryEvent) {
        use MemoryOperation::*;
        let call = operation.call;
        let base = Event {
            thread: self.get_thread(call.tid),
            step: self.step_threads.len(),
            span: operation.span,
            ..Event::default()
        };
        match call.operation {
            Peek(_) => return,
            Propagate => _ = self.push(Event { kind: EventKind::Propagation, ..base }),
            _ => {}
        }
        operation.flushed.iter().for_each(|&(location, value)| self.add_flush(base, location, value));
        let is_fenced = call.is_fenced && call.operation.is_fenceable() && !layout.is_tso();
        let full_fence = Event { kind: EventKind::Fence, order: Some(MemoryOrder::SeqCst), ..base };
        self.events.extend(is_fenced.then_some(full_fence));
        let is_racing = operation.outcome.status == MemoryStatus::Race;
        let access = Event { location: operation.location, is_racing, ..base };
        let with_order = |order| Event { order: if is_fenced { Some(MemoryOrder::Relaxed) } else { order }, ..access };
        match call.operation {
            Read(order) => _ = self.add_read(operation, with_order(order)),
            FailedUpdate(order) => _ = self.add_read(operation, with_order(Some(order))),
            Write(order) if !is_fenced => {
                let is_buffered = layout.is_tso() && call.is_buffered();
                self.add_write(operation, Event { order, is_buffered, ..access }, None)
            }
            Write(order) => self.add_update(operation, with_order(order)),
            Update(order) => self.add_update(operation, with_order(Some(order))),
            ReadConstant if is_racing => _ = self.push(Event { kind: EventKind::Read, ..access }),
            Allocate => _ = self.push(Event { kind: EventKind::Allocation, ..access }),
            Free => {
                let object = operation.location.and_then(StableLocation::get_object);
                self.history_indices.retain(|location, _| location.get_object() != object);
                self.last_releases.retain(|location, _| location.get_object() != object);
                self.push(Event { kind: EventKind::Free, ..access });
            }
            Fence(order) => _ = self.push(Event { order: Some(order), ..full_fence }),
            Synchronize(order) => {
                let lock = operation.location.expect("a lock has a location");
                let predecessor = self.last_releases.get(&lock).copied().filter(|_| order.acquires());
                let id = self.push(Event { predecessor, ..base });
                self.last_releases.extend(order.releases().then_some((lock, id)));
            }
            Start => {
                let predecessor = Some(self.push(base));
                self.threads_by_tid.remove(&call.address.object);
                self.ends_by_tid.remove(&call.address.object);
                let thread = self.get_thread(call.address.object);
                self.push(Event { thread, predecessor, ..base });
            }
            Join => _ = self.push(Event { predecessor: self.ends_by_tid.get(&call.address.object).copied(), ..base }),
            End => {
                let id = self.push(base);
                self.ends_by_tid.insert(call.tid, id);
            }
            ReadConstant | Propagate | Peek(_) | Call | Return | CountChoices { .. } => {}
        }
        self.events.extend(is_fenced.then_some(full_fence));
    }

    fn add_flush(&mut self, base: Event, location: StableLocation, value: StableWord) {
        let history = self.get_history_index(location);
        let is_pending = |&id: &EventId| self.events[id].is_buffered && self.events[id].flush_step.is_none();
        let source = self.histories[history].iter().copied().find(is_pending);
        if let Some(source) = source {
            self.events[source].flush_step = Some(base.step);
        }
        self.push(Event { kind: EventKind::Flush, location: Some(location), value: Some(value), source, ..base });
    }

    /// Completes `event` with its history. Also returns the number of stores that precede it there.
    fn locate_access(&mut self, operation: &MemoryEvent, event: Event) -> (Event, usize) {
        let history = self.get_history_index(operation.location.expect("an access has a location"));
        let later_count = operation.outcome.later_store_count;
        let event = Event {
            history: Some(history),
            is_stale: later_count > 0,
            is_merged: operation.outcome.is_merged,
            ..event
        };
        (event, self.histories[history].len().saturating_sub(later_count))
    }

    /// Returns the number of stores up to the one that it reads.
    fn add_read(&mut self, operation: &MemoryEvent, event: Event) -> usize {
        let (event, mut earlier_count) = self.locate_access(operation, event);
        let stores = &self.histories[event.history.expect("it has been located")];
        if event.is_merged {
            let has_value = |&id: &EventId| self.events[id].value == Some(operation.read_value);
            earlier_count = stores[..earlier_count].iter().rposition(has_value).map_or(0, |index| index + 1);
        }
        let source = stores[..earlier_count].last().copied();
        let overtaken = stores.get(earlier_count).copied();
        self.push(Event { kind: EventKind::Read, value: Some(operation.read_value), source, overtaken, ..event });
        earlier_count
    }

    /// `read_count` is what [`Self::add_read`] has returned for the same read-modify-write.
    fn add_write(&mut self, operation: &MemoryEvent, event: Event, read_count: Option<usize>) {
        let (event, earlier_count) = self.locate_access(operation, event);
        let earlier_count = read_count.unwrap_or(earlier_count);
        let stores = &mut self.histories[event.history.expect("it has been located")];
        let overtaken = stores.get(earlier_count).copied();
        stores.insert(earlier_count, self.events.len());
        let value = Some(operation.stored_value);
        self.push(Event { kind: EventKind::Write, value, overtaken, is_update: read_count.is_some(), ..event });
    }

    fn add_update(&mut self, operation: &MemoryEvent, event: Event) {
        let read_count = self.add_read(operation, event);
        self.add_write(operation, event, Some(read_count));
    }
}

impl Event {
    pub fn is_in_program_order(&self) -> bool {
        !matches!(self.kind, EventKind::Propagation | EventKind::Flush)
    }
}
