//! Translates a process to a thread with locations.
//!
//! A rendezvous is one step of the sender's thread, which also moves the receiver and runs the rest of its `atomic`.

use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::FxBuildHasher;

use super::Emitter;
use super::cases::CaseKind;
use super::code::Code;
use super::expressions::{Context, Instance};
use super::names::Namespace;
use super::step::StepBuilder;
use super::writer::Writer;
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::promela::analysis::Storage;
use crate::frontend::promela::program::*;
use crate::frontend::promela::walk;

/// The number of statements that a step may copy although other steps also lead to them.
const MAX_COPIED_STATEMENTS: usize = 4;
const BLOCKED_IN_D_STEP: &str = "a statement inside a `d_step` is not executable";

/// A BIR location of the thread.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Destination {
    Location(LocationId),
    /// Stands for all collapsed locations.
    Waiting,
    /// A location in the middle of a step, where `timeout` is false and blocking ends the step.
    Continuation(Actor, LocationId),
}

/// The process whose statements the thread executes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Actor {
    Own,
    /// A process that has received a message, and the location at which the thread's own process then continues.
    Receiver(ProcessId, LocationId),
}

struct ThreadEmitter<'e> {
    emitter: &'e Emitter<'e>,
    writer: &'e mut Writer,
    process: ProcessId,
    destinations: IndexMap<Destination, String, FxBuildHasher>,
    location_names: Namespace,
    uses_partner: bool,
}

impl Emitter<'_> {
    pub(super) fn write_thread(&self, writer: &mut Writer, id: ProcessId) -> Result<(), Diagnostic> {
        let (process, names) = (&self.program.processes[id], &self.names.processes[id]);
        let mut parameters: Vec<_> = names.has_slots.then(|| "int me".into()).into_iter().collect();
        let mut locals = Vec::new();
        for &local in self.locals[id].iter().filter(|&&local| self.analysis.storage[local] == Storage::Thread) {
            let variable = &self.program.variables[local];
            let declaration = format!("{} {}", self.format_type(variable.ty), self.names.variables[local]);
            match variable
                .initialiser
                .get_value()
                .map(|_| self.get_initial_value(&Context::new(None, false.into()), &Place::scalar(local)))
            {
                None if self.analysis.is_started[id] => parameters.push(declaration),
                Some(value) if !value.is_false() => locals.push((variable.span, format!("{declaration} := {value};"))),
                _ => locals.push((variable.span, format!("{declaration};"))),
            }
        }
        let copies = match process.active_pids.len() {
            0 => String::new(),
            1 if !names.has_slots => "active ".into(),
            count => format!("active [{count}] "),
        };
        writer.write_blank_line();
        writer.write_line(
            1,
            process.name.span,
            &format!("{copies}thread {}({}) {{", names.thread, parameters.join(", ")),
        );
        locals.iter().for_each(|(span, declaration)| writer.write_line(2, *span, declaration));
        let mut body = Writer::default();
        let mut thread = ThreadEmitter {
            emitter: self,
            writer: &mut body,
            process: id,
            destinations: IndexMap::default(),
            location_names: Namespace::default(),
            uses_partner: false,
        };
        thread.write_locations()?;
        if thread.uses_partner {
            writer.write_line(2, process.name.span, "int partner;");
        }
        writer.append(body);
        writer.write_line(1, process.automaton.end, "}");
        writer.check_size(process.name.span)
    }
}

impl<'e> ThreadEmitter<'e> {
    fn write_locations(&mut self) -> Result<(), Diagnostic> {
        self.name_destination(self.get_stop_destination(LocationId(0)));
        let mut index = 0;
        while let Some((&destination, name)) = self.destinations.get_index(index) {
            index += 1;
            let span = match destination {
                Destination::Location(id) => self.get_location(Actor::Own, id).span,
                Destination::Continuation(actor, id) => self.get_location(actor, id).span,
                Destination::Waiting => self.emitter.program.processes[self.process].name.span,
            };
            self.writer.write_line(2, span, &format!("loc {name}:"));
            let length = self.writer.text.len();
            match destination {
                Destination::Location(id) => self.write_own_location(id)?,
                Destination::Waiting => self.write_collapsed_locations()?,
                Destination::Continuation(actor, id) => self.write_continuation(actor, id)?,
            }
            if self.writer.text.len() == length {
                self.write_step(StepBuilder::new(span, &false.into(), None), false, destination);
            }
        }
        Ok(())
    }

