//! The operators of C that Promela and its preprocessor share.

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::Display)]
#[rustfmt::skip]
pub enum BinaryOperator {
    #[strum(serialize = "||")] Or,
    #[strum(serialize = "&&")] And,
    #[strum(serialize = "|")] BitOr,
    #[strum(serialize = "^")] BitXor,
    #[strum(serialize = "&")] BitAnd,
    #[strum(serialize = "==")] Equal,
    #[strum(serialize = "!=")] NotEqual,
    #[strum(serialize = "<")] Less,
    #[strum(serialize = "<=")] LessOrEqual,
    #[strum(serialize = ">")] Greater,
    #[strum(serialize = ">=")] GreaterOrEqual,
    #[strum(serialize = "<<")] ShiftLeft,
    #[strum(serialize = ">>")] ShiftRight,
    #[strum(serialize = "+")] Add,
    #[strum(serialize = "-")] Subtract,
    #[strum(serialize = "*")] Multiply,
    #[strum(serialize = "/")] Divide,
    #[strum(serialize = "%")] Remainder,
}

impl BinaryOperator {
    /// A higher precedence binds more tightly. BIR has the same order.
    pub const fn get_precedence(self) -> u8 {
        match self {
            Self::Or => 1,
            Self::And => 2,
            Self::BitOr => 3,
            Self::BitXor => 4,
            Self::BitAnd => 5,
            Self::Equal | Self::NotEqual => 6,
            Self::Less | Self::LessOrEqual | Self::Greater | Self::GreaterOrEqual => 7,
            Self::ShiftLeft | Self::ShiftRight => 8,
            Self::Add | Self::Subtract => 9,
            Self::Multiply | Self::Divide | Self::Remainder => 10,
        }
    }

    /// For a comparison, the one with the opposite result.
    pub fn negate(self) -> Option<Self> {
        let pairs =
            [(Self::Equal, Self::NotEqual), (Self::Less, Self::GreaterOrEqual), (Self::Greater, Self::LessOrEqual)];
        let mut both_ways = pairs.into_iter().flat_map(|(first, second)| [(first, second), (second, first)]);
        both_ways.find(|&(operator, _)| operator == self).map(|(_, opposite)| opposite)
    }

    /// The result, if `left` decides it.
    pub fn short_circuit(self, left: i64) -> Option<i64> {
        match (self, left != 0) {
            (Self::Or, true) => Some(1),
            (Self::And, false) => Some(0),
            _ => None,
        }
    }

    /// `None` for a division by zero.
    pub fn apply_wide(self, left: i64, right: i64) -> Option<i64> {
        Some(match self {
            Self::Or => (left != 0 || right != 0).into(),
            Self::And => (left != 0 && right != 0).into(),
            Self::BitOr => left | right,
            Self::BitXor => left ^ right,
            Self::BitAnd => left & right,
            Self::Equal => (left == right).into(),
            Self::NotEqual => (left != right).into(),
            Self::Less => (left < right).into(),
            Self::LessOrEqual => (left <= right).into(),
            Self::Greater => (left > right).into(),
            Self::GreaterOrEqual => (left >= right).into(),
            Self::ShiftLeft => left.wrapping_shl(right as u32),
            Self::ShiftRight => left.wrapping_shr(right as u32),
            Self::Add => left.wrapping_add(right),
            Self::Subtract => left.wrapping_sub(right),
            Self::Multiply => left.wrapping_mul(right),
            Self::Divide => left.checked_div(right)?,
            Self::Remainder => left.checked_rem(right)?,
        })
    }

    /// As [`Self::apply_wide`], with the wrapping and the masked shift counts of 32 bits.
    pub fn apply(self, left: i32, right: i32) -> Option<i32> {
        let right = if matches!(self, Self::ShiftLeft | Self::ShiftRight) { right & 31 } else { right };
        self.apply_wide(left.into(), right.into()).map(|result| result as i32)
    }
}
