//! Validates a lasso using only the interpreter: its loop is closed and fair, and it falsifies its `ltl` formula.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;

use rustc_hash::FxHashSet;

use super::LoopBehavior;
use super::file::Trail;
use super::replay::{Replay, ReplayError};
use crate::engine::ModelInstance;
use crate::engine::edge::EdgeLabel;
use crate::engine::interpreter::TransitionOutcome;
use crate::frontend::sema::model::{Fairness, PropertyId, PropertyKind};
use crate::frontend::source::Span;
use crate::ir::analysis::fairness::FairnessRules;
use crate::temporal::fairness::FairnessTracker;
use crate::temporal::ltl::word;

/// What one thread does in the loop.
#[derive(Default)]
struct ThreadLoopStatistics {
    takes_step: bool,
    enabled_state_count: usize,
    is_fair: bool,
    has_dropped_transition: bool,
}

/// What a lasso's loop shows about its threads.
pub struct LoopSummary {
    /// For each thread that moves or has a transition in the loop. The others are blocked.
    pub loop_behaviors: BTreeMap<usize, LoopBehavior>,
    /// Each thread and `assume` that drops a transition which fairness would otherwise require.
    pub fairness_exemptions: BTreeSet<(usize, Span)>,
}

/// `id` is the violated temporal property. Without one, the loop need not be fair.
pub fn validate_lasso(
    instance: ModelInstance,
    trail: &Trail,
    id: Option<PropertyId>,
    loop_start: usize,
) -> Result<LoopSummary, ReplayError> {
    let fail_with_mismatch = |reason: &str| Err(ReplayError::Mismatch(reason.into(), None));
    let program = instance.values.program;
    let step_count = trail.steps.len();
    let is_propagation = |label: EdgeLabel| label.alternatives() & program.model.get_propagation_mask() != 0;
    let rules = id.map_or_else(FairnessRules::default, |_| FairnessRules::new(&program.model, trail.fairness));
    let ltl_property =
        id.map(|id| (id, &program.model.properties[id])).filter(|(_, property)| property.kind == PropertyKind::Ltl);
    if loop_start > step_count {
        return fail_with_mismatch("its loop begins after its last step");
    }
    let mut replay = Replay::start(instance, trail)?;
    let mut tracker = FairnessTracker::new(rules);
    let mut atom_values = Vec::new();
    let mut loop_entry_state = Vec::new();
    let mut thread_statistics = BTreeMap::<usize, ThreadLoopStatistics>::new();
    // The second tracker counts dropped transitions as enabled, to find those that make the loop fair.
    let mut tracker_with_dropped = FairnessTracker::new(rules);
    let mut all_dropped = FxHashSet::default();
    let position_count = step_count.max(loop_start + 1);
    for position in 0..position_count {
        if let Some((id, property)) = ltl_property {
            if replay.interpreter.evaluate_property(&replay.state, id)?.is_err() {
                return fail_with_mismatch(&format!("`{}` has a fault after step {position}", property.name));
            }
            atom_values.extend_from_slice(&replay.interpreter.atoms);
        }
        if position == loop_start {
            loop_entry_state = replay.state.to_state_vector(program);
        }
        if position >= loop_start {
            let mut enabled = Vec::new();
            let Replay { interpreter, state, .. } = &mut replay;
            let mut dropped = Vec::new();
            interpreter.expand(state, &mut |transition| {
                let label = EdgeLabel::from_transition(program, state, &transition);
                match transition.outcome {
                    TransitionOutcome::Dropped { assume } => dropped.push((label, assume)),
                    _ => enabled.push(label),
                }
                ControlFlow::Continue(())
            })?;
            if position == step_count && !(enabled.is_empty() && dropped.is_empty()) {
                return fail_with_mismatch("its last state does not repeat, since a step is enabled there");
            }
            tracker.record_state(enabled.iter().copied());
            tracker_with_dropped.record_state(enabled.iter().copied().chain(dropped.iter().map(|&(label, _)| label)));
            for thread in dropped.iter().filter_map(|(label, _)| label.thread()) {
                thread_statistics.entry(thread).or_default().has_dropped_transition = true;
            }
            all_dropped.extend(dropped);
            enabled.retain(|&label| !is_propagation(label));
            enabled.dedup_by_key(|label| label.thread());
            for (thread, label) in enabled.into_iter().filter_map(|label| Some((label.thread()?, label))) {
                let statistics = thread_statistics.entry(thread).or_default();
                statistics.enabled_state_count += 1;
                statistics.is_fair = rules.get_thread_fairness(label) != Fairness::None;
            }
        }
        if position < step_count
            && let Some(label) = replay.replay_step(position)?.edge.filter(|_| position >= loop_start)
        {
            tracker.record_edge(label);
            tracker_with_dropped.record_edge(label);
            thread_statistics.entry(trail.steps[position].thread).or_default().takes_step |= !is_propagation(label);
        }
    }
    if replay.state.to_state_vector(program) != loop_entry_state {
        return fail_with_mismatch("its loop does not return to the state in which it began");
    }
    if let Some(unmet) = tracker.get_unmet_constraints().next().filter(|_| id.is_some()) {
        return fail_with_mismatch(&format!("its loop is not fair to thread #{}", unmet.thread));
    }
    let get_atom_value = |atom, position| atom_values[position * program.model.atoms.len() + usize::from(atom)];
    if let Some((_, property)) = ltl_property
        && let Some(formula) = &property.formula
        && word::evaluate_on_lasso(formula, position_count, loop_start, get_atom_value)
    {
        return fail_with_mismatch(&format!("`{}` holds on it", property.name));
    }
    let classify_thread = |statistics: ThreadLoopStatistics| match statistics {
        ThreadLoopStatistics { takes_step: true, .. } => LoopBehavior::Moves,
        _ if statistics.enabled_state_count == position_count - loop_start => LoopBehavior::Ignored,
        ThreadLoopStatistics { has_dropped_transition: true, enabled_state_count: 0, .. } => LoopBehavior::Dropped,
        ThreadLoopStatistics { enabled_state_count: 0, .. } => LoopBehavior::Blocked,
        ThreadLoopStatistics { is_fair, .. } => LoopBehavior::Overtaken { is_fair },
    };
    let mut fairness_exemptions = BTreeSet::new();
    for unmet in tracker_with_dropped.get_unmet_constraints() {
        let dropped = all_dropped.iter().filter(|&&(label, _)| unmet.is_required_by(rules, label));
        fairness_exemptions.extend(dropped.map(|&(_, assume)| (unmet.thread, assume)));
    }
    let loop_behaviors =
        thread_statistics.into_iter().map(|(thread, statistics)| (thread, classify_thread(statistics))).collect();
    Ok(LoopSummary { loop_behaviors, fairness_exemptions })
}
