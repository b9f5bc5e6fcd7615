//! Calls extension providers, once for each *pattern* of arguments.
//!
//! A provider can only copy and compare the model's values. Its outcome therefore depends on which of them are equal,
//! and not on what they are. Each distinct one is replaced by a placeholder, its index in an element list of
//! *bindings*, so that one cached call covers, for example, every multiset of five distinct messages. The placeholders
//! in the outcome are then substituted.

use bir_ext::provider::{Argument, Item, Operation, Outcome, Provider, Type};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::ir::{ArgumentEncoding, FunctionId, OpaqueVariables, OperationStatus};
use crate::state::memo::MemoTable;
use crate::state::values::{ValueInterner, to_tag_and_word};
use crate::support::arithmetic::Word;

/// The approximate size at which the patterns and their outcomes are discarded.
const MAX_WORDS: usize = 1 << 19;
const WORDS_PER_NODE: usize = size_of::<CallNode>() / size_of::<Word>();
/// Further bindings of a call are found by hashing.
const MAX_SCANNED_BINDINGS: usize = 32;
/// Begins the key of a reply. The key of a pattern begins with its length.
const REPLY_TAG: Word = -1;

/// An operation as one call site uses it.
#[derive(Clone, Copy)]
pub struct OperationSite<'p> {
    pub function: FunctionId,
    pub provider: &'p dyn Provider,
    pub operation_index: usize,
    pub arguments: &'p [ArgumentEncoding],
    pub result: ArgumentEncoding,
}

impl<'p> OperationSite<'p> {
    fn get_operation(self) -> &'p Operation {
        &self.provider.description().operations[self.operation_index]
    }
}

/// A pattern with the replies to its requests so far, and the provider's outcome for them.
struct CallNode {
    pattern_index: usize,
    /// The preceding node, and the reply to its request.
    last_reply: Option<(usize, Word)>,
    outcome: Outcome,
}

#[derive(Default)]
pub struct ProviderCalls {
    /// Maps a pattern, or a node and a reply, to an index into `nodes`.
    indices: MemoTable,
    patterns: Vec<Vec<Argument>>,
    nodes: Vec<CallNode>,
    word_count: usize,
    key: Vec<Word>,
    items: Vec<Item>,
}

/// Assigns the placeholders of one call, and appends its bindings to the element lists.
struct Binder<'l> {
    element_lists: &'l mut Vec<Word>,
    start: usize,
    /// The type variable of each scanned binding.
    variables: SmallVec<[usize; MAX_SCANNED_BINDINGS]>,
    hashed_bindings: FxHashMap<(usize, Word), usize>,
}

impl<'l> Binder<'l> {
    fn new(element_lists: &'l mut Vec<Word>) -> Self {
        Self {
            start: element_lists.len(),
            element_lists,
            variables: SmallVec::new(),
            hashed_bindings: FxHashMap::default(),
        }
    }

    /// Returns `word` itself if it has no opaque `variable`.
    #[inline]
    fn bind_word(&mut self, variable: Option<usize>, word: Word) -> Word {
        let Some(variable) = variable else { return word };
        let mut scanned_bindings = self.element_lists[self.start..].iter().zip(&self.variables);
        if let Some(placeholder) = scanned_bindings.position(|binding| binding == (&word, &variable)) {
            return placeholder as Word;
        }
        let new_placeholder = self.element_lists.len() - self.start;
        let mut placeholder = new_placeholder;
        if self.variables.len() < MAX_SCANNED_BINDINGS {
            self.variables.push(variable);
        } else {
            placeholder = *self.hashed_bindings.entry((variable, word)).or_insert(new_placeholder);
        }
        if placeholder == new_placeholder {
            self.element_lists.push(word);
        }
        placeholder as Word
    }
}

/// Applies `replace` to the word of each element in `items`, with the index of its type parameter.
#[inline]
fn replace_elements(items: &mut [Item], mut replace: impl FnMut(usize, Word) -> Word) {
    for item in items {
        if let Item::Element(parameter, word) = item {
            *word = replace(usize::from(*parameter), *word);
        }
    }
}

/// The opaque variable that instantiates `parameter` in the extension type `ty`.
fn find_parameter_variable(variables: OpaqueVariables, ty: &Type, parameter: usize) -> Option<usize> {
    let Type::Own(_, type_arguments) = ty else { return None };
    variables.find_variable(&type_arguments[parameter])
}

fn append_item_key(items: &[Item], key: &mut Vec<Word>) {
    key.push(items.len() as Word);
    for (tag, word) in items.iter().copied().map(to_tag_and_word) {
        key.extend([tag.into(), word]);
    }
}

impl ProviderCalls {
    pub fn is_full(&self) -> bool {
        self.indices.is_full() || self.word_count > MAX_WORDS
    }

    pub fn clear(&mut self) {
        self.indices.clear();
        self.patterns.clear();
        self.nodes.clear();
        self.word_count = 0;
    }

    pub fn get_failure_message(&self, node: Word) -> &str {
        let Outcome::Fail(message) = &self.nodes[node as usize].outcome else {
            unreachable!("node {node} did not fail")
        };
        message
    }

