//! Value records. Each is interned, and the first few thousand of a type also have a row in a flat table.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use bir_ext::provider::Item;

use super::items::{decode_items, encode_items, to_tag_and_word};
use super::table::ByteInterner;
use crate::support::arithmetic::Word;
use crate::support::varint::ByteBuffer;

/// The minimum size of a type's table of rows. Its pages are not resident until they are written.
const TABLE_WORDS: usize = 1 << 15;

pub struct RecordStore {
    pub(super) encodings: ByteInterner,
    /// For each id below `row_count`, the fields and then the cached sort key. It never moves, and a row's fields are
    /// written before its id is published, so compiled code reads a field with one load.
    rows: Box<[AtomicI64]>,
    row_count: usize,
    stride: usize,
}

impl RecordStore {
    pub(super) fn new(field_count: usize) -> Self {
        let stride = field_count + 1;
        let row_count = (TABLE_WORDS / stride).next_power_of_two();
        let rows = bytemuck::zeroed_slice_box(row_count * stride);
        Self { encodings: ByteInterner::default(), rows, row_count, stride }
    }

    pub fn rows(&self) -> &[AtomicI64] {
        &self.rows
    }

    /// A power of two.
    pub fn row_count(&self) -> usize {
        self.row_count
    }

    /// The number of words in a row.
    pub fn stride(&self) -> usize {
        self.stride
    }

    #[inline]
    fn find_row(&self, record: Word) -> Option<&[AtomicI64]> {
        ((record as usize) < self.row_count).then(|| &self.rows[record as usize * self.stride..][..self.stride])
    }

    pub fn intern(&self, fields: &[Word]) -> Word {
        let mut bytes = ByteBuffer::new();
        encode_items(fields.iter().enumerate().map(|(index, &word)| Item::Element(index as u8, word)), &mut bytes);
        let write_row = |id: u32| {
            let cells = self.find_row(id.into()).unwrap_or_default();
            cells.iter().zip(fields).for_each(|(cell, &word)| cell.store(word, Relaxed));
        };
        self.encodings.intern(&bytes, write_row).into()
    }

    #[inline]
    pub fn get_field(&self, record: Word, index: usize) -> Word {
        match self.find_row(record) {
            Some(row) => row[index].load(Relaxed),
            None => {
                let item = decode_items(self.encodings.get(record as u32)).nth(index);
                to_tag_and_word(item.expect("the record has a field at `index`")).1
            }
        }
    }

    /// The cached result of `compute_key`, which must not return 0.
    #[inline]
    pub(super) fn get_sort_key(&self, record: Word, compute_key: impl FnOnce() -> Word) -> Word {
        let Some([.., cell]) = self.find_row(record) else { return compute_key() };
        match cell.load(Relaxed) {
            0 => {
                let key = compute_key();
                cell.store(key, Relaxed);
                key
            }
            key => key,
        }
    }
}
