//! Tableau translation of an LTL formula to an automaton, one letter at a time.
//!
//! An automaton state is a set of formulas that the rest of the path must satisfy. The alphabet contains only the
//! valuations that occur in the model's states, so atoms are constants here and no guards need to be simplified.

use std::rc::Rc;

use indexmap::IndexSet;
use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::automaton::{Automaton, AutomatonTransition};
use crate::frontend::sema::formula::{AtomId, Formula, Subformula, SubformulaId, Term};
use crate::support::cancellation::CancellationToken;
use crate::temporal::{AnalysisError, check_cancellation};

/// The cost limit, in units of one comparison of two branches. It corresponds to a few seconds.
const MAX_COST: usize = 200_000_000;
const BRANCH_COST: usize = 100;

/// One way to satisfy a formula from the current position. Both lists are sorted.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
struct TableauBranch {
    next: Vec<Term>,
    /// The `until` subformulas that this branch postpones.
    eventualities: Vec<SubformulaId>,
}

fn union<T: Ord + Copy>(left: &[T], right: &[T]) -> Vec<T> {
    left.iter().merge(right).dedup().copied().collect()
}

impl TableauBranch {
    fn subsumes(&self, other: &Self) -> bool {
        self.next.iter().all(|term| other.next.binary_search(term).is_ok())
            && self.eventualities.iter().all(|eventuality| other.eventualities.binary_search(eventuality).is_ok())
    }
}

struct Tableau<'f> {
    formula: &'f Formula,
    /// The atoms that hold in each letter, sorted.
    alphabet: &'f [Vec<AtomId>],
    expansion_cache: FxHashMap<(usize, Term), Rc<[TableauBranch]>>,
    cost: usize,
    cancellation: &'f CancellationToken,
}

/// Builds an automaton that accepts the words that satisfy `goal`.
pub fn build_automaton(
    formula: &Formula,
    goal: Term,
    alphabet: &[Vec<AtomId>],
    cancellation: &CancellationToken,
) -> Result<Automaton, AnalysisError> {
    let mut tableau = Tableau { formula, alphabet, expansion_cache: FxHashMap::default(), cost: 0, cancellation };
    let mut states = IndexSet::<_, FxBuildHasher>::from_iter([tableau.collect_conjuncts(goal)]);
    let mut rows = Vec::new();
    while let Some(state) = states.get_index(rows.len() / alphabet.len()).cloned() {
        for letter in 0..alphabet.len() {
            let branches = tableau.expand_conjunction(letter, &state)?;
            tableau.charge_cost(BRANCH_COST)?;
            let to_transition = |TableauBranch { next, eventualities }| {
                let (target, _) = states.insert_full(next);
                AutomatonTransition { target: target as u32, eventualities }
            };
            rows.push(branches.into_iter().map(to_transition).collect());
        }
    }
    Automaton::new_reduced(alphabet.len(), rows, cancellation)
}

