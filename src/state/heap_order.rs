//! The canonical heap order: objects are numbered in the order of a deterministic traversal from the roots.

use std::collections::VecDeque;

use bir_ext::provider::Item;
use typed_index_collections::TiVec;

use super::values::{ValueInterner, ValueRenamer, split_members};
use super::view::StateView;
use super::weak_memory::{LocationState, Memory, get_sort};
use crate::ir::{MemoryLayout, Program, RegionId, Sort, ValueTypeId};
use crate::support::arithmetic::Word;

/// The number of references that the structural hash follows to order the members of an unordered group.
const STRUCTURAL_HASH_DEPTH: u32 = 3;

pub trait HeapView: StateView {
    /// Visits the words that can hold references: the globals in order, then each thread's registers by sort and depth.
    fn for_each_root(&self, visit: impl FnMut(Sort, Word));
}

#[derive(Clone, Copy, Default)]
struct RegionNumbering {
    /// The new number of the region's `object` is `new_numbers[base + object]`.
    base: u32,
    object_count: u32,
    reachable_count: u32,
    has_moved_objects: bool,
}

/// A member of an unordered group, with its adjacent copies. The field order is the sort order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct GroupMember {
    hash: u64,
    copy_count: u32,
    /// The index of its first item in `HeapCanonicalizer::items`.
    start: usize,
    length: usize,
}

#[derive(Default)]
pub struct HeapCanonicalizer {
    regions: TiVec<RegionId, RegionNumbering>,
    /// 0 for garbage.
    new_numbers: Vec<u32>,
    queue: VecDeque<(RegionId, Word)>,
    groups: Vec<(ValueTypeId, std::ops::Range<usize>)>,
    items: Vec<Item>,
    /// Members with equal structural hashes were ordered in a way that another traversal could change.
    pub has_ambiguous_order: bool,
    /// The order of some objects was decided by their structural hashes, and so by more than the references.
    pub has_compared_contents: bool,
    renamer: ValueRenamer,
}

impl HeapCanonicalizer {
    pub fn traverse_heap(&mut self, values: &ValueInterner, heap: &impl HeapView) {
        let program = values.program;
        let mut total_object_count = 0;
        self.regions.clear();
        self.regions.extend(program.regions.keys().map(|region| {
            let region_numbering = RegionNumbering {
                base: total_object_count,
                object_count: heap.object_count(region) as u32,
                reachable_count: 0,
                has_moved_objects: false,
            };
            total_object_count += region_numbering.object_count;
            region_numbering
        }));
        self.new_numbers.clear();
        self.new_numbers.resize(total_object_count as usize + 1, 0);
        self.groups.clear();
        self.items.clear();
        self.has_ambiguous_order = false;
        self.has_compared_contents = false;
        // Traversing each root completely before the next keeps a thread's objects contiguous, so a step renumbers few
        // objects.
        heap.for_each_root(|sort, word| {
            self.visit_word(values, sort, word);
            self.follow_references(values, heap);
        });
        // Unordered groups come last, so that an object with an ordered path from a root is numbered by that path.
        self.visit_groups(values, heap);
        if let Some(layout) = &program.memory_layout
            && self.regions.iter().any(|region| region.reachable_count < region.object_count)
            && program.value_types[layout.value_type].holds_references
        {
            self.visit_memory(values, heap, layout);
        }
    }

    #[inline]
    fn visit_groups(&mut self, values: &ValueInterner, heap: &impl HeapView) {
        let mut group_index = 0;
        while let Some((ty, range)) = self.groups.get(group_index).cloned() {
            group_index += 1;
            self.visit_group(values, heap, ty, range);
            self.follow_references(values, heap);
        }
        self.groups.clear();
    }

    /// Visits the old values of each location that is reachable, in the order of the new numbers.
    #[inline(never)]
    fn visit_memory(&mut self, values: &ValueInterner, heap: &impl HeapView, layout: &MemoryLayout) {
        let get_value_sort = |location: &LocationState| get_sort(values, layout.targets[location.address.target].value);
        let mut pending = Memory::decode(values, heap.global(layout.global)).locations;
        pending.retain(|location| get_value_sort(location).is_some_and(|sort| values.program.holds_references(sort)));
        loop {
            let reachable = pending.iter().enumerate().filter_map(|(index, &LocationState { address, .. })| {
                let object = layout.targets[address.target]
                    .object
                    .map(|(region, _)| self.get_new_number(region, address.object));
                (object != Some(0)).then_some((address.target, object, address.index, index))
            });
            let Some((.., index)) = reachable.min() else { return };
            let mut location = pending.swap_remove(index);
            let sort = get_value_sort(&location).expect("it holds references");
            for &mut word in location.iter_old_values() {
                self.visit_word(values, sort, word);
                self.follow_references(values, heap);
            }
            self.visit_groups(values, heap);
        }
    }

