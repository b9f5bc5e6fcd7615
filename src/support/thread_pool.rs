//! Worker threads for phases that last microseconds.
//!
//! A general-purpose pool parks idle workers, and waking one takes longer than expanding a small level of a search.
//! These workers spin and yield before they park. `tests/loom` checks the synchronization.

#![allow(unsafe_code, reason = "extends a job's lifetime for the duration of `ThreadPool::run`")]

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::{Arc, OnceLock};

use crossbeam_utils::CachePadded;

use crate::support::memory::Reservation;
use crate::support::stack::get_stack_budget;
use crate::support::sync::thread::{self, JoinHandle};
use crate::support::sync::{AtomicBool, AtomicU64, AtomicUsize, Mutex, SPIN_LIMIT, YIELD_LIMIT, spin_loop};

const MIN_STACK_BYTES: usize = 8 << 20;
const MAX_STACK_BYTES: usize = 64 << 20;

/// Takes the worker index and the task index.
type Job<'a> = &'a (dyn Fn(usize, usize) + Sync);

pub struct ThreadPool {
    worker_count: usize,
    shared: Arc<PoolState>,
    /// Spawned by the first job with more than one task.
    threads: OnceLock<Vec<JoinHandle<()>>>,
    /// Serializes calls of `run`.
    job_lock: Mutex<()>,
}

struct PoolState {
    queues: Vec<CachePadded<TaskQueue>>,
    finished_count: CachePadded<AtomicUsize>,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
    is_closed: CachePadded<AtomicBool>,
}

/// One worker's tasks in the current job.
#[derive(Default)]
struct TaskQueue {
    /// The task count in the high 32 bits, and the index of the next unclaimed task in the low 32.
    cursor: AtomicU64,
    job: Mutex<Option<Job<'static>>>,
}

impl PoolState {
    /// Claims and runs the remaining tasks of `queue`, and returns their number.
    fn drain_queue(&self, queue: &TaskQueue, worker: usize) -> usize {
        let advance_cursor =
            |cursor: u64| ((cursor as u32 as u64) < cursor >> 32).then_some(cursor + self.queues.len() as u64);
        let mut completed_count = 0;
        while let Ok(cursor) = queue.cursor.fetch_update(AcqRel, Acquire, advance_cursor) {
            let job = queue.job.lock().expect("a job is set before its cursor");
            if let Err(panic) = catch_unwind(AssertUnwindSafe(|| job(worker, cursor as u32 as usize))) {
                *self.panic.lock() = Some(panic);
            }
            completed_count += 1;
        }
        if completed_count > 0 {
            self.finished_count.fetch_add(completed_count, Release);
        }
        completed_count
    }

    /// Runs the unclaimed tasks of the other workers.
    fn steal_tasks(&self, worker: usize) {
        (1..self.queues.len())
            .for_each(|offset| _ = self.drain_queue(&self.queues[(worker + offset) % self.queues.len()], worker));
    }

    fn run_worker(&self, worker: usize) {
        let mut idle_count = 0;
        while !self.is_closed.load(Acquire) {
            idle_count += 1;
            if self.drain_queue(&self.queues[worker], worker) > 0 {
                idle_count = 0;
                self.steal_tasks(worker);
            }
            if idle_count > SPIN_LIMIT + YIELD_LIMIT {
                idle_count = 0;
                thread::park();
            }
            back_off(idle_count);
        }
    }
}

fn back_off(idle_count: u32) {
    if idle_count < SPIN_LIMIT { spin_loop() } else { thread::yield_now() }
}

impl ThreadPool {
    pub fn new(worker_count: usize) -> Self {
        let shared = Arc::new(PoolState {
            queues: (0..worker_count).map(|_| Default::default()).collect(),
            finished_count: Default::default(),
            panic: Default::default(),
            is_closed: Default::default(),
        });
        Self { worker_count, shared, threads: OnceLock::new(), job_lock: Mutex::new(()) }
    }

    pub fn worker_count(&self) -> usize {
        self.worker_count
    }

    /// Runs each task once, and returns when all have finished. The caller is worker 0. Task `n` is assigned to worker
    /// `n % worker_count`, in ascending order, but an idle worker may steal it. A task must not call `run`.
    pub fn run(&self, task_count: usize, job: impl Fn(usize, usize) + Sync) {
        if self.worker_count == 1 || task_count <= 1 {
            (0..task_count).for_each(|task| job(0, task));
            return;
        }
        let _job_guard = self.job_lock.lock();
        let shared = &self.shared;
        let threads = self.threads.get_or_init(|| self.spawn_threads());
        // SAFETY: the job is called only between a claim and its count in `finished_count`, and this function
        // neither returns nor unwinds until every task has been counted.
        let job = unsafe { std::mem::transmute::<Job, Job<'static>>(&job) };
        shared.finished_count.store(0, Release);
        for (first_task, queue) in shared.queues.iter().enumerate().take(task_count).rev() {
            *queue.job.lock() = Some(job);
            queue.cursor.store((task_count as u64) << 32 | first_task as u64, Release);
        }
        threads.iter().take(task_count - 1).for_each(|thread| thread.thread().unpark());
        shared.drain_queue(&shared.queues[0], 0);
        shared.steal_tasks(0);
        let mut idle_count = 0u32;
        while shared.finished_count.load(Acquire) < task_count {
            idle_count = idle_count.saturating_add(1);
            back_off(idle_count);
        }
        if let Some(panic) = shared.panic.lock().take() {
            resume_unwind(panic);
        }
    }

    /// Runs every task, and returns the error of one that failed.
    pub fn try_run<E: Send>(&self, task_count: usize, job: impl Fn(usize) -> Result<(), E> + Sync) -> Result<(), E> {
        let outcome = Mutex::new(Ok(()));
        self.run(task_count, |_, task| {
            if let Err(error) = job(task) {
                *outcome.lock() = Err(error);
            }
        });
        outcome.into_inner()
    }

    /// If a thread cannot be spawned, or its stack exceeds the stack budget, the other workers steal its tasks.
    fn spawn_threads(&self) -> Vec<JoinHandle<()>> {
        let stack_budget = get_stack_budget();
        let stack_bytes = (stack_budget / self.worker_count).clamp(MIN_STACK_BYTES, MAX_STACK_BYTES);
        let spawn = |worker| {
            let shared = Arc::clone(&self.shared);
            let run_worker = move || {
                let _reservation = Reservation::new(stack_bytes);
                shared.run_worker(worker);
            };
            thread::Builder::new().stack_size(stack_bytes).spawn(run_worker).ok()
        };
        (1..self.worker_count).take(stack_budget / stack_bytes).map_while(spawn).collect()
    }
}

impl Drop for ThreadPool {
    fn drop(&mut self) {
        self.shared.is_closed.store(true, Release);
        for thread in self.threads.take().into_iter().flatten() {
            thread.thread().unpark();
            // `run` has already propagated the tasks' panics.
            thread.join().ok();
        }
    }
}
