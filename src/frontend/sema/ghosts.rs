//! Checks that `ghost` variables and fields feed only assertions, properties and other ghosts.

use std::cell::RefCell;

use rustc_hash::FxHashSet;
use typed_index_collections::TiVec;

use super::model::*;
use super::walk;
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::source::Span;

const ERROR_CODE: &str = "ghost-use";

impl Model {
    /// Whether `expr`, in `body`, is a ghost variable or field, or an element or a part of one.
    pub fn is_ghost_place(&self, body: BodyId, expr: &Expr) -> bool {
        self.is_ghost_place_with(expr, &|local| self.bodies[body].locals[local].is_ghost)
    }

    fn is_ghost_place_with(&self, expr: &Expr, is_ghost_local: &dyn Fn(LocalId) -> bool) -> bool {
        match &expr.kind {
            ExprKind::Global(global) => self.globals[*global].is_ghost,
            ExprKind::Local(local) => is_ghost_local(*local),
            ExprKind::Field(record, field) => {
                self.fields[*field].is_ghost
                    || self.is_value_type(&record.ty) && self.is_ghost_place_with(record, is_ghost_local)
            }
            ExprKind::Element(array, _) => self.is_ghost_place_with(array, is_ghost_local),
            ExprKind::Collection(CollectionOperation::Get, operands) => {
                self.is_ghost_place_with(&operands[0], is_ghost_local)
            }
            _ => false,
        }
    }
}

/// Also marks as ghosts the locals that a statement declares with a ghost's value, or under its control.
pub fn check_ghosts(model: &mut Model, diagnostics: &mut Vec<Diagnostic>) {
    let mut variables = model.globals.iter().chain(model.bodies.iter().flat_map(|body| &body.locals));
    if !variables.any(|variable| variable.is_ghost) && !model.fields.iter().any(|field| field.is_ghost) {
        return;
    }
    let mut reads_ghost: TiVec<BodyId, bool> = vec![false; model.bodies.len()].into();
    let mut inferred_locals = Vec::new();
    let mut is_changed = true;
    while std::mem::take(&mut is_changed) {
        for (id, body) in model.bodies.iter_enumerated() {
            if let (Code::Expression(value), false) = (&body.code, reads_ghost[id]) {
                let checker = GhostChecker::new(model, &reads_ghost, id);
                let is_ghost = checker.find_ghost(value).is_some();
                inferred_locals.extend(checker.inferred_locals.into_inner().into_iter().map(|local| (id, local)));
                reads_ghost[id] = is_ghost;
                is_changed |= is_ghost;
            }
        }
    }
    // A specification has its own state, from which it computes its results.
    let is_specification = |id| model.linearizability_checks.iter().any(|it| it.specification_bodies.contains(&id));
    for (id, body) in model.bodies.iter_enumerated().filter(|&(id, _)| !is_specification(id)) {
        let checker = GhostChecker::new(model, &reads_ghost, id);
        checker.check_code(&body.code);
        diagnostics.extend(checker.errors.into_inner());
        inferred_locals.extend(checker.inferred_locals.into_inner().into_iter().map(|local| (id, local)));
    }
    for (body, local) in inferred_locals {
        model.bodies[body].locals[local].is_ghost = true;
    }
}

struct GhostChecker<'a> {
    model: &'a Model,
    /// By fun.
    reads_ghost: &'a TiVec<BodyId, bool>,
    body: BodyId,
    inferred_locals: RefCell<FxHashSet<LocalId>>,
    errors: RefCell<Vec<Diagnostic>>,
}

/// The ghosts that decide whether a statement runs.
#[derive(Clone, Copy, Default)]
struct Control {
    condition: Option<Span>,
    /// Whether a ghost also controls the innermost loop.
    is_ghost_loop: bool,
}

impl<'a> GhostChecker<'a> {
    fn new(model: &'a Model, reads_ghost: &'a TiVec<BodyId, bool>, body: BodyId) -> Self {
        Self { model, reads_ghost, body, inferred_locals: RefCell::default(), errors: RefCell::default() }
    }

    fn is_ghost_place(&self, expr: &Expr) -> bool {
        let locals = &self.model.bodies[self.body].locals;
        self.model.is_ghost_place_with(expr, &|local| {
            locals[local].is_ghost || self.inferred_locals.borrow().contains(&local)
        })
    }

