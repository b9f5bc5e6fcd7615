//! A layout, and the tree compression that maps its packed states to keys.

use crate::engine::jit::{Executable, JitLayout};
use crate::engine::successors::{BatchEnd, Outputs};
use crate::state::layout::Layout;
use crate::state::tree::{CompressedBatch, CompressionTree, DecompressedBatch, KeyShape};
use crate::support::memory::MemoryBudget;

pub struct Packing<'a> {
    pub layout: JitLayout<'a>,
    /// `None` if a state is one word, which is then its key.
    pub tree: Option<(CompressionTree, KeyShape)>,
    /// The state count when the tree was built.
    pub tree_state_count: u64,
}

#[derive(Default)]
pub struct Scratch {
    pub decompressed: DecompressedBatch,
    pub compressed: CompressedBatch,
}

impl<'a> Packing<'a> {
    pub fn key_bits(&self) -> u32 {
        get_key_bits(&self.layout, self.tree.as_ref())
    }

    /// The compiled code that can produce `outputs`, if there is any.
    #[inline]
    pub fn find_executable(&self, outputs: Outputs) -> Option<Executable<'_, 'a>> {
        self.layout.code().filter(|code| code.has_labels() || !outputs.needs_labels())
    }

    /// Returns the concatenated packed states of `keys`.
    pub fn decompress_keys<'s>(&self, keys: &'s [u64], scratch: &'s mut Scratch) -> &'s [u64] {
        let Some((tree, shape)) = &self.tree else { return keys };
        tree.decompress(shape, keys, &mut scratch.decompressed);
        &scratch.decompressed.states
    }

    /// As the function [`compress_states`], with this tree.
    pub fn compress_states(
        &self,
        states: &[u64],
        keys: &mut [u64],
        scratch: &mut Scratch,
        budget: &MemoryBudget,
    ) -> Result<(), BatchEnd> {
        compress_states(self.tree.as_ref(), states, keys, scratch, budget)
    }

    pub fn compress_state(&self, state: &[u64], scratch: &mut Scratch, budget: &MemoryBudget) -> Result<u64, BatchEnd> {
        let mut key = [0];
        self.compress_states(state, &mut key, scratch, budget).map(|()| key[0])
    }
}

pub fn get_key_bits(layout: &Layout, tree: Option<&(CompressionTree, KeyShape)>) -> u32 {
    tree.map_or(layout.word_bits[0], |(_, shape)| shape.bits())
}

/// Writes the keys of the concatenated packed `states` to `keys`. Returns `Err(BatchEnd::Adapt)` if a tree index does
/// not fit its field in the key.
pub fn compress_states(
    tree: Option<&(CompressionTree, KeyShape)>,
    states: &[u64],
    keys: &mut [u64],
    scratch: &mut Scratch,
    budget: &MemoryBudget,
) -> Result<(), BatchEnd> {
    let Some((tree, shape)) = tree else {
        keys.copy_from_slice(states);
        return Ok(());
    };
    tree.compress(states, None, &mut scratch.compressed, budget).map_err(|_| BatchEnd::Memory)?;
    if tree.write_keys(shape, &scratch.compressed, keys) { Ok(()) } else { Err(BatchEnd::Adapt) }
}
