//! Summarizes a value as a hash that no renaming changes, and a label for each vertex that it mentions.

use bir_ext::provider::Item;
use smallvec::SmallVec;

use super::value_cache::{ValueCache, ValueKey};
use super::vertices::{Referent, Vertex, Vertices};
use crate::ir::{CollectionKind, Sort, ValueOrigin, ValueTypeId};
use crate::state::heap_order::mix_hash;
use crate::state::values::{ValueInterner, split_members};
use crate::support::arithmetic::Word;

const MAX_MENTIONS: usize = 1 << 17;

#[derive(Clone, Copy)]
pub struct Mention {
    pub vertex: Vertex,
    /// A member of an unordered group mentions another vertex too, which the labels cannot express.
    pub is_related: bool,
    /// A hash of where the vertex occurs.
    pub label: u64,
}

#[derive(Clone, Copy, Default)]
pub struct Summary {
    pub hash: u64,
    /// A range of [`Summarizer::mentions`].
    start: u32,
    end: u32,
}

/// The summary of a tuple or an unordered group, while its parts are added.
#[derive(Default)]
struct PartialSummary {
    hash: u64,
    mentions: SmallVec<[Mention; 8]>,
}

impl PartialSummary {
    fn add_part(&mut self, position: u64, hash: u64, mentions: &[Mention]) {
        self.hash = self.hash.wrapping_add(mix_hash(position, hash));
        self.mentions
            .extend(mentions.iter().map(|&mention| Mention { label: mix_hash(!position, mention.label), ..mention }));
    }

    fn add_unordered_member(&mut self, mut member: Self) {
        member.merge_mentions();
        let is_related = member.mentions.len() > 1;
        for mention in &mut member.mentions {
            mention.is_related |= is_related;
            mention.label = mix_hash(member.hash, mention.label);
        }
        self.add_part(0, member.hash, &member.mentions);
    }

    /// Leaves one mention of each vertex.
    fn merge_mentions(&mut self) {
        self.mentions.sort_unstable_by_key(|mention| mention.vertex);
        self.mentions.dedup_by(|duplicate, first| {
            let is_duplicate = duplicate.vertex == first.vertex;
            if is_duplicate {
                first.label = first.label.wrapping_add(duplicate.label);
                first.is_related |= duplicate.is_related;
            }
            is_duplicate
        });
    }
}

/// Its results are valid for one [`Vertices`]. They are `None` for a value with a [`Referent::UnknownThread`].
#[derive(Default)]
pub struct Summarizer {
    cache: ValueCache<Summary>,
    mentions: Vec<Mention>,
}

impl Summarizer {
    /// Invalidates earlier summaries if it frees their memory.
    #[inline]
    pub fn clear_if_full(&mut self) {
        if self.mentions.len() > MAX_MENTIONS {
            self.mentions.clear();
            self.cache.clear();
        }
    }

    #[inline]
    pub fn get_mentions(&self, summary: Summary) -> &[Mention] {
        &self.mentions[summary.start as usize..summary.end as usize]
    }

    #[inline]
    pub fn summarize(
        &mut self,
        values: &ValueInterner,
        vertices: &Vertices,
        ty: ValueTypeId,
        value: Word,
    ) -> Option<Summary> {
        self.cache.get(ValueKey::new(ty, value, 0)).or_else(|| self.compute_summary(values, vertices, ty, value))
    }

    #[inline(never)]
    fn compute_summary(
        &mut self,
        values: &ValueInterner,
        vertices: &Vertices,
        ty: ValueTypeId,
        value: Word,
    ) -> Option<Summary> {
        let value_type = &values.program.value_types[ty];
        let mut partial = PartialSummary::default();
        match (value_type.origin, value_type.collection_kind) {
            (ValueOrigin::Record(_), None) => {
                for (index, &sort) in value_type.parameters.iter().enumerate() {
                    let field = values.get_record_store(ty).get_field(value, index);
                    self.add_word(values, vertices, &mut partial, index as u64, sort, field)?;
                }
            }
            (_, Some(kind)) => self.add_entries(values, vertices, &mut partial, ty, kind, value)?,
            (_, None) => self.add_items(values, vertices, &mut partial, ty, &values.to_renamable_items(ty, value))?,
        }
        partial.merge_mentions();
        let start = self.mentions.len() as u32;
        self.mentions.extend_from_slice(&partial.mentions);
        let summary = Summary { hash: partial.hash, start, end: self.mentions.len() as u32 };
        self.cache.insert(ValueKey::new(ty, value, 0), summary);
        Some(summary)
    }

    fn add_word(
        &mut self,
        values: &ValueInterner,
        vertices: &Vertices,
        tuple: &mut PartialSummary,
        position: u64,
        sort: Sort,
        word: Word,
    ) -> Option<()> {
        match (sort, vertices.find_referent(sort, word)) {
            (Sort::Value(ty), _) => {
                let summary = self.summarize(values, vertices, ty, word)?;
                tuple.add_part(position, summary.hash, self.get_mentions(summary));
            }
            (_, Referent::Vertex(vertex)) => {
                tuple.add_part(!position, 0, &[Mention { vertex, is_related: false, label: 0 }])
            }
            (_, Referent::None) => tuple.add_part(position, word as u64, &[]),
            (_, Referent::UnknownThread) => return None,
        }
        Some(())
    }

    fn add_entries(
        &mut self,
        values: &ValueInterner,
        vertices: &Vertices,
        partial: &mut PartialSummary,
        ty: ValueTypeId,
        kind: CollectionKind,
        collection: Word,
    ) -> Option<()> {
        let (key_sort, payload_sort) = values.get_entry_sorts(ty, kind);
        let payload_sort = payload_sort.unwrap_or(Sort::Scalar);
        let mut result = Some(());
        values.get_collection_store(ty).for_each_entry(collection, |entry| {
            let Some(key_sort) = key_sort else {
                return result = result.and(self.add_word(
                    values,
                    vertices,
                    partial,
                    entry.key as u64,
                    payload_sort,
                    entry.payload,
                ));
            };
            let mut member = PartialSummary::default();
            result = result
                .and(self.add_word(values, vertices, &mut member, 0, key_sort, entry.key))
                .and(self.add_word(values, vertices, &mut member, 1, payload_sort, entry.payload));
            partial.add_unordered_member(member);
        });
        result
    }

    /// Adds the members of `items` in order.
    fn add_items(
        &mut self,
        values: &ValueInterner,
        vertices: &Vertices,
        tuple: &mut PartialSummary,
        ty: ValueTypeId,
        items: &[Item],
    ) -> Option<()> {
        for (position, member) in (0..).zip(split_members(items)) {
            let group_items = member.get(1..member.len() - 1).unwrap_or_default();
            let mut group = PartialSummary::default();
            match (member[0], values.get_item_word(ty, member[0])) {
                (_, Some((sort, word))) => self.add_word(values, vertices, &mut group, 0, sort, word)?,
                (Item::Data(word), _) => group.add_part(1, word as u64, &[]),
                (Item::Unordered, _) => {
                    for group_member in split_members(group_items) {
                        let mut partial = PartialSummary::default();
                        self.add_items(values, vertices, &mut partial, ty, group_member)?;
                        group.add_unordered_member(partial);
                    }
                }
                _ => self.add_items(values, vertices, &mut group, ty, group_items)?,
            }
            tuple.add_part(position, group.hash, &group.mentions);
        }
        Some(())
    }
}
