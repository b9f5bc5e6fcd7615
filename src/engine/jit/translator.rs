//! The abstract state of a path through a step, and the emission helpers that all parts of the translator use.

use std::collections::BTreeSet;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self as clif, AbiParam, InstBuilder, MemFlagsData, Signature};
use cranelift_codegen::isa::CallConv;
use cranelift_frontend::{FunctionBuilder, Variable};
use rustc_hash::FxHashMap;

use super::code::CodeOptions;
use super::control_flow::StepState;
use super::runtime::BAILOUT;
use crate::engine::interpreter::Actor;
use crate::frontend::sema::model::AlternativeMask;
use crate::frontend::sema::model::{BodyId, PropertyId};
use crate::ir::{BlockId, Operand, PointId, Program, Progress, Register};
use crate::state::layout::{Layout, Slot};
use crate::state::values::ValueInterner;
use crate::support::arithmetic::Word;

/// What is known about a word at compile time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AbstractValue {
    Constant(Word),
    /// The unchanged contents of a slot of the parent state.
    Stored(Slot),
    /// With its inclusive lower and upper bounds.
    Computed(clif::Value, Word, Word),
}

impl AbstractValue {
    pub fn unbounded(value: clif::Value) -> Self {
        Self::Computed(value, Word::MIN, Word::MAX)
    }

    pub fn stored(slot: Slot) -> Self {
        if slot.width == 0 { Self::Constant(slot.low) } else { Self::Stored(slot) }
    }

    pub fn bounds(self) -> (Word, Word) {
        match self {
            Self::Constant(word) => (word, word),
            Self::Stored(slot) => (slot.low, slot.high()),
            Self::Computed(_, low, high) => (low, high),
        }
    }

    pub fn lower_bound(self) -> Word {
        let (low, _) = self.bounds();
        low
    }

    pub fn upper_bound(self) -> Word {
        let (_, high) = self.bounds();
        high
    }

    pub fn as_constant(self) -> Option<Word> {
        if let Self::Constant(word) = self { Some(word) } else { None }
    }

    pub fn to_bool(self) -> Option<bool> {
        match self.bounds() {
            (0, 0) => Some(false),
            (low, high) => (low > 0 || high < 0).then_some(true),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Frame {
    pub body: BodyId,
    /// The point at which the frame is suspended.
    pub point: PointId,
    pub base: usize,
}

/// Runs the start of a step only to learn whether it is enabled.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct EnablednessCheck {
    /// The step is enabled on reaching this block, or else on its first side effect.
    pub target_block: Option<BlockId>,
    pub enabled: clif::Block,
    pub blocked: clif::Block,
}

/// The compile-time state of a path, besides its registers. Paths share code only if this is equal.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct SpecializationKey {
    pub frames: Vec<Frame>,
    pub progress: Progress,
    /// An earlier step of this transition has been taken.
    pub is_continuation: bool,
    /// Something outside the frames has changed, so the successor exists as a copy of the parent.
    pub has_written: bool,
    /// [`Translator::needs_canonicalization`] is defined on this path.
    pub may_need_canonicalization: bool,
    /// The path has executed a [`crate::ir::ProbeOp::CommitAccesses`].
    pub has_committed_accesses: bool,
    pub check: Option<EnablednessCheck>,
    /// The fair alternatives taken so far, if labels include them.
    pub alternatives: AlternativeMask,
}

#[derive(Clone)]
pub struct Path {
    pub key: SpecializationKey,
    pub registers: Vec<AbstractValue>,
}

impl Path {
    pub fn empty() -> Self {
        Self {
            key: SpecializationKey {
                frames: Vec::new(),
                progress: Progress::LocalOnly,
                is_continuation: false,
                has_written: false,
                may_need_canonicalization: false,
                has_committed_accesses: false,
                check: None,
                alternatives: 0,
            },
            registers: Vec::new(),
        }
    }

    pub fn top_frame(&mut self) -> &mut Frame {
        self.key.frames.last_mut().expect("a frame is running")
    }

