//! Short paths and lassos in a product. The results depend only on the graph and its edge order.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::fairness::{FairnessTracker, UnmetConstraint};
use super::graph::{NodeId, NodeSet};
use super::ltl::automaton::PendingEventualities;
use super::orbits::ThreadOrbits;
use super::product::{Product, ProductEdge, ProductState};
use super::{AnalysisError, CounterexamplePath, TemporalAnalysis};
use crate::frontend::sema::model::Fairness;
use crate::support::memory::MappedArray;

pub struct ProductPath<'p> {
    pub start: ProductState,
    pub edges: Vec<ProductEdge<'p>>,
}

impl ProductPath<'_> {
    pub fn end(&self) -> ProductState {
        self.edges.last().map_or(self.start, |edge| edge.target)
    }
}

pub struct PathFinder<'p> {
    analysis: &'p TemporalAnalysis<'p>,
    product: Product<'p>,
    /// For each product state in `queue`, its parent plus one; otherwise 0. A start state is its own parent.
    parents: MappedArray<u32>,
    queue: Vec<ProductState>,
}

impl<'p> PathFinder<'p> {
    pub fn new(analysis: &'p TemporalAnalysis<'p>, product: Product<'p>) -> Result<Self, AnalysisError> {
        Ok(Self { analysis, product, parents: MappedArray::new(product.len(), analysis.budget)?, queue: Vec::new() })
    }

    /// Returns a shortest path from `starts` whose last edge satisfies `is_goal` and whose edges all have their source
    /// in `within`. Panics if there is none.
    pub fn find_path_to_edge(
        &mut self,
        starts: &[ProductState],
        within: Option<&NodeSet>,
        is_goal: impl Fn(ProductEdge) -> bool,
    ) -> Result<ProductPath<'p>, AnalysisError> {
        let Self { analysis, product, parents, queue } = self;
        queue.drain(..).for_each(|product_state| parents[product_state as usize] = 0);
        let mut enqueue = |queue: &mut Vec<ProductState>, product_state: ProductState, parent: ProductState| {
            if parents[product_state as usize] == 0
                && within.is_none_or(|within| within.contains(product_state as usize))
            {
                parents[product_state as usize] = parent + 1;
                queue.push(product_state);
            }
        };
        starts.iter().for_each(|&start| enqueue(queue, start, start));
        let mut queue_index = 0;
        let (mut source, last_edge) = loop {
            analysis.check_cancellation()?;
            let product_state =
                *queue.get(queue_index).expect("the fixpoint or SCC computation guarantees that a path exists");
            if let Some(edge) = product.get_edges(product_state).find(|&edge| is_goal(edge)) {
                break (product_state, edge);
            }
            product.get_edges(product_state).for_each(|edge| enqueue(queue, edge.target, product_state));
            queue_index += 1;
        };
        let mut edges = vec![last_edge];
        while parents[source as usize] - 1 != source {
            let target = source;
            source = parents[target as usize] - 1;
            edges.extend(product.get_edges(source).find(|edge| edge.target == target));
        }
        edges.reverse();
        Ok(ProductPath { start: source, edges })
    }

    pub fn find_path_to_set(
        &mut self,
        starts: &[ProductState],
        within: Option<&NodeSet>,
        goal: &NodeSet,
    ) -> Result<ProductPath<'p>, AnalysisError> {
        match starts.iter().find(|&&start| goal.contains(start as usize)) {
            Some(&start) => Ok(ProductPath { start, edges: Vec::new() }),
            None => self.find_path_to_edge(starts, within, |edge| goal.contains(edge.target as usize)),
        }
    }

    /// Returns a shortest path in `within` whose last edge satisfies `is_goal`, given the number that `thread` of `start`
    /// has in that edge's source. Panics if there is none.
    fn follow_thread(
        &self,
        start: ProductState,
        thread: usize,
        within: &NodeSet,
        is_goal: impl Fn(usize, ProductEdge) -> bool,
    ) -> Result<Vec<ProductEdge<'p>>, AnalysisError> {
        // The queue: each pair of a state and a thread number, with its parent's position and the edge from there.
        let mut reached =
            IndexMap::<_, Option<(usize, ProductEdge)>, FxBuildHasher>::from_iter([((start, thread), None)]);
        for position in 0.. {
            self.analysis.check_cancellation()?;
            let (&(source, thread), _) = reached.get_index(position).expect("a fair component meets each constraint");
            for edge in self.product.get_edges(source).filter(|edge| within.contains(edge.target as usize)) {
                if is_goal(thread, edge) {
                    let steps = std::iter::successors(Some((position, edge)), |&(position, _)| reached[position]);
                    let mut edges: Vec<_> = steps.map(|(_, edge)| edge).collect();
                    edges.reverse();
                    return Ok(edges);
                }
                let new_thread = self.product.graph.get_renaming(edge.graph_edge).rename(thread);
                reached.entry((edge.target, new_thread)).or_insert(Some((position, edge)));
            }
        }
        unreachable!("the loop ends only by returning")
    }

    /// Returns a fair accepting cycle through `cycle_start`. Extends a prefix to satisfy one unmet constraint or
    /// eventuality at a time, until closing it by a shortest path satisfies all.
    fn find_fair_cycle(
        &mut self,
        cycle_start: ProductState,
        fair_states: &NodeSet,
    ) -> Result<Vec<ProductEdge<'p>>, AnalysisError> {
        let product = self.product;
        let rules = self.analysis.fairness;
        let component = self.analysis.find_component(self.product, fair_states, cycle_start)?;
        let graph = product.graph;
        let mut prefix = ProductPath { start: cycle_start, edges: Vec::new() };
        let get_enabled_labels = |product_state| graph.get_labels(product.get_node(product_state));
        loop {
            let mut cycle = prefix.edges.clone();
            if prefix.edges.is_empty() || prefix.end() != cycle_start {
                cycle.extend(
                    self.find_path_to_edge(&[prefix.end()], Some(&component), |edge| edge.target == cycle_start)?.edges,
                );
            }
            let mut fairness = FairnessTracker::new(rules);
            let mut pending = PendingEventualities::default();
            let orbits = ThreadOrbits::for_cycle(graph, &cycle);
            for (index, edge) in cycle.iter().enumerate() {
                let target_identities = orbits.get_identities(index + 1);
                fairness.record_state(get_enabled_labels(edge.target).map(|label| target_identities.relabel(label)));
                fairness.record_edge(orbits.get_identities(index).relabel(graph.get_label(edge.graph_edge)));
                pending.record_transition(edge.transition);
            }
            orbits.merge_constraints(&mut fairness);
            let unmet_constraints: Vec<_> = fairness.get_unmet_constraints().collect();
            if unmet_constraints.is_empty() && pending.is_accepting() {
                return Ok(cycle);
            }
            // `thread` is the number of the constraint's thread in the source of `edge`.
            let meets_constraint = |constraint: UnmetConstraint, thread: usize, edge: ProductEdge| {
                let before = constraint.with_thread(thread);
                let after = constraint.with_thread(graph.get_renaming(edge.graph_edge).rename(thread));
                before.is_satisfied_by(rules, graph.get_label(edge.graph_edge))
                    || constraint.kind == Fairness::Weak
                        && !get_enabled_labels(edge.target).any(|label| after.is_required_by(rules, label))
            };
            let extension = match unmet_constraints.first() {
                Some(&constraint) if graph.count_renamed_threads() > 0 => {
                    let thread = orbits.get_identities(prefix.edges.len()).find_thread(constraint.thread);
                    self.follow_thread(prefix.end(), thread, &component, |thread, edge| {
                        meets_constraint(constraint, thread, edge)
                    })?
                }
                _ => {
                    let makes_progress = |edge: ProductEdge| {
                        let eventualities = &edge.transition.eventualities;
                        component.contains(edge.target as usize)
                            && (unmet_constraints
                                .iter()
                                .any(|&constraint| meets_constraint(constraint, constraint.thread, edge))
                                || pending.as_slice().iter().any(|eventuality| !eventualities.contains(eventuality)))
                    };
                    self.find_path_to_edge(&[prefix.end()], Some(&component), makes_progress)?.edges
                }
            };
            prefix.edges.extend(extension);
        }
    }
}

