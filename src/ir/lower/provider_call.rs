//! The protocol of a call of an extension's provider: its choices, callbacks, blocking and failure.

use bir_ext::provider::{Operation, Passing};

use super::extension::TypeInstantiation;
use super::sorts::{SCALAR, SortVariable};
use super::{Lowering, SortedOperand};
use crate::frontend::sema::model::{ExtensionArgument, ExtensionId};
use crate::frontend::source::Span;
use crate::ir::violation::Kind;
use crate::ir::*;
use crate::support::arithmetic::{Operator, Word};

/// A call of an extension's operation whose plain arguments have been evaluated.
pub struct OperationCall<'a> {
    pub extension: ExtensionId,
    pub operation: &'a Operation,
    /// One for each parameter.
    pub arguments: &'a [ExtensionArgument],
    /// The plain arguments, with each object replaced by its content.
    pub words: Vec<Operand>,
    pub result_sort: SortVariable,
    /// The [`CallPhase::Begin`] of the call.
    pub function: PureFunction<SortVariable>,
    pub instantiation: &'a TypeInstantiation<'a>,
    /// The call's [`Op::Content`].
    pub annotation: Option<Op>,
    pub span: Span,
}

pub struct OperationResult {
    pub returned: SortedOperand,
    /// The receiver's new content, if the operation writes it.
    pub receiver: Operand,
}

impl OperationCall<'_> {
    /// The sorts of the arguments and the result that are values of the extension's own types.
    pub fn get_content_sorts(&self) -> Vec<SortVariable> {
        let mut sort_variables = Vec::new();
        self.function.map_types(|sort_variable| sort_variables.push(sort_variable));
        sort_variables
    }
}

/// The results of [`CallPhase::Begin`], which the later phases update.
pub struct CallRegisters {
    bindings: Register,
    receiver: Register,
    status: Register,
    pub operand: Register,
    /// Identifies the call's argument pattern and the replies so far: see [`CallPhase`].
    node: Register,
    callback_arguments: Vec<Register>,
}

