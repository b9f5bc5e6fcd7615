//! Ranks the parts of a state: for each part, counts the distinct states with that part projected away.

use std::cmp::Reverse;
use std::ops::{ControlFlow, RangeInclusive};
use std::time::{Duration, Instant};

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::choices::{ChoicePoint, ChoiceProfiler};
use super::parts::{StatePart, StatePartition};
use crate::engine::ModelInstance;
use crate::search::{self, Exploration, Options, ResourceMonitor, State, StateVisitor};
use crate::state::digest::ValueHashCache;
use crate::support::hash::mix;
use crate::trail::Concretizer;

const MAX_STATES: u64 = 1_000_000;
/// The limit on words read, which dominates the time for large states.
const MAX_WORK: u64 = 100_000_000;
const WORK_PER_SUCCESSOR: u64 = 50;
/// Bounds the time if individual steps are slow.
const TIMEOUT: Duration = Duration::from_secs(30);
/// After this many states, choices are profiled only in one of every `SAMPLING_STRIDE` states.
const UNSAMPLED_STATE_COUNT: u64 = 10_000;
const SAMPLING_STRIDE: u64 = 61;
const SKETCH_CAPACITY_RANGE: RangeInclusive<usize> = 512..=8_192;
const TOTAL_SKETCH_CAPACITY: usize = 1 << 22;

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Profile {
    /// The number of states profiled, in breadth-first order.
    pub states: u64,
    /// Whether all reachable states were profiled.
    pub is_exhaustive: bool,
    /// The parts with more than one value, in descending order of `factor` and then of `values`.
    pub parts: Vec<PartFactor>,
    /// In descending order of `share`.
    pub choices: Vec<ChoicePoint>,
}

/// Counts above 8,192 are estimates, within about 3%. With more than 256 parts, the threshold and the accuracy are
/// lower.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PartFactor {
    pub part: StatePart,
    /// The state count divided by the state count without this part, rounded to one decimal.
    pub factor: f64,
    /// The number of distinct values. For a part of several words, the number of distinct combinations.
    pub values: u64,
}

/// Estimates the number of distinct hashes by adaptive sampling: it keeps those with at least `min_trailing_zeros`
/// trailing zeros.
#[derive(Clone)]
struct CardinalitySketch {
    capacity: usize,
    min_trailing_zeros: u32,
    samples: FxHashSet<u64>,
}

impl CardinalitySketch {
    fn new(sketch_count: usize) -> Self {
        let capacity = (TOTAL_SKETCH_CAPACITY / sketch_count.max(1))
            .clamp(*SKETCH_CAPACITY_RANGE.start(), *SKETCH_CAPACITY_RANGE.end());
        Self { capacity, min_trailing_zeros: 0, samples: FxHashSet::default() }
    }

    fn insert(&mut self, word: u64) {
        let hash = mix(word ^ 1);
        if hash.trailing_zeros() >= self.min_trailing_zeros
            && self.samples.insert(hash)
            && self.samples.len() > self.capacity
        {
            self.min_trailing_zeros += 1;
            self.samples.retain(|hash| hash.trailing_zeros() >= self.min_trailing_zeros);
        }
    }

    fn estimate_count(&self) -> u64 {
        (self.samples.len() as u64) << self.min_trailing_zeros
    }
}

struct StateProfiler<'a> {
    parts: StatePartition<'a>,
    hash_cache: ValueHashCache,
    hashes: Vec<u64>,
    /// For each part: a sketch of its values, and a sketch of the states without it.
    sketches: Vec<[CardinalitySketch; 2]>,
    choices: ChoiceProfiler<'a>,
    state_count: u64,
    work: u64,
    start_time: Instant,
}

impl StateVisitor for StateProfiler<'_> {
    fn on_state_found(&mut self, state: &State) -> ControlFlow<()> {
        if self.state_count == MAX_STATES || self.work > MAX_WORK || self.start_time.elapsed() > TIMEOUT {
            return ControlFlow::Break(());
        }
        self.parts.hash_parts(state.state, &mut self.hash_cache, &mut self.hashes);
        let state_hash = self.hashes.iter().copied().fold(0, u64::wrapping_add);
        for ([values, without_part], &hash) in self.sketches.iter_mut().zip(&self.hashes) {
            values.insert(hash);
            without_part.insert(state_hash.wrapping_sub(hash));
        }
        self.state_count += 1;
        self.work += (state.state.size_in_words() + self.hashes.len()) as u64;
        let weight = if self.state_count <= UNSAMPLED_STATE_COUNT { 1 } else { SAMPLING_STRIDE };
        if self.state_count.is_multiple_of(weight) {
            self.work += WORK_PER_SUCCESSOR * self.choices.record_state(state.state, weight);
        }
        ControlFlow::Continue(())
    }
}

pub fn profile_state_space(instance: ModelInstance, options: &Options, monitor: &ResourceMonitor) -> Profile {
    let Options { workers, engine, max_depth, races, coverage, .. } = *options;
    let options = Options {
        workers,
        engine,
        max_depth,
        races,
        coverage,
        all_errors: true,
        exploration: Exploration { max_preemptions: options.exploration.max_preemptions, ..Exploration::default() },
        ..Options::default()
    };
    let parts = StatePartition::new(instance.values);
    let sketch = CardinalitySketch::new(2 * parts.parts.len());
    let sketches = vec![[sketch.clone(), sketch]; parts.parts.len()];
    let choices = ChoiceProfiler::new(instance);
    let mut profiler = StateProfiler {
        parts,
        hash_cache: ValueHashCache::default(),
        hashes: Vec::new(),
        sketches,
        choices,
        state_count: 0,
        work: 0,
        start_time: Instant::now(),
    };
    let is_exhaustive = search::visit_states(instance, &options, monitor, &Concretizer, &mut profiler);

    let StateProfiler { parts, sketches, choices, state_count: states, .. } = profiler;
    let factors = parts.parts.into_iter().zip(sketches).map(|(part, [values, without_part])| {
        let factor = (states as f64 / without_part.estimate_count().max(1) as f64).max(1.0);
        PartFactor { part, factor: (factor * 10.0).round() / 10.0, values: values.estimate_count().min(states) }
    });
    // Positive floats have the same order as their bit patterns.
    let parts = factors
        .filter(|part_factor| part_factor.values > 1)
        .sorted_by_key(|part_factor| Reverse((part_factor.factor.to_bits(), part_factor.values)));
    Profile { states, is_exhaustive, parts: parts.collect(), choices: choices.into_ranking() }
}
