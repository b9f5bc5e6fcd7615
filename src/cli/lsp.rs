//! `bir lsp`.

use std::io::{self, BufReader};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;

use super::output::{create_empty_source, exit_invalid, print_diagnostic};
use crate::engine::plugin;
use crate::frontend::diagnostic::Diagnostic;
use crate::support::stack::run_on_large_stack;
use crate::{Verdict, lsp};

#[derive(Args)]
pub struct LspCommand {
    /// Load a native extension; may be repeated
    #[arg(long = "plugin", value_name = "FILE")]
    plugins: Vec<PathBuf>,
    /// Accepted because some editors always pass it. Standard I/O is the only transport.
    #[arg(long, hide = true)]
    stdio: bool,
}

impl LspCommand {
    pub fn run(&self) -> ExitCode {
        let providers = match plugin::providers(&self.plugins) {
            Ok(providers) => providers,
            Err(error) => return exit_invalid(&error),
        };
        match run_on_large_stack(|| {
            lsp::serve(providers, BufReader::new(io::stdin()), &mut super::stdout::get_stream())
        }) {
            Ok(Ok(true)) => ExitCode::SUCCESS,
            // The protocol requires exit code 1 if the client exits without a `shutdown` request.
            Ok(Ok(false)) => ExitCode::FAILURE,
            Ok(Err(error)) => {
                let error =
                    Diagnostic::error("usage", format!("the editor violated the language server protocol: {error}"));
                print_diagnostic(
                    &create_empty_source(),
                    &error.with_help("an editor runs `bir lsp`, and sends it requests on standard input"),
                );
                ExitCode::FAILURE
            }
            Err(_) => Verdict::InternalError.exit_code().into(),
        }
    }
}