    fn report(&self, ghost: Span, label: &str, effect: Option<Span>) {
        let error = Diagnostic::error(ERROR_CODE, "a ghost may feed only assertions, properties and other ghosts");
        let error = error.with_label(ghost, label).with_help("remove `ghost`, so that the memory model covers it");
        let error = effect.into_iter().fold(error, |error, span| error.with_label(span, "this is not ghost code"));
        self.errors.borrow_mut().push(error);
    }

    fn reject_ghost(&self, expr: &Expr) {
        if let Some(ghost) = self.find_ghost(expr) {
            self.report(ghost, "this reads a ghost", None);
        }
    }

    fn reject_control(&self, control: Control, effect: Span) {
        if let Some(ghost) = control.condition {
            self.report(ghost, "this ghost decides what runs", Some(effect));
        }
    }

    /// Whether evaluating `expr`, apart from its operands, changes or waits for something that is not a ghost.
    fn has_real_effect(&self, expr: &Expr) -> bool {
        match &expr.kind {
            ExprKind::Call(..) | ExprKind::Start(..) | ExprKind::Free(_) => true,
            ExprKind::Atomic(call) => match &call.target {
                Some(target) => call.access.operation.may_write() && !self.is_ghost_place(target),
                None => true,
            },
            ExprKind::Extension(call) => {
                let description = self.model.extensions[call.extension].provider.description();
                let operation = &description.operations[call.operation];
                let is_ghost_receiver =
                    matches!(call.arguments.first(), Some(ExtensionArgument::Plain(it)) if self.is_ghost_place(it));
                operation.blocks || operation.writes && !is_ghost_receiver
            }
            _ => false,
        }
    }

    /// The first ghost that the value of `expr` depends on. Reports those that reach an effect inside `expr`.
    fn find_ghost(&self, expr: &Expr) -> Option<Span> {
        match &expr.kind {
            ExprKind::Let(bindings, _) => bindings.iter().for_each(|(local, value)| self.bind_locals(&[*local], value)),
            ExprKind::Quantifier { selection, .. } | ExprKind::Comprehension { selection, .. } => {
                self.bind_selection(selection)
            }
            _ => {}
        }
        let mut ghost = None;
        walk::visit_operands(expr, &mut |operand| ghost = ghost.or(self.find_ghost(operand)));
        if let Some(ghost) = ghost.filter(|_| self.has_real_effect(expr)) {
            self.report(ghost, "this reads a ghost", None);
            return None;
        }
        let is_ghost = self.is_ghost_place(expr) || matches!(expr.kind, ExprKind::Fun(fun, _) if self.reads_ghost[fun]);
        ghost.or(is_ghost.then_some(expr.span))
    }

    /// Only a ghost place can give a local an array whose elements are ghosts.
    fn bind_locals(&self, locals: &[LocalId], source: &Expr) {
        if self.is_ghost_place(source) {
            self.inferred_locals.borrow_mut().extend(locals);
        }
    }

    fn bind_selection(&self, selection: &Selection) {
        for binder in &selection.binders {
            if let Domain::Elements(collection) = &binder.domain {
                self.bind_locals(&binder.variables, collection);
            }
        }
    }

    fn check_expression(&self, expr: &Expr, control: Control) -> Option<Span> {
        walk::visit_nodes(expr, &mut |node| {
            if self.has_real_effect(node) {
                self.reject_control(control, node.span);
            }
        });
        self.find_ghost(expr)
    }

    fn check_code(&self, code: &Code) {
        let locations = match code {
            Code::Expression(_) => return,
            Code::Statements(statements) => return self.check_statements(statements, Control::default()),
            Code::Locations { locations, .. } => locations,
        };
        for step in locations.iter().flat_map(|location| &location.steps) {
            self.check_guard(&step.guard, &step.selection);
            match &step.effect {
                StepEffect::Actions(actions) => actions.iter().for_each(|it| self.check_action(it, Control::default())),
                StepEffect::Invoke(call) => self.check_call(call),
            }
            if let Jump::Return(Some(result), _) = &step.jump {
                self.reject_ghost(result);
            }
        }
    }

    fn check_guard(&self, guard: &Option<Expr>, selection: &Option<Selection>) {
        guard.iter().for_each(|guard| self.reject_ghost(guard));
        if let Some(selection) = selection {
            walk::visit_selection(selection, &mut |operand| self.reject_ghost(operand));
        }
    }

