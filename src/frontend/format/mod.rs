//! The formatter behind `bir fmt`. It changes only the whitespace between tokens, so it cannot lose content.

mod layout;
mod printer;
mod spacing;

use pretty::Arena;

use self::printer::Printer;
use super::syntax::token::SpannedToken;
use super::syntax::trivia::{Trivia, parse_headers};
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::source::Source;
use crate::frontend::syntax;

const MAX_LINE_WIDTH: usize = 120;

/// Formats `input`, preserving its byte-order mark and line ending style. It must parse, but need not type-check.
/// `source` is that of `input`. Its imports only supply the names of types, so they may have errors.
///
/// The recursion depth is proportional to the model's nesting depth, so this needs a large stack.
pub fn format_model(input: &str, source: &Source) -> Result<String, Vec<Diagnostic>> {
    let (own_text, imported_text) = source.split_text();
    let (_, mut errors) = syntax::parse_with_recovery(source);
    errors.retain(|error| {
        error.code != "invalid-import" && error.labels.first().is_none_or(|label| source.find_file(label.span) == 0)
    });
    if !errors.is_empty() {
        return Err(errors);
    }
    let tokenize = |text: &str| syntax::tokenize_with_imports(text, imported_text);
    let tokens = tokenize(own_text);
    // `bir test` compares a `// line:` header with a reported line number, so tokens must keep their lines.
    let preserves_lines = parse_headers(own_text, &tokens).any(|(key, ..)| key == "line");
    let mut text = render_tokens(own_text, &tokens, preserves_lines);
    if !extract_content(own_text, &tokens).eq(extract_content(&text, &tokenize(&text))) {
        let error = Diagnostic::error("internal-error", "formatting would change the model, so it is left as it is");
        return Err(vec![error.with_help("please report it, with the model")]);
    }
    let first_line_end = input.find(['\r', '\n']).map_or("", |offset| &input[offset..]);
    if let Some(line_end) = ["\r\n", "\r"].into_iter().find(|&end| first_line_end.starts_with(end)) {
        text = text.replace('\n', line_end);
    }
    if input.starts_with('\u{feff}') {
        text.insert(0, '\u{feff}');
    }
    Ok(text)
}

/// A separate function, so that the document, which is many times the size of `text`, is freed before the output is
/// verified.
fn render_tokens(text: &str, tokens: &[SpannedToken], preserves_lines: bool) -> String {
    let arena = Arena::new();
    let mut output = String::with_capacity(text.len());
    let document = Printer::new(&arena, text, tokens, preserves_lines).print_model();
    document.render_fmt(MAX_LINE_WIDTH, &mut output).expect("writing to a string succeeds");
    output
}

/// Returns the comments and tokens of `text`, without whitespace.
fn extract_content<'a>(text: &'a str, tokens: &'a [SpannedToken]) -> impl Iterator<Item = impl PartialEq> {
    (0..=tokens.len()).map(|index| {
        let comments: Vec<_> =
            Trivia::before_token(text, tokens, index).comments.iter().map(|comment| comment.text).collect();
        let token = tokens.get(index).map(|spanned| (spanned.token, spacing::get_token_text(*spanned, text)));
        (comments, token)
    })
}
