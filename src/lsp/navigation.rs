//! Hover, definitions, references and the list of symbols.

use gen_lsp_types::{self as lsp, DocumentSymbol, Position, SymbolKind, Uri};
use itertools::Itertools;

use super::analysis::Analysis;
use super::capabilities::TextFormat;
use crate::frontend::sema::outline::{DeclarationKind, Symbol, SymbolId};
use crate::frontend::source::Span;
use crate::frontend::syntax::trivia::{Comment, Trivia};

const MAX_HOVER_MEMBERS: usize = 20;

impl Analysis {
    pub fn get_hover(&self, position: Position, format: TextFormat) -> Option<lsp::Hover> {
        let (span, id) = self.find_symbol_at(position)?;
        let symbol = &self.outline.symbols[id];
        let is_member = |symbol: &&Symbol| {
            symbol.owner == Some(id)
                && matches!(symbol.kind, DeclarationKind::Field | DeclarationKind::Element | DeclarationKind::Constant)
        };
        let mut members =
            self.outline.symbols.iter().filter(is_member).map(|member| format!("\n  {}", member.signature));
        let member_lines: String = members.by_ref().take(MAX_HOVER_MEMBERS).collect();
        let ellipsis = if members.next().is_some() { "\n  …" } else { "" };
        let code = format!("{}{member_lines}{ellipsis}", symbol.signature);
        let comment = self.extract_doc_comment(symbol);
        let (kind, value) = match format {
            TextFormat::Markdown => {
                // An escaped name may hold backquotes.
                let fence = "`".repeat(code.matches('`').count().max(2) + 1);
                (
                    lsp::MarkupKind::Markdown,
                    format!("{fence}bir\n{code}\n{fence}\n{}\n\n{}", symbol.doc, escape_markdown(&comment)),
                )
            }
            TextFormat::PlainText => {
                let paragraphs = [&code, &symbol.doc, &comment];
                (
                    lsp::MarkupKind::PlainText,
                    paragraphs.into_iter().filter(|paragraph| !paragraph.is_empty()).join("\n\n"),
                )
            }
        };
        let contents = lsp::MarkupContent { kind, value: value.trim_end().into() };
        Some(lsp::Hover { contents: lsp::Contents::MarkupContent(contents), range: Some(self.to_range(span)) })
    }

    /// Returns the comments directly above the declaration of `symbol`, and the trailing comment on its last line.
    fn extract_doc_comment(&self, symbol: &Symbol) -> String {
        let Some(tokens) = symbol
            .span
            .filter(|&name| self.source.find_import(name).is_none())
            .map(|name| self.find_declaration_tokens(name, symbol.kind))
        else {
            return String::new();
        };
        if tokens.end > self.tokens.len() || !self.is_parsed {
            return String::new();
        }
        let [leading, trailing] =
            [tokens.start, tokens.end].map(|index| Trivia::before_token(self.get_text(), &self.tokens, index));
        let mut following_whitespace = leading.whitespace;
        let is_adjacent = |comment: &&Comment| {
            std::mem::replace(&mut following_whitespace, comment.whitespace).newline_count == 1
                && following_whitespace.newline_count > 0
        };
        let leading = leading.comments.iter().rev().take_while(is_adjacent).collect_vec();
        let comments = leading
            .into_iter()
            .rev()
            .chain(trailing.comments.first().filter(|trailing_comment| trailing_comment.whitespace.newline_count == 0));
        comments
            .flat_map(|comment| comment.text.lines())
            .map(|line| line.trim_matches(['/', '*', ' ', '\t']))
            .join("\n")
    }

    pub fn find_definition(&self, uri: &Uri, position: Position) -> Option<lsp::Location> {
        let offset = self.to_offset(position);
        if let Some(import) =
            self.source.imports.iter().find(|import| import.path.contains(Span { start: offset, end: offset }))
        {
            let start = self.source.files()[*import.target.as_ref().ok()?].span.start;
            return Some(self.to_location(uri, Span { start, end: start }));
        }
        let (_, id) = self.find_symbol_at(position)?;
        let symbol = &self.outline.symbols[id];
        Some(self.to_location(uri, symbol.span.or_else(|| self.outline.symbols[symbol.owner?].span)?))
    }

