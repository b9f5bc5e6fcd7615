//! Backward reachability.

use std::ops::Range;
use std::sync::OnceLock;

use super::graph::{NO_TARGET, NodeId, NodeSet};
use super::product::AtomicBitSet;
use super::{AnalysisError, TemporalAnalysis};
use crate::support::memory::MappedArray;

/// Each node that a sweep decides adds this to the sweep budget, so sweeps continue while they decide on average at
/// least one in this many of the undecided nodes.
const SWEEP_CREDIT_PER_NODE: usize = 6;
const INITIAL_SWEEP_COUNT: usize = 1;
/// Each partition uses four bytes for each node of the graph.
const MAX_PARTITIONS: usize = 4;
const MIN_PARALLEL_NODES: usize = 50_000;
const PREFETCH_DISTANCE: usize = 12;

/// A subset of the graph's edges, indexed by target.
struct ReverseEdges {
    offsets: MappedArray<u32>,
    sources: MappedArray<NodeId>,
    /// The sources that have an edge to an already reached node.
    frontier: Vec<NodeId>,
}

impl TemporalAnalysis<'_> {
    /// Returns the nodes from which `goal` is reachable by a path through `within`.
    ///
    /// Most edges lead to later nodes, so a few sweeps in descending node order often reach the fixpoint without an
    /// edge index. Otherwise a search over reversed edges decides the rest, which keeps the time linear.
    pub fn find_backward_reachable(&self, goal: NodeSet, within: &NodeSet) -> Result<NodeSet, AnalysisError> {
        let mut reached = goal;
        let mut undecided = within.clone();
        let mut sweep_budget = INITIAL_SWEEP_COUNT * self.graph.len();
        loop {
            self.check_cancellation()?;
            undecided.difference_with(&reached);
            let undecided_count = undecided.count_ones(..);
            let mut newly_reached = 0;
            let Some(remaining_budget) = sweep_budget.checked_sub(undecided_count) else {
                return self.search_reverse_edges(reached, &undecided);
            };
            for node in undecided.ones().rev() {
                if self.graph.get_targets(node as NodeId).iter().any(|&target| reached.contains(target as usize)) {
                    reached.insert(node);
                    newly_reached += 1;
                }
            }
            if newly_reached == 0 || newly_reached == undecided_count {
                return Ok(reached);
            }
            sweep_budget = remaining_budget + SWEEP_CREDIT_PER_NODE * newly_reached;
        }
    }

    fn search_reverse_edges(&self, reached: NodeSet, undecided: &NodeSet) -> Result<NodeSet, AnalysisError> {
        let graph = self.graph;
        let partition_count = if graph.len() < MIN_PARALLEL_NODES && !self.tuning.always_parallel {
            1
        } else {
            self.pool.worker_count().min(MAX_PARTITIONS)
        };
        let partitions: Vec<_> = graph.partition_nodes(partition_count).map(|nodes| (nodes, OnceLock::new())).collect();
        self.pool.run(partitions.len(), |_, partition| {
            let (nodes, result) = &partitions[partition];
            _ = result.set(self.build_reverse_edges(nodes.clone(), &reached, undecided));
        });
        let partitions: Vec<_> = partitions
            .into_iter()
            .map(|(_, result)| result.into_inner().expect("each partition's task has set its result"))
            .collect::<Result<_, _>>()?;

        let newly_reached = AtomicBitSet::new(graph.len());
        let frontier = partitions
            .iter()
            .flat_map(|partition| &partition.frontier)
            .copied()
            .filter(|&node| newly_reached.insert(node))
            .collect();
        self.run_parallel_bfs(frontier, |nodes, next_level| {
            for ReverseEdges { offsets, sources, .. } in &partitions {
                for (index, &node) in nodes.iter().enumerate() {
                    if let Some(&later_node) = nodes.get(index + 2 * PREFETCH_DISTANCE) {
                        offsets.prefetch(later_node as usize);
                    }
                    if let Some(&later_node) = nodes.get(index + PREFETCH_DISTANCE) {
                        sources.prefetch(offsets[later_node as usize] as usize);
                    }
                    let sources = &sources[offsets[node as usize] as usize..offsets[node as usize + 1] as usize];
                    sources
                        .iter()
                        .filter(|&&source| newly_reached.insert(source))
                        .for_each(|&source| next_level.push(source));
                }
            }
        })?;
        Ok(&reached | &newly_reached.into_set())
    }

    /// Reverses the outgoing edges of the members of `nodes` that are in `undecided`.
    fn build_reverse_edges(
        &self,
        nodes: Range<usize>,
        reached: &NodeSet,
        undecided: &NodeSet,
    ) -> Result<ReverseEdges, AnalysisError> {
        let graph = self.graph;
        let mut frontier = Vec::new();
        let get_undecided_nodes = || nodes.clone().filter(|&node| undecided.contains(node)).map(|node| node as NodeId);
        let get_valid_targets =
            |node| graph.get_targets(node).iter().filter(|&&target| target != NO_TARGET).map(|&target| target as usize);
        let mut offsets = MappedArray::<u32>::new(graph.len() + 1, self.budget)?;
        for node in get_undecided_nodes() {
            get_valid_targets(node).for_each(|target| offsets[target] += 1);
            frontier.extend(get_valid_targets(node).any(|target| reached.contains(target)).then_some(node));
        }
        let edge_count = offsets.iter_mut().fold(0, |sum, count| {
            *count += sum;
            *count
        });
        self.check_cancellation()?;
        let mut sources = MappedArray::<NodeId>::new(edge_count as usize + 1, self.budget)?;
        for node in get_undecided_nodes() {
            for target in get_valid_targets(node) {
                offsets[target] -= 1;
                sources[offsets[target] as usize] = node;
            }
        }
        Ok(ReverseEdges { offsets, sources, frontier })
    }
}
