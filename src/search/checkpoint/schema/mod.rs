//! The records of a version 2 checkpoint.
//!
//! This is a released format: every name and encoding here is frozen. These types refer to no type outside this
//! module, so that changes to the checker cannot alter a file. A new JSON field needs a default; any other change needs
//! a new version and a migration like [`version_1`].

pub mod version_1;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use smallvec::SmallVec;

pub const VERSION: u32 = 2;

/// The start and end of a range of bytes in [`Header::source`].
pub type Span = (u32, u32);

/// The tag and the word of one item of an interned value.
pub type Item = (u16, i64);
pub const THREAD_TAG: u16 = 4;
/// An item with tag `FIRST_PARAMETER_TAG + i` holds a word of the type `ValueType::parameters[i]`.
pub const FIRST_PARAMETER_TAG: u16 = 5;

#[derive(Serialize, Deserialize)]
pub struct Header {
    pub release: String,
    pub source: String,
    /// The non-default settings, by category.
    pub settings: BTreeMap<String, BTreeSet<String>>,
    /// The identifiers of the checker bugs that were already fixed in the release that ran the search.
    pub fixed_bugs: Vec<String>,
}

/// Describes one search: the meaning of its states, and the rules by which they were expanded.
#[derive(Serialize, Deserialize)]
pub struct Description {
    pub states: StateSchema,
    pub fingerprint: Fingerprint,
    pub reductions: Reductions,
}

/// Identifies the transition relation and canonical order that the frontier and the predecessors depend on.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Fingerprint {
    pub revision: u32,
    /// The digest of the results of the reduction analyses.
    pub reductions: String,
    /// The digest of the lowered code. Version 1 has none.
    pub code: Option<String>,
}

/// Reductions are named `partial-order`, `symmetry` and `dead-variables`.
#[derive(Serialize, Deserialize)]
pub struct Reductions {
    pub requested: Vec<String>,
    pub applied: Vec<String>,
    /// Each reduction that the checker disabled, with its message for the report.
    pub disabled: Vec<(String, String)>,
}

/// Names every word of a state in terms of the source. Names are made unique by [`make_names_unique`].
#[derive(PartialEq, Serialize, Deserialize)]
pub struct StateSchema {
    /// The string with word `n` is at index `n - 1`.
    pub strings: Vec<String>,
    /// The type name for each word of a [`CLASS_COLUMN`].
    pub classes: Vec<String>,
    pub globals: Vec<Variable>,
    /// The columns of each heap region.
    pub regions: Vec<Vec<Column>>,
    pub value_types: Vec<ValueType>,
    pub bodies: Vec<Body>,
    pub points: Vec<Point>,
    pub properties: Vec<String>,
    /// The kind and span of each coverage site.
    pub sites: Vec<(String, Span)>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum WordType {
    Scalar,
    /// An integer of the first scalarset, which symmetry reduction permutes.
    Index,
    /// An integer of this scalarset, which is not the first.
    LaterIndex(u32),
    /// A thread's number plus one.
    Thread,
    /// An object of this region, numbered from 1. 0 is `null`.
    Reference(u32),
    /// An index into the table of this value type.
    Value(u32),
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Variable {
    /// Empty for a compiler temporary.
    pub name: String,
    #[serde(rename = "type")]
    pub word_type: WordType,
}

pub const CLASS_COLUMN: &str = "class";

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    #[serde(rename = "type")]
    pub word_type: WordType,
    pub shape: ColumnShape,
}

/// The number of words that a column has for each object.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ColumnShape {
    Single,
    /// The length is in the region's column with this index, which precedes this column.
    Array(usize),
    /// One word for each thread number, without trailing zeros.
    ByThread,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct ValueType {
    pub name: String,
    /// The type of each field or type argument.
    pub parameters: Vec<WordType>,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Body {
    pub name: String,
    pub locals: Vec<Variable>,
}

/// A control point. Points with equal `body`, `span` and `is_call` are distinguished by their order.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Point {
    pub body: usize,
    pub span: Span,
    pub is_call: bool,
    /// Replaces the body's `locals` where dead variables are omitted.
    pub live_locals: Option<Vec<Variable>>,
    pub temporaries: Vec<Variable>,
}

/// States are numbered from 1, in the order of their discovery.
#[derive(Serialize, Deserialize)]
pub struct Progress {
    pub state_count: u64,
    pub transition_count: u64,
    /// The depth of the deepest stored state.
    pub depth: u64,
    /// The number of the first state of the frontier.
    pub next_state: u64,
    /// The level that is being expanded or, between two levels, the next one.
    pub level: u64,
    /// The number after the last state of the last level that was started.
    pub level_end: u64,
    /// The search began with a migration, so its predecessor records give no trails.
    pub is_migrated: bool,
    pub violations: Vec<Violation>,
    pub observations: Observations,
    /// Present in the file of a cluster node, whose counts and state numbers are its own.
    pub node: Option<NodeProgress>,
}

#[derive(Serialize, Deserialize)]
pub struct NodeProgress {
    pub level_start: u64,
    pub next_chunk: u64,
    pub chunk_size: u64,
    pub earlier_transition_count: u64,
    /// Some node has expanded a part of the level.
    pub is_mid_level: bool,
    /// Some node has found a violation.
    pub is_violated: bool,
    pub bytes_sent: u64,
    /// The level plus one, and the number, of the first state in which `assume` dropped every transition.
    pub first_dead_end: Option<(u64, u64)>,
}

#[derive(Serialize, Deserialize)]
pub struct Violation {
    pub state: u64,
    pub step_count: u64,
    pub kind: String,
    pub message: String,
    pub anchor: Span,
    pub span: Span,
    /// An index into [`StateSchema::properties`].
    pub property: Option<u32>,
}

/// Each list is indexed like the list of [`StateSchema`] that it names.
#[derive(Serialize, Deserialize)]
pub struct Observations {
    /// Whether the property was true in some state.
    pub satisfied_properties: Vec<bool>,
    /// Whether an `atomic` blocked at the point after a write.
    pub torn_points: Vec<bool>,
    pub site_counts: Vec<i64>,
    pub dead_end_count: i64,
    pub first_dead_end: Option<u64>,
    #[serde(default)]
    pub cut_off_count: i64,
}

/// The position of every word of a state in a packed state of `word_bits.len()` 64-bit words.
#[derive(Serialize, Deserialize)]
pub struct Packing {
    pub word_bits: Vec<u32>,
    pub globals: Vec<BitField>,
    pub regions: Vec<RegionPacking>,
    pub threads: Vec<ThreadPacking>,
    /// The state count when the key tree was built. It affects only when the tree is rebuilt.
    pub tree_state_count: u64,
}

/// Holds `base` plus the `width` bits at `shift` in packed word `word`.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct BitField {
    pub word: u32,
    pub shift: u8,
    pub width: u8,
    pub base: i64,
    /// Its value in a state that does not use it.
    pub default: i64,
}

