//! Computes a color for each name from packed words, by tables that are built once for each layout.
//!
//! A color is a sum of one term for each cell that belongs to the name or refers to it, and does not depend on the
//! layout. An object's color is added to that of its referrers.

use std::num::Wrapping;

use super::cells::{Cell, Cells, Guard, Position, REFERENCE_BIT, get_call_stacks};
use super::data_colors::{Color, DataColors, DataTerms};
use super::fixed_scalarsets::{find_fixed_scalarsets, get_fixed_names, may_have_fixed_scalarsets};
use super::names::{Name, NameKey, Names, SortKeys, ThreadRole};
use super::summaries::Summarizer;
use super::vertices::{ROOT, Referent, Vertex, Vertices};
use crate::ir::analysis::fun_reads::FunReads;
use crate::ir::{PointId, Program, Register, Sort, SymmetryInfo, ThreadGroups};
use crate::state::layout::{Layout, Slot};
use crate::state::values::ValueInterner;
use crate::support::hash::{FIBONACCI_MULTIPLIER, mix_all};

/// The rank of a thread number without a thread, if a `tid` refers to it. It is one higher otherwise.
const TERMINATED_RANK: u16 = u16::MAX - 1;

/// A cell that may refer to a vertex, or whose subscript is a name.
struct Link {
    slot: Slot,
    sort: Sort,
    label: u64,
    owner: Vertex,
    /// [`ROOT`] if there is none.
    subscript: Vertex,
    /// The vertices before this one have their final colors when those of `owner`'s region are computed.
    first_unfinished: Vertex,
    guard: Guard,
}

struct Edge {
    source: Vertex,
    target: Vertex,
    is_target_finished: bool,
    label: u64,
}

/// An element that holds data, whose subscript is a name, of an array that is not a singleton.
struct SubscriptedData {
    slot: Slot,
    label: u64,
    array: Vertex,
    subscript: Vertex,
}

/// By call stack: the rank of the thread's body, and its first parameter if that may be an index.
type RoleTable = Vec<(u16, Option<(Sort, Slot)>)>;

/// The part of a state on which the colors depend.
#[derive(Clone, Copy)]
pub enum ColoringScope<'r> {
    WholeState,
    /// These globals and columns.
    Reads(&'r FunReads),
    /// A name's own data and the cells that hold it, without following any reference.
    Shallow,
}

pub struct Coloring {
    is_shallow: bool,
    vertices: Vertices,
    data_colors: DataColors,
    subscripted_data: Vec<SubscriptedData>,
    /// For each thread, its call stack slot and its roles. Empty unless threads are ordered by [`ThreadRole`].
    role_tables: Vec<(Slot, RoleTable)>,
    /// In ascending order of their owners.
    links: Vec<Link>,
    /// Whether some state of the layout may have a scalarset that must not be permuted.
    may_fix_scalarsets: bool,
    summarizer: Summarizer,
    graph: LinkGraph,
    deep_colors: Vec<Color>,
}

#[derive(Default)]
struct LinkGraph {
    colors: Vec<Color>,
    edges: Vec<Edge>,
    related_vertices: Vec<Vertex>,
}

#[inline(always)]
fn combine(label: u64, word: u64) -> u64 {
    let product = u128::from(label ^ word) * u128::from(FIBONACCI_MULTIPLIER);
    (product >> 64) as u64 ^ product as u64
}

/// Keeps the term of a reference apart from those of the cell's other values.
#[inline(always)]
fn get_reference_label(label: u64) -> u64 {
    label.rotate_left(32)
}

impl LinkGraph {
    /// The term of a vertex that refers to itself.
    fn get_loop_term(label: u64) -> Color {
        Wrapping(label.rotate_left(21))
    }

    #[inline(always)]
    fn connect(&mut self, link: &Link, source: Vertex, label: u64, target: Vertex) {
        if source == target {
            return self.colors[target as usize] += Self::get_loop_term(label);
        }
        self.colors[target as usize] += label;
        if source != ROOT {
            self.edges.push(Edge { source, target, is_target_finished: target < link.first_unfinished, label });
        }
    }

    #[inline(always)]
    fn add_data(&mut self, link: &Link, term: u64) {
        if link.subscript == ROOT {
            self.colors[link.owner as usize] += term;
        } else if term != 0 {
            self.connect(link, link.owner, term, link.subscript);
        }
    }

