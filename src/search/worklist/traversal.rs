//! The main loop: pops states from the frontier, expands them, and pushes the successors that the visited set accepts.

use std::ops::ControlFlow;

use parking_lot::Mutex;

use super::storage::SearchStorage;
use super::visited::VisitedSet;
use super::worker::TraversalWorker;
use crate::engine::successors::{BatchEnd, KeyStore, SuccessorBatch, SuccessorGenerator};
use crate::engine::{Limit, LimitExceeded, Observations};
use crate::ir::violation::Violation;
use crate::search::context::SearchContext;
use crate::search::frontier::{self, ChildState, FrontierNode};
use crate::search::monitor::SearchCounts;
use crate::search::options::Order;
use crate::search::path_cost::PathCost;
use crate::search::state_view::{State, StateDecoder};
use crate::search::violations::ViolationCollector;
use crate::search::visited::InsertResult;
use crate::search::visited::lossy::CompactionSchedule;
use crate::search::visited::table::PREFETCH_DISTANCE;
use crate::search::{Outcome, Stop};
use crate::state::values::ValueInterner;
use crate::support::error::ResourceError;

const PARENTS_PER_WORKER: usize = 1_024;
const MIN_PARALLEL_PARENTS: usize = 128;
const PERIODIC_TASK_INTERVAL: usize = 64;

pub trait StateVisitor {
    /// `Break` ends the search.
    fn on_state_found(&mut self, state: &State) -> ControlFlow<()>;
    fn on_state_expanded(&mut self, _state: &State) {}
}

pub struct TraversalConfig<'e> {
    pub visitor: Option<&'e mut dyn StateVisitor>,
    /// Receives the state count, the transition count, the depth and the frontier size. False ends the search.
    pub should_continue: &'e mut dyn FnMut(SearchCounts) -> bool,
    pub max_frontier_size: usize,
}

#[derive(Default)]
pub struct TraversalResult {
    /// Its violations are not yet filled in.
    pub outcome: Outcome,
    /// Each with the path to its state.
    pub violations: ViolationCollector<Vec<u32>>,
    pub observations: Observations,
    /// The path to the first state in which `assume` dropped every transition.
    pub dead_end: Option<Vec<u32>>,
}

struct Traversal<'a, 'e> {
    context: SearchContext<'a>,
    config: TraversalConfig<'e>,
    generator: SuccessorGenerator<'a>,
    storage: SearchStorage<'a>,
    has_started: bool,
    /// The number of states that have been expanded at least once.
    expanded_count: u64,
    children: Vec<ChildState>,
    rng: Option<fastrand::Rng>,
    counts_switches: bool,
    decoder: StateDecoder<'a>,
    violations: ViolationCollector<Vec<u32>>,
    dead_end: Option<Vec<u32>>,
    outcome: Outcome,
    states_since_periodic_tasks: usize,
    compaction: CompactionSchedule,
}

pub fn run<'a>(values: &'a ValueInterner<'a>, context: SearchContext<'a>, config: TraversalConfig) -> TraversalResult {
    let generator = context.create_generator(values);
    let exploration = &context.options.exploration;
    let Ok(visited) = VisitedSet::new(&generator, context) else {
        let outcome = Outcome { stop: Some(Stop::Memory(context.budget.limit())), ..Outcome::default() };
        return TraversalResult {
            outcome,
            observations: Observations::new(values.program),
            ..TraversalResult::default()
        };
    };
    let create_worker =
        |_| Mutex::new(TraversalWorker::new(&generator, visited.get_key_kind(), exploration.counts_switches()));
    let is_breadth_first = matches!(exploration.order, Order::BreadthFirst);
    let mut workers: Vec<_> =
        (0..if is_breadth_first { context.pool.worker_count() } else { 1 }).map(create_worker).collect();
    let mut traversal = Traversal {
        context,
        counts_switches: exploration.counts_switches(),
        storage: SearchStorage {
            visited,
            frontier: frontier::create_frontier(&generator, context, config.max_frontier_size),
            parents: Vec::new(),
        },
        generator,
        config,
        has_started: false,
        expanded_count: 0,
        children: Vec::new(),
        rng: exploration.seed.map(fastrand::Rng::with_seed),
        decoder: StateDecoder::new(values, context.instance),
        violations: ViolationCollector::default(),
        dead_end: None,
        outcome: Outcome::default(),
        states_since_periodic_tasks: 0,
        compaction: CompactionSchedule::default(),
    };
    let stop = traversal.explore(&mut workers, is_breadth_first).err();
    let Traversal { generator, storage, violations, dead_end, outcome, .. } = traversal;
    let successor_workers: Vec<_> = workers.into_iter().map(|worker| worker.into_inner().successor_worker).collect();
    let outcome = Outcome { stop, loss: storage.visited.get_omission_estimate(), ..outcome };
    TraversalResult { outcome, violations, observations: generator.observations(&successor_workers), dead_end }
}

