//! Type checking of variable, constant, element and field accesses.

use super::checker::TypeChecker;
use super::constants::ConstantId;
use super::expressions::make_constant;
use super::members::Member;
use super::model::{BodyKind, CollectionOperation, EnumId, Expr, ExprKind, FieldId, RecordId, Type};
use super::references::Resolution;
use super::types::{ERROR_TYPE, INT, filter_error_type};
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::source::Span;
use crate::frontend::syntax::{MAX_ERRORS, ast, quote};
use crate::support::arithmetic::Word;

impl TypeChecker<'_> {
    pub fn check_variable(&mut self, name: Span) -> Option<Expr> {
        self.record_unqualified_reference(name);
        let text = self.get_text(name);
        let (ty, kind) = match (self.scope.find_local(text), self.members.get(text)) {
            (Some(local), _)
                if let Some(&(_, value)) =
                    self.scope.unrolled_bindings.iter().find(|&&(bound_local, _)| bound_local == local) =>
            {
                self.scope.unrolled_uses.insert((local, name.start));
                return Some(make_constant(name, self.scope.locals[local].ty.clone(), value));
            }
            (Some(local), _) => {
                self.require_runtime_context(name)?;
                (&self.scope.locals[local].ty, ExprKind::Local(local))
            }
            (None, Some(&(Member::Global(global), _))) => {
                self.require_runtime_context(name)?;
                (&self.model.globals[global].ty, ExprKind::Global(global))
            }
            (None, Some(_)) => return self.report_wrong_kind(name, "a variable", None),
            (None, None) if text == "self" => return self.check_current_thread(name),
            (None, None) => return self.report_unknown_name(name, "a variable", self.suggest_variable(text)),
        };
        Some(Expr { span: name, ty: filter_error_type(ty)?, kind })
    }

    fn check_current_thread(&mut self, span: Span) -> Option<Expr> {
        self.require_runtime_context(span)?;
        let signature = &self.signatures[self.scope.body];
        if signature.kind == BodyKind::Setup || signature.syntax.is_property() {
            let error = Diagnostic::error("misplaced", "`self` belongs in a thread, a function or a fun");
            return self.fail(error.with_label(span, "no thread runs this"));
        }
        Some(Expr { span, ty: Type::Tid, kind: ExprKind::CurrentThread })
    }

    fn suggest_variable(&self, name: &str) -> Option<String> {
        if self.reported_unknown_names.contains(name) || self.reported_unknown_names.len() > MAX_ERRORS {
            return None;
        }
        let groups = self.constant_names.keys().filter(|(_, constant)| *constant == name).map(|&(group, _)| group);
        let enums = self
            .element_names
            .keys()
            .filter(|(_, element)| *element == name)
            .map(|&(id, _)| &*self.model.enums[id].name);
        if let Some(owner) = groups.chain(enums).min() {
            return Some(format!("constants and elements are qualified: {}", quote(&format!("{owner}.{name}"))));
        }
        let is_value = |member| matches!(member, Member::Global(_) | Member::Constants | Member::Enum(_));
        let members = self.members.iter().filter(|(_, (member, _))| is_value(*member)).map(|(&name, _)| name);
        self.suggest_name(name, self.scope.names().chain(members).chain(["true", "false", "null"]))
    }

    /// Returns the member that `syntax` refers to, if `syntax` is a plain name.
    pub fn as_member(&self, syntax: &ast::Expr) -> Option<Member> {
        if let ast::ExprKind::Name(name) = *syntax.kind { self.find_member(name) } else { None }
    }

    pub fn check_member_access(&mut self, owner: &ast::Expr, name: Span, span: Span) -> Option<Expr> {
        if let ast::ExprKind::Name(union_name) = *owner.kind
            && let Some(id) = self.find_union(union_name)
        {
            return self.check_case_construction(id, name, &[], span);
        }
        match self.as_member(owner) {
            Some(Member::Constants) => return self.check_named_constant(owner.span, name, span),
            Some(Member::Enum(_) | Member::Alias(_)) => {
                let Type::Enum(id) = self.resolve_named_type(owner.span)? else {
                    return self.report_wrong_kind(owner.span, "an enum", None);
                };
                return Some(make_constant(span, Type::Enum(id), self.resolve_enum_element(id, name)?));
            }
            _ if let Some((thread, index)) = self.as_thread_copy(owner) => {
                return self.check_remote_local(thread, index, name, span);
            }
            _ => {}
        }
        let owner = self.check_expr(owner, None)?;
        self.require_runtime_context(span)?;
        match owner.ty {
            Type::Array(_) if self.get_text(name) == "length" => {
                Some(Expr { span, ty: INT, kind: ExprKind::Length(Box::new(owner)) })
            }
            Type::Collection(..) if self.get_text(name) == "size" => {
                Some(Expr { span, ty: INT, kind: ExprKind::Collection(CollectionOperation::Size, vec![owner]) })
            }
            Type::Collection(..) => self.report_missing_item(
                &self.quote_type(&owner.ty),
                "field",
                name,
                Some("a collection has a `size`".into()),
            ),
            Type::Record(record) => {
                let field = self.resolve_field(record, name)?;
                let ty = filter_error_type(&self.model.fields[field].ty)?;
                let owner = self.require_case_field(owner, field, span);
                Some(Expr { span, ty, kind: ExprKind::Field(Box::new(owner), field) })
            }
            Type::Array(_) => self.report_missing_item(
                &self.quote_type(&owner.ty),
                "field",
                name,
                Some("an array has a `length`".into()),
            ),
            _ => self.report_missing_item(&self.quote_type(&owner.ty), "field", name, None),
        }
    }

    pub fn resolve_field(&mut self, record: RecordId, name: Span) -> Option<FieldId> {
        match self.field_names.get(&(record, self.get_text(name))) {
            Some(&field) => {
                self.record_reference(name, Resolution::Field(field));
                Some(field)
            }
            None if self.records[record].is_incomplete => None,
            None => self.report_missing_item(
                &self.quote_type(&Type::Record(record)),
                "field",
                name,
                self.suggest_field(record, name),
            ),
        }
    }

    fn suggest_field(&self, record: RecordId, name: Span) -> Option<String> {
        let name = self.get_text(name);
        let mut descendants = self.records[record].descendants.iter().take(MAX_ERRORS);
        if let Some(&owner) = descendants.find(|&&descendant| self.field_names.contains_key(&(descendant, name))) {
            let owner = &self.model.records[owner].name;
            return Some(format!("its sub-record {} has one; cast to that first", quote(owner)));
        }
        self.suggest_name(name, self.model.records[record].fields.iter().map(|&field| &*self.model.fields[field].name))
    }

    pub fn report_missing_item<T>(
        &mut self,
        owner: &str,
        item_kind: &str,
        name: Span,
        help: Option<String>,
    ) -> Option<T> {
        let error =
            Diagnostic::error("unknown-name", format!("{owner} has no {item_kind} named {}", self.quote_span(name)));
        self.fail(Diagnostic { help, ..error.with_label(name, format!("unknown {item_kind}")) })
    }

    fn check_named_constant(&mut self, group: Span, name: Span, span: Span) -> Option<Expr> {
        let id = self.resolve_constant(group, name)?;
        let (ty, word) = self.evaluate_constant(id, span)?;
        Some(make_constant(span, ty, word))
    }

    pub fn resolve_constant(&mut self, group: Span, name: Span) -> Option<ConstantId> {
        self.record_reference(name, Resolution::MemberOf(group));
        let group_name = self.get_text(group);
        let constant_name = self.get_text(name);
        let Some(&id) = self.constant_names.get(&(group_name, constant_name)) else {
            let help = self.suggest_name(
                constant_name,
                self.constant_names.keys().filter(|(owner, _)| *owner == group_name).map(|&(_, constant)| constant),
            );
            return self.report_missing_item(&self.quote_span(group), "constant", name, help);
        };
        Some(id)
    }

    pub fn resolve_enum_element(&mut self, id: EnumId, name: Span) -> Option<Word> {
        self.record_reference(name, Resolution::Element(id));
        self.element_names.get(&(id, self.get_text(name))).copied().or_else(|| {
            let help = self.suggest_name(self.get_text(name), self.model.enums[id].elements.iter().map(String::as_str));
            self.report_missing_item(&self.quote_type(&Type::Enum(id)), "element", name, help)
        })
    }

    pub fn check_element_access(&mut self, array: &ast::Expr, index: &ast::Expr, span: Span) -> Option<Expr> {
        let array = self.check_expr(array, None);
        let (array, index) = match array {
            Some(collection @ Expr { ty: Type::Collection(..), .. }) => {
                return self.check_lookup(collection, index, span);
            }
            Some(array) => (array, self.check_subscript(index)?),
            None => return self.check_expr(index, Some(&ERROR_TYPE)).and(None),
        };
        self.require_runtime_context(span)?;
        let Type::Array(element) = &array.ty else {
            return self.report_type_mismatch("an array", &array.ty, array.span, None);
        };
        Some(Expr { span, ty: Type::clone(element), kind: ExprKind::Element(Box::new(array), Box::new(index)) })
    }
}
