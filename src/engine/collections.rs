//! The reference implementation of the [`CollectionFunction`]s, for any representation of their arguments.

use smallvec::SmallVec;
use typed_index_collections::TiSlice;

use crate::ir::{CollectionFunction, CollectionKind, Sort, ValueTypeId};
use crate::state::values::{CollectionStore, Entries, Entry, RankTable, ValueInterner};
use crate::support::arithmetic::Word;

/// Evaluates a `function` that does not return an element list.
#[inline]
pub fn apply_function(store: &CollectionStore, function: CollectionFunction, arguments: &[Word]) -> Word {
    use CollectionFunction::*;
    let is_member = |set, entry: &Entry| store.find_payload(set, entry.key).is_some();
    let get_entries = |collection| {
        let mut entries = Entries::new();
        store.append_entries(collection, &mut entries);
        entries
    };
    match (function, arguments) {
        (Size, &[collection]) => store.get_size(collection),
        (Contains, &[collection, key]) => store.find_payload(collection, key).is_some().into(),
        (Get, &[collection, key]) => store.find_payload(collection, key).unwrap_or(0),
        (Put, &[collection, key, payload]) => store.update(collection, key, Some(payload)),
        (Remove, &[collection, key]) => store.update(collection, key, None),
        // At the end of a sequence, these need not renumber it.
        (InsertAt, &[sequence, index, element]) if index == store.get_size(sequence) => {
            store.update(sequence, index, Some(element))
        }
        (RemoveAt, &[sequence, index]) if index + 1 == store.get_size(sequence) => store.update(sequence, index, None),
        (InsertAt, &[sequence, index, element]) => store
            .edit_entries(sequence, |entries| entries.insert(index as usize, Entry { key: index, payload: element })),
        (RemoveAt, &[sequence, index]) => store.edit_entries(sequence, |entries| _ = entries.remove(index as usize)),
        (Truncate, &[sequence, size]) => store.edit_entries(sequence, |entries| entries.truncate(size as usize)),
        (IndexOf, &[sequence, element]) => {
            get_entries(sequence).iter().find(|entry| entry.payload == element).map_or(-1, |entry| entry.key)
        }
        (RemovePrefix, &[sequence, count]) => {
            store.edit_entries(sequence, |entries| _ = entries.drain(..count as usize))
        }
        (SubtractCounts, &[left, right]) => store.edit_entries(left, |entries| {
            entries.retain(|entry| {
                entry.payload -= store.find_payload(right, entry.key).unwrap_or(0);
                entry.payload > 0
            })
        }),
        (Union | Append, &[left, right]) => store.edit_entries(left, |entries| store.append_entries(right, entries)),
        (Difference, &[left, right]) => {
            store.edit_entries(left, |entries| entries.retain(|entry| !is_member(right, entry)))
        }
        (Intersection, &[left, right]) => {
            store.edit_entries(left, |entries| entries.retain(|entry| is_member(right, entry)))
        }
        (IsSubset, &[left, right]) => get_entries(left).iter().all(|entry| is_member(right, entry)).into(),
        _ => unreachable!("`{function}` does not map {} words to one", arguments.len()),
    }
}

/// Appends the element list that `function` returns for `collection`. `rank_tables` is indexed by the type of the keys.
#[inline]
pub fn append_element_list(
    values: &ValueInterner,
    (ty, function): (ValueTypeId, CollectionFunction),
    collection: Word,
    rank_tables: &mut TiSlice<ValueTypeId, RankTable>,
    element_lists: &mut Vec<Word>,
) {
    let store = values.get_collection_store(ty);
    let (Some(key_sort), _) = values.get_entry_sorts(ty, store.kind) else {
        return store.for_each_entry(collection, |entry| element_lists.push(entry.payload));
    };
    let start = element_lists.len();
    store.for_each_entry(collection, |entry| element_lists.push(entry.key));
    if let Sort::Value(key_type) = key_sort {
        rank_tables[key_type].sort_values(values, key_type, &mut element_lists[start..]);
    }
    if (store.kind, function) == (CollectionKind::Multiset, CollectionFunction::ListElements) {
        let keys: SmallVec<[Word; 32]> = element_lists.drain(start..).collect();
        for key in keys {
            element_lists.extend(std::iter::repeat_n(key, store.find_payload(collection, key).unwrap_or(0) as usize));
        }
    }
}
