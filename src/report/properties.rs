//! One row for each property.

use std::io::{self, Write};

use anstyle::AnsiColor;
use unicode_width::UnicodeWidthStr;

use super::Report;
use super::steps::StepTable;
use super::styling::{DIM, Styler};
use super::wording::{format_count, format_list, to_printable};
use crate::frontend::sema::model::PropertyKind;
use crate::frontend::source::Span;
use crate::trail::Counterexample;

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PropertyRow {
    pub name: String,
    pub kind: PropertyKind,
    pub span: Span,
    pub status: Status,
    /// For a `reachable` property, if a witness was requested: an execution to a state that satisfies it.
    pub witness: Option<Counterexample>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    #[strum(to_string = "holds")]
    Holds,
    #[strum(to_string = "violated")]
    Violated,
    /// The search ended first, or no fair path exists.
    #[strum(to_string = "not decided")]
    NotDecided,
}

pub(super) fn write_rows(out: &mut dyn Write, report: &Report, styler: Styler) -> io::Result<()> {
    let format_title = |row: &PropertyRow| format!("{} {}", row.kind, to_printable(&row.name));
    let width = report.properties.iter().map(|row| format_title(row).width()).max().unwrap_or(0);
    for row in &report.properties {
        let colour = match row.status {
            Status::Holds => AnsiColor::Green,
            Status::Violated => AnsiColor::Red,
            Status::NotDecided => AnsiColor::Yellow,
        };
        let title = format_title(row);
        let status = styler.apply_style(colour.on_default(), row.status);
        writeln!(out, "  {title}{:1$}  {status}", "", width - title.width())?;
    }
    if !report.excluded_properties.is_empty() {
        writeln!(
            out,
            "  {}",
            styler.apply_style(DIM, to_printable(&format!("left out: {}", format_list(&report.excluded_properties))))
        )?;
    }
    Ok(())
}

pub(super) fn write_witnesses(out: &mut dyn Write, report: &Report, styler: Styler) -> io::Result<()> {
    for (row, counterexample) in report.properties.iter().filter_map(|row| Some((row, row.witness.as_ref()?))) {
        writeln!(
            out,
            "`{}` is true after {}:",
            to_printable(&row.name),
            format_count(counterexample.steps.len() as u64, "step")
        )?;
        if counterexample.has_rows() {
            StepTable::new(counterexample, &report.source, styler).write(out)?;
        }
        writeln!(out)?;
    }
    Ok(())
}
