//! Graph algorithms shared by the analyses.

use std::collections::VecDeque;

use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::DfsPostOrder;

/// A source and a target node index, both 0-based.
pub type Edge = (usize, usize);

fn build_graph(node_count: usize, edges: &[Edge]) -> DiGraph<(), ()> {
    let mut graph = DiGraph::with_capacity(node_count, edges.len());
    (0..node_count).for_each(|_| _ = graph.add_node(()));
    graph.extend_with_edges(edges.iter().map(|&(from, to)| (from as u32, to as u32)));
    graph
}

/// Returns the back edges of a depth-first search whose roots are tried in index order. Every cycle contains one.
pub fn find_back_edges(node_count: usize, edges: &[Edge]) -> Vec<Edge> {
    let graph = build_graph(node_count, edges);
    let mut search = DfsPostOrder::empty(&graph);
    let mut finish_times = vec![0; node_count];
    let mut finished_count = 0;
    for start in 0..node_count {
        search.move_to(NodeIndex::new(start));
        while let Some(node) = search.next(&graph) {
            finished_count += 1;
            finish_times[node.index()] = finished_count;
        }
    }
    edges.iter().copied().filter(|&(from, to)| finish_times[to] >= finish_times[from]).collect()
}

/// For each node, whether it lies on a cycle.
pub fn find_cyclic_nodes(node_count: usize, edges: &[Edge]) -> Vec<bool> {
    let mut on_cycle = vec![false; node_count];
    let components = petgraph::algo::kosaraju_scc(&build_graph(node_count, edges));
    components.iter().filter(|component| component.len() > 1).flatten().for_each(|node| on_cycle[node.index()] = true);
    edges.iter().filter(|(from, to)| from == to).for_each(|&(node, _)| on_cycle[node] = true);
    on_cycle
}

/// Joins into each node's value the values of all nodes reachable from it. `join` returns whether it changed its first
/// argument.
pub fn propagate_backward<T: Clone>(values: &mut [T], edges: &[Edge], join: impl Fn(&mut T, &T) -> bool) {
    let mut edges = edges.to_vec();
    edges.sort_unstable_by_key(|&(_, to)| to);
    let mut worklist: VecDeque<_> = (0..values.len()).rev().collect();
    let mut is_pending = vec![true; values.len()];
    while let Some(node) = worklist.pop_front() {
        is_pending[node] = false;
        let value = values[node].clone();
        for &(from, _) in edges[edges.partition_point(|&(_, to)| to < node)..].iter().take_while(|&&(_, to)| to == node)
        {
            if join(&mut values[from], &value) && !std::mem::replace(&mut is_pending[from], true) {
                worklist.push_front(from);
            }
        }
    }
}

/// Marks the nodes from which a marked node is reachable.
pub fn mark_ancestors(marked: &mut [bool], edges: &[Edge]) {
    propagate_backward(marked, edges, |is_marked, &is_successor_marked| {
        is_successor_marked && !std::mem::replace(is_marked, true)
    });
}

/// Marks the nodes that are reachable from a marked node.
pub fn mark_descendants(marked: &mut [bool], edges: &[Edge]) {
    mark_ancestors(marked, &edges.iter().map(|&(from, to)| (to, from)).collect::<Vec<_>>());
}
