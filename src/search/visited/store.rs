//! The containers of state keys: the visited table and the queue.

use std::collections::BTreeMap;
use std::io;
use std::sync::LazyLock;

use parking_lot::Mutex;

use super::lossy::LossyVisitedSet;
use super::spill::{DiskStore, KeyVisitor, SpillState};
use super::table::{FullPolicy, VisitedTable};
use crate::engine::successors::{KeyRewriter, KeyStore};
use crate::search::Options;
use crate::search::frontier::queue::KeyQueue;
use crate::search::options::Storage;
use crate::support::cancellation::CancellationToken;
use crate::support::error::ResourceError;
use crate::support::memory::MemoryBudget;
use crate::support::thread_pool::ThreadPool;

pub struct StateStore<'a> {
    pub table: VisitedTable,
    /// If present, it replaces `table` as the visited set, and only the queue holds keys.
    pub lossy: Option<LossyVisitedSet>,
    pub queue: KeyQueue,
    pub state_count: u64,
    pub spill: Option<SpillState<'a>>,
    /// If present, `table` is only a cache, and `queue` holds only the front of the frontier.
    pub disk: Option<DiskStore<'a>>,
    full_policy: FullPolicy,
    /// The state number of each of the codec's keyless states, by keyless index. `None` unless `table` stores numbers.
    keyless_numbers: Option<Vec<u32>>,
    pub(super) pool: &'a ThreadPool,
    pub(super) budget: &'a MemoryBudget,
    pub(super) cancellation: &'a CancellationToken,
}

impl<'a> StateStore<'a> {
    pub fn new(
        key_bits: u32,
        pool: &'a ThreadPool,
        budget: &'a MemoryBudget,
        cancellation: &'a CancellationToken,
    ) -> Result<Self, ResourceError> {
        // Enough shards to balance the workers, and to keep the extra memory of a growing shard small.
        let shard_count = (4 * pool.worker_count()).next_power_of_two().clamp(8, 1024);
        Ok(Self {
            table: VisitedTable::new(key_bits, shard_count, budget)?,
            lossy: None,
            queue: KeyQueue::default(),
            state_count: 0,
            spill: None,
            disk: None,
            full_policy: FullPolicy::Fail,
            keyless_numbers: None,
            pool,
            budget,
            cancellation,
        })
    }

    /// Makes an empty store lossy, if `options` ask for that.
    pub fn select_storage(&mut self, options: &Options) -> Result<(), ResourceError> {
        self.lossy = match options.exploration.storage {
            Storage::Fingerprint { bits } => {
                Some(LossyVisitedSet::with_table(bits, self.table.shards.len(), options, self.budget)?)
            }
            Storage::Bitstate { bytes } => Some(LossyVisitedSet::with_bit_array(bytes, options, self.budget)?),
            Storage::Exact | Storage::Custom(_) => None,
        };
        Ok(())
    }

    /// Makes an empty, exact store that does not spill keep the number of each state.
    pub fn enable_numbers(&mut self) -> Result<(), ResourceError> {
        self.keyless_numbers = Some(Vec::new());
        self.table.enable_numbers(self.budget)
    }

    pub fn has_numbers(&self) -> bool {
        self.keyless_numbers.is_some()
    }

    pub fn discard_numbers(&mut self) {
        self.keyless_numbers = None;
        self.table.discard_numbers();
    }

    /// The table into which successors are inserted: that of keys, or that of fingerprints.
    #[inline]
    pub fn hash_table(&self) -> &VisitedTable {
        self.lossy.as_ref().and_then(LossyVisitedSet::table).unwrap_or(&self.table)
    }

    #[inline]
    pub fn hash_table_mut(&mut self) -> &mut VisitedTable {
        self.lossy.as_mut().and_then(LossyVisitedSet::table_mut).unwrap_or(&mut self.table)
    }

    /// Visits the keys of `shard`, with their numbers if it has any. A scan is slow, so it checks for cancellation.
    fn scan_shard(
        &self,
        shard: usize,
        mut visit: impl FnMut(&mut Vec<u64>, &[u32]) -> Result<(), ResourceError>,
    ) -> Result<(), ResourceError> {
        self.table.scan_numbered_shard(shard, |keys, numbers| {
            if self.cancellation.is_cancelled() { Err(ResourceError::Cancelled) } else { visit(keys, numbers) }
        })
    }

