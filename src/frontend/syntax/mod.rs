//! Lexing and parsing, with error recovery. Independent of types and of the file system.

pub mod ast;
mod builder;
mod clauses;
mod contextual_keywords;
mod disambiguate;
mod errors;
mod highlight;
mod lexer;
mod literal;
mod messages;
mod standalone;
pub(crate) mod token;
pub(crate) mod trivia;

lalrpop_util::lalrpop_mod!(
    #[allow(clippy::all, clippy::pedantic)]
    grammar,
    "/bir.rs"
);

use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::source::{Source, Span};
use builder::AstBuilder;
use contextual_keywords::DeclaredNames;
pub(crate) use contextual_keywords::MAX_BOUND_VARIABLES;
pub use highlight::{HighlightClass, highlight_text};
pub(crate) use messages::{find_closest, format_suggestion, join_with_conjunction, quote, suggest_name};
pub use standalone::parse_expression;
use token::{SpannedToken, Token};

/// The maximum size of a model's text, in bytes.
pub const MAX_BYTES: usize = 64 << 20;
/// The maximum nesting depth of brackets and, separately, of statements.
pub const MAX_NESTING: usize = 1000;
/// The maximum depth of an expression tree. Each binary operator adds a level, but `&&` and `||` chains are flat.
pub const MAX_DEPTH: u32 = 4096;
/// The maximum number of errors that are reported.
pub const MAX_ERRORS: usize = 50;

/// Parses `source`. An `Err` contains at least one error.
pub fn parse(source: &Source) -> Result<ast::System, Vec<Diagnostic>> {
    parse_system(source, 0)
}

/// Like [`parse`], for the system in the file `root` of `source`.
pub(crate) fn parse_system(source: &Source, root: usize) -> Result<ast::System, Vec<Diagnostic>> {
    match parse_files(source, root) {
        (Some(system), errors) if errors.is_empty() => Ok(system),
        (_, errors) => Err(errors),
    }
}

/// Returns the recovered tree, if the parser reached the end of the model's own file, and the errors.
pub(crate) fn parse_with_recovery(source: &Source) -> (Option<ast::System>, Vec<Diagnostic>) {
    parse_files(source, 0)
}

fn parse_files(source: &Source, root: usize) -> (Option<ast::System>, Vec<Diagnostic>) {
    let text = &source.text;
    if text.len() > MAX_BYTES {
        let message = format!("the model is larger than {} MiB", MAX_BYTES >> 20);
        return (None, vec![Diagnostic::error("limit-exceeded", message)]);
    }
    let files = source.sort_imports_first(root);
    let lexed_files: Vec<_> = files.iter().map(|&file| lexer::lex_span(text, source.files()[file].span)).collect();
    let declared_names =
        lexed_files.iter().fold(DeclaredNames::default(), |names, (tokens, _)| names.add_declarations(text, tokens));
    let mut diagnostics: Vec<_> = source
        .imports
        .iter()
        .filter_map(|import| {
            let error = Diagnostic::error(
                "invalid-import",
                format!("cannot import {}", quote(source.slice(import.path).trim_matches('"'))),
            );
            Some(error.with_label(import.path, import.target.as_ref().err()?))
        })
        .collect();
    let mut system_name = None;
    let mut members = Vec::new();
    let mut strings = Vec::new();
    // The root is last, so its name remains.
    for (file, (tokens, mut errors)) in files.into_iter().zip(lexed_files) {
        let (name, file_members) = parse_file(text, tokens, &declared_names, &mut strings, &mut errors).unzip();
        system_name = name;
        members.extend(file_members.into_iter().flatten());
        // An error before the first token is at offset 0.
        let start = source.files()[file].span.start;
        for label in errors.iter_mut().flat_map(|error| &mut error.labels) {
            label.span = Span { start: label.span.start.max(start), end: label.span.end.max(start) };
        }
        diagnostics.extend(errors);
    }
    (system_name.map(|name| ast::System { name, members, strings }), diagnostics)
}

