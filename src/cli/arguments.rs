//! The arguments of `check`, `replay` and `ir`, and the groups of flags that other subcommands share.

use std::ffi::{OsStr, OsString};
use std::num::{NonZeroU16, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum};

use super::checkpoint_flags::CheckpointFlags;
use super::cluster_flags::ClusterFlags;
use super::coverage::CoverageFlags;
use super::exploration::ExplorationFlags;
use super::files::{self, STANDARD_INPUT};
use super::signals;
use super::value_parsers::{Sweep, parse_define, parse_size, parse_sweep, parse_worker_count};
use crate::Checker;
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::source::{Language, Source};
use crate::ir::Reductions;
use crate::search::{self, MemoryModel, Options};
use crate::trail::Detail;
use strum::VariantNames;

#[derive(Args)]
pub struct CheckArguments {
    #[command(flatten)]
    pub input: InputArguments,
    #[command(flatten)]
    pub constants: ConstantFlags,
    /// Check each value of a constant, both ends included, up to the first that is not verified
    #[arg(long, value_name = "C.X=FIRST..LAST", value_parser = parse_sweep, conflicts_with_all = ["syntax_only", "checkpoint", "resume", "cluster", "processes"])]
    pub sweep: Option<Sweep>,
    /// Compile the model without searching it
    #[arg(long)]
    pub syntax_only: bool,
    /// Read options from a TOML file; flags take precedence
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,

    #[command(flatten)]
    checks: StateCheckFlags,
    /// Continue after a violation, and report each kind and line once
    #[arg(long, help_heading = "Checks")]
    all_errors: bool,
    /// After a proof, try each fence and order one step weaker, and report which are needed
    #[arg(long, help_heading = "Checks")]
    weaken: bool,
    #[command(flatten)]
    property_flags: super::properties::PropertyFlags,

    /// Search threads [default: one for each core]
    #[arg(long, value_name = "N", value_parser = parse_worker_count, help_heading = "Search")]
    pub workers: Option<NonZeroUsize>,
    /// How steps run; the results are the same
    #[arg(long, value_enum, default_value_t = EngineFlag::Auto, help_heading = "Search")]
    engine: EngineFlag,
    /// Search the full state graph, without reductions
    #[arg(long, help_heading = "Search")]
    no_reduce: bool,
    /// Turn off partial-order reduction and the merging of local steps
    #[arg(long, help_heading = "Search")]
    no_por: bool,
    /// Turn off symmetry reduction
    #[arg(long, help_heading = "Search")]
    no_symmetry: bool,
    /// Keep dead variables in the state
    #[arg(long, help_heading = "Search")]
    no_dead_variables: bool,
    /// Search only trails of up to N steps
    #[arg(long, value_name = "N", help_heading = "Search")]
    max_depth: Option<u64>,
    /// Memory limit, as in 512M or 4G [default: the available memory]
    #[arg(long, value_name = "SIZE", value_parser = parse_size, help_heading = "Search")]
    max_memory: Option<u64>,
    /// Time limit, as in 10s or 2h
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration, help_heading = "Search")]
    max_time: Option<Duration>,
    #[command(flatten)]
    checkpoint_flags: CheckpointFlags,
    #[command(flatten)]
    pub exploration_flags: ExplorationFlags,

    #[command(flatten)]
    pub output: OutputFlags,
    /// Where to save a counterexample [default: MODEL.trail, in the current directory]
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub trail: Option<PathBuf>,

    #[command(flatten)]
    pub cluster_flags: ClusterFlags,
    #[command(flatten)]
    pub coverage: CoverageFlags,

    /// The program's arguments, with the contents of the settings file as flags.
    #[arg(skip)]
    pub expanded_arguments: Vec<OsString>,
}

#[derive(Args)]
pub struct ReplayArguments {
    #[command(flatten)]
    pub input: InputArguments,
    /// A file that `bir check` saved
    pub trail: PathBuf,
    #[command(flatten)]
    pub output: OutputFlags,
}

