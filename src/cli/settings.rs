//! `--config`: a TOML file whose keys are the long flags of `bir check`.
//!
//! Each setting is expanded to its flag, so the clap definitions are the only source of option names and validation.

use std::ffi::OsString;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgGroup, ArgMatches, CommandFactory, FromArgMatches};
use itertools::Itertools;
use serde_json::{Value, json};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::command::Command;
use super::files;
use super::matches::{is_given, is_path, to_usage_diagnostic};
use super::named_files::{NamedFiles, is_output_flag};
use super::output::create_empty_source;
use super::value_parsers::parse_define;
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::source::{Source, Span};
use crate::frontend::syntax::{find_closest, format_suggestion, get_confusable_name, quote};
use crate::report::{Report, Settings};

const CONFIG_FLAG: &str = "config";
const DEFINE_FLAG: &str = "define";

pub enum InvocationError {
    Usage(clap::Error),
    Settings(Box<Report>),
}

pub struct Invocation {
    pub command: Command,
    /// `None` without `--config`.
    pub settings: Option<Settings>,
    /// The options that the HTML page lists, from the command line and from the settings file.
    pub flags: Vec<String>,
    pub named_files: NamedFiles,
}

/// Adds the settings file's values to `scanned_files`, the scan of `arguments`, even if the result is an error.
pub fn parse_invocation(
    mut arguments: Vec<OsString>,
    scanned_files: &mut NamedFiles,
) -> Result<Invocation, InvocationError> {
    let mut definition = Command::command();
    // A child of `--processes` gets the expanded arguments, since the file may be a pipe that is already drained.
    let is_expandable =
        arguments.get(1).is_some_and(|name| name == "check") && scanned_files.get_value("started-as").is_none();
    let settings_path = scanned_files.get_value(CONFIG_FLAG).filter(|_| is_expandable).map(Path::to_owned);
    if let Some(path) = &settings_path {
        let flags = expand_settings(path, &arguments, scanned_files)?;
        // End with a complete flag, so that a flag with an optional value cannot consume the model's path.
        arguments.splice(2..2, flags.into_iter().chain([format!("--{CONFIG_FLAG}").into(), path.into()]));
    }
    let matches = definition.try_get_matches_from_mut(&arguments).map_err(InvocationError::Usage)?;
    let mut command = Command::from_arg_matches(&matches).map_err(InvocationError::Usage)?;
    if let Command::Check(check) = &mut command {
        check.expanded_arguments = arguments;
    }
    let (name, matches) = matches.subcommand().expect("clap requires a subcommand");
    let subcommand = definition.find_subcommand(name).expect("clap matched this subcommand");
    let get_given_arguments = || subcommand.get_arguments().filter(|argument| is_given(matches, argument));
    let flags = get_given_arguments().flat_map(|argument| format_flags(argument, matches)).collect();
    let values = get_given_arguments().filter_map(|argument| to_setting(argument, matches));
    let settings = settings_path.map(|path| Settings { file: path.display().to_string(), values: values.collect() });
    let paths = subcommand.get_arguments().filter(|argument| is_path(argument)).flat_map(|argument| {
        let paths = matches.get_many::<PathBuf>(argument.get_id().as_str()).into_iter().flatten();
        paths.map(|path| (argument.get_long().map(String::from), path.clone()))
    });
    Ok(Invocation { command, settings, flags, named_files: NamedFiles::new(name, paths.collect()) })
}

/// The flags for the settings at `path` that `arguments` do not override.
fn expand_settings(
    path: &Path,
    arguments: &[OsString],
    scanned_files: &mut NamedFiles,
) -> Result<Vec<OsString>, InvocationError> {
    // Ignore errors, since the file may supply required flags. This fails only for `--help`.
    let lenient_matches =
        Command::command().ignore_errors(true).try_get_matches_from(arguments).map_err(InvocationError::Usage)?;
    let command_line = lenient_matches.subcommand_matches("check").expect("`check` is the first argument");
    let mut definition = Command::command();
    definition.build();
    let check = definition.find_subcommand("check").expect("the `check` subcommand is defined");
    let create_settings_error = |source, error| InvocationError::Settings(Box::new(Report::invalid(source, error)));
    let source =
        Arc::new(files::read_settings(path).map_err(|error| create_settings_error(create_empty_source(), error))?);
    let reader = SettingsReader {
        check_command: check,
        command_line,
        directory: path.parent().unwrap_or(Path::new("")),
        source: &source,
    };
    reader.scan_strings(scanned_files);
    reader.read_flags().map_err(|error| create_settings_error(source.clone(), error))
}

