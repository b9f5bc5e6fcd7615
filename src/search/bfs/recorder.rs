//! Numbers every successor of a round, and adds the round to the state graph. The visited table stores the numbers.
//!
//! A shard cannot know a new state's number, which depends on the new states of the other shards. It stores a
//! provisional number: the state count before the round, plus the index of the successor among all those of the round.
//! When the round's new states are known, the provisional numbers in the table and in the chunks are replaced.

use parking_lot::Mutex;

use super::chunk::Chunk;
use super::round::LevelExpander;
use crate::search::graph_builder::GraphBuilder;
use crate::search::visited::table::{PREFETCH_DISTANCE, VisitedTable};
use crate::support::bits;
use crate::support::error::ResourceError;
use crate::support::memory::MemoryBudget;
use crate::temporal::AnalysisError;
use crate::temporal::graph::{NO_TARGET, NodeId};

pub struct GraphRecorder<'a> {
    pub builder: GraphBuilder<'a>,
    /// An error if the graph lacks part of the last round. The recorder must then be discarded.
    pub status: Result<(), AnalysisError>,
    /// The number of the next new state.
    next_number: NodeId,
    /// By index among the successors of a round: the number of the state, if it is new. Other entries are stale.
    final_numbers: Vec<NodeId>,
}

impl<'a> GraphRecorder<'a> {
    pub fn new(builder: GraphBuilder<'a>) -> Self {
        Self { builder, status: Ok(()), next_number: 0, final_numbers: Vec::new() }
    }

    /// Returns whether `successor_count` more states would all get a number, and sets `status` if not.
    pub fn check_capacity(&mut self, successor_count: usize) -> bool {
        if successor_count >= (NO_TARGET - self.next_number) as usize {
            self.status = Err(AnalysisError::GraphTooLarge);
        }
        self.status.is_ok()
    }

    /// Inserts `hashes`, which belong to the successors of `chunk` at `indices`, on one thread. This needs no provisional numbers.
    pub fn record_chunk(
        &mut self,
        table: &mut VisitedTable,
        hashes: &[u64],
        indices: &[u32],
        chunk: &mut Chunk,
        budget: &MemoryBudget,
    ) -> Result<(), ResourceError> {
        let mixer = table.mixer;
        let shards = &mut table.shards[..];
        chunk.targets.resize(chunk.batch.keys().len(), 0);
        for &hash in hashes.iter().take(PREFETCH_DISTANCE) {
            shards[mixer.get_shard_index(hash)].get_mut().prefetch_numbered(hash);
        }
        for (position, (&hash, &index)) in hashes.iter().zip(indices).enumerate() {
            if let Some(&later_hash) = hashes.get(position + PREFETCH_DISTANCE) {
                shards[mixer.get_shard_index(later_hash)].get_mut().prefetch_numbered(later_hash);
            }
            let shard = shards[mixer.get_shard_index(hash)].get_mut();
            let number = shard.insert_numbered(hash, self.next_number, budget)?;
            chunk.targets[index as usize] = number;
            if number == self.next_number {
                bits::set_bit(&mut chunk.is_new, index);
                self.next_number += 1;
            }
        }
        chunk.copy_targets_to_duplicates();
        if chunk.first_parent == 0 {
            self.builder.graph.initial.extend(&chunk.targets);
        } else {
            self.status = self.builder.add_batch(&chunk.batch, &chunk.targets);
        }
        Ok(())
    }
}

impl LevelExpander<'_> {
    /// As [`Self::insert_into_table`], and adds the valid chunks to the graph.
    pub(super) fn record_chunks(
        &mut self,
        table: &VisitedTable,
        recorder: &mut GraphRecorder,
    ) -> Result<(), ResourceError> {
        let first_provisional = recorder.next_number;
        // The provisional number of each chunk's first successor, and the end of the last chunk's.
        let mut starts = vec![first_provisional];
        for (position, &task) in self.order.iter().enumerate() {
            starts.push(starts[position] + self.chunks[task].get_mut().batch.keys().len() as NodeId);
        }
        self.insert_provisionally(table, &starts)?;

        let GraphRecorder { builder, status, next_number, final_numbers } = recorder;
        final_numbers.resize((starts[self.order.len()] - first_provisional) as usize, 0);
        for (&task, start) in self.order.iter().zip(&starts) {
            let numbers = &mut final_numbers[(start - first_provisional) as usize..];
            bits::iter_ones_in_words(&self.chunks[task].get_mut().is_new).for_each(|index| {
                numbers[index] = *next_number;
                *next_number += 1;
            });
        }

        let final_numbers = &final_numbers[..];
        let resolve_number = move |number: NodeId| {
            // Whether a number is provisional is unpredictable, so both cases read the array.
            let final_number = final_numbers[number.saturating_sub(first_provisional) as usize];
            std::hint::select_unpredictable(number < first_provisional, number, final_number)
        };
        self.run_chunks(|_, chunk, _| chunk.targets.iter_mut().for_each(|target| *target = resolve_number(*target)));

        // Task 0 extends the graph while the others update the table. The offset preserves shard-to-worker affinity.
        let first_shard_task = self.pool.worker_count();
        let graph_output = Mutex::new((builder, status));
        self.pool.run(first_shard_task + table.shards.len(), |_, task| {
            if task == 0 {
                let (builder, status) = &mut *graph_output.lock();
                let mut chunks = self.order.iter().map(|&task| self.chunks[task].read());
                **status = chunks.try_for_each(|chunk| builder.add_batch(&chunk.batch, &chunk.targets));
            } else if let Some(index) = task.checked_sub(first_shard_task) {
                table.shards[index].lock().renumber_all(&self.shard_results[index].read().new_entries, resolve_number);
            }
        });
        Ok(())
    }

    fn insert_provisionally(&mut self, table: &VisitedTable, starts: &[NodeId]) -> Result<(), ResourceError> {
        let budget = self.budget;
        self.run_shards(table.shards.len(), |index, chunks, hashes, results| {
            results.values.clear();
            for (chunk, &start) in chunks.iter().zip(starts) {
                results.values.extend(chunk.indices[chunk.get_shard_range(index)].iter().map(|index| start + index));
            }
            table.shards[index].lock().insert_all_numbered(
                hashes,
                &mut results.values,
                &mut results.new_entries,
                budget,
            )
        })?;
        self.run_chunks(|position, chunk, results| {
            chunk.targets.resize(chunk.batch.keys().len(), 0);
            for (shard, results) in results.iter().enumerate() {
                let indices = &chunk.indices[chunk.get_shard_range(shard)];
                let targets = &mut chunk.targets[..];
                for (&index, &number) in indices.iter().zip(&results.values[results.get_range(position)]) {
                    targets[index as usize] = number;
                }
            }
            chunk.copy_targets_to_duplicates();
            // A successor is new if it has kept its own provisional number.
            chunk.is_new.clear();
            chunk.is_new.extend(chunk.targets.chunks(64).enumerate().map(|(word, targets)| {
                let first = starts[position] + 64 * word as NodeId;
                bits::pack_bools(targets.iter().enumerate().map(|(bit, &target)| target == first + bit as NodeId))
            }));
            chunk.record_new_states();
        });
        Ok(())
    }
}
