//! Decides which symmetries of a model to use.
//!
//! Permuting threads is always sound, since a `tid` supports only equality. Permuting indices is sound in states where
//! no code that can still run distinguishes them. Each block of names, other than a symmetric type, is permuted only if that
//! merges sampled states.

use std::ops::{ControlFlow, Range};

use itertools::Itertools;
use typed_index_collections::TiVec;

use super::sample::Sampler;
use super::scalarsets::{Candidate, CandidateFinder, find_named_threads};
use crate::engine::interpreter::{Interpreter, TransitionOutcome};
use crate::frontend::sema::model::{AtomId, BodyId};
use crate::ir::analysis::indices::{self, UseClassifier};
use crate::ir::analysis::instances::InstanceCounts;
use crate::ir::analysis::liveness::Liveness;
use crate::ir::analysis::ownership;
use crate::ir::analysis::requirements::PreservationRequirements;
use crate::ir::*;
use crate::state::symmetry::{BlockKind, SymmetryReducer};
use crate::state::unpacked::State;
use crate::state::values::ValueInterner;

/// A block is permuted if it merges at least one sampled state in this many with another.
const MAX_STATES_PER_MERGED_STATE: usize = 8;
/// Sampling ends early once each block has merged this many states.
const SUFFICIENT_MERGED_COUNT: usize = 24;
/// In a smaller group, searching for interchangeable threads costs more than expanding them.
const MIN_THREADS_TO_SKIP: usize = 4;
const MAX_INITIAL_STATES: usize = 256;

pub struct SymmetrySelector<'a> {
    pub instances: &'a InstanceCounts,
    pub reductions: Reductions,
    pub requirements: PreservationRequirements,
    pub sampler: Sampler<'a>,
}

