//! The lexer. It reports lexical errors, and substitutes the most likely token so that parsing can continue.

use logos::{Lexer, Logos};

use super::token::{self, SpannedToken, Token};
use super::{MAX_ERRORS, quote};
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::source::Span;
use crate::support::arithmetic::Operator;

/// A complete token, or the prefix of a token whose remainder `Scanner` scans by hand.
#[derive(Logos)]
enum Lexeme {
    #[regex(r"[ \t\n\f]+")]
    Space,
    #[token("//")]
    LineComment,
    #[token("/*")]
    BlockComment,
    #[regex("[A-Za-z_$][A-Za-z0-9_$]*")]
    Word,
    #[regex(r"\.?[0-9]")]
    Number,
    #[token("\"")]
    String,
    #[token("'")]
    Quote,
    #[regex("`[A-Za-z_$]")]
    TypeVariable,

    #[token("{|", |_| ClosingDelimiter("|}"))]
    #[token("(|", |_| ClosingDelimiter("|)"))]
    #[token("<|", |_| ClosingDelimiter("|>"))]
    #[token("[|", |_| ClosingDelimiter("|]"))]
    #[token("/|", |_| ClosingDelimiter("|\\"))]
    #[token("\\|", |_| ClosingDelimiter("|/"))]
    #[token("+|", |_| ClosingDelimiter("|+"))]
    #[token(".|", |_| ClosingDelimiter("|."))]
    Escape(ClosingDelimiter),

    #[token("(", |_| Token::OpenParen)]
    #[token(")", |_| Token::CloseParen)]
    #[token("[", |_| Token::OpenBracket)]
    #[token("]", |_| Token::CloseBracket)]
    #[token("{", |_| Token::OpenBrace)]
    #[token("}", |_| Token::CloseBrace)]
    #[token(";", |_| Token::Semicolon)]
    #[token(",", |_| Token::Comma)]
    #[token(":", |_| Token::Colon)]
    #[token(".", |_| Token::Dot)]
    #[token("..", |_| Token::DotDot)]
    #[token("...", |_| Token::Ellipsis)]
    #[token("?", |_| Token::Question)]
    #[token("@", |_| Token::AtSign)]
    #[token("->", |_| Token::Arrow)]
    #[token(":=", |_| Token::Assign)]
    #[token("=", |_| Token::Equals)]
    #[token("+", |_| Token::Plus)]
    #[token("-", |_| Token::Minus)]
    #[token("*", |_| Token::Star)]
    #[token("!", |_| Token::Bang)]
    #[token("&", |_| Token::Ampersand)]
    #[token("^", |_| Token::Caret)]
    #[token("|", |_| Token::Bar)]
    #[token("&&", |_| Token::AndAnd)]
    #[token("||", |_| Token::OrOr)]
    #[token("=>", |_| Token::Implies)]
    #[token("/", |_| Token::Division(Operator::Divide))]
    #[token("%", |_| Token::Division(Operator::Remainder))]
    #[token("==", |_| Token::Equality(Operator::Equal))]
    #[token("!=", |_| Token::Equality(Operator::NotEqual))]
    #[token("<=", |_| Token::Comparison(Operator::LessOrEqual))]
    #[token("<", |_| token::LESS)]
    // `disambiguate_tokens` forms `>=`, since the `>` may be a closing bracket instead.
    #[token(">", |_| token::GREATER)]
    Symbol(Token),
}

/// The delimiter that ends an escaped name.
struct ClosingDelimiter(&'static str);

struct Scanner<'a> {
    lexer: Lexer<'a, Lexeme>,
    errors: Vec<Diagnostic>,
}

pub fn lex(text: &str) -> (Vec<SpannedToken>, Vec<Diagnostic>) {
    let mut scanner = Scanner { lexer: Lexeme::lexer(text), errors: Vec::new() };
    let mut tokens = Vec::new();
    while let Some(lexeme) = scanner.lexer.next()
        && scanner.errors.len() <= MAX_ERRORS
    {
        if let Some(token) = scanner.finish_token(lexeme) {
            tokens.push(SpannedToken { token, span: scanner.get_span() });
        }
    }
    (tokens, scanner.errors)
}

