//! Region inference: unifies the sorts of all values that may flow into the same variable.

use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use typed_index_collections::TiVec;

use crate::frontend::sema::model::{Model, SymmetricTypeId, Type};
use crate::ir::{
    ClassId, CollectionKind, Column, ColumnId, IntegerClasses, ObjectPart, Region, RegionId, Sort, ValueOrigin,
    ValueType, ValueTypeId,
};
use crate::support::arithmetic::NumberType;
use crate::support::index::indices;

indices!(
    /// An unsolved sort: a node of the union-find forest in [`SortSolver`].
    SortVariable
);

/// Also the sort of the literal `null`, which constrains nothing.
pub const SCALAR: SortVariable = SortVariable(0);
pub const TID: SortVariable = SortVariable(1);

const MAX_REGIONS_PER_TYPE: usize = 48;

#[derive(Clone, Copy, PartialEq, Eq)]
enum SortKind {
    Object,
    Value(ValueOrigin),
    Integer,
}

struct UnionFindEntry {
    parent: SortVariable,
    kind: SortKind,
    parts: IndexMap<ObjectPart, SortVariable, FxBuildHasher>,
}

pub struct SortSolver<'m> {
    model: &'m Model,
    entries: TiVec<SortVariable, UnionFindEntry>,
    /// The sort variables of objects, by declared type.
    variables_by_type: IndexMap<Type, Vec<SortVariable>, FxBuildHasher>,
    symmetric_types: TiVec<SymmetricTypeId, SortVariable>,
}

impl<'m> SortSolver<'m> {
    pub fn new(model: &'m Model) -> Self {
        let mut sorts = Self {
            model,
            entries: TiVec::new(),
            variables_by_type: IndexMap::default(),
            symmetric_types: TiVec::new(),
        };
        sorts.add_entry(SortKind::Object);
        sorts.add_entry(SortKind::Object);
        sorts.symmetric_types = model.symmetric_types.iter().map(|_| sorts.add_entry(SortKind::Integer)).collect();
        sorts
    }

    /// Two symmetric types that have been unified, if there are any.
    pub fn find_merged_types(&mut self) -> Option<[SymmetricTypeId; 2]> {
        let mut pairs = self.model.symmetric_types.keys().array_combinations::<2>();
        pairs.find(|pair| pair.map(|id| self.find_root(self.symmetric_types[id])).iter().all_equal())
    }

    fn add_entry(&mut self, kind: SortKind) -> SortVariable {
        self.entries.push_and_get_key(UnionFindEntry {
            parent: self.entries.next_key(),
            kind,
            parts: IndexMap::default(),
        })
    }

    /// Returns a sort variable for a value of type `ty`.
    pub fn create_variable(&mut self, ty: &Type) -> SortVariable {
        match ty {
            Type::Number(NumberType::Int, _) => self.add_entry(SortKind::Integer),
            Type::Boolean | Type::Number(..) | Type::Enum(_) | Type::String | Type::Null => SCALAR,
            Type::Symmetric(id) => self.symmetric_types[*id],
            Type::Tid => TID,
            Type::Record(record) if self.model.records[*record].by_value => {
                self.add_entry(SortKind::Value(ValueOrigin::Record(*record)))
            }
            Type::Collection(..) => self.create_content_variable(ty),
            Type::Extension(..) if self.model.is_value_type(ty) => self.create_content_variable(ty),
            Type::Lock | Type::Record(_) | Type::Array(_) | Type::Extension(..) => {
                let sort_variable = self.add_entry(SortKind::Object);
                self.variables_by_type.entry(ty.clone()).or_default().push(sort_variable);
                sort_variable
            }
        }
    }

    fn create_content_variable(&mut self, ty: &Type) -> SortVariable {
        let (origin, arguments) = match ty {
            Type::Extension(extension, index, arguments) => (ValueOrigin::Extension(*extension, *index), arguments),
            Type::Collection(kind, arguments) => (ValueOrigin::Collection(*kind), arguments),
            _ => unreachable!("only collections and extension types have content"),
        };
        let sort_variable = self.add_entry(SortKind::Value(origin));
        for (position, argument) in arguments.iter().enumerate() {
            let parameter = self.create_variable(argument);
            self.entries[sort_variable].parts.insert(ObjectPart::Parameter(position), parameter);
        }
        sort_variable
    }

