//! Compares the states of a search under symmetry reduction with the orbits of all reachable states.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use bircheck::engine::ModelInstance;
use bircheck::engine::interpreter::{Interpreter, Transition, TransitionOutcome};
use bircheck::engine::reduction::reduce_program;
use bircheck::engine::selection::PersistentSetSelector;
use bircheck::ir::{Program, Reductions, SoundnessCondition};
use bircheck::state::symmetry::{ColoredGraph, SymmetryReducer};
use bircheck::state::unpacked::State;
use bircheck::state::values::ValueInterner;
use bircheck::support::arithmetic::Word;
use indexmap::IndexMap;
use itertools::Itertools;

use crate::tests::differential::compare::{Failure, check_equal, with_instance};
use crate::tests::differential::generator::{Profile, generate_model};
use crate::tests::differential::{check_seeds, get_seed_override, has_matching_seed};

const DEFAULT_SEEDS: std::ops::Range<u64> = 0..40;
const MAX_STATES: usize = 1_500;

const SYMMETRY: Reductions = Reductions { partial_order: false, ..Reductions::ALL };

/// `None` if there are too many states.
fn collect_states(
    instance: ModelInstance,
    values: &ValueInterner,
    is_reduced: bool,
) -> Option<IndexMap<Vec<Word>, State>> {
    let mut interpreter = Interpreter::new(values, instance.cancellation);
    let mut selector = PersistentSetSelector::default();
    let mut states = IndexMap::new();
    for expanded_count in 0..MAX_STATES {
        let parent: Option<State> = match expanded_count {
            0 => None,
            _ if expanded_count > states.len() => return Some(states),
            _ => Some(State::clone(&states[expanded_count - 1])),
        };
        let sink = &mut |transition: Transition| {
            if let TransitionOutcome::Successor { state, .. } = transition.outcome {
                states.entry(state.to_state_vector(values.program)).or_insert_with(|| state.clone());
            }
            ControlFlow::Continue(())
        };
        match (&parent, is_reduced) {
            (None, false) => interpreter.expand_initial_states(instance.initial, sink).ok()?,
            (None, true) => selector.expand_initial_states(&mut interpreter, instance.initial, sink).ok()?,
            (Some(parent), false) => interpreter.expand_except(parent, 0, sink).map(drop).ok()?,
            (Some(parent), true) => selector.expand(&mut interpreter, parent, sink).map(drop).ok()?,
        }
    }
    None
}

struct OrbitStatistics {
    program: Program,
    state_count: usize,
    representative_count: usize,
    /// The number of classes under a hash that ignores all numbering.
    fingerprint_count: usize,
}

/// `None` if the model has no symmetry, or too many states.
fn compare_orbits(text: &str, reductions: Reductions) -> Result<Option<OrbitStatistics>, Failure> {
    with_instance(text, |instance| {
        let ModelInstance { values, initial, cancellation, .. } = instance;
        let program =
            reduce_program(values, initial, reductions, Default::default(), cancellation, &mut Default::default());
        let Some(program) = program.filter(|program| program.reduction_info.symmetry.is_some()) else {
            return Ok(None);
        };
        let values = &values.shared_with(&program);
        let Some(states) = collect_states(instance, values, false) else { return Ok(None) };
        let mut reducer = SymmetryReducer::default();
        let get_representative = |state| reducer.find_representative(values, state).0.to_state_vector(&program);
        let expected: BTreeSet<_> = states.values().map(get_representative).collect();
        let actual: BTreeSet<_> =
            collect_states(instance, values, true).into_iter().flat_map(IndexMap::into_keys).collect();
        check_equal("the number of representatives", &expected.len(), &actual.len())?;
        check_equal("the representatives", &expected, &actual)?;
        let mut graph = ColoredGraph::default();
        let compute_fingerprint = |state: &State| {
            graph.build(values, &state.as_view(&program));
            graph.compute_fingerprint()
        };
        let fingerprint_count = states.values().map(compute_fingerprint).unique().count();
        Ok(Some(OrbitStatistics {
            state_count: states.len(),
            representative_count: actual.len(),
            fingerprint_count,
            program: program.clone(),
        }))
    })
}

#[test]
fn symmetry_stores_one_state_of_each_reachable_orbit() {
    let results = check_seeds(get_seed_override().unwrap_or(DEFAULT_SEEDS), |seed| {
        let text = generate_model(
            match seed % 16 {
                0 | 4 | 8 | 12 => Profile::Symmetric,
                1 => Profile::Specification,
                _ => Profile::Protocol,
            },
            seed,
        );
        compare_orbits(&text, SYMMETRY)
            .map_err(|Failure { summary, details }| format!("{summary}\n{details:.500}\n{text}"))
    });
    let assert_min_percentage = |percent: usize, description: &str, predicate: fn(&OrbitStatistics) -> bool| {
        let count = results.iter().flatten().filter(|statistics| predicate(statistics)).count();
        println!("{count} of {} models {description}", results.len());
        assert!(100 * count >= percent * results.len(), "fewer than {percent}% of the models {description}");
    };
    assert_min_percentage(40, "have fewer orbits than states", |statistics| {
        statistics.representative_count < statistics.state_count
    });
    assert_min_percentage(35, "have one state for each fingerprint", |statistics| {
        statistics.representative_count == statistics.fingerprint_count
    });
    assert_min_percentage(10, "reorder a loop", |statistics| {
        !statistics.program.reduction_info.order_dependent_faults.is_empty()
    });
    assert_min_percentage(3, "have two scalarsets", |statistics| {
        statistics.program.reduction_info.symmetry.as_ref().is_some_and(|symmetry| symmetry.scalarsets.len() > 1)
    });
}

#[test]
fn generated_models_detect_a_reordered_loop_whose_iterations_conflict() {
    let faulty_reductions = Reductions { fault_injection: Some(SoundnessCondition::LoopOrder), ..SYMMETRY };
    assert!(has_matching_seed(146, |seed| compare_orbits(&generate_model(Profile::Protocol, seed), faulty_reductions)
        .is_err()));
}
