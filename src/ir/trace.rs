//! Trace points: debug information that lets a replay report what a step chose, called and read.
//!
//! They are stored beside the blocks, so they affect neither the analyses nor the search.

use typed_index_collections::TiVec;

use super::{BlockId, Operand, Sort};
use crate::frontend::sema::model::{BodyId, LinearizabilityId, LocalId, Type};
use crate::frontend::source::Span;
use crate::support::index::indices;

indices!(TracePointId);

/// `S` is a sort, or a sort variable during lowering.
pub struct TraceTable<S = Sort> {
    pub points: TiVec<TracePointId, TracePoint<S>>,
    /// Has no entries for the blocks that a reduction pass adds.
    pub blocks: TiVec<BlockId, BlockTrace>,
}

impl<S> Default for TraceTable<S> {
    fn default() -> Self {
        Self { points: TiVec::new(), blocks: TiVec::new() }
    }
}

#[derive(Default)]
pub struct BlockTrace {
    /// In execution order.
    pub points: Vec<TracePointId>,
    /// The locals that the block reads or writes.
    pub locals: Vec<LocalId>,
}

pub struct TracePoint<S = Sort> {
    /// The number of the block's operations that precede the point. Probes do not count, since they are inserted and
    /// removed later.
    pub op_count: usize,
    pub kind: TraceKind,
    pub span: Span,
    pub value: Option<(Operand, S, Type)>,
    /// The collection of which `value` is an element.
    pub collection: Option<(Operand, S)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TraceKind {
    /// The evaluation of a statement, an action or a guard begins.
    Action,
    /// An option of `choose` is taken.
    Option {
        label: Option<String>,
    },
    /// An extension operation, a fun or a remote reference has been evaluated. A query neither writes nor blocks.
    Result {
        is_query: bool,
    },
    /// A call of this function has returned a value.
    Return(BodyId),
    /// A variable is bound to a nondeterministically chosen value.
    Binding,
    /// `new` has chosen between a fresh object and the freed ones.
    Allocation,
    /// An access has chosen the store that it reads or follows.
    MemoryChoice,
    /// An element is read: by a subscript, or into a variable of a selection.
    Element,
    /// The loops of a quantifier, a comprehension or a `with` begin.
    BeginSelection,
    /// The selection's variables have their next values.
    NextCandidate,
    /// The current candidate refutes a `forall`, satisfies an `exists`, or is counted.
    Witness {
        is_count: bool,
    },
    EndSelection,
    /// A `print` action begins. Each of its operands follows as an `Output`.
    BeginOutput,
    Output,
    /// In place of the last `Output` of a message to an instance of this thread.
    Recipient(BodyId),
    History(LinearizabilityId, HistoryPoint),
}

/// An event of a `linearizable` property, after its monitor has been read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HistoryPoint {
    /// The operation with this index is called. An `Argument` follows for each parameter.
    Call(usize),
    Argument,
    Return,
    /// The value is the class of the exception plus 1.
    Throw,
}
