//! Read access to a packed state.

use super::codec::RegisterCursor;
use super::heap_order::HeapView;
use super::layout::{Layout, ThreadIdSource};
use super::values::ValueInterner;
use super::view::StateView;
use crate::frontend::sema::model::GlobalId;
use crate::ir::{ColumnId, PointId, Program, RegionId, Sort};
use crate::support::arithmetic::Word;

/// A packed state with the layout and program needed to decode it.
pub struct PackedView<'a> {
    program: &'a Program,
    layout: &'a Layout,
    words: &'a [u64],
}

impl StateView for PackedView<'_> {
    fn program(&self) -> &Program {
        self.program
    }

    #[inline]
    fn global(&self, global: GlobalId) -> Word {
        self.layout.slots.globals[global].get(self.words)
    }

    fn thread_count(&self) -> usize {
        self.layout.slots.threads.len()
    }

    #[inline]
    fn call_stack(&self, thread: usize) -> impl std::ops::Deref<Target = [PointId]> {
        if thread < self.thread_count() { self.layout.get_call_stack(self.words, thread) } else { &[] }
    }

    #[inline]
    fn for_each_register(&self, thread: usize, mut visit: impl FnMut(Sort, Word)) {
        let Some(mut cursor) = self.layout.slots.threads.get(thread).map(RegisterCursor::new) else { return };
        for &point in self.layout.get_call_stack(self.words, thread) {
            self.program.get_live_registers(point).for_each(|live_register| {
                visit(
                    live_register.sort,
                    cursor
                        .next_slot(live_register.sort)
                        .expect("a packed state has a slot for each live register")
                        .get(self.words),
                )
            });
        }
    }

    #[inline]
    fn object_count(&self, region: RegionId) -> usize {
        self.layout.slots.object_counts[region].get(self.words) as usize
    }

    #[inline]
    fn field(&self, column: ColumnId, object: Word) -> Word {
        self.layout.slots.columns[column].slot(object as u32 - 1).get(self.words)
    }

    #[inline]
    fn row(&self, column: ColumnId, object: Word) -> impl Iterator<Item = Word> {
        let words = self.words;
        let length = self.program.columns[column].length_column;
        let length = length.map_or(usize::MAX, |length| self.field(length, object) as usize);
        self.layout.slots.columns[column].object_slots(object).take(length).map(move |slot| slot.get(words))
    }
}

impl HeapView for PackedView<'_> {
    #[inline]
    fn for_each_root(&self, mut visit: impl FnMut(Sort, Word)) {
        self.layout.roots.iter().for_each(|&(sort, slot)| visit(sort, slot.get(self.words)));
    }
}

impl Layout {
    pub fn view<'a>(&'a self, program: &'a Program, words: &'a [u64]) -> PackedView<'a> {
        PackedView { program, layout: self, words }
    }

    /// A mask of the threads, among the first 64, that a `tid` value or a lock's waiter entry references.
    pub fn find_referenced_threads(&self, values: &ValueInterner, words: &[u64]) -> u64 {
        let mut referenced_threads = 0;
        let mut mark_thread = |sort, tid: Word| {
            referenced_threads |= if sort == Sort::Tid && (1..=64).contains(&tid) { 1 << (tid - 1) } else { 0 }
        };
        for &(source, slot) in &self.thread_id_slots {
            match (source, slot.get(words)) {
                (_, 0) => {}
                (ThreadIdSource::Word(sort), word) => values.for_each_model_word(sort, word, &mut mark_thread),
                (ThreadIdSource::Waiter(tid), _) => mark_thread(Sort::Tid, tid),
            }
        }
        referenced_threads
    }
}
