//! The slots of a layout that can tell two names apart, or that a renaming can change.

use itertools::Itertools;
use typed_index_collections::TiVec;

use super::names::{Name, Names};
use crate::ir::analysis::fun_reads::FunReads;
use crate::ir::{ColumnId, ObjectPart, PointId, Program, ScalarsetId, Sort, SymmetryInfo, ValueOrigin, ValueTypeId};
use crate::state::layout::{Layout, Slot};
use crate::support::arithmetic::Word;

/// A bit for each scalarset, [`TID_BIT`] and [`REFERENCE_BIT`].
pub type SortMask = u32;

pub const TID_BIT: SortMask = 1 << 30;
pub const REFERENCE_BIT: SortMask = 1 << 31;

#[derive(Clone, Copy)]
pub struct Cell {
    pub slot: Slot,
    pub sort: Sort,
    pub position: Position,
    pub guard: Guard,
}

impl Cell {
    pub fn is_read(&self, reads: &FunReads) -> bool {
        match self.position {
            Position::Global(global) => reads.globals.raw[global],
            Position::Heap { column, .. } => reads.columns[column],
            Position::Register { .. } => false,
        }
    }
}

#[derive(Clone, Copy)]
pub enum Position {
    Global(usize),
    Register {
        thread: usize,
        depth: usize,
    },
    /// `subscript` is the name that `index` stands for, if it is one.
    Heap {
        column: ColumnId,
        object: Word,
        index: usize,
        subscript: Option<Name>,
    },
}

/// Tests whether a cell is in use. An unused one holds a value that could be mistaken for an index.
#[derive(Clone, Copy)]
pub enum Guard {
    Always,
    /// `first_count` is a position in [`Cells::live_counts`].
    Register {
        call_stack: Slot,
        first_count: u32,
        depth: u32,
    },
    /// Each slot, an object count or an array length, exceeds its bound.
    Exceeds([(Slot, Word); 2]),
}

pub struct Cells {
    pub cells: Vec<Cell>,
    /// For each register file, the number of its live registers for each call stack of its thread.
    live_counts: Vec<u32>,
    /// What the values of each type can contain.
    value_masks: TiVec<ValueTypeId, SortMask>,
}

/// The call stack slot of `thread`, and its call stacks. A thread beyond the layout never runs.
pub fn get_call_stacks(layout: &Layout, thread: usize) -> (Slot, Vec<&[PointId]>) {
    match layout.slots.threads.get(thread) {
        Some(slots) => {
            (slots.call_stack, layout.profile.threads[thread].call_stacks.iter().map(|stack| &stack[..]).collect())
        }
        None => (Slot::default(), vec![&[]]),
    }
}

/// The slot of an element. Beyond the row it is one that holds only 0.
pub fn get_element_slot(layout: &Layout, column: ColumnId, object: Word, index: usize) -> Slot {
    let column_layout = &layout.slots.columns[column];
    if index < column_layout.stride as usize {
        column_layout.slot((object as u32 - 1) * column_layout.stride + index as u32)
    } else {
        Slot::default()
    }
}

impl Cells {
    pub fn new(program: &Program, symmetry: &SymmetryInfo, layout: &Layout, names: &Names) -> Self {
        let mut cells = Self { cells: Vec::new(), live_counts: Vec::new(), value_masks: compute_value_masks(program) };
        for (global, (&sort, &slot)) in program.globals.iter().zip(&layout.slots.globals).enumerate() {
            if cells.get_sort_mask(sort) != 0 {
                cells.cells.push(Cell { slot, sort, position: Position::Global(global), guard: Guard::Always });
            }
        }
        program.columns.keys().for_each(|column| cells.add_column(program, symmetry, layout, names, column));
        (0..layout.slots.threads.len()).for_each(|thread| cells.add_registers(program, layout, thread));
        cells
    }

