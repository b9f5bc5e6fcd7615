//! Lock-freedom and termination.

use super::graph::{NO_TARGET, NodeId, NodeSet, StateGraph};
use super::ltl::automaton::Automaton;
use super::paths::PathFinder;
use super::product::Product;
use super::{AnalysisError, CounterexamplePath, TemporalAnalysis};
use crate::engine::edge::EdgeLabel;
use crate::frontend::sema::model::{AlternativeMask, Fairness, LockFreedomCheck};
use crate::ir::analysis::fairness::FairnessRules;

impl TemporalAnalysis<'_> {
    /// Returns a path to a state in which a thread is blocked inside an operation, or else a lasso whose loop has a step
    /// inside an operation and no return.
    /// `propagation` marks the steps that make stores visible, to which the loop must be fair.
    pub fn check_lock_freedom(
        &self,
        check: &LockFreedomCheck,
        propagation: AlternativeMask,
    ) -> Result<Option<CounterexamplePath>, AnalysisError> {
        if let Some(blocked) =
            self.graph.blocked_inside.get(usize::from(check.runs_inside)).filter(|nodes| !nodes.is_clear())
        {
            return Ok(Some(self.find_path_to_nodes(blocked)?.0));
        }
        let graph = &self.remove_return_edges(check, propagation)?;
        let fairness =
            FairnessRules { weak_alternatives: propagation, propagation, ..FairnessRules::for_threads(None) };
        let analysis = TemporalAnalysis { graph, fairness, ..*self };
        let automaton = Automaton::universal();
        let product = Product::new(graph, &automaton, None)?;
        let cycle_nodes = analysis.find_fair_cycle_states(product, &graph.all_nodes())?;
        if cycle_nodes.is_clear() {
            return Ok(None);
        }
        let (mut counterexample, loop_node) = self.find_path_to_nodes(&cycle_nodes)?;
        counterexample.evidence.loop_start = Some(counterexample.step_count());
        counterexample.path.extend(&analysis.build_lasso(product, &[loop_node], None, &cycle_nodes)?.path[1..]);
        Ok(Some(counterexample))
    }

    /// A copy of the graph, with the same edge indices, in which the returns of `check` lead nowhere. Its steps inside
    /// an operation are those of one fair thread that is always enabled, so a fair cycle violates `check`.
    fn remove_return_edges(
        &self,
        check: &LockFreedomCheck,
        propagation: AlternativeMask,
    ) -> Result<StateGraph, AnalysisError> {
        let inside_label = EdgeLabel::new(0, Fairness::Weak, 0);
        let mut graph = StateGraph::new(0, true, self.budget)?;
        let mut targets = Vec::new();
        let mut labels = Vec::new();
        for node in 0..self.graph.len() as NodeId {
            self.check_cancellation()?;
            targets.clear();
            labels.clear();
            for (&target, label) in self.graph.get_targets(node).iter().zip(self.graph.get_labels(node)) {
                targets.push(if label.has_alternative(check.returns) { NO_TARGET } else { target });
                labels.push(match label.thread() {
                    // The copy cannot follow a thread through renamings, so it then requires only some propagation.
                    Some(thread) if label.alternatives() & propagation != 0 => EdgeLabel::new(
                        if self.graph.count_renamed_threads() > 0 { 0 } else { thread },
                        Fairness::None,
                        propagation,
                    ),
                    _ if label.has_alternative(check.runs_inside) => inside_label,
                    _ => EdgeLabel::STUTTER,
                });
            }
            targets.push(NO_TARGET);
            labels.push(inside_label);
            graph.add_edges(&targets, &labels, self.budget)?;
            graph.finish_nodes([targets.len() as u32].into_iter(), self.budget)?;
        }
        Ok(graph.into_prefix(self.graph.len()))
    }

    /// Returns a lasso through states from which the threads other than daemons can never all end. Its loop is weakly
    /// fair, so it shows each thread that can still move. `has_constraint` is whether a dead end may be a cut-off state.
    pub fn find_non_termination(&self, has_constraint: bool) -> Result<Option<CounterexamplePath>, AnalysisError> {
        let graph = self.graph;
        // The search has not followed a failing step or a cut-off state, so either may lead to termination.
        let has_unknown_future = |node: NodeId| {
            let targets = graph.get_targets(node);
            let mut edges = targets.iter().zip(graph.get_labels(node));
            edges.any(|(&target, label)| target == NO_TARGET && label != EdgeLabel::STUTTER)
                || has_constraint && targets.iter().all(|&target| target == NO_TARGET)
        };
        let mut goal = graph.terminated.clone();
        goal.extend((0..graph.len()).filter(|&node| has_unknown_future(node as NodeId)));
        let mut non_terminating = self.find_backward_reachable(goal, &graph.all_nodes())?;
        non_terminating.toggle_range(..);
        let analysis = TemporalAnalysis { fairness: FairnessRules::for_threads(Some(Fairness::Weak)), ..*self };
        let automaton = Automaton::universal();
        let product = Product::new(graph, &automaton, None)?;
        let cycle_nodes = analysis.find_fair_cycle_states(product, &non_terminating)?;
        (!cycle_nodes.is_clear()).then(|| analysis.build_lasso(product, &graph.initial, None, &cycle_nodes)).transpose()
    }

    /// Returns a shortest path from an initial state to one of `goal`, and its last node.
    pub(super) fn find_path_to_nodes(&self, goal: &NodeSet) -> Result<(CounterexamplePath, NodeId), AnalysisError> {
        let automaton = Automaton::universal();
        let product = Product::new(self.graph, &automaton, None)?;
        let path = PathFinder::new(self, product)?.find_path_to_set(&self.graph.initial, None, goal)?;
        let mut counterexample = CounterexamplePath::from_initial_node(self, path.start);
        counterexample.append_path(product, &path);
        Ok((counterexample, path.end()))
    }
}
