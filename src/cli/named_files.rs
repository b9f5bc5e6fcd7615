//! The paths on a command line. No output may overwrite another of them, or retain a stale result.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::CommandFactory;

use super::command::Command;
use super::files::{self, ClearedReport, OutputKind};
use crate::frontend::diagnostic::Diagnostic;

const REPORT_FLAGS: [&str; 4] = ["output", "html", "lcov", "junit"];
const TRAIL_FLAG: &str = "trail";

pub fn is_output_flag(flag: &str) -> bool {
    flag == TRAIL_FLAG || REPORT_FLAGS.contains(&flag)
}

#[derive(Default)]
pub struct NamedFiles {
    subcommand: String,
    /// Each value with its long flag, or `None` if it is positional. Of two values for one flag, the later applies.
    values: Vec<(Option<String>, PathBuf)>,
}

impl NamedFiles {
    pub fn new(subcommand: &str, values: Vec<(Option<String>, PathBuf)>) -> Self {
        Self { subcommand: subcommand.into(), values }
    }

    /// Treats every value in `arguments` as a path. Unlike clap, it continues past an invalid argument.
    pub fn scan(arguments: &[OsString]) -> Self {
        let raw_arguments = clap_lex::RawArgs::new(arguments.iter().skip(1));
        let mut cursor = raw_arguments.cursor();
        let mut named_files = Self::default();
        while let Some(argument) = raw_arguments.next(&mut cursor) {
            if argument.is_escape() {
                named_files.values.extend(raw_arguments.remaining(&mut cursor).map(|value| (None, value.into())));
            } else if let Some((Ok(flag), attached_value)) = argument.to_long() {
                let has_value = raw_arguments.peek(&cursor).is_some_and(|next| !next.is_long() && !next.is_escape());
                let value =
                    attached_value.or_else(|| if has_value { raw_arguments.next_os(&mut cursor) } else { None });
                named_files.values.extend(value.map(|value| (Some(flag.into()), value.into())));
            } else if named_files.subcommand.is_empty() {
                named_files.subcommand = argument.display().to_string();
            } else {
                named_files.values.push((None, argument.to_value_os().into()));
            }
        }
        named_files
    }

    pub fn get_value(&self, flag: &str) -> Option<&Path> {
        self.values.iter().rev().find(|(name, _)| name.as_deref() == Some(flag)).map(|(_, path)| path.as_path())
    }

    /// Adds `path` as the default for `flag`. A value on the command line takes precedence.
    pub fn add_default(&mut self, flag: &str, path: PathBuf) {
        self.values.insert(0, (Some(flag.into()), path));
    }

    /// Protects further inputs, which are listed only if the command line names an output.
    pub fn add_inputs(&mut self, list_inputs: impl FnOnce() -> Vec<PathBuf>) {
        if self.values.iter().any(|(flag, _)| flag.as_deref().is_some_and(is_output_flag)) {
            self.values.extend(list_inputs().into_iter().map(|path| (None, path)));
        }
    }

    /// Fails before the search starts if an output cannot be saved, or would overwrite a protected file.
    pub fn check_outputs(&self, default_trail: Option<PathBuf>) -> Result<(), Diagnostic> {
        REPORT_FLAGS.into_iter().try_for_each(|flag| self.check_report(flag).map(drop))?;
        let get_other_paths = || self.get_other_paths(TRAIL_FLAG);
        let (trail, result) = match (self.get_value(TRAIL_FLAG), &default_trail) {
            (Some(trail), None) => {
                return files::check_destination(trail, OutputKind::Trail, &get_other_paths())
                    .map_err(|error| files::create_write_error(trail, &error));
            }
            // `bir check` reports any other problem with its trail as a warning, beside the counterexample.
            (Some(trail), Some(_)) => (trail, files::check_overwrite(trail, OutputKind::Trail, &get_other_paths())),
            (None, Some(trail)) => (trail.as_path(), files::check_name_unused(trail, &get_other_paths())),
            (None, None) => return Ok(()),
        };
        result.map_err(|error| {
            Diagnostic::error(
                "trail-overwrites-input",
                format!("cannot save the trail in `{}`: {error}", trail.display()),
            )
            .with_help("name another file with `--trail`")
        })
    }

    /// Validates and returns the output path of `flag`, if it is given.
    pub fn check_report(&self, flag: &str) -> Result<Option<&Path>, Diagnostic> {
        let Some(path) = self.get_value(flag) else { return Ok(None) };
        files::check_destination(path, OutputKind::Report, &self.get_other_paths(flag))
            .map_err(|error| files::create_write_error(path, &error))?;
        Ok(Some(path))
    }

    /// Empties each earlier report that this command may replace.
    pub fn clear_reports(&self) -> Vec<Result<ClearedReport, Diagnostic>> {
        let flags = REPORT_FLAGS.into_iter().filter(|flag| self.get_value(flag).is_some() && self.saves_report(flag));
        let paths = flags.filter_map(|flag| self.check_report(flag).ok()?);
        paths
            .filter_map(|path| {
                ClearedReport::clear(path).map_err(|error| files::create_write_error(path, &error)).transpose()
            })
            .collect()
    }

    /// Whether this subcommand writes a report to the path of `flag`. True for an unknown subcommand.
    fn saves_report(&self, flag: &str) -> bool {
        let has_flag =
            |subcommand: &clap::Command| subcommand.get_arguments().any(|argument| argument.get_long() == Some(flag));
        self.subcommand != "graph" && Command::command().find_subcommand(&self.subcommand).is_none_or(has_flag)
    }

    fn get_other_paths(&self, flag: &str) -> Vec<PathBuf> {
        let other_values = self.values.iter().filter(|(name, _)| name.as_deref() != Some(flag));
        let mut paths: Vec<_> = other_values.map(|(_, path)| path.clone()).collect();
        if self.subcommand == "test" {
            paths.extend(files::find_models(&paths, files::Symlinks::Follow).unwrap_or_default());
        }
        paths
    }
}
