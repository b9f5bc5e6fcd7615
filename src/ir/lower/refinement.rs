//! Connects the sorts of a `refines` mapping to those of the abstract system.
//!
//! A permutation of indices preserves the check if the mapping commutes with it and the abstract steps are symmetric
//! under it. So each class of abstract integers is unified with the concrete integers and subscripts that map to it, and
//! its asymmetries become uses of that class.

use indexmap::IndexMap;

use super::Lowering;
use super::sorts::{SCALAR, SortVariable};
use crate::frontend::sema::model::{
    AbstractSystemId, Binder, BodyId, Code, Domain, Expr, ExprKind, LocalId, TransitionCheck, Type,
};
use crate::ir::analysis::indices::{AsymmetryKind, UseClassifier, list_copy_bounds};
use crate::ir::analysis::instances::InstanceCounts;
use crate::ir::analysis::liveness::Liveness;
use crate::ir::*;
use crate::support::arithmetic::NumberType;

/// A global of the abstract system, or a part of one.
#[derive(Clone, Copy)]
struct AbstractPart<'p> {
    ty: &'p Type,
    sort: Sort,
    class: Option<ClassId>,
}

struct MappingLinks<'p> {
    system: &'p Program,
    /// The concrete sort of each abstract class.
    classes: IndexMap<ClassId, SortVariable>,
}

/// If `value` is a `seq` whose element `i` is computed from subscript `i` of an array or value `i` of a range, returns the
/// variable of its comprehension, and the expression for the element.
fn as_array_copy(value: &Expr) -> Option<(LocalId, &Expr)> {
    let ExprKind::Comprehension { selection, values, .. } = &value.kind else { return None };
    let ([Binder { domain, variables }], None) = (&selection.binders[..], &selection.filter) else { return None };
    let starts_at_zero = matches!(
        domain,
        Domain::Range(Expr { kind: ExprKind::Constant(0), .. }, _) | Domain::Elements(Expr { ty: Type::Array(_), .. })
    );
    (starts_at_zero && variables.len() == 1).then(|| (variables[0], &values[0]))
}

impl<'m> Lowering<'m> {
    /// The parts of a value of type `ty`, with their sorts.
    fn list_value_parts(&mut self, ty: &'m Type, sort_variable: SortVariable) -> Vec<(&'m Type, SortVariable)> {
        let parts: Vec<_> = match ty {
            Type::Record(_) => {
                let fields = self.get_record_fields(ty).iter();
                fields.map(|&field| (&self.model.fields[field].ty, ObjectPart::Field(field))).collect()
            }
            Type::Collection(_, types) => types.iter().zip((0..).map(ObjectPart::Parameter)).collect(),
            _ => Vec::new(),
        };
        parts.into_iter().map(|(ty, part)| (ty, self.sorts.get_part_variable(sort_variable, &part))).collect()
    }

    fn get_snapshot_parameter(&self, body: BodyId) -> (&'m Type, SortVariable) {
        (&self.model.bodies[body].locals.raw[0].ty, self.signatures[body].locals.raw[0])
    }

    /// In an abstract system, gives a sort to every part of the snapshot, since each is converted from another program.
    pub(super) fn constrain_accessor_sorts(&mut self) {
        let Some(accessors) = self.model.state_accessors else { return };
        let snapshot @ (_, sort_variable) = self.get_snapshot_parameter(accessors.write);
        self.sorts.unify(self.signatures[accessors.read].result, sort_variable);
        let mut pending = vec![snapshot];
        while let Some((ty, sort_variable)) = pending.pop() {
            pending.extend(self.list_value_parts(ty, sort_variable));
        }
    }

