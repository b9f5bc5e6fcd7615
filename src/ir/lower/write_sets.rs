//! Finds, before lowering, the locations that threads assign, and the locals and labels that properties observe.

use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::DfsPostOrder;
use rustc_hash::FxHashSet;

use crate::frontend::sema::model::*;
use crate::frontend::sema::walk;

/// A read of a location that no thread assigns commutes with every step, so it needs no step of its own.
#[derive(Default)]
pub struct WriteSetAnalysis {
    assigned: FxHashSet<Assignable>,
    calls: Vec<(BodyId, BodyId)>,
    /// The locals that a property reads as `W[i].x`.
    pub observed_locals: FxHashSet<(BodyId, LocalId)>,
    /// The labels and locations that a property references.
    pub observed_labels: FxHashSet<(BodyId, LocationId)>,
    /// Whether an invisible sequence may continue into a high-level body through a call or a return.
    pub has_invisible_calls: bool,
    /// The run-time types of the objects that `free` may be applied to.
    freed_classes: FxHashSet<Type>,
    /// `freed_classes` and their supertypes.
    freed_types: FxHashSet<Type>,
    /// Whether a thread uses a record as a lock.
    pub locks_records: bool,
    /// Whether a thread or a function has a `throw`.
    pub has_throws: bool,
}

#[derive(PartialEq, Eq, Hash)]
enum Assignable {
    Global(GlobalId),
    Field(FieldId),
    Element(Type),
}

impl Assignable {
    fn from_place(place: &Expr) -> Option<Self> {
        match &place.get_assigned_place().kind {
            ExprKind::Global(global) => Some(Self::Global(*global)),
            ExprKind::Field(_, field) => Some(Self::Field(*field)),
            ExprKind::Element(array, _) => Some(Self::Element(array.ty.clone())),
            _ => None,
        }
    }
}

impl WriteSetAnalysis {
    pub fn new(model: &Model) -> Self {
        let mut analysis = Self::default();
        for body in &model.bodies {
            walk::visit_all_nodes(&body.code, &mut |node| match &node.kind {
                ExprKind::Atomic(call) if call.access.operation.may_write() => {
                    analysis.assigned.extend(call.target.as_ref().and_then(Assignable::from_place))
                }
                ExprKind::Free(object) => analysis.record_free(model, &object.ty),
                _ => {}
            });
        }
        for (id, body) in model.bodies.iter_enumerated().filter(|(_, body)| body.kind != BodyKind::Setup) {
            match &body.code {
                Code::Statements(statements) => {
                    analysis.visit_statements(id, statements);
                    walk::visit_code(&body.code, &mut |event| {
                        walk::visit_evaluated(event, &mut |root| {
                            walk::visit_nodes(root, &mut |node| {
                                if let ExprKind::Call(callee, _) = node.kind {
                                    analysis.calls.push((id, callee));
                                }
                            })
                        })
                    });
                }
                Code::Locations { locations, .. } => {
                    for step in locations.iter().flat_map(|location| &location.steps) {
                        analysis.has_invisible_calls |= step.invisible
                            && (body.kind == BodyKind::Function || matches!(step.effect, StepEffect::Invoke(_)));
                        match &step.effect {
                            StepEffect::Actions(actions) => {
                                actions.iter().for_each(|action| analysis.visit_action(action))
                            }
                            StepEffect::Invoke(call) => analysis.visit_call(id, call),
                        }
                    }
                }
                Code::Expression(_) => {}
            }
        }
        for body in model.list_property_bodies() {
            if let Code::Expression(expression) = &model.bodies[body].code {
                walk::visit_nodes(expression, &mut |operand| analysis.record_observation(operand));
            }
        }
        analysis
    }

    fn record_observation(&mut self, expr: &Expr) {
        match &expr.kind {
            &ExprKind::ThreadsAt(body, label) => _ = self.observed_labels.insert((body, label)),
            ExprKind::Remote(_, _, RemoteReference::At(labels)) => self.observed_labels.extend(labels),
            &ExprKind::Remote(thread, _, RemoteReference::Local(local)) => {
                _ = self.observed_locals.insert((thread, local))
            }
            _ => {}
        }
    }

