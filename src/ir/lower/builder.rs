//! Block construction, and the placement of step boundaries in high-level bodies.

use rustc_hash::{FxHashMap, FxHashSet};
use typed_index_collections::TiVec;

use super::operations::OperationRoles;
use super::registers::RegisterAllocator;
use super::sorts::{SCALAR, SortVariable};
use super::{Lowering, MergePolicy, SortedOperand};
use crate::frontend::sema::model::{self, BodyId, BodyKind, GlobalId, LocalId, StorageRole};
use crate::frontend::source::Span;
use crate::ir::violation::Kind;
use crate::ir::*;
use crate::support::arithmetic::{NumberType, Operator, Word};

/// Data-flow facts at a position in a body. Unless noted, they hold on every path to it.
#[derive(Clone, Copy, Default)]
pub struct FlowFacts {
    /// The number of scopes, counted from the body inwards through its loops, that have had an access since entry.
    pub accessed_scopes: usize,
    /// The current transition, which may span several steps, has not modified shared state.
    pub has_no_shared_writes: bool,
    /// The progress is already [`Progress::Visible`].
    pub is_visible: bool,
    /// On some path, the thread has made no access since it stopped at a label that a property references.
    pub may_be_at_label: bool,
    /// On some path, this read of data that no thread assigns follows the last access. Set only if a label is observed.
    pub constant_read: Option<Span>,
}

impl FlowFacts {
    pub const UNKNOWN: Self = Self {
        accessed_scopes: 0,
        has_no_shared_writes: false,
        is_visible: false,
        may_be_at_label: false,
        constant_read: None,
    };
    const UNREACHABLE: Self = Self {
        accessed_scopes: usize::MAX,
        has_no_shared_writes: true,
        is_visible: true,
        may_be_at_label: false,
        constant_read: None,
    };

    fn meet(self, other: Self) -> Self {
        Self {
            accessed_scopes: self.accessed_scopes.min(other.accessed_scopes),
            has_no_shared_writes: self.has_no_shared_writes && other.has_no_shared_writes,
            is_visible: self.is_visible && other.is_visible,
            may_be_at_label: self.may_be_at_label || other.may_be_at_label,
            constant_read: self.constant_read.or(other.constant_read),
        }
    }
}

#[derive(Clone, Copy)]
pub struct LoopTargets {
    pub continue_block: BlockId,
    pub break_block: BlockId,
}

/// The lowering state of the current body.
#[derive(Default)]
pub struct BodyContext {
    pub body: BodyId,
    pub registers: RegisterAllocator,
    pub locals: FxHashMap<LocalId, Register>,
    pub scratch_globals: FxHashMap<GlobalId, Register>,
    pub block: BlockId,
    pub flow: FlowFacts,
    /// Whether other threads may run before each access.
    pub is_interleaved: bool,
    pub is_atomic: bool,
    /// The enclosing `atomic`, `<…>` or low-level step, if weak memory makes it a fence.
    pub fenced_span: Option<Span>,
    /// Whether the code is outside the memory model although a thread's body contains it.
    pub reads_newest: bool,
    /// The action, guard or property that is being lowered.
    pub anchor: Span,
    /// The control point and index of the current step, if it began in this body.
    pub step: Option<(PointId, usize)>,
    pub loops: Vec<LoopTargets>,
    pub handler: Option<UnwindTarget>,
    /// Whether some path returns without an access.
    pub may_return_without_access: bool,
    /// The points whose only step is a fault or a false `assume`.
    pub terminal_points: FxHashSet<PointId>,
    pub trace_points: Vec<(BlockId, TracePointId)>,
    pub operation_roles: OperationRoles,
}

/// Trails do not show the locals that the compiler introduces.
fn get_visible_local(body: &model::Body, local: LocalId) -> Option<LocalId> {
    Some(local).filter(|&local| !body.locals[local].name.is_empty())
}

