//! Numbers the parts of a state that have a color: the root, the objects and the names.

use std::ops::Range;

use typed_index_collections::TiVec;

use super::names::{Name, Names};
use crate::ir::{Program, RegionId, ScalarsetId, Sort, SymmetryInfo};
use crate::state::layout::Layout;
use crate::support::arithmetic::Word;

pub type Vertex = u32;

/// Stands for the globals, and for the object of each region that never has more than one.
pub const ROOT: Vertex = 0;

pub struct Vertices {
    /// A region comes after the regions that it refers to, except in a cycle. [`ROOT`] for a singleton region.
    first_object_vertices: TiVec<RegionId, Vertex>,
    pub first_name_vertex: Vertex,
    pub count: usize,
    /// The indices of each scalarset, and the vertex of the first.
    scalarsets: TiVec<ScalarsetId, (Range<Word>, Vertex)>,
    /// A thread that moves with an index has the vertex of that index.
    pub thread_vertices: Vec<Vertex>,
}

/// What a word other than a value refers to.
pub enum Referent {
    Vertex(Vertex),
    /// The word is data that no renaming changes.
    None,
    /// A terminated thread whose number is beyond the layout.
    UnknownThread,
}

impl Vertices {
    pub fn new(program: &Program, symmetry: &SymmetryInfo, layout: &Layout, names: &Names) -> Self {
        let mut first_object_vertices: TiVec<_, _> = vec![ROOT; program.regions.len()].into();
        let mut first_name_vertex = ROOT + 1;
        for &region in symmetry.regions_in_postorder.iter().filter(|&&region| !symmetry.is_singleton[region]) {
            first_object_vertices[region] = first_name_vertex;
            first_name_vertex += layout.profile.capacities[region] as Vertex;
        }
        let thread_vertices = (0..names.thread_count())
            .map(|thread| first_name_vertex + names.get_thread_name(thread) as Vertex)
            .collect();
        let scalarsets = (symmetry.scalarsets.iter())
            .map(|scalarset| (scalarset.indices.clone(), first_name_vertex + scalarset.first_name as Vertex))
            .collect();
        let count = first_name_vertex as usize + names.count;
        Self { first_object_vertices, first_name_vertex, count, scalarsets, thread_vertices }
    }

    pub fn get_object_vertex(&self, region: RegionId, object: Word) -> Vertex {
        match self.first_object_vertices[region] {
            ROOT => ROOT,
            first_vertex => first_vertex + object as Vertex - 1,
        }
    }

    pub fn get_name_vertex(&self, names: &Names, name: Name) -> Vertex {
        match usize::from(name).checked_sub(names.first_thread) {
            Some(thread) => self.thread_vertices[thread],
            None => self.first_name_vertex + Vertex::from(name),
        }
    }

    /// Whether no word of `sort` refers to a vertex. A reference into a singleton region is just 0 or 1.
    pub fn is_data(&self, sort: Sort) -> bool {
        sort == Sort::Scalar || matches!(sort, Sort::Reference(region) if self.first_object_vertices[region] == ROOT)
    }

    #[inline(always)]
    pub fn find_referent(&self, sort: Sort, word: Word) -> Referent {
        match sort {
            Sort::Reference(region) if word > 0 && self.first_object_vertices[region] != ROOT => {
                Referent::Vertex(self.first_object_vertices[region] + word as Vertex - 1)
            }
            Sort::Index(scalarset) => match &self.scalarsets[scalarset] {
                (indices, first_vertex) if indices.contains(&word) => {
                    Referent::Vertex(first_vertex + (word - indices.start) as Vertex)
                }
                _ => Referent::None,
            },
            Sort::Tid if word > 0 => self
                .thread_vertices
                .get(word as usize - 1)
                .map_or(Referent::UnknownThread, |&vertex| Referent::Vertex(vertex)),
            _ => Referent::None,
        }
    }
}
