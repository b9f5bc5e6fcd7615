//! Replaces a packed state by the representative of its orbit.
//!
//! Sorting the names by color decides most states. Names of equal color are usually interchangeable, which a swap
//! confirms. Otherwise the arrangement of them with the least digest is taken, after color refinement if there are many.

use std::ops::Range;

use smallvec::SmallVec;

use super::cells::Cells;
use super::coloring::{Coloring, ColoringScope};
use super::graph::ColoredGraph;
use super::names::{BlockKind, Name, Names, Renaming, SortKeys, SortOutcome, ThreadRenaming};
use super::renamer::{Renamer, RenamingContext};
use super::shallow_order::ShallowOrder;
use crate::ir::analysis::fun_reads::FunReads;
use crate::ir::{Sort, SymmetryInfo};
use crate::state::digest::{Digest, Digester, TermCache, ValueHashCache};
use crate::state::layout::{Layout, LayoutVersion};
use crate::state::values::ValueInterner;
use crate::support::hash::mix_all;

/// Trying more arrangements than this costs more than a round of color refinement.
const MAX_ARRANGEMENTS: usize = 12;
/// After this many rounds of refinement, all names of a tie are told apart at once. That is exact if any order of
/// them is as good as another, as for identical client-server pairs.
const MAX_CAREFUL_ROUNDS: usize = 3;
const MAX_ROUNDS: usize = 6;

type TiePositions = SmallVec<[Range<usize>; 4]>;

/// A swap of two adjacent names that leaves a state unchanged.
pub struct Automorphism<'r> {
    pub kind: BlockKind,
    /// The number of names just before the second one with which it is interchangeable.
    pub predecessor_count: usize,
    /// The threads that it moves to a lower number.
    pub lowered_threads: &'r mut dyn Iterator<Item = usize>,
}

/// The tables for one layout. Its methods return `None` if a renamed state does not fit that layout.
pub struct Canonicalizer {
    pub layout_version: LayoutVersion,
    names: Names,
    cells: Cells,
    /// Where it gives no tie, the colors are not needed.
    shallow_order: Option<ShallowOrder>,
    coloring: Coloring,
    /// Colors only the data that a `refines` maps, and orders the names first. The representatives then map to few
    /// abstract states, whose steps are cached, instead of many permutations of each.
    mapped_coloring: Option<(Coloring, SortKeys)>,
    renamer: Renamer,
    keys: SortKeys,
    /// [`Names::members`], except while an arrangement is tried.
    tie_order: Vec<Name>,
    renaming: Renaming,
    renamed_words: Vec<u64>,
    /// What [`Self::canonicalize`] did to the threads of the last state, if [`SymmetryInfo::tracks_threads`].
    pub thread_renaming: ThreadRenaming,
    graph: ColoredGraph,
    digests: DigestBuffers,
}

#[derive(Default)]
struct DigestBuffers {
    digester: Option<Digester>,
    terms: TermCache,
    value_hashes: ValueHashCache,
    digests: Vec<Digest>,
}

impl Canonicalizer {
    pub fn new(values: &ValueInterner, layout: &Layout) -> Self {
        let program = values.program;
        let symmetry = get_symmetry(values);
        let names = Names::new(symmetry, layout.slots.threads.len().max(symmetry.initial_thread_count));
        let cells = Cells::new(program, symmetry, layout, &names);
        let create_coloring = |scope| Coloring::new(program, symmetry, layout, &names, &cells, scope);
        let mapped_reads = FunReads::from_mappings(program);
        Self {
            layout_version: layout.get_version(),
            shallow_order: ShallowOrder::new(program, symmetry, layout, &names, &cells)
                .filter(|_| mapped_reads.is_none()),
            coloring: create_coloring(ColoringScope::WholeState),
            mapped_coloring: mapped_reads
                .as_ref()
                .map(|reads| (create_coloring(ColoringScope::Reads(reads)), SortKeys::default())),
            tie_order: names.members.clone(),
            renaming: (0..names.count as Name).collect(),
            names,
            cells,
            renamer: Renamer::default(),
            keys: SortKeys::default(),
            renamed_words: layout.default_words.clone(),
            thread_renaming: ThreadRenaming::default(),
            graph: ColoredGraph::default(),
            digests: DigestBuffers::default(),
        }
    }