    pub(super) fn find_reference_spans(&self, id: SymbolId) -> impl Iterator<Item = Span> {
        self.outline.references.iter().filter(move |&&(_, symbol)| symbol == id).map(|&(span, _)| span)
    }

    /// The references in the document itself.
    pub fn find_references(&self, position: Position, include_declaration: bool) -> Vec<lsp::Range> {
        let Some((_, id)) = self.find_symbol_at(position) else { return Vec::new() };
        let spans = self
            .find_reference_spans(id)
            .filter(|&span| self.source.find_import(span).is_none())
            .filter(|&span| include_declaration || Some(span) != self.outline.symbols[id].span);
        spans.map(|span| self.to_range(span)).collect()
    }

    pub fn list_document_symbols(&self) -> Vec<DocumentSymbol> {
        let listed_symbols = self
            .outline
            .symbols
            .iter_enumerated()
            .filter(|(_, symbol)| !matches!(symbol.kind, DeclarationKind::Local | DeclarationKind::Bound));
        let by_owner =
            listed_symbols.sorted_by_key(|(_, symbol)| symbol.span).into_group_map_by(|(_, symbol)| symbol.owner);
        let get_children = |owner| by_owner.get(&owner).into_iter().flatten();
        let members = get_children(None).filter_map(|&(id, member)| {
            self.build_document_symbol(
                member,
                get_children(Some(id))
                    .filter_map(|(_, symbol)| self.build_document_symbol(symbol, Vec::new()))
                    .collect(),
            )
        });
        members.collect()
    }

    #[expect(deprecated, reason = "the structure has no default, so its old field must be named")]
    fn build_document_symbol(&self, symbol: &Symbol, children: Vec<DocumentSymbol>) -> Option<DocumentSymbol> {
        let (kind, _) = convert_kind(symbol.kind);
        Some(DocumentSymbol {
            name: symbol.name.clone(),
            detail: symbol.signature.lines().next().map(String::from),
            kind,
            tags: None,
            deprecated: None,
            range: self.to_range(self.get_declaration_span(symbol)?),
            selection_range: self.to_range(symbol.span?),
            children: Some(children),
        })
    }
}

pub fn convert_kind(kind: DeclarationKind) -> (SymbolKind, lsp::CompletionItemKind) {
    use lsp::CompletionItemKind as Item;
    match kind {
        DeclarationKind::Constants | DeclarationKind::Extension => (SymbolKind::Module, Item::Module),
        DeclarationKind::Constant => (SymbolKind::Constant, Item::Constant),
        DeclarationKind::Enum => (SymbolKind::Enum, Item::Enum),
        DeclarationKind::Element => (SymbolKind::EnumMember, Item::EnumMember),
        DeclarationKind::Record | DeclarationKind::Alias | DeclarationKind::ExtensionType => {
            (SymbolKind::Struct, Item::Struct)
        }
        DeclarationKind::Field => (SymbolKind::Field, Item::Field),
        DeclarationKind::Global | DeclarationKind::Local | DeclarationKind::Bound => {
            (SymbolKind::Variable, Item::Variable)
        }
        DeclarationKind::Thread | DeclarationKind::Function | DeclarationKind::Fun | DeclarationKind::Operation => {
            (SymbolKind::Function, Item::Function)
        }
        DeclarationKind::Init => (SymbolKind::Constructor, Item::Constructor),
        DeclarationKind::Location => (SymbolKind::Key, Item::Reference),
        DeclarationKind::Table => (SymbolKind::Interface, Item::Interface),
        DeclarationKind::Property => (SymbolKind::Property, Item::Property),
    }
}

/// Escapes Markdown syntax, so that a plain-text `comment` is not rendered as links or images.
fn escape_markdown(comment: &str) -> String {
    let escape_character =
        |character| "\\`*_[]<>#&|~".contains(character).then_some('\\').into_iter().chain([character]);
    comment.chars().flat_map(escape_character).collect()
}
