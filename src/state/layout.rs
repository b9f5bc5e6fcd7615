//! The bit position of each value in a packed state.
//!
//! All states share one layout. It has capacity for the maximum number of threads, frames and objects observed so far,
//! and gives each value only the bits that its range needs: none, if it has been constant.

use typed_index_collections::TiVec;

use super::value_profile::{ObservedRange, ValueProfile};
use crate::frontend::sema::model::GlobalId;
use crate::ir::{ColumnId, ObjectPart, Program, RegionId, Sort};
use crate::support::arithmetic::Word;

/// A bit field that stores a value as its offset from `low`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Slot {
    pub word: u32,
    pub shift: u8,
    pub width: u8,
    /// The low `width` bits are set.
    pub mask: u64,
    pub low: Word,
    /// The value of the slot while it is unused.
    pub default_value: Word,
}

/// The slots of one column for all objects in order, `slots_per_word` in each word.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ColumnLayout {
    pub first_slot: Slot,
    pub slots_per_word: u32,
    /// The number of slots per object.
    pub stride: u32,
    pub slot_count: u32,
}

#[derive(Clone, PartialEq, Eq)]
pub struct ThreadLayout {
    /// Holds an index into the call stacks of the thread's profile.
    pub call_stack: Slot,
    /// Ordered by sort.
    pub register_files: Vec<(Sort, Vec<Slot>)>,
}

#[derive(Clone, Default, PartialEq, Eq)]
pub struct Slots {
    pub globals: TiVec<GlobalId, Slot>,
    pub threads: Vec<ThreadLayout>,
    pub object_counts: TiVec<RegionId, Slot>,
    pub columns: TiVec<ColumnId, ColumnLayout>,
}

#[derive(Clone)]
pub struct Layout {
    /// A unique id, with which caches detect that they belong to another layout.
    pub id: u64,
    pub profile: ValueProfile,
    pub slots: Slots,
    /// The number of used bits in each word.
    pub word_bits: Vec<u32>,
    /// A packed state in which every slot holds its default value.
    pub default_words: Vec<u64>,
    /// The globals and registers that can hold references, in canonical traversal order.
    pub roots: Vec<(Sort, Slot)>,
    /// The bits of the object counts and of all words that can hold references.
    pub reference_mask: Vec<u64>,
    /// `reference_mask`, and the bits of all objects that an extension's value can reach.
    pub content_mask: Vec<u64>,
    /// The slots that can reference a thread.
    pub thread_id_slots: Vec<(ThreadIdSource, Slot)>,
}

/// Includes the number of call stacks, because a layout can gain some without changing its id.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct LayoutVersion {
    id: u64,
    call_stack_count: usize,
}

#[derive(Clone, Copy)]
pub enum ThreadIdSource {
    Word(Sort),
    /// A lock's entry for the thread with this `tid`.
    Waiter(Word),
}

impl Slot {
    fn from_bounds(low: Word, high: Word, grows_downward: bool, default_value: Word) -> Self {
        let width = u64::BITS - high.abs_diff(low).leading_zeros();
        let mask = u64::MAX.checked_shr(64 - width).unwrap_or(0);
        let low = match high.saturating_sub_unsigned(mask) {
            lowest_base if lowest_base <= 0 && low >= 0 => 0,
            lowest_base if grows_downward => lowest_base,
            _ => low.min(Word::MAX.wrapping_sub_unsigned(mask)),
        };
        Self { word: 0, shift: 0, width: width as u8, mask, low, default_value }
    }

    fn from_range(range: Option<ObservedRange>, sort: Sort, may_be_unused: bool) -> Self {
        let Some(mut range) = range else { return Self::default() };
        // Heap traversal and `start` also read unused non-scalar slots, so those must hold 0.
        let default_value = if sort == Sort::Scalar { range.first_value } else { 0 };
        if may_be_unused {
            range.include(default_value);
        }
        Self::from_bounds(range.low, range.high, range.grows_downward, default_value)
    }

    /// Extends the move from `self` to `target` by the move from `next_source` to `next_target`, if both pairs are
    /// contiguous. Returns whether it did.
    #[inline]
    pub fn try_extend_move(&mut self, target: Slot, next_source: Slot, next_target: Slot) -> bool {
        let is_adjacent = |last: Slot, next: Slot| last.word == next.word && last.shift + self.width == next.shift;
        let is_contiguous = is_adjacent(*self, next_source) && is_adjacent(target, next_target);
        if is_contiguous {
            self.mask |= next_source.mask << self.width;
            self.width += next_source.width;
        }
        is_contiguous
    }

