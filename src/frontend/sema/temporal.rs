//! Type checking of `ltl` and `ctl` properties. Quantifiers around a temporal operator are unrolled, and subformulas
//! without a temporal operator become atoms.

use std::ops::Range;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::bodies::BodySyntax;
use super::checker::{TypeChecker, collect_checked};
use super::formula::{Formula, QuantifierInstances, SubformulaSource, Term};
use super::members::Member;
use super::model::{AtomId, Domain, Expr, ExprKind, LocalId, PropertyKind, Quantifier, StorageRole, Type, Variable};
use super::operators::make_premise;
use super::types::INT;
use super::walk;
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::source::Span;
use crate::frontend::syntax::ast::{self, Connective};
use crate::support::arithmetic::Word;

const MAX_QUANTIFIER_INSTANCES: usize = 20_000;

/// Returns a hint if `letter` is the conventional one-letter name of an LTL operator, such as `G`.
pub(super) fn suggest_ltl_operator(letter: &str) -> Option<String> {
    let names = [("G", "always"), ("F", "eventually"), ("X", "next"), ("U", "until"), ("R", "release")];
    let (_, name) = names.into_iter().find(|&(abbreviation, _)| abbreviation == letter)?;
    Some(format!("in an `ltl` property, this operator is written `{name}`"))
}

#[derive(Clone, Copy, PartialEq, Eq, strum::EnumString)]
enum TemporalOperator {
    #[strum(serialize = "always")]
    Always,
    #[strum(serialize = "eventually")]
    Eventually,
    #[strum(serialize = "next")]
    Next,
    #[strum(serialize = "until")]
    Until,
    #[strum(serialize = "release")]
    Release,
    AX,
    EX,
    AF,
    EF,
    AG,
    EG,
    AU,
    EU,
}

impl TemporalOperator {
    fn get_logic(self) -> PropertyKind {
        use TemporalOperator::*;
        if matches!(self, Always | Eventually | Next | Until | Release) { PropertyKind::Ltl } else { PropertyKind::Ctl }
    }

    fn get_arity(self) -> usize {
        if matches!(self, Self::Until | Self::Release | Self::AU | Self::EU) { 2 } else { 1 }
    }

    fn apply(self, formula: &mut Formula, first: Term, last: Term) -> Term {
        match self {
            Self::Next | Self::EX => formula.make_next(last),
            Self::AX => !formula.make_next(!last),
            Self::Eventually | Self::EF => formula.make_eventually(last),
            Self::Always | Self::AG => !formula.make_eventually(!last),
            Self::Until | Self::EU => formula.make_until(first, last),
            Self::Release => !formula.make_until(!first, !last),
            Self::EG => formula.make_globally(last),
            Self::AF => !formula.make_globally(!last),
            Self::AU => formula.make_universal_until(first, last),
        }
    }
}

/// The part of a `forall` or an `exists` that is checked once for each value of its variables.
#[derive(Clone, Copy)]
struct QuantifiedFormula<'s> {
    logic: PropertyKind,
    is_exists: bool,
    filter: Option<&'s ast::Expr>,
    body: &'s ast::Expr,
}

/// The partially built formula of one property.
#[derive(Default)]
pub(super) struct FormulaBuilder<'a> {
    pub formula: Formula,
    atoms: Vec<(AtomId, Expr)>,
    /// The existing atoms, keyed by source text, variable bindings and, for a premise, its span.
    atom_cache: FxHashMap<(&'a str, String, Option<Span>), Term>,
    instance_count: usize,
    /// The variable of a `forall` that only `always` and `AG` enclose.
    outer_variable: Option<Span>,
}

impl<'a> TypeChecker<'a> {
    /// Returns the formula, and an expression that evaluates its atoms.
    pub fn check_temporal_formula(&mut self, logic: PropertyKind, syntax: &ast::Expr) -> Option<(Formula, Expr)> {
        let mut builder =
            FormulaBuilder { outer_variable: self.find_outer_variable(syntax), ..FormulaBuilder::default() };
        builder.formula.root = self.check_term(logic, syntax, &mut builder)?;
        Some((builder.formula, Expr { span: syntax.span, ty: Type::Boolean, kind: ExprKind::Atoms(builder.atoms) }))
    }

    fn find_outer_variable(&self, syntax: &ast::Expr) -> Option<Span> {
        use TemporalOperator::{AG, Always};
        match &*syntax.kind {
            ast::ExprKind::Parenthesised(inner) => self.find_outer_variable(inner),
            ast::ExprKind::Call(name, operands)
                if matches!(self.resolve_temporal_operator(*name), Some(Always | AG)) =>
            {
                self.find_outer_variable(operands.first()?)
            }
            ast::ExprKind::Quantifier { quantifier: Quantifier::Forall, selection, .. } => {
                selection.binders.first()?.names.first().copied()
            }
            _ => None,
        }
    }

