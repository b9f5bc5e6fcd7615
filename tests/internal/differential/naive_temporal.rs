//! `ltl`, `ctl` and local deadlocks by their textbook fixpoints, on a graph from the interpreter alone.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use bircheck::engine::ModelInstance;
use bircheck::engine::interpreter::{Interpreter, Transition, TransitionOutcome};
use bircheck::frontend::sema::model::BodyKind;
use bircheck::search::Fairness;
use indexmap::IndexMap;
use itertools::Itertools;

#[derive(Clone, Debug, PartialEq)]
pub enum Formula {
    Condition(usize),
    /// An operator in source syntax, and its operands.
    Apply(&'static str, Vec<Formula>),
}

/// A thread, or one of its fair alternatives.
type FairnessUnit = (usize, Option<usize>);
type StateSet = Vec<bool>;

#[derive(Clone, Default)]
struct State {
    conditions: Vec<bool>,
    /// For fairness, which ignores dropped transitions.
    enabled: Vec<(FairnessUnit, Fairness)>,
    /// For deadlocks, which count them.
    enabled_threads: Vec<usize>,
    /// The running non-daemon threads.
    running: Vec<usize>,
}

#[derive(Clone)]
struct Edge {
    from: usize,
    to: usize,
    taken_units: Vec<FairnessUnit>,
    terminated_thread: Option<usize>,
}

pub struct Graph {
    states: Vec<State>,
    edges: Vec<Edge>,
    initial: Vec<usize>,
}

fn complement(set: &StateSet) -> StateSet {
    set.iter().map(|&member| !member).collect()
}

fn intersect(left: &StateSet, right: &StateSet) -> StateSet {
    left.iter().zip(right).map(|(&left, &right)| left && right).collect()
}

fn union(left: &StateSet, right: &StateSet) -> StateSet {
    complement(&intersect(&complement(left), &complement(right)))
}

impl Graph {
    /// Builds the state graph, with the model's properties as the atomic conditions. Returns `None` if there are more
    /// than `max_states` states or a step fails.
    pub fn from_instance(
        instance: ModelInstance,
        fairness_override: Option<Fairness>,
        max_states: usize,
    ) -> Option<Self> {
        let program = instance.values.program;
        let mut interpreter = Interpreter::with_edge_recording(instance.values, instance.cancellation);
        let mut visited = IndexMap::new();
        let mut add_initial_state = |transition: Transition| {
            if let TransitionOutcome::Successor { state, .. } = transition.outcome {
                visited.insert(state.to_state_vector(program), state.clone());
            }
            ControlFlow::Continue(())
        };
        interpreter.expand_initial_states(instance.initial, &mut add_initial_state).ok()?;
        let initial = (0..visited.len()).collect();
        let mut states = Vec::new();
        let mut edges = Vec::new();
        let mut has_failing_step = false;
        while let Some(unpacked) = visited.get_index(states.len()).map(|(_, state)| state.clone()) {
            let from = states.len();
            let conditions = program
                .model
                .properties
                .keys()
                .map(|id| interpreter.evaluate_property(&unpacked, id) == Ok(Ok(true)))
                .collect();
            let mut state = State { conditions, ..State::default() };
            for (thread, body) in
                unpacked.threads.iter().enumerate().filter_map(|(number, thread)| Some((number, thread.body(program)?)))
            {
                let BodyKind::Thread { fairness, daemon, .. } = program.model.bodies[body].kind else { unreachable!() };
                if !daemon {
                    state.running.push(thread);
                }
                let mut sink = |transition: Transition| {
                    let alternatives = program.model.alternatives.iter().enumerate();
                    let taken = alternatives.filter(|(index, _)| transition.label.alternatives >> index & 1 != 0);
                    let mut units =
                        taken.map(|(index, alternative)| ((thread, Some(index)), alternative.fairness)).collect_vec();
                    units.push(((thread, None), fairness_override.unwrap_or(fairness)));
                    state.enabled_threads.push(thread);
                    if !matches!(transition.outcome, TransitionOutcome::Dropped { .. }) {
                        state.enabled.extend(&units);
                    }
                    has_failing_step |= matches!(transition.outcome, TransitionOutcome::Violation { .. });
                    if let TransitionOutcome::Successor { state: unpacked, .. } = transition.outcome {
                        let to = visited.insert_full(unpacked.to_state_vector(program), unpacked.clone()).0;
                        let terminated_thread =
                            unpacked.threads.get(thread).is_none_or(|thread| !thread.is_running()).then_some(thread);
                        edges.push(Edge {
                            from,
                            to,
                            taken_units: units.into_iter().map(|(unit, _)| unit).collect(),
                            terminated_thread,
                        });
                    }
                    ControlFlow::Continue(())
                };
                interpreter.expand_thread(&unpacked, thread, &mut sink).ok()?;
            }
            if state.enabled_threads.is_empty() {
                edges.push(Edge { from, to: from, taken_units: Vec::new(), terminated_thread: None });
            }
            states.push(state);
            if has_failing_step || visited.len() > max_states {
                return None;
            }
        }
        Some(Self { states, edges, initial })
    }

