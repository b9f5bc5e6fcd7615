//! Transition labels for fairness: the thread, its fairness, and the fair alternatives taken.

use crate::engine::interpreter::{Transition, TransitionOutcome};
use crate::frontend::sema::model::{AlternativeId, AlternativeMask, BodyId, Fairness};
use crate::ir::Program;
use crate::state::unpacked::State;

/// One word, which compiled code writes after each successor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct EdgeLabel(pub u64);

impl EdgeLabel {
    const THREAD_BITS: u32 = 10;
    const ENDS_THREAD_BIT: u64 = 1 << 12;
    /// The step by which a state without enabled steps repeats. No thread takes it.
    pub const STUTTER: Self = Self(1 << 13);
    const ALTERNATIVES_SHIFT: u32 = 16;

    /// `fairness` is as the thread's body declares it.
    pub fn new(thread: usize, fairness: Fairness, alternatives: AlternativeMask) -> Self {
        const { assert!(super::MAX_THREADS <= 1 << Self::THREAD_BITS) };
        Self(thread as u64 | (fairness as u64) << Self::THREAD_BITS | alternatives << Self::ALTERNATIVES_SHIFT)
    }

    pub fn from_body(program: &Program, thread: usize, body: BodyId, alternatives: AlternativeMask) -> Self {
        let fairness =
            program.model.bodies[body].kind.fairness().expect("the body of a running thread is a thread body");
        Self::new(thread, fairness, alternatives)
    }

    /// The label of a thread's `transition` from `source_state`.
    pub fn from_transition(program: &Program, source_state: &State, transition: &Transition) -> Self {
        let thread = transition.thread.expect("the transition of `init` has no edge label");
        let body = source_state.threads[thread].body(program).expect("the thread is running in `source_state`");
        let label = Self::from_body(program, thread, body, transition.label.alternatives);
        match transition.outcome {
            TransitionOutcome::Successor { state, .. } => label.with_thread_end(
                state.threads.get(thread).is_none_or(|successor_thread| !successor_thread.is_running()),
            ),
            _ => label,
        }
    }

    pub fn with_thread_end(self, ends_thread: bool) -> Self {
        Self(self.0 | if ends_thread { Self::ENDS_THREAD_BIT } else { 0 })
    }

    /// `self` must not be [`Self::STUTTER`].
    pub fn with_thread(self, thread: usize) -> Self {
        Self(self.0 >> Self::THREAD_BITS << Self::THREAD_BITS | thread as u64)
    }

    pub fn thread(self) -> Option<usize> {
        (self != Self::STUTTER).then_some(self.0 as usize % (1 << Self::THREAD_BITS))
    }

    pub fn fairness(self) -> Fairness {
        [Fairness::None, Fairness::Weak, Fairness::Strong, Fairness::None][(self.0 >> Self::THREAD_BITS) as usize % 4]
    }

    pub fn ends_thread(self) -> bool {
        self.0 & Self::ENDS_THREAD_BIT != 0
    }

    pub fn has_alternative(self, alternative: AlternativeId) -> bool {
        self.alternatives() >> alternative.0 & 1 != 0
    }

    pub fn with_alternative(self, alternative: AlternativeId) -> Self {
        Self(self.0 | 1 << (Self::ALTERNATIVES_SHIFT + alternative.0))
    }

    pub fn alternatives(self) -> AlternativeMask {
        self.0 >> Self::ALTERNATIVES_SHIFT
    }
}
