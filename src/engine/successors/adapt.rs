//! Chooses and applies an adaptation: a first or wider layout, wider keys, or new code.

use std::time::{Duration, Instant};

use super::sampling::{SamplingBudget, record_write_ranges, sample_value_ranges};
use super::{Engine, KeyStore, RestoredEncoding, SuccessorGenerator, SuccessorWorker};
use crate::state::layout::Layout;
use crate::state::unpacked::State;
use crate::state::value_profile::ValueProfile;
use crate::support::error::ResourceError;

const FIRST_SAMPLING_DURATION: Duration = Duration::from_millis(3);
const SHORT_WALK_LENGTH: usize = 600;
const MAX_LAYOUTS_WITH_SHORT_WALKS: u32 = 8;
const REPACK_TIME_PER_STATE: Duration = Duration::from_nanos(40);
/// The number of frontier states from which random walks start before the layout is widened.
const FRONTIER_SAMPLE_SIZE: usize = 64;
/// Each adaptation tries to pack every keyless state, so after this many the layout is widened to fit them.
const MAX_ADAPTATIONS_WITH_KEYLESS_STATES: u32 = 64;

/// A change to the state encoding or the compiled code. Every variant also widens the keys if they have overflowed.
pub enum Adaptation {
    Layout(Box<Layout>),
    Code,
    Keys,
}

