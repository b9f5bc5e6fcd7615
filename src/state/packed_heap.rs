//! Garbage collection and heap canonicalization, in place on a packed state.
//!
//! The result is a [`Patch`] that usually depends only on the state's references, of which there are far fewer
//! combinations than there are states. Each worker caches the patches.

use std::ops::Range;

use hashbrown::HashTable;

use super::heap_order::{HeapCanonicalizer, iterate_to_fixpoint};
use super::layout::Layout;
use super::memo::hash_words;
use super::patch::Patch;
use super::values::ValueInterner;
use crate::ir::Sort;
use crate::support::arithmetic::Word;

/// A cache is cleared at this size, 4 MiB. A miss costs a traversal, several times as much as a miss in the CPU cache.
const MAX_CACHE_WORDS: usize = 1 << 19;

/// The outcome of one traversal of the heap.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Traversal {
    /// The patch, if there is one, gives the canonical state.
    Final,
    /// The patched state must be traversed again.
    Provisional,
    /// There is no patch for these references alone: see the cache by content.
    DependsOnContents,
}

#[derive(Clone, Copy)]
struct CacheEntry {
    start: u32,
    end: u32,
    traversal: Traversal,
}

/// Maps the bits of a state under a mask to a patch.
#[derive(Default)]
struct PatchCache {
    /// The index and the mask of each word that is part of the key.
    key_masks: Vec<(usize, u64)>,
    /// For each entry, its key and then its patch, which is empty if the state is canonical.
    words: Vec<u64>,
    entries: HashTable<CacheEntry>,
}

impl PatchCache {
    fn new(mask: &[u64]) -> Self {
        Self { key_masks: mask.iter().copied().enumerate().filter(|&(_, mask)| mask != 0).collect(), ..Self::default() }
    }

    #[inline]
    fn get_key(key_masks: &[(usize, u64)], state: &[u64]) -> impl Iterator<Item = u64> {
        key_masks.iter().map(|&(index, mask)| state[index] & mask)
    }

    #[inline]
    fn find(&self, state: &[u64]) -> Option<CacheEntry> {
        let has_same_key = |entry: &CacheEntry| {
            let pairs = Self::get_key(&self.key_masks, state).zip(&self.words[entry.start as usize..]);
            pairs.fold(0, |difference, (word, cached_word)| difference | word ^ cached_word) == 0
        };
        self.entries.find(hash_words(Self::get_key(&self.key_masks, state)), has_same_key).copied()
    }

    fn insert(&mut self, state: &[u64], patch: &[u64], traversal: Traversal) -> CacheEntry {
        let Self { key_masks, words, entries } = self;
        if words.len() > MAX_CACHE_WORDS {
            words.clear();
            entries.clear();
        }
        let start = words.len() as u32;
        words.extend(Self::get_key(key_masks, state));
        words.extend_from_slice(patch);
        let entry = CacheEntry { start, end: words.len() as u32, traversal };
        let hash_entry =
            |entry: &CacheEntry| hash_words(words[entry.start as usize..][..key_masks.len()].iter().copied());
        entries.insert_unique(hash_entry(&entry), entry, hash_entry);
        entry
    }

    #[inline]
    fn get_patch_range(&self, entry: CacheEntry) -> Range<usize> {
        entry.start as usize + self.key_masks.len()..entry.end as usize
    }
}

#[derive(Default)]
pub struct PackedCanonicalizer {
    heap_canonicalizer: HeapCanonicalizer,
    patch: Patch,
    original_words: Vec<u64>,
    /// The id of the layout for which the cached patches are valid.
    layout_id: u64,
    by_references: PatchCache,
    by_contents: PatchCache,
}

impl PackedCanonicalizer {
    /// Returns false if the result does not fit the layout.
    #[inline]
    pub fn canonicalize(&mut self, values: &ValueInterner, layout: &Layout, words: &mut [u64]) -> bool {
        if self.layout_id != layout.id {
            self.layout_id = layout.id;
            self.by_references = PatchCache::new(&layout.reference_mask);
            self.by_contents = PatchCache::new(&layout.content_mask);
        }
        let mut traversal = None;
        iterate_to_fixpoint(|| {
            traversal = self.apply_one_traversal(values, layout, words);
            traversal == Some(Traversal::Provisional)
        });
        traversal.is_some()
    }

