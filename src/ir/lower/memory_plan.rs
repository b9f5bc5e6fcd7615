//! Finds, before lowering, the accesses that a weak memory model covers.

use indexmap::IndexMap;
use rustc_hash::FxHashSet;

use super::probes::is_synchronisation_type;
use super::write_sets::WriteSetAnalysis;
use crate::frontend::sema::model::*;
use crate::frontend::sema::walk::{self, WalkEvent};
use crate::ir::analysis::graph;

/// How the memory model treats a variable, a field or an element.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sharing {
    /// A local, a ghost, or data that is complete before any thread runs.
    Exempt,
    /// Only the allocation of its object writes it, and a read can race with that.
    Constant,
    Shared {
        is_volatile: bool,
    },
}

#[derive(Clone, Copy, Default)]
pub struct AccessCount {
    /// Excludes the reads of [`Sharing::Constant`] data.
    pub count: usize,
    pub has_any: bool,
    may_block: bool,
}

impl AccessCount {
    /// A step that can block counts as one more access, since it must not block on a stale value.
    pub fn has_several(self) -> bool {
        self.count + usize::from(self.may_block) > 1
    }
}

pub struct MemoryPlan {
    pub memory: WeakMemory,
    /// The record and array types that a thread may allocate. Empty under `tso`, where the initial values of an object
    /// leave the store buffer before any reference to it.
    allocated_types: FxHashSet<Type>,
    /// By body: whether a thread can run it.
    runs_in_thread: Vec<bool>,
    /// By body: whether it, or a body that it calls, has an access.
    has_accesses: Vec<bool>,
    /// For each fun that has an access and that a thread calls, the function that threads call in its place. A fun
    /// itself must stay pure, for the properties.
    pub fun_copies: IndexMap<BodyId, BodyId>,
}

/// A [`MemoryPlan`] with what it needs to classify the code of one body.
#[derive(Clone, Copy)]
pub struct AccessClassifier<'a> {
    pub model: &'a Model,
    pub write_sets: &'a WriteSetAnalysis,
    pub plan: &'a MemoryPlan,
    pub body: BodyId,
}

impl MemoryPlan {
    /// `None` under `sc`. Adds the copies of funs to `model`.
    pub fn new(model: &mut Model, write_sets: &WriteSetAnalysis) -> Option<Self> {
        let memory = model.weak_memory?;
        let mut plan = Self {
            memory,
            allocated_types: FxHashSet::default(),
            runs_in_thread: Vec::new(),
            has_accesses: vec![false; model.bodies.len()],
            fun_copies: IndexMap::new(),
        };
        let calls = list_calls(model);
        let mut runs_in_thread: Vec<_> = model.bodies.iter().map(|body| body.kind.fairness().is_some()).collect();
        graph::mark_descendants(&mut runs_in_thread, &calls);
        let thread_bodies: Vec<_> = model.bodies.keys().filter(|&id| runs_in_thread[usize::from(id)]).collect();
        for &id in thread_bodies.iter().filter(|_| memory.settings.model == MemoryModel::C11) {
            walk::visit_all_nodes(&model.bodies[id].code, &mut |node| plan.record_allocation(node));
        }
        let mut has_accesses = plan.has_accesses.clone();
        for &body in &thread_bodies {
            let classifier = AccessClassifier { model, write_sets, plan: &plan, body };
            let count = classifier.count_events(|visit| walk::visit_code(&model.bodies[body].code, visit));
            has_accesses[usize::from(body)] = count.has_any;
        }
        graph::mark_ancestors(&mut has_accesses, &calls);
        for id in thread_bodies {
            let fun = &model.bodies[id];
            if fun.kind == BodyKind::Fun && has_accesses[usize::from(id)] {
                let copy = Body {
                    name: fun.name.clone(),
                    kind: BodyKind::Function,
                    locals: fun.locals.clone(),
                    result: fun.result.clone(),
                    code: Code::Statements(Vec::new()),
                    ..*fun
                };
                plan.fun_copies.insert(id, model.bodies.push_and_get_key(copy));
            }
        }
        has_accesses.resize(model.bodies.len(), true);
        runs_in_thread.resize(model.bodies.len(), true);
        Some(Self { runs_in_thread, has_accesses, ..plan })
    }

