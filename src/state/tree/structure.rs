//! Exports and rebuilds a tree's structure. Every word keeps its id, so existing keys stay valid.

use super::interner::WordInterner;
use super::{CompressionTree, KeyShape, extract_id};

pub struct TreeStructure {
    /// The children of each node after the leaves.
    pub pairs: Vec<(usize, usize)>,
    /// For each node, the index of its interner. `None` if the node's word is its own id.
    pub interners: Vec<Option<usize>>,
    /// The node and the bit width of each id in a key, least significant first.
    pub roots: Vec<(usize, u32)>,
}

impl CompressionTree {
    pub fn get_structure(&self, shape: &KeyShape) -> TreeStructure {
        TreeStructure {
            pairs: self.nodes[self.leaf_count..].iter().map(|node| (node.low_child, node.high_child)).collect(),
            interners: self.nodes.iter().map(|node| node.interner).collect(),
            roots: self.roots.iter().copied().zip(shape.0.iter().copied()).collect(),
        }
    }

    /// `structure` must be a forest over the words of `word_bits`, and refer only to `interners`.
    pub fn from_structure(
        word_bits: &[u32],
        structure: TreeStructure,
        interners: Vec<WordInterner>,
    ) -> (Self, KeyShape) {
        let (roots, widths) = structure.roots.into_iter().unzip();
        let mut nodes = Self::build_nodes(word_bits, &structure.pairs);
        for (node, interner) in nodes.iter_mut().zip(structure.interners) {
            node.interner = interner;
        }
        let id = crate::state::generate_unique_id();
        (Self { id, nodes, leaf_count: word_bits.len(), roots, interners: interners.into() }, KeyShape(widths))
    }

    /// Whether every id in `keys`, and recursively in the pairs that they refer to, is in range for its node.
    pub fn has_keys(&self, shape: &KeyShape, keys: &[u64]) -> bool {
        let interners = self.interners();
        let mut ids = vec![Vec::new(); self.nodes.len()];
        for (&root, field) in self.roots.iter().zip(shape.fields()) {
            ids[root] = keys.iter().map(|&key| extract_id(key, field)).collect();
        }
        self.nodes.iter().enumerate().rev().all(|(index, node)| {
            let node_ids = std::mem::take(&mut ids[index]);
            let interner = node.interner.map(|interner_index| &interners[interner_index]);
            let count = interner.map_or_else(|| 1 << node.bits, WordInterner::count);
            let is_valid = node_ids.iter().all(|&word_id| u64::from(word_id) < count);
            if let Some(interner) = interner.filter(|_| is_valid && index >= self.leaf_count) {
                let pair_words = node_ids.iter().map(|&word_id| interner.get_word(word_id));
                (ids[node.low_child], ids[node.high_child]) =
                    pair_words.map(|word| (word as u32, (word >> 32) as u32)).unzip();
            }
            is_valid
        })
    }
}
