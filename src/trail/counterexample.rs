//! The counterexample that reports display. All of it is computed by replaying a trail.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use serde::Serialize;

use crate::frontend::source::Span;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Counterexample {
    /// The span and the changes of `init`, if the model has one.
    pub init: Option<(Span, Changes)>,
    /// One for each transition, the failing one included.
    pub steps: Vec<Step>,
    /// The changes of each step, by step index. Folded steps have no entry.
    pub changes: BTreeMap<usize, Changes>,
    pub fold: Option<FoldedSteps>,
    /// For a lasso: the index of its first looping step, or the number of steps where a final state repeats.
    pub loop_start: Option<usize>,
    /// The truth values of subformulas along the trail. For `ctl`, the outermost comes first.
    pub remarks: Vec<SubformulaNote>,
    /// The values that the failing action or property depends on.
    pub values: Vec<VariableValue>,
    /// The number of earlier values that are not in `values`.
    pub omitted_value_count: usize,
    /// For a deadlock, a temporal property or a property about locations: each thread's status in the last state.
    pub threads: Vec<ThreadStatus>,
    pub race: Option<Race>,
    /// For `linearizability`.
    pub history: Option<super::History>,
}

impl Counterexample {
    /// The thread that receives a rendezvous in the last step.
    pub fn find_last_recipient(&self) -> Option<&str> {
        let inputs = &self.changes.get(&self.steps.len().checked_sub(1)?)?.inputs;
        inputs.iter().rev().find_map(|input| match input {
            StepInput::Message { recipient, .. } => Some(&**recipient),
            _ => None,
        })
    }
}

/// Two conflicting accesses that are both enabled in the trail's last state or, under `c11`, two steps of the trail.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Race {
    /// The variable, field, element or extension value.
    pub variable: String,
    /// The first is a write.
    pub accesses: [RacingAccess; 2],
    /// Under `c11`, why nothing orders them.
    pub cause: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RacingAccess {
    pub thread: String,
    pub span: Span,
    pub is_write: bool,
    /// Whether the access is inside `atomic` or `<…>`. At most one access of a race is.
    pub is_atomic: bool,
    /// The locks that the thread holds. Empty if `step` is set.
    pub held_locks: Vec<String>,
    /// Under `c11`, the number of the access's step.
    pub step: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    /// The thread's body name and index, as in `Left#0`.
    pub thread: Arc<str>,
    pub span: Span,
    /// Where an `atomic` blocked after it had changed something.
    pub torn_at: Option<Span>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct SubformulaNote {
    /// The note applies to the state after this many steps, or to every state of the loop if `None`.
    pub after: Option<usize>,
    pub text: String,
}

/// How a thread behaves in a lasso's loop or in a local deadlock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum LoopBehavior {
    Moves,
    /// The thread is enabled in every state of the loop, and takes no step.
    Ignored,
    /// The thread is enabled in some states of the loop, and takes no step.
    Overtaken {
        is_fair: bool,
    },
    /// `assume` drops every transition of the thread.
    Dropped,
    /// The thread is never enabled.
    Blocked,
    /// For lock-freedom: the thread takes steps inside an operation that never returns.
    Spins,
    /// For lock-freedom: the thread has no enabled step inside an operation.
    Waits,
    /// For lock-freedom: the thread is never scheduled again.
    Stopped,
}

/// The steps that are omitted from the middle of a long trail.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FoldedSteps {
    pub steps: Range<usize>,
    /// The net changes of these steps.
    pub changes: Changes,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Changes {
    pub listed: Vec<Change>,
    /// The number of changes that are not in `listed`.
    pub omitted_count: usize,
    /// What the step chose and obtained, in execution order.
    pub inputs: Vec<StepInput>,
    /// The number of inputs that are not in `inputs`.
    pub omitted_input_count: usize,
}

/// Something that determined a step's effect, and that the states before and after the step need not show.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum StepInput {
    /// An option of `choose` that was taken.
    Option {
        /// Set in an imported file.
        #[serde(skip_serializing_if = "Option::is_none")]
        file: Option<String>,
        line: u32,
        label: Option<String>,
        /// The option with its statements.
        #[serde(skip)]
        span: Span,
    },
    /// The value that a nondeterministic operation returned, or that a variable was bound to.
    Choice(InputValue),
    /// The choice of an operation without a result: its one-based number among `count` alternatives.
    Alternative { expression: String, number: u32, count: u32 },
    /// The value that a function, a fun or an extension operation returned.
    Result(InputValue),
    /// An element that decided a quantifier or was counted, or that a subscript selected.
    Element(InputValue),
    /// The text of a `print` action.
    Output { text: String },
    /// A rendezvous of a Promela model: the channel and the message, and the thread that receives it in this step.
    Message { text: String, recipient: String },
    #[serde(untagged)]
    Memory(MemoryEffect),
}

