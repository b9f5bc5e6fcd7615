//! `never` claims, `ltl` formulas, and the claims that `accept` and `progress` labels imply.

use super::expressions::strip_parentheses;
use super::{Resolver, Scope, automaton, create_duplicate_error};
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::promela::create_unsupported_error;
use crate::frontend::promela::operator::BinaryOperator;
use crate::frontend::promela::program::*;
use crate::frontend::promela::syntax::ast::{self, ExprKind, TemporalOperator};

fn is_temporal(syntax: &ast::Expr) -> bool {
    matches!(*syntax.kind, ExprKind::Temporal(..)) || syntax.kind.get_operands().into_iter().any(is_temporal)
}

/// Adds the checks of `pan -a` and `pan -l`, if a process has a label for them.
pub fn add_label_claims(program: &mut Program) {
    let find_label = |has_mark: fn(LabelMarks) -> bool| {
        let mut locations = program.processes.iter().flat_map(|process| &process.automaton.locations);
        locations.find(|location| has_mark(location.marks)).map(|location| location.span)
    };
    let claims = [
        ("accept", find_label(|marks| marks.is_accepting), ClaimKind::Acceptance),
        ("progress", find_label(|marks| marks.is_progress), ClaimKind::Progress),
    ];
    for (prefix, span, kind) in claims {
        let mut name = format!("{prefix}_labels");
        while program.claims.iter().any(|claim| claim.name == name) {
            name.push('_');
        }
        program.claims.extend(span.map(|span| Claim { name, span, kind: Ok(kind) }));
    }
}

impl Resolver {
    pub(super) fn resolve_claims(&mut self, units: &[ast::Unit]) -> Result<(), Diagnostic> {
        let (mut never_count, mut unnamed_ltl_count) = (0, 0);
        let mut names = rustc_hash::FxHashSet::default();
        for unit in units {
            let ast::Unit::Claim(claim) = unit else { continue };
            let (default_name, kind) = match &claim.kind {
                ast::ClaimKind::Never(body) => {
                    never_count += 1;
                    (format!("never_{}", never_count - 1), self.resolve_never_claim(body)?)
                }
                ast::ClaimKind::Ltl(formula) => {
                    let name = format!("ltl_{unnamed_ltl_count}");
                    unnamed_ltl_count += usize::from(claim.name.is_none());
                    (name, Ok(ClaimKind::Ltl(self.resolve_formula(formula)?)))
                }
                ast::ClaimKind::Trace => {
                    let error = create_unsupported_error(&format!("`{}`", claim.keyword.text), claim.keyword.span);
                    (claim.keyword.text.to_string(), Err(error))
                }
            };
            let name = claim.name.as_ref().map_or(default_name, |name| name.text.to_string());
            if !names.insert(name.clone()) {
                return Err(create_duplicate_error(claim.name.as_ref().unwrap_or(&claim.keyword)));
            }
            let kind =
                kind.map_err(|error| error.with_help("`--property` or `--no-properties` checks the rest of the model"));
            self.program.claims.push(Claim { name, span: claim.span, kind });
        }
        Ok(())
    }

    /// The inner error is for a valid claim that does more than observe the model.
    fn resolve_never_claim(&mut self, body: &ast::Body) -> Result<Result<ClaimKind, Diagnostic>, Diagnostic> {
        self.scopes.push(Scope::default());
        let graph = self.resolve_body(body);
        self.scopes.pop();
        let automaton = automaton::build_automaton(graph?)?;
        let effect = automaton.iter_transitions().find(|(_, transition)| {
            !matches!(
                *transition.statement,
                Statement::Condition(_) | Statement::Assert(_) | Statement::Print(_) | Statement::Exit
            )
        });
        Ok(match effect {
            Some((_, transition)) => {
                Err(create_unsupported_error("a `never` claim with a side effect", transition.span))
            }
            None => Ok(ClaimKind::Never(automaton)),
        })
    }

    fn resolve_formula(&mut self, syntax: &ast::Expr) -> Result<Formula, Diagnostic> {
        let span = syntax.span;
        let create_formula = |kind| Formula { span, kind };
        Ok(create_formula(match &*strip_parentheses(syntax).kind {
            ExprKind::Temporal(operator, operands) => {
                let operands =
                    operands.iter().map(|operand| self.resolve_formula(operand)).collect::<Result<Vec<_>, _>>()?;
                match (operator, &operands[..]) {
                    (
                        TemporalOperator::Equivalent,
                        [Formula { kind: FormulaKind::Atom(left), .. }, Formula { kind: FormulaKind::Atom(right), .. }],
                    ) => {
                        let [left, right] = [left, right].map(|operand| Expr::Not(operand.clone().into()));
                        FormulaKind::Atom(Expr::binary(BinaryOperator::Equal, left, right))
                    }
                    _ => FormulaKind::Temporal(*operator, operands),
                }
            }
            ExprKind::Not(operand) if is_temporal(operand) => FormulaKind::Not(self.resolve_formula(operand)?.into()),
            ExprKind::Binary(operator @ (BinaryOperator::And | BinaryOperator::Or), left, right)
                if is_temporal(syntax) =>
            {
                FormulaKind::Connective(
                    *operator,
                    Box::new([self.resolve_formula(left)?, self.resolve_formula(right)?]),
                )
            }
            _ => FormulaKind::Atom(self.resolve_expr(syntax)?),
        }))
    }
}
