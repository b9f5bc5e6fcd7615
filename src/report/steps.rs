//! A trail as a table: step, thread, line, source, and what changed.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use itertools::Itertools;
use rustc_hash::FxHashMap;
use unicode_width::UnicodeWidthStr;

use super::excerpt::MAX_MULTILINE_CHARS;
use super::step_text::{StepSource, describe_changes, describe_step};
use super::styling::{DIM, Styler};
use super::wording::{self, format_count, to_printable};
use crate::frontend::source::Source;
use crate::trail::Counterexample;

/// If a step's source is wider, its changes start on the next line.
const MAX_SOURCE_COLUMN_WIDTH: usize = MAX_MULTILINE_CHARS + 1;
const THREAD_COLOURS: [AnsiColor; 5] =
    [AnsiColor::Cyan, AnsiColor::Magenta, AnsiColor::Green, AnsiColor::Yellow, AnsiColor::Blue];

pub struct StepTable<'a> {
    counterexample: &'a Counterexample,
    source: &'a Source,
    styler: Styler,
    excerpts: FxHashMap<StepSource, String>,
    /// The column widths: step number, thread, line number and source.
    widths: [usize; 4],
}

impl Counterexample {
    /// Whether its [`StepTable`] has any row below the header.
    pub(super) fn has_rows(&self) -> bool {
        !self.steps.is_empty() || self.init.is_some()
    }
}

impl<'a> StepTable<'a> {
    pub fn new(counterexample: &'a Counterexample, source: &'a Source, styler: Styler) -> Self {
        let get_shown_steps = || counterexample.changes.keys().map(|&index| &counterexample.steps[index]);
        let step_sources = (counterexample.changes.iter())
            .map(|(&index, changes)| StepSource::new(counterexample.steps[index].span, changes))
            .chain(counterexample.init.iter().map(|&(span, _)| StepSource::Statement(span)));
        let excerpts: FxHashMap<_, _> =
            step_sources.unique().map(|shown| (shown, shown.extract_text(source))).collect();
        let widths = [
            counterexample.steps.len().to_string().len().max("step".len()),
            get_shown_steps()
                .map(|step| &step.thread)
                .unique()
                .map(|name| to_printable(name).width())
                .fold("thread".len(), usize::max),
            excerpts
                .keys()
                .map(|shown| source.locate_line(shown.get_span()).to_string().len())
                .fold("line".len(), usize::max),
            excerpts
                .values()
                .map(|text| text.width())
                .filter(|&width| width <= MAX_SOURCE_COLUMN_WIDTH)
                .fold("source".len(), usize::max),
        ];
        Self { counterexample, source, styler, excerpts, widths }
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let [step_width, thread_width, line_width, code_width] = self.widths;
        writeln!(
            out,
            "{}",
            self.styler.apply_style(
                DIM,
                format_args!(
                    "  {:>step_width$}  {:thread_width$}  {:>line_width$}  {:code_width$}  changes",
                    "step", "thread", "line", "source"
                )
            )
        )?;
        if let Some((span, changes)) = &self.counterexample.init {
            self.write_row(out, "", "", StepSource::Statement(*span), describe_changes(self.source, changes))?;
        }
        let mut loop_notice = self.counterexample.loop_start.zip(wording::describe_loop(self.counterexample));
        let mut write_loop_marker =
            |out: &mut dyn Write, index: usize| match loop_notice.take_if(|(start, _)| *start <= index) {
                Some((_, notice)) => {
                    writeln!(out, "  {:>step_width$}  {}", "↻", self.styler.apply_style(Style::new().bold(), notice))
                }
                None => Ok(()),
            };
        for (&index, changes) in &self.counterexample.changes {
            if let Some(fold) = self.counterexample.fold.as_ref().filter(|fold| fold.steps.end == index) {
                let notice =
                    format!("{} folded (`--full-trail` shows all)", format_count(fold.steps.len() as u64, "step"));
                let suffix = if fold.changes.listed.is_empty() { "" } else { "; together:" };
                writeln!(
                    out,
                    "{}",
                    self.styler.apply_style(DIM, format_args!("  {:>step_width$}  {notice}{suffix}", "⋮"))
                )?;
                self.write_continuation_lines(out, describe_changes(self.source, &fold.changes).into_iter())?;
            }
            write_loop_marker(out, index)?;
            let step = &self.counterexample.steps[index];
            self.write_row(
                out,
                &(index + 1).to_string(),
                &step.thread,
                StepSource::new(step.span, changes),
                describe_step(self.source, step, changes),
            )?;
        }
        write_loop_marker(out, usize::MAX)
    }

    fn write_row(
        &self,
        out: &mut dyn Write,
        number: &str,
        thread: &str,
        shown: StepSource,
        descriptions: Vec<String>,
    ) -> io::Result<()> {
        let mut descriptions = descriptions.into_iter();
        let [step_width, thread_width, line_width, code_width] = self.widths;
        let styler = self.styler;
        let name = to_printable(thread);
        let code = &self.excerpts[&shown];
        let index: usize = thread.rsplit('#').next().and_then(|digits| digits.parse().ok()).unwrap_or(0);
        let colour = Style::new().fg_color(Some(THREAD_COLOURS[index % THREAD_COLOURS.len()].into()));
        write!(
            out,
            "  {number:>step_width$}  {}{:2$}  ",
            styler.apply_style(colour, &name),
            "",
            thread_width - name.width()
        )?;
        write!(
            out,
            "{}  {code}",
            styler.apply_style(DIM, format_args!("{:>line_width$}", self.source.locate_line(shown.get_span())))
        )?;
        if let Some(padding) = code_width.checked_sub(code.width())
            && let Some(first) = descriptions.next()
        {
            write!(out, "{:padding$}  {}", "", styler.apply_style(Style::new().bold(), first))?;
        }
        writeln!(out)?;
        self.write_continuation_lines(out, descriptions)
    }

    fn write_continuation_lines(
        &self,
        out: &mut dyn Write,
        mut descriptions: impl Iterator<Item = String>,
    ) -> io::Result<()> {
        let indent = self.widths.iter().map(|width| width + 2).sum::<usize>() + 2;
        descriptions.try_for_each(|description| {
            writeln!(out, "{:indent$}{}", "", self.styler.apply_style(Style::new().bold(), description))
        })
    }
}
