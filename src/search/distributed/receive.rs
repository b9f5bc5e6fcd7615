//! The second half of a round: an owner stores the received states in chunk order.

use std::sync::OnceLock;

use parking_lot::Mutex;

use super::node::ClusterNode;
use super::packet::{PacketEncoding, PacketHeader, SuccessorPacket};
use super::partitioner::PartitionConfig;
use super::value_dictionary::ValueDecoder;
use crate::engine::successors::{BatchEnd, SuccessorBatch, SuccessorGenerator, SuccessorWorker};
use crate::search::bfs::{Chunk, SearchState};
use crate::state::portable;
use crate::support::error::ResourceError;

const MIN_PARALLEL_BYTES: usize = 16 << 10;

pub struct ReceivedPacket<'l> {
    pub sender: usize,
    pub header: PacketHeader,
    pub bytes: &'l [u8],
}

pub enum ReceiveError {
    /// Out of memory, or cancelled. [`ClusterNode::record_failure`] reads which from the cancellation token.
    Resource,
    /// The rank that sent the malformed packet.
    Malformed(usize),
}

impl From<ResourceError> for ReceiveError {
    fn from(_: ResourceError) -> Self {
        Self::Resource
    }
}

/// Fills `batch` with the keys of `packet`, or sets its `end_reason`. Returns false if `packet` holds invalid states.
fn decode_packet_states<'a>(
    generator: &SuccessorGenerator<'a>,
    partition_config: &PartitionConfig,
    packet: &SuccessorPacket,
    successor_worker: &mut SuccessorWorker<'a>,
    batch: &mut SuccessorBatch,
) -> bool {
    batch.clear();
    match partition_config.encoding {
        PacketEncoding::Packed(_) => _ = generator.import_packed(successor_worker, &packet.words, batch),
        PacketEncoding::Delta(width) => {
            _ = packet.decode_deltas(width, |states| generator.import_packed(successor_worker, states, batch))
        }
        PacketEncoding::Portable => {
            let mut bytes = &packet.bytes[..];
            let states = std::iter::from_fn(|| portable::read_state(partition_config.values, &mut bytes).ok());
            states.take(packet.state_count).for_each(|state| generator.import_unpacked(&state, batch));
        }
    }
    batch.end_reason.is_some() || batch.keys().len() == packet.state_count
}

impl ClusterNode<'_> {
    pub(super) fn store_packets(&mut self, mut received_packets: &[ReceivedPacket]) -> Result<(), ReceiveError> {
        while !received_packets.is_empty() {
            self.find_new_states(received_packets)?;
            let level = self.cursor.get_level();
            let mut end_reason = None;
            for index in 0..self.search.level_expander.order.len() {
                let task = self.search.level_expander.order[index];
                end_reason = self.search.level_expander.chunks[task].get_mut().batch.end_reason;
                let Some(received) = end_reason.is_none().then(|| received_packets.split_off_first()).flatten() else {
                    break;
                };
                let is_enqueued = self.search.enqueue_new_states(level, task);
                let chunk = self.search.level_expander.chunks[task].get_mut();
                self.predecessors.record_packet(
                    received.sender,
                    received.header.first_parent,
                    self.cursor.chunk_size,
                    chunk,
                    is_enqueued,
                );
            }
            match end_reason {
                Some(BatchEnd::Adapt) => self.apply_encoding_change(SuccessorGenerator::adapt_keys)?,
                Some(_) => return Err(ResourceError::OutOfMemory.into()),
                None => {}
            }
        }
        Ok(())
    }

    /// Finds the new states of at least one of `received_packets`, and leaves them in the expander's chunks.
    fn find_new_states(&mut self, received_packets: &[ReceivedPacket]) -> Result<(), ReceiveError> {
        let SearchState { context, generator, store, level_expander, .. } = &mut self.search;
        let Self { partition_config, packet_pool, predecessors, cursor, rank, .. } = self;
        let worker_count = context.pool.worker_count();
        let malformed_sender = OnceLock::new();
        let shared_pool = Mutex::new(packet_pool);
        let first_parent = predecessors.next_parent();
        let decode_packet = |position: usize, chunk: &mut Chunk| {
            let (mut packet, mut decoder) = shared_pool.lock().pop().unwrap_or_default();
            let mut try_read_packet = |ReceivedPacket { sender, bytes, .. }: &ReceivedPacket| {
                let mut result = packet.read(partition_config.encoding, cursor.chunk_size, bytes);
                if result.is_ok() && sender != rank && !partition_config.value_slots.is_empty() {
                    result = decoder.translate_value_ids(partition_config, *sender, &mut packet);
                }
                result.inspect_err(|_| _ = malformed_sender.set(*sender)).is_ok()
            };
            if !received_packets.get(position).is_some_and(&mut try_read_packet) {
                packet.clear();
            }
            chunk.first_parent = first_parent + position as u64 * cursor.chunk_size;
            std::mem::swap(&mut chunk.remote_predecessors, &mut packet.predecessors);
            (packet, decoder)
        };
        let fill_batch = |position: usize,
                          (packet, decoder): (SuccessorPacket, ValueDecoder),
                          successor_worker: &mut _,
                          batch: &mut SuccessorBatch| {
            if !decode_packet_states(generator, partition_config, &packet, successor_worker, batch) {
                _ = malformed_sender.set(received_packets[position].sender);
                batch.clear();
            }
            shared_pool.lock().push((packet, decoder));
        };
        let is_large =
            || received_packets.iter().map(|received| received.bytes.len()).sum::<usize>() >= MIN_PARALLEL_BYTES;
        if worker_count > 1 && generator.codec.is_packed() && (context.tuning.always_parallel || is_large()) {
            level_expander.process_chunks(
                generator,
                store,
                received_packets.len().div_ceil(worker_count),
                |worker, position, chunk| {
                    fill_batch(
                        position,
                        decode_packet(position, chunk),
                        &mut worker.successor_worker,
                        &mut chunk.batch,
                    );
                },
            )?;
        } else {
            let packet = decode_packet(0, level_expander.chunks[0].get_mut());
            level_expander.expand_sequential(generator, store, first_parent, |successor_worker, _, batch| {
                fill_batch(0, packet, successor_worker, batch)
            })?;
        }
        malformed_sender.into_inner().map_or(Ok(()), |sender| Err(ReceiveError::Malformed(sender)))
    }
}
