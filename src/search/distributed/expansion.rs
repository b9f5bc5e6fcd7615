//! The first half of a round: a node's workers expand its chunks, and encode a packet for each owner.

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::cursor::get_batches_per_chunk;
use super::node::ClusterNode;
use super::packet::{self, PacketHeader, SuccessorPacket};
use super::partitioner::Partitioner;
use crate::engine::successors::{BatchEnd, CoverageDelta, SuccessorBatch, SuccessorWorker, TransitionSystem};
use crate::ir::violation::Violation;
use crate::search::bfs::SearchState;

/// The target size of a round's packets, and the size at which a chunk ends with `BatchEnd::Full`.
const TARGET_BYTES_PER_WORKER: usize = 4 << 20;
const MAX_BYTES_PER_WORKER: usize = 16 << 20;
/// Longer rounds spend less time at barriers, but need more memory, so only a large search uses them.
const CHUNKS_PER_WORKER: std::ops::RangeInclusive<usize> = 16..=64;

/// One worker's buffers.
#[derive(Default)]
pub struct ExpansionBuffers {
    pub partitioner: Partitioner,
    batch: SuccessorBatch,
    parents: Vec<u64>,
}

/// The result of expanding one chunk.
#[derive(Default)]
pub struct ChunkOutput {
    /// The parents that were expanded.
    pub parents: Range<u64>,
    pub transition_count: u64,
    /// Each with the state number of its parent.
    pub violations: Vec<(u64, Violation)>,
    pub coverage_delta: CoverageDelta,
    /// Why the remaining parents were not expanded.
    pub end_reason: Option<BatchEnd>,
    /// The encoded packets, concatenated. `ends` has the end offset of each owner's packet.
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl<'a> ClusterNode<'a> {
    /// Expands this node's chunks among the next `max_chunk_count` indices, up to the first with an `end_reason`.
    /// Returns the number of `outputs` filled.
    pub(super) fn expand_chunks(&mut self, max_chunk_count: u64) -> usize {
        let chunk_count = self.cursor.count_local_chunks(max_chunk_count) as usize;
        let pool = self.search.context.pool;
        self.outputs.resize_with(self.outputs.len().max(chunk_count), Default::default);
        let worker_count =
            if self.search.generator.codec.is_packed() { pool.worker_count().min(chunk_count).max(1) } else { 1 };
        let chunks_per_worker = chunk_count.div_ceil(worker_count);
        let chunk_limit = AtomicUsize::new(chunk_count);
        let total_bytes = AtomicUsize::new(0);
        let SearchState { generator, store, level_expander, .. } = &self.search;
        let Self { partition_config, buffers, outputs, cursor, .. } = &*self;
        let expand_chunk = |worker: usize, task: usize| {
            // A worker's own chunks are consecutive, and so have many successors in common.
            let index = task % worker_count * chunks_per_worker + task / worker_count;
            if index >= chunk_limit.load(Relaxed) {
                return;
            }
            let ExpansionBuffers { partitioner, batch, parents } = &mut *buffers[worker].lock();
            let output = &mut *outputs[index].lock();
            let successor_worker = &mut level_expander.workers[worker].lock().successor_worker;
            let parent_range = cursor.get_remaining_parents(cursor.next_chunk + index as u64);
            let expand_batch = |successor_worker: &mut SuccessorWorker<'a>,
                                remaining: Range<u64>,
                                parents: &mut Vec<u64>,
                                batch: &mut SuccessorBatch| {
                if cursor.depth == 0 {
                    return generator.expand_root(successor_worker, self.imported_states.as_deref(), batch);
                }
                let start = (remaining.start - cursor.next_state) as usize;
                let max_parents = cursor.chunk_size.div_ceil(get_batches_per_chunk(self.node_count)) as usize;
                store.queue.copy_range(start..start + remaining.count().min(max_parents), parents);
                generator.expand_states(successor_worker, parents, batch);
            };
            output.parents = parent_range.start..parent_range.start;
            output.transition_count = 0;
            output.end_reason = None;
            batch.is_uncompressed = true;
            output.violations.clear();
            partitioner.packets.resize_with(self.node_count, SuccessorPacket::default);
            partitioner.packets.iter_mut().for_each(SuccessorPacket::clear);
            while output.parents.end < parent_range.end && output.end_reason.is_none() {
                let first_parent = output.parents.end;
                let buffered_bytes = total_bytes.load(Relaxed)
                    + partitioner.packets.iter().map(SuccessorPacket::size_in_bytes).sum::<usize>();
                if buffered_bytes > MAX_BYTES_PER_WORKER * worker_count && first_parent > cursor.next_state {
                    output.end_reason = Some(BatchEnd::Full);
                    break;
                }
                expand_batch(successor_worker, first_parent..parent_range.end, parents, batch);
                partitioner.partition_batch(
                    generator,
                    partition_config,
                    batch,
                    parent_range.start,
                    (first_parent - parent_range.start) as u32,
                );
                output.coverage_delta.append(batch, (first_parent - parent_range.start) as u32);
                output.parents.end += batch.ends.len() as u64;
                output.transition_count += (batch.keys().len() / generator.codec.state_width()) as u64;
                output.violations.extend(
                    batch.violations.drain(..).map(|(parent, violation)| (first_parent + parent as u64, violation)),
                );
                output.end_reason = batch.end_reason.filter(|&end_reason| end_reason != BatchEnd::Full);
            }
            output.encode_packets(partitioner.finish_packets(partition_config, self.rank));
            total_bytes.fetch_add(output.bytes.len(), Relaxed);
            if output.end_reason.is_some() {
                chunk_limit.fetch_min(index + 1, Relaxed);
            }
        };
        if worker_count == 1 {
            (0..chunk_count).for_each(|task| expand_chunk(0, task))
        } else {
            pool.run(worker_count * chunks_per_worker, expand_chunk)
        }
        chunk_limit.into_inner()
    }

    /// Appends the packets of the first `chunk_count` outputs to their owners' `messages`.
    pub(super) fn append_packets(&mut self, chunk_count: usize, messages: &mut [Vec<u8>]) {
        let outputs = Vec::from_iter(self.outputs[..chunk_count].iter_mut().map(|output| &*output.get_mut()));
        for (owner, message) in messages.iter_mut().enumerate() {
            message.reserve(outputs.iter().map(|output| output.get_packet_bytes(owner).len() + 32).sum());
            for (chunk, output) in (self.cursor.next_chunk..)
                .zip(&outputs)
                .filter(|(_, output)| !output.get_packet_bytes(owner).is_empty())
            {
                packet::write_packet(
                    PacketHeader { chunk, first_parent: output.parents.start },
                    output.get_packet_bytes(owner),
                    message,
                );
            }
        }
    }

    /// The chunk count to propose for the next round, from the sizes of the first `chunk_count` outputs.
    pub(super) fn get_requested_chunk_count(&mut self, chunk_count: usize) -> u64 {
        let worker_count = self.search.context.pool.worker_count();
        let chunks_per_worker = ((self.search.store.state_count >> 18) as usize / worker_count)
            .clamp(*CHUNKS_PER_WORKER.start(), *CHUNKS_PER_WORKER.end());
        let max_output_bytes =
            self.outputs[..chunk_count].iter_mut().map(|output| output.get_mut().bytes.len()).max().unwrap_or(0);
        (worker_count * chunks_per_worker.min(TARGET_BYTES_PER_WORKER / max_output_bytes.max(1)).max(1)) as u64
    }
}

impl ChunkOutput {
    fn encode_packets(&mut self, packets: &[SuccessorPacket]) {
        self.bytes.clear();
        self.ends.clear();
        for packet in packets {
            if !packet.predecessors.is_empty() {
                packet.write(&mut self.bytes);
            }
            self.ends.push(self.bytes.len());
        }
    }

    fn get_packet_bytes(&self, owner: usize) -> &[u8] {
        &self.bytes[owner.checked_sub(1).map_or(0, |previous_owner| self.ends[previous_owner])..self.ends[owner]]
    }
}
