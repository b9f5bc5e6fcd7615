//! Partitions a program into functions, compiles them in parallel, and maps them executable.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};

use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::settings::{self, Configurable};
use memmap2::Mmap;
use parking_lot::Mutex;

use super::cost::CostEstimator;
use super::transition_checks::CompiledCheck;
use super::unit::{Part, Unit};
use super::{JitError, runtime};
use crate::ir::Program;
use crate::state::layout::{Layout, Slot};
use crate::state::value_profile::CallStack;
use crate::state::values::ValueInterner;
use crate::support::cancellation::CancellationToken;
use crate::support::thread_pool::ThreadPool;

/// Cranelift's time grows faster than a function's size, and several functions compile in parallel.
const COST_PER_UNIT: usize = 1_000;
/// Cranelift's peak memory for each instruction of a function.
const BYTES_PER_INSTRUCTION: usize = 640;
/// A function up to this size is compiled however little memory is left, since the interpreter is much slower.
const MAX_UNCHECKED_BYTES: usize = 8 << 20;

/// A native function that expansion calls. A state's entries are called in order.
pub enum Entry {
    Always(usize),
    /// For a thread whose code is split: the function for each value of its call stack slot.
    ByCallStack(Slot, Vec<usize>),
}

#[derive(Clone, Copy)]
pub struct CodeOptions {
    /// Each successor is followed by its [`crate::engine::edge::EdgeLabel`].
    pub has_labels: bool,
    /// A label includes the fair alternatives that its transition takes.
    pub has_fair_alternatives: bool,
    /// The code does not bail out on [`super::SuppressedViolations`].
    pub skips_suppressed: bool,
}

/// The machine code embeds ids, and addresses of operators and record tables, so it borrows `values` and its program.
pub struct CompiledCode<'p> {
    pub values: &'p ValueInterner<'p>,
    pub options: CodeOptions,
    pub mapping: Mmap,
    pub entries: Vec<Entry>,
    /// By body: the address of a fun that is not inlined.
    pub funs: Vec<usize>,
    /// Their funs are among `funs`.
    pub transition_checks: Vec<CompiledCheck>,
    /// An upper bound on a state's successors, counting each step's choices as one.
    pub max_successor_count: usize,
    /// The number of words from one successor to the next.
    pub stride: usize,
}

fn count_call_stack_steps(program: &Program, call_stack: &CallStack) -> usize {
    call_stack.last().map_or(0, |&point| program.iter_first_steps(point).count())
}

impl<'p> CompiledCode<'p> {
    pub fn new(
        values: &'p ValueInterner<'p>,
        layout: &Layout,
        options: CodeOptions,
        pool: &ThreadPool,
        cancellation: &CancellationToken,
    ) -> Result<Self, JitError> {
        let program = values.program;
        let isa = create_native_isa()?;
        let bytes_in_use = AtomicUsize::new(0);
        let (mut units, mut entries) = partition_units(program, layout);
        let mut bytes = Vec::new();
        let mut unit_offsets = Vec::new();
        let transition_checks: Vec<_> = program
            .model
            .list_transition_checks()
            .map(|(_, check)| CompiledCheck::new(program, layout, check))
            .collect();
        let mut queued_funs: BTreeSet<_> = transition_checks
            .iter()
            .flat_map(|CompiledCheck { check, .. }| [check.snapshot, check.condition])
            .collect();
        units.extend(queued_funs.iter().copied().map(Unit::Fun));
        while unit_offsets.len() < units.len() {
            let pending_units = &units[unit_offsets.len()..];
            let results: Vec<_> = pending_units.iter().map(|_| Mutex::new(Err(JitError::Cancelled))).collect();
            pool.run(pending_units.len(), |_, index| {
                if !cancellation.is_cancelled() {
                    *results[index].lock() =
                        compile_unit(values, layout, options, &pending_units[index], &isa, cancellation, &bytes_in_use);
                }
            });
            for result in results {
                let (code, funs) = result.into_inner()?;
                bytes.resize(bytes.len().next_multiple_of(64), 0);
                unit_offsets.push(bytes.len());
                bytes.extend(code);
                units.extend(funs.into_iter().filter(|&fun| queued_funs.insert(fun)).map(Unit::Fun));
            }
        }
        let mapping = runtime::map_executable(&bytes)?;
        let get_address = |unit: usize| mapping.as_ptr().expose_provenance() + unit_offsets[unit];
        for entry in &mut entries {
            match entry {
                Entry::Always(unit) => *unit = get_address(*unit),
                Entry::ByCallStack(_, units) => units.iter_mut().for_each(|unit| *unit = get_address(*unit)),
            }
        }
        let mut funs = vec![0; program.bodies.len()];
        for (index, unit) in units.iter().enumerate() {
            if let Unit::Fun(fun) = unit {
                funs[usize::from(*fun)] = get_address(index);
            }
        }
        let threads = layout.profile.threads.iter();
        let max_successor_count = threads
            .filter_map(|thread| {
                thread.call_stacks.iter().map(|call_stack| count_call_stack_steps(program, call_stack)).max()
            })
            .sum();
        let stride = layout.word_count() + usize::from(options.has_labels);
        Ok(Self { values, options, mapping, entries, funs, transition_checks, max_successor_count, stride })
    }
}

