//! The operations of `Choose` and of the standard collections, lowered to choices and [`CollectionFunction`]s.
//!
//! The extensions in `stdlib-ext` remain their definition: a failing operation calls its provider for the message, and
//! the differential tests compare this lowering with one that calls the providers for everything.

use bir_ext::provider::{Effect, Operation};

use super::provider_call::{OperationCall, OperationResult};
use super::sorts::{SCALAR, SortVariable};
use super::{Lowering, SortedOperand};
use crate::frontend::sema::model::{ExtensionArgument, Type};
use crate::ir::CollectionFunction::*;
use crate::ir::*;
use crate::support::arithmetic::{NumberType, Operator, Word};

const EMPTY: Operand = Operand::Constant(0);
/// The payload of a set's element, and of one copy in a multiset.
const ONE: Operand = Operand::Constant(1);

/// The content of a collection.
#[derive(Clone, Copy)]
pub struct Collection {
    pub operand: Operand,
    pub sort_variable: SortVariable,
}

impl From<SortedOperand> for Collection {
    fn from(SortedOperand { operand, sort_variable }: SortedOperand) -> Self {
        Self { operand, sort_variable }
    }
}

#[derive(Clone, Copy)]
pub struct ElementList {
    pub length: Operand,
    pub start: Operand,
}

/// The [`Op::Content`] for a call on an object, unless it is an ordinary read or write. `operands` are the plain arguments.
pub fn annotate_operation(extension_name: &str, operation: &Operation, operands: &[Operand]) -> Option<Op> {
    let name = operation.name.as_str();
    let kind = match (extension_name, name, operation.parameters.len()) {
        // One blocking call may disable another.
        _ if operation.effect == Effect::Commutes && !operation.blocks => ContentOperation::Commuting,
        ("Queue", "enqueue", _) => ContentOperation::Enqueue,
        ("Channel", "send", _) => ContentOperation::Send,
        ("Queue", "dequeue", _) | ("Channel", "receive", 1) => ContentOperation::Receive,
        _ => ContentOperation::Other,
    };
    let has_key = matches!(
        (extension_name, name),
        ("Set" | "Multiset", "add" | "remove" | "isMember" | "frequency")
            | ("Map", "put" | "get" | "getOrElse" | "containsKey" | "remove")
    );
    (has_key || kind != ContentOperation::Other).then(|| Op::Content(kind, has_key.then(|| operands[1])))
}

