//! Basic blocks, their operations and their terminators ([`Exit`]).

use smallvec::SmallVec;

use super::{AccessTarget, BlockId, ColumnId, FaultId, FunctionId, PointId, ProbeOp, RegionId, Register};
use crate::frontend::sema::model::{AlternativeId, AtomId, AtomicAccess, BodyId, GlobalId, MonitorAction, MonitorTest};
use crate::frontend::source::Span;
use crate::support::arithmetic::{self, NumberType, Operator, Word};

#[derive(Clone)]
pub struct Block {
    pub body: BodyId,
    /// The span of the action or guard that contains the block's last load or store.
    pub span: Span,
    pub ops: Vec<Op>,
    pub exit: Exit,
    /// The temporaries that are live on entry.
    pub live_temporaries: SmallVec<[Register; 4]>,
    /// Whether the block has more than one predecessor.
    pub is_join: bool,
    pub is_loop_header: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    Constant(Word),
    Register(Register),
}

/// The object operand is never `null`. A waiter row reads as 0 beyond its length and grows on a write there. An array
/// index has already been bounds-checked.
#[derive(Clone, Copy, Debug)]
pub enum Place {
    Global(GlobalId),
    Field(ColumnId, Operand),
    Element(ColumnId, Operand, Operand),
}

#[derive(Clone, Copy, Debug)]
pub enum UnaryOperator {
    Negate(NumberType),
    Convert(NumberType, NumberType),
    Wrap(Word, Word),
}

/// The progress of the current transition, which determines whether [`Exit::Yield`] ends it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Progress {
    /// Only local computation has run. If the thread blocks now, the transition was not enabled.
    LocalOnly,
    /// The last step was invisible, so the transition continues while the thread is enabled.
    Invisible,
    /// The last step was visible, so the transition ends unless the thread is inside `atomic`.
    Visible,
    /// The transition ends, even inside `atomic`.
    Final,
}

#[derive(Clone, Debug)]
pub enum Op {
    Copy(Register, Operand),
    UnaryOperator(Register, UnaryOperator, Operand),
    /// An integer divisor is never zero.
    Binary(Register, Operator, NumberType, Operand, Operand),
    Load(Register, Place),
    Store(Place, Operand),
    /// Allocates an object with the given fields. Its other fields are 0, and its rows are empty.
    New(Register, RegionId, Vec<(ColumnId, Operand)>),
    /// Initializes a row of a new object with zeros. The operands are the object and the length.
    Resize(ColumnId, Operand, Operand),
    /// An index from which the object's row contains only zeros.
    RowExtent(Register, ColumnId, Operand),
    /// The number of objects in the column's region, which are numbered from 1. Some may be garbage.
    ObjectCount(Register, ColumnId),
    /// The running thread's `tid`; negative outside any thread.
    CurrentTid(Register),
    /// Whether a caller of the current frame is inside `atomic`.
    IsCalledAtomically(Register),
    IsRunning(Register, Operand),
    ThreadsAt(Register, PointId),
    IsRemoteAt(Register, ActiveCopy, PointId),
    /// Reads a register of the copy's outermost frame. The word is the result if the copy has terminated.
    LoadRemoteLocal(Register, ActiveCopy, Register, Word),
    /// Reports an atom's truth value to the edge recorder.
    ObserveAtom(AtomId, Operand),
    /// Reports to the edge recorder that the transition takes a fair alternative.
    TakeAlternative(AlternativeId),
    /// Begins a low-level step that starts threads: unreferenced thread numbers become available for reuse.
    FreeThreadNumbers,
    StartThread(Register, BodyId, Vec<Operand>),
    /// Nondeterministically chooses a value in `0..operand`. The operand is at least 1.
    Choose(Register, Operand),
    Apply(Vec<Register>, FunctionId, Vec<Operand>),
    SetProgress(Progress),
    /// In a reduced program: turns [`Progress::Visible`] into [`Progress::Invisible`], so that the next step is part
    /// of this transition. A [`Progress::LocalOnly`] transition stays so, and is not enabled if it blocks.
    MergeNextStep,
    /// A no-op that tells analyses which monitor operation the following loads and stores implement. The arguments are
    /// the operation, the owner column and the lock.
    Monitor(Monitor, ColumnId, Operand),
    /// A no-op that tells analyses which operation the preceding load or store of an object's content, or the following
    /// choice, is part of. With an operand, the operation reads and writes only the entry of that key.
    Content(ContentOperation, Option<Operand>),
    /// A no-op that marks an atomic operation. Unless it is a fence, the next load or store accesses its target, and
    /// a read-modify-write stores to the same place in the same step.
    Atomic(AtomicAccess),
    Probe(ProbeOp),
}