    #[inline]
    fn follow_references(&mut self, values: &ValueInterner, heap: &impl HeapView) {
        let program = values.program;
        while let Some((region, object)) = self.queue.pop_front() {
            for &id in &program.regions[region].reference_columns {
                let column = &program.columns[id];
                if column.length_column.is_some() {
                    heap.row(id, object).for_each(|word| self.visit_word(values, column.sort, word));
                } else {
                    self.visit_word(values, column.sort, heap.field(id, object));
                }
            }
        }
    }

    #[inline(always)]
    fn visit_word(&mut self, values: &ValueInterner, sort: Sort, word: Word) {
        match sort {
            _ if word == 0 => {}
            Sort::Reference(region) => {
                let region_numbering = &mut self.regions[region];
                let number = &mut self.new_numbers[region_numbering.base as usize + word as usize];
                if *number == 0 {
                    region_numbering.reachable_count += 1;
                    region_numbering.has_moved_objects |= Word::from(region_numbering.reachable_count) != word;
                    *number = region_numbering.reachable_count;
                    self.queue.push_back((region, word));
                }
            }
            Sort::Value(ty) if values.program.value_types[ty].holds_references => self.visit_value(values, ty, word),
            _ => {}
        }
    }

    fn visit_value(&mut self, values: &ValueInterner, ty: ValueTypeId, value: Word) {
        if values.is_memory(ty) {
            return;
        }
        let start = self.items.len();
        values.append_items(ty, value, &mut self.items);
        self.visit_items(values, ty, start..self.items.len());
    }

    fn visit_items(&mut self, values: &ValueInterner, ty: ValueTypeId, mut range: std::ops::Range<usize>) {
        while let Some(index) = range.next() {
            if self.items[index] == Item::Unordered {
                range.start = index + split_members(&self.items[index..]).next().map_or(1, <[_]>::len);
                self.groups.push((ty, index + 1..range.start - 1));
            } else if let Some((sort, word)) = values.get_item_word(ty, self.items[index]) {
                self.visit_word(values, sort, word);
            }
        }
    }

    fn visit_group(
        &mut self,
        values: &ValueInterner,
        heap: &impl HeapView,
        ty: ValueTypeId,
        range: std::ops::Range<usize>,
    ) {
        let mut unvisited_members =
            split_members(&self.items[range.clone()]).filter(|member| self.has_unvisited_object(values, ty, member));
        let is_order_irrelevant = unvisited_members.nth(1).is_none();
        drop(unvisited_members);
        if is_order_irrelevant {
            return self.visit_items(values, ty, range);
        }
        self.has_compared_contents = true;
        let mut members = smallvec::SmallVec::<[_; 16]>::new();
        let mut start = range.start;
        let mut previous = None;
        for member in split_members(&self.items[range]) {
            match members.last_mut() {
                Some(GroupMember { copy_count, .. }) if previous == Some(member) => *copy_count += 1,
                _ => members.push(GroupMember {
                    hash: self.hash_item_structure(values, heap, ty, member, STRUCTURAL_HASH_DEPTH),
                    copy_count: 1,
                    start,
                    length: member.len(),
                }),
            }
            previous = Some(member);
            start += member.len();
        }
        members.sort_unstable();
        let is_single_reference = |&GroupMember { start, length, .. }: &GroupMember| {
            length == 1 && matches!(values.get_item_word(ty, self.items[start]), Some((Sort::Reference(_), _)))
        };
        self.has_ambiguous_order |=
            members.windows(2).any(|pair| pair[0].hash == pair[1].hash && !is_single_reference(&pair[0]));
        for GroupMember { start, length, .. } in members {
            self.visit_items(values, ty, start..start + length);
        }
    }

    fn has_unvisited_object(&self, values: &ValueInterner, ty: ValueTypeId, items: &[Item]) -> bool {
        let mut has_unvisited = false;
        for (sort, word) in items.iter().filter_map(|&item| values.get_item_word(ty, item)) {
            values.for_each_word(sort, word, &mut |sort, word| {
                has_unvisited |=
                    matches!(sort, Sort::Reference(region) if word != 0 && self.get_new_number(region, word) == 0);
            });
        }
        has_unvisited
    }

    /// A hash that is independent of the old object numbers. A collision can only leave equivalent states unmerged.
    fn hash_word_structure(
        &self,
        values: &ValueInterner,
        heap: &impl HeapView,
        sort: Sort,
        word: Word,
        depth: u32,
    ) -> u64 {
        match sort {
            Sort::Reference(region) if word != 0 && self.get_new_number(region, word) != 0 => {
                mix_hash(1, self.get_new_number(region, word) as u64)
            }
            Sort::Reference(_) if word != 0 && depth == 0 => mix_hash(2, 0),
            Sort::Reference(region) if word != 0 => {
                let mut sum = mix_hash(3, 0);
                for id in values.program.regions[region].columns() {
                    let column = &values.program.columns[id];
                    let is_collection = matches!(column.sort, Sort::Value(ty) if values.program.value_types[ty].collection_kind.is_some());
                    let mut add_part = |(index, part): (usize, Word)| {
                        // 0 is also an empty collection, whose hash counts: stored trails depend on this order.
                        if part != 0 || is_collection {
                            let part_hash = self.hash_word_structure(values, heap, column.sort, part, depth - 1);
                            sum = sum.wrapping_add(mix_hash(mix_hash(id.0.into(), index as u64), part_hash));
                        }
                    };
                    if column.part.is_vector() {
                        heap.row(id, word).enumerate().for_each(add_part)
                    } else {
                        add_part((0, heap.field(id, word)))
                    }
                }
                sum
            }
            Sort::Value(ty) => self.hash_item_structure(values, heap, ty, &values.to_vec(ty, word), depth),
            _ => mix_hash(0, word as u64),
        }
    }

