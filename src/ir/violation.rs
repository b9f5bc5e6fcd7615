//! Violations and their kinds.

use serde::{Deserialize, Serialize};

use crate::frontend::sema::model::PropertyId;
use crate::frontend::source::Span;

/// The variant order is the reporting order of violations whose trails have equal length, after failing steps have been
/// put before violating states.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display, strum::EnumString, strum::IntoStaticStr,
)]
#[strum(serialize_all = "kebab-case")]
pub enum Kind {
    Assertion,
    NullDereference,
    IndexOutOfBounds,
    NegativeArraySize,
    DivisionByZero,
    BadCast,
    OutOfRange,
    IllegalMonitorState,
    ExtensionFault,
    UseAfterFree,
    DoubleFree,
    UncaughtException,
    Divergence,
    /// Two accesses without happens-before, under `c11`. The second is a failing step. Reports show it as a `Race`.
    DataRace,
    Linearizability,
    Step,
    Refinement,
    Invariant,
    Deadlock,
    Race,
    LocalDeadlock,
    LockFreedom,
    NonTermination,
    Ltl,
    Ctl,
    Vacuous,
    Unreachable,
    /// Not a violation, but reported like one: a state in which `assume` drops every transition.
    DeadEnd,
    /// Not a violation: the final state of a simulation.
    None,
}

impl Kind {
    /// Whether this kind describes a whole state, independently of the model's properties.
    pub fn is_state_violation(self) -> bool {
        matches!(
            self,
            Self::Deadlock | Self::Race | Self::LocalDeadlock | Self::NonTermination | Self::DeadEnd | Self::None
        )
    }

    /// Whether it is found in the state graph, so that the last step of its trail does not show it.
    pub fn needs_graph(self) -> bool {
        matches!(self, Self::Ltl | Self::Ctl | Self::LocalDeadlock | Self::LockFreedom | Self::NonTermination)
    }

    pub fn is_expression_fault(self) -> bool {
        use Kind::*;
        matches!(
            self,
            NullDereference
                | IndexOutOfBounds
                | NegativeArraySize
                | DivisionByZero
                | BadCast
                | OutOfRange
                | ExtensionFault
                | UseAfterFree
        )
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Violation {
    #[serde(with = "serde_with::As::<serde_with::DisplayFromStr>")]
    pub kind: Kind,
    pub message: String,
    /// The action, guard or property, which determines the violation's line. For a deadlock, the first source position
    /// at which a non-daemon thread is blocked.
    pub anchor: Span,
    /// The failing expression, which may lie in a fun.
    pub span: Span,
    pub property: Option<PropertyId>,
}

impl Violation {
    pub fn dead_end() -> Self {
        let message = "`assume` drops every transition".into();
        let span = Span::default();
        Self { kind: Kind::DeadEnd, message, anchor: span, span, property: None }
    }

    pub fn none(message: String) -> Self {
        Self { kind: Kind::None, message, ..Self::dead_end() }
    }

    /// Whether both are the same error at the same source position, regardless of the values involved.
    pub fn has_same_kind_and_anchor(&self, other: &Self) -> bool {
        (self.kind, self.anchor) == (other.kind, other.anchor)
    }

    /// Whether the trail ends with a failing step rather than in a violating state.
    pub fn is_step_violation(&self) -> bool {
        self.property.is_none() && !self.kind.is_state_violation()
    }
}
