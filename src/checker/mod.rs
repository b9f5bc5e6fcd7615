//! The library's entry point: compiles a model, runs a check and builds its [`Report`].

mod compile;
mod expressions;
mod graph;
mod identity;
pub(crate) mod imports;
mod init;
mod listener;
mod observer;
mod promela;
mod properties;
mod replay;
mod search;
mod simulate;
mod size;
pub mod testing;
mod weaken;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use bir_ext::provider::Provider;

pub use self::listener::Listener;
use self::observer::CheckObserver;
use crate::engine::plugin::Providers;
use crate::engine::{Limit, LimitExceeded};
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::promela::TranslationOptions;
use crate::frontend::sema::model::OrderOverride;
use crate::frontend::source::{Language, Source};
use crate::report::{Report, wording};
use crate::search::{Options, Progress, Stop};
use crate::support::cancellation::CancellationToken;
use crate::support::tuning::Tuning;
use crate::trail::{Detail, TrailFile};

/// A model, and how to check it.
///
/// ```
/// use bircheck::{Checker, Source, Verdict};
///
/// let text = "system Count {
///   const C { N = 2; }
///   int n;
///   active [C.N] thread T() { <n := n + 1;> }
///   invariant small: n <= 2;
/// }";
/// let checker = Checker::new(Source::new("count.bir", text));
/// assert_eq!(checker.check().verdict, Verdict::Verified);
///
/// let report = checker.define("C.N", "3").check();
/// assert_eq!(report.violations[0].property.as_deref(), Some("small"));
/// ```
#[derive(Clone)]
pub struct Checker {
    /// With its imports, but without the files that a Promela model includes.
    root_source: Arc<Source>,
    /// With those too, which depend on `defines` and `include_directories`.
    promela_source: OnceLock<Arc<Source>>,
    include_directories: Vec<PathBuf>,
    /// Replaces the translation of a Promela model that `options` imply.
    fixed_translation: Option<TranslationOptions>,
    defines: BTreeMap<String, String>,
    plugins: Vec<PathBuf>,
    providers: Providers,
    options: Options,
    tuning: &'static Tuning,
    detail: Detail,
    records_states: bool,
    observer: CheckObserver,
    /// Whether the only property is `reachable`, and is checked as a negated invariant to find a trail to it.
    is_witness_search: bool,
    /// Set in the checks that `weaken` adds.
    order_override: Option<OrderOverride>,
}

impl Checker {
    /// Reads the files that `source` imports, relative to its name. Uses the standard extensions and the default options.
    pub fn new(source: Source) -> Self {
        Self {
            root_source: Arc::new(imports::load_imports(source, &|_| None)),
            promela_source: OnceLock::new(),
            include_directories: Vec::new(),
            fixed_translation: None,
            defines: BTreeMap::new(),
            plugins: Vec::new(),
            providers: Providers::default(),
            options: Options::default(),
            tuning: Tuning::DEFAULT,
            detail: Detail::default(),
            records_states: false,
            observer: CheckObserver::default(),
            is_witness_search: false,
            order_override: None,
        }
    }

    /// Replaces a constant, as `-D C.X=VALUE` does, or defines a macro of a Promela model.
    pub fn define(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.defines.insert(name.into(), value.into());
        Self { promela_source: OnceLock::new(), ..self }
    }

    /// Adds directories in which a Promela model's `#include` looks, as `-I` does.
    pub fn include_directories(mut self, directories: impl IntoIterator<Item = PathBuf>) -> Self {
        self.include_directories.extend(directories);
        Self { promela_source: OnceLock::new(), ..self }
    }

    /// The model's file, and those that it imports or includes.
    pub(crate) fn get_source(&self) -> &Arc<Source> {
        match self.root_source.language {
            Language::Bir => &self.root_source,
            Language::Promela => self.promela_source.get_or_init(|| self.load_includes().into()),
        }
    }

    /// This checker with the constants and the translation that `file` has recorded.
    fn adopt_trail_settings(&self, file: &TrailFile) -> Self {
        let fixed_translation = file.translation.clone();
        Self { defines: file.defines.clone(), promela_source: OnceLock::new(), fixed_translation, ..self.clone() }
    }

