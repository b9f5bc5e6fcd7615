//! Snapshots: copies of parts of a state as one value without references, which can be read in another state.

use super::checker::TypeChecker;
use super::expressions::make_constant;
use super::model::{
    Body, BodyKind, Code, CollectionKind, Domain, Expr, ExprKind, Field, FieldId, LocalId, PropertyId, Record,
    RecordId, StorageRole, TransitionCheck, Type,
};
use super::types::ERROR_TYPE;
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::source::Span;

impl TypeChecker<'_> {
    /// Adds a value record without fields, and a parameter of that type to the empty scope.
    pub fn declare_snapshot(&mut self, span: Span) -> (RecordId, LocalId) {
        let id = self.model.records.next_key();
        self.model.records.push(Record {
            name: "(snapshot)".into(),
            ancestors: vec![id],
            fields: Vec::new(),
            is_top: false,
            by_value: true,
            cases: Vec::new(),
        });
        (id, self.scope.add_hidden_local(span, Type::Record(id), StorageRole::Bound))
    }

    pub fn add_snapshot_field(&mut self, record: RecordId, name: String, ty: Type) -> FieldId {
        let field = self.model.fields.push_and_get_key(Field {
            name,
            default: ty.get_default_word(),
            ty,
            volatile: false,
            is_ghost: false,
        });
        self.model.records[record].fields.push(field);
        field
    }

    /// Returns `value` with each array copied to a `seq`. Reports an error if it has any other reference.
    pub fn copy_to_value(&mut self, value: Expr) -> Option<Expr> {
        let span = value.span;
        let Type::Array(element) = value.ty.clone() else {
            if self.is_plain_value(&value.ty, &mut Vec::new()) {
                return Some(value);
            }
            let error = Diagnostic::error(
                "type-mismatch",
                format!("{} has no meaning in another state", self.quote_type(&value.ty)),
            );
            return self.fail(error.with_label(span, "holds a reference").with_help(
                "use its fields or elements, or an array, a value record, a `set`, a `bag`, a `seq` or a `map` of them",
            ));
        };
        let (selection, variable) = self.make_selection(Domain::Elements(value), Type::clone(&element), span);
        let element = self.copy_to_value(self.scope.make_local_expr(variable, span))?;
        let ty = Type::Collection(CollectionKind::Sequence, [element.ty.clone()].into());
        Some(Expr {
            span,
            ty,
            kind: ExprKind::Comprehension {
                selection: Box::new(selection),
                values: vec![element],
                is_order_irrelevant: false,
            },
        })
    }

    /// `visited` has the records that are already being examined.
    fn is_plain_value(&self, ty: &Type, visited: &mut Vec<RecordId>) -> bool {
        match ty {
            Type::Collection(_, arguments) => arguments.iter().all(|argument| self.is_plain_value(argument, visited)),
            &Type::Record(id) if visited.contains(&id) => true,
            &Type::Record(id) if self.model.records[id].by_value => {
                visited.push(id);
                let mut types = self.model.records[id].fields.iter().map(|&field| &self.model.fields[field].ty);
                types.all(|ty| *ty == ERROR_TYPE || self.is_plain_value(ty, visited))
            }
            Type::Extension(..) => false,
            _ => !self.is_reference(ty),
        }
    }

    /// Returns a body with the locals of the current scope. If `takes_snapshot`, the first is its parameter.
    pub fn make_generated_body(&self, name: String, span: Span, takes_snapshot: bool, code: Code) -> Body {
        let mut locals = self.scope.locals.clone();
        if takes_snapshot {
            locals.raw[0].role = StorageRole::Stored;
        }
        let (kind, result) = match &code {
            Code::Expression(value) => (BodyKind::Fun, Some(value.ty.clone())),
            _ => (BodyKind::Setup, None),
        };
        Body { name, span, end: span, kind, parameter_count: takes_snapshot.into(), locals, result, code }
    }

    /// Builds the funs of the transition check of `property`, and returns the code of its own body.
    pub fn define_transition_check(
        &mut self,
        property: PropertyId,
        record: RecordId,
        mut values: Vec<Expr>,
        condition_value: Expr,
    ) -> Option<Code> {
        let TransitionCheck { snapshot, condition, .. } = self.model.properties[property].transition_check?;
        let span = self.model.properties[property].span;
        let name = self.model.properties[property].name.clone();
        // A record needs a field.
        if values.is_empty() {
            self.add_snapshot_field(record, String::new(), Type::Boolean);
            values.push(make_constant(span, Type::Boolean, 0));
        }
        let make_snapshot_expr = |kind| Expr { span, ty: Type::Record(record), kind };
        let snapshot_code = Code::Expression(make_snapshot_expr(ExprKind::Construct(values)));
        let condition_code = Code::Expression(condition_value);
        self.generated_bodies
            .insert(snapshot, self.make_generated_body(format!("{name} (snapshot)"), span, false, snapshot_code));
        self.generated_bodies
            .insert(condition, self.make_generated_body(format!("{name} (condition)"), span, true, condition_code));
        let kind = ExprKind::Fun(condition, vec![make_snapshot_expr(ExprKind::Fun(snapshot, Vec::new()))]);
        Some(Code::Expression(Expr { span, ty: Type::Boolean, kind }))
    }
}
