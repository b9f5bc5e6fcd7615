//! Translates a step's control flow, inlining calls and unrolling loops by constant propagation.

use std::collections::VecDeque;
use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self as clif, BlockArg, InstBuilder, MemFlagsData};
use cranelift_frontend::Switch;
use rustc_hash::{FxHashMap, FxHashSet};

use super::runtime::{DROPPED, FAILED, VmContext};
use super::translator::{AbstractValue, CodeOwner, Path, SpecializationKey, Terminated, Translator};
use crate::frontend::sema::model::BodyId;
use crate::ir::{BlockId, Exit, MAX_MERGED_ITERATIONS, Op, PointId, Register};
use crate::support::arithmetic::{Operator, Word};

/// Up to this many operations, a block gets a copy for each set of constants that reaches it.
const SPECIALIZATION_BUDGET: usize = 600;
const MAX_BLOCK_COPIES: usize = 40;
/// Past this many operations, a fun is called and not inlined.
pub const INLINING_BUDGET: usize = 2_000;
pub const MAX_OPERATIONS: usize = 40_000;
const MAX_FRAMES: usize = 64;
/// The limit on the frames of one function, not counting those that the step began with.
const MAX_INLINED_RECURSION: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Target {
    Block(BlockId),
    /// The steps that leave a point inside an atomic or invisible run.
    Point(PointId),
}

/// For each register, its value if that is the same on all paths into a block.
type KnownRegisters = Vec<Option<AbstractValue>>;

/// A native block that is specialized for `known_registers`.
struct BlockCopy {
    known_registers: KnownRegisters,
    block: clif::Block,
}

/// The state of one step's translation.
#[derive(Default)]
pub struct StepState {
    /// The block to which its finished paths jump.
    pub done_block: Option<clif::Block>,
    /// For each choice point, the block that runs its next alternative.
    pub resume_blocks: Vec<clif::Block>,
    initial_frame_count: usize,
    branches: Vec<(clif::Block, Target, Path)>,
    /// Translated after `branches`, so that most predecessors are known by then.
    joins: VecDeque<(clif::Block, Target, Path)>,
    copies: FxHashMap<(Target, SpecializationKey), Vec<BlockCopy>>,
    translated: FxHashSet<clif::Block>,
    /// The headers of loops without a compile-time bound, which gain nothing from unrolling.
    unbounded_loops: FxHashSet<Target>,
    may_loop: bool,
    operation_count: usize,
}

impl StepState {
    pub fn new(done_block: Option<clif::Block>, initial_frame_count: usize) -> Self {
        Self { done_block, initial_frame_count, ..Self::default() }
    }
}

impl Translator<'_, '_> {
    /// Translates everything from `start` on, beginning in the current block.
    pub fn translate_from(&mut self, path: Path, start: BlockId) {
        self.jump_to_block(path, start);
        while let Some((block, target, path)) =
            self.step_state.branches.pop().or_else(|| self.step_state.joins.pop_front())
        {
            self.builder.switch_to_block(block);
            self.step_state.translated.insert(block);
            match target {
                Target::Block(block) => self.translate_blocks(path, block),
                Target::Point(point) => self.continue_run(path, point),
            };
        }
    }

    /// Ends the current block with a jump to `target_block`.
    pub fn jump_to_block(&mut self, path: Path, target_block: BlockId) -> Terminated {
        let (block, arguments) = self.resolve_branch_target(path, target_block);
        self.builder.ins().jump(block, &arguments);
        Terminated
    }

    /// Returns the native block for a branch to `target_block`, with its arguments.
    fn resolve_branch_target(&mut self, path: Path, target_block: BlockId) -> (clif::Block, Vec<BlockArg>) {
        let code = &self.program.blocks[target_block];
        match (path.key.check, &code.exit) {
            (Some(check), _) if check.target_block == Some(target_block) => (check.enabled, Vec::new()),
            (_, Exit::Fault(..)) if !self.can_skip_fault(&path) => (self.bailout_block, Vec::new()),
            (_, Exit::Blocked) => (self.get_blocked_target(&path), Vec::new()),
            _ if code.is_join => self.resolve_join(path, Target::Block(target_block)),
            _ => {
                let block = self.builder.create_block();
                self.step_state.branches.push((block, Target::Block(target_block), path));
                (block, Vec::new())
            }
        }
    }

