//! Builds the state graph from the batches of a breadth-first search, as it expands the states.

use super::context::SearchContext;
use crate::engine::edge::EdgeLabel;
use crate::engine::successors::{Annotation, Outputs, SuccessorBatch};
use crate::support::memory::MemoryBudget;
use crate::temporal::AnalysisError;
use crate::temporal::graph::{NO_TARGET, NodeId, NodeSet, StateGraph};

pub struct GraphBuilder<'a> {
    /// Has a node for each expanded state. Its edges may lead to states that are not yet expanded.
    pub graph: StateGraph,
    budget: &'a MemoryBudget,
}

impl<'a> GraphBuilder<'a> {
    pub fn new(context: SearchContext<'a>) -> Result<Self, AnalysisError> {
        let atom_count = context.instance.values.program.model.atoms.len();
        let is_labelled = context.get_requirements().observes_enabledness();
        Ok(Self { graph: StateGraph::new(atom_count, is_labelled, context.budget)?, budget: context.budget })
    }

    /// What [`Self::add_batch`] needs in a batch.
    pub fn get_required_outputs(context: SearchContext) -> Outputs {
        Outputs {
            labels: true,
            fair_alternatives: true,
            atoms: true,
            blocked_threads: context.options.local_deadlock,
            progress: context.get_requirements().checks_progress,
            ..Outputs::default()
        }
    }

    /// Adds the parents of `batch` as the next nodes. `targets` has the node of each of its successors.
    pub fn add_batch(&mut self, batch: &SuccessorBatch, targets: &[NodeId]) -> Result<(), AnalysisError> {
        let first_node = self.graph.len();
        let mut annotations = batch.annotations().iter().peekable();
        // The parents and successors of `batch` that are already in the graph.
        let mut added_parent_count = 0;
        let mut added_edge_count = 0;
        let mut start = 0;
        let mut extra_targets = Vec::new();
        let mut extra_labels = Vec::new();
        for (parent, &end) in batch.ends.iter().enumerate() {
            let node = first_node + parent;
            while let Some(&(_, annotation)) = annotations.next_if(|(index, _)| *index as usize == parent) {
                match annotation {
                    Annotation::AtomHolds(atom) => self.graph.atoms[atom].grow_and_insert(node),
                    Annotation::Blocked { is_daemon: true, .. } => {}
                    Annotation::Blocked { thread, .. } => insert_node(&mut self.graph.blocked, thread as usize, node),
                    Annotation::BlockedInside(check) => insert_node(&mut self.graph.blocked_inside, check.into(), node),
                    Annotation::Terminated => self.graph.terminated.grow_and_insert(node),
                    // A stutter edge makes the state non-terminal, and adds no fairness constraint.
                    Annotation::Dropped(_) => extra_labels.push(EdgeLabel::STUTTER),
                    Annotation::Failed(label, _) => extra_labels.push(label),
                }
            }
            if start == end && extra_labels.is_empty() {
                self.graph.terminal_nodes.grow_and_insert(node);
                extra_targets.push(node as NodeId);
                extra_labels.push(EdgeLabel::STUTTER);
            }
            // Consecutive nodes without extra edges are added together.
            if !extra_labels.is_empty() || parent + 1 == batch.ends.len() {
                let edges = added_edge_count as usize..end as usize;
                extra_targets.resize(extra_labels.len(), NO_TARGET);
                self.graph.add_renamings(batch.renamings().get(edges.clone()).unwrap_or_default(), self.budget)?;
                self.graph.add_edges(&targets[edges.clone()], &batch.labels()[edges], self.budget)?;
                self.graph.add_edges(&extra_targets, &extra_labels, self.budget)?;
                let ends =
                    batch.ends[added_parent_count..parent].iter().copied().chain([end + extra_labels.len() as u32]);
                self.graph.finish_nodes(ends.map(|end| end - added_edge_count), self.budget)?;
                extra_targets.clear();
                extra_labels.clear();
                added_parent_count = parent + 1;
                added_edge_count = end;
            }
            start = end;
        }
        Ok(())
    }
}

fn insert_node(node_sets: &mut Vec<NodeSet>, index: usize, node: usize) {
    node_sets.resize_with(node_sets.len().max(index + 1), Default::default);
    node_sets[index].grow_and_insert(node);
}
