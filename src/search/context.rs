//! The model, options and resources that every part of one search shares.

use super::monitor::ResourceMonitor;
use super::options::Options;
use super::outcome::Stop;
use super::trail_builder::TrailBuilder;
use crate::engine::ModelInstance;
use crate::engine::successors::{Settings, SuccessorGenerator};
use crate::ir::analysis::requirements::PreservationRequirements;
use crate::state::values::ValueInterner;
use crate::support::error::ResourceError;
use crate::support::memory::MemoryBudget;
use crate::support::thread_pool::ThreadPool;
use crate::support::tuning::Tuning;

#[derive(Clone, Copy)]
pub struct SearchContext<'a> {
    /// The unreduced model.
    pub instance: ModelInstance<'a>,
    pub options: &'a Options,
    pub pool: &'a ThreadPool,
    pub budget: &'a MemoryBudget,
    pub monitor: &'a ResourceMonitor,
    pub tuning: &'static Tuning,
    pub trail_builder: &'a dyn TrailBuilder,
}

impl<'a> SearchContext<'a> {
    /// Creates the thread pool, and calls `run` with a context that uses it.
    pub fn with_pool<T>(
        instance: ModelInstance,
        options: &Options,
        monitor: &ResourceMonitor,
        trail_builder: &dyn TrailBuilder,
        run: impl FnOnce(SearchContext) -> T,
    ) -> T {
        assert_eq!(
            instance.values.program.instrumentation.flags,
            options.get_instrumentation_flags(),
            "the program was lowered for other options"
        );
        let instance = ModelInstance { cancellation: &monitor.cancellation, ..instance };
        let pool = &ThreadPool::new(options.workers.get());
        run(SearchContext {
            instance,
            options,
            pool,
            budget: &monitor.budget,
            monitor,
            tuning: monitor.tuning,
            trail_builder,
        })
    }

    /// The reason to report for a search that ends with `error`. A cancellation takes precedence over a lack of memory.
    pub fn get_stop_reason(self, error: ResourceError) -> Stop {
        match (error, self.instance.cancellation.reason()) {
            (ResourceError::Io(kind), _) => Stop::Disk(kind),
            (_, Some(reason)) => reason.into(),
            (_, None) => Stop::Memory(self.budget.limit()),
        }
    }

    /// What the reductions must preserve.
    pub fn get_requirements(self) -> PreservationRequirements {
        self.options.get_requirements(self.instance.values.program)
    }

    /// Creates the successor generator for the program of `values`, which may be a reduced one.
    pub fn create_generator(self, values: &'a ValueInterner<'a>) -> SuccessorGenerator<'a> {
        let Options { engine, check_deadlock, all_errors, .. } = *self.options;
        SuccessorGenerator::new(
            values,
            self.instance.initial,
            Settings { engine, check_deadlock, all_errors, tuning: self.tuning },
            self.pool,
            self.budget,
            &self.monitor.cancellation,
            &self.monitor.jit_fallback,
        )
    }
}