/// Like [`lex`], for the part of `text` at `span`.
pub fn lex_span(text: &str, span: Span) -> (Vec<SpannedToken>, Vec<Diagnostic>) {
    let (mut tokens, mut errors) = lex(&text[span.start as usize..span.end as usize]);
    let label_spans = errors.iter_mut().flat_map(|error| &mut error.labels).map(|label| &mut label.span);
    for relative in tokens.iter_mut().map(|token| &mut token.span).chain(label_spans) {
        *relative = Span { start: span.start + relative.start, end: span.start + relative.end };
    }
    (tokens, errors)
}

impl Scanner<'_> {
    fn get_span(&self) -> Span {
        let range = self.lexer.span();
        Span { start: range.start as u32, end: range.end as u32 }
    }

    fn take_while(&mut self, mut predicate: impl FnMut(char) -> bool) {
        let rest = self.lexer.remainder();
        self.lexer.bump(rest.find(|character| !predicate(character)).unwrap_or(rest.len()));
    }

    /// Consumes the input through `closer` and returns `true`, or consumes the rest of the line and returns `false`.
    fn take_through(&mut self, closer: &str, has_escapes: bool) -> bool {
        let rest = self.lexer.remainder();
        let mut escaped = false;
        for (offset, character) in rest.char_indices().take_while(|&(_, character)| character != '\n') {
            if !escaped && rest[offset..].starts_with(closer) {
                self.lexer.bump(offset + closer.len());
                return true;
            }
            escaped = has_escapes && !escaped && character == '\\';
        }
        self.take_while(|character| character != '\n');
        false
    }

    fn finish_token(&mut self, lexeme: Result<Lexeme, ()>) -> Option<Token> {
        match lexeme {
            Ok(Lexeme::Symbol(token)) => Some(token),
            Ok(Lexeme::Space) => None,
            Ok(Lexeme::LineComment) => {
                self.take_while(|character| character != '\n');
                None
            }
            Ok(Lexeme::BlockComment) => {
                let rest = self.lexer.remainder();
                let end = rest.find("*/");
                if end.is_none() {
                    self.report_unterminated("comment", "*/");
                }
                self.lexer.bump(end.map_or(rest.len(), |end| end + 2));
                None
            }
            Ok(Lexeme::Word) => {
                self.take_while(is_identifier_continue);
                Some(token::classify_word(self.lexer.slice()))
            }
            Ok(Lexeme::TypeVariable) => {
                self.take_while(is_identifier_continue);
                Some(Token::TypeVariable)
            }
            Ok(Lexeme::Number) => Some(self.scan_number()),
            Ok(Lexeme::String) => Some(self.scan_delimited("string", "\"", Token::Literal)),
            Ok(Lexeme::Escape(ClosingDelimiter(closer))) => {
                Some(self.scan_delimited("escaped name", closer, Token::Name))
            }
            Ok(Lexeme::Quote) if self.is_prime() => {
                self.report_prime();
                None
            }
            Ok(Lexeme::Quote) => Some(self.scan_character_or_type_variable()),
            Err(()) => self.scan_unrecognized(),
        }
    }

    /// Scans through `closer` and returns `token`. An unterminated token becomes a name, so that it is not decoded.
    fn scan_delimited(&mut self, description: &str, closer: &str, token: Token) -> Token {
        if self.take_through(closer, token == Token::Literal) {
            return token;
        }
        self.report_unterminated(description, closer);
        Token::Name
    }

    fn report_unterminated(&mut self, description: &str, closer: &str) {
        let help_suffix = if description == "comment" { "" } else { " on the line where it starts" };
        self.errors.push(
            Diagnostic::error("unterminated", format!("this {description} is never closed"))
                .with_label(self.get_span(), "starts here")
                .with_help(format!("close it with `{closer}`{help_suffix}")),
        );
    }

    /// Consumes every character that could belong to the number. `literal::decode_literal` validates it later.
    fn scan_number(&mut self) -> Token {
        let is_hex = self.lexer.slice() == "0" && self.lexer.remainder().starts_with(['x', 'X']);
        let exponent_markers = if is_hex { ['p', 'P'] } else { ['e', 'E'] };
        loop {
            self.take_while(|character| character.is_ascii_alphanumeric() || character == '_');
            let scanned = self.lexer.slice();
            let rest = self.lexer.remainder();
            let is_decimal_point = rest.starts_with('.') && !rest.starts_with("..");
            let is_exponent_sign = rest.starts_with(['+', '-']) && scanned.ends_with(exponent_markers);
            if !is_decimal_point && !is_exponent_sign {
                return Token::Literal;
            }
            self.lexer.bump(1);
        }
    }

    /// Whether the current quote directly follows a name or an index, and starts no character and no type variable.
    fn is_prime(&self) -> bool {
        let before = &self.lexer.source()[..self.lexer.span().start];
        let rest = self.lexer.remainder();
        before.ends_with(|character| is_identifier_continue(character) || character == ']')
            && !rest.starts_with(|character| is_identifier_start(character) || character == '\\')
            && rest.chars().nth(1) != Some('\'')
    }

    fn report_prime(&mut self) {
        let error = Diagnostic::error("unexpected-character", "there are no primed variables")
            .with_label(self.get_span(), "not part of BIR");
        self.errors.push(error.with_help("a step gives a variable its next value by assignment: `x := x + 1;`"));
    }

    fn scan_character_or_type_variable(&mut self) -> Token {
        if self.lexer.remainder().starts_with(is_identifier_start) {
            self.take_while(is_identifier_continue);
            if !self.lexer.remainder().starts_with('\'') {
                return Token::TypeVariable;
            }
        }
        self.scan_delimited("character", "'", Token::Literal)
    }

    /// Scans an identifier that starts with a non-ASCII character, or reports an unexpected character.
    fn scan_unrecognized(&mut self) -> Option<Token> {
        let first = self.lexer.slice().chars().next()?;
        if is_identifier_start(first) {
            self.take_while(is_identifier_continue);
            return Some(Token::Name);
        }
        let (name, help, token) = describe_confusable(first);
        let code_point = format!("U+{:04X}", u32::from(first));
        let message = match name {
            Some(name) => format!("unexpected {name} ({code_point})"),
            None if first.is_ascii() => format!("unexpected character {}", quote(&first.to_string())),
            None => format!("unexpected character {} ({code_point})", quote(&first.to_string())),
        };
        let mut error =
            Diagnostic::error("unexpected-character", message).with_label(self.get_span(), "not part of BIR");
        error.help = help.map(String::from);
        self.errors.push(error);
        match first {
            '“' | '”' | '„' => self.take_quoted(['”', '“', '"']),
            '‘' | '’' => self.take_quoted(['’', '‘', '\'']),
            '#' => self.take_while(|character| character != '\n'),
            _ => self.take_while(|character| character == first),
        }
        token
    }

    fn take_quoted(&mut self, closers: [char; 3]) {
        let mut closed = false;
        self.take_while(|character| character != '\n' && !std::mem::replace(&mut closed, closers.contains(&character)));
    }
}

