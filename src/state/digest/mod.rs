//! A state hash that is independent of the representation: equal for the unpacked state and for every layout.
//!
//! The digest is a sum of one term per value, computed from the value and its position. A zero contributes nothing, so
//! a layout's spare capacity has no effect. An extension value contributes a hash of its content.
//!
//! The digest is a state's fingerprint in a lossy store. It also determines which cluster node owns the state, so
//! changing it invalidates cluster checkpoints.

mod packed;

use std::num::Wrapping;

use rapidhash::v3::rapidhash_v3;
use rustc_hash::FxHashMap;

pub use self::packed::{Digester, TermCache};
use super::portable;
use super::values::ValueInterner;
use super::view::StateView;
use crate::frontend::sema::model::GlobalId;
use crate::ir::{ColumnId, PointId, RegionId, Sort, ValueTypeId};
use crate::support::arithmetic::Word;
use crate::support::hash::{mix, mix_all};

const MAX_CACHED_HASHES: usize = 1 << 16;

pub type Digest = Wrapping<u64>;

/// A hash of a value's position in a state.
#[derive(Clone, Copy)]
struct PositionHash(u64);

impl PositionHash {
    fn new<const N: usize>(indices: [usize; N]) -> Self {
        Self(mix_all(indices.map(|index| index as u64)))
    }

    fn for_global(global: GlobalId) -> Self {
        Self::new([0, global.into()])
    }

    fn for_object_count(region: RegionId) -> Self {
        Self::new([1, region.into()])
    }

    fn for_cell(column: ColumnId, object: usize, index: usize) -> Self {
        Self::new([2, column.into(), object, index])
    }

    fn for_frame(thread: usize, depth: usize) -> Self {
        Self::new([3, thread, depth])
    }

    /// `register_index` is the number of preceding live registers of `sort` in `thread`.
    fn for_register(thread: usize, sort: Sort, register_index: usize) -> Self {
        let [kind, type_index] = sort.to_numbers();
        Self::new([kind, type_index, thread, register_index])
    }

    #[inline]
    fn get_term(self, value: Word) -> Digest {
        Wrapping(std::hint::select_unpredictable(value == 0, 0, mix(self.0.wrapping_add(value as u64))))
    }
}

fn digest_call_stack(thread: usize, call_stack: &[PointId]) -> Digest {
    call_stack
        .iter()
        .enumerate()
        .map(|(depth, point)| PositionHash::for_frame(thread, depth).get_term(Word::from(point.0) + 1))
        .sum()
}

/// The content hash of a non-default `value`. Appends the value's portable encoding to `bytes`.
pub fn hash_value(values: &ValueInterner, ty: ValueTypeId, value: Word, bytes: &mut Vec<u8>) -> Word {
    let start = bytes.len();
    portable::write_value(values, ty, value, bytes);
    rapidhash_v3(&bytes[start..]) as Word
}

/// A bounded cache of the results of [`hash_value`].
#[derive(Default)]
pub struct ValueHashCache(FxHashMap<(ValueTypeId, Word), Word>);

impl ValueHashCache {
    /// The content hash of `word` if it is a non-default value, and otherwise `word` itself.
    #[inline]
    pub fn get_content_hash(&mut self, values: &ValueInterner, sort: Sort, word: Word) -> Word {
        let Sort::Value(ty) = sort else { return word };
        if word == 0 {
            return word;
        }
        if self.0.len() > MAX_CACHED_HASHES {
            self.0.clear();
        }
        *self.0.entry((ty, word)).or_insert_with(|| hash_value(values, ty, word, &mut Vec::new()))
    }
}

pub fn digest_state(values: &ValueInterner, view: &impl StateView, hash_cache: &mut ValueHashCache) -> Digest {
    let program = view.program();
    let mut sum = Wrapping(0);
    let mut add_term =
        |position: PositionHash, sort, word| sum += position.get_term(hash_cache.get_content_hash(values, sort, word));
    program
        .globals
        .iter_enumerated()
        .for_each(|(id, &sort)| add_term(PositionHash::for_global(id), sort, view.global(id)));
    for (id, region) in program.regions.iter_enumerated() {
        add_term(PositionHash::for_object_count(id), Sort::Scalar, view.object_count(id) as Word);
        for object in 1..=view.object_count(id) {
            let mut add_cell = |column, index, word| {
                add_term(PositionHash::for_cell(column, object, index), program.columns[column].sort, word)
            };
            region.fields.iter().for_each(|&column| add_cell(column, 0, view.field(column, object as Word)));
            for &column in &region.vectors {
                view.row(column, object as Word).enumerate().for_each(|(index, word)| add_cell(column, index, word));
            }
        }
    }
    for thread in 0..view.thread_count() {
        let mut register_counts = FxHashMap::<Sort, usize>::default();
        view.for_each_register(thread, |sort, word| {
            let count = register_counts.entry(sort).or_default();
            add_term(PositionHash::for_register(thread, sort, std::mem::replace(count, *count + 1)), sort, word);
        });
    }
    sum + (0..view.thread_count()).map(|thread| digest_call_stack(thread, &view.call_stack(thread))).sum::<Digest>()
}
