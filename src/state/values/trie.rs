//! The nodes of an interned collection: a hash-consed radix trie over its keys, with path compression.
//!
//! The shape depends only on the entries, so equal collections have equal encodings. Up to [`MAX_LEAF_ENTRIES`] entries
//! are one leaf. More are split by the highest digit in which their keys differ, so an update copies one path.

use smallvec::SmallVec;

use super::Entry;
use super::table::ByteInterner;
use crate::ir::CollectionKind;
use crate::support::arithmetic::Word;
use crate::support::varint::{self, ByteBuffer};

/// More than an inline word can hold, so only a leaf needs to be tested for inlining.
const MAX_LEAF_ENTRIES: usize = 64;
const DIGIT_BITS: u32 = 4;

pub type Entries = SmallVec<[Entry; 32]>;

#[derive(Clone, Copy, Default)]
pub struct Header {
    /// 0 in a leaf. In a branch, the number of low key bits that its children distinguish.
    pub shift: u32,
    /// The number of elements below the node. A multiset's copies count separately.
    pub size: u64,
    /// In a branch, the number of keys below it.
    key_count: u64,
}

/// In a branch, each entry maps a key prefix to the id of a child.
#[derive(Default)]
pub struct Node {
    pub header: Header,
    pub entries: Entries,
}

/// Reads and updates the nodes of one collection type. Roots are interned by the caller, and other nodes here.
pub struct Trie {
    kind: CollectionKind,
    children: ByteInterner,
}

/// The bits of `key` from `shift` up, as an unsigned number that preserves the order of keys.
fn get_prefix(key: Word, shift: u32) -> Word {
    ((key ^ Word::MIN) as u64 >> shift) as Word
}

/// The shift of the highest digit in which two unequal keys differ.
fn find_split_shift(left: Word, right: Word) -> u32 {
    (left ^ right).cast_unsigned().ilog2() / DIGIT_BITS * DIGIT_BITS
}

impl Trie {
    pub fn new(kind: CollectionKind) -> Self {
        Self { kind, children: ByteInterner::default() }
    }

    fn get_weight(&self, payload: Word) -> u64 {
        if self.kind == CollectionKind::Multiset { payload as u64 } else { 1 }
    }

    /// Keys are stored as differences. A sequence's leaf omits them after the first, and a set's leaf has no payloads.
    #[inline]
    pub fn encode(&self, Node { header, entries }: &Node, bytes: &mut ByteBuffer) {
        let is_branch = header.shift != 0;
        varint::write(bytes, header.size << 1 | u64::from(is_branch));
        if is_branch {
            varint::write(bytes, header.shift.into());
            varint::write(bytes, header.key_count);
        }
        let mut previous_key = None;
        for entry in entries {
            match previous_key.replace(entry.key) {
                None => varint::write(bytes, varint::to_zigzag(entry.key)),
                Some(_) if !is_branch && self.kind == CollectionKind::Sequence => {}
                Some(previous_key) => varint::write(bytes, entry.key.abs_diff(previous_key)),
            }
            if is_branch || self.kind != CollectionKind::Set {
                varint::write(bytes, varint::to_zigzag(entry.payload));
            }
        }
    }

