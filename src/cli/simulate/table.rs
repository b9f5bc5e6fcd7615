//! Formats executed, enabled and blocked steps as a table.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use unicode_width::UnicodeWidthStr;

use crate::frontend::source::Source;
use crate::report::step_text::{StepSource, describe_step};
use crate::report::styling::Styler;
use crate::report::wording::{self, to_printable, truncate_printable};
use crate::trail::simulation::{DisabledStep, StepDescription};

const MAX_SOURCE_CHARS: usize = 48;
const MAX_REASON_CHARS: usize = 240;

pub struct StepRow {
    /// The label, the thread, the line and the source.
    cells: [String; 4],
    effects: Vec<String>,
    style: Style,
}

impl StepRow {
    fn new(
        source: &Source,
        label: String,
        thread: &str,
        shown: StepSource,
        effects: Vec<String>,
        style: Style,
    ) -> Self {
        let code = truncate_printable(&shown.extract_text(source), MAX_SOURCE_CHARS);
        Self {
            cells: [label, to_printable(thread), format!("line {}", source.locate_line(shown.get_span())), code],
            effects,
            style,
        }
    }

    pub fn from_step(
        source: &Source,
        label: String,
        StepDescription { step, changes, failure }: &StepDescription,
    ) -> Self {
        let failure_text = failure.as_ref().map(|failure| format!("fails: {}", failure.kind));
        let effects = describe_step(source, step, changes).into_iter().chain(failure_text).collect();
        let style = if failure.is_some() { AnsiColor::Red.on_default() } else { Style::new() };
        Self::new(source, label, &step.thread, StepSource::new(step.span, changes), effects, style.bold())
    }

    pub fn from_disabled_step(source: &Source, DisabledStep { thread, span, wait_reasons }: &DisabledStep) -> Self {
        let reason = match &wait_reasons[..] {
            [] => "is dropped by a false `assume`".into(),
            _ => wording::describe_wait_reasons(wait_reasons),
        };
        let reason = vec![truncate_printable(&reason, MAX_REASON_CHARS)];
        Self::new(source, "-".into(), thread, StepSource::Statement(*span), reason, AnsiColor::Yellow.on_default())
    }
}

pub fn write_rows(writer: &mut dyn Write, rows: &[StepRow], styler: Styler) -> io::Result<()> {
    let widths = [0, 1, 2, 3].map(|column| rows.iter().map(|row| row.cells[column].width()).max().unwrap_or(0));
    for StepRow { cells, effects, style } in rows {
        let padded = cells.iter().zip(widths).map(|(cell, width)| format!("  {cell}{:1$}", "", width - cell.width()));
        let mut prefix: String = padded.collect();
        if effects.is_empty() {
            writeln!(writer, "{}", prefix.trim_end())?;
        }
        for effect in effects {
            writeln!(writer, "{prefix}  {}", styler.apply_style(*style, effect))?;
            prefix = " ".repeat(prefix.width());
        }
    }
    Ok(())
}
