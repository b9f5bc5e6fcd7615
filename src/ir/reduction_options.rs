//! Which reductions a search may use, and which of them applied.

use crate::frontend::source::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Reduction {
    PartialOrder,
    Symmetry,
    DeadVariables,
}

/// The reductions that are enabled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reductions {
    pub partial_order: bool,
    pub symmetry: bool,
    pub dead_variables: bool,
    /// Disables this soundness condition, to check that the tests detect an unsound reduction.
    #[cfg(test)]
    pub fault_injection: Option<SoundnessCondition>,
}

/// A condition that a reduction needs to be sound.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SoundnessCondition {
    Proviso,
    Visibility,
    Escape,
    /// Steps that enable another thread are not merged.
    Fairness,
    /// Nondeterministic steps are not merged if there is a `ctl` property.
    Branching,
    /// Under `--all-errors`, steps that can fail are not merged.
    Failure,
    /// An object belongs to a copy only if no other element or field refers to it.
    Aliasing,
    /// A send commutes with a receive only on a channel that neither loses nor reorders.
    Reliability,
    /// Nor do they commute in the middle of a transition, or as one of several alternatives.
    Blocking,
    /// A loop over a scalarset has commuting iterations.
    LoopOrder,
    /// One instance of a quantified property stands for the others only if the initial states are symmetric.
    SymmetricStart,
    /// Fairness and local deadlocks follow each thread through the permutations.
    ThreadIdentity,
}

impl Reductions {
    pub const ALL: Self = Self::with_all(true);
    pub const NONE: Self = Self::with_all(false);

    const fn with_all(is_enabled: bool) -> Self {
        Self {
            partial_order: is_enabled,
            symmetry: is_enabled,
            dead_variables: is_enabled,
            #[cfg(test)]
            fault_injection: None,
        }
    }

    #[cfg(test)]
    pub fn enforces(self, condition: SoundnessCondition) -> bool {
        self.fault_injection != Some(condition)
    }

    #[cfg(not(test))]
    pub fn enforces(self, _: SoundnessCondition) -> bool {
        true
    }
}

/// The reason why a reduction is disabled or limited.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReductionNote {
    pub reduction: Reduction,
    pub message: String,
    pub span: Option<Span>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ReductionSummary {
    pub applied: Vec<Reduction>,
    pub notes: Vec<ReductionNote>,
}
