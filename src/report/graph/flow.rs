//! The control-flow graph of one body: its control points, and the steps between them.

use indexmap::IndexSet;
use rustc_hash::{FxHashMap, FxHashSet};

use super::explore::ExploredGraph;
use super::{Edge, EdgeKind, Graph, NodeKind, describe_violation, format_step};
use crate::engine::ModelInstance;
use crate::engine::reduction::SharedLocations;
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::sema::model::{BodyId, BodyKind};
use crate::frontend::source::Span;
use crate::frontend::syntax::{quote, suggest_name};
use crate::ir::violation::{Kind, Violation};
use crate::ir::{BlockId, Exit, Op, PointId, PointKind, ProbeOp, Program};
use crate::report::wording::format_count;
use crate::trail::format_control_point;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum FlowNode {
    Point(PointId),
    Call(PointId, BodyId),
    End,
    Throw,
}

/// A summary of the code that is reachable from a block before the next flow node.
#[derive(Default)]
struct FlowSegment {
    successors: IndexSet<FlowNode>,
    communicates: bool,
    /// The spans of the segment's actions that can fail.
    anchors: FxHashSet<Span>,
}

pub fn find_body(instance: ModelInstance, name: &str) -> Result<BodyId, Diagnostic> {
    let model = &instance.values.program.model;
    let bodies =
        model.bodies.iter_enumerated().filter(|&(id, body)| body.kind != BodyKind::Fun && id != model.initialisers);
    bodies.clone().find(|(_, body)| body.name == name).map(|(id, _)| id).ok_or_else(|| {
        let help = suggest_name(name, bodies.map(|(_, body)| &*body.name));
        let error = Diagnostic::error("unknown-name", format!("there is no thread or function named {}", quote(name)));
        Diagnostic { help, ..error }
    })
}

pub fn build_flow_graph(instance: ModelInstance, body: BodyId, explored: &ExploredGraph) -> Graph {
    let program = instance.values.program;
    let source = instance.source;
    let declaration = &program.model.bodies[body];
    let state_count_text = format_count(explored.states.len() as u64, "state");
    let scope = if explored.is_partial() { "the first" } else { "all" };
    let mut graph = Graph::new(vec![format!(
        "{}: control flow, with the violations in {scope} {state_count_text}",
        declaration.name
    )]);
    let shared_locations = SharedLocations::new(program);
    let violations = collect_violations(explored);
    let deadlock_points = find_deadlock_points(program, explored);
    let mut flow_nodes = IndexSet::from([FlowNode::Point(program.bodies[body].start)]);
    let mut failure_edges = Vec::new();
    while let Some(&flow_node) = flow_nodes.get_index(graph.nodes.len()) {
        let name = match flow_node {
            FlowNode::Point(point) => format_control_point(program, source, point),
            FlowNode::Call(_, callee) => format!("in {}", program.model.bodies[callee].name),
            FlowNode::End => "end".into(),
            FlowNode::Throw => "exception".into(),
        };
        let is_deadlocked = matches!(flow_node, FlowNode::Point(point) if deadlock_points.contains(&point));
        let lines = [name].into_iter().chain(is_deadlocked.then(|| "deadlock".into())).collect();
        let from = graph.add_node(
            lines,
            if is_deadlocked { NodeKind::Violation } else { NodeKind::Plain },
            graph.nodes.is_empty(),
        );
        let (FlowNode::Point(point) | FlowNode::Call(point, _)) = flow_node else { continue };
        let control_point = &program.points[point];
        let alternatives: Vec<_> = match &control_point.kind {
            PointKind::Steps(steps) => steps.iter().map(|step| (step.span, None)).collect(),
            PointKind::Call(_) => vec![(control_point.span, Some("returns")), (control_point.span, Some("throws"))],
        };
        for ((span, fixed_label), entry_block) in alternatives.into_iter().zip(control_point.get_entry_blocks()) {
            let mut segment = FlowSegment::from_block(program, &shared_locations, entry_block);
            segment.anchors.extend([span, control_point.span]);
            let label = fixed_label.map_or_else(|| format_step(source, span), String::from);
            let label = Vec::from_iter((span != declaration.span).then_some(label));
            let kind = EdgeKind::from_communication(segment.communicates);
            let successors = segment.successors.iter().map(|&successor| flow_nodes.insert_full(successor).0);
            graph.edges.extend(successors.map(|to| Edge { from, to, label: label.clone(), kind }));
            let segment_violations = violations.iter().filter(|violation| segment.anchors.contains(&violation.anchor));
            failure_edges.extend(
                segment_violations.map(|violation| (from, label.clone(), describe_violation(source, violation))),
            );
        }
    }
    let mut violation_nodes = FxHashMap::default();
    for (from, label, text) in failure_edges {
        let to = *violation_nodes
            .entry(text)
            .or_insert_with_key(|text| graph.add_node(vec![text.clone()], NodeKind::Violation, false));
        graph.edges.push(Edge { from, to, label, kind: EdgeKind::Fails });
    }
    graph
}

