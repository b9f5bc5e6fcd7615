//! Layered graph layout: nodes are ranked by distance from the initial nodes, with edge labels in the rows between.
//!
//! An edge has a slot in each row that it spans, so it crosses no node or label. Time is about linear in the slot
//! count.

use std::collections::VecDeque;
use std::ops::Range;

use itertools::Itertools;

use super::Graph;

const MAX_SLOTS: usize = 500_000;
const ORDERING_SWEEPS: usize = 9;
const POSITIONING_SWEEPS: usize = 24;
const SLOT_GAP: f64 = 16.0;
const MIN_ROW_GAP: f64 = 24.0;

/// Indices into [`LayoutSlot::neighbours`].
const ABOVE: usize = 0;
const BELOW: usize = 1;

/// The size of a slot, relative to the point at which edges attach.
#[derive(Clone, Copy, Default)]
pub struct Extent {
    pub left: f64,
    pub right: f64,
    pub height: f64,
}

#[derive(Default)]
pub struct LayoutSlot {
    pub extent: Extent,
    pub x: f64,
    pub row: usize,
    /// Indexed by [`ABOVE`] and [`BELOW`].
    neighbours: [Vec<usize>; 2],
}

pub struct LayeredLayout {
    /// The nodes' slots come first, followed by the edges' slots.
    pub slots: Vec<LayoutSlot>,
    /// For each edge, its slots from top to bottom. The second holds its label. A self-loop has only its node's slot.
    pub chains: Vec<Vec<usize>>,
    /// The y range of each row.
    pub row_ranges: Vec<Range<f64>>,
    rows: Vec<Vec<usize>>,
}

impl LayeredLayout {
    /// `None` if the graph is too large.
    pub fn new(graph: &Graph, nodes: &[Extent], labels: &[Extent]) -> Option<Self> {
        let (endpoints, rows) = assign_ranks(graph);
        let get_intermediate_rows = |&(upper, lower): &(usize, usize)| rows[upper] + 1..rows[lower];
        if endpoints.iter().map(|endpoints| get_intermediate_rows(endpoints).len()).sum::<usize>() > MAX_SLOTS {
            return None;
        }
        let mut slots = nodes
            .iter()
            .zip(&rows)
            .map(|(&extent, &row)| LayoutSlot { extent, row, ..LayoutSlot::default() })
            .collect_vec();
        let chains = endpoints.iter().zip(labels).map(|(endpoints, &label)| {
            let first = slots.len();
            let extents = [label].into_iter().chain(std::iter::repeat(Extent::default()));
            slots.extend(get_intermediate_rows(endpoints).zip(extents).map(|(row, extent)| LayoutSlot {
                extent,
                row,
                ..LayoutSlot::default()
            }));
            let &(top, bottom) = endpoints;
            let chain = [top].into_iter().chain(first..slots.len()).chain([bottom]).dedup().collect_vec();
            for (&upper, &lower) in chain.iter().tuple_windows() {
                slots[upper].neighbours[BELOW].push(lower);
                slots[lower].neighbours[ABOVE].push(upper);
            }
            chain
        });
        let chains = chains.collect();
        let mut rows = vec![Vec::new(); rows.iter().max().map_or(0, |last| last + 1)];
        slots.iter().enumerate().for_each(|(index, slot)| rows[slot.row].push(index));
        let mut layout = Self { slots, chains, row_ranges: Vec::new(), rows };
        (0..ORDERING_SWEEPS).for_each(|sweep| layout.reduce_crossings(sweep % 2));
        for sweep in 0..POSITIONING_SWEEPS {
            layout.get_sweep_order(sweep % 2).into_iter().for_each(|row| layout.assign_x_coordinates(row));
        }
        layout.assign_y_coordinates();
        Some(layout)
    }

    /// The row indices, top-down if `side` is [`ABOVE`] and bottom-up if it is [`BELOW`].
    fn get_sweep_order(&self, side: usize) -> Vec<usize> {
        (0..self.rows.len()).map(|row| if side == ABOVE { row } else { self.rows.len() - 1 - row }).collect()
    }

