//! The beginning and end of a transition, and the steps inside an atomic or invisible run.

use std::mem::offset_of;

use cranelift_codegen::ir::InstBuilder;
use cranelift_codegen::ir::types::I64;
use cranelift_frontend::Switch;

use super::backtracking::Alternatives;
use super::control_flow::{StepState, Target};
use super::references::ReferenceChange;
use super::runtime::{self, VmContext};
use super::translator::{AbstractValue, CodeOwner, EnablednessCheck, Frame, Path, Terminated, Translator};
use crate::frontend::sema::model::{Code, PropertyKind};
use crate::ir::{BlockId, PointId, Progress, Step};
use crate::state::codec::RegisterCursor;
use crate::state::value_profile::CallStack;
use crate::support::arithmetic::Word;

impl<'t> Translator<'_, 't> {
    /// Returns the frames of `thread` in the parent for `call_stack_index`, and the slots that they occupy.
    pub fn load_frames(&self, thread: usize, call_stack_index: usize) -> Option<(Path, RegisterCursor<'t>)> {
        let program = self.program;
        let mut path = Path::empty();
        let mut cursor = RegisterCursor::new(&self.layout.slots.threads[thread]);
        for &point in &self.layout.profile.threads[thread].call_stacks[call_stack_index] {
            let body = program.points[point].body;
            path.key.frames.push(Frame { body, point, base: path.registers.len() });
            path.registers.resize(path.registers.len() + program.bodies[body].frame_size, AbstractValue::Constant(0));
            for live_register in program.get_live_registers(point) {
                path.set(live_register.register, AbstractValue::stored(cursor.next_slot(live_register.sort)?));
            }
        }
        Some((path, cursor))
    }

    /// If a constraint is false, drops the transition of the thread at `path` and jumps to `done_block`.
    pub fn translate_cut_off(&mut self, path: &Path, done_block: cranelift_codegen::ir::Block) {
        let [cut_off_block, expand_block] = [(); 2].map(|()| self.builder.create_block());
        let flags = self.load_context_field(offset_of!(VmContext, abort_flags));
        let is_cut_off = self.builder.ins().band_imm_s(flags, runtime::CUT_OFF as i64);
        self.builder.ins().brif(is_cut_off, cut_off_block, &[], expand_block, &[]);
        self.enter_sealed_block(cut_off_block);
        self.step_state = StepState::new(Some(done_block), path.key.frames.len());
        self.abort_transition(path, runtime::DROPPED);
        self.enter_sealed_block(expand_block);
    }

    /// Emits every transition that begins with `step`.
    pub fn translate_first_step(&mut self, path: Path, step: &Step) {
        let done_block = self.builder.create_block();
        let deduplicates_successors = step.deduplicates_successors || path.is_atomic(self.program);
        let first_successor = self.builder.use_var(self.output_cursor);
        let zero = self.emit_constant(0);
        self.builder.def_var(self.merged_iteration_cost, zero);
        self.clear_choice_stack();
        self.step_state = StepState::new(Some(done_block), path.key.frames.len());
        self.translate_from(path, step.guard.unwrap_or(step.body));
        self.builder.switch_to_block(done_block);
        if !self.step_state.resume_blocks.is_empty() {
            self.emit_backtracking(deduplicates_successors);
            if deduplicates_successors {
                let output_cursor = self.builder.use_var(self.output_cursor);
                let end =
                    self.call_helper(runtime::deduplicate_successors as *const (), &[first_successor, output_cursor]);
                self.builder.def_var(self.output_cursor, end);
            }
        }
        self.discard_uncommitted_accesses();
    }

    pub fn translate_yield(&mut self, path: &mut Path, point: PointId) -> Result<BlockId, Terminated> {
        let program = self.program;
        path.top_frame().point = point;
        if path.key.progress.ends_transition(|| path.is_atomic(program)) {
            return Err(self.finish_path(path, AbstractValue::Constant(0)));
        }
        path.key.is_continuation |= path.key.progress != Progress::LocalOnly;
        // Only a location can have several predecessors.
        if matches!(program.model.bodies[path.top_frame().body].code, Code::Locations { .. }) {
            let (block, arguments) = self.resolve_join(path.clone(), Target::Point(point));
            self.builder.ins().jump(block, &arguments);
            return Err(Terminated);
        }
        self.find_unconditional_step(path, point).ok_or_else(|| self.continue_run(path.clone(), point))
    }

    /// The first block of the only step from `point`, if that needs no enabledness check.
    fn find_unconditional_step(&self, path: &Path, point: PointId) -> Option<BlockId> {
        let [step] = self.program.get_steps(point) else { return None };
        (!path.key.is_continuation || step.guard.is_none() && !step.may_block)
            .then_some(step.guard.unwrap_or(step.body))
    }

    /// Takes each enabled step from a point inside an atomic or invisible run, or ends the run there.
    pub fn continue_run(&mut self, mut path: Path, point: PointId) -> Terminated {
        let steps = self.program.get_steps(point);
        if let Some(block) = self.find_unconditional_step(&path, point) {
            return self.jump_to_block(path, block);
        }
        if steps.is_empty() && path.key.is_continuation {
            return self.finish_path(&mut path, AbstractValue::Constant(0));
        }
        if !(1..64).contains(&steps.len()) {
            return self.emit_bailout();
        }
        self.clear_dead_registers(
            &mut path,
            self.program.points[point].temporaries.iter().map(|temporary| temporary.register),
        );
        let enabled = self.builder.declare_var(I64);
        let zero = self.emit_constant(0);
        self.builder.def_var(enabled, zero);
        for (index, step) in steps.iter().enumerate() {
            let check = EnablednessCheck {
                target_block: (!step.may_block).then_some(step.body),
                enabled: self.builder.create_block(),
                blocked: self.builder.create_block(),
            };
            let mut check_path = path.clone();
            check_path.key.check = Some(check);
            self.jump_to_block(check_path, step.guard.unwrap_or(step.body));
            self.builder.switch_to_block(check.enabled);
            let previous_mask = self.builder.use_var(enabled);
            let updated_mask = self.builder.ins().bor_imm_s(previous_mask, 1 << index);
            self.builder.def_var(enabled, updated_mask);
            self.emit_jump(check.blocked);
            self.builder.switch_to_block(check.blocked);
        }
        let enabled_block = self.builder.create_block();
        let blocked_block = self.builder.create_block();
        let enabled = self.builder.use_var(enabled);
        self.builder.ins().brif(enabled, enabled_block, &[], blocked_block, &[]);
        self.enter_sealed_block(enabled_block);
        self.choose_enabled_step(&path, steps, enabled);
        self.enter_sealed_block(blocked_block);
        if !path.key.is_continuation {
            return self.emit_jump(self.get_blocked_target(&path));
        }
        if path.key.has_written && path.is_atomic(self.program) {
            self.set_flag(offset_of!(VmContext, torn), point.into());
        }
        self.finish_path(&mut path, AbstractValue::Constant(0))
    }

    /// Chooses among the steps whose bits are set in `enabled_mask`.
    fn choose_enabled_step(&mut self, path: &Path, steps: &[Step], enabled_mask: cranelift_codegen::ir::Value) {
        let mut path = path.clone();
        let index = if steps.len() > 1 {
            self.emit_choice(&mut path, Alternatives::Bits(enabled_mask))
        } else {
            self.emit_constant(0)
        };
        let blocks = steps.iter().map(|_| self.builder.create_block()).collect::<Vec<_>>();
        let mut switch = Switch::new();
        (1..steps.len()).for_each(|index| switch.set_entry(index as u128, blocks[index]));
        switch.emit(&mut self.builder, index, blocks[0]);
        for (step, block) in steps.iter().zip(blocks) {
            self.builder.switch_to_block(block);
            // An enabledness check logs no accesses, so the guard of the chosen step is evaluated again.
            self.jump_to_block(path.clone(), step.guard.filter(|_| self.detects_races()).unwrap_or(step.body));
        }
    }

    /// Emits a thread's successor, or the return of `result` from a property or a fun.
    pub fn finish_path(&mut self, path: &mut Path, result: AbstractValue) -> Terminated {
        let done_block = self.step_state.done_block.unwrap_or(self.bailout_block);
        match self.owner {
            CodeOwner::Thread(thread, call_stack_index) => match self.emit_successor(path, thread, call_stack_index) {
                Ok(()) => self.emit_jump(done_block),
                Err(terminated) => terminated,
            },
            CodeOwner::Property(property) => {
                let holds_block = self.builder.create_block();
                let result = self.materialize(result);
                let is_invariant = self.program.model.properties[property].kind == PropertyKind::Invariant;
                let fails_block = self.builder.create_block();
                let (true_block, false_block) = if self.program.model.properties[property].is_negated {
                    (fails_block, holds_block)
                } else {
                    (holds_block, fails_block)
                };
                self.builder.ins().brif(result, true_block, &[], false_block, &[]);
                self.enter_sealed_block(fails_block);
                if self.program.model.properties[property].kind == PropertyKind::Constraint {
                    self.set_abort_flag(runtime::CUT_OFF);
                }
                if is_invariant {
                    self.emit_bailout_unless_suppressed(offset_of!(VmContext, suppressed_invariants), property.into());
                }
                self.emit_jump(done_block);
                self.enter_sealed_block(holds_block);
                if !is_invariant {
                    self.set_flag(offset_of!(VmContext, witnessed), property.into());
                }
                self.emit_jump(done_block)
            }
            CodeOwner::Fun { .. } => {
                let result = self.materialize(result);
                self.builder.ins().return_(&[result]);
                Terminated
            }
        }
    }

    fn emit_successor(
        &mut self,
        path: &mut Path,
        thread: usize,
        old_call_stack_index: usize,
    ) -> Result<(), Terminated> {
        self.commit_accesses();
        let program = self.program;
        let layout = &self.layout.slots.threads[thread];
        let call_stack: CallStack = path.key.frames.iter().map(|frame| frame.point).collect();
        let call_stack_index = self.layout.profile.threads[thread]
            .call_stacks
            .get_index_of(&call_stack)
            .ok_or_else(|| self.emit_bailout())?;
        let mut cursor = RegisterCursor::new(layout);
        let mut registers = Vec::new();
        for frame in &path.key.frames {
            for live_register in program.get_live_registers(frame.point) {
                let slot = cursor.next_slot(live_register.sort).ok_or_else(|| self.emit_bailout())?;
                registers.push((
                    live_register.sort,
                    slot,
                    path.registers[frame.base + usize::from(live_register.register)],
                ));
            }
        }
        let (_, old_cursor) =
            self.load_frames(thread, old_call_stack_index).expect("these frames were loaded when the step began");
        registers.extend(
            cursor
                .get_released_slots(&old_cursor)
                .into_iter()
                .map(|(sort, slot)| (sort, slot, AbstractValue::Constant(slot.default_value))),
        );
        let mut writes = Vec::from_iter(
            (call_stack_index != old_call_stack_index)
                .then_some((layout.call_stack, AbstractValue::Constant(call_stack_index as Word))),
        );
        let old_values: Vec<_> = (registers.iter())
            .map(|&(sort, slot, _)| {
                let was_unused = slot.width > 0 && old_cursor.remaining_slots().any(|unused| unused == (sort, slot));
                if was_unused { AbstractValue::Constant(slot.default_value) } else { AbstractValue::stored(slot) }
            })
            .collect();
        for (index, &(sort, slot, value)) in registers.iter().enumerate() {
            if value == old_values[index] {
                continue;
            }
            if program.holds_references(sort) {
                let changes =
                    registers.iter().zip(&old_values).enumerate().filter(|(_, (register, _))| register.0 == sort);
                let changes: Vec<_> =
                    changes.map(|(other, (&(_, _, new), &old))| (other, ReferenceChange { old, new })).collect();
                let (earlier, others) = changes.split_at(changes.partition_point(|&(other, _)| other < index));
                let [earlier, others] =
                    [earlier, others].map(|changes| changes.iter().map(|&(_, change)| change).collect::<Vec<_>>());
                self.replace_register(path, sort, &earlier, &others);
            }
            writes.push((slot, value));
        }
        self.write_slots(path, &writes)?;
        let successor = self.get_state_pointer(path);
        if path.key.may_need_canonicalization {
            let canonicalize_block = self.builder.create_block();
            let next = self.builder.create_block();
            let needs_canonicalization = self.builder.use_var(self.needs_canonicalization);
            self.builder.ins().brif(needs_canonicalization, canonicalize_block, &[], next, &[]);
            self.enter_sealed_block(canonicalize_block);
            self.call_fallible_helper(runtime::canonicalize_heap as *const (), &[successor]);
            self.emit_jump(next);
            self.enter_sealed_block(next);
        }
        self.commit_successor(path);
        Ok(())
    }
}
