//! The JSON of a trail file, and its conversions.
//!
//! This is a released format: every name here is frozen, and a change that an older `bir` would misread needs a new
//! version.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::num::{NonZeroU16, NonZeroU32};
use std::str::FromStr;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_with::{As, DisplayFromStr};

use super::file::{self, Choice, TrailFile, TrailStep};
use crate::frontend::promela::TranslationOptions;
use crate::frontend::sema::model::{Fairness, MemoryModel, MemorySettings};
use crate::frontend::source::Position;
use crate::ir::violation::Kind;

pub const FORMAT: &str = "bir-trail";
pub const VERSION: u64 = 1;

/// Read before the rest, whose structure depends on the version.
#[derive(Deserialize)]
pub struct Header {
    pub format: String,
    pub version: u64,
}

#[derive(Serialize, Deserialize)]
pub struct File {
    format: String,
    version: u64,
    model: String,
    defines: BTreeMap<String, String>,
    checks: Checks,
    plugins: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    imports: Vec<Import>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    promela: Option<Translation>,
    pub trails: Vec<Trail>,
}

#[derive(Serialize, Deserialize)]
struct Translation {
    merges_steps: bool,
    clears_variables: bool,
    separates_statements: bool,
    is_fair: bool,
    claims: Option<Vec<String>>,
}

impl From<TranslationOptions> for Translation {
    fn from(options: TranslationOptions) -> Self {
        let TranslationOptions { merges_steps, clears_variables, separates_statements, is_fair, claims } = options;
        Self { merges_steps, clears_variables, separates_statements, is_fair, claims }
    }
}

impl From<Translation> for TranslationOptions {
    fn from(
        Translation { merges_steps, clears_variables, separates_statements, is_fair, claims }: Translation,
    ) -> Self {
        Self { merges_steps, clears_variables, separates_statements, is_fair, claims }
    }
}

#[derive(Serialize, Deserialize)]
struct Import {
    path: String,
    sha256: String,
}

#[derive(Serialize, Deserialize)]
struct Checks {
    deadlock: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    races: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    memory: Option<Memory>,
}

#[derive(Serialize, Deserialize)]
struct Memory {
    /// As spelled in `--memory`.
    #[serde(with = "As::<DisplayFromStr>")]
    model: MemoryModel,
    max_buffer: NonZeroU16,
}

#[derive(Serialize, Deserialize)]
pub struct Trail {
    violation: Violation,
    /// Each is written `14:7` or `2`. A position in the first import is written `14:7@1`.
    #[serde(with = "As::<Vec<DisplayFromStr>>")]
    init: Vec<Choice>,
    /// Each is written `#0 12:5`, followed by its choices.
    #[serde(with = "As::<Vec<DisplayFromStr>>")]
    steps: Vec<TrailStep>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    loop_start: Option<usize>,
    /// As spelled in `--fairness`.
    #[serde(default, skip_serializing_if = "Option::is_none", with = "As::<Option<DisplayFromStr>>")]
    fairness: Option<Fairness>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    stuck: Vec<usize>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    remarks: Vec<Remark>,
}

#[derive(Serialize, Deserialize)]
struct Violation {
    /// As spelled in reports.
    #[serde(with = "As::<DisplayFromStr>")]
    kind: Kind,
    property: Option<String>,
    /// The 1-based index of an import.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    file: Option<NonZeroU32>,
    line: u32,
    column: u32,
    message: String,
}

#[derive(Serialize, Deserialize)]
struct Remark {
    after: Option<usize>,
    text: String,
}

impl From<&TrailFile> for File {
    fn from(file: &TrailFile) -> Self {
        let TrailFile { model, defines, checks, translation, plugins, imports, trails } = file.clone();
        let imports =
            imports.into_iter().map(|file::RecordedImport { path, sha256 }| Import { path, sha256 }).collect();
        let memory = checks.memory.map(|MemorySettings { model, max_buffer }| Memory { model, max_buffer });
        let checks = Checks { deadlock: checks.deadlock, races: checks.races, memory };
        let trails = trails.into_iter().map_into().collect();
        Self {
            format: FORMAT.into(),
            version: VERSION,
            model,
            defines,
            checks,
            plugins,
            imports,
            promela: translation.map(Into::into),
            trails,
        }
    }
}

impl From<File> for TrailFile {
    fn from(File { model, defines, checks, plugins, imports, promela, trails, .. }: File) -> Self {
        let imports =
            imports.into_iter().map(|Import { path, sha256 }| file::RecordedImport { path, sha256 }).collect();
        let memory = checks.memory.map(|Memory { model, max_buffer }| MemorySettings { model, max_buffer });
        let checks = file::Checks { deadlock: checks.deadlock, races: checks.races, memory };
        Self {
            model,
            defines,
            checks,
            translation: promela.map(Into::into),
            plugins,
            imports,
            trails: trails.into_iter().map_into().collect(),
        }
    }
}

impl From<file::Trail> for Trail {
    fn from(
        file::Trail { violation, init, steps, loop_start, fairness, deadlocked_threads: stuck, remarks }: file::Trail,
    ) -> Self {
        let file::RecordedViolation { kind, property, file, line, column, message } = violation;
        let violation = Violation { kind, property, file: NonZeroU32::new(file), line, column, message };
        let remarks = remarks.into_iter().map(|super::SubformulaNote { after, text }| Remark { after, text }).collect();
        Self { violation, init, steps, loop_start, fairness, stuck, remarks }
    }
}

impl From<Trail> for file::Trail {
    fn from(Trail { violation, init, steps, loop_start, fairness, stuck, remarks }: Trail) -> Self {
        let Violation { kind, property, file, line, column, message } = violation;
        let violation =
            file::RecordedViolation { kind, property, file: file.map_or(0, NonZeroU32::get), line, column, message };
        let remarks = remarks.into_iter().map(|Remark { after, text }| super::SubformulaNote { after, text }).collect();
        Self { violation, init, steps, loop_start, fairness, deadlocked_threads: stuck, remarks }
    }
}

impl Display for TrailStep {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "#{} {}", self.thread, Choice::Step(self.position))?;
        self.choices.iter().try_for_each(|choice| write!(f, " {choice}"))
    }
}

impl FromStr for TrailStep {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut words = text.split_whitespace();
        let thread = words.next().and_then(|word| word.strip_prefix('#')?.parse().ok());
        let (Some(thread), Some(Ok(Choice::Step(position)))) = (thread, words.next().map(str::parse)) else {
            return Err("expected a step such as \"#0 12:5\"");
        };
        Ok(Self { thread, position, choices: words.map(str::parse).collect::<Result<_, _>>()? })
    }
}

impl Display for Choice {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Step(Position { file: 0, line, column }) => write!(f, "{line}:{column}"),
            Self::Step(Position { file, line, column }) => write!(f, "{line}:{column}@{file}"),
            Self::Value(value) => write!(f, "{value}"),
        }
    }
}

impl FromStr for Choice {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse_number = |digits: &str| digits.parse().map_err(|_| "expected a choice such as \"2\" or \"14:7\"");
        Ok(match text.split_once(':') {
            Some((line, rest)) => {
                let (column, file) = rest.split_once('@').unwrap_or((rest, "0"));
                Self::Step(Position {
                    file: parse_number(file)?,
                    line: parse_number(line)?,
                    column: parse_number(column)?,
                })
            }
            None => Self::Value(parse_number(text)?),
        })
    }
}
