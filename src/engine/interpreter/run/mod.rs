//! Explores every path of the atomic or invisible run that begins with a given step.

mod divergence;

use std::ops::ControlFlow;

use smallvec::SmallVec;

use self::divergence::{BranchPointGraph, BranchPointNode, CycleDetector};
use super::accesses::AccessLog;
use super::execute::{Actor, ExecutionStop, TransitionContext};
use super::state_set::StateSet;
use super::trace::SequenceNumber;
use super::{BlockedStep, Choice, Interpreter, Transition, TransitionLabel, TransitionOutcome, TransitionSink, fault};
use crate::engine::choice_enumerator::ChoiceEnumerator;
use crate::engine::*;
use crate::frontend::sema::model::AlternativeMask;
use crate::frontend::source::Span;
use crate::ir::violation::Violation;
use crate::ir::{PointId, Progress, Step};
use crate::state::unpacked::State;
use crate::support::arithmetic::Word;

/// Why an expansion ends early.
enum ExpansionAbort {
    LimitExceeded(LimitExceeded),
    SinkStopped,
}

impl From<LimitExceeded> for ExpansionAbort {
    fn from(limit_exceeded: LimitExceeded) -> Self {
        Self::LimitExceeded(limit_exceeded)
    }
}

type Steps = SmallVec<[Step; 2]>;

/// A backtracking point in a run: the explorer returns to it to try another step or choice, or to end the run if all
/// steps block.
struct BranchPoint {
    /// `None` for the source state.
    state: Option<State>,
    context: TransitionContext,
    steps: Steps,
    next_step_index: usize,
    choice_enumerator: ChoiceEnumerator,
    label_span: Span,
    label_length: usize,
    alternatives: AlternativeMask,
    logged_call_count: usize,
    trace_mark: SequenceNumber,
    /// Whether some step from this branch point did not block.
    has_enabled_step: bool,
    node: usize,
    /// The number of blocks that each path from this branch point may still execute.
    fuel: u64,
}

impl BranchPoint {
    /// Whether every step has been tried, and the run cannot end here.
    fn is_exhausted(&self) -> bool {
        self.next_step_index == self.steps.len() && (self.has_enabled_step || self.state.is_none())
    }
}

/// Explores all runs that begin with one step.
struct RunExplorer<'r, 's, 'a> {
    interpreter: &'r mut Interpreter<'a>,
    source_state: &'r State,
    actor: Actor,
    sink: &'r mut TransitionSink<'s>,
    deduplicates_successors: bool,
    end_states: StateSet,
    branch_points: Vec<BranchPoint>,
    graph: BranchPointGraph,
    is_enabled: bool,
}

