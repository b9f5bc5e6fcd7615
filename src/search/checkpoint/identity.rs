//! The model and settings that two runs must share for one to use the other's states.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::source::Source;

/// Excludes the workers, the engine and the limits. It is serialized only for the handshake of cluster nodes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    /// The model's text.
    pub(super) source: String,
    /// By category, as named in messages. Defaults are omitted, so that a later release can add settings.
    pub(super) settings: BTreeMap<String, BTreeSet<String>>,
}

impl Identity {
    /// The identity of `source` with the default settings.
    pub fn new(source: &Source) -> Self {
        Self { source: source.text.clone(), settings: BTreeMap::new() }
    }

    /// Adds non-default settings, spelled as on the command line. Checkpoints store `category` and `settings`
    /// verbatim, so neither may be reworded.
    pub fn with(mut self, category: &str, settings: impl IntoIterator<Item = String>) -> Self {
        for setting in settings {
            self.settings.entry(category.into()).or_default().insert(setting);
        }
        self
    }

    /// How `other` differs, as in "other constants: it has `-D C.N=3`, and this run has `-D C.N=4`".
    pub fn describe_difference(&self, other: &Self) -> Option<String> {
        if self.source != other.source {
            let line_pairs = self.source.split('\n').zip(other.source.split('\n'));
            let equal_line_count = line_pairs.take_while(|(line, other_line)| line == other_line).count();
            return Some(format!("another model: the texts differ from line {}", equal_line_count + 1));
        }
        let empty = BTreeSet::new();
        let differences = self.settings.keys().merge(other.settings.keys()).dedup().filter_map(|category| {
            let [current_settings, other_settings] =
                [self, other].map(|run| run.settings.get(category).unwrap_or(&empty));
            let format_difference = |settings: &BTreeSet<String>, excluded| {
                settings.difference(excluded).map(|setting| format!("`{setting}`")).join(", ")
            };
            let detail = match (
                format_difference(other_settings, current_settings),
                format_difference(current_settings, other_settings),
            ) {
                (other_settings, current_settings) if other_settings.is_empty() && current_settings.is_empty() => {
                    return None;
                }
                (other_settings, current_settings) if current_settings.is_empty() => {
                    format!("it has {other_settings}, and this run does not")
                }
                (other_settings, current_settings) if other_settings.is_empty() => {
                    format!("this run has {current_settings}, and it does not")
                }
                (other_settings, current_settings) => {
                    format!("it has {other_settings}, and this run has {current_settings}")
                }
            };
            let determiner = if category.ends_with('s') { "other" } else { "a different" };
            Some(format!("{determiner} {category}: {detail}"))
        });
        Some(differences.format("; and ").to_string()).filter(|text| !text.is_empty())
    }
}

pub fn make_mismatch_error(directory: &Path, difference: &str) -> Diagnostic {
    let message = format!("the checkpoint in `{}` was made with {difference}", directory.display());
    Diagnostic::error("checkpoint-mismatch", message)
        .with_help("resume it with its original model and settings, or search with another directory")
}
