//! Compares searches under randomly chosen combinations of reductions with the full search.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;

use bircheck::engine::ModelInstance;
use bircheck::ir::violation::Kind;
use bircheck::ir::{Reduction, Reductions, SoundnessCondition};
use bircheck::search::{Engine, Options, Outcome, search};
use bircheck::support::tuning::Tuning;
use bircheck::trail::Concretizer;

use crate::tests::differential::compare::{
    Failure, LONG_MODEL_BYTES, check_equal, check_trails_replay, create_failure, select_tuning, with_instance,
};
use crate::tests::differential::generator::{Profile, generate_model};
use crate::tests::differential::naive_search::run_naive_search;
use crate::tests::differential::{compare_generated_models, get_seed_override, has_matching_seed};

pub const DEFAULT_SEEDS: std::ops::Range<u64> = 0..100;

/// One bit each for partial order, symmetry and dead variables, from the lowest.
pub const ALL_REDUCTIONS_MASK: u8 = 0b111;

pub fn run_search(instance: ModelInstance, options: &Options) -> Outcome {
    search(instance, options, Tuning::DEFAULT, &Concretizer)
}

/// Trails come from the reduced search itself, as they do for large models.
pub fn create_reference_options(reductions: Reductions) -> Options {
    Options {
        workers: NonZeroUsize::MIN,
        engine: Engine::Interpreter,
        reductions,
        max_shortest_trail_states: 0,
        ..Options::default()
    }
}

/// Runs the unreduced search with `all_errors`. Returns `None` if the model is too large or the search is incomplete.
fn run_full_search(instance: ModelInstance) -> Option<Outcome> {
    let is_small = run_naive_search(instance).max_depth.is_none();
    is_small
        .then(|| run_search(instance, &Options { all_errors: true, ..create_reference_options(Reductions::NONE) }))
        .filter(|full| full.stop.is_none())
}

pub fn collect_violation_keys(instance: ModelInstance, outcome: &Outcome) -> BTreeSet<(Kind, u32)> {
    outcome
        .violations
        .iter()
        .map(|reported| (reported.violation.kind, instance.source.get_line(reported.violation.anchor)))
        .collect()
}

/// Returns the unreduced and the fully reduced outcome, or `None` if the model is too large.
pub fn compare_reductions(text: &str, seed: u64) -> Result<Option<(Outcome, Outcome)>, Failure> {
    with_instance(text, |instance| {
        let Some(full) = run_full_search(instance) else { return Ok(None) };
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut reduced = Outcome::default();
        let masks = [rng.u8(1..4), rng.u8(4..ALL_REDUCTIONS_MASK), ALL_REDUCTIONS_MASK];
        let mask_to_rerun = if rng.bool() { ALL_REDUCTIONS_MASK } else { masks[rng.usize(..2)] };
        for reduction_mask in masks {
            let [partial_order, symmetry, dead_variables] = [1, 2, 4].map(|bit| reduction_mask & bit != 0);
            let options =
                create_reference_options(Reductions { partial_order, symmetry, dead_variables, fault_injection: None });
            reduced = run_search(instance, &options);
            check_equal(
                &format!("whether reduction mask {reduction_mask} is violated or stops"),
                &(full.violations.is_empty(), None),
                &(reduced.violations.is_empty(), reduced.stop),
            )?;
            if !collect_violation_keys(instance, &reduced).is_subset(&collect_violation_keys(instance, &full)) {
                return Err(create_failure(
                    format!("reduction mask {reduction_mask} finds another violation"),
                    format!("{full:?}\n{reduced:?}"),
                ));
            }
            check_trails_replay(instance, &reduced)?;
            if reduction_mask == mask_to_rerun {
                let workers =
                    NonZeroUsize::new(if reduction_mask == ALL_REDUCTIONS_MASK { 4 } else { rng.usize(1..4) })
                        .expect("it is not 0");
                let engine = if rng.u8(..4) == 0 { Engine::Interpreter } else { Engine::Jit };
                let is_stressed = rng.bool() && (engine == Engine::Interpreter || text.len() <= LONG_MODEL_BYTES);
                let other_outcome =
                    search(instance, &Options { engine, workers, ..options }, select_tuning(is_stressed), &Concretizer);
                check_equal(
                    &format!("reduction mask {reduction_mask} on another engine and workers"),
                    &reduced,
                    &other_outcome,
                )?;
            }
        }
        if !full.violations.is_empty() {
            let all_errors_outcome =
                run_search(instance, &Options { all_errors: true, ..create_reference_options(Reductions::ALL) });
            check_equal(
                "all errors",
                &collect_violation_keys(instance, &full),
                &collect_violation_keys(instance, &all_errors_outcome),
            )?;
            check_trails_replay(instance, &all_errors_outcome)?;
        }
        Ok(Some((full, reduced)))
    })
}

