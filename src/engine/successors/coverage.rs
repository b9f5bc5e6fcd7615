//! What a batch adds to the counters in [`Observations`], kept so that a re-expanded parent counts only once.

use super::SuccessorBatch;
use crate::engine::Observations;
use crate::ir::SiteId;

/// Each entry has its parent's index in the batch, in ascending order.
#[derive(Default)]
pub struct CoverageDelta {
    pub(super) site_hits: Vec<(u32, SiteId)>,
    pub dead_ends: Vec<u32>,
    pub(super) cut_off_states: Vec<u32>,
}

impl CoverageDelta {
    /// Keeps the entries of the first `parent_count` parents.
    pub(super) fn truncate(&mut self, parent_count: usize) {
        self.site_hits.truncate(self.site_hits.partition_point(|&(parent, _)| (parent as usize) < parent_count));
        for parents in [&mut self.dead_ends, &mut self.cut_off_states] {
            parents.truncate(parents.partition_point(|&parent| (parent as usize) < parent_count));
        }
    }

    /// Appends the entries of `batch`, adding `parent_offset` to their parents' indices.
    pub fn append(&mut self, batch: &SuccessorBatch, parent_offset: u32) {
        let Self { site_hits, dead_ends, cut_off_states } = &batch.metadata.coverage;
        self.site_hits.extend(site_hits.iter().map(|&(parent, site)| (parent_offset + parent, site)));
        self.dead_ends.extend(dead_ends.iter().map(|parent| parent_offset + parent));
        self.cut_off_states.extend(cut_off_states.iter().map(|parent| parent_offset + parent));
    }

    /// Records a parent whose transitions were all dropped, by a constraint if `is_cut_off`.
    pub(super) fn record_dropped_parent(&mut self, parent: u32, is_cut_off: bool) {
        if is_cut_off { &mut self.cut_off_states } else { &mut self.dead_ends }.push(parent);
    }

    /// Subtracts all entries from `observations`.
    pub fn retract(&self, observations: &mut Observations) {
        self.add_to(observations, -1, |_| true);
    }

    fn add_to(&self, observations: &mut Observations, factor: i64, includes_parent: impl Fn(usize) -> bool) {
        for &(_, site) in self.site_hits.iter().filter(|&&(parent, _)| includes_parent(parent as usize)) {
            observations.hit_counts[usize::from(site)] += factor;
        }
        let count_parents =
            |parents: &[u32]| parents.iter().filter(|&&parent| includes_parent(parent as usize)).count();
        observations.dead_end_count += factor * count_parents(&self.dead_ends) as i64;
        observations.cut_off_count += factor * count_parents(&self.cut_off_states) as i64;
    }
}

impl SuccessorBatch {
    /// Adds the coverage of the finished parents to `observations`.
    pub(super) fn commit_coverage(&mut self, observations: &mut Observations) {
        self.metadata.coverage.truncate(self.ends.len());
        self.metadata.coverage.add_to(observations, 1, |_| true);
    }

    /// Subtracts the coverage of a batch that the search discards. `observations` may belong to any of its workers.
    pub fn retract(&self, observations: &mut Observations) {
        self.metadata.coverage.retract(observations);
    }

    /// As [`Self::retract`], for the parents whose index satisfies `is_discarded`.
    pub fn retract_where(&self, observations: &mut Observations, is_discarded: impl Fn(usize) -> bool) {
        self.metadata.coverage.add_to(observations, -1, is_discarded);
    }

    /// The index of the first parent whose transitions were all dropped by `assume`.
    pub fn find_dead_end(&self) -> Option<usize> {
        self.metadata.coverage.dead_ends.first().map(|&parent| parent as usize)
    }
}
