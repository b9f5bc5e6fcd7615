//! Best-first order, or depth-first order under bounds that cause revisits.

use super::parent_links::ParentLinks;
use super::priority_queue::PriorityQueue;
use super::{ChildState, Frontier, FrontierNode, PathBounds, StateDecoder};
use crate::engine::successors::{SuccessorBatch, SuccessorGenerator, SuccessorWorker, TransitionSystem};
use crate::frontend::sema::model::BodyId;

pub enum PriorityRule<'a> {
    /// Equal priorities, which gives depth-first order.
    Latest,
    /// The state with the most blocked threads first.
    MostBlocked(Box<SuccessorWorker<'a>>),
    /// The path with the fewest context switches first.
    FewestSwitches,
    /// The state with the lowest value of this heuristic fun first.
    Lowest(BodyId),
}

pub struct BestFirstFrontier<'a> {
    rule: PriorityRule<'a>,
    decoder: StateDecoder<'a>,
    queue: PriorityQueue,
    parent_links: ParentLinks,
    /// The keys of one parent's newly visited children.
    keys: Vec<u64>,
    batch: SuccessorBatch,
}

impl<'a> BestFirstFrontier<'a> {
    pub fn new(rule: PriorityRule<'a>, bounds: PathBounds, decoder: StateDecoder<'a>) -> Self {
        Self {
            rule,
            decoder,
            queue: PriorityQueue::new(bounds),
            parent_links: ParentLinks::default(),
            keys: Vec::new(),
            batch: SuccessorBatch::default(),
        }
    }
}

impl<'a> Frontier<'a> for BestFirstFrontier<'a> {
    fn pop_batch(&mut self, _: usize, parents: &mut Vec<FrontierNode>) {
        self.queue.pop_batch(parents);
    }

    fn push_children(&mut self, parent: &FrontierNode, children: &[ChildState], generator: &SuccessorGenerator<'a>) {
        if let PriorityRule::MostBlocked(worker) = &mut self.rule {
            self.keys.clear();
            self.keys.extend(children.iter().filter(|child| !child.cost.is_revisit).map(|child| child.key));
            generator.expand_states(worker, &self.keys, &mut self.batch);
        }
        // Ties are popped LIFO, so push in reverse to expand the first successor first.
        for child in children.iter().rev() {
            let node @ FrontierNode { key, cost, .. } = self.parent_links.add_child(parent, child);
            let priority = match self.rule {
                _ if cost.is_revisit => {
                    self.queue.push_revisit(node);
                    continue;
                }
                PriorityRule::Latest => 0,
                PriorityRule::MostBlocked(_) => {
                    self.keys.pop();
                    -(self.batch.count_blocked_threads(self.keys.len()) as i64)
                }
                PriorityRule::FewestSwitches => cost.switches.into(),
                PriorityRule::Lowest(fun) => {
                    self.decoder.decode_state(generator, key, cost).evaluate_fun(fun).unwrap_or(i64::MAX)
                }
            };
            self.queue.push(priority, node);
        }
    }

    fn build_path(&self, node: &FrontierNode) -> Vec<u32> {
        self.parent_links.build_path(node)
    }

    fn len(&self) -> usize {
        self.queue.len()
    }

    fn keys(&self) -> Box<dyn Iterator<Item = u64> + '_> {
        Box::new(self.queue.keys())
    }

    fn keys_mut(&mut self) -> Box<dyn Iterator<Item = &mut u64> + '_> {
        Box::new(self.queue.keys_mut())
    }
}
