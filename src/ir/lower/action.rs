//! Lowering of actions, which occur in both high-level and low-level bodies.

use super::Lowering;
use crate::frontend::sema::model::{Action, ActionKind, Expr, ExprKind, StorageRole};
use crate::ir::violation::Kind;
use crate::ir::*;

impl Lowering<'_> {
    pub(super) fn lower_action(&mut self, action: &Action) {
        self.context.anchor = action.span;
        self.trace_marker(TraceKind::Action, action.span);
        self.with_temporary_scope(|this| match &action.kind {
            ActionKind::Assign(place, value) => {
                let target = this.lower_place(place);
                let value = this.lower_expression(value);
                this.emit_assignment(target, value);
            }
            ActionKind::Assert(condition, message) => {
                this.lower_check(condition, |this| {
                    this.emit_assertion_probe(action);
                    let message = message.clone().unwrap_or_else(|| "the assertion is false".into());
                    this.emit_fault(Kind::Assertion, condition.span, FaultMessage::Text(message), &[]);
                });
                this.emit_assertion_probe(action);
            }
            ActionKind::Assume(condition) => this.lower_check(condition, |this| {
                this.emit_commit_probe();
                this.abort_transition(Exit::Dropped);
            }),
            ActionKind::Monitor(kind, lock) => this.lower_monitor_action(*kind, lock, action.span),
            ActionKind::Throw(exception) => this.lower_throw(exception, action.span),
            ActionKind::Exit => {
                this.begin_access(action.span);
                this.emit_thread_operation(MemoryOperation::End, 0.into(), action.span);
                this.terminate_and_enter_unreachable(Exit::EndThread);
            }
            ActionKind::Print { operands, recipient } => this.with_single_step(action.span, |this| {
                this.trace_marker(TraceKind::BeginOutput, action.span);
                for (index, operand) in operands.iter().enumerate() {
                    let value = this.without_tracing(|this| this.lower_expression(operand));
                    // Only a read keeps a scoped local alive. Any other stays dead in a reduced program.
                    if let ExprKind::Local(local) = operand.kind
                        && this.model.bodies[this.context.body].locals[local].role != StorageRole::Stored
                    {
                        let copy = this.create_temporary(value.sort_variable);
                        this.emit_copy(copy, value);
                    }
                    let kind = recipient
                        .filter(|_| index + 1 == operands.len())
                        .map_or(TraceKind::Output, TraceKind::Recipient);
                    this.trace_value(kind, operand.span, Some((value, &operand.ty)), None);
                }
            }),
            ActionKind::Evaluate(expr) => {
                this.lower_expression(expr);
            }
        });
    }

    fn lower_check(&mut self, condition: &Expr, on_failure: impl FnOnce(&mut Self)) {
        let (then_block, else_block) = (self.create_block(), self.create_block());
        self.lower_condition(condition, then_block, else_block);
        self.switch_to_block(else_block);
        on_failure(self);
        self.switch_to_block(then_block);
    }
}
