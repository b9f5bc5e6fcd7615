//! A layout with a whole word for each value and the same slots for every thread, so that every renaming of a state fits.

use crate::ir::{ObjectPart, Program};
use crate::state::layout::Layout;
use crate::state::unpacked::State;
use crate::state::value_profile::{CallStack, ObservedRange, RegisterFileProfile, ThreadProfile, ValueProfile};
use crate::support::arithmetic::Word;

const FULL_RANGE: ObservedRange =
    ObservedRange { low: Word::MIN, high: Word::MAX, first_value: 0, grows_downward: false, is_slot_range: false };

/// Returns a layout for `state`, for the states of `previous`, and for at least `min_thread_count` threads.
pub fn create_wide_layout(
    program: &Program,
    previous: Option<Layout>,
    state: &State,
    min_thread_count: usize,
) -> Layout {
    let mut profile = previous.map_or_else(|| ValueProfile::new(program), |layout| layout.profile);
    profile.record_state(program, state);
    let thread_count = profile.threads.len().max(min_thread_count);
    let mut thread = ThreadProfile::default();
    thread.call_stacks.insert(CallStack::new());
    for recorded in &profile.threads {
        thread.call_stacks.extend(recorded.call_stacks.iter().cloned());
        for (&sort, file) in &recorded.register_files {
            let RegisterFileProfile { ranges, .. } = thread.register_files.entry(sort).or_default();
            ranges.resize(ranges.len().max(file.ranges.len()), FULL_RANGE);
        }
    }
    profile.threads = vec![thread; thread_count];
    profile.globals.iter_mut().chain(&mut profile.columns).for_each(|range| *range = Some(FULL_RANGE));
    for (range, &capacity) in profile.object_counts.iter_mut().zip(&profile.capacities) {
        *range = Some(ObservedRange { low: 0, high: capacity as Word, ..FULL_RANGE });
    }
    for (column, row_length) in program.columns.iter().zip(&mut profile.row_lengths) {
        if column.part == ObjectPart::Waiters {
            *row_length = thread_count.max(*row_length);
        }
    }
    Layout::new(program, profile)
}
