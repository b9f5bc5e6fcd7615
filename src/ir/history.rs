//! How the monitor of a `linearizable` property is stored as an interned value.

use bir_ext::provider::Item;
use typed_index_collections::TiVec;

use super::{ColumnId, RegionId, ValueTypeId};
use crate::support::arithmetic::Word;

/// What [`super::HistoryEvent`] returns instead of a monitor if the event is a violation.
pub const FAILED_MONITOR: Word = -1;

/// A function that takes a monitor and the running thread's `tid`, and returns the next monitor. A monitor of 0 is that
/// of a property which is not selected, and never changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum HistoryEvent {
    /// A call of the operation with this index. It also takes the arguments of the operation's driver, and changes
    /// nothing if the thread already has a pending call.
    Call(usize),
    /// The end of the thread's pending call. It also takes the class of the exception plus 1, or 0, and the result.
    Return,
}

/// The item that holds a word. An element has the sort and the integer class of its parameter, so that symmetry
/// reduction renames it with the rest of the state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ItemEncoding {
    Data,
    Tid,
    Element(u8),
}

#[derive(Clone)]
pub struct HistoryLayout {
    /// Its parameter 0 is `state_type`.
    pub monitor_type: ValueTypeId,
    /// The type of the states of the specification.
    pub state_type: ValueTypeId,
    pub operations: Vec<OperationLayout>,
    /// One for each global of the specification.
    pub globals: Vec<ItemEncoding>,
    /// The regions that those globals can reach. A reference is stored as data.
    pub regions: Vec<RegionId>,
    pub columns: TiVec<ColumnId, ItemEncoding>,
}

#[derive(Clone)]
pub struct OperationLayout {
    pub arguments: Vec<ItemEncoding>,
    pub result: ItemEncoding,
}

impl ItemEncoding {
    pub fn encode(self, word: Word) -> Item {
        match self {
            Self::Data => Item::Data(word),
            Self::Tid => Item::Tid(word),
            Self::Element(parameter) => Item::Element(parameter, word),
        }
    }
}
