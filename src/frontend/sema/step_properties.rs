//! Type checking of `step` properties. Each `old(e)` becomes a field of the snapshot of the first state.

use std::collections::BTreeMap;

use super::checker::TypeChecker;
use super::collections::make_collection_operation;
use super::expressions::make_constant;
use super::model::{
    Binder, Code, CollectionKind, CollectionOperation, Domain, Expr, ExprKind, LocalId, PropertyId, RecordId,
    Selection, Type,
};
use super::scope::ExprContext;
use super::types::INT;
use super::walk;
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::source::Span;
use crate::frontend::syntax::ast;

pub struct OldValues {
    record: RecordId,
    parameter: LocalId,
    /// One for each field of `record`.
    values: Vec<Expr>,
}

impl TypeChecker<'_> {
    pub fn check_step_property(&mut self, property: PropertyId, formula: &ast::Expr) -> Option<Code> {
        let (record, parameter) = self.declare_snapshot(formula.span);
        self.scope.old_values = Some(OldValues { record, parameter, values: Vec::new() });
        let condition =
            self.with_context(ExprContext::Property, |checker| checker.check_expr_as(formula, &Type::Boolean))?;
        let OldValues { values, .. } = self.scope.old_values.take()?;
        self.define_transition_check(property, record, values, condition)
    }

    pub fn check_old(&mut self, arguments: &[ast::Expr], span: Span) -> Option<Expr> {
        let [argument] = arguments else {
            return self.fail(
                Diagnostic::error("argument-count", "`old` takes 1 argument")
                    .with_label(span, format!("given {}", arguments.len())),
            );
        };
        self.require_runtime_context(span)?;
        let Some(mut old_values) = self.scope.old_values.take() else {
            let error = Diagnostic::error("misplaced", "`old` belongs in a `step` property, outside any other `old`");
            return self.fail(error.with_label(span, "there is no earlier state here"));
        };
        let read = self.add_old_value(&mut old_values, argument, span);
        self.scope.old_values = Some(old_values);
        read
    }

    /// Adds a field for `argument`, and returns the expression that reads it. If `argument` uses variables that are bound
    /// outside it, the field is a map from their values.
    fn add_old_value(&mut self, old_values: &mut OldValues, argument: &ast::Expr, span: Span) -> Option<Expr> {
        let first_inner_local = self.scope.locals.next_key();
        let value = self.check_expr(argument, None)?;
        let mut free_variables = BTreeMap::new();
        walk::visit_nodes(&value, &mut |node| {
            if let ExprKind::Local(local) = node.kind
                && local < first_inner_local
            {
                free_variables.entry(local).or_insert(node.span);
            }
        });
        let mut value = self.copy_to_value(value)?;
        for (&variable, &use_span) in free_variables.iter().rev() {
            let Some(values) = self.scope.constant_domains.get(&variable) else {
                let error = Diagnostic::error(
                    "not-constant",
                    format!("`old` cannot use {}, whose values are not constant", self.quote_span(use_span)),
                );
                return self.fail(
                    error
                        .with_label(use_span, "bound outside `old`")
                        .with_help("move it out, as in `old(a)[i]` or `m in old(messages)`"),
                );
            };
            let domain = Domain::Range(make_constant(span, INT, values.start), make_constant(span, INT, values.end));
            let selection =
                Box::new(Selection { span, binders: vec![Binder { domain, variables: vec![variable] }], filter: None });
            let key = self.scope.make_local_expr(variable, use_span);
            let ty = Type::Collection(CollectionKind::Map, [key.ty.clone(), value.ty.clone()].into());
            value = Expr {
                span,
                ty,
                kind: ExprKind::Comprehension { selection, values: vec![key, value], is_order_irrelevant: false },
            };
        }
        let field = self.add_snapshot_field(old_values.record, self.get_text(span).into(), value.ty.clone());
        old_values.values.push(value);
        let mut read = self.make_projection(self.scope.make_local_expr(old_values.parameter, span), field);
        for variable in free_variables.into_keys() {
            let Type::Collection(_, types) = read.ty.clone() else { unreachable!("there is a map for each variable") };
            read = make_collection_operation(
                CollectionOperation::Get,
                vec![read, self.scope.make_local_expr(variable, span)],
                types[1].clone(),
                span,
            );
        }
        Some(read)
    }
}
