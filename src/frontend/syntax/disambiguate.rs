//! Token disambiguation: resolves what one token of lookahead cannot, so that the grammar stays LR(1).
//!
//! The pass distinguishes angle brackets and type arguments from comparisons, casts from parentheses, extension names
//! from other names, and contextual keywords from names. It also enforces `MAX_NESTING`.

use super::MAX_NESTING;
use super::ast::CollectionKind;
use super::clauses::OpenClauses;
use super::contextual_keywords::{DeclaredNames, TokenWindow};
use super::token::{GREATER, LESS, SpannedToken, Token};
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::source::Span;
use crate::support::arithmetic::Operator;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Region {
    Ordinary,
    /// From the `extension` keyword to its opening brace.
    ExtensionHeader,
    ExtensionBody,
}

struct Disambiguator<'a> {
    declared_names: &'a DeclaredNames<'a>,
    region: Region,
    /// The stack of open brackets, excluding braces.
    open_brackets: Vec<Token>,
    /// The keywords of the statements whose `end` has not been reached. An `else` replaces its statement's keyword.
    open_statements: Vec<Token>,
    open_clauses: OpenClauses,
    brace_depth: usize,
    /// The `brace_depth` of the enclosing low-level body.
    locations_depth: Option<usize>,
    /// Whether a binary operator may come next.
    after_operand: bool,
}

pub fn disambiguate_tokens(
    text: &str,
    mut tokens: Vec<SpannedToken>,
    declared_names: &DeclaredNames,
) -> Result<Vec<SpannedToken>, Diagnostic> {
    let mut disambiguator = Disambiguator {
        declared_names,
        region: Region::Ordinary,
        open_brackets: Vec::new(),
        open_statements: Vec::new(),
        open_clauses: OpenClauses::default(),
        brace_depth: 0,
        locations_depth: None,
        after_operand: false,
    };
    // Rewrite in place. Tokens are merged but never split, so `write_index <= read_index`.
    let mut write_index = 0;
    let mut read_index = 0;
    while let rest @ [first, ..] = &tokens[read_index..] {
        let window = TokenWindow { text, before: &tokens[..write_index], rest };
        let (token, length) = disambiguator.classify_token(window);
        disambiguator.advance(token, window);
        let span = Span { start: first.span.start, end: rest[length - 1].span.end };
        if disambiguator.open_brackets.len().max(disambiguator.open_statements.len()) > MAX_NESTING {
            let construct = if disambiguator.open_brackets.len() > MAX_NESTING { "brackets" } else { "statements" };
            let message = format!("{construct} are nested more than {MAX_NESTING} deep");
            return Err(Diagnostic::error("limit-exceeded", message).with_label(span, "exceeds the nesting limit"));
        }
        tokens[write_index] = SpannedToken { token, span };
        write_index += 1;
        read_index += length;
    }
    tokens.truncate(write_index);
    Ok(tokens)
}

