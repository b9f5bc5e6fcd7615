//! The limits on one state and one transition.

use std::fmt;

use crate::frontend::source::Span;
use crate::state::weak_memory::MAX_VIEWS;
pub use crate::state::{MAX_STATE_FRAMES, MAX_STATE_WORDS, MAX_THREADS};

pub const MAX_TRANSITION_BLOCKS: u64 = 100_000_000;
/// The maximum number of choices with untried alternatives in one atomic or invisible run.
pub const MAX_NESTED_CHOICES: usize = 1 << 18;
/// The maximum number of paths between consecutive choices, over all runs with the same first step.
pub const MAX_BRANCHES: usize = 1 << 26;
pub const MAX_STEP_FRAMES: usize = 1_000_000;
pub const MAX_SUCCESSORS: usize = 1 << 24;

/// A limit that prevented the complete expansion of a state, and the span at which it was exceeded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct LimitExceeded {
    pub limit: Limit,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Limit {
    TransitionLength,
    NestedChoices,
    Branches,
    Recursion,
    StateSize,
    Threads,
    Successors,
    Formula,
    Graph,
    /// The search was cancelled.
    Cancelled,
    /// `--max-buffer` has hidden behaviours, or has added some on which the verdict depends.
    Buffer,
    Views,
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::TransitionLength => write!(
                f,
                "this step runs more than {MAX_TRANSITION_BLOCKS} blocks of code, the limit for one transition"
            ),
            Self::NestedChoices => {
                write!(f, "this step makes more than {MAX_NESTED_CHOICES} nested choices, the limit for one transition")
            }
            Self::Branches => {
                write!(f, "the choices in this step have more than {MAX_BRANCHES} branches, the limit for one step")
            }
            Self::Recursion => {
                write!(
                    f,
                    "calls nest too deeply (over {MAX_STATE_FRAMES} between steps, or {MAX_STEP_FRAMES} inside one)"
                )
            }
            Self::StateSize => write!(f, "one state holds over {MAX_STATE_WORDS} values"),
            Self::Threads => write!(f, "over {MAX_THREADS} thread numbers are taken at once"),
            Self::Successors => {
                write!(f, "this step has more than {MAX_SUCCESSORS} successors, the limit for one state")
            }
            Self::Formula => write!(f, "the automaton of an `ltl` formula grows too large"),
            Self::Graph => write!(f, "the state graph has too many states, or too many kinds of fair transition"),
            Self::Buffer => write!(f, "a store exceeded `--max-buffer`, and the verdict may depend on that bound"),
            Self::Views => write!(f, "threads, locks and stores have over {MAX_VIEWS} views, the limit for `c11`"),
            Self::Cancelled => write!(f, "the search was stopped"),
        }
    }
}
