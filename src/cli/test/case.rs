//! A test case: a model whose header comments state the expected result.

use std::fmt::{self, Display};

use clap::{ArgAction, Args, Command, FromArgMatches};
use itertools::Itertools;

use super::header::{HeaderEntry, HeaderKey, read_header};
use super::named_case::{NamedCase, Subject, read_named_cases};
use crate::cli::arguments::CheckArguments;
use crate::cli::matches::{is_given, is_path, to_usage_diagnostic};
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::source::{Source, Span};
use crate::frontend::syntax::{join_with_conjunction, quote, suggest_name};
use crate::ir::Reductions;
use crate::ir::violation::Kind;
use crate::report::text;
use crate::search::Options;
use crate::trail::TrailFile;
use crate::{Checker, Report, Verdict};

const VERDICTS: [Verdict; 5] =
    [Verdict::Verified, Verdict::Violated, Verdict::Invalid, Verdict::Incomplete, Verdict::WellFormed];
/// The `--help` headings whose flags are allowed in `// flags:`.
const ALLOWED_HEADINGS: [&str; 2] = ["Checks", "Search"];

/// A field of the report for which a header can state an expected value.
#[derive(Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumIter, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub(super) enum ReportField {
    Verdict,
    Kind,
    Line,
    States,
    Steps,
}

pub struct Case {
    /// The name in a `// case` line. `None` for the case that `// expect:` states.
    pub name: Option<String>,
    source: Source,
    expected: Vec<(ReportField, String)>,
    subject: Option<Subject>,
    flags: CheckArguments,
}

/// A difference between the report and the expected result.
pub struct Mismatch {
    pub message: String,
    pub report: Box<Report>,
}

impl ReportField {
    /// The count depends on reductions, so it is stated for the full state graph.
    fn needs_full_graph(self) -> bool {
        matches!(self, Self::States | Self::Steps)
    }

    /// The header key of this field.
    pub fn key(self) -> &'static str {
        if self == Self::Verdict { "expect" } else { self.into() }
    }

    /// The value in the canonical form that [`Self::get_actual_value`] returns.
    pub fn parse_value(self, value: &str) -> Result<String, String> {
        match self {
            Self::Verdict => {
                let verdicts = VERDICTS.map(|verdict| verdict.to_string());
                let matching_verdict = verdicts.iter().find(|&verdict| verdict == value).cloned();
                matching_verdict.ok_or_else(|| match suggest_name(value, verdicts.iter().map(String::as_str)) {
                    Some(hint) => hint,
                    None => {
                        format!("expected {}", join_with_conjunction(&verdicts.map(|verdict| quote(&verdict)), "or"))
                    }
                })
            }
            Self::Kind => {
                value.parse::<Kind>().map(|kind| kind.to_string()).map_err(|_| "unknown violation kind".into())
            }
            Self::Line | Self::States | Self::Steps => {
                value.parse::<u64>().map(|number| number.to_string()).map_err(|_| "expected only digits".into())
            }
        }
    }

    fn get_actual_value(self, report: &Report) -> Option<String> {
        let violation = report.violations.first();
        Some(match self {
            Self::Verdict => report.verdict.to_string(),
            Self::Kind => violation?.kind.to_string(),
            Self::Line => {
                let error = report.diagnostics.iter().find(|diagnostic| diagnostic.is_error());
                let span = violation.map(|violation| violation.anchor).or_else(|| Some(error?.labels.first()?.span));
                report.source.get_line(span?).to_string()
            }
            Self::States => report.states.to_string(),
            Self::Steps => {
                violation?.counterexample.as_ref().map_or(0, |counterexample| counterexample.steps.len()).to_string()
            }
        })
    }
}

impl Case {
    /// The case of `// expect:`, if there is one, and then the named cases.
    pub fn parse_all(source: &Source) -> Result<Vec<Self>, Diagnostic> {
        let named_cases = read_named_cases(source)?;
        let named_spans = named_cases.iter().map(|case| case.span).collect_vec();
        let mut cases = Vec::from_iter(Self::from_entries(source, read_header(source, &named_spans)?)?);
        for NamedCase { name, span, arguments, expected, subject } in named_cases {
            let flags = parse_flags(arguments).map_err(|error| error.with_label(span, "in these flags"))?;
            cases.push(Self { name: Some(name), source: source.clone(), expected, subject, flags });
        }
        Ok(cases)
    }

    /// `None` if the header states no expectation.
    fn from_entries(source: &Source, entries: Vec<HeaderEntry>) -> Result<Option<Self>, Diagnostic> {
        let Some(first_span) = entries.first().map(|entry| entry.span) else { return Ok(None) };
        let mut expected = Vec::new();
        let mut arguments = Vec::new();
        let mut arguments_span = Span::default();
        for HeaderEntry { key, value, span } in entries {
            let create_expectation_error = |reason: String| {
                Diagnostic::error("invalid-expectation", format!("cannot read `// {}:`", key.name()))
                    .with_label(span, reason)
            };
            match key {
                HeaderKey::Field(field) => {
                    expected.push((field, field.parse_value(&value).map_err(create_expectation_error)?))
                }
                HeaderKey::Flags => {
                    arguments = shlex::split(&value)
                        .ok_or_else(|| create_expectation_error("a quote is never closed".into()))?;
                    arguments_span = span;
                }
            }
        }
        if expected.iter().all(|&(field, _)| field != ReportField::Verdict) {
            let error = Diagnostic::error("invalid-expectation", "the model does not say which verdict it expects");
            return Err(error
                .with_label(first_span, "this requires an `// expect:` line")
                .with_help("add a line such as `// expect: verified`"));
        }
        expected.sort_by_key(|&(field, _)| field as u8);
        let flags = parse_flags(arguments).map_err(|error| error.with_label(arguments_span, "in these flags"))?;
        Ok(Some(Self { name: None, source: source.clone(), expected, subject: None, flags }))
    }

