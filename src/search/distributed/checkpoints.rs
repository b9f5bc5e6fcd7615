//! A cluster's checkpoint is one file for each node, all saved between the same two rounds.
//!
//! Their names share an id. Older files are removed only once every node has saved, so whenever the nodes are killed,
//! some id has a file on all of them.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::communicator::{Communicator, with_communicator};
use super::{JoinError, LostNode};
use crate::frontend::diagnostic::Diagnostic;
use crate::search::checkpoint::{
    CheckpointDirectory, CheckpointManager, CheckpointStatus, Identity, SavedSearch, run_with_checkpoints,
};
use crate::search::context::SearchContext;
use crate::search::options::Checkpoints;
use crate::search::{Observer, Outcome};

/// Serialized only for messages between nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct CheckpointId {
    /// Starts at 1, for the checkpoint that holds only the initial states.
    sequence: u64,
    /// Distinguishes the files of different searches.
    nonce: u32,
}

impl CheckpointId {
    pub fn generate_next(previous: Option<Self>) -> Self {
        Self { sequence: previous.map_or(1, |id| id.sequence.saturating_add(1)), nonce: fastrand::u32(..) }
    }

    pub fn to_file_name(self, rank: usize) -> String {
        format!("rank-{rank}.{}-{:08x}.checkpoint", self.sequence, self.nonce)
    }

    fn from_file_name(file_name: &str, rank: usize) -> Option<Self> {
        let (sequence, nonce) = file_name.split('.').nth(1)?.split_once('-')?;
        let id = Self { sequence: sequence.parse().ok()?, nonce: u32::from_str_radix(nonce, 16).ok()? };
        (id.to_file_name(rank) == file_name).then_some(id)
    }
}

fn list_file_names(directory: &Path) -> impl Iterator<Item = String> {
    fs::read_dir(directory).into_iter().flatten().filter_map(|entry| entry.ok()?.file_name().into_string().ok())
}

fn list_ids(directory: &Path, rank: usize) -> BTreeSet<CheckpointId> {
    list_file_names(directory).filter_map(|name| CheckpointId::from_file_name(&name, rank)).collect()
}

/// Removes the temporary files of `rank`, and its checkpoints for which `is_obsolete` holds.
pub fn remove_files(directory: &Path, rank: usize, is_obsolete: impl Fn(CheckpointId) -> bool) {
    let parse_id = |name: &str| CheckpointId::from_file_name(name, rank);
    for name in list_file_names(directory) {
        if name.strip_suffix(".draft").and_then(parse_id).is_some() || parse_id(&name).is_some_and(&is_obsolete) {
            _ = fs::remove_file(directory.join(name));
        }
    }
}

impl Communicator {
    /// Every node's value, or the error of the lowest rank that has one.
    pub fn all_gather_results<T: Serialize + DeserializeOwned>(
        &mut self,
        local_result: Result<T, Diagnostic>,
    ) -> Result<Result<Vec<T>, Diagnostic>, LostNode> {
        let results =
            self.all_gather(&local_result.map_err(|error| (error.code.to_owned(), error.message, error.help)))?;
        let add_rank = |(rank, result): (usize, Result<T, (String, String, _)>)| {
            result.map_err(|(code, message, help)| Diagnostic {
                help,
                ..Diagnostic::error(code.leak(), format!("rank {rank}: {message}"))
            })
        };
        Ok(results.into_iter().enumerate().map(add_rank).collect())
    }
}

/// Calls `run`. A resumed search starts from the latest checkpoint that all nodes have.
pub(super) fn run(
    context: SearchContext,
    observer: &dyn Observer,
    identity: Identity,
    run: impl FnOnce(Option<&CheckpointManager>) -> Result<Outcome, Diagnostic>,
) -> Result<(Outcome, CheckpointStatus), JoinError> {
    let options = &context.options.checkpoints;
    let Some(path) = options.directory() else { return Ok((run(None)?, CheckpointStatus::default())) };
    let (rank, node_count) = with_communicator(|communicator| (communicator.rank, communicator.node_count()));
    let identity = &identity.with("number of nodes", [node_count.to_string()]);
    let open_checkpoint = |directory, id: CheckpointId| SavedSearch::open(directory, &id.to_file_name(rank), identity);
    let (directory, saved) = with_communicator(|communicator| {
        // Saving may take far longer than the timeout.
        communicator.waits_after_cancellation = true;
        let mut directory = None;
        let resume_directory = find_resume_directory(options, rank);
        let local_ids = resume_directory.clone().and_then(|resume_directory| {
            let ids = resume_directory.map(|resume_directory| list_ids(resume_directory, rank)).unwrap_or_default();
            resume_directory
                .zip(ids.first())
                .map(|(resume_directory, &id)| open_checkpoint(resume_directory, id))
                .transpose()?;
            directory = Some(CheckpointDirectory::lock(path, &format!("rank-{rank}"))?);
            Ok(ids)
        });
        let ids_by_rank = communicator.all_gather_results(local_ids)??;
        communicator.checkpoint_id =
            ids_by_rank[0].iter().rfind(|id| ids_by_rank.iter().all(|ids| ids.contains(id))).copied();
        let saved = match resume_directory.ok().flatten().zip(communicator.checkpoint_id) {
            Some((resume_directory, id)) => open_checkpoint(resume_directory, id).map(Some),
            None if options.save.is_some() && ids_by_rank.iter().flatten().all(|id| id.sequence == 1) => Ok(None),
            None => Err(make_incomplete_error(options, &ids_by_rank)),
        };
        communicator.all_gather_results(saved.as_ref().map(drop).map_err(Diagnostic::clone))??;
        Ok::<_, JoinError>((directory.expect("every node has locked its directory"), saved?))
    })?;
    Ok(run_with_checkpoints(context, observer, identity, directory, saved, run)?)
}

/// The directory to resume from. It may be empty if it is also the directory to save in.
fn find_resume_directory(options: &Checkpoints, rank: usize) -> Result<Option<&Path>, Diagnostic> {
    let get_latest_name = |directory: &Path| {
        list_ids(directory, rank).pop_last().unwrap_or(CheckpointId::generate_next(None)).to_file_name(rank)
    };
    let resume_directory =
        options.find_resume_directory(&options.directory().map(get_latest_name).unwrap_or_default())?;
    match resume_directory.filter(|resume_directory| list_ids(resume_directory, rank).is_empty()) {
        Some(empty) => {
            let error =
                Diagnostic::error("no-checkpoint", format!("`{}` has no checkpoint of this rank", empty.display()));
            Err(error.with_help("a cluster resumes only what a cluster of the same size has saved"))
        }
        None => Ok(resume_directory),
    }
}

fn make_incomplete_error(options: &Checkpoints, ids_by_rank: &[BTreeSet<CheckpointId>]) -> Diagnostic {
    let directory = options.resume.as_deref().unwrap_or(Path::new("")).display();
    let message = match ids_by_rank.iter().position(BTreeSet::is_empty) {
        Some(rank) => format!("rank {rank} has no part of the checkpoint in `{directory}`"),
        None => format!("the nodes' checkpoints in `{directory}` were not saved together"),
    };
    Diagnostic::error("damaged-checkpoint", message).with_help("give each rank the directory that it saved in")
}
