//! One worker's buffers, with which it hashes the successors of a chunk and groups them by shard.

use super::chunk::Chunk;
use crate::engine::successors::{StateInspector, SuccessorGenerator, SuccessorWorker};
use crate::search::visited::duplicate_filter::DuplicateFilter;
use crate::search::visited::store::StateStore;
use crate::support::bits;
use crate::support::hash::FIBONACCI_MULTIPLIER;

const RECENT_INDEX_BITS: u32 = 14;

pub struct Worker<'a> {
    pub successor_worker: SuccessorWorker<'a>,
    pub(super) buffers: WorkerBuffers,
}

#[derive(Default)]
pub(super) struct WorkerBuffers {
    /// Allocated on first use.
    pub duplicate_filter: Option<DuplicateFilter>,
    pub parents: Vec<u64>,
    /// The hashes of the successors that may be new, and their indices in the batch.
    pub hashes: Vec<u64>,
    pub indices: Vec<u32>,
    /// The hashes of all chunks for one shard.
    pub shard_hashes: Vec<u64>,
    /// Under a bit array: the result of inserting each of `hashes`.
    pub marked_counts: Vec<u32>,
    /// By a hash of its key, the index of a recent successor.
    recent_indices: Vec<u32>,
    destinations: Vec<u32>,
    shard_sizes: Vec<u32>,
    inspector: StateInspector,
    fingerprints: Vec<u64>,
}

impl WorkerBuffers {
    /// Fills the front of `hashes` and `indices`, and returns the number of entries.
    pub fn hash_successors(&mut self, chunk: &mut Chunk, generator: &SuccessorGenerator, store: &StateStore) -> usize {
        let Some(lossy) = &store.lossy else {
            let mixer = store.table.mixer;
            if store.has_numbers() {
                return self.find_first_occurrences(chunk, move |key| mixer.hash(key));
            }
            return self.filter_successors(chunk, move |key| mixer.hash(key));
        };
        let count = self.filter_successors(chunk, |key| key);
        generator.codec.compute_fingerprints(&mut self.inspector, &self.hashes[..count], &mut self.fingerprints);
        lossy.hash_fingerprints(&self.fingerprints, &mut self.hashes);
        count
    }

    /// As [`Self::filter_successors`], for a search that needs the number of a duplicate too. It removes only those
    /// that repeat a successor of the same chunk, and records which.
    #[inline(never)]
    fn find_first_occurrences(&mut self, chunk: &mut Chunk, hash_key: impl Fn(u64) -> u64) -> usize {
        let keys = chunk.batch.keys();
        self.recent_indices.resize(1 << RECENT_INDEX_BITS, 0);
        chunk.first_occurrences.clear();
        chunk.first_occurrences.extend((0..).zip(keys).map(|(index, &key)| {
            let recent =
                &mut self.recent_indices[(key.wrapping_mul(FIBONACCI_MULTIPLIER) >> (64 - RECENT_INDEX_BITS)) as usize];
            // An entry from an earlier chunk is harmless, since the key is compared.
            let candidate = (*recent).min(index);
            *recent = std::hint::select_unpredictable(keys[candidate as usize] == key, candidate, index);
            *recent
        }));
        self.indices.clear();
        for (block, occurrences) in (0..).step_by(64).zip(chunk.first_occurrences.chunks(64)) {
            let is_first =
                bits::pack_bools(occurrences.iter().enumerate().map(|(bit, &first)| first == block + bit as u32));
            self.indices.extend(bits::iter_ones(is_first).map(|bit| block + bit as u32));
        }
        self.hashes.clear();
        self.hashes.extend(self.indices.iter().map(|&index| hash_key(keys[index as usize])));
        self.indices.len()
    }

    #[inline(never)]
    fn filter_successors(&mut self, chunk: &Chunk, hash_key: impl Fn(u64) -> u64) -> usize {
        let keys = chunk.batch.keys();
        if self.indices.len() < keys.len() {
            self.indices.resize(keys.len(), 0);
            self.hashes.resize(keys.len(), 0);
        }
        let (indices, hashes) = (&mut self.indices[..], &mut self.hashes[..]);
        let mut count = 0;
        let filter = self.duplicate_filter.get_or_insert_with(DuplicateFilter::new);
        filter.filter_duplicates(chunk.first_parent, keys, |index, key| {
            (indices[count], hashes[count]) = (index as u32, hash_key(key));
            count += 1;
        });
        count
    }

    /// Copies the first `count` of `hashes` and `indices` to `chunk`, with a stable counting sort by shard.
    #[inline(never)]
    pub fn partition(&mut self, chunk: &mut Chunk, count: usize, shard_count: usize, get_shard: impl Fn(u64) -> usize) {
        let Self { hashes, indices, destinations, shard_sizes, .. } = self;
        let hashes = &hashes[..count];
        shard_sizes.clear();
        shard_sizes.resize(shard_count, 0);
        destinations.clear();
        destinations.extend(hashes.iter().map(|&hash| {
            let size = &mut shard_sizes[get_shard(hash)];
            std::mem::replace(size, *size + 1)
        }));
        chunk.shard_starts.clear();
        chunk.shard_starts.push(0);
        chunk.shard_starts.extend(shard_sizes.iter().scan(0, |end, size| {
            *end += size;
            Some(*end)
        }));
        let starts = &chunk.shard_starts;
        destinations.iter_mut().zip(hashes).for_each(|(destination, &hash)| *destination += starts[get_shard(hash)]);
        // Other cores have read these cache lines. Sequential writes regain exclusive access faster than scattered
        // ones.
        chunk.hashes.clear();
        chunk.hashes.resize(count, 0);
        chunk.indices.resize(count, 0);
        scatter(hashes, destinations, &mut chunk.hashes);
        scatter(&indices[..count], destinations, &mut chunk.indices);
    }
}

/// Reads four items before it writes any, for the reason given in [`crate::support::bits`].
#[inline]
fn scatter<T: Copy>(items: &[T], destinations: &[u32], output: &mut [T]) {
    let (item_groups, last_items) = items.as_chunks::<4>();
    let (destination_groups, last_destinations) = destinations.as_chunks::<4>();
    for (&items, &destinations) in item_groups.iter().zip(destination_groups) {
        (0..4).for_each(|index| output[destinations[index] as usize] = items[index]);
    }
    last_items.iter().zip(last_destinations).for_each(|(&item, &destination)| output[destination as usize] = item);
}
