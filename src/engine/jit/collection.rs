//! Collection functions on words in a dense format, as a few bit operations. Other representations call the runtime.

use cranelift_codegen::ir::InstBuilder;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;

use super::translator::{AbstractValue, Translator};
use crate::ir::{CollectionFunction, CollectionKind};
use crate::state::values::DenseFormat;
use crate::support::arithmetic::{Operator, Word};

use AbstractValue::{Computed, Constant};

/// A result that is valid unless `needs_runtime` is nonzero.
pub struct InlineResult {
    pub value: AbstractValue,
    pub needs_runtime: AbstractValue,
}

/// The position of a key's field.
struct FieldAddress {
    shift: AbstractValue,
    /// 1 if the format has no field for the key. `shift` is then meaningless.
    is_outside: AbstractValue,
}

impl Translator<'_, '_> {
    /// `None` if `function` has no inline code.
    pub fn translate_inline_function(
        &mut self,
        kind: CollectionKind,
        format: DenseFormat,
        function: CollectionFunction,
        arguments: &[AbstractValue],
    ) -> Option<InlineResult> {
        use CollectionFunction::*;
        let (collection, mut needs_runtime) = self.assume_inline(arguments[0]);
        let value = match (function, &arguments[1..]) {
            (Size, []) => self.emit_size(kind, format, collection),
            (Contains, &[key]) => {
                let field = self.emit_field(format, collection, key);
                if format.field_bits == 1 {
                    field
                } else {
                    self.emit_long_operation(Operator::NotEqual, field, Constant(0))
                }
            }
            (Get, &[key]) => self.emit_payload(kind, format, collection, key),
            (Put, &[key, payload]) => {
                let address = self.locate_field(format, key);
                let (offset, is_payload_out_of_range) =
                    self.emit_offset(payload, format.min_payload, format.field_mask());
                needs_runtime = self.emit_long_operation(Operator::Or, needs_runtime, address.is_outside);
                needs_runtime = self.emit_long_operation(Operator::Or, needs_runtime, is_payload_out_of_range);
                let field = self.emit_long_operation(Operator::Add, offset, Constant(1));
                let field = self.emit_shift_left(field, address.shift);
                let is_replaced = format.field_bits > 1;
                let other_fields =
                    if is_replaced { self.clear_field(format, collection, address.shift) } else { collection };
                self.emit_long_operation(Operator::Or, other_fields, field)
            }
            (Remove, &[key]) => {
                let address = self.locate_field(format, key);
                let cleared = self.clear_field(format, collection, address.shift);
                self.emit_select(address.is_outside, collection, cleared)
            }
            (RemoveAt, &[index]) => {
                let shift = self.locate_field(format, index).shift;
                let first_moved_bit = self.emit_shift_left(Constant(1), shift);
                let kept_mask = self.emit_long_operation(Operator::Subtract, first_moved_bit, Constant(1));
                let kept = self.emit_long_operation(Operator::And, collection, kept_mask);
                let moved =
                    self.emit_long_operation(Operator::ShiftRight, collection, Constant(format.field_bits.into()));
                let moved = self.emit_and_not(moved, kept_mask);
                self.emit_long_operation(Operator::Or, kept, moved)
            }
            (Union | Difference | Intersection | IsSubset, &[other]) => {
                let (other, is_other_interned) = self.assume_inline(other);
                needs_runtime = self.emit_long_operation(Operator::Or, needs_runtime, is_other_interned);
                match function {
                    Union => self.emit_long_operation(Operator::Or, collection, other),
                    Intersection => self.emit_long_operation(Operator::And, collection, other),
                    Difference => self.emit_and_not(collection, other),
                    _ => {
                        let difference = self.emit_and_not(collection, other);
                        self.emit_long_operation(Operator::Equal, difference, Constant(0))
                    }
                }
            }
            _ => return None,
        };
        Some(InlineResult { value, needs_runtime })
    }

    /// Returns `collection` narrowed to the inline range, and an `is_interned` flag that invalidates it if set.
    fn assume_inline(&mut self, collection: AbstractValue) -> (AbstractValue, AbstractValue) {
        let is_interned = self.emit_long_operation(Operator::Less, collection, Constant(0));
        (self.narrow_bounds(collection, 0, Word::MAX).unwrap_or(Constant(0)), is_interned)
    }

    /// Returns `value - first` narrowed to `0..count`, and an `is_outside` flag that invalidates it if set.
    fn emit_offset(&mut self, value: AbstractValue, first: Word, count: Word) -> (AbstractValue, AbstractValue) {
        let offset = self.emit_long_operation(Operator::Subtract, value, Constant(first));
        let (low, high) = offset.bounds();
        match self.narrow_bounds(offset, 0, count - 1) {
            None => (Constant(0), Constant(1)),
            Some(narrowed) if low >= 0 && high < count => (narrowed, Constant(0)),
            Some(narrowed) => {
                let offset = self.materialize(offset);
                let is_outside = self.builder.ins().icmp_imm_s(IntCC::UnsignedGreaterThanOrEqual, offset, count);
                (narrowed, Computed(self.builder.ins().uextend(I64, is_outside), 0, 1))
            }
        }
    }

