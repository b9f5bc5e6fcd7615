//! The predecessor of each state, in about one byte.
//!
//! States are numbered in discovery order, so parent numbers never decrease. An entry is the difference from the
//! previous state's parent, and the state's index among its parent's successors.

use std::io;
use std::ops::Range;

use super::spool::{SpillConfig, Spool};
use crate::support::varint;

const BLOCK_BYTES: usize = 1 << 16;
const DISTANCE_ESCAPE: u64 = 7;
const SUCCESSOR_ESCAPE: u64 = 31;

/// States are numbered from 1. State 0 is the root, whose successors are the initial states.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Predecessor {
    pub parent: u64,
    pub successor: u32,
}

/// The predecessors of consecutive states, which one worker encodes independently.
#[derive(Default)]
pub struct PredecessorBatch {
    first: Option<Predecessor>,
    rest: Vec<u8>,
    last_parent: u64,
    count: u64,
}

impl PredecessorBatch {
    pub fn clear(&mut self) {
        self.rest.clear();
        self.first = None;
        self.count = 0;
    }

    #[inline]
    pub fn push(&mut self, predecessor: Predecessor) {
        match self.first {
            None => self.first = Some(predecessor),
            Some(_) => encode_entry(predecessor, self.last_parent, &mut self.rest),
        }
        self.last_parent = predecessor.parent;
        self.count += 1;
    }

    pub fn iter(&self) -> impl Iterator<Item = Predecessor> {
        self.first.into_iter().flat_map(|first| std::iter::once(first).chain(decode_entries(&self.rest, first.parent)))
    }
}

struct Block {
    /// The number of states in earlier blocks.
    earlier_state_count: u64,
    previous_parent: u64,
    bytes: Vec<u8>,
    /// The range of its bytes in `archive`. Empty unless it is archived.
    archive_range: Range<u64>,
}

#[derive(Default)]
pub struct PredecessorLog {
    blocks: Vec<Block>,
    archive: Spool<u8>,
    /// The number of blocks in `archive`.
    archived_block_count: usize,
    state_count: u64,
    last_parent: u64,
}

impl PredecessorLog {
    pub fn append(&mut self, batch: &PredecessorBatch) {
        let Some(first) = batch.first else { return };
        let required_bytes = batch.rest.len() + 32;
        if self.blocks.last().is_none_or(|block| block.bytes.len() + required_bytes > block.bytes.capacity()) {
            let bytes = Vec::with_capacity(required_bytes.max(BLOCK_BYTES));
            self.blocks.push(Block {
                earlier_state_count: self.state_count,
                previous_parent: self.last_parent,
                bytes,
                archive_range: 0..0,
            });
        }
        let bytes = &mut self.blocks.last_mut().expect("a block was pushed above").bytes;
        encode_entry(first, self.last_parent, bytes);
        bytes.extend_from_slice(&batch.rest);
        self.last_parent = batch.last_parent;
        self.state_count += batch.count;
    }

    /// Returns the number of states before the block that contains `state`, and that block's predecessors.
    pub fn decode_block_containing(&self, state: u64) -> (u64, Vec<Predecessor>) {
        let block = &self.blocks[self.blocks.partition_point(|block| block.earlier_state_count < state) - 1];
        let bytes =
            self.read_block_bytes(block).unwrap_or_else(|error| panic!("cannot read spilled states back: {error}"));
        (block.earlier_state_count, decode_entries(&bytes, block.previous_parent).collect())
    }

    /// The successor index of each step from the root to `state`.
    pub fn build_path(&self, mut state: u64) -> Vec<u32> {
        let mut path = Vec::new();
        while state != 0 {
            let (earlier_state_count, predecessors) = self.decode_block_containing(state);
            while state > earlier_state_count {
                let predecessor = predecessors[(state - earlier_state_count - 1) as usize];
                path.push(predecessor.successor);
                state = predecessor.parent;
            }
        }
        path.reverse();
        path
    }

    /// Decodes each block. No block may be archived.
    pub fn into_blocks(self) -> impl Iterator<Item = Vec<Predecessor>> {
        self.blocks.into_iter().map(|block| decode_entries(&block.bytes, block.previous_parent).collect())
    }

    /// Moves the blocks that are full to the disk.
    pub fn archive_full_blocks(&mut self, config: SpillConfig) -> io::Result<()> {
        while self.archived_block_count + 1 < self.blocks.len() {
            let block = &mut self.blocks[self.archived_block_count];
            let start = self.archive.len();
            self.archive.extend(config, &block.bytes)?;
            block.bytes = Vec::new();
            block.archive_range = start..self.archive.len();
            self.archived_block_count += 1;
        }
        Ok(())
    }

    fn read_block_bytes(&self, block: &Block) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.archive.read(block.archive_range.clone(), &mut bytes)?;
        bytes.extend(&block.bytes);
        Ok(bytes)
    }

    /// The predecessors of all states, block by block.
    pub fn read_blocks(&self) -> impl Iterator<Item = io::Result<Vec<Predecessor>>> {
        self.blocks
            .iter()
            .map(|block| Ok(decode_entries(&self.read_block_bytes(block)?, block.previous_parent).collect()))
    }
}

#[inline(always)]
fn encode_entry(predecessor: Predecessor, previous_parent: u64, bytes: &mut Vec<u8>) {
    let distance = predecessor.parent - previous_parent;
    let successor = u64::from(predecessor.successor);
    bytes.push((distance.min(DISTANCE_ESCAPE) << 5 | successor.min(SUCCESSOR_ESCAPE)) as u8);
    varint::write_overflow(bytes, distance, DISTANCE_ESCAPE);
    varint::write_overflow(bytes, successor, SUCCESSOR_ESCAPE);
}

#[inline]
fn decode_entries(mut bytes: &[u8], mut parent: u64) -> impl Iterator<Item = Predecessor> {
    std::iter::from_fn(move || {
        let byte = u64::from(*bytes.split_off_first()?);
        parent = parent.saturating_add(varint::read_overflow(&mut bytes, byte >> 5, DISTANCE_ESCAPE));
        Some(Predecessor {
            parent,
            successor: varint::read_overflow(&mut bytes, byte & SUCCESSOR_ESCAPE, SUCCESSOR_ESCAPE) as u32,
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_match_predecessors_across_blocks_and_escapes() {
        let mut rng = fastrand::Rng::with_seed(2);
        let directory = tempfile::tempdir().unwrap();
        let mut log = PredecessorLog::default();
        let mut predecessors = vec![Predecessor::default()];
        let mut parent = 0;
        for round in 0..400 {
            let mut batch = PredecessorBatch::default();
            for _ in 0..rng.usize(..600) {
                parent = (parent + if rng.u8(..) < 20 { rng.u64(..20) } else { 0 }).min(predecessors.len() as u64 - 1);
                predecessors.push(Predecessor { parent, successor: rng.u32(..200) });
                batch.push(predecessors[predecessors.len() - 1]);
            }
            log.append(&batch);
            if round == 250 {
                log.archive_full_blocks(SpillConfig { directory: directory.path(), buffer_bytes: 100 }).unwrap();
            }
        }
        assert!(log.archived_block_count > 1 && log.blocks.len() > log.archived_block_count + 1);
        for state in (0..predecessors.len()).step_by(9_973) {
            let ancestors = std::iter::successors(Some(state), |&state| Some(predecessors[state].parent as usize))
                .take_while(|&state| state != 0);
            let mut expected: Vec<_> = ancestors.map(|state| predecessors[state].successor).collect();
            expected.reverse();
            assert_eq!(log.build_path(state as u64), expected);
        }
    }
}
