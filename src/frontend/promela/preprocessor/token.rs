//! Preprocessing tokens.

use std::rc::Rc;

use logos::Logos;

use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::source::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Logos)]
pub enum TokenKind {
    #[regex("[A-Za-z_][A-Za-z0-9_]*")]
    Name,
    #[regex("[0-9][A-Za-z0-9_]*")]
    Number,
    #[regex(r#""([^"\\\n]|\\(.|\n))*""#)]
    String,
    #[regex(r"'([^\\\n]|\\.)'")]
    Character,
    #[regex(r"::|->|--|\+\+|<<|>>|<=|>=|==|!=|!!|\?\?|&&|\|\||\.\.|\.\.\.|##|[!-/:-@\[-^`{-~]", priority = 1)]
    Punctuator,
    #[token("\n")]
    Newline,
    #[regex(r"[ \t\x0b\x0c]+|\\[ \t]*\n")]
    #[token("//", skip_line_comment)]
    #[token("/*", skip_block_comment)]
    Space,
    /// A character that is an error unless the preprocessor discards it.
    Invalid,
}

fn skip_line_comment(lexer: &mut logos::Lexer<TokenKind>) {
    let rest = lexer.remainder();
    let line_end = rest.match_indices('\n').find(|&(offset, _)| !rest[..offset].ends_with('\\'));
    lexer.bump(line_end.map_or(rest.len(), |(offset, _)| offset));
}

/// Fails at the `/*` of a comment without an end.
fn skip_block_comment(lexer: &mut logos::Lexer<TokenKind>) -> bool {
    lexer.remainder().find("*/").map(|offset| lexer.bump(offset + 2)).is_some()
}

#[derive(Clone, Debug)]
pub struct Token {
    pub kind: TokenKind,
    pub text: Rc<str>,
    /// For a token that a macro produces, the outermost invocation.
    pub span: Span,
    /// Whether a line break precedes the token, which may then begin a statement without a separator.
    pub starts_line: bool,
    pub follows_space: bool,
    /// Set on a macro's name inside its own expansion, which is never expanded.
    pub is_unexpandable: bool,
}

impl Token {
    pub fn is(&self, text: &str) -> bool {
        *self.text == *text
    }

    /// A token at the same position.
    pub fn with_text(&self, kind: TokenKind, text: &str) -> Self {
        Self { kind, text: text.into(), is_unexpandable: false, ..*self }
    }
}

/// Splits `text`, which begins at `offset` of the source, into its non-empty logical lines.
pub fn lex_lines(text: &str, offset: u32) -> Result<Vec<Vec<Token>>, Diagnostic> {
    let mut lines = vec![Vec::new()];
    let mut starts_line = true;
    let mut follows_space = false;
    for (kind, range) in TokenKind::lexer(text).spanned() {
        let span = Span { start: offset + range.start as u32, end: offset + range.end as u32 };
        let text = &text[range];
        let line = lines.last_mut().expect("there is a current line");
        match kind {
            Err(()) if text == "/*" => {
                return Err(Diagnostic::error("syntax", "this comment has no `*/`").with_label(span, "begins here"));
            }
            Ok(kind @ (TokenKind::Newline | TokenKind::Space)) => {
                starts_line |= text.contains('\n');
                follows_space = true;
                if kind == TokenKind::Newline && !line.is_empty() {
                    lines.push(Vec::new());
                }
            }
            kind => {
                let kind = kind.unwrap_or(TokenKind::Invalid);
                line.push(Token { kind, text: text.into(), span, starts_line, follows_space, is_unexpandable: false });
                starts_line = false;
                follows_space = false;
            }
        }
    }
    lines.pop_if(|line| line.is_empty());
    Ok(lines)
}

/// The text of `tokens`, with one space wherever there was any.
pub fn join_tokens(tokens: &[Token]) -> String {
    let mut text = String::new();
    for token in tokens {
        if token.follows_space && !text.is_empty() {
            text.push(' ');
        }
        text.push_str(&token.text);
    }
    text
}

/// The value of a [`TokenKind::Character`]. SPIN knows four escapes, and any other stands for its own character.
pub fn decode_character(text: &str) -> i32 {
    let mut characters = text[1..].chars();
    let character = match (characters.next(), characters.next()) {
        (Some('\\'), Some(escaped)) => decode_escape(escaped),
        (first, _) => first.unwrap_or_default(),
    };
    character as i32
}

pub fn decode_escape(escaped: char) -> char {
    match escaped {
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        'f' => '\x0c',
        other => other,
    }
}