    fn locate_field(&mut self, format: DenseFormat, key: AbstractValue) -> FieldAddress {
        let (index, is_outside) = self.emit_offset(key, format.min_key, format.field_count().into());
        let shift = self.emit_long_operation(Operator::Multiply, index, Constant(format.field_bits.into()));
        FieldAddress { shift, is_outside }
    }

    fn extract_field(&mut self, format: DenseFormat, collection: AbstractValue, shift: AbstractValue) -> AbstractValue {
        let shifted = self.emit_long_operation(Operator::ShiftRight, collection, shift);
        self.emit_long_operation(Operator::And, shifted, Constant(format.field_mask()))
    }

    /// 0 if `key` is absent.
    fn emit_field(&mut self, format: DenseFormat, collection: AbstractValue, key: AbstractValue) -> AbstractValue {
        let address = self.locate_field(format, key);
        let field = self.extract_field(format, collection, address.shift);
        self.emit_select(address.is_outside, Constant(0), field)
    }

    fn emit_payload(
        &mut self,
        kind: CollectionKind,
        format: DenseFormat,
        collection: AbstractValue,
        key: AbstractValue,
    ) -> AbstractValue {
        let bias = Constant(format.min_payload.wrapping_sub(1));
        if kind == CollectionKind::Sequence {
            // The lowering has checked the index.
            let shift = self.locate_field(format, key).shift;
            let field = self.extract_field(format, collection, shift);
            let field = self.narrow_bounds(field, 1, format.field_mask()).unwrap_or(Constant(1));
            return self.emit_long_operation(Operator::Add, field, bias);
        }
        let field = self.emit_field(format, collection, key);
        if bias == Constant(0) {
            return field;
        }
        let payload = self.emit_long_operation(Operator::Add, field, bias);
        self.emit_select(field, payload, Constant(0))
    }

    fn emit_size(&mut self, kind: CollectionKind, format: DenseFormat, collection: AbstractValue) -> AbstractValue {
        let low_bits = format.get_low_bits();
        if kind == CollectionKind::Multiset {
            return (0..format.field_bits).fold(Constant(0), |sum, bit| {
                let count = self.count_bits(collection, low_bits << bit);
                let weighted_count = self.emit_long_operation(Operator::Multiply, count, Constant(1 << bit));
                self.emit_long_operation(Operator::Add, sum, weighted_count)
            });
        }
        if format.field_bits == 1 {
            return self.count_bits(collection, low_bits);
        }
        // Adding ones to a field's lower bits carries into its top bit unless they are all zero.
        let top_bits = low_bits << (format.field_bits - 1);
        let lower_bits = Constant(top_bits - low_bits);
        let lower_parts = self.emit_long_operation(Operator::And, collection, lower_bits);
        let carries = self.emit_long_operation(Operator::Add, lower_parts, lower_bits);
        let nonzero_flags = self.emit_long_operation(Operator::Or, carries, collection);
        let size = self.count_bits(nonzero_flags, top_bits);
        let max_size = (Word::BITS - collection.upper_bound().leading_zeros()).div_ceil(format.field_bits);
        self.narrow_bounds(size, 0, max_size.into()).unwrap_or(size)
    }

    fn count_bits(&mut self, value: AbstractValue, mask: Word) -> AbstractValue {
        let masked = self.emit_long_operation(Operator::And, value, Constant(mask));
        let possible_bits = u64::MAX.checked_shr(masked.upper_bound().leading_zeros()).unwrap_or(0) & mask as u64;
        let masked = self.materialize(masked);
        Computed(self.builder.ins().popcnt(masked), 0, possible_bits.count_ones().into())
    }

    fn clear_field(&mut self, format: DenseFormat, collection: AbstractValue, shift: AbstractValue) -> AbstractValue {
        let mask = self.emit_shift_left(Constant(format.field_mask()), shift);
        self.emit_and_not(collection, mask)
    }

    /// `value` must be non-negative, and the result must fit an inline word.
    fn emit_shift_left(&mut self, value: AbstractValue, shift: AbstractValue) -> AbstractValue {
        let shifted = self.emit_long_operation(Operator::ShiftLeft, value, shift);
        self.narrow_bounds(shifted, 0, value.upper_bound() << shift.upper_bound()).unwrap_or(shifted)
    }

    fn emit_and_not(&mut self, value: AbstractValue, mask: AbstractValue) -> AbstractValue {
        let complement = self.emit_long_operation(Operator::Xor, mask, Constant(-1));
        self.emit_long_operation(Operator::And, value, complement)
    }

    fn emit_select(
        &mut self,
        condition: AbstractValue,
        if_true: AbstractValue,
        if_false: AbstractValue,
    ) -> AbstractValue {
        if let Some(holds) = condition.to_bool() {
            return if holds { if_true } else { if_false };
        }
        let low = if_true.lower_bound().min(if_false.lower_bound());
        let high = if_true.upper_bound().max(if_false.upper_bound());
        let [condition, if_true, if_false] = [condition, if_true, if_false].map(|value| self.materialize(value));
        Computed(self.builder.ins().select(condition, if_true, if_false), low, high)
    }
}
