//! Lowers `free`, the checks for a use after it, and the reuse of freed objects by `new`.
//!
//! A freed object stays in the state, with its content cleared, while a dangling reference to it exists. After that it
//! is garbage, and reusing it could not be distinguished from a fresh allocation.

use super::heap::get_element_type;
use super::sorts::SCALAR;
use super::{Lowering, SortedOperand};
use crate::frontend::sema::model::{Expr, Type};
use crate::frontend::source::Span;
use crate::ir::violation::Kind;
use crate::ir::*;
use crate::support::arithmetic::{NumberType, Operator, Word};

impl Lowering<'_> {
    /// Emits the checks that `object`, the value of `expr`, is neither `null` nor freed.
    pub(super) fn emit_dereference_checks(&mut self, object: SortedOperand, expr: &Expr) {
        self.emit_null_check(object, expr);
        if self.write_sets.may_be_freed(&expr.ty) {
            self.emit_allocated_check(object, Kind::UseAfterFree, expr.span, "this object has been freed");
        }
    }

    /// Precedes a read of the length or the class of `object`, which is an access only if `object` may be freed.
    pub(super) fn begin_header_access(&mut self, object: &Expr) {
        if self.write_sets.may_be_freed(&object.ty) {
            self.begin_access(object.span);
        }
    }

    fn emit_allocated_check(&mut self, object: SortedOperand, kind: Kind, span: Span, message: &str) {
        let is_freed = self.load_field(object, ObjectPart::Freed).operand;
        let is_allocated = self.emit_word_operation(Operator::Equal, is_freed, 0);
        self.emit_check(is_allocated, kind, span, message, &[]);
    }

    pub(super) fn lower_free(&mut self, expr: &Expr, span: Span) {
        let object = self.lower_object(expr);
        self.begin_access(span);
        self.emit_null_check(object, expr);
        self.emit_allocated_check(object, Kind::DoubleFree, expr.span, "this object has already been freed");
        self.emit_object_operation(MemoryOperation::Free, object, ObjectPart::Class, span);
        self.store_field(object, ObjectPart::Freed, SortedOperand::scalar(1));
        if self.write_sets.locks_records {
            self.store_lock_state(object, 0.into(), 0.into());
        }
        let Type::Record(record) = expr.ty else { return self.clear_elements(object, get_element_type(&expr.ty)) };
        let join_block = self.create_block();
        for class in self.descendants[&record].clone() {
            let [class_block, next_block] = [(); 2].map(|()| self.create_block());
            self.branch_on_class(object, &Type::Record(class), true, class_block, next_block);
            self.switch_to_block(class_block);
            for &field in &self.model.records[class].fields {
                let place = self.create_field_place(object, ObjectPart::Field(field));
                self.clear_place(place, self.model.fields[field].ty.get_default_word());
            }
            self.emit_jump(join_block);
            self.switch_to_block(next_block);
        }
        self.emit_jump(join_block);
        self.switch_to_block(join_block);
    }

    fn clear_elements(&mut self, array: SortedOperand, element: &Type) {
        let length = self.load_field(array, ObjectPart::Length(element.clone())).operand;
        let index = self.create_scalar_variable(0);
        self.emit_counted_loop(index, length, |this, _| {
            let place = this.create_element_place(array, ObjectPart::Elements(element.clone()), index.into());
            // A new array has zeros, whatever the default of its elements.
            this.clear_place(place, 0);
        });
    }

    fn clear_place(&mut self, (place, sort_variable): (Place, super::SortVariable), word: Word) {
        self.record_use(sort_variable, UseKind::Default(word, None));
        self.emit(Op::Store(place, word.into()));
    }

    /// Precedes the allocation of a `ty`. If that may reuse an object, it joins the transition of the next access, where
    /// it can reuse whatever another thread has freed since the previous one.
    pub(super) fn begin_allocation(&mut self, ty: &Type, span: Span) {
        let is_reusable =
            std::iter::successors(Some(ty), |ty| if let Type::Array(inner) = ty { Some(inner) } else { None })
                .any(|ty| self.write_sets.may_be_freed(ty));
        if is_reusable && self.context.is_interleaved && !self.context.is_atomic {
            self.begin_next_step(span);
        }
    }

    /// Chooses between `allocate` and each freed object of `class`, to which it assigns `fields`. `object` gives the sort.
    pub(super) fn emit_allocation_or_reuse(
        &mut self,
        object: SortedOperand,
        class: Word,
        fields: &[(ColumnId, Operand)],
        allocate: impl FnOnce(&mut Self) -> Register,
    ) -> Register {
        let result = self.create_temporary(object.sort_variable);
        let [fresh_block, join_block] = [(); 2].map(|()| self.create_block());
        let freed_count = self.create_scalar_variable(0);
        self.emit_freed_object_loop(object, class, |this, _| {
            this.emit(Op::Binary(freed_count, Operator::Add, NumberType::Long, freed_count.into(), 1.into()))
        });
        self.emit_unless(freed_count.into(), |this| this.emit_jump(fresh_block));
        let choice_count = self.emit_word_operation(Operator::Add, freed_count, 1);
        let remaining = self.emit_to_temporary(SCALAR, |destination| Op::Choose(destination, choice_count));
        self.trace_marker(TraceKind::Allocation, self.context.anchor);
        self.emit_unless(remaining.into(), |this| this.emit_jump(fresh_block));
        self.emit_freed_object_loop(object, class, |this, candidate| {
            this.emit(Op::Binary(remaining, Operator::Subtract, NumberType::Long, remaining.into(), 1.into()));
            this.emit_unless(remaining.into(), |this| {
                let (place, _) = this.create_field_place(candidate, ObjectPart::Freed);
                this.emit_access_probe(place, this.context.anchor, false);
                this.emit(Op::Store(place, 0.into()));
                for &(column, value) in fields {
                    this.emit(Op::Store(Place::Field(column, candidate.operand), value));
                }
                this.emit(Op::Copy(result, candidate.operand));
                this.emit_jump(join_block);
            });
        });
        self.emit_jump(fresh_block);
        self.switch_to_block(fresh_block);
        let fresh = allocate(self);
        self.emit(Op::Copy(result, fresh.into()));
        self.emit_jump(join_block);
        self.switch_to_block(join_block);
        result
    }

    /// Emits a loop that runs `visit` on each freed object of `class` in the region of `object`.
    fn emit_freed_object_loop(
        &mut self,
        object: SortedOperand,
        class: Word,
        visit: impl FnOnce(&mut Self, SortedOperand),
    ) {
        let (column, _) = self.create_column(object, ObjectPart::Freed);
        let object_count = self.emit_to_temporary(SCALAR, |destination| Op::ObjectCount(destination, column));
        let end = self.emit_word_operation(Operator::Add, object_count, 1);
        let number = self.create_scalar_variable(1);
        self.emit_counted_loop(number, end, |this, loop_targets| {
            let candidate = SortedOperand { operand: number.into(), ..object };
            let is_freed = this.load_field(candidate, ObjectPart::Freed).operand;
            let candidate_class = this.load_field(candidate, ObjectPart::Class).operand;
            let has_class = this.emit_word_operation(Operator::Equal, candidate_class, class);
            let is_reusable = this.emit_word_operation(Operator::And, is_freed, has_class);
            this.emit_unless(is_reusable, |this| this.emit_jump(loop_targets.continue_block));
            visit(this, candidate);
        });
    }
}