    fn record_free(&mut self, model: &Model, ty: &Type) {
        if !self.freed_classes.insert(ty.clone()) {
            return;
        }
        self.freed_types.insert(ty.clone());
        for (id, record) in model.records.iter_enumerated() {
            if matches!(ty, Type::Record(freed) if record.ancestors.contains(freed)) {
                self.freed_classes.insert(Type::Record(id));
                self.freed_types.extend(record.ancestors.iter().copied().map(Type::Record));
            }
            self.freed_types.extend(record.is_top.then_some(Type::Record(id)));
        }
    }

    pub fn is_freed_class(&self, class: &Type) -> bool {
        self.freed_classes.contains(class)
    }

    /// Whether an expression of type `ty` may refer to a freed object.
    pub fn may_be_freed(&self, ty: &Type) -> bool {
        self.freed_types.contains(ty)
    }

    pub fn may_change(&self, place: &Expr) -> bool {
        matches!(&place.get_assigned_place().kind, ExprKind::Field(object, _) | ExprKind::Element(object, _) if self.may_be_freed(&object.ty))
            || Assignable::from_place(place).is_some_and(|place| self.assigned.contains(&place))
    }

    pub fn may_change_elements(&self, array: &Type) -> bool {
        self.may_be_freed(array) || self.assigned.contains(&Assignable::Element(array.clone()))
    }

    /// Returns all bodies in call-graph postorder. Properties come last, because they need the labels' control points.
    pub fn sort_callees_first(&self, model: &Model) -> Vec<BodyId> {
        let root = model.bodies.len() as u32;
        let calls = self.calls.iter().map(|(caller, callee)| (caller.0, callee.0));
        let graph = DiGraph::<(), ()>::from_edges(calls.chain((0..root).map(|body| (root, body))));
        let mut search = DfsPostOrder::new(&graph, NodeIndex::from(root));
        let properties = model.list_property_bodies();
        let bodies =
            std::iter::from_fn(|| search.next(&graph)).map(|sort_variable| BodyId::from(sort_variable.index()));
        let non_property_bodies = bodies.filter(|body| body.0 != root && properties.binary_search(body).is_err());
        non_property_bodies.chain(properties.iter().copied()).collect()
    }

    fn visit_statements(&mut self, body: BodyId, statements: &[Statement]) {
        for statement in statements {
            match &statement.kind {
                StatementKind::Block(inner)
                | StatementKind::Atomic(inner)
                | StatementKind::While(_, inner)
                | StatementKind::For { body: inner, .. } => self.visit_statements(body, inner),
                StatementKind::Labelled(_, inner) => self.visit_statements(body, std::slice::from_ref(inner)),
                StatementKind::If { branches, otherwise } => branches
                    .iter()
                    .map(|(_, body)| body)
                    .chain([otherwise])
                    .for_each(|inner| self.visit_statements(body, inner)),
                StatementKind::Choose { options, otherwise } => {
                    options.iter().chain(otherwise).for_each(|option| self.visit_statements(body, &option.body))
                }
                StatementKind::Try { body: try_body, catch_clauses } => catch_clauses
                    .iter()
                    .map(|clause| &clause.body)
                    .chain([try_body])
                    .for_each(|inner| self.visit_statements(body, inner)),
                StatementKind::Indivisible(action) | StatementKind::Action(action) => self.visit_action(action),
                StatementKind::Call(call) => self.visit_call(body, call),
                StatementKind::Return(_)
                | StatementKind::Await(_)
                | StatementKind::Break
                | StatementKind::Continue
                | StatementKind::Skip => {}
            }
        }
    }

    fn visit_action(&mut self, action: &Action) {
        if let ActionKind::Assign(place, _) = &action.kind {
            self.assigned.extend(Assignable::from_place(place));
        }
        self.has_throws |= matches!(action.kind, ActionKind::Throw(_));
        self.locks_records |= matches!(&action.kind, ActionKind::Monitor(_, lock) if lock.ty != Type::Lock);
    }

    fn visit_call(&mut self, caller: BodyId, call: &Call) {
        self.assigned.extend(call.target.as_ref().and_then(Assignable::from_place));
        if let Callee::Function(callee) = call.callee {
            self.calls.push((caller, callee));
        }
    }
}
