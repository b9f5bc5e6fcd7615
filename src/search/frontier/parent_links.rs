//! The predecessor of every state added to the frontier, for orders that do not imply the path.

use super::{ChildState, FrontierNode, ParentLink};

/// Entry `id - 1` has the parent's id and the successor index of the state `id`.
#[derive(Default)]
pub struct ParentLinks {
    links: Vec<ParentLink>,
}

impl ParentLinks {
    #[inline]
    pub fn add_child(
        &mut self,
        parent: &FrontierNode,
        &ChildState { key, successor_index, cost }: &ChildState,
    ) -> FrontierNode {
        self.links.push(ParentLink::new(parent.id, successor_index));
        FrontierNode { key, id: self.links.len() as u64, cost }
    }

    pub fn build_path(&self, node: &FrontierNode) -> Vec<u32> {
        let get_link = |id: u64| id.checked_sub(1).map(|index| self.links[index as usize]);
        let links = std::iter::successors(get_link(node.id), |link| get_link(link.id_or_depth()));
        let mut path: Vec<_> = links.map(ParentLink::successor_index).collect();
        path.reverse();
        path
    }
}
