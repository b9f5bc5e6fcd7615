//! The JSON data embedded in the page. `script/data.d.ts` declares the same types.

use std::io;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use serde::Serialize;

use super::history::HistoryData;
use super::timeline::TimelineData;
use crate::frontend::source::Language;
use crate::frontend::source::{Source, Span};
use crate::frontend::{promela, syntax};
use crate::ir::SiteKind;
use crate::ir::violation::Kind;
use crate::report::step_text::StepSource;
use crate::report::styling::Styler;
use crate::report::{Finding, Report, coverage_text, text, wording};
use crate::trail::{Race, ThreadStatus, WaitReason};

/// Interns the spans that the page refers to by index.
#[derive(Default)]
pub struct SpanTable(IndexSet<StepSource, FxBuildHasher>);

impl SpanTable {
    pub fn intern_span(&mut self, span: Span) -> usize {
        self.intern_step_source(StepSource::Statement(span))
    }

    pub fn intern_step_source(&mut self, shown: StepSource) -> usize {
        self.0.insert_full(shown).0
    }
}

#[derive(Serialize)]
pub struct PageData<'a> {
    summary: String,
    /// Errors and warnings, as a terminal shows them.
    diagnostics: String,
    /// For each replaced constant: the span of its expression, its value, and its `-D` argument unless an import
    /// replaces it.
    constants: Vec<(usize, &'a str, Option<&'a str>)>,
    flags: &'a [String],
    lines: Vec<Vec<Token<'a>>>,
    /// The first line and the path of each imported file.
    imports: Vec<(u32, &'a str)>,
    findings: Vec<FindingData<'a>>,
    properties: Vec<PropertyData<'a>>,
    coverage: Option<CoverageData>,
    spans: Vec<SpanData>,
}

/// Its offset, its highlight class and its text.
type Token<'a> = (usize, &'static str, &'a str);

#[derive(Serialize)]
struct SpanData {
    start: u32,
    end: u32,
    /// In `lines`, which continues with the imported files.
    line: u32,
    /// The line as it is shown.
    label: String,
    excerpt: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct FindingData<'a> {
    title: String,
    is_violation: bool,
    message: &'a str,
    /// `None` for a violation of a whole state, which the threads' spans locate instead.
    span: Option<usize>,
    values: Vec<String>,
    threads: Vec<ThreadData<'a>>,
    /// Notes on subformulas, each with the first step after which it applies and the words for when it does.
    remarks: Vec<(usize, String, &'a str)>,
    loop_start: Option<usize>,
    race: Option<RaceData<'a>>,
    history: Option<HistoryData<'a>>,
    timeline: Option<TimelineData<'a>>,
}

#[derive(Serialize)]
struct ThreadData<'a> {
    name: &'a str,
    span: Option<usize>,
    status: String,
    awaits: &'a [WaitReason],
}

