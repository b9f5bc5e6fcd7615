//! Describes the program of a search in the terms of the checkpoint schema.

use itertools::Itertools;

use super::schema::{self, ColumnShape, Fingerprint, StateSchema, WordType, make_names_unique};
use crate::frontend::sema::model::{BodyId, ExtensionId, Model, Range, Type};
use crate::frontend::source::{Source, Span};
use crate::ir::{
    ColumnId, LiveRegister, ObjectPart, PointKind, Program, RegionId, ScalarsetId, SiteKind, Sort, ValueOrigin,
    ValueTypeId,
};
use crate::ir::{Reduction, ReductionNote, Reductions};
use crate::support::arithmetic::NumberType;

/// Increment this with any change to the successors of a state or their order, to the canonical form of a heap, a value
/// or symmetric threads, to the run-time choice of persistent sets, or to the cluster node that owns a state.
///
/// A checkpoint of another revision is migrated. Changes in the lowered code and in the results of the reduction
/// analyses are detected without an increment, except that version 1 files have no digest of their code.
const REVISION: u32 = 4;

const REDUCTION_NAMES: [(Reduction, &str); 3] = [
    (Reduction::PartialOrder, "partial-order"),
    (Reduction::Symmetry, "symmetry"),
    (Reduction::DeadVariables, "dead-variables"),
];

impl From<Sort> for WordType {
    fn from(sort: Sort) -> Self {
        match sort {
            Sort::Scalar => Self::Scalar,
            Sort::Index(ScalarsetId(0)) => Self::Index,
            Sort::Index(ScalarsetId(scalarset)) => Self::LaterIndex(scalarset),
            Sort::Tid => Self::Thread,
            Sort::Reference(RegionId(region)) => Self::Reference(region),
            Sort::Value(ValueTypeId(value_type)) => Self::Value(value_type),
        }
    }
}

impl From<WordType> for Sort {
    fn from(word_type: WordType) -> Self {
        match word_type {
            WordType::Scalar => Self::Scalar,
            WordType::Index => Self::Index(ScalarsetId(0)),
            WordType::LaterIndex(scalarset) => Self::Index(ScalarsetId(scalarset)),
            WordType::Thread => Self::Tid,
            WordType::Reference(region) => Self::Reference(RegionId(region)),
            WordType::Value(value_type) => Self::Value(ValueTypeId(value_type)),
        }
    }
}

pub fn encode_span(span: Span) -> schema::Span {
    (span.start, span.end)
}

/// Whether a search described by `saved` has the states, successors and canonical order of `current`.
pub fn is_compatible(saved: &schema::Description, current: &schema::Description) -> bool {
    let Fingerprint { revision, reductions, code } = &saved.fingerprint;
    saved.states == current.states
        && *revision == current.fingerprint.revision
        && *reductions == current.fingerprint.reductions
        && (code.is_none() || *code == current.fingerprint.code)
}

pub fn compute_fingerprint(program: &Program, source: &Source) -> Fingerprint {
    let symmetry = &program.reduction_info.symmetry;
    let independence = &program.reduction_info.independence;
    let reductions = schema::compute_digest(&(
        program.points.iter().map(|point| point.is_merged).collect_vec(),
        program.columns.iter().map(|column| column.subscripts).collect_vec(),
        symmetry,
        independence,
    ));
    let code = schema::compute_digest(&program.display_listing(source).to_string());
    Fingerprint { revision: REVISION, reductions, code: Some(code) }
}

pub fn encode_reductions(
    requested: Reductions,
    applied: &[Reduction],
    disabled: &[ReductionNote],
) -> schema::Reductions {
    let get_name = |reduction: Reduction| {
        let name = REDUCTION_NAMES.iter().find(|&&(candidate, _)| candidate == reduction).map(|&(_, name)| name);
        name.expect("every reduction has a name").to_owned()
    };
    let flags = [
        (requested.partial_order, Reduction::PartialOrder),
        (requested.symmetry, Reduction::Symmetry),
        (requested.dead_variables, Reduction::DeadVariables),
    ];
    schema::Reductions {
        requested: flags
            .iter()
            .filter(|&&(is_requested, _)| is_requested)
            .map(|&(_, reduction)| get_name(reduction))
            .collect(),
        applied: applied.iter().copied().map(get_name).collect(),
        disabled: disabled.iter().map(|note| (get_name(note.reduction), note.message.clone())).collect(),
    }
}

/// Clears the reductions in `requested` that the saved search had disabled, and returns its reasons.
pub fn restore_reductions(saved: &schema::Reductions, requested: &mut Reductions) -> Vec<ReductionNote> {
    let parse_reduction =
        |name: &str| REDUCTION_NAMES.iter().find(|&&(_, candidate)| candidate == name).map(|&(reduction, _)| reduction);
    let was_requested = |reduction| saved.requested.iter().any(|name| parse_reduction(name) == Some(reduction));
    requested.partial_order &= was_requested(Reduction::PartialOrder);
    requested.symmetry &= was_requested(Reduction::Symmetry);
    requested.dead_variables &= was_requested(Reduction::DeadVariables);
    let decode_note = |(name, message): &(String, String)| {
        Some(ReductionNote { reduction: parse_reduction(name)?, message: message.clone(), span: None })
    };
    saved.disabled.iter().filter_map(decode_note).collect()
}

