//! The pure functions that [`super::Op::Apply`] calls: everything that reads or builds an immutable value.

use bir_ext::provider::{Operation, Passing, Type};

use super::{HistoryEvent, MemoryFunction, ValueTypeId};
use crate::frontend::sema::model::{ExtensionId, LinearizabilityId};

/// A function from words to words whose results can be memoized.
///
/// An *element list* is an array of words in a worker's scratch memory, named by the position of its first word. It
/// stays valid until the end of the step.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum PureFunction<T = ValueTypeId> {
    /// Builds a value record from its fields.
    Construct(T),
    /// Returns the field at this index of a value record.
    Project(T, usize),
    /// The first argument is a collection of this type.
    Collection(T, CollectionFunction),
    /// Lists the elements of an extension's value. Returns an [`OperationStatus`], the number of elements, the element
    /// list, and whether their order is hidden from the model.
    ListProvided(T),
    /// Takes a position in an element list. `Some` gives the collection's type if the element escapes from it, and so
    /// may be modified.
    ReadElementList(Option<T>),
    /// Takes an element list, its length and a word. Returns an element list that is longer by that word.
    AppendToElementList,
    History(LinearizabilityId, HistoryEvent),
    Memory(MemoryFunction),
    /// One phase of a call of an extension's provider.
    Operation {
        phase: CallPhase,
        extension: ExtensionId,
        operation: usize,
        arguments: Vec<ArgumentEncoding<T>>,
        result: ArgumentEncoding<T>,
    },
}

/// A *node* identifies the pattern of a call's arguments and the replies so far, and the *bindings* are an element list
/// of its values of [`OpaqueVariables`]. A callback's argument of such a type is an index into the bindings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CallPhase {
    /// Takes the arguments. Returns the bindings, the receiver's content, and then what `Resume` returns.
    Begin,
    /// Takes a node and the reply to its request. Returns an [`OperationStatus`], its operand, the next node, and the
    /// callback's arguments.
    Resume,
    /// Takes a node for which `Resume` returned [`OperationStatus::Done`], the bindings and the receiver's content.
    /// Returns the result and the receiver's new content.
    Finish,
}

/// The type variables whose values a provider can only copy and compare, so that it is given placeholders for them.
#[derive(Clone, Copy)]
pub struct OpaqueVariables<'d>(&'d [String]);

impl<'d> OpaqueVariables<'d> {
    /// There are none if a callback returns a value of a variable, which could equal any of the bindings.
    pub fn from_operation(operation: &'d Operation) -> Self {
        let variables = Self(&operation.type_parameters);
        let has_opaque_reply = operation.parameters.iter().any(|parameter| {
            matches!(parameter.passing, Passing::Lazy | Passing::Function(_))
                && variables.find_variable(&parameter.ty).is_some()
        });
        if has_opaque_reply { Self(&[]) } else { variables }
    }

    /// A constrained variable, such as `integral$a`, allows arithmetic and is not opaque.
    #[inline]
    pub fn find_variable(self, ty: &Type) -> Option<usize> {
        let &Type::Variable(index) = ty else { return None };
        self.0.get(index).is_some_and(|name| !name.bytes().any(|byte| byte == b'$')).then_some(index)
    }
}

/// The primitives to which operations on collections are lowered. None can fail: the lowering checks the indices.
/// Each variant documents its arguments after the collection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum CollectionFunction {
    /// A multiset's copies count separately.
    Size,
    /// A key.
    Contains,
    /// A key. Returns its payload, or 0 if it is absent.
    Get,
    /// A key and its payload. For a sequence, the index is at most the size.
    Put,
    /// A key. For a sequence, this must be the last index.
    Remove,
    /// An index and an element.
    InsertAt,
    /// An index.
    RemoveAt,
    /// The maximum size.
    Truncate,
    /// The number of leading elements to remove from a sequence.
    RemovePrefix,
    /// A collection of the same type. Sequences are concatenated, and the counts of multisets are added. A map keeps
    /// its own payload for a key that both have.
    Append,
    /// A multiset of the same type, whose counts are subtracted.
    SubtractCounts,
    /// An element of a sequence. Returns its first index, or -1.
    IndexOf,
    /// A set of the same type, as for `Difference`, `Intersection` and `IsSubset`.
    Union,
    Difference,
    Intersection,
    IsSubset,
    /// Returns a length and an element list: a sequence's elements, or else the keys in content order, each as often as
    /// a multiset holds it.
    ListElements,
    /// As `ListElements`, with each key once.
    ListKeys,
}

impl CollectionFunction {
    /// The number of arguments, including the collection.
    pub fn argument_count(self) -> usize {
        match self {
            Self::Size | Self::ListElements | Self::ListKeys => 1,
            Self::Put | Self::InsertAt => 3,
            _ => 2,
        }
    }

    pub fn returns_element_list(self) -> bool {
        matches!(self, Self::ListElements | Self::ListKeys)
    }
}

/// How a word is converted when it is passed to a provider.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ArgumentEncoding<T = ValueTypeId> {
    Word,
    Text,
    Value(T),
}

/// The status of a call of a provider. Each variant documents the meaning of the operand that accompanies it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OperationStatus {
    /// After [`CallPhase::Begin`], the operation's result.
    Done,
    /// The number of choices.
    Choose,
    /// The index of the function parameter to evaluate.
    Callback,
    Block,
    /// The id from which the failure message is looked up.
    Fail,
}

impl<T: Copy> PureFunction<T> {
    pub fn map_types<U>(&self, mut map_type: impl FnMut(T) -> U) -> PureFunction<U> {
        match *self {
            Self::Construct(ty) => PureFunction::Construct(map_type(ty)),
            Self::Project(ty, field) => PureFunction::Project(map_type(ty), field),
            Self::Collection(ty, function) => PureFunction::Collection(map_type(ty), function),
            Self::ListProvided(ty) => PureFunction::ListProvided(map_type(ty)),
            Self::ReadElementList(source) => PureFunction::ReadElementList(source.map(map_type)),
            Self::History(id, event) => PureFunction::History(id, event),
            Self::Memory(function) => PureFunction::Memory(function),
            Self::AppendToElementList => PureFunction::AppendToElementList,
            Self::Operation { phase, extension, operation, ref arguments, ref result } => {
                let mut map_encoding = |encoding: &ArgumentEncoding<T>| match *encoding {
                    ArgumentEncoding::Word => ArgumentEncoding::Word,
                    ArgumentEncoding::Text => ArgumentEncoding::Text,
                    ArgumentEncoding::Value(ty) => ArgumentEncoding::Value(map_type(ty)),
                };
                let arguments = arguments.iter().map(&mut map_encoding).collect();
                PureFunction::Operation { phase, extension, operation, arguments, result: map_encoding(result) }
            }
        }
    }
}
