//! Lossless tree compression of a multi-word state into a one-word key.
//!
//! Each word is replaced by its id among the words seen at that position, and pairs of ids are interned in turn, until
//! a few roots remain. The key is the concatenation of the roots' ids.

mod columnar;
mod grouping;
mod incremental;
mod interner;
mod structure;

use std::ops::RangeInclusive;

use crossbeam_utils::sync::{ShardedLock, ShardedLockReadGuard};

use self::columnar::InternCache;
use self::grouping::Grouping;
use self::incremental::NodeCache;
pub use self::interner::WordInterner;
pub use self::structure::TreeStructure;
use crate::support::error::ResourceError;
use crate::support::memory::MemoryBudget;

/// A word of at most this many bits is its own id.
const MAX_UNINTERNED_BITS: u32 = 16;
/// If more nodes than this need an interner, some share one.
const MAX_INTERNERS: usize = 64;
/// Up to this many words, visiting every node costs less than finding the changed ones.
const MAX_COLUMNAR_WORDS: usize = 16;

#[derive(Clone, Copy)]
struct TreeNode {
    /// For an inner node, the nodes whose ids form the low and high halves of its word.
    low_child: usize,
    high_child: usize,
    /// `None` for a root.
    parent: Option<usize>,
    interner: Option<usize>,
    bits: u32,
}

pub struct CompressionTree {
    /// A unique id, with which caches detect that they belong to another tree.
    id: u64,
    /// The leaves, one per state word, followed by the inner nodes, each after its children.
    nodes: Vec<TreeNode>,
    leaf_count: usize,
    roots: Vec<usize>,
    /// Write-locked only to grow an interner. Each reader locks its own shard.
    interners: ShardedLock<Vec<WordInterner>>,
}

/// The bit width of each root's id in a key.
#[derive(Clone, PartialEq, Eq)]
pub struct KeyShape(Vec<u32>);

/// The position of one root's id in a key.
#[derive(Clone, Copy)]
struct KeyField {
    shift: u32,
    bits: u32,
}

/// The field of each root's id in the old keys: the two merged roots first, then the others.
pub struct MergedRoots(Vec<KeyField>);

/// A batch of decompressed states.
#[derive(Default)]
pub struct DecompressedBatch {
    state_count: usize,
    /// Indexed by `node * state_count + state`.
    words: Vec<u64>,
    ids: Vec<u32>,
    node_cache: NodeCache,
    /// The concatenated packed states.
    pub states: Vec<u64>,
}

/// The node ids of a batch of compressed states.
#[derive(Default)]
pub struct CompressedBatch {
    state_count: usize,
    /// Indexed by `node * state_count + state`.
    ids: Vec<u32>,
    /// The index and word of each state that missed the cache at the current node.
    misses: Vec<(u32, u64)>,
    cached_tree_id: u64,
    /// A cache for each interner of the tree `cached_tree_id`.
    caches: Vec<InternCache>,
    node_cache: NodeCache,
}

/// A worker's read lock on the interners, released temporarily to grow one.
struct InternerGuard<'t> {
    tree: &'t CompressionTree,
    budget: &'t MemoryBudget,
    interners: Option<ShardedLockReadGuard<'t, Vec<WordInterner>>>,
}

impl InternerGuard<'_> {
    /// For each `(index, word)` in `words`, writes the word's id to `ids[index]`. Grows the interner as needed.
    #[inline]
    fn intern_all(&mut self, interner: usize, mut words: &[(u32, u64)], ids: &mut [u32]) -> Result<(), ResourceError> {
        loop {
            words =
                &words[self.interners.get_or_insert_with(|| self.tree.interners())[interner].intern_all(words, ids)..];
            if words.is_empty() {
                return Ok(());
            }
            self.interners = None;
            self.tree.interners.write().expect("the interner lock is not poisoned")[interner]
                .grow_if_full(self.budget)?;
        }
    }
}

/// Grows `buffer` to at least `length`. Its contents are unspecified.
fn ensure_length<T: Clone + Default>(buffer: &mut Vec<T>, length: usize) {
    if buffer.len() < length {
        buffer.resize(length, T::default());
    }
}

