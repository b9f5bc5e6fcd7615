//! The analysis results for one version of a document.

use std::ops::Range;
use std::path::Path;

use gen_lsp_types::{self as lsp, Position, Uri};

use super::text::{LineIndex, TextDiff};
use super::workspace::to_uri;
use crate::checker::imports::{Overlay, get_file_identity, load_imports};
use crate::engine::plugin::Providers;
use crate::frontend::diagnostic::{Diagnostic, Severity};
use crate::frontend::sema::model::Model;
use crate::frontend::sema::outline::{self, DeclarationKind, Outline, OutlineResult, Symbol, SymbolId};
use crate::frontend::source::{Import, Source, Span};
use crate::frontend::syntax::token::{SpannedToken, Token};
use crate::frontend::syntax::{self, MAX_BYTES};
use crate::ir;

pub struct Analysis {
    pub(super) source: Source,
    pub(super) providers: Providers,
    /// Those of the document itself, without its imports.
    pub(super) tokens: Vec<SpannedToken>,
    pub(super) outline: Outline,
    pub(super) is_parsed: bool,
    pub(super) diagnostics: Vec<Diagnostic>,
    lines: LineIndex,
    /// `source` has the byte-order mark removed, but the editor's positions count it.
    has_byte_order_mark: bool,
    /// Whether `outline` comes from a version without syntax errors.
    is_outline_complete: bool,
}

impl Analysis {
    /// Analyses `source`. If it has syntax errors, the outline of `previous` is reused, because it is more complete than
    /// that of the recovered tree.
    ///
    /// This function and the queries recurse in proportion to the model's nesting depth, so they need a large stack.
    pub(super) fn new(
        source: Source,
        has_byte_order_mark: bool,
        providers: &Providers,
        previous: Option<Self>,
    ) -> Self {
        let (text, imported_text) = source.split_text();
        let OutlineResult { mut outline, is_parsed, mut diagnostics, model } =
            outline::analyse_outline(&source, providers);
        if let Some(model) = model.filter(Model::has_symmetric_types) {
            diagnostics.extend(ir::check_symmetric_types(&ir::lower_instrumented(model, Default::default())));
        }
        let previous = previous.filter(|previous| {
            !is_parsed && previous.is_outline_complete && previous.source.split_text().1 == imported_text
        });
        let is_outline_complete = is_parsed || previous.is_some();
        if let Some(previous) = previous {
            let edit = TextDiff::between(previous.get_text(), text);
            outline = remap_outline(previous.outline, edit);
        }
        let tokens =
            if text.len() > MAX_BYTES { Vec::new() } else { syntax::tokenize_with_imports(text, imported_text) };
        let lines = LineIndex::new(&source.text);
        let providers = providers.clone();
        Self {
            source,
            providers,
            tokens,
            outline,
            is_parsed,
            diagnostics,
            lines,
            has_byte_order_mark,
            is_outline_complete,
        }
    }

    /// Analyses `text` as the file at `path`.
    pub fn from_text(path: &str, text: &str, overlay: Overlay, providers: &Providers, previous: Option<Self>) -> Self {
        Self::new(load_imports(Source::new(path, text), overlay), text.starts_with('\u{feff}'), providers, previous)
    }

    /// The text of the document itself.
    pub(super) fn get_text(&self) -> &str {
        self.source.split_text().0
    }

    /// Returns a source in which `get_file_text` gives the text of each file of this one, by its index.
    pub(super) fn replace_files(&self, get_file_text: impl Fn(usize) -> String) -> Source {
        let overlay = |identity: &Path| self.find_file(identity).map(&get_file_text);
        load_imports(Source::new(&*self.source.name, &get_file_text(0)), &overlay)
    }

    /// The index of the file whose canonical path is `identity`.
    pub(super) fn find_file(&self, identity: &Path) -> Option<usize> {
        self.source.files().iter().position(|file| get_file_identity(Path::new(&file.path)) == identity)
    }

    fn count_bom_units(&self, position: Position) -> u32 {
        u32::from(self.has_byte_order_mark && position.line == 0)
    }

