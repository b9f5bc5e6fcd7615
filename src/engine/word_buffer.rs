//! A growable array of words whose spare capacity is initialized, so that compiled code can write to it.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::support::hash::FIBONACCI_MULTIPLIER;

#[derive(Default)]
pub struct WordBuffer {
    words: Vec<u64>,
    /// The number of words in use. The rest are spare.
    pub length: usize,
}

impl WordBuffer {
    #[inline]
    pub fn as_slice(&self) -> &[u64] {
        &self.words[..self.length]
    }

    #[inline]
    pub fn as_mut_slice(&mut self) -> &mut [u64] {
        &mut self.words[..self.length]
    }

    /// Returns all spare words, at least `word_count` of them.
    #[inline]
    pub fn reserve_spare(&mut self, word_count: usize) -> &mut [u64] {
        if self.words.len() < self.length + word_count {
            self.words.resize(self.length + self.length / 4 + word_count + 512, 0);
        }
        &mut self.words[self.length..]
    }

    #[inline]
    pub fn push(&mut self, word: u64) {
        self.reserve_spare(1)[0] = word;
        self.length += 1;
    }
}

/// Moves the first occurrence of each state in `words`, which has `width` words, to the front. Returns their length.
#[inline]
pub fn deduplicate_states(words: &mut [u64], width: usize) -> usize {
    const MAX_SCANNED_STATES: usize = 64;
    if words.len() <= width {
        return words.len();
    }
    if words.len() > MAX_SCANNED_STATES * width {
        let mut seen = FxHashSet::default();
        return retain_states(words, width, |_, state| seen.insert(SmallVec::<[u64; 4]>::from_slice(state)));
    }
    // A Bloom filter, so that only a probable duplicate is compared with the earlier states.
    let mut filter = [0u64; 8];
    retain_states(words, width, |kept_words, state| {
        let hash =
            state.iter().fold(0u64, |hash, &word| (hash.rotate_left(32) ^ word).wrapping_mul(FIBONACCI_MULTIPLIER));
        let filter_word = &mut filter[(hash >> 61) as usize];
        let bits = 1 << (hash >> 55 & 63) | 1 << (hash >> 49 & 63);
        let may_be_duplicate = *filter_word & bits == bits;
        *filter_word |= bits;
        !may_be_duplicate || !kept_words.chunks_exact(width).any(|kept| kept.iter().eq(state))
    })
}

/// `should_keep` is given the states that have been kept so far, and the next one.
#[inline(always)]
fn retain_states(words: &mut [u64], width: usize, mut should_keep: impl FnMut(&[u64], &[u64]) -> bool) -> usize {
    let mut kept_length = 0;
    let mut offset = 0;
    while offset < words.len() {
        if should_keep(&words[..kept_length], &words[offset..offset + width]) {
            if kept_length != offset {
                (0..width).for_each(|index| words[kept_length + index] = words[offset + index]);
            }
            kept_length += width;
        }
        offset += width;
    }
    kept_length
}
