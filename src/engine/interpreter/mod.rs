//! Interprets the IR on unpacked states. It is the reference semantics for the JIT, and produces all trails.

mod abstract_system;
mod accesses;
mod deadlock;
mod execute;
mod fault;
mod history;
mod log;
mod run;
mod state_set;
mod trace;
mod transition_checks;
mod write_ranges;

use std::ops::ControlFlow;

use rustc_hash::FxHashSet;

pub use self::abstract_system::{AbstractSystem, AbstractSystems, get_snapshot_type};
use self::accesses::AccessLog;
pub(super) use self::execute::Actor;
use self::execute::{ExecutionStop, TransitionContext};
pub use self::fault::make_non_termination_violation;
pub use self::history::{CallOutcome, Monitor, Monitors};
pub use self::log::TransitionLog;
pub use self::trace::{
    ExecutionTrace, MemoryEvent, ObjectIdentity, PointEvent, StableLocation, StableWord, TraceEvent,
    get_object_identity,
};
use self::transition_checks::TransitionChecker;
pub use self::write_ranges::WriteRanges;
use super::choice_enumerator::ChoiceEnumerator;
use super::pure::PureCallEvaluator;
use super::site_hits::SiteHits;
use super::{LimitExceeded, MAX_TRANSITION_BLOCKS};
use crate::frontend::sema::model::AlternativeMask;
use crate::frontend::sema::model::{BodyId, BodyKind, PropertyId, PropertyKind};
use crate::frontend::source::Span;
use crate::ir::violation::{Kind, Violation};
use crate::ir::{PointId, Program, SiteId};
use crate::state::heap_order::HeapCanonicalizer;
use crate::state::symmetry::{ThreadMask, ThreadRenaming};
use crate::state::unpacked::{Location, State, Thread};
use crate::state::values::ValueInterner;
use crate::support::arithmetic::Word;
use crate::support::cancellation::CancellationToken;

/// Identifies a transition among those of its thread, in source terms.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TransitionLabel {
    /// The span of the transition's first step.
    pub span: Span,
    pub choices: Vec<Choice>,
    /// The fair alternatives that the transition takes, if edge recording is enabled.
    pub alternatives: AlternativeMask,
}

impl TransitionLabel {
    /// Whether the transition only makes stores visible.
    pub fn is_propagation(&self) -> bool {
        self.choices.first() == Some(&Choice::Value(crate::ir::PROPAGATION_VARIANT))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Choice {
    /// One of several enabled steps inside a run.
    Step(Span),
    /// The zero-based choice of an extension operation or of `notify`.
    Value(u32),
}

pub struct Transition<'a> {
    /// `None` for the initializers.
    pub thread: Option<usize>,
    pub label: &'a TransitionLabel,
    pub outcome: TransitionOutcome<'a>,
    /// Present if [`Interpreter::log`] is set.
    pub log: Option<&'a TransitionLog>,
    /// How symmetry reduction has renumbered the successor's threads. `None` if it has not.
    pub renaming: Option<&'a ThreadRenaming>,
}

pub enum TransitionOutcome<'a> {
    Successor {
        /// The successor, in canonical form.
        state: &'a State,
        /// The control point at which an `atomic` blocked after it had modified the state.
        torn: Option<PointId>,
    },
    Violation {
        violation: &'a Violation,
        /// The state at the failure. Only its globals, its heap and the locals of its frames are meaningful.
        state: &'a State,
    },
    Dropped {
        assume: Span,
    },
}

/// Tracks whether a state has transitions and `assume` drops all of them.
#[derive(Default)]
pub struct DropTracker(Option<bool>);

impl DropTracker {
    pub fn record(&mut self, transition: &Transition) {
        *self.0.get_or_insert(true) &= matches!(transition.outcome, TransitionOutcome::Dropped { .. });
    }

    pub fn are_all_dropped(&self) -> bool {
        self.0 == Some(true)
    }
}

pub type TransitionSink<'s> = dyn FnMut(Transition) -> ControlFlow<()> + 's;

/// A step that is not enabled.
#[derive(Clone, Debug)]
pub struct BlockedStep {
    pub span: Span,
    /// The locations that the step read before it blocked, if [`Interpreter::reads`] is set.
    pub reads: Vec<Location>,
}

