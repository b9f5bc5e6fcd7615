//! Guards and pure bodies leave the state unchanged, so the engines evaluate them without copying it.

use rustc_hash::FxHashSet;

use super::{Defect, Item, VerifyError};
use crate::ir::{Block, BlockId, Exit, Op, Program};

pub fn check_effects(program: &Program) -> Result<(), VerifyError> {
    for body in program.bodies.iter().filter(|body| body.is_pure) {
        if let Some(block) = find_reachable_block(program, body.entry, None, |block| !is_pure(program, block)) {
            return Err(Defect::EffectInPureBody.in_item(Item::Block(block)));
        }
    }
    for step in program.points.keys().flat_map(|point| program.get_steps(point)) {
        let Some(guard) = step.guard else { continue };
        let is_invalid = |block: &Block| !is_valid_in_guard(program, block);
        if let Some(block) = find_reachable_block(program, guard, Some(step.body), is_invalid) {
            return Err(Defect::EffectInGuard.in_item(Item::Block(block)));
        }
    }
    Ok(())
}

/// Whether `block` changes nothing outside its frame, and does not end the step.
fn is_pure(program: &Program, block: &Block) -> bool {
    let has_pure_exit = match block.exit {
        Exit::Jump(_) | Exit::Branch(..) | Exit::Switch(..) | Exit::Return(_) | Exit::Blocked | Exit::Fault(..) => true,
        Exit::Call(_, callee, _) => program.bodies[callee].is_pure,
        Exit::BudgetCheck(..) | Exit::Yield(_) | Exit::Throw(..) | Exit::EndThread | Exit::Dropped => false,
    };
    has_pure_exit && !block.ops.iter().any(Op::has_effect)
}

/// A guard shares its thread's frame, so it also may not write a local or return.
fn is_valid_in_guard(program: &Program, block: &Block) -> bool {
    let mut results = block.ops.iter().flat_map(|op| op.written_registers());
    let writes_local = results.any(|register| usize::from(register) < program.bodies[block.body].locals.len());
    !writes_local && !matches!(block.exit, Exit::Return(_)) && is_pure(program, block)
}

/// A block that satisfies `predicate` and is reachable from `start` without entering `end`.
fn find_reachable_block(
    program: &Program,
    start: BlockId,
    end: Option<BlockId>,
    predicate: impl Fn(&Block) -> bool,
) -> Option<BlockId> {
    let mut visited = FxHashSet::from_iter(end);
    let mut worklist = vec![start];
    while let Some(id) = worklist.pop() {
        if visited.insert(id) {
            if predicate(&program.blocks[id]) {
                return Some(id);
            }
            worklist.extend(program.get_successors(id));
        }
    }
    None
}
