//! Changes of the layout and the compiled code. Packed states can be sent only while all nodes have the same layout, so
//! one node plans each change and all apply it concurrently. Keys are local to each node.

use super::LostNode;
use super::communicator::Communicator;
use super::cursor::RoundStatus;
use super::node::ClusterNode;
use super::partitioner::PartitionConfig;
use crate::engine::successors::{BatchEnd, KeyStore, SuccessorGenerator, SuccessorWorker};
use crate::search::visited::store::StateStore;
use crate::state::portable;
use crate::state::unpacked::State;
use crate::support::error::ResourceError;

impl<'a> ClusterNode<'a> {
    pub(super) fn adapt_after_round(
        &mut self,
        round: &RoundStatus,
        communicator: &mut Communicator,
    ) -> Result<(), LostNode> {
        let adaptation_result = match round.first_early_end {
            Some((_, planner, BatchEnd::Adapt)) => {
                self.adapt_collectively(planner, &round.sum_value_counts(), communicator)?
            }
            _ if self.failure.is_none()
                && self.search.generator.codec.needs_tree_rebuild(self.search.store.state_count) =>
            {
                self.apply_encoding_change(SuccessorGenerator::adapt_keys)
            }
            _ => Ok(()),
        };
        adaptation_result.unwrap_or_else(|_| _ = self.record_failure());
        Ok(())
    }

    /// A failed node only takes part in the communication. The next round ends the search.
    fn adapt_collectively(
        &mut self,
        planner: usize,
        value_counts: &[u64],
        communicator: &mut Communicator,
    ) -> Result<Result<(), ResourceError>, LostNode> {
        let is_healthy = self.failure.is_none();
        let remote_states =
            if self.needs_initial_layout { self.gather_remote_frontiers(planner, communicator)? } else { Vec::new() };
        let proposal = (communicator.rank == planner).then(|| {
            is_healthy.then(|| {
                self.with_generator_and_store(|generator, successor_workers, store| {
                    generator.propose_adaptation(successor_workers, remote_states, value_counts, store)
                })
            })
        });
        let Some(proposal) = communicator.broadcast(planner, proposal)? else { return Ok(Ok(())) };
        self.needs_initial_layout = false;
        Ok(if is_healthy {
            self.apply_encoding_change(|generator, successor_workers, store| {
                generator.apply_proposal(proposal, successor_workers, store)
            })
        } else {
            Ok(())
        })
    }

    /// The first layout must fit the frontier of every node. Only `planner` receives the states.
    fn gather_remote_frontiers(&self, planner: usize, communicator: &mut Communicator) -> Result<Vec<State>, LostNode> {
        let values = self.partition_config.values;
        let mut messages = vec![Vec::new(); communicator.node_count()];
        let mut states = Vec::new();
        for key in self
            .search
            .store
            .sample_frontier(usize::MAX)
            .into_iter()
            .filter(|_| communicator.rank != planner && self.failure.is_none())
        {
            portable::write_state(
                values,
                &self.search.generator.codec.decode_state(key).as_view(values.program),
                &mut messages[planner],
            );
        }
        for (rank, message) in communicator.all_to_all(messages)?.iter().enumerate() {
            let mut bytes = &message[..];
            while !bytes.is_empty() {
                states.push(
                    portable::read_state(values, &mut bytes)
                        .map_err(|_| communicator.record_malformed_message(rank))?,
                );
            }
        }
        Ok(states)
    }

    fn with_generator_and_store<T>(
        &mut self,
        operation: impl FnOnce(&mut SuccessorGenerator<'a>, &mut [&mut SuccessorWorker<'a>], &mut StateStore<'a>) -> T,
    ) -> T {
        operation(
            &mut self.search.generator,
            &mut self.search.level_expander.successor_workers(),
            &mut self.search.store,
        )
    }

    /// `change` returns whether the key encoding has changed.
    pub(super) fn apply_encoding_change(
        &mut self,
        change: impl FnOnce(
            &mut SuccessorGenerator<'a>,
            &mut [&mut SuccessorWorker<'a>],
            &mut dyn KeyStore,
        ) -> Result<bool, ResourceError>,
    ) -> Result<(), ResourceError> {
        if self.with_generator_and_store(|generator, successor_workers, store| {
            change(generator, successor_workers, store)
        })? {
            self.search.level_expander.clear_duplicate_filters();
            self.clear_sent_filters();
        }
        self.partition_config = PartitionConfig::new(&self.search.generator);
        Ok(())
    }
}
