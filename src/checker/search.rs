//! Runs the search, and turns its outcome into a report.

use itertools::Itertools;

use super::init::find_init_error;
use super::listener::get_listener;
use super::{Checker, properties, warn_of_omission};
use crate::engine::{Limit, ModelInstance, jit};
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::sema::model::MemoryModel;
use crate::frontend::source::Span;
use crate::ir::violation::Kind;
use crate::ir::{Program, Reduction};
use crate::report::coverage::Coverage;
use crate::report::{Finding, Report, Verdict};
use crate::search::{self, CoverageCounts, Engine, ResourceMonitor, SearchPlan, Stop, ViolationWithTrace};
use crate::trail::{self, Concretizer, ReplayError, Trail};

impl Checker {
    /// Compiles the model and searches its states.
    pub fn check(&self) -> Report {
        self.run_with_limits(None, |program, monitor, report| self.run_check(program, monitor, report))
    }

    pub(super) fn run_check(&self, program: &Program, monitor: &ResourceMonitor, report: &mut Report) {
        let plan = match SearchPlan::new(&self.options, &program.model) {
            Ok(plan) => plan,
            Err(error) => return report.set_error(Verdict::Invalid, error),
        };
        if self.options.engine == Engine::Jit
            && let Err(error) = jit::check_availability()
        {
            return report.set_error(Verdict::Invalid, error.to_error());
        }
        let listener = get_listener(&self.options);
        if let Some(listener) = listener {
            listener.search_started();
        }
        let mut buffer_overflow = None;
        self.run_initialised(program, monitor, report, |instance, report| {
            self.run_search(instance, &plan, monitor, report, &mut buffer_overflow)
        });
        // The search's interned values are now freed, so these phases have the whole memory budget.
        self.add_witnesses(monitor, report);
        if let Some(overflow) = buffer_overflow.filter(|_| program.model.get_memory_model() == MemoryModel::C11) {
            self.confirm_reachability(overflow, monitor, report);
        }
        self.add_weakenings(&program.model, monitor, report);
        self.explain_size(program, monitor, report);
        report.diagnostics.extend(monitor.jit_fallback.get_warning().cloned());
        let Some(listener) = listener else { return };
        report.violations.iter().for_each(|finding| listener.violation_found(finding));
        if let Some(stop) = report.stop {
            listener.limit_reached(stop);
        }
        listener.search_finished(report);
    }

