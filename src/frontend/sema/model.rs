//! The typed model: names are resolved, constants are folded and conversions are explicit.

use std::sync::Arc;

use bir_ext::provider::Provider;
use typed_index_collections::TiVec;

pub use super::atomic_operation::{AtomicAccess, AtomicCall, AtomicOperation, MemoryOrder};
pub use super::formula::{AtomId, Formula};
pub use super::memory_model::{MemoryModel, MemorySettings, OrderOverride, WeakMemory};
pub use super::operation_checks::{LinearizabilityCheck, LinearizabilityId, LockFreedomCheck, SpecifiedOperation};
use crate::frontend::source::Span;
pub use crate::frontend::syntax::ast::{
    CollectionKind, Fairness, MonitorAction, MonitorTest, PropertyKind, Quantifier,
};
use crate::support::arithmetic::{NumberType, Operator, Word};
use crate::support::index::indices;

indices!(
    EnumId,
    RecordId,
    FieldId,
    GlobalId,
    BodyId,
    LocalId,
    LocationId,
    ExtensionId,
    PropertyId,
    AlternativeId,
    AbstractSystemId,
    SymmetricTypeId
);

/// A bit mask indexed by `AlternativeId`.
pub type AlternativeMask = u64;

/// A transition stores the mask of the fair alternatives that it takes in part of one 64-bit word.
pub const MAX_FAIR_ALTERNATIVES: usize = 48;

#[derive(Default)]
pub struct Model {
    pub name: String,
    /// The string with value `n` is at index `n - 1`; the value 0 is `null`. The entries are distinct.
    pub strings: Vec<String>,
    pub enums: TiVec<EnumId, Enum>,
    pub symmetric_types: TiVec<SymmetricTypeId, SymmetricType>,
    pub records: TiVec<RecordId, Record>,
    pub fields: TiVec<FieldId, Field>,
    pub globals: TiVec<GlobalId, Variable>,
    /// Threads are in source order.
    pub bodies: TiVec<BodyId, Body>,
    pub extensions: TiVec<ExtensionId, Extension>,
    pub properties: TiVec<PropertyId, Property>,
    pub atoms: TiVec<AtomId, Span>,
    pub alternatives: TiVec<AlternativeId, FairAlternative>,
    pub linearizability_checks: TiVec<LinearizabilityId, LinearizabilityCheck>,
    pub lock_freedom_checks: Vec<LockFreedomCheck>,
    /// The globals' initialisers, as assignments in source order.
    pub initialisers: BodyId,
    pub init: Option<BodyId>,
    pub query: Option<CompiledQuery>,
    /// The fun whose lowest value a best-first search prefers.
    pub heuristic: Option<BodyId>,
    /// The systems that this one refines. Lowering moves them to the program.
    pub abstract_systems: TiVec<AbstractSystemId, Model>,
    /// Set in an abstract system.
    pub state_accessors: Option<StateAccessors>,
    pub replaced_constants: Vec<ReplacedConstant>,
    /// Set if the model has been translated from another language.
    pub presentation: Option<super::presentation::Presentation>,
    pub weak_memory: Option<WeakMemory>,
}

/// A constant whose value is given by `-D` or by an import.
#[derive(Clone, Debug)]
pub struct ReplacedConstant {
    pub value: String,
    /// The `-D` argument, as in `C.X=5`. `None` for an import.
    pub define: Option<String>,
    /// The expression in the source, which is not used.
    pub span: Span,
}

