//! Hash compaction and bitstate hashing: visited sets that may report a new state as visited.

use super::bit_array::BitArray;
use super::table::VisitedTable;
use crate::engine::successors::{KeyStore, SuccessorGenerator};
use crate::search::Options;
use crate::search::options::Order;
use crate::search::outcome::OmissionEstimate;
use crate::search::path_cost::{PathBounds, PathCost};
use crate::support::error::ResourceError;
use crate::support::hash::{mix, mix_all};
use crate::support::memory::MemoryBudget;

const DEFAULT_BIT_ARRAY_BYTES: u64 = 32 << 20;
const MIN_SUBTREES_TO_COMPACT: u64 = 1 << 18;

pub struct LossyVisitedSet {
    set: LossySet,
    salt: u64,
    /// Present if a state counts as new for each cost at which it is reached.
    bounds: Option<PathBounds>,
    /// A new state is omitted with probability `marked_count / hash_count`.
    marked_count: u64,
    hash_count: f64,
    expected_omission_count: f64,
}

enum LossySet {
    Table { table: VisitedTable, dropped_bits: u32 },
    BitArray(BitArray),
}

impl LossyVisitedSet {
    pub fn with_table(
        bits: u32,
        shard_count: usize,
        options: &Options,
        budget: &MemoryBudget,
    ) -> Result<Self, ResourceError> {
        let set = LossySet::Table { table: VisitedTable::new(bits, shard_count, budget)?, dropped_bits: 64 - bits };
        Ok(Self::new(set, f64::from(bits).exp2(), options))
    }

    /// By default it leaves half of a memory limit to the frontier.
    pub fn with_bit_array(bytes: Option<u64>, options: &Options, budget: &MemoryBudget) -> Result<Self, ResourceError> {
        let bytes = bytes.or(options.max_memory.map(|limit| limit / 2)).unwrap_or(DEFAULT_BIT_ARRAY_BYTES);
        let bit_array = BitArray::new(bytes, budget)?;
        let hash_count = bit_array.get_hash_count();
        Ok(Self::new(LossySet::BitArray(bit_array), hash_count, options))
    }

    fn new(set: LossySet, hash_count: f64, options: &Options) -> Self {
        let mut bounds = options.get_bounds();
        // In breadth-first order, the first path to a state is a shortest one.
        if matches!(options.exploration.order, Order::BreadthFirst) && bounds.preemptions.is_none() {
            bounds.depth = None;
        }
        let salt = mix_all(options.exploration.seed);
        Self {
            set,
            salt,
            bounds: bounds.has_any().then_some(bounds),
            marked_count: 0,
            hash_count,
            expected_omission_count: 0.0,
        }
    }

    pub fn bit_array(&self) -> Option<&BitArray> {
        if let LossySet::BitArray(bit_array) = &self.set { Some(bit_array) } else { None }
    }

    pub(super) fn table(&self) -> Option<&VisitedTable> {
        if let LossySet::Table { table, .. } = &self.set { Some(table) } else { None }
    }

    pub(super) fn table_mut(&mut self) -> Option<&mut VisitedTable> {
        if let LossySet::Table { table, .. } = &mut self.set { Some(table) } else { None }
    }

    /// Writes to `hashes` the value that a shard of the table or of the bit array takes for each fingerprint.
    pub fn hash_fingerprints(&self, fingerprints: &[u64], hashes: &mut [u64]) {
        let pairs = hashes.iter_mut().zip(fingerprints.iter().map(|fingerprint| mix(fingerprint ^ self.salt)));
        match &self.set {
            LossySet::Table { table, dropped_bits } => {
                pairs.for_each(|(output, hash)| *output = table.mixer.hash(hash >> dropped_bits));
            }
            LossySet::BitArray(_) => pairs.for_each(|(output, hash)| *output = hash),
        }
    }

    #[inline]
    pub fn prefetch(&mut self, fingerprint: u64) {
        let hash = mix(fingerprint ^ self.salt);
        match &mut self.set {
            LossySet::Table { table, dropped_bits } => table.prefetch(hash >> *dropped_bits),
            LossySet::BitArray(bit_array) => bit_array.as_shard().prefetch(hash),
        }
    }

    /// Returns whether the state appears to be new.
    #[inline]
    pub fn insert(
        &mut self,
        fingerprint: u64,
        path_cost: PathCost,
        budget: &MemoryBudget,
    ) -> Result<bool, ResourceError> {
        let cost = self.bounds.map(|bounds| bounds.project_cost(path_cost)).map_or(0, |cost| {
            mix_all([cost.depth, cost.preemptions.into(), cost.last_thread.map_or(u64::MAX, u64::from)])
        });
        let hash = mix(fingerprint ^ self.salt ^ cost);
        let marked_count = match &mut self.set {
            LossySet::Table { table, dropped_bits } => table.insert(hash >> *dropped_bits, budget)?.into(),
            LossySet::BitArray(bit_array) => bit_array.as_shard().insert(hash),
        };
        if marked_count > 0 {
            self.record_insertion(marked_count);
        }
        Ok(marked_count > 0)
    }

    /// Updates the estimate for a new state whose insertion has marked `marked_count` hash values as visited.
    #[inline]
    pub fn record_insertion(&mut self, marked_count: u32) {
        // The expected number of omissions for each successful insertion.
        self.expected_omission_count +=
            self.marked_count as f64 / (self.hash_count - self.marked_count as f64).max(1.0);
        self.marked_count += u64::from(marked_count);
    }

    pub fn get_omission_estimate(&self) -> OmissionEstimate {
        OmissionEstimate { expected_states: self.expected_omission_count }
    }
}

/// Decides when a search that keeps no visited keys frees the subtrees that only expanded states have used.
pub struct CompactionSchedule {
    max_subtree_count: u64,
}

impl Default for CompactionSchedule {
    fn default() -> Self {
        Self { max_subtree_count: MIN_SUBTREES_TO_COMPACT }
    }
}

impl CompactionSchedule {
    pub fn is_due(&self, generator: &SuccessorGenerator) -> bool {
        generator.codec.count_tree_entries() > self.max_subtree_count
    }

    /// Changes the meaning of keys.
    pub fn compact(
        &mut self,
        generator: &mut SuccessorGenerator,
        frontier: &mut dyn KeyStore,
    ) -> Result<(), ResourceError> {
        generator.codec.collect_garbage(frontier)?;
        // The interval amortizes the pass over the frontier.
        let live_count = generator.codec.count_tree_entries();
        self.max_subtree_count = live_count + live_count.max(frontier.count_states() / 4).max(MIN_SUBTREES_TO_COMPACT);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn omission_estimate_is_within_15_percent_of_actual_count() {
        let options = Options::default();
        let budget = MemoryBudget::new(None);
        for visited in [
            LossyVisitedSet::with_table(24, 8, &options, &budget),
            LossyVisitedSet::with_bit_array(Some(64 << 10), &options, &budget),
        ] {
            let mut visited = visited.unwrap();
            let omitted_count =
                (0..150_000).filter(|&state| !visited.insert(state, PathCost::default(), &budget).unwrap()).count();
            let expected = visited.get_omission_estimate().expected_states;
            assert!(
                omitted_count > 500 && (expected / omitted_count as f64 - 1.0).abs() < 0.15,
                "{expected} for {omitted_count}"
            );
        }
    }
}
