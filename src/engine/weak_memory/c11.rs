//! RC11 as a view machine. Events run in an order that extends program order and reads-from.
//!
//! It is exact until a history exceeds its bound. The oldest stores are then merged into a set, whose members a thread
//! that has not observed a later store may read in any order. That only adds behaviours.

use super::sc_order::{self, OrderedAccess};
use super::{MemoryCall, MemoryOutcome, is_same_object, remove_object};
use crate::frontend::sema::model::MemoryOrder;
use crate::ir::{AccessOrder, MemoryLayout, MemoryOperation, MemoryStatus, ThreadClass, ThreadClasses};
use crate::state::weak_memory::{Address, LocationState, Memory, Message, PastAccess, Position, ThreadViews, Views};

/// The store that an access reads, or that it directly follows.
#[derive(Clone, Copy)]
enum Slot {
    History(usize),
    Merged(usize),
}

/// The memory model forbids the choice.
pub struct Inconsistent;

/// One operation of a running thread.
struct Machine<'a> {
    layout: &'a MemoryLayout,
    memory: &'a mut Memory,
    call: &'a MemoryCall,
    outcome: &'a mut MemoryOutcome,
    thread_index: usize,
    current: Views,
    has_race: bool,
}

fn find_thread(memory: &Memory, call: &MemoryCall) -> usize {
    memory.threads.iter().position(|thread| thread.tid == call.tid).expect("each running thread has been started")
}

pub fn count_choices(memory: &Memory, call: &MemoryCall, is_write: bool) -> usize {
    let Some(LocationState { merged, history, .. }) = memory.find_location(call.address) else { return 1 };
    let current = memory.threads[find_thread(memory, call)].current;
    match history.iter().rposition(|message| message.observed & current != 0) {
        Some(index) => history.len() - index,
        None => history.len() + if is_write { merged.len().min(1) } else { merged.len() },
    }
}

pub fn run_operation(layout: &MemoryLayout, memory: &mut Memory, call: &MemoryCall, outcome: &mut MemoryOutcome) {
    if call.tid < 0 {
        start_thread(layout, memory, call, 0);
    } else {
        let thread_index = find_thread(memory, call);
        let current = memory.threads[thread_index].current;
        let mut machine = Machine { layout, memory, call, outcome, thread_index, current, has_race: false };
        match machine.run() {
            Err(Inconsistent) => outcome.status = MemoryStatus::Inconsistent,
            Ok(()) if machine.has_race && !matches!(call.operation, MemoryOperation::Peek(_)) => {
                outcome.status = MemoryStatus::Race
            }
            Ok(()) => {}
        }
    }
    if memory.has_too_many_views() {
        outcome.status = MemoryStatus::TooManyViews;
    }
}

/// The new thread knows what `parent_view` knows. It replaces an ended thread that had its number.
fn start_thread(layout: &MemoryLayout, memory: &mut Memory, call: &MemoryCall, parent_view: Views) {
    let tid = call.address.object;
    let current = memory.allocate_view();
    memory.join_views(current, parent_view);
    memory.threads.retain(|thread| thread.tid != tid);
    memory.threads.push(ThreadViews {
        tid,
        class: call.address.index as ThreadClass,
        is_running: true,
        current,
        ..ThreadViews::default()
    });
    sc_order::finish_acquire(layout, memory, current, None);
}

