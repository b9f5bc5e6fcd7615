//! Translates expressions.

use itertools::Itertools;

use super::Emitter;
use super::code::Code;
use super::names::ProcessNames;
use crate::frontend::promela::analysis::Storage;
use crate::frontend::promela::operator::BinaryOperator::{self, Add, Equal, Multiply};
use crate::frontend::promela::program::*;

/// An instance of a process.
#[derive(Clone)]
pub struct Instance {
    pub process: ProcessId,
    pub slot: Code,
}

/// Where an expression is evaluated.
#[derive(Clone)]
pub struct Context {
    /// The instance whose locals are in scope. `None` in a claim, and in a global's initialiser.
    pub instance: Option<Instance>,
    pub timeout: Code,
    /// The number of enclosing quantifiers, from which the name of the next one's variable is made.
    pub quantifier_depth: usize,
}

impl Context {
    pub fn new(instance: Option<Instance>, timeout: Code) -> Self {
        Self { instance, timeout, quantifier_depth: 0 }
    }

    pub fn get_instance(&self) -> &Instance {
        self.instance.as_ref().expect("a local is in scope only in its process")
    }

    pub fn with_instance(&self, instance: Instance) -> Self {
        Self { instance: Some(instance), ..self.clone() }
    }

    /// Returns a new variable below `count`, and the context of its scope.
    pub fn bind_variable(&self, count: u32) -> (Code, Self) {
        let quantifier_depth = self.quantifier_depth + 1;
        (Code::index(format!("i${quantifier_depth}"), count), Self { quantifier_depth, ..self.clone() })
    }
}

