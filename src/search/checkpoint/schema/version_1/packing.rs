//! The records of version 1 that describe packed states and their keys.

use super::*;
use crate::search::checkpoint::schema::BitField;

#[derive(Deserialize)]
pub struct Packing {
    layout: Layout,
    #[serde(rename = "grouped_at")]
    tree_state_count: u64,
}

#[derive(Deserialize)]
struct Layout {
    #[serde(rename = "census")]
    value_profile: ValueProfile,
    slots: Slots,
    word_bits: Vec<u32>,
}

#[derive(Deserialize)]
struct ValueProfile {
    threads: Vec<ThreadProfile>,
    #[serde(rename = "objects")]
    object_counts: Vec<Option<Bounds>>,
    capacities: Vec<usize>,
}

#[derive(Deserialize)]
struct Bounds {
    low: i64,
}

#[derive(Deserialize)]
struct ThreadProfile {
    #[serde(rename = "controls")]
    call_stacks: Vec<Vec<u32>>,
    #[serde(rename = "files")]
    register_files: Vec<(Sort, RegisterFile)>,
}

#[derive(Deserialize)]
struct RegisterFile {
    #[serde(rename = "always_used")]
    always_live_count: usize,
}

#[derive(Deserialize)]
struct Slots {
    globals: Vec<Slot>,
    threads: Vec<ThreadSlots>,
    #[serde(rename = "objects")]
    object_counts: Vec<Slot>,
    #[serde(rename = "lanes")]
    columns: Vec<ColumnLayout>,
}

#[derive(Deserialize)]
struct ThreadSlots {
    #[serde(rename = "control")]
    call_stack: Slot,
    #[serde(rename = "files")]
    register_files: Vec<(Sort, Vec<Slot>)>,
}

#[derive(Deserialize)]
struct Slot {
    word: u32,
    shift: u8,
    width: u8,
    low: i64,
    #[serde(rename = "idle")]
    default_value: i64,
}

#[derive(Deserialize)]
struct ColumnLayout {
    first: Slot,
    per_word: u32,
    stride: u32,
}

impl From<&Slot> for BitField {
    fn from(&Slot { word, shift, width, low, default_value }: &Slot) -> Self {
        Self { word, shift, width, base: low, default: default_value }
    }
}

impl Packing {
    /// `None` if its lists do not correspond to each other or to `columns`.
    pub fn convert(&self, columns: &ColumnNumbers) -> Option<current::Packing> {
        let Layout { value_profile, slots, word_bits } = &self.layout;
        let convert_column = |&column: &usize| {
            let ColumnLayout { ref first, per_word, stride } = *slots.columns.get(column)?;
            Some(current::ColumnPacking { first: first.into(), per_word, per_object: stride })
        };
        let convert_region = |(region, columns): (usize, &Vec<usize>)| {
            Some(current::RegionPacking {
                object_count: slots.object_counts.get(region)?.into(),
                min_object_count: value_profile.object_counts.get(region)?.as_ref().map_or(0, |bounds| bounds.low),
                capacity: *value_profile.capacities.get(region)?,
                columns: columns.iter().map(convert_column).collect::<Option<_>>()?,
            })
        };
        let convert_thread = |(number, thread): (usize, &ThreadSlots)| {
            let value_profile = value_profile.threads.get(number)?;
            let convert_register_file = |(index, (sort, slots)): (usize, &(Sort, Vec<Slot>))| {
                let (_, register_file) = value_profile.register_files.get(index)?;
                Some(current::VariablePacking {
                    word_type: (*sort).into(),
                    min_used: register_file.always_live_count,
                    fields: slots.iter().map_into().collect(),
                })
            };
            Some(current::ThreadPacking {
                stack: (&thread.call_stack).into(),
                stacks: value_profile.call_stacks.clone(),
                variables: thread
                    .register_files
                    .iter()
                    .enumerate()
                    .map(convert_register_file)
                    .collect::<Option<_>>()?,
            })
        };
        Some(current::Packing {
            word_bits: word_bits.clone(),
            globals: slots.globals.iter().map_into().collect(),
            regions: columns.by_region.iter().enumerate().map(convert_region).collect::<Option<_>>()?,
            threads: slots.threads.iter().enumerate().map(convert_thread).collect::<Option<_>>()?,
            tree_state_count: self.tree_state_count,
        })
    }
}

#[derive(Deserialize)]
pub struct KeyTree {
    pairs: Vec<(usize, usize)>,
    #[serde(rename = "lists")]
    tables: Vec<Option<usize>>,
    #[serde(rename = "tops")]
    roots: Vec<(usize, u32)>,
}

impl From<KeyTree> for current::KeyTree {
    fn from(KeyTree { pairs, tables, roots }: KeyTree) -> Self {
        Self { pairs, tables, roots }
    }
}

/// The word count and the unused indices.
#[derive(Deserialize)]
pub struct WordTable(u64, BTreeSet<u32>);

impl From<WordTable> for current::WordTable {
    fn from(WordTable(word_count, unused): WordTable) -> Self {
        Self { word_count, unused }
    }
}
