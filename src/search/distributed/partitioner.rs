//! Partitions successors by owner. A state's owner depends only on its content.

use std::num::Wrapping;

use super::packet::{PacketEncoding, SuccessorPacket};
use super::value_dictionary::ValueEncoder;
use crate::engine::successors::{SuccessorBatch, SuccessorGenerator};
use crate::ir::ValueTypeId;
use crate::search::bfs::LocalPredecessor;
use crate::search::visited::duplicate_filter::DuplicateFilter;
use crate::state::digest::{self, Digest, Digester, TermCache, ValueHashCache};
use crate::state::layout::Slot;
use crate::state::portable;
use crate::state::unpacked::State;
use crate::state::values::ValueInterner;
use crate::support::bits;
use crate::support::hash::{FIBONACCI_MULTIPLIER, map_to_bucket};

/// Up to this node count, one pass for each owner is faster than a counting sort.
const MAX_MULTI_PASS_OWNERS: usize = 3;
const FILTER_WORDS: usize = 1 << 15;
/// The filter would hold too few wider states to find duplicates.
const MAX_FILTERED_STATE_WORDS: usize = 32;

/// Shared by all workers, and valid until the layout changes.
pub struct PartitionConfig<'a> {
    pub values: &'a ValueInterner<'a>,
    pub encoding: PacketEncoding,
    digester: Option<Digester>,
    /// The value slots of each word, with `word` set to 0. Empty if the layout has none.
    pub value_slots: Vec<Vec<(ValueTypeId, Slot)>>,
}

impl<'a> PartitionConfig<'a> {
    pub fn new(generator: &SuccessorGenerator<'a>) -> Self {
        let values = generator.values();
        let layout = generator.codec.layout();
        let mut value_slots = Vec::new();
        for (ty, slot) in layout.iter().flat_map(|layout| layout.value_slots(values.program)) {
            value_slots.resize(generator.codec.state_width(), Vec::new());
            value_slots[slot.word as usize].push((ty, Slot { word: 0, ..slot }));
        }
        Self {
            values,
            encoding: layout.map_or(PacketEncoding::Portable, |layout| PacketEncoding::for_width(layout.word_count())),
            digester: layout.map(|layout| Digester::new(values.program, layout)),
            value_slots,
        }
    }

    /// Whether the slots fit every value id, given the number of values of each type.
    pub fn has_value_capacity(&self, value_counts: &[u64]) -> bool {
        self.value_slots.iter().flatten().all(|&(ty, slot)| slot.high() as u64 >= value_counts[usize::from(ty)])
    }
}

#[inline]
fn get_digest_owner(Wrapping(hash): Digest, node_count: usize) -> usize {
    map_to_bucket(hash, node_count)
}

pub fn get_state_owner(values: &ValueInterner, state: &State, node_count: usize) -> usize {
    get_digest_owner(
        digest::digest_state(values, &state.as_view(values.program), &mut ValueHashCache::default()),
        node_count,
    )
}

/// One worker's buffers.
#[derive(Default)]
pub struct Partitioner {
    /// Filters recently sent states. The state width selects one of the two filters.
    single_word_filter: Option<DuplicateFilter>,
    multi_word_filter: MultiWordDuplicateFilter,
    /// The successors that pass the filter, and their indices in the batch.
    states: Vec<u64>,
    indices: Vec<u32>,
    /// The parent index of each successor in the batch.
    parents: Vec<u32>,
    predecessors: Vec<LocalPredecessor>,
    digests: Vec<Digest>,
    term_cache: TermCache,
    order: Vec<u32>,
    ends: Vec<usize>,
    value_encoder: ValueEncoder,
    /// The packets of the current chunk, by owner.
    pub packets: Vec<SuccessorPacket>,
}

impl Partitioner {
    /// Required when the state encoding changes, or when partitioned states are discarded.
    pub fn clear_filters(&mut self) {
        self.single_word_filter = None;
        self.multi_word_filter = MultiWordDuplicateFilter::default();
    }

