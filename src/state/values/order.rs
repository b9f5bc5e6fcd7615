//! The content order of values. Ids depend on thread timing, so choices and canonical forms follow this order instead.

use std::cmp::Ordering;
use std::ops::{ControlFlow, Range};
use std::sync::atomic::Ordering::Relaxed;

use bir_ext::provider::Item;
use smallvec::SmallVec;

use super::items::{split_members, to_tag_and_word};
use super::{Entry, ValueInterner, ValueStore};
use crate::ir::{Sort, ValueTypeId};
use crate::state::memo::hash_words;
use crate::support::arithmetic::Word;

const SORT_KEY_BITS: u32 = 60;
const MIN_FIELD_BITS: u32 = 4;
/// Added to a field in a sort key, so that -1, the usual "none", has a code of its own.
const FIELD_BIAS: Word = 2;

/// The leading scalar fields of a record, packed so that unequal keys compare as their records do.
struct SortKeyBuilder {
    key: Word,
    free_bits: u32,
    field_bits: u32,
}

impl SortKeyBuilder {
    /// Breaks if the key cannot represent `word` exactly, since later fields would then be compared too early.
    fn append_word(&mut self, values: &ValueInterner, sort: Sort, word: Word) -> ControlFlow<()> {
        if let Sort::Value(ty) = sort {
            let ValueStore::Record(records) = &values.stores[ty] else { return ControlFlow::Break(()) };
            let mut fields = values.program.value_types[ty].parameters.iter().enumerate();
            return fields
                .try_for_each(|(index, &sort)| self.append_word(values, sort, records.get_field(word, index)));
        }
        let Some(free_bits) = self.free_bits.checked_sub(self.field_bits) else { return ControlFlow::Break(()) };
        let max_code = (1 << self.field_bits) - 1;
        let code = word.saturating_add(FIELD_BIAS).clamp(0, max_code);
        self.free_bits = free_bits;
        self.key |= code << free_bits;
        if code == 0 || code == max_code { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

impl ValueInterner<'_> {
    /// If the keys of two values of type `ty` differ, they compare as the values do.
    #[inline]
    fn get_sort_key(&self, ty: ValueTypeId, value: Word) -> Word {
        match &self.stores[ty] {
            ValueStore::Record(records) => records.get_sort_key(value, || self.compute_sort_key(ty, value)),
            ValueStore::Opaque(store) if !store.sort_keys.is_empty() => {
                let cell = store.sort_keys.get(value as usize);
                cell.map(|cell| cell.load(Relaxed)).filter(|&key| key != 0).unwrap_or_else(|| {
                    let key = self.hash_content(ty, value) as Word | 1;
                    cell.inspect(|cell| cell.store(key, Relaxed));
                    key
                })
            }
            _ => 0,
        }
    }

    #[inline(never)]
    fn hash_content(&self, ty: ValueTypeId, value: Word) -> u64 {
        hash_words(self.to_vec(ty, value).into_iter().flat_map(|item| {
            let (tag, word) = to_tag_and_word(item);
            match self.get_item_word(ty, item) {
                Some((Sort::Value(inner), _)) => [tag.into(), self.hash_content(inner, word)],
                _ => [tag.into(), word as u64],
            }
        }))
    }

    #[inline(never)]
    fn compute_sort_key(&self, ty: ValueTypeId, value: Word) -> Word {
        let field_bits =
            (SORT_KEY_BITS / self.count_scalars(Sort::Value(ty), SORT_KEY_BITS).max(1)).max(MIN_FIELD_BITS);
        let mut builder = SortKeyBuilder { key: 1 << SORT_KEY_BITS, free_bits: SORT_KEY_BITS, field_bits };
        _ = builder.append_word(self, Sort::Value(ty), value);
        builder.key
    }

    /// The number of scalars in a word of `sort`, through nested records. Counting stops once it reaches `limit`.
    fn count_scalars(&self, sort: Sort, limit: u32) -> u32 {
        match sort {
            Sort::Value(ty) if matches!(self.stores[ty], ValueStore::Record(_)) => {
                let fields = self.program.value_types[ty].parameters.iter();
                fields.fold(
                    0,
                    |count, &sort| if count < limit { count + self.count_scalars(sort, limit - count) } else { count },
                )
            }
            _ => 1,
        }
    }

    #[inline]
    pub(super) fn compare_values(&self, ty: ValueTypeId, left: Word, right: Word) -> Ordering {
        (self.get_sort_key(ty, left).cmp(&self.get_sort_key(ty, right)))
            .then_with(|| self.compare_items(ty, &self.to_vec(ty, left), &self.to_vec(ty, right)))
    }

    fn compare_items(&self, ty: ValueTypeId, left: &[Item], right: &[Item]) -> Ordering {
        let Some((&left_item, &right_item)) = left.iter().zip(right).find(|(left, right)| left != right) else {
            return left.len().cmp(&right.len());
        };
        let (left_tag, left_word) = to_tag_and_word(left_item);
        let (right_tag, right_word) = to_tag_and_word(right_item);
        left_tag.cmp(&right_tag).then_with(|| match self.get_item_word(ty, left_item) {
            Some((Sort::Value(inner), _)) => self.compare_values(inner, left_word, right_word),
            _ => left_word.cmp(&right_word),
        })
    }

    /// Puts `entries`, whose keys have `key_sort` and are in numeric order, in the content order of their keys.
    #[inline]
    pub(super) fn sort_entries(&self, key_sort: Sort, entries: &mut [Entry]) {
        let Sort::Value(ty) = key_sort else { return };
        if entries.len() < 2 {
            return;
        }
        let mut keyed_entries: SmallVec<[(Word, Entry); 32]> =
            entries.iter().map(|&entry| (self.get_sort_key(ty, entry.key), entry)).collect();
        keyed_entries.sort_unstable_by_key(|&(sort_key, _)| sort_key);
        for ties in keyed_entries.chunk_by_mut(|left, right| left.0 == right.0).filter(|ties| ties.len() > 1) {
            ties.sort_by(|(_, left), (_, right)| self.compare_values(ty, left.key, right.key));
        }
        entries.iter_mut().zip(keyed_entries).for_each(|(entry, (_, sorted_entry))| *entry = sorted_entry);
    }

    /// Sorts the members of each unordered group in `items`, innermost first.
    pub(super) fn sort_groups(&self, ty: ValueTypeId, items: &mut [Item]) {
        let mut group_starts = SmallVec::<[usize; 8]>::new();
        for index in 0..items.len() {
            match items[index] {
                Item::Ordered | Item::Unordered => group_starts.push(index),
                Item::End => {
                    if let Some(start) = group_starts.pop().filter(|&start| items[start] == Item::Unordered) {
                        self.sort_members(ty, &mut items[start + 1..index]);
                    }
                }
                _ => {}
            }
        }
    }

    /// An operation usually changes one member of a sorted group, so this inserts each misplaced member in turn.
    fn sort_members(&self, ty: ValueTypeId, items: &mut [Item]) {
        const MAX_INSERTIONS: usize = 4;
        for _ in 0..MAX_INSERTIONS {
            let Some(misplaced) = self.find_misplaced_member(ty, items) else { return };
            let is_before = |member: &&[Item]| self.compare_items(ty, member, &items[misplaced.clone()]).is_le();
            let target: usize = split_members(&items[..misplaced.start]).take_while(is_before).map(<[_]>::len).sum();
            items[target..misplaced.end].rotate_right(misplaced.len());
        }
        let mut members: Vec<_> = split_members(items).collect();
        members.sort_by(|left, right| self.compare_items(ty, left, right));
        let sorted = members.concat();
        items.copy_from_slice(&sorted);
    }

    /// The first member that is less than its predecessor.
    fn find_misplaced_member(&self, ty: ValueTypeId, items: &[Item]) -> Option<Range<usize>> {
        let mut previous: &[Item] = &[];
        let mut end = 0;
        split_members(items).find_map(|member| {
            end += member.len();
            let is_misplaced = self.compare_items(ty, std::mem::replace(&mut previous, member), member).is_gt();
            is_misplaced.then(|| end - member.len()..end)
        })
    }
}