#[derive(Args)]
pub struct IrArguments {
    #[command(flatten)]
    pub input: InputArguments,
    #[command(flatten)]
    pub constants: ConstantFlags,
}

#[derive(Args)]
pub struct TranslateArguments {
    #[command(flatten)]
    pub input: InputArguments,
    #[command(flatten)]
    pub constants: ConstantFlags,
    /// Keep every state that SPIN has without its reductions
    #[arg(long)]
    no_reduce: bool,
    #[command(flatten)]
    property_flags: super::properties::PropertySelection,
}

impl TranslateArguments {
    pub fn to_options(&self) -> Options {
        let reductions = if self.no_reduce { Reductions::NONE } else { Reductions::ALL };
        self.property_flags.apply_to_options(Options { reductions, ..Options::default() })
    }
}

#[derive(Args)]
pub struct InputArguments {
    /// A BIR or Promela file, or - for standard input
    pub model: PathBuf,
    /// The model's language [default: promela for .pml, .promela, .prm, .pm and .spin, else bir]
    #[arg(long, value_parser = PossibleValuesParser::new(["bir", "promela"]).try_map(|word| word.parse::<Language>()))]
    language: Option<Language>,
    /// Where a Promela model's #include looks; may be repeated
    #[arg(short = 'I', long = "include-directory", value_name = "DIR")]
    include_directories: Vec<PathBuf>,
    /// Load a native extension; may be repeated
    #[arg(long = "plugin", value_name = "FILE")]
    pub plugins: Vec<PathBuf>,
}

#[derive(Args)]
pub struct ConstantFlags {
    /// Replace a constant, or define a Promela macro as NAME[=VALUE]; may be repeated
    #[arg(short = 'D', long = "define", value_name = "C.X=VALUE", value_parser = parse_define)]
    pub defines: Vec<(String, String)>,
}

/// Flags for the checks that apply to a single state.
#[derive(Args)]
pub struct StateCheckFlags {
    /// Do not report deadlocks
    #[arg(long, help_heading = "Checks")]
    no_deadlock: bool,
    /// Report data races
    #[arg(long, help_heading = "Checks")]
    races: bool,
    /// The memory model [default: c11 if the model names an order other than seq_cst, else sc]
    #[arg(long, value_name = "MODEL", value_parser = PossibleValuesParser::new(MemoryModel::VARIANTS).try_map(|word| word.parse::<MemoryModel>()), help_heading = "Checks")]
    memory: Option<MemoryModel>,
    /// The bound on store buffers and histories [default: 16 for tso, 8 for c11]
    #[arg(long, value_name = "N", help_heading = "Checks")]
    max_buffer: Option<NonZeroU16>,
}

#[derive(Args, Clone, Default)]
pub struct OutputFlags {
    /// The format of the report
    #[arg(long, value_enum, default_value_t = ReportFormat::Text, help_heading = "Output")]
    pub format: ReportFormat,
    /// Save the report in this file, and print it as text
    #[arg(long = "output", id = "output", value_name = "FILE", help_heading = "Output")]
    pub file: Option<PathBuf>,
    /// Save an HTML page with the counterexample and the coverage
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub html: Option<PathBuf>,
    /// Show every step of a long trail, and every change
    #[arg(long, help_heading = "Output")]
    pub full_trail: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum ReportFormat {
    #[default]
    Text,
    Json,
    Sarif,
}

#[derive(Clone, Copy, ValueEnum)]
enum EngineFlag {
    Auto,
    Jit,
    Interpreter,
}

impl CheckArguments {
    /// Applies the constants and options to `checker`. `bir test` also uses it for the flags in a model's header.
    pub fn configure_checker(&self, checker: Checker) -> Checker {
        self.output.configure_checker(self.constants.apply_defines(checker).options(self.to_options()))
    }

