//! The result for each property.

use crate::frontend::sema::model::{Model, PropertyId, PropertyKind};
use crate::ir::violation::Violation;

/// The properties that a search has decided, including those whose violations it does not report.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PropertyResults {
    pub proved: Vec<PropertyId>,
    pub refuted: Vec<PropertyId>,
    /// Whether the checks that need the whole state graph have run.
    pub is_graph_analysed: bool,
}

impl PropertyResults {
    /// Decides the `invariant` and `reachable` properties, which do not depend on the search order.
    pub(in crate::search) fn decide_safety_properties(
        &mut self,
        model: &Model,
        violations: &[&Violation],
        witnessed: &[bool],
        is_exhaustive: bool,
    ) {
        self.refuted.extend(violations.iter().filter_map(|violation| violation.property));
        for (id, property) in model.properties.iter_enumerated() {
            match (property.kind, witnessed[usize::from(id)]) {
                _ if self.refuted.contains(&id) => {}
                (PropertyKind::Reachable, true) => self.proved.push(id),
                (PropertyKind::Reachable, false) if is_exhaustive => self.refuted.push(id),
                (PropertyKind::Invariant, _) if is_exhaustive => self.proved.push(id),
                (PropertyKind::Linearizable, _)
                    if is_exhaustive && !violations.iter().any(|it| it.is_step_violation()) =>
                {
                    self.proved.push(id)
                }
                _ => {}
            }
        }
    }
}
