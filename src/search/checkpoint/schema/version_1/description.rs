//! Converts the program records of a version 1 checkpoint to a state schema and a fingerprint.

use itertools::Itertools;

use super::*;
use crate::search::checkpoint::schema::{ColumnShape, make_names_unique};

/// Converts the program and plan records. `None` if an index in them is out of range.
pub fn convert_description(
    metadata: &ModelMetadata,
    lowered: &Program,
    plan: &Plan,
) -> Option<(current::Description, ColumnNumbers)> {
    let program = plan.reduced_program.as_ref().unwrap_or(lowered);
    let columns = program.regions.iter().map(|region| [&region.fields[..], &region.vectors].concat());
    let columns = ColumnNumbers { by_region: columns.collect() };
    let requested = [
        (plan.requested.partial_order, Reduction::PartialOrder),
        (plan.requested.symmetry, Reduction::Symmetry),
        (plan.requested.dead_variables, Reduction::DeadVariables),
    ];
    let description = current::Description {
        states: convert_schema(&metadata.names, program, &columns)?,
        fingerprint: current::Fingerprint { revision: REVISION, reductions: digest_reductions(program), code: None },
        reductions: current::Reductions {
            requested: requested
                .iter()
                .filter(|&&(is_requested, _)| is_requested)
                .map(|(_, reduction)| reduction.to_string())
                .collect(),
            applied: plan.summary.applied.iter().map(Reduction::to_string).collect(),
            disabled: plan.disabled.iter().map(|note| (note.reduction.to_string(), note.message.clone())).collect(),
        },
    };
    Some((description, columns))
}

fn digest_reductions(program: &Program) -> String {
    let summarize_accesses = |AccessSummary { next, future, is_sticky, is_seed_candidate }: &AccessSummary| {
        (next.reads, next.writes, future.reads, future.writes, *is_sticky, *is_seed_candidate)
    };
    let ReductionInfo { symmetry, independence } = &program.reduction_info;
    current::compute_digest(&(
        program.points.iter().map(|point| point.is_merged).collect_vec(),
        program.columns.iter().map(|column| column.is_indexed).collect_vec(),
        symmetry.as_ref().map(|info| (info.index_count, &info.breaks_index_symmetry)),
        independence
            .as_ref()
            .map(|info| (info.points.iter().map(summarize_accesses).collect_vec(), &info.is_unpublished)),
    ))
}

/// Splits `name(member member)`. An escaped identifier may contain spaces and parentheses.
fn split_declaration(declaration: &str) -> Option<(String, Vec<String>)> {
    const ESCAPES: [(&str, &str); 8] = [
        ("{|", "|}"),
        ("(|", "|)"),
        ("<|", "|>"),
        ("[|", "|]"),
        ("/|", "|\\"),
        ("\\|", "|/"),
        ("+|", "|+"),
        (".|", "|."),
    ];
    let mut names = Vec::new();
    let mut rest = declaration.strip_suffix(')')?;
    while !rest.is_empty() {
        let length = match ESCAPES.iter().find(|&&(opener, _)| rest.starts_with(opener)) {
            Some((opener, closer)) => opener.len() + rest[opener.len()..].find(closer)? + closer.len(),
            None => rest.find(['(', ' ']).unwrap_or(rest.len()),
        };
        names.push(rest[..length].to_owned());
        rest = rest.get(length + 1..).unwrap_or("");
    }
    let (name, members) = names.split_first()?;
    Some((name.clone(), members.to_vec()))
}

struct TypeNames<'n> {
    enums: Vec<(String, Vec<String>)>,
    records: &'n [String],
    extensions: Vec<(String, Vec<String>)>,
}

impl TypeNames<'_> {
    fn format_extension_type(&self, extension: usize, index: usize) -> Option<String> {
        let (name, types) = self.extensions.get(extension)?;
        Some(format!("{name}.{}", types.get(index)?))
    }

    fn format_type(&self, ty: &Type) -> Option<String> {
        Some(match ty {
            Type::Boolean => "boolean".into(),
            Type::Number(number, None) => number.to_lowercase(),
            Type::Number(number, Some(Range { low, high, wraps, .. })) => {
                format!("{}{}({low}, {high})", number.to_lowercase(), if *wraps { " wrap" } else { "" })
            }
            Type::Enum(index) => self.enums.get(*index).map(|(name, _)| name.clone())?,
            Type::Tid => "tid".into(),
            Type::String => "string".into(),
            Type::Lock => "lock".into(),
            Type::Null => "null".into(),
            Type::Record(index) => self.records.get(*index)?.clone(),
            Type::Array(element) => format!("{}[]", self.format_type(element)?),
            Type::Extension(extension, index, arguments) => {
                let arguments: Vec<_> =
                    arguments.iter().map(|argument| self.format_type(argument)).collect::<Option<_>>()?;
                format!("{}<{}>", self.format_extension_type(*extension, *index)?, arguments.join(", "))
            }
        })
    }
}