    pub fn is_always_zero(self) -> bool {
        self.width == 0 && self.low == 0
    }

    pub fn high(self) -> Word {
        self.low.wrapping_add_unsigned(self.mask)
    }

    #[inline]
    pub fn get(self, words: &[u64]) -> Word {
        self.low.wrapping_add_unsigned(words[self.word as usize] >> self.shift & self.mask)
    }

    /// Returns false, and stores truncated bits, if `value` does not fit.
    #[inline]
    pub fn set(self, words: &mut [u64], value: Word) -> bool {
        let word = &mut words[self.word as usize];
        let code = value.wrapping_sub(self.low) as u64;
        *word = *word & !(self.mask << self.shift) | (code & self.mask) << self.shift;
        code <= self.mask
    }
}

impl ColumnLayout {
    #[inline]
    pub fn slot(&self, index: u32) -> Slot {
        let (word, index_in_word) = if index < self.slots_per_word {
            (0, index)
        } else {
            (index / self.slots_per_word, index % self.slots_per_word)
        };
        Slot {
            word: self.first_slot.word + word,
            shift: self.first_slot.shift + (index_in_word * u32::from(self.first_slot.width)) as u8,
            ..self.first_slot
        }
    }

    /// The slots of `object`. Object numbers start at 1.
    #[inline]
    pub fn object_slots(&self, object: Word) -> impl Iterator<Item = Slot> + use<> {
        let start = (object as u32 - 1) * self.stride;
        let mut next_slot = self.slot(start);
        let first_slot = self.first_slot;
        let slots_per_word = self.slots_per_word;
        let mut index_in_word = if start < slots_per_word { start } else { start % slots_per_word };
        (0..self.stride).map(move |_| {
            let slot = next_slot;
            index_in_word += 1;
            next_slot.shift = next_slot.shift.wrapping_add(first_slot.width);
            if index_in_word == slots_per_word {
                (next_slot.word, next_slot.shift, index_in_word) = (next_slot.word + 1, first_slot.shift, 0);
            }
            slot
        })
    }

    fn bit_count(&self) -> u64 {
        u64::from(self.slot_count) * u64::from(self.first_slot.width)
    }
}

impl ThreadLayout {
    pub fn register_file(&self, sort: Sort) -> &[Slot] {
        self.register_files.binary_search_by_key(&sort, |&(file_sort, _)| file_sort).map_or(&[], |index| {
            let (_, slots) = &self.register_files[index];
            slots
        })
    }

    fn slots_mut(&mut self) -> impl Iterator<Item = &mut Slot> {
        [&mut self.call_stack].into_iter().chain(self.register_files.iter_mut().flat_map(|(_, slots)| slots))
    }
}

impl Slots {
    fn from_profile(program: &Program, profile: &ValueProfile) -> Self {
        let column_layouts = program.columns.iter_enumerated().map(|(id, column)| {
            let capacity = profile.capacities[column.region];
            let stride = if column.part.is_vector() { profile.row_lengths[id] } else { 1 };
            let may_be_unused =
                profile.object_counts[column.region].is_none_or(|count_range| count_range.low < capacity as Word);
            let mut first = Slot::from_range(profile.columns[id], column.sort, may_be_unused);
            first.default_value = if column.part.is_vector() { 0 } else { first.default_value };
            ColumnLayout {
                first_slot: first,
                slots_per_word: u32::MAX,
                stride: stride as u32,
                slot_count: (capacity * stride) as u32,
            }
        });
        let threads = profile.threads.iter().map(|thread| ThreadLayout {
            call_stack: Slot::from_bounds(0, thread.call_stacks.len() as Word - 1, false, 0),
            register_files: (thread.register_files.iter())
                .map(|(&sort, file)| {
                    (
                        sort,
                        (0..)
                            .zip(&file.ranges)
                            .map(|(depth, &range)| Slot::from_range(Some(range), sort, depth >= file.always_live_count))
                            .collect(),
                    )
                })
                .collect(),
        });
        Self {
            globals: profile
                .globals
                .iter()
                .zip(&program.globals)
                .map(|(&range, &sort)| Slot::from_range(range, sort, false))
                .collect(),
            threads: threads.collect(),
            object_counts: profile
                .object_counts
                .iter()
                .map(|&range| Slot::from_range(range, Sort::Scalar, false))
                .collect(),
            columns: column_layouts.collect(),
        }
    }

