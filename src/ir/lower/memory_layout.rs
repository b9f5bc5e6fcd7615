//! Adds the value type of a weak memory's state, and the steps that propagate stores, to a program whose sorts are solved.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::history_layout::Parameters;
use crate::frontend::sema::model::{MemoryModel, MemoryOrder, WeakMemory};
use crate::frontend::source::Span;
use crate::ir::analysis::graph;
use crate::ir::analysis::instances::InstanceCounts;
use crate::ir::*;
use crate::support::arithmetic::{NumberType, Operator};

/// A value type has at most 256 parameters, and the rest are kept for references and values.
const MAX_INTEGER_PARAMETERS: usize = 128;

/// See [`MemoryLayout::fenced_spans`] and [`MemoryLayout::access_spans`].
#[derive(Default)]
pub struct MemorySpans {
    pub fenced: Vec<Span>,
    pub accesses: Vec<Span>,
}

pub fn add_memory_layout(program: &mut Program, spans: MemorySpans) {
    let Some(memory) = program.model.weak_memory else { return };
    let get_memory_function = |function: &PureFunction| match *function {
        PureFunction::Memory(function) => Some(function),
        _ => None,
    };
    let functions = program.functions.iter().filter_map(get_memory_function).collect_vec();
    let mut layout = MemoryLayout {
        settings: memory.settings,
        global: memory.global,
        value_type: program.value_types.next_key(),
        global_count: program.globals.len(),
        targets: vec![TargetLayout::default(); program.globals.len() + program.columns.len()].into(),
        features: MemoryFeatures::default(),
        fenced_spans: spans.fenced.into_iter().sorted().dedup().collect(),
        access_spans: spans.accesses,
    };
    let mut parameters = Parameters::default();
    for function in &functions {
        add_target(program, &mut layout, &mut parameters, function);
    }
    record_uses(program, &mut layout, &functions);
    parameters.into_value_type(program, ValueOrigin::Memory);
    program.globals[memory.global] = Sort::Value(layout.value_type);
    program.memory_layout = Some(layout.into());
    if memory.settings.model == MemoryModel::Tso || memory.propagation.is_some() {
        add_propagation_steps(program, memory);
    }
}

fn add_target(
    program: &mut Program,
    layout: &mut MemoryLayout,
    parameters: &mut Parameters,
    function: &MemoryFunction,
) {
    let Some(target) = function.target else { return };
    let id = layout.get_target_id(target);
    let classes = &program.integer_classes;
    let (value, object, index) = match target {
        AccessTarget::Global(global) => ((program.globals[global], classes.globals[global]), None, None),
        AccessTarget::Column(id) => {
            let column = &program.columns[id];
            let index = column.part.is_vector().then_some((Sort::Scalar, classes.subscripts[id]));
            ((column.sort, classes.columns[id]), Some(column.region), index)
        }
    };
    let mut add_word = |(sort, class): (Sort, Option<ClassId>)| match (sort, class) {
        (Sort::Scalar, None) => ItemEncoding::Data,
        (Sort::Scalar, Some(class)) if parameters.len() >= MAX_INTEGER_PARAMETERS => {
            // Symmetry reduction cannot rename data, so it must leave the class alone.
            let body = program.model.bodies.position(|body| body.kind.fairness().is_some()).unwrap_or_default();
            let usage =
                IntegerUse { subject: UseSubject::Class(class), kind: UseKind::Computed, body, span: function.span };
            program.integer_classes.uses.push(usage);
            ItemEncoding::Data
        }
        _ => parameters.add_element(sort, class),
    };
    let target = &mut layout.targets[id];
    target.object = target.object.or_else(|| object.map(|region| (region, add_word((Sort::Reference(region), None)))));
    target.index = target.index.or_else(|| index.map(&mut add_word));
    if let MemoryOperation::Write(_) | MemoryOperation::Update(_) = function.operation {
        target.value = target.value.or_else(|| Some(add_word(value)));
    }
}

