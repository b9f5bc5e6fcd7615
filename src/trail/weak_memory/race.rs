//! Finds the two accesses of a race under `c11`, and why nothing orders them.

use super::axioms::HappensBefore;
use super::graph::{Event, EventGraph, EventId, EventKind};
use crate::frontend::sema::model::MemoryOrder;
use crate::trail::view::StateView;
use crate::trail::{Race, RacingAccess};

/// Whether two events conflict, and one is not atomic. An allocation and a `free` write the whole object.
fn may_race(first: &Event, second: &Event) -> bool {
    let get_object = |event: &Event| event.location.and_then(|location| location.get_object());
    let has_same_object = get_object(first).is_some() && get_object(first) == get_object(second);
    match (first.kind, second.kind) {
        (EventKind::Allocation, _) | (_, EventKind::Free) => has_same_object,
        (EventKind::Read, EventKind::Read) => false,
        _ => first.history.is_some() && first.history == second.history && first.order.and(second.order).is_none(),
    }
}

/// `None` unless an event that the machine has flagged races with an earlier one.
pub fn describe_race(graph: &EventGraph, happens_before: &HappensBefore, view: StateView) -> Option<Race> {
    let events = &graph.events;
    let (first, second) = (0..events.len()).filter(|&id| events[id].is_racing).find_map(|second| {
        let first =
            (0..second).rfind(|&id| may_race(&events[id], &events[second]) && !happens_before.orders(id, second));
        Some((first?, second))
    })?;
    let describe_access = |id: EventId| RacingAccess {
        thread: graph.get_origin(id).thread.to_string(),
        span: events[id].span,
        is_write: events[id].kind != EventKind::Read,
        is_atomic: events[id].order.is_some(),
        held_locks: Vec::new(),
        step: Some(events[id].step),
    };
    let named_event = if events[second].kind == EventKind::Free { first } else { second };
    let mut accesses = [first, second].map(describe_access);
    accesses.sort_by_key(|access| !access.is_write);
    Some(Race {
        variable: view.format_stable_location(events[named_event].location?),
        accesses,
        cause: Some(explain_missing_order(graph, happens_before, view, first, second)),
    })
}

/// Names a read that would order the two accesses if it synchronised with the store that it reads.
fn explain_missing_order(
    graph: &EventGraph,
    happens_before: &HappensBefore,
    view: StateView,
    first: EventId,
    second: EventId,
) -> String {
    let events = &graph.events;
    let link = (first..second).rev().find_map(|read| {
        let store = events[read].source.filter(|&store| happens_before.orders(first, store) && store != first)?;
        (events[read].kind == EventKind::Read && happens_before.orders(read, second)).then_some((store, read))
    });
    let Some((store, read)) = link else {
        let [first, second] = [first, second].map(|id| events[id].step);
        return format!("no release after step {first} is acquired before step {second}");
    };
    let has_fence = |ids: std::ops::Range<EventId>, thread: usize, is_sufficient: fn(MemoryOrder) -> bool| {
        let mut fences = events[ids].iter().filter(|event| event.kind == EventKind::Fence && event.thread == thread);
        fences.any(|fence| fence.order.is_some_and(is_sufficient))
    };
    let synchronizes = |id: EventId, fence_ids, is_sufficient: fn(MemoryOrder) -> bool| {
        events[id]
            .order
            .is_some_and(|order| is_sufficient(order) || has_fence(fence_ids, events[id].thread, is_sufficient))
    };
    let releases = synchronizes(store, first..store, MemoryOrder::releases);
    let reason = match (releases, synchronizes(read, read..second, MemoryOrder::acquires)) {
        (true, _) => "the read does not acquire",
        (false, true) => "the store does not release",
        (false, false) => "the store does not release and the read does not acquire",
    };
    let variable = events[read].location.map(|location| view.format_stable_location(location)).unwrap_or_default();
    format!("step {} reads {variable} from step {}, but {reason}", events[read].step, events[store].step)
}
