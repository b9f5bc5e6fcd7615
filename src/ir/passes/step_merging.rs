//! Merges each local step into the preceding step, so that the intermediate state is never stored.
//!
//! A local step commutes with every step of other threads and is invisible to properties. Every stored state is still
//! fully expanded, so no thread is ignored indefinitely.

use crate::ir::SoundnessCondition;
use crate::ir::analysis::conflicts::ConflictAnalysis;
use crate::ir::analysis::{graph, transition};
use crate::ir::*;

/// Costs charged against [`MAX_MERGED_ITERATIONS`]: a loop of local steps must eventually end its transition, and each
/// branch multiplies the number of successors.
const ITERATION_COST: u32 = 1;
const BRANCH_COST: u32 = 40;
/// Only an unreliable channel branches, and it is merged only if no other thread uses it.
const CHANNEL_COST: u32 = 8;

/// Returns whether any step was merged.
pub fn merge_local_steps(program: &mut Program, conflicts: &ConflictAnalysis) -> bool {
    let mut costs = vec![None; program.points.len()];
    let mut edges = Vec::new();
    for (id, point) in program
        .points
        .iter_enumerated()
        .filter(|(_, point)| matches!(point.kind, PointKind::Steps(_)) && !point.is_atomic)
    {
        let summary = transition::summarize_transition(program, conflicts, id);
        // A dropped step would also drop the preceding step, and one that blocks midway would stop the thread in a
        // state that the unreduced model does not reach.
        if conflicts.instances.is_executed(point.body)
            && summary.is_complete
            && !summary.effect.interferes
            && !summary.effect.is_visible
            && !summary.may_drop
            && !(summary.may_fail
                && conflicts.requirements.all_errors
                && conflicts.requested_reductions.enforces(SoundnessCondition::Failure))
            && !summary.may_block
            // An alternative that is still waiting would lose its chance.
            && !(summary.has_alternatives
                && summary.effect.awaits_message
                && conflicts.requested_reductions.enforces(SoundnessCondition::Blocking))
            && !(summary.may_branch
                && conflicts.requirements.preserves_branching
                && conflicts.requested_reductions.enforces(SoundnessCondition::Branching))
        {
            costs[usize::from(id)] =
                Some(if summary.has_alternatives { BRANCH_COST } else { u32::from(summary.may_branch) * CHANNEL_COST });
            edges.extend(summary.next_points.into_iter().map(|next| (id.into(), next.into())));
        }
    }
    for (_, target) in graph::find_back_edges(costs.len(), &edges)
        .into_iter()
        .filter(|_| conflicts.requested_reductions.enforces(SoundnessCondition::Proviso))
    {
        costs[target] = costs[target].max(Some(ITERATION_COST));
    }
    let mut has_merged = false;
    for id in program.blocks.keys().collect::<Vec<_>>() {
        let Exit::Yield(point) = program.blocks[id].exit else { continue };
        let Some(cost) = costs[usize::from(point)] else { continue };
        // A local step cannot race, but would appear to if it were part of the step that acquires its lock.
        let commit_probe = program.instrumentation.flags.races.then_some(Op::Probe(ProbeOp::CommitAccesses));
        let merge_ops = commit_probe.into_iter().chain([Op::MergeNextStep]);
        has_merged = true;
        program.points[point].is_merged = true;
        if cost == 0 {
            program.blocks[id].ops.extend(merge_ops);
            continue;
        }
        let over_budget = Block {
            ops: Vec::new(),
            live_temporaries: program.points[point].temporaries.iter().map(|temporary| temporary.register).collect(),
            is_join: false,
            is_loop_header: false,
            ..program.blocks[id].clone()
        };
        let within_budget = program.blocks.push_and_get_key(Block { ops: merge_ops.collect(), ..over_budget.clone() });
        program.blocks[id].exit = Exit::BudgetCheck(cost, within_budget, program.blocks.push_and_get_key(over_budget));
    }
    // Any step may now begin a merged sequence, whose choices can lead to equal successors.
    for point in program.points.iter_mut().filter(|_| has_merged) {
        if let PointKind::Steps(steps) = &mut point.kind {
            steps.iter_mut().for_each(|step| step.deduplicates_successors = true);
        }
    }
    has_merged
}