impl BodyContext {
    pub fn new(id: BodyId, body: &model::Body, local_sorts: &TiVec<LocalId, SortVariable>) -> Self {
        let mut context =
            Self { body: id, is_atomic: body.kind == BodyKind::Setup, anchor: body.span, ..Self::default() };
        for (local, variable) in body.locals.iter_enumerated() {
            match variable.role {
                StorageRole::Stored => context.locals.insert(local, context.registers.create_local(local_sorts[local])),
                StorageRole::Scratch => {
                    context.locals.insert(local, context.registers.create_scratch(local_sorts[local]))
                }
                StorageRole::Scoped => context.locals.insert(
                    local,
                    context.registers.create_temporary(local_sorts[local], get_visible_local(body, local)),
                ),
                StorageRole::Bound => None,
            };
        }
        context
    }
}

impl Lowering<'_> {
    pub(super) fn create_block(&mut self) -> BlockId {
        self.entry_flows.push(FlowFacts::UNREACHABLE);
        self.program.blocks.push_and_get_key(Block {
            body: self.context.body,
            span: self.context.anchor,
            ops: Vec::new(),
            exit: Exit::Dropped,
            live_temporaries: Default::default(),
            is_join: false,
            is_loop_header: false,
        })
    }

    pub(super) fn switch_to_block(&mut self, block: BlockId) {
        self.context.block = block;
        self.context.flow = self.entry_flows[block];
    }

    /// Jumps to the loop header `header`, and makes it the current block.
    pub(super) fn enter_loop(&mut self, header: BlockId) {
        self.emit_jump(header);
        self.switch_to_block(header);
        self.program.blocks[header].is_loop_header = true;
        let accessed_scopes = self.context.flow.accessed_scopes.min(self.context.loops.len() + 1);
        self.context.flow =
            FlowFacts { accessed_scopes, has_no_shared_writes: false, is_visible: false, ..self.context.flow };
    }

    pub(super) fn emit(&mut self, op: Op) {
        self.context.flow.has_no_shared_writes &= !matches!(op, Op::Store(..) | Op::StartThread(..));
        let block = &mut self.program.blocks[self.context.block];
        if matches!(op, Op::Load(..) | Op::Store(..)) {
            block.span = self.context.anchor;
        }
        block.ops.push(op);
    }

    pub(super) fn propagate_flow(&mut self, block: BlockId) {
        self.entry_flows[block] = self.entry_flows[block].meet(self.context.flow);
    }

    /// Terminates the current block. Call [`Self::switch_to_block`] before emitting more code.
    pub(super) fn terminate_block(&mut self, exit: Exit) {
        let exit = match exit {
            Exit::Branch(Operand::Constant(word), then_block, else_block) => {
                Exit::Jump(if word != 0 { then_block } else { else_block })
            }
            exit => exit,
        };
        exit.targets().into_iter().for_each(|target| self.propagate_flow(target));
        if let (Exit::Blocked, Some((point, index))) = (&exit, self.context.step) {
            self.steps_mut(point)[index].may_block = true;
        }
        self.program.blocks[self.context.block].exit = exit;
    }

    /// Terminates the current block, and switches to a new unreachable block for any code that follows.
    pub(super) fn terminate_and_enter_unreachable(&mut self, exit: Exit) {
        self.terminate_block(exit);
        let unreachable = self.create_block();
        self.switch_to_block(unreachable);
    }

    pub(super) fn emit_jump(&mut self, destination: BlockId) {
        self.terminate_block(Exit::Jump(destination));
    }

    /// Branches on `condition` and continues on the true side. `otherwise` emits and terminates the false side.
    pub(super) fn emit_unless(&mut self, condition: Operand, otherwise: impl FnOnce(&mut Self)) {
        if matches!(condition, Operand::Constant(word) if word != 0) {
            return;
        }
        let then_block = self.create_block();
        let else_block = self.create_block();
        self.terminate_block(Exit::Branch(condition, then_block, else_block));
        self.switch_to_block(else_block);
        otherwise(self);
        self.switch_to_block(then_block);
    }

    /// Emits a loop that runs `body` and increments `counter` while `counter < end`.
    pub(super) fn emit_counted_loop(
        &mut self,
        counter: Register,
        end: Operand,
        body: impl FnOnce(&mut Self, LoopTargets),
    ) {
        let header = self.create_block();
        let body_block = self.create_block();
        let continue_block = self.create_block();
        let break_block = self.create_block();
        self.enter_loop(header);
        let is_in_range = self.emit_word_operation(Operator::Less, counter, end);
        self.terminate_block(Exit::Branch(is_in_range, body_block, break_block));
        self.switch_to_block(body_block);
        body(self, LoopTargets { continue_block, break_block });
        self.emit_jump(continue_block);
        self.switch_to_block(continue_block);
        self.emit(Op::Binary(counter, Operator::Add, NumberType::Long, counter.into(), 1.into()));
        self.emit_jump(header);
        self.switch_to_block(break_block);
    }

    pub(super) fn create_temporary(&mut self, sort_variable: SortVariable) -> Register {
        self.context.registers.create_temporary(sort_variable, None)
    }

    /// Emits `op(temporary)` for a new temporary of sort `sort_variable`, and returns the temporary.
    pub(super) fn emit_to_temporary(
        &mut self,
        sort_variable: SortVariable,
        op: impl FnOnce(Register) -> Op,
    ) -> Register {
        let destination = self.create_temporary(sort_variable);
        self.emit(op(destination));
        destination
    }

    pub(super) fn create_scalar_variable(&mut self, initial: impl Into<Operand>) -> Register {
        self.emit_to_temporary(SCALAR, |destination| Op::Copy(destination, initial.into()))
    }

    pub(super) fn emit_binary(
        &mut self,
        operator: Operator,
        number_type: NumberType,
        left: Operand,
        right: Operand,
    ) -> Operand {
        match (left, right) {
            (Operand::Constant(left), Operand::Constant(right)) => operator.apply(number_type, left, right).into(),
            _ => self
                .emit_to_temporary(SCALAR, |destination| Op::Binary(destination, operator, number_type, left, right))
                .into(),
        }
    }

    /// Emits a 64-bit operation, for the checks and bookkeeping that lowering adds.
    pub(super) fn emit_word_operation(
        &mut self,
        operator: Operator,
        left: impl Into<Operand>,
        right: impl Into<Operand>,
    ) -> Operand {
        self.emit_binary(operator, NumberType::Long, left.into(), right.into())
    }

    pub(super) fn record_use(&mut self, sort_variable: SortVariable, usage: UseKind) {
        let applies_to_value_types = matches!(usage, UseKind::Default(..));
        if self.sorts.is_integer(sort_variable) || applies_to_value_types && self.sorts.is_value(sort_variable) {
            self.program.uses.push(IntegerUse {
                subject: sort_variable,
                kind: usage,
                body: self.context.body,
                span: self.context.anchor,
            });
        }
    }

    /// Records that `value` is stored in, or compared with, a word of sort `sort_variable`.
    pub(super) fn constrain_sort(&mut self, value: SortedOperand, sort_variable: SortVariable) {
        match (value.operand, value.sort_variable) {
            (Operand::Constant(word), SCALAR) => self.record_use(sort_variable, UseKind::Constant(word)),
            (_, SCALAR) => self.record_use(sort_variable, UseKind::Computed),
            (_, value_sort) if sort_variable == SCALAR => self.record_use(value_sort, UseKind::Computed),
            (_, value_sort) => self.unify_sorts(value_sort, sort_variable),
        }
    }

    pub(super) fn unify_sorts(&mut self, first: SortVariable, second: SortVariable) {
        self.sorts.unify(first, second);
        if self.program.merged_types.is_none() {
            let span = self.context.anchor;
            self.program.merged_types = self.sorts.find_merged_types().map(|types| MergedTypes { types, span });
        }
    }

    pub(super) fn emit_copy(&mut self, destination: Register, value: SortedOperand) {
        self.constrain_sort(value, self.context.registers.get_sort_variable(destination));
        self.emit(Op::Copy(destination, value.operand));
    }

    pub(super) fn get_register_value(&self, register: Register) -> SortedOperand {
        SortedOperand { operand: register.into(), sort_variable: self.context.registers.get_sort_variable(register) }
    }

    /// Allocates a register for a variable bound by `for`, `with`, `let`, a quantifier or `m -> e`, and copies `value` to it.
    pub(super) fn bind_local(&mut self, local: LocalId, value: SortedOperand) -> Register {
        let visible_local = get_visible_local(&self.model.bodies[self.context.body], local);
        let register =
            self.context.registers.create_temporary(self.signatures[self.context.body].locals[local], visible_local);
        self.context.locals.insert(local, register);
        self.emit_copy(register, value);
        register
    }

    /// Runs `lower`, and then releases the temporaries that it allocated.
    pub(super) fn with_temporary_scope(&mut self, lower: impl FnOnce(&mut Self)) {
        let live_count = self.context.registers.live_count;
        lower(self);
        self.context.registers.live_count = live_count;
    }

    pub(super) fn create_point(&mut self, span: Span, kind: PointKind) -> PointId {
        self.program.add_point(self.context.body, span, self.context.is_atomic, kind)
    }

    pub(super) fn steps_mut(&mut self, point: PointId) -> &mut Vec<Step> {
        let (control_point, _) = &mut self.program.points[point];
        match &mut control_point.kind {
            PointKind::Steps(steps) => steps,
            PointKind::Call(_) => unreachable!("a call has no steps"),
        }
    }

    /// Ends the step, and returns the control point for the following steps.
    pub(super) fn emit_yield(&mut self, span: Span) -> PointId {
        let point = self.create_point(span, PointKind::Steps(Vec::new()));
        self.terminate_block(Exit::Yield(point));
        point
    }

    /// Adds a step to `point` and switches to its body. `guard` branches to its first block argument if the step is
    /// enabled, and otherwise to its second.
    pub(super) fn begin_step(
        &mut self,
        point: PointId,
        span: Span,
        deduplicates_successors: bool,
        guard: Option<impl FnOnce(&mut Self, BlockId, BlockId)>,
    ) {
        // Inside `atomic` or an invisible sequence the transition continues through `point`, so earlier writes count.
        let may_be_invisible = self.write_sets.has_invisible_calls && !self.context.flow.is_visible;
        let (control_point, _) = &self.program.points[point];
        let begins_transition = !control_point.is_atomic && !may_be_invisible;
        let flow = FlowFacts {
            has_no_shared_writes: self.context.flow.has_no_shared_writes || begins_transition,
            is_visible: false,
            ..self.context.flow
        };
        let body = self.create_block();
        self.context.step = None;
        let guard = guard.map(|guard| {
            let start = self.create_block();
            let blocked = self.create_block();
            self.switch_to_block(start);
            self.without_interleaving(|this| this.with_temporary_scope(|this| guard(this, body, blocked)));
            self.switch_to_block(blocked);
            self.terminate_block(Exit::Blocked);
            start
        });
        let steps = self.steps_mut(point);
        steps.push(Step { span, guard, body, may_block: false, deduplicates_successors, variant: 0 });
        self.context.step = Some((point, steps.len() - 1));
        self.switch_to_block(body);
        self.context.flow = flow;
    }

    /// Ends the step and begins an unguarded one.
    pub(super) fn begin_next_step(&mut self, span: Span) {
        let point = self.emit_yield(span);
        self.begin_step(point, span, true, None::<fn(&mut Self, BlockId, BlockId)>);
    }

    pub(super) fn mark_visible(&mut self) {
        if !self.context.flow.is_visible {
            self.emit(Op::SetProgress(Progress::Visible));
        }
        self.context.flow.is_visible = true;
        self.context.flow.accessed_scopes = usize::MAX;
        self.context.flow.may_be_at_label = false;
        self.context.flow.constant_read = None;
    }

    /// Must precede every shared access. In interleaved code outside `atomic`, it begins a new step.
    pub(super) fn begin_access(&mut self, span: Span) {
        if self.context.is_interleaved {
            if !self.context.is_atomic {
                self.begin_next_step(span);
            }
            self.mark_visible();
        }
    }

    /// Runs `lower` as one access that may block, and that therefore begins a step even inside `atomic`.
    pub(super) fn with_single_step<T>(&mut self, span: Span, lower: impl FnOnce(&mut Self) -> T) -> T {
        if self.context.is_interleaved {
            self.begin_next_step(span);
            self.mark_visible();
        }
        self.without_interleaving(lower)
    }

    pub(super) fn without_interleaving<T>(&mut self, lower: impl FnOnce(&mut Self) -> T) -> T {
        let was_interleaved = std::mem::replace(&mut self.context.is_interleaved, false);
        let result = lower(self);
        self.context.is_interleaved = was_interleaved;
        result
    }

    /// Ends the transition without a successor. If it may have written shared state, a step boundary is inserted first,
    /// so that other threads can observe the writes.
    pub(super) fn abort_transition(&mut self, exit: Exit) {
        let is_assume = matches!(exit, Exit::Dropped);
        let is_merged = match self.merge_policy {
            MergePolicy::Maximal => self.context.flow.has_no_shared_writes,
            MergePolicy::ExceptAssume => self.context.flow.has_no_shared_writes && !is_assume,
            MergePolicy::None => false,
        };
        if !is_merged && self.context.is_interleaved && !self.context.is_atomic {
            // Without an access, a yield would neither end an invisible sequence nor leave a label.
            if is_assume && (self.write_sets.has_invisible_calls || !self.write_sets.observed_labels.is_empty()) {
                self.mark_visible();
            }
            let step = self.context.step;
            self.context.terminal_points.insert(self.program.points.next_key());
            self.begin_access(self.context.anchor);
            self.context.step = step;
        }
        self.terminate_block(exit);
    }

    pub(super) fn create_fault(&mut self, kind: Kind, span: Span, message: FaultMessage) -> FaultId {
        self.program.faults.push_and_get_key(Fault { kind, span, anchor: self.context.anchor, message })
    }

    pub(super) fn emit_fault(&mut self, kind: Kind, span: Span, message: FaultMessage, operands: &[Operand]) {
        let fault = self.create_fault(kind, span, message);
        self.abort_transition(Exit::Fault(fault, operands.to_vec()));
    }

    /// Emits a fault that is raised if `condition` is false.
    pub(super) fn emit_check(
        &mut self,
        condition: Operand,
        kind: Kind,
        span: Span,
        message: &str,
        operands: &[Operand],
    ) {
        self.emit_unless(condition, |this| {
            this.emit_fault(kind, span, FaultMessage::Numbers(message.into()), operands)
        });
    }

    /// Emits the test `value >= low && value <upper_operator> high`.
    pub(super) fn emit_range_test(
        &mut self,
        value: Operand,
        low: Word,
        upper_operator: Operator,
        high: Operand,
    ) -> Operand {
        let satisfies_low = self.emit_word_operation(Operator::GreaterOrEqual, value, low);
        let satisfies_high = self.emit_word_operation(upper_operator, value, high);
        if satisfies_low == 1.into() {
            satisfies_high
        } else {
            self.emit_word_operation(Operator::And, satisfies_low, satisfies_high)
        }
    }
}

impl SortedOperand {
    pub fn scalar(operand: impl Into<Operand>) -> Self {
        Self { operand: operand.into(), sort_variable: SCALAR }
    }
}
