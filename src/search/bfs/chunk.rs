//! The successors of consecutive states of the queue: the unit of work in a round.

use std::ops::Range;

use crate::engine::successors::SuccessorBatch;
use crate::search::predecessors::{Predecessor, PredecessorBatch};
use crate::search::visited::lossy::LossyVisitedSet;
use crate::support::bits;
use crate::temporal::graph::NodeId;

/// A [`Predecessor`] whose parent is counted from the first parent of a chunk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LocalPredecessor {
    pub parent: u32,
    pub successor: u32,
}

#[derive(Default)]
pub struct Chunk {
    pub batch: SuccessorBatch,
    /// The state number of its first parent.
    pub first_parent: u64,
    /// The predecessor of each key, if another process generated `batch`. Otherwise empty.
    pub remote_predecessors: Vec<LocalPredecessor>,
    pub new_keys: Vec<u64>,
    /// The predecessor of each of `new_keys`.
    pub predecessors: PredecessorBatch,
    /// The hashes of the successors that may be new, grouped by shard.
    pub(super) hashes: Vec<u64>,
    /// For each of `hashes`, its index in the batch.
    pub(super) indices: Vec<u32>,
    /// Where each shard's hashes start, and where the last shard's end.
    pub(super) shard_starts: Vec<u32>,
    /// The number of each successor, if the search numbers its states.
    pub(super) targets: Vec<NodeId>,
    /// If the search numbers its states: for each successor, its own index or that of an earlier, equal one.
    pub(super) first_occurrences: Vec<u32>,
    /// One bit for each successor.
    pub(super) is_new: Vec<u64>,
    /// In a bitstate search: for each new successor, the number of hash values that its insertion marked as visited.
    /// The entries of other successors are stale.
    marked_counts: Vec<u32>,
}

impl Chunk {
    pub(super) fn get_shard_range(&self, shard: usize) -> Range<usize> {
        self.shard_starts[shard] as usize..self.shard_starts[shard + 1] as usize
    }

    /// Gives each duplicate the target of its first occurrence.
    pub(super) fn copy_targets_to_duplicates(&mut self) {
        for (index, &first) in self.first_occurrences.iter().enumerate() {
            self.targets[index] = self.targets[first as usize];
        }
    }

    pub(super) fn clear_new_bits(&mut self) {
        self.is_new.clear();
        self.is_new.resize(self.batch.keys().len().div_ceil(64), 0);
    }

    /// Stores the results of inserting the successors at `indices` into a bit array. Those with a count of 0 are not
    /// new.
    #[inline]
    pub(super) fn store_marked_counts(&mut self, indices: &[u32], marked_counts: &[u32]) {
        self.marked_counts.resize(self.batch.keys().len(), 0);
        for (indices, counts) in indices.chunks(64).zip(marked_counts.chunks(64)) {
            for bit in bits::iter_ones(bits::pack_bools(counts.iter().map(|&count| count > 0))) {
                bits::set_bit(&mut self.is_new, indices[bit]);
                self.marked_counts[indices[bit] as usize] = counts[bit];
            }
        }
    }

    /// Fills `new_keys` and `predecessors` with the successors whose bits are set in `is_new`.
    #[inline(never)]
    pub(super) fn record_new_states(&mut self) {
        let is_new = &self.is_new[..];
        self.new_keys.clear();
        self.predecessors.clear();
        let keys = self.batch.keys();
        let ends = &self.batch.ends[..];
        if !self.remote_predecessors.is_empty() {
            return bits::iter_ones_in_words(is_new).for_each(|index| {
                let LocalPredecessor { parent, successor } = self.remote_predecessors[index];
                self.new_keys.push(keys[index]);
                self.predecessors.push(Predecessor { parent: self.first_parent + u64::from(parent), successor });
            });
        }
        let mut parent = 0;
        for index in bits::iter_ones_in_words(is_new) {
            let has_ended = |parent: usize| usize::from(ends.get(parent).is_some_and(|&end| end as usize <= index));
            // Most new states are within four parents of the previous one, and are found without a branch.
            parent += has_ended(parent) + has_ended(parent + 1) + has_ended(parent + 2) + has_ended(parent + 3);
            while has_ended(parent) == 1 {
                parent += 1;
            }
            let start = parent.checked_sub(1).map_or(0, |previous| ends[previous]);
            self.new_keys.push(keys[index]);
            self.predecessors
                .push(Predecessor { parent: self.first_parent + parent as u64, successor: index as u32 - start });
        }
    }

    /// Shuffles the new successors of each parent. Its use of `rng` does not depend on chunk boundaries.
    #[inline(never)]
    pub(super) fn shuffle_new_states(&mut self, rng: &mut fastrand::Rng) {
        let mut states = Vec::with_capacity(self.new_keys.len());
        states.extend(self.predecessors.iter().zip(self.new_keys.drain(..)));
        for siblings in states.chunk_by_mut(|(left, _), (right, _)| left.parent == right.parent) {
            rng.shuffle(siblings);
        }
        self.predecessors.clear();
        for (predecessor, key) in states {
            self.predecessors.push(predecessor);
            self.new_keys.push(key);
        }
    }

    /// Adds the new states to the estimate in successor order, so that it does not depend on the number of shards.
    pub(super) fn update_omission_estimate(&self, lossy: &mut LossyVisitedSet) {
        if lossy.bit_array().is_none() {
            return self.new_keys.iter().for_each(|_| lossy.record_insertion(1));
        }
        for index in bits::iter_ones_in_words(&self.is_new) {
            lossy.record_insertion(self.marked_counts[index]);
        }
    }
}
