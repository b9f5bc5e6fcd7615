//! `bir ext`: the tools for writing extensions.

use std::env::consts::DLL_SUFFIX;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use bir_ext::testing::{self, Options};
use clap::{Args, Subcommand};

use super::output::{exit_invalid, print_line};
use crate::engine::plugin::{self, Providers, Scaffold};
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::sema::ProviderListing;

const EXIT_FAULT_FOUND: u8 = 1;

#[derive(Debug, Subcommand)]
pub enum ExtCommand {
    /// Write a new plugin crate in ./NAME
    New { name: String },
    /// Print extensions' signatures and docs
    List(ExtensionSelection),
    /// Drive extensions with random operations, and look for mistakes that would make a check unsound
    Test {
        #[command(flatten)]
        selection: ExtensionSelection,
        /// How many operations to run on each extension
        #[arg(long, value_name = "N", default_value_t = Options::default().calls as u32, value_parser = clap::value_parser!(u32).range(1..))]
        calls: u32,
        /// The same seed runs the same operations
        #[arg(long, value_name = "N", default_value_t = Options::default().seed)]
        seed: u64,
    },
}

#[derive(Debug, Args)]
pub struct ExtensionSelection {
    /// Extensions or plugin files [default: the plugins' extensions, or else the standard ones]
    #[arg(value_name = "NAME|FILE")]
    names: Vec<String>,
    /// Load a native extension; may be repeated
    #[arg(long = "plugin", value_name = "FILE")]
    plugins: Vec<PathBuf>,
}

impl ExtCommand {
    pub fn run(self) -> ExitCode {
        let result = match self {
            Self::New { name } => create_plugin(&name),
            Self::List(selection) => selection.load_providers().map(|providers| list_extensions(&providers)),
            Self::Test { selection, calls, seed } => selection
                .load_providers()
                .map(|providers| test_extensions(&providers, Options { calls: calls as usize, seed })),
        };
        result.unwrap_or_else(|error| exit_invalid(&error))
    }
}

impl ExtensionSelection {
    /// Loads the providers without the wrappers of [`plugin::guard_providers`], which would convert the defects under
    /// test into ordinary failures.
    fn load_providers(mut self) -> Result<Providers, Diagnostic> {
        let is_file = |name: &mut String| name.contains(std::path::is_separator) || name.ends_with(DLL_SUFFIX);
        self.plugins.extend(self.names.extract_if(.., is_file).map(PathBuf::from));
        // Apply the same validation as `bir check`.
        plugin::providers(&self.plugins)?;
        let loaded = self.plugins.iter().map(|file| plugin::load(file)).collect::<Result<Vec<_>, _>>()?.concat();
        if self.names.is_empty() {
            return Ok(if self.plugins.is_empty() { bir_ext::standard() } else { loaded });
        }
        let available = [bir_ext::standard(), loaded].concat();
        let find_provider = |name: &String| {
            available.iter().find(|provider| provider.description().name == *name).cloned().ok_or_else(|| {
                let known_names: Vec<_> =
                    available.iter().map(|provider| provider.description().name.as_str()).collect();
                Diagnostic::error("unknown-extension", format!("there is no extension `{name}`"))
                    .with_help(format!("there are {}; `--plugin FILE` loads more", known_names.join(", ")))
            })
        };
        self.names.iter().map(find_provider).collect()
    }
}

fn create_plugin(name: &str) -> Result<ExitCode, Diagnostic> {
    let scaffold = Scaffold::new(name)?;
    scaffold.write_crate(Path::new(name))?;
    let Scaffold { extension, library, .. } = &scaffold;
    print_line(format_args!("Wrote the extension `{extension}` in {name}/src/lib.rs. Next:\n"));
    print_line(format_args!("  cd {name}\n  cargo build --release"));
    print_line(format_args!("  bir ext test --plugin {library}\n  bir check example.bir --plugin {library}"));
    Ok(ExitCode::SUCCESS)
}

fn list_extensions(providers: &Providers) -> ExitCode {
    providers.iter().for_each(|provider| print_line(ProviderListing::new(provider.description())));
    ExitCode::SUCCESS
}

fn test_extensions(providers: &Providers, options: Options) -> ExitCode {
    let mut exit_code = ExitCode::SUCCESS;
    for provider in providers {
        let name = &provider.description().name;
        match testing::test(&**provider, options) {
            Ok(coverage) => {
                print_line(format_args!("{name}: ok"));
                if !coverage.never_completed.is_empty() {
                    let untested = coverage.never_completed.join(", ");
                    print_line(format_args!("  not tested, as no random call of them completed: {untested}"));
                }
            }
            Err(finding) => {
                print_line(format_args!("{name}: FAILED: {finding}"));
                exit_code = ExitCode::from(EXIT_FAULT_FOUND);
            }
        }
    }
    exit_code
}
