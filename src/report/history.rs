//! The text of a history: a column for each thread, and a row for each call and return.

use std::io::{self, Write};

use anstyle::AnsiColor;
use itertools::Itertools;
use unicode_width::UnicodeWidthStr;

use super::styling::{DIM, Styler};
use super::wording::{format_count, to_printable, truncate_printable};
use crate::trail::{EventTime, History, HistoryCall, Outcome};

const MAX_CELL_CHARS: usize = 60;
/// A longer history is shown from this many events before its end.
const MAX_EVENTS: usize = 200;
const MAX_POSSIBLE_OUTCOMES: usize = 12;

pub fn describe_call(call: &HistoryCall) -> String {
    format!("{}({})", call.function, call.arguments.iter().format(", "))
}

pub fn describe_outcome(outcome: &Outcome) -> String {
    match outcome {
        Outcome::Return { value: None } => "returns".into(),
        Outcome::Return { value: Some(value) } => format!("returns {value}"),
        Outcome::Throw { record } => format!("throws {record}"),
    }
}

/// What the specification does in place of the failing return.
pub fn describe_possible_outcomes(history: &History) -> String {
    let outcomes = &history.possible_outcomes;
    let omitted = outcomes.get(MAX_POSSIBLE_OUTCOMES..).filter(|rest| !rest.is_empty());
    let mut texts = (outcomes.iter().take(MAX_POSSIBLE_OUTCOMES).map(describe_outcome))
        .chain(omitted.map(|rest| format!("has one of {}", format_count(rest.len() as u64, "more outcome"))));
    let behavior = if outcomes.is_empty() { "blocks".into() } else { texts.join(" or ") };
    format!("in every order, the specification {behavior}")
}

pub fn write_history(out: &mut dyn Write, history: &History, styler: Styler) -> io::Result<()> {
    let threads = history.calls.iter().map(|call| &call.thread).unique().collect_vec();
    let mut events: Vec<(EventTime, &HistoryCall, String)> = Vec::new();
    for call in &history.calls {
        events.push((call.call, call, format!("┌ {}", describe_call(call))));
        let end = call.end.zip(call.outcome.as_ref());
        events.extend(end.map(|(time, outcome)| (time, call, format!("└ {}", describe_outcome(outcome)))));
    }
    events.sort_by_key(|&(time, ..)| time);
    let omitted_count = events.len().saturating_sub(MAX_EVENTS);
    let mut rows =
        vec![("step".to_string(), threads.iter().map(|thread| to_printable(thread).to_string()).collect_vec())];
    for (time, acting_call, text) in &events[omitted_count..] {
        let is_pending = |call: &HistoryCall| call.call < *time && call.end.is_none_or(|end| end > *time);
        let format_cell = |thread| match history.calls.iter().any(|call| call.thread == thread && is_pending(call)) {
            _ if acting_call.thread == thread => truncate_printable(text, MAX_CELL_CHARS),
            true => "│".into(),
            false => String::new(),
        };
        let step = if time.step == 0 { String::new() } else { time.step.to_string() };
        rows.push((step, threads.iter().map(|&thread| format_cell(thread.clone())).collect()));
    }
    let step_width = rows.iter().map(|(step, _)| step.len()).max().unwrap_or(0);
    let widths = (0..threads.len())
        .map(|column| rows.iter().map(|(_, cells)| cells[column].width()).max().unwrap_or(0))
        .collect_vec();
    let mut lines = rows.iter().map(|(step, cells)| {
        let mut cells = cells.iter().zip(&widths).map(|(cell, width)| format!("{cell}{:1$}", "", width - cell.width()));
        format!("  {step:>step_width$}  {}", cells.join("  ")).trim_end().to_string()
    });
    writeln!(out, "{}", styler.apply_style(DIM, lines.next().unwrap_or_default()))?;
    if omitted_count > 0 {
        writeln!(out, "  {:>step_width$}  {}", "⋮", format_count(omitted_count as u64, "earlier event"))?;
    }
    lines.try_for_each(|line| writeln!(out, "{line}"))?;
    let explanation = format!("✗ {}", to_printable(&describe_possible_outcomes(history)));
    writeln!(out, "  {:step_width$}  {}\n", "", styler.apply_style(AnsiColor::Red.on_default(), explanation))
}