/// For a character that typically comes from pasted text or from another language, returns its name, a help message,
/// and the token to substitute for it.
pub fn describe_confusable(character: char) -> (Option<&'static str>, Option<&'static str>, Option<Token>) {
    let describe_operator = |help, token| (None, Some(help), Some(token));
    match character {
        '“' | '”' | '„' => {
            (Some("curly quote"), Some("write a string between straight quotes: `\"`"), Some(Token::Name))
        }
        '‘' | '’' => (Some("curly quote"), Some("write a straight quote: `'`"), Some(Token::Name)),
        '\u{a0}' | '\u{202f}' | '\u{2007}' => (Some("no-break space"), Some("replace it with a plain space"), None),
        '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}' => (Some("zero-width character"), Some("delete it"), None),
        '–' | '—' | '−' => (Some("dash"), Some("write a plain minus: `-`"), Some(Token::Minus)),
        '≤' => describe_operator("write `<=`", Token::Comparison(Operator::LessOrEqual)),
        '≥' => describe_operator("write `>=`", Token::Comparison(Operator::GreaterOrEqual)),
        '≠' => describe_operator("write `!=`", Token::Equality(Operator::NotEqual)),
        '~' => describe_operator("`!b` negates a boolean, and `n ^ -1` flips an integer's bits", Token::Bang),
        '#' => (None, Some("comments start with `//`, and constants are declared as `const C { N = 3; }`"), None),
        _ if character.is_control() => (Some("control character"), Some("delete it"), None),
        _ if character.is_whitespace() => (Some("whitespace character"), Some("replace it with a plain space"), None),
        _ => (None, None, None),
    }
}

/// As in Java, currency signs count as letters.
fn is_identifier_start(character: char) -> bool {
    unicode_ident::is_xid_start(character) || matches!(character, '_' | '$' | '¢'..='¥' | '\u{20a0}'..='\u{20c0}')
}

fn is_identifier_continue(character: char) -> bool {
    is_identifier_start(character)
        || unicode_ident::is_xid_continue(character) && !matches!(character, '\u{200c}' | '\u{200d}')
}
