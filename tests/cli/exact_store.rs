//! A custom store that keeps whole states. `tests/internal` also includes this file.

use std::collections::HashSet;

use bircheck::search::{State, Store};

#[derive(Default)]
pub struct ExactStore(HashSet<Vec<i64>>);

impl Store for ExactStore {
    fn insert(&mut self, state: &State) -> bool {
        self.0.insert(state.words())
    }

    fn is_exact(&self) -> bool {
        true
    }
}
