//! Immutable values of one word: value records, collections and the values of other extension types.

mod collection;
mod inline;
mod items;
mod order;
mod ranks;
mod records;
mod renamer;
mod table;
#[cfg(test)]
mod tests;
mod trie;

use std::sync::Arc;
use std::sync::atomic::AtomicI64;

use bir_ext::provider::Item;
use smallvec::SmallVec;
use typed_index_collections::TiVec;

pub use self::collection::{CollectionStore, Entry};
pub use self::inline::{DenseFormat, InlineFormat, SparseFormat};
pub(super) use self::items::from_tag_and_word;
use self::items::{decode_items, encode_items};
pub use self::items::{split_members, to_tag_and_word};
pub use self::ranks::RankTable;
pub use self::records::RecordStore;
pub use self::renamer::ValueRenamer;
use self::table::ByteInterner;
pub use self::trie::Entries;
use super::weak_memory::Memory;
use crate::frontend::sema::model::AbstractSystemId;
use crate::ir::{CollectionKind, Program, Sort, ValueOrigin, ValueTypeId};
use crate::support::arithmetic::Word;
use crate::support::varint::ByteBuffer;

/// Maps values to words. The words depend on thread timing, so no user-visible output may depend on them.
pub struct ValueInterner<'p> {
    pub program: &'p Program,
    stores: Arc<TiVec<ValueTypeId, ValueStore>>,
    /// Those of the systems that the program refines.
    pub abstract_values: TiVec<AbstractSystemId, ValueInterner<'p>>,
}

enum ValueStore {
    Record(Box<RecordStore>),
    Collection(Box<CollectionStore>),
    Opaque(Box<OpaqueStore>),
}

/// Values whose structure only their extension, or the monitor of a `linearizable`, knows.
#[derive(Default)]
struct OpaqueStore {
    encodings: ByteInterner,
    /// Empty unless no output depends on the order of the values, which is then that of their content hashes. It
    /// caches those by id.
    sort_keys: Box<[AtomicI64]>,
}

const CACHED_SORT_KEYS: usize = 1 << 16;

impl<'p> ValueInterner<'p> {
    /// Interns every value, so that each type's words are its dense ids.
    pub fn new(program: &'p Program) -> Self {
        Self::with_inline_formats(program, |_| None)
    }

    /// `get_format` is called for each collection type.
    pub fn with_inline_formats(
        program: &'p Program,
        mut get_format: impl FnMut(ValueTypeId) -> Option<InlineFormat>,
    ) -> Self {
        let model = &program.model;
        // Each store's first value is the type's default.
        let stores = program.value_types.iter_enumerated().map(|(id, ty)| match (ty.origin, ty.collection_kind) {
            (ValueOrigin::Collection(kind), _) | (_, Some(kind)) => {
                ValueStore::Collection(Box::new(CollectionStore::new(kind, get_format(id))))
            }
            (ValueOrigin::Record(record), None) => {
                let fields = model.records[record].fields.iter();
                let defaults: Vec<_> = fields.map(|&field| model.fields[field].default).collect();
                let records = RecordStore::new(defaults.len());
                records.intern(&defaults);
                ValueStore::Record(Box::new(records))
            }
            (ValueOrigin::Extension(..) | ValueOrigin::Memory, None) => ValueStore::Opaque(Box::default()),
            (ValueOrigin::History, None) => {
                let sort_keys = bytemuck::zeroed_slice_box(CACHED_SORT_KEYS);
                ValueStore::Opaque(Box::new(OpaqueStore { sort_keys, ..OpaqueStore::default() }))
            }
        });
        let values = Self {
            program,
            stores: Arc::new(stores.collect()),
            abstract_values: program.abstract_programs.iter().map(|program| Self::new(program)).collect(),
        };
        for (id, ty) in program.value_types.iter_enumerated() {
            if let ValueOrigin::Extension(extension, index) = ty.origin {
                values.intern(id, &mut model.extensions[extension].provider.description().types[index].default.clone());
            } else if let ValueOrigin::History | ValueOrigin::Memory = ty.origin {
                values.intern(id, &mut []);
            }
        }
        values
    }

