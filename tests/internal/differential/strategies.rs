//! Compares every search order and store with BFS, and preemption bounding with a naive implementation.

use std::collections::{BTreeSet, HashSet};
use std::num::{NonZeroU32, NonZeroUsize};
use std::ops::{ControlFlow, Range};

use bircheck::engine::ModelInstance;
use bircheck::engine::interpreter::{self, Interpreter};
use bircheck::ir::Reductions;
use bircheck::ir::violation::{Kind, Violation};
use bircheck::search::{Engine, Exploration, Heuristic, Options, Order, Outcome, Stop, Storage, search};
use bircheck::support::tuning::Tuning;
use bircheck::trail::Concretizer;

use crate::tests::differential::compare::{Failure, check_equal, check_trails_replay, with_instance};
use crate::tests::differential::naive_search::run_naive_search;
use crate::tests::differential::{compare_generated_models, get_seed_override};

const DEFAULT_SEEDS: Range<u64> = 100..106;

type ViolationKeys = BTreeSet<(Kind, u32)>;

fn run_search(instance: ModelInstance, options: &Options) -> Result<Outcome, Failure> {
    run_with_tuning(instance, options, Tuning::DEFAULT)
}

fn run_with_tuning(instance: ModelInstance, options: &Options, tuning: &'static Tuning) -> Result<Outcome, Failure> {
    let outcome = search(instance, options, tuning, &Concretizer);
    check_trails_replay(instance, &outcome).map(|()| outcome)
}

fn get_violation_key(instance: ModelInstance, violation: &Violation) -> (Kind, u32) {
    (violation.kind, instance.source.get_line(violation.anchor))
}

/// Returns the kind and line of each violation that has a trail.
fn collect_violation_keys(instance: ModelInstance, outcome: &Outcome) -> ViolationKeys {
    outcome
        .violations
        .iter()
        .filter(|reported| reported.execution.is_some())
        .map(|reported| get_violation_key(instance, &reported.violation))
        .collect()
}

fn get_coverage_counts(outcome: &Outcome) -> Option<(Vec<u64>, u64)> {
    outcome.coverage.as_ref().map(|counts| (counts.hit_counts.clone(), counts.dead_end_count))
}

fn create_reference_options(max_depth: Option<u64>) -> Options {
    Options {
        workers: NonZeroUsize::MIN,
        engine: Engine::Interpreter,
        reductions: Reductions::NONE,
        max_shortest_trail_states: 0,
        all_errors: true,
        max_depth,
        ..Options::default()
    }
}

fn choose_order(rng: &mut fastrand::Rng) -> Order {
    [Order::BreadthFirst, Order::DepthFirst, Order::DepthFirst, Order::BestFirst(Heuristic::MostBlocked)]
        [rng.usize(..4)]
    .clone()
}

/// Runs the search, and checks that stress tuning, `engine` and three workers give the same outcome.
fn run_with_and_without_stress(instance: ModelInstance, options: &Options, engine: Engine) -> Result<Outcome, Failure> {
    let outcome = run_search(instance, options)?;
    let stressed = Options { engine, workers: NonZeroUsize::new(3).unwrap(), ..options.clone() };
    check_equal(
        &format!("{:?} under stress", options.exploration),
        &outcome,
        &run_with_tuning(instance, &stressed, Tuning::STRESS)?,
    )?;
    Ok(outcome)
}

fn compare_orders(text: &str, seed: u64) -> Result<(), Failure> {
    with_instance(text, |instance| {
        let mut rng = fastrand::Rng::with_seed(seed);
        let reference = create_reference_options(run_naive_search(instance).max_depth);
        let expected = run_search(instance, &reference)?;
        let create_options = |exploration| Options { exploration, ..reference.clone() };
        let engine = if seed.is_multiple_of(3) && text.len() < 3_500 { Engine::Jit } else { Engine::Interpreter };

        let exact =
            create_options(Exploration { order: choose_order(&mut rng), seed: Some(seed), ..Exploration::default() });
        let outcome = run_with_and_without_stress(instance, &exact, engine)?;
        let summarize = |search_outcome: &Outcome| {
            (
                search_outcome.states,
                search_outcome.transitions,
                search_outcome.stop,
                search_outcome.violations.len(),
                collect_violation_keys(instance, search_outcome),
                get_coverage_counts(search_outcome),
            )
        };
        check_equal(&format!("{:?}", exact.exploration), &summarize(&expected), &summarize(&outcome))?;

        let reduced = run_search(instance, &Options { reductions: Reductions::ALL, all_errors: false, ..exact })?;
        check_equal(
            "whether the reduced search finds anything",
            &expected.violations.is_empty(),
            &reduced.violations.is_empty(),
        )?;

        // Under a depth limit, a lossy store in another order counts a state once for each depth.
        let order = if reference.max_depth.is_some() { Order::BreadthFirst } else { choose_order(&mut rng) };
        let storage =
            if rng.bool() { Storage::Fingerprint { bits: 56 } } else { Storage::Bitstate { bytes: Some(1 << 20) } };
        let lossy = create_options(Exploration { order, storage, ..Exploration::default() });
        let outcome = run_with_and_without_stress(instance, &lossy, engine)?;
        let summarize = |search_outcome: &Outcome| {
            (search_outcome.states, search_outcome.transitions, collect_violation_keys(instance, search_outcome))
        };
        check_equal(&format!("{:?}", lossy.exploration), &summarize(&expected), &summarize(&outcome))?;
        check_equal("the stop reason of a lossy search", &Some(Stop::Lossy), &outcome.stop)?;

        let swarm = NonZeroU32::new(3).filter(|_| rng.bool());
        let walks =
            create_options(Exploration { order: Order::Random { steps: Some(100) }, swarm, ..Exploration::default() });
        let outcome = run_with_and_without_stress(instance, &walks, Engine::Interpreter)?;
        let is_sound = outcome.stop.is_some()
            && collect_violation_keys(instance, &outcome).is_subset(&collect_violation_keys(instance, &expected));
        check_equal("whether random walks are incomplete and find only real violations", &true, &is_sound)
    })
}

