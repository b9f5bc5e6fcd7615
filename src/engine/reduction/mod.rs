//! Reductions: a transformed copy of the program that has fewer states and the same verdict.
//!
//! Its runs are not runs of the model, so each counterexample must be concretized.

mod access_summaries;
mod quantifiers;
mod sample;
mod scalarsets;
mod shared_locations;
mod symmetry;

use self::sample::Sampler;
pub use self::shared_locations::SharedLocations;
use crate::ir::analysis::requirements::PreservationRequirements;
use crate::ir::analysis::{conflicts, faults, indices, instances};
use crate::ir::passes::{dead_variables, step_merging};
use crate::ir::{Program, Reduction, ReductionNote, ReductionSummary, Reductions, Sort};
use crate::state::unpacked::State;
use crate::state::values::ValueInterner;
use crate::support::cancellation::CancellationToken;

/// Returns the reduced program, or `None` if no reduction applies or `cancellation` is cancelled.
pub(crate) fn reduce_program(
    values: &ValueInterner,
    initialized_state: &State,
    mut requested_reductions: Reductions,
    requirements: PreservationRequirements,
    cancellation: &CancellationToken,
    summary: &mut ReductionSummary,
) -> Option<Program> {
    if !(requested_reductions.partial_order || requested_reductions.symmetry || requested_reductions.dead_variables) {
        return None;
    }
    // Cloning the program cannot be cancelled. The factor 2 accounts for the blocks' operations.
    cancellation
        .request_memory(2 * size_of_val(&values.program.blocks.raw[..]) + size_of_val(&values.program.points.raw[..]));
    if cancellation.is_cancelled() {
        return None;
    }
    let mut program = values.program.clone();
    let sampler = Sampler { values, initialized_state, cancellation };
    let instances = instances::InstanceCounts::new(&program);
    requirements.disable_unsound_reductions(&program, &instances, &mut requested_reductions, &mut summary.notes);
    let clears_dead_variables =
        requested_reductions.dead_variables && dead_variables::clear_dead_variables(&mut program, cancellation);
    let uses_partial_order = requested_reductions.partial_order && instances.count_threads(&program) > 1 && {
        let conflicts =
            conflicts::ConflictAnalysis::new(&program, &instances, requested_reductions, requirements, cancellation);
        summary.notes.extend(conflicts.find_inconsistent_locking(&program));
        let merges_steps = step_merging::merge_local_steps(&mut program, &conflicts);
        let restriction = requirements.get_persistent_set_restriction();
        let make_note =
            |message: &str| ReductionNote { reduction: Reduction::PartialOrder, message: message.into(), span: None };
        summary.notes.extend(restriction.map(make_note));
        (restriction.is_none() && access_summaries::add_access_summaries(&mut program, &conflicts, sampler))
            | merges_steps
    };
    let selector =
        symmetry::SymmetrySelector { instances: &instances, reductions: requested_reductions, requirements, sampler };
    let uses_symmetry = requested_reductions.symmetry && selector.add_symmetry(&mut program, &mut summary.notes);
    if cancellation.is_cancelled() {
        return None;
    }
    let applied = [
        (uses_partial_order, Reduction::PartialOrder),
        (uses_symmetry, Reduction::Symmetry),
        (clears_dead_variables, Reduction::DeadVariables),
    ];
    summary.applied = applied.into_iter().filter_map(|(applies, reduction)| applies.then_some(reduction)).collect();
    if summary.applied.is_empty() {
        return None;
    }
    let holds_renamed_words = |ty| indices::contains_sort(&program, ty, &|sort| sort != Sort::Scalar);
    if program.value_types.keys().any(holds_renamed_words) {
        program.reduction_info.reorders_elements = true;
    }
    if program.reduction_info.reorders_elements {
        let faults = faults::find_faults_in_expression_loops(&program);
        program.reduction_info.order_dependent_faults.extend(faults);
    }
    crate::ir::verify::debug_assert_valid(&program, "the reduction passes");
    Some(program)
}
