//! Determines which blocks can conflict with another thread or are visible to a property.

use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashSet};
use typed_index_collections::TiVec;

use super::accesses::{AccessClassifier, AccessKind, SharedLocation, StaticAccess, get_shared_location};
use super::dataflow::DataflowAnalysis;
use super::instances::InstanceCounts;
use super::requirements::{PreservationRequirements, find_observed_locals};
use super::transition::SummaryBudget;
use super::{graph, ownership};
use crate::frontend::sema::model::BodyId;
use crate::ir::*;
use crate::ir::{Reduction, ReductionNote, Reductions, SoundnessCondition};
use crate::support::cancellation::CancellationToken;

/// The effect of one block, excluding its callees.
#[derive(Clone, Copy, Default)]
pub struct BlockEffect {
    /// Whether the block may not commute with another thread's steps.
    pub interferes: bool,
    pub is_visible: bool,
    /// Whether the block may wait for a step of another thread with which it then commutes.
    pub awaits_message: bool,
    pub footprint: Footprint,
}

pub struct ConflictAnalysis<'i> {
    pub instances: &'i InstanceCounts,
    pub requested_reductions: Reductions,
    pub requirements: PreservationRequirements,
    pub effects: TiVec<BlockId, BlockEffect>,
    /// The control points that a property references.
    pub observed_points: FxHashSet<PointId>,
    pub is_unpublished: TiVec<RegionId, bool>,
    pub summary_budget: SummaryBudget<'i>,
    /// For each location, each distinct access and the first block that performs it.
    accesses: IndexMap<SharedLocation, IndexMap<StaticAccess, BlockId, FxBuildHasher>, FxBuildHasher>,
}

impl<'i> ConflictAnalysis<'i> {
    pub fn new(
        program: &Program,
        instances: &'i InstanceCounts,
        requested_reductions: Reductions,
        requirements: PreservationRequirements,
        cancellation: &'i CancellationToken,
    ) -> Self {
        let mut has_no_aliases = ownership::find_columns_without_aliases(program);
        if !requested_reductions.enforces(SoundnessCondition::Aliasing) {
            has_no_aliases.iter_mut().for_each(|flag| *flag = true);
        }
        let analysis = DataflowAnalysis::new(program, instances, has_no_aliases);
        let classifier = AccessClassifier::new(program, instances, requested_reductions, requirements);
        // Any thread's `new` can reach a freed object.
        let reusable_columns = program.columns.iter().filter(|column| column.part == ObjectPart::Freed);
        let roots =
            reusable_columns.map(|column| Sort::Reference(column.region)).chain(program.globals.iter().copied());
        let published = find_reachable_regions(program, roots.clone());
        let thread_arguments =
            instances.starts.iter().flat_map(|&(_, thread)| get_parameter_sorts(program, thread.into()));
        let shared = find_reachable_regions(
            program,
            roots.chain(thread_arguments.filter(|_| requested_reductions.enforces(SoundnessCondition::Escape))),
        );
        let mut block_accesses = Vec::new();
        let mut accesses = IndexMap::<_, IndexMap<_, _, _>, _>::default();
        for (id, mut facts) in analysis.entry_facts.iter_enumerated().filter_map(|(id, facts)| Some((id, (*facts)?))) {
            let block = &program.blocks[id];
            let mut record_access = |access: StaticAccess| {
                accesses.entry(access.location).or_default().entry(access).or_insert(id);
                block_accesses.push((id, access));
            };
            for (index, op) in block.ops.iter().enumerate() {
                let is_private = |access: &StaticAccess| matches!(access.location, SharedLocation::Column(column) if !shared[program.columns[column].region]);
                if let Some(access) = classifier
                    .classify_access(&facts, op, block.ops.get(index + 1))
                    .filter(|access| !is_private(access))
                {
                    record_access(access);
                }
                analysis.apply_transfer(&mut facts, op);
            }
            if ends_thread(program, block) {
                // Thread terminations commute with each other, so this is a release rather than a write.
                record_access(StaticAccess {
                    location: SharedLocation::Threads,
                    kind: AccessKind::Release,
                    protection: classifier.compute_protection(&facts, None, None),
                });
            }
        }
        let (observed_locations, observed_points) = if requested_reductions.enforces(SoundnessCondition::Visibility) {
            find_observed_locations(program, instances)
        } else {
            Default::default()
        };
        let is_unpublished: TiVec<RegionId, _> = published.iter().map(|published| !published).collect();
        let is_fair =
            requirements.observes_enabledness() && requested_reductions.enforces(SoundnessCondition::Fairness);
        let mut effects: TiVec<BlockId, _> = vec![BlockEffect::default(); program.blocks.len()].into();
        for (block, access) in block_accesses {
            let (index, _, location_accesses) =
                accesses.get_full(&access.location).expect("every access in the list is in the map");
            let effect = &mut effects[block];
            let is_write = access.kind != AccessKind::Read;
            effect.interferes |= location_accesses.keys().any(|&other_access| access.conflicts_with(other_access));
            // Fairness depends on when a thread is enabled, so a release must not be moved earlier.
            effect.interferes |=
                is_fair && location_accesses.keys().any(|&other_access| access.depends_on(other_access));
            effect.awaits_message |= matches!(access.kind, AccessKind::Send | AccessKind::Receive);
            effect.is_visible |= is_write && observed_locations.contains(&access.location);
            if location_accesses.keys().any(|&other_access| access.depends_on(other_access)) {
                let is_in_unpublished_region = matches!(access.location, SharedLocation::Column(column) if is_unpublished[program.columns[column].region]);
                let footprint = &mut effect.footprint;
                let mask = match access.kind {
                    AccessKind::Read => &mut footprint.reads,
                    AccessKind::Commuting => &mut footprint.updates,
                    _ => &mut footprint.writes,
                };
                *mask |= 1 << (index % 64 + 64 * usize::from(is_in_unpublished_region));
            }
        }
        let observed_locals: FxHashSet<_> = find_observed_locals(program).collect();
        for (block, effect) in program.blocks.iter().zip(&mut effects) {
            effect.interferes |= is_fair && block.ops.iter().any(|op| matches!(op, Op::StartThread(..)));
            let mut written = block.ops.iter().flat_map(|op| op.written_registers());
            effect.is_visible |= !observed_locals.is_empty()
                && (ends_thread(program, block)
                    || written.any(|register| observed_locals.contains(&(block.body, register))));
        }
        Self {
            instances,
            requested_reductions,
            requirements,
            effects,
            observed_points,
            is_unpublished,
            summary_budget: SummaryBudget::new(cancellation),
            accesses,
        }
    }

