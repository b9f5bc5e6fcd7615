//! The successors that one chunk sends to one owner, and their wire format.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::search::bfs::LocalPredecessor;
use crate::state::portable::DecodeError;
use crate::support::bits;

const TRUNCATED: DecodeError = DecodeError("a message is truncated");
/// The size of a block of states that are decoded together.
const WORDS_PER_BLOCK: usize = 4_096;

/// How a packet encodes its states. All nodes use the same encoding at any time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PacketEncoding {
    /// In `bytes`, before the nodes have a layout.
    Portable,
    /// In `words`, with this many words for each state.
    Packed(usize),
    /// States of this many words. `words` has only those that differ from the previous state, and `masks` has one bit
    /// for each word.
    Delta(usize),
}

impl PacketEncoding {
    pub fn for_width(word_count: usize) -> Self {
        if word_count <= 4 { Self::Packed(word_count) } else { Self::Delta(word_count) }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SuccessorPacket {
    /// One for each state, in the order of the parents.
    pub predecessors: Vec<LocalPredecessor>,
    /// The number of states, set by [`Self::read`].
    pub state_count: usize,
    pub words: Vec<u64>,
    masks: Vec<u64>,
    /// Portable states, or the value dictionary of packed states.
    pub bytes: Vec<u8>,
    /// The base for the next delta.
    previous_state: Vec<u64>,
}

impl SuccessorPacket {
    pub fn clear(&mut self) {
        self.predecessors.clear();
        self.state_count = 0;
        self.bytes.clear();
        [&mut self.words, &mut self.masks, &mut self.previous_state].into_iter().for_each(Vec::clear);
    }

    pub fn size_in_bytes(&self) -> usize {
        8 * (self.predecessors.len() + self.words.len() + self.masks.len()) + self.bytes.len()
    }

    #[inline]
    pub fn push_delta(&mut self, state: &[u64]) {
        self.previous_state.resize(state.len(), 0);
        for (previous, words) in self.previous_state.chunks_mut(64).zip(state.chunks(64)) {
            let mask = bits::pack_bools(
                previous.iter_mut().zip(words).map(|(previous, &word)| std::mem::replace(previous, word) != word),
            );
            self.masks.push(mask);
            bits::iter_ones(mask).for_each(|word_index| self.words.push(words[word_index]));
        }
    }

    /// Visits each packed word with its index in the state.
    #[inline]
    pub fn for_each_word(&mut self, encoding: PacketEncoding, mut visit: impl FnMut(usize, &mut u64)) {
        let mut words = self.words.iter_mut();
        match encoding {
            PacketEncoding::Portable => {}
            PacketEncoding::Packed(width) => {
                (0..width).cycle().zip(words).for_each(|(word_index, word)| visit(word_index, word))
            }
            PacketEncoding::Delta(width) => {
                let word_indices = self.masks.chunks(width.div_ceil(64)).flat_map(bits::iter_ones_in_words);
                word_indices.for_each(|word_index| visit(word_index, words.next().expect("a word for each bit")));
            }
        }
    }

    /// Decodes the states of [`PacketEncoding::Delta`], and passes them to `visit` in blocks.
    pub fn decode_deltas<E>(&self, width: usize, mut visit: impl FnMut(&[u64]) -> Result<(), E>) -> Result<(), E> {
        let masks_per_state = width.div_ceil(64);
        let states_per_block = WORDS_PER_BLOCK.div_ceil(width).min(self.state_count.max(1));
        // Each state starts as a copy of the previous one. The front of `block` holds the previous block's last state.
        let mut block = vec![0; (1 + states_per_block) * width];
        let mut words = self.words.iter();
        self.masks.chunks(masks_per_state * states_per_block).try_for_each(|masks| {
            let mut start = 0;
            for masks in masks.chunks_exact(masks_per_state) {
                block.copy_within(start..start + width, start + width);
                start += width;
                bits::iter_ones_in_words(masks)
                    .for_each(|word_index| block[start + word_index] = *words.next().expect("a word for each bit"));
            }
            block.copy_within(start..start + width, 0);
            visit(&block[width..start + width])
        })
    }

    pub fn write(&self, message: &mut Vec<u8>) {
        let (parent_bits, successor_bits) =
            self.predecessors.iter().fold((0, 0), |(parent_bits, successor_bits), predecessor| {
                (parent_bits | predecessor.parent, successor_bits | predecessor.successor)
            });
        let shift = u32::BITS - successor_bits.leading_zeros();
        write_value(&(shift, self.bytes.len()), message);
        message.extend_from_slice(&self.bytes);
        let pack_predecessor =
            |predecessor: &LocalPredecessor| u64::from(predecessor.parent) << shift | u64::from(predecessor.successor);
        write_column(
            self.predecessors.iter().map(pack_predecessor),
            pack_predecessor(&LocalPredecessor { parent: parent_bits, successor: successor_bits }),
            message,
        );
        for column in [&self.words, &self.masks] {
            write_column(column.iter().copied(), column.iter().fold(0, |all_bits, word| all_bits | word), message);
        }
    }

    /// Overwrites `self` with the packet in `message`, whose chunk has at most `max_parents` parents.
    pub fn read(&mut self, encoding: PacketEncoding, max_parents: u64, mut message: &[u8]) -> Result<(), DecodeError> {
        let message = &mut message;
        let (shift, byte_count): (u32, usize) = read_value(message)?;
        DecodeError::ensure(shift <= u32::BITS, "a parent has too many successors")?;
        self.clear();
        self.bytes.extend_from_slice(message.split_off(..byte_count).ok_or(TRUNCATED)?);
        let unpack_predecessor =
            |word: u64| LocalPredecessor { parent: (word >> shift) as u32, successor: (word & !(!0 << shift)) as u32 };
        read_column(message, &mut self.predecessors, unpack_predecessor)?;
        read_column(message, &mut self.words, |word| word)?;
        read_column(message, &mut self.masks, |word| word)?;
        self.state_count = self.predecessors.len();
        let is_sorted = self
            .predecessors
            .array_windows()
            .fold(true, |is_sorted, [left, right]| is_sorted & (left.parent <= right.parent));
        let is_in_range = self.predecessors.last().is_none_or(|last| u64::from(last.parent) < max_parents);
        DecodeError::ensure(
            is_sorted && is_in_range && self.matches_encoding(encoding),
            "a packet's columns are inconsistent",
        )
    }

    fn matches_encoding(&self, encoding: PacketEncoding) -> bool {
        match encoding {
            PacketEncoding::Portable => true,
            PacketEncoding::Packed(width) => self.words.len() == width * self.predecessors.len(),
            PacketEncoding::Delta(width) => {
                let masks_per_state = width.div_ceil(64);
                let is_within_width =
                    |masks: &[u64]| masks[masks_per_state - 1].leading_zeros() as usize >= 64 * masks_per_state - width;
                self.masks.len() == masks_per_state * self.predecessors.len()
                    && self.masks.chunks_exact(masks_per_state).all(is_within_width)
                    && self.masks.iter().map(|mask| mask.count_ones() as usize).sum::<usize>() == self.words.len()
            }
        }
    }
}

/// Precedes each packet in a message.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct PacketHeader {
    /// The chunk's index in the level.
    pub chunk: u64,
    /// The sender's number for the chunk's first parent.
    pub first_parent: u64,
}

pub fn write_packet(header: PacketHeader, packet_bytes: &[u8], message: &mut Vec<u8>) {
    write_value(&(header, packet_bytes.len()), message);
    message.extend_from_slice(packet_bytes);
}

pub fn read_packet<'l>(message: &mut &'l [u8]) -> Result<(PacketHeader, &'l [u8]), DecodeError> {
    let (header, length): (_, usize) = read_value(message)?;
    Ok((header, message.split_off(..length).ok_or(TRUNCATED)?))
}

