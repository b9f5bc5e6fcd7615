//! The operations of a weak memory model, and how its state is stored.
//!
//! Globals, fields and elements hold their newest values. Everything else is one interned value in a hidden global,
//! which each operation maps to the next.

use typed_index_collections::TiVec;

use super::{AccessTarget, ItemEncoding, RegionId, ValueTypeId};
use crate::frontend::sema::model::{BodyId, GlobalId, MemoryModel, MemoryOrder, MemorySettings};
use crate::frontend::source::Span;
use crate::support::index::indices;

indices!(
    /// A global, or a column. The globals come first.
    TargetId
);

/// The [`super::Step::variant`] of a step that only makes stores visible.
pub const PROPAGATION_VARIANT: u32 = u32::MAX;

/// Identifies the body of a thread, up to collisions. It is below 64.
pub type ThreadClass = u8;

/// A bit for each [`ThreadClass`].
pub type ThreadClasses = u64;

pub fn get_thread_class(body: BodyId) -> ThreadClass {
    (body.0 % ThreadClasses::BITS) as ThreadClass
}

/// `None` for a plain access.
pub type AccessOrder = Option<MemoryOrder>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MemoryOperation {
    /// Returns the number of stores that a read may read, or of positions that a write may take among the stores to its
    /// location. Choice 0 is the newest.
    CountChoices {
        is_write: bool,
    },
    Read(AccessOrder),
    /// Returns the location's newest value, as `Update` does.
    Write(AccessOrder),
    /// Returns the value that an `Update` would read, and changes nothing. With an order, it fails if that `Update` would.
    Peek(Option<MemoryOrder>),
    /// A read-modify-write.
    Update(MemoryOrder),
    /// A compare-and-swap that does not store.
    FailedUpdate(MemoryOrder),
    /// A read of a field or an element that only its allocation writes.
    ReadConstant,
    /// The target is the class column, as for `Free`.
    Allocate,
    Free,
    Fence(MemoryOrder),
    /// An operation on a lock or on an object of a synchronisation type.
    Synchronize(MemoryOrder),
    /// The object is the `tid` of the other thread, as for `Join`, and the index is its [`ThreadClass`].
    Start,
    Join,
    End,
    /// The call of an operation that `linearizable` lists.
    Call,
    Return,
    /// Makes stores visible. Changes nothing if the thread has none to flush or to observe.
    Propagate,
}

/// The arguments are a prefix of: the memory, the `tid`, whether the code is fenced, the object, the index, the newest
/// value, the choice and the value to store. The results are a [`MemoryStatus`], the next memory and a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MemoryFunction {
    pub operation: MemoryOperation,
    pub target: Option<AccessTarget>,
    /// Whether it is lexically inside `atomic`, `<…>` or a low-level step with several accesses.
    pub is_fenced: bool,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryStatus {
    Done,
    /// The operation is done, and has exceeded [`MemorySettings::max_buffer`].
    BoundReached,
    /// The memory model forbids this choice.
    Inconsistent,
    Race,
    TooManyViews,
}

#[derive(Clone)]
pub struct MemoryLayout {
    pub settings: MemorySettings,
    pub global: GlobalId,
    pub value_type: ValueTypeId,
    pub global_count: usize,
    pub targets: TiVec<TargetId, TargetLayout>,
    pub features: MemoryFeatures,
    /// The `atomic` statements, `<…>` and low-level steps that are fences, in source order.
    pub fenced_spans: Vec<Span>,
    /// The spans of the operations, and of the calls of funs that have any.
    pub access_spans: Vec<Span>,
}

/// What the program uses. The state omits what no operation can observe.
#[derive(Clone, Copy, Default)]
pub struct MemoryFeatures {
    pub has_acquire_fence: bool,
    pub has_relaxed_write: bool,
    pub has_join: bool,
    /// This and `has_sc_access` are false if no read can be stale.
    pub has_sc_fence: bool,
    pub has_sc_access: bool,
}

#[derive(Clone, Copy, Default)]
pub struct TargetLayout {
    /// `None` for a global.
    pub object: Option<(RegionId, ItemEncoding)>,
    /// `Some` for an element.
    pub index: Option<ItemEncoding>,
    /// `None` unless it is written.
    pub value: Option<ItemEncoding>,
    /// The target of the `Allocate` operations of the object's region, if it has any.
    pub allocation: Option<TargetId>,
    pub has_plain_read: bool,
    pub has_plain_write: bool,
    pub has_relaxed_write: bool,
    /// The threads that may access it, or start one that may.
    pub accessors: ThreadClasses,
    /// Those of `accessors` that may use an overwritten store.
    pub history_users: ThreadClasses,
}

impl MemoryOperation {
    pub fn get_argument_count(self) -> usize {
        match self {
            Self::End | Self::Call | Self::Return | Self::Propagate => 2,
            Self::Fence(_) => 3,
            Self::Allocate | Self::Free | Self::Synchronize(_) | Self::Join | Self::ReadConstant => 4,
            Self::CountChoices { .. } | Self::Start => 5,
            Self::Read(_) | Self::Peek(_) | Self::FailedUpdate(_) => 7,
            Self::Write(_) | Self::Update(_) => 8,
        }
    }

    /// Whether it takes the newest value of its location.
    pub fn has_newest_value(self) -> bool {
        matches!(self, Self::Read(_) | Self::Write(_) | Self::Peek(_) | Self::Update(_) | Self::FailedUpdate(_))
    }

    pub fn get_result_count(self) -> usize {
        if let Self::CountChoices { .. } = self { 1 } else { 3 }
    }

    /// Whether fenced code runs it between two fences.
    pub fn is_fenceable(self) -> bool {
        self.has_newest_value() || matches!(self, Self::Free | Self::Fence(_) | Self::Synchronize(_))
    }
}

impl MemoryLayout {
    pub fn is_tso(&self) -> bool {
        self.settings.model == MemoryModel::Tso
    }

    pub fn get_target_id(&self, target: AccessTarget) -> TargetId {
        match target {
            AccessTarget::Global(global) => TargetId(global.0),
            AccessTarget::Column(column) => (self.global_count + usize::from(column)).into(),
        }
    }

    pub fn get_target(&self, id: TargetId) -> AccessTarget {
        match usize::from(id).checked_sub(self.global_count) {
            Some(column) => AccessTarget::Column(column.into()),
            None => AccessTarget::Global(GlobalId(id.0)),
        }
    }
}
