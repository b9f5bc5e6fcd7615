//! Runs blocks until a step ends.

use smallvec::SmallVec;

use super::accesses::is_called_atomically;
use super::log::LoggedCall;
use super::{Choice, Interpreter};
use crate::engine::choice_enumerator::ChoiceEnumerator;
use crate::engine::pure;
use crate::engine::*;
use crate::frontend::sema::model::BodyId;
use crate::frontend::source::Span;
use crate::ir::violation::Violation;
use crate::ir::{
    ActiveCopy, Block, BlockId, BlockTrace, Exit, FaultId, FaultMessage, MAX_MERGED_ITERATIONS, Op, Operand, Place,
    PointId, ProbeOp, Progress, Register,
};
use crate::state::unpacked::{Location, State, Thread};
use crate::support::arithmetic::Word;

const MAX_LOGGED_ACCESSES: usize = 4_096;
const LARGE_ALLOCATION_WORDS: usize = 1 << 16;
/// The smallest search holds about this many unpacked copies of a state, and copying cannot be cancelled.
const STATE_COPY_COUNT: usize = 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Actor {
    Thread(usize),
    Setup,
    Property,
}

impl Actor {
    pub fn tid(self) -> Word {
        match self {
            Self::Thread(number) => number as Word + 1,
            Self::Setup => -1,
            Self::Property => -2,
        }
    }

    pub fn get_thread(self, state: &State) -> &Thread {
        if let Self::Thread(number) = self { &state.threads[number] } else { &state.auxiliary_thread }
    }

    pub fn get_thread_mut(self, state: &mut State) -> &mut Thread {
        if let Self::Thread(number) = self { &mut state.threads[number] } else { &mut state.auxiliary_thread }
    }
}

/// The execution context of a transition, apart from the state.
#[derive(Clone)]
pub struct TransitionContext {
    pub actor: Actor,
    pub progress: Progress,
    pub has_written: bool,
    /// The cost of the merged loop iterations so far, which `Exit::BudgetCheck` compares with its budget.
    pub merged_iteration_cost: u32,
    /// Whether the transition has continued past its first step.
    pub is_multi_step: bool,
    /// Whether `commit_accesses` has taken effect, after which no further accesses are recorded.
    pub has_committed_accesses: bool,
    /// The `tid`s that were referenced when the step began. `None` if it began in the source state.
    pub referenced_threads: Option<Vec<Word>>,
    /// The last measured state size plus the words allocated since.
    pub estimated_words: usize,
}

impl TransitionContext {
    pub fn new(actor: Actor) -> Self {
        Self {
            actor,
            progress: Progress::LocalOnly,
            has_written: false,
            merged_iteration_cost: 0,
            is_multi_step: false,
            has_committed_accesses: false,
            referenced_threads: None,
            estimated_words: 0,
        }
    }
}

pub enum ExecutionStop {
    Yield(PointId),
    /// The outermost frame returned this value, or the thread exited.
    Ended(Word),
    Blocked,
    /// Dropped by the `assume` at this span.
    Dropped(Span),
    Fault(Box<Violation>),
    /// Execution reached `target_block`.
    ReachedTarget,
}

/// The innermost frame's registers.
struct FrameRegisters<'t>(&'t mut [Word]);

impl<'t> FrameRegisters<'t> {
    #[inline]
    fn new(thread: &'t mut Thread) -> Self {
        Self(&mut thread.registers[thread.frames.last().map_or(0, |frame| frame.base)..])
    }

    #[inline]
    fn get(&self, operand: Operand) -> Word {
        match operand {
            Operand::Constant(word) => word,
            Operand::Register(register) => self.0[usize::from(register)],
        }
    }

    fn get_all(&self, operands: &[Operand]) -> SmallVec<[Word; 8]> {
        operands.iter().map(|&operand| self.get(operand)).collect()
    }

    #[inline]
    fn set(&mut self, register: Register, word: Word) {
        self.0[usize::from(register)] = word;
    }

    #[inline]
    fn resolve_place(&self, place: Place) -> Location {
        match place {
            Place::Global(global) => Location::Global(global),
            Place::Field(column, object) => Location::Field(column, self.get(object)),
            Place::Element(column, object, index) => Location::Element(column, self.get(object), self.get(index)),
        }
    }
}

