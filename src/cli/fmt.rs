//! `bir fmt`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Args;

use super::files::{self, STANDARD_INPUT, Symlinks};
use super::output::{exit_invalid, print_diagnostic, print_line, print_output};
use crate::Verdict;
use crate::checker::imports::load_imports;
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::source::{Language, Source};
use crate::frontend::syntax::MAX_BYTES;
use crate::report::wording::to_printable;
use crate::support::stack::run_on_large_stack;

const EXIT_UNFORMATTED: u8 = 1;

#[derive(Args)]
#[command(after_help = "Exit codes: 0 done, 1 --check found a model to format, 2 a model does not parse")]
pub struct FmtCommand {
    /// Models, directories to search for them, or - to format standard input to standard output
    #[arg(default_value = ".")]
    paths: Vec<PathBuf>,
    /// Change nothing, and list the models that would change
    #[arg(long)]
    check: bool,
}

impl FmtCommand {
    pub fn run(&self) -> ExitCode {
        // A link may lead out of the given directories. A target inside them is found under its own name.
        let models = match files::find_models(&self.paths, Symlinks::Skip) {
            Ok(models) if models.is_empty() => {
                return exit_invalid(&Diagnostic::error("no-models", "there is no .bir file here"));
            }
            Ok(models) => models,
            Err(error) => return exit_invalid(&error),
        };
        let max_exit_code = run_on_large_stack(|| models.iter().map(|path| self.format_file(path)).max().unwrap_or(0));
        max_exit_code.unwrap_or(Verdict::InternalError.exit_code()).into()
    }

    /// Formats or checks the model at `path`, and returns its exit code.
    fn format_file(&self, path: &Path) -> u8 {
        let report_errors = |text: &str, errors: &[Diagnostic]| {
            let source = Source::new(files::get_display_name(path), text);
            errors.iter().for_each(|error| print_diagnostic(&source, error));
            Verdict::Invalid.exit_code()
        };
        if Language::from_extension(path) == Some(Language::Promela) {
            let message = format!("`{}` is Promela, and `bir fmt` formats only BIR", path.display());
            return report_errors("", &[Diagnostic::error("unsupported", message)]);
        }
        let original = match files::read_text(path, MAX_BYTES as u64) {
            Ok(original) => original,
            Err(error) => return report_errors("", &[error]),
        };
        let source = load_imports(Source::new(files::get_display_name(path), &original), &|_| None);
        let formatted = match crate::frontend::format::format_model(&original, &source) {
            Ok(formatted) => formatted,
            Err(errors) => return report_errors(&original, &errors),
        };
        if path == Path::new(STANDARD_INPUT) && !self.check {
            let exit_code = print_output(Verdict::WellFormed, |out| out.write_all(formatted.as_bytes()));
            return if exit_code == ExitCode::SUCCESS { 0 } else { Verdict::InternalError.exit_code() };
        }
        if formatted == original {
            return 0;
        }
        let name = to_printable(&files::get_display_name(path));
        if self.check {
            let line = original.lines().zip(formatted.lines()).take_while(|(old, new)| old == new).count() + 1;
            print_line(format_args!("{name}:{line}: not formatted"));
            return EXIT_UNFORMATTED;
        }
        if let Err(error) = files::rewrite_model(path, &formatted) {
            return report_errors("", &[files::create_write_error(path, &error)]);
        }
        print_line(format_args!("formatted {name}"));
        0
    }
}
