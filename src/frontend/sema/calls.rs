//! Type checking of function and fun calls, `start`, and value record construction.

use super::checker::{TypeChecker, collect_checked, format_count};
use super::conversions::convert_value;
use super::members::Member;
use super::model::{BodyId, Call, Callee, Expr, ExprKind, Type};
use super::scope::ExprContext;
use super::steps::make_name_expr;
use super::temporal;
use super::types::filter_error_type;
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::source::Span;
use crate::frontend::syntax::ast;
use crate::support::arithmetic::Word;

/// `f(…);` or `place := f(…);`, where `f` is a function.
pub struct CallStatement<'s> {
    span: Span,
    target: Option<&'s ast::Expr>,
    pub name: Span,
    function: BodyId,
    arguments: &'s [ast::Expr],
}

impl TypeChecker<'_> {
    pub fn as_function_call<'s>(&self, action: &'s ast::Action) -> Option<CallStatement<'s>> {
        let (target, value) = match &action.kind {
            ast::ActionKind::Assign(place, value) => (Some(place), value),
            ast::ActionKind::Evaluate(value) => (None, value),
            _ => return None,
        };
        let &ast::ExprKind::Call(name, ref arguments) = &*value.kind else { return None };
        let Member::Function(function) = self.find_member(name)? else { return None };
        Some(CallStatement { span: action.span, target, name, function, arguments })
    }

    pub fn check_call_statement(&mut self, call: CallStatement) -> Option<Call> {
        self.check_direct_call(call.function, call.target, call.arguments, call.span)
    }

    pub fn resolve_function(&mut self, name: Span) -> Option<BodyId> {
        self.expect_member(name, "a function", |member| if let Member::Function(id) = member { Some(id) } else { None })
    }

    pub fn check_invoke(&mut self, syntax: &ast::Invoke) -> Option<Call> {
        let target = syntax.target.map(make_name_expr);
        let target = target.as_ref();
        let arguments = &syntax.arguments[..];
        let span = syntax.span;
        match syntax.callee {
            ast::Callee::Function(name) => {
                let function = self.resolve_function(name)?;
                self.check_direct_call(function, target, arguments, span)
            }
            ast::Callee::Virtual(table) => self.check_virtual_call(table, target, arguments, span),
            ast::Callee::Reflect => self.check_reflective_call(target, arguments, span),
        }
    }

    pub fn check_call_target(&mut self, syntax: Option<&ast::Expr>) -> Option<Option<Expr>> {
        syntax.map_or(Some(None), |place| self.check_place(place).map(Some))
    }

    fn check_direct_call(
        &mut self,
        id: BodyId,
        target: Option<&ast::Expr>,
        arguments: &[ast::Expr],
        span: Span,
    ) -> Option<Call> {
        let target = self.check_call_target(target);
        let arguments = self.check_body_arguments(id, arguments, span);
        let target = target?;
        self.require_result(id, target.as_ref(), span)?;
        Some(Call { span, target, callee: Callee::Function(id), arguments: arguments? })
    }

    pub fn require_result(&mut self, function: BodyId, target: Option<&Expr>, span: Span) -> Option<()> {
        let Some(target) = target else { return Some(()) };
        let signature = &self.signatures[function];
        match &signature.result {
            Some(result) => self.require_assignable(&filter_error_type(result)?, &target.ty, span),
            None => self.fail(
                Diagnostic::error("no-result", format!("{} has no result", self.quote_span(signature.name)))
                    .with_label(target.span, "nothing to store here")
                    .with_label(signature.name, "declared without `returns`"),
            ),
        }
    }

    pub fn require_argument_count(
        &mut self,
        declaration: Span,
        expected_count: usize,
        actual_count: usize,
        span: Span,
    ) -> Option<()> {
        if actual_count == expected_count {
            return Some(());
        }
        let message = format!("{} takes {}", self.quote_span(declaration), format_count(expected_count, "argument"));
        let error = Diagnostic::error("argument-count", message).with_label(span, format!("given {actual_count}"));
        self.fail(error.with_label(declaration, "declared here"))
    }

    /// Checks that the arguments are assignable to `types`, without converting them.
    pub fn check_arguments(
        &mut self,
        declaration: Span,
        types: &[Type],
        syntax: &[ast::Expr],
        span: Span,
    ) -> Option<Vec<Expr>> {
        self.require_argument_count(declaration, types.len(), syntax.len(), span)?;
        collect_checked(syntax.iter().zip(types).map(|(argument, ty)| {
            let argument = self.check_expr(argument, Some(ty))?;
            self.require_assignable(&argument.ty, ty, argument.span)?;
            Some(argument)
        }))
    }

    fn check_body_arguments(&mut self, body: BodyId, syntax: &[ast::Expr], span: Span) -> Option<Vec<Expr>> {
        let signature = &self.signatures[body];
        self.check_arguments(signature.name, &signature.parameters.clone(), syntax, span)
    }

    fn check_and_convert_arguments(&mut self, body: BodyId, syntax: &[ast::Expr], span: Span) -> Option<Vec<Expr>> {
        Some(convert_values(self.check_body_arguments(body, syntax, span)?, &self.signatures[body].parameters))
    }

    fn check_reflective_call(
        &mut self,
        target: Option<&ast::Expr>,
        arguments: &[ast::Expr],
        span: Span,
    ) -> Option<Call> {
        let Some((name, arguments)) = arguments.split_first() else {
            let error =
                Diagnostic::error("argument-count", "`reflect` takes a function's name, and then its arguments");
            return self.fail(error.with_label(span, "no arguments given"));
        };
        let target = self.check_call_target(target);
        let name = self.check_expr_as(name, &Type::String);
        let arguments = collect_checked(arguments.iter().map(|argument| self.check_expr(argument, None)));
        let (target, name, arguments) = (target?, name?, arguments?);
        // No strings are created at run time, so `strings` contains every possible function name.
        let candidate_words = match name.kind {
            ExprKind::Constant(word) => word.max(1)..=word,
            _ => 1..=self.strings.len() as Word,
        };
        let matching_functions = candidate_words.filter_map(|word| {
            let &(Member::Function(id), _) = self.members.get(self.strings[word as usize - 1].as_str())? else {
                return None;
            };
            self.matches_signature(id, target.as_ref(), &arguments).then_some((word, id))
        });
        let callee = Callee::ByName(Box::new(name), matching_functions.collect());
        Some(Call { span, target, callee, arguments })
    }

    fn matches_signature(&self, function: BodyId, target: Option<&Expr>, arguments: &[Expr]) -> bool {
        let signature = &self.signatures[function];
        signature.parameters.len() == arguments.len()
            && arguments.iter().zip(&*signature.parameters).all(|(argument, ty)| self.is_assignable(&argument.ty, ty))
            && target.is_none_or(|place| signature.result.as_ref().is_some_and(|ty| self.is_assignable(ty, &place.ty)))
    }

    pub fn check_start(&mut self, name: Span, arguments: &[ast::Expr], span: Span) -> Option<Expr> {
        let thread = self
            .expect_member(name, "a thread", |member| if let Member::Thread(id) = member { Some(id) } else { None })?;
        let kind = ExprKind::Start(thread, self.check_and_convert_arguments(thread, arguments, span)?);
        Some(Expr { span, ty: Type::Tid, kind })
    }

    /// Checks `name(…)` inside an expression.
    pub fn check_call_expression(
        &mut self,
        name: Span,
        arguments: &[ast::Expr],
        expected: Option<&Type>,
        span: Span,
    ) -> Option<Expr> {
        let text = self.get_text(name);
        self.reject_temporal_operator(name)?;
        if text == "old" && !self.members.contains_key(text) {
            return self.check_old(arguments, span);
        }
        if let Some(operation) = self.find_memory_operation(name) {
            return self.check_memory_value(operation, arguments, span);
        }
        if let Some(kind) = self.find_collection_constructor(name) {
            return self.check_collection_literal(kind, arguments, expected, span);
        }
        match self.find_member(name) {
            Some(Member::Fun(id)) => {
                self.require_runtime_context(span)?;
                let kind = ExprKind::Fun(id, self.check_and_convert_arguments(id, arguments, span)?);
                Some(Expr { span, ty: filter_error_type(self.signatures[id].result.as_ref()?)?, kind })
            }
            Some(Member::Record(_) | Member::Alias(_)) => self.check_record_construction(name, arguments, span),
            Some(Member::Function(id)) => self.check_function_value(id, name, arguments, span),
            Some(Member::Thread(_)) => self.report_wrong_kind(name, "a fun", Some("a thread is run by `start`".into())),
            Some(Member::Table(_)) => {
                self.report_wrong_kind(name, "a fun", Some("it is called by `invoke virtual`".into()))
            }
            None if self.scope.find_local(text).is_none() => {
                let callable = self
                    .members
                    .iter()
                    .filter(|(_, (member, _))| matches!(member, Member::Fun(_) | Member::Function(_)));
                let help = temporal::suggest_ltl_operator(text)
                    .or_else(|| self.suggest_name(text, callable.map(|(&name, _)| name)));
                self.report_unknown_name(name, "a function or fun", help)
            }
            _ => self.report_wrong_kind(name, "a function or fun", None),
        }
    }

    fn check_function_value(&mut self, id: BodyId, name: Span, arguments: &[ast::Expr], span: Span) -> Option<Expr> {
        let declaration_span = self.signatures[id].name;
        let restriction = match self.scope.context {
            ExprContext::Action | ExprContext::Guard | ExprContext::Selection if self.scope.in_quantifier => {
                Some("a quantifier or a comprehension")
            }
            ExprContext::Action => self.scope.in_single_step.then_some("a single step"),
            ExprContext::Constant => Some("a constant expression"),
            ExprContext::Initialiser => Some("a global's initialiser"),
            ExprContext::Guard => Some("a guard"),
            ExprContext::Selection => Some("a `with` clause"),
            ExprContext::Fun => Some("a fun"),
            ExprContext::Output => Some("an operand of `print`"),
            ExprContext::Property => Some("a property"),
            ExprContext::Callback => Some("a lazy or function argument"),
        };
        if let Some(context) = restriction {
            let message = format!("{context} cannot call the function {}", self.quote_span(name));
            return self.fail(
                Diagnostic::error("function-call", message)
                    .with_label(span, "only a `fun` can be called here")
                    .with_label(declaration_span, "a function, which takes steps")
                    .with_help(
                        "call it in a statement of its own and keep the result in a variable, or make it a `fun`",
                    ),
            );
        }
        let kind = ExprKind::Call(id, self.check_and_convert_arguments(id, arguments, span)?);
        let Some(ty) = &self.signatures[id].result else {
            let error = Diagnostic::error("no-result", format!("{} has no result", self.quote_span(name)));
            return self.fail(
                error.with_label(span, "used as a value").with_label(declaration_span, "declared without `returns`"),
            );
        };
        Some(Expr { span, ty: filter_error_type(ty)?, kind })
    }
}

pub fn convert_values(values: Vec<Expr>, types: &[Type]) -> Vec<Expr> {
    values.into_iter().zip(types).map(|(value, ty)| convert_value(value, ty)).collect()
}