pub struct Interpreter<'a> {
    pub program: &'a Program,
    pub values: &'a ValueInterner<'a>,
    pub write_ranges: WriteRanges,
    /// If `Some`, records the locations that the current step or property reads.
    pub reads: Option<Vec<Location>>,
    /// The stores of the current step, if `reads` is set.
    pub writes: Vec<(Location, Word)>,
    /// If `Some`, records the calls and choice spans of each transition.
    pub log: Option<TransitionLog>,
    /// If `Some`, holds the events of the last transition that was passed to a sink, once that sink breaks, or of the
    /// last property.
    pub trace: Option<Box<ExecutionTrace>>,
    /// The disabled steps of the most recently expanded thread.
    pub blocked_steps: Vec<BlockedStep>,
    /// The total number of blocks that all transitions with the same first step may execute. Each transition also has
    /// its own limit.
    pub fuel_limit: u64,
    /// The points at which an `atomic` was torn, including on paths whose successor was a duplicate.
    pub(super) torn_points: FxHashSet<PointId>,
    /// The sites hit since the last expansion began.
    pub(super) site_hits: SiteHits,
    accesses: Option<Box<AccessLog>>,
    /// The truth values of the atoms, from the most recent evaluation of the temporal properties.
    pub atoms: Vec<bool>,
    records_edges: bool,
    transition_checker: Option<Box<TransitionChecker<'a>>>,
    pub(super) pure_calls: PureCallEvaluator<'a>,
    pub(super) heap_canonicalizer: HeapCanonicalizer,
    cancellation: &'a CancellationToken,
    fuel: u64,
    /// The words allocated since the last successor, including garbage.
    allocated_words: usize,
    /// The number of blocks executed since the interpreter was created.
    pub executed_block_count: u64,
    label: TransitionLabel,
    /// The state that the current step modifies.
    working_state: State,
}

impl<'a> Interpreter<'a> {
    /// A running transition ends with [`super::Limit::Cancelled`] once `cancellation` is cancelled.
    pub fn new(values: &'a ValueInterner<'a>, cancellation: &'a CancellationToken) -> Self {
        Self {
            transition_checker: TransitionChecker::new(values, cancellation),
            ..Self::without_checks(values, cancellation)
        }
    }

    /// Stops checking `step` and `refines`. Constraints still apply.
    pub fn allow_all_transitions(&mut self) {
        if let Some(checker) = &mut self.transition_checker {
            checker.allows_all_transitions = true;
        }
    }

    /// Ignores `constraint`, `step` and `refines`.
    fn without_checks(values: &'a ValueInterner<'a>, cancellation: &'a CancellationToken) -> Self {
        let program = values.program;
        Self {
            program,
            values,
            write_ranges: WriteRanges::new(program),
            reads: None,
            writes: Vec::new(),
            log: None,
            trace: None,
            blocked_steps: Vec::new(),
            fuel_limit: u64::MAX,
            torn_points: FxHashSet::default(),
            site_hits: SiteHits::new(program),
            accesses: program.instrumentation.flags.races.then(Box::default),
            atoms: vec![false; program.model.atoms.len()],
            records_edges: false,
            transition_checker: None,
            pure_calls: PureCallEvaluator::new(values, false, Monitors::new(values, cancellation)),
            heap_canonicalizer: HeapCanonicalizer::default(),
            cancellation,
            fuel: 0,
            allocated_words: 0,
            executed_block_count: 0,
            label: TransitionLabel::default(),
            working_state: State::default(),
        }
    }

    /// Like [`Self::new`], but runs with the same successor are merged only if they take the same fair alternatives.
    pub fn with_edge_recording(values: &'a ValueInterner<'a>, cancellation: &'a CancellationToken) -> Self {
        Self { records_edges: true, ..Self::new(values, cancellation) }
    }

    /// Returns the state after the global initializers, with the `active` threads. The inner `Err` is a fault in an
    /// initializer.
    pub fn run_initializers(&mut self) -> Result<Result<State, Violation>, LimitExceeded> {
        let program = self.program;
        let mut state = State::empty(program);
        for (id, body) in program.model.bodies.iter_enumerated() {
            let BodyKind::Thread { active, .. } = body.kind else { continue };
            for copy in 0..active {
                let mut thread = Thread::default();
                thread.push_frame(program, id, &[copy.into()][..body.parameter_count]);
                state.threads.push(thread);
            }
        }
        state.auxiliary_thread.push_frame(program, program.model.initialisers, &[]);
        let mut result = None;
        self.expand_actor(&state, Actor::Setup, &mut |transition| {
            match transition.outcome {
                TransitionOutcome::Successor { state, .. } => result = Some(Ok(state.clone())),
                TransitionOutcome::Violation { violation, .. } => result = Some(Err(violation.clone())),
                TransitionOutcome::Dropped { .. } => {}
            }
            ControlFlow::Break(())
        })?;
        if let Some(Ok(state)) = &mut result {
            history::start_monitors(self.values, state);
        }
        Ok(result.unwrap_or_else(|| Err(self.make_blocked_setup_violation())))
    }

