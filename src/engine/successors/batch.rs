//! The result of expanding a slice of states.

use itertools::Itertools;

use super::{CoverageDelta, Outputs};
use crate::engine::LimitExceeded;
use crate::engine::edge::EdgeLabel;
use crate::engine::word_buffer::WordBuffer;
use crate::frontend::sema::model::{AlternativeId, AtomId, BodyId};
use crate::ir::violation::Violation;
use crate::ir::{PointId, Program};
use crate::state::symmetry::ThreadRenaming;

/// Why an expansion stopped early.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum BatchEnd {
    /// Call [`super::SuccessorGenerator::adapt`], then continue with the first unexpanded parent.
    Adapt,
    /// The batch reached its size limit. Continue with the first unexpanded parent.
    Full,
    Limit(LimitExceeded),
    Memory,
}

/// A fact about a parent, produced on request (see [`Outputs`]).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Annotation {
    AtomHolds(AtomId),
    /// A transition that a false `assume` drops.
    Dropped(EdgeLabel),
    /// A transition that ends in a violation, with its index in [`SuccessorBatch::violations`] if it was reported.
    Failed(EdgeLabel, Option<u32>),
    /// A running thread that has no enabled step.
    Blocked {
        thread: u32,
        is_daemon: bool,
    },
    /// A thread has no enabled step inside an operation of the `lockfree` property with this `runs_inside`.
    BlockedInside(AlternativeId),
    /// Only daemons are running.
    Terminated,
}

/// The optional outputs of a batch, and its coverage.
#[derive(Default)]
pub(super) struct Metadata {
    pub labels: Vec<EdgeLabel>,
    pub renamings: Vec<ThreadRenaming>,
    /// Each with its parent's index, in ascending order.
    pub annotations: Vec<(u32, Annotation)>,
    pub coverage: CoverageDelta,
}

impl Metadata {
    /// Annotates the blocked threads of `parent`, and removes its labels and aborted transitions unless `outputs`
    /// requests them. Its labels start at `first_label`. `call_stacks` yields the control points of each thread.
    #[inline]
    pub fn finish_parent(
        &mut self,
        program: &Program,
        outputs: Outputs,
        parent: u32,
        first_label: usize,
        call_stacks: impl Iterator<Item = impl Iterator<Item = PointId> + Clone> + Clone,
    ) {
        if outputs.progress {
            self.annotate_progress(program, parent, first_label, call_stacks.clone());
        }
        if outputs.blocked_threads {
            let bodies = call_stacks.map(|mut points| points.next().map(|point| program.points[point].body));
            for (thread, body) in bodies.enumerate() {
                if let Some(body) = body
                    && !self.has_transition(parent, first_label, thread)
                {
                    self.annotate_blocked(program, parent, thread, body);
                }
            }
        }
        if !outputs.labels {
            self.labels.truncate(first_label);
            self.renamings.truncate(first_label);
            let start = self.annotations.partition_point(|(index, _)| *index < parent);
            let is_transition = |(_, annotation): &mut (u32, Annotation)| annotation.get_label().is_some();
            self.annotations.extract_if(start.., is_transition).for_each(drop);
        }
    }

    fn annotate_progress(
        &mut self,
        program: &Program,
        parent: u32,
        first_label: usize,
        call_stacks: impl Iterator<Item = impl Iterator<Item = PointId> + Clone> + Clone,
    ) {
        if !program.has_non_daemon_thread(call_stacks.clone()) {
            self.annotations.push((parent, Annotation::Terminated));
        }
        for check in &program.model.lock_freedom_checks {
            for thread in call_stacks.clone().positions(|points| program.is_inside_any(points, &check.functions)) {
                if !self.has_transition(parent, first_label, thread) {
                    self.annotations.push((parent, Annotation::BlockedInside(check.runs_inside)));
                }
                for label in self.labels[first_label..].iter_mut().filter(|label| label.thread() == Some(thread)) {
                    *label = label.with_alternative(check.runs_inside);
                }
            }
        }
    }

    pub fn annotate_blocked(&mut self, program: &Program, parent: u32, thread: usize, body: BodyId) {
        let annotation = Annotation::Blocked { thread: thread as u32, is_daemon: program.is_daemon(body) };
        self.annotations.push((parent, annotation));
    }

    /// `atoms` has the value of each atom in `parent`.
    #[inline]
    pub fn annotate_atoms(&mut self, parent: u32, atoms: &[bool]) {
        for (atom, _) in atoms.iter().enumerate().filter(|(_, holds)| **holds) {
            self.annotations.push((parent, Annotation::AtomHolds(atom.into())));
        }
    }

