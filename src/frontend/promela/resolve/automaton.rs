//! Builds the automaton that `pan` has for a control-flow graph: jumps take no step, and a location has the first
//! statements of all options that begin there.

use std::rc::Rc;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::graph::{Atomicity, ControlGraph, NodeId, NodeKind};
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::promela::program::*;
use crate::frontend::promela::{create_limit_error, create_syntax_error};

/// The transitions of one body. Each escape of an `unless` counts at every location that it applies to.
const MAX_TRANSITIONS: usize = 1_000_000;

/// A node that is a transition of some location.
struct Leaf {
    node: NodeId,
    /// The marks of the option heads that lead to the node. `pan` gives them to the transition's target.
    inherited_marks: LabelMarks,
}

struct AutomatonBuilder {
    graph: ControlGraph,
    /// The node of each location.
    nodes: IndexSet<NodeId, FxBuildHasher>,
    inherited_marks: Vec<(LocationId, LabelMarks)>,
    /// The result of `skip_jumps` for each jump, by whether it starts inside an `atomic`.
    jump_targets: FxHashMap<(NodeId, bool), NodeId>,
}

pub fn build_automaton(mut graph: ControlGraph) -> Result<Automaton, Diagnostic> {
    set_jump_atomicity(&mut graph)?;
    let mut builder = AutomatonBuilder {
        graph,
        nodes: IndexSet::default(),
        inherited_marks: Vec::new(),
        jump_targets: FxHashMap::default(),
    };
    let entry = builder.skip_jumps(builder.graph.entry, false)?;
    builder.nodes.insert(entry);
    let mut automaton = Automaton { end: builder.graph.end, ..Automaton::default() };
    let mut transition_count = 0;
    while let Some(&id) = builder.nodes.get_index(automaton.locations.len()) {
        let mut transitions = Vec::new();
        builder.add_transitions(id, &mut FxHashSet::default(), &mut transitions)?;
        let node = &builder.graph.nodes[id];
        transition_count += transitions.len();
        if transition_count > MAX_TRANSITIONS {
            return Err(create_limit_error(format!("a body has at most {MAX_TRANSITIONS} transitions"), node.span));
        }
        let is_in_d_step = node.d_step.is_some();
        automaton.locations.push(Location {
            span: node.span,
            label: node.label.clone(),
            marks: node.marks,
            is_in_d_step,
            transitions,
        });
    }
    for (location, marks) in builder.inherited_marks {
        automaton.locations[location].marks = automaton.locations[location].marks.union(marks);
    }
    for (label, copies) in builder.graph.labels {
        let locations = copies.iter().filter_map(|(_, node)| builder.nodes.get_index_of(node));
        automaton.labels.insert(label, locations.map(LocationId::from).collect());
    }
    Ok(automaton)
}

/// A jump out of an `atomic` ends it, and one into any `atomic` continues it.
fn set_jump_atomicity(graph: &mut ControlGraph) -> Result<(), Diagnostic> {
    for id in graph.nodes.keys() {
        let (node, target) = (&graph.nodes[id], &graph.nodes[graph.nodes[id].next]);
        if !matches!(node.kind, NodeKind::Jump) {
            continue;
        }
        if target.d_step.is_some() && target.d_step != node.d_step {
            return Err(create_syntax_error("a `goto` cannot enter a `d_step`", node.span));
        }
        if node.atomicity != Atomicity::Outside {
            graph.nodes[id].atomicity =
                if target.atomicity == Atomicity::Outside { Atomicity::Last } else { Atomicity::Inside };
        }
    }
    Ok(())
}

impl AutomatonBuilder {
    /// Follows jumps from `start`. With `is_atomic`, stops at the last one before the end of the `atomic`.
    fn skip_jumps(&mut self, start: NodeId, is_atomic: bool) -> Result<NodeId, Diagnostic> {
        let mut visited = IndexSet::<_, FxBuildHasher>::default();
        let mut id = start;
        loop {
            let node = &self.graph.nodes[id];
            let next = &self.graph.nodes[node.next];
            let is_skipped = match node.kind {
                NodeKind::Jump | NodeKind::Join if node.d_step.is_some() => next.d_step.is_some(),
                NodeKind::Jump | NodeKind::Join => {
                    !node.is_pinned && (!is_atomic || next.atomicity == Atomicity::Inside)
                }
                _ => false,
            };
            if !is_skipped {
                break;
            }
            if !visited.insert(id) {
                return Err(create_syntax_error("these jumps form a loop without a statement", node.span));
            }
            id = self.jump_targets.get(&(id, is_atomic)).copied().unwrap_or(node.next);
        }
        self.jump_targets.extend(visited.into_iter().map(|jump| ((jump, is_atomic), id)));
        Ok(id)
    }

