//! How reports show a model that has been translated from another language.

use rustc_hash::FxHashMap;
use typed_index_collections::TiVec;

use super::model::{BodyId, GlobalId};
use crate::frontend::source::Span;

#[derive(Default)]
pub struct Presentation {
    /// `None` for a global that only the translation has.
    pub globals: TiVec<GlobalId, Option<PresentedGlobal>>,
    pub controls: FxHashMap<BodyId, ControlVariable>,
    /// Whether the translation has merged steps, which is a partial-order reduction.
    pub merges_steps: bool,
    /// Whether it has omitted or cleared variables.
    pub clears_variables: bool,
}

/// A scalar, or an array that holds the elements of the original variable in order.
pub struct PresentedGlobal {
    /// The thread whose local this is. The array then has all elements for each instance, in the order of their numbers.
    pub owner: Option<BodyId>,
    pub element_names: Vec<String>,
}

/// A global that, unless it is 0, gives the position of each instance of a thread more precisely than its location.
pub struct ControlVariable {
    pub global: GlobalId,
    /// The position for each value from 1.
    pub spans: Vec<Span>,
}
