//! Computes the access summaries from which the search selects persistent sets of threads.

use typed_index_collections::TiVec;

use super::sample::Sampler;
use crate::engine::selection::PersistentSetSelector;
use crate::ir::SoundnessCondition;
use crate::ir::analysis::conflicts::ConflictAnalysis;
use crate::ir::analysis::{graph, transition};
use crate::ir::*;

/// Searching for a persistent set is profitable only at a point where at least one in this many tries succeeds.
const MAX_TRIES_PER_SUCCESS: u32 = 4;

/// Adds the summaries to `program` if sampling shows that persistent sets are profitable, and returns whether it did.
pub fn add_access_summaries(program: &mut Program, conflicts: &ConflictAnalysis, sampler: Sampler) -> bool {
    program.reduction_info.independence = Some(IndependenceInfo {
        points: compute_access_summaries(program, conflicts),
        is_unpublished: conflicts.is_unpublished.clone(),
    });
    let mut selector = PersistentSetSelector::default();
    // For each point, how often a sampled thread was there, and how often that thread was in a persistent set.
    let mut point_counts = vec![(0, 0); program.points.len()];
    sampler.for_each_state(program, |interpreter, state| {
        let get_thread_points = || {
            state
                .threads
                .iter()
                .take(64)
                .enumerate()
                .filter_map(|(thread_index, thread)| Some((thread_index, thread.point()?)))
        };
        if get_thread_points().count() > 1 {
            let seed_threads = selector.find_seed_threads(interpreter, state);
            for (thread_index, point) in get_thread_points() {
                let (sample_count, success_count) = &mut point_counts[usize::from(point)];
                *sample_count += 1;
                *success_count += (seed_threads >> thread_index & 1) as u32;
            }
        }
        true
    });
    let is_profitable = |&&(sample_count, success_count): &&(u32, u32)| {
        success_count > 0 && success_count * MAX_TRIES_PER_SUCCESS >= sample_count
    };
    let profitable_count = point_counts.iter().filter(is_profitable).count();
    let sampled_point_count = point_counts.iter().filter(|&&(sample_count, _)| sample_count > 0).count();
    let mut independence = program.reduction_info.independence.take().filter(|_| profitable_count > 0);
    for (summary, counts) in
        independence.iter_mut().flat_map(|independence| &mut independence.points).zip(&point_counts)
    {
        let (sample_count, _) = *counts;
        summary.is_seed_candidate &=
            if sample_count > 0 { is_profitable(&counts) } else { 2 * profitable_count >= sampled_point_count };
    }
    program.reduction_info.independence = independence;
    profitable_count > 0
}

fn compute_access_summaries(program: &Program, conflicts: &ConflictAnalysis) -> TiVec<PointId, AccessSummary> {
    let future_footprints = compute_future_footprints(program, conflicts);
    let mut edges = Vec::new();
    let summarize_point = |(id, point): (PointId, &ControlPoint)| {
        let mut summary = AccessSummary::default();
        point
            .get_entry_blocks()
            .into_iter()
            .for_each(|block| summary.future_footprint |= future_footprints[usize::from(block)]);
        if let PointKind::Steps(_) = point.kind {
            let transition_summary = transition::summarize_transition(program, conflicts, id);
            summary.next_footprint =
                if transition_summary.is_complete { transition_summary.effect.footprint } else { Footprint::ALL };
            summary.is_sticky = !transition_summary.is_complete || transition_summary.effect.is_visible;
            // A point with an incomplete summary is sticky, so cycles through it need no other sticky point.
            if transition_summary.is_complete {
                edges.extend(transition_summary.next_points.into_iter().map(|next| (id.into(), next.into())));
            }
        }
        summary
    };
    let mut summaries: TiVec<PointId, _> = program.points.iter_enumerated().map(summarize_point).collect();
    // The cycle proviso: every control-flow cycle contains a sticky step, at which all threads are expanded.
    for (source, _) in graph::find_back_edges(summaries.len(), &edges)
        .into_iter()
        .filter(|_| conflicts.requested_reductions.enforces(SoundnessCondition::Proviso))
    {
        summaries[PointId::from(source)].is_sticky = true;
    }
    summaries.iter_mut().for_each(|summary| summary.is_seed_candidate = !summary.is_sticky);
    summaries
}

/// For each block, the footprint of all code reachable from it, including callees and started threads.
fn compute_future_footprints(program: &Program, conflicts: &ConflictAnalysis) -> Vec<Footprint> {
    let mut future_footprints: Vec<_> = conflicts.effects.iter().map(|effect| effect.footprint).collect();
    future_footprints.resize(program.blocks.len(), Footprint::default());
    let mut edges = Vec::new();
    for (id, block) in program.blocks.iter_enumerated() {
        let started_bodies =
            block.ops.iter().filter_map(|op| if let Op::StartThread(_, body, _) = op { Some(*body) } else { None });
        let callee = if let Exit::Call(_, body, _) = block.exit { Some(body) } else { None };
        let entry_blocks = started_bodies.chain(callee).map(|body| program.bodies[body].entry);
        edges.extend(entry_blocks.chain(program.get_successors(id)).map(|next| (id.into(), next.into())));
    }
    graph::propagate_backward(&mut future_footprints, &edges, |footprint, &successor_footprint| {
        let previous_footprint = *footprint;
        *footprint |= successor_footprint;
        *footprint != previous_footprint
    });
    future_footprints
}
