//! The product of a state graph and an automaton. Its edges are computed on demand.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use super::graph::{NO_TARGET, NodeId, NodeSet, StateGraph};
use super::ltl::automaton::{Automaton, AutomatonTransition};
use super::{AnalysisError, TemporalAnalysis};

const PRODUCT_STATES_PER_TASK: usize = 4_096;

/// `automaton_state * node_count + node`. In automaton state 0, a product state equals its node id.
pub type ProductState = u32;

#[derive(Clone, Copy)]
pub struct Product<'p> {
    pub graph: &'p StateGraph,
    automaton: &'p Automaton,
    /// Each node's letter. With `None`, every node has letter 0.
    letters: Option<&'p [u32]>,
    node_count: u32,
}

#[derive(Clone, Copy)]
pub struct ProductEdge<'p> {
    pub target: ProductState,
    pub graph_edge: usize,
    pub transition: &'p AutomatonTransition,
}

impl<'p> Product<'p> {
    pub fn new(
        graph: &'p StateGraph,
        automaton: &'p Automaton,
        letters: Option<&'p [u32]>,
    ) -> Result<Self, AnalysisError> {
        let fits = graph.len() * automaton.state_count() < NO_TARGET as usize;
        fits.then_some(Self { graph, automaton, letters, node_count: graph.len() as u32 })
            .ok_or(AnalysisError::GraphTooLarge)
    }

    pub fn len(self) -> usize {
        self.graph.len() * self.automaton.state_count()
    }

    #[inline]
    pub fn get_node(self, product_state: ProductState) -> NodeId {
        product_state % self.node_count
    }

    /// Returns the node of `product_state`, and the automaton transitions for that node's letter.
    #[inline]
    pub fn get_node_and_transitions(self, product_state: ProductState) -> (NodeId, &'p [AutomatonTransition]) {
        let state = product_state / self.node_count;
        let node = product_state % self.node_count;
        (node, self.automaton.get_transitions(state, self.letters.map_or(0, |letters| letters[node as usize])))
    }

    /// The product state of the target of `transition` and node 0.
    #[inline]
    pub fn get_target_offset(self, transition: &AutomatonTransition) -> ProductState {
        transition.target * self.node_count
    }

    #[inline]
    pub fn get_edges(self, product_state: ProductState) -> impl Iterator<Item = ProductEdge<'p>> {
        let (node, transitions) = self.get_node_and_transitions(product_state);
        transitions.iter().flat_map(move |transition| {
            let edges = self
                .graph
                .get_edge_range(node)
                .zip(self.graph.get_targets(node))
                .filter(|(_, target)| **target != NO_TARGET);
            edges.map(move |(edge, target)| ProductEdge {
                target: self.get_target_offset(transition) + target,
                graph_edge: edge,
                transition,
            })
        })
    }
}

/// A set of product states that supports concurrent insertion.
pub struct AtomicBitSet {
    blocks: Vec<AtomicUsize>,
    length: usize,
}

impl AtomicBitSet {
    const BITS: u32 = usize::BITS;

    pub fn new(length: usize) -> Self {
        Self { blocks: (0..length.div_ceil(Self::BITS as usize)).map(|_| AtomicUsize::new(0)).collect(), length }
    }

    #[inline]
    pub fn contains(&self, product_state: ProductState) -> bool {
        self.blocks[(product_state / Self::BITS) as usize].load(Relaxed) >> (product_state % Self::BITS) & 1 != 0
    }

    /// Returns whether `product_state` was newly inserted.
    #[inline]
    pub fn insert(&self, product_state: ProductState) -> bool {
        let bit = 1 << (product_state % Self::BITS);
        !self.contains(product_state)
            && self.blocks[(product_state / Self::BITS) as usize].fetch_or(bit, Relaxed) & bit == 0
    }

    pub fn into_set(self) -> NodeSet {
        NodeSet::with_capacity_and_blocks(self.length, self.blocks.into_iter().map(AtomicUsize::into_inner))
    }
}

impl TemporalAnalysis<'_> {
    /// Returns the product states that are reachable from the initial states.
    pub fn find_reachable_states(&self, product: Product) -> Result<NodeSet, AnalysisError> {
        let reached = AtomicBitSet::new(product.len());
        let initial = self.graph.initial.iter().copied().filter(|&node| reached.insert(node)).collect();
        self.run_parallel_bfs(initial, |product_states, next_level| {
            for &product_state in product_states {
                product
                    .get_edges(product_state)
                    .filter(|edge| reached.insert(edge.target))
                    .for_each(|edge| next_level.push(edge.target));
            }
        })?;
        Ok(reached.into_set())
    }

    /// Runs a level-synchronous parallel BFS from `level`. `expand` takes a chunk of one level and appends its new
    /// successors to the next.
    pub fn run_parallel_bfs(
        &self,
        mut level: Vec<ProductState>,
        expand: impl Fn(&[ProductState], &mut Vec<ProductState>) + Sync,
    ) -> Result<(), AnalysisError> {
        while !level.is_empty() {
            self.check_cancellation()?;
            let chunk_size = PRODUCT_STATES_PER_TASK.min(self.tuning.max_task_size);
            let tasks: Vec<_> =
                level.chunks(chunk_size).map(|product_states| (product_states, Mutex::new(Vec::new()))).collect();
            self.pool.run(tasks.len(), |_, task| {
                let (product_states, successors) = &tasks[task];
                expand(product_states, &mut successors.lock());
            });
            level = tasks.into_iter().flat_map(|(_, successors)| successors.into_inner()).collect();
        }
        Ok(())
    }
}
