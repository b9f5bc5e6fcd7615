//! Counterexamples: saved as choices, replayed on the interpreter, and explained with the model's identifiers.

mod changes;
mod concretize;
mod counterexample;
mod explain;
mod failure_values;
mod file;
mod final_state;
mod inputs;
mod lasso;
mod links;
mod migrate;
mod mismatch;
mod names;
mod origins;
mod race;
mod references;
mod replay;
mod schema;
pub(crate) mod simulation;
mod state_cells;
mod state_text;
mod step_formatter;
pub(crate) mod timeline;
pub(crate) mod timeline_content;
mod value_diff;
mod value_structure;
mod view;

pub(crate) use concretize::Concretizer;
pub use counterexample::*;
pub use explain::{Detail, explain_trail};
pub use file::{Checks, RecordedImport, RecordedViolation, Trail, TrailFile};
pub(crate) use links::LinkKind;
pub(crate) use migrate::migrate_trail;
pub(crate) use names::format_thread_name;
pub use replay::{ReplayError, replay_to_end};
pub(crate) use state_text::{StateFormatter, format_control_point};