/// Returns the name and the members of one file. `diagnostics` has the errors of its raw `tokens`.
fn parse_file(
    text: &str,
    tokens: Vec<SpannedToken>,
    declared_names: &DeclaredNames,
    strings: &mut Vec<String>,
    diagnostics: &mut Vec<Diagnostic>,
) -> Option<(Span, Vec<ast::Member>)> {
    // The lexer stopped at the error limit, so the parser would only report the truncated input.
    if diagnostics.len() > MAX_ERRORS {
        return None;
    }
    let tokens = disambiguate::disambiguate_tokens(text, tokens, declared_names)
        .map_err(|nesting_error| diagnostics.push(nesting_error))
        .ok()?;
    let builder = AstBuilder::new(text, 0, std::mem::take(strings));
    let input = tokens
        .iter()
        .take_while(|_| builder.admit_token())
        .map(|spanned| (spanned.span.start, spanned.token, spanned.span.end));
    let result = grammar::SystemParser::new().parse(&builder, input);
    let system = result.map_err(|error| builder.record_syntax_error(error)).ok();
    let output = builder.finish();
    let lexical_error_spans: Vec<_> = diagnostics.iter().map(|diagnostic| diagnostic.labels[0].span).collect();
    diagnostics.extend(errors::describe_syntax_errors(text, &tokens, &lexical_error_spans, output.syntax_errors));
    diagnostics.extend(output.diagnostics);
    *strings = output.strings;
    system
}

/// A string literal that names a file.
pub(crate) struct ImportPath {
    pub span: Span,
    pub path: String,
    /// Whether it follows `refines`.
    pub is_abstract: bool,
}

/// Returns the paths of each `import` and `refines` in one file of `source`, which need not parse.
pub(crate) fn find_imports(source: &Source, file: usize) -> Vec<ImportPath> {
    let span = source.files()[file].span;
    if !["import", "refines"].iter().any(|keyword| source.slice(span).contains(keyword)) {
        return Vec::new();
    }
    let (tokens, _) = lexer::lex_span(&source.text, span);
    let get_text = |index: Option<usize>| index.map_or("", |index| tokens[index].get_text(&source.text));
    let read_path = |(index, token): (usize, &SpannedToken)| {
        let is_abstract = get_text(index.checked_sub(3)) == "refines"
            && get_text(index.checked_sub(1)) == ":"
            && tokens[index - 2].token == Token::Name;
        if token.token != Token::Literal || !is_abstract && get_text(index.checked_sub(1)) != "import" {
            return None;
        }
        let Ok(ast::Literal::String(path)) = literal::decode_literal(get_text(Some(index))) else { return None };
        Some(ImportPath { span: token.span, path, is_abstract })
    };
    tokens.iter().enumerate().filter_map(read_path).collect()
}

/// Tokenizes `text` and ignores errors, for tools that work on tokens, such as the formatter.
pub(crate) fn tokenize(text: &str) -> Vec<SpannedToken> {
    tokenize_with_imports(text, "")
}

/// Like [`tokenize`], for a file that may use the declarations in `imported_text`.
pub(crate) fn tokenize_with_imports(text: &str, imported_text: &str) -> Vec<SpannedToken> {
    let (raw_tokens, _) = lexer::lex(text);
    let declared_names = DeclaredNames::default()
        .add_declarations(text, &raw_tokens)
        .add_declarations(imported_text, &lexer::lex(imported_text).0);
    disambiguate::disambiguate_tokens(text, raw_tokens, &declared_names).unwrap_or_else(|_| lexer::lex(text).0)
}

/// Returns the reserved words and the contextual keywords.
pub fn list_keywords() -> impl Iterator<Item = &'static str> {
    token::RESERVED.iter().copied().chain(contextual_keywords::CONTEXTUAL_KEYWORDS.split(' '))
}

/// Parses a `text` that consists of exactly one literal, such as a value on the command line.
pub fn parse_literal(text: &str) -> Option<ast::Literal<String>> {
    let (tokens, errors) = lexer::lex(text);
    match tokens[..] {
        [token] if errors.is_empty() && token.token == Token::Literal => {
            literal::decode_literal(token.get_text(text)).ok()
        }
        _ => None,
    }
}

/// The name of `character`, if it is a non-ASCII homoglyph of an ASCII character, such as a no-break space.
pub fn get_confusable_name(character: char) -> Option<&'static str> {
    let (name, ..) = lexer::describe_confusable(character);
    name.filter(|_| !character.is_ascii())
}
