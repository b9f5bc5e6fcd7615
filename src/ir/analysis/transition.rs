//! Summarizes the effects of a transition from a control point, across calls, returns, handlers and invisible steps.

use std::cell::Cell;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::conflicts::{BlockEffect, ConflictAnalysis};
use crate::ir::*;
use crate::support::cancellation::CancellationToken;

/// Beyond these limits the summary is incomplete, and the transition is assumed to have any effect.
const MAX_CONTEXTS: usize = 2_000;
const MAX_FRAMES: usize = 16;
/// The number of block contexts that every summary may visit.
const CONTEXTS_PER_SUMMARY: usize = 64;
/// The number of additional contexts that all summaries of a program may visit in total.
const SHARED_CONTEXTS: usize = 500_000;

/// Keeps the total time and memory of all summaries linear in the program's size. In a chain of local steps, each
/// point's summary would otherwise cover the rest of the chain. An incomplete summary only prevents a reduction.
pub struct SummaryBudget<'a> {
    shared_contexts: Cell<usize>,
    cancellation: &'a CancellationToken,
}

impl<'a> SummaryBudget<'a> {
    pub fn new(cancellation: &'a CancellationToken) -> Self {
        Self { shared_contexts: Cell::new(SHARED_CONTEXTS), cancellation }
    }

    /// Whether a summary that has visited `visited_count` contexts may visit another.
    fn try_consume(&self, visited_count: usize) -> bool {
        let Some(remaining) =
            self.shared_contexts.get().checked_sub(usize::from(visited_count >= CONTEXTS_PER_SUMMARY))
        else {
            return false;
        };
        self.shared_contexts.set(remaining);
        !self.cancellation.is_cancelled()
    }
}

#[derive(Default)]
pub struct TransitionSummary {
    pub effect: BlockEffect,
    /// Whether the transition may end in a false `assume`.
    pub may_drop: bool,
    /// Whether the transition may end in a fault, or diverge.
    pub may_fail: bool,
    /// Whether the transition may start and then block before it has made progress.
    pub may_block: bool,
    pub may_branch: bool,
    /// Like `may_branch`, but without the choices that an unreliable channel makes.
    pub has_alternatives: bool,
    /// The control points at which the thread, or a thread that it starts, may be afterwards.
    pub next_points: Vec<PointId>,
    pub is_complete: bool,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct BlockContext {
    block: BlockId,
    progress: Progress,
    /// The call points entered since the start of the transition.
    call_stack: SmallVec<[PointId; 2]>,
}

/// Summarizes the transitions from `from`, assuming that no caller is inside `atomic`.
pub fn summarize_transition(program: &Program, conflicts: &ConflictAnalysis, from: PointId) -> TransitionSummary {
    let mut summary = TransitionSummary::default();
    let mut worklist = Vec::new();
    let mut visited = FxHashSet::default();
    let push_steps = |summary: &mut TransitionSummary,
                      worklist: &mut Vec<BlockContext>,
                      point: PointId,
                      context: &BlockContext| {
        summary.has_alternatives |= program.get_steps(point).len() > 1;
        worklist.extend(
            program.points[point].get_entry_blocks().into_iter().map(|block| BlockContext { block, ..context.clone() }),
        );
    };
    summary.effect.is_visible = conflicts.observed_points.contains(&from);
    push_steps(
        &mut summary,
        &mut worklist,
        from,
        &BlockContext { block: BlockId::default(), progress: Progress::LocalOnly, call_stack: SmallVec::new() },
    );
    while let Some(mut context) = worklist.pop() {
        if visited.len() + worklist.len() > MAX_CONTEXTS
            || context.call_stack.len() > MAX_FRAMES
            || !conflicts.summary_budget.try_consume(visited.len())
        {
            return summary;
        }
        if !visited.insert(context.clone()) {
            continue;
        }
        let block = &program.blocks[context.block];
        let block_effect = conflicts.effects.get(context.block).copied().unwrap_or_default();
        summary.effect.interferes |= block_effect.interferes;
        summary.effect.is_visible |= block_effect.is_visible;
        summary.effect.awaits_message |= block_effect.awaits_message;
        summary.effect.footprint |= block_effect.footprint;
        summary.may_fail |= matches!(block.exit, Exit::Fault(..) | Exit::Throw(..));
        let is_channel_choice = matches!(
            block.ops[..],
            [Op::Content(ContentOperation::Send | ContentOperation::Receive, _), Op::Choose(..)]
        );
        for op in &block.ops {
            match *op {
                Op::SetProgress(progress) => context.progress = progress,
                Op::MergeNextStep => context.progress = context.progress.to_merged(),
                Op::Choose(..) if is_channel_choice => summary.may_branch = true,
                Op::Choose(..) => summary.has_alternatives = true,
                Op::StartThread(_, body, _) => summary.next_points.push(program.bodies[body].start),
                _ => {}
            }
        }
        match block.exit {
            Exit::Yield(point) => {
                summary.next_points.push(point);
                summary.may_block |= context.progress == Progress::LocalOnly
                    && program.get_steps(point).iter().all(|step| step.guard.is_some() || step.may_block);
                if context.progress != Progress::Visible
                    || context.call_stack.iter().chain([&point]).any(|&point| program.points[point].is_atomic)
                {
                    summary.may_fail |= conflicts.instances.is_in_loop(context.block);
                    push_steps(&mut summary, &mut worklist, point, &context);
                }
            }
            Exit::Call(point, callee, _) => {
                context.call_stack.push(point);
                worklist.push(BlockContext { block: program.bodies[callee].entry, ..context });
            }
            Exit::Return(_) | Exit::Throw(..) => push_return_targets(program, conflicts, context, &mut worklist),
            Exit::Dropped => summary.may_drop = true,
            ref exit => {
                worklist.extend(exit.targets().into_iter().map(|block| BlockContext { block, ..context.clone() }))
            }
        }
    }
    summary.effect.is_visible |= summary.next_points.iter().any(|point| conflicts.observed_points.contains(point));
    summary.may_branch |= summary.has_alternatives;
    summary.is_complete = true;
    summary
}

/// Pushes the continuation in every caller that the return or throw of `context` may reach.
fn push_return_targets(
    program: &Program,
    conflicts: &ConflictAnalysis,
    context: BlockContext,
    worklist: &mut Vec<BlockContext>,
) {
    let block = &program.blocks[context.block];
    let mut unwinding_frames = vec![(block.body, context.call_stack)];
    let mut unwound_points = FxHashSet::default();
    while let Some((body, mut call_stack)) = unwinding_frames.pop().filter(|_| worklist.len() <= MAX_CONTEXTS) {
        let known_caller = call_stack.pop();
        // A step that has made no progress would, once merged, continue past the end of a caller's `atomic`.
        let is_relevant =
            |&&point: &&PointId| context.progress == Progress::LocalOnly || !program.points[point].is_atomic;
        let possible_callers = conflicts.instances.callers[body].iter().filter(is_relevant);
        for &point in
            known_caller.iter().chain(possible_callers.take(if known_caller.is_none() { usize::MAX } else { 0 }))
        {
            let continuation = program.get_continuation(point);
            match if let Exit::Return(_) = block.exit {
                Some(continuation.next)
            } else {
                continuation.unwind.map(|unwind| unwind.handler)
            } {
                Some(block) => {
                    worklist.push(BlockContext { block, progress: context.progress, call_stack: call_stack.clone() })
                }
                None if known_caller.is_some() || unwound_points.insert(point) => {
                    unwinding_frames.push((program.points[point].body, call_stack.clone()))
                }
                None => {}
            }
        }
    }
}
