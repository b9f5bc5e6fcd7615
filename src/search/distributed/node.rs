//! One node's part of one search, round by round.

use parking_lot::Mutex;

use super::communicator::Communicator;
use super::cursor::{ClusterCursor, NodeStatus, RoundStatus};
use super::expansion::{ChunkOutput, ExpansionBuffers};
use super::packet::{self, SuccessorPacket};
use super::partitioner::PartitionConfig;
use super::predecessors::DistributedPredecessorLog;
use super::receive::{ReceiveError, ReceivedPacket};
use super::value_dictionary::ValueDecoder;
use super::{LostNode, NodeStatistics};
use crate::engine::successors::{BatchEnd, SuccessorGenerator};
use crate::search::Stop;
use crate::search::bfs::SearchState;
use crate::search::checkpoint::CheckpointManager;
use crate::search::checkpoint::compute_fingerprint;
use crate::search::context::SearchContext;
use crate::search::monitor::SearchCounts;
use crate::state::portable::DecodeError;
use crate::state::unpacked::State;
use crate::support::cancellation::CancelReason;

pub struct ClusterNode<'a> {
    pub(super) search: SearchState<'a>,
    pub(super) rank: usize,
    pub(super) node_count: usize,
    pub(super) partition_config: PartitionConfig<'a>,
    /// The nodes have not agreed on a layout yet.
    pub(super) needs_initial_layout: bool,
    pub(super) buffers: Vec<Mutex<ExpansionBuffers>>,
    pub(super) outputs: Vec<Mutex<ChunkOutput>>,
    pub(super) packet_pool: Vec<(SuccessorPacket, ValueDecoder)>,
    pub(super) cursor: ClusterCursor,
    /// During a migration, the states that replace the initial ones at depth 0.
    pub(super) imported_states: Option<Vec<State>>,
    pub(super) predecessors: DistributedPredecessorLog,
    /// The depth and the number of the first state in which `assume` dropped every transition.
    pub(super) first_dead_end: Option<(u64, u64)>,
    pub(super) bytes_sent: u64,
    /// Why the store is incomplete, or holds invalid keys.
    pub(super) failure: Option<CancelReason>,
    /// No round has passed since the last checkpoint.
    pub(super) is_saved: bool,
    /// The latest counts received from each rank.
    pub(super) node_statistics: Vec<NodeStatistics>,
}

impl<'a> ClusterNode<'a> {
    /// Checks that all nodes search the same program: cancellation during the reductions may leave a different one.
    pub(super) fn start(
        mut generator: SuccessorGenerator<'a>,
        context: SearchContext<'a>,
        checkpoints: Option<&'a CheckpointManager<'a>>,
        max_states: u64,
        communicator: &mut Communicator,
    ) -> Result<Self, Stop> {
        let SearchContext { pool, budget, monitor, .. } = context;
        let fingerprint = compute_fingerprint(generator.values().program, context.instance.source);
        generator.codec.node_count = communicator.node_count() as u64;
        let search = SearchState::new(generator, context, checkpoints, max_states)
            .map_err(|_| CancelReason::Memory(budget.limit()));
        let proposals = communicator
            .all_gather(&(fingerprint, search.as_ref().err().copied().or(monitor.cancellation.reason())))?;
        if let Some(reason) = proposals.iter().find_map(|&(_, cancel_reason)| cancel_reason) {
            return Err(reason.into());
        }
        let (leader_fingerprint, _) = &proposals[0];
        if let Some(rank) = proposals.iter().position(|(fingerprint, _)| fingerprint != leader_fingerprint) {
            return Err(communicator.record_malformed_message(rank).into());
        }
        let search = search?;
        Ok(Self {
            rank: communicator.rank,
            node_count: communicator.node_count(),
            partition_config: PartitionConfig::new(&search.generator),
            search,
            needs_initial_layout: true,
            buffers: (0..pool.worker_count()).map(|_| Mutex::default()).collect(),
            outputs: Vec::new(),
            packet_pool: Vec::new(),
            cursor: ClusterCursor::new(communicator.rank),
            imported_states: None,
            predecessors: DistributedPredecessorLog::default(),
            first_dead_end: None,
            bytes_sent: 0,
            failure: None,
            is_saved: false,
            node_statistics: vec![NodeStatistics::default(); communicator.node_count()],
        })
    }

