//! The text of BIR expressions. Promela has only integers, so each piece knows whether it is a BIR `boolean`.

use std::fmt;
use std::ops::RangeInclusive;

use crate::frontend::promela::operator::BinaryOperator;
use crate::frontend::promela::program::ScalarType;

const LOOSE: u8 = 0;
const UNARY: u8 = BinaryOperator::Multiply.get_precedence() + 1;
const PRIMARY: u8 = UNARY + 1;

#[derive(Clone)]
pub struct Code {
    text: String,
    precedence: u8,
    is_boolean: bool,
    /// Contains every value that the expression can have.
    range: RangeInclusive<i64>,
    /// Set only if the expression reads nothing.
    constant: Option<i32>,
    /// The text of the negation, where that is simpler than a `!` before this text. It has the same precedence.
    negation: Option<String>,
}

impl fmt::Display for Code {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}

impl From<i32> for Code {
    fn from(value: i32) -> Self {
        Self { precedence: if value < 0 { UNARY } else { PRIMARY }, ..Self::named_constant(value.to_string(), value) }
    }
}

impl From<u32> for Code {
    fn from(value: u32) -> Self {
        (value as i32).into()
    }
}

impl From<bool> for Code {
    fn from(value: bool) -> Self {
        Self { is_boolean: true, ..Self::named_constant(value.to_string(), value.into()) }
    }
}

impl Code {
    /// A name, an element, a field or a call.
    pub fn integer(text: impl Into<String>, range: RangeInclusive<i64>) -> Self {
        Self { text: text.into(), precedence: PRIMARY, is_boolean: false, range, constant: None, negation: None }
    }

    pub fn boolean(text: impl Into<String>) -> Self {
        Self { is_boolean: true, ..Self::integer(text, 0..=1) }
    }

    pub fn named_constant(text: String, value: i32) -> Self {
        Self { constant: Some(value), ..Self::integer(text, value.into()..=value.into()) }
    }

    /// A value in `0..count`.
    pub fn index(text: impl Into<String>, count: u32) -> Self {
        Self::integer(text, 0..=i64::from(count) - 1)
    }

    pub fn constant(&self) -> Option<i32> {
        self.constant
    }

    pub fn is_boolean(&self) -> bool {
        self.is_boolean
    }

    pub fn is_false(&self) -> bool {
        self.constant == Some(0)
    }

    pub fn is_true(&self) -> bool {
        self.constant.is_some_and(|value| value != 0)
    }

    pub fn is_within(&self, range: &RangeInclusive<i64>) -> bool {
        range.contains(self.range.start()) && range.contains(self.range.end())
    }

    fn format_operand(&self, min_precedence: u8) -> String {
        if self.precedence < min_precedence { format!("({self})") } else { self.text.clone() }
    }

    pub fn into_integer(self) -> Self {
        if self.is_boolean { self.select(1.into(), 0.into()) } else { self }
    }

    pub fn into_boolean(self) -> Self {
        if self.is_boolean { self } else { self.apply(BinaryOperator::NotEqual, 0) }
    }

    pub fn negate_condition(self) -> Self {
        match self.into_boolean() {
            Self { constant: Some(value), .. } => (value == 0).into(),
            Self { text, negation: Some(negation), precedence, .. } => {
                Self { precedence, negation: Some(text), ..Self::boolean(negation) }
            }
            operand => Self { precedence: UNARY, ..Self::boolean(format!("!{}", operand.format_operand(UNARY))) },
        }
    }

    pub fn negate_number(self) -> Self {
        match self.into_integer() {
            Self { constant: Some(value), .. } => value.wrapping_neg().into(),
            operand => {
                let range = widen_on_overflow(-operand.range.end()..=-operand.range.start());
                Self { precedence: UNARY, ..Self::integer(format!("-{}", operand.format_operand(PRIMARY)), range) }
            }
        }
    }

    /// `self ? then_value : else_value`
    pub fn select(self, then_value: Self, else_value: Self) -> Self {
        let [then_value, else_value] = match then_value.is_boolean && else_value.is_boolean {
            true => [then_value, else_value],
            false => [then_value, else_value].map(Self::into_integer),
        };
        match self.into_boolean() {
            Self { constant: Some(value), .. } => {
                if value != 0 {
                    then_value
                } else {
                    else_value
                }
            }
            condition => {
                let range = *then_value.range.start().min(else_value.range.start())
                    ..=*then_value.range.end().max(else_value.range.end());
                let text = format!(
                    "{} ? {} : {else_value}",
                    condition.format_operand(LOOSE + 1),
                    then_value.format_operand(LOOSE + 1)
                );
                Self { precedence: LOOSE, is_boolean: then_value.is_boolean, ..Self::integer(text, range) }
            }
        }
    }

