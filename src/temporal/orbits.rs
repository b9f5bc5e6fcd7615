//! Follows threads through a graph whose edges renumber them: Emerson and Sistla's annotated quotient.
//!
//! Along a cycle, each thread is identified by its number in the first state. If the cycle ends with the threads
//! permuted, repeating it takes a thread through the roles of all threads in its *orbit*. The cycle is therefore fair
//! if the threads of each orbit together meet their constraints, and so is a strongly connected component.

use petgraph::unionfind::UnionFind;

use super::fairness::FairnessTracker;
use super::graph::StateGraph;
use super::product::{Product, ProductEdge, ProductState};
use crate::engine::edge::EdgeLabel;

/// For each thread number in a state, the thread's number in the first state. Higher numbers never change.
#[derive(Clone, Copy)]
pub struct ThreadIdentities<'i>(&'i [u16]);

impl ThreadIdentities<'_> {
    /// `label` with its thread's number in the first state.
    #[inline]
    pub fn relabel(self, label: EdgeLabel) -> EdgeLabel {
        let identity = label.thread().and_then(|thread| self.0.get(thread));
        identity.map_or(label, |&identity| label.with_thread(identity.into()))
    }

    /// The current number of the thread with `identity`.
    pub fn find_thread(self, identity: usize) -> usize {
        self.0.iter().position(|&other| usize::from(other) == identity).unwrap_or(identity)
    }
}

/// The identities of the threads in several states, numbered from 0, and their orbits.
pub struct ThreadOrbits {
    thread_count: usize,
    identities: Vec<u16>,
    orbits: UnionFind<u16>,
}

impl ThreadOrbits {
    fn new(graph: &StateGraph, state_count: usize) -> Self {
        let thread_count = graph.count_renamed_threads();
        let mut identities = Vec::from_iter(0..thread_count as u16);
        identities.resize(state_count * thread_count, 0);
        Self { thread_count, identities, orbits: UnionFind::new(thread_count) }
    }

    /// For the states of a strongly connected `component`. `find_index` gives a state's position in it.
    pub fn for_component(
        product: Product,
        component: &[ProductState],
        find_index: impl Fn(ProductState) -> Option<usize>,
    ) -> Self {
        let mut orbits = Self::new(product.graph, component.len());
        if orbits.thread_count == 0 {
            return orbits;
        }
        let mut is_reached = vec![false; component.len()];
        is_reached[0] = true;
        let mut pending = vec![0];
        while let Some(source) = pending.pop() {
            for edge in product.get_edges(component[source]) {
                let Some(target) = find_index(edge.target) else { continue };
                let is_new = !std::mem::replace(&mut is_reached[target], true);
                orbits.follow_edge(product.graph, edge, source, target, is_new);
                pending.extend(is_new.then_some(target));
            }
        }
        orbits
    }

    /// State `i` is the source of `cycle[i]`.
    pub fn for_cycle(graph: &StateGraph, cycle: &[ProductEdge]) -> Self {
        let mut orbits = Self::new(graph, cycle.len() + 1);
        cycle.iter().enumerate().for_each(|(source, &edge)| orbits.follow_edge(graph, edge, source, source + 1, true));
        for thread in 0..orbits.thread_count {
            orbits.orbits.union(thread as u16, orbits.identities[cycle.len() * orbits.thread_count + thread]);
        }
        orbits
    }

    #[inline]
    fn follow_edge(&mut self, graph: &StateGraph, edge: ProductEdge, source: usize, target: usize, is_new: bool) {
        let renaming = graph.get_renaming(edge.graph_edge);
        for thread in 0..self.thread_count {
            let identity = self.identities[source * self.thread_count + thread];
            let target_identity = &mut self.identities[target * self.thread_count + renaming.rename(thread)];
            if is_new {
                *target_identity = identity;
            } else if *target_identity != identity {
                self.orbits.union(*target_identity, identity);
            }
        }
    }

    #[inline]
    pub fn get_identities(&self, state_index: usize) -> ThreadIdentities<'_> {
        ThreadIdentities(&self.identities[state_index * self.thread_count..][..self.thread_count])
    }

    /// Gives each thread in `fairness` what has been recorded for its whole orbit.
    pub fn merge_constraints(&self, fairness: &mut FairnessTracker) {
        let get_pairs = || (0..self.thread_count).map(|thread| (thread, usize::from(self.orbits.find(thread as u16))));
        get_pairs().for_each(|(thread, leader)| fairness.merge_thread(leader, thread));
        get_pairs().for_each(|(thread, leader)| fairness.merge_thread(thread, leader));
    }
}
