//! Instruments the functions that `linearizable` and `lockfree` list, and lowers the drivers of their specifications.
//!
//! A call is recorded in the transition of the operation's first access, and its return in that of the last. Every
//! history of the model widens the intervals of one of these, which preserves linearizability.

use super::sorts::{SCALAR, TID};
use super::{Lowering, SortedOperand};
use crate::frontend::sema::model::{
    AlternativeId, Code, GlobalId, LinearizabilityCheck, LinearizabilityId, SpecifiedOperation, Type,
};
use crate::frontend::source::Span;
use crate::ir::violation::Kind;
use crate::ir::*;
use crate::support::arithmetic::{NumberType, Operator};

/// The properties that list the current body.
#[derive(Clone, Default)]
pub struct OperationRoles {
    histories: Vec<HistoryRole>,
    /// The [`crate::frontend::sema::model::LockFreedomCheck::returns`] of each `lockfree`.
    return_alternatives: Vec<AlternativeId>,
}

#[derive(Clone, Copy)]
struct HistoryRole {
    check: LinearizabilityId,
    operation: usize,
    /// Whether this frame's call is in the history. One inside another call of the same property is not.
    is_recorded: Register,
}

/// How a call ends.
#[derive(Clone, Copy)]
pub enum CallOutcome {
    Return(SortedOperand),
    /// The operand is the class of the exception.
    Throw(Operand),
}

impl OperationRoles {
    fn is_empty(&self) -> bool {
        self.histories.is_empty() && self.return_alternatives.is_empty()
    }
}

impl<'m> Lowering<'m> {
    /// Makes the arguments and the result of each operation flow to its driver.
    pub(super) fn unify_operation_sorts(&mut self) {
        for operation in self.model.linearizability_checks.iter().flat_map(|check| &check.operations) {
            let [function, driver] = [operation.function, operation.driver].map(|body| &self.signatures[body]);
            for (&index, &parameter) in operation.arguments.iter().flatten().zip(&driver.locals) {
                self.sorts.unify(function.locals.raw[index], parameter);
            }
            self.sorts.unify(function.result, self.program.globals[operation.result]);
        }
    }

    /// Emits the start of the current body, if it is an operation or a driver.
    pub(super) fn begin_operation(&mut self) {
        let body = self.context.body;
        let mut roles = OperationRoles::default();
        for (id, check) in self.model.linearizability_checks.iter_enumerated() {
            for (index, operation) in check.operations.iter().enumerate() {
                if operation.function == body {
                    roles.histories.push(HistoryRole {
                        check: id,
                        operation: index,
                        is_recorded: self.create_scalar_variable(0),
                    });
                } else if operation.driver == body {
                    return self.emit_specification_call(check, operation);
                }
            }
        }
        let checks = self.model.lock_freedom_checks.iter().filter(|check| check.functions.contains(&body));
        roles.return_alternatives.extend(checks.map(|check| check.returns));
        if roles.is_empty() {
            return;
        }
        let observes_blocking = !roles.return_alternatives.is_empty();
        self.context.operation_roles = roles;
        self.context.handler = self.write_sets.has_throws.then(|| self.create_handler());
        // A low-level body records its call in the steps of its first location.
        if let Code::Statements(_) = self.model.bodies[body].code {
            // A thread that blocks at its first access must be seen to be inside the operation. Ending the transition
            // here would split an invisible run.
            let may_be_invisible = self.write_sets.has_invisible_calls;
            if observes_blocking && !may_be_invisible {
                self.emit(Op::SetProgress(Progress::Visible));
            }
            self.begin_next_step(self.model.bodies[body].span);
            if observes_blocking && may_be_invisible {
                self.emit(Op::SetProgress(Progress::Invisible));
            }
            self.emit_call_events();
        }
    }

    /// Emits the handler that treats an exception which leaves the operation as the end of its call.
    pub(super) fn finish_operation(&mut self) {
        let Some(handler) = self.context.handler.take() else { return };
        self.switch_to_block(handler.handler);
        let class = self.load_field(self.get_register_value(handler.exception), ObjectPart::Class).operand;
        self.emit_return_events(CallOutcome::Throw(class), self.model.bodies[self.context.body].span);
        self.terminate_block(Exit::Throw(handler.exception.into(), handler.uncaught_fault.into()));
    }

    pub(super) fn emit_call_events(&mut self) {
        let body = &self.model.bodies[self.context.body];
        for role in self.context.operation_roles.histories.clone() {
            let check = &self.model.linearizability_checks[role.check];
            let parameters: Vec<_> =
                body.locals.keys().take(body.parameter_count).map(|local| self.context.locals[&local]).collect();
            let arguments =
                check.operations[role.operation].arguments.iter().flatten().map(|&index| parameters[index].into());
            let monitor = self.load_monitor(check);
            let next_monitor = self.emit_event(
                role.check,
                HistoryEvent::Call(role.operation),
                monitor,
                arguments.collect(),
                body.span,
            );
            let is_outermost = self.emit_word_operation(Operator::NotEqual, monitor, next_monitor);
            self.emit_if(is_outermost, true, |this| {
                this.emit(Op::Copy(role.is_recorded, 1.into()));
                this.trace_marker(TraceKind::History(role.check, HistoryPoint::Call(role.operation)), body.span);
                for (&register, parameter) in parameters.iter().zip(&body.locals) {
                    let value = Some((this.get_register_value(register), &parameter.ty));
                    this.trace_value(
                        TraceKind::History(role.check, HistoryPoint::Argument),
                        parameter.span,
                        value,
                        None,
                    );
                }
                this.emit(Op::Store(Place::Global(check.monitor), next_monitor));
                this.emit_thread_operation(MemoryOperation::Call, 0.into(), body.span);
            });
        }
    }

