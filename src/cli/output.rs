//! Prints a command's result and selects its exit code.

use std::io::{self, BufWriter, Write};
use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anstream::stream::RawStream;
use anstream::{AutoStream, ColorChoice};

use super::arguments::{OutputFlags, ReportFormat};
use super::files::{self, OutputKind, ReadAccess};
use super::stdout;
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::source::Source;
use crate::report::{Report, Verdict, diagnostics, html, json, sarif, text};

pub fn create_empty_source() -> Arc<Source> {
    Arc::new(Source::new("", ""))
}

/// Runs `command` and prints exactly one report, even if it fails or panics.
pub fn print_report(
    output: &OutputFlags,
    access: ReadAccess,
    command: impl FnOnce() -> Result<(Report, Option<PathBuf>), Diagnostic>,
) -> ExitCode {
    let (report, trail) = match catch_panic(command) {
        Ok(Ok(result)) => result,
        Ok(Err(error)) => (Report::invalid(create_empty_source(), error), None),
        Err(report) => (*report, None),
    };
    let access = access.restrict_to_imports(&report.source);
    let write = |writer: &mut dyn Write, format, colour| match format {
        ReportFormat::Text => text::write(writer, &report, trail.as_deref(), colour),
        ReportFormat::Json => json::write(writer, &report, trail.as_deref()),
        ReportFormat::Sarif => sarif::write(writer, &report),
    };
    let file = output.file.as_ref().filter(|&path| path != files::STANDARD_OUTPUT);
    let stdout_format = if file.is_some() { ReportFormat::Text } else { output.format };
    let save = |path: &PathBuf, write: &dyn Fn(&mut dyn Write) -> io::Result<()>| {
        files::save_output(path, OutputKind::Report, access, write)
    };
    let save_result = file.map(|path| (path, save(path, &|writer| write(writer, output.format, false))));
    let html_result = output.html.as_ref().map(|path| (path, save(path, &|writer| html::write(writer, &report))));
    let exit_code =
        print_output(report.verdict, |writer| write(writer, stdout_format, has_colour(stdout::get_stream())));
    if let Some((path, Err(error))) =
        save_result.into_iter().chain(html_result).find(|(_, save_result)| save_result.is_err())
    {
        print_diagnostic(&create_empty_source(), &files::create_write_error(path, &error));
        return Verdict::InternalError.exit_code().into();
    }
    exit_code
}

pub fn has_colour(stream: &impl RawStream) -> bool {
    AutoStream::choice(stream) != ColorChoice::Never
}

/// Prints a line. Unlike `println!`, it ignores a closed pipe, as in `bir ext list | head`.
pub fn print_line(text: impl std::fmt::Display) {
    _ = stdout::get_stream().write_all(format!("{text}\n").as_bytes());
}

pub fn print_diagnostic(source: &Source, diagnostic: &Diagnostic) {
    _ = write!(io::stderr(), "{}", diagnostics::render_diagnostic(source, diagnostic, has_colour(&io::stderr())));
}

/// Prints the error of a command that has no report, and returns its exit code.
pub fn exit_invalid(error: &Diagnostic) -> ExitCode {
    print_diagnostic(&create_empty_source(), error);
    Verdict::Invalid.exit_code().into()
}

pub fn print_output(verdict: Verdict, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> ExitCode {
    let mut writer = BufWriter::new(stdout::get_stream());
    let verdict = match panic::catch_unwind(AssertUnwindSafe(|| write(&mut writer).and_then(|()| writer.flush()))) {
        Ok(Ok(())) => verdict,
        // The reader closed the pipe, as in `bir check m.bir | head`.
        Ok(Err(error)) if error.kind() == io::ErrorKind::BrokenPipe || is_closed_terminal(&error) => verdict,
        Ok(Err(error)) => {
            _ = writeln!(io::stderr(), "error: cannot write the report (the verdict is `{verdict}`): {error}");
            Verdict::InternalError
        }
        Err(_) => Verdict::InternalError,
    };
    verdict.exit_code().into()
}

/// Whether `error` comes from writing standard output to a terminal that has hung up.
#[cfg(unix)]
fn is_closed_terminal(error: &io::Error) -> bool {
    use std::os::unix::fs::FileTypeExt;
    // `isatty` fails after a hangup.
    let metadata = stdout::get_stream().metadata();
    error.raw_os_error() == Some(libc::EIO) && metadata.is_ok_and(|metadata| metadata.file_type().is_char_device())
}

#[cfg(not(unix))]
fn is_closed_terminal(_: &io::Error) -> bool {
    false
}

/// Runs `body`, and converts a panic into an internal-error report.
pub fn catch_panic<T>(body: impl FnOnce() -> T) -> Result<T, Box<Report>> {
    panic::catch_unwind(AssertUnwindSafe(body)).map_err(|payload| {
        let mut report = Report::new(create_empty_source(), Verdict::InternalError);
        report.record_panic(&*payload);
        Box::new(report)
    })
}

/// Prints the warnings of `report` to standard error, for a command whose standard output is not the report.
pub fn print_warnings(report: &Report) {
    _ = text::write_diagnostics(&mut io::stderr(), report, has_colour(&io::stderr()));
}

/// Prints `report` to standard error, for a command that has failed and whose standard output is not the report.
pub fn print_failure(report: &Report) {
    _ = text::write(&mut io::stderr(), report, None, has_colour(&io::stderr()));
}