    pub fn get_blocked_target(&self, path: &Path) -> clif::Block {
        match path.key.check {
            Some(check) => check.blocked,
            // The run would have to be rolled back to the start of this step.
            None if path.key.is_continuation => self.bailout_block,
            None => self.step_state.done_block.unwrap_or(self.bailout_block),
        }
    }

    pub fn resolve_join(&mut self, mut path: Path, target: Target) -> (clif::Block, Vec<BlockArg>) {
        let program = self.program;
        match target {
            Target::Block(block) => {
                self.clear_dead_registers(&mut path, program.blocks[block].live_temporaries.iter().copied());
                path.top_frame().point = PointId::default();
            }
            Target::Point(point) => self.clear_dead_registers(
                &mut path,
                program.points[point].temporaries.iter().map(|live_register| live_register.register),
            ),
        }
        self.step_state.may_loop |= !matches!(target, Target::Block(block) if !program.blocks[block].is_loop_header);
        let mut known_registers: KnownRegisters = path
            .registers
            .iter()
            .map(|&value| Some(value).filter(|_| !matches!(value, AbstractValue::Computed(..))))
            .collect();
        let copies = self.step_state.copies.entry((target, path.key.clone())).or_default();
        let is_full = copies.len() >= MAX_BLOCK_COPIES
            || self.step_state.unbounded_loops.contains(&target)
            || self.step_state.operation_count > SPECIALIZATION_BUDGET;
        if let Some(last_copy) =
            copies.last().filter(|_| is_full && !copies.iter().any(|copy| copy.known_registers == known_registers))
        {
            known_registers
                .iter_mut()
                .zip(&last_copy.known_registers)
                .filter(|(known_value, previous_value)| known_value != previous_value)
                .for_each(|(known_value, _)| *known_value = None);
        }
        let existing_block = copies.iter().find(|copy| copy.known_registers == known_registers).map(|copy| copy.block);
        let block = existing_block.unwrap_or_else(|| self.builder.create_block());
        let block_arguments: Vec<_> = path
            .registers
            .iter()
            .zip(&known_registers)
            .filter(|(_, known)| known.is_none())
            .map(|(&value, _)| value)
            .collect();
        if existing_block.is_none() {
            let get_or_append_parameter = |known: &Option<AbstractValue>| {
                known.unwrap_or_else(|| AbstractValue::unbounded(self.builder.append_block_param(block, I64)))
            };
            path.registers = known_registers.iter().map(get_or_append_parameter).collect();
            copies.push(BlockCopy { known_registers, block });
            self.step_state.joins.push_back((block, target, path));
        } else if self.step_state.may_loop && self.step_state.translated.contains(&block) {
            // Every cycle has a jump to a block that was translated before it.
            self.consume_fuel();
        }
        (block, self.materialize_all(&block_arguments).into_iter().map(BlockArg::from).collect())
    }

    pub fn consume_fuel(&mut self) {
        let fuel = self.load_context_field(offset_of!(VmContext, fuel));
        let remaining = self.builder.ins().iadd_imm_s(fuel, -1);
        self.store_context_field(offset_of!(VmContext, fuel), remaining);
        let is_exhausted = self.builder.ins().icmp_imm_s(IntCC::SignedLessThan, remaining, 0);
        self.emit_bailout_if(is_exhausted);
    }

    pub fn clear_dead_registers(&self, path: &mut Path, live: impl Iterator<Item = Register>) {
        let live: Vec<_> = live.map(|register| (register, path.get(register.into()))).collect();
        let frame = *path.top_frame();
        path.registers[frame.base + self.program.bodies[frame.body].scratch_end..].fill(AbstractValue::Constant(0));
        live.into_iter().for_each(|(register, value)| path.set(register, value));
    }

    /// Translates `block`, and the chain of blocks that have it as their only predecessor.
    fn translate_blocks(&mut self, mut path: Path, mut block: BlockId) -> Terminated {
        let program = self.program;
        loop {
            let code = &program.blocks[block];
            self.step_state.operation_count += code.ops.iter().filter(|op| !op.is_probe()).count() + 1;
            if self.step_state.operation_count > MAX_OPERATIONS {
                return self.emit_bailout();
            }
            for (op_index, op) in code.ops.iter().enumerate() {
                if let Some(check) = path.key.check.filter(|_| op.has_effect()) {
                    return self.emit_jump(check.enabled);
                }
                if let Err(terminated) = self.translate_operation(&mut path, code, op_index) {
                    return terminated;
                }
            }
            if code.is_loop_header
                && let [Op::Binary(_, Operator::Less, _, counter, _)] = &code.ops[..]
                && path.get(*counter).as_constant().is_none()
            {
                self.step_state.unbounded_loops.insert(Target::Block(block));
            }
            block = match self.translate_exit(&mut path, &code.exit) {
                Ok(next)
                    if program.blocks[next].is_join
                        || path.key.check.is_some_and(|check| check.target_block == Some(next)) =>
                {
                    return self.jump_to_block(path, next);
                }
                Ok(next) => next,
                Err(terminated) => return terminated,
            };
        }
    }

