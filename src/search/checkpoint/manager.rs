//! Saves each main search of a check, and decides how the first of them uses the resumed checkpoint.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

use super::CheckpointStatus;
use super::description::{compute_fingerprint, describe_states, encode_reductions, is_compatible, restore_reductions};
use super::error::CheckpointError;
use super::file::{CheckpointDirectory, Writer};
use super::fixed_bugs::{RecoveryAction, find_recovery_action, list_fixed_bugs};
use super::identity::{Identity, make_mismatch_error};
use super::saved_search::SavedSearch;
use super::schema::{Description, Header, Progress};
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::source::Source;
use crate::ir::Program;
use crate::ir::{Reduction, ReductionNote, Reductions};
use crate::search::context::SearchContext;
use crate::search::error::SearchError;
use crate::search::options::Checkpoints;
use crate::search::{Observer, Outcome};
use crate::state::portable::DecodeError;

pub struct CheckpointManager<'a> {
    directory: CheckpointDirectory,
    options: &'a Checkpoints,
    identity: &'a Identity,
    observer: &'a dyn Observer,
    state: Mutex<ManagerState>,
}

struct ManagerState {
    /// Present until a search takes it.
    saved: Option<SavedSearch>,
    /// The states of `saved` must be expanded again.
    needs_migration: bool,
    /// The description of the current search.
    description: Option<Arc<Description>>,
    /// The current search has states without predecessors.
    is_migrated: bool,
    /// The current search is to be discarded and started again from the initial states.
    must_restart: bool,
    last_save: Instant,
    save_failure: Option<Diagnostic>,
    status: CheckpointStatus,
}

/// How a search uses a checkpoint.
pub enum ResumeMode {
    /// The keys, the frontier and the predecessors are restored as they were.
    Exact,
    /// The states are translated to the schema of this description, and expanded again.
    Migrate(Arc<Description>),
}

/// Calls `run` with a manager that resumes `saved` and saves in `directory`. The error is why the checkpoint was
/// rejected.
pub fn run_with_checkpoints(
    context: SearchContext,
    observer: &dyn Observer,
    identity: &Identity,
    directory: CheckpointDirectory,
    saved: Option<SavedSearch>,
    run: impl FnOnce(Option<&CheckpointManager>) -> Result<Outcome, Diagnostic>,
) -> Result<(Outcome, CheckpointStatus), Diagnostic> {
    let recovery_action =
        saved.as_ref().and_then(|saved| find_recovery_action(saved, &context.instance.values.program.model));
    let state = Mutex::new(ManagerState {
        saved: None,
        needs_migration: recovery_action.is_some(),
        description: None,
        is_migrated: false,
        must_restart: false,
        last_save: Instant::now(),
        save_failure: None,
        status: CheckpointStatus::default(),
    });
    let manager = CheckpointManager { directory, options: &context.options.checkpoints, identity, observer, state };
    match recovery_action {
        Some(RecoveryAction::Restart(symptom)) => {
            manager.warn_of_restart(&format!("it was saved by a `bir` in which {symptom}"))
        }
        Some(RecoveryAction::Migrate) | None => manager.state.lock().saved = saved,
    }
    let outcome = run(Some(&manager))?;
    let ManagerState { save_failure, mut status, .. } = manager.state.into_inner();
    status.warnings.extend(save_failure);
    Ok((outcome, status))
}

