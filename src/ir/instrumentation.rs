//! Instrumentation for coverage and race detection.

use serde::Serialize;
use typed_index_collections::TiVec;

use super::{ColumnId, Operand};
use crate::frontend::sema::model::GlobalId;
use crate::frontend::source::Span;
use crate::support::index::indices;

indices!(SiteId, AccessId);

/// Optional instrumentation. Whether each site is reached is always recorded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct InstrumentationFlags {
    pub races: bool,
    /// Count the executions of each site.
    pub hit_counts: bool,
    /// Detect threads that are permanently blocked.
    pub local_deadlock: bool,
}

#[derive(Clone, Default)]
pub struct Instrumentation {
    pub flags: InstrumentationFlags,
    pub sites: TiVec<SiteId, Site>,
    /// Empty unless race detection is enabled.
    pub accesses: TiVec<AccessId, SharedAccess>,
}

/// An instrumentation operation, which does not modify the state.
#[derive(Clone, Copy, Debug)]
pub enum ProbeOp {
    SiteHit(SiteId),
    /// The operands are the object and the index; each is 0 if the target has none.
    Access(AccessId, Operand, Operand),
    /// Marks where the unreduced transition ends (after a visible step outside `atomic`) although this one continues.
    /// Earlier accesses count even if the transition is dropped, and later accesses do not belong to it.
    CommitAccesses,
}

/// A load or store in the code that may be part of a data race.
#[derive(Clone, Copy, Debug)]
pub struct SharedAccess {
    pub target: AccessTarget,
    pub is_write: bool,
    /// Whether the access is lexically inside `atomic` or `<…>`.
    pub is_atomic: bool,
    /// Not an access: the transition allocates the object by reusing it, so no access to that object races.
    pub is_reuse: bool,
    pub span: Span,
    /// The enclosing action or guard.
    pub anchor: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AccessTarget {
    Global(GlobalId),
    Column(ColumnId),
}

/// A coverage site in the model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Site {
    pub kind: SiteKind,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum SiteKind {
    /// A step or a statement has run.
    Step,
    /// The condition of a `when`, an `await` or a high-level `assume` was true.
    Guard,
    /// An assertion was evaluated.
    Assertion,
    /// The left side of a `=>` in an assertion or a property was true.
    Premise,
    /// A store has exceeded `--max-buffer`. Coverage does not list it.
    BufferBound,
}
