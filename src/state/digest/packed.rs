//! Computes digests directly from packed words, using lookup tables of terms.

use std::num::Wrapping;

use itertools::Itertools;

use super::{Digest, PositionHash, digest_call_stack};
use crate::ir::{Program, Sort, ValueTypeId};
use crate::state::layout::{Layout, LayoutVersion, Slot};
use crate::support::arithmetic::Word;
use crate::support::hash::FIBONACCI_MULTIPLIER;

/// Adjacent slots share a table with up to this many index bits, as long as all tables fit in the CPU cache.
const MAX_TABLE_BITS: u8 = 9;
const MAX_WORDS_WITH_TABLES: usize = 16;
/// Up to this many words, evaluating every field costs less than caching each word's term.
const MAX_UNCACHED_WORDS: usize = 2;
const TERM_CACHE_BITS: u32 = 9;

/// A bit range of a packed word, and the term that it contributes to the digest.
struct DigestField {
    slot: Slot,
    terms: TermSource,
}

enum TermSource {
    Computed(PositionHash),
    /// Indexed by the value of the bits.
    Table(Vec<Digest>),
}

impl DigestField {
    fn with_table(slot: Slot, compute_term: impl FnMut(u64) -> Digest) -> Self {
        Self { slot, terms: TermSource::Table((0..=slot.mask).map(compute_term).collect()) }
    }

    /// Adds the term of `words[i * stride]` to `digests[i]`.
    #[inline(never)]
    fn add_terms(&self, words: &[u64], stride: usize, digests: &mut [Digest]) {
        let TermSource::Table(table) = &self.terms else {
            return digests
                .iter_mut()
                .zip(words.iter().step_by(stride))
                .for_each(|(sum, &word)| *sum += self.get_term(word));
        };
        // Deriving the mask from the table's length lets the compiler remove the bounds checks.
        let shift = self.slot.shift;
        let mask = table.len().checked_sub(1).expect("no table is empty");
        let lookup_term = |word: u64| table[(word >> shift) as usize & mask];
        if stride == 1 {
            digests.iter_mut().zip(words).for_each(|(sum, &word)| *sum += lookup_term(word));
        } else {
            digests.iter_mut().enumerate().for_each(|(state, sum)| *sum += lookup_term(words[state * stride]));
        }
    }

    #[inline]
    fn get_term(&self, word: u64) -> Digest {
        let code = word >> self.slot.shift & self.slot.mask;
        match &self.terms {
            TermSource::Computed(position) => position.get_term(self.slot.low.wrapping_add_unsigned(code)),
            TermSource::Table(table) => table[code as usize],
        }
    }
}

#[derive(Clone, Copy)]
struct CachedTerm {
    word: u64,
    term: Digest,
}

/// A per-worker cache of the terms of recent words, by word index. Most words of a multi-word state are hits.
#[derive(Default)]
pub struct TermCache {
    digester_id: u64,
    terms: Vec<[CachedTerm; 1 << TERM_CACHE_BITS]>,
    /// Used for very wide states instead of `terms`: the previous state's words, each with its term.
    previous_words: Vec<CachedTerm>,
    previous_digest: Digest,
}

/// Computes the same digest as [`super::digest_state`], directly from the packed words of one layout.
pub struct Digester {
    id: u64,
    layout_version: LayoutVersion,
    /// The sum of the terms of the zero-width slots.
    constant: Digest,
    /// Indexed by word.
    bit_fields: Vec<Vec<DigestField>>,
    values: Vec<(ValueTypeId, Slot, PositionHash)>,
}

impl Digester {
    pub fn new(program: &Program, layout: &Layout) -> Self {
        let mut constant = Wrapping(0);
        let mut words = Vec::from_iter((0..layout.word_count()).map(|_| Vec::new()));
        let mut values = Vec::new();
        for_each_bit_field(program, layout, |sort, bit_field| match (sort, &bit_field.terms) {
            (Sort::Value(ty), &TermSource::Computed(position)) => {
                values.extend((!bit_field.slot.is_always_zero()).then_some((ty, bit_field.slot, position)))
            }
            _ if bit_field.slot.width == 0 => constant += bit_field.get_term(0),
            _ => words[bit_field.slot.word as usize].push(bit_field),
        });
        let max_bits = if layout.word_count() <= MAX_WORDS_WITH_TABLES { MAX_TABLE_BITS } else { 0 };
        let merge_fields = |low: DigestField, high: DigestField| {
            let width = high.slot.shift + high.slot.width - low.slot.shift;
            if width > max_bits {
                return Err((low, high));
            }
            let slot = Slot { width, mask: (1 << width) - 1, ..low.slot };
            Ok(DigestField::with_table(slot, |code| {
                low.get_term(code << slot.shift) + high.get_term(code << slot.shift)
            }))
        };
        let merge_word = |word: Vec<DigestField>| {
            word.into_iter().sorted_by_key(|bit_field| bit_field.slot.shift).coalesce(merge_fields).collect()
        };
        Self {
            id: crate::state::generate_unique_id(),
            layout_version: layout.get_version(),
            constant,
            values,
            bit_fields: words.into_iter().map(merge_word).collect(),
        }
    }

    pub fn matches_layout(&self, layout: &Layout) -> bool {
        self.layout_version == layout.get_version()
    }

