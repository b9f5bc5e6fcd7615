//! Which objects refer to which: the order of the regions, and the columns in which no two cells refer to one object.

use petgraph::graphmap::DiGraphMap;
use petgraph::visit::DfsPostOrder;
use rustc_hash::FxHashSet;
use typed_index_collections::TiVec;

use crate::ir::{BlockId, ColumnId, Op, Operand, Place, Program, RegionId, Register, Sort};

/// A column has no aliases if all that is ever stored in it is `null` or the immediate result of `new`.
pub fn find_columns_without_aliases(program: &Program) -> TiVec<ColumnId, bool> {
    let mut fresh_operands = FxHashSet::default();
    for (id, block) in program.blocks.iter_enumerated() {
        for (index, op) in block.ops.iter().enumerate() {
            if let Op::New(temporary, ..) = *op {
                mark_live_range(program, (id, index + 1), temporary, &mut fresh_operands);
            }
        }
    }
    let mut has_no_aliases: TiVec<_, _> =
        program.columns.iter().map(|column| matches!(column.sort, Sort::Reference(_))).collect();
    for (id, block) in program.blocks.iter_enumerated() {
        for (index, op) in block.ops.iter().enumerate() {
            let mut record_store = |column: ColumnId, value: Operand| {
                has_no_aliases[column] &=
                    value.as_register().is_none_or(|register| fresh_operands.contains(&(id, index, register)));
            };
            match *op {
                Op::Store(Place::Field(column, _) | Place::Element(column, ..), value) => record_store(column, value),
                Op::New(_, _, ref fields) => fields.iter().for_each(|&(column, value)| record_store(column, value)),
                _ => {}
            }
        }
    }
    has_no_aliases
}

/// Adds each operation from `start` on at which `temporary` still has its value. Lowering uses the result of `new` as a
/// value exactly once.
fn mark_live_range(
    program: &Program,
    start: (BlockId, usize),
    temporary: Register,
    operations: &mut FxHashSet<(BlockId, usize, Register)>,
) {
    let mut visited = FxHashSet::default();
    let mut pending = vec![start];
    'blocks: while let Some((block, first_index)) = pending.pop() {
        for (index, op) in program.blocks[block].ops.iter().enumerate().skip(first_index) {
            let (read, written) = op.registers();
            operations.extend(read.contains(&temporary).then_some((block, index, temporary)));
            if written.contains(&temporary) {
                continue 'blocks;
            }
        }
        let is_live = |&successor: &BlockId| program.blocks[successor].live_temporaries.contains(&temporary);
        let successors = program.get_successors(block).into_iter().filter(is_live);
        pending.extend(successors.filter(|&successor| visited.insert(successor)).map(|successor| (successor, 0)));
    }
}

/// The regions, each after those that its objects refer to, except in a cycle.
pub fn sort_regions_in_postorder(program: &Program) -> Vec<RegionId> {
    let mut references = DiGraphMap::<Sort, ()>::new();
    for (id, region) in program.regions.iter_enumerated() {
        references.add_node(Sort::Reference(id));
        for &column in &region.reference_columns {
            references.add_edge(Sort::Reference(id), program.columns[column].sort, ());
        }
    }
    for (id, ty) in program.value_types.iter_enumerated() {
        ty.parameters.iter().for_each(|&sort| _ = references.add_edge(Sort::Value(id), sort, ()));
    }
    let mut search = DfsPostOrder::empty(&references);
    let mut regions = Vec::new();
    for root in program.regions.keys() {
        search.move_to(Sort::Reference(root));
        while let Some(sort) = search.next(&references) {
            if let Sort::Reference(region) = sort {
                regions.push(region);
            }
        }
    }
    regions
}
