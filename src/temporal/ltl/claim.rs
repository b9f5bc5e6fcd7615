//! `never` claims, which are Büchi automata with state-based acceptance.

use itertools::Itertools;
use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;

use super::automaton::{Automaton, AutomatonTransition};
use crate::frontend::sema::formula::{AtomId, ClaimState, Formula, Subformula, Term};
use crate::support::cancellation::CancellationToken;
use crate::temporal::AnalysisError;

/// Instantiates `states`, the automaton of `claim`, for each letter of `alphabet`. The claim is its own eventuality,
/// which every state postpones unless it is accepting.
pub fn build_automaton(
    formula: &Formula,
    claim: Term,
    states: &[ClaimState],
    alphabet: &[Vec<AtomId>],
    cancellation: &CancellationToken,
) -> Result<Automaton, AnalysisError> {
    let build_row = |(state, letter): (&ClaimState, &Vec<AtomId>)| {
        let holds = |guard: Term| match formula.get_subformula(guard) {
            Subformula::Atom(atom) => letter.contains(atom) != guard.is_negated,
            _ => guard == Term::TRUE,
        };
        let eventualities = if state.is_accepting { Vec::new() } else { vec![claim.subformula] };
        let targets = state.edges.iter().filter(|&&(guard, _)| holds(guard)).map(|&(_, target)| target as u32);
        targets.map(|target| AutomatonTransition { target, eventualities: eventualities.clone() }).collect()
    };
    let rows = states.iter().cartesian_product(alphabet).map(build_row).collect();
    Automaton::new_reduced(alphabet.len(), rows, cancellation)
}

/// Whether the product of `states` and a lasso has a reachable cycle through an accepting state.
pub fn accepts_lasso(
    states: &[ClaimState],
    get_next_position: impl Fn(usize) -> usize,
    holds_at: impl Fn(Term, usize) -> bool,
) -> bool {
    let mut product = DiGraphMap::<(usize, usize), ()>::new();
    let mut pending = vec![product.add_node((0, 0))];
    while let Some(source @ (state, position)) = pending.pop() {
        for &(_, target_state) in states[state].edges.iter().filter(|&&(guard, _)| holds_at(guard, position)) {
            let target = (target_state, get_next_position(position));
            if !product.contains_node(target) {
                pending.push(target);
            }
            product.add_edge(source, target, ());
        }
    }
    kosaraju_scc(&product).iter().any(|component| {
        let is_cyclic = component.len() > 1 || product.contains_edge(component[0], component[0]);
        is_cyclic && component.iter().any(|&(state, _)| states[state].is_accepting)
    })
}
