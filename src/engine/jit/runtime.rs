//! Calls compiled code, and is called by it. All of the JIT's `unsafe` is here.
//!
//! Soundness relies on what the translator emits: code reads one state at `parent`, and writes whole states from
//! `output_cursor` on, at most one for each step after a check of `output_limit`. It passes these helpers pointers into
//! those two buffers, the choice stack, the cache of calls or its own frame. It checks the ends of the choice stack and
//! the access log, and reads record fields within their table and element lists within the lengths that the evaluator
//! returned.

#![allow(unsafe_code, reason = "calls compiled code and is called by it")]

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::slice::{from_raw_parts, from_raw_parts_mut};

use memmap2::{Mmap, MmapMut};
use wasmtime_internal_jit_icache_coherence::{clear_cache, pipeline_flush_mt};

use super::call_cache::CallCache;
use super::code::{CompiledCode, Entry};
use super::instrumentation::Instrumentation;
use super::transition_checks::TransitionCheckCache;
use super::{Executable, JitError, SuppressedViolations};
use crate::engine::Observations;
use crate::engine::edge::EdgeLabel;
use crate::engine::interpreter::{Actor, Monitors};
use crate::engine::pure::PureCallEvaluator;
use crate::engine::races::MemoryAccess;
use crate::engine::selection::{Enabledness, PersistentSetSelector};
use crate::engine::word_buffer::{self, WordBuffer};
use crate::frontend::sema::model::BodyId;
use crate::ir::{InstrumentationFlags, PointId, Program, SiteId, UnaryOperator};
use crate::state::layout::Layout;
use crate::state::packed_heap::PackedCanonicalizer;
use crate::state::symmetry::ThreadMask;
use crate::state::values::ValueInterner;
use crate::support::arithmetic::{NumberType, Operator, Word};
use crate::support::cancellation::CancellationToken;

/// The limit on loop iterations and fun calls for one state. The interpreter detects whether a longer run diverges.
const FUEL: i64 = 1 << 20;
/// The choice stack has room for about this many nested choices, each with a state and some registers.
const CHOICE_DEPTH: usize = 48;
const CHOICE_REGISTER_COUNT: usize = 32;
const MAX_CHOICE_STACK_WORDS: usize = 1 << 20;
const MAX_SPARE_WORDS: usize = 1 << 22;
/// Element lists are discarded only between sessions, so a session that has made this many bails out.
const MAX_SESSION_ELEMENT_LIST_WORDS: usize = 1 << 22;

/// Copies `machine_code` into executable memory, from which any thread may then run it.
pub(super) fn map_executable(machine_code: &[u8]) -> Result<Mmap, JitError> {
    fn convert_error(error: impl ToString) -> JitError {
        JitError::ExecutableMemory(error.to_string())
    }
    // A mapping cannot be empty.
    let mut writable = MmapMut::map_anon(machine_code.len() + 1).map_err(convert_error)?;
    writable[..machine_code.len()].copy_from_slice(machine_code);
    // On AArch64 and RISC-V, instruction caches and pipelines may still hold earlier code from these addresses.
    // SAFETY: the range is one live mapping, and the pipelines are flushed below, before the code can run.
    unsafe { clear_cache(writable.as_ptr().cast(), writable.len()) }.map_err(convert_error)?;
    let executable = writable.make_exec().map_err(convert_error)?;
    pipeline_flush_mt().map_err(convert_error)?;
    Ok(executable)
}

/// What one worker's compiled code keeps between states.
pub struct Workspace<'a> {
    values: &'a ValueInterner<'a>,
    cancellation: &'a CancellationToken,
    calls: PureCallEvaluator<'a>,
    call_cache: CallCache,
    choice_stack: Vec<Word>,
    canonicalizer: PackedCanonicalizer,
    /// Extra output capacity for the successors that choices add.
    spare_words: usize,
    /// Compiled code sets these flags by index, so nothing else may resize them.
    observations: Observations,
    /// The value of each atom in the last state.
    atoms: Vec<bool>,
    /// The aborted transitions of the last state, if the code has labels.
    aborted_transitions: Vec<AbortedTransition>,
    transition_check_cache: TransitionCheckCache<'a>,
    instrumentation: Instrumentation,
}