    fn index(&self, register: Register) -> usize {
        self.key.frames.last().map_or(0, |frame| frame.base) + usize::from(register)
    }

    pub fn get(&self, operand: Operand) -> AbstractValue {
        match operand {
            Operand::Constant(word) => AbstractValue::Constant(word),
            Operand::Register(register) => self.registers[self.index(register)],
        }
    }

    pub fn get_all(&self, operands: &[Operand]) -> Vec<AbstractValue> {
        operands.iter().map(|&operand| self.get(operand)).collect()
    }

    pub fn set(&mut self, register: Register, value: AbstractValue) {
        let index = self.index(register);
        self.registers[index] = value;
    }

    pub fn push(&mut self, program: &Program, id: BodyId, arguments: &[AbstractValue]) {
        let body = &program.bodies[id];
        let base = self.registers.len();
        self.key.frames.push(Frame { body: id, point: body.start, base });
        self.registers.extend(
            arguments
                .iter()
                .copied()
                .chain(body.initial_values.iter().skip(arguments.len()).map(|&word| AbstractValue::Constant(word))),
        );
        self.registers.resize(base + body.frame_size, AbstractValue::Constant(0));
    }

    pub fn pop(&mut self) {
        self.registers.truncate(self.key.frames.pop().map_or(0, |frame| frame.base));
    }

    pub fn is_atomic(&self, program: &Program) -> bool {
        self.key.frames.iter().any(|frame| program.points[frame.point].is_atomic)
    }
}

/// The thread, property or fun whose code is being translated.
#[derive(Clone, Copy)]
pub enum CodeOwner {
    /// A thread's index, and the index of its call stack in the value profile.
    Thread(usize, usize),
    Property(PropertyId),
    Fun {
        depth: clif::Value,
        caller: clif::Value,
    },
}

/// The path's current block has been given its terminator.
pub struct Terminated;

/// The code may embed addresses that are valid for `'p`, since [`super::code::CompiledCode`] borrows `values`.
pub struct Translator<'p, 't> {
    pub builder: FunctionBuilder<'t>,
    pub program: &'p Program,
    pub values: &'p ValueInterner<'p>,
    pub layout: &'t Layout,
    pub options: CodeOptions,
    pub convention: CallConv,
    pub session: clif::Value,
    pub parent: clif::Value,
    /// The address of the next successor.
    pub output_cursor: Variable,
    /// The successor, if a state is one word.
    pub single_word: Option<Variable>,
    /// Not 0 once a reference has changed.
    pub needs_canonicalization: Variable,
    /// The part of [`crate::ir::MAX_MERGED_ITERATIONS`] used so far.
    pub merged_iteration_cost: Variable,
    /// The address at which the next choice is pushed.
    pub choice_stack_top: Variable,
    /// The number of times that the current step has backtracked.
    pub backtrack_count: Variable,
    pub bailout_block: clif::Block,
    pub owner: CodeOwner,
    pub step_state: StepState,
    pub called_funs: BTreeSet<BodyId>,
    pub signatures: FxHashMap<usize, clif::SigRef>,
}

/// Every function takes and returns whole words.
pub fn create_signature(convention: CallConv, parameter_count: usize) -> Signature {
    Signature {
        params: vec![AbiParam::new(I64); parameter_count],
        returns: vec![AbiParam::new(I64)],
        call_conv: convention,
    }
}

impl<'p> Translator<'p, '_> {
    /// The running thread's `tid`.
    pub fn get_tid(&self) -> AbstractValue {
        match self.owner {
            CodeOwner::Thread(number, _) => AbstractValue::Constant(Actor::Thread(number).tid()),
            CodeOwner::Property(_) => AbstractValue::Constant(Actor::Property.tid()),
            CodeOwner::Fun { caller, .. } => AbstractValue::unbounded(caller),
        }
    }

    pub fn emit_constant(&mut self, word: Word) -> clif::Value {
        self.builder.ins().iconst(I64, word)
    }

