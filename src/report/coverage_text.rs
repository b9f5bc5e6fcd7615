//! Coverage in the text report: a summary of unreached sites, and the optional table of hit counts.

use std::fmt::{self, Display};
use std::io::{self, Write};

use anstyle::AnsiColor;
use indicatif::HumanCount;
use itertools::Itertools;

use super::Report;
use super::coverage::{Coverage, SiteCoverage};
use super::steps::StepTable;
use super::styling::{DIM, Styler};
use super::wording::{format_count, format_list, truncate_printable};
use crate::frontend::source::{Line, Source};
use crate::ir::SiteKind;

const MAX_SOURCE_CHARS: usize = 80;

/// Writes the hit counts, and an execution to a dead end. Writes nothing without `--coverage`.
pub fn write_counts(out: &mut dyn Write, report: &Report, styler: Styler) -> io::Result<()> {
    let Some(coverage) = report.coverage.as_ref().filter(|coverage| coverage.has_counts) else { return Ok(()) };
    let source = &*report.source;
    let format_count = |site: &SiteCoverage| HumanCount(site.count.unwrap_or(0)).to_string();
    let count_width = coverage.sites.iter().map(|site| format_count(site).len()).fold("count".len(), usize::max);
    let line_width = coverage
        .sites
        .iter()
        .map(|site| source.locate_line(site.span).to_string().len())
        .fold("line".len(), usize::max);
    let header = format!("  {:>count_width$}  {:>line_width$}  {:9}  source", "count", "line", "of");
    writeln!(out, "{}", styler.apply_style(DIM, header))?;
    for (index, site) in coverage.sites.iter().enumerate() {
        let step = coverage.sites[..index].last().filter(|step| step.kind == SiteKind::Step && step.contains(site));
        if site.kind == SiteKind::Guard && step.is_some_and(|step| step.count == site.count) {
            continue;
        }
        let text = source.slice(site.span).split_whitespace().take(MAX_SOURCE_CHARS).join(" ");
        let line = source.locate_line(site.span);
        let kind = site.kind.to_string();
        let text = truncate_printable(&text, MAX_SOURCE_CHARS);
        let style = if site.is_reached { Default::default() } else { AnsiColor::Yellow.on_default() };
        writeln!(
            out,
            "  {}",
            styler.apply_style(
                style,
                format!("{:>count_width$}  {line:>line_width$}  {kind:9}  {text}", format_count(site))
            )
        )?;
    }
    writeln!(out)?;
    if let Some(counterexample) = coverage.dead_end.as_ref().filter(|counterexample| counterexample.has_rows()) {
        writeln!(out, "  after this run, `assume` drops every transition:\n")?;
        StepTable::new(counterexample, source, styler).write(out)?;
        writeln!(out)?;
    }
    Ok(())
}

/// Writes the unreached sites and the numbers of cut-off states and dead ends, if there are any.
pub fn write_summary(out: &mut dyn Write, report: &Report, styler: Styler) -> io::Result<()> {
    // With a counterexample, unreached sites are noise: a failing step makes the code after it unreachable.
    let has_no_trail = report.violations.iter().all(|finding| finding.counterexample.is_none());
    let Some(coverage) = report.coverage.as_ref().filter(|coverage| has_no_trail || coverage.has_counts) else {
        return Ok(());
    };
    let headings = [
        (SiteKind::Step, "never ran", None),
        (SiteKind::Guard, "never true", Some("guard")),
        (SiteKind::Assertion, "never reached", Some("assertion")),
        (SiteKind::Premise, "never held", Some("premise")),
    ];
    let yellow = AnsiColor::Yellow.on_default();
    for (kind, heading, noun) in headings {
        let ranges = find_unreached_lines(&report.source, coverage, kind);
        let plural_suffix = match ranges[..] {
            [] => continue,
            [LineRange { first, last, .. }] if first == last => "",
            _ => "s",
        };
        let noun = noun.map(|noun| format!("the {noun}{plural_suffix} at ")).unwrap_or_default();
        writeln!(out, "  {}: {noun}line{plural_suffix} {}", styler.apply_style(yellow, heading), format_list(&ranges))?;
    }
    if !report.constraints.is_empty() {
        let states = format_count(coverage.cut_off_states, "state");
        writeln!(out, "  {}: a constraint is false in {states}", styler.apply_style(yellow, "cut off"))?;
    }
    if coverage.dead_ends > 0 {
        let trail_hint = coverage.dead_end.as_ref().map(|counterexample| match counterexample.steps.len() as u64 {
            0 => " (an initial state is one)".into(),
            _ if coverage.has_counts => String::new(),
            steps => format!(" (`--coverage` shows the {} to one)", format_count(steps, "step")),
        });
        let states = format_count(coverage.dead_ends, "state");
        let heading = styler.apply_style(yellow, "dead ends");
        writeln!(out, "  {heading}: `assume` drops every transition in {states}{}", trail_hint.unwrap_or_default())?;
    }
    Ok(())
}

/// An inclusive range of source lines.
struct LineRange<'a> {
    first: Line<'a>,
    last: Line<'a>,
    /// Whether an earlier site on line `first` was reached.
    is_partial: bool,
}

impl Display for LineRange<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self { first, last, .. } if first != last => write!(f, "{}-{last}", first.number),
            Self { first, is_partial: true, .. } => write!(f, "{first} (in part)"),
            Self { first, .. } => first.fmt(f),
        }
    }
}

/// The lines of the unreached sites of `kind`, except those that an unreached guard or assertion already explains.
fn find_unreached_lines<'a>(source: &'a Source, coverage: &Coverage, kind: SiteKind) -> Vec<LineRange<'a>> {
    let sites = &coverage.sites;
    let mut ranges = Vec::<LineRange>::new();
    let mut extends_range = false;
    // The end of the last assertion that is never reached.
    let mut skipped_until = 0;
    for (index, site) in sites.iter().enumerate().filter(|_| coverage.is_exhaustive) {
        extends_range &= !site.is_reached;
        let is_redundant = match site.kind {
            SiteKind::Step | SiteKind::BufferBound => sites
                .get(index + 1)
                .is_some_and(|guard| guard.kind == SiteKind::Guard && site.contains(guard) && !guard.is_reached),
            SiteKind::Premise => site.span.end <= skipped_until,
            SiteKind::Guard | SiteKind::Assertion => false,
        };
        if !site.is_reached && site.kind == SiteKind::Assertion {
            skipped_until = site.span.end;
        }
        if site.is_reached || site.kind != kind || is_redundant {
            continue;
        }
        let line = source.locate_line(site.span);
        match ranges.last_mut() {
            Some(range) if range.last == line || extends_range && range.last.import == line.import => range.last = line,
            _ => {
                let mut preceding_sites =
                    sites[..index].iter().rev().take_while(|preceding| source.locate_line(preceding.span) == line);
                let is_partial = kind == SiteKind::Step && preceding_sites.any(|preceding| preceding.is_reached);
                ranges.push(LineRange { first: line, last: line, is_partial });
            }
        }
        extends_range = kind == SiteKind::Step;
    }
    ranges
}
