//! Decides which changes of references need the heap to be canonicalized again.

use cranelift_codegen::ir::InstBuilder;

use super::translator::{AbstractValue, Path, Translator};
use crate::ir::{RegionId, Sort};
use crate::support::arithmetic::Operator;

/// The number of earlier roots with which a register is compared.
const MAX_COMPARED_ROOTS: usize = 6;

#[derive(Clone, Copy)]
pub struct ReferenceChange {
    pub old: AbstractValue,
    pub new: AbstractValue,
}

impl Translator<'_, '_> {
    /// For a store to a global, a field or an element.
    pub fn replace_shared_reference(&mut self, path: &mut Path, sort: Sort, change: ReferenceChange) {
        let condition = match sort {
            _ if change.old == change.new => return,
            Sort::Reference(region) if self.has_only_singletons(region) => self.test_singleton_loss(sort, change, &[]),
            _ => self.emit_long_operation(Operator::Xor, change.old, change.new),
        };
        self.request_canonicalization_if(path, condition);
    }

    /// For the register `changes[0]`. `earlier` and `changes` are all the thread's registers of `sort`, in order.
    pub fn replace_register(
        &mut self,
        path: &mut Path,
        sort: Sort,
        earlier: &[ReferenceChange],
        changes: &[ReferenceChange],
    ) {
        let change = changes[0];
        let condition = match sort {
            Sort::Reference(region) if self.has_only_singletons(region) => {
                self.test_singleton_loss(sort, change, &[earlier, &changes[1..]].concat())
            }
            // The traversal has numbered an object by the time it reaches a second reference to it. Had a global
            // changed, the heap would be canonicalized anyway.
            Sort::Reference(_) => {
                let globals = self.program.globals.iter().zip(&self.layout.slots.globals);
                let globals = globals.filter(|&(&global_sort, _)| global_sort == sort).map(|(_, &slot)| slot);
                let globals = globals
                    .take(MAX_COMPARED_ROOTS)
                    .map(AbstractValue::stored)
                    .map(|old| ReferenceChange { old, new: old });
                let roots: Vec<_> = earlier.iter().copied().chain(globals).collect();
                let was_first = self.test_first_reference(change.old, roots.iter().map(|root| root.old).collect());
                let is_first = self.test_first_reference(change.new, roots.iter().map(|root| root.new).collect());
                let is_either_first = self.emit_long_operation(Operator::Or, was_first, is_first);
                let is_changed = self.emit_long_operation(Operator::NotEqual, change.old, change.new);
                self.emit_long_operation(Operator::And, is_either_first, is_changed)
            }
            _ => self.emit_long_operation(Operator::Xor, change.old, change.new),
        };
        self.request_canonicalization_if(path, condition);
    }

    /// 0 if `reference` is `null` or equals one of the first few `roots`, and otherwise 1.
    fn test_first_reference(&mut self, reference: AbstractValue, roots: Vec<AbstractValue>) -> AbstractValue {
        if reference == AbstractValue::Constant(0) || roots.contains(&reference) {
            return AbstractValue::Constant(0);
        }
        let is_object = self.emit_long_operation(Operator::NotEqual, reference, AbstractValue::Constant(0));
        roots.into_iter().take(MAX_COMPARED_ROOTS).fold(is_object, |is_first, root| {
            let differs = self.emit_long_operation(Operator::NotEqual, reference, root);
            self.emit_long_operation(Operator::And, is_first, differs)
        })
    }

    /// With one object at most, order cannot change, and only dropping the last reference makes garbage.
    fn test_singleton_loss(
        &mut self,
        sort: Sort,
        change: ReferenceChange,
        others: &[ReferenceChange],
    ) -> AbstractValue {
        let mut globals = self.program.globals.iter().zip(&self.layout.slots.globals);
        if globals.any(|(&global_sort, slot)| global_sort == sort && slot.low > 0) {
            return AbstractValue::Constant(0);
        }
        let remaining =
            others.iter().fold(change.new, |any, other| self.emit_long_operation(Operator::Or, any, other.new));
        self.emit_long_operation(Operator::Greater, change.old, remaining)
    }

    pub fn request_canonicalization_if(&mut self, path: &mut Path, condition: AbstractValue) {
        if condition.to_bool() != Some(false) {
            let mut needs_canonicalization = self.materialize(condition);
            if std::mem::replace(&mut path.key.may_need_canonicalization, true) {
                let previous_flag = self.builder.use_var(self.needs_canonicalization);
                needs_canonicalization = self.builder.ins().bor(needs_canonicalization, previous_flag);
            }
            self.builder.def_var(self.needs_canonicalization, needs_canonicalization);
        }
    }

    /// Whether `region` and all regions reachable from it have a capacity of at most one object.
    fn has_only_singletons(&self, region: RegionId) -> bool {
        let mut pending = vec![region];
        let mut visited = rustc_hash::FxHashSet::from_iter([region]);
        while let Some(region) = pending.pop() {
            if self.layout.profile.capacities[region] > 1 {
                return false;
            }
            for &column in &self.program.regions[region].reference_columns {
                let Sort::Reference(next) = self.program.columns[column].sort else { return false };
                pending.extend(visited.insert(next).then_some(next));
            }
        }
        true
    }
}
