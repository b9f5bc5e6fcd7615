//! Code completion. The statement at the cursor rarely parses, so its tokens are inspected instead of the tree.

use gen_lsp_types::{self as lsp, CompletionItem, CompletionItemKind, Position};
use itertools::Itertools;
use strum::VariantNames;

use super::analysis::{Analysis, remap_outline};
use super::navigation::convert_kind;
use super::text::TextDiff;
use crate::frontend::sema::model::{AtomicOperation, CollectionKind, Type};
use crate::frontend::sema::outline::{self, DeclarationKind, Outline, Symbol, SymbolId};

use crate::frontend::syntax::token::{SpannedToken, Token};
use crate::frontend::syntax::trivia::Trivia;
use crate::frontend::syntax::{self, MAX_NESTING};

/// Text to insert at the cursor to make an unfinished statement parse, so that its bound variables are found.
const REPAIR_SUFFIXES: [&str; 4] = ["x", "x;", "x);", "x do skip; end"];

/// The expression before a `.` or an `@`.
enum Receiver {
    Named(SymbolId),
    Value(Type),
}

struct CompletionContext<'a> {
    analysis: &'a Analysis,
    outline: &'a Outline,
    /// The tokens before the word that is being completed.
    preceding_tokens: &'a [SpannedToken],
    /// The top-level member that contains the cursor.
    enclosing_member: Option<SymbolId>,
}

impl Analysis {
    pub fn get_completions(&self, position: Position) -> Vec<CompletionItem> {
        let offset = self.to_offset(position);
        let text = self.get_text();
        let token_count_before = self.tokens.partition_point(|token| token.span.start < offset);
        let contains_cursor = |text: &str, end| offset < end || offset == end && !text.ends_with("*/");
        let comments = Trivia::before_token(text, &self.tokens, token_count_before).comments;
        if comments.iter().any(|comment| comment.span.start < offset && contains_cursor(comment.text, comment.span.end))
        {
            return Vec::new();
        }
        let preceding_tokens = match self.tokens[..token_count_before].split_last() {
            Some((last, preceding_tokens)) if offset <= last.span.end => match last.get_text(text).chars().next() {
                Some('"' | '\'' | '0'..='9') => return Vec::new(),
                Some(first) if last.token == Token::Name || first.is_alphabetic() => preceding_tokens,
                _ => &self.tokens[..token_count_before],
            },
            _ => &self.tokens[..token_count_before],
        };
        let repaired = self
            .has_syntax_error_at(preceding_tokens, offset)
            .then(|| self.build_repaired_outline(offset as usize))
            .flatten();
        let outline = repaired.as_ref().unwrap_or(&self.outline);
        let members = outline
            .symbols
            .iter_enumerated()
            .filter(|(_, symbol)| symbol.owner.is_none() && symbol.kind != DeclarationKind::Bound);
        let member = members
            .filter(|(_, symbol)| symbol.span.is_some_and(|name| name.end < offset))
            .max_by_key(|(_, symbol)| symbol.span);
        let member = member
            .filter(|(_, symbol)| self.get_declaration_span(symbol).is_some_and(|extent| offset <= extent.end))
            .map(|(id, _)| id);
        CompletionContext { analysis: self, outline, preceding_tokens, enclosing_member: member }.collect_completions()
    }

    /// Whether the first syntax error lies between the last of `preceding_tokens` and the first semicolon after
    /// `offset`. `REPAIR_SUFFIXES` cannot fix an error elsewhere, and each attempt parses the whole model.
    fn has_syntax_error_at(&self, preceding_tokens: &[SpannedToken], offset: u32) -> bool {
        let semicolon =
            self.tokens[self.find_token_after(offset)..].iter().find(|spanned| spanned.token == Token::Semicolon);
        let (start, end) = (
            preceding_tokens.last().map_or(0, |spanned| spanned.span.start),
            semicolon.map_or(u32::MAX, |spanned| spanned.span.end),
        );
        let first_error_label = self.diagnostics.first().and_then(|error| error.labels.first());
        !self.is_parsed && first_error_label.is_some_and(|label| start <= label.span.end && label.span.start <= end)
    }

    fn build_repaired_outline(&self, offset: usize) -> Option<Outline> {
        let (before_cursor, after_cursor) = self.get_text().split_at(offset);
        REPAIR_SUFFIXES.into_iter().find_map(|suffix| {
            let repaired = self.replace_files(|file| match file {
                0 => [before_cursor, suffix, after_cursor].concat(),
                _ => self.source.slice(self.source.files()[file].span).into(),
            });
            let outline = outline::build_outline(&repaired, &syntax::parse(&repaired).ok()?, &self.providers);
            Some(remap_outline(outline, TextDiff::between(repaired.split_text().0, self.get_text())))
        })
    }
}

