//! Estimates the size of compiled code, in operations, to decide when to compile and how to divide the work.

use rustc_hash::{FxHashMap, FxHashSet};

use super::control_flow::{INLINING_BUDGET, MAX_OPERATIONS};
use crate::frontend::sema::model::BodyId;
use crate::ir::{BlockId, Exit, Program};
use crate::state::layout::Layout;
use crate::state::value_profile::CallStack;

/// The operations that dispatch to a step, and that write its successor.
const STEP_OVERHEAD: usize = 8;
/// Deeper calls are not followed, so that the estimate's recursion is bounded.
const MAX_CALL_DEPTH: usize = 32;

pub struct CostEstimator<'p> {
    program: &'p Program,
    /// By entry block, and whether it runs inside `atomic`.
    costs: FxHashMap<(BlockId, bool), usize>,
}

impl<'p> CostEstimator<'p> {
    pub fn new(program: &'p Program) -> Self {
        Self { program, costs: FxHashMap::default() }
    }

    pub fn estimate_total(&mut self, layout: &Layout) -> usize {
        let program = self.program;
        let property_cost: usize =
            program.model.properties.iter().map(|property| self.estimate_body(property.body)).sum();
        let call_stacks = layout.profile.threads.iter().flat_map(|thread| &thread.call_stacks);
        property_cost + call_stacks.map(|call_stack| self.estimate_call_stack(call_stack)).sum::<usize>()
    }

    pub fn estimate_body(&mut self, body: BodyId) -> usize {
        STEP_OVERHEAD + self.estimate_run(self.program.bodies[body].entry, false, 0)
    }

    /// The cost of all steps from `call_stack`.
    pub fn estimate_call_stack(&mut self, call_stack: &CallStack) -> usize {
        let program = self.program;
        let is_atomic = call_stack.iter().any(|&point| program.points[point].is_atomic);
        let steps = call_stack.last().into_iter().flat_map(|&point| program.iter_first_steps(point));
        steps.map(|step| STEP_OVERHEAD + self.estimate_run(step.guard.unwrap_or(step.body), is_atomic, 0)).sum()
    }

    /// The operations from `entry` to the next interleaving point, with calls inlined.
    fn estimate_run(&mut self, entry: BlockId, is_atomic: bool, call_depth: usize) -> usize {
        if let Some(&cost) = self.costs.get(&(entry, is_atomic)) {
            return cost;
        }
        // A recursive call costs nothing more.
        self.costs.insert((entry, is_atomic), 0);
        let program = self.program;
        let mut visited = FxHashSet::from_iter([entry]);
        let mut pending = vec![entry];
        let mut cost = 0;
        while let Some(id) = pending.pop().filter(|_| cost < MAX_OPERATIONS) {
            let block = &program.blocks[id];
            cost += block.ops.len() + 1;
            match block.exit {
                Exit::Yield(point)
                    if !is_atomic && !program.points[point].is_atomic && !program.points[point].is_merged =>
                {
                    continue;
                }
                Exit::Call(point, callee, _) if call_depth < MAX_CALL_DEPTH => {
                    let is_atomic = is_atomic || program.points[point].is_atomic;
                    if !program.bodies[callee].is_pure || cost < INLINING_BUDGET {
                        cost += self.estimate_run(program.bodies[callee].entry, is_atomic, call_depth + 1);
                    }
                }
                _ => {}
            }
            pending.extend(program.get_successors(id).into_iter().filter(|&successor| visited.insert(successor)));
        }
        cost = cost.min(MAX_OPERATIONS);
        self.costs.insert((entry, is_atomic), cost);
        cost
    }
}
