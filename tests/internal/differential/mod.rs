//! Searches generated models with every engine and several workers, and expects the same outcome from all.
//!
//! `BIR_SEEDS=1000..3000` selects other seeds, and with `BIR_SHRINK=1` a failing model is minimized before it is
//! printed. The long run is:
//!
//! ```text
//! BIR_SEEDS=0..20000 cargo test --release --lib -- \
//!     engines_and_workers reductions_keep merging_steps temporal_checks races_are_the_same standard_operations \
//!     symmetry_stores specifications concurrent_objects weak_memory
//! ```

#[path = "../../cli/checkpoint_records.rs"]
mod checkpoint_records;
mod checkpoints;
mod cluster;
mod collections;
mod compare;
mod generator;
mod instrumentation;
mod language_coverage;
mod lowering;
mod naive_objects;
mod naive_races;
mod naive_search;
mod naive_temporal;
mod objects;
mod portable;
mod reductions;
mod shrink;
mod specifications;
mod strategies;
mod symmetry;
mod temporal;
mod transition_limits;
mod weak_memory;

use std::ops::Range;

use bircheck::search::Outcome;
use itertools::Itertools;
use rayon::prelude::*;
use strum::VariantArray;

use crate::tests::differential::compare::{compare_engines, with_instance};
use crate::tests::differential::generator::{Profile, generate_model};
use crate::tests::differential::naive_search::run_naive_search;

const DEFAULT_SEEDS: Range<u64> = 16..80;

fn get_seed_override() -> Option<Range<u64>> {
    let text = std::env::var("BIR_SEEDS").ok()?;
    let bounds = text.split_once("..").and_then(|(first, end)| Some(first.parse().ok()?..end.parse().ok()?));
    Some(bounds.expect("BIR_SEEDS has the form 1000..3000"))
}

/// Whether one of 300 seeds satisfies `predicate`. Starting at one that is known to do so saves the search for it.
fn has_matching_seed(first_seed: u64, predicate: impl Fn(u64) -> bool) -> bool {
    let seed = (first_seed..300).chain(0..first_seed).find(|&seed| predicate(seed));
    seed.inspect(|seed| println!("seed {seed} matches")).is_some()
}

fn generate_model_for_seed(seed: u64) -> String {
    generate_model(Profile::from_seed(seed), seed)
}

/// Runs `check` on every seed, in parallel, and returns the results in seed order. An `Err` is a failure report.
/// Panics only after the last seed, so that one long run reports every failure.
fn check_seeds<T: Send>(seeds: Range<u64>, check: impl Fn(u64) -> Result<T, String> + Sync) -> Vec<T> {
    let check_seed = |seed| check(seed).map_err(|report| (seed, report));
    let results: Vec<_> = seeds.into_par_iter().map(check_seed).collect();
    let (values, failures): (Vec<_>, Vec<_>) = results.into_iter().partition_result();
    for (seed, report) in &failures {
        eprintln!("seed {seed}: {report}");
    }
    assert!(failures.is_empty(), "these seeds fail: {:?}", failures.iter().map(|(seed, _)| seed).collect_vec());
    values
}

/// Returns the result of `compare` on the model of each seed.
fn compare_generated_models<T: Send>(
    seeds: Range<u64>,
    compare: impl Fn(&str, u64) -> Result<T, compare::Failure> + Sync,
) -> Vec<T> {
    check_seeds(seeds, |seed| {
        let mut text = generate_model_for_seed(seed);
        compare(&text, seed).map_err(|mut failure| {
            if std::env::var_os("BIR_SHRINK").is_some() {
                text = shrink::shrink_model(&text, |text| {
                    compare(text, seed).is_err_and(|shrunk_failure| shrunk_failure.summary == failure.summary)
                });
                failure = compare(&text, seed).err().unwrap_or(failure);
            }
            format!("{}\n{}\n{text}", failure.summary, failure.details)
        })
    })
}

#[test]
fn engines_and_workers_agree() {
    if let Some(seeds) = get_seed_override() {
        compare_generated_models(seeds, compare_engines);
        return;
    }
    let outcomes = compare_generated_models(DEFAULT_SEEDS, compare_engines);
    let assert_min_percentage = |percent: usize, description: &str, predicate: fn(&Outcome) -> bool| {
        let count = outcomes.iter().filter(|outcome| predicate(outcome)).count();
        assert!(100 * count >= percent * outcomes.len(), "only {count} of {} models {description}", outcomes.len());
    };
    assert_min_percentage(20, "are verified", |outcome| outcome.violations.is_empty() && outcome.stop.is_none());
    assert_min_percentage(20, "are violated", |outcome| !outcome.violations.is_empty());
    assert_min_percentage(50, "have over 30 states", |outcome| outcome.states > 30);
    assert_min_percentage(15, "have over 200 states", |outcome| outcome.states > 200);
    assert_min_percentage(1, "tear an atomic", |outcome| !outcome.torn_spans.is_empty());
    let violations = outcomes.iter().flat_map(|outcome| &outcome.violations);
    let kinds: Vec<_> = violations.map(|reported| reported.violation.kind).unique().collect();
    assert!(kinds.len() >= 5, "the only violations are {kinds:?}");
}

/// A profile whose models all had one verdict could not show that a reduction changes it.
#[test]
fn each_interleaving_profile_gives_both_verdicts() {
    for &profile in Profile::VARIANTS.iter().filter(|profile| profile.targets_interleavings()) {
        let has_violation = |seed| {
            with_instance(&generate_model(profile, seed), |instance| {
                Ok(!run_naive_search(instance).violations.is_empty())
            })
            .unwrap()
        };
        let mut counts = [0, 0];
        let has_both_verdicts = (0..24).any(|seed| {
            counts[usize::from(has_violation(seed))] += 1;
            counts.iter().all(|&count| count >= 3)
        });
        assert!(has_both_verdicts, "{} of 24 models of {profile:?} have a violation", counts[1]);
    }
}
