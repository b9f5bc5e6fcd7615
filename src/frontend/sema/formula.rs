//! Temporal formulas, as hash-consed DAGs of a minimal set of operators over atoms.

use std::collections::BTreeSet;
use std::ops::{Not, Range};

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::model::LocalId;
use crate::frontend::source::Span;
use crate::support::arithmetic::Word;
use crate::support::index::indices;

indices!(
    /// A maximal subformula without a temporal operator. Atom ids are unique across the model.
    AtomId,
    SubformulaId,
);

/// A subformula or its negation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Term {
    pub subformula: SubformulaId,
    pub is_negated: bool,
}

/// In `ltl` the operators apply to the current path. In `ctl` they are existentially quantified over the fair paths
/// from the current state.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Subformula {
    True,
    Atom(AtomId),
    And(Vec<Term>),
    Next(Term),
    Until(Term, Term),
    /// `EG`. In `ltl`, `always` is a negated `until`.
    Globally(Term),
    /// Whether a Büchi automaton, whose initial state is the first, accepts the path. Occurs only as the negation of a
    /// whole `ltl` formula.
    Accepts(Vec<ClaimState>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ClaimState {
    pub is_accepting: bool,
    /// Each guard, which is a constant or an atom, with the index of its target.
    pub edges: Vec<(Term, usize)>,
}

/// The source text of a subformula.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SubformulaSource {
    pub span: Span,
    /// Whether the text at `span` denotes the negation of the subformula.
    pub is_negated: bool,
    /// The values of the quantified variables that the text uses, as in `i = 1`.
    pub bindings: String,
}

#[derive(Clone, Debug)]
pub struct Formula {
    /// In topological order: each subformula follows its operands.
    subformulas: IndexSet<Subformula, FxBuildHasher>,
    pub root: Term,
    pub sources: FxHashMap<SubformulaId, SubformulaSource>,
    /// The subformulas produced by unrolling a quantifier, each with its variable bindings.
    pub instances: FxHashMap<SubformulaId, String>,
    /// Present if the formula holds exactly when each instance of one `forall` does.
    pub outer_instances: Option<QuantifierInstances>,
}

/// The instances of an unrolled quantifier, which differ only in the constants that replace its variable.
#[derive(Clone, Debug)]
pub struct QuantifierInstances {
    pub variable: LocalId,
    pub values: Range<Word>,
    /// The spans of those constants.
    pub uses: BTreeSet<Span>,
    /// For each value, the atoms that depend on it, in corresponding order.
    pub atoms: Vec<Vec<AtomId>>,
}

impl QuantifierInstances {
    pub fn get_atoms(&self, value: Word) -> &[AtomId] {
        &self.atoms[(value - self.values.start) as usize]
    }
}

impl Term {
    pub const TRUE: Self = Self { subformula: SubformulaId(0), is_negated: false };
    pub const FALSE: Self = Self { subformula: SubformulaId(0), is_negated: true };

    pub fn negated_if(self, condition: bool) -> Self {
        Self { is_negated: self.is_negated != condition, ..self }
    }

    pub fn is_constant(self) -> bool {
        self.subformula == Self::TRUE.subformula
    }
}

impl Not for Term {
    type Output = Self;

    fn not(self) -> Self {
        self.negated_if(true)
    }
}

impl Default for Formula {
    fn default() -> Self {
        Self {
            subformulas: IndexSet::from_iter([Subformula::True]),
            root: Term::TRUE,
            sources: FxHashMap::default(),
            instances: FxHashMap::default(),
            outer_instances: None,
        }
    }
}

impl Subformula {
    pub fn operands(&self) -> Vec<Term> {
        match *self {
            Self::True | Self::Atom(_) => Vec::new(),
            Self::And(ref terms) => terms.clone(),
            Self::Next(term) | Self::Globally(term) => vec![term],
            Self::Until(left, right) => vec![left, right],
            Self::Accepts(ref states) => {
                states.iter().flat_map(|state| &state.edges).map(|&(guard, _)| guard).collect()
            }
        }
    }
}

impl Formula {
    pub fn get_subformula(&self, term: Term) -> &Subformula {
        &self.subformulas[usize::from(term.subformula)]
    }

    /// Returns the subformulas reachable from `term`, each after its operands.
    pub fn collect_subformulas(&self, term: Term) -> Vec<(SubformulaId, &Subformula)> {
        let mut pending = vec![term];
        let mut visited = std::collections::BTreeMap::new();
        while let Some(term) = pending.pop() {
            if visited.insert(term.subformula, self.get_subformula(term)).is_none() {
                pending.extend(self.get_subformula(term).operands());
            }
        }
        visited.into_iter().collect()
    }