    /// Adds the uses of the outer quantifier's variable in `atom` to its instances. Discards those if constant folding
    /// has removed a use, or another quantifier is being unrolled.
    fn record_instance_uses(&self, atom: &Expr, builder: &mut FormulaBuilder) {
        let outer_instances = &mut builder.formula.outer_instances;
        let (Some(instances), &[(local, value)]) = (outer_instances.as_mut(), &self.scope.unrolled_bindings[..]) else {
            return *outer_instances = None;
        };
        let mut constants = Vec::new();
        walk::visit_nodes(atom, &mut |node| {
            if matches!(node.kind, ExprKind::Constant(word) if word == value)
                && matches!(node.ty, INT | Type::Symmetric(_))
            {
                constants.push(node.span);
            }
        });
        let name_length = self.scope.locals[local].span.end - self.scope.locals[local].span.start;
        let uses = self.scope.unrolled_uses.range((local, atom.span.start)..(local, atom.span.end));
        let uses = uses.map(|&(_, start)| Span { start, end: start + name_length }).collect_vec();
        instances.uses.extend(&uses);
        outer_instances.take_if(|_| !uses.iter().all(|span| constants.contains(span)));
    }

    /// Returns the temporal operator called `name`, unless a fun of the model shadows it.
    fn resolve_temporal_operator(&self, name: Span) -> Option<TemporalOperator> {
        self.get_text(name)
            .parse()
            .ok()
            .filter(|_| !matches!(self.members.get(self.get_text(name)), Some((Member::Fun(_), _))))
    }

    /// Reports an error if `name` is a temporal operator, which cannot occur in a state expression.
    pub fn reject_temporal_operator(&mut self, name: Span) -> Option<()> {
        let Some(operator) = self.resolve_temporal_operator(name).filter(|_| self.find_member(name).is_none()) else {
            return Some(());
        };
        let error = Diagnostic::error("misplaced", format!("{} is a temporal operator", self.quote_span(name)));
        self.fail(error.with_label(name, "it has no value in one state").with_help(format!(
            "it belongs in a property that begins `{}`, under only `!`, `&&`, `||`, `=>`, `forall`, `exists` and other operators",
            operator.get_logic()
        )))
    }

    fn is_temporal(&self, syntax: &ast::Expr) -> bool {
        use ast::ExprKind::*;
        match &*syntax.kind {
            Call(name, _) => self.resolve_temporal_operator(*name).is_some(),
            Parenthesised(inner) | Unary(ast::Unary::Not, inner) => self.is_temporal(inner),
            Chain(_, operands) => operands.iter().any(|operand| self.is_temporal(operand)),
            Implies(_, left, right) => self.is_temporal(left) || self.is_temporal(right),
            Quantifier { quantifier, body, .. } => {
                matches!(quantifier, self::Quantifier::Forall | self::Quantifier::Exists) && self.is_temporal(body)
            }
            _ => false,
        }
    }

    fn check_term(
        &mut self,
        logic: PropertyKind,
        syntax: &ast::Expr,
        builder: &mut FormulaBuilder<'a>,
    ) -> Option<Term> {
        use ast::ExprKind::*;
        match &*syntax.kind {
            Claim(locations) => self.check_claim(locations, syntax.span, builder),
            _ if !self.is_temporal(syntax) => {
                self.check_expr_as(syntax, &Type::Boolean).map(|value| self.intern_atom(value, builder))
            }
            Parenthesised(inner) => self.check_term(logic, inner, builder),
            Unary(_, inner) => self.check_term(logic, inner, builder).map(|term| !term),
            Chain(connective, operands) => self.check_temporal_chain(logic, *connective, operands, builder),
            Implies(arrow, left, right) => {
                self.warn_implication_chain(*arrow, left);
                let premise = if self.is_temporal(left) {
                    self.check_term(logic, left, builder)
                } else {
                    self.check_expr_as(left, &Type::Boolean).map(|value| self.intern_atom(make_premise(value), builder))
                };
                let (premise, conclusion) = premise.zip(self.check_term(logic, right, builder))?;
                Some(builder.formula.make_or([!premise, conclusion]))
            }
            Quantifier { quantifier, selection, body } => {
                self.check_bound_names(selection)?;
                let is_exists = *quantifier == self::Quantifier::Exists;
                let quantified = QuantifiedFormula { logic, is_exists, filter: selection.filter.as_ref(), body };
                self.unroll_binders(quantified, &selection.binders, builder)
            }
            Call(name, operands) => self.check_temporal_call(logic, *name, operands, syntax.span, builder),
            _ => unreachable!("`is_temporal` is false for every other kind of expression"),
        }
    }

