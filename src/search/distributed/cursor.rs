//! A node's position in the search, the status that it sends in each round, and the result of all statuses.
//!
//! Each node splits its part of a level into chunks. Chunks are ordered by index and then by rank, and every owner
//! stores successors in that order. A round covers the next few indices. If a chunk ends early with a
//! [`BatchEnd`], all later chunks are discarded and expanded again. So state numbers do not depend on round
//! boundaries.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::NodeStatistics;
use crate::engine::Limit;
use crate::engine::successors::BatchEnd;
use crate::search::Stop;
use crate::search::bfs::Level;
use crate::support::cancellation::CancelReason;

/// Small enough for a batch to stay in the CPU cache.
const TRANSITIONS_PER_BATCH: u64 = 4_096;
const MAX_BATCHES_PER_CHUNK: usize = 16;
const MAX_COUNT: u64 = 1 << 54;
const MAX_CHUNK_COUNT: u64 = 1 << 40;

#[derive(Clone, Debug)]
pub struct ClusterCursor {
    /// The depth of the successors being generated. At 0, their only parent is the root: state 0 of rank 0.
    pub depth: u64,
    /// The local state numbers of this level's parents. `next_state` is the first unexpanded one.
    pub level: Range<u64>,
    pub next_state: u64,
    /// The index of the first chunk of the next round.
    pub next_chunk: u64,
    /// The number of parents in a full chunk.
    pub chunk_size: u64,
    /// This node's transition count before this level.
    pub earlier_transition_count: u64,
    /// Some node has found a violation.
    pub is_violated: bool,
    /// At least one round of this level has finished.
    pub is_mid_level: bool,
}

/// The header of every message that a node sends in a round.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NodeStatus {
    /// The index of the node's first chunk that ended early, and the reason.
    pub batch_end: Option<(u64, BatchEnd)>,
    pub(super) stop: Option<CancelReason>,
    pub is_save_due: bool,
    pub has_violation: bool,
    /// The number of chunk indices that the node proposes for the next round.
    pub requested_chunk_count: u64,
    /// The counts before this round.
    pub statistics: NodeStatistics,
    pub frontier_size: u64,
    pub level: LevelStatus,
    /// The number of interned extension values of each type.
    pub value_counts: Vec<u64>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct LevelStatus {
    parent_count: u64,
    earlier_parent_count: u64,
    earlier_transition_count: u64,
}

/// The statuses of all nodes in one round. It is identical on every node.
pub struct RoundStatus {
    /// Indexed by rank.
    pub statuses: Vec<NodeStatus>,
    /// The index and the rank of the first chunk that ended early, which is the last one committed.
    pub first_early_end: Option<(u64, usize, BatchEnd)>,
    is_discarded: bool,
}

/// Chunks grow with `node_count`, so that each owner's packet is large enough to amortize its header.
pub fn get_batches_per_chunk(node_count: usize) -> u64 {
    (node_count / 2).clamp(1, MAX_BATCHES_PER_CHUNK) as u64
}

impl ClusterCursor {
    pub fn new(rank: usize) -> Self {
        let next_state = u64::from(rank > 0);
        Self {
            depth: 0,
            level: next_state..1,
            next_state,
            next_chunk: 0,
            chunk_size: 1,
            earlier_transition_count: 0,
            is_violated: false,
            is_mid_level: false,
        }
    }

    pub fn get_level(&self) -> Level {
        Level { successor_depth: self.depth, is_started: self.is_mid_level }
    }

    pub fn get_level_status(&self) -> LevelStatus {
        let Range { start, end } = &self.level;
        let earlier_transition_count = self.earlier_transition_count;
        LevelStatus {
            parent_count: end - start,
            earlier_parent_count: start.saturating_sub(1),
            earlier_transition_count,
        }
    }

    /// The number of this node's chunks among the next `chunk_count` indices.
    pub fn count_local_chunks(&self, chunk_count: u64) -> u64 {
        self.get_level_status().parent_count.div_ceil(self.chunk_size).saturating_sub(self.next_chunk).min(chunk_count)
    }

    /// The unexpanded parents of the chunk with index `chunk`.
    pub fn get_remaining_parents(&self, chunk: u64) -> Range<u64> {
        let get_boundary =
            |chunk: u64| (self.level.start + chunk * self.chunk_size).clamp(self.next_state, self.level.end);
        get_boundary(chunk)..get_boundary(chunk + 1)
    }

