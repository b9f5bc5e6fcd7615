//! Runs the searches of one check: a reduced search first, restarted with fewer reductions if they prove unsuitable.

use super::bfs;
use super::checkpoint::CheckpointManager;
use super::context::SearchContext;
use super::error::SearchError;
use super::options::{Exploration, Options, Order};
use super::outcome::{Outcome, Stop, ViolationWithTrace};
use super::plan::{Driver, SearchPlan};
use super::violations::ExecutionBuilder;
use super::{distributed, worklist};
use crate::engine::execution::{Execution, TraceError};
use crate::engine::interpreter::Interpreter;
use crate::engine::{Limit, ModelInstance, reduction};
use crate::frontend::diagnostic::Diagnostic;
use crate::ir::violation::{Kind, Violation};
use crate::ir::{Program, Reduction, ReductionSummary, Reductions};
use crate::state::values::ValueInterner;
use crate::support::cancellation::CancellationToken;

/// Searches until one search has an outcome. The error is why the resumed checkpoint was rejected.
pub fn run_plan(
    context: SearchContext,
    plan: &SearchPlan,
    checkpoints: Option<&CheckpointManager>,
) -> Result<Outcome, Diagnostic> {
    let runner = SearchRunner { context, driver: plan.driver, checkpoints };
    let mut plan = plan.clone();
    if let Some(manager) = checkpoints {
        manager.restore_reductions(&mut plan.reductions, &mut plan.disabled_reductions);
    }
    let ModelInstance { values, initial, source, cancellation } = context.instance;
    loop {
        let mut summary = ReductionSummary { applied: Vec::new(), notes: plan.disabled_reductions.clone() };
        let reduced = reduction::reduce_program(
            values,
            initial,
            plan.reductions,
            context.get_requirements(),
            cancellation,
            &mut summary,
        );
        if let Some(manager) = checkpoints {
            let program = reduced.as_ref().unwrap_or(values.program);
            manager.begin_search(program, source, plan.reductions, &summary.applied, &plan.disabled_reductions);
        }
        let result = match &reduced {
            Some(program) => runner.search_reduced(program, &summary.applied),
            None => runner.search_unreduced(u64::MAX).map(|mut outcome| {
                if !runner.is_breadth_first() {
                    runner.shorten_trails(&mut outcome);
                }
                outcome
            }),
        };
        let restart_reason = match result {
            _ if checkpoints.is_some_and(CheckpointManager::take_restart_request) => {
                "from the initial states, since a migrated checkpoint has no trails"
            }
            Ok(outcome) => return Ok(Outcome { reductions: summary, ..outcome }),
            Err(SearchError::Stopped(stop)) => {
                return Ok(Outcome { reductions: summary, stop: Some(stop), ..Outcome::default() });
            }
            Err(SearchError::CheckpointRejected(error)) => return Err(*error),
            Err(SearchError::CheckpointUntranslatable) => {
                "from the initial states, since the checkpoint cannot be migrated"
            }
            Err(SearchError::OrderDependentFault) if summary.applied.contains(&Reduction::Symmetry) => {
                let reason = "disabled because a fault in a loop can hide those that another order would reach first";
                plan.disable_reductions(&[Reduction::Symmetry], reason);
                "without symmetry reduction, since a fault in a loop may hide others"
            }
            Err(SearchError::StateLimit) => unreachable!("only the search for shorter trails has a state limit"),
            Err(SearchError::OrderDependentFault | SearchError::Trace(TraceError::Spurious)) if reduced.is_some() => {
                let reason = "disabled because the reduced search reached a limit or found a spurious counterexample";
                plan.disable_reductions(&summary.applied, reason);
                plan.reductions = Reductions::NONE;
                "without reductions, since the reduced search reached a limit or found a spurious counterexample"
            }
            Err(SearchError::Trace(TraceError::Cancelled)) => {
                unreachable!("the violation is reported without an execution")
            }
            // A stored path that cannot be replayed comes from a corrupt checkpoint, or else from a bug in the checker.
            Err(SearchError::OrderDependentFault | SearchError::Trace(_)) => {
                let error =
                    checkpoints.and_then(|manager| manager.reject_if_resumed("a stored path cannot be replayed"));
                return Err(error.expect("the interpreter cannot replay a path that the search found"));
            }
        };
        context.monitor.restart_counts(restart_reason);
    }
}

#[derive(Clone, Copy)]
struct SearchRunner<'a> {
    context: SearchContext<'a>,
    driver: Driver,
    checkpoints: Option<&'a CheckpointManager<'a>>,
}