    #[inline(always)]
    fn add_reference(&mut self, link: &Link, label: u64, target: Vertex) {
        self.connect(link, link.owner, label, target);
        if link.subscript != ROOT {
            self.add_subscripted_reference(link, label, target);
        }
    }

    fn add_subscripted_reference(&mut self, link: &Link, label: u64, target: Vertex) {
        self.connect(link, link.owner, !label, link.subscript);
        // The colors of names are read before any edge changes them, so the order of these edges is irrelevant.
        self.connect(link, link.subscript, label.swap_bytes(), target);
    }
}

impl Coloring {
    pub fn new(
        program: &Program,
        symmetry: &SymmetryInfo,
        layout: &Layout,
        names: &Names,
        cells: &Cells,
        scope: ColoringScope,
    ) -> Self {
        let vertices = Vertices::new(program, symmetry, layout, names);
        let mut terms = DataTerms::new(&vertices, layout, names);
        if let ColoringScope::Reads(_) = scope {
            terms.ignore_call_stacks();
        }
        let has_roles = symmetry.thread_groups == ThreadGroups::AllUnnamed;
        let threads_with_roles = (0..names.thread_count()).filter(|_| has_roles);
        let mut coloring = Self {
            is_shallow: matches!(scope, ColoringScope::Shallow),
            data_colors: DataColors::default(),
            subscripted_data: Vec::new(),
            role_tables: threads_with_roles.map(|thread| create_role_table(program, layout, thread)).collect(),
            links: Vec::new(),
            may_fix_scalarsets: may_have_fixed_scalarsets(program, symmetry, layout),
            summarizer: Summarizer::default(),
            graph: LinkGraph { colors: vec![Color::default(); vertices.count], ..LinkGraph::default() },
            deep_colors: Vec::new(),
            vertices,
        };
        for cell in &cells.cells {
            let mut link = coloring.create_link(program, symmetry, names, cell);
            let sort_mask = cells.get_sort_mask(cell.sort);
            let is_in_object = (ROOT + 1..coloring.vertices.first_name_vertex).contains(&link.owner);
            match scope {
                ColoringScope::Reads(reads) if !cell.is_read(reads) => continue,
                ColoringScope::Shallow if sort_mask & REFERENCE_BIT != 0 || is_in_object && sort_mask == 0 => continue,
                ColoringScope::Shallow if is_in_object => link = Link { owner: ROOT, subscript: ROOT, ..link },
                _ => {}
            }
            coloring.add_link(cells, cell.position, link, &mut terms);
        }
        coloring.links.sort_by_key(|link| link.first_unfinished);
        Self { data_colors: terms.finish(), ..coloring }
    }

    fn create_link(&self, program: &Program, symmetry: &SymmetryInfo, names: &Names, cell: &Cell) -> Link {
        let &Cell { slot, sort, position, guard } = cell;
        let vertices = &self.vertices;
        let mut link = Link {
            slot,
            sort,
            label: 0,
            owner: ROOT,
            subscript: ROOT,
            first_unfinished: vertices.first_name_vertex,
            guard,
        };
        let label_parts = match position {
            Position::Global(global) => [0, global as u64, 0, 0],
            Position::Register { thread, depth } => {
                link.owner = vertices.thread_vertices[thread];
                // Copies of two threads that move with one index share its color.
                let first_copy = symmetry.find_first_bound_copy(thread).map_or(0, |first_copy| first_copy + 1);
                let [kind, type_index] = sort.to_numbers();
                [kind, type_index, depth, first_copy].map(|number| number as u64)
            }
            Position::Heap { column, object, index, subscript } => {
                let region = program.columns[column].region;
                link.owner = vertices.get_object_vertex(region, object);
                link.subscript = subscript.map_or(ROOT, |name| vertices.get_name_vertex(names, name));
                if link.owner == ROOT {
                    link.owner = std::mem::replace(&mut link.subscript, ROOT);
                } else {
                    link.first_unfinished = vertices.get_object_vertex(region, 1);
                }
                [2, column.0.into(), if subscript.is_some() { u64::MAX } else { index as u64 }, 0]
            }
        };
        Link { label: mix_all(label_parts) | 1, ..link }
    }