impl<'a> Workspace<'a> {
    pub fn new(values: &'a ValueInterner<'a>, cancellation: &'a CancellationToken) -> Self {
        Self {
            values,
            cancellation,
            calls: PureCallEvaluator::new(values, true, Monitors::new(values, cancellation)),
            call_cache: CallCache::default(),
            choice_stack: Vec::new(),
            canonicalizer: PackedCanonicalizer::default(),
            spare_words: 0,
            atoms: vec![false; values.program.model.atoms.len()],
            observations: Observations::new(values.program),
            aborted_transitions: Vec::new(),
            transition_check_cache: TransitionCheckCache::default(),
            instrumentation: Instrumentation::new(values.program),
        }
    }

    /// The flags that compiled code has set.
    pub fn observations(&self) -> &Observations {
        &self.observations
    }
}

/// An enabled transition that has no successor.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct AbortedTransition {
    pub label: EdgeLabel,
    /// It ends in a suppressed violation. Otherwise a false `assume` drops it.
    pub has_failed: bool,
}

#[derive(Clone, Copy)]
pub struct SessionOptions {
    /// Bail out on a deadlock, so that the interpreter reports it.
    pub checks_deadlock: bool,
    pub applies_reductions: bool,
}

pub(super) const DROPPED: u64 = 1;
pub(super) const FAILED: u64 = 2;
/// A constraint is false, so that every thread's transition is dropped.
pub(super) const CUT_OFF: u64 = 4;

/// What compiled code reads and writes by offset.
#[repr(C)]
pub(super) struct VmContext {
    pub fuel: i64,
    /// Gets [`DROPPED`] from a false `assume`, and [`FAILED`] from a violation that is suppressed.
    pub abort_flags: u64,
    pub skipped: ThreadMask,
    /// Up to this address, the output still has capacity for one successor of every step.
    pub output_limit: *const u64,
    pub choice_stack: *mut Word,
    pub choice_stack_end: *mut Word,
    pub witnessed: *mut bool,
    pub torn: *mut bool,
    pub atoms: *mut bool,
    pub suppressed_faults: *const bool,
    pub suppressed_invariants: *const bool,
    pub funs: *const usize,
    pub call_cache: *mut Word,
    pub call_cache_shift: u64,
    /// [`PureCallEvaluator::element_lists`], which each call of the evaluator updates.
    pub element_lists: *const Word,
    pub site_hits: *mut i64,
    /// In the access log: the end of the committed entries, of all entries, and of the capacity.
    pub log_committed: *mut MemoryAccess,
    pub log_cursor: *mut MemoryAccess,
    pub log_end: *mut MemoryAccess,
    /// 1 while a fun runs that was called inside `atomic` or `<…>`.
    pub is_atomic_call: u64,
}

/// The execution context in which compiled code expands a batch of states. Compiled code reads `context` through a
/// pointer to the whole struct.
#[repr(C)]
pub struct Session<'s, 'a> {
    context: VmContext,
    code: &'s CompiledCode<'a>,
    pub(super) layout: &'s Layout,
    workspace: &'s mut Workspace<'a>,
    checks_deadlock: bool,
    applies_reductions: bool,
    is_instrumented: bool,
    are_all_dropped: bool,
    log_start: *mut MemoryAccess,
    suppressed: &'s SuppressedViolations<'a>,
    /// The capacity for a state's successors without choices, plus one under construction.
    min_output_words: usize,
}

/// Returns the end of the successors, or null to bail out.
type NativeFunction = unsafe extern "C" fn(*mut Session, *const u64, *mut u64) -> *mut u64;