    /// Runs `init` on the result of [`Self::run_initializers`], and passes the initial states to `sink` in order. If
    /// `init` blocks, that is a violation of kind `Deadlock`.
    pub fn expand_initial_states(
        &mut self,
        initialized_state: &State,
        sink: &mut TransitionSink,
    ) -> Result<(), LimitExceeded> {
        let Some(init) = self.program.init else {
            // Canonicalize again, since a reduced program has fewer live variables.
            self.working_state.clone_from(initialized_state);
            self.working_state.canonicalize(self.values, &mut self.heap_canonicalizer);
            let state = &self.working_state;
            let violation = self
                .transition_checker
                .as_mut()
                .map(|checker| checker.find_violation(None, state))
                .transpose()?
                .flatten();
            let outcome = match &violation {
                Some(violation) => TransitionOutcome::Violation { violation, state },
                None => TransitionOutcome::Successor { state, torn: None },
            };
            emit_setup_transition(outcome, sink);
            return Ok(());
        };
        let mut state = initialized_state.clone();
        state.auxiliary_thread.push_frame(self.program, init, &[]);
        if !self.expand_actor(&state, Actor::Setup, sink)? {
            let outcome =
                TransitionOutcome::Violation { violation: &self.make_blocked_setup_violation(), state: &state };
            emit_setup_transition(outcome, sink);
        }
        Ok(())
    }

    fn make_blocked_setup_violation(&self) -> Violation {
        fault::make_blocked_setup_violation(
            self.blocked_steps.first().map_or(Span::default(), |blocked_step| blocked_step.span),
        )
    }

    /// Passes every transition of `thread` to `sink`, in a fixed order. Returns whether the thread has an enabled step.
    pub fn expand_thread(
        &mut self,
        state: &State,
        thread: usize,
        sink: &mut TransitionSink,
    ) -> Result<bool, LimitExceeded> {
        self.expand_actor(state, Actor::Thread(thread), sink)
    }

    /// Passes every transition to `sink`, in thread order. Returns the violation if `state` is a deadlock. The result
    /// is unspecified if `sink` breaks.
    pub fn expand(&mut self, state: &State, sink: &mut TransitionSink) -> Result<Option<Violation>, LimitExceeded> {
        self.expand_except(state, 0, sink)
    }

    pub fn expand_except(
        &mut self,
        state: &State,
        skipped_threads: ThreadMask,
        sink: &mut TransitionSink,
    ) -> Result<Option<Violation>, LimitExceeded> {
        let mut has_enabled_step = false;
        let mut blocked_threads = smallvec::SmallVec::<[_; 8]>::new();
        let mut flow = ControlFlow::Continue(());
        let mut is_working_state_clean = false;
        self.begin_expansion();
        for (thread_index, thread) in state.threads.iter().enumerate() {
            let Some(body) = thread
                .body(self.program)
                .filter(|_| flow.is_continue() && (thread_index >= 64 || skipped_threads >> thread_index & 1 == 0))
            else {
                continue;
            };
            has_enabled_step |= self.expand_next_actor(
                state,
                Actor::Thread(thread_index),
                &mut is_working_state_clean,
                &mut |transition| {
                    flow = sink(transition);
                    flow
                },
            )?;
            if !has_enabled_step && !self.program.is_daemon(body) {
                // A location with a `daemon` clause may have no steps.
                let point_span = thread
                    .point()
                    .map(|point| &self.program.points[point])
                    .filter(|point| point.daemon_step.is_some())
                    .map(|point| point.span);
                let span = self.blocked_steps.first().map(|blocked_step| blocked_step.span).or(point_span);
                blocked_threads.extend(span.map(|span| (span, thread_index)));
            }
        }
        if has_enabled_step {
            return Ok(None);
        }
        self.find_deadlock(state, &mut blocked_threads)
    }