    /// Assigns each slot its word and shift, and returns the number of used bits in each word.
    fn assign_positions(&mut self, program: &Program) -> Vec<u32> {
        let get_width = |slot: &mut Slot| u64::from(slot.width);
        let thread_bits: Vec<u64> =
            self.threads.iter_mut().map(|thread| thread.slots_mut().map(get_width).sum()).collect();
        let ungrouped_bits: u64 = self.globals.iter_mut().chain(&mut self.object_counts).map(get_width).sum();
        let mut allocator = SlotAllocator::new(
            ungrouped_bits
                + thread_bits.iter().sum::<u64>()
                + self.columns.iter().map(ColumnLayout::bit_count).sum::<u64>(),
        );
        self.globals.iter_mut().for_each(|slot| allocator.allocate_single_slot(slot));
        for (region, object_count_slot) in program.regions.iter().zip(&mut self.object_counts) {
            allocator.allocate_single_slot(object_count_slot);
            region.columns().for_each(|column| allocator.allocate_column(&mut self.columns[column]));
        }
        for (thread, bits) in self.threads.iter_mut().zip(thread_bits) {
            allocator.begin_group(bits);
            thread.slots_mut().for_each(|slot| allocator.allocate_slot(slot, slot.width.into()));
        }
        allocator.word_bits
    }
}

/// Fills words evenly, and keeps slots that change together in one word, so that wide states have few distinct words.
struct SlotAllocator {
    word_bits: Vec<u32>,
    target_bits: u64,
}

impl SlotAllocator {
    fn new(bits: u64) -> Self {
        Self { word_bits: vec![0], target_bits: if bits <= 64 { 64 } else { bits.div_ceil(bits.div_ceil(58)) } }
    }

    fn used_bits(&self) -> u64 {
        self.word_bits[self.word_bits.len() - 1].into()
    }

    fn begin_group(&mut self, bits: u64) {
        if bits > 0
            && self.used_bits() > 0
            && (self.used_bits() + bits > 64 || self.used_bits() + bits / 2 > self.target_bits)
        {
            self.word_bits.push(0);
        }
    }

    fn allocate_slot(&mut self, slot: &mut Slot, bits: u64) {
        if bits > 0 {
            if self.used_bits() + bits > 64 {
                self.word_bits.push(0);
            }
            (slot.word, slot.shift) = (self.word_bits.len() as u32 - 1, self.used_bits() as u8);
            self.word_bits[slot.word as usize] += bits as u32;
        }
    }

    fn allocate_single_slot(&mut self, slot: &mut Slot) {
        self.begin_group(slot.width.into());
        self.allocate_slot(slot, slot.width.into());
    }

    fn allocate_column(&mut self, column_layout: &mut ColumnLayout) {
        let bits = column_layout.bit_count();
        let width = u32::from(column_layout.first_slot.width);
        self.begin_group(bits);
        if bits <= 64 {
            return self.allocate_slot(&mut column_layout.first_slot, bits);
        }
        column_layout.slots_per_word = column_layout.slot_count.div_ceil(column_layout.slot_count.div_ceil(64 / width));
        column_layout.first_slot.word = self.word_bits.len() as u32 - 1;
        self.word_bits.pop();
        self.word_bits.extend(
            (0..column_layout.slot_count)
                .step_by(column_layout.slots_per_word as usize)
                .map(|start| column_layout.slots_per_word.min(column_layout.slot_count - start) * width),
        );
    }
}

