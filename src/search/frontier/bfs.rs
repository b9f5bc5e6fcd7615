//! Breadth-first order: eight bytes for each queued state, and about one for each discovered state.

use super::{ChildState, Frontier, FrontierNode, PathCost};
use crate::engine::successors::SuccessorGenerator;
use crate::search::frontier::queue::KeyQueue;
use crate::search::predecessors::{Predecessor, PredecessorBatch, PredecessorLog};

#[derive(Default)]
pub struct BfsFrontier {
    queue: KeyQueue,
    predecessors: PredecessorLog,
    pending_predecessors: PredecessorBatch,
    dequeued_count: u64,
    /// The number of levels started.
    level_count: u64,
    remaining_in_level: usize,
}

impl Frontier<'_> for BfsFrontier {
    fn pop_batch(&mut self, max_count: usize, parents: &mut Vec<FrontierNode>) {
        self.predecessors.append(&self.pending_predecessors);
        self.pending_predecessors.clear();
        if self.remaining_in_level == 0 {
            self.level_count += 1;
            self.remaining_in_level = self.queue.len();
        }
        let cost = PathCost { depth: self.level_count - 1, ..PathCost::default() };
        let mut remaining = max_count.min(self.remaining_in_level);
        self.remaining_in_level -= remaining;
        while remaining > 0 {
            let keys = self.queue.slice(0, remaining);
            parents.extend(keys.iter().zip(self.dequeued_count + 1..).map(|(&key, id)| FrontierNode { key, id, cost }));
            self.dequeued_count += keys.len() as u64;
            remaining -= keys.len();
            self.queue.discard_front(keys.len());
        }
    }

    fn push_children(&mut self, parent: &FrontierNode, children: &[ChildState], _: &SuccessorGenerator) {
        for child in children {
            self.queue.extend(&[child.key]);
            self.pending_predecessors.push(Predecessor { parent: parent.id, successor: child.successor_index });
        }
    }

    fn build_path(&self, node: &FrontierNode) -> Vec<u32> {
        self.predecessors.build_path(node.id)
    }

    fn len(&self) -> usize {
        self.queue.len()
    }

    fn keys(&self) -> Box<dyn Iterator<Item = u64> + '_> {
        Box::new((0..self.queue.len()).map(|offset| self.queue.slice(offset, 1)[0]))
    }

    fn keys_mut(&mut self) -> Box<dyn Iterator<Item = &mut u64> + '_> {
        Box::new(self.queue.blocks_mut().flatten())
    }
}