impl CounterexamplePath {
    /// Creates a counterexample with no steps that starts at `node`.
    pub(super) fn from_initial_node(analysis: &TemporalAnalysis, node: NodeId) -> Self {
        let initial_index = analysis.graph.initial.iter().position(|&initial| initial == node).unwrap_or(0);
        Self { path: vec![initial_index as u32], ..Self::default() }
    }

    pub fn step_count(&self) -> usize {
        self.path.len() - 1
    }

    /// Appends the steps of `path`, omitting the self-loops of terminal nodes.
    pub(super) fn append_path(&mut self, product: Product, path: &ProductPath) {
        let sources = [path.start]
            .into_iter()
            .chain(path.edges.iter().map(|edge| edge.target))
            .map(|product_state| product.get_node(product_state));
        let steps = sources.zip(&path.edges).filter(|(node, _)| !product.graph.terminal_nodes.contains(*node as usize));
        self.path.extend(steps.map(|(node, edge)| (edge.graph_edge - product.graph.get_edge_range(node).start) as u32));
    }
}

impl TemporalAnalysis<'_> {
    /// Returns a shortest stem from `starts` to a state in `fair_states`, followed by a fair cycle through that state.
    pub fn build_lasso(
        &self,
        product: Product,
        starts: &[ProductState],
        within: Option<&NodeSet>,
        fair_states: &NodeSet,
    ) -> Result<CounterexamplePath, AnalysisError> {
        let mut finder = PathFinder::new(self, product)?;
        let stem = finder.find_path_to_set(starts, within, fair_states)?;
        let mut counterexample = CounterexamplePath::from_initial_node(self, stem.start);
        counterexample.append_path(product, &stem);
        counterexample.evidence.loop_start = Some(counterexample.step_count());
        counterexample.append_path(
            product,
            &ProductPath { start: stem.end(), edges: finder.find_fair_cycle(stem.end(), fair_states)? },
        );
        Ok(counterexample)
    }
}
