//! Validates the trail to a violation of lock-freedom or termination, and classifies its threads.

use std::collections::BTreeMap;

use super::LoopBehavior;
use super::file::Trail;
use super::lasso::validate_lasso;
use super::replay::{Replay, ReplayError};
use crate::engine::ModelInstance;
use crate::frontend::sema::model::LockFreedomCheck;
use crate::ir::violation::Violation;

/// The behaviours of some threads, and that of the others.
pub fn classify_threads(
    instance: ModelInstance,
    trail: &Trail,
    violation: &Violation,
) -> Result<(BTreeMap<usize, LoopBehavior>, LoopBehavior), ReplayError> {
    let summary = trail.loop_start.map(|start| validate_lasso(instance, trail, None, start)).transpose()?;
    let mut checks = instance.values.program.model.list_selected_lock_freedom_checks();
    Ok(match checks.find(|&(id, _)| violation.property == Some(id)) {
        Some((_, check)) => (validate_lock_freedom_trail(instance, trail, check)?, LoopBehavior::Stopped),
        None => (summary.map(|summary| summary.loop_behaviors).unwrap_or_default(), LoopBehavior::Blocked),
    })
}

/// The behaviour of each thread that does not stop for good.
fn validate_lock_freedom_trail(
    instance: ModelInstance,
    trail: &Trail,
    check: &LockFreedomCheck,
) -> Result<BTreeMap<usize, LoopBehavior>, ReplayError> {
    let program = instance.values.program;
    let mut replay = Replay::start(instance, trail)?;
    let mut behaviors = BTreeMap::new();
    let loop_start = trail.loop_start.unwrap_or(usize::MAX);
    for (index, step) in trail.steps.iter().enumerate() {
        let label = replay.replay_step(index)?.edge.filter(|_| index >= loop_start);
        if label.is_some_and(|label| label.has_alternative(check.returns)) {
            return Err(ReplayError::Mismatch(format!("a call returns in step {}, inside its loop", index + 1), None));
        }
        if label.is_some_and(|label| label.alternatives() & program.model.get_propagation_mask() == 0) {
            let is_inside = program.is_inside_any(replay.before.threads[step.thread].points(), &check.functions);
            behaviors.insert(step.thread, if is_inside { LoopBehavior::Spins } else { LoopBehavior::Moves });
        }
    }
    if trail.loop_start.is_none() {
        let Replay { interpreter, state, .. } = &mut replay;
        let is_inside = |&thread: &usize| program.is_inside_any(state.threads[thread].points(), &check.functions);
        behaviors.extend(
            interpreter.find_blocked_threads(state).filter(is_inside).map(|thread| (thread, LoopBehavior::Waits)),
        );
    }
    if behaviors.values().all(|&behavior| behavior == LoopBehavior::Moves) {
        return Err(ReplayError::Mismatch("no thread spins or blocks inside an operation at its end".into(), None));
    }
    Ok(behaviors)
}
