//! Checks that need the whole state graph: `ltl`, `ctl`, local deadlocks, lock-freedom and termination.

mod backward;
mod ctl;
mod cycles;
pub mod fairness;
pub mod graph;
mod local_deadlock;
pub mod ltl;
mod orbits;
mod paths;
mod product;
mod progress;
#[cfg(test)]
mod tests;

use self::graph::StateGraph;
use crate::engine::execution::LivenessEvidence;
use crate::ir::analysis::fairness::FairnessRules;
use crate::support::cancellation::CancellationToken;
use crate::support::error::ResourceError;
use crate::support::memory::MemoryBudget;
use crate::support::thread_pool::ThreadPool;
use crate::support::tuning::Tuning;

#[derive(Clone, Copy)]
pub struct TemporalAnalysis<'a> {
    pub graph: &'a StateGraph,
    pub fairness: FairnessRules,
    pub pool: &'a ThreadPool,
    pub budget: &'a MemoryBudget,
    pub cancellation: &'a CancellationToken,
    pub tuning: &'a Tuning,
}

/// The reason why a property could not be decided.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AnalysisError {
    Resource(ResourceError),
    FormulaTooComplex,
    /// The graph or a product has too many nodes for 32-bit ids.
    GraphTooLarge,
    TooManyEdgeLabels,
}

impl From<ResourceError> for AnalysisError {
    fn from(error: ResourceError) -> Self {
        Self::Resource(error)
    }
}

/// A counterexample: a finite path or a lasso in the graph.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CounterexamplePath {
    /// The index of the initial state, followed by the successor index of each step.
    pub path: Vec<u32>,
    pub evidence: LivenessEvidence,
    /// For `ltl`: the quantifier bindings for which the formula fails, such as `i = 1`.
    pub bindings: String,
}

impl TemporalAnalysis<'_> {
    #[inline]
    fn check_cancellation(&self) -> Result<(), AnalysisError> {
        check_cancellation(self.cancellation)
    }
}

#[inline]
fn check_cancellation(cancellation: &CancellationToken) -> Result<(), AnalysisError> {
    if cancellation.is_cancelled() { Err(AnalysisError::Resource(ResourceError::Cancelled)) } else { Ok(()) }
}
