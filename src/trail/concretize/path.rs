//! Concretizes a path of the reduced program to a run of the unreduced model.
//!
//! One reduced transition is one or more steps of one thread. Corresponding states of the two runs have
//! the same fingerprint, which ignores dead variables and all numbering.

use std::collections::VecDeque;
use std::ops::ControlFlow;

use rustc_hash::FxHashSet;

use crate::engine::ModelInstance;
use crate::engine::execution::{Execution, ExecutionStep, TraceError};
use crate::engine::interpreter::{Interpreter, Transition, TransitionLabel, TransitionOutcome};
use crate::frontend::sema::model::AlternativeMask;
use crate::ir::PointId;
use crate::ir::violation::Violation;
use crate::state::heap_order::HeapCanonicalizer;
use crate::state::symmetry::ColoredGraph;
use crate::state::unpacked::State;
use crate::state::values::ValueInterner;

const MAX_STATES_PER_TRANSITION: usize = 200_000;

/// The result that the steps for one reduced transition must have.
#[derive(Clone, Copy)]
pub enum StepTarget<'v> {
    /// A state's fingerprint, and the fair alternatives that the transition to it takes.
    State(u64, AlternativeMask),
    Failure(&'v Violation),
    /// A loop that iterates in another order may raise another of its faults first.
    AnyFailure,
}

pub struct RunBuilder<'a> {
    interpreter: Interpreter<'a>,
    pub fingerprinter: Fingerprinter<'a>,
    pub state: State,
    pub execution: Execution,
    failure: Option<Violation>,
}

pub struct Fingerprinter<'a> {
    /// Whether the fingerprint also depends on thread and object numbers.
    is_exact: bool,
    reduced: &'a ValueInterner<'a>,
    /// Threads that must correspond, each with a label that it shares with its counterpart.
    pub marked_threads: Vec<(usize, usize)>,
    /// The alternatives that mark the returns of `lockfree` operations. Any step of a merged transition may take them.
    return_alternatives: AlternativeMask,
    graph: ColoredGraph,
    heap_canonicalizer: HeapCanonicalizer,
    scratch: State,
}

pub fn hash_state(state: &State, values: &ValueInterner) -> u64 {
    rapidhash::v3::rapidhash_v3(bytemuck::cast_slice(&state.to_state_vector(values.program)))
}

impl Fingerprinter<'_> {
    pub fn compute_fingerprint(&mut self, state: &State) -> u64 {
        self.scratch.clone_from(state);
        if self.is_exact {
            self.scratch.canonicalize(self.reduced, &mut self.heap_canonicalizer);
            return hash_state(&self.scratch, self.reduced);
        }
        self.scratch.collect_garbage(self.reduced, &mut self.heap_canonicalizer);
        self.graph.build(self.reduced, &self.scratch.as_view(self.reduced.program));
        self.marked_threads.iter().for_each(|&(thread, label)| self.graph.mark_thread(thread, !label as u64));
        self.graph.compute_fingerprint()
    }

    /// `Some` if the transition matches `target`, with its violation if `target` is a failure.
    fn match_target(
        &mut self,
        target: StepTarget,
        label: &TransitionLabel,
        outcome: &TransitionOutcome,
    ) -> Option<Option<Violation>> {
        match (target, outcome) {
            (StepTarget::State(expected, alternatives), TransitionOutcome::Successor { state, .. }) => {
                let required = alternatives & !self.return_alternatives;
                (label.alternatives & required == required && self.compute_fingerprint(state) == expected)
                    .then_some(None)
            }
            (StepTarget::Failure(expected), TransitionOutcome::Violation { violation, .. }) => {
                violation.has_same_kind_and_anchor(expected).then(|| Some((*violation).clone()))
            }
            (StepTarget::AnyFailure, TransitionOutcome::Violation { violation, .. }) => {
                Some(Some((*violation).clone()))
            }
            _ => None,
        }
    }
}

