//! Lowering of low-level bodies.

use rustc_hash::FxHashMap;
use typed_index_collections::TiVec;

use super::Lowering;
use super::memory_plan::AccessCount;
use super::probes::{is_assert_false, is_diverging};
use crate::frontend::sema::model::{
    self, Action, ActionKind, ExprKind, Handler, Jump, Location, LocationId, StepEffect, StorageRole,
};
use crate::ir::*;

impl Lowering<'_> {
    pub(super) fn lower_locations(&mut self, locations: &TiVec<LocationId, Location>, handlers: &[Handler]) {
        self.lower_jump(&Jump::Goto(LocationId(0)));
        let mut handlers_at = FxHashMap::<_, Vec<_>>::default();
        for handler in handlers {
            handler.locations.iter().for_each(|&location| handlers_at.entry(location).or_default().push(handler));
        }
        for (id, location) in locations.iter_enumerated() {
            self.with_temporary_scope(|this| {
                let handlers = handlers_at.get(&id);
                let outer_handler = this.context.handler;
                this.context.handler = handlers.map(|_| this.create_handler()).or(outer_handler);
                let point = this.signatures[this.context.body].locations[id];
                if let Some(condition) = &location.daemon_condition {
                    this.lower_daemon_condition(point, condition);
                }
                for step in &location.steps {
                    this.with_temporary_scope(|this| {
                        let accesses = this.count_accesses(|classifier| classifier.count_in_step(step));
                        let lower = |this: &mut Self| this.lower_low_level_step(id, location, step, accesses);
                        if accesses.has_several() { this.with_fence(step.span, lower) } else { lower(this) }
                    });
                }
                let mut step_counts = FxHashMap::<_, u32>::default();
                for step in this.steps_mut(point) {
                    let count = step_counts.entry(step.span.start).or_default();
                    step.variant = std::mem::replace(count, *count + 1);
                }
                if let (Some(unwind), Some(handlers)) =
                    (std::mem::replace(&mut this.context.handler, outer_handler), handlers)
                {
                    let catches: Vec<_> = handlers.iter().map(|handler| (handler.record, handler.local)).collect();
                    this.lower_catch_clauses(unwind, &catches, |this, index| this.lower_jump(&handlers[index].jump));
                }
            });
        }
    }

    fn lower_daemon_condition(&mut self, point: PointId, condition: &model::Expr) {
        let guard = |this: &mut Self, then_block, else_block| this.lower_guard(condition, then_block, else_block);
        let is_unconditional = matches!(condition.kind, ExprKind::Constant(1));
        self.context.reads_newest = true;
        self.begin_step(point, condition.span, false, (!is_unconditional).then_some(guard));
        self.context.reads_newest = false;
        self.context.step = None;
        self.terminate_block(Exit::Blocked);
        let step = self.steps_mut(point).pop();
        let (control_point, _) = &mut self.program.points[point];
        control_point.daemon_step = step;
    }

    fn lower_low_level_step(&mut self, id: LocationId, location: &Location, step: &model::Step, accesses: AccessCount) {
        let guard = step
            .guard
            .as_ref()
            .map(|guard| |this: &mut Self, then_block, else_block| this.lower_guard(guard, then_block, else_block));
        let point = self.signatures[self.context.body].locations[id];
        self.begin_guarded_step(point, step.span, step.invisible, accesses, guard);
        self.emit(Op::SetProgress(if step.invisible { Progress::Invisible } else { Progress::Visible }));
        if id == LocationId(0) {
            self.emit_call_events();
        }
        if let Some(selection) = &step.selection {
            self.lower_selection_choice(selection);
        }
        if let Some(alternative) = step.alternative {
            self.emit(Op::TakeAlternative(alternative));
        }
        match &step.effect {
            StepEffect::Actions(actions) => {
                if actions.iter().any(starts_thread) {
                    self.emit(Op::FreeThreadNumbers);
                }
                // The coverage probe follows every action that may block, fail or drop the step, but precedes the first
                // action that always diverges.
                let (first, rest) = actions.split_at(actions.iter().position(is_diverging).unwrap_or(actions.len()));
                let expects_coverage = !actions.iter().any(is_assert_false);
                if expects_coverage {
                    self.emit_guard_probes(step.guard.as_ref(), step.selection.as_ref());
                }
                first.iter().for_each(|action| self.lower_action(action));
                if expects_coverage {
                    self.emit_site_probe(SiteKind::Step, step.span);
                }
                rest.iter().for_each(|action| self.lower_action(action));
            }
            StepEffect::Invoke(call) => {
                self.emit_guard_probes(step.guard.as_ref(), step.selection.as_ref());
                self.emit_site_probe(SiteKind::Step, step.span);
                self.lower_call(call);
            }
        }
        if let (Some(live), &Jump::Goto(next)) = (&location.live, &step.jump) {
            for (local, variable) in self.model.bodies[self.context.body].locals.iter_enumerated() {
                if variable.role == StorageRole::Stored && !live.contains(&local) {
                    let register = self.context.locals[&local];
                    let default = variable.ty.get_default_word();
                    let signature = &self.signatures[self.context.body];
                    let location_and_register =
                        (signature.locations[next], self.context.registers.get_frame_register(register));
                    self.record_use(signature.locals[local], UseKind::Default(default, Some(location_and_register)));
                    self.emit(Op::Copy(register, default.into()));
                }
            }
        }
        let is_thread = self.model.bodies[self.context.body].kind.fairness().is_some();
        // Other threads can run between a load and the flush at the end of its thread.
        if is_thread
            && self.is_tso()
            && accesses.count == 1
            && let Jump::Return(_, span) = step.jump
        {
            self.begin_next_step(span);
            self.mark_visible();
        }
        self.lower_jump(&step.jump);
    }

    pub(super) fn lower_guard(&mut self, guard: &model::Expr, then_block: BlockId, else_block: BlockId) {
        self.context.anchor = guard.span;
        self.trace_marker(TraceKind::Action, guard.span);
        self.lower_condition(guard, then_block, else_block);
    }

    fn lower_jump(&mut self, jump: &Jump) {
        match jump {
            Jump::Goto(location) => {
                self.terminate_block(Exit::Yield(self.signatures[self.context.body].locations[*location]))
            }
            Jump::Return(result, span) => {
                self.context.anchor = *span;
                self.lower_return(result.as_ref(), *span);
            }
        }
    }
}

fn starts_thread(action: &Action) -> bool {
    matches!(&action.kind, ActionKind::Assign(_, value) | ActionKind::Evaluate(value) if matches!(value.kind, ExprKind::Start(..)))
}
