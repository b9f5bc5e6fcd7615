//! The report for code scanning, as SARIF 2.1.0.

use std::io::{self, Write};
use std::path::{Component, Path, PathBuf};

use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::step_text::{self, StepSource};
use super::{Finding, Report, Verdict, codes, wording};
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::source::{Source, Span};
use crate::search::Stop;
use crate::trail::Counterexample;

const SCHEMA: &str = "https://json.schemastore.org/sarif-2.1.0.json";
const URI_ESCAPE_SET: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_').remove(b'~');
/// GitHub rejects a file in which one result exceeds either limit.
const MAX_FLOW_LOCATIONS: usize = 10_000;
const MAX_RELATED_LOCATIONS: usize = 1_000;

pub fn write(out: &mut dyn Write, report: &Report) -> io::Result<()> {
    let artifact = SarifArtifact::new(&report.source);
    let has_started = has_analysis_started(report);
    // A diagnostic without a location, such as a command-line error, is a notification and not a result.
    let (file_diagnostics, run_diagnostics): (Vec<_>, Vec<_>) =
        report.diagnostics.iter().partition(|diagnostic| has_started && !diagnostic.labels.is_empty());
    let results = (report.violations.iter().map(|finding| artifact.build_violation_result(finding)))
        .chain(file_diagnostics.into_iter().map(|diagnostic| artifact.build_diagnostic_result(diagnostic).into()))
        .chain(report.stop.map(|stop| artifact.build_stop_result(stop).into()))
        .collect_vec();
    let rules = results.iter().filter_map(|result| result.other_fields["ruleId"].as_str()).unique().map(build_rule);
    let notifications = run_diagnostics.into_iter().map(|diagnostic| artifact.build_notification(diagnostic));
    let mut properties = json!({
        "verdict": report.verdict.to_string(),
        "states": report.states,
        "transitions": report.transitions,
        "depth": report.depth,
    });
    if let Some(settings) = &report.settings {
        properties["settings"] = json!(settings.values);
    }
    let other_fields = json!({
        "tool": { "driver": { "name": "bir", "version": env!("CARGO_PKG_VERSION"), "rules": rules.collect_vec() } },
        "invocations": [{
            "executionSuccessful": matches!(report.verdict, Verdict::Verified | Verdict::WellFormed | Verdict::Violated),
            "exitCode": report.verdict.exit_code(),
            "toolExecutionNotifications": notifications.collect_vec(),
        }],
        "columnKind": "unicodeCodePoints",
        "properties": properties,
    });
    // An empty array would say that the model was analysed and is clean (3.14.23).
    let results = has_started.then_some(results);
    serde_json::to_writer(
        &mut *out,
        &SarifLog { schema: SCHEMA, version: "2.1.0", runs: [SarifRun { other_fields, results }] },
    )?;
    writeln!(out)
}

/// An `invalid` report has analysed the model only if an error lies in it, and not in the command line or the settings.
fn has_analysis_started(report: &Report) -> bool {
    let is_model_error = |diagnostic: &Diagnostic| {
        diagnostic.is_error()
            && !diagnostic.labels.is_empty()
            && !matches!(diagnostic.code, "invalid-setting" | "unknown-setting")
    };
    report.verdict != Verdict::Invalid || report.diagnostics.iter().any(is_model_error)
}

fn get_rule_summary(code: &str) -> String {
    codes::find_entry(code).map_or(code.into(), |entry| entry.get_summary())
}

/// GitHub requires both descriptions and the help text.
fn build_rule(code: &str) -> Value {
    let summary = get_rule_summary(code);
    let details = codes::find_entry(code).map(|entry| entry.get_details()).unwrap_or_default();
    json!({
        "id": code,
        "shortDescription": build_message(&summary),
        "fullDescription": build_message(&summary),
        "help": build_message(&format!("{code}: {summary}{details}")),
    })
}

/// A URI reference without `.`, `..` or empty segments (3.10.2). A relative `path` stays relative if it lies in the
/// working directory, which is how code scanning finds a repository's file.
fn build_uri(path: &Path) -> String {
    let has_parent_segment = path.components().contains(&Component::ParentDir);
    let resolved = if has_parent_segment { resolve_parent_segments(path) } else { path.into() };
    let mut segments = resolved.components().filter_map(|component| match component {
        Component::Normal(name) => Some(utf8_percent_encode(&name.to_string_lossy(), URI_ESCAPE_SET).to_string()),
        Component::Prefix(prefix) => Some(prefix.as_os_str().to_string_lossy().trim_start_matches(r"\\?\").into()),
        Component::RootDir | Component::CurDir | Component::ParentDir => None,
    });
    format!("{}{}", if resolved.is_absolute() { "file:///" } else { "" }, segments.join("/"))
}

fn resolve_parent_segments(path: &Path) -> PathBuf {
    let working_directory = Path::new(".").canonicalize().unwrap_or_default();
    let mut resolved = working_directory.clone();
    for component in path.components() {
        if component == Component::ParentDir {
            // After a symbolic link, `..` is the parent of its target. The name of a `Source` need not exist.
            resolved = resolved.canonicalize().unwrap_or(resolved);
            resolved.pop();
        } else {
            resolved.push(component);
        }
    }
    match resolved.strip_prefix(working_directory) {
        Ok(relative) if path.is_relative() => relative.into(),
        _ => resolved,
    }
}

/// The log is typed down to a trail's steps so that they can be streamed: as a `Value`, each would take kilobytes.
#[derive(Serialize)]
struct SarifLog<'a> {
    #[serde(rename = "$schema")]
    schema: &'a str,
    version: &'a str,
    runs: [SarifRun<'a>; 1],
}

#[derive(Serialize)]
struct SarifRun<'a> {
    #[serde(flatten)]
    other_fields: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    results: Option<Vec<SarifResult<'a>>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct SarifResult<'a> {
    #[serde(flatten)]
    other_fields: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    code_flows: Option<[CodeFlow<'a>; 1]>,
}

impl From<Value> for SarifResult<'_> {
    fn from(other_fields: Value) -> Self {
        Self { other_fields, code_flows: None }
    }
}

/// All threads share one flow, since viewers display flows separately, which would hide the interleaving.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct CodeFlow<'a> {
    thread_flows: [ThreadFlow<'a>; 1],
}

#[derive(Serialize)]
struct ThreadFlow<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<Value>,
    locations: StepSerializer<'a>,
}

struct StepSerializer<'a> {
    artifact: &'a SarifArtifact<'a>,
    counterexample: &'a Counterexample,
}

