//! The checkpoint records needed to decode keys into states, and a decoder that uses only the file's contents.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::error::CheckpointError;
use super::file::Reader;
use super::schema::version_1::{self, ColumnNumbers};
use super::schema::{
    BitField, Column, ColumnPacking, ColumnShape, Frame, Item, KeyTree, Object, Packing, RegionPacking, State,
    StateSchema, ThreadPacking, WordTable, WordType,
};
use crate::state::portable::DecodeError;

pub const INVALID_PACKING: DecodeError = DecodeError("its packing does not match its schema");
pub const INVALID_KEY: DecodeError = DecodeError("a key denotes no state");
pub const INVALID_STATE: DecodeError = DecodeError("a state does not match its schema");
/// Capacities are rounded up, so this is well above the size limit of a state.
const MAX_FIELDS_PER_COLUMN: usize = 1 << 26;

/// The interned values of one type, each in postcard's encoding.
#[derive(Default)]
pub struct ValueTable {
    bytes: Vec<u8>,
    offsets: Vec<usize>,
}

impl ValueTable {
    pub fn count(&self) -> usize {
        self.offsets.len()
    }

    pub fn get_items(&self, index: i64) -> Option<Vec<Item>> {
        postcard::from_bytes(&self.bytes[*self.offsets.get(usize::try_from(index).ok()?)?..]).ok()
    }

    fn get_bytes(&self, index: usize) -> &[u8] {
        &self.bytes[self.offsets[index]..self.offsets.get(index + 1).copied().unwrap_or(self.bytes.len())]
    }

    fn push(&mut self, items: &[Item]) {
        self.offsets.push(self.bytes.len());
        postcard::to_io(items, &mut self.bytes).expect("writing to a vector cannot fail");
    }
}

pub struct Dictionary {
    /// By value type.
    pub values: Vec<ValueTable>,
    /// Without a packing, a key is an index into `unpacked_states`.
    pub packing: Option<Packing>,
    /// With a packing, the expanded states that do not fit it. They have no keys.
    pub unpacked_states: Vec<State>,
    /// Present if a packed state has several words. Otherwise a key is the packed state.
    pub key_tree: Option<KeyTree>,
    pub word_tables: Vec<(WordTable, Vec<u64>)>,
}

impl Dictionary {
    /// Reads and validates the records. `column_numbers` is present for a version 1 file.
    pub fn read(
        reader: &mut Reader,
        schema: &StateSchema,
        column_numbers: Option<&ColumnNumbers>,
    ) -> Result<Self, CheckpointError> {
        let mut values = Vec::new();
        for _ in &schema.value_types {
            let mut table = ValueTable::default();
            reader.read_list(|items: Vec<Item>| table.push(&items))?;
            values.push(table);
        }
        let (packing, unpacked_states): (Option<Packing>, _) = match column_numbers {
            Some(column_numbers) => {
                let packing: Option<version_1::Packing> = reader.read_json()?;
                let packing =
                    packing.map(|packing| packing.convert(column_numbers).ok_or(INVALID_PACKING)).transpose()?;
                (packing, read_version_1_states(reader, schema, &values)?)
            }
            None => (reader.read_json()?, reader.read_list_to_vec()?),
        };
        let mut dictionary = Self { values, packing, unpacked_states, key_tree: None, word_tables: Vec::new() };
        if !dictionary
            .unpacked_states
            .iter()
            .all(|state| is_valid_state(schema, state, |value_type| dictionary.count_values(value_type)))
        {
            return Err(INVALID_STATE.into());
        }
        let Some(packing) = &dictionary.packing else { return Ok(dictionary) };
        if !is_valid_packing(schema, packing) {
            return Err(INVALID_PACKING.into());
        }
        if packing.word_bits.len() > 1 {
            let tree = reader.read_versioned_json::<version_1::KeyTree, KeyTree>()?;
            DecodeError::ensure(is_valid_tree(&tree, &packing.word_bits), "its key tree is malformed")?;
            for _ in 0..tree.tables.iter().flatten().max().map_or(0, |last| last + 1) {
                dictionary.word_tables.push(read_word_table(reader)?);
            }
            dictionary.key_tree = Some(tree);
        }
        Ok(dictionary)
    }

    fn count_values(&self, value_type: u32) -> i64 {
        self.values[value_type as usize].count() as i64
    }

    /// The valid state that `key` denotes.
    pub fn decode_key(&self, schema: &StateSchema, key: u64) -> Result<State, DecodeError> {
        let Some(packing) = &self.packing else {
            return self.unpacked_states.get(key as usize).cloned().ok_or(INVALID_KEY);
        };
        let words = match &self.key_tree {
            Some(tree) => self.expand_key(tree, key).ok_or(INVALID_KEY)?,
            None => vec![key],
        };
        unpack_valid_state(schema, packing, &words, |value_type| self.count_values(value_type))
    }

