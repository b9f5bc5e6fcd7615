//! Runs every model under `tests/cases` and `models` as `bir test` does, and compares further modes on some of them.
//!
//! `BIR_CASES=temporal cargo test --lib cases` runs the models whose path contains that text, each in every mode.

use std::error::Error;
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use bircheck::cli::test::Case;
use bircheck::frontend::source::Language;
use bircheck::ir::Reductions;
use bircheck::search::{Engine, Options};
use bircheck::support::tuning::Tuning;
use bircheck::{Report, Source};
use parking_lot::Mutex;
use walkdir::WalkDir;

const CASE_DIRECTORIES: [&str; 2] = ["tests/cases", "models"];
/// The examples are larger than the other cases, and too slow for most modes.
const EXAMPLE_MODES: &[&str] = &["parallel", "default"];
/// Without `BIR_CASES`, each case runs one of these lists.
const SAMPLED_MODES: [&[&str]; 6] = [
    &["full", "stress", "default"],
    &["parallel", "interpreter", "default"],
    &["default", "reduced", "reduced stress"],
    &["default"],
    &["default"],
    &["default"],
];
/// Too large for a test.
const BENCHMARK_DIRECTORY: &str = "models/bench";

/// Returns the name and options of each mode. Modes with the same reduction settings must give identical results.
fn list_modes(case_options: Options) -> [(&'static str, Options); 7] {
    let create_options = |workers, engine| Options {
        workers: NonZeroUsize::new(workers).unwrap(),
        engine,
        reductions: Reductions::NONE,
        ..case_options.clone()
    };
    [
        ("full", create_options(1, Engine::Jit)),
        ("parallel", create_options(3, Engine::Auto)),
        ("interpreter", create_options(2, Engine::Interpreter)),
        ("stress", create_options(4, Engine::Jit)),
        ("default", case_options.clone()),
        ("reduced", Options { max_shortest_trail_states: 0, ..case_options.clone() }),
        (
            "reduced stress",
            Options { reductions: Reductions::ALL, max_shortest_trail_states: 0, ..create_options(4, Engine::Jit) },
        ),
    ]
}

#[test]
fn every_case_gives_its_expected_result() {
    let filter = std::env::var("BIR_CASES").unwrap_or_default();
    let entries = CASE_DIRECTORIES.iter().flat_map(|directory| WalkDir::new(directory).sort_by_file_name());
    let paths: Vec<_> = entries
        .map(|entry| entry.expect("the case directories are readable").into_path())
        .filter(|path| Language::from_extension(path).is_some() && !path.starts_with(BENCHMARK_DIRECTORY))
        .filter(|path| path.to_string_lossy().contains(&filter))
        .collect();
    assert!(!paths.is_empty(), "no case matches BIR_CASES={filter}");
    let failures = Mutex::new(Vec::new());
    let next_index = AtomicUsize::new(0);
    std::thread::scope(|scope| {
        for _ in 0..Options::default().workers.get() {
            scope.spawn(|| {
                while let Some(path) = paths.get(next_index.fetch_add(1, Ordering::Relaxed)) {
                    if let Err(error) = run_model(path) {
                        failures.lock().push(format!("{}: {error}", path.display()));
                    }
                }
            });
        }
    });
    let failures = failures.into_inner();
    assert!(failures.is_empty(), "{} of {} cases fail:\n\n{}", failures.len(), paths.len(), failures.join("\n\n"));
}

fn run_model(path: &Path) -> Result<(), Box<dyn Error>> {
    let source = Source::new(path.display().to_string(), &std::fs::read_to_string(path)?);
    let cases = Case::parse_all(&source).map_err(|error| error.message)?;
    if cases.is_empty() && !source.text.lines().any(|line| line.starts_with("module ")) {
        return Err("there is no `// expect:` line".into());
    }
    let modes = match (path.starts_with("models"), std::env::var_os("BIR_CASES").is_some()) {
        (true, true) => Some(EXAMPLE_MODES),
        (true, false) => Some(&["default"][..]),
        (false, true) => None,
        // Compiling these takes too long in a debug build.
        (false, false) if path.starts_with("tests/cases/weak_memory") => Some(&["reduced"][..]),
        // By its name, so that a new case does not change the modes of the others.
        (false, false) => Some(SAMPLED_MODES[crc32fast::hash(source.name.as_bytes()) as usize % SAMPLED_MODES.len()]),
    };
    cases.iter().try_for_each(|case| run_case(case, modes))
}

/// Runs `selected_modes`, or every mode.
fn run_case(case: &Case, selected_modes: Option<&[&str]>) -> Result<(), Box<dyn Error>> {
    // The first report of the unreduced modes, of the default mode, and of the reduced modes without shortest trails.
    let mut baselines: [Option<Report>; 3] = Default::default();
    for (mode, options) in list_modes(case.to_options())
        .into_iter()
        .filter(|(mode, _)| selected_modes.is_none_or(|modes| modes.contains(mode)))
    {
        let is_reduced = options.reductions != Reductions::NONE;
        let baseline = &mut baselines[usize::from(is_reduced) + usize::from(options.max_shortest_trail_states == 0)];
        let tuning = if mode.ends_with("stress") { Tuning::STRESS } else { Tuning::DEFAULT };
        let report = case
            .run(case.create_checker(|checker| checker.tuning(tuning)), options)
            .map_err(|mismatch| format!("[{mode}] {mismatch}"))?;
        let create_error = |message: String| format!("[{mode}] {message}\n\n{}", render_report(&report)).into();
        let summarize = |report: &Report| {
            (report.states, report.transitions, report.depth, report.trails.clone(), report.diagnostics.clone())
        };
        if let Some(baseline) = baseline.as_ref().filter(|baseline| summarize(baseline) != summarize(&report)) {
            return Err(create_error(format!(
                "the counts, the trail or the warnings differ from the first mode's:\n\n{}",
                render_report(baseline)
            )));
        }
        baseline.get_or_insert(report);
    }
    Ok(())
}

fn render_report(report: &Report) -> String {
    let mut text = Vec::new();
    bircheck::report::text::write(&mut text, report, None, false).unwrap();
    String::from_utf8(text).unwrap()
}
