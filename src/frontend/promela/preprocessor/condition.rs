//! Evaluates the expression of `#if`, in 64 bits.

use super::token::{Token, TokenKind, decode_character};
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::promela::operator::BinaryOperator;
use crate::frontend::promela::{MAX_NESTING, create_limit_error, create_syntax_error};
use crate::frontend::source::Span;

/// `None` after a division by zero, which is an error only if it decides the result.
type Value = Option<i64>;

struct ConditionParser<'a> {
    tokens: &'a [Token],
    directive: Span,
    depth: usize,
}

/// `tokens` are already expanded.
pub fn evaluate_condition(tokens: &[Token], directive: Span) -> Result<bool, Diagnostic> {
    let mut parser = ConditionParser { tokens, directive, depth: 0 };
    let value = parser.parse_conditional()?;
    if !parser.tokens.is_empty() {
        return Err(parser.create_error("an operator"));
    }
    value.map(|value| value != 0).ok_or_else(|| create_syntax_error("this condition divides by zero", directive))
}

fn parse_integer(text: &str) -> Option<i64> {
    let digits = text.trim_end_matches(['u', 'U', 'l', 'L']);
    match digits.strip_prefix("0x").or(digits.strip_prefix("0X")) {
        Some(hexadecimal) => i64::from_str_radix(hexadecimal, 16).ok(),
        None => i64::from_str_radix(digits, if digits.starts_with('0') { 8 } else { 10 }).ok(),
    }
}

impl ConditionParser<'_> {
    fn create_error(&self, expected: &str) -> Diagnostic {
        let span = self.tokens.first().map_or(self.directive, |token| token.span);
        create_syntax_error(format!("expected {expected} in the preprocessor's condition"), span)
    }

    fn accept(&mut self, text: &str) -> bool {
        let is_next = self.tokens.first().is_some_and(|token| token.is(text));
        self.tokens = &self.tokens[usize::from(is_next)..];
        is_next
    }

    fn expect(&mut self, text: &str) -> Result<(), Diagnostic> {
        if self.accept(text) { Ok(()) } else { Err(self.create_error(&format!("`{text}`"))) }
    }

    fn parse_nested(&mut self, parse: fn(&mut Self) -> Result<Value, Diagnostic>) -> Result<Value, Diagnostic> {
        if self.depth == MAX_NESTING {
            return Err(create_limit_error(format!("this condition is more than {MAX_NESTING} deep"), self.directive));
        }
        self.depth += 1;
        let value = parse(self);
        self.depth -= 1;
        value
    }

    fn parse_conditional(&mut self) -> Result<Value, Diagnostic> {
        let condition = self.parse_binary(0)?;
        if !self.accept("?") {
            return Ok(condition);
        }
        let then_value = self.parse_nested(Self::parse_conditional)?;
        self.expect(":")?;
        let else_value = self.parse_nested(Self::parse_conditional)?;
        Ok(condition.and_then(|condition| if condition != 0 { then_value } else { else_value }))
    }

    fn parse_binary(&mut self, min_precedence: u8) -> Result<Value, Diagnostic> {
        let mut left = self.parse_unary()?;
        while let Some(operator) = self.tokens.first().and_then(|token| token.text.parse::<BinaryOperator>().ok())
            && operator.get_precedence() >= min_precedence
        {
            self.tokens = &self.tokens[1..];
            let right = self.parse_binary(operator.get_precedence() + 1)?;
            left = left.and_then(|left| operator.short_circuit(left).or_else(|| operator.apply_wide(left, right?)));
        }
        Ok(left)
    }

    fn parse_unary(&mut self) -> Result<Value, Diagnostic> {
        let Some(token) = self.tokens.first() else { return Err(self.create_error("an operand")) };
        let apply: fn(i64) -> i64 = match &*token.text {
            "!" => |value| (value == 0).into(),
            "!!" => |value| (value != 0).into(),
            "~" => |value| !value,
            "-" => i64::wrapping_neg,
            "+" => |value| value,
            _ => return self.parse_primary(token),
        };
        self.tokens = &self.tokens[1..];
        Ok(self.parse_nested(Self::parse_unary)?.map(apply))
    }

    fn parse_primary(&mut self, token: &Token) -> Result<Value, Diagnostic> {
        if self.accept("(") {
            let value = self.parse_nested(Self::parse_conditional)?;
            return self.expect(")").map(|()| value);
        }
        let value = match token.kind {
            TokenKind::Name => Some(0),
            TokenKind::Number => parse_integer(&token.text),
            TokenKind::Character => Some(decode_character(&token.text).into()),
            _ => None,
        };
        let value = value.ok_or_else(|| self.create_error("an operand"))?;
        self.tokens = &self.tokens[1..];
        Ok(Some(value))
    }
}
