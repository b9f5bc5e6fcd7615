//! Gives every stored state a new key, when the layout, the tree or the key shape changes.

use std::collections::BTreeSet;
use std::ops::Range;

use parking_lot::Mutex;

use super::packing::{compress_states, get_key_bits};
use super::{Encoding, Packing, Scratch, StateCodec};
use crate::engine::jit::JitLayout;
use crate::engine::successors::BatchEnd;
use crate::state::codec::Repacker;
use crate::state::layout::Layout;
use crate::state::tree::{CompressionTree, KeyShape};
use crate::support::error::ResourceError;

/// A key holds one index for each root of the tree. More roots mean fewer look-ups, until the indices no longer fit.
const MAX_ROOTS: usize = 4;
/// The state counts at which the tree may be rebuilt.
const REBUILD_STATE_COUNTS: Range<u64> = 1 << 16..1 << 23;
/// The limits on the sample from which a tree's structure is chosen.
const MAX_SAMPLE_STATES: usize = 4_096;
const MAX_SAMPLE_WORDS: usize = 1 << 19;
const WORDS_PER_CHUNK: usize = 4_096;

/// Changes keys in place, and may remove those that are not in the frontier.
pub type KeyRewriter<'r> = dyn Fn(&mut Vec<u64>) -> Result<(), ResourceError> + Sync + 'r;

/// All the keys that a search holds.
pub trait KeyStore {
    fn count_states(&self) -> u64;
    /// Up to `max_count` evenly spaced keys of the frontier.
    fn sample_frontier(&self, max_count: usize) -> Vec<u64>;
    /// A pseudorandom sample of up to `max_count` keys.
    fn sample_keys(&self, max_count: usize) -> Vec<u64>;
    /// Passes copies of all keys to `visit`.
    fn visit_keys(&self, visit: &KeyRewriter) -> Result<(), ResourceError>;
    fn rewrite_keys(&mut self, key_bits: u32, rewrite: &KeyRewriter) -> Result<(), ResourceError>;
    /// Reinserts a visited state that a rewrite removed. `keyless_index` is its index among the states that are still
    /// removed, in the order of their old keys.
    fn restore_key(&mut self, keyless_index: usize, key: u64) -> Result<(), ResourceError>;
}

/// Given old keys, fills an empty vector with their states in the new layout.
type ConvertKeys<'c> = dyn Fn(&[u64], &mut Scratch, &mut Vec<u64>) + Sync + 'c;

type ConsumeStates<'c> = dyn FnMut(&[u64], &mut Scratch) -> Result<(), ResourceError> + 'c;