impl CompressionTree {
    /// `sample` holds concatenated states, from which [`Grouping`] chooses the words to pair.
    pub fn new(
        word_bits: &[u32],
        max_roots: usize,
        sample: &[u64],
        budget: &MemoryBudget,
    ) -> Result<Self, ResourceError> {
        let leaf_count = word_bits.len();
        let Grouping { pairs, roots } = Grouping::new(leaf_count, max_roots, sample);
        let mut nodes = Self::build_nodes(word_bits, &pairs);
        // Roots, then the nodes with the highest indices, get unshared interners first: root ids must be short, and
        // those nodes have the most distinct words.
        let mut interned_nodes: Vec<_> =
            nodes.iter_mut().rev().filter(|node| node.bits > MAX_UNINTERNED_BITS).collect();
        interned_nodes.sort_by_key(|node| node.parent.is_some());
        let interner_count = interned_nodes.len().min(MAX_INTERNERS);
        for (index, node) in interned_nodes.into_iter().enumerate() {
            node.interner =
                Some(if index < interner_count { index } else { interner_count - 1 - index % (interner_count / 2) });
        }
        let interners =
            ShardedLock::new((0..interner_count).map(|_| WordInterner::new(budget)).collect::<Result<_, _>>()?);
        Ok(Self { id: super::generate_unique_id(), nodes, leaf_count, roots, interners })
    }

    fn build_nodes(word_bits: &[u32], pairs: &[(usize, usize)]) -> Vec<TreeNode> {
        let nodes = word_bits.iter().map(|&bits| ((0, 0), bits)).chain(pairs.iter().map(|&children| (children, 64)));
        let mut nodes: Vec<_> = nodes
            .map(|((low_child, high_child), bits)| TreeNode {
                low_child,
                high_child,
                parent: None,
                interner: None,
                bits,
            })
            .collect();
        for (pair, &(low, high)) in (word_bits.len()..).zip(pairs) {
            (nodes[low].parent, nodes[high].parent) = (Some(pair), Some(pair));
        }
        nodes
    }

    pub fn interners(&self) -> ShardedLockReadGuard<'_, Vec<WordInterner>> {
        self.interners.read().expect("the interner lock is not poisoned")
    }

    pub fn root_count(&self) -> usize {
        self.roots.len()
    }

    /// The total over all interners.
    pub fn interned_word_count(&self) -> u64 {
        self.interners().iter().map(WordInterner::count).sum()
    }

    /// The shape with the most `spare_bits` per root that fits in 64 bits, or `None` if none fits.
    pub fn choose_key_shape(&self, spare_bits: RangeInclusive<u32>) -> Option<KeyShape> {
        let interners = self.interners();
        let get_id_bits = |node: &TreeNode, spare_bit_count| {
            let count_needed_bits =
                |interner: usize| u64::BITS - interners[interner].count().leading_zeros() + spare_bit_count;
            node.interner.map_or(node.bits, count_needed_bits).min(node.bits).min(32)
        };
        let make_shape = |spare_bit_count| {
            KeyShape(self.roots.iter().map(|&root| get_id_bits(&self.nodes[root], spare_bit_count)).collect())
        };
        spare_bits.rev().map(make_shape).find(|shape| shape.bits() <= 64)
    }

    /// Merges the two roots with the fewest bits. Keys of the old shape then need [`Self::migrate_keys`].
    pub fn merge_roots(&mut self, shape: &KeyShape, budget: &MemoryBudget) -> Result<MergedRoots, ResourceError> {
        let mut root_indices: Vec<_> = (0..self.roots.len()).collect();
        root_indices.sort_by_key(|&index| shape.0[index]);
        let interners = self.interners.get_mut().expect("the interner lock is not poisoned");
        let node = self.nodes.len();
        let low_child = self.roots[root_indices[0]];
        let high_child = self.roots[root_indices[1]];
        interners.push(WordInterner::new(budget)?);
        self.nodes.push(TreeNode {
            low_child,
            high_child,
            parent: None,
            interner: Some(interners.len() - 1),
            bits: 64,
        });
        (self.nodes[low_child].parent, self.nodes[high_child].parent) = (Some(node), Some(node));
        self.roots = root_indices[2..].iter().map(|&index| self.roots[index]).chain([node]).collect();
        self.id = super::generate_unique_id();
        let fields: Vec<_> = shape.fields().collect();
        Ok(MergedRoots(root_indices.into_iter().map(|index| fields[index]).collect()))
    }

    /// Interns the merged pair of each key from before [`Self::merge_roots`]. If `shape` is given, also rewrites `keys`
    /// to it.
    pub fn migrate_keys(
        &self,
        MergedRoots(fields): &MergedRoots,
        keys: &mut [u64],
        shape: Option<&KeyShape>,
        budget: &MemoryBudget,
    ) -> Result<(), ResourceError> {
        let interner = self.nodes.last().and_then(|node| node.interner).expect("the last node is the new pair");
        let pairs: Vec<_> = (0..)
            .zip(&*keys)
            .map(|(index, &key)| (index, pack_pair(extract_id(key, fields[0]), extract_id(key, fields[1]))))
            .collect();
        let mut interner_guard = InternerGuard { tree: self, budget, interners: None };
        let mut ids = vec![0; keys.len()];
        pairs.chunks(256).try_for_each(|pairs| interner_guard.intern_all(interner, pairs, &mut ids))?;
        let Some(shape) = shape else { return Ok(()) };
        for (key, merged_id) in keys.iter_mut().zip(ids) {
            let ids = fields[2..].iter().map(|&field| extract_id(*key, field)).chain([merged_id]);
            *key = shape.pack_key(ids);
        }
        Ok(())
    }

    /// The number of states per batch for which the buffers fit in the CPU cache.
    pub fn batch_size(&self) -> usize {
        (1_024 / self.leaf_count).clamp(1, 128)
    }

    pub fn decompress(&self, shape: &KeyShape, keys: &[u64], output: &mut DecompressedBatch) {
        output.state_count = keys.len();
        output.states.resize(keys.len() * self.leaf_count, 0);
        if self.leaf_count <= MAX_COLUMNAR_WORDS {
            self.decompress_columnar(shape, keys, output)
        } else {
            self.decompress_incremental(shape, keys, output)
        }
    }

    /// Interns every node of `states`. `parents`, which probably share many words with them, preload the caches.
    pub fn compress(
        &self,
        states: &[u64],
        parents: Option<&DecompressedBatch>,
        output: &mut CompressedBatch,
        budget: &MemoryBudget,
    ) -> Result<(), ResourceError> {
        let mut interner_guard = InternerGuard { tree: self, budget, interners: None };
        output.state_count = states.len() / self.leaf_count;
        ensure_length(&mut output.ids, output.state_count * self.nodes.len());
        if self.leaf_count <= MAX_COLUMNAR_WORDS {
            self.compress_columnar(states, parents, output, &mut interner_guard)
        } else {
            self.compress_incremental(states, output, &mut interner_guard)
        }
    }

    /// Writes the key of each state in `batch`. Returns false if an id exceeds its width in `shape`.
    pub fn write_keys(&self, shape: &KeyShape, batch: &CompressedBatch, keys: &mut [u64]) -> bool {
        keys.fill(0);
        self.roots.iter().zip(shape.fields()).all(|(&root, KeyField { shift, bits })| {
            let mut used_bits = 0;
            for (key, &id) in keys.iter_mut().zip(&batch.ids[root * batch.state_count..]) {
                *key |= u64::from(id) << shift;
                used_bits |= id;
            }
            u64::from(used_bits) >> bits == 0
        })
    }
}