    /// The sort of one part of the objects or values of `sort_variable`.
    pub fn get_part_variable(&mut self, sort_variable: SortVariable, part: &ObjectPart) -> SortVariable {
        let root = self.find_root(sort_variable);
        if let Some(&existing) = self.entries[root].parts.get(part) {
            return existing;
        }
        let child = match part {
            ObjectPart::Field(field) => self.create_variable(&self.model.fields[*field].ty),
            ObjectPart::Elements(ty) => {
                self.get_part_variable(root, &ObjectPart::Length(ty.clone()));
                self.create_variable(ty)
            }
            ObjectPart::Content(ty) => self.create_content_variable(ty),
            ObjectPart::Owner => TID,
            ObjectPart::Subscript => self.add_entry(SortKind::Integer),
            ObjectPart::Class | ObjectPart::Length(_) | ObjectPart::LockCount | ObjectPart::Waiters => SCALAR,
            ObjectPart::Freed => SCALAR,
            ObjectPart::Parameter(_) => unreachable!("parameter sorts are created with the content sort"),
        };
        self.entries[root].parts.insert(part.clone(), child);
        child
    }

    pub fn is_integer(&self, sort_variable: SortVariable) -> bool {
        self.entries[sort_variable].kind == SortKind::Integer
    }

    /// Whether the sort is a value type whose default may contain an integer. That of a collection is empty.
    pub fn is_value(&self, sort_variable: SortVariable) -> bool {
        matches!(self.entries[sort_variable].kind, SortKind::Value(ValueOrigin::Record(_) | ValueOrigin::Extension(..)))
    }

    fn find_root(&mut self, mut sort_variable: SortVariable) -> SortVariable {
        while self.entries[sort_variable].parent != sort_variable {
            let grandparent = self.entries[self.entries[sort_variable].parent].parent;
            self.entries[sort_variable].parent = grandparent;
            sort_variable = grandparent;
        }
        sort_variable
    }

    pub fn unify(&mut self, a: SortVariable, b: SortVariable) {
        let mut worklist = vec![(a, b)];
        while let Some((a, b)) = worklist.pop() {
            let mut root = self.find_root(a);
            let mut merged = self.find_root(b);
            if root == merged || root <= TID || merged <= TID {
                continue;
            }
            if self.entries[root].parts.len() < self.entries[merged].parts.len() {
                std::mem::swap(&mut root, &mut merged);
            }
            self.entries[merged].parent = root;
            for (part, child) in std::mem::take(&mut self.entries[merged].parts) {
                worklist.push((*self.entries[root].parts.entry(part).or_insert(child), child));
            }
        }
    }

    /// Every region adds to the size of every state, so the regions of a type with more than [`MAX_REGIONS_PER_TYPE`]
    /// are merged into one.
    fn limit_regions(&mut self) {
        for sort_variables in std::mem::take(&mut self.variables_by_type).into_values() {
            let regions: FxHashSet<_> =
                sort_variables.iter().map(|&sort_variable| self.find_root(sort_variable)).collect();
            if regions.len() > MAX_REGIONS_PER_TYPE {
                sort_variables.iter().for_each(|&sort_variable| self.unify(sort_variables[0], sort_variable));
            }
        }
    }

    pub fn solve(mut self) -> SortSolution {
        self.limit_regions();
        let mut solution = SortSolution::default();
        let mut roots = FxHashMap::from_iter([(SCALAR, Sort::Scalar), (TID, Sort::Tid)]);
        let mut representatives = Vec::new();
        for sort_variable in self.entries.keys().collect::<Vec<_>>() {
            let root = self.find_root(sort_variable);
            let sort = *roots.entry(root).or_insert_with(|| {
                representatives.push(root);
                match self.entries[root].kind {
                    SortKind::Integer => Sort::Scalar,
                    SortKind::Value(origin) => Sort::Value(solution.add_value_type(self.model, origin)),
                    SortKind::Object => Sort::Reference(solution.regions.push_and_get_key(Region::default())),
                }
            });
            solution.sorts.push(sort);
            solution.classes.push(self.is_integer(root).then_some(ClassId(root.0)));
        }
        for representative in representatives {
            let parts = &self.entries[representative].parts;
            match solution.sorts[representative] {
                Sort::Reference(region) => {
                    let subscript =
                        parts.get(&ObjectPart::Subscript).and_then(|&sort_variable| solution.classes[sort_variable]);
                    for (part, &sort_variable) in parts.iter().filter(|(part, _)| **part != ObjectPart::Subscript) {
                        solution.add_column(region, part, sort_variable);
                        solution.integer_classes.columns.push(solution.classes[sort_variable]);
                        solution
                            .integer_classes
                            .subscripts
                            .push(subscript.filter(|_| matches!(part, ObjectPart::Elements(_))));
                    }
                }
                Sort::Value(ty) => {
                    let parameters: Vec<_> = match solution.value_types[ty].origin {
                        ValueOrigin::Record(record) => {
                            self.model.records[record].fields.iter().map(|&field| ObjectPart::Field(field)).collect()
                        }
                        ValueOrigin::Extension(..)
                        | ValueOrigin::Collection(_)
                        | ValueOrigin::History
                        | ValueOrigin::Memory => (0..parts.len()).map(ObjectPart::Parameter).collect(),
                    };
                    // A field that is never accessed always has its default value, which contains no reference.
                    let get_parameter_sorts =
                        || parameters.iter().map(|part| parts.get(part).copied().unwrap_or(SCALAR));
                    solution.value_types[ty].parameters =
                        get_parameter_sorts().map(|sort_variable| solution.sorts[sort_variable]).collect();
                    solution
                        .integer_classes
                        .parameters
                        .push(get_parameter_sorts().map(|sort_variable| solution.classes[sort_variable]).collect());
                }
                Sort::Scalar | Sort::Index(_) | Sort::Tid => {}
            }
        }
        solution.integer_classes.symmetric_types =
            self.symmetric_types.iter().map(|&variable| solution.get_class(variable)).collect();
        solution.resolve_column_links();
        solution
    }
}

