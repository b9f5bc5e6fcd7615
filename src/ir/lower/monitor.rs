//! Lowers monitor operations to loads and stores of an owner, a lock count and a waiter row.

use super::sorts::{SCALAR, TID};
use super::{Lowering, SortedOperand};
use crate::frontend::sema::model::{Expr, MemoryOrder, MonitorAction, MonitorTest};
use crate::frontend::source::Span;
use crate::ir::violation::Kind;
use crate::ir::*;
use crate::support::arithmetic::Operator::{self, *};
use crate::support::arithmetic::{NumberType, Word};

const NOTIFIED: Word = 1;

impl Lowering<'_> {
    pub(super) fn lower_monitor_test(&mut self, test: MonitorTest, expr: &Expr, span: Span) -> SortedOperand {
        let lock = self.lower_object(expr);
        self.begin_access(span);
        self.emit_monitor_marker(Monitor::Test(test), lock, expr);
        let current_tid = self.emit_current_tid();
        SortedOperand::scalar(match test {
            MonitorTest::LockAvailable => self.emit_availability_test(lock, current_tid),
            MonitorTest::HasLock => self.emit_owner_test(lock, current_tid),
            MonitorTest::WasNotified => {
                let entry = self.create_waiter_place(lock, current_tid);
                let entry = self.emit_load(entry).operand;
                self.emit_word_operation(And, entry, NOTIFIED)
            }
        })
    }

    pub(super) fn lower_monitor_action(&mut self, action: MonitorAction, expr: &Expr, span: Span) {
        let lock = self.lower_object(expr);
        self.with_single_step(span, |this| {
            this.emit_monitor_marker(Monitor::Action(action), lock, expr);
            let current_tid = this.emit_current_tid();
            if !matches!(action, MonitorAction::Lock | MonitorAction::Unwait) {
                let owns = this.emit_owner_test(lock, current_tid);
                this.emit_check(owns, Kind::IllegalMonitorState, span, "the thread does not hold this lock", &[]);
            }
            match action {
                MonitorAction::Lock => {
                    let available = this.emit_availability_test(lock, current_tid);
                    this.emit_unless(available, |this| this.terminate_block(Exit::Blocked));
                    let count = this.emit_lock_count_operation(lock, Add, 1);
                    this.store_lock_state(lock, current_tid, count);
                }
                MonitorAction::Unlock => {
                    let count = this.emit_lock_count_operation(lock, Subtract, 1);
                    let still_held = this.emit_word_operation(NotEqual, count, 0);
                    let owner = this.emit_word_operation(Multiply, current_tid, still_held);
                    this.store_lock_state(lock, owner, count);
                }
                MonitorAction::Wait => {
                    let saved = this.emit_lock_count_operation(lock, ShiftLeft, 1);
                    let entry = this.create_waiter_place(lock, current_tid);
                    this.emit_store(entry, SortedOperand::scalar(saved));
                    this.store_lock_state(lock, 0.into(), 0.into());
                }
                MonitorAction::Unwait => this.emit_unwait(lock, current_tid, span),
                MonitorAction::Notify => this.emit_notify_one(lock),
                MonitorAction::NotifyAll => {
                    this.emit_waiter_loop(lock, |this, place, entry| this.emit_notify(place, entry))
                }
            }
            let order = match action {
                MonitorAction::Lock | MonitorAction::Unwait => MemoryOrder::Acquire,
                MonitorAction::Unlock | MonitorAction::Wait => MemoryOrder::Release,
                MonitorAction::Notify | MonitorAction::NotifyAll => MemoryOrder::Relaxed,
            };
            this.emit_object_operation(MemoryOperation::Synchronize(order), lock, ObjectPart::Owner, span);
        });
    }

    fn emit_monitor_marker(&mut self, operation: Monitor, lock: SortedOperand, expr: &Expr) {
        self.emit_dereference_checks(lock, expr);
        let (owner, _) = self.create_column(lock, ObjectPart::Owner);
        self.emit(Op::Monitor(operation, owner, lock.operand));
    }

    fn emit_current_tid(&mut self) -> Operand {
        self.emit_to_temporary(TID, Op::CurrentTid).into()
    }

    fn emit_owner_test(&mut self, lock: SortedOperand, tid: Operand) -> Operand {
        let owner = self.load_field(lock, ObjectPart::Owner).operand;
        self.emit_word_operation(Equal, owner, tid)
    }

    fn emit_availability_test(&mut self, lock: SortedOperand, current_tid: Operand) -> Operand {
        let is_free = self.emit_owner_test(lock, 0.into());
        let is_owner = self.emit_owner_test(lock, current_tid);
        self.emit_word_operation(Or, is_free, is_owner)
    }

    fn emit_lock_count_operation(&mut self, lock: SortedOperand, operator: Operator, operand: Word) -> Operand {
        let count = self.load_field(lock, ObjectPart::LockCount).operand;
        self.emit_word_operation(operator, count, operand)
    }

    pub(super) fn store_lock_state(&mut self, lock: SortedOperand, owner: Operand, count: Operand) {
        self.store_field(lock, ObjectPart::Owner, SortedOperand::scalar(owner));
        self.store_field(lock, ObjectPart::LockCount, SortedOperand::scalar(count));
    }

    fn create_waiter_place(&mut self, lock: SortedOperand, current_tid: Operand) -> (Place, super::SortVariable) {
        let thread_number = self.emit_word_operation(Subtract, current_tid, 1);
        self.create_element_place(lock, ObjectPart::Waiters, thread_number)
    }

    fn emit_unwait(&mut self, lock: SortedOperand, current_tid: Operand, span: Span) {
        let place = self.create_waiter_place(lock, current_tid);
        let entry = self.emit_load(place).operand;
        self.emit_check(entry, Kind::IllegalMonitorState, span, "the thread has not waited on this lock", &[]);
        let notified = self.emit_word_operation(And, entry, NOTIFIED);
        let is_free = self.emit_owner_test(lock, 0.into());
        let can_reacquire = self.emit_word_operation(And, notified, is_free);
        self.emit_unless(can_reacquire, |this| this.terminate_block(Exit::Blocked));
        self.emit_store(place, SortedOperand::scalar(0));
        let count = self.emit_word_operation(ShiftRight, entry, 1);
        self.store_lock_state(lock, current_tid, count);
    }

    /// Emits a loop that runs `visit` on the entry of each waiting thread that has not been notified.
    fn emit_waiter_loop(&mut self, lock: SortedOperand, visit: impl FnOnce(&mut Self, Place, Operand)) {
        let (column, _) = self.create_column(lock, ObjectPart::Waiters);
        let end = self.emit_to_temporary(SCALAR, |destination| Op::RowExtent(destination, column, lock.operand));
        let thread_number = self.create_scalar_variable(0);
        self.emit_counted_loop(thread_number, end.into(), |this, loop_targets| {
            let (place, sort) = this.create_element_place(lock, ObjectPart::Waiters, thread_number.into());
            let entry = this.emit_load((place, sort)).operand;
            let notified = this.emit_word_operation(And, entry, NOTIFIED);
            let present = this.emit_word_operation(NotEqual, entry, 0);
            let unnotified = this.emit_word_operation(Equal, notified, 0);
            let waiting = this.emit_word_operation(And, present, unnotified);
            this.emit_unless(waiting, |this| this.emit_jump(loop_targets.continue_block));
            visit(this, place, entry);
        });
    }

    fn emit_notify(&mut self, place: Place, entry: Operand) {
        let notified = self.emit_word_operation(Or, entry, NOTIFIED);
        self.emit(Op::Store(place, notified));
    }

    fn emit_notify_one(&mut self, lock: SortedOperand) {
        let exit_block = self.create_block();
        let waiter_count = self.create_scalar_variable(0);
        self.emit_waiter_loop(lock, |this, _, _| {
            this.emit(Op::Binary(waiter_count, Add, NumberType::Long, waiter_count.into(), 1.into()))
        });
        self.emit_unless(waiter_count.into(), |this| this.emit_jump(exit_block));
        let to_skip = self.emit_to_temporary(SCALAR, |destination| Op::Choose(destination, waiter_count.into()));
        self.emit_waiter_loop(lock, |this, place, entry| {
            this.emit_unless(to_skip.into(), |this| {
                this.emit_notify(place, entry);
                this.emit_jump(exit_block);
            });
            this.emit(Op::Binary(to_skip, Subtract, NumberType::Long, to_skip.into(), 1.into()));
        });
        self.emit_jump(exit_block);
        self.switch_to_block(exit_block);
    }
}