impl<'s, 'a> Session<'s, 'a> {
    /// Panics unless all arguments were created for the same program, since the code indexes their arrays unchecked.
    #[inline]
    pub fn new(
        executable: Executable<'s, 'a>,
        workspace: &'s mut Workspace<'a>,
        suppressed: &'s SuppressedViolations<'a>,
        options: SessionOptions,
    ) -> Self {
        let (code, layout) = executable.into_parts();
        assert!(std::ptr::eq(code.values, workspace.values) && std::ptr::eq(code.values.program, suppressed.program));
        // The cache refers to element lists and call nodes, which `clear_if_full` frees.
        if workspace.calls.clear_if_full() {
            workspace.call_cache.clear();
        }
        let (call_cache, call_cache_shift) = match workspace.values.program.functions.is_empty() {
            true => (std::ptr::null_mut(), 0),
            false => workspace.call_cache.prepare(),
        };
        let choice_stack_words = CHOICE_DEPTH * (layout.word_count() + CHOICE_REGISTER_COUNT);
        workspace.choice_stack.resize(choice_stack_words.min(MAX_CHOICE_STACK_WORDS), 0);
        let choice_stack = workspace.choice_stack.as_mut_ptr_range();
        let observations = &mut workspace.observations;
        let witnessed = observations.witnessed.as_mut_ptr();
        let torn = observations.torn_points.as_mut_ptr();
        let log = workspace.instrumentation.reserve_log();
        let context = VmContext {
            fuel: 0,
            abort_flags: 0,
            skipped: 0,
            output_limit: std::ptr::null(),
            choice_stack: choice_stack.start,
            choice_stack_end: choice_stack.end,
            witnessed,
            torn,
            atoms: workspace.atoms.as_mut_ptr(),
            suppressed_faults: suppressed.faults.as_ptr(),
            suppressed_invariants: suppressed.invariants.as_ptr(),
            funs: code.funs.as_ptr(),
            call_cache,
            call_cache_shift,
            element_lists: workspace.calls.element_lists().as_ptr(),
            site_hits: observations.hit_counts.as_mut_ptr(),
            log_committed: log.start,
            log_cursor: log.start,
            log_end: log.end,
            is_atomic_call: 0,
        };
        let min_output_words = (code.max_successor_count + 1) * code.stride;
        let applies_reductions = options.applies_reductions && workspace.values.program.reduction_info.skips_threads();
        let InstrumentationFlags { races, hit_counts, local_deadlock: _ } =
            workspace.values.program.instrumentation.flags;
        let is_instrumented = races || hit_counts;
        Self {
            context,
            code,
            layout,
            workspace,
            checks_deadlock: options.checks_deadlock,
            applies_reductions,
            is_instrumented,
            are_all_dropped: false,
            log_start: log.start,
            suppressed,
            min_output_words,
        }
    }

    /// Appends the successors of `parent`. Returns `false` on a bailout: the interpreter must then expand `parent`, and
    /// the session must not be used again.
    #[inline]
    pub fn expand_state(
        &mut self,
        parent: &[u64],
        successors: &mut WordBuffer,
        selector: &mut PersistentSetSelector,
    ) -> bool {
        let start = successors.length;
        let enabledness = if self.applies_reductions {
            self.run_reduced(parent, successors, selector)
        } else {
            self.run_code(parent, successors)
        };
        if self.is_instrumented && !self.is_race_free(parent, enabledness.is_some()) {
            successors.length = start;
            return false;
        }
        self.are_all_dropped =
            enabledness == Some(Enabledness::DeadEnd) && self.context.abort_flags & !CUT_OFF == DROPPED;
        enabledness.is_some_and(|enabledness| {
            enabledness != Enabledness::Disabled || !self.checks_deadlock || !self.has_non_daemon_thread(parent)
        })
    }

    /// Whether the parent has no race for the interpreter to report.
    #[inline(never)]
    fn is_race_free(&mut self, parent: &[u64], is_expanded: bool) -> bool {
        let Workspace { values, instrumentation, .. } = self.workspace;
        instrumentation.is_log_full = !is_expanded && self.context.log_cursor == self.context.log_end;
        is_expanded
            && !instrumentation.has_new_race(
                self.context.log_committed,
                &self.layout.view(values.program, parent),
                self.suppressed,
            )
    }