    /// Appends the bindings of `words` to `element_lists`, and returns the first node of their pattern.
    pub fn begin_call(
        &mut self,
        values: &ValueInterner,
        site: OperationSite,
        words: &[Word],
        element_lists: &mut Vec<Word>,
    ) -> usize {
        let operation = site.get_operation();
        let variables = OpaqueVariables::from_operation(operation);
        let mut binder = Binder::new(element_lists);
        let mut bound_words = SmallVec::<[Word; 8]>::new();
        self.items.clear();
        self.key.clear();
        self.key.extend([0, site.function.0.into()]);
        for ((parameter, encoding), &word) in operation.argument_parameters().zip(site.arguments).zip(words) {
            if let ArgumentEncoding::Value(ty) = *encoding {
                let start = self.items.len();
                values.append_items(ty, word, &mut self.items);
                replace_elements(&mut self.items[start..], |index, word| {
                    binder.bind_word(find_parameter_variable(variables, &parameter.ty, index), word)
                });
                append_item_key(&self.items[start..], &mut self.key);
                bound_words.push((self.items.len() - start) as Word);
            } else {
                let word = binder.bind_word(variables.find_variable(&parameter.ty), word);
                self.key.push(word);
                bound_words.push(word);
            }
        }
        self.key[0] = self.key.len() as Word;
        if let Some(&[node]) = self.indices.get(&self.key, 1) {
            return node as usize;
        }
        let mut items = &self.items[..];
        // The bound word of a value is its number of items.
        let arguments = site.arguments.iter().zip(bound_words).map(|(encoding, word)| match encoding {
            ArgumentEncoding::Word => Argument::Word(word),
            ArgumentEncoding::Text => Argument::Text(values.program.model.strings[word as usize - 1].clone()),
            ArgumentEncoding::Value(_) => Argument::Value(items.split_off(..word as usize).unwrap_or_default().into()),
        });
        self.patterns.push(arguments.collect());
        self.word_count += self.key.len();
        let node = self.call_provider(site, self.patterns.len() - 1, None);
        self.indices.insert(&self.key, &[node as Word]);
        node
    }

    /// Returns the node that follows `node` when its request gets `reply`.
    pub fn resume_call(&mut self, site: OperationSite, node: usize, reply: Word) -> usize {
        let key = [REPLY_TAG, node as Word, reply];
        if let Some(&[next_node]) = self.indices.get(&key, 1) {
            return next_node as usize;
        }
        let next_node = self.call_provider(site, self.nodes[node].pattern_index, Some((node, reply)));
        self.indices.insert(&key, &[next_node as Word]);
        next_node
    }

    #[inline(never)]
    fn call_provider(&mut self, site: OperationSite, pattern_index: usize, last_reply: Option<(usize, Word)>) -> usize {
        let replies = std::iter::successors(last_reply, |&(node, _)| self.nodes[node].last_reply);
        let mut answers: Vec<_> = replies.map(|(_, reply)| reply).collect();
        answers.reverse();
        let outcome = site.provider.call(site.operation_index, &self.patterns[pattern_index], &answers);
        if let Outcome::Done { receiver, result } = &outcome {
            let result_items = if let Some(Argument::Value(items)) = result { items.len() } else { 0 };
            self.word_count += 2 * (receiver.as_ref().map_or(0, Vec::len) + result_items);
        }
        self.add_node(CallNode { pattern_index, last_reply, outcome })
    }

    /// Returns a node for [`Self::get_failure_message`].
    pub fn add_failure(&mut self, message: String) -> usize {
        self.add_node(CallNode { pattern_index: 0, last_reply: None, outcome: Outcome::Fail(message) })
    }

    fn add_node(&mut self, node: CallNode) -> usize {
        self.word_count += WORDS_PER_NODE;
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    /// Returns the status of `node` and its operand, and writes the arguments of its callback, if it has one.
    pub fn get_request(&self, node: usize, callback_arguments: &mut [Word]) -> [Word; 2] {
        callback_arguments.fill(0);
        let (status, operand) = match &self.nodes[node].outcome {
            Outcome::Done { .. } => (OperationStatus::Done, 0),
            &Outcome::Choose(count) => (OperationStatus::Choose, count.into()),
            Outcome::Ask { parameter, arguments } => {
                callback_arguments[..arguments.len()].copy_from_slice(arguments);
                (OperationStatus::Callback, *parameter as Word)
            }
            Outcome::Block => (OperationStatus::Block, 0),
            Outcome::Fail(_) => (OperationStatus::Fail, node as Word),
        };
        [status as Word, operand]
    }

    /// Returns the result and the receiver's new content. `None` unless the call is done at `node`.
    pub fn finish_call(
        &mut self,
        values: &ValueInterner,
        site: OperationSite,
        node: usize,
        bindings: &[Word],
        old_receiver: Word,
    ) -> Option<[Word; 2]> {
        let Outcome::Done { receiver, result } = &self.nodes[node].outcome else { return None };
        let operation = site.get_operation();
        let variables = OpaqueVariables::from_operation(operation);
        let substitute =
            |variable: Option<usize>, word: Word| if variable.is_some() { bindings[word as usize] } else { word };
        let mut intern_value = |pattern: &[Item], ty: &Type, encoding| {
            let ArgumentEncoding::Value(value_type) = encoding else { unreachable!("`{ty:?}` has no encoded value") };
            self.items.clear();
            self.items.extend_from_slice(pattern);
            replace_elements(&mut self.items, |index, word| {
                substitute(find_parameter_variable(variables, ty, index), word)
            });
            values.intern(value_type, &mut self.items)
        };
        let result = match (result, &operation.result) {
            (&Some(Argument::Word(word)), Some(ty)) => substitute(variables.find_variable(ty), word),
            (Some(Argument::Value(items)), Some(ty)) => intern_value(items, ty, site.result),
            _ => 0,
        };
        let new_receiver =
            receiver.as_ref().map(|items| intern_value(items, &operation.parameters[0].ty, site.arguments[0]));
        Some([result, new_receiver.unwrap_or(old_receiver)])
    }
}
