//! The nested loops over the binders of a quantifier, a comprehension or a `with`, and the choice that `with` makes.

use std::ops::Range;

use super::builder::LoopTargets;
use super::extension::IteratedCollection;
use super::heap::get_element_type;
use super::sorts::{SCALAR, SortVariable};
use super::{Lowering, SortedOperand};
use crate::frontend::sema::model::{Binder, Domain, Expr, ExprKind, LocalId, Selection};
use crate::ir::*;
use crate::support::arithmetic::{NumberType, Operator, Word};

/// The order in which a binder visits elements.
#[derive(Clone, Copy)]
pub enum IterationOrder {
    /// The integers of a range or the subscripts of an array, which have this sort.
    Ascending(SortVariable),
    /// The collection defines the order. `is_order_hidden` is 1 if the order is not part of the state.
    Provided { is_order_hidden: Operand },
}

/// A domain whose operands have been evaluated, but whose content has not been read.
pub enum EvaluatedDomain<'e> {
    Range(Range<Operand>, SortVariable),
    Elements(SortedOperand, &'e Expr),
}

pub enum OpenDomain {
    Range(Range<Operand>, SortVariable),
    Elements(IteratedCollection),
}

impl OpenDomain {
    fn get_indices(&self) -> Range<Operand> {
        match self {
            Self::Range(indices, _) => indices.clone(),
            Self::Elements(collection) => collection.indices.clone(),
        }
    }

    fn get_collection(&self) -> Option<SortedOperand> {
        match self {
            Self::Range(..) => None,
            Self::Elements(collection) => collection.get_content(),
        }
    }

    fn get_order(&self) -> IterationOrder {
        match self {
            Self::Range(_, sort_variable) => IterationOrder::Ascending(*sort_variable),
            Self::Elements(collection) => collection.order,
        }
    }
}

/// The loop of one variable.
pub struct BinderLoop {
    pub order: IterationOrder,
    pub targets: LoopTargets,
    /// The blocks from this one on are inside the loop.
    pub first_block: BlockId,
    pub counter: Register,
    first_index: Operand,
    pub variable: LocalId,
    collection: Option<SortedOperand>,
}

/// Emits the innermost body, given the enclosing loops from the outermost.
type LoopBody<'b, 'm> = &'b mut dyn FnMut(&mut Lowering<'m>, &[BinderLoop]);

/// What the loops of one selection share.
struct LoopNest<'b, 'm> {
    filter: Option<&'b Expr>,
    /// Lists the elements of a collection: with or without the copies in a bag.
    function: CollectionFunction,
    loops: Vec<BinderLoop>,
    emit_body: LoopBody<'b, 'm>,
}

impl<'m> Lowering<'m> {
    /// Lowers one bound of the range of a variable that has the sort `variable`.
    pub(super) fn lower_range_limit(&mut self, expr: &Expr, variable: SortVariable) -> Operand {
        let ExprKind::Length(array) = &expr.kind else {
            let bound = self.lower_operand(expr);
            self.record_use(variable, UseKind::from_bound(bound));
            return bound;
        };
        let object = self.lower_object(array);
        let subscript = self.sorts.get_part_variable(object.sort_variable, &ObjectPart::Subscript);
        self.unify_sorts(variable, subscript);
        self.record_use(variable, UseKind::LengthBound);
        self.create_column(object, ObjectPart::Elements(get_element_type(&array.ty).clone()));
        self.begin_header_access(array);
        self.load_length(object, array)
    }

