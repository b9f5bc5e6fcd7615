//! Compiles a model and initialises its globals.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::{Checker, get_stop};
use crate::engine::ModelInstance;
use crate::engine::inline_formats::create_tuned_interner;
use crate::engine::interpreter::Interpreter;
use crate::engine::plugin::{self, Providers};
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::sema;
use crate::frontend::sema::model::{MemoryModel, MemorySettings, Model};
use crate::frontend::source::Language;
use crate::frontend::syntax::quote;
use crate::ir;
use crate::ir::Program;
use crate::report::weak_memory::MemorySummary;
use crate::report::{Report, Verdict};
use crate::search::{ResourceMonitor, Stop};
use crate::state::values::ValueInterner;
use crate::support::stack::{has_address_space_for_stack, run_on_large_stack, run_until_cancelled};
use crate::trail::{RecordedImport, TrailFile};

impl Checker {
    /// Runs `action` if the model compiles. With `trails`, uses the checks that they recorded.
    pub(super) fn run_compiled(
        &self,
        trails: Option<&TrailFile>,
        action: impl FnOnce(ModelInstance, &mut Report) + Send,
    ) -> Report {
        self.run_with_limits(trails, |program, monitor, report| self.run_initialised(program, monitor, report, action))
    }

    /// Compiles the model and runs the later `phases`, all under one time limit and one memory budget. A panic becomes
    /// [`Verdict::InternalError`].
    pub(super) fn run_with_limits(
        &self,
        trails: Option<&TrailFile>,
        phases: impl FnOnce(&Program, &ResourceMonitor, &mut Report) + Send,
    ) -> Report {
        let mut report = Report::new(self.get_source().clone(), Verdict::WellFormed);
        let checker = self.clone();
        let trails = trails.cloned();
        let compile = move || {
            let mut report = Report::new(checker.get_source().clone(), Verdict::WellFormed);
            (checker.compile(trails.as_ref(), &mut report), report)
        };
        let run = |monitor: &ResourceMonitor| {
            if !has_address_space_for_stack() {
                report.set_incomplete(Stop::Memory(monitor.budget.limit()));
                return Ok(());
            }
            let Some((program, compile_report)) = run_until_cancelled(&monitor.cancellation, compile)? else {
                report.set_incomplete(monitor.get_cancellation_reason());
                return Ok(());
            };
            report = compile_report;
            program.map_or(Ok(()), |program| {
                let report = &mut report;
                run_on_large_stack(move || phases(&program, monitor, report))
            })
        };
        if let Err(panic) =
            catch_unwind(AssertUnwindSafe(|| ResourceMonitor::run(&self.options, self.tuning, &self.observer, run)))
                .flatten()
        {
            report.record_panic(&*panic);
        }
        report
    }

    /// `None` if the model is invalid, with the errors in `report`.
    pub(super) fn compile(&self, trails: Option<&TrailFile>, report: &mut Report) -> Option<Program> {
        let program =
            self.try_compile(trails, report).map_err(|error| report.set_error(Verdict::Invalid, error)).ok()?;
        if program.is_none() {
            report.verdict = Verdict::Invalid;
        }
        program
    }

    /// `Ok(None)` if the errors are among the diagnostics of `report`.
    fn try_compile(&self, trails: Option<&TrailFile>, report: &mut Report) -> Result<Option<Program>, Diagnostic> {
        let providers = self.load_providers(trails.map_or(&[], |file| &file.plugins))?;
        let model = match self.root_source.language {
            Language::Bir => self.analyse_bir(&providers, report),
            Language::Promela => Some(self.analyse_promela(report)?),
        };
        let Some(model) = model else { return Ok(None) };
        let mut model = self.add_heuristic(model, &providers)?;
        model.set_memory_model(self.select_memory_settings(&model, trails), self.order_override)?;
        report.diagnostics.extend(trails.into_iter().flat_map(|file| self.find_changed_imports(file)));
        // `local_deadlock` only adds transitions, so a trail replays whether or not its search had the flag.
        let recorded_flags = trails.map(|file| ir::InstrumentationFlags {
            races: file.checks.races,
            hit_counts: false,
            local_deadlock: true,
        });
        let mut program =
            ir::lower_instrumented(model, recorded_flags.unwrap_or(self.options.get_instrumentation_flags()));
        let errors = ir::check_symmetric_types(&program);
        if !errors.is_empty() {
            report.diagnostics.extend(errors);
            return Ok(None);
        }
        report.memory = program.memory_layout.as_ref().map(|layout| MemorySummary {
            model: layout.settings.model,
            max_buffer: layout.settings.max_buffer.get(),
            implicit_fences: layout.fenced_spans.clone(),
        });
        self.select_properties(&mut program, trails, report)?;
        Ok(Some(program))
    }