/// Each occurrence of `argument`, as in `--max-depth 5`. Constants and the choice of outputs are left out.
fn format_flags(argument: &Arg, matches: &ArgMatches) -> Vec<String> {
    let is_listed = |&flag: &&str| ![DEFINE_FLAG, "format", "full-trail"].contains(&flag) && !is_output_flag(flag);
    let Some(flag) = argument.get_long().filter(is_listed) else { return Vec::new() };
    let values = matches.get_raw(argument.get_id().as_str()).filter(|_| argument.get_action().takes_values());
    let flags = values.into_iter().flatten().map(|value| format!("--{flag} {}", value.display())).collect_vec();
    if flags.is_empty() { vec![format!("--{flag}")] } else { flags }
}

/// The key and value of `argument` in settings-file form.
fn to_setting(argument: &Arg, matches: &ArgMatches) -> Option<(String, Value)> {
    let key = argument.get_long().filter(|&key| key != CONFIG_FLAG)?;
    let parse_scalar = |text: &str| text.parse::<i64>().map_or_else(|_| json!(text), |number| json!(number));
    let mut texts = matches.get_raw(argument.get_id().as_str())?.map(|raw_value| raw_value.to_string_lossy());
    let value = match argument.get_action() {
        action if !action.takes_values() => json!(true),
        _ if key == DEFINE_FLAG => {
            let defines = texts.filter_map(|text| parse_define(&text).ok());
            Value::Object(defines.map(|(name, value)| (name, parse_scalar(&value))).collect())
        }
        ArgAction::Append => texts.map(|text| parse_scalar(&text)).collect(),
        _ => texts.next().map_or(json!(true), |text| parse_scalar(&text)),
    };
    Some((key.into(), value))
}

struct SettingsReader<'a> {
    check_command: &'a clap::Command,
    /// The flags on the command line.
    command_line: &'a ArgMatches,
    /// The base directory of the file's relative paths.
    directory: &'a Path,
    source: &'a Source,
}

