//! Models that reach a limit too slowly for `tests/cases`, where each runs in every mode.

use std::ops::ControlFlow;

use bircheck::engine::Limit;
use bircheck::engine::interpreter::{Interpreter, TransitionOutcome};

use crate::tests::differential::compare::with_instance;

/// Executes the deterministic model with `members` until it exceeds a limit, with less fuel per transition than a
/// search has.
fn run_until_limit(members: &str) -> Limit {
    let text = format!("system Runaway {{ {members} }}");
    let limit = with_instance(&text, |instance| {
        let mut interpreter = Interpreter::new(instance.values, instance.cancellation);
        interpreter.fuel_limit = 200_000;
        let mut next = Some(instance.initial.clone());
        loop {
            let state = next.take().expect("each state has a successor until a limit is exceeded");
            let expanded = interpreter.expand(&state, &mut |transition| {
                let TransitionOutcome::Successor { state, .. } = transition.outcome else {
                    panic!("expected a successor state")
                };
                next = Some(state.clone());
                ControlFlow::Continue(())
            });
            if let Err(exceeded) = expanded {
                return Ok(exceeded.limit);
            }
        }
    });
    limit.unwrap()
}

#[test]
fn a_non_repeating_atomic_loop_exceeds_a_limit_without_divergence() {
    let loop_bodies =
        ["x := x + 1;", "choose do x := x + 1; do x := x + 2; end", "n := new Node; n.next := head; head := n;"];
    for loop_body in loop_bodies {
        let thread = format!("active thread T() {{ Node n; atomic while true do {loop_body} end end }}");
        assert_eq!(
            run_until_limit(&format!("record Node {{ Node next; }} Node head; long x; {thread}")),
            Limit::TransitionLength
        );
    }
}

#[test]
fn unbounded_recursion_exceeds_the_recursion_limit() {
    let members = "function f() { loc a: invoke f() return; } active thread T() { loc a: invoke f() return; }";
    assert_eq!(run_until_limit(members), Limit::Recursion);
}

#[test]
fn unbounded_thread_creation_exceeds_the_thread_limit() {
    let members = "daemon thread Idle() { loc a: when false do { } return; }
        active thread T() { loc a: do { start Idle(); } goto a; }";
    assert_eq!(run_until_limit(members), Limit::Threads);
}
