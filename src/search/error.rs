//! Why a search ended early.

use super::outcome::{LostNode, Stop};
use crate::engine::execution::TraceError;
use crate::frontend::diagnostic::Diagnostic;

#[derive(Debug)]
pub enum SearchError {
    /// A limit, a cancellation or a failed resource. The search still reports its counts and violations.
    Stopped(Stop),
    /// The search stored more states than its caller allows, and is discarded.
    StateLimit,
    /// Under `--all-errors`, a reduced search found a fault that may hide others.
    OrderDependentFault,
    /// The resumed checkpoint is invalid, which ends the check.
    CheckpointRejected(Box<Diagnostic>),
    /// The resumed checkpoint's states cannot be migrated, so the search restarts from the initial states.
    CheckpointUntranslatable,
    /// A path to a violation cannot be turned into a run of the model.
    Trace(TraceError),
}

impl SearchError {
    /// Separates the errors that leave a partial outcome from those that discard the search.
    pub fn extract_stop(result: Result<(), Self>) -> Result<Option<Stop>, Self> {
        match result {
            Ok(()) => Ok(None),
            Err(Self::Stopped(stop)) => Ok(Some(stop)),
            Err(error) => Err(error),
        }
    }
}

impl From<Stop> for SearchError {
    fn from(stop: Stop) -> Self {
        Self::Stopped(stop)
    }
}

impl From<LostNode> for SearchError {
    fn from(node: LostNode) -> Self {
        Self::Stopped(Stop::Lost(node))
    }
}

impl From<Diagnostic> for SearchError {
    fn from(error: Diagnostic) -> Self {
        Self::CheckpointRejected(Box::new(error))
    }
}
