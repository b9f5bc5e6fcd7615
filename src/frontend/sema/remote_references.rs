//! Remote references, which only properties may use: `B@l`, `W[i]@l` and `W[i].x`.

use super::bodies::BodySyntax;
use super::checker::TypeChecker;
use super::members::Member;
use super::model::{BodyId, BodyKind, Expr, ExprKind, LocationId, Model, RemoteReference, Type};
use super::references::Resolution;
use super::scope::ExprContext;
use super::types::{INT, filter_error_type};
use super::walk;
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::source::Span;
use crate::frontend::syntax::{ast, quote};

impl TypeChecker<'_> {
    /// Returns the thread and the index expression if `syntax` has the form `W[i]`.
    pub fn as_thread_copy<'s>(&self, syntax: &'s ast::Expr) -> Option<(BodyId, &'s ast::Expr)> {
        let ast::ExprKind::Element(base, index) = &*syntax.kind else { return None };
        if let Member::Thread(thread) = self.as_member(base)? { Some((thread, index)) } else { None }
    }

    fn require_property_context(&mut self, form: &str, span: Span) -> Option<()> {
        let body = &self.signatures[self.scope.body];
        let in_property =
            matches!(self.scope.context, ExprContext::Property | ExprContext::Callback) && body.syntax.is_property();
        if in_property {
            return Some(());
        }
        let error = Diagnostic::error("misplaced", format!("`{form}` may be used only in a property"));
        self.fail(error.with_label(span, "remote reference outside a property"))
    }

    pub fn check_remote_location(&mut self, body: &ast::Expr, location: Span, span: Span) -> Option<Expr> {
        if let Some((thread, index)) = self.as_thread_copy(body) {
            self.require_property_context("W[i]@l", span)?;
            let reference = RemoteReference::At(self.resolve_remote_locations(thread, location)?);
            return self.check_thread_copy(thread, index, reference, Type::Boolean, span);
        }
        self.require_property_context("B@l", span)?;
        let ast::ExprKind::Name(name) = *body.kind else {
            let error = Diagnostic::error("syntax", "`@` follows the name of a thread or a function");
            return self.fail(error.with_label(body.span, "not a name"));
        };
        let select = |member| if let Member::Thread(id) | Member::Function(id) = member { Some(id) } else { None };
        let body = self.expect_member(name, "a thread or function", select)?;
        Some(Expr { span, ty: INT, kind: ExprKind::ThreadsAt(body, self.resolve_location(body, location)?) })
    }

    /// Returns the locations and labels called `name` in the body of `thread` and in every function.
    fn resolve_remote_locations(&mut self, thread: BodyId, name: Span) -> Option<Vec<(BodyId, LocationId)>> {
        let bodies = self
            .signatures
            .iter_enumerated()
            .filter(|&(id, signature)| id == thread || signature.kind == BodyKind::Function);
        let locations: Vec<_> =
            bodies.filter_map(|(id, _)| Some((id, *self.location_names.get(&(id, self.get_text(name)))?))).collect();
        if locations.is_empty() {
            self.resolve_location(thread, name)?;
        }
        locations.iter().for_each(|&(body, _)| self.record_reference(name, Resolution::Location(body)));
        Some(locations)
    }

    pub fn check_remote_local(&mut self, thread: BodyId, index: &ast::Expr, name: Span, span: Span) -> Option<Expr> {
        self.require_property_context("W[i].x", span)?;
        let body = &self.model.bodies[thread];
        let iter_declared_locals = || body.locals.iter_enumerated().filter(|(_, local)| local.role.is_body_wide());
        let Some((local, variable)) = iter_declared_locals().find(|(_, local)| local.name == self.get_text(name))
        else {
            let help = match body.locals.iter().any(|local| local.name == self.get_text(name)) {
true => Some("a property reads only the locals that are declared at the start of the body, with constant initialisers".into()),
false => self.suggest_name(self.get_text(name), iter_declared_locals().map(|(_, local)| &*local.name)),
};
            return self.report_missing_item(&quote(&body.name), "local", name, help);
        };
        self.record_reference(name, Resolution::Declared(variable.span));
        self.check_thread_copy(thread, index, RemoteReference::Local(local), filter_error_type(&variable.ty)?, span)
    }

    fn check_thread_copy(
        &mut self,
        thread: BodyId,
        index: &ast::Expr,
        reference: RemoteReference,
        ty: Type,
        span: Span,
    ) -> Option<Expr> {
        let name = self.signatures[thread].name;
        let kind = self.signatures[thread].kind;
        if matches!(
            self.signatures[thread].syntax,
            BodySyntax::Body(ast::Body { kind: ast::BodyKind::Thread { copies: ast::Copies::None, .. }, .. })
        ) {
            let error = Diagnostic::error("invalid-thread", format!("{} is not `active`", self.quote_span(name)));
            return self.fail(
                error
                    .with_label(span, "only the copies of an `active` thread have an index")
                    .with_label(name, "declared here"),
            );
        }
        let index = self.check_expr_as(index, &self.get_copy_index_type(thread))?;
        let BodyKind::Thread { active, .. } = kind else { return None };
        // In an unrolled quantifier the index may be guarded, as in `i > 0 && W[i - 1]@l`.
        if let ExprKind::Constant(word) = index.kind
            && !(0..active.into()).contains(&word)
            && self.scope.unrolled_bindings.is_empty()
        {
            let error = Diagnostic::error("invalid-thread", format!("{} has no copy {word}", self.quote_span(name)));
            return self.fail(error.with_label(index.span, format!("there are {active}, counted from 0")));
        }
        Some(Expr { span, ty, kind: ExprKind::Remote(thread, Box::new(index), reference) })
    }
}

/// Rejects `W[i]` if the model also starts `W` at run time. A started thread may reuse the number of a terminated copy,
/// and the state does not distinguish the two.
pub fn check_thread_number_reuse(model: &Model, diagnostics: &mut Vec<Diagnostic>) {
    let mut copies = Vec::new();
    let mut starts = rustc_hash::FxHashMap::default();
    for body in &model.bodies {
        walk::visit_code(&body.code, &mut |event| {
            walk::visit_evaluated(event, &mut |value| {
                walk::visit_nodes(value, &mut |node| match node.kind {
                    ExprKind::Remote(thread, ..) => copies.push((thread, node.span)),
                    // No copy has terminated yet when `init` runs.
                    ExprKind::Start(thread, _) if body.kind != BodyKind::Setup => _ = starts.insert(thread, node.span),
                    _ => {}
                });
            });
        });
    }
    diagnostics.extend(copies.into_iter().find_map(|(thread, span)| {
        let message =
            format!("a copy of {} cannot be distinguished from a started thread", quote(&model.bodies[thread].name));
        let error = Diagnostic::error("invalid-thread", message).with_label(span, "names a copy by its number");
        Some(
            error
                .with_label(*starts.get(&thread)?, "may reuse that number")
                .with_help("start a thread of another name"),
        )
    }));
}
