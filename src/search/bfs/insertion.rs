//! The second and third phases of a parallel round: each shard inserts its successors, and each chunk selects those of
//! its successors that were new.

use std::ops::Range;

use parking_lot::Mutex;

use super::chunk::Chunk;
use super::round::LevelExpander;
use crate::search::visited::bit_array::BitArray;
use crate::search::visited::table::{NumberedHash, PREFETCH_DISTANCE, VisitedTable};
use crate::support::bits;
use crate::support::error::ResourceError;
use crate::support::memory::prefetch;

/// The results of one shard's insertions, chunk after chunk.
#[derive(Default)]
pub(super) struct ShardResults {
    /// Where each chunk's hashes start among those of the shard, and where the last chunk's end.
    starts: Vec<usize>,
    /// For a table: one bit for each hash, which is set if it was new.
    bitmaps: Vec<u64>,
    /// For a bit array: the result of inserting each hash, which is 0 if it was present. For a table that stores state
    /// numbers: the state number of each hash.
    pub values: Vec<u32>,
    /// For a table with numbers: the new hashes, with their provisional numbers.
    pub new_entries: Vec<NumberedHash>,
}

impl ShardResults {
    /// The indices among the shard's hashes of those from the chunk at `position`.
    #[inline]
    pub fn get_range(&self, position: usize) -> Range<usize> {
        self.starts[position]..self.starts[position + 1]
    }

    /// The words of `bitmaps` for the chunk at `position`. Each chunk starts at a word boundary.
    #[inline]
    fn get_bitmap_range(&self, position: usize) -> Range<usize> {
        let range = self.get_range(position);
        let start = range.start / 64 + position;
        start..start + range.len().div_ceil(64)
    }
}

impl LevelExpander<'_> {
    pub(super) fn insert_into_table(&mut self, table: &VisitedTable) -> Result<(), ResourceError> {
        let budget = self.budget;
        self.run_shards(table.shards.len(), |index, chunks, hashes, results| {
            let mut shard = table.shards[index].lock();
            results.bitmaps.clear();
            hashes.iter().take(PREFETCH_DISTANCE).for_each(|&hash| shard.prefetch(hash));
            for position in 0..chunks.len() {
                results.bitmaps.resize(results.get_bitmap_range(position).start, 0);
                let range = results.get_range(position);
                for first in range.clone().step_by(64) {
                    results.bitmaps.push(shard.insert_batch(&hashes[first..], (range.end - first).min(64), budget)?);
                }
            }
            Ok(())
        })?;
        self.run_chunks(|position, chunk, results| {
            results.iter().for_each(|results| prefetch(&results.bitmaps[results.get_bitmap_range(position)]));
            chunk.clear_new_bits();
            for (shard, results) in results.iter().enumerate() {
                let indices = &chunk.indices[chunk.get_shard_range(shard)];
                let is_new = &mut chunk.is_new[..];
                bits::iter_ones_in_words(&results.bitmaps[results.get_bitmap_range(position)])
                    .for_each(|bit| bits::set_bit(is_new, indices[bit]));
            }
            chunk.record_new_states();
        });
        Ok(())
    }

    pub(super) fn insert_into_bit_array(
        &mut self,
        bit_array: &BitArray,
        shard_count: usize,
    ) -> Result<(), ResourceError> {
        bit_array.with_shards(shard_count, |shards| {
            self.run_shards(shards.len(), |index, _, hashes, results| {
                shards[index].lock().insert_all(hashes, &mut results.values);
                Ok(())
            })
        })?;
        self.run_chunks(|position, chunk, results| {
            chunk.clear_new_bits();
            let indices = std::mem::take(&mut chunk.indices);
            for (shard, results) in results.iter().enumerate() {
                let marked_counts = &results.values[results.get_range(position)];
                chunk.store_marked_counts(&indices[chunk.get_shard_range(shard)], marked_counts);
            }
            chunk.indices = indices;
            chunk.record_new_states();
        });
        Ok(())
    }

    /// Calls `insert` in parallel with each shard's index, the valid chunks, and their hashes for that shard.
    pub(super) fn run_shards(
        &mut self,
        shard_count: usize,
        insert: impl Fn(usize, &[&Chunk], &[u64], &mut ShardResults) -> Result<(), ResourceError> + Sync,
    ) -> Result<(), ResourceError> {
        self.shard_results.resize_with(shard_count, Default::default);
        let chunks: Vec<_> = self.chunks.iter_mut().map(|chunk| &*chunk.get_mut()).collect();
        let chunks: Vec<_> = self.order.iter().map(|&task| chunks[task]).collect();
        // Copies of the slices save each worker a cache miss for each chunk.
        let sources: Vec<_> = chunks.iter().map(|chunk| (&chunk.hashes[..], &chunk.shard_starts[..])).collect();
        let status = Mutex::new(Ok(()));
        self.pool.run(shard_count, |worker, index| {
            let hashes = &mut self.workers[worker].lock().buffers.shard_hashes;
            let results = &mut *self.shard_results[index].write();
            let get_source_hashes =
                || sources.iter().map(|(hashes, starts)| &hashes[starts[index] as usize..starts[index + 1] as usize]);
            sources.iter().for_each(|(_, starts)| prefetch(starts));
            get_source_hashes().for_each(prefetch);
            hashes.clear();
            results.starts.clear();
            results.starts.push(0);
            for source in get_source_hashes() {
                hashes.extend_from_slice(source);
                results.starts.push(hashes.len());
            }
            if let Err(error) = insert(index, &chunks, hashes, results) {
                *status.lock() = Err(error);
            }
        });
        status.into_inner()
    }

    /// Calls `process` in parallel with each valid chunk's position in `order`, the chunk, and the results of all
    /// shards.
    pub(super) fn run_chunks(&mut self, process: impl Fn(usize, &mut Chunk, &[&ShardResults]) + Sync) {
        let results: Vec<_> = self.shard_results.iter_mut().map(|results| &*results.get_mut()).collect();
        let schedule = self.schedule;
        let valid_count = self.order.len();
        self.pool.run(schedule.get_task_count(), |_, task| {
            let position = schedule.get_position(task);
            if position < valid_count {
                process(position, &mut self.chunks[task].write(), &results);
            }
        });
    }
}
