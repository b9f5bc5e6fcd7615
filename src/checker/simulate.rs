//! Simulates one execution of a model, with random steps or steps that the caller selects.

use super::init::{create_blocked_init_error, create_no_initial_state_error};
use super::replay::report_replay_error;
use super::{Checker, get_stop};
use crate::engine::ModelInstance;
use crate::frontend::diagnostic::Diagnostic;
use crate::ir::Reductions;
use crate::ir::violation::{Kind, Violation};
use crate::report::wording::format_count;
use crate::report::{Report, Verdict};
use crate::search::Stop;
use crate::trail::simulation::Simulation;
use crate::trail::{ReplayError, TrailFile, replay_to_end};

impl Checker {
    /// Takes up to `steps` random steps, after those of the file's first trail if one is given. The verdict is
    /// [`Verdict::Violated`] or [`Verdict::Incomplete`].
    pub fn simulate(&self, seed: u64, steps: usize, initial_trail: Option<&TrailFile>) -> Report {
        self.run_simulation(initial_trail, |checker, mut simulation, report| {
            let (violation, stop) = match run_random_steps(&mut simulation, &mut fastrand::Rng::with_seed(seed), steps)
            {
                Ok(violation) => (violation, Stop::OneRun),
                Err(ReplayError::LimitExceeded(limit_exceeded)) => (
                    Violation::none(limit_exceeded.limit.to_string()),
                    get_stop(limit_exceeded, simulation.instance().cancellation),
                ),
                Err(replay_error) => return report.set_internal_error(&replay_error.to_string()),
            };
            let instance = simulation.instance();
            let model = &simulation.instance().values.program.model;
            match simulation.step_count() {
                None if stop == Stop::OneRun => {
                    return report.set_error(Verdict::Invalid, create_no_initial_state_error(model));
                }
                None => return report.set_incomplete(stop),
                Some(0) if simulation.has_failed() && violation.kind == Kind::Deadlock => {
                    return report.set_error(Verdict::Invalid, create_blocked_init_error(violation.span));
                }
                Some(_) => {}
            }
            // An interrupt ends the run, but it must still be shown.
            let trail = simulation.build_trail(&violation);
            let instance = ModelInstance { cancellation: &Default::default(), ..instance };
            match checker.build_finding(instance, &trail) {
                Ok(finding) => report.add_finding(finding, stop),
                Err(replay_error) => {
                    return report.set_internal_error(&format!("the run does not replay: {replay_error}"));
                }
            }
            report.trails = Some(checker.build_trail_file(model, vec![trail]));
        })
    }

    /// Runs `action` before `init`, or at the end of the first trail of `initial_trail`, with that file's constants
    /// and checks.
    pub(crate) fn run_simulation(
        &self,
        initial_trail: Option<&TrailFile>,
        action: impl FnOnce(&Self, Simulation, &mut Report) + Send,
    ) -> Report {
        let mut checker = initial_trail.map_or_else(|| self.clone(), |file| self.adopt_trail_settings(file));
        checker.options.reductions = Reductions::NONE;
        if let Some(file) = initial_trail {
            checker.options.check_deadlock &= file.checks.deadlock;
            checker.options.races |= file.checks.races;
            if let Err(error) = self.load_providers(&file.plugins) {
                return Report::invalid(self.get_source().clone(), error);
            }
        }
        checker.run_compiled(None, |instance, report| {
            let mut simulation = Simulation::new(instance, checker.options.check_deadlock);
            match initial_trail
                .map(|file| (file, simulation.load_trail(&crate::trail::migrate_trail(instance, &file.trails[0]))))
            {
                Some((file, Err(replay_error))) => report_replay_error(report, instance, file, replay_error),
                _ => action(&checker, simulation, report),
            }
        })
    }

    /// The trail so far, with its violation if it has reached one. `init` must have been taken.
    pub(crate) fn record_trail_file(&self, simulation: &mut Simulation) -> Result<TrailFile, ReplayError> {
        let violation =
            simulation.find_violation()?.unwrap_or_else(|| Violation::none("the run was saved here".into()));
        let instance = simulation.instance();
        let trail = simulation.build_trail(&violation);
        // An `init` that blocks can be taken interactively, but does not replay.
        replay_to_end(instance, &trail)?;
        Ok(self.build_trail_file(&instance.values.program.model, vec![trail]))
    }

    pub(crate) fn evaluate(
        &self,
        simulation: &Simulation,
        expression: &str,
        thread: Option<usize>,
    ) -> Result<String, Diagnostic> {
        simulation.evaluate_expression(expression, thread, &|providers, probe, usage| {
            self.analyse_with_expression(providers, probe, usage)
        })
    }
}

/// Takes up to `steps` random steps. Returns the violation, or a `Kind::None` with the reason for stopping.
fn run_random_steps(
    simulation: &mut Simulation,
    rng: &mut fastrand::Rng,
    steps: usize,
) -> Result<Violation, ReplayError> {
    let max_step_count = simulation.step_count().unwrap_or(0).saturating_add(steps);
    loop {
        if let Some(violation) = simulation.find_violation()? {
            return Ok(violation);
        }
        match simulation.choose_random_transition(rng)? {
            None => return Ok(Violation::none(simulation.get_termination_reason()?.into())),
            Some(_) if simulation.step_count() == Some(max_step_count) => {
                return Ok(Violation::none(format!(
                    "the run is stopped after {}",
                    format_count(max_step_count as u64, "step")
                )));
            }
            Some(choice) => drop(simulation.take_transition(choice)?),
        }
    }
}
