//! `bir simulate`: one random run, or a session in which the user picks the steps.

mod command;
mod session;
mod table;

use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Args;

use self::session::Session;
use super::arguments::{ConstantFlags, InputArguments, OutputFlags, StateCheckFlags};
use super::check::{TrailDestination, save_trails};
use super::files::ReadAccess;
use super::output::{exit_invalid, print_failure, print_report, print_warnings};
use super::{files, signals};
use crate::frontend::diagnostic::Diagnostic;
use crate::trail::TrailFile;
use crate::{Checker, Report, Verdict};

const RANDOM_RUN_FLAGS: [&str; 6] = ["steps", "trail", "format", "output", "html", "full_trail"];

#[derive(Args)]
#[command(
    after_help = "Exit codes: 0 a session has ended, 1 violated, 2 invalid input, 3 a random run found no violation, 4 internal error"
)]
#[command(group = clap::ArgGroup::new("random_run_flags").args(RANDOM_RUN_FLAGS).multiple(true).requires("seed").conflicts_with("interactive"))]
pub struct SimulateCommand {
    #[command(flatten)]
    pub input: InputArguments,
    #[command(flatten)]
    pub constants: ConstantFlags,
    /// Make one random run with this seed [default: an interactive session]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Start a session even with --seed, which then seeds its `random` steps
    #[arg(long, short)]
    interactive: bool,
    /// Stop a random run after this many steps
    #[arg(long, value_name = "N", default_value_t = 1_000)]
    steps: usize,
    /// Start at the end of a saved trail, with its constants
    #[arg(long, value_name = "FILE", conflicts_with = "defines")]
    from: Option<PathBuf>,
    #[command(flatten)]
    checks: StateCheckFlags,
    #[command(flatten)]
    output: OutputFlags,
    /// Save the random run as a trail
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    trail: Option<PathBuf>,
}

impl SimulateCommand {
    /// `flags` are listed in the report of a random run.
    pub fn run(&self, flags: Vec<String>) -> ExitCode {
        let access = ReadAccess::from_models([&self.input.model]);
        match self.seed.filter(|_| !self.interactive) {
            Some(seed) => print_report(&self.output, access, || {
                self.run_random(seed, access).map(|(report, trail)| (Report { flags, ..report }, trail))
            }),
            None => self.run_interactive(access).unwrap_or_else(|error| exit_invalid(&error)),
        }
    }

    fn get_input_paths(&self) -> Vec<PathBuf> {
        [&self.input.model].into_iter().chain(&self.input.plugins).chain(&self.from).cloned().collect()
    }

    fn load_inputs(&self) -> Result<(Checker, Option<TrailFile>), Diagnostic> {
        let checker = self.input.create_checker(self.input.read_model()?);
        let checker = self.constants.apply_defines(checker).options(self.checks.to_options());
        Ok((self.output.configure_checker(checker), self.from.as_deref().map(files::read_trails).transpose()?))
    }

    fn run_random(&self, seed: u64, access: ReadAccess) -> Result<(Report, Option<PathBuf>), Diagnostic> {
        let (checker, initial_trail) = self.load_inputs()?;
        let mut report = checker.interrupted_by(signals::register_interrupt_flag()).simulate(
            seed,
            self.steps,
            initial_trail.as_ref(),
        );
        let trail_path =
            self.trail.clone().and_then(|trail| save_trails(&mut report, TrailDestination::Explicit(trail), access));
        Ok((report, trail_path))
    }

    fn run_interactive(&self, access: ReadAccess) -> Result<ExitCode, Diagnostic> {
        if self.get_input_paths().iter().any(|path| path == Path::new(files::STANDARD_INPUT)) {
            let error = Diagnostic::error("usage", "a session reads its commands from standard input");
            return Err(error.with_help("put the model and the trail in files, or make a random run with `--seed`"));
        }
        let (checker, initial_trail) = self.load_inputs()?;
        let rng = self.seed.map_or_else(fastrand::Rng::new, fastrand::Rng::with_seed);
        let mut session_result = Ok(());
        let report = checker.run_simulation(initial_trail.as_ref(), |checker, simulation, report| {
            print_warnings(report);
            session_result = Session::new(checker, simulation, rng, self.get_input_paths(), access).run();
        });
        if report.verdict != Verdict::WellFormed {
            print_failure(&report);
        }
        match session_result {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                Err(Diagnostic::error("unreadable-file", format!("the session cannot continue: {error}")))
            }
            _ => Ok(report.verdict.exit_code().into()),
        }
    }
}
