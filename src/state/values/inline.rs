//! Small collections that are stored in their own word.

use itertools::Either;

use super::Entry;
use crate::support::arithmetic::Word;

/// An inline word is never negative.
const USABLE_BITS: u32 = 63;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InlineFormat {
    Dense(DenseFormat),
    Sparse(SparseFormat),
}

/// An array of bit fields, indexed by key. A set is then a bit mask, a multiset a row of counters, a map an array and a
/// sequence a packed run. A field is 0 if its key is absent, and otherwise `payload - min_payload + 1`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DenseFormat {
    pub min_key: Word,
    pub min_payload: Word,
    /// From 1 to 31.
    pub field_bits: u32,
}

/// A list of a few entries out of many possible keys, the least key in the lowest bits. An entry is
/// `key - min_key + 1` above `payload - min_payload`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SparseFormat {
    pub min_key: Word,
    pub min_payload: Word,
    /// From 1 to 31.
    pub key_bits: u32,
    /// From 0 to 31.
    pub payload_bits: u32,
}

/// `word - min`, if that is below `count`.
#[inline]
fn find_offset(word: Word, min: Word, count: Word) -> Option<Word> {
    Some(word.wrapping_sub(min)).filter(|offset| (0..count).contains(offset))
}

impl InlineFormat {
    /// `entries` must be in numeric order of their keys. Returns `None` if they do not fit.
    #[inline]
    pub fn encode(self, entries: &[Entry]) -> Option<Word> {
        match self {
            Self::Dense(format) => entries
                .iter()
                .try_fold(0, |collection, entry| format.update(collection, entry.key, Some(entry.payload))),
            Self::Sparse(format) if entries.len() > format.capacity() => None,
            Self::Sparse(format) => entries.iter().try_rfold(0, |collection, &entry| {
                Some(collection << format.entry_bits() | format.encode_entry(entry)?)
            }),
        }
    }

    /// The entries of `collection`, in numeric order of their keys.
    #[inline]
    pub fn decode(self, collection: Word) -> impl Iterator<Item = Entry> {
        match self {
            Self::Dense(format) => Either::Left(format.decode(collection)),
            Self::Sparse(format) => Either::Right(format.decode(collection)),
        }
    }

    #[inline]
    pub fn find_payload(self, collection: Word, key: Word) -> Option<Word> {
        match self {
            Self::Dense(format) => format.find_payload(collection, key),
            Self::Sparse(format) => format.decode(collection).find(|entry| entry.key == key).map(|entry| entry.payload),
        }
    }

    /// Sets the payload of `key`, or removes `key` if `payload` is `None`. Returns `None` if the result does not fit.
    #[inline]
    pub fn update(self, collection: Word, key: Word, payload: Option<Word>) -> Option<Word> {
        match self {
            Self::Dense(format) => format.update(collection, key, payload),
            Self::Sparse(format) => format.update(collection, key, payload),
        }
    }
}

impl DenseFormat {
    #[inline]
    pub fn field_count(self) -> u32 {
        USABLE_BITS / self.field_bits
    }

    #[inline]
    pub fn field_mask(self) -> Word {
        (1 << self.field_bits) - 1
    }

    /// The lowest bit of every field.
    pub fn get_low_bits(self) -> Word {
        (((1u64 << (self.field_count() * self.field_bits)) - 1) / self.field_mask() as u64) as Word
    }

    /// The bit offset of the field of `key`, if it has one.
    #[inline]
    fn find_shift(self, key: Word) -> Option<u32> {
        let shift = find_offset(key, self.min_key, USABLE_BITS.into())? as u32 * self.field_bits;
        (shift + self.field_bits <= USABLE_BITS).then_some(shift)
    }

    #[inline]
    fn find_payload(self, collection: Word, key: Word) -> Option<Word> {
        let field = collection >> self.find_shift(key)? & self.field_mask();
        (field != 0).then(|| self.min_payload + (field - 1))
    }

    #[inline]
    fn update(self, collection: Word, key: Word, payload: Option<Word>) -> Option<Word> {
        let Some(shift) = self.find_shift(key) else { return payload.is_none().then_some(collection) };
        let field = match payload {
            None => 0,
            Some(payload) => find_offset(payload, self.min_payload, self.field_mask())? + 1,
        };
        Some(collection & !(self.field_mask() << shift) | field << shift)
    }

    #[inline]
    fn decode(self, mut collection: Word) -> impl Iterator<Item = Entry> {
        // Exact for offsets below 64, and cheaper than a division for each entry.
        let reciprocal = (1 << 16) / self.field_bits + 1;
        std::iter::from_fn(move || {
            if collection == 0 {
                return None;
            }
            let index = (collection.trailing_zeros() * reciprocal) >> 16;
            let shift = index * self.field_bits;
            let field = collection >> shift & self.field_mask();
            collection ^= field << shift;
            Some(Entry { key: self.min_key + Word::from(index), payload: self.min_payload + (field - 1) })
        })
    }
}

impl SparseFormat {
    #[inline]
    pub fn entry_bits(self) -> u32 {
        self.key_bits + self.payload_bits
    }

    /// The maximum number of entries.
    #[inline]
    pub fn capacity(self) -> usize {
        (USABLE_BITS / self.entry_bits()) as usize
    }

    #[inline]
    fn encode_entry(self, entry: Entry) -> Option<Word> {
        let key_code = find_offset(entry.key, self.min_key, (1 << self.key_bits) - 1)? + 1;
        Some(key_code << self.payload_bits | find_offset(entry.payload, self.min_payload, 1 << self.payload_bits)?)
    }

    #[inline]
    fn update(self, collection: Word, key: Word, payload: Option<Word>) -> Option<Word> {
        let entry_bits = self.entry_bits();
        let lower_bits = self.decode(collection).take_while(|entry| entry.key < key).count() as u32 * entry_bits;
        let mut upper_entries = collection >> lower_bits;
        let lower_entries = collection ^ upper_entries << lower_bits;
        if self.decode(upper_entries).next().is_some_and(|entry| entry.key == key) {
            upper_entries >>= entry_bits;
        }
        if let Some(payload) = payload {
            let used_bits = lower_bits + (Word::BITS - upper_entries.leading_zeros()).next_multiple_of(entry_bits);
            if used_bits + entry_bits > USABLE_BITS {
                return None;
            }
            upper_entries = upper_entries << entry_bits | self.encode_entry(Entry { key, payload })?;
        }
        Some(upper_entries << lower_bits | lower_entries)
    }

    #[inline]
    fn decode(self, mut collection: Word) -> impl Iterator<Item = Entry> {
        std::iter::from_fn(move || {
            let code = collection & ((1 << self.entry_bits()) - 1);
            collection >>= self.entry_bits();
            (code != 0).then(|| Entry {
                key: self.min_key + ((code >> self.payload_bits) - 1),
                payload: self.min_payload + (code & ((1 << self.payload_bits) - 1)),
            })
        })
    }
}
