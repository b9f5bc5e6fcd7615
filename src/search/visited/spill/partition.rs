//! The visited keys and the candidates of one hash partition. One worker at a time processes it.

use std::io;

use fixedbitset::FixedBitSet;

use super::bloom_filter::BloomFilter;
use super::sorted_run::SortedRun;
use super::{KEYS_PER_READ, SpillConfig};

#[derive(Default)]
pub struct DiskPartition {
    /// Disjoint. Each run is more than twice as long as the next, so their count is logarithmic.
    runs: Vec<SortedRun>,
    pub filter: BloomFilter,
    /// In discovery order.
    pub candidates: Vec<u64>,
    /// One bit for each candidate, set by [`Self::deduplicate_candidates`].
    pub is_new: FixedBitSet,
}

impl DiskPartition {
    /// The temporary memory for sorting one candidate.
    pub const SORTING_BYTES: usize = size_of::<(u64, u32)>() + size_of::<u32>();

    pub fn new(filter: BloomFilter) -> Self {
        Self { filter, ..Self::default() }
    }

    pub fn deduplicate_candidates(&mut self, config: SpillConfig) -> io::Result<()> {
        let mut sorted: Vec<(u64, u32)> = self.candidates.iter().copied().zip(0..).collect();
        sorted.sort_unstable_by_key(|&(key, _)| key);
        sorted.dedup_by(|&mut (key, index), &mut (first_key, ref mut first_index)| {
            *first_index = if key == first_key { index.min(*first_index) } else { *first_index };
            key == first_key
        });
        self.is_new = FixedBitSet::with_capacity(self.candidates.len());
        let mut filter_hits = vec![0; sorted.len()];
        let mut hit_count = 0;
        for (index, &(key, candidate_index)) in (0u32..).zip(&sorted) {
            let may_be_visited = self.filter.test_and_insert(key);
            filter_hits[hit_count] = index;
            hit_count += usize::from(may_be_visited);
            self.is_new.set(candidate_index as usize, !may_be_visited);
        }
        filter_hits.truncate(hit_count);
        // Search the newest runs first, since a duplicate is most likely a recent state.
        self.runs.iter().rev().try_for_each(|run| {
            run.remove_present(&mut filter_hits, |index| {
                let (key, _) = sorted[index as usize];
                key
            })
        })?;
        filter_hits.into_iter().for_each(|index| {
            let (_, candidate_index) = sorted[index as usize];
            self.is_new.insert(candidate_index as usize);
        });
        let mut run = SortedRun::default();
        for candidates in sorted.chunks(KEYS_PER_READ) {
            let new_candidates = candidates.iter().filter(|&&(_, index)| self.is_new.contains(index as usize));
            run.extend(config, &new_candidates.map(|&(key, _)| key).collect::<Vec<_>>())?;
        }
        drop(sorted);
        self.push_run(run, config)
    }

    /// Writes the candidates as a run. They must be distinct and new.
    pub fn flush(&mut self, config: SpillConfig) -> io::Result<()> {
        let mut run = SortedRun::default();
        self.candidates.sort_unstable();
        self.candidates.iter().for_each(|&key| _ = self.filter.test_and_insert(key));
        run.extend(config, &self.candidates)?;
        self.candidates.clear();
        self.push_run(run, config)
    }

    fn push_run(&mut self, mut run: SortedRun, config: SpillConfig) -> io::Result<()> {
        while let Some(last) = self.runs.pop_if(|last| last.keys.len() <= 2 * run.keys.len()) {
            run = last.merge(&run, config)?;
        }
        run.keys.flush()?;
        self.runs.extend(Some(run).filter(|run| run.keys.len() > 0));
        Ok(())
    }

    pub fn take_visited(&mut self) -> Self {
        self.filter = BloomFilter::new(std::mem::take(&mut self.filter).size_in_bytes());
        Self { runs: std::mem::take(&mut self.runs), ..Self::default() }
    }

    pub fn for_each_batch(&self, mut visit: impl FnMut(&mut Vec<u64>) -> io::Result<()>) -> io::Result<()> {
        self.runs.iter().try_for_each(|run| run.keys.for_each_batch(0, &mut visit))
    }

    pub fn sample_keys(&self, step: u64, sample: &mut Vec<u64>) -> io::Result<()> {
        let mut key = Vec::new();
        for SortedRun { keys, .. } in &self.runs {
            for index in (step / 2..keys.len()).step_by(step as usize) {
                keys.read(index..index + 1, &mut key)?;
                sample.extend(&key);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn only_first_occurrence_of_a_key_is_new() {
        let directory = tempfile::tempdir().unwrap();
        let config = SpillConfig { directory: directory.path(), buffer_bytes: 1_000 };
        let mut rng = fastrand::Rng::with_seed(3);
        let mut partition = DiskPartition::default();
        let mut seen = BTreeSet::new();
        partition.filter = BloomFilter::new(1 << 15);
        for round in 0..60 {
            partition.filter.shrink(1 << (15 - round / 10));
            // Dense and sparse batches, with keys at both ends of the range.
            let count = rng.usize(..[5, 200, 8_000][round % 3]);
            let generate_key = |_| if rng.bool() { rng.u64(..60_000) } else { u64::MAX - rng.u64(..60_000) };
            partition.candidates = (0..count).map(generate_key).chain([0, u64::MAX]).collect();
            partition.deduplicate_candidates(config).unwrap();
            for (candidate_index, &key) in partition.candidates.iter().enumerate() {
                assert_eq!(partition.is_new.contains(candidate_index), seen.insert(key), "{key} in round {round}");
            }
        }
        let mut stored_keys = Vec::new();
        let collect_keys = |keys: &mut Vec<u64>| {
            stored_keys.append(keys);
            Ok(())
        };
        partition.for_each_batch(collect_keys).unwrap();
        stored_keys.sort_unstable();
        assert!(seen.len() > 40_000 && stored_keys.iter().eq(&seen));
        assert_eq!(std::fs::read_dir(directory.path()).unwrap().count(), 0);
    }
}
