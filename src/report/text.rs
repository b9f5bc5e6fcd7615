//! The text report.

use std::io::{self, Write};
use std::path::Path;

use anstyle::AnsiColor;
use itertools::Itertools;
use unicode_width::UnicodeWidthStr;

use super::steps::StepTable;
use super::styling::{DIM, Styler};
use super::weak_memory::{Weakening, WeakeningResult};
use super::wording::{self, format_count, format_list, to_printable, truncate_printable};
use super::{Finding, Report, Verdict, coverage_text, diagnostics, instrumentation, properties, size};
use crate::engine::Limit;
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::source::{Language, Source};
use crate::ir::ReductionNote;
use crate::ir::violation::Kind;
use crate::search::Stop;
use crate::trail::{Counterexample, LoopBehavior, ThreadStatus};

const MAX_THREADS: usize = 32;
const MAX_THREAD_LABELS: usize = 8;
const MAX_LINE_CHARS: usize = 400;

/// `trail_path` is the file in which the trails were saved.
pub fn write(out: &mut dyn Write, report: &Report, trail_path: Option<&Path>, colour: bool) -> io::Result<()> {
    let source = &*report.source;
    let styler = Styler(colour);
    write_diagnostics(out, report, colour)?;
    properties::write_witnesses(out, report, styler)?;
    for finding in &report.violations {
        write_finding(out, source, finding, styler)?;
    }
    if let Some(weakenings) = &report.weakenings {
        write_weakenings(out, source, weakenings, styler)?;
    }
    if let Some(Finding { message, counterexample: Some(counterexample), .. }) = &report.run {
        StepTable::new(counterexample, source, styler).write(out)?;
        writeln!(out, "\n  {}\n", to_printable(message))?;
    }
    if let Some(Stop::LimitExceeded(exceeded)) = report.stop {
        let (code, message) = wording::describe_stop(Stop::LimitExceeded(exceeded));
        let warning = Diagnostic::warning(code, message);
        let warning = match exceeded.limit {
            Limit::Buffer => {
                warning.with_label(exceeded.span, "the bound applies here").with_help("raise `--max-buffer`")
            }
            _ => warning.with_label(exceeded.span, "the search stops here"),
        };
        write_diagnostic(out, source, &warning, styler)?;
    }
    coverage_text::write_counts(out, report, styler)?;
    if let Some(profile) = &report.profile {
        size::write_profile(out, source, profile, styler)?;
    }
    write_summary(out, report, styler)?;
    coverage_text::write_summary(out, report, styler)?;
    if let Some(settings) = &report.settings {
        writeln!(out, "  {}", to_printable(&wording::format_settings(settings)))?;
    }
    trail_path.map_or(Ok(()), |path| writeln!(out, "  trail saved in {}", to_printable(&path.display().to_string())))
}

pub(crate) fn to_string(report: &Report, colour: bool) -> String {
    let mut text = Vec::new();
    write(&mut text, report, None, colour).expect("writing to memory succeeds");
    String::from_utf8_lossy(&text).into()
}

pub(crate) fn write_diagnostics(out: &mut dyn Write, report: &Report, colour: bool) -> io::Result<()> {
    report
        .diagnostics
        .iter()
        .try_for_each(|diagnostic| write_diagnostic(out, &report.source, diagnostic, Styler(colour)))
}

fn write_diagnostic(out: &mut dyn Write, source: &Source, diagnostic: &Diagnostic, styler: Styler) -> io::Result<()> {
    writeln!(out, "{}\n", diagnostics::render_diagnostic(source, diagnostic, styler.0).trim_end())
}

