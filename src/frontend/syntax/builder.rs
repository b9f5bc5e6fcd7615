//! Helpers for the grammar's actions: they build AST nodes, enforce the depth limit and collect errors.

use std::cell::{Cell, RefCell};
use std::convert::Infallible;

use indexmap::IndexSet;
use lalrpop_util::{ErrorRecovery, ParseError};

use super::ast::{
    BaseType, Connective, Expr, ExprKind, Import, Literal, Override, Selection, Statement, StatementKind, Type,
};
use super::token::Token;
use super::{MAX_DEPTH, MAX_ERRORS, literal, quote};
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::source::Span;

/// Error recovery scans the whole parser stack for each token that it drops, so parsing stops after this many
/// consecutive tokens without a name or a literal. No tree within the depth limit has such a run.
const MAX_TOKENS_WITHOUT_LEAF: u32 = 2 * MAX_DEPTH;

/// For the same reason, parsing stops once error recovery has dropped this many tokens in total.
const MAX_DROPPED_TOKENS: usize = 2000;

pub struct SyntaxError {
    /// The span of the unexpected token, or `None` at the end of the input.
    pub found: Option<Span>,
    /// The expected terminals, by their names in the grammar.
    pub expected: Vec<String>,
}

#[derive(Default)]
pub struct BuilderOutput {
    pub strings: Vec<String>,
    pub syntax_errors: Vec<SyntaxError>,
    pub diagnostics: Vec<Diagnostic>,
}

pub struct AstBuilder<'a> {
    text: &'a str,
    /// The span offset of the first byte of `text`.
    offset: u32,
    strings: RefCell<IndexSet<String>>,
    output: RefCell<BuilderOutput>,
    tokens_since_leaf: Cell<u32>,
    dropped_token_count: Cell<usize>,
    is_stopped: Cell<bool>,
}

pub fn span(start: u32, end: u32) -> Span {
    Span { start, end }
}

impl<'a> AstBuilder<'a> {
    /// String literals are numbered after the existing `strings`.
    pub fn new(text: &'a str, offset: u32, strings: Vec<String>) -> Self {
        Self {
            text,
            offset,
            strings: RefCell::new(strings.into_iter().collect()),
            output: RefCell::default(),
            tokens_since_leaf: Cell::new(0),
            dropped_token_count: Cell::new(0),
            is_stopped: Cell::new(false),
        }
    }

    pub fn finish(self) -> BuilderOutput {
        BuilderOutput { strings: self.strings.into_inner().into_iter().collect(), ..self.output.into_inner() }
    }

    /// Counts one token, and returns whether parsing may continue.
    pub fn admit_token(&self) -> bool {
        self.tokens_since_leaf.set(self.tokens_since_leaf.get() + 1);
        !self.is_stopped.get() && self.tokens_since_leaf.get() <= MAX_TOKENS_WITHOUT_LEAF
    }

    pub fn record_recovery(&self, recovery: ErrorRecovery<u32, Token, Infallible>) {
        self.record_syntax_error(recovery.error);
        self.dropped_token_count.update(|dropped| dropped + recovery.dropped_tokens.len());
        self.is_stopped.update(|stopped| stopped || self.dropped_token_count.get() > MAX_DROPPED_TOKENS);
    }

    pub fn record_syntax_error(&self, error: ParseError<u32, Token, Infallible>) {
        let (found, expected) = match error {
            ParseError::UnrecognizedToken { token: (start, _, end), expected } => (Some(span(start, end)), expected),
            ParseError::ExtraToken { token: (start, _, end) } => (Some(span(start, end)), Vec::new()),
            ParseError::InvalidToken { location } => (Some(span(location, location)), Vec::new()),
            // The token stream was truncated deliberately, so this is not the real end of the input.
            ParseError::UnrecognizedEof { .. } if self.is_stopped.get() => return,
            ParseError::UnrecognizedEof { location, .. } if self.tokens_since_leaf.get() > MAX_TOKENS_WITHOUT_LEAF => {
                return self.report_depth_limit(span(location, location));
            }
            ParseError::UnrecognizedEof { expected, .. } => (None, expected),
        };
        let errors = &mut self.output.borrow_mut().syntax_errors;
        errors.push(SyntaxError { found, expected });
        // The limit exceeds `MAX_ERRORS` because most of these are cascading errors, which are filtered out later.
        self.is_stopped.set(self.is_stopped.get() || errors.len() > 4 * MAX_ERRORS);
    }

    pub fn report(&self, error: Diagnostic) {
        if !self.is_stopped.get() {
            let diagnostics = &mut self.output.borrow_mut().diagnostics;
            diagnostics.push(error);
            self.is_stopped.set(diagnostics.len() > MAX_ERRORS);
        }
    }

    fn report_depth_limit(&self, span: Span) {
        self.report(
            Diagnostic::error("limit-exceeded", format!("this expression is more than {MAX_DEPTH} levels deep"))
                .with_label(span, "too deep")
                .with_help(
                    "each operator of a chain is a level, except `&&` and `||`; group the operands in parentheses",
                ),
        );
        self.is_stopped.set(true);
    }

    /// Returns the span of a name or another token that shows parser progress, and resets `tokens_since_leaf`.
    pub fn make_leaf(&self, start: u32, end: u32) -> Span {
        self.tokens_since_leaf.set(0);
        span(start, end)
    }

    fn decode_literal(&self, span: Span) -> Option<Literal<String>> {
        let text = &self.text[(span.start - self.offset) as usize..(span.end - self.offset) as usize];
        let make_error = |reason| {
            Diagnostic::error("invalid-literal", format!("{} is not valid", quote(text))).with_label(span, reason)
        };
        literal::decode_literal(text).map_err(|reason| self.report(make_error(reason))).ok()
    }

