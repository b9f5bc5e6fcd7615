//! The exact visited set under a bound on depth or preemptions. It also stores the path cost of each state.
//!
//! A state must be expanded again when a cheaper path to it is found, or the search would miss states within the bound.

use super::{InsertResult, rewrite_in_place};
use crate::engine::successors::KeyRewriter;
use crate::search::Stop;
use crate::search::path_cost::{PathBounds, PathCost};
use crate::state::MAX_THREADS;
use crate::support::error::ResourceError;
use crate::support::hash::{map_to_bucket, mix};
use crate::support::memory::{MappedArray, MemoryBudget};

const MIN_SLOTS: usize = 256;
/// The depth of a state that has been reached only beyond a bound.
const BEYOND_BOUND: u32 = u32::MAX;

/// The threads that can run next without a preemption: a bit mask for `GROUP_SIZE` consecutive threads, with the group
/// index in the high bits. So paths that differ only in their last thread usually share one visit.
#[derive(Clone, Copy, PartialEq, Eq)]
struct ThreadSet(u16);

impl ThreadSet {
    const GROUP_SIZE: u16 = 9;
    const ALL: Self = Self(u16::MAX);

    fn from_thread(thread: u16) -> Self {
        const { assert!(MAX_THREADS / (Self::GROUP_SIZE as usize) < Self::ALL.group() as usize) };
        Self((thread / Self::GROUP_SIZE) << Self::GROUP_SIZE | 1 << (thread % Self::GROUP_SIZE))
    }

    const fn group(self) -> u16 {
        self.0 >> Self::GROUP_SIZE
    }

    fn union(self, other: Self) -> Option<Self> {
        (self.group() == other.group()).then_some(Self(self.0 | other.0))
    }

    fn contains(self, other: Self) -> bool {
        self == Self::ALL || self.union(other) == Some(self)
    }
}

#[derive(Clone, Copy)]
struct Visit {
    key: u64,
    depth: u32,
    /// Beyond a bound: 1 for the preemption bound, and 0 for the depth bound.
    preemptions: u16,
    last_threads: ThreadSet,
}

/// A key and the bitwise complement of its cost, which is never 0. A free slot is zero.
type Slot = [u64; 2];

impl Visit {
    #[inline]
    fn from_slot([key, cost]: Slot) -> Option<Self> {
        let [depth, preemptions, threads] = [32, 16, 0].map(|shift| !cost >> shift);
        (cost != 0).then_some(Self {
            key,
            depth: depth as u32,
            preemptions: preemptions as u16,
            last_threads: ThreadSet(threads as u16),
        })
    }

    #[inline]
    fn to_slot(self) -> Slot {
        [self.key, !(u64::from(self.depth) << 32 | u64::from(self.preemptions) << 16 | u64::from(self.last_threads.0))]
    }

    #[inline]
    fn has_same_key_and_cost(&self, other: &Self) -> bool {
        (self.key, self.depth, self.preemptions) == (other.key, other.depth, other.preemptions)
    }

    /// Whether every continuation of `other` within the bounds is also within them after `self`.
    fn dominates(&self, other: &Self) -> bool {
        let needs_switch = !self.last_threads.contains(other.last_threads);
        self.key == other.key
            && self.depth != BEYOND_BOUND
            && (other.depth == BEYOND_BOUND
                || self.depth <= other.depth
                    && u32::from(self.preemptions) + u32::from(needs_switch) <= other.preemptions.into())
    }
}

pub struct BoundedVisitedSet<'a> {
    bounds: PathBounds,
    budget: &'a MemoryBudget,
    /// The cheapest visits of each state, with linear probing. Slots are never freed: a visit overwrites those that it
    /// dominates.
    slots: MappedArray<Slot>,
    used_count: usize,
    /// The number of states that have been reached only beyond a bound.
    beyond_bound_count: usize,
}

impl<'a> BoundedVisitedSet<'a> {
    pub fn new(bounds: PathBounds, budget: &'a MemoryBudget) -> Result<Self, ResourceError> {
        Ok(Self { bounds, budget, slots: MappedArray::new(MIN_SLOTS, budget)?, used_count: 0, beyond_bound_count: 0 })
    }

    #[inline]
    fn get_home_slot(&self, key: u64) -> usize {
        map_to_bucket(mix(key), self.slots.len())
    }

    #[inline]
    pub fn prefetch(&self, key: u64) {
        self.slots.prefetch(self.get_home_slot(key));
    }

    /// The slot indices for `key`. It is infinite, so the caller stops at the first free slot.
    #[inline]
    fn get_probe_sequence(&self, key: u64) -> impl Iterator<Item = usize> + use<> {
        let slot_count = self.slots.len();
        std::iter::successors(Some(self.get_home_slot(key)), move |index| {
            Some(if index + 1 == slot_count { 0 } else { index + 1 })
        })
    }