    pub(super) fn to_offset(&self, position: Position) -> u32 {
        let character = position.character.saturating_sub(self.count_bom_units(position));
        self.lines.to_offset(&self.source.text, Position { character, ..position }).min(self.get_text().len() as u32)
    }

    /// The range of `span` in its own file.
    pub(super) fn to_range(&self, span: Span) -> lsp::Range {
        if let Some(file) = self.source.find_import(span) {
            let first_line = self.lines.to_range(file.span).start.line;
            let range = self.lines.to_range(span);
            let [start, end] =
                [range.start, range.end].map(|position| Position { line: position.line - first_line, ..position });
            return lsp::Range { start, end };
        }
        let add_bom_offset = |position: Position| Position {
            character: position.character + self.count_bom_units(position),
            ..position
        };
        let range = self.lines.to_range(span);
        lsp::Range { start: add_bom_offset(range.start), end: add_bom_offset(range.end) }
    }

    /// `uri` is that of the document.
    pub(super) fn to_location(&self, uri: &Uri, span: Span) -> lsp::Location {
        let uri = self
            .source
            .find_import(span)
            .map_or_else(|| uri.clone(), |file| to_uri(&get_file_identity(Path::new(&file.path))));
        lsp::Location { uri, range: self.to_range(span) }
    }

    /// Returns `span` if it is in the document, and otherwise the path in the `import` that leads to its file.
    fn find_anchor(&self, span: Span) -> Span {
        let file = self.source.find_file(span);
        let leads_to_file = |import: &&Import| {
            import.target.as_ref().is_ok_and(|&target| self.source.sort_imports_first(target).contains(&file))
        };
        // `leads_to_file` does not follow a `refines` in an imported file.
        let import = self.source.list_imports(0).find(leads_to_file).or_else(|| self.source.list_imports(0).next());
        import.filter(|_| file != 0).map_or(span, |import| import.path)
    }

    pub fn convert_diagnostics(&self, uri: &Uri) -> Vec<lsp::Diagnostic> {
        let convert = |diagnostic: &Diagnostic| {
            let primary_label = diagnostic.labels.first();
            let parts = [Some(&diagnostic.message), primary_label.map(|label| &label.text), diagnostic.help.as_ref()];
            let primary_span = primary_label.map(|label| label.span).unwrap_or_default();
            let anchor = self.find_anchor(primary_span);
            let related = diagnostic.labels.iter().skip(usize::from(anchor == primary_span)).map(|label| {
                lsp::DiagnosticRelatedInformation {
                    location: self.to_location(uri, label.span),
                    message: label.text.clone(),
                }
            });
            lsp::Diagnostic {
                range: self.to_range(anchor),
                severity: Some(match diagnostic.severity {
                    Severity::Error => lsp::DiagnosticSeverity::Error,
                    Severity::Warning => lsp::DiagnosticSeverity::Warning,
                }),
                code: Some(lsp::Code::String(diagnostic.code.into())),
                source: Some("bir".into()),
                message: lsp::Message::String(itertools::join(parts.into_iter().flatten(), "\n")),
                related_information: Some(related.collect()),
                ..Default::default()
            }
        };
        let is_imported = |diagnostic: &Diagnostic| {
            diagnostic.labels.first().is_some_and(|label| self.source.find_import(label.span).is_some())
        };
        self.diagnostics
            .iter()
            .filter(|diagnostic| diagnostic.is_error() || !is_imported(diagnostic))
            .map(convert)
            .collect()
    }

    /// Returns the index of the first token that ends after `offset`.
    pub(super) fn find_token_after(&self, offset: u32) -> usize {
        self.tokens.partition_point(|spanned| spanned.span.end <= offset)
    }

    /// Returns the span and the symbol of the name that contains or ends at `position`.
    pub(super) fn find_symbol_at(&self, position: Position) -> Option<(Span, SymbolId)> {
        let offset = self.to_offset(position);
        let references = &self.outline.references;
        let last = references[..references.partition_point(|(span, _)| span.start <= offset)].last();
        last.copied().filter(|(span, _)| offset <= span.end)
    }

