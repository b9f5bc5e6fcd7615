//! Tree compression for wide states: processes one state at a time, and visits only the nodes that differ from the
//! previous state.

use super::{CompressedBatch, CompressionTree, DecompressedBatch, InternerGuard, KeyShape, extract_id, pack_pair};
use crate::support::error::ResourceError;

const COMPARISON_BLOCK_WORDS: usize = 8;

/// The word and id of every node for the previously processed state.
#[derive(Default)]
pub struct NodeCache {
    tree_id: u64,
    words: Vec<u64>,
    ids: Vec<u32>,
    /// A bitmap of the nodes that must be interned again.
    dirty: Vec<u64>,
}

impl NodeCache {
    /// Returns whether the cache holds a state of `tree`, and resets it otherwise.
    fn prepare(&mut self, tree: &CompressionTree) -> bool {
        let node_count = tree.nodes.len();
        let is_current = self.tree_id == tree.id;
        if !is_current {
            *self = Self {
                tree_id: tree.id,
                words: vec![0; node_count],
                ids: vec![0; node_count],
                dirty: vec![0; node_count.div_ceil(64)],
            };
        }
        is_current
    }

    fn mark_dirty(&mut self, node: usize) {
        self.dirty[node / 64] |= 1 << (node % 64);
    }
}

impl CompressionTree {
    pub(super) fn decompress_incremental(&self, shape: &KeyShape, keys: &[u64], output: &mut DecompressedBatch) {
        let node_cache = &mut output.node_cache;
        let interners = self.interners();
        let mut pending = Vec::new();
        for (&key, state) in keys.iter().zip(output.states.chunks_exact_mut(self.leaf_count)) {
            let is_current = node_cache.prepare(self);
            pending.extend(self.roots.iter().zip(shape.fields()).map(|(&root, field)| (root, extract_id(key, field))));
            while let Some((index, id)) = pending.pop() {
                if is_current && node_cache.ids[index] == id {
                    continue;
                }
                let node = &self.nodes[index];
                let word = node.interner.map_or(id.into(), |interner| interners[interner].get_word(id));
                (node_cache.words[index], node_cache.ids[index]) = (word, id);
                if index >= self.leaf_count {
                    pending.extend([(node.low_child, word as u32), (node.high_child, (word >> 32) as u32)]);
                }
            }
            state.copy_from_slice(&node_cache.words[..self.leaf_count]);
        }
    }

    pub(super) fn compress_incremental(
        &self,
        states: &[u64],
        output: &mut CompressedBatch,
        interner_guard: &mut InternerGuard,
    ) -> Result<(), ResourceError> {
        let node_cache = &mut output.node_cache;
        for (state_index, state) in states.chunks_exact(self.leaf_count).enumerate() {
            if !node_cache.prepare(self) {
                (0..self.leaf_count).for_each(|leaf| node_cache.mark_dirty(leaf));
            }
            let (blocks, remainder) = state.as_chunks::<COMPARISON_BLOCK_WORDS>();
            let (cached_blocks, _) = node_cache.words.as_chunks::<COMPARISON_BLOCK_WORDS>();
            let are_blocks_different = |(current, cached): (&[u64; _], &[u64; _])| {
                current.iter().zip(cached).fold(0, |difference, (current, cached)| difference | current ^ cached) != 0
            };
            let changed_blocks = blocks
                .iter()
                .zip(cached_blocks)
                .enumerate()
                .filter(|&(_, block_pair)| are_blocks_different(block_pair))
                .map(|(block, _)| block);
            for first_leaf in changed_blocks
                .chain((!remainder.is_empty()).then_some(blocks.len()))
                .map(|block| block * COMPARISON_BLOCK_WORDS)
            {
                let leaves =
                    state[first_leaf..].iter().zip(&node_cache.words[first_leaf..]).take(COMPARISON_BLOCK_WORDS);
                node_cache.dirty[first_leaf / 64] |=
                    crate::support::bits::pack_bools(leaves.map(|(current, cached)| current != cached))
                        << (first_leaf % 64);
            }
            // A parent's index is greater than its children's, so one ascending pass propagates every change.
            for block in 0..node_cache.dirty.len() {
                while node_cache.dirty[block] != 0 {
                    let index = 64 * block + node_cache.dirty[block].trailing_zeros() as usize;
                    node_cache.dirty[block] &= node_cache.dirty[block] - 1;
                    let node = &self.nodes[index];
                    let word = state
                        .get(index)
                        .copied()
                        .unwrap_or_else(|| pack_pair(node_cache.ids[node.low_child], node_cache.ids[node.high_child]));
                    (node_cache.words[index], node_cache.ids[index]) = (word, word as u32);
                    if let Some(interner) = node.interner {
                        interner_guard.intern_all(interner, &[(index as u32, word)], &mut node_cache.ids)?;
                    }
                    if let Some(parent) = node.parent {
                        node_cache.mark_dirty(parent);
                    }
                }
            }
            self.roots
                .iter()
                .for_each(|&root| output.ids[root * output.state_count + state_index] = node_cache.ids[root]);
        }
        Ok(())
    }
}
