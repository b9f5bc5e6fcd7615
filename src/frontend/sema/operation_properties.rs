//! Type checking of `linearizable` and `lockfree`, the properties that list functions.

use itertools::Itertools;

use super::bodies::BodySyntax;
use super::checker::{TypeChecker, collect_checked};
use super::members::Member;
use super::model::{
    Body, BodyId, BodyKind, Code, ExprKind, Fairness, GlobalId, LinearizabilityCheck, LocalId, LockFreedomCheck,
    PropertyKind, SpecifiedOperation, StorageRole, Type, Variable,
};
use super::walk;
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::source::Span;
use crate::frontend::syntax::{ast, quote};
use crate::support::arithmetic::NumberType;

/// The type of a hidden global that holds a word without a type in the model.
const WORD: Type = Type::Number(NumberType::Long, None);

impl TypeChecker<'_> {
    /// Runs after the bodies have been checked, since it inspects those of the specifications.
    pub fn check_operation_properties(&mut self, system: &ast::System) {
        let are_bodies_valid = !self.has_errors();
        for member in &system.members {
            match member {
                _ if self.is_abstract => {}
                ast::Member::OperationProperty(syntax) if syntax.kind == PropertyKind::Linearizable => {
                    _ = self.check_linearizable(syntax, are_bodies_valid)
                }
                ast::Member::OperationProperty(syntax) => _ = self.check_lock_free(syntax),
                _ => {}
            }
        }
    }

    fn resolve_operations(&mut self, syntax: &ast::OperationProperty) -> Option<Vec<BodyId>> {
        let functions = collect_checked(syntax.operations.iter().map(|&(name, _)| self.resolve_function(name)))?;
        for (index, function) in functions.iter().enumerate() {
            if let Some(first) = functions[..index].iter().position(|other| other == function) {
                self.report_duplicate("operation", syntax.operations[index].0, syntax.operations[first].0);
                return None;
            }
        }
        Some(functions)
    }

    fn check_lock_free(&mut self, syntax: &ast::OperationProperty) -> Option<()> {
        if let Some(specification) = syntax.operations.iter().find_map(|&(_, specification)| specification) {
            let error = Diagnostic::error("syntax", "`lockfree` lists only the operations");
            return self.fail(error.with_label(specification, "a specification belongs in `linearizable`"));
        }
        let functions = self.resolve_operations(syntax)?;
        let span = syntax.span;
        let returns = self.declare_alternative(Some((Fairness::None, span)), span)?;
        let runs_inside = self.declare_alternative(Some((Fairness::None, span)), span)?;
        self.model.lock_freedom_checks.push(LockFreedomCheck { span, functions, returns, runs_inside });
        Some(())
    }

    fn check_linearizable(&mut self, syntax: &ast::OperationProperty, are_bodies_valid: bool) -> Option<()> {
        let functions = self.resolve_operations(syntax);
        let specifications = collect_checked(syntax.operations.iter().map(|&(name, specification)| {
            let select = |member| if let Member::Function(id) | Member::Fun(id) = member { Some(id) } else { None };
            let Some(specification) = specification else {
                let error = Diagnostic::error("syntax", format!("{} has no specification", self.quote_span(name)));
                return self.fail(error.with_label(name, "expected `->` and a function after this"));
            };
            self.expect_member(specification, "a function or fun", select)
        }));
        let pairs = functions?.into_iter().zip(specifications?).filter(|_| are_bodies_valid).collect_vec();
        let operations = collect_checked(
            pairs
                .into_iter()
                .zip(&syntax.operations)
                .map(|(pair, &(name, _))| self.check_specified_operation(pair, name)),
        )?;
        let (specification_bodies, specification_globals) = self.check_specification(&operations, syntax.span)?;
        let name = self.get_text(syntax.name);
        let check = LinearizabilityCheck {
            span: syntax.span,
            operations,
            specification_globals,
            specification_bodies,
            monitor: self.add_hidden_global(format!("(history of {name})"), syntax.name, WORD),
            thrown: self.add_hidden_global(format!("(exception in {name})"), syntax.name, WORD),
        };
        self.model.linearizability_checks.push(check);
        Some(())
    }

    fn add_hidden_global(&mut self, name: String, span: Span, ty: Type) -> GlobalId {
        self.model.globals.push_and_get_key(Variable::new(name, span, ty, StorageRole::Stored))
    }

    fn check_specified_operation(
        &mut self,
        (function, specification): (BodyId, BodyId),
        span: Span,
    ) -> Option<SpecifiedOperation> {
        let parameter_count = self.model.bodies[specification].parameter_count;
        let arguments =
            collect_checked((0..parameter_count).map(|index| self.match_parameter(function, specification, index)));
        let [result, expected] = [function, specification].map(|body| self.model.bodies[body].result.clone());
        let [name, specification_name] = [function, specification].map(|body| self.model.bodies[body].span);
        match (&result, &expected) {
            (Some(result), Some(expected)) => {
                self.require_matching_types((result, name), (expected, specification_name))?
            }
            (None, None) => {}
            _ => {
                let [name, specification_name] = [name, specification_name].map(|name| self.quote_span(name));
                let message = format!("only one of {name} and {specification_name} has a result");
                return self
                    .fail(Diagnostic::error("invalid-specification", message).with_label(span, "specified here"));
            }
        }
        let arguments = arguments?;
        let body = &self.model.bodies[function];
        let locals: Vec<_> = arguments.iter().flatten().map(|&index| body.locals.raw[index].clone()).collect();
        let result_name = format!("(result of {})", body.name);
        self.model.bodies.push(Body {
            name: format!("{} (specification)", body.name),
            span,
            end: span,
            kind: BodyKind::Setup,
            parameter_count: locals.len(),
            locals: locals.into(),
            result: None,
            code: Code::Statements(Vec::new()),
        });
        let driver = self.declare_body(span, BodySyntax::Generated);
        let result = self.add_hidden_global(result_name, span, expected.as_ref().map_or(WORD, Type::without_range));
        Some(SpecifiedOperation { function, specification, arguments, driver, result })
    }

    /// Finds the parameter of `function` for the one at `index` of `specification`: by position if they have equally
    /// many, and otherwise by name. The inner `None` is for a parameter that `specification` never reads.
    fn match_parameter(&mut self, function: BodyId, specification: BodyId, index: usize) -> Option<Option<usize>> {
        let [body, specification] = [function, specification].map(|body| &self.model.bodies[body]);
        let expected = specification.locals.raw[index].clone();
        let mut is_read = false;
        walk::visit_all_nodes(&specification.code, &mut |node| {
            is_read |= matches!(node.kind, ExprKind::Local(local) if local == LocalId::from(index))
        });
        let parameters = &body.locals.raw[..body.parameter_count];
        let position = match body.parameter_count == specification.parameter_count {
            true => Some(index),
            false => parameters.iter().position(|parameter| parameter.name == expected.name),
        };
        let Some(position) = position else {
            let message = format!("{} has no parameter named {}", quote(&body.name), quote(&expected.name));
            let error = Diagnostic::error("invalid-specification", message)
                .with_label(expected.span, "receives no argument")
                .with_label(body.span, "the operation")
                .with_help(
                    "give both the same number of parameters, or the specification some of the operation's names",
                );
            return self.fail(error);
        };
        let actual = parameters[position].clone();
        if is_read {
            self.require_matching_types((&actual.ty, actual.span), (&expected.ty, expected.span))?;
        }
        Some(is_read.then_some(position))
    }

    /// The first type is that of a parameter or the result of an operation, and the second that of its specification.
    fn require_matching_types(
        &mut self,
        (actual, span): (&Type, Span),
        (expected, expected_span): (&Type, Span),
    ) -> Option<()> {
        let [actual_name, expected_name] = [actual, expected].map(|ty| self.quote_type(ty));
        if actual.without_range() != expected.without_range() {
            let error = Diagnostic::error("type-mismatch", format!("expected {expected_name}, found {actual_name}"));
            return self
                .fail(error.with_label(span, "in the operation").with_label(expected_span, "in its specification"));
        }
        if self.holds_reference(actual) {
            let error = Diagnostic::error("invalid-specification", format!("a history cannot record {actual_name}"));
            let help = "the specification has its own heap; pass and return values, such as a key or a value record";
            return self.fail(error.with_label(span, "holds a reference").with_help(help));
        }
        Some(())
    }
}