    /// The locations that are modified and that more than one thread may access, regardless of locks.
    pub fn get_shared_locations(&self) -> impl Iterator<Item = SharedLocation> {
        let locations = self.accesses.iter().filter(|(_, accesses)| {
            let is_single_threaded = accesses
                .keys()
                .map(|access| access.protection.owning_thread)
                .all_equal_value()
                .is_ok_and(|owning_thread| owning_thread.is_some());
            !is_single_threaded && accesses.keys().any(|access| access.kind != AccessKind::Read)
        });
        locations.map(|(&location, _)| location)
    }

    /// Finds a global or field that is protected by a lock in all but one of its distinct accesses.
    pub fn find_inconsistent_locking(&self, program: &Program) -> Option<ReductionNote> {
        self.accesses.iter().find_map(|(location, accesses)| {
            let is_guarded =
                |access: &StaticAccess| access.protection.holds_object_lock || !access.protection.locks.is_empty();
            let (guarded, unguarded): (Vec<_>, Vec<_>) = accesses.iter().partition(|(access, _)| is_guarded(access));
            let [(access, &block)] = unguarded[..] else { return None };
            let name = match *location {
                SharedLocation::Global(global) => &program.model.globals[global].name,
                SharedLocation::Column(column) if let ObjectPart::Field(field) = program.columns[column].part => {
                    &program.model.fields[field].name
                }
                _ => return None,
            };
            (guarded.iter().any(|(guarded_access, _)| {
                guarded_access.kind == AccessKind::Write && access.conflicts_with(**guarded_access)
            }))
            .then(|| ReductionNote {
                reduction: Reduction::PartialOrder,
                message: format!("`{name}` is used here without the lock that guards it elsewhere"),
                span: Some(program.blocks[block].span),
            })
        })
    }
}

fn ends_thread(program: &Program, block: &Block) -> bool {
    matches!(block.exit, Exit::EndThread) || matches!(block.exit, Exit::Return(_)) && program.is_thread(block.body)
}

fn get_parameter_sorts(program: &Program, body: BodyId) -> impl Iterator<Item = Sort> {
    program.bodies[body].locals[..program.model.bodies[body].parameter_count]
        .iter()
        .map(|live_register| live_register.sort)
}

fn find_reachable_regions(program: &Program, roots: impl Iterator<Item = Sort>) -> TiVec<RegionId, bool> {
    let mut worklist: Vec<_> = roots.collect();
    let mut visited = FxHashSet::default();
    while let Some(sort) = worklist.pop() {
        match sort {
            _ if !visited.insert(sort) => {}
            Sort::Reference(region) => worklist
                .extend(program.regions[region].reference_columns.iter().map(|&column| program.columns[column].sort)),
            Sort::Value(ty) => worklist.extend(&program.value_types[ty].parameters),
            Sort::Scalar | Sort::Index(_) | Sort::Tid => {}
        }
    }
    program.regions.keys().map(|region| visited.contains(&Sort::Reference(region))).collect()
}

/// Returns the shared locations that properties read and the control points that they reference.
fn find_observed_locations(
    program: &Program,
    instances: &InstanceCounts,
) -> (FxHashSet<SharedLocation>, FxHashSet<PointId>) {
    let mut is_property_code = vec![false; program.bodies.len()];
    program.model.properties.iter().for_each(|property| is_property_code[usize::from(property.body)] = true);
    graph::mark_descendants(&mut is_property_code, &instances.calls);
    let mut locations = FxHashSet::default();
    let mut observed_points = FxHashSet::default();
    for op in
        program.blocks.iter().filter(|block| is_property_code[usize::from(block.body)]).flat_map(|block| &block.ops)
    {
        match *op {
            Op::Load(_, place) => locations.extend(get_shared_location(program, place)),
            Op::Monitor(_, owner, _) => locations.extend([SharedLocation::Column(owner)]),
            Op::IsRunning(..) => locations.extend([SharedLocation::Threads]),
            Op::ThreadsAt(_, point) | Op::IsRemoteAt(_, _, point) => observed_points.extend([point]),
            _ => {}
        }
    }
    (locations, observed_points)
}
