//! A state as a graph of threads, indices and objects, with vertices colored by their contents and edges.
//!
//! Colors are independent of thread numbers, indices and object numbers, so symmetric states have equal colors.

use std::ops::Range;

use bir_ext::provider::Item;
use itertools::Itertools;
use typed_index_collections::TiVec;

use super::fixed_scalarsets::find_fixed_scalarsets;
use crate::ir::{ObjectPart, RegionId, Scalarset, ScalarsetId, Sort, SymmetryInfo, ValueTypeId};
use crate::state::heap_order::mix_hash;
use crate::state::values::{ValueInterner, split_members};
use crate::state::view::StateView;
use crate::support::arithmetic::Word;

const ROOT: usize = 0;
const MAX_ROUNDS: usize = 12;
/// The edges between the indices in one member of a collection are quadratic in their number.
const MAX_RELATED_INDICES: usize = 8;

/// The vertices are the root, the indices, the objects and then the threads.
#[derive(Default)]
pub struct ColoredGraph {
    pub colors: Vec<u64>,
    /// A permutation-invariant label for the root and for each object that a global references; 0 for other vertices.
    fixed_labels: Vec<u64>,
    /// The edges between vertices without a fixed label. Other edges are hashed into the colors.
    pub edges: Vec<(u32, u32, u64)>,
    pub index_count: usize,
    /// `None` for a scalarset that must not be permuted in this state, whose indices are then plain data.
    scalarsets: TiVec<ScalarsetId, Option<Scalarset>>,
    pub first_object_vertices: TiVec<RegionId, usize>,
    pub first_thread_vertex: usize,
    previous_colors: Vec<u64>,
    /// The vertex and the edge label of each index that the state holds, in the order of traversal.
    index_uses: Vec<(usize, u64)>,
}

impl ColoredGraph {
    pub fn build(&mut self, values: &ValueInterner, view: &impl StateView) {
        let program = values.program;
        let symmetry = program.reduction_info.symmetry.as_ref();
        let fixed_scalarsets = find_fixed_scalarsets(view);
        self.index_count = symmetry.map_or(0, SymmetryInfo::count_indices);
        self.scalarsets.clear();
        self.colors.clear();
        self.colors.push(1);
        for (id, scalarset) in symmetry.iter().flat_map(|symmetry| symmetry.scalarsets.iter_enumerated()) {
            let is_fixed = fixed_scalarsets >> id.0 & 1 != 0;
            self.scalarsets.push((!is_fixed).then(|| scalarset.clone()));
            self.colors.extend(scalarset.get_names().map(|name| match is_fixed {
                true => mix_hash(9, name as u64),
                false => mix_hash(2, id.0.into()),
            }));
        }
        self.first_object_vertices.clear();
        for region in program.regions.keys() {
            self.first_object_vertices.push(self.colors.len());
            self.colors.resize(self.colors.len() + view.object_count(region), mix_hash(3, region.0.into()));
        }
        self.first_thread_vertex = self.colors.len();
        self.colors.extend(
            (0..view.thread_count())
                .map(|thread| view.call_stack(thread).iter().fold(0, |color, point| mix_hash(color, point.0.into()))),
        );
        self.edges.clear();
        self.index_uses.clear();
        self.add_globals(values, view);
        self.add_objects(values, view);
        for thread in 0..view.thread_count() {
            let mut position = 0;
            view.for_each_register(thread, |sort, word| {
                position += 1;
                self.add_word(values, self.first_thread_vertex + thread, mix_hash(6, position), sort, word);
            });
        }
        if let Some(symmetry) = symmetry {
            self.add_thread_numbers(symmetry);
        }
    }

    /// Ties the threads whose numbers matter to their indices, or else to those numbers.
    fn add_thread_numbers(&mut self, symmetry: &SymmetryInfo) {
        for (thread, index) in symmetry.get_bound_threads() {
            let first_copy = symmetry.find_first_bound_copy(thread).unwrap_or_default();
            self.add_edge(1 + index, mix_hash(10, first_copy as u64), self.first_thread_vertex + thread);
        }
        let named_threads = symmetry.named_threads.iter().cloned().flatten();
        for thread in named_threads.filter(|&thread| symmetry.find_first_bound_copy(thread).is_none()) {
            self.mark_thread(thread, thread as u64);
        }
    }

    /// Distinguishes `thread` from those with another `label`.
    pub fn mark_thread(&mut self, thread: usize, label: u64) {
        self.mark_name(self.index_count + thread, label);
    }

    fn get_name_vertex(&self, name: usize) -> usize {
        name.checked_sub(self.index_count).map_or(1 + name, |thread| self.first_thread_vertex + thread)
    }

    pub(super) fn mark_name(&mut self, name: usize, label: u64) {
        let vertex = self.get_name_vertex(name);
        self.colors.resize(self.colors.len().max(vertex + 1), 0);
        self.mix_color(vertex, mix_hash(11, label));
    }

    pub(super) fn get_name_color(&self, name: usize) -> u64 {
        self.colors.get(self.get_name_vertex(name)).copied().unwrap_or(0)
    }