    /// Replaces `digests` with the digests of the concatenated `states`. `hash_value` must agree with
    /// [`super::hash_value`].
    #[inline]
    pub fn digest_states(
        &self,
        states: &[u64],
        digests: &mut Vec<Digest>,
        cache: &mut TermCache,
        mut hash_value: impl FnMut(ValueTypeId, Word) -> Word,
    ) {
        self.digest_plain_words(states, digests, cache);
        for &(ty, slot, position) in &self.values {
            let mut previous = 0;
            let mut term = Wrapping(0);
            for (digest, state) in digests.iter_mut().zip(states.chunks_exact(self.bit_fields.len())) {
                let value = slot.get(state);
                if value != std::mem::replace(&mut previous, value) {
                    term = position.get_term(if value == 0 { 0 } else { hash_value(ty, value) });
                }
                *digest += term;
            }
        }
    }

    fn digest_plain_words(&self, states: &[u64], digests: &mut Vec<Digest>, cache: &mut TermCache) {
        let width = self.bit_fields.len();
        digests.clear();
        if width <= MAX_UNCACHED_WORDS {
            digests.resize(states.len() / width, self.constant);
            for bit_field in self.bit_fields.iter().flatten() {
                bit_field.add_terms(states.get(bit_field.slot.word as usize..).unwrap_or_default(), width, digests);
            }
            return;
        }
        let get_word_term = |word_index: usize, word: u64| {
            self.bit_fields[word_index].iter().map(|bit_field| bit_field.get_term(word)).sum()
        };
        if cache.digester_id != self.id {
            let zero_terms =
                (0..width).map(|word_index| CachedTerm { word: 0, term: get_word_term(word_index, 0) }).collect_vec();
            let terms = zero_terms.iter().take(MAX_WORDS_WITH_TABLES).map(|&zero| [zero; _]).collect();
            let sum = self.constant + zero_terms.iter().map(|zero| zero.term).sum::<Digest>();
            *cache = TermCache { digester_id: self.id, terms, previous_words: zero_terms, previous_digest: sum };
        }
        if width <= MAX_WORDS_WITH_TABLES {
            digests.resize(states.len() / width, self.constant);
            for (word_index, cached_terms) in cache.terms.iter_mut().enumerate() {
                for (state, digest) in digests.iter_mut().enumerate() {
                    let word = states[state * width + word_index];
                    let cached =
                        &mut cached_terms[(word.wrapping_mul(FIBONACCI_MULTIPLIER) >> (64 - TERM_CACHE_BITS)) as usize];
                    if cached.word != word {
                        *cached = CachedTerm { word, term: get_word_term(word_index, word) };
                    }
                    *digest += cached.term;
                }
            }
            return;
        }
        // A very wide state differs from the previous one in few words, so update the digest incrementally.
        for state in states.chunks_exact(width) {
            for (word_index, (&word, previous)) in state.iter().zip(&mut cache.previous_words).enumerate() {
                if word != previous.word {
                    let term = get_word_term(word_index, word);
                    cache.previous_digest += term - std::mem::replace(previous, CachedTerm { word, term }).term;
                }
            }
            digests.push(cache.previous_digest);
        }
    }
}

/// An unused slot holds its default value. The term of the object count or call stack that makes it unused subtracts
/// that value's term.
fn for_each_bit_field(program: &Program, layout: &Layout, mut visit: impl FnMut(Sort, DigestField)) {
    let slots = &layout.slots;
    let make_computed_field = |slot, position| DigestField { slot, terms: TermSource::Computed(position) };
    let get_default_term = |slot: Slot, position: PositionHash| position.get_term(slot.get(&layout.default_words));
    for (global, &slot) in slots.globals.iter_enumerated() {
        visit(program.globals[global], make_computed_field(slot, PositionHash::for_global(global)));
    }
    for (id, region) in program.regions.iter_enumerated() {
        // For each object count, the sum of the terms of the unused slots.
        let mut unused = vec![Wrapping(0); layout.profile.capacities[id] + 1];
        for object in (1..unused.len()).rev() {
            unused[object - 1] = unused[object];
            for column in region.columns() {
                for (index, slot) in slots.columns[column].object_slots(object as Word).enumerate() {
                    let position = PositionHash::for_cell(column, object, index);
                    unused[object - 1] += get_default_term(slot, position);
                    visit(program.columns[column].sort, make_computed_field(slot, position));
                }
            }
        }
        let slot = slots.object_counts[id];
        let position = PositionHash::for_object_count(id);
        visit(
            Sort::Scalar,
            DigestField::with_table(slot, |code| {
                let object_count = slot.low.wrapping_add_unsigned(code);
                position.get_term(object_count) - unused.get(object_count as usize).copied().unwrap_or_default()
            }),
        );
    }
    for (thread_index, (thread, profile)) in slots.threads.iter().zip(&layout.profile.threads).enumerate() {
        let registers = thread.register_files.iter().flat_map(|(sort, file)| {
            let describe_register =
                |(depth, &slot)| (*sort, depth, slot, PositionHash::for_register(thread_index, *sort, depth));
            file.iter().enumerate().map(describe_register)
        });
        let registers = registers.collect_vec();
        registers.iter().for_each(|&(sort, _, slot, position)| visit(sort, make_computed_field(slot, position)));
        visit(
            Sort::Scalar,
            DigestField::with_table(thread.call_stack, |code| {
                let Some(call_stack) = profile.call_stacks.get_index(code as usize) else { return Wrapping(0) };
                let used_counts = call_stack
                    .iter()
                    .flat_map(|&point| program.get_live_registers(point))
                    .map(|live_register| live_register.sort)
                    .counts();
                let unused = registers.iter().filter(|(sort, depth, ..)| depth >= used_counts.get(sort).unwrap_or(&0));
                digest_call_stack(thread_index, call_stack)
                    - unused.map(|&(_, _, slot, position)| get_default_term(slot, position)).sum::<Digest>()
            }),
        );
    }
}
