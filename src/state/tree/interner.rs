//! A lock-free hash table that maps each distinct word to a dense id. Only a new word causes a write.
//!
//! `tests/loom` checks the memory orderings.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::support::error::ResourceError;
use crate::support::memory::{MappedArray, MemoryBudget};
use crate::support::sync::{AtomicU32, AtomicU64};

/// A table with up to this many index bits fits in the CPU cache, and is not prefetched.
const MAX_CACHE_RESIDENT_BITS: u32 = 15;

/// A slot holds a word's id plus one in its low `bits` bits, and a tag from the word's hash in the others.
pub struct WordInterner {
    words: MappedArray<AtomicU64>,
    slots: MappedArray<AtomicU32>,
    bits: u32,
    count: crossbeam_utils::CachePadded<AtomicU64>,
}

#[inline]
fn hash_word(word: u64) -> u64 {
    let product = u128::from(word) * 0x9e37_79b9_7f4a_7c15;
    ((product >> 64) as u64 ^ product as u64).wrapping_mul(0xbf58_476d_1ce4_e5b9)
}

impl WordInterner {
    pub fn new(budget: &MemoryBudget) -> Result<Self, ResourceError> {
        Self::with_bits(10, budget)
    }

    /// The capacity in words. Small tables have a lower load factor, so that most lookups probe one slot.
    fn get_capacity(bits: u32) -> usize {
        if bits > MAX_CACHE_RESIDENT_BITS + 5 { (1 << bits) / 8 * 5 } else { (1 << bits) / 4 }
    }

    pub(super) fn with_bits(bits: u32, budget: &MemoryBudget) -> Result<Self, ResourceError> {
        if bits > 32 {
            return Err(ResourceError::IndexOverflow);
        }
        Ok(Self {
            words: MappedArray::new(Self::get_capacity(bits), budget)?,
            slots: MappedArray::new(1 << bits, budget)?,
            bits,
            count: Default::default(),
        })
    }

    /// An upper bound on the number of allocated ids.
    pub fn count(&self) -> u64 {
        self.count.load(Relaxed).min(self.words.len() as u64)
    }

    #[inline]
    pub fn get_word(&self, id: u32) -> u64 {
        self.words[id as usize].load(Relaxed)
    }

    /// Stores the id of each `(index, word)` in `ids[index]`. Returns how many fit in the table.
    pub fn intern_all(&self, words: &[(u32, u64)], ids: &mut [u32]) -> usize {
        if self.bits > MAX_CACHE_RESIDENT_BITS && words.len() > 1 {
            words.iter().for_each(|&(_, word)| {
                let (slot_index, ..) = self.locate(word);
                self.slots.prefetch(slot_index)
            });
            for &(_, word) in words {
                let (slot_index, _, mask) = self.locate(word);
                self.words.prefetch((self.slots[slot_index].load(Relaxed) & mask).saturating_sub(1) as usize);
            }
        }
        let mut store_id =
            |&(output_index, word): &(u32, u64)| self.intern(word).map(|id| ids[output_index as usize] = id);
        words.iter().position(|indexed_word| store_id(indexed_word).is_none()).unwrap_or(words.len())
    }

    #[inline]
    fn intern(&self, word: u64) -> Option<u32> {
        let (mut slot_index, tag, mask) = self.locate(word);
        loop {
            let slot = self.slots[slot_index].load(Acquire);
            if slot == 0 {
                return self.insert(word);
            }
            if slot & !mask == tag && self.get_word((slot & mask) - 1) == word {
                return Some((slot & mask) - 1);
            }
            slot_index = (slot_index + 1) & mask as usize;
        }
    }

    /// Returns the index of the first slot to probe for `word`, its tag, and the mask of a slot's id bits.
    #[inline]
    fn locate(&self, word: u64) -> (usize, u32, u32) {
        let hash = hash_word(word);
        let mask = u32::MAX >> (32 - self.bits);
        ((hash >> (64 - self.bits)) as usize, hash as u32 & !mask, mask)
    }

    /// `None` if the table is full. A worker that loses a race for the same word leaves an id unused.
    #[inline(never)]
    fn insert(&self, word: u64) -> Option<u32> {
        let id = self.count.fetch_add(1, Relaxed);
        self.words.get(id as usize)?.store(word, Relaxed);
        let (mut slot_index, tag, mask) = self.locate(word);
        loop {
            let slot = match self.slots[slot_index].load(Acquire) {
                0 => match self.slots[slot_index].compare_exchange(0, tag | (id as u32 + 1), Release, Acquire) {
                    Ok(_) => return Some(id as u32),
                    Err(slot) => slot,
                },
                slot => slot,
            };
            if slot & !mask == tag && self.get_word((slot & mask) - 1) == word {
                return Some((slot & mask) - 1);
            }
            slot_index = (slot_index + 1) & mask as usize;
        }
    }

    /// Whether `id` was abandoned by a worker that lost a race for the same word.
    pub fn is_unused(&self, id: u32) -> bool {
        self.intern(self.get_word(id)) != Some(id)
    }

    /// Assigns each of `words` its index as its id. `None` if two of them, outside `unused_ids`, are equal.
    pub fn from_words(
        words: &[u64],
        unused_ids: &BTreeSet<u32>,
        budget: &MemoryBudget,
    ) -> Result<Option<Self>, ResourceError> {
        let bits =
            (10..=32).find(|&bits| Self::get_capacity(bits) >= words.len()).ok_or(ResourceError::IndexOverflow)?;
        let interner = Self::with_bits(bits, budget)?;
        for (id, &word) in (0..).zip(words) {
            if unused_ids.contains(&id) {
                interner.count.fetch_add(1, Relaxed);
                interner.words[id as usize].store(word, Relaxed);
            } else if interner.intern(word) != Some(id) {
                return Ok(None);
            }
        }
        Ok(Some(interner))
    }

    /// Doubles the table if it is full.
    pub fn grow_if_full(&mut self, budget: &MemoryBudget) -> Result<(), ResourceError> {
        let count = self.count();
        if count < self.words.len() as u64 {
            return Ok(());
        }
        let larger = Self::with_bits(self.bits + 1, budget)?;
        larger
            .words
            .iter()
            .zip(self.words.iter())
            .for_each(|(target, source)| target.store(source.load(Relaxed), Relaxed));
        larger.count.store(count, Relaxed);
        // Iterating by slot skips the unused ids, and fills the new slots nearly in order.
        for slot in self.slots.iter().map(|slot| slot.load(Relaxed)).filter(|&slot| slot != 0) {
            let id = slot & u32::MAX >> (32 - self.bits);
            let (mut slot_index, tag, mask) = larger.locate(self.get_word(id - 1));
            while larger.slots[slot_index].load(Relaxed) != 0 {
                slot_index = (slot_index + 1) & mask as usize;
            }
            larger.slots[slot_index].store(tag | id, Relaxed);
        }
        *self = larger;
        Ok(())
    }
}