impl Tableau<'_> {
    fn charge_cost(&mut self, cost: usize) -> Result<(), AnalysisError> {
        self.cost = self.cost.saturating_add(cost);
        check_cancellation(self.cancellation)?;
        if self.cost > MAX_COST { Err(AnalysisError::FormulaTooComplex) } else { Ok(()) }
    }

    /// Returns the conjuncts of `term`, sorted and without `true`.
    fn collect_conjuncts(&self, term: Term) -> Vec<Term> {
        match self.formula.get_subformula(term) {
            Subformula::And(terms) if !term.is_negated => {
                terms.iter().flat_map(|&term| self.collect_conjuncts(term)).sorted().dedup().collect()
            }
            _ => Vec::from_iter((term != Term::TRUE).then_some(term)),
        }
    }

    fn expand_term(&mut self, letter: usize, term: Term) -> Result<Rc<[TableauBranch]>, AnalysisError> {
        if let Some(cached) = self.expansion_cache.get(&(letter, term)) {
            return Ok(cached.clone());
        }
        let expand_literal = |holds: bool| Vec::from_iter((holds != term.is_negated).then(TableauBranch::default));
        let branches = match *self.formula.get_subformula(term) {
            Subformula::True => expand_literal(true),
            Subformula::Atom(atom) => expand_literal(self.alphabet[letter].binary_search(&atom).is_ok()),
            Subformula::And(ref terms) if !term.is_negated => self.expand_conjunction(letter, terms)?,
            Subformula::And(ref terms) => {
                let disjuncts: Vec<_> = terms.iter().map(|&term| self.expand_term(letter, !term)).try_collect()?;
                self.prune_branches(disjuncts.concat())?
            }
            Subformula::Next(operand) => {
                vec![TableauBranch {
                    next: self.collect_conjuncts(operand.negated_if(term.is_negated)),
                    eventualities: Vec::new(),
                }]
            }
            Subformula::Until(left, right) if !term.is_negated => {
                let (left, right) = (self.expand_term(letter, left)?, self.expand_term(letter, right)?);
                let postponed = self.conjoin_branches(
                    &left,
                    &[TableauBranch { next: vec![term], eventualities: vec![term.subformula] }],
                )?;
                self.prune_branches([&right[..], &postponed].concat())?
            }
            Subformula::Until(left, right) => {
                let (left, right) = (self.expand_term(letter, !left)?, self.expand_term(letter, !right)?);
                self.conjoin_branches(
                    &right,
                    &[&left[..], &[TableauBranch { next: vec![term], eventualities: Vec::new() }]].concat(),
                )?
            }
            Subformula::Accepts(_) => unreachable!("a claim is already an automaton"),
            Subformula::Globally(_) => unreachable!("`Globally` occurs only in `ctl` formulas"),
        };
        Ok(self.expansion_cache.entry((letter, term)).or_insert(branches.into()).clone())
    }

    fn expand_conjunction(&mut self, letter: usize, terms: &[Term]) -> Result<Vec<TableauBranch>, AnalysisError> {
        terms.iter().try_fold(vec![TableauBranch::default()], |accumulated, &term| {
            let expansion = self.expand_term(letter, term)?;
            self.conjoin_branches(&accumulated, &expansion)
        })
    }

    fn conjoin_branches(
        &mut self,
        left: &[TableauBranch],
        right: &[TableauBranch],
    ) -> Result<Vec<TableauBranch>, AnalysisError> {
        self.charge_cost(left.len() * right.len() * BRANCH_COST)?;
        let conjoin_pair = |(left, right): (&TableauBranch, &TableauBranch)| {
            check_cancellation(self.cancellation).map(|()| TableauBranch {
                next: self.remove_implied_terms(union(&left.next, &right.next)),
                eventualities: union(&left.eventualities, &right.eventualities),
            })
        };
        let conjunctions = left.iter().cartesian_product(right).map(conjoin_pair).try_collect()?;
        self.prune_branches(conjunctions)
    }

    /// Removes the conjuncts of `q` for each `release(p, q)` in `terms`, which implies them. `always(eventually(p))`
    /// then needs only one state.
    fn remove_implied_terms(&self, mut terms: Vec<Term>) -> Vec<Term> {
        let implied =
            terms.iter().filter(|term| term.is_negated).flat_map(|&term| match *self.formula.get_subformula(term) {
                Subformula::Until(_, right) => self.collect_conjuncts(!right),
                _ => Vec::new(),
            });
        let implied: Vec<_> = implied.sorted().collect();
        terms.retain(|term| implied.binary_search(term).is_err());
        terms
    }

    /// Removes the branches that are contradictory or subsumed by another.
    fn prune_branches(&mut self, mut branches: Vec<TableauBranch>) -> Result<Vec<TableauBranch>, AnalysisError> {
        branches.sort_by_key(|branch| branch.next.len() + branch.eventualities.len());
        let mut minimal_branches = Vec::<TableauBranch>::new();
        for branch in branches {
            self.charge_cost(minimal_branches.len())?;
            let is_contradictory = branch.next.iter().any(|&term| branch.next.binary_search(&!term).is_ok());
            if !is_contradictory && !minimal_branches.iter().any(|candidate| candidate.subsumes(&branch)) {
                minimal_branches.push(branch);
            }
        }
        Ok(minimal_branches)
    }
}
