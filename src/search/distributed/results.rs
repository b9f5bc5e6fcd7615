//! Combines the results of all nodes into one outcome, which is the same on each of them.

use serde::{Deserialize, Serialize};

use super::communicator::Communicator;
use super::node::ClusterNode;
use super::predecessors::GlobalStateId;
use super::{LostNode, NodeStatistics};
use crate::engine::Observations;
use crate::engine::execution::TraceError;
use crate::ir::violation::Violation;
use crate::search::bfs::SearchState;
use crate::search::error::SearchError;
use crate::search::violations::{ExecutionBuilder, SearchArtifacts, ViolationCollector, ViolationKey, ViolationRecord};
use crate::search::{Outcome, Stop};
use crate::support::cancellation::CancelReason;

/// A node's last message in a search.
#[derive(Serialize, Deserialize)]
struct NodeResult {
    statistics: NodeStatistics,
    depth: u64,
    depth_limit_hit: bool,
    /// The depth and the node-local state ID of this node's first dead end.
    first_dead_end: Option<(u64, u64)>,
    violations: Vec<ViolationRecord>,
    violations_beyond_bound: Vec<ViolationKey>,
    observations: Observations,
    failure: Option<CancelReason>,
}

fn sum_node_statistics(node_statistics: Vec<NodeStatistics>, depth: u64, stop: Option<Stop>) -> Outcome {
    let states = node_statistics.iter().map(|statistics| statistics.states).sum();
    let transitions = node_statistics.iter().map(|statistics| statistics.transitions).sum();
    Outcome { states, transitions, depth, stop, node_statistics, ..Outcome::default() }
}

impl ClusterNode<'_> {
    pub(super) fn build_outcome(
        self,
        communicator: &mut Communicator,
        stop: Option<Stop>,
        build_execution: &ExecutionBuilder,
    ) -> Result<Outcome, SearchError> {
        let statistics = self.get_statistics();
        let Self { search, predecessors, first_dead_end, failure, node_statistics, .. } = self;
        let SearchState {
            context,
            max_states,
            generator,
            store,
            mut level_expander,
            violations,
            depth,
            depth_limit_hit,
            ..
        } = search;
        // Building trails needs the memory of the visited set.
        drop(store);
        let local_result = NodeResult {
            statistics,
            depth,
            depth_limit_hit,
            first_dead_end,
            violations: violations.records().cloned().collect(),
            violations_beyond_bound: violations.keys_beyond_bound().collect(),
            observations: level_expander.collect_observations(&generator),
            failure,
        };
        drop(level_expander);
        let report_lost_node = |node: LostNode| Ok(sum_node_statistics(node_statistics, depth, Some(node.into())));
        let results = match communicator.all_gather(&local_result) {
            Ok(results) => results,
            Err(node) => return report_lost_node(node),
        };

        let program = generator.values().program;
        let depth_limit = context.options.max_depth.map(Stop::Depth);
        let mut violations = ViolationCollector::default();
        let mut observations = Observations::new(program);
        for (rank, result) in results.iter().enumerate() {
            observations.merge(&result.observations);
            for &ViolationRecord { step_count, state, ref violation } in &result.violations {
                violations.add(context, violation, step_count, || GlobalStateId { rank, state });
            }
            if let Some(bound) = depth_limit {
                violations.extend_beyond_bound(result.violations_beyond_bound.iter().copied(), bound);
            }
        }
        let stop = stop
            .or(results.iter().find_map(|result| result.failure).map(Stop::from))
            .or(depth_limit.filter(|_| results.iter().any(|result| result.depth_limit_hit)))
            .or(violations.get_incompleteness_reason());
        let depth = results.iter().map(|result| result.depth).max().unwrap_or(0);
        let outcome = sum_node_statistics(results.iter().map(|result| result.statistics).collect(), depth, stop);
        if outcome.states > max_states {
            return Err(SearchError::StateLimit);
        }

        let dead_ends = results.iter().enumerate().filter_map(|(rank, result)| {
            let (depth, state) = result.first_dead_end?;
            Some((depth, GlobalStateId { rank, state }))
        });
        let dead_end = dead_ends.min_by_key(|&(depth, _)| depth).map(|(_, state_id)| state_id);
        let mut lost_node = None;
        let trace_violation = |&state_id: &GlobalStateId, violation: &Violation| {
            let path =
                predecessors.build_path(communicator, state_id).inspect_err(|&node| _ = lost_node.get_or_insert(node));
            build_execution(&path.map_err(|_| TraceError::InvalidPath)?, violation)
        };
        let artifacts = SearchArtifacts { program, observations, dead_end, temporal_checker: None };
        let outcome = violations.complete_outcome(context, artifacts, trace_violation, outcome);
        lost_node.map_or(outcome, report_lost_node)
    }
}
