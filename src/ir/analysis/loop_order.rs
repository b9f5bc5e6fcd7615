//! Decides whether the order of a `for` loop's iterations can be observed.
//!
//! It cannot if the whole loop is part of one transition, and any two iterations commute. They do if each location that
//! the loop writes is partitioned among the iterations, or is only updated by one commutative operation.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use typed_index_collections::TiVec;

use super::instances::InstanceCounts;
use super::liveness::Liveness;
use super::{faults, graph, ownership};
use crate::frontend::sema::model::{BodyId, BodyKind, GlobalId};
use crate::ir::*;
use crate::support::arithmetic::{NumberType, Operator, Word};

const MAX_VISITED_BLOCKS: usize = 20_000;
const MAX_PATH_LENGTH: usize = 4;

/// Why the order of a loop's iterations may matter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OrderDependence {
    /// Other threads can run between two iterations.
    Interleaved,
    /// An iteration can block, be dropped, use a lock or start a thread.
    Synchronizes,
    ExitsEarly,
    Conflict(Location),
    TooLarge,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Location {
    Global(GlobalId),
    Column(ColumnId),
    /// A register of the loop's frame whose value outlives an iteration.
    Local(Register),
}

/// The columns through which an object is reached. The first is subscripted by the counter, and none has aliases.
type OwnershipPath = SmallVec<[ColumnId; MAX_PATH_LENGTH]>;

/// How the iterations divide a location among themselves.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Partition {
    Subscript,
    Key,
    Object(OwnershipPath),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Update {
    Insert,
    Delete,
    Add,
    Assign(Word),
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Access {
    Any,
    Partitioned(Partition),
    Commutative(Update),
}

/// A location, and the operand that holds its object.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Source(Location, Option<Register>);

/// What a register holds. Loading a location counts as reading it only once the value is used for more than an update.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
enum Value {
    #[default]
    Unknown,
    Constant(Word),
    Counter,
    /// An object that this iteration has allocated.
    Fresh,
    Owned(OwnershipPath),
    Loaded(Source),
    Updated(Source, Access),
    /// The number of copies of an element in a multiset, and whether it has been incremented.
    CopyCount(Source, bool),
}

pub struct LoopAnalysis<'a> {
    program: &'a Program,
    /// `None` if dead variables are part of the state.
    liveness: Option<&'a Liveness>,
    is_always_atomic: Vec<bool>,
    has_no_aliases: TiVec<ColumnId, bool>,
}

/// The first block, the arguments, and whether a caller is inside `atomic`.
type Invocation = (BlockId, Vec<Value>, bool);

struct IterationWalker<'w> {
    analysis: &'w LoopAnalysis<'w>,
    /// Each access, with whether it writes.
    accesses: FxHashSet<(Location, Access, bool)>,
    carried_registers: FxHashSet<Register>,
    pending_calls: Vec<Invocation>,
    faults: Vec<FaultId>,
    visited_count: usize,
}

impl<'a> LoopAnalysis<'a> {
    pub fn new(program: &'a Program, instances: &InstanceCounts, liveness: Option<&'a Liveness>) -> Self {
        let is_thread = |body: &crate::frontend::sema::model::Body| matches!(body.kind, BodyKind::Thread { .. });
        let mut may_be_interleaved = program.model.bodies.iter().map(is_thread).collect_vec();
        let interleaved_calls = instances.callers.iter_enumerated().flat_map(|(callee, points)| {
            let points = points.iter().map(|&point| &program.points[point]).filter(|point| !point.is_atomic);
            points.map(move |point| (point.body.into(), callee.into()))
        });
        graph::mark_descendants(&mut may_be_interleaved, &interleaved_calls.collect_vec());
        Self {
            program,
            liveness,
            is_always_atomic: may_be_interleaved.into_iter().map(|is_interleaved| !is_interleaved).collect(),
            has_no_aliases: ownership::find_columns_without_aliases(program),
        }
    }

