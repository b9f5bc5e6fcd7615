//! A direct-mapped cache of facts about values.

use crate::ir::ValueTypeId;
use crate::support::arithmetic::Word;
use crate::support::hash::FIBONACCI_MULTIPLIER;

const MIN_ENTRIES: usize = 1 << 13;
const MAX_ENTRIES: usize = 1 << 17;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct ValueKey {
    /// Never 0, which marks an empty entry.
    tag: u64,
    word: Word,
}

impl ValueKey {
    /// `context` distinguishes several facts about one value.
    #[inline]
    pub fn new(ty: ValueTypeId, word: Word, context: u32) -> Self {
        Self { tag: u64::from(context) << 32 | u64::from(ty.0 + 1), word }
    }

    #[inline]
    fn get_index(self, entry_count: usize) -> usize {
        let hash = self.tag.wrapping_mul(FIBONACCI_MULTIPLIER) ^ self.word as u64;
        (((hash.wrapping_mul(FIBONACCI_MULTIPLIER) >> 32) * entry_count as u64) >> 32) as usize
    }
}

/// It allocates at the first insertion, and grows while insertions are frequent enough to evict each other.
#[derive(Default)]
pub struct ValueCache<T> {
    entries: Vec<(ValueKey, T)>,
    insertion_count: usize,
}

impl<T: Copy + Default> ValueCache<T> {
    #[inline]
    pub fn get(&self, key: ValueKey) -> Option<T> {
        let entry = self.entries.get(key.get_index(self.entries.len()));
        entry.filter(|(cached_key, _)| *cached_key == key).map(|&(_, fact)| fact)
    }

    #[inline]
    pub fn insert(&mut self, key: ValueKey, fact: T) {
        self.insertion_count += 1;
        if self.insertion_count > self.entries.len() / 4 && self.entries.len() < MAX_ENTRIES {
            self.grow();
        }
        let index = key.get_index(self.entries.len());
        self.entries[index] = (key, fact);
    }

    #[cold]
    fn grow(&mut self) {
        let entry_count = (self.entries.len() * 4).max(MIN_ENTRIES);
        let old_entries = std::mem::replace(&mut self.entries, vec![Default::default(); entry_count]);
        for entry in old_entries.into_iter().filter(|(key, _)| key.tag != 0) {
            self.entries[entry.0.get_index(entry_count)] = entry;
        }
    }

    pub fn clear(&mut self) {
        *self = Self::default();
    }
}