    pub fn apply(self, operator: BinaryOperator, right: impl Into<Self>) -> Self {
        use BinaryOperator::*;
        let is_logical = matches!(operator, And | Or);
        let is_boolean = is_logical || operator.negate().is_some();
        let [left, right] = [self, right.into()].map(if is_logical { Self::into_boolean } else { Self::into_integer });
        let decided = left.constant.and_then(|left| operator.short_circuit(left.into())).map(|value| value as i32);
        match decided.or_else(|| operator.apply(left.constant?, right.constant?)) {
            Some(value) if is_boolean => return (value != 0).into(),
            Some(value) => return value.into(),
            None => {}
        }
        match (operator, left.constant, right.constant) {
            (And | Or, Some(_), _) | (Add, Some(0), _) => return right,
            (And | Multiply, _, Some(1)) | (Or | Add | Subtract, _, Some(0)) => return left,
            _ => {}
        }
        let precedence = operator.get_precedence();
        let right_text = right.format_operand(precedence + u8::from(!is_logical));
        let format_text = |operator: BinaryOperator| match operator {
            ShiftLeft => format!("{} shl {right_text}", left.format_operand(precedence)),
            ShiftRight => format!("{} shr {right_text}", left.format_operand(precedence)),
            _ => format!("{} {operator} {right_text}", left.format_operand(precedence)),
        };
        let range = if is_boolean { 0..=1 } else { compute_range(operator, &left.range, &right.range) };
        Self {
            text: format_text(operator),
            precedence,
            is_boolean,
            range,
            constant: None,
            negation: operator.negate().map(format_text),
        }
    }

    /// The conjunction, for conditions that need not be evaluated if another is constantly false.
    pub fn all(conditions: impl IntoIterator<Item = Self>) -> Self {
        Self::join(BinaryOperator::And, conditions, true)
    }

    /// The disjunction. The conditions after one that is constantly true are left out.
    pub fn any(conditions: impl IntoIterator<Item = Self>) -> Self {
        Self::join(BinaryOperator::Or, conditions, false)
    }

    fn join(operator: BinaryOperator, conditions: impl IntoIterator<Item = Self>, neutral: bool) -> Self {
        let mut operands = Vec::new();
        for condition in conditions.into_iter().map(Self::into_boolean) {
            match condition.constant {
                None => operands.push(condition),
                Some(value) if value == i32::from(neutral) => {}
                Some(_) => return condition,
            }
        }
        if operands.len() <= 1 {
            return operands.pop().unwrap_or_else(|| neutral.into());
        }
        let precedence = operator.get_precedence();
        let texts: Vec<_> = operands.iter().map(|operand| operand.format_operand(precedence)).collect();
        Self { precedence, ..Self::boolean(texts.join(&format!(" {operator} "))) }
    }

    /// `quantifier binder: self`. The result is an integer in `range` if that is given.
    pub fn quantify(self, quantifier: &str, binder: &str, range: Option<RangeInclusive<i64>>) -> Self {
        let text = format!("{quantifier} {binder}: {self}");
        match range {
            None if self.is_false() && quantifier == "exists" => self,
            None => Self { precedence: LOOSE, ..Self::boolean(text) },
            Some(range) => Self { precedence: LOOSE, ..Self::integer(text, range) },
        }
    }

    pub fn cast(self, type_name: &str, range: RangeInclusive<i64>) -> Self {
        let text = format!("({type_name}) {}", self.into_integer().format_operand(PRIMARY));
        Self { precedence: UNARY, ..Self::integer(text, range) }
    }

    /// The value, with a fault unless it is in `range`.
    pub fn check_range(self, range: RangeInclusive<i64>) -> Self {
        match self.into_integer() {
            value if value.is_within(&range) => value,
            value => value.cast(&format!("int ({}, {})", range.start(), range.end()), range),
        }
    }

    /// The value as C stores it in a variable of type `ty`. A value that fits stays as it is, which keeps a `_pid` that
    /// is only copied symmetric.
    pub fn truncate(self, ty: ScalarType) -> Self {
        let range = ty.get_range();
        match self.into_integer() {
            value if value.is_within(&range) => value,
            Self { constant: Some(value), .. } => ty.truncate(value).into(),
            value if *range.start() == 0 => value.apply(BinaryOperator::BitAnd, *range.end() as i32),
            value => value.cast(&format!("int wrap ({}, {})", range.start(), range.end()), range),
        }
    }
}

fn widen_on_overflow(range: RangeInclusive<i64>) -> RangeInclusive<i64> {
    let full = ScalarType::Int.get_range();
    if full.contains(range.start()) && full.contains(range.end()) { range } else { full }
}

fn compute_range(
    operator: BinaryOperator,
    left: &RangeInclusive<i64>,
    right: &RangeInclusive<i64>,
) -> RangeInclusive<i64> {
    let are_natural = *left.start() >= 0 && *right.start() >= 0;
    widen_on_overflow(match operator {
        BinaryOperator::Add => left.start() + right.start()..=left.end() + right.end(),
        BinaryOperator::Subtract => left.start() - right.end()..=left.end() - right.start(),
        BinaryOperator::Multiply if are_natural => left.start() * right.start()..=left.end() * right.end(),
        BinaryOperator::Divide if are_natural => 0..=*left.end(),
        BinaryOperator::Remainder if are_natural => 0..=(right.end() - 1).max(0),
        BinaryOperator::BitAnd if *right.start() >= 0 => 0..=*right.end(),
        _ => ScalarType::Int.get_range(),
    })
}
