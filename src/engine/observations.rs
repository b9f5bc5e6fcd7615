//! The data that a search accumulates besides successors and violations: witnessed properties and coverage.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::frontend::sema::model::{Model, PropertyKind};
use crate::frontend::source::Span;
use crate::ir::violation::{Kind, Violation};
use crate::ir::{Program, SiteKind};

/// One worker's observations. [`Self::merge`] combines them, in any order, into those of the whole search.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Observations {
    /// By property: it was true in some state.
    pub witnessed: Vec<bool>,
    /// By point: an `atomic` blocked there after modifying the state.
    pub torn_points: Vec<bool>,
    /// By site: nonzero once it was hit. An exact count only if the `hit_counts` instrumentation flag is set.
    pub hit_counts: Vec<i64>,
    /// The states in which `assume` dropped every transition.
    pub dead_end_count: i64,
    /// The index of the first dead end, in a search that numbers its states.
    pub first_dead_end: Option<u64>,
    /// The states that were not expanded because a constraint is false.
    pub cut_off_count: i64,
}

impl Observations {
    pub fn new(program: &Program) -> Self {
        Self {
            witnessed: vec![false; program.model.properties.len()],
            torn_points: vec![false; program.points.len()],
            hit_counts: vec![0; program.instrumentation.sites.len()],
            dead_end_count: 0,
            first_dead_end: None,
            cut_off_count: 0,
        }
    }

    /// Adds the observations of other states of the same program. Counts are summed, so the states must be disjoint.
    pub fn merge(&mut self, other: &Self) {
        for (merged, other) in [(&mut self.witnessed, &other.witnessed), (&mut self.torn_points, &other.torn_points)] {
            merged.iter_mut().zip(other).for_each(|(merged, other)| *merged |= other);
        }
        self.hit_counts.iter_mut().zip(&other.hit_counts).for_each(|(merged, other)| *merged += other);
        self.dead_end_count += other.dead_end_count;
        self.cut_off_count += other.cut_off_count;
        self.first_dead_end = self.first_dead_end.into_iter().chain(other.first_dead_end).min();
    }

    /// The `reachable` properties that were true in no state.
    pub fn find_unreached_properties(&self, model: &Model) -> impl Iterator<Item = Violation> {
        let properties = model.properties.iter_enumerated();
        let unreached = properties
            .filter(|(id, property)| property.kind == PropertyKind::Reachable && !self.witnessed[usize::from(*id)]);
        unreached.map(|(id, property)| Violation {
            kind: Kind::Unreachable,
            message: format!("`{}` is true in no state", property.name),
            anchor: property.span,
            span: property.span,
            property: Some(id),
        })
    }

    /// The first store, in the source, that has exceeded `--max-buffer`.
    pub fn find_buffer_overflow(&self, program: &Program) -> Option<Span> {
        let sites = program.instrumentation.sites.iter().zip(&self.hit_counts);
        sites
            .filter(|&(site, &count)| site.kind == SiteKind::BufferBound && count != 0)
            .map(|(site, _)| site.span)
            .min()
    }

    pub fn get_torn_spans(&self, program: &Program) -> Vec<Span> {
        let torn = program.points.iter().zip(&self.torn_points).filter(|(_, has_torn)| **has_torn);
        torn.map(|(point, _)| point.span).sorted().collect()
    }
}
