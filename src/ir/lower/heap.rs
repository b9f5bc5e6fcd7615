//! Variables, fields, elements, allocation and run-time classes.

use super::collections::EntryKey;
use super::sorts::{SCALAR, SortVariable};
use super::{Lowering, SortedOperand};
use crate::frontend::sema::model::{Expr, ExprKind, Field, RecordId, StorageRole, SymmetricType, Type};
use crate::ir::violation::Kind;
use crate::ir::*;
use crate::support::arithmetic::{Operator, Word};

/// A place whose object and index have been evaluated, but not yet checked.
pub struct UncheckedPlace<'e> {
    expr: &'e Expr,
    kind: UncheckedPlaceKind<'e>,
    /// The path to the entry that is assigned, if the place holds an immutable collection.
    pub keys: Vec<EntryKey<'e>>,
}

enum UncheckedPlaceKind<'e> {
    Register(Register),
    Global(crate::frontend::sema::model::GlobalId),
    Field(SortedOperand, &'e Expr, ObjectPart),
    Element(SortedOperand, &'e Expr, Operand),
}

impl Lowering<'_> {
    /// Lowers an expression that is used as an object reference.
    pub(super) fn lower_object(&mut self, expr: &Expr) -> SortedOperand {
        let value = self.lower_expression(expr);
        self.as_object(value)
    }

    /// Gives `value` a region if it has none, which is the case for the literal `null`.
    pub(super) fn as_object(&mut self, value: SortedOperand) -> SortedOperand {
        if value.sort_variable == SCALAR {
            SortedOperand { sort_variable: self.sorts.create_variable(&Type::Lock), ..value }
        } else {
            value
        }
    }

    pub(super) fn emit_null_check(&mut self, object: SortedOperand, expr: &Expr) {
        self.emit_check(object.operand, Kind::NullDereference, expr.span, "this is null", &[]);
    }

    /// Emits the check that `index`, the value of the subscript in `access`, is below `length`. `message` formats both.
    pub(super) fn emit_bounds_check(&mut self, access: &Expr, index: Operand, length: Operand, message: &str) {
        let is_in_bounds = self.emit_range_test(index, 0, Operator::Less, length);
        self.emit_unless(is_in_bounds, |this| {
            if let ExprKind::Element(_, subscript) | ExprKind::Remote(_, subscript, _) = &access.kind
                && let Type::Symmetric(_) = subscript.ty
            {
                let is_present = this.emit_word_operation(Operator::NotEqual, index, SymmetricType::NULL);
                this.emit_null_check(SortedOperand::scalar(is_present), subscript);
            }
            this.emit_fault(
                Kind::IndexOutOfBounds,
                access.span,
                FaultMessage::Numbers(message.into()),
                &[index, length],
            );
        });
    }

    pub(super) fn create_column(&mut self, object: SortedOperand, part: ObjectPart) -> (ColumnId, SortVariable) {
        let sort_variable = self.sorts.get_part_variable(object.sort_variable, &part);
        (self.program.columns.push_and_get_key((object.sort_variable, part)), sort_variable)
    }

    pub(super) fn create_field_place(&mut self, object: SortedOperand, part: ObjectPart) -> (Place, SortVariable) {
        let (column, sort_variable) = self.create_column(object, part);
        (Place::Field(column, object.operand), sort_variable)
    }

    pub(super) fn create_element_place(
        &mut self,
        object: SortedOperand,
        part: ObjectPart,
        index: Operand,
    ) -> (Place, SortVariable) {
        let (column, sort_variable) = self.create_column(object, part);
        (Place::Element(column, object.operand, index), sort_variable)
    }

    pub(super) fn emit_load(&mut self, (place, sort_variable): (Place, SortVariable)) -> SortedOperand {
        SortedOperand {
            operand: self.emit_to_temporary(sort_variable, |destination| Op::Load(destination, place)).into(),
            sort_variable,
        }
    }

    pub(super) fn emit_store(&mut self, (place, sort_variable): (Place, SortVariable), value: SortedOperand) {
        self.constrain_sort(value, sort_variable);
        self.emit(Op::Store(place, value.operand));
    }

    pub(super) fn load_field(&mut self, object: SortedOperand, part: ObjectPart) -> SortedOperand {
        let field = self.create_field_place(object, part);
        self.emit_load(field)
    }

    pub(super) fn store_field(&mut self, object: SortedOperand, part: ObjectPart, value: SortedOperand) {
        let field = self.create_field_place(object, part);
        self.emit_store(field, value);
    }

    pub(super) fn load_length(&mut self, array: SortedOperand, expr: &Expr) -> Operand {
        self.emit_dereference_checks(array, expr);
        self.load_field(array, ObjectPart::Length(get_element_type(&expr.ty).clone())).operand
    }

    pub(super) fn lower_place<'e>(&mut self, expr: &'e Expr) -> UncheckedPlace<'e> {
        let kind = match &expr.kind {
            ExprKind::Local(local) => UncheckedPlaceKind::Register(self.context.locals[local]),
            ExprKind::Global(global) if self.model.globals[*global].role == StorageRole::Scratch => {
                let context = &mut self.context;
                let sort_variable = self.program.globals[*global];
                UncheckedPlaceKind::Register(
                    *context
                        .scratch_globals
                        .entry(*global)
                        .or_insert_with(|| context.registers.create_scratch(sort_variable)),
                )
            }
            ExprKind::Global(global) => UncheckedPlaceKind::Global(*global),
            ExprKind::Field(object, field) => {
                UncheckedPlaceKind::Field(self.lower_object(object), object, ObjectPart::Field(*field))
            }
            ExprKind::Element(array, index) => {
                let object = self.lower_object(array);
                let index = self.lower_expression(index);
                let subscript = self.sorts.get_part_variable(object.sort_variable, &ObjectPart::Subscript);
                self.constrain_sort(index, subscript);
                UncheckedPlaceKind::Element(object, array, index.operand)
            }
            ExprKind::Collection(_, operands) => {
                let mut place = self.lower_place(&operands[0]);
                place.keys.push(EntryKey {
                    collection_type: &operands[0].ty,
                    key: self.lower_expression(&operands[1]),
                    span: expr.span,
                });
                return place;
            }
            _ => unreachable!("the expression is not a place"),
        };
        UncheckedPlace { expr, kind, keys: Vec::new() }
    }

    /// As [`Self::begin_place_access`], with the probe for race detection.
    fn emit_checked_access(
        &mut self,
        target: UncheckedPlace,
        is_write: bool,
    ) -> Result<(Place, SortVariable), Register> {
        let expr = target.expr;
        let resolved = self.begin_place_access(target);
        self.emit_place_probe(expr, resolved, is_write);
        resolved
    }

    /// Begins the access and emits its null and bounds checks. Returns `Err` for a register, which needs neither.
    pub(super) fn begin_place_access(&mut self, target: UncheckedPlace) -> Result<(Place, SortVariable), Register> {
        match target.kind {
            UncheckedPlaceKind::Register(_) => {}
            _ if self.write_sets.may_change(target.expr) => self.begin_access(target.expr.span),
            _ => self.record_constant_read(target.expr.span),
        }
        match target.kind {
            UncheckedPlaceKind::Register(register) => Err(register),
            UncheckedPlaceKind::Global(global) => Ok((Place::Global(global), self.program.globals[global])),
            UncheckedPlaceKind::Field(object, expr, part) => {
                self.emit_dereference_checks(object, expr);
                Ok(self.create_field_place(object, part))
            }
            UncheckedPlaceKind::Element(array, expr, index) => {
                let length = self.load_length(array, expr);
                self.emit_bounds_check(target.expr, index, length, "index {0} is outside an array of length {1}");
                Ok(self.create_element_place(array, ObjectPart::Elements(get_element_type(&expr.ty).clone()), index))
            }
        }
    }

    pub(super) fn lower_read(&mut self, expr: &Expr) -> SortedOperand {
        let target = self.lower_place(expr);
        match self.emit_checked_access(target, false) {
            Ok(place) => self.emit_read(place, self.classify_place(expr), None, expr.span),
            Err(register) => self.get_register_value(register),
        }
    }

    pub(super) fn emit_assignment(&mut self, mut target: UncheckedPlace, value: SortedOperand) {
        if let ExprKind::Local(local) = target.expr.kind {
            self.begin_local_write(local, target.expr.span);
        }
        let keys = std::mem::take(&mut target.keys);
        let span = target.expr.span;
        let sharing = self.classify_place(target.expr);
        let resolved = self.emit_checked_access(target, true);
        let value = if keys.is_empty() {
            value
        } else {
            let collection = match resolved {
                Ok(place) => self.emit_read(place, sharing, None, span),
                Err(register) => self.get_register_value(register),
            };
            self.emit_entry_update(collection, &keys, value)
        };
        match resolved {
            Ok(place) => self.emit_write(place, sharing, None, span, value),
            Err(register) => self.emit_copy(register, value),
        }
    }

    pub(super) fn intern_class(&mut self, ty: &Type) -> Word {
        self.program.classes.insert_full(ty.clone()).0 as Word
    }

    /// Allocates an object with default fields. `initial_part` is its length or content.
    pub(super) fn emit_new_object(
        &mut self,
        ty: &Type,
        initial_part: Option<(ObjectPart, SortedOperand)>,
    ) -> SortedOperand {
        let sort_variable = self.sorts.create_variable(ty);
        let mut parts = Vec::new();
        if let Type::Record(record) = ty {
            for &field in &self.model.records[*record].fields {
                let Field { ref ty, default, .. } = self.model.fields[field];
                if matches!(ty, Type::Number(..)) || self.model.is_value_type(ty) {
                    let field_sort = self.sorts.get_part_variable(sort_variable, &ObjectPart::Field(field));
                    self.record_use(field_sort, UseKind::Default(default, None));
                }
                parts.extend((default != 0).then(|| (ObjectPart::Field(field), SortedOperand::scalar(default))));
            }
        }
        parts.extend(initial_part);
        self.emit_allocation(ty, sort_variable, parts)
    }

    /// Allocates an object whose parts other than `parts` are 0.
    fn emit_allocation(
        &mut self,
        ty: &Type,
        sort_variable: SortVariable,
        parts: Vec<(ObjectPart, SortedOperand)>,
    ) -> SortedOperand {
        let object = SortedOperand { operand: 0.into(), sort_variable };
        let class = self.intern_class(ty);
        let lower_field = |(part, value): (ObjectPart, SortedOperand)| {
            let (column, sort_variable) = self.create_column(object, part);
            self.constrain_sort(value, sort_variable);
            (column, value.operand)
        };
        let class_part = (ObjectPart::Class, SortedOperand::scalar(class));
        let fields: Vec<_> = [class_part].into_iter().chain(parts).map(lower_field).collect();
        let allocate = |this: &mut Self| {
            this.emit_to_temporary(sort_variable, |destination| {
                Op::New(destination, RegionId(sort_variable.0), fields.clone())
            })
        };
        let is_reusable = self.write_sets.is_freed_class(ty) && self.context.body != self.model.initialisers;
        let object = if is_reusable {
            self.emit_allocation_or_reuse(object, class, &fields[1..], allocate)
        } else {
            allocate(self)
        };
        let object = self.get_register_value(object);
        self.emit_allocation_operation(object, ty);
        object
    }

    pub(super) fn lower_new_record(&mut self, Expr { ty, span, .. }: &Expr, fields: &[Expr]) -> SortedOperand {
        let values = self.lower_expressions(fields);
        self.begin_allocation(ty, *span);
        // The record has not escaped yet, so initializing it is not a shared access.
        let flow = self.context.flow;
        let sort_variable = self.sorts.create_variable(ty);
        let record = self.emit_allocation(ty, sort_variable, Vec::new());
        for (&field, value) in self.get_record_fields(ty).iter().zip(values) {
            self.store_field(record, ObjectPart::Field(field), value);
        }
        self.context.flow = flow;
        record
    }

    pub(super) fn lower_array_literal(&mut self, Expr { ty, span, .. }: &Expr, elements: &[Expr]) -> SortedOperand {
        let values = self.lower_expressions(elements);
        self.begin_allocation(ty, *span);
        let flow = self.context.flow;
        let array = self.emit_new_array(ty, (values.len() as Word).into());
        let subscript = self.sorts.get_part_variable(array.sort_variable, &ObjectPart::Subscript);
        for (index, value) in (0..).zip(values) {
            self.record_use(subscript, UseKind::Constant(index));
            let place =
                self.create_element_place(array, ObjectPart::Elements(get_element_type(ty).clone()), index.into());
            self.emit_store(place, value);
        }
        self.context.flow = flow;
        array
    }

    /// Allocates an array of `length` zeros.
    fn emit_new_array(&mut self, ty: &Type, length: Operand) -> SortedOperand {
        let element = get_element_type(ty);
        let array =
            self.emit_new_object(ty, Some((ObjectPart::Length(element.clone()), SortedOperand::scalar(length))));
        let (elements, _) = self.create_column(array, ObjectPart::Elements(element.clone()));
        let subscript = self.sorts.get_part_variable(array.sort_variable, &ObjectPart::Subscript);
        let constant_length = if let Operand::Constant(length) = length { Some(length) } else { None };
        self.record_use(subscript, UseKind::NewArray(constant_length));
        self.emit(Op::Resize(elements, array.operand, length));
        array
    }

    pub(super) fn lower_new_array(&mut self, Expr { ty, span, .. }: &Expr, sizes: &[Expr]) -> SortedOperand {
        let lengths: Vec<_> = sizes.iter().map(|size| self.lower_operand(size)).collect();
        for (&length, size) in lengths.iter().zip(sizes) {
            let is_non_negative = self.emit_word_operation(Operator::GreaterOrEqual, length, 0);
            self.emit_check(
                is_non_negative,
                Kind::NegativeArraySize,
                size.span,
                "an array cannot have {0} elements",
                &[length],
            );
        }
        self.begin_allocation(ty, *span);
        // The array has not escaped yet, so initializing it is not a shared access.
        let flow = self.context.flow;
        let array = self.allocate_rows(ty, &lengths);
        self.context.flow = flow;
        array
    }

    fn allocate_rows(&mut self, ty: &Type, lengths: &[Operand]) -> SortedOperand {
        let element = get_element_type(ty);
        let array = self.emit_new_array(ty, lengths[0]);
        let sort_variable = self.sorts.get_part_variable(array.sort_variable, &ObjectPart::Elements(element.clone()));
        self.record_use(sort_variable, UseKind::Default(element.get_default_word(), None));
        if lengths.len() > 1 || element.get_default_word() != 0 {
            let index = self.create_scalar_variable(0);
            self.emit_counted_loop(index, lengths[0], |this, _| {
                let value = match &lengths[1..] {
                    [] => SortedOperand::scalar(element.get_default_word()),
                    inner => this.allocate_rows(element, inner),
                };
                let place = this.create_element_place(array, ObjectPart::Elements(element.clone()), index.into());
                this.emit_store(place, value);
            });
        }
        array
    }

    /// The classes of `record` and of its subtypes.
    fn collect_subclasses(&mut self, record: RecordId) -> Vec<Word> {
        self.descendants[&record]
            .clone()
            .into_iter()
            .map(|descendant| self.intern_class(&Type::Record(descendant)))
            .collect()
    }

    /// Branches to `then_block` if `object`, which is not `null`, is an instance of `ty`.
    pub(super) fn branch_on_class(
        &mut self,
        object: SortedOperand,
        ty: &Type,
        exact: bool,
        then_block: BlockId,
        else_block: BlockId,
    ) {
        let classes = match *ty {
            Type::Record(record) if !exact && self.model.records[record].is_top => return self.emit_jump(then_block),
            Type::Record(record) if !exact => self.collect_subclasses(record),
            _ => vec![self.intern_class(ty)],
        };
        let class = self.load_field(object, ObjectPart::Class).operand;
        self.terminate_block(Exit::Switch(
            class,
            classes.into_iter().map(|class| (class, then_block)).collect(),
            else_block,
        ));
    }

    pub(super) fn lower_downcast(&mut self, inner: &Expr, cast: &Expr) -> SortedOperand {
        let object = self.lower_object(inner);
        let success_block = self.create_block();
        let failure_block = self.create_block();
        self.emit_unless(object.operand, |this| this.emit_jump(success_block));
        self.branch_on_class(object, &cast.ty, false, success_block, failure_block);
        self.switch_to_block(failure_block);
        let class = self.load_field(object, ObjectPart::Class).operand;
        self.emit_fault(
            Kind::BadCast,
            cast.span,
            FaultMessage::Class("the object is a `{0}`, which does not fit this cast".into()),
            &[class],
        );
        self.switch_to_block(success_block);
        object
    }
}

pub fn get_element_type(array: &Type) -> &Type {
    match array {
        Type::Array(element) => element,
        other => unreachable!("{other:?} is not an array type"),
    }
}
