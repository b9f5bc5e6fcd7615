//! The unexpanded states, and the path to each. The order of removal defines the search strategy.

mod best_first;
mod bfs;
mod bounded_bfs;
mod custom;
mod dfs;
mod parent_links;
mod priority_queue;
pub mod queue;
mod random_walk;

use self::best_first::{BestFirstFrontier, PriorityRule};
use self::bfs::BfsFrontier;
use self::bounded_bfs::BoundedBfsFrontier;
use self::custom::CustomFrontier;
use self::dfs::DfsFrontier;
use self::random_walk::RandomWalkFrontier;
use super::options::{Heuristic, Order};
use super::path_cost::{PathBounds, PathCost};
use super::state_view::StateDecoder;
use crate::engine::MAX_SUCCESSORS;
use crate::engine::successors::{Outputs, SuccessorGenerator, TransitionSystem};
use crate::search::context::SearchContext;

const DEFAULT_RANDOM_WALK_STEPS: u64 = 10_000_000;

/// The default value is the root, whose successors are the initial states.
#[derive(Clone, Copy, Default)]
pub struct FrontierNode {
    pub key: u64,
    /// Assigned by the frontier.
    pub id: u64,
    pub cost: PathCost,
}

#[derive(Clone, Copy)]
pub struct ChildState {
    pub key: u64,
    /// The index among its parent's successors.
    pub successor_index: u32,
    pub cost: PathCost,
}

/// A successor index, packed in one word with the parent's id or with a depth.
#[derive(Clone, Copy)]
struct ParentLink(u64);

impl ParentLink {
    const INDEX_RANGE: u64 = MAX_SUCCESSORS as u64;

    fn new(id_or_depth: u64, successor_index: u32) -> Self {
        Self(id_or_depth * Self::INDEX_RANGE + u64::from(successor_index))
    }

    fn id_or_depth(self) -> u64 {
        self.0 / Self::INDEX_RANGE
    }

    fn successor_index(self) -> u32 {
        (self.0 % Self::INDEX_RANGE) as u32
    }
}

pub trait Frontier<'a> {
    /// Appends the next states to `parents`: one, or several if their order does not matter. `requested_count` depends
    /// on the worker count, so it may be used only if the batch size does not matter either. Appending none ends the
    /// search.
    fn pop_batch(&mut self, requested_count: usize, parents: &mut Vec<FrontierNode>);
    /// Called for each popped state in order, with the successors that are to be expanded.
    fn push_children(&mut self, parent: &FrontierNode, children: &[ChildState], generator: &SuccessorGenerator<'a>);
    /// The successor index of each step from the root to `node`, which has just been popped.
    fn build_path(&self, node: &FrontierNode) -> Vec<u32>;
    fn len(&self) -> usize;
    fn keys(&self) -> Box<dyn Iterator<Item = u64> + '_>;
    fn keys_mut(&mut self) -> Box<dyn Iterator<Item = &mut u64> + '_>;
}

/// A depth-first frontier drops its oldest states when it exceeds `max_size`.
pub fn create_frontier<'a>(
    generator: &SuccessorGenerator<'a>,
    context: SearchContext<'a>,
    max_size: usize,
) -> Box<dyn Frontier<'a> + 'a> {
    let values = generator.values();
    let options = context.options;
    let exploration = &context.options.exploration;
    let is_exact = matches!(exploration.storage, crate::search::Storage::Exact);
    let rule = match &exploration.order {
        Order::Random { steps } => {
            let steps = steps.unwrap_or(options.max_time.map_or(DEFAULT_RANDOM_WALK_STEPS, |_| u64::MAX));
            return Box::new(RandomWalkFrontier::new(steps, exploration.seed.unwrap_or(0), options.max_depth));
        }
        Order::BreadthFirst if exploration.counts_switches() => return Box::<BoundedBfsFrontier>::default(),
        Order::BreadthFirst => return Box::<BfsFrontier>::default(),
        Order::DepthFirst if exploration.counts_switches() || is_exact && options.max_depth.is_some() => {
            PriorityRule::Latest
        }
        Order::DepthFirst => return Box::new(DfsFrontier::new(max_size)),
        Order::BestFirst(Heuristic::MostBlocked) => {
            PriorityRule::MostBlocked(generator.create_worker(Outputs::BLOCKED_THREADS).into())
        }
        Order::BestFirst(Heuristic::FewestSwitches) => PriorityRule::FewestSwitches,
        Order::BestFirst(Heuristic::Lowest(_)) => PriorityRule::Lowest(values.program.model.find_heuristic()),
        Order::Custom(create_strategy) => {
            return Box::new(CustomFrontier::new(
                create_strategy(),
                options.get_bounds(),
                StateDecoder::new(values, context.instance),
            ));
        }
    };
    Box::new(BestFirstFrontier::new(rule, options.get_bounds(), StateDecoder::new(values, context.instance)))
}
