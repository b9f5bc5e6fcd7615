//! Lowering of high-level bodies. A step is one access and the local computation that follows it.

use super::builder::LoopTargets;
use super::probes::is_assert_false;
use super::{Lowering, MergePolicy, SortedOperand};
use crate::frontend::sema::model::{CatchClause, ChooseOption, Expr, LocationId, Statement, StatementKind};
use crate::frontend::source::Span;
use crate::ir::*;

impl Lowering<'_> {
    pub(super) fn lower_statements(&mut self, statements: &[Statement]) {
        for statement in statements {
            self.context.anchor = statement.span;
            self.with_temporary_scope(|this| this.lower_statement(statement));
            self.split_at_constant_read();
            // The transition of an access also moves the thread to the next label, so statements are not split if a
            // property observes a label.
            if self.merge_policy == MergePolicy::None
                && !self.context.is_atomic
                && self.write_sets.observed_labels.is_empty()
            {
                self.begin_next_step(statement.span);
            }
        }
    }

    pub(super) fn lower_statement(&mut self, statement: &Statement) {
        let span = statement.span;
        self.trace_marker(TraceKind::Action, span);
        if let StatementKind::Return(_)
        | StatementKind::Break
        | StatementKind::Continue
        | StatementKind::Skip
        | StatementKind::Call(_) = statement.kind
        {
            self.emit_site_probe(SiteKind::Step, span);
        }
        match &statement.kind {
            StatementKind::Block(body) => self.lower_statements(body),
            StatementKind::Atomic(body) => {
                if !self.context.is_atomic {
                    self.begin_next_step(span);
                }
                let was_atomic = std::mem::replace(&mut self.context.is_atomic, true);
                self.with_fence(span, |this| this.lower_statements(body));
                self.context.is_atomic = was_atomic;
            }
            StatementKind::While(condition, body) => self.lower_while(None, condition, body),
            StatementKind::Labelled(label, inner) => self.lower_labelled_statement(*label, span, inner),
            StatementKind::For { variable, low, high, body } => {
                let sort_variable = self.signatures[self.context.body].locals[*variable];
                let [low, high] = [low, high].map(|bound| self.lower_range_limit(bound, sort_variable));
                let end = if let Operand::Register(_) = high { self.create_scalar_variable(high).into() } else { high };
                let counter = self.bind_local(*variable, SortedOperand { operand: low, sort_variable });
                self.split_at_constant_read();
                self.emit_counted_loop(counter, end, |this, loop_targets| {
                    this.record_use(sort_variable, UseKind::Counter { continue_block: loop_targets.continue_block });
                    this.lower_loop_body(loop_targets, body)
                });
            }
            StatementKind::If { branches, otherwise } => {
                let join_block = self.create_block();
                for (condition, body) in branches {
                    let then_block = self.create_block();
                    let else_block = self.create_block();
                    self.lower_guard(condition, then_block, else_block);
                    self.switch_to_block(then_block);
                    self.emit_condition_probe(condition);
                    self.split_at_constant_read();
                    self.lower_statements(body);
                    self.emit_jump(join_block);
                    self.switch_to_block(else_block);
                    self.emit_condition_probe(condition);
                    self.split_at_constant_read();
                }
                self.lower_statements(otherwise);
                self.emit_jump(join_block);
                self.switch_to_block(join_block);
            }
            StatementKind::Choose { options, otherwise } => self.lower_choose(span, options, otherwise.as_ref()),
            StatementKind::Try { body, catch_clauses } => self.lower_try(body, catch_clauses),
            StatementKind::Return(result) => self.lower_return(result.as_ref(), span),
            StatementKind::Await(condition) => {
                let point = self.emit_yield(span);
                self.begin_guarded_step(
                    point,
                    span,
                    true,
                    self.count_accesses(|classifier| classifier.count_in_expression(condition)),
                    Some(|this: &mut Self, then_block, else_block| this.lower_guard(condition, then_block, else_block)),
                );
                self.mark_visible();
                self.emit_guard_probes(Some(condition), None);
            }
            StatementKind::Break | StatementKind::Continue => {
                let loop_targets = *self.context.loops.last().expect("`break` and `continue` are inside loops");
                let is_break = matches!(statement.kind, StatementKind::Break);
                self.leave_label();
                self.terminate_and_enter_unreachable(Exit::Jump(if is_break {
                    loop_targets.break_block
                } else {
                    loop_targets.continue_block
                }));
            }
            StatementKind::Skip => {}
            StatementKind::Indivisible(action) => self.with_single_step(span, |this| {
                this.with_atomic_brackets(span, |this| this.lower_action_statement(action, span))
            }),
            StatementKind::Action(action) => self.lower_action_statement(action, span),
            StatementKind::Call(call) => self.lower_call(call),
        }
    }

    fn lower_loop_body(&mut self, loop_targets: LoopTargets, body: &[Statement]) {
        self.context.loops.push(loop_targets);
        self.lower_statements(body);
        self.context.loops.pop();
    }

    /// `label` refers to the evaluation of `condition` in every iteration.
    pub(super) fn lower_while(&mut self, label: Option<(LocationId, Span)>, condition: &Expr, body: &[Statement]) {
        let header = self.create_block();
        let body_block = self.create_block();
        let continue_block = self.create_block();
        let break_block = self.create_block();
        self.enter_loop(header);
        if let Some((label, span)) = label {
            self.emit_label_point(label, span);
        }
        let exit_block = self.create_block();
        self.lower_guard(condition, body_block, exit_block);
        self.switch_to_block(exit_block);
        self.emit_condition_probe(condition);
        self.split_at_constant_read();
        self.emit_jump(break_block);
        self.switch_to_block(body_block);
        self.emit_condition_probe(condition);
        self.split_at_constant_read();
        self.lower_loop_body(LoopTargets { continue_block, break_block }, body);
        self.emit_jump(continue_block);
        self.switch_to_block(continue_block);
        // An iteration without an access must still end a step, or an infinite loop would starve the other threads.
        // Inside `atomic`, the step boundary is where divergence is detected.
        if self.context.is_atomic {
            self.begin_next_step(condition.span);
        } else if self.context.flow.accessed_scopes <= self.context.loops.len() + 1 {
            self.mark_visible();
            self.begin_next_step(condition.span);
        }
        self.emit_jump(header);
        self.switch_to_block(break_block);
    }

    fn lower_choose(&mut self, span: Span, options: &[ChooseOption], otherwise: Option<&ChooseOption>) {
        let point = self.emit_yield(span);
        let join_block = self.create_block();
        let flow = self.context.flow;
        let lower_option_body = |this: &mut Self, option: &ChooseOption| {
            this.mark_visible();
            if options.len() > 1 || otherwise.is_some() || option.label.is_some() {
                let extent = Span { end: option.body.last().map_or(option.span, |last| last.span).end, ..option.span };
                this.trace_marker(TraceKind::Option { label: option.label.clone() }, extent);
            }
            if let Some(selection) = &option.selection {
                this.lower_selection_choice(selection);
            }
            let starts_with_assert_false =
                |first: &Statement| matches!(&first.kind, StatementKind::Action(action) if is_assert_false(action));
            if !option.body.first().is_some_and(starts_with_assert_false) {
                this.emit_guard_probes(option.guard.as_ref(), option.selection.as_ref());
            }
            if let Some(alternative) = option.alternative {
                this.emit(Op::TakeAlternative(alternative));
            }
            this.lower_statements(&option.body);
            this.emit_jump(join_block);
            this.context.flow = flow;
        };
        for option in options {
            let guard = option.guard.as_ref().map(|guard| {
                |this: &mut Self, then_block, else_block| {
                    this.with_atomic_brackets(option.span, |this| this.lower_guard(guard, then_block, else_block))
                }
            });
            let accesses = self.count_accesses(|classifier| classifier.count_in_option(option));
            self.with_fence(option.span, |this| this.begin_guarded_step(point, option.span, true, accesses, guard));
            self.with_temporary_scope(|this| lower_option_body(this, option));
        }
        let is_conditional = |option: &ChooseOption| option.guard.is_some() || option.selection.is_some();
        if let Some(otherwise) = otherwise.filter(|_| options.iter().all(is_conditional)) {
            let lower_else_guard = |this: &mut Self, then_block, else_block| {
                for option in options {
                    this.with_atomic_brackets(option.span, |this| this.lower_option_test(option, else_block));
                }
                this.emit_jump(then_block);
            };
            let accesses = options.iter().map(|option| self.count_accesses(|it| it.count_in_option(option)));
            let accesses = accesses.max_by_key(|accesses| accesses.has_any).unwrap_or_default();
            let span = options.first().map_or(otherwise.span, |option| option.span);
            self.with_fence(span, |this| {
                this.begin_guarded_step(point, otherwise.span, true, accesses, Some(lower_else_guard))
            });
            lower_option_body(self, otherwise);
        }
        self.switch_to_block(join_block);
    }

    /// Jumps to `enabled_block` if `option` is enabled, and otherwise continues.
    fn lower_option_test(&mut self, option: &ChooseOption, enabled_block: BlockId) {
        let disabled_block = self.create_block();
        let guard_block = if option.selection.is_some() { self.create_block() } else { enabled_block };
        match &option.guard {
            Some(guard) => self.lower_guard(guard, guard_block, disabled_block),
            None => self.emit_jump(guard_block),
        }
        if let Some(selection) = &option.selection {
            self.switch_to_block(guard_block);
            self.lower_selection_test(selection, enabled_block);
            self.emit_jump(disabled_block);
        }
        self.switch_to_block(disabled_block);
    }

    fn lower_try(&mut self, body: &[Statement], catch_clauses: &[CatchClause]) {
        let handler = self.create_handler();
        let join_block = self.create_block();
        let outer_handler = self.context.handler.replace(handler);
        self.lower_statements(body);
        self.emit_jump(join_block);
        self.context.handler = outer_handler;
        let catches: Vec<_> = catch_clauses.iter().map(|clause| (clause.record, clause.local)).collect();
        self.lower_catch_clauses(handler, &catches, |this, index| {
            this.lower_statements(&catch_clauses[index].body);
            this.emit_jump(join_block);
        });
        self.switch_to_block(join_block);
    }
}