    /// Whether a constraint is false in the last state.
    pub fn is_cut_off(&self) -> bool {
        self.context.abort_flags & CUT_OFF != 0
    }

    /// Whether `assume` or a constraint dropped every transition of the last state.
    #[inline]
    pub fn are_all_dropped(&self) -> bool {
        self.are_all_dropped
    }

    /// The sites that the last state's transitions hit, or `None` if the program is not instrumented.
    #[inline]
    pub fn take_site_hits(&mut self) -> Option<impl Iterator<Item = SiteId>> {
        self.is_instrumented.then(|| self.workspace.instrumentation.site_hits.take())
    }

    pub fn program(&self) -> &'a Program {
        self.code.values.program
    }

    /// The value of each atom in the last state.
    pub fn atoms(&self) -> &[bool] {
        &self.workspace.atoms
    }

    /// The aborted transitions since [`Self::clear_aborted_transitions`], if the code has labels.
    pub fn aborted_transitions(&self) -> &[AbortedTransition] {
        &self.workspace.aborted_transitions
    }

    pub fn clear_aborted_transitions(&mut self) {
        self.workspace.aborted_transitions.clear();
    }

    /// Yields the control points of each thread in `state`, outermost first.
    #[inline]
    pub fn get_call_stacks(
        &self,
        state: &[u64],
    ) -> impl Iterator<Item = impl Iterator<Item = PointId> + Clone> + Clone {
        (0..self.layout.slots.threads.len()).map(|thread| self.layout.get_call_stack(state, thread).iter().copied())
    }

    #[inline(never)]
    fn run_reduced(
        &mut self,
        parent: &[u64],
        successors: &mut WordBuffer,
        selector: &mut PersistentSetSelector,
    ) -> Option<Enabledness> {
        let values = self.workspace.values;
        let layout = self.layout;
        let start = successors.length;
        let mut skipped = selector.select_skipped_threads(values, &layout.view(values.program, parent), |skipped| {
            self.context.skipped = skipped;
            let enabledness = self.run_code(parent, successors)?;
            successors.length = start;
            Some(enabledness)
        })?;
        let Some(symmetry) = &values.program.reduction_info.symmetry else {
            self.context.skipped = skipped;
            return self.run_code(parent, successors);
        };
        let mut reducer = selector.symmetry_reducer.for_layout(values, layout);
        if skipped == 0 {
            skipped = reducer.find_redundant_threads(parent)?;
        }
        self.context.skipped = skipped;
        let enabledness = self.run_code(parent, successors)?;
        let end = std::mem::replace(&mut successors.length, start);
        selector.thread_renamings.clear();
        for successor in successors.reserve_spare(end - start)[..end - start].chunks_exact_mut(self.code.stride) {
            let state = &mut successor[..parent.len()];
            let renaming = if state.iter().eq(parent) { None } else { Some(reducer.canonicalize(state)?) };
            if symmetry.tracks_threads {
                selector.thread_renamings.push(renaming.cloned().unwrap_or_default());
            }
        }
        successors.length = end;
        Some(enabledness)
    }

    #[inline(always)]
    fn run_code(&mut self, parent: &[u64], successors: &mut WordBuffer) -> Option<Enabledness> {
        assert_eq!(parent.len(), self.layout.word_count());
        let output = successors.reserve_spare(self.min_output_words + self.workspace.spare_words).as_mut_ptr_range();
        self.context.fuel = FUEL;
        self.context.abort_flags = 0;
        self.context.output_limit = output.end.wrapping_sub(self.min_output_words);
        if self.is_instrumented {
            (self.context.log_committed, self.context.log_cursor) = (self.log_start, self.log_start);
            drop(self.workspace.instrumentation.site_hits.take());
        }
        let mut output_cursor = output.start;
        for entry in &self.code.entries {
            let address = match entry {
                Entry::Always(address) => Some(address),
                Entry::ByCallStack(slot, addresses) => addresses.get(slot.get(parent) as usize),
            };
            let &address = address?;
            debug_assert!(self.code.mapping.as_ptr_range().contains(&std::ptr::with_exposed_provenance(address)));
            // SAFETY: the address is that of a function with this signature, in the mapping that
            // `self.code` keeps alive. `parent` is a whole state, and `output` covers what the code may write.
            output_cursor =
                unsafe { std::mem::transmute::<usize, NativeFunction>(address)(self, parent.as_ptr(), output_cursor) };
            if output_cursor.is_null() {
                return None;
            }
        }
        let word_count = (output_cursor.addr() - output.start.addr()) / size_of::<u64>();
        if !self.code.transition_checks.is_empty() && word_count > 0 {
            self.run_transition_checks(parent, &successors.reserve_spare(word_count)[..word_count])?;
        }
        successors.length += word_count;
        Some(match (output_cursor != output.start, self.context.abort_flags != 0) {
            (true, _) => Enabledness::HasSuccessor,
            (false, true) => Enabledness::DeadEnd,
            (false, false) => Enabledness::Disabled,
        })
    }

    #[inline(never)]
    fn run_transition_checks(&mut self, parent: &[u64], successors: &[u64]) -> Option<()> {
        let code = self.code;
        let list_successors = || successors.chunks_exact(code.stride).map(|successor| &successor[..parent.len()]);
        code.transition_checks.iter().try_for_each(|check| self.check_transitions(check, parent, list_successors()))
    }

    /// Calls a fun of a transition check on `state`. Returns `None` if it bails out.
    pub(super) fn call_fun(&mut self, fun: BodyId, state: &[u64], argument: Option<Word>) -> Option<Word> {
        type Nullary = unsafe extern "C" fn(*mut Session, *const u64, Word, Word) -> Word;
        type Unary = unsafe extern "C" fn(*mut Session, *const u64, Word, Word, Word) -> Word;
        let address = self.code.funs[usize::from(fun)];
        assert!(
            address != 0
                && state.len() == self.layout.word_count()
                && self.program().model.bodies[fun].parameter_count == usize::from(argument.is_some())
        );
        self.context.fuel = FUEL;
        // What a property reads is no access of a transition.
        let log_cursor = self.context.log_cursor;
        let tid = Actor::Property.tid();
        // SAFETY: the address is that of a `Unit::Fun` with this many parameters, in the mapping that `self.code` keeps
        // alive. It only reads `state`, which is a whole state.
        let result = unsafe {
            match argument {
                None => std::mem::transmute::<usize, Nullary>(address)(self, state.as_ptr(), 0, tid),
                Some(argument) => std::mem::transmute::<usize, Unary>(address)(self, state.as_ptr(), 0, tid, argument),
            }
        };
        self.context.log_cursor = log_cursor;
        (self.context.fuel > 0).then_some(result)
    }

    pub(super) fn get_transition_check_cache(
        &mut self,
    ) -> (&'a ValueInterner<'a>, &'a CancellationToken, &mut TransitionCheckCache<'a>) {
        let Workspace { values, cancellation, transition_check_cache, .. } = self.workspace;
        (values, cancellation, transition_check_cache)
    }

    fn has_non_daemon_thread(&self, state: &[u64]) -> bool {
        let program = self.program();
        let is_daemon_point =
            |point: PointId| program.points[point].daemon_step.is_some_and(|step| step.guard.is_none());
        program.has_non_daemon_thread(
            self.get_call_stacks(state).filter(|points| !points.clone().last().is_some_and(is_daemon_point)),
        )
    }
}

