//! Type checking of the statements of high-level bodies.

use super::checker::{TypeChecker, collect_checked};
use super::expressions::make_constant;
use super::model::{
    Action, ActionKind, CatchClause, ChooseOption, Expr, ExprKind, LocalId, Statement, StatementKind, StorageRole, Type,
};
use super::types::filter_error_type;
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::source::Span;
use crate::frontend::syntax::ast;

impl TypeChecker<'_> {
    pub fn check_statements(&mut self, statements: &[ast::Statement]) -> Option<Vec<Statement>> {
        self.with_scope(|checker| {
            collect_checked(statements.iter().map(|statement| checker.check_statement(statement)))
        })
    }

    /// A local that `syntax` declares stays in the current scope.
    pub fn check_statement(&mut self, syntax: &ast::Statement) -> Option<Statement> {
        Some(Statement { span: syntax.span, kind: self.check_statement_kind(syntax)? })
    }

    fn check_statement_kind(&mut self, syntax: &ast::Statement) -> Option<StatementKind> {
        use ast::StatementKind as Syntax;
        Some(match &*syntax.kind {
            Syntax::Variable(variable) => StatementKind::Action(self.check_declaration(variable, syntax.span)?),
            Syntax::Atomic(body) => {
                let was_atomic = std::mem::replace(&mut self.scope.is_atomic, true);
                let body = self.check_statements(body);
                self.scope.is_atomic = was_atomic;
                StatementKind::Atomic(body?)
            }
            Syntax::While(condition, body) => {
                let condition = self.check_expr_as(condition, &Type::Boolean);
                let body = self.check_loop_body(body);
                StatementKind::While(condition?, body?)
            }
            Syntax::For { is_any_order, variable, domain, body } => {
                self.with_scope(|checker| checker.check_for(*is_any_order, *variable, domain, body))?
            }
            Syntax::Match { subject, arms, otherwise } => self.check_match(subject, arms, otherwise.as_ref())?,
            Syntax::If { branches, otherwise } => {
                let branches = collect_checked(branches.iter().map(|(condition, body)| {
                    self.check_expr_as(condition, &Type::Boolean).zip(self.check_statements(body))
                }));
                let otherwise = self.check_statements(otherwise);
                StatementKind::If { branches: branches?, otherwise: otherwise? }
            }
            Syntax::Choose { options, otherwise } => {
                let options = collect_checked(options.iter().map(|option| self.check_option(option)));
                let otherwise = otherwise.as_ref().map_or(Some(None), |option| self.check_option(option).map(Some));
                StatementKind::Choose { options: options?, otherwise: otherwise? }
            }
            Syntax::Try(body, catch_clauses) => {
                let body = self.check_statements(body);
                let catch_clauses =
                    collect_checked(catch_clauses.iter().map(|catch_clause| self.check_catch_clause(catch_clause)));
                StatementKind::Try { body: body?, catch_clauses: catch_clauses? }
            }
            Syntax::Return(value) => StatementKind::Return(self.check_return_value(value.as_ref(), syntax.span)?),
            Syntax::Await(condition) => StatementKind::Await(self.check_guard(condition)?),
            Syntax::Break => self.require_enclosing_loop(StatementKind::Break, syntax.span)?,
            Syntax::Continue => self.require_enclosing_loop(StatementKind::Continue, syntax.span)?,
            Syntax::Skip => StatementKind::Skip,
            Syntax::Labelled(name, statement) => {
                let inner = self.check_statement(statement)?;
                StatementKind::Labelled(self.resolve_location(self.scope.body, *name)?, Box::new(inner))
            }
            Syntax::Indivisible(action) => {
                StatementKind::Indivisible(self.with_single_step(|checker| checker.check_action(action))?)
            }
            Syntax::Action(action) => match self.as_function_call(action) {
                Some(call) => StatementKind::Call(self.check_call_statement(call)?),
                None => StatementKind::Action(self.check_action(action)?),
            },
        })
    }

    /// Declares a scoped local, and returns the assignment of its initial value.
    pub fn check_declaration(&mut self, variable: &ast::Variable, span: Span) -> Option<Action> {
        let ty = self.resolve_declared_type(&variable.ty);
        let value = match &variable.initial {
            Some(initial) => self.check_expr_as(initial, &ty),
            None => filter_error_type(&ty).map(|ty| make_constant(span, ty.clone(), ty.get_default_word())),
        };
        let local = self.declare_local(variable.name, ty, StorageRole::Scoped);
        self.scope.locals[local].is_ghost = variable.is_ghost();
        if let Some((_, modifier)) = variable.modifier.filter(|_| !variable.is_ghost()) {
            let error =
                Diagnostic::error("misplaced", format!("a scoped local cannot be {}", self.quote_span(modifier)));
            return self.fail(error.with_label(modifier, "only at the start of the body, with a constant initialiser"));
        }
        Some(Action { span, kind: ActionKind::Assign(self.scope.make_local_expr(local, variable.name), value?) })
    }

    pub fn make_assignment(&self, local: LocalId, value: Expr, span: Span) -> Statement {
        let kind = ActionKind::Assign(self.scope.make_local_expr(local, span), value);
        Statement { span, kind: StatementKind::Action(Action { span, kind }) }
    }

    /// Returns a new hidden local, and the statement that assigns `value` to it.
    pub fn assign_hidden_local(&mut self, value: Expr, span: Span) -> (LocalId, Statement) {
        let local = self.scope.add_hidden_local(span, value.ty.clone(), StorageRole::Scoped);
        (local, self.make_assignment(local, value, span))
    }

    pub fn check_loop_body(&mut self, body: &[ast::Statement]) -> Option<Vec<Statement>> {
        self.scope.loop_depth += 1;
        let body = self.check_statements(body);
        self.scope.loop_depth -= 1;
        body
    }

    fn require_enclosing_loop(&mut self, kind: StatementKind, span: Span) -> Option<StatementKind> {
        if self.scope.loop_depth == 0 {
            let error = Diagnostic::error("misplaced", "`break` and `continue` belong in a `while` or a `for`");
            return self.fail(error.with_label(span, "not in a loop"));
        }
        Some(kind)
    }

    fn check_option(&mut self, syntax: &ast::ChooseOption) -> Option<ChooseOption> {
        let alternative = self.declare_alternative(syntax.fairness, syntax.span);
        let guard = syntax.guard.as_ref().map_or(Some(None), |guard| self.check_option_guard(guard).map(Some));
        let (selection, body) = self.with_scope(|checker| {
            (checker.check_with_clause(syntax.selection.as_deref()), checker.check_statements(&syntax.body))
        });
        let label = syntax.body.first().and_then(|first| match *first.kind {
            ast::StatementKind::Labelled(name, _) => Some(self.get_text(name).to_string()),
            _ => None,
        });
        Some(ChooseOption { span: syntax.span, label, alternative, guard: guard?, selection: selection?, body: body? })
    }

    fn check_option_guard(&mut self, syntax: &ast::Expr) -> Option<Expr> {
        if let ast::ExprKind::Indivisible(guard) = &*syntax.kind {
            return self.check_guard(guard);
        }
        let error = Diagnostic::error("syntax", "an option's guard goes in angle brackets");
        self.fail(error.with_label(syntax.span, "write `when <…> do`"))
    }

    fn check_catch_clause(&mut self, syntax: &ast::CatchClause) -> Option<CatchClause> {
        let ((record, local), body) =
            self.check_catch_binding(syntax.record, syntax.local).zip(self.check_statements(&syntax.body))?;
        if self.scope.is_read_only(local) {
            return self.report_read_only(syntax.local, "a variable of `for`, `with` or `case`");
        }
        Some(CatchClause { record, local, body })
    }
}

