//! One shard of the table. One worker at a time fills it, and it grows independently.

use std::ops::Range;

use rustc_hash::FxHashSet;
use wide::i16x16;

use crate::support::error::ResourceError;
use crate::support::hash::map_to_bucket;
use crate::support::memory::{HUGE_PAGE_BYTES, MappedArray, MemoryBudget};

type Bucket = [u8; 64];

/// An entry's low bits are its distance from its home bucket plus one, so no entry is 0.
const DISTANCE_BITS: u32 = 3;
const MAX_PROBE_LENGTH: usize = (1 << DISTANCE_BITS) - 1;
pub const MIN_BUCKETS: usize = 8;
pub const PREFETCH_DISTANCE: usize = 24;

/// What a full shard does with a new key.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FullPolicy {
    /// Grows, or fails.
    Fail,
    /// Grows, or else stores the key in `overflow`. The search must stop soon.
    Overflow,
    /// Removes all entries.
    Clear,
}

/// Buckets of one cache line: the low 16 bits of each entry, which are compared at once, and then the rest of each.
pub struct Shard {
    buckets: MappedArray<Bucket>,
    /// The number that is stored with the entry in each slot, if the shard stores numbers.
    pub(super) numbers: Option<MappedArray<u32>>,
    /// The number of buckets that hashes map to. `MAX_PROBE_LENGTH` more take their overflow.
    home_bucket_count: u64,
    shard_hash_bits: u32,
    remainder_mask: u64,
    /// The bytes of an entry past its first two.
    tail_bytes: usize,
    slots_per_bucket: usize,
    /// The number of insertions until the shard is full.
    remaining_capacity: usize,
    pub(super) full_policy: FullPolicy,
    pub(super) overflow: FxHashSet<u64>,
}

const BUCKETS_PER_PAGE: usize = HUGE_PAGE_BYTES / size_of::<Bucket>();

fn round_to_pages(bucket_count: usize) -> usize {
    if bucket_count < BUCKETS_PER_PAGE / 2 {
        bucket_count
    } else {
        bucket_count.next_multiple_of(BUCKETS_PER_PAGE) - MAX_PROBE_LENGTH
    }
}

/// Slots are indexed across all buckets.
pub(super) enum ProbeResult {
    Present(usize),
    Inserted(usize),
    Full,
}

impl Shard {
    /// Returns the number of hash bits in an entry, and the entry's size in bytes.
    fn get_entry_size(shard_hash_bits: u32, bucket_count: usize) -> (u32, usize) {
        let remainder_bits = (1u64 << shard_hash_bits).div_ceil(bucket_count as u64).next_power_of_two().ilog2();
        (remainder_bits, (remainder_bits + DISTANCE_BITS).div_ceil(8).max(4) as usize)
    }

    pub(super) fn new(shard_hash_bits: u32, bucket_count: usize, budget: &MemoryBudget) -> Result<Self, ResourceError> {
        let home_bucket_count = bucket_count as u64;
        let (remainder_bits, entry_bytes) = Self::get_entry_size(shard_hash_bits, bucket_count);
        let slots_per_bucket = size_of::<Bucket>() / entry_bytes;
        Ok(Self {
            buckets: MappedArray::new(bucket_count + MAX_PROBE_LENGTH, budget)?,
            numbers: None,
            home_bucket_count,
            shard_hash_bits,
            remainder_mask: (1 << remainder_bits) - 1,
            tail_bytes: entry_bytes - 2,
            slots_per_bucket,
            remaining_capacity: bucket_count * slots_per_bucket / 8 * 7,
            full_policy: FullPolicy::Fail,
            overflow: FxHashSet::default(),
        })
    }

    /// Sizes an empty shard for `key_count` keys.
    pub(super) fn reserve(&mut self, key_count: usize, budget: &MemoryBudget) -> Result<(), ResourceError> {
        // More buckets make entries shorter, so the first estimate is too high.
        let get_bucket_count = |slots_per_bucket: usize| (key_count / 3 * 4 / slots_per_bucket).max(MIN_BUCKETS);
        let (_, entry_bytes) = Self::get_entry_size(self.shard_hash_bits, get_bucket_count(16));
        let slots_per_bucket = size_of::<Bucket>() / entry_bytes;
        self.create_resized(round_to_pages(get_bucket_count(slots_per_bucket)), budget).map(|larger| *self = larger)
    }

    /// Converts an empty shard to a cache of at most `bytes`.
    pub(super) fn convert_to_cache(&mut self, bytes: usize, budget: &MemoryBudget) -> Result<(), ResourceError> {
        let bucket_count = bytes / size_of::<Bucket>();
        let bucket_count = if bucket_count > BUCKETS_PER_PAGE {
            bucket_count / BUCKETS_PER_PAGE * BUCKETS_PER_PAGE - MAX_PROBE_LENGTH
        } else {
            bucket_count
        };
        self.full_policy = FullPolicy::Clear;
        self.create_resized(bucket_count.max(MIN_BUCKETS), budget).map(|cache| *self = cache)
    }

