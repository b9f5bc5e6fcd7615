//! The atomic operations of the typed model, and their memory orders.

use super::model::Expr;

/// A call of an atomic operation.
pub struct AtomicCall {
    pub access: AtomicAccess,
    /// A place, as for an assignment, that does not lie in a local. `None` for a fence.
    pub target: Option<Expr>,
    /// The expected value of a compare-and-swap, and then the value that is stored or combined with the old one.
    pub operands: Vec<Expr>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AtomicAccess {
    pub operation: AtomicOperation,
    pub order: MemoryOrder,
    /// The order of a compare-and-swap that does not store.
    pub failure_order: Option<MemoryOrder>,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, strum::IntoStaticStr, strum::VariantNames,
)]
#[strum(serialize_all = "camelCase")]
pub enum AtomicOperation {
    Load,
    Store,
    Swap,
    FetchAdd,
    FetchOr,
    FetchAnd,
    Cas,
    WeakCas,
    Fence,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::EnumString, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum MemoryOrder {
    Relaxed,
    Acquire,
    Release,
    AcqRel,
    SeqCst,
}

impl AtomicOperation {
    pub fn may_write(self) -> bool {
        !matches!(self, Self::Load | Self::Fence)
    }

    pub fn has_result(self) -> bool {
        !matches!(self, Self::Store | Self::Fence)
    }

    pub fn is_compare_and_swap(self) -> bool {
        matches!(self, Self::Cas | Self::WeakCas)
    }

    /// The number of arguments before the orders.
    pub fn get_required_argument_count(self) -> usize {
        match self {
            Self::Fence => 0,
            Self::Load => 1,
            Self::Cas | Self::WeakCas => 3,
            _ => 2,
        }
    }

    /// Whether C11 allows `order` for this operation.
    pub fn allows_order(self, order: MemoryOrder) -> bool {
        use MemoryOrder::*;
        !matches!((self, order), (Self::Load, Release | AcqRel) | (Self::Store, Acquire | AcqRel))
    }
}

impl MemoryOrder {
    pub fn acquires(self) -> bool {
        matches!(self, Self::Acquire | Self::AcqRel | Self::SeqCst)
    }

    pub fn releases(self) -> bool {
        matches!(self, Self::Release | Self::AcqRel | Self::SeqCst)
    }

    /// The failure order that C11 derives for a compare-and-swap with this order.
    pub fn to_failure_order(self) -> Self {
        match self {
            Self::Release => Self::Relaxed,
            Self::AcqRel => Self::Acquire,
            order => order,
        }
    }
}
