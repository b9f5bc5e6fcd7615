//! Promela's abstract syntax, after macros and inlines have been expanded.

use std::rc::Rc;

use crate::frontend::promela::operator::BinaryOperator;
use crate::frontend::source::Span;

#[derive(Clone, Debug)]
pub struct Name {
    pub text: Rc<str>,
    pub span: Span,
}

pub enum Unit {
    Process(Box<Process>),
    Claim(Claim),
    Variables(Declaration),
    /// The subtype, and the names.
    Mtype(Option<Name>, Vec<Name>),
    Typedef(Name, Vec<Declaration>),
    /// An expression from outside the model's text.
    Probe(Expr),
}

pub struct Process {
    pub name: Name,
    /// The number of instances in the initial state.
    pub active_count: Option<Expr>,
    pub parameters: Vec<Declaration>,
    pub priority: Option<i32>,
    pub provided: Option<Expr>,
    pub body: Body,
}

pub struct Body {
    pub statements: Vec<Statement>,
    /// The closing brace.
    pub end: Span,
}

pub struct Claim {
    pub keyword: Name,
    pub name: Option<Name>,
    pub span: Span,
    pub kind: ClaimKind,
}

pub enum ClaimKind {
    Never(Body),
    Ltl(Expr),
    /// `trace` or `notrace`.
    Trace,
}

pub struct Declaration {
    pub is_hidden: bool,
    pub ty: Type,
    pub declarators: Vec<Declarator>,
}

pub enum Type {
    /// A keyword other than `mtype`.
    Basic(Name),
    Mtype(Option<Name>),
    Struct(Name),
}

pub struct Declarator {
    pub name: Name,
    pub span: Span,
    pub length: Option<Expr>,
    /// The number of bits of an `unsigned`.
    pub width: Option<i32>,
    pub initialiser: Option<Initialiser>,
}

pub enum Initialiser {
    Value(Expr),
    List(Vec<Expr>),
    /// The capacity, and the types of the fields.
    Channel(Expr, Vec<Type>),
}

pub struct Statement {
    pub span: Span,
    pub labels: Vec<Name>,
    pub kind: StatementKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BlockKind {
    Plain,
    Inline,
    Atomic,
    Deterministic,
}

pub enum StatementKind {
    Declaration(Declaration),
    /// `xr` or `xs`.
    ExclusiveAccess,
    Condition(Expr),
    Else,
    Assign(Reference, Expr),
    /// `++` or `--`, with the amount.
    Increment(Reference, i32),
    Assert(Expr),
    /// The format, without its quotes, and the arguments.
    Print(String, Vec<Expr>),
    SetPriority(Expr, Expr),
    Send {
        channel: Reference,
        values: Vec<Expr>,
        is_sorted: bool,
    },
    Receive {
        pattern: MessagePattern,
        is_copy: bool,
    },
    If(Vec<Vec<Statement>>),
    Do(Vec<Vec<Statement>>),
    For(Reference, Domain, Vec<Statement>),
    Select(Reference, Expr, Expr),
    Block(BlockKind, Vec<Statement>),
    Unless(Box<Statement>, Box<Statement>),
    Break,
    Goto(Name),
}

pub enum Domain {
    Range(Expr, Expr),
    /// An array or a channel.
    Container(Reference),
}

pub struct MessagePattern {
    pub channel: Reference,
    /// A bare reference is a target unless it names a constant. Any other expression is compared with its field.
    pub fields: Vec<Expr>,
    pub is_random: bool,
}

/// A variable, followed by any fields.
pub struct Reference {
    pub span: Span,
    pub path: Vec<(Name, Option<Expr>)>,
}

pub struct Expr {
    pub span: Span,
    /// The height of this subtree, which is bounded so that traversals may recurse.
    pub depth: usize,
    pub kind: Box<ExprKind>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChannelTest {
    Length,
    Empty,
    NotEmpty,
    Full,
    NotFull,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TemporalOperator {
    Always,
    Eventually,
    Next,
    Until,
    WeakUntil,
    Release,
    Implies,
    Equivalent,
}

pub enum ExprKind {
    Number(i32),
    Reference(Reference),
    /// Parentheses or `eval`.
    Group(Expr),
    Not(Expr),
    Negate(Expr),
    Complement(Expr),
    Binary(BinaryOperator, Expr, Expr),
    Conditional(Expr, Expr, Expr),
    Run {
        process: Name,
        arguments: Vec<Expr>,
        priority: Option<i32>,
    },
    ChannelTest(ChannelTest, Reference),
    Poll(MessagePattern),
    Timeout,
    NonProgress,
    Enabled(Expr),
    GetPriority(Expr),
    RemoteLabel(RemoteProcess, Name),
    RemoteVariable(RemoteProcess, Reference),
    Temporal(TemporalOperator, Vec<Expr>),
}

pub struct RemoteProcess {
    pub name: Name,
    pub pid: Option<Expr>,
}

impl Reference {
    fn iter_indices(&self) -> impl Iterator<Item = &Expr> {
        self.path.iter().flat_map(|(_, index)| index)
    }
}

impl ExprKind {
    pub fn get_operands(&self) -> Vec<&Expr> {
        match self {
            Self::Number(_) | Self::Timeout | Self::NonProgress => Vec::new(),
            Self::Reference(reference) | Self::ChannelTest(_, reference) => reference.iter_indices().collect(),
            Self::Group(operand)
            | Self::Not(operand)
            | Self::Negate(operand)
            | Self::Complement(operand)
            | Self::Enabled(operand)
            | Self::GetPriority(operand) => vec![operand],
            Self::Binary(_, left, right) => vec![left, right],
            Self::Conditional(condition, then_value, else_value) => vec![condition, then_value, else_value],
            Self::Run { arguments: operands, .. } | Self::Temporal(_, operands) => operands.iter().collect(),
            Self::Poll(pattern) => pattern.channel.iter_indices().chain(&pattern.fields).collect(),
            Self::RemoteLabel(process, _) => process.pid.iter().collect(),
            Self::RemoteVariable(process, reference) => process.pid.iter().chain(reference.iter_indices()).collect(),
        }
    }
}
