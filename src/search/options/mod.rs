//! The options of a search. [`super::plan`] validates their combination.

mod checkpoints;
mod cluster;
mod exploration;

use std::num::{NonZeroU16, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

pub use self::checkpoints::Checkpoints;
pub use self::cluster::{Cluster, Secret};
pub use self::exploration::{Exploration, Factory, Heuristic, Hook, Order, Storage};
use crate::engine::successors::Engine;
use crate::frontend::sema::model::{Fairness, MemoryModel, Model, Property, PropertyKind};
use crate::ir::analysis::requirements::PreservationRequirements;
use crate::ir::{InstrumentationFlags, Program, Reductions};
use crate::search::path_cost::PathBounds;

#[derive(Clone, Debug)]
pub struct Options {
    pub workers: NonZeroUsize,
    pub engine: Engine,
    pub reductions: Reductions,
    /// After a reduced search has found a violation, an unreduced one of up to this many states looks for a shortest trail.
    pub max_shortest_trail_states: u64,
    pub check_deadlock: bool,
    pub all_errors: bool,
    pub races: bool,
    /// By default `c11` for a model that names an order other than `seq_cst`, and otherwise `sc`.
    pub memory: Option<MemoryModel>,
    /// The bound on store buffers and histories. By default 16 under `tso`, and 8 under `c11`.
    pub max_buffer: Option<NonZeroU16>,
    /// After a proof, tries each fence and order one step weaker, in separate searches. The default `memory` is `c11`.
    pub weaken: bool,
    pub local_deadlock: bool,
    /// Checks that from every state, the threads other than daemons can all end.
    pub termination: bool,
    /// Overrides the declared fairness of every thread.
    pub fairness: Option<Fairness>,
    /// The names of the properties to check. If it is empty, all are checked.
    pub properties: Vec<String>,
    /// Checks no property but those of `properties`, even if that is empty.
    pub skips_properties: bool,
    /// Finds a run to each `reachable` property, in separate searches after the check.
    pub witnesses: bool,
    /// Counts how often each step runs.
    pub coverage: bool,
    /// Ranks the state components by their contribution to the state count, in a separate search after the check.
    pub profile: bool,
    pub exploration: Exploration,
    pub max_depth: Option<u64>,
    /// In bytes, for the whole process. By default, 90% of the available memory.
    pub max_memory: Option<u64>,
    pub max_time: Option<Duration>,
    /// Where the search is saved and resumed.
    pub checkpoints: Checkpoints,
    /// A directory for the states that do not fit in memory.
    pub spill: Option<PathBuf>,
    /// Searches together with other processes, which must check the same model with the same options.
    pub cluster: Option<Cluster>,
}

impl Options {
    /// Whether some check needs the whole state graph, which only a breadth-first search in memory provides.
    pub fn needs_graph(&self, model: &Model) -> bool {
        let needs_graph = |property: &Property| property.formula.is_some() || property.kind == PropertyKind::Lockfree;
        self.local_deadlock || self.termination || model.properties.iter().any(needs_graph)
    }

    /// `None` if the model decides.
    pub(crate) fn get_memory_model(&self) -> Option<MemoryModel> {
        self.memory.or(self.weaken.then_some(MemoryModel::C11))
    }

    /// What the reductions of `program` must preserve.
    pub(crate) fn get_requirements(&self, program: &Program) -> PreservationRequirements {
        let mut requirements =
            PreservationRequirements::new(program, self.fairness, self.local_deadlock, self.all_errors);
        requirements.checks_progress |= self.termination;
        requirements
    }

    pub(super) fn get_bounds(&self) -> PathBounds {
        PathBounds { depth: self.max_depth, preemptions: self.exploration.max_preemptions }
    }

    /// The instrumentation that the program must be lowered with.
    pub fn get_instrumentation_flags(&self) -> InstrumentationFlags {
        InstrumentationFlags {
            races: self.races,
            hit_counts: self.coverage,
            local_deadlock: self.local_deadlock || self.termination,
        }
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            workers: std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN),
            engine: Engine::Auto,
            reductions: Reductions::ALL,
            max_shortest_trail_states: 20_000,
            check_deadlock: true,
            all_errors: false,
            races: false,
            memory: None,
            max_buffer: None,
            weaken: false,
            local_deadlock: false,
            termination: false,
            fairness: None,
            properties: Vec::new(),
            skips_properties: false,
            witnesses: false,
            coverage: false,
            profile: false,
            exploration: Exploration::default(),
            max_depth: None,
            max_memory: None,
            max_time: None,
            checkpoints: Checkpoints::default(),
            spill: None,
            cluster: None,
        }
    }
}
