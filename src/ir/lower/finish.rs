//! Substitutes the solved sorts to produce the final program.

use indexmap::IndexSet;

use super::sorts::{SortSolution, SortVariable};
use super::{UnresolvedProgram, UnresolvedRegister};
use crate::frontend::sema::model::Model;
use crate::ir::*;

impl UnresolvedProgram {
    pub(super) fn finish(mut self, solution: SortSolution, model: Model) -> Program {
        let columns: Vec<_> =
            self.columns.into_iter().map(|(sort_variable, part)| solution.get_column(sort_variable, part)).collect();
        let mut functions = IndexSet::new();
        for op in self.blocks.iter_mut().flat_map(|block| &mut block.ops) {
            match op {
                Op::Load(_, Place::Field(column, _) | Place::Element(column, ..))
                | Op::Store(Place::Field(column, _) | Place::Element(column, ..), _)
                | Op::Resize(column, ..)
                | Op::Monitor(_, column, _)
                | Op::ObjectCount(_, column)
                | Op::RowExtent(_, column, _) => *column = columns[usize::from(*column)],
                Op::New(_, region, fields) => {
                    *region = solution.get_region(SortVariable(region.0));
                    fields.iter_mut().for_each(|(column, _)| *column = columns[usize::from(*column)]);
                }
                Op::Apply(_, function, _) => {
                    let mut resolved =
                        self.functions[*function].map_types(|sort_variable| solution.get_value_type(sort_variable));
                    if let PureFunction::Memory(MemoryFunction { target: Some(AccessTarget::Column(column)), .. }) =
                        &mut resolved
                    {
                        *column = columns[usize::from(*column)];
                    }
                    let (index, _) = functions.insert_full(resolved);
                    *function = index.into();
                }
                _ => {}
            }
        }
        let resolve_registers = |unresolved_registers: Vec<UnresolvedRegister>| {
            unresolved_registers
                .into_iter()
                .map(|(register, sort_variable, local)| LiveRegister {
                    register,
                    sort: solution.sorts[sort_variable],
                    local,
                    class: solution.classes[sort_variable],
                })
                .collect()
        };
        let resolve_use = |IntegerUse { subject: sort_variable, kind, body, span }: IntegerUse<SortVariable>| {
            let subject = solution.classes[sort_variable]
                .map_or_else(|| UseSubject::Value(solution.get_value_type(sort_variable)), UseSubject::Class);
            IntegerUse { subject, kind, body, span }
        };
        let globals = self.globals.iter().map(|&sort_variable| solution.classes[sort_variable]).collect();
        let uses = self.uses.into_iter().map(resolve_use).collect();
        let resolve_link = |(system, class, sort_variable)| (system, class, solution.get_class(sort_variable));
        let abstract_classes = self.abstract_classes.into_iter().map(resolve_link).collect();
        Program {
            init: model.init,
            abstract_programs: self.abstract_programs,
            model: model.into(),
            reduction_info: ReductionInfo::default(),
            instrumentation: self.probes.finish(&mut self.blocks, &columns),
            trace: self.trace.resolve_sorts(&solution).into(),
            globals: self.globals.iter().map(|&sort_variable| solution.sorts[sort_variable]).collect(),
            classes: self.classes.into_iter().collect(),
            bodies: self
                .bodies
                .into_iter()
                .map(|(body, locals)| Body { locals: resolve_registers(locals), ..body })
                .collect(),
            points: self
                .points
                .into_iter()
                .map(|(point, live)| ControlPoint { temporaries: resolve_registers(live), ..point })
                .collect(),
            exception_class: self.exception_class.map(|column| columns[usize::from(column)]),
            blocks: self.blocks,
            faults: self.faults,
            observation_steps: self.observation_steps,
            functions: functions.into_iter().collect(),
            history_layouts: Default::default(),
            memory_layout: None,
            integer_classes: IntegerClasses {
                globals,
                uses,
                abstract_classes,
                merged_types: self.merged_types,
                ..solution.integer_classes
            },
            regions: solution.regions,
            columns: solution.columns,
            value_types: solution.value_types,
        }
    }
}
