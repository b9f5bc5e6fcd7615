//! Both engines share the lowering, so it is checked against a lowering that merges no steps.

use std::collections::BTreeSet;

use bircheck::engine::ModelInstance;
use bircheck::ir::violation::Kind;
use bircheck::ir::{self, Reductions};
use bircheck::search::Options;

use crate::tests::differential::compare::{Failure, Lower, check_equal, with_lowered_instance};
use crate::tests::differential::naive_search::run_naive_search;
use crate::tests::differential::reductions::{create_reference_options, run_search};
use crate::tests::differential::{compare_generated_models, get_seed_override};

const DEFAULT_SEEDS: std::ops::Range<u64> = 0..62;

#[derive(Debug, Default, PartialEq)]
struct Violations {
    /// Faults of a step, by kind and line.
    in_steps: BTreeSet<(Kind, u32)>,
    /// By kind and property. The line of a deadlock depends on where local computation is attached.
    in_states: BTreeSet<(Kind, Option<String>)>,
    races: BTreeSet<u32>,
}

/// `None` if the model has too many states.
fn find_violations(instance: ModelInstance, options: &Options) -> Option<Violations> {
    if run_naive_search(instance).max_depth.is_some() {
        return None;
    }
    let outcome = run_search(instance, options);
    let mut violations = Violations::default();
    for violation in outcome.violations.iter().map(|reported| &reported.violation) {
        let line = instance.source.get_line(violation.anchor);
        if violation.kind == Kind::Race {
            violations.races.insert(line);
        } else if violation.is_step_violation() {
            violations.in_steps.insert((violation.kind, if violation.kind == Kind::Divergence { 0 } else { line }));
        } else {
            let property = violation.property.map(|id| instance.values.program.model.properties[id].name.clone());
            violations.in_states.insert((violation.kind, property));
        }
    }
    outcome.stop.is_none().then_some(violations)
}

/// Returns whether the model was small enough to compare.
fn compare_lowerings(text: &str, seed: u64) -> Result<bool, Failure> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let races = rng.u8(..4) == 0;
    let local_deadlock = rng.u8(..4) == 0;
    let options = &Options { all_errors: true, races, local_deadlock, ..create_reference_options(Reductions::NONE) };
    let search_lowered =
        |lower: Lower| with_lowered_instance(text, options, lower, |instance| Ok(find_violations(instance, options)));
    let Some(expected) = search_lowered(ir::lower_without_merging)? else { return Ok(false) };
    let Some(actual) = search_lowered(ir::lower_instrumented)? else { return Ok(false) };
    check_equal("the faults of steps", &expected.in_steps, &actual.in_steps)?;
    check_equal("the races", &expected.races, &actual.races)?;
    // A failing step has no successor, so the state between a read and the fault that follows it is optional.
    // Only labels, temporal properties and local deadlocks can observe that state.
    let is_observable = |&(kind, _): &(Kind, _)| {
        text.contains('@') || matches!(kind, Kind::Ltl | Kind::Ctl | Kind::Vacuous | Kind::LocalDeadlock)
    };
    let [expected_in_states, actual_in_states] = [&expected, &actual].map(|violations| {
        let comparable =
            violations.in_states.iter().filter(|violation| expected.in_steps.is_empty() || !is_observable(violation));
        comparable.collect::<Vec<_>>()
    });
    check_equal("the violations of states", &expected_in_states, &actual_in_states)?;
    Ok(true)
}

#[test]
fn merging_steps_preserves_the_violations() {
    let compared = compare_generated_models(get_seed_override().unwrap_or(DEFAULT_SEEDS), compare_lowerings);
    let compared_count = compared.iter().filter(|&&is_compared| is_compared).count();
    assert!(
        3 * compared_count >= compared.len(),
        "only {compared_count} of {} models are small enough",
        compared.len()
    );
}
