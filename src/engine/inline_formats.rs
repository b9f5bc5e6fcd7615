//! Chooses which collection types are stored inline, from a deterministic sample. The choice affects only speed and
//! memory.
//!
//! An id is the shortest encoding, and costs little while a type has few values. An inline word costs no table entry
//! and no lookup, but widens every state that holds it.

use rustc_hash::FxHashSet;
use typed_index_collections::TiVec;

use super::walk::RandomWalker;
use crate::ir::{CollectionKind, Program, Sort, ValueTypeId};
use crate::state::value_profile::ValueProfile;
use crate::state::values::{DenseFormat, Entries, InlineFormat, SparseFormat, ValueInterner};
use crate::support::arithmetic::Word;
use crate::support::cancellation::CancellationToken;

const MAX_WALK_LENGTH: usize = 150;
/// Sampling ends early once this many walks have found no new value.
const MAX_UNPRODUCTIVE_WALKS: usize = 3;
/// The limit on the sum of executed blocks and copied words: a few milliseconds.
const MAX_COST: u64 = 200_000;
/// An inline word up to this width is used regardless of the number of sampled values.
const NARROW_BITS: u32 = 16;
/// The maximum number of bits that a type's inline words may add to a state, compared with ids.
const MAX_ADDED_STATE_BITS: usize = 48;
/// The search finds more values than the sample, and more elements if those are ids.
const UNSAMPLED_ID_BITS: u32 = 6;
const UNSAMPLED_KEY_BITS: u32 = 3;
/// With this many values in the sample, a type will probably have too many for the memoization caches.
const HIGH_CARDINALITY_THRESHOLD: Word = 128;
/// Keys or payloads that start above this are stored relative to their minimum.
const MAX_UNUSED_CODES: Word = 4;

/// Returns an interner for `program`, with inline formats for the collection types that they suit.
pub fn create_tuned_interner<'p>(program: &'p Program, cancellation: &CancellationToken) -> ValueInterner<'p> {
    if program.value_types.iter().all(|ty| ty.collection_kind.is_none()) {
        return ValueInterner::new(program);
    }
    let sample = ValueInterner::new(program);
    let slot_counts = run_walks(&sample, cancellation);
    ValueInterner::with_inline_formats(program, |ty| {
        CollectionProfile::new(&sample, ty)?.choose_format(slot_counts[ty])
    })
}

/// Returns the maximum number of words of each value type that one state needs.
fn run_walks<'a>(values: &'a ValueInterner<'a>, cancellation: &'a CancellationToken) -> TiVec<ValueTypeId, usize> {
    let program = values.program;
    let mut walker = RandomWalker::new(values, cancellation, 0);
    walker.interpreter.fuel_limit = MAX_COST;
    let mut profile = ValueProfile::new(program);
    if let Ok(Ok(initialized_state)) = walker.interpreter.run_initializers() {
        let mut copied_words = 0;
        let mut unproductive_walk_count = 0;
        'walks: while unproductive_walk_count < MAX_UNPRODUCTIVE_WALKS {
            let value_counts = values.get_value_counts();
            let mut should_continue = walker.start_at_initial_state(&initialized_state);
            for _ in 0..MAX_WALK_LENGTH {
                copied_words += walker.state.clone_size_in_words() as u64;
                if copied_words / 8 + walker.interpreter.executed_block_count > MAX_COST {
                    break 'walks;
                }
                should_continue = should_continue && walker.take_step();
                if !should_continue {
                    break;
                }
            }
            profile.record_state(program, &walker.state);
            unproductive_walk_count += usize::from(values.get_value_counts() == value_counts);
        }
        profile.record_state(program, &walker.state);
    }
    let object_counts = &walker.interpreter.write_ranges.object_counts;
    let globals = program.globals.iter().map(|&sort| (sort, 1));
    let register_files = profile.threads.iter().flat_map(|thread| &thread.register_files);
    let columns = program.columns.iter_enumerated().map(|(id, column)| {
        (column.sort, object_counts[column.region] * if column.part.is_vector() { profile.row_lengths[id] } else { 1 })
    });
    let mut slot_counts: TiVec<_, _> = vec![0; program.value_types.len()].into();
    for (sort, count) in globals.chain(register_files.map(|(&sort, file)| (sort, file.ranges.len()))).chain(columns) {
        if let Sort::Value(ty) = sort {
            slot_counts[ty] += count;
        }
    }
    slot_counts
}

/// The keys or the payloads of the sampled values of one type.
struct WordSample {
    distinct_words: FxHashSet<Word>,
    /// Whether the words are interned ids, whose range grows during the search.
    are_ids: bool,
}

