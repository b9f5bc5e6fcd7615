//! A forward must-analysis that computes, for each block, the locks held, the objects that have not escaped, and the
//! identity of the executing thread.

use typed_index_collections::TiVec;

use super::graph;
use super::instances::InstanceCounts;
use crate::frontend::sema::model::{BodyId, BodyKind, MonitorAction};
use crate::ir::*;

/// A set of the innermost frame's registers, or of lock numbers. Indices from 64 up are never members.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct SmallBitSet(u64);

impl SmallBitSet {
    fn get_mask(index: usize) -> u64 {
        1u64.checked_shl(index as u32).unwrap_or(0)
    }

    pub fn contains(self, operand: Operand) -> bool {
        operand.as_register().is_some_and(|register| self.0 & Self::get_mask(register.into()) != 0)
    }

    fn set(&mut self, index: impl Into<usize>, is_member: bool) {
        let bit = Self::get_mask(index.into());
        self.0 = if is_member { self.0 | bit } else { self.0 & !bit };
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct DataflowFacts {
    /// Registers that hold the only reference to their object.
    pub unique: SmallBitSet,
    /// Registers whose object's lock the thread holds.
    pub locked: SmallBitSet,
    /// Registers that hold the thread's `active` copy index.
    pub copy_index: SmallBitSet,
    /// Registers whose object belongs to the copy index: it is the element at that index of a column without aliases,
    /// or such a field of an object that belongs to it.
    pub owned: SmallBitSet,
    /// The singleton regions whose object's lock the thread holds, by their number in `lock_numbers`.
    pub locks: SmallBitSet,
    /// The only thread body that reaches this position, if there is just one.
    pub owning_thread: Option<BodyId>,
    /// Whether this is the first step of its transition.
    pub is_first_step: bool,
    /// No caller is inside `atomic`.
    is_outside_atomic: bool,
    /// The latest step was not invisible.
    is_visible: bool,
    /// The register that holds the most recently allocated object.
    new_object: Option<Register>,
}

impl DataflowFacts {
    fn meet(self, other: Self) -> Self {
        let intersect = |a: SmallBitSet, b: SmallBitSet| SmallBitSet(a.0 & b.0);
        Self {
            unique: intersect(self.unique, other.unique),
            locked: intersect(self.locked, other.locked),
            copy_index: intersect(self.copy_index, other.copy_index),
            owned: intersect(self.owned, other.owned),
            locks: intersect(self.locks, other.locks),
            owning_thread: self.owning_thread.filter(|_| self.owning_thread == other.owning_thread),
            is_first_step: self.is_first_step && other.is_first_step,
            is_outside_atomic: self.is_outside_atomic && other.is_outside_atomic,
            is_visible: self.is_visible && other.is_visible,
            new_object: self.new_object.filter(|_| self.new_object == other.new_object),
        }
    }

    fn kill_register(&mut self, register: Register) {
        [&mut self.unique, &mut self.locked, &mut self.copy_index, &mut self.owned]
            .into_iter()
            .for_each(|set| set.set(register, false));
        self.new_object.take_if(|new_object| *new_object == register);
    }

    fn mark_escaped(&mut self, operands: impl IntoIterator<Item = Register>) {
        for register in operands {
            self.unique.set(register, false);
            self.new_object.take_if(|new_object| *new_object == register);
        }
    }
}

/// The facts that a call may invalidate.
#[derive(Clone, Copy, Default, PartialEq)]
struct KillSet {
    releases_lock: bool,
    released_locks: u64,
    has_invisible_steps: bool,
}

pub struct DataflowAnalysis {
    /// The facts on entry to each block; `None` if no thread reaches it.
    pub entry_facts: TiVec<BlockId, Option<DataflowFacts>>,
    /// By owner column, the bit of a singleton region's lock in [`DataflowFacts::locks`].
    lock_numbers: TiVec<ColumnId, usize>,
    has_no_aliases: TiVec<ColumnId, bool>,
}

impl DataflowAnalysis {
    /// `has_no_aliases` is by column.
    pub fn new(program: &Program, instances: &InstanceCounts, has_no_aliases: TiVec<ColumnId, bool>) -> Self {
        let mut next_lock_numbers = 0..;
        let is_single_lock =
            |column: &Column| column.part == ObjectPart::Owner && instances.is_singleton(column.region);
        let lock_numbers = program
            .columns
            .iter()
            .map(|column| is_single_lock(column).then(|| next_lock_numbers.next()).flatten().unwrap_or(64))
            .collect();
        let mut analysis = Self { entry_facts: vec![None; program.blocks.len()].into(), lock_numbers, has_no_aliases };
        let kill_sets = analysis.compute_kill_sets(program, instances);
        let mut worklist = Vec::new();
        for (id, body) in
            program.model.bodies.iter_enumerated().filter(|&(id, _)| program.is_thread(id) && instances.is_executed(id))
        {
            let has_copy_index_parameter = matches!(body.kind, BodyKind::Thread { active: 1.., .. })
                && body.parameter_count == 1
                && !instances.is_started(id);
            let facts = DataflowFacts {
                unique: SmallBitSet::default(),
                locked: SmallBitSet::default(),
                copy_index: SmallBitSet(has_copy_index_parameter.into()),
                owned: SmallBitSet::default(),
                locks: SmallBitSet::default(),
                owning_thread: Some(id),
                is_first_step: true,
                is_outside_atomic: true,
                is_visible: true,
                new_object: None,
            };
            worklist.push((program.bodies[id].entry, facts));
        }
        while let Some((id, incoming)) = worklist.pop() {
            let mut facts = analysis.entry_facts[id].map_or(incoming, |previous| previous.meet(incoming));
            if analysis.entry_facts[id].replace(facts) == Some(facts) {
                continue;
            }
            program.blocks[id].ops.iter().for_each(|op| analysis.apply_transfer(&mut facts, op));
            match program.blocks[id].exit {
                Exit::Yield(point) => {
                    facts.is_first_step =
                        facts.is_outside_atomic && facts.is_visible && !program.points[point].is_atomic
                }
                Exit::Call(point, callee, ref arguments) => {
                    let map_to_parameters = |set: SmallBitSet| {
                        SmallBitSet(
                            arguments
                                .iter()
                                .enumerate()
                                .filter(|(_, argument)| set.contains(**argument))
                                .map(|(index, _)| SmallBitSet::get_mask(index))
                                .sum(),
                        )
                    };
                    let locked = map_to_parameters(facts.locked);
                    let copy_index = map_to_parameters(facts.copy_index);
                    let is_outside_atomic = facts.is_outside_atomic && !program.points[point].is_atomic;
                    worklist.push((
                        program.bodies[callee].entry,
                        DataflowFacts {
                            unique: SmallBitSet(0),
                            locked,
                            copy_index,
                            owned: map_to_parameters(facts.owned),
                            is_outside_atomic,
                            new_object: None,
                            ..facts
                        },
                    ));
                    let kill_set = kill_sets[usize::from(callee)];
                    let continuation = program.get_continuation(point);
                    facts.mark_escaped(arguments.iter().filter_map(|argument| argument.as_register()));
                    let unwind_registers =
                        continuation.unwind.iter().flat_map(|unwind| [unwind.exception, unwind.uncaught_fault]);
                    unwind_registers.chain([continuation.result]).for_each(|register| facts.kill_register(register));
                    facts.locked.0 &= if kill_set.releases_lock { 0 } else { u64::MAX };
                    facts.locks.0 &= !kill_set.released_locks;
                    facts.is_visible &= !kill_set.has_invisible_steps;
                }
                _ => {}
            }
            worklist.extend(program.get_successors(id).into_iter().map(|successor| (successor, facts)));
        }
        analysis
    }

    fn compute_kill_sets(&self, program: &Program, instances: &InstanceCounts) -> Vec<KillSet> {
        let mut kill_sets = vec![KillSet::default(); program.bodies.len()];
        for (block, op) in program.blocks.iter().flat_map(|block| block.ops.iter().map(move |op| (block, op))) {
            let kill_set = &mut kill_sets[usize::from(block.body)];
            kill_set.has_invisible_steps |= matches!(op, Op::SetProgress(Progress::Invisible));
            if let Op::Monitor(Monitor::Action(MonitorAction::Unlock | MonitorAction::Wait), owner, _) = *op {
                kill_set.releases_lock = true;
                kill_set.released_locks |= SmallBitSet::get_mask(self.lock_numbers[owner]);
            }
        }
        graph::propagate_backward(&mut kill_sets, &instances.calls, |kill_set, callee| {
            let releases_lock = kill_set.releases_lock | callee.releases_lock;
            let released_locks = kill_set.released_locks | callee.released_locks;
            let has_invisible_steps = kill_set.has_invisible_steps | callee.has_invisible_steps;
            std::mem::replace(kill_set, KillSet { releases_lock, released_locks, has_invisible_steps }) != *kill_set
        });
        kill_sets
    }

    /// Updates `facts` to those that hold after `op`.
    pub fn apply_transfer(&self, facts: &mut DataflowFacts, op: &Op) {
        let before = *facts;
        let (read, written) = op.registers();
        match *op {
            // These dereference or compare a reference without letting it escape.
            Op::Load(..)
            | Op::Binary(..)
            | Op::Resize(..)
            | Op::RowExtent(..)
            | Op::Monitor(..)
            | Op::Content(..)
            | Op::Probe(_) => {}
            Op::Store(_, value) => facts.mark_escaped(value.as_register()),
            _ => facts.mark_escaped(read),
        }
        written.into_iter().for_each(|register| facts.kill_register(register));
        match *op {
            Op::New(destination, ..) => facts.new_object = Some(destination),
            Op::Copy(destination, source) => {
                // Lowering uses the result of `new` as a value exactly once.
                facts.unique.set(destination, before.new_object.is_some() && before.new_object == source.as_register());
                facts.locked.set(destination, before.locked.contains(source));
                facts.copy_index.set(destination, before.copy_index.contains(source));
                facts.owned.set(destination, before.owned.contains(source));
            }
            Op::Load(destination, Place::Element(column, _, index)) => {
                facts.owned.set(destination, self.has_no_aliases[column] && before.copy_index.contains(index))
            }
            Op::Load(destination, Place::Field(column, object)) => {
                facts.owned.set(destination, self.has_no_aliases[column] && before.owned.contains(object))
            }
            Op::Monitor(Monitor::Action(MonitorAction::Lock | MonitorAction::Unwait), owner, lock) => {
                if let Some(register) = lock.as_register() {
                    facts.locked.set(register, true);
                }
                facts.locks.set(self.lock_numbers[owner], true);
            }
            Op::Monitor(Monitor::Action(MonitorAction::Unlock | MonitorAction::Wait), owner, _) => {
                facts.locked = SmallBitSet(0);
                facts.locks.set(self.lock_numbers[owner], false);
            }
            Op::SetProgress(progress) => facts.is_visible = progress == Progress::Visible,
            _ => {}
        }
    }
}
