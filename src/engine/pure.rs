//! Evaluates [`PureFunction`]s for both engines, and memoizes the results.

use bir_ext::provider::Item;
use typed_index_collections::TiVec;

use super::limits::Limit;
use super::provider_calls::{OperationSite, ProviderCalls};
use super::{collections, weak_memory};
use crate::frontend::sema::model::LinearizabilityId;
use crate::ir::violation::Violation;
use crate::ir::{
    CallPhase, FAILED_MONITOR, FunctionId, HistoryEvent, OperationStatus, PureFunction, ValueOrigin, ValueTypeId,
};
use crate::state::memo::MemoTable;
use crate::state::values::{RankTable, ValueInterner};
use crate::support::arithmetic::Word;

/// The element lists are discarded between steps once they have this many words.
const MAX_ELEMENT_LIST_WORDS: usize = 1 << 18;
/// Up to this size, enumerating a collection again is faster than memoizing its element list.
const MAX_RELISTED_SIZE: Word = 64;

/// The first word of a call. It is never 0, so a zeroed cache entry matches no call.
pub fn get_call_tag(function: FunctionId) -> Word {
    Word::from(function.0) + 1
}

/// Evaluates [`PureFunction::History`]. That needs an interpreter, which itself has a [`PureCallEvaluator`].
pub trait HistoryEvaluator: Send {
    fn apply_event(&mut self, id: LinearizabilityId, event: HistoryEvent, arguments: &[Word]) -> Word;

    /// Why [`Self::apply_event`] last returned [`FAILED_MONITOR`].
    fn get_last_failure(&self) -> &HistoryFailure;
}

pub enum HistoryFailure {
    /// No linearization explains the return.
    Mismatch,
    /// The specification fails.
    Fault(Box<Violation>),
    Limit(Limit),
}

pub struct PureCallEvaluator<'a> {
    values: &'a ValueInterner<'a>,
    memo: MemoTable,
    /// Whether the caller has a cache of its own, so that a repeated call seldom reaches this evaluator.
    is_behind_cache: bool,
    element_lists: Vec<Word>,
    rank_tables: TiVec<ValueTypeId, RankTable>,
    provider_calls: ProviderCalls,
    pub histories: Box<dyn HistoryEvaluator + 'a>,
}

impl<'a> PureCallEvaluator<'a> {
    pub fn new(values: &'a ValueInterner<'a>, is_behind_cache: bool, histories: impl HistoryEvaluator + 'a) -> Self {
        Self {
            histories: Box::new(histories),
            values,
            memo: MemoTable::default(),
            is_behind_cache,
            element_lists: Vec::new(),
            rank_tables: vec![RankTable::default(); values.program.value_types.len()].into(),
            provider_calls: ProviderCalls::default(),
        }
    }

    /// Clears the caches if they are full, and returns whether it did. Call it only between steps, since an unfinished
    /// step refers to element lists and call nodes.
    #[inline]
    pub fn clear_if_full(&mut self) -> bool {
        let is_full =
            self.memo.is_full() || self.provider_calls.is_full() || self.element_lists.len() > MAX_ELEMENT_LIST_WORDS;
        if is_full {
            self.memo.clear();
            self.element_lists.clear();
            self.provider_calls.clear();
        }
        is_full
    }

    pub fn get_failure_message(&self, failure: Word) -> &str {
        self.provider_calls.get_failure_message(failure)
    }

    /// The words of all element lists. Any call may move them.
    pub fn element_lists(&self) -> &[Word] {
        &self.element_lists
    }

    /// `call` is the function's tag followed by the arguments.
    #[inline]
    pub fn evaluate_call(&mut self, call: &[Word], results: &mut [Word]) {
        let values = self.values;
        let id = FunctionId(call[0] as u32 - 1);
        let function = &values.program.functions[id];
        let arguments = &call[1..];
        let is_memoized = match *function {
            PureFunction::Construct(_) | PureFunction::Project(..) | PureFunction::ReadElementList(_) => false,
            // Without memoization, a loop would fill the memory with copies of one element list.
            PureFunction::Collection(ty, function) => {
                function.returns_element_list()
                    && (!self.is_behind_cache
                        || values.get_collection_store(ty).is_larger_than(arguments[0], MAX_RELISTED_SIZE))
            }
            PureFunction::AppendToElementList | PureFunction::Memory(_) => !self.is_behind_cache,
            PureFunction::ListProvided(_) | PureFunction::History(..) => true,
            PureFunction::Operation { phase, .. } => phase != CallPhase::Resume,
        };
        if is_memoized && let Some(cached) = self.memo.get(call, results.len()) {
            return results.iter_mut().zip(cached).for_each(|(result, &cached)| *result = cached);
        }
        self.apply_function(id, function, arguments, results);
        // The cause of a failure is known only just after its evaluation.
        if is_memoized && !(matches!(function, PureFunction::History(..)) && results[0] == FAILED_MONITOR) {
            self.memo.insert(call, results);
        }
    }

