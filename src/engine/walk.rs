//! Seeded random walks that sample a model's states. They never affect the verdict.

use std::ops::ControlFlow;

use super::interpreter::{Interpreter, Transition, TransitionOutcome};
use crate::state::unpacked::State;
use crate::state::values::ValueInterner;
use crate::support::cancellation::CancellationToken;

const FUEL_LIMIT: u64 = 20_000;
const MAX_SAMPLED_SUCCESSORS: u32 = 64;
/// The probability of scheduling the same thread again, varied by walk: some states need one thread to run far ahead,
/// and others need fine interleaving.
pub const SAME_THREAD_PROBABILITIES: [f64; 4] = [0.98, 0.0, 0.9, 0.5];

pub struct RandomWalker<'a> {
    pub interpreter: Interpreter<'a>,
    pub state: State,
    next_state: State,
    pub rng: fastrand::Rng,
    walk_count: usize,
    last_thread: usize,
}

/// A sink that stores one random successor in `sample`, by reservoir sampling.
fn sample_successor<'d>(
    sample: &'d mut State,
    successor_count: &'d mut u32,
    rng: &'d mut fastrand::Rng,
) -> impl FnMut(Transition) -> ControlFlow<()> + 'd {
    |transition| {
        if let TransitionOutcome::Successor { state, .. } = transition.outcome {
            *successor_count += 1;
            if rng.u32(..*successor_count) == 0 {
                sample.clone_from(state);
            }
        }
        if *successor_count < MAX_SAMPLED_SUCCESSORS { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }
}

impl<'a> RandomWalker<'a> {
    pub fn new(values: &'a ValueInterner<'a>, cancellation: &'a CancellationToken, seed: u64) -> Self {
        let mut interpreter = Interpreter::new(values, cancellation);
        interpreter.fuel_limit = FUEL_LIMIT;
        interpreter.allow_all_transitions();
        Self {
            interpreter,
            state: State::default(),
            next_state: State::default(),
            rng: fastrand::Rng::with_seed(seed),
            walk_count: 0,
            last_thread: 0,
        }
    }

    pub fn start_at(&mut self, state: &State) {
        self.state.clone_from(state);
        self.walk_count += 1;
        self.last_thread = 0;
    }

    /// Starts at a random initial state. Returns false if it finds none.
    pub fn start_at_initial_state(&mut self, initialized_state: &State) -> bool {
        let mut successor_count = 0;
        self.start_at(initialized_state);
        let expansion_result = self.interpreter.expand_initial_states(
            initialized_state,
            &mut sample_successor(&mut self.state, &mut successor_count, &mut self.rng),
        );
        expansion_result.is_ok() && successor_count > 0
    }

    /// Takes a random transition. Returns false if no thread has a successor.
    pub fn take_step(&mut self) -> bool {
        let Self { interpreter, state, next_state, rng, .. } = self;
        let thread_count = state.threads.len();
        let keeps_thread =
            rng.f64() < SAME_THREAD_PROBABILITIES[(self.walk_count - 1) % SAME_THREAD_PROBABILITIES.len()];
        let first_thread = if keeps_thread { self.last_thread } else { rng.usize(..thread_count.max(1)) };
        let scheduled_thread = (0..thread_count).map(|offset| (first_thread + offset) % thread_count).find(|&thread| {
            let mut successor_count = 0;
            let expansion_result =
                interpreter.expand_thread(state, thread, &mut sample_successor(next_state, &mut successor_count, rng));
            expansion_result.is_ok() && successor_count > 0
        });
        let Some(thread) = scheduled_thread else { return false };
        self.last_thread = thread;
        std::mem::swap(state, next_state);
        true
    }
}
