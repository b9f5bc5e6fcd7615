//! Reads the `// key: value` comments of a test case, and rejects comments that look like one but would be ignored.

use strum::IntoEnumIterator;

use super::case::{ReportField, parse_flags};
use super::named_case::resembles_named_case;
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::source::{Source, Span};
use crate::frontend::syntax::trivia::{Trivia, parse_headers};
use crate::frontend::syntax::{find_closest, format_suggestion, tokenize};

const FLAGS_KEY: &str = "flags";
const SYNONYMS: [(&str, HeaderKey); 9] = [
    ("expected", HeaderKey::Field(ReportField::Verdict)),
    ("expectation", HeaderKey::Field(ReportField::Verdict)),
    ("verdict", HeaderKey::Field(ReportField::Verdict)),
    ("result", HeaderKey::Field(ReportField::Verdict)),
    ("violation", HeaderKey::Field(ReportField::Kind)),
    ("options", HeaderKey::Flags),
    ("opts", HeaderKey::Flags),
    ("args", HeaderKey::Flags),
    ("arguments", HeaderKey::Flags),
];
/// Numbers in a report that a header cannot state.
const UNSUPPORTED_KEYS: [&str; 3] = ["transitions", "depth", "column"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum HeaderKey {
    Field(ReportField),
    Flags,
}

/// A well-formed comment before the model's first token.
pub struct HeaderEntry {
    pub key: HeaderKey,
    pub value: String,
    pub span: Span,
}

impl HeaderKey {
    fn iter() -> impl Iterator<Item = Self> {
        ReportField::iter().map(Self::Field).chain([Self::Flags])
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Field(field) => field.key(),
            Self::Flags => FLAGS_KEY,
        }
    }

    /// The key that the lowercase `word` is, misspells or is a synonym of.
    fn find_similar(word: &str) -> Option<Self> {
        let get_names = || Self::iter().map(|key| (key.name(), key)).chain(SYNONYMS);
        let find = |word: &str| get_names().find(|&(name, _)| name == word).map(|(_, key)| key);
        find(word).or_else(|| find(find_closest(word, get_names().map(|(name, _)| name))?)).or_else(|| {
            // `find_closest` tolerates no edit in a word as short as `lin`.
            Self::iter().find(|key| strsim::osa_distance(word, key.name()) == 1)
        })
    }
}

/// The entries in source order, each key at most once. The comments at `named_cases` are skipped.
pub fn read_header(source: &Source, named_cases: &[Span]) -> Result<Vec<HeaderEntry>, Diagnostic> {
    let tokens = tokenize(&source.text);
    let mut entries = Vec::<HeaderEntry>::new();
    for (name, value, span) in parse_headers(&source.text, &tokens) {
        let Some(key) = HeaderKey::iter().find(|key| key.name() == name) else { continue };
        if let Some(first) = entries.iter().find(|entry| entry.key == key) {
            let error = Diagnostic::error("invalid-expectation", format!("`// {name}:` is given twice"));
            return Err(error.with_label(span, "repeated here").with_label(first.span, "first given here"));
        }
        entries.push(HeaderEntry { key, value: value.into(), span });
    }
    for token_index in 0..=tokens.len() {
        let comments = Trivia::before_token(&source.text, &tokens, token_index).comments;
        for comment in comments.iter().filter(|comment| {
            entries.iter().all(|entry| entry.span != comment.span) && !named_cases.contains(&comment.span)
        }) {
            let mut lines = comment.text.lines().map(CommentLine::parse);
            let hint = lines.find_map(|line| match token_index {
                _ if resembles_named_case(line.text) => {
                    Some("expected `// case NAME: FLAGS => VERDICT`, before `system`".into())
                }
                0 => line.diagnose_in_header(&entries),
                _ => line.diagnose_in_body(&entries),
            });
            if let Some(hint) = hint {
                let error = Diagnostic::error("invalid-expectation", "`bir test` would ignore this comment");
                let help = "write `// key: value` before `system`, or reword the comment if it is prose";
                return Err(error.with_label(comment.span, hint).with_help(help));
            }
        }
    }
    Ok(entries)
}

