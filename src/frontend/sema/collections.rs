//! Type checking of the immutable collections: `set`, `bag`, `seq` and `map`.

use super::bodies::BodySyntax;
use super::checker::{TypeChecker, collect_checked, format_count};
use super::model::{Binder, CollectionKind, CollectionOperation, Expr, ExprKind, Selection, Type};
use super::types::{ERROR_TYPE, INT};
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::source::Span;
use crate::frontend::syntax::ast;
use crate::support::arithmetic::Operator;

pub fn make_collection_operation(operation: CollectionOperation, operands: Vec<Expr>, ty: Type, span: Span) -> Expr {
    Expr { span, ty, kind: ExprKind::Collection(operation, operands) }
}

/// The type to which a key is converted for a lookup. A key outside a plain range is absent, and no fault.
fn get_lookup_type(key: &Type) -> Type {
    match *key {
        Type::Number(number_type, Some(range)) if !range.wraps => Type::Number(number_type, None),
        _ => key.clone(),
    }
}

/// The type of the right operand of `operator`, if the left operand has type `left`.
pub fn get_right_operand_type(operator: Operator, left: &Type) -> Type {
    match left {
        Type::Collection(CollectionKind::Map, types) if operator == Operator::Subtract => {
            Type::Collection(CollectionKind::Set, types[..1].into())
        }
        _ => left.clone(),
    }
}

