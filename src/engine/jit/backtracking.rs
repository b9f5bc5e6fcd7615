//! Choices, by backtracking. A choice pushes what is live at that point. When a run of the step ends, the code resumes
//! the innermost choice that has an alternative left, so the work before a choice is done once.
//!
//! A frame on the choice stack holds the saved words, the successor so far, the remaining alternatives, and last the
//! index of its choice point.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self as clif, BlockArg, InstBuilder, MemFlagsData};
use cranelift_frontend::{Switch, Variable};
use itertools::Itertools;

use super::runtime::{self, VmContext};
use super::translator::{AbstractValue, Path, Translator};
use crate::ir::{Block, Exit, Register};
use crate::support::arithmetic::Word;

const WORD_BYTES: i32 = size_of::<Word>() as i32;
/// A step that deduplicates its successors bails out to the interpreter after this many backtracks. Backtracking
/// takes exponential time on choices that lead to equal states.
const MAX_BACKTRACK_COUNT: Word = 2_048;

/// The alternatives of a choice, of which there is at least one.
#[derive(Clone, Copy)]
pub enum Alternatives {
    /// The range `0..count`.
    Below(clif::Value),
    /// The indices of the set bits.
    Bits(clif::Value),
}

impl Translator<'_, '_> {
    /// Translates the choice at `op_index` in `block`.
    pub fn translate_choice(
        &mut self,
        path: &mut Path,
        block: &Block,
        op_index: usize,
        count: AbstractValue,
    ) -> AbstractValue {
        let max_count = count.upper_bound();
        if max_count <= 1 {
            return AbstractValue::Constant(0);
        }
        self.clear_dead_registers(path, self.find_live_temporaries(block, op_index + 1).into_iter());
        let count = self.materialize(count);
        AbstractValue::Computed(self.emit_choice(path, Alternatives::Below(count)), 0, max_count - 1)
    }

    /// A superset of the temporaries that are live before the operation at `op_index`.
    fn find_live_temporaries(&self, block: &Block, op_index: usize) -> Vec<Register> {
        let mut live: Vec<_> =
            block.ops[op_index..].iter().map(|op| op.registers()).flat_map(|(inputs, _)| inputs).collect();
        live.extend(block.exit.registers());
        live.extend(block.exit.targets().iter().flat_map(|&target| &self.program.blocks[target].live_temporaries));
        if let Exit::Yield(point) | Exit::Call(point, ..) = block.exit {
            live.extend(self.program.points[point].temporaries.iter().map(|temporary| temporary.register));
        }
        live
    }

    /// The code that follows runs once for each alternative, in ascending order. Returns the current one.
    pub fn emit_choice(&mut self, path: &mut Path, alternatives: Alternatives) -> clif::Value {
        let (Alternatives::Below(all_alternatives) | Alternatives::Bits(all_alternatives)) = alternatives;
        let computed_registers = path.registers.iter_mut().filter_map(|register| match register {
            AbstractValue::Computed(value, ..) => Some(value),
            AbstractValue::Constant(_) | AbstractValue::Stored(_) => None,
        });
        let mut live_values = computed_registers.collect_vec();
        let distinct_values = live_values.iter().map(|value| **value).chain([all_alternatives]).unique().collect_vec();
        let saved_variables = self.list_saved_variables(path.key.has_written, path.key.may_need_canonicalization);
        let saves_state = path.key.has_written && self.single_word.is_none();

        let flags = MemFlagsData::trusted();
        let variables_offset = WORD_BYTES * distinct_values.len() as i32;
        let log_offset = variables_offset + WORD_BYTES * saved_variables.len() as i32;
        let state_offset = log_offset + WORD_BYTES * i32::from(self.detects_races());
        let remaining_offset = state_offset + WORD_BYTES * i32::from(saves_state) * self.layout.word_count() as i32;
        let frame_bytes = remaining_offset + 2 * WORD_BYTES;

        let resume_block = self.builder.create_block();
        let run_block = self.builder.create_block();
        let jump_to_run = |translator: &mut Self, frame, remaining, values: &[clif::Value]| {
            let arguments = [frame, remaining].iter().chain(values).map(|&value| BlockArg::from(value)).collect_vec();
            translator.builder.ins().jump(run_block, &arguments);
        };

        let frame = self.builder.use_var(self.choice_stack_top);
        let frame_end = self.builder.ins().iadd_imm_s(frame, i64::from(frame_bytes));
        let stack_end = self.load_context_field(offset_of!(VmContext, choice_stack_end));
        let is_full = self.builder.ins().icmp(IntCC::UnsignedGreaterThan, frame_end, stack_end);
        self.emit_bailout_if(is_full);
        let mut saved_words = distinct_values.clone();
        saved_words.extend(saved_variables.iter().map(|&variable| self.builder.use_var(variable)));
        if self.detects_races() {
            saved_words.push(self.load_context_field(offset_of!(VmContext, log_cursor)));
        }
        for (index, word) in (0..).zip(saved_words) {
            self.builder.ins().store(flags, word, frame, WORD_BYTES * index);
        }
        if saves_state {
            let output_cursor = self.builder.use_var(self.output_cursor);
            let saved_state = self.builder.ins().iadd_imm_s(frame, i64::from(state_offset));
            self.emit_state_copy(output_cursor, saved_state);
        }
        let point_index = self.emit_constant(self.step_state.resume_blocks.len() as Word);
        self.builder.ins().store(flags, point_index, frame, frame_bytes - WORD_BYTES);
        self.step_state.resume_blocks.push(resume_block);
        jump_to_run(self, frame, all_alternatives, &distinct_values);

        self.builder.switch_to_block(resume_block);
        let frame_end = self.builder.use_var(self.choice_stack_top);
        let frame = self.builder.ins().iadd_imm_s(frame_end, -i64::from(frame_bytes));
        let restored_values = (0..distinct_values.len() as i32)
            .map(|index| self.builder.ins().load(I64, flags, frame, WORD_BYTES * index))
            .collect_vec();
        for (index, &variable) in (0..).zip(&saved_variables) {
            let word = self.builder.ins().load(I64, flags, frame, variables_offset + WORD_BYTES * index);
            self.builder.def_var(variable, word);
        }
        if self.detects_races() {
            let saved_cursor = self.builder.ins().load(I64, flags, frame, log_offset);
            self.discard_accesses_after(saved_cursor);
        }
        if saves_state {
            let output_cursor = self.builder.use_var(self.output_cursor);
            let saved_state = self.builder.ins().iadd_imm_s(frame, i64::from(state_offset));
            self.emit_state_copy(saved_state, output_cursor);
        }
        let remaining = self.builder.ins().load(I64, flags, frame, remaining_offset);
        jump_to_run(self, frame, remaining, &restored_values);

        self.enter_sealed_block(run_block);
        let [frame, remaining] = [(); 2].map(|()| self.builder.append_block_param(run_block, I64));
        let parameters = distinct_values.iter().map(|_| self.builder.append_block_param(run_block, I64)).collect_vec();
        let get_parameter =
            |value| parameters[distinct_values.iter().position(|&saved| saved == value).expect("it was saved")];
        live_values.iter_mut().for_each(|value| **value = get_parameter(**value));
        let decremented = self.builder.ins().iadd_imm_s(remaining, -1);
        let (alternative, remaining) = match alternatives {
            Alternatives::Below(count) => (self.builder.ins().isub(get_parameter(count), remaining), decremented),
            Alternatives::Bits(_) => {
                (self.builder.ins().ctz(remaining), self.builder.ins().band(remaining, decremented))
            }
        };
        self.builder.ins().store(flags, remaining, frame, remaining_offset);
        // The frame is popped before its last alternative runs.
        let frame_end = self.builder.ins().iadd_imm_s(frame, i64::from(frame_bytes));
        let top = self.builder.ins().select(remaining, frame_end, frame);
        self.builder.def_var(self.choice_stack_top, top);
        alternative
    }

