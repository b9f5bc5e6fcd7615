//! The `Exchange` of a single-process search, where each successor goes directly to the visited set.

use std::ops::RangeInclusive;

use super::local_graph::{create_graph_builder, matches_state_graph, search_for_graph};
use super::state::{Level, Position, SearchState};
use super::{Exchange, RoundSummary};
use crate::engine::successors::{BatchEnd, KeyStore, SuccessorGenerator, TransitionSystem};
use crate::engine::{Limit, LimitExceeded};
use crate::search::checkpoint::CheckpointManager;
use crate::search::context::SearchContext;
use crate::search::error::SearchError;
use crate::search::monitor::SearchCounts;
use crate::search::predecessors::PredecessorLog;
use crate::search::temporal_check::{GraphSource, TemporalChecker};
use crate::search::violations::{ExecutionBuilder, SearchArtifacts};
use crate::search::visited::lossy::{CompactionSchedule, LossyVisitedSet};
use crate::search::{Outcome, Stop};
use crate::state::unpacked::State;
use crate::support::error::ResourceError;

/// Small enough for a chunk to stay in the cache, and large enough to amortize the scheduling of a task.
const TRANSITIONS_PER_CHUNK: u64 = 4_096;
const MIN_PARALLEL_TRANSITIONS: u64 = 1_500;
/// Longer rounds spend less time at barriers, but need more memory, so only a search with many keys uses them.
const CHUNKS_PER_WORKER: RangeInclusive<usize> = 16..=48;

pub struct LocalExchange<'a> {
    pub search: SearchState<'a>,
    pub predecessors: PredecessorLog,
    pub position: Position,
    /// No operation on the store was left unfinished, so it is safe to checkpoint.
    pub is_consistent: bool,
    /// `position.next_state` at the last checkpoint.
    pub saved_next_state: u64,
    /// The size of the state graph when the memory use was last measured for it.
    pub(super) edge_count_at_memory_check: usize,
    /// `position.next_state` when an expansion last ran out of memory.
    last_out_of_memory_state: Option<u64>,
    /// Shuffles the new successors of each state, under `--seed`.
    rng: Option<fastrand::Rng>,
    compaction: CompactionSchedule,
    /// Holds the lassos that were found between levels.
    outcome: Outcome,
}

/// The change of encoding that a round requires.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Adaptation {
    None,
    /// A new layout, new code or a new grouping of words.
    Encoding,
    /// Under a lossy store: removal of the subtrees that no state in the queue uses.
    Compaction,
}

pub fn search_locally<'a>(
    generator: SuccessorGenerator<'a>,
    context: SearchContext<'a>,
    checkpoints: Option<&'a CheckpointManager<'a>>,
    build_execution: &ExecutionBuilder,
    max_states: u64,
) -> Result<Outcome, SearchError> {
    let search = match create_graph_builder(context, checkpoints) {
        Some(builder) => SearchState::with_graph(generator, builder, context, checkpoints, max_states),
        None => SearchState::new(generator, context, checkpoints, max_states),
    };
    let Ok(search) = search else {
        return Ok(Outcome { stop: Some(Stop::Memory(context.budget.limit())), ..Outcome::default() });
    };
    super::run(LocalExchange::new(search), build_execution)
}

