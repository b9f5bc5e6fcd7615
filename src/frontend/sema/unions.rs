//! Tagged unions: `value enum`, the construction and the test of a case, and `match`.
//!
//! A union is a value record with a tag and the fields of all its cases. See [`super::model::Record::cases`].

use super::checker::{TypeChecker, collect_checked, format_count};
use super::expressions::make_constant;
use super::members::Member;
use super::model::{
    Case, Expr, ExprKind, Field, FieldId, LocalId, RecordId, Statement, StatementKind, StorageRole, Type,
};
use super::operators::make_connective;
use super::references::Resolution;
use super::types::ERROR_TYPE;
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::source::Span;
use crate::frontend::syntax::ast::{self, Connective};
use crate::frontend::syntax::{join_with_conjunction, quote};
use crate::support::arithmetic::{NumberType, Operator, Word};

/// A `long` is never a thread index, so a tag does not restrict symmetry reduction.
const TAG_TYPE: Type = Type::Number(NumberType::Long, None);
const MAX_CASES: usize = 256;

impl TypeChecker<'_> {
    /// Declares the tag and the fields of the union `id`. Cases share a field that has the same name in each.
    pub fn declare_cases(&mut self, id: RecordId) {
        let syntax = self.records[id].syntax;
        let tag = self.model.fields.push_and_get_key(Field {
            name: String::new(),
            ty: TAG_TYPE,
            volatile: false,
            is_ghost: false,
            default: 0,
        });
        self.model.records[id].fields.push(tag);
        if let Some(&(excess, _)) = syntax.cases.get(MAX_CASES) {
            self.report_limit_exceeded::<()>(format!("a `value enum` has at most {MAX_CASES} cases"), excess);
            self.records[id].is_incomplete = true;
        }
        let mut latest_declarations = rustc_hash::FxHashMap::<FieldId, Span>::default();
        for (index, (name, field_indices)) in syntax.cases.iter().enumerate().take(MAX_CASES) {
            if let Some(first) = self.find_case(id, *name) {
                self.report_duplicate("case", *name, syntax.cases[first].0);
            }
            let mut fields = Vec::new();
            for declaration in &syntax.fields[field_indices.clone()] {
                let declared = self.check_field(declaration);
                if let Some(initial) = &declaration.initial {
                    self.report(
                        Diagnostic::error("misplaced", "a field of a `value enum` has no default")
                            .with_label(initial.span, "pass it where the case is constructed"),
                    );
                }
                let next_field = self.model.fields.next_key();
                let field = *self.field_names.entry((id, self.get_text(declaration.name))).or_insert(next_field);
                match latest_declarations.insert(field, declaration.name) {
                    None => {
                        // The default value of a union is its first case.
                        let default = if index == 0 { declared.default } else { declared.ty.get_padding_word() };
                        self.model.fields.push(Field { default, ..declared });
                        self.model.records[id].fields.push(field);
                    }
                    Some(previous) if previous > *name => self.report_duplicate("field", declaration.name, previous),
                    Some(previous) => self.check_shared_field(field, &declared.ty, declaration.name, previous),
                }
                fields.push(field);
            }
            let name = self.get_text(*name).into();
            self.model.records[id].cases.push(Case { name, fields });
        }
    }

    fn check_shared_field(&mut self, field: FieldId, ty: &Type, name: Span, previous: Span) {
        let previous_type = &self.model.fields[field].ty;
        if previous_type != ty && ![previous_type, ty].contains(&&ERROR_TYPE) {
            let message = format!("the field {} has different types in two cases", self.quote_span(name));
            let error = Diagnostic::error("type-mismatch", message)
                .with_label(name, self.quote_type(ty))
                .with_label(previous, self.quote_type(previous_type));
            self.report(error.with_help("give them one type, or different names"));
        }
    }

    /// Returns the union that `name` denotes, directly or as an alias.
    pub fn find_union(&self, name: Span) -> Option<RecordId> {
        let id = match self.find_member(name)? {
            Member::Record(id) => id,
            Member::Alias(alias) if let Some(&Type::Record(id)) = self.get_alias_type(alias) => id,
            _ => return None,
        };
        Some(id).filter(|&id| !self.records[id].syntax.cases.is_empty())
    }

    fn find_case(&self, id: RecordId, name: Span) -> Option<usize> {
        self.model.records[id].cases.iter().position(|case| case.name == self.get_text(name))
    }

    fn resolve_case(&mut self, id: RecordId, name: Span) -> Option<usize> {
        self.record_reference(name, Resolution::MemberOf(self.records[id].syntax.name));
        if self.records[id].is_incomplete {
            return None;
        }
        self.find_case(id, name).or_else(|| {
            let help =
                self.suggest_name(self.get_text(name), self.model.records[id].cases.iter().map(|case| &*case.name));
            self.report_missing_item(&self.quote_type(&Type::Record(id)), "case", name, help)
        })
    }

    fn require_union(&mut self, value: &Expr) -> Option<RecordId> {
        let help = match value.ty {
            Type::Record(id) if !self.records[id].syntax.cases.is_empty() => return Some(id),
            Type::Record(id) if !self.model.records[id].by_value => {
                Some("a record's type is tested by `kindof`".into())
            }
            Type::Enum(_) => Some("an element of a plain enum is tested by `==`".into()),
            _ => None,
        };
        self.report_type_mismatch("a `value enum`", &value.ty, value.span, help)
    }

    /// Checks `Message.Vote(…)`, or `Message.Stop` for a case without fields.
    pub fn check_case_construction(
        &mut self,
        id: RecordId,
        name: Span,
        arguments: &[ast::Expr],
        span: Span,
    ) -> Option<Expr> {
        self.require_runtime_context(span)?;
        let index = self.resolve_case(id, name)?;
        let case_fields = self.model.records[id].cases[index].fields.clone();
        let values =
            self.check_field_values(id, self.records[id].syntax.cases[index].0, &case_fields, arguments, span)?;
        // The arguments are evaluated in the order written, which shared fields may make differ from that of the record.
        let mut bindings = Vec::new();
        for (&field, value) in case_fields.iter().zip(values) {
            bindings.push((
                self.scope.add_hidden_local(span, self.model.fields[field].ty.clone(), StorageRole::Bound),
                value,
            ));
        }
        let get_field_value = |field: &FieldId| match case_fields.iter().position(|case_field| case_field == field) {
            Some(position) => self.scope.make_local_expr(bindings[position].0, span),
            None => {
                let ty = &self.model.fields[*field].ty;
                make_constant(span, ty.clone(), ty.get_padding_word())
            }
        };
        let tag = make_constant(span, TAG_TYPE, index as Word);
        let fields = [tag].into_iter().chain(self.model.records[id].fields[1..].iter().map(get_field_value)).collect();
        let value = Expr { span, ty: Type::Record(id), kind: ExprKind::Construct(fields) };
        Some(Expr { span, ty: Type::Record(id), kind: ExprKind::Let(bindings, Box::new(value)) })
    }

    /// Adds the check that the case of `record` has `field`, if some case lacks it. `span` is that of the access.
    pub fn require_case_field(&self, record: Expr, field: FieldId, span: Span) -> Expr {
        match record.ty {
            Type::Record(id) if self.model.records[id].cases.iter().any(|case| !case.fields.contains(&field)) => {
                Expr { span, ty: Type::Record(id), kind: ExprKind::RequireField(Box::new(record), field) }
            }
            _ => record,
        }
    }

    fn make_case_test(&self, value: Expr, id: RecordId, index: usize, span: Span) -> Expr {
        let tag = self.make_projection(value, self.model.records[id].fields[0]);
        let expected_tag = make_constant(span, TAG_TYPE, index as Word);
        Expr {
            span,
            ty: Type::Boolean,
            kind: ExprKind::Binary(Operator::Equal, NumberType::Long, Box::new(tag), Box::new(expected_tag)),
        }
    }

    /// Checks `value is Case`.
    pub fn check_case_test(&mut self, value: &ast::Expr, case: Span, span: Span) -> Option<Expr> {
        let value = self.check_expr(value, None)?;
        let id = self.require_union(&value)?;
        let index = self.resolve_case(id, case)?;
        Some(self.make_case_test(value, id, index, span))
    }

    /// Expands `match` to an assignment of the subject to a hidden local, and an `if` on its tag.
    pub fn check_match(
        &mut self,
        subject: &ast::Expr,
        arms: &[ast::MatchArm],
        otherwise: Option<&ast::ChooseOption>,
    ) -> Option<StatementKind> {
        let subject = self.check_expr(subject, None)?;
        let subject_span = subject.span;
        let id = self.require_union(&subject)?;
        let (local, assignment) = self.assign_hidden_local(subject, subject_span);
        let mut matched_at = vec![None; self.model.records[id].cases.len()];
        let branches = collect_checked(
            arms.iter().map(|arm| self.with_scope(|checker| checker.check_match_arm(arm, id, local, &mut matched_at))),
        );
        let else_body = otherwise.map_or(Some(None), |option| self.check_statements(&option.body).map(Some));
        let (mut branches, else_body) = (branches?, else_body?);
        let cases = self.model.records[id].cases.iter().zip(matched_at);
        let missing: Vec<_> = cases.filter(|(_, span)| span.is_none()).map(|(case, _)| quote(&case.name)).collect();
        let otherwise = match else_body {
            Some(body) => body,
            None if missing.is_empty() => branches.pop().map(|(_, body)| body)?,
            None => {
                let message = format!("this `match` does not cover {}", join_with_conjunction(&missing, "and"));
                let error = Diagnostic::error("incomplete-match", message)
                    .with_label(subject_span, self.quote_type(&Type::Record(id)));
                return self.fail(error.with_help("add a `case` for each, or `else do`"));
            }
        };
        let dispatch = Statement { span: subject_span, kind: StatementKind::If { branches, otherwise } };
        Some(StatementKind::Block(vec![assignment, dispatch]))
    }

    /// Returns the condition and the body. `matched_at` has the position at which each case has been named so far.
    fn check_match_arm(
        &mut self,
        arm: &ast::MatchArm,
        id: RecordId,
        subject: LocalId,
        matched_at: &mut [Option<Span>],
    ) -> Option<(Expr, Vec<Statement>)> {
        let indices = collect_checked(arm.cases.iter().map(|&name| {
            let index = self.resolve_case(id, name)?;
            let Some(first) = matched_at[index].replace(name) else { return Some(index) };
            let error =
                Diagnostic::error("duplicate-name", format!("the case {} is matched twice", self.quote_span(name)));
            self.fail(error.with_label(name, "matched again").with_label(first, "first matched"))
        }));
        let names = arm.bindings.as_deref().unwrap_or_default();
        let fields = indices.as_ref().and_then(|indices| {
            let fields = self.model.records[id].cases[indices[0]].fields.clone();
            if arm.bindings.is_none() || names.len() == fields.len() {
                return Some(fields);
            }
            let message = format!("{} has {}", self.quote_span(arm.cases[0]), format_count(fields.len(), "field"));
            let error = Diagnostic::error("argument-count", message)
                .with_label(arm.cases[0], format!("given {}", format_count(names.len(), "name")));
            self.fail(error.with_label(self.records[id].syntax.cases[indices[0]].0, "declared here"))
        });
        let bindings = collect_checked(names.iter().enumerate().map(|(position, &name)| {
            let value = fields
                .as_ref()
                .map(|fields| self.make_projection(self.scope.make_local_expr(subject, name), fields[position]));
            let local = self.declare_read_only_local(name, value.as_ref().map_or(ERROR_TYPE, |value| value.ty.clone()));
            Some(self.make_assignment(local, value?, arm.cases[0]))
        }));
        let body = self.check_statements(&arm.body);
        let span = Span { start: arm.cases[0].start, end: arm.cases[arm.cases.len() - 1].end };
        let tests = indices?
            .into_iter()
            .map(|index| self.make_case_test(self.scope.make_local_expr(subject, span), id, index, span));
        let condition = make_connective(Connective::Or, tests.collect(), span);
        fields?;
        Some((condition, bindings?.into_iter().chain(body?).collect()))
    }
}
