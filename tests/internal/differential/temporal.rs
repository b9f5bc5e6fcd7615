//! `ltl`, `ctl` and local deadlocks against naive fixpoints: with and without fairness, reductions and workers.

use std::num::NonZeroUsize;

use bircheck::ir::violation::Kind;
use bircheck::ir::{self, Reduction, Reductions, SoundnessCondition};
use bircheck::search::{Engine, Fairness, Options, Outcome, search};
use bircheck::trail::Concretizer;
use fastrand::Rng;
use itertools::Itertools;

use crate::tests::differential::compare::{
    Failure, Lower, check_equal, check_trails_replay, select_tuning, with_instance, with_instrumented_instance,
    with_lowered_instance,
};
use crate::tests::differential::generator::generate_liveness_model;
use crate::tests::differential::naive_temporal::{Formula, Graph};
use crate::tests::differential::reductions::{ALL_REDUCTIONS_MASK, create_reference_options, run_search};
use crate::tests::differential::{check_seeds, get_seed_override};

const DEFAULT_SEEDS: std::ops::Range<u64> = 0..100;
const MAX_STATES: usize = 400;
const MAX_LTL_OPERATORS: usize = 3;

fn generate_formula(rng: &mut Rng, operators: &[&'static str], depth: u32) -> Formula {
    if depth == 0 || depth < 3 && rng.u8(..4) == 0 {
        return Formula::Condition(rng.usize(..3));
    }
    let connectives = ["!", "&&", "||", "=>"];
    let candidates = if rng.u8(..10) < 3 { &connectives } else { operators };
    let operator = candidates[rng.usize(..candidates.len())];
    let operand_count = 1 + usize::from(["&&", "||", "=>", "until", "release", "EU", "AU"].contains(&operator));
    Formula::Apply(operator, (0..operand_count).map(|_| generate_formula(rng, operators, depth - 1)).collect())
}

fn uses_index(text: &str) -> bool {
    text.split(|character: char| !character.is_alphanumeric()).any(|word| word == "i")
}

/// Condition 1 follows each occurrence of condition 0.
fn create_response_formula() -> Formula {
    let response = Formula::Apply("eventually", vec![Formula::Condition(1)]);
    Formula::Apply("always", vec![Formula::Apply("=>", vec![Formula::Condition(0), response])])
}

/// The `never` claim for [`create_response_formula`].
fn format_response_claim([request, response]: [&str; 2]) -> String {
    format!(
        "never p {{ loc idle: do {{ }} goto idle; when ({request}) && !({response}) do {{ }} goto accept; \
         loc accept: when !({response}) do {{ }} goto accept; }}"
    )
}

/// A model with one temporal check, and its expected result.
struct TemporalCase {
    text: String,
    options: Options,
    /// The violation kind according to the naive fixpoints.
    expected: Option<Kind>,
}

fn generate_case(seed: u64) -> Option<TemporalCase> {
    let model = generate_liveness_model(seed);
    let mut rng = Rng::with_seed(!seed);
    let format_model = |members: &[String]| {
        format!("system Liveness{seed} {{\n{}\n{}\n}}\n", model.members.join("\n"), members.join("\n"))
    };
    let fairness =
        [None, None, None, Some(Fairness::None), Some(Fairness::Weak), Some(Fairness::Strong)][rng.usize(..6)];
    // Observing a local or a label adds accesses, so the graph observes only the conditions that `property` uses.
    let build_graph = |property: &str, index: i64| {
        let conditions = model.conditions.iter().enumerate().map(|(number, condition)| {
            let is_used = property.contains(&format!("({condition})"));
            format!("reachable c{number}: let int i = {index} in {};", if is_used { condition } else { "true" })
        });
        let text = format_model(&conditions.collect_vec());
        // `local_deadlock` selects the lowering that a model with a temporal property gets.
        let options = Options { local_deadlock: true, ..Options::default() };
        let build_with = |lower: Lower| {
            with_lowered_instance(&text, &options, lower, |instance| {
                let is_comparable = instance.values.program.model.alternatives.is_empty();
                Ok((Graph::from_instance(instance, fairness, MAX_STATES), is_comparable))
            })
            .unwrap_or_else(|failure| panic!("{failure:?}\n{text}"))
        };
        // Without statement merging, the graph also checks the lowering, unless a fair alternative depends on where
        // steps end.
        match build_with(ir::lower_without_merging) {
            (Some(graph), true) => Some(graph),
            _ => {
                let (graph, _) = build_with(ir::lower_instrumented);
                graph
            }
        }
    };

    let kind = [Kind::Ltl, Kind::Ltl, Kind::Ltl, Kind::Ctl, Kind::Ctl, Kind::LocalDeadlock][rng.usize(..6)];
    let options = Options {
        fairness,
        check_deadlock: false,
        local_deadlock: kind == Kind::LocalDeadlock,
        ..create_reference_options(Reductions::NONE)
    };
    let (operators, next_operators): (&[_], &[_]) = match kind {
        Kind::Ltl => (&["always", "always", "eventually", "eventually", "until", "release"], &["next"]),
        Kind::Ctl => (&["AG", "AG", "EG", "AF", "EF", "EF", "AU", "EU"], &["AX", "EX"]),
        _ => {
            return Some(TemporalCase {
                text: format_model(&[]),
                options,
                expected: build_graph("", 0)?.has_local_deadlock().then_some(kind),
            });
        }
    };
    let operators = [operators, if model.is_low_level && rng.bool() { next_operators } else { &[] }].concat();
    let is_small = |formula: &Formula| {
        let mut subformulas = Vec::new();
        formula.collect_temporal_subformulas(&mut subformulas);
        kind == Kind::Ctl || subformulas.len() <= MAX_LTL_OPERATORS
    };
    let formula = std::iter::repeat_with(|| generate_formula(&mut rng, &operators, 3)).find(is_small)?;
    let response = [0, 1].map(|index| &*model.conditions[index]);
    let uses_claim =
        kind == Kind::Ltl && model.is_low_level && seed.is_multiple_of(2) && !response.into_iter().any(uses_index);
    let formula = if uses_claim { create_response_formula() } else { formula };
    let property = formula.to_source(&model.conditions);
    let is_quantified = uses_index(&property);
    let graphs: Option<Vec<_>> =
        (0..if is_quantified { model.index_count } else { 1 }).map(|index| build_graph(&property, index)).collect();
    let graphs = graphs?;
    let holds =
        |graph: &Graph| if kind == Kind::Ltl { graph.satisfies_ltl(&formula) } else { graph.satisfies_ctl(&formula) };
    let expected =
        if graphs[0].is_vacuous() { Some(Kind::Vacuous) } else { (!graphs.iter().all(holds)).then_some(kind) };
    let quantifier = if is_quantified { "forall i in 0 .. C.N: " } else { "" };
    let member =
        if uses_claim { format_response_claim(response) } else { format!("{kind} p: {quantifier}{property};") };
    Some(TemporalCase { text: format_model(&[member]), options, expected })
}

/// Returns the source text of each model that the default run checks.
pub fn generate_default_models() -> Vec<String> {
    check_seeds(DEFAULT_SEEDS, |seed| Ok(generate_case(seed))).into_iter().flatten().map(|case| case.text).collect()
}

fn get_violation_kind(outcome: &Outcome) -> Option<Kind> {
    outcome.violations.first().map(|reported| reported.violation.kind)
}

/// Returns the outcome with all reductions.
fn compare_case(TemporalCase { text, options, expected }: &TemporalCase, seed: u64) -> Result<Outcome, Failure> {
    with_instrumented_instance(text, options, |instance| {
        let mut rng = Rng::with_seed(seed);
        let mut outcome = Outcome::default();
        let cross_checked_mask = [0, ALL_REDUCTIONS_MASK][rng.usize(..2)];
        for reduction_mask in [0, rng.u8(1..ALL_REDUCTIONS_MASK), ALL_REDUCTIONS_MASK] {
            let [partial_order, symmetry, dead_variables] = [1, 2, 4].map(|bit| reduction_mask & bit != 0);
            let options = Options {
                reductions: Reductions { partial_order, symmetry, dead_variables, fault_injection: None },
                ..options.clone()
            };
            outcome = run_search(instance, &options);
            check_equal(
                &format!("the verdict of reduction mask {reduction_mask}"),
                &(*expected, None),
                &(get_violation_kind(&outcome), outcome.stop),
            )?;
            check_trails_replay(instance, &outcome)?;
            if reduction_mask == cross_checked_mask {
                let workers = NonZeroUsize::new(rng.usize(2..5)).expect("the worker count is nonzero");
                let engine = if rng.u8(..3) == 0 { Engine::Jit } else { Engine::Interpreter };
                let other_outcome = search(
                    instance,
                    &Options { engine, workers, ..options },
                    select_tuning(rng.u8(..4) > 0),
                    &Concretizer,
                );
                check_equal(
                    &format!("reduction mask {reduction_mask} on another engine and workers"),
                    &outcome,
                    &other_outcome,
                )?;
            }
        }
        Ok(outcome)
    })
}

#[test]
fn temporal_checks_agree_with_their_fixpoints() {
    let results = check_seeds(get_seed_override().unwrap_or(DEFAULT_SEEDS), |seed| {
        let Some(case) = generate_case(seed) else { return Ok(None) };
        compare_case(&case, seed).map(Some).map_err(|Failure { summary, details }| {
            format!("{summary}, with fairness {:?}\n{details}\n{}", case.options.fairness, case.text)
        })
    });
    let results = results.into_iter().flatten().collect_vec();
    let assert_min_percentage = |percent: usize, description: &str, predicate: &dyn Fn(&Outcome) -> bool| {
        let count = results.iter().filter(|outcome| predicate(outcome)).count();
        println!("{count} of {} models {description}", results.len());
        assert!(100 * count >= percent * results.len(), "fewer than {percent}% of the models {description}");
    };
    assert_min_percentage(25, "are verified", &|outcome| outcome.violations.is_empty());
    for (percent, kind) in [(15, Kind::Ltl), (8, Kind::Ctl), (2, Kind::LocalDeadlock), (1, Kind::Vacuous)] {
        assert_min_percentage(percent, &format!("have a `{kind}`"), &|outcome| {
            get_violation_kind(outcome) == Some(kind)
        });
    }
    for (percent, reduction) in
        [(20, Reduction::PartialOrder), (15, Reduction::Symmetry), (20, Reduction::DeadVariables)]
    {
        assert_min_percentage(percent, &format!("use {reduction}"), &|outcome| {
            outcome.reductions.applied.contains(&reduction)
        });
    }
    let was_restarted =
        |outcome: &Outcome| outcome.reductions.notes.iter().any(|note| note.message.contains("reduced search"));
    assert_min_percentage(99, "need no second search", &|outcome| !was_restarted(outcome));
}

#[test]
fn a_test_case_detects_each_disabled_soundness_condition() {
    for (soundness_condition, name) in [
        (SoundnessCondition::Fairness, "release_is_not_joined_under_fairness"),
        (SoundnessCondition::Fairness, "unfair_thread_may_never_start_a_fair_one"),
        (SoundnessCondition::ThreadIdentity, "fairness_follows_each_symmetric_thread"),
        (SoundnessCondition::SymmetricStart, "only_a_later_instance_fails_from_an_asymmetric_start"),
        (SoundnessCondition::Branching, "ctl_local_choice_is_a_state_of_its_own"),
    ] {
        let text = std::fs::read_to_string(format!("tests/cases/temporal/{name}.bir")).unwrap();
        // Add a thread, since single-threaded models are not reduced.
        let text = text.replacen("active ", "active thread Bystander() { skip; } active ", 1);
        let [sound, faulty] = [None, Some(soundness_condition)].map(|fault_injection| {
            with_instance(&text, |instance| {
                Ok(get_violation_kind(&run_search(
                    instance,
                    &create_reference_options(Reductions { fault_injection, ..Reductions::ALL }),
                )))
            })
            .unwrap()
        });
        assert_ne!(sound, faulty, "{name}");
    }
}