fn record_uses(program: &Program, layout: &mut MemoryLayout, functions: &[MemoryFunction]) {
    use MemoryOperation::*;
    let has_fenced_code = !layout.fenced_spans.is_empty();
    let get_order = |function: &MemoryFunction| match function.operation {
        _ if function.is_fenced => None,
        Read(order) | Write(order) => order,
        Update(order) | FailedUpdate(order) | Fence(order) => Some(order),
        _ => None,
    };
    // If every order is `seq_cst`, each execution up to the first race is sequentially consistent.
    let has_weak_order = functions.iter().filter_map(get_order).any(|order| order != MemoryOrder::SeqCst);
    let mut features = MemoryFeatures {
        has_acquire_fence: has_fenced_code,
        has_relaxed_write: has_fenced_code,
        has_sc_fence: has_fenced_code && has_weak_order,
        ..MemoryFeatures::default()
    };
    let thread_classes = find_thread_classes(program);
    for function in functions {
        let classes = thread_classes.get(function).copied().unwrap_or(0);
        let order = get_order(function);
        let is_sc = has_weak_order && order == Some(MemoryOrder::SeqCst);
        features.has_join |= function.operation == Join;
        let Some(id) = function.target.map(|target| layout.get_target_id(target)) else {
            features.has_acquire_fence |= order.is_some_and(MemoryOrder::acquires);
            features.has_sc_fence |= is_sc;
            continue;
        };
        let target = &mut layout.targets[id];
        target.accessors |= classes;
        target.history_users |= if has_weak_order && order.is_some() { classes } else { 0 };
        target.has_plain_read |= function.operation == Read(None) && !function.is_fenced;
        target.has_plain_write |= function.operation == Write(None) && !function.is_fenced;
        target.has_relaxed_write |=
            matches!(function.operation, Write(_) | Update(_)) && order.is_some_and(|order| !order.releases());
        features.has_relaxed_write |= target.has_relaxed_write;
        features.has_sc_access |= is_sc;
        if let (Allocate | Free, Some((region, _))) = (function.operation, target.object) {
            for column in program.regions[region].columns() {
                let part_id = layout.get_target_id(AccessTarget::Column(column));
                let part = &mut layout.targets[part_id];
                if function.operation == Free {
                    part.has_plain_write = true;
                    part.accessors |= classes;
                }
                part.allocation = part.allocation.or((function.operation == Allocate).then_some(id));
            }
        }
    }
    for id in layout.targets.keys().collect_vec() {
        let TargetLayout { allocation, accessors, .. } = layout.targets[id];
        allocation.into_iter().for_each(|allocation| layout.targets[allocation].accessors |= accessors);
    }
    layout.features = features;
}

/// For each function, the threads that can apply it or start one that can.
fn find_thread_classes(program: &Program) -> FxHashMap<MemoryFunction, ThreadClasses> {
    let InstanceCounts { calls, starts, .. } = InstanceCounts::new(program);
    let get_own_class = |body| if program.is_thread(body) { 1 << get_thread_class(body) } else { 0 };
    let mut by_body: Vec<ThreadClasses> = program.bodies.keys().map(get_own_class).collect();
    let callers = calls.into_iter().chain(starts).map(|(caller, callee)| (callee, caller)).collect_vec();
    graph::propagate_backward(&mut by_body, &callers, |own, caller| std::mem::replace(own, *own | caller) != *own);
    let mut by_function = FxHashMap::default();
    for block in &program.blocks {
        for op in &block.ops {
            if let &Op::Apply(_, id, _) = op
                && let PureFunction::Memory(function) = program.functions[id]
            {
                *by_function.entry(function).or_default() |= by_body[usize::from(block.body)];
            }
        }
    }
    by_function
}

/// Gives each point at which a thread can rest a step that applies [`MemoryOperation::Propagate`] and stays there.
fn add_propagation_steps(program: &mut Program, memory: WeakMemory) {
    let function =
        MemoryFunction { operation: MemoryOperation::Propagate, target: None, is_fenced: false, span: Span::default() };
    let function = program.functions.push_and_get_key(PureFunction::Memory(function));
    let place = Place::Global(memory.global);
    let old_frame_sizes = program.bodies.iter().map(|body| body.frame_size).collect_vec();
    for id in program.points.keys().collect_vec() {
        let ControlPoint { body, span, ref temporaries, kind: PointKind::Steps(_), .. } = program.points[id] else {
            continue;
        };
        if !program.is_thread(body) && program.model.bodies[body].kind != model::BodyKind::Function {
            continue;
        }
        let first_register = old_frame_sizes[usize::from(body)];
        let [old, tid, status, new, result] = std::array::from_fn(|index| Register::from(first_register + index));
        program.bodies[body].frame_size = first_register + 5;
        let kept = temporaries.iter().map(|temporary| temporary.register).collect_vec();
        let mut add_block = |ops, exit, live_temporaries| {
            std::sync::Arc::get_mut(&mut program.trace)
                .expect("it is not shared yet")
                .blocks
                .push(BlockTrace::default());
            let block = Block { body, span, ops, exit, live_temporaries, is_join: false, is_loop_header: false };
            program.blocks.push_and_get_key(block)
        };
        let mut ops = vec![Op::SetProgress(Progress::Final), Op::Store(place, new.into())];
        ops.extend(memory.propagation.map(Op::TakeAlternative));
        let changed_block = add_block(ops, Exit::Yield(id), kept.iter().copied().chain([new]).collect());
        let blocked_block = add_block(Vec::new(), Exit::Blocked, Default::default());
        let ops = vec![
            Op::Load(old, place),
            Op::CurrentTid(tid),
            Op::Apply(vec![status, new, result], function, vec![old.into(), tid.into()]),
            Op::Binary(result, Operator::NotEqual, NumberType::Long, old.into(), new.into()),
        ];
        let entry = add_block(ops, Exit::Branch(result.into(), changed_block, blocked_block), kept.into());
        program.points[id].propagation_step = Some(Step {
            span,
            guard: None,
            body: entry,
            may_block: true,
            deduplicates_successors: false,
            variant: PROPAGATION_VARIANT,
        });
    }
}
