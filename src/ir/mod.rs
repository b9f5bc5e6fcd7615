//! The step language: the IR to which high-level bodies, low-level bodies and all of BIR's semantics are lowered.

pub mod analysis;
mod code;
mod function;
mod history;
mod instrumentation;
mod integer_classes;
mod lower;
pub mod passes;
mod print;
mod reduction_info;
mod reduction_options;
mod storage;
mod symmetry_info;
mod trace;
pub mod verify;
pub mod violation;
mod weak_memory;

pub use analysis::symmetric_types::check_symmetric_types;
use bir_ext::provider;
pub use code::*;
pub use function::*;
pub use history::*;
pub use instrumentation::*;
pub use integer_classes::*;
pub use lower::lower_instrumented;
#[cfg(test)]
pub use lower::{lower_to_provider_calls, lower_without_merging};
pub use reduction_info::*;
pub use reduction_options::*;
pub use storage::*;
pub use symmetry_info::*;
pub use trace::*;
use typed_index_collections::TiVec;
pub use weak_memory::*;

use crate::frontend::sema::model::{self, BodyId, GlobalId, LocalId, Model};
use crate::frontend::source::Span;
use crate::ir::violation::Kind;
use crate::support::arithmetic::Word;
use crate::support::index::indices;

indices!(BlockId, PointId, FaultId, FunctionId, Register);

#[derive(Clone)]
pub struct Program {
    /// The source of names, types and extension providers.
    pub model: std::sync::Arc<Model>,
    /// The model's `init` body, unless the search starts in the middle of an execution.
    pub init: Option<BodyId>,
    pub abstract_programs: TiVec<model::AbstractSystemId, std::sync::Arc<Program>>,
    pub globals: TiVec<GlobalId, Sort>,
    pub regions: TiVec<RegionId, Region>,
    pub columns: TiVec<ColumnId, Column>,
    pub value_types: TiVec<ValueTypeId, ValueType>,
    /// The run-time type for each value of an [`ObjectPart::Class`] column.
    pub classes: Vec<model::Type>,
    /// The class column of thrown objects.
    pub exception_class: Option<ColumnId>,
    pub bodies: TiVec<BodyId, Body>,
    pub blocks: TiVec<BlockId, Block>,
    pub points: TiVec<PointId, ControlPoint>,
    pub faults: TiVec<FaultId, Fault>,
    pub functions: TiVec<FunctionId, PureFunction>,
    pub history_layouts: TiVec<model::LinearizabilityId, HistoryLayout>,
    /// `None` under `sc`.
    pub memory_layout: Option<std::sync::Arc<MemoryLayout>>,
    pub integer_classes: IntegerClasses,
    pub reduction_info: ReductionInfo,
    pub instrumentation: Instrumentation,
    pub trace: std::sync::Arc<TraceTable>,
    pub observation_steps: Vec<(Span, ObservationStep)>,
}

/// A step that is a separate transition only because a property observes it. Older trails lack these steps, so
/// migration inserts them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ObservationStep {
    /// An older trail includes it in the transition of the preceding access. It writes a local that a property reads,
    /// or reads constant data before a label.
    AfterAccess,
    /// Leaves a label that a property references, or runs an `atomic` that writes an observed local.
    Other,
}

#[derive(Clone, Default)]
pub struct Body {
    /// The entry block for calls.
    pub entry: BlockId,
    /// The control point of a newly started thread.
    pub start: PointId,
    /// The first registers: the parameters, then the other locals that are part of the state.
    pub locals: Vec<LiveRegister>,
    /// The initial value of each of `locals`.
    pub initial_values: Vec<Word>,
    pub frame_size: usize,
    /// Registers in `locals.len()..scratch_end` hold `transient` variables, which are not stored in the state.
    pub scratch_end: usize,
    /// True for a fun or a property, which neither writes nor yields.
    pub is_pure: bool,
}

/// A register that is part of the state.
#[derive(Clone, Copy, Debug)]
pub struct LiveRegister {
    pub register: Register,
    pub sort: Sort,
    /// `None` for a temporary.
    pub local: Option<LocalId>,
    pub class: Option<ClassId>,
}

