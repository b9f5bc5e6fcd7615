//! The state of a weak memory model: store buffers under `tso`, and histories and views under `c11`.
//!
//! Under `c11` a *view* is what a thread, a store or a lock knows of earlier events. It is a bit, and each fact lists the
//! views that know it. A fact is dropped once every thread that can use it knows it, so the state has no timestamps.
//!
//! Locations refer to their objects weakly: a location is dropped with its object.

mod codec;
mod normal_form;
mod sc_order;

use smallvec::SmallVec;

pub use self::sc_order::{LocationSuccessors, Position, ScSuccessors};
use super::unpacked::Location;
use super::values::ValueInterner;
use crate::ir::{AccessTarget, ItemEncoding, MemoryLayout, Program, Sort, TargetId, ThreadClass, ThreadClasses};
use crate::support::arithmetic::Word;

/// A set of views. One view is a set with one bit, or with none if the view knows nothing.
pub type Views = u128;

pub const MAX_VIEWS: u32 = Views::BITS;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Address {
    pub target: TargetId,
    /// 0 for a global.
    pub object: Word,
    pub index: Word,
}

#[derive(Clone, Default)]
pub struct Memory {
    /// Empty under `tso`.
    pub threads: Vec<ThreadViews>,
    /// A location that is absent has only its newest value, which all threads know.
    pub locations: Vec<LocationState>,
    /// The number of views that have been allocated, which may exceed [`MAX_VIEWS`].
    view_count: u32,
}

#[derive(Clone, Copy, Default)]
pub struct ThreadViews {
    pub tid: Word,
    pub class: ThreadClass,
    /// A thread that has ended keeps `current`, for `threadTerminated`.
    pub is_running: bool,
    pub current: Views,
    /// What an acquire fence would add to `current`.
    pub acquire: Views,
    /// `current` at the last release fence.
    pub release: Views,
    /// The stores that the thread's next propagation step observes.
    pub due: Views,
}

#[derive(Clone, Default)]
pub struct LocationState {
    pub address: Address,
    /// The stores that have left `history` at its bound, one for each value. They precede it in an unknown order.
    pub merged: Vec<Message>,
    /// In coherence order, and never empty. The value of the last is in the location itself. Under `tso`, the first is in
    /// memory and the others are in store buffers.
    pub history: SmallVec<[Message; 2]>,
    /// The accesses with which a later one may race.
    pub accesses: SmallVec<[PastAccess; 2]>,
    /// By `tid`, the view of its last release store here, whose release sequence its relaxed stores continue.
    pub release_views: SmallVec<[(Word, Views); 1]>,
}