/// An expression that the simulator evaluates.
pub struct CompiledQuery {
    /// The fun that evaluates the expression. Its last local is unused, and only records the result type.
    pub fun: BodyId,
    /// The local variable that is passed for each parameter of `fun`.
    pub locals: Vec<(BodyId, LocalId)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Boolean,
    /// Only integer types have a range. The result of arithmetic has none.
    Number(NumberType, Option<Range>),
    Enum(EnumId),
    Symmetric(SymmetricTypeId),
    Tid,
    String,
    Lock,
    /// The type of the literal `null`.
    Null,
    /// An ordinary record, a value record or a `value enum`.
    Record(RecordId),
    Array(Arc<Type>),
    /// The index is into the provider's types.
    Extension(ExtensionId, usize, Arc<[Type]>),
    /// An immutable collection with its element type, or with a map's key and value types.
    Collection(CollectionKind, Arc<[Type]>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Range {
    pub low: Word,
    pub high: Word,
    pub wraps: bool,
    /// The names with which a translated model displays the values. A value past the last name is a number.
    pub value_names: Option<EnumId>,
}

pub struct Enum {
    pub name: String,
    /// An element's value is its index.
    pub elements: Vec<String>,
}

/// Its values are the words `0..size`, and [`Self::NULL`].
pub struct SymmetricType {
    pub name: String,
    pub span: Span,
    pub size: Word,
}

impl SymmetricType {
    pub const NULL: Word = -1;
    pub const MAX_SIZE: Word = 4_096;
    /// For one model.
    pub const MAX_COUNT: usize = 8;
}

pub struct Record {
    pub name: String,
    /// The record itself and all its ancestors, including the top record.
    pub ancestors: Vec<RecordId>,
    /// Inherited fields come first. There are no duplicates.
    pub fields: Vec<FieldId>,
    pub is_top: bool,
    pub by_value: bool,
    /// The cases of a `value enum`, and empty for a record. The first of `fields` then holds the index of the case, and
    /// the fields that the case lacks hold [`Type::get_padding_word`].
    pub cases: Vec<Case>,
}

pub struct Case {
    pub name: String,
    pub fields: Vec<FieldId>,
}

pub struct Field {
    pub name: String,
    pub ty: Type,
    pub volatile: bool,
    pub is_ghost: bool,
    /// The field's value in a new record, and in the default value of a value record.
    pub default: Word,
}

#[derive(Clone)]
pub struct Variable {
    pub name: String,
    pub span: Span,
    pub ty: Type,
    pub volatile: bool,
    pub is_ghost: bool,
    pub role: StorageRole,
    /// The initial value of a declared local, already converted to its range.
    pub initial: Option<Word>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StorageRole {
    /// A global, a parameter or a declared local that is part of the state.
    Stored,
    /// A `transient` variable that is omitted from the state. Its value at the start of a step cannot affect the
    /// verdict, no fun or property reads it, and its initialiser is irrelevant.
    Scratch,
    /// Declared by `for`, `with`, `let`, a quantifier or `m -> e`.
    Bound,
    /// Declared among statements, and assigned by its declaration. It is part of a state only while it is live. One
    /// that the compiler introduces has an empty name.
    Scoped,
}

pub struct Extension {
    /// The extension's name in the model.
    pub name: String,
    pub provider: Arc<dyn Provider>,
}

pub struct Property {
    pub name: String,
    pub span: Span,
    pub kind: PropertyKind,
    /// A [`BodyKind::Fun`] without parameters. For `ltl` and `ctl`, it evaluates the atoms.
    pub body: BodyId,
    /// Set on an invariant that asserts that `body` is never true. A violation of it is a reachability witness.
    pub is_negated: bool,
    /// `Some` for `ltl` and `ctl` properties.
    pub formula: Option<Formula>,
    /// `Some` for `step` and `refines`. `body` is then never evaluated: it only calls both funs, so that the
    /// analyses reach them.
    pub transition_check: Option<TransitionCheck>,
}

/// A condition on the two states of a transition.
#[derive(Clone, Copy)]
pub struct TransitionCheck {
    /// A fun of no parameters, whose result is a *snapshot*: a value record without references.
    pub snapshot: BodyId,
    /// A fun that takes the snapshot of the first state, and is evaluated in the second.
    pub condition: BodyId,
    /// If set, a transition that changes the snapshot must be a step of this system. The snapshot has a field for each
    /// of its globals, and `condition` only gives the snapshot's type.
    pub abstract_system: Option<AbstractSystemId>,
}

/// The bodies that convert between the globals of an abstract system and a snapshot of them.
#[derive(Clone, Copy)]
pub struct StateAccessors {
    /// A fun of no parameters.
    pub read: BodyId,
    /// A [`BodyKind::Setup`] that takes a snapshot.
    pub write: BodyId,
}

/// A step or an option that is marked `fair` or `strong fair`.
pub struct FairAlternative {
    pub span: Span,
    pub fairness: Fairness,
}

pub struct Body {
    pub name: String,
    /// The span of the name.
    pub span: Span,
    /// The span of the closing brace.
    pub end: Span,
    pub kind: BodyKind,
    /// The parameters are the first `parameter_count` entries of `locals`.
    pub parameter_count: usize,
    pub locals: TiVec<LocalId, Variable>,
    pub result: Option<Type>,
    pub code: Code,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BodyKind {
    /// The initial state has `active` copies. They take no parameter, or one that can hold the copy's index.
    Thread {
        active: u32,
        daemon: bool,
        fairness: Fairness,
    },
    Function,
    Fun,
    /// The globals' initialisers, or `init`.
    Setup,
}

pub enum Code {
    Locations { locations: TiVec<LocationId, Location>, handlers: Vec<Handler> },
    Statements(Vec<Statement>),
    Expression(Expr),
}

pub struct Location {
    pub name: String,
    pub span: Span,
    pub live: Option<Vec<LocalId>>,
    /// The condition under which a thread that is blocked here is no deadlock.
    pub daemon_condition: Option<Expr>,
    pub steps: Vec<Step>,
}

pub struct Step {
    pub span: Span,
    pub guard: Option<Expr>,
    /// The `with` clause, which is evaluated if the guard holds.
    pub selection: Option<Selection>,
    pub invisible: bool,
    pub alternative: Option<AlternativeId>,
    pub effect: StepEffect,
    pub jump: Jump,
}

pub enum StepEffect {
    Actions(Vec<Action>),
    Invoke(Call),
}

pub enum Jump {
    Goto(LocationId),
    /// The value is a variable, converted to the result's type.
    Return(Option<Expr>, Span),
}

pub struct Handler {
    pub record: RecordId,
    pub local: LocalId,
    pub locations: Vec<LocationId>,
    pub jump: Jump,
}

pub struct Call {
    pub span: Span,
    /// The place that receives the result. The result is assignable to its type, and lowering converts it.
    pub target: Option<Expr>,
    pub callee: Callee,
    /// Not converted: lowering converts each argument to the parameter type of the selected function.
    pub arguments: Vec<Expr>,
}

#[derive(strum::IntoStaticStr, strum::VariantNames)]
pub enum Callee {
    Function(BodyId),
    /// Dispatch on the dynamic record type of the first argument.
    ByRecord(Vec<(RecordId, BodyId)>),
    /// Dispatch on the enum value of the first argument.
    ByElement(Vec<BodyId>),
    /// `reflect`: dispatch on the string's value, among the functions that match the arguments and the target.
    ByName(Box<Expr>, Vec<(Word, BodyId)>),
}

pub struct Statement {
    pub span: Span,
    pub kind: StatementKind,
}

#[derive(strum::IntoStaticStr, strum::VariantNames)]
pub enum StatementKind {
    /// The expansion of one source statement.
    Block(Vec<Statement>),
    Atomic(Vec<Statement>),
    While(Expr, Vec<Statement>),
    For {
        variable: LocalId,
        low: Expr,
        high: Expr,
        body: Vec<Statement>,
    },
    If {
        branches: Vec<(Expr, Vec<Statement>)>,
        otherwise: Vec<Statement>,
    },
    Choose {
        options: Vec<ChooseOption>,
        otherwise: Option<ChooseOption>,
    },
    Try {
        body: Vec<Statement>,
        catch_clauses: Vec<CatchClause>,
    },
    Return(Option<Expr>),
    Await(Expr),
    Break,
    Continue,
    Skip,
    /// A body's labels are numbered like locations.
    Labelled(LocationId, Box<Statement>),
    /// `<action>`
    Indivisible(Action),
    Action(Action),
    Call(Call),
}

pub struct ChooseOption {
    /// From `when`, `do` or `else` to the end of `do`.
    pub span: Span,
    /// The label of the option's first statement.
    pub label: Option<String>,
    pub alternative: Option<AlternativeId>,
    pub guard: Option<Expr>,
    /// The `with` clause, which is evaluated if the guard holds.
    pub selection: Option<Selection>,
    pub body: Vec<Statement>,
}

pub struct CatchClause {
    pub record: RecordId,
    pub local: LocalId,
    pub body: Vec<Statement>,
}

pub struct Action {
    pub span: Span,
    pub kind: ActionKind,
}

#[derive(strum::IntoStaticStr, strum::VariantNames)]
pub enum ActionKind {
    /// The place is a `Global`, `Local`, `Field` or `Element`, or a [`CollectionOperation::Get`] on a place. The value
    /// is converted to its type.
    Assign(Expr, Expr),
    Assert(Expr, Option<String>),
    Assume(Expr),
    Monitor(MonitorAction, Expr),
    Throw(Expr),
    Exit,
    /// Evaluates the operands, which a trail shows as the step's output.
    Print {
        operands: Vec<Expr>,
        /// Set in a translated model if the output is a message to an instance of this thread. The last operand is then
        /// the number of its earlier instances.
        recipient: Option<BodyId>,
    },
    /// A `Start`, a `Free`, or an `Extension` or `Atomic` call, whose result, if any, is dropped.
    Evaluate(Expr),
}

pub struct Expr {
    pub span: Span,
    /// `Boolean` for a call without a result.
    pub ty: Type,
    pub kind: ExprKind,
}

#[derive(strum::IntoStaticStr, strum::VariantNames)]
pub enum ExprKind {
    Constant(Word),
    Global(GlobalId),
    Local(LocalId),
    /// A field of a record or a value record.
    Field(Box<Expr>, FieldId),
    Element(Box<Expr>, Box<Expr>),
    Length(Box<Expr>),
    Not(Box<Expr>),
    Negate(Box<Expr>),
    /// Both operands have this `Number` type, except that a shift count may be an `int` or a `long`.
    Binary(Operator, NumberType, Box<Expr>, Box<Expr>),
    /// `&&`, over two or more operands.
    All(Vec<Expr>),
    /// `||`, over two or more operands. `a => b` is `!a || b`.
    Any(Vec<Expr>),
    /// Marks the left operand of `=>`. Evaluates to that operand.
    Premise(Box<Expr>),
    Conditional(Box<Expr>, Box<Expr>, Box<Expr>),
    /// A conversion to this expression's numeric type: a Java cast, followed by the range check or wrap, if any.
    /// Also converts an operand that is always `null` to a symmetric type.
    Convert(Box<Expr>),
    /// A checked cast to this expression's reference type. An upcast needs no node.
    Downcast(Box<Expr>),
    /// `instanceof` if `exact`, else `kindof`.
    IsA {
        value: Box<Expr>,
        ty: Type,
        exact: bool,
    },
    Let(Vec<(LocalId, Expr)>, Box<Expr>),
    /// Only `sum`, `min` and `max` have a filter. For the others, it is part of `body`.
    Quantifier {
        quantifier: Quantifier,
        selection: Box<Selection>,
        body: Box<Expr>,
    },
    /// Builds a collection of this expression's type.
    Comprehension {
        selection: Box<Selection>,
        /// The element, or a map's key and value.
        values: Vec<Expr>,
        /// Set on a sequence whose order cannot affect the model.
        is_order_irrelevant: bool,
    },
    Collection(CollectionOperation, Vec<Expr>),
    /// Evaluates to its operand, a `value enum`, and faults if that case lacks the field.
    RequireField(Box<Expr>, FieldId),
    /// `self`
    CurrentThread,
    /// A call of a function, in a statement of a high-level body. The arguments are converted.
    Call(BodyId, Vec<Expr>),
    /// Allocates a record of this expression's type, with a value for each field.
    NewRecord(Vec<Expr>),
    /// Allocates an array of this expression's type, with these elements.
    ArrayLiteral(Vec<Expr>),
    /// `<e>`
    Indivisible(Box<Expr>),
    /// Allocates a record or a lock, depending on this expression's type.
    New,
    /// Allocates an array of this expression's type, given the sizes of its leading dimensions.
    NewArray(Vec<Expr>),
    /// Constructs a value record of this expression's type from its converted field values.
    Construct(Vec<Expr>),
    Monitor(MonitorTest, Box<Expr>),
    ThreadTerminated(Box<Expr>),
    /// `B@l`
    ThreadsAt(BodyId, LocationId),
    /// `W[i]@l` or `W[i].x`: a remote reference to the copy of an `active` thread that has this index.
    Remote(BodyId, Box<Expr>, RemoteReference),
    /// The body of a temporal property. Evaluates each atom, and yields `true`.
    Atoms(Vec<(AtomId, Expr)>),
    /// The arguments are converted to the parameter types.
    Fun(BodyId, Vec<Expr>),
    /// Occurs only as a whole action or as the value of an assignment. The arguments are converted.
    Start(BodyId, Vec<Expr>),
    Extension(Box<ExtensionCall>),
    Atomic(Box<AtomicCall>),
    /// Occurs only as a whole action.
    Free(Box<Expr>),
}

pub enum RemoteReference {
    /// Whether the thread is at one of these locations or labels.
    At(Vec<(BodyId, LocationId)>),
    Local(LocalId),
}

/// Every combination of values of the variables for which `filter` holds.
pub struct Selection {
    pub span: Span,
    pub binders: Vec<Binder>,
    pub filter: Option<Expr>,
}

pub struct Binder {
    pub domain: Domain,
    /// Each ranges over all of `domain`, which is evaluated once.
    pub variables: Vec<LocalId>,
}

pub enum Domain {
    /// Integers, or the values of an enum or a symmetric type.
    Range(Expr, Expr),
    /// The elements of an array or a collection, or the keys of a map.
    Elements(Expr),
}

/// An operation on immutable collections. Each variant documents its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr, strum::VariantNames)]
pub enum CollectionOperation {
    /// The elements, or a map's keys and values in alternation.
    Literal,
    /// A collection.
    Size,
    /// An element or a key, and a collection.
    Contains,
    /// A collection, and an index, a key or an element of a bag.
    Get,
    /// A sequence and two bounds.
    Slice,
    /// Two collections of one type, as for the remaining variants.
    Union,
    /// The right operand for a map is a set of keys.
    Difference,
    Intersection,
    IsSubset,
    IsSuperset,
}

pub struct ExtensionCall {
    pub extension: ExtensionId,
    /// An index into the provider's operations.
    pub operation: usize,
    /// One for each of the provider's type parameters of that operation, in the provider's order.
    pub type_arguments: Vec<Type>,
    /// One for each of the provider's parameters.
    pub arguments: Vec<ExtensionArgument>,
}

/// Every expression here is converted to the type that the parameter has in this call.
pub enum ExtensionArgument {
    Plain(Expr),
    Variadic(Vec<Expr>),
    /// A lambda `m -> e`. A fun's name becomes a lambda that calls it, and a `lazy` argument a lambda without
    /// parameters.
    Function(Vec<LocalId>, Expr),
    Caller,
}