    pub fn collect_atoms(&self, term: Term) -> Vec<AtomId> {
        let get_atom_id = |(_, subformula): (SubformulaId, &Subformula)| {
            if let Subformula::Atom(atom_id) = *subformula { Some(atom_id) } else { None }
        };
        self.collect_subformulas(term).into_iter().filter_map(get_atom_id).collect()
    }

    pub fn has_subformula(&self, predicate: impl Fn(&Subformula) -> bool) -> bool {
        self.collect_subformulas(self.root).into_iter().any(|(_, subformula)| predicate(subformula))
    }

    /// The formula with each atom that `aliases` has replaced. Instances that become equal are merged.
    pub fn substitute_atoms(&self, aliases: &FxHashMap<AtomId, AtomId>) -> Self {
        let mut formula = self.clone();
        let mut terms = FxHashMap::<SubformulaId, Term>::default();
        for (id, subformula) in self.collect_subformulas(self.root) {
            let get_term = |term: Term| terms[&term.subformula].negated_if(term.is_negated);
            let term = match *subformula {
                Subformula::True => Term::TRUE,
                Subformula::Atom(atom) => formula.make_atom(aliases.get(&atom).copied().unwrap_or(atom)),
                Subformula::And(ref operands) => formula.make_and(operands.iter().copied().map(get_term)),
                Subformula::Next(operand) => formula.make_next(get_term(operand)),
                Subformula::Until(left, right) => formula.make_until(get_term(left), get_term(right)),
                Subformula::Globally(operand) => formula.make_globally(get_term(operand)),
                Subformula::Accepts(ref states) => {
                    let mut states = states.clone();
                    states
                        .iter_mut()
                        .flat_map(|state| &mut state.edges)
                        .for_each(|(guard, _)| *guard = get_term(*guard));
                    formula.make_acceptance(states)
                }
            };
            terms.insert(id, term);
        }
        Self { root: terms[&self.root.subformula].negated_if(self.root.is_negated), ..formula }
    }

    fn intern_subformula(&mut self, subformula: Subformula) -> Term {
        Term { subformula: self.subformulas.insert_full(subformula).0.into(), is_negated: false }
    }

    pub fn make_atom(&mut self, atom: AtomId) -> Term {
        self.intern_subformula(Subformula::Atom(atom))
    }

    pub fn make_acceptance(&mut self, states: Vec<ClaimState>) -> Term {
        self.intern_subformula(Subformula::Accepts(states))
    }

    pub fn make_and(&mut self, terms: impl IntoIterator<Item = Term>) -> Term {
        let terms: IndexSet<_, FxBuildHasher> = terms.into_iter().filter(|&term| term != Term::TRUE).collect();
        match terms.len() {
            _ if terms.iter().any(|&term| term == Term::FALSE || terms.contains(&!term)) => Term::FALSE,
            0 => Term::TRUE,
            1 => terms[0],
            _ => self.intern_subformula(Subformula::And(terms.into_iter().collect())),
        }
    }

    pub fn make_or(&mut self, terms: impl IntoIterator<Item = Term>) -> Term {
        !self.make_and(terms.into_iter().map(Term::not))
    }

    pub fn make_next(&mut self, term: Term) -> Term {
        if term.is_constant() { term } else { self.intern_subformula(Subformula::Next(term)) }
    }

    pub fn make_until(&mut self, left: Term, right: Term) -> Term {
        let is_repeated =
            !right.is_negated && matches!(*self.get_subformula(right), Subformula::Until(inner, _) if inner == left);
        if right.is_constant() || left == Term::FALSE || left == right || is_repeated {
            return right;
        }
        self.intern_subformula(Subformula::Until(left, right))
    }

    pub fn make_eventually(&mut self, term: Term) -> Term {
        self.make_until(Term::TRUE, term)
    }

    pub fn make_globally(&mut self, term: Term) -> Term {
        if term.is_constant() { term } else { self.intern_subformula(Subformula::Globally(term)) }
    }

    /// `AU`: on no path does `left` fail before `right` holds, and on no path is `right` always false.
    pub fn make_universal_until(&mut self, left: Term, right: Term) -> Term {
        let neither_holds = self.make_and([!left, !right]);
        let failures = [self.make_until(!right, neither_holds), self.make_globally(!right)];
        !self.make_or(failures)
    }
}
