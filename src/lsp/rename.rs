//! Symbol renaming. A rename is rejected unless every name still resolves to the same symbol afterwards.

use gen_lsp_types::{Position, Range};

use super::analysis::Analysis;
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::sema::outline::{DeclarationKind, SymbolId};
use crate::frontend::source::Span;
use crate::frontend::syntax::token::Token;
use crate::frontend::syntax::{self, quote};

impl Analysis {
    fn find_first_error(&self) -> Option<&Diagnostic> {
        self.diagnostics.iter().find(|diagnostic| diagnostic.is_error())
    }

    /// Whether `invoke reflect` could call a function named `name`.
    fn is_reflected(&self, name: &str) -> bool {
        let tokens = syntax::tokenize(&self.source.text);
        let literals = tokens.iter().filter(|spanned| spanned.token == Token::Literal);
        let mut values = literals.filter_map(|spanned| syntax::parse_literal(spanned.get_text(&self.source.text)));
        tokens.iter().any(|spanned| spanned.token == Token::Reflect)
            && values.any(|value| matches!(value, syntax::ast::Literal::String(text) if text == name))
    }

    fn require_no_error(&self) -> Result<(), String> {
        self.find_first_error().map_or(Ok(()), |error| {
            Err(format!("an error could hide a use of the name, so fix it first: {}", error.message))
        })
    }

    pub(super) fn find_rename_target(&self, position: Position) -> Result<(Span, SymbolId), String> {
        self.require_no_error()?;
        let (span, id) = self.find_symbol_at(position).ok_or("there is nothing to rename here")?;
        match self.outline.symbols[id].kind {
            DeclarationKind::Operation | DeclarationKind::ExtensionType => {
                Err("this name is defined by the extension's provider".into())
            }
            DeclarationKind::Init => Err("`init` is a keyword".into()),
            _ => Ok((span, id)),
        }
    }

    pub fn prepare_rename(&self, position: Position) -> Result<Range, String> {
        let (span, ..) = self.find_rename_target(position)?;
        Ok(self.to_range(span))
    }

    /// Checks that the document and its imports mean the same if every reference to `id` is replaced by `name`.
    pub(super) fn validate_rename(&self, id: SymbolId, name: &str) -> Result<(), String> {
        self.require_no_error()?;
        if !matches!(syntax::tokenize(name)[..], [spanned] if spanned.token == Token::Name && spanned.get_text(name) == name)
        {
            return Err(format!("{} cannot be a name", quote(name)));
        }
        let names = [&*self.outline.symbols[id].name, name]
            .into_iter()
            .filter(|_| self.outline.symbols[id].kind == DeclarationKind::Function);
        if let Some(name) = names.into_iter().find(|name| self.is_reflected(name)) {
            return Err(format!(
                "a string literal equals {}, so `invoke reflect` may call the function by that name",
                quote(name)
            ));
        }
        let rename_in_file = |file: usize| {
            let file_span = self.source.files()[file].span;
            let mut text = String::new();
            let mut copied_end = file_span.start;
            for span in self.find_reference_spans(id).filter(|&span| file_span.contains(span)) {
                text.extend([self.source.slice(Span { start: copied_end, end: span.start }), name]);
                copied_end = span.end;
            }
            text + self.source.slice(Span { start: copied_end, end: file_span.end })
        };
        let renamed_analysis = Self::new(self.replace_files(rename_in_file), false, &self.providers, None);
        if let Some(error) = renamed_analysis.find_first_error() {
            return Err(format!("the model would no longer compile: {}", error.message));
        }
        if !self.iter_resolutions().eq(renamed_analysis.iter_resolutions()) {
            return Err(format!("{} would conflict with another declaration where this name is used", quote(name)));
        }
        Ok(())
    }

    fn iter_resolutions(&self) -> impl Iterator<Item = (SymbolId, &str)> {
        // An extension's name may select its provider, so also compare the provider name in the signature.
        self.outline.references.iter().map(|&(_, id)| match &self.outline.symbols[id] {
            symbol if symbol.kind == DeclarationKind::Extension => {
                (id, symbol.signature.rsplit(' ').next().unwrap_or_default())
            }
            _ => (id, ""),
        })
    }
}