    /// `None` if the result does not fit the layout.
    #[inline]
    fn apply_one_traversal(&mut self, values: &ValueInterner, layout: &Layout, words: &mut [u64]) -> Option<Traversal> {
        let (cache, entry) = match self.by_references.find(words) {
            Some(entry) if entry.traversal != Traversal::DependsOnContents => (&self.by_references, entry),
            Some(_) if let Some(entry) = self.by_contents.find(words) => (&self.by_contents, entry),
            marker => {
                let entry = self.cache_traversal(values, layout, words, marker.is_some())?;
                (
                    if self.heap_canonicalizer.has_compared_contents { &self.by_contents } else { &self.by_references },
                    entry,
                )
            }
        };
        let patch = &cache.words[cache.get_patch_range(entry)];
        if !patch.is_empty() {
            self.original_words.clear();
            self.original_words.extend(words.iter().copied());
            Patch::apply(patch, &self.original_words, words);
        }
        Some(entry.traversal)
    }

    /// `is_marked` says that the cache by references already has a [`Traversal::DependsOnContents`] for `words`.
    #[inline(never)]
    fn cache_traversal(
        &mut self,
        values: &ValueInterner,
        layout: &Layout,
        words: &[u64],
        is_marked: bool,
    ) -> Option<CacheEntry> {
        let is_changed = self.build_patch(values, layout, words);
        if is_changed && !self.patch.fits {
            return None;
        }
        let patch = if is_changed { self.patch.finish() } else { &[] };
        let heap_canonicalizer = &self.heap_canonicalizer;
        if !heap_canonicalizer.has_compared_contents {
            return Some(self.by_references.insert(words, patch, Traversal::Final));
        }
        if !is_marked {
            self.by_references.insert(words, &[], Traversal::DependsOnContents);
        }
        let is_provisional = heap_canonicalizer.has_ambiguous_order && heap_canonicalizer.has_any_moved_object();
        Some(self.by_contents.insert(
            words,
            patch,
            if is_provisional { Traversal::Provisional } else { Traversal::Final },
        ))
    }

    /// Builds the patch that canonicalizes the heap. Returns false, and builds none, if the heap is already canonical.
    fn build_patch(&mut self, values: &ValueInterner, layout: &Layout, words: &[u64]) -> bool {
        let (Self { heap_canonicalizer, patch, .. }, program) = (self, values.program);
        heap_canonicalizer.traverse_heap(values, &layout.view(program, words));
        if !program.regions.keys().any(|region| heap_canonicalizer.is_region_changed(region)) {
            return false;
        }
        patch.reset(words.len());
        let needs_renaming = |heap_canonicalizer: &HeapCanonicalizer, sort| match sort {
            Sort::Reference(region) => heap_canonicalizer.has_moved_objects(region),
            _ => program.holds_references(sort) && heap_canonicalizer.may_change_values(program),
        };
        for &(sort, slot) in &layout.roots {
            if needs_renaming(heap_canonicalizer, sort) {
                patch.set_slot_if_changed(slot, words, heap_canonicalizer.rename_word(values, sort, slot.get(words)));
            }
        }
        for (region_id, region) in program.regions.iter_enumerated() {
            let is_changed = heap_canonicalizer.is_region_changed(region_id);
            let count_slot = layout.slots.object_counts[region_id];
            let object_count = count_slot.get(words);
            let reachable_count = heap_canonicalizer.reachable_count(region_id) as Word;
            patch.set_slot(count_slot, reachable_count);
            for column in region.columns() {
                let column_layout = &layout.slots.columns[column];
                let sort = program.columns[column].sort;
                let needs_renaming = needs_renaming(heap_canonicalizer, sort);
                if !needs_renaming
                    && (!is_changed
                        || column_layout.first_slot.width == 0
                            && column_layout.first_slot.default_value == column_layout.first_slot.low)
                {
                    continue;
                }
                for object in 1..=object_count {
                    let new_number = heap_canonicalizer.get_new_number(region_id, object);
                    if new_number != 0 && (needs_renaming || new_number != object) {
                        for (from, to) in column_layout.object_slots(object).zip(column_layout.object_slots(new_number))
                        {
                            if needs_renaming {
                                patch.set_slot_if_changed(
                                    to,
                                    words,
                                    heap_canonicalizer.rename_word(values, sort, from.get(words)),
                                )
                            } else {
                                patch.move_slot(from, to)
                            }
                        }
                    }
                }
                (reachable_count + 1..=object_count)
                    .flat_map(|object| column_layout.object_slots(object))
                    .for_each(|slot| patch.set_slot(slot, slot.default_value));
            }
        }
        true
    }
}
