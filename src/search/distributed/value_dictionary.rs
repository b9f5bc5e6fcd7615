//! Extension values in packets. A packed state holds value ids, which are local to each process.
//!
//! The sender therefore renumbers the values of each packet, and serializes each once in the packet's dictionary. The
//! owner substitutes its local ids, which always fit the shared layout.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::packet::{self, SuccessorPacket};
use super::partitioner::PartitionConfig;
use crate::ir::ValueTypeId;
use crate::state::digest;
use crate::state::portable::{self, DecodeError};
use crate::state::values::ValueInterner;
use crate::support::arithmetic::Word;

/// Above this size, clearing a cache costs less than the CPU cache misses.
const MAX_CACHED_VALUES: usize = 1 << 15;

type Value = (ValueTypeId, Word);

/// One sending worker's cache of recently serialized values.
#[derive(Default)]
pub struct ValueEncoder {
    /// Each value's digest, and its range in `bytes`.
    cache: FxHashMap<Value, (Word, Range<usize>)>,
    bytes: Vec<u8>,
    /// The id of each value in the current packet.
    packet_ids: FxHashMap<Value, Word>,
}

impl ValueEncoder {
    #[inline]
    fn get_or_encode(&mut self, values: &ValueInterner, value @ (ty, id): Value) -> (Word, &[u8]) {
        if self.cache.len() > MAX_CACHED_VALUES {
            self.cache.clear();
            self.bytes.clear();
        }
        let (digest, range) = self.cache.entry(value).or_insert_with(|| {
            let start = self.bytes.len();
            (digest::hash_value(values, ty, id, &mut self.bytes), start..self.bytes.len())
        });
        (*digest, &self.bytes[range.clone()])
    }

    #[inline]
    pub fn get_digest(&mut self, values: &ValueInterner, value: Value) -> Word {
        let (digest, _) = self.get_or_encode(values, value);
        digest
    }

    /// Renumbers the values of a complete `packet`. A dictionary entry is a type, the sender's id and the value.
    pub fn add_dictionary(&mut self, partition_config: &PartitionConfig, packet: &mut SuccessorPacket) {
        let mut dictionary = std::mem::take(&mut packet.bytes);
        let mut counts = vec![0; partition_config.values.program.value_types.len()];
        self.packet_ids.clear();
        remap_value_ids(partition_config, packet, |value @ (ty, _)| {
            if let Some(&id) = self.packet_ids.get(&value) {
                return id;
            }
            let (_, bytes) = self.get_or_encode(partition_config.values, value);
            let count = &mut counts[usize::from(ty)];
            packet::write_value(&(value, bytes.len()), &mut dictionary);
            dictionary.extend_from_slice(bytes);
            *count += 1;
            self.packet_ids.insert(value, *count);
            *count
        });
        packet.bytes = dictionary;
    }
}

/// One receiving worker's cache, which maps a sender's rank and value id to the local id.
#[derive(Default)]
pub struct ValueDecoder {
    cache: FxHashMap<(usize, Value), Word>,
}

impl ValueDecoder {
    pub fn translate_value_ids(
        &mut self,
        partition_config: &PartitionConfig,
        sender: usize,
        packet: &mut SuccessorPacket,
    ) -> Result<(), DecodeError> {
        const UNKNOWN_VALUE: DecodeError = DecodeError("a value is not in its packet's dictionary");
        if self.cache.len() > MAX_CACHED_VALUES {
            self.cache.clear();
        }
        let mut dictionary = &packet.bytes[..];
        let mut local_ids = vec![vec![0]; partition_config.values.program.value_types.len()];
        while !dictionary.is_empty() {
            let (value @ (ty, _), length): (Value, usize) = packet::read_value(&mut dictionary)?;
            let (mut bytes, local_ids) =
                dictionary.split_off(..length).zip(local_ids.get_mut(usize::from(ty))).ok_or(UNKNOWN_VALUE)?;
            let cached_id = self.cache.get(&(sender, value)).copied();
            let local_id =
                cached_id.map_or_else(|| portable::read_value(partition_config.values, ty, &mut bytes), Ok)?;
            self.cache.insert((sender, value), local_id);
            local_ids.push(local_id);
        }
        let mut are_known = true;
        let all_fit = remap_value_ids(partition_config, packet, |(ty, id)| {
            let local_id = local_ids[usize::from(ty)].get(id as usize);
            are_known &= local_id.is_some();
            local_id.copied().unwrap_or(0)
        });
        if are_known && all_fit { Ok(()) } else { Err(UNKNOWN_VALUE) }
    }
}

/// Applies `map_id` to each id except 0, a type's default on every node. Returns whether all new ids fit their slots.
#[inline]
fn remap_value_ids(
    partition_config: &PartitionConfig,
    packet: &mut SuccessorPacket,
    mut map_id: impl FnMut(Value) -> Word,
) -> bool {
    // Most words are unchanged from the previous state.
    let mut previous = vec![(0, 0); partition_config.value_slots.len()];
    let mut all_fit = true;
    packet.for_each_word(partition_config.encoding, |word_index, word| {
        let (old_word, new_word) = &mut previous[word_index];
        if *word != *old_word {
            let mut words = [*word];
            for &(ty, slot) in &partition_config.value_slots[word_index] {
                let id = match slot.get(&[*word]) {
                    id if id == slot.get(&[*old_word]) => slot.get(&[*new_word]),
                    0 => 0,
                    id => map_id((ty, id)),
                };
                all_fit &= slot.set(&mut words, id);
            }
            (*old_word, *new_word) = (*word, words[0]);
        }
        *word = *new_word;
    });
    all_fit
}
