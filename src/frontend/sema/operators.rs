//! Type checking of operators, casts and type tests. Constant operations that do not fault are folded.

use super::checker::{TypeChecker, collect_checked};
use super::collections::{describe_collection_operators, get_right_operand_type, make_collection_operation};
use super::conversions::{convert_value, get_wider_number_type};
use super::expressions::make_constant;
use super::model::{Expr, ExprKind, Type};
use super::types::ERROR_TYPE;
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::source::Span;
use crate::frontend::syntax::ast::{self, Connective, Literal, Unary};
use crate::support::arithmetic::{NumberType, Operator, Word};

/// Returns the minimum value of the integer type `number_type`.
pub fn get_min_value(number_type: NumberType) -> Word {
    if number_type == NumberType::Int { i32::MIN.into() } else { Word::MIN }
}

impl TypeChecker<'_> {
    pub fn check_unary(&mut self, operator: Unary, operand: &ast::Expr, span: Span) -> Option<Expr> {
        match (operator, &*operand.kind) {
            (Unary::Not, _) => return Some(make_not(self.check_expr_as(operand, &Type::Boolean)?, span)),
            (Unary::Minus, &ast::ExprKind::Literal(Literal::MinMagnitude(number_type))) => {
                return Some(make_constant(span, Type::Number(number_type, None), get_min_value(number_type)));
            }
            _ => {}
        }
        let operand = self.check_expr(operand, None)?;
        let Type::Number(number_type, _) = operand.ty else {
            return self.report_type_mismatch("a number", &operand.ty, operand.span, None);
        };
        let kind = match operand.kind {
            _ if operator == Unary::Plus => return Some(Expr { span, ..operand }),
            ExprKind::Constant(word) => ExprKind::Constant(number_type.negate(word)),
            _ => ExprKind::Negate(Box::new(operand)),
        };
        Some(Expr { span, ty: Type::Number(number_type, None), kind })
    }

    pub fn check_binary(
        &mut self,
        operator: Operator,
        operator_span: Span,
        left: &ast::Expr,
        right: &ast::Expr,
        expected: Option<&Type>,
    ) -> Option<Expr> {
        use Operator::*;
        let span = Span { start: left.span.start, end: right.span.end };
        let is_comparison =
            |operand: &ast::Expr| matches!(*operand.kind, ast::ExprKind::Binary(inner, ..) if inner.is_comparison());
        let has_comparison = is_comparison(left) || is_comparison(right);
        let (mut left, mut right) = self.check_operands(operator, left, right, expected)?;
        if let Some((operation, ty)) = self.find_collection_operator(operator, &left.ty, &right.ty) {
            return Some(make_collection_operation(operation, vec![left, right], ty, span));
        }
        let is_shift = matches!(operator, ShiftLeft | ShiftRight | ShiftRightUnsigned);
        let is_bitwise = matches!(operator, And | Or | Xor);
        let (number_type, ty) = match (&left.ty, &right.ty) {
            (&Type::Number(lhs, _), &Type::Number(rhs, _))
                if !((is_shift || is_bitwise) && get_wider_number_type(lhs, rhs).is_real()) =>
            {
                let number_type = if is_shift { lhs } else { get_wider_number_type(lhs, rhs) };
                let ty = Type::Number(number_type, None);
                if !is_shift {
                    (left, right) = (convert_value(left, &ty), convert_value(right, &ty));
                }
                (number_type, if operator.is_comparison() { Type::Boolean } else { ty })
            }
            (Type::Boolean, Type::Boolean) if is_bitwise => (NumberType::Long, Type::Boolean),
            (lhs, rhs) if matches!(operator, Equal | NotEqual) && self.are_comparable(lhs, rhs) => {
                self.warn_identity_comparison(lhs, rhs, operator_span);
                let symmetric_type = [lhs, rhs].into_iter().find(|ty| matches!(ty, Type::Symmetric(_))).cloned();
                if let Some(ty) = symmetric_type {
                    (left, right) = (convert_value(left, &ty), convert_value(right, &ty));
                }
                (NumberType::Long, Type::Boolean)
            }
            _ => return self.report_invalid_operands(operator, operator_span, [&left, &right], has_comparison),
        };
        let kind = match (&left.kind, &right.kind) {
            (&ExprKind::Constant(lhs), &ExprKind::Constant(rhs))
                if rhs != 0 || !operator.faults_on_zero(number_type) =>
            {
                ExprKind::Constant(operator.apply(number_type, lhs, rhs))
            }
            _ => ExprKind::Binary(operator, number_type, Box::new(left), Box::new(right)),
        };
        Some(Expr { span, ty, kind })
    }

    /// A collection literal takes its type from the other operand, or from `expected`.
    fn check_operands(
        &mut self,
        operator: Operator,
        left: &ast::Expr,
        right: &ast::Expr,
        expected: Option<&Type>,
    ) -> Option<(Expr, Expr)> {
        let to_hint = |operand: &Option<Expr>| match operand {
            Some(operand) => Some(operand.ty.clone()).filter(|ty| matches!(ty, Type::Collection(..))),
            None => Some(ERROR_TYPE),
        };
        let expected = expected.filter(|ty| matches!(ty, Type::Collection(..)));
        if self.is_collection_literal(left) && !self.is_collection_literal(right) {
            let right = self.check_expr(right, expected);
            return self.check_expr(left, expected.or(to_hint(&right).as_ref())).zip(right);
        }
        let left = self.check_expr(left, expected);
        let hint = to_hint(&left).map(|ty| get_right_operand_type(operator, &ty));
        left.zip(self.check_expr(right, hint.as_ref()))
    }

    fn warn_identity_comparison(&mut self, left: &Type, right: &Type, operator_span: Span) {
        if let (Type::Extension(..), Type::Extension(..)) = (left, right)
            && let Some(kind) = self.model.get_collection_kind(left)
        {
            let message = format!("{} compares {} by identity", self.quote_span(operator_span), self.quote_type(left));
            self.report(
                Diagnostic::warning("identity-comparison", message)
                    .with_label(operator_span, "ignores the elements")
                    .with_help(format!("the immutable `{kind}` is compared by its content")),
            );
        }
    }

    fn are_comparable(&self, left: &Type, right: &Type) -> bool {
        let is_object = |ty: &Type| matches!(ty, Type::Record(_)) && self.is_reference(ty);
        self.is_assignable(left, right) || self.is_assignable(right, left) || is_object(left) && is_object(right)
    }

    fn report_invalid_operands<T>(
        &mut self,
        operator: Operator,
        operator_span: Span,
        [left, right]: [&Expr; 2],
        has_comparison: bool,
    ) -> Option<T> {
        use Operator::*;
        let help = match operator {
            _ if !matches!(operator, Equal | NotEqual)
                && let (Type::Collection(kind, _), _) | (_, Type::Collection(kind, _)) = (&left.ty, &right.ty) =>
            {
                describe_collection_operators(*kind)
            }
            _ if !matches!(operator, Equal | NotEqual)
                && [left, right].iter().any(|operand| matches!(operand.ty, Type::Symmetric(_))) =>
            {
                "the values of a symmetric type have only `==` and `!=`"
            }
            And | Or | Xor if has_comparison => "comparisons bind tighter than `&`, `^` and `|`: write `(x & 1) == 0`",
            And | Or | Xor => "it takes two integers or two booleans",
            ShiftLeft | ShiftRight | ShiftRightUnsigned => "it takes two integers",
            _ if operator.is_comparison() && has_comparison => "comparisons do not chain: write `a < b && b < c`",
            Equal | NotEqual => "values of these types are never equal",
            _ if left.ty == Type::String => "strings have only `==` and `!=`",
            _ => "it takes two numbers",
        };
        let left_type = self.quote_type(&left.ty);
        let right_type = self.quote_type(&right.ty);
        let error = Diagnostic::error(
            "type-mismatch",
            format!("{} cannot take {left_type} and {right_type}", self.quote_span(operator_span)),
        );
        self.fail(error.with_label(left.span, left_type).with_label(right.span, right_type).with_help(help))
    }

    pub fn check_chain(&mut self, connective: Connective, operands: &[ast::Expr], span: Span) -> Option<Expr> {
        Some(make_connective(
            connective,
            collect_checked(operands.iter().map(|operand| self.check_expr_as(operand, &Type::Boolean)))?,
            span,
        ))
    }

    pub fn warn_implication_chain(&mut self, arrow: Span, left: &ast::Expr) {
        if let ast::ExprKind::Implies(_, first, _) = &*left.kind
            && !matches!(*first.kind, ast::ExprKind::Implies(..))
        {
            self.report(
                Diagnostic::warning("implication-chain", "`=>` groups to the left, unlike in logic")
                    .with_label(arrow, "read as `(a => b) => c`")
                    .with_help("add parentheses; `a => (b => c)` is usually what is meant"),
            );
        }
    }

    pub fn check_implication(&mut self, arrow: Span, left: &ast::Expr, right: &ast::Expr, span: Span) -> Option<Expr> {
        self.warn_implication_chain(arrow, left);
        let (premise, conclusion) =
            self.check_expr_as(left, &Type::Boolean).zip(self.check_expr_as(right, &Type::Boolean))?;
        let premise = if let ExprKind::Constant(_) = conclusion.kind { premise } else { make_premise(premise) };
        Some(make_connective(Connective::Or, vec![make_not(premise, left.span), conclusion], span))
    }

    pub fn check_conditional(
        &mut self,
        condition: &ast::Expr,
        branches: [&ast::Expr; 2],
        expected: Option<&Type>,
        span: Span,
    ) -> Option<Expr> {
        let condition = self.check_expr_as(condition, &Type::Boolean);
        let (then_branch, else_branch) = match expected {
            None => self.check_operands(Operator::Equal, branches[0], branches[1], None)?,
            _ => self.check_expr(branches[0], expected).zip(self.check_expr(branches[1], expected))?,
        };
        let Some(ty) = self.find_common_type(&then_branch.ty, &else_branch.ty, expected) else {
            let error = Diagnostic::error("type-mismatch", "the branches of `?:` have no type in common");
            return self.fail(
                error
                    .with_label(then_branch.span, self.quote_type(&then_branch.ty))
                    .with_label(else_branch.span, self.quote_type(&else_branch.ty)),
            );
        };
        let condition = condition?;
        let then_branch = convert_value(then_branch, &ty);
        let else_branch = convert_value(else_branch, &ty);
        if let ExprKind::Constant(condition_value) = condition.kind {
            return Some(make_upcast(if condition_value != 0 { then_branch } else { else_branch }, ty, span));
        }
        Some(Expr {
            span,
            ty,
            kind: ExprKind::Conditional(Box::new(condition), Box::new(then_branch), Box::new(else_branch)),
        })
    }

    pub fn check_cast(&mut self, ty: &ast::Type, value: &ast::Expr, span: Span) -> Option<Expr> {
        let ty = self.resolve_type(ty);
        let (value, ty) = self.check_expr(value, ty.as_ref()).zip(ty)?;
        let help = match (&value.ty, &ty) {
            (Type::Number(..), Type::Number(..)) | (Type::Null, Type::Symmetric(_)) => {
                return Some(Expr { span, ..convert_value(value, &ty) });
            }
            (from, to) if self.is_assignable(from, to) => return Some(make_upcast(value, ty, span)),
            (from, to) if self.is_reference(to) && self.has_common_subtype(from, to) => {
                let is_null = matches!(value.kind, ExprKind::Constant(_));
                return Some(Expr {
                    span,
                    ty,
                    kind: if is_null { value.kind } else { ExprKind::Downcast(Box::new(value)) },
                });
            }
            (Type::Record(_), Type::Record(_)) => "the two records have no common sub-record",
            (Type::Array(_), Type::Array(_)) => "an array cast needs exactly the same element type",
            _ => "casts go between numbers, and between related records",
        };
        let message = format!("{} cannot be cast to {}", self.quote_type(&value.ty), self.quote_type(&ty));
        self.fail(Diagnostic::error("invalid-cast", message).with_label(span, "can never succeed").with_help(help))
    }

    pub fn check_type_test(&mut self, value: &ast::Expr, syntax: &ast::Type, exact: bool, span: Span) -> Option<Expr> {
        let (value, ty) = self.check_expr(value, None).zip(self.resolve_type(syntax))?;
        for (ty, span) in [(&value.ty, value.span), (&ty, syntax.span)] {
            if !matches!(ty, Type::Record(_) | Type::Array(_) | Type::Null) || !self.is_reference(ty) {
                return self.report_type_mismatch("an ordinary record or an array", ty, span, None);
            }
        }
        if let Type::Record(id) = ty
            && exact
            && let Some(&descendant) = self.records[id].descendants.iter().find(|&&descendant| descendant != id)
        {
            let name = self.quote_type(&ty);
            let descendant = self.quote_type(&Type::Record(descendant));
            self.report(
                Diagnostic::warning("exact-instanceof", format!("`instanceof` is false for the sub-records of {name}"))
                    .with_label(span, format!("false for {descendant}"))
                    .with_help("`kindof` includes them, as Java's `instanceof` does"),
            );
        }
        let kind = match value.kind {
            ExprKind::Constant(_) => ExprKind::Constant(0),
            _ => ExprKind::IsA { value: Box::new(value), ty, exact },
        };
        Some(Expr { span, ty: Type::Boolean, kind })
    }
}

