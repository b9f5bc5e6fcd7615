//! Lowering of labels, and of the expressions with which properties observe threads.

use super::sorts::{SCALAR, SortVariable};
use super::{Lowering, SortedOperand};
use crate::frontend::sema::model::{
    AtomId, BodyId, Expr, LocalId, LocationId, RemoteReference, Statement, StatementKind, StorageRole, Type,
};
use crate::frontend::source::Span;
use crate::ir::*;
use crate::support::arithmetic::{NumberType, Operator, Word};

impl Lowering<'_> {
    /// Emits the control point of `label`. A thread leaves it with the first access of the labelled statement.
    pub(super) fn emit_label_point(&mut self, label: LocationId, span: Span) {
        if !self.context.is_atomic {
            self.mark_visible();
        }
        let point = self.program.points.next_key();
        self.begin_next_step(span);
        self.labels.entry((self.context.body, label)).or_default().push(point);
        self.context.flow.may_be_at_label =
            !self.context.is_atomic && self.write_sets.observed_labels.contains(&(self.context.body, label));
    }

    /// If the labelled statement may have made no access, makes leaving the label an access.
    pub(super) fn leave_label(&mut self) {
        if self.context.flow.may_be_at_label {
            self.mark_visible();
            self.record_observation_step(ObservationStep::Other);
        }
    }

    pub(super) fn lower_labelled_statement(&mut self, label: LocationId, span: Span, statement: &Statement) {
        use StatementKind::*;
        if let While(condition, body) = &statement.kind {
            self.lower_while(Some((label, span)), condition, body);
        } else {
            self.emit_label_point(label, span);
            let first_point = self.program.points.next_key();
            self.context.anchor = statement.span;
            self.with_temporary_scope(|this| this.lower_statement(statement));
            // Inside `atomic`, a blocked thread is past the label's own point, so the statement's first point also
            // belongs to the label.
            if matches!(statement.kind, Await(_) | Choose { .. } | Indivisible(_) | Action(_)) {
                let mut points = (first_point.0..self.program.points.next_key().0).map(PointId);
                let first_step = points.find(|point| !self.context.terminal_points.contains(point));
                self.labels.entry((self.context.body, label)).or_default().extend(first_step);
            }
        }
        if self.context.flow.may_be_at_label {
            self.program.observation_steps.push((span, ObservationStep::Other));
        }
        self.leave_label();
    }

    /// Records a read of data that no thread assigns, for [`Self::split_at_constant_read`]. Such a read needs its own
    /// step only if a property can observe that the thread has not yet reached the label after it.
    pub(super) fn record_constant_read(&mut self, span: Span) {
        if self.context.is_interleaved && !self.context.is_atomic && !self.write_sets.observed_labels.is_empty() {
            self.context.flow.constant_read = Some(span);
        }
    }

    /// Begins a new step at the recorded constant read, so that the preceding access and reaching the following label
    /// are separate steps.
    pub(super) fn split_at_constant_read(&mut self) {
        if let Some(span) = self.context.flow.constant_read.take() {
            self.begin_next_step(span);
            self.record_observation_step(ObservationStep::AfterAccess);
        }
    }

    pub(super) fn is_observed(&self, local: LocalId) -> bool {
        self.write_sets.observed_locals.contains(&(self.context.body, local))
    }

    /// Precedes a write to a local. If a property reads that local, the write is an access.
    pub(super) fn begin_local_write(&mut self, local: LocalId, span: Span) {
        if self.context.is_interleaved && self.is_observed(local) {
            self.begin_access(span);
            self.record_observation_step(if self.context.is_atomic {
                ObservationStep::Other
            } else {
                ObservationStep::AfterAccess
            });
            self.context.flow.has_no_shared_writes = false;
        }
    }

    fn record_observation_step(&mut self, kind: ObservationStep) {
        if let Some((point, index)) = self.context.step {
            let span = self.steps_mut(point)[index].span;
            self.program.observation_steps.push((span, kind));
        }
    }

    /// Emits the sum of `op` over all control points of `locations`, which are locations or labels.
    fn emit_point_sum(
        &mut self,
        locations: &[(BodyId, LocationId)],
        op: impl Fn(Register, PointId) -> Op,
    ) -> SortedOperand {
        let points =
            locations.iter().flat_map(|&(body, location)| match self.signatures[body].locations.get(location) {
                Some(&point) => vec![point],
                None => self.labels.get(&(body, location)).cloned().unwrap_or_default(),
            });
        let points: Vec<_> = points.collect();
        let counts: Vec<Operand> = points
            .into_iter()
            .map(|point| self.emit_to_temporary(SCALAR, |destination| op(destination, point)).into())
            .collect();
        SortedOperand::scalar(
            counts
                .into_iter()
                .reduce(|sum, count| self.emit_word_operation(Operator::Add, sum, count))
                .unwrap_or(0.into()),
        )
    }

    pub(super) fn lower_threads_at(&mut self, body: BodyId, location: LocationId) -> SortedOperand {
        self.emit_point_sum(&[(body, location)], Op::ThreadsAt)
    }

    /// Lowers `W[i]@l` or `W[i].x`.
    pub(super) fn lower_remote_reference(
        &mut self,
        thread: BodyId,
        index: &Expr,
        remote_reference: &RemoteReference,
        reference: &Expr,
    ) -> SortedOperand {
        let threads = self.model.get_active_threads(thread);
        let count = threads.len() as Word;
        let index = self.lower_expression(index);
        let index_sort = self.get_copy_index_sort(thread);
        self.constrain_sort(index, index_sort);
        self.record_use(index_sort, UseKind::CopyIndex(thread));
        let index = index.operand;
        self.emit_bounds_check(reference, index, count.into(), "index {0} is outside the thread's {1} copies");

        let sort_variable = self.sorts.create_variable(&reference.ty);
        let result = self.create_temporary(sort_variable);
        let join_block = self.create_block();
        let indices = if let Operand::Constant(index) = index { index.max(0)..count.min(index + 1) } else { 0..count };
        let cases: Vec<_> = indices.map(|index| (index, self.create_block())).collect();
        self.emit_copy(result, SortedOperand { operand: 0.into(), sort_variable });
        self.terminate_block(Exit::Switch(index, cases.clone(), join_block));
        for (index, block) in cases {
            self.switch_to_block(block);
            self.with_temporary_scope(|this| {
                let value = this.emit_remote_read(
                    ActiveCopy { body: thread, number: threads.start as u32 + index as u32 },
                    remote_reference,
                );
                this.emit_copy(result, value);
            });
            self.emit_jump(join_block);
        }
        self.switch_to_block(join_block);
        self.get_register_value(result)
    }

    /// The sort of the integers that identify the copies of `thread`: that of its parameter, if it has one.
    fn get_copy_index_sort(&mut self, thread: BodyId) -> SortVariable {
        let parameter = self.signatures[thread].locals.first().copied();
        let has_parameter = self.model.bodies[thread].parameter_count > 0;
        parameter.filter(|&sort_variable| has_parameter && self.sorts.is_integer(sort_variable)).unwrap_or_else(|| {
            let create_sort = || self.sorts.create_variable(&Type::Number(NumberType::Int, None));
            *self.copy_index_sorts.entry(thread).or_insert_with(create_sort)
        })
    }

    /// If the constant at `span` is the value of the variable of the property's outer quantifier, that variable's sort.
    pub(super) fn find_instance_sort(&mut self, span: Span) -> Option<SortVariable> {
        let sort_variable = self.signatures[self.context.body].locals[*self.instance_variables.get(&span)?];
        self.record_use(sort_variable, UseKind::Instance);
        Some(sort_variable)
    }

    fn emit_remote_read(&mut self, copy: ActiveCopy, remote_reference: &RemoteReference) -> SortedOperand {
        let local = match *remote_reference {
            RemoteReference::At(ref locations) => {
                return self.emit_point_sum(locations, |destination, point| Op::IsRemoteAt(destination, copy, point));
            }
            RemoteReference::Local(local) => local,
        };
        let locals = &self.model.bodies[copy.body].locals;
        let register = locals[..local].iter().filter(|earlier| earlier.role == StorageRole::Stored).count().into();
        let default = locals[local].ty.get_default_word();
        self.record_use(self.signatures[copy.body].locals[local], UseKind::Default(default, None));
        let value = self.emit_to_temporary(self.signatures[copy.body].locals[local], |destination| {
            Op::LoadRemoteLocal(destination, copy, register, default)
        });
        self.get_register_value(value)
    }

    pub(super) fn lower_atoms(&mut self, atoms: &[(AtomId, Expr)]) -> SortedOperand {
        for (atom, expr) in atoms {
            self.with_temporary_scope(|this| {
                let holds = this.lower_operand(expr);
                this.emit(Op::ObserveAtom(*atom, holds));
            });
        }
        SortedOperand::scalar(1)
    }
}
