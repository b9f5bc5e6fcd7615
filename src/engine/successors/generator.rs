//! The transition system of a program.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::compile::CompileHistory;
use super::{Outputs, StateCodec, SuccessorBatch, SuccessorWorker, TransitionSystem};
use crate::engine::Observations;
use crate::engine::jit::{JitFallback, SuppressedViolations};
use crate::ir::violation::Violation;
use crate::state::unpacked::State;
use crate::state::values::ValueInterner;
use crate::support::cancellation::CancellationToken;
use crate::support::memory::MemoryBudget;
use crate::support::thread_pool::ThreadPool;
use crate::support::tuning::Tuning;

/// The execution engine. All engines give the same results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    /// Interprets until compiling is estimated to be faster.
    Auto,
    Jit,
    Interpreter,
}

#[derive(Clone, Copy)]
pub struct Settings {
    pub engine: Engine,
    pub check_deadlock: bool,
    /// The search continues after a violation.
    pub all_errors: bool,
    pub tuning: &'static Tuning,
}

/// Runs compiled code where it can, and the interpreter otherwise.
pub struct SuccessorGenerator<'a> {
    pub codec: StateCodec<'a>,
    /// The state after the initializers of the globals, from which the initial states are generated.
    pub(super) root_state: &'a State,
    pub(super) settings: Settings,
    pub(super) pool: &'a ThreadPool,
    pub(super) cancellation: &'a CancellationToken,
    pub(super) jit_fallback: &'a JitFallback,
    /// How long a worker interprets before it requests compiled code.
    pub(super) jit_threshold: Duration,
    pub(super) history: CompileHistory,
    pub(super) adaptation_count: u32,
    pub(super) layout_count: u32,
    /// The total time spent moving the states to new layouts.
    pub(super) repack_time: Duration,
    pub(super) suppressed: SuppressedViolations<'a>,
    /// Some worker needs labels from the compiled code, which all workers share so that it is compiled once.
    pub(super) needs_labels: AtomicBool,
    pub(super) needs_fair_alternatives: AtomicBool,
}

impl<'a> SuccessorGenerator<'a> {
    pub fn new(
        values: &'a ValueInterner<'a>,
        root_state: &'a State,
        settings: Settings,
        pool: &'a ThreadPool,
        budget: &'a MemoryBudget,
        cancellation: &'a CancellationToken,
        jit_fallback: &'a JitFallback,
    ) -> Self {
        Self {
            codec: StateCodec::new(values, budget, settings.tuning),
            root_state,
            settings,
            pool,
            cancellation,
            jit_fallback,
            jit_threshold: if settings.engine == Engine::Jit {
                Duration::ZERO
            } else {
                settings.tuning.warmup_duration
            },
            history: CompileHistory::new(),
            adaptation_count: 0,
            layout_count: 0,
            repack_time: Duration::ZERO,
            suppressed: SuppressedViolations::new(values.program),
            needs_labels: AtomicBool::new(false),
            needs_fair_alternatives: AtomicBool::new(false),
        }
    }

    pub fn values(&self) -> &'a ValueInterner<'a> {
        self.codec.values()
    }

    /// Marks `violation` as reported, so that later batches may omit its duplicates.
    pub fn suppress_violation(&mut self, violation: &Violation) {
        if self.settings.all_errors {
            self.suppressed.insert(violation);
        }
    }

    /// Merges the observations of `workers`.
    pub fn observations<'w>(&self, workers: impl IntoIterator<Item = &'w SuccessorWorker<'a>>) -> Observations
    where
        'a: 'w,
    {
        let mut observations = Observations::new(self.values().program);
        for worker in workers {
            observations.merge(&worker.observations);
            observations.merge(worker.workspace.observations());
        }
        observations
    }

    /// As [`TransitionSystem::expand_initial`], but `imported` states, which have canonical heaps, replace the initial
    /// ones.
    pub fn expand_root(
        &self,
        worker: &mut SuccessorWorker<'a>,
        imported: Option<&[State]>,
        batch: &mut SuccessorBatch,
    ) {
        self.fill_batch(worker, batch, |worker, batch| self.interpret_root(worker, imported, batch));
    }

    #[inline]
    fn fill_batch(
        &self,
        worker: &mut SuccessorWorker<'a>,
        batch: &mut SuccessorBatch,
        expand: impl FnOnce(&mut SuccessorWorker<'a>, &mut SuccessorBatch) -> Result<(), super::BatchEnd>,
    ) {
        batch.clear();
        if let Err(end_reason) = expand(worker, batch) {
            batch.set_end_reason(end_reason);
        }
        batch.commit_coverage(&mut worker.observations);
    }
}

impl<'a> TransitionSystem for SuccessorGenerator<'a> {
    type Worker = SuccessorWorker<'a>;

    fn create_worker(&self, outputs: Outputs) -> Self::Worker {
        self.needs_labels.fetch_or(outputs.needs_labels(), Ordering::Relaxed);
        self.needs_fair_alternatives.fetch_or(outputs.fair_alternatives, Ordering::Relaxed);
        SuccessorWorker::new(&self.codec, self.cancellation, outputs)
    }

    fn expand_initial(&self, worker: &mut Self::Worker, batch: &mut SuccessorBatch) {
        self.expand_root(worker, None, batch);
    }

    fn expand_states(&self, worker: &mut Self::Worker, parents: &[u64], batch: &mut SuccessorBatch) {
        self.fill_batch(worker, batch, |worker, batch| self.expand_parents(worker, parents, batch));
    }
}