/// Divides the work into functions. The entries refer to them by index.
fn partition_units(program: &Program, layout: &Layout) -> (Vec<Unit>, Vec<Entry>) {
    let mut estimator = CostEstimator::new(program);
    let mut units = Vec::new();
    let mut entries = Vec::new();
    // The cost of the last unit, if more parts may be added to it.
    let mut open_unit_cost = None;
    let mut parts = Vec::from_iter(
        program
            .model
            .properties
            .iter_enumerated()
            .filter(|(_, property)| property.transition_check.is_none())
            .map(|(id, property)| (Part::Property(id), vec![estimator.estimate_body(property.body)])),
    );
    parts.extend(layout.profile.threads.iter().enumerate().map(|(thread_index, thread)| {
        let costs = thread.call_stacks.iter().map(|call_stack| estimator.estimate_call_stack(call_stack));
        (Part::Thread(thread_index, 0..thread.call_stacks.len()), costs.collect())
    }));
    for (part, costs) in parts {
        let cost: usize = costs.iter().sum();
        match (part, units.last_mut(), open_unit_cost) {
            (part, Some(Unit::Parts(parts)), Some(unit_cost)) if unit_cost + cost <= COST_PER_UNIT => {
                parts.push(part);
                open_unit_cost = Some(unit_cost + cost);
            }
            (Part::Thread(thread_index, _), ..) if cost > 2 * COST_PER_UNIT && costs.len() > 1 => {
                let mut unit_indices = Vec::new();
                while unit_indices.len() < costs.len() {
                    let first_call_stack = unit_indices.len();
                    let mut unit_cost = 0;
                    let try_add_cost = |&&cost: &&usize| {
                        unit_cost += cost;
                        unit_cost <= COST_PER_UNIT
                    };
                    let end =
                        first_call_stack + costs[first_call_stack..].iter().take_while(try_add_cost).count().max(1);
                    unit_indices.resize(end, units.len());
                    units.push(Unit::Parts(vec![Part::Thread(thread_index, first_call_stack..end)]));
                }
                entries.push(Entry::ByCallStack(layout.slots.threads[thread_index].call_stack, unit_indices));
                open_unit_cost = None;
            }
            (part, ..) => {
                entries.push(Entry::Always(units.len()));
                units.push(Unit::Parts(vec![part]));
                open_unit_cost = Some(cost);
            }
        }
    }
    (units, entries)
}

/// Checks that this machine has a code generator, and that the process may map executable memory.
pub fn check_availability() -> Result<(), JitError> {
    create_native_isa()?;
    runtime::map_executable(&[]).map(drop)
}

fn create_native_isa() -> Result<OwnedTargetIsa, JitError> {
    let mut flags = settings::builder();
    let verifier = if cfg!(debug_assertions) { "true" } else { "false" };
    for (name, value) in [("opt_level", "speed"), ("enable_verifier", verifier), ("unwind_info", "false")] {
        flags.set(name, value).expect("Cranelift has this setting");
    }
    let builder = cranelift_native::builder().map_err(|reason| JitError::UnsupportedHost(reason.into()))?;
    let isa =
        builder.finish(settings::Flags::new(flags)).map_err(|error| JitError::UnsupportedHost(error.to_string()))?;
    match isa.pointer_bits() {
        64 => Ok(isa),
        bits => Err(JitError::UnsupportedHost(format!("pointers have {bits} bits, not 64"))),
    }
}

/// The machine code, and the funs that it calls. `bytes_in_use` is the estimated memory of all running compilations.
fn compile_unit(
    values: &ValueInterner,
    layout: &Layout,
    options: CodeOptions,
    unit: &Unit,
    isa: &OwnedTargetIsa,
    cancellation: &CancellationToken,
    bytes_in_use: &AtomicUsize,
) -> Result<(Vec<u8>, BTreeSet<crate::frontend::sema::model::BodyId>), JitError> {
    let (function, funs) = unit.translate(values, layout, options, isa.as_ref());
    // Cranelift cannot be cancelled, so its memory is checked beforehand.
    let bytes = function.dfg.num_insts() * BYTES_PER_INSTRUCTION;
    let total_bytes = bytes_in_use.fetch_add(bytes, Ordering::Relaxed) + bytes;
    if bytes > MAX_UNCHECKED_BYTES && !cancellation.can_allocate(total_bytes) {
        return Err(JitError::MemoryLimit);
    }
    let mut context = cranelift_codegen::Context::for_function(function);
    let result = context.compile(isa.as_ref(), &mut ControlPlane::default());
    bytes_in_use.fetch_sub(bytes, Ordering::Relaxed);
    let code = match result {
        Ok(code) => code,
        Err(error) if matches!(error.inner, cranelift_codegen::CodegenError::Verifier(_)) => {
            panic!("the JIT made invalid code: {error:?}")
        }
        Err(error) => return Err(JitError::Codegen(error.inner.to_string())),
    };
    // Every call goes through an address, so the code is position-independent.
    if !code.buffer.relocs().is_empty() {
        return Err(JitError::Codegen("the code needs relocations".into()));
    }
    Ok((code.code_buffer().to_vec(), funs))
}
