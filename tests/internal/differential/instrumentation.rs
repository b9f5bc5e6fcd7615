//! Races and coverage of generated models are independent of the engine, the worker count and the reductions.

use std::num::NonZeroUsize;

use bircheck::engine::ModelInstance;
use bircheck::ir::SiteKind;
use bircheck::ir::violation::Kind;
use bircheck::ir::{Reduction, Reductions};
use bircheck::search::{CoverageCounts, Engine, Options, Outcome, search};
use bircheck::trail::Concretizer;

use crate::tests::differential::compare::{
    Failure, LONG_MODEL_BYTES, check_equal, check_trails_replay, create_failure, select_tuning,
    with_instrumented_instance,
};
use crate::tests::differential::naive_search::run_naive_search;
use crate::tests::differential::reductions::{collect_violation_keys, create_reference_options, run_search};
use crate::tests::differential::{compare_generated_models, get_seed_override};

/// Repeats the search with the JIT and 1 to 4 workers, and compares the outcome with `expected`.
fn check_jit_agrees(instance: ModelInstance, options: &Options, expected: &Outcome, seed: u64) -> Result<(), Failure> {
    let workers = NonZeroUsize::new(1 + (seed / 2 % 4) as usize).expect("it is not 0");
    let is_stressed = (seed / 8).is_multiple_of(3) && instance.source.text.len() <= LONG_MODEL_BYTES;
    let options = Options { engine: Engine::Jit, workers, ..options.clone() };
    check_equal(
        "the JIT search with another worker count",
        expected,
        &search(instance, &options, select_tuning(is_stressed), &Concretizer),
    )
}

/// Returns a random proper subset of the reductions, and the full set.
fn choose_reduction_sets(seed: u64) -> [Reductions; 2] {
    let reduction_mask = fastrand::Rng::with_seed(seed).u8(1..7);
    let [partial_order, symmetry, dead_variables] = [1, 2, 4].map(|bit| reduction_mask & bit != 0);
    [Reductions { partial_order, symmetry, dead_variables, fault_injection: None }, Reductions::ALL]
}

/// Returns the unreduced outcome with `all_errors` and the fully reduced one without, or `None` if the model is too
/// large.
pub fn compare_races(text: &str, seed: u64) -> Result<Option<(Outcome, Outcome)>, Failure> {
    let create_options = |reductions, all_errors| Options {
        races: true,
        all_errors,
        check_deadlock: false,
        ..create_reference_options(reductions)
    };
    with_instrumented_instance(text, &create_options(Reductions::NONE, true), |instance| {
        if run_naive_search(instance).max_depth.is_some() {
            return Ok(None);
        }
        let full = run_search(instance, &create_options(Reductions::NONE, true));
        check_trails_replay(instance, &full)?;
        let mut reduced = Outcome::default();
        for reductions in choose_reduction_sets(seed) {
            reduced = run_search(instance, &create_options(reductions, false));
            check_equal("whether it is violated", &full.violations.is_empty(), &reduced.violations.is_empty())?;
            if !collect_violation_keys(instance, &reduced).is_subset(&collect_violation_keys(instance, &full)) {
                return Err(create_failure("a reduction finds another violation", format!("{full:?}\n{reduced:?}")));
            }
            check_trails_replay(instance, &reduced)?;
        }
        if seed.is_multiple_of(3) {
            check_jit_agrees(instance, &create_options(Reductions::NONE, true), &full, seed)?;
        } else {
            check_jit_agrees(instance, &create_options(Reductions::ALL, false), &reduced, seed)?;
        }
        if !full.violations.is_empty() {
            let all_errors_outcome = run_search(instance, &create_options(Reductions::ALL, true));
            check_equal(
                "all errors",
                &collect_violation_keys(instance, &full),
                &collect_violation_keys(instance, &all_errors_outcome),
            )?;
        }
        Ok(Some((full, reduced)))
    })
}

