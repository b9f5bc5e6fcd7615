//! The list of predecessors in a checkpoint: for each state, its parent and its index among the parent's successors.
//!
//! An entry is one byte. Its high 3 bits are the distance from the previous entry's parent, and its low 5 bits are the
//! successor index. A part whose bits are all ones is replaced by an unsigned varint that follows, the distance first.

use std::io;

use super::error::CheckpointError;
use super::file::{Reader, Writer};
use crate::search::predecessors::{Predecessor, PredecessorBatch, PredecessorLog};
use crate::search::spool::SpillConfig;
use crate::state::portable::DecodeError;

const DISTANCE_ESCAPE: u64 = 7;
const SUCCESSOR_ESCAPE: u64 = 31;
const SUCCESSOR_BITS: u32 = 5;

pub fn write_predecessors(log: &PredecessorLog, writer: &mut Writer) -> io::Result<()> {
    let mut record = Vec::new();
    let mut previous_parent = 0;
    for predecessors in log.read_blocks() {
        record.clear();
        for Predecessor { parent, successor } in predecessors? {
            let distance = parent - previous_parent;
            let successor = u64::from(successor);
            record.push((distance.min(DISTANCE_ESCAPE) << SUCCESSOR_BITS | successor.min(SUCCESSOR_ESCAPE)) as u8);
            for (number, escape) in [(distance, DISTANCE_ESCAPE), (successor, SUCCESSOR_ESCAPE)] {
                if number >= escape {
                    postcard::to_io(&number, &mut record).map_err(io::Error::other)?;
                }
            }
            previous_parent = parent;
        }
        writer.write_record(&record)?;
    }
    writer.end_list()
}

/// Fills an empty `log`, and returns the number of states. `is_valid_parent` takes a state's number and its parent's.
pub fn restore_predecessors(
    reader: &mut Reader,
    log: &mut PredecessorLog,
    spill_config: Option<SpillConfig>,
    is_valid_parent: impl Fn(u64, u64) -> bool,
) -> Result<u64, CheckpointError> {
    let mut batch = PredecessorBatch::default();
    let mut state = 0;
    let mut parent = 0u64;
    while let mut record @ [_, ..] = reader.read_record()? {
        batch.clear();
        while let Some(&byte) = record.split_off_first() {
            let mut read_part = |mut number: u64, escape| {
                if number == escape {
                    let decoded = postcard::take_from_bytes(record);
                    (number, record) = decoded.map_err(|_| DecodeError("a predecessor is truncated"))?;
                }
                Ok::<_, DecodeError>(number)
            };
            parent = parent.saturating_add(read_part(u64::from(byte) >> SUCCESSOR_BITS, DISTANCE_ESCAPE)?);
            let successor = read_part(u64::from(byte) & SUCCESSOR_ESCAPE, SUCCESSOR_ESCAPE)? as u32;
            state += 1;
            DecodeError::ensure(is_valid_parent(state, parent), "a state precedes its parent")?;
            batch.push(Predecessor { parent, successor });
        }
        log.append(&batch);
        if let Some(spill_config) = spill_config {
            log.archive_full_blocks(spill_config)?;
        }
    }
    Ok(state)
}
