//! Runs one call through all its choices, as the checker would.

use std::hash::{DefaultHasher, Hash, Hasher};

use fastrand::Rng;

use super::samples::{Invocation, generate_word};
use crate::Tree;
use crate::contract::outcome::check_outcome;
use crate::contract::{ContractViolation, Fault};
use crate::panics;
use crate::provider::{Argument, Item, Outcome, Provider, Word};

const MAX_RUNS: usize = 200;
const MAX_ALTERNATIVES: u32 = 12;

pub struct CallBehaviour {
    /// Each run's answers and outcome.
    pub runs: Vec<(Vec<Word>, Outcome)>,
    /// False if there were too many choices to try them all.
    pub is_exhaustive: bool,
}

impl CallBehaviour {
    pub fn explore(provider: &dyn Provider, call: &Invocation) -> Result<Self, Fault> {
        let operation = &provider.description().operations[call.operation];
        let mut behaviour = Self { runs: Vec::new(), is_exhaustive: true };
        let mut pending = vec![Vec::new()];
        while behaviour.runs.len() < MAX_RUNS
            && let Some(answers) = pending.pop()
        {
            let outcome = run_call(provider, call, &answers)?;
            let append_answer = |answer| [&answers[..], &[answer]].concat();
            match &outcome {
                &Outcome::Choose(count) => {
                    behaviour.is_exhaustive &= count <= MAX_ALTERNATIVES;
                    let alternatives = (0..count.min(MAX_ALTERNATIVES) - 1).chain([count - 1]);
                    pending.extend(alternatives.map(|alternative| append_answer(alternative.into())));
                }
                Outcome::Ask { parameter, arguments } => {
                    let mut hasher = DefaultHasher::new();
                    (call.salt, parameter, arguments).hash(&mut hasher);
                    let ty = call.resolve_type(&operation.parameters[*parameter].ty);
                    pending.push(append_answer(generate_word(&mut Rng::with_seed(hasher.finish()), &ty)));
                }
                _ => {}
            }
            behaviour.runs.push((answers, outcome));
        }
        behaviour.is_exhaustive &= pending.is_empty();
        Ok(behaviour)
    }

    /// The outcomes other than `Choose` and `Ask` requests.
    pub fn final_outcomes(&self) -> impl Iterator<Item = &Outcome> {
        self.runs
            .iter()
            .map(|(_, outcome)| outcome)
            .filter(|outcome| !matches!(outcome, Outcome::Choose(_) | Outcome::Ask { .. }))
    }

    pub fn can_complete(&self) -> bool {
        self.final_outcomes().any(|outcome| matches!(outcome, Outcome::Done { .. }))
    }
}

/// Runs `call` once and validates the outcome. Sorts unordered groups and clears failure messages, so that outcomes are
/// comparable.
pub fn run_call(provider: &dyn Provider, call: &Invocation, answers: &[Word]) -> Result<Outcome, Fault> {
    let outcome = panics::catch_panic(|| provider.call(call.operation, &call.arguments, answers));
    let mut outcome = outcome.unwrap_or_else(Outcome::Fail);
    check_outcome(&provider.description().operations[call.operation], &call.arguments, answers, &outcome)?;
    match &mut outcome {
        Outcome::Fail(message) if panics::is_panic_message(message) => {
            return Err(ContractViolation::Panics.with_detail(&*message));
        }
        Outcome::Fail(message) => message.clear(),
        Outcome::Done { receiver, result } => {
            if let (None, Some(Argument::Value(unchanged))) = (&receiver, call.arguments.first())
                && provider.description().operations[call.operation].writes
            {
                *receiver = Some(unchanged.clone());
            }
            receiver.iter_mut().chain(result.iter_mut().filter_map(get_items_mut)).for_each(sort_groups);
        }
        _ => {}
    }
    Ok(outcome)
}

pub fn get_items_mut(argument: &mut Argument) -> Option<&mut Vec<Item>> {
    if let Argument::Value(items) = argument { Some(items) } else { None }
}

pub fn sort_groups(items: &mut Vec<Item>) {
    reorder_groups(items, <[Tree]>::sort);
}

pub fn reorder_groups(items: &mut Vec<Item>, mut reorder: impl FnMut(&mut [Tree])) {
    // A handwritten provider may return several top-level members, which `from_items` wraps in a group.
    let Some(mut tree) = Tree::from_items(items) else { return };
    tree.reorder_groups(&mut reorder);
    let reordered = tree.to_items();
    let wrapper_depth = (reordered.len() - items.len()) / 2;
    *items = reordered[wrapper_depth..reordered.len() - wrapper_depth].to_vec();
}