impl WordSample {
    fn new(sort: Option<Sort>) -> Self {
        Self { distinct_words: FxHashSet::default(), are_ids: matches!(sort, Some(Sort::Value(_))) }
    }

    /// The first word to encode, and the number of consecutive words. `None` if the sample is empty or too wide.
    fn get_range(&self) -> Option<(Word, u32)> {
        let (&min, &max) = self.distinct_words.iter().min().zip(self.distinct_words.iter().max())?;
        let first = if min > 0 && (self.are_ids || min <= MAX_UNUSED_CODES) { 0 } else { min };
        // A format's codes must not wrap around.
        first.checked_add(u32::MAX.into())?;
        Some((first, u32::from(u16::try_from(max.checked_sub(first)?).ok()?) + 1))
    }
}

struct CollectionProfile {
    kind: CollectionKind,
    value_count: Word,
    max_key_count: usize,
    keys: WordSample,
    payloads: WordSample,
}

impl CollectionProfile {
    /// `None` if some value is too large for any format.
    fn new(values: &ValueInterner, ty: ValueTypeId) -> Option<Self> {
        let store = values.get_collection_store(ty);
        let (key_sort, payload_sort) = values.get_entry_sorts(ty, store.kind);
        let mut profile = Self {
            kind: store.kind,
            value_count: values.get_value_count(ty),
            max_key_count: 0,
            keys: WordSample::new(key_sort),
            payloads: WordSample::new(payload_sort),
        };
        for collection in 0..profile.value_count {
            let mut entries = Entries::new();
            store.append_entries(collection, &mut entries);
            if entries.len() >= Word::BITS as usize {
                return None;
            }
            profile.max_key_count = profile.max_key_count.max(entries.len());
            profile.keys.distinct_words.extend(entries.iter().map(|entry| entry.key));
            profile.payloads.distinct_words.extend(entries.iter().map(|entry| entry.payload));
        }
        Some(profile)
    }

    /// `slot_count` is the number of words of the type in a state.
    fn choose_format(&self, slot_count: usize) -> Option<InlineFormat> {
        let (min_key, key_count) = self.keys.get_range()?;
        let (min_payload, payload_count) = match (self.kind, self.payloads.get_range()?) {
            (CollectionKind::Set | CollectionKind::Multiset, (first, count)) => (1, first as u32 + count - 1),
            (_, (first, count)) if self.payloads.are_ids => (first, count + count / 2),
            (_, range) => range,
        };
        // A set that holds a quarter or more of its possible elements can have very many values, as message sets do.
        let is_dense_set = self.kind == CollectionKind::Set && 4 * self.max_key_count >= key_count as usize;
        let may_have_many_values = self.value_count >= HIGH_CARDINALITY_THRESHOLD || is_dense_set;
        let id_bits = self.value_count.ilog2() + UNSAMPLED_ID_BITS;
        let fits_bit_budget = |bits: u32| slot_count * bits.saturating_sub(id_bits) as usize <= MAX_ADDED_STATE_BITS;

        let dense = DenseFormat { min_key, min_payload, field_bits: payload_count.ilog2() + 1 };
        let dense_bits = key_count * dense.field_bits;
        if key_count <= dense.field_count()
            && f64::from(dense_bits) <= 1.5 * self.estimate_id_bits() + 8.0
            && (dense_bits <= NARROW_BITS || may_have_many_values && fits_bit_budget(dense_bits))
        {
            return Some(InlineFormat::Dense(dense));
        }
        let key_bits = key_count.ilog2() + 1 + if self.keys.are_ids { UNSAMPLED_KEY_BITS } else { 0 };
        let sparse =
            SparseFormat { min_key, min_payload, key_bits, payload_bits: payload_count.next_power_of_two().ilog2() };
        let is_sparse = self.kind != CollectionKind::Sequence
            && self.value_count >= HIGH_CARDINALITY_THRESHOLD
            && self.max_key_count <= sparse.capacity()
            && fits_bit_budget(self.max_key_count as u32 * sparse.entry_bits());
        is_sparse.then_some(InlineFormat::Sparse(sparse))
    }

    /// The logarithm of the number of collections that the sampled keys and payloads can form, up to the sampled size.
    fn estimate_id_bits(&self) -> f64 {
        let key_count = self.keys.distinct_words.len();
        let payload_count = self.payloads.distinct_words.len() as f64;
        let mut count_of_size = 1.0;
        let mut total_count = 1.0;
        for size in 1..=self.max_key_count {
            let key_choices =
                if self.kind == CollectionKind::Sequence { 1.0 } else { (key_count + 1 - size) as f64 / size as f64 };
            count_of_size *= key_choices * payload_count;
            total_count += count_of_size;
        }
        f64::log2(total_count)
    }
}
