//! Type checking of globals, and of the signatures and locals of threads, functions, funs, properties and `init`.

use std::rc::Rc;

use super::checker::{TypeChecker, collect_checked};
use super::expressions::make_constant;
use super::model::{
    Action, ActionKind, Body, BodyId, BodyKind, Call, Callee, Code, Expr, ExprKind, PropertyId, PropertyKind,
    Statement, StatementKind, StorageRole, Type, Variable,
};
use super::scope::{ExprContext, Scope};
use super::statements::can_complete;
use super::transients::VariableRef;
use super::types::ERROR_TYPE;
use super::walk;
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::source::Span;
use crate::frontend::syntax::ast::{self, Modifier};
use crate::support::arithmetic::Word;

/// The maximum number of threads in the initial state.
const MAX_ACTIVE_THREADS: Word = 1024;

#[derive(Clone, Copy)]
pub enum BodySyntax<'a> {
    Body(&'a ast::Body),
    Fun(&'a ast::Fun),
    Property(PropertyId, &'a ast::Expr),
    Refinement(PropertyId, &'a ast::Refinement),
    /// A fun of a [`super::model::TransitionCheck`].
    Generated,
    Initialisers,
    /// A `linearizable` or `lockfree` with this span. It says nothing about a state, so its body is `true`.
    OperationProperty(Span),
}

impl<'a> BodySyntax<'a> {
    pub fn parameters(self) -> &'a [(ast::Type, Span)] {
        match self {
            Self::Body(body) => &body.parameters,
            Self::Fun(fun) => &fun.parameters,
            Self::Property(..) | Self::Refinement(..) | Self::Generated | Self::Initialisers => &[],
            Self::OperationProperty(_) => &[],
        }
    }

    pub fn is_property(self) -> bool {
        matches!(self, Self::Property(..) | Self::Refinement(..))
    }
}

pub struct BodySignature<'a> {
    pub name: Span,
    pub syntax: BodySyntax<'a>,
    pub kind: BodyKind,
    pub parameters: Rc<[Type]>,
    pub result: Option<Type>,
}

impl<'a> TypeChecker<'a> {
    pub fn declare_body(&mut self, name: Span, syntax: BodySyntax<'a>) -> BodyId {
        let signature = BodySignature { name, syntax, kind: BodyKind::Setup, parameters: Rc::new([]), result: None };
        let id = self.signatures.push_and_get_key(signature);
        if let BodySyntax::Body(body) = syntax {
            let names = body.code.collect_location_names();
            for (index, &name) in names.iter().enumerate() {
                if let Some(first) = self.location_names.insert((id, self.get_text(name)), index.into()) {
                    let item_kind = if body.code.locations.is_empty() { "label" } else { "location" };
                    self.report_duplicate(item_kind, name, names[usize::from(first)]);
                }
            }
        }
        id
    }

    pub fn check_globals(&mut self) {
        for id in self.globals.keys() {
            let syntax = self.globals[id];
            let global = Variable {
                name: self.get_text(syntax.name).into(),
                span: syntax.name,
                ty: self.resolve_declared_type(&syntax.ty),
                volatile: self.apply_modifier(syntax, VariableRef::Global(id)),
                is_ghost: syntax.is_ghost(),
                role: StorageRole::Stored,
                initial: None,
            };
            self.model.globals.push(global);
        }
    }

    /// Adds `variable_ref` to `transients` if the variable is transient. Returns whether it is volatile.
    fn apply_modifier(&mut self, syntax: &ast::Variable, variable_ref: VariableRef) -> bool {
        let modifier = syntax.modifier.map(|(modifier, _)| modifier);
        if modifier == Some(Modifier::Transient) {
            self.transients.push(variable_ref);
        }
        modifier == Some(Modifier::Volatile)
    }

    pub fn check_signatures(&mut self) {
        let mut active_thread_count = 0;
        for id in self.signatures.keys() {
            let BodySignature { name, syntax, .. } = self.signatures[id];
            let parameters: Rc<[Type]> =
                syntax.parameters().iter().map(|(ty, _)| self.resolve_declared_type(ty)).collect();
            let (kind, result) = match syntax {
                BodySyntax::Fun(fun) => (BodyKind::Fun, Some(self.resolve_declared_type(&fun.result))),
                BodySyntax::Property(..) | BodySyntax::Refinement(..) | BodySyntax::Generated => {
                    (BodyKind::Fun, Some(Type::Boolean))
                }
                BodySyntax::OperationProperty(_) => (BodyKind::Fun, Some(Type::Boolean)),
                BodySyntax::Initialisers => (BodyKind::Setup, None),
                BodySyntax::Body(body) => match &body.kind {
                    ast::BodyKind::Init => (BodyKind::Setup, None),
                    ast::BodyKind::Function(ty) => {
                        (BodyKind::Function, ty.as_ref().map(|ty| self.resolve_declared_type(ty)))
                    }
                    &ast::BodyKind::Thread { ref copies, daemon, fairness } => {
                        let active = self
                            .check_active_copies(
                                body,
                                &self.get_copy_index_type(id),
                                copies,
                                &parameters,
                                active_thread_count,
                            )
                            .unwrap_or(0);
                        active_thread_count += active;
                        (BodyKind::Thread { active: active as u32, daemon, fairness }, None)
                    }
                },
            };
            self.signatures[id] = BodySignature { name, syntax, kind, parameters, result };
        }
    }

    fn check_active_copies(
        &mut self,
        body: &ast::Body,
        index_type: &Type,
        copies: &ast::Copies,
        types: &[Type],
        preceding_count: Word,
    ) -> Option<Word> {
        let (count, span) = match copies {
            ast::Copies::None => return Some(0),
            ast::Copies::One => (1, body.name),
            ast::Copies::Counted(count) => {
                let size = self.with_context(ExprContext::Constant, |checker| checker.check_size(count))?;
                (self.require_folded_value(&size)?, count.span)
            }
        };
        let make_error = |message: &str| Diagnostic::error("invalid-thread", message);
        if count < 0 {
            return self
                .fail(make_error("the number of copies is negative").with_label(span, format!("this is {count}")));
        }
        if preceding_count + count > MAX_ACTIVE_THREADS {
            return self.report_limit_exceeded(
                format!("a model has at most {MAX_ACTIVE_THREADS} `active` threads in all"),
                span,
            );
        }
        if let [ty] = types {
            self.check_symmetric_parameter(body, index_type, ty)?;
        }
        match types {
            [] | [ERROR_TYPE | Type::Symmetric(_)] => Some(count),
            [Type::Number(_, Some(range))] if count > 0 && (range.low > 0 || range.high < count - 1) => {
                let (parameter_type, _) = &body.parameters[0];
                self.fail(
                    make_error("the parameter cannot hold the index of every copy")
                        .with_label(parameter_type.span, format!("receives 0 to {}", count - 1)),
                )
            }
            [Type::Number(number_type, _)] if !number_type.is_real() => Some(count),
            _ => self.fail(
                make_error("an active thread has no parameters, or one integer for the index of its copy")
                    .with_label(
                        body.parameters.last().map(|&(_, name)| name)?,
                        "no argument is passed for this parameter",
                    )
                    .with_help("to pass arguments, `start` the thread in an `init { … }` block"),
            ),
        }
    }

    pub fn check_bodies(&mut self) {
        for id in self.signatures.keys() {
            if let Some(body) = self.generated_bodies.remove(&id) {
                self.model.bodies.push(body);
                continue;
            }
            let BodySignature { name, syntax, kind, ref parameters, ref result } = self.signatures[id];
            let types = parameters.clone();
            let result = result.clone();
            self.scope = Scope::default();
            self.scope.body = id;
            for (&(_, name), ty) in syntax.parameters().iter().zip(types.iter()) {
                self.declare_local(name, ty.clone(), StorageRole::Stored);
            }
            let logic =
                if let BodySyntax::Property(id, _) = syntax { Some(self.model.properties[id].kind) } else { None };
            let is_step_property = logic == Some(PropertyKind::Step);
            let logic = logic.filter(|kind| matches!(kind, PropertyKind::Ltl | PropertyKind::Ctl));
            let mut check_pure_body = |context, value: &ast::Expr| {
                let checked = result
                    .as_ref()
                    .and_then(|ty| self.with_context(context, |checker| checker.check_expr_as(value, ty)));
                (checked.map(Code::Expression), value.span)
            };
            let (code, end) = match syntax {
                BodySyntax::Fun(fun) => check_pure_body(ExprContext::Fun, &fun.value),
                BodySyntax::Property(property, formula) if is_step_property => {
                    (self.check_step_property(property, formula), formula.span)
                }
                BodySyntax::Refinement(property, refinement) => {
                    (self.check_refinement(property, refinement), refinement.end)
                }
                // Its property has an error.
                BodySyntax::Generated => (None, name),
                BodySyntax::Property(_, formula) if logic.is_none() => check_pure_body(ExprContext::Property, formula),
                BodySyntax::Property(property, syntax) => {
                    let checked = logic.and_then(|logic| {
                        self.with_context(ExprContext::Property, |inner_checker| {
                            inner_checker.check_temporal_formula(logic, syntax)
                        })
                    });
                    let (formula, atoms) = checked.unzip();
                    self.model.properties[property].formula = formula;
                    (atoms.map(Code::Expression), syntax.span)
                }
                BodySyntax::Body(body) => {
                    let mut code = self.with_context(ExprContext::Action, |checker| checker.check_code(body));
                    if let Some(Code::Statements(statements)) = code.as_mut().filter(|_| self.model.init == Some(id)) {
                        statements.splice(0..0, self.imported_inits.iter().map(|&init| self.make_init_call(init)));
                    }
                    (code, body.code.end)
                }
                BodySyntax::OperationProperty(span) => {
                    (Some(Code::Expression(make_constant(span, Type::Boolean, 1))), span)
                }
                BodySyntax::Initialisers => {
                    (Some(self.with_context(ExprContext::Initialiser, Self::check_initialisers)), name)
                }
            };
            self.model.bodies.push(Body {
                name: self.get_text(name).into(),
                span: name,
                end,
                kind,
                parameter_count: types.len(),
                locals: std::mem::take(&mut self.scope.locals),
                result,
                // A placeholder after an error. A model with errors is never returned from `sema`.
                code: code.unwrap_or(Code::Statements(Vec::new())),
            });
        }
    }

    fn make_init_call(&self, init: BodyId) -> Statement {
        let span = self.signatures[init].name;
        Statement {
            span,
            kind: StatementKind::Call(Call {
                span,
                target: None,
                callee: Callee::Function(init),
                arguments: Vec::new(),
            }),
        }
    }

    fn check_initialisers(&mut self) -> Code {
        let assignments = self.globals.keys().filter_map(|id| {
            let syntax = self.globals[id];
            let ty = self.model.globals[id].ty.clone();
            let value = self.check_expr_as(syntax.initial.as_ref()?, &ty)?;
            let span = Span { start: syntax.name.start, end: value.span.end };
            let kind = ActionKind::Assign(Expr { span: syntax.name, ty, kind: ExprKind::Global(id) }, value);
            Some(Statement { span, kind: StatementKind::Action(Action { span, kind }) })
        });
        Code::Statements(assignments.collect())
    }

    fn declare_variable(&mut self, syntax: &ast::Variable) {
        let ty = self.resolve_declared_type(&syntax.ty);
        let initial = syntax.initial.as_ref().and_then(|initial| self.evaluate_constant_expr(initial, &ty));
        let local = self.declare_local(syntax.name, ty, StorageRole::Stored);
        self.scope.locals[local].volatile = self.apply_modifier(syntax, VariableRef::Local(self.scope.body, local));
        self.scope.locals[local].is_ghost = syntax.is_ghost();
        self.scope.locals[local].initial = initial;
    }

    fn check_code(&mut self, body: &ast::Body) -> Option<Code> {
        let mut statements = &body.code.statements[..];
        let mut initialisations = Vec::new();
        self.scope.is_atomic = matches!(body.kind, ast::BodyKind::Init);
        while let [first, rest @ ..] = statements
            && let ast::StatementKind::Variable(variable) = &*first.kind
        {
            if body.code.locations.is_empty()
                && variable.initial.as_ref().is_some_and(|initial| !self.is_constant_syntax(initial))
            {
                let statement = self.check_statement(first);
                initialisations
                    .push(statement.and_then(|statement| self.reject_shared_read_at_thread_start(body, statement)));
            } else {
                self.declare_variable(variable);
            }
            statements = rest;
        }
        let code = match (statements.first(), body.code.locations.first()) {
            (_, None) => self.check_high_level_body(body, initialisations, statements),
            (_, Some(location)) if matches!(body.kind, ast::BodyKind::Init) => self.fail(
                Diagnostic::error("misplaced", "`init` holds statements, not locations")
                    .with_label(location.name, "a location"),
            ),
            (None, Some(_)) => self.with_single_step(|checker| checker.check_low_level_body(&body.code)),
            (Some(statement), Some(location)) => self.fail(
                Diagnostic::error("misplaced", "a body has either statements or locations")
                    .with_label(statement.span, "a statement")
                    .with_label(location.name, "a location"),
            ),
        };
        if let Some(wait) = self.scope.first_wait.filter(|_| !self.scope.has_unwait) {
            self.report(
                Diagnostic::warning(
                    "wait-without-unwait",
                    format!("{} waits but never unwaits", self.quote_span(body.name)),
                )
                .with_label(wait, "frees the lock, and does not block")
                .with_help("`unwait` is what blocks until the thread is notified"),
            );
        }
        code
    }

    /// The first locals of a thread look as if they were initialised when it is created. One that read a global would
    /// instead get the value at the thread's first step.
    fn reject_shared_read_at_thread_start(&mut self, body: &ast::Body, declaration: Statement) -> Option<Statement> {
        let mut read_span = None;
        if let (
            ast::BodyKind::Thread { .. },
            StatementKind::Action(Action { kind: ActionKind::Assign(_, value), .. }),
        ) = (&body.kind, &declaration.kind)
        {
            walk::visit_nodes(value, &mut |node| {
                if matches!(node.kind, ExprKind::Global(_) | ExprKind::Fun(..)) {
                    read_span.get_or_insert(node.span);
                }
            });
        }
        let Some(span) = read_span else { return Some(declaration) };
        self.fail(
            Diagnostic::error("not-constant", "the first declarations of a thread cannot read a global or call a fun")
                .with_label(span, "may change between the thread's creation and its first step")
                .with_help("declare the local without an initialiser, and assign it in a statement"),
        )
    }

    fn check_high_level_body(
        &mut self,
        body: &ast::Body,
        initialisations: Vec<Option<Statement>>,
        rest: &[ast::Statement],
    ) -> Option<Code> {
        let statements = collect_checked(
            initialisations.into_iter().chain(rest.iter().map(|statement| self.check_statement(statement))),
        )?;
        if let ast::BodyKind::Function(Some(result)) = &body.kind
            && can_complete(&statements)
        {
            return self.fail(
                Diagnostic::error("missing-return", format!("{} can end without a result", self.quote_span(body.name)))
                    .with_label(body.code.end, "a path gets here without `return`")
                    .with_label(result.span, "its result"),
            );
        }
        Some(Code::Statements(statements))
    }

    /// Checks the `return` at `span` against the body's result type. Returns `Some(None)` if the body has no result.
    pub fn check_return_value(&mut self, value: Option<&ast::Expr>, span: Span) -> Option<Option<Expr>> {
        let BodySignature { name, ref result, .. } = self.signatures[self.scope.body];
        let (code, message, label) = match (value, result.clone()) {
            (None, None) => return Some(None),
            (Some(value), Some(ty)) => return self.check_expr_as(value, &ty).map(Some),
            (None, Some(ERROR_TYPE)) => return None,
            (None, Some(ty)) => ("missing-return", format!("returns {}", self.quote_type(&ty)), "needs a value"),
            (Some(_), None) => ("no-result", "has no result".into(), "returns a value"),
        };
        self.fail(Diagnostic::error(code, format!("{} {message}", self.quote_span(name))).with_label(span, label))
    }
}
