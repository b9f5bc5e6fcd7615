//! A monitor, and its encoding as an interned value. Threads occur in it only as `tid`s in unordered groups, so a
//! renaming of the threads gives the encoding of the renamed monitor.

use bir_ext::provider::Item;
use smallvec::{SmallVec, smallvec};

use crate::frontend::sema::model::LinearizabilityId;
use crate::state::values::{ValueInterner, split_members, to_tag_and_word};
use crate::support::arithmetic::Word;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct PendingCall {
    pub tid: Word,
    pub operation: usize,
    pub arguments: SmallVec<[Word; 2]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CallOutcome {
    /// 0 for an operation without a result.
    Return(Word),
    /// The class of the exception.
    Throw(Word),
}

impl CallOutcome {
    /// `thrown` is 0, or the class of the exception plus 1.
    pub fn from_words(thrown: Word, result: Word) -> Self {
        if thrown == 0 { Self::Return(result) } else { Self::Throw(thrown - 1) }
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Configuration {
    pub state: Word,
    /// One for each pending call; `None` if it has not taken effect.
    pub outcomes: SmallVec<[Option<CallOutcome>; 4]>,
}

pub struct Monitor {
    pub pending_calls: Vec<PendingCall>,
    pub configurations: Vec<Configuration>,
}

pub(super) fn get_word(item: Item) -> Word {
    to_tag_and_word(item).1
}

/// The content of each member of `group`, all of which are groups too.
fn list_inner_groups(group: &[Item]) -> impl Iterator<Item = &[Item]> {
    split_members(&group[1..group.len() - 1]).map(|member| &member[1..member.len() - 1])
}

impl Monitor {
    pub fn find_pending_call(&self, tid: Word) -> Option<usize> {
        self.pending_calls.iter().position(|call| call.tid == tid)
    }

    /// The encoding is `{(tid, operation, argument…)…} {(state, {(tid, result) or (tid, 0, class)…})…}`.
    pub fn intern(&self, values: &ValueInterner, id: LinearizabilityId) -> Word {
        let layout = &values.program.history_layouts[id];
        let mut items = Vec::with_capacity(self.configurations.len() * 5 * (self.pending_calls.len() + 1) + 16);
        items.push(Item::Unordered);
        for call in &self.pending_calls {
            items.extend([Item::Ordered, Item::Tid(call.tid), Item::Data(call.operation as Word)]);
            let encodings = &layout.operations[call.operation].arguments;
            items.extend(encodings.iter().zip(&call.arguments).map(|(encoding, &word)| encoding.encode(word)));
            items.push(Item::End);
        }
        items.extend([Item::End, Item::Unordered]);
        for configuration in &self.configurations {
            items.extend([Item::Ordered, Item::Element(0, configuration.state), Item::Unordered]);
            for (call, outcome) in self.pending_calls.iter().zip(&configuration.outcomes) {
                let Some(outcome) = outcome else { continue };
                items.extend([Item::Ordered, Item::Tid(call.tid)]);
                match *outcome {
                    CallOutcome::Return(word) => items.push(layout.operations[call.operation].result.encode(word)),
                    CallOutcome::Throw(class) => items.extend([Item::Data(0), Item::Data(class)]),
                }
                items.push(Item::End);
            }
            items.extend([Item::End, Item::End]);
        }
        items.push(Item::End);
        values.intern(layout.monitor_type, &mut items)
    }

    pub fn decode(values: &ValueInterner, id: LinearizabilityId, word: Word) -> Self {
        let items = values.to_vec(values.program.history_layouts[id].monitor_type, word);
        let calls = split_members(&items).next().expect("a monitor begins with its pending calls");
        let decode_call = |call: &[Item]| PendingCall {
            tid: get_word(call[0]),
            operation: get_word(call[1]) as usize,
            arguments: call[2..].iter().copied().map(get_word).collect(),
        };
        let mut monitor =
            Self { pending_calls: list_inner_groups(calls).map(decode_call).collect(), configurations: Vec::new() };
        for configuration in list_inner_groups(&items[calls.len()..]) {
            let mut outcomes = smallvec![None; monitor.pending_calls.len()];
            for outcome in list_inner_groups(&configuration[1..]) {
                let index =
                    monitor.find_pending_call(get_word(outcome[0])).expect("only a pending call has an outcome");
                outcomes[index] = Some(match outcome.get(2) {
                    Some(&class) => CallOutcome::Throw(get_word(class)),
                    None => CallOutcome::Return(get_word(outcome[1])),
                });
            }
            monitor.configurations.push(Configuration { state: get_word(configuration[0]), outcomes });
        }
        monitor
    }
}