    /// Adds the uncompressed successors of `batch` to the packets. The chunk starts at `first_parent`, and `batch`
    /// starts `parent_offset` parents later.
    pub fn partition_batch(
        &mut self,
        generator: &SuccessorGenerator,
        config: &PartitionConfig,
        batch: &SuccessorBatch,
        first_parent: u64,
        parent_offset: u32,
    ) {
        let values = config.values;
        let width = generator.codec.state_width();
        let node_count = self.packets.len();
        let count = self.filter_duplicates(first_parent + u64::from(parent_offset), batch.keys(), width);
        self.compute_predecessors(batch, width, parent_offset, count);
        let Self { states, predecessors, digests, term_cache, order, ends, value_encoder, packets, .. } = self;
        let states = &states[..count * width];
        let Some(digester) = &config.digester else {
            for (state, &predecessor) in states.iter().map(|&key| generator.codec.decode_state(key)).zip(&*predecessors)
            {
                let packet = &mut packets[get_state_owner(values, &state, node_count)];
                packet.predecessors.push(predecessor);
                portable::write_state(values, &state.as_view(values.program), &mut packet.bytes);
            }
            return;
        };
        digester.digest_states(states, digests, term_cache, |ty, value| value_encoder.get_digest(values, (ty, value)));
        sort_by_owner(digests, order, ends, node_count);
        for (packet, (start, &end)) in packets.iter_mut().zip([0].into_iter().chain(ends.iter().copied()).zip(&*ends)) {
            let owned_indices = order[start..end].iter().map(|&index| index as usize);
            packet.predecessors.extend(owned_indices.clone().map(|index| predecessors[index]));
            match config.encoding {
                PacketEncoding::Packed(1) => packet.words.extend(owned_indices.map(|index| states[index])),
                PacketEncoding::Packed(2) => gather_states::<2>(states, owned_indices, &mut packet.words),
                PacketEncoding::Packed(3) => gather_states::<3>(states, owned_indices, &mut packet.words),
                PacketEncoding::Packed(4) => gather_states::<4>(states, owned_indices, &mut packet.words),
                _ => owned_indices.for_each(|index| packet.push_delta(&states[index * width..][..width])),
            }
        }
    }

    /// Adds the value dictionaries at the end of a chunk. The packet for `rank` itself needs none.
    pub fn finish_packets(&mut self, config: &PartitionConfig, rank: usize) -> &[SuccessorPacket] {
        if !config.value_slots.is_empty() {
            let remote_packets = self.packets.iter_mut().enumerate().filter(|&(owner, _)| owner != rank);
            remote_packets.for_each(|(_, packet)| self.value_encoder.add_dictionary(config, packet));
        }
        &self.packets
    }

    /// Writes the successors that may be new to the front of `states` and `indices`, and returns their count.
    #[inline(never)]
    fn filter_duplicates(&mut self, first_parent: u64, successors: &[u64], width: usize) -> usize {
        if self.states.len() < successors.len() {
            self.states.resize(successors.len(), 0);
            self.indices.resize(successors.len(), 0);
        }
        let states = &mut self.states[..];
        let indices = &mut self.indices[..];
        let mut count = 0;
        let filter = &mut self.multi_word_filter;
        match width {
            1 => self.single_word_filter.get_or_insert_with(DuplicateFilter::new).filter_duplicates(
                first_parent,
                successors,
                |batch_index, word| {
                    states[count] = word;
                    indices[count] = batch_index as u32;
                    count += 1;
                },
            ),
            2 => count = filter.filter_duplicates::<2>(first_parent, successors, width, states, indices),
            3 => count = filter.filter_duplicates::<3>(first_parent, successors, width, states, indices),
            4 => count = filter.filter_duplicates::<4>(first_parent, successors, width, states, indices),
            5 => count = filter.filter_duplicates::<5>(first_parent, successors, width, states, indices),
            6 => count = filter.filter_duplicates::<6>(first_parent, successors, width, states, indices),
            7 => count = filter.filter_duplicates::<7>(first_parent, successors, width, states, indices),
            8 => count = filter.filter_duplicates::<8>(first_parent, successors, width, states, indices),
            _ => count = filter.filter_duplicates::<0>(first_parent, successors, width, states, indices),
        }
        count
    }

    /// Computes the predecessors of the first `count` of `indices`, without a branch for each parent.
    #[inline(never)]
    fn compute_predecessors(&mut self, batch: &SuccessorBatch, width: usize, parent_offset: u32, count: usize) {
        let Self { indices, parents, predecessors, .. } = self;
        let starts = Vec::from_iter([0].into_iter().chain(batch.ends.iter().map(|end| end / width as u32)));
        parents.clear();
        parents.resize(batch.keys().len() / width + 1, 0);
        (0..).zip(&starts).for_each(|(parent, &start)| parents[start as usize] = parent);
        parents.iter_mut().fold(0, |latest, parent| {
            *parent = latest.max(*parent);
            *parent
        });
        predecessors.clear();
        predecessors.extend(indices[..count].iter().map(|&batch_index| {
            let parent = parents[batch_index as usize];
            LocalPredecessor { parent: parent_offset + parent, successor: batch_index - starts[parent as usize] }
        }));
    }
}

