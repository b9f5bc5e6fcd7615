//! A sufficient condition for the iterations of a `for any` loop inside `atomic` to commute, so that one order suffices.
//!
//! The body may declare and assign its own locals, branch, add to an *accumulator* (`s := s + e` on a set, a bag or an
//! integer without a range), and assign the element at the loop's variable of an array or a map. It may read none of
//! what it writes, except that same element.

use super::model::{
    ActionKind, CollectionKind, CollectionOperation, Expr, ExprKind, GlobalId, LocalId, Statement, StatementKind, Type,
};
use super::walk;
use crate::support::arithmetic::Operator;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Storage<'e> {
    Global(GlobalId),
    Local(LocalId),
    /// The elements of every array of this type, since any two may be the same array.
    Arrays(&'e Type),
}

struct LoopEffects<'e> {
    variable: LocalId,
    accumulators: Vec<Storage<'e>>,
    /// The arrays and maps whose element at `variable` is assigned.
    indexed_writes: Vec<Storage<'e>>,
    reads: Vec<&'e Expr>,
}

/// The locals that `body` declares follow `variable`. `has_duplicates` is whether `variable` may take a value twice.
pub fn is_order_independent(body: &[Statement], variable: LocalId, has_duplicates: bool) -> bool {
    let mut effects = LoopEffects { variable, accumulators: Vec::new(), indexed_writes: Vec::new(), reads: Vec::new() };
    effects.collect_statements(body)
        && (!has_duplicates || effects.indexed_writes.is_empty())
        && effects.accumulators.iter().all(|storage| !effects.indexed_writes.contains(storage))
        && effects.reads.iter().all(|read| effects.is_independent_read(read))
}

fn as_variable(expr: &Expr) -> Option<Storage<'_>> {
    match expr.kind {
        ExprKind::Global(global) => Some(Storage::Global(global)),
        ExprKind::Local(local) => Some(Storage::Local(local)),
        _ => None,
    }
}

/// Returns `e` if `value` is `place + e`, and that addition is commutative and cannot fault.
fn find_addend<'e>(place: &Expr, value: &'e Expr) -> Option<&'e Expr> {
    let (left, right) = match (&place.ty, &value.kind) {
        (Type::Number(_, None), ExprKind::Binary(Operator::Add, number_type, left, right))
            if !number_type.is_real() =>
        {
            (&**left, &**right)
        }
        (
            Type::Collection(CollectionKind::Set | CollectionKind::Multiset, _),
            ExprKind::Collection(CollectionOperation::Union, operands),
        ) => (&operands[0], &operands[1]),
        _ => return None,
    };
    (as_variable(left) == as_variable(place)).then_some(right)
}

impl<'e> LoopEffects<'e> {
    /// Returns whether every statement has one of the permitted forms.
    fn collect_statements(&mut self, statements: &'e [Statement]) -> bool {
        statements.iter().all(|statement| match &statement.kind {
            StatementKind::Skip => true,
            StatementKind::Block(body) => self.collect_statements(body),
            StatementKind::If { branches, otherwise } => {
                self.reads.extend(branches.iter().map(|(condition, _)| condition));
                branches.iter().map(|(_, body)| body).chain([otherwise]).all(|body| self.collect_statements(body))
            }
            StatementKind::Action(action) if let ActionKind::Assign(place, value) = &action.kind => {
                self.collect_assignment(place, value)
            }
            _ => false,
        })
    }

    fn collect_assignment(&mut self, place: &'e Expr, value: &'e Expr) -> bool {
        if matches!(place.kind, ExprKind::Local(local) if local > self.variable) {
            self.reads.push(value);
        } else if let Some(storage) = as_variable(place)
            && let Some(addend) = find_addend(place, value)
        {
            self.accumulators.push(storage);
            self.reads.push(addend);
        } else if let Some(storage) = self.as_own_element(place) {
            self.indexed_writes.push(storage);
            self.reads.push(value);
        } else {
            return false;
        }
        true
    }

    /// Returns the storage of `a` if `expr` is `a[variable]`, and `a` is a variable.
    fn as_own_element(&self, expr: &'e Expr) -> Option<Storage<'e>> {
        let (storage, key) = match &expr.kind {
            ExprKind::Element(array, index) if as_variable(array).is_some() => (Storage::Arrays(&array.ty), &**index),
            ExprKind::Collection(CollectionOperation::Get, operands) => (as_variable(&operands[0])?, &operands[1]),
            _ => return None,
        };
        matches!(key.kind, ExprKind::Local(local) if local == self.variable).then_some(storage)
    }

    fn is_independent_read(&self, expr: &'e Expr) -> bool {
        let is_written = |storage| self.accumulators.contains(&storage) || self.indexed_writes.contains(&storage);
        if let Some(storage) = self.as_own_element(expr) {
            return !self.accumulators.contains(&storage);
        }
        let mut is_independent = !matches!(
            expr.kind,
            ExprKind::Fun(..)
                | ExprKind::Call(..)
                | ExprKind::Start(..)
                | ExprKind::Extension(_)
                | ExprKind::Atomic(_)
                | ExprKind::Indivisible(_)
        ) && !as_variable(expr).is_some_and(is_written)
            && !is_written(Storage::Arrays(&expr.ty));
        walk::visit_operands(expr, &mut |operand| is_independent = is_independent && self.is_independent_read(operand));
        is_independent
    }
}
