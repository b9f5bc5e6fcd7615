//! x86-TSO: each thread has a FIFO store buffer, which it reads first.
//!
//! A store chooses its place among the buffered stores to its location when it is issued, not when it is flushed. The
//! behaviours are the same, and a flush then never changes a location's newest value.

use super::{MemoryCall, MemoryOutcome, remove_object};
use crate::ir::{MemoryLayout, MemoryOperation, MemoryStatus};
use crate::state::weak_memory::{Address, BufferSlot, LocationState, Memory, Message};
use crate::support::arithmetic::Word;

/// A store may precede the buffered stores that need not be flushed before its own buffer.
pub fn count_positions(mut memory: Memory, call: &MemoryCall) -> usize {
    drain_buffer(&mut memory, call.tid);
    memory.find_location(call.address).map_or(1, |location| location.history.len())
}

pub fn run_operation(layout: &MemoryLayout, memory: &mut Memory, call: &MemoryCall, outcome: &mut MemoryOutcome) {
    use MemoryOperation::*;
    let is_buffered = call.is_buffered();
    match call.operation {
        Propagate => _ = flush_oldest(memory, call.tid),
        Read(_) | Free if !call.is_fenced => {}
        _ if is_buffered => {}
        _ => drain_buffer(memory, call.tid),
    }
    match call.operation {
        Free => return remove_object(layout, memory, call.address),
        Read(_) | Write(_) | Peek(_) | Update(_) | FailedUpdate(_) => {}
        _ => return,
    }
    let length = iter_buffer(memory, call.tid).count();
    if is_buffered && length >= layout.settings.max_buffer.get().into() {
        flush_oldest(memory, call.tid);
        outcome.status = MemoryStatus::BoundReached;
    }
    let index = memory.locate(call.address);
    memory.locations[index].get_newest_mut().value = call.newest;
    let history = &mut memory.locations[index].history;
    let read_index = history.iter().rposition(|message| message.buffer_slot.tid == call.tid).unwrap_or(0);
    outcome.read_value = history[read_index].value;
    outcome.later_store_count = history.len() - 1 - read_index;
    if is_buffered {
        let buffer_slot = BufferSlot { tid: call.tid, index: length as u32 };
        history.insert(history.len() - call.choice, Message { value: call.value, buffer_slot, ..Message::default() });
        outcome.later_store_count = call.choice;
    } else if let Write(_) | Update(_) = call.operation {
        history[0].value = call.value;
    }
    outcome.newest = memory.locations[index].get_newest_mut().value;
}

/// `next` is `memory` after one operation, with the same buffer slots. Each thread's stores are listed oldest first.
pub fn list_flushed_stores(memory: &Memory, next: &Memory) -> Vec<(Address, Option<Word>)> {
    let mut stores = Vec::new();
    for LocationState { address, history, .. } in &memory.locations {
        let Some(next_location) = next.find_location(*address) else { continue };
        let is_flushed =
            |message: &Message| next_location.history.iter().all(|it| it.buffer_slot != message.buffer_slot);
        let mut rank = 0;
        for (index, message) in history.iter().enumerate().skip(1).filter(|(_, message)| is_flushed(message)) {
            // Stores to one location keep their order.
            rank = message.buffer_slot.index.max(rank);
            stores.push((rank, *address, (index + 1 < history.len()).then_some(message.value)));
        }
    }
    stores.sort_by_key(|&(rank, ..)| rank);
    stores.into_iter().map(|(_, address, value)| (address, value)).collect()
}

/// For each store in the buffer of `tid`: its slot, and the index of its location.
fn iter_buffer(memory: &Memory, tid: Word) -> impl Iterator<Item = (BufferSlot, usize)> {
    let locations = memory.locations.iter().enumerate();
    let slots = locations.flat_map(|(index, location)| location.history.iter().map(move |it| (it.buffer_slot, index)));
    slots.filter(move |(slot, _)| slot.tid == tid)
}

/// Also flushes the stores of other threads that must precede it. Returns whether the buffer had a store.
fn flush_oldest(memory: &mut Memory, tid: Word) -> bool {
    let Some((slot, index)) = iter_buffer(memory, tid).min() else { return false };
    while let next_slot = memory.locations[index].history[1].buffer_slot
        && next_slot != slot
    {
        flush_oldest(memory, next_slot.tid);
    }
    let history = &mut memory.locations[index].history;
    history.remove(0);
    history[0].buffer_slot = BufferSlot::default();
    true
}

fn drain_buffer(memory: &mut Memory, tid: Word) {
    while flush_oldest(memory, tid) {}
}
