//! Type checking of binders and their domains, which quantifiers, comprehensions, `with` and `for` share.

use super::checker::{TypeChecker, collect_checked};
use super::expressions::make_constant;
use super::extension_calls::substitute_type;
use super::members::Member;
use super::model::{Binder, Domain, Expr, ExprKind, Quantifier, Selection, StorageRole, Type};
use super::operators::{make_connective, make_not};
use super::scope::ExprContext;
use super::types::{ERROR_TYPE, INT};
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::source::Span;
use crate::frontend::syntax::MAX_BOUND_VARIABLES;
use crate::frontend::syntax::ast::{self, Connective};
use crate::support::arithmetic::{NumberType, Word};

impl TypeChecker<'_> {
    /// Returns the domain and the type of its elements.
    pub fn check_domain(&mut self, syntax: &ast::Domain) -> Option<(Domain, Type)> {
        if let Some(high) = &syntax.to {
            let (low, high) = self.check_range_bounds(&syntax.from, high)?;
            return Some((Domain::Range(low, high), INT));
        }
        if let Some(Member::Enum(_) | Member::Symmetric(_) | Member::Alias(_) | Member::Record(_)) =
            self.as_member(&syntax.from)
        {
            return self.check_type_domain(syntax.from.span);
        }
        let collection = self.check_expr(&syntax.from, None)?;
        let element = match &collection.ty {
            Type::Array(element) => Some(Type::clone(element)),
            Type::Collection(_, types) => Some(types[0].clone()),
            Type::Extension(id, index, arguments) => {
                let element = self.model.extensions[*id].provider.description().types[*index].element.as_ref();
                element.and_then(|element| substitute_type(*id, element, &|variable| arguments.get(variable).cloned()))
            }
            _ => None,
        };
        let Some(element) = element else {
            let help = matches!(collection.ty, Type::Number(..)).then(|| "a range is written `0 .. n`".into());
            return self.report_type_mismatch("an array or a collection", &collection.ty, collection.span, help);
        };
        Some((Domain::Elements(collection), element))
    }

    /// The domain of all values of the type `name`.
    fn check_type_domain(&mut self, name: Span) -> Option<(Domain, Type)> {
        let ty = self.resolve_named_type(name)?;
        let (low, high) = match ty {
            Type::Boolean => (0, 2),
            Type::Enum(id) => (0, self.model.enums[id].elements.len() as Word),
            Type::Symmetric(id) => (0, self.model.symmetric_types[id].size),
            // A choice has fewer than 2^32 alternatives.
            Type::Number(NumberType::Int, Some(range)) if range.high - range.low < u32::MAX.into() => {
                (range.low, range.high + 1)
            }
            _ => return self.report_wrong_kind(name, "an enum, a symmetric type or a range of `int`", None),
        };
        Some((Domain::Range(make_constant(name, INT, low), make_constant(name, INT, high)), ty))
    }

    /// Checks the bounds of `low .. high`, and warns if the range is constant and empty.
    fn check_range_bounds(&mut self, low: &ast::Expr, high: &ast::Expr) -> Option<(Expr, Expr)> {
        let (low, high) = self.check_expr_as(low, &INT).zip(self.check_expr_as(high, &INT))?;
        if let (ExprKind::Constant(from), ExprKind::Constant(to)) = (&low.kind, &high.kind)
            && from >= to
            && self.scope.unrolled_bindings.is_empty()
        {
            self.report(
                Diagnostic::warning("empty-range", "this range is empty")
                    .with_label(Span { start: low.span.start, end: high.span.end }, format!("from {from} up to {to}"))
                    .with_help("`lo .. hi` ascends, and leaves out `hi`"),
            );
        }
        Some((low, high))
    }

    /// Declares the variables of `syntax` in the current scope. `enter_body` is called after the first domain, which is
    /// the only part that is evaluated just once.
    fn check_selection(&mut self, syntax: &ast::Selection, enter_body: impl Fn(&mut Self)) -> Option<Selection> {
        let binders = collect_checked(syntax.binders.iter().map(|binder| {
            let (domain, ty) =
                self.check_domain(&binder.domain).map_or((None, ERROR_TYPE), |(domain, ty)| (Some(domain), ty));
            enter_body(self);
            let variables: Vec<_> =
                binder.names.iter().map(|&name| self.declare_local(name, ty.clone(), StorageRole::Bound)).collect();
            if let Some(Domain::Range(
                Expr { kind: ExprKind::Constant(low), .. },
                Expr { kind: ExprKind::Constant(high), .. },
            )) = domain
            {
                self.scope.constant_domains.extend(variables.iter().map(|&variable| (variable, low..high)));
            }
            Some(Binder { domain: domain?, variables })
        }));
        let filter =
            syntax.filter.as_ref().map_or(Some(None), |filter| self.check_expr_as(filter, &Type::Boolean).map(Some));
        self.check_bound_names(syntax)?;
        Some(Selection { span: syntax.span, binders: binders?, filter: filter? })
    }

    pub fn check_bound_names(&mut self, syntax: &ast::Selection) -> Option<()> {
        let names: Vec<_> = syntax.binders.iter().flat_map(|binder| binder.names.iter().copied()).collect();
        if let Some(&excess) = names.get(MAX_BOUND_VARIABLES) {
            return self
                .report_limit_exceeded(format!("at most {MAX_BOUND_VARIABLES} variables are bound at once"), excess);
        }
        for (index, &name) in names.iter().enumerate() {
            if let Some(&first) = names[..index].iter().find(|&&earlier| self.get_text(earlier) == self.get_text(name))
            {
                self.report_duplicate("variable", name, first);
                return None;
            }
        }
        Some(())
    }

    /// Checks the `with` clause of a step or an option, if it has one. Its variables stay in the current scope.
    pub fn check_with_clause(&mut self, syntax: Option<&ast::Selection>) -> Option<Option<Selection>> {
        let Some(syntax) = syntax else { return Some(None) };
        self.with_context(ExprContext::Selection, |checker| checker.check_selection(syntax, |_| {})).map(Some)
    }

    /// Checks the selection of a quantifier or a comprehension, and its body by `check_body`.
    pub fn check_quantified<T>(
        &mut self,
        syntax: &ast::Selection,
        check_body: impl FnOnce(&mut Self) -> Option<T>,
    ) -> Option<(Selection, T)> {
        let was_quantified = self.scope.in_quantifier;
        let checked = self.with_scope(|checker| {
            let selection = checker.check_selection(syntax, |checker| checker.scope.in_quantifier = true);
            selection.zip(check_body(checker))
        });
        self.scope.in_quantifier = was_quantified;
        checked
    }

    pub fn check_quantifier(
        &mut self,
        quantifier: Quantifier,
        selection: &ast::Selection,
        body: &ast::Expr,
        span: Span,
    ) -> Option<Expr> {
        use Quantifier::*;
        self.require_runtime_context(span)?;
        let (mut selection, mut body) = self.check_quantified(selection, |checker| match quantifier {
            Forall | Exists | Count => checker.check_expr_as(body, &Type::Boolean),
            Sum | Min | Max => checker.check_expr(body, None),
        })?;
        let ty = match (quantifier, &body.ty) {
            (Forall | Exists, _) => Type::Boolean,
            (Count, _) => INT,
            (_, &Type::Number(number_type, _)) if !number_type.is_real() => Type::Number(number_type, None),
            (_, ty) => {
                let help = (*ty == Type::Boolean)
                    .then(|| "a condition follows `where`, as in `sum x in s where x > 0: x`".into());
                return self.report_type_mismatch("an integer", ty, body.span, help);
            }
        };
        if let Some(filter) = selection.filter.take_if(|_| matches!(quantifier, Forall | Exists | Count)) {
            let (filter_span, body_span) = (filter.span, body.span);
            body = match quantifier {
                Forall => make_connective(Connective::Or, vec![make_not(filter, filter_span), body], body_span),
                _ => make_connective(Connective::And, vec![filter, body], body_span),
            };
        }
        Some(Expr {
            span,
            ty,
            kind: ExprKind::Quantifier { quantifier, selection: Box::new(selection), body: Box::new(body) },
        })
    }
}