impl Lowering<'_> {
    /// Returns `None`, and emits nothing, if the operation has no lowering of its own.
    pub(super) fn lower_standard_operation(&mut self, call: &OperationCall) -> Option<OperationResult> {
        let extension_name = self.model.extensions[call.extension].provider.description().name.as_str();
        let (returned, receiver) = match CollectionKind::from_extension_name(extension_name) {
            Some(kind) => self.lower_collection_operation(call, kind),
            None if extension_name == "Choose" => (self.lower_choice(call), EMPTY),
            None => return None,
        };
        let result_sort = match (extension_name, call.operation.name.as_str(), &call.words[..]) {
            ("Choose", "range", &[Operand::Constant(low), Operand::Constant(high)]) => {
                self.create_choice_sort(low..high + 1)
            }
            _ => call.result_sort,
        };
        let returned = self.emit_to_temporary(result_sort, |destination| Op::Copy(destination, returned));
        Some(OperationResult { returned: self.get_register_value(returned), receiver })
    }

    /// The sort of an `int` that is chosen from `values`, which are therefore interchangeable so far.
    fn create_choice_sort(&mut self, values: std::ops::Range<Word>) -> SortVariable {
        let sort_variable = self.sorts.create_variable(&Type::Number(NumberType::Int, None));
        self.record_use(sort_variable, UseKind::Chosen { low: values.start, end: values.end });
        sort_variable
    }

    fn lower_choice(&mut self, call: &OperationCall) -> Operand {
        match (call.operation.name.as_str(), &call.words[..]) {
            ("range", &[low, high]) => {
                let distance = self.emit_word_operation(Operator::Subtract, high, low);
                let count = self.emit_word_operation(Operator::Add, distance, 1);
                self.emit_precondition(call, Operator::Greater, count, 0);
                self.emit_precondition(call, Operator::LessOrEqual, count, Word::from(u32::MAX));
                let offset = self.emit_choice(count);
                self.emit_word_operation(Operator::Add, low, offset)
            }
            ("bool", []) => self.emit_choice(2.into()),
            ("oneOf", alternatives) => {
                let count = alternatives.len() as Word;
                self.emit_precondition(call, Operator::Greater, count, 0);
                let index = self.emit_choice(count.max(1).into());
                let selected = self.create_scalar_variable(0);
                let join_block = self.create_block();
                let cases: Vec<_> = (0..count).map(|index| (index, self.create_block())).collect();
                self.terminate_block(Exit::Switch(index, cases.clone(), join_block));
                for ((_, block), &alternative) in cases.into_iter().zip(alternatives) {
                    self.switch_to_block(block);
                    self.emit(Op::Copy(selected, alternative));
                    self.emit_jump(join_block);
                }
                self.switch_to_block(join_block);
                selected.into()
            }
            (name, _) => unreachable!("`Choose` has no operation `{name}`"),
        }
    }

    /// Returns the operation's result, and the receiver's new content.
    fn lower_collection_operation(&mut self, call: &OperationCall, kind: CollectionKind) -> (Operand, Operand) {
        // With one type for all collections of the call, copies are free and equal words are equal collections.
        let content_sorts = call.get_content_sorts();
        let sort_variable = content_sorts[0];
        content_sorts.iter().for_each(|&other| self.sorts.unify(sort_variable, other));
        let name = call.operation.name.as_str();
        if name == "create" {
            // The argument of `Stack.create` only fixes the type.
            let is_variadic = matches!(call.arguments.last(), Some(ExtensionArgument::Variadic(_)));
            let elements = if is_variadic { &call.words[..] } else { &[] };
            let add_element = |operand, &element| self.emit_add(Collection { operand, sort_variable }, kind, element);
            return (elements.iter().fold(EMPTY, add_element), EMPTY);
        }
        let collection = Collection { operand: call.words[0], sort_variable };
        let arguments = &call.words[1..];
        if name == "take" {
            let element = self.emit_matching_choice(call, collection);
            return (element, self.emit_remove(collection, kind, element));
        }
        if name == "dequeue" {
            self.emit_unless(collection.operand, |this| this.terminate_block(Exit::Blocked));
            let front = self.emit_collection_call(collection, Get, &[0.into()]);
            return (front, self.emit_collection_call(collection, RemoveAt, &[0.into()]));
        }
        if call.operation.writes {
            (EMPTY, self.lower_collection_update(call, collection, kind, arguments))
        } else {
            (self.lower_collection_query(call, collection, kind, arguments), EMPTY)
        }
    }

    fn lower_collection_update(
        &mut self,
        call: &OperationCall,
        collection: Collection,
        kind: CollectionKind,
        arguments: &[Operand],
    ) -> Operand {
        let function = match (call.operation.name.as_str(), arguments) {
            ("add" | "push" | "enqueue", &[element]) => return self.emit_add(collection, kind, element),
            ("remove", &[key]) => return self.emit_remove(collection, kind, key),
            ("clear", []) => return EMPTY,
            ("pop", []) => {
                // An empty stack has no index -1 to remove.
                let last_index = self.emit_last_index(collection);
                return self.emit_collection_call(collection, Remove, &[last_index]);
            }
            ("put", _) => Put,
            ("addAll", _) => Union,
            ("removeAll", _) => Difference,
            ("retainAll", _) => Intersection,
            ("set", &[index, _]) => {
                self.emit_key_precondition(call, collection, index);
                Put
            }
            ("removeAt", &[index]) => {
                self.emit_key_precondition(call, collection, index);
                RemoveAt
            }
            ("insert", &[index, _]) => {
                let size = self.emit_collection_call(collection, Size, &[]);
                self.emit_precondition(call, Operator::GreaterOrEqual, index, 0);
                self.emit_precondition(call, Operator::LessOrEqual, index, size);
                InsertAt
            }
            ("truncate", &[size]) => {
                self.emit_precondition(call, Operator::GreaterOrEqual, size, 0);
                Truncate
            }
            (name, _) => unreachable!("no standard collection has an action `{name}`"),
        };
        self.emit_collection_call(collection, function, arguments)
    }

    fn lower_collection_query(
        &mut self,
        call: &OperationCall,
        collection: Collection,
        kind: CollectionKind,
        arguments: &[Operand],
    ) -> Operand {
        match (call.operation.name.as_str(), arguments) {
            ("copy", []) => collection.operand,
            ("isEmpty", []) => self.emit_word_operation(Operator::Equal, collection.operand, EMPTY),
            ("equals", &[other]) => self.emit_word_operation(Operator::Equal, collection.operand, other),
            ("size", []) => self.emit_collection_call(collection, Size, &[]),
            ("isMember" | "containsKey", &[element]) => self.emit_membership_test(collection, kind, element),
            ("isSubset", _) => self.emit_collection_call(collection, IsSubset, arguments),
            ("indexOf", _) => self.emit_collection_call(collection, IndexOf, arguments),
            ("frequency", _) => self.emit_collection_call(collection, Get, arguments),
            ("get", &[key]) => {
                self.emit_key_precondition(call, collection, key);
                self.emit_collection_call(collection, Get, &[key])
            }
            (name @ ("getFront" | "getTop"), []) => {
                self.emit_precondition(call, Operator::NotEqual, collection.operand, EMPTY);
                let index = if name == "getTop" { self.emit_last_index(collection) } else { 0.into() };
                self.emit_collection_call(collection, Get, &[index])
            }
            ("getOrElse", &[key]) => {
                let payload = self.emit_collection_call(collection, Get, &[key]);
                let result = self.create_scalar_variable(payload);
                let is_present = self.emit_collection_call(collection, Contains, &[key]);
                self.emit_if(is_present, false, |this| {
                    let otherwise = this.lower_callback(call, call.arguments.len() - 1, &[]);
                    this.emit(Op::Copy(result, otherwise));
                });
                result.into()
            }
            ("selectElement" | "selectKey", []) => {
                self.emit_precondition(call, Operator::NotEqual, collection.operand, EMPTY);
                let keys = self.emit_element_list(collection, ListKeys);
                self.emit_element_list_choice(collection, keys)
            }
            (name, _) => unreachable!("no standard collection has a query `{name}`"),
        }
    }

    pub(super) fn emit_collection_call(
        &mut self,
        collection: Collection,
        function: CollectionFunction,
        arguments: &[Operand],
    ) -> Operand {
        let arguments = [&[collection.operand], arguments].concat();
        self.emit_apply(PureFunction::Collection(collection.sort_variable, function), arguments, &[SCALAR])[0].into()
    }

    pub(super) fn emit_element_list(&mut self, collection: Collection, function: CollectionFunction) -> ElementList {
        let function = PureFunction::Collection(collection.sort_variable, function);
        let results = self.emit_apply(function, vec![collection.operand], &[SCALAR; 2]);
        ElementList { length: results[0].into(), start: results[1].into() }
    }

    pub(super) fn emit_membership_test(
        &mut self,
        collection: Collection,
        kind: CollectionKind,
        element: Operand,
    ) -> Operand {
        if kind != CollectionKind::Sequence {
            return self.emit_collection_call(collection, Contains, &[element]);
        }
        let index = self.emit_collection_call(collection, IndexOf, &[element]);
        self.emit_word_operation(Operator::GreaterOrEqual, index, 0)
    }

    fn emit_last_index(&mut self, collection: Collection) -> Operand {
        let size = self.emit_collection_call(collection, Size, &[]);
        self.emit_word_operation(Operator::Subtract, size, 1)
    }

    pub(super) fn emit_add(&mut self, collection: Collection, kind: CollectionKind, element: Operand) -> Operand {
        let entry = match kind {
            CollectionKind::Sequence => [self.emit_collection_call(collection, Size, &[]), element],
            CollectionKind::Multiset => {
                let count = self.emit_collection_call(collection, Get, &[element]);
                [element, self.emit_word_operation(Operator::Add, count, ONE)]
            }
            CollectionKind::Set | CollectionKind::Map => [element, ONE],
        };
        self.emit_collection_call(collection, Put, &entry)
    }

    /// Removes one copy from a multiset.
    pub(super) fn emit_remove(&mut self, collection: Collection, kind: CollectionKind, key: Operand) -> Operand {
        if kind != CollectionKind::Multiset {
            return self.emit_collection_call(collection, Remove, &[key]);
        }
        let count = self.emit_collection_call(collection, Get, &[key]);
        let has_copies = self.emit_word_operation(Operator::Greater, count, ONE);
        let result = self.create_scalar_variable(EMPTY);
        self.emit_if(has_copies, true, |this| {
            let remaining_count = this.emit_word_operation(Operator::Subtract, count, ONE);
            let updated = this.emit_collection_call(collection, Put, &[key, remaining_count]);
            this.emit(Op::Copy(result, updated));
        });
        self.emit_if(has_copies, false, |this| {
            let updated = this.emit_collection_call(collection, Remove, &[key]);
            this.emit(Op::Copy(result, updated));
        });
        result.into()
    }

    /// Chooses among the keys that satisfy the call's function argument, and blocks if there is none.
    fn emit_matching_choice(&mut self, call: &OperationCall, collection: Collection) -> Operand {
        let keys = self.emit_element_list(collection, ListKeys);
        let match_count = self.create_scalar_variable(0);
        let matches = self.create_scalar_variable(0);
        let position = self.create_scalar_variable(keys.start);
        let end = self.emit_word_operation(Operator::Add, keys.start, keys.length);
        self.emit_counted_loop(position, end, |this, _| {
            let key = this.emit_apply(PureFunction::ReadElementList(None), vec![position.into()], &[SCALAR])[0];
            let is_match = this.lower_callback(call, call.arguments.len() - 1, &[key]);
            this.emit_if(is_match, true, |this| {
                let arguments = vec![matches.into(), match_count.into(), key.into()];
                let extended = this.emit_apply(PureFunction::AppendToElementList, arguments, &[SCALAR])[0];
                this.emit(Op::Copy(matches, extended.into()));
                this.emit(Op::Binary(match_count, Operator::Add, NumberType::Long, match_count.into(), ONE));
            });
        });
        self.emit_unless(match_count.into(), |this| this.terminate_block(Exit::Blocked));
        self.emit_element_list_choice(collection, ElementList { length: match_count.into(), start: matches.into() })
    }

    fn emit_element_list_choice(&mut self, source: Collection, element_list: ElementList) -> Operand {
        let index = self.emit_choice(element_list.length);
        let position = self.emit_word_operation(Operator::Add, element_list.start, index);
        self.emit_apply(PureFunction::ReadElementList(Some(source.sort_variable)), vec![position], &[SCALAR])[0].into()
    }

    pub(super) fn emit_choice(&mut self, count: Operand) -> Operand {
        self.emit_to_temporary(SCALAR, |destination| Op::Choose(destination, count)).into()
    }

    /// Runs the code that `emit_body` emits if the truth of `condition` is `expected`.
    pub(super) fn emit_if(&mut self, condition: Operand, expected: bool, emit_body: impl FnOnce(&mut Self)) {
        let (body_block, join_block) = (self.create_block(), self.create_block());
        let (then_block, else_block) = if expected { (body_block, join_block) } else { (join_block, body_block) };
        self.terminate_block(Exit::Branch(condition, then_block, else_block));
        self.switch_to_block(body_block);
        emit_body(self);
        self.emit_jump(join_block);
        self.switch_to_block(join_block);
    }

    fn emit_key_precondition(&mut self, call: &OperationCall, collection: Collection, key: Operand) {
        let is_present = self.emit_collection_call(collection, Contains, &[key]);
        self.emit_precondition(call, Operator::NotEqual, is_present, 0);
    }

    /// Unless the comparison holds, the provider fails, and its failure is raised.
    fn emit_precondition(
        &mut self,
        call: &OperationCall,
        comparison: Operator,
        left: impl Into<Operand>,
        right: impl Into<Operand>,
    ) {
        let holds = self.emit_word_operation(comparison, left, right);
        self.emit_unless(holds, |this| {
            let registers = this.begin_provider_call(call);
            this.emit_operation_fault(call, registers.operand);
        });
    }
}
