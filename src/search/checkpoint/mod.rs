//! Saves a breadth-first search at intervals, and resumes it.
//!
//! [`schema`] defines the file. A checkpoint whose description matches the current search is restored with the same
//! keys by [`states`]; any other is decoded by [`dictionary`] and imported by [`migration`].

mod description;
mod dictionary;
mod error;
mod file;
mod fixed_bugs;
mod identity;
mod manager;
mod migration;
mod observations;
mod packing;
mod predecessors;
mod saved_search;
pub(super) mod schema;
mod states;
mod translation;

use std::path::PathBuf;

pub(super) use self::description::compute_fingerprint;
pub(super) use self::error::CheckpointError;
pub use self::file::MAGIC as CHECKPOINT_MAGIC;
pub(super) use self::file::{CheckpointDirectory, Reader, Writer, create_private_directory};
pub use self::identity::Identity;
pub(super) use self::manager::{CheckpointManager, ResumeMode, run_with_checkpoints};
pub(super) use self::migration::Migration;
pub(super) use self::observations::decode_violations;
pub(super) use self::predecessors::{restore_predecessors, write_predecessors};
pub(super) use self::saved_search::SavedSearch;
pub(super) use self::states::{INCONSISTENT_COUNTS, restore_states, write_states};
use super::context::SearchContext;
use super::monitor::Observer;
use super::outcome::Outcome;
use crate::frontend::diagnostic::Diagnostic;

const LOCK_NAME: &str = "search";
pub(super) const FILE_NAME: &str = "search.checkpoint";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CheckpointStatus {
    /// The number of states that the search resumed with.
    pub resumed: Option<u64>,
    /// The directory and the state count of the latest checkpoint.
    pub saved: Option<(PathBuf, u64)>,
    /// Warnings about a migration, a restart, or the failure of the last save.
    pub warnings: Vec<Diagnostic>,
}

/// Calls `run` with a manager for the checkpoint directory of the options, if there is one.
pub(super) fn search_with_checkpoints(
    context: SearchContext,
    observer: &dyn Observer,
    get_identity: impl FnOnce() -> Result<Identity, Diagnostic>,
    run: impl FnOnce(Option<&CheckpointManager>) -> Result<Outcome, Diagnostic>,
) -> Result<(Outcome, CheckpointStatus), Diagnostic> {
    let options = context.options;
    let Some(path) = options.checkpoints.directory() else { return Ok((run(None)?, CheckpointStatus::default())) };
    let identity = &get_identity()?;
    let open_saved_search = || {
        let directory = options.checkpoints.find_resume_directory(FILE_NAME)?;
        directory.map(|directory| SavedSearch::open(directory, FILE_NAME, identity)).transpose()
    };
    // Validate the checkpoint first, since locking creates the directory. Reopen it under the lock, since another
    // process may have replaced it.
    open_saved_search()?;
    let directory = CheckpointDirectory::lock(path, LOCK_NAME)?;
    let saved = open_saved_search()?;
    run_with_checkpoints(context, observer, identity, directory, saved, run)
}
