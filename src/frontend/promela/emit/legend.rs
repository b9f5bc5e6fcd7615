//! Records how the identifiers of a translation appear in reports.

use itertools::Itertools;

use super::Emitter;
use crate::frontend::promela::analysis::Storage;
use crate::frontend::promela::program::*;
use crate::frontend::promela::{GlobalLegend, Legend, ThreadLegend};

/// As in `a[0].b`, in the order of the flat index.
fn list_element_names(variable: &Variable) -> Vec<String> {
    let segments = variable.path.iter().map(|(name, length)| match *length {
        Some(length) => (0..length).map(|index| format!("{name}[{index}]")).collect(),
        None => vec![name.to_string()],
    });
    segments.multi_cartesian_product().map(|path| path.join(".")).collect()
}

impl Emitter<'_> {
    pub(super) fn build_legend(&self, properties: Vec<(String, String)>) -> Legend {
        let program = self.program;
        let describe_global = |variable: &Variable| GlobalLegend {
            thread: variable.owner.map(|owner| self.names.processes[owner].thread.clone()),
            element_names: list_element_names(variable),
        };
        let variables = program.variables.iter_enumerated().filter(|&(id, _)| self.is_shown(id, Storage::Global));
        let variables = variables.map(|(id, variable)| (self.names.variables[id].clone(), describe_global(variable)));
        let queues = program.channels.iter().zip(&self.names.channels);
        let queues =
            queues.map(|(channel, names)| (names.queue.clone(), describe_global(&program.variables[channel.variable])));
        let mtypes = program.mtypes.iter().zip(&self.names.mtypes).map(|(mtype, names)| {
            (
                names.alias.clone(),
                ["0".into()].into_iter().chain(mtype.elements.iter().map(ToString::to_string)).collect(),
            )
        });
        let is_omitted = |id| self.analysis.storage[id] == Storage::Omitted && !program.is_predefined(id);
        Legend {
            globals: variables.chain(queues).collect(),
            threads: self
                .iter_processes()
                .map(|id| (self.names.processes[id].thread.clone(), self.describe_thread(id)))
                .collect(),
            value_names: mtypes.chain([("chan".into(), self.list_channel_names())]).collect(),
            properties: properties.into_iter().collect(),
            merges_steps: self.analysis.locations.iter().flatten().any(|plan| plan.is_merged),
            clears_variables: self.analysis.liveness.clears_any() || program.variables.keys().any(is_omitted),
        }
    }

    fn is_shown(&self, id: VariableId, storage: Storage) -> bool {
        self.analysis.storage[id] == storage
            && id != VariableId::PROCESS_COUNT
            && !matches!(self.program.variables[id].initialiser, Initialiser::Pid)
    }

    fn describe_thread(&self, id: ProcessId) -> ThreadLegend {
        let process = &self.program.processes[id];
        let describe_local = |&local: &VariableId| {
            (
                self.names.variables[local].clone(),
                self.program.variables[local].path.iter().map(|(name, _)| name).join("."),
            )
        };
        let published =
            process.automaton.locations.iter().zip(&self.analysis.locations[id]).filter(|(_, plan)| plan.is_published);
        ThreadLegend {
            name: process.name.text.to_string(),
            locals: self.locals[id]
                .iter()
                .filter(|&&local| self.is_shown(local, Storage::Thread))
                .map(describe_local)
                .collect(),
            control: self.names.processes[id].control.clone(),
            location_spans: published.map(|(location, _)| location.span).collect(),
        }
    }

    /// The name of the variable that declares each channel, by id. A local one also has the slot of its instance.
    fn list_channel_names(&self) -> Vec<String> {
        let mut names = vec!["0".to_owned()];
        for (channel, _) in
            self.program.channels.iter().zip(&self.names.channels).sorted_by_key(|(_, names)| names.first_id)
        {
            let variable = &self.program.variables[channel.variable];
            let element_names = list_element_names(variable);
            for slot in 0..self.count_slots(variable).unwrap_or(1) {
                let slot = self.count_slots(variable).map(|_| format!("({slot})")).unwrap_or_default();
                let owner = variable
                    .owner
                    .map(|owner| format!("{}{slot}:", self.program.processes[owner].name.text))
                    .unwrap_or_default();
                names.extend(element_names.iter().map(|name| format!("{owner}{name}")));
            }
        }
        names
    }
}
