//! The interactive session: reads commands, applies them to a simulation and prints the results.

use std::fs::File;
use std::io::{self, BufRead, IsTerminal, LineWriter, Read, Write};
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::command::{HELP, SessionCommand, create_usage_error};
use super::table::{self, StepRow};
use crate::Checker;
use crate::cli::files::{self, OutputKind, ReadAccess};
use crate::cli::output::{create_empty_source, has_colour};
use crate::cli::stdout;
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::source::Source;
use crate::report::diagnostics::render_diagnostic;
use crate::report::styling::{DIM, Styler};
use crate::report::wording::{format_count, to_printable, truncate_printable};
use crate::trail::ReplayError;
use crate::trail::simulation::{Simulation, TransitionChoice};

const MAX_COMMAND_BYTES: u64 = 1 << 20;
const MAX_LINE_CHARS: usize = 400;
const MAX_ROWS: usize = 40;

pub struct Session<'a> {
    checker: &'a Checker,
    simulation: Simulation<'a>,
    source: &'a Source,
    rng: fastrand::Rng,
    /// The input files, which `save` must not overwrite.
    input_paths: Vec<PathBuf>,
    access: ReadAccess,
    /// 1 if `init` has only one outcome, in which case it is not listed and cannot be undone.
    min_transition_count: usize,
    writer: LineWriter<&'static File>,
    styler: Styler,
}

enum SessionError {
    /// A recoverable error: the session continues.
    Recoverable(Diagnostic),
    Io(io::Error),
}

impl From<Diagnostic> for SessionError {
    fn from(error: Diagnostic) -> Self {
        Self::Recoverable(error)
    }
}

impl From<io::Error> for SessionError {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl From<ReplayError> for SessionError {
    fn from(error: ReplayError) -> Self {
        Self::Recoverable(Diagnostic::error("limit-exceeded", error.to_string()))
    }
}

impl<'a> Session<'a> {
    pub fn new(
        checker: &'a Checker,
        simulation: Simulation<'a>,
        rng: fastrand::Rng,
        input_paths: Vec<PathBuf>,
        access: ReadAccess,
    ) -> Self {
        let source = simulation.instance().source;
        let out = stdout::get_stream();
        Self {
            checker,
            simulation,
            source,
            rng,
            input_paths,
            access,
            min_transition_count: 0,
            styler: Styler(has_colour(out)),
            writer: LineWriter::new(out),
        }
    }

    pub fn run(mut self) -> io::Result<()> {
        let mut input = io::stdin().lock();
        let should_echo = !io::stdin().is_terminal();
        writeln!(self.writer, "{}", self.styler.apply_style(DIM, "Type a step's number to take it, or `help`."))?;
        let mut outcome = self.show_start();
        loop {
            match outcome {
                Ok(()) => {}
                Err(SessionError::Recoverable(error)) => self.print_diagnostic(&create_empty_source(), &error)?,
                Err(SessionError::Io(error)) => return Err(error),
            }
            write!(self.writer, "bir> ")?;
            self.writer.flush()?;
            let mut bytes = Vec::new();
            match input.by_ref().take(MAX_COMMAND_BYTES).read_until(b'\n', &mut bytes)? as u64 {
                0 => return writeln!(self.writer),
                MAX_COMMAND_BYTES => return Err(io::Error::other("a command is longer than 1 MiB")),
                _ => {}
            }
            let line = String::from_utf8_lossy(&bytes);
            let line = line.trim_start_matches('\u{feff}').trim();
            if should_echo {
                writeln!(self.writer, "{}", to_printable(line))?;
            }
            outcome = match SessionCommand::parse(line) {
                Ok(SessionCommand::Quit) => return Ok(()),
                Ok(command) => self.execute_command(command),
                Err(error) => Err(error.into()),
            };
        }
    }