    /// The variables that are saved at a choice and restored on backtracking.
    fn list_saved_variables(&self, has_written: bool, may_need_canonicalization: bool) -> Vec<Variable> {
        let mut variables = vec![self.merged_iteration_cost];
        variables.extend(self.single_word.filter(|_| has_written));
        variables.extend(may_need_canonicalization.then_some(self.needs_canonicalization));
        variables
    }

    /// Must precede a step that may choose.
    pub fn clear_choice_stack(&mut self) {
        let start = self.load_context_field(offset_of!(VmContext, choice_stack));
        self.builder.def_var(self.choice_stack_top, start);
        let zero = self.emit_constant(0);
        self.builder.def_var(self.backtrack_count, zero);
    }

    /// Emits the code after each alternative, which resumes the innermost choice, or falls through if none is left.
    pub fn emit_backtracking(&mut self, deduplicates_successors: bool) {
        let [resume_block, dispatch_block, full_block, finished_block] = [(); 4].map(|()| self.builder.create_block());
        let top = self.builder.use_var(self.choice_stack_top);
        let start = self.load_context_field(offset_of!(VmContext, choice_stack));
        let has_choice = self.builder.ins().icmp(IntCC::NotEqual, top, start);
        self.builder.ins().brif(has_choice, resume_block, &[], finished_block, &[]);

        self.enter_sealed_block(resume_block);
        self.consume_fuel();
        if deduplicates_successors {
            let previous_count = self.builder.use_var(self.backtrack_count);
            let backtrack_count = self.builder.ins().iadd_imm_s(previous_count, 1);
            self.builder.def_var(self.backtrack_count, backtrack_count);
            let is_excessive =
                self.builder.ins().icmp_imm_s(IntCC::SignedGreaterThan, backtrack_count, MAX_BACKTRACK_COUNT);
            self.emit_bailout_if(is_excessive);
        }
        let output_cursor = self.builder.use_var(self.output_cursor);
        let output_limit = self.load_context_field(offset_of!(VmContext, output_limit));
        let is_full = self.builder.ins().icmp(IntCC::UnsignedGreaterThan, output_cursor, output_limit);
        self.builder.ins().brif(is_full, full_block, &[], dispatch_block, &[]);

        self.enter_sealed_block(full_block);
        self.builder.set_cold_block(full_block);
        self.call_helper(runtime::request_output_capacity as *const (), &[]);
        self.emit_bailout();

        self.enter_sealed_block(dispatch_block);
        let resume_blocks = std::mem::take(&mut self.step_state.resume_blocks);
        let point_index = self.builder.ins().load(I64, MemFlagsData::trusted(), top, -WORD_BYTES);
        let mut switch = Switch::new();
        (1..).zip(&resume_blocks[1..]).for_each(|(index, &block)| switch.set_entry(index, block));
        switch.emit(&mut self.builder, point_index, resume_blocks[0]);

        self.enter_sealed_block(finished_block);
    }
}
