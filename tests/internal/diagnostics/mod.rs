//! Front-end diagnostics. Each snapshot contains the source followed by the rendered messages.

mod accepted;
mod limits;
mod rendering;

use std::path::Path;

use bircheck::frontend::diagnostic::Diagnostic;
use bircheck::frontend::sema;
use bircheck::frontend::sema::model::Model;
use bircheck::frontend::source::Source;
use bircheck::report::diagnostics::render_diagnostic;

const STACK_BYTES: usize = 256 << 20;

/// Analyses `text` on a thread with the stack size of the CLI, and calls `inspect` with the result on that thread.
fn with_analysis<T: Send>(text: &str, inspect: impl FnOnce(&Source, Option<Model>, Vec<Diagnostic>) -> T + Send) -> T {
    let run = || {
        let source = Source::new("model.bir", text);
        let defines: Vec<_> = text.lines().filter_map(|line| line.strip_prefix("// -D ")).map(String::from).collect();
        let (mut model, mut diagnostics) = sema::analyse_model(&source, &defines, &bir_ext::standard());
        if let Some(model) = model.take_if(|model| model.has_symmetric_types()) {
            diagnostics.extend(bircheck::ir::check_symmetric_types(&bircheck::ir::lower_instrumented(
                model,
                Default::default(),
            )));
        }
        inspect(&source, model, diagnostics)
    };
    std::thread::scope(|scope| {
        std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, run).unwrap().join()
    })
    .unwrap()
}

fn list_diagnostic_codes(text: &str) -> Vec<&'static str> {
    with_analysis(text, |_, _, diagnostics| diagnostics.iter().map(|diagnostic| diagnostic.code).collect())
}

fn render_diagnostics(text: &str) -> String {
    with_analysis(text, |source, _, diagnostics| {
        diagnostics.iter().map(|diagnostic| render_diagnostic(source, diagnostic, false)).collect::<Vec<_>>().join("\n")
    })
}

/// Returns the name and text of each model in `directory`, which is relative to `tests`.
fn read_models(directory: &str) -> Vec<(String, String)> {
    let entries = std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(directory)).unwrap();
    let mut models: Vec<_> = entries
        .map(|entry| entry.unwrap().path())
        .map(|path| (path.file_stem().unwrap().to_string_lossy().into(), std::fs::read_to_string(&path).unwrap()))
        .collect();
    models.sort();
    models
}

#[test]
fn diagnostics_match_their_snapshots() {
    for (name, text) in read_models("internal/diagnostics/models") {
        insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
            insta::assert_snapshot!(name, format!("{text}\n{}", render_diagnostics(&text)));
        });
    }
}

#[test]
fn each_invalid_case_has_one_error() {
    for (name, text) in read_models("cases/invalid").into_iter().filter(|(_, text)| !text.contains("// flags:")) {
        assert_eq!(list_diagnostic_codes(&text).len(), 1, "{name}:\n{}", render_diagnostics(&text));
    }
}

#[test]
fn the_book_lists_every_code() {
    let book = include_str!("../../../book/src/errors.md");
    for code in read_models("internal/diagnostics/models").iter().flat_map(|(_, text)| list_diagnostic_codes(text)) {
        assert!(book.contains(&format!("| `{code}` |")), "{code}");
    }
}