    pub(super) fn constrain_mapping_sorts(&mut self, id: AbstractSystemId, system: &Program) {
        let model = self.model;
        let Some((_, TransitionCheck { snapshot, condition, .. })) =
            model.list_transition_checks().find(|(_, check)| check.abstract_system == Some(id))
        else {
            unreachable!("each abstract system belongs to a property")
        };
        let Code::Expression(Expr { kind: ExprKind::Construct(values), .. }) = &model.bodies[snapshot].code else {
            unreachable!("a snapshot is constructed from the values of the mapping")
        };
        self.context.body = snapshot;
        let mut links = MappingLinks { system, classes: IndexMap::new() };
        let (ty, sort_variable) = self.get_snapshot_parameter(condition);
        let fields = self.list_value_parts(ty, sort_variable);
        for (((global, variable), field), value) in system.model.globals.iter_enumerated().zip(fields).zip(values) {
            self.context.anchor = value.span;
            let class = system.integer_classes.globals[global];
            let part = AbstractPart { ty: &variable.ty, sort: system.globals[global], class };
            self.link_part(&mut links, part, field, Some(value));
        }
        self.import_asymmetries(&links);
        let classes = links.classes.into_iter();
        self.program.abstract_classes.extend(classes.map(|(class, sort_variable)| (id, class, sort_variable)));
    }

    fn get_linked_sort(&mut self, links: &mut MappingLinks, class: ClassId) -> SortVariable {
        *links.classes.entry(class).or_insert_with(|| self.sorts.create_variable(&Type::Number(NumberType::Int, None)))
    }

    /// `value` is the expression that computes the concrete part, if there is one.
    fn link_part(
        &mut self,
        links: &mut MappingLinks,
        part: AbstractPart,
        (ty, sort_variable): (&'m Type, SortVariable),
        value: Option<&Expr>,
    ) {
        let system = links.system;
        let concrete_parts = self.list_value_parts(ty, sort_variable);
        match (part.ty, part.sort) {
            (Type::Array(element), Sort::Reference(region)) => {
                let is_elements =
                    |&&id: &&ColumnId| system.columns[id].part == ObjectPart::Elements(Type::clone(element));
                let &column = system.regions[region].vectors.iter().find(is_elements).expect("the accessors use it");
                let class = system.integer_classes.subscripts[column].expect("an array has subscripts");
                let subscript = self.get_linked_sort(links, class);
                let copy = value.and_then(as_array_copy);
                self.record_use(subscript, if copy.is_some() { UseKind::Threshold(0) } else { UseKind::Computed });
                self.array_copies.extend(copy.map(|(variable, _)| ((self.context.body, variable), subscript)));
                let class = system.integer_classes.columns[column];
                let part = AbstractPart { ty: element, sort: system.columns[column].sort, class };
                self.link_part(links, part, concrete_parts[0], copy.map(|(_, element)| element));
            }
            (_, Sort::Value(value_type)) => {
                for (position, concrete_part) in concrete_parts.into_iter().enumerate() {
                    let ty = match part.ty {
                        Type::Collection(_, types) => &types[position],
                        &Type::Record(id) => &system.model.fields[system.model.records[id].fields[position]].ty,
                        _ => unreachable!("only collections and value records are mapped"),
                    };
                    let sort = system.value_types[value_type].parameters[position];
                    let class = system.integer_classes.parameters[value_type][position];
                    self.link_part(links, AbstractPart { ty, sort, class }, concrete_part, None);
                }
            }
            _ => {
                let linked_sort = part.class.map_or(SCALAR, |class| self.get_linked_sort(links, class));
                self.unify_sorts(sort_variable, linked_sort);
            }
        }
    }

    fn import_asymmetries(&mut self, links: &MappingLinks) {
        let system = links.system;
        let instances = InstanceCounts::new(system);
        let liveness = Liveness::new(system);
        let classifier = UseClassifier::new(system, &instances, Some(&liveness), Reductions::ALL);
        let is_step_code = instances.find_reachable_bodies(system.bodies.keys().filter(|&body| system.is_thread(body)));
        for (&class, &sort_variable) in &links.classes {
            let uses = classifier.classify_uses(class).asymmetries.into_iter();
            for asymmetry in
                uses.filter(|usage| is_step_code[usize::from(usage.body)]).chain(list_copy_bounds(system, class))
            {
                self.context.anchor = asymmetry.span;
                let usage = match asymmetry.kind {
                    AsymmetryKind::Computed | AsymmetryKind::OrderedLoop(_) => UseKind::Computed,
                    AsymmetryKind::Constant(word) => UseKind::Constant(word),
                    AsymmetryKind::Default(word) => UseKind::Default(word, None),
                    AsymmetryKind::Threshold(word) => UseKind::Threshold(word),
                };
                self.record_use(sort_variable, usage);
            }
        }
    }
}
