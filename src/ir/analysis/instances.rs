//! The call and thread-start graphs, and upper bounds on execution and allocation counts.

use typed_index_collections::TiVec;

use super::graph::{self, Edge};
use crate::frontend::sema::model::{BodyId, BodyKind};
use crate::ir::{BlockId, Exit, Op, PointId, Program, RegionId};

/// Counts saturate at this value.
const SATURATED_COUNT: u32 = 2;

pub struct InstanceCounts {
    pub calls: Vec<Edge>,
    pub starts: Vec<Edge>,
    /// For each body, the points that call it.
    pub callers: TiVec<BodyId, Vec<PointId>>,
    /// How often each body runs in one execution of the model: 0, 1 or [`SATURATED_COUNT`].
    execution_counts: TiVec<BodyId, u32>,
    allocation_counts: TiVec<RegionId, u32>,
    is_in_loop: TiVec<BlockId, bool>,
}

impl InstanceCounts {
    pub fn new(program: &Program) -> Self {
        let flow_edges: Vec<_> = program
            .blocks
            .keys()
            .flat_map(|from| program.get_successors(from).into_iter().map(move |to| (from.into(), to.into())))
            .collect();
        let is_in_loop: TiVec<BlockId, _> = graph::find_cyclic_nodes(program.blocks.len(), &flow_edges).into();
        let mut calls = Vec::new();
        let mut starts = Vec::new();
        let mut callers = TiVec::from(vec![Vec::new(); program.bodies.len()]);
        let mut sites: TiVec<BodyId, Vec<(BodyId, u32)>> = vec![Vec::new(); program.bodies.len()].into();
        for (block, &is_in_loop) in program.blocks.iter().zip(&is_in_loop) {
            let mut add_invocation = |edges: &mut Vec<Edge>, body: BodyId| {
                edges.push((block.body.into(), body.into()));
                sites[block.body].push((body, 1 + u32::from(is_in_loop)));
            };
            for op in &block.ops {
                if let Op::StartThread(_, body, _) = *op {
                    add_invocation(&mut starts, body);
                }
            }
            if let Exit::Call(point, body, _) = block.exit {
                add_invocation(&mut calls, body);
                callers[body].push(point);
            }
        }
        let get_initial_count = |kind| match kind {
            BodyKind::Thread { active, .. } => active,
            BodyKind::Setup => 1,
            BodyKind::Function | BodyKind::Fun => 0,
        };
        let mut worklist: Vec<_> =
            program.model.bodies.iter_enumerated().map(|(id, body)| (id, get_initial_count(body.kind))).collect();
        let mut execution_counts: TiVec<BodyId, u32> = vec![0; program.bodies.len()].into();
        while let Some((body, increment)) = worklist.pop() {
            let added = increment.min(SATURATED_COUNT - execution_counts[body]);
            execution_counts[body] += added;
            worklist.extend(
                sites[body].iter().filter(|_| added > 0).map(|&(callee, multiplicity)| (callee, added * multiplicity)),
            );
        }
        let mut allocation_counts: TiVec<RegionId, u32> = vec![0; program.regions.len()].into();
        for (block, &is_in_loop) in program.blocks.iter().zip(&is_in_loop) {
            for op in &block.ops {
                if let Op::New(_, region, _) = *op {
                    allocation_counts[region] += execution_counts[block.body] * (1 + u32::from(is_in_loop));
                }
            }
        }
        Self { calls, starts, callers, execution_counts, allocation_counts, is_in_loop }
    }

    /// The number of threads that may exist, counting each body at most twice.
    pub fn count_threads(&self, program: &Program) -> u32 {
        self.execution_counts
            .iter_enumerated()
            .filter(|&(body, _)| program.is_thread(body))
            .map(|(_, execution_count)| execution_count)
            .sum()
    }

    /// Whether `block` is on a cycle of its body. A block that a pass has added since may be.
    pub fn is_in_loop(&self, block: BlockId) -> bool {
        self.is_in_loop.get(block).copied().unwrap_or(true)
    }

    pub fn is_executed(&self, body: BodyId) -> bool {
        self.execution_counts[body] > 0
    }

    pub fn has_multiple_instances(&self, body: BodyId) -> bool {
        self.execution_counts[body] == SATURATED_COUNT
    }

    /// Whether every execution allocates at most one object in `region`.
    pub fn is_singleton(&self, region: RegionId) -> bool {
        self.allocation_counts[region] <= 1
    }

    /// By body: whether it is one of `roots`, or is called by one, directly or not.
    pub fn find_reachable_bodies(&self, roots: impl Iterator<Item = BodyId>) -> Vec<bool> {
        let mut is_reachable = vec![false; self.callers.len()];
        roots.for_each(|body| is_reachable[usize::from(body)] = true);
        graph::mark_descendants(&mut is_reachable, &self.calls);
        is_reachable
    }

    /// By body: whether it may run in any state. That excludes the initializers, and the single threads that start others.
    /// While one of those threads runs, the indices that it tells apart are not permuted.
    pub fn find_permanent_bodies(&self, program: &Program) -> Vec<bool> {
        let mut is_starter = vec![false; program.bodies.len()];
        self.starts.iter().for_each(|&(creator, _)| is_starter[creator] = true);
        graph::mark_ancestors(&mut is_starter, &self.calls);
        let threads = program.bodies.keys().filter(|&body| {
            program.is_thread(body)
                && self.is_executed(body)
                && (self.has_multiple_instances(body) || !is_starter[usize::from(body)])
        });
        let observers = program.model.properties.iter().map(|property| property.body);
        let operations = program.model.linearizability_checks.iter().flat_map(|check| &check.operations);
        self.find_reachable_bodies(threads.chain(observers).chain(operations.map(|operation| operation.driver)))
    }

    pub fn is_started(&self, thread: BodyId) -> bool {
        self.starts.iter().any(|&(_, started)| started == usize::from(thread))
    }
}
