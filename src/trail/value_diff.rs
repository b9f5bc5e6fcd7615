//! The differences between two values of one type: the elements that were added, removed or replaced.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::value_structure::{Bracket, Group, Member, Token, format_tokens, tokenize_segments};
use super::view::{StateView, Value};
use super::{ElementChange, ElementChanges, Origin};

/// A record without added or removed elements is shown whole if it is at most this long, and otherwise by field.
const MAX_WHOLE_RECORD_CHARS: usize = 48;

pub struct ValueDiff<'a> {
    view: StateView<'a>,
    max_changes: usize,
    /// Finds the origin of a removed element.
    get_origin: &'a dyn Fn(Value) -> Option<Origin>,
    changes: Vec<ElementChange>,
    /// The number of changes after the first `max_changes`.
    omitted_count: usize,
}

impl<'a> ValueDiff<'a> {
    /// Has no changes if the value at `place` is best shown as replaced whole.
    pub fn compute_changes(
        view: StateView<'a>,
        place: &str,
        (old, new): (Value, Value),
        max_changes: usize,
        get_origin: &'a dyn Fn(Value) -> Option<Origin>,
    ) -> ElementChanges {
        let mut diff = Self { view, max_changes, get_origin, changes: Vec::new(), omitted_count: 0 };
        diff.compare_members(place, &[Token::Element(old)], &[Token::Element(new)]);
        ElementChanges { listed: diff.changes, omitted_count: diff.omitted_count }
    }

    fn add_change(&mut self, create_change: impl FnOnce(&Self) -> ElementChange) {
        if self.changes.len() < self.max_changes {
            self.changes.push(create_change(self));
        } else {
            self.omitted_count += 1;
        }
    }

    fn format(&self, tokens: &[Token]) -> String {
        format_tokens(self.view, tokens)
    }

    fn compare(&mut self, place: impl FnOnce(&Self) -> String, old: &[Token], new: &[Token]) {
        if old == new {
            return;
        }
        let place = place(self);
        if !self.compare_members(&place, old, new) {
            self.add_change(|diff| ElementChange::Set { place, old: diff.format(old), new: diff.format(new) });
        }
    }

    /// Returns false, and adds no change, if the values are not to be compared by member.
    fn compare_members(&mut self, place: &str, old_tokens: &[Token], new_tokens: &[Token]) -> bool {
        if let (&[Token::Element(old)], &[Token::Element(new)]) = (old_tokens, new_tokens) {
            let [old_segments, new_segments] = [old, new].map(|value| self.view.split_value(value));
            return old.is_composite()
                && self.compare_members(place, &tokenize_segments(&old_segments), &tokenize_segments(&new_segments));
        }
        let (Some(old), Some(new)) = (Group::parse(old_tokens), Group::parse(new_tokens)) else { return false };
        if (old.name, old.bracket) != (new.name, new.bracket) {
            return false;
        }
        let (listed_count, omitted_count) = (self.changes.len(), self.omitted_count);
        if !old.is_collection() {
            self.compare_fields(place, &old, &new);
            let is_short = |tokens| self.format(tokens).chars().count() <= MAX_WHOLE_RECORD_CHARS;
            if self.omitted_count == omitted_count
                && self.changes[listed_count..].iter().all(|change| matches!(change, ElementChange::Set { .. }))
                && is_short(old_tokens)
                && is_short(new_tokens)
            {
                self.changes.truncate(listed_count);
            }
        } else if old.is_keyed() && new.is_keyed() {
            self.compare_maps(place, &old.members, &new.members);
        } else {
            self.compare_elements(place, old.bracket, &old.members, &new.members);
        }
        (self.changes.len(), self.omitted_count) != (listed_count, omitted_count)
    }

    fn compare_fields(&mut self, place: &str, old: &Group, new: &Group) {
        if old.members.iter().map(|member| member.key).ne(new.members.iter().map(|member| member.key)) {
            return;
        }
        for (index, (old_field, new_field)) in old.members.iter().zip(&new.members).enumerate() {
            let format_place = |diff: &Self| match old_field.key {
                Some(name) => format!("{place}.{}", diff.format(name)),
                None if old.members.len() == 1 => place.into(),
                None => format!("{place}.{index}"),
            };
            self.compare(format_place, old_field.value, new_field.value);
        }
    }

