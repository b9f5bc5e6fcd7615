//! Packs unpacked states, and converts packed states to a wider layout.

use smallvec::SmallVec;

use super::layout::{Layout, Slot, ThreadLayout};
use super::unpacked::State;
use super::value_profile::{CallStack, get_call_stack};
use super::view::StateView;
use crate::ir::{PointId, Program, Sort};
use crate::support::arithmetic::Word;

/// Yields a thread's slots in the order of its live registers.
pub struct RegisterCursor<'l> {
    layout: &'l ThreadLayout,
    used_counts: SmallVec<[u32; 8]>,
}

impl<'l> RegisterCursor<'l> {
    #[inline]
    pub fn new(layout: &'l ThreadLayout) -> Self {
        let file_count = layout.register_files.len();
        Self {
            layout,
            used_counts: if file_count <= 8 { SmallVec::from_buf([0; 8]) } else { SmallVec::from_elem(0, file_count) },
        }
    }

    /// `None` if the layout has no further slot of `sort`.
    #[inline]
    pub fn next_slot(&mut self, sort: Sort) -> Option<Slot> {
        let file_index = self.layout.register_files.iter().position(|&(file_sort, _)| file_sort == sort)?;
        self.used_counts[file_index] += 1;
        let (_, slots) = &self.layout.register_files[file_index];
        slots.get(self.used_counts[file_index] as usize - 1).copied()
    }

    /// The slots that `earlier` has yielded and `self` has not.
    pub fn get_released_slots(&self, earlier: &Self) -> Vec<(Sort, Slot)> {
        let files = self.layout.register_files.iter().zip(self.used_counts.iter().zip(&earlier.used_counts));
        files
            .flat_map(|((sort, slots), (&current_count, &earlier_count))| {
                slots.iter().take(earlier_count as usize).skip(current_count as usize).map(|slot| (*sort, *slot))
            })
            .collect()
    }

    /// The slots that have not been yielded yet.
    pub fn remaining_slots(&self) -> impl Iterator<Item = (Sort, Slot)> {
        self.layout
            .register_files
            .iter()
            .zip(&self.used_counts)
            .flat_map(|((sort, slots), &used_count)| slots.iter().skip(used_count as usize).map(|slot| (*sort, *slot)))
    }
}

impl Layout {
    /// Packs `view` into `words`. Returns `None` if it does not fit the layout.
    pub fn pack(&self, view: &impl StateView, words: &mut [u64]) -> Option<()> {
        let slots = &self.slots;
        let program = view.program();
        let mut fits = true;
        words.copy_from_slice(&self.default_words);
        if (slots.threads.len()..view.thread_count()).any(|thread| !view.call_stack(thread).is_empty()) {
            return None;
        }
        for (thread_index, (layout, profile)) in slots.threads.iter().zip(&self.profile.threads).enumerate() {
            let call_stack = view.call_stack(thread_index);
            // Most threads have so few call stacks that a linear search is faster than hashing.
            let is_same = |candidate: &CallStack| {
                candidate.len() == call_stack.len() && candidate.iter().zip(&*call_stack).all(|(a, b)| a == b)
            };
            let call_stack_index = if profile.call_stacks.len() <= 4 {
                profile.call_stacks.iter().position(is_same)
            } else {
                profile.call_stacks.get_index_of(&*call_stack)
            };
            fits &= layout.call_stack.set(words, call_stack_index? as Word);
            let mut cursor = RegisterCursor::new(layout);
            view.for_each_register(thread_index, |sort, word| {
                fits &= cursor.next_slot(sort).is_some_and(|slot| slot.set(words, word))
            });
            fits &= cursor.remaining_slots().all(|(sort, slot)| sort == Sort::Scalar || slot.set(words, 0));
            if !fits {
                return None;
            }
        }
        let mut write_slot = |slot: Slot, value: Word| slot.set(words, value).then_some(());
        slots.globals.iter_enumerated().try_for_each(|(global, &slot)| write_slot(slot, view.global(global)))?;
        for (id, region) in program.regions.iter_enumerated() {
            let object_count = view.object_count(id);
            if object_count > self.profile.capacities[id] {
                return None;
            }
            write_slot(slots.object_counts[id], object_count as Word)?;
            for object in 1..=object_count as Word {
                region.fields.iter().try_for_each(|&column| {
                    write_slot(slots.columns[column].slot(object as u32 - 1), view.field(column, object))
                })?;
                for &column in &region.vectors {
                    let mut row = view.row(column, object);
                    slots.columns[column]
                        .object_slots(object)
                        .zip(&mut row)
                        .try_for_each(|(slot, word)| write_slot(slot, word))?;
                    if !row.all(|word| word == 0 && program.columns[column].length_column.is_none()) {
                        return None;
                    }
                }
            }
        }
        Some(())
    }

