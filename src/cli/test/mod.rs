//! `bir test`: compares each model's result with the expectations in its header.

mod case;
mod header;
mod named_case;
mod outcome;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use clap::Args;

pub use self::case::{Case, Mismatch};
use self::outcome::{TestOutcome, TestStatus};
use super::arguments::ConstantFlags;
use super::files::{OutputKind, ReadAccess, Symlinks};
use super::output::{catch_panic, create_empty_source, exit_invalid, has_colour, print_line};
use super::value_parsers::{parse_size, parse_worker_count};
use super::{files, signals};
use crate::engine::plugin;
use crate::frontend::diagnostic::Diagnostic;
use crate::ir::Reductions;
use crate::search::Options;
use crate::{Report, Verdict};

#[derive(Args)]
#[command(after_help = "Exit codes: 0 all passed, 1 one failed, 2 invalid input or no test, 3 interrupted")]
pub struct TestCommand {
    /// Models, and directories to search for them
    #[arg(default_value = ".")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    constants: ConstantFlags,
    /// Load a native extension; may be repeated
    #[arg(long = "plugin", value_name = "FILE")]
    plugins: Vec<PathBuf>,
    /// How many models to check at a time [default: one for each core]
    #[arg(long, short, value_name = "N", value_parser = parse_worker_count)]
    jobs: Option<NonZeroUsize>,
    /// Stop each search after this long, unless its model sets a time
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    max_time: Option<Duration>,
    /// The memory limit of each search, unless its model sets one
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    max_memory: Option<u64>,
    /// Search only trails of up to N steps, unless the model sets a depth
    #[arg(long, value_name = "N")]
    max_depth: Option<u64>,
    /// Save the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

impl TestCommand {
    pub fn run(&self) -> ExitCode {
        self.run_tests().unwrap_or_else(|error| exit_invalid(&error))
    }

    fn run_tests(&self) -> Result<ExitCode, Diagnostic> {
        let models = files::find_models(&self.paths, Symlinks::Follow)?;
        plugin::providers(&self.plugins)?;
        let access = ReadAccess::from_models(&models);
        let start_time = Instant::now();
        let interrupt = signals::register_interrupt_flag();
        let outcomes = self.run_in_parallel(&models, &interrupt);
        print_line(outcome::format_summary(&outcomes, has_colour(super::stdout::get_stream())));
        if let Some(path) = &self.junit {
            let failures = outcomes.iter().filter_map(|outcome| {
                if let TestStatus::Failed(mismatch) = &outcome.status { Some(mismatch) } else { None }
            });
            let access = failures.fold(access, |access, mismatch| access.restrict_to_imports(&mismatch.report.source));
            files::save_output(path, OutputKind::Report, access, |out| {
                outcome::write_junit(out, &outcomes, start_time.elapsed())
            })
            .map_err(|error| files::create_write_error(path, &error))?;
        }
        let has_status = |predicate: fn(&TestStatus) -> bool| outcomes.iter().any(|outcome| predicate(&outcome.status));
        if has_status(|status| matches!(status, TestStatus::Failed(_))) {
            Ok(Verdict::Violated.exit_code().into())
        } else if has_status(|status| matches!(status, TestStatus::Interrupted)) {
            Ok(Verdict::Incomplete.exit_code().into())
        } else if has_status(|status| matches!(status, TestStatus::Passed)) {
            Ok(ExitCode::SUCCESS)
        } else {
            let error = Diagnostic::error("no-models", "no model here expects a result");
            Err(error.with_help("start a model with a line such as `// expect: verified`"))
        }
    }

