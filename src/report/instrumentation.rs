//! Results of instrumentation: races and coverage in the JSON report, and races in the text report.

use serde_json::{Value, json};

use super::coverage::{Coverage, SiteCoverage};
use super::json::get_import_path;
use super::wording::format_list;
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::source::{Position, Source, Span};
use crate::trail::{Race, RacingAccess};

fn get_access_verb(access: &RacingAccess) -> &'static str {
    if access.is_write { "write" } else { "read" }
}

/// Adds a label for each access of `race` to `error`.
pub fn label_race(error: Diagnostic, race: &Race) -> Diagnostic {
    let [first, second] = &race.accesses;
    if let Some(steps) = first.step.zip(second.step) {
        let label_access = |error: Diagnostic, (access, step): (&RacingAccess, usize)| {
            error.with_label(access.span, format!("{} {}s in step {step}", access.thread, get_access_verb(access)))
        };
        return [(first, steps.0), (second, steps.1)].into_iter().fold(error, label_access);
    }
    if first.span == second.span && first.is_write == second.is_write {
        return error
            .with_label(first.span, format!("{} and {} can both write here next", first.thread, second.thread));
    }
    let add_access_label = |error: Diagnostic, access: &RacingAccess| {
        error.with_label(access.span, format!("{} can {} here next", access.thread, get_access_verb(access)))
    };
    race.accesses.iter().fold(error, add_access_label)
}

/// Describes `access`. The text follows the thread's name.
pub fn describe_racing_access(source: &Source, race: &Race, access: &RacingAccess) -> String {
    let atomically = if access.is_atomic { " atomically" } else { "" };
    let held_locks = if access.held_locks.is_empty() { "no lock".into() } else { format_list(&access.held_locks) };
    let context = access.step.map_or(format!("; holds {held_locks}"), |step| format!(", in step {step}"));
    format!(
        "{}s {}{atomically} at line {}{context}",
        get_access_verb(access),
        race.variable,
        source.locate_line(access.span)
    )
}

pub fn build_race_object(source: &Source, race: &Race) -> Value {
    let build_access = |access: &RacingAccess| {
        let position = source.get_position(access.span);
        let mut object = json!({
            "thread": access.thread,
            "access": get_access_verb(access),
            "line": position.line,
            "column": position.column,
            "atomic": access.is_atomic,
            "holds": access.held_locks,
        });
        if let Some(path) = get_import_path(source, access.span) {
            object["file"] = path.into();
        }
        if let Some(step) = access.step {
            object["step"] = step.into();
        }
        object
    };
    let mut object = json!({ "place": race.variable, "accesses": race.accesses.each_ref().map(build_access) });
    if let Some(cause) = &race.cause {
        object["cause"] = cause.as_str().into();
    }
    object
}

#[derive(serde::Serialize)]
pub struct CoverageObject<T> {
    exhaustive: bool,
    unreached: Vec<SiteObject>,
    counts: Option<Vec<SiteObject>>,
    dead_ends: u64,
    dead_end_trail: Option<T>,
    cut_off_states: u64,
}

#[derive(serde::Serialize)]
struct SiteObject {
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<String>,
    kind: crate::ir::SiteKind,
    line: u32,
    column: u32,
    end_line: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    count: Option<u64>,
}

impl<T> CoverageObject<T> {
    pub fn new(source: &Source, coverage: &Coverage, dead_end_trail: Option<T>) -> Self {
        Self {
            exhaustive: coverage.is_exhaustive,
            unreached: build_site_objects(source, coverage.unreached_sites()),
            counts: coverage.has_counts.then(|| build_site_objects(source, &coverage.sites)),
            dead_ends: coverage.dead_ends,
            dead_end_trail,
            cut_off_states: coverage.cut_off_states,
        }
    }
}

/// `sites` must be in source order. Columns are computed incrementally, since a line may have thousands of sites.
fn build_site_objects<'c>(source: &Source, sites: impl IntoIterator<Item = &'c SiteCoverage>) -> Vec<SiteObject> {
    let mut start = 0;
    let mut position = Position { file: 0, line: 1, column: 1 };
    let build_site = |&SiteCoverage { kind, span, count, .. }: &SiteCoverage| {
        let between = Span { start: std::mem::replace(&mut start, span.start), end: span.start };
        position = if source.get_text_line(span) == source.get_text_line(between) {
            Position { column: position.column + source.slice(between).chars().count() as u32, ..position }
        } else {
            source.get_position(span)
        };
        SiteObject {
            kind,
            file: get_import_path(source, span).map(String::from),
            line: position.line,
            column: position.column,
            end_line: source.get_line(Span { start: span.end, ..span }),
            count,
        }
    };
    sites.into_iter().map(build_site).collect()
}
