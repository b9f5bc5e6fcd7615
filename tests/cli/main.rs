//! End-to-end tests of the `bir` executable and the public library API.

mod checkpoint_fixtures;
mod checkpoint_format;
mod checkpoint_migration;
mod checkpoint_records;
mod checkpoints;
mod cluster;
mod collection_changes;
mod concurrent_objects;
mod counterexamples;
mod coverage;
mod encodings_and_streams;
mod exact_store;
mod failure_values;
mod fmt;
mod graph;
mod hooks;
mod imports;
mod instrumentation;
mod jit_fallback;
mod library;
mod limits;
mod lowering;
mod manual;
mod model_tests;
mod name_resolution;
mod named_cases;
mod output_files;
mod parallel_search;
mod phase_limits;
mod profile;
mod promela;
mod properties;
mod races;
mod replay_mismatches;
mod sarif;
mod settings;
mod signals;
mod simulate;
mod spill;
mod state_graph;
mod step_inputs;
mod strategies;
mod sweep;
mod test_headers;
mod trails;
mod transition_properties;
mod verdicts;
mod weak_memory;
mod wide_choices;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

/// A temporary working directory for `bir`.
struct TestDirectory(TempDir);

struct CommandOutput {
    exit_code: Option<i32>,
    stdout: String,
    stderr: String,
}

impl TestDirectory {
    /// Creates a directory with `model` in `m.bir`.
    fn with_model(model: impl AsRef<[u8]>) -> Self {
        let directory = Self(TempDir::new().unwrap());
        directory.write("m.bir", model);
        directory
    }

    fn resolve_path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.resolve_path(name), content).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.resolve_path(name)).unwrap()
    }

    /// `arguments` is split at whitespace.
    fn build_command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_bir"));
        command.current_dir(self.0.path()).args(arguments.split_whitespace()).env_remove("CLICOLOR_FORCE");
        command
    }

    fn run_bir(&self, arguments: &str) -> CommandOutput {
        CommandOutput::from(self.build_command(arguments).output().unwrap())
    }

    /// Runs with `--format json` and returns the report. Asserts that the exit code matches its verdict.
    #[track_caller]
    fn run_json(&self, arguments: &str) -> Value {
        self.run_bir(&format!("{arguments} --format json")).into_json_report()
    }
}

impl From<std::process::Output> for CommandOutput {
    fn from(output: std::process::Output) -> Self {
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { exit_code: output.status.code(), stdout, stderr }
    }
}

impl CommandOutput {
    /// Asserts the exit code and returns the standard output.
    #[track_caller]
    fn expect_exit_code(self, expected_exit_code: i32) -> String {
        assert_eq!(self.exit_code, Some(expected_exit_code), "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    #[track_caller]
    fn into_json_report(self) -> Value {
        let report: Value =
            serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("{}{}", self.stdout, self.stderr));
        self.expect_exit_code(match report["verdict"].as_str() {
            Some("verified" | "well-formed") => 0,
            Some("violated") => 1,
            Some("invalid") => 2,
            Some("incomplete") => 3,
            _ => 4,
        });
        report
    }
}

/// Asserts that the verdict is `invalid` and returns the code of the first error.
#[track_caller]
fn get_error_code(report: &Value) -> &str {
    assert_eq!(report["verdict"], "invalid", "{report}");
    let mut diagnostics = report["diagnostics"].as_array().unwrap().iter();
    diagnostics.find(|diagnostic| diagnostic["severity"] == "error").unwrap()["code"].as_str().unwrap()
}

/// The text report of the violated `model`, with each run of spaces replaced by one.
#[track_caller]
fn check_violated(model: &str, flags: &str) -> String {
    let report = TestDirectory::with_model(model).run_bir(&format!("check m.bir {flags}")).expect_exit_code(1);
    report.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ") + "\n").collect()
}

/// Asserts that `text` has lines that end with each of `line_ends`, in this order.
#[track_caller]
fn assert_line_ends(text: &str, line_ends: &[&str]) {
    let mut lines = text.lines();
    for line_end in line_ends {
        assert!(lines.any(|line| line.ends_with(line_end)), "no further line ends with `{line_end}` in:\n{text}");
    }
}

fn read_example(name: &str) -> String {
    fs::read_to_string(Path::new("models").join(name).with_extension("bir")).unwrap()
}
