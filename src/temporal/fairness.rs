//! Checks cycles against the fairness constraints of threads and alternatives.
//!
//! Constraints are tracked by thread number. This is exact because a thread terminates only by its own step: on a cycle
//! where a number is reused, that number takes a step, and none of its threads has an unmet constraint.

use crate::engine::edge::EdgeLabel;
use crate::frontend::sema::model::Fairness;
use crate::ir::analysis::fairness::FairnessRules;
use crate::support::bits;

/// The constraints of one thread: bit 0 for any step of the thread, then one bit for each fair alternative.
type ConstraintMask = u64;

impl FairnessRules {
    pub fn get_thread_fairness(self, label: EdgeLabel) -> Fairness {
        self.thread_override.unwrap_or(label.fairness())
    }

    /// The constraints of strength `kind` that an enabled edge with `label` imposes.
    #[inline]
    fn get_required_mask(self, label: EdgeLabel, kind: Fairness) -> ConstraintMask {
        let alternatives = if kind == Fairness::Weak { self.weak_alternatives } else { self.strong_alternatives };
        ConstraintMask::from(self.get_thread_fairness(label) == kind && !self.is_propagation(label))
            | (label.alternatives() & alternatives) << 1
    }

    #[inline]
    pub fn is_propagation(self, label: EdgeLabel) -> bool {
        label.alternatives() & self.propagation != 0
    }

    /// The constraints that taking an edge with `label` satisfies.
    #[inline]
    fn get_satisfied_mask(self, label: EdgeLabel) -> ConstraintMask {
        if label.ends_thread() {
            ConstraintMask::MAX
        } else {
            ConstraintMask::from(!self.is_propagation(label)) | label.alternatives() << 1
        }
    }
}

/// A fairness constraint that a cycle does not meet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct UnmetConstraint {
    pub thread: usize,
    mask: ConstraintMask,
    pub kind: Fairness,
}

impl UnmetConstraint {
    pub fn with_thread(self, thread: usize) -> Self {
        Self { thread, ..self }
    }

    pub fn is_satisfied_by(self, rules: FairnessRules, label: EdgeLabel) -> bool {
        label.thread() == Some(self.thread) && rules.get_satisfied_mask(label) & self.mask != 0
    }

    pub fn is_required_by(self, rules: FairnessRules, label: EdgeLabel) -> bool {
        label.thread() == Some(self.thread) && rules.get_required_mask(label, self.kind) & self.mask != 0
    }
}

#[derive(Clone, Copy, Default)]
struct ThreadFairnessState {
    satisfied: ConstraintMask,
    /// The strong constraints that are enabled in some state.
    strong: ConstraintMask,
    /// The weak constraints that are enabled in every state.
    weak: ConstraintMask,
    weak_in_current_state: ConstraintMask,
}

/// Accumulates the enabled and satisfied constraints over the states and edges of a cycle or an SCC.
pub struct FairnessTracker {
    rules: FairnessRules,
    /// Indexed by thread number.
    threads: Vec<ThreadFairnessState>,
    has_states: bool,
}

impl FairnessTracker {
    pub fn new(rules: FairnessRules) -> Self {
        Self { rules, threads: Vec::new(), has_states: false }
    }

    pub fn clear(&mut self) {
        self.threads.clear();
        self.has_states = false;
    }

    #[inline]
    fn get_thread_state_mut(&mut self, label: EdgeLabel) -> Option<&mut ThreadFairnessState> {
        let thread = label.thread()?;
        if thread >= self.threads.len() {
            self.threads.resize(thread + 1, ThreadFairnessState::default());
        }
        Some(&mut self.threads[thread])
    }

    /// Records a state, given the labels of all its enabled edges.
    #[inline]
    pub fn record_state(&mut self, enabled: impl Iterator<Item = EdgeLabel>) {
        let rules = self.rules;
        for label in enabled.filter(|_| rules.has_any) {
            if let Some(thread_state) = self.get_thread_state_mut(label) {
                thread_state.weak_in_current_state |= rules.get_required_mask(label, Fairness::Weak);
                thread_state.strong |= rules.get_required_mask(label, Fairness::Strong);
            }
        }
        let is_first = !std::mem::replace(&mut self.has_states, true);
        for thread_state in &mut self.threads {
            thread_state.weak = std::mem::take(&mut thread_state.weak_in_current_state)
                & if is_first { ConstraintMask::MAX } else { thread_state.weak };
        }
    }

    #[inline]
    pub fn record_edge(&mut self, label: EdgeLabel) {
        let satisfied = self.rules.get_satisfied_mask(label);
        if let Some(thread_state) = self.get_thread_state_mut(label) {
            thread_state.satisfied |= satisfied;
        }
    }

    /// Adds what has been recorded for `source` to `target`, as if they were one thread at different times.
    pub fn merge_thread(&mut self, target: usize, source: usize) {
        self.threads.resize(self.threads.len().max(target.max(source) + 1), ThreadFairnessState::default());
        let source = self.threads[source];
        let target = &mut self.threads[target];
        target.satisfied |= source.satisfied;
        target.strong |= source.strong;
        target.weak &= source.weak;
    }

    /// Whether the recorded set is fair and remains so if more states and edges are recorded.
    #[inline]
    pub fn is_definitely_fair(&self) -> bool {
        !self.rules.has_strong
            && self.threads.iter().all(|thread_state| thread_state.weak & !thread_state.satisfied == 0)
    }

    pub fn get_unmet_constraints(&self) -> impl Iterator<Item = UnmetConstraint> {
        self.threads.iter().enumerate().flat_map(|(thread, thread_state)| {
            [(thread_state.weak, Fairness::Weak), (thread_state.strong, Fairness::Strong)].into_iter().flat_map(
                move |(required, kind)| {
                    bits::iter_ones(required & !thread_state.satisfied).map(move |bit| UnmetConstraint {
                        thread,
                        mask: 1 << bit,
                        kind,
                    })
                },
            )
        })
    }

    /// Whether `label` imposes a strong fairness constraint that no recorded edge satisfies.
    #[inline]
    pub fn has_unmet_strong_constraint(&self, label: EdgeLabel) -> bool {
        let thread_state = label.thread().and_then(|thread| self.threads.get(thread));
        thread_state.is_some_and(|thread_state| {
            self.rules.get_required_mask(label, Fairness::Strong) & !thread_state.satisfied != 0
        })
    }
}
