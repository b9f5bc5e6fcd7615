//! Checks that the specification of a `linearizable` property is sequential, and isolated from the rest of the model.

use indexmap::{IndexMap, IndexSet};

use super::checker::TypeChecker;
use super::model::{ActionKind, BodyId, BodyKind, Callee, ExprKind, GlobalId, Model, SpecifiedOperation, Type};
use super::walk::{self, WalkEvent};
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::source::Span;
use crate::frontend::syntax::quote;

/// An interned value has at most 256 parameters, which the fields and the arguments also need.
const MAX_GLOBALS: usize = 128;

/// What some bodies, and all that they call, use.
#[derive(Default)]
struct Uses {
    bodies: IndexSet<BodyId>,
    /// The first use of each global.
    globals: IndexMap<GlobalId, Span>,
    /// The first construct that concerns threads.
    thread_operation: Option<Span>,
}

impl Uses {
    fn collect(model: &Model, roots: impl Iterator<Item = BodyId>) -> Self {
        let mut uses = Self { bodies: roots.collect(), ..Self::default() };
        let mut next_index = 0;
        while let Some(&body) = uses.bodies.get_index(next_index) {
            next_index += 1;
            walk::visit_code(&model.bodies[body].code, &mut |event| uses.record_event(event));
            walk::visit_all_nodes(&model.bodies[body].code, &mut |node| match node.kind {
                ExprKind::Global(global) => _ = uses.globals.entry(global).or_insert(node.span),
                ExprKind::Fun(callee, _) | ExprKind::Call(callee, _) => _ = uses.bodies.insert(callee),
                ExprKind::Start(..) | ExprKind::ThreadTerminated(_) | ExprKind::Monitor(..) => {
                    uses.thread_operation.get_or_insert(node.span);
                }
                _ => {}
            });
        }
        uses
    }

    fn record_event(&mut self, event: WalkEvent) {
        match event {
            WalkEvent::Store(place, _) if let ExprKind::Global(global) = place.kind => {
                self.globals.entry(global).or_insert(place.span);
            }
            WalkEvent::Action(action) if matches!(action.kind, ActionKind::Monitor(..) | ActionKind::Exit) => {
                self.thread_operation.get_or_insert(action.span);
            }
            WalkEvent::Call(call) => match &call.callee {
                Callee::Function(callee) => self.bodies.extend([*callee]),
                Callee::ByRecord(table) => self.bodies.extend(table.iter().map(|&(_, callee)| callee)),
                Callee::ByElement(table) => self.bodies.extend(table),
                Callee::ByName(_, table) => self.bodies.extend(table.iter().map(|&(_, callee)| callee)),
            },
            _ => {}
        }
    }
}

impl TypeChecker<'_> {
    /// Returns the bodies and the globals of the specification of `operations`, whose property is at `span`.
    pub fn check_specification(
        &mut self,
        operations: &[SpecifiedOperation],
        span: Span,
    ) -> Option<(Vec<BodyId>, Vec<GlobalId>)> {
        let model = &self.model;
        let make_error = |message: String| Diagnostic::error("invalid-specification", message);
        let Uses { bodies, mut globals, thread_operation } =
            Uses::collect(model, operations.iter().flat_map(|operation| [operation.driver, operation.specification]));
        globals.sort_keys();
        if let Some(operation) = operations.iter().find(|operation| bodies.contains(&operation.function)) {
            let function = &model.bodies[operation.function];
            let error =
                make_error(format!("{} is both an operation and part of the specification", quote(&function.name)));
            return self.fail(error.with_label(span, "in this property").with_label(function.span, "declared here"));
        }
        if let Some(span) = thread_operation {
            let error = make_error("a specification cannot use locks, `start`, `threadTerminated` or `exit`".into());
            return self.fail(error.with_label(span, "a specification runs atomically, outside the threads"));
        }
        if globals.len() > MAX_GLOBALS {
            return self.report_limit_exceeded(format!("a specification has at most {MAX_GLOBALS} globals"), span);
        }
        let threads = model.bodies.keys().filter(|&body| matches!(model.bodies[body].kind, BodyKind::Thread { .. }));
        let functions = operations.iter().map(|operation| operation.function);
        let other_uses =
            Uses::collect(model, threads.chain(functions).chain(model.init).chain(model.list_property_bodies()));
        for (global, &use_span) in &globals {
            let variable = &model.globals[*global];
            let name = quote(&variable.name);
            if let Some(&other_span) = other_uses.globals.get(global) {
                let error = make_error(format!("{name} belongs to a specification, so nothing else may use it"))
                    .with_label(other_span, "used outside the specification")
                    .with_label(use_span, "used by the specification")
                    .with_help("give the specification its own global, with an initialiser; share only constants");
                return self.fail(error);
            }
            if self.has_reference_in_value(&variable.ty) {
                let error = make_error(format!("{name} keeps a reference inside a collection or a value record"));
                let help = "in a specification, nest `set`, `bag`, `seq`, `map` and value records";
                return self.fail(error.with_label(variable.span, "a global of the specification").with_help(help));
            }
        }
        Some((bodies.into_iter().collect(), globals.into_keys().collect()))
    }

    /// The types that a value of type `ty` contains or refers to, including `ty`.
    fn list_reachable_types(&self, ty: &Type) -> IndexSet<Type> {
        let mut types = IndexSet::from([ty.clone()]);
        let mut next_index = 0;
        while let Some(ty) = types.get_index(next_index) {
            next_index += 1;
            types.extend(self.list_part_types(ty));
        }
        types
    }

    fn list_part_types(&self, ty: &Type) -> Vec<Type> {
        match ty {
            Type::Array(element) => vec![Type::clone(element)],
            Type::Collection(_, arguments) | Type::Extension(_, _, arguments) => arguments.to_vec(),
            Type::Record(record) => {
                let records = self.model.records.iter().filter(|other| other.ancestors.contains(record));
                records.flat_map(|record| &record.fields).map(|&field| self.model.fields[field].ty.clone()).collect()
            }
            _ => Vec::new(),
        }
    }

    pub fn holds_reference(&self, ty: &Type) -> bool {
        self.list_reachable_types(ty).iter().any(|ty| self.is_reference(ty))
    }

    fn has_reference_in_value(&self, ty: &Type) -> bool {
        let is_interned = |ty: &&Type| matches!(ty, Type::Extension(..)) || self.model.is_value_type(ty);
        let types = self.list_reachable_types(ty);
        types.iter().filter(is_interned).flat_map(|ty| self.list_part_types(ty)).any(|part| self.is_reference(&part))
    }
}