/// A thread of the initial state. It has terminated once no thread with `number` runs `body`.
#[derive(Clone, Copy, Debug)]
pub struct ActiveCopy {
    pub body: BodyId,
    pub number: u32,
}

#[derive(Clone, Copy, Debug)]
pub enum Monitor {
    Action(MonitorAction),
    Test(MonitorTest),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ContentOperation {
    /// Its extension declares that it commutes with the other such operations.
    Commuting,
    /// Adds to the back of a queue without a bound.
    Enqueue,
    /// Adds to the back of a channel, and blocks while that is full.
    Send,
    /// Removes the front of a queue or a channel, and blocks while there is none.
    Receive,
    Other,
}

/// The total cost that [`Exit::BudgetCheck`] allows in one transition.
pub const MAX_MERGED_ITERATIONS: u32 = 64;

#[derive(Clone, Debug)]
pub enum Exit {
    Jump(BlockId),
    /// Jumps to the first block if the operand is nonzero, and otherwise to the second.
    Branch(Operand, BlockId, BlockId),
    Switch(Operand, Vec<(Word, BlockId)>, BlockId),
    /// In a reduced program: charges the cost, then jumps to the first block if the transition is within
    /// [`MAX_MERGED_ITERATIONS`], and otherwise to the second.
    BudgetCheck(u32, BlockId, BlockId),
    /// Ends a step at this control point; see [`Progress`].
    Yield(PointId),
    /// Suspends the frame at this control point and calls the body.
    Call(PointId, BodyId, Vec<Operand>),
    /// Returning from a thread's outermost frame terminates the thread.
    Return(Operand),
    /// Pops frames until one has a handler. The second operand is the [`FaultId`] to raise if none does.
    Throw(Operand, Operand),
    EndThread,
    /// The step is not enabled.
    Blocked,
    /// An `assume` failed, so the transition is discarded.
    Dropped,
    Fault(FaultId, Vec<Operand>),
}

impl From<Register> for Operand {
    fn from(register: Register) -> Self {
        Self::Register(register)
    }
}

impl From<Word> for Operand {
    fn from(word: Word) -> Self {
        Self::Constant(word)
    }
}

impl Progress {
    /// Whether a yield ends the transition.
    #[inline]
    pub fn ends_transition(self, is_atomic: impl FnOnce() -> bool) -> bool {
        self == Self::Visible && !is_atomic() || self == Self::Final
    }

    /// The progress after [`Op::MergeNextStep`].
    pub fn to_merged(self) -> Self {
        if self == Self::Visible { Self::Invisible } else { self }
    }
}

impl UnaryOperator {
    pub fn apply(self, word: Word) -> Word {
        match self {
            Self::Negate(number_type) => number_type.negate(word),
            Self::Convert(from, to) => from.convert(to, word),
            Self::Wrap(low, high) => arithmetic::wrap(word, low, high),
        }
    }
}

impl Place {
    /// Also returns the object and the index, which are 0 if the place has none.
    pub fn to_access_target(self) -> (AccessTarget, Operand, Operand) {
        match self {
            Self::Global(global) => (AccessTarget::Global(global), 0.into(), 0.into()),
            Self::Field(column, object) => (AccessTarget::Column(column), object, 0.into()),
            Self::Element(column, object, index) => (AccessTarget::Column(column), object, index),
        }
    }

