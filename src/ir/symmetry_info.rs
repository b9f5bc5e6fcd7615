//! The permutations under which a reduced program is symmetric.

use std::ops::Range;

use serde::Serialize;
use typed_index_collections::TiVec;

use super::{RegionId, ScalarsetId};
use crate::frontend::sema::model::{AtomId, BodyId, SymmetricType};
use crate::support::arithmetic::Word;

/// A bit for each scalarset.
pub type ScalarsetMask = u32;

#[derive(Clone, Serialize)]
pub struct SymmetryInfo {
    pub scalarsets: TiVec<ScalarsetId, Scalarset>,
    /// By thread body: the scalarsets whose indices it can tell apart. They are not permuted while it runs.
    pub broken_scalarsets: TiVec<BodyId, ScalarsetMask>,
    pub thread_groups: ThreadGroups,
    /// The `active` copies of each thread that a property names as `W[i]`.
    pub named_threads: Vec<Range<usize>>,
    /// The number of `active` threads.
    pub initial_thread_count: usize,
    /// Whether to expand only one of several interchangeable threads.
    pub skips_threads: bool,
    /// Whether each transition reports how it renumbers the threads, so that a thread can be followed along a path.
    pub tracks_threads: bool,
    /// Pairs of an atom and the atom that stands for it. The instances of a quantified formula that are symmetric to
    /// another need no check of their own.
    pub atom_aliases: Vec<(AtomId, AtomId)>,
    /// By region: whether it never has more than one object.
    pub is_singleton: TiVec<RegionId, bool>,
    /// Each region after those that it refers to, except in a cycle.
    pub regions_in_postorder: Vec<RegionId>,
}

/// The interchangeable values of the words with one [`super::Sort::Index`]. Their other values keep their meaning.
#[derive(Clone, Serialize)]
pub struct Scalarset {
    pub indices: Range<Word>,
    /// The number of indices in earlier scalarsets.
    pub first_name: usize,
    /// For each `active` thread whose copies move with their indices, the number of its copy 0.
    pub first_copies: Vec<usize>,
}

/// The threads that are permuted independently of the indices.
#[derive(Clone, PartialEq, Eq, Serialize)]
pub enum ThreadGroups {
    /// Each range of thread numbers by itself.
    Copies(Vec<Range<usize>>),
    /// All but [`SymmetryInfo::named_threads`], since `start` can give a number to any thread.
    AllUnnamed,
}

impl Scalarset {
    pub fn get_names(&self) -> Range<usize> {
        self.first_name..self.first_name + (self.indices.end - self.indices.start) as usize
    }

    /// The position of `word` among the indices of all scalarsets, if it is an index.
    #[inline]
    pub fn find_name(&self, word: Word) -> Option<usize> {
        self.indices.contains(&word).then(|| self.first_name + (word - self.indices.start) as usize)
    }

    /// The threads that move with the indices, for the `active` thread whose copy 0 has the number `first_copy`.
    fn get_threads(&self, first_copy: usize) -> Range<usize> {
        first_copy + self.indices.start as usize..first_copy + self.indices.end as usize
    }
}

impl SymmetryInfo {
    pub const MAX_SCALARSET_COUNT: usize = SymmetricType::MAX_COUNT;
    /// For one scalarset.
    pub const MAX_INDEX_COUNT: usize = SymmetricType::MAX_SIZE as usize;

    pub fn count_indices(&self) -> usize {
        self.scalarsets.last().map_or(0, |scalarset| scalarset.get_names().end)
    }

    /// Each thread that moves with an index, and the name of that index.
    pub fn get_bound_threads(&self) -> impl Iterator<Item = (usize, usize)> {
        self.scalarsets.iter().flat_map(|scalarset| {
            let first_copies = scalarset.first_copies.iter();
            first_copies.flat_map(|&first_copy| scalarset.get_threads(first_copy).zip(scalarset.get_names()))
        })
    }

    /// If `thread` moves with an index, the number of copy 0 of its `active` declaration.
    pub fn find_first_bound_copy(&self, thread: usize) -> Option<usize> {
        self.scalarsets.iter().find_map(|scalarset| {
            scalarset.first_copies.iter().copied().find(|&first| scalarset.get_threads(first).contains(&thread))
        })
    }

    pub fn is_named(&self, thread: usize) -> bool {
        self.named_threads.iter().any(|threads| threads.contains(&thread))
    }
}
