//! Macro definition and expansion, as in C.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::TokenBudget;
use super::token::{Token, TokenKind, join_tokens, lex_lines};
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::promela::{create_limit_error, create_syntax_error};
use crate::frontend::source::Span;
use crate::frontend::syntax::quote;

/// The depth of macro invocations in each other's arguments.
pub const MAX_ARGUMENT_DEPTH: usize = 200;
const VARIADIC_PARAMETER: &str = "__VA_ARGS__";

struct Macro {
    /// `None` for an object-like macro.
    parameters: Option<Vec<Rc<str>>>,
    body: Vec<Token>,
}

#[derive(Default)]
pub struct MacroTable {
    macros: FxHashMap<Rc<str>, Rc<Macro>>,
    /// The macros whose expansions are being rescanned.
    active: FxHashSet<Rc<str>>,
}

enum PendingItem {
    Token(Token),
    EndOfExpansion(Rc<str>),
}

impl Macro {
    fn find_parameter(&self, token: &Token) -> Option<usize> {
        self.parameters.as_ref()?.iter().position(|parameter| token.is(parameter))
    }

    fn is_variadic(&self) -> bool {
        self.parameters.iter().flatten().last().is_some_and(|last| **last == *VARIADIC_PARAMETER)
    }
}

impl MacroTable {
    pub fn is_defined(&self, name: &str) -> bool {
        self.macros.contains_key(name)
    }

    pub fn undefine(&mut self, name: &str) {
        self.macros.remove(name);
    }

    /// `rest` is the directive's line after `name`.
    pub fn define(&mut self, name: &Token, rest: &[Token]) -> Result<(), Diagnostic> {
        let mut definition = Macro { parameters: None, body: rest.to_vec() };
        if rest.first().is_some_and(|first| first.is("(") && !first.follows_space) {
            let malformed = || create_syntax_error("a macro's parameters are names between `(` and `)`", name.span);
            let end = rest.iter().position(|token| token.is(")")).ok_or_else(malformed)?;
            let get_name = |tokens: &[Token]| match tokens {
                [token] if token.kind == TokenKind::Name => Ok(token.text.clone()),
                [token] if token.is("...") => Ok(VARIADIC_PARAMETER.into()),
                _ => Err(malformed()),
            };
            let lists = rest[1..end].split(|token| token.is(",")).filter(|_| end > 1);
            definition = Macro {
                parameters: Some(lists.map(get_name).collect::<Result<_, _>>()?),
                body: rest[end + 1..].to_vec(),
            };
        }
        if let Some(operator) = definition.body.first().into_iter().chain(definition.body.last()).find(|it| it.is("##"))
        {
            return Err(create_syntax_error("`##` needs a token on each side", operator.span));
        }
        self.macros.insert(name.text.clone(), definition.into());
        Ok(())
    }

    pub fn expand(&mut self, tokens: Vec<Token>, budget: &mut TokenBudget) -> Result<Vec<Token>, Diagnostic> {
        self.expand_at_depth(tokens, 0, budget)
    }

    fn expand_at_depth(
        &mut self,
        tokens: Vec<Token>,
        depth: usize,
        budget: &mut TokenBudget,
    ) -> Result<Vec<Token>, Diagnostic> {
        let mut pending: Vec<_> = tokens.into_iter().rev().map(PendingItem::Token).collect();
        let mut output = Vec::new();
        // An invocation passes its line break to the next token of the output, even if its expansion is empty.
        let mut starts_line = false;
        while let Some(token) = self.take_token(&mut pending) {
            starts_line |= token.starts_line;
            let Some(definition) = self.find_invoked_macro(&token, &pending) else {
                output.push(Token { starts_line: std::mem::take(&mut starts_line), ..token });
                continue;
            };
            if depth == MAX_ARGUMENT_DEPTH {
                let message = format!("macro invocations are nested more than {MAX_ARGUMENT_DEPTH} deep");
                return Err(create_limit_error(message, token.span));
            }
            let (arguments, span) = self.take_arguments(&token, &definition, &mut pending)?;
            let replacement = self.substitute(&definition, &arguments, span, depth, budget)?;
            self.active.insert(token.text.clone());
            pending.push(PendingItem::EndOfExpansion(token.text));
            let relocate = |(index, result): (usize, Token)| {
                let follows_space = if index == 0 { token.follows_space } else { result.follows_space };
                PendingItem::Token(Token { span, starts_line: false, follows_space, ..result })
            };
            pending.extend(replacement.into_iter().enumerate().rev().map(relocate));
        }
        Ok(output)
    }

