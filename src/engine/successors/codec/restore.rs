//! Exposes the encoding of a codec, and gives a new codec the encoding of an earlier search.

use super::{Encoding, Packing, Scratch, StateCodec};
use crate::engine::jit::JitLayout;
use crate::state::layout::Layout;
use crate::state::portable::DecodeError;
use crate::state::tree::{CompressionTree, KeyShape};
use crate::state::unpacked::State;

pub struct KeyEncoding<'e> {
    /// Without a layout, all states by key. With one, the visited states that do not fit it.
    pub unpacked_states: &'e [State],
    pub layout: Option<&'e Layout>,
    pub tree: Option<&'e (CompressionTree, KeyShape)>,
    /// The state count when the tree was built.
    pub tree_state_count: u64,
}

/// The keys can be decoded, but not expanded before [`crate::engine::successors::SuccessorGenerator::finish_restore`].
#[must_use]
pub struct RestoredEncoding {
    /// The restored layout differs from the one that [`Layout::new`] gives for its value profile.
    pub(in crate::engine::successors) needs_repacking: bool,
}

impl StateCodec<'_> {
    pub fn inspect_encoding<T>(&self, inspect: impl FnOnce(KeyEncoding) -> T) -> T {
        match &self.encoding {
            Encoding::Unpacked(table) => inspect(KeyEncoding {
                unpacked_states: &table.lock().states,
                layout: None,
                tree: None,
                tree_state_count: 0,
            }),
            Encoding::Packed(packing) => inspect(KeyEncoding {
                unpacked_states: &self.keyless_states,
                layout: Some(&packing.layout),
                tree: packing.tree.as_ref(),
                tree_state_count: packing.tree_state_count,
            }),
        }
    }

    /// Gives each of `states` its index as its key. The codec must be new.
    pub fn restore_unpacked(&mut self, states: &[State]) -> Result<RestoredEncoding, DecodeError> {
        let has_key = |(key, state)| self.intern_unpacked(state) == key;
        DecodeError::ensure((0..).zip(states).all(has_key), "it lists a state twice")?;
        Ok(RestoredEncoding { needs_repacking: false })
    }

    /// Sets the parts of a [`KeyEncoding`] that has a layout. The codec must be new. `is_current_layout` says
    /// whether [`Layout::new`] gives the same `layout`.
    pub fn restore_packed(
        &mut self,
        layout: Layout,
        is_current_layout: bool,
        tree: Option<(CompressionTree, KeyShape)>,
        tree_state_count: u64,
        unpacked_states: Vec<State>,
    ) -> RestoredEncoding {
        let layout = JitLayout::new(self.values, layout);
        self.encoding = Encoding::Packed(Box::new(Packing { layout, tree, tree_state_count }));
        self.keyless_states = unpacked_states;
        RestoredEncoding { needs_repacking: !is_current_layout }
    }

    /// Whether each of `keys` can be decoded.
    pub fn has_keys(&self, keys: &[u64]) -> bool {
        match &self.encoding {
            Encoding::Unpacked(table) => keys.iter().max().is_none_or(|&key| key < table.lock().states.len() as u64),
            Encoding::Packed(packing) => {
                keys.iter().fold(0, |used_bits, key| used_bits | key).checked_shr(packing.key_bits()).unwrap_or(0) == 0
                    && packing.tree.as_ref().is_none_or(|(tree, shape)| tree.has_keys(shape, keys))
            }
        }
    }

    /// The packed words of the state with this `key`. The codec must have a layout.
    pub fn get_words(&self, key: u64) -> Vec<u64> {
        self.expect_packing().decompress_keys(&[key], &mut Scratch::default()).to_vec()
    }
}
