//! Opens a checkpoint of any version, and reads the records that precede its states.

use std::path::Path;

use super::dictionary::Dictionary;
use super::error::CheckpointError;
use super::file::Reader;
use super::identity::{Identity, make_mismatch_error};
use super::schema::version_1::{self, ColumnNumbers};
use super::schema::{Description, Header, Progress};
use crate::frontend::diagnostic::Diagnostic;
use crate::state::portable::DecodeError;

/// A checkpoint that belongs to the model and the settings of this run.
pub struct SavedSearch {
    pub fixed_bugs: Vec<String>,
    pub description: Description,
    pub progress: Progress,
    /// Positioned at the dictionary.
    pub reader: Reader,
    column_numbers: Option<ColumnNumbers>,
}

impl SavedSearch {
    pub fn open(directory: &Path, file_name: &str, identity: &Identity) -> Result<Self, Diagnostic> {
        let to_diagnostic = |error: CheckpointError| error.to_diagnostic(directory);
        let mut reader = Reader::open(directory, file_name).map_err(to_diagnostic)?;
        let Header { source, settings, fixed_bugs, .. } =
            reader.read_versioned_json::<version_1::Header, _>().map_err(to_diagnostic)?;
        if let Some(difference) = identity.describe_difference(&Identity { source, settings }) {
            return Err(make_mismatch_error(directory, &difference));
        }
        Self::read(reader, fixed_bugs).map_err(to_diagnostic)
    }

    fn read(mut reader: Reader, fixed_bugs: Vec<String>) -> Result<Self, CheckpointError> {
        const INVALID_SCHEMA: DecodeError = DecodeError("its description of states has an index out of range");
        let (description, column_numbers): (Description, _) = if reader.version() == 1 {
            let (metadata, program) = reader.read_json()?;
            let converted = version_1::convert_description(&metadata, &program, &reader.read_json()?);
            let (description, column_numbers) = converted.ok_or(INVALID_SCHEMA)?;
            (description, Some(column_numbers))
        } else {
            (reader.read_json()?, None)
        };
        if !description.states.is_consistent() {
            return Err(INVALID_SCHEMA.into());
        }
        let progress = reader.read_versioned_json::<version_1::Progress, _>()?;
        DecodeError::ensure(has_valid_counts(&progress, reader.remaining_bytes()), "its counts are out of range")?;
        Ok(Self { fixed_bugs, description, progress, reader, column_numbers })
    }

    pub fn read_dictionary(&mut self) -> Result<Dictionary, CheckpointError> {
        Dictionary::read(&mut self.reader, &self.description.states, self.column_numbers.as_ref())
    }
}

/// Each state takes at least one of the `remaining_bytes` of the file.
fn has_valid_counts(progress: &Progress, remaining_bytes: u64) -> bool {
    const MAX_COUNT: u64 = 1 << 54;
    let Progress { state_count, next_state, ref observations, .. } = *progress;
    let node_dead_end = progress.node.as_ref().and_then(|node| node.first_dead_end).map(|(_, state)| state);
    let first_dead_ends = [observations.first_dead_end, node_dead_end];
    let mut event_counts =
        observations.site_counts.iter().chain([&observations.dead_end_count, &observations.cut_off_count]);
    state_count <= remaining_bytes
        && (1..=state_count + 1).contains(&next_state)
        && progress.level_end <= state_count + 1
        && progress.transition_count.max(progress.level).max(progress.depth) < MAX_COUNT
        && event_counts.all(|count| count.unsigned_abs() < MAX_COUNT)
        && first_dead_ends.into_iter().flatten().all(|state| state < next_state)
        // The expansion of `next_state` may have been interrupted after it found a violation.
        && progress.violations.iter().all(|violation| violation.state <= next_state.min(state_count))
}
