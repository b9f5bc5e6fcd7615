//! One worker's table of the content order of a type's first values, with which an element list is sorted in linear
//! time.

use super::ValueInterner;
use crate::ir::ValueTypeId;
use crate::support::arithmetic::Word;
use crate::support::bits;

/// Adding a value takes time in proportion to the table's size, so only ids below this are ranked.
const MAX_RANKED_IDS: usize = 1_024;
const UNRANKED: u16 = u16::MAX;

#[derive(Clone, Default)]
pub struct RankTable {
    /// By id.
    ranks: Vec<u16>,
    /// The ids that have been seen, in content order.
    sorted_ids: Vec<Word>,
}

impl RankTable {
    /// Puts `ids`, which are distinct values of type `ty`, in content order.
    #[inline]
    pub fn sort_values(&mut self, values: &ValueInterner, ty: ValueTypeId, ids: &mut [Word]) {
        if ids.len() < 2 || self.try_sort(ids) {
            return;
        }
        if ids.iter().any(|&id| id as usize >= MAX_RANKED_IDS) {
            return ids.sort_unstable_by(|&left, &right| values.compare_values(ty, left, right));
        }
        self.add_values(values, ty, ids);
        self.try_sort(ids);
    }

    /// Returns false, and changes nothing, if an id has no rank.
    #[inline]
    fn try_sort(&self, ids: &mut [Word]) -> bool {
        let mut present_ranks = [0u64; MAX_RANKED_IDS / 64];
        for &id in &*ids {
            let rank = self.ranks.get(id as usize).copied().unwrap_or(UNRANKED);
            let Some(word) = present_ranks.get_mut(usize::from(rank / 64)) else { return false };
            *word |= 1 << (rank % 64);
        }
        let mut index = 0;
        bits::iter_ones_in_words(&present_ranks[..self.sorted_ids.len().div_ceil(64)]).for_each(|rank| {
            ids[index] = self.sorted_ids[rank];
            index += 1;
        });
        true
    }

    #[cold]
    fn add_values(&mut self, values: &ValueInterner, ty: ValueTypeId, ids: &[Word]) {
        self.ranks.resize(MAX_RANKED_IDS, UNRANKED);
        for &id in ids.iter().filter(|&&id| self.ranks[id as usize] == UNRANKED) {
            let rank = self.sorted_ids.partition_point(|&ranked| values.compare_values(ty, ranked, id).is_lt());
            self.sorted_ids.insert(rank, id);
        }
        (0..).zip(&self.sorted_ids).for_each(|(rank, &id)| self.ranks[id as usize] = rank);
    }
}
