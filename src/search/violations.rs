//! Collects the violations of a search, and turns them into its outcome.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::context::SearchContext;
use super::error::SearchError;
use super::temporal_check::{GraphSource, TemporalChecker};
use super::{CoverageCounts, Outcome, Stop, ViolationWithTrace};
use crate::engine::execution::{Execution, TraceError};
use crate::engine::{Limit, LimitExceeded, Observations};
use crate::frontend::sema::model::{MemoryModel, PropertyId, PropertyKind};
use crate::frontend::source::Source;
use crate::ir::Program;
use crate::ir::violation::{Kind, Violation};

/// Builds the model's run to a violation from a path: the index of each state among its parent's successors.
pub type ExecutionBuilder<'a> = dyn Fn(&[u32], &Violation) -> Result<(Execution, Violation), TraceError> + 'a;

/// Violations with equal keys are reported once.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ViolationKey {
    #[serde(with = "serde_with::As::<serde_with::DisplayFromStr>")]
    kind: Kind,
    line: u32,
    /// Distinguishes properties on the same line.
    property: Option<PropertyId>,
}

impl ViolationKey {
    fn new(source: &Source, violation: &Violation) -> Self {
        Self { kind: violation.kind, line: source.get_text_line(violation.anchor), property: violation.property }
    }
}

/// `State` identifies the state whose expansion found the violation, so that the driver can find a path to it.
#[derive(Clone, Serialize, Deserialize)]
pub struct ViolationRecord<State = u64> {
    pub step_count: u64,
    pub state: State,
    pub violation: Violation,
}

pub struct ViolationCollector<State> {
    /// For each key, the first of the violations with the fewest steps.
    records: BTreeMap<ViolationKey, ViolationRecord<State>>,
    /// The violations of steps that a bound on depth or preemptions excludes, and the last such bound.
    beyond_bound: BTreeSet<ViolationKey>,
    bound: Option<Stop>,
    ends_search: bool,
}

impl<State> Default for ViolationCollector<State> {
    fn default() -> Self {
        Self { records: BTreeMap::new(), beyond_bound: BTreeSet::new(), bound: None, ends_search: false }
    }
}

impl<State> ViolationCollector<State> {
    /// Whether the search needs no further violation.
    pub fn ends_search(&self) -> bool {
        self.ends_search
    }

    pub fn add(
        &mut self,
        context: SearchContext,
        violation: &Violation,
        step_count: u64,
        get_state: impl FnOnce() -> State,
    ) {
        let properties = &context.instance.values.program.model.properties;
        let is_witness =
            violation.kind == Kind::Invariant && violation.property.is_some_and(|id| properties[id].is_negated);
        self.ends_search |= is_witness || !context.options.all_errors;
        let key = ViolationKey::new(context.instance.source, violation);
        if self.records.get(&key).is_none_or(|existing| step_count < existing.step_count) {
            self.records.insert(key, ViolationRecord { step_count, state: get_state(), violation: violation.clone() });
        }
    }

    pub fn contains(&self, context: SearchContext, violation: &Violation) -> bool {
        self.records.contains_key(&ViolationKey::new(context.instance.source, violation))
    }

    pub fn add_beyond_bound(&mut self, context: SearchContext, violation: &Violation, bound: Stop) {
        self.extend_beyond_bound([ViolationKey::new(context.instance.source, violation)], bound);
    }

    pub fn extend_beyond_bound(&mut self, keys: impl IntoIterator<Item = ViolationKey>, bound: Stop) {
        self.beyond_bound.extend(keys);
        self.bound = Some(bound);
    }

    pub fn merge(&mut self, context: SearchContext, other: Self) {
        for record in other.records.into_values() {
            self.add(context, &record.violation, record.step_count, || record.state);
        }
    }

    /// The bound, if some violation was found only beyond it.
    pub fn get_incompleteness_reason(&self) -> Option<Stop> {
        self.bound.filter(|_| self.beyond_bound.iter().any(|key| !self.records.contains_key(key)))
    }

