//! Builds a counterexample from a trail. It replays the trail twice, since object names depend on later steps.

use std::ops::Range;

use itertools::Itertools;

use super::changes::DiffLimits;
use super::failure_values::ActionReadings;
use super::file::Trail;
use super::lasso::LoopSummary;
use super::names::{GlobalReferents, NameTable};
use super::references::References;
use super::replay::{Replay, ReplayError};
use super::step_formatter::StepFormatter;
use super::weak_memory::MemoryExplanation;
use super::{
    Counterexample, FoldedSteps, LoopBehavior, Step, SubformulaNote, final_state, history, lasso, progress, race,
};
use crate::engine::ModelInstance;
use crate::engine::interpreter::WriteRanges;
use crate::frontend::sema::model::{Code, Model, PropertyId};
use crate::ir::violation::{Kind, Violation};
use crate::state::unpacked::State;

const STEPS_BEFORE_FOLD: usize = 15;
const STEPS_AFTER_FOLD: usize = 35;
const MIN_FOLDED_STEPS: usize = 10;
const MAX_CHANGES_PER_STEP: usize = 12;
const MAX_FAILURE_VALUES: usize = 24;
/// Bounds the elements visited for folded steps. Otherwise filling a large collection would take quadratic time.
const MAX_FOLDED_ORIGIN_WORK: usize = 200_000;
/// The failing action is assumed to lie within this many of its thread's last steps.
const MAX_FAILING_ACTION_STEPS: usize = 4_096;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Detail {
    /// Shows the first and last steps of a long trail, and the first few changes of each step.
    #[default]
    Folded,
    Full,
}

impl Detail {
    fn get_folded_range(self, step_count: usize) -> Range<usize> {
        let middle = STEPS_BEFORE_FOLD..step_count.saturating_sub(STEPS_AFTER_FOLD);
        if self == Self::Folded && middle.len() >= MIN_FOLDED_STEPS { middle } else { 0..0 }
    }

    pub(super) fn get_limits(self) -> DiffLimits {
        let max_changes = if self == Self::Folded { MAX_CHANGES_PER_STEP } else { usize::MAX };
        DiffLimits { max_changes, formats_whole_values: true }
    }
}