    fn take_token(&mut self, pending: &mut Vec<PendingItem>) -> Option<Token> {
        loop {
            match pending.pop()? {
                PendingItem::EndOfExpansion(name) => _ = self.active.remove(&name),
                PendingItem::Token(mut token) => {
                    token.is_unexpandable |= self.active.contains(&token.text);
                    return Some(token);
                }
            }
        }
    }

    fn find_invoked_macro(&self, name: &Token, pending: &[PendingItem]) -> Option<Rc<Macro>> {
        let definition = self.macros.get(&name.text).filter(|_| !name.is_unexpandable)?;
        let mut following = pending.iter().rev().filter_map(|item| match item {
            PendingItem::Token(token) => Some(token),
            PendingItem::EndOfExpansion(_) => None,
        });
        (definition.parameters.is_none() || following.next()?.is("(")).then(|| definition.clone())
    }

    /// Returns one argument for each parameter, and the span of the whole invocation.
    fn take_arguments(
        &mut self,
        name: &Token,
        definition: &Macro,
        pending: &mut Vec<PendingItem>,
    ) -> Result<(Vec<Vec<Token>>, Span), Diagnostic> {
        let Some(parameters) = &definition.parameters else { return Ok((Vec::new(), name.span)) };
        let is_variadic = definition.is_variadic();
        self.take_token(pending);
        let mut arguments = vec![Vec::new()];
        let mut nesting = 0_usize;
        let end = loop {
            let token = self.take_token(pending).ok_or_else(|| {
                create_syntax_error(format!("the arguments of the macro {} have no `)`", quote(&name.text)), name.span)
            })?;
            match &*token.text {
                ")" if nesting == 0 => break token.span.end,
                "," if nesting == 0 && !(is_variadic && arguments.len() == parameters.len()) => {
                    arguments.push(Vec::new());
                    continue;
                }
                "(" => nesting += 1,
                ")" => nesting -= 1,
                _ => {}
            }
            arguments.last_mut().expect("there is a current argument").push(token);
        };
        let span = Span { start: name.span.start, end: end.max(name.span.end) };
        arguments.pop_if(|last| parameters.is_empty() && last.is_empty());
        if is_variadic && arguments.len() + 1 == parameters.len() {
            arguments.push(Vec::new());
        }
        if arguments.len() != parameters.len() {
            let message = format!("the macro {} has {} parameters", quote(&name.text), parameters.len());
            return Err(
                Diagnostic::error("argument-count", message).with_label(span, format!("given {}", arguments.len()))
            );
        }
        Ok((arguments, span))
    }

    fn substitute(
        &mut self,
        definition: &Macro,
        arguments: &[Vec<Token>],
        span: Span,
        depth: usize,
        budget: &mut TokenBudget,
    ) -> Result<Vec<Token>, Diagnostic> {
        let mut output: Vec<Token> = Vec::new();
        let mut body = definition.body.iter().peekable();
        let mut is_pasting = false;
        // The start in `output` of the operand to the left of a `##`, which may be empty.
        let mut operand_start = 0;
        while let Some(token) = body.next() {
            let stringified = body.next_if(|next| token.is("#") && definition.find_parameter(next).is_some());
            let precedes_paste = body.next_if(|next| next.is("##")).is_some();
            let mut operand = match definition.find_parameter(stringified.unwrap_or(token)) {
                Some(index) if stringified.is_some() => {
                    vec![token.with_text(TokenKind::String, &format!("{:?}", join_tokens(&arguments[index])))]
                }
                Some(index) if is_pasting || precedes_paste => arguments[index].clone(),
                Some(index) => {
                    budget.consume(&arguments[index], span)?;
                    self.expand_at_depth(arguments[index].clone(), depth + 1, budget)?
                }
                None => vec![token.clone()],
            };
            if !is_pasting {
                operand_start = output.len();
            }
            if let Some(first) = operand.first_mut() {
                first.follows_space = token.follows_space;
                if output.len() > operand_start {
                    *first = paste_tokens(&output.pop().expect("the left operand is not empty"), first, span)?;
                }
            }
            budget.consume(&operand, span)?;
            output.append(&mut operand);
            is_pasting = precedes_paste;
        }
        Ok(output)
    }
}

fn paste_tokens(left: &Token, right: &Token, span: Span) -> Result<Token, Diagnostic> {
    let text = format!("{}{}", left.text, right.text);
    match &lex_lines(&text, 0).unwrap_or_default().concat()[..] {
        [token] => Ok(left.with_text(token.kind, &text)),
        _ => Err(create_syntax_error(format!("`##` gives {}, which is not one token", quote(&text)), span)),
    }
}