    /// Adds `link` to the tables, or the cheaper terms that are equivalent to it.
    fn add_link(&mut self, cells: &Cells, position: Position, link: Link, terms: &mut DataTerms) {
        let Link { slot, sort, label, owner, guard, .. } = link;
        let is_data = self.vertices.is_data(sort);
        let mut add_by_call_stack = |get_term: &dyn Fn(bool) -> Color| {
            if let Position::Register { thread, .. } = position {
                terms.add_by_call_stack(thread, |call_stack| get_term(cells.is_live(&guard, call_stack)));
            }
        };
        let is_own_index = slot.width == 0
            && matches!((position, sort), (Position::Register { .. }, Sort::Index(_)))
            && matches!(self.vertices.find_referent(sort, slot.low), Referent::Vertex(vertex) if vertex == owner);
        if is_own_index {
            add_by_call_stack(&|is_live| {
                if is_live { LinkGraph::get_loop_term(get_reference_label(label)) } else { Color::default() }
            });
        } else if is_data {
            add_by_call_stack(&|is_live| {
                -Wrapping(if is_live { 0 } else { slot.default_value as u64 }) * Wrapping(label)
            });
            terms.add_product(owner, slot, label);
            if link.subscript != ROOT && !slot.is_always_zero() {
                self.subscripted_data.push(SubscriptedData { slot, label, array: owner, subscript: link.subscript });
            }
        } else if matches!(sort, Sort::Index(_) | Sort::Value(_)) {
            if owner != ROOT || cells.get_sort_mask(sort) != 0 {
                self.links.push(link);
            }
        } else if !slot.is_always_zero() {
            // An unused cell of these sorts holds 0, which has no term.
            self.links.push(Link { guard: Guard::Always, ..link });
        }
    }

    /// Computes the keys of the state in `words`. `None` if a `tid` in it is beyond the layout's threads.
    #[inline]
    pub fn compute_keys(
        &mut self,
        values: &ValueInterner,
        layout: &Layout,
        cells: &Cells,
        words: &[u64],
        keys: &mut SortKeys,
    ) -> Option<()> {
        let first_name_vertex = self.vertices.first_name_vertex as usize;
        let colors = &mut self.graph.colors;
        self.data_colors.compute_colors(words, colors);
        keys.fixed_scalarsets = 0;
        if self.may_fix_scalarsets {
            keys.fixed_scalarsets = find_fixed_scalarsets(&layout.view(values.program, words));
            for name in get_fixed_names(values.program, keys.fixed_scalarsets) {
                colors[first_name_vertex + name] += mix_all([name as u64]);
            }
        }
        if !self.links.is_empty() {
            self.follow_links(values, cells, words)?;
        }
        let mut colors = &mut self.graph.colors;
        if !self.graph.edges.is_empty() && !self.is_shallow {
            propagate_colors(colors, &mut self.deep_colors, &self.graph.edges, self.vertices.first_name_vertex);
            colors = &mut self.deep_colors;
        }
        for SubscriptedData { slot, label, array, subscript } in &self.subscripted_data {
            let factor = combine(*label, colors[*array as usize].0) | 1;
            colors[*subscript as usize] += factor.wrapping_mul(slot.get(words) as u64);
        }
        keys.keys.clear();
        keys.keys.extend(colors[first_name_vertex..].iter().map(|color| NameKey::from_color(color.0)));
        if !self.role_tables.is_empty() {
            self.assign_roles(words, keys);
        }
        Some(())
    }

    /// Fills [`SortKeys::is_related`] for the last state, whose `words` these are. Returns false if no name is related.
    #[inline]
    pub fn find_related_names(&self, words: &[u64], keys: &mut SortKeys) -> bool {
        let LinkGraph { edges, related_vertices, .. } = &self.graph;
        if edges.is_empty() && related_vertices.is_empty() && self.subscripted_data.is_empty() {
            return false;
        }
        keys.is_related.clear();
        keys.is_related.resize(keys.keys.len(), false);
        let mut mark_vertex = |vertex: Vertex| {
            if let Some(is_related) =
                keys.is_related.get_mut(vertex.wrapping_sub(self.vertices.first_name_vertex) as usize)
            {
                *is_related = true;
            }
        };
        edges.iter().flat_map(|edge| [edge.source, edge.target]).for_each(&mut mark_vertex);
        related_vertices.iter().copied().for_each(&mut mark_vertex);
        self.subscripted_data
            .iter()
            .filter(|data| data.slot.get(words) != 0)
            .for_each(|data| mark_vertex(data.subscript));
        true
    }