    /// Checks the counted loop that increments its counter in `continue_block`. Returns the faults that an iteration
    /// can raise: which of them comes first does depend on the order.
    pub fn check_loop(&self, continue_block: BlockId) -> Result<Vec<FaultId>, OrderDependence> {
        let program = self.program;
        let Block { body, ref ops, ref exit, .. } = program.blocks[continue_block];
        let counter = ops.iter().flat_map(Op::written_registers).next().expect("the block increments the counter");
        let header = exit.targets()[0];
        let Exit::Branch(_, first_block, break_block) = program.blocks[header].exit else {
            unreachable!("the header of a counted loop tests the counter")
        };
        let mut walker = IterationWalker {
            analysis: self,
            accesses: FxHashSet::default(),
            carried_registers: self.find_carried_registers(header, first_block, continue_block, break_block)?,
            pending_calls: Vec::new(),
            faults: Vec::new(),
            visited_count: 0,
        };
        let mut registers = vec![Value::Unknown; program.bodies[body].frame_size];
        registers[usize::from(counter)] = Value::Counter;
        walker.walk_frame((first_block, registers, self.is_always_atomic[usize::from(body)]), Some(continue_block))?;
        walker.carried_registers.clear();
        let mut visited_calls = FxHashSet::default();
        while let Some(invocation) = walker.pending_calls.pop() {
            if visited_calls.insert(invocation.clone()) {
                walker.walk_frame(invocation, None)?;
            }
        }
        let by_location = walker.accesses.iter().into_group_map_by(|&&(location, ..)| location);
        let conflicts = by_location.into_iter().filter(|(_, accesses)| {
            let common_access = accesses.iter().map(|(_, access, _)| access).all_equal_value();
            accesses.iter().any(|&&(_, _, is_write)| is_write)
                && !common_access.is_ok_and(|access| *access != Access::Any)
        });
        conflicts
            .map(|(location, _)| location)
            .min()
            .map_or(Ok(walker.faults), |location| Err(OrderDependence::Conflict(location)))
    }

    /// The registers that an iteration writes and that a later one, or the code after the loop, may read.
    fn find_carried_registers(
        &self,
        header: BlockId,
        first_block: BlockId,
        continue_block: BlockId,
        break_block: BlockId,
    ) -> Result<FxHashSet<Register>, OrderDependence> {
        let program = self.program;
        let header_block = &program.blocks[header];
        let body = &program.bodies[header_block.body];
        let is_carried = |&register: &Register| match usize::from(register) {
            index if index < body.locals.len() => {
                self.liveness.is_none_or(|liveness| liveness.is_live(&[header], register))
                    || super::requirements::find_observed_locals(program).contains(&(header_block.body, register))
            }
            index => index < body.scratch_end || header_block.live_temporaries.contains(&register),
        };
        let mut written = FxHashSet::default();
        let mut visited = FxHashSet::from_iter([continue_block]);
        let mut pending = vec![first_block];
        while let Some(id) = pending.pop() {
            let block = &program.blocks[id];
            let has_handler =
                matches!(block.exit, Exit::Call(point, ..) if program.get_continuation(point).unwind.is_some());
            if id == break_block || has_handler || matches!(block.exit, Exit::Return(_)) {
                return Err(OrderDependence::ExitsEarly);
            }
            if visited.insert(id) {
                written.extend(block.ops.iter().flat_map(Op::written_registers));
                pending.extend(program.get_successors(id));
            }
        }
        Ok(written.into_iter().filter(is_carried).collect())
    }
}