impl SearchRunner<'_> {
    fn is_migrated(self) -> bool {
        self.checkpoints.is_some_and(CheckpointManager::is_migrated)
    }

    fn is_breadth_first(self) -> bool {
        matches!(self.context.options.exploration.order, Order::BreadthFirst)
    }

    fn search_reduced(self, program: &Program, applied: &[Reduction]) -> Result<Outcome, SearchError> {
        let SearchContext { instance, options, trail_builder, .. } = self.context;
        let reduced = instance.values.shared_with(program);
        let execution_builder: &ExecutionBuilder = &|path, violation| {
            let concretize_path = |cancellation: &CancellationToken| {
                trail_builder.concretize_path(ModelInstance { cancellation, ..instance }, &reduced, path, violation)
            };
            // Only concretization shows that the unreduced model has these violations too.
            let needs_confirmation = violation.kind == Kind::Divergence
                || program.reduction_info.reorders_elements
                    && (violation.kind.is_expression_fault() || violation.kind == Kind::Refinement);
            if needs_confirmation {
                concretize_path(&CancellationToken::default())
            } else {
                self.build_execution(path, concretize_path)
            }
        };
        let mut outcome = self.run_driver(&reduced, execution_builder, u64::MAX)?;
        // Merged steps make longer transitions, which may exceed a limit that the unreduced transitions do not.
        if matches!(outcome.stop, Some(Stop::LimitExceeded(exceeded)) if exceeded.limit != Limit::Buffer) {
            return Err(SearchError::Trace(TraceError::Spurious));
        }
        let permutes_indices =
            program.reduction_info.symmetry.as_ref().is_some_and(|symmetry| !symmetry.scalarsets.is_empty());
        // A fault at one element of a loop hides those at later elements, which another order would reach first.
        let is_order_dependent = |ViolationWithTrace { violation, .. }: &ViolationWithTrace| {
            let mut faults = program.reduction_info.order_dependent_faults.iter().map(|&fault| &program.faults[fault]);
            faults.any(|fault| (fault.kind, fault.anchor) == (violation.kind, violation.anchor))
                || violation.kind == Kind::Divergence && permutes_indices
        };
        if options.all_errors && outcome.violations.iter().any(is_order_dependent) {
            return Err(SearchError::OrderDependentFault);
        }
        // Clearing dead variables changes no step and no thread, so a breadth-first trail is already a shortest one.
        if applied != [Reduction::DeadVariables] || !self.is_breadth_first() {
            self.shorten_trails(&mut outcome);
        }
        Ok(outcome)
    }

    fn search_unreduced(self, max_states: u64) -> Result<Outcome, SearchError> {
        let ModelInstance { values, initial, .. } = self.context.instance;
        let execution_builder: &ExecutionBuilder = &|path, violation| {
            self.build_execution(path, |cancellation| {
                Execution::from_path(&mut Interpreter::new(values, cancellation), initial, path, violation)
            })
        };
        self.run_driver(values, execution_builder, max_states)
    }

    /// Replaces the trails with those of a small unreduced breadth-first search, if it completes, and then shortens
    /// them.
    fn shorten_trails(self, outcome: &mut Outcome) {
        let SearchContext { instance, options, trail_builder, .. } = self.context;
        // A shorter trail may have more context switches.
        if options.exploration.counts_switches() {
            return;
        }
        let options = &Options { exploration: Exploration::default(), ..options.clone() };
        let driver = SearchPlan::without_validation(options).driver;
        let runner = SearchRunner { context: SearchContext { options, ..self.context }, driver, checkpoints: None };
        let search_unreduced = || {
            self.context.monitor.restart_counts("for a shorter trail to the violation that was found");
            runner.search_unreduced(options.max_shortest_trail_states)
        };
        if outcome.stop.is_none()
            && outcome.violations.iter().any(|reported| reported.execution.is_some())
            && let Ok(unreduced @ Outcome { stop: None, .. }) = search_unreduced()
            && (driver == Driver::Distributed || !instance.cancellation.is_cancelled())
        {
            outcome.violations = unreduced.violations;
            outcome.property_results = unreduced.property_results;
        }
        for ViolationWithTrace { violation, execution } in &mut outcome.violations {
            if let Some(execution) = execution {
                trail_builder.shorten_execution(instance, execution, violation);
            }
        }
        outcome
            .violations
            .sort_by_key(|reported| reported.execution.as_ref().map_or(usize::MAX, |execution| execution.steps.len()));
    }

    /// Runs `build` for `path` in the grace period, since the search may have been cancelled already.
    fn build_execution(
        self,
        path: &[u32],
        build: impl FnOnce(&CancellationToken) -> Result<(Execution, Violation), TraceError>,
    ) -> Result<(Execution, Violation), TraceError> {
        // All nodes of a cluster must have the same outcome, and only its execution identifies a blocked `init`.
        if self.driver == Driver::Distributed || path.len() <= 1 {
            return build(&CancellationToken::default());
        }
        let cancellation = self.context.instance.cancellation;
        cancellation.try_with_grace(|| build(cancellation)).unwrap_or(Err(TraceError::Cancelled))
    }

    fn run_driver(
        self,
        values: &ValueInterner,
        execution_builder: &ExecutionBuilder,
        max_states: u64,
    ) -> Result<Outcome, SearchError> {
        let Self { context, driver, checkpoints } = self;
        // A migrated search has no paths to its states, so a new search must find each trail.
        let request_restart: &ExecutionBuilder = &|_, violation| {
            let needs_trail = violation.kind != Kind::DeadEnd || context.options.coverage;
            if let Some(manager) = checkpoints.filter(|_| needs_trail) {
                manager.request_restart();
            }
            Err(TraceError::InvalidPath)
        };
        let execution_builder = if self.is_migrated() { request_restart } else { execution_builder };
        match driver {
            Driver::Bfs => bfs::search_locally(
                context.create_generator(values),
                context,
                checkpoints,
                execution_builder,
                max_states,
            ),
            Driver::Distributed => distributed::search(
                context.create_generator(values),
                context,
                checkpoints,
                execution_builder,
                max_states,
            ),
            Driver::Worklist => worklist::run(values, context, execution_builder, max_states),
        }
    }
}