    pub fn materialize(&mut self, value: AbstractValue) -> clif::Value {
        match value {
            AbstractValue::Constant(word) => self.emit_constant(word),
            AbstractValue::Stored(slot) => {
                let word = self.load_parent_word(slot.word);
                self.extract_slot(word, slot)
            }
            AbstractValue::Computed(value, ..) => value,
        }
    }

    pub fn materialize_all(&mut self, values: &[AbstractValue]) -> Vec<clif::Value> {
        values.iter().map(|&value| self.materialize(value)).collect()
    }

    /// Switches to `block`, all of whose predecessors have been emitted.
    pub fn enter_sealed_block(&mut self, block: clif::Block) {
        self.builder.switch_to_block(block);
        self.builder.seal_block(block);
    }

    pub fn emit_jump(&mut self, target_block: clif::Block) -> Terminated {
        self.builder.ins().jump(target_block, &[]);
        Terminated
    }

    pub fn emit_bailout(&mut self) -> Terminated {
        self.emit_jump(self.bailout_block)
    }

    pub fn emit_bailout_if(&mut self, condition: clif::Value) {
        let next = self.builder.create_block();
        self.builder.ins().brif(condition, self.bailout_block, &[], next, &[]);
        self.enter_sealed_block(next);
    }

    /// Bails out unless `value` is in `low..=high`.
    pub fn emit_range_check(&mut self, value: AbstractValue, low: Word, high: Word) -> Result<(), Terminated> {
        let (min, max) = value.bounds();
        if max < low || min > high || low > high {
            return Err(self.emit_bailout());
        }
        if min < low || max > high {
            let value = self.materialize(value);
            let distance = self.builder.ins().iadd_imm_s(value, low.wrapping_neg());
            let is_outside =
                self.builder.ins().icmp_imm_s(IntCC::UnsignedGreaterThan, distance, high.wrapping_sub(low));
            self.emit_bailout_if(is_outside);
        }
        Ok(())
    }

    /// Calls the function at an address, with the session before the arguments.
    pub fn emit_call(&mut self, address: clif::Value, arguments: &[clif::Value]) -> clif::Value {
        let builder = &mut self.builder;
        let parameter_count = arguments.len() + 1;
        let signature = *self
            .signatures
            .entry(parameter_count)
            .or_insert_with(|| builder.import_signature(create_signature(self.convention, parameter_count)));
        let call = builder.ins().call_indirect(signature, address, &[&[self.session], arguments].concat());
        builder.inst_results(call)[0]
    }

    pub fn call_helper(&mut self, helper: *const (), arguments: &[clif::Value]) -> clif::Value {
        let address = self.emit_constant(helper.expose_provenance() as Word);
        self.emit_call(address, arguments)
    }

    /// Calls `helper`, and bails out if it returns [`BAILOUT`].
    pub fn call_fallible_helper(&mut self, helper: *const (), arguments: &[clif::Value]) -> clif::Value {
        let result = self.call_helper(helper, arguments);
        let has_failed = self.builder.ins().icmp_imm_s(IntCC::Equal, result, BAILOUT);
        self.emit_bailout_if(has_failed);
        result
    }

    pub fn embed_address<T>(&mut self, target: &'p T) -> clif::Value {
        self.emit_constant(std::ptr::from_ref(target).expose_provenance() as Word)
    }

    pub fn load_context_field(&mut self, offset: usize) -> clif::Value {
        self.builder.ins().load(I64, MemFlagsData::trusted(), self.session, offset as i32)
    }

    pub fn store_context_field(&mut self, offset: usize, value: clif::Value) {
        self.builder.ins().store(MemFlagsData::trusted(), value, self.session, offset as i32);
    }

    /// Sets one of the [`crate::engine::Observations`], in the array that the context's field at `offset` points to.
    pub fn set_flag(&mut self, offset: usize, index: usize) {
        let observations = self.load_context_field(offset);
        let one = self.emit_constant(1);
        self.builder.ins().istore8(MemFlagsData::trusted(), one, observations, index as i32);
    }
}
