//! The names that symmetry reduction permutes, and their order.
//!
//! A *name* is an index of a scalarset or a thread number. The indices come first.

use std::ops::Range;

use smallvec::SmallVec;

use crate::ir::{ScalarsetId, ScalarsetMask, SymmetryInfo, ThreadGroups};

pub type Name = u16;

/// The new name for each old one.
pub type Renaming = Vec<Name>;

/// The low bits of a sort key, which break ties.
const RANK_BITS: u32 = SymmetryInfo::MAX_INDEX_COUNT.ilog2();
const REFINEMENT_BITS: u32 = 16;
/// They displace as many bits of the color.
const LEADING_BITS: u32 = 6;

/// Decides the position of a name in its block: its color, above a refinement that splits equal colors.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct NameKey(u64);

impl NameKey {
    const COLOR_MASK: u64 = u64::MAX << (REFINEMENT_BITS + RANK_BITS);
    /// The key of a thread number that is neither running nor referenced.
    pub const UNUSED: Self = Self(0);

    #[inline]
    pub fn from_color(color: u64) -> Self {
        Self(color & Self::COLOR_MASK)
    }

    /// Makes the top bits of `leading` decide the order before this key's color does.
    #[inline]
    pub fn prepend(&mut self, leading: Self) {
        *self = Self::from_color(leading.0 & !(u64::MAX >> LEADING_BITS) | self.0 >> LEADING_BITS);
    }

    /// Clears the top bits for [`Self::add_position`].
    #[inline]
    pub fn reserve_position(&mut self) {
        *self = Self::from_color(self.0 >> u16::BITS);
    }

    #[inline]
    pub fn add_position(&mut self, position: u16) {
        self.0 = self.0.wrapping_add(u64::from(position) << (u64::BITS - u16::BITS));
    }

    pub fn get_refinement(self) -> u64 {
        self.0 & !Self::COLOR_MASK
    }

    /// Keeps the top bits of `hash`.
    pub fn set_refinement(&mut self, hash: u64) {
        self.0 = self.0 & Self::COLOR_MASK | hash >> (64 - REFINEMENT_BITS) << RANK_BITS;
    }
}

/// Orders [`BlockKind::AllThreads`] before the keys do, so that a thread number keeps its body and its index in most
/// states.
#[derive(Clone, Copy, Default)]
pub struct ThreadRole {
    /// A rank for the thread's body.
    pub body: u16,
    /// The index in the thread's first parameter.
    pub index: Option<Name>,
}

/// Each list is by name.
#[derive(Default)]
pub struct SortKeys {
    pub keys: Vec<NameKey>,
    /// Empty without a [`BlockKind::AllThreads`].
    pub roles: Vec<ThreadRole>,
    /// Whether the name occurs together with another name or an object, so that its color may not describe it
    /// completely. Filled only when there is a tie.
    pub is_related: Vec<bool>,
    /// The scalarsets that must not be permuted in this state.
    pub fixed_scalarsets: ScalarsetMask,
}

impl SortKeys {
    /// Moves each entry to its new name.
    pub fn rename(&mut self, renaming: &[Name]) {
        fn permute<T: Copy>(items: &mut [T], renaming: &[Name]) {
            let old_items = SmallVec::<[T; 32]>::from_slice(items);
            old_items.iter().zip(renaming).for_each(|(&item, &new_name)| items[usize::from(new_name)] = item);
        }
        permute(&mut self.keys, renaming);
        permute(&mut self.is_related, renaming);
        permute(&mut self.roles, renaming);
        self.roles.iter_mut().for_each(|role| role.index = role.index.map(|name| renaming[usize::from(name)]));
    }

