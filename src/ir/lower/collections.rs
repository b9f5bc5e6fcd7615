//! The operations of the immutable collections, lowered to [`CollectionFunction`]s.
//!
//! Every operand is evaluated before the first function is applied, so that no intermediate word, whose register has no
//! sort, is live at a step boundary.

use super::selection::IterationOrder;
use super::sorts::{SCALAR, SortVariable};
use super::standard::Collection;
use super::{Lowering, SortedOperand};
use crate::frontend::sema::model::{CollectionOperation, Expr, ExprKind, Selection, Type};
use crate::frontend::source::Span;
use crate::ir::CollectionFunction::*;
use crate::ir::violation::Kind;
use crate::ir::*;
use crate::support::arithmetic::Operator;

/// The evaluated `k` of `collection[k]`, on a sequence or a map.
#[derive(Clone, Copy)]
pub struct EntryKey<'e> {
    pub collection_type: &'e Type,
    pub key: SortedOperand,
    pub span: Span,
}

fn get_kind(ty: &Type) -> CollectionKind {
    match ty {
        Type::Collection(kind, _) => *kind,
        other => unreachable!("{other:?} is not a collection type"),
    }
}

impl Lowering<'_> {
    /// The sort of the elements or keys of `collection` for `position` 0, and of a map's values for 1.
    fn get_parameter_sort(&mut self, collection: Collection, position: usize) -> SortVariable {
        self.sorts.get_part_variable(collection.sort_variable, &ObjectPart::Parameter(position))
    }

    fn pass_parameter(&mut self, collection: Collection, position: usize, value: SortedOperand) -> Operand {
        let sort_variable = self.get_parameter_sort(collection, position);
        self.constrain_sort(value, sort_variable);
        value.operand
    }

    fn emit_sorted_copy(&mut self, operand: Operand, sort_variable: SortVariable) -> SortedOperand {
        let register = self.emit_to_temporary(sort_variable, |destination| Op::Copy(destination, operand));
        self.get_register_value(register)
    }

    pub(super) fn lower_collection_expression(
        &mut self,
        expr: &Expr,
        operation: CollectionOperation,
        operands: &[Expr],
    ) -> SortedOperand {
        use CollectionOperation as Operation;
        if let (Operation::Union | Operation::Difference, [left, right]) = (operation, operands)
            && let ExprKind::Collection(Operation::Literal, elements) = &right.kind
            && let Some(result) = self.lower_update_by_literal(operation, left, elements)
        {
            return result;
        }
        let values = self.lower_expressions(operands);
        let word = match (operation, &values[..]) {
            (Operation::Literal, _) => {
                let mut collection =
                    Collection { operand: 0.into(), sort_variable: self.sorts.create_variable(&expr.ty) };
                let kind = get_kind(&expr.ty);
                for entry in values.chunks(if kind == CollectionKind::Map { 2 } else { 1 }) {
                    collection.operand = self.emit_new_entry(collection, kind, entry, expr.span);
                }
                return self.emit_sorted_copy(collection.operand, collection.sort_variable);
            }
            (Operation::Size, &[collection]) => self.emit_collection_call(collection.into(), Size, &[]),
            (Operation::Contains, &[element, collection]) => {
                let element = self.pass_parameter(collection.into(), 0, element);
                self.emit_membership_test(collection.into(), get_kind(&operands[1].ty), element)
            }
            (Operation::Get, &[collection, element]) if get_kind(&operands[0].ty) == CollectionKind::Multiset => {
                let element = self.pass_parameter(collection.into(), 0, element);
                self.emit_collection_call(collection.into(), Get, &[element])
            }
            (Operation::Get, &[collection, key]) => {
                let entry_key = EntryKey { collection_type: &operands[0].ty, key, span: expr.span };
                let element = self.emit_lookup(collection.into(), entry_key);
                self.trace_value(TraceKind::Element, expr.span, Some((element, &expr.ty)), Some(collection));
                return element;
            }
            (Operation::Slice, &[sequence, from, to]) => return self.emit_slice(sequence.into(), from, to, expr.span),
            (Operation::IsSubset, &[subset, superset]) | (Operation::IsSuperset, &[superset, subset]) => {
                self.sorts.unify(subset.sort_variable, superset.sort_variable);
                if get_kind(&operands[0].ty) == CollectionKind::Set {
                    self.emit_collection_call(subset.into(), IsSubset, &[superset.operand])
                } else {
                    let excess = self.emit_collection_call(subset.into(), SubtractCounts, &[superset.operand]);
                    self.emit_word_operation(Operator::Equal, excess, 0)
                }
            }
            (_, &[left, right]) => {
                let word = self.emit_combination(operation, get_kind(&expr.ty), left.into(), right.into());
                return self.emit_sorted_copy(word, left.sort_variable);
            }
            _ => unreachable!("{operation:?} does not take {} operands", operands.len()),
        };
        SortedOperand::scalar(word)
    }

    /// Lowers `s + set(x)` or `s - set(x)` to an update of `s`, without building the literal. Returns `None`, and emits
    /// nothing, for the union of maps, whose literal is checked for conflicting keys.
    fn lower_update_by_literal(
        &mut self,
        operation: CollectionOperation,
        left: &Expr,
        elements: &[Expr],
    ) -> Option<SortedOperand> {
        let kind = get_kind(&left.ty);
        let is_union = operation == CollectionOperation::Union;
        if is_union && kind == CollectionKind::Map {
            return None;
        }
        let mut collection = Collection::from(self.lower_expression(left));
        for element in self.lower_expressions(elements) {
            let element = self.pass_parameter(collection, 0, element);
            collection.operand = if is_union {
                self.emit_add(collection, kind, element)
            } else {
                self.emit_remove(collection, kind, element)
            };
        }
        Some(self.emit_sorted_copy(collection.operand, collection.sort_variable))
    }

    /// Emits a union, a difference or an intersection.
    fn emit_combination(
        &mut self,
        operation: CollectionOperation,
        kind: CollectionKind,
        left: Collection,
        right: Collection,
    ) -> Operand {
        if (operation, kind) == (CollectionOperation::Difference, CollectionKind::Map) {
            return self.emit_key_removal(left, right);
        }
        self.sorts.unify(left.sort_variable, right.sort_variable);
        let function = match (operation, kind) {
            (CollectionOperation::Union, CollectionKind::Set) => Union,
            (CollectionOperation::Union, CollectionKind::Map) => {
                return self.emit_collection_call(right, Append, &[left.operand]);
            }
            (CollectionOperation::Union, _) => Append,
            (CollectionOperation::Difference, CollectionKind::Set) => Difference,
            (CollectionOperation::Difference, _) => SubtractCounts,
            (_, CollectionKind::Set) => Intersection,
            _ => {
                let excess = self.emit_collection_call(left, SubtractCounts, &[right.operand]);
                return self.emit_collection_call(left, SubtractCounts, &[excess]);
            }
        };
        self.emit_collection_call(left, function, &[right.operand])
    }

    fn emit_key_removal(&mut self, map: Collection, keys: Collection) -> Operand {
        let [map_key_sort, key_sort] = [map, keys].map(|collection| self.get_parameter_sort(collection, 0));
        self.sorts.unify(map_key_sort, key_sort);
        let list = self.emit_element_list(keys, ListKeys);
        let result = self.create_scalar_variable(map.operand);
        let position = self.create_scalar_variable(list.start);
        let end = self.emit_word_operation(Operator::Add, list.start, list.length);
        self.emit_counted_loop(position, end, |this, _| {
            let key = this.emit_apply(PureFunction::ReadElementList(None), vec![position.into()], &[SCALAR])[0];
            let updated =
                this.emit_collection_call(Collection { operand: result.into(), ..map }, Remove, &[key.into()]);
            this.emit(Op::Copy(result, updated));
        });
        result.into()
    }

    /// Adds an element, or a key and a value, to a literal or a comprehension. A key must not get two values, since the
    /// result would depend on the order of the entries.
    fn emit_new_entry(
        &mut self,
        collection: Collection,
        kind: CollectionKind,
        entry: &[SortedOperand],
        span: Span,
    ) -> Operand {
        let key = self.pass_parameter(collection, 0, entry[0]);
        let Some(&value) = entry.get(1) else { return self.emit_add(collection, kind, key) };
        let value = self.pass_parameter(collection, 1, value);
        let is_present = self.emit_collection_call(collection, Contains, &[key]);
        self.emit_if(is_present, true, |this| {
            let previous = this.emit_collection_call(collection, Get, &[key]);
            let is_same = this.emit_word_operation(Operator::Equal, previous, value);
            this.emit_check(is_same, Kind::OutOfRange, span, "this map gives one key two different values", &[]);
        });
        self.emit_collection_call(collection, Put, &[key, value])
    }

    pub(super) fn lower_comprehension(
        &mut self,
        expr: &Expr,
        selection: &Selection,
        values: &[Expr],
        is_order_irrelevant: bool,
    ) -> SortedOperand {
        let kind = get_kind(&expr.ty);
        self.with_first_domain(expr.span, selection, |this, domain| {
            let sort_variable = this.sorts.create_variable(&expr.ty);
            let result = this.emit_to_temporary(sort_variable, |destination| Op::Copy(destination, 0.into()));
            this.emit_selection_loops(selection, domain, ListElements, &mut |this, loops| {
                for binder_loop in loops.iter().filter(|_| kind == CollectionKind::Sequence && !is_order_irrelevant) {
                    if let IterationOrder::Ascending(index) = binder_loop.order {
                        let subscript = this.array_copies.get(&(this.context.body, binder_loop.variable));
                        this.constrain_sort(
                            SortedOperand { operand: binder_loop.counter.into(), sort_variable: index },
                            subscript.copied().unwrap_or(SCALAR),
                        );
                    }
                }
                let entry = this.lower_expressions(values);
                let updated =
                    this.emit_new_entry(Collection { operand: result.into(), sort_variable }, kind, &entry, expr.span);
                this.emit(Op::Copy(result, updated));
            });
            this.get_register_value(result)
        })
    }

    /// Emits the check that a sequence has the index, or that a map has the key.
    fn emit_key_check(&mut self, collection: Collection, EntryKey { collection_type, key, span }: EntryKey) {
        let key_word = key.operand;
        if let Type::Collection(CollectionKind::Map, types) = collection_type {
            self.pass_parameter(collection, 0, key);
            let is_present = self.emit_collection_call(collection, Contains, &[key_word]);
            return match types[0] {
                Type::Number(number_type, _) if !number_type.is_real() => {
                    self.emit_check(is_present, Kind::IndexOutOfBounds, span, "the map has no key {0}", &[key_word])
                }
                _ => self.emit_check(is_present, Kind::IndexOutOfBounds, span, "the map does not have this key", &[]),
            };
        }
        self.record_use(key.sort_variable, UseKind::Computed);
        let size = self.emit_collection_call(collection, Size, &[]);
        let is_in_bounds = self.emit_range_test(key_word, 0, Operator::Less, size);
        self.emit_check(
            is_in_bounds,
            Kind::IndexOutOfBounds,
            span,
            "index {0} is outside a sequence of size {1}",
            &[key_word, size],
        );
    }

    pub(super) fn emit_lookup(&mut self, collection: Collection, key: EntryKey) -> SortedOperand {
        self.emit_key_check(collection, key);
        let payload = self.emit_collection_call(collection, Get, &[key.key.operand]);
        let sort_variable =
            self.get_parameter_sort(collection, usize::from(get_kind(key.collection_type) == CollectionKind::Map));
        self.emit_sorted_copy(payload, sort_variable)
    }

    /// Returns `collection` with `value` at the path `keys`. Only the last key of a map may be new.
    pub(super) fn emit_entry_update(
        &mut self,
        collection: SortedOperand,
        keys: &[EntryKey],
        value: SortedOperand,
    ) -> SortedOperand {
        let Some((&key, inner_keys)) = keys.split_first() else { return value };
        let collection = Collection::from(collection);
        let is_map = get_kind(key.collection_type) == CollectionKind::Map;
        let payload = if !inner_keys.is_empty() {
            let inner = self.emit_lookup(collection, key);
            self.emit_entry_update(inner, inner_keys, value)
        } else {
            if is_map {
                self.pass_parameter(collection, 0, key.key);
            } else {
                self.emit_key_check(collection, key);
            }
            value
        };
        let payload = self.pass_parameter(collection, usize::from(is_map), payload);
        let updated = self.emit_collection_call(collection, Put, &[key.key.operand, payload]);
        self.emit_sorted_copy(updated, collection.sort_variable)
    }

    fn emit_slice(
        &mut self,
        sequence: Collection,
        from: SortedOperand,
        to: SortedOperand,
        span: Span,
    ) -> SortedOperand {
        let [from, to] = [from, to].map(|bound| {
            self.record_use(bound.sort_variable, UseKind::Computed);
            bound.operand
        });
        let size = self.emit_collection_call(sequence, Size, &[]);
        let is_ascending = self.emit_range_test(from, 0, Operator::LessOrEqual, to);
        let ends_inside = self.emit_word_operation(Operator::LessOrEqual, to, size);
        let is_in_bounds = self.emit_word_operation(Operator::And, is_ascending, ends_inside);
        self.emit_check(
            is_in_bounds,
            Kind::IndexOutOfBounds,
            span,
            "{0} .. {1} is no slice of a sequence of size {2}",
            &[from, to, size],
        );
        let mut slice = Collection { operand: self.emit_collection_call(sequence, Truncate, &[to]), ..sequence };
        if from != 0.into() {
            slice.operand = self.emit_collection_call(slice, RemovePrefix, &[from]);
        }
        self.emit_sorted_copy(slice.operand, slice.sort_variable)
    }
}