    /// Prints the outcomes in the order of `models`, each as soon as its predecessors are printed.
    fn run_in_parallel(&self, models: &[PathBuf], interrupt: &Arc<AtomicBool>) -> Vec<TestOutcome> {
        let next_index = &AtomicUsize::new(0);
        let colour = has_colour(super::stdout::get_stream());
        let job_count = self.jobs.unwrap_or(Options::default().workers).get();
        let (senders, receivers): (Vec<_>, Vec<_>) = models.iter().map(|_| mpsc::sync_channel(1)).unzip();
        std::thread::scope(|scope| {
            for _ in 0..job_count.min(models.len()) {
                scope.spawn(|| {
                    let indices = std::iter::repeat_with(|| next_index.fetch_add(1, Ordering::Relaxed));
                    for index in indices.take_while(|&index| index < models.len()) {
                        _ = senders[index].send(self.run_model(&models[index], interrupt));
                    }
                });
            }
            let outcomes = receivers.iter().filter_map(|receiver| receiver.recv().ok()).flatten();
            outcomes
                .inspect(|outcome| {
                    if let Some(text) = outcome.format_result(colour) {
                        print_line(text);
                    }
                })
                .collect()
        })
    }

    /// Returns the outcome of each case of the model at `path`.
    fn run_model(&self, path: &Path, interrupt: &Arc<AtomicBool>) -> Vec<TestOutcome> {
        let run_test = |case_name: Option<String>, test: &dyn Fn() -> Result<TestStatus, Mismatch>| {
            let start_time = Instant::now();
            let is_interrupted = || interrupt.load(Ordering::Relaxed);
            // An interrupt yields `incomplete`, which must not satisfy an expected `incomplete`.
            let status = match (!is_interrupted()).then(|| catch_mismatch(test)).filter(|_| !is_interrupted()) {
                Some(result) => result.unwrap_or_else(TestStatus::Failed),
                None => TestStatus::Interrupted,
            };
            TestOutcome { model: path.into(), case_name, status, duration: start_time.elapsed() }
        };
        let status = match catch_mismatch(|| self.read_cases(path)) {
            Ok(cases) if cases.is_empty() => TestStatus::Skipped,
            Ok(cases) => {
                return cases
                    .iter()
                    .map(|case| run_test(case.name.clone(), &|| self.check_expectations(case, interrupt)))
                    .collect();
            }
            Err(mismatch) => TestStatus::Failed(mismatch),
        };
        vec![TestOutcome { model: path.into(), case_name: None, status, duration: Duration::ZERO }]
    }

    fn read_cases(&self, path: &Path) -> Result<Vec<Case>, Mismatch> {
        let to_mismatch = |source, error: Diagnostic| Mismatch {
            message: error.message.clone(),
            report: Box::new(Report::invalid(source, error)),
        };
        let source =
            Arc::new(files::read_model(path, None).map_err(|error| to_mismatch(create_empty_source(), error))?);
        let cases = Case::parse_all(&source).map_err(|error| to_mismatch(source.clone(), error))?;
        if cases.is_empty() && self.paths.iter().any(|explicit_path| explicit_path == path) {
            return Err(to_mismatch(source, Diagnostic::error("invalid-expectation", "there is no `// expect:` line")));
        }
        Ok(cases)
    }

    fn check_expectations(&self, case: &Case, interrupt: &Arc<AtomicBool>) -> Result<TestStatus, Mismatch> {
        let checker = case.create_checker(|checker| self.constants.apply_defines(checker));
        let checker = checker.plugins(self.plugins.clone()).interrupted_by(interrupt.clone());
        let checker = checker.on_warning(|warning| super::output::print_diagnostic(&create_empty_source(), warning));
        let mut options = case.to_options();
        options.max_time = options.max_time.or(self.max_time);
        options.max_memory = options.max_memory.or(self.max_memory);
        options.max_depth = options.max_depth.or(self.max_depth);
        case.run(checker.clone(), options.clone())?;
        if case.needs_full_graph() && options.reductions != Reductions::NONE {
            case.run(checker, Options { reductions: Reductions::NONE, ..options })?;
        }
        Ok(TestStatus::Passed)
    }
}

/// Runs `test`, and converts a panic into a mismatch.
fn catch_mismatch<T>(test: impl FnOnce() -> Result<T, Mismatch>) -> Result<T, Mismatch> {
    catch_panic(test).unwrap_or_else(|report| Err(Mismatch { message: "the checker failed".into(), report }))
}