/// Fills `order` with the indices of `digests` grouped by owner, and `ends` with the end of each group.
#[inline(never)]
fn sort_by_owner(digests: &[Digest], order: &mut Vec<u32>, ends: &mut Vec<usize>, node_count: usize) {
    order.resize(digests.len(), 0);
    ends.clear();
    let order = &mut order[..];
    let mut end = 0;
    if node_count > MAX_MULTI_PASS_OWNERS {
        ends.resize(node_count, 0);
        digests.iter().for_each(|&digest| ends[get_digest_owner(digest, node_count)] += 1);
        ends.iter_mut().for_each(|count| end += std::mem::replace(count, end));
        for (batch_index, &digest) in (0..).zip(digests) {
            order[ends[get_digest_owner(digest, node_count)]] = batch_index;
            ends[get_digest_owner(digest, node_count)] += 1;
        }
        return;
    }
    for rank in 0..node_count {
        for (block, digests) in digests.chunks(64).enumerate() {
            for index in bits::iter_ones(bits::pack_bools(
                digests.iter().map(|&digest| get_digest_owner(digest, node_count) == rank),
            )) {
                order[end] = (64 * block + index) as u32;
                end += 1;
            }
        }
        ends.push(end);
    }
}

fn gather_states<const WIDTH: usize>(
    states: &[u64],
    indices: impl ExactSizeIterator<Item = usize>,
    words: &mut Vec<u64>,
) {
    let (states, _) = states.as_chunks::<WIDTH>();
    let start = words.len();
    words.resize(start + indices.len() * WIDTH, 0);
    let (output_states, _) = words[start..].as_chunks_mut();
    output_states.iter_mut().zip(indices).for_each(|(state, index)| *state = states[index]);
}

/// As [`DuplicateFilter`], for states of several words.
#[derive(Default)]
struct MultiWordDuplicateFilter {
    words: Vec<u64>,
    latest_parent: u64,
}

impl MultiWordDuplicateFilter {
    /// As [`Partitioner::filter_duplicates`]. `WIDTH` is `width`, so that loops are unrolled, or else 0.
    fn filter_duplicates<const WIDTH: usize>(
        &mut self,
        first_parent: u64,
        successors: &[u64],
        width: usize,
        states: &mut [u64],
        indices: &mut [u32],
    ) -> usize {
        let get_width = || if WIDTH > 0 { WIDTH } else { width };
        let uses_filter = first_parent >= self.latest_parent && width <= MAX_FILTERED_STATE_WORDS;
        self.latest_parent = self.latest_parent.max(first_parent);
        // Slots are zero-initialized, so the all-zero state is never treated as a duplicate.
        self.words.resize(FILTER_WORDS, 0);
        let slot_count = (FILTER_WORDS / width) as u64;
        let cached = &mut self.words[..];
        let mut count = 0;
        for (block, successors) in successors.chunks(64 * width).enumerate() {
            let get_state = |index: usize| &successors[index * get_width()..][..get_width()];
            let mut is_unseen = |state: &[u64]| {
                let hash = state.iter().fold(0, |hash: u64, &word| {
                    hash.rotate_left(23).wrapping_add(word.wrapping_mul(FIBONACCI_MULTIPLIER))
                });
                let slot = (((hash.wrapping_mul(FIBONACCI_MULTIPLIER) >> 32) * slot_count) >> 32) as usize;
                let mut differences = 0;
                let mut set_bits = 0;
                for (cached, &word) in cached[slot * get_width()..][..get_width()].iter_mut().zip(state) {
                    differences |= std::mem::replace(cached, word) ^ word;
                    set_bits |= word;
                }
                (differences != 0) | (set_bits == 0)
            };
            let unseen = bits::pack_bools(
                (0..successors.len() / get_width()).map(|index| !uses_filter || is_unseen(get_state(index))),
            );
            for index in bits::iter_ones(unseen) {
                states[count * get_width()..][..get_width()].copy_from_slice(get_state(index));
                indices[count] = (64 * block + index) as u32;
                count += 1;
            }
        }
        count
    }
}
