//! The set of visited keys, stored exactly in fewer bits than a key has.
//!
//! A key is hashed by an invertible mixer. The top bits of the result pick a shard and a bucket,
//! so the bucket need only hold the remaining bits.

mod numbered;
mod shard;

use crossbeam_utils::CachePadded;
use parking_lot::Mutex;

pub use self::numbered::NumberedHash;
use self::shard::MIN_BUCKETS;
pub use self::shard::{FullPolicy, PREFETCH_DISTANCE, Shard};
use crate::support::error::ResourceError;
use crate::support::memory::MemoryBudget;

const FIRST_MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;
const SECOND_MULTIPLIER: u64 = 0xd6e8_feb8_6659_fd93;

/// The inverse of an odd number modulo 2^64, by Newton's method.
const fn compute_modular_inverse(odd: u64) -> u64 {
    let mut inverse = odd;
    let mut round = 0;
    while round < 5 {
        inverse = inverse.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(inverse)));
        round += 1;
    }
    inverse
}

/// A permutation of the keys of some width.
#[derive(Clone, Copy)]
pub struct KeyMixer {
    mask: u64,
    half_bits: u32,
    /// The number of hash bits below the shard index.
    shard_hash_bits: u32,
}

impl KeyMixer {
    #[inline]
    pub fn hash(self, key: u64) -> u64 {
        self.mix(key, FIRST_MULTIPLIER, SECOND_MULTIPLIER)
    }

    fn invert_hash(self, hash: u64) -> u64 {
        self.mix(
            hash,
            const { compute_modular_inverse(SECOND_MULTIPLIER) },
            const { compute_modular_inverse(FIRST_MULTIPLIER) },
        )
    }

    #[inline]
    fn mix(self, word: u64, first_multiplier: u64, second_multiplier: u64) -> u64 {
        let word = word.wrapping_mul(first_multiplier) & self.mask;
        (word ^ word >> self.half_bits).wrapping_mul(second_multiplier) & self.mask
    }

    #[inline]
    pub fn get_shard_index(self, hash: u64) -> usize {
        (hash >> self.shard_hash_bits) as usize
    }
}

pub struct VisitedTable {
    pub mixer: KeyMixer,
    pub shards: Vec<CachePadded<Mutex<Shard>>>,
}

impl VisitedTable {
    /// `shard_count` is a power of two, from 2.
    pub fn new(key_bits: u32, shard_count: usize, budget: &MemoryBudget) -> Result<Self, ResourceError> {
        let bits = key_bits.max(24);
        let mixer = KeyMixer {
            mask: u64::MAX >> (64 - bits),
            half_bits: bits.div_ceil(2),
            shard_hash_bits: bits - shard_count.ilog2(),
        };
        let shards = (0..shard_count)
            .map(|_| Shard::new(mixer.shard_hash_bits, MIN_BUCKETS, budget).map(|shard| Mutex::new(shard).into()))
            .collect::<Result<_, _>>()?;
        Ok(Self { mixer, shards })
    }

    pub fn key_bits(&self) -> u32 {
        self.mixer.mask.count_ones()
    }

    fn shards_mut(&mut self) -> impl Iterator<Item = &mut Shard> {
        self.shards.iter_mut().map(|shard| shard.get_mut())
    }

    #[inline]
    pub fn prefetch(&mut self, key: u64) {
        let hash = self.mixer.hash(key);
        self.shards[self.mixer.get_shard_index(hash)].get_mut().prefetch(hash);
    }

    /// Returns whether `key` is new.
    #[inline]
    pub fn insert(&mut self, key: u64, budget: &MemoryBudget) -> Result<bool, ResourceError> {
        let hash = self.mixer.hash(key);
        self.shards[self.mixer.get_shard_index(hash)].get_mut().insert(hash, budget)
    }

    pub fn set_full_policy(&mut self, full_policy: FullPolicy) {
        self.shards_mut().for_each(|shard| shard.full_policy = full_policy);
    }

    /// Makes an empty table store a number with each key.
    pub fn enable_numbers(&mut self, budget: &MemoryBudget) -> Result<(), ResourceError> {
        self.shards_mut().try_for_each(|shard| shard.enable_numbers(budget))
    }

