//! What a reduction must preserve for the model's properties, in addition to the reachability of violations.

use super::instances::InstanceCounts;
use crate::frontend::sema::formula::Subformula;
use crate::frontend::sema::model::{BodyId, Fairness, Property, PropertyKind};
use crate::ir::analysis::fairness::FairnessRules;
use crate::ir::{Exit, Op, Program, Register};
use crate::ir::{Reduction, ReductionNote, Reductions};

#[derive(Clone, Copy, Default)]
pub struct PreservationRequirements {
    /// Empty if fairness cannot affect a verdict.
    pub fairness: FairnessRules,
    /// Whether there is a `ctl` property, which can observe the branching structure.
    pub preserves_branching: bool,
    counts_steps: bool,
    local_deadlock: bool,
    /// Whether lock-freedom or termination is checked.
    pub checks_progress: bool,
    /// Whether a property uses `W[i]@l` or `W[i].x`.
    indexes_thread_copies: bool,
    /// The search continues after a failing step, which then ends a path as a false `assume` does.
    pub all_errors: bool,
}

impl PreservationRequirements {
    pub fn new(program: &Program, fairness: Option<Fairness>, local_deadlock: bool, all_errors: bool) -> Self {
        let get_properties = || program.model.properties.iter();
        let get_formulas = || get_properties().filter_map(|property| property.formula.as_ref());
        let has_property = |kind| get_properties().any(|property| property.kind == kind);
        let may_drop_steps = || {
            let mut targets = program.blocks.keys().flat_map(|block| program.get_successors(block));
            all_errors
                || has_property(PropertyKind::Constraint)
                || targets.any(|block| matches!(program.blocks[block].exit, Exit::Dropped))
        };
        // Unless steps are dropped, every finite path extends to a fair one.
        let needs_fairness = has_property(PropertyKind::Ltl)
            || get_formulas().any(|formula| formula.has_subformula(|part| matches!(part, Subformula::Globally(_))))
            || has_property(PropertyKind::Ctl) && may_drop_steps();
        Self {
            fairness: Some(FairnessRules::new(&program.model, fairness))
                .filter(|rules| needs_fairness && rules.has_any)
                .unwrap_or_default(),
            preserves_branching: has_property(PropertyKind::Ctl),
            counts_steps: get_formulas().any(|formula| {
                formula.has_subformula(|part| matches!(part, Subformula::Next(_) | Subformula::Accepts(_)))
            }),
            local_deadlock,
            checks_progress: has_property(PropertyKind::Lockfree),
            all_errors,
            indexes_thread_copies: (program.blocks.iter().flat_map(|block| &block.ops))
                .any(|op| matches!(op, Op::IsRemoteAt(..) | Op::LoadRemoteLocal(..))),
        }
    }

    /// Whether it matters which thread takes a step.
    pub fn needs_thread_identity(self) -> bool {
        self.follows_threads() || self.indexes_thread_copies
    }

    /// Whether a check follows each thread along the paths of the state graph.
    pub fn follows_threads(self) -> bool {
        self.observes_enabledness() || self.local_deadlock
    }

    /// Whether it matters in which states a thread is blocked for a while.
    pub fn observes_enabledness(self) -> bool {
        self.fairness.has_any || self.checks_progress
    }

    /// Returns the reason why persistent sets would be unsound, if there is one.
    pub fn get_persistent_set_restriction(self) -> Option<&'static str> {
        if self.fairness.has_any {
            Some("only merges local steps, since fairness requires expanding every thread")
        } else if self.preserves_branching {
            Some("only merges deterministic local steps, since `ctl` observes branching")
        } else if self.local_deadlock {
            Some("only merges local steps, since local deadlocks require expanding every thread")
        } else if self.checks_progress {
            Some("only merges local steps, since lock-freedom and termination require expanding every thread")
        } else {
            None
        }
    }

    /// Disables the unsound members of `reductions`, and adds to `notes` each that could have reduced this model.
    pub fn disable_unsound_reductions(
        self,
        program: &Program,
        instances: &InstanceCounts,
        reductions: &mut Reductions,
        notes: &mut Vec<ReductionNote>,
    ) {
        let follows_references = find_observed_locals(program)
            .any(|(body, local)| program.holds_references(program.bodies[body].locals[usize::from(local)].sort));
        // `refines` allows a transition that changes nothing it reads, so it is invariant under stuttering.
        let observes_local_steps =
            |property: &Property| matches!(property.kind, PropertyKind::Constraint | PropertyKind::Step);
        let partial_order_restriction = if program.memory_layout.is_some() {
            Some("disabled because it is not supported with weak memory")
        } else if self.counts_steps {
            Some("disabled because `next`, `AX`, `EX` and `never` claims count steps")
        } else if self.fairness.weak_alternatives | self.fairness.strong_alternatives != 0 {
            Some("disabled because it is not supported with fair alternatives")
        } else if program.model.properties.iter().any(observes_local_steps) {
            Some("disabled because `constraint` and `step` observe every transition")
        } else if follows_references {
            Some("disabled because a property reads a thread's local that holds references")
        } else {
            None
        };
        if let Some(reason) = partial_order_restriction.filter(|_| reductions.partial_order) {
            reductions.partial_order = false;
            if instances.count_threads(program) > 1 {
                notes.push(ReductionNote { reduction: Reduction::PartialOrder, message: reason.into(), span: None });
            }
        }
    }
}

/// The locals that properties read as `W[i].x`.
pub fn find_observed_locals(program: &Program) -> impl Iterator<Item = (BodyId, Register)> {
    let ops = program.blocks.iter().flat_map(|block| &block.ops);
    ops.filter_map(|op| if let Op::LoadRemoteLocal(_, copy, local, _) = *op { Some((copy.body, local)) } else { None })
}