    /// A checker with the constants and options of the header's flags.
    /// They take precedence over those that `configure` sets.
    pub fn create_checker(&self, configure: impl FnOnce(Checker) -> Checker) -> Checker {
        self.flags.configure_checker(configure(Checker::new(self.source.clone())))
    }

    pub fn to_options(&self) -> Options {
        self.flags.to_options()
    }

    /// Whether the header states a count of the unreduced state graph.
    pub fn needs_full_graph(&self) -> bool {
        self.expected.iter().any(|&(field, _)| field.needs_full_graph())
    }

    /// Checks the model, compares the report with the header, and replays the trails.
    pub fn run(&self, checker: Checker, options: Options) -> Result<Report, Mismatch> {
        let is_unreduced = options.reductions == Reductions::NONE;
        let checker = checker.options(options);
        let report = if self.flags.syntax_only { checker.validate() } else { checker.check() };
        for (field, expected) in self.expected.iter().filter(|(field, _)| is_unreduced || !field.needs_full_graph()) {
            let actual = field.get_actual_value(&report);
            if actual.as_ref() != Some(expected) {
                let message = format!("{field}: expected {expected}, found {}", actual.as_deref().unwrap_or("none"));
                return Err(Mismatch { message, report: Box::new(report) });
            }
        }
        if let Some(message) = self.subject.as_ref().and_then(|subject| subject.describe_mismatch(&report)) {
            return Err(Mismatch { message, report: Box::new(report) });
        }
        verify_replay(&checker, report)
    }
}

/// Parses `// flags:`. Rejects flags that could load code, write files or access the network.
pub(super) fn parse_flags(arguments: Vec<String>) -> Result<CheckArguments, Diagnostic> {
    let mut command = CheckArguments::augment_args(Command::new("check")).args_override_self(true);
    let command_line = ["check", "-"].map(String::from).into_iter().chain(arguments.iter().cloned());
    let to_diagnostic = |error: clap::Error| {
        if error.use_stderr() {
            Diagnostic { code: "invalid-expectation", ..to_usage_diagnostic(&error) }
        } else {
            Diagnostic::error("invalid-expectation", "a model cannot ask for help")
        }
    };
    let matches = command.try_get_matches_from_mut(command_line).map_err(to_diagnostic)?;
    let given_arguments = command.get_arguments().filter(|argument| is_given(&matches, argument));
    for (flag, argument) in given_arguments.filter_map(|argument| Some((argument.get_long()?, argument))) {
        let is_allowed = argument.get_help_heading().is_some_and(|heading| ALLOWED_HEADINGS.contains(&heading));
        if !matches!(flag, "define" | "syntax-only") && (!is_allowed || is_path(argument)) {
            let error = Diagnostic::error("invalid-expectation", format!("a model cannot ask for `--{flag}`"));
            return Err(error.with_help("it may use `-D`, and the options for checks and the search that name no file"));
        }
        let occurrences = arguments.iter().filter(|word| word.split('=').next() == Some(&format!("--{flag}")));
        if matches!(argument.get_action(), ArgAction::Set) && occurrences.count() > 1 {
            return Err(Diagnostic::error("invalid-expectation", format!("`--{flag}` is given twice")));
        }
    }
    let flags = CheckArguments::from_arg_matches(&matches).map_err(to_diagnostic)?;
    if let Some(name) = flags.constants.defines.iter().map(|(name, _)| name).duplicates().next() {
        return Err(Diagnostic::error("invalid-expectation", format!("`-D {name}` is given twice")));
    }
    flags.exploration_flags.validate().map(|()| flags)
}

/// Replaying the serialized trail file must reproduce the counterexamples.
fn verify_replay(checker: &Checker, report: Report) -> Result<Report, Mismatch> {
    let violations_with_trails =
        report.violations.iter().filter(|violation| violation.counterexample.is_some()).collect_vec();
    if violations_with_trails.is_empty() {
        return Ok(report);
    }
    let mut trail_bytes = Vec::new();
    let write_result = report.trails.as_ref().and_then(|trails| trails.write(&mut trail_bytes).ok());
    let Some(file) = write_result.and_then(|()| TrailFile::parse(&String::from_utf8_lossy(&trail_bytes)).ok()) else {
        return Err(Mismatch { message: "the trail cannot be saved and read again".into(), report: Box::new(report) });
    };
    let replayed = checker.replay(&file);
    if replayed.verdict == Verdict::Violated && replayed.violations.iter().eq(violations_with_trails) {
        Ok(report)
    } else {
        Err(Mismatch { message: "the replay of the trail differs".into(), report: Box::new(replayed) })
    }
}

impl Display for Mismatch {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}\n\n{}", self.message, text::to_string(&self.report, false))
    }
}
