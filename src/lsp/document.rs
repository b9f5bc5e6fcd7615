//! A model that is open in the editor.

use std::path::Path;

use gen_lsp_types::Uri;
use gen_lsp_types::{Position, TextDocumentContentChangeEvent as Change, TextEdit};

use super::analysis::Analysis;
use super::text::{LineIndex, TextDiff};
use super::workspace::{Workspace, to_path};
use crate::engine::plugin::Providers;
use crate::frontend::source::Span;

pub struct Document {
    text: String,
    pub version: i32,
    analysis: Option<Analysis>,
    /// Whether the text has changed since it was analysed.
    pub is_stale: bool,
}

impl Document {
    pub fn new(text: String, version: i32) -> Self {
        Self { text, version, analysis: None, is_stale: true }
    }

    pub fn apply_changes(&mut self, changes: Vec<Change>, version: i32) {
        // Editors send a rename's edits in reverse order. An edit leaves the line index valid for the text before it,
        // so the index is reused.
        let mut cached_index: Option<(LineIndex, Position)> = None;
        for change in changes {
            match change {
                Change::TextDocumentContentChangeWholeDocument(full_change) => {
                    self.text = full_change.text;
                    cached_index = None;
                }
                Change::TextDocumentContentChangePartial(partial_change) => {
                    let endpoints = [partial_change.range.start, partial_change.range.end];
                    let reusable_index = cached_index
                        .take()
                        .filter(|(_, edit_position)| endpoints.iter().all(|end| end < edit_position));
                    let line_index =
                        reusable_index.map_or_else(|| LineIndex::new(&self.text), |(line_index, _)| line_index);
                    let [start, end] = endpoints.map(|position| line_index.to_offset(&self.text, position));
                    let mut replaced = start as usize..end.max(start) as usize;
                    // The surviving half of a split surrogate pair still takes one code unit in the editor.
                    let mut new_text = partial_change.text;
                    if line_index.splits_surrogate_pair(&self.text, partial_change.range.start) {
                        new_text.insert(0, char::REPLACEMENT_CHARACTER);
                    }
                    if line_index.splits_surrogate_pair(&self.text, partial_change.range.end) {
                        new_text.push(char::REPLACEMENT_CHARACTER);
                        replaced.end = self.text.ceil_char_boundary(replaced.end + 1);
                    }
                    self.text.replace_range(replaced, &new_text);
                    let edit_position = line_index.to_position(start);
                    cached_index = Some((line_index, edit_position));
                }
            }
        }
        self.version = version;
        self.is_stale = true;
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Marks the document as stale if it has imports.
    pub fn invalidate_imports(&mut self) {
        self.is_stale |= self.analysis.as_ref().is_some_and(|analysis| !analysis.source.imports.is_empty());
    }

    pub fn analyse(&mut self, uri: &Uri, workspace: &Workspace, providers: &Providers) {
        self.is_stale = false;
        let path = to_path(uri).unwrap_or_default();
        let overlay = |identity: &Path| workspace.find_open_text(identity);
        self.analysis =
            Some(Analysis::from_text(&path.to_string_lossy(), &self.text, &overlay, providers, self.analysis.take()));
    }

    pub fn analysis(&self) -> Option<&Analysis> {
        self.analysis.as_ref()
    }

    /// Returns `None` if the model has syntax errors, which the published diagnostics already report.
    pub fn compute_formatting_edits(&self) -> Option<Vec<TextEdit>> {
        let formatted = crate::frontend::format::format_model(&self.text, &self.analysis.as_ref()?.source).ok()?;
        let TextDiff { old, new } = TextDiff::between(&self.text, &formatted);
        // An LSP position cannot lie between the CR and the LF of a line ending.
        let count_crlf_split = |offset: u32| {
            u32::from(self.text[..offset as usize].ends_with('\r') && self.text[offset as usize..].starts_with('\n'))
        };
        let widen = |span: Span| Span {
            start: span.start - count_crlf_split(old.start),
            end: span.end + count_crlf_split(old.end),
        };
        let (old, new) = (widen(old), widen(new));
        let new_text = formatted[new.start as usize..new.end as usize].into();
        let edit = TextEdit { range: LineIndex::new(&self.text).to_range(old), new_text };
        Some((formatted != self.text).then_some(edit).into_iter().collect())
    }
}
