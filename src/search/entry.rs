//! The entry points of the search.

use std::path::Path;

use super::checkpoint::{
    CheckpointManager, CheckpointStatus, Identity, create_private_directory, search_with_checkpoints,
};
use super::context::SearchContext;
use super::monitor::{Observer, ResourceMonitor};
use super::options::Options;
use super::outcome::Outcome;
use super::plan::{Driver, SearchPlan};
use super::runner::run_plan;
use super::trail_builder::TrailBuilder;
use super::worklist::StateVisitor;
use super::{distributed, worklist};
use crate::engine::ModelInstance;
use crate::frontend::diagnostic::Diagnostic;

/// The main search of a check, with the cluster, the checkpoints and the spill directory of its `plan`.
pub fn search_with_plan(
    instance: ModelInstance,
    plan: &SearchPlan,
    monitor: &ResourceMonitor,
    trail_builder: &dyn TrailBuilder,
    observer: &dyn Observer,
    get_identity: impl FnOnce() -> Result<Identity, Diagnostic>,
) -> Result<(Outcome, CheckpointStatus), Diagnostic> {
    if let Some(directory) = &plan.options.spill {
        create_spill_directory(directory)?;
    }
    SearchContext::with_pool(instance, plan.options, monitor, trail_builder, |context| {
        let run = |checkpoints: Option<&CheckpointManager>| run_plan(context, plan, checkpoints);
        match plan.driver {
            Driver::Distributed => distributed::join_and_search(context, observer, get_identity()?, run),
            Driver::Bfs | Driver::Worklist => search_with_checkpoints(context, observer, get_identity, run),
        }
    })
}

/// An auxiliary search in this process, without checkpoints, under the limits of a check that is already running.
pub fn run_auxiliary_search(
    instance: ModelInstance,
    options: &Options,
    monitor: &ResourceMonitor,
    trail_builder: &dyn TrailBuilder,
) -> Outcome {
    let plan = &SearchPlan::without_validation(options);
    SearchContext::with_pool(instance, options, monitor, trail_builder, |context| run_plan(context, plan, None))
        .expect("only a checkpoint can be rejected")
}

/// As [`run_auxiliary_search`], under the limits of `options`.
#[cfg(test)]
pub fn search(
    instance: ModelInstance,
    options: &Options,
    tuning: &'static crate::support::tuning::Tuning,
    trail_builder: &dyn TrailBuilder,
) -> Outcome {
    ResourceMonitor::run(options, tuning, &(), |monitor| {
        run_auxiliary_search(instance, options, monitor, trail_builder)
    })
}

/// Passes each state of `instance` to `visitor`, without further reductions. Returns whether the search was exhaustive.
pub fn visit_states(
    instance: ModelInstance,
    options: &Options,
    monitor: &ResourceMonitor,
    trail_builder: &dyn TrailBuilder,
    visitor: &mut dyn StateVisitor,
) -> bool {
    SearchContext::with_pool(instance, options, monitor, trail_builder, |context| {
        worklist::visit_states(context, visitor)
    })
}

/// Also tests that `directory` is writable, so that the search does not fail only when it first spills.
fn create_spill_directory(directory: &Path) -> Result<(), Diagnostic> {
    create_private_directory(directory).and_then(|()| tempfile::tempfile_in(directory)).map(drop).map_err(|error| {
        Diagnostic::error("spill-folder", format!("cannot write files in `{}`: {error}", directory.display()))
            .with_help("name another directory with `--spill`")
    })
}
