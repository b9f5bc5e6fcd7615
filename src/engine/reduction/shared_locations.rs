//! The shared locations: those that one thread may write and another may access.

use rustc_hash::FxHashSet;

use crate::ir::Reductions;
use crate::ir::analysis::accesses::SharedLocation;
use crate::ir::analysis::conflicts::ConflictAnalysis;
use crate::ir::analysis::instances::InstanceCounts;
use crate::ir::{Op, Place, Program};
use crate::state::unpacked::Location;
use crate::support::cancellation::CancellationToken;

pub struct SharedLocations(FxHashSet<SharedLocation>);

impl SharedLocations {
    pub fn new(program: &Program) -> Self {
        let instances = InstanceCounts::new(program);
        let cancellation = CancellationToken::default();
        Self(
            ConflictAnalysis::new(program, &instances, Reductions::ALL, Default::default(), &cancellation)
                .get_shared_locations()
                .collect(),
        )
    }

    pub fn contains(&self, location: Location) -> bool {
        self.0.contains(&match location {
            Location::Global(global) => SharedLocation::Global(global),
            Location::Field(column, _) | Location::Element(column, ..) => SharedLocation::Column(column),
        })
    }

    pub fn is_accessed_by(&self, op: &Op) -> bool {
        match *op {
            Op::Load(_, Place::Global(global)) | Op::Store(Place::Global(global), _) => {
                self.0.contains(&SharedLocation::Global(global))
            }
            Op::Load(_, Place::Field(column, _) | Place::Element(column, ..))
            | Op::Store(Place::Field(column, _) | Place::Element(column, ..), _) => {
                self.0.contains(&SharedLocation::Column(column))
            }
            Op::StartThread(..) | Op::IsRunning(..) => true,
            _ => false,
        }
    }
}