    /// Sets `buffer_overflow` as in the search's outcome.
    fn run_search(
        &self,
        instance: ModelInstance,
        plan: &SearchPlan,
        monitor: &ResourceMonitor,
        report: &mut Report,
        buffer_overflow: &mut Option<Span>,
    ) {
        let ModelInstance { source, cancellation, .. } = instance;
        let result =
            search::search_with_plan(instance, plan, monitor, &Concretizer, &self.observer, || self.build_identity());
        let (mut outcome, checkpoints) = match result {
            Ok(result) => result,
            Err(error) => return report.set_error(Verdict::Invalid, error),
        };
        report.checkpoints = checkpoints;
        report.diagnostics.append(&mut report.checkpoints.warnings);
        if let Some(error) = find_init_error(instance, &outcome) {
            return report.set_error(Verdict::Invalid, error);
        }
        let model = &instance.values.program.model;
        report.verdict = if outcome.violations.is_empty() { Verdict::Verified } else { Verdict::Violated };
        report.states = outcome.states;
        report.transitions = outcome.transitions;
        report.depth = outcome.depth;
        report.reductions = outcome.reductions;
        if let Some(presentation) = &model.presentation {
            let applied = [
                (presentation.merges_steps, Reduction::PartialOrder),
                (presentation.clears_variables, Reduction::DeadVariables),
            ];
            let applied = applied.into_iter().filter_map(|(applies, reduction)| applies.then_some(reduction));
            report.reductions.applied =
                applied.chain(report.reductions.applied.iter().copied()).sorted().dedup().collect();
        }
        *buffer_overflow = outcome.buffer_overflow;
        report.loss = outcome.loss;
        report.checks_deadlock = self.options.check_deadlock;
        report.node_statistics = outcome.node_statistics;
        report.checks_races = self.options.races;
        report.checks_termination = self.options.termination;
        report.checks_local_deadlock = self.options.local_deadlock;
        report.diagnostics.extend(outcome.torn_spans.into_iter().map(create_torn_atomic_warning));

        match outcome.coverage.map(|counts| self.build_coverage(instance, counts)).transpose() {
            Ok(coverage) => report.coverage = coverage.map(|coverage| coverage.exclude_spans(&report.excluded_spans)),
            Err(mismatch) => {
                return report.set_internal_error(&format!("the trail to a dead end does not replay: {mismatch}"));
            }
        }

        let mut trails = Vec::new();
        for ViolationWithTrace { violation, execution } in outcome.violations {
            let execution =
                execution.filter(|execution| cancellation.request_memory(size_of_val(&execution.steps[..])));
            let trail = execution.map(|execution| Trail::new(execution, &violation, model, instance.source));
            match trail.as_ref().and_then(|trail| cancellation.try_with_grace(|| self.build_finding(instance, trail))) {
                Some(Ok(finding)) => report.violations.push(finding),
                Some(Err(ReplayError::LimitExceeded(exceeded))) if exceeded.limit == Limit::Buffer => {
                    outcome.stop.get_or_insert(Stop::LimitExceeded(exceeded));
                    outcome.property_results.refuted.clear();
                    continue;
                }
                // Only its trail can show that a violation does not rest on merged stores.
                None if buffer_overflow.is_some()
                    && let Some(reason) = cancellation.reason() =>
                {
                    outcome.stop.get_or_insert(reason.into());
                    outcome.property_results.refuted.clear();
                    continue;
                }
                Some(Err(mismatch)) => {
                    return report.set_internal_error(&format!(
                        "the trail to a `{}` does not replay: {mismatch}",
                        violation.kind
                    ));
                }
                None => {
                    if !matches!(violation.kind, Kind::Unreachable | Kind::Vacuous) {
                        let line = source.locate_line(violation.anchor);
                        let part = format!("the trail to the `{}` at line {line}", violation.kind);
                        warn_of_omission(report, &part, cancellation);
                    }
                    report.violations.push(Finding::new(violation, None, model));
                }
            }
            trails.extend(trail);
        }
        if let Some(stop) = outcome.stop {
            report.set_incomplete(stop);
        }
        if report.verdict == Verdict::Verified
            && self.options.needs_graph(model)
            && !outcome.property_results.is_graph_analysed
        {
            return report.set_internal_error("the search left out the checks that need the state graph");
        }
        report.properties = properties::build_rows(model, &outcome.property_results, report);
        report.trails = (!trails.is_empty()).then(|| self.build_trail_file(model, trails));
    }

    fn build_coverage(&self, instance: ModelInstance, mut counts: CoverageCounts) -> Result<Coverage, ReplayError> {
        let program = instance.values.program;
        let trail = (counts.dead_end.take()).and_then(|reported| {
            Some(Trail::new(reported.execution?, &reported.violation, &program.model, instance.source))
        });
        let explain =
            |trail| instance.cancellation.try_with_grace(|| trail::explain_trail(instance, &trail, self.detail));
        let is_spurious = |result: &Result<_, ReplayError>| matches!(result, Err(ReplayError::LimitExceeded(exceeded)) if exceeded.limit == Limit::Buffer);
        let explained = trail.and_then(explain).filter(|result| !is_spurious(result)).transpose()?;
        Ok(Coverage::new(program, &counts, explained.map(|(_, counterexample)| counterexample)))
    }
}

fn create_torn_atomic_warning(span: Span) -> Diagnostic {
    Diagnostic::warning("torn-atomic", "an `atomic` blocks after it has changed something")
        .with_label(span, "other threads run here, and see what it has done so far")
        .with_help("to keep it indivisible, wait at its start")
}
