//! Removes steps and context switches from a run. Each change is kept only if the run still ends in its violation.

use std::ops::{ControlFlow, Range};

use crate::engine::ModelInstance;
use crate::engine::execution::{Execution, ExecutionStep};
use crate::engine::interpreter::{Interpreter, Transition, TransitionOutcome};
use crate::ir::violation::Violation;
use crate::state::unpacked::State;
use crate::support::cancellation::CancellationToken;

/// Bounds the work: `STEP_COST` for each replayed step, plus the words that it copies.
const MAX_COST: usize = 20_000_000;
const STEP_COST: usize = 100;

struct TraceShortener<'a> {
    interpreter: Interpreter<'a>,
    initial: &'a State,
    execution: &'a mut Execution,
    violation: &'a mut Violation,
    cancellation: &'a CancellationToken,
    cost: usize,
}

pub fn shorten_execution(instance: ModelInstance, execution: &mut Execution, violation: &mut Violation) {
    let ModelInstance { values, initial, cancellation, .. } = instance;
    // An attempt holds two more copies of the steps.
    if violation.kind.needs_graph() || !cancellation.request_memory(2 * size_of_val(&execution.steps[..])) {
        return;
    }
    let mut shortener = TraceShortener {
        interpreter: Interpreter::new(values, cancellation),
        initial,
        execution,
        violation,
        cancellation,
        cost: 0,
    };
    while shortener.remove_trailing_steps() | shortener.merge_segments() {}
}

impl TraceShortener<'_> {
    fn can_continue(&self) -> bool {
        self.cost < MAX_COST && !self.cancellation.is_cancelled()
    }

    /// Removes each thread's last steps if the violation does not need them. Returns whether the execution changed.
    fn remove_trailing_steps(&mut self) -> bool {
        let threads: std::collections::BTreeSet<_> = self.execution.steps.iter().map(|step| step.thread).collect();
        let length = self.execution.steps.len();
        for thread in threads.into_iter().rev() {
            let count_steps =
                |execution: &Execution| execution.steps.iter().filter(|step| step.thread == thread).count();
            let mut count = count_steps(self.execution);
            while count > 0 && self.can_continue() {
                let mut to_keep = 0..count_steps(self.execution).saturating_sub(count);
                let steps =
                    self.execution.steps.iter().filter(|step| step.thread != thread || to_keep.next().is_some());
                count = if self.try_replace_steps(steps.cloned().collect()) {
                    count.min(count_steps(self.execution))
                } else {
                    count / 2
                };
            }
        }
        self.execution.steps.len() < length
    }

    /// Merges two segments of one thread by moving either next to the other. Returns whether the execution changed.
    fn merge_segments(&mut self) -> bool {
        let mut changed = false;
        let mut index = 0;
        loop {
            let segments = split_by_thread(&self.execution.steps);
            let Some(second) = segments.get(index).filter(|_| self.can_continue()).cloned() else { return changed };
            let get_thread = |segment: &Range<usize>| self.execution.steps[segment.start].thread;
            let is_merged = segments[..index]
                .iter()
                .rfind(|segment| get_thread(segment) == get_thread(&second))
                .cloned()
                .is_some_and(|first| {
                    let mut advanced = self.execution.steps.clone();
                    let mut delayed = self.execution.steps.clone();
                    advanced[first.end..second.end].rotate_right(second.len());
                    delayed[first.start..second.start].rotate_left(first.len());
                    self.try_replace_steps(advanced) || self.try_replace_steps(delayed)
                });
            changed |= is_merged;
            index += usize::from(!is_merged);
        }
    }

    fn try_replace_steps(&mut self, steps: Vec<ExecutionStep>) -> bool {
        self.cost += steps.len();
        let Some(violation) = self.replay_steps(&steps) else { return false };
        self.execution.steps = steps;
        *self.violation = violation;
        true
    }

    fn replay_steps(&mut self, steps: &[ExecutionStep]) -> Option<Violation> {
        let mut state = self.initial.clone();
        let mut next = State::default();
        let mut failure = None;
        let labeled_steps = [(None, &self.execution.init_label)]
            .into_iter()
            .chain(steps.iter().map(|step| (Some(step.thread), &step.label)));
        for (index, (thread, expected)) in labeled_steps.enumerate() {
            let must_fail = index == steps.len() && self.violation.is_step_violation();
            let mut is_taken = false;
            let mut sink = |Transition { label, outcome, .. }: Transition| {
                match outcome {
                    _ if label != expected => return ControlFlow::Continue(()),
                    TransitionOutcome::Successor { state, .. } if !must_fail => next.clone_from(state),
                    TransitionOutcome::Violation { violation, .. }
                        if must_fail && violation.has_same_kind_and_anchor(self.violation) =>
                    {
                        failure = Some(violation.clone())
                    }
                    _ => return ControlFlow::Continue(()),
                }
                is_taken = true;
                ControlFlow::Break(())
            };
            match thread {
                Some(thread) => state
                    .threads
                    .get(thread)
                    .and_then(|_| self.interpreter.expand_thread(&state, thread, &mut sink).ok())
                    .map(drop)?,
                None => self.interpreter.expand_initial_states(&state, &mut sink).ok()?,
            }
            self.cost += STEP_COST + state.clone_size_in_words();
            if !is_taken {
                return None;
            }
            std::mem::swap(&mut state, &mut next);
        }
        failure.or_else(|| self.interpreter.confirm_violation(&state, self.violation))
    }
}

/// The maximal ranges of consecutive steps of one thread.
fn split_by_thread(steps: &[ExecutionStep]) -> Vec<Range<usize>> {
    let lengths = steps.chunk_by(|a, b| a.thread == b.thread).map(<[_]>::len);
    lengths.scan(0, |start, length| Some(std::mem::replace(start, *start + length)..*start)).collect()
}
