//! Finds the faults that a block must raise, and those that a loop within an expression can raise.

use super::graph;
use crate::ir::{BlockId, Exit, FaultId, Program};

const MAX_BLOCKS_TO_FAULT: usize = 8;

/// The fault in which every run from `block` ends, if a few unconditional jumps and steps lead to it.
pub fn find_inevitable_fault(program: &Program, block: BlockId) -> Option<FaultId> {
    let get_next = |&block: &BlockId| match program.blocks[block].exit {
        Exit::Jump(next) | Exit::BudgetCheck(_, next, _) => Some(next),
        Exit::Yield(point) => match program.get_steps(point) {
            [step] if step.guard.is_none() => Some(step.body),
            _ => None,
        },
        _ => None,
    };
    let mut blocks = std::iter::successors(Some(block), get_next).take(MAX_BLOCKS_TO_FAULT);
    blocks.find_map(|block| if let Exit::Fault(fault, _) = program.blocks[block].exit { Some(fault) } else { None })
}

/// The faults of the loops that contain no step boundary, such as quantifiers, and of the code that those call.
pub fn find_faults_in_expression_loops(program: &Program) -> Vec<FaultId> {
    let get_edges = |is_included: fn(&Exit) -> bool| {
        let blocks = program.blocks.iter_enumerated().filter(move |(_, block)| is_included(&block.exit));
        blocks.flat_map(|(id, _)| program.get_successors(id).into_iter().map(move |next| (id.into(), next.into())))
    };
    let edges: Vec<_> = get_edges(|exit| !matches!(exit, Exit::Yield(_))).collect();
    let is_in_loop = graph::find_cyclic_nodes(program.blocks.len(), &edges);
    let get_callee_entry = |block: BlockId| match program.blocks[block].exit {
        Exit::Call(_, callee, _) => Some(usize::from(program.bodies[callee].entry)),
        _ => None,
    };
    let mut is_called = vec![false; program.blocks.len()];
    let loop_blocks = || program.blocks.keys().filter(|&block| is_in_loop[usize::from(block)]);
    loop_blocks().filter_map(get_callee_entry).for_each(|entry| is_called[entry] = true);
    let calls = program.blocks.keys().filter_map(|block| Some((block.into(), get_callee_entry(block)?)));
    graph::mark_descendants(&mut is_called, &get_edges(|_| true).chain(calls).collect::<Vec<_>>());
    let called_blocks = program.blocks.keys().filter(|&block| is_called[usize::from(block)]);
    let blocks = loop_blocks().flat_map(|block| program.get_successors(block)).chain(called_blocks);
    blocks.filter_map(|block| find_inevitable_fault(program, block)).collect()
}
