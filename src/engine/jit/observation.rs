//! Translates the thread queries and atoms of properties, and writes the labels of transitions.

use std::mem::offset_of;

use cranelift_codegen::ir::{InstBuilder, MemFlagsData};

use super::runtime::{self, VmContext};
use super::translator::{AbstractValue, CodeOwner, Path, Terminated, Translator};
use crate::engine::edge::EdgeLabel;
use crate::frontend::sema::model::AtomId;
use crate::ir::{ActiveCopy, PointId, Register};
use crate::state::value_profile::CallStack;
use crate::support::arithmetic::{Operator, Word};

impl Translator<'_, '_> {
    fn test_copy_call_stack(
        &mut self,
        path: &Path,
        copy: ActiveCopy,
        predicate: impl Fn(&CallStack) -> bool,
    ) -> AbstractValue {
        let program = self.program;
        let runs_body =
            |call_stack: &CallStack| call_stack.first().is_some_and(|&point| program.points[point].body == copy.body);
        if copy.number as usize >= self.layout.slots.threads.len() {
            return AbstractValue::Constant(0);
        }
        self.test_call_stack(path, copy.number as usize, |call_stack| runs_body(call_stack) && predicate(call_stack))
    }

    pub fn test_remote_point(&mut self, path: &Path, copy: ActiveCopy, point: PointId) -> AbstractValue {
        self.test_copy_call_stack(path, copy, |call_stack| call_stack.last() == Some(&point))
    }

    /// The slot of `local` depends on the thread's call stack.
    pub fn read_remote_local(
        &mut self,
        path: &Path,
        copy: ActiveCopy,
        local: Register,
        default: Word,
    ) -> Result<AbstractValue, Terminated> {
        let thread = copy.number as usize;
        let mut candidates = Vec::<(AbstractValue, Vec<&CallStack>)>::new();
        let call_stacks = self.layout.profile.threads.get(thread).into_iter().flat_map(|thread| &thread.call_stacks);
        for (call_stack_index, call_stack) in call_stacks.enumerate() {
            if call_stack.first().is_some_and(|&point| self.program.points[point].body == copy.body) {
                let (copy_path, _) = self.load_frames(thread, call_stack_index).ok_or_else(|| self.emit_bailout())?;
                let value = copy_path.registers[usize::from(local)];
                match candidates.iter_mut().find(|(candidate, _)| *candidate == value) {
                    Some((_, matching_call_stacks)) => matching_call_stacks.push(call_stack),
                    None => candidates.push((value, vec![call_stack])),
                }
            }
        }
        // Also bails out on a call stack that is newer than this code.
        let mut result = self.test_copy_call_stack(path, copy, |_| false);
        result = self.emit_long_operation(Operator::Add, result, AbstractValue::Constant(default));
        for (value, call_stacks) in candidates {
            let is_match = self.test_copy_call_stack(path, copy, |call_stack| call_stacks.contains(&call_stack));
            let low = value.lower_bound().min(result.lower_bound());
            let high = value.upper_bound().max(result.upper_bound());
            let [is_match, value, otherwise] = [is_match, value, result].map(|value| self.materialize(value));
            result = AbstractValue::Computed(self.builder.ins().select(is_match, value, otherwise), low, high);
        }
        Ok(result)
    }

    pub fn store_atom(&mut self, atom: AtomId, holds: AbstractValue) {
        let atoms = self.load_context_field(offset_of!(VmContext, atoms));
        let holds = self.materialize(holds);
        self.builder.ins().istore8(MemFlagsData::trusted(), holds, atoms, atom.0 as i32);
    }

    fn get_label(&self, path: &Path) -> Option<EdgeLabel> {
        let CodeOwner::Thread(thread, call_stack_index) = self.owner else { return None };
        if !self.options.has_labels {
            return None;
        }
        let body = self.program.points[self.layout.profile.threads[thread].call_stacks[call_stack_index][0]].body;
        Some(EdgeLabel::from_body(self.program, thread, body, path.key.alternatives))
    }

    /// Writes the label of the finished successor, and advances the output pointer past both.
    pub fn commit_successor(&mut self, path: &Path) {
        let output_cursor = self.builder.use_var(self.output_cursor);
        let mut word_count = self.layout.word_count() as i32;
        if let Some(label) = self.get_label(path) {
            let label = self.emit_constant(label.with_thread_end(path.key.frames.is_empty()).0 as Word);
            self.builder.ins().store(MemFlagsData::trusted(), label, output_cursor, 8 * word_count);
            word_count += 1;
        }
        let next = self.builder.ins().iadd_imm_s(output_cursor, 8 * Word::from(word_count));
        self.builder.def_var(self.output_cursor, next);
    }

    pub fn record_aborted_transition(&mut self, path: &Path, has_failed: bool) {
        if let Some(label) = self.get_label(path) {
            let label = self.emit_constant(label.0 as Word);
            let has_failed = self.emit_constant(has_failed.into());
            self.call_helper(runtime::record_aborted_transition as *const (), &[label, has_failed]);
        }
    }
}
