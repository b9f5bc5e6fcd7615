//! Turns the paths of a search, which may be reduced, into short runs of the unreduced model.

mod lasso;
mod path;
mod shorten;
mod threads;

use crate::engine::ModelInstance;
use crate::engine::execution::{Execution, LivenessEvidence, TraceError};
use crate::ir::violation::Violation;
use crate::search::TrailBuilder;
use crate::state::unpacked::State;
use crate::state::values::ValueInterner;

/// Builds trails by running the interpreter.
pub struct Concretizer;

impl TrailBuilder for Concretizer {
    fn concretize_path(
        &self,
        instance: ModelInstance,
        reduced: &ValueInterner,
        path: &[u32],
        violation: &Violation,
    ) -> Result<(Execution, Violation), TraceError> {
        path::concretize_path(instance, reduced, path, violation)
    }

    fn concretize_lasso(
        &self,
        instance: ModelInstance,
        reduced: &ValueInterner,
        path: &[u32],
        evidence: LivenessEvidence,
        preserves_threads: bool,
    ) -> Option<(Execution, State)> {
        lasso::concretize_lasso(instance, reduced, path, evidence, preserves_threads)
    }

    fn shorten_execution(&self, instance: ModelInstance, execution: &mut Execution, violation: &mut Violation) {
        shorten::shorten_execution(instance, execution, violation);
    }
}
