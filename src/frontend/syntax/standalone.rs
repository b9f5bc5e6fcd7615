//! Parses an expression that is not part of the model's text.

use super::builder::AstBuilder;
use super::contextual_keywords::DeclaredNames;
use super::{ast, disambiguate, errors, grammar, lexer};
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::snippet::Snippet;
use crate::frontend::source::{Source, Span};

/// Parses `snippet` with the type and extension names of `model`, and appends its new string literals to `strings`.
///
/// The labels of the error are relative to the snippet.
pub fn parse_expression(snippet: &Snippet, model: &Source, strings: &mut Vec<String>) -> Result<ast::Expr, Diagnostic> {
    let text = snippet.text();
    let offset = snippet.span().start;
    let (tokens, lexical_errors) = lexer::lex(text);
    if let Some(error) = lexical_errors.into_iter().next() {
        return Err(error);
    }
    let declared_names = DeclaredNames::default().add_declarations(&model.text, &lexer::lex(&model.text).0);
    let tokens = disambiguate::disambiguate_tokens(text, tokens, &declared_names)?;

    let builder = AstBuilder::new(text, offset, std::mem::take(strings));
    let input = tokens.iter().map(|spanned| (offset + spanned.span.start, spanned.token, offset + spanned.span.end));
    let expression = grammar::StandaloneParser::new().parse(&builder, input);
    let expression = expression.map_err(|error| builder.record_syntax_error(error)).ok();
    let mut output = builder.finish();
    *strings = output.strings;
    if let Some(error) = output.diagnostics.into_iter().next() {
        return Err(snippet.relocate_labels(error));
    }
    expression.ok_or_else(|| {
        // Drop errors at the end of the snippet, which `describe_syntax_errors` would report as the end of the file.
        output.syntax_errors.retain_mut(|error| {
            error.found = error.found.and_then(|span| snippet.to_relative(span));
            error.found.is_some()
        });
        errors::describe_syntax_errors(text, &tokens, &[], output.syntax_errors).into_iter().next().unwrap_or_else(
            || {
                Diagnostic::error("syntax", "the expression is incomplete")
                    .with_label(Span { start: 0, end: text.len() as u32 }, "")
            },
        )
    })
}