    pub(super) fn intern_atom(&mut self, value: Expr, builder: &mut FormulaBuilder<'a>) -> Term {
        let span = value.span;
        let text = self.get_text(value.span);
        self.record_instance_uses(&value, builder);
        // Coverage is reported per premise, so premises at different spans are distinct atoms.
        let key = (text, self.format_bindings(span), matches!(value.kind, ExprKind::Premise(_)).then_some(span));
        if let Some(&cached_term) = builder.atom_cache.get(&key) {
            return cached_term;
        }
        let term = match value {
            Expr { kind: ExprKind::Constant(word), .. } => Term::FALSE.negated_if(word != 0),
            value => {
                let atom = self.model.atoms.push_and_get_key(span);
                builder.atoms.push((atom, value));
                if let (Some(instances), (_, bindings, _)) = (&mut builder.formula.outer_instances, &key)
                    && let Some(atoms) = instances.atoms.last_mut().filter(|_| !bindings.is_empty())
                {
                    atoms.push(atom);
                }
                builder.formula.make_atom(atom)
            }
        };
        builder.atom_cache.insert(key, term);
        self.record_term_source(term, span, builder)
    }

    fn record_term_source(&self, term: Term, span: Span, builder: &mut FormulaBuilder) -> Term {
        let make_source =
            || SubformulaSource { span, is_negated: term.is_negated, bindings: self.format_bindings(span) };
        if !term.is_constant() {
            builder.formula.sources.entry(term.subformula).or_insert_with(make_source);
        }
        term
    }

    /// The values of the expanded quantifiers' variables that the checked expression at `span` uses.
    fn format_bindings(&self, span: Span) -> String {
        let scope = &self.scope;
        let is_used = |local| scope.unrolled_uses.range((local, span.start)..(local, span.end)).next().is_some();
        let bindings = scope.unrolled_bindings.iter().filter(|&&(local, _)| is_used(local));
        let format_binding = |&(local, value): &(LocalId, Word)| match &scope.locals[local] {
            Variable { name, ty: Type::Enum(id), .. } => {
                format!("{name} = {}", self.model.enums[*id].elements[value as usize])
            }
            Variable { name, ty: Type::Symmetric(id), .. } => {
                format!("{name} = {}", self.model.symmetric_types[*id].format_value(value))
            }
            Variable { name, ty: Type::Boolean, .. } => format!("{name} = {}", value != 0),
            Variable { name, .. } => format!("{name} = {value}"),
        };
        bindings.map(format_binding).join(", ")
    }

    /// Chains are left-associative, so the operands before the first temporal operand form one atom.
    fn check_temporal_chain(
        &mut self,
        logic: PropertyKind,
        connective: Connective,
        operands: &[ast::Expr],
        builder: &mut FormulaBuilder<'a>,
    ) -> Option<Term> {
        let (state_operands, rest) =
            operands.split_at(operands.iter().take_while(|operand| !self.is_temporal(operand)).count());
        let leading_atom = state_operands.first().zip(state_operands.last()).map(|(first, last)| {
            let span = Span { start: first.span.start, end: last.span.end };
            self.check_chain(connective, state_operands, span).map(|value| self.intern_atom(value, builder))
        });
        let terms = collect_checked(
            leading_atom.into_iter().chain(rest.iter().map(|operand| self.check_term(logic, operand, builder))),
        )?;
        Some(if connective == Connective::And {
            builder.formula.make_and(terms)
        } else {
            builder.formula.make_or(terms)
        })
    }

    fn unroll_binders(
        &mut self,
        quantified: QuantifiedFormula,
        binders: &[ast::Binder],
        builder: &mut FormulaBuilder<'a>,
    ) -> Option<Term> {
        let Some((binder, rest)) = binders.split_first() else {
            let QuantifiedFormula { logic, is_exists, filter, body } = quantified;
            let filter = filter.map_or(Some(Term::TRUE), |filter| self.check_term(logic, filter, builder));
            let (filter, body) = filter.zip(self.check_term(logic, body, builder))?;
            return Some(builder.formula.make_and([filter, body.negated_if(!is_exists)]).negated_if(!is_exists));
        };
        let (Domain::Range(Expr { kind: ExprKind::Constant(from), .. }, Expr { kind: ExprKind::Constant(to), .. }), ty) =
            self.check_domain(&binder.domain)?
        else {
            let error =
                Diagnostic::error("not-constant", "a quantifier around a temporal operator needs constant bounds");
            return self.fail(
                error
                    .with_label(binder.domain.span(), "known only at run time")
                    .with_help("write a range, as in `0 .. C.N`"),
            );
        };
        self.unroll_variables(quantified, &binder.names, &(from..to, ty), rest, builder)
    }

