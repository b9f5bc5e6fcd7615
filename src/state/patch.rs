//! An edit of a packed state that sets some bits and moves others. Heap renumbering is such an edit, so one patch
//! applies to all states with the same references.

use super::layout::Slot;
use crate::support::arithmetic::Word;

#[derive(Default)]
pub struct Patch {
    /// For each state word, a mask of bits to keep and the bits to set. Then two words per move: its mask and its bit
    /// offsets.
    code: Vec<u64>,
    /// The source and target of the last move, which an adjacent move may extend.
    pending_move: Option<(Slot, Slot)>,
    pub fits: bool,
}

impl Patch {
    pub fn reset(&mut self, word_count: usize) {
        self.code.clear();
        (0..word_count).for_each(|_| self.code.extend([u64::MAX, 0]));
        self.pending_move = None;
        self.fits = true;
    }

    #[inline]
    fn clear_slot(&mut self, slot: Slot) -> &mut u64 {
        self.code[2 * slot.word as usize] &= !(slot.mask << slot.shift);
        &mut self.code[2 * slot.word as usize + 1]
    }

    /// A slot may be the target of at most one `set_slot` or `move_slot` per patch.
    #[inline]
    pub fn set_slot(&mut self, slot: Slot, value: Word) {
        let code = value.wrapping_sub(slot.low) as u64;
        *self.clear_slot(slot) |= (code & slot.mask) << slot.shift;
        self.fits &= code <= slot.mask;
    }

    /// Skips the write if `slot` already holds `value`. Valid only for slots that are part of the patch's cache key.
    #[inline]
    pub fn set_slot_if_changed(&mut self, slot: Slot, words: &[u64], value: Word) {
        if slot.get(words) != value {
            self.set_slot(slot, value);
        }
    }

    /// Copies the bits of `source` to `target`. Both slots must have the same bounds.
    #[inline]
    pub fn move_slot(&mut self, source: Slot, target: Slot) {
        self.clear_slot(target);
        if !self.pending_move.as_mut().is_some_and(|(pending_source, pending_target)| {
            pending_source.try_extend_move(*pending_target, source, target)
        }) {
            self.flush_move();
            self.pending_move = Some((source, target));
        }
    }

    fn flush_move(&mut self) {
        if let Some((source, target)) = self.pending_move.take() {
            let get_bit_offset = |slot: Slot| u64::from(slot.word) << 6 | u64::from(slot.shift);
            self.code.extend([source.mask, get_bit_offset(source) << 32 | get_bit_offset(target)]);
        }
    }

    pub fn finish(&mut self) -> &[u64] {
        self.flush_move();
        &self.code
    }

    /// Overwrites `words` with the patched `original_words`.
    #[inline]
    pub fn apply(code: &[u64], original_words: &[u64], words: &mut [u64]) {
        let (word_pairs, _) = code.as_chunks();
        let (masks, moves) = word_pairs.split_at(words.len());
        for ((word, original_word), [keep, set]) in words.iter_mut().zip(original_words).zip(masks) {
            *word = original_word & keep | set;
        }
        for &[mask, bit_offsets] in moves {
            let (source, target) = (bit_offsets >> 32, bit_offsets & 0xffff_ffff);
            words[target as usize / 64] |=
                (original_words[source as usize / 64] >> (source % 64) & mask) << (target % 64);
        }
    }
}