/// `path` and `violation` are as [`Execution::replay_path`] takes them, in the reduced program.
pub fn concretize_path(
    instance: ModelInstance,
    reduced_values: &ValueInterner,
    path: &[u32],
    violation: &Violation,
) -> Result<(Execution, Violation), TraceError> {
    let ModelInstance { values, initial, cancellation, .. } = instance;
    let mut builder = RunBuilder::new(Interpreter::new(values, cancellation), reduced_values, initial, false);
    let mut is_feasible = true;
    Execution::replay_path(
        &mut Interpreter::new(reduced_values, cancellation),
        initial,
        path,
        violation,
        |source_state, transition| {
            let target = if let TransitionOutcome::Successor { state, .. } = transition.outcome {
                StepTarget::State(builder.fingerprinter.compute_fingerprint(state), 0)
            } else {
                StepTarget::Failure(violation)
            };
            let point = transition.thread.and_then(|thread| source_state.threads[thread].point());
            // Where threads keep their numbers, choosing another thread would add context switches to the trail.
            let preferred_thread =
                transition.thread.filter(|_| reduced_values.program.reduction_info.symmetry.is_none());
            let fallback = matches!(target, StepTarget::Failure(_)).then_some((None, StepTarget::AnyFailure));
            let mut attempts = (preferred_thread.map(|thread| (Some(thread), target)).into_iter())
                .chain([(None, target)])
                .chain(fallback);
            is_feasible = is_feasible
                && attempts.any(|(required_thread, target)| {
                    builder.extend_to_target(point, required_thread, target).is_some()
                });
        },
    )?;
    let RunBuilder { mut interpreter, state, execution, failure, .. } = builder;
    let matched = is_feasible.then(|| failure.or_else(|| interpreter.confirm_violation(&state, violation)));
    Ok((execution, matched.flatten().ok_or(TraceError::Spurious)?))
}

impl<'a> RunBuilder<'a> {
    pub fn new(
        interpreter: Interpreter<'a>,
        reduced_values: &'a ValueInterner<'a>,
        initial: &State,
        is_exact: bool,
    ) -> Self {
        let checks = &reduced_values.program.model.lock_freedom_checks;
        Self {
            interpreter,
            fingerprinter: Fingerprinter {
                is_exact,
                reduced: reduced_values,
                marked_threads: Vec::new(),
                return_alternatives: checks.iter().map(|check| 1 << check.returns.0).sum(),
                graph: ColoredGraph::default(),
                heap_canonicalizer: HeapCanonicalizer::default(),
                scratch: State::default(),
            },
            state: initial.clone(),
            execution: Execution::default(),
            failure: None,
        }
    }

    /// Appends a shortest sequence of steps to `target`, by one thread at `point`. Without a `point`, runs `init`.
    pub fn extend_to_target(
        &mut self,
        point: Option<PointId>,
        required_thread: Option<usize>,
        target: StepTarget,
    ) -> Option<()> {
        let Self { interpreter, fingerprinter, state: current_state, execution, failure } = self;
        let candidates = (0..current_state.threads.len())
            .filter(|&thread| point.is_some() && current_state.threads[thread].point() == point);
        let candidates =
            candidates.filter(|&thread| required_thread.is_none_or(|required_thread| required_thread == thread));
        let mut pending: VecDeque<_> = candidates
            .map(Some)
            .chain(point.is_none().then_some(None))
            .map(|thread| (thread, current_state.clone(), None))
            .collect();
        // Each step taken, with the index of its predecessor.
        let mut steps = Vec::<(TransitionLabel, Option<usize>)>::new();
        let mut visited = FxHashSet::default();
        while let Some((thread, state, previous)) =
            pending.pop_front().filter(|_| steps.len() < MAX_STATES_PER_TRANSITION)
        {
            let values = interpreter.values;
            let mut matched = None;
            let mut sink = |Transition { label, outcome, .. }: Transition| {
                if matches!(target, StepTarget::State(_, expected) if label.alternatives & !expected & fingerprinter.return_alternatives != 0)
                {
                    return ControlFlow::Continue(());
                }
                matched = fingerprinter.match_target(target, label, &outcome);
                match (outcome, &matched) {
                    (TransitionOutcome::Successor { state: successor, .. }, Some(_)) => {
                        current_state.clone_from(successor)
                    }
                    (_, Some(_)) => {}
                    (TransitionOutcome::Successor { state: successor, .. }, None) => {
                        let next = thread.and_then(|thread| successor.threads.get(thread)?.point());
                        if !next.is_some_and(|point| fingerprinter.reduced.program.points[point].is_merged)
                            || !visited.insert((thread, hash_state(successor, values)))
                        {
                            return ControlFlow::Continue(());
                        }
                        pending.push_back((thread, successor.clone(), Some(steps.len())));
                    }
                    _ => return ControlFlow::Continue(()),
                }
                steps.push((label.clone(), previous));
                if matched.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            };
            match thread {
                Some(thread) => interpreter.expand_thread(&state, thread, &mut sink).map(drop).ok()?,
                None => interpreter.expand_initial_states(&state, &mut sink).ok()?,
            }
            let Some(violation) = matched else { continue };
            *failure = violation;
            let labels: Vec<_> = std::iter::successors(steps.last(), |&&(_, parent_index)| Some(&steps[parent_index?]))
                .map(|(step, _)| step.clone())
                .collect();
            match thread {
                Some(thread) => {
                    execution.steps.extend(labels.into_iter().rev().map(|label| ExecutionStep { thread, label }))
                }
                None => execution.init_label = labels.into_iter().next()?,
            }
            return Some(());
        }
        None
    }
}
