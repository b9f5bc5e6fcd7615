//! Checks LTL, CTL, local deadlocks, lock-freedom and termination on the state graph of a breadth-first search.

use rustc_hash::FxHashMap;

use super::context::SearchContext;
use super::error::SearchError;
use super::{Outcome, Stop, ViolationWithTrace};
use crate::engine::ModelInstance;
use crate::engine::execution::TraceError;
use crate::engine::interpreter::{Interpreter, make_non_termination_violation};
use crate::engine::{Limit, LimitExceeded};
use crate::frontend::sema::model::{Property, PropertyId, PropertyKind};
use crate::frontend::source::Span;
use crate::ir::analysis::requirements::PreservationRequirements;
use crate::ir::violation::{Kind, Violation};
use crate::state::values::ValueInterner;
use crate::support::cancellation::CancellationToken;
use crate::temporal::graph::StateGraph;
use crate::temporal::{AnalysisError, CounterexamplePath, TemporalAnalysis};

/// Each time the state count grows by this factor, a prefix of the graph is searched for a lasso.
const LASSO_CHECK_GROWTH_FACTOR: u64 = 8;
const FIRST_LASSO_CHECK_STATE_COUNT: u64 = 1 << 18;
const LASSO_CHECK_PREFIX_DIVISOR: u64 = 16;

/// Returns the graph of the given number of states, from the first in breadth-first order.
pub type GraphSource<'g> = Box<dyn FnOnce(usize) -> Result<StateGraph, AnalysisError> + 'g>;

/// Analyses the part of the state graph that has been expanded so far.
#[derive(Clone, Copy)]
pub struct TemporalChecker<'a> {
    pub context: SearchContext<'a>,
    /// The values of the program that is searched, which may be reduced.
    pub values: &'a ValueInterner<'a>,
    /// The states with lower numbers have been expanded.
    pub expanded_count: u64,
}

/// What a counterexample violates.
#[derive(Clone, Copy)]
enum Subject {
    Property(PropertyId),
    LocalDeadlock,
    Termination,
}

enum TemporalCheckError {
    Undecided(AnalysisError, Span),
    /// A counterexample in the reduced graph has no corresponding run in the unreduced model.
    Spurious,
}

