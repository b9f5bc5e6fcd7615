//! The value ranges observed in states, from which a [`super::layout::Layout`] is computed.

use std::collections::BTreeMap;

use indexmap::IndexSet;
use petgraph::unionfind::UnionFind;
use rustc_hash::{FxBuildHasher, FxHashMap};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use typed_index_collections::TiVec;

use super::unpacked::{Location, State, Thread};
use crate::frontend::sema::model::GlobalId;
use crate::ir::{ColumnId, PointId, Program, RegionId, Sort};
use crate::support::arithmetic::Word;

/// A thread's registers of one sort share one range from this depth on, so that recursion causes few layout changes.
const SHARED_RANGE_DEPTH: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ObservedRange {
    pub low: Word,
    pub high: Word,
    /// The first value observed. An unused scalar slot holds it, so that being unused needs no extra bits.
    pub first_value: Word,
    /// Whether the last out-of-range value was below `low`.
    pub grows_downward: bool,
    /// Whether these are the bounds of a slot in which states are already stored.
    pub is_slot_range: bool,
}

impl ObservedRange {
    fn new(word: Word) -> Self {
        Self { low: word, high: word, first_value: word, grows_downward: false, is_slot_range: false }
    }

    pub fn include(&mut self, word: Word) {
        if word < self.low || word > self.high {
            self.grows_downward = word < self.low;
            // A counter that exceeds six bits will probably keep growing, and each widening repacks all states, so add
            // headroom.
            let range_width = self.high.abs_diff(self.low);
            let headroom = if std::mem::take(&mut self.is_slot_range) && range_width >= 63 {
                range_width.saturating_mul(14)
            } else {
                0
            };
            if self.grows_downward {
                self.low = word.min(self.low.saturating_sub_unsigned(headroom));
            } else {
                self.high = word.max(self.high.saturating_add_unsigned(headroom));
            }
        }
    }

    fn include_range(&mut self, other: ObservedRange) {
        self.is_slot_range = false;
        self.include(other.low);
        self.include(other.high);
    }
}

fn record_word(range: &mut Option<ObservedRange>, word: Word) {
    range.get_or_insert(ObservedRange::new(word)).include(word);
}

/// The control points of a thread's frames, outermost first; empty for an unused thread number.
pub type CallStack = SmallVec<[PointId; 4]>;

pub fn get_call_stack(thread: Option<&Thread>) -> CallStack {
    thread.iter().flat_map(|thread| &thread.frames).map(|frame| frame.point).collect()
}

