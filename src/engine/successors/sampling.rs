//! Estimates the value ranges that a layout will need, by random walks ahead of the search.

use std::time::{Duration, Instant};

use crate::engine::interpreter::WriteRanges;
use crate::engine::walk::RandomWalker;
use crate::ir::Program;
use crate::state::symmetry::SymmetryReducer;
use crate::state::unpacked::State;
use crate::state::value_profile::ValueProfile;
use crate::state::values::ValueInterner;
use crate::support::cancellation::CancellationToken;

#[derive(Clone, Copy)]
pub struct SamplingBudget {
    pub duration: Duration,
    /// The maximum number of steps in one walk.
    pub walk_length: usize,
}

/// Walks from `start_states` within `budget`, adds the states visited to `value_profile`, and generalizes it.
pub fn sample_value_ranges<'a>(
    values: &'a ValueInterner<'a>,
    cancellation: &'a CancellationToken,
    start_states: &[State],
    budget: SamplingBudget,
    value_profile: &mut ValueProfile,
) {
    let program = values.program;
    let deadline = Instant::now() + budget.duration;
    let mut walker = RandomWalker::new(values, cancellation, start_states.len() as u64);
    let mut symmetry_reducer = program.reduction_info.symmetry.as_ref().map(|_| SymmetryReducer::default());
    while let Some(start) = walker.rng.choice(start_states).filter(|_| Instant::now() < deadline) {
        walker.start_at(start);
        for _ in (0..budget.walk_length).take_while(|_| Instant::now() < deadline) {
            if !walker.take_step() {
                break;
            }
            value_profile.record_state(program, &walker.state);
            if let Some(symmetry_reducer) = &mut symmetry_reducer {
                let (representative, _) = symmetry_reducer.find_representative(values, &walker.state);
                value_profile.record_state(program, representative);
                walker.state = representative.clone();
            }
        }
    }
    record_write_ranges(program, &walker.interpreter.write_ranges, value_profile);
    value_profile.generalize_threads(program);
}

/// Adds the intermediate values that steps write to `value_profile`, so that compiled code need not bail out on them.
pub fn record_write_ranges(program: &Program, ranges: &WriteRanges, value_profile: &mut ValueProfile) {
    for (global, bounds) in ranges.globals.iter_enumerated() {
        if let Some((low, high)) = *bounds {
            value_profile.record_global(global, low);
            value_profile.record_global(global, high);
        }
    }
    for (id, column) in program.columns.iter_enumerated() {
        if let Some((low, high)) = ranges.columns[id] {
            value_profile.record_column(id, low);
            value_profile.record_column(id, high);
        }
        if column.part.is_vector() && ranges.row_lengths[id] <= 2 * value_profile.row_lengths[id] + 256 {
            value_profile.record_row_length(id, ranges.row_lengths[id]);
        }
    }
    // A step that allocates much garbage is left to the interpreter, since capacity for it would widen every state.
    for (region, &object_count) in ranges.object_counts.iter_enumerated() {
        if object_count > 0 && object_count <= 2 * value_profile.capacities[region] + 16 {
            value_profile.record_object_count(region, object_count);
        }
    }
}