    #[inline]
    pub fn get_call_stack(&self, words: &[u64], thread: usize) -> &[PointId] {
        &self.profile.threads[thread].call_stacks[self.slots.threads[thread].call_stack.get(words) as usize]
    }

    /// Registers the call stacks of `state`. Existing packed states stay valid, but the new indices may not fit their
    /// slots.
    pub fn add_call_stacks(&mut self, program: &Program, state: &State) {
        for (thread_index, profile) in self.profile.threads.iter_mut().enumerate() {
            profile.call_stacks.insert(get_call_stack(state.threads.get(thread_index)));
        }
        // A step takes a thread to its new call stack before symmetry reduction gives it another number.
        for thread in state.threads.iter().filter(|_| program.reduction_info.symmetry.is_some()) {
            let runs_same_body = |call_stack: &CallStack| {
                call_stack.first().map(|&point| program.points[point].body) == thread.body(program)
            };
            for profile in
                self.profile.threads.iter_mut().filter(|profile| profile.call_stacks.iter().any(runs_same_body))
            {
                profile.call_stacks.insert(get_call_stack(Some(thread)));
            }
        }
    }
}

/// Converts packed states to a layout whose profile extends that of their own layout.
pub struct Repacker {
    /// The wide encoding of the narrow state whose bits are all zero.
    base: Vec<u64>,
    moves: Vec<BitMove>,
}

struct BitMove {
    source: Slot,
    target: Slot,
}

impl Repacker {
    pub fn new(narrow: &Layout, wide: &Layout) -> Self {
        let mut repacker = Self { base: wide.default_words.clone(), moves: Vec::new() };
        let (old, new) = (&narrow.slots, &wide.slots);
        let scalar_slots = old.globals.iter().zip(&new.globals).chain(old.object_counts.iter().zip(&new.object_counts));
        scalar_slots.for_each(|(&source, &target)| repacker.add_move(source, target));
        for (source, target) in old.columns.iter().zip(&new.columns) {
            for object in 1..=Word::from(source.slot_count.checked_div(source.stride).unwrap_or(0)) {
                source
                    .object_slots(object)
                    .zip(target.object_slots(object))
                    .for_each(|(source, target)| repacker.add_move(source, target));
            }
        }
        for (source, target) in old.threads.iter().zip(&new.threads) {
            repacker.add_move(source.call_stack, target.call_stack);
            for (sort, slots) in &source.register_files {
                slots
                    .iter()
                    .zip(target.register_file(*sort))
                    .for_each(|(&source, &target)| repacker.add_move(source, target));
            }
        }
        repacker
    }

    /// The two encodings of a value differ by a constant, so a move is an addition, and slots that stay adjacent share
    /// one move.
    fn add_move(&mut self, source: Slot, target: Slot) {
        target.set(&mut self.base, source.low);
        if source.width > 0
            && !self.moves.last_mut().is_some_and(|last| last.source.try_extend_move(last.target, source, target))
        {
            self.moves.push(BitMove { source, target });
        }
    }

    pub fn repack(&self, narrow: &[u64], wide: &mut [u64]) {
        wide.copy_from_slice(&self.base);
        for BitMove { source, target } in &self.moves {
            wide[target.word as usize] += (narrow[source.word as usize] >> source.shift & source.mask) << target.shift;
        }
    }
}