    /// An empty shard with the same settings and `bucket_count` buckets.
    fn create_resized(&self, bucket_count: usize, budget: &MemoryBudget) -> Result<Self, ResourceError> {
        let mut shard =
            Self { full_policy: self.full_policy, ..Self::new(self.shard_hash_bits, bucket_count, budget)? };
        if self.numbers.is_some() {
            shard.enable_numbers(budget)?;
        }
        Ok(shard)
    }

    /// Makes an empty shard store a number with each hash.
    pub(super) fn enable_numbers(&mut self, budget: &MemoryBudget) -> Result<(), ResourceError> {
        self.numbers = Some(MappedArray::new(self.buckets.len() * self.slots_per_bucket, budget)?);
        Ok(())
    }

    #[inline]
    fn get_home_bucket(&self, hash: u64) -> usize {
        map_to_bucket(hash << (64 - self.shard_hash_bits), self.home_bucket_count as usize)
    }

    #[inline]
    pub(super) fn get_home_slots(&self, hash: u64) -> Range<usize> {
        let start = self.get_home_bucket(hash) * self.slots_per_bucket;
        start..start + self.slots_per_bucket
    }

    #[inline]
    pub fn prefetch(&self, hash: u64) {
        self.buckets.prefetch(self.get_home_bucket(hash));
    }

    /// The offset of the eight bytes that end with the tail of `slot`.
    #[inline]
    fn get_tail_offset(&self, slot: usize) -> usize {
        (2 * self.slots_per_bucket + (slot + 1) * self.tail_bytes - 8).min(56)
    }

    #[inline]
    fn read_tail(&self, bucket: &Bucket, slot: usize) -> u64 {
        u64::from_le_bytes(*bucket[self.get_tail_offset(slot)..].first_chunk().expect("within the bucket"))
            >> (64 - 8 * self.tail_bytes)
    }

    #[inline(always)]
    pub(super) fn try_insert(&mut self, hash: u64) -> ProbeResult {
        let home = self.get_home_bucket(hash);
        let slot_mask = (1u32 << self.slots_per_bucket) - 1;
        let mut entry = (hash & self.remainder_mask) << DISTANCE_BITS;
        for bucket_index in home..home + MAX_PROBE_LENGTH {
            entry += 1;
            let bucket = &self.buckets[bucket_index];
            let heads: i16x16 = bytemuck::pod_read_unaligned(&bucket[..32]);
            let mut matches = heads.simd_eq(i16x16::splat(entry as i16)).to_bitmask() & slot_mask;
            while matches != 0 {
                let slot = matches.trailing_zeros() as usize;
                if self.read_tail(bucket, slot) == entry >> 16 {
                    return ProbeResult::Present(bucket_index * self.slots_per_bucket + slot);
                }
                matches &= matches - 1;
            }
            let free_mask = heads.simd_eq(i16x16::splat(0)).to_bitmask() & slot_mask;
            if free_mask != 0 {
                if self.remaining_capacity == 0 {
                    break;
                }
                self.remaining_capacity -= 1;
                let slot = free_mask.trailing_zeros() as usize;
                self.write_entry(bucket_index, slot, entry);
                return ProbeResult::Inserted(bucket_index * self.slots_per_bucket + slot);
            }
        }
        ProbeResult::Full
    }

    #[inline(always)]
    fn write_entry(&mut self, bucket_index: usize, slot: usize, entry: u64) {
        let tail_offset = self.get_tail_offset(slot);
        let shift = 64 - 8 * self.tail_bytes;
        let bucket = &mut self.buckets[bucket_index];
        let bytes: &mut [u8; 8] = bucket[tail_offset..].first_chunk_mut().expect("within the bucket");
        *bytes = (u64::from_le_bytes(*bytes) | entry >> 16 << shift).to_le_bytes();
        bucket[2 * (slot & 15)..][..2].copy_from_slice(&(entry as u16).to_ne_bytes());
    }

    /// Inserts `hash`, which must be absent, and returns its slot. `fill_counts` has each bucket's entry count. `None`
    /// if the shard is full.
    #[inline(always)]
    fn append(&mut self, hash: u64, fill_counts: &mut [u8]) -> Option<usize> {
        let home = self.get_home_bucket(hash);
        let distance = fill_counts[home..][..MAX_PROBE_LENGTH]
            .iter()
            .position(|&count| usize::from(count) < self.slots_per_bucket)?;
        self.remaining_capacity = self.remaining_capacity.checked_sub(1)?;
        let slot = fill_counts[home + distance].into();
        self.write_entry(home + distance, slot, (hash & self.remainder_mask) << DISTANCE_BITS | (distance as u64 + 1));
        fill_counts[home + distance] += 1;
        Some((home + distance) * self.slots_per_bucket + slot)
    }

