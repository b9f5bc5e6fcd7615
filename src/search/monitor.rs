//! The limits of one check, and the thread that enforces them and reports progress.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;
use parking_lot::Mutex;

use super::options::Options;
use super::outcome::Stop;
use crate::engine::jit::JitFallback;
use crate::frontend::diagnostic::Diagnostic;
use crate::support::cancellation::{CancelReason, CancellationToken};
use crate::support::memory::MemoryBudget;
use crate::support::tuning::Tuning;

const PROGRESS_INTERVAL: Duration = Duration::from_millis(10);
const MIN_MEMORY_INTERVAL: Duration = Duration::from_millis(1);
const MAX_MEMORY_INTERVAL: Duration = Duration::from_millis(100);
/// An upper estimate of how fast resident memory grows.
const BYTES_PER_MICROSECOND: u64 = 8_000;

#[derive(Clone, Copy, Debug)]
pub struct Progress {
    pub states: u64,
    pub transitions: u64,
    pub depth: u64,
    pub frontier: u64,
    /// Bytes that count against the memory limit: the resident ones, unless address space is scarcer.
    pub memory: u64,
    pub elapsed: Duration,
}

/// The part of [`Progress`] that a search driver reports.
#[derive(Clone, Copy, Default)]
pub struct SearchCounts {
    pub states: u64,
    pub transitions: u64,
    pub depth: u64,
    pub frontier: u64,
}

#[derive(Default)]
struct AtomicSearchCounts {
    states: AtomicU64,
    transitions: AtomicU64,
    depth: AtomicU64,
    frontier: AtomicU64,
}

impl AtomicSearchCounts {
    fn store(&self, counts: SearchCounts) {
        self.states.store(counts.states, Relaxed);
        self.transitions.store(counts.transitions, Relaxed);
        self.depth.store(counts.depth, Relaxed);
        self.frontier.store(counts.frontier, Relaxed);
    }

    fn load(&self) -> SearchCounts {
        SearchCounts {
            states: self.states.load(Relaxed),
            transitions: self.transitions.load(Relaxed),
            depth: self.depth.load(Relaxed),
            frontier: self.frontier.load(Relaxed),
        }
    }
}

/// Polled about a hundred times a second, from the monitor thread.
pub trait Observer: Sync {
    fn progress(&self, _progress: &Progress) {}

    /// Receives a warning before the report is complete.
    fn warn(&self, _warning: &Diagnostic) {}

    /// Called before the progress of a search that counts from zero again, with the reason for that search.
    fn search_restarted(&self, _reason: &str) {}

    fn is_interrupted(&self) -> bool {
        false
    }
}

impl Observer for () {}

pub struct ResourceMonitor {
    pub cancellation: CancellationToken,
    pub budget: Arc<MemoryBudget>,
    pub jit_fallback: JitFallback,
    pub tuning: &'static Tuning,
    counts: CachePadded<AtomicSearchCounts>,
    /// The reason for a new search of which the observer has not been told.
    restart_reason: Mutex<Option<String>>,
}

impl ResourceMonitor {
    /// Runs `check` under the `max_time` and `max_memory` of `options`, both counted from now.
    pub fn run<T>(
        options: &Options,
        tuning: &'static Tuning,
        observer: &dyn Observer,
        check: impl FnOnce(&Self) -> T,
    ) -> T {
        let budget = Arc::new(MemoryBudget::new(options.max_memory));
        let monitor = &Self {
            cancellation: CancellationToken::with_budget(budget.clone()),
            budget,
            jit_fallback: JitFallback::default(),
            tuning,
            counts: Default::default(),
            restart_reason: Mutex::default(),
        };
        let max_time = options.max_time;
        let start_time = Instant::now();
        monitor.cancellation.poll_stop_request(observer.is_interrupted().then_some(CancelReason::Interrupted));
        let (sender, receiver) = channel();
        std::thread::scope(|scope| {
            scope.spawn(move || monitor.poll_until_disconnected(&receiver, start_time, max_time, observer));
            let _sender = sender;
            check(monitor)
        })
    }

    pub fn publish_counts(&self, counts: SearchCounts) {
        self.counts.store(counts);
    }

    /// Resets the counts for another search of the same check. `reason` completes the phrase "searching again".
    pub fn restart_counts(&self, reason: impl Into<String>) {
        let mut restart_reason = self.restart_reason.lock();
        *restart_reason = Some(reason.into());
        self.counts.store(SearchCounts::default());
    }

    /// Why the check was cancelled. Panics if it was not.
    pub fn get_cancellation_reason(&self) -> Stop {
        self.cancellation.reason().expect("the token is cancelled").into()
    }

    fn poll_until_disconnected(
        &self,
        receiver: &Receiver<()>,
        start_time: Instant,
        max_time: Option<Duration>,
        observer: &dyn Observer,
    ) {
        let _guard = CancelOnPanic { cancellation: &self.cancellation };
        let mut memory = 0;
        let mut has_reported_fallback = false;
        let mut next_progress = PROGRESS_INTERVAL;
        let mut next_measurement = PROGRESS_INTERVAL;
        while receiver.recv_timeout(next_progress.min(next_measurement).saturating_sub(start_time.elapsed()))
            == Err(RecvTimeoutError::Timeout)
        {
            let elapsed = start_time.elapsed();
            if elapsed >= next_measurement {
                memory = self.budget.measure_used_bytes();
                self.cancellation.poll_memory(memory);
                // A measurement takes CPU time from a worker, so the interval grows with the free memory.
                let free_bytes = self.budget.limit().saturating_sub(memory);
                let interval = Duration::from_micros(free_bytes / BYTES_PER_MICROSECOND);
                next_measurement = start_time.elapsed() + interval.clamp(MIN_MEMORY_INTERVAL, MAX_MEMORY_INTERVAL);
            }
            if !has_reported_fallback && let Some(warning) = self.jit_fallback.get_warning() {
                observer.warn(warning);
                has_reported_fallback = true;
            }
            if elapsed >= next_progress {
                // The lock keeps the counts of a new search from being reported before its reason.
                let mut pending_reason = self.restart_reason.lock();
                let SearchCounts { states, transitions, depth, frontier } = self.counts.load();
                let restart_reason = pending_reason.take();
                drop(pending_reason);
                if let Some(reason) = restart_reason {
                    observer.search_restarted(&reason);
                }
                observer.progress(&Progress { states, transitions, depth, frontier, memory, elapsed });
                let interrupt = observer.is_interrupted().then_some(CancelReason::Interrupted);
                let timeout = max_time.filter(|&limit| elapsed >= limit).map(CancelReason::Time);
                self.cancellation.poll_stop_request(interrupt.or(timeout));
                next_progress = start_time.elapsed() + PROGRESS_INTERVAL;
            }
        }
    }
}

/// Without the polling thread, a check would run past every limit.
struct CancelOnPanic<'a> {
    cancellation: &'a CancellationToken,
}

impl Drop for CancelOnPanic<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.cancellation.poll_stop_request(Some(CancelReason::Interrupted));
            self.cancellation.cancel(CancelReason::Interrupted);
        }
    }
}
