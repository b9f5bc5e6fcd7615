//! Compares the outcomes of one model across engines, worker counts and tunings.

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::num::NonZeroUsize;
use std::panic::{AssertUnwindSafe, catch_unwind};

use bircheck::checker::imports::load_imports;
use bircheck::engine::ModelInstance;
use bircheck::engine::interpreter::Interpreter;
use bircheck::frontend::diagnostic::Severity;
use bircheck::frontend::sema;
use bircheck::frontend::source::Source;
use bircheck::ir;
use bircheck::ir::Reductions;
use bircheck::search::{Engine, Options, Outcome, search};
use bircheck::state::values::{InlineFormat, ValueInterner};
use bircheck::support::cancellation::CancellationToken;
use bircheck::support::tuning::Tuning;
use bircheck::trail::Concretizer;
use bircheck::trail::{Detail, Trail, explain_trail};

use crate::tests::differential::generator::FILE_SEPARATOR;
use crate::tests::differential::naive_search::run_naive_search;

/// Above this source length, repeated JIT compilation under `Tuning::STRESS` dominates the test's run time.
pub const LONG_MODEL_BYTES: usize = 2_000;

#[derive(Debug)]
pub struct Failure {
    /// Identifies the failure. Shrinking must preserve it.
    pub summary: String,
    pub details: String,
}

pub fn create_failure(summary: impl Into<String>, details: impl Into<String>) -> Failure {
    Failure { summary: summary.into(), details: details.into() }
}

/// Splits the text of a generated model into its files.
pub fn create_source(text: &str) -> Source {
    let mut files = text.split(FILE_SEPARATOR);
    let source = Source::new("generated.bir", files.next().unwrap_or_default());
    load_imports(source, &|path| files.clone().find_map(|file| Some(file.strip_prefix(path.to_str()?)?.into())))
}

/// Compiles `text` and passes the instance to `callback`. A panic in either becomes a `Failure`.
pub fn with_instance<T>(text: &str, callback: impl FnOnce(ModelInstance) -> Result<T, Failure>) -> Result<T, Failure> {
    with_instrumented_instance(text, &Options::default(), callback)
}

/// Like `with_instance`, with the instrumentation that `options` requires.
pub fn with_instrumented_instance<T>(
    text: &str,
    options: &Options,
    callback: impl FnOnce(ModelInstance) -> Result<T, Failure>,
) -> Result<T, Failure> {
    with_lowered_instance(text, options, ir::lower_instrumented, callback)
}

pub type Lower = fn(sema::model::Model, ir::InstrumentationFlags) -> ir::Program;

/// Like `with_instrumented_instance`, with `lower` as the lowering.
pub fn with_lowered_instance<T>(
    text: &str,
    options: &Options,
    lower: Lower,
    callback: impl FnOnce(ModelInstance) -> Result<T, Failure>,
) -> Result<T, Failure> {
    let run = || {
        let source = &create_source(text);
        let (model, diagnostics) = sema::analyse_model(source, &[], &bir_ext::standard());
        if let Some(error) = diagnostics.iter().find(|diagnostic| diagnostic.severity == Severity::Error) {
            let label_locations: Vec<_> =
                error.labels.iter().map(|label| (source.get_line(label.span), source.slice(label.span))).collect();
            return Err(create_failure(format!("does not compile: {}", error.message), format!("{label_locations:?}")));
        }
        let program = lower(model.expect("there is no error"), options.get_instrumentation_flags());
        if let Some(error) = ir::check_symmetric_types(&program).first() {
            return Err(create_failure(
                format!("does not compile: {}", error.message),
                source.slice(error.labels[0].span),
            ));
        }
        let mut rng = fastrand::Rng::with_seed(text.len() as u64);
        let values = &ValueInterner::with_inline_formats(&program, |ty| {
            InlineFormat::generate(program.value_types[ty].collection_kind?, &mut rng)
        });
        let cancellation = &CancellationToken::default();
        match &Interpreter::new(values, cancellation).run_initializers() {
            Ok(Ok(initialized_state)) => {
                callback(ModelInstance { source, values, initial: initialized_state, cancellation })
            }
            Ok(Err(fault)) => Err(create_failure("an initialiser fails", &fault.message)),
            Err(exceeded) => Err(create_failure("an initialiser exceeds a limit", exceeded.limit.to_string())),
        }
    };
    catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        let message = message.unwrap_or_default();
        Err(create_failure(format!("panics: {}", message.replace(char::is_numeric, "")), message))
    })
}

