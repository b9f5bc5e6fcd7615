//! Evaluates a formula directly on a lasso, to validate the counterexamples that the automata produce.

use rustc_hash::FxHashMap;

use super::super::graph::NodeSet;
use crate::frontend::sema::formula::{AtomId, Formula, Subformula, Term};

/// The word has `length` positions, and the last is followed by `loop_start`.
pub fn evaluate_on_lasso(
    formula: &Formula,
    length: usize,
    loop_start: usize,
    get_atom_value: impl Fn(AtomId, usize) -> bool,
) -> bool {
    let get_next_position = |position: usize| if position + 1 < length { position + 1 } else { loop_start };
    let mut values = FxHashMap::<_, NodeSet>::default();
    for (id, subformula) in formula.collect_subformulas(formula.root) {
        let get_term_value = |term: Term, position| values[&term.subformula].contains(position) != term.is_negated;
        if let Subformula::Accepts(states) = subformula {
            return super::claim::accepts_lasso(states, get_next_position, get_term_value) != formula.root.is_negated;
        }
        let mut satisfying_positions = NodeSet::with_capacity(length);
        // The loop is traversed twice, to propagate values across its back edge.
        for position in (loop_start..length).rev().chain((0..length).rev()) {
            let holds = match *subformula {
                Subformula::True => true,
                Subformula::Atom(id) => get_atom_value(id, position),
                Subformula::And(ref terms) => terms.iter().all(|&term| get_term_value(term, position)),
                Subformula::Next(term) => get_term_value(term, get_next_position(position)),
                Subformula::Until(left, right) => {
                    get_term_value(right, position)
                        || get_term_value(left, position) && satisfying_positions.contains(get_next_position(position))
                }
                Subformula::Globally(_) | Subformula::Accepts(_) => unreachable!("not an operator of `ltl`"),
            };
            satisfying_positions.set(position, holds);
        }
        values.insert(id, satisfying_positions);
    }
    values[&formula.root.subformula].contains(0) != formula.root.is_negated
}
