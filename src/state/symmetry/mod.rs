//! Symmetry reduction: maps states that differ only by a permutation of threads and indices to one representative.
//!
//! The representative is always a permutation of the state, so an unresolved tie is sound: it can only leave two
//! equivalent states unmerged. It depends only on the state's content. An unpacked state is packed for the purpose, so
//! both engines use the same code.

mod canonicalizer;
mod cells;
mod coloring;
mod data_colors;
mod fixed_scalarsets;
mod graph;
mod names;
mod renamer;
mod shallow_order;
mod summaries;
mod value_cache;
mod vertices;
mod wide_layout;

pub use self::canonicalizer::Automorphism;
use self::canonicalizer::{Canonicalizer, get_symmetry};
pub use self::graph::ColoredGraph;
pub use self::names::{BlockKind, ThreadRenaming};
use super::layout::Layout;
use super::unpacked::State;
use super::values::ValueInterner;

/// A bit mask of the first 64 threads. Threads with higher numbers are always expanded.
pub type ThreadMask = u64;

/// Its methods require a program with symmetry, and states with canonical heaps.
#[derive(Default)]
pub struct SymmetryReducer {
    /// For the layout of the search.
    packed: Option<Canonicalizer>,
    unpacked: UnpackedReducer,
    state: State,
}

#[derive(Default)]
struct UnpackedReducer {
    tables: Option<(Layout, Canonicalizer)>,
    words: Vec<u64>,
    /// The state in `words` before it was renamed.
    original_words: Vec<u64>,
}

impl UnpackedReducer {
    /// Packs `state` into `words`, and calls `action` on it. Widens the layout until both succeed.
    fn run(
        &mut self,
        values: &ValueInterner,
        state: &State,
        mut action: impl FnMut(&mut Canonicalizer, &Layout, &mut [u64]) -> Option<()>,
    ) {
        let program = values.program;
        loop {
            let mut min_thread_count = get_symmetry(values).initial_thread_count;
            if let Some((layout, canonicalizer)) = &mut self.tables
                && layout.pack(&state.as_view(program), &mut self.words).is_some()
            {
                self.original_words.clone_from(&self.words);
                if action(canonicalizer, layout, &mut self.words).is_some() {
                    return;
                }
                min_thread_count = layout.slots.threads.len() + 1;
                assert!(
                    min_thread_count <= super::MAX_THREADS,
                    "only the `tid` of a terminated thread can fail to fit"
                );
            }
            let previous_layout = self.tables.take().map(|(layout, _)| layout);
            let layout = wide_layout::create_wide_layout(program, previous_layout, state, min_thread_count);
            self.words.resize(layout.word_count(), 0);
            let canonicalizer = Canonicalizer::new(values, &layout);
            self.tables = Some((layout, canonicalizer));
        }
    }

    /// Returns the representative's packed words and their layout, if it differs from `state`.
    fn canonicalize(&mut self, values: &ValueInterner, state: &State) -> (Option<(&Layout, &[u64])>, &ThreadRenaming) {
        self.run(values, state, |canonicalizer, layout, words| canonicalizer.canonicalize(values, layout, words));
        let (layout, canonicalizer) = self.tables.as_ref().expect("the state has been packed");
        ((self.words != self.original_words).then_some((layout, &self.words[..])), &canonicalizer.thread_renaming)
    }
}

impl SymmetryReducer {
    /// The representative of `state`, and the new numbers of its threads if the program tracks them.
    pub fn find_representative<'s>(
        &'s mut self,
        values: &ValueInterner,
        state: &'s State,
    ) -> (&'s State, &'s ThreadRenaming) {
        let (renamed, thread_renaming) = self.unpacked.canonicalize(values, state);
        let Some((layout, words)) = renamed else { return (state, thread_renaming) };
        self.state.assign(&layout.view(values.program, words));
        (&self.state, thread_renaming)
    }

    /// Calls `visit` on each swap of adjacent names that leaves the representative `state` unchanged.
    pub fn for_each_automorphism(
        &mut self,
        values: &ValueInterner,
        state: &State,
        mut visit: impl FnMut(Automorphism),
    ) {
        self.unpacked.run(values, state, |canonicalizer, layout, words| {
            canonicalizer.for_each_automorphism(values, layout, words, &mut visit)
        });
    }

    /// The threads of the representative `state` that need not be expanded, since a lower one is symmetric to them.
    pub fn find_redundant_threads(&mut self, values: &ValueInterner, state: &State) -> ThreadMask {
        let mut mask = 0;
        if get_symmetry(values).skips_threads {
            self.for_each_automorphism(values, state, |swap| mask |= get_redundant_threads(values, swap));
        }
        mask
    }

    /// Prepares for the packed states of `layout`.
    #[inline]
    pub fn for_layout<'r>(&'r mut self, values: &'r ValueInterner<'r>, layout: &'r Layout) -> PackedReducer<'r> {
        let Self { packed, unpacked, state } = self;
        packed.take_if(|canonicalizer| canonicalizer.layout_version != layout.get_version());
        let canonicalizer = packed.get_or_insert_with(|| Canonicalizer::new(values, layout));
        PackedReducer { values, layout, canonicalizer, unpacked, state }
    }
}

/// Under race detection two of the symmetric threads remain, since they may race with each other.
#[inline]
fn get_redundant_threads(values: &ValueInterner, swap: Automorphism) -> ThreadMask {
    if values.program.instrumentation.flags.races && swap.predecessor_count < 2 {
        return 0;
    }
    swap.lowered_threads.take_while(|&thread| thread < 64).fold(0, |mask, thread| mask | 1 << thread)
}

/// A [`SymmetryReducer`] for the packed states of one layout.
pub struct PackedReducer<'r> {
    values: &'r ValueInterner<'r>,
    layout: &'r Layout,
    canonicalizer: &'r mut Canonicalizer,
    unpacked: &'r mut UnpackedReducer,
    state: &'r mut State,
}

impl PackedReducer<'_> {
    /// As [`SymmetryReducer::find_representative`], in place. `None` if the representative does not fit the layout.
    #[inline]
    pub fn canonicalize(&mut self, words: &mut [u64]) -> Option<&ThreadRenaming> {
        if self.canonicalizer.canonicalize(self.values, self.layout, words).is_none() {
            self.canonicalize_unpacked(words)?;
        }
        Some(&self.canonicalizer.thread_renaming)
    }

    /// The representative may fit the layout although a state on the way to it does not.
    #[cold]
    fn canonicalize_unpacked(&mut self, words: &mut [u64]) -> Option<()> {
        let program = self.values.program;
        self.state.assign(&self.layout.view(program, words));
        let (renamed, thread_renaming) = self.unpacked.canonicalize(self.values, self.state);
        self.canonicalizer.thread_renaming = thread_renaming.clone();
        renamed.map_or(Some(()), |(wide_layout, wide_words)| {
            self.layout.pack(&wide_layout.view(program, wide_words), words)
        })
    }

    /// As [`SymmetryReducer::find_redundant_threads`]. `None` if a swapped state does not fit the layout.
    #[inline]
    pub fn find_redundant_threads(&mut self, words: &[u64]) -> Option<ThreadMask> {
        let values = self.values;
        let mut mask = 0;
        if get_symmetry(values).skips_threads {
            let add_threads = |swap: Automorphism| mask |= get_redundant_threads(values, swap);
            self.canonicalizer.for_each_automorphism(values, self.layout, words, add_threads)?;
        }
        Some(mask)
    }
}
