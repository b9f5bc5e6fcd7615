//! Lowers the typed model to the step language. This is the only definition of BIR's semantics.

mod action;
mod atomics;
mod builder;
mod call;
mod collections;
mod expression;
mod extension;
mod finish;
mod heap;
mod history_layout;
mod locations;
mod manual_memory;
mod memory_layout;
mod memory_plan;
mod monitor;
mod observation;
mod operations;
mod probes;
mod provider_call;
mod quantifier;
mod refinement;
mod registers;
mod selection;
mod sorts;
mod standard;
mod statements;
mod trace;
mod weak_memory;
mod write_sets;

use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};
use typed_index_collections::TiVec;

use self::builder::{BodyContext, FlowFacts};
use self::memory_plan::MemoryPlan;
use self::probes::ProbeTable;
use self::quantifier::QuantifierBlocks;
use self::sorts::{SortSolver, SortVariable};
use self::write_sets::WriteSetAnalysis;
use super::*;
use crate::frontend::sema::model::{AbstractSystemId, BodyKind, Code, LocationId, RecordId, StorageRole, Type};

pub fn lower_instrumented(model: Model, flags: InstrumentationFlags) -> Program {
    lower_with_policies(model, flags, MergePolicy::Maximal, true)
}

/// The reference for tests of the lowering: it has every interleaving without relying on [`builder::FlowFacts`].
#[cfg(test)]
pub fn lower_without_merging(model: Model, flags: InstrumentationFlags) -> Program {
    lower_with_policies(model, flags, MergePolicy::None, true)
}

/// The reference for tests of the standard operations: each is a call of its provider.
#[cfg(test)]
pub fn lower_to_provider_calls(model: Model, flags: InstrumentationFlags) -> Program {
    lower_with_policies(model, flags, MergePolicy::Maximal, false)
}

/// Statement merging: how much of the local computation after an access belongs to the same transition.
#[derive(Clone, Copy, PartialEq, Eq)]
enum MergePolicy {
    Maximal,
    /// A false `assume` is never merged with the access before it, even if that access only reads.
    ExceptAssume,
    /// A transition also ends before each fault and, unless a property names a label, after each statement.
    None,
}

fn lower_with_policies(
    mut model: Model,
    flags: InstrumentationFlags,
    mut merge_policy: MergePolicy,
    inlines_standard_operations: bool,
) -> Program {
    let lower_system = |system| Arc::new(lower_instrumented(system, InstrumentationFlags::default()));
    let abstract_programs: TiVec<_, _> =
        std::mem::take(&mut model.abstract_systems).into_iter().map(lower_system).collect();
    let write_sets = WriteSetAnalysis::new(&model);
    let memory_plan = MemoryPlan::new(&mut model, &write_sets);
    // A thread that has read a value for which an `assume` will fail never runs again. Only these checks can observe
    // that.
    let observes_stopped_threads = flags.local_deadlock
        || !write_sets.observed_labels.is_empty()
        || !model.lock_freedom_checks.is_empty()
        || model.properties.iter().any(|property| property.formula.is_some());
    if merge_policy == MergePolicy::Maximal && observes_stopped_threads {
        merge_policy = MergePolicy::ExceptAssume;
    }
    let mut lowering = Lowering::new(&model, &write_sets, merge_policy);
    lowering.inlines_standard_operations = inlines_standard_operations;
    lowering.memory_plan = memory_plan.as_ref();
    lowering.program.probes = ProbeTable::new(&model, flags);
    lowering.unify_query_sorts();
    lowering.unify_operation_sorts();
    lowering.constrain_accessor_sorts();
    for (id, system) in abstract_programs.iter_enumerated() {
        lowering.constrain_mapping_sorts(id, system);
    }
    for body in write_sets.sort_callees_first(&model) {
        lowering.lower_body(body);
    }
    let Lowering { sorts, program: mut unresolved_program, .. } = lowering;
    unresolved_program.abstract_programs = abstract_programs;
    unresolved_program.restore_early_exits();
    let solution = sorts.solve();
    let memory_spans = std::mem::take(&mut unresolved_program.memory_spans);
    let mut program = unresolved_program.finish(solution, model);
    history_layout::add_history_layouts(&mut program);
    memory_layout::add_memory_layout(&mut program, memory_spans);
    verify::debug_assert_valid(&program, "lowering");
    program
}

/// An operand with its sort variable.
#[derive(Clone, Copy)]
struct SortedOperand {
    operand: Operand,
    sort_variable: SortVariable,
}

/// A register that is part of the state, with an unsolved sort.
type UnresolvedRegister = (Register, SortVariable, Option<LocalId>);

