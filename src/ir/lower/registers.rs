//! Register allocation for one body: the liveness of temporaries, and their indices in the frame.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use typed_index_collections::TiVec;

use super::UnresolvedProgram;
use super::sorts::SortVariable;
use crate::frontend::sema::model::LocalId;
use crate::ir::*;

#[derive(Clone, Copy)]
enum RegisterSlot {
    Local(usize),
    Scratch(usize),
    Temporary(usize),
}

struct VirtualRegister {
    slot: RegisterSlot,
    sort_variable: SortVariable,
    local: Option<LocalId>,
}

/// Temporaries are allocated in stack order, so the body's largest statement determines the frame size.
#[derive(Default)]
pub struct RegisterAllocator {
    registers: TiVec<Register, VirtualRegister>,
    local_count: usize,
    scratch_count: usize,
    max_live_count: usize,
    /// The number of temporaries in use. Restoring an earlier value releases those allocated since.
    pub live_count: usize,
}

impl RegisterAllocator {
    pub fn create_local(&mut self, sort_variable: SortVariable) -> Register {
        self.local_count += 1;
        self.registers.push_and_get_key(VirtualRegister {
            slot: RegisterSlot::Local(self.local_count - 1),
            sort_variable,
            local: None,
        })
    }

    pub fn create_scratch(&mut self, sort_variable: SortVariable) -> Register {
        self.scratch_count += 1;
        self.registers.push_and_get_key(VirtualRegister {
            slot: RegisterSlot::Scratch(self.scratch_count - 1),
            sort_variable,
            local: None,
        })
    }

    pub fn create_temporary(&mut self, sort_variable: SortVariable, local: Option<LocalId>) -> Register {
        self.live_count += 1;
        self.max_live_count = self.max_live_count.max(self.live_count);
        self.registers.push_and_get_key(VirtualRegister {
            slot: RegisterSlot::Temporary(self.live_count - 1),
            sort_variable,
            local,
        })
    }

    pub fn get_sort_variable(&self, register: Register) -> SortVariable {
        self.registers[register].sort_variable
    }

    /// The variable that a temporary holds, if any.
    pub fn get_bound_local(&self, register: Register) -> Option<LocalId> {
        self.registers[register].local
    }

    fn is_temporary(&self, register: Register) -> bool {
        matches!(self.registers[register].slot, RegisterSlot::Temporary(_))
    }

    /// Maps a virtual register to its frame register. For a temporary, this is final only after the body is lowered.
    pub fn get_frame_register(&self, register: Register) -> Register {
        Register::from(match self.registers[register].slot {
            RegisterSlot::Local(index) => index,
            RegisterSlot::Scratch(index) => self.local_count + index,
            RegisterSlot::Temporary(index) => self.local_count + self.scratch_count + index,
        })
    }