impl StateCodec<'_> {
    /// Rekeys `store` for `layout`. If the codec has a layout, the new value profile must include the old one.
    pub(in crate::engine::successors) fn set_layout(
        &mut self,
        layout: Layout,
        store: &mut dyn KeyStore,
    ) -> Result<(), ResourceError> {
        let tree_state_count = store.count_states();
        let tree = match self.packing() {
            None => self.pack_unpacked_states(&layout, store)?,
            Some(old_packing) => {
                let merged_tree =
                    old_packing.tree.as_ref().filter(|(tree, _)| tree.root_count() < old_packing.layout.word_count());
                self.repack_states(&layout, merged_tree.map_or(MAX_ROOTS, |(tree, _)| tree.root_count()), store)?
            }
        };
        let layout = JitLayout::new(self.values, layout);
        self.encoding = Encoding::Packed(Box::new(Packing { layout, tree, tree_state_count }));
        self.assign_missing_keys(store).map(drop)
    }

    /// Rebuilds the tree if that is due, or else widens overflowed keys. Returns whether the keys changed.
    pub(in crate::engine::successors) fn update_keys(
        &mut self,
        has_key_overflow: bool,
        store: &mut dyn KeyStore,
    ) -> Result<bool, ResourceError> {
        let needs_rebuild = self.needs_tree_rebuild(store.count_states());
        if needs_rebuild {
            self.rebuild_tree(store)?;
        } else if has_key_overflow {
            self.widen_keys(store)?;
        }
        Ok(self.assign_missing_keys(store)? || has_key_overflow || needs_rebuild)
    }

    /// Whether a larger sample is likely to give a better tree: once early, and again while the tree takes more memory
    /// than the visited set.
    pub fn needs_tree_rebuild(&self, state_count: u64) -> bool {
        let Some(Packing { layout, tree: Some((tree, _)), tree_state_count }) = self.packing() else { return false };
        layout.word_count() > MAX_ROOTS
            && REBUILD_STATE_COUNTS.contains(&state_count)
            && (*tree_state_count < REBUILD_STATE_COUNTS.start
                || state_count >= 8 * tree_state_count
                    && tree.interned_word_count() > state_count * self.node_count / 2)
    }

    /// Frees the tree entries that no key in `store` needs. The keys change.
    pub fn collect_garbage(&mut self, store: &mut dyn KeyStore) -> Result<(), ResourceError> {
        if self.count_tree_entries() == 0 { Ok(()) } else { self.rebuild_tree(store) }
    }

    fn rebuild_tree(&mut self, store: &mut dyn KeyStore) -> Result<(), ResourceError> {
        let state_count = store.count_states();
        let tree = self.repack_states(&self.expect_packing().layout, MAX_ROOTS, store)?;
        let packing = self.expect_packing_mut();
        packing.tree = tree;
        packing.tree_state_count = state_count;
        Ok(())
    }

    /// Ends the warm-up. The states that do not fit `layout` lose their keys.
    fn pack_unpacked_states(
        &mut self,
        layout: &Layout,
        store: &mut dyn KeyStore,
    ) -> Result<Option<(CompressionTree, KeyShape)>, ResourceError> {
        let Encoding::Unpacked(table) = &mut self.encoding else { unreachable!("the codec has no layout") };
        let states = std::mem::take(&mut table.get_mut().states);
        let removed_keys = Mutex::new(BTreeSet::new());
        let program = self.values.program;
        let tree = self.rekey_store(layout, MAX_ROOTS, store, &|keys, _, packed_states| {
            let mut words = layout.default_words.clone();
            for &key in keys {
                match layout.pack(&states[key as usize].as_view(program), &mut words) {
                    Some(()) => packed_states.extend(&words),
                    None => removed_keys.lock().extend([key]),
                }
            }
        })?;
        self.keyless_states = removed_keys.into_inner().into_iter().map(|key| states[key as usize].clone()).collect();
        Ok(tree)
    }

    fn repack_states(
        &self,
        layout: &Layout,
        max_roots: usize,
        store: &mut dyn KeyStore,
    ) -> Result<Option<(CompressionTree, KeyShape)>, ResourceError> {
        let old_packing = self.expect_packing();
        let repacker = Repacker::new(&old_packing.layout, layout);
        self.rekey_store(layout, max_roots, store, &|keys, scratch, new_states| {
            new_states.resize(keys.len() * layout.word_count(), 0);
            let old_states = old_packing.decompress_keys(keys, scratch).chunks_exact(old_packing.layout.word_count());
            for (old_state, new_state) in old_states.zip(new_states.chunks_exact_mut(layout.word_count())) {
                repacker.repack(old_state, new_state);
            }
        })
    }

    /// Builds a tree for `layout`, if its states are wider than one word, and rewrites the keys of `store`.
    fn rekey_store(
        &self,
        layout: &Layout,
        max_roots: usize,
        store: &mut dyn KeyStore,
        convert_keys: &ConvertKeys,
    ) -> Result<Option<(CompressionTree, KeyShape)>, ResourceError> {
        let width = layout.word_count();
        let scratch_pool = Mutex::new(Vec::<Scratch>::new());
        let convert_in_chunks = |keys: &[u64], consume_states: &mut ConsumeStates| {
            let mut states = Vec::new();
            let mut scratch = scratch_pool.lock().pop().unwrap_or_default();
            let result = keys.chunks((WORDS_PER_CHUNK / width).max(1)).try_for_each(|keys| {
                states.clear();
                convert_keys(keys, &mut scratch, &mut states);
                consume_states(&states, &mut scratch)
            });
            scratch_pool.lock().push(scratch);
            result
        };
        let mut sample = Vec::new();
        if width > 2 {
            let keys = store.sample_keys((MAX_SAMPLE_WORDS / width).min(MAX_SAMPLE_STATES));
            convert_keys(&keys, &mut Scratch::default(), &mut sample);
        }
        // The key shape depends on the number of entries under each root, which takes a pass over the states to count.
        // Two roots always fit.
        let spare_bits = self.tuning.spare_key_bits;
        let mut new_tree = None;
        for root_count in (2..=max_roots.min(width)).rev() {
            let tree = CompressionTree::new(&layout.word_bits, root_count, &sample, self.budget)?;
            store.visit_keys(&|keys| {
                convert_in_chunks(keys, &mut |states, scratch| {
                    tree.compress(states, None, &mut scratch.compressed, self.budget)
                })
            })?;
            if let Some(shape) = tree.choose_key_shape(spare_bits.min(3)..=spare_bits) {
                new_tree = Some((tree, shape));
                break;
            }
        }
        store.rewrite_keys(get_key_bits(layout, new_tree.as_ref()), &|keys| {
            convert_in_chunks(&std::mem::take(keys), &mut |states, scratch| {
                let start = keys.len();
                keys.resize(start + states.len() / width, 0);
                compress_states(new_tree.as_ref(), states, &mut keys[start..], scratch, self.budget)
                    .map_err(|_| ResourceError::OutOfMemory)
            })
        })?;
        Ok(new_tree)
    }

    /// Gives the indices in a key more bits, merging roots if the key has too few left.
    fn widen_keys(&mut self, store: &mut dyn KeyStore) -> Result<(), ResourceError> {
        let spare_bits = self.tuning.spare_key_bits;
        let budget = self.budget;
        let (tree, shape) = self.expect_packing_mut().tree.as_mut().expect("only tree-compressed keys overflow");
        // With fewer spare bits, the next rewrite would come soon, and cost more.
        if let Some(new_shape) = tree.choose_key_shape(spare_bits.min(2)..=spare_bits) {
            let old_shape = std::mem::replace(shape, new_shape);
            return store.rewrite_keys(shape.bits(), &|keys| {
                keys.iter_mut().for_each(|key| *key = old_shape.convert_key(*key, shape));
                Ok(())
            });
        }
        let merged_roots = tree.merge_roots(shape, budget)?;
        store.visit_keys(&|keys| tree.migrate_keys(&merged_roots, keys, None, budget))?;
        // The stored keys' indices always fit `merged_roots.shape()`. Another overflow causes another merge.
        *shape = tree.choose_key_shape(0..=spare_bits).unwrap_or_else(|| merged_roots.shape());
        store.rewrite_keys(shape.bits(), &|keys| tree.migrate_keys(&merged_roots, keys, Some(shape), budget))
    }

    /// Gives keys to the keyless states that now fit the layout. Returns whether other keys changed for that.
    pub(in crate::engine::successors) fn assign_missing_keys(
        &mut self,
        store: &mut dyn KeyStore,
    ) -> Result<bool, ResourceError> {
        let mut words = self.expect_packing().layout.default_words.clone();
        let mut scratch = Scratch::default();
        let mut has_widened_keys = false;
        for state in std::mem::take(&mut self.keyless_states) {
            if self.expect_packing().layout.pack(&state.as_view(self.values.program), &mut words).is_none() {
                self.keyless_states.push(state);
                continue;
            }
            let key = loop {
                match self.expect_packing().compress_state(&words, &mut scratch, self.budget) {
                    Ok(key) => break key,
                    Err(BatchEnd::Adapt) => self.widen_keys(store)?,
                    Err(_) => return Err(ResourceError::OutOfMemory),
                }
                has_widened_keys = true;
            };
            store.restore_key(self.keyless_states.len(), key)?;
        }
        Ok(has_widened_keys)
    }
}