impl IterationWalker<'_> {
    /// Records the accesses of one frame, up to `continue_block` if it is the loop's.
    fn walk_frame(&mut self, invocation: Invocation, continue_block: Option<BlockId>) -> Result<(), OrderDependence> {
        let program = self.analysis.program;
        let (first_block, registers, is_atomic) = invocation;
        let mut entry_values = FxHashMap::<BlockId, Vec<Value>>::default();
        let mut pending = vec![(first_block, registers)];
        while let Some((id, mut registers)) = pending.pop() {
            self.visited_count += 1;
            if self.visited_count > MAX_VISITED_BLOCKS {
                return Err(OrderDependence::TooLarge);
            }
            if let Some(fault) = faults::find_inevitable_fault(program, id) {
                self.faults.push(fault);
                continue;
            }
            if Some(id) == continue_block || !self.merge_values(id, &mut registers, &mut entry_values) {
                continue;
            }
            let block = &program.blocks[id];
            block.ops.iter().try_for_each(|op| self.walk_operation(block.body, op, &mut registers))?;
            self.walk_exit(&block.exit, &mut registers, is_atomic)?;
            pending.extend(program.get_successors(id).into_iter().map(|successor| (successor, registers.clone())));
        }
        Ok(())
    }

    /// Joins `registers` with the values that reached `block` before. Returns whether those changed.
    fn merge_values(
        &mut self,
        block: BlockId,
        registers: &mut [Value],
        entry_values: &mut FxHashMap<BlockId, Vec<Value>>,
    ) -> bool {
        let program = self.analysis.program;
        let Block { body, ref live_temporaries, .. } = program.blocks[block];
        for (index, value) in registers.iter_mut().enumerate().skip(program.bodies[body].scratch_end) {
            if !live_temporaries.contains(&index.into()) {
                *value = Value::Unknown;
            }
        }
        for (value, earlier) in registers.iter_mut().zip(entry_values.get(&block).into_iter().flatten()) {
            if value != earlier {
                self.consume(earlier.clone());
                self.consume(std::mem::take(value));
            }
        }
        entry_values.insert(block, registers.to_vec()).is_none_or(|earlier| earlier != registers)
    }

    fn walk_exit(&mut self, exit: &Exit, registers: &mut [Value], is_atomic: bool) -> Result<(), OrderDependence> {
        let program = self.analysis.program;
        match *exit {
            Exit::Yield(point) if !is_atomic && !program.points[point].is_atomic => Err(OrderDependence::Interleaved),
            Exit::Yield(point)
                if program.get_steps(point).iter().any(|step| step.guard.is_some() || step.may_block) =>
            {
                Err(OrderDependence::Synchronizes)
            }
            Exit::Blocked | Exit::Dropped => Err(OrderDependence::Synchronizes),
            Exit::Throw(..) | Exit::EndThread => Err(OrderDependence::ExitsEarly),
            Exit::Call(point, callee, ref arguments) => {
                let mut frame =
                    arguments.iter().map(|&argument| self.consume(self.get_value(registers, argument))).collect_vec();
                frame.resize(program.bodies[callee].frame_size, Value::Unknown);
                self.pending_calls.push((
                    program.bodies[callee].entry,
                    frame,
                    is_atomic || program.points[point].is_atomic,
                ));
                registers[usize::from(program.get_continuation(point).result)] = Value::Unknown;
                Ok(())
            }
            _ => {
                exit.registers()
                    .into_iter()
                    .for_each(|register| _ = self.consume(self.get_value(registers, register.into())));
                Ok(())
            }
        }
    }

    fn walk_operation(&mut self, body: BodyId, op: &Op, registers: &mut [Value]) -> Result<(), OrderDependence> {
        let (read, written) = op.registers();
        let result = match *op {
            Op::Monitor(..) | Op::StartThread(..) => return Err(OrderDependence::Synchronizes),
            Op::Probe(_) | Op::Content(..) => return Ok(()),
            Op::Copy(_, operand) => Some(self.get_value(registers, operand)),
            Op::Load(_, place) => Some(self.load(registers, place)),
            Op::Store(place, value) => {
                let (source, partition) = self.resolve_place(registers, place);
                self.store(source, partition, self.get_value(registers, value));
                return Ok(());
            }
            Op::Binary(_, operator, NumberType::Int | NumberType::Long, left, right) => {
                self.apply_addition(operator, self.get_value(registers, left), self.get_value(registers, right))
            }
            Op::Apply(_, function, ref arguments) => self.apply_function(
                function,
                arguments.iter().map(|&argument| self.get_value(registers, argument)).collect(),
            ),
            _ => None,
        };
        let result = result.unwrap_or_else(|| {
            read.into_iter().for_each(|register| _ = self.consume(self.get_value(registers, register.into())));
            if matches!(op, Op::New(..)) { Value::Fresh } else { Value::Unknown }
        });
        for register in written {
            let is_local = usize::from(register) < self.analysis.program.bodies[body].scratch_end;
            if self.carried_registers.contains(&register) {
                self.store(Some(Source(Location::Local(register), None)), None, result.clone());
                continue;
            }
            // A pending update refers to its object by a register, so it must not outlive that register's value.
            for value in registers.iter_mut() {
                if value.get_source().is_some_and(|Source(_, object)| object == Some(register)) {
                    self.consume(std::mem::take(value));
                }
            }
            registers[usize::from(register)] = if is_local { self.consume(result.clone()) } else { result.clone() };
        }
        Ok(())
    }

    fn get_value(&self, registers: &[Value], operand: Operand) -> Value {
        match operand {
            Operand::Constant(word) => Value::Constant(word),
            Operand::Register(register) if self.carried_registers.contains(&register) => {
                Value::Loaded(Source(Location::Local(register), None))
            }
            Operand::Register(register) => registers[usize::from(register)].clone(),
        }
    }

    /// Records that `value` is used, and returns what remains known about it.
    fn consume(&mut self, value: Value) -> Value {
        let Some(Source(location, _)) = value.get_source() else { return value };
        self.accesses.insert((location, Access::Any, false));
        Value::Unknown
    }

    /// The source is `None` for a fresh object.
    fn resolve_place(&mut self, registers: &[Value], place: Place) -> (Option<Source>, Option<Partition>) {
        let (column, object, index) = match place {
            Place::Global(global) => return (Some(Source(Location::Global(global), None)), None),
            Place::Field(column, object) => (column, object, None),
            Place::Element(column, object, index) => {
                (column, object, Some(self.consume(self.get_value(registers, index))))
            }
        };
        let partition = match self.consume(self.get_value(registers, object)) {
            Value::Fresh => return (None, None),
            Value::Owned(path) => Some(Partition::Object(path)),
            _ => (index == Some(Value::Counter)).then_some(Partition::Subscript),
        };
        (Some(Source(Location::Column(column), object.as_register())), partition)
    }

    fn load(&mut self, registers: &[Value], place: Place) -> Value {
        let (Some(source @ Source(location, _)), partition) = self.resolve_place(registers, place) else {
            return Value::Unknown;
        };
        let (Location::Column(column), Some(partition)) = (location, partition) else {
            // Two subscripts that are not the counter may differ, so an element cannot be updated in place.
            return if matches!(place, Place::Element(..)) {
                self.consume(Value::Loaded(source))
            } else {
                Value::Loaded(source)
            };
        };
        let mut path = if let Partition::Object(path) = &partition { path.clone() } else { OwnershipPath::new() };
        self.accesses.insert((location, Access::Partitioned(partition), false));
        path.push(column);
        if self.analysis.has_no_aliases[column] && path.len() <= MAX_PATH_LENGTH {
            Value::Owned(path)
        } else {
            Value::Unknown
        }
    }

    fn store(&mut self, target: Option<Source>, partition: Option<Partition>, value: Value) {
        let access = match (partition, value) {
            (None, Value::Updated(source, access)) if Some(source) == target => access,
            (None, Value::Constant(word)) => Access::Commutative(Update::Assign(word)),
            (partition, value) => {
                self.consume(value);
                partition.map_or(Access::Any, Access::Partitioned)
            }
        };
        self.accesses.extend(target.map(|Source(location, _)| (location, access, true)));
    }

    /// `None` unless the operation adds to a loaded value.
    fn apply_addition(&mut self, operator: Operator, left: Value, right: Value) -> Option<Value> {
        match (operator, left, right) {
            (Operator::Add, Value::CopyCount(source, false), Value::Constant(1)) => {
                Some(Value::CopyCount(source, true))
            }
            (Operator::Add | Operator::Subtract, Value::Loaded(source), addend)
            | (Operator::Add, addend, Value::Loaded(source)) => {
                self.consume(addend);
                Some(Value::Updated(source, Access::Commutative(Update::Add)))
            }
            _ => None,
        }
    }

    /// `None` unless the function updates a loaded collection, or reads it at the counter.
    fn apply_function(&mut self, function: FunctionId, arguments: Vec<Value>) -> Option<Value> {
        use CollectionFunction::*;
        let program = self.analysis.program;
        let (&PureFunction::Collection(ty, function), Some((&Value::Loaded(source), operands))) =
            (&program.functions[function], arguments.split_first())
        else {
            return None;
        };
        let kind = program.value_types[ty].collection_kind.filter(|&kind| kind != CollectionKind::Sequence)?;
        let make_update = |update| Value::Updated(source, Access::Commutative(update));
        let mut consumed = operands;
        let result = match (kind, function, operands) {
            (_, Contains | Get, [Value::Counter]) => {
                self.accesses.insert((source.0, Access::Partitioned(Partition::Key), false));
                Value::Unknown
            }
            (_, Put | Remove, [Value::Counter, ..]) => Value::Updated(source, Access::Partitioned(Partition::Key)),
            (CollectionKind::Set, Put | Union, _) => make_update(Update::Insert),
            (CollectionKind::Set, Difference, _) | (CollectionKind::Set | CollectionKind::Map, Remove, _) => {
                make_update(Update::Delete)
            }
            (CollectionKind::Multiset, Get, _) => Value::CopyCount(source, false),
            // Only the lowering of an insertion puts a count into a multiset.
            (CollectionKind::Multiset, Put, [_, count]) if *count == Value::CopyCount(source, true) => {
                consumed = &operands[..1];
                make_update(Update::Add)
            }
            _ => return None,
        };
        consumed.iter().for_each(|operand| _ = self.consume(operand.clone()));
        Some(result)
    }
}

impl Value {
    fn get_source(&self) -> Option<Source> {
        match *self {
            Self::Loaded(source) | Self::Updated(source, _) | Self::CopyCount(source, _) => Some(source),
            _ => None,
        }
    }
}
