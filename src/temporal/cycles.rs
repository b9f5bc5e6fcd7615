//! Finds the product states on fair accepting cycles by decomposition into strongly connected components (SCCs).
//!
//! An SCC contains such a cycle if it fulfils every eventuality and meets every fairness constraint. If only strong
//! fairness constraints are unmet, the states that enable them are removed and the rest is decomposed again.
//!
//! Workers run Tarjan's algorithm from different roots and skip the SCCs that another worker has finished. If an SCC is
//! finished while a worker is inside it, that worker sees only subsets of it, whose fair cycles are also cycles of the
//! whole SCC. The result therefore does not depend on timing.

use parking_lot::Mutex;

use super::fairness::FairnessTracker;
use super::graph::{NO_TARGET, NodeSet};
use super::ltl::automaton::PendingEventualities;
use super::orbits::ThreadOrbits;
use super::product::{AtomicBitSet, Product, ProductState};
use super::{AnalysisError, TemporalAnalysis};
use crate::frontend::sema::model::Fairness;
use crate::support::memory::MappedArray;

/// Each worker uses up to four bytes for each product state.
const MAX_WORKERS: usize = 8;
const MIN_PARALLEL_PRODUCT_STATES: usize = 50_000;

const UNVISITED: u32 = 0;
const FINISHED: u32 = u32::MAX;

/// A frame of the iterative depth-first search.
struct DfsFrame {
    product_state: ProductState,
    /// With `edge_index`, identifies the next product edge to follow.
    transition_index: u32,
    edge_index: u32,
    /// The lowest stack position known to be reachable from this state.
    lowlink: u32,
}

/// The results that all workers share.
struct SharedSccResults {
    finished: AtomicBitSet,
    fair: AtomicBitSet,
}

impl SharedSccResults {
    fn new(product: Product) -> Self {
        Self { finished: AtomicBitSet::new(product.len()), fair: AtomicBitSet::new(product.len()) }
    }
}

struct SccFinder<'d> {
    analysis: &'d TemporalAnalysis<'d>,
    product: Product<'d>,
    within: &'d NodeSet,
    results: &'d SharedSccResults,
    /// By product state: its 1-based position in `stack`, [`UNVISITED`] or [`FINISHED`].
    stack_positions: MappedArray<u32>,
    stack: Vec<ProductState>,
    fairness: FairnessTracker,
}

impl TemporalAnalysis<'_> {
    /// Returns the product states on a fair accepting cycle that is contained in `within`.
    pub fn find_fair_cycle_states(&self, product: Product, within: &NodeSet) -> Result<NodeSet, AnalysisError> {
        let results = SharedSccResults::new(product);
        let state_count = within.count_ones(..);
        let worker_count = if state_count < MIN_PARALLEL_PRODUCT_STATES && !self.tuning.always_parallel {
            1
        } else {
            self.pool.worker_count().min(MAX_WORKERS)
        };
        let status = Mutex::new(Ok(()));
        self.pool.run(worker_count, |_, task_index| {
            // Later nodes reach fewer states, so starting from them keeps the search shallow.
            let mut roots =
                within.ones().rev().skip(state_count * task_index / worker_count).take(state_count / worker_count + 1);
            let result = SccFinder::new(self, product, within, &results).and_then(|mut finder| {
                let mut frames = Vec::new();
                roots.try_for_each(|root| {
                    finder.find_components(root as ProductState, &mut frames, &mut SccFinder::finish_component)
                })
            });
            if result.is_err() {
                *status.lock() = result;
            }
        });
        status.into_inner().map(|()| results.fair.into_set())
    }

    /// Returns the SCC of `product_state` in the subgraph induced by `within`.
    pub fn find_component(
        &self,
        product: Product,
        within: &NodeSet,
        product_state: ProductState,
    ) -> Result<NodeSet, AnalysisError> {
        let results = SharedSccResults::new(product);
        let mut component = NodeSet::with_capacity(product.len());
        SccFinder::new(self, product, within, &results)?.find_components(
            product_state,
            &mut Vec::new(),
            &mut |finder, start_index| {
                component.extend(
                    finder.stack.iter().take_while(|_| start_index == 0).map(|&product_state| product_state as usize),
                );
                Ok(())
            },
        )?;
        Ok(component)
    }
}

impl<'d> SccFinder<'d> {
    fn new(
        analysis: &'d TemporalAnalysis,
        product: Product<'d>,
        within: &'d NodeSet,
        results: &'d SharedSccResults,
    ) -> Result<Self, AnalysisError> {
        let stack_positions = MappedArray::new(product.len(), analysis.budget)?;
        let fairness = FairnessTracker::new(analysis.fairness);
        Ok(Self { analysis, product, within, results, stack_positions, stack: Vec::new(), fairness })
    }

    #[inline]
    fn is_candidate(&self, product_state: ProductState) -> bool {
        self.within.contains(product_state as usize) && !self.results.finished.contains(product_state)
    }