    pub fn get_default_trail(&self) -> PathBuf {
        let mut name = self.input.get_file_stem().to_owned();
        name.push(".trail");
        name.into()
    }

    pub fn to_options(&self) -> Options {
        let defaults = self.checks.to_options();
        let mut reductions = if self.no_reduce { Reductions::NONE } else { Reductions::ALL };
        reductions.partial_order &= !self.no_por;
        reductions.symmetry &= !self.no_symmetry;
        reductions.dead_variables &= !self.no_dead_variables;
        let defaults = self.property_flags.apply_to_options(defaults);
        Options {
            workers: self.workers.unwrap_or(defaults.workers),
            engine: match self.engine {
                EngineFlag::Auto => search::Engine::Auto,
                EngineFlag::Jit => search::Engine::Jit,
                EngineFlag::Interpreter => search::Engine::Interpreter,
            },
            reductions,
            all_errors: self.all_errors,
            weaken: self.weaken,
            coverage: self.coverage.is_enabled(),
            profile: self.exploration_flags.profile,
            exploration: self.exploration_flags.to_exploration(),
            max_depth: self.max_depth,
            max_memory: self.max_memory,
            max_time: self.max_time,
            checkpoints: self.checkpoint_flags.to_checkpoints(),
            spill: self.checkpoint_flags.spill.clone(),
            ..defaults
        }
    }
}

impl StateCheckFlags {
    pub fn to_options(&self) -> Options {
        let Self { no_deadlock, races, memory, max_buffer } = *self;
        Options { check_deadlock: !no_deadlock, races, memory, max_buffer, ..Options::default() }
    }
}

impl ConstantFlags {
    pub fn apply_defines(&self, checker: Checker) -> Checker {
        self.defines.iter().fold(checker, |checker, (name, value)| checker.define(name, value))
    }
}

impl InputArguments {
    /// A checker without signal handlers, for a command that has no partial result to report.
    pub fn create_checker(&self, model: Source) -> Checker {
        let language = self.language.unwrap_or(model.language);
        Checker::new(model.with_language(language))
            .plugins(self.plugins.clone())
            .include_directories(self.include_directories.clone())
    }

    pub fn read_model(&self) -> Result<Source, Diagnostic> {
        files::read_model(&self.model, self.language)
    }

    /// The files that a Promela model includes. A model that is not a regular file can be read only once, later.
    pub fn list_includes(&self, constants: Option<&ConstantFlags>) -> Vec<PathBuf> {
        let is_promela = self.language.or(Language::from_extension(&self.model)) == Some(Language::Promela);
        let Some(Ok(model)) = (is_promela && self.model.is_file()).then(|| self.read_model()) else {
            return Vec::new();
        };
        let checker =
            constants.into_iter().fold(self.create_checker(model), |checker, flags| flags.apply_defines(checker));
        checker.get_source().files()[1..].iter().map(|file| PathBuf::from(&file.path)).collect()
    }

    /// A checker that stops and reports on SIGINT or SIGTERM.
    pub fn create_interruptible_checker(&self, model: Source) -> Checker {
        self.create_checker(model).interrupted_by(signals::register_interrupt_flag())
    }

    /// The base name of the files that are derived from the model.
    pub fn get_file_stem(&self) -> &OsStr {
        if self.model == Path::new(STANDARD_INPUT) {
            "stdin".as_ref()
        } else {
            self.model.file_stem().unwrap_or_default()
        }
    }
}

impl OutputFlags {
    /// Whether standard output gets the report as text.
    pub fn prints_text(&self) -> bool {
        self.format == ReportFormat::Text
            || self.file.as_ref().is_some_and(|path| path != super::files::STANDARD_OUTPUT)
    }

    pub fn configure_checker(&self, checker: Checker) -> Checker {
        checker.detail(if self.full_trail { Detail::Full } else { Detail::Folded }).record_timeline(self.html.is_some())
    }
}
