//! Type checking of the atomic operations and `free`. A member of the same name hides each of them.

use itertools::Itertools;
use strum::VariantArray;

use super::checker::{TypeChecker, collect_checked, format_count};
use super::model::{AtomicAccess, AtomicCall, AtomicOperation, Expr, ExprKind, MemoryOrder, Type};
use super::scope::SideEffect;
use super::transients::VariableRef;
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::source::Span;
use crate::frontend::syntax::ast;

#[derive(Clone, Copy)]
pub enum MemoryOperation {
    Atomic(AtomicOperation),
    Free,
}

impl TypeChecker<'_> {
    pub fn find_memory_operation(&self, name: Span) -> Option<MemoryOperation> {
        match self.get_text(name) {
            text if self.members.contains_key(text) => None,
            "free" => Some(MemoryOperation::Free),
            text => text.parse().ok().map(MemoryOperation::Atomic),
        }
    }

    /// Checks a call whose result is used.
    pub fn check_memory_value(
        &mut self,
        operation: MemoryOperation,
        arguments: &[ast::Expr],
        span: Span,
    ) -> Option<Expr> {
        let name = match operation {
            MemoryOperation::Atomic(operation) if operation.has_result() => {
                return self.check_atomic_call(operation, arguments, span);
            }
            MemoryOperation::Atomic(operation) => operation.into(),
            MemoryOperation::Free => "free",
        };
        self.fail(Diagnostic::error("no-result", format!("`{name}` has no result")).with_label(span, "used as a value"))
    }

    /// Checks a call that is a whole action.
    pub fn check_memory_action(
        &mut self,
        operation: MemoryOperation,
        arguments: &[ast::Expr],
        span: Span,
    ) -> Option<Expr> {
        match operation {
            MemoryOperation::Atomic(operation) => self.check_atomic_call(operation, arguments, span),
            MemoryOperation::Free => self.check_free(arguments, span),
        }
    }

    fn check_free(&mut self, arguments: &[ast::Expr], span: Span) -> Option<Expr> {
        let [argument] = arguments else {
            let error = Diagnostic::error("argument-count", "`free` takes 1 argument");
            return self.fail(error.with_label(span, format!("given {}", arguments.len())));
        };
        let object = self.check_expr(argument, None)?;
        let help = match object.ty {
            Type::Record(record) if self.top_record == Some(record) => Some("cast it to its own type first".into()),
            Type::Record(_) | Type::Array(_) if self.is_reference(&object.ty) => {
                return Some(Expr { span, ty: Type::Boolean, kind: ExprKind::Free(Box::new(object)) });
            }
            _ => None,
        };
        self.report_type_mismatch("an ordinary record or an array", &object.ty, object.span, help)
    }

    fn check_atomic_call(&mut self, operation: AtomicOperation, arguments: &[ast::Expr], span: Span) -> Option<Expr> {
        self.require_runtime_context(span)?;
        let required_count = operation.get_required_argument_count();
        let max_order_count = 1 + usize::from(operation.is_compare_and_swap());
        let Some((values, orders)) =
            arguments.split_at_checked(required_count).filter(|(_, orders)| orders.len() <= max_order_count)
        else {
            let orders = if max_order_count == 1 { "an optional order" } else { "up to 2 orders" };
            let message = format!("`{operation}` takes {} and {orders}", format_count(required_count, "argument"));
            return self.fail(
                Diagnostic::error("argument-count", message).with_label(span, format!("given {}", arguments.len())),
            );
        };
        if operation.may_write() {
            self.check_side_effect(SideEffect::Write, span)?;
        }
        if operation == AtomicOperation::WeakCas {
            self.check_side_effect(SideEffect::Choose, span)?;
        }
        let access = self.check_orders(operation, orders);
        let (target, operands) = match values {
            [] => (None, Vec::new()),
            [target, operands @ ..] => {
                let target = self.check_atomic_target(operation, target)?;
                let operands = self.check_atomic_operands(operation, &target, operands)?;
                (Some(target), operands)
            }
        };
        let returns_old_value = operation.has_result() && !operation.is_compare_and_swap();
        let ty = target.as_ref().filter(|_| returns_old_value).map_or(Type::Boolean, |target| target.ty.clone());
        Some(Expr { span, ty, kind: ExprKind::Atomic(Box::new(AtomicCall { access: access?, target, operands })) })
    }

    fn check_atomic_target(&mut self, operation: AtomicOperation, syntax: &ast::Expr) -> Option<Expr> {
        let target = self.check_place(syntax)?;
        match target.get_assigned_place().kind {
            ExprKind::Local(_) => {
                let error = Diagnostic::error("wrong-kind", format!("the target of `{operation}` cannot be a local"));
                let help = "a target is a global, a field or an element";
                return self.fail(error.with_label(target.span, "no other thread can access this").with_help(help));
            }
            ExprKind::Global(global) => self.transients.retain(|&variable| variable != VariableRef::Global(global)),
            _ => {}
        }
        let expected = match (operation, &target.ty) {
            (AtomicOperation::FetchAdd, Type::Number(..)) => return Some(target),
            (AtomicOperation::FetchAdd, _) => "a number",
            (AtomicOperation::FetchOr | AtomicOperation::FetchAnd, ty) if !is_integer_or_boolean(ty) => {
                "an integer or a `boolean`"
            }
            _ => return Some(target),
        };
        self.report_type_mismatch(expected, &target.ty, target.span, None)
    }

    fn check_atomic_operands(
        &mut self,
        operation: AtomicOperation,
        target: &Expr,
        syntax: &[ast::Expr],
    ) -> Option<Vec<Expr>> {
        use AtomicOperation::*;
        let type_without_range = target.ty.without_range();
        collect_checked(syntax.iter().enumerate().map(|(index, operand)| {
            let is_stored = matches!((operation, index), (Store | Swap, _) | (Cas | WeakCas, 1));
            self.check_expr_as(operand, if is_stored { &target.ty } else { &type_without_range })
        }))
    }

    fn check_orders(&mut self, operation: AtomicOperation, syntax: &[ast::Expr]) -> Option<AtomicAccess> {
        let subjects =
            [(operation, format!("`{operation}`")), (AtomicOperation::Load, format!("a failing `{operation}`"))];
        let orders = collect_checked(
            syntax
                .iter()
                .zip(subjects)
                .map(|(order, (operation, subject))| self.check_order(order, operation, &subject)),
        )?;
        let order = orders.first().copied().unwrap_or(MemoryOrder::SeqCst);
        let failure_order = orders.get(1).copied().unwrap_or(order.to_failure_order());
        Some(AtomicAccess { operation, order, failure_order: operation.is_compare_and_swap().then_some(failure_order) })
    }

    fn check_order(&mut self, syntax: &ast::Expr, operation: AtomicOperation, subject: &str) -> Option<MemoryOrder> {
        let message = match self.get_text(syntax.span).parse() {
            Ok(order) if operation.allows_order(order) => return Some(order),
            Ok(order) => format!("{subject} cannot have the order `{order}`"),
            Err(_) => format!("{} is not a memory order", self.quote_span(syntax.span)),
        };
        let allowed = MemoryOrder::VARIANTS.iter().filter(|&&order| operation.allows_order(order));
        let label = format!("expected one of {}", allowed.map(|order| format!("`{order}`")).format(", "));
        self.fail(Diagnostic::error("invalid-order", message).with_label(syntax.span, label))
    }
}

fn is_integer_or_boolean(ty: &Type) -> bool {
    matches!(ty, Type::Boolean) || matches!(ty, Type::Number(number_type, _) if !number_type.is_real())
}
