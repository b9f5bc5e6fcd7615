//! Type checking of `refines`: the abstract system, and the mapping from the concrete state to its globals.

use itertools::Itertools;

use super::checker::{TypeChecker, collect_checked};
use super::collections::make_collection_operation;
use super::constants::parse_defines;
use super::expressions::make_constant;
use super::model::{
    Action, ActionKind, Body, BodyKind, Code, CollectionKind, CollectionOperation, Expr, ExprKind, Jump, LocalId,
    Model, PropertyId, Record, StateAccessors, Statement, StatementKind, StepEffect, StorageRole, Type,
};
use super::scope::{ExprContext, Scope};
use super::types::INT;
use super::walk::{self, WalkEvent};
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::snippet::Snippet;
use crate::frontend::source::Span;
use crate::frontend::syntax::{self, ast, quote};

impl TypeChecker<'_> {
    pub fn check_refinement(&mut self, property: PropertyId, syntax: &ast::Refinement) -> Option<Code> {
        let span = self.model.properties[property].span;
        let (record, _) = self.declare_snapshot(span);
        let values = collect_checked(syntax.mapping.iter().map(|(_, value)| {
            let value = self.with_context(ExprContext::Property, |checker| checker.check_expr(value, None))?;
            self.copy_to_value(value)
        }));
        let system = self.check_abstract_system(&syntax.system)?;
        let values = self.order_by_globals(&system, syntax, values?)?;
        for (global, value) in system.globals.iter().zip(&values) {
            self.add_snapshot_field(record, global.name.clone(), value.ty.clone());
        }
        let id = self.model.abstract_systems.push_and_get_key(system);
        self.model.properties[property].transition_check.as_mut()?.abstract_system = Some(id);
        self.define_transition_check(property, record, values, make_constant(span, Type::Boolean, 1))
    }

    /// Returns the `values` of the mapping in the order of the globals of `system`.
    fn order_by_globals(&mut self, system: &Model, syntax: &ast::Refinement, values: Vec<Expr>) -> Option<Vec<Expr>> {
        let mut ordered: Vec<Option<(Span, Expr)>> = system.globals.iter().map(|_| None).collect();
        collect_checked(syntax.mapping.iter().zip(values).map(|(&(name, _), value)| {
let Some(index) = system.globals.iter().position(|global| global.name == self.get_text(name)) else {
let help = self.suggest_name(self.get_text(name), system.globals.iter().map(|global| &*global.name));
return self.report_missing_item(&quote(&system.name), "global", name, help);
};
let global = &system.globals.raw[index];
if !has_same_values((&self.model, &value.ty), (system, &global.ty)) {
let message = format!("the abstract {} is a {}, which has other values", quote(&global.name), quote(&system.format_type(&global.ty)));
let error = Diagnostic::error("type-mismatch", message).with_label(value.span, format!("this is {}", self.quote_type(&value.ty))).with_label(global.span, "declared here");
return self.fail(error.with_help("symmetric types need the same size, and enums and records the same elements and fields in one order; a string or a `tid` cannot be mapped"));
}
let Some((first, _)) = ordered[index].replace((name, value)) else { return Some(()) };
self.report_duplicate("global", name, first);
None
}))?;
        collect_checked(ordered.into_iter().zip(&system.globals).map(|(entry, global)| {
            entry.map(|(_, value)| value).or_else(|| {
                let error = Diagnostic::error(
                    "invalid-refinement",
                    format!("the mapping gives no value to {}", quote(&global.name)),
                );
                self.fail(
                    error
                        .with_label(syntax.name, "needs a value for each abstract global")
                        .with_label(global.span, "declared here"),
                )
            })
        }))
    }

    /// Checks the system that `import` names, in a namespace of its own.
    fn check_abstract_system(&mut self, import: &ast::Import) -> Option<Model> {
        let defines = collect_checked(import.overrides.iter().map(|replacement| self.format_override(replacement)))?;
        let (model, diagnostics) = match syntax::parse_system(self.source, self.source.find_target(import.path)?) {
            Ok(system) => {
                let defines = parse_defines(&defines, self.source, &system, &Snippet::new(self.source, ""));
                let mut checker = TypeChecker::new(self.source, &system);
                checker.is_abstract = true;
                checker.check_system(&system, &defines, &self.providers);
                checker.check_stateless_threads();
                checker.add_state_accessors(system.name);
                checker.run_final_checks()
            }
            Err(errors) => (None, errors),
        };
        for error in diagnostics.into_iter().filter(Diagnostic::is_error) {
            // Only an override gives an error without a position.
            self.report(if error.labels.is_empty() {
                let message = error.message.replace("`-D`", "`with`");
                Diagnostic { message, ..error }.with_label(import.path, "the abstract system")
            } else {
                error
            });
        }
        model
    }

    /// Evaluates `replacement` in this system, and formats it as a `-D` argument.
    fn format_override(&mut self, replacement: &ast::Override) -> Option<String> {
        let value = self.with_context(ExprContext::Constant, |checker| checker.check_expr(&replacement.value, None))?;
        let word = self.require_folded_value(&value)?;
        let text = match value.ty {
            Type::Boolean => (word != 0).to_string(),
            Type::Number(number_type, _) if !number_type.is_real() => word.to_string(),
            _ => return self.report_type_mismatch("an integer or a boolean", &value.ty, value.span, None),
        };
        Some(format!("{}.{}={text}", self.get_text(replacement.group), self.get_text(replacement.name)))
    }

    /// The globals must be the whole state of an abstract system.
    fn check_stateless_threads(&mut self) {
        // A body with an error has placeholder code.
        let bodies = self.model.bodies.iter().filter(|_| !self.has_errors());
        let obstacles: Vec<_> = bodies.filter_map(find_thread_state).collect();
        for (span, reason) in obstacles {
            let error =
                Diagnostic::error("invalid-refinement", "the threads of an abstract system keep nothing between steps");
            self.report(error.with_label(span, reason).with_help(
                "write each as an `active` thread with one location, or with `while true do atomic … end end`",
            ));
        }
    }

    fn add_state_accessors(&mut self, span: Span) -> Option<()> {
        if self.has_errors() {
            return None;
        }
        self.scope = Scope::default();
        let (record, parameter) = self.declare_snapshot(span);
        let mut values = Vec::new();
        let mut statements = Vec::new();
        for id in self.model.globals.keys() {
            let global = &self.model.globals[id];
            let (name, global_span, ty) = (global.name.clone(), global.span, global.ty.clone());
            let make_place = || Expr { span: global_span, ty: ty.clone(), kind: ExprKind::Global(id) };
            let value = self.copy_to_value(make_place())?;
            let field = self.add_snapshot_field(record, name, value.ty.clone());
            let restored = self.restore_arrays(
                self.make_projection(self.scope.make_local_expr(parameter, span), field),
                &ty,
                &mut statements,
            );
            statements.push(make_store(make_place(), restored));
            values.push(value);
        }
        if values.is_empty() {
            return self.fail(
                Diagnostic::error("invalid-refinement", "an abstract system needs a global")
                    .with_label(span, "has none, so every system refines it"),
            );
        }
        let snapshot = Code::Expression(Expr { span, ty: Type::Record(record), kind: ExprKind::Construct(values) });
        let read = self.model.bodies.push_and_get_key(self.make_generated_body("(read)".into(), span, false, snapshot));
        let write = self.model.bodies.push_and_get_key(self.make_generated_body(
            "(write)".into(),
            span,
            true,
            Code::Statements(statements),
        ));
        self.model.state_accessors = Some(StateAccessors { read, write });
        Some(())
    }

    /// The inverse of [`Self::copy_to_value`]: returns `value` as a `ty`, which `statements` must precede.
    fn restore_arrays(&mut self, value: Expr, ty: &Type, statements: &mut Vec<Statement>) -> Expr {
        let (Type::Array(element), Type::Collection(_, item_types)) = (ty, value.ty.clone()) else { return value };
        let span = value.span;
        let (sequence, assignment) = self.assign_hidden_local(value, span);
        let make_size = |scope: &Scope| {
            make_collection_operation(CollectionOperation::Size, vec![scope.make_local_expr(sequence, span)], INT, span)
        };
        let (array, allocation) = self.assign_hidden_local(
            Expr { span, ty: ty.clone(), kind: ExprKind::NewArray(vec![make_size(&self.scope)]) },
            span,
        );
        let index = self.scope.add_hidden_local(span, INT, StorageRole::Bound);
        let operands = [sequence, index].map(|local| self.scope.make_local_expr(local, span)).into();
        let mut body = Vec::new();
        let item = self.restore_arrays(
            make_collection_operation(CollectionOperation::Get, operands, item_types[0].clone(), span),
            element,
            &mut body,
        );
        let [array_expr, index_expr] = [array, index].map(|local| Box::new(self.scope.make_local_expr(local, span)));
        body.push(make_store(
            Expr { span, ty: Type::clone(element), kind: ExprKind::Element(array_expr, index_expr) },
            item,
        ));
        let kind = StatementKind::For {
            variable: index,
            low: make_constant(span, INT, 0),
            high: make_size(&self.scope),
            body,
        };
        statements.extend([assignment, allocation, Statement { span, kind }]);
        self.scope.make_local_expr(array, span)
    }
}