impl<'a> Exchange<'a> for LocalExchange<'a> {
    type Adaptation = Adaptation;

    fn state(&self) -> &SearchState<'a> {
        &self.search
    }

    fn get_level(&self) -> Level {
        let Position { next_state, level, level_end } = self.position;
        Level { successor_depth: level + u64::from(next_state > 0), is_started: next_state < level_end }
    }

    fn resume(&mut self) -> Result<(), SearchError> {
        self.load_checkpoint()
    }

    fn is_finished(&mut self) -> Result<bool, Stop> {
        let SearchState { context, store, violations, .. } = &self.search;
        if store.queue.len() == 0 || violations.ends_search() {
            let lossy_stop = (store.lossy.is_some() && !violations.ends_search()).then_some(Stop::Lossy);
            let depth_stop = context.options.max_depth.filter(|_| self.search.depth_limit_hit).map(Stop::Depth);
            return lossy_stop.or(depth_stop).or(violations.get_incompleteness_reason()).map_or(Ok(true), Err);
        }
        if let Some(checker) = self.create_temporal_checker() {
            let get_graph = Box::new(|node_count| match &self.search.level_expander.graph_recorder {
                Some(recorder) => recorder.builder.graph.copy_prefix(node_count, context.budget),
                None => search_for_graph(checker.values, *context, node_count),
            });
            if checker.find_early_lasso(get_graph, store.state_count, &mut self.outcome) {
                return Ok(true);
            }
        }
        // A resumed search must repeat an early lasso check that was cancelled.
        if self.search.checkpoints.is_some() && context.monitor.cancellation.is_cancelled() {
            return Err(context.monitor.get_cancellation_reason());
        }
        Ok(false)
    }

    fn run_round(&mut self) -> Result<Option<RoundSummary<Adaptation>>, Stop> {
        let expansion_result = self.expand_round();
        self.discard_graph_if_needed();
        let round = self.commit_round(expansion_result)?;
        self.publish_progress();
        Ok(Some(round))
    }

    fn adapt_encoding(&mut self, adaptation: Adaptation) -> Result<(), Stop> {
        if adaptation == Adaptation::None {
            return Ok(());
        }
        self.deduplicate_candidates()?;
        let SearchState { generator, store, level_expander, .. } = &mut self.search;
        let have_keys_changed = if adaptation == Adaptation::Compaction {
            self.compaction.compact(generator, store).map(|()| true)
        } else {
            store.release_cache().and_then(|()| {
                let have_keys_changed = generator.adapt(&mut level_expander.successor_workers(), store)?;
                store.rebalance_memory().map(|()| have_keys_changed)
            })
        };
        if self.check_store(have_keys_changed)? {
            self.search.level_expander.clear_duplicate_filters();
        }
        Ok(())
    }

    fn save_checkpoint(&mut self) -> Result<(), Stop> {
        self.write_checkpoint()
    }

    fn build_outcome(mut self, stop: Option<Stop>, build_execution: &ExecutionBuilder) -> Result<Outcome, SearchError> {
        let temporal_checker = self.create_temporal_checker();
        let graph = self.search.take_graph();
        let Self { search, predecessors, outcome, .. } = self;
        let SearchState { context, generator, store, mut level_expander, violations, transition_count, depth, .. } =
            search;
        if store.state_count > search.max_states {
            return Err(SearchError::StateLimit);
        }
        let loss = store.lossy.as_ref().map(LossyVisitedSet::get_omission_estimate);
        let outcome =
            Outcome { states: store.state_count, transitions: transition_count, depth, stop, loss, ..outcome };
        // Building trails needs the memory of the visited set.
        drop(store);
        let observations = level_expander.collect_observations(&generator);
        drop(level_expander);
        let values = generator.values();
        drop(generator);
        let get_graph: GraphSource = Box::new(move |node_count| match graph {
            Some(graph) => Ok(graph.into_prefix(node_count)),
            None => search_for_graph(values, context, node_count),
        });
        let artifacts = SearchArtifacts {
            program: values.program,
            dead_end: observations.first_dead_end,
            observations,
            temporal_checker: temporal_checker.map(|checker| (checker, get_graph)),
        };
        let trace_violation = |&state: &u64, violation: &_| build_execution(&predecessors.build_path(state), violation);
        violations.complete_outcome(context, artifacts, trace_violation, outcome)
    }
}

impl<'a> LocalExchange<'a> {
    pub(super) fn new(search: SearchState<'a>) -> Self {
        let context = search.context;
        Self {
            search,
            predecessors: PredecessorLog::default(),
            position: Position::default(),
            // An earlier cancellation may have interrupted the choice of reductions.
            is_consistent: !context.monitor.cancellation.is_cancelled(),
            saved_next_state: 0,
            edge_count_at_memory_check: 0,
            last_out_of_memory_state: None,
            rng: context.options.exploration.seed.map(fastrand::Rng::with_seed),
            compaction: CompactionSchedule::default(),
            outcome: Outcome::default(),
        }
    }