#[derive(Serialize, Deserialize)]
pub struct RegionPacking {
    pub object_count: BitField,
    pub min_object_count: i64,
    pub capacity: usize,
    pub columns: Vec<ColumnPacking>,
}

/// Consecutive bit fields from `first`: `per_object` for each object, and `per_word` in each packed word.
#[derive(Serialize, Deserialize)]
pub struct ColumnPacking {
    pub first: BitField,
    pub per_word: u32,
    pub per_object: u32,
}

#[derive(Serialize, Deserialize)]
pub struct ThreadPacking {
    /// An index into `stacks`.
    pub stack: BitField,
    /// The points of each call stack, outermost first.
    pub stacks: Vec<Vec<u32>>,
    pub variables: Vec<VariablePacking>,
}

/// The variables of one type on a thread's stack take these bit fields in order.
#[derive(Serialize, Deserialize)]
pub struct VariablePacking {
    #[serde(rename = "type")]
    pub word_type: WordType,
    /// The number of `fields` that every state uses.
    pub min_used: usize,
    pub fields: Vec<BitField>,
}

/// Tree compression of packed states of several words. The nodes are the packed words, followed by `pairs`.
#[derive(Serialize, Deserialize)]
pub struct KeyTree {
    /// The nodes whose indices are the low and the high 32 bits of each pair's word.
    pub pairs: Vec<(usize, usize)>,
    /// For each node, the table of words that its index refers to. Without a table, the index is the word.
    pub tables: Vec<Option<usize>>,
    /// The node and the width of each index in a key, from the lowest bits up.
    pub roots: Vec<(usize, u32)>,
}

/// Precedes the words of one table of a [`KeyTree`].
#[derive(Serialize, Deserialize)]
pub struct WordTable {
    pub word_count: u64,
    /// The indices that no key refers to. Their words may duplicate others.
    pub unused: BTreeSet<u32>,
}

/// An unpacked state.
#[derive(Clone, Serialize, Deserialize)]
pub struct State {
    pub globals: Vec<i64>,
    /// The objects of each region.
    pub regions: Vec<Vec<Object>>,
    /// The frames of each thread number, outermost first.
    pub threads: Vec<Vec<Frame>>,
}