fn make_store(place: Expr, value: Expr) -> Statement {
    let span = place.span;
    Statement { span, kind: StatementKind::Action(Action { span, kind: ActionKind::Assign(place, value) }) }
}

/// Returns the position and a description of something that `body` would keep between two steps.
fn find_thread_state(body: &Body) -> Option<(Span, &'static str)> {
    let is_thread = matches!(body.kind, BodyKind::Thread { .. });
    let is_body_wide = |local: LocalId| is_thread && body.locals[local].role.is_body_wide();
    let mut obstacle = None;
    walk::visit_code(&body.code, &mut |event| {
        if let WalkEvent::Store(&Expr { kind: ExprKind::Local(local), span, .. }, _) = event
            && is_body_wide(local)
        {
            obstacle.get_or_insert((span, "assigns a local that outlives the step"));
        }
        walk::visit_evaluated(event, &mut |value| {
            if let ExprKind::Start(..) = value.kind {
                obstacle.get_or_insert((value.span, "starts a thread"));
            }
        });
    });
    let has_one_point = match &body.code {
        _ if !is_thread => true,
        Code::Locations { locations, handlers } => {
            matches!(&locations.raw[..], [location] if handlers.is_empty() && location.live.is_none()
&& location.steps.iter().all(|step| !step.invisible && matches!((&step.effect, &step.jump), (StepEffect::Actions(_), Jump::Goto(_)))))
        }
        Code::Statements(statements) => {
            matches!(&statements[..], [Statement { kind: StatementKind::While(Expr { kind: ExprKind::Constant(1), .. }, body), .. }]
if matches!(body[..], [Statement { kind: StatementKind::Atomic(_), .. }]))
        }
        Code::Expression(_) => true,
    };
    obstacle.or((!has_one_point).then_some((body.span, "can be at more than one point, or end")))
}

