//! The abstract syntax tree.
//!
//! The tree accepts a superset of the language, such as a declaration among statements or any operand as an assignment
//! target, because the type checker gives better diagnostics for those errors than the parser.

use crate::frontend::source::Span;
use crate::support::arithmetic::{NumberType, Operator, Word};

/// An identifier, represented by its span in the source.
pub type Name = Span;

pub struct System {
    pub name: Name,
    /// Those of each imported file precede those of its importers.
    pub members: Vec<Member>,
    /// The distinct texts of the string literals in expressions.
    pub strings: Vec<String>,
}

pub enum Member {
    Constants(Name, Vec<(Name, Expr)>),
    Enum(Name, Vec<Name>),
    Record(Record),
    Extension(Extension),
    Use(Name),
    OperationProperty(OperationProperty),
    Import(Import),
    Refinement(Box<Refinement>),
    Alias(Name, Type),
    /// A symmetric type, and its number of values.
    Symmetric(Name, Expr),
    Variable(Box<Variable>),
    Body(Box<Body>),
    Table(Table),
    Fun(Box<Fun>),
    Property(Box<Property>),
}

pub struct Import {
    /// The span of the string literal.
    pub path: Span,
    pub overrides: Vec<Override>,
}

pub struct Refinement {
    pub keyword: Span,
    pub name: Name,
    /// The abstract system. The values of its overrides are expressions of the concrete one.
    pub system: Import,
    /// A value for each global of the abstract system.
    pub mapping: Vec<(Name, Expr)>,
    pub end: Span,
}

/// `C.SLOTS = 2`
pub struct Override {
    pub group: Name,
    pub name: Name,
    pub value: Expr,
}

pub struct Record {
    pub name: Name,
    pub is_top: bool,
    pub throwable: bool,
    pub by_value: bool,
    pub parents: Vec<Name>,
    pub fields: Vec<Variable>,
    /// The cases of a `value enum`, each with its indices in `fields`. Empty for a record.
    pub cases: Vec<(Name, std::ops::Range<usize>)>,
}

impl Record {
    pub fn from_cases(name: Name, declarations: Vec<(Name, Vec<Variable>)>) -> Self {
        let mut fields = Vec::new();
        let mut cases = Vec::new();
        for (case, case_fields) in declarations {
            cases.push((case, fields.len()..fields.len() + case_fields.len()));
            fields.extend(case_fields);
        }
        Self { name, is_top: false, throwable: false, by_value: true, parents: Vec::new(), fields, cases }
    }
}

pub struct Variable {
    pub modifier: Option<(Modifier, Span)>,
    pub ty: Type,
    pub name: Name,
    pub initial: Option<Expr>,
}

