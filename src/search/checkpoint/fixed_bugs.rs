//! Fixed checker bugs that invalidate the checkpoints of the models that they affected.
//!
//! A checkpoint lists the fixes that its search had. When a fix changes the reachable states, their successors, or what
//! is recorded about them, add an entry here.

use rustc_hash::FxHashSet;

use super::saved_search::SavedSearch;
use crate::frontend::sema::model::{
    ActionKind, BodyId, Code, Domain, Expr, ExprKind, Model, RemoteReference, Statement, StatementKind, Type,
};
use crate::frontend::sema::walk;

/// How to handle a checkpoint that a bug may have affected.
#[derive(Clone, Copy)]
pub enum RecoveryAction {
    /// Its states are valid, but must be expanded again.
    Migrate,
    /// It is discarded. The text completes "it was saved by a `bir` in which".
    Restart(&'static str),
}

struct FixedBug {
    /// Stored in checkpoints.
    id: &'static str,
    recovery_action: RecoveryAction,
    /// Takes the model, and the names of the reductions that the saved search applied. It may overestimate.
    may_affect: fn(&Model, &[String]) -> bool,
}

/// The bugs that need a restart come first.
const FIXED_BUGS: [FixedBug; 6] = [
    FixedBug {
        id: "assume-drops-earlier-writes",
        recovery_action: RecoveryAction::Restart("a false `assume` could drop the effects of the statements before it"),
        may_affect: |model, _| has_high_level_assume(model),
    },
    FixedBug {
        id: "observed-local-writes-merged",
        recovery_action: RecoveryAction::Restart(
            "a write to a local variable that a property reads was not a step of its own",
        ),
        may_affect: |model, _| reads_high_level_local(model),
    },
    FixedBug {
        id: "quantified-premise-depends-on-reductions",
        recovery_action: RecoveryAction::Restart(
            "reductions could change whether the left side of a `=>` in a quantifier is recorded as true",
        ),
        may_affect: |model, reductions| !reductions.is_empty() && has_quantified_premise(model),
    },
    FixedBug {
        id: "leaving-observed-label-merged",
        recovery_action: RecoveryAction::Migrate,
        may_affect: |model, _| references_high_level_label(model),
    },
    FixedBug {
        id: "quantifier-skips-unordered-elements",
        recovery_action: RecoveryAction::Migrate,
        may_affect: |model, _| quantifies_over_extension(model),
    },
    FixedBug {
        id: "merged-prefix-of-blocked-thread",
        recovery_action: RecoveryAction::Migrate,
        may_affect: |_, reductions| reductions.iter().any(|name| name == "partial-order"),
    },
];

pub fn list_fixed_bugs() -> Vec<String> {
    FIXED_BUGS.iter().map(|bug| bug.id.into()).collect()
}

/// The recovery action for the most severe bug that may have affected `saved`.
pub fn find_recovery_action(saved: &SavedSearch, model: &Model) -> Option<RecoveryAction> {
    let mut unfixed = FIXED_BUGS.iter().filter(|bug| !saved.fixed_bugs.iter().any(|id| id == bug.id));
    unfixed.find(|bug| (bug.may_affect)(model, &saved.description.reductions.applied)).map(|bug| bug.recovery_action)
}

fn is_high_level(model: &Model, body: BodyId) -> bool {
    matches!(model.bodies[body].code, Code::Statements(_))
}

fn has_high_level_assume(model: &Model) -> bool {
    let mut bodies = model.bodies.iter_enumerated().filter(|(id, _)| Some(*id) != model.init);
    bodies.any(|(_, body)| matches!(&body.code, Code::Statements(statements) if contains_assume(statements)))
}

fn contains_assume(statements: &[Statement]) -> bool {
    statements.iter().any(|statement| match &statement.kind {
        StatementKind::Action(action) | StatementKind::Indivisible(action) => {
            matches!(action.kind, ActionKind::Assume(_))
        }
        StatementKind::Block(body)
        | StatementKind::Atomic(body)
        | StatementKind::While(_, body)
        | StatementKind::For { body, .. } => contains_assume(body),
        StatementKind::Labelled(_, inner) => contains_assume(std::slice::from_ref(inner)),
        StatementKind::If { branches, otherwise } => {
            branches.iter().any(|(_, body)| contains_assume(body)) || contains_assume(otherwise)
        }
        StatementKind::Choose { options, otherwise } => {
            options.iter().chain(otherwise).any(|clause| contains_assume(&clause.body))
        }
        StatementKind::Try { body, catch_clauses } => {
            contains_assume(body) || catch_clauses.iter().any(|clause| contains_assume(&clause.body))
        }
        StatementKind::Return(_)
        | StatementKind::Await(_)
        | StatementKind::Break
        | StatementKind::Continue
        | StatementKind::Skip
        | StatementKind::Call(_) => false,
    })
}

fn collect_expressions(code: &Code) -> Vec<&Expr> {
    let mut expressions = Vec::new();
    walk::visit_code(code, &mut |event| {
        walk::visit_evaluated(event, &mut |root| walk::visit_nodes(root, &mut |node| expressions.push(node)));
    });
    expressions
}

fn list_model_expressions(model: &Model) -> impl Iterator<Item = &Expr> {
    model.bodies.iter().flat_map(|body| collect_expressions(&body.code))
}

fn reads_high_level_local(model: &Model) -> bool {
    list_model_expressions(model)
        .any(|expression| matches!(expression.kind, ExprKind::Remote(body, _, RemoteReference::Local(_)) if is_high_level(model, body)))
}

fn references_high_level_label(model: &Model) -> bool {
    list_model_expressions(model).any(|expression| match &expression.kind {
        ExprKind::ThreadsAt(body, _) => is_high_level(model, *body),
        ExprKind::Remote(_, _, RemoteReference::At(labels)) => {
            labels.iter().any(|&(body, _)| is_high_level(model, body))
        }
        _ => false,
    })
}

fn quantifies_over_extension(model: &Model) -> bool {
    list_model_expressions(model).any(|expression| {
        let ExprKind::Quantifier { selection, .. } = &expression.kind else { return false };
        matches!(&selection.binders[0].domain, Domain::Elements(Expr { ty: Type::Extension(..), .. }))
    })
}

/// Whether the body of a quantifier, or a `fun` that it calls, contains a `=>`.
fn has_quantified_premise(model: &Model) -> bool {
    let mut pending = Vec::new();
    let mut visited_funs = FxHashSet::default();
    for expression in list_model_expressions(model) {
        if let ExprKind::Quantifier { body, .. } = &expression.kind {
            walk::visit_nodes(body, &mut |node| pending.push(node));
        }
    }
    while let Some(expression) = pending.pop() {
        match expression.kind {
            ExprKind::Premise(_) => return true,
            ExprKind::Fun(fun, _) if visited_funs.insert(fun) => {
                pending.extend(collect_expressions(&model.bodies[fun].code));
            }
            _ => {}
        }
    }
    false
}