fn convert_schema(names: &Names, program: &Program, columns: &ColumnNumbers) -> Option<current::StateSchema> {
    let split_declarations = |declarations: &[String]| {
        declarations.iter().map(|declaration| split_declaration(declaration)).collect::<Option<Vec<_>>>()
    };
    let types = TypeNames {
        enums: split_declarations(&names.enums)?,
        records: &names.records,
        extensions: split_declarations(&names.extensions)?,
    };
    let field_names = make_names_unique(&names.fields);
    let bodies = split_declarations(&names.bodies)?;
    let body_names = make_names_unique(bodies.iter().map(|(name, _)| name));
    let local_names = bodies.iter().map(|(_, locals)| make_names_unique(locals)).collect_vec();

    let convert_registers = |body: usize, registers: &[Register]| -> Option<Vec<_>> {
        let convert_register = |register: &Register| {
            let name =
                register.local.map_or(Some(String::new()), |local| local_names.get(body)?.get(local).cloned())?;
            Some(current::Variable { name, word_type: register.sort.into() })
        };
        registers.iter().map(convert_register).collect()
    };
    let convert_column = |numbers: &[usize], number: usize| {
        let column = program.columns.get(number)?;
        let name = match &column.part {
            ObjectPart::Class => current::CLASS_COLUMN.into(),
            ObjectPart::Field(field) => format!("field {}", field_names.get(*field)?),
            ObjectPart::Length(ty) => format!("length {}", types.format_type(ty)?),
            ObjectPart::Elements(ty) => format!("elements {}", types.format_type(ty)?),
            ObjectPart::Owner => "owner".into(),
            ObjectPart::LockCount => "lock count".into(),
            ObjectPart::Waiters => "waiters".into(),
            ObjectPart::Content(ty) => format!("content {}", types.format_type(ty)?),
        };
        let shape = match (column.length, &column.part) {
            (Some(length), _) => ColumnShape::Array(numbers.iter().position(|&other| other == length)?),
            (None, ObjectPart::Waiters) => ColumnShape::ByThread,
            (None, _) => ColumnShape::Single,
        };
        Some(current::Column { name, word_type: column.sort.into(), shape })
    };
    let convert_region = |numbers: &Vec<usize>| numbers.iter().map(|&number| convert_column(numbers, number)).collect();
    let convert_value_type = |value_type: &ValueType| {
        let name = match value_type.origin {
            ValueOrigin::Record(record) => names.records.get(record)?.clone(),
            ValueOrigin::Extension(extension, index) => types.format_extension_type(extension, index)?,
        };
        Some(current::ValueType { name, parameters: value_type.parameters.iter().map(|&sort| sort.into()).collect() })
    };
    let convert_body = |(index, body): (usize, &Body)| {
        Some(current::Body { name: body_names.get(index)?.clone(), locals: convert_registers(index, &body.locals)? })
    };
    let convert_point = |point: &Point| {
        Some(current::Point {
            body: point.body,
            span: point.span.into(),
            is_call: matches!(point.kind, PointKind::Call(_)),
            live_locals: match &point.live_locals {
                Some(locals) => Some(convert_registers(point.body, locals)?),
                None => None,
            },
            temporaries: convert_registers(point.body, &point.temporaries)?,
        })
    };
    let globals = make_names_unique(&names.globals).into_iter().zip(&program.globals);
    Some(current::StateSchema {
        strings: names.strings.clone(),
        classes: program.classes.iter().map(|class| types.format_type(class)).collect::<Option<_>>()?,
        globals: globals.map(|(name, &sort)| current::Variable { name, word_type: sort.into() }).collect(),
        regions: columns.by_region.iter().map(convert_region).collect::<Option<_>>()?,
        value_types: program.value_types.iter().map(convert_value_type).collect::<Option<_>>()?,
        bodies: program.bodies.iter().enumerate().map(convert_body).collect::<Option<_>>()?,
        points: program.points.iter().map(convert_point).collect::<Option<_>>()?,
        properties: names
            .properties
            .iter()
            .map(|property| property.rsplit_once(' ').map(|(name, _)| name.into()))
            .collect::<Option<_>>()?,
        sites: program.instrumentation.sites.iter().map(|site| (site.kind.clone(), site.span.into())).collect(),
    })
}