impl TypeChecker<'_> {
    pub fn resolve_collection_type(&mut self, syntax: &ast::CollectionType) -> Option<Type> {
        let arguments = collect_checked(syntax.arguments.iter().map(|argument| self.resolve_type(argument)))?;
        let expected_count = if syntax.kind == CollectionKind::Map { 2 } else { 1 };
        if arguments.len() != expected_count {
            let message = format!("`{}` takes {}", syntax.kind, format_count(expected_count, "type argument"));
            return self.fail(
                Diagnostic::error("argument-count", message)
                    .with_label(syntax.span, format!("given {}", arguments.len())),
            );
        }
        Some(Type::Collection(syntax.kind, arguments.into()))
    }

    /// The kind that a call of `name` constructs, unless a member of the model hides it.
    pub fn find_collection_constructor(&self, name: Span) -> Option<CollectionKind> {
        self.get_text(name).parse().ok().filter(|_| !self.members.contains_key(self.get_text(name)))
    }

    /// Whether the type of `syntax` depends on the expected type.
    pub fn is_collection_literal(&self, syntax: &ast::Expr) -> bool {
        matches!(*syntax.kind, ast::ExprKind::Call(name, _) if self.find_collection_constructor(name).is_some())
    }

    /// Checks `set(…)` and its like, with elements or with a comprehension.
    pub fn check_collection_literal(
        &mut self,
        kind: CollectionKind,
        arguments: &[ast::Expr],
        expected: Option<&Type>,
        span: Span,
    ) -> Option<Expr> {
        self.require_runtime_context(span)?;
        let hints = match expected {
            Some(Type::Collection(expected_kind, types)) if *expected_kind == kind => Some(&types[..]),
            Some(&ERROR_TYPE) => Some(&[ERROR_TYPE, ERROR_TYPE][..]),
            _ => None,
        };
        if let [argument] = arguments
            && let ast::ExprKind::Comprehension(value, selection) = &*argument.kind
        {
            let (selection, (ty, values)) = self.check_quantified(selection, |checker| {
                checker.check_entries(kind, std::slice::from_ref(value), hints, span)
            })?;
            if kind == CollectionKind::Sequence {
                self.require_ordered_selection(&selection)?;
            }
            let kind = ExprKind::Comprehension { selection: Box::new(selection), values, is_order_irrelevant: false };
            return Some(Expr { span, ty, kind });
        }
        let (ty, values) = self.check_entries(kind, arguments, hints, span)?;
        Some(make_collection_operation(CollectionOperation::Literal, values, ty, span))
    }

    fn require_ordered_selection(&mut self, selection: &Selection) -> Option<()> {
        // In a mapping, a `seq` over a symmetric type can stand for an abstract array that the type indexes.
        let is_mapping = matches!(self.signatures[self.scope.body].syntax, BodySyntax::Refinement(..));
        let is_ordered = |Binder { domain, variables }: &Binder| {
            self.model.is_ordered(domain, if is_mapping { &INT } else { &self.scope.locals[variables[0]].ty })
        };
        if selection.binders.iter().all(is_ordered) {
            return Some(());
        }
        let error = Diagnostic::error("unordered", "a `seq` cannot be built from a collection without an order");
        self.fail(
            error.with_label(selection.span, "has no order").with_help("build a `bag`, or append in a `for any` loop"),
        )
    }

    /// Returns the collection's type, and its elements or its keys and values in alternation.
    fn check_entries(
        &mut self,
        kind: CollectionKind,
        arguments: &[ast::Expr],
        hints: Option<&[Type]>,
        span: Span,
    ) -> Option<(Type, Vec<Expr>)> {
        let get_hint = |index: usize| hints.map(|types| &types[index]);
        if kind != CollectionKind::Map {
            let (element, elements) = self.check_elements(
                &arguments.iter().collect::<Vec<_>>(),
                get_hint(0),
                &format!("{kind}<int>(…)"),
                span,
            )?;
            return Some((self.check_type_size(Type::Collection(kind, [element].into()), span)?, elements));
        }
        let entries = collect_checked(arguments.iter().map(|argument| {
            match &*argument.kind {
                ast::ExprKind::Mapping(key, value) => Some((key, value)),
                _ => self.fail(
                    Diagnostic::error("type-mismatch", "an entry of a map has a key and a value")
                        .with_label(argument.span, "write `key -> value`"),
                ),
            }
        }))?;
        let (keys, values): (Vec<_>, Vec<_>) = entries.into_iter().unzip();
        let example = "map<int, boolean>(…)";
        let (key_type, keys) = self.check_elements(&keys, get_hint(0), example, span)?;
        let (value_type, values) = self.check_elements(&values, get_hint(1), example, span)?;
        let ty = self.check_type_size(Type::Collection(kind, [key_type, value_type].into()), span)?;
        Some((ty, itertools::interleave(keys, values).collect()))
    }

    /// Converts the elements of a literal to `expected`, or else to their common type. `example` shows how to write a
    /// type that cannot be inferred.
    pub fn check_elements(
        &mut self,
        syntax: &[&ast::Expr],
        expected: Option<&Type>,
        example: &str,
        span: Span,
    ) -> Option<(Type, Vec<Expr>)> {
        let elements = collect_checked(syntax.iter().map(|element| self.check_expr(element, expected)))?;
        // A range constrains the variable that an element was read from, not the value.
        let types = elements.iter().map(|element| match element.ty {
            Type::Number(number_type, _) => Type::Number(number_type, None),
            ref ty => ty.clone(),
        });
        let ty = match expected {
            Some(&ERROR_TYPE) => return None,
            Some(expected) => Some(expected.clone()),
            None => types.reduce(|common, ty| self.find_common_type(&common, &ty, None).unwrap_or(common)),
        };
        let Some(ty) = ty.filter(|ty| *ty != Type::Null) else {
            let error =
                Diagnostic::error("cannot-infer", format!("cannot infer the type of {}", self.quote_span(span)));
            return self.fail(error.with_label(span, "needs an explicit type").with_help(format!("as in `{example}`")));
        };
        let elements = collect_checked(elements.into_iter().map(|element| self.coerce_value(element, &ty)))?;
        Some((ty, elements))
    }

    /// Checks `collection[key]`.
    pub fn check_lookup(&mut self, collection: Expr, key: &ast::Expr, span: Span) -> Option<Expr> {
        let (key_type, ty) = match &collection.ty {
            Type::Collection(CollectionKind::Sequence, types) => (INT, types[0].clone()),
            Type::Collection(CollectionKind::Multiset, types) => (get_lookup_type(&types[0]), INT),
            Type::Collection(CollectionKind::Map, types) => (get_lookup_type(&types[0]), types[1].clone()),
            ty => {
                return self.report_type_mismatch(
                    "an array, a `seq`, a `map` or a `bag`",
                    ty,
                    collection.span,
                    Some("membership is written `x in s`".into()),
                );
            }
        };
        let key = self.check_expr(key, Some(&key_type))?;
        if let (Type::Collection(CollectionKind::Sequence, _), Type::Symmetric(_)) = (&collection.ty, &key.ty) {
            let help = "a symmetric type indexes an array or a `map`, and no `seq`; for `old(a)[n]`, write `old(a[n])`";
            return self.report_type_mismatch("`int`", &key.ty, key.span, Some(help.into()));
        }
        let key = self.coerce_value(key, &key_type)?;
        Some(make_collection_operation(CollectionOperation::Get, vec![collection, key], ty, span))
    }

    pub fn check_slice(&mut self, sequence: &ast::Expr, from: &ast::Expr, to: &ast::Expr, span: Span) -> Option<Expr> {
        let sequence = self.check_expr(sequence, None);
        let (from, to) = self.check_expr_as(from, &INT).zip(self.check_expr_as(to, &INT))?;
        let sequence = sequence?;
        let ty @ Type::Collection(CollectionKind::Sequence, _) = sequence.ty.clone() else {
            return self.report_type_mismatch("a `seq`", &sequence.ty, sequence.span, None);
        };
        Some(make_collection_operation(CollectionOperation::Slice, vec![sequence, from, to], ty, span))
    }

    /// Checks `element in collection`.
    pub fn check_membership(&mut self, element: &ast::Expr, collection: &ast::Expr, span: Span) -> Option<Expr> {
        let Some(collection) = self.check_expr(collection, None) else {
            return self.check_expr(element, Some(&ERROR_TYPE)).and(None);
        };
        let Type::Collection(_, types) = &collection.ty else {
            let help = matches!(collection.ty, Type::Array(_) | Type::Extension(..))
                .then(|| "write `exists y in s: y == x`".into());
            return self.report_type_mismatch(
                "a `set`, a `bag`, a `seq` or a `map`",
                &collection.ty,
                collection.span,
                help,
            );
        };
        let element = self.check_expr_as(element, &get_lookup_type(&types[0]))?;
        Some(make_collection_operation(CollectionOperation::Contains, vec![element, collection], Type::Boolean, span))
    }

    /// Returns the operation and its result type, if `operator` is defined on collections of these types.
    pub fn find_collection_operator(
        &self,
        operator: Operator,
        left: &Type,
        right: &Type,
    ) -> Option<(CollectionOperation, Type)> {
        use CollectionKind::*;
        let &Type::Collection(kind, _) = left else { return None };
        let operation = match (operator, kind) {
            (Operator::Add, _) => (CollectionOperation::Union, left.clone()),
            (Operator::Subtract, Set | Multiset | Map) => (CollectionOperation::Difference, left.clone()),
            (Operator::And, Set | Multiset) => (CollectionOperation::Intersection, left.clone()),
            (Operator::LessOrEqual, Set | Multiset) => (CollectionOperation::IsSubset, Type::Boolean),
            (Operator::GreaterOrEqual, Set | Multiset) => (CollectionOperation::IsSuperset, Type::Boolean),
            _ => return None,
        };
        (*right == get_right_operand_type(operator, left)).then_some(operation)
    }
}

/// The help for an operator that does not take a collection of `kind` and the other operand.
pub fn describe_collection_operators(kind: CollectionKind) -> &'static str {
    match kind {
        CollectionKind::Set => {
            "two sets of one type have `+`, `-`, `&`, `<=` and `>=`; an element is added by `s + set(x)`"
        }
        CollectionKind::Multiset => {
            "two bags of one type have `+`, `-`, `&`, `<=` and `>=`; an element is added by `b + bag(x)`"
        }
        CollectionKind::Sequence => "two sequences of one type have `+`; an element is appended by `s + seq(x)`",
        CollectionKind::Map => "a map has `+` with a map of its type, and `-` with a set of its keys",
    }
}
