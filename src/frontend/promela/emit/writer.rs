//! Collects the text of a translation, and where each part of it comes from.

use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::promela::{SourceMap, create_limit_error};
use crate::frontend::source::Span;
use crate::frontend::syntax::MAX_BYTES;

#[derive(Default)]
pub struct Writer {
    pub text: String,
    pub source_map: SourceMap,
}

impl Writer {
    pub fn write(&mut self, text: &str) {
        self.text.push_str(text);
    }

    /// Attributes the text from here on to `span`.
    pub fn mark(&mut self, span: Span) {
        self.source_map.spans.push((self.text.len() as u32, span));
    }

    pub fn mark_message(&mut self, thread: String) {
        self.source_map.recipients.insert(self.text.len() as u32, thread);
    }

    pub fn append(&mut self, other: Self) {
        let offset = self.text.len() as u32;
        let SourceMap { spans, recipients } = other.source_map;
        self.source_map.spans.extend(spans.into_iter().map(|(start, span)| (offset + start, span)));
        self.source_map.recipients.extend(recipients.into_iter().map(|(start, thread)| (offset + start, thread)));
        self.text.push_str(&other.text);
    }

    pub fn begin_line(&mut self, depth: usize, span: Span) {
        self.text.push('\n');
        self.text.extend(std::iter::repeat_n("  ", depth));
        self.mark(span);
    }

    pub fn write_line(&mut self, depth: usize, span: Span, text: &str) {
        self.begin_line(depth, span);
        self.write(text);
    }

    /// Starts a new paragraph, unless one has just been started.
    pub fn write_blank_line(&mut self) {
        if !self.text.ends_with(['\n', '{']) {
            self.text.push('\n');
        }
    }

    pub fn check_size(&self, span: Span) -> Result<(), Diagnostic> {
        if self.text.len() > MAX_BYTES {
            return Err(create_limit_error(
                format!("the model's translation is larger than {} MiB", MAX_BYTES >> 20),
                span,
            ));
        }
        Ok(())
    }
}
