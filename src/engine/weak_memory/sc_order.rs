//! Adds events to RC11's order on `seq_cst` events, and rejects those that close a cycle.
//!
//! With `A` for a `seq_cst` access and `F` for a `seq_cst` fence, RC11's `psc` has the same cycles as the union of:
//! - `A; (sb | sb≠loc; hb; sb≠loc | hb|loc | mo | rb); A`
//! - `F; hb; (A | F)` and `A; hb; F`
//! - `F; hb; (mo | rb); A` and `A; (mo | rb); hb; F`
//! - `F; hb; eco; hb; F`

use super::c11::Inconsistent;
use crate::frontend::sema::model::MemoryOrder;
use crate::ir::MemoryLayout;
use crate::state::weak_memory::{Address, Memory, Message, Position, ScSuccessors, Views};

/// The indices of [`Message::sc_successors`].
const AFTER_ACCESS: usize = 0;
const AFTER_FENCE: usize = 1;

/// An atomic access, after it has acquired.
#[derive(Clone, Copy)]
pub struct OrderedAccess {
    pub address: Address,
    /// The thread's view.
    pub current: Views,
    pub position: Position,
    /// The index in the history of the first store that is coherence-ordered after the access.
    pub first_later_index: usize,
    pub is_write: bool,
    pub order: MemoryOrder,
}

/// Precedes each event of the thread with the view `current`. `address` is `None` for an event that is not an access.
pub fn begin_event(layout: &MemoryLayout, memory: &mut Memory, current: Views, address: Option<Address>) {
    if layout.features.has_sc_access {
        memory.for_each_sc_successors(|successors| successors.leave_locations(current, |other| Some(other) != address));
    }
}

/// Follows each growth of `current`.
pub fn finish_acquire(layout: &MemoryLayout, memory: &mut Memory, current: Views, address: Option<Address>) {
    if !layout.features.has_sc_access {
        return;
    }
    memory.for_each_sc_successors(|successors| match address {
        _ if successors.separated & !successors.ordered_threads & current == 0 => {}
        Some(address) => successors.locate(address).arrived_threads |= current,
        None => successors.ordered_threads |= current,
    });
}

/// Whether a `seq_cst` `access` directly follows a member of `successors`.
fn precedes(successors: &ScSuccessors, access: OrderedAccess) -> bool {
    (successors.after_fence | successors.ordered_threads) & access.current != 0
        || successors.find_location(access.address).is_some_and(|location| {
            location.accessed & access.current != 0 || access.is_write && location.first_access < access.position
        })
}

fn unite_successors(messages: &[Message], kind: usize) -> ScSuccessors {
    let mut union = ScSuccessors::default();
    messages.iter().filter_map(|message| message.sc_successors.as_ref()).for_each(|pair| union.add_all(&pair[kind]));
    union
}

pub fn add_access(layout: &MemoryLayout, memory: &mut Memory, access: OrderedAccess) -> Result<(), Inconsistent> {
    let features = layout.features;
    if !features.has_sc_access && !features.has_sc_fence {
        return Ok(());
    }
    let OrderedAccess { address, current, position, first_later_index, is_write, order } = access;
    let is_sc = order == MemoryOrder::SeqCst;
    let due_views = memory.threads.iter().fold(0, |views, thread| views | thread.due);
    let location_index = memory.locate(address);
    let later = &memory.locations[location_index].history[first_later_index..];
    let mut after_fence = unite_successors(later, AFTER_FENCE);
    let mut after_access = unite_successors(if is_sc { later } else { &[] }, AFTER_ACCESS);
    if after_fence.after_fence & current != 0 || precedes(&after_access, access) {
        return Err(Inconsistent);
    }
    if features.has_sc_fence {
        after_fence.before_fence |= later.iter().fold(0, |views, message| views | message.observed) & !due_views;
        let location = after_fence.locate(address);
        location.first_access = location.first_access.min(position);
        location.first_fenced_access = location.first_fenced_access.min(position);
        after_access.before_fence |= later.iter().fold(current, |views, message| views | message.written);
    }
    after_access.ordered_threads |= current;
    let location = after_access.locate(address);
    location.accessed |= current;
    location.accessing_threads |= current;
    location.first_access = location.first_access.min(position);
    memory.for_each_sc_successors(|successors| {
        let is_before_access = is_sc && precedes(successors, access);
        let location = successors.find_location(address).filter(|_| features.has_sc_fence);
        if location.is_some_and(|it| position > if is_write { it.first_access } else { it.first_fenced_access }) {
            successors.before_fence |= current;
        }
        if successors.after_fence & current != 0 {
            successors.add_all(&after_fence);
        }
        if is_before_access {
            successors.add_all(&after_access);
        }
    });
    if is_sc && is_write && position != Position::MERGED {
        let after_fence = if features.has_sc_fence { after_access.clone() } else { ScSuccessors::default() };
        let message = &mut memory.locations[location_index].history[first_later_index - 1];
        message.sc_successors = Some(Box::new([after_access, after_fence]));
    }
    Ok(())
}

pub fn add_fence(layout: &MemoryLayout, memory: &mut Memory, current: Views) {
    if !layout.features.has_sc_fence {
        return;
    }
    let add_to = |successors: &mut ScSuccessors| {
        successors.after_fence |= current;
        successors.before_fence |= current;
    };
    memory.for_each_sc_successors(|successors| {
        if (successors.before_fence | successors.ordered_threads) & current != 0 {
            add_to(successors);
        }
    });
    for message in memory.locations.iter_mut().flat_map(|location| &mut location.history) {
        for (kind, known) in [(AFTER_ACCESS, message.written), (AFTER_FENCE, message.observed)] {
            if known & current != 0 {
                add_to(&mut message.sc_successors.get_or_insert_default()[kind]);
            }
        }
    }
}

/// Linearizability is about real time, which the order on `seq_cst` events respects: those before a return precede those
/// after a later call.
pub fn record_return(memory: &mut Memory, current: Views) {
    memory.for_each_sc_successors(|successors| {
        successors.has_returned |= (successors.ordered_threads | successors.after_fence) & current != 0
    });
}

pub fn record_call(memory: &mut Memory, current: Views) {
    memory.for_each_sc_successors(|it| it.ordered_threads |= if it.has_returned { current } else { 0 });
}
