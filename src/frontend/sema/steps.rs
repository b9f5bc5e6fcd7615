//! Type checking of low-level bodies: locations, steps and handlers.

use super::bodies::BodySyntax;
use super::checker::{TypeChecker, collect_checked};
use super::model::{
    Action, AlternativeId, BodyId, BodyKind, Code, Expr, ExprKind, FairAlternative, Fairness, Handler, Jump, LocalId,
    Location, LocationId, MAX_FAIR_ALTERNATIVES, RecordId, Step, StepEffect, Type,
};
use super::references::Resolution;
use super::scope::ExprContext;
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::source::Span;
use crate::frontend::syntax::ast;

/// Wraps `name` in an expression, for positions where the grammar allows only a variable.
pub fn make_name_expr(name: Span) -> ast::Expr {
    ast::Expr { span: name, depth: 1, kind: Box::new(ast::ExprKind::Name(name)) }
}

impl TypeChecker<'_> {
    pub fn check_low_level_body(&mut self, code: &ast::Code) -> Option<Code> {
        let locations = collect_checked(code.locations.iter().map(|location| self.check_location(location)));
        let handlers = collect_checked(code.handlers.iter().map(|handler| self.check_handler(handler)));
        Some(Code::Locations { locations: locations?.into(), handlers: handlers? })
    }

    fn check_location(&mut self, syntax: &ast::Location) -> Option<Location> {
        let live =
            syntax.live.as_ref().map(|names| collect_checked(names.iter().map(|&name| self.resolve_local(name))));
        let daemon_condition = syntax.daemon.as_ref().map(|clause| match &clause.guard {
            Some(guard) => self.check_guard(guard),
            None => Some(Expr { span: clause.span, ty: Type::Boolean, kind: ExprKind::Constant(1) }),
        });
        let steps =
            collect_checked(syntax.steps.iter().map(|step| self.with_scope(|checker| checker.check_step(step))));
        let live = live.map_or(Some(None), |live| live.map(Some))?;
        let daemon_condition = daemon_condition.map_or(Some(None), |condition| condition.map(Some))?;
        Some(Location {
            name: self.get_text(syntax.name).into(),
            span: syntax.name,
            live,
            daemon_condition,
            steps: steps?,
        })
    }

    fn check_step(&mut self, syntax: &ast::Step) -> Option<Step> {
        let alternative = self.declare_alternative(syntax.fairness, syntax.span);
        let guard = syntax.guard.as_ref().map_or(Some(None), |guard| self.check_guard(guard).map(Some));
        let selection = self.check_with_clause(syntax.selection.as_deref());
        let effect = match &syntax.effect {
            ast::Effect::Block(block) => self
                .with_scope(|checker| {
                    collect_checked(block.iter().map(|statement| checker.check_block_action(statement)))
                })
                .map(StepEffect::Actions),
            ast::Effect::Invoke(invoke) => self.check_invoke(invoke).map(StepEffect::Invoke),
        };
        let jump = self.check_jump(syntax.jump);
        Some(Step {
            span: syntax.span,
            guard: guard?,
            selection: selection?,
            invisible: syntax.invisible,
            alternative,
            effect: effect?,
            jump: jump?,
        })
    }

    pub fn declare_alternative(&mut self, annotation: Option<(Fairness, Span)>, span: Span) -> Option<AlternativeId> {
        let (fairness, keyword) = annotation?;
        if self.model.alternatives.len() == MAX_FAIR_ALTERNATIVES {
            return self.report_limit_exceeded(
                format!("a model has at most {MAX_FAIR_ALTERNATIVES} fair alternatives"),
                keyword,
            );
        }
        Some(self.model.alternatives.push_and_get_key(FairAlternative { span, fairness }))
    }

    pub fn check_guard(&mut self, syntax: &ast::Expr) -> Option<Expr> {
        self.with_context(ExprContext::Guard, |checker| checker.check_expr_as(syntax, &Type::Boolean))
    }

    fn check_block_action(&mut self, statement: &ast::Statement) -> Option<Action> {
        let help = match &*statement.kind {
            ast::StatementKind::Action(action) => return self.check_action(action),
            ast::StatementKind::Variable(variable) => return self.check_declaration(variable, statement.span),
            ast::StatementKind::Skip => "a step that does nothing is `do { }`",
            ast::StatementKind::Return(_) => "the jump comes after the block: `do { … } return;`",
            ast::StatementKind::Indivisible(_) | ast::StatementKind::Atomic(_) => "a step is indivisible already",
            ast::StatementKind::Choose { options, .. } if options[0].selection.is_some() => {
                "`with` comes before the block: `with x in s do { … } goto next;`"
            }
            _ => "branch and wait with several steps, as in `when x == 0 do { … } goto next;`",
        };
        let error = Diagnostic::error("misplaced", "a step's block holds only actions");
        self.fail(error.with_label(statement.span, "a high-level statement").with_help(help))
    }

    fn check_jump(&mut self, syntax: ast::Jump) -> Option<Jump> {
        Some(match syntax {
            ast::Jump::Goto(name) => Jump::Goto(self.resolve_location(self.scope.body, name)?),
            ast::Jump::Return(name, span) => {
                Jump::Return(self.check_return_value(name.map(make_name_expr).as_ref(), span)?, span)
            }
        })
    }

    pub fn resolve_location(&mut self, body: BodyId, name: Span) -> Option<LocationId> {
        self.record_reference(name, Resolution::Location(body));
        self.location_names.get(&(body, self.get_text(name))).copied().or_else(|| {
            let signature = &self.signatures[body];
            let (names, item_kind) = match signature.syntax {
                BodySyntax::Body(body) => (
                    body.code.collect_location_names(),
                    if body.code.locations.is_empty() { "label" } else { "location" },
                ),
                _ => (Vec::new(), "location"),
            };
            let help = self
                .suggest_remote_function(body, name)
                .or_else(|| self.suggest_name(self.get_text(name), names.into_iter().map(|name| self.get_text(name))));
            let message =
                format!("{} has no {item_kind} named {}", self.quote_span(signature.name), self.quote_span(name));
            self.fail(Diagnostic {
                help,
                ..Diagnostic::error("unknown-name", message).with_label(name, "not declared")
            })
        })
    }

    /// Returns a hint if a property looks in `body` for a location or a label that a function has.
    fn suggest_remote_function(&self, body: BodyId, name: Span) -> Option<String> {
        let label = self.get_text(name);
        let (_, function) = self.signatures.iter_enumerated().find(|&(id, signature)| {
            signature.kind == BodyKind::Function && self.location_names.contains_key(&(id, label))
        })?;
        let is_in_property = self.signatures[self.scope.body].syntax.is_property();
        let [function, thread] = [function.name, self.signatures[body].name].map(|name| self.get_text(name));
        let copy_form = match self.signatures[body].kind {
            BodyKind::Thread { active: 1.., .. } => format!(", and `{thread}[i]@{label}` tests one copy in any body"),
            _ => String::new(),
        };
        is_in_property.then(|| format!("it is in a function: `{function}@{label}` counts the threads there{copy_form}"))
    }

    fn check_handler(&mut self, syntax: &ast::Handler) -> Option<Handler> {
        let binding = self.check_catch_binding(syntax.record, syntax.local);
        let locations =
            collect_checked(syntax.locations.iter().map(|&name| self.resolve_location(self.scope.body, name)));
        let jump = self.check_jump(syntax.jump);
        let (record, local) = binding?;
        Some(Handler { record, local, locations: locations?, jump: jump? })
    }

    /// Resolves the record type of a `catch`, and the local that receives the thrown object.
    pub fn check_catch_binding(&mut self, record_name: Span, local_name: Span) -> Option<(RecordId, LocalId)> {
        let record = self.resolve_record(record_name);
        let local = self.resolve_local(local_name);
        let (record, local) = (record?, local?);
        if !self.records[record].descendants.iter().any(|&descendant| self.is_throwable(descendant)) {
            return self.report_not_throwable(record, record_name);
        }
        self.require_assignable(&Type::Record(record), &self.scope.locals[local].ty.clone(), local_name)?;
        Some((record, local))
    }
}