    /// Returns the token range of the declaration whose name is at `name`.
    pub(super) fn find_declaration_tokens(&self, name: Span, kind: DeclarationKind) -> Range<usize> {
        use Token::*;
        let name_index = self.find_token_after(name.start);
        let is_boundary = |spanned: &SpannedToken| matches!(spanned.token, Semicolon | OpenBrace | CloseBrace);
        match kind {
            DeclarationKind::Element | DeclarationKind::Bound | DeclarationKind::Location => name_index..name_index + 1,
            DeclarationKind::Local
                if self
                    .tokens
                    .get(name_index + 1)
                    .is_some_and(|spanned| matches!(spanned.token, Comma | CloseParen)) =>
            {
                name_index..name_index + 1
            }
            _ => {
                let start = self.tokens[..name_index].iter().rposition(is_boundary).map_or(0, |boundary| boundary + 1);
                let mut depth = 0;
                let length = self.tokens[name_index..].iter().position(|spanned| {
                    depth += i32::from(spanned.token == OpenBrace) - i32::from(spanned.token == CloseBrace);
                    depth <= 0 && is_boundary(spanned)
                });
                start..length.map_or(self.tokens.len(), |length| name_index + length + 1)
            }
        }
    }

    /// Returns the span from the first to the last token of the declaration of `symbol`.
    pub(super) fn get_declaration_span(&self, symbol: &Symbol) -> Option<Span> {
        let name = symbol.span.filter(|&name| self.source.find_import(name).is_none())?;
        let tokens = self.tokens.get(self.find_declaration_tokens(name, symbol.kind))?;
        Some(Span { start: tokens.first()?.span.start.min(name.start), end: tokens.last()?.span.end.max(name.end) })
    }
}

/// Shifts the spans in `outline` to account for `edit`, and drops those that overlap it.
pub(super) fn remap_outline(mut outline: Outline, edit: TextDiff) -> Outline {
    outline.symbols.iter_mut().for_each(|symbol| symbol.span = symbol.span.and_then(|span| edit.remap_span(span)));
    outline.references.retain_mut(|(span, _)| edit.remap_span(*span).map(|remapped| *span = remapped).is_some());
    outline
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::stack::run_on_large_stack;

    const BUILT_IN_NAMES: &str = "old self size set bag seq map length always eventually next until release \
        AX EX AF EF AG EG AU EU load store swap cas weakCas fetchAdd fetchOr fetchAnd fence free print \
        relaxed acquire acq_rel seq_cst";

    /// A rename would miss any name that the type checker resolves without recording a reference.
    #[test]
    fn every_name_in_every_model_resolves_to_a_symbol() {
        let files = ["models", "tests/cases"].into_iter().flat_map(walkdir::WalkDir::new);
        let paths = files
            .map(|entry| entry.unwrap().into_path())
            .filter(|path| path.extension().is_some_and(|extension| extension == "bir"));
        for path in paths {
            let text = std::fs::read_to_string(&path).unwrap();
            let analysis = run_on_large_stack(|| {
                Analysis::from_text(&path.to_string_lossy(), &text, &|_| None, &bir_ext::standard(), None)
            })
            .unwrap();
            if analysis.diagnostics.iter().any(Diagnostic::is_error) {
                continue;
            }
            let mut in_extension = false;
            let mut follows_claim = false;
            for (previous, token) in analysis.tokens[1..].iter().zip(&analysis.tokens[2..]) {
                // A claim's locations have no symbols.
                follows_claim |= token.token == Token::Never;
                if follows_claim && matches!(previous.get_text(&analysis.source.text), "loc" | "goto") {
                    continue;
                }
                // The names of a provider and of an abstract system have no symbols.
                in_extension = matches!(token.token, Token::Extension | Token::Refines)
                    || in_extension && token.token != Token::CloseBrace;
                let word = token.get_text(&analysis.source.text);
                if token.token == Token::Qualifier
                    || token.token == Token::Name
                        && !in_extension
                        && !BUILT_IN_NAMES.split(' ').any(|name| name == word)
                {
                    let resolved = analysis.find_symbol_at(analysis.to_range(token.span).start);
                    let resolved = resolved.map(|(_, id)| &*analysis.outline.symbols[id].name);
                    assert_eq!(resolved, Some(word), "{}:{}", path.display(), analysis.source.get_line(token.span));
                }
            }
        }
    }
}
