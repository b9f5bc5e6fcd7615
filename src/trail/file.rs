//! The content of a trail file. [`super::schema`] defines its format.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::{self, Write};

use itertools::Itertools;
use rustc_hash::FxHashMap;
use sha2::{Digest, Sha256};

use super::SubformulaNote;
use super::schema::{self, FORMAT, VERSION};
use crate::engine::execution::{Execution, LivenessEvidence, SubformulaValue};
use crate::engine::interpreter::{self, TransitionLabel};
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::promela::TranslationOptions;
use crate::frontend::sema::model::{Fairness, MemorySettings, Model};
use crate::frontend::source::{Line, Position, Source, SourceFile, Span};
use crate::ir::violation::{Kind, Violation};

/// All that `bir replay` needs besides the model and its plugins.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TrailFile {
    /// The system's name.
    pub model: String,
    pub defines: BTreeMap<String, String>,
    pub checks: Checks,
    /// How a Promela model was translated.
    pub translation: Option<TranslationOptions>,
    /// The extensions that the model uses and that are not built in. Names only: a trail never loads code.
    pub plugins: Vec<String>,
    /// The files that the model imported, in the order of [`Source::files`].
    pub imports: Vec<RecordedImport>,
    pub trails: Vec<Trail>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RecordedImport {
    /// Relative to the directory of the model.
    pub path: String,
    /// Of its text, in hexadecimal.
    pub sha256: String,
}

impl RecordedImport {
    pub(crate) fn from_source(source: &Source) -> Vec<Self> {
        let record = |file: &SourceFile| Self {
            path: file.relative_path.clone(),
            sha256: format!("{:02x}", Sha256::digest(source.slice(file.span)).iter().format("")),
        };
        source.files()[1..].iter().map(record).collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Checks {
    pub deadlock: bool,
    pub races: bool,
    /// `None` under `sc`.
    pub memory: Option<MemorySettings>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trail {
    pub violation: RecordedViolation,
    pub(super) init: Vec<Choice>,
    pub(super) steps: Vec<TrailStep>,
    /// For a lasso: the number of steps before its loop.
    pub loop_start: Option<usize>,
    /// The value of `--fairness`.
    pub fairness: Option<Fairness>,
    /// For a local deadlock: the indices of its threads.
    pub deadlocked_threads: Vec<usize>,
    pub(super) remarks: Vec<SubformulaNote>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RecordedViolation {
    pub kind: Kind,
    pub property: Option<String>,
    /// 0 for the model's own file, and otherwise one more than an index into [`TrailFile::imports`].
    pub file: u32,
    pub line: u32,
    pub column: u32,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct TrailStep {
    pub thread: usize,
    pub position: Position,
    pub choices: Box<[Choice]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Choice {
    Step(Position),
    Value(u32),
}

impl TrailFile {
    pub fn write(&self, mut output: impl Write) -> io::Result<()> {
        serde_json::to_writer_pretty(&mut output, &schema::File::from(self))?;
        writeln!(output)
    }

    pub fn parse(text: &str) -> Result<Self, Diagnostic> {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let make_error = |reason: &dyn Display| {
            Diagnostic::error("damaged-trail", format!("the file is not a valid trail file: {reason}"))
                .with_help("`bir check` writes a new one")
        };
        let header: schema::Header = serde_json::from_str(text).map_err(|error| make_error(&error))?;
        if header.format != FORMAT {
            return Err(make_error(&format_args!("its format is not `{FORMAT}`")));
        }
        if header.version != VERSION {
            let message = format!("the trail has version {}, and this `bir` reads version {VERSION}", header.version);
            return Err(Diagnostic::error("trail-version", message)
                .with_help("replay it with the `bir` that wrote it, or check the model again"));
        }
        let file: schema::File = serde_json::from_str(text).map_err(|error| make_error(&error))?;
        if file.trails.is_empty() { Err(make_error(&"it holds no trail")) } else { Ok(file.into()) }
    }
}

pub(super) static EMPTY_TRAIL: Trail = Trail {
    violation: RecordedViolation {
        kind: Kind::None,
        property: None,
        file: 0,
        line: 1,
        column: 1,
        message: String::new(),
    },
    init: Vec::new(),
    steps: Vec::new(),
    loop_start: None,
    fairness: None,
    deadlocked_threads: Vec::new(),
    remarks: Vec::new(),
};

impl Trail {
    /// The kind and position of the failure of the last step, or of `init`. `None` for a property or a state violation.
    pub(super) fn get_expected_failure(&self) -> Option<(Kind, Position)> {
        let RecordedViolation { kind, ref property, file, line, column, .. } = self.violation;
        (property.is_none() && !kind.is_state_violation()).then_some((kind, Position { file, line, column }))
    }

    pub fn new(execution: Execution, violation: &Violation, model: &Model, source: &Source) -> Self {
        let mut positions = PositionCache::new(source);
        let init = positions.convert_choices(&execution.init_label).collect();
        let steps = execution.steps.into_iter().map(|step| TrailStep {
            thread: step.thread,
            position: positions.get_position(step.label.span),
            choices: positions.convert_choices(&step.label).collect(),
        });
        let Position { file, line, column } = source.get_position(violation.anchor);
        let property = violation.property.map(|id| model.properties[id].name.clone());
        let violation = RecordedViolation {
            kind: violation.kind,
            property,
            file,
            line,
            column,
            message: violation.message.clone(),
        };
        let LivenessEvidence { loop_start, fairness, subformula_values, blocked_threads: deadlocked_threads } =
            execution.evidence;
        let remarks =
            subformula_values.into_iter().map(|SubformulaValue { step_index: after, span, holds, bindings }| {
                let formula = source.slice(span).split_whitespace().join(" ");
                let separator = if bindings.is_empty() { "" } else { " for " };
                SubformulaNote { after, text: format!("`{formula}` is {holds}{separator}{bindings}") }
            });
        Self {
            violation,
            init,
            steps: steps.collect(),
            loop_start,
            fairness,
            deadlocked_threads,
            remarks: remarks.collect(),
        }
    }
}

/// Formats a recorded `position` for a message. The model may no longer have its file.
pub(super) fn format_position(source: &Source, Position { file, line, column }: Position) -> String {
    let import = source.files().get(file as usize).map_or("an imported file", |file| &file.relative_path);
    format!("line {}, column {column}", Line { import: (file > 0).then_some(import), number: line })
}

/// Memoizes the line and column of each span, since a long trail repeats a few spans many times.
pub(super) struct PositionCache<'a> {
    pub source: &'a Source,
    positions: FxHashMap<u32, Position>,
}

impl<'a> PositionCache<'a> {
    pub fn new(source: &'a Source) -> Self {
        Self { source, positions: FxHashMap::default() }
    }

    pub fn get_position(&mut self, span: Span) -> Position {
        *self.positions.entry(span.start).or_insert_with(|| self.source.get_position(span))
    }

    pub fn convert_choices(&mut self, label: &TransitionLabel) -> impl Iterator<Item = Choice> {
        label.choices.iter().map(|choice| match *choice {
            interpreter::Choice::Step(span) => Choice::Step(self.get_position(span)),
            interpreter::Choice::Value(value) => Choice::Value(value),
        })
    }
}