    /// Runs on this thread while the store is small, so that a small search starts no threads.
    pub(super) fn run_tasks(
        &self,
        task_count: usize,
        task: impl Fn(usize) -> Result<(), ResourceError> + Sync,
    ) -> Result<(), ResourceError> {
        if self.state_count < 10_000 {
            return (0..task_count).try_for_each(task);
        }
        self.pool.try_run(task_count, task)
    }

    /// For a search with checkpoints or spilling, whose store must be consistent after every round. A round then
    /// completes even if the table cannot grow; see [`Self::has_overflowed`].
    pub fn allow_table_overflow(&mut self) {
        self.full_policy = FullPolicy::Overflow;
        self.table.set_full_policy(self.full_policy);
    }

    /// Delays cancellation until a rewrite has converted all keys to the new encoding.
    pub fn make_rewrites_uncancellable(&mut self) {
        static NEVER_CANCELLED: LazyLock<CancellationToken> = LazyLock::new(CancellationToken::default);
        self.cancellation = &NEVER_CANCELLED;
    }

    pub fn has_overflowed(&mut self) -> bool {
        self.full_policy == FullPolicy::Overflow && self.table.has_overflowed()
    }

    /// The number of unexpanded states, including those on disk.
    pub fn get_frontier_size(&self) -> u64 {
        self.queue.len() as u64 + self.disk.as_ref().map_or(0, |disk| disk.queue.len())
    }

    pub fn for_each_visited(&self, visit: &mut KeyVisitor) -> io::Result<()> {
        match &self.disk {
            Some(disk) => disk.for_each_visited(visit),
            None => (0..self.table.shards.len()).try_for_each(|shard| self.table.scan_shard(shard, |keys| visit(keys))),
        }
    }

    /// Visits the frontier in queue order.
    pub fn for_each_queued(&self, visit: &mut KeyVisitor) -> io::Result<()> {
        self.queue.for_each_block(&mut *visit)?;
        self.disk.iter().try_for_each(|disk| disk.queue.for_each_batch(|keys| visit(keys)))
    }

    /// Sizes an empty store for the keys of a checkpoint. They may arrive in hash order, and would then cluster at one
    /// end of a table that grew incrementally.
    pub fn reserve_for_restore(&mut self, key_bits: u32, state_count: u64) -> Result<(), ResourceError> {
        self.table = VisitedTable::new(key_bits, self.table.shards.len(), self.budget)?;
        self.table.set_full_policy(self.full_policy);
        if self.disk.is_none() { self.table.reserve(state_count, self.budget) } else { Ok(()) }
    }

    /// Inserts `keys`, which must be absent. After a spill, [`Self::rebalance_memory`] must follow.
    pub fn insert_visited(&self, keys: &[u64]) -> Result<(), ResourceError> {
        self.disk.as_ref().map_or_else(
            || self.table.extend(keys, self.budget),
            |disk| disk.insert_visited(keys).map_err(ResourceError::from),
        )
    }

    pub fn enqueue(&mut self, keys: &[u64]) -> Result<(), ResourceError> {
        let Some(disk) = &mut self.disk else {
            self.queue.extend(keys);
            return Ok(());
        };
        let write_result = disk.queue.extend(disk.config, keys);
        write_result.map_err(ResourceError::from)
    }

