//! Reading and patching the packed words.

use std::collections::BTreeMap;

use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self as clif, InstBuilder, MemFlagsData};

use super::runtime;
use super::translator::{AbstractValue, Path, Terminated, Translator};
use crate::ir::{ColumnId, Place, Sort};
use crate::state::layout::Slot;
use crate::support::arithmetic::{Operator, Word};

const MAX_INLINE_COPY_WORDS: usize = 16;

/// The position of a [`Place`] in the packed state.
#[derive(Clone, Copy)]
pub enum SlotAddress {
    /// Past the end of a row.
    OutOfBounds,
    Static(Slot),
    /// The slot, plus a byte offset and a bit offset that are computed at run time.
    Dynamic(Slot, Option<clif::Value>, clif::Value),
}

impl Translator<'_, '_> {
    pub fn load_parent_word(&mut self, word_index: u32) -> clif::Value {
        self.builder.ins().load(
            I64,
            MemFlagsData::trusted().with_readonly().with_can_move(),
            self.parent,
            8 * word_index as i32,
        )
    }

    pub fn extract_slot(&mut self, word: clif::Value, slot: Slot) -> clif::Value {
        let shifted = self.builder.ins().ushr_imm_s(word, i64::from(slot.shift));
        let code = self.builder.ins().band_imm_s(shifted, slot.mask as i64);
        if slot.low == 0 { code } else { self.builder.ins().iadd_imm_s(code, slot.low) }
    }

    /// The address of the state with the writes of `path` so far.
    pub fn get_state_pointer(&mut self, path: &Path) -> clif::Value {
        if !path.key.has_written {
            return self.parent;
        }
        let output_cursor = self.builder.use_var(self.output_cursor);
        if let Some(single_word) = self.single_word {
            let word = self.builder.use_var(single_word);
            self.builder.ins().store(MemFlagsData::trusted(), word, output_cursor, 0);
        }
        output_cursor
    }

    fn load_word(&mut self, path: &Path, word_index: u32, byte_offset: Option<clif::Value>) -> clif::Value {
        match (path.key.has_written, self.single_word, byte_offset) {
            (false, _, None) => self.load_parent_word(word_index),
            (true, Some(single_word), _) => self.builder.use_var(single_word),
            (has_written, ..) => {
                let base = if has_written { self.builder.use_var(self.output_cursor) } else { self.parent };
                let address = byte_offset.map_or(base, |byte_offset| self.builder.ins().iadd(base, byte_offset));
                self.builder.ins().load(I64, MemFlagsData::trusted(), address, 8 * word_index as i32)
            }
        }
    }

    fn store_word(&mut self, word_index: u32, byte_offset: Option<clif::Value>, value: clif::Value) {
        if let Some(single_word) = self.single_word {
            return self.builder.def_var(single_word, value);
        }
        let output_cursor = self.builder.use_var(self.output_cursor);
        let address =
            byte_offset.map_or(output_cursor, |byte_offset| self.builder.ins().iadd(output_cursor, byte_offset));
        self.builder.ins().store(MemFlagsData::trusted(), value, address, 8 * word_index as i32);
    }

    /// The successor begins as a copy of the parent, made at the first write.
    pub fn copy_parent_once(&mut self, path: &mut Path) {
        if std::mem::replace(&mut path.key.has_written, true) {
            return;
        }
        if self.layout.word_count() > MAX_INLINE_COPY_WORDS {
            let output_cursor = self.builder.use_var(self.output_cursor);
            return self.emit_state_copy(self.parent, output_cursor);
        }
        for word_index in 0..self.layout.word_count() as u32 {
            let value = self.load_parent_word(word_index);
            self.store_word(word_index, None, value);
        }
    }

    pub fn emit_state_copy(&mut self, source: clif::Value, destination: clif::Value) {
        if self.layout.word_count() > MAX_INLINE_COPY_WORDS {
            self.call_helper(runtime::copy_state as *const (), &[source, destination]);
            return;
        }
        for offset in (0..).step_by(8).take(self.layout.word_count()) {
            let word = self.builder.ins().load(I64, MemFlagsData::trusted(), source, offset);
            self.builder.ins().store(MemFlagsData::trusted(), word, destination, offset);
        }
    }

    pub fn resolve_place(&mut self, path: &Path, place: Place) -> (SlotAddress, Sort) {
        let (column, object, index) = match place {
            Place::Global(global) => {
                return (SlotAddress::Static(self.layout.slots.globals[global]), self.program.globals[global]);
            }
            Place::Field(column, object) => (column, path.get(object), AbstractValue::Constant(0)),
            Place::Element(column, object, index) => (column, path.get(object), path.get(index)),
        };
        (self.resolve_element(column, object, index), self.program.columns[column].sort)
    }

