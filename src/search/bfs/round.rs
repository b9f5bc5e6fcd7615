//! Expands part of a level, and finds its new states in exactly the order that one worker would.
//!
//! Workers first expand chunks of the queue, and group the successors by shard. Then each shard inserts its
//! successors, chunk after chunk. Last, each chunk selects those of its successors that were new. Chunks and shards
//! stay with their workers, so cores exchange only the hashes and one result bit for each hash.

use crossbeam_utils::CachePadded;
use parking_lot::{Mutex, RwLock};

use super::chunk::Chunk;
use super::insertion::ShardResults;
use super::recorder::GraphRecorder;
use super::worker::{Worker, WorkerBuffers};
use crate::engine::Observations;
use crate::engine::successors::{Outputs, SuccessorBatch, SuccessorGenerator, SuccessorWorker, TransitionSystem};
use crate::search::visited::lossy::LossyVisitedSet;
use crate::search::visited::store::StateStore;
use crate::search::visited::table::PREFETCH_DISTANCE;
use crate::support::bits;
use crate::support::error::ResourceError;
use crate::support::memory::MemoryBudget;
use crate::support::thread_pool::ThreadPool;

/// Maps the pool's tasks to positions in a round. A worker's own tasks are consecutive ranges of the queue, which have
/// many successors in common.
#[derive(Clone, Copy, Default)]
pub(super) struct Schedule {
    worker_count: usize,
    chunks_per_worker: usize,
}

impl Schedule {
    pub fn get_task_count(self) -> usize {
        self.worker_count * self.chunks_per_worker
    }

    pub fn get_position(self, task: usize) -> usize {
        task % self.worker_count * self.chunks_per_worker + task / self.worker_count
    }

    fn get_task(self, position: usize) -> usize {
        position % self.chunks_per_worker * self.worker_count + position / self.chunks_per_worker
    }
}

pub struct LevelExpander<'a> {
    pub workers: Vec<CachePadded<Mutex<Worker<'a>>>>,
    pub chunks: Vec<CachePadded<RwLock<Chunk>>>,
    /// The indices of the last round's valid chunks, in the order of their parents.
    pub order: Vec<usize>,
    /// If present, each round is added to its graph, and the visited table must store numbers.
    pub(super) graph_recorder: Option<GraphRecorder<'a>>,
    /// The schedule of the last parallel round.
    pub(super) schedule: Schedule,
    pub(super) shard_results: Vec<CachePadded<RwLock<ShardResults>>>,
    pub(super) pool: &'a ThreadPool,
    pub(super) budget: &'a MemoryBudget,
}

impl<'a> LevelExpander<'a> {
    pub fn new(
        generator: &SuccessorGenerator<'a>,
        outputs: Outputs,
        pool: &'a ThreadPool,
        budget: &'a MemoryBudget,
    ) -> Self {
        let create_worker = |_| {
            Mutex::new(Worker { successor_worker: generator.create_worker(outputs), buffers: WorkerBuffers::default() })
                .into()
        };
        let workers = (0..pool.worker_count()).map(create_worker).collect();
        Self {
            workers,
            chunks: vec![Default::default()],
            order: Vec::new(),
            graph_recorder: None,
            schedule: Schedule::default(),
            shard_results: Vec::new(),
            pool,
            budget,
        }
    }