    /// Evaluates the property `id` in `state`. A false invariant or a fault is returned as a violation.
    pub fn evaluate_property(
        &mut self,
        state: &State,
        id: PropertyId,
    ) -> Result<Result<bool, Violation>, LimitExceeded> {
        let property = &self.program.model.properties[id];
        if property.transition_check.is_some() {
            return Ok(Ok(false));
        }
        let violation = match self.execute_fun(state, property.body, &[])? {
            ExecutionStop::Ended(result)
                if property.kind == PropertyKind::Invariant && (result != 0) == property.is_negated =>
            {
                Violation {
                    kind: Kind::Invariant,
                    message: format!("the invariant `{}` is false", property.name),
                    anchor: property.span,
                    span: property.span,
                    property: None,
                }
            }
            ExecutionStop::Ended(result) => return Ok(Ok(result != 0)),
            ExecutionStop::Fault(violation) => *violation,
            _ => unreachable!("a property can only return or fault"),
        };
        Ok(Err(Violation { anchor: property.span, property: Some(id), ..violation }))
    }

    /// The result of a fun without parameters. `None` if it fails.
    pub fn evaluate_fun(&mut self, state: &State, fun: BodyId) -> Option<Word> {
        self.call_fun(state, fun, &[]).ok()?.ok()
    }

    /// The result of a fun, or its fault.
    pub fn call_fun(
        &mut self,
        state: &State,
        fun: BodyId,
        arguments: &[Word],
    ) -> Result<Result<Word, Violation>, LimitExceeded> {
        Ok(match self.execute_fun(state, fun, arguments)? {
            ExecutionStop::Ended(result) => Ok(result),
            ExecutionStop::Fault(violation) => Err(*violation),
            _ => unreachable!("a fun can only return or fault"),
        })
    }

    fn execute_fun(&mut self, state: &State, fun: BodyId, arguments: &[Word]) -> Result<ExecutionStop, LimitExceeded> {
        self.working_state.clone_from(state);
        self.working_state.auxiliary_thread.push_frame(self.program, fun, arguments);
        self.begin_transition();
        let entry = self.program.bodies[fun].entry;
        self.execute_blocks(
            state,
            &mut TransitionContext::new(Actor::Property),
            &mut ChoiceEnumerator::default(),
            entry,
            None,
        )
    }

    /// Recomputes a state violation (deadlock, race, dead end or property) in `state`, and returns it if it matches
    /// `violation`.
    pub fn confirm_violation(&mut self, state: &State, violation: &Violation) -> Option<Violation> {
        let recomputed = match violation.property {
            Some(property) => self.evaluate_property(state, property).ok()?.err(),
            None if violation.kind == Kind::Race => {
                Some(self.find_matching_race(state, violation).ok()??.violation(self.program))
            }
            None if violation.kind == Kind::DeadEnd => self.check_dead_end(state).ok()?,
            None => self.expand(state, &mut |_| ControlFlow::Break(())).ok()?,
        };
        recomputed.filter(|recomputed| recomputed.has_same_kind_and_anchor(violation))
    }

    /// The span of a constraint that is false in `state`, which is then not expanded.
    pub fn find_false_constraint(&mut self, state: &State) -> Result<Option<Span>, LimitExceeded> {
        self.transition_checker.as_mut().map_or(Ok(None), |checker| checker.find_false_constraint(state))
    }

    /// Returns a violation if `assume` drops every transition of `state`.
    pub fn check_dead_end(&mut self, state: &State) -> Result<Option<Violation>, LimitExceeded> {
        if self.find_false_constraint(state)?.is_some() {
            return Ok(None);
        }
        let mut drop_tracker = DropTracker::default();
        self.expand(state, &mut |transition| {
            drop_tracker.record(&transition);
            ControlFlow::Continue(())
        })?;
        Ok(drop_tracker.are_all_dropped().then(Violation::dead_end))
    }

    /// Drains the sites hit since the last expansion began.
    pub fn take_hit_sites(&mut self) -> impl Iterator<Item = SiteId> {
        self.site_hits.take()
    }

    fn begin_expansion(&mut self) {
        drop(self.site_hits.take());
        self.with_access_log(AccessLog::clear);
    }

    fn begin_transition(&mut self) {
        self.fuel = self.fuel_limit.min(MAX_TRANSITION_BLOCKS);
        self.pure_calls.clear_if_full();
        if let Some(reads) = &mut self.reads {
            reads.clear();
        }
        self.writes.clear();
        self.truncate_trace(0);
        if let Some(log) = &mut self.log {
            log.truncate(0, 0);
        }
    }
}

fn emit_setup_transition(outcome: TransitionOutcome, sink: &mut TransitionSink) {
    let _ = sink(Transition { thread: None, label: &TransitionLabel::default(), outcome, log: None, renaming: None });
}
