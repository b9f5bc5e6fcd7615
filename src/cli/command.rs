//! The subcommands of `bir`.

use std::path::PathBuf;

use clap::Parser;

use super::arguments::{CheckArguments, IrArguments, ReplayArguments, TranslateArguments};
use super::ext::ExtCommand;
use super::fmt::FmtCommand;
use super::graph::GraphCommand;
use super::lsp::LspCommand;
use super::simulate::SimulateCommand;
use super::test::TestCommand;

const EXIT_CODES: &str = "Exit codes: 0 verified, 1 violated, 2 invalid input, 3 incomplete, 4 internal error";

/// A compiler and model checker for BIR and Promela
#[derive(Parser)]
#[command(name = "bir", version, after_help = EXIT_CODES, args_override_self = true)]
pub enum Command {
    /// Search every state of a model for a violation
    #[command(after_help = EXIT_CODES)]
    Check(Box<CheckArguments>),
    /// Run a saved trail again, and show it
    Replay(ReplayArguments),
    /// Print the steps that a model compiles to
    Ir(IrArguments),
    /// Print a Promela model as BIR
    Translate(TranslateArguments),
    /// Run a model once: step by step as you choose, or at random
    Simulate(SimulateCommand),
    /// Draw the states of a small model, or the control flow of a thread or function
    Graph(GraphCommand),
    /// Write, list and test extensions
    #[command(subcommand)]
    Ext(ExtCommand),
    /// Check models against the results that their comments expect
    Test(TestCommand),
    /// Format models in the standard style
    Fmt(FmtCommand),
    /// Run the language server for an editor, on standard input and output
    Lsp(LspCommand),
    /// Explain the code of an error, a warning or a violation
    Explain {
        /// As in `unknown-name` [default: list them all]
        code: Option<String>,
    },
    /// Print a shell's script for completing commands and options
    Completions { shell: clap_complete::Shell },
    /// Print the manual page
    Man,
}

impl Command {
    /// The files that the model of a command with outputs includes, whose names do not show that they are models.
    pub fn list_includes(&self) -> Vec<PathBuf> {
        match self {
            Self::Check(arguments) => arguments.input.list_includes(Some(&arguments.constants)),
            Self::Replay(arguments) => arguments.input.list_includes(None),
            Self::Simulate(command) => command.input.list_includes(Some(&command.constants)),
            Self::Graph(command) => command.input.list_includes(Some(&command.constants)),
            _ => Vec::new(),
        }
    }
}