    fn create_temporal_checker(&self) -> Option<TemporalChecker<'a>> {
        let context = self.search.context;
        let expanded_count = self.position.next_state.saturating_sub(1);
        matches_state_graph(context).then(|| TemporalChecker {
            context,
            values: self.search.generator.values(),
            expanded_count,
        })
    }

    fn check_store<T>(&mut self, result: Result<T, ResourceError>) -> Result<T, Stop> {
        self.is_consistent &= result.is_ok();
        result.map_err(|error| self.search.context.get_stop_reason(error))
    }

    /// For a migration: stores and enqueues the `imported` states, or else the initial states.
    pub fn add_root_states(&mut self, imported: Option<&[State]>) -> Result<(), Stop> {
        self.position.next_state = 0;
        self.last_out_of_memory_state = None;
        while self.position.next_state == 0 {
            let expansion_result = self.expand_root(imported);
            let round = self.commit_round(expansion_result)?;
            if let Some(stop) = round.stop {
                return Err(stop);
            }
            self.adapt_encoding(round.adaptation)?;
        }
        Ok(())
    }

    /// Leaves the next round's successors in the expander's chunks, for [`Self::commit_round`].
    pub(super) fn expand_round(&mut self) -> Result<(), ResourceError> {
        if self.position.next_state == 0 { self.expand_root(None) } else { self.expand_queue() }
    }

    fn expand_root(&mut self, imported: Option<&[State]>) -> Result<(), ResourceError> {
        let SearchState { generator, store, level_expander, .. } = &mut self.search;
        level_expander.expand_sequential(generator, store, 0, |successor_worker, _, batch| {
            generator.expand_root(successor_worker, imported, batch)
        })
    }

    /// Expands the first states of the queue, up to the end of the level.
    fn expand_queue(&mut self) -> Result<(), ResourceError> {
        let SearchState { context, generator, store, level_expander, transition_count, .. } = &mut self.search;
        let first_parent = self.position.next_state;
        if first_parent >= self.position.level_end {
            self.position.level_end = first_parent + store.get_frontier_size();
        }
        let remaining_count = ((self.position.level_end - first_parent) as usize).min(store.queue.len());
        let worker_count = context.pool.worker_count();
        let always_parallel = context.tuning.always_parallel;
        let branching_factor = if remaining_count > 1 { *transition_count / first_parent + 1 } else { 1 };
        let chunk_size = (TRANSITIONS_PER_CHUNK / branching_factor).max(1) as usize;
        let is_small =
            remaining_count as u64 * branching_factor < MIN_PARALLEL_TRANSITIONS || !generator.codec.is_packed();
        if worker_count == 1 || is_small && !always_parallel {
            return level_expander.expand_sequential(
                generator,
                store,
                first_parent,
                |successor_worker, store, batch| {
                    generator.expand_states(
                        successor_worker,
                        store.queue.slice(0, chunk_size.min(remaining_count)),
                        batch,
                    );
                },
            );
        }
        let max_chunks = ((store.count_states() >> 16) as usize / worker_count)
            .clamp(*CHUNKS_PER_WORKER.start(), *CHUNKS_PER_WORKER.end());
        let chunks_per_worker =
            remaining_count.div_ceil(worker_count * if always_parallel { 1 } else { chunk_size }).min(max_chunks);
        let parent_count = remaining_count.min(worker_count * chunks_per_worker * chunk_size);
        level_expander.expand_parallel(generator, store, first_parent, parent_count, chunks_per_worker)
    }

    /// Records the results of the expander's chunk `task`, and returns why its expansion ended early.
    fn commit_chunk(&mut self, level: Level, task: usize) -> Option<BatchEnd> {
        let search = &mut self.search;
        let chunk = search.level_expander.chunks[task].get_mut();
        let first_parent = chunk.first_parent;
        let end_reason = chunk.batch.end_reason;
        let dead_end = chunk.batch.find_dead_end().map(|parent| first_parent + parent as u64);
        let violations = std::mem::take(&mut chunk.batch.violations);
        self.position.next_state += chunk.batch.ends.len() as u64;
        if level.successor_depth > 0 {
            search.store.queue.discard_front(chunk.batch.ends.len());
            search.transition_count += chunk.batch.keys().len() as u64;
        }
        if let Some(rng) = &mut self.rng {
            chunk.shuffle_new_states(rng);
        }
        if let Some(disk) = &mut search.store.disk {
            disk.add_candidates(&chunk.new_keys, &chunk.predecessors);
        } else if search.enqueue_new_states(level, task) {
            let chunk = search.level_expander.chunks[task].get_mut();
            self.predecessors.append(&chunk.predecessors);
            if let Some(lossy) = &mut search.store.lossy {
                chunk.update_omission_estimate(lossy);
            }
        }
        for (parent, violation) in violations {
            search.record_violation(level, first_parent + parent as u64, &violation);
        }
        let observations = search.level_expander.observations_mut();
        observations.first_dead_end = observations.first_dead_end.or(dead_end);
        end_reason
    }

    pub(super) fn commit_round(
        &mut self,
        expansion_result: Result<(), ResourceError>,
    ) -> Result<RoundSummary<Adaptation>, Stop> {
        self.check_store(expansion_result)?;
        let level = self.get_level();
        let mut end_reason = None;
        for index in 0..self.search.level_expander.order.len() {
            end_reason = self.commit_chunk(level, self.search.level_expander.order[index]);
        }
        let ends_level = self.position.next_state == self.position.level_end && level.successor_depth > 0;
        if let Some(disk) = &self.search.store.disk {
            // The counts at a model limit must not depend on timing, so they must be exact.
            let is_at_model_limit =
                matches!(end_reason, Some(BatchEnd::Limit(limit_exceeded)) if limit_exceeded.limit != Limit::Cancelled);
            if ends_level || is_at_model_limit || disk.is_full() {
                self.deduplicate_candidates()?;
            }
            let refill_result = self.search.store.refill_queue();
            self.check_store(refill_result)?;
        }
        self.position.level += u64::from(ends_level);
        let stop = match end_reason {
            Some(BatchEnd::Limit(LimitExceeded { limit: Limit::Cancelled, .. })) => {
                Some(self.search.context.monitor.get_cancellation_reason())
            }
            Some(BatchEnd::Limit(limit_exceeded)) => Some(Stop::LimitExceeded(limit_exceeded)),
            Some(BatchEnd::Memory) => self.spill_if_needed(true).err(),
            Some(BatchEnd::Adapt | BatchEnd::Full) | None => self.spill_if_needed(false).err(),
        };
        let SearchState { generator, store, .. } = &self.search;
        let adaptation = match store.lossy {
            _ if end_reason == Some(BatchEnd::Adapt) => Adaptation::Encoding,
            None if generator.codec.needs_tree_rebuild(store.state_count) => Adaptation::Encoding,
            Some(_) if self.compaction.is_due(generator) => Adaptation::Compaction,
            _ => Adaptation::None,
        };
        let is_save_due = self.search.is_save_due(adaptation != Adaptation::None);
        Ok(RoundSummary { state_count: store.state_count, stop, is_save_due, adaptation })
    }

    pub fn publish_progress(&self) {
        let SearchState { context, store, transition_count, depth, .. } = &self.search;
        context.monitor.publish_counts(SearchCounts {
            states: store.state_count,
            transitions: *transition_count,
            depth: *depth,
            frontier: store.get_frontier_size(),
        });
    }

    /// Delayed duplicate detection: in a search that has spilled, finds out which of the candidates are new.
    pub fn deduplicate_candidates(&mut self) -> Result<(), Stop> {
        let is_at_limit = self.search.context.options.max_depth == Some(self.position.level);
        let new_count = self.search.store.deduplicate_candidates(&mut self.predecessors, is_at_limit);
        match self.check_store(new_count)? {
            0 => {}
            _ if is_at_limit => self.search.depth_limit_hit = true,
            _ => self.search.depth = self.position.level + 1,
        }
        Ok(())
    }

    /// Moves states to the disk under memory pressure. Unpacked states stay in memory, since their keys are about to
    /// change.
    #[inline]
    fn spill_if_needed(&mut self, has_expansion_failed: bool) -> Result<(), Stop> {
        let is_out_of_memory = has_expansion_failed || self.search.store.has_overflowed();
        let may_spill = self.search.store.spill.is_some() && self.search.generator.codec.is_packed();
        let next_state = self.position.next_state;
        if is_out_of_memory && (!may_spill || self.last_out_of_memory_state.replace(next_state) == Some(next_state)) {
            return Err(self.search.context.get_stop_reason(ResourceError::OutOfMemory));
        }
        if may_spill && (is_out_of_memory || self.search.store.is_under_memory_pressure()) {
            self.deduplicate_candidates()?;
            let spill_result = self.search.store.spill_to_disk(&mut self.predecessors);
            self.check_store(spill_result)?;
        }
        Ok(())
    }
}