    #[inline]
    fn apply_function(&mut self, id: FunctionId, function: &PureFunction, arguments: &[Word], results: &mut [Word]) {
        let values = self.values;
        match *function {
            PureFunction::Construct(ty) => results[0] = values.get_record_store(ty).intern(arguments),
            PureFunction::Project(ty, index) => results[0] = values.get_record_store(ty).get_field(arguments[0], index),
            PureFunction::Collection(ty, function) if function.returns_element_list() => {
                let start = self.element_lists.len();
                collections::append_element_list(
                    values,
                    (ty, function),
                    arguments[0],
                    &mut self.rank_tables,
                    &mut self.element_lists,
                );
                results.copy_from_slice(&[self.element_lists.len() - start, start].map(|number| number as Word));
            }
            PureFunction::Collection(ty, function) => {
                results[0] = collections::apply_function(values.get_collection_store(ty), function, arguments)
            }
            PureFunction::ListProvided(ty) => results.copy_from_slice(&self.list_provided_elements(ty, arguments[0])),
            PureFunction::History(id, event) => results[0] = self.histories.apply_event(id, event, arguments),
            PureFunction::Memory(ref function) => weak_memory::apply_function(values, function, arguments, results),
            PureFunction::ReadElementList(_) => results[0] = self.element_lists[arguments[0] as usize],
            PureFunction::AppendToElementList => {
                let (start, length) = (arguments[0] as usize, arguments[1] as usize);
                // The last element list can grow in place, since its prefix stays unchanged.
                if start + length != self.element_lists.len() {
                    self.element_lists.extend_from_within(start..start + length);
                }
                results[0] = (self.element_lists.len() - length) as Word;
                self.element_lists.push(arguments[2]);
            }
            PureFunction::Operation { phase, extension, operation, arguments: ref encodings, result } => {
                let provider = &*values.program.model.extensions[extension].provider;
                let site =
                    OperationSite { function: id, provider, operation_index: operation, arguments: encodings, result };
                self.run_call_phase(site, phase, arguments, results);
            }
        }
    }

    #[inline(never)]
    fn list_provided_elements(&mut self, ty: ValueTypeId, value: Word) -> [Word; 4] {
        let program = self.values.program;
        let ValueOrigin::Extension(extension, index) = program.value_types[ty].origin else {
            unreachable!("only extension values have elements")
        };
        let items = self.values.to_vec(ty, value);
        match program.model.extensions[extension].provider.elements(index, &items) {
            Ok(elements) => {
                let start = self.element_lists.len() as Word;
                self.element_lists.extend(&elements);
                [OperationStatus::Done as Word, elements.len() as Word, start, items.contains(&Item::Unordered).into()]
            }
            Err(message) => [OperationStatus::Fail as Word, self.provider_calls.add_failure(message) as Word, 0, 0],
        }
    }

    #[inline(never)]
    fn run_call_phase(&mut self, site: OperationSite, phase: CallPhase, arguments: &[Word], results: &mut [Word]) {
        let Self { values, provider_calls: calls, element_lists, .. } = self;
        match (phase, arguments, results) {
            (CallPhase::Begin, _, [bindings, receiver, status, operand, first_node, callback_arguments @ ..]) => {
                let start = element_lists.len();
                let node = calls.begin_call(values, site, arguments, element_lists);
                *bindings = start as Word;
                *first_node = node as Word;
                *receiver = arguments.first().copied().unwrap_or(0);
                [*status, *operand] = calls.get_request(node, callback_arguments);
                if let Some(outputs) = calls.finish_call(values, site, node, &element_lists[start..], *receiver) {
                    [*operand, *receiver] = outputs;
                    element_lists.truncate(start);
                }
            }
            (CallPhase::Resume, &[node, reply], [status, operand, next_node, callback_arguments @ ..]) => {
                let node = calls.resume_call(site, node as usize, reply);
                *next_node = node as Word;
                [*status, *operand] = calls.get_request(node, callback_arguments);
            }
            (CallPhase::Finish, &[node, bindings, receiver], results) => {
                let outputs =
                    calls.finish_call(values, site, node as usize, &element_lists[bindings as usize..], receiver);
                results.copy_from_slice(&outputs.expect("the call is done"));
            }
            _ => unreachable!("the verifier has checked the number of arguments and results of {phase:?}"),
        }
    }
}
