//! Saves and resumes one node's part of a search between two rounds.

use std::io;

use super::LostNode;
use super::checkpoints::{CheckpointId, remove_files};
use super::communicator::Communicator;
use super::cursor::ClusterCursor;
use super::node::ClusterNode;
use super::partitioner::{PartitionConfig, get_state_owner};
use crate::engine::successors::KeyStore;
use crate::search::bfs::{Position, SearchSnapshot};
use crate::search::checkpoint::schema::{NodeProgress, StateSchema};
use crate::search::checkpoint::{CheckpointError, CheckpointManager, Migration, ResumeMode, SavedSearch};
use crate::search::error::SearchError;
use crate::state::portable::DecodeError;
use crate::state::unpacked::State;
use crate::support::cancellation::CancelReason;

/// The number of frontier states whose owner is verified, which detects a file of another rank.
const OWNER_SAMPLE_SIZE: usize = 64;
/// The number of parents in a chunk of the first level after a migration, whose branching factor is not yet known.
const MIGRATED_CHUNK_SIZE: u64 = 256;

/// What each node contributes to the decision to save a checkpoint.
#[derive(serde::Serialize, serde::Deserialize)]
struct SaveProposal {
    can_save: bool,
    state_count: u64,
    checkpoint_id: CheckpointId,
}

/// The properties of a node's checkpoint file that must be equal on all nodes.
#[derive(PartialEq, serde::Serialize, serde::Deserialize)]
struct ResumeSummary {
    is_exact: bool,
    is_migrated: bool,
    level: u64,
    is_mid_level: bool,
}

