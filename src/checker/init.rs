//! An `init` that blocks, or that leaves no initial state, is an error in the model, not a violation.

use std::ops::ControlFlow;

use crate::engine::ModelInstance;
use crate::engine::interpreter::{Interpreter, TransitionOutcome};
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::sema::model::Model;
use crate::frontend::source::Span;
use crate::ir::violation::{Kind, Violation};
use crate::search::{self, Stop};
use crate::support::cancellation::CancellationToken;

pub fn find_init_error(instance: ModelInstance, outcome: &search::Outcome) -> Option<Diagnostic> {
    let model = &instance.values.program.model;
    model.init?;
    // The search reports both a blocked `init` and a deadlocked initial state as a deadlock without steps.
    let has_initial_deadlock = outcome.violations.iter().any(|reported| {
        reported.violation.kind == Kind::Deadlock
            && reported.execution.as_ref().is_some_and(|execution| execution.steps.is_empty())
    });
    if has_initial_deadlock {
        return find_blocked_span(instance).map(create_blocked_init_error);
    }
    // A lossy or random search has a `stop` even if it had no state to visit, so `init` is run again to decide.
    let may_have_no_state = outcome.states == 0
        && outcome.violations.iter().all(|reported| reported.execution.is_none())
        && !matches!(outcome.stop, Some(Stop::LimitExceeded(_)));
    (may_have_no_state && (outcome.stop.is_none() || drops_every_run(instance)))
        .then(|| create_no_initial_state_error(model))
}

fn drops_every_run(instance: ModelInstance) -> bool {
    let mut has_outcome = false;
    let result = Interpreter::new(instance.values, instance.cancellation).expand_initial_states(
        instance.initial,
        &mut |transition| {
            has_outcome |= !matches!(transition.outcome, TransitionOutcome::Dropped { .. });
            if has_outcome { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        },
    );
    result.is_ok() && !has_outcome
}

/// Not cancellable, since the verdict depends on it. The search has already run `init` this far.
fn find_blocked_span(instance: ModelInstance) -> Option<Span> {
    let mut blocked_span = None;
    let cancellation = CancellationToken::default();
    _ = Interpreter::new(instance.values, &cancellation).expand_initial_states(instance.initial, &mut |transition| {
        match transition.outcome {
            TransitionOutcome::Violation { violation: &Violation { kind: Kind::Deadlock, span, .. }, .. } => {
                blocked_span = Some(span);
                ControlFlow::Break(())
            }
            _ => ControlFlow::Continue(()),
        }
    });
    blocked_span
}

pub fn create_no_initial_state_error(model: &Model) -> Diagnostic {
    let error = Diagnostic::error("no-initial-state", "the model has no initial state, so there is nothing to check");
    match model.init {
        Some(init) => error.with_label(model.bodies[init].span, "every run of this ends in a false `assume`"),
        None => error,
    }
}

pub fn create_blocked_init_error(span: Span) -> Diagnostic {
    Diagnostic::error("init-blocks", "`init` blocks")
        .with_label(span, "no thread runs yet that could end this wait")
        .with_help("to leave out some of its choices, use `assume`")
}