/// A position at which a frame can be stored: between two steps, or suspended in a call.
#[derive(Clone)]
pub struct ControlPoint {
    pub body: BodyId,
    pub span: Span,
    /// Whether the point is lexically inside `atomic`.
    pub is_atomic: bool,
    /// The temporaries that are live at this point.
    pub temporaries: Vec<LiveRegister>,
    /// In a reduced program, the locals that are live at this point. `None` means all locals.
    pub live_locals: Option<Vec<LiveRegister>>,
    /// In a reduced program, whether the outgoing steps may be merged into the preceding step.
    pub is_merged: bool,
    /// If this step's guard holds, a thread that is blocked here is no deadlock. The step is never taken.
    pub daemon_step: Option<Step>,
    /// Under weak memory, makes stores visible. It is only ever a whole transition, and leaves the thread here.
    pub propagation_step: Option<Step>,
    pub kind: PointKind,
}

#[derive(Clone)]
pub enum PointKind {
    Steps(Vec<Step>),
    Call(CallContinuation),
}

#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub span: Span,
    /// Has no side effects, and ends in [`Exit::Blocked`], a fault or a jump to `body`.
    pub guard: Option<BlockId>,
    pub body: BlockId,
    /// Whether `body` may reach [`Exit::Blocked`] before its next yield.
    pub may_block: bool,
    /// Whether choices that lead to the same successor state count as one transition.
    pub deduplicates_successors: bool,
    /// The number of earlier steps of the point that start at the same source position, as in a translated model.
    pub variant: u32,
}

/// Where a suspended frame resumes after its callee returns or throws.
#[derive(Clone, Copy, Debug)]
pub struct CallContinuation {
    pub result: Register,
    pub next: BlockId,
    pub unwind: Option<UnwindTarget>,
}

#[derive(Clone, Copy, Debug)]
pub struct UnwindTarget {
    pub exception: Register,
    /// Receives the [`FaultId`] to raise if no handler catches the exception.
    pub uncaught_fault: Register,
    pub handler: BlockId,
}

#[derive(Clone)]
pub struct Fault {
    pub kind: Kind,
    /// The failing expression.
    pub span: Span,
    /// The enclosing action, guard or property, which determines the line of the violation.
    pub anchor: Span,
    pub message: FaultMessage,
}

#[derive(Clone)]
pub enum FaultMessage {
    /// `{0}`, `{1}` and so on are replaced by the fault's operands.
    Numbers(String),
    Text(String),
    /// `{0}` is replaced by the name of the class in the first operand.
    Class(String),
    /// `{0}` is replaced by the string in the first operand.
    String(String),
    /// The first operand identifies the failure that a [`PureFunction`] returned.
    Failure(String),
    /// The violation is the failure of the preceding [`PureFunction::History`].
    History,
    /// Not a violation: the state of the memory model exceeds a limit.
    TooManyViews,
}

impl ControlPoint {
    /// The blocks at which a frame at this point can resume.
    pub fn get_entry_blocks(&self) -> smallvec::SmallVec<[BlockId; 2]> {
        match &self.kind {
            PointKind::Steps(steps) => steps
                .iter()
                .chain(&self.daemon_step)
                .chain(&self.propagation_step)
                .map(|step| step.guard.unwrap_or(step.body))
                .collect(),
            PointKind::Call(continuation) => {
                [continuation.next].into_iter().chain(continuation.unwind.map(|unwind| unwind.handler)).collect()
            }
        }
    }
}

impl Program {
    /// The registers of a frame at `point` that are part of the state.
    pub fn get_live_registers(&self, point: PointId) -> impl Iterator<Item = &LiveRegister> {
        let point = &self.points[point];
        point.live_locals.as_ref().unwrap_or(&self.bodies[point.body].locals).iter().chain(&point.temporaries)
    }

    /// The outgoing steps of `point`; empty for a call point.
    pub fn get_steps(&self, point: PointId) -> &[Step] {
        match &self.points[point].kind {
            PointKind::Steps(steps) => steps,
            PointKind::Call(_) => &[],
        }
    }