    fn record_allocation(&mut self, node: &Expr) {
        if let ExprKind::New | ExprKind::NewRecord(_) | ExprKind::NewArray(_) | ExprKind::ArrayLiteral(_) = node.kind {
            let get_row_type = |ty: &Type| if let Type::Array(row) = ty { Some((**row).clone()) } else { None };
            let dimension_count = if let ExprKind::NewArray(sizes) = &node.kind { sizes.len() } else { 1 };
            let types = std::iter::successors(Some(node.ty.clone()), get_row_type);
            self.allocated_types.extend(types.take(dimension_count));
        }
    }

    pub fn is_tso(&self) -> bool {
        self.memory.settings.model == MemoryModel::Tso
    }

    pub fn runs_in_thread(&self, body: BodyId) -> bool {
        self.runs_in_thread[usize::from(body)]
    }

    pub fn has_accesses(&self, body: BodyId) -> bool {
        self.has_accesses[usize::from(body)]
    }

    /// The fun of which `body` is the copy.
    pub fn find_original(&self, body: BodyId) -> Option<BodyId> {
        self.fun_copies.iter().find_map(|(&fun, &copy)| (copy == body).then_some(fun))
    }
}

fn list_calls(model: &Model) -> Vec<graph::Edge> {
    let mut calls = Vec::new();
    for (id, body) in model.bodies.iter_enumerated() {
        let mut add_call = |callee: BodyId| calls.push((id.into(), callee.into()));
        walk::visit_all_nodes(&body.code, &mut |node| {
            if let ExprKind::Call(callee, _) | ExprKind::Fun(callee, _) = node.kind {
                add_call(callee);
            }
        });
        walk::visit_code(&body.code, &mut |event| {
            let WalkEvent::Call(call) = event else { return };
            match &call.callee {
                Callee::Function(callee) => add_call(*callee),
                Callee::ByRecord(table) => table.iter().for_each(|&(_, callee)| add_call(callee)),
                Callee::ByElement(table) => table.iter().for_each(|&callee| add_call(callee)),
                Callee::ByName(_, table) => table.iter().for_each(|&(_, callee)| add_call(callee)),
            }
        });
    }
    calls
}

