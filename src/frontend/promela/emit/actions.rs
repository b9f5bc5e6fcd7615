//! Translates the effects of statements.

use itertools::Itertools;

use super::Emitter;
use super::cases::CaseKind;
use super::code::Code;
use super::expressions::{Context, Instance};
use super::step::StepBuilder;
use crate::frontend::promela::analysis::Storage;
use crate::frontend::promela::operator::BinaryOperator::{Add, Equal, Less, Subtract};
use crate::frontend::promela::program::*;
use crate::frontend::promela::walk;

/// A BIR string literal.
fn quote_string(text: &str) -> String {
    let escape = |character: char| match character {
        '"' | '\\' => format!("\\{character}"),
        '\n' => "\\n".into(),
        _ if character.is_control() => format!("\\u{:04x}", character as u32),
        _ => character.into(),
    };
    format!("\"{}\"", text.chars().map(escape).format(""))
}

impl Emitter<'_> {
    /// Adds the effect of a transition from `source` that is neither a rendezvous nor a fault.
    pub(super) fn add_effect(
        &self,
        step: &mut StepBuilder,
        context: &Context,
        source: LocationId,
        transition: &Transition,
        kind: &CaseKind,
    ) {
        step.action_span = transition.span;
        match (&*transition.statement, kind) {
            (Statement::Assign(Some(target), value), _) if !self.is_discarded(context, transition, target) => {
                self.add_store(step, context, target, self.translate_expr(context, value));
            }
            (Statement::Assign(target, value), _) => {
                target.iter().for_each(|target| self.add_index_check(step, context, target));
                self.add_fault_check(step, context, value);
            }
            (Statement::Assert(condition), _) => {
                step.add_action(format!("assert {};", self.translate_condition(context, condition)))
            }
            (Statement::Print(parts), _) => self.add_print(step, context, parts),
            (Statement::SetPriority { pid, priority }, _) => self.add_set_priority(step, context, pid, priority),
            (Statement::Send { values, is_sorted, .. }, CaseKind::Buffered(candidate)) => {
                self.add_send(step, context, candidate, values, *is_sorted)
            }
            (Statement::Receive { pattern, is_copy }, CaseKind::Buffered(candidate)) => {
                let values = self.add_receive(step, context, candidate, pattern, *is_copy);
                self.add_field_stores(step, context, transition, values);
            }
            (Statement::Run { process, arguments, priority, result }, _) => {
                let pid = self.add_run(step, context, *process, arguments, *priority);
                match result {
                    Some(target) if self.is_discarded(context, transition, target) => {
                        self.add_index_check(step, context, target)
                    }
                    Some(target) => self.add_store(step, context, target, pid),
                    None => {}
                }
            }
            (Statement::Exit, _) => return self.add_exit(step, context),
            _ => {}
        }
        self.finish_transition(step, context, source, transition);
    }

    /// Clears the variables that die, and records which process has moved.
    pub(super) fn finish_transition(
        &self,
        step: &mut StepBuilder,
        context: &Context,
        source: LocationId,
        transition: &Transition,
    ) {
        let instance = context.get_instance();
        let liveness = &self.analysis.liveness;
        let stored = transition
            .statement
            .get_targets()
            .into_iter()
            .filter(|target| !self.is_discarded(context, transition, target));
        let dead_stores = stored
            .map(|target| target.variable)
            .filter(|&id| liveness.is_dead(instance.process, id, transition.target));
        for variable in liveness.iter_dying(instance.process, source, transition.target).chain(dead_stores).unique() {
            self.add_clearing(step, context, variable);
        }
        let is_in_d_step = self.program.get_location(instance.process, transition.target).is_in_d_step;
        if !is_in_d_step {
            self.add_last_update(step, context);
        }
    }

    fn add_last_update(&self, step: &mut StepBuilder, context: &Context) {
        if self.analysis.storage[VariableId::LAST_PROCESS] == Storage::Global {
            self.add_store(
                step,
                context,
                &Place::scalar(VariableId::LAST_PROCESS),
                self.read_pid(context, context.get_instance()),
            );
        }
    }

    /// Whether nothing reads what `transition` stores in `target`.
    fn is_discarded(&self, context: &Context, transition: &Transition, target: &Place) -> bool {
        let indices = || transition.statement.get_targets().into_iter().flat_map(|place| &place.indices);
        self.analysis.storage[target.variable] == Storage::Omitted
            || self.analysis.liveness.is_dead(context.get_instance().process, target.variable, transition.target)
                && walk::iter_read_variables(indices()).all(|variable| variable != target.variable)
    }

    fn add_store(&self, step: &mut StepBuilder, context: &Context, target: &Place, value: Code) {
        let ty = self.program.variables[target.variable].ty;
        step.add_assignment(self.format_place(context, context.instance.as_ref(), target), value.truncate(ty));
    }

    fn add_fault_check(&self, step: &mut StepBuilder, context: &Context, value: &Expr) {
        let code = self.translate_expr(context, value).into_integer();
        if value.may_fault() && code.constant().is_none() {
            step.add_temporary("int", "unused", code);
        }
    }

    fn add_index_check(&self, step: &mut StepBuilder, context: &Context, target: &Place) {
        for (index, length) in target.indices.iter().zip(self.program.variables[target.variable].iter_lengths()) {
            let code = self.translate_expr(context, index);
            if index.may_fault() || !code.is_within(&(0..=i64::from(length) - 1)) {
                step.add_temporary("int", "unused", code.check_range(0..=i64::from(length) - 1));
            }
        }
    }

    /// Stores the fields of a message in the variables of the receive.
    pub(super) fn add_field_stores(
        &self,
        step: &mut StepBuilder,
        context: &Context,
        receive: &Transition,
        values: Vec<Code>,
    ) {
        let Statement::Receive { pattern, .. } = &*receive.statement else { unreachable!("only a receive has fields") };
        for (field, value) in pattern.fields.iter().zip(values) {
            match field {
                FieldPattern::Store(target) if self.is_discarded(context, receive, target) => {
                    self.add_index_check(step, context, target)
                }
                FieldPattern::Store(target) => self.add_store(step, context, target, value),
                _ => {}
            }
        }
    }

    /// Every element of `variable`, in order.
    pub(super) fn list_elements(&self, variable: VariableId) -> Vec<Place> {
        let ranges =
            self.program.variables[variable].iter_lengths().map(|length| (0..length as i32).map(Expr::Constant));
        ranges.multi_cartesian_product().map(|indices| Place { variable, indices }).collect()
    }

    fn add_clearing(&self, step: &mut StepBuilder, context: &Context, variable: VariableId) {
        // Trails omit what an action without a position changes.
        let span = std::mem::take(&mut step.action_span);
        self.list_elements(variable).iter().for_each(|element| self.add_store(step, context, element, 0.into()));
        step.action_span = span;
    }

    /// `value`, with a type that shows it as `ty` does.
    pub(super) fn format_output(&self, value: Code, ty: ScalarType) -> String {
        value.truncate(ty).cast(&self.format_type(ty), ty.get_range()).to_string()
    }

    pub(super) fn find_mtype(&self, value: &Expr) -> Option<MtypeId> {
        match (value, value.get_variable().map(|variable| self.program.variables[variable].ty)) {
            (&Expr::Mtype(id, _), _) | (_, Some(ScalarType::Mtype(id))) => Some(id),
            _ => None,
        }
    }

    fn add_print(&self, step: &mut StepBuilder, context: &Context, parts: &[PrintPart]) {
        let mut operands = Vec::new();
        for part in parts {
            let is_omitted = |id| self.analysis.storage[id] == Storage::Omitted;
            operands.push(match part {
                PrintPart::Text(text) => quote_string(text),
                PrintPart::Number(value) | PrintPart::Mtype(value)
                    if walk::iter_read_variables([value]).any(is_omitted) =>
                {
                    self.add_fault_check(step, context, value);
                    quote_string("?")
                }
                PrintPart::Number(value) => self.format_output(self.translate_expr(context, value), ScalarType::Int),
                PrintPart::Mtype(value) => {
                    let id = self.find_mtype(value).unwrap_or(MtypeId(0));
                    self.format_output(self.translate_expr(context, value), ScalarType::Mtype(id))
                }
            });
        }
        step.add_action(format!("print({});", operands.join(", ")));
    }

    /// Shows a rendezvous in trails, and returns the fields of its message.
    pub(super) fn add_rendezvous_message(
        &self,
        step: &mut StepBuilder,
        context: &Context,
        (channel, send): (ChannelId, &Statement),
        receiver: &Instance,
    ) -> Vec<Code> {
        let Statement::Send { channel: id, values, .. } = send else { unreachable!("a rendezvous begins with a send") };
        let types = &self.program.channels[channel].fields;
        let mut fields = self.translate_message(context, channel, values);
        // The receiver's first store must not change the later fields, and `pan` evaluates them all.
        for (field, &ty) in fields.iter_mut().zip(types).filter(|(field, _)| field.constant().is_none()) {
            *field = Code::integer(step.add_temporary(&self.format_type(ty), "field", &field), ty.get_range());
        }
        let mut operands = vec![self.format_output(self.translate_expr(context, id), ScalarType::Channel)];
        for (index, (field, &ty)) in fields.iter().zip(types).enumerate() {
            operands.extend([quote_string(if index == 0 { "!" } else { "," }), self.format_output(field.clone(), ty)]);
        }
        step.add_message(&operands, &self.names.processes[receiver.process].thread, &receiver.slot);
        fields
    }

    fn add_set_priority(&self, step: &mut StepBuilder, context: &Context, pid: &Expr, priority: &Expr) {
        let [pid, priority] = [pid, priority].map(|operand| {
            let value = self.translate_expr(context, operand).into_integer();
            Code::integer(step.add_temporary("int", "operand", value), ScalarType::Int.get_range())
        });
        for process in self.iter_processes() {
            for slot in 0..self.analysis.capacities[process] {
                let instance = Instance { process, slot: slot.into() };
                let target = Place::scalar(self.program.processes[process].priority);
                let old_priority = self.read_place(context, Some(&instance), &target);
                // A slot without an instance has the priority 0.
                let is_named =
                    Code::all([old_priority.clone(), self.read_pid(context, &instance).apply(Equal, pid.clone())]);
                self.add_store(
                    step,
                    &context.with_instance(instance),
                    &target,
                    is_named.select(priority.clone(), old_priority),
                );
            }
        }
    }

    /// The value that `element` has when its process is created in `context`, unless it is a parameter or predefined.
    pub(super) fn get_initial_value(&self, context: &Context, element: &Place) -> Code {
        let variable = &self.program.variables[element.variable];
        let is_dead =
            variable.owner.is_some_and(|owner| self.analysis.liveness.is_dead(owner, element.variable, LocationId(0)))
                && !self.is_read_by_initialiser[element.variable];
        match &variable.initialiser {
            Initialiser::Value(value) if value.may_fault() || !is_dead => {
                self.translate_expr(context, value).truncate(variable.ty)
            }
            Initialiser::List(values) if !is_dead => {
                let value = element.indices.last().and_then(|index| values.get(index.to_constant()? as usize));
                variable.ty.truncate(value.copied().unwrap_or(0)).into()
            }
            &Initialiser::Channel(id) => {
                let index = self.flatten_index(context, context.instance.as_ref(), element);
                index.unwrap_or(0.into()).apply(Add, self.names.channels[id].first_id)
            }
            _ => 0.into(),
        }
    }

    /// Returns the pid of the new instance.
    fn add_run(
        &self,
        step: &mut StepBuilder,
        context: &Context,
        id: ProcessId,
        arguments: &[Expr],
        priority: i32,
    ) -> Code {
        let (process, names) = (&self.program.processes[id], &self.names.processes[id]);
        let process_count = self.read_place(context, None, &Place::scalar(VariableId::PROCESS_COUNT));
        if self.analysis.may_exceed_process_limit() {
            step.add_assertion(&process_count.clone().apply(Less, MAX_PROCESSES), "more than 255 processes");
        }
        let slot = names
            .count
            .as_ref()
            .filter(|_| names.has_slots)
            .map_or(0.into(), |count| Code::index(count, self.analysis.capacities[id]));
        let child = context.with_instance(Instance { process: id, slot: slot.clone() });
        let mut thread_arguments: Vec<_> = names.has_slots.then_some(slot).into_iter().collect();
        let predefined =
            [(Place::scalar(process.pid), process_count.clone()), (Place::scalar(process.priority), priority.into())];
        let values = arguments.iter().map(|argument| self.translate_expr(context, argument));
        for (parameter, value) in predefined.into_iter().chain(process.parameters.iter().cloned().zip(values)) {
            match self.analysis.storage[parameter.variable] {
                Storage::Thread => thread_arguments.push(value.truncate(self.program.variables[parameter.variable].ty)),
                Storage::Global => self.add_store(step, &child, &parameter, value),
                _ if value.constant().is_none() && parameter.variable > process.priority => {
                    _ = step.add_temporary("int", "unused", value.into_integer())
                }
                _ => {}
            }
        }
        step.add_action(format!("start {}({});", names.thread, thread_arguments.iter().format(", ")));
        for element in self.iter_shared_locals(id).flat_map(|variable| self.list_elements(variable)) {
            let value = self.get_initial_value(&child, &element);
            if !value.is_false() {
                self.add_store(step, &child, &element, value);
            }
        }
        if let (Some(control), code @ 1..) = (&names.control, self.get_location_code(id, LocationId(0))) {
            step.add_assignment(self.select_slot(control, child.get_instance()), code);
        }
        self.add_count_updates(step, id, "+");
        process_count.apply(Subtract, 1)
    }

    fn add_count_updates(&self, step: &mut StepBuilder, process: ProcessId, operator: &str) {
        let has_process_count = self.analysis.storage[VariableId::PROCESS_COUNT] == Storage::Global;
        let process_count = has_process_count.then_some(&self.names.variables[VariableId::PROCESS_COUNT]);
        for count in self.names.processes[process].count.iter().chain(process_count) {
            step.add_assignment(count, format!("{count} {operator} 1"));
        }
    }

    /// Clears the instance's slot.
    fn add_exit(&self, step: &mut StepBuilder, context: &Context) {
        let instance = context.get_instance();
        self.add_last_update(step, context);
        self.iter_shared_locals(instance.process).for_each(|variable| self.add_clearing(step, context, variable));
        for &variable in &self.locals[instance.process] {
            if let Initialiser::Channel(id) = self.program.variables[variable].initialiser
                && self.program.channels[id].capacity > 0
            {
                for element in self.list_elements(variable) {
                    step.add_assignment(
                        self.format_queue(id, self.flatten_index(context, Some(instance), &element)),
                        "seq()",
                    );
                }
            }
        }
        if let Some(control) = &self.names.processes[instance.process].control {
            step.add_assignment(self.select_slot(control, instance), 0);
        }
        self.add_count_updates(step, instance.process, "-");
    }

    fn iter_shared_locals(&self, process: ProcessId) -> impl Iterator<Item = VariableId> {
        self.locals[process].iter().copied().filter(|&id| self.analysis.storage[id] == Storage::Global)
    }
}
