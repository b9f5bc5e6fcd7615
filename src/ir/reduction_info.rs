//! Metadata that a reduced program provides to the search.

use std::ops::BitOrAssign;

use serde::Serialize;
use typed_index_collections::TiVec;

use super::{FaultId, PointId, RegionId, SymmetryInfo};

#[derive(Clone, Default)]
pub struct ReductionInfo {
    pub symmetry: Option<SymmetryInfo>,
    pub independence: Option<IndependenceInfo>,
    /// Whether a quantifier or an `m -> e` may iterate in a different order than in the unreduced model.
    pub reorders_elements: bool,
    /// The faults that may hide another, or be hidden by one, because a loop iterates in a different order.
    pub order_dependent_faults: Vec<FaultId>,
}

#[derive(Clone, Serialize)]
pub struct IndependenceInfo {
    pub points: TiVec<PointId, AccessSummary>,
    /// By region: whether it is unreachable from every global.
    pub is_unpublished: TiVec<RegionId, bool>,
}

/// The shared accesses that a frame at one control point may perform.
#[derive(Clone, Copy, Default, Serialize)]
pub struct AccessSummary {
    /// The accesses of the next transition, including its guards.
    pub next_footprint: Footprint,
    /// The accesses until the frame returns, including those of callees and started threads.
    pub future_footprint: Footprint,
    /// Whether the next transition may close a cycle or is visible to a property, so that it must not be explored in
    /// place of the other threads' transitions.
    pub is_sticky: bool,
    /// Whether the thread is a useful seed for a persistent set.
    pub is_seed_candidate: bool,
}

/// Read and write sets, with a bit for each shared variable or column; several may map to the same bit. The high 64
/// bits are for unpublished regions, where only threads that are connected through the heap can conflict.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Footprint {
    pub reads: u128,
    pub writes: u128,
    /// The writes that commute with each other.
    pub updates: u128,
}

impl Footprint {
    pub const ALL: Self = Self { reads: u128::MAX, writes: u128::MAX, updates: u128::MAX };

    /// The bits that one footprint modifies and the other accesses, unless both only update them.
    pub fn get_conflict_mask(self, other: Self) -> u128 {
        self.writes & (other.reads | other.writes | other.updates)
            | self.reads & (other.writes | other.updates)
            | self.updates & (other.reads | other.writes)
    }
}

impl BitOrAssign for Footprint {
    fn bitor_assign(&mut self, other: Self) {
        self.reads |= other.reads;
        self.writes |= other.writes;
        self.updates |= other.updates;
    }
}

impl ReductionInfo {
    /// See [`SymmetryInfo::tracks_threads`].
    pub fn tracks_threads(&self) -> bool {
        self.symmetry.as_ref().is_some_and(|symmetry| symmetry.tracks_threads)
    }

    /// Whether the search may expand only a subset of a state's threads.
    pub fn skips_threads(&self) -> bool {
        self.symmetry.is_some() || self.independence.is_some()
    }
}
