//! Semantic tokens, for editors that cannot read the TextMate grammar.

use super::analysis::Analysis;
use crate::frontend::sema::outline::DeclarationKind;
use crate::frontend::source::Span;
use crate::frontend::syntax::token::{SpannedToken, Token};
use crate::frontend::syntax::trivia::Trivia;

/// The LSP token types. A token's type is sent as its index in the negotiated legend.
#[derive(Clone, Copy, strum::IntoStaticStr, strum::VariantNames)]
#[strum(serialize_all = "camelCase")]
#[rustfmt::skip]
pub enum SemanticTokenType {
    Comment, String, Number, Keyword, Type, Namespace, EnumMember, Property, Variable, Function,
}

impl Analysis {
    /// Returns five integers per token: line and start, both relative to the previous token, then length, type and
    /// modifiers. Tokens whose type is not in `legend` are omitted.
    pub fn encode_semantic_tokens(&self, legend: &[&str]) -> Vec<u32> {
        let mut data = Vec::new();
        let mut previous_start = gen_lsp_types::Position { line: 0, character: 0 };
        for index in 0..=self.tokens.len() {
            let comments = Trivia::before_token(self.get_text(), &self.tokens, index).comments;
            let token = self.tokens.get(index).and_then(|&token| Some((token.span, self.classify_token(token)?)));
            for (span, token_type) in
                comments.iter().map(|comment| (comment.span, SemanticTokenType::Comment)).chain(token)
            {
                let Some(type_index) = legend.iter().position(|&name| name == <&str>::from(token_type)) else {
                    continue;
                };
                // Not every editor supports multiline tokens.
                let mut start = span.start;
                for line in self.source.slice(span).split('\n') {
                    let range = self.to_range(Span { start, end: start + line.len() as u32 });
                    start += line.len() as u32 + 1;
                    if line.is_empty() {
                        continue;
                    }
                    let base_character =
                        if range.start.line == previous_start.line { previous_start.character } else { 0 };
                    let length = range.end.character - range.start.character;
                    data.extend([
                        range.start.line - previous_start.line,
                        range.start.character - base_character,
                        length,
                        type_index as u32,
                        0,
                    ]);
                    previous_start = range.start;
                }
            }
        }
        data
    }

    fn classify_token(&self, spanned: SpannedToken) -> Option<SemanticTokenType> {
        let first_character = spanned.get_text(&self.source.text).chars().next()?;
        Some(match spanned.token {
            Token::Name | Token::Qualifier => {
                let references = &self.outline.references;
                let reference_index = references.binary_search_by_key(&spanned.span, |&(span, _)| span).ok()?;
                let (_, symbol) = references[reference_index];
                match self.outline.symbols[symbol].kind {
                    DeclarationKind::Constants | DeclarationKind::Extension => SemanticTokenType::Namespace,
                    DeclarationKind::Constant | DeclarationKind::Element | DeclarationKind::Location => {
                        SemanticTokenType::EnumMember
                    }
                    DeclarationKind::Enum
                    | DeclarationKind::Record
                    | DeclarationKind::Alias
                    | DeclarationKind::ExtensionType => SemanticTokenType::Type,
                    DeclarationKind::Field => SemanticTokenType::Property,
                    DeclarationKind::Global | DeclarationKind::Local | DeclarationKind::Bound => {
                        SemanticTokenType::Variable
                    }
                    _ => SemanticTokenType::Function,
                }
            }
            token if token.is_type_keyword() || matches!(token, Token::TypeVariable | Token::Collection(_)) => {
                SemanticTokenType::Type
            }
            _ if first_character.is_alphabetic() => SemanticTokenType::Keyword,
            Token::Literal if matches!(first_character, '"' | '\'') => SemanticTokenType::String,
            Token::Literal => SemanticTokenType::Number,
            _ => return None,
        })
    }
}