    /// The packed words of the state with this key.
    fn expand_key(&self, tree: &KeyTree, mut key: u64) -> Option<Vec<u64>> {
        let leaf_count = tree.tables.len() - tree.pairs.len();
        let mut words = vec![0; tree.tables.len()];
        for &(node, width) in &tree.roots {
            words[node] = key & ((1 << width) - 1);
            key >>= width;
        }
        for node in (0..words.len()).rev() {
            if let Some(table) = tree.tables[node] {
                let (_, table_words) = &self.word_tables[table];
                words[node] = *table_words.get(words[node] as usize)?;
            }
            if let Some(&(low, high)) = node.checked_sub(leaf_count).map(|pair| &tree.pairs[pair]) {
                (words[low], words[high]) = (words[node] & u64::from(u32::MAX), words[node] >> 32);
            }
        }
        words.truncate(leaf_count);
        Some(words)
    }
}

fn read_version_1_states(
    reader: &mut Reader,
    schema: &StateSchema,
    values: &[ValueTable],
) -> Result<Vec<State>, CheckpointError> {
    let encoded_states: Vec<Vec<u8>> = reader.read_list_to_vec()?;
    let value_indices = std::cell::LazyCell::new(|| {
        let tables =
            values.iter().map(|table| (0..table.count()).map(|index| (table.get_bytes(index), index as i64)).collect());
        tables.collect::<Vec<FxHashMap<_, _>>>()
    });
    let find_value = &|value_type: u32, items: &[Item]| {
        value_indices[value_type as usize].get(&postcard::to_stdvec(items).ok()?[..]).copied()
    };
    let parse_state = |bytes: &Vec<u8>| version_1::StateParser { schema, find_value, bytes }.parse_state();
    Ok(encoded_states.iter().map(parse_state).collect::<Option<_>>().ok_or(INVALID_STATE)?)
}

fn read_word_table(reader: &mut Reader) -> Result<(WordTable, Vec<u64>), CheckpointError> {
    let table = reader.read_versioned_json::<version_1::WordTable, WordTable>()?;
    let mut words = Vec::with_capacity(table.word_count.min(reader.remaining_bytes() / 8) as usize);
    let word_count = reader.read_word_list(|chunk| {
        words.extend(chunk);
        Ok(())
    })?;
    DecodeError::ensure(word_count == table.word_count, "a table of words has the wrong length")?;
    Ok((table, words))
}

/// Whether `state` has the shape that `schema` gives it, and all its references and values exist.
fn is_valid_state(schema: &StateSchema, state: &State, count_values: impl Fn(u32) -> i64) -> bool {
    let is_valid_word = |word_type, &word: &i64| match word_type {
        WordType::Reference(region) => (0..=state.regions[region as usize].len() as i64).contains(&word),
        WordType::Value(value_type) => (0..count_values(value_type)).contains(&word),
        WordType::Scalar | WordType::Index | WordType::LaterIndex(_) | WordType::Thread => true,
    };
    let are_valid_words = |word_types: SmallVec<[WordType; 16]>, words: &[i64]| {
        word_types.len() == words.len()
            && word_types.into_iter().zip(words).all(|(word_type, word)| is_valid_word(word_type, word))
    };
    let is_valid_frame = |frame: &Frame| {
        let variables = schema.get_frame_variables(frame.point);
        variables.is_some_and(|variables| {
            are_valid_words(variables.map(|variable| variable.word_type).collect(), &frame.words)
        })
    };
    let is_valid_region = |(columns, objects): (&Vec<Column>, &Vec<Object>)| {
        objects.iter().all(|object| {
            object.len() == columns.len()
                && columns.iter().zip(object).all(|(column, words)| {
                    (column.shape != ColumnShape::Single || words.len() == 1)
                        && words.iter().all(|word| is_valid_word(column.word_type, word))
                })
        })
    };
    state.regions.len() == schema.regions.len()
        && are_valid_words(schema.globals.iter().map(|variable| variable.word_type).collect(), &state.globals)
        && schema.regions.iter().zip(&state.regions).all(is_valid_region)
        && state.threads.iter().flatten().all(is_valid_frame)
}

/// The valid state in the packed `words`. `count_values` gives the number of values of a value type.
pub fn unpack_valid_state(
    schema: &StateSchema,
    packing: &Packing,
    words: &[u64],
    count_values: impl Fn(u32) -> i64,
) -> Result<State, DecodeError> {
    unpack_state(schema, packing, words)
        .filter(|state| is_valid_state(schema, state, count_values))
        .ok_or(INVALID_STATE)
}