/// A helper returns this to make compiled code bail out.
pub(super) const BAILOUT: Word = -1;

/// A panic must not unwind through compiled frames. The interpreter reproduces it after the bailout.
#[inline]
fn catch_panic(helper: impl FnOnce() -> bool) -> Word {
    if catch_unwind(AssertUnwindSafe(helper)).unwrap_or(false) { 0 } else { BAILOUT }
}

pub(super) extern "C" fn record_site_hit(session: &mut Session, site: u64, tid: Word) -> Word {
    session.workspace.instrumentation.site_hits.record(SiteId(site as u32), tid);
    0
}

/// Precedes a bailout for lack of output capacity, so that later states have more.
pub(super) extern "C" fn request_output_capacity(session: &mut Session) -> Word {
    session.workspace.spare_words = (4 * session.workspace.spare_words + 4_096).min(MAX_SPARE_WORDS);
    0
}

pub(super) extern "C" fn record_aborted_transition(session: &mut Session, label: u64, has_failed: u64) -> Word {
    let transition = AbortedTransition { label: EdgeLabel(label), has_failed: has_failed != 0 };
    let transitions = &mut session.workspace.aborted_transitions;
    if transitions.last() != Some(&transition) {
        transitions.push(transition);
    }
    0
}

/// Keeps the first of each state from `start` to `end`, and returns the new end.
pub(super) unsafe extern "C" fn deduplicate_successors(
    session: &mut Session,
    start: *mut u64,
    end: *mut u64,
) -> *mut u64 {
    // SAFETY: these are the successors that the step has just written.
    let words = unsafe { from_raw_parts_mut(start, end.offset_from_unsigned(start)) };
    start.wrapping_add(word_buffer::deduplicate_states(words, session.code.stride))
}

