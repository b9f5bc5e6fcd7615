//! The JSON report: one object for every verdict.

use std::io::{self, Write};
use std::path::Path;

use serde::{Serialize, Serializer};

use super::cluster::ClusterObject;
use super::instrumentation::{CoverageObject, build_race_object};
use super::properties::Status;
use super::size::SizeObject;
use super::weak_memory::{LineObject, MemoryObject, Weakening, WeakeningResult};
use super::{Finding, Report, Settings, wording};
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::source::{Source, Span};
use crate::search::Stop;
use crate::trail::{
    Change, Changes, Counterexample, History, StepInput, SubformulaNote, VariableValue, WaitReason, is_zero,
};

/// `trail_path` is the file in which the trails were saved.
pub fn write(out: &mut dyn Write, report: &Report, trail_path: Option<&Path>) -> io::Result<()> {
    let source = &*report.source;
    let (reason, explanation) = report.stop.map(wording::describe_stop).unzip();
    let object = ReportObject {
        verdict: report.verdict.to_string(),
        states: report.states,
        transitions: report.transitions,
        depth: report.depth,
        reason,
        reason_message: explanation,
        reason_file: if let Some(Stop::LimitExceeded(exceeded)) = report.stop {
            get_import_path(source, exceeded.span)
        } else {
            None
        },
        reason_line: if let Some(Stop::LimitExceeded(exceeded)) = report.stop {
            Some(source.get_line(exceeded.span))
        } else {
            None
        },
        reductions: report.reductions.applied.iter().map(ToString::to_string).collect(),
        reduction_obstacles: report
            .reductions
            .notes
            .iter()
            .map(|note| ObstacleObject {
                reduction: note.reduction.to_string(),
                message: &note.message,
                file: note.span.and_then(|span| get_import_path(source, span)),
                line: note.span.map(|span| source.get_line(span)),
            })
            .collect(),
        memory: report.memory.as_ref().map(|memory| memory.to_object(source)),
        weakenings: report
            .weakenings
            .as_ref()
            .map(|list| list.iter().map(|it| WeakeningObject::new(source, it)).collect()),
        properties: (report.properties.iter())
            .map(|property| PropertyObject {
                name: &property.name,
                kind: property.kind.to_string(),
                file: get_import_path(source, property.span),
                line: source.get_line(property.span),
                status: property.status,
                witness: property.witness.as_ref().map(|counterexample| TrailObject::new(source, counterexample)),
            })
            .collect(),
        properties_left_out: &report.excluded_properties,
        constraints: &report.constraints,
        violations: report.violations.iter().map(|finding| ViolationObject::new(source, finding)).collect(),
        run: report.run.as_ref().and_then(|run| Some(TrailObject::new(source, run.counterexample.as_ref()?))),
        diagnostics: report.diagnostics.iter().map(|diagnostic| DiagnosticObject::new(source, diagnostic)).collect(),
        coverage: report.coverage.as_ref().map(|coverage| {
            CoverageObject::new(
                source,
                coverage,
                coverage.dead_end.as_ref().map(|counterexample| TrailObject::new(source, counterexample)),
            )
        }),
        resumed_states: report.checkpoints.resumed,
        checkpoint: (report.checkpoints.saved.as_ref())
            .map(|(directory, states)| CheckpointObject { folder: directory.display().to_string(), states: *states }),
        cluster: ClusterObject::new(report),
        trail_file: trail_path.map(|path| path.display().to_string()),
        size: SizeObject::new(report),
        settings: report.settings.as_ref(),
        sweep: &report.sweep,
    };
    serde_json::to_writer(&mut *out, &object)?;
    writeln!(out)
}

/// The `file` that accompanies a `line` in an imported file.
pub(super) fn get_import_path(source: &Source, span: Span) -> Option<&str> {
    source.find_import(span).map(|file| &*file.path)
}