    /// Lowering has checked the object and the index, so their bounds may be narrowed to the column's.
    pub fn resolve_element(&mut self, column: ColumnId, object: AbstractValue, index: AbstractValue) -> SlotAddress {
        let column_slots = self.layout.slots.columns[column];
        let object_capacity = Word::from(column_slots.slot_count.checked_div(column_slots.stride).unwrap_or(0));
        let (Some(object), Some(index)) = (
            self.narrow_bounds(object, 1, object_capacity),
            self.narrow_bounds(index, 0, Word::from(column_slots.stride) - 1),
        ) else {
            return SlotAddress::OutOfBounds;
        };
        let stride = Word::from(column_slots.stride);
        let row = self.emit_long_operation(Operator::Multiply, object, AbstractValue::Constant(stride));
        let index = self.emit_long_operation(Operator::Subtract, index, AbstractValue::Constant(stride));
        let element = self.emit_long_operation(Operator::Add, row, index);
        let (first, last) = element.bounds();
        let slots_per_word = Word::from(column_slots.slots_per_word);
        if first == last || column_slots.first_slot.width == 0 {
            return SlotAddress::Static(column_slots.slot(first as u32));
        }
        let mut slot = column_slots.first_slot;
        let mut byte_offset = None;
        let index_in_word = if first / slots_per_word == last / slots_per_word {
            slot.word += (first / slots_per_word) as u32;
            self.emit_long_operation(
                Operator::Subtract,
                element,
                AbstractValue::Constant(first / slots_per_word * slots_per_word),
            )
        } else {
            // Exact for any column that a state can hold, and cheaper than a full division.
            let scaled = self.emit_long_operation(
                Operator::Multiply,
                element,
                AbstractValue::Constant((1 << 36) / slots_per_word + 1),
            );
            let word = self.emit_long_operation(Operator::ShiftRight, scaled, AbstractValue::Constant(36));
            let offset = self.emit_long_operation(Operator::Multiply, word, AbstractValue::Constant(8));
            byte_offset = Some(self.materialize(offset));
            let first_index_in_word =
                self.emit_long_operation(Operator::Multiply, word, AbstractValue::Constant(slots_per_word));
            self.emit_long_operation(Operator::Subtract, element, first_index_in_word)
        };
        let bit_offset =
            self.emit_long_operation(Operator::Multiply, index_in_word, AbstractValue::Constant(slot.width.into()));
        SlotAddress::Dynamic(slot, byte_offset, self.materialize(bit_offset))
    }

    /// `value`, for code that runs only if it is in `low..=high`. `None` if it cannot be.
    pub fn narrow_bounds(&mut self, value: AbstractValue, low: Word, high: Word) -> Option<AbstractValue> {
        let low = value.lower_bound().max(low);
        let high = value.upper_bound().min(high);
        (low <= high).then(|| {
            if low == high {
                AbstractValue::Constant(low)
            } else {
                AbstractValue::Computed(self.materialize(value), low, high)
            }
        })
    }

    pub fn read_slot(&mut self, path: &Path, address: SlotAddress) -> AbstractValue {
        let (slot, word) = match address {
            SlotAddress::OutOfBounds => return AbstractValue::Constant(0),
            SlotAddress::Static(slot) if slot.width == 0 || !path.key.has_written => {
                return AbstractValue::stored(slot);
            }
            SlotAddress::Static(slot) => (slot, self.load_word(path, slot.word, None)),
            SlotAddress::Dynamic(slot, byte_offset, bit_offset) => {
                let word = self.load_word(path, slot.word, byte_offset);
                (slot, self.builder.ins().ushr(word, bit_offset))
            }
        };
        AbstractValue::Computed(self.extract_slot(word, slot), slot.low, slot.high())
    }

    pub fn write_slot(
        &mut self,
        path: &mut Path,
        address: SlotAddress,
        value: AbstractValue,
    ) -> Result<(), Terminated> {
        self.copy_parent_once(path);
        match address {
            SlotAddress::OutOfBounds => self.emit_range_check(value, 0, 0),
            SlotAddress::Static(slot) => self.write_slots(path, &[(slot, value)]),
            SlotAddress::Dynamic(slot, byte_offset, bit_offset) => {
                let code = self.encode_slot(slot, value)?;
                let mask = self.emit_constant((slot.mask << slot.shift) as Word);
                let mask = self.builder.ins().ishl(mask, bit_offset);
                let code = self.builder.ins().ishl(code, bit_offset);
                let word = self.load_word(path, slot.word, byte_offset);
                let cleared = self.builder.ins().band_not(word, mask);
                let patched = self.builder.ins().bor(cleared, code);
                self.store_word(slot.word, byte_offset, patched);
                Ok(())
            }
        }
    }

    /// Returns the bits of `value`, shifted to the position of `slot` in its word.
    fn encode_slot(&mut self, slot: Slot, value: AbstractValue) -> Result<clif::Value, Terminated> {
        self.emit_range_check(value, slot.low, slot.high())?;
        let value = self.materialize(value);
        let code = self.builder.ins().iadd_imm_s(value, slot.low.wrapping_neg());
        Ok(self.builder.ins().ishl_imm_s(code, i64::from(slot.shift)))
    }

    /// Patches each word once.
    pub fn write_slots(&mut self, path: &mut Path, writes: &[(Slot, AbstractValue)]) -> Result<(), Terminated> {
        self.copy_parent_once(path);
        let mut patches = BTreeMap::<u32, (u64, u64, Vec<clif::Value>)>::new();
        for &(slot, value) in writes {
            if slot.width == 0 || matches!(value, AbstractValue::Constant(_)) {
                self.emit_range_check(value, slot.low, slot.high())?;
            }
            if slot.width > 0 {
                let (mask, constant, codes) = patches.entry(slot.word).or_default();
                *mask |= slot.mask << slot.shift;
                match value {
                    AbstractValue::Constant(word) => *constant |= (word.wrapping_sub(slot.low) as u64) << slot.shift,
                    _ => codes.push(self.encode_slot(slot, value)?),
                }
            }
        }
        for (index, (mask, constant, codes)) in patches {
            let word = self.load_word(path, index, None);
            let cleared = self.builder.ins().band_imm_s(word, !mask as Word);
            let word = self.builder.ins().bor_imm_s(cleared, constant as Word);
            let word = codes.into_iter().fold(word, |word, code| self.builder.ins().bor(word, code));
            self.store_word(index, None, word);
        }
        Ok(())
    }
}
