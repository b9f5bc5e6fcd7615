//! A deterministic sample of a model's states, used to estimate whether a reduction is profitable. Soundness never
//! depends on it.

use crate::engine::interpreter::Interpreter;
use crate::engine::walk::RandomWalker;
use crate::ir::Program;
use crate::state::unpacked::State;
use crate::state::values::ValueInterner;
use crate::support::cancellation::CancellationToken;

const WALK_COUNT: usize = 6;
const MAX_WALK_LENGTH: usize = 100;
/// The limit on the sum of executed blocks and copied words.
const MAX_COST: u64 = 400_000;

#[derive(Clone, Copy)]
pub struct Sampler<'a> {
    pub values: &'a ValueInterner<'a>,
    pub initialized_state: &'a State,
    pub cancellation: &'a CancellationToken,
}

impl Sampler<'_> {
    /// Calls `visit` on sampled states of `program` until it returns false or the sample ends.
    pub fn for_each_state(self, program: &Program, mut visit: impl FnMut(&mut Interpreter, &State) -> bool) {
        self.for_each_step(program, |interpreter, state, _| visit(interpreter, state));
    }

    /// As [`Self::for_each_state`], with each state's position in its walk.
    pub fn for_each_step(self, program: &Program, mut visit: impl FnMut(&mut Interpreter, &State, usize) -> bool) {
        let values = self.values.shared_with(program);
        let mut walker = RandomWalker::new(&values, self.cancellation, 0);
        let mut copied_words = 0;
        for _ in 0..WALK_COUNT {
            let mut should_continue = walker.start_at_initial_state(self.initialized_state);
            for depth in 0..MAX_WALK_LENGTH {
                copied_words += (walker.state.size_in_words() + walker.state.threads.len()) as u64;
                if !should_continue {
                    break;
                }
                if !visit(&mut walker.interpreter, &walker.state, depth)
                    || copied_words + walker.interpreter.executed_block_count > MAX_COST
                {
                    return;
                }
                should_continue = walker.take_step();
            }
        }
    }
}
