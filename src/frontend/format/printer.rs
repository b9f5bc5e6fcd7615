//! Prints trivia, and runs of tokens that contain no block.
//!
//! Formatting is idempotent, because every line break that is inserted is one that would be preserved, at the same
//! indentation.

use std::ops::Range;

use itertools::Itertools;
use pretty::{Arena, Doc, DocAllocator, DocBuilder, RefDoc};
use rustc_hash::FxHashMap;

use super::spacing::{self, TokenSpacing};
use crate::frontend::syntax::token::{SpannedToken, Token};
use crate::frontend::syntax::trivia::{Comment, Trivia};

pub type PrettyDoc<'a> = DocBuilder<'a, Arena<'a>>;

pub const INDENT_WIDTH: usize = 2;

/// Whether to break the line before a token.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BreakKind {
    Never,
    AsWritten,
    /// Before a block's first item or its closing token. Breaks unless the whole block is on one line.
    BlockEdge,
    /// Like `BlockEdge`, but also preserves one blank line.
    BetweenItems,
}

/// The indentation of a run of tokens.
#[derive(Clone, Copy)]
pub struct Indentation {
    /// The indentation of a closing bracket that starts a line.
    closer: usize,
    continuation: usize,
    in_brackets: bool,
}

pub struct Printer<'a> {
    arena: &'a Arena<'a>,
    text: &'a str,
    pub tokens: &'a [SpannedToken],
    pub spacings: Vec<TokenSpacing>,
    /// Whether every token must keep its line number.
    preserves_lines: bool,
    /// The index of the next token to print.
    pub position: usize,
    /// The number of forced line breaks so far. A document that contains one cannot be grouped on one line.
    pub newline_count: usize,
    /// Whitespace documents are cached, because one is needed between every two tokens.
    whitespace_cache: FxHashMap<WhitespaceKey, RefDoc<'a>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum WhitespaceKey {
    Spaces(usize),
    /// A newline with this indentation, or one space if the enclosing group fits on the line.
    LineOrSpace(usize),
}

impl Indentation {
    pub fn new(indent: usize, hanging_indent: usize) -> Self {
        Self { closer: indent, continuation: indent + hanging_indent, in_brackets: false }
    }

    fn enter_brackets(self) -> Self {
        if self.in_brackets {
            Self { closer: self.continuation, continuation: self.continuation + INDENT_WIDTH, ..self }
        } else {
            Self { in_brackets: true, ..self }
        }
    }
}

impl<'a> Printer<'a> {
    pub fn new(arena: &'a Arena<'a>, text: &'a str, tokens: &'a [SpannedToken], preserves_lines: bool) -> Self {
        Self {
            arena,
            text,
            tokens,
            spacings: spacing::compute_spacing(text, tokens),
            preserves_lines,
            position: 0,
            newline_count: 0,
            whitespace_cache: FxHashMap::default(),
        }
    }

