//! Checks the invariants that the analyses and both engines assume of a [`Program`].
//!
//! The interpreter would panic on most violations. Compiled code has no bounds checks, so there a wrong id, column kind
//! or arity could address memory outside the state.

mod definitions;
mod effects;
mod structure;
#[cfg(test)]
mod tests;

use std::fmt;

use super::{BlockId, ColumnId, FunctionId, PointId, Program, Register};
use crate::frontend::sema::model::BodyId;

#[derive(Debug, PartialEq, Eq)]
pub struct VerifyError {
    pub item: Item,
    pub defect: Defect,
}

/// The part of the program that has a defect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Item {
    Program,
    Column(ColumnId),
    Function(FunctionId),
    Body(BodyId),
    Point(PointId),
    Block(BlockId),
}

#[derive(Debug, PartialEq, Eq, strum::Display)]
pub enum Defect {
    #[strum(to_string = "index {index} is out of range for {length} {table}")]
    OutOfRange { table: &'static str, index: usize, length: usize },
    #[strum(to_string = "expected {expected} {description}, found {actual}")]
    WrongCount { description: &'static str, expected: usize, actual: usize },
    #[strum(to_string = "expected {0}")]
    Expected(&'static str),
    #[strum(to_string = "{0:?} belongs to another body")]
    ForeignTarget(Item),
    #[strum(to_string = "{0:?} may be read before it is defined")]
    Undefined(Register),
    #[strum(to_string = "{0:?} is live here but is not listed as live")]
    NotListedAsLive(Register),
    #[strum(to_string = "a guard has a side effect or ends the step")]
    EffectInGuard,
    #[strum(to_string = "a pure body has a side effect or yields")]
    EffectInPureBody,
}

impl Defect {
    fn in_item(self, item: Item) -> VerifyError {
        VerifyError { item, defect: self }
    }
}

impl fmt::Display for VerifyError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:?}: {}", self.item, self.defect)
    }
}

/// Returns the first defect.
pub fn verify(program: &Program) -> Result<(), VerifyError> {
    // The later checks index with the ids that this one validates.
    structure::check_structure(program)?;
    definitions::check_definitions(program)?;
    effects::check_effects(program)
}

/// In a debug build, panics if the `program` that `phase` produced is invalid.
pub fn debug_assert_valid(program: &Program, phase: &str) {
    if cfg!(debug_assertions)
        && let Err(error) = verify(program)
    {
        panic!("invalid IR after {phase}: {error}");
    }
}