/// How control can leave some statements, other than by `return`, `throw`, `exit` or `continue`.
#[derive(Clone, Copy, Default)]
struct ControlExits {
    completes: bool,
    breaks: bool,
}

/// Whether control can reach the end of `statements`.
pub fn can_complete(statements: &[Statement]) -> bool {
    get_sequence_exits(statements).completes
}

fn get_sequence_exits(statements: &[Statement]) -> ControlExits {
    let mut breaks = false;
    let completes = statements.iter().map(get_statement_exits).all(|exits| {
        breaks |= exits.breaks;
        exits.completes
    });
    ControlExits { completes, breaks }
}

fn merge_branch_exits<'a>(bodies: impl Iterator<Item = &'a Vec<Statement>>) -> ControlExits {
    bodies.map(|body| get_sequence_exits(body)).fold(ControlExits::default(), |merged, branch| ControlExits {
        completes: merged.completes || branch.completes,
        breaks: merged.breaks || branch.breaks,
    })
}

fn get_statement_exits(statement: &Statement) -> ControlExits {
    let create_exits_without_break = |completes| ControlExits { completes, breaks: false };
    match &statement.kind {
        StatementKind::Block(body) | StatementKind::Atomic(body) => get_sequence_exits(body),
        StatementKind::While(Expr { kind: ExprKind::Constant(1), .. }, body) => {
            create_exits_without_break(get_sequence_exits(body).breaks)
        }
        StatementKind::If { branches, otherwise } => {
            merge_branch_exits(branches.iter().map(|(_, body)| body).chain([otherwise]))
        }
        StatementKind::Choose { options, otherwise } => {
            merge_branch_exits(options.iter().chain(otherwise).map(|arm| &arm.body))
        }
        StatementKind::Try { body, catch_clauses } => {
            merge_branch_exits(catch_clauses.iter().map(|arm| &arm.body).chain([body]))
        }
        StatementKind::Labelled(_, inner) => get_statement_exits(inner),
        StatementKind::Break => ControlExits { completes: false, breaks: true },
        StatementKind::Return(_) | StatementKind::Continue => create_exits_without_break(false),
        StatementKind::Indivisible(action) | StatementKind::Action(action) => {
            create_exits_without_break(!matches!(action.kind, ActionKind::Throw(_) | ActionKind::Exit))
        }
        StatementKind::While(..)
        | StatementKind::For { .. }
        | StatementKind::Await(_)
        | StatementKind::Skip
        | StatementKind::Call(_) => create_exits_without_break(true),
    }
}