impl SymmetrySelector<'_> {
    /// Adds symmetry information to `program`, and returns whether it found a profitable symmetry.
    pub fn add_symmetry(&self, program: &mut Program, notes: &mut Vec<ReductionNote>) -> bool {
        let has_copies =
            program.bodies.keys().any(|body| program.is_thread(body) && self.instances.has_multiple_instances(body));
        let has_choices = program.integer_classes.uses.iter().any(|usage| matches!(usage.kind, UseKind::Chosen { .. }));
        if !has_copies && !has_choices && program.model.symmetric_types.is_empty() {
            return false;
        }
        let liveness = self.reductions.dead_variables.then(|| Liveness::new(program));
        let classifier = UseClassifier::new(program, self.instances, liveness.as_ref(), self.reductions);
        let finder = CandidateFinder { program, instances: self.instances, classifier, sampler: self.sampler };
        let (mut candidates, note) = finder.find_candidates();
        notes.extend(note);
        candidates.retain_mut(|candidate| self.select_representative_instance(program, candidate));
        loop {
            self.set_symmetry(program, &candidates);
            let declared_scalarsets = candidates.iter().positions(|candidate| candidate.is_declared);
            let declared_blocks = declared_scalarsets.map(|index| BlockKind::Indices(index.into())).collect_vec();
            let profitable_blocks = [self.find_profitable_blocks(program, &declared_blocks), declared_blocks].concat();
            let candidate_count = candidates.len();
            let mut ids = (0..).map(ScalarsetId);
            // The sample misses a scalarset of data whose values always differ in use, such as two values of which one
            // is current. It adds little to a canonicalization that runs anyway.
            candidates.retain(|candidate| {
                ids.next().is_some_and(|id| profitable_blocks.contains(&BlockKind::Indices(id)))
                    || candidate.threads.is_empty() && !profitable_blocks.is_empty()
            });
            // The copies that moved with a discarded scalarset may still be interchangeable by themselves.
            if candidates.len() == candidate_count {
                return self.keep_profitable_threads(program, &candidates, &profitable_blocks);
            }
        }
    }

    /// If a property has one instance for each index, checks only the first, whose index is then not permuted. That is
    /// sound if the initial states are symmetric too. Returns whether `candidate` still has a symmetry.
    fn select_representative_instance(&self, program: &mut Program, candidate: &mut Candidate) -> bool {
        if candidate.quantified_properties.is_empty() {
            return true;
        }
        self.set_symmetry(program, std::slice::from_ref(candidate));
        let values = self.sampler.values.shared_with(program);
        let index_count = candidate.indices.clone().count();
        candidate.indices.start += 1;
        index_count > 2
            && (!self.reductions.enforces(SoundnessCondition::SymmetricStart)
                || self.are_initial_states_symmetric(&values, index_count))
    }

    /// Sound only because each swap that [`find_automorphisms`] returns has been tested on the state.
    fn are_initial_states_symmetric(&self, values: &ValueInterner, index_count: usize) -> bool {
        let mut reducer = SymmetryReducer::default();
        let mut state_count = 0;
        let mut is_symmetric = true;
        let mut interpreter = Interpreter::new(values, self.sampler.cancellation);
        let result = interpreter.expand_initial_states(self.sampler.initialized_state, &mut |transition| {
            if let TransitionOutcome::Successor { state, .. } = transition.outcome {
                state_count += 1;
                let swap_count = find_automorphisms(&mut reducer, values, state)
                    .into_iter()
                    .filter(|&kind| matches!(kind, BlockKind::Indices(_)))
                    .count();
                is_symmetric = swap_count == index_count - 1 && state_count <= MAX_INITIAL_STATES;
            }
            if is_symmetric { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        is_symmetric && result.is_ok()
    }

    fn set_symmetry(&self, program: &mut Program, candidates: &[Candidate]) {
        indices::set_index_classes(program, &candidates.iter().map(|candidate| candidate.class).collect_vec());
        let named_bodies = find_named_threads(program).map(|(body, _)| body).collect_vec();
        let starts_threads = !self.instances.starts.is_empty();
        // `start` reuses the number of a terminated copy, so a copy keeps its number only where that matters.
        let keeps_number = |body: &&BodyId| !starts_threads || named_bodies.contains(body);
        let mut first_name = 0;
        let create_scalarset = |candidate: &Candidate| {
            let first_copies =
                candidate.threads.iter().filter(keeps_number).map(|&body| program.get_active_threads(body).start);
            let scalarset =
                Scalarset { indices: candidate.indices.clone(), first_name, first_copies: first_copies.collect() };
            first_name = scalarset.get_names().end;
            scalarset
        };
        let is_free = |body: &BodyId| {
            !named_bodies.contains(body) && candidates.iter().all(|candidate| !candidate.threads.contains(body))
        };
        let groups = program.bodies.keys().filter(is_free).map(|body| program.get_active_threads(body));
        let get_broken_scalarsets = |body: BodyId| {
            (0..)
                .zip(candidates)
                .fold(0, |mask, (bit, candidate)| mask | u32::from(candidate.is_broken_by[usize::from(body)]) << bit)
        };
        program.reduction_info.symmetry = Some(SymmetryInfo {
            scalarsets: candidates.iter().map(create_scalarset).collect(),
            broken_scalarsets: program.bodies.keys().map(get_broken_scalarsets).collect(),
            thread_groups: match starts_threads {
                true => ThreadGroups::AllUnnamed,
                false => ThreadGroups::Copies(groups.filter(|threads| threads.len() > 1).collect()),
            },
            named_threads: named_bodies.iter().map(|&body| program.get_active_threads(body)).collect(),
            initial_thread_count: program.bodies.last_key().map_or(0, |body| program.get_active_threads(body).end),
            skips_threads: false,
            tracks_threads: false,
            atom_aliases: Vec::new(),
            is_singleton: program
                .regions
                .keys()
                .map(|region| self.instances.is_singleton(region))
                .collect::<TiVec<_, _>>(),
            regions_in_postorder: ownership::sort_regions_in_postorder(program),
        });
    }

    /// A state is merged with another by a swap that an earlier state of its walk is invariant under, and it is not.
    /// `declared_blocks` are not examined.
    fn find_profitable_blocks(&self, program: &Program, declared_blocks: &[BlockKind]) -> Vec<BlockKind> {
        #[derive(Default)]
        struct BlockStatistics {
            max_swap_count: usize,
            merged_count: usize,
        }
        let symmetry = program.reduction_info.symmetry.as_ref().expect("the candidate symmetry has been set");
        let thread_blocks = match &symmetry.thread_groups {
            ThreadGroups::Copies(groups) => (0..groups.len()).map(BlockKind::Copies).collect(),
            ThreadGroups::AllUnnamed => vec![BlockKind::AllThreads],
        };
        let blocks = symmetry.scalarsets.keys().map(BlockKind::Indices).chain(thread_blocks);
        let mut blocks = blocks
            .filter(|kind| !declared_blocks.contains(kind))
            .map(|kind| (kind, BlockStatistics::default()))
            .collect_vec();
        if blocks.is_empty() {
            return Vec::new();
        }
        let mut reducer = SymmetryReducer::default();
        let mut state_count = 0;
        let is_profitable = |statistics: &BlockStatistics, state_count| {
            statistics.merged_count * MAX_STATES_PER_MERGED_STATE > state_count
        };
        self.sampler.for_each_step(program, |interpreter, state, depth| {
            state_count += 1;
            let swaps = find_automorphisms(&mut reducer, interpreter.values, state);
            for (kind, statistics) in &mut blocks {
                let swap_count = swaps.iter().filter(|swap| *swap == kind).count();
                statistics.max_swap_count =
                    if depth == 0 { swap_count } else { statistics.max_swap_count.max(swap_count) };
                statistics.merged_count += usize::from(swap_count < statistics.max_swap_count);
            }
            !blocks.iter().all(|(_, statistics)| {
                statistics.merged_count >= SUFFICIENT_MERGED_COUNT && is_profitable(statistics, state_count)
            })
        });
        blocks
            .into_iter()
            .filter(|(_, statistics)| is_profitable(statistics, state_count))
            .map(|(kind, _)| kind)
            .collect()
    }

    /// Completes the program's symmetry, or removes it if no block is left. Returns whether one is.
    fn keep_profitable_threads(
        &self,
        program: &mut Program,
        candidates: &[Candidate],
        profitable_blocks: &[BlockKind],
    ) -> bool {
        let Some(mut symmetry) = program.reduction_info.symmetry.take().filter(|_| !profitable_blocks.is_empty())
        else {
            return false;
        };
        let has_thread_indices = candidates.iter().any(|candidate| !candidate.threads.is_empty());
        match &mut symmetry.thread_groups {
            ThreadGroups::Copies(groups) => {
                let mut kinds = (0..).map(BlockKind::Copies);
                groups.retain(|_| kinds.next().is_some_and(|kind| profitable_blocks.contains(&kind)));
            }
            ThreadGroups::AllUnnamed if has_thread_indices || profitable_blocks.contains(&BlockKind::AllThreads) => {}
            groups => *groups = ThreadGroups::Copies(Vec::new()),
        }
        let thread_scalarsets = candidates.iter().filter(|candidate| !candidate.threads.is_empty());
        let has_large_group = thread_scalarsets
            .map(|candidate| candidate.indices.clone().count())
            .any(|count| count >= MIN_THREADS_TO_SKIP)
            || match &symmetry.thread_groups {
                ThreadGroups::Copies(groups) => groups.iter().map(Range::len).any(|count| count >= MIN_THREADS_TO_SKIP),
                ThreadGroups::AllUnnamed => true,
            };
        let needs_thread_identity = self.requirements.follows_threads();
        symmetry.tracks_threads = needs_thread_identity && self.reductions.enforces(SoundnessCondition::ThreadIdentity);
        symmetry.skips_threads = has_large_group && !needs_thread_identity;
        symmetry.atom_aliases = candidates.iter().flat_map(|candidate| find_atom_aliases(program, candidate)).collect();
        program.reduction_info.symmetry = Some(symmetry);
        program
            .reduction_info
            .order_dependent_faults
            .extend(candidates.iter().flat_map(|candidate| &candidate.loop_faults));
        candidates.iter().for_each(|candidate| super::quantifiers::remove_early_exits(program, candidate.class));
        true
    }
}

/// The block of each swap of adjacent names that leaves the representative of `state` unchanged.
fn find_automorphisms(reducer: &mut SymmetryReducer, values: &ValueInterner, state: &State) -> Vec<BlockKind> {
    let (representative, _) = reducer.find_representative(values, state);
    let representative = representative.clone();
    let mut kinds = Vec::new();
    reducer.for_each_automorphism(values, &representative, |swap| kinds.push(swap.kind));
    kinds
}

/// Maps the atoms of the instances for the permuted indices to those of the instance just before them.
fn find_atom_aliases(program: &Program, candidate: &Candidate) -> Vec<(AtomId, AtomId)> {
    let formulas =
        candidate.quantified_properties.iter().filter_map(|&id| program.model.properties[id].formula.as_ref());
    let mut aliases = Vec::new();
    for instances in formulas.filter_map(|formula| formula.outer_instances.as_ref()) {
        let checked_atoms = instances.get_atoms(candidate.indices.start - 1);
        for index in candidate.indices.clone() {
            aliases.extend(instances.get_atoms(index).iter().copied().zip(checked_atoms.iter().copied()));
        }
    }
    aliases
}
