//! Describes the last state of a trail: where the threads are, and what blocked threads wait for.

use std::ops::ControlFlow;

use itertools::Itertools;

use super::names::HeapObject;
use super::view::{StateView, WaitStatus};
use super::{LoopBehavior, ThreadStatus, WaitReason};
use crate::engine::LimitExceeded;
use crate::engine::interpreter::{BlockedStep, Interpreter};
use crate::ir::ObjectPart;
use crate::state::unpacked::Location;
use crate::support::arithmetic::Word;

const MAX_REPORTED_VALUES: usize = 12;

/// The status of each thread that is running or holds a lock. Wait reasons are computed only if `is_deadlock`.
pub fn collect_thread_statuses(
    view: StateView,
    interpreter: &mut Interpreter,
    is_deadlock: bool,
) -> Result<Vec<ThreadStatus>, LimitExceeded> {
    collect_thread_statuses_with(view, interpreter, is_deadlock, |_| None)
}

/// As [`collect_thread_statuses`], with wait reasons for each thread whose `loop_behavior` is `Blocked` or `Waits`.
pub fn collect_thread_statuses_with(
    view: StateView,
    interpreter: &mut Interpreter,
    is_deadlock: bool,
    loop_behavior: impl Fn(usize) -> Option<LoopBehavior>,
) -> Result<Vec<ThreadStatus>, LimitExceeded> {
    let program = view.program();
    let state = view.state;
    let mut held_locks = HeapObject::iter_all(program, state)
        .map(|lock| (view.get_lock_owner(lock), lock))
        .filter(|&(owner, _)| owner != 0)
        .into_group_map();
    let running = (1..).zip(&state.threads).filter(|(_, thread)| thread.is_running()).map(|(tid, _)| tid);
    let tids: Vec<Word> = running.chain(held_locks.keys().copied()).sorted().dedup().collect();
    let mut statuses = Vec::new();
    for tid in tids {
        let thread_index = (tid - 1) as usize;
        let thread = state.threads.get(thread_index).filter(|thread| thread.is_running());
        let mut spans =
            thread.iter().flat_map(|thread| thread.frames.iter().rev()).map(|frame| program.points[frame.point].span);
        let mut current_span = spans.next();
        let mut call_sites = spans.collect_vec();
        let mut wait_reasons = Vec::new();
        let loop_behavior = thread.and_then(|_| loop_behavior(thread_index));
        if is_deadlock && thread.is_some() || matches!(loop_behavior, Some(LoopBehavior::Blocked | LoopBehavior::Waits))
        {
            interpreter.expand_thread(state, thread_index, &mut |_| ControlFlow::Break(()))?;
            // Local computation, including calls, may lie between a thread's current point and its blocked step.
            if let [blocked_step] = &interpreter.blocked_steps[..]
                && current_span.replace(blocked_step.span) != Some(blocked_step.span)
            {
                call_sites.clear();
            }
            wait_reasons = find_wait_reasons(view, thread_index, &interpreter.blocked_steps);
        }
        statuses.push(ThreadStatus {
            thread: view.names.format_tid(tid),
            is_daemon: thread.is_some() && interpreter.is_daemon(state, thread_index)?,
            span: view.find_presented_position(thread_index).or(current_span),
            call_sites,
            held_locks: held_locks
                .remove(&tid)
                .into_iter()
                .flatten()
                .map(|lock| view.get_object_name(lock))
                .sorted()
                .collect(),
            wait_reasons,
            loop_behavior,
        });
    }
    Ok(statuses)
}

pub fn find_wait_reasons(view: StateView, thread: usize, blocked_steps: &[BlockedStep]) -> Vec<WaitReason> {
    let get_wait_reason = |location: &Location| match *location {
        Location::Field(column, number) | Location::Element(column, number, _) if view.contains_location(*location) => {
            let lock = view.get_containing_object(column, number);
            match (&view.program().columns[column].part, view.get_lock_owner(lock)) {
                (ObjectPart::Waiters, _) if view.get_wait_status(lock, thread) == WaitStatus::Waiting => {
                    Some(WaitReason::Notification { lock: view.get_object_name(lock) })
                }
                (ObjectPart::Owner, owner)
                    if owner != 0
                        && owner != thread as Word + 1
                        && view.get_wait_status(lock, thread) != WaitStatus::Waiting =>
                {
                    Some(WaitReason::Lock { lock: view.get_object_name(lock), holder: view.names.format_tid(owner) })
                }
                _ => None,
            }
        }
        _ => None,
    };
    let mut wait_reasons = Vec::new();
    let mut conditions = Vec::new();
    for blocked_step in blocked_steps {
        match blocked_step.reads.iter().rev().find_map(get_wait_reason) {
            Some(wait_reason) if !wait_reasons.contains(&wait_reason) => wait_reasons.push(wait_reason),
            Some(_) => {}
            None => conditions.push(&blocked_step.reads[..]),
        }
    }
    let readings = view.read_variables(&conditions.concat()).into_iter().tail(MAX_REPORTED_VALUES).collect_vec();
    // A rendezvous, `timeout` or the removal of a process reads only variables that reports omit.
    let has_hidden_reads = view.get_presentation().is_some() && conditions.iter().any(|reads| !reads.is_empty());
    if readings.is_empty() && has_hidden_reads {
        wait_reasons.push(WaitReason::Process);
    } else if !conditions.is_empty() {
        wait_reasons.push(WaitReason::Condition { readings });
    }
    wait_reasons
}
