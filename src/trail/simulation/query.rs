//! Evaluates an expression in the current state of a simulation.
//!
//! The expression is checked in the model's scope and means what it would in a property. It can merge heap regions and
//! add string literals, so the program is lowered with it and the run is replayed in that program.

use std::sync::Arc;

use bir_ext::provider::Provider;
use itertools::Itertools;

use super::Simulation;
use crate::engine::ModelInstance;
use crate::engine::interpreter::Interpreter;
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::sema::ExpressionUse;
use crate::frontend::sema::model::{BodyId, LocalId, Model};
use crate::frontend::snippet::{Probe, Snippet};
use crate::frontend::syntax::quote;
use crate::ir;
use crate::state::values::ValueInterner;
use crate::support::arithmetic::Word;
use crate::trail::ReplayError;
use crate::trail::names::HeapObject;

/// Analyses the model again, with an expression.
pub type ExpressionAnalyser<'a> = &'a dyn Fn(&[Arc<dyn Provider>], &Probe, ExpressionUse) -> Result<Model, Diagnostic>;

fn make_evaluation_error(reason: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error("cannot-evaluate", reason.to_string())
}

impl Simulation<'_> {
    /// Evaluates with the locals of `thread`, by default the last to move. Error labels are relative to `expression`.
    pub fn evaluate_expression(
        &self,
        expression: &str,
        thread: Option<usize>,
        analyse: ExpressionAnalyser,
    ) -> Result<String, Diagnostic> {
        let ModelInstance { source, values: ValueInterner { program, .. }, cancellation, .. } = self.instance();
        if self.history.is_empty() {
            return Err(make_evaluation_error("`init` has not run yet"));
        }
        if let Some(thread_index) =
            thread.filter(|&index| !self.replay.state.threads.get(index).is_some_and(|thread| thread.is_running()))
        {
            return Err(make_evaluation_error(format_args!("thread #{thread_index} is not running")));
        }
        let thread =
            thread.or(self.history.last().and_then(|choice| choice.thread_step).map(|(last_thread, _)| last_thread));
        let providers = program.model.extensions.iter().map(|extension| extension.provider.clone());
        let providers = providers.unique_by(|provider| provider.description().name.clone()).collect_vec();
        let snippet = Snippet::new(source, expression);
        let locals = self.get_visible_locals(thread).into_iter().map(|(local, _)| local).collect();
        let instance = thread.and_then(|index| self.formatter.create_view(&self.replay.state).find_instance(index));
        let instance = instance.map(|(body, slot)| (&*program.model.bodies[body].name, slot as u32));
        let model = analyse(&providers, &Probe { snippet: &snippet, instance }, ExpressionUse::Query(locals))?;
        reject_transient_reads(&program.model, &model)?;

        let program = ir::lower_instrumented(model, program.instrumentation.flags);
        let values = ValueInterner::new(&program);
        let make_mismatch_error =
            || make_evaluation_error("with this expression in it, the model does not take the same run");
        let initialized_state = Interpreter::new(&values, cancellation)
            .run_initializers()
            .ok()
            .and_then(Result::ok)
            .ok_or_else(make_mismatch_error)?;
        let mut query_simulation = Simulation::new(
            ModelInstance { source, values: &values, initial: &initialized_state, cancellation },
            false,
        );
        let replayed: Result<Vec<_>, ReplayError> =
            self.history.iter().map(|choice| query_simulation.take_transition(choice.clone()).map(drop)).collect();
        // Comparing two objects can merge their regions, which can reorder the choices among them.
        if replayed.is_err() || query_simulation.format_state() != self.format_state() {
            return Err(make_mismatch_error());
        }
        query_simulation.evaluate_query(thread).map_err(|error| snippet.relocate_labels(error))
    }

    /// The locals of the thread's innermost frame that are in scope and not shadowed, with their values.
    fn get_visible_locals(&self, thread: Option<usize>) -> Vec<((BodyId, LocalId), Word)> {
        let program = self.instance().values.program;
        let Some(thread) = thread.and_then(|thread_index| self.replay.state.threads.get(thread_index)) else {
            return Vec::new();
        };
        let mut frames = thread.frames.iter().map(|frame| (frame, program.points[frame.point].body));
        let Some((frame, body)) = frames.rfind(|&(_, body)| !program.bodies[body].is_pure) else { return Vec::new() };
        // After a failing step, the registers of `for` variables are unreliable.
        let max_register_count =
            if self.replay.failure.is_some() { program.bodies[body].locals.len() } else { usize::MAX };
        let locals = program
            .get_live_registers(frame.point)
            .take(max_register_count)
            .filter_map(|live| Some(((body, live.local?), thread.registers[frame.base + usize::from(live.register)])));
        let innermost_first = locals.sorted_by_key(|((_, local), _)| std::cmp::Reverse(*local));
        innermost_first.unique_by(|((_, local), _)| &program.model.bodies[body].locals[*local].name).collect()
    }

    fn evaluate_query(&mut self, thread: Option<usize>) -> Result<String, Diagnostic> {
        let program = self.instance().values.program;
        let fun = program.model.query.as_ref().expect("the model was analysed with a query expression").fun;
        let arguments = self.get_visible_locals(thread).into_iter().map(|(_, word)| word).collect_vec();
        // Clear the frames that a failed `init` has left.
        self.replay.state.auxiliary_thread = Default::default();
        let word = self
            .replay
            .interpreter
            .call_fun(&self.replay.state, fun, &arguments)
            .map_err(|exceeded| make_evaluation_error(exceeded.limit))?;
        let word =
            word.map_err(|fault| Diagnostic::error(fault.kind.into(), fault.message).with_label(fault.span, ""))?;
        let view = self.formatter.create_view(&self.replay.state);
        let ty = program.model.bodies[fun].result.as_ref();
        let sort = program.bodies[fun].locals[arguments.len()].sort;
        let name = view.format_value(view.resolve_value(ty.expect("an expression has a type"), (sort, word)));
        let content = HeapObject::from_reference(sort, word)
            .map(|object| view.format_content(object))
            .filter(|content_text| !content_text.is_empty());
        Ok([name].into_iter().chain(content).join(" = "))
    }
}

/// Reading a `transient` variable would make it part of the state.
fn reject_transient_reads(model: &Model, query_model: &Model) -> Result<(), Diagnostic> {
    let locals = model.bodies.iter().zip(&query_model.bodies).flat_map(|(old, new)| old.locals.iter().zip(&new.locals));
    match model.globals.iter().zip(&query_model.globals).chain(locals).find(|(old, new)| old.role != new.role) {
        Some((variable, _)) => Err(make_evaluation_error(format_args!(
            "{} is `transient`, and has no value between steps",
            quote(&variable.name)
        ))),
        None => Ok(()),
    }
}