impl Lowering<'_> {
    pub(super) fn begin_provider_call(&mut self, call: &OperationCall) -> CallRegisters {
        let get_arity = |passing: &Passing| if let Passing::Function(types) = passing { types.len() } else { 0 };
        let max_callback_arity =
            call.operation.parameters.iter().map(|parameter| get_arity(&parameter.passing)).max().unwrap_or(0);
        let sorts = [vec![SCALAR, SCALAR, SCALAR, call.result_sort, SCALAR], vec![SCALAR; max_callback_arity]].concat();
        let results = self.emit_apply(call.function.clone(), call.words.clone(), &sorts);
        let [bindings, receiver, status, operand, node, ref callback_arguments @ ..] = results[..] else {
            unreachable!("there is one register for each sort")
        };
        CallRegisters { bindings, receiver, status, operand, node, callback_arguments: callback_arguments.into() }
    }

    fn emit_call_phase(
        &mut self,
        call: &OperationCall,
        next_phase: CallPhase,
        results: Vec<Register>,
        arguments: &[Register],
    ) {
        let mut function = call.function.clone();
        if let PureFunction::Operation { phase, .. } = &mut function {
            *phase = next_phase;
        }
        let function = self.program.functions.push_and_get_key(function);
        self.emit(Op::Apply(results, function, arguments.iter().map(|&register| register.into()).collect()));
    }

    /// `failure` is the operand of [`OperationStatus::Fail`].
    pub(super) fn emit_operation_fault(&mut self, call: &OperationCall, failure: Register) {
        let name = format!("{}.{}", self.model.extensions[call.extension].name, call.operation.name);
        self.emit_fault(Kind::ExtensionFault, call.span, FaultMessage::Failure(name), &[failure.into()]);
    }

    /// Evaluates the lazy or function argument at `parameter_index` on `callback_arguments`.
    pub(super) fn lower_callback(
        &mut self,
        call: &OperationCall,
        parameter_index: usize,
        callback_arguments: &[Register],
    ) -> Operand {
        let ExtensionArgument::Function(variables, body) = &call.arguments[parameter_index] else {
            unreachable!("parameter {parameter_index} is not lazy or a function")
        };
        let parameter = &call.operation.parameters[parameter_index];
        let types = if let Passing::Function(types) = &parameter.passing { &types[..] } else { &[] };
        let reply = self.without_tracing(|this| {
            for ((&variable, ty), &word) in variables.iter().zip(types).zip(callback_arguments) {
                let sort_variable = this.instantiate_type(ty, call.instantiation).sort_variable;
                this.bind_local(variable, SortedOperand { operand: word.into(), sort_variable });
            }
            // An operation must not block on a stale value, as a `with` must not.
            match call.operation.blocks {
                true => this.with_fence(call.span, |this| this.lower_expression(body)),
                false => this.lower_expression(body),
            }
        });
        let sort_variable = self.instantiate_type(&parameter.ty, call.instantiation).sort_variable;
        self.constrain_sort(reply, sort_variable);
        reply.operand
    }

    /// Replaces the placeholders among the arguments of the callback at `parameter_index` with their bindings.
    fn load_callback_arguments(
        &mut self,
        call: &OperationCall,
        parameter_index: usize,
        registers: &CallRegisters,
    ) -> Vec<Register> {
        let Passing::Function(types) = &call.operation.parameters[parameter_index].passing else { return Vec::new() };
        let variables = OpaqueVariables::from_operation(call.operation);
        let load_argument = |(ty, &word)| {
            if variables.find_variable(ty).is_none() {
                return word;
            }
            let position = self.emit_word_operation(Operator::Add, registers.bindings, word);
            self.emit_apply(PureFunction::ReadElementList(None), vec![position], &[SCALAR])[0]
        };
        types.iter().zip(&registers.callback_arguments).map(load_argument).collect()
    }

    /// Emits a loop that resolves the choices of the call and evaluates its callbacks, until it completes.
    pub(super) fn emit_operation_loop(&mut self, call: &OperationCall) -> OperationResult {
        let registers = self.begin_provider_call(call);
        let CallRegisters { bindings, receiver, status, operand, node, .. } = registers;
        let is_callback = |&index: &usize| matches!(call.arguments[index], ExtensionArgument::Function(..));
        let callback_indices: Vec<_> = (0..call.arguments.len()).filter(is_callback).collect();
        let has_requests = call.operation.chooses || !callback_indices.is_empty();
        let [header, resume_block, done_block, failed_block] = [(); 4].map(|()| self.create_block());
        let reply = self.create_scalar_variable(0);
        if has_requests {
            self.enter_loop(header);
        }
        let possible_statuses = [
            (OperationStatus::Choose, call.operation.chooses),
            (OperationStatus::Callback, !callback_indices.is_empty()),
            (OperationStatus::Block, call.operation.blocks),
        ];
        let status_blocks: Vec<_> = possible_statuses
            .into_iter()
            .filter(|&(_, is_possible)| is_possible)
            .map(|(status, _)| (status, self.create_block()))
            .collect();
        let cases = [(OperationStatus::Done, done_block)]
            .iter()
            .chain(&status_blocks)
            .map(|&(status, block)| (status as Word, block))
            .collect();
        self.terminate_block(Exit::Switch(status.into(), cases, failed_block));
        for (status, block) in status_blocks {
            self.switch_to_block(block);
            match status {
                OperationStatus::Choose => {
                    call.annotation.iter().for_each(|annotation| self.emit(annotation.clone()));
                    self.emit(Op::Choose(reply, operand.into()));
                    self.emit_jump(resume_block);
                }
                OperationStatus::Callback => {
                    for &index in &callback_indices {
                        let is_other_parameter = self.emit_word_operation(Operator::NotEqual, operand, index as Word);
                        self.emit_unless(is_other_parameter, |this| {
                            let arguments = this.load_callback_arguments(call, index, &registers);
                            let result = this.lower_callback(call, index, &arguments);
                            this.emit(Op::Copy(reply, result));
                            this.emit_jump(resume_block);
                        });
                    }
                    self.emit_jump(failed_block);
                }
                _ => self.terminate_block(Exit::Blocked),
            }
        }
        if has_requests {
            self.switch_to_block(resume_block);
            let results = [&[status, operand, node], &registers.callback_arguments[..]].concat();
            self.emit_call_phase(call, CallPhase::Resume, results, &[node, reply]);
            let is_done = self.emit_word_operation(Operator::Equal, status, OperationStatus::Done as Word);
            self.emit_unless(is_done, |this| this.emit_jump(header));
            self.emit_call_phase(call, CallPhase::Finish, vec![operand, receiver], &[node, bindings, receiver]);
            self.emit_jump(done_block);
        }
        self.switch_to_block(failed_block);
        self.emit_operation_fault(call, operand);
        self.switch_to_block(done_block);
        OperationResult { returned: self.get_register_value(operand), receiver: receiver.into() }
    }
}