#[derive(Clone, Copy)]
struct SearchMode {
    engine: Engine,
    is_stressed: bool,
    is_parallel: bool,
    all_errors: bool,
}

/// Returns the outcome of the reference search with `all_errors`. `seed` samples the option combinations, since testing
/// more models finds more bugs than testing every combination on each.
pub fn compare_engines(text: &str, seed: u64) -> Result<Outcome, Failure> {
    with_instance(text, |instance| {
        let mut rng = fastrand::Rng::with_seed(seed);
        let naive_result = run_naive_search(instance);
        let run = |options: &Options| search(instance, options, Tuning::DEFAULT, &Concretizer);
        let create_reference_options = |all_errors| Options {
            workers: NonZeroUsize::MIN,
            engine: Engine::Interpreter,
            all_errors,
            max_depth: naive_result.max_depth,
            reductions: Reductions::NONE,
            ..Options::default()
        };
        let all_errors_outcome = run(&create_reference_options(true));
        check_equal("the naive search's state count", &naive_result.states, &all_errors_outcome.states)?;
        if naive_result.max_depth.is_none() {
            let actual_violations = all_errors_outcome
                .violations
                .iter()
                .map(|reported| (reported.violation.kind, instance.source.get_line(reported.violation.anchor)));
            check_equal(
                "the naive search's violations",
                &naive_result.violations,
                &actual_violations.collect::<BTreeSet<_>>(),
            )?;
        }
        let first_error_outcome = if all_errors_outcome.violations.is_empty() {
            all_errors_outcome.clone()
        } else {
            run(&create_reference_options(false))
        };
        check_equal(
            "the first violation",
            &all_errors_outcome.violations.first(),
            &first_error_outcome.violations.first(),
        )?;
        check_trails_replay(instance, &all_errors_outcome)?;

        let is_parallel = rng.bool();
        let modes = [
            SearchMode { engine: Engine::Jit, is_stressed: true, is_parallel, all_errors: true },
            SearchMode { engine: Engine::Jit, is_stressed: false, is_parallel: !is_parallel, all_errors: rng.bool() },
            SearchMode {
                engine: Engine::Interpreter,
                is_stressed: true,
                is_parallel: !is_parallel,
                all_errors: rng.bool(),
            },
            SearchMode {
                engine: Engine::Auto,
                is_stressed: rng.bool(),
                is_parallel: rng.bool(),
                all_errors: rng.bool(),
            },
        ];
        let jit_stress_percent = if text.len() > LONG_MODEL_BYTES { 10 } else { 50 };
        let jit_mode = usize::from(rng.u8(..100) >= jit_stress_percent);
        for SearchMode { engine, is_stressed, is_parallel, all_errors } in [modes[jit_mode], modes[rng.usize(2..4)]] {
            let workers = NonZeroUsize::new(if is_parallel { 4 } else { 1 }).expect("it is not 0");
            let outcome = search(
                instance,
                &Options { engine, workers, ..create_reference_options(all_errors) },
                select_tuning(is_stressed),
                &Concretizer,
            );
            let mode = format!("{engine:?} with {workers} workers, stress: {is_stressed}, all errors: {all_errors}");
            check_equal(&mode, if all_errors { &all_errors_outcome } else { &first_error_outcome }, &outcome)?;
        }
        Ok(all_errors_outcome)
    })
}

pub fn check_equal<T: PartialEq + Debug>(description: &str, expected: &T, actual: &T) -> Result<(), Failure> {
    if expected == actual {
        Ok(())
    } else {
        Err(create_failure(format!("differs: {description}"), format!("{expected:?}\n{actual:?}")))
    }
}

pub fn check_trails_replay(instance: ModelInstance, outcome: &Outcome) -> Result<(), Failure> {
    for reported in &outcome.violations {
        let Some(execution) = reported.execution.clone() else { continue };
        let trail = Trail::new(execution, &reported.violation, &instance.values.program.model, instance.source);
        let (replayed_violation, _) = explain_trail(instance, &trail, Detail::Full)
            .map_err(|error| create_failure("a trail does not replay", format!("{error}\n{reported:?}")))?;
        check_equal("the replayed violation", &reported.violation, &replayed_violation)?;
    }
    Ok(())
}

pub fn select_tuning(is_stressed: bool) -> &'static Tuning {
    if is_stressed { Tuning::STRESS } else { Tuning::DEFAULT }
}
