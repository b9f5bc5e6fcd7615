//! Lowers each atomic operation to an [`Op::Atomic`], followed by a load and a store in the same step.

use super::collections::EntryKey;
use super::memory_plan::Sharing;
use super::sorts::SortVariable;
use super::weak_memory::PendingUpdate;
use super::{Lowering, SortedOperand};
use crate::frontend::sema::model::{AtomicAccess, AtomicCall, AtomicOperation, Expr, Type};
use crate::frontend::source::Span;
use crate::ir::*;
use crate::support::arithmetic::{NumberType, Operator};

/// A target whose null and bounds checks have been emitted.
struct CheckedTarget<'e> {
    expr: &'e Expr,
    place: (Place, SortVariable),
    /// The path to the entry, if the place holds an immutable collection.
    keys: Vec<EntryKey<'e>>,
    access: AtomicAccess,
    span: Span,
    /// Set under weak memory, if the operation both reads and writes the place.
    update: Option<PendingUpdate>,
}

impl Lowering<'_> {
    pub(super) fn lower_atomic_call(&mut self, call: &AtomicCall, expr: &Expr) -> SortedOperand {
        let access @ AtomicAccess { operation, order, failure_order } = self.model.get_atomic_access(call, expr.span);
        let Some(target_expr) = &call.target else {
            self.emit(Op::Atomic(access));
            self.emit_fence(order, expr.span);
            return SortedOperand::scalar(0);
        };
        let mut unchecked = self.lower_place(target_expr);
        let operands = self.lower_expressions(&call.operands);
        let keys = std::mem::take(&mut unchecked.keys);
        let place = self.begin_place_access(unchecked).expect("an atomic target is stored in the state");
        self.emit(Op::Atomic(access));
        let is_update = operation.may_write() && (operation.has_result() || !keys.is_empty());
        let sharing = if is_update { self.classify_place(target_expr) } else { Sharing::Exempt };
        let update = self.begin_update(place, sharing, order, expr.span, operation.is_compare_and_swap());
        let target = &CheckedTarget { expr: target_expr, place, keys, access, span: expr.span, update };
        if operation == AtomicOperation::Store {
            self.emit_atomic_store(target, operands[0]);
            return SortedOperand::scalar(0);
        }
        let old = self.emit_atomic_load(target);
        let mut result = old;
        match (operation, &operands[..]) {
            (AtomicOperation::Load, _) => return old,
            (AtomicOperation::Swap, &[new]) => self.emit_atomic_store(target, new),
            (_, &[operand]) => {
                let new = self.emit_fetch_operation(operation, [old, operand], &target_expr.ty, expr.span);
                self.emit_atomic_store(target, new);
            }
            (_, &[expected, new]) => {
                self.record_operand_uses(Operator::Equal, old, expected);
                let is_equal = self.emit_word_operation(Operator::Equal, old.operand, expected.operand);
                let succeeds = self.create_scalar_variable(is_equal);
                if operation == AtomicOperation::WeakCas {
                    self.emit_if(is_equal, true, |this| {
                        let choice = this.emit_choice(2.into());
                        this.emit(Op::Binary(succeeds, Operator::Equal, NumberType::Long, choice, 0.into()));
                    });
                }
                self.emit_if(succeeds.into(), true, |this| this.emit_atomic_store(target, new));
                if let Some((update, order)) = update.zip(failure_order) {
                    self.emit_if(succeeds.into(), false, |this| this.emit_failed_update(update, order));
                }
                result = SortedOperand::scalar(succeeds);
            }
            _ => unreachable!("`{operation}` does not take {} operands", operands.len()),
        }
        self.trace_value(TraceKind::Result { is_query: false }, expr.span, Some((result, &expr.ty)), None);
        result
    }

    /// Returns the new value of a `fetchAdd`, `fetchOr` or `fetchAnd` on a target of type `ty`.
    fn emit_fetch_operation(
        &mut self,
        operation: AtomicOperation,
        [old, operand]: [SortedOperand; 2],
        ty: &Type,
        span: Span,
    ) -> SortedOperand {
        let operator = match operation {
            AtomicOperation::FetchOr => Operator::Or,
            AtomicOperation::FetchAnd => Operator::And,
            _ => Operator::Add,
        };
        let number_type = if let Type::Number(number_type, _) = *ty { number_type } else { NumberType::Int };
        self.record_operand_uses(operator, old, operand);
        let new = SortedOperand::scalar(self.emit_binary(operator, number_type, old.operand, operand.operand));
        self.emit_conversion(new, ty, ty, span)
    }

    fn emit_atomic_load(&mut self, target: &CheckedTarget) -> SortedOperand {
        self.emit_atomic_probe(target, false);
        let value = match target.update {
            Some(update) => update.old,
            None => {
                self.emit_read(target.place, self.classify_place(target.expr), Some(target.access.order), target.span)
            }
        };
        target.keys.iter().fold(value, |collection, &key| self.emit_lookup(collection.into(), key))
    }

    fn emit_atomic_store(&mut self, target: &CheckedTarget, mut value: SortedOperand) {
        self.emit_atomic_probe(target, true);
        if !target.keys.is_empty() {
            let collection = target.update.map_or_else(|| self.emit_load(target.place), |update| update.old);
            value = self.emit_entry_update(collection, &target.keys, value);
        }
        match target.update {
            Some(update) => self.emit_update(update, value),
            None => self.emit_write(
                target.place,
                self.classify_place(target.expr),
                Some(target.access.order),
                target.span,
                value,
            ),
        }
    }

    /// Two atomic operations do not race, like two accesses inside `atomic`.
    fn emit_atomic_probe(&mut self, target: &CheckedTarget, is_write: bool) {
        let was_atomic = std::mem::replace(&mut self.context.is_atomic, true);
        self.emit_place_probe(target.expr.get_assigned_place(), Ok(target.place), is_write);
        self.context.is_atomic = was_atomic;
    }
}