impl Serialize for StepSerializer<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.artifact.build_flow_locations(self.counterexample))
    }
}

struct SarifArtifact<'a> {
    source: &'a Source,
    /// One for each file of `source`.
    uris: Vec<String>,
}

impl<'a> SarifArtifact<'a> {
    fn new(source: &'a Source) -> Self {
        Self {
            source,
            uris: source.files().iter().map(|file| build_uri(Path::new(source.get_path(file.span)))).collect(),
        }
    }

    fn build_location(&self, span: Span, text: &str) -> Value {
        let (start, end) = (self.source.get_position(span), self.source.get_position(Span { start: span.end, ..span }));
        let region = json!({ "startLine": start.line, "startColumn": start.column, "endLine": end.line, "endColumn": end.column });
        let mut location = json!({ "physicalLocation": { "artifactLocation": { "uri": self.uris[start.file as usize] }, "region": region } });
        if !text.is_empty() {
            location["message"] = build_message(text);
        }
        location
    }

    fn build_result(&self, code: &str, level: &str, text: &str, span: Span) -> Value {
        // GitHub rejects an empty message, which `assert false: "";` has.
        let text = if text.trim().is_empty() { &get_rule_summary(code) } else { text };
        json!({ "ruleId": code, "level": level, "message": build_message(text), "locations": [self.build_location(span, "")] })
    }

    fn build_diagnostic_result(&self, diagnostic: &Diagnostic) -> Value {
        let mut result = self.build_result(
            diagnostic.code,
            diagnostic.severity.into(),
            &format_with_help(diagnostic),
            diagnostic.labels[0].span,
        );
        let related = diagnostic.labels[1..].iter().map(|label| self.build_location(label.span, &label.text));
        result["relatedLocations"] = related.unique().take(MAX_RELATED_LOCATIONS).collect();
        result
    }

    fn build_notification(&self, diagnostic: &Diagnostic) -> Value {
        json!({
            "descriptor": { "id": diagnostic.code },
            "level": <&str>::from(diagnostic.severity),
            "message": build_message(&format_with_help(diagnostic)),
            "locations": diagnostic.labels.iter().take(1).map(|label| self.build_location(label.span, "")).collect_vec(),
        })
    }

    /// A warning for an incomplete search, which would otherwise look like a clean result.
    fn build_stop_result(&self, stop: Stop) -> Value {
        let (code, reason) = wording::describe_stop(stop);
        let span = if let Stop::LimitExceeded(exceeded) = stop { exceeded.span } else { Span::default() };
        self.build_result(code, "warning", &format!("not every state was searched: {reason}"), span)
    }

    fn build_violation_result(&'a self, finding: &'a Finding) -> SarifResult<'a> {
        let counterexample =
            finding.counterexample.as_ref().filter(|counterexample| !counterexample.changes.is_empty());
        SarifResult {
            other_fields: self.build_result(finding.kind.into(), "error", &finding.message, finding.anchor),
            code_flows: counterexample
                .map(|counterexample| [CodeFlow { thread_flows: [self.build_thread_flow(counterexample)] }]),
        }
    }

    fn build_thread_flow(&'a self, counterexample: &'a Counterexample) -> ThreadFlow<'a> {
        let step_count = counterexample.steps.len();
        let shown_count = counterexample.changes.len().min(MAX_FLOW_LOCATIONS);
        let omission = (shown_count < step_count).then(|| {
            build_message(&format!("{} of {step_count} steps are omitted from the middle", step_count - shown_count))
        });
        ThreadFlow { message: omission, locations: StepSerializer { artifact: self, counterexample } }
    }

    /// The locations of the steps that are not folded. Above [`MAX_FLOW_LOCATIONS`], only the first and last ones.
    fn build_flow_locations(&self, counterexample: &Counterexample) -> impl Iterator<Item = Value> {
        let head = counterexample.changes.iter().take(MAX_FLOW_LOCATIONS / 2);
        let tail_start =
            counterexample.changes.len().saturating_sub(MAX_FLOW_LOCATIONS / 2).max(MAX_FLOW_LOCATIONS / 2);
        head.chain(counterexample.changes.iter().skip(tail_start)).map(|(&index, changes)| {
            let step = &counterexample.steps[index];
            let effects = step_text::describe_step(self.source, step, changes).join("; ");
            let text = if effects.is_empty() { step.thread.to_string() } else { format!("{}: {effects}", step.thread) };
            json!({ "executionOrder": index + 1, "location": self.build_location(StepSource::new(step.span, changes).get_span(), &text) })
        })
    }
}

fn format_with_help(diagnostic: &Diagnostic) -> String {
    [&diagnostic.message].into_iter().chain(&diagnostic.help).join("\n")
}

/// In SARIF, `[text](target)` is a link and `{0}` a placeholder.
fn build_message(text: &str) -> Value {
    json!({ "text": text.replace("](", "] (").replace('{', "{{").replace('}', "}}") })
}
