//! Warns about a `live` set that omits a variable which is read later.

use rustc_hash::FxHashSet;
use typed_index_collections::TiVec;

use super::model::{Body, Code, ExprKind, Handler, Jump, LocalId, Location, LocationId, Model};
use super::walk::{self, WalkEvent};
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::source::Span;
use crate::frontend::syntax::quote;

/// The maximum number of edge visits in total. The search for each variable can visit every step, which is too slow for
/// a very large model.
const MAX_VISITS: usize = 1 << 24;

/// A control-flow edge into a location, from a step or a handler.
struct FlowEdge {
    from: LocationId,
    /// A handler's jump does not apply the live set.
    applies_live_set: bool,
    /// The locals assigned along the edge, sorted.
    assigned_locals: Vec<LocalId>,
}

struct DataFlowGraph {
    incoming: TiVec<LocationId, Vec<FlowEdge>>,
    /// For each local, the locations with a step that reads it before assigning it.
    reads: TiVec<LocalId, Vec<(LocationId, Span)>>,
    live_pairs: FxHashSet<(LocationId, LocalId)>,
}

pub fn warn_dropped_variables(model: &Model, diagnostics: &mut Vec<Diagnostic>) {
    let mut remaining_visits = MAX_VISITS;
    for body in &model.bodies {
        let Code::Locations { locations, handlers } = &body.code else { continue };
        if locations.iter().all(|location| location.live.is_none()) {
            continue;
        }
        let flow = DataFlowGraph::new(body, locations, handlers);
        let mut last_visited_for: TiVec<LocationId, _> = locations.iter().map(|_| None).collect();
        for (local, variable) in
            body.locals.iter_enumerated().filter(|(_, declaration)| declaration.role.is_body_wide())
        {
            // Search backwards from the reads, along the edges that do not assign `local`.
            let mut pending = flow.reads[local].clone();
            'search: while let Some((location, read_span)) = pending.pop() {
                if last_visited_for[location].replace(local) == Some(local) {
                    continue;
                }
                for edge in &flow.incoming[location] {
                    let Some(remaining) = remaining_visits.checked_sub(1) else { return };
                    remaining_visits = remaining;
                    let from = &locations[edge.from];
                    if edge.applies_live_set && from.live.is_some() && !flow.live_pairs.contains(&(edge.from, local)) {
                        diagnostics.push(build_dropped_warning(&variable.name, from, read_span));
                        break 'search;
                    }
                    if edge.assigned_locals.binary_search(&local).is_err() {
                        pending.push((edge.from, read_span));
                    }
                }
            }
        }
    }
}

fn build_dropped_warning(name: &str, location: &Location, read_span: Span) -> Diagnostic {
    let name = quote(name);
    Diagnostic::warning("live-drops-variable", format!("a live set drops {name}, which is read later"))
        .with_label(location.span, format!("after a step from here, {name} returns to its default"))
        .with_label(read_span, "read here")
        .with_help("add it to `live { … }`, or leave the live set out to keep every variable")
}

impl DataFlowGraph {
    fn new(body: &Body, locations: &TiVec<LocationId, Location>, handlers: &[Handler]) -> Self {
        let mut flow = Self {
            incoming: locations.iter().map(|_| Vec::new()).collect(),
            reads: body.locals.iter().map(|_| Vec::new()).collect(),
            live_pairs: FxHashSet::default(),
        };
        for (from, location) in locations.iter_enumerated() {
            flow.live_pairs.extend(location.live.iter().flatten().map(|&local| (from, local)));
            if let Some(condition) = &location.daemon_condition {
                flow.record_event(WalkEvent::Evaluate(condition), from, &mut FxHashSet::default());
            }
            for step in &location.steps {
                let mut assigned = FxHashSet::default();
                walk::visit_step(step, &mut |event| flow.record_event(event, from, &mut assigned));
                flow.add_edge(from, &step.jump, true, assigned);
            }
        }
        for handler in handlers {
            for &from in &handler.locations {
                let mut assigned = FxHashSet::from_iter([handler.local]);
                walk::visit_jump(&handler.jump, &mut |event| flow.record_event(event, from, &mut assigned));
                flow.add_edge(from, &handler.jump, false, assigned);
            }
        }
        flow
    }

    fn record_event(&mut self, event: WalkEvent, location: LocationId, assigned: &mut FxHashSet<LocalId>) {
        walk::visit_evaluated(event, &mut |value| {
            walk::visit_nodes(value, &mut |node| match node.kind {
                ExprKind::Local(local) if !assigned.contains(&local) => self.reads[local].push((location, node.span)),
                _ => {}
            });
        });
        if let WalkEvent::Store(place, _) = event
            && let ExprKind::Local(local) = place.kind
        {
            assigned.insert(local);
        }
    }

    fn add_edge(&mut self, from: LocationId, jump: &Jump, applies_live_set: bool, assigned: FxHashSet<LocalId>) {
        if let Jump::Goto(to) = *jump {
            let mut assigned_locals = Vec::from_iter(assigned);
            assigned_locals.sort_unstable();
            self.incoming[to].push(FlowEdge { from, applies_live_set, assigned_locals });
        }
    }
}