    fn add_globals(&mut self, values: &ValueInterner, view: &impl StateView) {
        let get_globals = || {
            values
                .program
                .globals
                .iter_enumerated()
                .map(|(id, &sort)| (mix_hash(4, id.0.into()), sort, view.global(id)))
        };
        self.fixed_labels.clear();
        self.fixed_labels.resize(self.first_thread_vertex, 0);
        self.fixed_labels[ROOT] = 1;
        for (label, sort, word) in get_globals() {
            if let (Sort::Reference(region), 1..) = (sort, word) {
                self.fixed_labels[self.first_object_vertices[region] + word as usize - 1] = label | 1;
            }
        }
        get_globals().for_each(|(label, sort, word)| self.add_word(values, ROOT, label, sort, word));
    }

    fn add_objects(&mut self, values: &ValueInterner, view: &impl StateView) {
        for (id, column) in values.program.columns.iter_enumerated() {
            let label = mix_hash(5, id.0.into());
            for object in 1..=view.object_count(column.region) as Word {
                let vertex = self.first_object_vertices[column.region] + object as usize - 1;
                if !column.part.is_vector() {
                    self.add_word(values, vertex, label, column.sort, view.field(id, object));
                    continue;
                }
                for (index, word) in view.row(id, object).enumerate() {
                    if column.part == ObjectPart::Waiters {
                        if word != 0 {
                            self.add_word(values, vertex, mix_hash(label, word as u64), Sort::Tid, index as Word + 1);
                        }
                    } else if let Some(subscript) =
                        column.subscripts.and_then(|scalarset| self.find_vertex(Sort::Index(scalarset), index as Word))
                    {
                        self.add_element(values, vertex, label, subscript, column.sort, word);
                    } else {
                        self.add_word(values, vertex, mix_hash(label, index as u64), column.sort, word);
                    }
                }
            }
        }
    }

    fn add_element(
        &mut self,
        values: &ValueInterner,
        array: usize,
        label: u64,
        subscript: usize,
        sort: Sort,
        word: Word,
    ) {
        if sort == Sort::Scalar {
            return self.add_edge(array, mix_hash(label, word as u64), subscript);
        }
        let hash = match sort {
            Sort::Value(ty) => self.hash_member(values, ty, &values.to_vec(ty, word)),
            _ => self.find_vertex(sort, word).map_or(word as u64, |target| u64::MAX - u64::from(target == subscript)),
        };
        self.add_edge(array, mix_hash(label, hash), subscript);
        self.add_word(values, subscript, label ^ self.fixed_labels[array], sort, word);
        if self.fixed_labels[array] == 0 {
            self.add_word(values, array, !label, sort, word);
        }
    }

    /// The vertex that `word` refers to, or `None` if it is plain data.
    #[inline]
    fn find_vertex(&self, sort: Sort, word: Word) -> Option<usize> {
        match sort {
            Sort::Reference(region) if word > 0 => Some(self.first_object_vertices[region] + word as usize - 1),
            Sort::Tid if word > 0 => Some(self.first_thread_vertex + word as usize - 1),
            Sort::Index(scalarset) => Some(1 + self.scalarsets[scalarset].as_ref()?.find_name(word)?),
            _ => None,
        }
    }

    #[inline]
    fn add_word(&mut self, values: &ValueInterner, owner_vertex: usize, label: u64, sort: Sort, word: Word) {
        match (self.find_vertex(sort, word), sort) {
            (Some(target), _) => {
                self.index_uses.extend(matches!(sort, Sort::Index(_)).then_some((target, label)));
                self.add_edge(owner_vertex, label, target)
            }
            (None, Sort::Value(ty)) => {
                self.add_items(values, owner_vertex, label, ty, &values.to_renamable_items(ty, word))
            }
            (None, _) => self.mix_color(owner_vertex, mix_hash(label, word as u64)),
        }
    }

    fn add_items(&mut self, values: &ValueInterner, owner_vertex: usize, label: u64, ty: ValueTypeId, items: &[Item]) {
        for (position, member) in (0..).zip(split_members(items)) {
            let label = mix_hash(label, position);
            let group_items = member.get(1..member.len() - 1).unwrap_or_default();
            match (member[0], values.get_item_word(ty, member[0])) {
                (_, Some((sort, word))) => self.add_word(values, owner_vertex, label, sort, word),
                (Item::Data(word), _) => self.mix_color(owner_vertex, mix_hash(label, word as u64)),
                (Item::Unordered, _) => {
                    for group_member in split_members(group_items) {
                        let first_use = self.index_uses.len();
                        let label = mix_hash(label, self.hash_member(values, ty, group_member));
                        self.add_items(values, owner_vertex, label, ty, group_member);
                        self.relate_indices(first_use..self.index_uses.len());
                    }
                }
                _ => self.add_items(values, owner_vertex, label, ty, group_items),
            }
        }
    }

