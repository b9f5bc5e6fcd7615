//! A sorted run: distinct keys in ascending order, which are read only forwards.

use std::io;

use super::{KEYS_PER_READ, SpillConfig, Spool};

/// The minimum read size: one disk page.
const KEYS_PER_BLOCK: usize = 512;
const MAX_BLOCKS_PER_READ: usize = 32;

#[derive(Default)]
pub struct SortedRun {
    pub keys: Spool<u64>,
    /// The first key of each block.
    block_first_keys: Vec<u64>,
}

impl SortedRun {
    pub fn extend(&mut self, config: SpillConfig, keys: &[u64]) -> io::Result<()> {
        let keys_until_next_block = self.keys.len().next_multiple_of(KEYS_PER_BLOCK as u64) - self.keys.len();
        self.block_first_keys.extend(keys.iter().skip(keys_until_next_block as usize).step_by(KEYS_PER_BLOCK));
        self.keys.extend(config, keys)
    }

    /// Removes the `items` whose keys are in the run. `items` must be sorted by key. Skips blocks that cannot contain
    /// any, so a small level does not cost a full scan.
    pub fn remove_present<T: Copy>(&self, items: &mut Vec<T>, get_key: impl Fn(T) -> u64) -> io::Result<()> {
        let Some(&min_key) = self.block_first_keys.first() else { return Ok(()) };
        let mut read_index = items.partition_point(|&item| get_key(item) < min_key);
        let mut write_index = read_index;
        let mut window = Vec::new();
        let mut loaded_blocks = 0..0;
        while let Some(&item) = items.get(read_index) {
            let block = self.block_first_keys.partition_point(|&first| first <= get_key(item)) - 1;
            // Doubles the read-ahead while the required blocks are nearly consecutive.
            let block_count = if block <= loaded_blocks.end + 1 {
                (2 * loaded_blocks.len()).clamp(1, MAX_BLOCKS_PER_READ)
            } else {
                1
            };
            loaded_blocks = block..self.block_first_keys.len().min(block + block_count);
            let [start, end] = [loaded_blocks.start, loaded_blocks.end]
                .map(|block| self.keys.len().min((block * KEYS_PER_BLOCK) as u64));
            self.keys.read(start..end, &mut window)?;
            for (keys, next_block) in window.chunks(KEYS_PER_BLOCK).zip(block + 1..) {
                let max_key = self.block_first_keys.get(next_block).map_or(u64::MAX, |first| first - 1);
                while let Some(&item) = items.get(read_index).filter(|&&item| get_key(item) <= max_key) {
                    items[write_index] = item;
                    write_index += usize::from(keys.binary_search(&get_key(item)).is_err());
                    read_index += 1;
                }
            }
        }
        items.truncate(write_index);
        Ok(())
    }

    /// Merges two disjoint runs.
    pub fn merge(&self, other: &Self, config: SpillConfig) -> io::Result<Self> {
        let mut merged = Self::default();
        let mut keys = Vec::new();
        let [mut left, mut right] = [self, other].map(|run| RunCursor { run, end: 0, window: Vec::new(), position: 0 });
        loop {
            let (left_keys, right_keys) = (left.peek_keys()?, right.peek_keys()?);
            let mut left_count = 0;
            let mut right_count = 0;
            keys.clear();
            match (left_keys, right_keys) {
                ([], []) => return Ok(merged),
                ([], rest) | (rest, []) => {
                    keys.extend_from_slice(rest);
                    (left_count, right_count) = (left_keys.len(), right_keys.len());
                }
                _ => {}
            }
            while let (Some(&left_key), Some(&right_key)) = (left_keys.get(left_count), right_keys.get(right_count)) {
                keys.push(left_key.min(right_key));
                left_count += usize::from(left_key < right_key);
                right_count += usize::from(left_key >= right_key);
            }
            left.position += left_count;
            right.position += right_count;
            merged.extend(config, &keys)?;
        }
    }
}

struct RunCursor<'r> {
    run: &'r SortedRun,
    /// The end offset of `window` in the run.
    end: u64,
    window: Vec<u64>,
    position: usize,
}

impl RunCursor<'_> {
    /// Empty only at the run's end.
    fn peek_keys(&mut self) -> io::Result<&[u64]> {
        if self.position == self.window.len() {
            let start = self.end;
            self.end = self.run.keys.len().min(start + 2 * KEYS_PER_READ as u64);
            self.position = 0;
            self.run.keys.read(start..self.end, &mut self.window)?;
        }
        Ok(&self.window[self.position..])
    }
}