impl SettingsReader<'_> {
    /// Adds every top-level string to `scanned_files`, continuing past syntax errors and invalid settings.
    fn scan_strings(&self, scanned_files: &mut NamedFiles) {
        let (table, _) = DeTable::parse_recoverable(&self.source.text);
        for (key, value) in table.get_ref() {
            let Some(text) = value.get_ref().as_str() else { continue };
            if let Ok(argument) = self.find_argument(key.get_ref(), key.span()) {
                scanned_files.add_default(key.get_ref(), self.resolve_value(argument, text).into());
            }
        }
    }

    /// Makes a path relative to the settings file, unless it stands for standard output.
    fn resolve_value(&self, argument: &Arg, text: &str) -> OsString {
        let is_stdout = text == files::STANDARD_OUTPUT && argument.get_long().is_some_and(is_output_flag);
        if is_path(argument) && !is_stdout { self.directory.join(text).into() } else { text.into() }
    }

    fn read_flags(&self) -> Result<Vec<OsString>, Diagnostic> {
        let table = DeTable::parse(&self.source.text).map_err(|error| {
            let range = error.span().unwrap_or_default();
            let line_start = self.source.text[..range.start].rfind('\n').map_or(0, |offset| offset + 1);
            let invalid_character =
                self.source.text[line_start..].chars().take_while(|&c| c != '\n').find_map(get_confusable_name);
            let reason = invalid_character.map_or(error.message().into(), |name| format!("this line has a {name}"));
            self.create_setting_error("this is not TOML", range, &reason)
        })?;
        let mut flags = Vec::new();
        for (key, value) in table.get_ref() {
            let argument = self.find_argument(key.get_ref(), key.span())?;
            let setting_flags = self.expand_setting(argument, key.get_ref(), value)?;
            if !self.is_overridden(argument) {
                flags.extend(setting_flags);
            }
        }
        Ok(flags)
    }

    fn create_setting_error(&self, message: &str, range: Range<usize>, label: &str) -> Diagnostic {
        Diagnostic::error("invalid-setting", format!("`{}`: {message}", self.source.name))
            .with_label(to_span(range), label)
    }

    fn find_argument(&self, key: &str, range: Range<usize>) -> Result<&Arg, Diagnostic> {
        let options = self.check_command.get_arguments().filter_map(|argument| Some((argument.get_long()?, argument)));
        let options: Vec<_> = options
            .filter(|(key, argument)| !matches!(*key, CONFIG_FLAG | "help") && !argument.is_hide_set())
            .collect();
        options.iter().find(|(name, _)| *name == key).map(|&(_, argument)| argument).ok_or_else(|| {
            let get_keys = || options.iter().map(|&(name, _)| name);
            let closest_key = find_closest(key, get_keys())
                .or_else(|| get_keys().find(|known_key| key.len() > 2 && known_key.ends_with(key)));
            let help =
                closest_key.map_or("the keys are the long flags in `bir check --help`".into(), format_suggestion);
            let message = format!("`{}`: there is no setting named {}", self.source.name, quote(key));
            Diagnostic::error("unknown-setting", message).with_label(to_span(range), "unknown").with_help(help)
        })
    }

    /// Whether a command-line flag repeats or conflicts with `setting`. Never true of `define`: a later `-D` overrides
    /// only the constant that it names.
    fn is_overridden(&self, setting: &Arg) -> bool {
        let conflicts_with = |left: &Arg, right: &Arg| {
            let has_both =
                |group: &ArgGroup| [left, right].iter().all(|member| group.get_args().contains(member.get_id()));
            self.check_command.get_arg_conflicts_with(left).contains(&right)
                || self.check_command.get_groups().any(|group| has_both(group) && !group.clone().is_multiple())
        };
        let mut flags = self.check_command.get_arguments().filter(|flag| is_given(self.command_line, flag));
        setting.get_long() != Some(DEFINE_FLAG)
            && flags.any(|flag| flag == setting || conflicts_with(flag, setting) || conflicts_with(setting, flag))
    }

    fn expand_setting(&self, argument: &Arg, key: &str, value: &Spanned<DeValue>) -> Result<Vec<OsString>, Diagnostic> {
        let create_value_error = |reason: &str| {
            self.create_setting_error(&format!("the value of `{key}` does not fit"), value.span(), reason)
        };
        let is_value_optional = argument.get_num_args().is_some_and(|range| range.min_values() == 0);
        let text = match value.get_ref() {
            &DeValue::Boolean(is_enabled) if is_value_optional => {
                return Ok(is_enabled.then(|| format!("--{key}").into()).into_iter().collect());
            }
            _ if !argument.get_action().takes_values() => return Err(create_value_error("expected `true` or `false`")),
            DeValue::Table(table) if key == DEFINE_FLAG => return self.expand_defines("", table),
            DeValue::Array(items) if matches!(argument.get_action(), ArgAction::Append) => {
                let setting_flags = items.iter().map(|item| self.expand_setting(argument, key, item));
                return Ok(setting_flags.collect::<Result<Vec<_>, _>>()?.concat());
            }
            scalar_value => {
                format_scalar(scalar_value).ok_or_else(|| create_value_error("expected one string or number"))?
            }
        };
        let mut flag = OsString::from(format!("--{key}="));
        flag.push(self.resolve_value(argument, &text));
        match self.check_command.clone().try_get_matches_from([&"check".into(), &flag]) {
            Err(error) if matches!(error.kind(), ErrorKind::InvalidValue | ErrorKind::ValueValidation) => {
                Err(create_value_error(&to_usage_diagnostic(&error).message))
            }
            _ => Ok(vec![flag]),
        }
    }

    /// TOML reads `C.N = 3` as a table `C` that holds `N`.
    fn expand_defines(&self, prefix: &str, table: &DeTable) -> Result<Vec<OsString>, Diagnostic> {
        let setting_flags = table.iter().map(|(name, value)| match value.get_ref() {
            DeValue::Table(nested_table) => self.expand_defines(&format!("{prefix}{}.", name.get_ref()), nested_table),
            scalar_value => match format_scalar(scalar_value) {
                Some(text) => Ok(vec![format!("--{DEFINE_FLAG}={prefix}{}={text}", name.get_ref()).into()]),
                None => Err(self.create_setting_error(
                    "a constant must have a scalar value",
                    value.span(),
                    "expected a number, a boolean or a string",
                )),
            },
        });
        Ok(setting_flags.collect::<Result<Vec<_>, _>>()?.concat())
    }
}

fn format_scalar(value: &DeValue) -> Option<String> {
    Some(match value {
        DeValue::String(text) => text.to_string(),
        DeValue::Integer(number) => i128::from_str_radix(number.as_str(), number.radix()).ok()?.to_string(),
        DeValue::Float(number) => number.as_str().into(),
        DeValue::Boolean(boolean) => boolean.to_string(),
        DeValue::Datetime(_) | DeValue::Array(_) | DeValue::Table(_) => return None,
    })
}

fn to_span(range: Range<usize>) -> Span {
    Span { start: range.start as u32, end: range.end as u32 }
}
