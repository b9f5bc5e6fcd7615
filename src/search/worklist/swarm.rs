//! Swarm verification: many small searches, each with its own seed, and so its own order and omissions.
//!
//! The result equals that of running them sequentially, so it does not depend on the worker count.

use std::num::NonZeroU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use parking_lot::Mutex;

use super::traversal::{self, TraversalConfig, TraversalResult};
use crate::engine::Observations;
use crate::search::context::SearchContext;
use crate::search::monitor::SearchCounts;
use crate::search::options::{Exploration, Order, Storage};
use crate::search::{Options, Stop};
use crate::state::values::ValueInterner;
use crate::support::hash::mix_all;
use crate::support::thread_pool::ThreadPool;

/// The bit array starts small, and doubles after every `SEARCHES_PER_SIZE` searches.
const INITIAL_BIT_ARRAY_BYTES: u64 = 128 << 10;
const MAX_DOUBLINGS: u32 = 7;
const SEARCHES_PER_SIZE: u32 = 4;
/// A depth-first search drops its oldest states, so that its frontier uses no more memory than its bit array.
const BYTES_PER_FRONTIER_STATE: u64 = 16;
const MIN_FRONTIER_SIZE: usize = 4_096;

pub fn run<'a>(
    values: &'a ValueInterner<'a>,
    context: SearchContext<'a>,
    size: NonZeroU32,
    max_states: u64,
) -> TraversalResult {
    let next_member = AtomicU32::new(0);
    let last_member = AtomicU32::new(size.get() - 1);
    let results = Mutex::new(Vec::new());
    let total_states = AtomicU64::new(0);
    let total_transitions = AtomicU64::new(0);
    let worker_count = context.pool.worker_count().min(size.get() as usize);
    context.pool.run(worker_count, |_, _| {
        while let Ok(member) = next_member.fetch_update(Relaxed, Relaxed, |next_member| {
            (next_member <= last_member.load(Relaxed)).then(|| next_member + 1)
        }) {
            let mut published = SearchCounts::default();
            let mut should_continue = |counts: SearchCounts| {
                let add_to_total = |total: &AtomicU64, increment| total.fetch_add(increment, Relaxed) + increment;
                context.monitor.publish_counts(SearchCounts {
                    states: add_to_total(&total_states, counts.states - published.states),
                    transitions: add_to_total(&total_transitions, counts.transitions - published.transitions),
                    ..counts
                });
                published = counts;
                member <= last_member.load(Relaxed) && counts.states <= max_states
            };
            let (options, max_frontier_size) = make_member_options(context.options, member, worker_count);
            let context = SearchContext { options: &options, pool: &ThreadPool::new(1), ..context };
            let result = traversal::run(
                values,
                context,
                TraversalConfig { visitor: None, should_continue: &mut should_continue, max_frontier_size },
            );
            if !matches!(result.outcome.stop, Some(Stop::Lossy | Stop::RandomWalks)) {
                last_member.fetch_min(member, Relaxed);
            }
            results.lock().push((member, result));
        }
    });
    let mut results = results.into_inner();
    let last_member = last_member.into_inner();
    let mut merged = TraversalResult { observations: Observations::new(values.program), ..TraversalResult::default() };
    results.sort_by_key(|&(member, _)| member);
    for (member, TraversalResult { outcome, violations, observations, dead_end }) in results {
        // Members after a violation are excluded from the result. Members stopped by a limit are included.
        if member > last_member && merged.outcome.stop.is_none() {
            break;
        }
        merged.outcome.states += outcome.states;
        merged.outcome.transitions += outcome.transitions;
        merged.outcome.depth = merged.outcome.depth.max(outcome.depth);
        merged.observations.merge(&observations);
        merged.dead_end = merged.dead_end.or(dead_end);
        merged.violations.merge(context, violations);
        if member == last_member {
            let has_ended = |stop| matches!(stop, Stop::Lossy | Stop::RandomWalks);
            merged.outcome.stop = outcome.stop.map(|stop| if has_ended(stop) { Stop::Swarm(size.get()) } else { stop });
        }
    }
    merged
}

/// Returns the options of `member`, and its maximum frontier size.
fn make_member_options(options: &Options, member: u32, worker_count: usize) -> (Options, usize) {
    let Exploration { order, storage, seed, .. } = &options.exploration;
    let bytes = if let Storage::Bitstate { bytes: Some(bytes) } = *storage {
        bytes
    } else {
        let max_bytes = options.max_memory.map_or(u64::MAX, |limit| limit / 8 / worker_count as u64);
        (INITIAL_BIT_ARRAY_BYTES << (member / SEARCHES_PER_SIZE).min(MAX_DOUBLINGS)).min(max_bytes)
    };
    let exploration = Exploration {
        order: match *order {
            // A walk that ran until the time limit would prevent later members from starting.
            Order::Random { steps: None } => Order::Random { steps: Some(bytes) },
            _ => order.clone(),
        },
        storage: Storage::Bitstate { bytes: Some(bytes) },
        seed: Some(mix_all([seed.unwrap_or(0), member.into()])),
        swarm: None,
        ..options.exploration.clone()
    };
    (Options { exploration, ..options.clone() }, MIN_FRONTIER_SIZE.max((bytes / BYTES_PER_FRONTIER_STATE) as usize))
}
