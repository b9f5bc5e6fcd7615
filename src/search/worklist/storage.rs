//! All containers of keys in a worklist search, so that a change of encoding can rewrite them.

use itertools::Itertools;

use super::visited::VisitedSet;
use crate::engine::successors::{KeyRewriter, KeyStore};
use crate::search::frontier::{Frontier, FrontierNode};
use crate::search::visited::{KEYS_PER_BATCH, rewrite_in_place};
use crate::support::error::ResourceError;

pub struct SearchStorage<'a> {
    pub visited: VisitedSet<'a>,
    pub frontier: Box<dyn Frontier<'a> + 'a>,
    /// Taken from the frontier, and not yet expanded.
    pub parents: Vec<FrontierNode>,
}

impl SearchStorage<'_> {
    /// The keys that may still be expanded, and their count. Any key of a bounded visited set may be revisited.
    fn get_pending_keys(&self) -> (Box<dyn Iterator<Item = u64> + '_>, usize) {
        match &self.visited {
            VisitedSet::Bounded(bounded) => (Box::new(bounded.keys()), bounded.len()),
            _ => (
                Box::new(self.parents.iter().map(|node| node.key).chain(self.frontier.keys())),
                self.parents.len() + self.frontier.len(),
            ),
        }
    }
}

impl KeyStore for SearchStorage<'_> {
    fn count_states(&self) -> u64 {
        if let VisitedSet::Exact(store) = &self.visited {
            store.count_states()
        } else {
            let (_, count) = self.get_pending_keys();
            count as u64
        }
    }

    fn sample_frontier(&self, max_count: usize) -> Vec<u64> {
        let (keys, count) = self.get_pending_keys();
        keys.step_by(count.div_ceil(max_count).max(1)).collect()
    }

    fn sample_keys(&self, max_count: usize) -> Vec<u64> {
        if let VisitedSet::Exact(store) = &self.visited {
            store.sample_keys(max_count)
        } else {
            self.sample_frontier(max_count.max(1))
        }
    }

    fn visit_keys(&self, visit: &KeyRewriter) -> Result<(), ResourceError> {
        match &self.visited {
            VisitedSet::Exact(store) => store.visit_keys(visit),
            _ => {
                let (keys, _) = self.get_pending_keys();
                keys.chunks(KEYS_PER_BATCH).into_iter().try_for_each(|batch| visit(&mut batch.collect()))
            }
        }
    }

    fn rewrite_keys(&mut self, key_bits: u32, rewrite: &KeyRewriter) -> Result<(), ResourceError> {
        match &mut self.visited {
            VisitedSet::Exact(store) => store.rewrite_keys(key_bits, rewrite)?,
            VisitedSet::Bounded(bounded) => bounded.rewrite_keys(rewrite)?,
            VisitedSet::Lossy(..) | VisitedSet::Custom(..) | VisitedSet::Stateless(_) => {}
        }
        rewrite_in_place(self.parents.iter_mut().map(|node| &mut node.key).chain(self.frontier.keys_mut()), rewrite)
    }

    fn restore_key(&mut self, keyless_index: usize, key: u64) -> Result<(), ResourceError> {
        let VisitedSet::Exact(store) = &mut self.visited else {
            unreachable!("other visited sets report all their keys as pending")
        };
        store.restore_key(keyless_index, key)
    }
}