/// The first violation for each kind and anchor.
fn collect_violations(explored: &ExploredGraph) -> Vec<&Violation> {
    let step_violations =
        explored.iter_outgoing().flat_map(|outgoing| &outgoing.edges).filter_map(|edge| edge.target.as_ref().err());
    let races =
        explored.states.values().flat_map(|state| &state.violations).filter(|violation| violation.kind == Kind::Race);
    let mut visited = FxHashSet::default();
    step_violations.chain(races).filter(|violation| visited.insert((violation.kind, violation.anchor))).collect()
}

/// The control points of non-daemon threads in deadlocked states.
fn find_deadlock_points(program: &Program, explored: &ExploredGraph) -> FxHashSet<PointId> {
    let deadlocks = explored
        .states
        .values()
        .filter(|state| state.violations.iter().any(|violation| violation.kind == Kind::Deadlock));
    let threads = deadlocks.flat_map(|state| &state.state.threads);
    threads
        .filter(|thread| thread.body(program).is_some_and(|body| !program.is_daemon(body)))
        .filter_map(|thread| thread.point())
        .collect()
}

impl FlowSegment {
    /// Traverses the blocks from `entry_block`, including the bodies of called funs.
    fn from_block(program: &Program, shared_locations: &SharedLocations, entry_block: BlockId) -> Self {
        let mut segment = Self::default();
        let mut pending = vec![entry_block];
        let mut visited = FxHashSet::default();
        while let Some(id) = pending.pop() {
            let block = &program.blocks[id];
            if !visited.insert(id) {
                continue;
            }
            segment.communicates |= block.ops.iter().any(|op| shared_locations.is_accessed_by(op));
            segment.anchors.extend(block.ops.iter().filter_map(|op| match *op {
                Op::Probe(ProbeOp::Access(access, ..)) => Some(program.instrumentation.accesses[access].anchor),
                _ => None,
            }));
            pending.extend(block.exit.targets().into_iter().rev());
            match block.exit {
                Exit::Call(point, callee, _) if program.bodies[callee].is_pure => {
                    segment.anchors.insert(program.points[point].span);
                    pending.extend([program.get_continuation(point).next, program.bodies[callee].entry]);
                }
                Exit::Call(point, callee, _) => _ = segment.successors.insert(FlowNode::Call(point, callee)),
                Exit::Yield(point) => _ = segment.successors.insert(FlowNode::Point(point)),
                Exit::Return(_) if program.bodies[block.body].is_pure => {}
                Exit::Return(_) | Exit::EndThread => _ = segment.successors.insert(FlowNode::End),
                Exit::Throw(..) => {
                    segment.anchors.insert(block.span);
                    segment.successors.insert(FlowNode::Throw);
                }
                Exit::Fault(fault, _) => _ = segment.anchors.insert(program.faults[fault].anchor),
                _ => {}
            }
        }
        segment
    }
}