pub(super) unsafe extern "C" fn canonicalize_heap(session: &mut Session, state: *mut u64) -> Word {
    // SAFETY: this is the successor that the step has just written.
    let state = unsafe { from_raw_parts_mut(state, session.layout.word_count()) };
    let Workspace { values, canonicalizer, .. } = session.workspace;
    catch_panic(|| canonicalizer.canonicalize(values, session.layout, state))
}

pub(super) unsafe extern "C" fn find_referenced_threads(session: &mut Session, parent: *const u64) -> u64 {
    // SAFETY: this is the state that is being expanded.
    session.layout.find_referenced_threads(session.workspace.values, unsafe {
        from_raw_parts(parent, session.layout.word_count())
    })
}

pub(super) unsafe extern "C" fn copy_state(session: &mut Session, source: *const u64, destination: *mut u64) -> Word {
    // SAFETY: both are whole states. One is the successor, and the other is the parent or on the choice stack.
    unsafe { destination.copy_from_nonoverlapping(source, session.layout.word_count()) };
    0
}

/// `words` has the call, followed by space for the results.
pub(super) unsafe extern "C" fn call_pure_function(
    session: &mut Session,
    words: *mut Word,
    call_length: usize,
    result_count: usize,
) -> Word {
    // SAFETY: it is an entry of the cache, or a slot in the caller's frame, of at least that size.
    let (call, results) = unsafe { from_raw_parts_mut(words, call_length + result_count) }.split_at_mut(call_length);
    catch_panic(|| {
        session.workspace.call_cache.miss_count += 1;
        session.workspace.calls.evaluate_call(call, results);
        let element_lists = session.workspace.calls.element_lists();
        session.context.element_lists = element_lists.as_ptr();
        // One state's calls can intern values for seconds. Checking afterwards keeps the cache entry valid.
        element_lists.len() <= MAX_SESSION_ELEMENT_LIST_WORDS && !session.workspace.cancellation.is_cancelled()
    })
}

/// For operators without inline code. The references point into the program that [`CompiledCode`] borrows.
pub(super) extern "C" fn apply_unary(_: &mut Session, unary: &UnaryOperator, word: Word) -> Word {
    unary.apply(word)
}

pub(super) extern "C" fn apply_binary(
    _: &mut Session,
    operator: &Operator,
    number_type: &NumberType,
    left: Word,
    right: Word,
) -> Word {
    operator.apply(*number_type, left, right)
}