#[derive(Serialize)]
struct ReportObject<'a> {
    verdict: String,
    states: u64,
    transitions: u64,
    depth: u64,
    reason: Option<&'static str>,
    reason_message: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason_file: Option<&'a str>,
    reason_line: Option<u32>,
    reductions: Vec<String>,
    reduction_obstacles: Vec<ObstacleObject<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    memory: Option<MemoryObject<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    weakenings: Option<Vec<WeakeningObject<'a>>>,
    properties: Vec<PropertyObject<'a>>,
    properties_left_out: &'a [String],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    constraints: &'a [String],
    violations: Vec<ViolationObject<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    run: Option<TrailObject<'a>>,
    diagnostics: Vec<DiagnosticObject<'a>>,
    coverage: Option<CoverageObject<TrailObject<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    resumed_states: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    checkpoint: Option<CheckpointObject>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cluster: Option<ClusterObject<'a>>,
    trail_file: Option<String>,
    #[serde(flatten)]
    size: SizeObject<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    settings: Option<&'a Settings>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    sweep: &'a [super::sweep::SweepRow],
}

#[derive(Serialize)]
struct WeakeningObject<'a> {
    #[serde(flatten)]
    line: LineObject<'a>,
    column: u32,
    on_failure: bool,
    order: String,
    weaker_order: Option<String>,
    status: &'static str,
    reason: Option<&'static str>,
    violation: Option<ViolationObject<'a>>,
}

impl<'a> WeakeningObject<'a> {
    fn new(source: &'a Source, weakening: &'a Weakening) -> Self {
        let (violation, reason) = match &weakening.result {
            WeakeningResult::Needed(finding) => (Some(ViolationObject::new(source, finding)), None),
            WeakeningResult::Removable => (None, None),
            &WeakeningResult::Undecided(stop) => (None, Some(wording::describe_stop(stop).0)),
        };
        Self {
            line: LineObject::new(source, weakening.span),
            column: source.get_position(weakening.span).column,
            on_failure: weakening.is_failure_order,
            order: weakening.order.to_string(),
            weaker_order: weakening.weaker_order.map(|order| order.to_string()),
            status: (&weakening.result).into(),
            reason,
            violation,
        }
    }
}

#[derive(Serialize)]
struct CheckpointObject {
    folder: String,
    states: u64,
}

#[derive(Serialize)]
struct PropertyObject<'a> {
    name: &'a str,
    kind: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<&'a str>,
    line: u32,
    status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    witness: Option<TrailObject<'a>>,
}

#[derive(Serialize)]
struct ObstacleObject<'a> {
    reduction: String,
    message: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<&'a str>,
    line: Option<u32>,
}

#[derive(Serialize)]
struct DiagnosticObject<'a> {
    severity: &'static str,
    code: &'a str,
    message: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<&'a str>,
    line: Option<u32>,
    column: Option<u32>,
    help: Option<&'a str>,
}

impl<'a> DiagnosticObject<'a> {
    fn new(source: &'a Source, diagnostic: &'a Diagnostic) -> Self {
        let (line, column) = diagnostic
            .labels
            .first()
            .map(|label| source.get_position(label.span))
            .map(|position| (position.line, position.column))
            .unzip();
        Self {
            severity: diagnostic.severity.into(),
            code: diagnostic.code,
            message: &diagnostic.message,
            file: diagnostic.labels.first().and_then(|label| get_import_path(source, label.span)),
            line,
            column,
            help: diagnostic.help.as_deref(),
        }
    }
}

#[derive(Serialize)]
struct ViolationObject<'a> {
    kind: &'static str,
    property: Option<&'a str>,
    message: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<&'a str>,
    line: u32,
    column: u32,
    values: &'a [VariableValue],
    #[serde(skip_serializing_if = "is_zero")]
    values_omitted: usize,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    remarks: &'a [SubformulaNote],
    threads: Vec<ThreadObject<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    race: Option<serde_json::Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    history: Option<&'a History>,
    trail: Option<TrailObject<'a>>,
}

