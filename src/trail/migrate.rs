//! Migrates trails that were saved when the lowering merged more steps into one transition.
//!
//! Such a trail lacks the steps that write a local which a property reads, those that leave a label which a property
//! names, and the separate step of a fault after an `atomic`. None of them chooses or accesses shared data.

use std::borrow::Cow;
use std::ops::ControlFlow;

use rustc_hash::FxHashMap;

use super::file::{Trail, TrailStep};
use super::lasso;
use super::replay::{Replay, ReplayError};
use crate::engine::ModelInstance;
use crate::engine::interpreter::{TransitionLabel, TransitionOutcome};
use crate::frontend::source::{Position, Source, Span};
use crate::ir::ObservationStep;
use crate::ir::violation::Kind;

/// Bounds the steps inserted in one position, since a loop may consist of such steps only.
const MAX_CONSECUTIVE_INSERTIONS: usize = 1 << 16;

/// `trail` with the missing steps inserted, if only that makes it reach its violation. Otherwise `trail` itself.
pub fn migrate_trail<'t>(instance: ModelInstance, trail: &'t Trail) -> Cow<'t, Trail> {
    match check_trail(instance, trail) {
        Ok(()) => Cow::Borrowed(trail),
        Err(_) => insert_missing_steps(instance, trail).map_or(Cow::Borrowed(trail), Cow::Owned),
    }
}

fn check_trail(instance: ModelInstance, trail: &Trail) -> Result<(), ReplayError> {
    let mut replay = Replay::start(instance, trail)?;
    for index in 0..trail.steps.len() {
        replay.replay_step(index)?;
    }
    let violation = replay.confirm_violation()?;
    if let (Some(property), Some(loop_start)) = (violation.property, trail.loop_start) {
        lasso::validate_lasso(
            instance,
            trail,
            Some(property).filter(|_| violation.kind != Kind::LockFreedom),
            loop_start,
        )?;
    }
    Ok(())
}

fn insert_missing_steps(instance: ModelInstance, trail: &Trail) -> Option<Trail> {
    let mut migration = Migration {
        replay: Replay::start(instance, trail).ok()?,
        source: instance.source,
        observation_steps: instance.values.program.observation_steps.iter().copied().collect(),
        steps: Vec::new(),
    };
    // For each number of recorded steps, the number of migrated ones.
    let mut step_counts = vec![0];
    for (index, step) in trail.steps.iter().enumerate() {
        let failure = trail.get_expected_failure().filter(|_| index + 1 == trail.steps.len());
        if !migration.take_recorded_step(step, failure) {
            return None;
        }
        step_counts.push(migration.steps.len());
    }
    if matches!(trail.violation.kind, Kind::Deadlock | Kind::LocalDeadlock) {
        for thread in 0..migration.replay.state.threads.len() {
            (0..MAX_CONSECUTIVE_INSERTIONS).all(|_| migration.insert_step(thread));
        }
    }
    migration.replay.confirm_violation().ok()?;
    let mut migrated = Trail { steps: migration.steps, ..trail.clone() };
    let remarks = migrated.remarks.iter_mut().map(|remark| &mut remark.after);
    for count in remarks.chain([&mut migrated.loop_start]).flatten() {
        *count = *step_counts.get(*count)?;
    }
    Some(migrated)
}

struct Migration<'a> {
    replay: Replay<'a>,
    source: &'a Source,
    observation_steps: FxHashMap<Span, ObservationStep>,
    steps: Vec<TrailStep>,
}

type Failure = Option<(Kind, Position)>;

impl Migration<'_> {
    /// Returns whether `step` could be taken.
    fn take_recorded_step(&mut self, step: &TrailStep, failure: Failure) -> bool {
        let thread = step.thread;
        for _ in 0..MAX_CONSECUTIVE_INSERTIONS {
            if failure.is_some() && self.try_step(step, failure) {
                return true;
            }
            if self.try_step(step, None) {
                // The recorded transition included the observation steps that follow its access.
                for _ in 0..MAX_CONSECUTIVE_INSERTIONS {
                    if !(self.is_at_step_after_access(thread) && self.insert_step(thread)) {
                        break;
                    }
                }
                let Some((_, position)) = failure else { return true };
                return self.try_step(&TrailStep { thread, position, choices: Box::default() }, failure);
            }
            if !self.insert_step(thread) {
                break;
            }
        }
        false
    }

    fn try_step(&mut self, step: &TrailStep, failure: Failure) -> bool {
        let is_running = self.replay.state.threads.get(step.thread).is_some_and(|thread| thread.is_running());
        if !is_running {
            return false;
        }
        let is_taken = matches!(
            self.replay.take_transition(Some((step.thread, step.position)), &step.choices, failure),
            Ok(Some(_))
        );
        if is_taken {
            self.steps.push(step.clone());
        } else {
            std::mem::swap(&mut self.replay.before, &mut self.replay.state);
        }
        is_taken
    }

    fn is_at_step_after_access(&self, thread: usize) -> bool {
        let Some(point) = self.replay.state.threads.get(thread).and_then(|thread| thread.point()) else { return false };
        self.observation_steps.get(&self.replay.interpreter.program.points[point].span)
            == Some(&ObservationStep::AfterAccess)
    }

    /// Takes the next transition of `thread` if it is an observation step.
    fn insert_step(&mut self, thread: usize) -> bool {
        let Replay { interpreter, state, .. } = &mut self.replay;
        let mut span = None;
        if thread < state.threads.len() {
            _ = interpreter.expand_thread(state, thread, &mut |transition| {
                let TransitionLabel { span: first_step, choices, .. } = transition.label;
                if choices.is_empty() && matches!(transition.outcome, TransitionOutcome::Successor { .. }) {
                    span = Some(*first_step).filter(|span| self.observation_steps.contains_key(span));
                }
                ControlFlow::Break(())
            });
        }
        span.is_some_and(|span| {
            self.try_step(
                &TrailStep { thread, position: self.source.get_position(span), choices: Box::default() },
                None,
            )
        })
    }
}
