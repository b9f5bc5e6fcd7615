//! Block layout. A block that is on one line in the input stays on one line if it fits. Any other block is printed with
//! one item per line.

use unicode_width::UnicodeWidthStr;

use super::printer::{BreakKind, INDENT_WIDTH, Indentation, PrettyDoc, Printer};
use crate::frontend::syntax::token::Token::{self, *};

/// The maximum width of a `loc name:` prefix that is followed by steps on the same line.
const MAX_LOCATION_WIDTH: usize = 32;

fn ends_statements(token: Token) -> bool {
    matches!(token, End | Else | Elseif | Catch | When | WithClause | Case | Do | Fair | Strong)
}

impl<'a> Printer<'a> {
    pub fn print_model(mut self) -> PrettyDoc<'a> {
        self.print_trivia(BreakKind::BetweenItems, 0)
            + self.print_declaration(0)
            + self.print_trivia(BreakKind::BetweenItems, 0)
    }

    fn peek_token(&self) -> Token {
        self.tokens[self.position].token
    }

    /// Returns the index of the first token from `position` on that is outside brackets and satisfies `predicate`.
    fn find_token(&self, predicate: impl Fn(Token) -> bool) -> usize {
        let mut indices = self.iter_top_level_tokens(self.position..self.tokens.len());
        indices
            .find(|&index| predicate(self.tokens[index].token))
            .expect("a syntactically valid model contains the token")
    }

    /// Calls `print`, and puts the result on one line if it contains no forced newline and fits.
    fn print_block(&mut self, print: impl FnOnce(&mut Self) -> PrettyDoc<'a>) -> PrettyDoc<'a> {
        let initial_newline_count = self.newline_count;
        let document = print(self);
        if self.newline_count == initial_newline_count { document.group() } else { document }
    }

    fn print_items(
        &mut self,
        indent: usize,
        is_terminator: impl Fn(Token) -> bool,
        mut print_item: impl FnMut(&mut Self, usize) -> PrettyDoc<'a>,
    ) -> PrettyDoc<'a> {
        let mut document = self.print_empty();
        let mut break_kind = BreakKind::BlockEdge;
        while !is_terminator(self.peek_token()) {
            document += self.print_trivia(break_kind, indent) + print_item(self, indent);
            break_kind = BreakKind::BetweenItems;
        }
        document
    }

    /// Prints a `}` or an `end`. Comments before it are indented as part of the block.
    fn print_closer(&mut self, indent: usize) -> PrettyDoc<'a> {
        self.print_trivia_with_comment_indent(BreakKind::BlockEdge, indent, indent + INDENT_WIDTH) + self.print_token()
    }

    fn print_item(&mut self, indent: usize) -> PrettyDoc<'a> {
        match self.peek_token() {
            Atomic | While | For | With | If | Try => {
                self.print_header(indent) + self.print_block(|printer| printer.print_arms(indent))
            }
            Choose | Match => {
                let header_end =
                    if self.peek_token() == Match { self.find_token(|token| token == Case) } else { self.position + 1 };
                let print_options = |printer: &mut Self| {
                    printer.print_items(indent + INDENT_WIDTH, |token| token == End, Self::print_option)
                };
                self.print_token_run(header_end, Indentation::new(indent, 2 * INDENT_WIDTH))
                    + self.print_block(|printer| print_options(printer) + printer.print_closer(indent))
            }
            Label => {
                let label = self.print_token_run(self.position + 3, Indentation::new(indent, INDENT_WIDTH));
                label + self.print_trivia(BreakKind::AsWritten, indent) + self.print_item(indent)
            }
            OpenAngle if self.tokens[self.spacings[self.position].closer_index - 1].token == Semicolon => self
                .print_token_run(self.spacings[self.position].closer_index + 1, Indentation::new(indent, INDENT_WIDTH)),
            _ => self.print_declaration(indent),
        }
    }

    /// Prints any construct that ends with a semicolon or a braced block.
    fn print_declaration(&mut self, indent: usize) -> PrettyDoc<'a> {
        let keyword = self.peek_token();
        let end = self.find_token(|token| matches!(token, Semicolon | OpenBrace));
        match self.tokens[end].token {
            Semicolon => self.print_token_run(end + 1, Indentation::new(indent, INDENT_WIDTH)),
            _ => {
                self.print_token_run(end, Indentation::new(indent, 2 * INDENT_WIDTH))
                    + self.print_braced_block(keyword, indent)
            }
        }
    }

    fn print_braced_block(&mut self, keyword: Token, indent: usize) -> PrettyDoc<'a> {
        let opener = self.print_trivia(BreakKind::Never, indent) + self.print_token();
        let end = self.spacings[self.position - 1].closer_index;
        if self.position == end && self.get_trivia(end).comments.is_empty() {
            return opener + self.print_trivia(BreakKind::Never, indent) + self.print_token();
        }
        let locations: Vec<_> =
            self.iter_top_level_tokens(self.position..end).filter(|&index| self.tokens[index].token == Loc).collect();
        let column = locations.iter().filter_map(|&location| self.measure_location_prefix(location)).max().unwrap_or(0);
        let print_item = |printer: &mut Self, indent| match (keyword, printer.peek_token()) {
            (Enum, _) => printer.print_token_run(end, Indentation::new(indent, 0)),
            (Virtual, _) => printer.print_token_run(printer.position + 3, Indentation::new(indent, INDENT_WIDTH)),
            (_, Loc) => printer.print_location(indent, column),
            _ => printer.print_item(indent),
        };
        opener
            + self.print_block(|printer| {
                printer.newline_count += usize::from(keyword == System || locations.len() > 1);
                printer.print_items(indent + INDENT_WIDTH, |token| token == CloseBrace, print_item)
                    + printer.print_closer(indent)
            })
    }

    /// Prints the header of an arm or an option. Its continuation lines are indented more than the body.
    fn print_header(&mut self, indent: usize) -> PrettyDoc<'a> {
        let last = match self.peek_token() {
            Atomic | Try => self.position,
            Catch => self.spacings[self.position + 1].closer_index,
            _ => self.find_token(|token| token == Do),
        };
        self.print_token_run(last + 1, Indentation::new(indent, 2 * INDENT_WIDTH))
    }

    /// Prints the rest of a compound statement, from the end of its first header through `end`.
    fn print_arms(&mut self, indent: usize) -> PrettyDoc<'a> {
        let mut document = self.print_empty();
        let mut is_first = true;
        loop {
            let initial_newline_count = self.newline_count;
            let statements = self.print_items(indent + INDENT_WIDTH, ends_statements, Self::print_item);
            let trivia = self.get_trivia(self.position);
            let is_last = self.peek_token() == End;
            let is_on_own_line =
                self.newline_count == initial_newline_count && trivia.has_newline() && !(is_first && is_last);
            document += if is_on_own_line { statements.group() } else { statements };
            if is_last {
                return document + self.print_closer(indent);
            }
            // A comment here may belong to either arm. Its indentation in the input decides which.
            let mut standalone_comments = trivia.comments.iter().filter(|comment| comment.whitespace.newline_count > 0);
            let belongs_to_previous_arm = trivia.whitespace.newline_count > 0
                && standalone_comments.any(|comment| comment.whitespace.width > trivia.whitespace.width);
            let comment_indent = if belongs_to_previous_arm { indent + INDENT_WIDTH } else { indent };
            document += self.print_trivia_with_comment_indent(BreakKind::BetweenItems, indent, comment_indent)
                + self.print_header(indent);
            is_first = false;
        }
    }

    fn print_option(&mut self, indent: usize) -> PrettyDoc<'a> {
        self.print_header(indent)
            + self.print_block(|printer| printer.print_items(indent + INDENT_WIDTH, ends_statements, Self::print_item))
    }

    fn find_first_step(&self, location: usize) -> usize {
        let after_colon = location + 3;
        if self.tokens[after_colon].token == Live {
            self.spacings[after_colon + 1].closer_index + 1
        } else {
            after_colon
        }
    }

    /// Returns the width of the `loc name:` prefix, or `None` if the first step goes on a separate line.
    fn measure_location_prefix(&self, location: usize) -> Option<usize> {
        let step = self.find_first_step(location);
        let is_inline = |index| {
            let trivia = self.get_trivia(index);
            trivia.comments.is_empty() && !(trivia.has_newline() && (index == step || self.spacings[index].keeps_break))
        };
        let get_width = |index| self.get_token_text(index).width() + usize::from(self.spacings[index + 1].has_space);
        let width = (location..step).map(get_width).sum();
        (width <= MAX_LOCATION_WIDTH && (location + 1..=step).all(is_inline)).then_some(width)
    }

    /// Prints a location. Steps on the same line as its name are aligned at `indent + column`.
    fn print_location(&mut self, indent: usize, column: usize) -> PrettyDoc<'a> {
        let width = self.measure_location_prefix(self.position);
        let mut document =
            self.print_token_run(self.find_first_step(self.position), Indentation::new(indent, 2 * INDENT_WIDTH));
        let is_terminator = |token| matches!(token, Loc | Catch | CloseBrace);
        let Some(width) = width else {
            return document + self.print_items(indent + INDENT_WIDTH, is_terminator, Self::print_step);
        };
        document += self.print_spaces(column - width + 1) + self.print_step(indent + column);
        while !is_terminator(self.peek_token()) {
            document += self.print_trivia(BreakKind::BetweenItems, indent + column) + self.print_step(indent + column);
        }
        document
    }

    fn print_step(&mut self, indent: usize) -> PrettyDoc<'a> {
        let effect = self.find_token(|token| matches!(token, Do | Semicolon));
        if self.tokens[effect].token == Semicolon {
            return self.print_declaration(indent);
        }
        let mut document = self.print_empty();
        if self.position < effect {
            document += self.print_token_run(effect, Indentation::new(indent, 2 * INDENT_WIDTH))
                + self.print_trivia(BreakKind::AsWritten, indent);
        }
        document + self.print_declaration(indent) + self.print_separator(indent) + self.print_declaration(indent)
    }
}