#[derive(Serialize)]
struct ThreadObject<'a> {
    thread: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<&'a str>,
    line: Option<u32>,
    holds: &'a [String],
    awaits: &'a [WaitReason],
    #[serde(skip_serializing_if = "Option::is_none")]
    fate: Option<String>,
}

#[derive(Serialize)]
struct TrailObject<'a> {
    init: Option<ChangesObject<'a>>,
    steps: StepSerializer<'a>,
    loop_start: Option<usize>,
}

impl<'a> TrailObject<'a> {
    fn new(source: &'a Source, counterexample: &'a Counterexample) -> Self {
        let init = counterexample.init.as_ref().map(|(_, changes)| changes.into());
        Self { init, steps: StepSerializer { source, counterexample }, loop_start: counterexample.loop_start }
    }
}

impl<'a> ViolationObject<'a> {
    fn new(source: &'a Source, finding: &'a Finding) -> Self {
        let counterexample = finding.counterexample.as_ref();
        let position = source.get_position(finding.anchor);
        let threads =
            counterexample.iter().flat_map(|counterexample| &counterexample.threads).map(|status| ThreadObject {
                thread: &status.thread,
                file: status.span.and_then(|span| get_import_path(source, span)),
                line: status.span.map(|span| source.get_line(span)),
                holds: &status.held_locks,
                awaits: &status.wait_reasons,
                fate: status.loop_behavior.map(|behavior| behavior.to_string()),
            });
        Self {
            kind: finding.kind.into(),
            property: finding.property.as_deref(),
            message: &finding.message,
            file: get_import_path(source, finding.anchor),
            line: position.line,
            column: position.column,
            values: counterexample.map_or(&[], |counterexample| &counterexample.values),
            values_omitted: counterexample.map_or(0, |counterexample| counterexample.omitted_value_count),
            remarks: counterexample.map_or(&[], |counterexample| &counterexample.remarks),
            threads: threads.collect(),
            race: counterexample
                .and_then(|counterexample| counterexample.race.as_ref())
                .map(|race| build_race_object(source, race)),
            history: counterexample.and_then(|counterexample| counterexample.history.as_ref()),
            trail: counterexample.map(|counterexample| TrailObject::new(source, counterexample)),
        }
    }
}

/// Serializes the steps as a stream, since there may be millions.
struct StepSerializer<'a> {
    source: &'a Source,
    counterexample: &'a Counterexample,
}

#[derive(Serialize)]
struct StepObject<'a> {
    thread: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<&'a str>,
    line: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    torn_at_file: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    torn_at_line: Option<u32>,
    #[serde(flatten)]
    changes: Option<ChangesObject<'a>>,
}

#[derive(Serialize)]
struct ChangesObject<'a> {
    changes: &'a [Change],
    #[serde(skip_serializing_if = "is_zero")]
    changes_omitted: usize,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    inputs: &'a [StepInput],
    #[serde(skip_serializing_if = "is_zero")]
    inputs_omitted: usize,
}

impl<'a> From<&'a Changes> for ChangesObject<'a> {
    fn from(changes: &'a Changes) -> Self {
        Self {
            changes: &changes.listed,
            changes_omitted: changes.omitted_count,
            inputs: &changes.inputs,
            inputs_omitted: changes.omitted_input_count,
        }
    }
}

impl Serialize for StepSerializer<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.counterexample.steps.iter().enumerate().map(|(index, step)| StepObject {
            thread: &step.thread,
            file: get_import_path(self.source, step.span),
            line: self.source.get_line(step.span),
            torn_at_file: step.torn_at.and_then(|span| get_import_path(self.source, span)),
            torn_at_line: step.torn_at.map(|span| self.source.get_line(span)),
            changes: self.counterexample.changes.get(&index).map(Into::into),
        }))
    }
}
