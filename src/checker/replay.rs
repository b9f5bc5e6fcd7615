//! Builds findings and trail files from trails, and replays saved trails.

use std::sync::Arc;

use super::{Checker, get_stop};
use crate::engine::ModelInstance;
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::sema::model::Model;
use crate::ir::Reductions;
use crate::ir::violation::Kind;
use crate::report::{Finding, Report, Verdict};
use crate::search::{self, Options, ResourceMonitor, Stop, ViolationWithTrace};
use crate::trail::timeline::StateTimeline;
use crate::trail::{self, Checks, Concretizer, RecordedImport, RecordedViolation, ReplayError, Trail, TrailFile};

impl Checker {
    /// Runs saved trails again, with the constants that they recorded. [`Verdict::Violated`] if all reach their
    /// violations, and [`Verdict::Invalid`] if one does not match the model.
    pub fn replay(&self, file: &TrailFile) -> Report {
        let checker = self.adopt_trail_settings(file);
        checker.run_with_limits(Some(file), |program, monitor, report| {
            checker.run_initialised(program, monitor, report, |instance, report| {
                checker.replay_trails(instance, file, monitor, report)
            });
        })
    }

    fn replay_trails(&self, instance: ModelInstance, file: &TrailFile, monitor: &ResourceMonitor, report: &mut Report) {
        report.verdict = Verdict::Violated;
        for trail in &file.trails {
            let trail = &*trail::migrate_trail(instance, trail);
            match self
                .build_finding(instance, trail)
                .and_then(|finding| Ok((finding, self.confirm_by_search(instance, trail, monitor)?)))
            {
                Ok((finding, None)) => report.add_finding(finding, Stop::OneRun),
                Ok((_, Some(stop))) => return report.set_incomplete(stop),
                Err(replay_error) => return report_replay_error(report, instance, file, replay_error),
            }
        }
    }

    /// No single run proves a `ctl` violation, a local deadlock or non-termination, so a replay searches for them again.
    fn confirm_by_search(
        &self,
        instance: ModelInstance,
        trail: &Trail,
        monitor: &ResourceMonitor,
    ) -> Result<Option<Stop>, ReplayError> {
        let RecordedViolation { kind, ref property, .. } = trail.violation;
        let mut program = instance.values.program.clone();
        let mut start_state = instance.initial.clone();
        match kind {
            Kind::Ctl => {}
            Kind::LocalDeadlock | Kind::NonTermination => {
                start_state = trail::replay_to_end(instance, trail)?;
                program.init = None;
            }
            _ => return Ok(None),
        }
        let options = Options {
            reductions: Reductions::NONE,
            all_errors: true,
            races: program.instrumentation.flags.races,
            local_deadlock: kind == Kind::LocalDeadlock,
            termination: kind == Kind::NonTermination,
            fairness: trail.fairness,
            ..self.derive_base_options()
        };
        // The lowering for local deadlocks is also the one for temporal properties.
        program.instrumentation.flags.local_deadlock = options.get_instrumentation_flags().local_deadlock;
        let values = &instance.values.shared_with(&program);
        let outcome = search::run_auxiliary_search(
            ModelInstance { values, initial: &start_state, ..instance },
            &options,
            monitor,
            &Concretizer,
        );
        let is_confirmation = |ViolationWithTrace { violation, execution }: &ViolationWithTrace| {
            violation.kind == kind
                && violation.property.map(|id| &program.model.properties[id].name) == property.as_ref()
                && execution.as_ref().is_some_and(|execution| {
                    kind == Kind::Ctl
                        || kind == Kind::NonTermination && execution.evidence.loop_start == Some(0)
                        || execution.steps.is_empty()
                            && trail
                                .deadlocked_threads
                                .iter()
                                .all(|thread| execution.evidence.blocked_threads.contains(thread))
                })
        };
        match (
            outcome.violations.iter().any(is_confirmation),
            outcome.stop.or(instance.cancellation.reason().map(Stop::from)),
            property,
        ) {
            (true, ..) => Ok(None),
            (_, Some(stop), _) => Ok(Some(stop)),
            (_, _, Some(name)) => {
                Err(ReplayError::Mismatch(format!("every step can be taken, but `{name}` holds"), None))
            }
            _ if kind == Kind::NonTermination => {
                Err(ReplayError::Mismatch("every step can be taken, but the threads can still end".into(), None))
            }
            _ => Err(ReplayError::Mismatch("every step can be taken, but the threads can move again".into(), None)),
        }
    }

    pub(super) fn build_finding(&self, instance: ModelInstance, trail: &Trail) -> Result<Finding, ReplayError> {
        let (violation, counterexample) = trail::explain_trail(instance, trail, self.detail)?;
        let timeline = self.records_states.then(|| StateTimeline::record(instance, trail)).transpose()?.map(Arc::new);
        Ok(Finding { timeline, ..Finding::new(violation, Some(counterexample), &instance.values.program.model) })
    }

    pub(super) fn build_trail_file(&self, model: &Model, trails: Vec<Trail>) -> TrailFile {
        let standard = bir_ext::standard();
        let used_names = model.extensions.iter().map(|extension| &extension.provider.description().name);
        let plugins = used_names
            .filter(|&name| standard.iter().all(|provider| provider.description().name != *name))
            .cloned()
            .collect();
        let memory = model.weak_memory.map(|memory| memory.settings);
        let checks = Checks { deadlock: self.options.check_deadlock, races: self.options.races, memory };
        TrailFile {
            model: model.name.clone(),
            defines: self.defines.clone(),
            checks,
            translation: model.presentation.as_ref().map(|_| self.get_translation_options()),
            plugins,
            imports: RecordedImport::from_source(self.get_source()),
            trails,
        }
    }
}

/// Reports why a trail could not be replayed to its end.
pub(super) fn report_replay_error(
    report: &mut Report,
    instance: ModelInstance,
    file: &TrailFile,
    replay_error: ReplayError,
) {
    let (message, span) = match replay_error {
        ReplayError::LimitExceeded(limit_exceeded) => {
            return report.set_incomplete(get_stop(limit_exceeded, instance.cancellation));
        }
        // Some replay functions return a cancelled step as one that cannot be taken.
        ReplayError::Mismatch(..) if let Some(reason) = instance.cancellation.reason() => {
            return report.set_incomplete(reason.into());
        }
        ReplayError::Mismatch(message, span) => (message, span),
    };
    let error = Diagnostic::error("trail-does-not-fit", format!("the trail does not fit the model: {message}"));
    let error = match span {
        Some(span) => error.with_label(span, "the thread is at this location"),
        None => error,
    };
    let help = if file.model == instance.values.program.model.name {
        "if the model has been edited, check it again for a new trail".into()
    } else {
        format!("it was made for the system `{}`", file.model)
    };
    report.set_error(Verdict::Invalid, error.with_help(help));
}
