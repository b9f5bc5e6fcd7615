//! Adds an expression to a Promela model, as a heuristic or for the simulator, without changing its translation.

use std::collections::BTreeMap;

use super::analysis::{Analysis, Storage};
use super::program::Expr;
use super::{TranslationOptions, create_unsupported_error, emit, resolve_program, walk};
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::sema::{ExpressionUse, model::Model};
use crate::frontend::snippet::{Probe, Snippet};
use crate::frontend::source::Source;

/// As [`crate::frontend::sema::analyse_with_expression`].
pub fn analyse_with_expression(
    source: &Source,
    defines: &BTreeMap<String, String>,
    options: &TranslationOptions,
    probe: &Probe,
    usage: ExpressionUse,
) -> Result<Model, Diagnostic> {
    let analyse = || {
        let program = resolve_program(source, defines, Some(probe))?;
        let analysis = Analysis::new(&program, options)?;
        let (value, process) = program.probe.as_ref().expect("the tokens end with the probe");
        if let Some(feature) = find_unavailable_feature(&analysis, value) {
            return Err(create_unsupported_error(feature, probe.snippet.span()));
        }
        let instance = process.zip(probe.instance.map(|(_, slot)| slot));
        let text = emit::emit_expression(source, &analysis, value, instance, matches!(usage, ExpressionUse::Query(_)))?;
        let mut translation = emit::emit_translation(source, &analysis)?;
        let translated_source = Source::new("", &translation.text);
        let snippet = Snippet::new(&translated_source, &text);
        translation.source_map.spans.push((snippet.span().start, probe.snippet.span()));
        translation.analyse_text(&translated_source, Some((&snippet, usage)))
    };
    analyse().map_err(|error| probe.snippet.relocate_labels(error))
}

/// Describes a part of `value` that the translation may not represent.
fn find_unavailable_feature(analysis: &Analysis, value: &Expr) -> Option<&'static str> {
    if walk::iter_read_variables([value]).any(|id| analysis.storage[id] == Storage::Omitted) {
        return Some("a variable that the model never reads");
    }
    walk::iter_nodes([value])
        .any(Expr::queries_processes)
        .then_some("an expression that depends on the running processes")
}