    fn select_states(&self, predicate: impl Fn(&State) -> bool) -> StateSet {
        self.states.iter().map(predicate).collect()
    }

    /// Returns the states with an outgoing edge that satisfies `predicate`.
    fn select_edge_sources(&self, predicate: impl Fn(&Edge) -> bool) -> StateSet {
        let mut set = self.select_states(|_| false);
        self.edges.iter().filter(|edge| predicate(edge)).for_each(|edge| set[edge.from] = true);
        set
    }

    fn compute_until(&self, within: &StateSet, mut goal: StateSet) -> StateSet {
        let mut grow =
            |edge: &Edge| within[edge.from] && goal[edge.to] && !std::mem::replace(&mut goal[edge.from], true);
        while self.edges.iter().rev().filter(|edge| grow(edge)).count() > 0 {}
        goal
    }

    /// Returns the states with a fair path that stays in `within` and visits each set of `recurring` infinitely often.
    fn compute_fair_globally(&self, within: &StateSet, recurring: &[StateSet]) -> StateSet {
        let units: BTreeSet<_> = self.states.iter().flat_map(|state| &state.enabled).map(|&(unit, _)| unit).collect();
        let mut fixpoint = within.clone();
        loop {
            let previous = fixpoint.clone();
            let find_states_reaching = |fixpoint: &StateSet, predicate: &dyn Fn(&Edge) -> bool| {
                self.compute_until(
                    fixpoint,
                    self.select_edge_sources(|edge| fixpoint[edge.from] && fixpoint[edge.to] && predicate(edge)),
                )
            };
            fixpoint = find_states_reaching(&fixpoint, &|_| true);
            recurring.iter().for_each(|set| fixpoint = find_states_reaching(&fixpoint, &|edge| set[edge.to]));
            for &unit in &units {
                let (thread, _) = unit;
                let [weak, strong] = [Fairness::Weak, Fairness::Strong]
                    .map(|kind| self.select_states(|state| state.enabled.contains(&(unit, kind))));
                let is_taken = |edge: &Edge| edge.taken_units.contains(&unit) || edge.terminated_thread == Some(thread);
                fixpoint = find_states_reaching(&fixpoint, &|edge| is_taken(edge) || !weak[edge.from]);
                fixpoint =
                    union(&intersect(&fixpoint, &complement(&strong)), &find_states_reaching(&fixpoint, &is_taken));
            }
            if fixpoint == previous {
                return self.compute_until(within, fixpoint);
            }
        }
    }

    fn find_fair_states(&self) -> StateSet {
        self.compute_fair_globally(&self.select_states(|_| true), &[])
    }

    pub fn is_vacuous(&self) -> bool {
        !self.find_fair_states()[0]
    }

    pub fn has_local_deadlock(&self) -> bool {
        let threads: BTreeSet<_> = self.states.iter().flat_map(|state| &state.running).collect();
        threads.into_iter().any(|thread| {
            let can_move = self.compute_until(
                &self.select_states(|_| true),
                self.select_states(|state| state.enabled_threads.contains(thread)),
            );
            intersect(&self.select_states(|state| state.running.contains(thread)), &complement(&can_move))
                .contains(&true)
        })
    }

    pub fn satisfies_ctl(&self, formula: &Formula) -> bool {
        self.label_states(formula, &self.find_fair_states())[0]
    }

    fn label_states(&self, formula: &Formula, fair: &StateSet) -> StateSet {
        let (operator, operands) = match formula {
            Formula::Condition(index) => return self.select_states(|state| state.conditions[*index]),
            Formula::Apply(operator, operands) => {
                (*operator, operands.iter().map(|operand| self.label_states(operand, fair)).collect_vec())
            }
        };
        let first = &operands[0];
        let last = &operands[operands.len() - 1];
        let all = &self.select_states(|_| true);
        let compute_exists_next = |set: &StateSet| self.select_edge_sources(|edge| set[edge.to] && fair[edge.to]);
        let compute_exists_until = |left: &StateSet, right: &StateSet| self.compute_until(left, intersect(right, fair));
        match operator {
            "!" => complement(first),
            "&&" => intersect(first, last),
            "||" => union(first, last),
            "=>" => union(&complement(first), last),
            "EX" => compute_exists_next(first),
            "AX" => complement(&compute_exists_next(&complement(first))),
            "EF" => compute_exists_until(all, first),
            "AG" => complement(&compute_exists_until(all, &complement(first))),
            "EG" => self.compute_fair_globally(first, &[]),
            "AF" => complement(&self.compute_fair_globally(&complement(first), &[])),
            "EU" => compute_exists_until(first, last),
            "AU" => complement(&union(
                &compute_exists_until(&complement(last), &complement(&union(first, last))),
                &self.compute_fair_globally(&complement(last), &[]),
            )),
            _ => unreachable!("{operator}"),
        }
    }