fn write_finding(out: &mut dyn Write, source: &Source, finding: &Finding, styler: Styler) -> io::Result<()> {
    let empty_counterexample = Counterexample::default();
    let counterexample = finding.counterexample.as_ref().unwrap_or(&empty_counterexample);
    if let Some(history) = &counterexample.history {
        super::history::write_history(out, history, styler)?;
    }
    if counterexample.has_rows() {
        StepTable::new(counterexample, source, styler).write(out)?;
        writeln!(out)?;
    }
    write_diagnostic(out, source, &build_finding_diagnostic(finding, counterexample), styler)?;
    let values = wording::describe_failure_values(counterexample);
    let width = counterexample.threads.iter().take(MAX_THREADS).map(|status| status.thread.width()).max().unwrap_or(0);
    let threads = counterexample.threads.iter().take(MAX_THREADS).map(|status| {
        format!(
            "{}{:2$}  {3}",
            status.thread,
            "",
            width - status.thread.width(),
            describe_thread_status(source, status)
        )
    });
    let omitted_threads = counterexample.threads.get(MAX_THREADS..).filter(|rest| !rest.is_empty());
    let race_lines = counterexample.race.iter().flat_map(|race| {
        let width = race.accesses.iter().map(|access| access.thread.width()).max().unwrap_or(0);
        race.accesses.iter().map(move |access| {
            format!(
                "{}{:2$}  {3}",
                access.thread,
                "",
                width - access.thread.width(),
                instrumentation::describe_racing_access(source, race, access)
            )
        })
    });
    let remarks = counterexample.remarks.iter().map(wording::format_subformula_note);
    let lines = values
        .chain(remarks)
        .chain(race_lines)
        .chain(counterexample.race.iter().filter_map(|race| race.cause.clone()))
        .chain(threads)
        .chain(omitted_threads.map(|rest| format!("… and {}", format_count(rest.len() as u64, "more thread"))))
        .collect_vec();
    lines.iter().try_for_each(|line| writeln!(out, "  {}", truncate_printable(line, MAX_LINE_CHARS)))?;
    if lines.is_empty() { Ok(()) } else { writeln!(out) }
}

/// The trail of each weakening that fails, and then the results of all.
fn write_weakenings(out: &mut dyn Write, source: &Source, weakenings: &[Weakening], styler: Styler) -> io::Result<()> {
    for weakening in weakenings {
        if let WeakeningResult::Needed(finding) = &weakening.result {
            writeln!(out, "with {}\n", to_printable(&weakening.describe_change(source)))?;
            write_finding(out, source, finding, styler)?;
        }
    }
    writeln!(
        out,
        "{}",
        if weakenings.is_empty() { "no fence or order can be weaker" } else { "weakened one at a time:" }
    )?;
    for weakening in weakenings {
        writeln!(out, "  {}", to_printable(&weakening.describe_change(source)))?;
        writeln!(out, "    {}", to_printable(&weakening.describe_result(source)))?;
    }
    writeln!(out)
}

fn describe_failing_step(counterexample: &Counterexample) -> String {
    let step_count = counterexample.steps.len();
    let Some(step) = counterexample.steps.last() else { return "in `init`".into() };
    // A rendezvous may continue with the recipient's statements.
    let threads = [&*step.thread].into_iter().chain(counterexample.find_last_recipient());
    format!("in step {step_count}, by {}", threads.format(" and "))
}

