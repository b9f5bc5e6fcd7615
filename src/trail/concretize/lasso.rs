//! Concretizes a path or a lasso in a state graph to a run of the unreduced model.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::path::{RunBuilder, StepTarget, hash_state};
use super::threads::{ConcreteThreads, ThreadChanges};
use crate::engine::ModelInstance;
use crate::engine::execution::{Execution, LivenessEvidence};
use crate::engine::interpreter::{Interpreter, TransitionOutcome};
use crate::ir::PointId;
use crate::ir::violation::Violation;
use crate::state::unpacked::State;
use crate::state::values::ValueInterner;

/// A loop of the reduced graph may have to be unrolled several times before dead variables and thread numbers also
/// repeat.
const MAX_UNROLLED_STEPS: usize = 1_000_000;

/// The concrete run after one transition of the reduced graph.
struct Boundary {
    step_count: usize,
    state_hash: u64,
}

struct ReducedTransition {
    /// `None` for `init`.
    point: Option<PointId>,
    /// Present if the concrete step must be by the corresponding thread.
    thread: Option<usize>,
    target: StepTarget<'static>,
    /// Present if threads are followed through renamings.
    thread_changes: Option<ThreadChanges>,
}

/// Labels each thread that runs before a transition by its reduced number. `locate` gives its number in the successor.
fn mark_threads(
    changes: &Option<ThreadChanges>,
    locate: impl Fn(&ThreadChanges, usize) -> usize,
) -> Vec<(usize, usize)> {
    let Some(changes) = changes else { return Vec::new() };
    changes.old_threads.iter().map(|&thread| (locate(changes, thread), thread)).collect()
}

/// See [`crate::search::TrailBuilder::concretize_lasso`].
pub fn concretize_lasso(
    instance: ModelInstance,
    reduced: &ValueInterner,
    path: &[u32],
    mut evidence: LivenessEvidence,
    preserves_threads: bool,
) -> Option<(Execution, State)> {
    let ModelInstance { values, initial, cancellation, .. } = instance;
    let reduction_info = &reduced.program.reduction_info;
    let is_exact =
        preserves_threads && reduction_info.symmetry.is_none() || std::ptr::eq(values.program, reduced.program);
    let mut builder =
        RunBuilder::new(Interpreter::with_edge_recording(values, cancellation), reduced, initial, is_exact);
    let mut transitions = Vec::new();
    let interpreter = &mut Interpreter::with_edge_recording(reduced, cancellation);
    let result =
        Execution::replay_path(interpreter, initial, path, &Violation::dead_end(), |source_state, transition| {
            let TransitionOutcome::Successor { state, .. } = transition.outcome else { unreachable!("no step fails") };
            let thread_changes = reduction_info.tracks_threads().then(|| {
                let renaming = transition.renaming.cloned().unwrap_or_default();
                ThreadChanges::new(transition.thread.map(|_| source_state), state, renaming)
            });
            builder.fingerprinter.marked_threads =
                mark_threads(&thread_changes, |changes, thread| changes.renaming.rename(thread));
            transitions.push(ReducedTransition {
                point: transition.thread.and_then(|thread| source_state.threads[thread].point()),
                thread: transition.thread.filter(|_| is_exact || thread_changes.is_some()),
                target: StepTarget::State(
                    builder.fingerprinter.compute_fingerprint(state),
                    transition.label.alternatives,
                ),
                thread_changes,
            });
        });
    if cancellation.is_cancelled() {
        return None;
    }
    result.expect("the graph was built from the program's own transitions");

    let mut boundaries = Vec::new();
    let mut iteration_starts = FxHashMap::default();
    let mut append =
        |transitions: &[ReducedTransition], boundaries: &mut Vec<Boundary>, threads: &mut ConcreteThreads| {
            transitions.iter().try_for_each(|transition| {
                builder.fingerprinter.marked_threads =
                    mark_threads(&transition.thread_changes, |_, thread| threads.get(thread));
                builder.extend_to_target(
                    transition.point,
                    transition.thread.map(|thread| threads.get(thread)),
                    transition.target,
                )?;
                if let Some(changes) = &transition.thread_changes {
                    threads.follow(changes, &builder.state);
                }
                boundaries.push(Boundary {
                    step_count: builder.execution.steps.len(),
                    state_hash: hash_state(&builder.state, values),
                });
                Some(())
            })
        };
    let mut threads = ConcreteThreads::default();
    let (stem, cycle) = transitions.split_at(evidence.loop_start.map_or(transitions.len(), |start| start + 1));
    append(stem, &mut boundaries, &mut threads)?;
    let mut first = loop {
        // The loop is fair only once each thread has been through all its roles, although a state may repeat earlier.
        let iteration_start = (boundaries[boundaries.len() - 1].state_hash, threads.clone());
        let first = *iteration_starts.entry(iteration_start).or_insert(boundaries.len() - 1);
        if cycle.is_empty() || first < boundaries.len() - 1 {
            break first;
        }
        if boundaries.len() >= transitions.len() + MAX_UNROLLED_STEPS {
            return None;
        }
        append(cycle, &mut boundaries, &mut threads)?;
    };

    // Rotates the loop backwards while the stem and the loop end in the same transition.
    let mut execution = builder.execution;
    let min_loop_start =
        evidence.subformula_values.last().and_then(|subformula_value| subformula_value.step_index).unwrap_or(0);
    let get_segment = |to: usize| {
        (boundaries[to - 1].state_hash, &execution.steps[boundaries[to - 1].step_count..boundaries[to].step_count])
    };
    let mut last = boundaries.len() - 1;
    while first > min_loop_start && first < last && get_segment(first) == get_segment(last) {
        first -= 1;
        last -= 1;
    }
    execution.steps.truncate(boundaries[last].step_count);
    evidence.blocked_threads = evidence.blocked_threads.iter().map(|&thread| threads.get(thread)).sorted().collect();
    evidence.loop_start = evidence.loop_start.map(|_| boundaries[first].step_count);
    evidence.subformula_values.iter_mut().for_each(|subformula_value| {
        subformula_value.step_index = subformula_value.step_index.map(|step_index| boundaries[step_index].step_count)
    });
    Some((Execution { evidence, ..execution }, builder.state))
}
