//! One breadth-first search on several processes. Each state has one owner node, which stores and expands it.

mod adaptation;
mod checkpoints;
mod communicator;
mod cursor;
mod exchange;
mod expansion;
mod handshake;
mod join;
mod link;
mod node;
mod packet;
mod partitioner;
mod predecessors;
#[cfg(test)]
pub mod readers;
mod receive;
mod results;
mod snapshot;
mod value_dictionary;

pub(super) use self::exchange::search;
use super::checkpoint::{CheckpointManager, CheckpointStatus, Identity};
use super::context::SearchContext;
use super::monitor::Observer;
use super::options::Cluster;
use super::outcome::{LostNode, NodeFailureCause, NodeStatistics, Outcome};
use crate::frontend::diagnostic::Diagnostic;

/// Why a cluster has not begun to search.
enum JoinError {
    Rejected(Diagnostic),
    NodeLost(LostNode),
    Cancelled,
}

impl From<Diagnostic> for JoinError {
    fn from(error: Diagnostic) -> Self {
        Self::Rejected(error)
    }
}

impl From<LostNode> for JoinError {
    fn from(node: LostNode) -> Self {
        Self::NodeLost(node)
    }
}

/// Joins the cluster of the options, and calls `run` while connected to it.
pub(super) fn join_and_search(
    context: SearchContext,
    observer: &dyn Observer,
    identity: Identity,
    run: impl FnOnce(Option<&CheckpointManager>) -> Result<Outcome, Diagnostic>,
) -> Result<(Outcome, CheckpointStatus), Diagnostic> {
    let stop = match connect_and_run(context, observer, identity, run) {
        Ok(result) => return Ok(result),
        Err(JoinError::Rejected(error)) => return Err(error),
        Err(JoinError::NodeLost(node)) => node.into(),
        Err(JoinError::Cancelled) => context.monitor.get_cancellation_reason(),
    };
    Ok((Outcome { stop: Some(stop), ..Outcome::default() }, CheckpointStatus::default()))
}

/// Each search has the same outcome on every node, so all nodes restart it together.
fn connect_and_run(
    context: SearchContext,
    observer: &dyn Observer,
    identity: Identity,
    run: impl FnOnce(Option<&CheckpointManager>) -> Result<Outcome, Diagnostic>,
) -> Result<(Outcome, CheckpointStatus), JoinError> {
    let SearchContext { options, monitor, .. } = context;
    let cluster = options.cluster.as_ref().expect("the distributed driver requires `options.cluster`");
    let checkpoints = &options.checkpoints;
    let flags = [(&checkpoints.save, "--checkpoint"), (&checkpoints.resume, "--resume")];
    let cluster_identity = (identity.clone().with("version", [format!("bir {}", env!("CARGO_PKG_VERSION"))]))
        .with("depth limit", options.max_depth.map(|limit| format!("--max-depth {limit}")))
        .with("checkpoints", flags.into_iter().filter(|(value, _)| value.is_some()).map(|(_, flag)| flag.into()));
    let streams = join::join_cluster(cluster, cluster_identity, &monitor.cancellation)?;
    communicator::run_connected(streams, cluster.timeout, &monitor.cancellation, || {
        checkpoints::run(context, observer, identity, run)
    })
    .map_err(|error| Diagnostic::error("cannot-listen", format!("cannot start this node's connections: {error}")))?
}
