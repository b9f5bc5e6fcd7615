//! Conversion between byte offsets and LSP positions, which count lines and UTF-16 code units.

use gen_lsp_types::{Position, Range};

use crate::frontend::source::Span;

pub struct LineIndex {
    /// The byte range of each line, excluding its line ending.
    lines: Vec<std::ops::Range<u32>>,
    /// For each non-ASCII character, the offset of its end in bytes and in UTF-16 code units.
    non_ascii_offsets: Vec<(u32, u32)>,
}

impl LineIndex {
    pub fn new(text: &str) -> Self {
        let mut lines = Vec::new();
        let mut non_ascii_offsets = Vec::new();
        let mut start = 0;
        let mut units = 0;
        for (offset, character) in text.char_indices() {
            let end = (offset + character.len_utf8()) as u32;
            units += character.len_utf16() as u32;
            match character {
                '\n' if text[..offset].ends_with('\r') => start = end,
                '\n' | '\r' => lines.push(std::mem::replace(&mut start, end)..offset as u32),
                _ if !character.is_ascii() => non_ascii_offsets.push((end, units)),
                _ => {}
            }
        }
        lines.push(start..text.len() as u32);
        Self { lines, non_ascii_offsets }
    }

    fn count_units_before(&self, offset: u32) -> u32 {
        let last = self.non_ascii_offsets[..self.non_ascii_offsets.partition_point(|&(end, _)| end <= offset)].last();
        last.map_or(offset, |&(end, units)| units + offset - end)
    }

    pub fn to_position(&self, offset: u32) -> Position {
        let line = self.lines.partition_point(|line| line.start <= offset) - 1;
        Position {
            line: line as u32,
            character: self.count_units_before(offset) - self.count_units_before(self.lines[line].start),
        }
    }

    pub fn to_range(&self, span: Span) -> Range {
        Range { start: self.to_position(span.start), end: self.to_position(span.end) }
    }

    /// Whether `position` lies between the two UTF-16 code units of one character.
    pub fn splits_surrogate_pair(&self, text: &str, position: Position) -> bool {
        let offset = self.to_offset(text, position);
        text[offset as usize..].starts_with(|character: char| character.len_utf16() == 2)
            && self.to_position(offset) != position
    }

    /// Converts `position` to a byte offset, clamped to the end of its line or of `text`.
    pub fn to_offset(&self, text: &str, position: Position) -> u32 {
        let Some(line) = self.lines.get(position.line as usize) else { return text.len() as u32 };
        let units = self
            .count_units_before(line.start)
            .saturating_add(position.character)
            .min(self.count_units_before(line.end));
        let last = self.non_ascii_offsets
            [..self.non_ascii_offsets.partition_point(|&(_, unit_count)| unit_count <= units)]
            .last();
        text.floor_char_boundary(last.map_or(units, |&(end, unit_count)| end + units - unit_count) as usize) as u32
    }
}

/// The smallest single replacement that turns one text into another.
#[derive(Clone, Copy)]
pub struct TextDiff {
    pub old: Span,
    pub new: Span,
}

impl TextDiff {
    pub fn between(old: &str, new: &str) -> Self {
        let start = old.bytes().zip(new.bytes()).take_while(|(old_byte, new_byte)| old_byte == new_byte).count();
        let start = old.floor_char_boundary(start);
        let suffix_length = old[start..]
            .bytes()
            .rev()
            .zip(new[start..].bytes().rev())
            .take_while(|(old_byte, new_byte)| old_byte == new_byte)
            .count();
        let suffix_length = old.len() - old.ceil_char_boundary(old.len() - suffix_length);
        let get_changed_span = |text: &str| Span { start: start as u32, end: (text.len() - suffix_length) as u32 };
        Self { old: get_changed_span(old), new: get_changed_span(new) }
    }

    /// Maps `span` from the old text to the new text. Returns `None` if it overlaps the replaced range.
    pub fn remap_span(self, span: Span) -> Option<Span> {
        let shift_offset = |offset| offset - self.old.end + self.new.end;
        if span.end <= self.old.start {
            Some(span)
        } else {
            (span.start >= self.old.end).then(|| Span { start: shift_offset(span.start), end: shift_offset(span.end) })
        }
    }
}
