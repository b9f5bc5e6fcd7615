//! Measures the wall-clock time and peak memory of a process.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::time::Instant;
use std::{env, fs};

use serde::Deserialize;

pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

const RUN_COUNT: usize = 3;
const GNU_TIME: &str = "/usr/bin/time";

#[derive(Clone, Copy)]
pub struct Cost {
    pub seconds: f64,
    pub mebibytes: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub struct Counts {
    pub states: u64,
    pub transitions: u64,
}

pub fn to_exit_code(result: Result) -> ExitCode {
    result.map(|()| ExitCode::SUCCESS).unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::FAILURE
    })
}

pub fn get_project_path(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The path in `BIR_BENCH_BINARY`, or else the binary that Cargo built.
pub fn find_bir_binary() -> Result<PathBuf> {
    resolve_binary(env::var_os("BIR_BENCH_BINARY").unwrap_or(env!("CARGO_BIN_EXE_bir").into()).as_ref())
}

/// Makes `path` absolute, since each run has its own working directory.
pub fn resolve_binary(path: &Path) -> Result<PathBuf> {
    Ok(path.canonicalize().map_err(|error| format!("cannot find `{}`: {error}", path.display()))?)
}

pub fn require_program(program: &str, package: &str) -> Result {
    let result = Command::new(program).arg("--version").stdin(Stdio::null()).output();
    result.map(drop).map_err(|error| format!("cannot run `{program}` (Debian's package `{package}`): {error}").into())
}

/// Runs `command` and returns its standard output. A nonzero exit status is an error.
pub fn capture_stdout(command: &mut Command) -> Result<String> {
    let output = command.output().map_err(|error| format!("cannot run {command:?}: {error}"))?;
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    if !output.status.success() {
        return Err(format!("{command:?} failed ({}):\n{stdout}{stderr}", output.status).into());
    }
    Ok(stdout.into_owned())
}

/// Runs `program` once in `directory`. Returns its cost and standard output.
pub fn measure_process(directory: &Path, program: &Path, arguments: &[&str]) -> Result<(Cost, String)> {
    require_program(GNU_TIME, "time")?;
    let mut command = Command::new(GNU_TIME);
    command.current_dir(directory).args(["--output=peak", "--format=%M"]).arg(program).args(arguments);
    let start = Instant::now();
    let stdout = capture_stdout(&mut command)?;
    let seconds = start.elapsed().as_secs_f64();
    let kibibytes: f64 = fs::read_to_string(directory.join("peak"))?.trim().parse()?;
    Ok((Cost { seconds, mebibytes: kibibytes / 1024.0 }, stdout))
}

/// The median time and maximum peak memory of `RUN_COUNT` unreduced searches, each of which must verify `model`.
pub fn measure_check(model: &Path, flags: &[&str]) -> Result<(Cost, Counts)> {
    measure_check_with(&find_bir_binary()?, model, flags)
}

/// Like [`measure_check`], but runs the executable `binary`.
pub fn measure_check_with(binary: &Path, model: &Path, flags: &[&str]) -> Result<(Cost, Counts)> {
    measure_reduced_check(binary, model, &[&["--no-reduce"], flags].concat())
}

/// Like [`measure_check_with`], but with every reduction that `flags` does not disable.
pub fn measure_reduced_check(binary: &Path, model: &Path, flags: &[&str]) -> Result<(Cost, Counts)> {
    let directory = tempfile::tempdir()?;
    let model = model.to_string_lossy();
    eprintln!("{} check {model} {}", binary.display(), flags.join(" "));
    let arguments = [&["check", &model, "--format", "json"], flags].concat();
    let mut runs = Vec::new();
    for _ in 0..RUN_COUNT {
        // Every verdict except `verified` has a nonzero exit code, which `measure_process` rejects.
        let (cost, report) = measure_process(directory.path(), binary, &arguments)?;
        runs.push((cost, serde_json::from_str::<Counts>(&report)?));
    }
    runs.sort_by(|(left, _), (right, _)| left.seconds.total_cmp(&right.seconds));
    let (median, counts) = runs[RUN_COUNT / 2];
    if runs.iter().any(|&(_, run_counts)| run_counts != counts) {
        return Err(format!("{model}: the counts differ from run to run").into());
    }
    let mebibytes = runs.iter().map(|&(cost, _)| cost.mebibytes).fold(0.0, f64::max);
    Ok((Cost { mebibytes, ..median }, counts))
}

/// Prints a Markdown table header. All columns after the first are right-aligned.
pub fn print_heading(columns: &[&str]) {
    println!("| {} |\n| --- |{}", columns.join(" | "), " ---: |".repeat(columns.len() - 1));
}

pub fn format_count(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}