    fn add_column(&mut self, program: &Program, symmetry: &SymmetryInfo, layout: &Layout, names: &Names, id: ColumnId) {
        let column = &program.columns[id];
        let is_waiters = column.part == ObjectPart::Waiters;
        let stride = layout.slots.columns[id].stride as usize;
        // A thread can move into a row of waiters from beyond it.
        let row_length = if is_waiters && stride > 0 { stride.max(names.thread_count()) } else { stride };
        let is_shared_data = symmetry.is_singleton[column.region] && self.get_sort_mask(column.sort) == 0;
        if is_shared_data && !is_waiters && column.subscripts.is_none() {
            return;
        }
        for object in 1..=layout.profile.capacities[column.region] as Word {
            for index in 0..row_length {
                let subscript = match column.subscripts {
                    Some(scalarset) => symmetry.scalarsets[scalarset].find_name(index as Word),
                    None => (is_waiters && index < names.thread_count()).then_some(names.first_thread + index),
                };
                let length = column.length_column.map(|length| get_element_slot(layout, length, object, 0));
                let bounds = [
                    (layout.slots.object_counts[column.region], object - 1),
                    length.map_or((Slot::default(), -1), |length| (length, index as Word)),
                ];
                let is_always_used = bounds.iter().all(|&(slot, bound)| slot.low > bound);
                self.cells.push(Cell {
                    slot: get_element_slot(layout, id, object, index),
                    sort: column.sort,
                    position: Position::Heap {
                        column: id,
                        object,
                        index,
                        subscript: subscript.map(|name| name as Name),
                    },
                    guard: if is_always_used { Guard::Always } else { Guard::Exceeds(bounds) },
                });
            }
        }
    }

    fn add_registers(&mut self, program: &Program, layout: &Layout, thread: usize) {
        let (call_stack, call_stacks) = get_call_stacks(layout, thread);
        let count_sorts = |points: &&[PointId]| {
            points.iter().flat_map(|&point| program.get_live_registers(point)).map(|register| register.sort).counts()
        };
        let counts_by_call_stack = call_stacks.iter().map(count_sorts).collect_vec();
        for &(sort, ref slots) in &layout.slots.threads[thread].register_files {
            let first_count = self.live_counts.len();
            self.live_counts.extend(counts_by_call_stack.iter().map(|counts| *counts.get(&sort).unwrap_or(&0) as u32));
            let min_live_count = self.live_counts[first_count..].iter().copied().min().unwrap_or(0);
            self.cells.extend((0..).zip(slots).map(|(depth, &slot)| Cell {
                slot,
                sort,
                position: Position::Register { thread, depth: depth as usize },
                guard: match depth < min_live_count {
                    true => Guard::Always,
                    false => Guard::Register { call_stack, first_count: first_count as u32, depth },
                },
            }));
        }
    }

    /// The sorts other than `Scalar` that a word of `sort` is or contains.
    #[inline]
    pub fn get_sort_mask(&self, sort: Sort) -> SortMask {
        get_sort_mask(&self.value_masks, sort)
    }

    #[inline]
    pub fn is_used(&self, guard: &Guard, words: &[u64]) -> bool {
        match guard {
            Guard::Always => true,
            Guard::Register { call_stack, .. } => self.is_live(guard, call_stack.get(words) as usize),
            Guard::Exceeds(bounds) => bounds.iter().all(|&(slot, bound)| slot.get(words) > bound),
        }
    }

    /// Whether the register with `guard` is live in its thread's call stack with this index.
    #[inline]
    pub fn is_live(&self, guard: &Guard, call_stack_index: usize) -> bool {
        let &Guard::Register { first_count, depth, .. } = guard else { return true };
        self.live_counts[first_count as usize + call_stack_index] > depth
    }
}

#[inline]
fn get_sort_mask(value_masks: &TiVec<ValueTypeId, SortMask>, sort: Sort) -> SortMask {
    const { assert!(SymmetryInfo::MAX_SCALARSET_COUNT <= TID_BIT.ilog2() as usize) };
    match sort {
        Sort::Scalar => 0,
        Sort::Index(ScalarsetId(scalarset)) => 1 << scalarset,
        Sort::Tid => TID_BIT,
        Sort::Reference(_) => REFERENCE_BIT,
        Sort::Value(ty) => value_masks[ty],
    }
}

fn compute_value_masks(program: &Program) -> TiVec<ValueTypeId, SortMask> {
    // Any extension can store the `tid` of its caller.
    let may_store_tid = |ty: &crate::ir::ValueType| {
        matches!(ty.origin, ValueOrigin::Extension(..) | ValueOrigin::History | ValueOrigin::Memory)
            && ty.collection_kind.is_none()
    };
    let mut masks: TiVec<_, _> =
        program.value_types.iter().map(|ty| if may_store_tid(ty) { TID_BIT } else { 0 }).collect();
    let mut is_changed = true;
    while std::mem::take(&mut is_changed) {
        for (id, ty) in program.value_types.iter_enumerated() {
            let mask = ty.parameters.iter().fold(masks[id], |mask, &sort| mask | get_sort_mask(&masks, sort));
            is_changed |= std::mem::replace(&mut masks[id], mask) != mask;
        }
    }
    masks
}
