//! CTL checking: computes the satisfying set of each subformula, and a counterexample if the formula fails.

use rustc_hash::FxHashMap;

use super::graph::{NodeId, NodeSet};
use super::ltl::automaton::Automaton;
use super::paths::PathFinder;
use super::product::Product;
use super::{AnalysisError, CounterexamplePath, TemporalAnalysis};
use crate::engine::execution::SubformulaValue;
use crate::frontend::sema::formula::{Formula, Subformula, SubformulaId, Term};

const MAX_VALUES_PER_CONJUNCTION: usize = 4;

struct Labelling<'l> {
    analysis: &'l TemporalAnalysis<'l>,
    formula: &'l Formula,
    /// The states that have a fair path. Path quantifiers ignore all other states.
    fair_states: &'l NodeSet,
    satisfying_sets: FxHashMap<SubformulaId, NodeSet>,
}

impl TemporalAnalysis<'_> {
    /// Returns the nodes with a fair path that is contained in `within` (fair `EG`).
    fn compute_fair_eg(&self, within: &NodeSet) -> Result<NodeSet, AnalysisError> {
        let automaton = Automaton::universal();
        self.find_backward_reachable(
            self.find_fair_cycle_states(Product::new(self.graph, &automaton, None)?, within)?,
            within,
        )
    }

    pub fn find_fair_states(&self) -> Result<NodeSet, AnalysisError> {
        if self.graph.has_dangling_edges {
            self.compute_fair_eg(&self.graph.all_nodes())
        } else {
            Ok(self.graph.all_nodes())
        }
    }

    /// Whether some initial state has a fair path. The graph must be complete, so that each node is reachable.
    pub fn has_fair_path(&self) -> Result<bool, AnalysisError> {
        let graph = self.graph;
        if !graph.has_dangling_edges || !graph.terminal_nodes.is_clear() {
            return Ok(true);
        }
        // Any fair cycle will do, and there is usually one among the last nodes.
        let automaton = Automaton::universal();
        for first_node in [graph.len() - graph.len() / 8, 0] {
            let mut within = graph.all_nodes();
            within.remove_range(..first_node);
            if !self.find_fair_cycle_states(Product::new(graph, &automaton, None)?, &within)?.is_clear() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn check_ctl(
        &self,
        formula: &Formula,
        fair_states: &NodeSet,
    ) -> Result<Option<CounterexamplePath>, AnalysisError> {
        let mut labelling = Labelling { analysis: self, formula, fair_states, satisfying_sets: FxHashMap::default() };
        for (id, subformula) in formula.collect_subformulas(formula.root) {
            self.check_cancellation()?;
            let set = labelling.evaluate_subformula(subformula)?;
            labelling.satisfying_sets.insert(id, set);
        }
        let failing = labelling.get_satisfying_set(!formula.root);
        let start = self.graph.initial.iter().find(|&&node| failing.contains(node as usize));
        start.map(|&start| labelling.build_counterexample(start)).transpose()
    }
}

impl Labelling<'_> {
    /// The fair states in which `term` holds.
    fn get_satisfying_set(&self, term: Term) -> NodeSet {
        let mut set = self.fair_states.clone();
        if term.is_negated {
            set.difference_with(&self.satisfying_sets[&term.subformula])
        } else {
            set.intersect_with(&self.satisfying_sets[&term.subformula])
        }
        set
    }

    fn holds(&self, term: Term, node: NodeId) -> bool {
        self.satisfying_sets[&term.subformula].contains(node as usize) != term.is_negated
    }

    fn evaluate_subformula(&self, subformula: &Subformula) -> Result<NodeSet, AnalysisError> {
        let analysis = self.analysis;
        let graph = self.analysis.graph;
        Ok(match *subformula {
            Subformula::True => graph.all_nodes(),
            Subformula::Accepts(_) => unreachable!("a claim is an `ltl` property"),
            Subformula::Atom(atom) => graph.atoms[atom].clone(),
            Subformula::And(ref terms) => terms
                .iter()
                .fold(graph.all_nodes(), |intersection, &term| &intersection & &self.get_satisfying_set(term)),
            Subformula::Next(term) => {
                let goal = self.get_satisfying_set(term);
                let mut set = NodeSet::with_capacity(graph.len());
                let has_successor_in_goal = |&node: &usize| {
                    graph.get_targets(node as NodeId).iter().any(|&target| goal.contains(target as usize))
                };
                set.extend((0..graph.len()).filter(has_successor_in_goal));
                set
            }
            Subformula::Until(left, right) => {
                analysis.find_backward_reachable(self.get_satisfying_set(right), &self.get_satisfying_set(left))?
            }
            Subformula::Globally(term) => analysis.compute_fair_eg(&self.get_satisfying_set(term))?,
        })
    }

    /// Whether `term`, which holds at `node`, has an existential path operator that a path can witness.
    fn has_witness_path(&self, term: Term, node: NodeId) -> bool {
        match self.formula.get_subformula(term) {
            Subformula::True | Subformula::Atom(_) | Subformula::Accepts(_) => false,
            Subformula::And(terms) => (terms.iter().map(|operand| operand.negated_if(term.is_negated)))
                .any(|operand| self.holds(operand, node) && self.has_witness_path(operand, node)),
            Subformula::Next(_) | Subformula::Until(..) | Subformula::Globally(_) => !term.is_negated,
        }
    }

    /// Builds a counterexample from `node` by descending into the negated formula while its operators are existential.
    fn build_counterexample(&self, mut node: NodeId) -> Result<CounterexamplePath, AnalysisError> {
        let analysis = self.analysis;
        let automaton = Automaton::universal();
        let product = Product::new(analysis.graph, &automaton, None)?;
        let mut finder = PathFinder::new(analysis, product)?;
        let mut counterexample = CounterexamplePath::from_initial_node(analysis, node);
        let mut subformula_values = Vec::new();
        let mut term = !self.formula.root;
        loop {
            let mut record_value = |term: Term| {
                subformula_values.extend(self.formula.sources.get(&term.subformula).map(|source| SubformulaValue {
                    step_index: Some(counterexample.step_count()),
                    span: source.span,
                    holds: source.is_negated == term.is_negated,
                    bindings: source.bindings.clone(),
                }));
            };
            record_value(term);
            let path;
            (path, term) = match *self.formula.get_subformula(term) {
                Subformula::And(ref terms) => {
                    let true_operands = terms.iter().map(|operand| operand.negated_if(term.is_negated));
                    let true_operands: Vec<_> = true_operands.filter(|&operand| self.holds(operand, node)).collect();
                    let next_term = *true_operands
                        .iter()
                        .find(|&&operand| self.has_witness_path(operand, node))
                        .unwrap_or(&true_operands[true_operands.len() - 1]);
                    let other_operands =
                        true_operands.into_iter().filter(|&operand| operand != next_term && !term.is_negated);
                    other_operands.take(MAX_VALUES_PER_CONJUNCTION).for_each(record_value);
                    term = next_term;
                    continue;
                }
                _ if !self.has_witness_path(term, node) => break,
                Subformula::Next(operand) => {
                    let goal = self.get_satisfying_set(operand);
                    (finder.find_path_to_edge(&[node], None, |edge| goal.contains(edge.target as usize))?, operand)
                }
                Subformula::Until(left, right) => (
                    finder.find_path_to_set(
                        &[node],
                        Some(&self.get_satisfying_set(left)),
                        &self.get_satisfying_set(right),
                    )?,
                    right,
                ),
                Subformula::Globally(invariant) => {
                    let within = self.get_satisfying_set(invariant);
                    let lasso = analysis.build_lasso(
                        product,
                        &[node],
                        Some(&within),
                        &analysis.find_fair_cycle_states(product, &within)?,
                    )?;
                    counterexample.evidence.loop_start =
                        lasso.evidence.loop_start.map(|start| counterexample.step_count() + start);
                    counterexample.path.extend(&lasso.path[1..]);
                    break;
                }
                Subformula::True | Subformula::Atom(_) | Subformula::Accepts(_) => {
                    unreachable!("only a `ctl` operator has a witness path")
                }
            };
            counterexample.append_path(product, &path);
            node = path.end();
        }
        counterexample.evidence.subformula_values = subformula_values;
        Ok(counterexample)
    }
}