#[test]
fn orders_and_stores_agree() {
    compare_generated_models(get_seed_override().unwrap_or(DEFAULT_SEEDS), compare_orders);
}

/// Returns the state count and the violations within `max_preemptions` and `max_depth`, by a BFS over (state, last
/// thread, preemption count).
fn run_naive_bounded_search(
    instance: ModelInstance,
    max_preemptions: u16,
    max_depth: Option<u64>,
) -> (u64, ViolationKeys) {
    let program = instance.values.program;
    let mut interpreter = Interpreter::new(instance.values, instance.cancellation);
    let mut level = Vec::new();
    let mut visited = HashSet::new();
    let mut violations = ViolationKeys::new();
    let mut transitions = Vec::new();
    let record_transition = |target: &mut Vec<_>, transition: interpreter::Transition| {
        match transition.outcome {
            interpreter::TransitionOutcome::Successor { state, .. } => {
                target.push((transition.thread, Ok(state.clone())))
            }
            interpreter::TransitionOutcome::Violation { violation, .. } => {
                target.push((transition.thread, Err(get_violation_key(instance, violation))))
            }
            interpreter::TransitionOutcome::Dropped { .. } => {}
        }
        ControlFlow::Continue(())
    };
    interpreter
        .expand_initial_states(instance.initial, &mut |transition| record_transition(&mut transitions, transition))
        .unwrap();
    level.extend(transitions.drain(..).map(|(_, successor)| (successor, None, 0)));
    for _ in 0..=max_depth.unwrap_or(u64::MAX) {
        for (successor, last_thread, preemptions) in std::mem::take(&mut level) {
            let Ok(state) = successor.map_err(|key| violations.insert(key)) else { continue };
            if !visited.insert((state.to_state_vector(program), last_thread, preemptions)) {
                continue;
            }
            let false_properties: Vec<_> = program
                .model
                .properties
                .keys()
                .filter_map(|id| interpreter.evaluate_property(&state, id).unwrap().err())
                .collect();
            let deadlock =
                interpreter.expand(&state, &mut |transition| record_transition(&mut transitions, transition)).unwrap();
            violations.extend(
                false_properties.iter().chain(&deadlock).map(|violation| get_violation_key(instance, violation)),
            );
            let is_last_thread_enabled =
                transitions.iter().any(|(thread, successor)| *thread == last_thread && successor.is_ok());
            let next = transitions.drain(..).map(|(thread, successor)| {
                (successor, thread, preemptions + u16::from(is_last_thread_enabled && thread != last_thread))
            });
            level.extend(next.filter(|&(_, _, preemption_count)| preemption_count <= max_preemptions));
        }
        if level.is_empty() {
            break;
        }
    }
    (visited.into_iter().map(|(state_vector, ..)| state_vector).collect::<HashSet<_>>().len() as u64, violations)
}

/// Returns whether the preemption bound excluded any state.
fn compare_preemptions(text: &str, seed: u64) -> Result<bool, Failure> {
    with_instance(text, |instance| {
        let mut rng = fastrand::Rng::with_seed(seed);
        let naive_result = run_naive_search(instance);
        let limit = rng.u16(..3);
        let exploration =
            Exploration { order: choose_order(&mut rng), max_preemptions: Some(limit), ..Exploration::default() };
        let options = Options { exploration, ..create_reference_options(naive_result.max_depth) };
        let outcome = run_with_and_without_stress(
            instance,
            &options,
            if seed.is_multiple_of(4) { Engine::Jit } else { Engine::Interpreter },
        )?;
        let expected = run_naive_bounded_search(instance, limit, naive_result.max_depth);
        check_equal(
            &format!("{:?}", options.exploration),
            &expected,
            &(outcome.states, collect_violation_keys(instance, &outcome)),
        )?;
        let omits_states = outcome.states < naive_result.states;
        check_equal(
            "whether a search that omits states claims to be complete",
            &false,
            &(omits_states && outcome.stop.is_none()),
        )?;
        Ok(omits_states)
    })
}

#[test]
fn preemption_bounding_matches_a_naive_bounded_search() {
    let omissions = compare_generated_models(get_seed_override().unwrap_or(DEFAULT_SEEDS), compare_preemptions);
    assert!(omissions.iter().filter(|&&omits_states| omits_states).count() >= omissions.len() / 4, "{omissions:?}");
}
