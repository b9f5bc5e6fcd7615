//! The wire format of the provider types: a tag before a variant, a length before a list, fields in order.

use crate::provider::{
    Argument, Audit, Description, Effect, Fragment, Item, Operation, Outcome, Parameter, Passing, Type, TypeInfo, Word,
};

/// In words. Enough for most messages, and small enough for the allocator's fastest cache.
pub const INITIAL_MESSAGE_CAPACITY: usize = 120;

pub trait WireEncode {
    fn encode(&self, out: &mut Vec<Word>);
}

pub trait WireDecode: Sized {
    /// Decodes a value from the front of `words`. `None` if the encoding is invalid.
    fn decode(words: &mut &[Word]) -> Option<Self>;
}

macro_rules! integers {
    ($($ty:ty),*) => {$(
        impl WireEncode for $ty {
            #[inline]
            fn encode(&self, out: &mut Vec<Word>) {
                out.push(*self as Word);
            }
        }

        impl WireDecode for $ty {
            #[inline]
            fn decode(words: &mut &[Word]) -> Option<Self> {
                (*words.split_off_first()?).try_into().ok()
            }
        }
    )*};
}

integers!(bool, u8, u32, usize, Word);

impl<T: WireEncode> WireEncode for [T] {
    fn encode(&self, out: &mut Vec<Word>) {
        out.reserve(2 * self.len() + 1);
        self.len().encode(out);
        self.iter().for_each(|member| member.encode(out));
    }
}

impl<T: WireEncode> WireEncode for Vec<T> {
    fn encode(&self, out: &mut Vec<Word>) {
        self[..].encode(out);
    }
}

impl<T: WireDecode> WireDecode for Vec<T> {
    fn decode(words: &mut &[Word]) -> Option<Self> {
        let length = usize::decode(words).filter(|&length| length <= words.len())?;
        let mut members = Vec::with_capacity(length);
        for _ in 0..length {
            members.push(T::decode(words)?);
        }
        Some(members)
    }
}

/// Items dominate the traffic. Each has a fixed size of two words, so a list is converted in one tight loop.
impl WireEncode for [Item] {
    fn encode(&self, out: &mut Vec<Word>) {
        self.len().encode(out);
        out.extend(self.iter().flat_map(|item| match *item {
            Item::Data(word) => [0, word],
            Item::Tid(word) => [1, word],
            Item::Ordered => [2, 0],
            Item::Unordered => [3, 0],
            Item::End => [4, 0],
            Item::Element(variable, word) => [FIRST_VARIABLE_TAG + Word::from(variable), word],
        }));
    }
}

const FIRST_VARIABLE_TAG: Word = 5;

impl WireEncode for Vec<Item> {
    fn encode(&self, out: &mut Vec<Word>) {
        self[..].encode(out);
    }
}

impl WireDecode for Vec<Item> {
    fn decode(words: &mut &[Word]) -> Option<Self> {
        let length = usize::decode(words)?.checked_mul(2)?;
        let (pairs, _) = words.split_off(..length)?.as_chunks();
        let mut is_well_formed = true;
        let items = pairs.iter().map(|&[tag, word]| match u8::try_from(tag.wrapping_sub(FIRST_VARIABLE_TAG)) {
            Ok(variable) => Item::Element(variable, word),
            Err(_) => match tag {
                0 => Item::Data(word),
                1 => Item::Tid(word),
                2 => Item::Ordered,
                3 => Item::Unordered,
                _ => {
                    is_well_formed &= tag == 4;
                    Item::End
                }
            },
        });
        let items = items.collect();
        is_well_formed.then_some(items)
    }
}

impl WireEncode for String {
    fn encode(&self, out: &mut Vec<Word>) {
        self.as_bytes().encode(out);
    }
}

impl WireDecode for String {
    fn decode(words: &mut &[Word]) -> Option<Self> {
        Self::from_utf8(Vec::decode(words)?).ok()
    }
}

macro_rules! structs {
    ($($name:ident { $($field:ident),* })*) => {$(
        impl WireEncode for $name {
            fn encode(&self, out: &mut Vec<Word>) {
                $(self.$field.encode(out);)*
            }
        }

        impl WireDecode for $name {
            fn decode(words: &mut &[Word]) -> Option<Self> {
                Some(Self { $($field: WireDecode::decode(words)?),* })
            }
        }
    )*};
}

structs! {
    Description { name, doc, types, operations }
    TypeInfo { name, doc, parameters, by_value, default, element }
    Operation { name, doc, type_parameters, parameters, result, writes, chooses, blocks, effect }
    Parameter { name, passing, ty }
    Audit { loses_information, modifies_read_only_argument }
}

macro_rules! enums {
    ($(
        $name:ident $(<$($generic:ident),*>)?:
        $($tag:literal $variant:ident $(($($positional:ident),*))? $({ $($named:ident),* })?),*;
    )*) => {$(
        impl $(<$($generic: WireEncode),*>)? WireEncode for $name $(<$($generic),*>)? {
            #[inline]
            fn encode(&self, out: &mut Vec<Word>) {
                match self {$(
                    Self::$variant $(($($positional),*))? $({ $($named),* })? => {
                        out.push($tag);
                        $($($positional.encode(out);)*)?
                        $($($named.encode(out);)*)?
                    }
                )*}
            }
        }

        impl $(<$($generic: WireDecode),*>)? WireDecode for $name $(<$($generic),*>)? {
            #[inline]
            fn decode(words: &mut &[Word]) -> Option<Self> {
                match Word::decode(words)? {
                    $($tag => {
                        $($(let $positional = WireDecode::decode(words)?;)*)?
                        $($(let $named = WireDecode::decode(words)?;)*)?
                        Some(Self::$variant $(($($positional),*))? $({ $($named),* })?)
                    })*
                    _ => None,
                }
            }
        }
    )*};
}

enums! {
    Option<T>: 0 None, 1 Some(value);
    Result<T, E>: 0 Ok(value), 1 Err(error);
    Effect: 0 Undeclared, 1 Reads, 2 Writes, 3 Commutes;
    Passing: 0 Plain, 1 Variadic, 2 Lazy, 3 Function(types), 4 Caller;
    Type: 0 Boolean, 1 Int, 2 Long, 3 Float, 4 Double, 5 Tid, 6 String, 7 Variable(index), 8 Own(index, arguments);
    Argument: 0 Word(word), 1 Value(items), 2 Text(text);
    Outcome: 0 Done { receiver, result }, 1 Choose(count), 2 Ask { parameter, arguments }, 3 Block, 4 Fail(message);
    Fragment: 0 Text(text), 1 Element(variable, word), 2 Tid(word);
}
