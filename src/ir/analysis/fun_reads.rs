//! The globals and heap columns that a fun may read.

use typed_index_collections::TiVec;

use super::instances::InstanceCounts;
use crate::frontend::sema::model::{BodyId, GlobalId};
use crate::ir::{ColumnId, Op, Place, Program};

pub struct FunReads {
    pub globals: TiVec<GlobalId, bool>,
    pub columns: TiVec<ColumnId, bool>,
}

impl FunReads {
    /// `None` if one of `funs` may also read something else, such as a thread.
    pub fn new(program: &Program, funs: impl Iterator<Item = BodyId>) -> Option<Self> {
        let is_reachable = InstanceCounts::new(program).find_reachable_bodies(funs);
        let blocks = program.blocks.iter().filter(|block| is_reachable[usize::from(block.body)]);
        let mut reads = Self {
            globals: vec![false; program.globals.len()].into(),
            columns: vec![false; program.columns.len()].into(),
        };
        for op in blocks.flat_map(|block| &block.ops) {
            match *op {
                Op::Load(_, Place::Global(global)) => reads.globals[global] = true,
                Op::Load(_, Place::Field(column, _) | Place::Element(column, ..)) | Op::RowExtent(_, column, _) => {
                    reads.columns[column] = true
                }
                Op::Copy(..) | Op::UnaryOperator(..) | Op::Binary(..) | Op::Apply(..) => {}
                Op::SetProgress(_) | Op::Content(..) | Op::Probe(_) => {}
                _ => return None,
            }
        }
        Some(reads)
    }

    /// What the mappings of the program's `refines` read. `None` also if it has none.
    pub fn from_mappings(program: &Program) -> Option<Self> {
        let checks = program.model.list_transition_checks().filter(|(_, check)| check.abstract_system.is_some());
        let mut snapshots = checks.map(|(_, check)| check.snapshot).peekable();
        snapshots.peek()?;
        Self::new(program, snapshots)
    }
}
