//! Builds one native function.

use std::collections::BTreeSet;
use std::mem::offset_of;
use std::ops::Range;

use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{Function, InstBuilder, UserFuncName};
use cranelift_codegen::isa::TargetIsa;
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext, Switch};

use super::code::CodeOptions;
use super::control_flow::StepState;
use super::runtime::VmContext;
use super::translator::{AbstractValue, CodeOwner, Path, Translator, create_signature};
use crate::frontend::sema::model::{BodyId, PropertyId};
use crate::state::layout::Layout;
use crate::state::values::ValueInterner;
use crate::support::arithmetic::Word;

/// Deeper recursion is left to the interpreter, which does not use the native stack.
const MAX_FUN_DEPTH: Word = 1_000;

pub enum Unit {
    /// Takes pointers to the [`super::runtime::Session`], the parent state and the successor buffer. Returns the end
    /// address of the successors, or 0 to bail out.
    Parts(Vec<Part>),
    /// Takes pointers to the `Session` and the state, then the call depth, the caller's `tid` and the arguments.
    Fun(BodyId),
}

pub enum Part {
    Property(PropertyId),
    /// A thread, for this range of call stack indices. The code bails out on any other.
    Thread(usize, Range<usize>),
}

impl Unit {
    /// Also returns the funs that it calls.
    pub fn translate(
        &self,
        values: &ValueInterner,
        layout: &Layout,
        options: CodeOptions,
        isa: &dyn TargetIsa,
    ) -> (Function, BTreeSet<BodyId>) {
        let program = values.program;
        let convention = isa.default_call_conv();
        let parameter_count =
            if let Self::Fun(fun) = self { 4 + program.model.bodies[*fun].parameter_count } else { 3 };
        let mut function =
            Function::with_name_signature(UserFuncName::default(), create_signature(convention, parameter_count));
        let mut context = FunctionBuilderContext::new();
        let mut builder = FunctionBuilder::new(&mut function, &mut context);
        let entry_block = builder.create_block();
        let bailout_block = builder.create_block();
        builder.append_block_params_for_function_params(entry_block);
        builder.set_cold_block(bailout_block);
        let parameters = builder.block_params(entry_block).to_vec();
        let mut translator = Translator {
            output_cursor: builder.declare_var(I64),
            single_word: (layout.word_count() == 1).then(|| builder.declare_var(I64)),
            needs_canonicalization: builder.declare_var(I64),
            merged_iteration_cost: builder.declare_var(I64),
            choice_stack_top: builder.declare_var(I64),
            backtrack_count: builder.declare_var(I64),
            builder,
            program,
            values,
            layout,
            options,
            convention,
            session: parameters[0],
            parent: parameters[1],
            bailout_block,
            owner: CodeOwner::Thread(0, 0),
            step_state: StepState::default(),
            called_funs: BTreeSet::new(),
            signatures: Default::default(),
        };
        translator.enter_sealed_block(entry_block);
        match self {
            Self::Parts(parts) => {
                translator.builder.def_var(translator.output_cursor, parameters[2]);
                parts.iter().for_each(|part| translator.translate_part(part));
                let output_cursor = translator.builder.use_var(translator.output_cursor);
                translator.builder.ins().return_(&[output_cursor]);
            }
            Self::Fun(fun) => {
                translator.owner = CodeOwner::Fun { depth: parameters[2], caller: parameters[3] };
                if translator.emit_range_check(AbstractValue::unbounded(parameters[2]), 0, MAX_FUN_DEPTH).is_ok() {
                    translator.translate_pure_body(
                        *fun,
                        &parameters[4..].iter().copied().map(AbstractValue::unbounded).collect::<Vec<_>>(),
                    );
                }
            }
        }
        translator.builder.switch_to_block(bailout_block);
        let zero = translator.emit_constant(0);
        translator.store_context_field(offset_of!(VmContext, fuel), zero);
        translator.builder.ins().return_(&[zero]);
        let Translator { mut builder, called_funs, .. } = translator;
        builder.seal_all_blocks();
        builder.finalize(isa.frontend_config());
        (function, called_funs)
    }
}

impl Translator<'_, '_> {
    fn translate_pure_body(&mut self, body: BodyId, arguments: &[AbstractValue]) {
        let mut path = Path::empty();
        path.push(self.program, body, arguments);
        self.translate_from(path, self.program.bodies[body].entry);
    }

    fn translate_part(&mut self, part: &Part) {
        let next = self.builder.create_block();
        match *part {
            Part::Property(property) => {
                self.owner = CodeOwner::Property(property);
                self.step_state = StepState::new(Some(next), 0);
                self.translate_pure_body(self.program.model.properties[property].body, &[]);
            }
            Part::Thread(thread, ref call_stack_indices) => {
                if self.program.reduction_info.skips_threads() && thread < 64 {
                    let skipped = self.load_context_field(offset_of!(VmContext, skipped));
                    let expand_block = self.builder.create_block();
                    let is_skipped = self.builder.ins().band_imm_s(skipped, 1 << thread);
                    self.builder.ins().brif(is_skipped, next, &[], expand_block, &[]);
                    self.enter_sealed_block(expand_block);
                }
                let call_stack = AbstractValue::stored(self.layout.slots.threads[thread].call_stack);
                let cases: Vec<_> = call_stack_indices
                    .clone()
                    .map(|call_stack_index| (call_stack_index, self.builder.create_block()))
                    .collect();
                // If the cases cover every value of the slot, the first case is the default and needs no test.
                let is_exhaustive = call_stack_indices.len() as Word > call_stack.upper_bound();
                let (tested_cases, default_block) = if is_exhaustive {
                    let (_, first_block) = cases[0];
                    (&cases[1..], first_block)
                } else {
                    (&cases[..], self.bailout_block)
                };
                let call_stack = self.materialize(call_stack);
                let mut switch = Switch::new();
                tested_cases
                    .iter()
                    .for_each(|&(call_stack_index, block)| switch.set_entry(call_stack_index as u128, block));
                switch.emit(&mut self.builder, call_stack, default_block);
                for (call_stack_index, block) in cases {
                    self.builder.switch_to_block(block);
                    self.owner = CodeOwner::Thread(thread, call_stack_index);
                    let Some((path, _)) =
                        self.load_frames(thread, call_stack_index).filter(|(path, _)| path.key.frames.len() < 64)
                    else {
                        self.emit_bailout();
                        continue;
                    };
                    let program = self.program;
                    let steps =
                        path.key.frames.last().into_iter().flat_map(|frame| program.iter_first_steps(frame.point));
                    if !path.key.frames.is_empty() && self.program.model.list_constraints().next().is_some() {
                        self.translate_cut_off(&path, next);
                    }
                    steps.for_each(|step| self.translate_first_step(path.clone(), step));
                    self.emit_jump(next);
                }
            }
        }
        self.builder.switch_to_block(next);
    }
}