/// The ranges of a thread's registers of one sort, by depth in its stack.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct RegisterFileProfile {
    pub ranges: Vec<ObservedRange>,
    /// The number of these registers that are live in every state.
    pub always_live_count: usize,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ThreadProfile {
    /// Append-only, because a packed state stores a call stack as its index in this set.
    pub call_stacks: IndexSet<CallStack, FxBuildHasher>,
    pub register_files: BTreeMap<Sort, RegisterFileProfile>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ValueProfile {
    pub globals: TiVec<GlobalId, Option<ObservedRange>>,
    pub threads: Vec<ThreadProfile>,
    pub object_counts: TiVec<RegionId, Option<ObservedRange>>,
    /// The number of objects for which each region has slots.
    pub capacities: TiVec<RegionId, usize>,
    pub columns: TiVec<ColumnId, Option<ObservedRange>>,
    pub row_lengths: TiVec<ColumnId, usize>,
    /// No state has been recorded.
    pub is_empty: bool,
}

impl ValueProfile {
    pub fn new(program: &Program) -> Self {
        Self {
            globals: vec![None; program.globals.len()].into(),
            threads: Vec::new(),
            object_counts: vec![None; program.regions.len()].into(),
            capacities: vec![0; program.regions.len()].into(),
            columns: vec![None; program.columns.len()].into(),
            row_lengths: vec![0; program.columns.len()].into(),
            is_empty: true,
        }
    }

    pub fn record_state(&mut self, program: &Program, state: &State) {
        self.globals.iter_mut().zip(&state.globals).for_each(|(range, &word)| record_word(range, word));
        for (id, region) in program.regions.iter_enumerated() {
            self.record_object_count(id, state.object_count(id));
            for object in 1..=state.object_count(id) as Word {
                for &column in &region.fields {
                    record_word(&mut self.columns[column], state.get(program, Location::Field(column, object)));
                }
                for &column in &region.vectors {
                    let row = state.row(program, column, object);
                    self.record_row_length(column, row.len());
                    row.iter().for_each(|&word| record_word(&mut self.columns[column], word));
                }
            }
        }
        for thread_index in 0..state.threads.len().max(self.threads.len()) {
            self.record_thread(program, thread_index, state.threads.get(thread_index));
        }
        self.is_empty = false;
    }

    pub fn record_global(&mut self, global: GlobalId, word: Word) {
        record_word(&mut self.globals[global], word);
    }

    pub fn record_column(&mut self, column: ColumnId, word: Word) {
        record_word(&mut self.columns[column], word);
    }

    pub fn record_object_count(&mut self, region: RegionId, object_count: usize) {
        record_word(&mut self.object_counts[region], object_count as Word);
        grow_capacity(&mut self.capacities[region], object_count);
    }

    pub fn record_row_length(&mut self, column: ColumnId, length: usize) {
        record_word(&mut self.columns[column], 0);
        self.row_lengths[column] = self.row_lengths[column].max(length);
    }

    fn record_thread(&mut self, program: &Program, thread_index: usize, thread: Option<&Thread>) {
        if thread_index == self.threads.len() {
            let call_stacks = (!self.is_empty).then(CallStack::new).into_iter().collect();
            self.threads.push(ThreadProfile { call_stacks, register_files: BTreeMap::new() });
        }
        let profile = &mut self.threads[thread_index];
        profile.call_stacks.insert(get_call_stack(thread));
        let mut used_counts = FxHashMap::<Sort, usize>::default();
        for (word, sort) in thread.iter().flat_map(|thread| thread.live_words(program)) {
            let always_live_count = if self.is_empty { usize::MAX } else { 0 };
            let file = profile
                .register_files
                .entry(sort)
                .or_insert(RegisterFileProfile { ranges: Vec::new(), always_live_count });
            let depth = used_counts.entry(sort).or_default();
            if *depth == file.ranges.len() {
                file.ranges.resize(
                    if *depth < SHARED_RANGE_DEPTH { *depth + 1 } else { 2 * *depth },
                    ObservedRange::new(word),
                );
            }
            file.ranges[*depth].include(word);
            *depth += 1;
        }
        for (sort, file) in &mut profile.register_files {
            file.always_live_count = file.always_live_count.min(used_counts.get(sort).copied().unwrap_or(0));
        }
    }

    /// Partitions the thread numbers by the bodies that they run.
    fn find_thread_copies(&self, program: &Program) -> Vec<Vec<usize>> {
        let mut thread_classes = UnionFind::new(self.threads.len());
        let mut first_thread_by_body = FxHashMap::default();
        for (thread_index, thread) in self.threads.iter().enumerate() {
            for &point in thread.call_stacks.iter().filter_map(|call_stack| call_stack.first()) {
                thread_classes.union(
                    thread_index,
                    *first_thread_by_body.entry(program.points[point].body).or_insert(thread_index),
                );
            }
        }
        let mut threads_by_class = BTreeMap::<_, Vec<usize>>::new();
        (0..self.threads.len()).for_each(|thread_index| {
            threads_by_class.entry(thread_classes.find(thread_index)).or_default().push(thread_index)
        });
        threads_by_class.into_values().collect()
    }

    /// Gives the copies of a thread the same order of call stacks and the same defaults, so that a permutation of them
    /// only moves bits. No state may be packed by this profile yet.
    pub fn align_threads(&mut self, program: &Program) {
        for copies in self.find_thread_copies(program) {
            let first_copy = self.threads[copies[0]].clone();
            for &thread_index in &copies[1..] {
                let ThreadProfile { call_stacks, register_files } = &mut self.threads[thread_index];
                call_stacks.sort_by_cached_key(|call_stack| first_copy.call_stacks.get_index_of(call_stack));
                for (sort, file) in register_files {
                    let first_ranges = first_copy.register_files.get(sort).into_iter().flat_map(|file| &file.ranges);
                    for (range, first_range) in file.ranges.iter_mut().zip(first_ranges) {
                        if (range.low..=range.high).contains(&first_range.first_value) {
                            range.first_value = first_range.first_value;
                        }
                    }
                }
            }
        }
    }

    /// Merges the profiles of threads that run the same body, predicting that all copies reach the same values.
    pub fn generalize_threads(&mut self, program: &Program) {
        for copies in self.find_thread_copies(program) {
            let mut merged_profile = ThreadProfile::default();
            for &thread_index in &copies {
                merged_profile.merge(&self.threads[thread_index], |_| true);
            }
            let is_variable = |sort: &Sort, depth: usize| {
                let get_range =
                    |&thread_index: &usize| self.threads[thread_index].register_files.get(sort)?.ranges.get(depth);
                // A permutation moves a thread's references before the heap is renumbered.
                let is_moved = program.reduction_info.symmetry.is_some() && program.holds_references(*sort);
                is_moved
                    || depth >= SHARED_RANGE_DEPTH
                    || copies.iter().filter_map(get_range).any(|range| range.low != range.high)
            };
            let shares_bounds: BTreeMap<_, Vec<_>> = merged_profile
                .register_files
                .iter()
                .map(|(sort, file)| (*sort, (0..file.ranges.len()).map(|depth| is_variable(sort, depth)).collect()))
                .collect();
            for file in merged_profile.register_files.values_mut().filter(|file| file.ranges.len() > SHARED_RANGE_DEPTH)
            {
                let deep_ranges = &mut file.ranges[SHARED_RANGE_DEPTH..];
                let mut merged_range = deep_ranges[0];
                deep_ranges.iter().for_each(|&range| merged_range.include_range(range));
                deep_ranges.iter_mut().for_each(|range| range.include_range(merged_range));
            }
            for thread_index in copies {
                self.threads[thread_index].merge(&merged_profile, |(sort, depth)| shares_bounds[&sort][depth]);
            }
        }
    }
}

impl ThreadProfile {
    fn merge(&mut self, other: &Self, shares_bounds: impl Fn((Sort, usize)) -> bool) {
        let is_new = self.call_stacks.is_empty();
        self.call_stacks.extend(other.call_stacks.iter().cloned());
        self.register_files
            .iter_mut()
            .filter(|(sort, _)| !other.register_files.contains_key(sort))
            .for_each(|(_, file)| file.always_live_count = 0);
        for (&sort, other_file) in &other.register_files {
            let file = self.register_files.entry(sort).or_insert(RegisterFileProfile {
                ranges: Vec::new(),
                always_live_count: if is_new { usize::MAX } else { 0 },
            });
            file.always_live_count = file.always_live_count.min(other_file.always_live_count);
            for (depth, &range) in other_file.ranges.iter().enumerate() {
                match file.ranges.get_mut(depth) {
                    Some(existing_range) if shares_bounds((sort, depth)) => existing_range.include_range(range),
                    Some(_) => {}
                    None => file.ranges.push(range),
                }
            }
        }
    }
}

/// Grows `capacity` to exactly `required_capacity` while it is below 32, and by at least 50% from then on.
fn grow_capacity(capacity: &mut usize, required_capacity: usize) {
    if required_capacity > *capacity {
        *capacity = if *capacity < 32 { required_capacity } else { required_capacity.max(*capacity * 3 / 2) };
    }
}