/// A store.
#[derive(Clone, Default)]
pub struct Message {
    pub value: Word,
    /// What a read acquires.
    pub view: Views,
    /// The views that cannot read an earlier store.
    pub observed: Views,
    /// The views that the store happens before.
    pub written: Views,
    /// Whether a read-modify-write has read it, so that no other store can follow it directly.
    pub is_covered: bool,
    /// For a `seq_cst` access and for a `seq_cst` fence that are coherence-ordered before this store: the `seq_cst`
    /// events that they precede because of it.
    pub sc_successors: Option<Box<[ScSuccessors; 2]>>,
    pub buffer_slot: BufferSlot,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct BufferSlot {
    pub tid: Word,
    /// 0 for the oldest store of the buffer.
    pub index: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct PastAccess {
    pub is_write: bool,
    pub is_plain: bool,
    /// The views that it happens before.
    pub known: Views,
}

impl Address {
    pub fn to_location(self, program: &Program, layout: &MemoryLayout) -> Location {
        match layout.get_target(self.target) {
            AccessTarget::Global(global) => Location::Global(global),
            AccessTarget::Column(column) if program.columns[column].part.is_vector() => {
                Location::Element(column, self.object, self.index)
            }
            AccessTarget::Column(column) => Location::Field(column, self.object),
        }
    }
}

impl Memory {
    /// The index of `address` in `locations`. It is added if it is absent.
    pub fn locate(&mut self, address: Address) -> usize {
        self.locations.iter().position(|location| location.address == address).unwrap_or_else(|| {
            let history = [Message::default()].into_iter().collect();
            self.locations.push(LocationState { address, history, ..LocationState::default() });
            self.locations.len() - 1
        })
    }

    pub fn find_location(&self, address: Address) -> Option<&LocationState> {
        self.locations.iter().find(|location| location.address == address)
    }

    pub fn remove_locations(&mut self, mut is_removed: impl FnMut(Address) -> bool) {
        self.locations.retain(|location| !is_removed(location.address));
        self.for_each_sc_successors(|successors| successors.remove_locations(&mut is_removed));
    }

    /// The `current` views of the running threads that are of one of `classes`.
    pub fn get_running_views(&self, classes: ThreadClasses) -> Views {
        let threads = self.threads.iter().filter(|thread| thread.is_running && classes >> thread.class & 1 != 0);
        threads.fold(0, |views, thread| views | thread.current)
    }

    /// A new view that knows nothing. See [`Self::has_too_many_views`].
    pub fn allocate_view(&mut self) -> Views {
        self.view_count += 1;
        1u128.checked_shl(self.view_count - 1).unwrap_or(0)
    }

    /// If so, the memory is invalid.
    pub fn has_too_many_views(&self) -> bool {
        self.view_count > MAX_VIEWS
    }

    /// A new view that knows what any of `sources` knows.
    pub fn copy_views(&mut self, sources: Views) -> Views {
        let view = if sources == 0 { 0 } else { self.allocate_view() };
        self.join_views(view, sources);
        view
    }

    /// Lets `view` know what any of `sources` knows.
    pub fn join_views(&mut self, view: Views, sources: Views) {
        if sources != 0 {
            self.for_each_fact(|known| *known |= if *known & sources != 0 { view } else { 0 });
        }
    }

    /// Lets `view` forget what `other` does not know.
    pub fn intersect_views(&mut self, view: Views, other: Views) {
        self.for_each_fact(|known| *known &= if *known & other == 0 { !view } else { Views::MAX });
    }

    /// Visits, for each fact, the views that know it.
    fn for_each_fact(&mut self, mut visit: impl FnMut(&mut Views)) {
        for location in &mut self.locations {
            location.accesses.iter_mut().for_each(|access| visit(&mut access.known));
            for message in &mut location.history {
                visit(&mut message.observed);
                visit(&mut message.written);
                message.iter_sc_successors().for_each(|successors| successors.for_each_fact(&mut visit));
            }
        }
    }

    /// Visits those that are not empty.
    pub fn for_each_sc_successors(&mut self, visit: impl FnMut(&mut ScSuccessors)) {
        let messages = self.locations.iter_mut().flat_map(|location| &mut location.history);
        messages.flat_map(Message::iter_sc_successors).filter(|successors| !successors.is_empty()).for_each(visit);
    }

    /// Applies `replace` to each `tid`, object, index and value. Drops the locations whose object becomes `null`.
    pub fn map_words(&mut self, values: &ValueInterner, mut replace: impl FnMut(Sort, Word) -> Word) {
        let layout = get_layout(values);
        let mut map_word = |encoding: Option<ItemEncoding>, word| match encoding {
            Some(ItemEncoding::Tid) => replace(Sort::Tid, word),
            encoding => get_sort(values, encoding).map_or(word, |sort| replace(sort, word)),
        };
        let get_object_encoding =
            |address: Address| layout.targets[address.target].object.map(|(_, encoding)| encoding);
        self.remove_locations(|address| {
            address.object != 0 && map_word(get_object_encoding(address), address.object) == 0
        });
        self.threads.iter_mut().for_each(|thread| thread.tid = map_word(Some(ItemEncoding::Tid), thread.tid));
        for location in &mut self.locations {
            let encoding = layout.targets[location.address.target].value;
            location.iter_old_values().for_each(|value| *value = map_word(encoding, *value));
            let buffer_tids = location.history.iter_mut().map(|message| &mut message.buffer_slot.tid);
            for tid in buffer_tids.chain(location.release_views.iter_mut().map(|(tid, _)| tid)).filter(|tid| **tid != 0)
            {
                *tid = map_word(Some(ItemEncoding::Tid), *tid);
            }
        }
        let mut map_address = |address: &mut Address| {
            address.object = map_word(get_object_encoding(*address), address.object);
            address.index = map_word(layout.targets[address.target].index, address.index);
        };
        self.locations.iter_mut().for_each(|location| map_address(&mut location.address));
        self.for_each_sc_successors(|it| {
            it.locations.iter_mut().for_each(|location| map_address(&mut location.address))
        });
    }
}

impl LocationState {
    /// The values other than the newest.
    pub fn iter_old_values(&mut self) -> impl Iterator<Item = &mut Word> {
        let old_count = self.history.len() - 1;
        self.merged.iter_mut().chain(&mut self.history[..old_count]).map(|message| &mut message.value)
    }

    pub fn get_newest_mut(&mut self) -> &mut Message {
        self.history.last_mut().expect("a history is never empty")
    }
}

impl Message {
    fn iter_sc_successors(&mut self) -> impl Iterator<Item = &mut ScSuccessors> {
        self.sc_successors.iter_mut().flat_map(|pair| pair.iter_mut())
    }
}

pub fn get_layout<'p>(values: &ValueInterner<'p>) -> &'p MemoryLayout {
    values.program.memory_layout.as_ref().expect("memory is weak")
}

/// The sort of a word with `encoding`, unless it is plain data.
pub fn get_sort(values: &ValueInterner, encoding: Option<ItemEncoding>) -> Option<Sort> {
    let (sort, _) = values.get_item_word(get_layout(values).value_type, encoding?.encode(0))?;
    Some(sort)
}
