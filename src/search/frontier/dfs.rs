//! Depth-first order. A state is marked visited when it is pushed, so it is pushed and expanded once.

use super::{ChildState, Frontier, FrontierNode, ParentLink, PathCost};
use crate::engine::successors::SuccessorGenerator;

pub struct DfsFrontier {
    /// Each key with its depth and successor index.
    stack: Vec<(u64, ParentLink)>,
    /// The path to the last popped state. Every state in `stack` is a successor of a state on it.
    path: Vec<u32>,
    max_size: usize,
}

impl DfsFrontier {
    pub fn new(max_size: usize) -> Self {
        Self { stack: Vec::new(), path: Vec::new(), max_size }
    }
}

impl Frontier<'_> for DfsFrontier {
    fn pop_batch(&mut self, _: usize, parents: &mut Vec<FrontierNode>) {
        let Some((key, link)) = self.stack.pop() else { return };
        self.path.truncate(link.id_or_depth() as usize);
        self.path.push(link.successor_index());
        parents.push(FrontierNode { key, id: 0, cost: PathCost { depth: link.id_or_depth(), ..PathCost::default() } });
    }

    fn push_children(&mut self, _: &FrontierNode, children: &[ChildState], _: &SuccessorGenerator) {
        if self.stack.len() > self.max_size {
            self.stack.drain(..self.stack.len() / 2);
        }
        self.stack.extend(
            children.iter().rev().map(|child| (child.key, ParentLink::new(child.cost.depth, child.successor_index))),
        );
    }

    fn build_path(&self, _: &FrontierNode) -> Vec<u32> {
        self.path.clone()
    }

    fn len(&self) -> usize {
        self.stack.len()
    }

    fn keys(&self) -> Box<dyn Iterator<Item = u64> + '_> {
        Box::new(self.stack.iter().map(|&(key, _)| key))
    }

    fn keys_mut(&mut self) -> Box<dyn Iterator<Item = &mut u64> + '_> {
        Box::new(self.stack.iter_mut().map(|(key, _)| key))
    }
}