    /// Precedes each exit from the current body.
    pub(super) fn emit_return_events(&mut self, outcome: CallOutcome, span: Span) {
        let roles = self.context.operation_roles.clone();
        if roles.is_empty() {
            return;
        }
        if self.context.is_interleaved {
            self.mark_visible();
        }
        for role in roles.histories {
            self.emit_if(role.is_recorded.into(), true, |this| this.emit_return_event(role.check, outcome, span));
        }
        roles.return_alternatives.into_iter().for_each(|alternative| self.emit(Op::TakeAlternative(alternative)));
    }

    fn emit_return_event(&mut self, id: LinearizabilityId, outcome: CallOutcome, span: Span) {
        let check = &self.model.linearizability_checks[id];
        let monitor = self.load_monitor(check);
        let (point, value, operands) = match outcome {
            CallOutcome::Return(result) => {
                let value = self.model.bodies[self.context.body].result.as_ref().map(|ty| (result, ty));
                (HistoryPoint::Return, value, vec![0.into(), result.operand])
            }
            CallOutcome::Throw(class) => {
                let thrown = self.emit_word_operation(Operator::Add, class, 1);
                (HistoryPoint::Throw, Some((SortedOperand::scalar(thrown), &THROWN_TYPE)), vec![thrown, 0.into()])
            }
        };
        self.trace_value(TraceKind::History(id, point), span, value, None);
        let next_monitor = self.emit_event(id, HistoryEvent::Return, monitor, operands, span);
        self.emit(Op::Store(Place::Global(check.monitor), next_monitor));
        self.emit_thread_operation(MemoryOperation::Return, 0.into(), span);
    }

    fn load_monitor(&mut self, check: &LinearizabilityCheck) -> Operand {
        self.emit_load((Place::Global(check.monitor), SCALAR)).operand
    }

    /// Returns the monitor after `event`, or raises its violation.
    fn emit_event(
        &mut self,
        id: LinearizabilityId,
        event: HistoryEvent,
        monitor: Operand,
        operands: Vec<Operand>,
        span: Span,
    ) -> Operand {
        let tid = self.emit_to_temporary(TID, Op::CurrentTid).into();
        let arguments = [monitor, tid].into_iter().chain(operands).collect();
        let next_monitor = self.emit_apply(PureFunction::History(id, event), arguments, &[SCALAR])[0];
        let is_valid = self.emit_word_operation(Operator::NotEqual, next_monitor, FAILED_MONITOR);
        self.emit_unless(is_valid, |this| {
            let anchor = this.model.linearizability_checks[id].span;
            let fault = Fault { kind: Kind::Linearizability, span, anchor, message: FaultMessage::History };
            let fault = this.program.faults.push_and_get_key(fault);
            // The violation is raised in the step of the event, since the message is that of the last event.
            this.terminate_block(Exit::Fault(fault, Vec::new()));
        });
        next_monitor.into()
    }

    fn emit_specification_call(&mut self, check: &LinearizabilityCheck, operation: &SpecifiedOperation) {
        let [driver, specification] = [operation.driver, operation.specification].map(|body| &self.model.bodies[body]);
        self.context.is_interleaved = true;
        let mut passed = driver.locals.iter_enumerated();
        let arguments: Vec<_> = (operation.arguments.iter().zip(&specification.locals))
            .map(|(index, parameter)| match index.and_then(|_| passed.next()) {
                Some((local, variable)) => {
                    let value = self.get_register_value(self.context.locals[&local]);
                    self.emit_conversion(value, &variable.ty, &parameter.ty, parameter.span)
                }
                None => SortedOperand::scalar(0),
            })
            .collect();
        let handler = self.create_handler();
        self.context.handler = Some(handler);
        let result = self.emit_function_call(operation.specification, &arguments, driver.span);
        self.context.handler = None;
        if specification.result.is_some() {
            self.store_global(operation.result, result);
        }
        self.terminate_block(Exit::Return(0.into()));
        self.switch_to_block(handler.handler);
        let class = self.load_field(self.get_register_value(handler.exception), ObjectPart::Class).operand;
        let thrown = self.emit_word_operation(Operator::Add, class, 1);
        self.store_global(check.thrown, SortedOperand::scalar(thrown));
    }

    fn store_global(&mut self, global: GlobalId, value: SortedOperand) {
        self.emit_store((Place::Global(global), self.program.globals[global]), value);
    }
}

const THROWN_TYPE: Type = Type::Number(NumberType::Long, None);