impl Variable {
    pub fn is_ghost(&self) -> bool {
        matches!(self.modifier, Some((Modifier::Ghost, _)))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Modifier {
    Transient,
    Volatile,
    Ghost,
}

/// A virtual dispatch table.
pub struct Table {
    pub name: Name,
    /// The enum whose values select an entry. `None` dispatches on the run-time record type.
    pub on: Option<Name>,
    pub entries: Vec<(Name, Name)>,
}

pub struct Fun {
    pub name: Name,
    pub parameters: Vec<(Type, Name)>,
    pub result: Type,
    pub value: Expr,
}

pub struct Property {
    pub kind: PropertyKind,
    pub keyword: Span,
    pub name: Name,
    pub formula: Expr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::IntoStaticStr, strum::VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum PropertyKind {
    Invariant,
    Reachable,
    Ltl,
    Ctl,
    Constraint,
    Step,
    Refines,
    Linearizable,
    Lockfree,
}

/// `linearizable` or `lockfree`.
pub struct OperationProperty {
    pub kind: PropertyKind,
    pub span: Span,
    pub name: Name,
    /// Each function, with the specification that follows `->`.
    pub operations: Vec<(Name, Option<Name>)>,
}

pub struct Extension {
    pub name: Name,
    pub path: Vec<Name>,
    pub definitions: Vec<Definition>,
}

pub enum Definition {
    /// `variables` are the type variables.
    Type {
        name: Name,
        by_value: bool,
        variables: Vec<Name>,
    },
    Operation(Signature),
}

pub struct Signature {
    pub name: Name,
    /// The type variables.
    pub variables: Vec<Name>,
    pub parameters: Vec<(Passing, Type)>,
    pub result: Option<Type>,
}

/// The parameter-passing mode.
pub enum Passing {
    Plain,
    Lazy,
    /// A function parameter, with its input types.
    Function(Vec<Type>),
    Variadic,
}

pub struct Type {
    pub span: Span,
    pub base: BaseType,
    pub dimensions: usize,
}

pub enum BaseType {
    Primitive(Primitive),
    Integer(NumberType, Option<Box<Bounds>>),
    Named(Name),
    Extension(Box<QualifiedName>),
    Collection(CollectionType),
    Variable(Name),
}

/// `set<int>` or `map<int, boolean>`
pub struct CollectionType {
    pub span: Span,
    pub kind: CollectionKind,
    pub arguments: Vec<Type>,
}

/// Each kind of collection is a finite map from keys to payloads. It displays as the name of its immutable type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::EnumString)]
pub enum CollectionKind {
    /// Maps each element to 1.
    #[strum(serialize = "set")]
    Set,
    /// Maps each element to its number of copies.
    #[strum(serialize = "bag")]
    Multiset,
    #[strum(serialize = "map")]
    Map,
    /// Maps each index from 0 to an element.
    #[strum(serialize = "seq")]
    Sequence,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Primitive {
    Boolean,
    Float,
    Double,
    Tid,
    String,
    Lock,
}

pub struct Bounds {
    pub wraps: bool,
    pub low: Expr,
    pub high: Expr,
}

/// `Stack.type<int>` or `Stack.push<int>`
pub struct QualifiedName {
    pub span: Span,
    pub extension: Name,
    pub member: Name,
    pub arguments: Vec<Type>,
}

pub struct Body {
    pub name: Name,
    pub kind: BodyKind,
    pub parameters: Vec<(Type, Name)>,
    pub code: Code,
}

pub enum BodyKind {
    Thread { copies: Copies, daemon: bool, fairness: Fairness },
    Function(Option<Type>),
    Init,
}

/// The number of instances of a thread that run in the initial state.
pub enum Copies {
    None,
    One,
    Counted(Expr),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum Fairness {
    None,
    Weak,
    Strong,
}

pub struct Code {
    /// The local variable declarations come first.
    pub statements: Vec<Statement>,
    pub locations: Vec<Location>,
    pub handlers: Vec<Handler>,
    pub end: Span,
}

impl Code {
    /// Returns the location names of a low-level body, or the label names of a high-level body.
    pub fn collect_location_names(&self) -> Vec<Name> {
        let mut names: Vec<_> = self.locations.iter().map(|location| location.name).collect();
        let mut pending: Vec<_> = self.statements.iter().rev().collect();
        while let Some(statement) = pending.pop() {
            if let StatementKind::Labelled(name, _) = *statement.kind {
                names.push(name);
            }
            pending.extend(statement.get_child_blocks().into_iter().flatten().rev());
        }
        names
    }
}

pub struct Location {
    pub name: Name,
    pub live: Option<Vec<Name>>,
    pub daemon: Option<DaemonClause>,
    pub steps: Vec<Step>,
}

/// `daemon;` or `daemon when e;`
pub struct DaemonClause {
    pub span: Span,
    pub guard: Option<Box<Expr>>,
}

pub struct Step {
    pub span: Span,
    pub fairness: Option<(Fairness, Span)>,
    pub guard: Option<Box<Expr>>,
    pub selection: Option<Box<Selection>>,
    pub invisible: bool,
    pub effect: Effect,
    pub jump: Jump,
}

pub enum Effect {
    Block(Vec<Statement>),
    Invoke(Box<Invoke>),
}

pub struct Invoke {
    pub span: Span,
    pub target: Option<Name>,
    pub callee: Callee,
    pub arguments: Vec<Expr>,
}

#[derive(Clone, Copy)]
pub enum Callee {
    Function(Name),
    Virtual(Name),
    Reflect,
}

#[derive(Clone, Copy)]
pub enum Jump {
    Goto(Name),
    Return(Option<Name>, Span),
}

pub struct Handler {
    pub record: Name,
    pub local: Name,
    pub locations: Vec<Name>,
    pub jump: Jump,
}

pub struct Statement {
    pub span: Span,
    pub kind: Box<StatementKind>,
}

impl Statement {
    /// Returns the statement lists nested directly in this statement.
    fn get_child_blocks(&self) -> Vec<&[Self]> {
        use StatementKind::*;
        match &*self.kind {
            Atomic(body) | While(_, body) | For { body, .. } => vec![body],
            If { branches, otherwise } => branches.iter().map(|(_, body)| &body[..]).chain([&otherwise[..]]).collect(),
            Choose { options, otherwise } => options.iter().chain(otherwise).map(|option| &option.body[..]).collect(),
            Match { arms, otherwise, .. } => {
                arms.iter().map(|arm| &arm.body[..]).chain(otherwise.iter().map(|option| &option.body[..])).collect()
            }
            Try(body, catch_clauses) => {
                [&body[..]].into_iter().chain(catch_clauses.iter().map(|clause| &clause.body[..])).collect()
            }
            Labelled(_, statement) => vec![std::slice::from_ref(statement)],
            Variable(_) | Return(_) | Await(_) | Break | Continue | Skip | Indivisible(_) | Action(_) => Vec::new(),
        }
    }
}

pub enum StatementKind {
    Variable(Variable),
    Atomic(Vec<Statement>),
    While(Expr, Vec<Statement>),
    For { is_any_order: bool, variable: Name, domain: Domain, body: Vec<Statement> },
    Match { subject: Expr, arms: Vec<MatchArm>, otherwise: Option<ChooseOption> },
    If { branches: Vec<(Expr, Vec<Statement>)>, otherwise: Vec<Statement> },
    Choose { options: Vec<ChooseOption>, otherwise: Option<ChooseOption> },
    Try(Vec<Statement>, Vec<CatchClause>),
    Return(Option<Expr>),
    Await(Expr),
    Break,
    Continue,
    Skip,
    Labelled(Name, Statement),
    Indivisible(Action),
    Action(Action),
}

pub struct ChooseOption {
    /// From the start of the option to the end of `do`.
    pub span: Span,
    pub fairness: Option<(Fairness, Span)>,
    pub guard: Option<Box<Expr>>,
    pub selection: Option<Box<Selection>>,
    pub body: Vec<Statement>,
}

pub struct MatchArm {
    pub cases: Vec<Name>,
    /// One name for each field of the only case.
    pub bindings: Option<Vec<Name>>,
    pub body: Vec<Statement>,
}

/// `i, j in 0 .. n, m in messages where p`
pub struct Selection {
    pub span: Span,
    pub binders: Vec<Binder>,
    pub filter: Option<Expr>,
}

pub struct Binder {
    pub names: Vec<Name>,
    pub domain: Domain,
}

/// `from .. to`, or the elements of `from` if `to` is `None`.
pub struct Domain {
    pub from: Expr,
    pub to: Option<Expr>,
}

impl Domain {
    pub fn span(&self) -> Span {
        Span { start: self.from.span.start, end: self.to.as_ref().unwrap_or(&self.from).span.end }
    }
}

pub struct CatchClause {
    pub record: Name,
    pub local: Name,
    pub body: Vec<Statement>,
}

pub struct Action {
    pub span: Span,
    pub kind: ActionKind,
}

pub enum ActionKind {
    Assign(Expr, Expr),
    Assert(Expr, Option<String>),
    Assume(Expr),
    Monitor(MonitorAction, Expr),
    Throw(Expr),
    Exit,
    Evaluate(Expr),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr, strum::VariantNames)]
pub enum MonitorAction {
    Lock,
    Unlock,
    Wait,
    Unwait,
    Notify,
    NotifyAll,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr, strum::VariantNames)]
pub enum MonitorTest {
    LockAvailable,
    HasLock,
    WasNotified,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr, strum::VariantNames)]
pub enum Quantifier {
    Forall,
    Exists,
    Count,
    Sum,
    Min,
    Max,
}

pub struct Expr {
    pub span: Span,
    /// The height of this subtree. At most [`super::MAX_DEPTH`], so that traversals may recurse.
    pub depth: u32,
    pub kind: Box<ExprKind>,
}

pub enum ExprKind {
    /// A string is an index into [`System::strings`].
    Literal(Literal<usize>),
    Name(Name),
    Parenthesised(Expr),
    Indivisible(Expr),
    Member(Expr, Name),
    Element(Expr, Expr),
    At(Expr, Name),
    Unary(Unary, Expr),
    Cast(Type, Expr),
    /// The span is that of the operator.
    Binary(Operator, Span, Expr, Expr),
    Chain(Connective, Vec<Expr>),
    Implies(Span, Expr, Expr),
    IsA {
        value: Expr,
        ty: Type,
        exact: bool,
    },
    Conditional(Expr, Expr, Expr),
    Let(Vec<(Type, Name, Expr)>, Expr),
    Quantifier {
        quantifier: Quantifier,
        selection: Box<Selection>,
        body: Expr,
    },
    /// `element in collection`
    IsIn(Expr, Expr),
    /// `value is Case`
    IsCase(Expr, Name),
    /// `sequence[from .. to]`
    Slice(Expr, Expr, Expr),
    /// `record with { field := value }`
    Update(Expr, Vec<(Name, Expr)>),
    /// `[1, 2]`
    Array(Vec<Expr>),
    /// `set<int>(1, 2)`. Without type arguments, it is parsed as a call.
    Collection(CollectionType, Vec<Expr>),
    /// `new Node(key, next)`
    NewRecord(Name, Vec<Expr>),
    /// The allocated type, and the sizes of its leading dimensions.
    New(Type, Vec<Expr>),
    Monitor(MonitorTest, Expr),
    ThreadTerminated(Expr),
    Call(Name, Vec<Expr>),
    Start(Name, Vec<Expr>),
    Extension(QualifiedName, Vec<Expr>),
    /// The argument `a -> b`: a lambda, or an entry of a map.
    Mapping(Expr, Expr),
    /// The argument `value for x in s`.
    Comprehension(Expr, Box<Selection>),
    /// The body of a `never` claim, as the formula of its property.
    Claim(Vec<Location>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Literal<Text> {
    Null,
    Boolean(bool),
    Number(NumberType, Word),
    /// 2147483648 or 9223372036854775808L, which are valid only as the operand of a unary minus.
    MinMagnitude(NumberType),
    String(Text),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unary {
    Plus,
    Minus,
    Not,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Connective {
    And,
    Or,
}
