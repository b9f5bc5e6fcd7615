//! Text that is compiled against a model without being part of it: a heuristic, or an expression to print.

use super::diagnostic::Diagnostic;
use super::source::{Source, Span};

/// Its spans start after the end of the model's text, so a span identifies the text that it refers to.
pub struct Snippet {
    text: String,
    offset: u32,
}

/// An expression, with the scope in which it is evaluated.
pub struct Probe<'a> {
    pub snippet: &'a Snippet,
    /// In Promela, the name of the process whose locals are in scope, and the slot of the instance.
    pub instance: Option<(&'a str, u32)>,
}

impl Snippet {
    pub fn new(model: &Source, text: &str) -> Self {
        Self { text: Source::new("", text).text, offset: model.text.len() as u32 + 1 }
    }

    /// A snippet whose spans start after those of `self`.
    pub fn create_next(&self, text: &str) -> Self {
        Self { text: Source::new("", text).text, offset: self.span().end + 1 }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn span(&self) -> Span {
        Span { start: self.offset, end: self.offset + self.text.len() as u32 }
    }

    /// The same range as offsets into [`Self::text`]. `None` for a span of the model.
    pub fn to_relative(&self, span: Span) -> Option<Span> {
        self.span().contains(span).then(|| Span { start: span.start - self.offset, end: span.end - self.offset })
    }

    pub fn slice(&self, span: Span) -> Option<&str> {
        self.to_relative(span).map(|span| &self.text[span.start as usize..span.end as usize])
    }

    /// The inverse of [`Self::relocate_labels`].
    pub fn offset_labels(&self, mut diagnostic: Diagnostic) -> Diagnostic {
        for label in &mut diagnostic.labels {
            label.span = Span { start: label.span.start + self.offset, end: label.span.end + self.offset };
        }
        diagnostic
    }

    /// Drops the labels that point into the model, and makes the others relative to [`Self::text`].
    pub fn relocate_labels(&self, mut diagnostic: Diagnostic) -> Diagnostic {
        diagnostic.labels.retain_mut(|label| self.to_relative(label.span).map(|span| label.span = span).is_some());
        diagnostic
    }
}