fn build_finding_diagnostic(finding: &Finding, counterexample: &Counterexample) -> Diagnostic {
    let error = Diagnostic::error(finding.kind.into(), &finding.message);
    if let Some(race) = &counterexample.race {
        return instrumentation::label_race(error, race);
    }
    let step_description = match (counterexample.steps.last(), &finding.property) {
        (_, None) => describe_failing_step(counterexample),
        (None, Some(_)) => "in the initial state".into(),
        (Some(_), Some(_)) => format!("after step {}", counterexample.steps.len()),
    };
    let error = if finding.is_in_temporal_atom {
        error
            .with_help("each part without a temporal operator is evaluated in every state, so guard the inner part too")
    } else {
        error
    };
    match finding.kind {
        Kind::Deadlock | Kind::LocalDeadlock => {
            let waiting = counterexample
                .threads
                .iter()
                .filter(|status| {
                    !status.is_daemon && (finding.kind == Kind::Deadlock || status.loop_behavior.is_some())
                })
                .filter_map(|status| Some((status.span?, &status.thread)));
            let threads_by_span = waiting.into_group_map().into_iter().sorted().take(MAX_THREAD_LABELS);
            threads_by_span.fold(error, |error, (span, threads)| {
                let verb = if threads.len() == 1 { "waits" } else { "wait" };
                error.with_label(span, format!("{} {verb} here", format_list(&threads)))
            })
        }
        Kind::LockFreedom | Kind::NonTermination => {
            let labels = counterexample.threads.iter().filter_map(|status| {
                let verb = match status.loop_behavior? {
                    _ if status.is_daemon && finding.kind == Kind::NonTermination => return None,
                    LoopBehavior::Blocked | LoopBehavior::Waits => "blocks",
                    LoopBehavior::Spins | LoopBehavior::Moves => "loops",
                    _ => "stops",
                };
                Some((status.span?, format!("{} {verb} here", status.thread)))
            });
            labels.take(MAX_THREAD_LABELS).fold(error, |error, (span, text)| error.with_label(span, text))
        }
        Kind::Linearizability => {
            let error = error.with_label(finding.span, format!("returns {}", describe_failing_step(counterexample)));
            error.with_label(finding.anchor, "the property")
        }
        Kind::Unreachable => error.with_label(finding.span, "true in no reachable state"),
        Kind::Vacuous => error
            .with_label(finding.span, "holds vacuously: there is no run to check")
            .with_help("look for an `assume` that discards every run"),
        Kind::Ltl | Kind::Ctl => {
            error.with_label(finding.span, wording::describe_formula_violation(counterexample, finding.kind))
        }
        Kind::Invariant => error.with_label(finding.span, format!("false {step_description}")),
        _ if (finding.anchor.start..=finding.anchor.end).contains(&finding.span.start) => {
            error.with_label(finding.span, step_description)
        }
        _ => error.with_label(finding.span, step_description).with_label(finding.anchor, "reached from here"),
    }
}

pub(super) fn describe_thread_status(source: &Source, status: &ThreadStatus) -> String {
    let location = match (status.span, status.call_sites.first()) {
        (None, _) => "has ended".into(),
        (Some(span), None) => format!("at line {}", source.locate_line(span)),
        (Some(span), Some(&call)) => {
            format!("at line {} (called from line {})", source.locate_line(span), source.locate_line(call))
        }
    };
    let is_promela = source.language == Language::Promela;
    let daemon = status.is_daemon.then(|| if is_promela { "is at a valid end state" } else { "is a daemon" }.into());
    let holds = (!status.held_locks.is_empty()).then(|| format!("holds {}", format_list(&status.held_locks)));
    let awaits = (!status.wait_reasons.is_empty()).then(|| wording::describe_wait_reasons(&status.wait_reasons));
    [
        Some(location),
        status.loop_behavior.map(|behavior| wording::describe_loop_behavior(behavior, source.language).into()),
        daemon,
        holds,
        awaits,
    ]
    .into_iter()
    .flatten()
    .join("; ")
}