#[derive(Serialize)]
struct RaceData<'a> {
    variable: &'a str,
    accesses: [AccessData<'a>; 2],
    cause: Option<&'a str>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct AccessData<'a> {
    thread: &'a str,
    span: usize,
    writes: bool,
    is_atomic: bool,
    holds: &'a [String],
    step: Option<usize>,
}

#[derive(Serialize)]
struct PropertyData<'a> {
    name: &'a str,
    kind: String,
    status: String,
    span: usize,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct CoverageData {
    is_exhaustive: bool,
    has_counts: bool,
    sites: Vec<SiteData>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct SiteData {
    kind: SiteKind,
    span: usize,
    is_reached: bool,
    count: Option<u64>,
}

impl<'a> PageData<'a> {
    pub fn new(report: &'a Report) -> io::Result<Self> {
        let source = &*report.source;
        let mut spans = SpanTable::default();
        let mut summary = Vec::new();
        let mut diagnostics = Vec::new();
        text::write_summary(&mut summary, report, Styler(false))?;
        coverage_text::write_summary(&mut summary, report, Styler(false))?;
        text::write_diagnostics(&mut diagnostics, report, false)?;
        let findings = report
            .violations
            .iter()
            .chain(&report.run)
            .map(|finding| FindingData::new(finding, source, &mut spans))
            .collect();
        let coverage = report.coverage.as_ref().map(|coverage| CoverageData {
            is_exhaustive: coverage.is_exhaustive,
            has_counts: coverage.has_counts,
            sites: (coverage.sites.iter())
                .map(|site| SiteData {
                    kind: site.kind,
                    span: spans.intern_span(site.span),
                    is_reached: site.is_reached,
                    count: site.count,
                })
                .collect(),
        });
        let properties = report.properties.iter().map(|property| PropertyData {
            name: &property.name,
            kind: property.kind.to_string(),
            status: property.status.to_string(),
            span: spans.intern_span(property.span),
        });
        let properties = properties.collect();
        let constants = report
            .replaced_constants
            .iter()
            .map(|constant| (spans.intern_span(constant.span), &*constant.value, constant.define.as_deref()));
        let constants = constants.collect();
        let spans = spans.0.into_iter().map(|shown| {
            let span @ Span { start, end } = shown.get_span();
            SpanData {
                start,
                end,
                line: source.get_text_line(span),
                label: source.locate_line(span).to_string(),
                excerpt: shown.extract_text(source),
            }
        });
        let [summary, diagnostics] = [summary, diagnostics].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Ok(Self {
            summary,
            diagnostics,
            constants,
            flags: &report.flags,
            lines: tokenize_lines(source),
            imports: source.files()[1..].iter().map(|file| (source.get_text_line(file.span), &*file.path)).collect(),
            findings,
            properties,
            coverage,
            spans: spans.collect(),
        })
    }
}

fn tokenize_lines(source: &Source) -> Vec<Vec<Token<'_>>> {
    let mut lines = vec![Vec::new()];
    let segments = match source.language {
        Language::Bir => syntax::highlight_text(&source.text),
        Language::Promela => promela::highlight_text(&source.text),
    };
    for (span, highlight_class) in segments {
        let mut offset = span.start as usize;
        for (index, text) in source.slice(span).split('\n').enumerate() {
            if index > 0 {
                lines.push(Vec::new());
            }
            let line = lines.last_mut().expect("there is a first line");
            if !text.is_empty() {
                line.push((offset, highlight_class.into(), text));
            }
            offset += text.len() + 1;
        }
    }
    lines.pop_if(|line| line.is_empty());
    lines
}

impl<'a> FindingData<'a> {
    fn new(finding: &'a Finding, source: &Source, spans: &mut SpanTable) -> Self {
        let counterexample = finding.counterexample.as_ref();
        let race = counterexample
            .and_then(|counterexample| counterexample.race.as_ref())
            .map(|race| RaceData::new(race, spans));
        let statuses = counterexample.iter().flat_map(|counterexample| &counterexample.threads);
        let threads: Vec<_> = statuses.map(|status| ThreadData::new(status, source, spans)).collect();
        let has_span = !finding.kind.is_state_violation();
        let values = counterexample.into_iter().flat_map(wording::describe_failure_values);
        let loop_start = counterexample.and_then(|counterexample| counterexample.loop_start);
        let remarks = counterexample.into_iter().flat_map(|counterexample| &counterexample.remarks).map(|remark| {
            (remark.after.or(loop_start).unwrap_or(0), wording::describe_note_scope(remark), &*remark.text)
        });
        Self {
            title: text::summarize_finding(source, finding),
            is_violation: finding.kind != Kind::None,
            message: &finding.message,
            span: has_span.then(|| spans.intern_span(finding.span)),
            values: values.collect(),
            threads,
            remarks: remarks.collect(),
            loop_start,
            race,
            history: counterexample.and_then(|counterexample| counterexample.history.as_ref()).map(HistoryData::new),
            timeline: finding
                .timeline
                .as_ref()
                .zip(counterexample)
                .map(|(timeline, counterexample)| TimelineData::new(timeline, counterexample, source, spans)),
        }
    }
}

impl<'a> ThreadData<'a> {
    fn new(status: &'a ThreadStatus, source: &Source, spans: &mut SpanTable) -> Self {
        Self {
            name: &status.thread,
            span: status.span.map(|span| spans.intern_span(span)),
            status: text::describe_thread_status(source, status),
            awaits: &status.wait_reasons,
        }
    }
}

impl<'a> RaceData<'a> {
    fn new(race: &'a Race, spans: &mut SpanTable) -> Self {
        let accesses = race.accesses.each_ref().map(|access| AccessData {
            thread: &access.thread,
            span: spans.intern_span(access.span),
            writes: access.is_write,
            is_atomic: access.is_atomic,
            holds: &access.held_locks,
            step: access.step,
        });
        Self { variable: &race.variable, accesses, cause: race.cause.as_deref() }
    }
}
