//! Token classification for syntax highlighting.

use logos::Logos;

use super::terminals::is_keyword;
use crate::frontend::promela::preprocessor::token::TokenKind;
use crate::frontend::source::Span;
use crate::frontend::syntax::HighlightClass;

/// As [`crate::frontend::syntax::highlight_text`].
pub fn highlight_text(text: &str) -> Vec<(Span, HighlightClass)> {
    let classify_token = |(kind, range): (_, std::ops::Range<usize>)| {
        let token = &text[range.clone()];
        let class = match kind {
            Ok(TokenKind::Space) if token.starts_with('/') => HighlightClass::Comment,
            Ok(TokenKind::Number | TokenKind::String | TokenKind::Character) => HighlightClass::Literal,
            Ok(TokenKind::Name) if is_keyword(token) || text[..range.start].ends_with('#') => HighlightClass::Keyword,
            _ => HighlightClass::Plain,
        };
        (Span { start: range.start as u32, end: range.end as u32 }, class)
    };
    TokenKind::lexer(text).spanned().map(classify_token).collect()
}
