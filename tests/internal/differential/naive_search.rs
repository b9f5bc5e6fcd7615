//! A naive BFS. It is the oracle for the reference search, and finds a depth limit that keeps a model small.

use std::collections::{BTreeSet, HashSet};
use std::ops::ControlFlow;

use bircheck::engine::ModelInstance;
use bircheck::engine::interpreter::{Interpreter, Transition, TransitionOutcome};
use bircheck::frontend::sema::model::PropertyKind;
use bircheck::ir::violation::{Kind, Violation};
use bircheck::state::unpacked::State;

const MAX_STATES: usize = 1_500;
/// Bounds the depth, since a growing state needs a new layout and recompilation at each level.
const MAX_DEPTH: u64 = 32;
/// The budget of IR blocks for the whole search.
const MAX_EXECUTED_BLOCKS: u64 = 100_000;

#[derive(Clone, Default)]
pub struct NaiveSearchResult {
    /// `None` if the search was exhaustive.
    pub max_depth: Option<u64>,
    pub states: u64,
    /// By kind and line.
    pub violations: BTreeSet<(Kind, u32)>,
}

struct NaiveSearch<'a> {
    instance: ModelInstance<'a>,
    visited: HashSet<Vec<i64>>,
    next_level: Vec<State>,
    violations: BTreeSet<(Kind, u32)>,
}

impl NaiveSearch<'_> {
    fn record_transition(&mut self, transition: Transition) -> ControlFlow<()> {
        match transition.outcome {
            TransitionOutcome::Successor { state, .. }
                if self.visited.insert(state.to_state_vector(self.instance.values.program)) =>
            {
                self.next_level.push(state.clone())
            }
            TransitionOutcome::Violation { violation, .. } => self.record_violation(violation),
            _ => {}
        }
        ControlFlow::Continue(())
    }

    fn record_violation(&mut self, violation: &Violation) {
        self.violations.insert((violation.kind, self.instance.source.get_line(violation.anchor)));
    }
}

/// Continues after violations. If a limit stops the search, only `states` is exact.
pub fn run_naive_search(instance: ModelInstance) -> NaiveSearchResult {
    const NO_LIMIT_MESSAGE: &str = "no transition of a generated model exceeds a limit";
    let properties = &instance.values.program.model.properties;
    let mut unreached: BTreeSet<_> =
        properties.keys().filter(|&id| properties[id].kind == PropertyKind::Reachable).collect();
    let mut interpreter = Interpreter::new(instance.values, instance.cancellation);
    let mut search =
        NaiveSearch { instance, visited: HashSet::new(), next_level: Vec::new(), violations: BTreeSet::new() };
    interpreter
        .expand_initial_states(instance.initial, &mut |transition| search.record_transition(transition))
        .expect(NO_LIMIT_MESSAGE);
    let mut result =
        NaiveSearchResult { max_depth: Some(0), states: search.visited.len() as u64, ..NaiveSearchResult::default() };
    for depth in 0.. {
        let state_count = search.visited.len() as u64;
        if search.next_level.is_empty() {
            break;
        }
        for state in std::mem::take(&mut search.next_level) {
            if search.visited.len() > MAX_STATES
                || interpreter.executed_block_count > MAX_EXECUTED_BLOCKS
                || depth > MAX_DEPTH
            {
                return NaiveSearchResult { violations: search.violations, ..result };
            }
            for id in properties.keys() {
                match interpreter.evaluate_property(&state, id).expect(NO_LIMIT_MESSAGE) {
                    Ok(holds) => unreached.retain(|&unreached_id| unreached_id != id || !holds),
                    Err(violation) => search.record_violation(&violation),
                }
            }
            let deadlock = interpreter
                .expand(&state, &mut |transition| search.record_transition(transition))
                .expect(NO_LIMIT_MESSAGE);
            if let Some(deadlock) = &deadlock {
                search.record_violation(deadlock);
            }
        }
        result.max_depth = Some(depth);
        result.states = state_count;
    }
    search
        .violations
        .extend(unreached.iter().map(|&id| (Kind::Unreachable, instance.source.get_line(properties[id].span))));
    NaiveSearchResult { max_depth: None, states: search.visited.len() as u64, violations: search.violations }
}