/// One line of a comment, read as a key and a value whatever its punctuation.
struct CommentLine<'a> {
    /// Without comment delimiters.
    text: &'a str,
    word: &'a str,
    /// Whether `:` or `=` follows the word.
    has_separator: bool,
    value: &'a str,
}

impl<'a> CommentLine<'a> {
    fn parse(line: &'a str) -> Self {
        let text = line.trim_matches(|c: char| c.is_whitespace() || matches!(c, '/' | '*'));
        let from_word = text.trim_start_matches(|c: char| !c.is_alphanumeric());
        let word_end = from_word.find(|c: char| !c.is_alphanumeric() && c != '-').unwrap_or(from_word.len());
        let (word, rest) = from_word.split_at(word_end);
        let value = rest.trim_start_matches(|c: char| !c.is_alphanumeric() && c != '-');
        let has_separator = rest[..rest.len() - value.len()].contains([':', '=', '：']);
        Self { text, word, has_separator, value: value.strip_prefix("- ").unwrap_or(value) }
    }

    fn diagnose_in_header(&self, entries: &[HeaderEntry]) -> Option<String> {
        if let Some(key) = self.find_unapplied_key(entries) {
            return Some(if self.word == key.name() {
                format!("expected `// {}: {}`", key.name(), self.value)
            } else {
                format_suggestion(key.name())
            });
        }
        if entries.is_empty() {
            return None;
        }
        let is_unsupported = UNSUPPORTED_KEYS.contains(&self.word) && self.value.parse::<u64>().is_ok();
        if self.has_separator && is_unsupported {
            return Some(format!("there is no key `{}`", self.word));
        }
        let as_flag = match self.value {
            "true" => format!("--{}", self.word),
            value => format!("--{} {value}", self.word),
        };
        let is_flags = are_flags(self.text) || self.has_separator && are_flags(&as_flag);
        is_flags.then(|| format!("flags belong in the one `// {FLAGS_KEY}:` line"))
    }

    /// Comments such as `// step 2` are common among code, so a number counts only under its exact key.
    fn diagnose_in_body(&self, entries: &[HeaderEntry]) -> Option<String> {
        let key = self.find_unapplied_key(entries)?;
        let is_exact = self.has_separator && self.word == key.name();
        let is_distinctive = matches!(key, HeaderKey::Flags | HeaderKey::Field(ReportField::Verdict));
        (is_exact || is_distinctive).then(|| format!("`// {}:` applies only before `system`", key.name()))
    }

    /// The key that this line resembles, if its value suits that key and no entry has the same value.
    fn find_unapplied_key(&self, entries: &[HeaderEntry]) -> Option<HeaderKey> {
        let word = self.word.to_lowercase();
        let key = HeaderKey::find_similar(&word)?;
        let value = match key {
            HeaderKey::Flags => {
                let starts_with_flag = self.value.starts_with('-') && self.has_separator;
                if !starts_with_flag && !are_flags(self.value) {
                    return None;
                }
                self.value.to_owned()
            }
            HeaderKey::Field(field) => {
                let value = match field {
                    ReportField::Verdict if self.has_separator => self.value.split([' ', ',', ';']).next()?,
                    // As in `// Step 1`.
                    ReportField::Line | ReportField::States | ReportField::Steps
                        if !self.has_separator && word != key.name() =>
                    {
                        ""
                    }
                    _ => self.value,
                };
                let value = value.trim_matches(|c: char| !c.is_alphanumeric()).replace([',', '_'], "");
                field.parse_value(&value.to_lowercase()).ok()?
            }
        };
        entries.iter().all(|entry| entry.key != key || entry.value != value).then_some(key)
    }
}

/// Whether all of `text` would be valid after `// flags:`.
fn are_flags(text: &str) -> bool {
    let has_flag = text.starts_with('-') && text.contains(char::is_alphabetic);
    has_flag && shlex::split(text).is_some_and(|arguments| parse_flags(arguments).is_ok())
}
