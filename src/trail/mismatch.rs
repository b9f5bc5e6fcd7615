//! Finds out why a recorded step is not a transition of the model.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use itertools::Itertools;

use super::file::{Choice, PositionCache, format_position};
use crate::engine::LimitExceeded;
use crate::engine::interpreter::{Interpreter, TransitionOutcome};
use crate::frontend::source::{Position, Source};
use crate::state::unpacked::State;

const MAX_LISTED_POSITIONS: usize = 4;

/// The transitions that share the longest prefix of choices with the recorded step.
#[derive(Default)]
struct ClosestTransitions {
    prefix_length: usize,
    /// The outcome of a transition that makes no choice after the prefix.
    outcome: Option<String>,
    /// The highest value that is chosen after the prefix.
    max_value: Option<u32>,
    /// The steps that are chosen after the prefix, as lines and columns.
    positions: BTreeSet<Position>,
}

/// The reason why `state` has no transition for `thread_step` (`None` for `init`) with `choices` and the recorded
/// outcome.
pub fn find_reason(
    interpreter: &mut Interpreter,
    state: &State,
    positions: &mut PositionCache,
    thread_step: Option<(usize, Position)>,
    choices: &[Choice],
) -> Result<String, LimitExceeded> {
    let mut closest: Option<ClosestTransitions> = None;
    let mut other_steps = BTreeSet::new();
    let mut other_failure = None;
    interpreter.for_each_transition(state, thread_step.map(|(thread, _)| thread), |transition| {
        let position = positions.get_position(transition.label.span);
        if thread_step.is_some_and(|(_, recorded)| recorded != position) {
            other_steps.insert(position);
            if matches!(transition.outcome, TransitionOutcome::Violation { .. }) {
                other_failure.get_or_insert_with(|| describe_outcome(&transition.outcome, positions));
            }
            return ControlFlow::Continue(());
        }
        let actual = positions.convert_choices(transition.label).collect_vec();
        let prefix_length = actual.iter().zip(choices).take_while(|(actual, recorded)| actual == recorded).count();
        closest.take_if(|closest| closest.prefix_length < prefix_length);
        let closest = closest.get_or_insert_with(|| ClosestTransitions { prefix_length, ..Default::default() });
        match actual.get(prefix_length) {
            _ if prefix_length < closest.prefix_length => {}
            Some(&Choice::Value(value)) => closest.max_value = closest.max_value.max(Some(value)),
            Some(&Choice::Step(position)) => _ = closest.positions.insert(position),
            None => closest.outcome = Some(describe_outcome(&transition.outcome, positions)),
        }
        ControlFlow::Continue(())
    })?;
    let mut blocked_positions = interpreter.blocked_steps.iter().map(|step| positions.get_position(step.span));
    let Some(closest) = closest else {
        let is_blocked = blocked_positions.any(|blocked| thread_step.is_some_and(|(_, recorded)| recorded == blocked));
        return Ok(match (is_blocked, other_failure, interpreter.blocked_steps.first()) {
            (true, ..) => "it is blocked".into(),
            (_, Some(failure), _) => format!("before it, the thread {failure}"),
            _ if !other_steps.is_empty() => {
                format!("the thread's next step is at {}", format_positions(positions.source, &other_steps))
            }
            (_, _, Some(step)) => format!("the thread is blocked at line {}", positions.source.locate_line(step.span)),
            _ => "the thread has no enabled step".into(),
        });
    };
    let number = closest.prefix_length + 1;
    Ok(match (choices.get(closest.prefix_length), closest.outcome, closest.max_value) {
        (None, Some(outcome), _) => format!("it {outcome}"),
        (None, None, _) => format!("it makes more choices than the {} recorded", choices.len()),
        (Some(_), Some(outcome), _) => format!("it {outcome}, and does not make the recorded choice {number}"),
        (Some(&Choice::Value(recorded)), _, Some(max_value)) if recorded > max_value => format!(
            "choice {number} is out of range: the trail takes alternative {}, and there are only {}",
            u64::from(recorded) + 1,
            max_value + 1
        ),
        (Some(&Choice::Value(recorded)), _, Some(_)) => {
            format!("alternative {} of choice {number} blocks, or repeats an earlier alternative", recorded + 1)
        }
        (Some(Choice::Value(_)), _, None) => {
            format!(
                "choice {number} is among the steps at {}, not among values",
                format_positions(positions.source, &closest.positions)
            )
        }
        (Some(Choice::Step(_)), _, Some(_)) => format!("choice {number} is among values, not among steps"),
        (Some(&Choice::Step(position)), _, None) => format!(
            "choice {number} takes the step at {}, and the enabled steps are at {}",
            format_position(positions.source, position),
            format_positions(positions.source, &closest.positions)
        ),
    })
}

fn describe_outcome(outcome: &TransitionOutcome, positions: &mut PositionCache) -> String {
    match *outcome {
        TransitionOutcome::Successor { .. } => "completes without a violation".into(),
        TransitionOutcome::Violation { violation, .. } => {
            let position = format_position(positions.source, positions.source.get_position(violation.anchor));
            format!("fails with `{}` at {position} ({})", violation.kind, violation.message)
        }
        TransitionOutcome::Dropped { assume } => {
            format!("is dropped by the `assume` at line {}", positions.source.locate_line(assume))
        }
    }
}

fn format_positions(source: &Source, positions: &BTreeSet<Position>) -> String {
    let listed = positions.iter().take(MAX_LISTED_POSITIONS).map(|&position| format_position(source, position));
    listed.chain((positions.len() > MAX_LISTED_POSITIONS).then(|| "…".into())).join(" or ")
}