    pub fn discard_numbers(&mut self) {
        self.shards_mut().for_each(|shard| shard.numbers = None);
    }

    pub fn has_overflowed(&mut self) -> bool {
        self.shards_mut().any(|shard| !shard.overflow.is_empty())
    }

    /// Sizes an empty table for `key_count` keys.
    pub fn reserve(&mut self, key_count: u64, budget: &MemoryBudget) -> Result<(), ResourceError> {
        let keys_per_shard = key_count as usize / self.shards.len();
        self.shards_mut().try_for_each(|shard| shard.reserve(keys_per_shard, budget))
    }

    /// Converts an empty table to a cache of at most `bytes`.
    pub fn convert_to_cache(&mut self, bytes: u64, budget: &MemoryBudget) -> Result<(), ResourceError> {
        let bytes_per_shard = bytes as usize / self.shards.len();
        self.shards_mut().try_for_each(|shard| shard.convert_to_cache(bytes_per_shard, budget))
    }

    /// Inserts `keys`, which must be absent. Workers may call it concurrently.
    pub fn extend(&self, keys: &[u64], budget: &MemoryBudget) -> Result<(), ResourceError> {
        let mut hashes_by_shard = vec![Vec::new(); self.shards.len()];
        keys.iter()
            .map(|&key| self.mixer.hash(key))
            .for_each(|hash| hashes_by_shard[self.mixer.get_shard_index(hash)].push(hash));
        let mut hashes_by_shard = self.shards.iter().zip(hashes_by_shard).filter(|(_, hashes)| !hashes.is_empty());
        hashes_by_shard.try_for_each(|(shard, hashes)| {
            let mut shard = shard.lock();
            hashes.iter().take(PREFETCH_DISTANCE).for_each(|&hash| shard.prefetch(hash));
            (0..hashes.len()).step_by(64).try_for_each(|first| {
                shard.insert_batch(&hashes[first..], (hashes.len() - first).min(64), budget).map(drop)
            })
        })
    }

    /// As [`Self::extend`], with the number of each key.
    pub fn extend_numbered(&self, keys: &[u64], numbers: &[u32], budget: &MemoryBudget) -> Result<(), ResourceError> {
        let mut groups = vec![(Vec::new(), Vec::new()); self.shards.len()];
        for (hash, &number) in keys.iter().map(|&key| self.mixer.hash(key)).zip(numbers) {
            let (hashes, numbers) = &mut groups[self.mixer.get_shard_index(hash)];
            hashes.push(hash);
            numbers.push(number);
        }
        let mut new_entries = Vec::new();
        self.shards.iter().zip(groups).filter(|(_, (hashes, _))| !hashes.is_empty()).try_for_each(
            |(shard, (hashes, mut numbers))| {
                shard.lock().insert_all_numbered(&hashes, &mut numbers, &mut new_entries, budget)
            },
        )
    }

    /// Passes the keys of `shard` to `visit` in batches.
    pub fn scan_shard<E>(&self, shard: usize, mut visit: impl FnMut(&mut Vec<u64>) -> Result<(), E>) -> Result<(), E> {
        self.scan_numbered_shard(shard, |keys, _| visit(keys))
    }

    /// As [`Self::scan_shard`], with each key's number.
    /// Numbers are omitted if they are disabled, and for the keys in the overflow set.
    pub fn scan_numbered_shard<E>(
        &self,
        shard: usize,
        mut visit: impl FnMut(&mut Vec<u64>, &[u32]) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut keys = Vec::new();
        let mut numbers = Vec::new();
        let mut collect_key = |shard_hash, number: Option<u32>| {
            keys.push(self.mixer.invert_hash((shard as u64) << self.mixer.shard_hash_bits | shard_hash));
            numbers.extend(number);
            if keys.len() == 4096 {
                visit(&mut keys, &numbers)?;
                keys.clear();
                numbers.clear();
            }
            Ok(())
        };
        let locked_shard = self.shards[shard].lock();
        let stored_numbers = locked_shard.numbers.as_deref();
        locked_shard
            .try_for_each(|shard_hash, slot| collect_key(shard_hash, stored_numbers.map(|numbers| numbers[slot])))?;
        let shard_hash_mask = (1 << self.mixer.shard_hash_bits) - 1;
        locked_shard.overflow.iter().try_for_each(|&hash| collect_key(hash & shard_hash_mask, None))?;
        visit(&mut keys, &numbers)
    }

