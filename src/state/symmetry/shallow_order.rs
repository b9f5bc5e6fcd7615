//! Orders the names of a state with a heap without following a reference, which decides most states.
//!
//! Threads are ordered by their positions in the code, not by a hash. A step seldom takes one past another, so most
//! successors of a representative are representatives too, and their heaps need no second canonicalization.

use super::cells::{Cells, get_call_stacks};
use super::coloring::{Coloring, ColoringScope};
use super::names::{Names, SortKeys};
use crate::ir::{PointId, Program, SymmetryInfo, ThreadGroups};
use crate::state::layout::{Layout, Slot};
use crate::state::values::ValueInterner;

/// Among more names, two usually tie.
const MAX_BLOCK_SIZE: usize = 4;
/// The bits of a position for each frame, from the outermost. Equal positions are ordered by color.
const FRAME_BITS: [u32; 3] = [6, 7, 3];

struct ThreadPositions {
    /// The name that moves the thread.
    name: usize,
    call_stack: Slot,
    /// By call stack.
    positions: Vec<u16>,
}

pub struct ShallowOrder {
    coloring: Coloring,
    threads: Vec<ThreadPositions>,
}

impl ShallowOrder {
    /// `None` if the program would not gain. That must not depend on `layout`, since it changes the representatives.
    pub fn new(
        program: &Program,
        symmetry: &SymmetryInfo,
        layout: &Layout,
        names: &Names,
        cells: &Cells,
    ) -> Option<Self> {
        let has_heap = symmetry.is_singleton.contains(&false);
        // The unused numbers of started threads tie, and their count depends on the layout.
        let has_fixed_threads = matches!(symmetry.thread_groups, ThreadGroups::Copies(_));
        let create_positions = |thread| {
            let (call_stack, call_stacks) = get_call_stacks(layout, thread);
            let positions = call_stacks.into_iter().map(encode_position).collect();
            ThreadPositions { name: names.get_thread_name(thread), call_stack, positions }
        };
        (has_heap && has_fixed_threads && names.get_max_block_size() <= MAX_BLOCK_SIZE).then(|| Self {
            coloring: Coloring::new(program, symmetry, layout, names, cells, ColoringScope::Shallow),
            threads: (0..names.thread_count()).map(create_positions).collect(),
        })
    }

    /// As [`Coloring::compute_keys`].
    #[inline]
    pub fn compute_keys(
        &mut self,
        values: &ValueInterner,
        layout: &Layout,
        cells: &Cells,
        words: &[u64],
        keys: &mut SortKeys,
    ) -> Option<()> {
        self.coloring.compute_keys(values, layout, cells, words, keys)?;
        keys.keys.iter_mut().for_each(|key| key.reserve_position());
        for ThreadPositions { name, call_stack, positions } in &self.threads {
            keys.keys[*name].add_position(positions[call_stack.get(words) as usize]);
        }
        Some(())
    }
}

/// Points are numbered in the order of the code, so their low bits rise along it, except where they wrap.
fn encode_position(call_stack: &[PointId]) -> u16 {
    (0..).zip(FRAME_BITS).fold(0, |position, (depth, bits)| {
        position << bits | call_stack.get(depth).map_or(0, |point: &PointId| point.0 as u16 % (1 << bits))
    })
}
