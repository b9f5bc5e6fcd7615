//! The part of each vertex's color that its call stack and its plain data determine.
//!
//! A scalar's term is a product with its value, so 0 has none and the sum does not depend on the layout. Adjacent slots
//! of one vertex share a table of their terms.

use std::num::Wrapping;

use itertools::Itertools;

use super::cells::get_call_stacks;
use super::names::Names;
use super::vertices::{ROOT, Vertex, Vertices};
use crate::ir::PointId;
use crate::state::layout::{Layout, Slot};
use crate::support::hash::{FIBONACCI_MULTIPLIER, mix_all};

pub type Color = Wrapping<u64>;

const MAX_TABLE_BITS: u8 = 8;
/// Beyond this size the tables would not stay in the CPU cache, so further terms are computed.
const MAX_TABLE_ENTRIES: usize = 1 << 14;

/// A function of one slot's bits.
enum Term {
    Product(u64),
    /// The call stack of this thread.
    CallStack(usize),
}

/// Collects the terms of a [`DataColors`].
pub struct DataTerms {
    constants: Vec<Color>,
    terms: Vec<(Vertex, Slot, Term)>,
    /// By thread and call stack.
    call_stack_colors: Vec<Vec<Color>>,
}

/// A bit range of a word, and either its factor or the position of its table.
struct BitField {
    word: u32,
    shift: u8,
    vertex: Vertex,
    mask: u64,
    operand: u64,
}

#[derive(Default)]
pub struct DataColors {
    constants: Vec<Color>,
    products: Vec<BitField>,
    lookups: Vec<BitField>,
    tables: Vec<Color>,
}

impl DataTerms {
    pub fn new(vertices: &Vertices, layout: &Layout, names: &Names) -> Self {
        let mut constants = vec![Color::default(); vertices.count];
        // Only an unused thread number has color 0.
        constants[vertices.first_name_vertex as usize..][..names.first_thread].fill(Wrapping(FIBONACCI_MULTIPLIER));
        let mut data_terms = Self { constants, terms: Vec::new(), call_stack_colors: Vec::new() };
        let get_color = |points: &&[PointId]| match points {
            [] => Color::default(),
            _ => Wrapping(mix_all(points.iter().map(|point| point.0.into()))),
        };
        for (thread, &vertex) in vertices.thread_vertices.iter().enumerate() {
            let (slot, call_stacks) = get_call_stacks(layout, thread);
            data_terms.terms.push((vertex, slot, Term::CallStack(thread)));
            data_terms.call_stack_colors.push(call_stacks.iter().map(get_color).collect());
        }
        data_terms
    }

    pub fn ignore_call_stacks(&mut self) {
        self.terms.retain(|(.., term)| !matches!(term, Term::CallStack(_)));
    }

    /// Adds a term to `thread` for each index of its call stacks.
    pub fn add_by_call_stack(&mut self, thread: usize, get_term: impl Fn(usize) -> Color) {
        self.call_stack_colors[thread].iter_mut().enumerate().for_each(|(index, color)| *color += get_term(index));
    }

    /// Adds the value of `slot` times `factor` to `vertex`.
    pub fn add_product(&mut self, vertex: Vertex, slot: Slot, factor: u64) {
        self.constants[vertex as usize] += factor.wrapping_mul(slot.low as u64);
        if slot.width > 0 && vertex != ROOT {
            self.terms.push((vertex, slot, Term::Product(factor)));
        }
    }

    fn evaluate_term(&self, slot: Slot, term: &Term, word: u64) -> Color {
        let code = word >> slot.shift & slot.mask;
        match *term {
            Term::Product(factor) => Wrapping(code.wrapping_mul(factor)),
            Term::CallStack(thread) => self.call_stack_colors[thread].get(code as usize).copied().unwrap_or_default(),
        }
    }

    pub fn finish(self) -> DataColors {
        let mut colors = DataColors { constants: self.constants.clone(), ..DataColors::default() };
        let mut terms =
            self.terms.iter().sorted_by_key(|(vertex, slot, _)| (*vertex, slot.word, slot.shift)).peekable();
        while let Some(first @ &(vertex, Slot { word, shift, .. }, _)) = terms.next() {
            let get_width = |slot: &Slot| slot.shift + slot.width - shift;
            let can_merge = colors.tables.len() < MAX_TABLE_ENTRIES;
            let mut group = vec![first];
            group.extend(terms.peeking_take_while(|(next_vertex, slot, _)| {
                can_merge
                    && (*next_vertex, slot.word) == (vertex, word)
                    && get_width(slot).max(get_width(&first.1)) <= MAX_TABLE_BITS
            }));
            if let [&(_, slot, Term::Product(factor))] = group[..] {
                colors.products.push(BitField { word, shift, vertex, mask: slot.mask, operand: factor });
                continue;
            }
            let mask = (1 << group.iter().map(|(_, slot, _)| get_width(slot)).max().unwrap_or(0)) - 1;
            colors.lookups.push(BitField { word, shift, vertex, mask, operand: colors.tables.len() as u64 });
            colors.tables.extend((0..=mask).map(|code| {
                group.iter().map(|(_, slot, term)| self.evaluate_term(*slot, term, code << shift)).sum::<Color>()
            }));
        }
        colors
    }
}

impl DataColors {
    #[inline]
    pub fn compute_colors(&self, words: &[u64], colors: &mut [Color]) {
        let get_code = |field: &BitField| words[field.word as usize] >> field.shift & field.mask;
        colors.copy_from_slice(&self.constants);
        for field in &self.lookups {
            colors[field.vertex as usize] += self.tables[(field.operand + get_code(field)) as usize];
        }
        for field in &self.products {
            colors[field.vertex as usize] += get_code(field).wrapping_mul(field.operand);
        }
    }
}
