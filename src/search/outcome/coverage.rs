//! The coverage results of a finished search.

use super::ViolationWithTrace;
use crate::engine::Observations;
use crate::ir::Program;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CoverageCounts {
    /// Every state was expanded.
    pub is_exhaustive: bool,
    /// For each site, its hit count if counting is enabled, and otherwise 1 or 0.
    pub hit_counts: Vec<u64>,
    pub cut_off_count: u64,
    pub dead_end_count: u64,
    pub dead_end: Option<ViolationWithTrace>,
}

impl CoverageCounts {
    /// `None` for an incomplete search without hit counts, whose `observations` may include states beyond its stop.
    pub fn from_observations(observations: &Observations, program: &Program, is_exhaustive: bool) -> Option<Self> {
        let has_counts = program.instrumentation.flags.hit_counts;
        let hit_counts =
            observations.hit_counts.iter().map(|&count| if has_counts { count as u64 } else { u64::from(count != 0) });
        (is_exhaustive || has_counts).then(|| Self {
            is_exhaustive,
            hit_counts: hit_counts.collect(),
            dead_end_count: observations.dead_end_count as u64,
            dead_end: None,
            cut_off_count: observations.cut_off_count as u64,
        })
    }
}