    fn select_memory_settings(&self, model: &Model, trails: Option<&TrailFile>) -> MemorySettings {
        let (memory, max_buffer) = (self.options.get_memory_model(), self.options.max_buffer);
        match trails {
            Some(file) => file.checks.memory.unwrap_or(MemorySettings::new(MemoryModel::Sc, None)),
            None => MemorySettings::new(memory.unwrap_or_else(|| model.get_default_memory_model()), max_buffer),
        }
    }

    fn analyse_bir(&self, providers: &Providers, report: &mut Report) -> Option<Model> {
        let model;
        (model, report.diagnostics) = sema::analyse_model(self.get_source(), &format_defines(&self.defines), providers);
        model.inspect(|model| report.replaced_constants.clone_from(&model.replaced_constants))
    }

    /// Runs `action` if the globals' initialisers succeed. The values that it interns are freed on return.
    pub(super) fn run_initialised(
        &self,
        program: &Program,
        monitor: &ResourceMonitor,
        report: &mut Report,
        action: impl FnOnce(ModelInstance, &mut Report),
    ) {
        let cancellation = &monitor.cancellation;
        // Checkpoints and cluster messages represent each value by its id.
        let values = match self.options.checkpoints.are_used() || self.options.cluster.is_some() {
            true => ValueInterner::new(program),
            false => create_tuned_interner(program, cancellation),
        };
        let initialized_state = Interpreter::new(&values, cancellation).run_initializers();
        match initialized_state {
            Ok(Ok(state)) => action(
                ModelInstance { source: self.get_source(), values: &values, initial: &state, cancellation },
                report,
            ),
            Ok(Err(fault)) => {
                let error =
                    Diagnostic::error("initialiser-fault", format!("a global's initialiser fails: {}", fault.message));
                report.set_error(Verdict::Invalid, error.with_label(fault.span, fault.kind.to_string()));
            }
            Err(limit_exceeded) => report.set_incomplete(get_stop(limit_exceeded, cancellation)),
        }
    }

    /// Returns a warning for each import whose text differs from what it was when `file` was recorded.
    fn find_changed_imports(&self, file: &TrailFile) -> impl Iterator<Item = Diagnostic> {
        let current_imports = RecordedImport::from_source(self.get_source());
        file.imports.iter().filter(move |recorded| !current_imports.contains(recorded)).map(|recorded| {
            let message = format!("the import {} has changed since the trail was recorded", quote(&recorded.path));
            Diagnostic::warning("import-changed", message).with_help("check the model again for a current trail")
        })
    }

    pub(super) fn load_providers(&self, required_names: &[String]) -> Result<Providers, Diagnostic> {
        let mut providers = plugin::providers(&self.plugins)?;
        if !self.providers.is_empty() {
            providers = plugin::guard_providers([providers, self.providers.clone()].concat())?;
        }
        match required_names.iter().find(|&name| providers.iter().all(|provider| provider.description().name != *name))
        {
            Some(missing) => {
                let message = format!("the trail was made with the extension `{missing}`, which is not loaded");
                Err(Diagnostic::error("missing-plugin", message).with_help("pass its file with `--plugin`"))
            }
            None => Ok(providers),
        }
    }
}

pub(super) fn format_defines(defines: &BTreeMap<String, String>) -> Vec<String> {
    defines.iter().map(|(name, value)| format!("{name}={value}")).collect()
}