    #[inline]
    pub fn decode<'b>(&self, mut bytes: &'b [u8]) -> (Header, impl Iterator<Item = Entry> + use<'b>) {
        let first_word = varint::read(&mut bytes);
        let is_branch = first_word & 1 != 0;
        let mut header = Header { size: first_word >> 1, ..Header::default() };
        if is_branch {
            header.shift = varint::read(&mut bytes) as u32;
            header.key_count = varint::read(&mut bytes);
        }
        let has_consecutive_keys = !is_branch && self.kind == CollectionKind::Sequence;
        let has_payloads = is_branch || self.kind != CollectionKind::Set;
        let mut previous_key: Option<Word> = None;
        let entries = std::iter::from_fn(move || {
            if bytes.is_empty() {
                return None;
            }
            let key = match previous_key {
                None => varint::from_zigzag(varint::read(&mut bytes)),
                Some(key) if has_consecutive_keys => key + 1,
                Some(key) => key.wrapping_add_unsigned(varint::read(&mut bytes)),
            };
            previous_key = Some(key);
            Some(Entry { key, payload: if has_payloads { varint::from_zigzag(varint::read(&mut bytes)) } else { 1 } })
        });
        (header, entries)
    }

    #[inline]
    pub fn decode_into(&self, bytes: &[u8], node: &mut Node) {
        let (header, entries) = self.decode(bytes);
        node.header = header;
        node.entries.clear();
        entries.for_each(|entry| node.entries.push(entry));
    }

    #[inline]
    pub fn find_payload<'b>(&'b self, mut bytes: &'b [u8], key: Word) -> Option<Word> {
        loop {
            let (Header { shift, .. }, mut entries) = self.decode(bytes);
            let target = if shift == 0 { key } else { get_prefix(key, shift) };
            let entry = entries.find(|entry| entry.key >= target).filter(|entry| entry.key == target)?;
            if shift == 0 {
                return Some(entry.payload);
            }
            bytes = self.children.get(entry.payload as u32);
        }
    }

    /// Visits the entries below the node that `bytes` encodes, in numeric order of their keys.
    #[inline]
    pub fn for_each_entry(&self, bytes: &[u8], visit: &mut impl FnMut(Entry)) {
        match self.decode(bytes) {
            (Header { shift: 0, .. }, entries) => entries.for_each(visit),
            (_, branches) => {
                branches.for_each(|branch| self.for_each_entry(self.children.get(branch.payload as u32), visit))
            }
        }
    }

    fn intern_child(&self, node: &Node) -> Word {
        let mut bytes = ByteBuffer::new();
        self.encode(node, &mut bytes);
        self.children.intern(&bytes, drop).into()
    }

    /// Turns `node`, whose entries are all of a collection's, in numeric order of their keys, into a valid node.
    #[inline]
    pub fn build(&self, node: &mut Node) {
        node.header =
            Header { size: node.entries.iter().map(|entry| self.get_weight(entry.payload)).sum(), ..Header::default() };
        if node.entries.len() > MAX_LEAF_ENTRIES {
            self.split_leaf(node);
        }
    }

    fn split_leaf(&self, node: &mut Node) {
        let entries = std::mem::take(&mut node.entries);
        let shift = find_split_shift(entries[0].key, entries[entries.len() - 1].key);
        node.header.shift = shift;
        node.header.key_count = entries.len() as u64;
        for group in entries.chunk_by(|left, right| left.key >> shift == right.key >> shift) {
            let mut child = Node { entries: group.into(), ..Node::default() };
            self.build(&mut child);
            node.entries.push(Entry { key: get_prefix(group[0].key, shift), payload: self.intern_child(&child) });
        }
    }

    /// Sets the payload of `key`, or removes `key` if `payload` is `None`.
    #[inline]
    pub fn update(&self, node: &mut Node, key: Word, payload: Option<Word>) {
        if node.header.shift == 0 {
            update_entries(&mut node.entries, key, payload);
            self.build(node);
        } else {
            self.update_branch(node, key, payload);
        }
    }

    fn update_branch(&self, node: &mut Node, key: Word, payload: Option<Word>) {
        let shift = node.header.shift;
        if get_prefix(key, shift) >> DIGIT_BITS != node.entries[0].key >> DIGIT_BITS {
            if payload.is_none() {
                return;
            }
            // `key` differs from the node's keys in a higher digit, so the node becomes the child of a new branch.
            let existing_key = node.entries[0].key << shift ^ Word::MIN;
            let child = self.intern_child(node);
            node.header.shift = find_split_shift(existing_key, key);
            node.entries.clear();
            node.entries.push(Entry { key: get_prefix(existing_key, node.header.shift), payload: child });
        }
        let prefix = get_prefix(key, node.header.shift);
        let mut child = Node::default();
        if let Some(branch) = node.entries.iter().find(|branch| branch.key == prefix) {
            self.decode_into(self.children.get(branch.payload as u32), &mut child);
        }
        node.header.size -= child.header.size;
        node.header.key_count -= child.count_keys();
        self.update(&mut child, key, payload);
        node.header.size += child.header.size;
        node.header.key_count += child.count_keys();
        update_entries(&mut node.entries, prefix, (!child.entries.is_empty()).then(|| self.intern_child(&child)));
        if let [only_branch] = node.entries[..] {
            self.decode_into(self.children.get(only_branch.payload as u32), node);
        } else if node.header.key_count <= MAX_LEAF_ENTRIES as u64 {
            for branch in std::mem::take(&mut node.entries) {
                self.for_each_entry(self.children.get(branch.payload as u32), &mut |entry| node.entries.push(entry));
            }
            self.build(node);
        }
    }
}

impl Node {
    fn count_keys(&self) -> u64 {
        if self.header.shift == 0 { self.entries.len() as u64 } else { self.header.key_count }
    }
}

#[inline]
fn update_entries(entries: &mut Entries, key: Word, payload: Option<Word>) {
    match (entries.binary_search_by_key(&key, |entry| entry.key), payload) {
        (Ok(index), Some(payload)) => entries[index].payload = payload,
        (Ok(index), None) => _ = entries.remove(index),
        (Err(index), Some(payload)) => entries.insert(index, Entry { key, payload }),
        (Err(_), None) => {}
    }
}
