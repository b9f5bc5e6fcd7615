//! A resolved Promela model. Structures are flattened to scalar variables, and each body is an automaton.

use std::ops::{Range, RangeInclusive};
use std::rc::Rc;

use rustc_hash::FxHashMap;
use typed_index_collections::TiVec;

use super::operator::BinaryOperator;
use super::syntax::ast::{Name, TemporalOperator};
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::source::Span;
use crate::support::index::indices;

indices!(
    VariableId,
    ProcessId,
    LocationId,
    MtypeId,
    /// The channels that one declaration creates: one for each element and each instance of its process.
    ChannelId,
);

/// SPIN's limit on the processes that run at once.
pub const MAX_PROCESSES: u32 = 255;

#[derive(Default)]
pub struct Program {
    pub mtypes: TiVec<MtypeId, Mtype>,
    /// Starts with [`VariableId::PROCESS_COUNT`] and [`VariableId::LAST_PROCESS`].
    pub variables: TiVec<VariableId, Variable>,
    pub channels: TiVec<ChannelId, Channel>,
    pub processes: TiVec<ProcessId, Process>,
    pub claims: Vec<Claim>,
    pub warnings: Vec<Diagnostic>,
    /// An expression from outside the model's text, and the process whose locals it may read.
    pub probe: Option<(Expr, Option<ProcessId>)>,
}

impl VariableId {
    /// `_nr_pr`
    pub const PROCESS_COUNT: Self = Self(0);
    /// `_last`
    pub const LAST_PROCESS: Self = Self(1);
}

pub struct Mtype {
    /// `mtype`, or the name of a subtype.
    pub name: Rc<str>,
    /// The value `n` is at index `n - 1`.
    pub elements: Vec<Rc<str>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ScalarType {
    /// With the number of bits, below 32.
    Unsigned(u8),
    Short,
    Int,
    Mtype(MtypeId),
    Channel,
}

impl ScalarType {
    pub const BIT: Self = Self::Unsigned(1);
    pub const BYTE: Self = Self::Unsigned(8);

    pub fn get_range(self) -> RangeInclusive<i64> {
        match self {
            Self::Unsigned(bit_count) => 0..=(1 << bit_count) - 1,
            Self::Short => i16::MIN.into()..=i16::MAX.into(),
            Self::Int => i32::MIN.into()..=i32::MAX.into(),
            Self::Mtype(_) => Self::BYTE.get_range(),
            // Each instance of a process has ids of its own, so there may be more than SPIN's 255.
            Self::Channel => 0..=(1 << 24) - 1,
        }
    }

    pub fn truncate(self, value: i32) -> i32 {
        let range = self.get_range();
        ((i64::from(value) - range.start()).rem_euclid(range.end() - range.start() + 1) + range.start()) as i32
    }
}

/// A scalar, or one scalar field of all elements of an array of structures.
#[derive(Clone)]
pub struct Variable {
    /// The variable and its fields, each with its length if it is an array.
    pub path: Vec<(Rc<str>, Option<u32>)>,
    pub span: Span,
    pub ty: ScalarType,
    pub owner: Option<ProcessId>,
    pub is_hidden: bool,
    pub initialiser: Initialiser,
}

#[derive(Clone)]
pub enum Initialiser {
    /// The value of every element.
    Value(Expr),
    /// The leading elements of the innermost array.
    List(Vec<i32>),
    Channel(ChannelId),
    Parameter,
    /// The owner's `_pid`.
    Pid,
    /// The owner's `_priority`.
    Priority,
}

impl Variable {
    pub fn iter_lengths(&self) -> impl Iterator<Item = u32> {
        self.path.iter().filter_map(|&(_, length)| length)
    }

    pub fn is_array(&self) -> bool {
        self.iter_lengths().next().is_some()
    }

    pub fn count_elements(&self) -> u32 {
        self.iter_lengths().product()
    }
}

pub struct Channel {
    pub variable: VariableId,
    /// 0 for a rendezvous.
    pub capacity: u32,
    pub fields: Vec<ScalarType>,
}

pub struct Process {
    pub name: Name,
    /// The pids of the instances in the initial state.
    pub active_pids: Range<u32>,
    pub active_priority: i32,
    pub pid: VariableId,
    pub priority: VariableId,
    /// A structure has an entry for each of its scalars.
    pub parameters: Vec<Place>,
    pub provided: Option<Expr>,
    pub automaton: Automaton,
}

#[derive(Default)]
pub struct Automaton {
    /// The first is the initial location.
    pub locations: TiVec<LocationId, Location>,
    /// The reachable locations that each label names.
    pub labels: FxHashMap<Rc<str>, Vec<LocationId>>,
    /// The closing brace.
    pub end: Span,
}

pub struct Location {
    pub span: Span,
    pub label: Option<Rc<str>>,
    pub marks: LabelMarks,
    /// Whether it is inside a `d_step`, where blocking is an error.
    pub is_in_d_step: bool,
    pub transitions: Vec<Transition>,
}

/// The meanings that the prefixes of labels give to a location.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct LabelMarks {
    pub is_end: bool,
    pub is_accepting: bool,
    pub is_progress: bool,
}

#[derive(Clone)]
pub struct Transition {
    pub statement: Rc<Statement>,
    pub span: Span,
    pub target: LocationId,
    /// Whether the process goes on from `target` before any other moves, unless it blocks there.
    pub is_atomic: bool,
    /// The number of leading transitions of the location that take precedence, since they are escapes of `unless`.
    pub escape_count: usize,
    /// The other transitions of the location that take precedence: the alternatives to an `else`, or the earlier options
    /// in a `d_step`.
    pub preceding: Range<usize>,
}

