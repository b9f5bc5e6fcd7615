//! The driver for depth-first, best-first, random and custom orders, preemption bounds, swarms and hooks.

mod listener_adapter;
mod storage;
mod swarm;
mod traversal;
mod visited;
mod worker;

use self::listener_adapter::ListenerAdapter;
pub use self::traversal::StateVisitor;
use self::traversal::{TraversalConfig, TraversalResult};
use super::Outcome;
use super::context::SearchContext;
use super::error::SearchError;
use super::monitor::SearchCounts;
use super::violations::ExecutionBuilder;
use super::violations::SearchArtifacts;
use crate::state::values::ValueInterner;

pub fn run<'a>(
    values: &'a ValueInterner<'a>,
    context: SearchContext<'a>,
    build_execution: &ExecutionBuilder,
    max_states: u64,
) -> Result<Outcome, SearchError> {
    let exploration = &context.options.exploration;
    let TraversalResult { outcome, violations, observations, dead_end } = match exploration.swarm {
        Some(size) => swarm::run(values, context, size, max_states),
        None => {
            let mut adapter =
                exploration.get_step_listener().map(|listener| ListenerAdapter::new(listener, values, context));
            run_single_search(values, context, adapter.as_mut().map(|adapter| adapter as _), max_states)
        }
    };
    if outcome.states > max_states {
        return Err(SearchError::StateLimit);
    }
    let artifacts = SearchArtifacts { program: values.program, observations, dead_end, temporal_checker: None };
    violations.complete_outcome(context, artifacts, |path, violation| build_execution(path, violation), outcome)
}

/// Passes each state of a search to `visitor`. Returns whether the search was exhaustive.
pub fn visit_states(context: SearchContext, visitor: &mut dyn StateVisitor) -> bool {
    let TraversalResult { outcome, violations, .. } =
        run_single_search(context.instance.values, context, Some(visitor), u64::MAX);
    outcome.stop.is_none() && !violations.ends_search()
}

fn run_single_search<'a>(
    values: &'a ValueInterner<'a>,
    context: SearchContext<'a>,
    visitor: Option<&mut dyn StateVisitor>,
    max_states: u64,
) -> TraversalResult {
    let mut should_continue = |counts: SearchCounts| {
        context.monitor.publish_counts(counts);
        counts.states <= max_states
    };
    let visitor = visitor.map(|visitor| visitor as _);
    traversal::run(
        values,
        context,
        TraversalConfig { visitor, should_continue: &mut should_continue, max_frontier_size: usize::MAX },
    )
}