/// The words of each column.
pub type Object = Vec<SmallVec<[i64; 1]>>;

#[derive(Clone, Serialize, Deserialize)]
pub struct Frame {
    pub point: u32,
    /// The words of [`StateSchema::get_frame_variables`].
    pub words: Vec<i64>,
}

/// On a cluster node, the predecessors from `first_parent` on are the states of node `rank` from `first_state` on.
#[derive(Serialize, Deserialize)]
pub struct ParentRange {
    pub first_parent: u64,
    pub rank: usize,
    pub first_state: u64,
}

impl StateSchema {
    pub fn get_locals<'s>(&'s self, point: &'s Point) -> &'s [Variable] {
        point.live_locals.as_ref().unwrap_or(&self.bodies[point.body].locals)
    }

    /// The variables that a frame at `point` stores. `None` if there is no such point.
    pub fn get_frame_variables(&self, point: u32) -> Option<impl Iterator<Item = &Variable>> {
        let point = self.points.get(point as usize)?;
        Some(self.get_locals(point).iter().chain(&point.temporaries))
    }

    pub fn has_type(&self, word_type: WordType) -> bool {
        match word_type {
            WordType::Reference(region) => (region as usize) < self.regions.len(),
            WordType::Value(value_type) => (value_type as usize) < self.value_types.len(),
            WordType::Scalar | WordType::Index | WordType::LaterIndex(_) | WordType::Thread => true,
        }
    }

    /// Whether every index in the schema is in range.
    pub fn is_consistent(&self) -> bool {
        let columns = self.regions.iter().flatten();
        let locals = self.bodies.iter().flat_map(|body| &body.locals);
        let point_variables =
            self.points.iter().flat_map(|point| point.live_locals.iter().flatten().chain(&point.temporaries));
        let mut word_types =
            (self.globals.iter().chain(locals).chain(point_variables).map(|variable| variable.word_type))
                .chain(columns.map(|column| column.word_type))
                .chain(self.value_types.iter().flat_map(|value_type| value_type.parameters.iter().copied()));
        let are_types_known = word_types.all(|word_type| self.has_type(word_type));
        let have_length_columns = self.regions.iter().all(|columns| {
            columns.iter().enumerate().all(|(index, column)| match column.shape {
                ColumnShape::Array(length) => length < index && columns[length].shape == ColumnShape::Single,
                ColumnShape::Single | ColumnShape::ByThread => true,
            })
        });
        are_types_known && have_length_columns && self.points.iter().all(|point| point.body < self.bodies.len())
    }
}

impl ValueType {
    /// The type of the word of an item with this tag. `None` if there is no such parameter.
    pub fn get_item_type(&self, tag: u16) -> Option<WordType> {
        match tag.checked_sub(FIRST_PARAMETER_TAG) {
            Some(parameter) => self.parameters.get(usize::from(parameter)).copied(),
            None if tag == THREAD_TAG => Some(WordType::Thread),
            None => Some(WordType::Scalar),
        }
    }
}

impl Progress {
    pub fn is_mid_level(&self) -> bool {
        self.node.as_ref().map_or(self.next_state < self.level_end, |node| node.is_mid_level)
    }
}

impl BitField {
    pub fn mask(self) -> u64 {
        u64::MAX.checked_shr(64u32.saturating_sub(self.width.into())).unwrap_or(0)
    }

    pub fn read(self, words: &[u64]) -> i64 {
        self.base.wrapping_add_unsigned(words[self.word as usize] >> self.shift & self.mask())
    }
}

impl ColumnPacking {
    pub fn get_field(&self, index: u32) -> BitField {
        let shift = u32::from(self.first.shift) + index % self.per_word * u32::from(self.first.width);
        BitField { word: self.first.word + index / self.per_word, shift: shift as u8, ..self.first }
    }
}

/// Appends `#2` to the second occurrence of a name, `#3` to the third, and so on.
pub fn make_names_unique<'n>(names: impl IntoIterator<Item = &'n String>) -> Vec<String> {
    let mut counts = HashMap::new();
    let make_name_unique = |name: &'n String| match *counts.entry(name).and_modify(|count| *count += 1).or_insert(1) {
        1 => name.clone(),
        count => format!("{name}#{count}"),
    };
    names.into_iter().map(make_name_unique).collect()
}

/// The hexadecimal SHA-256 of the JSON of `value`.
pub fn compute_digest(value: &impl Serialize) -> String {
    let json = serde_json::to_vec(value).expect("digested values have no maps");
    format!("{:02x}", Sha256::digest(json).iter().format(""))
}
