//! Calls of pure functions. Those without inline code look in a small cache before they call the runtime.

use std::mem::offset_of;

use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self as clif, InstBuilder, MemFlagsData, StackSlotData, StackSlotKind};
use itertools::Itertools;

use super::call_cache::CacheSection;
use super::collection::InlineResult;
use super::runtime::{self, VmContext};
use super::translator::{AbstractValue, Path, Translator};
use crate::engine::{collections, pure};
use crate::ir::{CollectionFunction, FunctionId, Operand, PureFunction, Register, ValueTypeId};
use crate::state::values::InlineFormat;
use crate::support::arithmetic::{Operator, Word};

/// A call whose arguments have been read from the registers.
#[derive(Clone, Copy)]
struct PureCall<'c> {
    function: FunctionId,
    arguments: &'c [AbstractValue],
    result_count: usize,
}

impl Translator<'_, '_> {
    pub fn translate_pure_call(
        &mut self,
        path: &mut Path,
        results: &[Register],
        function: FunctionId,
        arguments: &[Operand],
    ) {
        let call = PureCall { function, arguments: &path.get_all(arguments), result_count: results.len() };
        let constants: Option<Vec<_>> = call.arguments.iter().map(|argument| argument.as_constant()).collect();
        let values = match (&self.program.functions[function], constants) {
            (&PureFunction::Construct(ty), Some(fields)) => {
                vec![AbstractValue::Constant(self.values.get_record_store(ty).intern(&fields))]
            }
            (&PureFunction::Project(ty, index), _) => vec![self.translate_projection(call, ty, index)],
            (&PureFunction::Collection(ty, function), constants) if !function.returns_element_list() => {
                let store = self.values.get_collection_store(ty);
                vec![match constants {
                    Some(words) => AbstractValue::Constant(collections::apply_function(store, function, &words)),
                    None => self.translate_collection_call(call, ty, function),
                }]
            }
            (PureFunction::ReadElementList(_), _) => {
                let element_lists = self.load_context_field(offset_of!(VmContext, element_lists));
                vec![self.load_array_word(element_lists, call.arguments[0], MemFlagsData::trusted())]
            }
            _ => self.emit_runtime_call(call, true).into_iter().map(AbstractValue::unbounded).collect(),
        };
        results.iter().zip(values).for_each(|(&result, value)| path.set(result, value));
        // An object taken from an unordered collection may be changed, which can change the collection's order.
        if self.program.may_return_references(function) {
            self.request_canonicalization_if(path, AbstractValue::Constant(1));
        }
    }

    fn load_array_word(&mut self, array: clif::Value, index: AbstractValue, flags: MemFlagsData) -> AbstractValue {
        let index = self.materialize(index);
        let offset = self.builder.ins().imul_imm_s(index, size_of::<Word>() as i64);
        let address = self.builder.ins().iadd(array, offset);
        AbstractValue::unbounded(self.builder.ins().load(I64, flags, address, 0))
    }

    fn translate_projection(&mut self, call: PureCall, ty: ValueTypeId, index: usize) -> AbstractValue {
        let records = self.values.get_record_store(ty);
        let record = call.arguments[0];
        if let Some(record) = record.as_constant() {
            return AbstractValue::Constant(records.get_field(record, index));
        }
        let row_count = records.row_count() as Word;
        // Clamping the id makes the load safe for any word, so the row is read before the test.
        let row_index = match record.bounds() {
            (0.., high) if high < row_count => record,
            _ => self.emit_long_operation(Operator::And, record, AbstractValue::Constant(row_count - 1)),
        };
        let needs_runtime = match row_index == record {
            true => AbstractValue::Constant(0),
            false => self.emit_long_operation(Operator::NotEqual, row_index, record),
        };
        let column = self.embed_address(&records.rows()[index]);
        let position =
            self.emit_long_operation(Operator::Multiply, row_index, AbstractValue::Constant(records.stride() as Word));
        let value = self.load_array_word(column, position, MemFlagsData::trusted());
        self.merge_with_runtime_call(
            call,
            InlineResult { value, needs_runtime },
            self.values.get_value_count(ty) > row_count,
        )
    }

    fn translate_collection_call(
        &mut self,
        call: PureCall,
        ty: ValueTypeId,
        function: CollectionFunction,
    ) -> AbstractValue {
        let store = self.values.get_collection_store(ty);
        let inline_result = match store.inline_format {
            Some(InlineFormat::Dense(format)) => {
                self.translate_inline_function(store.kind, format, function, call.arguments)
            }
            Some(InlineFormat::Sparse(_)) | None => None,
        };
        let result = match inline_result {
            // The empty collection is always interned.
            Some(result) => self.merge_with_runtime_call(call, result, self.values.get_value_count(ty) > 1),
            None => AbstractValue::unbounded(self.emit_runtime_call(call, true)[0]),
        };
        let max = match function {
            CollectionFunction::Contains | CollectionFunction::IsSubset => 1,
            CollectionFunction::Size => Word::from(i32::MAX),
            _ => return result,
        };
        self.narrow_bounds(result, 0, max).unwrap_or(result)
    }