    fn compare_maps(&mut self, place: &str, old: &[Member], new: &[Member]) {
        let mut new_values: FxHashMap<_, _> = new.iter().map(|member| (member.key, member.value)).collect();
        for &member in old {
            let format_place = |diff: &Self| format!("{place}[{}]", diff.format(member.key.unwrap_or_default()));
            match new_values.remove(&member.key) {
                Some(new_value) => self.compare(format_place, member.value, new_value),
                None => self.add_removal(place, member, None),
            }
        }
        for &member in new.iter().filter(|member| new_values.contains_key(&member.key)) {
            self.add_insertion(place, member, None);
        }
    }

    /// Compares sets, multisets and sequences. An index is given only for a change inside a sequence.
    fn compare_elements(&mut self, place: &str, bracket: Bracket, old: &[Member], new: &[Member]) {
        let is_sequence = bracket == Bracket::Square;
        // Taking the first of `[1, 1, 2]` is not reported as taking the second.
        let start =
            if old.ends_with(new) { 0 } else { old.iter().zip(new).take_while(|(old, new)| old == new).count() };
        let suffix_length =
            old[start..].iter().rev().zip(new[start..].iter().rev()).take_while(|(old, new)| old == new).count();
        let (old_middle, new_middle) = (&old[start..old.len() - suffix_length], &new[start..new.len() - suffix_length]);
        let removed = find_unmatched(old_middle, new_middle);
        let added = find_unmatched(new_middle, old_middle);
        let is_reordered = iter_retained(old_middle, &removed).ne(iter_retained(new_middle, &added));
        let is_replaced = old.len() > 1 && (old_middle.len(), new_middle.len()) == (1, 1);
        if is_sequence && old.len() == new.len() && (is_replaced || is_reordered) {
            for (index, (old, new)) in (start..).zip(old_middle.iter().zip(new_middle)) {
                self.compare(|_| format!("{place}[{index}]"), old.value, new.value);
            }
            return;
        }
        let (removed, added) = match is_sequence && is_reordered {
            true => ((0..old_middle.len()).collect(), (0..new_middle.len()).collect()),
            false => (removed, added),
        };
        for (rank, &offset) in removed.iter().enumerate() {
            let index = start + offset;
            let is_at_either_end = index == rank || old.len() - index == removed.len() - rank;
            self.add_removal(place, old[index], (is_sequence && !is_at_either_end).then_some(index));
        }
        for (rank, &offset) in added.iter().enumerate() {
            let index = start + offset;
            let is_appended = new.len() - index == added.len() - rank;
            self.add_insertion(place, new[index], (is_sequence && !is_appended).then_some(index));
        }
    }

    fn format_key(&self, member: Member, index: Option<usize>) -> Option<String> {
        member.key.map(|key| self.format(key)).or(index.map(|index| index.to_string()))
    }

    fn add_insertion(&mut self, place: &str, member: Member, index: Option<usize>) {
        self.add_change(|diff| ElementChange::Add {
            place: place.into(),
            key: diff.format_key(member, index),
            value: diff.format(member.value),
        });
    }

    fn add_removal(&mut self, place: &str, member: Member, index: Option<usize>) {
        self.add_change(|diff| ElementChange::Remove {
            place: place.into(),
            key: diff.format_key(member, index),
            value: diff.format(member.value),
            origin: if let [Token::Element(value)] = member.value { (diff.get_origin)(*value) } else { None },
        });
    }
}

/// The ascending indices of the `members` that remain after each of `others` has cancelled one equal member.
fn find_unmatched(members: &[Member], others: &[Member]) -> Vec<usize> {
    let mut counts = others.iter().counts();
    let is_unmatched = |member| {
        let count = counts.get_mut(&member).filter(|count| **count > 0);
        count.map(|count| *count -= 1).is_none()
    };
    members.iter().positions(is_unmatched).collect()
}

fn iter_retained<'m, 't>(members: &'m [Member<'t>], unmatched: &'m [usize]) -> impl Iterator<Item = &'m Member<'t>> {
    members.iter().enumerate().filter(|(index, _)| unmatched.binary_search(index).is_err()).map(|(_, member)| member)
}
