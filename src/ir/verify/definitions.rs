//! Temporaries are defined before use, and are listed wherever an engine keeps only the listed ones: at points, and at
//! blocks, since compiled paths join and backtrack there. Locals and scratch registers are initialised with the frame.
//!
//! Liveness is recomputed here, independently of the lowering.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use typed_index_collections::TiVec;

use super::{Defect, Item, VerifyError};
use crate::ir::{BlockId, Exit, PointKind, Program, Register};

type LiveSets = TiVec<BlockId, SmallVec<[Register; 4]>>;

pub fn check_definitions(program: &Program) -> Result<(), VerifyError> {
    let live = compute_live_temporaries(program);
    for (id, body) in program.bodies.iter_enumerated() {
        let start_temporaries =
            program.points[body.start].temporaries.iter().map(|live_register| &live_register.register);
        if let Some(&register) = live[body.entry].iter().chain(start_temporaries).next() {
            return Err(Defect::Undefined(register).in_item(Item::Body(id)));
        }
    }
    for (id, point) in program.points.iter_enumerated() {
        for block in point.get_entry_blocks() {
            let is_defined = |register: &Register| {
                point.temporaries.iter().any(|live_register| live_register.register == *register)
                    || matches!(point.kind, PointKind::Call(continuation) if match continuation.unwind {
                        Some(unwind) if unwind.handler == block => [unwind.exception, unwind.uncaught_fault].contains(register),
                        _ => continuation.result == *register,
                    })
            };
            if let Some(&register) = live[block].iter().find(|register| !is_defined(register)) {
                return Err(Defect::Undefined(register).in_item(Item::Point(id)));
            }
        }
    }
    for (id, block) in program.blocks.iter_enumerated() {
        if let Some(&register) = live[id].iter().find(|register| !block.live_temporaries.contains(register)) {
            return Err(Defect::NotListedAsLive(register).in_item(Item::Block(id)));
        }
    }
    Ok(())
}

/// The temporaries that are live on entry to each block. An exit to a point reads those that the point keeps.
fn compute_live_temporaries(program: &Program) -> LiveSets {
    let mut predecessors: TiVec<BlockId, Vec<BlockId>> = vec![Vec::new(); program.blocks.len()].into();
    let mut definitions = FxHashSet::default();
    let mut worklist = Vec::new();
    for (id, block) in program.blocks.iter_enumerated() {
        let mut exit_operands = block.exit.registers();
        if let Exit::Yield(point) | Exit::Call(point, ..) = block.exit {
            exit_operands.extend(program.points[point].temporaries.iter().map(|live_register| live_register.register));
        }
        for (operands, results) in block.ops.iter().map(|op| op.registers()).chain([(exit_operands, SmallVec::new())]) {
            let temporaries = operands
                .into_iter()
                .filter(|&register| usize::from(register) >= program.bodies[block.body].scratch_end);
            worklist
                .extend(temporaries.map(|register| (id, register)).filter(|live_in| !definitions.contains(live_in)));
            definitions.extend(results.into_iter().map(|register| (id, register)));
        }
        for target in block.exit.targets() {
            predecessors[target].push(id);
        }
    }
    let mut live: LiveSets = vec![SmallVec::new(); program.blocks.len()].into();
    let mut visited = FxHashSet::default();
    while let Some((block, register)) = worklist.pop() {
        if visited.insert((block, register)) {
            live[block].push(register);
            let live_outs = predecessors[block].iter().map(|&predecessor| (predecessor, register));
            worklist.extend(live_outs.filter(|live_out| !definitions.contains(live_out)));
        }
    }
    live
}
