//! Removes the definitions of inlines from the tokens, and replaces their calls by their bodies.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::promela::preprocessor::TokenBudget;
use crate::frontend::promela::preprocessor::token::{Token, TokenKind};
use crate::frontend::promela::{create_limit_error, create_syntax_error};
use crate::frontend::syntax::quote;

pub const MAX_INLINE_DEPTH: usize = 64;
/// The text of the brace that opens an expanded body.
pub const INLINE_BRACE: &str = "{inline";

struct Inline<'t> {
    parameters: Vec<&'t [Token]>,
    /// Without its braces.
    body: &'t [Token],
}

#[derive(Default)]
struct InlineExpander<'t> {
    inlines: FxHashMap<Rc<str>, Rc<Inline<'t>>>,
    /// The inlines that are being expanded, outermost first.
    callers: Vec<Rc<str>>,
    budget: TokenBudget,
    output: Vec<Token>,
}

pub fn expand_inlines(tokens: &[Token]) -> Result<Vec<Token>, Diagnostic> {
    let mut expander = InlineExpander::default();
    let mut rest = tokens;
    while let Some(start) = rest.iter().position(|token| token.is("inline")) {
        expander.expand_calls(&rest[..start])?;
        rest = expander.read_definition(&rest[start], &rest[start + 1..])?;
    }
    expander.expand_calls(rest)?;
    Ok(expander.output)
}

/// If `tokens` start with `open`, returns those before the matching `close`, and those after it.
fn split_group<'t>(tokens: &'t [Token], open: &str, close: &str) -> Option<(&'t [Token], &'t [Token])> {
    let mut nesting = 0;
    let is_match = |token: &Token| {
        nesting += i32::from(token.is(open)) - i32::from(token.is(close));
        nesting == 0
    };
    let end = tokens.iter().position(is_match).filter(|_| tokens[0].is(open))?;
    Some((&tokens[1..end], &tokens[end + 1..]))
}

fn split_arguments(tokens: &[Token]) -> Vec<&[Token]> {
    let mut nesting = 0;
    let is_separator = |token: &Token| {
        nesting += i32::from(token.is("(") || token.is("[")) - i32::from(token.is(")") || token.is("]"));
        nesting == 0 && token.is(",")
    };
    tokens.split(is_separator).filter(|_| !tokens.is_empty()).collect()
}

impl<'t> InlineExpander<'t> {
    /// Returns the tokens after the definition.
    fn read_definition(&mut self, keyword: &Token, tokens: &'t [Token]) -> Result<&'t [Token], Diagnostic> {
        let parse = || {
            let (name, rest) = tokens.split_first().filter(|(name, _)| name.kind == TokenKind::Name)?;
            let (parameters, rest) = split_group(rest, "(", ")")?;
            let (body, rest) = split_group(rest, "{", "}")?;
            let parameters = split_arguments(parameters);
            let has_names = parameters.iter().all(|tokens| matches!(tokens, [name] if name.kind == TokenKind::Name));
            has_names.then_some((name, Inline { parameters, body }, rest))
        };
        let (name, inline, rest) =
            parse().ok_or_else(|| create_syntax_error("expected `inline name(a, b) { … }`", keyword.span))?;
        if self.inlines.insert(name.text.clone(), inline.into()).is_some() {
            let message = format!("the inline {} is defined twice", quote(&name.text));
            return Err(Diagnostic::error("duplicate-name", message).with_label(name.span, "defined again"));
        }
        Ok(rest)
    }

    fn expand_calls(&mut self, mut tokens: &[Token]) -> Result<(), Diagnostic> {
        while let Some((token, rest)) = tokens.split_first() {
            tokens = rest;
            match self.inlines.get(&token.text).cloned() {
                Some(inline) if rest.first().is_some_and(|next| next.is("(")) => {
                    let (arguments, rest) = split_group(rest, "(", ")")
                        .ok_or_else(|| create_syntax_error("the arguments of this inline have no `)`", token.span))?;
                    tokens = rest;
                    self.expand_call(token, &inline, &split_arguments(arguments))?;
                }
                _ => self.output.push(token.clone()),
            }
        }
        Ok(())
    }

    fn expand_call(&mut self, name: &Token, inline: &Inline, arguments: &[&[Token]]) -> Result<(), Diagnostic> {
        if arguments.len() != inline.parameters.len() {
            let message = format!("the inline {} has {} parameters", quote(&name.text), inline.parameters.len());
            let error = Diagnostic::error("argument-count", message);
            return Err(error.with_label(name.span, format!("given {}", arguments.len())));
        }
        if self.callers.contains(&name.text) {
            return Err(create_syntax_error(format!("the inline {} calls itself", quote(&name.text)), name.span));
        }
        if self.callers.len() == MAX_INLINE_DEPTH {
            return Err(create_limit_error(format!("inlines are nested more than {MAX_INLINE_DEPTH} deep"), name.span));
        }
        let assignment = self.take_assignment();
        let mut body = Vec::new();
        for token in inline.body {
            let replacement = match inline.parameters.iter().position(|parameter| parameter[0].is(&token.text)) {
                Some(index) => arguments[index],
                None if token.is("return") && !assignment.is_empty() => &assignment,
                None => std::slice::from_ref(token),
            };
            self.budget.consume(replacement, name.span)?;
            body.extend(replacement.iter().enumerate().map(|(index, replacing)| Token {
                span: token.span,
                starts_line: index == 0 && token.starts_line,
                ..replacing.clone()
            }));
        }
        self.output.push(assignment.first().unwrap_or(name).with_text(TokenKind::Punctuator, INLINE_BRACE));
        self.callers.push(name.text.clone());
        self.expand_calls(&body)?;
        self.callers.pop();
        self.output.push(name.with_text(TokenKind::Punctuator, "}"));
        Ok(())
    }

    /// Removes and returns `target =` from the end of the output, if it is there. It replaces the body's `return`.
    fn take_assignment(&mut self) -> Vec<Token> {
        let Some((_, before)) = self.output.split_last().filter(|(last, _)| last.is("=")) else { return Vec::new() };
        let mut nesting = 0;
        let is_target_start = |&index: &usize| {
            let token: &Token = &before[index];
            nesting += i32::from(token.is("]")) - i32::from(token.is("["));
            nesting == 0 && token.kind == TokenKind::Name && !(index > 0 && before[index - 1].is("."))
        };
        let start = (0..before.len()).rev().find(is_target_start);
        self.output.split_off(start.unwrap_or(before.len()))
    }
}
