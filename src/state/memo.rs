//! A per-worker memoization table for a pure function from words to words.

use hashbrown::HashTable;

use crate::support::arithmetic::Word;

/// Above this size, clearing the table costs less than the CPU cache misses that it causes.
const MAX_WORDS: usize = 1 << 19;

/// No key may be a prefix of another, and a key must determine its result count.
#[derive(Default)]
pub struct MemoTable {
    /// Each key, followed by its results.
    words: Vec<Word>,
    /// The start and length of each key in `words`.
    entries: HashTable<(u32, u32)>,
}

impl MemoTable {
    #[inline]
    pub fn get(&self, key: &[Word], result_count: usize) -> Option<&[Word]> {
        // Keys are short, so an inline loop is faster than a call to `memcmp`.
        let has_key = |&(start, _): &(u32, u32)| self.words[start as usize..].iter().zip(key).all(|(a, b)| a == b);
        let &(start, _) = self.entries.find(hash_key(key), has_key)?;
        Some(&self.words[start as usize + key.len()..][..result_count])
    }

    pub fn insert(&mut self, key: &[Word], results: &[Word]) {
        let key_range = (self.words.len() as u32, key.len() as u32);
        self.words.extend(key.iter().chain(results));
        self.entries.insert_unique(hash_key(key), key_range, |&(start, length)| {
            hash_key(&self.words[start as usize..][..length as usize])
        });
    }

    /// Whether the table should be cleared.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.words.len() > MAX_WORDS
    }

    pub fn clear(&mut self) {
        self.words.clear();
        self.entries.clear();
    }
}

#[inline]
fn hash_key(key: &[Word]) -> u64 {
    hash_words(key.iter().map(|&word| word as u64))
}

/// A hash that mixes well even if few input bits are set.
#[inline]
pub fn hash_words(words: impl Iterator<Item = u64>) -> u64 {
    words.fold(0x243f_6a88_85a3_08d3, |hash, word| {
        let product = u128::from(hash ^ word) * 0x9e37_79b9_7f4a_7c15;
        (product >> 64) as u64 ^ product as u64
    })
}
