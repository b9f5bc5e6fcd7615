//! A priority queue of states: lowest priority first, and LIFO among equal priorities.

use std::collections::BTreeMap;

use super::{FrontierNode, PathBounds};

/// The value is arbitrary, but must not depend on the worker count, since it affects the search order.
const REVISITS_PER_BATCH: usize = 256;

/// First visits are popped one at a time. Revisits are popped only when no first visit remains, cheapest first. No
/// cheaper path can then appear. So if only depth or only preemptions are bounded, a state is revisited once for each
/// thread that can take the last step to it, and not once for each path.
pub struct PriorityQueue {
    bounds: PathBounds,
    first_visits: BTreeMap<i64, Vec<FrontierNode>>,
    revisits: BTreeMap<i64, Vec<FrontierNode>>,
    len: usize,
}

impl PriorityQueue {
    pub fn new(bounds: PathBounds) -> Self {
        Self { bounds, first_visits: BTreeMap::new(), revisits: BTreeMap::new(), len: 0 }
    }

    #[inline]
    pub fn push(&mut self, priority: i64, node: FrontierNode) {
        self.first_visits.entry(priority).or_default().push(node);
        self.len += 1;
    }

    #[inline]
    pub fn push_revisit(&mut self, node: FrontierNode) {
        let cost = self.bounds.project_cost(node.cost);
        self.revisits.entry(i64::from(cost.preemptions) << 40 | cost.depth as i64).or_default().push(node);
        self.len += 1;
    }

    #[inline]
    pub fn pop_batch(&mut self, parents: &mut Vec<FrontierNode>) {
        let lowest = self.first_visits.first_entry().map(|lowest| (lowest, 1));
        let Some((mut lowest, max_count)) = lowest.or_else(|| Some((self.revisits.first_entry()?, REVISITS_PER_BATCH)))
        else {
            return;
        };
        let remaining_count = lowest.get().len().saturating_sub(max_count);
        self.len -= lowest.get().len() - remaining_count;
        parents.extend(lowest.get_mut().drain(remaining_count..));
        if remaining_count == 0 {
            lowest.remove();
        }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn keys(&self) -> impl Iterator<Item = u64> {
        self.first_visits.values().chain(self.revisits.values()).flatten().map(|node| node.key)
    }

    pub fn keys_mut(&mut self) -> impl Iterator<Item = &mut u64> {
        self.first_visits.values_mut().chain(self.revisits.values_mut()).flatten().map(|node| &mut node.key)
    }
}
