//! The JSON records of a version 1 checkpoint, and their conversion to version 2.
//!
//! Version 1 stores the lowered and the reduced program. Only the parts that describe states are read; the code is
//! skipped. The serialized names are those of the released files.

mod description;
mod packing;
mod progress;
mod states;

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use serde::Deserialize;

pub use self::description::convert_description;
pub use self::packing::{KeyTree, Packing, WordTable};
pub use self::progress::Progress;
pub use self::states::StateParser;
use crate::search::checkpoint::schema as current;
use crate::search::checkpoint::schema::WordType;

/// The [`current::Fingerprint::revision`] of every version 1 file.
const REVISION: u32 = 1;

#[derive(Deserialize)]
pub struct Header {
    release: String,
    identity: Identity,
}

#[derive(Deserialize)]
struct Identity {
    source: String,
    settings: BTreeMap<String, BTreeSet<String>>,
}

impl From<Header> for current::Header {
    fn from(Header { release, identity: Identity { source, settings } }: Header) -> Self {
        Self { release, source, settings, fixed_bugs: Vec::new() }
    }
}

#[derive(Clone, Copy, Deserialize)]
struct Span {
    start: u32,
    end: u32,
}

impl From<Span> for current::Span {
    fn from(span: Span) -> Self {
        (span.start, span.end)
    }
}

#[derive(Clone, Copy, Deserialize)]
enum Sort {
    Scalar,
    Index,
    Tid,
    Reference(u32),
    Value(u32),
}

impl From<Sort> for WordType {
    fn from(sort: Sort) -> Self {
        match sort {
            Sort::Scalar => Self::Scalar,
            Sort::Index => Self::Index,
            Sort::Tid => Self::Thread,
            Sort::Reference(region) => Self::Reference(region),
            Sort::Value(value_type) => Self::Value(value_type),
        }
    }
}

#[derive(Deserialize)]
pub struct ModelMetadata {
    names: Names,
}

/// Entries of `enums`, `bodies` and `extensions` have the form `name(member member)`, and of `properties`, `name 3`.
#[derive(Deserialize)]
struct Names {
    strings: Vec<String>,
    enums: Vec<String>,
    records: Vec<String>,
    fields: Vec<String>,
    globals: Vec<String>,
    properties: Vec<String>,
    bodies: Vec<String>,
    extensions: Vec<String>,
}

#[derive(Deserialize)]
pub struct Program {
    globals: Vec<Sort>,
    regions: Vec<Region>,
    columns: Vec<Column>,
    value_types: Vec<ValueType>,
    classes: Vec<Type>,
    bodies: Vec<Body>,
    points: Vec<Point>,
    #[serde(rename = "reduced")]
    reduction_info: ReductionInfo,
    #[serde(rename = "watched")]
    instrumentation: Instrumentation,
}

#[derive(Deserialize)]
struct Region {
    fields: Vec<usize>,
    vectors: Vec<usize>,
}

#[derive(Deserialize)]
struct Column {
    part: ObjectPart,
    sort: Sort,
    length: Option<usize>,
    is_indexed: bool,
}

#[derive(Deserialize)]
enum ObjectPart {
    Class,
    Field(usize),
    Length(Type),
    Elements(Type),
    Owner,
    LockCount,
    Waiters,
    Content(Type),
}

#[derive(Deserialize)]
enum Type {
    Boolean,
    Number(String, Option<Range>),
    Enum(usize),
    Tid,
    String,
    Lock,
    Null,
    Record(usize),
    Array(Box<Type>),
    Extension(usize, usize, Vec<Type>),
}

#[derive(Deserialize)]
struct Range {
    low: i64,
    high: i64,
    wraps: bool,
}

#[derive(Deserialize)]
struct ValueType {
    origin: ValueOrigin,
    parameters: Vec<Sort>,
}

#[derive(Deserialize)]
enum ValueOrigin {
    Record(usize),
    Extension(usize, usize),
}

#[derive(Deserialize)]
struct Body {
    locals: Vec<Register>,
}

#[derive(Deserialize)]
struct Register {
    sort: Sort,
    local: Option<usize>,
}

#[derive(Deserialize)]
struct Point {
    body: usize,
    span: Span,
    temporaries: Vec<Register>,
    live_locals: Option<Vec<Register>>,
    is_merged: bool,
    kind: PointKind,
}

#[derive(Deserialize)]
enum PointKind {
    Steps(serde::de::IgnoredAny),
    Call(serde::de::IgnoredAny),
}

#[derive(Deserialize)]
struct ReductionInfo {
    symmetry: Option<Symmetry>,
    independence: Option<Independence>,
}

#[derive(Deserialize)]
struct Symmetry {
    #[serde(rename = "indices")]
    index_count: usize,
    #[serde(rename = "tells_indices_apart")]
    breaks_index_symmetry: Vec<bool>,
}

#[derive(Deserialize)]
struct Independence {
    points: Vec<AccessSummary>,
    is_unpublished: Vec<bool>,
}

#[derive(Deserialize)]
struct AccessSummary {
    next: Footprint,
    future: Footprint,
    is_sticky: bool,
    #[serde(rename = "may_lead")]
    is_seed_candidate: bool,
}

#[derive(Deserialize)]
struct Footprint {
    reads: u128,
    writes: u128,
}

#[derive(Deserialize)]
struct Instrumentation {
    sites: Vec<Site>,
}

#[derive(Deserialize)]
struct Site {
    kind: String,
    span: Span,
}

#[derive(Deserialize)]
pub struct Plan {
    #[serde(rename = "wanted")]
    requested: RequestedReductions,
    #[serde(rename = "objections")]
    disabled: Vec<ReductionNote>,
    #[serde(rename = "reduced")]
    reduced_program: Option<Program>,
    summary: ReductionSummary,
}

#[derive(Deserialize)]
struct RequestedReductions {
    partial_order: bool,
    symmetry: bool,
    dead_variables: bool,
}

#[derive(Deserialize)]
struct ReductionNote {
    reduction: Reduction,
    message: String,
}

#[derive(Deserialize)]
struct ReductionSummary {
    applied: Vec<Reduction>,
}

#[derive(Clone, Copy, Deserialize, strum::Display)]
#[strum(serialize_all = "kebab-case")]
enum Reduction {
    PartialOrder,
    Symmetry,
    DeadVariables,
}

/// Version 1 numbers the columns of all regions in one sequence. These are the numbers of each region's columns.
pub struct ColumnNumbers {
    by_region: Vec<Vec<usize>>,
}