impl Transition {
    /// The indices of the transitions that disable this one when they are executable.
    pub fn iter_blockers(&self) -> impl Iterator<Item = usize> + use<> {
        (0..self.escape_count).chain(self.preceding.clone())
    }
}

pub enum Statement {
    /// Also `skip`, `else` and a jump, whose condition is 1.
    Condition(Expr),
    /// `None` is `_`.
    Assign(Option<Place>, Expr),
    Assert(Expr),
    Print(Vec<PrintPart>),
    SetPriority {
        pid: Expr,
        priority: Expr,
    },
    Send {
        channel: Expr,
        values: Vec<Expr>,
        is_sorted: bool,
    },
    Receive {
        pattern: MessagePattern,
        is_copy: bool,
    },
    Run {
        process: ProcessId,
        arguments: Vec<Expr>,
        priority: i32,
        result: Option<Place>,
    },
    /// Removes the process, once all later ones have been removed.
    Exit,
}

pub enum PrintPart {
    Text(String),
    Number(Expr),
    Mtype(Expr),
}

#[derive(Clone)]
pub struct MessagePattern {
    pub channel: Expr,
    pub fields: Vec<FieldPattern>,
    pub is_random: bool,
}

#[derive(Clone)]
pub enum FieldPattern {
    Equal(Expr),
    Store(Place),
    Ignore,
}

#[derive(Clone)]
pub struct Place {
    pub variable: VariableId,
    /// One for each array in the variable's path.
    pub indices: Vec<Expr>,
}

#[derive(Clone)]
pub enum Expr {
    Constant(i32),
    Mtype(MtypeId, i32),
    Read(Place),
    Not(Box<Expr>),
    Negate(Box<Expr>),
    Binary(BinaryOperator, Box<[Expr; 2]>),
    Conditional(Box<[Expr; 3]>),
    Length(Box<Expr>),
    IsFull(Box<Expr>),
    Poll(Box<MessagePattern>),
    Timeout,
    NonProgress,
    /// With a pid, as for `Priority`.
    Enabled(Box<Expr>),
    Priority(Box<Expr>),
    AtLabel(RemoteProcess, Name),
    RemoteRead(RemoteProcess, Place),
}

#[derive(Clone)]
pub struct RemoteProcess {
    pub process: ProcessId,
    /// `None` for the instance with the lowest pid.
    pub pid: Option<Box<Expr>>,
}

pub struct Claim {
    pub name: String,
    pub span: Span,
    /// An error is reported only if the claim is checked.
    pub kind: Result<ClaimKind, Diagnostic>,
}

pub enum ClaimKind {
    Never(Automaton),
    Ltl(Formula),
    /// No run has a process at an `accept` label infinitely often.
    Acceptance,
    /// Every infinite run has a process at a `progress` label infinitely often.
    Progress,
}

pub struct Formula {
    pub span: Span,
    pub kind: FormulaKind,
}

pub enum FormulaKind {
    Atom(Expr),
    Not(Box<Formula>),
    /// `&&` or `||`.
    Connective(BinaryOperator, Box<[Formula; 2]>),
    Temporal(TemporalOperator, Vec<Formula>),
}

impl Place {
    pub fn scalar(variable: VariableId) -> Self {
        Self { variable, indices: Vec::new() }
    }
}

impl Expr {
    pub fn binary(operator: BinaryOperator, left: Self, right: Self) -> Self {
        Self::Binary(operator, Box::new([left, right]))
    }

    /// The value, if it follows from constants and from the scalar variables that `get_value` knows.
    pub fn evaluate(&self, get_value: &impl Fn(VariableId) -> Option<i32>) -> Option<i32> {
        match self {
            &Self::Constant(value) | &Self::Mtype(_, value) => Some(value),
            Self::Read(place) if place.indices.is_empty() => get_value(place.variable),
            Self::Not(operand) => Some((operand.evaluate(get_value)? == 0).into()),
            Self::Negate(operand) => Some(operand.evaluate(get_value)?.wrapping_neg()),
            Self::Binary(operator, operands) => {
                let left = operands[0].evaluate(get_value)?;
                let decided = operator.short_circuit(left.into()).map(|result| result as i32);
                decided.or_else(|| operator.apply(left, operands[1].evaluate(get_value)?))
            }
            Self::Conditional(operands) => {
                operands[if operands[0].evaluate(get_value)? != 0 { 1 } else { 2 }].evaluate(get_value)
            }
            _ => None,
        }
    }

    pub fn to_constant(&self) -> Option<i32> {
        self.evaluate(&|_| None)
    }
}

impl Program {
    /// Each transition of each process, with its source location.
    pub fn iter_transitions(&self) -> impl Iterator<Item = (ProcessId, LocationId, &Transition)> {
        self.processes.iter_enumerated().flat_map(|(id, process)| {
            process.automaton.iter_transitions().map(move |(location, transition)| (id, location, transition))
        })
    }

    pub fn is_predefined(&self, id: VariableId) -> bool {
        id <= VariableId::LAST_PROCESS
            || matches!(self.variables[id].initialiser, Initialiser::Pid | Initialiser::Priority)
    }

    pub fn get_location(&self, process: ProcessId, location: LocationId) -> &Location {
        &self.processes[process].automaton.locations[location]
    }
}

impl Automaton {
    pub fn iter_transitions(&self) -> impl Iterator<Item = (LocationId, &Transition)> {
        let locations = self.locations.iter_enumerated();
        locations.flat_map(|(id, location)| location.transitions.iter().map(move |transition| (id, transition)))
    }
}
