//! Traversals of the typed model.

use super::model::{
    Action, ActionKind, Call, Callee, Code, Domain, Expr, ExprKind, ExtensionArgument, Jump, Selection, Statement,
    StatementKind, Step, StepEffect,
};

/// Calls `visit` on each direct operand of `expr`, in evaluation order.
pub fn visit_operands<'a>(expr: &'a Expr, visit: &mut dyn FnMut(&'a Expr)) {
    use ExprKind::*;
    match &expr.kind {
        Constant(_) | Global(_) | Local(_) | New | ThreadsAt(..) | CurrentThread => {}
        Field(operand, _) | Length(operand) | Not(operand) | Negate(operand) | Convert(operand) | Downcast(operand) => {
            visit(operand)
        }
        IsA { value: operand, .. } | Indivisible(operand) | Monitor(_, operand) | ThreadTerminated(operand) => {
            visit(operand)
        }
        Premise(operand) | RequireField(operand, _) | Free(operand) => visit(operand),
        Atomic(call) => call.target.iter().chain(&call.operands).for_each(visit),
        Collection(_, items) | ExprKind::Call(_, items) | NewRecord(items) | ArrayLiteral(items) => {
            items.iter().for_each(visit)
        }
        Remote(_, index, _) => visit(index),
        Atoms(atoms) => atoms.iter().for_each(|(_, atom)| visit(atom)),
        Element(left, right) | Binary(_, _, left, right) => [&**left, right].into_iter().for_each(visit),
        Conditional(condition, then_branch, else_branch) => {
            [&**condition, then_branch, else_branch].into_iter().for_each(visit)
        }
        All(items) | Any(items) | NewArray(items) | Construct(items) | Fun(_, items) | Start(_, items) => {
            items.iter().for_each(visit);
        }
        Let(bindings, body) => bindings.iter().map(|(_, value)| value).chain([&**body]).for_each(visit),
        Quantifier { selection, body, .. } => {
            visit_selection(selection, visit);
            visit(body);
        }
        Comprehension { selection, values, .. } => {
            visit_selection(selection, visit);
            values.iter().for_each(visit);
        }
        Extension(call) => {
            for argument in &call.arguments {
                match argument {
                    ExtensionArgument::Plain(value) | ExtensionArgument::Function(_, value) => visit(value),
                    ExtensionArgument::Variadic(values) => values.iter().for_each(&mut *visit),
                    ExtensionArgument::Caller => {}
                }
            }
        }
    }
}

pub fn visit_selection<'a>(selection: &'a Selection, visit: &mut dyn FnMut(&'a Expr)) {
    for binder in &selection.binders {
        match &binder.domain {
            Domain::Range(low, high) => [low, high].into_iter().for_each(&mut *visit),
            Domain::Elements(collection) => visit(collection),
        }
    }
    selection.filter.iter().for_each(visit);
}

/// Calls `visit` on `expr` and all its subexpressions, in preorder.
pub fn visit_nodes<'a>(expr: &'a Expr, visit: &mut dyn FnMut(&'a Expr)) {
    visit(expr);
    visit_operands(expr, &mut |operand| visit_nodes(operand, visit));
}

/// An effect of code, at the level of detail that the data-flow analyses need.
#[derive(Clone, Copy)]
pub enum WalkEvent<'a> {
    Evaluate(&'a Expr),
    /// The condition of an `assert`. It is not also reported as `Evaluate`.
    Assert(&'a Expr),
    /// The target, and the value unless it is a call's result or an updated collection. Neither is also reported as
    /// `Evaluate`.
    Store(&'a Expr, Option<&'a Expr>),
    /// Precedes the other events of the action.
    Action(&'a Action),
    /// Precedes the other events of the call statement or `invoke`.
    Call(&'a Call),
    /// Precedes the other events of a `with` clause.
    Selection(&'a Selection),
    /// A control-flow boundary: the next event might not execute directly after the previous one.
    Boundary,
}

type EventVisitor<'a, 'v> = &'v mut dyn FnMut(WalkEvent<'a>);

/// Calls `visit` on each expression that `event` evaluates. A store to a variable does not read the variable.
pub fn visit_evaluated<'a>(event: WalkEvent<'a>, visit: &mut dyn FnMut(&'a Expr)) {
    match event {
        WalkEvent::Evaluate(value) | WalkEvent::Assert(value) => visit(value),
        WalkEvent::Store(place, value) => {
            visit_operands(place, visit);
            if let Some(value) = value {
                visit(value);
            }
        }
        WalkEvent::Action(_) | WalkEvent::Call(_) | WalkEvent::Selection(_) | WalkEvent::Boundary => {}
    }
}

/// An assignment to an entry of an immutable collection reads the whole collection, and stores another.
fn visit_store<'a>(place: &'a Expr, value: Option<&'a Expr>, visit: EventVisitor<'a, '_>) {
    if !matches!(place.kind, ExprKind::Collection(..)) {
        return visit(WalkEvent::Store(place, value));
    }
    [place].into_iter().chain(value).for_each(|operand| visit(WalkEvent::Evaluate(operand)));
    visit(WalkEvent::Store(place.get_assigned_place(), None));
}

pub fn visit_condition<'a>(guard: &'a Option<Expr>, selection: &'a Option<Selection>, visit: EventVisitor<'a, '_>) {
    if let Some(guard) = guard {
        visit(WalkEvent::Evaluate(guard));
    }
    if let Some(selection) = selection {
        visit(WalkEvent::Selection(selection));
        visit_selection(selection, &mut |operand| visit(WalkEvent::Evaluate(operand)));
    }
}

fn visit_action<'a>(action: &'a Action, visit: EventVisitor<'a, '_>) {
    use ActionKind::*;
    visit(WalkEvent::Action(action));
    match &action.kind {
        Assign(place, value) => visit_store(place, Some(value), visit),
        Assert(condition, _) => visit(WalkEvent::Assert(condition)),
        Assume(value) | Monitor(_, value) | Throw(value) | Evaluate(value) => {
            visit(WalkEvent::Evaluate(value));
        }
        Print { operands, .. } => operands.iter().for_each(|operand| visit(WalkEvent::Evaluate(operand))),
        Exit => {}
    }
}