impl Interpreter<'_> {
    pub(super) fn expand_actor(
        &mut self,
        source_state: &State,
        actor: Actor,
        sink: &mut TransitionSink,
    ) -> Result<bool, LimitExceeded> {
        self.begin_expansion();
        self.expand_next_actor(source_state, actor, &mut false, sink)
    }

    /// A false guard does not modify `working_state`, so blocked threads share one copy of the state.
    /// `is_working_state_clean` tracks whether it still equals `source_state`.
    pub(super) fn expand_next_actor(
        &mut self,
        source_state: &State,
        actor: Actor,
        is_working_state_clean: &mut bool,
        sink: &mut TransitionSink,
    ) -> Result<bool, LimitExceeded> {
        let thread = actor.get_thread(source_state);
        let Some(point) = thread.point() else { return Ok(false) };
        let is_atomic = thread.is_atomic(self.program);
        let mut is_enabled = false;
        self.blocked_steps.clear();
        if let Actor::Thread(_) = actor
            && let Some(assume) = self.find_false_constraint(source_state)?
        {
            // As if the thread's only step were a false `assume`.
            self.label = TransitionLabel { span: self.program.points[point].span, ..TransitionLabel::default() };
            _ = send_transition(sink, actor, self, TransitionOutcome::Dropped { assume });
            return Ok(true);
        }
        for step in self.program.iter_first_steps(point) {
            if !std::mem::replace(is_working_state_clean, true) {
                self.working_state.clone_from(source_state);
            }
            self.begin_transition();
            self.label.span = step.span;
            self.label.choices.clear();
            self.label.alternatives = 0;
            // A trail identifies a thread's first step by its span, but records only choices for `init`.
            if matches!(actor, Actor::Setup) && self.program.get_steps(point).len() > 1 {
                self.label.choices.push(Choice::Step(step.span));
            }
            self.record_step_variant(step);
            let mut run = RunExplorer {
                interpreter: self,
                source_state,
                actor,
                sink,
                deduplicates_successors: step.deduplicates_successors || is_atomic,
                end_states: StateSet::default(),
                branch_points: Vec::new(),
                graph: BranchPointGraph::default(),
                is_enabled: false,
            };
            let context = TransitionContext::new(actor);
            let result = run.evaluate_guards(std::slice::from_ref(step), &context).and_then(|(steps, _)| {
                run.interpreter.truncate_trace(0);
                *is_working_state_clean = steps.is_empty();
                if *is_working_state_clean { Ok(()) } else { run.explore_branch_points(steps, context) }
            });
            is_enabled |= run.is_enabled;
            self.with_access_log(AccessLog::end_run);
            match result {
                Ok(()) => {}
                Err(ExpansionAbort::LimitExceeded(limit_exceeded)) => return Err(limit_exceeded),
                Err(ExpansionAbort::SinkStopped) => break,
            }
        }
        Ok(is_enabled)
    }

    /// Distinguishes `step` in the label from the other steps at its source position.
    fn record_step_variant(&mut self, step: &Step) {
        if step.variant > 0 {
            self.label.choices.push(Choice::Value(step.variant));
            self.record_choice_spans(step.span);
        }
    }
}

