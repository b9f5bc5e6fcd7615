//! Type checking of extension operation calls, with type argument inference.

use bir_ext::provider::{self, Description, Operation, Parameter, Passing};

use super::checker::{TypeChecker, collect_checked, format_count};
use super::extensions::Overload;
use super::listing::ProviderListing;
use super::members::Member;
use super::model::{Expr, ExprKind, ExtensionArgument, ExtensionCall, ExtensionId, LocalId, StorageRole, Type};
use super::references::Resolution;
use super::scope::{ExprContext, SideEffect};
use super::types::{ERROR_TYPE, filter_error_type};
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::source::Span;
use crate::frontend::syntax::{ast, join_with_conjunction, quote};
use crate::support::arithmetic::NumberType;

/// Converts the provider type `ty` to a model type. Returns `None` if `resolve_variable` fails for a type variable.
pub fn substitute_type(
    id: ExtensionId,
    ty: &provider::Type,
    resolve_variable: &dyn Fn(usize) -> Option<Type>,
) -> Option<Type> {
    Some(match ty {
        provider::Type::Boolean => Type::Boolean,
        provider::Type::Int => Type::Number(NumberType::Int, None),
        provider::Type::Long => Type::Number(NumberType::Long, None),
        provider::Type::Float => Type::Number(NumberType::Float, None),
        provider::Type::Double => Type::Number(NumberType::Double, None),
        provider::Type::Tid => Type::Tid,
        provider::Type::String => Type::String,
        provider::Type::Variable(index) => resolve_variable(*index)?,
        provider::Type::Own(index, arguments) => Type::Extension(
            id,
            *index,
            arguments.iter().map(|argument| substitute_type(id, argument, resolve_variable)).collect::<Option<_>>()?,
        ),
    })
}

/// The inference state for the type variables of one call.
struct TypeInference<'c> {
    extension: ExtensionId,
    provider: &'c Description,
    operation: &'c Operation,
    name: &'c ast::QualifiedName,
    expected: Option<&'c Type>,
    /// Bindings from explicit type arguments and from extension types, which are invariant.
    exact_bindings: Vec<Option<Type>>,
    /// For each type variable, a common supertype of the arguments passed for it so far.
    lower_bounds: Vec<Option<Type>>,
}

impl TypeInference<'_> {
    fn substitute_exact(&self, ty: &provider::Type) -> Option<Type> {
        substitute_type(self.extension, ty, &|index| self.exact_bindings[index].clone())
    }

    fn resolve_variable(&self, index: usize) -> Option<Type> {
        let is_result = self.operation.result == Some(provider::Type::Variable(index));
        let target = self.expected.filter(|_| is_result);
        [self.exact_bindings[index].as_ref(), self.lower_bounds[index].as_ref(), target]
            .into_iter()
            .flatten()
            .find_map(filter_error_type)
    }

    fn bind_exact(&mut self, pattern: &provider::Type, actual: &Type) {
        match (pattern, actual) {
            (provider::Type::Variable(index), _) => {
                _ = self.exact_bindings[*index].get_or_insert_with(|| actual.clone())
            }
            (provider::Type::Own(index, patterns), Type::Extension(id, actual_index, arguments))
                if (self.extension, index) == (*id, actual_index) =>
            {
                patterns.iter().zip(arguments.iter()).for_each(|(pattern, actual)| self.bind_exact(pattern, actual));
            }
            _ => {}
        }
    }
}

