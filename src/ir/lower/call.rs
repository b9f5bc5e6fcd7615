//! Calls, returns and exceptions.

use super::builder::FlowFacts;
use super::operations::CallOutcome;
use super::sorts::{SCALAR, SortVariable};
use super::{Lowering, SortedOperand};
use crate::frontend::sema::model::{BodyId, BodyKind, Call, Callee, Code, Expr, LocalId, RecordId, Type};
use crate::frontend::source::Span;
use crate::ir::violation::Kind;
use crate::ir::*;
use crate::support::arithmetic::Word;

impl Lowering<'_> {
    pub(super) fn pass_arguments(&mut self, callee: BodyId, arguments: &[SortedOperand]) -> Vec<Operand> {
        for (parameter, &argument) in arguments.iter().enumerate() {
            self.constrain_sort(argument, self.signatures[callee].locals[LocalId::from(parameter)]);
        }
        arguments.iter().map(|argument| argument.operand).collect()
    }

    /// Emits a call to `callee`. `arguments` must already be converted to the parameter types.
    pub(super) fn emit_call(&mut self, callee: BodyId, arguments: &[SortedOperand]) -> SortedOperand {
        let arguments = self.pass_arguments(callee, arguments);
        let is_pure = self.model.bodies[callee].kind == BodyKind::Fun || self.is_fun_copy(callee);
        let result = self.create_temporary(self.signatures[callee].result);
        let next = self.create_block();
        if !is_pure {
            self.context.flow = FlowFacts { has_no_shared_writes: false, is_visible: false, ..self.context.flow };
        }
        let unwind = self.context.handler.filter(|_| !is_pure);
        if let Some(unwind) = unwind {
            self.propagate_flow(unwind.handler);
        }
        let point = self.create_point(self.context.anchor, PointKind::Call(CallContinuation { result, next, unwind }));
        self.program.points[point].0.is_atomic |= self.record_memory_call(callee);
        self.terminate_block(Exit::Call(point, callee, arguments));
        self.context.block = next;
        if let Some(ty) = self.model.bodies[callee].result.as_ref().filter(|_| !is_pure) {
            let value = Some((self.get_register_value(result), ty));
            self.trace_value(TraceKind::Return(callee), self.context.anchor, value, None);
        }
        if self.signatures[callee].always_accesses && !is_pure {
            self.context.flow.accessed_scopes = usize::MAX;
            self.context.flow.may_be_at_label = false;
        }
        self.get_register_value(result)
    }

    /// Emits a call of a function, with the step boundaries that its kind of body needs.
    pub(super) fn emit_function_call(
        &mut self,
        callee: BodyId,
        arguments: &[SortedOperand],
        span: Span,
    ) -> SortedOperand {
        let is_high_level = matches!(self.model.bodies[callee].code, Code::Statements(_));
        if !is_high_level {
            // Arrival at a location is visible to properties.
            self.begin_access(span);
        }
        self.split_at_constant_read();
        let returned = self.emit_call(callee, arguments);
        if is_high_level && !self.context.is_interleaved {
            // The code after the `invoke` returns must not be in the same step as the callee's last access.
            self.begin_next_step(span);
            self.mark_visible();
        }
        returned
    }

    /// Lowers a call statement or an `invoke`, including the assignment of its result.
    pub(super) fn lower_call(&mut self, call: &Call) {
        self.context.anchor = call.span;
        self.trace_marker(TraceKind::Action, call.span);
        let target = call.target.as_ref().map(|place| (self.lower_place(place), &place.ty));
        let name = match &call.callee {
            Callee::ByName(name, _) => Some((self.lower_expression(name), &**name)),
            _ => None,
        };
        let arguments = self.lower_expressions(&call.arguments);
        let sort_variable = self.sorts.create_variable(target.as_ref().map_or(&Type::Null, |&(_, ty)| ty));
        let result = self.create_temporary(sort_variable);
        let join_block = self.create_block();
        for (callee, block) in self.emit_dispatch(call, name, &arguments) {
            self.switch_to_block(block);
            let body = &self.model.bodies[callee];

            let converted: Vec<_> = (arguments.iter().zip(&call.arguments).zip(&body.locals))
                .map(|((&value, expr), parameter)| self.emit_conversion(value, &expr.ty, &parameter.ty, expr.span))
                .collect();
            let returned = self.emit_function_call(callee, &converted, call.span);
            if let (Some((_, ty)), Some(from)) = (&target, &body.result) {
                let value = self.emit_conversion(returned, from, ty, call.span);
                self.emit_copy(result, value);
            }
            self.emit_jump(join_block);
        }
        self.switch_to_block(join_block);
        if let Some((target, _)) = target {
            self.emit_assignment(target, self.get_register_value(result));
        }
    }

    /// Emits a branch to one block for each possible callee, and returns the callees with their blocks.
    fn emit_dispatch(
        &mut self,
        call: &Call,
        name: Option<(SortedOperand, &Expr)>,
        arguments: &[SortedOperand],
    ) -> Vec<(BodyId, BlockId)> {
        let (selector, table, message): (_, Vec<(Word, BodyId)>, _) = match (&call.callee, name) {
            (Callee::Function(callee), _) => {
                let block = self.create_block();
                self.emit_jump(block);
                return vec![(*callee, block)];
            }
            (Callee::ByRecord(table), _) => {
                let receiver = self.as_object(arguments[0]);
                self.begin_header_access(&call.arguments[0]);
                self.emit_dereference_checks(receiver, &call.arguments[0]);
                let table =
                    table.iter().map(|&(record, callee)| (self.intern_class(&Type::Record(record)), callee)).collect();
                (
                    self.load_field(receiver, ObjectPart::Class),
                    table,
                    FaultMessage::Class("the table has no function for a `{0}`".into()),
                )
            }
            (Callee::ByElement(table), _) => (
                arguments[0],
                (0..).zip(table.iter().copied()).collect(),
                FaultMessage::Numbers("the table has no entry {0}".into()),
            ),
            (Callee::ByName(_, table), name) => {
                let (name, expr) = name.expect("the name was evaluated");
                self.emit_null_check(name, expr);
                (name, table.clone(), FaultMessage::String("no function named {0} fits this call".into()))
            }
        };
        let mut blocks = indexmap::IndexMap::new();
        let cases = table
            .into_iter()
            .map(|(word, callee)| (word, *blocks.entry(callee).or_insert_with(|| self.create_block())))
            .collect();
        let default_block = self.create_block();
        self.terminate_block(Exit::Switch(selector.operand, cases, default_block));
        self.switch_to_block(default_block);
        self.emit_fault(Kind::BadCast, call.span, message, &[selector.operand]);
        blocks.into_iter().collect()
    }

    pub(super) fn lower_return(&mut self, result: Option<&Expr>, span: Span) {
        let value = result.map_or(SortedOperand::scalar(0), |result| self.lower_expression(result));
        if result.is_some() {
            self.constrain_sort(value, self.signatures[self.context.body].result);
        }
        if matches!(self.model.bodies[self.context.body].kind, BodyKind::Thread { .. }) {
            self.begin_access(span);
            self.emit_thread_operation(MemoryOperation::End, 0.into(), span);
        }
        self.leave_label();
        self.split_at_constant_read();
        self.emit_return_events(CallOutcome::Return(value), span);
        self.context.may_return_without_access |= self.context.flow.accessed_scopes == 0;
        self.terminate_and_enter_unreachable(Exit::Return(value.operand));
    }

    fn get_exception_sort(&mut self) -> SortVariable {
        *self.exception_sort.get_or_insert_with(|| self.sorts.create_variable(&Type::Lock))
    }

    pub(super) fn lower_throw(&mut self, expr: &Expr, span: Span) {
        let exception = self.lower_object(expr);
        // A throw is an access: the handler may be at a location that is visible to properties, or may not exist.
        self.begin_access(span);
        self.emit_null_check(exception, expr);
        let exception_sort = self.get_exception_sort();
        self.sorts.unify(exception.sort_variable, exception_sort);
        let (class_column, _) = self.create_column(exception, ObjectPart::Class);
        self.program.exception_class = Some(class_column);
        let uncaught_fault =
            self.create_fault(Kind::UncaughtException, span, FaultMessage::Class("nothing catches this `{0}`".into()));
        self.emit_raise(exception.operand, Word::from(uncaught_fault.0).into());
    }

    fn emit_raise(&mut self, exception: Operand, uncaught_fault: Operand) {
        match self.context.handler {
            Some(handler) => {
                self.emit(Op::Copy(handler.exception, exception));
                self.emit(Op::Copy(handler.uncaught_fault, uncaught_fault));
                self.terminate_and_enter_unreachable(Exit::Jump(handler.handler));
            }
            None => self.terminate_and_enter_unreachable(Exit::Throw(exception, uncaught_fault)),
        }
    }

    pub(super) fn create_handler(&mut self) -> UnwindTarget {
        let exception_sort = self.get_exception_sort();
        UnwindTarget {
            exception: self.create_temporary(exception_sort),
            uncaught_fault: self.create_temporary(SCALAR),
            handler: self.create_block(),
        }
    }

    /// Emits the code of `handler`. The first matching clause binds the exception and is lowered by `lower_clause`. If
    /// none matches, the exception is rethrown to the enclosing handler.
    pub(super) fn lower_catch_clauses(
        &mut self,
        handler: UnwindTarget,
        catches: &[(RecordId, LocalId)],
        mut lower_clause: impl FnMut(&mut Self, usize),
    ) {
        self.switch_to_block(handler.handler);
        let exception = self.get_register_value(handler.exception);
        for (index, &(record, local)) in catches.iter().enumerate() {
            let match_block = self.create_block();
            let next = self.create_block();
            self.branch_on_class(exception, &Type::Record(record), false, match_block, next);
            self.switch_to_block(match_block);
            self.context.flow.has_no_shared_writes &= !self.is_observed(local);
            self.emit_copy(self.context.locals[&local], exception);
            lower_clause(self, index);
            self.switch_to_block(next);
        }
        self.emit_raise(exception.operand, handler.uncaught_fault.into());
    }
}