impl ClusterNode<'_> {
    /// Every node must call it between the same two rounds.
    pub(super) fn save_checkpoint(&mut self, communicator: &mut Communicator) -> Result<(), LostNode> {
        let is_resumable = self.cursor.get_level().is_resumable(self.search.context.options.max_depth);
        let Some(manager) = self.search.checkpoints.filter(|_| is_resumable) else { return Ok(()) };
        let can_save = self.failure.is_none() && !self.is_saved;
        let proposals = communicator.all_gather(&SaveProposal {
            can_save,
            state_count: self.search.store.state_count,
            checkpoint_id: CheckpointId::generate_next(communicator.checkpoint_id),
        })?;
        if !proposals.iter().all(|proposal| proposal.can_save) {
            return Ok(());
        }
        let id = proposals[0].checkpoint_id;
        communicator.checkpoint_id = Some(id);
        let cursor = &self.cursor;
        let position = Position { next_state: cursor.next_state, level: cursor.depth - 1, level_end: cursor.level.end };
        let node = NodeProgress {
            level_start: cursor.level.start,
            next_chunk: cursor.next_chunk,
            chunk_size: cursor.chunk_size,
            earlier_transition_count: cursor.earlier_transition_count,
            is_mid_level: cursor.is_mid_level,
            is_violated: cursor.is_violated,
            bytes_sent: self.bytes_sent,
            first_dead_end: self.first_dead_end,
        };
        let file_name = id.to_file_name(communicator.rank);
        let result = self
            .search
            .write_checkpoint(manager, &file_name, position, Some(node), |writer| self.predecessors.write(writer));
        let mut errors = communicator.all_gather(&result.err().map(|error| error.to_string()))?.into_iter().enumerate();
        let error = errors.find_map(|(rank, error)| Some(io::Error::other(format!("rank {rank}: {}", error?))));
        self.is_saved = error.is_none();
        remove_files(manager.directory(), communicator.rank, |other_id| (other_id == id) != self.is_saved);
        manager.record_save(proposals.iter().map(|proposal| proposal.state_count).sum(), error.map_or(Ok(()), Err));
        Ok(())
    }

    /// Loads the checkpoint, if this search is to resume one. Every node must call it.
    pub(super) fn resume(&mut self, communicator: &mut Communicator) -> Result<(), SearchError> {
        let Some(manager) = self.search.checkpoints else { return Ok(()) };
        let saved = manager.take_saved_search(self.search.context.options.max_depth);
        let summarize_search = |(saved, mode): &(SavedSearch, ResumeMode)| ResumeSummary {
            is_exact: matches!(mode, ResumeMode::Exact),
            is_migrated: manager.is_migrated(),
            level: saved.progress.level,
            is_mid_level: saved.progress.is_mid_level(),
        };
        let summary = saved.as_ref().map(|saved| saved.as_ref().map(summarize_search)).map_err(Clone::clone);
        let summaries = communicator.all_gather_results(summary)??;
        if summaries.iter().any(|summary| *summary != summaries[0]) {
            let error = DecodeError("the files of its ranks describe different searches").into();
            return Err(manager.to_diagnostic(&error).into());
        }
        let Ok(Some((mut saved, mode))) = saved else { return Ok(()) };
        match &mode {
            ResumeMode::Exact => {
                let result = self.restore(communicator, &mut saved);
                self.check_on_all_nodes(communicator, manager, result)?;
            }
            ResumeMode::Migrate(description) => self.migrate(communicator, manager, &mut saved, &description.states)?,
        }
        let state_count = communicator.all_gather(&saved.progress.state_count)?.into_iter().sum();
        self.is_saved = manager.record_resume(state_count, &mode);
        self.search.saved_state_count = self.search.store.state_count;
        Ok(())
    }

    /// Unwraps `result` if it is `Ok` on every node. Otherwise all nodes stop for the same reason.
    fn check_on_all_nodes<T>(
        &mut self,
        communicator: &mut Communicator,
        manager: &CheckpointManager,
        result: Result<T, CheckpointError>,
    ) -> Result<T, SearchError> {
        let status: Result<(Option<CancelReason>, Option<String>), _> = match &result {
            Ok(_) => Ok((self.failure, None)),
            Err(CheckpointError::Resource(_)) => Ok((Some(self.record_failure()), None)),
            Err(CheckpointError::Untranslatable(description)) => Ok((None, Some(description.clone()))),
            Err(error) => Err(manager.to_diagnostic(error)),
        };
        let statuses = communicator.all_gather_results(status)??;
        if let Some(reason) = statuses.iter().find_map(|&(cancel_reason, _)| cancel_reason) {
            return Err(SearchError::Stopped(reason.into()));
        }
        if let Some(description) = statuses.iter().find_map(|(_, untranslatable_part)| untranslatable_part.as_ref()) {
            return Err(manager.abandon_migration(description));
        }
        Ok(result.expect("this node's status is among those of all nodes"))
    }

    fn restore(&mut self, communicator: &Communicator, saved: &mut SavedSearch) -> Result<(), CheckpointError> {
        let snapshot = SearchSnapshot::decode(&saved.progress, self.search.context)?;
        let position = snapshot.position;
        let node = saved.progress.node.as_ref().ok_or(DecodeError("it was not saved by a cluster node"))?;
        let cursor = ClusterCursor {
            depth: position.level + 1,
            level: node.level_start..position.level_end,
            next_state: position.next_state,
            next_chunk: node.next_chunk,
            chunk_size: node.chunk_size,
            earlier_transition_count: node.earlier_transition_count,
            is_violated: node.is_violated,
            is_mid_level: node.is_mid_level,
        };
        DecodeError::ensure(cursor.is_valid(saved.progress.state_count), "its counts are out of range")?;
        self.bytes_sent = node.bytes_sent;
        self.first_dead_end = node.first_dead_end;
        self.search.restore_checkpoint(snapshot, saved, |search, reader| {
            let state_count = self.predecessors.restore(reader, communicator.node_count())?;
            let is_owned = |key| {
                get_state_owner(
                    self.partition_config.values,
                    &search.generator.codec.decode_state(key),
                    communicator.node_count(),
                ) == communicator.rank
            };
            let owns_sample = search.store.sample_frontier(OWNER_SAMPLE_SIZE).into_iter().all(is_owned);
            DecodeError::ensure(owns_sample, "it holds another rank's states")?;
            Ok(state_count)
        })?;
        self.cursor = cursor;
        self.partition_config = PartitionConfig::new(&self.search.generator);
        self.needs_initial_layout = self.search.generator.codec.layout().is_none();
        Ok(())
    }

    /// Sends the saved states to the nodes that now own them.
    fn migrate(
        &mut self,
        communicator: &mut Communicator,
        manager: &CheckpointManager,
        saved: &mut SavedSearch,
        schema: &StateSchema,
    ) -> Result<(), SearchError> {
        let depth = saved.progress.depth;
        let migration = Migration::new(saved, schema, self.search.generator.values());
        let mut migration = self.check_on_all_nodes(communicator, manager, migration)?;
        self.distribute_roots(communicator)?;
        self.import_level(communicator, manager, &mut migration)?;
        let level_end = self.search.store.state_count + 1;
        migration.start_second_level();
        self.import_level(communicator, manager, &mut migration)?;
        self.cursor = ClusterCursor {
            depth: migration.first_level + 1,
            level: 1..level_end,
            next_state: 1,
            chunk_size: MIGRATED_CHUNK_SIZE,
            is_mid_level: true,
            ..ClusterCursor::new(communicator.rank)
        };
        self.search.depth = depth;
        Ok(())
    }

    fn import_level(
        &mut self,
        communicator: &mut Communicator,
        manager: &CheckpointManager,
        migration: &mut Migration,
    ) -> Result<(), SearchError> {
        loop {
            let states: Vec<State> = self.check_on_all_nodes(communicator, manager, migration.read_batch())?;
            if communicator.all_gather(&states.is_empty())?.into_iter().all(|is_empty| is_empty) {
                return Ok(());
            }
            // Every node has a root parent, as rank 0 has at the start of a search.
            self.cursor = ClusterCursor::new(0);
            self.imported_states = Some(states);
            let result = self.distribute_roots(communicator);
            self.imported_states = None;
            result?;
        }
    }

    /// Runs the rounds of depth 0, which send the initial or the imported states to their owners.
    fn distribute_roots(&mut self, communicator: &mut Communicator) -> Result<(), SearchError> {
        while self.cursor.depth == 0 {
            let round = self.run_round(communicator, 1)?;
            self.cursor.advance(&round, 1, self.get_statistics());
            if let Some(stop) = round.get_stop_reason() {
                return Err(stop.into());
            }
            self.adapt_after_round(&round, communicator)?;
        }
        Ok(())
    }
}
