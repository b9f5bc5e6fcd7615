//! The fairness assumptions of a model.

use crate::frontend::sema::model::{AlternativeMask, Fairness, Model};

/// The fairness constraints on threads and alternatives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FairnessRules {
    /// Overrides the fairness that each thread body declares.
    pub thread_override: Option<Fairness>,
    pub weak_alternatives: AlternativeMask,
    pub strong_alternatives: AlternativeMask,
    /// The alternative of the steps that only make stores visible, which are no steps of their thread.
    pub propagation: AlternativeMask,
    /// Whether any thread or alternative is fair.
    pub has_any: bool,
    pub has_strong: bool,
}

impl FairnessRules {
    /// Rules under which no alternative is fair, and no thread is strongly fair.
    pub fn for_threads(thread_override: Option<Fairness>) -> Self {
        Self { thread_override, has_any: true, ..Self::default() }
    }

    pub fn new(model: &Model, thread_override: Option<Fairness>) -> Self {
        let get_alternative_mask = |fairness| {
            let marked =
                model.alternatives.iter().enumerate().filter(|(_, alternative)| alternative.fairness == fairness);
            marked.map(|(index, _)| 1 << index).sum::<AlternativeMask>()
        };
        let has_fairness = |fairness| {
            let mut declared = model.bodies.iter().filter_map(|body| body.kind.fairness());
            get_alternative_mask(fairness) != 0
                || declared.any(|declared_fairness| thread_override.unwrap_or(declared_fairness) == fairness)
        };
        let weak_alternatives = get_alternative_mask(Fairness::Weak);
        let strong_alternatives = get_alternative_mask(Fairness::Strong);
        let has_strong = has_fairness(Fairness::Strong);
        Self {
            thread_override,
            weak_alternatives,
            strong_alternatives,
            propagation: model.get_propagation_mask(),
            has_any: has_strong || has_fairness(Fairness::Weak),
            has_strong,
        }
    }
}
