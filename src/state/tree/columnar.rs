//! Tree compression for states of few words: processes one node at a time for a whole batch of states, so that cache
//! misses overlap and there are few branches.

use super::{
    CompressedBatch, CompressionTree, DecompressedBatch, InternerGuard, KeyShape, ensure_length, extract_id, pack_pair,
};
use crate::support::bits;
use crate::support::error::ResourceError;

const CACHE_BITS: u32 = 10;

/// A direct-mapped cache of recently interned words. The states of a batch share most of their words.
#[derive(Clone)]
pub struct InternCache {
    words: [u64; 1 << CACHE_BITS],
    ids: [u32; 1 << CACHE_BITS],
}

#[inline]
fn get_cache_index(word: u64) -> usize {
    (word.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - CACHE_BITS)) as usize
}

impl InternCache {
    /// Fills each entry with a word that maps to a different entry, so that every lookup misses.
    fn new() -> Self {
        Self { words: std::array::from_fn(|entry| u64::from(entry == 0)), ids: [0; _] }
    }

    #[inline]
    fn insert(&mut self, word: u64, id: u32) {
        (self.words[get_cache_index(word)], self.ids[get_cache_index(word)]) = (word, id);
    }

    /// Writes the id of each cached word to `ids`, and the index and word of each other one to `misses`.
    #[inline(never)]
    fn lookup_all(
        &self,
        mut words: impl ExactSizeIterator<Item = u64>,
        get_word: impl Fn(usize) -> u64,
        ids: &mut [u32],
        misses: &mut Vec<(u32, u64)>,
    ) {
        misses.clear();
        for (chunk_start, ids) in (0..).step_by(64).zip(ids.chunks_mut(64)) {
            let miss_mask = bits::pack_bools(ids.iter_mut().zip(&mut words).map(|(id, word)| {
                *id = self.ids[get_cache_index(word)];
                self.words[get_cache_index(word)] != word
            }));
            for state in bits::iter_ones(miss_mask).map(|offset| chunk_start + offset) {
                misses.push((state as u32, get_word(state)));
            }
        }
    }
}

impl CompressionTree {
    pub(super) fn decompress_columnar(&self, shape: &KeyShape, keys: &[u64], output: &mut DecompressedBatch) {
        let state_count = keys.len();
        let interners = self.interners();
        ensure_length(&mut output.words, state_count * self.nodes.len());
        ensure_length(&mut output.ids, state_count * self.nodes.len());
        let get_column_range = |node: usize| node * state_count..(node + 1) * state_count;
        for (&root, field) in self.roots.iter().zip(shape.fields()) {
            output.ids[get_column_range(root)].iter_mut().zip(keys).for_each(|(id, &key)| *id = extract_id(key, field));
        }
        for (index, node) in self.nodes.iter().enumerate().rev() {
            let words = &mut output.words[get_column_range(index)];
            let pairs = words.iter_mut().zip(&output.ids[get_column_range(index)]);
            match node.interner.map(|interner| &interners[interner]) {
                Some(interner) => pairs.for_each(|(word, &id)| *word = interner.get_word(id)),
                None => pairs.for_each(|(word, &id)| *word = id.into()),
            }
            if index < self.leaf_count {
                output
                    .states
                    .chunks_exact_mut(self.leaf_count)
                    .zip(&*words)
                    .for_each(|(state, &word)| state[index] = word);
            } else {
                for (child, shift) in [(node.low_child, 0), (node.high_child, 32)] {
                    output.ids[get_column_range(child)]
                        .iter_mut()
                        .zip(&*words)
                        .for_each(|(id, word)| *id = (word >> shift) as u32);
                }
            }
        }
    }

    pub(super) fn compress_columnar(
        &self,
        states: &[u64],
        parents: Option<&DecompressedBatch>,
        output: &mut CompressedBatch,
        interner_guard: &mut InternerGuard,
    ) -> Result<(), ResourceError> {
        let CompressedBatch { state_count: count, ids, misses, cached_tree_id, caches, .. } = output;
        if *cached_tree_id != self.id {
            *cached_tree_id = self.id;
            *caches = vec![InternCache::new(); self.nodes.len()];
        }
        for (index, node) in self.nodes.iter().enumerate().filter(|_| *count > 0) {
            let (child_ids, ids) = ids.split_at_mut(index * *count);
            let ids = &mut ids[..*count];
            let get_leaf_words = || states.chunks_exact(self.leaf_count).map(|state| state[index]);
            let Some(interner) = node.interner else {
                ids.iter_mut().zip(get_leaf_words()).for_each(|(id, word)| *id = word as u32);
                continue;
            };
            let cache = &mut caches[interner];
            // Preload the parents' words, unless the interner is so small that its words stay cached anyway.
            if let Some(DecompressedBatch { state_count: count, words, ids, .. }) =
                parents.filter(|parents| parents.ids[index * parents.state_count] >> 6 > 0)
            {
                let column = words[index * count..][..*count].iter().zip(&ids[index * count..]);
                column.for_each(|(&word, &id)| cache.insert(word, id));
            }
            if index < self.leaf_count {
                cache.lookup_all(get_leaf_words(), |state| states[state * self.leaf_count + index], ids, misses);
            } else {
                let [low, high] = [node.low_child, node.high_child].map(|child| &child_ids[child * *count..][..*count]);
                cache.lookup_all(
                    low.iter().zip(high).map(|(&low, &high)| pack_pair(low, high)),
                    |state| pack_pair(low[state], high[state]),
                    ids,
                    misses,
                );
            }
            interner_guard.intern_all(interner, misses, ids)?;
            misses.iter().for_each(|&(state, word)| cache.insert(word, ids[state as usize]));
        }
        Ok(())
    }
}
