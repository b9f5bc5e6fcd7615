//! Emits the operations of a weak memory model. Under `sc`, and in code that no thread runs, it emits plain accesses.

use super::memory_plan::{AccessClassifier, AccessCount, Sharing};
use super::sorts::{SCALAR, SortVariable, TID};
use super::{Lowering, SortedOperand};
use crate::frontend::sema::model::{BodyId, BodyKind, Expr, MemoryOrder, Type};
use crate::frontend::source::Span;
use crate::ir::violation::Kind;
use crate::ir::*;
use crate::support::arithmetic::{Operator, Word};

type SortedPlace = (Place, SortVariable);

/// The operands of a [`MemoryFunction`] after the first three.
#[derive(Clone, Copy)]
struct MemoryOperands {
    target: Option<AccessTarget>,
    object: Operand,
    index: Operand,
    newest: Operand,
    choice: Operand,
    value: Operand,
    result_sort: SortVariable,
}

impl MemoryOperands {
    const NONE: Self = {
        let zero = Operand::Constant(0);
        Self { target: None, object: zero, index: zero, newest: zero, choice: zero, value: zero, result_sort: SCALAR }
    };

    fn from_place((place, result_sort): SortedPlace) -> Self {
        let (target, object, index) = place.to_access_target();
        Self { target: Some(target), object, index, result_sort, ..Self::NONE }
    }
}

/// A read-modify-write that has chosen the store that it reads.
#[derive(Clone, Copy)]
pub struct PendingUpdate {
    pub old: SortedOperand,
    place: SortedPlace,
    operands: MemoryOperands,
    order: MemoryOrder,
    span: Span,
}

