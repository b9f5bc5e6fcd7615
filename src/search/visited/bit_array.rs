//! The bit array of a bitstate search: a Bloom filter in which the bits of a state lie in one cache line.

use parking_lot::Mutex;

use super::table::PREFETCH_DISTANCE;
use crate::support::error::ResourceError;
use crate::support::hash::map_to_bucket;
use crate::support::memory::{MappedArray, MemoryBudget, prefetch};

const BITS_PER_LINE: u64 = 512;
const BITS_PER_STATE: u32 = 3;

type Line = [u8; 64];

pub struct BitArray {
    lines: Mutex<MappedArray<Line>>,
    line_count: usize,
}

/// A range of lines. Hashes in different shards share no bit, so shards can be filled in parallel.
pub struct BitArrayShard<'s> {
    lines: &'s mut [Line],
    first_line: usize,
    total_line_count: usize,
}

impl BitArray {
    pub fn new(bytes: u64, budget: &MemoryBudget) -> Result<Self, ResourceError> {
        let line_count = (bytes / size_of::<Line>() as u64).clamp(1, 1 << 36) as usize;
        Ok(Self { lines: Mutex::new(MappedArray::new(line_count, budget)?), line_count })
    }

    /// The number of hash values that it distinguishes.
    pub fn get_hash_count(&self) -> f64 {
        self.line_count as f64 * BITS_PER_LINE.pow(BITS_PER_STATE) as f64
    }

    #[inline]
    pub fn as_shard(&mut self) -> BitArrayShard<'_> {
        BitArrayShard { lines: self.lines.get_mut(), first_line: 0, total_line_count: self.line_count }
    }

    fn get_lines_per_shard(&self, max_shard_count: usize) -> usize {
        self.line_count.div_ceil(max_shard_count).next_power_of_two()
    }

    /// Maps a hash to its index among the shards of [`Self::with_shards`].
    pub fn get_shard_function(&self, max_shard_count: usize) -> impl Fn(u64) -> usize + use<> {
        let line_count = self.line_count;
        let shift = self.get_lines_per_shard(max_shard_count).ilog2();
        move |hash| map_to_bucket(hash, line_count) >> shift
    }

    pub fn with_shards<T>(&self, max_shard_count: usize, fill: impl FnOnce(&[Mutex<BitArrayShard>]) -> T) -> T {
        let lines_per_shard = self.get_lines_per_shard(max_shard_count);
        let mut lines = self.lines.lock();
        let shards = lines.chunks_mut(lines_per_shard).enumerate().map(|(index, lines)| {
            Mutex::new(BitArrayShard { lines, first_line: index * lines_per_shard, total_line_count: self.line_count })
        });
        fill(&shards.collect::<Vec<_>>())
    }
}

impl BitArrayShard<'_> {
    #[inline]
    fn get_line_index(&self, hash: u64) -> usize {
        map_to_bucket(hash, self.total_line_count) - self.first_line
    }

    #[inline]
    pub fn prefetch(&self, hash: u64) {
        prefetch(&self.lines[self.get_line_index(hash)]);
    }

    /// Overwrites `marked_counts` with the result of [`Self::insert`] for each of `hashes`.
    #[inline(never)]
    pub fn insert_all(&mut self, hashes: &[u64], marked_counts: &mut Vec<u32>) {
        hashes.iter().take(PREFETCH_DISTANCE).for_each(|&hash| self.prefetch(hash));
        marked_counts.resize(hashes.len(), 0);
        for (index, (&hash, marked_count)) in hashes.iter().zip(marked_counts).enumerate() {
            if let Some(&later_hash) = hashes.get(index + PREFETCH_DISTANCE) {
                self.prefetch(later_hash);
            }
            *marked_count = self.insert(hash);
        }
    }

    /// Sets the bits of `hash`. Returns the number of hash values that this marks as visited: 0 if all bits were set.
    #[inline(always)]
    pub fn insert(&mut self, hash: u64) -> u32 {
        let line = &mut self.lines[self.get_line_index(hash)];
        let bits: [_; BITS_PER_STATE as usize] =
            std::array::from_fn(|index| (hash >> (index as u32 * BITS_PER_LINE.ilog2())) % BITS_PER_LINE);
        let is_set = |line: &Line, bit: u64| line[bit as usize / 8] >> (bit % 8) & 1 == 1;
        if bits.iter().fold(true, |are_all_set, &bit| are_all_set & is_set(line, bit)) {
            return 0;
        }
        let (words, _) = line.as_chunks();
        let old_count: u32 = words.iter().map(|&word| u64::from_ne_bytes(word).count_ones()).sum();
        let mut new_count = old_count;
        for bit in bits {
            new_count += u32::from(!is_set(line, bit));
            line[bit as usize / 8] |= 1 << (bit % 8);
        }
        new_count.pow(BITS_PER_STATE) - old_count.pow(BITS_PER_STATE)
    }
}
