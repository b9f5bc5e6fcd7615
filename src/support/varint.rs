//! LEB128 varints, and integers that are stored in a bit field of a header byte if they are small.

use smallvec::SmallVec;

/// Encodes a typical value without allocating.
pub type ByteBuffer = SmallVec<[u8; 128]>;

pub trait ByteSink {
    fn push_byte(&mut self, byte: u8);
}

impl ByteSink for Vec<u8> {
    #[inline]
    fn push_byte(&mut self, byte: u8) {
        self.push(byte);
    }
}

impl ByteSink for ByteBuffer {
    #[inline]
    fn push_byte(&mut self, byte: u8) {
        self.push(byte);
    }
}

#[inline]
pub fn write(bytes: &mut impl ByteSink, mut number: u64) {
    while number >= 0x80 {
        bytes.push_byte(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push_byte(number as u8);
}

/// Consumes a varint from `bytes`.
#[inline]
pub fn read(bytes: &mut &[u8]) -> u64 {
    let mut number = 0;
    let mut shift = 0;
    loop {
        let byte = *bytes.split_off_first().expect("the varint has a final byte");
        number |= u64::from(byte & 0x7f).wrapping_shl(shift);
        if byte < 0x80 {
            return number;
        }
        shift += 7;
    }
}

/// Appends `number` as a varint if `number >= escape_value`. The header field must then hold `escape_value`.
#[inline]
pub fn write_overflow(bytes: &mut impl ByteSink, number: u64, escape_value: u64) {
    if number >= escape_value {
        write(bytes, number);
    }
}

/// Returns `inline_value` if it is below `escape_value`, and otherwise consumes a varint from `bytes`.
#[inline]
pub fn read_overflow(bytes: &mut &[u8], inline_value: u64, escape_value: u64) -> u64 {
    if inline_value < escape_value { inline_value } else { read(bytes) }
}

/// Maps numbers of small magnitude to small unsigned numbers.
#[inline]
pub fn to_zigzag(number: i64) -> u64 {
    (number << 1 ^ number >> 63) as u64
}

#[inline]
pub fn from_zigzag(code: u64) -> i64 {
    (code >> 1) as i64 ^ -(code as i64 & 1)
}
