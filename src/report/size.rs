//! Reports on the size of a state space: a lossy store's omission estimate, the likely causes, and the profile.

use std::io::{self, Write};

use indicatif::HumanCount;
use serde::Serialize;

use super::Report;
use super::excerpt::extract_excerpt;
use super::json::get_import_path;
use super::styling::{DIM, Styler};
use super::wording::{format_count, to_printable};
use crate::frontend::source::{Source, Span};
use crate::report::profile::{Cause, PartKind, Profile, StatePart, Symptom};
use crate::search::{OmissionEstimate, Stop};

const MAX_ROWS: usize = 12;

/// The omission estimate, which is reported only for a search that has a stop reason.
fn get_omission_estimate(report: &Report) -> Option<OmissionEstimate> {
    report.loss.filter(|_| report.stop.is_some())
}

fn describe_part(StatePart { kind, name, .. }: &StatePart) -> String {
    match kind {
        PartKind::Variable | PartKind::Field | PartKind::Elements => format!("`{name}`"),
        PartKind::Lock => format!("the lock `{name}`"),
        PartKind::Objects => format!("the objects reachable from `{name}`"),
        PartKind::Locations => format!("the locations of `{name}`"),
    }
}

fn describe_cause(Cause { part, symptom, max_observed }: &Cause) -> String {
    let name = &part.name;
    let description = describe_part(part);
    let max_observed = HumanCount(*max_observed);
    match symptom {
        Symptom::Objects => {
            format!("the number of objects reachable from `{name}` keeps growing ({max_observed} in a sampled run)")
        }
        Symptom::Threads => {
            format!("the number of running `{name}` threads keeps growing ({max_observed} in a sampled run)")
        }
        Symptom::Calls => format!("the recursion depth of `{name}` keeps growing ({max_observed} in a sampled run)"),
        Symptom::Elements => {
            format!("the length of {description} keeps growing ({max_observed} elements in a sampled run)")
        }
        Symptom::Content => format!("the content of {description} keeps growing"),
        Symptom::Rises => format!("{description} keeps growing (to {max_observed} in a sampled run)"),
        Symptom::Falls => format!("{description} keeps decreasing (to -{max_observed} in a sampled run)"),
        Symptom::Variety => {
            format!("no unbounded growth was detected; the part with the most distinct values is {description}")
        }
    }
}

/// Writes the omission estimate and the likely causes, which follow the state counts.
pub fn write_notes(out: &mut dyn Write, report: &Report, styler: Styler) -> io::Result<()> {
    if let Some(loss) = get_omission_estimate(report) {
        let probability = loss.probability();
        let expected_missed = loss.expected_states;
        let estimate = match probability {
            0.0 => "0".into(),
            ..0.001 => format!("about {probability:.1e}"),
            ..0.99 => format!("about {:.1}%", 100.0 * probability),
            _ => format!(
                "over 99% (about {}, and any reachable only through them)",
                format_count(expected_missed.round() as u64, "state")
            ),
        };
        writeln!(out, "  chance of a missed state: {estimate}")?;
    }
    for cause in &report.causes {
        let line_suffix = cause.part.span.map(|span| format!(", at line {}", report.source.locate_line(span)));
        writeln!(out, "  likely cause{}: {}", line_suffix.unwrap_or_default(), to_printable(&describe_cause(cause)))?;
    }
    if report.profile.is_none()
        && matches!(report.stop, Some(Stop::Time(_) | Stop::Memory(_)))
        && !report.causes.is_empty()
    {
        writeln!(out, "  {}", styler.apply_style(DIM, "`--profile` ranks what makes the state space large"))?;
    }
    Ok(())
}

