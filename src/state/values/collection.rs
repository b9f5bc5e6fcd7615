//! Sets, multisets, maps and sequences as immutable values of one word.
//!
//! All four are finite maps from keys to payloads; see [`CollectionKind`]. A collection that fits its type's
//! [`InlineFormat`] is encoded directly in its word, and any other is interned. The word depends only on the entries,
//! so equal collections have equal words, and 0 is the empty collection.

use bir_ext::provider::Item;

use super::inline::InlineFormat;
use super::table::ByteInterner;
use super::trie::{Entries, Node, Trie};
use crate::ir::CollectionKind;
use crate::support::arithmetic::Word;
use crate::support::varint::ByteBuffer;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    pub key: Word,
    pub payload: Word,
}

pub struct CollectionStore {
    pub kind: CollectionKind,
    /// With a format, an interned collection's word is the complement of its id, and so negative. Without one, it is
    /// the id.
    pub inline_format: Option<InlineFormat>,
    pub(super) roots: ByteInterner,
    trie: Trie,
}

enum Representation<'s> {
    Inline(InlineFormat),
    Interned(&'s [u8]),
}

impl CollectionStore {
    pub(super) fn new(kind: CollectionKind, inline_format: Option<InlineFormat>) -> Self {
        let store = Self { kind, inline_format, roots: ByteInterner::default(), trie: Trie::new(kind) };
        store.intern_root(&Node::default());
        store
    }

    #[inline]
    fn get_representation(&self, collection: Word) -> Representation<'_> {
        match self.inline_format {
            Some(format) if collection >= 0 => Representation::Inline(format),
            Some(_) => Representation::Interned(self.roots.get(!collection as u32)),
            None => Representation::Interned(self.roots.get(collection as u32)),
        }
    }

    #[inline]
    fn intern_root(&self, root: &Node) -> Word {
        let inline_format = self.inline_format.filter(|_| root.header.shift == 0);
        inline_format.and_then(|format| format.encode(&root.entries)).unwrap_or_else(|| {
            let mut bytes = ByteBuffer::new();
            self.trie.encode(root, &mut bytes);
            let id = Word::from(self.roots.intern(&bytes, drop));
            if self.inline_format.is_some() { !id } else { id }
        })
    }

    /// The number of elements. A multiset's copies count separately.
    #[inline]
    pub fn get_size(&self, collection: Word) -> Word {
        match self.get_representation(collection) {
            Representation::Inline(format) if self.kind == CollectionKind::Multiset => {
                format.decode(collection).map(|entry| entry.payload).sum()
            }
            Representation::Inline(format) => format.decode(collection).count() as Word,
            Representation::Interned(bytes) => self.trie.decode(bytes).0.size as Word,
        }
    }

    /// `size` must be at least the capacity of an inline word.
    #[inline]
    pub fn is_larger_than(&self, collection: Word, size: Word) -> bool {
        matches!(self.get_representation(collection), Representation::Interned(_)) && self.get_size(collection) > size
    }

    #[inline]
    pub fn find_payload(&self, collection: Word, key: Word) -> Option<Word> {
        match self.get_representation(collection) {
            Representation::Inline(format) => format.find_payload(collection, key),
            Representation::Interned(bytes) => self.trie.find_payload(bytes, key),
        }
    }

    /// Sets the payload of `key`, or removes `key` if `payload` is `None`. A sequence's keys must stay consecutive.
    #[inline]
    pub fn update(&self, collection: Word, key: Word, payload: Option<Word>) -> Word {
        match self.get_representation(collection) {
            Representation::Inline(format) if let Some(updated) = format.update(collection, key, payload) => updated,
            Representation::Interned(bytes) if self.trie.find_payload(bytes, key) == payload => collection,
            representation => self.update_root(collection, representation, key, payload),
        }
    }

    #[inline(never)]
    fn update_root(&self, collection: Word, representation: Representation, key: Word, payload: Option<Word>) -> Word {
        let mut root = Node::default();
        match representation {
            Representation::Inline(_) => self.append_entries(collection, &mut root.entries),
            Representation::Interned(bytes) => self.trie.decode_into(bytes, &mut root),
        }
        self.trie.update(&mut root, key, payload);
        self.intern_root(&root)
    }

    /// Visits the entries of `collection`, in numeric order of their keys.
    #[inline]
    pub fn for_each_entry(&self, collection: Word, mut visit: impl FnMut(Entry)) {
        match self.get_representation(collection) {
            Representation::Inline(format) => format.decode(collection).for_each(visit),
            Representation::Interned(bytes) => self.trie.for_each_entry(bytes, &mut visit),
        }
    }

    #[inline]
    pub fn append_entries(&self, collection: Word, entries: &mut Entries) {
        self.for_each_entry(collection, |entry| entries.push(entry));
    }

    /// Applies `edit` to the entries of `collection`. It may leave them in any order, and a sequence's keys are then
    /// renumbered. Of entries with equal keys, a multiset sums the payloads, and a set or map keeps the first.
    pub fn edit_entries(&self, collection: Word, edit: impl FnOnce(&mut Entries)) -> Word {
        let mut root = Node::default();
        self.append_entries(collection, &mut root.entries);
        edit(&mut root.entries);
        if self.kind == CollectionKind::Sequence {
            root.entries.iter_mut().zip(0..).for_each(|(entry, index)| entry.key = index);
        } else {
            root.entries.sort_by_key(|entry| entry.key);
            root.entries.dedup_by(|duplicate, first| {
                let is_duplicate = duplicate.key == first.key;
                if is_duplicate && self.kind == CollectionKind::Multiset {
                    first.payload += duplicate.payload;
                }
                is_duplicate
            });
        }
        self.trie.build(&mut root);
        self.intern_root(&root)
    }
}

impl CollectionKind {
    /// Appends the encoding that the standard extensions give a collection with `entries`.
    pub(super) fn append_items(self, entries: &[Entry], items: &mut Vec<Item>) {
        items.push(if self == Self::Sequence { Item::Ordered } else { Item::Unordered });
        for &Entry { key, payload } in entries {
            match self {
                Self::Set | Self::Multiset => items.extend((0..payload).map(|_| Item::Element(0, key))),
                Self::Map => items.extend([Item::Ordered, Item::Element(0, key), Item::Element(1, payload), Item::End]),
                Self::Sequence => items.push(Item::Element(0, payload)),
            }
        }
        items.push(Item::End);
    }

    /// The inverse of [`Self::append_items`], with one entry for each copy in a multiset. `None` if `items` is not a
    /// collection of this kind. An empty `items`, which is an object type's default, gives the empty collection.
    pub fn parse_items(self, items: &[Item]) -> Option<Entries> {
        let members = match (self, items) {
            (_, []) => &[],
            (Self::Sequence, [Item::Ordered, members @ .., Item::End])
            | (Self::Set | Self::Multiset | Self::Map, [Item::Unordered, members @ .., Item::End]) => members,
            _ => return None,
        };
        let parse_member = |member: &[Item]| match (self, member) {
            (Self::Set | Self::Multiset, &[Item::Element(0, key)]) => Some(Entry { key, payload: 1 }),
            (Self::Map, &[Item::Ordered, Item::Element(0, key), Item::Element(1, payload), Item::End]) => {
                Some(Entry { key, payload })
            }
            (Self::Sequence, &[Item::Element(0, payload)]) => Some(Entry { key: 0, payload }),
            _ => None,
        };
        members.chunks(if self == Self::Map { 4 } else { 1 }).map(parse_member).collect()
    }
}
