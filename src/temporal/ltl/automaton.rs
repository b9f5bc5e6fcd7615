//! A transition-based generalised Büchi automaton.
//!
//! A run is accepting unless some eventuality is postponed by every transition from some position on.

use indexmap::IndexSet;
use itertools::Itertools;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;
use rustc_hash::FxBuildHasher;

use crate::frontend::sema::formula::SubformulaId;
use crate::support::cancellation::CancellationToken;
use crate::temporal::{AnalysisError, check_cancellation};

/// The maximum number of partition refinement rounds. If it is reached, no states are merged.
const MAX_REFINEMENT_ROUNDS: usize = 256;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AutomatonTransition {
    pub target: u32,
    /// The `until` subformulas that this transition postpones, sorted.
    pub eventualities: Vec<SubformulaId>,
}

/// The initial state is 0.
pub struct Automaton {
    letter_count: usize,
    /// The outgoing transitions, indexed by `state * letter_count + letter`.
    rows: Vec<Vec<AutomatonTransition>>,
    /// By state: whether it lies on an accepting cycle.
    pub may_accept: Vec<bool>,
}

/// The eventualities that every recorded transition postpones; `None` before the first transition.
#[derive(Default)]
pub struct PendingEventualities {
    postponed: Option<Vec<SubformulaId>>,
}

impl PendingEventualities {
    #[inline]
    pub fn record_transition(&mut self, transition: &AutomatonTransition) {
        match &mut self.postponed {
            Some(eventualities) => eventualities.retain(|eventuality| transition.eventualities.contains(eventuality)),
            None => self.postponed = Some(transition.eventualities.clone()),
        }
    }

    /// Whether a transition has been recorded and no eventuality is pending.
    pub fn is_accepting(&self) -> bool {
        self.postponed.as_ref().is_some_and(Vec::is_empty)
    }

    pub fn as_slice(&self) -> &[SubformulaId] {
        self.postponed.as_deref().unwrap_or_default()
    }
}

impl Automaton {
    /// Returns the automaton that accepts every word over a one-letter alphabet.
    pub fn universal() -> Self {
        Self {
            letter_count: 1,
            rows: vec![vec![AutomatonTransition { target: 0, eventualities: Vec::new() }]],
            may_accept: vec![true],
        }
    }

    pub fn state_count(&self) -> usize {
        self.rows.len() / self.letter_count
    }

    #[inline]
    pub fn get_transitions(&self, state: u32, letter: u32) -> &[AutomatonTransition] {
        &self.rows[state as usize * self.letter_count + letter as usize]
    }

    /// Builds an automaton from `rows`, removing the states with an empty language and merging bisimilar states.
    pub fn new_reduced(
        letter_count: usize,
        rows: Vec<Vec<AutomatonTransition>>,
        cancellation: &CancellationToken,
    ) -> Result<Self, AnalysisError> {
        let mut automaton = Self { letter_count, rows, may_accept: Vec::new() };
        let is_useful = automaton.classify_states();
        automaton.rows.iter_mut().for_each(|row| row.retain(|transition| is_useful[transition.target as usize]));
        automaton.merge_bisimilar_states(cancellation)?;
        automaton.classify_states();
        Ok(automaton)
    }

    fn get_outgoing_transitions(&self, state: usize) -> impl Iterator<Item = &AutomatonTransition> {
        self.rows[state * self.letter_count..][..self.letter_count].iter().flatten()
    }

    /// Sets `may_accept`, and returns which states can reach an accepting cycle. Clears the eventualities of
    /// transitions between SCCs, which cannot affect acceptance.
    fn classify_states(&mut self) -> Vec<bool> {
        let state_count = self.state_count();
        let edges = (0..state_count).flat_map(|from| {
            self.get_outgoing_transitions(from).map(move |transition| (from as u32, transition.target))
        });
        let mut graph = DiGraph::<(), ()>::from_edges(edges.unique());
        (graph.node_count()..state_count).for_each(|_| _ = graph.add_node(()));
        let (mut component_of, mut is_useful) = (vec![usize::MAX; state_count], vec![false; state_count]);
        self.may_accept = vec![false; state_count];
        // The components are in reverse topological order.
        for (index, component) in kosaraju_scc(&graph).into_iter().enumerate() {
            let get_states = || component.iter().map(|node| node.index());
            get_states().for_each(|state| component_of[state] = index);
            let mut pending = PendingEventualities::default();
            let mut reaches_accepting_cycle = false;
            for transition in get_states().flat_map(|state| self.get_outgoing_transitions(state)) {
                match component_of[transition.target as usize] == index {
                    true => pending.record_transition(transition),
                    false => reaches_accepting_cycle |= is_useful[transition.target as usize],
                }
            }
            for state in get_states() {
                self.may_accept[state] = pending.is_accepting();
                is_useful[state] = pending.is_accepting() || reaches_accepting_cycle;
                let outgoing = self.rows[state * self.letter_count..][..self.letter_count].iter_mut().flatten();
                outgoing
                    .filter(|transition| component_of[transition.target as usize] != index)
                    .for_each(|transition| transition.eventualities.clear());
            }
        }
        is_useful
    }

    /// Refines a partition of the states until all states of a class have the same transitions to the same classes.
    fn merge_bisimilar_states(&mut self, cancellation: &CancellationToken) -> Result<(), AnalysisError> {
        let mut class_of = vec![0; self.state_count()];
        let mut class_count = 1;
        for _ in 0..MAX_REFINEMENT_ROUNDS {
            let mut classes = IndexSet::<Vec<Vec<AutomatonTransition>>, FxBuildHasher>::default();
            let map_to_classes = |row: &Vec<AutomatonTransition>| {
                let transitions = row.iter().map(|transition| AutomatonTransition {
                    target: class_of[transition.target as usize],
                    ..transition.clone()
                });
                transitions.sorted().dedup().collect()
            };
            let signatures = self.rows.chunks(self.letter_count).map(|rows| rows.iter().map(map_to_classes).collect());
            class_of = signatures
                .map(|signature| {
                    check_cancellation(cancellation).map(|()| {
                        let (class, _) = classes.insert_full(signature);
                        class as u32
                    })
                })
                .try_collect()?;
            if std::mem::replace(&mut class_count, classes.len()) == classes.len() {
                self.rows = classes.into_iter().flatten().collect();
                break;
            }
        }
        Ok(())
    }
}
