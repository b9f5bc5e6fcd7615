//! Decides where each variable is stored.

use typed_index_collections::TiVec;

use super::Analysis;
use crate::frontend::promela::program::*;
use crate::frontend::promela::walk;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Storage {
    /// Its value never matters.
    Omitted,
    /// Its value follows from the slot: a pid, or a channel that is never reassigned.
    Computed,
    /// A local or a parameter of the BIR thread.
    Thread,
    /// A BIR global. For a local, it has a slot for each instance.
    Global,
}

/// The storage that each variable needs if no process accesses another.
pub fn select_private_storage(analysis: &Analysis, is_read: &TiVec<VariableId, bool>) -> TiVec<VariableId, Storage> {
    let program = analysis.program;
    let select_storage = |(id, variable): (VariableId, &Variable)| {
        let is_started = variable.owner.is_some_and(|owner| analysis.is_started[owner]);
        // An `active` thread has no parameter but its slot.
        let has_parameters =
            variable.owner.is_some_and(|owner| !is_started || program.processes[owner].active_pids.is_empty());
        match &variable.initialiser {
            Initialiser::Channel(_) if !analysis.is_written[id] => Storage::Computed,
            Initialiser::Pid if !is_started => Storage::Computed,
            _ if !is_read[id] => Storage::Omitted,
            _ if variable.owner.is_none() || variable.is_array() => Storage::Global,
            Initialiser::Value(value) if value.to_constant().is_some() => Storage::Thread,
            Initialiser::Parameter | Initialiser::Pid if has_parameters => Storage::Thread,
            _ => Storage::Global,
        }
    };
    program.variables.iter_enumerated().map(select_storage).collect()
}

/// Moves to globals the locals that the thread of another process accesses.
pub fn share_variables(analysis: &mut Analysis) {
    let program = analysis.program;
    let initial_values = program.variables.iter().flat_map(|variable| variable.initialiser.get_value());
    let mut shared: Vec<_> = walk::iter_read_variables(initial_values).collect();
    let mut names_pids = analysis.features.has_priorities;
    for node in analysis.iter_nodes() {
        names_pids |= matches!(node, Expr::Enabled(_) | Expr::Priority(_));
        if let Expr::AtLabel(remote, _) | Expr::RemoteRead(remote, _) = node {
            shared.extend(
                node.get_variable()
                    .into_iter()
                    .chain(remote.pid.as_ref().map(|_| program.processes[remote.process].pid)),
            );
        }
    }
    let mut is_moved: TiVec<ProcessId, _> = TiVec::new();
    for (process, plans) in program.processes.iter().zip(&analysis.locations) {
        is_moved.push(plans.iter().any(|plan| plan.is_waiting));
        let is_inspected = analysis.features.tests_enabledness || is_moved.last() == Some(&true);
        shared.extend(walk::iter_read_variables(process.provided.iter().filter(|_| is_inspected)));
        shared.extend(
            (names_pids || analysis.features.tests_enabledness || is_moved.last() == Some(&true))
                .then_some(process.pid),
        );
        for (location, transition) in process.automaton.iter_transitions() {
            let statement = &transition.statement;
            if plans[location].is_run_by_sender
                || plans[location].is_waiting && matches!(**statement, Statement::Receive { .. })
            {
                shared.extend(statement.iter_variables());
            } else if analysis.features.tests_enabledness {
                let is_send = matches!(**statement, Statement::Send { .. });
                let operands = if is_send { statement.get_operands() } else { statement.get_guard_operands() };
                shared.extend(walk::iter_read_variables(operands));
            }
        }
    }
    // A sender also clears the variables that are dead after the receive.
    let is_cleared_by_sender =
        |&id: &VariableId| analysis.is_written[id] && program.variables[id].owner.is_some_and(|owner| is_moved[owner]);
    shared.extend(program.variables.keys().filter(is_cleared_by_sender));
    for id in shared {
        if analysis.storage[id] == Storage::Thread {
            analysis.storage[id] = Storage::Global;
        }
    }
}
