//! Profiles a state space: each state component's contribution to the state count, and causes of unbounded growth.

mod choices;
mod growth;
mod parts;
mod ranking;

pub use self::choices::ChoicePoint;
pub(crate) use self::growth::find_growth_causes;
pub use self::growth::{Cause, Symptom};
pub use self::parts::{PartKind, StatePart};
pub(crate) use self::ranking::profile_state_space;
pub use self::ranking::{PartFactor, Profile};
