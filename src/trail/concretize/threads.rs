//! Follows each thread of a concrete run through a reduced run that renumbers the threads.

use std::collections::BTreeMap;

use crate::state::symmetry::ThreadRenaming;
use crate::state::unpacked::State;

/// How one reduced transition changes the threads.
pub struct ThreadChanges {
    /// The threads that run before it. For `init`, those that run after it, before they are renumbered.
    pub old_threads: Vec<usize>,
    /// The threads that it starts, before they are renumbered.
    started_threads: Vec<usize>,
    /// The threads that run after it, once renumbered.
    running_threads: Vec<usize>,
    pub renaming: ThreadRenaming,
}

fn get_running_threads(state: &State) -> Vec<usize> {
    (0..state.threads.len()).filter(|&thread| state.threads[thread].is_running()).collect()
}

impl ThreadChanges {
    /// `source` is `None` for `init`.
    pub fn new(source: Option<&State>, target: &State, renaming: ThreadRenaming) -> Self {
        let running_threads = get_running_threads(target);
        let thread_count = target.threads.len().max(renaming.get_end());
        let mut started_threads: Vec<_> =
            (0..thread_count).filter(|&thread| running_threads.contains(&renaming.rename(thread))).collect();
        let old_threads = source.map_or_else(|| started_threads.clone(), get_running_threads);
        started_threads.retain(|thread| !old_threads.contains(thread));
        Self { old_threads, started_threads, running_threads, renaming }
    }
}

/// The concrete number of each running thread of the reduced state.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct ConcreteThreads(BTreeMap<usize, usize>);

impl ConcreteThreads {
    /// Before `init` the two runs have the same numbers.
    pub fn get(&self, thread: usize) -> usize {
        self.0.get(&thread).copied().unwrap_or(thread)
    }

    /// Follows a transition after which the concrete run is in `state`. Both runs give the lowest free numbers to the
    /// threads that they start, in order.
    pub fn follow(&mut self, changes: &ThreadChanges, state: &State) {
        let old_threads: Vec<_> = changes.old_threads.iter().map(|&thread| self.get(thread)).collect();
        let started_threads = get_running_threads(state).into_iter().filter(|thread| !old_threads.contains(thread));
        let threads = changes.old_threads.iter().chain(&changes.started_threads);
        let pairs = threads
            .map(|&thread| changes.renaming.rename(thread))
            .zip(old_threads.iter().copied().chain(started_threads));
        self.0 = pairs.filter(|(thread, _)| changes.running_threads.contains(thread)).collect();
    }
}