    /// Tableau construction: pairs each state with every valuation of the temporal subformulas in the next state.
    pub fn satisfies_ltl(&self, formula: &Formula) -> bool {
        let mut temporal = Vec::new();
        formula.collect_temporal_subformulas(&mut temporal);
        let valuation_count = 1 << temporal.len();
        let get_product_state = |state: usize, valuation: usize| state << temporal.len() | valuation;
        let find_satisfying_pairs = |formula: &Formula| -> StateSet {
            let pairs = self.states.iter().cartesian_product(0..valuation_count);
            pairs.map(|(state, valuation)| formula.evaluate(&state.conditions, &temporal, valuation)).collect()
        };
        let subformulas = temporal.iter().map(|&subformula| {
            let Formula::Apply(operator, operands) = subformula else { unreachable!() };
            (*operator, find_satisfying_pairs(subformula), find_satisfying_pairs(&operands[operands.len() - 1]))
        });
        let subformulas = subformulas.collect_vec();
        let get_predecessor_valuation = |pair: usize| {
            let values = subformulas.iter().map(
                |(operator, formula_states, last)| if *operator == "next" { last[pair] } else { formula_states[pair] },
            );
            values.enumerate().map(|(index, holds)| usize::from(holds) << index).sum()
        };
        let edges = self.edges.iter().cartesian_product(0..valuation_count).map(|(edge, valuation)| {
            let to = get_product_state(edge.to, valuation);
            Edge { from: get_product_state(edge.from, get_predecessor_valuation(to)), to, ..edge.clone() }
        });
        let states = self.states.iter().flat_map(|state| vec![state.clone(); valuation_count]).collect();
        let product = Self { states, edges: edges.collect(), initial: (0..valuation_count).collect() };
        let recurring = subformulas.iter().filter_map(|(operator, formula_states, last)| match *operator {
            "next" => None,
            "until" | "eventually" => Some(union(&complement(formula_states), last)),
            _ => Some(union(formula_states, &complement(last))),
        });
        let refuted = intersect(
            &product.compute_fair_globally(&product.select_states(|_| true), &recurring.collect_vec()),
            &complement(&find_satisfying_pairs(formula)),
        );
        product.initial.iter().all(|&pair| !refuted[pair])
    }
}

impl Formula {
    pub fn collect_temporal_subformulas<'f>(&'f self, subformulas: &mut Vec<&'f Self>) {
        if let Self::Apply(operator, operands) = self {
            operands.iter().for_each(|operand| operand.collect_temporal_subformulas(subformulas));
            if operator.starts_with(char::is_alphabetic) {
                subformulas.push(self);
            }
        }
    }

    fn evaluate(&self, conditions: &[bool], temporal: &[&Self], valuation: usize) -> bool {
        let Self::Apply(operator, operands) = self else {
            return matches!(*self, Self::Condition(index) if conditions[index]);
        };
        let [first, last] =
            [0, operands.len() - 1].map(|index| operands[index].evaluate(conditions, temporal, valuation));
        let holds_next = temporal
            .iter()
            .position(|&subformula| std::ptr::eq(subformula, self))
            .is_some_and(|index| valuation >> index & 1 != 0);
        match *operator {
            "!" => !first,
            "&&" => first && last,
            "||" => first || last,
            "=>" => !first || last,
            "next" => holds_next,
            "eventually" => last || holds_next,
            "always" => last && holds_next,
            "until" => last || first && holds_next,
            "release" => last && (first || holds_next),
            _ => unreachable!("{operator}"),
        }
    }

    pub fn to_source(&self, conditions: &[String]) -> String {
        match self {
            Self::Condition(index) => format!("({})", conditions[*index]),
            Self::Apply(operator, operands) => {
                let mut operands = operands.iter().map(|operand| operand.to_source(conditions));
                match *operator {
                    "&&" | "||" | "=>" => format!("({})", operands.join(&format!(" {operator} "))),
                    _ => format!("{operator}({})", operands.join(", ")),
                }
            }
        }
    }
}