impl Interpreter<'_> {
    /// Executes from `block`, modifying `self.working_state`. `source_state` is the state in which the transition
    /// began.
    pub(super) fn execute_blocks(
        &mut self,
        source_state: &State,
        context: &mut TransitionContext,
        choice_enumerator: &mut ChoiceEnumerator,
        mut block: BlockId,
        target_block: Option<BlockId>,
    ) -> Result<ExecutionStop, LimitExceeded> {
        let program = self.program;
        let mut thread = std::mem::take(context.actor.get_thread_mut(&mut self.working_state));
        let stop_reason = loop {
            if target_block == Some(block) {
                break Ok(ExecutionStop::ReachedTarget);
            }
            let code = &program.blocks[block];
            let ops_result = self.consume_fuel(1).and_then(|()| {
                if self.trace.is_some() {
                    return self.execute_traced_ops(block, &mut thread, source_state, context, choice_enumerator);
                }
                code.ops
                    .iter()
                    .try_for_each(|op| self.execute_op(op, &mut thread, source_state, context, choice_enumerator))
            });
            match ops_result.and_then(|()| self.execute_exit(code, &mut thread, context)) {
                Ok(Ok(next)) => block = next,
                Ok(Err(stop_reason)) => break Ok(stop_reason),
                Err(limit) => {
                    // In an unbounded recursion the innermost frame is still at its start, so report the caller's
                    // point.
                    let frame = thread.frames.iter().rev().nth(usize::from(limit == Limit::Recursion));
                    break Err(LimitExceeded {
                        limit,
                        span: frame.map_or(self.label.span, |frame| program.points[frame.point].span),
                    });
                }
            }
        };
        *context.actor.get_thread_mut(&mut self.working_state) = thread;
        stop_reason
    }

    /// Executes the operations of `block`, and records its accesses, choices and trace points.
    #[cold]
    #[inline(never)]
    fn execute_traced_ops(
        &mut self,
        block: BlockId,
        thread: &mut Thread,
        source_state: &State,
        context: &mut TransitionContext,
        choice_enumerator: &mut ChoiceEnumerator,
    ) -> Result<(), Limit> {
        let program = self.program;
        let BlockTrace { points, locals } = &program.trace.blocks[block];
        if !locals.is_empty() {
            self.trace_block(block);
        }
        let frame_count = thread.frames.len();
        let mut points = points.iter().peekable();
        let mut ops = program.blocks[block].ops.iter();
        let mut op_count = 0;
        loop {
            let registers = FrameRegisters::new(thread);
            while let Some(&id) = points.next_if(|&&id| program.trace.points[id].op_count == op_count) {
                self.trace_point(id, frame_count, |operand| registers.get(operand));
            }
            let Some(op) = ops.next() else { return Ok(()) };
            let mut choice = None;
            match *op {
                Op::Load(_, place) => self.trace_access(registers.resolve_place(place), None),
                Op::Store(place, value) => {
                    self.trace_access(registers.resolve_place(place), Some(registers.get(value)))
                }
                Op::Apply(_, function, ref arguments) => {
                    self.trace_memory_call(function, &registers.get_all(arguments))
                }
                Op::Choose(destination, count) => choice = Some((destination, registers.get(count) as u32)),
                _ => {}
            }
            self.execute_op(op, thread, source_state, context, choice_enumerator)?;
            if let (Some((destination, count)), Some(trace)) = (choice, &mut self.trace) {
                trace.record_choice(FrameRegisters::new(thread).get(destination.into()) as u32, count);
            }
            op_count += usize::from(!op.is_probe());
        }
    }

    #[inline]
    pub(super) fn consume_fuel(&mut self, block_count: u64) -> Result<(), Limit> {
        self.executed_block_count += block_count;
        self.fuel = self.fuel.checked_sub(block_count).ok_or(Limit::TransitionLength)?;
        if self.cancellation.is_cancelled() { Err(Limit::Cancelled) } else { Ok(()) }
    }

    fn find_running_copy(&self, copy: ActiveCopy) -> Option<&Thread> {
        self.working_state
            .threads
            .get(copy.number as usize)
            .filter(|thread| thread.body(self.program) == Some(copy.body))
    }

    fn account_allocation(&mut self, context: &mut TransitionContext, word_count: usize) -> Result<(), Limit> {
        context.estimated_words += word_count;
        if context.estimated_words > MAX_STATE_WORDS {
            return Err(Limit::StateSize);
        }
        self.allocated_words += word_count;
        self.cancellation.request_memory(word_count * size_of::<Word>());
        self.consume_fuel(word_count as u64 / 16)
    }

    /// Requests memory for the copies that a search makes of `self.working_state`, if it is much larger than
    /// `source_state`.
    #[inline]
    pub(super) fn request_state_memory(&mut self, source_state: &State) -> Result<(), LimitExceeded> {
        if std::mem::take(&mut self.allocated_words) < LARGE_ALLOCATION_WORDS {
            return Ok(());
        }
        let added_bytes =
            self.working_state.size_in_words().saturating_sub(source_state.size_in_words()) * size_of::<Word>();
        let fits = self.cancellation.request_memory(STATE_COPY_COUNT * added_bytes);
        if fits { Ok(()) } else { Err(LimitExceeded { limit: Limit::Cancelled, span: self.label.span }) }
    }

    #[inline(always)]
    fn execute_op(
        &mut self,
        op: &Op,
        thread: &mut Thread,
        source_state: &State,
        context: &mut TransitionContext,
        choice_enumerator: &mut ChoiceEnumerator,
    ) -> Result<(), Limit> {
        let program = self.program;
        let mut registers = FrameRegisters::new(thread);
        match *op {
            Op::Copy(destination, operand) => registers.set(destination, registers.get(operand)),
            Op::UnaryOperator(destination, unary, operand) => {
                registers.set(destination, unary.apply(registers.get(operand)))
            }
            Op::Binary(destination, operator, number_type, left, right) => {
                registers.set(destination, operator.apply(number_type, registers.get(left), registers.get(right)))
            }
            Op::Load(destination, place) => {
                let location = registers.resolve_place(place);
                if let Some(reads) = self.reads.as_mut().filter(|reads| reads.len() < MAX_LOGGED_ACCESSES) {
                    reads.push(location);
                }
                registers.set(destination, self.working_state.get(program, location));
            }
            Op::Store(place, value) => {
                let location = registers.resolve_place(place);
                let word = registers.get(value);
                if self.reads.is_some() && self.writes.len() < MAX_LOGGED_ACCESSES {
                    self.writes.push((location, word));
                }
                self.write_ranges.record_store(location, word);
                self.working_state.set(program, location, word);
                context.has_written = true;
            }
            Op::New(destination, region, ref fields) => {
                self.account_allocation(
                    context,
                    1 + program.regions[region].fields.len() + 3 * program.regions[region].vectors.len(),
                )?;
                let object = self.working_state.allocate(program, region);
                self.write_ranges.object_counts[region] = self.write_ranges.object_counts[region].max(object as usize);
                for &column in &program.regions[region].fields {
                    let word = fields
                        .iter()
                        .find(|&&(field, _)| field == column)
                        .map_or(0, |&(_, value)| registers.get(value));
                    self.write_ranges.record_store(Location::Field(column, object), word);
                    self.working_state.set(program, Location::Field(column, object), word);
                }
                context.has_written = true;
                registers.set(destination, object);
            }
            Op::Resize(column, object, length) => {
                let length = registers.get(length) as usize;
                self.account_allocation(context, length)?;
                self.write_ranges.row_lengths[column] = self.write_ranges.row_lengths[column].max(length);
                self.working_state.row_mut(program, column, registers.get(object)).resize(length, 0);
            }
            Op::RowExtent(destination, column, object) => {
                registers.set(destination, self.working_state.row(program, column, registers.get(object)).len() as Word)
            }
            Op::ObjectCount(destination, column) => {
                registers.set(destination, self.working_state.object_count(program.columns[column].region) as Word)
            }
            Op::CurrentTid(destination) => registers.set(destination, context.actor.tid()),
            Op::IsCalledAtomically(destination) => {
                let is_atomic = is_called_atomically(program, thread);
                FrameRegisters::new(thread).set(destination, is_atomic.into());
            }
            Op::IsRunning(destination, tid) => {
                let tid = registers.get(tid);
                registers.set(destination, self.is_running(tid, context).into());
            }
            Op::ThreadsAt(destination, point) => registers.set(
                destination,
                self.working_state.threads.iter().filter(|thread| thread.point() == Some(point)).count() as Word,
            ),
            Op::IsRemoteAt(destination, copy, point) => registers
                .set(destination, self.find_running_copy(copy).is_some_and(|copy| copy.point() == Some(point)).into()),
            Op::LoadRemoteLocal(destination, copy, local, default) => registers.set(
                destination,
                self.find_running_copy(copy).map_or(default, |copy| copy.registers[usize::from(local)]),
            ),
            Op::ObserveAtom(atom, holds) => self.atoms[usize::from(atom)] = registers.get(holds) != 0,
            Op::TakeAlternative(alternative) => {
                self.label.alternatives |= u64::from(self.records_edges) << alternative.0
            }
            Op::FreeThreadNumbers if context.is_multi_step => {
                let mut snapshot = self.working_state.clone();
                context.actor.get_thread_mut(&mut snapshot).clone_from(thread);
                snapshot.collect_garbage(self.values, &mut self.heap_canonicalizer);
                context.referenced_threads = Some(snapshot.find_referenced_threads(self.values));
                self.consume_fuel(snapshot.size_in_words() as u64 / 16)?;
            }
            Op::FreeThreadNumbers | Op::Monitor(..) | Op::Content(..) | Op::Atomic(_) => {}
            Op::StartThread(destination, body, ref arguments) => {
                let tid = self.start_thread(body, &registers.get_all(arguments), source_state, context)?;
                registers.set(destination, tid);
            }
            Op::Choose(destination, count) => {
                let count = registers.get(count) as u32;
                if count as usize > MAX_SUCCESSORS {
                    return Err(Limit::Successors);
                }
                let choice = choice_enumerator.choose(count);
                self.label.choices.extend((count > 1).then_some(Choice::Value(choice)));
                registers.set(destination, choice.into());
            }
            Op::Apply(ref destination, function, ref arguments) => {
                let mut call = registers.get_all(arguments);
                call.insert(0, pure::get_call_tag(function));
                let mut results = SmallVec::<[Word; 8]>::from_elem(0, destination.len());
                self.pure_calls.evaluate_call(&call, &mut results);
                destination.iter().zip(results).for_each(|(&destination, result)| registers.set(destination, result));
            }
            Op::SetProgress(progress) => context.progress = progress,
            Op::MergeNextStep => context.progress = context.progress.to_merged(),
            Op::Probe(ProbeOp::SiteHit(site)) => self.site_hits.record(site, context.actor.tid()),
            Op::Probe(ProbeOp::Access(id, object, index)) => {
                let address = [registers.get(object), registers.get(index)];
                self.record_access(id, address, thread, source_state, context);
            }
            Op::Probe(ProbeOp::CommitAccesses) => self.commit_accesses(thread, context),
        }
        Ok(())
    }

    fn is_running(&self, tid: Word, context: &TransitionContext) -> bool {
        let thread = self.working_state.threads.get((tid - 1) as usize);
        thread.is_some_and(|thread| thread.is_running() || tid == context.actor.tid())
    }

    fn start_thread(
        &mut self,
        body: BodyId,
        arguments: &[Word],
        source_state: &State,
        context: &mut TransitionContext,
    ) -> Result<Word, Limit> {
        let referenced_threads = context
            .referenced_threads
            .take()
            .unwrap_or_else(|| source_state.clone().find_referenced_threads(self.values));
        let free_tid = (1..=MAX_THREADS as Word)
            .find(|&tid| !self.is_running(tid, context) && referenced_threads.binary_search(&tid).is_err());
        let tid = free_tid.ok_or(Limit::Threads)?;
        context.referenced_threads = Some(referenced_threads);
        context.has_written = true;
        let threads = &mut self.working_state.threads;
        threads.resize_with(threads.len().max(tid as usize), Thread::default);
        threads[tid as usize - 1].push_frame(self.program, body, arguments);
        Ok(tid)
    }

    /// Returns the next block, or the reason why execution stops.
    #[inline]
    fn execute_exit(
        &mut self,
        block: &Block,
        thread: &mut Thread,
        context: &mut TransitionContext,
    ) -> Result<Result<BlockId, ExecutionStop>, Limit> {
        let program = self.program;
        let registers = FrameRegisters::new(thread);
        Ok(match block.exit {
            Exit::Jump(target) => Ok(target),
            Exit::Branch(condition, then_block, else_block) => {
                Ok(if registers.get(condition) != 0 { then_block } else { else_block })
            }
            Exit::Switch(selector, ref cases, default) => {
                let word = registers.get(selector);
                Ok(cases.iter().find(|&&(value, _)| value == word).map_or(default, |&(_, target)| target))
            }
            Exit::BudgetCheck(cost, continue_block, exhausted_block) => {
                context.merged_iteration_cost = (context.merged_iteration_cost + cost).min(MAX_MERGED_ITERATIONS + 1);
                Ok(if context.merged_iteration_cost <= MAX_MERGED_ITERATIONS {
                    continue_block
                } else {
                    exhausted_block
                })
            }
            Exit::Yield(point) => {
                set_control_point(thread, point);
                Err(ExecutionStop::Yield(point))
            }
            Exit::Call(point, callee, ref arguments) => {
                let arguments = registers.get_all(arguments);
                if thread.frames.len() >= MAX_STEP_FRAMES || thread.registers.len() > MAX_STATE_WORDS {
                    return Err(Limit::Recursion);
                }
                if let Some(log) = self.log.as_mut().filter(|_| !program.bodies[callee].is_pure) {
                    log.calls.push(LoggedCall { site: point, function: callee, arguments: arguments.to_vec() });
                }
                set_control_point(thread, point);
                thread.push_frame(program, callee, &arguments);
                Ok(program.bodies[callee].entry)
            }
            Exit::Return(result) => {
                let result = registers.get(result);
                thread.pop_frame();
                thread.point().map(|point| program.get_continuation(point)).ok_or(ExecutionStop::Ended(result)).map(
                    |continuation| {
                        FrameRegisters::new(thread).set(continuation.result, result);
                        continuation.next
                    },
                )
            }
            Exit::Throw(exception, origin) => {
                let exception = registers.get(exception);
                let origin = registers.get(origin);
                self.unwind(thread, exception, origin)
            }
            Exit::EndThread => {
                *thread = Thread::default();
                Err(ExecutionStop::Ended(0))
            }
            Exit::Blocked => Err(ExecutionStop::Blocked),
            Exit::Dropped => Err(ExecutionStop::Dropped(block.span)),
            Exit::Fault(fault, ref operands) => {
                if let FaultMessage::TooManyViews = program.faults[fault].message {
                    return Err(Limit::Views);
                }
                if let (FaultMessage::History, &pure::HistoryFailure::Limit(limit)) =
                    (&program.faults[fault].message, self.pure_calls.histories.get_last_failure())
                {
                    return Err(limit);
                }
                let operands = registers.get_all(operands);
                Err(ExecutionStop::Fault(self.make_violation(fault, &operands, &thread.frames)))
            }
        })
    }

    fn unwind(&mut self, thread: &mut Thread, exception: Word, origin: Word) -> Result<BlockId, ExecutionStop> {
        let program = self.program;
        let callers = &thread.frames[..thread.frames.len() - 1];
        let handler_frame = callers
            .iter()
            .enumerate()
            .rev()
            .find_map(|(depth, frame)| Some((depth, program.get_continuation(frame.point).unwind?)));
        let Some((depth, unwind)) = handler_frame else {
            let class = program.exception_class.expect("a program that throws has an exception class column");
            let class = self.working_state.get(program, Location::Field(class, exception));
            return Err(ExecutionStop::Fault(self.make_violation(FaultId(origin as u32), &[class], &[])));
        };
        while thread.frames.len() > depth + 1 {
            thread.pop_frame();
        }
        let mut registers = FrameRegisters::new(thread);
        registers.set(unwind.exception, exception);
        registers.set(unwind.uncaught_fault, origin);
        Ok(unwind.handler)
    }
}

fn set_control_point(thread: &mut Thread, point: PointId) {
    thread.frames.last_mut().expect("a running thread has a frame").point = point;
}
