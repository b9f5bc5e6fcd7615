//! The properties that the checker assumes of an extension, each tested on one call.

use super::behaviour::{CallBehaviour, get_items_mut, reorder_groups, run_call, sort_groups};
use super::samples::{ELEMENT_WORDS, Invocation, Sample, SamplePool, TID_WORDS, format_value};
use crate::contract::ContractViolation::{
    FalseEffect, HidesReference, Malformed, MergesValues, Panics, SplitsValues, Unrepeatable,
};
use crate::contract::Fault;
use crate::contract::outcome::{check_elements, check_fragments};
use crate::panics;
use crate::provider::{Argument, Fragment, Item, Outcome, Provider, Word};

type CheckResult = Result<(), Fault>;

/// Values with more items are checked, but not reused as arguments.
const MAX_ITEMS: usize = 200;

/// Checks the properties of `call`, and adds the values that it produces to `samples`.
pub fn check_call(
    provider: &dyn Provider,
    call: &Invocation,
    samples: &mut SamplePool,
) -> Result<CallBehaviour, Fault> {
    let behaviour = CallBehaviour::explore(provider, call)?;
    // Check determinism first, since a nondeterministic call also violates the other properties.
    check_determinism(provider, call, &behaviour)?;
    let result = check_renaming_invariance(provider, call, &behaviour)
        .and_then(|()| check_audit(provider, call, &behaviour))
        .and_then(|()| check_order_invariance(provider, call, &behaviour, samples));
    if let Err(fault) = result {
        (0..20).try_for_each(|_| check_determinism(provider, call, &behaviour))?;
        return Err(fault);
    }

    let operation = &provider.description().operations[call.operation];
    if let Some(Outcome::Done { receiver, result }) = samples.rng.choice(behaviour.final_outcomes().collect::<Vec<_>>())
    {
        let written = receiver.clone().zip(operation.parameters.first().map(|first| &first.ty));
        let returned = result.clone().as_mut().and_then(get_items_mut).cloned().zip(operation.result.as_ref());
        for sample in written.into_iter().chain(returned).filter_map(|(items, ty)| Sample::new(call, ty, items)) {
            if !samples.values.contains(&sample) {
                check_unique_encoding(provider, &sample, &samples.values)?;
                check_readable(provider, &sample)?;
                samples.values.extend((sample.items.len() <= MAX_ITEMS).then_some(sample));
            }
        }
    }
    Ok(behaviour)
}

pub fn check_determinism(provider: &dyn Provider, call: &Invocation, behaviour: &CallBehaviour) -> CheckResult {
    behaviour.runs.iter().try_for_each(|(answers, outcome)| {
        Unrepeatable.require(
            run_call(provider, call, answers)? == *outcome,
            "the same call gave two outcomes; does it use a static, a clock, random numbers or a hash map's order?",
        )
    })
}

fn check_audit(provider: &dyn Provider, call: &Invocation, behaviour: &CallBehaviour) -> CheckResult {
    for (answers, _) in behaviour.runs.iter().filter(|(_, outcome)| matches!(outcome, Outcome::Done { .. })) {
        let audit = provider.audit(call.operation, &call.arguments, answers);
        MergesValues.require(
            !audit.loses_information,
            "it makes a value that is no longer `==` to itself once encoded, stored and decoded",
        )?;
        FalseEffect
            .require(!audit.modifies_read_only_argument, "it changes an argument that it is declared only to read")?;
    }
    Ok(())
}

/// The checker may renumber references and threads, so renaming the inputs must rename the outcome identically.
fn check_renaming_invariance(provider: &dyn Provider, call: &Invocation, behaviour: &CallBehaviour) -> CheckResult {
    let mut renamed = call.clone();
    renamed.arguments.iter_mut().for_each(rename_argument);
    for (mut answers, mut expected) in behaviour.runs.iter().cloned() {
        answers.iter_mut().for_each(rename_word);
        match &mut expected {
            Outcome::Done { receiver, result } => {
                receiver.iter_mut().flatten().for_each(rename_item);
                result.iter_mut().for_each(rename_argument);
                receiver.iter_mut().chain(result.iter_mut().filter_map(get_items_mut)).for_each(sort_groups);
            }
            Outcome::Ask { arguments, .. } => arguments.iter_mut().for_each(rename_word),
            _ => {}
        }
        HidesReference.require(
            run_call(provider, &renamed, &answers)? == expected,
            "the outcome depends on the number of an element or a tid; is one kept as data, sorted or hashed?",
        )?;
    }
    Ok(())
}

fn rename_word(word: &mut Word) {
    for opaque_words in [ELEMENT_WORDS, TID_WORDS] {
        if let Some(index) = opaque_words.iter().position(|candidate| candidate == word) {
            *word = opaque_words[(index + 1) % opaque_words.len()];
        }
    }
}

fn rename_item(item: &mut Item) {
    if let Item::Element(_, word) | Item::Tid(word) = item {
        rename_word(word);
    }
}