    /// Yields the inline result where it is valid, and otherwise calls the runtime. The runtime call is cached if
    /// `is_call_likely`, and is otherwise in a cold block.
    fn merge_with_runtime_call(
        &mut self,
        call: PureCall,
        inline_result: InlineResult,
        is_call_likely: bool,
    ) -> AbstractValue {
        let InlineResult { value, needs_runtime } = inline_result;
        if needs_runtime.to_bool() == Some(false) {
            return value;
        }
        let (runtime_block, done_block) = (self.builder.create_block(), self.builder.create_block());
        let result = self.builder.append_block_param(done_block, I64);
        let [needs_runtime, value] = [needs_runtime, value].map(|value| self.materialize(value));
        self.builder.ins().brif(needs_runtime, runtime_block, &[], done_block, &[value.into()]);
        self.enter_sealed_block(runtime_block);
        if !is_call_likely {
            self.builder.set_cold_block(runtime_block);
        }
        let runtime_result = self.emit_runtime_call(call, is_call_likely)[0];
        self.builder.ins().jump(done_block, &[runtime_result.into()]);
        self.enter_sealed_block(done_block);
        AbstractValue::unbounded(result)
    }

    fn emit_runtime_call(&mut self, call: PureCall, is_cached: bool) -> Vec<clif::Value> {
        let key = [&[AbstractValue::Constant(pure::get_call_tag(call.function))], call.arguments].concat();
        let words = self.materialize_all(&key);
        let word_count = key.len() + call.result_count;
        let flags = MemFlagsData::trusted();
        let section = CacheSection::find(word_count).filter(|_| is_cached);
        let entry_address = if let Some(section) = section {
            let entry_address = self.get_cache_entry(section, &key);
            let mut differences = self.emit_constant(0);
            for (offset, &word) in (0..).step_by(8).zip(&words) {
                let cached = self.builder.ins().load(I64, flags, entry_address, offset);
                let difference = self.builder.ins().bxor(cached, word);
                differences = self.builder.ins().bor(differences, difference);
            }
            let (miss_block, done_block) = (self.builder.create_block(), self.builder.create_block());
            self.builder.ins().brif(differences, miss_block, &[], done_block, &[]);
            self.builder.set_cold_block(miss_block);
            self.enter_sealed_block(miss_block);
            self.evaluate_in_place(entry_address, &words, call.result_count);
            self.emit_jump(done_block);
            self.enter_sealed_block(done_block);
            entry_address
        } else {
            let slot_data = StackSlotData::new(StackSlotKind::ExplicitSlot, 8 * word_count as u32, 3);
            let slot = self.builder.create_sized_stack_slot(slot_data);
            let entry_address = self.builder.ins().stack_addr(I64, slot, 0);
            self.evaluate_in_place(entry_address, &words, call.result_count);
            entry_address
        };
        (key.len()..word_count)
            .map(|index| self.builder.ins().load(I64, flags, entry_address, 8 * index as i32))
            .collect_vec()
    }

    /// Writes `key` to `entry_address`, and has the runtime write the results after it.
    fn evaluate_in_place(&mut self, entry_address: clif::Value, key: &[clif::Value], result_count: usize) {
        for (offset, &word) in (0..).step_by(8).zip(key) {
            self.builder.ins().store(MemFlagsData::trusted(), word, entry_address, offset);
        }
        let arguments =
            [entry_address, self.emit_constant(key.len() as Word), self.emit_constant(result_count as Word)];
        self.call_fallible_helper(runtime::call_pure_function as *const (), &arguments);
    }

    /// The hash is a sum, so that the constant words cost nothing.
    fn get_cache_entry(&mut self, section: CacheSection, key: &[AbstractValue]) -> clif::Value {
        let mut random = fastrand::Rng::with_seed(0);
        let mut constant_sum = 0;
        let mut terms = Vec::new();
        for (&word, factor) in key.iter().zip(std::iter::repeat_with(|| random.i64(..) | 1)) {
            match word {
                AbstractValue::Constant(word) => constant_sum = word.wrapping_mul(factor).wrapping_add(constant_sum),
                _ => terms.push((self.materialize(word), factor)),
            }
        }
        let mut hash = self.emit_constant(constant_sum);
        for (value, factor) in terms {
            let term = self.builder.ins().imul_imm_s(value, factor);
            hash = self.builder.ins().iadd(hash, term);
        }
        let index_shift = self.load_context_field(offset_of!(VmContext, call_cache_shift));
        let index = self.builder.ins().ushr(hash, index_shift);
        let cache = self.load_context_field(offset_of!(VmContext, call_cache));
        let offset = self.builder.ins().imul_imm_s(index, (section.entry_words * size_of::<Word>()) as i64);
        let entry = self.builder.ins().iadd(cache, offset);
        self.builder.ins().iadd_imm_s(entry, (section.first_word * size_of::<Word>()) as i64)
    }
}
