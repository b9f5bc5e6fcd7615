//! Reports states, steps and calls to a listener. Compiled code logs none, so the interpreter re-executes each step.

use std::ops::ControlFlow;

use super::traversal::StateVisitor;
use crate::engine::interpreter::{Interpreter, TransitionLog, TransitionOutcome};
use crate::frontend::source::Line;
use crate::search::context::SearchContext;
use crate::search::hooks::{Call, Step, StepListener};
use crate::search::state_view::{State, decode_integer};
use crate::state::values::ValueInterner;

pub struct ListenerAdapter<'a> {
    listener: &'a dyn StepListener,
    interpreter: Interpreter<'a>,
}

impl<'a> ListenerAdapter<'a> {
    pub fn new(listener: &'a dyn StepListener, values: &'a ValueInterner<'a>, context: SearchContext<'a>) -> Self {
        let mut interpreter = Interpreter::new(values, &context.monitor.cancellation);
        interpreter.log = Some(TransitionLog::default());
        Self { listener, interpreter }
    }
}

impl StateVisitor for ListenerAdapter<'_> {
    fn on_state_found(&mut self, state: &State) -> ControlFlow<()> {
        self.listener.state_found(state);
        ControlFlow::Continue(())
    }

    fn on_state_expanded(&mut self, from: &State) {
        let listener = self.listener;
        let program = self.interpreter.program;
        let source = from.source();
        let bodies = &program.model.bodies;
        // The search has just executed these transitions, so only cancellation can make this fail.
        _ = self.interpreter.expand(from.state, &mut |transition| {
            let to = match transition.outcome {
                TransitionOutcome::Successor { state, .. } => Some(from.create_successor_view(state)),
                TransitionOutcome::Violation { .. } => None,
                TransitionOutcome::Dropped { .. } => return ControlFlow::Continue(()),
            };
            let thread_index = transition.thread.expect("only initializers run without a thread");
            let thread =
                &bodies[from.state.threads[thread_index].body(program).expect("the stepping thread is running")].name;
            let Line { import: file, number: line } = source.locate_line(transition.label.span);
            let step = Step { thread, number: thread_index, line, file, from, to: to.as_ref() };
            listener.step_taken(&step);
            for call in transition.log.iter().flat_map(|log| &log.calls) {
                let site = &program.points[call.site];
                let callee = &bodies[call.function];
                let arguments =
                    callee.locals.iter().zip(&call.arguments).map(|(local, &word)| decode_integer(&local.ty, word));
                let caller = &bodies[site.body].name;
                let Line { import: file, number: line } = source.locate_line(site.span);
                listener.call_made(
                    &step,
                    &Call { caller, function: &callee.name, line, file, arguments: arguments.collect() },
                );
            }
            ControlFlow::Continue(())
        });
    }
}