    /// Removes the keys of `shard`, and frees its memory.
    pub fn clear_shard(&self, shard: usize, budget: &MemoryBudget) -> Result<(), ResourceError> {
        *self.shards[shard].lock() = Shard::new(self.mixer.shard_hash_bits, MIN_BUCKETS, budget)?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeMap, BTreeSet};

    use super::*;

    fn collect_sorted_keys(table: &VisitedTable) -> Vec<u64> {
        let mut stored_keys = Vec::new();
        let mut collect_keys = |keys: &mut Vec<u64>| {
            stored_keys.append(keys);
            Ok::<_, ()>(())
        };
        (0..table.shards.len()).try_for_each(|shard| table.scan_shard(shard, &mut collect_keys)).unwrap();
        stored_keys.sort_unstable();
        stored_keys
    }

    #[test]
    fn keys_go_to_overflow_set_when_growth_fails() {
        let budget = MemoryBudget::new(Some(1));
        let mut table = VisitedTable::new(40, 2, &MemoryBudget::new(None)).unwrap();
        table.set_full_policy(FullPolicy::Overflow);
        let mut insert_key = |key| {
            let hash = table.mixer.hash(key);
            table.shards[table.mixer.get_shard_index(hash)].get_mut().insert(hash, &budget).unwrap()
        };
        assert!((0..300_000).all(&mut insert_key) && !(0..300_000).any(insert_key));
        assert!(table.has_overflowed() && collect_sorted_keys(&table).into_iter().eq(0..300_000));
    }

    #[test]
    fn keys_keep_their_numbers_when_shards_grow() {
        let budget = MemoryBudget::new(None);
        let mut rng = fastrand::Rng::with_seed(3);
        for bits in [24, 38, 64] {
            let mut table = VisitedTable::new(bits, 4, &budget).unwrap();
            table.enable_numbers(&budget).unwrap();
            let mut expected = BTreeMap::new();
            for new_number in 0..20_000 {
                let key = (rng.u64(..) & rng.u64(..) & rng.u64(..)) >> (64 - bits);
                let hash = table.mixer.hash(key);
                let shard = table.shards[table.mixer.get_shard_index(hash)].get_mut();
                let expected_number = *expected.entry(key).or_insert(new_number);
                assert_eq!(shard.insert_numbered(hash, new_number, &budget), Ok(expected_number));
            }
            let mut stored = BTreeMap::new();
            let mut collect_entries = |keys: &mut Vec<u64>, numbers: &[u32]| {
                stored.extend(keys.iter().copied().zip(numbers.iter().copied()));
                Ok::<_, ()>(())
            };
            (0..4).try_for_each(|shard| table.scan_numbered_shard(shard, &mut collect_entries)).unwrap();
            assert_eq!(stored, expected, "{bits} bits");
        }
    }

    #[test]
    fn stores_exactly_the_inserted_keys_at_every_width() {
        let budget = MemoryBudget::new(None);
        let mut rng = fastrand::Rng::with_seed(1);
        for bits in [0, 7, 24, 31, 38, 45, 52, 59, 64] {
            let table = VisitedTable::new(bits, 4, &budget).unwrap();
            let mut expected = BTreeSet::new();
            for _ in 0..30_000 {
                // Sparse keys produce duplicates and near-duplicates.
                let key = (rng.u64(..) & rng.u64(..) & rng.u64(..)).checked_shr(64 - bits).unwrap_or(0);
                let hash = table.mixer.hash(key);
                assert_eq!(
                    table.shards[table.mixer.get_shard_index(hash)].lock().insert(hash, &budget),
                    Ok(expected.insert(key))
                );
            }
            assert_eq!(collect_sorted_keys(&table), Vec::from_iter(expected), "{bits} bits");
        }
    }
}
