//! Applies a renaming to packed words. Each renaming is compiled to bit moves and a list of cells to convert.

use hashbrown::HashTable;

use super::cells::{Cell, Cells, Guard, Position, REFERENCE_BIT, SortMask, TID_BIT, get_call_stacks, get_element_slot};
use super::names::{Name, Names};
use super::value_cache::{ValueCache, ValueKey};
use crate::ir::{PointId, Program, Sort, SymmetryInfo, ValueTypeId};
use crate::state::codec::RegisterCursor;
use crate::state::layout::{Layout, Slot};
use crate::state::memo::hash_words;
use crate::state::packed_heap::PackedCanonicalizer;
use crate::state::patch::Patch;
use crate::state::values::ValueInterner;
use crate::support::arithmetic::Word;

/// The compiled renamings are discarded at this size.
const MAX_COMPILED_BYTES: usize = 4 << 20;

/// A cell whose word changes, or whose target has other bounds.
struct ConvertedCell {
    source: Slot,
    target: Slot,
    /// `Scalar` if the renaming leaves the word unchanged.
    sort: Sort,
    guard: Guard,
}

struct ConvertedCallStack {
    source: Slot,
    target: Slot,
    /// The target's index for each of the source's. `None` if the target has no slots for that call stack.
    indices: Vec<Option<u32>>,
}

struct CompiledRenaming {
    renaming: Vec<Name>,
    patch: Vec<u64>,
    call_stacks: Vec<ConvertedCallStack>,
    cells: Vec<ConvertedCell>,
    /// The sorts whose words the renaming may change.
    renamed_sorts: SortMask,
    may_reorder_heap: bool,
}

/// The tables of one layout, which a [`Renamer`] reads.
#[derive(Clone, Copy)]
pub struct RenamingContext<'c> {
    pub values: &'c ValueInterner<'c>,
    pub symmetry: &'c SymmetryInfo,
    pub layout: &'c Layout,
    pub names: &'c Names,
    pub cells: &'c Cells,
}

#[derive(Default)]
pub struct Renamer {
    /// Positions in `compiled`.
    ids: HashTable<u32>,
    compiled: Vec<CompiledRenaming>,
    compiled_bytes: usize,
    renamed_values: ValueCache<Word>,
    heap_canonicalizer: PackedCanonicalizer,
}

impl Renamer {
    /// Writes the state in `source`, renamed and with a canonical heap, to `target`. `None` if it does not fit.
    #[inline]
    pub fn rename_state(
        &mut self,
        context: RenamingContext,
        renaming: &[Name],
        source: &[u64],
        target: &mut [u64],
    ) -> Option<()> {
        let is_match = |&id: &u32| {
            let mut pairs = self.compiled[id as usize].renaming.iter().zip(renaming);
            pairs.all(|(left, right)| left == right)
        };
        let id = self.ids.find(hash_renaming(renaming), is_match).copied();
        let id = id.unwrap_or_else(|| self.add_renaming(context, renaming));
        let compiled = &self.compiled[id as usize];
        Patch::apply(&compiled.patch, source, target);
        let mut fits = true;
        for call_stack in &compiled.call_stacks {
            fits &= call_stack.target.set(target, call_stack.indices[call_stack.source.get(source) as usize]?.into());
        }
        let mut word_renamer = WordRenamer {
            context,
            renaming,
            id,
            renamed_sorts: compiled.renamed_sorts,
            cache: &mut self.renamed_values,
        };
        for cell in &compiled.cells {
            let word = match context.cells.is_used(&cell.guard, source) {
                true => word_renamer.rename_word(cell.sort, cell.source.get(source)),
                false => cell.target.default_value,
            };
            fits &= cell.target.set(target, word);
        }
        fits = fits
            && (!compiled.may_reorder_heap
                || self.heap_canonicalizer.canonicalize(context.values, context.layout, target));
        fits.then_some(())
    }