    /// Advances past a round of `chunk_count` indices. `statistics` are this node's counts after it.
    pub fn advance(&mut self, round: &RoundStatus, chunk_count: u64, statistics: NodeStatistics) {
        self.is_violated |= round.statuses.iter().any(|status| status.has_violation);
        self.next_chunk = round.first_early_end.map_or(self.next_chunk + chunk_count, |(chunk, ..)| chunk);
        let get_levels = || round.statuses.iter().map(|status| status.level);
        self.is_mid_level = round.first_early_end.is_some()
            || get_levels().any(|level| level.parent_count > self.next_chunk * self.chunk_size);
        if self.is_mid_level {
            return;
        }
        let parent_count: u64 = get_levels().map(|level| level.earlier_parent_count).sum();
        let branching_factor =
            get_levels().map(|level| level.earlier_transition_count).sum::<u64>() / parent_count.max(1) + 1;
        self.chunk_size =
            (TRANSITIONS_PER_BATCH * get_batches_per_chunk(round.statuses.len()) / branching_factor).max(1);
        self.depth += 1;
        self.next_chunk = 0;
        self.earlier_transition_count = statistics.transitions;
        self.level = self.next_state..statistics.states + 1;
    }

    /// Whether the cursor is past the initial states, and valid for a node with `state_count` states.
    pub fn is_valid(&self, state_count: u64) -> bool {
        let are_in_order = [1, self.level.start, self.next_state, self.level.end, state_count + 1].is_sorted();
        are_in_order
            && self.depth > 0
            && (1..u64::MAX / MAX_CHUNK_COUNT).contains(&self.chunk_size)
            && self.next_chunk < MAX_CHUNK_COUNT
    }
}

impl NodeStatus {
    /// Whether the counts are small enough that their sums and products cannot overflow.
    pub fn has_valid_counts(&self, value_type_count: usize) -> bool {
        let NodeStatistics { states, transitions, bytes_sent } = self.statistics;
        let level = self.level;
        let counts = [
            states,
            transitions,
            bytes_sent,
            self.frontier_size,
            level.parent_count,
            level.earlier_parent_count,
            level.earlier_transition_count,
        ];
        let chunk_indices = [self.requested_chunk_count, self.batch_end.map_or(0, |(chunk, _)| chunk)];
        self.value_counts.len() == value_type_count
            && counts.iter().chain(&self.value_counts).all(|&count| count < MAX_COUNT)
            && chunk_indices.iter().all(|&chunk_index| chunk_index < MAX_CHUNK_COUNT)
            && self.requested_chunk_count > 0
    }
}

impl RoundStatus {
    pub fn new(statuses: Vec<NodeStatus>) -> Self {
        let early_ends = statuses
            .iter()
            .enumerate()
            .filter_map(|(rank, status)| status.batch_end.map(|(chunk_index, reason)| (chunk_index, rank, reason)));
        Self {
            first_early_end: early_ends.min_by_key(|&(chunk_index, rank, _)| (chunk_index, rank)),
            statuses,
            is_discarded: false,
        }
    }

    /// Discards all chunks of the round, and requests a layout change.
    pub fn discard(&mut self, cursor: &ClusterCursor) {
        self.first_early_end = Some((cursor.next_chunk, 0, BatchEnd::Adapt));
        self.is_discarded = true;
    }

    /// For each type, an upper bound on the number of values in any node after this round.
    pub fn sum_value_counts(&self) -> Vec<u64> {
        (0..self.statuses[0].value_counts.len()).map(|ty| self.sum_by(|status| status.value_counts[ty])).collect()
    }

    pub fn is_chunk_committed(&self, chunk: u64, rank: usize) -> bool {
        !self.is_discarded
            && self.first_early_end.is_none_or(|(end_chunk, end_rank, _)| (chunk, rank) <= (end_chunk, end_rank))
    }

    /// No node had a state to expand, and none has failed to store one.
    pub fn is_idle(&self) -> bool {
        self.first_early_end.is_none() && self.statuses.iter().all(|status| status.level.parent_count == 0)
    }

    pub fn get_stop_reason(&self) -> Option<Stop> {
        match self.first_early_end {
            Some((_, _, BatchEnd::Limit(limit_exceeded))) if limit_exceeded.limit != Limit::Cancelled => {
                Some(Stop::LimitExceeded(limit_exceeded))
            }
            _ => self.statuses.iter().find_map(|status| status.stop).map(Stop::from),
        }
    }

    pub fn sum_by(&self, get_count: impl Fn(&NodeStatus) -> u64) -> u64 {
        self.statuses.iter().map(get_count).sum()
    }
}
