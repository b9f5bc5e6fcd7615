//! Tracks which step added each element of each collection, so that a trail can name the sender of a message.

use std::collections::VecDeque;
use std::hash::BuildHasher;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::Origin;
use super::value_structure::{Group, Token, tokenize_segments};
use super::view::{StateView, Value};
use crate::engine::interpreter::{ExecutionTrace, StableLocation, StableWord, TraceEvent};
use crate::frontend::sema::model::Type;
use crate::support::arithmetic::Word;

/// A hash of the keys and field names that lead to a collection inside a value, such as one connection's inbox.
type PathHash = u64;

/// The elements of the value at one location.
#[derive(Default)]
struct TrackedValue {
    word: Word,
    /// The origin of each copy of each element, oldest first. `None` if no recorded step added the copy.
    elements: IndexMap<(PathHash, StableWord), VecDeque<Option<Origin>>, FxBuildHasher>,
}

/// An element that the last recorded step removed.
struct RemovedElement {
    location: StableLocation,
    element: StableWord,
    origin: Option<Origin>,
}

#[derive(Default)]
pub struct OriginTable {
    values: FxHashMap<StableLocation, TrackedValue>,
    /// The locations that the last recorded step wrote.
    written: Vec<StableLocation>,
    removed: Vec<RemovedElement>,
    /// The number of elements visited so far, as a measure of work.
    pub visited_count: usize,
}

impl OriginTable {
    /// Applies the writes of `trace`. If steps are left out, the elements that they added have no origin.
    pub fn record_step(&mut self, view: StateView, trace: &ExecutionTrace, step: &Origin) {
        let mut net_writes = IndexMap::<_, _, FxBuildHasher>::default();
        for event in trace.iter_events() {
            if let TraceEvent::Write { location, old, new } = event
                && let Some(ty) = view.get_location_type(location.0)
                && Value::new(ty, new).is_composite()
            {
                let (_, last) = net_writes.entry(location).or_insert((Value::new(ty, old), new));
                *last = new;
            }
        }
        self.removed.clear();
        self.written = net_writes.keys().copied().collect();
        for (location, (old, new)) in net_writes {
            if self.values.get(&location).is_none_or(|tracked| tracked.word != old.word) {
                self.values.remove(&location);
                self.update_value(view, location, old, None);
            }
            self.update_value(view, location, Value::new(old.ty, new), Some(step));
        }
    }

    fn update_value(&mut self, view: StateView, location: StableLocation, new: Value, step: Option<&Origin>) {
        let mut counts = IndexMap::<_, usize, FxBuildHasher>::default();
        visit_elements(view, new, 0, &mut |path, element| *counts.entry((path, element)).or_default() += 1);
        self.visited_count += counts.values().sum::<usize>();
        let TrackedValue { word, elements } = self.values.entry(location).or_default();
        *word = new.word;
        elements.retain(|key @ &(_, element), origins| {
            let surplus_count = origins.len().saturating_sub(counts.get(key).copied().unwrap_or(0));
            let removed = origins.drain(..surplus_count).map(|origin| RemovedElement { location, element, origin });
            self.removed.extend(removed);
            !origins.is_empty()
        });
        for (key, count) in counts {
            elements.entry(key).or_default().resize(count, step.cloned());
        }
    }

    /// The origin of an `element` that the last recorded step found in `collection`, which it read from `location`.
    pub fn find_origin(&self, location: StableLocation, collection: StableWord, element: StableWord) -> Option<Origin> {
        if let Some(origin) = self.find_removed(location, element) {
            return Some(origin);
        }
        let is_current = |tracked: &&TrackedValue| tracked.word == collection.word || self.written.contains(&location);
        let elements = &self.values.get(&location).filter(is_current)?.elements;
        let origins = elements.get(&(0, element)).or_else(|| {
            elements.iter().find_map(|(&(_, candidate), origins)| (candidate == element).then_some(origins))
        });
        origins?.front()?.clone()
    }

    /// The origin of an `element` that the last recorded step removed from `location`.
    pub fn find_removed(&self, location: StableLocation, element: StableWord) -> Option<Origin> {
        let is_match = |removed: &&RemovedElement| removed.location == location && removed.element == element;
        self.removed.iter().find(is_match)?.origin.clone()
    }
}

/// Calls `visit` on each model value in a set, multiset or sequence inside `value`. The content of a map or a cell is
/// only overwritten, so it does not count, unless the extension has a blocking operation and is thus a mailbox.
fn visit_elements(view: StateView, value: Value, path: PathHash, visit: &mut dyn FnMut(PathHash, StableWord)) {
    let is_mailbox = matches!(*value.ty, Type::Extension(extension, ..)
        if view.program().model.extensions[extension].provider.description().operations.iter().any(|operation| operation.blocks));
    let segments = view.split_value(value);
    visit_tokens(view, &tokenize_segments(&segments), path, is_mailbox, visit);
}

fn visit_tokens(
    view: StateView,
    tokens: &[Token],
    path: PathHash,
    is_element: bool,
    visit: &mut dyn FnMut(PathHash, StableWord),
) {
    let Some(group) = Group::parse(tokens) else {
        for token in tokens {
            match *token {
                Token::Element(value) if is_element => visit(path, value.to_stable()),
                Token::Element(value) if value.is_composite() => visit_elements(view, value, path, visit),
                _ => {}
            }
        }
        return;
    };
    for member in &group.members {
        match member.key {
            Some(key) => visit_tokens(view, member.value, FxBuildHasher.hash_one((path, key)), is_element, visit),
            None => visit_tokens(view, member.value, path, is_element || group.is_collection(), visit),
        }
    }
}
