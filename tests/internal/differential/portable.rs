//! Round-trip tests of the portable state encoding, on the first states of generated models.

use std::collections::HashSet;
use std::ops::ControlFlow;

use bircheck::engine::ModelInstance;
use bircheck::engine::interpreter::{Interpreter, Transition, TransitionOutcome};
use bircheck::state::layout::Layout;
use bircheck::state::portable::{read_state, write_state};
use bircheck::state::unpacked::State;
use bircheck::state::value_profile::ValueProfile;
use bircheck::state::values::ValueInterner;
use bircheck::state::view::StateView;

use crate::tests::differential::compare::{Failure, check_equal, with_instance};
use crate::tests::differential::{DEFAULT_SEEDS, compare_generated_models, get_seed_override};

const MAX_EXPANDED_STATES: usize = 20;

fn collect_first_states(instance: ModelInstance) -> Vec<State> {
    let mut interpreter = Interpreter::new(instance.values, instance.cancellation);
    let mut visited = HashSet::new();
    let mut states = vec![];
    let mut add = |transition: Transition, states: &mut Vec<State>| {
        if let TransitionOutcome::Successor { state, .. } = transition.outcome
            && visited.insert(state.to_state_vector(instance.values.program))
        {
            states.push(state.clone());
        }
        ControlFlow::Continue(())
    };
    interpreter.expand_initial_states(instance.initial, &mut |transition| add(transition, &mut states)).unwrap();
    for index in 0..MAX_EXPANDED_STATES {
        let Some(state) = states.get(index).cloned() else { break };
        interpreter.expand(&state, &mut |transition| add(transition, &mut states)).unwrap();
    }
    states
}

fn serialize_state(values: &ValueInterner, state: &impl StateView) -> Vec<u8> {
    let mut bytes = Vec::new();
    write_state(values, state, &mut bytes);
    bytes
}

/// Returns the number of corrupted encodings that were rejected.
fn check_round_trip(instance: ModelInstance, seed: u64) -> Result<usize, Failure> {
    let values = instance.values;
    let program = instance.values.program;
    let states = collect_first_states(instance);
    let mut profile = ValueProfile::new(program);
    states.iter().for_each(|state| profile.record_state(program, state));
    let layout = Layout::new(program, profile);
    let other_interner = ValueInterner::new(program);
    let mut words = layout.default_words.clone();
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut rejected_count = 0;
    // Iterate in reverse, so that `other_interner` assigns different ids to the values.
    for state in states.iter().rev() {
        let bytes = serialize_state(values, &state.as_view(program));
        layout.pack(&state.as_view(program), &mut words).unwrap();
        check_equal("the packed state's bytes", &bytes, &serialize_state(values, &layout.view(program, &words)))?;
        check_equal(
            "the state",
            &Ok(state.to_state_vector(program)),
            &read_state(values, &mut &bytes[..]).map(|decoded| decoded.to_state_vector(program)),
        )?;
        let deserialized = read_state(&other_interner, &mut &bytes[..]).unwrap();
        check_equal(
            "the bytes from another interner",
            &bytes,
            &serialize_state(&other_interner, &deserialized.as_view(program)),
        )?;

        let mut corrupted = bytes.clone();
        corrupted[rng.usize(..bytes.len())] = rng.u8(..);
        rejected_count += usize::from(read_state(&other_interner, &mut &corrupted[..]).is_err());
        check_equal(
            "whether a truncated state is rejected",
            &true,
            &read_state(&other_interner, &mut &bytes[..rng.usize(..bytes.len())]).is_err(),
        )?;
    }
    Ok(rejected_count)
}

#[test]
fn serialized_states_round_trip_and_corruption_never_panics() {
    let seeds = get_seed_override().unwrap_or(DEFAULT_SEEDS);
    let rejected_count =
        compare_generated_models(seeds, |text, seed| with_instance(text, |instance| check_round_trip(instance, seed)));
    assert!(rejected_count.iter().sum::<usize>() > 100);
}
