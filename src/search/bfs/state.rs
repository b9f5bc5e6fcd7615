//! What one process holds during a breadth-first search, whether or not it is a node of a cluster.

use super::recorder::GraphRecorder;
use super::round::LevelExpander;
use crate::engine::successors::{Outputs, SuccessorGenerator};
use crate::ir::violation::Violation;
use crate::search::Stop;
use crate::search::checkpoint::CheckpointManager;
use crate::search::context::SearchContext;
use crate::search::graph_builder::GraphBuilder;
use crate::search::violations::ViolationCollector;
use crate::search::visited::spill::SpillState;
use crate::search::visited::store::StateStore;
use crate::support::error::ResourceError;
use crate::temporal::graph::StateGraph;

/// The level that is being expanded or, between two levels, the next one.
#[derive(Clone, Copy)]
pub struct Level {
    /// 0 while the initial states are generated.
    pub successor_depth: u64,
    /// Some of its rounds have run, and some remain.
    pub is_started: bool,
}

impl Level {
    /// Whether its successors lie beyond `max_depth`. They are then only looked up, to see whether any is new.
    pub fn exceeds(self, max_depth: Option<u64>) -> bool {
        max_depth.is_some_and(|limit| self.successor_depth > limit)
    }

    /// Whether the initial states are stored, and `max_depth` has not yet discarded a successor.
    pub fn is_resumable(self, max_depth: Option<u64>) -> bool {
        self.successor_depth > 0
            && max_depth.is_none_or(|limit| self.successor_depth - u64::from(!self.is_started) <= limit)
    }
}

/// One process's position in its queue. States are numbered from 1; state 0 is the parent of the initial states.
#[derive(Clone, Copy, Default)]
pub struct Position {
    /// The state at the front of the queue.
    pub next_state: u64,
    /// The depth of the states that are being expanded or, between two levels, are next.
    pub level: u64,
    /// The state after the last one of the latest level that was started.
    pub level_end: u64,
}

pub struct SearchState<'a> {
    pub context: SearchContext<'a>,
    pub checkpoints: Option<&'a CheckpointManager<'a>>,
    pub max_states: u64,
    pub generator: SuccessorGenerator<'a>,
    pub store: StateStore<'a>,
    pub level_expander: LevelExpander<'a>,
    pub violations: ViolationCollector<u64>,
    pub transition_count: u64,
    /// The depth of the deepest stored state.
    pub depth: u64,
    /// The depth limit has excluded a new state.
    pub depth_limit_hit: bool,
    /// The state count at the last checkpoint.
    pub saved_state_count: u64,
}

impl<'a> SearchState<'a> {
    pub fn new(
        generator: SuccessorGenerator<'a>,
        context: SearchContext<'a>,
        checkpoints: Option<&'a CheckpointManager<'a>>,
        max_states: u64,
    ) -> Result<Self, ResourceError> {
        Self::with_outputs(generator, Outputs::default(), context, checkpoints, max_states)
    }

    /// For an exact search that adds its rounds to the graph of `builder`. It does not spill.
    pub fn with_graph(
        generator: SuccessorGenerator<'a>,
        builder: GraphBuilder<'a>,
        context: SearchContext<'a>,
        checkpoints: Option<&'a CheckpointManager<'a>>,
        max_states: u64,
    ) -> Result<Self, ResourceError> {
        let outputs = GraphBuilder::get_required_outputs(context);
        let mut search = Self::with_outputs(generator, outputs, context, checkpoints, max_states)?;
        search.store.spill = None;
        search.store.enable_numbers()?;
        search.level_expander.graph_recorder = Some(GraphRecorder::new(builder));
        Ok(search)
    }

    /// Ends the recording, and returns the graph if there is one.
    pub fn take_graph(&mut self) -> Option<StateGraph> {
        self.store.discard_numbers();
        self.level_expander.graph_recorder.take().map(|recorder| recorder.builder.graph)
    }

    fn with_outputs(
        generator: SuccessorGenerator<'a>,
        outputs: Outputs,
        context: SearchContext<'a>,
        checkpoints: Option<&'a CheckpointManager<'a>>,
        max_states: u64,
    ) -> Result<Self, ResourceError> {
        let SearchContext { pool, budget, options, monitor, .. } = context;
        let mut store = StateStore::new(generator.codec.key_bits(), pool, budget, &monitor.cancellation)?;
        store.select_storage(options)?;
        store.spill = options.spill.as_deref().map(|directory| SpillState::new(directory, context.tuning));
        if checkpoints.is_some() {
            store.make_rewrites_uncancellable();
        }
        if checkpoints.is_some() || store.spill.is_some() {
            store.allow_table_overflow();
        }
        Ok(Self {
            context,
            checkpoints,
            max_states,
            level_expander: LevelExpander::new(&generator, outputs, pool, budget),
            generator,
            store,
            violations: ViolationCollector::default(),
            transition_count: 0,
            depth: 0,
            depth_limit_hit: false,
            saved_state_count: 0,
        })
    }

    /// Records a `violation` from the expansion of the state `parent` of `level`.
    pub fn record_violation(&mut self, level: Level, parent: u64, violation: &Violation) {
        let step_count = level.successor_depth.saturating_sub(u64::from(!violation.is_step_violation()));
        match self.context.options.max_depth.filter(|&limit| step_count > limit) {
            Some(limit) => self.violations.add_beyond_bound(self.context, violation, Stop::Depth(limit)),
            None => {
                self.generator.suppress_violation(violation);
                self.violations.add(self.context, violation, step_count, || parent);
            }
        }
    }

    /// Enqueues the new states of the expander's chunk `task`, unless the depth limit excludes them. Returns whether it
    /// has enqueued any.
    #[inline]
    pub fn enqueue_new_states(&mut self, level: Level, task: usize) -> bool {
        let new_keys = &self.level_expander.chunks[task].get_mut().new_keys;
        if new_keys.is_empty() {
            return false;
        }
        if level.exceeds(self.context.options.max_depth) {
            self.depth_limit_hit = true;
            return false;
        }
        self.store.queue.extend(new_keys);
        self.store.state_count += new_keys.len() as u64;
        self.depth = level.successor_depth;
        true
    }

    /// Whether the checkpoint interval has elapsed, or a change of keys would put many unsaved states at risk: a search
    /// that runs out of memory during that change cannot be saved.
    pub fn is_save_due(&self, may_rekey: bool) -> bool {
        let budget = self.context.budget;
        let is_at_risk = || {
            self.store.state_count > self.saved_state_count + self.saved_state_count / 8
                && budget.measure_used_bytes() > budget.limit() / 3
        };
        self.checkpoints.is_some_and(|manager| manager.is_save_due() || may_rekey && is_at_risk())
    }
}