    #[inline]
    fn follow_links(&mut self, values: &ValueInterner, cells: &Cells, words: &[u64]) -> Option<()> {
        let Self { vertices, graph, summarizer, .. } = self;
        summarizer.clear_if_full();
        graph.edges.clear();
        graph.related_vertices.clear();
        for link in self.links.iter().filter(|link| cells.is_used(&link.guard, words)) {
            let word = link.slot.get(words);
            if let Sort::Value(ty) = link.sort {
                let summary = summarizer.summarize(values, vertices, ty, word)?;
                graph.add_data(link, combine(link.label, summary.hash));
                for mention in summarizer.get_mentions(summary) {
                    graph.add_reference(link, combine(link.label, mention.label), mention.vertex);
                    if mention.is_related {
                        graph.related_vertices.push(mention.vertex);
                    }
                }
                continue;
            }
            match vertices.find_referent(link.sort, word) {
                Referent::Vertex(target) => graph.add_reference(link, get_reference_label(link.label), target),
                Referent::None => graph.add_data(link, link.label.wrapping_mul(word as u64)),
                Referent::UnknownThread => return None,
            }
        }
        Some(())
    }

    fn assign_roles(&self, words: &[u64], keys: &mut SortKeys) {
        let first_thread = keys.keys.len() - self.role_tables.len();
        keys.roles.clear();
        keys.roles.resize(first_thread, ThreadRole::default());
        keys.roles.extend(self.role_tables.iter().zip(&keys.keys[first_thread..]).map(
            |((call_stack, roles), &key)| {
                let (body, parameter) = roles[call_stack.get(words) as usize];
                let index =
                    parameter.and_then(|(sort, slot)| match self.vertices.find_referent(sort, slot.get(words)) {
                        Referent::Vertex(vertex) => Some((vertex - self.vertices.first_name_vertex) as Name),
                        Referent::None | Referent::UnknownThread => None,
                    });
                ThreadRole { body: body + u16::from(body == TERMINATED_RANK && key == NameKey::UNUSED), index }
            },
        ));
    }
}

/// Sets `deep_colors` to `colors` with each edge's target added to its source, and then each source added to a target
/// that is a name. It also overwrites `colors`.
#[inline]
fn propagate_colors(colors: &mut [Color], deep_colors: &mut Vec<Color>, edges: &[Edge], first_name_vertex: Vertex) {
    deep_colors.clear();
    deep_colors.extend_from_slice(colors);
    let mut has_edge_to_name = false;
    for &Edge { source, target, is_target_finished, label } in edges {
        let target_colors = if is_target_finished { &deep_colors[..] } else { &*colors };
        let term = combine(label, target_colors[target as usize].0);
        deep_colors[source as usize] += term;
        has_edge_to_name |= target >= first_name_vertex;
    }
    if has_edge_to_name {
        colors.copy_from_slice(deep_colors);
        for &Edge { source, target, label, .. } in edges.iter().filter(|edge| edge.target >= first_name_vertex) {
            deep_colors[target as usize] += combine(!label, colors[source as usize].0);
        }
    }
}

fn create_role_table(program: &Program, layout: &Layout, thread: usize) -> (Slot, RoleTable) {
    let (call_stack, call_stacks) = get_call_stacks(layout, thread);
    let get_role = |points: &&[PointId]| {
        let Some(&outermost_point) = points.first() else { return (TERMINATED_RANK, None) };
        let parameter = (program.get_live_registers(outermost_point).next())
            .filter(|first| first.register == Register(0) && matches!(first.sort, Sort::Index(_)))
            .and_then(|first| Some((first.sort, *layout.slots.threads[thread].register_file(first.sort).first()?)));
        (program.points[outermost_point].body.0 as u16 % TERMINATED_RANK, parameter)
    };
    (call_stack, call_stacks.iter().map(get_role).collect())
}