impl MergedRoots {
    /// The old key shape, with the two merged roots combined into one field.
    pub fn shape(&self) -> KeyShape {
        let Self(fields) = self;
        let merged_bits = (fields[0].bits + fields[1].bits).min(32);
        KeyShape(fields[2..].iter().map(|field| field.bits).chain([merged_bits]).collect())
    }
}

impl KeyShape {
    pub fn bits(&self) -> u32 {
        self.0.iter().sum()
    }

    /// The shift and width of each root's id.
    fn fields(&self) -> impl Iterator<Item = KeyField> {
        self.0
            .iter()
            .scan(0, |shift, &bits| Some(KeyField { shift: std::mem::replace(shift, *shift + bits) % 64, bits }))
    }

    /// Converts `key` to `target_shape`, which must belong to the same tree and be wide enough for every id.
    pub fn convert_key(&self, key: u64, target_shape: &Self) -> u64 {
        target_shape.pack_key(self.fields().map(|field| extract_id(key, field)))
    }

    fn pack_key(&self, ids: impl Iterator<Item = u32>) -> u64 {
        let shift_id = |(id, KeyField { shift, bits }): (u32, KeyField)| {
            assert_eq!(u64::from(id) >> bits, 0, "a root id exceeds its width in the key");
            u64::from(id) << shift
        };
        ids.zip(self.fields()).map(shift_id).sum()
    }
}

#[inline]
fn extract_id(key: u64, KeyField { shift, bits }: KeyField) -> u32 {
    (key >> shift & ((1 << bits) - 1)) as u32
}

#[inline]
fn pack_pair(low: u32, high: u32) -> u64 {
    u64::from(low) | u64::from(high) << 32
}
