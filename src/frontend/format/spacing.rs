//! The spacing between each token and its predecessor, and where a line may be broken.

use crate::frontend::syntax::token::{SpannedToken, Token};

#[derive(Clone, Copy)]
pub struct TokenSpacing {
    pub has_space: bool,
    /// `Some` if a line that is too long may be broken before this token.
    pub break_priority: Option<BreakPriority>,
    /// Whether a line break before this token in the input is preserved.
    pub keeps_break: bool,
    /// The index of the matching closing bracket, or this token's own index if it opens nothing.
    pub closer_index: usize,
}

/// A line is broken at the points whose priority comes first in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum BreakPriority {
    Clause,
    Comma,
    Definition,
    Conditional,
    Implication,
    Or,
    And,
    Bits,
    Comparison,
    Sum,
    Product,
}

/// The syntactic role of a token, which may depend on its context.
#[derive(Clone, Copy, PartialEq, Eq)]
enum TokenRole {
    Operand,
    Prefix,
    Infix(BreakPriority),
    Other,
}

/// Returns the text to print for `token`. `[ ]` is one token, and is normalized to `[]` unless it contains a comment.
pub fn get_token_text(token: SpannedToken, text: &str) -> &str {
    let text_in_source = token.get_text(text);
    if token.token == Token::Brackets && !text_in_source.contains('/') { "[]" } else { text_in_source }
}

/// Computes the spacing of each token. `tokens` must be syntactically valid.
pub fn compute_spacing(text: &str, tokens: &[SpannedToken]) -> Vec<TokenSpacing> {
    use Token::*;
    let mut spacings: Vec<TokenSpacing> = Vec::with_capacity(tokens.len());
    // The open brackets, and each `?`, quantifier and `let` whose `:` or `in` has not been reached.
    let mut open_tokens: Vec<(Token, usize)> = Vec::new();
    let mut previous = System;
    let mut previous_role = TokenRole::Other;
    for (index, &spanned) in tokens.iter().enumerate() {
        let token = spanned.token;
        let innermost = open_tokens.last().map(|&(opener, _)| opener);
        let role = match token {
            CloseParen if innermost == Some(OpenCast) => TokenRole::Other,
            Name | Literal | TypeVariable | Brackets | CloseParen | CloseBracket | CloseAngle | CloseTypes
            | CloseFields => TokenRole::Operand,
            _ if token.is_type_keyword() => TokenRole::Operand,
            Plus | Minus if previous_role != TokenRole::Operand => TokenRole::Prefix,
            Bang => TokenRole::Prefix,
            WithClause if previous_role == TokenRole::Operand => TokenRole::Infix(BreakPriority::Clause),
            Colon if innermost == Some(Question) => TokenRole::Infix(BreakPriority::Conditional),
            _ => get_break_priority(token).map_or(TokenRole::Other, TokenRole::Infix),
        };
        let break_priority = match (previous, role) {
            (_, TokenRole::Infix(break_priority)) => Some(break_priority),
            (Comma, _) => Some(BreakPriority::Comma),
            (Colon, _) if previous_role != TokenRole::Other => None,
            (Assign | Equals | Colon | Arrow, _) if token != Live => Some(BreakPriority::Definition),
            (In, _) if previous_role == TokenRole::Infix(BreakPriority::Definition) => Some(BreakPriority::Definition),
            _ => None,
        };
        let starts_next_binding = innermost == Some(Let) && previous_role == TokenRole::Operand && starts_type(token);
        let keeps_break = break_priority.is_some()
            || starts_next_binding
            || matches!(previous_role, TokenRole::Infix(_))
            || matches!(previous, OpenParen | OpenBracket | OpenFields | Let)
            || matches!(
                token,
                CloseParen | CloseBracket | CloseFields | In | Equals | Returns | Goto | Return | Invoke
            )
            || matches!(token, Visibility { .. }) && previous != Do;
        // Without a space, these tokens would lex as a number or as a different escaped name.
        let would_merge =
            previous == Literal && token == Dot || previous == Dot && spanned.get_text(text).starts_with('.');
        let has_space =
            would_merge || previous_role != TokenRole::Prefix && needs_space(previous, previous_role, token, role);
        spacings.push(TokenSpacing { has_space, break_priority, keeps_break, closer_index: index });

        previous = token;
        previous_role = role;
        match token {
            OpenParen | OpenCast | OpenBracket | OpenAngle | OpenTypes | OpenFields | OpenBrace | Question
            | Quantifier(_) | Let => {
                open_tokens.push((token, index));
            }
            CloseParen | CloseBracket | CloseAngle | CloseTypes | CloseFields | CloseBrace => {
                if let Some((_, opener_index)) = open_tokens.pop() {
                    spacings[opener_index].closer_index = index;
                }
            }
            Colon if matches!(innermost, Some(Question | Quantifier(_))) => _ = open_tokens.pop(),
            In if innermost == Some(Let) => {
                open_tokens.pop();
                previous_role = TokenRole::Infix(BreakPriority::Definition);
            }
            _ => {}
        }
    }
    spacings
}

fn starts_type(token: Token) -> bool {
    token.is_type_keyword() || matches!(token, Token::Name | Token::Qualifier | Token::Collection(_))
}

fn get_break_priority(operator: Token) -> Option<BreakPriority> {
    use Token::*;
    Some(match operator {
        Where | ForEach => BreakPriority::Clause,
        Question => BreakPriority::Conditional,
        Implies => BreakPriority::Implication,
        OrOr => BreakPriority::Or,
        AndAnd => BreakPriority::And,
        Bar | Caret | Ampersand => BreakPriority::Bits,
        Equality(_) | Comparison(_) | IsA { .. } | IsIn | Is => BreakPriority::Comparison,
        Plus | Minus | Shift(_) => BreakPriority::Sum,
        Star | Division(_) => BreakPriority::Product,
        _ => return None,
    })
}

fn needs_space(previous: Token, previous_role: TokenRole, token: Token, role: TokenRole) -> bool {
    use Token::*;
    match (previous, token) {
        (OpenParen | OpenCast | OpenBracket | OpenAngle | OpenTypes | Dot | AtSign, _) => false,
        (_, Semicolon | Comma | Dot | AtSign | OpenTypes) => false,
        (_, CloseParen | CloseBracket | CloseAngle | CloseTypes) => false,
        (_, Colon) => role != TokenRole::Other,
        (_, OpenBracket | Brackets) => previous_role != TokenRole::Operand,
        (Name | Lock | Reflect | MonitorAction(_) | MonitorTest(_) | ThreadTerminated | CloseTypes, OpenParen) => false,
        _ => true,
    }
}
