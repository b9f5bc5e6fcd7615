//! Quantifiers over permuted indices.
//!
//! Symmetry reduction permutes the indices, so an early exit would skip other elements than it does in the model.

use std::ops::ControlFlow;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::sample::Sampler;
use crate::frontend::sema::model::{BodyId, Code, Expr, ExprKind, Model, PropertyKind, Quantifier};
use crate::frontend::sema::walk;
use crate::frontend::source::Span;
use crate::ir::*;

/// The early-exit block and the span of each quantifier over the integers of `class`.
fn find_quantifiers(program: &Program, class: ClassId) -> impl Iterator<Item = (BlockId, Span)> {
    program.integer_classes.uses.iter().filter_map(move |usage| match usage.kind {
        UseKind::Quantified { early_exit_block, quantifier } if usage.subject == UseSubject::Class(class) => {
            Some((early_exit_block, quantifier))
        }
        _ => None,
    })
}

/// Makes each quantifier over renamed indices evaluate all of them, so that it misses no fault of any order. A fault
/// that no real run has then fails to concretize, and the search restarts without reductions.
pub fn remove_early_exits(program: &mut Program, class: ClassId) {
    let quantifiers: Vec<_> = find_quantifiers(program, class).collect();
    for &(early_exit_block, _) in &quantifiers {
        if let Exit::Switch(continue_condition, ..) = &mut program.blocks[early_exit_block].exit {
            *continue_condition = 1.into();
        }
    }
    program.reduction_info.reorders_elements |= !quantifiers.is_empty();
    // An abstract step that faults is no step, so the abstract system must not depend on the order either.
    for &(system, abstract_class, concrete_class) in &program.integer_classes.abstract_classes {
        if concrete_class == class {
            let system = Arc::make_mut(&mut program.abstract_programs[system]);
            remove_early_exits(system, abstract_class);
            program.reduction_info.reorders_elements |= system.reduction_info.reorders_elements;
        }
    }
}

/// A premise that [`remove_early_exits`] could report as having held, although the model never evaluates it as true.
///
/// That needs a quantifier over `class` that can exit early in a model without violations. A premise that holds in
/// a sampled state, which is a real one, is reported correctly in any case.
pub fn find_order_dependent_premise(program: &Program, sampler: Sampler, class: ClassId) -> Option<Span> {
    let model = &*program.model;
    let mut finder = PremiseFinder {
        model,
        quantifiers: find_quantifiers(program, class).map(|(_, span)| span).collect(),
        pending_funs: Vec::new(),
        visited_funs: FxHashSet::default(),
        premises: FxHashSet::default(),
    };
    finder.visit_model();
    if finder.premises.is_empty() {
        return None;
    }
    let sites = program.instrumentation.sites.iter_enumerated();
    let mut unconfirmed_sites: FxHashSet<_> = sites
        .filter(|(_, site)| site.kind == SiteKind::Premise && finder.premises.contains(&site.span))
        .map(|(id, _)| id)
        .collect();
    sampler.for_each_state(sampler.values.program, |interpreter, state| {
        _ = interpreter.expand(state, &mut |_| ControlFlow::Continue(()));
        for property in model.properties.keys() {
            _ = interpreter.evaluate_property(state, property);
        }
        for site in interpreter.take_hit_sites() {
            unconfirmed_sites.remove(&site);
        }
        !unconfirmed_sites.is_empty()
    });
    unconfirmed_sites.into_iter().map(|site| program.instrumentation.sites[site].span).min()
}

/// What is known about the position of an expression.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct ExpressionContext {
    /// The value that the expression always has, unless an invariant is violated.
    required_value: Option<bool>,
    /// An enclosing quantifier over the indices may skip the expression by exiting early.
    may_be_skipped: bool,
}

struct PremiseFinder<'m> {
    model: &'m Model,
    quantifiers: FxHashSet<Span>,
    pending_funs: Vec<(BodyId, ExpressionContext)>,
    visited_funs: FxHashSet<(BodyId, ExpressionContext)>,
    premises: FxHashSet<Span>,
}

impl PremiseFinder<'_> {
    fn visit_model(&mut self) {
        let model = self.model;
        for body in model.bodies.iter().filter(|body| !matches!(body.code, Code::Expression(_))) {
            walk::visit_code(&body.code, &mut |event| {
                let required_value = matches!(event, walk::WalkEvent::Assert(_)).then_some(true);
                walk::visit_evaluated(event, &mut |expr| {
                    self.visit_expression(expr, ExpressionContext { required_value, may_be_skipped: false })
                });
            });
        }
        for property in &model.properties {
            let required_value = (property.kind == PropertyKind::Invariant).then_some(!property.is_negated);
            self.pending_funs.push((property.body, ExpressionContext { required_value, may_be_skipped: false }));
        }
        while let Some((fun, context)) = self.pending_funs.pop() {
            if let Code::Expression(expr) = &model.bodies[fun].code
                && self.visited_funs.insert((fun, context))
            {
                self.visit_expression(expr, context);
            }
        }
    }

    fn visit_expression(&mut self, expr: &Expr, context: ExpressionContext) {
        let unconstrained = ExpressionContext { required_value: None, ..context };
        match &expr.kind {
            ExprKind::Not(operand) => {
                self.visit_expression(
                    operand,
                    ExpressionContext { required_value: context.required_value.map(|value| !value), ..context },
                );
            }
            ExprKind::Indivisible(operand) => self.visit_expression(operand, context),
            ExprKind::All(operands) | ExprKind::Any(operands) => {
                let constrains_all = context.required_value == Some(matches!(expr.kind, ExprKind::All(_)));
                for (index, operand) in operands.iter().enumerate() {
                    let is_constrained = constrains_all || index + 1 == operands.len();
                    self.visit_expression(operand, if is_constrained { context } else { unconstrained });
                }
            }
            ExprKind::Quantifier { quantifier, body, .. } if *quantifier != Quantifier::Count => {
                let visits_all = context.required_value == Some(*quantifier == Quantifier::Forall);
                let may_be_skipped = context.may_be_skipped || self.quantifiers.contains(&expr.span);
                let body_context =
                    if visits_all { context } else { ExpressionContext { required_value: None, may_be_skipped } };
                self.visit_operands(expr, body, body_context, unconstrained);
            }
            ExprKind::Let(_, body) => self.visit_operands(expr, body, context, unconstrained),
            kind => {
                match *kind {
                    ExprKind::Fun(fun, _) => self.pending_funs.push((fun, context)),
                    ExprKind::Premise(_) if context.may_be_skipped => _ = self.premises.insert(expr.span),
                    _ => {}
                }
                walk::visit_operands(expr, &mut |operand| self.visit_expression(operand, unconstrained));
            }
        }
    }

    /// Visits `body` in `body_context`, and the other operands of `expr` in `other_context`.
    fn visit_operands(
        &mut self,
        expr: &Expr,
        body: &Expr,
        body_context: ExpressionContext,
        other_context: ExpressionContext,
    ) {
        walk::visit_operands(expr, &mut |operand| {
            self.visit_expression(operand, if std::ptr::eq(operand, body) { body_context } else { other_context });
        });
    }
}