impl Machine<'_> {
    fn run(&mut self) -> Result<(), Inconsistent> {
        use MemoryOperation::*;
        use MemoryOrder::{Relaxed, SeqCst};
        if !(self.call.is_fenced && self.call.operation.is_fenceable()) {
            return self.run_unfenced(self.call.operation);
        }
        self.run_fence(SeqCst);
        self.run_unfenced(match self.call.operation {
            Read(_) | FailedUpdate(_) => Read(Some(Relaxed)),
            Write(_) | Update(_) => Update(Relaxed),
            operation => operation,
        })?;
        self.run_fence(SeqCst);
        Ok(())
    }

    fn run_unfenced(&mut self, operation: MemoryOperation) -> Result<(), Inconsistent> {
        use MemoryOperation::*;
        let address = self.call.address;
        match operation {
            Read(order) => self.run_access(|this, slot| this.read(slot, order).map(drop))?,
            FailedUpdate(order) => self.run_access(|this, slot| this.read(slot, Some(order)).map(drop))?,
            Peek(None) => self.run_access(|_, _| Ok(()))?,
            Write(order) => self.run_access(|this, slot| this.write(slot, order, None))?,
            Update(order) | Peek(Some(order)) => self.run_access(|this, slot| {
                let source_view = this.read(slot, Some(order))?;
                this.write(slot, Some(order), Some(source_view))
            })?,
            ReadConstant => self.check_allocation(),
            Allocate => {
                self.begin_event(Some(address));
                let index = self.memory.locate(address);
                self.memory.locations[index].accesses.push(PastAccess {
                    is_write: true,
                    is_plain: true,
                    known: self.current,
                });
            }
            Free => {
                self.begin_event(Some(address));
                let parts = self.memory.locations.iter().filter(|it| is_same_object(self.layout, it.address, address));
                self.has_race |= parts.flat_map(|part| &part.accesses).any(|access| access.known & self.current == 0);
                remove_object(self.layout, self.memory, address);
            }
            Fence(order) => self.run_fence(order),
            Synchronize(order) => self.synchronize(order),
            Start => {
                self.begin_event(None);
                start_thread(self.layout, self.memory, self.call, self.current);
            }
            Join => {
                let ended =
                    self.memory.threads.iter().find(|thread| thread.tid == address.object && !thread.is_running);
                let view = ended.map_or(0, |thread| thread.current);
                self.begin_event(None);
                self.acquire_view(view, None);
            }
            End => self.end_thread(),
            Call => sc_order::record_call(self.memory, self.current),
            Return => sc_order::record_return(self.memory, self.current),
            Propagate => self.propagate(),
            CountChoices { .. } => unreachable!("counting choices is not an event"),
        }
        Ok(())
    }

    fn get_thread_mut(&mut self) -> &mut ThreadViews {
        &mut self.memory.threads[self.thread_index]
    }

    fn get_location_mut(&mut self) -> &mut LocationState {
        let index = self.memory.locate(self.call.address);
        &mut self.memory.locations[index]
    }

    fn get_message_mut(&mut self, slot: Slot) -> &mut Message {
        match slot {
            Slot::History(index) => &mut self.get_location_mut().history[index],
            Slot::Merged(index) => &mut self.get_location_mut().merged[index],
        }
    }

    fn begin_event(&mut self, address: Option<Address>) {
        sc_order::begin_event(self.layout, self.memory, self.current, address);
    }

    fn acquire_view(&mut self, view: Views, address: Option<Address>) {
        self.memory.join_views(self.current, view);
        sc_order::finish_acquire(self.layout, self.memory, self.current, address);
    }

    fn run_access(
        &mut self,
        access: impl FnOnce(&mut Self, Slot) -> Result<(), Inconsistent>,
    ) -> Result<(), Inconsistent> {
        let MemoryCall { address, newest, choice, .. } = *self.call;
        let location = self.get_location_mut();
        location.get_newest_mut().value = newest;
        let length = location.history.len();
        let slot = match choice.checked_sub(length) {
            Some(merged_choice) => Slot::Merged(location.merged.len() - 1 - merged_choice),
            None => Slot::History(length - 1 - choice),
        };
        self.outcome.later_store_count = choice.min(length);
        self.outcome.is_merged = choice >= length;
        self.outcome.read_value = self.get_message_mut(slot).value;
        self.begin_event(Some(address));
        access(self, slot)
    }

    /// Returns the view of the store that it reads.
    fn read(&mut self, slot: Slot, order: AccessOrder) -> Result<Views, Inconsistent> {
        let (address, current) = (self.call.address, self.current);
        let view = self.get_message_mut(slot).view;
        let (position, first_later_index) = match slot {
            Slot::History(index) => {
                self.get_message_mut(slot).observed |= current;
                (Position::from_read(index), index + 1)
            }
            Slot::Merged(_) => (Position::MERGED, 0),
        };
        if let Some(order) = order {
            if order.acquires() {
                self.acquire_view(view, Some(address));
            } else if self.layout.features.has_acquire_fence && view != 0 {
                let sources = self.get_thread_mut().acquire | view;
                self.get_thread_mut().acquire = self.memory.copy_views(sources);
            }
            let access = OrderedAccess { address, current, position, first_later_index, is_write: false, order };
            sc_order::add_access(self.layout, self.memory, access)?;
        }
        self.record_access(false, order.is_none());
        Ok(view)
    }

    /// `source_view` is set for a read-modify-write, which continues the release sequences of the store that it read.
    fn write(&mut self, slot: Slot, order: AccessOrder, source_view: Option<Views>) -> Result<(), Inconsistent> {
        let (MemoryCall { address, value, .. }, current) = (*self.call, self.current);
        let features = self.layout.features;
        let (position, first_later_index) = match slot {
            Slot::Merged(_) if source_view.is_none() => (Position::MERGED, 0),
            _ if self.get_message_mut(slot).is_covered => return Err(Inconsistent),
            Slot::Merged(_) => (Position::MERGED, 0),
            Slot::History(index) => {
                self.get_message_mut(slot).is_covered = source_view.is_some();
                // An access that does not follow a plain store races with it, whichever store it reads.
                let observed =
                    if order.is_none() { self.memory.get_running_views(ThreadClasses::MAX) } else { current };
                let written = if features.has_sc_fence && features.has_sc_access { current } else { 0 };
                self.get_location_mut()
                    .history
                    .insert(index + 1, Message { value, observed, written, ..Message::default() });
                let position = Position::from_write(index + 1);
                let shift = |other: Position| Position(other.0 + if other >= position { 2 } else { 0 });
                self.memory.for_each_sc_successors(|successors| successors.update_positions(address, shift));
                (position, index + 2)
            }
        };
        if let Some(order) = order {
            let access = OrderedAccess { address, current, position, first_later_index, is_write: true, order };
            sc_order::add_access(self.layout, self.memory, access)?;
        }
        self.record_access(true, order.is_none());
        let view = order.map_or(0, |order| self.create_store_view(order, source_view.unwrap_or(0)));
        match slot {
            Slot::History(index) => self.get_location_mut().history[index + 1].view = view,
            Slot::Merged(_) => self.merge_message(Message { value, view, ..Message::default() }),
        }
        self.outcome.newest = self.get_location_mut().get_newest_mut().value;
        self.enforce_bound();
        Ok(())
    }

    fn create_store_view(&mut self, order: MemoryOrder, source_view: Views) -> Views {
        let MemoryCall { tid, address, .. } = *self.call;
        if !order.releases() {
            let release_view =
                self.get_location_mut().release_views.iter().find(|&&(writer, _)| writer == tid).copied();
            let sources = source_view | self.get_thread_mut().release | release_view.map_or(0, |(_, view)| view);
            return self.memory.copy_views(sources);
        }
        if self.layout.targets[address.target].has_relaxed_write {
            let view = self.memory.copy_views(self.current);
            let release_views = &mut self.get_location_mut().release_views;
            release_views.retain(|&mut (writer, _)| writer != tid);
            release_views.push((tid, view));
        }
        self.memory.copy_views(source_view | self.current)
    }

    fn enforce_bound(&mut self) {
        let max_length = usize::from(self.layout.settings.max_buffer.get()) + 1;
        let readers = self.memory.get_running_views(self.layout.targets[self.call.address.target].history_users);
        let history = &mut self.get_location_mut().history;
        if history.len() > max_length && history[1..].iter().all(|message| message.observed & readers != readers) {
            let Message { value, view, is_covered, .. } = history.remove(0);
            self.merge_message(Message { value, view, is_covered, ..Message::default() });
            self.memory.shift_positions(self.call.address, 1);
            self.outcome.status = MemoryStatus::BoundReached;
        }
    }

    /// Stores of one value become one message, which allows whatever either allows.
    fn merge_message(&mut self, message: Message) {
        let merged = &mut self.get_location_mut().merged;
        let Some(equal) = merged.iter_mut().find(|other| other.value == message.value) else {
            return merged.push(message);
        };
        equal.is_covered &= message.is_covered;
        let view = equal.view;
        self.memory.intersect_views(view, message.view);
    }

    /// The initial values of an object are plain stores of the thread that allocates it.
    fn check_allocation(&mut self) {
        let Address { target, object, .. } = self.call.address;
        let allocation = self.layout.targets[target].allocation;
        let location = allocation.and_then(|target| self.memory.find_location(Address { target, object, index: 0 }));
        self.has_race |= location.is_some_and(|it| it.accesses.iter().any(|access| access.known & self.current == 0));
    }

    fn record_access(&mut self, is_write: bool, is_plain: bool) {
        self.check_allocation();
        let current = self.current;
        let target = self.layout.targets[self.call.address.target];
        let accesses = &mut self.get_location_mut().accesses;
        let conflicts = |other: &&PastAccess| (is_write || other.is_write) && (is_plain || other.is_plain);
        let has_race = accesses.iter().filter(conflicts).any(|other| other.known & current == 0);
        if is_plain || target.has_plain_write || is_write && target.has_plain_read {
            accesses.push(PastAccess { is_write, is_plain, known: current });
        }
        self.has_race |= has_race;
    }

    fn run_fence(&mut self, order: MemoryOrder) {
        self.begin_event(None);
        if order.acquires() {
            let view = std::mem::take(&mut self.get_thread_mut().acquire);
            self.acquire_view(view, None);
        }
        if order == MemoryOrder::SeqCst {
            sc_order::add_fence(self.layout, self.memory, self.current);
        }
        if order.releases() && self.layout.features.has_relaxed_write {
            self.get_thread_mut().release = self.memory.copy_views(self.current);
        }
    }

    /// A lock keeps the views of its releases as the view of its only message.
    fn synchronize(&mut self, order: MemoryOrder) {
        self.begin_event(None);
        let view = self.get_location_mut().history[0].view;
        if order.acquires() {
            self.acquire_view(view, None);
        }
        if order.releases() {
            self.get_location_mut().history[0].view = self.memory.copy_views(view | self.current);
        }
    }

    fn end_thread(&mut self) {
        self.begin_event(None);
        let tid = self.call.tid;
        let current = if self.layout.features.has_join { self.current } else { 0 };
        *self.get_thread_mut() = ThreadViews { tid, current, ..ThreadViews::default() };
        for location in &mut self.memory.locations {
            location.release_views.retain(|&mut (writer, _)| writer != tid);
        }
    }

    /// Observes the stores that existed at the previous propagation. A thread that does so again and again observes each
    /// store in the end, and may still lag behind a location that is written for ever.
    fn propagate(&mut self) {
        let current = self.current;
        let ThreadViews { class, due: old_due, .. } = *self.get_thread_mut();
        let due = self.memory.allocate_view();
        self.get_thread_mut().due = due;
        let is_used = |address: Address| self.layout.targets[address.target].history_users >> class & 1 != 0;
        for location in self.memory.locations.iter_mut().filter(|location| is_used(location.address)) {
            let due_messages = location.history.iter_mut().filter(|message| message.observed & old_due != 0);
            due_messages.for_each(|message| message.observed |= current);
            let newest = location.get_newest_mut();
            newest.observed |= if newest.observed & current == 0 { due } else { 0 };
        }
    }
}
