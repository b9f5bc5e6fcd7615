//! Mutated models and trails must not cause a panic, a hang or excessive memory use.
//!
//! `BIR_FUZZ_SECONDS=600 BIR_FUZZ_SEED=1000 cargo test --lib fuzz -- --nocapture` runs each target for longer.

mod mutate;
mod runner;
mod wire;

use bircheck::ir::Reductions;
use bircheck::lsp::{Analysis, TextFormat, Workspace};
use bircheck::report::{json, sarif, text};
use bircheck::search::Options;
use bircheck::trail::TrailFile;
use bircheck::{Checker, Report, Source, Verdict};
use fastrand::Rng;
use gen_lsp_types::Position;
use walkdir::WalkDir;

use self::mutate::{mutate_text, randomize_whitespace};

/// A mutant, and the index of its original.
#[derive(Clone)]
struct Mutant {
    text: String,
    original_index: usize,
}

impl AsRef<str> for Mutant {
    fn as_ref(&self) -> &str {
        &self.text
    }
}

fn list_model_paths(directories: &[&str]) -> &'static [String] {
    list_paths(directories, ".bir")
}

fn list_paths(directories: &[&str], extension: &str) -> &'static [String] {
    let files = directories.iter().flat_map(|directory| WalkDir::new(directory).sort_by_file_name());
    let paths = files.map(|entry| entry.unwrap().path().display().to_string());
    paths.filter(|path| path.ends_with(extension)).collect::<Vec<_>>().leak()
}

fn read_models(paths: &[String]) -> &'static [String] {
    paths.iter().map(|path| std::fs::read_to_string(path).unwrap()).collect::<Vec<_>>().leak()
}

fn generate_mutant(rng: &mut Rng, originals: &[String]) -> Mutant {
    let [original_index, donor_index] = [(); 2].map(|()| rng.usize(..originals.len()));
    Mutant { text: mutate_text(rng, &originals[original_index], &originals[donor_index]), original_index }
}

fn render_all_formats(report: &Report) {
    assert_ne!(report.verdict, Verdict::InternalError, "{:?}", report.diagnostics);
    let sink = &mut std::io::sink();
    text::write(sink, report, None, true).and(json::write(sink, report, None)).and(sarif::write(sink, report)).unwrap();
}

/// Asserts that formatting is idempotent. Returns whether `text` parses.
fn check_format_idempotence(text: &str) -> bool {
    let formatted = bircheck::frontend::format::format_model(text, &bircheck::Source::new("", text));
    match &formatted {
        Ok(once) => {
            let twice = bircheck::frontend::format::format_model(once, &bircheck::Source::new("", once)).unwrap();
            let difference = once.lines().zip(twice.lines()).find(|(once, twice)| once != twice);
            assert!(*once == twice, "formatting again changes {difference:#?}");
        }
        Err(errors) => assert!(errors.iter().all(|error| error.code != "internal-error"), "{errors:?}"),
    }
    formatted.is_ok()
}

fn run_editor_queries(rng: &mut Rng, path: &str, original: &str, edited: &str) {
    let providers = bir_ext::standard();
    let uri = "untitled:m".into();
    let previous = rng.bool().then(|| Analysis::from_text(path, original, &|_| None, &providers, None));
    let analysis = Analysis::from_text(path, edited, &|_| None, &providers, previous);
    let diagnostics = analysis.convert_diagnostics(&uri);
    analysis.encode_semantic_tokens(&["comment", "keyword", "variable"]);
    for symbol in analysis.list_document_symbols() {
        assert!(symbol.range.start <= symbol.selection_range.start && symbol.selection_range.end <= symbol.range.end);
    }
    let random_position = Position { line: rng.u32(..=edited.lines().count() as u32), character: rng.u32(..40) };
    for position in diagnostics.iter().take(1).map(|diagnostic| diagnostic.range.start).chain([random_position]) {
        analysis.get_hover(position, TextFormat::Markdown);
        analysis.find_definition(&uri, position);
        analysis.find_references(position, true);
        analysis.get_completions(position);
        _ = Workspace { documents: Default::default(), root: None }.rename_symbol(&uri, &analysis, position, "renamed");
    }
}

#[test]
fn mutated_models_never_crash_the_frontend() {
    let paths = list_model_paths(&["models", "tests/cases", "tests/internal/diagnostics"]);
    let originals = read_models(paths);
    runner::run_fuzzer(
        "model",
        200,
        |rng| generate_mutant(rng, originals),
        |rng, Mutant { text, original_index }| {
            // A mutant has the path of its original, so that its imports are found.
            let path = &paths[*original_index];
            let report = Checker::new(Source::new(path, text)).validate();
            render_all_formats(&report);
            check_format_idempotence(text);
            run_editor_queries(rng, path, &originals[*original_index], text);
            report.verdict == Verdict::WellFormed
        },
    );
}

#[test]
fn mutated_promela_never_crashes_the_frontend() {
    let originals = read_models(list_paths(&["tests/cases/promela"], ".pml"));
    runner::run_fuzzer(
        "promela",
        600,
        |rng| generate_mutant(rng, originals),
        |rng, Mutant { text, .. }| {
            let reductions = if rng.bool() { Reductions::ALL } else { Reductions::NONE };
            let report = Checker::new(Source::new("m.pml", text))
                .options(Options { reductions, ..Options::default() })
                .validate();
            render_all_formats(&report);
            let help_texts = report.diagnostics.iter().flat_map(|diagnostic| &diagnostic.help);
            let is_from_translation = help_texts.into_iter().any(|help| help.contains("bir translate"));
            assert!(!is_from_translation || report.diagnostics[0].code == "limit-exceeded", "{:?}", report.diagnostics);
            report.verdict == Verdict::WellFormed
        },
    );
}

#[test]
fn formatting_is_idempotent_on_random_whitespace() {
    let originals = read_models(list_model_paths(&["models", "tests/cases"]));
    let generate = |rng: &mut Rng| {
        let original = &originals[rng.usize(..originals.len())];
        randomize_whitespace(rng, original)
    };
    runner::run_fuzzer("layout", 400, generate, |_, text| check_format_idempotence(text));
}

#[test]
fn mutated_trails_never_crash_replay() {
    let paths = list_model_paths(&["tests/cases"]);
    let violated = paths.iter().zip(read_models(paths)).filter(|(_, text)| text.contains("// expect: violated"));
    // A timed run uses the trail of every case, and the default run every eighth.
    let stride = if std::env::var_os("BIR_FUZZ_SECONDS").is_some() { 1 } else { 8 };
    let checked = violated.step_by(stride).filter_map(|(path, text)| {
        let checker = bircheck::cli::test::Case::parse_all(&Source::new(path, text))
            .unwrap()
            .first()?
            .create_checker(|checker| checker);
        let mut saved = Vec::new();
        checker.check().trails?.write(&mut saved).unwrap();
        Some((checker, String::from_utf8(saved).unwrap()))
    });
    let (checkers, originals): (Vec<_>, Vec<_>) = checked.unzip();
    runner::run_fuzzer(
        "trail",
        600,
        move |rng| generate_mutant(rng, &originals),
        move |rng, Mutant { text, original_index }| {
            let Ok(file) = TrailFile::parse(text) else { return false };
            let model_index = if rng.u8(..10) == 0 { rng.usize(..checkers.len()) } else { *original_index };
            let report = checkers[model_index].replay(&file);
            render_all_formats(&report);
            assert!(matches!(report.verdict, Verdict::Violated | Verdict::Invalid | Verdict::Incomplete));
            true
        },
    );
}
