//! Selects the threads of a state to expand, under partial-order and symmetry reduction.
//!
//! A set of threads is *persistent* if no step that the other threads can reach by themselves conflicts with
//! the next steps of the set. It then suffices to expand only that set.

use std::ops::ControlFlow;

use petgraph::unionfind::UnionFind;
use smallvec::SmallVec;

use super::LimitExceeded;
use super::interpreter::{Interpreter, Transition, TransitionOutcome, TransitionSink};
use crate::ir::violation::Violation;
use crate::ir::{Footprint, IndependenceInfo};
use crate::state::symmetry::{ColoredGraph, SymmetryReducer, ThreadMask, ThreadRenaming};
use crate::state::unpacked::State;
use crate::state::values::ValueInterner;
use crate::state::view::StateView;
use crate::support::bits;

/// Whether a set of threads has an enabled step, and a successor, in a state.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Enabledness {
    Disabled,
    /// A step is enabled, but fails or is dropped.
    DeadEnd,
    HasSuccessor,
}

#[derive(Default)]
pub struct PersistentSetSelector {
    pub symmetry_reducer: SymmetryReducer,
    /// For compiled code: the renaming of each successor of the last state, if the program tracks threads.
    pub thread_renamings: Vec<ThreadRenaming>,
    graph: ColoredGraph,
}

impl PersistentSetSelector {
    /// The threads outside the persistent set that is selected, if any. `query_enabledness` returns the enabledness of
    /// the threads outside a given mask. `None` if it fails.
    #[inline]
    pub fn select_skipped_threads(
        &mut self,
        values: &ValueInterner,
        view: &impl StateView,
        mut query_enabledness: impl FnMut(ThreadMask) -> Option<Enabledness>,
    ) -> Option<ThreadMask> {
        let independence = values.program.reduction_info.independence.as_ref();
        if let Some(independence) = independence.filter(|independence| get_seed_threads(independence, view) != 0) {
            let (sets, sticky_threads) = find_persistent_sets(values, independence, view, &mut self.graph);
            for set in sets {
                if (set & sticky_threads == 0 || query_enabledness(!(set & sticky_threads))? == Enabledness::Disabled)
                    && query_enabledness(!set)? == Enabledness::HasSuccessor
                {
                    return Some(!set);
                }
            }
        }
        Some(0)
    }

    /// The threads that are in some persistent set, if the selected set skips a thread that has a successor.
    pub fn find_seed_threads(&mut self, interpreter: &mut Interpreter, state: &State) -> ThreadMask {
        let values = interpreter.values;
        let skipped = self.select_skipped_unpacked(interpreter, state).unwrap_or(0);
        let is_reduced = get_enabledness(interpreter, state, !skipped) == Ok(Enabledness::HasSuccessor);
        let independence = values.program.reduction_info.independence.as_ref().filter(|_| is_reduced);
        let sets = independence.map(|independence| {
            let (sets, _) = find_persistent_sets(values, independence, &state.as_view(values.program), &mut self.graph);
            sets
        });
        sets.into_iter().flatten().fold(0, |union, set| union | set)
    }

    fn select_skipped_unpacked(
        &mut self,
        interpreter: &mut Interpreter,
        state: &State,
    ) -> Result<ThreadMask, LimitExceeded> {
        let values = interpreter.values;
        let mut limit_exceeded = None;
        let skipped = self.select_skipped_threads(values, &state.as_view(values.program), |skipped| {
            get_enabledness(interpreter, state, skipped).map_err(|error| limit_exceeded = Some(error)).ok()
        });
        match skipped.ok_or_else(|| limit_exceeded.expect("only an exceeded limit fails a query"))? {
            0 if values.program.reduction_info.symmetry.is_some() => {
                Ok(self.symmetry_reducer.find_redundant_threads(values, state))
            }
            skipped => Ok(skipped),
        }
    }

    /// The interpreter's transitions under the program's reductions. Returns the deadlock, if the state is one.
    pub fn expand(
        &mut self,
        interpreter: &mut Interpreter,
        state: &State,
        sink: &mut TransitionSink,
    ) -> Result<Option<Violation>, LimitExceeded> {
        let values = interpreter.values;
        let program = values.program;
        let skipped = self.select_skipped_unpacked(interpreter, state)?;
        if program.reduction_info.symmetry.is_none() {
            return interpreter.expand_except(state, skipped, sink);
        }
        let parent_vector = state.to_state_vector(program);
        interpreter.expand_except(state, skipped, &mut |transition| match transition.outcome {
            // As in compiled code, a self-loop is not canonicalized again.
            TransitionOutcome::Successor { state, .. } if state.to_state_vector(program) == parent_vector => {
                sink(transition)
            }
            _ => self.emit_representative(values, transition, sink),
        })
    }

    pub fn expand_initial_states(
        &mut self,
        interpreter: &mut Interpreter,
        initialized_state: &State,
        sink: &mut TransitionSink,
    ) -> Result<(), LimitExceeded> {
        let values = interpreter.values;
        interpreter.expand_initial_states(initialized_state, &mut |transition| {
            self.emit_representative(values, transition, sink)
        })
    }

    /// Passes the representative of each of `states` to `sink`, as if they were initial states.
    pub fn emit_states(&mut self, values: &ValueInterner, states: &[State], sink: &mut TransitionSink) {
        let label = &Default::default();
        _ = states.iter().try_for_each(|state| {
            let outcome = TransitionOutcome::Successor { state, torn: None };
            self.emit_representative(
                values,
                Transition { thread: None, label, outcome, log: None, renaming: None },
                sink,
            )
        });
    }

