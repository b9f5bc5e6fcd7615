//! `forall`, `exists`, `count`, `sum`, `min` and `max`.
//!
//! A quantifier stops at the first element that decides it, unless the collection's order is hidden from the model.
//! It then evaluates every element, so that its faults, premises and racing accesses do not depend on that order.

use std::ops::Range;

use petgraph::graphmap::DiGraphMap;
use petgraph::visit::Dfs;

use super::selection::{BinderLoop, IterationOrder, OpenDomain};
use super::{Lowering, SortedOperand, UnresolvedProgram};
use crate::frontend::sema::model::{Expr, Quantifier, Selection, Type};
use crate::frontend::source::Span;
use crate::ir::violation::Kind;
use crate::ir::*;
use crate::support::arithmetic::{NumberType, Operator, Word};

/// The code of a `forall` or `exists` over a collection that may be unordered.
pub struct QuantifierBlocks {
    body: Range<BlockId>,
    /// Ends in a switch that continues the loop if its operand is 1, and exits the loop otherwise.
    early_exit_block: BlockId,
}

impl Lowering<'_> {
    /// Evaluates the first domain of `selection`, and then runs `lower` on it as one access.
    pub(super) fn with_first_domain<T>(
        &mut self,
        span: Span,
        selection: &Selection,
        lower: impl FnOnce(&mut Self, &OpenDomain) -> T,
    ) -> T {
        let domain = self.evaluate_domain(&selection.binders[0]);
        self.begin_access(span);
        let flow = self.context.flow;
        let result = self.without_interleaving(|this| {
            let domain = this.open_domain(domain, CollectionFunction::ListElements);
            lower(this, &domain)
        });
        self.context.flow = flow;
        result
    }

    pub(super) fn lower_quantifier(
        &mut self,
        expr: &Expr,
        quantifier: Quantifier,
        selection: &Selection,
        body: &Expr,
    ) -> SortedOperand {
        use Quantifier::*;
        self.with_first_domain(expr.span, selection, |this, domain| {
            let result = this.create_scalar_variable(Word::from(quantifier == Forall));
            let has_value = matches!(quantifier, Min | Max).then(|| this.create_scalar_variable(0));
            this.emit_selection_loops(selection, domain, CollectionFunction::ListElements, &mut |this, loops| {
                if let Type::Number(number_type, _) = body.ty {
                    let value = this.lower_operand(body);
                    return match has_value {
                        Some(has_value) => this.emit_extremum_update(quantifier, result, has_value, value),
                        None => this.emit(Op::Binary(result, Operator::Add, number_type, result.into(), value)),
                    };
                }
                let continue_block = loops[loops.len() - 1].targets.continue_block;
                let decided_block = this.create_block();
                match quantifier {
                    Forall => this.lower_condition(body, continue_block, decided_block),
                    _ => this.lower_condition(body, decided_block, continue_block),
                }
                this.switch_to_block(decided_block);
                this.trace_marker(TraceKind::Witness { is_count: quantifier == Count }, expr.span);
                if quantifier == Count {
                    return this.emit(Op::Binary(result, Operator::Add, NumberType::Int, result.into(), 1.into()));
                }
                this.emit(Op::Copy(result, Word::from(quantifier == Exists).into()));
                this.emit_early_exit(expr.span, loops);
            });
            if let Some(has_value) = has_value {
                let message =
                    if quantifier == Min { "`min` ranges over no values" } else { "`max` ranges over no values" };
                this.emit_check(has_value.into(), Kind::OutOfRange, expr.span, message, &[]);
            }
            SortedOperand::scalar(result)
        })
    }

    fn emit_extremum_update(&mut self, quantifier: Quantifier, result: Register, has_value: Register, value: Operand) {
        let comparison = if quantifier == Quantifier::Min { Operator::Less } else { Operator::Greater };
        let is_better = self.emit_word_operation(comparison, value, result);
        let is_first = self.emit_word_operation(Operator::Equal, has_value, 0);
        let replaces_result = self.emit_word_operation(Operator::Or, is_better, is_first);
        self.emit_if(replaces_result, true, |this| this.emit(Op::Copy(result, value)));
        self.emit(Op::Copy(has_value, 1.into()));
    }

    /// Leaves all `loops`, unless one has a hidden order.
    fn emit_early_exit(&mut self, quantifier: Span, loops: &[BinderLoop]) {
        let early_exit_block = self.context.block;
        let mut continue_condition = None;
        for binder_loop in loops {
            match binder_loop.order {
                IterationOrder::Ascending(index) => {
                    self.record_use(index, UseKind::Quantified { early_exit_block, quantifier })
                }
                IterationOrder::Provided { is_order_hidden } => {
                    continue_condition = Some(continue_condition.map_or(is_order_hidden, |outer: Operand| {
                        self.emit_word_operation(Operator::Or, outer, is_order_hidden)
                    }));
                }
            }
        }
        if continue_condition.is_some() {
            let body = loops[0].first_block..self.program.blocks.next_key();
            self.program.unordered_quantifiers.push(QuantifierBlocks { body, early_exit_block });
        }
        let cases = vec![(1, loops[loops.len() - 1].targets.continue_block)];
        self.terminate_and_enter_unreachable(Exit::Switch(
            continue_condition.unwrap_or(0.into()),
            cases,
            loops[0].targets.break_block,
        ));
    }
}

impl UnresolvedProgram {
    /// Re-enables the early exit of each quantifier whose body has no fault and no probe, so that its iteration order
    /// is unobservable.
    pub(super) fn restore_early_exits(&mut self) {
        if self.unordered_quantifiers.is_empty() {
            return;
        }
        let is_observable = |block: &Block| matches!(block.exit, Exit::Fault(..)) || block.ops.iter().any(Op::is_probe);
        let mut callers = DiGraphMap::<BodyId, ()>::new();
        let mut observable_bodies = Vec::new();
        for block in &self.blocks {
            callers.add_node(block.body);
            if let Exit::Call(_, callee, _) = block.exit {
                callers.add_edge(callee, block.body, ());
            }
            observable_bodies.extend(is_observable(block).then_some(block.body));
        }
        let mut search = Dfs::empty(&callers);
        search.stack = observable_bodies;
        while search.next(&callers).is_some() {}
        let calls_observable =
            |block: &Block| matches!(block.exit, Exit::Call(_, callee, _) if search.discovered.contains(&callee));
        for QuantifierBlocks { body, early_exit_block } in &self.unordered_quantifiers {
            if !self.blocks[body.clone()].iter().any(|block| is_observable(block) || calls_observable(block))
                && let Exit::Switch(continue_condition, ..) = &mut self.blocks[*early_exit_block].exit
            {
                *continue_condition = 0.into();
            }
        }
    }
}
