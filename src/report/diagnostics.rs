//! Renders a diagnostic beside its source.
//!
//! miette sees only an excerpt: the labelled lines, cut where they are long and free of control
//! characters. So the time does not depend on the size of the model or of its lines.

use std::fmt::{self, Display};
use std::ops::Range;

use miette::{
    GraphicalReportHandler, GraphicalTheme, LabeledSpan, MietteError, MietteSpanContents, SourceCode, SourceSpan,
    SpanContents,
};

use super::wording::to_printable_char;
use crate::frontend::diagnostic::{Diagnostic, Label, Severity};
use crate::frontend::source::{Position, Source, Span};

/// A longer line is shown only around the ends of its labels.
const MAX_FULL_LINE_BYTES: usize = 160;
/// How many bytes of a long line are kept on each side of such an end.
const CONTEXT_BYTES: usize = 40;
/// Up to this many lines between two labels are shown, which joins them in one snippet.
const MAX_GAP_LINES: usize = 3;
/// The length in characters at which a line of a message, label or hint is truncated.
const MAX_MESSAGE_LINE_CHARS: usize = 1000;

/// The diagnostic as a terminal shows it, ending in a line break.
pub fn render_diagnostic(source: &Source, diagnostic: &Diagnostic, colour: bool) -> String {
    // An excerpt has one file, so the labels in other files follow as notes.
    let find_file = |label: &Label| source.find_file(label.span);
    let primary_file = diagnostic.labels.first().map(find_file);
    let (labels, other_labels): (_, Vec<_>) =
        diagnostic.labels.iter().cloned().partition(|label| Some(find_file(label)) == primary_file);
    let notes = other_labels.iter().map(|label| {
        let Position { line, column, .. } = source.get_position(label.span);
        format!(
            "  note: {}\n",
            sanitize_text(&format!("{}:{line}:{column}: {}", source.get_path(label.span), label.text))
        )
    });
    [render_in_one_file(source, &Diagnostic { labels, ..diagnostic.clone() }, colour)]
        .into_iter()
        .chain(notes)
        .collect()
}

fn render_in_one_file(source: &Source, diagnostic: &Diagnostic, colour: bool) -> String {
    let theme = if colour { GraphicalTheme::unicode() } else { GraphicalTheme::unicode_nocolor() };
    let handler = GraphicalReportHandler::new_themed(theme).with_links(false).with_wrap_lines(false);
    let spans: Vec<_> = diagnostic.labels.iter().map(|label| label.span).collect();
    let report = MietteDiagnostic { diagnostic, excerpt: Excerpt::new(source, &spans) };
    let mut text = String::new();
    handler.with_context_lines(0).render_report(&mut text, &report).expect("writing to a string succeeds");
    text.lines().filter(|line| !line.trim().is_empty()).flat_map(|line| [line.trim_end(), "\n"]).collect()
}

fn sanitize_text(text: &str) -> String {
    let sanitize_line = |line: &str| -> String {
        let ellipsis = line.chars().nth(MAX_MESSAGE_LINE_CHARS).map(|_| '…');
        line.chars().take(MAX_MESSAGE_LINE_CHARS).map(to_printable_char).chain(ellipsis).collect()
    };
    text.split('\n').map(sanitize_line).collect::<Vec<_>>().join("\n")
}

#[derive(Debug)]
struct ExcerptLine {
    /// The zero-based line number.
    number: usize,
    /// The byte range in the excerpt's text, including the line break.
    range: Range<usize>,
}

#[derive(Debug)]
struct LabelPosition {
    /// The byte range in the excerpt's text.
    range: Range<usize>,
    /// The zero-based column in the source.
    column: usize,
}

#[derive(Debug)]
struct Excerpt {
    name: String,
    text: String,
    lines: Vec<ExcerptLine>,
    /// One for each label.
    label_positions: Vec<LabelPosition>,
}

impl Excerpt {
    fn new(source: &Source, spans: &[Span]) -> Self {
        let text = source.text.as_str();
        let find_line_end = |offset: usize| text[offset..].find('\n').map_or(text.len(), |length| offset + length);
        let mut excerpt = Self {
            name: sanitize_text(source.get_path(spans.first().copied().unwrap_or_default())),
            text: String::new(),
            lines: Vec::new(),
            label_positions: Vec::new(),
        };
        // Each label's line, and the part of its span that is on that line.
        let mut labels = Vec::new();
        for (index, span) in spans.iter().enumerate() {
            let start = text.floor_char_boundary(span.start as usize);
            let end = text.floor_char_boundary(span.end as usize).clamp(start, find_line_end(start));
            let position = source.get_position(Span { start: start as u32, end: end as u32 });
            labels.push((position.line as usize - 1, index, start..end));
            excerpt.label_positions.push(LabelPosition { range: 0..0, column: position.column as usize - 1 });
        }
        labels.sort_by_key(|&(line, index, _)| (line, index));
        let mut previous: Option<(usize, usize)> = None;
        for line_labels in labels.chunk_by(|(left_line, ..), (right_line, ..)| left_line == right_line) {
            let (line_number, _, ref first_span) = line_labels[0];
            let line =
                text[..first_span.start].rfind('\n').map_or(0, |offset| offset + 1)..find_line_end(first_span.start);
            if let Some((previous_line_number, previous_end)) =
                previous.filter(|&(previous_line_number, _)| line_number - previous_line_number <= MAX_GAP_LINES + 1)
            {
                for (line_number, gap_line) in
                    (previous_line_number + 1..).zip(text[previous_end + 1..line.start].lines())
                {
                    excerpt.add_line(line_number, gap_line, &[0]);
                }
            }
            let label_offsets: Vec<_> = line_labels
                .iter()
                .flat_map(|(_, _, range)| [range.start, range.end])
                .map(|offset| offset - line.start)
                .collect();
            let excerpt_offsets = excerpt.add_line(line_number, &text[line.clone()], &label_offsets);
            for (&(_, index, _), ends) in line_labels.iter().zip(excerpt_offsets.chunks(2)) {
                excerpt.label_positions[index].range = ends[0]..ends[1];
            }
            previous = Some((line_number, line.end));
        }
        excerpt
    }