pub(super) fn write_summary(out: &mut dyn Write, report: &Report, styler: Styler) -> io::Result<()> {
    let error_count = report.diagnostics.iter().filter(|diagnostic| diagnostic.is_error()).count();
    let reason = report.stop.map(wording::describe_stop).map(|(_, explanation)| explanation);
    let (colour, summary) = match report.verdict {
        Verdict::Verified => {
            let checks = ["assertions", "faults"]
                .into_iter()
                .chain(report.checks_deadlock.then_some("deadlock"))
                .chain(report.checks_races.then_some("races"))
                .chain(report.checks_local_deadlock.then_some("local deadlocks"))
                .chain(report.checks_termination.then_some("termination"))
                .map(String::from);
            let count = report.properties.len();
            let properties = format!("{count} {}", if count == 1 { "property" } else { "properties" });
            let checks = checks.chain((count > 0).then_some(properties)).collect_vec();
            let scope = match &report.constraints[..] {
                [] => String::new(),
                [name] => format!(" within the constraint {name}"),
                names => format!(" within the constraints {}", format_list(names)),
            };
            (AnsiColor::Green, format!("no violation{scope} (checked: {})", format_list(&checks)))
        }
        Verdict::WellFormed => (AnsiColor::Green, "the model compiles; nothing was searched".into()),
        Verdict::Violated => (
            AnsiColor::Red,
            format_list(
                &report.violations.iter().map(|finding| summarize_finding(&report.source, finding)).collect_vec(),
            ),
        ),
        Verdict::Invalid => (AnsiColor::Red, format_count(error_count as u64, "error")),
        Verdict::Incomplete => {
            (AnsiColor::Yellow, format!("no violation so far, but {}", reason.as_deref().unwrap_or_default()))
        }
        Verdict::InternalError => (AnsiColor::Red, "there is no verdict".into()),
    };
    writeln!(out, "{}: {}", styler.apply_style(colour.on_default().bold(), report.verdict), to_printable(&summary))?;
    if let Some(reason) = reason.filter(|_| report.verdict == Verdict::Violated) {
        writeln!(out, "  there may be more, as {reason}")?;
    }
    properties::write_rows(out, report, styler)?;
    if report.states > 0 {
        writeln!(
            out,
            "  {}, {}, depth {}",
            format_count(report.states, "state"),
            format_count(report.transitions, "transition"),
            report.depth
        )?;
        if let Some(memory) = &report.memory {
            writeln!(out, "  {}", to_printable(&memory.describe(&report.source)))?;
        }
        write_reductions(out, report, styler)?;
        write_checkpoints(out, report)?;
        size::write_notes(out, report, styler)?;
        super::cluster::write_node_statistics(out, report)?;
    }
    Ok(())
}

fn write_checkpoints(out: &mut dyn Write, report: &Report) -> io::Result<()> {
    if let Some(states) = report.checkpoints.resumed {
        writeln!(out, "  resumed from a checkpoint of {}", format_count(states, "state"))?;
    }
    let Some((directory, states)) = report.checkpoints.saved.as_ref().filter(|_| report.stop.is_some()) else {
        return Ok(());
    };
    let directory = to_printable(&directory.display().to_string());
    writeln!(out, "  a checkpoint of {} is saved: continue with `--resume {directory}`", format_count(*states, "state"))
}

fn write_reductions(out: &mut dyn Write, report: &Report, styler: Styler) -> io::Result<()> {
    if !report.reductions.applied.is_empty() {
        writeln!(out, "  reductions: {}", report.reductions.applied.iter().format(", "))?;
    }
    // With a violation, omit the notes on source lines that limit a reduction: they are irrelevant to it.
    let is_relevant =
        |reduction_note: &&ReductionNote| reduction_note.span.is_none() || report.verdict != Verdict::Violated;
    report.reductions.notes.iter().filter(is_relevant).try_for_each(|reduction_note| {
        let location = reduction_note
            .span
            .map(|span| format!(" reduction is limited by line {}", report.source.locate_line(span)));
        let note = format!(
            "{}{}: {}",
            reduction_note.reduction,
            location.unwrap_or_default(),
            to_printable(&reduction_note.message)
        );
        writeln!(out, "  {}", styler.apply_style(DIM, note))
    })
}

pub(super) fn summarize_finding(source: &Source, finding: &Finding) -> String {
    let subject = match (&finding.property, finding.kind) {
        (Some(name), Kind::Invariant | Kind::Unreachable | Kind::Ltl | Kind::Ctl | Kind::Vacuous) => {
            format!("{} `{name}`", finding.kind)
        }
        (Some(name), Kind::Linearizability | Kind::LockFreedom) => format!("{} of `{name}`", finding.kind),
        (_, Kind::Deadlock | Kind::LocalDeadlock | Kind::NonTermination) => finding.kind.to_string(),
        (_, kind) => format!("{kind} at line {}", source.locate_line(finding.anchor)),
    };
    match &finding.counterexample {
        Some(Counterexample { steps, loop_start: Some(start), .. }) if *start < steps.len() => {
            format!("{subject} in a loop of {}, after {start}", format_count((steps.len() - start) as u64, "step"))
        }
        Some(counterexample) => format!("{subject} after {}", format_count(counterexample.steps.len() as u64, "step")),
        None => subject,
    }
}