    fn emit_representative(
        &mut self,
        values: &ValueInterner,
        transition: Transition,
        sink: &mut TransitionSink,
    ) -> ControlFlow<()> {
        match transition.outcome {
            TransitionOutcome::Successor { state, torn } if values.program.reduction_info.symmetry.is_some() => {
                let (state, renaming) = self.symmetry_reducer.find_representative(values, state);
                let outcome = TransitionOutcome::Successor { state, torn };
                sink(Transition { outcome, renaming: Some(renaming), ..transition })
            }
            _ => sink(transition),
        }
    }
}

fn get_enabledness(
    interpreter: &mut Interpreter,
    state: &State,
    skipped: ThreadMask,
) -> Result<Enabledness, LimitExceeded> {
    let mut enabledness = Enabledness::Disabled;
    interpreter.expand_except(state, skipped, &mut |transition| {
        let has_successor = matches!(transition.outcome, TransitionOutcome::Successor { .. });
        enabledness = if has_successor { Enabledness::HasSuccessor } else { Enabledness::DeadEnd };
        if has_successor { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    Ok(enabledness)
}

/// The threads whose control points are seed candidates for a persistent set.
#[inline]
fn get_seed_threads(independence: &IndependenceInfo, view: &impl StateView) -> ThreadMask {
    let is_seed_candidate =
        |thread| view.call_stack(thread).last().is_some_and(|&point| independence.points[point].is_seed_candidate);
    (0..view.thread_count().min(64))
        .fold(0, |seed_threads, thread| seed_threads | u64::from(is_seed_candidate(thread)) << thread)
}

/// The accesses of a thread's next transition, and of all its remaining transitions.
struct ThreadFootprints {
    next: Footprint,
    future: Footprint,
}

/// Returns the persistent sets that exclude some running thread, smallest first, and the mask of sticky threads.
#[inline(never)]
fn find_persistent_sets(
    values: &ValueInterner,
    independence: &IndependenceInfo,
    view: &impl StateView,
    graph: &mut ColoredGraph,
) -> (SmallVec<[ThreadMask; 8]>, ThreadMask) {
    let mut footprints = SmallVec::<[ThreadFootprints; 16]>::new();
    let mut running_threads = 0u64;
    let mut sticky_threads = 0;
    for thread in 0..view.thread_count() {
        let call_stack = view.call_stack(thread);
        let mut next = Footprint::default();
        let mut future = Footprint::default();
        if let Some((&innermost_point, callers)) = call_stack.split_last() {
            if thread >= 64 {
                return Default::default();
            }
            // A point's access summary assumes that the thread is not inside a caller's `atomic`.
            let is_inside_atomic = callers.iter().any(|&point| values.program.points[point].is_atomic);
            next = if is_inside_atomic { Footprint::ALL } else { independence.points[innermost_point].next_footprint };
            call_stack.iter().for_each(|&point| future |= independence.points[point].future_footprint);
            running_threads |= 1 << thread;
            sticky_threads |= u64::from(is_inside_atomic || independence.points[innermost_point].is_sticky) << thread;
        }
        footprints.push(ThreadFootprints { next, future });
    }
    let mut components = None;
    let mut dependencies = SmallVec::<[ThreadMask; 16]>::from_elem(0, footprints.len());
    for (thread, other_thread) in bits::iter_ones(running_threads)
        .flat_map(|thread| bits::iter_ones(running_threads).map(move |other_thread| (thread, other_thread)))
    {
        let conflicts = footprints[thread].next.get_conflict_mask(footprints[other_thread].future);
        let mut are_linked = || {
            let (components, first_thread_vertex) =
                components.get_or_insert_with(|| find_linked_threads(values, independence, view, graph));
            components.equiv(*first_thread_vertex + thread, *first_thread_vertex + other_thread)
        };
        dependencies[thread] |=
            u64::from(thread == other_thread || conflicts as u64 != 0 || conflicts != 0 && are_linked())
                << other_thread;
    }
    let compute_closure = |seed: usize| {
        let add_dependencies = |&set: &ThreadMask| {
            Some(bits::iter_ones(set).fold(set, |set, thread| set | dependencies[thread]))
                .filter(|&extended_set| extended_set != set)
        };
        std::iter::successors(Some(dependencies[seed]), add_dependencies).last().unwrap_or(running_threads)
    };
    let mut sets: SmallVec<[_; 8]> = bits::iter_ones(get_seed_threads(independence, view))
        .map(compute_closure)
        .filter(|&set| set != running_threads)
        .collect();
    sets.sort_unstable_by_key(|&set| (set.count_ones(), set));
    sets.dedup();
    (sets, sticky_threads)
}

/// Unions the threads that reach the same unpublished objects, and returns the first thread's vertex.
/// Only through such an object can one thread obtain a reference to another thread's objects.
fn find_linked_threads(
    values: &ValueInterner,
    independence: &IndependenceInfo,
    view: &impl StateView,
    graph: &mut ColoredGraph,
) -> (UnionFind<usize>, usize) {
    graph.build(values, view);
    let mut is_link = vec![false; graph.first_thread_vertex];
    for (region, &first_vertex) in graph.first_object_vertices.iter_enumerated() {
        is_link[first_vertex..][..view.object_count(region)].fill(independence.is_unpublished[region]);
    }
    let mut components = UnionFind::new(graph.colors.len());
    // An array of indices reaches its elements through the index vertices.
    let is_index = |vertex: u32| (1..=graph.index_count).contains(&(vertex as usize));
    for &(source, target, _) in graph.edges.iter().filter(|&&(source, target, _)| {
        is_link.get(target as usize) == Some(&true) || is_index(target) && (source as usize) < graph.first_thread_vertex
    }) {
        components.union(source as usize, target as usize);
    }
    (components, graph.first_thread_vertex)
}
