//! The direct-mapped cache in which compiled code looks up a pure call. It grows while it often misses.
//!
//! An entry holds a function's tag, its arguments and its results.

use crate::support::arithmetic::Word;

const MIN_INDEX_BITS: u32 = 11;
const MAX_INDEX_BITS: u32 = 15;
/// The cache grows after this many misses for each entry.
const MISSES_PER_ENTRY: u64 = 16;
const WORDS_PER_LINE: usize = 8;

/// A part of the cache, with entries of one size.
#[derive(Clone, Copy)]
pub struct CacheSection {
    pub first_word: usize,
    pub entry_words: usize,
}

const SHORT_CALLS: CacheSection = CacheSection { first_word: 0, entry_words: WORDS_PER_LINE / 2 };
const MEDIUM_CALLS: CacheSection = CacheSection { first_word: SHORT_CALLS.get_end(), entry_words: WORDS_PER_LINE };
const LONG_CALLS: CacheSection = CacheSection { first_word: MEDIUM_CALLS.get_end(), entry_words: 2 * WORDS_PER_LINE };
const SECTIONS: [CacheSection; 3] = [SHORT_CALLS, MEDIUM_CALLS, LONG_CALLS];

impl CacheSection {
    const fn get_end(self) -> usize {
        self.first_word + (self.entry_words << MAX_INDEX_BITS)
    }

    /// The section for calls that take `word_count` words with their results.
    pub fn find(word_count: usize) -> Option<Self> {
        SECTIONS.into_iter().find(|section| word_count <= section.entry_words)
    }
}

#[derive(Default)]
pub struct CallCache {
    /// Empty until it is first used. It has the maximum size, but only the pages that are written become resident.
    words: Vec<Word>,
    index_bits: u32,
    /// The calls that have reached the evaluator since the cache last grew.
    pub miss_count: u64,
}

impl CallCache {
    pub fn clear(&mut self) {
        if self.words.is_empty() {
            return;
        }
        for section in SECTIONS {
            let used_words = (section.entry_words << self.index_bits) + WORDS_PER_LINE;
            self.words[section.first_word..][..used_words].fill(0);
        }
    }

    /// Returns the first entry, and the shift that turns a hash into an index. Growing keeps every entry valid, since
    /// a lookup compares the whole call.
    #[inline]
    pub fn prepare(&mut self) -> (*mut Word, u64) {
        if self.words.is_empty() {
            self.words = vec![0; LONG_CALLS.get_end() + WORDS_PER_LINE];
            self.index_bits = self.index_bits.max(MIN_INDEX_BITS);
        }
        if self.miss_count > MISSES_PER_ENTRY << self.index_bits {
            self.index_bits = MAX_INDEX_BITS.min(self.index_bits + 1);
            self.miss_count = 0;
        }
        let padding = self.words.as_ptr().align_offset(WORDS_PER_LINE * size_of::<Word>()).min(WORDS_PER_LINE);
        (self.words[padding..].as_mut_ptr(), u64::from(64 - self.index_bits))
    }
}