impl TypeChecker<'_> {
    pub fn check_extension_value(
        &mut self,
        name: &ast::QualifiedName,
        arguments: &[ast::Expr],
        expected: Option<&Type>,
        span: Span,
    ) -> Option<Expr> {
        let (call, result) = self.check_extension_call(name, arguments, expected, span)?;
        let Some(ty) = result else {
            let error = Diagnostic::error("no-result", format!("{} has no result", self.quote_span(name.member)));
            return self.fail(error.with_label(span, "an action, used as a value"));
        };
        Some(Expr { span, ty, kind: ExprKind::Extension(Box::new(call)) })
    }

    pub fn check_extension_action(
        &mut self,
        name: &ast::QualifiedName,
        arguments: &[ast::Expr],
        span: Span,
    ) -> Option<Expr> {
        let (call, result) = self.check_extension_call(name, arguments, None, span)?;
        Some(Expr { span, ty: result.unwrap_or(Type::Boolean), kind: ExprKind::Extension(Box::new(call)) })
    }

    /// Returns the checked call and its result type, if the operation has one.
    fn check_extension_call(
        &mut self,
        name: &ast::QualifiedName,
        syntax: &[ast::Expr],
        expected: Option<&Type>,
        span: Span,
    ) -> Option<(ExtensionCall, Option<Type>)> {
        self.require_runtime_context(span)?;
        let extension = self.resolve_extension(name.extension)?;
        self.record_reference(name.member, Resolution::MemberOf(name.extension));
        let provider = self.model.extensions[extension].provider.clone();
        let provider = provider.description();
        let overload = self.resolve_overload(extension, provider, name, syntax.len(), span)?;
        let operation = &provider.operations[overload.operation];
        self.check_operation_effects(provider, operation, span)?;

        let unbound = vec![None; operation.type_parameters.len()];
        let mut inference = TypeInference {
            extension,
            provider,
            operation,
            name,
            expected,
            exact_bindings: unbound.clone(),
            lower_bounds: unbound,
        };
        if !name.arguments.is_empty() {
            self.check_type_argument_count(name, overload.variables.len())?;
            for (argument, &(_, index)) in name.arguments.iter().zip(&overload.variables) {
                inference.exact_bindings[index] = Some(self.resolve_type(argument)?);
            }
        } else if let (Some(result @ provider::Type::Own(..)), Some(expected)) = (&operation.result, expected) {
            inference.bind_exact(result, expected);
        }
        let arguments = self.infer_arguments(&mut inference, syntax)?;

        let variables = (0..operation.type_parameters.len()).map(provider::Type::Variable);
        let type_arguments: Vec<_> =
            variables.map(|variable| self.require_inferred_type(&inference, &variable)).collect::<Option<_>>()?;
        for (declared, index) in &overload.variables {
            self.check_constraint(declared, &type_arguments[*index], name.span)?;
            self.check_constraint(&operation.type_parameters[*index], &type_arguments[*index], name.span)?;
        }
        let arguments =
            collect_checked(arguments.into_iter().zip(&operation.parameters).map(|(argument, parameter)| {
                let ty = self.require_inferred_type(&inference, &parameter.ty)?;
                Some(match argument {
                    ExtensionArgument::Plain(value) => ExtensionArgument::Plain(self.coerce_value(value, &ty)?),
                    ExtensionArgument::Variadic(values) => ExtensionArgument::Variadic(collect_checked(
                        values.into_iter().map(|value| self.coerce_value(value, &ty)),
                    )?),
                    ExtensionArgument::Function(locals, body) => {
                        ExtensionArgument::Function(locals, self.coerce_value(body, &ty)?)
                    }
                    ExtensionArgument::Caller => ExtensionArgument::Caller,
                })
            }))?;
        let result =
            operation.result.as_ref().map_or(Some(None), |ty| self.require_inferred_type(&inference, ty).map(Some))?;
        Some((ExtensionCall { extension, operation: overload.operation, type_arguments, arguments }, result))
    }

    fn resolve_overload(
        &mut self,
        id: ExtensionId,
        provider: &Description,
        name: &ast::QualifiedName,
        argument_count: usize,
        span: Span,
    ) -> Option<Overload> {
        let Some(overloads) = self.interfaces[id].operations.get(self.get_text(name.member)) else {
            return self.report_missing_member(
                name,
                "operation",
                provider.operations.iter().map(|operation| &*operation.name).collect(),
            );
        };
        let get_operation = |overload: &Overload| &provider.operations[overload.operation];
        let is_variadic = |overload: &Overload| {
            get_operation(overload).written_parameters().any(|parameter| parameter.passing == Passing::Variadic)
        };
        let count_fixed_parameters = |overload: &Overload| {
            get_operation(overload).written_parameters().count() - usize::from(is_variadic(overload))
        };
        let exact_match = overloads
            .iter()
            .find(|overload| !is_variadic(overload) && count_fixed_parameters(overload) == argument_count);
        if let Some(overload) = exact_match.or_else(|| {
            overloads
                .iter()
                .find(|overload| is_variadic(overload) && count_fixed_parameters(overload) <= argument_count)
        }) {
            return Some(overload.clone());
        }
        if overloads.is_empty() {
            return None;
        }
        let listing = ProviderListing::with_name(self.get_text(name.extension), provider);
        let format_signature = |overload| format!("`{}`", listing.format_signature(get_operation(overload)));
        let help = format!(
            "it is declared as {}",
            join_with_conjunction(&overloads.iter().take(4).map(format_signature).collect::<Vec<_>>(), "and")
        );
        let message =
            format!("{} does not take {}", self.quote_span(name.member), format_count(argument_count, "argument"));
        self.fail(
            Diagnostic::error("argument-count", message)
                .with_label(span, format!("given {argument_count}"))
                .with_help(help),
        )
    }

    fn check_operation_effects(&mut self, provider: &Description, operation: &Operation, span: Span) -> Option<()> {
        let allocates =
            matches!(operation.result, Some(provider::Type::Own(index, _)) if !provider.types[index].by_value);
        let effects = [
            (operation.writes, SideEffect::Write),
            (operation.chooses, SideEffect::Choose),
            (allocates, SideEffect::Allocate),
            (operation.blocks, SideEffect::Block),
        ];
        effects
            .into_iter()
            .filter(|&(has_effect, _)| has_effect)
            .try_for_each(|(_, effect)| self.check_side_effect(effect, span))
    }

    /// Returns one argument for each of the provider's parameters, not yet converted.
    fn infer_arguments(
        &mut self,
        inference: &mut TypeInference,
        mut syntax: &[ast::Expr],
    ) -> Option<Vec<ExtensionArgument>> {
        let mut arguments = Vec::new();
        let mut functions = Vec::new();
        for (index, parameter) in inference.operation.parameters.iter().enumerate() {
            arguments.push(match &parameter.passing {
                Passing::Caller => Some(ExtensionArgument::Caller),
                Passing::Plain => {
                    self.infer_argument(inference, parameter, syntax.split_off_first()?).map(ExtensionArgument::Plain)
                }
                Passing::Variadic => {
                    collect_checked(syntax.iter().map(|argument| self.infer_argument(inference, parameter, argument)))
                        .map(ExtensionArgument::Variadic)
                }
                Passing::Lazy => {
                    let argument = syntax.split_off_first()?;
                    let value = self.with_context(ExprContext::Callback, |checker| {
                        checker.infer_argument(inference, parameter, argument)
                    });
                    value.map(|value| ExtensionArgument::Function(Vec::new(), value))
                }
                Passing::Function(input_types) => {
                    functions.push((index, parameter, input_types, syntax.split_off_first()?));
                    Some(ExtensionArgument::Caller)
                }
            });
        }
        let mut arguments = collect_checked(arguments)?;
        // Check function arguments last, because the other arguments determine their parameter types.
        for (index, parameter, input_types, syntax) in functions {
            input_types.iter().try_for_each(|ty| {
                self.require_inferred_type(inference, ty).map(|actual| inference.bind_exact(ty, &actual))
            })?;
            let types: Vec<_> = input_types.iter().map(|ty| inference.substitute_exact(ty)).collect::<Option<_>>()?;
            let (locals, body) = self.with_context(ExprContext::Callback, |checker| {
                checker.check_callback(inference, parameter, &types, syntax)
            })?;
            arguments[index] = ExtensionArgument::Function(locals, body);
        }
        Some(arguments)
    }

    fn infer_argument(
        &mut self,
        inference: &mut TypeInference,
        parameter: &Parameter,
        syntax: &ast::Expr,
    ) -> Option<Expr> {
        let value = self.check_expr(syntax, inference.substitute_exact(&parameter.ty).as_ref())?;
        self.constrain_type_variables(inference, &parameter.ty, &value)?;
        Some(value)
    }

    fn constrain_type_variables(
        &mut self,
        inference: &mut TypeInference,
        pattern: &provider::Type,
        value: &Expr,
    ) -> Option<()> {
        if let provider::Type::Variable(index) = *pattern {
            // Drop the range: it constrains the variable that the argument was read from, not the value.
            let ty = if let Type::Number(number_type, _) = value.ty {
                Type::Number(number_type, None)
            } else {
                value.ty.clone()
            };
            let previous_bound = inference.lower_bounds[index].take().unwrap_or_else(|| ty.clone());
            inference.lower_bounds[index] =
                Some(self.find_common_type(&previous_bound, &ty, inference.expected).unwrap_or(previous_bound));
            return Some(());
        }
        inference.bind_exact(pattern, &value.ty);
        if value.ty == Type::Null || inference.substitute_exact(pattern).is_some() {
            return Some(());
        }
        let expected_description =
            ProviderListing::with_name(self.get_text(inference.name.extension), inference.provider)
                .format_type(inference.operation, pattern);
        self.report_type_mismatch(&quote(&expected_description), &value.ty, value.span, None)
    }

    fn require_inferred_type(&mut self, inference: &TypeInference, ty: &provider::Type) -> Option<Type> {
        let name = inference.name;
        match substitute_type(inference.extension, ty, &|index| inference.resolve_variable(index)) {
            Some(ty) => self.check_type_size(ty, name.span),
            None if inference.expected == Some(&ERROR_TYPE) => None,
            None => self.fail(
                Diagnostic::error(
                    "cannot-infer",
                    format!("cannot infer the type arguments of {}", self.quote_span(name.span)),
                )
                .with_label(name.span, "needs explicit type arguments")
                .with_help(format!("as in {}", quote(&format!("{}<int>(…)", self.get_text(name.span))))),
            ),
        }
    }

    /// Checks a lambda `m -> e` or a fun's name as a function whose parameter types are `types`.
    fn check_callback(
        &mut self,
        inference: &mut TypeInference,
        parameter: &Parameter,
        types: &[Type],
        syntax: &ast::Expr,
    ) -> Option<(Vec<LocalId>, Expr)> {
        let span = syntax.span;
        match (&*syntax.kind, types) {
            (ast::ExprKind::Mapping(parameter_name, body), [ty])
                if let ast::ExprKind::Name(variable) = &*parameter_name.kind =>
            {
                self.with_scope(|checker| {
                    let local = checker.declare_local(*variable, ty.clone(), StorageRole::Bound);
                    Some((vec![local], checker.infer_argument(inference, parameter, body)?))
                })
            }
            (&ast::ExprKind::Name(name), _) if let Some(Member::Fun(fun)) = self.find_member(name) => {
                let signature = &self.signatures[fun];
                let parameters = signature.parameters.clone();
                let ty = filter_error_type(signature.result.as_ref()?)?;
                self.require_argument_count(signature.name, parameters.len(), types.len(), span)?;
                let locals: Vec<_> =
                    types.iter().map(|ty| self.scope.add_local("_", span, ty.clone(), StorageRole::Bound)).collect();
                let arguments =
                    collect_checked(locals.iter().zip(types).zip(&*parameters).map(|((&local, ty), parameter)| {
                        self.coerce_value(Expr { span, ty: ty.clone(), kind: ExprKind::Local(local) }, parameter)
                    }))?;
                let call = Expr { span, ty, kind: ExprKind::Fun(fun, arguments) };
                self.constrain_type_variables(inference, &parameter.ty, &call)?;
                Some((locals, call))
            }
            (_, []) => Some((Vec::new(), self.infer_argument(inference, parameter, syntax)?)),
            _ => {
                let expected_description =
                    if types.len() == 1 { "`m -> e` or the name of a fun" } else { "the name of a fun" };
                let message = format!("expected a function of {}", format_count(types.len(), "argument"));
                self.fail(
                    Diagnostic::error("type-mismatch", message)
                        .with_label(span, format!("write {expected_description}")),
                )
            }
        }
    }
}