    /// `words` must have a canonical heap. It is unchanged after a failure.
    #[inline]
    pub fn canonicalize(&mut self, values: &ValueInterner, layout: &Layout, words: &mut [u64]) -> Option<()> {
        self.thread_renaming.clear();
        let outcome = self.sort_names(values, layout, words)?;
        self.apply_renaming(values, layout, words, outcome)?;
        if !outcome.has_tie || !self.coloring.find_related_names(words, &mut self.keys) {
            self.commit_renaming(values, words, SortOutcome { has_tie: false, ..outcome });
            return Some(());
        }
        let original_words = SmallVec::<[u64; 16]>::from_slice(words);
        self.commit_renaming(values, words, outcome);
        let result = self.resolve_ties(values, layout, words);
        if result.is_none() {
            words.copy_from_slice(&original_words);
        }
        result
    }

    /// Computes the keys of the state in `words`, and the renaming that sorts them.
    #[inline]
    fn sort_names(&mut self, values: &ValueInterner, layout: &Layout, words: &[u64]) -> Option<SortOutcome> {
        if let Some(shallow_order) = &mut self.shallow_order {
            shallow_order.compute_keys(values, layout, &self.cells, words, &mut self.keys)?;
            let outcome = self.names.sort(&self.keys, &self.tie_order, &mut self.renaming);
            if !outcome.has_tie {
                return Some(outcome);
            }
        }
        self.coloring.compute_keys(values, layout, &self.cells, words, &mut self.keys)?;
        if let Some((coloring, leading_keys)) = &mut self.mapped_coloring {
            coloring.compute_keys(values, layout, &self.cells, words, leading_keys)?;
            self.keys.keys.iter_mut().zip(&leading_keys.keys).for_each(|(key, &leading)| key.prepend(leading));
        }
        Some(self.names.sort(&self.keys, &self.tie_order, &mut self.renaming))
    }

    #[inline]
    fn rename_by_keys(&mut self, values: &ValueInterner, layout: &Layout, words: &[u64]) -> Option<SortOutcome> {
        let outcome = self.names.sort(&self.keys, &self.tie_order, &mut self.renaming);
        self.apply_renaming(values, layout, words, outcome).map(|()| outcome)
    }

    /// Renames `words` into `renamed_words`, unless the renaming is the identity.
    #[inline]
    fn apply_renaming(
        &mut self,
        values: &ValueInterner,
        layout: &Layout,
        words: &[u64],
        outcome: SortOutcome,
    ) -> Option<()> {
        if !outcome.is_identity {
            let context = RenamingContext {
                values,
                symmetry: get_symmetry(values),
                layout,
                names: &self.names,
                cells: &self.cells,
            };
            self.renamer.rename_state(context, &self.renaming, words, &mut self.renamed_words)?;
        }
        Some(())
    }

    fn sort_state(&mut self, values: &ValueInterner, layout: &Layout, words: &mut [u64]) -> Option<SortOutcome> {
        let outcome = self.rename_by_keys(values, layout, words)?;
        self.commit_renaming(values, words, outcome);
        Some(outcome)
    }

    /// Makes the result of [`Self::rename_by_keys`] the current state.
    #[inline]
    fn commit_renaming(&mut self, values: &ValueInterner, words: &mut [u64], outcome: SortOutcome) {
        if !outcome.is_identity {
            words.iter_mut().zip(&self.renamed_words).for_each(|(word, &renamed)| *word = renamed);
            if get_symmetry(values).tracks_threads {
                self.thread_renaming.append(&self.names, &self.renaming);
            }
            if outcome.has_tie {
                self.keys.rename(&self.renaming);
            }
        }
    }

    /// Whether swapping the members at `position` and the next one, which are tied, leaves the state unchanged.
    fn is_swap_invariant(
        &mut self,
        values: &ValueInterner,
        layout: &Layout,
        words: &[u64],
        position: usize,
    ) -> Option<bool> {
        self.tie_order.swap(position, position + 1);
        let outcome = self.rename_by_keys(values, layout, words);
        self.tie_order.swap(position, position + 1);
        Some(!outcome?.is_identity && words.iter().eq(&self.renamed_words))
    }

    #[inline(never)]
    fn resolve_ties(&mut self, values: &ValueInterner, layout: &Layout, words: &mut [u64]) -> Option<()> {
        for round in 0..MAX_ROUNDS {
            let ties = self.find_asymmetric_ties(values, layout, words)?;
            if ties.is_empty() {
                break;
            }
            let arrangement_count = ties.iter().flat_map(|tie| 1..=tie.len()).fold(1, usize::saturating_mul);
            if arrangement_count <= MAX_ARRANGEMENTS {
                let result = self.select_arrangement(values, layout, words, &ties);
                self.tie_order.copy_from_slice(&self.names.members);
                return result;
            }
            if round > 0 {
                let individualized_count = if round <= MAX_CAREFUL_ROUNDS { 1 } else { ties[0].len() };
                for (offset, &name) in (0..).zip(&self.names.members[ties[0].start..][..individualized_count]) {
                    let key = &mut self.keys.keys[usize::from(name)];
                    key.set_refinement(mix_all([key.get_refinement(), offset]));
                }
            }
            self.refine_keys(values, layout, words);
            if !self.sort_state(values, layout, words)?.has_tie {
                break;
            }
        }
        Some(())
    }

