//! The sorts and the heap schema that give meaning to the words of a state.
//!
//! Objects are partitioned into regions such that each variable, field or element refers only to objects of one region.
//! A reference is then a 1-based index into a statically known region.

use serde::{Deserialize, Serialize};

pub use crate::frontend::sema::model::CollectionKind;
use crate::frontend::sema::model::{ExtensionId, FieldId, RecordId, Type};
use crate::support::index::indices;

indices!(RegionId, ColumnId, ValueTypeId, ScalarsetId);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Sort {
    Scalar,
    /// In a reduced program, an `int` that symmetry reduction permutes.
    Index(ScalarsetId),
    /// A thread's number plus one.
    Tid,
    Reference(RegionId),
    /// An immutable value. Equal values have equal words, and 0 is the type's default.
    Value(ValueTypeId),
}

impl Sort {
    /// The sort's kind and its scalarset, region or type, for hashing.
    pub fn to_numbers(self) -> [usize; 2] {
        match self {
            Self::Scalar => [4, 0],
            Self::Index(scalarset) => [5, scalarset.into()],
            Self::Tid => [6, 0],
            Self::Reference(region) => [7, region.into()],
            Self::Value(ty) => [8, ty.into()],
        }
    }
}

#[derive(Clone, Default)]
pub struct Region {
    /// Columns with one word for each object.
    pub fields: Vec<ColumnId>,
    /// Columns with a row of words for each object.
    pub vectors: Vec<ColumnId>,
    /// The columns of `fields` and `vectors` that can contain references.
    pub reference_columns: Vec<ColumnId>,
}

/// One part of every object in a region. It is 0 in objects whose class lacks it.
#[derive(Clone)]
pub struct Column {
    pub region: RegionId,
    pub part: ObjectPart,
    pub sort: Sort,
    /// The column's index in the region's `fields` or `vectors`.
    pub position: usize,
    /// For [`ObjectPart::Elements`], the column that holds the array length.
    pub length_column: Option<ColumnId>,
    /// The scalarset of its subscripts, if they have [`Sort::Index`].
    pub subscripts: Option<ScalarsetId>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ObjectPart {
    Class,
    Field(FieldId),
    /// The length of an array with this element type.
    Length(Type),
    Elements(Type),
    Owner,
    LockCount,
    /// Indexed by thread number: twice the saved lock count, plus one once notified. 0 for a thread that is neither
    /// waiting nor notified.
    Waiters,
    /// 1 from a `free` of the object until `new` reuses it.
    Freed,
    /// The value inside an object of this extension type.
    Content(Type),
    /// Not a column: a value type's parameter.
    Parameter(usize),
    /// Not a column: the sort of an array's subscripts.
    Subscript,
}

impl ObjectPart {
    pub fn is_vector(&self) -> bool {
        matches!(self, Self::Elements(_) | Self::Waiters)
    }
}

/// A type of immutable values, each of which is represented by one word.
#[derive(Clone)]
pub struct ValueType {
    pub origin: ValueOrigin,
    /// The sort of each type argument, or of each field.
    pub parameters: Vec<Sort>,
    pub holds_references: bool,
    /// Set if the checker implements the type itself.
    pub collection_kind: Option<CollectionKind>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueOrigin {
    Record(RecordId),
    Extension(ExtensionId, usize),
    Collection(CollectionKind),
    /// A monitor or a specification state; see [`super::HistoryLayout`].
    History,
    /// The state of a weak memory model; see [`super::MemoryLayout`].
    Memory,
}

impl Region {
    pub fn columns(&self) -> impl Iterator<Item = ColumnId> {
        self.fields.iter().chain(&self.vectors).copied()
    }
}