impl AccessClassifier<'_> {
    pub fn is_ghost(self, expr: &Expr) -> bool {
        self.model.is_ghost_place(self.body, expr)
    }

    /// `Exempt` for an expression that is not a place.
    pub fn classify_place(self, place: &Expr) -> Sharing {
        let model = self.model;
        let (is_volatile, is_allocated) = match &place.kind {
            _ if self.is_ghost(place) => return Sharing::Exempt,
            &ExprKind::Global(global) if model.globals[global].role == StorageRole::Stored => {
                (model.globals[global].volatile, false)
            }
            ExprKind::Field(record, field) if !model.is_value_type(&record.ty) => {
                let has_field = |ty: &Type| matches!(*ty, Type::Record(id) if model.records[id].fields.contains(field));
                (model.fields[*field].volatile, self.plan.allocated_types.iter().any(has_field))
            }
            ExprKind::Element(array, _) => return self.classify_elements(array),
            _ => return Sharing::Exempt,
        };
        match self.write_sets.may_change(place) {
            true => Sharing::Shared { is_volatile },
            false if is_allocated => Sharing::Constant,
            false => Sharing::Exempt,
        }
    }

    pub fn classify_elements(self, array: &Expr) -> Sharing {
        match array.ty {
            Type::Array(_) if self.is_ghost(array) => Sharing::Exempt,
            Type::Array(_) if self.write_sets.may_change_elements(&array.ty) => Sharing::Shared { is_volatile: false },
            Type::Array(_) if self.plan.allocated_types.contains(&array.ty) => Sharing::Constant,
            _ => Sharing::Exempt,
        }
    }

    /// The order with which `call` synchronises, if its receiver has a synchronisation type.
    pub fn get_synchronization(self, call: &ExtensionCall) -> Option<MemoryOrder> {
        let Some(ExtensionArgument::Plain(receiver)) = call.arguments.first() else { return None };
        let operation = &self.model.extensions[call.extension].provider.description().operations[call.operation];
        let has_receiver = matches!(operation.parameters[0].ty, bir_ext::provider::Type::Own(..));
        match has_receiver && is_synchronisation_type(self.model, &receiver.ty) && !self.is_ghost(receiver) {
            true if operation.writes => Some(MemoryOrder::AcqRel),
            true if !self.plan.is_tso() => Some(MemoryOrder::Acquire),
            _ => None,
        }
    }

    /// The body that a thread calls for `fun`. One that is given a ghost array reads the newest values.
    pub fn select_fun(self, fun: BodyId, arguments: &[Expr]) -> BodyId {
        let is_ghost_array = |argument: &Expr| matches!(argument.ty, Type::Array(_)) && self.is_ghost(argument);
        self.plan.fun_copies.get(&fun).copied().filter(|_| !arguments.iter().any(is_ghost_array)).unwrap_or(fun)
    }

    pub fn count_in_expression(self, expr: &Expr) -> AccessCount {
        self.count_events(|visit| visit(WalkEvent::Evaluate(expr)))
    }

    pub fn count_in_option(self, option: &ChooseOption) -> AccessCount {
        self.count_events(|visit| walk::visit_condition(&option.guard, &option.selection, visit))
    }

    pub fn count_in_step(self, step: &Step) -> AccessCount {
        self.count_events(|visit| walk::visit_step(step, visit))
    }

    fn count_events<'e>(self, walk_events: impl FnOnce(&mut dyn FnMut(WalkEvent<'e>))) -> AccessCount {
        let mut count = AccessCount::default();
        walk_events(&mut |event| {
            match event {
                WalkEvent::Store(place, _) => count.add(self.classify_place(place)),
                WalkEvent::Action(Action { kind: ActionKind::Monitor(..) | ActionKind::Exit, .. }) => count.add_one(),
                WalkEvent::Selection(selection) => {
                    self.count_selection(selection, &mut count);
                    count.may_block = true;
                }
                _ => {}
            }
            walk::visit_evaluated(event, &mut |root| {
                walk::visit_nodes(root, &mut |it| self.count_node(it, &mut count))
            });
        });
        count
    }

    fn count_selection(self, selection: &Selection, count: &mut AccessCount) {
        for binder in &selection.binders {
            if let Domain::Elements(collection) = &binder.domain {
                count.add(self.classify_elements(collection));
            }
        }
    }

    fn count_node(self, node: &Expr, count: &mut AccessCount) {
        match &node.kind {
            ExprKind::Atomic(call) if call.target.is_none() => count.add_one(),
            ExprKind::Start(..) | ExprKind::Free(_) => count.add_one(),
            ExprKind::ThreadTerminated(_) if !self.plan.is_tso() => count.add_one(),
            ExprKind::Fun(fun, arguments) if self.select_fun(*fun, arguments) != *fun => count.add_one(),
            ExprKind::Extension(call) if self.get_synchronization(call).is_some() => count.add_one(),
            ExprKind::Extension(call) => {
                count.may_block |=
                    self.model.extensions[call.extension].provider.description().operations[call.operation].blocks
            }
            ExprKind::Quantifier { selection, .. } | ExprKind::Comprehension { selection, .. } => {
                self.count_selection(selection, count)
            }
            _ => count.add(self.classify_place(node)),
        }
    }
}

impl AccessCount {
    fn add(&mut self, sharing: Sharing) {
        self.has_any |= sharing != Sharing::Exempt;
        self.count += usize::from(matches!(sharing, Sharing::Shared { .. }));
    }

    fn add_one(&mut self) {
        self.add(Sharing::Shared { is_volatile: false });
    }
}