/// The program before its sorts are solved. Each [`RegionId`] in an operation holds a [`SortVariable`].
#[derive(Default)]
struct UnresolvedProgram {
    globals: TiVec<GlobalId, SortVariable>,
    columns: TiVec<ColumnId, (SortVariable, ObjectPart)>,
    classes: IndexSet<Type, FxBuildHasher>,
    exception_class: Option<ColumnId>,
    bodies: TiVec<BodyId, (Body, Vec<UnresolvedRegister>)>,
    blocks: TiVec<BlockId, Block>,
    points: TiVec<PointId, (ControlPoint, Vec<UnresolvedRegister>)>,
    faults: TiVec<FaultId, Fault>,
    functions: TiVec<FunctionId, PureFunction<SortVariable>>,
    uses: Vec<IntegerUse<SortVariable>>,
    probes: ProbeTable,
    trace: TraceTable<SortVariable>,
    unordered_quantifiers: Vec<QuantifierBlocks>,
    observation_steps: Vec<(Span, ObservationStep)>,
    abstract_programs: TiVec<AbstractSystemId, Arc<Program>>,
    abstract_classes: Vec<(AbstractSystemId, ClassId, SortVariable)>,
    merged_types: Option<MergedTypes>,
    memory_spans: memory_layout::MemorySpans,
}

/// The information about a body that is needed to lower calls to it.
struct LoweredSignature {
    locals: TiVec<LocalId, SortVariable>,
    result: SortVariable,
    /// Whether every path makes an access before it returns.
    always_accesses: bool,
    locations: TiVec<LocationId, PointId>,
}

struct Lowering<'m> {
    model: &'m Model,
    write_sets: &'m WriteSetAnalysis,
    /// `None` under `sc`.
    memory_plan: Option<&'m MemoryPlan>,
    merge_policy: MergePolicy,
    inlines_standard_operations: bool,
    sorts: SortSolver<'m>,
    program: UnresolvedProgram,
    signatures: TiVec<BodyId, LoweredSignature>,
    /// Each record's sub-records, itself included.
    descendants: FxHashMap<RecordId, Vec<RecordId>>,
    /// The control points that belong to each label.
    labels: FxHashMap<(BodyId, LocationId), Vec<PointId>>,
    /// The sort of `i` in `W[i]`, for each `W` that has no index parameter.
    copy_index_sorts: FxHashMap<BodyId, SortVariable>,
    /// The variable at each use of the outer quantifier of a temporal property.
    instance_variables: FxHashMap<Span, LocalId>,
    /// For the variable of each `seq` comprehension that stands for an abstract array, the sort of that array's subscripts.
    array_copies: FxHashMap<(BodyId, LocalId), SortVariable>,
    /// The sort of all thrown objects.
    exception_sort: Option<SortVariable>,
    /// The facts on entry to each block.
    entry_flows: TiVec<BlockId, FlowFacts>,
    context: BodyContext,
}

impl<'m> Lowering<'m> {
    fn new(model: &'m Model, write_sets: &'m WriteSetAnalysis, merge_policy: MergePolicy) -> Self {
        let mut sorts = SortSolver::new(model);
        let globals = model.globals.iter().map(|global| sorts.create_variable(&global.ty)).collect();
        let bodies = model.bodies.iter().map(|_| Default::default()).collect();
        let mut program = UnresolvedProgram { globals, bodies, ..UnresolvedProgram::default() };
        let mut descendants = FxHashMap::<_, Vec<_>>::default();
        for (id, record) in model.records.iter_enumerated() {
            record.ancestors.iter().for_each(|&ancestor| descendants.entry(ancestor).or_default().push(id));
        }
        let signatures = (model.bodies.iter_enumerated())
            .map(|(id, body)| LoweredSignature {
                locals: body.locals.iter().map(|local| sorts.create_variable(&local.ty)).collect(),
                result: sorts.create_variable(body.result.as_ref().unwrap_or(&Type::Null)),
                always_accesses: false,
                locations: match &body.code {
                    Code::Locations { locations, .. } => locations
                        .iter()
                        .map(|location| program.add_point(id, location.span, false, PointKind::Steps(Vec::new())))
                        .collect(),
                    _ => TiVec::new(),
                },
            })
            .collect();
        Self {
            model,
            write_sets,
            memory_plan: None,
            merge_policy,
            inlines_standard_operations: true,
            sorts,
            program,
            signatures,
            descendants,
            labels: FxHashMap::default(),
            copy_index_sorts: FxHashMap::default(),
            instance_variables: (model.properties.iter())
                .filter_map(|property| property.formula.as_ref()?.outer_instances.as_ref())
                .flat_map(|instances| instances.uses.iter().map(|&span| (span, instances.variable)))
                .collect(),
            array_copies: FxHashMap::default(),
            exception_sort: None,
            entry_flows: TiVec::new(),
            context: BodyContext::default(),
        }
    }