    fn operands_mut(&mut self) -> SmallVec<[&mut Operand; 4]> {
        match self {
            Self::Global(_) => SmallVec::new(),
            Self::Field(_, object) => [object].into_iter().collect(),
            Self::Element(_, object, index) => [object, index].into_iter().collect(),
        }
    }
}

impl Op {
    /// Returns the input operands and the output registers.
    pub fn registers_mut(&mut self) -> (SmallVec<[&mut Operand; 4]>, &mut [Register]) {
        use std::slice::from_mut;
        match self {
            Self::Copy(destination, operand)
            | Self::UnaryOperator(destination, _, operand)
            | Self::RowExtent(destination, _, operand)
            | Self::IsRunning(destination, operand)
            | Self::Choose(destination, operand) => ([operand].into_iter().collect(), from_mut(destination)),
            Self::Binary(destination, _, _, operand, second_operand) => {
                ([operand, second_operand].into_iter().collect(), from_mut(destination))
            }
            Self::Load(destination, place) => (place.operands_mut(), from_mut(destination)),
            Self::Store(place, value) => (place.operands_mut().into_iter().chain([value]).collect(), &mut []),
            Self::Resize(_, operand, second_operand) => ([operand, second_operand].into_iter().collect(), &mut []),
            Self::New(destination, _, fields) => {
                (fields.iter_mut().map(|(_, operand)| operand).collect(), from_mut(destination))
            }
            Self::CurrentTid(destination)
            | Self::IsCalledAtomically(destination)
            | Self::ObjectCount(destination, _)
            | Self::ThreadsAt(destination, _)
            | Self::IsRemoteAt(destination, ..)
            | Self::LoadRemoteLocal(destination, ..) => (SmallVec::new(), from_mut(destination)),
            Self::StartThread(destination, _, arguments) => (arguments.iter_mut().collect(), from_mut(destination)),
            Self::Apply(results, _, arguments) => (arguments.iter_mut().collect(), results),
            Self::Monitor(_, _, operand) | Self::ObserveAtom(_, operand) => ([operand].into_iter().collect(), &mut []),
            Self::Content(_, key) => (key.iter_mut().collect(), &mut []),
            Self::Probe(ProbeOp::Access(_, operand, second_operand)) => {
                ([operand, second_operand].into_iter().collect(), &mut [])
            }
            Self::FreeThreadNumbers
            | Self::TakeAlternative(_)
            | Self::SetProgress(_)
            | Self::MergeNextStep
            | Self::Atomic(_)
            | Self::Probe(_) => (SmallVec::new(), &mut []),
        }
    }

    /// Returns the registers that are read and the registers that are written.
    pub fn registers(&self) -> (SmallVec<[Register; 4]>, SmallVec<[Register; 4]>) {
        let mut op = self.clone();
        let (operands, results) = op.registers_mut();
        (collect_registers(operands), SmallVec::from_slice(results))
    }

    pub fn written_registers(&self) -> SmallVec<[Register; 4]> {
        let (_, written) = self.registers();
        written
    }

    pub fn is_probe(&self) -> bool {
        matches!(self, Self::Probe(_))
    }

    /// Whether the operation modifies state outside the frame or makes a nondeterministic choice.
    pub fn has_effect(&self) -> bool {
        matches!(self, Self::Store(..) | Self::New(..) | Self::Resize(..) | Self::StartThread(..) | Self::Choose(..))
    }
}

fn collect_registers(operands: SmallVec<[&mut Operand; 4]>) -> SmallVec<[Register; 4]> {
    operands.into_iter().filter_map(|operand| operand.as_register()).collect()
}

impl Operand {
    pub fn as_register(self) -> Option<Register> {
        if let Self::Register(register) = self { Some(register) } else { None }
    }
}

impl Exit {
    pub fn registers(&self) -> SmallVec<[Register; 4]> {
        collect_registers(self.clone().operands_mut())
    }

    pub fn operands_mut(&mut self) -> SmallVec<[&mut Operand; 4]> {
        match self {
            Self::Branch(operand, ..) | Self::Switch(operand, ..) | Self::Return(operand) => {
                [operand].into_iter().collect()
            }
            Self::Throw(operand, second_operand) => [operand, second_operand].into_iter().collect(),
            Self::Call(_, _, operands) | Self::Fault(_, operands) => operands.iter_mut().collect(),
            Self::Jump(_)
            | Self::BudgetCheck(..)
            | Self::Yield(_)
            | Self::EndThread
            | Self::Blocked
            | Self::Dropped => SmallVec::new(),
        }
    }

    /// The direct jump targets, excluding successors that are reached through a control point.
    pub fn targets(&self) -> SmallVec<[BlockId; 2]> {
        match self {
            Self::Jump(target) => [*target].into_iter().collect(),
            Self::Branch(_, then_block, else_block) | Self::BudgetCheck(_, then_block, else_block) => {
                [*then_block, *else_block].into()
            }
            Self::Switch(_, cases, default) => cases.iter().map(|&(_, target)| target).chain([*default]).collect(),
            _ => SmallVec::new(),
        }
    }
}
