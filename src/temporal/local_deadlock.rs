//! Local deadlocks: states from which some thread is blocked on every path.

use itertools::Itertools;

use super::graph::{NO_TARGET, NodeId, NodeSet, StateGraph};
use super::{AnalysisError, CounterexamplePath, TemporalAnalysis};

impl TemporalAnalysis<'_> {
    /// Returns a shortest path to a state with a permanently blocked thread.
    pub fn find_local_deadlock(&self) -> Result<Option<CounterexamplePath>, AnalysisError> {
        let graph = self.graph;
        let renamed_count = graph.count_renamed_threads();
        let mut deadlocked = self.find_deadlocks_of_renamed_threads(renamed_count)?;
        // Threads are analysed in turn, because each backward search uses the pool, whose jobs cannot nest.
        for blocked in graph.blocked.iter().skip(renamed_count) {
            deadlocked.push(self.find_permanently_blocked(blocked)?);
        }
        let Some(first_node) = deadlocked.iter().filter_map(NodeSet::minimum).min() else { return Ok(None) };

        let mut goal = NodeSet::with_capacity(graph.len());
        goal.insert(first_node);
        let (mut counterexample, _) = self.find_path_to_nodes(&goal)?;
        counterexample.evidence.blocked_threads =
            (0..deadlocked.len()).filter(|&thread| deadlocked[thread].contains(first_node)).collect();
        Ok(Some(counterexample))
    }

    /// The nodes from which every path stays in `blocked`.
    fn find_permanently_blocked(&self, blocked: &NodeSet) -> Result<NodeSet, AnalysisError> {
        // A blocked thread cannot terminate, so it is enabled in the first state in which it is not blocked.
        let mut unblocked = self.graph.all_nodes();
        unblocked.difference_with(blocked);
        let mut nodes = self.find_backward_reachable(unblocked, blocked)?;
        nodes.toggle_range(..);
        Ok(nodes)
    }

    /// For each of the first `thread_count` thread numbers, the nodes in which it is permanently blocked. It is decided
    /// in a graph with a node for each pair of a thread number and a state.
    fn find_deadlocks_of_renamed_threads(&self, thread_count: usize) -> Result<Vec<NodeSet>, AnalysisError> {
        let graph = self.graph;
        let pair_count = thread_count * graph.len();
        if pair_count >= NO_TARGET as usize {
            return Err(AnalysisError::GraphTooLarge);
        }
        let mut pairs = StateGraph::new(0, false, self.budget)?;
        let mut blocked = NodeSet::with_capacity(pair_count);
        let mut targets = Vec::new();
        for (thread, node) in (0..thread_count).cartesian_product(0..graph.len()) {
            self.check_cancellation()?;
            targets.clear();
            if graph.blocked.get(thread).is_some_and(|nodes| nodes.contains(node)) {
                blocked.insert(thread * graph.len() + node);
                let edges = graph.get_edge_range(node as NodeId).zip(graph.get_targets(node as NodeId));
                targets.extend(
                    edges.filter(|(_, target)| **target != NO_TARGET).map(|(edge, target)| {
                        (graph.get_renaming(edge).rename(thread) * graph.len()) as NodeId + target
                    }),
                );
            }
            pairs.add_edges(&targets, &[], self.budget)?;
            pairs.finish_nodes([targets.len() as u32].into_iter(), self.budget)?;
        }
        let deadlocked = TemporalAnalysis { graph: &pairs, ..*self }.find_permanently_blocked(&blocked)?;
        let get_nodes =
            |thread| (0..graph.len()).filter(|node| deadlocked.contains(thread * graph.len() + node)).collect();
        Ok((0..thread_count).map(get_nodes).collect())
    }
}