    fn show_start(&mut self) -> Result<(), SessionError> {
        let mut initial_choices = Simulation::new(self.simulation.instance(), false).build_menu()?.transitions;
        if let (Some(only_choice), []) = (initial_choices.pop(), &initial_choices[..]) {
            self.min_transition_count = 1;
            if self.get_transition_count() == 0 {
                self.simulation.take_transition(only_choice)?;
            }
        }
        self.show_trail(MAX_ROWS / 4)?;
        self.list_steps(1)
    }

    /// The number of executed transitions, including `init`.
    fn get_transition_count(&self) -> usize {
        self.simulation.step_count().map_or(0, |steps| steps + 1)
    }

    fn execute_command(&mut self, command: SessionCommand) -> Result<(), SessionError> {
        match command {
            SessionCommand::Empty | SessionCommand::Quit => return Ok(()),
            SessionCommand::Help => return Ok(writeln!(self.writer, "  {HELP}")?),
            SessionCommand::List(first_number) => return self.list_steps(first_number),
            SessionCommand::State => return self.show_state(),
            SessionCommand::Print { thread, expression } => return Ok(self.print_expression(expression, thread)?),
            SessionCommand::Trail(count) => return self.show_trail(count),
            SessionCommand::Save(path) => return self.save_trail(path),
            SessionCommand::Take(number) => {
                let choice = self.simulation.build_menu()?.transitions.into_iter().nth(number.wrapping_sub(1));
                self.take_and_show_steps([
                    choice.ok_or_else(|| create_usage_error(format!("there is no step [{number}] in the list")))?
                ])?;
            }
            SessionCommand::Random(count) => self.take_random_steps(count)?,
            SessionCommand::Back(_) if self.get_transition_count() == self.min_transition_count => {
                return Err(create_usage_error("this is the start").into());
            }
            SessionCommand::Back(count) => {
                self.simulation.undo_transitions(count.min(self.get_transition_count() - self.min_transition_count))?
            }
            SessionCommand::Forward(_) if self.simulation.redo_transitions().len() == 0 => {
                return Err(create_usage_error("there is no undone step to redo").into());
            }
            SessionCommand::Forward(count) => self.redo_steps(count, MAX_ROWS)?,
            SessionCommand::Goto(step) => match step.checked_sub(self.get_transition_count()) {
                None => self.simulation.undo_transitions(self.get_transition_count() - 1 - step)?,
                Some(redo_index) if redo_index < self.simulation.redo_transitions().len() => {
                    self.redo_steps(redo_index + 1, 0)?
                }
                Some(_) => return Err(create_usage_error(format!("the run has no step {step}")).into()),
            },
        }
        self.list_steps(1)
    }

    /// Executes the transitions and prints their effects.
    fn take_and_show_steps(&mut self, choices: impl IntoIterator<Item = TransitionChoice>) -> Result<(), SessionError> {
        let mut rows = Vec::new();
        for choice in choices {
            let number = self.get_transition_count();
            let description = self.simulation.take_and_describe(choice)?;
            rows.push(StepRow::from_step(self.source, number.to_string(), &description));
        }
        Ok(table::write_rows(&mut self.writer, &rows, self.styler)?)
    }

    /// Advances by `count` steps, and prints the last `shown_count` of them.
    fn redo_steps(&mut self, count: usize, shown_count: usize) -> Result<(), SessionError> {
        let mut choices = self.simulation.redo_transitions().take(count).cloned().collect_vec();
        let shown_choices = choices.split_off(choices.len().saturating_sub(shown_count));
        choices.into_iter().try_for_each(|choice| self.simulation.take_transition(choice).map(drop))?;
        self.take_and_show_steps(shown_choices)
    }

    fn take_random_steps(&mut self, count: usize) -> Result<(), SessionError> {
        let start = self.get_transition_count();
        while self.get_transition_count() - start < count
            && (self.get_transition_count() == start || self.simulation.find_violation()?.is_none())
            && let Some(choice) = self.simulation.choose_random_transition(&mut self.rng)?
        {
            self.simulation.take_transition(choice)?;
        }
        self.show_trail((self.get_transition_count() - start).min(MAX_ROWS))
    }

