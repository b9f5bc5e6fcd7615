//! Coverage: the parts of the model that the search reached.

use std::cmp::Reverse;

use itertools::Itertools;

use crate::frontend::source::Span;
use crate::ir::{Program, Site, SiteKind};
use crate::search::CoverageCounts;
use crate::trail::Counterexample;

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Coverage {
    /// Whether every state was searched, so that an unreached site is unreachable.
    pub is_exhaustive: bool,
    /// Whether the sites have hit counts.
    pub has_counts: bool,
    /// In source order.
    pub sites: Vec<SiteCoverage>,
    /// The number of stored states in which `assume` dropped every transition.
    pub dead_ends: u64,
    /// An execution that reaches one such state.
    pub dead_end: Option<Counterexample>,
    /// The number of stored states that were not expanded because a constraint is false.
    pub cut_off_states: u64,
}

/// The coverage of a step, guard, assertion or premise. Sites may be nested.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SiteCoverage {
    pub kind: SiteKind,
    pub span: Span,
    pub is_reached: bool,
    /// With [`crate::search::Options::coverage`]: the number of pairs of a stored state and a thread that execute the
    /// site.
    pub count: Option<u64>,
}

impl Coverage {
    pub(crate) fn new(program: &Program, coverage_counts: &CoverageCounts, dead_end: Option<Counterexample>) -> Self {
        let has_counts = program.instrumentation.flags.hit_counts;
        let make_site = |(&Site { kind, span }, &hit_count): (&Site, &u64)| SiteCoverage {
            kind,
            span,
            is_reached: hit_count > 0,
            count: has_counts.then_some(hit_count),
        };
        let sites = program.instrumentation.sites.iter().zip(&coverage_counts.hit_counts).map(make_site);
        let sites = sites.filter(|site| site.kind != SiteKind::BufferBound);
        Self {
            is_exhaustive: coverage_counts.is_exhaustive,
            has_counts,
            sites: sites.sorted_by_key(|site| (site.span.start, Reverse(site.span.end), site.kind)).collect(),
            dead_ends: coverage_counts.dead_end_count,
            dead_end,
            cut_off_states: coverage_counts.cut_off_count,
        }
    }

    /// Removes the sites inside `excluded_spans`, whose code was not evaluated.
    pub(crate) fn exclude_spans(mut self, excluded_spans: &[Span]) -> Self {
        self.sites.retain(|site| excluded_spans.iter().all(|span| !(span.start..span.end).contains(&site.span.start)));
        self
    }

    /// The sites that no execution reaches. Empty unless the search was exhaustive.
    pub fn unreached_sites(&self) -> impl Iterator<Item = &SiteCoverage> {
        self.sites.iter().filter(|site| self.is_exhaustive && !site.is_reached)
    }
}

impl SiteCoverage {
    pub(super) fn contains(&self, other: &Self) -> bool {
        self.span.start <= other.span.start && other.span.end <= self.span.end
    }
}
