//! A finite summary of RC11's order on `seq_cst` events, `psc`, which must be acyclic.
//!
//! That order need not agree with the order of execution. A cycle can be closed only by an access that is
//! coherence-ordered before an existing store, so each store that a thread has not observed keeps a summary of the
//! `seq_cst` events that follow it: just enough to tell whether a new event follows them too.

use smallvec::SmallVec;

use super::{Address, Views};

/// An access's place in the coherence order of its location.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position(pub u32);

impl Position {
    /// Before the history.
    pub const MERGED: Self = Self(1);
    pub const NONE: Self = Self(u32::MAX);

    /// For the store at `index` in the history.
    pub fn from_write(index: usize) -> Self {
        Self(2 * index as u32 + 2)
    }

    pub fn from_read(index: usize) -> Self {
        Self(2 * index as u32 + 3)
    }
}

/// A set of `seq_cst` events that is closed under `psc`.
#[derive(Clone, Default)]
pub struct ScSuccessors {
    /// The views that one of its fences happens before.
    pub after_fence: Views,
    /// The views with which a `seq_cst` fence would be in the set. It includes `after_fence`.
    pub before_fence: Views,
    /// The views that an event happens before which follows one of its accesses in program order, at another location.
    pub separated: Views,
    /// The threads, as their `current` views, whose next `seq_cst` event is in the set.
    pub ordered_threads: Views,
    /// Whether an operation of a `linearizable` property has returned after one of its events.
    pub has_returned: bool,
    pub locations: SmallVec<[LocationSuccessors; 2]>,
}

#[derive(Clone, Copy)]
pub struct LocationSuccessors {
    pub address: Address,
    /// The views that one of the set's accesses here happens before.
    pub accessed: Views,
    /// The threads that have made such an access, and no event at another location since.
    pub accessing_threads: Views,
    /// The threads that joined `separated` by an access here, and have had no event at another location since.
    pub arrived_threads: Views,
    /// The first of its accesses, or of the accesses that one of its fences happens before.
    pub first_access: Position,
    /// The first of the latter.
    pub first_fenced_access: Position,
}

impl ScSuccessors {
    pub fn is_empty(&self) -> bool {
        self.before_fence | self.separated | self.ordered_threads == 0
            && !self.has_returned
            && self.locations.is_empty()
    }

    pub fn find_location(&self, address: Address) -> Option<&LocationSuccessors> {
        self.locations.iter().find(|location| location.address == address)
    }

    pub fn locate(&mut self, address: Address) -> &mut LocationSuccessors {
        let index = self.locations.iter().position(|location| location.address == address).unwrap_or_else(|| {
            self.locations.push(LocationSuccessors {
                address,
                accessed: 0,
                accessing_threads: 0,
                arrived_threads: 0,
                first_access: Position::NONE,
                first_fenced_access: Position::NONE,
            });
            self.locations.len() - 1
        });
        &mut self.locations[index]
    }

    pub fn add_all(&mut self, other: &Self) {
        self.after_fence |= other.after_fence;
        self.before_fence |= other.before_fence;
        self.separated |= other.separated;
        self.ordered_threads |= other.ordered_threads;
        self.has_returned |= other.has_returned;
        for other in &other.locations {
            let location = self.locate(other.address);
            location.accessed |= other.accessed;
            location.accessing_threads |= other.accessing_threads;
            location.arrived_threads |= other.arrived_threads;
            location.first_access = location.first_access.min(other.first_access);
            location.first_fenced_access = location.first_fenced_access.min(other.first_fenced_access);
        }
    }

    /// Records that the next event of each of `threads` is at none of the locations that satisfy `is_left`.
    pub fn leave_locations(&mut self, threads: Views, mut is_left: impl FnMut(Address) -> bool) {
        for location in self.locations.iter_mut().filter(|location| is_left(location.address)) {
            self.separated |= location.accessing_threads & threads;
            self.ordered_threads |= location.arrived_threads & threads;
            location.accessing_threads &= !threads;
            location.arrived_threads &= !threads;
        }
    }

    pub(super) fn remove_locations(&mut self, mut is_removed: impl FnMut(Address) -> bool) {
        self.leave_locations(Views::MAX, &mut is_removed);
        self.locations.retain(|location| !is_removed(location.address));
    }

    /// Applies `update` to the positions at `address`.
    pub fn update_positions(&mut self, address: Address, update: impl Fn(Position) -> Position) {
        for location in self.locations.iter_mut().filter(|location| location.address == address) {
            for position in [&mut location.first_access, &mut location.first_fenced_access] {
                *position = if *position == Position::NONE { Position::NONE } else { update(*position) };
            }
        }
    }

    pub(super) fn for_each_fact(&mut self, mut visit: impl FnMut(&mut Views)) {
        [&mut self.after_fence, &mut self.before_fence, &mut self.separated].into_iter().for_each(&mut visit);
        self.locations.iter_mut().for_each(|location| visit(&mut location.accessed));
    }

    pub(super) fn for_each_thread_set(&mut self, mut visit: impl FnMut(&mut Views)) {
        visit(&mut self.ordered_threads);
        for location in &mut self.locations {
            visit(&mut location.accessing_threads);
            visit(&mut location.arrived_threads);
        }
    }
}

impl LocationSuccessors {
    pub(super) fn is_empty(&self) -> bool {
        self.accessed | self.accessing_threads | self.arrived_threads == 0 && self.first_access == Position::NONE
    }
}