    pub fn print_empty(&self) -> PrettyDoc<'a> {
        self.arena.nil()
    }

    pub fn print_spaces(&mut self, count: usize) -> PrettyDoc<'a> {
        self.print_whitespace(WhitespaceKey::Spaces(count))
    }

    fn print_line_or_space(&mut self, indent: usize) -> PrettyDoc<'a> {
        self.print_whitespace(if self.preserves_lines {
            WhitespaceKey::Spaces(1)
        } else {
            WhitespaceKey::LineOrSpace(indent)
        })
    }

    fn print_whitespace(&mut self, key: WhitespaceKey) -> PrettyDoc<'a> {
        let arena = self.arena;
        let build_document = || match key {
            WhitespaceKey::Spaces(count) => arena.text(" ".repeat(count)).into_doc(),
            WhitespaceKey::LineOrSpace(indent) => {
                (arena.hardline() + " ".repeat(indent)).flat_alt(arena.space()).into_doc()
            }
        };
        DocBuilder(arena, (*self.whitespace_cache.entry(key).or_insert_with(build_document)).into())
    }

    pub fn get_trivia(&self, index: usize) -> Trivia<'a> {
        Trivia::before_token(self.text, self.tokens, index)
    }

    pub fn get_token_text(&self, index: usize) -> &'a str {
        spacing::get_token_text(self.tokens[index], self.text)
    }

    pub fn print_token(&mut self) -> PrettyDoc<'a> {
        self.position += 1;
        self.print_verbatim(self.get_token_text(self.position - 1))
    }

    fn print_verbatim(&mut self, text: &'a str) -> PrettyDoc<'a> {
        if !text.contains('\n') {
            return self.arena.text(text);
        }
        self.newline_count += 1;
        self.arena.intersperse(text.split('\n'), self.arena.hardline())
    }

    /// Iterates over the token indices in `range`, skipping from each opening bracket to after its closing bracket.
    pub fn iter_top_level_tokens(&self, range: Range<usize>) -> impl Iterator<Item = usize> {
        let get_next_sibling = |&index: &usize| Some(self.spacings.get(index)?.closer_index + 1);
        std::iter::successors(Some(range.start), get_next_sibling).take_while(move |&index| index < range.end)
    }

    /// Prints `source_newline_count` newlines, limited to `max_count` unless `preserves_lines` is set, and then
    /// `indent` spaces.
    fn print_newlines(&mut self, source_newline_count: usize, max_count: usize, indent: usize) -> PrettyDoc<'a> {
        self.newline_count += 1;
        let count = if self.preserves_lines { source_newline_count } else { source_newline_count.min(max_count) };
        self.arena.concat((0..count).map(|_| self.arena.hardline())) + self.print_spaces(indent)
    }

    /// Prints the whitespace and comments before the next token.
    pub fn print_trivia(&mut self, break_kind: BreakKind, indent: usize) -> PrettyDoc<'a> {
        self.print_trivia_with_comment_indent(break_kind, indent, indent)
    }

    pub fn print_trivia_with_comment_indent(
        &mut self,
        break_kind: BreakKind,
        indent: usize,
        comment_indent: usize,
    ) -> PrettyDoc<'a> {
        let trivia = self.get_trivia(self.position);
        let token = self.tokens.get(self.position).map(|spanned| spanned.token);
        let is_start = self.position == 0;
        let omits_space = !is_start && token.is_some() && !self.spacings[self.position].has_space;
        let is_closer = matches!(token, Some(Token::CloseBrace | Token::End));
        let mut document = self.print_empty();
        for (index, comment) in trivia.comments.iter().enumerate() {
            let allows_blank_line = index > 0 || break_kind == BreakKind::BetweenItems || is_closer;
            document += match comment.whitespace.newline_count {
                source_newline_count if is_start && index == 0 => {
                    self.print_newlines(source_newline_count, 0, 0) + self.print_verbatim(comment.text)
                }
                0 => self.print_trailing_comment(comment, omits_space),
                source_newline_count => {
                    self.print_newlines(source_newline_count, 1 + usize::from(allows_blank_line), comment_indent)
                        + self.print_verbatim(comment.text)
                }
            };
        }
        let last_comment = trivia.comments.last();
        let source_newline_count = trivia.whitespace.newline_count;
        let allows_blank_line = break_kind == BreakKind::BetweenItems
            || !is_closer && last_comment.is_some_and(|comment| comment.whitespace.newline_count > 0);
        document
            + match break_kind {
                _ if token.is_none() => self.arena.hardline(),
                _ if is_start && last_comment.is_none() => self.print_newlines(source_newline_count, 0, 0),
                _ if source_newline_count > 0
                    && (break_kind != BreakKind::Never || self.preserves_lines || last_comment.is_some()) =>
                {
                    self.print_newlines(source_newline_count, 1 + usize::from(allows_blank_line), indent)
                }
                _ if is_start || trivia.has_newline() && last_comment.is_some() => self.arena.space(),
                BreakKind::BlockEdge | BreakKind::BetweenItems => self.print_line_or_space(indent),
                _ => self
                    .print_spaces(usize::from(!omits_space || last_comment.is_some() && trivia.whitespace.width > 0)),
            }
    }

    /// Prints a comment that follows code on its line. The whitespace before it is preserved, so aligned comments stay
    /// aligned.
    fn print_trailing_comment(&mut self, comment: &Comment<'a>, omits_space: bool) -> PrettyDoc<'a> {
        if !comment.text.starts_with("//") {
            return self.print_spaces(comment.whitespace.width.max(usize::from(!omits_space)))
                + self.print_verbatim(comment.text);
        }
        // Give the comment zero width, so that its length never causes a line break in the code.
        let text = " ".repeat(comment.whitespace.width.max(1)) + comment.text;
        DocBuilder(self.arena, Doc::RenderLen(0, self.arena.alloc(Doc::OwnedText(text.into()))).into())
    }

    /// Prints the tokens before index `end`. Long lines are broken at the points with the lowest `BreakPriority`.
    pub fn print_token_run(&mut self, end: usize, indentation: Indentation) -> PrettyDoc<'a> {
        let break_candidates = self
            .iter_top_level_tokens(self.position..end)
            .skip(1)
            .filter_map(|index| Some((self.spacings[index].break_priority?, index)));
        let break_points = break_candidates.min_set_by_key(|&(break_priority, _)| break_priority);
        let mut ends = break_points.into_iter().map(|(_, index)| index).chain([end]);
        let mut document = match ends.next() {
            Some(first_break) if first_break < end => self.print_token_run(first_break, indentation),
            _ => return self.print_unbreakable_run(end, indentation),
        };
        for end in ends {
            let trivia = self.get_trivia(self.position);
            if trivia.has_newline() || !trivia.comments.is_empty() {
                document += self.print_trivia(BreakKind::AsWritten, indentation.continuation)
                    + self.print_token_run(end, indentation);
                continue;
            }
            let line = self.print_line_or_space(indentation.continuation);
            let initial_newline_count = self.newline_count;
            let segment = self.print_token_run(end, indentation);
            document += if self.newline_count == initial_newline_count {
                (line + segment).group()
            } else {
                line.group() + segment
            };
        }
        document
    }

    fn print_unbreakable_run(&mut self, end: usize, indentation: Indentation) -> PrettyDoc<'a> {
        let mut document = self.print_empty();
        loop {
            let closer_index = self.spacings[self.position].closer_index;
            document += self.print_token();
            if self.position <= closer_index {
                let inner_indentation = indentation.enter_brackets();
                if self.position < closer_index {
                    document += self.print_separator(inner_indentation.continuation)
                        + self.print_token_run(closer_index, inner_indentation);
                }
                document += self.print_separator(inner_indentation.closer) + self.print_token();
            }
            if self.position >= end {
                return document;
            }
            document += self.print_separator(indentation.continuation);
        }
    }

    pub fn print_separator(&mut self, indent: usize) -> PrettyDoc<'a> {
        self.print_trivia(
            if self.spacings[self.position].keeps_break { BreakKind::AsWritten } else { BreakKind::Never },
            indent,
        )
    }
}
