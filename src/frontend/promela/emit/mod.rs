//! Writes a resolved model as BIR.

mod actions;
mod cases;
mod channels;
mod claims;
mod code;
mod declarations;
mod expressions;
mod legend;
mod names;
mod step;
mod threads;
mod writer;

use typed_index_collections::TiVec;

use self::expressions::{Context, Instance};
use self::names::{Names, Namespace};
use self::writer::Writer;
use super::analysis::Analysis;
use super::program::*;
use super::{Translation, create_limit_error, walk};
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::source::{Source, Span};

/// The scalars of all variables, counting a local once for each instance that its process may have.
const MAX_STORED_ELEMENTS: u64 = 1 << 22;

/// An expression that always faults.
const INVALID_CHANNEL: &str = "seq<int>()[0]";

struct Emitter<'e> {
    source: &'e Source,
    program: &'e Program,
    analysis: &'e Analysis<'e>,
    names: Names,
    locals: TiVec<ProcessId, Vec<VariableId>>,
    /// The values of the control variables. The published locations are numbered from 1.
    location_codes: TiVec<ProcessId, TiVec<LocationId, u32>>,
    is_read_by_initialiser: TiVec<VariableId, bool>,
}

pub fn emit_translation(source: &Source, analysis: &Analysis) -> Result<Translation, Diagnostic> {
    let emitter = Emitter::new(source, analysis)?;
    let mut code = Writer::default();
    emitter.iter_processes().try_for_each(|process| emitter.write_thread(&mut code, process))?;
    let mut property_names = Namespace::default();
    let mut properties = Vec::new();
    for &(claim, kind) in &analysis.claims {
        let name = property_names.allocate(&claim.name);
        emitter.write_claim(&mut code, &name, claim, kind)?;
        properties.push((name, claim.name.clone()));
    }
    let mut writer = Writer::default();
    writer.mark(Span::default());
    writer.write("system Promela {");
    emitter.write_types(&mut writer);
    emitter.write_globals(&mut writer);
    emitter.write_funs(&mut writer, &code.text);
    writer.text.truncate(writer.text.trim_end().len());
    writer.append(code);
    writer.write("\n}\n");
    writer.check_size(Span::default())?;
    let is_checked = |name: &str| analysis.claims.iter().any(|(claim, _)| claim.name == name);
    Ok(Translation {
        text: writer.text,
        warnings: analysis.list_warnings(),
        source_map: writer.source_map,
        legend: emitter.build_legend(properties),
        excluded_claims: analysis
            .program
            .claims
            .iter()
            .map(|claim| claim.name.clone())
            .filter(|name| !is_checked(name))
            .collect(),
    })
}

/// `value` as a BIR expression in the scope of the translation. If it `is_shown`, an `mtype` keeps its type.
pub fn emit_expression(
    source: &Source,
    analysis: &Analysis,
    value: &Expr,
    instance: Option<(ProcessId, u32)>,
    is_shown: bool,
) -> Result<String, Diagnostic> {
    let emitter = Emitter::new(source, analysis)?;
    let instance = instance.map(|(process, slot)| Instance { process, slot: slot.into() });
    let code = emitter.translate_expr(&Context::new(instance, false.into()), value);
    let ty = emitter.find_mtype(value).filter(|_| is_shown).map_or(ScalarType::Int, ScalarType::Mtype);
    // The translation has this fun only if the model needs it.
    Ok(emitter.format_output(code, ty).replace("invalid_channel()", INVALID_CHANNEL))
}

impl<'e> Emitter<'e> {
    fn new(source: &'e Source, analysis: &'e Analysis<'e>) -> Result<Self, Diagnostic> {
        let program = analysis.program;
        let mut locals: TiVec<ProcessId, _> = vec![Vec::new(); program.processes.len()].into();
        let mut element_count = 0;
        for (id, variable) in program.variables.iter_enumerated() {
            variable.owner.iter().for_each(|&owner| locals[owner].push(id));
            element_count += u64::from(variable.count_elements())
                * variable.owner.map_or(1, |owner| analysis.capacities[owner].into());
            if element_count > MAX_STORED_ELEMENTS {
                let message =
                    format!("the instances of the processes may have more than {MAX_STORED_ELEMENTS} scalars in all");
                return Err(create_limit_error(message, variable.span));
            }
        }
        let number_locations = |plans: &TiVec<LocationId, super::analysis::LocationPlan>| {
            let mut codes = 1..;
            plans.iter().map(|plan| codes.by_ref().take(plan.is_published.into()).sum()).collect()
        };
        let mut is_read_by_initialiser: TiVec<VariableId, _> = vec![false; program.variables.len()].into();
        let initial_values = program.variables.iter().flat_map(|variable| variable.initialiser.get_value());
        walk::iter_read_variables(initial_values).for_each(|id| is_read_by_initialiser[id] = true);
        let location_codes = analysis.locations.iter().map(number_locations).collect();
        Ok(Self {
            source,
            program,
            analysis,
            names: Names::new(analysis),
            locals,
            location_codes,
            is_read_by_initialiser,
        })
    }

    /// The processes that are `active`, or that some `run` names.
    fn iter_processes(&self) -> impl Iterator<Item = ProcessId> {
        self.program.processes.keys().filter(|&id| self.analysis.capacities[id] > 0 || self.analysis.is_started[id])
    }

    fn describe_location(&self, location: &Location) -> String {
        location
            .label
            .as_ref()
            .map_or_else(|| format!("line_{}", self.source.get_line(location.span)), |label| label.to_string())
    }
}
