//! Type checking of actions, which occur in both low-level and high-level bodies.

use itertools::Itertools;

use super::checker::{TypeChecker, collect_checked};
use super::conversions::convert_value;
use super::model::{
    Action, ActionKind, CollectionKind, CollectionOperation, Expr, ExprKind, MonitorAction, RecordId, Type,
};
use super::scope::ExprContext;
use super::types::ERROR_TYPE;
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::source::Span;
use crate::frontend::syntax::ast;

impl TypeChecker<'_> {
    pub fn check_action(&mut self, syntax: &ast::Action) -> Option<Action> {
        if let Some(call) = self.as_function_call(syntax) {
            let error = Diagnostic::error("function-call", "a call of a function is more than one action");
            let help =
                "in a low-level body, make it a step of its own with `invoke`; in a high-level one, use `atomic`";
            return self.fail(error.with_label(call.name, "a function").with_help(help));
        }
        let kind = match &syntax.kind {
            ast::ActionKind::Assign(place, value) => {
                let place = self.check_place(place);
                let value = self.check_expr_as(value, place.as_ref().map_or(&ERROR_TYPE, |place| &place.ty));
                ActionKind::Assign(place?, value?)
            }
            ast::ActionKind::Assert(condition, message) => {
                ActionKind::Assert(self.check_expr_as(condition, &Type::Boolean)?, message.clone())
            }
            ast::ActionKind::Assume(condition) => ActionKind::Assume(self.check_expr_as(condition, &Type::Boolean)?),
            &ast::ActionKind::Monitor(action, ref monitor) => {
                self.scope.has_unwait |= action == MonitorAction::Unwait;
                if action == MonitorAction::Wait {
                    self.scope.first_wait.get_or_insert(syntax.span);
                }
                ActionKind::Monitor(action, self.check_monitor(monitor)?)
            }
            ast::ActionKind::Throw(thrown) => ActionKind::Throw(self.check_thrown_value(thrown)?),
            ast::ActionKind::Exit => ActionKind::Exit,
            ast::ActionKind::Evaluate(call)
                if let ast::ExprKind::Call(name, operands) = &*call.kind
                    && self.get_text(*name) == "print"
                    && self.find_member(*name).is_none() =>
            {
                let check_operand =
                    |operand| self.with_context(ExprContext::Output, |checker| checker.check_expr(operand, None));
                ActionKind::Print { operands: collect_checked(operands.iter().map(check_operand))?, recipient: None }
            }
            ast::ActionKind::Evaluate(call) => ActionKind::Evaluate(self.check_expression_action(call)?),
        };
        Some(Action { span: syntax.span, kind })
    }

    fn check_expression_action(&mut self, syntax: &ast::Expr) -> Option<Expr> {
        match &*syntax.kind {
            ast::ExprKind::Start(..) => self.check_expr(syntax, None),
            ast::ExprKind::Call(name, arguments) if let Some(operation) = self.find_memory_operation(*name) => {
                self.check_memory_action(operation, arguments, syntax.span)
            }
            ast::ExprKind::Extension(name, arguments) if self.find_union(name.extension).is_none() => {
                self.check_extension_action(name, arguments, syntax.span)
            }
            _ => {
                self.check_expr(syntax, None)?;
                let error = Diagnostic::error("unused-value", "this is a value, not an action");
                self.fail(
                    error.with_label(syntax.span, "does nothing").with_help("assign it with `:=`, or `assert` it"),
                )
            }
        }
    }

    pub fn check_place(&mut self, syntax: &ast::Expr) -> Option<Expr> {
        let place = self.check_expr(syntax, None)?;
        let is_path =
            matches!(*syntax.kind, ast::ExprKind::Name(_) | ast::ExprKind::Member(..) | ast::ExprKind::Element(..));
        let place = if is_path { self.convert_to_place(place) } else { Err("not a variable, a field or an element") };
        place.map_or_else(|description| self.report_read_only(syntax.span, description), Some)
    }

    /// Returns the reason why `place` cannot be assigned, if there is one. A map's key is converted to its range.
    fn convert_to_place(&self, place: Expr) -> Result<Expr, &'static str> {
        match place.kind {
            ExprKind::Local(local) if self.scope.is_read_only(local) => Err("a variable of `for`, `with` or `case`"),
            ExprKind::Field(ref owner, _) if !self.is_reference(&owner.ty) => {
                Err("a field of a value record; `r := r with { f := e };` replaces the record")
            }
            ExprKind::Global(_) | ExprKind::Local(_) | ExprKind::Field(..) | ExprKind::Element(..) => Ok(place),
            ExprKind::Collection(CollectionOperation::Get, operands) => {
                let (collection, key) = operands.into_iter().collect_tuple().expect("a lookup has two operands");
                let key = match &collection.ty {
                    Type::Collection(CollectionKind::Map, types) => convert_value(key, &types[0]),
                    Type::Collection(CollectionKind::Sequence, _) => key,
                    _ => return Err("the number of copies in a bag"),
                };
                let kind =
                    ExprKind::Collection(CollectionOperation::Get, vec![self.convert_to_place(collection)?, key]);
                Ok(Expr { kind, ..place })
            }
            ExprKind::Collection(CollectionOperation::Size, _) => Err("a collection's size"),
            ExprKind::Length(_) => Err("an array's length"),
            ExprKind::Constant(_) => Err("a constant"),
            _ => Err("not a variable, a field or an element"),
        }
    }

    pub fn report_read_only<T>(&mut self, span: Span, description: &str) -> Option<T> {
        self.fail(
            Diagnostic::error("read-only", format!("{} cannot be assigned", self.quote_span(span)))
                .with_label(span, description),
        )
    }

    /// Checks a monitor operand: a lock, or a record that acts as its own lock.
    pub fn check_monitor(&mut self, syntax: &ast::Expr) -> Option<Expr> {
        let monitor = self.check_expr(syntax, None)?;
        match monitor.ty {
            Type::Null => Some(Expr { ty: Type::Lock, ..monitor }),
            Type::Lock | Type::Record(_) if self.is_reference(&monitor.ty) => Some(monitor),
            _ => self.report_type_mismatch("a lock or an ordinary record", &monitor.ty, monitor.span, None),
        }
    }

    fn check_thrown_value(&mut self, syntax: &ast::Expr) -> Option<Expr> {
        let thrown = self.check_expr(syntax, None)?;
        match thrown.ty {
            Type::Record(record) if self.is_throwable(record) => Some(thrown),
            Type::Record(record) => self.report_not_throwable(record, thrown.span),
            Type::Null if let Some(record) = self.records.keys().find(|&id| self.is_throwable(id)) => {
                Some(Expr { ty: Type::Record(record), ..thrown })
            }
            _ => self.report_type_mismatch("a throwable record", &thrown.ty, thrown.span, None),
        }
    }

    pub fn report_not_throwable<T>(&mut self, record: RecordId, span: Span) -> Option<T> {
        let declaration_span = self.records[record].syntax.name;
        if self.records[record].is_incomplete {
            return None;
        }
        self.fail(
            Diagnostic::error("not-throwable", format!("{} cannot be thrown", self.quote_span(declaration_span)))
                .with_label(span, "not throwable")
                .with_label(declaration_span, "declared here")
                .with_help("declare it, or one of its ancestors, as `throwable record`"),
        )
    }
}