    /// Appends the text of `line` around `label_offsets`, and returns the corresponding offsets in the excerpt.
    fn add_line(&mut self, line_number: usize, line: &str, label_offsets: &[usize]) -> Vec<usize> {
        let start = self.text.len();
        let margin = if line.len() > MAX_FULL_LINE_BYTES { CONTEXT_BYTES } else { MAX_FULL_LINE_BYTES };
        let mut order: Vec<_> = (0..label_offsets.len()).collect();
        order.sort_by_key(|&index| label_offsets[index]);
        let mut excerpt_offsets = vec![0; label_offsets.len()];
        let mut copied_until = 0;
        for (position, &index) in order.iter().enumerate() {
            let head_bytes = if position == 0 { 0 } else { margin };
            self.add_gap(&line[copied_until..label_offsets[index]], head_bytes, margin);
            copied_until = label_offsets[index];
            excerpt_offsets[index] = self.text.len();
        }
        self.add_gap(&line[copied_until..], margin, 0);
        // The space gives a label at the very end something to point at.
        self.text.push_str(" \n");
        self.lines.push(ExcerptLine { number: line_number, range: start..self.text.len() });
        excerpt_offsets
    }

    /// Appends the first `head_bytes` and the last `tail_bytes` of `gap`, with an ellipsis for the rest.
    fn add_gap(&mut self, gap: &str, head_bytes: usize, tail_bytes: usize) {
        if gap.len() <= head_bytes + tail_bytes {
            self.text.extend(gap.chars().map(to_printable_char));
            return;
        }
        let head = &gap[..gap.floor_char_boundary(head_bytes)];
        let tail = &gap[gap.ceil_char_boundary(gap.len() - tail_bytes)..];
        self.text.extend(head.chars().chain(['…']).chain(tail.chars()).map(to_printable_char));
    }
}

impl SourceCode for Excerpt {
    /// The lines that contain `span`. miette merges two snippets if the first one's line count reaches the second, so
    /// the count covers all consecutive lines of the excerpt.
    fn read_span<'a>(
        &'a self,
        span: &SourceSpan,
        _: usize,
        _: usize,
    ) -> Result<Box<dyn SpanContents<'a> + 'a>, MietteError> {
        let remaining_lines = &self.lines[self.lines.partition_point(|line| line.range.end <= span.offset())..];
        let consecutive_lines = remaining_lines
            .chunk_by(|line, next| line.number + 1 == next.number)
            .next()
            .ok_or(MietteError::OutOfBounds)?;
        let last = consecutive_lines
            .iter()
            .find(|line| span.offset() + span.len() < line.range.end)
            .ok_or(MietteError::OutOfBounds)?;
        let range = consecutive_lines[0].range.start..last.range.end;
        let column = self
            .label_positions
            .iter()
            .find(|label_position| label_position.range.start == span.offset())
            .map_or(0, |label| label.column);
        let name = self.name.clone();
        let data = &self.text.as_bytes()[range.clone()];
        Ok(Box::new(MietteSpanContents::new_named(
            name,
            data,
            range.into(),
            consecutive_lines[0].number,
            column,
            consecutive_lines.len(),
        )))
    }
}

#[derive(Debug)]
struct MietteDiagnostic<'a> {
    diagnostic: &'a Diagnostic,
    excerpt: Excerpt,
}

impl Display for MietteDiagnostic<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&sanitize_text(&self.diagnostic.message))
    }
}

impl std::error::Error for MietteDiagnostic<'_> {}

impl miette::Diagnostic for MietteDiagnostic<'_> {
    fn code(&self) -> Option<Box<dyn Display + '_>> {
        let severity: &str = self.diagnostic.severity.into();
        Some(Box::new(format!("{severity}[{}]", self.diagnostic.code)))
    }

    fn severity(&self) -> Option<miette::Severity> {
        Some(match self.diagnostic.severity {
            Severity::Error => miette::Severity::Error,
            Severity::Warning => miette::Severity::Warning,
        })
    }

    fn help(&self) -> Option<Box<dyn Display + '_>> {
        Some(Box::new(sanitize_text(self.diagnostic.help.as_ref()?)))
    }

    fn source_code(&self) -> Option<&dyn SourceCode> {
        Some(&self.excerpt)
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        let labels = self.diagnostic.labels.iter().zip(&self.excerpt.label_positions).enumerate();
        Some(Box::new(labels.map(|(index, (label, label_position))| {
            let text = Some(sanitize_text(&label.text)).filter(|text| !text.is_empty());
            match index {
                0 => LabeledSpan::new_primary_with_span(text, label_position.range.clone()),
                _ => LabeledSpan::new_with_span(text, label_position.range.clone()),
            }
        })))
    }
}