    #[inline]
    fn has_transition(&self, parent: u32, first_label: usize, thread: usize) -> bool {
        let annotations = self.annotations.iter().rev().take_while(|(index, _)| *index == parent);
        let labels_without_successor = annotations.filter_map(|(_, annotation)| annotation.get_label());
        let mut labels = self.labels[first_label..].iter().copied().chain(labels_without_successor);
        labels.any(|label| label.thread() == Some(thread))
    }
}

impl Annotation {
    fn get_label(self) -> Option<EdgeLabel> {
        match self {
            Self::Dropped(label) | Self::Failed(label, _) => Some(label),
            Self::AtomHolds(_) | Self::Blocked { .. } | Self::BlockedInside(_) | Self::Terminated => None,
        }
    }
}

#[derive(Default)]
pub struct SuccessorBatch {
    pub(super) keys: WordBuffer,
    /// For each expanded parent, the end offset of its successors in `keys`.
    pub ends: Vec<u32>,
    /// Each violation with its parent's index. A parent has at most one of each kind and anchor.
    pub violations: Vec<(usize, Violation)>,
    pub end_reason: Option<BatchEnd>,
    /// Requests each packed successor's words instead of its key. `ends` then counts words.
    pub is_uncompressed: bool,
    pub(super) metadata: Metadata,
}

impl SuccessorBatch {
    pub fn keys(&self) -> &[u64] {
        self.keys.as_slice()
    }

    /// One for each key if [`Outputs::labels`] is set, and otherwise empty.
    pub fn labels(&self) -> &[EdgeLabel] {
        &self.metadata.labels
    }

    /// One for each label if the program's symmetry tracks threads, and otherwise empty.
    pub fn renamings(&self) -> &[ThreadRenaming] {
        &self.metadata.renamings
    }

    /// Each with its parent's index, in ascending order.
    pub fn annotations(&self) -> &[(u32, Annotation)] {
        &self.metadata.annotations
    }

    fn get_annotations(&self, parent: usize) -> impl Iterator<Item = Annotation> {
        let start = self.annotations().partition_point(|(index, _)| (*index as usize) < parent);
        let annotations = self.annotations()[start..].iter().take_while(move |(index, _)| *index as usize == parent);
        annotations.map(|(_, annotation)| *annotation)
    }

    /// Requires [`Outputs::blocked_threads`].
    pub fn count_blocked_threads(&self, parent: usize) -> usize {
        self.get_annotations(parent).filter(|annotation| matches!(annotation, Annotation::Blocked { .. })).count()
    }

    /// The threads whose transitions from `parent` end in a violation like `expected`. Requires [`Outputs::labels`].
    pub fn find_failing_threads(&self, parent: usize, expected: &Violation) -> impl Iterator<Item = usize> {
        self.get_annotations(parent).filter_map(|annotation| match annotation {
            Annotation::Failed(label, Some(index))
                if let (_, violation) = &self.violations[index as usize]
                    && violation.has_same_kind_and_anchor(expected) =>
            {
                label.thread()
            }
            _ => None,
        })
    }

    pub fn clear(&mut self) {
        self.keys.length = 0;
        self.ends.clear();
        self.violations.clear();
        self.end_reason = None;
        self.metadata.labels.clear();
        self.metadata.renamings.clear();
        self.metadata.annotations.clear();
        self.metadata.coverage.truncate(0);
    }

    #[inline]
    pub(super) fn end_parent(&mut self) {
        self.ends.push(self.keys.length as u32);
    }

    /// Sets `end_reason`, and discards all but the violations of the unfinished parents.
    pub(super) fn set_end_reason(&mut self, end_reason: BatchEnd) {
        self.keys.length = self.ends.last().map_or(0, |&end| end as usize);
        self.metadata.labels.truncate(self.keys.length);
        self.metadata.renamings.truncate(self.keys.length);
        self.metadata.annotations.retain(|(parent, _)| (*parent as usize) < self.ends.len());
        self.end_reason = Some(end_reason);
    }

    /// Returns the index of `violation` in `violations`. Deduplicates only within a parent: a depth or preemption limit
    /// may exclude one parent's violation and not another's.
    pub(super) fn add_violation(&mut self, violation: &Violation) -> u32 {
        let parent = self.ends.len();
        let index = self
            .violations
            .iter()
            .enumerate()
            .rev()
            .take_while(|(_, (recorded_parent, _))| *recorded_parent == parent)
            .find_map(|(index, (_, recorded))| recorded.has_same_kind_and_anchor(violation).then_some(index))
            .unwrap_or_else(|| {
                self.violations.push((parent, violation.clone()));
                self.violations.len() - 1
            });
        index as u32
    }
}
