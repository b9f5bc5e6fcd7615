//! The typed form of `linearizable` and `lockfree`. Each stays in the model when its property is not selected, so that
//! the lowering does not depend on the selection.

use super::model::{AlternativeId, BodyId, GlobalId, Model, PropertyId};
use crate::frontend::source::Span;
use crate::support::index::indices;

indices!(LinearizabilityId);

pub struct LinearizabilityCheck {
    /// The span of its property.
    pub span: Span,
    pub operations: Vec<SpecifiedOperation>,
    /// The globals that the specification uses. After their initialisers they exist only inside the monitor.
    pub specification_globals: Vec<GlobalId>,
    /// The drivers, and everything that they call.
    pub specification_bodies: Vec<BodyId>,
    /// The hidden global that holds the pending calls and the possible states of the specification.
    pub monitor: GlobalId,
    /// The hidden global in which a driver leaves 0, or the class of the exception plus 1.
    pub thrown: GlobalId,
}

pub struct SpecifiedOperation {
    pub function: BodyId,
    pub specification: BodyId,
    /// For each parameter of `specification`, the index of the parameter of `function` that it receives. `None` if
    /// `specification` never reads it.
    pub arguments: Vec<Option<usize>>,
    /// A setup body without statements, for which the lowering emits a call of `specification`. It takes the arguments
    /// that are passed.
    pub driver: BodyId,
    /// The hidden global in which `driver` leaves the result.
    pub result: GlobalId,
}

/// Its alternatives have no fairness, and only label the edges of the state graph.
pub struct LockFreedomCheck {
    /// The span of its property.
    pub span: Span,
    pub functions: Vec<BodyId>,
    /// Taken by each transition that leaves one of `functions`.
    pub returns: AlternativeId,
    /// Added to each transition of a thread that is inside one of `functions` before it.
    pub runs_inside: AlternativeId,
}

impl Model {
    /// The selected property that is declared at `span`.
    pub fn find_property(&self, span: Span) -> Option<PropertyId> {
        self.properties.position(|property| property.span == span)
    }

    pub fn list_selected_lock_freedom_checks(&self) -> impl Iterator<Item = (PropertyId, &LockFreedomCheck)> {
        self.lock_freedom_checks.iter().filter_map(|check| Some((self.find_property(check.span)?, check)))
    }

    /// Whether `global` belongs to a `linearizable` property or to the memory model, so that reports do not show it.
    pub fn is_hidden_global(&self, global: GlobalId) -> bool {
        self.weak_memory.is_some_and(|memory| memory.global == global)
            || self.linearizability_checks.iter().any(|check| {
                [check.monitor, check.thrown].contains(&global)
                    || check.specification_globals.contains(&global)
                    || check.operations.iter().any(|operation| operation.result == global)
            })
    }
}
