//! Live-variable analysis of locals.

use fixedbitset::FixedBitSet;
use typed_index_collections::TiVec;

use crate::frontend::sema::model::BodyId;
use crate::ir::{Block, BlockId, Program, Register};

/// If a body's local count times its block count exceeds this, all its locals are treated as live.
pub const MAX_BITS: usize = 1 << 28;

/// The locals that each block may read before it writes them.
pub struct Liveness(TiVec<BlockId, Option<FixedBitSet>>);

impl Liveness {
    pub fn new(program: &Program) -> Self {
        let mut bit_counts: TiVec<BodyId, usize> = vec![0; program.bodies.len()].into();
        let mut predecessors: TiVec<BlockId, Vec<BlockId>> = vec![Vec::new(); program.blocks.len()].into();
        for (id, block) in program.blocks.iter_enumerated() {
            bit_counts[block.body] += program.bodies[block.body].locals.len();
            program.get_successors(id).into_iter().for_each(|successor| predecessors[successor].push(id));
        }
        let create_empty_set = |block: &Block| {
            (bit_counts[block.body] <= MAX_BITS)
                .then(|| FixedBitSet::with_capacity(program.bodies[block.body].locals.len()))
        };
        let mut live: TiVec<BlockId, _> = program.blocks.iter().map(create_empty_set).collect();
        let mut worklist: Vec<_> = program.blocks.keys().collect();
        while let Some(id) = worklist.pop() {
            let Some(mut live_in) = create_empty_set(&program.blocks[id]).filter(|set| !set.is_empty()) else {
                continue;
            };
            program
                .get_successors(id)
                .into_iter()
                .flat_map(|successor| &live[successor])
                .for_each(|successor_live_in| live_in.union_with(successor_live_in));
            let mut set_live = |register: Register, is_live| {
                if usize::from(register) < live_in.len() {
                    live_in.set(register.into(), is_live);
                }
            };
            program.blocks[id].exit.registers().into_iter().for_each(|register| set_live(register, true));
            for (read, written) in program.blocks[id].ops.iter().rev().map(|op| op.registers()) {
                written.into_iter().for_each(|register| set_live(register, false));
                read.into_iter().for_each(|register| set_live(register, true));
            }
            if live[id].as_ref() != Some(&live_in) {
                live[id] = Some(live_in);
                worklist.extend(&predecessors[id]);
            }
        }
        Self(live)
    }

    pub fn is_live(&self, blocks: &[BlockId], register: Register) -> bool {
        blocks.iter().any(|&block| self.0[block].as_ref().is_none_or(|live| live.contains(register.into())))
    }
}