    fn get_process(&self, actor: Actor) -> ProcessId {
        if let Actor::Receiver(process, _) = actor { process } else { self.process }
    }

    fn get_location(&self, actor: Actor, id: LocationId) -> &'e Location {
        self.emitter.program.get_location(self.get_process(actor), id)
    }

    fn create_context(&self, actor: Actor, timeout: Code) -> Context {
        let process = self.get_process(actor);
        let slot = match self.emitter.names.processes[process].has_slots {
            true => Code::index(
                if actor == Actor::Own { "me" } else { "partner" },
                self.emitter.analysis.capacities[process],
            ),
            false => 0.into(),
        };
        Context::new(Some(Instance { process, slot }), timeout)
    }

    fn get_stop_destination(&self, location: LocationId) -> Destination {
        let is_collapsed = self.emitter.analysis.locations[self.process][location].is_collapsed;
        if is_collapsed { Destination::Waiting } else { Destination::Location(location) }
    }

    fn name_destination(&mut self, destination: Destination) -> String {
        if let Some(name) = self.destinations.get(&destination) {
            return name.clone();
        }
        let preferred = match destination {
            Destination::Waiting => "waiting".into(),
            Destination::Location(id) => self.emitter.describe_location(self.get_location(Actor::Own, id)),
            Destination::Continuation(actor, id) => {
                let process = &self.emitter.program.processes[self.get_process(actor)];
                format!("{}_{}", process.name.text, self.emitter.describe_location(self.get_location(actor, id)))
            }
        };
        let name = self.location_names.allocate(&preferred);
        self.destinations.insert(destination, name.clone());
        name
    }

    fn write_step(&mut self, step: StepBuilder, is_invisible: bool, destination: Destination) {
        let name = self.name_destination(destination);
        step.write(self.writer, is_invisible, &format!("goto {name}"));
    }

    fn write_own_location(&mut self, id: LocationId) -> Result<(), Diagnostic> {
        let location = self.get_location(Actor::Own, id);
        if location.marks.is_end && !location.is_in_d_step {
            self.writer.write_line(3, location.span, "daemon;");
        }
        self.write_transitions(Destination::Location(id), Actor::Own, id)
    }

    fn write_collapsed_locations(&mut self) -> Result<(), Diagnostic> {
        let emitter = self.emitter;
        let context = self.create_context(Actor::Own, false.into());
        let plans = &emitter.analysis.locations[self.process];
        let collapsed = plans.keys().filter(|&id| plans[id].is_collapsed).collect_vec();
        let ends = collapsed.iter().filter(|&&id| self.get_location(Actor::Own, id).marks.is_end).collect_vec();
        let span = emitter.program.processes[self.process].name.span;
        if ends.len() == collapsed.len() {
            self.writer.write_line(3, span, "daemon;");
        } else if !ends.is_empty() {
            let is_at_end = Code::any(ends.iter().map(|&&id| emitter.test_location(context.get_instance(), id)));
            self.writer.write_line(3, span, &format!("daemon when {is_at_end};"));
        }
        collapsed.iter().try_for_each(|&id| self.write_transitions(Destination::Waiting, Actor::Own, id))?;
        if let Some(has_received) = &emitter.names.processes[self.process].has_received {
            let has_received = emitter.select_slot(has_received, context.get_instance());
            let mut step = StepBuilder::new(span, &Code::boolean(&has_received), None);
            step.add_assignment(has_received, false);
            step.add_action("print(\"(has moved by receiving)\");".into());
            self.write_step(step, false, Destination::Waiting);
        }
        Ok(())
    }

    fn write_continuation(&mut self, actor: Actor, id: LocationId) -> Result<(), Diagnostic> {
        self.write_transitions(Destination::Continuation(actor, id), actor, id)?;
        let location = self.get_location(actor, id);
        if self.emitter.analysis.locations[self.get_process(actor)][id].may_block && !location.is_in_d_step {
            let context = self.create_context(actor, false.into());
            let can_move = Code::all([
                self.emitter.test_scheduled(&context),
                self.emitter.test_any_executable(&context, location),
            ]);
            self.continue_step(StepBuilder::new(location.span, &can_move.negate_condition(), None), actor, id, false);
        }
        Ok(())
    }

    /// Writes the steps of `origin` for the transitions from `source`.
    fn write_transitions(&mut self, origin: Destination, actor: Actor, source: LocationId) -> Result<(), Diagnostic> {
        let emitter = self.emitter;
        let process = self.get_process(actor);
        let location = self.get_location(actor, source);
        let plan = emitter.analysis.locations[process][source];
        let is_continuation = matches!(origin, Destination::Continuation(..));
        let context =
            self.create_context(actor, if is_continuation { false.into() } else { Code::boolean("timeout()") });
        let location_code = (plan.is_stop && !is_continuation).then(|| emitter.get_location_code(process, source));
        let is_here = if origin == Destination::Waiting {
            emitter.test_location(context.get_instance(), source)
        } else {
            true.into()
        };
        let is_scheduled = if location.is_in_d_step { true.into() } else { emitter.test_scheduled(&context) };
        let executable = location
            .transitions
            .iter()
            .map(|transition| emitter.test_executable(&context, location, transition))
            .collect_vec();
        for transition in &location.transitions {
            let is_unblocked =
                Code::all(transition.iter_blockers().map(|index| executable[index].clone().negate_condition()));
            for case in
                emitter.list_cases(&context, location, transition).into_iter().filter(|_| !is_unblocked.is_false())
            {
                let guard = Code::all([is_here.clone(), is_scheduled.clone(), is_unblocked.clone(), case.guard]);
                let mut step = StepBuilder::new(transition.span, &guard, location_code);
                case.selection.iter().for_each(|(binder, filter)| step.add_selection(binder, filter));
                if let Some(has_received) =
                    emitter.names.processes[process].has_received.as_ref().filter(|_| origin == Destination::Waiting)
                {
                    step.add_assignment(emitter.select_slot(has_received, context.get_instance()), false);
                }
                self.write_case(step, (origin, actor), &context, (source, transition), case.kind);
                self.writer.check_size(transition.span)?;
            }
        }
        if location.is_in_d_step && plan.may_block {
            let mut step = StepBuilder::new(location.span, &Code::any(executable).negate_condition(), None);
            step.add_assertion(&false.into(), BLOCKED_IN_D_STEP);
            self.write_step(step, false, origin);
        }
        Ok(())
    }

    fn write_case(
        &mut self,
        mut step: StepBuilder,
        (origin, actor): (Destination, Actor),
        context: &Context,
        (source, transition): (LocationId, &Transition),
        kind: CaseKind,
    ) {
        let emitter = self.emitter;
        match kind {
            CaseKind::Fault(message) => {
                step.add_assertion(&false.into(), message);
                self.write_step(step, false, origin);
            }
            CaseKind::Rendezvous(channel, receiver, receiver_context) => {
                let sender_context = receiver_context.with_instance(context.get_instance().clone());
                let instance = receiver_context.get_instance();
                let fields = emitter.add_rendezvous_message(
                    &mut step,
                    &sender_context,
                    (channel, &transition.statement),
                    instance,
                );
                emitter.finish_transition(&mut step, &sender_context, source, transition);
                self.add_location_update(&mut step, actor, transition.target);

                let receive =
                    &emitter.program.get_location(receiver.process, receiver.location).transitions[receiver.index];
                let names = &emitter.names.processes[receiver.process];
                step.action_span = receive.span;
                emitter.add_field_stores(&mut step, &receiver_context, receive, fields);
                emitter.finish_transition(&mut step, &receiver_context, receiver.location, receive);
                if let Some(has_received) = &names.has_received {
                    step.add_assignment(emitter.select_slot(has_received, instance), true);
                }
                if names.has_slots || emitter.names.processes[self.get_process(actor)].has_slots && actor != Actor::Own
                {
                    self.uses_partner = true;
                    step.add_assignment("partner", &instance.slot);
                }
                step.location_code = Some(emitter.get_location_code(receiver.process, receiver.location));
                let own_location = if let Actor::Receiver(_, location) = actor { location } else { transition.target };
                self.follow_transition(step, Actor::Receiver(receiver.process, own_location), receive);
            }
            kind => {
                emitter.add_effect(&mut step, context, source, transition, &kind);
                match *transition.statement {
                    Statement::Exit => step.write(self.writer, false, "return"),
                    _ => self.follow_transition(step, actor, transition),
                }
            }
        }
    }

    fn add_location_update(&self, step: &mut StepBuilder, actor: Actor, location: LocationId) {
        let process = self.get_process(actor);
        let code = self.emitter.get_location_code(process, location);
        if let Some(control) = &self.emitter.names.processes[process].control
            && step.location_code.replace(code) != Some(code)
        {
            step.add_assignment(
                self.emitter.select_slot(control, self.create_context(actor, false.into()).get_instance()),
                code,
            );
        }
    }

    fn follow_transition(&mut self, step: StepBuilder, actor: Actor, transition: &Transition) {
        self.continue_step(step, actor, transition.target, self.is_continued(actor, transition));
    }

    fn is_continued(&self, actor: Actor, transition: &Transition) -> bool {
        transition.is_atomic || self.emitter.analysis.locations[self.get_process(actor)][transition.target].is_merged
    }

    /// Completes `step`, after which `actor` is at `id`, and goes on from there if `is_continued`.
    fn continue_step(&mut self, mut step: StepBuilder, actor: Actor, mut id: LocationId, mut is_continued: bool) {
        let emitter = self.emitter;
        let plans = &emitter.analysis.locations[self.get_process(actor)];
        let mut copied_count = 0;
        while is_continued {
            copied_count += usize::from(plans[id].incoming_count > 1 || copied_count > 0);
            let fused = (copied_count <= MAX_COPIED_STATEMENTS).then(|| self.fuse_statement(&mut step, actor, id));
            let Some(transition) = fused.flatten() else { break };
            (id, is_continued) = (transition.target, self.is_continued(actor, transition));
        }
        if is_continued && (actor != Actor::Own || plans[id].is_collapsed || self.reads_timeout(id)) {
            return self.write_step(step, true, Destination::Continuation(actor, id));
        }
        if plans[id].is_stop {
            self.add_location_update(&mut step, actor, id);
        }
        let Actor::Receiver(receiver, own_location) = actor else {
            return self.write_step(step, is_continued, self.get_stop_destination(id));
        };
        if emitter.names.processes[receiver].has_slots {
            step.add_assignment("partner", 0);
        }
        step.location_code = Some(emitter.get_location_code(self.process, own_location));
        self.continue_step(
            step,
            Actor::Own,
            own_location,
            emitter.analysis.locations[self.process][own_location].is_merged,
        );
    }

    /// Adds the only statement at `id` to `step` and returns it, unless it could end the step.
    fn fuse_statement(&self, step: &mut StepBuilder, actor: Actor, id: LocationId) -> Option<&'e Transition> {
        let location = self.get_location(actor, id);
        let context = self.create_context(actor, false.into());
        let transition = location.transitions.iter().exactly_one().ok()?;
        let case = self.emitter.list_cases(&context, location, transition).into_iter().exactly_one().ok()?;
        let is_fusable = self.emitter.analysis.features.fuses_statements
            && matches!(case.kind, CaseKind::Plain | CaseKind::Buffered(_))
            && (location.is_in_d_step || !self.emitter.analysis.locations[self.get_process(actor)][id].may_block);
        if is_fusable {
            if !case.guard.is_true() {
                step.action_span = transition.span;
                step.add_assertion(&case.guard, BLOCKED_IN_D_STEP);
            }
            self.emitter.add_effect(step, &context, id, transition, &case.kind);
        }
        is_fusable.then_some(transition)
    }

    fn reads_timeout(&self, id: LocationId) -> bool {
        let process = &self.emitter.program.processes[self.process];
        let operands = process.automaton.locations[id]
            .transitions
            .iter()
            .flat_map(|transition| transition.statement.get_operands());
        let is_timeout = |node: &Expr| matches!(node, Expr::Timeout | Expr::Enabled(_));
        self.emitter.analysis.features.has_priorities
            || walk::iter_nodes(operands.chain(&process.provided)).any(is_timeout)
    }
}
