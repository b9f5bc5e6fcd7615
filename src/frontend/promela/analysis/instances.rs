//! Bounds the instances of each process, by running the loops that start them on the values that are constant.

use std::collections::BTreeSet;

use itertools::Itertools;
use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;
use rustc_hash::FxHashSet;
use typed_index_collections::TiVec;

use super::Analysis;
use crate::frontend::promela::program::*;
use crate::frontend::promela::walk;

/// The abstract states that are explored for all processes together. Beyond that, the bound is [`MAX_PROCESSES`].
const MAX_ABSTRACT_STATES: usize = 200_000;

#[derive(Clone, PartialEq, Eq, Hash)]
struct AbstractState {
    location: LocationId,
    /// For each tracked variable, its value if that is known.
    values: Vec<Option<i32>>,
    run_count: u32,
}

pub fn compute_capacities(analysis: &Analysis) -> TiVec<ProcessId, u32> {
    let program = analysis.program;
    let mut starts = DiGraphMap::<ProcessId, ()>::new();
    for (parent, _, transition) in program.iter_transitions() {
        if let Statement::Run { process, .. } = *transition.statement {
            starts.add_edge(parent, process, ());
        }
    }
    let mut capacities: TiVec<ProcessId, _> =
        program.processes.iter().map(|process| process.active_pids.len() as u32).collect();
    let mut remaining_states = MAX_ABSTRACT_STATES;
    // Parents come before their children.
    for component in kosaraju_scc(&starts).into_iter().rev() {
        for &parent in &component {
            for child in starts.neighbors(parent) {
                let is_recursive = component.contains(&child);
                let run_count = (!is_recursive)
                    .then(|| count_runs(analysis, parent, child, capacities[parent], &mut remaining_states));
                let is_unbounded = component.len() > 1 || starts.contains_edge(parent, parent);
                let added = run_count
                    .flatten()
                    .filter(|_| !is_unbounded)
                    .map_or(MAX_PROCESSES, |count| count * capacities[parent]);
                capacities[child] = (capacities[child] + added).min(MAX_PROCESSES);
            }
        }
    }
    capacities
}

/// The scalars that decide how often a loop of `parent` with a `run` repeats, and that no other process writes.
fn find_loop_variables(analysis: &Analysis, parent: ProcessId, parent_count: u32) -> Vec<VariableId> {
    let program = analysis.program;
    let automaton = &program.processes[parent].automaton;
    let graph = DiGraphMap::<_, ()>::from_edges(
        automaton.iter_transitions().map(|(source, transition)| (source, transition.target)),
    );
    let mut variables = BTreeSet::new();
    for component in kosaraju_scc(&graph).into_iter().filter(|component| component.len() > 1) {
        let get_statements =
            || component.iter().flat_map(|&id| &automaton.locations[id].transitions).map(|it| &*it.statement);
        if get_statements().any(|statement| matches!(statement, Statement::Run { .. })) {
            variables.extend(walk::iter_read_variables(get_statements().flat_map(Statement::get_guard_operands)));
        }
    }
    let shared_writes = program.iter_transitions().filter(|&(process, ..)| process != parent || parent_count > 1);
    for place in shared_writes.flat_map(|(.., transition)| transition.statement.get_targets()) {
        if program.variables[place.variable].owner.is_none() {
            variables.remove(&place.variable);
        }
    }
    let is_tracked = |&id: &VariableId| id > VariableId::LAST_PROCESS && !program.variables[id].is_array();
    variables.into_iter().filter(is_tracked).collect()
}

/// The most instances of `child` that one instance of `parent` starts.
fn count_runs(
    analysis: &Analysis,
    parent: ProcessId,
    child: ProcessId,
    parent_count: u32,
    remaining_states: &mut usize,
) -> Option<u32> {
    let program = analysis.program;
    let tracked = find_loop_variables(analysis, parent, parent_count);
    let truncate = |id: VariableId, value| program.variables[id].ty.truncate(value);
    let get_initial_value =
        |&id: &VariableId| Some(truncate(id, program.variables[id].initialiser.get_value()?.to_constant()?));
    let initial = AbstractState {
        location: LocationId(0),
        values: tracked.iter().map(get_initial_value).collect(),
        run_count: 0,
    };
    let mut visited = FxHashSet::from_iter([initial.clone()]);
    let mut pending = vec![initial];
    while let Some(state) = pending.pop() {
        *remaining_states = remaining_states.checked_sub(1)?;
        let evaluate = |value: &Expr| value.evaluate(&|id| state.values[tracked.binary_search(&id).ok()?]);
        let transitions = &program.get_location(parent, state.location).transitions;
        let test_condition = |transition: &Transition| match &*transition.statement {
            Statement::Condition(condition) => evaluate(condition).map(|value| value != 0),
            _ => None,
        };
        let conditions = transitions.iter().map(test_condition).collect_vec();
        for (transition, _) in transitions.iter().zip(&conditions).filter(|&(_, &holds)| holds != Some(false)) {
            if transition.iter_blockers().any(|index| conditions[index] == Some(true)) {
                continue;
            }
            let mut successor = AbstractState { location: transition.target, ..state.clone() };
            for place in transition.statement.get_targets() {
                let value =
                    if let Statement::Assign(_, value) = &*transition.statement { evaluate(value) } else { None };
                if let Ok(index) = tracked.binary_search(&place.variable) {
                    successor.values[index] = value.map(|value| truncate(place.variable, value));
                }
            }
            successor.run_count +=
                u32::from(matches!(*transition.statement, Statement::Run { process, .. } if process == child));
            if successor.run_count == MAX_PROCESSES {
                return None;
            }
            pending.extend(visited.insert(successor.clone()).then_some(successor));
        }
    }
    visited.iter().map(|state| state.run_count).max()
}
