//! Finds the scalarsets that must not be permuted in a state: a running thread can still tell their indices apart, or
//! an array has elements for only some of them.

use crate::ir::{ColumnId, PointId, Program, ScalarsetId, ScalarsetMask, SymmetryInfo};
use crate::state::layout::Layout;
use crate::state::view::StateView;
use crate::support::arithmetic::Word;

/// Each length column of arrays whose subscripts are indices, with their scalarset.
fn get_indexed_lengths(program: &Program) -> impl Iterator<Item = (ColumnId, ScalarsetId)> {
    program.columns.iter().filter_map(|column| column.length_column.zip(column.subscripts))
}

fn get_broken_scalarsets(program: &Program, symmetry: &SymmetryInfo, call_stack: &[PointId]) -> ScalarsetMask {
    call_stack.first().map_or(0, |&point| symmetry.broken_scalarsets[program.points[point].body])
}

pub fn find_fixed_scalarsets(view: &impl StateView) -> ScalarsetMask {
    let program = view.program();
    let Some(symmetry) = program.reduction_info.symmetry.as_ref() else { return 0 };
    let mut mask = (0..view.thread_count())
        .fold(0, |mask, thread| mask | get_broken_scalarsets(program, symmetry, &view.call_stack(thread)));
    for (column, scalarset) in get_indexed_lengths(program) {
        let indices = &symmetry.scalarsets[scalarset].indices;
        let is_partial = |object| (indices.start + 1..indices.end).contains(&view.field(column, object));
        if (1..=view.object_count(program.columns[column].region) as Word).any(is_partial) {
            mask |= 1 << scalarset.0;
        }
    }
    mask
}

/// False if [`find_fixed_scalarsets`] finds none in any state of `layout`.
pub fn may_have_fixed_scalarsets(program: &Program, symmetry: &SymmetryInfo, layout: &Layout) -> bool {
    let mut call_stacks = layout.profile.threads.iter().flat_map(|thread| &thread.call_stacks);
    let may_be_partial = |(column, scalarset): (ColumnId, ScalarsetId)| {
        let indices = &symmetry.scalarsets[scalarset].indices;
        let slot = layout.slots.columns[column].first_slot;
        slot.low < indices.end && slot.high() > indices.start
    };
    call_stacks.any(|call_stack| get_broken_scalarsets(program, symmetry, call_stack) != 0)
        || get_indexed_lengths(program).any(may_be_partial)
}

pub fn get_fixed_names(program: &Program, fixed_scalarsets: ScalarsetMask) -> impl Iterator<Item = usize> {
    let scalarsets = program.reduction_info.symmetry.iter().flat_map(|symmetry| symmetry.scalarsets.iter_enumerated());
    scalarsets.filter(move |(id, _)| fixed_scalarsets >> id.0 & 1 != 0).flat_map(|(_, scalarset)| scalarset.get_names())
}