    /// Returns the node after the leaf `id`, and whether the process continues there at once.
    fn find_target(&mut self, id: NodeId) -> Result<(NodeId, bool), Diagnostic> {
        let node = &self.graph.nodes[id];
        let (next, d_step) = (node.next, node.d_step);
        let is_atomic = self.graph.nodes[d_step.unwrap_or(id)].atomicity == Atomicity::Inside;
        let target = self.skip_jumps(next, is_atomic)?;
        match (&self.graph.nodes[target], d_step) {
            (exit, Some(d_step)) if matches!(exit.kind, NodeKind::DStepExit) => self.find_target(d_step),
            (target_node, _) if target_node.d_step.is_some() => Ok((target, true)),
            (target_node, Some(_)) => Ok((target, is_atomic && target_node.atomicity != Atomicity::Outside)),
            _ => Ok((target, is_atomic)),
        }
    }

    fn collect_leaves(&self, id: NodeId, inherited_marks: LabelMarks, leaves: &mut Vec<Leaf>) {
        let mut visit_head =
            |head: NodeId| self.collect_leaves(head, inherited_marks.union(self.graph.nodes[head].marks), leaves);
        match self.graph.nodes[id].kind {
            NodeKind::Choice(ref options) => options.iter().copied().for_each(visit_head),
            NodeKind::Block(content) => visit_head(content.first),
            NodeKind::DStep(first) => visit_head(first),
            _ => leaves.push(Leaf { node: id, inherited_marks }),
        }
    }

    /// Appends the transitions of the escapes that apply at `id`, outermost first, and then its own. `visited` has the
    /// escapes that have been added.
    fn add_transitions(
        &mut self,
        id: NodeId,
        visited: &mut FxHashSet<NodeId>,
        transitions: &mut Vec<Transition>,
    ) -> Result<(), Diagnostic> {
        let mut leaves = Vec::new();
        self.collect_leaves(id, LabelMarks::default(), &mut leaves);
        let is_interruptible =
            self.graph.nodes[id].d_step.is_none() && !matches!(self.graph.nodes[id].kind, NodeKind::Join);
        for leaf in leaves.iter().filter(|_| is_interruptible) {
            for escape in self.graph.nodes[leaf.node].escapes.clone().into_iter().rev() {
                if visited.insert(escape) {
                    let first = self.skip_jumps(escape, false)?;
                    self.add_transitions(first, visited, transitions)?;
                }
            }
        }
        let escape_count = transitions.len();
        let mut d_step_start = (None, escape_count);
        for Leaf { node: leaf, inherited_marks } in leaves {
            let (target, is_atomic) = self.find_target(leaf)?;
            let target = self.nodes.insert_full(target).0.into();
            self.inherited_marks.push((target, inherited_marks));
            let node = &self.graph.nodes[leaf];
            if node.d_step != d_step_start.0 {
                d_step_start = (node.d_step, transitions.len());
            }
            let first_preceding = match (d_step_start, &node.kind) {
                // An `else` that begins a `d_step` belongs to the options around it.
                ((Some(_), start), NodeKind::Else) if start == transitions.len() => escape_count,
                ((Some(_), start), _) => start,
                (_, NodeKind::Else) => escape_count,
                _ => transitions.len(),
            };
            let statement = match &node.kind {
                NodeKind::Statement(statement) => statement.clone(),
                _ => Rc::new(Statement::Condition(Expr::Constant(1))),
            };
            let preceding = first_preceding..transitions.len();
            transitions.push(Transition { statement, span: node.span, target, is_atomic, escape_count, preceding });
        }
        Ok(())
    }
}
