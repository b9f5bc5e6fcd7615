//! Arithmetic, folded where the operands' bounds decide it.

use cranelift_codegen::ir::InstBuilder;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};

use super::runtime;
use super::translator::{AbstractValue, Translator};
use crate::ir::UnaryOperator;
use crate::support::arithmetic::{NumberType, Operator, Word};

impl<'p> Translator<'p, '_> {
    pub fn translate_unary(&mut self, unary: &'p UnaryOperator, operand: AbstractValue) -> AbstractValue {
        let (min, max) = operand.bounds();
        match *unary {
            _ if min == max => AbstractValue::Constant(unary.apply(min)),
            UnaryOperator::Negate(number_type) if !number_type.is_real() => {
                self.emit_integer_operation(Operator::Subtract, number_type, AbstractValue::Constant(0), operand)
            }
            UnaryOperator::Convert(NumberType::Long, NumberType::Int) => {
                self.emit_integer_operation(Operator::Add, NumberType::Int, operand, AbstractValue::Constant(0))
            }
            UnaryOperator::Wrap(low, high) if low <= min && max <= high => operand,
            UnaryOperator::Wrap(low, high) if [low, high].iter().all(|bound| bound.unsigned_abs() < 1 << 32) => {
                let size = AbstractValue::Constant(high - low + 1);
                let mut distance = operand;
                if min < low || max > 1 << 62 {
                    let remainder = self.emit_long_operation(Operator::Remainder, operand, size);
                    distance = self.emit_long_operation(
                        Operator::Add,
                        remainder,
                        AbstractValue::Constant(high - low + 1 + (-low).rem_euclid(high - low + 1) + low),
                    );
                }
                distance = self.emit_long_operation(Operator::Subtract, distance, AbstractValue::Constant(low));
                distance = self.emit_long_operation(Operator::Remainder, distance, size);
                self.emit_long_operation(Operator::Add, distance, AbstractValue::Constant(low))
            }
            _ => {
                let arguments = [self.embed_address(unary), self.materialize(operand)];
                AbstractValue::unbounded(self.call_helper(runtime::apply_unary as *const (), &arguments))
            }
        }
    }

    pub fn translate_binary(
        &mut self,
        operator: &'p Operator,
        number_type: &'p NumberType,
        left: AbstractValue,
        right: AbstractValue,
    ) -> AbstractValue {
        if !number_type.is_real() {
            return self.emit_integer_operation(*operator, *number_type, left, right);
        }
        let arguments = [
            self.embed_address(operator),
            self.embed_address(number_type),
            self.materialize(left),
            self.materialize(right),
        ];
        let result = self.call_helper(runtime::apply_binary as *const (), &arguments);
        if operator.is_comparison() { AbstractValue::Computed(result, 0, 1) } else { AbstractValue::unbounded(result) }
    }

    pub fn emit_long_operation(
        &mut self,
        operator: Operator,
        left: AbstractValue,
        right: AbstractValue,
    ) -> AbstractValue {
        self.emit_integer_operation(operator, NumberType::Long, left, right)
    }

    fn emit_integer_operation(
        &mut self,
        operator: Operator,
        number_type: NumberType,
        left: AbstractValue,
        right: AbstractValue,
    ) -> AbstractValue {
        use Operator::*;
        let ((left_low, left_high), (right_low, right_high)) = (left.bounds(), right.bounds());
        if left_low == left_high && right_low == right_high {
            return AbstractValue::Constant(operator.apply(number_type, left_low, right_low));
        }
        if operator.is_comparison() {
            return self.emit_comparison(operator, left, right);
        }
        let bounds = compute_result_bounds(operator, number_type, left.bounds(), right.bounds());
        if let Some((low, _)) = bounds.filter(|(low, high)| low == high) {
            return AbstractValue::Constant(low);
        }
        let (left_value, right_value) = (self.materialize(left), self.materialize(right));
        let is_non_negative = left_low >= 0 && right_low >= 0;
        let emit_shift_count = |translator: &mut Self| {
            if number_type == NumberType::Int {
                translator.builder.ins().band_imm_s(right_value, 31)
            } else {
                right_value
            }
        };
        let mut result = match operator {
            And if (left_low, left_high) == (1, 1) && (right_low, right_high) == (0, 1) => right_value,
            And if (left_low, left_high) == (0, 1) && (right_low, right_high) == (1, 1) => left_value,
            Add => self.builder.ins().iadd(left_value, right_value),
            Subtract => self.builder.ins().isub(left_value, right_value),
            Multiply => self.builder.ins().imul(left_value, right_value),
            And => self.builder.ins().band(left_value, right_value),
            Or => self.builder.ins().bor(left_value, right_value),
            Xor => self.builder.ins().bxor(left_value, right_value),
            Divide if is_non_negative => self.builder.ins().udiv(left_value, right_value),
            Remainder if is_non_negative => self.builder.ins().urem(left_value, right_value),
            Remainder => self.builder.ins().srem(left_value, right_value),
            Divide if left_low > Word::MIN || right_low > -1 || right_high < -1 => {
                self.builder.ins().sdiv(left_value, right_value)
            }
            Divide => {
                // The minimum `long` divided by -1 would trap.
                let is_negation = self.builder.ins().icmp_imm_s(IntCC::Equal, right_value, -1);
                let one = self.emit_constant(1);
                let divisor = self.builder.ins().select(is_negation, one, right_value);
                let quotient = self.builder.ins().sdiv(left_value, divisor);
                let negated = self.builder.ins().ineg(left_value);
                self.builder.ins().select(is_negation, negated, quotient)
            }
            ShiftLeft => {
                let count = emit_shift_count(self);
                self.builder.ins().ishl(left_value, count)
            }
            ShiftRight => {
                let count = emit_shift_count(self);
                self.builder.ins().sshr(left_value, count)
            }
            _ => {
                let count = emit_shift_count(self);
                let bits = if number_type == NumberType::Int {
                    self.builder.ins().band_imm_s(left_value, 0xffff_ffff)
                } else {
                    left_value
                };
                self.builder.ins().ushr(bits, count)
            }
        };
        if bounds.is_none() && number_type == NumberType::Int {
            let narrow = self.builder.ins().ireduce(I32, result);
            result = self.builder.ins().sextend(I64, narrow);
        }
        let (low, high) = bounds.unwrap_or(get_type_bounds(number_type));
        AbstractValue::Computed(result, low, high)
    }

    fn emit_comparison(&mut self, operator: Operator, left: AbstractValue, right: AbstractValue) -> AbstractValue {
        let ((left_low, left_high), (right_low, right_high)) = (left.bounds(), right.bounds());
        let compare_words = |left_value, right_value| operator.apply(NumberType::Long, left_value, right_value);
        let is_constant = match operator {
            Operator::Equal | Operator::NotEqual => left_high < right_low || right_high < left_low,
            _ => compare_words(left_low, right_high) == compare_words(left_high, right_low),
        };
        if is_constant {
            return AbstractValue::Constant(compare_words(left_low, right_high));
        }
        let condition = match operator {
            Operator::Equal => IntCC::Equal,
            Operator::NotEqual => IntCC::NotEqual,
            Operator::Less => IntCC::SignedLessThan,
            Operator::LessOrEqual => IntCC::SignedLessThanOrEqual,
            Operator::Greater => IntCC::SignedGreaterThan,
            _ => IntCC::SignedGreaterThanOrEqual,
        };
        let (left_value, right_value) = (self.materialize(left), self.materialize(right));
        let flag = self.builder.ins().icmp(condition, left_value, right_value);
        AbstractValue::Computed(self.builder.ins().uextend(I64, flag), 0, 1)
    }
}