    fn check_call(&self, call: &Call) {
        call.arguments.iter().for_each(|argument| self.reject_ghost(argument));
        if let Callee::ByName(name, _) = &call.callee {
            self.reject_ghost(name);
        }
        call.target.iter().filter(|target| !self.is_ghost_place(target)).for_each(|target| self.reject_ghost(target));
    }

    fn check_statements(&self, statements: &[Statement], control: Control) {
        statements.iter().for_each(|statement| self.check_statement(statement, control));
    }

    fn check_loop_body(&self, body: &[Statement], condition: Option<Span>) {
        self.check_statements(body, Control { condition, is_ghost_loop: condition.is_some() });
    }

    fn check_statement(&self, statement: &Statement, mut control: Control) {
        match &statement.kind {
            StatementKind::Block(body) | StatementKind::Atomic(body) => return self.check_statements(body, control),
            StatementKind::Labelled(_, inner) => return self.check_statement(inner, control),
            StatementKind::While(condition, body) => {
                return self.check_loop_body(body, self.check_expression(condition, control).or(control.condition));
            }
            StatementKind::For { low, high, body, .. } => {
                let ghost = self.check_expression(low, control).or(self.check_expression(high, control));
                return self.check_loop_body(body, ghost.or(control.condition));
            }
            StatementKind::If { branches, otherwise } => {
                for (condition, body) in branches {
                    control.condition = self.check_expression(condition, control).or(control.condition);
                    self.check_statements(body, control);
                }
                return self.check_statements(otherwise, control);
            }
            StatementKind::Indivisible(action) | StatementKind::Action(action) => {
                return self.check_action(action, control);
            }
            StatementKind::Skip => return,
            StatementKind::Break | StatementKind::Continue if control.is_ghost_loop => return,
            StatementKind::Break | StatementKind::Continue | StatementKind::Return(None) => {}
            StatementKind::Return(Some(value)) | StatementKind::Await(value) => self.reject_ghost(value),
            StatementKind::Call(call) => self.check_call(call),
            StatementKind::Choose { options, otherwise } => {
                for option in options.iter().chain(otherwise) {
                    self.check_guard(&option.guard, &option.selection);
                    self.check_statements(&option.body, Control::default());
                }
            }
            StatementKind::Try { body, catch_clauses } => {
                self.check_statements(body, Control::default());
                catch_clauses.iter().for_each(|clause| self.check_statements(&clause.body, Control::default()));
            }
        }
        self.reject_control(control, statement.span);
    }

    fn check_action(&self, action: &Action, control: Control) {
        match &action.kind {
            ActionKind::Assign(place, value) => self.check_assignment(place, value, control),
            ActionKind::Assert(value, _) | ActionKind::Evaluate(value) => _ = self.check_expression(value, control),
            ActionKind::Print { operands, .. } => operands.iter().for_each(|it| _ = self.check_expression(it, control)),
            ActionKind::Assume(value) | ActionKind::Monitor(_, value) | ActionKind::Throw(value) => {
                self.reject_ghost(value);
                self.reject_control(control, action.span);
            }
            ActionKind::Exit => self.reject_control(control, action.span),
        }
    }

    fn check_assignment(&self, place: &Expr, value: &Expr, control: Control) {
        let ghost = self.check_expression(value, control);
        if let ExprKind::Local(local) = place.kind
            && let variable = &self.model.bodies[self.body].locals[local]
            && (variable.name.is_empty() || !variable.role.is_body_wide() && variable.span.start == place.span.start)
        {
            self.inferred_locals.borrow_mut().extend(ghost.or(control.condition).map(|_| local));
            if variable.name.is_empty() {
                return;
            }
        }
        if !self.is_ghost_place(place) {
            self.reject_ghost(place);
            self.reject_control(control, place.span);
            if let Some(ghost) = ghost {
                self.report(ghost, "this reads a ghost", Some(place.span));
            }
            return;
        }
        self.check_expression(place, control);
        let is_fresh = matches!(value.kind, ExprKind::NewArray(_) | ExprKind::ArrayLiteral(_) | ExprKind::Constant(_));
        if matches!(place.ty, Type::Array(_)) && !is_fresh && !self.is_ghost_place(value) {
            let error = Diagnostic::error(ERROR_CODE, "a ghost cannot refer to an array that is not a ghost");
            let error = error.with_label(value.span, "its elements are in the memory model");
            self.errors.borrow_mut().push(error.with_help("assign a new array, and copy the elements"));
        }
    }
}