impl Disambiguator<'_> {
    /// Returns the disambiguated token, and the number of raw tokens that it replaces.
    fn classify_token(&self, window: TokenWindow) -> (Token, usize) {
        use Token::*;
        let innermost = self.open_brackets.last().copied();
        let token = match window.peek_ahead(0) {
            OpenBracket if window.peek_ahead(1) == CloseBracket => return (Brackets, 2),
            GREATER if innermost == Some(OpenTypes) => CloseTypes,
            GREATER if window.peek_ahead(1) == Equals && window.rest[0].span.end == window.rest[1].span.start => {
                return (Comparison(Operator::GreaterOrEqual), 2);
            }
            GREATER if innermost == Some(OpenAngle) && is_closing_angle(window) => CloseAngle,
            LESS if window.peek_behind(3) == Qualifier && window.peek_behind(2) == Dot => OpenTypes,
            LESS if self.region == Region::ExtensionBody => OpenTypes,
            LESS if matches!(window.peek_behind(1), Collection(_)) => OpenTypes,
            LESS if !self.after_operand || window.starts_statement() => OpenAngle,
            OpenParen if self.is_cast(window) => OpenCast,
            _ if self.is_provider_name(window) => Name,
            Name if self.is_qualifier(window) => Qualifier,
            Name => self
                .resolve_nested_keyword(window)
                .or_else(|| window.resolve_keyword(self.declared_names))
                .unwrap_or(Name),
            OpenBrace if window.peek_behind(1) == WithFields => OpenFields,
            CloseBrace if innermost == Some(OpenFields) => CloseFields,
            For if innermost == Some(OpenParen) && self.after_operand => ForEach,
            In if self.after_operand && !self.open_clauses.expects_in(self.open_brackets.len()) => IsIn,
            token => token,
        };
        (token, 1)
    }

    /// Returns the keyword token if the current name is a keyword because of the constructs that enclose it.
    fn resolve_nested_keyword(&self, window: TokenWindow) -> Option<Token> {
        use Token::*;
        let statement = self.open_statements.last().copied();
        Some(match window.peek_text(0) {
            "with" if self.after_operand && window.peek_ahead(1) == OpenBrace => WithFields,
            "with" if window.starts_binder(1) => {
                // An option has at least one statement, so a `with` directly after its `do` starts no new option.
                let starts_option = statement == Some(Choose) && !matches!(window.peek_behind(1), Do | Colon);
                if starts_option || self.locations_depth == Some(self.brace_depth) { WithClause } else { With }
            }
            "where"
                if self.after_operand
                    && self.open_clauses.is_in_binders(self.open_brackets.len())
                    && window.peek_ahead(1) != Assign =>
            {
                Where
            }
            "is" if self.after_operand
                && window.peek_ahead(1) == Name
                && window.peek_ahead(2) != Equals
                && window.peek_behind(2) != Catch
                && !self.declared_names.types.contains("is") =>
            {
                Is
            }
            "case"
                if statement == Some(Match)
                    && window.peek_ahead(1) == Name
                    && matches!(window.peek_ahead(2), Do | OpenParen | Comma) =>
            {
                Case
            }
            word => Collection(word.parse().ok().filter(|_| self.starts_type_arguments(window))?),
        })
    }

    /// Whether the name of a collection type is followed by type arguments, as opposed to a comparison.
    fn starts_type_arguments(&self, window: TokenWindow) -> bool {
        use Token::*;
        if window.peek_ahead(1) != LESS || window.peek_behind(1) == Dot || self.region == Region::ExtensionBody {
            return false;
        }
        let innermost = self.open_brackets.last().copied();
        if innermost == Some(OpenTypes)
            || window.starts_declaration()
            || window.starts_statement()
            || window.peek_behind(1) == Returns
        {
            return true;
        }
        let argument = window.peek_text(2);
        match (window.peek_ahead(2), window.peek_ahead(3)) {
            (Name, Dot) => self.declared_names.extensions.contains(argument) && !is_call(&window.rest[4..]),
            (Name, LESS) => argument.parse::<CollectionKind>().is_ok(),
            // As a comparison, `seq < a > b` would be ill-typed.
            (Name, GREATER) if innermost != Some(OpenAngle) => true,
            (Name, _) => self.declared_names.types.contains(argument),
            (first, _) => first.is_type_keyword(),
        }
    }

    fn advance(&mut self, token: Token, window: TokenWindow) {
        use Token::*;
        self.open_clauses.advance(token, self.open_brackets.len());
        self.after_operand = matches!(token, Name | Literal | Brackets) || token.is_type_keyword();
        match token {
            OpenParen | OpenCast | OpenBracket | OpenAngle | OpenTypes | OpenFields => self.open_brackets.push(token),
            CloseParen | CloseBracket | CloseAngle | CloseTypes | CloseFields => {
                self.after_operand = self.open_brackets.pop() != Some(OpenCast)
            }
            // Discard unclosed brackets, so that one missing bracket does not affect the following statements.
            Semicolon => self.open_brackets.truncate(usize::from(window.peek_ahead(1) == GREATER)),
            OpenBrace | CloseBrace => {
                self.open_brackets.clear();
                self.open_statements.clear();
                self.brace_depth = self.brace_depth.saturating_add_signed(if token == OpenBrace { 1 } else { -1 });
                self.locations_depth = self.locations_depth.filter(|&depth| depth <= self.brace_depth);
                let enters_extension_body = token == OpenBrace && self.region == Region::ExtensionHeader;
                self.region = if enters_extension_body { Region::ExtensionBody } else { Region::Ordinary };
            }
            Extension if window.peek_ahead(2) == For => self.region = Region::ExtensionHeader,
            Loc => self.locations_depth = Some(self.brace_depth),
            End => _ = self.open_statements.pop(),
            Else if let Some(statement) = self.open_statements.last_mut() => *statement = Else,
            _ if token.opens_statement() => self.open_statements.push(token),
            _ => {}
        }
    }

    /// Whether the token is part of a provider's path or a provider's member name, where reserved words are allowed.
    fn is_provider_name(&self, window: TokenWindow) -> bool {
        use Token::*;
        let is_name_expected = match self.region {
            _ if window.peek_behind(1) == Dot && window.peek_behind(2) == Qualifier => true,
            Region::Ordinary => false,
            Region::ExtensionHeader => matches!(window.peek_behind(1), For | Dot),
            Region::ExtensionBody => {
                matches!(window.peek_ahead(1), OpenParen | LESS) && !matches!(window.peek_ahead(0), Integer(_) | Wrap)
            }
        };
        is_name_expected && window.peek_text(0).starts_with(char::is_alphabetic)
    }

    /// Whether the token is an extension's name before a dot. An undeclared name that is used like one also counts, so
    /// that the type checker can report the unknown extension.
    fn is_qualifier(&self, window: TokenWindow) -> bool {
        use Token::*;
        if window.peek_ahead(1) != Dot || window.peek_behind(1) == Dot {
            return false;
        }
        if self.region == Region::ExtensionBody || self.declared_names.extensions.contains(window.peek_text(0)) {
            return true;
        }
        match window.peek_ahead(3) {
            OpenParen => true,
            Name => {
                matches!(window.peek_behind(1), Semicolon | OpenBrace | CloseBrace | OpenParen | Comma | Modifier(_))
            }
            // Without a comma, `a.b < c > d` could only be an ill-typed comparison.
            LESS if self.open_brackets.last() != Some(&OpenAngle) => {
                let is_type_token = |token: Token| token.is_type_keyword() || matches!(token, Name | Dot | LESS);
                (4..20).map(|distance| window.peek_ahead(distance)).find(|&token| !is_type_token(token))
                    == Some(GREATER)
            }
            _ => false,
        }
    }

    fn is_cast(&self, window: TokenWindow) -> bool {
        use Token::*;
        let takes_parentheses = matches!(
            window.peek_behind(1),
            Catch | Wrap | Reflect | MonitorAction(_) | MonitorTest(_) | ThreadTerminated
        );
        if self.after_operand || takes_parentheses {
            return false;
        }
        match (window.peek_ahead(1), window.peek_ahead(2), window.peek_ahead(3)) {
            (Name, OpenBracket, CloseBracket) => true,
            (Name, CloseParen, _) if self.declared_names.types.contains(window.peek_text(1)) => true,
            // An undeclared type name, in a position where only a cast is possible.
            (Name, CloseParen, Name) => matches!(window.peek_ahead(4), Semicolon | CloseParen | Comma),
            (Name, CloseParen, next) => matches!(next, Literal | New),
            (Name, Dot, _) => {
                self.declared_names.extensions.contains(window.peek_text(1)) && !is_call(&window.rest[3..])
            }
            (first, ..) => first.is_type_keyword(),
        }
    }
}

fn is_closing_angle(window: TokenWindow) -> bool {
    let is_clause_next = matches!(window.peek_text(1), "with" | "case") && window.peek_ahead(2) == Token::Name;
    let is_invoke_target = window.peek_ahead(2) == Token::Assign;
    window.peek_behind(1) == Token::Semicolon
        || !window.peek_ahead(1).starts_operand()
        || is_invoke_target
        || is_clause_next
}

/// Whether an argument list follows the extension member at `member[0]` and its type arguments.
fn is_call(member: &[SpannedToken]) -> bool {
    let mut depth = 0;
    // The bound keeps the pass linear when the type arguments are never closed.
    for next in member.iter().skip(1).take(MAX_NESTING) {
        match next.token {
            LESS => depth += 1,
            GREATER if depth > 0 => depth -= 1,
            token if depth == 0 => return token == Token::OpenParen,
            _ => {}
        }
    }
    true
}