/// Whether a snapshot's field of the first type, in its model, has the representation of a global of the second.
fn has_same_values((model, ty): (&Model, &Type), (system, abstract_type): (&Model, &Type)) -> bool {
    let is_same = |ty, abstract_type| has_same_values((model, ty), (system, abstract_type));
    match (ty, abstract_type) {
        (Type::Boolean, Type::Boolean) => true,
        (Type::Number(number_type, _), Type::Number(abstract_number_type, _)) => number_type == abstract_number_type,
        (&Type::Enum(id), &Type::Enum(abstract_id)) => model.enums[id].elements == system.enums[abstract_id].elements,
        (&Type::Symmetric(id), &Type::Symmetric(abstract_id)) => {
            model.symmetric_types[id].size == system.symmetric_types[abstract_id].size
        }
        (Type::Collection(CollectionKind::Sequence, types), Type::Array(element)) => is_same(&types[0], element),
        (Type::Collection(kind, types), Type::Collection(abstract_kind, abstract_types)) => {
            kind == abstract_kind
                && types.iter().zip(&**abstract_types).all(|(ty, abstract_type)| is_same(ty, abstract_type))
        }
        (&Type::Record(id), &Type::Record(abstract_id)) => {
            let (record, abstract_record) = (&model.records[id], &system.records[abstract_id]);
            let list_cases = |model: &Model, record: &Record| {
                record
                    .cases
                    .iter()
                    .map(|case| {
                        (
                            case.name.clone(),
                            case.fields.iter().map(|&field| model.fields[field].name.clone()).collect_vec(),
                        )
                    })
                    .collect_vec()
            };
            record.fields.len() == abstract_record.fields.len()
                && list_cases(model, record) == list_cases(system, abstract_record)
                && record.fields.iter().zip(&abstract_record.fields).all(|(&field, &abstract_field)| {
                    let (field, abstract_field) = (&model.fields[field], &system.fields[abstract_field]);
                    field.name == abstract_field.name && is_same(&field.ty, &abstract_field.ty)
                })
        }
        _ => false,
    }
}
