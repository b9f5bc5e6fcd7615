//! One thread's mutable state for expanding states.

use std::time::Duration;

use super::codec::Scratch;
use super::{Outputs, StateCodec};
use crate::engine::Observations;
use crate::engine::interpreter::Interpreter;
use crate::engine::jit::Workspace;
use crate::engine::selection::PersistentSetSelector;
use crate::engine::word_buffer::WordBuffer;
use crate::state::unpacked::State;
use crate::support::cancellation::CancellationToken;

pub struct SuccessorWorker<'a> {
    pub(super) outputs: Outputs,
    pub(super) interpreter: Interpreter<'a>,
    pub(super) workspace: Workspace<'a>,
    /// For the search to update. It lacks the flags that compiled code sets, so read it only through
    /// [`super::SuccessorGenerator::observations`].
    pub observations: Observations,
    /// Successors that do not fit the layout.
    pub(super) overflow_states: Vec<State>,
    /// A tree index did not fit its field in the key.
    pub(super) has_key_overflow: bool,
    /// Time spent in the interpreter since the last compilation.
    pub(super) interpreter_time: Duration,
    /// The state that the interpreter expands.
    pub(super) parent: State,
    pub(super) packed_successors: WordBuffer,
    pub(super) scratch: Scratch,
    pub(super) selector: PersistentSetSelector,
}

impl<'a> SuccessorWorker<'a> {
    pub(super) fn new(codec: &StateCodec<'a>, cancellation: &'a CancellationToken, outputs: Outputs) -> Self {
        let values = codec.values();
        let create_interpreter =
            if outputs.fair_alternatives { Interpreter::with_edge_recording } else { Interpreter::new };
        Self {
            outputs,
            interpreter: create_interpreter(values, cancellation),
            workspace: Workspace::new(values, cancellation),
            observations: Observations::new(values.program),
            overflow_states: Vec::new(),
            has_key_overflow: false,
            interpreter_time: Duration::ZERO,
            parent: State::default(),
            packed_successors: WordBuffer::default(),
            scratch: Scratch::default(),
            selector: PersistentSetSelector::default(),
        }
    }
}
