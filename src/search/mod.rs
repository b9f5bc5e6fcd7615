//! State-space search, with results that do not depend on the number of workers.

mod bfs;
mod checkpoint;
mod context;
mod distributed;
mod entry;
mod error;
mod frontier;
mod graph_builder;
mod hooks;
mod monitor;
mod options;
mod outcome;
mod path_cost;
mod plan;
mod predecessors;
mod runner;
mod spool;
mod state_view;
mod temporal_check;
mod trail_builder;
mod violations;
mod visited;
mod worklist;

pub(crate) use self::checkpoint::CHECKPOINT_MAGIC;
pub use self::checkpoint::{CheckpointStatus, Identity};
#[cfg(test)]
pub use self::distributed::readers::WireReader;
#[cfg(test)]
pub(crate) use self::entry::search;
pub(crate) use self::entry::{run_auxiliary_search, search_with_plan, visit_states};
pub(crate) use self::hooks::StepListener;
pub use self::hooks::{Call, Step, Store, Strategy, Ticket};
pub(crate) use self::monitor::ResourceMonitor;
pub use self::monitor::{Observer, Progress};
pub use self::options::{Checkpoints, Cluster, Exploration, Factory, Heuristic, Hook, Options, Order, Secret, Storage};
pub use self::outcome::{
    CoverageCounts, LostNode, NodeFailureCause, NodeStatistics, OmissionEstimate, Outcome, PropertyResults, Stop,
    ViolationWithTrace,
};
pub(crate) use self::plan::SearchPlan;
pub use self::state_view::{State, ThreadInfo};
pub(crate) use self::trail_builder::TrailBuilder;
pub(crate) use self::worklist::StateVisitor;
pub use crate::checker::Listener;
pub use crate::engine::successors::Engine;
pub use crate::frontend::sema::model::{Fairness, MemoryModel, MemoryOrder, MemorySettings};
pub use crate::ir::{Reduction, ReductionNote, ReductionSummary, Reductions};