fn get_type_bounds(number_type: NumberType) -> (Word, Word) {
    if number_type == NumberType::Int { (i32::MIN.into(), i32::MAX.into()) } else { (Word::MIN, Word::MAX) }
}

/// The bounds of the result, if it cannot overflow.
fn compute_result_bounds(
    operator: Operator,
    number_type: NumberType,
    (left_low, left_high): (Word, Word),
    (right_low, right_high): (Word, Word),
) -> Option<(Word, Word)> {
    let [left_low, left_high, right_low, right_high] = [left_low, left_high, right_low, right_high].map(i128::from);
    let is_non_negative = left_low >= 0 && right_low >= 0;
    let (low, high) = match operator {
        Operator::Add => (left_low + right_low, left_high + right_high),
        Operator::Subtract => (left_low - right_high, left_high - right_low),
        Operator::Multiply => {
            let corners = [left_low * right_low, left_low * right_high, left_high * right_low, left_high * right_high];
            (*corners.iter().min()?, *corners.iter().max()?)
        }
        Operator::Divide if is_non_negative => (0, left_high / right_low.max(1)),
        Operator::Remainder if is_non_negative => (0, left_high.min(right_high - 1).max(0)),
        Operator::Remainder if right_low >= 0 => ((1 - right_high).min(0), (right_high - 1).max(0)),
        Operator::And if is_non_negative => (0, left_high.min(right_high)),
        Operator::And if left_low >= 0 || right_low >= 0 => (0, if left_low >= 0 { left_high } else { right_high }),
        Operator::Or | Operator::Xor if is_non_negative => {
            (0, (left_high.max(right_high) as u128 + 1).next_power_of_two() as i128 - 1)
        }
        Operator::ShiftLeft if is_non_negative && right_high < 31 => (left_low << right_low, left_high << right_high),
        Operator::ShiftRight if left_low >= 0 => (0, left_high),
        _ => return None,
    };
    let (min, max) = get_type_bounds(number_type);
    (low >= min.into() && high <= max.into()).then_some((low as Word, high as Word))
}
