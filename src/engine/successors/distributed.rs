//! For the nodes of a distributed search: importing states, and keeping the same layout on all nodes.

use serde::{Deserialize, Serialize};

use super::adapt::Adaptation;
use super::{BatchEnd, Engine, KeyStore, SuccessorBatch, SuccessorGenerator, SuccessorWorker};
use crate::state::layout::Layout;
use crate::state::unpacked::State;
use crate::state::value_profile::ValueProfile;
use crate::support::error::ResourceError;

/// An adaptation that one node plans and all nodes apply.
#[derive(Serialize, Deserialize)]
pub struct AdaptationProposal {
    value_profile: ValueProfile,
    is_new_layout: bool,
    needs_compilation: bool,
    is_code_stale: bool,
}

impl<'a> SuccessorGenerator<'a> {
    /// Appends the keys of packed `states` to `batch`. On `Err`, the batch has an `end_reason` and is empty.
    pub fn import_packed(
        &self,
        worker: &mut SuccessorWorker<'a>,
        states: &[u64],
        batch: &mut SuccessorBatch,
    ) -> Result<(), BatchEnd> {
        let packing = self.codec.expect_packing();
        let width = packing.layout.word_count();
        let chunk_size = packing.tree.as_ref().map_or(states.len().max(1), |(tree, _)| 4 * tree.batch_size());
        for states in states.chunks(width * chunk_size) {
            let state_count = states.len() / width;
            let keys = &mut batch.keys.reserve_spare(state_count)[..state_count];
            if let Err(end_reason) = packing.compress_states(states, keys, &mut worker.scratch, self.codec.budget()) {
                worker.has_key_overflow = true;
                batch.set_end_reason(end_reason);
                return Err(end_reason);
            }
            batch.keys.length += state_count;
        }
        Ok(())
    }

    /// Appends the key of `state` to `batch`. The codec must have no layout yet.
    pub fn import_unpacked(&self, state: &State, batch: &mut SuccessorBatch) {
        batch.keys.push(self.codec.intern_unpacked(state));
    }

    /// The planning half of [`Self::adapt`]. The first layout needs the other nodes' frontiers, in `remote_frontier`.
    /// `value_counts` has the number of interned values of each type, and each slot of that type will fit them all.
    pub fn propose_adaptation(
        &mut self,
        workers: &mut [&mut SuccessorWorker<'a>],
        remote_frontier: Vec<State>,
        value_counts: &[u64],
        store: &dyn KeyStore,
    ) -> AdaptationProposal {
        let program = self.values().program;
        workers[0].overflow_states.extend(remote_frontier);
        let adaptation = self.plan_adaptation(workers, store);
        let has_narrow_slot = |layout: &Layout| {
            layout.value_slots(program).any(|(ty, slot)| (slot.high() as u64) < value_counts[usize::from(ty)])
        };
        let needs_compilation = matches!(adaptation, Adaptation::Code);
        let get_layout = || &self.codec.expect_packing().layout;
        let (mut value_profile, is_new_layout) = match adaptation {
            Adaptation::Layout(layout) => (layout.profile, true),
            _ if has_narrow_slot(get_layout()) => (get_layout().get_capacity_profile(), true),
            _ => (get_layout().profile.clone(), false),
        };
        if is_new_layout {
            value_profile.reserve_value_ids(program, value_counts, self.settings.tuning.value_capacity_factor);
        }
        AdaptationProposal {
            value_profile,
            is_new_layout,
            needs_compilation,
            is_code_stale: self.history.is_code_stale,
        }
    }

    /// The applying half of [`Self::adapt`], which the proposing node runs too. Returns whether the keys changed.
    pub fn apply_proposal(
        &mut self,
        AdaptationProposal { value_profile, is_new_layout, needs_compilation, is_code_stale }: AdaptationProposal,
        workers: &mut [&mut SuccessorWorker<'a>],
        store: &mut dyn KeyStore,
    ) -> Result<bool, ResourceError> {
        // A state that still does not fit is recorded again when its parent is expanded.
        workers.iter_mut().for_each(|worker| worker.overflow_states.clear());
        self.history.is_code_stale |= is_code_stale;
        let adaptation = if is_new_layout {
            Adaptation::Layout(Box::new(Layout::new(self.values().program, value_profile)))
        } else {
            self.codec.expect_packing_mut().layout.set_value_profile(value_profile);
            let should_compile = needs_compilation && self.settings.engine != Engine::Interpreter;
            if should_compile { Adaptation::Code } else { Adaptation::Keys }
        };
        self.apply_adaptation(adaptation, workers, store)
    }

    /// Adapts only the keys, which are local to this node. Returns whether they changed.
    pub fn adapt_keys(
        &mut self,
        workers: &mut [&mut SuccessorWorker<'a>],
        store: &mut dyn KeyStore,
    ) -> Result<bool, ResourceError> {
        self.apply_adaptation(Adaptation::Keys, workers, store)
    }
}
