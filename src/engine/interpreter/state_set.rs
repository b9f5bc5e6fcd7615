//! An exact set of the states that one transition reaches, each stored as its difference from the first.

use std::hash::BuildHasher;

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use rustc_hash::FxBuildHasher;

use crate::support::arithmetic::Word;
use crate::support::varint;

/// Numbers state vectors in the order of insertion. A vector takes a few bytes for each word that differs.
#[derive(Default)]
pub struct StateSet {
    base: Vec<Word>,
    encodings: Vec<u8>,
    /// By index, the end of the state's bytes in `encodings`.
    ends: Vec<usize>,
    indices: HashTable<u32>,
}

impl StateSet {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// The bytes that the next insertion may allocate at once.
    pub fn get_growth_bytes(&self) -> usize {
        if self.indices.len() == self.indices.capacity() { 2 * self.indices.allocation_size() } else { 0 }
    }

    /// Returns the index of `state`, and whether it is new.
    pub fn insert(&mut self, state: &[Word]) -> (u32, bool) {
        let Self { base, encodings, ends, indices } = self;
        if ends.is_empty() {
            base.extend_from_slice(state);
        }
        let start = encodings.len();
        encode_difference(base, state, encodings);
        let get_encoding = |index: u32| {
            let index = index as usize;
            &encodings[index.checked_sub(1).map_or(0, |previous| ends[previous])..ends[index]]
        };
        let encoding = &encodings[start..];
        let entry = indices.entry(
            FxBuildHasher.hash_one(encoding),
            |&index| get_encoding(index) == encoding,
            |&index| FxBuildHasher.hash_one(get_encoding(index)),
        );
        match entry {
            Entry::Occupied(entry) => {
                encodings.truncate(start);
                (*entry.get(), false)
            }
            Entry::Vacant(entry) => {
                let index = ends.len() as u32;
                entry.insert(index);
                ends.push(encodings.len());
                (index, true)
            }
        }
    }
}

/// Appends the length of `state`, and then a distance and a zigzag-encoded value for each word that differs from
/// `base`.
fn encode_difference(base: &[Word], state: &[Word], output: &mut Vec<u8>) {
    let mut write_varint = |number| varint::write(output, number);
    write_varint(state.len() as u64);
    let mut previous_index = 0;
    for (index, &word) in state.iter().enumerate() {
        if base.get(index).copied().unwrap_or(0) != word {
            write_varint((index - previous_index) as u64);
            write_varint((word << 1 ^ word >> 63) as u64);
            previous_index = index;
        }
    }
}

#[cfg(test)]
mod tests {
    use indexmap::IndexSet;

    use super::*;

    #[test]
    fn agrees_with_an_uncompressed_set() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut actual = StateSet::default();
        let mut expected = IndexSet::new();
        for _ in 0..20_000 {
            let words = [0, 1, -1, 128, Word::MIN, Word::MAX];
            let state: Vec<_> = (0..random.usize(..6)).map(|_| words[random.usize(..words.len())]).collect();
            let (index, is_new) = expected.insert_full(state.clone());
            assert_eq!(actual.insert(&state), (index as u32, is_new), "{state:?}");
        }
    }
}