    /// Returns whether the hash is new.
    #[inline]
    pub fn insert(&mut self, hash: u64, budget: &MemoryBudget) -> Result<bool, ResourceError> {
        loop {
            match self.try_insert(hash) {
                ProbeResult::Present(_) => return Ok(false),
                ProbeResult::Inserted(_) => return Ok(true),
                ProbeResult::Full if self.grow_or_clear(budget)? => {}
                ProbeResult::Full => return Ok(self.insert_overflow(hash)),
            }
        }
    }

    /// Returns whether the shard now has free capacity.
    #[cold]
    pub(super) fn grow_or_clear(&mut self, budget: &MemoryBudget) -> Result<bool, ResourceError> {
        match self.full_policy {
            FullPolicy::Fail => self.grow(budget).map(|()| true),
            // After growing, keys in `overflow` would be inserted again and reported as new.
            FullPolicy::Overflow => Ok(self.overflow.is_empty() && self.grow(budget).is_ok()),
            FullPolicy::Clear => {
                self.buckets.fill([0; _]);
                self.remaining_capacity = self.home_bucket_count as usize * self.slots_per_bucket / 8 * 7;
                Ok(true)
            }
        }
    }

    #[cold]
    pub(super) fn insert_overflow(&mut self, hash: u64) -> bool {
        self.overflow.insert(hash)
    }

    /// Inserts the first `count` of `hashes`, at most 64, and returns a bit mask of the new ones. Prefetches later
    /// hashes, so that cache misses overlap.
    #[inline(never)]
    pub fn insert_batch(&mut self, hashes: &[u64], count: usize, budget: &MemoryBudget) -> Result<u64, ResourceError> {
        let mut new_mask = 0;
        for (index, &hash) in hashes[..count].iter().enumerate() {
            if let Some(&later_hash) = hashes.get(index + PREFETCH_DISTANCE) {
                self.prefetch(later_hash);
            }
            new_mask |= u64::from(self.insert(hash, budget)?) << index;
        }
        Ok(new_mask)
    }

    /// Visits the low `shard_hash_bits` of each stored hash, with its slot.
    pub(super) fn try_for_each<E>(&self, mut visit: impl FnMut(u64, usize) -> Result<(), E>) -> Result<(), E> {
        // The minimum hash of each recent home bucket. With an entry's remainder, it determines the full hash.
        let mut min_hash = [0u64; MAX_PROBE_LENGTH + 1];
        for (bucket_index, bucket) in self.buckets.iter().enumerate() {
            min_hash.rotate_right(1);
            min_hash[1] =
                ((bucket_index as u128) << self.shard_hash_bits).div_ceil(self.home_bucket_count.into()) as u64;
            let (head_bytes, _) = bucket.as_chunks();
            let heads = head_bytes.iter().map(|&head| u64::from(u16::from_ne_bytes(head)));
            for (slot, head) in heads.take(self.slots_per_bucket).take_while(|&head| head != 0).enumerate() {
                let entry = self.read_tail(bucket, slot) << 16 | head;
                let min_hash = min_hash[entry as usize & MAX_PROBE_LENGTH];
                let shard_hash = min_hash + ((entry >> DISTANCE_BITS).wrapping_sub(min_hash) & self.remainder_mask);
                visit(shard_hash, bucket_index * self.slots_per_bucket + slot)?;
            }
        }
        Ok(())
    }

    /// Hashes keep their order, so memory access is sequential. Falls back to a smaller size if allocation fails.
    #[cold]
    fn grow(&mut self, budget: &MemoryBudget) -> Result<(), ResourceError> {
        let mut home_bucket_count = self.home_bucket_count as usize;
        loop {
            let preferred_count = if home_bucket_count < BUCKETS_PER_PAGE / 8 {
                4 * home_bucket_count
            } else if home_bucket_count < 4 * BUCKETS_PER_PAGE {
                2 * home_bucket_count
            } else {
                home_bucket_count / 2 * 3
            };
            let allocate_shard = |bucket_count| self.create_resized(round_to_pages(bucket_count), budget);
            let mut larger = allocate_shard(preferred_count)
                .or_else(|_| allocate_shard(home_bucket_count + home_bucket_count / 8 + MAX_PROBE_LENGTH + 1))?;
            // The counts avoid reading a bucket that has just been written.
            let mut fill_counts = vec![0u8; larger.buckets.len()];
            let copy_result = match (&self.numbers, larger.numbers.take()) {
                (Some(old_numbers), Some(mut numbers)) => self
                    .try_for_each(|hash, old_slot| {
                        larger
                            .append(hash, &mut fill_counts)
                            .map(|slot| numbers[slot] = old_numbers[old_slot])
                            .ok_or(())
                    })
                    .map(|()| larger.numbers = Some(numbers)),
                _ => self.try_for_each(|hash, _| larger.append(hash, &mut fill_counts).map(drop).ok_or(())),
            };
            if copy_result.is_ok() {
                *self = larger;
                return Ok(());
            }
            home_bucket_count = larger.home_bucket_count as usize;
        }
    }
}
