//! Bit sets stored in `u64` words.
//!
//! Hot filters pack their results into a word and iterate over it afterwards. Appending each result directly would make
//! each store's address depend on the preceding load, which some processors do not overlap.

/// The indices of the set bits, in ascending order.
#[inline]
pub fn iter_ones(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        if bits == 0 {
            return None;
        }
        let bit = bits.trailing_zeros();
        bits &= bits - 1;
        Some(bit as usize)
    })
}

/// As [`iter_ones`], for a bit set of several words.
#[inline]
pub fn iter_ones_in_words(words: &[u64]) -> impl Iterator<Item = usize> {
    words.iter().enumerate().flat_map(|(word_index, &bits)| iter_ones(bits).map(move |bit| 64 * word_index + bit))
}

#[inline]
pub fn set_bit(words: &mut [u64], index: u32) {
    words[index as usize / 64] |= 1 << (index % 64);
}

/// Packs 1 to 64 `flags` into a word, with the first in bit 0.
#[inline]
pub fn pack_bools(flags: impl ExactSizeIterator<Item = bool>) -> u64 {
    let count = flags.len();
    flags.fold(0u64, |bits, flag| bits + bits + u64::from(flag)).reverse_bits() >> (64 - count)
}
