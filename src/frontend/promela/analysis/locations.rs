//! Decides at which locations a process can stop, and which of those other processes must see.

use typed_index_collections::TiVec;

use super::{Analysis, merging};
use crate::frontend::promela::program::*;

#[derive(Clone, Copy, Default)]
pub struct LocationPlan {
    /// Whether it has a receive that a rendezvous may execute.
    pub is_waiting: bool,
    /// Whether a claim or a remote reference tests for it.
    pub is_observed: bool,
    /// Whether a step that arrives here continues, since all steps from here are local.
    pub is_merged: bool,
    /// Whether all its transitions can be disabled at once.
    pub may_block: bool,
    /// Whether a process can be here in a stored state.
    pub is_stop: bool,
    /// Whether a sender's thread may take its transitions, in the same step as a rendezvous.
    pub is_run_by_sender: bool,
    /// Whether a sender may move the process to here or from here. The thread has one BIR location for all of these.
    pub is_collapsed: bool,
    /// Whether the control variable identifies it. Otherwise that is 0.
    pub is_published: bool,
    pub incoming_count: u32,
}

pub fn plan_locations(analysis: &Analysis) -> TiVec<ProcessId, TiVec<LocationId, LocationPlan>> {
    let program = analysis.program;
    let mut plans: TiVec<ProcessId, TiVec<LocationId, _>> = program
        .processes
        .iter()
        .map(|process| vec![LocationPlan::default(); process.automaton.locations.len()].into())
        .collect();
    for receiver in analysis.channels.receivers.iter().flatten() {
        plans[receiver.process][receiver.location].is_waiting = true;
    }
    mark_observed_locations(analysis, &mut plans);
    if analysis.features.merges_steps {
        merging::mark_merged_locations(analysis, &mut plans);
    }
    for (process, plans) in program.processes.iter().zip(&mut plans) {
        mark_stops(analysis, process, plans);
        mark_collapsed_locations(process, plans);
        for plan in plans {
            plan.is_published =
                plan.is_stop && (plan.is_collapsed || plan.is_observed || analysis.features.tests_enabledness);
        }
    }
    plans
}

fn mark_observed_locations(analysis: &Analysis, plans: &mut TiVec<ProcessId, TiVec<LocationId, LocationPlan>>) {
    let program = analysis.program;
    for node in analysis.iter_nodes() {
        if let Expr::AtLabel(remote, label) = node {
            let locations = &program.processes[remote.process].automaton.labels[&label.text];
            locations.iter().for_each(|&location| plans[remote.process][location].is_observed = true);
        }
    }
    let tests_acceptance = analysis.claims.iter().any(|(_, kind)| matches!(kind, ClaimKind::Acceptance));
    for (process, plans) in program.processes.iter().zip(plans) {
        for (Location { marks, .. }, plan) in process.automaton.locations.iter().zip(plans) {
            plan.is_observed |=
                tests_acceptance && marks.is_accepting || analysis.features.tests_progress && marks.is_progress;
        }
    }
}

fn mark_stops(analysis: &Analysis, process: &Process, plans: &mut TiVec<LocationId, LocationPlan>) {
    let is_preemptible = process.provided.is_some() || analysis.features.has_priorities;
    for (location, plan) in process.automaton.locations.iter().zip(plans.iter_mut()) {
        plan.may_block = is_preemptible && !location.is_in_d_step
            || !location.transitions.iter().any(|transition| transition.statement.is_unconditional());
        plan.is_stop = plan.may_block && !location.is_in_d_step;
    }
    plans[LocationId(0)].is_stop = true;
    plans[LocationId(0)].incoming_count = 1;
    for (_, transition) in process.automaton.iter_transitions() {
        let plan = &mut plans[transition.target];
        // A rendezvous passes control to the receiver.
        let may_yield = !analysis.channels.find_rendezvous_sends(analysis.program, &transition.statement).is_empty()
            && !process.automaton.locations[transition.target].is_in_d_step;
        plan.is_stop |= may_yield || !transition.is_atomic && !plan.is_merged;
        plan.incoming_count += 1;
    }
}

fn mark_collapsed_locations(process: &Process, plans: &mut TiVec<LocationId, LocationPlan>) {
    let automaton = &process.automaton;
    let is_receive = |&(source, transition): &(LocationId, &Transition)| {
        plans[source].is_waiting && matches!(*transition.statement, Statement::Receive { .. })
    };
    let mut pending: Vec<_> =
        automaton.iter_transitions().filter(is_receive).map(|(_, transition)| transition).collect();
    plans.iter_mut().for_each(|plan| plan.is_collapsed = plan.is_waiting && plan.is_stop);
    while let Some(transition) = pending.pop() {
        let plan = &mut plans[transition.target];
        plan.is_collapsed = plan.is_stop;
        if (transition.is_atomic || plan.is_merged) && !std::mem::replace(&mut plan.is_run_by_sender, true) {
            pending.extend(&automaton.locations[transition.target].transitions);
        }
    }
}