pub fn write_value(value: &impl Serialize, message: &mut Vec<u8>) {
    postcard::to_io(value, message).expect("the value is serializable");
}

pub fn read_value<T: DeserializeOwned>(message: &mut &[u8]) -> Result<T, DecodeError> {
    let value;
    (value, *message) = postcard::take_from_bytes(message).map_err(|_| TRUNCATED)?;
    Ok(value)
}

/// Calls `$function` with `$width` as a const parameter, so that each copy compiles to a few move instructions.
macro_rules! dispatch_by_width {
    ($width:expr, $function:ident $arguments:tt) => {
        match $width {
            1 => $function::<1, _> $arguments,
            2 => $function::<2, _> $arguments,
            3 => $function::<3, _> $arguments,
            4 => $function::<4, _> $arguments,
            5 => $function::<5, _> $arguments,
            6 => $function::<6, _> $arguments,
            7 => $function::<7, _> $arguments,
            _ => $function::<8, _> $arguments,
        }
    };
}

/// Writes each word in the number of bytes that `all_bits` needs.
fn write_column(words: impl ExactSizeIterator<Item = u64>, all_bits: u64, message: &mut Vec<u8>) {
    fn write_narrow_words<const WIDTH: usize, W: Iterator<Item = u64>>(words: W, bytes: &mut [u8]) {
        let (narrow_words, _) = bytes.as_chunks_mut::<WIDTH>();
        narrow_words
            .iter_mut()
            .zip(words)
            .for_each(|(bytes, word)| bytes.copy_from_slice(&word.to_le_bytes()[..WIDTH]));
    }
    let width = (all_bits | 1).ilog2() as usize / 8 + 1;
    write_value(&(words.len(), width), message);
    let start = message.len();
    message.resize(start + words.len() * width, 0);
    dispatch_by_width!(width, write_narrow_words(words, &mut message[start..]));
}

fn read_column<T>(message: &mut &[u8], output: &mut Vec<T>, convert: impl Fn(u64) -> T) -> Result<(), DecodeError> {
    fn read_narrow_words<const WIDTH: usize, T>(bytes: &[u8], output: &mut Vec<T>, convert: impl Fn(u64) -> T) {
        let (narrow_words, _) = bytes.as_chunks::<WIDTH>();
        output.extend(narrow_words.iter().map(|bytes| {
            let mut word = [0; 8];
            word[..WIDTH].copy_from_slice(bytes);
            convert(u64::from_le_bytes(word))
        }));
    }
    let (count, width): (usize, usize) = read_value(message)?;
    DecodeError::ensure((1..=8).contains(&width), "a word has the wrong width")?;
    let bytes = message.split_off(..count.saturating_mul(width)).ok_or(TRUNCATED)?;
    dispatch_by_width!(width, read_narrow_words(bytes, output, convert));
    Ok(())
}
