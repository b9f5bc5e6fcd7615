//! Type checking of expressions: the dispatch on their kind, and the forms that bind variables or allocate.

use super::checker::{TypeChecker, collect_checked};

use super::model::{Expr, ExprKind, StorageRole, Type};
use super::scope::SideEffect;
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::source::Span;
use crate::frontend::syntax::ast::{self, Literal};
use crate::support::arithmetic::{NumberType, Word};

pub fn make_constant(span: Span, ty: Type, word: Word) -> Expr {
    Expr { span, ty, kind: ExprKind::Constant(word) }
}

impl TypeChecker<'_> {
    /// Checks `syntax` and converts it to `ty`.
    pub fn check_expr_as(&mut self, syntax: &ast::Expr, ty: &Type) -> Option<Expr> {
        let value = self.check_expr(syntax, Some(ty))?;
        self.coerce_value(value, ty)
    }

    /// Checks `syntax`. `expected` is only a hint for type inference; the result need not be assignable to it.
    pub fn check_expr(&mut self, syntax: &ast::Expr, expected: Option<&Type>) -> Option<Expr> {
        self.depth += 1;
        let checked = self.check_expr_kind(syntax, expected);
        self.depth -= 1;
        checked
    }

    fn check_expr_kind(&mut self, syntax: &ast::Expr, expected: Option<&Type>) -> Option<Expr> {
        use ast::ExprKind as Syntax;
        let span = syntax.span;
        match &*syntax.kind {
            Syntax::Literal(literal) => self.check_literal(literal, span),
            Syntax::Name(name) => self.check_variable(*name),
            Syntax::Parenthesised(inner) => self.check_expr(inner, expected).map(|inner| Expr { span, ..inner }),
            Syntax::Indivisible(inner) => self
                .with_single_step(|checker| checker.check_expr(inner, expected))
                .map(|inner| make_indivisible(inner, span)),
            Syntax::Member(owner, name) => self.check_member_access(owner, *name, span),
            Syntax::Element(array, index) => self.check_element_access(array, index, span),
            Syntax::At(body, location) => self.check_remote_location(body, *location, span),
            Syntax::Unary(operator, operand) => self.check_unary(*operator, operand, span),
            Syntax::Cast(ty, value) => self.check_cast(ty, value, span),
            Syntax::Binary(operator, operator_span, left, right) => {
                self.check_binary(*operator, *operator_span, left, right, expected)
            }
            Syntax::Chain(connective, operands) => self.check_chain(*connective, operands, span),
            Syntax::Implies(arrow, left, right) => self.check_implication(*arrow, left, right, span),
            Syntax::IsA { value, ty, exact } => self.check_type_test(value, ty, *exact, span),
            Syntax::Conditional(condition, then_branch, else_branch) => {
                self.check_conditional(condition, [then_branch, else_branch], expected, span)
            }
            Syntax::Let(bindings, body) => self.check_let(bindings, body, expected, span),
            Syntax::Quantifier { quantifier, selection, body } => {
                self.check_quantifier(*quantifier, selection, body, span)
            }
            Syntax::IsIn(element, collection) => self.check_membership(element, collection, span),
            Syntax::IsCase(value, case) => self.check_case_test(value, *case, span),
            Syntax::Slice(sequence, from, to) => self.check_slice(sequence, from, to, span),
            Syntax::Update(record, updates) => self.check_record_update(record, updates, span),
            Syntax::Array(elements) => self.check_array_literal(elements, expected, span),
            Syntax::Collection(syntax, arguments) => {
                let ty = self.resolve_collection_type(syntax)?;
                self.check_collection_literal(syntax.kind, arguments, Some(&ty), span)
            }
            Syntax::NewRecord(name, arguments) => self.check_record_allocation(*name, arguments, span),
            Syntax::New(ty, sizes) => self.check_allocation(ty, sizes, span),
            Syntax::Monitor(test, monitor) => {
                self.require_runtime_context(span)?;
                Some(Expr {
                    span,
                    ty: Type::Boolean,
                    kind: ExprKind::Monitor(*test, Box::new(self.check_monitor(monitor)?)),
                })
            }
            Syntax::ThreadTerminated(thread) => {
                self.require_runtime_context(span)?;
                let kind = ExprKind::ThreadTerminated(Box::new(self.check_expr_as(thread, &Type::Tid)?));
                Some(Expr { span, ty: Type::Boolean, kind })
            }
            Syntax::Call(name, arguments) => self.check_call_expression(*name, arguments, expected, span),
            Syntax::Start(name, arguments) => self.check_start(*name, arguments, span),
            Syntax::Extension(name, arguments)
                if name.arguments.is_empty()
                    && let Some(id) = self.find_union(name.extension) =>
            {
                self.check_case_construction(id, name.member, arguments, span)
            }
            Syntax::Extension(name, arguments) => self.check_extension_value(name, arguments, expected, span),
            Syntax::Mapping(..) => self.fail(
                Diagnostic::error(
                    "misplaced",
                    "`a -> b` is an entry of a `map`, or the function argument of an extension",
                )
                .with_label(span, "expected a value"),
            ),
            Syntax::Claim(_) => unreachable!("a claim is parsed only as a whole property"),
            Syntax::Comprehension(..) => self.fail(
                Diagnostic::error("misplaced", "a comprehension belongs in `set(…)`, `bag(…)`, `seq(…)` or `map(…)`")
                    .with_label(span, "expected a value"),
            ),
        }
    }

    fn check_literal(&mut self, literal: &Literal<usize>, span: Span) -> Option<Expr> {
        Some(match *literal {
            Literal::Null => make_constant(span, Type::Null, 0),
            Literal::Boolean(value) => make_constant(span, Type::Boolean, value.into()),
            Literal::Number(number_type, word) => make_constant(span, Type::Number(number_type, None), word),
            Literal::String(index) => make_constant(span, Type::String, index as Word + 1),
            Literal::MinMagnitude(number_type) => {
                let reason = if number_type == NumberType::Int {
                    "too large for an `int`; a `long` ends in `L`"
                } else {
                    "too large for a `long`"
                };
                let error = Diagnostic::error("invalid-literal", format!("{} is not valid", self.quote_span(span)));
                return self.fail(error.with_label(span, reason));
            }
        })
    }

    fn check_let(
        &mut self,
        bindings: &[(ast::Type, Span, ast::Expr)],
        body: &ast::Expr,
        expected: Option<&Type>,
        span: Span,
    ) -> Option<Expr> {
        self.require_runtime_context(span)?;
        self.with_scope(|checker| {
            let bindings = collect_checked(bindings.iter().map(|(ty, name, value)| {
                let ty = checker.resolve_declared_type(ty);
                let value = checker.check_expr_as(value, &ty);
                Some((checker.declare_local(*name, ty, StorageRole::Bound), value?))
            }));
            let body = checker.check_expr(body, expected)?;
            Some(Expr { span, ty: body.ty.clone(), kind: ExprKind::Let(bindings?, Box::new(body)) })
        })
    }

    fn check_allocation(&mut self, syntax: &ast::Type, sizes: &[ast::Expr], span: Span) -> Option<Expr> {
        self.check_side_effect(SideEffect::Allocate, span)?;
        let (ty, sizes) =
            self.resolve_type(syntax).zip(collect_checked(sizes.iter().map(|size| self.check_size(size))))?;
        let help = match ty {
            _ if !sizes.is_empty() => return Some(Expr { span, ty, kind: ExprKind::NewArray(sizes) }),
            Type::Lock | Type::Record(_) if self.is_reference(&ty) => {
                return Some(Expr { span, ty, kind: ExprKind::New });
            }
            Type::Record(_) => format!("a value record is made from its fields: `{}(…)`", self.model.format_type(&ty)),
            Type::Collection(kind, _) => format!("a collection is a value, written `{kind}(…)`"),
            Type::Extension(..) => "an extension's values come from its operations, such as `create`".into(),
            _ => "an array needs its size, as in `new int[3]`".into(),
        };
        let error = Diagnostic::error("type-mismatch", format!("`new` cannot make {}", self.quote_type(&ty)));
        self.fail(error.with_label(syntax.span, "not an ordinary record or a lock").with_help(help))
    }
}

fn make_indivisible(inner: Expr, span: Span) -> Expr {
    match inner.kind {
        ExprKind::Constant(_) => Expr { span, ..inner },
        _ => Expr { span, ty: inner.ty.clone(), kind: ExprKind::Indivisible(Box::new(inner)) },
    }
}