    #[inline]
    fn make_visit(&self, key: u64, path_cost: PathCost) -> Result<Visit, ResourceError> {
        let cost = self.bounds.project_cost(path_cost);
        Ok(match self.bounds.find_exceeded_bound(path_cost) {
            Some(stop) => {
                let preemptions = matches!(stop, Stop::Preemptions(_)).into();
                Visit { key, depth: BEYOND_BOUND, preemptions, last_threads: ThreadSet::ALL }
            }
            None => Visit {
                key,
                depth: u32::try_from(cost.depth)
                    .ok()
                    .filter(|&depth| depth != BEYOND_BOUND)
                    .ok_or(ResourceError::IndexOverflow)?,
                preemptions: cost.preemptions as u16,
                last_threads: cost.last_thread.map_or(ThreadSet::ALL, ThreadSet::from_thread),
            },
        })
    }

    #[inline]
    pub fn insert(&mut self, key: u64, path_cost: PathCost) -> Result<InsertResult, ResourceError> {
        let visit = self.make_visit(key, path_cost)?;
        let mut is_known = false;
        let mut is_stored = false;
        for index in self.get_probe_sequence(key) {
            let Some(stored) = Visit::from_slot(self.slots[index]) else { break };
            if stored.key != key {
                continue;
            }
            // By transitivity, `stored` also dominates any visit that this loop has overwritten.
            if visit.depth == BEYOND_BOUND || stored.dominates(&visit) {
                return Ok(InsertResult::Skipped);
            }
            is_known |= stored.depth != BEYOND_BOUND;
            if visit.dominates(&stored) {
                self.beyond_bound_count -= usize::from(stored.depth == BEYOND_BOUND);
                self.slots[index] = visit.to_slot();
                is_stored = true;
            } else if let Some(last_threads) = stored.last_threads.union(visit.last_threads)
                && stored.has_same_key_and_cost(&visit)
            {
                self.slots[index] = Visit { last_threads, ..stored }.to_slot();
                is_stored = true;
            }
        }
        if !is_stored {
            self.add_visit(visit)?;
            self.beyond_bound_count += usize::from(visit.depth == BEYOND_BOUND);
        }
        Ok(match (visit.depth, is_known) {
            (BEYOND_BOUND, _) => InsertResult::Skipped,
            (_, true) => InsertResult::Cheaper,
            (_, false) => InsertResult::New,
        })
    }

    #[inline]
    fn add_visit(&mut self, visit: Visit) -> Result<(), ResourceError> {
        if self.used_count > self.slots.len() / 3 * 2 {
            self.rehash(self.slots.len() / 4 * 7)?;
        }
        let free_index = self
            .get_probe_sequence(visit.key)
            .find(|&index| matches!(self.slots[index], [_, 0]))
            .expect("the load factor is about 2/3 at most");
        self.slots[free_index] = visit.to_slot();
        self.used_count += 1;
        Ok(())
    }

    #[cold]
    fn rehash(&mut self, slot_count: usize) -> Result<(), ResourceError> {
        let old_slots = std::mem::replace(&mut self.slots, MappedArray::new(slot_count, self.budget)?);
        self.used_count = 0;
        old_slots.iter().copied().filter_map(Visit::from_slot).try_for_each(|visit| self.add_visit(visit))
    }

    fn visits(&self) -> impl Iterator<Item = Visit> {
        self.slots.iter().copied().filter_map(Visit::from_slot)
    }

    /// Whether a path to `key` that is cheaper than `path_cost` has been found since.
    pub fn is_outdated(&self, key: u64, path_cost: PathCost) -> bool {
        let mut stored = self.get_probe_sequence(key).map_while(|index| Visit::from_slot(self.slots[index]));
        self.make_visit(key, path_cost)
            .is_ok_and(|visit| !stored.any(|stored| stored.has_same_key_and_cost(&visit) && stored.dominates(&visit)))
    }

    pub fn excludes_no_state(&self) -> bool {
        self.beyond_bound_count == 0
    }

    /// The bound that has prevented the expansion of some state.
    pub fn get_incompleteness_reason(&self) -> Option<Stop> {
        let excluded_visits = self.visits().filter(|visit| visit.depth == BEYOND_BOUND);
        match excluded_visits.map(|visit| visit.preemptions).max()? {
            0 => self.bounds.depth.map(Stop::Depth),
            _ => self.bounds.preemptions.map(Stop::Preemptions),
        }
    }

    pub fn len(&self) -> usize {
        self.used_count
    }

    pub fn keys(&self) -> impl Iterator<Item = u64> {
        self.visits().map(|visit| visit.key)
    }

    pub fn rewrite_keys(&mut self, rewrite: &KeyRewriter) -> Result<(), ResourceError> {
        rewrite_in_place(self.slots.iter_mut().filter(|[_, cost]| *cost != 0).map(|[key, _]| key), rewrite)?;
        self.rehash(self.slots.len())
    }
}