#[test]
fn reductions_keep_the_verdict() {
    let pairs: Vec<_> = compare_generated_models(get_seed_override().unwrap_or(DEFAULT_SEEDS), compare_reductions)
        .into_iter()
        .flatten()
        .collect();
    let assert_min_percentage = |percent: usize, description: &str, predicate: &dyn Fn(&Outcome, &Outcome) -> bool| {
        let count = pairs.iter().filter(|(full, reduced)| predicate(full, reduced)).count();
        println!("{count} of {} models {description}", pairs.len());
        assert!(100 * count >= percent * pairs.len(), "fewer than {percent}% of the models {description}");
    };
    for reduction in [Reduction::PartialOrder, Reduction::Symmetry, Reduction::DeadVariables] {
        assert_min_percentage(10, &format!("use {reduction}"), &|_, reduced| {
            reduced.reductions.applied.contains(&reduction)
        });
    }
    assert_min_percentage(20, "are verified with fewer states", &|full, reduced| {
        full.violations.is_empty() && reduced.states < full.states
    });
    assert_min_percentage(20, "are violated", &|full, _| !full.violations.is_empty());
    let keeps_reductions =
        |reduced: &Outcome| !reduced.reductions.notes.iter().any(|note| note.message.contains("reduced search"));
    assert_min_percentage(98, "need no second search", &|_, reduced| keeps_reductions(reduced));
}

#[test]
fn generated_models_detect_each_disabled_safeguard() {
    for (condition, profile, first_seed) in [
        (SoundnessCondition::Proviso, Profile::SpinLoops, 22),
        (SoundnessCondition::Visibility, Profile::WriteOrder, 4),
        (SoundnessCondition::Escape, Profile::Escape, 3),
        (SoundnessCondition::Aliasing, Profile::Mailbox, 138),
    ] {
        let differs = |seed| {
            let faulty_options =
                create_reference_options(Reductions { fault_injection: Some(condition), ..Reductions::ALL });
            let changes_verdict = |instance: ModelInstance| {
                run_full_search(instance).is_some_and(|full| {
                    full.violations.is_empty() != run_search(instance, &faulty_options).violations.is_empty()
                })
            };
            with_instance(&generate_model(profile, seed), |instance| Ok(changes_verdict(instance))).unwrap()
        };
        assert!(has_matching_seed(first_seed, differs), "no model's verdict changes without the {condition:?} check");
    }
}

#[test]
fn a_test_case_detects_each_disabled_message_safeguard() {
    for (condition, name) in [
        (SoundnessCondition::Reliability, "reordering_channel_delivers_a_later_message"),
        (SoundnessCondition::Blocking, "alternative_waits_for_a_later_message"),
    ] {
        let text = std::fs::read_to_string(format!("tests/cases/reductions/{name}.bir")).unwrap();
        let [sound, faulty] = [None, Some(condition)].map(|fault_injection| {
            let options = create_reference_options(Reductions { fault_injection, ..Reductions::ALL });
            with_instance(&text, |instance| Ok(run_search(instance, &options).violations.len())).unwrap()
        });
        assert_eq!((sound, faulty), (1, 0), "{name}");
    }
}

#[test]
fn all_errors_does_not_merge_a_step_that_can_fail() {
    let text = "system HiddenAssertion {
      int shared;
      active thread Writer() { int zero; shared := 1; atomic assert zero == 1; end }
      active daemon thread Reader() { await shared == 1; assert false; }
    }";
    let [sound, faulty] = [None, Some(SoundnessCondition::Failure)].map(|fault_injection| {
        let options =
            Options { all_errors: true, ..create_reference_options(Reductions { fault_injection, ..Reductions::ALL }) };
        with_instance(text, |instance| Ok(run_search(instance, &options).violations.len())).unwrap()
    });
    assert_eq!((sound, faulty), (2, 1));
}

#[test]
fn all_errors_reports_a_fault_that_divergence_hides_in_another_order() {
    for (first, second) in [(1, 2), (2, 1)] {
        let text = format!(
            "system HiddenByDivergence {{
              int[] mode := new int[2];
              active thread T() {{
                with i in 0 .. 2, k in 0 .. 2 where i != k do atomic mode[i] := 1; mode[k] := 2; end end
                atomic for j in 0 .. 2 do while mode[j] == {first} do skip; end
                  assert mode[j] != {second};
                end end
              }}
            }}"
        );
        let options = Options { all_errors: true, ..create_reference_options(Reductions::ALL) };
        let count = with_instance(&text, |instance| Ok(run_search(instance, &options).violations.len())).unwrap();
        assert_eq!(count, 2);
    }
}

#[test]
fn all_errors_reports_the_faults_of_every_index_permutation() {
    let text = "system TwoFaults {
      int[] turn := new int[2];
      int[] short := new int[1];
      int arrived;
      active [2] thread Worker(int me) { atomic arrived := arrived + 1; turn[me] := 3 - arrived; end }
      active thread Judge() {
        await arrived == 2;
        assert exists i in 0 .. 2 : turn[i] == 2 ? short[turn[i]] == 0 : 1 / (turn[i] - 1) == 0;
      }
    }";
    let options = Options { all_errors: true, ..create_reference_options(Reductions::ALL) };
    let actual =
        with_instance(text, |instance| Ok(collect_violation_keys(instance, &run_search(instance, &options)))).unwrap();
    assert_eq!(actual, BTreeSet::from([(Kind::IndexOutOfBounds, 8), (Kind::DivisionByZero, 8)]));
}
