//! The [`Encode`] trait, and its implementations for standard types.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use crate::provider::Word;
use crate::{Shown, Tree};

/// A value that the checker can store. Derive it, with `PartialEq`.
///
/// Two values must have the same encoding exactly if they are `==`; `bir ext test` checks that.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a part of a state",
    note = "derive `Encode` for your own types; for a hash set or map, use a `Bag`, a `BTreeSet` or a `BTreeMap`"
)]
pub trait Encode: Sized {
    fn encode(&self) -> Tree;

    /// The inverse of [`encode`](Self::encode). Unordered groups may have been reordered.
    fn decode(tree: &Tree) -> Option<Self>;

    fn show(&self, out: &mut Shown) {
        self.encode().show(out);
    }
}

/// Decodes `members` with one allocation, reserving capacity for one insertion by the operation.
pub(crate) fn decode_all<T: Encode>(members: &[Tree]) -> Option<Vec<T>> {
    let mut values = Vec::with_capacity(members.len() + 1);
    for member in members {
        values.push(T::decode(member)?);
    }
    Some(values)
}

macro_rules! words {
    ($($ty:ty: $to_word:expr, $from_word:expr;)*) => {$(
        impl Encode for $ty {
            fn encode(&self) -> Tree {
                Tree::Data($to_word(*self))
            }

            fn decode(tree: &Tree) -> Option<Self> {
                $from_word(tree.word()?)
            }

            fn show(&self, out: &mut Shown) {
                out.text(format!("{self:?}"));
            }
        }
    )*};
}

macro_rules! integers {
    ($($ty:ty),*) => { words! { $($ty: |value| value as Word, |word| Some(word as $ty);)* } };
}

integers!(i8, i16, i32, i64, isize, u8, u16, u32, u64, usize);

// All NaNs are canonicalized to one bit pattern.
words! {
    bool: Word::from, |word| Some(word != 0);
    char: |value| value as Word, |word| char::from_u32(word as u32);
    f32: |real: f32| if real.is_nan() { f32::NAN } else { real }.to_bits().into(), |word| Some(f32::from_bits(word as u32));
    f64: |real: f64| if real.is_nan() { f64::NAN } else { real }.to_bits() as Word, |word| Some(f64::from_bits(word as u64));
}

macro_rules! sequences {
    ($($ty:ident<T $(: $bound:ident)?> $open:literal $close:literal),*) => {$(
        impl<T: Encode $(+ $bound)?> Encode for $ty<T> {
            fn encode(&self) -> Tree {
                Tree::Ordered(self.iter().map(T::encode).collect())
            }

            fn decode(tree: &Tree) -> Option<Self> {
                decode_all(tree.as_ordered()?).map(Self::from_iter)
            }

            fn show(&self, out: &mut Shown) {
                out.list($open, self, $close);
            }
        }
    )*};
}

sequences!(Vec<T> "[" "]", VecDeque<T> "[" "]", BTreeSet<T: Ord> "{" "}");

impl<T: Encode, const N: usize> Encode for [T; N] {
    fn encode(&self) -> Tree {
        Tree::Ordered(self.iter().map(T::encode).collect())
    }

    fn decode(tree: &Tree) -> Option<Self> {
        Vec::decode(tree)?.try_into().ok()
    }

    fn show(&self, out: &mut Shown) {
        out.list("[", self, "]");
    }
}

impl<K: Encode + Ord, V: Encode> Encode for BTreeMap<K, V> {
    fn encode(&self) -> Tree {
        Tree::Ordered(self.iter().map(|(key, value)| Tree::Ordered(vec![key.encode(), value.encode()])).collect())
    }

    fn decode(tree: &Tree) -> Option<Self> {
        tree.as_ordered()?.iter().map(<(K, V)>::decode).collect()
    }

    fn show(&self, out: &mut Shown) {
        out.entries(self);
    }
}

impl<T: Encode> Encode for Option<T> {
    fn encode(&self) -> Tree {
        Tree::Ordered(self.iter().map(T::encode).collect())
    }

    fn decode(tree: &Tree) -> Option<Self> {
        match tree.as_ordered()? {
            [] => Some(None),
            [value] => T::decode(value).map(Some),
            _ => None,
        }
    }

    fn show(&self, out: &mut Shown) {
        match self {
            Some(value) => out.value(value),
            None => out.text("none"),
        };
    }
}

impl<T: Encode> Encode for Box<T> {
    fn encode(&self) -> Tree {
        T::encode(self)
    }

    fn decode(tree: &Tree) -> Option<Self> {
        T::decode(tree).map(Box::new)
    }

    fn show(&self, out: &mut Shown) {
        T::show(self, out);
    }
}

impl Encode for String {
    fn encode(&self) -> Tree {
        Tree::Ordered(self.chars().map(|character| character.encode()).collect())
    }

    fn decode(tree: &Tree) -> Option<Self> {
        tree.as_ordered()?.iter().map(char::decode).collect()
    }

    fn show(&self, out: &mut Shown) {
        out.text(format!("{self:?}"));
    }
}

macro_rules! tuples {
    ($(($first:ident: $First:ident $(, $field:ident: $Field:ident)*))*) => {$(
        impl<$First: Encode $(, $Field: Encode)*> Encode for ($First, $($Field),*) {
            fn encode(&self) -> Tree {
                let ($first, $($field),*) = self;
                Tree::Ordered(vec![$first.encode() $(, $field.encode())*])
            }

            fn decode(tree: &Tree) -> Option<Self> {
                let [$first $(, $field)*] = tree.as_ordered()? else { return None };
                Some(($First::decode($first)?, $($Field::decode($field)?),*))
            }

            fn show(&self, out: &mut Shown) {
                let ($first, $($field),*) = self;
                out.text("(").value($first)$(.text(", ").value($field))*.text(")");
            }
        }
    )*};
}

tuples!((a: A, b: B) (a: A, b: B, c: C) (a: A, b: B, c: C, d: D));
