//! The successors of a state: the interpreter, the JIT, and the runtime that they share.

mod choice_enumerator;
mod collections;
pub mod edge;
pub mod execution;
pub mod inline_formats;
mod instance;
pub mod interpreter;
pub(crate) mod jit;
mod limits;
mod observations;
pub mod owned_transition;
pub mod plugin;
mod provider_calls;
mod pure;
pub mod races;
pub mod reduction;
pub mod selection;
mod site_hits;
pub mod successors;
pub mod walk;
pub mod weak_memory;
mod word_buffer;

pub use instance::ModelInstance;
pub use limits::*;
pub use observations::Observations;
