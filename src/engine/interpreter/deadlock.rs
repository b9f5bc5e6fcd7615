//! Decides whether blocked threads are a violation.

use std::ops::ControlFlow;

use super::Interpreter;
use super::execute::{Actor, ExecutionStop, TransitionContext};
use crate::engine::LimitExceeded;
use crate::engine::choice_enumerator::ChoiceEnumerator;
use crate::frontend::source::Span;
use crate::ir::Step;
use crate::ir::violation::{Kind, Violation};
use crate::state::unpacked::{State, Thread};

impl Interpreter<'_> {
    /// No thread can move in `state`. `blocked_threads` has the position and the index of each that may be no daemon.
    pub(super) fn find_deadlock(
        &mut self,
        state: &State,
        blocked_threads: &mut [(Span, usize)],
    ) -> Result<Option<Violation>, LimitExceeded> {
        blocked_threads.sort_unstable();
        let mut blocked_span = None;
        for &(span, thread_index) in &*blocked_threads {
            if !self.is_daemon(state, thread_index)? {
                blocked_span = Some(span);
                break;
            }
        }
        Ok(blocked_span.map(|span| Violation {
            kind: Kind::Deadlock,
            message: "no thread can take a step".into(),
            anchor: span,
            span,
            property: None,
        }))
    }

    /// Whether the running thread `thread_index` may stay blocked in `state` without causing a deadlock. A `daemon`
    /// clause whose condition faults does not apply.
    pub fn is_daemon(&mut self, state: &State, thread_index: usize) -> Result<bool, LimitExceeded> {
        let thread = &state.threads[thread_index];
        let (body, point) = thread.body(self.program).zip(thread.point()).expect("the thread is running");
        match self.program.points[point].daemon_step {
            _ if self.program.is_daemon(body) => Ok(true),
            Some(Step { guard: Some(guard), body, .. }) => {
                self.working_state.clone_from(state);
                self.begin_transition();
                let mut context = TransitionContext::new(Actor::Thread(thread_index));
                let stop =
                    self.execute_blocks(state, &mut context, &mut ChoiceEnumerator::default(), guard, Some(body))?;
                Ok(matches!(stop, ExecutionStop::ReachedTarget))
            }
            daemon_step => Ok(daemon_step.is_some()),
        }
    }

    /// Returns a violation if `blocked_threads` is not empty and all of them are running but disabled. Does not check
    /// that they stay disabled.
    pub fn check_local_deadlock(
        &mut self,
        state: &State,
        blocked_threads: &[usize],
    ) -> Result<Option<Violation>, LimitExceeded> {
        let mut spans = Vec::new();
        for &thread_index in blocked_threads {
            let Some(point) = state.threads.get(thread_index).and_then(Thread::point) else { return Ok(None) };
            if self.expand_thread(state, thread_index, &mut |_| ControlFlow::Break(()))? {
                return Ok(None);
            }
            spans.push(
                self.blocked_steps.first().map_or(self.program.points[point].span, |blocked_step| blocked_step.span),
            );
        }
        let subject =
            if blocked_threads.len() == 1 { "a thread".into() } else { format!("{} threads", blocked_threads.len()) };
        let message = format!("{subject} can never move again, whatever the others do");
        Ok(spans.into_iter().min().map(|span| Violation {
            kind: Kind::LocalDeadlock,
            message,
            anchor: span,
            span,
            property: None,
        }))
    }

    /// The running threads that have no enabled step.
    pub fn find_blocked_threads(&mut self, state: &State) -> impl Iterator<Item = usize> {
        let running = (0..state.threads.len()).filter(|&thread| state.threads[thread].is_running());
        running.filter(|&thread| self.expand_thread(state, thread, &mut |_| ControlFlow::Break(())) == Ok(false))
    }
}