pub fn describe_states(program: &Program) -> StateSchema {
    let model = &*program.model;
    let field_names = make_names_unique(model.fields.iter().map(|field| &field.name));
    let body_names = make_names_unique(model.bodies.iter().map(|body| &body.name));
    let local_names = model.bodies.iter().map(|body| make_names_unique(body.locals.iter().map(|local| &local.name)));
    let local_names = local_names.collect_vec();

    let describe_registers = |body: BodyId, registers: &[LiveRegister]| {
        let describe_register = |register: &LiveRegister| schema::Variable {
            name: (register.local)
                .map_or_else(String::new, |local| local_names[usize::from(body)][usize::from(local)].clone()),
            word_type: register.sort.into(),
        };
        registers.iter().map(describe_register).collect_vec()
    };
    let describe_column = |id: ColumnId| {
        let column = &program.columns[id];
        let name = match &column.part {
            ObjectPart::Class => schema::CLASS_COLUMN.into(),
            ObjectPart::Field(field) => format!("field {}", field_names[usize::from(*field)]),
            ObjectPart::Length(ty) => format!("length {}", format_type(model, ty)),
            ObjectPart::Elements(ty) => format!("elements {}", format_type(model, ty)),
            ObjectPart::Owner => "owner".into(),
            ObjectPart::LockCount => "lock count".into(),
            ObjectPart::Freed => "freed".into(),
            ObjectPart::Waiters => "waiters".into(),
            ObjectPart::Content(ty) => format!("content {}", format_type(model, ty)),
            ObjectPart::Parameter(_) | ObjectPart::Subscript => unreachable!("no column has this part"),
        };
        let shape = match column.length_column {
            Some(length) => ColumnShape::Array(program.columns[length].position),
            None if column.part.is_vector() => ColumnShape::ByThread,
            None => ColumnShape::Single,
        };
        schema::Column { name, word_type: column.sort.into(), shape }
    };
    let globals = make_names_unique(model.globals.iter().map(|global| &global.name)).into_iter().zip(&program.globals);
    let value_types = program.value_types.iter().map(|value_type| schema::ValueType {
        name: match value_type.origin {
            ValueOrigin::Record(record) => model.records[record].name.clone(),
            ValueOrigin::Memory => "(memory)".into(),
            ValueOrigin::History => "(history)".into(),
            ValueOrigin::Collection(kind) => kind.to_string(),
            ValueOrigin::Extension(extension, index) => format_extension_type(model, extension, index),
        },
        parameters: value_type.parameters.iter().map(|&sort| sort.into()).collect(),
    });
    let bodies = program.bodies.iter_enumerated().zip(body_names);
    let points = program.points.iter().map(|point| schema::Point {
        body: point.body.into(),
        span: encode_span(point.span),
        is_call: matches!(point.kind, PointKind::Call(_)),
        live_locals: point.live_locals.as_ref().map(|locals| describe_registers(point.body, locals)),
        temporaries: describe_registers(point.body, &point.temporaries),
    });
    let sites = program.instrumentation.sites.iter().map(|site| {
        let kind = match site.kind {
            SiteKind::Step => "step",
            SiteKind::Guard => "guard",
            SiteKind::Assertion => "assertion",
            SiteKind::BufferBound => "buffer-bound",
            SiteKind::Premise => "premise",
        };
        (kind.into(), encode_span(site.span))
    });
    StateSchema {
        strings: model.strings.clone(),
        classes: program.classes.iter().map(|class| format_type(model, class)).collect(),
        globals: globals.map(|(name, &sort)| schema::Variable { name, word_type: sort.into() }).collect(),
        regions: program.regions.iter().map(|region| region.columns().map(describe_column).collect()).collect(),
        value_types: value_types.collect(),
        bodies: (bodies.map(|((id, body), name)| schema::Body { name, locals: describe_registers(id, &body.locals) }))
            .collect(),
        points: points.collect(),
        properties: model.properties.iter().map(|property| property.name.clone()).collect(),
        sites: sites.collect(),
    }
}

fn format_extension_type(model: &Model, extension: ExtensionId, index: usize) -> String {
    let description = model.extensions[extension].provider.description();
    format!("{}.{}", description.name, description.types[index].name)
}

/// The name of `ty` in a checkpoint. Unlike the names in diagnostics, it never changes.
fn format_type(model: &Model, ty: &Type) -> String {
    match ty {
        Type::Boolean => "boolean".into(),
        Type::Number(number, range) => {
            let name = match number {
                NumberType::Int => "int",
                NumberType::Long => "long",
                NumberType::Float => "float",
                NumberType::Double => "double",
            };
            match range {
                Some(Range { low, high, wraps, .. }) => {
                    format!("{name}{}({low}, {high})", if *wraps { " wrap" } else { "" })
                }
                None => name.into(),
            }
        }
        Type::Enum(id) => model.enums[*id].name.clone(),
        Type::Symmetric(id) => model.symmetric_types[*id].name.clone(),
        Type::Tid => "tid".into(),
        Type::String => "string".into(),
        Type::Lock => "lock".into(),
        Type::Null => "null".into(),
        Type::Record(id) => model.records[*id].name.clone(),
        Type::Array(element) => format!("{}[]", format_type(model, element)),
        Type::Collection(kind, arguments) => {
            format!("{kind}<{}>", arguments.iter().map(|argument| format_type(model, argument)).join(", "))
        }
        Type::Extension(extension, index, arguments) => {
            let arguments = arguments.iter().map(|argument| format_type(model, argument)).join(", ");
            format!("{}<{arguments}>", format_extension_type(model, *extension, *index))
        }
    }
}