impl<'a> Traversal<'a, '_> {
    fn explore(&mut self, workers: &mut [Mutex<TraversalWorker<'a>>], is_breadth_first: bool) -> Result<(), Stop> {
        while !self.has_started {
            self.run_round(workers)?;
        }
        let mut level = None;
        loop {
            // Where a batch ends depends on timing, so termination is checked only once all its parents are expanded.
            if self.storage.parents.is_empty() {
                if self.violations.ends_search() && !is_breadth_first || self.has_expanded_all_states() {
                    return Ok(());
                }
                let Some(depth) = self.take_next_parents(workers.len()) else { break };
                // The rest of a level may have a violation with a shorter trail.
                if level.replace(depth) != Some(depth) && self.violations.ends_search() {
                    return Ok(());
                }
            }
            self.run_round(workers)?;
        }
        let SearchStorage { visited, frontier, .. } = &self.storage;
        let incompleteness_reason = visited
            .get_incompleteness_reason()
            .or((frontier.len() > 0).then_some(Stop::Abandoned))
            .or(self.violations.get_incompleteness_reason());
        incompleteness_reason.filter(|_| !self.violations.ends_search()).map_or(Ok(()), Err)
    }

    /// Once the bounds exclude no state, the remaining revisits cannot reach a new one.
    fn has_expanded_all_states(&self) -> bool {
        matches!(&self.storage.visited, VisitedSet::Bounded(bounded) if bounded.excludes_no_state())
            && self.expanded_count == self.outcome.states
            && self.violations.get_incompleteness_reason().is_none()
    }

    /// Refills `parents`, and returns the depth of the first. `None` if the frontier yields no state.
    fn take_next_parents(&mut self, worker_count: usize) -> Option<u64> {
        let SearchStorage { visited, frontier, parents } = &mut self.storage;
        while parents.is_empty() {
            frontier.pop_batch(worker_count * PARENTS_PER_WORKER, parents);
            parents.first()?;
            if let VisitedSet::Bounded(bounded) = visited {
                parents.iter().filter(|node| node.cost.is_revisit).for_each(|node| bounded.prefetch(node.key));
                parents.retain(|node| !node.cost.is_revisit || !bounded.is_outdated(node.key, node.cost));
            }
        }
        Some(parents[0].cost.depth)
    }

    fn run_round(&mut self, workers: &mut [Mutex<TraversalWorker<'a>>]) -> Result<(), Stop> {
        let generator = &self.generator;
        let parents = &self.storage.parents;
        let is_large = parents.len() >= MIN_PARALLEL_PARENTS && generator.codec.is_packed();
        let active_count =
            if is_large || self.context.tuning.always_parallel { workers.len().min(parents.len()).max(1) } else { 1 };
        if active_count == 1 {
            workers[0].get_mut().expand_parents(generator, self.has_started.then_some(parents));
        } else {
            self.context.pool.run(active_count, |_, worker| {
                let worker_parents =
                    &parents[parents.len() * worker / active_count..parents.len() * (worker + 1) / active_count];
                workers[worker].lock().expand_parents(generator, Some(worker_parents));
            });
        }
        let mut committed_count = 0;
        let mut end_reason = None;
        for worker in workers[..active_count].iter_mut().map(Mutex::get_mut) {
            // Coverage counts each state once.
            let is_revisit = |parent: usize| {
                self.storage.parents.get(committed_count + parent).is_some_and(|node| node.cost.is_revisit)
            };
            worker.batch.retract_where(&mut worker.successor_worker.observations, |parent| {
                end_reason.is_some() || is_revisit(parent)
            });
            if end_reason.is_some() {
                worker.clear_duplicate_filter();
            } else {
                self.commit_batch(worker, committed_count)?;
                committed_count += worker.batch.ends.len();
                end_reason = worker.batch.end_reason;
            }
        }
        if self.has_started {
            self.storage.parents.drain(..committed_count);
        }
        self.has_started |= committed_count > 0;
        self.states_since_periodic_tasks += committed_count;
        match end_reason {
            Some(BatchEnd::Limit(limit_exceeded)) => Err(self.get_limit_stop_reason(limit_exceeded)),
            Some(BatchEnd::Memory) => Err(self.context.get_stop_reason(ResourceError::OutOfMemory)),
            Some(BatchEnd::Adapt) => self.adapt_encoding(workers),
            Some(BatchEnd::Full) | None if self.states_since_periodic_tasks >= PERIODIC_TASK_INTERVAL => {
                self.run_periodic_tasks(workers)
            }
            Some(BatchEnd::Full) | None => Ok(()),
        }
    }

    fn get_limit_stop_reason(&self, limit_exceeded: LimitExceeded) -> Stop {
        if limit_exceeded.limit == Limit::Cancelled {
            self.context.monitor.get_cancellation_reason()
        } else {
            Stop::LimitExceeded(limit_exceeded)
        }
    }

    fn adapt_encoding(&mut self, workers: &mut [Mutex<TraversalWorker<'a>>]) -> Result<(), Stop> {
        workers.iter_mut().for_each(|worker| worker.get_mut().clear_duplicate_filter());
        let mut successor_workers: Vec<_> =
            workers.iter_mut().map(|worker| &mut worker.get_mut().successor_worker).collect();
        self.generator
            .adapt(&mut successor_workers, &mut self.storage)
            .map(drop)
            .map_err(|error| self.context.get_stop_reason(error))
    }

    fn run_periodic_tasks(&mut self, workers: &mut [Mutex<TraversalWorker<'a>>]) -> Result<(), Stop> {
        self.states_since_periodic_tasks = 0;
        let Outcome { states, transitions, depth, .. } = self.outcome;
        let frontier = self.storage.frontier.len() as u64;
        if !(self.config.should_continue)(SearchCounts { states, transitions, depth, frontier }) {
            return Err(Stop::Abandoned);
        }
        if self.storage.visited.stores_keys() {
            return if self.generator.codec.needs_tree_rebuild(self.storage.count_states()) {
                self.adapt_encoding(workers)
            } else {
                Ok(())
            };
        }
        if self.compaction.is_due(&self.generator) {
            self.compaction
                .compact(&mut self.generator, &mut self.storage)
                .map_err(|error| self.context.get_stop_reason(error))?;
            workers.iter_mut().for_each(|worker| worker.get_mut().clear_duplicate_filter());
        }
        Ok(())
    }

    /// Records the batch of `worker`, whose parents start at index `first_parent` of `storage.parents`.
    fn commit_batch(&mut self, worker: &TraversalWorker, first_parent: usize) -> Result<(), Stop> {
        let TraversalWorker { batch, indices, visited_keys, threads, .. } = worker;
        let has_started = self.has_started;
        if let Some(index) = batch.find_dead_end().filter(|_| self.dead_end.is_none()) {
            self.dead_end =
                self.storage.parents.get(first_parent + index).map(|parent| self.storage.frontier.build_path(parent));
        }
        let mut start = 0;
        let mut consumed_count = 0;
        let mut prefetched_count = 0;
        let mut batch_violations = batch.violations.iter().peekable();
        for (index, end) in batch.ends.iter().map(|&end| end as usize).enumerate() {
            let successor_range = consumed_count
                ..consumed_count
                    + indices[consumed_count..]
                        .iter()
                        .take_while(|&&successor_index| (successor_index as usize) < end)
                        .count();
            let prefetch_end = visited_keys.len().min(successor_range.end + PREFETCH_DISTANCE);
            visited_keys[std::mem::replace(&mut prefetched_count, prefetch_end)..prefetch_end]
                .iter()
                .for_each(|&visited_key| self.storage.visited.prefetch(visited_key));
            let parent = has_started.then(|| self.storage.parents[first_parent + index]);
            let successor_threads = threads.get(start..end).unwrap_or_default();
            parent.map_or(Ok(()), |parent| self.record_expansion(&parent, end - start))?;
            while let Some((_, violation)) = batch_violations.next_if(|&&(parent_index, _)| parent_index == index) {
                self.record_violation(parent, successor_threads, batch, index, violation);
            }
            let successors = successor_range.clone().map(|position| {
                (indices[position] as usize - start, batch.keys()[indices[position] as usize], visited_keys[position])
            });
            self.insert_successors(parent, successor_threads, successors)?;
            start = end;
            consumed_count = successor_range.end;
        }
        // A parent that exceeded a limit is not expanded again, and the preemption cost of its steps is unknown.
        if matches!(batch.end_reason, Some(BatchEnd::Limit(_))) && !self.counts_switches {
            let parent = self.storage.parents.get(first_parent + batch.ends.len()).copied();
            batch_violations
                .for_each(|(index, violation)| self.record_violation(parent, &[], batch, *index, violation));
        }
        Ok(())
    }

    #[inline]
    fn record_expansion(&mut self, parent: &FrontierNode, successor_count: usize) -> Result<(), Stop> {
        if parent.cost.is_revisit {
            return Ok(());
        }
        self.expanded_count += 1;
        if let VisitedSet::Stateless(_) = self.storage.visited {
            self.outcome.transitions += u64::from(parent.cost.depth > 0);
            self.record_new_state(parent.key, parent.cost)?;
        } else {
            self.outcome.transitions += successor_count as u64;
        }
        if let Some(visitor) = &mut self.config.visitor {
            visitor.on_state_expanded(&self.decoder.decode_state(&self.generator, parent.key, parent.cost));
        }
        Ok(())
    }

    #[inline]
    fn record_new_state(&mut self, key: u64, cost: PathCost) -> Result<(), Stop> {
        self.outcome.states += 1;
        self.outcome.depth = self.outcome.depth.max(cost.depth);
        let flow = self
            .config
            .visitor
            .as_mut()
            .map(|visitor| visitor.on_state_found(&self.decoder.decode_state(&self.generator, key, cost)));
        if flow.is_some_and(|flow| flow.is_break()) { Err(Stop::Abandoned) } else { Ok(()) }
    }

    #[cold]
    fn record_violation(
        &mut self,
        parent: Option<FrontierNode>,
        threads: &[u16],
        batch: &SuccessorBatch,
        parent_index: usize,
        violation: &Violation,
    ) {
        // Compiled code suppresses known violations, so accepting a later, shorter one would depend on the engine.
        if self.violations.contains(self.context, violation) {
            return;
        }
        let cost = match parent {
            None => PathCost::default(),
            Some(parent) if !violation.is_step_violation() => parent.cost,
            Some(parent) if !self.counts_switches => parent.cost.after_step(),
            Some(parent) => (batch.find_failing_threads(parent_index, violation))
                .map(|thread| parent.cost.after_thread_step(thread as u16, threads))
                .min_by_key(|cost| cost.preemptions)
                .expect("some thread's step fails"),
        };
        if let Some(bound) = self.context.options.get_bounds().find_exceeded_bound(cost) {
            self.violations.add_beyond_bound(self.context, violation, bound);
            return;
        }
        self.generator.suppress_violation(violation);
        let build_path = || parent.map_or(Vec::new(), |parent| self.storage.frontier.build_path(&parent));
        self.violations.add(self.context, violation, cost.depth, build_path);
    }

    /// `successors` yields each one's index, state key and visited-set key. `successor_threads` is empty unless context
    /// switches are counted.
    #[inline]
    fn insert_successors(
        &mut self,
        parent: Option<FrontierNode>,
        successor_threads: &[u16],
        successors: impl Iterator<Item = (usize, u64, u64)>,
    ) -> Result<(), Stop> {
        let default_cost = parent.map_or(PathCost::default(), |parent| parent.cost.after_step());
        self.children.clear();
        for (successor_index, key, visited_key) in successors {
            let cost = match (successor_threads.get(successor_index), parent) {
                (Some(&thread), Some(parent)) => parent.cost.after_thread_step(thread, successor_threads),
                _ => default_cost,
            };
            let insert_result = self.storage.visited.insert(visited_key, cost, &self.generator, self.context.budget);
            let is_revisit = match insert_result.map_err(|error| self.context.get_stop_reason(error))? {
                InsertResult::Skipped => continue,
                InsertResult::NotStored => false,
                InsertResult::New => self.record_new_state(key, cost).map(|()| false)?,
                InsertResult::Cheaper => true,
            };
            self.children.push(ChildState {
                key,
                successor_index: successor_index as u32,
                cost: PathCost { is_revisit, ..cost },
            });
        }
        if let Some(rng) = &mut self.rng {
            rng.shuffle(&mut self.children);
        }
        self.storage.frontier.push_children(&parent.unwrap_or_default(), &self.children, &self.generator);
        Ok(())
    }
}