    /// An interner that shares these tables, for `program`, a reduced form of the same program.
    pub fn shared_with<'r>(&self, program: &'r Program) -> ValueInterner<'r> {
        let abstract_values = self
            .abstract_values
            .iter()
            .zip(&program.abstract_programs)
            .map(|(values, program)| values.shared_with(program))
            .collect();
        ValueInterner { program, stores: Arc::clone(&self.stores), abstract_values }
    }

    /// Whether each word of type `ty` is an id.
    pub fn is_always_interned(&self, ty: ValueTypeId) -> bool {
        !matches!(&self.stores[ty], ValueStore::Collection(store) if store.inline_format.is_some())
    }

    #[inline]
    pub fn get_record_store(&self, ty: ValueTypeId) -> &RecordStore {
        let ValueStore::Record(records) = &self.stores[ty] else { unreachable!("{ty:?} is not a record type") };
        records
    }

    #[inline]
    pub fn get_collection_store(&self, ty: ValueTypeId) -> &CollectionStore {
        let ValueStore::Collection(store) = &self.stores[ty] else { unreachable!("{ty:?} is not a collection type") };
        store
    }

    /// The number of interned values of each type.
    pub fn get_value_counts(&self) -> Vec<u64> {
        self.stores.keys().map(|ty| self.get_value_count(ty) as u64).collect()
    }

    /// The number of interned values of type `ty`: an exclusive upper bound on their ids.
    pub(crate) fn get_value_count(&self, ty: ValueTypeId) -> Word {
        let interner = match &self.stores[ty] {
            ValueStore::Record(records) => &records.encodings,
            ValueStore::Collection(store) => &store.roots,
            ValueStore::Opaque(store) => &store.encodings,
        };
        interner.count() as Word
    }

    /// Sorts the unordered groups in `items`, and returns the value's word.
    pub fn intern(&self, ty: ValueTypeId, items: &mut [Item]) -> Word {
        if matches!(self.stores[ty], ValueStore::Opaque(_)) {
            self.sort_groups(ty, items);
        }
        self.intern_sorted(ty, items)
    }

    /// Does not read the values that `items` refers to, so those need not exist yet.
    pub(crate) fn intern_sorted(&self, ty: ValueTypeId, items: &[Item]) -> Word {
        match &self.stores[ty] {
            ValueStore::Record(records) => {
                records.intern(&items.iter().map(|&item| to_tag_and_word(item).1).collect::<SmallVec<[_; 16]>>())
            }
            ValueStore::Collection(store) => store.edit_entries(0, |entries| {
                *entries = store.kind.parse_items(items).expect("`items` encodes a collection of the type's kind")
            }),
            ValueStore::Opaque(store) => {
                let mut bytes = ByteBuffer::new();
                encode_items(items.iter().copied(), &mut bytes);
                store.encodings.intern(&bytes, drop).into()
            }
        }
    }

    /// Appends the entries of `collection` to the empty `entries`, in the content order of their keys.
    #[inline]
    fn get_sorted_entries(&self, ty: ValueTypeId, collection: Word, entries: &mut Entries) {
        let store = self.get_collection_store(ty);
        store.append_entries(collection, entries);
        self.sort_entries(self.get_entry_sorts(ty, store.kind).0.unwrap_or(Sort::Scalar), entries);
    }

    /// The sorts of the keys and of the payloads, if they are values of the model rather than indices or counts.
    #[inline]
    pub fn get_entry_sorts(&self, ty: ValueTypeId, kind: CollectionKind) -> (Option<Sort>, Option<Sort>) {
        let parameters = &self.program.value_types[ty].parameters;
        match kind {
            CollectionKind::Set | CollectionKind::Multiset => (Some(parameters[0]), None),
            CollectionKind::Map => (Some(parameters[0]), Some(parameters[1])),
            CollectionKind::Sequence => (None, Some(parameters[0])),
        }
    }

    /// Appends the items of `value`, with each unordered group in content order.
    pub fn append_items(&self, ty: ValueTypeId, value: Word, items: &mut Vec<Item>) {
        let encodings = match &self.stores[ty] {
            ValueStore::Record(records) => &records.encodings,
            ValueStore::Opaque(store) => &store.encodings,
            ValueStore::Collection(store) => {
                let mut entries = Entries::new();
                self.get_sorted_entries(ty, value, &mut entries);
                items.reserve(entries.len() + 2);
                return store.kind.append_items(&entries, items);
            }
        };
        let bytes = encodings.get(value as u32);
        items.reserve(bytes.len());
        decode_items(bytes).for_each(|item| items.push(item));
    }

    pub fn to_vec(&self, ty: ValueTypeId, value: Word) -> Vec<Item> {
        let mut items = Vec::new();
        self.append_items(ty, value, &mut items);
        items
    }

    /// As [`Self::to_vec`], in a structure that renaming changes only within unordered groups.
    pub fn to_renamable_items(&self, ty: ValueTypeId, value: Word) -> Vec<Item> {
        if self.is_memory(ty) { Memory::decode(self, value).to_unordered_items(self) } else { self.to_vec(ty, value) }
    }

    #[inline]
    pub fn is_memory(&self, ty: ValueTypeId) -> bool {
        self.program.value_types[ty].origin == ValueOrigin::Memory
    }

    /// The word of each item of a value whose structure the interner does not know.
    #[inline]
    pub(super) fn iter_opaque_words(&self, ty: ValueTypeId, value: Word) -> impl Iterator<Item = Word> {
        let ValueStore::Opaque(store) = &self.stores[ty] else { unreachable!("{ty:?} is not an opaque type") };
        decode_items(store.encodings.get(value as u32)).map(|item| to_tag_and_word(item).1)
    }

    /// As [`Self::for_each_word`], without the `tid`s by which a memory model names threads. Those reserve no number.
    pub fn for_each_model_word(&self, sort: Sort, word: Word, visit: &mut impl FnMut(Sort, Word)) {
        match sort {
            Sort::Value(ty) if self.is_memory(ty) => {
                let elements = self.to_vec(ty, word).into_iter().filter(|item| matches!(item, Item::Element(..)));
                let words = elements.filter_map(|item| self.get_item_word(ty, item));
                words.for_each(|(sort, word)| self.for_each_word(sort, word, visit))
            }
            _ => self.for_each_word(sort, word, visit),
        }
    }

    /// The sort and word of an `Element` or `Tid` item; `None` for other items.
    #[inline]
    pub fn get_item_word(&self, ty: ValueTypeId, item: Item) -> Option<(Sort, Word)> {
        match item {
            Item::Element(parameter, word) => {
                Some((self.program.value_types[ty].parameters[usize::from(parameter)], word))
            }
            Item::Tid(word) => Some((Sort::Tid, word)),
            _ => None,
        }
    }

    /// Calls `visit` on `word` or, if `sort` is a value type, recursively on each word that the value contains.
    pub fn for_each_word(&self, sort: Sort, word: Word, visit: &mut impl FnMut(Sort, Word)) {
        let Sort::Value(ty) = sort else { return visit(sort, word) };
        match &self.stores[ty] {
            ValueStore::Record(records) => {
                for (index, &sort) in self.program.value_types[ty].parameters.iter().enumerate() {
                    self.for_each_word(sort, records.get_field(word, index), visit);
                }
            }
            ValueStore::Collection(store) => {
                let (key_sort, payload_sort) = self.get_entry_sorts(ty, store.kind);
                let mut entries = Entries::new();
                self.get_sorted_entries(ty, word, &mut entries);
                for entry in &entries {
                    if let Some(sort) = key_sort {
                        self.for_each_word(sort, entry.key, visit);
                    }
                    if let Some(sort) = payload_sort {
                        self.for_each_word(sort, entry.payload, visit);
                    }
                }
            }
            ValueStore::Opaque(store) => decode_items(store.encodings.get(word as u32))
                .filter_map(|item| self.get_item_word(ty, item))
                .for_each(|(sort, word)| self.for_each_word(sort, word, visit)),
        }
    }

    /// Applies `replace` to each word that [`Self::for_each_word`] visits, and interns the resulting values.
    pub fn map_words(&self, sort: Sort, word: Word, replace: &impl Fn(Sort, Word) -> Word) -> Word {
        let Sort::Value(ty) = sort else { return replace(sort, word) };
        self.map_parts(ty, word, |sort, part| self.map_words(sort, part, replace))
    }

    /// Applies `replace` to each field, key, payload or element of `value`, and interns the result.
    #[inline]
    pub fn map_parts(&self, ty: ValueTypeId, value: Word, mut replace: impl FnMut(Sort, Word) -> Word) -> Word {
        match &self.stores[ty] {
            ValueStore::Record(records) => {
                let sorts = self.program.value_types[ty].parameters.iter().enumerate();
                let fields = sorts.map(|(index, &sort)| replace(sort, records.get_field(value, index)));
                records.intern(&fields.collect::<SmallVec<[_; 16]>>())
            }
            ValueStore::Collection(store) => {
                let (key_sort, payload_sort) = self.get_entry_sorts(ty, store.kind);
                let mut map_word = |sort: Option<Sort>, word| sort.map_or(word, |sort| replace(sort, word));
                store.edit_entries(value, |entries| {
                    for entry in entries {
                        entry.key = map_word(key_sort, entry.key);
                        entry.payload = map_word(payload_sort, entry.payload);
                    }
                })
            }
            ValueStore::Opaque(_) if self.is_memory(ty) => {
                let mut memory = Memory::decode(self, value);
                memory.map_words(self, replace);
                memory.intern(self)
            }
            ValueStore::Opaque(_) => {
                let mut items = self.to_vec(ty, value);
                for item in &mut items {
                    if let (Some((sort, _)), Item::Element(_, word) | Item::Tid(word)) =
                        (self.get_item_word(ty, *item), item)
                    {
                        *word = replace(sort, *word);
                    }
                }
                self.intern(ty, &mut items)
            }
        }
    }
}
