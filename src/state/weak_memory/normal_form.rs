//! Drops what no later operation can observe, and orders the rest, so that equivalent memories are equal.

use itertools::Itertools;
use smallvec::SmallVec;

use super::{BufferSlot, LocationState, MAX_VIEWS, Memory, PastAccess, Position, ScSuccessors, Views};
use crate::ir::{MemoryLayout, ThreadClasses};

impl Memory {
    pub(super) fn normalize(&mut self, layout: &MemoryLayout) {
        self.locations.sort_unstable_by_key(|location| location.address);
        if layout.is_tso() {
            self.renumber_buffer_slots();
        } else {
            self.threads.sort_unstable_by_key(|thread| thread.tid);
            for index in 0..self.locations.len() {
                let target = &layout.targets[self.locations[index].address.target];
                self.drop_observed_messages(index, self.get_running_views(target.history_users));
                let accessors = self.get_running_views(target.accessors);
                self.locations[index].accesses.retain(|access| access.known & accessors != accessors);
            }
            let running = self.get_running_views(ThreadClasses::MAX);
            self.drop_known_facts(running);
            self.renumber_views(running);
            self.locations.iter_mut().for_each(|location| location.accesses.sort_unstable());
        }
        self.locations.retain(|location| !location.is_trivial());
    }

    fn renumber_buffer_slots(&mut self) {
        let messages = self.locations.iter_mut().flat_map(|location| &mut location.history[1..]);
        let mut slots: SmallVec<[&mut BufferSlot; 16]> = messages.map(|message| &mut message.buffer_slot).collect();
        slots.sort_unstable();
        for buffer in slots.chunk_by_mut(|left, right| left.tid == right.tid) {
            buffer.iter_mut().zip(0..).for_each(|(slot, index)| slot.index = index);
        }
    }

    fn drop_observed_messages(&mut self, index: usize, readers: Views) {
        let LocationState { address, merged, history, .. } = &mut self.locations[index];
        let mut observed = 0;
        for message in history.iter_mut().rev() {
            // After such a fence, an access before this store would close a cycle.
            observed |= message.observed | message.sc_successors.as_ref().map_or(0, |pair| pair[1].after_fence);
            message.observed = observed;
        }
        let first_readable = history.iter().rposition(|message| message.observed & readers == readers);
        let dropped_count = first_readable.unwrap_or(0);
        if first_readable.is_some() || merged.is_empty() {
            merged.clear();
            history.drain(..dropped_count);
            let first = &mut history[0];
            (first.observed, first.written, first.sc_successors) = (0, 0, None);
        }
        // A thread that reads a store observes it anyway.
        let mut own_views = 0;
        for message in history.iter_mut().rev() {
            own_views |= message.view;
            message.observed &= !own_views;
        }
        let address = *address;
        if dropped_count > 0 {
            self.shift_positions(address, dropped_count);
        }
    }

    /// Follows the removal of the first `count` messages of the history at `address`.
    pub fn shift_positions(&mut self, address: super::Address, count: usize) {
        let shift = |position: Position| Position(position.0.saturating_sub(2 * count as u32)).max(Position::MERGED);
        self.for_each_sc_successors(|successors| successors.update_positions(address, shift));
    }

    fn drop_known_facts(&mut self, running: Views) {
        self.for_each_sc_successors(|successors| {
            successors.for_each_fact(|known| *known = if *known & running == running { running } else { *known });
            successors.for_each_thread_set(|threads| *threads &= running);
        });
        for index in 0..self.threads.len() {
            let (acquire, current) = (self.threads[index].acquire, self.threads[index].current);
            if acquire != 0 {
                let mut knows_more = false;
                self.for_each_fact(|known| knows_more |= *known & (acquire | current) == acquire);
                if knows_more { self.join_views(acquire, current) } else { self.threads[index].acquire = 0 }
            }
        }
        let mut existing_views = 0;
        self.for_each_view(|view| existing_views |= *view);
        self.for_each_fact(|known| *known &= existing_views);
        self.locations.iter_mut().for_each(|location| drop_subsumed_accesses(&mut location.accesses));
    }

    /// Numbers the views in the order of [`Self::for_each_view`], without those that know nothing.
    fn renumber_views(&mut self, running: Views) {
        let mut used_views = running;
        self.for_each_fact(|known| used_views |= *known);
        self.locations.iter_mut().for_each(|location| location.release_views.sort_unstable());
        let mut new_numbers = [0; MAX_VIEWS as usize];
        let mut view_count = 0;
        let mut is_identity = true;
        self.for_each_view(|view| {
            *view &= used_views;
            if *view != 0 {
                new_numbers[view.trailing_zeros() as usize] = view_count as u8;
                is_identity &= *view == 1 << view_count;
                *view = 1 << view_count;
                view_count += 1;
            }
        });
        self.view_count = view_count;
        if !is_identity {
            let renumber = |views: &mut Views| {
                let mut remaining = std::mem::take(views);
                while remaining != 0 {
                    *views |= 1 << new_numbers[remaining.trailing_zeros() as usize];
                    remaining &= remaining - 1;
                }
            };
            self.for_each_fact(renumber);
            self.for_each_sc_successors(|successors| successors.for_each_thread_set(renumber));
        }
        self.threads.retain(|thread| thread.current != 0);
        for location in &mut self.locations {
            location.release_views.retain(|&mut (_, view)| view != 0);
            for message in &mut location.history {
                for successors in message.iter_sc_successors() {
                    successors.locations.retain(|location| !location.is_empty());
                    successors.locations.sort_unstable_by_key(|location| location.address);
                }
                message.sc_successors.take_if(|pair| pair.iter().all(ScSuccessors::is_empty));
            }
        }
    }

    /// The encoding lists the views in this order.
    fn for_each_view(&mut self, mut visit: impl FnMut(&mut Views)) {
        for thread in &mut self.threads {
            [&mut thread.current, &mut thread.acquire, &mut thread.release, &mut thread.due]
                .into_iter()
                .for_each(&mut visit);
        }
        for location in &mut self.locations {
            location.merged.iter_mut().chain(&mut location.history).for_each(|message| visit(&mut message.view));
            location.release_views.iter_mut().for_each(|(_, view)| visit(view));
        }
    }
}

impl LocationState {
    fn is_trivial(&self) -> bool {
        matches!(&self.history[..], [only] if only.view == 0)
            && self.merged.is_empty()
            && self.accesses.is_empty()
            && self.release_views.is_empty()
    }
}

/// Drops each access with which nothing can race unless it also races with another.
fn drop_subsumed_accesses(accesses: &mut SmallVec<[PastAccess; 2]>) {
    let subsumes = |stronger: PastAccess, weaker: PastAccess| {
        stronger.is_write >= weaker.is_write
            && stronger.is_plain >= weaker.is_plain
            && stronger.known & !weaker.known == 0
    };
    for index in (0..accesses.len()).rev() {
        if accesses.iter().positions(|&other| subsumes(other, accesses[index])).any(|other| other != index) {
            accesses.remove(index);
        }
    }
}