    fn show_trail(&mut self, count: usize) -> Result<(), SessionError> {
        let count = count.min(self.get_transition_count() - self.min_transition_count);
        if count > 0 {
            self.simulation.undo_transitions(count)?;
        }
        self.redo_steps(count, count)
    }

    fn list_steps(&mut self, first_number: usize) -> Result<(), SessionError> {
        let menu = self.simulation.build_menu()?;
        let violation = self.simulation.find_violation()?;
        if let Some(violation) = &violation {
            self.print_diagnostic(
                self.source,
                &Diagnostic::error(violation.kind.into(), &violation.message).with_label(violation.span, ""),
            )?;
        }
        let position_text = match self.simulation.step_count() {
            None => "before `init`".into(),
            Some(0) => "in the initial state".into(),
            Some(steps) => format!("after step {steps}"),
        };
        let status_text = match (menu.transitions.len() as u64, self.simulation.has_failed()) {
            (_, true) => "the run has failed".into(),
            (0, _) => self.simulation.get_termination_reason()?.into(),
            (count, _) => {
                format!("{}{} can be taken", if menu.is_truncated { "over " } else { "" }, format_count(count, "step"))
            }
        };
        writeln!(self.writer, "{position_text}, {status_text}")?;
        let redo_choice = self.simulation.redo_transitions().next().cloned();
        let mut rows = Vec::new();
        for (choice, number) in menu.transitions.iter().zip(1..).skip(first_number.saturating_sub(1)).take(MAX_ROWS) {
            let label = format!("[{number}]{}", if redo_choice.as_ref() == Some(choice) { "*" } else { "" });
            rows.push(StepRow::from_step(self.source, label, &self.simulation.preview_transition(choice)?));
        }
        rows.extend(
            menu.disabled_steps.iter().map(|disabled_step| StepRow::from_disabled_step(self.source, disabled_step)),
        );
        table::write_rows(&mut self.writer, &rows, self.styler)?;
        let next_number = first_number.max(1).saturating_add(MAX_ROWS);
        if next_number <= menu.transitions.len() {
            writeln!(
                self.writer,
                "  {}",
                self.styler.apply_style(DIM, format_args!("`list {next_number}` shows more"))
            )?;
        }
        Ok(())
    }

    fn show_state(&mut self) -> Result<(), SessionError> {
        let lines = self.simulation.format_state();
        Ok(lines.iter().try_for_each(|line| writeln!(self.writer, "  {}", truncate_printable(line, MAX_LINE_CHARS)))?)
    }

    fn print_expression(&mut self, expression: &str, thread: Option<usize>) -> io::Result<()> {
        match self.checker.evaluate(&self.simulation, expression, thread) {
            Ok(value) => writeln!(self.writer, "  {}", to_printable(&value)),
            Err(error) => self.print_diagnostic(&Source::new("print", expression), &error),
        }
    }

    fn save_trail(&mut self, path: &Path) -> Result<(), SessionError> {
        let steps =
            self.simulation.step_count().ok_or_else(|| create_usage_error("there is nothing to save before `init`"))?;
        files::check_destination(path, OutputKind::Trail, &self.input_paths)
            .map_err(|error| files::create_write_error(path, &error))?;
        let file = self.checker.record_trail_file(&mut self.simulation)?;
        files::save_output(path, OutputKind::Trail, self.access, |out| file.write(out))
            .map_err(|error| files::create_write_error(path, &error))?;
        Ok(writeln!(
            self.writer,
            "  {} saved in {}",
            format_count(steps as u64, "step"),
            to_printable(&path.display().to_string())
        )?)
    }

    fn print_diagnostic(&mut self, source: &Source, error: &Diagnostic) -> io::Result<()> {
        write!(self.writer, "{}", render_diagnostic(source, error, self.styler.0))
    }
}