    pub(super) fn run_round(
        &mut self,
        communicator: &mut Communicator,
        max_chunk_count: u64,
    ) -> Result<RoundStatus, LostNode> {
        let chunk_count = if self.failure.is_none() { self.expand_chunks(max_chunk_count) } else { 0 };
        let mut messages = vec![Vec::new(); self.node_count];
        let status = self.build_status(chunk_count);
        messages.iter_mut().for_each(|message| packet::write_value(&status, message));
        self.append_packets(chunk_count, &mut messages);
        let earlier_bytes = communicator.bytes_sent;
        let messages = communicator.all_to_all(messages)?;
        self.bytes_sent += communicator.bytes_sent - earlier_bytes;

        let mut received_packets = Vec::new();
        let parse_status = |(sender, message): (usize, _)| {
            parse_message(sender, message, status.value_counts.len(), &mut received_packets)
                .map_err(|_| communicator.record_malformed_message(sender))
        };
        let mut round = RoundStatus::new(
            messages.iter().map(Vec::as_slice).enumerate().map(parse_status).collect::<Result<_, _>>()?,
        );
        if !round.is_idle() && !self.partition_config.has_value_capacity(&round.sum_value_counts()) {
            round.discard(&self.cursor);
        }
        self.publish_progress(&round);
        self.commit_chunks(&round, chunk_count);
        received_packets.retain(|received| {
            self.failure.is_none() && round.is_chunk_committed(received.header.chunk, received.sender)
        });
        received_packets.sort_by_key(|received| received.header.chunk);
        match self.store_packets(&received_packets) {
            Ok(()) => {}
            Err(ReceiveError::Resource) => _ = self.record_failure(),
            Err(ReceiveError::Malformed(sender)) => return Err(communicator.record_malformed_message(sender)),
        }
        Ok(round)
    }

    fn build_status(&mut self, chunk_count: usize) -> NodeStatus {
        let last_end_reason = self.outputs[..chunk_count].last_mut().and_then(|output| output.get_mut().end_reason);
        let end_reason =
            last_end_reason.map(|end_reason| (self.cursor.next_chunk + chunk_count as u64 - 1, end_reason));
        let overflow =
            self.search.store.has_overflowed().then(|| CancelReason::Memory(self.search.context.budget.limit()));
        NodeStatus {
            batch_end: end_reason.or(self.failure.map(|_| (self.cursor.next_chunk, BatchEnd::Memory))),
            stop: self.failure.or(self.search.context.monitor.cancellation.reason()).or(overflow),
            is_save_due: self.search.is_save_due(last_end_reason == Some(BatchEnd::Adapt)),
            has_violation: self.outputs[..chunk_count].iter_mut().any(|output| !output.get_mut().violations.is_empty()),
            requested_chunk_count: self.get_requested_chunk_count(chunk_count),
            statistics: self.get_statistics(),
            frontier_size: self.search.store.queue.len() as u64,
            level: self.cursor.get_level_status(),
            value_counts: self.partition_config.values.get_value_counts(),
        }
    }

    /// Records the results of the committed chunks, and dequeues their parents.
    fn commit_chunks(&mut self, round: &RoundStatus, chunk_count: usize) {
        let ClusterCursor { depth, next_chunk: first_chunk, .. } = self.cursor;
        let level = self.cursor.get_level();
        for (index, output) in self.outputs.iter_mut().map(Mutex::get_mut).enumerate() {
            let coverage_delta = std::mem::take(&mut output.coverage_delta);
            if index >= chunk_count || !round.is_chunk_committed(first_chunk + index as u64, self.rank) {
                coverage_delta.retract(self.search.level_expander.observations_mut());
                continue;
            }
            let dead_end =
                coverage_delta.dead_ends.first().map(|&parent| (depth, output.parents.start + u64::from(parent)));
            self.first_dead_end = self.first_dead_end.or(dead_end);
            for (state, violation) in output.violations.drain(..) {
                self.search.record_violation(level, state, &violation);
            }
            self.cursor.next_state = output.parents.end;
            if depth > 0 {
                self.search.store.queue.discard_front(output.parents.clone().count());
                self.search.transition_count += output.transition_count;
            }
        }
        if round.first_early_end.is_some() {
            self.clear_sent_filters();
        }
    }

    fn publish_progress(&mut self, round: &RoundStatus) {
        self.node_statistics = round.statuses.iter().map(|status| status.statistics).collect();
        self.search.context.monitor.publish_counts(SearchCounts {
            states: round.sum_by(|status| status.statistics.states),
            transitions: round.sum_by(|status| status.statistics.transitions),
            depth: self.cursor.depth,
            frontier: round.sum_by(|status| status.frontier_size),
        });
    }

    pub(super) fn get_statistics(&self) -> NodeStatistics {
        NodeStatistics {
            states: self.search.store.state_count,
            transitions: self.search.transition_count,
            bytes_sent: self.bytes_sent,
        }
    }

    pub(super) fn clear_sent_filters(&mut self) {
        self.buffers.iter_mut().for_each(|buffers| buffers.get_mut().partitioner.clear_filters());
    }

    pub(super) fn record_failure(&mut self) -> CancelReason {
        let SearchContext { monitor, budget, .. } = self.search.context;
        *self.failure.insert(monitor.cancellation.reason().unwrap_or_else(|| CancelReason::Memory(budget.limit())))
    }
}

/// Appends the packets of `message` to `received_packets`, and returns its status header.
pub(super) fn parse_message<'l>(
    sender: usize,
    mut message: &'l [u8],
    value_type_count: usize,
    received_packets: &mut Vec<ReceivedPacket<'l>>,
) -> Result<NodeStatus, DecodeError> {
    let status: NodeStatus = packet::read_value(&mut message)?;
    DecodeError::ensure(status.has_valid_counts(value_type_count), "its counts are out of range")?;
    while !message.is_empty() {
        let (header, bytes) = packet::read_packet(&mut message)?;
        received_packets.push(ReceivedPacket { sender, header, bytes });
    }
    Ok(status)
}
