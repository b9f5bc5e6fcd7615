//! Statement merging: a step that no other process can observe or affect runs together with the step before it.
//!
//! The IR merges local steps too, but to it every access to a control variable or a slot is shared.

use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;
use rustc_hash::FxHashSet;
use typed_index_collections::TiVec;

use super::{Analysis, LocationPlan, Storage};
use crate::frontend::promela::program::*;
use crate::frontend::promela::walk;

/// Who accesses a variable.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Accessors {
    None,
    /// One instance of a process.
    One(ProcessId),
    Several,
}

pub fn mark_merged_locations(analysis: &Analysis, plans: &mut TiVec<ProcessId, TiVec<LocationId, LocationPlan>>) {
    let is_private = find_private_variables(analysis);
    let mut is_arrival_visible: TiVec<ProcessId, TiVec<LocationId, _>> =
        plans.iter().map(|plans| plans.iter().map(|plan| plan.is_observed).collect()).collect();
    for receiver in
        find_tested_rendezvous(analysis).into_iter().flat_map(|channel| &analysis.channels.receivers[channel])
    {
        is_arrival_visible[receiver.process][receiver.location] = true;
    }
    for ((process, plans), is_arrival_visible) in analysis.program.processes.iter().zip(plans).zip(&is_arrival_visible)
    {
        // A sender's thread cannot end that of the receiver.
        let merges_removal = analysis.features.merges_removal && plans.iter().all(|plan| !plan.is_waiting);
        let is_local = |transition: &Transition| match &*transition.statement {
            Statement::Exit => merges_removal && analysis.features.removes_processes,
            statement => !is_arrival_visible[transition.target] && is_local_statement(statement, &is_private),
        };
        for (location, plan) in process.automaton.locations.iter().zip(plans.iter_mut()) {
            plan.is_merged =
                process.provided.is_none() && !plan.is_observed && location.transitions.iter().all(is_local);
        }
        exclude_shared_atomic_runs(&process.automaton, plans);
        cut_cycles(&process.automaton, plans);
    }
}

/// The variables that are constant, or that only one instance of one process accesses.
fn find_private_variables(analysis: &Analysis) -> TiVec<VariableId, bool> {
    let program = analysis.program;
    let mut accessors: TiVec<VariableId, _> = vec![Accessors::None; program.variables.len()].into();
    for (id, process) in program.processes.iter_enumerated() {
        let accessed =
            process.automaton.iter_transitions().flat_map(|(_, transition)| transition.statement.iter_variables());
        for variable in accessed.chain(walk::iter_read_variables(&process.provided)) {
            let is_only_instance = analysis.capacities[id] <= 1 || program.variables[variable].owner.is_some();
            let is_first = [Accessors::None, Accessors::One(id)].contains(&accessors[variable]);
            accessors[variable] = if is_only_instance && is_first { Accessors::One(id) } else { Accessors::Several };
        }
    }
    let initial_values =
        program.variables.iter().filter(|variable| variable.owner.is_some()).flat_map(|it| it.initialiser.get_value());
    let initialiser_reads =
        walk::iter_read_variables(initial_values).filter(|&id| program.variables[id].owner.is_none());
    let remote_reads =
        analysis.iter_nodes().filter(|node| matches!(node, Expr::RemoteRead(..))).filter_map(Expr::get_variable);
    for variable in
        walk::iter_read_variables(analysis.iter_claim_operands()).chain(initialiser_reads).chain(remote_reads)
    {
        accessors[variable] = Accessors::Several;
    }
    accessors[VariableId::PROCESS_COUNT] = Accessors::Several;
    let is_private = |(id, &accessors): (VariableId, &Accessors)| {
        accessors != Accessors::Several || !analysis.is_written[id] || analysis.storage[id] == Storage::Omitted
    };
    accessors.iter_enumerated().map(is_private).collect()
}

fn is_local_statement(statement: &Statement, is_private: &TiVec<VariableId, bool>) -> bool {
    let is_local_value = |value: &Expr| {
        walk::iter_nodes([value]).all(|node| match node {
            Expr::Read(place) => is_private[place.variable],
            _ => matches!(
                node,
                Expr::Constant(_)
                    | Expr::Mtype(..)
                    | Expr::Not(_)
                    | Expr::Negate(_)
                    | Expr::Binary(..)
                    | Expr::Conditional(_)
            ),
        })
    };
    match statement {
        Statement::Print(_) => {
            statement.get_operands().into_iter().all(|value| !value.may_fault() || is_local_value(value))
        }
        Statement::Condition(_) | Statement::Assert(_) | Statement::Assign(..) => {
            statement.get_operands().into_iter().all(is_local_value)
                && statement.get_targets().iter().all(|place| is_private[place.variable])
        }
        _ => false,
    }
}

/// The channels on which a sender behaves differently if no receiver is waiting, other than by waiting itself: it takes
/// an `else`, or lets others interrupt its `atomic`.
fn find_tested_rendezvous(analysis: &Analysis) -> FxHashSet<ChannelId> {
    let mut channels = FxHashSet::default();
    for Process { automaton, .. } in &analysis.program.processes {
        for (source, transition) in automaton.iter_transitions() {
            let blockers = transition.iter_blockers().map(|index| &automaton.locations[source].transitions[index]);
            let continuations =
                automaton.locations[transition.target].transitions.iter().filter(|_| transition.is_atomic);
            for tested in blockers.chain(continuations) {
                channels.extend(analysis.channels.find_rendezvous_sends(analysis.program, &tested.statement));
            }
        }
    }
    channels
}

/// A step inside an `atomic` is local only if the rest of the `atomic` is.
fn exclude_shared_atomic_runs(automaton: &Automaton, plans: &mut TiVec<LocationId, LocationPlan>) {
    let atomic_transitions = automaton.iter_transitions().filter(|(_, transition)| transition.is_atomic);
    let predecessors =
        DiGraphMap::<_, ()>::from_edges(atomic_transitions.map(|(source, transition)| (transition.target, source)));
    let mut pending: Vec<_> = predecessors.nodes().filter(|&location| !plans[location].is_merged).collect();
    while let Some(location) = pending.pop() {
        pending.extend(predecessors.neighbors(location).filter(|&source| std::mem::take(&mut plans[source].is_merged)));
    }
}

/// Ends merging at some location of each cycle that is not wholly atomic, since a process may stay in it for ever.
fn cut_cycles(automaton: &Automaton, plans: &mut TiVec<LocationId, LocationPlan>) {
    let is_merged = |&(source, transition): &(LocationId, &Transition)| {
        plans[source].is_merged
            && plans[transition.target].is_merged
            && !matches!(*transition.statement, Statement::Exit)
    };
    let edges = automaton.iter_transitions().filter(is_merged).map(|(source, transition)| (source, transition.target));
    for component in kosaraju_scc(&DiGraphMap::<_, ()>::from_edges(edges)) {
        let members = FxHashSet::from_iter(&component);
        let iter_inner_transitions = || {
            let transitions = component
                .iter()
                .flat_map(|&source| automaton.locations[source].transitions.iter().map(move |it| (source, it)));
            transitions.filter(|(_, transition)| members.contains(&transition.target))
        };
        // Every cycle has an edge to a location with a number that is not higher.
        let has_atomic_back_edge =
            iter_inner_transitions().any(|(source, transition)| transition.is_atomic && transition.target <= source);
        for (source, transition) in iter_inner_transitions().filter(|(_, transition)| !transition.is_atomic) {
            plans[transition.target].is_merged &= !has_atomic_back_edge && transition.target > source;
        }
    }
}