fn unpack_state(schema: &StateSchema, packing: &Packing, words: &[u64]) -> Option<State> {
    let unpack_object = |region: usize, index: u32| {
        let mut object = Object::new();
        for (column, packed) in schema.regions[region].iter().zip(&packing.regions[region].columns) {
            let length = match column.shape {
                ColumnShape::Array(length) => {
                    object[length][0].try_into().ok().filter(|&length| length <= packed.per_object)?
                }
                ColumnShape::Single | ColumnShape::ByThread => packed.per_object,
            };
            let fields = (0..length).map(|offset| packed.get_field(index * packed.per_object + offset));
            let mut row: SmallVec<_> = fields.map(|field| field.read(words)).collect();
            while column.shape == ColumnShape::ByThread && row.last() == Some(&0) {
                row.pop();
            }
            object.push(row);
        }
        Some(object)
    };
    let unpack_region = |(index, region): (usize, &RegionPacking)| {
        let object_count =
            usize::try_from(region.object_count.read(words)).ok().filter(|&count| count <= region.capacity)?;
        (0..object_count as u32).map(|object| unpack_object(index, object)).collect()
    };
    let unpack_thread = |thread: &ThreadPacking| {
        let mut fields =
            thread.variables.iter().map(|variables| (variables.word_type, variables.fields.iter())).collect_vec();
        let mut read_next_word = |word_type| {
            let (_, unread_fields) = fields.iter_mut().find(|(field_type, _)| *field_type == word_type)?;
            Some(unread_fields.next()?.read(words))
        };
        let unpack_frame = |&point: &u32| {
            let words = schema.get_frame_variables(point)?.map(|variable| read_next_word(variable.word_type));
            Some(Frame { point, words: words.collect::<Option<_>>()? })
        };
        thread.stacks.get(usize::try_from(thread.stack.read(words)).ok()?)?.iter().map(unpack_frame).collect()
    };
    Some(State {
        globals: packing.globals.iter().map(|field| field.read(words)).collect(),
        regions: packing.regions.iter().enumerate().map(unpack_region).collect::<Option<_>>()?,
        threads: packing.threads.iter().map(unpack_thread).collect::<Option<_>>()?,
    })
}

/// Whether `packing` has a bit field for each word of `schema`, and all lie inside the packed state.
fn is_valid_packing(schema: &StateSchema, packing: &Packing) -> bool {
    let is_in_bounds = |field: BitField, word_count: u32, per_word: u32| {
        u64::from(field.word) + u64::from(word_count) <= packing.word_bits.len() as u64
            && field.shift < 64
            && u64::from(field.shift) + u64::from(field.width) * u64::from(per_word) <= 64
            && field.base.checked_add_unsigned(field.mask()).is_some()
    };
    let is_valid_column = |shape: ColumnShape, capacity: usize, column: &ColumnPacking| {
        let ColumnPacking { first, per_word, per_object } = *column;
        let is_small = capacity.max(1).saturating_mul(per_object.max(1) as usize) <= MAX_FIELDS_PER_COLUMN;
        is_small && per_word > 0 && (shape != ColumnShape::Single || per_object == 1) && {
            let field_count = capacity as u32 * per_object;
            is_in_bounds(first, field_count.div_ceil(per_word).max(1), per_word.min(field_count).max(1))
        }
    };
    let are_valid_regions = schema.regions.iter().zip(&packing.regions).all(|(columns, region)| {
        columns.len() == region.columns.len()
            && region.capacity <= MAX_FIELDS_PER_COLUMN
            && columns
                .iter()
                .zip(&region.columns)
                .all(|(column, packed)| is_valid_column(column.shape, region.capacity, packed))
    });
    let get_variable_packings = || packing.threads.iter().flat_map(|thread| &thread.variables);
    let mut single_fields = (packing.globals.iter())
        .chain(packing.regions.iter().map(|region| &region.object_count))
        .chain(packing.threads.iter().map(|thread| &thread.stack))
        .chain(get_variable_packings().flat_map(|variables| &variables.fields));
    !packing.word_bits.is_empty()
        && packing.word_bits.iter().all(|&bits| bits <= 64)
        && packing.globals.len() == schema.globals.len()
        && packing.regions.len() == schema.regions.len()
        && are_valid_regions
        && packing.threads.iter().all(|thread| !thread.stacks.is_empty())
        && get_variable_packings().all(|variables| schema.has_type(variables.word_type))
        && single_fields.all(|&field| is_in_bounds(field, 1, 1))
}

/// Whether `tree` is a forest over the packed words, in which every index fits in 32 bits and every key in 64.
fn is_valid_tree(tree: &KeyTree, word_bits: &[u32]) -> bool {
    let node_count = word_bits.len() + tree.pairs.len();
    let children = tree.pairs.iter().flat_map(|&(low, high)| [low, high]);
    let node_bits = word_bits.iter().copied().chain(std::iter::repeat(64));
    children.chain(tree.roots.iter().map(|&(node, _)| node)).sorted().eq(0..node_count)
        && (word_bits.len()..).zip(&tree.pairs).all(|(pair, &(low, high))| low.max(high) < pair)
        && tree.roots.len() >= 2
        && tree.roots.iter().all(|&(_, width)| width <= 32)
        && tree.roots.iter().map(|&(_, width)| u64::from(width)).sum::<u64>() <= 64
        && tree.tables.len() == node_count
        && tree.tables.iter().zip(node_bits).all(|(table, bits)| table.map_or(bits <= 16, |table| table < node_count))
}
