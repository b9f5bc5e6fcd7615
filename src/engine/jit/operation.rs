//! Translates operations.

use cranelift_codegen::ir::InstBuilder;
use cranelift_codegen::ir::types::I64;

use super::references::ReferenceChange;
use super::runtime;
use super::state_access::SlotAddress;
use super::translator::{AbstractValue, Path, Terminated, Translator};
use crate::frontend::sema::model::BodyId;
use crate::ir::{Block, ColumnId, Op, Operand, Place, RegionId};
use crate::state::codec::RegisterCursor;
use crate::state::value_profile::CallStack;
use crate::support::arithmetic::{Operator, Word};

impl<'p> Translator<'p, '_> {
    pub fn translate_operation(
        &mut self,
        path: &mut Path,
        block: &'p Block,
        op_index: usize,
    ) -> Result<(), Terminated> {
        let (destination, value) = match block.ops[op_index] {
            Op::Copy(destination, operand) => (destination, path.get(operand)),
            Op::UnaryOperator(destination, ref unary, operand) => {
                (destination, self.translate_unary(unary, path.get(operand)))
            }
            Op::Binary(destination, ref operator, ref number_type, left, right) => {
                (destination, self.translate_binary(operator, number_type, path.get(left), path.get(right)))
            }
            Op::Load(destination, place) => {
                if let Place::Element(column, _, index) = place
                    && self.program.columns[column].length_column.is_none()
                {
                    // Unlike an array's, an index into the waiters has not been checked.
                    let index = path.get(index);
                    let stride = self.layout.slots.columns[column].stride;
                    if !matches!(index, AbstractValue::Constant(_)) {
                        self.emit_range_check(index, 0, Word::from(stride) - 1)?;
                    }
                }
                let (address, _) = self.resolve_place(path, place);
                (destination, self.read_slot(path, address))
            }
            Op::Store(place, value) => {
                let (address, sort) = self.resolve_place(path, place);
                let value = path.get(value);
                if self.program.holds_references(sort) {
                    let old = self.read_slot(path, address);
                    self.replace_shared_reference(path, sort, ReferenceChange { old, new: value });
                }
                return self.write_slot(path, address, value);
            }
            Op::New(destination, region, ref fields) => (destination, self.allocate_object(path, region, fields)?),
            Op::Resize(column, _, length) => {
                return self.emit_range_check(path.get(length), 0, self.layout.slots.columns[column].stride.into());
            }
            Op::RowExtent(destination, column, _) => {
                (destination, AbstractValue::Constant(self.layout.slots.columns[column].stride.into()))
            }
            Op::ObjectCount(destination, column) => {
                let slot = self.layout.slots.object_counts[self.program.columns[column].region];
                (destination, self.read_slot(path, SlotAddress::Static(slot)))
            }
            Op::CurrentTid(destination) => (destination, self.get_tid()),
            Op::IsCalledAtomically(destination) => {
                let mut callers = path.key.frames.iter().rev().skip(1);
                (
                    destination,
                    AbstractValue::Constant(callers.any(|frame| self.program.points[frame.point].is_atomic).into()),
                )
            }
            Op::IsRunning(destination, tid) => (destination, self.test_running(path, path.get(tid))),
            Op::ThreadsAt(destination, point) => {
                let mut count = AbstractValue::Constant(0);
                for thread in 0..self.layout.slots.threads.len() {
                    let is_match = self.test_call_stack(path, thread, |call_stack| call_stack.last() == Some(&point));
                    count = self.emit_long_operation(Operator::Add, count, is_match);
                }
                (destination, count)
            }
            Op::IsRemoteAt(destination, copy, point) => (destination, self.test_remote_point(path, copy, point)),
            Op::LoadRemoteLocal(destination, copy, local, default) => {
                (destination, self.read_remote_local(path, copy, local, default)?)
            }
            Op::ObserveAtom(atom, holds) => {
                self.store_atom(atom, path.get(holds));
                return Ok(());
            }
            Op::TakeAlternative(alternative) => {
                path.key.alternatives |= u64::from(self.options.has_fair_alternatives) << alternative.0;
                return Ok(());
            }
            Op::FreeThreadNumbers if path.key.is_continuation && !self.layout.thread_id_slots.is_empty() => {
                return Err(self.emit_bailout());
            }
            Op::FreeThreadNumbers | Op::Monitor(..) | Op::Content(..) | Op::Atomic(_) => return Ok(()),
            Op::StartThread(destination, body, ref arguments) => {
                (destination, self.start_thread(path, body, &path.get_all(arguments))?)
            }
            Op::Choose(destination, count) => {
                (destination, self.translate_choice(path, block, op_index, path.get(count)))
            }
            Op::Apply(ref destination, function, ref arguments) => {
                self.translate_pure_call(path, destination, function, arguments);
                return Ok(());
            }
            Op::Probe(probe) => {
                self.translate_probe(path, probe);
                return Ok(());
            }
            Op::MergeNextStep => {
                path.key.progress = path.key.progress.to_merged();
                return Ok(());
            }
            Op::SetProgress(progress) => {
                path.key.progress = progress;
                return Ok(());
            }
        };
        path.set(destination, value);
        Ok(())
    }

    /// A free object's rows are already zeros.
    fn allocate_object(
        &mut self,
        path: &mut Path,
        region: RegionId,
        field_values: &[(ColumnId, Operand)],
    ) -> Result<AbstractValue, Terminated> {
        let count_address = SlotAddress::Static(self.layout.slots.object_counts[region]);
        let object_count = self.read_slot(path, count_address);
        let object = self.emit_long_operation(Operator::Add, object_count, AbstractValue::Constant(1));
        self.emit_range_check(object, 1, self.layout.profile.capacities[region] as Word)?;
        self.write_slot(path, count_address, object)?;
        for &column in &self.program.regions[region].fields {
            let value = field_values
                .iter()
                .find(|&&(field, _)| field == column)
                .map_or(AbstractValue::Constant(0), |&(_, operand)| path.get(operand));
            if value != AbstractValue::Constant(self.layout.slots.columns[column].first_slot.default_value) {
                let address = self.resolve_element(column, object, AbstractValue::Constant(0));
                self.write_slot(path, address, value)?;
            }
        }
        self.request_canonicalization_if(path, AbstractValue::Constant(1));
        Ok(object)
    }

    /// Yields 1 if the call stack of `thread` satisfies `predicate`, and otherwise 0.
    /// Bails out on a call stack added after compilation, before a wrong result can set a flag.
    pub fn test_call_stack(
        &mut self,
        path: &Path,
        thread: usize,
        predicate: impl Fn(&CallStack) -> bool,
    ) -> AbstractValue {
        let call_stack = self.read_slot(path, SlotAddress::Static(self.layout.slots.threads[thread].call_stack));
        let call_stacks = &self.layout.profile.threads[thread].call_stacks;
        let is_new = self.emit_long_operation(
            Operator::GreaterOrEqual,
            call_stack,
            AbstractValue::Constant(call_stacks.len() as Word),
        );
        if is_new.to_bool() != Some(false) {
            let is_new = self.materialize(is_new);
            self.emit_bailout_if(is_new);
        }
        let matching_call_stacks = (0..).zip(call_stacks).filter(|(_, call_stack)| predicate(call_stack));
        matching_call_stacks.fold(AbstractValue::Constant(0), |any_match, (call_stack_index, _)| {
            let is_equal =
                self.emit_long_operation(Operator::Equal, call_stack, AbstractValue::Constant(call_stack_index));
            self.emit_long_operation(Operator::Or, any_match, is_equal)
        })
    }

    fn test_running(&mut self, path: &Path, tid: AbstractValue) -> AbstractValue {
        let (min, max) = tid.bounds();
        (min.max(1)..=max.min(self.layout.slots.threads.len() as Word)).fold(
            AbstractValue::Constant(0),
            |any_running, candidate| {
                let is_absent = self.test_call_stack(path, candidate as usize - 1, CallStack::is_empty);
                let is_candidate = self.emit_long_operation(Operator::Equal, tid, AbstractValue::Constant(candidate));
                let is_running = self.emit_long_operation(Operator::Greater, is_candidate, is_absent);
                self.emit_long_operation(Operator::Or, any_running, is_running)
            },
        )
    }

    fn start_thread(
        &mut self,
        path: &mut Path,
        body: BodyId,
        arguments: &[AbstractValue],
    ) -> Result<AbstractValue, Terminated> {
        let program = self.program;
        let layout = self.layout;
        let mut referenced_threads = AbstractValue::Constant(0);
        if !layout.thread_id_slots.is_empty() {
            referenced_threads = AbstractValue::unbounded(
                self.call_helper(runtime::find_referenced_threads as *const (), &[self.parent]),
            );
        }
        let mut new_thread_path = Path::empty();
        new_thread_path.push(program, body, arguments);
        let start = program.bodies[body].start;
        self.copy_parent_once(path);
        if program.get_live_registers(start).any(|live_register| program.holds_references(live_register.sort)) {
            self.request_canonicalization_if(path, AbstractValue::Constant(1));
        }
        let started_block = self.builder.create_block();
        let tid = self.builder.append_block_param(started_block, I64);
        for (thread_index, thread) in layout.slots.threads.iter().enumerate().take(64) {
            let is_absent = self.test_call_stack(path, thread_index, CallStack::is_empty);
            let is_referenced = self.emit_long_operation(
                Operator::ShiftRightUnsigned,
                referenced_threads,
                AbstractValue::Constant(thread_index as Word),
            );
            let is_referenced = self.emit_long_operation(Operator::And, is_referenced, AbstractValue::Constant(1));
            let is_free = self.emit_long_operation(Operator::Greater, is_absent, is_referenced);
            if is_free.to_bool() == Some(false) {
                continue;
            }
            let start_block = self.builder.create_block();
            let next = self.builder.create_block();
            let is_free = self.materialize(is_free);
            self.builder.ins().brif(is_free, start_block, &[], next, &[]);
            self.enter_sealed_block(start_block);
            let mut cursor = RegisterCursor::new(thread);
            let call_stack_index =
                layout.profile.threads[thread_index].call_stacks.get_index_of(&CallStack::from_slice(&[start]));
            let registers = program.get_live_registers(start).map(|live_register| {
                Some((cursor.next_slot(live_register.sort)?, new_thread_path.get(live_register.register.into())))
            });
            let writes: Option<Vec<_>> = registers
                .chain([call_stack_index
                    .map(|call_stack_index| (thread.call_stack, AbstractValue::Constant(call_stack_index as Word)))])
                .collect();
            if writes.ok_or_else(|| self.emit_bailout()).and_then(|writes| self.write_slots(path, &writes)).is_ok() {
                let tid = self.emit_constant(thread_index as Word + 1);
                self.builder.ins().jump(started_block, &[tid.into()]);
            }
            self.enter_sealed_block(next);
        }
        self.emit_bailout();
        self.enter_sealed_block(started_block);
        Ok(AbstractValue::Computed(tid, 1, 64))
    }
}
