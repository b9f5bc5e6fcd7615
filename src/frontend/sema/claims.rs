//! Type checking of `never` claims: Büchi automata for the runs that the model must not have.

use rustc_hash::FxHashMap;

use super::checker::{TypeChecker, collect_checked};
use super::formula::{ClaimState, Term};
use super::model::Type;
use super::temporal::FormulaBuilder;
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::source::Span;
use crate::frontend::syntax::ast;

const ACCEPTING_PREFIX: &str = "accept";

impl<'a> TypeChecker<'a> {
    /// Returns the formula that holds on the paths which the claim rejects.
    pub(super) fn check_claim(
        &mut self,
        locations: &[ast::Location],
        span: Span,
        builder: &mut FormulaBuilder<'a>,
    ) -> Option<Term> {
        self.require_countable_steps(Span { end: span.start + 1, ..span }, "a `never` claim")?;
        let mut indices = FxHashMap::default();
        for (index, location) in locations.iter().enumerate() {
            if let Some(first) = indices.insert(self.get_text(location.name), index) {
                let message = format!("the claim has two locations named {}", self.quote_span(location.name));
                let error = Diagnostic::error("duplicate-name", message).with_label(location.name, "declared again");
                return self.fail(error.with_label(locations[first].name, "first declared here"));
            }
        }
        let mut check_location = |location: &ast::Location| {
            if location.live.is_some() || location.daemon.is_some() {
                return self.report_claim_content(location.name);
            }
            let edges = location.steps.iter().map(|step| self.check_claim_step(step, &indices, builder));
            let edges = collect_checked(edges)?;
            Some(ClaimState { is_accepting: self.get_text(location.name).starts_with(ACCEPTING_PREFIX), edges })
        };
        let mut states = collect_checked(locations.iter().map(&mut check_location))?;
        // The target of `return`, from which every continuation is accepted.
        states.push(ClaimState { is_accepting: true, edges: vec![(Term::TRUE, locations.len())] });
        Some(!builder.formula.make_acceptance(states))
    }

    fn check_claim_step(
        &mut self,
        step: &ast::Step,
        indices: &FxHashMap<&str, usize>,
        builder: &mut FormulaBuilder<'a>,
    ) -> Option<(Term, usize)> {
        let has_no_effect = matches!(&step.effect, ast::Effect::Block(actions) if actions.is_empty());
        if !has_no_effect || step.invisible || step.fairness.is_some() || step.selection.is_some() {
            return self.report_claim_content(step.span);
        }
        let guard = match &step.guard {
            Some(guard) => self.check_expr_as(guard, &Type::Boolean).map(|value| self.intern_atom(value, builder))?,
            None => Term::TRUE,
        };
        let target = match step.jump {
            ast::Jump::Return(None, _) => indices.len(),
            ast::Jump::Return(Some(_), span) => return self.report_claim_content(span),
            ast::Jump::Goto(name) => indices.get(self.get_text(name)).copied().or_else(|| {
                let message = format!("the claim has no location named {}", self.quote_span(name));
                self.fail(Diagnostic::error("unknown-name", message).with_label(name, "not declared"))
            })?,
        };
        Some((guard, target))
    }

    fn report_claim_content<T>(&mut self, span: Span) -> Option<T> {
        let error = Diagnostic::error("misplaced", "a `never` claim only observes the model");
        self.fail(error.with_label(span, "more than a guard and a jump").with_help("write `when p do { } goto next;`"))
    }
}