    fn hash_item_structure(
        &self,
        values: &ValueInterner,
        heap: &impl HeapView,
        ty: ValueTypeId,
        items: &[Item],
        depth: u32,
    ) -> u64 {
        split_members(items).fold(4, |hash, member| {
            let get_group_items = || &member[1..member.len() - 1];
            let member_hash = match (member[0], values.get_item_word(ty, member[0])) {
                (_, Some((sort, word))) => self.hash_word_structure(values, heap, sort, word, depth),
                (Item::Data(word), _) => mix_hash(5, word as u64),
                (Item::Unordered, _) => split_members(get_group_items()).fold(6, |sum: u64, member| {
                    sum.wrapping_add(self.hash_item_structure(values, heap, ty, member, depth))
                }),
                _ => self.hash_item_structure(values, heap, ty, get_group_items(), depth),
            };
            mix_hash(hash, member_hash)
        })
    }

    /// Renumbers the reachable objects consecutively, preserving their relative order.
    pub fn preserve_order(&mut self) {
        for region_numbering in &mut self.regions {
            let numbers =
                &mut self.new_numbers[region_numbering.base as usize + 1..][..region_numbering.object_count as usize];
            numbers.iter_mut().filter(|number| **number != 0).zip(1..).for_each(|(number, next)| *number = next);
            region_numbering.has_moved_objects = numbers[..region_numbering.reachable_count as usize].contains(&0);
        }
    }

    /// The object's new number; 0 for garbage.
    #[inline]
    pub fn get_new_number(&self, region: RegionId, object: Word) -> Word {
        self.new_numbers[self.regions[region].base as usize + object as usize].into()
    }

    pub fn reachable_count(&self, region: RegionId) -> usize {
        self.regions[region].reachable_count as usize
    }

    /// Whether a reachable object of the region has a new number.
    #[inline]
    pub fn has_moved_objects(&self, region: RegionId) -> bool {
        self.regions[region].has_moved_objects
    }

    pub fn has_any_moved_object(&self) -> bool {
        self.regions.iter().any(|region_numbering| region_numbering.has_moved_objects)
    }

    /// Whether a value may need renaming. A weak memory also refers to garbage.
    pub fn may_change_values(&self, program: &Program) -> bool {
        self.has_any_moved_object()
            || program.memory_layout.is_some() && self.regions.keys().any(|region| self.is_region_changed(region))
    }

    /// Whether `region` has a renumbered or unreachable object.
    #[inline]
    pub fn is_region_changed(&self, region: RegionId) -> bool {
        let region_numbering = self.regions[region];
        region_numbering.has_moved_objects || region_numbering.reachable_count != region_numbering.object_count
    }

    /// Replaces each object reference in `word` with the object's new number.
    #[inline]
    pub fn rename_word(&mut self, values: &ValueInterner, sort: Sort, word: Word) -> Word {
        match sort {
            _ if word == 0 => 0,
            Sort::Reference(region) => self.get_new_number(region, word),
            Sort::Value(ty) if values.program.value_types[ty].holds_references => self.rename_value(values, ty, word),
            _ => word,
        }
    }

    fn rename_value(&mut self, values: &ValueInterner, ty: ValueTypeId, value: Word) -> Word {
        let Self { renamer, regions, new_numbers, .. } = self;
        renamer.rename(values, ty, value, |sort, word| match (sort, word) {
            (Sort::Reference(region), 1..) => new_numbers[regions[region].base as usize + word as usize].into(),
            _ => word,
        })
    }
}

/// Calls `run_iteration` until it returns false, meaning that the order is stable, or `MAX_ROUNDS` times.
pub fn iterate_to_fixpoint(mut run_iteration: impl FnMut() -> bool) {
    const MAX_ROUNDS: usize = 8;
    (0..MAX_ROUNDS).all(|_| run_iteration());
}

#[inline]
pub(super) fn mix_hash(hash: u64, word: u64) -> u64 {
    let mixed = (hash.rotate_left(29) ^ word).wrapping_add(0x9e37_79b9_7f4a_7c15).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    (mixed ^ mixed >> 31).wrapping_mul(0x94d0_49bb_1331_11eb)
}
