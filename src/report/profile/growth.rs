//! Finds the likely cause of a search that does not terminate.
//!
//! Short random walks restart from the states in which a quantity, such as a variable's value or a list's length, is at
//! its observed maximum. The maximum of a bounded quantity soon stops increasing; that of an unbounded one does not.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

use bir_ext::provider::Item;
use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::parts::{StatePart, StatePartition, StateWord, WordKind};
use crate::engine::ModelInstance;
use crate::engine::walk::RandomWalker;
use crate::ir::{Sort, ValueTypeId};
use crate::state::digest::ValueHashCache;
use crate::state::unpacked::State;
use crate::state::values::ValueInterner;
use crate::support::arithmetic::{NumberType, Word};

const MAX_WALKS: u32 = 256;
const STEPS_PER_WALK: u32 = 24;
/// The limit on blocks executed plus words read.
const MAX_WORK: u64 = 4_000_000;
const MIN_INCREASES: u32 = 12;
/// A maximum's state is used as a starting point for this many walks after its last increase.
const MAXIMUM_LIFETIME_WALKS: u32 = 32;
const MAX_CAUSES: usize = 3;

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cause {
    pub part: StatePart,
    pub symptom: Symptom,
    /// The largest magnitude observed in the random walks.
    pub max_observed: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Symptom {
    /// The number of objects keeps growing. The next three variants are analogous.
    Objects,
    Threads,
    Calls,
    Elements,
    /// A collection, or a number in it or in a value record, keeps growing.
    Content,
    /// A number keeps increasing.
    Rises,
    Falls,
    /// Nothing keeps growing, and this part has the most distinct values.
    Variety,
}

struct ObservedMaximum {
    magnitude: u64,
    /// The number of times that `magnitude` has increased.
    increase_count: u32,
    last_increase_walk: u32,
    state: Rc<State>,
}

/// If nothing grows and `always_report` is set, returns the part with the most distinct values. No walk starts after
/// `timeout`.
pub fn find_growth_causes(instance: ModelInstance, always_report: bool, timeout: Duration) -> Vec<Cause> {
    let start_time = Instant::now();
    let is_stopped = || instance.cancellation.is_cancelled() || start_time.elapsed() > timeout;
    let parts = StatePartition::new(instance.values);
    let mut walker = RandomWalker::new(instance.values, instance.cancellation, 0);
    let mut maxima = BTreeMap::<(usize, Symptom), ObservedMaximum>::new();
    let mut magnitudes = Vec::new();
    let mut hash_cache = ValueHashCache::default();
    let mut hashes = Vec::new();
    let mut distinct_hashes = vec![FxHashSet::default(); parts.parts.len()];
    let mut walk = 0;
    let mut words_read = 0;
    let mut can_continue = false;
    while walk < MAX_WALKS && words_read + walker.interpreter.executed_block_count < MAX_WORK && !is_stopped() {
        walk += 1;
        let recent = maxima
            .values()
            .filter(|maximum| maximum.increase_count > 0 && maximum.last_increase_walk + MAXIMUM_LIFETIME_WALKS > walk);
        // Continuing from the end of the previous walk gets past a long initialization phase.
        match walker.rng.choice(recent.collect_vec()) {
            Some(maximum) if walk % 4 != 0 => walker.start_at(&maximum.state),
            _ if can_continue && walk % 64 != 0 => walker.start_at(&walker.state.clone()),
            _ if walker.start_at_initial_state(instance.initial) => {}
            _ => continue,
        }
        for _ in 0..STEPS_PER_WALK {
            can_continue = words_read < MAX_WORK && walker.take_step();
            if !can_continue {
                break;
            }
            words_read += (walker.state.size_in_words() + parts.parts.len()) as u64
                + measure_state(instance.values, &parts, &walker.state, &mut magnitudes);
            let mut shared_state = None;
            let mut get_shared_state = || Rc::clone(shared_state.get_or_insert_with(|| Rc::new(walker.state.clone())));
            for &(key, magnitude) in &magnitudes {
                let maximum = maxima.entry(key).or_insert_with(|| ObservedMaximum {
                    magnitude,
                    increase_count: 0,
                    last_increase_walk: walk,
                    state: get_shared_state(),
                });
                if magnitude > maximum.magnitude {
                    *maximum = ObservedMaximum {
                        magnitude,
                        increase_count: maximum.increase_count + 1,
                        last_increase_walk: walk,
                        state: get_shared_state(),
                    };
                }
            }
            parts.hash_parts(&walker.state, &mut hash_cache, &mut hashes);
            distinct_hashes
                .iter_mut()
                .zip(&hashes)
                .for_each(|(distinct_hashes, &hash)| _ = distinct_hashes.insert(hash));
        }
    }
    let make_cause =
        |part: usize, symptom, max_observed| Cause { part: parts.parts[part].clone(), symptom, max_observed };
    let growing = maxima
        .iter()
        .filter(|(_, maximum)| maximum.increase_count >= MIN_INCREASES && maximum.last_increase_walk > walk / 4 * 3);
    let growing = growing
        .sorted_by_key(|&(&(_, symptom), maximum)| (symptom, Reverse(maximum.increase_count)))
        .unique_by(|&(&(part, _), _)| part);
    let causes = growing
        .take(MAX_CAUSES)
        .map(|(&(part, symptom), maximum)| make_cause(part, symptom, maximum.magnitude))
        .collect_vec();
    if !causes.is_empty() || !always_report {
        return causes;
    }
    let highest_cardinality =
        distinct_hashes.iter().map(FxHashSet::len).enumerate().min_by_key(|&(_, value_count)| Reverse(value_count));
    Vec::from_iter(
        highest_cardinality
            .filter(|&(_, value_count)| value_count > 1)
            .map(|(part, value_count)| make_cause(part, Symptom::Variety, value_count as u64)),
    )
}

/// Replaces `magnitudes` with those of `state`, and returns the number of items read inside values.
fn measure_state(
    values: &ValueInterner,
    parts: &StatePartition,
    state: &State,
    magnitudes: &mut Vec<((usize, Symptom), u64)>,
) -> u64 {
    let mut thread_counts = BTreeMap::new();
    let mut item_count = 0;
    magnitudes.clear();
    parts.visit_words(state, |StateWord { part, sort, word, kind, .. }| {
        let (symptom, magnitude) = match (sort, kind) {
            (Sort::Value(ty), _) => (Symptom::Content, measure_value(values, ty, word, &mut item_count)),
            (_, WordKind::Number(number_type)) => {
                let value = number_type.convert(NumberType::Long, word);
                (if value < 0 { Symptom::Falls } else { Symptom::Rises }, value.unsigned_abs())
            }
            (_, WordKind::Length) => (Symptom::Elements, word as u64),
            (_, WordKind::Objects) => (Symptom::Objects, word as u64),
            (_, WordKind::Frames) => {
                *thread_counts.entry(part).or_default() += 1;
                (Symptom::Calls, word as u64)
            }
            (_, WordKind::Other) => return,
        };
        magnitudes.push(((part, symptom), magnitude));
    });
    magnitudes.extend(thread_counts.into_iter().map(|(part, count)| ((part, Symptom::Threads), count)));
    item_count
}

/// A size that is monotonic in the element count of `value` and in the magnitudes of the numbers in it.
fn measure_value(values: &ValueInterner, ty: ValueTypeId, value: Word, item_count: &mut u64) -> u64 {
    let item_sizes = values.to_vec(ty, value).into_iter().map(|item| {
        *item_count += 1;
        match (item, values.get_item_word(ty, item)) {
            (_, Some((Sort::Value(inner), word))) => measure_value(values, inner, word, item_count),
            (Item::Data(word), _) | (_, Some((Sort::Scalar, word))) => word.unsigned_abs() + 1,
            _ => 1,
        }
    });
    item_sizes.fold(0, u64::saturating_add)
}