impl<'a> CompletionContext<'a> {
    fn get_token_text(&self, token: &SpannedToken) -> &'a str {
        token.get_text(&self.analysis.source.text)
    }

    fn collect_completions(&self) -> Vec<CompletionItem> {
        // The bound limits the recursion depth of `resolve_receiver` on a chain of field accesses.
        let context_tokens = &self.preceding_tokens[self.preceding_tokens.len().saturating_sub(MAX_NESTING)..];
        let symbols = match context_tokens.split_last() {
            Some((last, rest)) if last.token == Token::Dot => match self.resolve_receiver(rest) {
                Some(receiver) if matches!(self.get_receiver_type(&receiver), Some(Type::Array(_))) => {
                    return vec![build_item("length", CompletionItemKind::Field, "int length", "")];
                }
                Some(receiver) if matches!(self.get_receiver_type(&receiver), Some(Type::Collection(..))) => {
                    return vec![build_item("size", CompletionItemKind::Field, "int size", "")];
                }
                receiver => receiver.map_or(Vec::new(), |receiver| self.find_receiver_members(&receiver)),
            },
            Some((last, rest)) if last.token == Token::AtSign => match self.resolve_receiver(rest) {
                Some(Receiver::Named(body)) => {
                    // `W[i]@l` may also name a location in any function.
                    let is_indexed_thread = rest.last().is_some_and(|spanned| spanned.token == Token::CloseBracket);
                    let is_candidate_owner = |owner: SymbolId| {
                        owner == body
                            || is_indexed_thread && self.outline.symbols[owner].kind == DeclarationKind::Function
                    };
                    self.filter_symbols(|symbol| {
                        symbol.kind == DeclarationKind::Location && symbol.owner.is_some_and(is_candidate_owner)
                    })
                }
                _ => Vec::new(),
            },
            Some((last, _)) if last.token == Token::Goto => {
                self.find_owned_symbols(self.enclosing_member, &[DeclarationKind::Location])
            }
            Some((last, _)) if self.get_token_text(last) == "use" => {
                let providers = self.analysis.providers.iter().map(|provider| provider.description());
                return providers
                    .map(|provider| build_item(&provider.name, CompletionItemKind::Module, "extension", &provider.doc))
                    .collect();
            }
            _ => {
                let keywords =
                    syntax::list_keywords().map(|word| build_item(word, CompletionItemKind::Keyword, "", ""));
                let operations = AtomicOperation::VARIANTS.iter().chain(&["free"]);
                return self
                    .build_items(self.find_visible_symbols())
                    .chain(keywords)
                    .chain(operations.map(|name| build_item(name, CompletionItemKind::Function, "", "")))
                    .unique_by(|item| item.label.clone())
                    .collect();
            }
        };
        self.build_items(symbols).collect()
    }

    fn build_items(&self, symbols: Vec<SymbolId>) -> impl Iterator<Item = CompletionItem> {
        let symbols = symbols.into_iter().map(|id| &self.outline.symbols[id]);
        symbols.map(|symbol| {
            let (_, kind) = convert_kind(symbol.kind);
            build_item(&symbol.name, kind, symbol.signature.lines().next().unwrap_or_default(), &symbol.doc)
        })
    }

    fn filter_symbols(&self, predicate: impl Fn(&Symbol) -> bool) -> Vec<SymbolId> {
        self.outline.symbols.iter_enumerated().filter(|(_, symbol)| predicate(symbol)).map(|(id, _)| id).collect()
    }

    fn find_owned_symbols(&self, owner: Option<SymbolId>, kinds: &[DeclarationKind]) -> Vec<SymbolId> {
        self.filter_symbols(|symbol| symbol.owner == owner && kinds.contains(&symbol.kind))
    }

    /// Returns the symbols in scope at the cursor, innermost first.
    fn find_visible_symbols(&self) -> Vec<SymbolId> {
        let mut bound = self.filter_symbols(|symbol| {
            symbol.kind == DeclarationKind::Bound && symbol.owner == self.enclosing_member && self.is_in_scope(symbol)
        });
        bound.sort_by_key(|&id| std::cmp::Reverse(self.outline.symbols[id].span));
        let members = self.filter_symbols(|symbol| {
            symbol.owner.is_none()
                && !matches!(symbol.kind, DeclarationKind::Bound | DeclarationKind::Init | DeclarationKind::Property)
        });
        [bound, self.find_owned_symbols(self.enclosing_member, &[DeclarationKind::Local]), members].concat()
    }

    /// Whether the block, statement or brackets that bind `variable` are still open at the cursor.
    fn is_in_scope(&self, variable: &Symbol) -> bool {
        use Token::*;
        let token_index = variable.span.map_or(usize::MAX, |name| self.analysis.find_token_after(name.start));
        let Some((preceding_tokens, following_tokens @ [_, ..])) = self.preceding_tokens.split_at_checked(token_index)
        else {
            return false;
        };
        let is_introducer = |token: &Token| {
            matches!(
                token,
                Quantifier(_) | Let | ForEach | For | With | WithClause | Case | Semicolon | OpenBrace | Do | End
            )
        };
        let introducer = preceding_tokens.iter().rev().map(|spanned| spanned.token).find(is_introducer);
        let is_in_expression = matches!(introducer, Some(Quantifier(_) | Let | ForEach))
            || following_tokens.get(1).is_some_and(|spanned| spanned.token == Arrow);
        let mut depth = 0;
        following_tokens.iter().all(|spanned| {
            depth += match spanned.token {
                End | CloseBrace => -1,
                OpenBrace => 1,
                Else | Elseif | Catch | Case | When | WithClause | Loc if depth == 0 => -1,
                token if !is_in_expression => i32::from(token.opens_statement()),
                OpenParen | OpenCast | OpenBracket | OpenAngle => 1,
                CloseParen | CloseBracket | CloseAngle | Semicolon | Do => -1,
                _ => 0,
            };
            depth >= 0
        })
    }

    /// Resolves the expression at the end of `tokens`.
    fn resolve_receiver(&self, tokens: &[SpannedToken]) -> Option<Receiver> {
        use Token::*;
        let (last, rest) = tokens.split_last()?;
        if !matches!(last.token, CloseParen | CloseBracket) {
            let candidates = match rest.split_last() {
                Some((dot, owner)) if dot.token == Dot => self.find_receiver_members(&self.resolve_receiver(owner)?),
                _ => self.find_visible_symbols(),
            };
            return candidates
                .into_iter()
                .find(|&id| self.outline.symbols[id].name == self.get_token_text(last))
                .map(Receiver::Named);
        }
        let mut depth = 1;
        let opener = rest.iter().rposition(|spanned| {
            depth += i32::from(matches!(spanned.token, CloseParen | CloseBracket));
            depth -= i32::from(matches!(spanned.token, OpenParen | OpenCast | OpenBracket));
            depth == 0
        })?;
        let resolve_value = |tokens| self.get_receiver_type(&self.resolve_receiver(tokens)?).map(Receiver::Value);
        match (last.token, &rest[..opener], &rest[opener + 1..]) {
            (CloseBracket, owner, _) => match self.resolve_receiver(owner)? {
                Receiver::Named(id) if self.outline.symbols[id].kind == DeclarationKind::Thread => {
                    Some(Receiver::Named(id))
                }
                array => match self.get_receiver_type(&array)? {
                    Type::Array(element) => Some(Receiver::Value(Type::clone(&element))),
                    Type::Collection(CollectionKind::Sequence | CollectionKind::Map, types) => {
                        types.last().cloned().map(Receiver::Value)
                    }
                    _ => None,
                },
            },
            (_, callee @ [.., SpannedToken { token: Name, .. }], _) => resolve_value(callee),
            (_, _, inner_tokens @ [SpannedToken { token: OpenCast, .. }, _, ..]) => resolve_value(&inner_tokens[1..2]),
            (_, _, inner_tokens) => resolve_value(inner_tokens),
        }
    }

    fn get_receiver_type(&self, receiver: &Receiver) -> Option<Type> {
        match receiver {
            Receiver::Named(id) => self.outline.symbols[*id].ty.clone(),
            Receiver::Value(ty) => Some(ty.clone()),
        }
    }

    /// Returns the symbols that may follow `receiver` and a dot.
    fn find_receiver_members(&self, receiver: &Receiver) -> Vec<SymbolId> {
        let named = if let &Receiver::Named(id) = receiver { Some((id, self.outline.symbols[id].kind)) } else { None };
        match (named, self.get_receiver_type(receiver)) {
            (Some((_, DeclarationKind::Enum | DeclarationKind::Alias)), Some(Type::Enum(id))) => {
                self.find_owned_symbols(self.outline.enums.get(&id).copied(), &[DeclarationKind::Element])
            }
            (Some((id, DeclarationKind::Constants | DeclarationKind::Extension | DeclarationKind::Thread)), _) => self
                .find_owned_symbols(
                    Some(id),
                    &[
                        DeclarationKind::Constant,
                        DeclarationKind::ExtensionType,
                        DeclarationKind::Operation,
                        DeclarationKind::Local,
                    ],
                ),
            (Some((id, DeclarationKind::Record)), _) => self.find_owned_symbols(Some(id), &[DeclarationKind::Element]),
            (_, Some(Type::Record(id))) => self.outline.fields.get(&id).cloned().unwrap_or_default(),
            _ => Vec::new(),
        }
    }
}

fn build_item(label: &str, kind: CompletionItemKind, detail: &str, doc: &str) -> CompletionItem {
    let create_markdown = || lsp::MarkupContent { kind: lsp::MarkupKind::Markdown, value: doc.into() };
    CompletionItem {
        label: label.into(),
        kind: Some(kind),
        detail: (!detail.is_empty()).then(|| detail.into()),
        documentation: (!doc.is_empty()).then(|| lsp::Documentation::MarkupContent(create_markdown())),
        ..Default::default()
    }
}