impl RunExplorer<'_, '_, '_> {
    /// Returns the steps whose guards hold, and whether a guard faulted.
    fn evaluate_guards(
        &mut self,
        steps: &[Step],
        context: &TransitionContext,
    ) -> Result<(Steps, bool), ExpansionAbort> {
        let mut enabled_steps = Steps::new();
        let mut has_guard_fault = false;
        let segment_length = self.interpreter.with_access_log(|log| log.segment_length());
        let trace_mark = self.interpreter.get_trace_mark();
        for step in steps {
            // A transition accesses only what its own guard reads.
            self.interpreter.truncate_trace(trace_mark);
            self.interpreter.with_access_log(|log| log.truncate_segment(segment_length));
            let Some(guard) = step.guard else {
                enabled_steps.push(*step);
                continue;
            };
            let thread = self.actor.get_thread(&self.interpreter.working_state);
            let depth = thread.frames.len();
            let point = thread.point();
            match self.interpreter.execute_blocks(
                self.source_state,
                &mut context.clone(),
                &mut ChoiceEnumerator::default(),
                guard,
                Some(step.body),
            )? {
                ExecutionStop::Fault(violation) => {
                    has_guard_fault = true;
                    self.emit_violation(&violation)?;
                }
                ExecutionStop::Blocked => self.record_blocked_step(step.span),
                _ => enabled_steps.push(*step),
            }
            // Restore the call stack: calling a fun changes the frame's control point, and a fun that faulted is still
            // on the stack.
            let thread = self.actor.get_thread_mut(&mut self.interpreter.working_state);
            (depth..thread.frames.len()).for_each(|_| thread.pop_frame());
            thread.frames[depth - 1].point = point.expect("the thread is running");
        }
        Ok((enabled_steps, has_guard_fault))
    }

    fn record_blocked_step(&mut self, span: Span) {
        if self.interpreter.blocked_steps.len() < 1_024 && !self.interpreter.label.is_propagation() {
            self.interpreter
                .blocked_steps
                .push(BlockedStep { span, reads: self.interpreter.reads.clone().unwrap_or_default() });
        }
    }

    fn explore_branch_points(&mut self, steps: Steps, mut context: TransitionContext) -> Result<(), ExpansionAbort> {
        context.estimated_words = self.source_state.size_in_words();
        let first_step_span = self.interpreter.label.span;
        self.push_branch_point(None, context, steps, first_step_span, false);
        let mut is_working_state_clean = true;
        let max_block_count = self.interpreter.executed_block_count.saturating_add(self.interpreter.fuel_limit);
        while let Some(branch_point) = self.branch_points.pop() {
            self.interpreter.fuel =
                branch_point.fuel.min(max_block_count.saturating_sub(self.interpreter.executed_block_count));
            if !std::mem::take(&mut is_working_state_clean) {
                self.interpreter.working_state.clone_from(branch_point.state.as_ref().unwrap_or(self.source_state));
            }
            self.interpreter.label.span = branch_point.label_span;
            self.interpreter.label.choices.truncate(branch_point.label_length);
            self.interpreter.label.alternatives = branch_point.alternatives;
            self.interpreter.truncate_trace(branch_point.trace_mark);
            if let Some(log) = &mut self.interpreter.log {
                log.truncate(branch_point.logged_call_count, branch_point.label_length);
            }
            let Some(&step) = branch_point.steps.get(branch_point.next_step_index) else {
                self.graph.nodes[branch_point.node].can_end = true;
                self.interpreter.with_access_log(|log| log.begin_segment(branch_point.node));
                self.finish_blocked(&branch_point.context, true)?;
                continue;
            };
            if branch_point.steps.len() > 1 {
                self.interpreter.label.choices.push(Choice::Step(step.span));
                self.interpreter.record_choice_spans(self.graph.nodes[branch_point.node].span);
                self.interpreter.record_step_variant(&step);
            }
            self.run_segment(branch_point, step)?;
        }
        if !self.graph.edges.is_empty()
            && let Some(span) = self.graph.find_divergence()
        {
            for (branch_point, _) in self.graph.nodes.iter().enumerate().filter(|(_, node)| !node.can_end) {
                self.interpreter.with_access_log(|log| log.mark_completing(branch_point));
            }
            self.interpreter.with_access_log(|log| log.begin_segment(0));
            self.interpreter.label.span = first_step_span;
            self.interpreter.label.choices.clear();
            if let Some(log) = &mut self.interpreter.log {
                log.truncate(0, 0);
            }
            self.emit_violation(&fault::make_divergence_violation(span))?;
        }
        Ok(())
    }

    fn push_branch_point(
        &mut self,
        state: Option<State>,
        context: TransitionContext,
        steps: Steps,
        span: Span,
        has_guard_fault: bool,
    ) {
        let label = &self.interpreter.label;
        let node = self.graph.nodes.len();
        self.graph.nodes.push(BranchPointNode { span, can_end: has_guard_fault });
        let label_span = label.span;
        let label_length = label.choices.len();
        let choice_enumerator = ChoiceEnumerator::default();
        self.branch_points.push(BranchPoint {
            state,
            context,
            steps,
            next_step_index: 0,
            choice_enumerator,
            label_span,
            label_length,
            alternatives: label.alternatives,
            logged_call_count: self.interpreter.log.as_ref().map_or(0, |log| log.calls.len()),
            trace_mark: self.interpreter.get_trace_mark(),
            has_enabled_step: has_guard_fault,
            fuel: self.interpreter.fuel,
            node,
        });
    }

    /// Runs one combination of choices from a branch point, up to the end of the transition or the next branch point.
    fn run_segment(&mut self, mut branch_point: BranchPoint, mut step: Step) -> Result<(), ExpansionAbort> {
        let program = self.interpreter.program;
        let mut context = branch_point.context.clone();
        let mut cycle_detector = CycleDetector::default();
        let mut is_blocked = false;
        self.interpreter.with_access_log(|log| log.begin_segment(branch_point.node));
        let next_branch_point = loop {
            if context.progress == Progress::LocalOnly && !self.is_atomic() {
                self.interpreter.label.span = step.span;
            }
            if self.interpreter.accesses.is_some() {
                self.evaluate_guards(&[step], &context)?;
            } else if self.interpreter.trace.is_some() {
                // The guard has already been charged, and tracing must not make a transition exceed its limit.
                let fuel = std::mem::replace(&mut self.interpreter.fuel, MAX_TRANSITION_BLOCKS);
                self.evaluate_guards(&[step], &context)?;
                self.interpreter.fuel = fuel;
            }
            let stop_reason = self.interpreter.execute_blocks(
                self.source_state,
                &mut context,
                &mut branch_point.choice_enumerator,
                step.body,
                None,
            )?;
            self.interpreter.record_choice_spans(step.span);
            let has_branched = branch_point.state.is_some() || branch_point.choice_enumerator.depth() > 0;
            let point = match stop_reason {
                ExecutionStop::Yield(point) => point,
                ExecutionStop::Ended(_) => break self.emit_successor(None, has_branched).map(|()| None)?,
                ExecutionStop::Dropped(assume) => {
                    break self.emit_outcome(|_| TransitionOutcome::Dropped { assume }).map(|()| None)?;
                }
                ExecutionStop::Fault(violation) => break self.emit_violation(&violation).map(|()| None)?,
                ExecutionStop::Blocked | ExecutionStop::ReachedTarget => {
                    is_blocked = true;
                    self.record_blocked_step(step.span);
                    break None;
                }
            };
            if context.progress.ends_transition(|| self.is_atomic()) {
                break self.emit_successor(None, has_branched).map(|()| None)?;
            }
            context.is_multi_step |= context.progress != Progress::LocalOnly;
            if self.detect_cycle(&mut cycle_detector, point, &mut context)? {
                break self
                    .emit_violation(&fault::make_divergence_violation(program.points[point].span))
                    .map(|()| None)?;
            }
            let segment_length = self.interpreter.with_access_log(|log| log.segment_length());
            let trace_mark = self.interpreter.get_trace_mark();
            let (steps, has_guard_fault) = self.evaluate_guards(program.get_steps(point), &context)?;
            self.interpreter.truncate_trace(trace_mark);
            self.interpreter.with_access_log(|log| log.truncate_segment(segment_length));
            match steps[..] {
                [] if has_guard_fault => break None,
                [] => break self.finish_blocked(&context, has_branched).map(|()| None)?,
                [only_step]
                    if !only_step.may_block && !has_guard_fault && branch_point.choice_enumerator.depth() == 0 =>
                {
                    step = only_step
                }
                _ => break Some((point, steps, has_guard_fault)),
            }
        };
        let node = branch_point.node;
        branch_point.has_enabled_step |= !is_blocked;
        self.graph.nodes[node].can_end |=
            next_branch_point.is_none() && (!is_blocked || branch_point.context.progress == Progress::LocalOnly);
        if !branch_point.choice_enumerator.advance() {
            branch_point.next_step_index += 1;
        }
        if !branch_point.is_exhausted() {
            self.branch_points.push(branch_point);
        }
        let Some((point, steps, has_guard_fault)) = next_branch_point else { return Ok(()) };
        let state_vector = self.build_run_state_vector(&mut context, point)?;
        let span = program.points[point].span;
        if self.branch_points.len() >= MAX_NESTED_CHOICES {
            return Err(LimitExceeded { limit: Limit::NestedChoices, span }.into());
        }
        if self.graph.edges.len() >= MAX_BRANCHES {
            return Err(LimitExceeded { limit: Limit::Branches, span: self.interpreter.label.span }.into());
        }
        self.interpreter.cancellation.request_memory(self.graph.states.get_growth_bytes());
        let (index, is_new) = self.graph.states.insert(&state_vector);
        let target = index + 1;
        self.graph.edges.push((node as u32, target));
        self.interpreter.with_access_log(|log| log.end_segment_at_branch_point(target as usize));
        if is_new {
            self.push_branch_point(Some(self.interpreter.working_state.clone()), context, steps, span, has_guard_fault);
        }
        Ok(())
    }

    fn is_atomic(&self) -> bool {
        self.actor == Actor::Setup
            || self.actor.get_thread(&self.interpreter.working_state).is_atomic(self.interpreter.program)
    }

    /// Ends the run at a point where the thread has no enabled step.
    fn finish_blocked(&mut self, context: &TransitionContext, has_branched: bool) -> Result<(), ExpansionAbort> {
        let point = self.actor.get_thread(&self.interpreter.working_state).point().expect("the thread is running");
        if self.actor == Actor::Setup {
            return self
                .emit_violation(&fault::make_blocked_setup_violation(self.interpreter.program.points[point].span));
        }
        if context.progress == Progress::LocalOnly {
            return Ok(());
        }
        self.emit_successor((context.has_written && self.is_atomic()).then_some(point), has_branched)
    }

    /// If `has_branched`, the run may have other successors, which may need deduplication.
    fn emit_successor(&mut self, torn: Option<PointId>, has_branched: bool) -> Result<(), ExpansionAbort> {
        let interpreter = &mut *self.interpreter;
        let thread = self.actor.get_thread(&interpreter.working_state);
        if let Some(frame) = thread.frames.get(MAX_STATE_FRAMES) {
            return Err(
                LimitExceeded { limit: Limit::Recursion, span: interpreter.program.points[frame.point].span }.into()
            );
        }
        interpreter.torn_points.extend(torn);
        interpreter.with_access_log(AccessLog::commit_segment);
        interpreter.working_state.canonicalize(interpreter.values, &mut interpreter.heap_canonicalizer);
        interpreter.request_state_memory(self.source_state)?;
        if self.deduplicates_successors && has_branched {
            let mut state_vector = interpreter.working_state.to_state_vector(interpreter.program);
            state_vector.push(interpreter.label.alternatives as Word);
            interpreter.cancellation.request_memory(self.end_states.get_growth_bytes());
            let (_, is_new) = self.end_states.insert(&state_vector);
            if !is_new {
                return Ok(());
            }
            if self.end_states.len() > MAX_SUCCESSORS {
                return Err(LimitExceeded { limit: Limit::Successors, span: interpreter.label.span }.into());
            }
        }
        let Interpreter { transition_checker, working_state, program, .. } = interpreter;
        // Of the bodies that no thread runs, only `init` ends in a state of the model.
        let is_init = self.source_state.auxiliary_thread.body(program) == program.init;
        let source = (self.actor != Actor::Setup).then_some(self.source_state);
        if let Some(checker) = transition_checker.as_mut().filter(|_| source.is_some() || is_init)
            && let Some(violation) = checker.find_violation(source, working_state)?
        {
            return self.emit_violation(&violation);
        }
        self.emit_outcome(|state| TransitionOutcome::Successor { state, torn })
    }

    fn emit_violation(&mut self, violation: &Violation) -> Result<(), ExpansionAbort> {
        let Self { interpreter, actor, sink, .. } = self;
        self.is_enabled = true;
        interpreter.with_access_log(AccessLog::commit_segment);
        send_transition(
            *sink,
            *actor,
            interpreter,
            TransitionOutcome::Violation { violation, state: &interpreter.working_state },
        )
    }

    fn emit_outcome(
        &mut self,
        make_outcome: impl for<'w> FnOnce(&'w State) -> TransitionOutcome<'w>,
    ) -> Result<(), ExpansionAbort> {
        let Self { interpreter, actor, sink, .. } = self;
        self.is_enabled = true;
        send_transition(*sink, *actor, interpreter, make_outcome(&interpreter.working_state))
    }
}

fn send_transition(
    sink: &mut TransitionSink,
    actor: Actor,
    interpreter: &Interpreter,
    outcome: TransitionOutcome,
) -> Result<(), ExpansionAbort> {
    let thread = if let Actor::Thread(number) = actor { Some(number) } else { None };
    match sink(Transition { thread, label: &interpreter.label, outcome, log: interpreter.log.as_ref(), renaming: None })
    {
        ControlFlow::Continue(()) => Ok(()),
        ControlFlow::Break(()) => Err(ExpansionAbort::SinkStopped),
    }
}
