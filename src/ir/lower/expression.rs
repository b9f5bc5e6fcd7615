//! Expressions.

use super::sorts::{SCALAR, TID};
use super::{Lowering, SortedOperand};
use crate::frontend::sema::model::{Expr, ExprKind, SymmetricType, Type};
use crate::frontend::source::Span;
use crate::ir::violation::Kind;
use crate::ir::*;
use crate::support::arithmetic::{NumberType, Operator};

impl Lowering<'_> {
    /// Lowers `expr`, and records its use in a computation.
    pub(super) fn lower_operand(&mut self, expr: &Expr) -> Operand {
        let value = self.lower_expression(expr);
        self.record_use(value.sort_variable, UseKind::Computed);
        value.operand
    }

    pub(super) fn lower_expressions(&mut self, exprs: &[Expr]) -> Vec<SortedOperand> {
        exprs.iter().map(|expr| self.lower_expression(expr)).collect()
    }

    pub(super) fn lower_expression(&mut self, expr: &Expr) -> SortedOperand {
        match &expr.kind {
            ExprKind::Constant(word) if matches!(expr.ty, Type::Number(..)) => SortedOperand {
                operand: (*word).into(),
                sort_variable: self.find_instance_sort(expr.span).unwrap_or(SCALAR),
            },
            ExprKind::Constant(word)
                if matches!(expr.ty, Type::Symmetric(_))
                    && let Some(sort_variable) = self.find_instance_sort(expr.span) =>
            {
                SortedOperand { operand: (*word).into(), sort_variable }
            }
            ExprKind::Constant(word) => {
                let sort_variable = self.sorts.create_variable(&expr.ty);
                self.record_use(sort_variable, UseKind::Default(*word, None));
                SortedOperand { operand: (*word).into(), sort_variable }
            }
            ExprKind::Field(record, field) if self.model.is_value_type(&record.ty) => {
                self.lower_projection(record, *field)
            }
            ExprKind::Global(_) | ExprKind::Local(_) | ExprKind::Field(..) | ExprKind::Element(..) => {
                self.lower_read(expr)
            }
            ExprKind::Length(array) => {
                let object = self.lower_object(array);
                self.begin_header_access(array);
                SortedOperand::scalar(self.load_length(object, array))
            }
            ExprKind::Not(inner) => {
                let inner = self.lower_operand(inner);
                SortedOperand::scalar(self.emit_word_operation(Operator::Equal, inner, 0))
            }
            ExprKind::Negate(inner) => {
                let operand = self.lower_operand(inner);
                SortedOperand::scalar(self.emit_unary(UnaryOperator::Negate(get_number_type(&expr.ty)), operand))
            }
            ExprKind::Binary(operator, number_type, left, right) => {
                let (left, right) = (self.lower_expression(left), self.lower_expression(right));
                self.record_operand_uses(*operator, left, right);
                if operator.faults_on_zero(*number_type) {
                    self.emit_check(
                        right.operand,
                        Kind::DivisionByZero,
                        expr.span,
                        "{0} is divided by zero",
                        &[left.operand],
                    );
                }
                SortedOperand::scalar(self.emit_binary(*operator, *number_type, left.operand, right.operand))
            }
            ExprKind::All(_) | ExprKind::Any(_) | ExprKind::Premise(_) => self.emit_select(
                &expr.ty,
                |this, then_block, else_block| this.lower_condition(expr, then_block, else_block),
                |_, holds| SortedOperand::scalar(i64::from(holds)),
            ),
            ExprKind::Conditional(condition, first, second) => self.emit_select(
                &expr.ty,
                |this, then_block, else_block| this.lower_condition(condition, then_block, else_block),
                |this, holds| this.lower_expression(if holds { first } else { second }),
            ),
            ExprKind::Convert(inner) => {
                let value = self.lower_expression(inner);
                self.emit_conversion(value, &inner.ty, &expr.ty, expr.span)
            }
            ExprKind::Downcast(inner) => self.lower_downcast(inner, expr),
            ExprKind::IsA { value, ty, exact } => {
                let object = self.lower_object(value);
                let emit_test = |this: &mut Self, then_block, else_block| {
                    this.emit_unless(object.operand, |this| this.emit_jump(else_block));
                    this.branch_on_class(object, ty, *exact, then_block, else_block);
                };
                self.emit_select(&Type::Boolean, emit_test, |_, holds| SortedOperand::scalar(i64::from(holds)))
            }
            ExprKind::Let(bindings, body) => {
                for (local, bound) in bindings {
                    let value = self.lower_expression(bound);
                    self.bind_local(*local, value);
                }
                self.lower_expression(body)
            }
            ExprKind::Quantifier { quantifier, selection, body } => {
                self.lower_quantifier(expr, *quantifier, selection, body)
            }
            ExprKind::Comprehension { selection, values, is_order_irrelevant } => {
                self.lower_comprehension(expr, selection, values, *is_order_irrelevant)
            }
            ExprKind::Collection(operation, operands) => self.lower_collection_expression(expr, *operation, operands),
            ExprKind::RequireField(value, field) => self.lower_field_requirement(value, *field, expr.span),
            ExprKind::CurrentThread => {
                // `init` and properties can call code that reads `self`. It then names no thread.
                let tid = self.emit_to_temporary(TID, Op::CurrentTid);
                let is_outside_thread = self.emit_word_operation(Operator::Less, tid, 0);
                self.emit_if(is_outside_thread, true, |this| this.emit(Op::Copy(tid, 0.into())));
                self.get_register_value(tid)
            }
            ExprKind::Call(function, arguments) => {
                let arguments = self.lower_expressions(arguments);
                self.emit_function_call(*function, &arguments, expr.span)
            }
            ExprKind::NewRecord(fields) => self.lower_new_record(expr, fields),
            ExprKind::ArrayLiteral(elements) => self.lower_array_literal(expr, elements),
            ExprKind::Indivisible(inner) => self.with_single_step(expr.span, |this| {
                this.with_atomic_brackets(expr.span, |this| this.lower_expression(inner))
            }),
            ExprKind::New => {
                self.begin_allocation(&expr.ty, expr.span);
                self.emit_new_object(&expr.ty, None)
            }
            ExprKind::NewArray(sizes) => self.lower_new_array(expr, sizes),
            ExprKind::Construct(fields) => self.lower_construct(&expr.ty, fields),
            ExprKind::Monitor(test, lock) => self.lower_monitor_test(*test, lock, expr.span),
            ExprKind::ThreadTerminated(tid) => {
                let tid = self.lower_operand(tid);
                self.begin_access(expr.span);
                let running = self.emit_to_temporary(SCALAR, |destination| Op::IsRunning(destination, tid));
                self.emit_thread_operation(MemoryOperation::Join, tid, expr.span);
                SortedOperand::scalar(self.emit_word_operation(Operator::Equal, running, 0))
            }
            ExprKind::ThreadsAt(body, location) => self.lower_threads_at(*body, *location),
            ExprKind::Remote(thread, index, part) => {
                let result = self.lower_remote_reference(*thread, index, part, expr);
                self.trace_value(TraceKind::Result { is_query: true }, expr.span, Some((result, &expr.ty)), None);
                result
            }
            ExprKind::Atoms(atoms) => self.lower_atoms(atoms),
            ExprKind::Fun(fun, arguments) => {
                let callee = self.get_classifier().map_or(*fun, |classifier| classifier.select_fun(*fun, arguments));
                let arguments = self.lower_expressions(arguments);
                self.begin_access(expr.span);
                let result = self.emit_call(callee, &arguments);
                self.trace_value(TraceKind::Result { is_query: true }, expr.span, Some((result, &expr.ty)), None);
                result
            }
            ExprKind::Start(thread, arguments) => {
                let arguments = self.lower_expressions(arguments);
                let arguments = self.pass_arguments(*thread, &arguments);
                self.begin_access(expr.span);
                let tid = self.emit_to_temporary(TID, |destination| Op::StartThread(destination, *thread, arguments));
                self.emit_start_operation(tid.into(), *thread, expr.span);
                self.get_register_value(tid)
            }
            ExprKind::Extension(call) => self.lower_extension_call(call, expr),
            ExprKind::Atomic(call) => self.lower_atomic_call(call, expr),
            ExprKind::Free(object) => {
                self.lower_free(object, expr.span);
                SortedOperand::scalar(0)
            }
        }
    }

    pub(super) fn record_operand_uses(&mut self, operator: Operator, left: SortedOperand, right: SortedOperand) {
        use Operator::*;
        // The variable of a property's outer `forall` is a constant too, but has a sort.
        let get_literal = |value: SortedOperand| match value.operand {
            Operand::Constant(word) if value.sort_variable == SCALAR => Some(word),
            _ => None,
        };
        match (operator, get_literal(left), get_literal(right)) {
            (Equal | NotEqual, ..) if right.sort_variable == SCALAR => self.constrain_sort(right, left.sort_variable),
            (Equal | NotEqual, ..) => self.constrain_sort(left, right.sort_variable),
            (Less | GreaterOrEqual, _, Some(word)) => self.record_use(left.sort_variable, UseKind::Threshold(word)),
            (Greater | LessOrEqual, Some(word), _) => self.record_use(right.sort_variable, UseKind::Threshold(word)),
            (Greater | LessOrEqual, _, Some(word)) => {
                self.record_use(left.sort_variable, UseKind::Threshold(word.saturating_add(1)))
            }
            (Less | GreaterOrEqual, Some(word), _) => {
                self.record_use(right.sort_variable, UseKind::Threshold(word.saturating_add(1)))
            }
            _ => [left, right].into_iter().for_each(|value| self.record_use(value.sort_variable, UseKind::Computed)),
        }
    }

    /// Emits a short-circuit evaluation of `expr` that jumps to `then_block` or `else_block`.
    pub(super) fn lower_condition(&mut self, expr: &Expr, then_block: BlockId, else_block: BlockId) {
        match &expr.kind {
            ExprKind::Not(inner) => self.lower_condition(inner, else_block, then_block),
            ExprKind::Premise(inner) => {
                let premise_block = self.create_block();
                self.lower_condition(inner, premise_block, else_block);
                self.switch_to_block(premise_block);
                self.emit_site_probe(SiteKind::Premise, expr.span);
                self.emit_jump(then_block);
            }
            ExprKind::All(operands) | ExprKind::Any(operands) => {
                let is_conjunction = matches!(expr.kind, ExprKind::All(_));
                for operand in operands {
                    let next = self.create_block();
                    if is_conjunction {
                        self.lower_condition(operand, next, else_block)
                    } else {
                        self.lower_condition(operand, then_block, next)
                    }
                    self.switch_to_block(next);
                }
                self.emit_jump(if is_conjunction { then_block } else { else_block });
            }
            _ => self.with_temporary_scope(|this| {
                let condition = this.lower_operand(expr);
                this.terminate_block(Exit::Branch(condition, then_block, else_block));
            }),
        }
    }

    /// Emits a conditional value: `emit_arm(true)` if `emit_test` jumps to its first block, else `emit_arm(false)`.
    fn emit_select(
        &mut self,
        ty: &Type,
        emit_test: impl FnOnce(&mut Self, BlockId, BlockId),
        emit_arm: impl Fn(&mut Self, bool) -> SortedOperand,
    ) -> SortedOperand {
        let sort_variable = self.sorts.create_variable(ty);
        let result = self.create_temporary(sort_variable);
        let then_block = self.create_block();
        let else_block = self.create_block();
        let join_block = self.create_block();
        emit_test(self, then_block, else_block);
        for (block, holds) in [(then_block, true), (else_block, false)] {
            self.switch_to_block(block);
            self.with_temporary_scope(|this| {
                let value = emit_arm(this, holds);
                this.emit_copy(result, value);
            });
            self.emit_jump(join_block);
        }
        self.switch_to_block(join_block);
        self.get_register_value(result)
    }

    fn emit_unary(&mut self, unary: UnaryOperator, operand: Operand) -> Operand {
        match operand {
            Operand::Constant(word) => unary.apply(word).into(),
            _ => self.emit_to_temporary(SCALAR, |destination| Op::UnaryOperator(destination, unary, operand)).into(),
        }
    }

    /// Emits the numeric conversion and range check for a value that is stored, cast, passed or returned.
    pub(super) fn emit_conversion(
        &mut self,
        value: SortedOperand,
        from: &Type,
        to: &Type,
        span: Span,
    ) -> SortedOperand {
        if let (Type::Null, Type::Symmetric(_)) = (from, to) {
            return SortedOperand::scalar(SymmetricType::NULL);
        }
        let (&Type::Number(from, _), &Type::Number(to, range)) = (from, to) else { return value };
        let mut operand = value.operand;
        if from != to && (from, to) != (NumberType::Int, NumberType::Long) {
            operand = self.emit_unary(UnaryOperator::Convert(from, to), operand);
        }
        match range {
            Some(range) if range.wraps => {
                operand = self.emit_unary(UnaryOperator::Wrap(range.low, range.high), operand)
            }
            Some(range) => {
                let is_in_range = self.emit_range_test(operand, range.low, Operator::LessOrEqual, range.high.into());
                let operands = [operand, range.low.into(), range.high.into()];
                self.emit_check(is_in_range, Kind::OutOfRange, span, "{0} is outside the range ({1}, {2})", &operands);
            }
            None => {}
        }
        if from != to || range.is_some_and(|range| range.wraps) {
            self.record_use(value.sort_variable, UseKind::Computed);
            return SortedOperand::scalar(operand);
        }
        range
            .iter()
            .flat_map(|range| [range.low, range.high.saturating_add(1)])
            .for_each(|bound| self.record_use(value.sort_variable, UseKind::Threshold(bound)));
        value
    }
}

fn get_number_type(ty: &Type) -> NumberType {
    match ty {
        Type::Number(number_type, _) => *number_type,
        other => unreachable!("{other:?} is not a numeric type"),
    }
}