impl<'m> Lowering<'m> {
    /// `None` if the current code is outside the memory model.
    pub(super) fn get_classifier(&self) -> Option<AccessClassifier<'m>> {
        let body = self.context.body;
        let is_covered = self.model.bodies[body].kind != BodyKind::Fun && !self.context.reads_newest;
        let plan = self.memory_plan.filter(|plan| is_covered && plan.runs_in_thread(body))?;
        Some(AccessClassifier { model: self.model, write_sets: self.write_sets, plan, body })
    }

    pub(super) fn is_tso(&self) -> bool {
        self.memory_plan.is_some_and(|plan| plan.is_tso())
    }

    pub(super) fn classify_place(&self, place: &Expr) -> Sharing {
        self.get_classifier().map_or(Sharing::Exempt, |it| it.classify_place(place.get_assigned_place()))
    }

    pub(super) fn count_accesses(&self, count: impl FnOnce(AccessClassifier) -> AccessCount) -> AccessCount {
        self.get_classifier().map(count).unwrap_or_default()
    }

    /// Runs `lower` for code that is a fence if it has an access. `span` names it, unless it is inside such code.
    pub(super) fn with_fence<T>(&mut self, span: Span, lower: impl FnOnce(&mut Self) -> T) -> T {
        let outer_span = self.context.fenced_span;
        self.context.fenced_span = outer_span.or(Some(span));
        let result = lower(self);
        self.context.fenced_span = outer_span;
        result
    }

    pub(super) fn is_fun_copy(&self, body: BodyId) -> bool {
        self.memory_plan.is_some_and(|plan| plan.find_original(body).is_some())
    }

    /// Returns whether the point of a call of `callee` must be atomic, so that `callee` is fenced too.
    pub(super) fn record_memory_call(&mut self, callee: BodyId) -> bool {
        let Some(plan) = self.get_classifier().map(|classifier| classifier.plan) else { return false };
        let is_fun_copy = self.is_fun_copy(callee);
        self.program.memory_spans.accesses.extend(is_fun_copy.then_some(self.context.anchor));
        let is_fenced = self.context.fenced_span.is_some() && (is_fun_copy || self.context.is_atomic);
        self.program
            .memory_spans
            .fenced
            .extend(self.context.fenced_span.filter(|_| is_fenced && plan.has_accesses(callee)));
        is_fenced
    }

    /// 1 if the current code is fenced, and otherwise 0.
    fn emit_fence_test(&mut self) -> Operand {
        match self.model.bodies[self.context.body].kind {
            _ if self.context.fenced_span.is_some() => 1.into(),
            BodyKind::Function => self.emit_to_temporary(SCALAR, Op::IsCalledAtomically).into(),
            _ => 0.into(),
        }
    }

    fn get_memory_place(&self) -> SortedPlace {
        (Place::Global(self.memory_plan.expect("memory is weak").memory.global), SCALAR)
    }

    fn emit_memory_function(&mut self, operation: MemoryOperation, span: Span, it: MemoryOperands) -> Vec<Register> {
        let fenced_span = self.context.fenced_span;
        self.program.memory_spans.fenced.extend(fenced_span.filter(|_| operation.is_fenceable()));
        self.program.memory_spans.accesses.push(span);
        let memory = self.emit_load(self.get_memory_place()).operand;
        let tid = self.emit_to_temporary(TID, Op::CurrentTid).into();
        let is_fenced = self.emit_fence_test();
        let arguments = [memory, tid, is_fenced, it.object, it.index, it.newest, it.choice, it.value];
        let function = MemoryFunction { operation, target: it.target, is_fenced: fenced_span.is_some(), span };
        self.emit_apply(
            PureFunction::Memory(function),
            arguments[..operation.get_argument_count()].to_vec(),
            &[SCALAR, SCALAR, it.result_sort][..operation.get_result_count()],
        )
    }

    /// Applies `operation` to the memory, and returns its value.
    fn emit_operation(&mut self, operation: MemoryOperation, span: Span, operands: MemoryOperands) -> SortedOperand {
        let results = self.emit_memory_function(operation, span, operands);
        let statuses = self.list_failure_statuses(operation, operands);
        if !statuses.is_empty() {
            let done_block = self.create_block();
            let cases: Vec<_> = statuses.iter().map(|&status| (status as Word, self.create_block())).collect();
            self.terminate_block(Exit::Switch(results[0].into(), cases.clone(), done_block));
            for (status, (_, block)) in statuses.into_iter().zip(cases) {
                self.switch_to_block(block);
                let exit = self.create_status_exit(status, span, done_block);
                self.terminate_block(exit);
            }
            self.switch_to_block(done_block);
        }
        let is_query = matches!(operation, MemoryOperation::Peek(_) | MemoryOperation::ReadConstant)
            || self.is_tso() && matches!(operation, MemoryOperation::Read(_)) && !self.may_be_fenced();
        if !is_query {
            self.emit(Op::Store(self.get_memory_place().0, results[1].into()));
        }
        self.get_register_value(results[2])
    }

    fn may_be_fenced(&self) -> bool {
        self.context.fenced_span.is_some() || self.model.bodies[self.context.body].kind == BodyKind::Function
    }

    /// The statuses other than `Done` that `operation` may return.
    fn list_failure_statuses(&self, operation: MemoryOperation, operands: MemoryOperands) -> Vec<MemoryStatus> {
        use MemoryOperation::*;
        let has_choice = operands.choice.as_register().is_some();
        if self.is_tso() {
            return Vec::from_iter(has_choice.then_some(MemoryStatus::BoundReached));
        }
        let may_race = matches!(operation, Read(_) | Write(_) | Update(_) | FailedUpdate(_) | ReadConstant | Free);
        let statuses = [
            (MemoryStatus::BoundReached, matches!(operation, Write(_) | Update(_))),
            (MemoryStatus::Inconsistent, has_choice),
            (MemoryStatus::Race, may_race),
            (MemoryStatus::TooManyViews, !matches!(operation, ReadConstant | Call | Return)),
        ];
        statuses.into_iter().filter_map(|(status, is_possible)| is_possible.then_some(status)).collect()
    }

    fn create_status_exit(&mut self, status: MemoryStatus, span: Span, done_block: BlockId) -> Exit {
        let (kind, message) = match status {
            MemoryStatus::Done | MemoryStatus::BoundReached => {
                self.emit_bound_probe(span);
                return Exit::Jump(done_block);
            }
            // Choice 0 is always consistent, so this does not disable the step.
            MemoryStatus::Inconsistent => return Exit::Blocked,
            MemoryStatus::Race => {
                (Kind::DataRace, FaultMessage::Text("a data race: nothing orders two accesses".into()))
            }
            MemoryStatus::TooManyViews => (Kind::None, FaultMessage::TooManyViews),
        };
        Exit::Fault(self.create_fault(kind, span, message), Vec::new())
    }

    /// Loads the newest value. If `choice` counts them, also chooses among the stores to read or to follow.
    fn begin_memory_access(
        &mut self,
        place: SortedPlace,
        span: Span,
        choice: Option<MemoryOperation>,
    ) -> MemoryOperands {
        let mut operands = MemoryOperands::from_place(place);
        if let Some(operation) = choice.filter(|_| self.context.fenced_span.is_none()) {
            let count = self.emit_memory_function(operation, span, operands)[0];
            operands.choice = self.emit_choice(count.into());
            self.trace_marker(TraceKind::MemoryChoice, span);
        }
        MemoryOperands { newest: self.emit_load(place).operand, ..operands }
    }

    /// Reads `place`. `order` is that of an atomic operation.
    pub(super) fn emit_read(
        &mut self,
        place: SortedPlace,
        sharing: Sharing,
        order: AccessOrder,
        span: Span,
    ) -> SortedOperand {
        match sharing {
            Sharing::Exempt => self.emit_load(place),
            Sharing::Constant => {
                self.emit_operation(MemoryOperation::ReadConstant, span, MemoryOperands::from_place(place));
                self.emit_load(place)
            }
            Sharing::Shared { is_volatile } => {
                let order = order.or(is_volatile.then_some(MemoryOrder::SeqCst));
                let has_choices = order.is_some() && !self.is_tso();
                let choice = has_choices.then_some(MemoryOperation::CountChoices { is_write: false });
                let operands = self.begin_memory_access(place, span, choice);
                self.emit_operation(MemoryOperation::Read(order), span, operands)
            }
        }
    }

    /// Writes `value` to `place`. `order` is that of an atomic operation.
    pub(super) fn emit_write(
        &mut self,
        place: SortedPlace,
        sharing: Sharing,
        order: AccessOrder,
        span: Span,
        value: SortedOperand,
    ) {
        let Sharing::Shared { is_volatile } = sharing else { return self.emit_store(place, value) };
        let order = order.or(is_volatile.then_some(MemoryOrder::SeqCst));
        let has_choices = if self.is_tso() { order != Some(MemoryOrder::SeqCst) } else { order.is_some() };
        let choice = has_choices.then_some(MemoryOperation::CountChoices { is_write: true });
        let operands = self.begin_memory_access(place, span, choice);
        self.emit_memory_store(MemoryOperation::Write(order), place, span, operands, value);
    }

    fn emit_memory_store(
        &mut self,
        operation: MemoryOperation,
        place: SortedPlace,
        span: Span,
        operands: MemoryOperands,
        value: SortedOperand,
    ) {
        self.constrain_sort(value, place.1);
        let newest = self.emit_operation(operation, span, MemoryOperands { value: value.operand, ..operands });
        self.emit_store(place, newest);
    }

    /// `None` unless `sharing` is `Shared`. If `may_fail`, it may end in [`Self::emit_failed_update`].
    pub(super) fn begin_update(
        &mut self,
        place: SortedPlace,
        sharing: Sharing,
        order: MemoryOrder,
        span: Span,
        may_fail: bool,
    ) -> Option<PendingUpdate> {
        let Sharing::Shared { .. } = sharing else { return None };
        let choice = (!self.is_tso()).then_some(MemoryOperation::CountChoices { is_write: false });
        let operands = self.begin_memory_access(place, span, choice);
        // A value that the update cannot read must not reach the range check of the new value.
        let old = self.emit_operation(MemoryOperation::Peek((!may_fail).then_some(order)), span, operands);
        Some(PendingUpdate { old, place, operands, order, span })
    }

    pub(super) fn emit_update(&mut self, update: PendingUpdate, value: SortedOperand) {
        self.emit_memory_store(
            MemoryOperation::Update(update.order),
            update.place,
            update.span,
            update.operands,
            value,
        );
    }

    pub(super) fn emit_failed_update(&mut self, update: PendingUpdate, order: MemoryOrder) {
        self.emit_operation(MemoryOperation::FailedUpdate(order), update.span, update.operands);
    }

    pub(super) fn emit_fence(&mut self, order: MemoryOrder, span: Span) {
        if self.get_classifier().is_none() || self.is_tso() && order != MemoryOrder::SeqCst {
            return;
        }
        // Other threads can run between an earlier load and the flush.
        if self.is_tso() {
            self.begin_access(span);
        }
        self.emit_operation(MemoryOperation::Fence(order), span, MemoryOperands::NONE);
    }

    /// Emits `operation`, which is about `part` of `object` and reads no value.
    pub(super) fn emit_object_operation(
        &mut self,
        operation: MemoryOperation,
        object: SortedOperand,
        part: ObjectPart,
        span: Span,
    ) {
        if self.get_classifier().is_some() {
            let place = self.create_field_place(object, part);
            self.emit_operation(operation, span, MemoryOperands::from_place(place));
        }
    }

    pub(super) fn emit_allocation_operation(&mut self, object: SortedOperand, ty: &Type) {
        if matches!(ty, Type::Record(_) | Type::Array(_)) && !self.is_tso() {
            self.emit_object_operation(MemoryOperation::Allocate, object, ObjectPart::Class, self.context.anchor);
        }
    }

    /// Emits `operation`, which is about the running thread or the thread `other_tid`.
    pub(super) fn emit_thread_operation(&mut self, operation: MemoryOperation, other_tid: Operand, span: Span) {
        if self.get_classifier().is_some() && (operation == MemoryOperation::End || !self.is_tso()) {
            self.emit_operation(operation, span, MemoryOperands { object: other_tid, ..MemoryOperands::NONE });
        }
    }

    /// Follows the start of the thread `tid`, which runs `body`. `c11` must also know of those that `init` starts.
    pub(super) fn emit_start_operation(&mut self, tid: Operand, body: BodyId, span: Span) {
        if self.memory_plan.is_some() {
            let index = Word::from(get_thread_class(body)).into();
            self.emit_operation(
                MemoryOperation::Start,
                span,
                MemoryOperands { object: tid, index, ..MemoryOperands::NONE },
            );
        }
    }

    /// Emits the `Start` of each `active` thread.
    pub(super) fn emit_initial_threads(&mut self) {
        if self.memory_plan.is_none_or(|plan| plan.is_tso()) {
            return;
        }
        for (id, body) in self.model.bodies.iter_enumerated().filter(|(_, body)| body.kind.fairness().is_some()) {
            let numbers = self.model.get_active_threads(id);
            let tid = self.create_scalar_variable(numbers.start as Word + 1);
            self.emit_counted_loop(tid, (numbers.end as Word + 1).into(), |this, _| {
                this.emit_start_operation(tid.into(), id, body.span)
            });
        }
    }

    /// As [`Self::begin_step`], for a `guard` that has `accesses`. The guard is then part of the step's body, since a
    /// read can choose a store and change the thread's view.
    pub(super) fn begin_guarded_step(
        &mut self,
        point: PointId,
        span: Span,
        deduplicates_successors: bool,
        accesses: AccessCount,
        guard: Option<impl FnOnce(&mut Self, BlockId, BlockId)>,
    ) {
        let guard = match guard {
            Some(guard) if accesses.has_any => guard,
            guard => return self.begin_step(point, span, deduplicates_successors, guard),
        };
        self.begin_step(point, span, deduplicates_successors, None::<fn(&mut Self, BlockId, BlockId)>);
        let [then_block, else_block] = [(); 2].map(|()| self.create_block());
        self.with_temporary_scope(|this| {
            let old_memory = this.emit_load(this.get_memory_place()).operand;
            this.without_interleaving(|this| guard(this, then_block, else_block));
            this.switch_to_block(else_block);
            // A read that makes the guard false is a step if it advances the view. Otherwise a thread that has missed
            // the value which it awaits would stay enabled.
            if !this.is_tso() && this.context.fenced_span.is_none() {
                let memory = this.emit_load(this.get_memory_place()).operand;
                let is_unchanged = this.emit_word_operation(Operator::Equal, memory, old_memory);
                let is_fenced = this.emit_fence_test();
                let is_blocked = this.emit_word_operation(Operator::Or, is_unchanged, is_fenced);
                this.emit_unless(is_blocked, |this| {
                    this.emit(Op::SetProgress(Progress::Final));
                    this.terminate_block(Exit::Yield(point));
                });
            }
            this.terminate_block(Exit::Blocked);
        });
        self.switch_to_block(then_block);
    }
}