impl Layout {
    pub fn new(program: &Program, profile: ValueProfile) -> Self {
        let mut slots = Slots::from_profile(program, &profile);
        let word_bits = slots.assign_positions(program);
        let get_registers = || {
            slots
                .threads
                .iter()
                .flat_map(|thread| &thread.register_files)
                .flat_map(|(sort, file)| file.iter().map(|slot| (*sort, *slot)))
        };
        let mut default_words = vec![0; word_bits.len()];
        let fields = slots
            .columns
            .iter()
            .filter(|column_layout| column_layout.first_slot.default_value != column_layout.first_slot.low)
            .flat_map(|column_layout| (0..column_layout.slot_count).map(|index| column_layout.slot(index)));
        for slot in get_registers().map(|(_, slot)| slot).chain(fields) {
            slot.set(&mut default_words, slot.default_value);
        }
        let get_variables =
            || program.globals.iter().copied().zip(slots.globals.iter().copied()).chain(get_registers());
        let roots: Vec<_> =
            get_variables().filter(|&(sort, slot)| program.holds_references(sort) && !slot.is_always_zero()).collect();
        let may_hold_tid = |sort| matches!(sort, Sort::Tid | Sort::Value(_));
        let mut thread_id_slots: Vec<_> = get_variables()
            .filter(|&(sort, _)| may_hold_tid(sort))
            .map(|(sort, slot)| (ThreadIdSource::Word(sort), slot))
            .collect();
        for (column, column_layout) in program
            .columns
            .iter()
            .zip(&slots.columns)
            .filter(|(column, _)| may_hold_tid(column.sort) || column.part == ObjectPart::Waiters)
        {
            let get_source = |index| {
                if may_hold_tid(column.sort) {
                    ThreadIdSource::Word(column.sort)
                } else {
                    ThreadIdSource::Waiter(Word::from(index % column_layout.stride) + 1)
                }
            };
            thread_id_slots
                .extend((0..column_layout.slot_count).map(|index| (get_source(index), column_layout.slot(index))));
        }
        let get_column_slots = |column: ColumnId| {
            let column_layout = slots.columns[column];
            (0..column_layout.slot_count).map(move |index| column_layout.slot(index))
        };
        let include_slot = |mut mask: Vec<u64>, slot: Slot| {
            mask[slot.word as usize] |= slot.mask << slot.shift;
            mask
        };
        let reference_columns = program.regions.iter().flat_map(|region| region.reference_columns.iter().copied());
        let reference_mask = (roots.iter().map(|&(_, slot)| slot))
            .chain(slots.object_counts.iter().copied())
            .chain(reference_columns.flat_map(get_column_slots))
            .fold(vec![0; default_words.len()], include_slot);
        let content_mask = (program.find_regions_in_extension_values().into_iter())
            .flat_map(|region| program.regions[region].columns().flat_map(get_column_slots))
            .fold(reference_mask.clone(), include_slot);
        Self {
            id: super::generate_unique_id(),
            profile,
            slots,
            word_bits,
            default_words,
            roots,
            reference_mask,
            content_mask,
            thread_id_slots,
        }
    }

    #[inline]
    pub fn get_version(&self) -> LayoutVersion {
        LayoutVersion { id: self.id, call_stack_count: self.count_call_stacks() }
    }

    #[inline]
    pub fn count_call_stacks(&self) -> usize {
        self.profile.threads.iter().map(|thread| thread.call_stacks.len()).sum()
    }

    pub fn word_count(&self) -> usize {
        self.default_words.len()
    }

    /// A profile of all values that fit this layout, since compiled steps use spare capacity without recording it.
    pub fn get_capacity_profile(&self) -> ValueProfile {
        let mut profile = self.profile.clone();
        let widen_to_slot = |range: &mut ObservedRange, slot: &Slot| {
            *range =
                ObservedRange { low: slot.low, high: slot.high(), grows_downward: false, is_slot_range: true, ..*range }
        };
        let column_layouts = self.slots.columns.iter().map(|column_layout| &column_layout.first_slot);
        let slots = self.slots.globals.iter().chain(&self.slots.object_counts).chain(column_layouts);
        for (range, slot) in
            profile.globals.iter_mut().chain(&mut profile.object_counts).chain(&mut profile.columns).zip(slots)
        {
            if let Some(range) = range {
                widen_to_slot(range, slot);
            }
        }
        for (thread, layout) in profile.threads.iter_mut().zip(&self.slots.threads) {
            for (file, (_, slots)) in thread.register_files.values_mut().zip(&layout.register_files) {
                file.ranges.iter_mut().zip(slots).for_each(|(range, slot)| widen_to_slot(range, slot));
            }
        }
        profile
    }
}
