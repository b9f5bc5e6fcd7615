//! Compares every representation of a collection with a `BTreeMap`.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::*;

const KINDS: [CollectionKind; 4] =
    [CollectionKind::Set, CollectionKind::Multiset, CollectionKind::Map, CollectionKind::Sequence];

impl InlineFormat {
    /// A format for `kind`, often so narrow that values move between the representations.
    pub fn generate(kind: CollectionKind, rng: &mut fastrand::Rng) -> Option<Self> {
        let is_sequence = kind == CollectionKind::Sequence;
        let min_key = if is_sequence { 0 } else { rng.choice([0, 0, 0, 1, -1, -60])? };
        let min_payload = if is_sequence || kind == CollectionKind::Map { rng.i64(-1..=1) } else { 1 };
        let payload_bits = if kind == CollectionKind::Set { 1 } else { rng.choice([1, 2, 3, 7, 21, 31])? };
        match rng.u8(..5) {
            0 => None,
            1 if !is_sequence => {
                let key_bits = rng.choice([1, 2, 9, 21, 31])?;
                Some(Self::Sparse(SparseFormat { min_key, min_payload, key_bits, payload_bits: payload_bits - 1 }))
            }
            _ => Some(Self::Dense(DenseFormat { min_key, min_payload, field_bits: payload_bits })),
        }
    }
}

fn generate_word(rng: &mut fastrand::Rng, upper_bound: Word) -> Word {
    match rng.u8(..40) {
        0 if upper_bound > 100 => rng.choice([Word::MIN, Word::MAX, 1 << 40, -1 << 40]).unwrap(),
        _ => rng.i64(-1..upper_bound),
    }
}

#[test]
fn updates_agree_with_a_map_and_equal_contents_have_equal_words() {
    for (seed, kind) in (0..24).cartesian_product(KINDS) {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let store = CollectionStore::new(kind, InlineFormat::generate(kind, rng));
        let upper_bound = rng.choice([3, 70, 5_000]).unwrap();
        let mut expected = BTreeMap::new();
        let mut collection = 0;
        // The collection grows past several leaves, and shrinks until it is empty.
        for step in 0..500 {
            let is_removal = !expected.is_empty() && rng.u8(..10) < if step < 200 { 1 } else { 9 };
            let key = match (kind, is_removal) {
                (CollectionKind::Sequence, true) => expected.len() as Word - 1,
                (CollectionKind::Sequence, false) if rng.u8(..5) == 0 => rng.i64(0..=expected.len() as Word),
                (CollectionKind::Sequence, false) => expected.len() as Word,
                (_, true) if rng.u8(..10) != 0 => *rng.choice(expected.keys()).unwrap(),
                _ => generate_word(rng, upper_bound),
            };
            let payload = (!is_removal).then(|| match kind {
                CollectionKind::Set => 1,
                CollectionKind::Multiset => rng.i64(1..4),
                CollectionKind::Map | CollectionKind::Sequence => generate_word(rng, upper_bound),
            });
            collection = store.update(collection, key, payload);
            match payload {
                Some(payload) => expected.insert(key, payload),
                None => expected.remove(&key),
            };

            let context = format!("seed {seed}, {kind:?}, step {step}");
            let expected_entries: Entries = expected.iter().map(|(&key, &payload)| Entry { key, payload }).collect();
            let mut entries = Entries::new();
            store.append_entries(collection, &mut entries);
            assert_eq!(entries, expected_entries, "{context}");
            assert_eq!(store.edit_entries(0, |entries| *entries = expected_entries), collection, "{context}");
            assert_eq!(collection == 0, expected.is_empty(), "{context}");
            let size = if kind == CollectionKind::Multiset { expected.values().sum() } else { expected.len() as Word };
            assert_eq!(store.get_size(collection), size, "{context}");
            for key in [key, generate_word(rng, upper_bound)] {
                assert_eq!(store.find_payload(collection, key), expected.get(&key).copied(), "{context}");
            }
        }
    }
}

#[test]
fn a_root_stays_small_as_its_collection_grows() {
    for kind in KINDS {
        let store = CollectionStore::new(kind, None);
        let collection = (0..5_000).fold(0, |collection, key| store.update(collection, key, Some(1)));
        assert_eq!(store.get_size(collection), 5_000);
        assert!((0..=collection).all(|id| store.roots.get(id as u32).len() < 200), "{kind:?}");
    }
}