impl Emitter<'_> {
    pub(super) fn translate_condition(&self, context: &Context, value: &Expr) -> Code {
        self.translate_expr(context, value).into_boolean()
    }

    pub(super) fn translate_expr(&self, context: &Context, value: &Expr) -> Code {
        let translate = |operand| self.translate_expr(context, operand);
        match value {
            &Expr::Constant(value) => value.into(),
            &Expr::Mtype(id, value) => {
                let names = &self.names.mtypes[id];
                Code::named_constant(format!("{}.{}", names.group, names.elements[value as usize - 1]), value)
            }
            Expr::Read(place) => {
                let value = self.read_place(context, context.instance.as_ref(), place);
                let counts_claim =
                    place.variable == VariableId::PROCESS_COUNT && self.analysis.features.counted_claim.is_some();
                if counts_claim { value.apply(BinaryOperator::Add, 1) } else { value }
            }
            Expr::Not(operand) => translate(operand).negate_condition(),
            Expr::Negate(operand) => translate(operand).negate_number(),
            Expr::Binary(operator, operands) => match self.match_pid_offset(context, value) {
                Some(slot) => slot,
                None => translate(&operands[0]).apply(*operator, translate(&operands[1])),
            },
            Expr::Conditional(operands) => {
                translate(&operands[0]).select(translate(&operands[1]), translate(&operands[2]))
            }
            Expr::Length(channel) => self.translate_length(context, channel),
            Expr::IsFull(channel) => self.translate_is_full(context, channel),
            Expr::Poll(pattern) => self.translate_poll(context, pattern),
            Expr::Timeout => context.timeout.clone(),
            Expr::NonProgress => Code::boolean("is_progress()").negate_condition(),
            Expr::Enabled(pid) => Code::any(self.iter_processes().map(|process| {
                let test = |context: &Context, instance: &Instance| self.call_can_move(context, instance);
                self.query_instance(context, process, Some(pid), test)
            })),
            Expr::Priority(pid) => {
                let read_priority = |process: ProcessId| {
                    let priority = Place::scalar(self.program.processes[process].priority);
                    self.query_instance(context, process, Some(pid), |context, instance| {
                        self.read_place(context, Some(instance), &priority)
                    })
                };
                self.iter_processes().map(read_priority).fold(0.into(), |sum: Code, priority| sum.apply(Add, priority))
            }
            Expr::AtLabel(remote, label) => {
                let locations = &self.program.processes[remote.process].automaton.labels[&label.text];
                let test = |_: &Context, instance: &Instance| {
                    Code::any(locations.iter().map(|&id| self.test_location(instance, id)))
                };
                self.query_instance(context, remote.process, remote.pid.as_deref(), test)
            }
            Expr::RemoteRead(remote, place) => {
                let read = |context: &Context, instance: &Instance| self.read_place(context, Some(instance), place);
                self.query_instance(context, remote.process, remote.pid.as_deref(), read)
            }
        }
    }

    /// The slot, if `value` subtracts the first pid of an `active` process from `_pid`. That keeps it an index to the
    /// symmetry reduction.
    fn match_pid_offset(&self, context: &Context, value: &Expr) -> Option<Code> {
        let Expr::Binary(BinaryOperator::Subtract, operands) = value else { return None };
        let instance = context.instance.as_ref()?;
        let process = &self.program.processes[instance.process];
        let is_slot = matches!(&operands[0], Expr::Read(place) if place.variable == process.pid)
            && self.analysis.storage[process.pid] == Storage::Computed
            && operands[1].to_constant() == Some(process.active_pids.start as i32);
        is_slot.then(|| instance.slot.clone())
    }

    /// The value of `query` for the instance of `process` that has `pid`, or for its first. 0 if there is none.
    fn query_instance(
        &self,
        context: &Context,
        process: ProcessId,
        pid: Option<&Expr>,
        query: impl Fn(&Context, &Instance) -> Code,
    ) -> Code {
        let active_pids = &self.program.processes[process].active_pids;
        let constant_slot = match pid.map(Expr::to_constant) {
            None => Some(0),
            Some(Some(pid)) if !self.analysis.is_started[process] => Some(pid.wrapping_sub(active_pids.start as i32)),
            Some(_) => None,
        };
        if let Some(slot) = constant_slot {
            let exists = (0..self.analysis.capacities[process] as i32).contains(&slot);
            return if exists { query(context, &Instance { process, slot: slot.into() }) } else { false.into() };
        }
        let (instance, binder, inner_context) = self.bind_instance(context, process);
        let pid = self.translate_expr(&inner_context, pid.expect("the first instance has a constant slot"));
        let has_pid = self.read_pid(&inner_context, &instance).apply(Equal, pid);
        let value = query(&inner_context, &instance);
        match (binder, value.is_boolean()) {
            (Some(binder), true) => Code::all([has_pid, value]).quantify("exists", &binder, None),
            (Some(binder), false) => {
                has_pid.select(value, 0.into()).quantify("sum", &binder, Some(ScalarType::Int.get_range()))
            }
            (None, _) => has_pid.select(value, false.into()),
        }
    }

    /// Returns any instance of `process`, the binder of its slot unless it has only one, and the context of its scope.
    pub(super) fn bind_instance(&self, context: &Context, process: ProcessId) -> (Instance, Option<String>, Context) {
        let ProcessNames { has_slots, count, .. } = &self.names.processes[process];
        if !has_slots {
            return (Instance { process, slot: 0.into() }, None, context.clone());
        }
        let capacity = self.analysis.capacities[process];
        let (slot, inner_context) = context.bind_variable(capacity);
        // The JIT unrolls a loop with a constant bound. A slot without an instance has no location, so it passes no test.
        let bound = count.clone().filter(|_| capacity == MAX_PROCESSES).unwrap_or_else(|| capacity.to_string());
        let binder = format!("{slot} in 0 .. {bound}");
        (Instance { process, slot }, Some(binder), inner_context)
    }

    /// Whether `test` holds for some instance of some process.
    pub(super) fn test_any_instance(&self, context: &Context, test: impl Fn(&Context) -> Code) -> Code {
        Code::any(self.iter_processes().map(|process| {
            let (instance, binder, inner_context) = self.bind_instance(context, process);
            let holds = test(&inner_context.with_instance(instance));
            binder.into_iter().fold(holds, |holds, binder| holds.quantify("exists", &binder, None))
        }))
    }

    pub(super) fn call_can_move(&self, context: &Context, instance: &Instance) -> Code {
        let names = &self.names.processes[instance.process];
        let arguments = names.has_slots.then_some(&instance.slot).into_iter().chain([&context.timeout]);
        Code::boolean(format!("{}({})", names.can_move, arguments.format(", ")))
    }

    pub(super) fn read_pid(&self, context: &Context, instance: &Instance) -> Code {
        self.read_place(context, Some(instance), &Place::scalar(self.program.processes[instance.process].pid))
    }

    /// The value of the control variable at `location`.
    pub(super) fn get_location_code(&self, process: ProcessId, location: LocationId) -> u32 {
        self.location_codes[process][location]
    }

    /// The element of `global`, a variable that the translation adds to a process, that belongs to `instance`.
    pub(super) fn select_slot(&self, global: &str, instance: &Instance) -> String {
        if self.names.processes[instance.process].has_slots {
            format!("{global}[{}]", instance.slot)
        } else {
            global.into()
        }
    }

    pub(super) fn test_location(&self, instance: &Instance, location: LocationId) -> Code {
        match (&self.names.processes[instance.process].control, self.get_location_code(instance.process, location)) {
            (Some(control), code @ 1..) => {
                Code::index(self.select_slot(control, instance), u32::MAX / 2).apply(Equal, code)
            }
            _ => false.into(),
        }
    }

    /// The number of slots in the storage of `variable`, if it has any.
    pub(super) fn count_slots(&self, variable: &Variable) -> Option<u32> {
        variable
            .owner
            .filter(|&owner| self.names.processes[owner].has_slots)
            .map(|owner| self.analysis.capacities[owner])
    }

    /// The index of `place` in the one array that holds all its elements and slots. `None` for a scalar.
    pub(super) fn flatten_index(&self, context: &Context, instance: Option<&Instance>, place: &Place) -> Option<Code> {
        let variable = &self.program.variables[place.variable];
        let slot = self.count_slots(variable).and(instance).map(|instance| instance.slot.clone());
        let mut indices = place.indices.iter().map(|index| self.translate_expr(context, index).into_integer());
        if slot.is_none() && indices.len() == 1 {
            return indices.next();
        }
        indices.zip(variable.iter_lengths()).fold(slot, |outer, (index, length)| {
            let offset = outer.map_or(0.into(), |outer| outer.apply(Multiply, length));
            Some(offset.apply(Add, index.check_range(0..=i64::from(length) - 1)))
        })
    }

    /// The BIR variable or element of a `place` that is stored.
    pub(super) fn format_place(&self, context: &Context, instance: Option<&Instance>, place: &Place) -> String {
        let name = &self.names.variables[place.variable];
        let is_global = self.analysis.storage[place.variable] == Storage::Global;
        let index = self.flatten_index(context, instance, place).filter(|_| is_global);
        index.map_or_else(|| name.clone(), |index| format!("{name}[{index}]"))
    }

    pub(super) fn read_place(&self, context: &Context, instance: Option<&Instance>, place: &Place) -> Code {
        let variable = &self.program.variables[place.variable];
        let get_checked_index = || {
            let length = variable.count_elements() * self.count_slots(variable).unwrap_or(1);
            self.flatten_index(context, instance, place)
                .map_or(0.into(), |index| index.check_range(0..=i64::from(length) - 1))
        };
        match (self.analysis.storage[place.variable], &variable.initialiser) {
            (Storage::Thread | Storage::Global, _) => {
                Code::integer(self.format_place(context, instance, place), variable.ty.get_range())
            }
            (Storage::Computed, &Initialiser::Channel(id)) => {
                get_checked_index().apply(Add, self.names.channels[id].first_id)
            }
            (Storage::Computed, _) => {
                let instance = instance.expect("a pid belongs to a process");
                instance.slot.clone().apply(Add, self.program.processes[instance.process].active_pids.start)
            }
            // Only a possible fault matters.
            (Storage::Omitted, _) => get_checked_index(),
        }
    }
}