/// Gives `value` the supertype `ty`. Nodes such as `New` depend on their own type, so `value` is wrapped in an empty
/// `Let` instead of being retyped.
fn make_upcast(value: Expr, ty: Type, span: Span) -> Expr {
    let needs_wrapper = value.ty != ty && !matches!(value.kind, ExprKind::Constant(_));
    Expr { span, ty, kind: if needs_wrapper { ExprKind::Let(Vec::new(), Box::new(value)) } else { value.kind } }
}

pub fn make_premise(value: Expr) -> Expr {
    match value.kind {
        ExprKind::Constant(_) => value,
        _ => Expr { span: value.span, ty: Type::Boolean, kind: ExprKind::Premise(Box::new(value)) },
    }
}

pub fn make_not(operand: Expr, span: Span) -> Expr {
    match operand.kind {
        ExprKind::Constant(word) => make_constant(span, Type::Boolean, 1 - word),
        _ => Expr { span, ty: Type::Boolean, kind: ExprKind::Not(Box::new(operand)) },
    }
}

pub fn make_connective(connective: Connective, mut operands: Vec<Expr>, span: Span) -> Expr {
    let identity = Word::from(connective == Connective::And);
    operands.retain(|operand| !matches!(operand.kind, ExprKind::Constant(word) if word == identity));
    if let Some(short_circuit_index) = operands.iter().position(|operand| matches!(operand.kind, ExprKind::Constant(_)))
    {
        operands.truncate(short_circuit_index + 1);
    }
    let kind = match (operands.len(), connective) {
        (0 | 1, _) => operands.pop().map_or(ExprKind::Constant(identity), |last_operand| last_operand.kind),
        (_, Connective::And) => ExprKind::All(operands),
        (_, Connective::Or) => ExprKind::Any(operands),
    };
    Expr { span, ty: Type::Boolean, kind }
}
