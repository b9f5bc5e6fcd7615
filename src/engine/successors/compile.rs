//! Decides when to compile.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::{Engine, KeyStore, SuccessorGenerator, SuccessorWorker};
use crate::engine::interpreter::WriteRanges;
use crate::engine::jit::CodeOptions;

/// The estimate until a compilation has been timed.
const COMPILE_TIME_PER_OPERATION: Duration = Duration::from_micros(8);
/// Below this many operations, [`Engine::Jit`] recompiles after every bailout.
const MAX_COST_FOR_EAGER_COMPILATION: usize = 1_200;

/// A frontier is small if it has less than this fraction of the states.
const SMALL_FRONTIER_DIVISOR: u64 = 4;

pub struct CompileHistory {
    pub start_time: Instant,
    /// The layout has gained call stacks since the code was compiled.
    pub is_code_stale: bool,
    has_considered_postponing: bool,
    total_time: Duration,
    time_per_operation: Duration,
}

impl CompileHistory {
    pub fn new() -> Self {
        Self {
            start_time: Instant::now(),
            is_code_stale: false,
            has_considered_postponing: false,
            total_time: Duration::ZERO,
            time_per_operation: COMPILE_TIME_PER_OPERATION,
        }
    }
}

impl<'a> SuccessorGenerator<'a> {
    pub(super) fn estimate_compile_time(&self) -> Duration {
        self.history.time_per_operation * self.codec.expect_packing().layout.estimate_cost() as u32
    }

    /// The interpreter time after which to compile: a fraction of the estimated compile time. The fraction is smaller
    /// for a search that has already run long, since it is likely to continue.
    pub(super) fn compute_jit_threshold(&self) -> Duration {
        let estimate = self.estimate_compile_time();
        let cost = self.codec.expect_packing().layout.estimate_cost();
        match self.settings.engine {
            Engine::Interpreter => Duration::MAX,
            Engine::Jit if cost < MAX_COST_FOR_EAGER_COMPILATION => Duration::from_nanos(1),
            Engine::Auto if self.history.total_time.is_zero() && self.history.start_time.elapsed() < 8 * estimate => {
                estimate / 2
            }
            Engine::Auto if self.history.start_time.elapsed() < 8 * (self.history.total_time + estimate) => {
                estimate / 6
            }
            Engine::Auto | Engine::Jit => estimate / 16,
        }
        .max(Duration::from_nanos(1))
    }

    /// Postpones the first compilation once if few of the states are left to expand, since the search may be about to
    /// end. Returns whether it did.
    pub(super) fn postpone_compilation(&mut self, store: &dyn KeyStore) -> bool {
        let min_frontier_size = store.count_states().div_ceil(SMALL_FRONTIER_DIVISOR).max(1) as usize;
        let is_postponed = self.settings.engine == Engine::Auto
            && self.history.total_time.is_zero()
            && !std::mem::replace(&mut self.history.has_considered_postponing, true)
            && store.sample_frontier(min_frontier_size).len() < min_frontier_size;
        if is_postponed {
            self.jit_threshold *= 3;
        }
        is_postponed
    }

    /// If compilation fails, the search continues with the interpreter.
    pub(super) fn compile_search_code(&mut self, workers: &mut [&mut SuccessorWorker<'a>]) {
        let start_time = Instant::now();
        let options = CodeOptions {
            has_labels: self.needs_labels.load(Ordering::Relaxed),
            has_fair_alternatives: self.needs_fair_alternatives.load(Ordering::Relaxed),
            skips_suppressed: self.settings.all_errors,
        };
        let layout = &mut self.codec.expect_packing_mut().layout;
        let result = layout.compile_code(options, self.pool, self.cancellation);
        self.history.is_code_stale = false;
        self.history.total_time += start_time.elapsed();
        self.history.time_per_operation = start_time.elapsed() / layout.estimate_cost().max(1) as u32;
        self.jit_threshold = match result {
            Ok(()) => self.compute_jit_threshold(),
            Err(error) => {
                self.jit_fallback.record(&error);
                Duration::MAX
            }
        };
        for worker in workers {
            worker.interpreter_time = Duration::ZERO;
            worker.interpreter.write_ranges = WriteRanges::new(self.values().program);
        }
    }
}