    pub(super) fn evaluate_domain<'e>(&mut self, binder: &'e Binder) -> EvaluatedDomain<'e> {
        let sort_variable = self.signatures[self.context.body].locals[binder.variables[0]];
        match &binder.domain {
            Domain::Range(low, high) => EvaluatedDomain::Range(
                self.lower_range_limit(low, sort_variable)..self.lower_range_limit(high, sort_variable),
                sort_variable,
            ),
            Domain::Elements(collection) => EvaluatedDomain::Elements(self.lower_object(collection), collection),
        }
    }

    pub(super) fn open_domain(&mut self, domain: EvaluatedDomain, function: CollectionFunction) -> OpenDomain {
        match domain {
            EvaluatedDomain::Range(indices, sort_variable) => OpenDomain::Range(indices, sort_variable),
            EvaluatedDomain::Elements(value, expr) => OpenDomain::Elements(self.open_collection(value, expr, function)),
        }
    }

    fn lower_domain(&mut self, binder: &Binder, function: CollectionFunction) -> OpenDomain {
        let domain = self.evaluate_domain(binder);
        self.open_domain(domain, function)
    }

    fn bind_element(&mut self, variable: LocalId, domain: &OpenDomain, index: Operand, escapes: bool) {
        let element = match domain {
            &OpenDomain::Range(_, sort_variable) => SortedOperand { operand: index, sort_variable },
            OpenDomain::Elements(collection) => self.load_element(collection, index, escapes),
        };
        self.bind_local(variable, element);
    }

    /// Emits `emit_body` for each binding of `selection`. `first_domain` is that of its first binder.
    pub(super) fn emit_selection_loops<'b>(
        &mut self,
        selection: &'b Selection,
        first_domain: &OpenDomain,
        function: CollectionFunction,
        emit_body: LoopBody<'b, 'm>,
    ) {
        let mut nest = LoopNest { filter: selection.filter.as_ref(), function, loops: Vec::new(), emit_body };
        self.trace_marker(TraceKind::BeginSelection, selection.span);
        self.emit_variable_loops(&selection.binders[0].variables, first_domain, &selection.binders[1..], &mut nest);
        self.trace_marker(TraceKind::EndSelection, selection.span);
    }

    /// Emits a loop over `domain` for each of `variables`, and inside them the loops of `binders`.
    fn emit_variable_loops(
        &mut self,
        variables: &[LocalId],
        domain: &OpenDomain,
        binders: &[Binder],
        nest: &mut LoopNest<'_, 'm>,
    ) {
        if let [variable, variables @ ..] = variables {
            let indices = domain.get_indices();
            let counter = self.create_scalar_variable(indices.start);
            self.emit_counted_loop(counter, indices.end, |this, targets| {
                this.bind_element(*variable, domain, counter.into(), false);
                let first_block = this.create_block();
                this.emit_jump(first_block);
                this.switch_to_block(first_block);
                nest.loops.push(BinderLoop {
                    order: domain.get_order(),
                    targets,
                    first_block,
                    counter,
                    first_index: indices.start,
                    variable: *variable,
                    collection: domain.get_collection(),
                });
                this.emit_variable_loops(variables, domain, binders, nest);
            });
        } else if let [binder, binders @ ..] = binders {
            let domain = self.lower_domain(binder, nest.function);
            self.emit_variable_loops(&binder.variables, &domain, binders, nest);
        } else {
            self.trace_marker(TraceKind::NextCandidate, self.context.anchor);
            for binder_loop in &nest.loops {
                self.trace_variable(TraceKind::Element, binder_loop.variable, binder_loop.collection);
            }
            if let Some(filter) = nest.filter {
                let selected_block = self.create_block();
                self.lower_condition(filter, selected_block, nest.loops[nest.loops.len() - 1].targets.continue_block);
                self.switch_to_block(selected_block);
            }
            (nest.emit_body)(self, &nest.loops);
        }
    }

    /// Jumps to `found_block` if `selection` has a binding, and otherwise continues.
    pub(super) fn lower_selection_test(&mut self, selection: &Selection, found_block: BlockId) {
        self.context.anchor = selection.span;
        let domain = self.lower_domain(&selection.binders[0], CollectionFunction::ListKeys);
        self.emit_selection_loops(selection, &domain, CollectionFunction::ListKeys, &mut |this, _| {
            this.terminate_and_enter_unreachable(Exit::Jump(found_block))
        });
    }

    /// Chooses a binding of `selection` within the current step, which blocks if there is none.
    ///
    /// The bindings are listed first and chosen by one operation, so that no choice leads to a blocked step.
    pub(super) fn lower_selection_choice(&mut self, selection: &Selection) {
        self.context.anchor = selection.span;
        let flow = self.context.flow;
        self.without_interleaving(|this| {
            this.with_atomic_brackets(selection.span, |this| {
                let mut domain = this.lower_domain(&selection.binders[0], CollectionFunction::ListKeys);
                let mut offsets = match (&selection.binders[..], &selection.filter) {
                    ([Binder { variables, .. }], None) if variables.len() == 1 => {
                        let indices = domain.get_indices();
                        let count = this.emit_word_operation(Operator::Subtract, indices.end, indices.start);
                        vec![this.emit_blocking_choice(count)]
                    }
                    _ => this.emit_offsets_choice(selection, &domain),
                }
                .into_iter();
                for (position, binder) in selection.binders.iter().enumerate() {
                    if position > 0 {
                        domain = this.lower_domain(binder, CollectionFunction::ListKeys);
                    }
                    if let OpenDomain::Range(
                        Range { start: Operand::Constant(low), end: Operand::Constant(end) },
                        sort,
                    ) = domain
                    {
                        this.record_use(sort, UseKind::Chosen { low, end });
                    }
                    for (&variable, offset) in binder.variables.iter().zip(&mut offsets) {
                        let index = this.emit_word_operation(Operator::Add, domain.get_indices().start, offset);
                        this.bind_element(variable, &domain, index, true);
                        this.trace_variable(TraceKind::Binding, variable, domain.get_collection());
                    }
                }
            })
        });
        self.context.flow = flow;
    }

    fn emit_blocking_choice(&mut self, count: Operand) -> Operand {
        let has_choices = self.emit_word_operation(Operator::Greater, count, 0);
        self.emit_unless(has_choices, |this| this.terminate_block(Exit::Blocked));
        self.emit_choice(match count {
            Operand::Constant(count) => count.max(1).into(),
            _ => count,
        })
    }

    /// Chooses a binding, and returns the offset of each variable's value in its domain.
    fn emit_offsets_choice(&mut self, selection: &Selection, first_domain: &OpenDomain) -> Vec<Operand> {
        let variable_count = selection.binders.iter().map(|binder| binder.variables.len() as Word).sum::<Word>();
        let list = self.create_scalar_variable(0);
        let length = self.create_scalar_variable(0);
        self.emit_selection_loops(selection, first_domain, CollectionFunction::ListKeys, &mut |this, loops| {
            for binder_loop in loops {
                let offset = this.emit_word_operation(Operator::Subtract, binder_loop.counter, binder_loop.first_index);
                let extended = this.emit_apply(
                    PureFunction::AppendToElementList,
                    vec![list.into(), length.into(), offset],
                    &[SCALAR],
                )[0];
                this.emit(Op::Copy(list, extended.into()));
                this.emit(Op::Binary(length, Operator::Add, NumberType::Long, length.into(), 1.into()));
            }
        });
        let count = self.emit_word_operation(Operator::Divide, length, variable_count);
        let choice = self.emit_blocking_choice(count);
        let binding_offset = self.emit_word_operation(Operator::Multiply, choice, variable_count);
        let binding_position = self.emit_word_operation(Operator::Add, list, binding_offset);
        let read_offset = |index: Word| {
            let position = self.emit_word_operation(Operator::Add, binding_position, index);
            self.emit_apply(PureFunction::ReadElementList(None), vec![position], &[SCALAR])[0].into()
        };
        (0..variable_count).map(read_offset).collect()
    }
}