    /// Connects the indices of one member of an unordered group, such as a message's sender and receiver. `uses` are
    /// positions in `index_uses`.
    fn relate_indices(&mut self, uses: Range<usize>) {
        if uses.len() > MAX_RELATED_INDICES {
            return;
        }
        for (first, second) in uses.clone().cartesian_product(uses).filter(|(first, second)| first != second) {
            let [(source, source_label), (target, target_label)] =
                [first, second].map(|position| self.index_uses[position]);
            self.add_edge(source, mix_hash(source_label, target_label), target);
        }
    }

    /// Hashes a member of an unordered group, excluding vertex references. In edge labels, it associates those
    /// references with the member's other contents.
    fn hash_member(&self, values: &ValueInterner, ty: ValueTypeId, items: &[Item]) -> u64 {
        let mut hash = 0u64;
        let mut groups = Vec::new();
        for (position, &item) in (0..).zip(items) {
            let item_hash = match (item, values.get_item_word(ty, item)) {
                (_, Some((Sort::Value(inner), word))) => self.hash_member(values, inner, &values.to_vec(inner, word)),
                (_, Some((sort, word))) if self.find_vertex(sort, word).is_some() => 0,
                (_, Some((_, word))) | (Item::Data(word), _) => mix_hash(7, word as u64),
                (Item::End, _) => groups.pop().map_or(0, |_| 0),
                (group, _) => {
                    groups.push(group);
                    0
                }
            };
            hash = hash.wrapping_add(mix_hash(item_hash, if groups.contains(&Item::Unordered) { 0 } else { position }));
        }
        hash
    }

    #[inline]
    fn mix_color(&mut self, vertex: usize, hash: u64) {
        self.colors[vertex] = self.colors[vertex].wrapping_add(hash);
    }

    #[inline]
    fn add_edge(&mut self, source: usize, label: u64, target: usize) {
        if target >= self.colors.len() {
            self.colors.resize(target + 1, 0);
        }
        let [source_label, target_label] =
            [source, target].map(|vertex| self.fixed_labels.get(vertex).copied().unwrap_or(0));
        if source_label == 0 && target_label == 0 {
            self.edges.push((source as u32, target as u32, label));
        } else {
            self.mix_color(source, mix_hash(label, target_label));
            self.mix_color(target, mix_hash(!label, source_label));
        }
    }

    /// Color refinement: mixes each vertex's color with its neighbors' until the number of distinct colors stops
    /// growing.
    pub fn refine_colors(&mut self) {
        let mut color_count = self.estimate_color_count();
        for _ in 0..MAX_ROUNDS {
            if self.edges.is_empty() {
                return;
            }
            self.refine_once();
            if std::mem::replace(&mut color_count, self.estimate_color_count()) >= color_count {
                return;
            }
        }
    }

    fn refine_once(&mut self) {
        self.previous_colors.clone_from(&self.colors);
        for &(source, target, label) in &self.edges {
            let (source, target) = (source as usize, target as usize);
            self.colors[source] = self.colors[source].wrapping_add(mix_hash(label, self.previous_colors[target]));
            self.colors[target] = self.colors[target].wrapping_add(mix_hash(!label, self.previous_colors[source]));
        }
    }

    /// Recolors the vertices of non-unique color by their shortest paths from uniquely colored ones. No fixed number of
    /// refinement rounds reaches the middle of a long list.
    fn color_by_shortest_paths(&mut self) {
        let counts = self.colors.iter().copied().counts();
        let mut is_reached = Vec::from_iter(self.colors.iter().map(|color| counts[color] == 1));
        let adjacency = self
            .edges
            .iter()
            .flat_map(|&(source, target, label)| [(source, (target, label)), (target, (source, !label))]);
        let adjacency = adjacency.filter(|&(_, (target, _))| !is_reached[target as usize]).into_group_map();
        let mut frontier = is_reached.iter().positions(|&is_reached| is_reached).collect_vec();
        while !frontier.is_empty() {
            let mut next_frontier = Vec::new();
            for source in frontier {
                for &(target, label) in adjacency.get(&(source as u32)).into_iter().flatten() {
                    if !is_reached[target as usize] {
                        self.mix_color(target as usize, mix_hash(label, self.colors[source]));
                        next_frontier.push(target as usize);
                    }
                }
            }
            next_frontier.retain(|&vertex| !std::mem::replace(&mut is_reached[vertex], true));
            frontier = next_frontier;
        }
    }

    /// Estimates the number of distinct colors. Unused, unreferenced thread numbers have color 0 and are not counted.
    fn estimate_color_count(&self) -> u32 {
        let mut bitmap = [0u64; 64];
        self.colors
            .iter()
            .filter(|&&color| color != 0)
            .for_each(|color| bitmap[(color >> 58) as usize] |= 1 << (color >> 52 & 63));
        bitmap.iter().map(|bits| bits.count_ones()).sum()
    }

    /// A hash that is equal for states that differ only by renaming, and almost never for others.
    pub fn compute_fingerprint(&mut self) -> u64 {
        if !self.edges.is_empty() {
            (0..MAX_ROUNDS).for_each(|_| self.refine_once());
            self.color_by_shortest_paths();
            self.refine_once();
        }
        self.colors.iter().filter(|&&color| color != 0).fold(0, |sum: u64, &color| sum.wrapping_add(mix_hash(8, color)))
    }
}