impl CheckpointManager<'_> {
    pub fn directory(&self) -> &Path {
        self.directory.path()
    }

    fn resume_directory(&self) -> &Path {
        self.options.resume.as_deref().expect("a checkpoint is being resumed")
    }

    /// Disables the reductions that the resumed search had disabled, and replaces `disabled` with its reasons.
    pub fn restore_reductions(&self, requested: &mut Reductions, disabled: &mut Vec<ReductionNote>) {
        if let Some(saved) = &self.state.lock().saved {
            *disabled = restore_reductions(&saved.description.reductions, requested);
        }
    }

    /// Records that a search of `program` starts. The other arguments say how `program` was reduced.
    pub fn begin_search(
        &self,
        program: &Program,
        source: &Source,
        requested: Reductions,
        applied: &[Reduction],
        disabled: &[ReductionNote],
    ) {
        let description = Description {
            states: describe_states(program),
            fingerprint: compute_fingerprint(program, source),
            reductions: encode_reductions(requested, applied, disabled),
        };
        let state = &mut *self.state.lock();
        state.needs_migration |=
            state.saved.as_ref().is_some_and(|saved| !is_compatible(&saved.description, &description));
        state.is_migrated =
            state.saved.as_ref().is_some_and(|saved| saved.progress.is_migrated || state.needs_migration);
        state.description = Some(Arc::new(description));
    }

    /// Whether the current search is to resume a checkpoint.
    pub fn has_saved_search(&self) -> bool {
        self.state.lock().saved.is_some()
    }

    /// The checkpoint that the current search resumes. It is rejected if it is deeper than `max_depth`.
    pub fn take_saved_search(&self, max_depth: Option<u64>) -> Result<Option<(SavedSearch, ResumeMode)>, Diagnostic> {
        let state = &mut *self.state.lock();
        let Some((saved, description)) = state.saved.take().zip(state.description.clone()) else { return Ok(None) };
        let required_depth = saved.progress.level + u64::from(saved.progress.is_mid_level());
        if max_depth.is_some_and(|limit| required_depth > limit) {
            let difference = format!("a deeper search than `--max-depth` allows: it reached depth {required_depth}");
            return Err(make_mismatch_error(self.resume_directory(), &difference));
        }
        Ok(Some((saved, if state.needs_migration { ResumeMode::Migrate(description) } else { ResumeMode::Exact })))
    }

    /// Whether the current search has imported states, for which it cannot build trails.
    pub fn is_migrated(&self) -> bool {
        self.state.lock().is_migrated
    }

    pub fn request_restart(&self) {
        self.state.lock().must_restart = true;
    }

    pub fn take_restart_request(&self) -> bool {
        std::mem::take(&mut self.state.lock().must_restart)
    }

    /// Records that the search has resumed with `state_count` states. Returns whether the checkpoint directory holds
    /// exactly this search.
    pub fn record_resume(&self, state_count: u64, mode: &ResumeMode) -> bool {
        let is_exact = matches!(mode, ResumeMode::Exact);
        if !is_exact {
            let message = format!(
                "the checkpoint in `{}` was saved by a `bir` with other search rules, so its states are expanded again",
                self.resume_directory().display()
            );
            self.warn(Diagnostic::warning("checkpoint-migrated", message));
        }
        let status = &mut self.state.lock().status;
        let is_same_directory = self.options.directory() == self.options.resume.as_deref();
        status.resumed = Some(state_count);
        status.saved = is_same_directory.then(|| (self.directory().into(), state_count));
        is_same_directory && is_exact
    }

    fn warn(&self, warning: Diagnostic) {
        self.observer.warn(&warning);
        self.state.lock().status.warnings.push(warning);
    }

    fn warn_of_restart(&self, reason: &str) {
        let directory = self.resume_directory().display();
        let message = format!("the search starts again without the checkpoint in `{directory}`: {reason}");
        self.warn(Diagnostic::warning("checkpoint-outdated", message));
    }

    /// Ends the current search, and has it started again, because the saved states contain `untranslatable`.
    pub fn abandon_migration(&self, untranslatable: &str) -> SearchError {
        self.warn_of_restart(&format!("this `bir` cannot translate its states, which have {untranslatable}"));
        SearchError::CheckpointUntranslatable
    }

    pub fn is_save_due(&self) -> bool {
        self.state.lock().last_save.elapsed() >= self.options.interval
    }

    /// Writes the header, the description and `progress` to `file_name`, followed by what `write_rest` writes.
    pub fn write_file(
        &self,
        file_name: &str,
        progress: &Progress,
        write_rest: impl FnOnce(&mut Writer) -> io::Result<()>,
    ) -> io::Result<()> {
        let Identity { source, settings } = self.identity.clone();
        let fixed_bugs = list_fixed_bugs();
        let description = self.state.lock().description.clone().expect("a search has begun");
        self.directory.save_file(file_name, |writer| {
            writer.write_json(&Header { release: env!("CARGO_PKG_VERSION").into(), source, settings, fixed_bugs })?;
            writer.write_json(&*description)?;
            writer.write_json(progress)?;
            write_rest(writer)
        })
    }

    /// Records the `result` of a save. A failure is only a warning, since the search may still finish.
    pub fn record_save(&self, state_count: u64, result: io::Result<()>) {
        let state = &mut *self.state.lock();
        state.last_save = Instant::now();
        let Err(error) = result else {
            state.status.saved = Some((self.directory().into(), state_count));
            state.save_failure = None;
            return;
        };
        let message = format!("cannot save a checkpoint in `{}`: {error}", self.directory().display());
        let warning =
            Diagnostic::warning("checkpoint-not-saved", message).with_help("any earlier one there is still intact");
        if state.save_failure.replace(warning.clone()).is_none() {
            self.observer.warn(&warning);
        }
    }

    pub fn to_diagnostic(&self, error: &CheckpointError) -> Diagnostic {
        error.to_diagnostic(self.resume_directory())
    }

    /// Rejects the resumed checkpoint as damaged. `None` if the search did not resume one.
    pub fn reject_if_resumed(&self, reason: &'static str) -> Option<Diagnostic> {
        self.state.lock().status.resumed?;
        Some(self.to_diagnostic(&DecodeError(reason).into()))
    }
}
