//! Type checking of the forms that build a record or an array from its parts.

use super::calls::convert_values;
use super::checker::{TypeChecker, collect_checked};
use super::expressions::make_constant;
use super::model::{Expr, ExprKind, FieldId, RecordId, StorageRole, Type};
use super::scope::SideEffect;
use super::types::ERROR_TYPE;
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::source::Span;
use crate::frontend::syntax::ast;

impl TypeChecker<'_> {
    /// Checks `Message(…)`.
    pub fn check_record_construction(&mut self, name: Span, arguments: &[ast::Expr], span: Span) -> Option<Expr> {
        let ty = self.resolve_named_type(name)?;
        let help = match ty {
            Type::Record(id) if let Some(case) = self.model.records[id].cases.first() => {
                let help = format!("name a case, as in `{}.{}(…)`", self.get_text(name), case.name);
                let error = Diagnostic::error("wrong-kind", format!("{} is a `value enum`", self.quote_span(name)));
                return self.fail(error.with_label(span, "names no case").with_help(help));
            }
            Type::Record(id) if self.model.records[id].by_value => {
                self.require_runtime_context(span)?;
                return Some(Expr {
                    span,
                    ty,
                    kind: ExprKind::Construct(self.check_record_fields(id, arguments, span)?),
                });
            }
            Type::Record(_) => "make it with `new`, or declare it as a `value record`".into(),
            Type::Collection(kind, _) => format!("a collection is written `{kind}(…)`"),
            _ => "a cast is written `(T) e`".into(),
        };
        self.report_wrong_kind(name, "a value record", Some(help))
    }

    /// Checks `new Node(…)`.
    pub fn check_record_allocation(&mut self, name: Span, arguments: &[ast::Expr], span: Span) -> Option<Expr> {
        self.check_side_effect(SideEffect::Allocate, span)?;
        let id = self.resolve_record(name)?;
        let kind = if arguments.is_empty() {
            ExprKind::New
        } else {
            ExprKind::NewRecord(self.check_record_fields(id, arguments, span)?)
        };
        Some(Expr { span, ty: Type::Record(id), kind })
    }

    /// Returns a value for each field. Trailing fields that declare a default need no argument.
    fn check_record_fields(&mut self, id: RecordId, arguments: &[ast::Expr], span: Span) -> Option<Vec<Expr>> {
        let fields = self.model.records[id].fields.clone();
        let optional_count = fields.iter().rev().take_while(|field| self.fields_with_defaults.contains(field)).count();
        let (given, omitted) = fields.split_at(arguments.len().clamp(fields.len() - optional_count, fields.len()));
        let mut values = self.check_field_values(id, self.records[id].syntax.name, given, arguments, span)?;
        let omitted = omitted.iter().map(|&field| &self.model.fields[field]);
        values.extend(omitted.map(|field| make_constant(span, field.ty.clone(), field.default)));
        Some(values)
    }

    pub fn check_field_values(
        &mut self,
        id: RecordId,
        declaration_span: Span,
        fields: &[FieldId],
        arguments: &[ast::Expr],
        span: Span,
    ) -> Option<Vec<Expr>> {
        if self.records[id].is_incomplete {
            return None;
        }
        let types: Vec<_> = fields.iter().map(|&field| self.model.fields[field].ty.clone()).collect();
        Some(convert_values(self.check_arguments(declaration_span, &types, arguments, span)?, &types))
    }

    /// Expands `r with { f := e }` to a `let` of `r` and of each `e`, and a construction.
    pub fn check_record_update(
        &mut self,
        record: &ast::Expr,
        updates: &[(Span, ast::Expr)],
        span: Span,
    ) -> Option<Expr> {
        let mut record = self.check_expr(record, None)?;
        let id = match record.ty {
            Type::Record(id) if self.model.records[id].by_value => id,
            Type::Record(_) => {
                return self.report_type_mismatch(
                    "a value record",
                    &record.ty,
                    record.span,
                    Some("assign the field of an ordinary record".into()),
                );
            }
            _ => return self.report_type_mismatch("a value record", &record.ty, record.span, None),
        };
        let values = collect_checked(updates.iter().map(|(name, value)| {
            let field = self.resolve_field(id, *name)?;
            Some((field, *name, self.check_expr_as(value, &self.model.fields[field].ty.clone())?))
        }))?;
        let original = self.scope.add_hidden_local(span, record.ty.clone(), StorageRole::Bound);
        let mut replacements = indexmap::IndexMap::new();
        let mut bindings = Vec::new();
        for (field, name, value) in values {
            let local = self.scope.add_hidden_local(name, self.model.fields[field].ty.clone(), StorageRole::Bound);
            if let Some(first) = replacements.insert(field, local) {
                let error =
                    Diagnostic::error("duplicate-name", format!("{} is given two values", self.quote_span(name)));
                return self
                    .fail(error.with_label(name, "the second").with_label(self.scope.locals[first].span, "the first"));
            }
            record = self.require_case_field(record, field, span);
            bindings.push((local, value));
        }
        bindings.insert(0, (original, record));
        let get_field_value = |field: &FieldId| match replacements.get(field) {
            Some(&local) => self.scope.make_local_expr(local, span),
            None => self.make_projection(self.scope.make_local_expr(original, span), *field),
        };
        let kind = ExprKind::Construct(self.model.records[id].fields.iter().map(get_field_value).collect());
        let copy = Expr { span, ty: Type::Record(id), kind };
        Some(Expr { span, ty: Type::Record(id), kind: ExprKind::Let(bindings, Box::new(copy)) })
    }

    /// Reads `field` of the value `record`, whether or not its case has that field.
    pub fn make_projection(&self, record: Expr, field: FieldId) -> Expr {
        Expr {
            span: record.span,
            ty: self.model.fields[field].ty.clone(),
            kind: ExprKind::Field(Box::new(record), field),
        }
    }

    pub fn check_array_literal(&mut self, syntax: &[ast::Expr], expected: Option<&Type>, span: Span) -> Option<Expr> {
        self.check_side_effect(SideEffect::Allocate, span)?;
        let hint = match expected {
            Some(Type::Array(element)) => Some(&**element),
            other => other.filter(|ty| **ty == ERROR_TYPE),
        };
        let (element, elements) = self.check_elements(&syntax.iter().collect::<Vec<_>>(), hint, "new int[0]", span)?;
        let ty = self.check_type_size(Type::Array(element.into()), span)?;
        Some(Expr { span, ty, kind: ExprKind::ArrayLiteral(elements) })
    }
}
