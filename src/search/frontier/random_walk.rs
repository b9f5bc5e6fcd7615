//! Random walks, one after another.

use super::{ChildState, Frontier, FrontierNode};
use crate::engine::successors::SuccessorGenerator;
use crate::engine::walk::SAME_THREAD_PROBABILITIES;

const BASE_DEPTH_LIMIT: u64 = 1_024;

pub struct RandomWalkFrontier {
    initial_states: Vec<ChildState>,
    next_state: Option<ChildState>,
    path: Vec<u32>,
    rng: fastrand::Rng,
    remaining_steps: u64,
    walk_count: u64,
    /// The number of walks that reached their depth limit.
    truncated_walk_count: u64,
    max_depth: Option<u64>,
}

impl RandomWalkFrontier {
    pub fn new(steps: u64, seed: u64, max_depth: Option<u64>) -> Self {
        Self {
            initial_states: Vec::new(),
            next_state: None,
            path: Vec::new(),
            rng: fastrand::Rng::with_seed(seed),
            remaining_steps: steps,
            walk_count: 0,
            truncated_walk_count: 0,
            max_depth,
        }
    }

    /// The depth of a violation is unknown, so limits follow the Luby sequence (1, 1, 2, 1, 1, 2, 4, …), which gives
    /// each limit equal time.
    fn get_depth_limit(&self) -> u64 {
        let mut term = self.truncated_walk_count + 1;
        while !(term + 1).is_power_of_two() {
            term -= (1 << term.ilog2()) - 1;
        }
        self.max_depth.unwrap_or(BASE_DEPTH_LIMIT << term.ilog2())
    }
}

impl Frontier<'_> for RandomWalkFrontier {
    fn pop_batch(&mut self, _: usize, parents: &mut Vec<FrontierNode>) {
        let next = self.next_state.take().or_else(|| {
            self.walk_count += 1;
            self.path.clear();
            self.rng.choice(&self.initial_states).copied()
        });
        if let Some(ChildState { key, successor_index, cost }) = next.filter(|_| self.remaining_steps > 0) {
            self.remaining_steps -= 1;
            self.path.push(successor_index);
            parents.push(FrontierNode { key, id: 0, cost });
        }
    }

    fn push_children(&mut self, parent: &FrontierNode, children: &[ChildState], _: &SuccessorGenerator) {
        let Some(&last_index) = self.path.last() else {
            self.initial_states = children.into();
            return;
        };
        // Successors are ordered by thread, so the same index usually selects the same thread.
        let keeps_thread =
            self.rng.f64() < SAME_THREAD_PROBABILITIES[self.walk_count as usize % SAME_THREAD_PROBABILITIES.len()];
        let same_thread_child = children.iter().find(|child| keeps_thread && child.successor_index == last_index);
        self.next_state = same_thread_child.or_else(|| self.rng.choice(children)).copied();
        if parent.cost.depth.is_multiple_of(BASE_DEPTH_LIMIT) && parent.cost.depth >= self.get_depth_limit() {
            self.next_state = None;
            self.truncated_walk_count += 1;
        }
    }

    fn build_path(&self, _: &FrontierNode) -> Vec<u32> {
        self.path.clone()
    }

    fn len(&self) -> usize {
        self.initial_states.len() + usize::from(self.next_state.is_some())
    }

    fn keys(&self) -> Box<dyn Iterator<Item = u64> + '_> {
        Box::new(self.initial_states.iter().chain(&self.next_state).map(|child| child.key))
    }

    fn keys_mut(&mut self) -> Box<dyn Iterator<Item = &mut u64> + '_> {
        Box::new(self.initial_states.iter_mut().chain(&mut self.next_state).map(|child| &mut child.key))
    }
}