    #[inline(never)]
    fn add_renaming(&mut self, context: RenamingContext, renaming: &[Name]) -> u32 {
        if self.compiled_bytes > MAX_COMPILED_BYTES {
            self.ids.clear();
            self.compiled.clear();
            self.renamed_values.clear();
            self.compiled_bytes = 0;
        }
        let compiled = compile_renaming(context, renaming);
        self.compiled_bytes += size_of_val(renaming)
            + size_of_val(&compiled.patch[..])
            + size_of_val(&compiled.cells[..])
            + compiled.call_stacks.iter().map(|call_stack| size_of_val(&call_stack.indices[..])).sum::<usize>();
        self.compiled.push(compiled);
        let id = self.compiled.len() as u32 - 1;
        self.ids.insert_unique(hash_renaming(renaming), id, |&id| hash_renaming(&self.compiled[id as usize].renaming));
        id
    }
}

#[inline]
fn hash_renaming(renaming: &[Name]) -> u64 {
    hash_words([renaming.iter().fold(0, |code: u64, &name| code.rotate_left(5) ^ u64::from(name))].into_iter())
}

struct WordRenamer<'r> {
    context: RenamingContext<'r>,
    renaming: &'r [Name],
    id: u32,
    renamed_sorts: SortMask,
    cache: &'r mut ValueCache<Word>,
}

/// Renames a word other than a value.
#[inline(always)]
fn rename_scalar(context: RenamingContext, renaming: &[Name], sort: Sort, word: Word) -> Word {
    let name = match sort {
        Sort::Index(scalarset) => context.symmetry.scalarsets[scalarset].find_name(word),
        Sort::Tid if word > 0 => Some(context.names.first_thread + word as usize - 1),
        _ => None,
    };
    name.map_or(word, |name| word + Word::from(renaming[name]) - name as Word)
}

impl WordRenamer<'_> {
    #[inline(always)]
    fn rename_word(&mut self, sort: Sort, word: Word) -> Word {
        let Sort::Value(ty) = sort else { return rename_scalar(self.context, self.renaming, sort, word) };
        self.cache.get(ValueKey::new(ty, word, self.id)).unwrap_or_else(|| self.rename_value(ty, word))
    }

    #[inline(never)]
    fn rename_value(&mut self, ty: ValueTypeId, value: Word) -> Word {
        let RenamingContext { values, cells, .. } = self.context;
        let renamed = values.map_parts(ty, value, |sort, word| match cells.get_sort_mask(sort) & self.renamed_sorts {
            0 => word,
            _ => self.rename_word(sort, word),
        });
        self.cache.insert(ValueKey::new(ty, value, self.id), renamed);
        renamed
    }
}

fn compile_renaming(context: RenamingContext, renaming: &[Name]) -> CompiledRenaming {
    let RenamingContext { values, symmetry, layout, names, cells } = context;
    let is_moved = |name: usize| usize::from(renaming[name]) != name;
    let moved_scalarsets = symmetry.scalarsets.iter_enumerated().filter(|(_, set)| set.get_names().any(is_moved));
    let renamed_sorts = moved_scalarsets.fold(0, |mask, (id, _)| mask | 1 << id.0)
        | if (names.first_thread..names.count).any(is_moved) { TID_BIT } else { 0 };
    let mut compiled = CompiledRenaming {
        renaming: renaming.to_vec(),
        patch: Vec::new(),
        call_stacks: Vec::new(),
        cells: Vec::new(),
        renamed_sorts,
        may_reorder_heap: false,
    };
    let mut patch = Patch::default();
    patch.reset(layout.word_count());
    let get_new_thread = |thread: usize| usize::from(renaming[names.first_thread + thread]) - names.first_thread;
    // The slots of a thread are moved in their order in the layout, so that adjacent ones share a move.
    let mut register_cells =
        cells.cells.iter().filter(|cell| matches!(cell.position, Position::Register { .. })).peekable();
    for thread in 0..names.thread_count() {
        if get_new_thread(thread) != thread {
            compiled.move_call_stack(values.program, layout, thread, get_new_thread(thread), &mut patch);
        }
        let is_own =
            |cell: &&Cell| matches!(cell.position, Position::Register { thread: owner, .. } if owner == thread);
        while let Some(cell) = register_cells.next_if(is_own) {
            let Position::Register { depth, .. } = cell.position else { continue };
            let new_thread = get_new_thread(thread);
            let target =
                layout.slots.threads.get(new_thread).and_then(|slots| slots.register_file(cell.sort).get(depth));
            // Without a target, a call stack in which the register is live does not fit.
            if let Some(&target) = target {
                compiled.add_cell(context, renaming, cell, (new_thread != thread).then_some(target), &mut patch);
            }
        }
    }
    for cell in &cells.cells {
        match cell.position {
            Position::Register { .. } => {}
            Position::Heap { column, object, index, subscript: Some(name) } if is_moved(name.into()) => {
                let new_index = index + usize::from(renaming[usize::from(name)]) - usize::from(name);
                let target = get_element_slot(layout, column, object, new_index);
                compiled.add_cell(context, renaming, cell, Some(target), &mut patch);
            }
            _ => compiled.add_cell(context, renaming, cell, None, &mut patch),
        }
    }
    compiled.patch = patch.finish().to_vec();
    compiled
}

