//! The predecessor of each local state, whose parent may belong to any node.
//!
//! A [`PredecessorLog`] needs non-decreasing parent numbers. So parents get local numbers in packet order, and each
//! packet with a new state adds a mapping to the sender's state numbers.

use std::io;

use serde::{Deserialize, Serialize};

use super::LostNode;
use super::communicator::Communicator;
use crate::search::bfs::Chunk;
use crate::search::checkpoint::schema::ParentRange;
use crate::search::checkpoint::{CheckpointError, Reader, Writer, restore_predecessors, write_predecessors};
use crate::search::predecessors::{Predecessor, PredecessorLog};
use crate::state::portable::DecodeError;

/// The owner's rank, and the state's number on that node. State 0 is the parent of the initial states.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct GlobalStateId {
    pub rank: usize,
    pub state: u64,
}

#[derive(Clone, Copy)]
struct ParentMapping {
    /// The local number of a chunk's first parent. `global_id` identifies it on its owner.
    first_parent: u64,
    global_id: GlobalStateId,
}

#[derive(Default)]
pub struct DistributedPredecessorLog {
    log: PredecessorLog,
    mappings: Vec<ParentMapping>,
    next_parent: u64,
}

impl DistributedPredecessorLog {
    /// The local number of the next packet's first parent.
    pub fn next_parent(&self) -> u64 {
        self.next_parent
    }

    /// Reserves `max_parents` parent numbers for a packet, and records its new states if `is_enqueued`.
    pub fn record_packet(
        &mut self,
        sender: usize,
        first_state: u64,
        max_parents: u64,
        chunk: &Chunk,
        is_enqueued: bool,
    ) {
        if is_enqueued {
            self.mappings.push(ParentMapping {
                first_parent: chunk.first_parent,
                global_id: GlobalStateId { rank: sender, state: first_state },
            });
            self.log.append(&chunk.predecessors);
        }
        self.next_parent = chunk.first_parent + max_parents;
    }

    pub fn write(&self, writer: &mut Writer) -> io::Result<()> {
        writer.write_json(&self.next_parent)?;
        writer.write_list(self.mappings.iter().map(|&ParentMapping { first_parent, global_id }| ParentRange {
            first_parent,
            rank: global_id.rank,
            first_state: global_id.state,
        }))?;
        write_predecessors(&self.log, writer)
    }

    /// Reads what [`Self::write`] wrote, and returns the number of states.
    pub fn restore(&mut self, reader: &mut Reader, node_count: usize) -> Result<u64, CheckpointError> {
        self.next_parent = reader.read_json()?;
        reader.read_list(|ParentRange { first_parent, rank, first_state }| {
            self.mappings.push(ParentMapping { first_parent, global_id: GlobalStateId { rank, state: first_state } });
        })?;
        let are_valid = self.mappings.is_sorted_by(|left, right| left.first_parent < right.first_parent)
            && self.mappings.iter().all(|mapping| mapping.global_id.rank < node_count);
        DecodeError::ensure(are_valid, "a parent has no owner")?;
        let parents = self.mappings.first().map_or(0..0, |mapping| mapping.first_parent..self.next_parent);
        restore_predecessors(reader, &mut self.log, None, |_, parent| parents.contains(&parent))
    }

    /// The successor index of each step from the root to `current`. Every node must call it at the same time.
    pub fn build_path(
        &self,
        communicator: &mut Communicator,
        mut current: GlobalStateId,
    ) -> Result<Vec<u32>, LostNode> {
        let mut path = Vec::new();
        let mut states_before_block = u64::MAX;
        let mut cached_block = Vec::new();
        let rank = communicator.rank;
        while current.state != 0 {
            let mut trace_local_predecessors = |mut current: GlobalStateId| {
                let mut steps = Vec::new();
                while current.rank == rank && current.state != 0 {
                    if current.state <= states_before_block {
                        (states_before_block, cached_block) = self.log.decode_block_containing(current.state);
                    }
                    let Predecessor { parent, successor } =
                        cached_block[(current.state - states_before_block - 1) as usize];
                    let ParentMapping { first_parent, global_id } =
                        self.mappings[self.mappings.partition_point(|mapping| mapping.first_parent <= parent) - 1];
                    steps.push(successor);
                    current = GlobalStateId { state: global_id.state + (parent - first_parent), ..global_id };
                }
                (steps, current)
            };
            let steps: Vec<u32>;
            (steps, current) = communicator
                .broadcast(current.rank, (current.rank == rank).then(|| trace_local_predecessors(current)))?;
            path.extend(steps);
        }
        path.reverse();
        Ok(path)
    }
}