fn rename_argument(argument: &mut Argument) {
    match argument {
        Argument::Word(word) => rename_word(word),
        Argument::Value(items) => items.iter_mut().for_each(rename_item),
        Argument::Text(_) => {}
    }
}

/// Values that differ only within unordered groups are one state, so they must behave alike.
fn check_order_invariance(
    provider: &dyn Provider,
    call: &Invocation,
    behaviour: &CallBehaviour,
    samples: &mut SamplePool,
) -> CheckResult {
    let mut shuffled = call.clone();
    for items in shuffled.arguments.iter_mut().filter_map(get_items_mut) {
        reorder_groups(items, |members| samples.rng.shuffle(members));
    }
    if shuffled.arguments == call.arguments || !behaviour.is_exhaustive {
        return Ok(());
    }
    let shuffled_behaviour = CallBehaviour::explore(provider, &shuffled)?;
    MergesValues.require(
        !shuffled_behaviour.is_exhaustive
            || is_same_set(
                &behaviour.final_outcomes().collect::<Vec<_>>(),
                &shuffled_behaviour.final_outcomes().collect::<Vec<_>>(),
            ),
        "the outcome depends on the order within an unordered group, which is not part of the state",
    )
}

fn is_same_set<T: PartialEq>(left: &[T], right: &[T]) -> bool {
    left.iter().all(|element| right.contains(element)) && right.iter().all(|element| left.contains(element))
}

/// A value with a new encoding must differ from all earlier ones.
fn check_unique_encoding(provider: &dyn Provider, sample: &Sample, previous_samples: &[Sample]) -> CheckResult {
    let mut comparable = previous_samples
        .iter()
        .filter(|candidate| candidate.ty == sample.ty && candidate.type_arguments == sample.type_arguments);
    match comparable.find(|candidate| provider.equal(sample.ty, &sample.items, &candidate.items) == Some(true)) {
        None => Ok(()),
        Some(duplicate) => {
            let [new, old] =
                [sample, duplicate].map(|candidate| format_value(provider, candidate.ty, &candidate.items));
            Err(SplitsValues.with_detail(format!("it makes {new}, which is `==` to {old} but is encoded differently")))
        }
    }
}

/// Trails and quantifiers must be able to read every value.
fn check_readable(provider: &dyn Provider, Sample { ty, items, .. }: &Sample) -> CheckResult {
    let type_info = &provider.description().types[*ty];
    let fragments = provider.show(*ty, items);
    if let [Fragment::Text(text)] = &fragments[..]
        && panics::is_panic_message(text.trim_start_matches('<'))
    {
        return Err(Panics.with_detail(format!("showing the value that it makes gives {text}")));
    }
    check_fragments(type_info, items, &fragments)?;
    if type_info.element.is_some() {
        let elements = provider.elements(*ty, items);
        let elements = elements
            .map_err(|reason| Malformed.with_detail(format!("its value's elements are not listed: {reason}")))?;
        check_elements(type_info, items, &elements)?;
    }
    Ok(())
}

/// Two calls that can each complete on one receiver must have the same results in either order.
pub fn check_commutativity(provider: &dyn Provider, left: &Invocation, right: &Invocation) -> CheckResult {
    let (Some(forward), Some(mut backward)) =
        (run_in_sequence(provider, left, right)?, run_in_sequence(provider, right, left)?)
    else {
        return Ok(());
    };
    backward.iter_mut().flatten().for_each(|(_, results)| results.reverse());
    if !forward.contains(&None) && is_same_set(&forward, &backward) {
        return Ok(());
    }
    let right_text = right.format_call(provider);
    Err(FalseEffect.with_detail(format!("it is declared to commute, but its order with {right_text} matters")))
}

/// The receiver after two calls, and their results. `None` if the second blocks or fails.
type SequenceResult = Option<(Vec<Item>, [Option<Argument>; 2])>;

/// `None` if the first call may not complete, or there are too many choices to tell.
fn run_in_sequence(
    provider: &dyn Provider,
    first: &Invocation,
    second: &Invocation,
) -> Result<Option<Vec<SequenceResult>>, Fault> {
    let mut results = Vec::new();
    let first_behaviour = CallBehaviour::explore(provider, first)?;
    for outcome in first_behaviour.final_outcomes() {
        let Outcome::Done { receiver: Some(intermediate), result: first_result } = outcome else { return Ok(None) };
        let mut second = second.clone();
        second.arguments[0] = Argument::Value(intermediate.clone());
        let second_behaviour = CallBehaviour::explore(provider, &second)?;
        if !first_behaviour.is_exhaustive || !second_behaviour.is_exhaustive {
            return Ok(None);
        }
        results.extend(second_behaviour.final_outcomes().map(|outcome| match outcome {
            Outcome::Done { receiver: Some(final_receiver), result } => {
                Some((final_receiver.clone(), [first_result.clone(), result.clone()]))
            }
            _ => None,
        }));
    }
    Ok(Some(results))
}
