//! LTL checking: searches for a fair cycle that is accepted by an automaton for the formula's negation.

pub mod automaton;
mod claim;
pub mod tableau;
pub mod word;

use itertools::{Either, Itertools};

use super::graph::NodeSet;
use super::product::Product;
use super::{AnalysisError, CounterexamplePath, TemporalAnalysis};
use crate::engine::execution::SubformulaValue;
use crate::frontend::sema::formula::{AtomId, Formula, Subformula, Term};
use crate::support::memory::MappedArray;

const MAX_REPORTED_ATOMS: usize = 6;

/// Splits `negation` into disjuncts, each with its quantifier bindings. Checking them separately gives smaller products
/// than checking the disjunction.
fn split_negation(formula: &mut Formula, negation: Term, bindings: &str) -> Vec<(Term, String)> {
    match formula.get_subformula(negation).clone() {
        Subformula::And(terms) if negation.is_negated => (terms.into_iter())
            .flat_map(|term| {
                let instance_bindings = formula
                    .instances
                    .get(&term.subformula)
                    .filter(|instance_bindings| !instance_bindings.is_empty())
                    .cloned();
                split_negation(formula, !term, instance_bindings.as_deref().unwrap_or(bindings))
            })
            .collect(),
        // Merges conjuncts by `FG p && FG q == FG (p && q)`. They arise from negating `exists i:
        // always(eventually(…))`.
        Subformula::And(terms) => {
            let (persistent_terms, other_terms): (Vec<_>, Vec<_>) = terms
                .into_iter()
                .partition_map(|term| match_eventually_always(formula, term).map_or(Either::Right(term), Either::Left));
            let conjunction = formula.make_and(persistent_terms);
            let always = !formula.make_eventually(!conjunction);
            let eventually_always = formula.make_eventually(always);
            vec![(formula.make_and(other_terms.into_iter().chain([eventually_always])), bindings.into())]
        }
        Subformula::Until(Term::TRUE, goal) if !negation.is_negated => {
            let goals = split_negation(formula, goal, bindings);
            goals.into_iter().map(|(goal, bindings)| (formula.make_eventually(goal), bindings)).collect()
        }
        _ => vec![(negation, bindings.into())],
    }
}

/// Returns `p` if `term` is `eventually(always(p))`.
fn match_eventually_always(formula: &Formula, term: Term) -> Option<Term> {
    let match_eventually = |term: Term| match *formula.get_subformula(term) {
        Subformula::Until(Term::TRUE, goal) if !term.is_negated => Some(goal),
        _ => None,
    };
    match_eventually(!match_eventually(term)?).map(|negated_term| !negated_term)
}

impl TemporalAnalysis<'_> {
    pub fn check_ltl(&self, formula: &Formula) -> Result<Option<CounterexamplePath>, AnalysisError> {
        let root = formula.root;
        let mut formula = formula.clone();
        for (negation, bindings) in split_negation(&mut formula, !root, "") {
            let (letters, alphabet) = self.compute_alphabet(&formula.collect_atoms(negation))?;
            let automaton = match formula.get_subformula(negation) {
                Subformula::Accepts(states) => {
                    claim::build_automaton(&formula, negation, states, &alphabet, self.cancellation)?
                }
                _ => tableau::build_automaton(&formula, negation, &alphabet, self.cancellation)?,
            };
            let product = Product::new(self.graph, &automaton, Some(&letters))?;
            let mut candidates = self.find_reachable_states(product)?;
            for state in (0..automaton.state_count()).filter(|&state| !automaton.may_accept[state]) {
                candidates.remove_range(state * self.graph.len()..(state + 1) * self.graph.len());
            }
            let fair_states = self.find_fair_cycle_states(product, &candidates)?;
            if !fair_states.is_clear() {
                let mut counterexample = self.build_lasso(product, &self.graph.initial, None, &fair_states)?;
                counterexample.evidence.subformula_values =
                    self.find_loop_invariant_atoms(&formula, negation, &counterexample);
                return Ok(Some(CounterexamplePath { bindings, ..counterexample }));
            }
        }
        Ok(None)
    }

    /// Returns the atoms that are constant on the lasso's loop, which usually shows which event never occurs.
    fn find_loop_invariant_atoms(
        &self,
        formula: &Formula,
        negation: Term,
        counterexample: &CounterexamplePath,
    ) -> Vec<SubformulaValue> {
        let mut nodes = vec![self.graph.initial[counterexample.path[0] as usize]];
        counterexample.path[1..]
            .iter()
            .for_each(|&edge| nodes.push(self.graph.get_targets(nodes[nodes.len() - 1])[edge as usize]));
        let constant_atoms = formula.collect_subformulas(negation).into_iter().filter_map(|(id, subformula)| {
            let (&Subformula::Atom(atom), Some(source)) = (subformula, formula.sources.get(&id)) else { return None };
            let values = nodes[counterexample.evidence.loop_start?..]
                .iter()
                .map(|&node| self.graph.atoms[atom].contains(node as usize));
            let holds = values.dedup().exactly_one().ok()?;
            Some(SubformulaValue { step_index: None, span: source.span, holds, bindings: source.bindings.clone() })
        });
        constant_atoms.take(MAX_REPORTED_ATOMS).collect()
    }

    /// Returns each node's letter, and the atoms that hold in each letter.
    fn compute_alphabet(&self, atoms: &[AtomId]) -> Result<(MappedArray<u32>, Vec<Vec<AtomId>>), AnalysisError> {
        let mut letters = MappedArray::<u32>::new(self.graph.len(), self.budget)?;
        let mut alphabet = vec![Vec::new()];
        let mut node_counts = vec![self.graph.len()];
        for &atom in atoms.iter().sorted() {
            self.check_cancellation()?;
            let satisfying_nodes: &NodeSet = &self.graph.atoms[atom];
            let mut satisfying_counts = vec![0; alphabet.len()];
            satisfying_nodes.ones().for_each(|node| satisfying_counts[letters[node] as usize] += 1);
            let split_letter = |(letter, satisfying_count): (usize, usize)| {
                if satisfying_count == node_counts[letter] {
                    alphabet[letter].push(atom);
                } else if satisfying_count > 0 {
                    node_counts[letter] -= satisfying_count;
                    node_counts.push(satisfying_count);
                    alphabet.push([&alphabet[letter][..], &[atom]].concat());
                    return alphabet.len() as u32 - 1;
                }
                letter as u32
            };
            let new_letters: Vec<_> = satisfying_counts.into_iter().enumerate().map(split_letter).collect();
            satisfying_nodes.ones().for_each(|node| letters[node] = new_letters[letters[node] as usize]);
        }
        Ok((letters, alphabet))
    }
}