impl CompiledRenaming {
    /// `target` is `None` if the cell stays in its place.
    fn add_cell(
        &mut self,
        context: RenamingContext,
        renaming: &[Name],
        cell: &Cell,
        target: Option<Slot>,
        patch: &mut Patch,
    ) {
        let &Cell { slot: source, sort, guard, .. } = cell;
        let sort_mask = context.cells.get_sort_mask(sort);
        // The order of the objects in a collection can depend on any name in them.
        self.may_reorder_heap |= sort_mask & REFERENCE_BIT != 0
            && !source.is_always_zero()
            && (target.is_some() || matches!(sort, Sort::Value(_)));
        let is_renamed = sort_mask & self.renamed_sorts != 0;
        if target.is_none() && !is_renamed {
            return;
        }
        let target = target.unwrap_or(source);
        let is_same_constant = source.width == 0
            && target.width == 0
            && !matches!(sort, Sort::Value(_))
            && rename_scalar(context, renaming, sort, source.low) == target.low;
        if is_same_constant {
            return;
        }
        if !is_renamed
            && (source.low, source.width, source.default_value) == (target.low, target.width, target.default_value)
        {
            patch.move_slot(source, target);
        } else {
            self.cells.push(ConvertedCell {
                source,
                target,
                sort: if is_renamed { sort } else { Sort::Scalar },
                guard,
            });
        }
    }

    /// Also clears the registers of `new_thread` that `thread` lacks.
    fn move_call_stack(
        &mut self,
        program: &Program,
        layout: &Layout,
        thread: usize,
        new_thread: usize,
        patch: &mut Patch,
    ) {
        let (source, call_stacks) = get_call_stacks(layout, thread);
        let (target, _) = get_call_stacks(layout, new_thread);
        let indices: Vec<_> =
            call_stacks.iter().map(|points| find_call_stack(program, layout, new_thread, points)).collect();
        if source.width == target.width && (0..).zip(&indices).all(|(index, &new_index)| new_index == Some(index)) {
            patch.move_slot(source, target);
        } else {
            self.call_stacks.push(ConvertedCallStack { source, target, indices });
        }
        for &(sort, ref slots) in layout.slots.threads.get(new_thread).iter().flat_map(|slots| &slots.register_files) {
            let moved_count = layout.slots.threads.get(thread).map_or(0, |slots| slots.register_file(sort).len());
            slots.iter().skip(moved_count).for_each(|&slot| patch.set_slot(slot, slot.default_value));
        }
    }
}

/// The index of `call_stack` for `thread`, if the layout has it and can hold its registers.
fn find_call_stack(program: &Program, layout: &Layout, thread: usize, call_stack: &[PointId]) -> Option<u32> {
    let Some(slots) = layout.slots.threads.get(thread) else { return call_stack.is_empty().then_some(0) };
    let index = layout.profile.threads[thread].call_stacks.get_index_of(call_stack)?;
    let mut cursor = RegisterCursor::new(slots);
    let mut live_registers = call_stack.iter().flat_map(|&point| program.get_live_registers(point));
    let fits = live_registers.all(|register| cursor.next_slot(register.sort).is_some())
        && cursor.remaining_slots().all(|(_, slot)| (slot.low..=slot.high()).contains(&slot.default_value));
    fits.then_some(index as u32)
}
