//! Provides the state graph of a search in one process.
//!
//! The search normally records the graph. If it could not, a second search records it when a check needs it.

use super::Exchange;
use super::local::LocalExchange;
use super::recorder::GraphRecorder;
use super::state::SearchState;
use crate::search::Stop;
use crate::search::checkpoint::CheckpointManager;
use crate::search::context::SearchContext;
use crate::search::graph_builder::GraphBuilder;
use crate::search::options::Storage;
use crate::state::values::ValueInterner;
use crate::support::error::ResourceError;
use crate::temporal::AnalysisError;
use crate::temporal::graph::{NO_TARGET, StateGraph};

/// Measuring the memory use reads system files, so it waits until the graph has grown by this fraction and this
/// minimum.
const MEMORY_CHECK_DIVISOR: usize = 32;
const MIN_EDGES_BETWEEN_MEMORY_CHECKS: usize = 1 << 15;

/// Whether the search expands the states in the order of the graph's nodes.
pub fn matches_state_graph(context: SearchContext) -> bool {
    let exploration = &context.options.exploration;
    exploration.seed.is_none() && matches!(exploration.storage, Storage::Exact)
}

/// Returns `None` if no check needs the graph, or if the search cannot record it.
pub fn create_graph_builder<'a>(
    context: SearchContext<'a>,
    checkpoints: Option<&CheckpointManager>,
) -> Option<GraphBuilder<'a>> {
    let model = &context.instance.values.program.model;
    // The graph keeps equal successors that take different fair alternatives. The search's counts and paths do not.
    let can_record = model.alternatives.is_empty()
        && matches_state_graph(context)
        && context.options.spill.is_none()
        && !checkpoints.is_some_and(CheckpointManager::has_saved_search);
    if can_record && context.options.needs_graph(model) { GraphBuilder::new(context).ok() } else { None }
}

impl LocalExchange<'_> {
    /// Frees the graph if it is incomplete or memory is scarce, so that the search still reaches the violations that it
    /// would reach without temporal checks.
    pub(super) fn discard_graph_if_needed(&mut self) {
        let SearchContext { budget, tuning, .. } = self.search.context;
        let Some(recorder) = &self.search.level_expander.graph_recorder else { return };
        let edge_count = recorder.builder.graph.count_edges();
        let mut must_discard = recorder.status.is_err() || edge_count > tuning.max_recorded_edges;
        let check_interval = (edge_count / MEMORY_CHECK_DIVISOR).max(MIN_EDGES_BETWEEN_MEMORY_CHECKS);
        if edge_count >= self.edge_count_at_memory_check + check_interval {
            self.edge_count_at_memory_check = edge_count;
            // The remaining quarter is for the growth of the visited table and for rewriting the keys.
            must_discard |= budget.measure_used_bytes() > budget.limit() / 4 * 3;
        }
        if must_discard {
            drop(self.search.take_graph());
        }
    }
}

/// Searches the program of `values` again, until the graph has the first `node_count` states. It has fewer if a
/// migrated search held states that the current reductions do not reach.
pub fn search_for_graph<'a>(
    values: &'a ValueInterner<'a>,
    context: SearchContext<'a>,
    node_count: usize,
) -> Result<StateGraph, AnalysisError> {
    if node_count >= NO_TARGET as usize {
        return Err(AnalysisError::GraphTooLarge);
    }
    let builder = GraphBuilder::new(context)?;
    let search = SearchState::with_graph(context.create_generator(values), builder, context, None, u64::MAX)?;
    let mut exchange = LocalExchange::new(search);
    loop {
        let expansion_result = exchange.expand_round();
        let round = exchange.commit_round(expansion_result).map_err(to_analysis_error)?;
        let SearchState { store, level_expander, .. } = &mut exchange.search;
        let is_exhausted = exchange.position.next_state > 0 && store.queue.len() == 0;
        level_expander.graph_recorder.as_ref().map_or(Ok(()), |recorder| recorder.status)?;
        let is_finished = |recorder: &mut GraphRecorder| is_exhausted || recorder.builder.graph.len() >= node_count;
        if let Some(recorder) = level_expander.graph_recorder.take_if(is_finished) {
            return Ok(recorder.builder.graph.into_prefix(node_count));
        }
        round.stop.map_or_else(|| exchange.adapt_encoding(round.adaptation), Err).map_err(to_analysis_error)?;
    }
}

fn to_analysis_error(stop: Stop) -> AnalysisError {
    match stop {
        // The first search exceeded no limit, so the cause is the additional successors that only the graph keeps.
        Stop::LimitExceeded(_) => AnalysisError::GraphTooLarge,
        Stop::Memory(_) => ResourceError::OutOfMemory.into(),
        _ => ResourceError::Cancelled.into(),
    }
}
