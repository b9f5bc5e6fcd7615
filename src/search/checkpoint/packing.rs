//! Conversions between the checker's layout of packed states and a checkpoint's [`Packing`].

use itertools::Itertools;

use super::dictionary::INVALID_PACKING;
use super::schema::{BitField, ColumnPacking, Packing, RegionPacking, ThreadPacking, VariablePacking};
use crate::ir::{PointId, Program};
use crate::state::layout::{ColumnLayout, Layout, Slot, Slots, ThreadLayout};
use crate::state::portable::{self, DecodeError};
use crate::state::value_profile::{ObservedRange, RegisterFileProfile, ThreadProfile, ValueProfile};

impl From<&Slot> for BitField {
    fn from(slot: &Slot) -> Self {
        Self { word: slot.word, shift: slot.shift, width: slot.width, base: slot.low, default: slot.default_value }
    }
}

impl From<&BitField> for Slot {
    fn from(field: &BitField) -> Self {
        let BitField { word, shift, width, base, default } = *field;
        Self { word, shift, width, mask: field.mask(), low: base, default_value: default }
    }
}

pub fn encode_layout(program: &Program, layout: &Layout, tree_state_count: u64) -> Packing {
    let Layout { profile: value_profile, slots, word_bits, .. } = layout;
    let regions = program.regions.iter_enumerated().map(|(id, region)| RegionPacking {
        object_count: (&slots.object_counts[id]).into(),
        min_object_count: value_profile.object_counts[id].map_or(0, |bounds| bounds.low),
        capacity: value_profile.capacities[id],
        columns: (region.columns().map(|column| &slots.columns[column]))
            .map(|column_layout| ColumnPacking {
                first: (&column_layout.first_slot).into(),
                per_word: column_layout.slots_per_word,
                per_object: column_layout.stride,
            })
            .collect(),
    });
    let threads = slots.threads.iter().zip(&value_profile.threads).map(|(thread, value_profile)| ThreadPacking {
        stack: (&thread.call_stack).into(),
        stacks: value_profile
            .call_stacks
            .iter()
            .map(|stack| stack.iter().map(|&PointId(point)| point).collect())
            .collect(),
        variables: (thread.register_files.iter())
            .map(|(sort, slots)| VariablePacking {
                word_type: (*sort).into(),
                min_used: value_profile.register_files[sort].always_live_count,
                fields: slots.iter().map_into().collect(),
            })
            .collect(),
    });
    Packing {
        word_bits: word_bits.clone(),
        globals: slots.globals.iter().map_into().collect(),
        regions: regions.collect(),
        threads: threads.collect(),
        tree_state_count,
    }
}

/// Converts a packing that is valid for the schema of `program`. Also returns whether [`Layout::new`] gives the same
/// layout. If it does not, the layout can only be read, and the states must be repacked.
pub fn decode_layout(program: &Program, packing: &Packing) -> Result<(Layout, bool), DecodeError> {
    let slots = decode_slots(program, packing);
    let native = Layout::new(program, derive_value_profile(program, packing, &slots)?);
    if native.slots == slots && native.word_bits == packing.word_bits {
        return Ok((native, true));
    }
    let list_sorts = |slots: &Slots| {
        slots
            .threads
            .iter()
            .map(|thread| thread.register_files.iter().map(|&(sort, _)| sort).collect_vec())
            .collect_vec()
    };
    if list_sorts(&slots) != list_sorts(&native.slots) {
        return Err(INVALID_PACKING);
    }
    let word_bits = packing.word_bits.clone();
    Ok((Layout { slots, default_words: vec![0; word_bits.len()], word_bits, ..native }, false))
}

fn decode_slots(program: &Program, packing: &Packing) -> Slots {
    let mut slots = Slots {
        globals: packing.globals.iter().map_into().collect(),
        threads: Vec::new(),
        object_counts: packing.regions.iter().map(|region| (&region.object_count).into()).collect(),
        columns: vec![ColumnLayout::default(); program.columns.len()].into(),
    };
    for (region, packed) in program.regions.iter().zip(&packing.regions) {
        for (column, &ColumnPacking { ref first, per_word, per_object }) in region.columns().zip(&packed.columns) {
            let slot_count = packed.capacity as u32 * per_object;
            slots.columns[column] =
                ColumnLayout { first_slot: first.into(), slots_per_word: per_word, stride: per_object, slot_count };
        }
    }
    for thread in &packing.threads {
        let register_files = thread
            .variables
            .iter()
            .map(|variables| (variables.word_type.into(), variables.fields.iter().map_into().collect()));
        slots
            .threads
            .push(ThreadLayout { call_stack: (&thread.stack).into(), register_files: register_files.collect() });
    }
    slots
}

/// The value profile whose ranges are those of `slots`.
fn derive_value_profile(program: &Program, packing: &Packing, slots: &Slots) -> Result<ValueProfile, DecodeError> {
    let get_range = |slot: &Slot| {
        let (low, high) = (slot.low, slot.high());
        ObservedRange {
            low,
            high,
            first_value: slot.default_value.clamp(low, high),
            grows_downward: false,
            is_slot_range: true,
        }
    };
    let mut value_profile = ValueProfile::new(program);
    value_profile.is_empty = false;
    value_profile.globals = slots.globals.iter().map(|slot| Some(get_range(slot))).collect();
    for ((id, slot), region) in slots.object_counts.iter_enumerated().zip(&packing.regions) {
        let range = get_range(slot);
        let low = region.min_object_count.clamp(range.low, range.first_value);
        value_profile.object_counts[id] = Some(ObservedRange { low, grows_downward: low > slot.low, ..range });
        value_profile.capacities[id] = region.capacity;
    }
    for (id, column_layout) in slots.columns.iter_enumerated() {
        let is_unused = column_layout.slot_count == 0 && column_layout.first_slot == Slot::default();
        value_profile.columns[id] = (!is_unused).then(|| get_range(&column_layout.first_slot));
        value_profile.row_lengths[id] =
            if program.columns[id].part.is_vector() { column_layout.stride as usize } else { 0 };
    }
    for (thread, layout) in packing.threads.iter().zip(&slots.threads) {
        let register_files = thread.variables.iter().zip(&layout.register_files).map(|(variables, (sort, slots))| {
            (
                *sort,
                RegisterFileProfile {
                    ranges: slots.iter().map(get_range).collect(),
                    always_live_count: variables.min_used,
                },
            )
        });
        let call_stacks = thread.stacks.iter().map(|stack| stack.iter().copied().map(PointId).collect());
        let thread_profile =
            ThreadProfile { call_stacks: call_stacks.collect(), register_files: register_files.collect() };
        thread_profile.call_stacks.iter().try_for_each(|stack| portable::check_call_stack(program, stack))?;
        if thread_profile.call_stacks.len() != thread.stacks.len()
            || value_profile.threads.len() == crate::state::MAX_THREADS
        {
            return Err(INVALID_PACKING);
        }
        value_profile.threads.push(thread_profile);
    }
    Ok(value_profile)
}
