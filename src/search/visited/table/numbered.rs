//! The operations of a shard that stores a number with each hash.

use super::shard::{PREFETCH_DISTANCE, ProbeResult, Shard};
use crate::support::error::ResourceError;
use crate::support::memory::{MappedArray, MemoryBudget};

#[derive(Clone, Copy, Default)]
pub struct NumberedHash {
    hash: u64,
    number: u32,
}

impl Shard {
    #[inline]
    fn expect_numbers(&mut self) -> &mut MappedArray<u32> {
        self.numbers.as_mut().expect("the shard stores numbers")
    }

    #[inline]
    pub fn prefetch_numbered(&mut self, hash: u64) {
        self.prefetch(hash);
        let slots = self.get_home_slots(hash);
        self.expect_numbers().prefetch(slots.start);
        self.expect_numbers().prefetch(slots.end - 1);
    }

    /// Returns the number of `hash`, which is `new_number` only if `hash` is new. `new_number` must be unused. The
    /// overflow set stores no numbers, so a hash that is found there has the number 0.
    #[inline(always)]
    pub fn insert_numbered(&mut self, hash: u64, new_number: u32, budget: &MemoryBudget) -> Result<u32, ResourceError> {
        loop {
            match self.try_insert(hash) {
                ProbeResult::Present(slot) => return Ok(self.expect_numbers()[slot]),
                ProbeResult::Inserted(slot) => {
                    self.expect_numbers()[slot] = new_number;
                    return Ok(new_number);
                }
                ProbeResult::Full if self.grow_or_clear(budget)? => {}
                ProbeResult::Full => return Ok(if self.insert_overflow(hash) { new_number } else { 0 }),
            }
        }
    }

    /// Calls [`Self::insert_numbered`] for each of `hashes` with its entry in `numbers`, which the result replaces.
    /// Overwrites `new_entries` with those that were new.
    #[inline(never)]
    pub fn insert_all_numbered(
        &mut self,
        hashes: &[u64],
        numbers: &mut [u32],
        new_entries: &mut Vec<NumberedHash>,
        budget: &MemoryBudget,
    ) -> Result<(), ResourceError> {
        new_entries.clear();
        hashes.iter().take(PREFETCH_DISTANCE).for_each(|&hash| self.prefetch_numbered(hash));
        for (index, (&hash, number)) in hashes.iter().zip(numbers).enumerate() {
            if let Some(&later_hash) = hashes.get(index + PREFETCH_DISTANCE) {
                self.prefetch_numbered(later_hash);
            }
            let stored_number = self.insert_numbered(hash, *number, budget)?;
            if stored_number == *number {
                new_entries.push(NumberedHash { hash, number: stored_number });
            }
            *number = stored_number;
        }
        Ok(())
    }

    /// Applies `renumber` to the numbers of `entries`, which must have been inserted.
    #[inline(never)]
    pub fn renumber_all(&mut self, entries: &[NumberedHash], renumber: impl Fn(u32) -> u32) {
        for (index, entry) in entries.iter().enumerate() {
            if let Some(later_entry) = entries.get(index + PREFETCH_DISTANCE) {
                self.prefetch_numbered(later_entry.hash);
            }
            // A hash in the overflow set has no slot.
            if let ProbeResult::Present(slot) = self.try_insert(entry.hash) {
                self.expect_numbers()[slot] = renumber(entry.number);
            }
        }
    }
}
