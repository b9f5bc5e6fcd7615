//! Adds to a report the likely causes of a large state space, and its profile.

use std::time::Duration;

use super::{Checker, warn_of_omission};
use crate::engine::ModelInstance;
use crate::engine::interpreter::Interpreter;
use crate::engine::reduction;
use crate::ir::Program;
use crate::ir::{Reduction, ReductionSummary, Reductions};
use crate::report::profile;
use crate::report::{Report, Verdict};
use crate::search::{Options, ResourceMonitor, Stop};
use crate::state::values::ValueInterner;
use crate::support::cancellation::{CancellationToken, GRACE_PERIOD};
use crate::support::memory::release_free_memory;

impl Checker {
    /// Adds the likely causes if `report` is incomplete, and the profile if `options.profile` is set.
    pub(super) fn explain_size(&self, program: &Program, monitor: &ResourceMonitor, report: &mut Report) {
        let options = &self.options;
        let cancellation = &monitor.cancellation;
        // `Stop::LimitExceeded`, a limit on one state or one transition, already reports its cause.
        let search_stop = report.stop.filter(|stop| {
            report.verdict == Verdict::Incomplete && !matches!(stop, Stop::LimitExceeded(_) | Stop::Lost(_))
        });
        if report.states == 0 || self.is_witness_search || search_stop.is_none() && !options.profile {
            return;
        }
        // State components that a reduction removes must not be reported as causes.
        let reduce = |instance: ModelInstance| repeat_reductions(instance, options, &report.reductions.applied);
        let reduced = self.run_analysis(program, program, cancellation, reduce).flatten();
        let reduced = reduced.as_ref().unwrap_or(program);
        if let Some(search_stop) = search_stop {
            let was_cancelled = matches!(search_stop, Stop::Time(_) | Stop::Memory(_) | Stop::Interrupted);
            // The profile needs a share of the grace period.
            let timeout = if was_cancelled && options.profile { GRACE_PERIOD / 2 } else { Duration::MAX };
            let find_causes = |instance: ModelInstance| profile::find_growth_causes(instance, was_cancelled, timeout);
            report.causes = self.run_analysis(program, reduced, cancellation, find_causes).unwrap_or_default();
        }
        if options.profile {
            monitor.restart_counts("for the profile");
            let profile = self.run_analysis(program, reduced, cancellation, |instance| {
                profile::profile_state_space(instance, options, monitor)
            });
            report.profile = profile.filter(|profile| profile.states > 0);
            if report.profile.is_none() {
                warn_of_omission(report, "the profile", cancellation);
            }
        }
    }

    /// Runs `analysis` on `reduced` in the grace period, with its own value interner, since interned values are freed
    /// only with their interner. `None` if the initialisers of `program` are cancelled.
    fn run_analysis<T>(
        &self,
        program: &Program,
        reduced: &Program,
        cancellation: &CancellationToken,
        analysis: impl FnOnce(ModelInstance) -> T,
    ) -> Option<T> {
        release_free_memory();
        cancellation.run_with_grace(|| {
            let values = ValueInterner::new(program);
            let initialized_state = &Interpreter::new(&values, cancellation).run_initializers().ok()?.ok()?;
            Some(analysis(ModelInstance {
                source: self.get_source(),
                values: &values.shared_with(reduced),
                initial: initialized_state,
                cancellation,
            }))
        })
    }
}

fn repeat_reductions(instance: ModelInstance, options: &Options, applied: &[Reduction]) -> Option<Program> {
    let mut reductions = Reductions::NONE;
    reductions.partial_order = applied.contains(&Reduction::PartialOrder);
    reductions.symmetry = applied.contains(&Reduction::Symmetry);
    reductions.dead_variables = applied.contains(&Reduction::DeadVariables);
    let requirements = options.get_requirements(instance.values.program);
    reduction::reduce_program(
        instance.values,
        instance.initial,
        reductions,
        requirements,
        instance.cancellation,
        &mut ReductionSummary::default(),
    )
}