    pub fn make_literal(&self, span: Span) -> ExprKind {
        ExprKind::Literal(match self.decode_literal(span) {
            None | Some(Literal::Null) => Literal::Null,
            Some(Literal::Boolean(value)) => Literal::Boolean(value),
            Some(Literal::Number(number_type, word)) => Literal::Number(number_type, word),
            Some(Literal::MinMagnitude(number_type)) => Literal::MinMagnitude(number_type),
            Some(Literal::String(text)) => Literal::String(self.strings.borrow_mut().insert_full(text).0),
        })
    }

    /// Decodes the literal at `span`, and reports an error unless it is a string.
    pub fn decode_assertion_message(&self, span: Span) -> String {
        match self.decode_literal(span) {
            Some(Literal::String(text)) => return text,
            Some(_) => self.report(
                Diagnostic::error("syntax", "an assertion's message is a string").with_label(span, "expected a string"),
            ),
            None => {}
        }
        String::new()
    }

    pub fn make_import(&self, path: Span, overrides: Vec<Override>) -> Import {
        if self.decode_literal(path).is_some_and(|literal| !matches!(literal, Literal::String(_))) {
            self.report(
                Diagnostic::error("syntax", "an import names its file by a string")
                    .with_label(path, "expected a string"),
            );
        }
        Import { path, overrides }
    }

    pub fn make_expr(&self, start: u32, kind: ExprKind, end: u32) -> Expr {
        let span = span(start, end);
        let depth = get_max_child_depth(&kind) + 1;
        if depth > MAX_DEPTH {
            self.report_depth_limit(span);
            return Expr { span, depth: 1, kind: Box::new(ExprKind::Literal(Literal::Null)) };
        }
        Expr { span, depth, kind: Box::new(kind) }
    }

    pub fn make_chain(&self, connective: Connective, mut left: Expr, right: Expr) -> Expr {
        let (start, end) = (left.span.start, right.span.end);
        match &mut *left.kind {
            ExprKind::Chain(left_connective, operands) if *left_connective == connective && right.depth < MAX_DEPTH => {
                left.depth = left.depth.max(right.depth + 1);
                left.span.end = end;
                operands.push(right);
                left
            }
            _ => self.make_expr(start, ExprKind::Chain(connective, vec![left, right]), end),
        }
    }

    pub fn make_statement(&self, start: u32, kind: StatementKind, end: u32) -> Statement {
        Statement { span: self.make_leaf(start, end), kind: Box::new(kind) }
    }
}

fn get_max_depth<'a>(exprs: impl IntoIterator<Item = &'a Expr>) -> u32 {
    exprs.into_iter().map(|expr| expr.depth).max().unwrap_or(0)
}

fn get_max_child_depth(kind: &ExprKind) -> u32 {
    use ExprKind::*;
    match kind {
        Literal(_) | Name(_) | Claim(_) => 0,
        Parenthesised(operand) | Indivisible(operand) | Member(operand, _) | At(operand, _) | Unary(_, operand) => {
            operand.depth
        }
        Monitor(_, operand) | ThreadTerminated(operand) | IsCase(operand, _) => operand.depth,
        Element(left, right)
        | Binary(_, _, left, right)
        | Implies(_, left, right)
        | IsIn(left, right)
        | Mapping(left, right) => get_max_depth([left, right]),
        Conditional(condition, then_branch, else_branch) => get_max_depth([condition, then_branch, else_branch]),
        Chain(_, operands) | Call(_, operands) | Start(_, operands) | Array(operands) | NewRecord(_, operands) => {
            get_max_depth(operands)
        }
        Quantifier { selection, body, .. } | Comprehension(body, selection) => get_selection_depth(selection, body),
        Slice(sequence, from, to) => get_max_depth([sequence, from, to]),
        Update(record, fields) => get_max_depth(fields.iter().map(|(_, value)| value).chain([record])),
        Collection(ty, arguments) => get_max_depth(arguments).max(get_type_arguments_depth(&ty.arguments)),
        Cast(ty, value) | IsA { value, ty, .. } => value.depth.max(get_type_depth(ty)),
        New(ty, sizes) => get_max_depth(sizes).max(get_type_depth(ty)),
        Extension(name, arguments) => get_max_depth(arguments).max(get_type_arguments_depth(&name.arguments)),
        Let(bindings, body) => {
            bindings.iter().fold(body.depth, |depth, (ty, _, value)| depth.max(value.depth).max(get_type_depth(ty)))
        }
    }
}

fn get_type_depth(ty: &Type) -> u32 {
    match &ty.base {
        BaseType::Integer(_, Some(bounds)) => get_max_depth([&bounds.low, &bounds.high]) + 1,
        BaseType::Extension(name) => get_type_arguments_depth(&name.arguments),
        BaseType::Collection(ty) => get_type_arguments_depth(&ty.arguments),
        _ => 0,
    }
}

fn get_type_arguments_depth(arguments: &[Type]) -> u32 {
    arguments.iter().map(get_type_depth).max().unwrap_or(0) + 1
}

/// Each variable after the first nests one more loop around `body`.
fn get_selection_depth(selection: &Selection, body: &Expr) -> u32 {
    let domains = selection.binders.iter().flat_map(|binder| binder.domain.to.iter().chain([&binder.domain.from]));
    let variable_count: usize = selection.binders.iter().map(|binder| binder.names.len()).sum();
    get_max_depth(domains.chain(&selection.filter).chain([body])) + variable_count as u32 - 1
}