    /// Replaces the virtual registers in the blocks from `first_block` on. Returns the end of the scratch registers and
    /// the frame size.
    pub fn allocate(&self, program: &mut UnresolvedProgram, first_block: BlockId, start: PointId) -> (usize, usize) {
        let get_block_ids = || (first_block.0..).map(BlockId).take(program.blocks.len() - first_block.0 as usize);
        let mut points: Vec<_> =
            get_block_ids().filter_map(|block| get_exit_point(&program.blocks[block].exit)).chain([start]).collect();
        points.sort();
        points.dedup();
        self.compute_liveness(program, first_block);
        for point in points {
            let (point, live_registers) = &mut program.points[point];
            let mut live: Vec<_> = point
                .get_entry_blocks()
                .iter()
                .flat_map(|&block| program.blocks[block].live_temporaries.clone())
                .collect();
            live.retain(|register| !get_call_outputs(point).contains(register));
            live.sort_by_key(|&register| self.get_frame_register(register));
            live.dedup();
            *live_registers = live
                .into_iter()
                .map(|register| {
                    (
                        self.get_frame_register(register),
                        self.registers[register].sort_variable,
                        self.registers[register].local,
                    )
                })
                .collect();
            if let PointKind::Call(CallContinuation { result, unwind, .. }) = &mut point.kind {
                let unwind_registers =
                    unwind.iter_mut().flat_map(|unwind| [&mut unwind.exception, &mut unwind.uncaught_fault]);
                [result]
                    .into_iter()
                    .chain(unwind_registers)
                    .for_each(|register| *register = self.get_frame_register(*register));
            }
        }
        let rename = |operand: &mut Operand| {
            if let Operand::Register(register) = operand {
                *register = self.get_frame_register(*register);
            }
        };
        for block in &mut program.blocks[first_block..] {
            for op in &mut block.ops {
                let (operands, results) = op.registers_mut();
                operands.into_iter().for_each(rename);
                results.iter_mut().for_each(|register| *register = self.get_frame_register(*register));
            }
            block.exit.operands_mut().into_iter().for_each(rename);
            block.live_temporaries.iter_mut().for_each(|register| *register = self.get_frame_register(*register));
        }
        (self.local_count + self.scratch_count, self.local_count + self.scratch_count + self.max_live_count)
    }

    /// Propagates liveness backwards from each use to its definitions, which is fast because live ranges are short.
    fn compute_liveness(&self, program: &mut UnresolvedProgram, first_block: BlockId) {
        let get_offset = |block: BlockId| (block.0 - first_block.0) as usize;
        let mut predecessors = vec![SmallVec::<[BlockId; 2]>::new(); program.blocks.len() - first_block.0 as usize];
        let mut defined = FxHashSet::default();
        let mut worklist = Vec::new();
        for (id, block) in (first_block.0..).map(BlockId).zip(&mut program.blocks[first_block..]) {
            let mut record_uses = |operands: SmallVec<[&mut Operand; 4]>, defined: &FxHashSet<_>| {
                for operand in operands {
                    if let Operand::Register(register) = *operand
                        && self.is_temporary(register)
                        && !defined.contains(&(id, register))
                    {
                        worklist.push((id, register));
                    }
                }
            };
            for op in &mut block.ops {
                let (operands, results) = op.registers_mut();
                record_uses(operands, &defined);
                defined.extend(results.iter().map(|&register| (id, register)));
            }
            record_uses(block.exit.operands_mut(), &defined);
            let mut successors = block.exit.targets();
            if let Some(point) = get_exit_point(&block.exit) {
                let (point, _) = &program.points[point];
                defined.extend(get_call_outputs(point).into_iter().map(|register| (id, register)));
                successors = point.get_entry_blocks();
            }
            successors.into_iter().for_each(|successor| predecessors[get_offset(successor)].push(id));
        }
        let mut visited = FxHashSet::default();
        while let Some((block, register)) = worklist.pop() {
            if visited.insert((block, register)) {
                program.blocks[block].live_temporaries.push(register);
                let live_out = predecessors[get_offset(block)].iter().map(|&predecessor| (predecessor, register));
                worklist.extend(live_out.filter(|live_pair| !defined.contains(live_pair)));
            }
        }
        for (block, predecessors) in program.blocks[first_block..].iter_mut().zip(predecessors) {
            block.is_join = predecessors.len() > 1;
        }
    }
}

fn get_exit_point(exit: &Exit) -> Option<PointId> {
    match exit {
        Exit::Yield(point) | Exit::Call(point, ..) => Some(*point),
        _ => None,
    }
}

fn get_call_outputs(point: &ControlPoint) -> SmallVec<[Register; 3]> {
    match &point.kind {
        PointKind::Steps(_) => SmallVec::new(),
        PointKind::Call(continuation) => [continuation.result]
            .into_iter()
            .chain(continuation.unwind.iter().flat_map(|unwind| [unwind.exception, unwind.uncaught_fault]))
            .collect(),
    }
}