/// Replays `trail`, and returns the violation that it reaches with the counterexample.
pub fn explain_trail(
    instance: ModelInstance,
    trail: &Trail,
    detail: Detail,
) -> Result<(Violation, Counterexample), ReplayError> {
    let memory = MemoryExplanation::new(instance, trail)?;
    let mut formatter = StepFormatter::new(instance, detail.get_limits(), collect_object_names(instance, trail)?);
    let mut replay = Replay::start_traced(instance, trail)?;
    let model = &instance.values.program.model;
    let mut counterexample =
        Counterexample { steps: Vec::with_capacity(trail.steps.len()), ..Counterexample::default() };
    formatter.names.register_state(&replay.before);
    formatter.names.register_state(&replay.state);
    counterexample.init = model.init.map(|init| (model.bodies[init].span, formatter.describe_init(&replay)));

    let folded = detail.get_folded_range(trail.steps.len());
    let mut state_before_fold = State::default();
    let failing_thread = trail.get_expected_failure().and(trail.steps.last()).map(|step| step.thread);
    let failing_thread_steps = trail.steps.iter().positions(|step| Some(step.thread) == failing_thread);
    let first_read_index = failing_thread_steps.rev().take(MAX_FAILING_ACTION_STEPS).last().unwrap_or(usize::MAX);
    let mut readings = ActionReadings::default();
    for (index, step) in trail.steps.iter().enumerate() {
        let is_shown = !folded.contains(&index);
        let records_readings = index >= first_read_index && Some(step.thread) == failing_thread;
        replay.set_tracing(is_shown || records_readings || formatter.origins.visited_count < MAX_FOLDED_ORIGIN_WORK);
        let thread = formatter.names.get_thread_name(step.thread);
        let taken = replay.replay_step(index)?;
        formatter.names.register_state(&replay.state);
        if is_shown || formatter.origins.visited_count < MAX_FOLDED_ORIGIN_WORK {
            formatter.record_origins(&replay, &thread, index + 1);
        }
        if let Some(trace) = replay.get_trace().filter(|_| records_readings) {
            readings.record_trace(formatter.create_point_formatter(&replay), trace, index + 1);
        }
        counterexample.steps.push(Step { thread, span: taken.span, torn_at: taken.torn });
        if is_shown {
            let mut changes = formatter.describe_step(&replay, step.thread, taken.span, &step.choices);
            memory.annotate_step(index, &mut changes);
            counterexample.changes.insert(index, changes);
        } else if index == folded.start {
            state_before_fold.clone_from(&replay.before);
        } else if index + 1 == folded.end {
            counterexample.fold = Some(FoldedSteps {
                steps: folded.clone(),
                changes: formatter.diff_states(&state_before_fold, &replay, None),
            });
        }
    }

    replay.interpreter.reads = Some(Vec::new());
    let mut violation = replay.confirm_violation()?;
    let history_check = model.linearizability_checks.position(|check| check.span == violation.anchor);
    if let Some(id) = history_check.filter(|_| violation.kind == Kind::Linearizability) {
        counterexample.history =
            Some(history::extract_history(instance, trail, id, collect_object_names(instance, trail)?)?);
    }
    let has_failing_action = !violation.kind.needs_graph()
        && !matches!(violation.kind, Kind::Divergence | Kind::DataRace)
        && history_check.is_none();
    if !violation.kind.is_state_violation() && has_failing_action {
        // The trace is now that of the property, or of a failing `init`.
        if let Some(trace) = replay.get_trace().filter(|_| failing_thread.is_none()) {
            readings.record_trace(formatter.create_point_formatter(&replay), trace, trail.steps.len());
        }
        let thread =
            failing_thread.map_or(Some(&replay.state.auxiliary_thread), |index| replay.state.threads.get(index));
        let thread = thread.filter(|_| violation.is_step_violation());
        let max_count = if detail == Detail::Folded { MAX_FAILURE_VALUES } else { usize::MAX };
        (counterexample.values, counterexample.omitted_value_count) =
            readings.into_values(formatter.create_view(&replay.state), &violation, thread, max_count);
    }
    replay.set_tracing(false);
    let view = formatter.create_view(&replay.state);
    if violation.kind == Kind::Race {
        counterexample.race = race::describe_race(view, &mut replay.interpreter, &violation)?;
    } else if let Some(race) = memory.race {
        violation.message = format!("nothing orders two conflicting accesses to `{}`", race.variable);
        counterexample.race = Some(race);
    }
    let is_deadlock = violation.kind == Kind::Deadlock;
    counterexample.remarks.clone_from(&trail.remarks);
    if let Some((_, check)) = model.list_transition_checks().find(|(property, _)| property.span == violation.anchor) {
        let source_state = failing_thread.map(|_| &replay.before);
        let step_count = counterexample.steps.len();
        counterexample.remarks.extend(super::snapshots::describe_snapshots(
            instance,
            view,
            check,
            source_state,
            step_count,
        )?);
    }
    if let (Kind::Ltl | Kind::Ctl, Some(id), Some(start)) = (violation.kind, violation.property, trail.loop_start) {
        let LoopSummary { loop_behaviors, fairness_exemptions } =
            lasso::validate_lasso(instance, trail, Some(id), start)?;
        counterexample.remarks.extend(fairness_exemptions.into_iter().map(|(thread, assume)| {
            let line = instance.source.locate_line(assume);
            let thread = formatter.names.get_thread_name(thread);
            let text =
                format!("fairness does not require the steps of {thread} that the `assume` at line {line} drops");
            SubformulaNote { after: None, text }
        }));
        let get_loop_behavior = |thread| Some(loop_behaviors.get(&thread).copied().unwrap_or(LoopBehavior::Blocked));
        counterexample.loop_start = Some(start);
        counterexample.threads =
            final_state::collect_thread_statuses_with(view, &mut replay.interpreter, false, get_loop_behavior)?;
    } else if matches!(violation.kind, Kind::LockFreedom | Kind::NonTermination) {
        let (loop_behaviors, other_behavior) = progress::classify_threads(instance, trail, &violation)?;
        let get_loop_behavior = |thread| Some(loop_behaviors.get(&thread).copied().unwrap_or(other_behavior));
        counterexample.loop_start = trail.loop_start;
        counterexample.threads =
            final_state::collect_thread_statuses_with(view, &mut replay.interpreter, false, get_loop_behavior)?;
    } else if violation.kind == Kind::LocalDeadlock {
        let get_loop_behavior = |thread| trail.deadlocked_threads.contains(&thread).then_some(LoopBehavior::Blocked);
        counterexample.threads =
            final_state::collect_thread_statuses_with(view, &mut replay.interpreter, false, get_loop_behavior)?;
    } else if is_deadlock
        || violation.kind == Kind::Ctl
        || violation.property.is_some_and(|id| has_location_reference(model, id))
    {
        counterexample.threads = final_state::collect_thread_statuses(view, &mut replay.interpreter, is_deadlock)?;
    }
    let blocked_spans =
        counterexample.threads.iter().filter(|status| !status.is_daemon).filter_map(|status| status.span);
    // A location of a translated thread may stand for several positions.
    if let Some(span) = blocked_spans.min().filter(|_| is_deadlock && model.presentation.is_some()) {
        (violation.anchor, violation.span) = (span, span);
    }
    Ok((violation, counterexample))
}

/// Replays `trail` to find which locations keep referring to one object, and derives the object names from that.
pub(super) fn collect_object_names<'a>(
    instance: ModelInstance<'a>,
    trail: &'a Trail,
) -> Result<NameTable<'a>, ReplayError> {
    let program = instance.values.program;
    let mut replay = Replay::start(instance, trail)?;
    let initial = replay.state.clone();
    let mut referents = GlobalReferents::new(program);
    replay.interpreter.write_ranges = WriteRanges::new(program);
    referents.record_state(program, &initial);
    for index in 0..trail.steps.len() {
        replay.replay_step(index)?;
        referents.record_state(program, &replay.state);
    }
    Ok(NameTable::new(program, &initial, &referents, &replay.interpreter.write_ranges))
}

fn has_location_reference(model: &Model, property: PropertyId) -> bool {
    match &model.bodies[model.properties[property].body].code {
        Code::Expression(expression) => References::collect(model, expression.span).has_location_test,
        _ => false,
    }
}