    #[inline]
    fn push_state(&mut self, product_state: ProductState) -> DfsFrame {
        self.stack.push(product_state);
        self.stack_positions[product_state as usize] = self.stack.len() as u32;
        DfsFrame { product_state, transition_index: 0, edge_index: 0, lowlink: self.stack.len() as u32 }
    }

    /// Follows the remaining edges of `frame`, updating its lowlink, until one leads to an unvisited state.
    #[inline]
    fn find_unvisited_successor(&self, frame: &mut DfsFrame) -> Option<ProductState> {
        let (node, transitions) = self.product.get_node_and_transitions(frame.product_state);
        let targets = self.product.graph.get_targets(node);
        while let Some(transition) = transitions.get(frame.transition_index as usize) {
            let offset = self.product.get_target_offset(transition);
            while let Some(&target) = targets.get(frame.edge_index as usize) {
                frame.edge_index += 1;
                if target != NO_TARGET && self.is_candidate(offset + target) {
                    match self.stack_positions[(offset + target) as usize] {
                        UNVISITED => return Some(offset + target),
                        position => frame.lowlink = frame.lowlink.min(position),
                    }
                }
            }
            frame.transition_index += 1;
            frame.edge_index = 0;
        }
        None
    }

    /// Calls `on_component` for each SCC reachable from `root`, with the index in `stack` at which the SCC starts.
    fn find_components(
        &mut self,
        root: ProductState,
        frames: &mut Vec<DfsFrame>,
        on_component: &mut impl FnMut(&mut Self, usize) -> Result<(), AnalysisError>,
    ) -> Result<(), AnalysisError> {
        if !self.is_candidate(root) || self.stack_positions[root as usize] != UNVISITED {
            return Ok(());
        }
        let mut frame = self.push_state(root);
        loop {
            self.analysis.check_cancellation()?;
            if let Some(child) = self.find_unvisited_successor(&mut frame) {
                let child = self.push_state(child);
                frames.push(std::mem::replace(&mut frame, child));
                continue;
            }
            if frame.lowlink == self.stack_positions[frame.product_state as usize] {
                let start_index = frame.lowlink as usize - 1;
                on_component(self, start_index)?;
                self.stack
                    .drain(start_index..)
                    .for_each(|product_state| self.stack_positions[product_state as usize] = FINISHED);
            }
            let Some(parent) = frames.pop() else { return Ok(()) };
            frame = DfsFrame { lowlink: parent.lowlink.min(frame.lowlink), ..parent };
        }
    }

    /// Publishes an SCC as finished only after all its sub-components have been checked.
    fn finish_component(&mut self, start_index: usize) -> Result<(), AnalysisError> {
        self.check_fair_scc(start_index)?;
        self.stack[start_index..].iter().for_each(|&product_state| _ = self.results.finished.insert(product_state));
        Ok(())
    }

    fn check_fair_scc(&mut self, start_index: usize) -> Result<(), AnalysisError> {
        let Self { product, stack_positions, stack, fairness, .. } = self;
        let graph = product.graph;
        let component = &stack[start_index..];
        let mut pending = PendingEventualities::default();
        if let [single_state] = *component
            && product.get_edges(single_state).all(|edge| edge.target != single_state)
        {
            return Ok(());
        }
        fairness.clear();
        let find_index = |product_state: ProductState| {
            let index = (stack_positions[product_state as usize] as usize).wrapping_sub(start_index + 1);
            (index < component.len()).then_some(index)
        };
        let orbits = ThreadOrbits::for_component(*product, component, find_index);
        for (index, &product_state) in component.iter().enumerate() {
            let identities = orbits.get_identities(index);
            fairness
                .record_state(graph.get_labels(product.get_node(product_state)).map(|label| identities.relabel(label)));
            for edge in product.get_edges(product_state).filter(|edge| find_index(edge.target).is_some()) {
                fairness.record_edge(identities.relabel(graph.get_label(edge.graph_edge)));
                pending.record_transition(edge.transition);
            }
            if pending.is_accepting() && fairness.is_definitely_fair() {
                break;
            }
        }
        orbits.merge_constraints(fairness);
        if !pending.is_accepting()
            || fairness.get_unmet_constraints().any(|constraint| constraint.kind == Fairness::Weak)
        {
            return Ok(());
        }
        if fairness.get_unmet_constraints().next().is_none() {
            component.iter().for_each(|&product_state| _ = self.results.fair.insert(product_state));
            return Ok(());
        }
        for (index, &product_state) in component.iter().enumerate() {
            let enables_unmet_constraint = graph
                .get_labels(product.get_node(product_state))
                .any(|label| fairness.has_unmet_strong_constraint(orbits.get_identities(index).relabel(label)));
            stack_positions[product_state as usize] = if enables_unmet_constraint { FINISHED } else { UNVISITED };
        }
        let mut frames = Vec::new();
        (start_index..stack.len())
            .try_for_each(|index| self.find_components(self.stack[index], &mut frames, &mut Self::check_fair_scc))
    }
}
