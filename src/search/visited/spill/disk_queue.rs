//! A queue on the disk: one spool is read while the next is written.

use std::io;

use super::{KEYS_PER_READ, SpillConfig, Spool};
use crate::search::frontier::queue::KeyQueue;

#[derive(Default)]
pub struct DiskQueue {
    front: Spool<u64>,
    read_offset: u64,
    back: Spool<u64>,
}

impl DiskQueue {
    pub fn len(&self) -> u64 {
        self.front.len() - self.read_offset + self.back.len()
    }

    pub fn extend(&mut self, config: SpillConfig, keys: &[u64]) -> io::Result<()> {
        self.back.extend(config, keys)
    }

    /// Moves keys to `queue` until it has at least `target_length`, or `self` is empty.
    pub fn refill_queue(&mut self, queue: &mut KeyQueue, target_length: usize) -> io::Result<()> {
        let mut keys = Vec::new();
        while queue.len() < target_length && self.len() > 0 {
            if self.read_offset == self.front.len() {
                self.front = std::mem::take(&mut self.back);
                self.read_offset = 0;
            }
            let end = self.front.len().min(self.read_offset + target_length.min(KEYS_PER_READ) as u64);
            self.front.read(self.read_offset..end, &mut keys)?;
            queue.extend(&keys);
            self.read_offset = end;
        }
        Ok(())
    }

    pub fn for_each_batch(&self, mut visit: impl FnMut(&mut Vec<u64>) -> io::Result<()>) -> io::Result<()> {
        self.front.for_each_batch(self.read_offset, &mut visit)?;
        self.back.for_each_batch(0, visit)
    }
}
