//! One-line excerpts of the source.

use itertools::Itertools;

use super::wording::truncate_printable;
use crate::frontend::source::{Source, Span};

pub const MAX_MULTILINE_CHARS: usize = 49;
const MAX_SINGLE_LINE_CHARS: usize = 96;
/// Bounds the text that an excerpt reads on each side of its start. Otherwise each step on a very long line would scan
/// all of it.
const MAX_SCANNED_BYTES: usize = 4_096;

/// The source lines of `span`, joined into one. A long prefix before `span` is replaced by an ellipsis.
pub fn extract_excerpt(source: &Source, span: Span) -> String {
    let (before, rest) = get_scanned_text(source, span);
    let line_prefix = before.rsplit('\n').next().unwrap_or_default().trim_start();
    let line_prefix = if line_prefix.chars().nth(MAX_SINGLE_LINE_CHARS / 2).is_some() { "… " } else { line_prefix };
    let (spanned, after) = rest.split_at(rest.len().min((span.end - span.start) as usize));
    join_lines(&[line_prefix, spanned, after.split('\n').next().unwrap_or_default()].concat())
}

/// Only the text of `span`, since several options may share a line.
pub fn extract_option_excerpt(source: &Source, span: Span) -> String {
    let (_, rest) = get_scanned_text(source, span);
    join_lines(&rest[..rest.len().min((span.end - span.start) as usize)])
}

/// All the text that an excerpt may read, split at the start of `span`.
fn get_scanned_text(source: &Source, span: Span) -> (&str, &str) {
    let (before, rest) = source.text.split_at(span.start as usize);
    let start = before.floor_char_boundary(before.len().saturating_sub(MAX_SCANNED_BYTES));
    (&before[start..], &rest[..rest.floor_char_boundary(MAX_SCANNED_BYTES)])
}

fn join_lines(text: &str) -> String {
    let max_chars = if text.contains('\n') { MAX_MULTILINE_CHARS } else { MAX_SINGLE_LINE_CHARS };
    // Strip line comments, except after `"` or `|`, where `//` may be inside a string or an escaped name.
    let code = text.lines().map(|line| {
        line.split_once("//")
            .filter(|(code, _)| !code.replace("||", "").contains(['"', '|']))
            .map_or(line, |(code, _)| code)
    });
    truncate_printable(&code.flat_map(str::split_whitespace).join(" "), max_chars)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_excerpt_reads_a_bounded_part_of_a_long_line() {
        let padding = " ".repeat(16 * MAX_SCANNED_BYTES);
        let source = Source::new("", &format!("skip;{padding}x := 1;{padding}skip;"));
        let start = ("skip;".len() + padding.len()) as u32;
        let span = Span { start, end: start + "x := 1;".len() as u32 };
        let (before, rest) = get_scanned_text(&source, span);
        assert_eq!([before.len(), rest.len()], [MAX_SCANNED_BYTES; 2]);
        // A scan to either end of the line would find a `skip;`, and show it or an ellipsis.
        assert_eq!(extract_excerpt(&source, span), "x := 1;");
    }

    #[test]
    fn a_long_line_prefix_is_replaced_by_an_ellipsis() {
        let source = Source::new("", &("skip; ".repeat(1_000) + "x := 1;"));
        let end = source.text.len() as u32;
        assert_eq!(extract_excerpt(&source, Span { start: end - 7, end }), "… x := 1;");
    }
}