    /// Adds the extensions of native libraries, as `--plugin` does.
    pub fn plugins(mut self, files: impl IntoIterator<Item = PathBuf>) -> Self {
        self.plugins.extend(files);
        self
    }

    /// Adds extensions that are part of this program.
    pub fn providers(mut self, providers: impl IntoIterator<Item = Arc<dyn Provider>>) -> Self {
        self.providers.extend(providers);
        self
    }

    pub fn options(self, options: Options) -> Self {
        Self { options, ..self }
    }

    #[cfg(test)]
    pub(crate) fn tuning(self, tuning: &'static Tuning) -> Self {
        Self { tuning, ..self }
    }

    pub fn detail(self, detail: Detail) -> Self {
        Self { detail, ..self }
    }

    /// Whether to record every state of each trail, for [`crate::report::html`].
    pub fn record_timeline(self, records_states: bool) -> Self {
        Self { records_states, ..self }
    }

    /// Once the flag is set, the check ends soon, as [`crate::Verdict::Incomplete`] unless it has found a violation.
    pub fn interrupted_by(mut self, flag: Arc<AtomicBool>) -> Self {
        self.observer.interrupt = flag;
        self
    }

    /// The callback runs about a hundred times a second, on a separate thread.
    pub fn on_progress(mut self, callback: impl Fn(&Progress) + Send + Sync + 'static) -> Self {
        self.observer.on_progress = Some(Arc::new(callback));
        self
    }

    /// The callback runs as soon as checkpoints or the JIT begin to fail, which may be long before the report.
    pub fn on_warning(mut self, callback: impl Fn(&Diagnostic) + Send + Sync + 'static) -> Self {
        self.observer.on_warning = Some(Arc::new(callback));
        self
    }

    /// The callback runs before the progress of a further search in the same check, which counts from zero. Its
    /// argument completes the phrase "searching again".
    pub fn on_restart(mut self, callback: impl Fn(&str) + Send + Sync + 'static) -> Self {
        self.observer.on_restart = Some(Arc::new(callback));
        self
    }

    /// Only compiles the model.
    pub fn validate(&self) -> Report {
        self.run_compiled(None, |_, _| {})
    }

    /// A Promela model as BIR, if it compiles. It has the reductions and the properties that the options select.
    pub fn translate(&self) -> (Option<String>, Report) {
        let mut text = None;
        let report = self.run_compiled(None, |_, report| match self.root_source.language {
            Language::Promela => text = self.translate_promela().ok().map(|translation| translation.text),
            Language::Bir => {
                let error = Diagnostic::error("conflicting-options", "only a Promela model can be translated");
                report.set_error(
                    crate::report::Verdict::Invalid,
                    error.with_help("pass `--language promela` if it is one"),
                );
            }
        });
        (text, report)
    }

    /// The lowered model as text, if it compiles.
    pub fn listing(&self) -> (Option<String>, Report) {
        let mut listing = None;
        let report = self.run_compiled(None, |instance, _| {
            listing = Some(instance.values.program.display_listing(instance.source).to_string())
        });
        (listing, report)
    }
}

/// The reason to report for `limit_exceeded`, which may be the result of a cancellation.
fn get_stop(limit_exceeded: LimitExceeded, cancellation: &CancellationToken) -> Stop {
    cancellation
        .reason()
        .filter(|_| limit_exceeded.limit == Limit::Cancelled)
        .map_or(Stop::LimitExceeded(limit_exceeded), Stop::from)
}

/// Warns that `part` is missing from the report, if `cancellation` is cancelled.
fn warn_of_omission(report: &mut Report, part: &str, cancellation: &CancellationToken) {
    if let Some(reason) = cancellation.reason() {
        let (_, explanation) = wording::describe_stop(reason.into());
        let message = format!("the report omits {part}: {explanation}");
        report.diagnostics.push(Diagnostic::warning("report-truncated", message));
    }
}