    /// Returns the next block, if it is known at compile time.
    fn translate_exit(&mut self, path: &mut Path, exit: &Exit) -> Result<BlockId, Terminated> {
        let program = self.program;
        let is_pure = |body: BodyId| program.bodies[body].is_pure;
        match (exit, path.key.check) {
            (&Exit::Jump(target), _) => Ok(target),
            (&Exit::Branch(condition, then_block, else_block), _) => {
                let condition = path.get(condition);
                condition.to_bool().map(|holds| if holds { then_block } else { else_block }).ok_or_else(|| {
                    let condition = self.materialize(condition);
                    self.emit_branch(path, condition, then_block, else_block)
                })
            }
            (&Exit::Switch(selector, ref cases, default), _) => {
                self.translate_switch(path, path.get(selector), cases, default)
            }
            (Exit::Blocked, _) => Err(self.emit_jump(self.get_blocked_target(path))),
            (&Exit::Fault(fault, _), _) if self.can_skip_fault(path) => {
                self.emit_bailout_unless_suppressed(offset_of!(VmContext, suppressed_faults), fault.into());
                self.commit_accesses();
                Err(self.abort_transition(path, FAILED))
            }
            (Exit::Fault(..), _) => Err(self.emit_bailout()),
            (&Exit::Call(point, callee, ref arguments), check) if check.is_none() || is_pure(callee) => {
                self.translate_call(path, point, callee, &path.get_all(arguments))
            }
            (&Exit::Return(result), check) if check.is_none() || is_pure(path.top_frame().body) => {
                let result = path.get(result);
                path.pop();
                let Some(caller) = path.key.frames.last() else { return Err(self.finish_path(path, result)) };
                let continuation = program.get_continuation(caller.point);
                path.set(continuation.result, result);
                Err(self.jump_to_continuation(path, continuation.next))
            }
            (_, Some(check)) => Err(self.emit_jump(check.enabled)),
            (&Exit::BudgetCheck(cost, continue_block, exhausted_block), None) => {
                let previous_cost = self.builder.use_var(self.merged_iteration_cost);
                let merged_iteration_cost = self.builder.ins().iadd_imm_s(previous_cost, i64::from(cost));
                self.builder.def_var(self.merged_iteration_cost, merged_iteration_cost);
                let is_within_budget = self.builder.ins().icmp_imm_s(
                    IntCC::SignedLessThanOrEqual,
                    merged_iteration_cost,
                    i64::from(MAX_MERGED_ITERATIONS),
                );
                Err(self.emit_branch(path, is_within_budget, continue_block, exhausted_block))
            }
            (&Exit::Yield(point), None) => self.translate_yield(path, point),
            (&Exit::Throw(exception, origin), None) => {
                let exception = path.get(exception);
                let origin = path.get(origin);
                let unwind = loop {
                    path.pop();
                    let Some(caller) = path.key.frames.last() else { return Err(self.emit_bailout()) };
                    if let Some(unwind) = program.get_continuation(caller.point).unwind {
                        break unwind;
                    }
                };
                path.set(unwind.exception, exception);
                path.set(unwind.uncaught_fault, origin);
                Err(self.jump_to_continuation(path, unwind.handler))
            }
            (Exit::EndThread, None) => {
                path.key.frames.clear();
                Err(self.finish_path(path, AbstractValue::Constant(0)))
            }
            _ => Err(self.abort_transition(path, DROPPED)),
        }
    }

    /// The step is enabled, and has no successor.
    pub fn abort_transition(&mut self, path: &Path, abort_flag: u64) -> Terminated {
        self.record_aborted_transition(path, abort_flag == FAILED);
        self.set_abort_flag(abort_flag);
        self.emit_jump(self.step_state.done_block.unwrap_or(self.bailout_block))
    }