    pub fn successor_workers(&mut self) -> Vec<&mut SuccessorWorker<'a>> {
        self.workers.iter_mut().map(|worker| &mut worker.get_mut().successor_worker).collect()
    }

    /// The observations of the first worker, which also receive those that belong to no worker.
    pub fn observations_mut(&mut self) -> &mut Observations {
        &mut self.workers[0].get_mut().successor_worker.observations
    }

    pub fn collect_observations(&mut self, generator: &SuccessorGenerator<'a>) -> Observations {
        generator.observations(self.successor_workers().into_iter().map(|successor_worker| &*successor_worker))
    }

    /// Required when keys change their meaning, or when filtered successors are not inserted.
    pub fn clear_duplicate_filters(&mut self) {
        self.workers.iter_mut().for_each(|worker| worker.get_mut().buffers.duplicate_filter = None);
    }

    /// Processes one chunk on this thread. `fill_batch` generates its successors.
    #[inline(never)]
    pub fn expand_sequential(
        &mut self,
        generator: &SuccessorGenerator<'a>,
        store: &mut StateStore,
        first_parent: u64,
        fill_batch: impl FnOnce(&mut SuccessorWorker<'a>, &StateStore, &mut SuccessorBatch),
    ) -> Result<(), ResourceError> {
        let Worker { successor_worker, buffers } = self.workers[0].get_mut();
        let chunk = self.chunks[0].get_mut();
        chunk.first_parent = first_parent;
        fill_batch(successor_worker, store, &mut chunk.batch);
        let count = buffers.hash_successors(chunk, generator, store);
        chunk.clear_new_bits();
        let WorkerBuffers { hashes, indices, marked_counts, .. } = buffers;
        let hashes = &hashes[..count];
        if let Some(bit_array) = store.lossy.as_ref().and_then(LossyVisitedSet::bit_array) {
            bit_array.with_shards(1, |shards| shards[0].lock().insert_all(hashes, marked_counts));
            chunk.store_marked_counts(indices, marked_counts);
        } else if let Some(recorder) = &mut self.graph_recorder
            && recorder.check_capacity(chunk.batch.keys().len())
        {
            recorder.record_chunk(&mut store.table, hashes, indices, chunk, self.budget)?;
        } else {
            let table = store.hash_table_mut();
            let mixer = table.mixer;
            let shards = &mut table.shards[..];
            hashes
                .iter()
                .take(PREFETCH_DISTANCE)
                .for_each(|&hash| shards[mixer.get_shard_index(hash)].get_mut().prefetch(hash));
            for (position, (&hash, &index)) in hashes.iter().zip(&*indices).enumerate() {
                if let Some(&later_hash) = hashes.get(position + PREFETCH_DISTANCE) {
                    shards[mixer.get_shard_index(later_hash)].get_mut().prefetch(later_hash);
                }
                if shards[mixer.get_shard_index(hash)].get_mut().insert(hash, self.budget)? {
                    bits::set_bit(&mut chunk.is_new, index);
                }
            }
        }
        chunk.record_new_states();
        self.order.clear();
        self.order.push(0);
        Ok(())
    }

    /// Expands the first `parent_count` states of the queue on all workers.
    pub fn expand_parallel(
        &mut self,
        generator: &SuccessorGenerator<'a>,
        store: &StateStore,
        first_parent: u64,
        parent_count: usize,
        chunks_per_worker: usize,
    ) -> Result<(), ResourceError> {
        let task_count = self.workers.len() * chunks_per_worker;
        self.process_chunks(generator, store, chunks_per_worker, |worker, position, chunk| {
            let start = parent_count * position / task_count;
            let end = parent_count * (position + 1) / task_count;
            chunk.first_parent = first_parent + start as u64;
            store.queue.copy_range(start..end, &mut worker.buffers.parents);
            generator.expand_states(&mut worker.successor_worker, &worker.buffers.parents, &mut chunk.batch);
        })
    }

    /// Processes chunks on all workers. `fill_chunk` gets each with its position in `order`. The chunks after one that
    /// ends early are discarded.
    pub fn process_chunks(
        &mut self,
        generator: &SuccessorGenerator<'a>,
        store: &StateStore,
        chunks_per_worker: usize,
        fill_chunk: impl Fn(&mut Worker<'a>, usize, &mut Chunk) + Sync,
    ) -> Result<(), ResourceError> {
        let table = store.hash_table();
        let bit_array = store.lossy.as_ref().and_then(LossyVisitedSet::bit_array);
        let shard_count = table.shards.len();
        let schedule = Schedule { worker_count: self.workers.len(), chunks_per_worker };
        self.schedule = schedule;
        self.chunks.resize_with(self.chunks.len().max(schedule.get_task_count()), Default::default);
        self.pool.run(schedule.get_task_count(), |worker, task| {
            let worker = &mut *self.workers[worker].lock();
            let chunk = &mut *self.chunks[task].write();
            fill_chunk(worker, schedule.get_position(task), chunk);
            let count = worker.buffers.hash_successors(chunk, generator, store);
            if let Some(bit_array) = bit_array {
                worker.buffers.partition(chunk, count, shard_count, bit_array.get_shard_function(shard_count));
            } else {
                let mixer = table.mixer;
                worker.buffers.partition(chunk, count, shard_count, move |hash| mixer.get_shard_index(hash));
            }
        });
        self.order.clear();
        self.order.extend((0..schedule.get_task_count()).map(|position| schedule.get_task(position)));
        self.discard_chunks_after_early_end();
        if let Some(mut recorder) = self.graph_recorder.take() {
            let successor_count = self.order.iter().map(|&task| self.chunks[task].get_mut().batch.keys().len()).sum();
            let result = match recorder.check_capacity(successor_count) {
                true => self.record_chunks(table, &mut recorder),
                false => self.insert_into_table(table),
            };
            self.graph_recorder = Some(recorder);
            return result;
        }
        match bit_array {
            Some(bit_array) => self.insert_into_bit_array(bit_array, shard_count),
            None => self.insert_into_table(table),
        }
    }

    fn discard_chunks_after_early_end(&mut self) {
        if let Some(end_position) =
            self.order.iter().position(|&task| self.chunks[task].get_mut().batch.end_reason.is_some())
        {
            for task in self.order.drain(end_position + 1..) {
                self.chunks[task].get_mut().batch.retract(&mut self.workers[0].get_mut().successor_worker.observations);
            }
            self.clear_duplicate_filters();
        }
    }
}
