//! Reads the header lines `// case NAME: FLAGS => VERDICT [KIND] [PROPERTY | "MESSAGE"]`.

use super::case::ReportField;
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::source::{Source, Span};
use crate::frontend::syntax::trivia::parse_headers;
use crate::frontend::syntax::{quote, tokenize};
use crate::report::{Report, Verdict};

const ARROW: &str = "=>";

pub struct NamedCase {
    pub name: String,
    pub span: Span,
    pub arguments: Vec<String>,
    pub expected: Vec<(ReportField, String)>,
    pub subject: Option<Subject>,
}

/// What the first violation, or the first error of an invalid model, must be about.
pub enum Subject {
    Property(String),
    /// A part of the message.
    Message(String),
}

impl Subject {
    pub fn describe_mismatch(&self, report: &Report) -> Option<String> {
        let violation = report.violations.first();
        match self {
            Self::Property(expected) => {
                let actual = violation.and_then(|violation| violation.property.as_deref());
                (actual != Some(expected))
                    .then(|| format!("property: expected {expected}, found {}", actual.unwrap_or("none")))
            }
            Self::Message(expected) => {
                let error = report.diagnostics.iter().find(|diagnostic| diagnostic.is_error());
                let actual = violation
                    .map(|violation| &*violation.message)
                    .or(error.map(|error| &*error.message))
                    .unwrap_or_default();
                (!actual.contains(expected)).then(|| format!("message: expected {expected:?} in {actual:?}"))
            }
        }
    }
}

/// Whether the text of a comment starts with `case` and names a verdict, so that it is probably no prose.
pub fn resembles_named_case(text: &str) -> bool {
    let mut words = text.split([' ', '\t', ':', '=', '>']);
    words.next().is_some_and(|word| word.eq_ignore_ascii_case("case"))
        && text.contains([':', '>'])
        && words.any(|word| ReportField::Verdict.parse_value(word).is_ok())
}

pub fn read_named_cases(source: &Source) -> Result<Vec<NamedCase>, Diagnostic> {
    let tokens = tokenize(&source.text);
    let mut cases = Vec::<NamedCase>::new();
    for (key, value, span) in parse_headers(&source.text, &tokens) {
        let Some(name) = key.strip_prefix("case ").filter(|_| value.contains(ARROW)).map(str::trim) else { continue };
        if let Some(first) = cases.iter().find(|case| case.name == name) {
            let error = Diagnostic::error("invalid-expectation", format!("the case {} is given twice", quote(name)));
            return Err(error.with_label(span, "repeated here").with_label(first.span, "first given here"));
        }
        cases.push(parse_case(name, value, span).map_err(|reason| {
            let error = Diagnostic::error("invalid-expectation", format!("cannot read the case {}", quote(name)));
            error
                .with_label(span, reason)
                .with_help("write `// case NAME: FLAGS => VERDICT [KIND] [PROPERTY | \"MESSAGE\"]`")
        })?);
    }
    Ok(cases)
}

fn parse_case(name: &str, value: &str, span: Span) -> Result<NamedCase, String> {
    let words = shlex::split(value).ok_or("a quote is never closed")?;
    let arrow = words.iter().position(|word| word == ARROW).ok_or("`=>` needs a space on each side")?;
    let (verdict, mut details) = words[arrow + 1..].split_first().ok_or("a verdict follows `=>`")?;
    let mut expected = vec![(ReportField::Verdict, ReportField::Verdict.parse_value(verdict)?)];
    let mut subject = None;
    if value.ends_with('"')
        && let Some(message) = details.split_off_last()
    {
        subject = Some(Subject::Message(message.clone()));
    }
    let is_violated = *verdict == Verdict::Violated.to_string();
    if is_violated && let Some(kind) = details.split_off_first() {
        expected.push((ReportField::Kind, ReportField::Kind.parse_value(kind)?));
        subject = subject.or_else(|| details.split_off_first().cloned().map(Subject::Property));
    }
    if let Some(excess) = details.first() {
        return Err(format!("unexpected {}", quote(excess)));
    }
    Ok(NamedCase { name: name.into(), span, arguments: words[..arrow].into(), expected, subject })
}