    pub fn set_abort_flag(&mut self, abort_flag: u64) {
        let previous_flags = self.load_context_field(offset_of!(VmContext, abort_flags));
        let updated_flags = self.builder.ins().bor_imm_s(previous_flags, abort_flag as i64);
        self.store_context_field(offset_of!(VmContext, abort_flags), updated_flags);
    }

    fn emit_branch(
        &mut self,
        path: &Path,
        condition: clif::Value,
        then_block: BlockId,
        else_block: BlockId,
    ) -> Terminated {
        let (else_target, else_arguments) = self.resolve_branch_target(path.clone(), else_block);
        let (then_target, then_arguments) = self.resolve_branch_target(path.clone(), then_block);
        self.builder.ins().brif(condition, then_target, &then_arguments, else_target, &else_arguments);
        Terminated
    }

    /// Several returns may lead to one block.
    fn jump_to_continuation(&mut self, path: &Path, target_block: BlockId) -> Terminated {
        let (block, arguments) = self.resolve_join(path.clone(), Target::Block(target_block));
        self.builder.ins().jump(block, &arguments);
        Terminated
    }

    fn translate_switch(
        &mut self,
        path: &Path,
        selector: AbstractValue,
        cases: &[(Word, BlockId)],
        default: BlockId,
    ) -> Result<BlockId, Terminated> {
        let (min, max) = selector.bounds();
        let cases: Vec<_> = cases.iter().filter(|(value, _)| (min..=max).contains(value)).collect();
        if min == max || cases.is_empty() {
            return Ok(cases.first().map_or(default, |&&(_, target)| target));
        }
        let mut targets = indexmap::IndexMap::new();
        let mut get_or_create_block = |target| *targets.entry(target).or_insert_with(|| self.builder.create_block());
        let mut switch = Switch::new();
        cases.into_iter().for_each(|&(word, target)| switch.set_entry(word as u128, get_or_create_block(target)));
        let default_block = get_or_create_block(default);
        let selector = self.materialize(selector);
        switch.emit(&mut self.builder, selector, default_block);
        for (target, block) in targets {
            self.builder.switch_to_block(block);
            self.jump_to_block(path.clone(), target);
        }
        Err(Terminated)
    }

    fn translate_call(
        &mut self,
        path: &mut Path,
        point: PointId,
        callee: BodyId,
        arguments: &[AbstractValue],
    ) -> Result<BlockId, Terminated> {
        let program = self.program;
        let frames = &path.key.frames;
        let recursion_depth =
            frames.iter().skip(self.step_state.initial_frame_count).filter(|frame| frame.body == callee).count();
        let continuation = program.get_continuation(point);
        if program.bodies[callee].is_pure
            && (recursion_depth > 0 || frames.len() >= MAX_FRAMES || self.step_state.operation_count > INLINING_BUDGET)
        {
            let is_atomic = program.points[point].is_atomic;
            let result =
                self.call_with_logging(path, is_atomic, |translator| translator.call_fun(path, callee, arguments));
            path.set(continuation.result, result);
            return Ok(continuation.next);
        }
        if recursion_depth >= MAX_INLINED_RECURSION || frames.len() >= MAX_FRAMES {
            return Err(self.emit_bailout());
        }
        self.clear_dead_registers(
            path,
            program.points[point].temporaries.iter().map(|live_register| live_register.register),
        );
        path.top_frame().point = point;
        path.push(program, callee, arguments);
        Ok(program.bodies[callee].entry)
    }

    /// A fun bails out by setting the fuel to 0.
    fn call_fun(&mut self, path: &Path, fun: BodyId, arguments: &[AbstractValue]) -> AbstractValue {
        self.called_funs.insert(fun);
        let table = self.load_context_field(offset_of!(VmContext, funs));
        let address = self.builder.ins().load(I64, MemFlagsData::trusted(), table, 8 * fun.0 as i32);
        let depth = if let CodeOwner::Fun { depth, .. } = self.owner {
            self.builder.ins().iadd_imm_s(depth, 1)
        } else {
            self.emit_constant(0)
        };
        let tid = self.get_tid();
        let mut call_arguments = vec![self.get_state_pointer(path), depth, self.materialize(tid)];
        call_arguments.extend(self.materialize_all(arguments));
        let result = self.emit_call(address, &call_arguments);
        self.consume_fuel();
        AbstractValue::unbounded(result)
    }
}
