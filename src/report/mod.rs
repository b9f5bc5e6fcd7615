//! What a check found, and the formats in which it is shown.

mod cluster;
pub(crate) mod codes;
pub mod coverage;
mod coverage_text;
pub(crate) mod diagnostics;
pub(crate) mod excerpt;
pub(crate) mod graph;
mod history;
pub mod html;
mod instrumentation;
pub mod json;
pub mod lcov;
pub mod profile;
pub mod properties;
pub mod sarif;
mod size;
pub(crate) mod step_text;
mod steps;
pub(crate) mod styling;
pub(crate) mod sweep;
pub mod text;
pub mod weak_memory;
pub(crate) mod wording;

use std::any::Any;
use std::sync::Arc;

use self::coverage::Coverage;
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::sema::model::{Model, ReplacedConstant};
use crate::frontend::source::{Source, Span};
use crate::ir::ReductionSummary;
use crate::ir::violation::{Kind, Violation};
use crate::report::profile::{Cause, Profile};
use crate::search::{CheckpointStatus, NodeStatistics, OmissionEstimate, Stop};
use crate::trail::timeline::StateTimeline;
use crate::trail::{Counterexample, TrailFile};

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Verdict {
    /// Every state was searched, and nothing is violated.
    Verified,
    /// The model compiles. Nothing was searched.
    WellFormed,
    Violated,
    /// The model, a plugin, a trail or the command line is wrong.
    Invalid,
    /// No violation was found, but the search stopped early.
    Incomplete,
    InternalError,
}

impl Verdict {
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Verified | Self::WellFormed => 0,
            Self::Violated => 1,
            Self::Invalid => 2,
            Self::Incomplete => 3,
            Self::InternalError => 4,
        }
    }
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    pub verdict: Verdict,
    /// The source that every span in this report refers to.
    pub source: Arc<Source>,
    pub states: u64,
    pub transitions: u64,
    pub depth: u64,
    /// Why some states were not searched. May also be set if the verdict is [`Verdict::Violated`].
    pub stop: Option<Stop>,
    pub checkpoints: CheckpointStatus,
    pub reductions: ReductionSummary,
    /// `None` under `sc`.
    pub memory: Option<weak_memory::MemorySummary>,
    /// Set with [`crate::search::Options::weaken`], if the model is verified.
    pub weakenings: Option<Vec<weak_memory::Weakening>>,
    pub checks_deadlock: bool,
    pub checks_races: bool,
    pub checks_local_deadlock: bool,
    pub checks_termination: bool,
    /// The properties that the search checked, in source order.
    pub properties: Vec<properties::PropertyRow>,
    /// The names of the properties that [`crate::search::Options::properties`] excluded.
    pub excluded_properties: Vec<String>,
    /// The names of the constraints, within which the verdict holds.
    pub constraints: Vec<String>,
    /// The spans of the excluded properties, and of the funs that may have no other caller.
    pub(crate) excluded_spans: Vec<Span>,
    /// For a cluster, each node's statistics, by rank.
    pub node_statistics: Vec<NodeStatistics>,
    /// Shortest trail first.
    pub violations: Vec<Finding>,
    /// A simulated execution without a violation. Its message gives the reason why it ended.
    pub run: Option<Finding>,
    pub diagnostics: Vec<Diagnostic>,
    /// The violations' trails, to save or to replay.
    pub trails: Option<TrailFile>,
    /// Set after an exhaustive search, and after any search with [`crate::search::Options::coverage`].
    pub coverage: Option<Coverage>,
    /// An estimate of the states that a lossy store omitted.
    pub loss: Option<OmissionEstimate>,
    /// Why the state space is probably large, if the verdict is [`Verdict::Incomplete`].
    pub causes: Vec<Cause>,
    /// Set with [`crate::search::Options::profile`].
    pub profile: Option<Profile>,
    /// Set if the command line named a file of settings.
    pub settings: Option<Settings>,
    /// With `--sweep`, a row for each value that was checked. The rest of the report is about the last.
    pub(crate) sweep: Vec<sweep::SweepRow>,
    pub(crate) replaced_constants: Vec<ReplacedConstant>,
    /// The options of the command, other than constants and outputs, each as it would be typed.
    pub(crate) flags: Vec<String>,
}