#[derive(Default)]
pub struct SortSolution {
    pub sorts: TiVec<SortVariable, Sort>,
    pub classes: TiVec<SortVariable, Option<ClassId>>,
    pub integer_classes: IntegerClasses,
    pub regions: TiVec<RegionId, Region>,
    pub columns: TiVec<ColumnId, Column>,
    pub value_types: TiVec<ValueTypeId, ValueType>,
    columns_by_part: FxHashMap<(RegionId, ObjectPart), ColumnId>,
}

impl SortSolution {
    pub fn get_region(&self, sort_variable: SortVariable) -> RegionId {
        match self.sorts[sort_variable] {
            Sort::Reference(region) => region,
            other => unreachable!("{other:?} has no region"),
        }
    }

    pub fn get_class(&self, sort_variable: SortVariable) -> ClassId {
        self.classes[sort_variable].expect("the sort is that of an integer")
    }

    pub fn get_value_type(&self, sort_variable: SortVariable) -> ValueTypeId {
        match self.sorts[sort_variable] {
            Sort::Value(ty) => ty,
            other => unreachable!("{other:?} is not a value type"),
        }
    }

    pub fn get_column(&self, sort_variable: SortVariable, part: ObjectPart) -> ColumnId {
        self.columns_by_part[&(self.get_region(sort_variable), part)]
    }

    fn add_value_type(&mut self, model: &Model, origin: ValueOrigin) -> ValueTypeId {
        let collection_kind = match origin {
            ValueOrigin::Record(_) | ValueOrigin::History | ValueOrigin::Memory => None,
            ValueOrigin::Collection(kind) => Some(kind),
            ValueOrigin::Extension(extension, _) => {
                CollectionKind::from_extension_name(&model.extensions[extension].provider.description().name)
            }
        };
        let ty = ValueType { origin, parameters: Vec::new(), holds_references: false, collection_kind };
        self.value_types.push_and_get_key(ty)
    }

    fn add_column(&mut self, region: RegionId, part: &ObjectPart, sort_variable: SortVariable) {
        let Region { fields, vectors, .. } = &mut self.regions[region];
        let column_ids = if part.is_vector() { vectors } else { fields };
        let column = Column {
            region,
            part: part.clone(),
            sort: self.sorts[sort_variable],
            position: column_ids.len(),
            length_column: None,
            subscripts: None,
        };
        let id = self.columns.push_and_get_key(column);
        column_ids.push(id);
        self.columns_by_part.insert((region, part.clone()), id);
    }

    fn resolve_column_links(&mut self) {
        let holds_references = |types: &TiVec<ValueTypeId, ValueType>, sort| match sort {
            Sort::Value(ty) => types[ty].holds_references,
            sort => matches!(sort, Sort::Reference(_)),
        };
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for ty in self.value_types.keys().collect::<Vec<_>>() {
                let has_references =
                    self.value_types[ty].parameters.iter().any(|&sort| holds_references(&self.value_types, sort));
                changed |=
                    has_references != std::mem::replace(&mut self.value_types[ty].holds_references, has_references);
            }
        }
        for (id, column) in self.columns.iter_mut_enumerated() {
            if holds_references(&self.value_types, column.sort) {
                self.regions[column.region].reference_columns.push(id);
            }
            if let ObjectPart::Elements(ty) = &column.part {
                column.length_column = Some(self.columns_by_part[&(column.region, ObjectPart::Length(ty.clone()))]);
            }
        }
    }
}
