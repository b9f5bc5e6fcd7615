//! Reserves layout capacity for values and objects that no state has yet.

use super::layout::{Layout, Slot};
use super::value_profile::{ObservedRange, ValueProfile};
use super::values::ValueInterner;
use crate::ir::{Program, Sort, ValueOrigin, ValueTypeId};
use crate::support::arithmetic::Word;

/// The multiples of the current number of values for which [`Layout::add_spare_capacity`] tries to reserve ids.
const ID_GROWTH_FACTORS: [u64; 4] = [4_096, 256, 16, 4];
/// A model's records are few, and most are found early.
const MAX_RECORD_GROWTH_FACTOR: u64 = 4;
const SPARE_OBJECT_COUNT: usize = 2;

impl Layout {
    /// Gives unused bits to ids and objects, whose numbers grow, so that fewer layouts follow. The bits are nearly free
    /// in a state of several words, since tree compression stores each distinct word once.
    pub fn add_spare_capacity(self, values: &ValueInterner) -> Self {
        let program = values.program;
        let word_count = self.word_count();
        if word_count == 1 {
            return self;
        }
        let create_layout =
            |profile| Some(Self::new(program, profile)).filter(|layout| layout.word_count() <= word_count);
        let mut profile = self.profile.clone();
        for (region, range) in self.profile.object_counts.iter_enumerated() {
            if range.is_some_and(|range| !range.is_slot_range && range.high - range.low > 1)
                && !program.regions[region].reference_columns.is_empty()
            {
                profile.record_object_count(region, profile.capacities[region] + SPARE_OBJECT_COUNT);
            }
        }
        let layout = create_layout(profile).unwrap_or(self);
        let mut profile = layout.profile.clone();
        profile.reserve_object_numbers();
        let layout = create_layout(profile).unwrap_or(layout);
        let with_spare_ids = ID_GROWTH_FACTORS.into_iter().find_map(|factor| {
            let get_count = |ty: ValueTypeId| match program.value_types[ty].origin {
                ValueOrigin::Record(_) => factor.min(MAX_RECORD_GROWTH_FACTOR) * values.get_value_count(ty) as u64,
                _ if values.is_always_interned(ty) => factor * values.get_value_count(ty) as u64,
                _ => 0,
            };
            let mut profile = layout.profile.clone();
            profile.reserve_value_ids(program, &Vec::from_iter(program.value_types.keys().map(get_count)), 1);
            create_layout(profile)
        });
        with_spare_ids.unwrap_or(layout)
    }

    /// The slots that can hold an interned value other than the default. No type may have an inline format.
    pub fn value_slots<'l>(&'l self, program: &'l Program) -> impl Iterator<Item = (ValueTypeId, Slot)> {
        let globals = program.globals.iter().copied().zip(self.slots.globals.iter().copied());
        let files = self.slots.threads.iter().flat_map(|thread| &thread.register_files);
        let registers = files.flat_map(|(sort, file)| file.iter().map(|&slot| (*sort, slot)));
        let value_columns =
            program.columns.iter().zip(&self.slots.columns).filter(|(column, _)| matches!(column.sort, Sort::Value(_)));
        let cells = value_columns.flat_map(|(column, column_layout)| {
            (0..column_layout.slot_count).map(|index| (column.sort, column_layout.slot(index)))
        });
        globals.chain(registers).chain(cells).filter_map(|(sort, slot)| match sort {
            Sort::Value(ty) if slot.high() != 0 => Some((ty, slot)),
            _ => None,
        })
    }
}

impl ValueProfile {
    /// Lets each register that holds references hold any object's number. A new object has the highest until the heap is
    /// canonicalized, so the stored states may never show that number there.
    pub fn reserve_object_numbers(&mut self) {
        for (&sort, file) in self.threads.iter_mut().flat_map(|thread| &mut thread.register_files) {
            if let Sort::Reference(region) = sort {
                let ranges = file.ranges.iter_mut().filter(|range| range.high != 0);
                ranges.for_each(|range| range.high = range.high.max(self.capacities[region] as Word));
            }
        }
    }

    /// Widens each range of value ids to cover its type's entry in `counts`, unless that is 0. A range that must grow
    /// is extended to `growth_factor` times that count.
    pub fn reserve_value_ids(&mut self, program: &Program, counts: &[u64], growth_factor: u64) {
        let widen_range = |sort, range: &mut ObservedRange| {
            if let Sort::Value(ty) = sort
                && range.high != 0
                && counts[usize::from(ty)] != 0
            {
                let count = counts[usize::from(ty)] as Word;
                let high = if range.high < count { count.saturating_mul(growth_factor as Word) } else { range.high };
                *range = ObservedRange { low: 0, high, grows_downward: false, ..*range };
            }
        };
        let globals = program.globals.iter().copied().zip(&mut self.globals);
        let columns = program.columns.iter().map(|column| column.sort).zip(&mut self.columns);
        for (sort, range) in globals.chain(columns) {
            if let Some(range) = range {
                widen_range(sort, range);
            }
        }
        for (&sort, file) in self.threads.iter_mut().flat_map(|thread| &mut thread.register_files) {
            file.ranges.iter_mut().for_each(|range| widen_range(sort, range));
        }
    }
}