    /// The ties in which the order of the names matters.
    fn find_asymmetric_ties(&mut self, values: &ValueInterner, layout: &Layout, words: &[u64]) -> Option<TiePositions> {
        let mut asymmetric_ties = TiePositions::new();
        for tie in self.names.find_ties(&self.keys) {
            if !self.keys.is_related[usize::from(self.names.members[tie.positions.start])] {
                continue;
            }
            for position in tie.positions.start..tie.positions.end - 1 {
                if !self.is_swap_invariant(values, layout, words, position)? {
                    asymmetric_ties.push(tie.positions);
                    break;
                }
            }
        }
        Some(asymmetric_ties)
    }

    fn select_arrangement(
        &mut self,
        values: &ValueInterner,
        layout: &Layout,
        words: &mut [u64],
        ties: &TiePositions,
    ) -> Option<()> {
        let mut least_digest = self.digests.compute_digest(values, layout, words);
        let mut best_order = SmallVec::<[Name; 32]>::from_slice(&self.tie_order);
        while ties.iter().any(|tie| advance_permutation(&mut self.tie_order[tie.clone()])) {
            self.rename_by_keys(values, layout, words)?;
            let digest = self.digests.compute_digest(values, layout, &self.renamed_words);
            if digest < least_digest {
                least_digest = digest;
                best_order.copy_from_slice(&self.tie_order);
            }
        }
        self.tie_order.copy_from_slice(&best_order);
        self.sort_state(values, layout, words).map(drop)
    }

    fn refine_keys(&mut self, values: &ValueInterner, layout: &Layout, words: &[u64]) {
        self.graph.build(values, &layout.view(values.program, words));
        for (name, key) in self.keys.keys.iter().enumerate().filter(|(_, key)| key.get_refinement() != 0) {
            self.graph.mark_name(name, key.get_refinement());
        }
        self.graph.refine_colors();
        for (name, key) in self.keys.keys.iter_mut().enumerate() {
            key.set_refinement(self.graph.get_name_color(name));
        }
    }

    /// Calls `visit` on each swap of adjacent names that leaves the representative in `words` unchanged.
    pub fn for_each_automorphism(
        &mut self,
        values: &ValueInterner,
        layout: &Layout,
        words: &[u64],
        mut visit: impl FnMut(Automorphism),
    ) -> Option<()> {
        if !self.sort_names(values, layout, words)?.has_tie {
            return Some(());
        }
        for tie in self.names.find_ties(&self.keys) {
            let mut predecessor_count = 0;
            for position in tie.positions.start..tie.positions.end - 1 {
                // Equal colors could be a collision, so even unrelated names are swapped.
                if !self.is_swap_invariant(values, layout, words, position)? {
                    predecessor_count = 0;
                    continue;
                }
                predecessor_count += 1;
                let first_thread = self.names.first_thread;
                let is_lowered =
                    |thread: &usize| usize::from(self.renaming[first_thread + thread]) < first_thread + thread;
                let lowered_threads = &mut (0..self.names.thread_count()).filter(is_lowered);
                visit(Automorphism { kind: tie.kind, predecessor_count, lowered_threads });
            }
        }
        Some(())
    }
}

impl DigestBuffers {
    fn compute_digest(&mut self, values: &ValueInterner, layout: &Layout, words: &[u64]) -> Digest {
        let Self { digester, terms, value_hashes, digests } = self;
        let hash_value = |ty, value| value_hashes.get_content_hash(values, Sort::Value(ty), value);
        digester
            .get_or_insert_with(|| Digester::new(values.program, layout))
            .digest_states(words, digests, terms, hash_value);
        digests[0]
    }
}

#[inline]
pub(super) fn get_symmetry<'p>(values: &ValueInterner<'p>) -> &'p SymmetryInfo {
    values.program.reduction_info.symmetry.as_ref().expect("the program has symmetry")
}

/// Steps `names` to its next permutation in lexicographic order. After the last, sorts it and returns false.
fn advance_permutation(names: &mut [Name]) -> bool {
    let Some(pivot) = names.windows(2).rposition(|pair| pair[0] < pair[1]) else {
        names.reverse();
        return false;
    };
    let successor = names.iter().rposition(|&name| name > names[pivot]).expect("the name after the pivot is greater");
    names.swap(pivot, successor);
    names[pivot + 1..].reverse();
    true
}