/// What a weak memory model does in a step. An origin is that of a store, and is `None` if it precedes the trail.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum MemoryEffect {
    /// A read of the newest store.
    #[serde(rename = "reads-from")]
    Read {
        place: String,
        value: String,
        source: Origin,
    },
    /// `missed` is the store that follows `source` in coherence order.
    StaleRead {
        place: String,
        value: String,
        source: Option<Origin>,
        missed: Option<Origin>,
        missed_value: Option<String>,
    },
    /// A store that is coherence-ordered before one of an earlier step.
    EarlyStore {
        place: String,
        value: String,
        before: Option<Origin>,
    },
    /// A store that enters a store buffer.
    DelayedStore {
        place: String,
        value: String,
        flushed_in_step: Option<usize>,
    },
    Flush {
        place: String,
        value: String,
        source: Option<Origin>,
    },
    /// The step only makes stores visible, and its thread stays where it is.
    Propagation,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct InputValue {
    /// The call, or the bound variable.
    pub expression: String,
    pub value: String,
    /// The shared collection of which `value` is an element.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub collection: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
}

impl StepInput {
    pub fn get_value(&self) -> Option<&InputValue> {
        match self {
            Self::Choice(value) | Self::Result(value) | Self::Element(value) => Some(value),
            Self::Option { .. }
            | Self::Alternative { .. }
            | Self::Output { .. }
            | Self::Message { .. }
            | Self::Memory(_) => None,
        }
    }
}

/// The step that added an element to a collection, or that made a store.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Origin {
    pub thread: Arc<str>,
    /// Step numbers start at 1.
    pub step: usize,
}

/// A change inside a composite value. `key` is a map's key, or the index of a change inside a sequence.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum ElementChange {
    Add {
        place: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        key: Option<String>,
        value: String,
    },
    Remove {
        place: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        key: Option<String>,
        value: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        origin: Option<Origin>,
    },
    Set {
        place: String,
        old: String,
        new: String,
    },
}

/// The differences between the old and the new value of a [`Change::Set`]. Empty if the value is replaced whole.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct ElementChanges {
    #[serde(rename = "elements", skip_serializing_if = "Vec::is_empty")]
    pub listed: Vec<ElementChange>,
    #[serde(rename = "elements_omitted", skip_serializing_if = "is_zero")]
    pub omitted_count: usize,
}

pub(crate) fn is_zero(count: &usize) -> bool {
    *count == 0
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Change {
    /// An update of a variable, field, element or extension value. `old` is `None` if the location is new.
    Set {
        place: String,
        old: Option<String>,
        new: String,
        #[serde(flatten)]
        elements: ElementChanges,
    },
    New {
        object: String,
        content: String,
    },
    Free {
        object: String,
    },
    /// `new` returns a freed object.
    Reuse {
        object: String,
        content: String,
    },
    /// Listed only for a step without visible changes.
    Read(VariableValue),
    /// A write of the value already stored, as in a lost update. Listed only for a step without visible changes.
    Write(VariableValue),
    /// The acting thread's recursion count on the lock, before and after the step.
    Lock {
        lock: String,
        old: i64,
        new: i64,
    },
    Wait {
        lock: String,
    },
    Notify {
        lock: String,
        thread: String,
    },
    Start {
        thread: String,
        arguments: Vec<VariableValue>,
    },
    End {
        thread: String,
    },
    Call {
        function: String,
        arguments: Vec<VariableValue>,
    },
    Return {
        function: String,
    },
    /// The alternatives taken inside an atomic or invisible run.
    Choose {
        lines: Vec<u32>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct VariableValue {
    pub place: String,
    pub value: String,
    /// For an element of a collection: the step that added it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
    /// The step that read `value`, if the location has had another value since.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub read_in_step: Option<usize>,
}

impl VariableValue {
    pub fn new(place: String, value: String) -> Self {
        Self { place, value, origin: None, read_in_step: None }
    }
}

/// A thread at the end of a trail.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ThreadStatus {
    pub thread: String,
    pub is_daemon: bool,
    /// The thread's position. `None` for a terminated thread, which is listed because it still holds locks.
    pub span: Option<Span>,
    /// The call sites on the thread's call stack, innermost first.
    pub call_sites: Vec<Span>,
    pub held_locks: Vec<String>,
    pub wait_reasons: Vec<WaitReason>,
    pub loop_behavior: Option<LoopBehavior>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum WaitReason {
    Lock {
        lock: String,
        holder: String,
    },
    Notification {
        lock: String,
    },
    /// A false guard or a blocking extension call, with the values that it read.
    Condition {
        readings: Vec<VariableValue>,
    },
    /// In a Promela model: a rendezvous, `timeout`, or the removal of a younger process.
    Process,
}
