//! `bir check`, `bir replay`, `bir ir` and `bir translate`.

use std::path::PathBuf;
use std::process::ExitCode;

use super::arguments::{CheckArguments, InputArguments, IrArguments, ReplayArguments, TranslateArguments};
use super::files::{OutputKind, ReadAccess};
use super::output::{create_empty_source, print_failure, print_output, print_warnings};
use super::progress::ProgressDisplay;
use super::{cluster, files};
use crate::Checker;
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::syntax::quote;
use crate::report::Report;

/// Runs the check. Returns the report, and the path of the trail file if one was saved.
pub fn run_check(arguments: &CheckArguments, access: ReadAccess) -> Result<(Report, Option<PathBuf>), Diagnostic> {
    arguments.exploration_flags.validate()?;
    let (checker, _child_processes) = cluster::create_checker(arguments)?;
    if arguments.syntax_only {
        return Ok((checker.validate(), None));
    }
    let mut report = match &arguments.sweep {
        None => ProgressDisplay::run_check(checker, |_| {}),
        Some(sweep) if arguments.constants.defines.iter().any(|(name, _)| name.trim() == sweep.constant) => {
            return Err(Diagnostic::error(
                "conflicting-options",
                format!("`-D` and `--sweep` both set {}", quote(&sweep.constant)),
            ));
        }
        Some(sweep) => sweep.run(&checker, arguments.output.prints_text()),
    };
    let access = access.restrict_to_imports(&report.source);
    arguments.coverage.save_lcov(&mut report, access);

    let destination = match &arguments.trail {
        Some(path) => TrailDestination::Explicit(path.clone()),
        None => TrailDestination::Default(arguments.get_default_trail()),
    };
    let trail_path = save_trails(&mut report, destination, access);
    Ok((report, trail_path))
}

pub enum TrailDestination {
    Explicit(PathBuf),
    /// Derived from the model's name, so it may replace only a trail.
    Default(PathBuf),
}

/// Saves the trails of `report` and returns the path. `None` if there are none, or if saving failed with a warning.
pub fn save_trails(report: &mut Report, destination: TrailDestination, access: ReadAccess) -> Option<PathBuf> {
    let trails = report.trails.take()?;
    let access = access.restrict_to_imports(&report.source);
    let (validation, path) = match destination {
        TrailDestination::Explicit(path) => (Ok(()), path),
        TrailDestination::Default(path) => (files::check_default_trail(&path), path),
    };
    if let Err(error) =
        validation.and_then(|()| files::save_output(&path, OutputKind::Trail, access, |out| trails.write(out)))
    {
        let warning =
            Diagnostic::warning("trail-not-saved", format!("cannot save the trail in `{}`: {error}", path.display()));
        report.diagnostics.push(warning.with_help("name another file with `--trail`"));
        return None;
    }
    Some(path)
}

pub fn run_replay(arguments: &ReplayArguments) -> Result<Report, Diagnostic> {
    let trails = files::read_trails(&arguments.trail)?;
    Ok(arguments.output.configure_checker(load_checker(&arguments.input)?).replay(&trails))
}

pub fn run_ir(arguments: &IrArguments) -> ExitCode {
    print_listing(&arguments.input, |checker| arguments.constants.apply_defines(checker).listing())
}

pub fn run_translate(arguments: &TranslateArguments) -> ExitCode {
    print_listing(&arguments.input, |checker| {
        arguments.constants.apply_defines(checker).options(arguments.to_options()).translate()
    })
}

fn print_listing(input: &InputArguments, create_listing: impl FnOnce(Checker) -> (Option<String>, Report)) -> ExitCode {
    let (listing, report) = match load_checker(input) {
        Ok(checker) => create_listing(checker),
        Err(error) => (None, Report::invalid(create_empty_source(), error)),
    };
    if listing.is_some() {
        print_warnings(&report)
    } else {
        print_failure(&report)
    }
    print_output(report.verdict, |out| out.write_all(listing.unwrap_or_default().as_bytes()))
}

fn load_checker(input: &InputArguments) -> Result<Checker, Diagnostic> {
    Ok(input.create_interruptible_checker(input.read_model()?))
}
