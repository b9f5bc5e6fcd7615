//! Adds the value types of the monitors to a program whose sorts are solved.

use indexmap::IndexSet;

use crate::frontend::sema::model::{BodyId, GlobalId, LinearizabilityCheck};
use crate::ir::*;

/// The parameters of a value type that is being built.
#[derive(Default)]
pub struct Parameters(IndexSet<(Sort, Option<ClassId>)>);

impl Parameters {
    fn add_word(&mut self, program: &Program, sort: Sort, class: Option<ClassId>) -> ItemEncoding {
        match (sort, class) {
            (Sort::Tid, _) => ItemEncoding::Tid,
            (Sort::Scalar, None) => ItemEncoding::Data,
            _ if program.holds_references(sort) => ItemEncoding::Data,
            _ => self.add_element(sort, class),
        }
    }

    pub fn add_element(&mut self, sort: Sort, class: Option<ClassId>) -> ItemEncoding {
        let (index, _) = self.0.insert_full((sort, class));
        ItemEncoding::Element(index.try_into().expect("a value type has at most 256 sorts"))
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    fn add_global(&mut self, program: &Program, global: GlobalId) -> ItemEncoding {
        self.add_word(program, program.globals[global], program.integer_classes.globals[global])
    }

    pub fn into_value_type(self, program: &mut Program, origin: ValueOrigin) -> ValueTypeId {
        let holds_references = self.0.iter().any(|&(sort, _)| program.holds_references(sort));
        let (parameters, classes) = self.0.into_iter().unzip();
        program.integer_classes.parameters.push(classes);
        let ty = ValueType { origin, parameters, holds_references, collection_kind: None };
        program.value_types.push_and_get_key(ty)
    }
}

pub fn add_history_layouts(program: &mut Program) {
    let model = program.model.clone();
    program.history_layouts = model.linearizability_checks.iter().map(|check| add_layout(program, check)).collect();
}

fn add_layout(program: &mut Program, check: &LinearizabilityCheck) -> HistoryLayout {
    let mut parameters = Parameters::default();
    let globals = check.specification_globals.iter().map(|&global| parameters.add_global(program, global)).collect();
    let mut sorts: IndexSet<_> = check.specification_globals.iter().map(|&global| program.globals[global]).collect();
    let mut regions = Vec::new();
    let mut columns: TiVec<_, _> = vec![ItemEncoding::Data; program.columns.len()].into();
    let mut next_index = 0;
    while let Some(&sort) = sorts.get_index(next_index) {
        next_index += 1;
        let Sort::Reference(region) = sort else { continue };
        regions.push(region);
        for column in program.regions[region].columns().collect::<Vec<_>>() {
            let sort = program.columns[column].sort;
            sorts.insert(sort);
            columns[column] = parameters.add_word(program, sort, program.integer_classes.columns[column]);
            prevent_subscript_permutation(program, column, check.operations[0].driver, check);
        }
    }
    let state_type = parameters.into_value_type(program, ValueOrigin::History);

    let mut parameters = Parameters(IndexSet::from([(Sort::Value(state_type), None)]));
    let operations = check.operations.iter().map(|operation| OperationLayout {
        arguments: (program.bodies[operation.driver].locals.iter())
            .map(|local| parameters.add_word(program, local.sort, local.class))
            .collect(),
        result: parameters.add_global(program, operation.result),
    });
    let operations = operations.collect();
    let monitor_type = parameters.into_value_type(program, ValueOrigin::History);
    program.globals[check.monitor] = Sort::Value(monitor_type);
    HistoryLayout { monitor_type, state_type, operations, globals, regions, columns }
}

/// The elements of a specification's array are stored in order, so symmetry reduction cannot move them.
fn prevent_subscript_permutation(program: &mut Program, column: ColumnId, body: BodyId, check: &LinearizabilityCheck) {
    if let Some(class) = program.integer_classes.subscripts[column] {
        let usage = IntegerUse { subject: UseSubject::Class(class), kind: UseKind::Computed, body, span: check.span };
        program.integer_classes.uses.push(usage);
    }
}
