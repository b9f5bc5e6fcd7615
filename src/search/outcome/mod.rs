//! The result of a search.

mod cluster;
mod coverage;
mod properties;

use std::time::Duration;

pub use self::cluster::{LostNode, NodeFailureCause, NodeStatistics};
pub use self::coverage::CoverageCounts;
pub use self::properties::PropertyResults;
use crate::engine::LimitExceeded;
use crate::engine::execution::Execution;
use crate::frontend::source::Span;
use crate::ir::ReductionSummary;
use crate::ir::violation::Violation;
use crate::support::cancellation::CancelReason;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outcome {
    pub states: u64,
    pub transitions: u64,
    /// The depth of the deepest stored state.
    pub depth: u64,
    /// Sorted by trace length, kind and line. Without `all_errors`, at most one.
    pub violations: Vec<ViolationWithTrace>,
    /// The model is verified only if this is `None` and `violations` is empty.
    pub stop: Option<Stop>,
    /// The statements at which an `atomic` blocked after a write.
    pub torn_spans: Vec<Span>,
    /// A store that has exceeded `max_buffer`.
    pub buffer_overflow: Option<Span>,
    /// The counts of each cluster node, by rank.
    pub node_statistics: Vec<NodeStatistics>,
    pub reductions: ReductionSummary,
    pub property_results: PropertyResults,
    pub coverage: Option<CoverageCounts>,
    pub loss: Option<OmissionEstimate>,
}

/// A violation, and the run that reaches it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ViolationWithTrace {
    pub violation: Violation,
    /// Without reductions, a shortest run. `None` for `unreachable`, or if building it was cancelled.
    pub execution: Option<Execution>,
}

/// Why some states were not searched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The value of `max_depth`.
    Depth(u64),
    /// The value of `max_time`.
    Time(Duration),
    /// The memory limit in bytes.
    Memory(u64),
    /// Spilled states could not be written or read.
    Disk(std::io::ErrorKind),
    /// A signal or the caller's interrupt flag cancelled the check.
    Interrupted,
    /// A cluster node failed.
    Lost(LostNode),
    /// A state, a transition or a formula exceeded a fixed limit.
    LimitExceeded(LimitExceeded),
    /// The value of `max_preemptions`.
    Preemptions(u16),
    /// The store may have mistaken new states for visited ones.
    Lossy,
    /// Random walks store no states, so they are never exhaustive.
    RandomWalks,
    /// All searches of a swarm of this size ended, each with a lossy store.
    Swarm(u32),
    /// The strategy or the caller ended the search with states left in the frontier.
    Abandoned,
    /// A simulation or a replay covers one run only.
    OneRun,
}

impl From<CancelReason> for Stop {
    fn from(reason: CancelReason) -> Self {
        match reason {
            CancelReason::Time(limit) => Self::Time(limit),
            CancelReason::Memory(limit) => Self::Memory(limit),
            CancelReason::Interrupted => Self::Interrupted,
        }
    }
}

/// An estimate of the states that a lossy store omitted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct OmissionEstimate {
    /// The expected number of new states mistaken for visited ones. It excludes states reachable only through them.
    pub expected_states: f64,
}

// `expected_states` is a sum of finite numbers, so it is never NaN.
impl Eq for OmissionEstimate {}

impl OmissionEstimate {
    /// The probability that at least one state was omitted.
    pub fn probability(self) -> f64 {
        -(-self.expected_states).exp_m1()
    }
}
