//! The byte encoding of [`Item`]s, the form in which extensions see a value.

use bir_ext::provider::Item;

use crate::support::arithmetic::Word;
use crate::support::varint::{self, ByteBuffer};

const TAG_ESCAPE: u64 = 7;
const WORD_ESCAPE: u64 = 31;

/// Splits the items between a group's delimiters into the group's members.
pub fn split_members(mut items: &[Item]) -> impl Iterator<Item = &[Item]> {
    std::iter::from_fn(move || {
        let mut depth = 0;
        let end = items.iter().position(|item| {
            depth += match item {
                Item::Ordered | Item::Unordered => 1,
                Item::End => -1,
                _ => 0,
            };
            depth == 0
        })?;
        items.split_off(..=end)
    })
}

#[inline]
pub fn to_tag_and_word(item: Item) -> (u16, Word) {
    match item {
        Item::End => (0, 0),
        Item::Ordered => (1, 0),
        Item::Unordered => (2, 0),
        Item::Data(word) => (3, word),
        Item::Tid(word) => (4, word),
        Item::Element(parameter, word) => (5 + u16::from(parameter), word),
    }
}

#[inline(always)]
pub fn from_tag_and_word(tag: u64, word: Word) -> Item {
    match tag {
        0 => Item::End,
        1 => Item::Ordered,
        2 => Item::Unordered,
        3 => Item::Data(word),
        4 => Item::Tid(word),
        _ => Item::Element((tag - 5) as u8, word),
    }
}

/// Most items take one byte: 3 bits of tag and 5 of word. A larger tag or word follows as a varint.
#[inline]
pub fn encode_items(items: impl Iterator<Item = Item>, bytes: &mut ByteBuffer) {
    for (tag, word) in items.map(to_tag_and_word) {
        let tag = u64::from(tag);
        let word = varint::to_zigzag(word);
        bytes.push((word.min(WORD_ESCAPE) << 3 | tag.min(TAG_ESCAPE)) as u8);
        varint::write_overflow(bytes, tag, TAG_ESCAPE);
        varint::write_overflow(bytes, word, WORD_ESCAPE);
    }
}

#[inline]
pub fn decode_items(mut bytes: &[u8]) -> impl Iterator<Item = Item> {
    std::iter::from_fn(move || {
        let byte = u64::from(*bytes.split_off_first()?);
        let tag = varint::read_overflow(&mut bytes, byte & TAG_ESCAPE, TAG_ESCAPE);
        let word = varint::read_overflow(&mut bytes, byte >> 3, WORD_ESCAPE);
        Some(from_tag_and_word(tag, varint::from_zigzag(word)))
    })
}