impl<'a> SuccessorGenerator<'a> {
    /// Handles [`super::BatchEnd::Adapt`]. Returns whether the keys changed.
    pub fn adapt(
        &mut self,
        workers: &mut [&mut SuccessorWorker<'a>],
        store: &mut dyn KeyStore,
    ) -> Result<bool, ResourceError> {
        let adaptation = self.plan_adaptation(workers, store);
        self.apply_adaptation(adaptation, workers, store)
    }

    /// Prepares a restored codec for expansion, once `store` has all its keys.
    pub fn finish_restore(
        &mut self,
        encoding: RestoredEncoding,
        workers: &mut [&mut SuccessorWorker<'a>],
        store: &mut dyn KeyStore,
    ) -> Result<(), ResourceError> {
        let Some(layout) = self.codec.layout() else { return Ok(()) };
        if encoding.needs_repacking || self.settings.tuning.always_repacks_on_restore {
            self.codec.set_layout(Layout::new(self.values().program, layout.get_capacity_profile()), store)?;
        } else {
            self.codec.assign_missing_keys(store)?;
        }
        self.reset_code(workers);
        Ok(())
    }

    pub(super) fn plan_adaptation(
        &mut self,
        workers: &mut [&mut SuccessorWorker<'a>],
        store: &dyn KeyStore,
    ) -> Adaptation {
        let program = self.values().program;
        let mut overflow_states: Vec<_> =
            workers.iter_mut().flat_map(|worker| worker.overflow_states.drain(..)).collect();
        let exceeds_threshold = workers.iter().any(|worker| worker.interpreter_time >= self.jit_threshold);
        self.adaptation_count += 1;
        if !self.codec.is_packed() {
            return Adaptation::Layout(Box::new(self.create_first_layout(&overflow_states, store)));
        }
        self.history.is_code_stale |= !overflow_states.is_empty();
        self.codec.add_call_stacks(&mut overflow_states);
        if self.adaptation_count > MAX_ADAPTATIONS_WITH_KEYLESS_STATES {
            overflow_states.extend_from_slice(self.codec.keyless_states());
        }
        let old_layout = &self.codec.expect_packing().layout;
        let has_frequent_bailouts = exceeds_threshold && old_layout.code().is_some() && !self.history.is_code_stale;
        if overflow_states.is_empty() && !has_frequent_bailouts {
            return if exceeds_threshold && !self.postpone_compilation(store) {
                Adaptation::Code
            } else {
                Adaptation::Keys
            };
        }
        let mut value_profile = old_layout.get_capacity_profile();
        overflow_states.iter().for_each(|state| value_profile.record_state(program, state));
        if has_frequent_bailouts {
            workers
                .iter()
                .for_each(|worker| record_write_ranges(program, &worker.interpreter.write_ranges, &mut value_profile));
            value_profile.reserve_object_numbers();
            // Only representatives have been recorded, but a successor must fit before it is renamed too.
            if program.reduction_info.symmetry.is_some() {
                value_profile.generalize_threads(program);
            }
        } else if self.settings.tuning.samples_ahead {
            overflow_states.extend(self.codec.sample_frontier(store, FRONTIER_SAMPLE_SIZE));
            let budget = self.get_sampling_budget(store.count_states());
            sample_value_ranges(self.values(), self.cancellation, &overflow_states, budget, &mut value_profile);
        }
        let layout =
            if has_frequent_bailouts { Layout::new(program, value_profile) } else { self.create_layout(value_profile) };
        if !has_frequent_bailouts
            || layout.slots != old_layout.slots
            || layout.count_call_stacks() > old_layout.count_call_stacks()
        {
            return Adaptation::Layout(Box::new(layout));
        }
        // No layout prevents these bailouts, so back off.
        self.jit_threshold *= 2;
        workers.iter_mut().for_each(|worker| worker.interpreter_time = Duration::ZERO);
        Adaptation::Keys
    }

    /// A third of the cost of a new layout: a pass over the states, and a compilation, which a short search may not need. If
    /// that has not made layouts rare, the walks look as far ahead as the search has come.
    fn get_sampling_budget(&self, state_count: u64) -> SamplingBudget {
        let elapsed = self.history.start_time.elapsed();
        let compile_time = self.estimate_compile_time();
        let cost = REPACK_TIME_PER_STATE.mul_f64(state_count as f64) + compile_time.min(elapsed);
        if self.layout_count < MAX_LAYOUTS_WITH_SHORT_WALKS {
            return SamplingBudget { duration: cost / 3, walk_length: SHORT_WALK_LENGTH };
        }
        SamplingBudget {
            duration: (cost / 3).max(self.repack_time),
            walk_length: SHORT_WALK_LENGTH.max(4 * state_count as usize),
        }
    }

    /// Returns whether the keys changed.
    pub(super) fn apply_adaptation(
        &mut self,
        adaptation: Adaptation,
        workers: &mut [&mut SuccessorWorker<'a>],
        store: &mut dyn KeyStore,
    ) -> Result<bool, ResourceError> {
        let has_key_overflow = workers.iter().any(|worker| worker.has_key_overflow);
        workers.iter_mut().for_each(|worker| worker.has_key_overflow = false);
        match adaptation {
            Adaptation::Layout(layout) => {
                let start_time = Instant::now();
                self.codec.set_layout(*layout, store)?;
                self.layout_count += 1;
                self.repack_time += start_time.elapsed();
                self.reset_code(workers);
                return Ok(true);
            }
            Adaptation::Code => self.compile_search_code(workers),
            Adaptation::Keys => {}
        }
        self.codec.update_keys(has_key_overflow, store)
    }

    /// The layout fits the frontier and the states sampled from it, so values that occur only earlier cost no bits.
    fn create_first_layout(&self, overflow_states: &[State], store: &dyn KeyStore) -> Layout {
        let program = self.values().program;
        let mut start_states = self.codec.sample_frontier(store, usize::MAX);
        start_states.extend_from_slice(overflow_states);
        let mut value_profile = ValueProfile::new(program);
        start_states.iter().for_each(|state| value_profile.record_state(program, state));
        if self.settings.tuning.samples_ahead {
            sample_value_ranges(
                self.values(),
                self.cancellation,
                &start_states,
                SamplingBudget { duration: FIRST_SAMPLING_DURATION, walk_length: SHORT_WALK_LENGTH },
                &mut value_profile,
            );
        }
        if program.reduction_info.symmetry.is_some() {
            value_profile.align_threads(program);
        }
        self.create_layout(value_profile)
    }

    fn create_layout(&self, value_profile: ValueProfile) -> Layout {
        let layout = Layout::new(self.values().program, value_profile);
        if self.settings.tuning.samples_ahead { layout.add_spare_capacity(self.values()) } else { layout }
    }

    /// Schedules compilation for a new layout, which has no code.
    fn reset_code(&mut self, workers: &mut [&mut SuccessorWorker<'a>]) {
        self.jit_threshold = self.compute_jit_threshold();
        if self.settings.engine == Engine::Jit {
            self.compile_search_code(workers);
        }
    }
}