#[test]
fn races_are_the_same_in_every_mode() {
    let pairs: Vec<_> = compare_generated_models(get_seed_override().unwrap_or(300..320), compare_races)
        .into_iter()
        .flatten()
        .collect();
    let racy =
        pairs.iter().filter(|(full, _)| full.violations.iter().any(|reported| reported.violation.kind == Kind::Race));
    let verified = pairs.iter().filter(|(full, reduced)| {
        full.violations.is_empty() && reduced.reductions.applied.contains(&Reduction::PartialOrder)
    });
    let racy_count = racy.count();
    let verified_count = verified.count();
    assert!(
        racy_count >= 6 && verified_count >= 1,
        "of {} models, {racy_count} have a race and {verified_count} are verified with partial-order reduction",
        pairs.len()
    );
}

/// Returns the coverage counts of the unreduced search, if the model is small and has no violation.
fn compare_coverage(text: &str, seed: u64) -> Result<Option<CoverageCounts>, Failure> {
    let create_options =
        |reductions, coverage| Options { coverage, check_deadlock: false, ..create_reference_options(reductions) };
    let hit_flags = with_instrumented_instance(text, &create_options(Reductions::NONE, false), |instance| {
        let is_small = run_naive_search(instance).max_depth.is_none();
        let Some(full) =
            is_small.then(|| run_search(instance, &create_options(Reductions::NONE, false)).coverage).flatten()
        else {
            return Ok(None);
        };
        for reductions in choose_reduction_sets(seed) {
            let outcome = run_search(instance, &create_options(reductions, false));
            check_jit_agrees(instance, &create_options(reductions, false), &outcome, seed)?;
            let reduced =
                outcome.coverage.ok_or_else(|| create_failure("a reduced search has no coverage counts", ""))?;
            for ((site, &full), &reduced) in
                instance.values.program.instrumentation.sites.iter().zip(&full.hit_counts).zip(&reduced.hit_counts)
            {
                // Under reduction a quantifier does not short-circuit, so it may reach more premises.
                if reduced != full && (reduced == 0 || site.kind != SiteKind::Premise) {
                    let details =
                        format!("{} at line {}: {full} unreduced", site.kind, instance.source.get_line(site.span));
                    return Err(create_failure("a reduction changes what is reached", details));
                }
            }
            check_equal("whether there is a dead end", &(full.dead_end_count > 0), &(reduced.dead_end_count > 0))?;
            check_equal("whether a trail leads to it", &(full.dead_end_count > 0), &reduced.dead_end.is_some())?;
            check_trails_replay(
                instance,
                &Outcome { violations: reduced.dead_end.into_iter().collect(), ..Outcome::default() },
            )?;
        }
        Ok(Some(full))
    })?;
    let counting_options = create_options(if seed % 4 < 2 { Reductions::NONE } else { Reductions::ALL }, true);
    with_instrumented_instance(text, &counting_options, |instance| {
        let counting_options = Options {
            max_depth: run_naive_search(instance).max_depth,
            all_errors: seed % 5 < 2,
            ..counting_options.clone()
        };
        let counted = run_search(instance, &counting_options);
        check_jit_agrees(instance, &counting_options, &counted, seed)?;
        if let (Some(hit_flags), Some(counted), Reductions::NONE) =
            (&hit_flags, counted.coverage, counting_options.reductions)
        {
            check_equal(
                "hit flags and hit counts",
                &hit_flags.hit_counts,
                &counted.hit_counts.iter().map(|&count| count.min(1)).collect(),
            )?;
        }
        Ok(hit_flags)
    })
}

#[test]
fn coverage_is_the_same_in_every_mode() {
    let coverages: Vec<_> = compare_generated_models(get_seed_override().unwrap_or(400..414), compare_coverage)
        .into_iter()
        .flatten()
        .collect();
    let partially_covered_count = coverages.iter().filter(|coverage| coverage.hit_counts.contains(&0)).count();
    assert!(
        partially_covered_count >= 3,
        "only {partially_covered_count} of {} models have an unreached site",
        coverages.len()
    );
}
