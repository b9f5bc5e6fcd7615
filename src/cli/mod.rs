//! The command line: arguments, files and terminals around [`Checker`](crate::Checker).

#![warn(clippy::disallowed_methods)]

mod arguments;
mod check;
mod checkpoint_flags;
mod cluster;
mod cluster_flags;
mod command;
mod coverage;
mod exploration;
mod ext;
mod files;
mod fmt;
mod graph;
mod lsp;
mod matches;
mod named_files;
mod output;
mod progress;
mod properties;
mod reference;
mod settings;
mod signals;
mod simulate;
mod stdout;
mod sweep;
pub mod test;
mod value_parsers;

use std::path::Path;
use std::process::ExitCode;

use clap::ValueEnum;

use self::arguments::{OutputFlags, ReportFormat};
use self::check::{run_check, run_ir, run_replay, run_translate};
use self::command::Command;
use self::files::ReadAccess;
use self::matches::to_usage_diagnostic;
use self::named_files::NamedFiles;
use self::output::{create_empty_source, exit_invalid, print_report};
use self::settings::{Invocation, InvocationError};
use crate::report::{Report, Verdict};

pub fn run() -> ExitCode {
    crate::support::memory::limit_malloc_arenas();
    let arguments: Vec<_> = std::env::args_os().collect();
    let mut scanned_files = NamedFiles::scan(&arguments);
    let Invocation { command, settings, flags, mut named_files } =
        match settings::parse_invocation(arguments, &mut scanned_files) {
            Ok(invocation) => invocation,
            Err(parse_error) => return report_parse_error(parse_error, &scanned_files),
        };
    stdout::isolate();
    install_plugin_abort_handler(&command);
    let default_trail = match &command {
        // The outputs belong to rank 0, which may share this file system.
        Command::Check(arguments) if !arguments.cluster_flags.is_leader() => return cluster::run_follower(arguments),
        Command::Check(arguments) => Some(arguments.get_default_trail()),
        _ => None,
    };
    named_files.add_inputs(|| command.list_includes());
    let cleared_reports = named_files.clear_reports();
    let clear_error = cleared_reports.iter().find_map(|cleared| cleared.as_ref().err().cloned());
    if let Some(error) = named_files.check_outputs(default_trail).err().or(clear_error) {
        return match command {
            Command::Test(_) | Command::Graph(_) => exit_invalid(&error),
            _ => print_invalid(Report::invalid(create_empty_source(), error), get_format(&scanned_files), None),
        };
    }
    match command {
        Command::Check(arguments) => {
            let access = ReadAccess::from_models([&arguments.input.model]);
            print_report(&arguments.output, access, || {
                run_check(&arguments, access).map(|(report, trail)| (Report { settings, flags, ..report }, trail))
            })
        }
        Command::Replay(arguments) => {
            let access = ReadAccess::from_models([&arguments.input.model]);
            print_report(&arguments.output, access, || Ok((Report { flags, ..run_replay(&arguments)? }, None)))
        }
        Command::Ir(arguments) => run_ir(&arguments),
        Command::Translate(arguments) => run_translate(&arguments),
        Command::Simulate(command) => command.run(flags),
        Command::Graph(command) => command.run(),
        Command::Ext(command) => command.run(),
        Command::Test(command) => command.run(),
        Command::Fmt(command) => command.run(),
        Command::Lsp(command) => command.run(),
        Command::Explain { code } => reference::explain_code(code.as_deref()),
        Command::Completions { shell } => reference::print_completions(shell),
        Command::Man => reference::print_man_page(),
    }
}

/// A plugin that terminates the process still gets a report in the requested format, and exit code 2.
fn install_plugin_abort_handler(command: &Command) {
    let output = match command {
        Command::Check(arguments) if arguments.cluster_flags.is_leader() => Some(arguments.output.clone()),
        Command::Replay(arguments) => Some(arguments.output.clone()),
        _ => None,
    };
    crate::engine::plugin::set_abort_handler(move |error| {
        match output {
            Some(output) => print_report(&output, ReadAccess::Everyone, || Err(error)),
            None => exit_invalid(&error),
        };
        // `std::process::exit` would wait for a thread that is suspended inside `exit`.
        signal_hook::low_level::exit(Verdict::Invalid.exit_code().into())
    });
}

/// Reports a usage or settings error in the requested `--format`, even if the rest of the command line is invalid.
fn report_parse_error(parse_error: InvocationError, scanned_files: &NamedFiles) -> ExitCode {
    if let InvocationError::Usage(help_or_version) = &parse_error
        && !help_or_version.use_stderr()
    {
        help_or_version.exit();
    }
    let _cleared_reports = scanned_files.clear_reports();
    let format = get_format(scanned_files);
    match parse_error {
        InvocationError::Usage(error) if format == ReportFormat::Text => {
            _ = error.print();
            Verdict::Invalid.exit_code().into()
        }
        InvocationError::Usage(error) => {
            print_invalid(Report::invalid(create_empty_source(), to_usage_diagnostic(&error)), format, None)
        }
        InvocationError::Settings(report) => {
            print_invalid(*report, format, scanned_files.check_report("output").ok().flatten())
        }
    }
}

fn get_format(scanned_files: &NamedFiles) -> ReportFormat {
    scanned_files
        .get_value("format")
        .and_then(|name| ReportFormat::from_str(name.to_str()?, false).ok())
        .unwrap_or_default()
}

fn print_invalid(report: Report, format: ReportFormat, file: Option<&Path>) -> ExitCode {
    let output = OutputFlags { format, file: file.map(Into::into), ..OutputFlags::default() };
    print_report(&output, ReadAccess::Everyone, || Ok((report, None)))
}
