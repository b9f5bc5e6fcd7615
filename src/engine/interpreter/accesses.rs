//! Collects the memory accesses of a state's transitions, excluding those of blocked steps and dropped runs.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::Interpreter;
use super::execute::{Actor, TransitionContext};
use crate::engine::LimitExceeded;
use crate::engine::races::{MemoryAccess, Race, RaceDetector};
use crate::ir::violation::Violation;
use crate::ir::{AccessId, AccessTarget, Program, Progress};
use crate::state::unpacked::{State, Thread};
use crate::support::arithmetic::Word;

type AccessSet = IndexSet<MemoryAccess, FxBuildHasher>;

struct Segment {
    start_branch_point: usize,
    end_branch_point: usize,
    accesses: Vec<MemoryAccess>,
}

/// A run is a graph of branch points. The accesses on a segment between two branch points are committed if a
/// transition can complete after that segment.
#[derive(Default)]
pub struct AccessLog {
    /// The accesses committed since the expansion began.
    committed: AccessSet,
    /// The accesses of the current segment, which began at `start_branch_point`.
    current_segment: AccessSet,
    start_branch_point: usize,
    /// The segments that ended at a branch point.
    segments: Vec<Segment>,
    /// The branch points from which a transition is known to complete.
    completing_branch_points: FxHashSet<usize>,
    detector: RaceDetector,
}

impl AccessLog {
    pub fn clear(&mut self) {
        self.committed.clear();
        self.segments.clear();
        self.completing_branch_points.clear();
        self.begin_segment(0);
    }

    pub fn begin_segment(&mut self, start_branch_point: usize) {
        self.current_segment.clear();
        self.start_branch_point = start_branch_point;
    }

    pub fn segment_length(&self) -> usize {
        self.current_segment.len()
    }

    /// Discards all but the first `length` accesses of the current segment.
    pub fn truncate_segment(&mut self, length: usize) {
        self.current_segment.truncate(length);
    }

    /// Commits the current segment, at whose end a transition completes.
    pub fn commit_segment(&mut self) {
        self.committed.extend(&self.current_segment);
        self.mark_completing(self.start_branch_point);
    }

    pub fn mark_completing(&mut self, branch_point: usize) {
        self.completing_branch_points.insert(branch_point);
    }

    pub fn end_segment_at_branch_point(&mut self, branch_point: usize) {
        let accesses = self.current_segment.drain(..).collect();
        self.segments.push(Segment {
            start_branch_point: self.start_branch_point,
            end_branch_point: branch_point,
            accesses,
        });
    }

    pub fn end_run(&mut self) {
        self.segments.sort_by_key(|segment| segment.end_branch_point);
        let mut pending = Vec::from_iter(self.completing_branch_points.iter().copied());
        while let Some(branch_point) = pending.pop() {
            let incoming =
                &self.segments[self.segments.partition_point(|segment| segment.end_branch_point < branch_point)..];
            for Segment { start_branch_point, accesses, .. } in
                incoming.iter().take_while(|segment| segment.end_branch_point == branch_point)
            {
                self.committed.extend(accesses);
                pending
                    .extend(self.completing_branch_points.insert(*start_branch_point).then_some(*start_branch_point));
            }
        }
        self.segments.clear();
        self.completing_branch_points.clear();
        self.begin_segment(0);
    }
}

pub(super) fn is_called_atomically(program: &Program, thread: &Thread) -> bool {
    let callers = thread.frames[..thread.frames.len() - 1].iter().map(|frame| &program.points[frame.point]);
    callers.take_while(|point| !program.bodies[point.body].is_pure).any(|point| point.is_atomic)
}

impl Interpreter<'_> {
    /// Applies `action` to the access log if race detection is enabled, and otherwise returns `T::default()`.
    #[inline]
    pub(super) fn with_access_log<T: Default>(&mut self, action: impl FnOnce(&mut AccessLog) -> T) -> T {
        self.accesses.as_deref_mut().map(action).unwrap_or_default()
    }

    pub(super) fn record_access(
        &mut self,
        id: AccessId,
        address: [Word; 2],
        thread: &Thread,
        source_state: &State,
        context: &TransitionContext,
    ) {
        let program = self.program;
        let [mut object, index] = address.map(|word| word as u32);
        let access_info = &program.instrumentation.accesses[id];
        if context.has_committed_accesses || !matches!(context.actor, Actor::Thread(_)) {
            return;
        }
        if let AccessTarget::Column(column) = access_info.target {
            // Map `object` to its number in `source_state`. Garbage collection in a run lowers object numbers but
            // preserves their order.
            let region = program.columns[column].region;
            let object_index = object as usize - 1;
            let serial = self.working_state.pool(region).serial_numbers[object_index];
            let source_serials = source_state
                .pool(region)
                .serial_numbers
                .get(object_index..)
                .filter(|_| serial < source_state.allocation_count);
            let Some(offset) =
                source_serials.and_then(|serials| serials.iter().position(|&candidate| candidate == serial))
            else {
                return;
            };
            object += offset as u32;
        }
        let is_atomic = (access_info.is_atomic || is_called_atomically(program, thread)).into();
        let access = MemoryAccess { object, index, access: id, tid: context.actor.tid() as u16, is_atomic };
        self.with_access_log(|log| log.current_segment.insert(access));
    }

    pub(super) fn commit_accesses(&mut self, thread: &Thread, context: &mut TransitionContext) {
        if context.progress == Progress::Visible && !is_called_atomically(self.program, thread) {
            context.has_committed_accesses = true;
            self.with_access_log(AccessLog::commit_segment);
        }
    }

    /// The races in the last expansion: one per writing action, in source order.
    pub fn find_logged_races(&mut self) -> Vec<Race> {
        let program = self.program;
        let mut races = BTreeMap::new();
        let get_rank = |Race { write, other }: Race| {
            let (write_info, other_info) = (write.access_info(program), other.access_info(program));
            let threads = [write, other].map(|access| (access.tid, access.is_atomic));
            (write_info.span, !other_info.is_write, other_info.span, threads, write.object, write.index)
        };
        self.with_access_log(|log| {
            let accesses = Vec::from_iter(log.committed.iter().copied());
            let keep_lowest_ranked = |race: Race| {
                let best_race = races.entry(race.write.access_info(program).anchor).or_insert(race);
                *best_race = std::cmp::min_by_key(*best_race, race, |&race| get_rank(race));
                ControlFlow::Continue(())
            };
            _ = log.detector.for_each_race(program, &accesses, |_| true, keep_lowest_ranked);
        });
        races.into_values().collect()
    }

    /// The races of `state`; empty unless race detection is enabled.
    pub fn find_races(&mut self, state: &State) -> Result<Vec<Race>, LimitExceeded> {
        self.expand(state, &mut |_| ControlFlow::Continue(()))?;
        Ok(self.find_logged_races())
    }

    /// The race of `state` with the same anchor as `violation`.
    pub fn find_matching_race(&mut self, state: &State, violation: &Violation) -> Result<Option<Race>, LimitExceeded> {
        Ok(self
            .find_races(state)?
            .into_iter()
            .find(|race| race.write.access_info(self.program).anchor == violation.anchor))
    }
}
