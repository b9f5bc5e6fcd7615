//! Data-flow equivalence classes of `int`s, and their uses. Symmetry reduction needs a class whose values are only
//! copied, compared for equality and used as subscripts.

use typed_index_collections::TiVec;

use super::{BlockId, ColumnId, PointId, Register, ValueTypeId};
use crate::frontend::sema::model::{AbstractSystemId, BodyId, GlobalId, SymmetricTypeId};
use crate::frontend::source::Span;
use crate::support::arithmetic::Word;
use crate::support::index::indices;

indices!(
    /// An equivalence class of variables, fields and subscripts that are connected by data flow.
    ClassId
);

#[derive(Clone, Default)]
pub struct IntegerClasses {
    pub globals: TiVec<GlobalId, Option<ClassId>>,
    pub columns: TiVec<ColumnId, Option<ClassId>>,
    pub subscripts: TiVec<ColumnId, Option<ClassId>>,
    pub parameters: TiVec<ValueTypeId, Vec<Option<ClassId>>>,
    pub uses: Vec<IntegerUse>,
    /// The class that has all values of each symmetric type.
    pub symmetric_types: TiVec<SymmetricTypeId, ClassId>,
    pub merged_types: Option<MergedTypes>,
    /// Each class of an abstract system that a mapping gives values to, and the class of those values.
    pub abstract_classes: Vec<(AbstractSystemId, ClassId, ClassId)>,
}

/// Two symmetric types that have the same class, and the code that first connects them.
#[derive(Clone, Copy)]
pub struct MergedTypes {
    pub types: [SymmetricTypeId; 2],
    pub span: Span,
}

#[derive(Clone, Copy)]
pub struct IntegerUse<T = UseSubject> {
    pub subject: T,
    pub kind: UseKind,
    pub body: BodyId,
    pub span: Span,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum UseSubject {
    Class(ClassId),
    Value(ValueTypeId),
}

#[derive(Clone, Copy)]
pub enum UseKind {
    /// An operand or a result of arithmetic.
    Computed,
    Constant(Word),
    /// A default or initial value. If a control point and a register are given, the use counts only if the register is
    /// live at that point.
    Default(Word, Option<(PointId, Register)>),
    /// An ordered comparison that separates values below this bound from the rest.
    Threshold(Word),
    /// The class subscripts a new array, which has this length if that is constant.
    NewArray(Option<Word>),
    /// The length of an array that the class subscripts is the bound of a range.
    LengthBound,
    /// The result of a choice from `low..end`.
    Chosen {
        low: Word,
        end: Word,
    },
    /// The variable of a `for` loop, which `continue_block` increments.
    Counter {
        continue_block: BlockId,
    },
    /// The subscript of `W[i]`, for this thread.
    CopyIndex(BodyId),
    /// The variable of a property's [`crate::frontend::sema::formula::QuantifierInstances`].
    Instance,
    /// A quantifier iterates in ascending order. Setting the switch operand of `early_exit_block` to 1 disables its
    /// early exit.
    Quantified {
        early_exit_block: BlockId,
        quantifier: Span,
    },
}

impl UseKind {
    pub fn from_bound(bound: super::Operand) -> Self {
        if let super::Operand::Constant(word) = bound { Self::Threshold(word) } else { Self::Computed }
    }
}
