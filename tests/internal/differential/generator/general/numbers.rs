//! Numeric expressions.

use super::super::types::Type;
use super::Feature::*;
use super::scope::{Scope, weight_if};

const INT_EDGE_VALUES: &str =
    "2147483647 (-2147483648) (-2147483647) (-1) 31 32 33 63 64 65536 0x40000000 (-7) 255 'a'";
const LONG_EDGE_VALUES: &str =
    "9223372036854775807L (-9223372036854775808L) (-1L) 4294967296L 2147483648L (-2147483649L) 9007199254740993L";
const FLOATS: &str = "0.0f (-0.0f) 1.5f (-2.5f) 0.1f 3.0f 16777216.0f 3.0e38f 1.0e-45f NaNf pINFf nINFf";
const DOUBLES: &str = "0.0 (-0.0) 0.5 (-1.5) 0.1 3.0 2147483648.5 1.0e19 1.0e308 4.9e-324 NaNd pINFd nINFd";

impl Scope<'_> {
    pub fn gen_number_literal(&self, ty: &Type) -> String {
        let uses_edge_value = self.has_feature(EdgeValues) && self.rng.gen_bool(40);
        match *ty {
            Type::Int if uses_edge_value => self.rng.choose_word(INT_EDGE_VALUES).into(),
            Type::Long if uses_edge_value => self.rng.choose_word(LONG_EDGE_VALUES).into(),
            Type::Int => self.rng.choose_word("0 1 1 2 3 (-1)").into(),
            Type::Long => self.rng.choose_word("0L 1L 2L 5L (-3L)").into(),
            Type::Float => self.rng.choose_word(FLOATS).into(),
            Type::Double => self.rng.choose_word(DOUBLES).into(),
            Type::Range(low, high) | Type::Wrap(low, high) => format!("({})", self.rng.gen_range(low..=high)),
            Type::LongWrap(low, high) => format!("({}L)", self.rng.gen_range(low..=high)),
            _ => unreachable!("{ty} is not a numeric type"),
        }
    }

    pub fn gen_int(&self) -> String {
        if self.depth <= 0 {
            return self.gen_leaf(&Type::Int, Type::is_int);
        }
        let inner = self.descend();
        let rng = self.rng;
        weighted!(rng,
            4 => self.gen_leaf(&Type::Int, Type::is_int),
            8 => inner.gen_integer_operation(&Type::Int),
            1 => format!("((int wrap ({}, {})) {})", rng.gen_range(-3..=1), rng.gen_range(1..=7), inner.gen_int()),
            2 => self.gen_polymorphic_expression(&Type::Int),
            // The remainder makes the result depend on every bit of the `long`.
            self.weight_for(Longs, 3) => format!("((int) ({}{}))", inner.gen_long(), rng.gen_optional(60, " % 1009L")),
            self.weight_for(Reals, 3) => format!("((int) {})", inner.gen_real(&rng.choose([Type::Float, Type::Double]))),
            self.weight_for(Quantifiers, 1) => inner.gen_quantifier("count"),
            self.weight_for(Collections, 2) => self.gen_library_expression(&Type::Int),
            self.weight_for(Arrays, 1) => match inner.gen_source(|ty| matches!(ty, Type::Array(..))) {
                Some((array, _)) => format!("{array}.length"),
                None => inner.gen_int(),
            },
            weight_if(!self.is_pure, self.weight_for(Choose, 2)) => format!("Choose.range({}, 1)", rng.gen_range(-1..=1)),
        )
    }

    pub fn gen_long(&self) -> String {
        if self.depth <= 0 {
            return self.gen_leaf(&Type::Long, Type::is_long);
        }
        let inner = self.descend();
        weighted!(self.rng,
            3 => self.gen_leaf(&Type::Long, Type::is_long),
            6 => inner.gen_integer_operation(&Type::Long),
            2 => format!("((long) {})", inner.gen_int()),
            1 => self.gen_polymorphic_expression(&Type::Long),
            self.weight_for(Reals, 2) => format!("((long) {})", inner.gen_real(&self.rng.choose([Type::Float, Type::Double]))),
        )
    }

    pub fn gen_real(&self, ty: &Type) -> String {
        if self.depth <= 0 {
            return self.gen_leaf(ty, |other| other == ty);
        }
        let inner = self.descend();
        let rng = self.rng;
        weighted!(rng,
            3 => self.gen_leaf(ty, |other| other == ty),
            5 => format!("({} {} {})", inner.gen_real(ty), rng.choose_word("+ - * / %"), inner.gen_real(ty)),
            1 => format!("({} {} {})", inner.gen_int(), rng.choose_word("+ * /"), inner.gen_real(ty)),
            1 => format!("(-{})", inner.gen_real(ty)),
            3 => format!("(({ty}) {})", inner.gen_number()),
            1 => self.gen_polymorphic_expression(ty),
        )
    }

    pub fn gen_number(&self) -> String {
        weighted!(self.rng,
            4 => self.gen_int(),
            self.weight_for(Longs, 2) => self.gen_long(),
            self.weight_for(Reals, 2) => self.gen_real(&self.rng.choose([Type::Float, Type::Double])),
        )
    }

    fn gen_leaf(&self, ty: &Type, type_filter: impl Fn(&Type) -> bool) -> String {
        let place = self.rng.gen_bool(75).then(|| self.gen_source(type_filter)).flatten();
        place.map_or_else(|| self.gen_number_literal(ty), |(text, _)| text)
    }

    fn gen_integer_operation(&self, ty: &Type) -> String {
        let rng = self.rng;
        let left = self.gen_value(ty);
        let gen_right_operand = || if rng.gen_bool(75) { self.gen_value(ty) } else { self.gen_int() };
        weighted!(rng,
            4 => format!("({left} + {})", gen_right_operand()),
            4 => format!("({left} {} {})", rng.choose_word("- * & | ^"), gen_right_operand()),
            1 => format!("({}{left})", rng.choose_word("- - +")),
            2 => format!("({left} {} {})", rng.choose_word("shl shr ushr"), gen_right_operand()),
            3 => {
                let divisor = weighted!(rng,
                    2 => rng.choose_word("2 3 4 7 (-1) (-2) (-3) 1").into(),
                    2 => format!("({} | 1)", gen_right_operand()),
                    weight_if(self.omits_guard(), 30) => gen_right_operand(),
                );
                format!("({left} {} {divisor})", rng.choose_word("/ %"))
            },
        )
    }
}
