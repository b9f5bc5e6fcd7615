//! The structure of a value's text: its bracketed groups, their members and the members' keys.
//!
//! An extension exposes field names only in the text that it shows, so the structure is recovered from that text. It
//! thus exists for every type, and text with unbalanced brackets is simply a value without structure.

use itertools::Itertools;

use super::view::{StateView, Value, ValueSegment};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Token<'a> {
    Delimiter(Delimiter, &'a str),
    Space,
    Text(&'a str),
    Element(Value<'a>),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Delimiter {
    Open(Bracket),
    Close,
    Comma,
    Colon,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Bracket {
    Round,
    Square,
    Curly,
}

/// The form `name(members)`, `name { members }`, `[members]` or `{members}`.
pub struct Group<'t> {
    pub name: &'t [Token<'t>],
    pub bracket: Bracket,
    pub members: Vec<Member<'t>>,
}

/// The form `key: value`, or `value`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Member<'t> {
    pub key: Option<&'t [Token<'t>]>,
    pub value: &'t [Token<'t>],
}

pub fn tokenize_segments<'a>(segments: &'a [ValueSegment<'a>]) -> Vec<Token<'a>> {
    let mut tokens = Vec::new();
    for segment in segments {
        match segment {
            ValueSegment::Element(value) => tokens.push(Token::Element(*value)),
            ValueSegment::Delimiter(delimiter, text) => tokens.push(Token::Delimiter(*delimiter, text)),
            ValueSegment::Name(name) => tokens.push(Token::Text(name)),
            ValueSegment::Text(text) => {
                let mut rest = text.as_str();
                while !rest.is_empty() {
                    let (token, length) = read_token(rest);
                    tokens.push(token);
                    rest = &rest[length..];
                }
            }
        }
    }
    tokens
}

/// The first token of the non-empty `text`, and its length in bytes.
fn read_token(text: &str) -> (Token<'_>, usize) {
    let read_delimiter = |delimiter| (Token::Delimiter(delimiter, &text[..1]), 1);
    let length = match text.as_bytes() {
        [b'(', ..] => return read_delimiter(Delimiter::Open(Bracket::Round)),
        [b'[', ..] => return read_delimiter(Delimiter::Open(Bracket::Square)),
        [b'{', ..] => return read_delimiter(Delimiter::Open(Bracket::Curly)),
        [b')' | b']' | b'}', ..] => return read_delimiter(Delimiter::Close),
        [b',', ..] => return read_delimiter(Delimiter::Comma),
        [b':', b' ', ..] => return read_delimiter(Delimiter::Colon),
        [b' ', ..] => return (Token::Space, 1),
        [quote @ (b'"' | b'\''), rest @ ..] => {
            let mut is_escaped = false;
            let closing_index = rest.iter().position(|byte| {
                let is_closing = byte == quote && !is_escaped;
                is_escaped = *byte == b'\\' && !is_escaped;
                is_closing
            });
            closing_index.map_or(text.len(), |index| index + 2)
        }
        bytes => bytes[1..].iter().position(|byte| b"()[]{},: ".contains(byte)).map_or(text.len(), |index| index + 1),
    };
    (Token::Text(&text[..length]), length)
}

fn trim_spaces<'t>(mut tokens: &'t [Token<'t>]) -> &'t [Token<'t>] {
    while let [Token::Space, rest @ ..] | [rest @ .., Token::Space] = tokens {
        tokens = rest;
    }
    tokens
}

impl<'t> Group<'t> {
    /// `None` unless `tokens` end with the bracket that closes their first opening bracket.
    pub fn parse(tokens: &'t [Token<'t>]) -> Option<Self> {
        let (name, rest) =
            tokens.split_at(tokens.iter().position(|token| matches!(token, Token::Delimiter(Delimiter::Open(_), _)))?);
        let &[Token::Delimiter(Delimiter::Open(bracket), _), ref content @ .., Token::Delimiter(Delimiter::Close, _)] =
            rest
        else {
            return None;
        };
        let mut members = Vec::new();
        let mut depth = 0_usize;
        let mut start = 0;
        let mut key = None;
        for (index, token) in content.iter().chain([&Token::Delimiter(Delimiter::Comma, "")]).enumerate() {
            match token {
                Token::Delimiter(Delimiter::Open(_), _) => depth += 1,
                Token::Delimiter(Delimiter::Close, _) => depth = depth.checked_sub(1)?,
                Token::Delimiter(Delimiter::Colon, _) if depth == 0 && key.is_none() => {
                    key = Some(trim_spaces(&content[start..index]));
                    start = index + 1;
                }
                Token::Delimiter(Delimiter::Comma, _) if depth == 0 => {
                    let member = Member { key: key.take(), value: trim_spaces(&content[start..index]) };
                    members.extend((member.key.is_some() || !member.value.is_empty()).then_some(member));
                    start = index + 1;
                }
                _ => {}
            }
        }
        (depth == 0).then_some(Self { name, bracket, members })
    }

    /// Whether members can be added and removed. Otherwise they are the fields of a record or a tuple.
    pub fn is_collection(&self) -> bool {
        self.bracket == Bracket::Square || self.bracket == Bracket::Curly && self.name.is_empty()
    }

    /// Whether every member has a key that no other member has.
    pub fn is_keyed(&self) -> bool {
        self.members.iter().all(|member| member.key.is_some())
            && self.members.iter().map(|member| member.key).all_unique()
    }
}

pub fn format_tokens(view: StateView, tokens: &[Token]) -> String {
    let mut text = String::new();
    for token in tokens {
        match *token {
            Token::Space => text.push(' '),
            Token::Delimiter(_, token_text) | Token::Text(token_text) => text.push_str(token_text),
            Token::Element(value) => text.push_str(&view.format_value(value)),
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The number of members and the number of keys, if `text` is a group.
    fn count_members(text: &str) -> Option<(usize, usize)> {
        let segments = [ValueSegment::Text(text.into())];
        let tokens = tokenize_segments(&segments);
        let members = Group::parse(&tokens)?.members;
        Some((members.len(), members.iter().filter(|member| member.key.is_some()).count()))
    }

    #[test]
    fn members_are_split_outside_brackets_and_quotes() {
        assert_eq!(count_members("{}"), Some((0, 0)));
        assert_eq!(count_members("Open([1, 2])"), Some((1, 0)));
        assert_eq!(count_members("(a: {1: 2, 3: 4}, é: 12:30)"), Some((2, 2)));
        assert_eq!(count_members(r#"["a, \"]\\", ',', "é: ("]"#), Some((3, 0)));
    }

    #[test]
    fn text_that_is_not_one_group_has_no_structure() {
        for text in ["", "none", "[1] and [2]", "[1, (2]", "(1", "[1] left", "[\"unterminated]"] {
            assert_eq!(count_members(text), None, "{text}");
        }
    }
}