impl TemporalChecker<'_> {
    fn get_properties(&self) -> impl Iterator<Item = (PropertyId, &Property)> {
        self.context.instance.values.program.model.properties.iter_enumerated()
    }

    /// Called between two levels, so that a shallow lasso is found even if the search never ends. Returns whether
    /// `outcome` has a violation.
    pub fn find_early_lasso(self, get_graph: GraphSource, state_count: u64, outcome: &mut Outcome) -> bool {
        let threshold = LASSO_CHECK_GROWTH_FACTOR.pow(state_count.max(1).ilog(LASSO_CHECK_GROWTH_FACTOR));
        if threshold >= FIRST_LASSO_CHECK_STATE_COUNT
            && self.expanded_count < threshold
            && !self.context.options.all_errors
        {
            self.analyse_prefix(
                get_graph,
                (threshold / LASSO_CHECK_PREFIX_DIVISOR).min(self.expanded_count),
                &[],
                outcome,
            );
        }
        !outcome.violations.is_empty()
    }

    /// Checks only LTL and lock-freedom, since a lasso in a prefix of the graph is also one in the whole graph.
    fn analyse_prefix(self, get_graph: GraphSource, node_count: u64, violations: &[&Violation], outcome: &mut Outcome) {
        if node_count > 0
            && self
                .get_properties()
                .any(|(_, property)| matches!(property.kind, PropertyKind::Ltl | PropertyKind::Lockfree))
        {
            _ = self.analyse_graph(get_graph, node_count, false, violations, outcome);
        }
    }

    /// Runs the checks after the search. `violations` are all that it found, and `outcome` has those that it reports.
    pub fn run_final_checks(
        self,
        get_graph: GraphSource,
        violations: &[&Violation],
        outcome: &mut Outcome,
    ) -> Result<(), SearchError> {
        let options = self.context.options;
        let should_continue = options.all_errors || outcome.violations.is_empty();
        match outcome.stop {
            _ if !should_continue
                || self.expanded_count == 0
                || !options.needs_graph(&self.context.instance.values.program.model) => {}
            None => match self.analyse_graph(get_graph, self.expanded_count, true, violations, outcome) {
                Ok(()) => outcome.property_results.is_graph_analysed = true,
                Err(TemporalCheckError::Spurious) => return Err(SearchError::Trace(TraceError::Spurious)),
                Err(TemporalCheckError::Undecided(error, span)) => {
                    outcome.stop = Some(self.get_stop_reason(error, span))
                }
            },
            Some(Stop::Depth(_) | Stop::LimitExceeded(LimitExceeded { limit: Limit::Buffer, .. })) => {
                self.analyse_prefix(get_graph, self.expanded_count, violations, outcome)
            }
            Some(_) => {}
        }
        Ok(())
    }

    fn get_stop_reason(self, error: AnalysisError, span: Span) -> Stop {
        match error {
            AnalysisError::Resource(error) => self.context.get_stop_reason(error),
            AnalysisError::FormulaTooComplex => Stop::LimitExceeded(LimitExceeded { limit: Limit::Formula, span }),
            AnalysisError::GraphTooLarge | AnalysisError::TooManyEdgeLabels => {
                Stop::LimitExceeded(LimitExceeded { limit: Limit::Graph, span })
            }
        }
    }

    fn analyse_graph(
        self,
        get_graph: GraphSource,
        node_count: u64,
        is_complete: bool,
        violations: &[&Violation],
        outcome: &mut Outcome,
    ) -> Result<(), TemporalCheckError> {
        let SearchContext { options, instance, pool, budget, tuning, .. } = self.context;
        let requirements = self.context.get_requirements();
        let is_free_of_deadlock = is_complete && violations.iter().all(|violation| violation.kind != Kind::Deadlock);
        // The graph has no path through a failing step, so it proves nothing about the runs that reach one.
        let has_all_runs = is_complete && !violations.iter().any(|violation| violation.is_step_violation());
        let get_formulas =
            || self.get_properties().filter_map(|(id, property)| Some((id, property, property.formula.as_ref()?)));
        let to_analysis_error = |error| {
            TemporalCheckError::Undecided(
                error,
                get_formulas().next().map_or(Span::default(), |(_, property, _)| property.span),
            )
        };

        let graph = &get_graph(node_count as usize).map_err(to_analysis_error)?;
        let analysis = TemporalAnalysis {
            graph,
            fairness: requirements.fairness,
            pool,
            budget,
            cancellation: instance.cancellation,
            tuning,
        };
        if is_free_of_deadlock
            && options.local_deadlock
            && let Some(counterexample) = analysis.find_local_deadlock().map_err(to_analysis_error)?
        {
            self.add_counterexample(Subject::LocalDeadlock, counterexample, requirements, outcome)?;
        }
        let model = &instance.values.program.model;
        for (id, check) in model.list_selected_lock_freedom_checks() {
            match analysis
                .check_lock_freedom(check, model.get_propagation_mask())
                .map_err(|error| TemporalCheckError::Undecided(error, check.span))?
            {
                None => outcome.property_results.proved.extend(has_all_runs.then_some(id)),
                Some(counterexample) => {
                    self.add_counterexample(Subject::Property(id), counterexample, requirements, outcome)?;
                    outcome.property_results.refuted.push(id);
                }
            }
        }
        let has_constraint = model.list_constraints().next().is_some();
        if is_free_of_deadlock
            && options.termination
            && let Some(counterexample) = analysis.find_non_termination(has_constraint).map_err(to_analysis_error)?
        {
            self.add_counterexample(Subject::Termination, counterexample, requirements, outcome)?;
        }
        let Some((first_property_id, property, _)) = get_formulas().next() else { return Ok(()) };
        let has_ctl = get_formulas().any(|(_, property, _)| property.kind == PropertyKind::Ctl);
        let fair_states =
            (is_complete && has_ctl).then(|| analysis.find_fair_states()).transpose().map_err(to_analysis_error)?;
        let is_vacuous = match &fair_states {
            Some(fair_states) => fair_states.is_clear(),
            None => is_complete && !analysis.has_fair_path().map_err(to_analysis_error)?,
        };
        if is_vacuous {
            if has_all_runs && (options.all_errors || outcome.violations.is_empty()) {
                let message = format!("the model has no fair infinite run, so `{}` holds vacuously", property.name);
                outcome.violations.push(ViolationWithTrace {
                    violation: create_violation(Kind::Vacuous, message, first_property_id, property),
                    execution: None,
                });
            }
            return Ok(());
        }
        let symmetry = &self.values.program.reduction_info.symmetry;
        let atom_aliases: FxHashMap<_, _> =
            symmetry.iter().flat_map(|symmetry| &symmetry.atom_aliases).copied().collect();
        for (id, property, formula) in get_formulas() {
            let substituted = (!atom_aliases.is_empty()).then(|| formula.substitute_atoms(&atom_aliases));
            let formula = substituted.as_ref().unwrap_or(formula);
            let counterexample = match (property.kind, &fair_states) {
                _ if violations.iter().any(|violation| violation.property == Some(id)) => continue,
                (PropertyKind::Ltl, _) => analysis.check_ltl(formula),
                (_, Some(fair_states)) => analysis.check_ctl(formula, fair_states),
                (_, None) => continue,
            };
            match counterexample.map_err(|error| TemporalCheckError::Undecided(error, property.span))? {
                None => outcome.property_results.proved.extend(has_all_runs.then_some(id)),
                Some(counterexample) => {
                    self.add_counterexample(Subject::Property(id), counterexample, requirements, outcome)?;
                    outcome.property_results.refuted.push(id);
                }
            }
        }
        Ok(())
    }

    fn add_counterexample(
        self,
        subject: Subject,
        counterexample: CounterexamplePath,
        requirements: PreservationRequirements,
        outcome: &mut Outcome,
    ) -> Result<(), TemporalCheckError> {
        let SearchContext { instance, options, trail_builder, .. } = self.context;
        let ModelInstance { values, cancellation, .. } = instance;
        if !options.all_errors && !outcome.violations.is_empty() {
            return Ok(());
        }
        let CounterexamplePath { path, mut evidence, bindings } = counterexample;
        evidence.fairness = options.fairness;
        let has_loop = evidence.loop_start.is_some();
        let concretize_lasso = |cancellation: &CancellationToken| {
            trail_builder
                .concretize_lasso(
                    ModelInstance { cancellation, ..instance },
                    self.values,
                    &path,
                    evidence,
                    requirements.needs_thread_identity(),
                )
                .ok_or(TemporalCheckError::Spurious)
        };
        let (violation, execution) = match subject {
            Subject::Property(id) => {
                let property = &values.program.model.properties[id];
                let (kind, suffix) = match property.kind {
                    PropertyKind::Lockfree if has_loop => {
                        (Kind::LockFreedom, ": a thread runs for ever inside an operation, and no call returns".into())
                    }
                    PropertyKind::Lockfree => (Kind::LockFreedom, ": a thread blocks inside an operation".into()),
                    kind => (
                        if kind == PropertyKind::Ltl { Kind::Ltl } else { Kind::Ctl },
                        if bindings.is_empty() { bindings } else { format!(" for {bindings}") },
                    ),
                };
                let violation =
                    create_violation(kind, format!("`{}` does not hold{suffix}", property.name), id, property);
                (
                    violation,
                    cancellation
                        .try_with_grace(|| concretize_lasso(cancellation))
                        .transpose()?
                        .map(|(execution, _)| execution),
                )
            }
            Subject::LocalDeadlock | Subject::Termination => {
                // Not cancellable, since the violation is read from the last state.
                let cancellation = CancellationToken::default();
                let (execution, last_state) = concretize_lasso(&cancellation)?;
                let violation = match subject {
                    Subject::Termination => make_non_termination_violation(values.program, &last_state),
                    _ => Interpreter::new(values, &cancellation)
                        .check_local_deadlock(&last_state, &execution.evidence.blocked_threads)
                        .unwrap_or(None),
                };
                (violation.ok_or(TemporalCheckError::Spurious)?, Some(execution))
            }
        };
        outcome.violations.push(ViolationWithTrace { violation, execution });
        Ok(())
    }
}

fn create_violation(kind: Kind, message: String, id: PropertyId, property: &Property) -> Violation {
    Violation { kind, message, anchor: property.span, span: property.span, property: Some(id) }
}
