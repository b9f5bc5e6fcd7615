//! Read access to a state, independent of its representation.

use std::ops::Deref;

use crate::frontend::sema::model::GlobalId;
use crate::ir::{ColumnId, PointId, Program, RegionId, Sort};
use crate::support::arithmetic::Word;

pub trait StateView {
    fn program(&self) -> &Program;
    fn global(&self, global: GlobalId) -> Word;
    /// An exclusive upper bound on the indices of running threads.
    fn thread_count(&self) -> usize;
    /// The control point of each frame, outermost first. Empty if `thread` is not running.
    fn call_stack(&self, thread: usize) -> impl Deref<Target = [PointId]>;
    /// Visits the live registers of `thread`, outermost frame first.
    fn for_each_register(&self, thread: usize, visit: impl FnMut(Sort, Word));
    fn object_count(&self, region: RegionId) -> usize;
    fn field(&self, column: ColumnId, object: Word) -> Word;
    /// The words of `object` in a vector column: array elements, or a lock's wait status for each thread. The number of
    /// trailing zeros in the latter is unspecified.
    fn row(&self, column: ColumnId, object: Word) -> impl Iterator<Item = Word>;
}