fn visit_call<'a>(call: &'a Call, visit: EventVisitor<'a, '_>) {
    visit(WalkEvent::Call(call));
    if let Callee::ByName(name, _) = &call.callee {
        visit(WalkEvent::Evaluate(name));
    }
    call.arguments.iter().for_each(|argument| visit(WalkEvent::Evaluate(argument)));
    if let Some(target) = &call.target {
        visit_store(target, None, visit);
    }
    visit(WalkEvent::Boundary);
}

pub fn visit_jump<'a>(jump: &'a Jump, visit: EventVisitor<'a, '_>) {
    if let Jump::Return(Some(value), _) = jump {
        visit(WalkEvent::Evaluate(value));
    }
}

pub fn visit_step<'a>(step: &'a Step, visit: EventVisitor<'a, '_>) {
    visit_condition(&step.guard, &step.selection, visit);
    match &step.effect {
        StepEffect::Actions(actions) => actions.iter().for_each(|action| visit_action(action, visit)),
        StepEffect::Invoke(invoke) => visit_call(invoke, visit),
    }
    visit_jump(&step.jump, visit);
}

fn visit_statements<'a>(statements: &'a [Statement], visit: EventVisitor<'a, '_>) {
    let visit_block = |body: &'a [Statement], visit: EventVisitor<'a, '_>| {
        visit(WalkEvent::Boundary);
        visit_statements(body, visit);
        visit(WalkEvent::Boundary);
    };
    for statement in statements {
        match &statement.kind {
            StatementKind::Block(body) | StatementKind::Atomic(body) => visit_statements(body, visit),
            StatementKind::Labelled(_, inner) => visit_statements(std::slice::from_ref(inner), visit),
            StatementKind::While(condition, body) => {
                visit(WalkEvent::Boundary);
                visit(WalkEvent::Evaluate(condition));
                visit_block(body, visit);
            }
            StatementKind::For { low, high, body, .. } => {
                [low, high].into_iter().for_each(|bound| visit(WalkEvent::Evaluate(bound)));
                visit_block(body, visit);
            }
            StatementKind::If { branches, otherwise } => {
                for (condition, body) in branches {
                    visit(WalkEvent::Evaluate(condition));
                    visit_block(body, visit);
                }
                visit_block(otherwise, visit);
            }
            StatementKind::Choose { options, otherwise } => {
                options.iter().for_each(|option| visit_condition(&option.guard, &option.selection, visit));
                options.iter().chain(otherwise).for_each(|option| visit_block(&option.body, visit));
            }
            StatementKind::Try { body, catch_clauses } => {
                visit_block(body, visit);
                catch_clauses.iter().for_each(|catch_clause| visit_block(&catch_clause.body, visit));
            }
            StatementKind::Return(Some(value)) | StatementKind::Await(value) => visit(WalkEvent::Evaluate(value)),
            StatementKind::Indivisible(action) | StatementKind::Action(action) => visit_action(action, visit),
            StatementKind::Call(call) => visit_call(call, visit),
            StatementKind::Return(None) | StatementKind::Break | StatementKind::Continue | StatementKind::Skip => {}
        }
    }
}

/// Calls `visit` on every event of `code`, in source order. A `Boundary` precedes each step and each handler.
pub fn visit_code<'a>(code: &'a Code, visit: EventVisitor<'a, '_>) {
    match code {
        Code::Expression(value) => visit(WalkEvent::Evaluate(value)),
        Code::Statements(statements) => visit_statements(statements, visit),
        Code::Locations { locations, handlers } => {
            for step in locations.iter().flat_map(|location| &location.steps) {
                visit(WalkEvent::Boundary);
                visit_step(step, visit);
            }
            for condition in locations.iter().flat_map(|location| &location.daemon_condition) {
                visit(WalkEvent::Boundary);
                visit(WalkEvent::Evaluate(condition));
            }
            for handler in handlers {
                visit(WalkEvent::Boundary);
                visit_jump(&handler.jump, visit);
            }
        }
    }
}

/// Calls `visit` on every expression that `code` evaluates, and on all their subexpressions.
pub fn visit_all_nodes<'a>(code: &'a Code, visit: &mut dyn FnMut(&'a Expr)) {
    visit_code(code, &mut |event| visit_evaluated(event, &mut |root| visit_nodes(root, visit)));
}
