//! Writes the types, the globals and the funs of a translation.

use itertools::Itertools;

use super::Emitter;
use super::code::Code;
use super::expressions::{Context, Instance};
use super::writer::Writer;
use crate::frontend::promela::analysis::Storage;
use crate::frontend::promela::operator::BinaryOperator::Greater;
use crate::frontend::promela::program::*;
use crate::frontend::source::Span;

/// Writes a scalar if `length` is `None`. `values` are the leading elements, and the others are 0.
fn write_global(writer: &mut Writer, span: Span, ty: &str, name: &str, length: Option<u32>, values: &[Code]) {
    let has_values = values.iter().any(|value| !value.is_false());
    let declaration = match length {
        None if has_values => format!("{ty} {name} := {};", values[0]),
        None => format!("{ty} {name};"),
        Some(length) if has_values => {
            let elements = values.iter().cloned().pad_using(length as usize, |_| 0.into());
            format!("{ty}[] {name} := [{}];", elements.format(", "))
        }
        Some(length) => format!("{ty}[] {name} := new {ty}[{length}];"),
    };
    writer.write_line(1, span, &declaration);
}

impl Emitter<'_> {
    pub(super) fn format_type(&self, ty: ScalarType) -> String {
        match ty {
            ScalarType::BIT => "bit".into(),
            ScalarType::BYTE => "byte".into(),
            ScalarType::Unsigned(_) => format!("int (0, {})", ty.get_range().end()),
            ScalarType::Short => "short".into(),
            ScalarType::Int => "int".into(),
            ScalarType::Mtype(id) => self.names.mtypes[id].alias.clone(),
            ScalarType::Channel => "chan".into(),
        }
    }

    pub(super) fn write_types(&self, writer: &mut Writer) {
        let mtypes = self.program.mtypes.keys().map(ScalarType::Mtype);
        for ty in [ScalarType::BIT, ScalarType::BYTE, ScalarType::Short, ScalarType::Channel].into_iter().chain(mtypes)
        {
            let range = ty.get_range();
            let alias = format!("typealias {} int ({}, {});", self.format_type(ty), range.start(), range.end());
            writer.write_line(1, Span::default(), &alias);
        }
        for names in self.names.mtypes.iter().filter(|names| !names.elements.is_empty()) {
            let constants = names.elements.iter().zip(1..).map(|(name, value)| format!("{name} = {value};"));
            writer.write_line(1, Span::default(), &format!("const {} {{ {} }}", names.group, constants.format(" ")));
        }
    }

    /// The length of the array that holds all elements and slots of `variable`. `None` for a scalar.
    fn get_storage_length(&self, variable: &Variable) -> Option<u32> {
        let slot_count = self.count_slots(variable);
        (variable.is_array() || slot_count.is_some()).then(|| variable.count_elements() * slot_count.unwrap_or(1))
    }

    /// Local channels come before the variables, whose initialisers may test them.
    pub(super) fn write_globals(&self, writer: &mut Writer) {
        writer.write_blank_line();
        for (id, channel) in self.program.channels.iter_enumerated().filter(|(_, channel)| channel.capacity > 0) {
            let (names, variable) = (&self.names.channels[id], &self.program.variables[channel.variable]);
            if let Some(record) = &names.message {
                let fields = channel
                    .fields
                    .iter()
                    .enumerate()
                    .map(|(index, &ty)| format!("{} field_{index};", self.format_type(ty)));
                writer.write_line(1, variable.span, &format!("value record {record} {{ {} }}", fields.format(" ")));
            }
            let ty = format!("seq<{}>", self.format_message_type(id));
            write_global(writer, variable.span, &ty, &names.queue, self.get_storage_length(variable), &[]);
        }
        for id in self.program.processes.keys() {
            self.write_control_variables(writer, id);
        }
        for (id, variable) in
            self.program.variables.iter_enumerated().filter(|&(id, _)| self.analysis.storage[id] == Storage::Global)
        {
            let values = match variable.owner {
                Some(owner) => self.program.processes[owner]
                    .active_pids
                    .clone()
                    .flat_map(|pid| self.list_active_values(id, owner, pid))
                    .collect(),
                None => self.list_initial_values(&Context::new(None, false.into()), id),
            };
            write_global(
                writer,
                variable.span,
                &self.format_type(variable.ty),
                &self.names.variables[id],
                self.get_storage_length(variable),
                &values,
            );
        }
    }

    fn list_initial_values(&self, context: &Context, variable: VariableId) -> Vec<Code> {
        self.list_elements(variable).iter().map(|element| self.get_initial_value(context, element)).collect()
    }

    /// The elements of the local `variable` in the instance of `owner` that has `pid` in the initial state.
    fn list_active_values(&self, variable: VariableId, owner: ProcessId, pid: u32) -> Vec<Code> {
        let process = &self.program.processes[owner];
        let instance = Instance { process: owner, slot: (pid - process.active_pids.start).into() };
        match self.program.variables[variable].initialiser {
            Initialiser::Pid => vec![pid.into()],
            Initialiser::Priority => vec![ScalarType::BYTE.truncate(process.active_priority).into()],
            _ => self.list_initial_values(&Context::new(Some(instance), false.into()), variable),
        }
    }

    fn write_control_variables(&self, writer: &mut Writer, id: ProcessId) {
        let (process, names) = (&self.program.processes[id], &self.names.processes[id]);
        let length = names.has_slots.then_some(self.analysis.capacities[id]);
        let active_count = process.active_pids.len();
        if let Some(control) = &names.control {
            let codes = vec![self.get_location_code(id, LocationId(0)).into(); active_count];
            write_global(writer, process.name.span, "int", control, length, &codes);
        }
        if let Some(count) = &names.count {
            write_global(writer, process.name.span, "int", count, None, &[(active_count as u32).into()]);
        }
        if let Some(has_received) = &names.has_received {
            write_global(writer, process.name.span, "boolean", has_received, length, &[]);
        }
    }

    /// Writes the funs that `code`, the rest of the translation, may call.
    pub(super) fn write_funs(&self, writer: &mut Writer, code: &str) {
        let context = Context::new(None, Code::boolean("is_timeout"));
        let features = self.analysis.features;
        let mut funs = Vec::new();
        if features.tests_enabledness {
            funs.extend(self.iter_processes().map(|process| self.create_can_move_fun(&context, process)));
            let can_move = |context: &Context| {
                Code::all([self.test_provided(context), self.call_can_move(context, context.get_instance())])
            };
            funs.push((
                "can_any_move(boolean is_timeout)".into(),
                self.test_any_instance(&context, can_move).to_string(),
            ));
            funs.push(("timeout()".into(), "!can_any_move(false)".into()));
            let can_higher_move = |context: &Context| {
                let priority = Place::scalar(self.program.processes[context.get_instance().process].priority);
                let priority = self.read_place(context, context.instance.as_ref(), &priority);
                Code::all([
                    priority.apply(Greater, Code::integer("priority", ScalarType::BYTE.get_range())),
                    can_move(context),
                ])
            };
            let can_higher_move = features.has_priorities.then(|| self.test_any_instance(&context, can_higher_move));
            funs.extend(
                can_higher_move
                    .map(|body| ("can_higher_move(int priority, boolean is_timeout)".into(), body.to_string())),
            );
        }
        if features.tests_progress {
            funs.push(("is_progress()".into(), self.test_marks(&context, |marks| marks.is_progress)));
        }
        if self.analysis.claims.iter().any(|(_, kind)| matches!(kind, ClaimKind::Acceptance)) {
            funs.push(("is_accepting()".into(), self.test_marks(&context, |marks| marks.is_accepting)));
        }
        writer.write_blank_line();
        for (signature, body) in &funs {
            writer.write_line(1, Span::default(), &format!("fun {signature} returns boolean = {body};"));
        }
        if [code, &writer.text].iter().any(|text| text.contains("invalid_channel()")) {
            writer.write_line(
                1,
                Span::default(),
                &format!("fun invalid_channel() returns int = {};", super::INVALID_CHANNEL),
            );
        }
    }

    /// Returns the signature and the body.
    fn create_can_move_fun(&self, context: &Context, process: ProcessId) -> (String, String) {
        let names = &self.names.processes[process];
        let slot = if names.has_slots { Code::index("me", self.analysis.capacities[process]) } else { 0.into() };
        let context = context.with_instance(Instance { process, slot });
        let locations = self.program.processes[process].automaton.locations.iter_enumerated();
        let test_location = |(id, location)| {
            Code::all([self.test_location(context.get_instance(), id), self.test_any_executable(&context, location)])
        };
        let cases = locations
            .map(test_location)
            .filter(|case| !case.is_false())
            .map(|case| format!("\n    {case}"))
            .join(" ||");
        let parameters = if names.has_slots { "int me, " } else { "" };
        (
            format!("{}({parameters}boolean is_timeout)", names.can_move),
            if cases.is_empty() { "false".into() } else { cases },
        )
    }

    /// Whether some process is at a location whose marks pass `has_mark`.
    fn test_marks(&self, context: &Context, has_mark: fn(LabelMarks) -> bool) -> String {
        let is_at_mark = |context: &Context| {
            let locations =
                self.program.processes[context.get_instance().process].automaton.locations.iter_enumerated();
            let marked = locations.filter(|(_, location)| has_mark(location.marks));
            Code::any(marked.map(|(id, _)| self.test_location(context.get_instance(), id)))
        };
        self.test_any_instance(context, is_at_mark).to_string()
    }
}