    fn rewrite_table(&mut self, key_bits: u32, rewrite: &KeyRewriter) -> Result<(), ResourceError> {
        let old_table = &self.table;
        let budget = self.budget;
        let mut table = VisitedTable::new(key_bits, old_table.shards.len(), budget)?;
        let is_numbered = self.has_numbers();
        if is_numbered {
            table.enable_numbers(budget)?;
        }
        // The old key and the number of each state that loses its key.
        let removed_states = Mutex::new(BTreeMap::new());
        let insert_numbered = |old_keys: &[u64], numbers: &[u32]| {
            let mut keys = old_keys.to_vec();
            rewrite(&mut keys)?;
            if keys.len() == old_keys.len() {
                return table.extend_numbered(&keys, numbers, budget);
            }
            // Only the few states of the warm-up can lose their keys, so they are identified one by one.
            old_keys.iter().zip(numbers).try_for_each(|(&old_key, &number)| {
                let mut keys = vec![old_key];
                rewrite(&mut keys)?;
                if keys.is_empty() {
                    removed_states.lock().insert(old_key, number);
                }
                table.extend_numbered(&keys, &[number], budget)
            })
        };
        self.run_tasks(old_table.shards.len(), |shard| {
            self.scan_shard(shard, |keys, numbers| match is_numbered {
                true => insert_numbered(keys, numbers),
                false => rewrite(keys).and_then(|()| table.extend(keys, budget)),
            })?;
            old_table.clear_shard(shard, budget)
        })?;
        if let Some(numbers) = &mut self.keyless_numbers {
            numbers.extend(removed_states.into_inner().into_values());
        }
        self.table = table;
        self.table.set_full_policy(self.full_policy);
        Ok(())
    }

    fn rewrite_queue(&mut self, rewrite: &KeyRewriter) -> Result<(), ResourceError> {
        let mut queue = std::mem::take(&mut self.queue);
        let blocks: Vec<_> = queue.blocks_mut().map(Mutex::new).collect();
        self.run_tasks(blocks.len(), |block| {
            let mut block = blocks[block].lock();
            let mut keys = block.to_vec();
            rewrite(&mut keys).map(|()| block.copy_from_slice(&keys))
        })?;
        drop(blocks);
        self.queue = queue;
        Ok(())
    }
}

impl KeyStore for StateStore<'_> {
    fn count_states(&self) -> u64 {
        if self.lossy.is_some() { self.queue.len() as u64 } else { self.state_count }
    }

    fn sample_frontier(&self, max_count: usize) -> Vec<u64> {
        let length = self.queue.len();
        (0..length).step_by(length.div_ceil(max_count).max(1)).map(|offset| self.queue.slice(offset, 1)[0]).collect()
    }

    fn sample_keys(&self, max_count: usize) -> Vec<u64> {
        if self.lossy.is_some() {
            return self.sample_frontier(max_count.max(1));
        }
        if let Some(disk) = &self.disk {
            // The sample is only a heuristic, and the following scan reports the same I/O error.
            return disk.sample_keys(self.state_count.div_ceil(max_count.max(1) as u64).max(1)).unwrap_or_default();
        }
        let mut sample = Vec::new();
        let mut collect_keys = |keys: &mut Vec<u64>| {
            sample.extend(keys.iter().take(max_count - sample.len()));
            if sample.len() < max_count { Ok(()) } else { Err(()) }
        };
        _ = (0..self.table.shards.len()).try_for_each(|shard| self.table.scan_shard(shard, &mut collect_keys));
        sample
    }

    fn visit_keys(&self, visit: &KeyRewriter) -> Result<(), ResourceError> {
        match &self.disk {
            _ if self.lossy.is_some() => self.queue.for_each_block(|keys| visit(&mut keys.to_vec())),
            Some(disk) => self.visit_disk(disk, visit),
            None => self.run_tasks(self.table.shards.len(), |shard| self.scan_shard(shard, |keys, _| visit(keys))),
        }
    }

    fn rewrite_keys(&mut self, key_bits: u32, rewrite: &KeyRewriter) -> Result<(), ResourceError> {
        if self.lossy.is_some() {
            return self.rewrite_queue(rewrite);
        }
        if self.disk.is_some() {
            return self.rewrite_queue(rewrite).and_then(|()| self.rewrite_disk(key_bits, rewrite));
        }
        self.rewrite_table(key_bits, rewrite)?;
        self.rewrite_queue(rewrite)
    }

    fn restore_key(&mut self, keyless_index: usize, key: u64) -> Result<(), ResourceError> {
        if let Some(numbers) = &mut self.keyless_numbers {
            return self.table.extend_numbered(&[key], &[numbers.remove(keyless_index)], self.budget);
        }
        self.insert_visited(&[key])?;
        self.disk.iter().try_for_each(DiskStore::flush).map_err(ResourceError::from)
    }
}