pub fn write_profile(out: &mut dyn Write, source: &Source, profile: &Profile, styler: Styler) -> io::Result<()> {
    let format_line = |span: Option<Span>| span.map(|span| source.locate_line(span).to_string()).unwrap_or_default();
    let scope = if profile.is_exhaustive { "all" } else { "the first" };
    writeln!(out, "profile of {scope} {}", format_count(profile.states, "state"))?;
    let parts = profile.parts.iter().map(|factor| {
        [
            format!("×{:.1}", factor.factor),
            HumanCount(factor.values).to_string(),
            format_line(factor.part.span),
            describe_part(&factor.part),
        ]
    });
    write_table(out, ["factor", "values", "line", "part of the state"], parts, styler)?;
    let choices = profile.choices.iter().map(|choice| {
        let text = choice.span.map_or("which thread moves".into(), |span| extract_excerpt(source, span));
        [
            format!("{:.1}%", 100.0 * choice.share),
            HumanCount(choice.max_branching).to_string(),
            format_line(choice.span),
            text,
        ]
    });
    write_table(out, ["share", "ways", "line", "choice"], choices, styler)?;
    writeln!(out)
}

fn write_table(
    out: &mut dyn Write,
    headers: [&str; 4],
    rows: impl ExactSizeIterator<Item = [String; 4]>,
    styler: Styler,
) -> io::Result<()> {
    let format_row =
        |[first, second, line, text]: [&str; 4]| format!("{first:>10}  {second:>9}  {line:>5}  {}", to_printable(text));
    let row_count = rows.len();
    if row_count > 0 {
        writeln!(out, "\n{}", styler.apply_style(DIM, format_row(headers)))?;
    }
    rows.take(MAX_ROWS).try_for_each(|cells| writeln!(out, "{}", format_row(cells.each_ref().map(String::as_str))))?;
    if row_count > MAX_ROWS {
        writeln!(out, "{}", format_row(["", "", "", &format!("… and {} more", row_count - MAX_ROWS)]))
    } else {
        Ok(())
    }
}

/// The size fields of the JSON report. Empty fields are omitted.
#[derive(Serialize)]
pub struct SizeObject<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    missed: Option<MissedObject>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    likely_causes: Vec<CauseObject<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    profile: Option<ProfileObject<'a>>,
}

#[derive(Serialize)]
struct MissedObject {
    chance: f64,
    expected_states: f64,
}

#[derive(Serialize)]
struct PartObject<'a> {
    name: &'a str,
    kind: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<&'a str>,
    line: Option<u32>,
}

#[derive(Serialize)]
struct CauseObject<'a> {
    #[serde(flatten)]
    part: PartObject<'a>,
    symptom: &'static str,
    message: String,
}

#[derive(Serialize)]
struct ProfileObject<'a> {
    states: u64,
    whole: bool,
    parts: Vec<PartFactorObject<'a>>,
    choices: Vec<ChoiceObject<'a>>,
}

#[derive(Serialize)]
struct PartFactorObject<'a> {
    #[serde(flatten)]
    part: PartObject<'a>,
    factor: f64,
    values: u64,
}

#[derive(Serialize)]
struct ChoiceObject<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<&'a str>,
    line: Option<u32>,
    share: f64,
    ways: u64,
}

impl<'a> SizeObject<'a> {
    pub fn new(report: &'a Report) -> Self {
        let get_line = |span: Option<Span>| span.map(|span| report.source.get_line(span));
        let get_file = |span: Option<Span>| get_import_path(&report.source, span?);
        let to_part_object = |part: &'a StatePart| PartObject {
            name: &part.name,
            kind: part.kind.into(),
            file: get_file(part.span),
            line: get_line(part.span),
        };
        let to_cause_object = |entry: &'a Cause| CauseObject {
            part: to_part_object(&entry.part),
            symptom: entry.symptom.into(),
            message: describe_cause(entry),
        };
        Self {
            missed: get_omission_estimate(report)
                .map(|loss| MissedObject { chance: loss.probability(), expected_states: loss.expected_states }),
            likely_causes: report.causes.iter().map(to_cause_object).collect(),
            profile: report.profile.as_ref().map(|Profile { states, is_exhaustive, parts, choices }| ProfileObject {
                states: *states,
                whole: *is_exhaustive,
                parts: parts
                    .iter()
                    .map(|part_factor| PartFactorObject {
                        part: to_part_object(&part_factor.part),
                        factor: part_factor.factor,
                        values: part_factor.values,
                    })
                    .collect(),
                choices: choices
                    .iter()
                    .map(|choice| ChoiceObject {
                        file: get_file(choice.span),
                        line: get_line(choice.span),
                        share: choice.share,
                        ways: choice.max_branching,
                    })
                    .collect(),
            }),
        }
    }
}
