//! The state graph.

use std::ops::ControlFlow;

use indexmap::IndexSet;
use rustc_hash::FxHashMap;

use super::explore::{ExploredEdge, ExploredGraph};
use super::{Edge, EdgeKind, Graph, NodeKind, describe_violation, format_step, truncate_lines};
use crate::engine::ModelInstance;
use crate::engine::interpreter::{Interpreter, TransitionOutcome};
use crate::engine::reduction::SharedLocations;
use crate::ir::violation::Violation;
use crate::report::wording::format_count;
use crate::state::unpacked::{State, Thread};
use crate::trail::{StateFormatter, format_thread_name};

pub fn build_state_graph(instance: ModelInstance, explored: &ExploredGraph) -> Graph {
    let program = instance.values.program;
    let source = instance.source;
    let states = format_count(explored.states.len() as u64, "state");
    let scope = if explored.is_partial() { format!("the first {states}; yellow ones lead to more") } else { states };
    let mut graph =
        Graph { is_partial: explored.is_partial(), ..Graph::new(vec![format!("{}: {scope}", program.model.name)]) };
    let formatter = StateFormatter::new(instance);
    for explored_state in explored.states.values() {
        let kind = match (&explored_state.violations[..], explored_state.outgoing.is_truncated) {
            ([], false) => NodeKind::Plain,
            ([], true) => NodeKind::Truncated,
            _ => NodeKind::Violation,
        };
        let violations = explored_state.violations.iter().map(|violation| describe_violation(source, violation));
        graph.add_node(violations.chain(formatter.format_state(&explored_state.state)).collect(), kind, false);
    }

    let mut violation_nodes = FxHashMap::default();
    let mut get_target_node = |graph: &mut Graph, to: &Result<usize, Violation>| match to {
        Ok(explored_state) => *explored_state,
        Err(violation) => *(violation_nodes.entry(describe_violation(source, violation)))
            .or_insert_with_key(|text| graph.add_node(vec![text.clone()], NodeKind::Violation, false)),
    };
    for edge in &explored.init_edges.edges {
        let initial = get_target_node(&mut graph, &edge.target);
        graph.nodes[initial].is_initial = true;
    }
    let shared_locations = SharedLocations::new(program);
    let mut edges = IndexSet::new();
    let mut interpreter = Interpreter::new(instance.values, instance.cancellation);
    interpreter.reads = Some(Vec::new());
    for (from, explored_state) in explored.states.values().enumerate() {
        for step_edges in explored_state.outgoing.edges.chunk_by(|a, b| (a.thread, a.step) == (b.thread, b.step)) {
            let last @ &ExploredEdge { thread: Some(thread), step, .. } = &step_edges[step_edges.len() - 1] else {
                continue;
            };
            let kind = EdgeKind::from_communication(is_communicating(
                &mut interpreter,
                &shared_locations,
                &explored_state.state,
                last,
            ));
            let body =
                explored_state.state.threads[thread].body(program).expect("a thread that takes a step is running");
            let heading = format!("{}, line {}", format_thread_name(program, body, thread), source.locate_line(step));
            let label = truncate_lines(&[heading, format_step(source, step)]);
            for edge in step_edges {
                let kind = if edge.target.is_ok() { kind } else { EdgeKind::Fails };
                edges.insert(Edge { from, to: get_target_node(&mut graph, &edge.target), label: label.clone(), kind });
            }
        }
    }
    Graph { edges: edges.into_iter().collect(), ..graph }
}

/// Whether the step of `edge`, in any transition up to `edge.ordinal`, accesses shared data, or `edge` starts a thread.
fn is_communicating(
    interpreter: &mut Interpreter,
    shared_locations: &SharedLocations,
    state: &State,
    edge: &ExploredEdge,
) -> bool {
    let mut ordinals = 0..;
    let mut starts_thread = false;
    let is_new = |(thread_index, thread): (usize, &Thread)| {
        thread.is_running() && !state.threads.get(thread_index).is_some_and(Thread::is_running)
    };
    _ = interpreter.for_each_transition(state, edge.thread, |transition| {
        starts_thread = matches!(transition.outcome, TransitionOutcome::Successor { state, .. } if state.threads.iter().enumerate().any(is_new));
        if ordinals.next() == Some(edge.ordinal) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    let writes = interpreter.writes.iter().map(|(location, _)| location);
    starts_thread
        || interpreter.reads.iter().flatten().chain(writes).any(|&location| shared_locations.contains(location))
}