    fn compute_barycenter<'a>(&self, slot: usize, neighbours: impl Iterator<Item = &'a usize>) -> f64 {
        let (sum, count) =
            neighbours.fold((0.0, 0.0), |(sum, count), &neighbour| (sum + self.slots[neighbour].x, count + 1.0));
        if count > 0.0 { sum / count } else { self.slots[slot].x }
    }

    /// Sorts each row by the barycenter of each slot's neighbours on `side`.
    fn reduce_crossings(&mut self, side: usize) {
        for row in self.get_sweep_order(side) {
            let keyed = self.rows[row]
                .iter()
                .map(|&slot| (self.compute_barycenter(slot, self.slots[slot].neighbours[side].iter()), slot));
            self.rows[row] =
                keyed.sorted_by(|(left, _), (right, _)| left.total_cmp(right)).map(|(_, slot)| slot).collect();
            let middle = self.rows[row].len() as f64 / 2.0;
            for (index, &slot) in self.rows[row].iter().enumerate() {
                self.slots[slot].x = index as f64 - middle;
            }
        }
    }

    /// Moves the slots of `row` as close to their barycenters as their order allows (pool adjacent violators).
    fn assign_x_coordinates(&mut self, row: usize) {
        let mut packed_width = 0.0;
        let mut offsets = Vec::new();
        let mut pools = Vec::<(f64, usize)>::new();
        for &slot in &self.rows[row] {
            let LayoutSlot { extent, neighbours, .. } = &self.slots[slot];
            offsets.push(packed_width + extent.left);
            let mut sum = self.compute_barycenter(slot, neighbours.iter().flatten()) - packed_width - extent.left;
            let mut count = 1;
            while let Some((last_sum, last_count)) =
                pools.pop_if(|&mut (last_sum, last_count)| last_sum * count as f64 > sum * last_count as f64)
            {
                sum += last_sum;
                count += last_count;
            }
            pools.push((sum, count));
            packed_width += extent.left + extent.right + SLOT_GAP;
        }
        let shifts = pools.into_iter().flat_map(|(sum, count)| std::iter::repeat_n(sum / count as f64, count));
        for ((&slot, offset), shift) in self.rows[row].iter().zip(offsets).zip(shifts) {
            self.slots[slot].x = offset + shift;
        }
    }

    /// Computes `row_ranges`. The gap below a row grows with the longest horizontal distance of its edges.
    fn assign_y_coordinates(&mut self) {
        let mut top = 0.0;
        for row in &self.rows {
            let get_slots = || row.iter().map(|&slot| &self.slots[slot]);
            let bottom = top + get_slots().map(|slot| slot.extent.height).fold(0.0, f64::max);
            let horizontal_distances = get_slots()
                .flat_map(|slot| slot.neighbours[BELOW].iter().map(|&below| (slot.x - self.slots[below].x).abs()));
            self.row_ranges.push(top..bottom);
            top = bottom + MIN_ROW_GAP + 2.0 * horizontal_distances.fold(0.0, f64::max).sqrt();
        }
    }
}

/// Each edge's upper and lower node, and each node's row.
fn assign_ranks(graph: &Graph) -> (Vec<(usize, usize)>, Vec<usize>) {
    let mut distances = graph.nodes.iter().map(|node| node.is_initial.then_some(0)).collect_vec();
    let mut pending: VecDeque<_> = distances.iter().positions(Option::is_some).collect();
    let successors = graph.edges.iter().map(|edge| (edge.from, edge.to)).into_group_map();
    while let Some(from) = pending.pop_front() {
        for &to in successors.get(&from).into_iter().flatten() {
            if distances[to].is_none() {
                distances[to] = distances[from].map(|distance| distance + 1);
                pending.push_back(to);
            }
        }
    }
    let get_rank_key = |node: usize| (distances[node], node);
    let endpoints = graph.edges.iter().map(|edge| {
        if get_rank_key(edge.from) <= get_rank_key(edge.to) { (edge.from, edge.to) } else { (edge.to, edge.from) }
    });
    let endpoints = endpoints.collect_vec();
    let mut rows = vec![0; graph.nodes.len()];
    for &(upper, lower) in
        endpoints.iter().filter(|(upper, lower)| upper != lower).sorted_by_key(|&&(upper, _)| get_rank_key(upper))
    {
        rows[lower] = rows[lower].max(rows[upper] + 2);
    }
    (endpoints, rows)
}