/// The options that a check ran with, from the file and from the flags.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Settings {
    pub file: String,
    pub values: serde_json::Map<String, serde_json::Value>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    pub kind: Kind,
    pub property: Option<String>,
    pub message: String,
    /// The action, guard or property, which gives the violation its line.
    pub anchor: Span,
    /// The failing expression, which may lie in a fun.
    pub span: Span,
    /// `None` for `unreachable`, which no single run shows.
    pub counterexample: Option<Counterexample>,
    /// Whether the violation is a fault in an atom of a temporal property.
    pub(crate) is_in_temporal_atom: bool,
    pub(crate) timeline: Option<Arc<StateTimeline>>,
}

impl Finding {
    pub(crate) fn new(violation: Violation, counterexample: Option<Counterexample>, model: &Model) -> Self {
        let Violation { kind, message, anchor, span, property } = violation;
        let checked_property = model.find_property(anchor);
        Self {
            kind: if kind == Kind::DataRace { Kind::Race } else { kind },
            property: property.or(checked_property).map(|id| model.properties[id].name.clone()),
            message,
            anchor,
            span,
            counterexample,
            is_in_temporal_atom: kind.is_expression_fault()
                && property.is_some_and(|id| model.properties[id].formula.is_some()),
            timeline: None,
        }
    }
}

impl Report {
    pub(crate) fn new(source: Arc<Source>, verdict: Verdict) -> Self {
        Self {
            verdict,
            source,
            states: 0,
            transitions: 0,
            depth: 0,
            stop: None,
            checkpoints: CheckpointStatus::default(),
            reductions: ReductionSummary::default(),
            memory: None,
            weakenings: None,
            checks_deadlock: false,
            checks_local_deadlock: false,
            checks_termination: false,
            properties: Vec::new(),
            excluded_properties: Vec::new(),
            constraints: Vec::new(),
            excluded_spans: Vec::new(),
            violations: Vec::new(),
            diagnostics: Vec::new(),
            trails: None,
            checks_races: false,
            node_statistics: Vec::new(),
            run: None,
            coverage: None,
            loss: None,
            causes: Vec::new(),
            profile: None,
            settings: None,
            sweep: Vec::new(),
            replaced_constants: Vec::new(),
            flags: Vec::new(),
        }
    }

    pub(crate) fn invalid(source: Arc<Source>, error: Diagnostic) -> Self {
        let mut report = Self::new(source, Verdict::Invalid);
        report.diagnostics.push(error);
        report
    }

    pub(crate) fn set_error(&mut self, verdict: Verdict, error: Diagnostic) {
        self.verdict = verdict;
        self.violations.clear();
        self.diagnostics.push(error);
    }

    /// Adds a violation, or an execution without one. In the latter case the report is incomplete with reason `stop`.
    pub(crate) fn add_finding(&mut self, finding: Finding, stop: Stop) {
        if finding.kind == Kind::None {
            self.run = Some(finding);
            self.set_incomplete(stop);
        } else {
            self.violations.push(finding);
            self.verdict = Verdict::Violated;
        }
    }

    pub(crate) fn set_incomplete(&mut self, stop: Stop) {
        self.stop = Some(stop);
        self.verdict = if self.violations.is_empty() { Verdict::Incomplete } else { Verdict::Violated };
    }

    pub(crate) fn set_internal_error(&mut self, reason: &str) {
        let error = Diagnostic::error("internal-error", format!("the checker failed: {reason}"));
        self.set_error(
            Verdict::InternalError,
            error.with_help("this says nothing about the model; please report it, with the model and the command"),
        );
    }

    pub(crate) fn record_panic(&mut self, panic: &(dyn Any + Send)) {
        let message = panic.downcast_ref::<&str>().copied().or(panic.downcast_ref::<String>().map(String::as_str));
        self.set_internal_error(message.unwrap_or("a thread panicked"));
    }
}