    /// The key of `name` with its role, leaving [`RANK_BITS`] clear.
    #[inline]
    fn get_full_key(&self, name: Name, rename_index: impl Fn(Name) -> Name) -> u128 {
        let ThreadRole { body, index } = self.roles.get(usize::from(name)).copied().unwrap_or_default();
        let role = u32::from(body) << 16 | index.map_or(0, |index| u32::from(rename_index(index)) + 1);
        u128::from(role) << 64 | u128::from(self.keys[usize::from(name)].0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BlockKind {
    Indices(ScalarsetId),
    /// The group at this position in [`ThreadGroups::Copies`].
    Copies(usize),
    AllThreads,
}

/// Names that are permuted among themselves.
struct Block {
    kind: BlockKind,
    /// Positions in [`Names::members`].
    positions: Range<usize>,
}

/// Adjacent members of a block whose keys are equal.
pub struct Tie {
    pub kind: BlockKind,
    pub positions: Range<usize>,
}

pub struct Names {
    pub first_thread: usize,
    pub count: usize,
    /// The names of each block in turn, in ascending order.
    pub members: Vec<Name>,
    /// Index blocks come first, since the order of threads depends on theirs.
    blocks: Vec<Block>,
    /// Each `active` copy that moves with an index, and that index.
    pub bound_threads: Vec<BoundThread>,
}

#[derive(Clone, Copy)]
pub struct BoundThread {
    pub thread: Name,
    pub index: Name,
}

impl Names {
    pub fn new(symmetry: &SymmetryInfo, thread_count: usize) -> Self {
        let first_thread = symmetry.count_indices();
        let bound_threads: Vec<_> = (symmetry.get_bound_threads())
            .map(|(thread, index)| BoundThread { thread: (first_thread + thread) as Name, index: index as Name })
            .collect();
        let count = first_thread + thread_count;
        let mut names = Self { first_thread, count, members: Vec::new(), blocks: Vec::new(), bound_threads };
        for (id, scalarset) in symmetry.scalarsets.iter_enumerated() {
            names.add_block(BlockKind::Indices(id), scalarset.get_names());
        }
        match &symmetry.thread_groups {
            ThreadGroups::Copies(groups) => {
                for (group, threads) in groups.iter().enumerate() {
                    names.add_block(BlockKind::Copies(group), threads.clone().map(|thread| first_thread + thread));
                }
            }
            ThreadGroups::AllUnnamed => {
                let unnamed_threads = (0..thread_count).filter(|&thread| !symmetry.is_named(thread));
                names.add_block(BlockKind::AllThreads, unnamed_threads.map(|thread| first_thread + thread));
            }
        }
        names
    }

    fn add_block(&mut self, kind: BlockKind, names: impl Iterator<Item = usize>) {
        let start = self.members.len();
        self.members.extend(names.map(|name| name as Name));
        self.blocks.push(Block { kind, positions: start..self.members.len() });
    }

    pub fn thread_count(&self) -> usize {
        self.count - self.first_thread
    }

    /// The index that `thread` moves with, or else its own name.
    pub fn get_thread_name(&self, thread: usize) -> usize {
        let name = self.first_thread + thread;
        let binding = self.bound_threads.iter().find(|binding| usize::from(binding.thread) == name);
        binding.map_or(name, |binding| binding.index.into())
    }

    pub fn get_max_block_size(&self) -> usize {
        self.blocks.iter().map(|block| block.positions.len()).max().unwrap_or(0)
    }

    /// Updates `renaming`, a permutation of each block, to the one that sorts the blocks, unless that is the identity.
    /// Equal keys keep their order in `tie_order`, which is [`Self::members`] with some ties rearranged.
    #[inline]
    pub fn sort(&self, keys: &SortKeys, tie_order: &[Name], renaming: &mut [Name]) -> SortOutcome {
        let mut outcome = SortOutcome { is_identity: true, has_tie: false };
        for block in &self.blocks {
            let mut sorter = BlockSorter {
                old_names: &tie_order[block.positions.clone()],
                new_names: &self.members[block.positions.clone()],
                renaming,
                outcome: &mut outcome,
            };
            match (block.kind, block.positions.len()) {
                _ if block.is_fixed(keys) => sorter.new_names.iter().for_each(|&name| sorter.assign(name, name)),
                (BlockKind::AllThreads, _) => sorter.sort_any(keys),
                (_, 2) => sorter.sort_small::<2>(&keys.keys),
                (_, 3) => sorter.sort_small::<3>(&keys.keys),
                (_, 4) => sorter.sort_small::<4>(&keys.keys),
                (_, 5) => sorter.sort_small::<5>(&keys.keys),
                (_, 6) => sorter.sort_small::<6>(&keys.keys),
                _ => sorter.sort_any(keys),
            }
        }
        if outcome.is_identity {
            return outcome;
        }
        for &BoundThread { thread, index } in &self.bound_threads {
            renaming[usize::from(thread)] = thread + renaming[usize::from(index)] - index;
        }
        outcome
    }

    /// The ties of a state whose blocks are sorted by `keys`. Unused thread numbers form none.
    #[inline]
    pub fn find_ties(&self, keys: &SortKeys) -> SmallVec<[Tie; 8]> {
        let get_key = |name: Name| keys.get_full_key(name, |index| index);
        let mut ties = SmallVec::new();
        for block in self.blocks.iter().filter(|block| !block.is_fixed(keys)) {
            let mut start = block.positions.start;
            for names in self.members[block.positions.clone()].chunk_by(|&left, &right| get_key(left) == get_key(right))
            {
                if names.len() > 1 && keys.keys[usize::from(names[0])] != NameKey::UNUSED {
                    ties.push(Tie { kind: block.kind, positions: start..start + names.len() });
                }
                start += names.len();
            }
        }
        ties
    }
}

impl Block {
    #[inline]
    fn is_fixed(&self, keys: &SortKeys) -> bool {
        matches!(self.kind, BlockKind::Indices(id) if keys.fixed_scalarsets >> id.0 & 1 != 0)
    }
}

#[derive(Clone, Copy)]
pub struct SortOutcome {
    pub is_identity: bool,
    pub has_tie: bool,
}

struct BlockSorter<'s> {
    old_names: &'s [Name],
    new_names: &'s [Name],
    renaming: &'s mut [Name],
    outcome: &'s mut SortOutcome,
}

impl BlockSorter<'_> {
    #[inline(always)]
    fn assign(&mut self, old_name: Name, new_name: Name) {
        self.renaming[usize::from(old_name)] = new_name;
        self.outcome.is_identity &= old_name == new_name;
    }

    /// Counts the smaller keys of each, which takes no branch.
    #[inline(always)]
    fn sort_small<const N: usize>(&mut self, keys: &[NameKey]) {
        let sort_keys: [u64; N] = std::array::from_fn(|rank| keys[usize::from(self.old_names[rank])].0);
        let mut positions = [0; N];
        for later in 1..N {
            for earlier in 0..later {
                let is_inverted = sort_keys[later] < sort_keys[earlier];
                positions[earlier] += usize::from(is_inverted);
                positions[later] += usize::from(!is_inverted);
                self.outcome.has_tie |= sort_keys[later] == sort_keys[earlier];
            }
        }
        (0..N).for_each(|rank| self.assign(self.old_names[rank], self.new_names[positions[rank]]));
    }

    fn sort_any(&mut self, keys: &SortKeys) {
        let mut sort_keys = SmallVec::<[u128; 16]>::new();
        for (rank, &name) in (0..).zip(self.old_names) {
            sort_keys.push(keys.get_full_key(name, |index| self.renaming[usize::from(index)]) | rank);
        }
        sort_keys.sort_unstable();
        self.outcome.has_tie |= sort_keys.windows(2).any(|pair| pair[0] >> RANK_BITS == pair[1] >> RANK_BITS);
        for (&key, &new_name) in sort_keys.iter().zip(self.new_names) {
            self.assign(self.old_names[key as usize % (1 << RANK_BITS)], new_name);
        }
    }
}

/// The new number of each thread after a state is replaced by its representative.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ThreadRenaming(SmallVec<[u16; 12]>);

impl ThreadRenaming {
    #[inline]
    pub fn rename(&self, thread: usize) -> usize {
        self.0.get(thread).map_or(thread, |&new_thread| new_thread.into())
    }

    /// Threads from this number on keep their numbers.
    pub fn get_end(&self) -> usize {
        self.0.len()
    }

    #[inline]
    pub(super) fn clear(&mut self) {
        self.0.clear();
    }

    /// Makes `self` the renaming that applies `self` and then the threads of `renaming`.
    pub(super) fn append(&mut self, names: &Names, renaming: &[Name]) {
        let new_threads = (0..names.thread_count())
            .map(|thread| renaming[names.first_thread + self.rename(thread)] - names.first_thread as Name);
        self.0 = new_threads.collect();
        // Layouts differ in their numbers of unused threads.
        while self.0.last().is_some_and(|&last| usize::from(last) + 1 == self.0.len()) {
            self.0.pop();
        }
    }
}
