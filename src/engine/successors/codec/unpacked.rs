//! The state table of the warm-up. It holds all states of a small model, and the set-up phase of a large one.

use rustc_hash::FxHashMap;

use crate::ir::Program;
use crate::state::unpacked::State;
use crate::support::arithmetic::Word;

const MAX_STATES: usize = 4_000;
const MAX_WORDS: usize = 1 << 18;

#[derive(Default)]
pub struct UnpackedStateTable {
    keys_by_state_vector: FxHashMap<Vec<Word>, u64>,
    /// Indexed by key.
    pub states: Vec<State>,
    word_count: usize,
}

impl UnpackedStateTable {
    /// Returns the key of `state`, or `None` if it is new and the table is full.
    pub fn try_intern(&mut self, program: &Program, state: &State) -> Option<u64> {
        if self.states.len() >= MAX_STATES || self.word_count > MAX_WORDS {
            return self.keys_by_state_vector.get(&state.to_state_vector(program)).copied();
        }
        Some(self.intern(program, state))
    }

    /// Returns the key of `state`, ignoring the size limits.
    pub fn intern(&mut self, program: &Program, state: &State) -> u64 {
        let state_vector = state.to_state_vector(program);
        if let Some(&key) = self.keys_by_state_vector.get(&state_vector) {
            return key;
        }
        let key = self.states.len() as u64;
        self.word_count += state_vector.len();
        self.keys_by_state_vector.insert(state_vector, key);
        self.states.push(state.clone());
        key
    }
}