    /// The steps with which a transition from `point` can begin.
    pub fn iter_first_steps(&self, point: PointId) -> impl Iterator<Item = &Step> {
        self.get_steps(point).iter().chain(&self.points[point].propagation_step)
    }

    pub fn get_continuation(&self, point: PointId) -> CallContinuation {
        match self.points[point].kind {
            PointKind::Call(continuation) => continuation,
            PointKind::Steps(_) => unreachable!("a suspended frame must be at a call point"),
        }
    }

    /// Whether a word of this sort can keep an object alive.
    #[inline]
    pub fn holds_references(&self, sort: Sort) -> bool {
        match sort {
            Sort::Reference(_) => true,
            Sort::Value(ty) => self.value_types[ty].holds_references,
            Sort::Scalar | Sort::Index(_) | Sort::Tid => false,
        }
    }

    /// The regions whose objects can be reached from a collection or the value of an extension type.
    pub fn find_regions_in_extension_values(&self) -> Vec<RegionId> {
        let extension_types = self.value_types.iter().filter(|ty| !matches!(ty.origin, ValueOrigin::Record(_)));
        let mut sorts: indexmap::IndexSet<_> = extension_types.flat_map(|ty| ty.parameters.iter().copied()).collect();
        let mut regions = Vec::new();
        let mut next_index = 0;
        while let Some(&sort) = sorts.get_index(next_index) {
            next_index += 1;
            match sort {
                Sort::Value(ty) => sorts.extend(&self.value_types[ty].parameters),
                Sort::Reference(region) => {
                    regions.push(region);
                    sorts.extend(self.regions[region].columns().map(|column| self.columns[column].sort));
                }
                Sort::Scalar | Sort::Index(_) | Sort::Tid => {}
            }
        }
        regions
    }

    /// Whether `function` can return a reference that was stored inside a collection.
    pub fn may_return_references(&self, function: FunctionId) -> bool {
        match &self.functions[function] {
            PureFunction::Operation { phase: CallPhase::Begin, arguments, extension, operation, .. } => {
                let result = &self.model.extensions[*extension].provider.description().operations[*operation].result;
                matches!(result, Some(provider::Type::Variable(_) | provider::Type::Own(..)))
                    && arguments
                        .iter()
                        .any(|encoding| matches!(encoding, ArgumentEncoding::Value(ty) if self.value_types[*ty].holds_references))
            }
            &PureFunction::ReadElementList(Some(ty)) | &PureFunction::Collection(ty, CollectionFunction::Get) => {
                self.value_types[ty].holds_references
            }
            _ => false,
        }
    }

    /// The successors of `block` within its body, including those reached through a control point.
    pub fn get_successors(&self, block: BlockId) -> smallvec::SmallVec<[BlockId; 2]> {
        match &self.blocks[block].exit {
            Exit::Yield(point) | Exit::Call(point, ..) => self.points[*point].get_entry_blocks(),
            exit => exit.targets(),
        }
    }

    pub fn is_thread(&self, body: BodyId) -> bool {
        matches!(self.model.bodies[body].kind, model::BodyKind::Thread { .. })
    }

    /// The numbers of the `active` copies of `body`.
    pub fn get_active_threads(&self, body: BodyId) -> std::ops::Range<usize> {
        self.model.get_active_threads(body)
    }

    /// Whether a thread whose frames are at `points` has called one of `functions` and not returned.
    pub fn is_inside_any(&self, mut points: impl Iterator<Item = PointId>, functions: &[BodyId]) -> bool {
        points.any(|point| functions.contains(&self.points[point].body))
    }

    /// `call_stacks` has the control points of each thread, outermost first.
    pub fn has_non_daemon_thread(&self, call_stacks: impl Iterator<Item = impl Iterator<Item = PointId>>) -> bool {
        call_stacks.filter_map(|mut points| points.next()).any(|point| !self.is_daemon(self.points[point].body))
    }

    pub fn is_daemon(&self, thread: BodyId) -> bool {
        matches!(self.model.bodies[thread].kind, model::BodyKind::Thread { daemon: true, .. })
    }
}