    pub fn records(&self) -> impl Iterator<Item = &ViolationRecord<State>> {
        self.records.values()
    }

    pub fn keys_beyond_bound(&self) -> impl Iterator<Item = ViolationKey> {
        self.beyond_bound.iter().copied()
    }

    /// Adds the violations, coverage and property results to an `outcome` that has its counts and its stop reason.
    pub fn complete_outcome(
        &self,
        context: SearchContext,
        SearchArtifacts { program, observations, dead_end, temporal_checker }: SearchArtifacts<State>,
        mut build_execution: impl FnMut(&State, &Violation) -> Result<(Execution, Violation), TraceError>,
        mut outcome: Outcome,
    ) -> Result<Outcome, SearchError> {
        let max_reported = if context.options.all_errors { usize::MAX } else { 1 };
        outcome.buffer_overflow = observations.find_buffer_overflow(program);
        // The bound removes behaviours under `tso`. Under `c11` it adds some, on which a possibility could rest.
        let is_inexact = program.model.get_memory_model() == MemoryModel::Tso
            || context.options.termination
            || program.model.properties.iter().any(|property| property.kind == PropertyKind::Ctl);
        if let Some(span) = outcome.buffer_overflow.filter(|_| is_inexact && !self.ends_search) {
            outcome.stop.get_or_insert(Stop::LimitExceeded(LimitExceeded { limit: Limit::Buffer, span }));
        }
        let is_exhaustive = outcome.stop.is_none() && !self.ends_search && outcome.violations.is_empty();
        let mut attach_execution = |state: &State, violation: &Violation| match build_execution(state, violation) {
            Ok((execution, violation)) => Ok(ViolationWithTrace { violation, execution: Some(execution) }),
            Err(TraceError::Cancelled) => Ok(ViolationWithTrace { violation: violation.clone(), execution: None }),
            Err(error) => Err(error),
        };
        outcome.torn_spans = observations.get_torn_spans(program);
        outcome.coverage =
            CoverageCounts::from_observations(&observations, context.instance.values.program, is_exhaustive).map(
                |coverage| CoverageCounts {
                    dead_end: dead_end.and_then(|state| attach_execution(&state, &Violation::dead_end()).ok()),
                    ..coverage
                },
            );
        // A failing step is found one level before a violating state with an equally long trail. It is listed first, so
        // that `--all-errors` begins with the violation that the default search reports.
        let get_sort_key =
            |record: &&ViolationRecord<State>| (record.step_count, !record.violation.is_step_violation());
        for record in self.records().sorted_by_key(get_sort_key).take(max_reported) {
            outcome.violations.push(attach_execution(&record.state, &record.violation).map_err(SearchError::Trace)?);
        }
        let violations = self.records().map(|record| &record.violation).collect_vec();
        outcome.property_results.decide_safety_properties(
            &program.model,
            &violations,
            &observations.witnessed,
            is_exhaustive,
        );
        if let Some((temporal_checker, get_graph)) = temporal_checker {
            temporal_checker.run_final_checks(get_graph, &violations, &mut outcome)?;
        }
        if is_exhaustive && outcome.violations.len() < max_reported {
            let unreached = observations.find_unreached_properties(&program.model).take(max_reported);
            outcome.violations.extend(unreached.map(|violation| ViolationWithTrace { violation, execution: None }));
        }
        Ok(outcome)
    }
}

/// The results of a search other than its counts and violations.
pub struct SearchArtifacts<'r, 'a, State> {
    /// The program that was searched, which may be reduced.
    pub program: &'r Program,
    pub observations: Observations,
    /// The first state in which `assume` dropped every transition.
    pub dead_end: Option<State>,
    /// Present if the search can produce a state graph.
    pub temporal_checker: Option<(TemporalChecker<'a>, GraphSource<'r>)>,
}
