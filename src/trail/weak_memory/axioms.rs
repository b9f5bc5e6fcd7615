//! The axioms of RC11 (Lahav and others, PLDI 2017), on the execution graph of a trail.
//!
//! Program order and reads-from are acyclic by construction, since a trail lists the events in such an order.

use fixedbitset::FixedBitSet;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::graph::{Event, EventGraph, EventId, EventKind};
use crate::frontend::sema::model::MemoryOrder;
use crate::ir::analysis::graph::find_cyclic_nodes;

/// For each thread, one more than the id of its last event that is known.
#[derive(Clone, Default)]
struct VectorClock(Vec<usize>);

impl VectorClock {
    fn join(&mut self, other: &Self) {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        self.0.iter_mut().zip(&other.0).for_each(|(own, &other)| *own = other.max(*own));
    }
}

#[derive(Clone, Default)]
struct ThreadClocks {
    current: VectorClock,
    /// What its atomic reads would acquire.
    acquirable: VectorClock,
    /// At its last release fence.
    released: VectorClock,
    /// By history, at its last release store.
    release_heads: FxHashMap<usize, VectorClock>,
}

pub struct HappensBefore<'g> {
    graph: &'g EventGraph,
    clocks: Vec<VectorClock>,
}

impl<'g> HappensBefore<'g> {
    pub fn new(graph: &'g EventGraph) -> Self {
        let mut threads = vec![ThreadClocks::default(); graph.thread_count];
        let mut clocks = Vec::<VectorClock>::new();
        // By store, the join of the heads of the release sequences that it belongs to.
        let mut released = vec![VectorClock::default(); graph.events.len()];
        for (id, event) in graph.events.iter().enumerate() {
            let thread = &mut threads[event.thread];
            thread.current.0.resize(thread.current.0.len().max(event.thread + 1), 0);
            thread.current.0[event.thread] = id + 1;
            event.predecessor.iter().for_each(|&predecessor| thread.current.join(&clocks[predecessor]));
            match (event.kind, event.order, event.history) {
                (EventKind::Read, Some(order), _) => {
                    let clock = if order.acquires() { &mut thread.current } else { &mut thread.acquirable };
                    event.source.iter().for_each(|&source| clock.join(&released[source]));
                }
                (EventKind::Write, Some(order), Some(history)) => {
                    thread.release_heads.extend(order.releases().then(|| (history, thread.current.clone())));
                    let mut clock = thread.released.clone();
                    thread.release_heads.get(&history).into_iter().for_each(|head| clock.join(head));
                    if let Some(source) = event.is_update.then(|| graph.events[id - 1].source).flatten() {
                        clock.join(&released[source]);
                    }
                    released[id] = clock;
                }
                (EventKind::Fence, Some(order), _) => {
                    if order.acquires() {
                        thread.current.join(&thread.acquirable);
                    }
                    if order.releases() {
                        thread.released = thread.current.clone();
                    }
                }
                _ => {}
            }
            clocks.push(thread.current.clone());
        }
        Self { graph, clocks }
    }

    /// Whether `first` happens before `second`, or is `second`.
    pub fn orders(&self, first: EventId, second: EventId) -> bool {
        self.clocks[second].0.get(self.graph.events[first].thread).is_some_and(|&known| first < known)
    }
}

/// A relation on events, as the successors of each.
#[derive(Clone)]
struct Relation(Vec<FixedBitSet>);

impl Relation {
    fn new(events: &[Event], contains: impl Fn(EventId, EventId) -> bool) -> Self {
        let is_present = |id: EventId| events[id].is_in_program_order();
        let build_row = |first| {
            let mut row = FixedBitSet::with_capacity(events.len());
            row.extend(
                (0..events.len()).filter(|&second| is_present(first) && is_present(second) && contains(first, second)),
            );
            row
        };
        Self((0..events.len()).map(build_row).collect())
    }

    fn compose(&self, other: &Self) -> Self {
        let build_row = |row: &FixedBitSet| {
            let mut successors = FixedBitSet::with_capacity(row.len());
            row.ones().for_each(|middle| successors.union_with(&other.0[middle]));
            successors
        };
        Self(self.0.iter().map(build_row).collect())
    }

    fn unite(mut self, other: &Self) -> Self {
        self.0.iter_mut().zip(&other.0).for_each(|(row, other)| row.union_with(other));
        self
    }

    fn is_acyclic(&self) -> bool {
        let edges = self.0.iter().enumerate().flat_map(|(first, row)| row.ones().map(move |second| (first, second)));
        !find_cyclic_nodes(self.0.len(), &edges.collect_vec()).contains(&true)
    }
}

pub fn is_consistent(graph: &EventGraph, happens_before: &HappensBefore) -> bool {
    let events = &graph.events;
    // A store's rank is twice its number in coherence order, and a read's is one more than that of its source.
    let mut ranks = vec![0; events.len()];
    for stores in &graph.histories {
        stores.iter().zip(1..).for_each(|(&store, number)| ranks[store] = 2 * number);
    }
    for (id, read) in events.iter().enumerate().filter(|(_, event)| event.kind == EventKind::Read) {
        ranks[id] = read.source.map_or(0, |source| ranks[source]) + 1;
    }
    let is_eco = |a: EventId, b: EventId| {
        events[a].history.is_some() && events[a].history == events[b].history && ranks[a] < ranks[b]
    };
    let is_hb = |a, b| a != b && happens_before.orders(a, b);
    let is_coherent = (0..events.len()).all(|b| (0..b).all(|a| !(is_eco(b, a) && is_hb(a, b))));
    let is_atomic = events.iter().positions(|event| event.is_update).all(|write| ranks[write] == ranks[write - 1] + 1);
    let is_sc = |id: EventId| events[id].order == Some(MemoryOrder::SeqCst);
    if !is_coherent || !is_atomic || !(0..events.len()).any(is_sc) {
        return is_coherent && is_atomic;
    }

    let is_sc_fence = |id: EventId| is_sc(id) && events[id].kind == EventKind::Fence;
    let is_sb = |a: EventId, b: EventId| a < b && events[a].thread == events[b].thread;
    let is_same_location =
        |a: EventId, b: EventId| events[a].location.is_some() && events[a].location == events[b].location;
    let hb = Relation::new(events, is_hb);
    let separated_sb = Relation::new(events, |a, b| is_sb(a, b) && !is_same_location(a, b));
    let scb = Relation::new(events, |a, b| {
        is_sb(a, b) || is_hb(a, b) && is_same_location(a, b) || is_eco(a, b) && events[b].kind == EventKind::Write
    });
    let scb = scb.unite(&separated_sb.compose(&hb).compose(&separated_sb));
    let sources = Relation::new(events, |a, b| a == b && is_sc(a) || is_sc_fence(a) && is_hb(a, b));
    let targets = Relation::new(events, |a, b| a == b && is_sc(b) || is_sc_fence(b) && is_hb(a, b));
    let after_fence = Relation::new(events, |a, b| is_sc_fence(a) && is_hb(a, b));
    let before_fence = Relation::new(events, |a, b| is_sc_fence(b) && is_hb(a, b));
    let psc_fences = after_fence.compose(&Relation::new(events, is_eco)).compose(&before_fence);
    let psc_fences = psc_fences.unite(&Relation::new(events, |a, b| is_sc_fence(a) && is_sc_fence(b) && is_hb(a, b)));
    sources.compose(&scb).compose(&targets).unite(&psc_fences).is_acyclic()
}
