//! A concurrent hash table that maps each distinct byte string to a dense id.
//!
//! Finding an existing string writes nothing, so workers share the table's cache lines. A reader that misses repeats
//! the search under its shard's lock, so a stale view of the slots is harmless.

use std::hash::BuildHasher;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};

use crossbeam_utils::CachePadded;
use parking_lot::Mutex;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use crate::support::hash::mix;

const SHARD_COUNT: usize = 16;
const FIRST_SLOT_COUNT: usize = 16;
/// The last generation has 2^32 slots.
const GENERATION_COUNT: usize = 29;

#[derive(Default)]
pub struct ByteInterner {
    strings: boxcar::Vec<SmallVec<[u8; 16]>>,
    shards: [Shard; SHARD_COUNT],
}

/// Open addressing with linear probing. A slot has a 32-bit hash tag above the id plus one, or is 0.
#[derive(Default)]
struct Shard {
    /// Each has twice the slots of the one before. Old generations are kept, since readers may still probe them.
    generations: [OnceLock<Box<[AtomicU64]>>; GENERATION_COUNT],
    current_generation: AtomicUsize,
    /// The number of occupied slots. Writers hold this lock.
    occupied_count: CachePadded<Mutex<usize>>,
}

impl ByteInterner {
    /// An exclusive upper bound on the ids.
    pub fn count(&self) -> usize {
        self.strings.count()
    }

    #[inline]
    pub fn get(&self, id: u32) -> &[u8] {
        &self.strings[id as usize]
    }

    /// If `bytes` is new, calls `on_insert` with its id before another thread can obtain that id.
    #[inline]
    pub fn intern(&self, bytes: &[u8], on_insert: impl FnOnce(u32)) -> u32 {
        let hash = mix(FxBuildHasher.hash_one(bytes));
        let shard = &self.shards[hash as usize % SHARD_COUNT];
        let tag = (hash >> 32) as u32;
        let find = |slots| probe_slots(slots, tag, |id| self.get(id) == bytes);
        if let Ok(id) = find(shard.get_slots()) {
            return id;
        }
        let mut occupied_count = shard.occupied_count.lock();
        if 4 * (*occupied_count + 1) > 3 * shard.get_slots().len() {
            shard.grow();
        }
        find(shard.get_slots()).unwrap_or_else(|empty_slot| {
            let id = u32::try_from(self.strings.push(SmallVec::from_slice(bytes)) + 1)
                .expect("a type has fewer than 2^32 values")
                - 1;
            on_insert(id);
            empty_slot.store(u64::from(tag) << 32 | u64::from(id + 1), Release);
            *occupied_count += 1;
            id
        })
    }
}

impl Shard {
    #[inline]
    fn get_slots(&self) -> &[AtomicU64] {
        self.generations[self.current_generation.load(Acquire)].get_or_init(|| create_slots(FIRST_SLOT_COUNT))
    }

    /// The caller must hold the shard's lock.
    #[cold]
    fn grow(&self) {
        let old_slots = self.get_slots();
        let generation = self.current_generation.load(Relaxed) + 1;
        let new_slots = self.generations[generation].get_or_init(|| create_slots(2 * old_slots.len()));
        for slot in old_slots.iter().map(|slot| slot.load(Relaxed)).filter(|&slot| slot != 0) {
            if let Err(empty_slot) = probe_slots(new_slots, (slot >> 32) as u32, |_| false) {
                empty_slot.store(slot, Relaxed);
            }
        }
        self.current_generation.store(generation, Release);
    }
}

fn create_slots(count: usize) -> Box<[AtomicU64]> {
    (0..count).map(|_| AtomicU64::new(0)).collect()
}

/// Returns the id with `tag` that `is_match` accepts, or else the empty slot at which it would be stored.
#[inline]
fn probe_slots(slots: &[AtomicU64], tag: u32, is_match: impl Fn(u32) -> bool) -> Result<u32, &AtomicU64> {
    let mut index = tag as usize;
    loop {
        let slot = &slots[index & (slots.len() - 1)];
        match slot.load(Acquire) {
            0 => return Err(slot),
            word if (word >> 32) as u32 == tag && is_match(word as u32 - 1) => return Ok(word as u32 - 1),
            _ => index += 1,
        }
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    #[test]
    fn concurrent_threads_get_the_same_dense_ids() {
        const STRING_COUNT: u32 = 20_000;
        let interner = ByteInterner::default();
        let intern_all = || (0..STRING_COUNT).map(|number| interner.intern(&number.to_le_bytes(), drop)).collect_vec();
        let ids = std::thread::scope(|scope| [(); 4].map(|()| scope.spawn(intern_all)).map(|run| run.join().unwrap()));
        assert!(ids.iter().all_equal());
        assert_eq!(interner.count(), STRING_COUNT as usize);
        assert!((0..STRING_COUNT).zip(&ids[0]).all(|(number, &id)| interner.get(id) == number.to_le_bytes()));
    }
}
