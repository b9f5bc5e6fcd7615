//! Parses preprocessed tokens.

pub mod ast;
pub mod highlight;
mod inlines;
mod terminals;

use itertools::Itertools;
use lalrpop_util::{ParseError, lalrpop_mod};

use self::ast::{Expr, ExprKind, Name, Statement, StatementKind};
use self::terminals::Terminal;
use super::operator::BinaryOperator;
use super::preprocessor::token::{Token, TokenKind, decode_character};
use super::{create_limit_error, create_syntax_error};
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::source::{Source, Span};
use crate::frontend::syntax::{join_with_conjunction, quote};

lalrpop_mod!(
    #[allow(clippy::all, clippy::pedantic)]
    grammar,
    "/promela.rs"
);

pub const MAX_EXPRESSION_DEPTH: usize = 1_000;
const MAX_LISTED_TERMINALS: usize = 4;

type BuildResult<T> = Result<T, ParseError<usize, Terminal, Diagnostic>>;

/// The parser's positions are indices into `terminals`.
struct AstBuilder<'a> {
    source: &'a Source,
    terminals: &'a [(Terminal, Token)],
}

pub fn parse(source: &Source, tokens: &[Token]) -> Result<Vec<ast::Unit>, Diagnostic> {
    let terminals = terminals::build_terminals(&inlines::expand_inlines(tokens)?)?;
    let builder = AstBuilder { source, terminals: &terminals };
    let input = terminals.iter().enumerate().map(|(index, &(terminal, _))| Ok((index, terminal, index + 1)));
    grammar::UnitsParser::new().parse(&builder, input).map_err(|error| match error {
        ParseError::User { error } => error,
        ParseError::UnrecognizedToken { token: (index, ..), expected } => {
            builder.create_unexpected_error(index, &expected)
        }
        ParseError::ExtraToken { token: (index, ..) } | ParseError::InvalidToken { location: index } => {
            builder.create_unexpected_error(index, &[])
        }
        ParseError::UnrecognizedEof { location, .. } => {
            create_syntax_error("the model ends in the middle of a declaration", terminals[location - 1].1.span)
        }
    })
}

impl AstBuilder<'_> {
    fn get_token(&self, index: usize) -> &Token {
        let (_, token) = &self.terminals[index];
        token
    }

    fn create_unexpected_error(&self, index: usize, expected: &[String]) -> Diagnostic {
        let expected = expected.iter().map(|terminal| terminal.trim_matches('"')).collect_vec();
        let describe_terminal = |&terminal: &&str| match terminal {
            "name" | "number" | "string" | "type" | "type-name" | "proctype-name" => {
                format!("a {}", terminal.replace('-', " "))
            }
            _ => quote(terminal),
        };
        let expectation = match &expected[..] {
            _ if expected.contains(&"proctype") && expected.contains(&"typedef") => "a declaration".into(),
            _ if expected.contains(&"assert") => "a statement".into(),
            _ if expected.contains(&"timeout") => "an expression".into(),
            _ if expected.contains(&";") && expected.len() > MAX_LISTED_TERMINALS => "`;`".into(),
            _ if expected.contains(&"||") => "an operator or a closing bracket".into(),
            _ => join_with_conjunction(&expected.iter().map(describe_terminal).collect_vec(), "or"),
        };
        let token = self.get_token(index);
        let found = match &*token.text {
            ";" if token.starts_line => "the end of the previous line".into(),
            inlines::INLINE_BRACE => "the call of an inline".into(),
            text => quote(text),
        };
        create_syntax_error(format!("expected {expectation}, found {found}"), token.span)
    }

    /// The span of the terminals `start..end`, or of the first if the last is in another file or macro.
    fn get_span(&self, start: usize, end: usize) -> Span {
        let (first, last) = (self.get_token(start).span, self.get_token(end - 1).span);
        let is_contiguous = first.end <= last.end && self.source.find_file(first) == self.source.find_file(last);
        if is_contiguous { Span { end: last.end, ..first } } else { first }
    }

    fn make_name(&self, index: usize) -> Name {
        let Token { text, span, .. } = self.get_token(index);
        Name { text: text.clone(), span: *span }
    }

    fn parse_number(&self, index: usize) -> BuildResult<i32> {
        let token = self.get_token(index);
        Ok(match token.kind {
            TokenKind::Character => decode_character(&token.text),
            TokenKind::Name => (!token.is("false")).into(),
            _ => token.text.parse::<u32>().map_err(|_| {
                create_syntax_error(format!("{} is not a decimal number of 32 bits", quote(&token.text)), token.span)
            })? as i32,
        })
    }

    fn get_string(&self, index: usize) -> String {
        let text = &self.get_token(index).text;
        text[1..text.len() - 1].replace("\\\n", "")
    }

    fn get_operator(&self, index: usize) -> BinaryOperator {
        self.get_token(index).text.parse().expect("the grammar has matched an operator")
    }

    fn make_expr(&self, start: usize, kind: ExprKind, end: usize) -> BuildResult<Expr> {
        let span = self.get_span(start, end);
        let depth = 1 + kind.get_operands().iter().map(|operand| operand.depth).max().unwrap_or(0);
        if depth > MAX_EXPRESSION_DEPTH {
            let message = format!("this expression is more than {MAX_EXPRESSION_DEPTH} levels deep");
            return Err(create_limit_error(message, span).into());
        }
        Ok(Expr { span, depth, kind: kind.into() })
    }

    fn make_statement(&self, start: usize, kind: StatementKind, end: usize) -> Statement {
        Statement { span: self.get_span(start, end), labels: Vec::new(), kind }
    }
}
