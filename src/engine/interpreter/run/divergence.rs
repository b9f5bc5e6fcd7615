//! Detects an atomic or invisible run that can never end.

use super::RunExplorer;
use crate::engine::interpreter::execute::TransitionContext;
use crate::engine::interpreter::state_set::StateSet;
use crate::engine::{LimitExceeded, MAX_STATE_WORDS};
use crate::frontend::source::Span;
use crate::ir::{PointId, Sort};
use crate::state::unpacked::{State, Thread};
use crate::support::arithmetic::Word;

pub(super) struct BranchPointNode {
    pub span: Span,
    /// Whether the run can end without reaching another branch point. `find_divergence` propagates it along the edges.
    pub can_end: bool,
}

/// The branch points of one run, as a graph.
#[derive(Default)]
pub(super) struct BranchPointGraph {
    /// The state of each node after the first.
    pub states: StateSet,
    pub nodes: Vec<BranchPointNode>,
    /// Pairs of a source node and a target node.
    pub edges: Vec<(u32, u32)>,
}

impl BranchPointGraph {
    /// The span of a branch point from which the run can never end, if any.
    pub(super) fn find_divergence(&mut self) -> Option<Span> {
        self.edges.sort_unstable_by_key(|&(_, target)| target);
        let mut pending: Vec<_> =
            (0..self.nodes.len() as u32).filter(|&node| self.nodes[node as usize].can_end).collect();
        while let Some(node) = pending.pop() {
            let incoming = &self.edges[self.edges.partition_point(|&(_, target)| target < node)..];
            for &(source, _) in incoming.iter().take_while(|&&(_, target)| target == node) {
                if !std::mem::replace(&mut self.nodes[source as usize].can_end, true) {
                    pending.push(source);
                }
            }
        }
        self.nodes.iter().rfind(|node| !node.can_end).map(|node| node.span)
    }
}

/// Brent's cycle detection, for a segment without choices.
#[derive(Default)]
pub(super) struct CycleDetector {
    step_count: u64,
    saved: Option<SavedState>,
}

/// The state with which a [`CycleDetector`] compares later states.
struct SavedState {
    point: PointId,
    state: State,
    state_vector: Vec<Word>,
}

impl RunExplorer<'_, '_, '_> {
    /// Collects garbage, and returns a state vector of everything that determines the rest of the run.
    pub(super) fn build_run_state_vector(
        &mut self,
        context: &mut TransitionContext,
        point: PointId,
    ) -> Result<Vec<Word>, LimitExceeded> {
        let interpreter = &mut *self.interpreter;
        interpreter.working_state.collect_garbage(interpreter.values, &mut interpreter.heap_canonicalizer);
        context.estimated_words = interpreter.working_state.size_in_words();
        let mut state_vector = interpreter.working_state.to_state_vector(interpreter.program);
        state_vector.extend([
            context.progress as Word,
            context.has_written.into(),
            context.merged_iteration_cost.into(),
            context.is_multi_step.into(),
        ]);
        state_vector.push(context.has_committed_accesses.into());
        state_vector.push(interpreter.label.alternatives as Word);
        state_vector.extend(
            context.referenced_threads.iter().flat_map(|referenced_threads| referenced_threads.iter().chain(&[-1])),
        );
        interpreter
            .consume_fuel(state_vector.len() as u64 / 16)
            .map_err(|limit| LimitExceeded { limit, span: interpreter.program.points[point].span })?;
        Ok(state_vector)
    }

    pub(super) fn detect_cycle(
        &mut self,
        cycle_detector: &mut CycleDetector,
        point: PointId,
        context: &mut TransitionContext,
    ) -> Result<bool, LimitExceeded> {
        cycle_detector.step_count += 1;
        let should_save = cycle_detector.step_count >= 64 && cycle_detector.step_count.is_power_of_two();
        let may_repeat = cycle_detector
            .saved
            .as_ref()
            .is_some_and(|saved| saved.point == point && self.has_same_scalars(&saved.state));
        if !should_save && !may_repeat && context.estimated_words < MAX_STATE_WORDS / 2 {
            return Ok(false);
        }
        let state_vector = self.build_run_state_vector(context, point)?;
        let span = self.interpreter.program.points[point].span;
        self.interpreter.consume_fuel(state_vector.len() as u64).map_err(|limit| LimitExceeded { limit, span })?;
        let is_repeated = cycle_detector.saved.as_ref().is_some_and(|saved| saved.state_vector == state_vector);
        if should_save {
            cycle_detector.saved =
                Some(SavedState { point, state: self.interpreter.working_state.clone(), state_vector });
        }
        Ok(is_repeated)
    }

    /// A cheap necessary condition for equality with `saved`, which most states of a long run fail.
    fn has_same_scalars(&self, saved: &State) -> bool {
        let program = self.interpreter.program;
        let working_state = &self.interpreter.working_state;
        let (current, previous) = (self.actor.get_thread(working_state), self.actor.get_thread(saved));
        let frame = current.frames.len() - 1;
        let mut locals = Thread::live_registers(&current.frames[frame..], program)
            .filter(|(_, live_register)| live_register.sort == Sort::Scalar);
        let mut globals = program.globals.iter().zip(working_state.globals.iter().zip(&saved.globals));
        current.frames.len() == previous.frames.len()
            && locals.all(|(index, _)| previous.registers.get(index) == Some(&current.registers[index]))
            && globals.all(|(&sort, (current, previous))| sort != Sort::Scalar || current == previous)
    }
}