    fn unify_query_sorts(&mut self) {
        let Some(query) = &self.model.query else { return };
        let LoweredSignature { locals, result, .. } = &self.signatures[query.fun];
        let queried_locals = query.locals.iter().map(|&(body, local)| self.signatures[body].locals[local]);
        for (&parameter, source) in locals.iter().zip(queried_locals).chain(locals.last().zip(Some(*result))) {
            self.sorts.unify(parameter, source);
        }
    }

    fn lower_body(&mut self, id: BodyId) {
        let body = &self.model.bodies[id];
        let first_block = self.program.blocks.next_key();
        self.context = BodyContext::new(id, body, &self.signatures[id].locals);
        let entry = self.create_block();
        self.entry_flows[entry] = FlowFacts::UNKNOWN;
        self.switch_to_block(entry);
        if id == self.model.initialisers {
            self.emit_global_defaults();
            self.emit_initial_threads();
        }
        self.begin_operation();
        let original = self.memory_plan.and_then(|plan| plan.find_original(id));
        match &self.model.bodies[original.unwrap_or(id)].code {
            Code::Locations { locations, handlers } => self.lower_locations(locations, handlers),
            Code::Statements(statements) => {
                self.context.is_interleaved = true;
                self.lower_statements(statements);
                self.lower_return(None, body.end);
            }
            Code::Expression(expression) => {
                self.context.anchor = expression.span;
                self.lower_return(Some(expression), body.end);
            }
        }
        self.finish_operation();
        self.signatures[id].always_accesses = !self.context.may_return_without_access;
        self.finish_body_trace(first_block);
        let start = self.create_start_point(entry, body);
        let stored_locals = body.locals.iter_enumerated().filter(|(_, local)| local.role == StorageRole::Stored);
        for (register, (local, variable)) in stored_locals.clone().enumerate().skip(body.parameter_count) {
            let word = variable.initial.unwrap_or_else(|| variable.ty.get_default_word());
            self.context.anchor = variable.span;
            self.record_use(self.signatures[id].locals[local], UseKind::Default(word, Some((start, register.into()))));
        }
        let initial_values = stored_locals
            .clone()
            .map(|(_, local)| local.initial.unwrap_or_else(|| local.ty.get_default_word()))
            .collect();
        let locals = stored_locals
            .enumerate()
            .map(|(index, (local, _))| (index.into(), self.signatures[id].locals[local], Some(local)))
            .collect();
        let (scratch_end, frame_size) = self.context.registers.allocate(&mut self.program, first_block, start);
        let is_pure = body.kind == BodyKind::Fun;
        self.program.bodies[id] =
            (Body { entry, start, locals: Vec::new(), initial_values, frame_size, scratch_end, is_pure }, locals);
    }

    /// If the body begins with a yield, the thread starts at that control point, so that its first iteration has the
    /// same states as later ones.
    fn create_start_point(&mut self, entry: BlockId, body: &model::Body) -> PointId {
        let mut block = &self.program.blocks[entry];
        let mut probes = Vec::new();
        let is_label = |point| body.kind != BodyKind::Setup && self.labels.values().any(|points| points[0] == point);
        // Bounded, since the jumps may form a loop.
        for _ in 0..8 {
            let stops_at_label = matches!(block.exit, Exit::Yield(point) if is_label(point));
            let is_empty =
                block.ops.iter().all(|op| op.is_probe() || stops_at_label && matches!(op, Op::SetProgress(_)));
            probes.extend(
                block.ops.iter().filter(|op| is_empty && op.is_probe() && body.kind != BodyKind::Function).cloned(),
            );
            match block.exit {
                Exit::Jump(next) if is_empty => block = &self.program.blocks[next],
                Exit::Yield(point) if is_empty => {
                    self.program.prepend_probes(point, &probes);
                    return point;
                }
                _ => break,
            }
        }
        let step = Step {
            span: body.span,
            guard: None,
            body: entry,
            may_block: false,
            deduplicates_successors: true,
            variant: 0,
        };
        self.program.add_point(self.context.body, body.span, body.kind == BodyKind::Setup, PointKind::Steps(vec![step]))
    }

    fn emit_global_defaults(&mut self) {
        for (id, global) in self.model.globals.iter_enumerated() {
            if global.role == StorageRole::Stored && global.ty.get_default_word() != 0 {
                self.emit(Op::Store(Place::Global(id), global.ty.get_default_word().into()));
            }
        }
    }
}

impl UnresolvedProgram {
    fn add_point(&mut self, body: BodyId, span: Span, is_atomic: bool, kind: PointKind) -> PointId {
        self.points.push_and_get_key((
            ControlPoint {
                body,
                span,
                is_atomic,
                temporaries: Vec::new(),
                live_locals: None,
                is_merged: false,
                daemon_step: None,
                propagation_step: None,
                kind,
            },
            Vec::new(),
        ))
    }
}