    /// Instantiates each of `names` with each of the values, and then the variables of `binders`.
    fn unroll_variables(
        &mut self,
        quantified: QuantifiedFormula,
        names: &[Span],
        domain @ (values, ty): &(Range<Word>, Type),
        binders: &[ast::Binder],
        builder: &mut FormulaBuilder<'a>,
    ) -> Option<Term> {
        let Some((&variable, names)) = names.split_first() else {
            return self.unroll_binders(quantified, binders, builder);
        };
        builder.instance_count += (values.end - values.start).max(1) as usize;
        if builder.instance_count > MAX_QUANTIFIER_INSTANCES {
            let message = format!("a property's quantifiers expand to at most {MAX_QUANTIFIER_INSTANCES} formulas");
            return self.report_limit_exceeded(message, variable);
        }
        let terms: Vec<_> = self.with_scope(|checker| {
            let local = checker.declare_local(variable, ty.clone(), StorageRole::Bound);
            let is_outer = builder.outer_variable == Some(variable);
            builder.formula.outer_instances = is_outer.then(|| QuantifierInstances {
                variable: local,
                values: values.clone(),
                uses: Default::default(),
                atoms: Vec::new(),
            });
            let mut instantiate = |value, builder: &mut FormulaBuilder<'a>| {
                if let Some(instances) = &mut builder.formula.outer_instances {
                    instances.atoms.push(Vec::new());
                }
                checker.scope.unrolled_bindings.push((local, value));
                let term = checker.unroll_variables(quantified, names, domain, binders, builder);
                let bindings = checker.format_bindings(quantified.body.span);
                checker.scope.unrolled_bindings.pop();
                if let Some(term) = term {
                    builder.formula.instances.entry(term.subformula).or_insert(bindings);
                }
                term
            };
            if values.is_empty() {
                // Check the body once to report its errors, and discard its atoms.
                let mut discarded =
                    FormulaBuilder { instance_count: builder.instance_count, ..FormulaBuilder::default() };
                instantiate(values.start, &mut discarded)?;
                builder.instance_count = discarded.instance_count;
            }
            let terms = values.clone().map(|value| instantiate(value, builder)).collect::<Option<_>>();
            // A use outside the atoms is in a part that was folded to a constant.
            let use_count = checker.scope.unrolled_uses.range((local, 0)..=(local, u32::MAX)).count();
            builder.formula.outer_instances.take_if(|instances| {
                instances.uses.len() != use_count || !instances.atoms.iter().map(Vec::len).all_equal()
            });
            terms
        })?;
        let is_exists = quantified.is_exists;
        Some(builder.formula.make_and(terms.into_iter().map(|term| term.negated_if(is_exists))).negated_if(is_exists))
    }

    fn check_temporal_call(
        &mut self,
        logic: PropertyKind,
        name: Span,
        operands: &[ast::Expr],
        span: Span,
        builder: &mut FormulaBuilder<'a>,
    ) -> Option<Term> {
        let operator = self.resolve_temporal_operator(name)?;
        let quoted_name = self.quote_span(name);
        if operator.get_logic() != logic {
            let help = match logic {
                PropertyKind::Ltl => "`ltl` has `always`, `eventually`, `next`, `until` and `release`",
                _ => "`ctl` has `AG`, `EG`, `AF`, `EF`, `AX`, `EX`, `AU` and `EU`",
            };
            let error =
                Diagnostic::error("misplaced", format!("{quoted_name} is an operator of `{}`", operator.get_logic()));
            return self.fail(error.with_label(name, format!("in a property that begins `{logic}`")).with_help(help));
        }
        if operands.len() != operator.get_arity() {
            let expected_operands = if operator.get_arity() == 1 { "one formula" } else { "two formulas" };
            let error = Diagnostic::error("argument-count", format!("{quoted_name} takes {expected_operands}"));
            return self.fail(error.with_label(span, format!("given {}", operands.len())));
        }
        if matches!(operator, TemporalOperator::Next | TemporalOperator::AX | TemporalOperator::EX) {
            self.require_countable_steps(name, &quoted_name)?;
        }
        let terms = collect_checked(operands.iter().map(|operand| self.check_term(logic, operand, builder)))?;
        let term = operator.apply(&mut builder.formula, terms[0], terms[terms.len() - 1]);
        Some(self.record_term_source(term, span, builder))
    }

    pub(super) fn require_countable_steps(&mut self, operator: Span, subject: &str) -> Option<()> {
        let high_level_body = self.signatures.iter().find(|signature| {
            matches!(signature.syntax, BodySyntax::Body(body)
                if body.code.locations.is_empty() && !matches!(body.kind, ast::BodyKind::Init))
        });
        let Some(body) = high_level_body.map(|signature| signature.name) else { return Some(()) };
        self.fail(
            Diagnostic::error("uncountable-steps", format!("{subject} counts steps"))
                .with_label(operator, "looks one step ahead")
                .with_label(body, "the compiler decides how many steps this body takes")
                .with_help("write every body with locations, or express the property with `until`"),
        )
    }
}
