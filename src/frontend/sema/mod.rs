//! Semantic analysis: name resolution, type checking and warnings. Produces a well-typed [`Model`].
//!
//! A check that returns `None` has reported an error, or depends on an item whose error was already reported. Its
//! callers continue with the independent parts, so each error is reported once and does not cascade.

mod access;
mod actions;
mod atomic_operation;
mod atomics;
mod bodies;
mod calls;
mod checker;
mod claims;
mod collections;
mod constants;
mod construction;
mod conversions;
mod expressions;
mod extension_calls;
mod extensions;
pub mod formula;
mod fresh_lookups;
mod ghosts;
mod initialisers;
mod listing;
mod live_sets;
mod loops;
mod members;
mod memory_model;
pub mod model;
mod model_queries;
mod operation_checks;
mod operation_properties;
mod operators;
mod order_independence;
pub(crate) mod outline;
pub mod presentation;
mod records;
mod references;
mod refinements;
mod remote_references;
mod scope;
mod selections;
mod snapshots;
mod specifications;
mod standalone;
mod statements;
mod step_properties;
mod steps;
mod symmetric_types;
mod temporal;
mod transients;
mod types;
mod unions;
mod virtual_tables;
pub mod walk;

use std::sync::Arc;

use bir_ext::provider::Provider;

use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::snippet::Snippet;
use crate::frontend::source::Source;
use crate::frontend::syntax::{self, MAX_ERRORS};
use checker::TypeChecker;
pub(crate) use listing::ProviderListing;
use model::Model;
pub use standalone::ExpressionUse;

/// Parses and checks a model. Returns a [`Model`] if and only if no diagnostic is an error.
///
/// Each of `defines` has the form `C.X=5`. The diagnostics are in source order. This function, and any traversal of its
/// result, recurses about 10,000 levels on the deepest models, so it needs a large stack.
pub fn analyse_model(
    source: &Source,
    defines: &[String],
    providers: &[Arc<dyn Provider>],
) -> (Option<Model>, Vec<Diagnostic>) {
    let (model, diagnostics) = run_analysis(source, AnalysisInputs { defines, providers, ..AnalysisInputs::default() });
    (model, sort_and_limit_diagnostics(diagnostics))
}

/// The model of `source` with the expression in `snippet`, or the first error with labels relative to `snippet`.
pub fn analyse_with_expression(
    source: &Source,
    defines: &[String],
    providers: &[Arc<dyn Provider>],
    snippet: &Snippet,
    usage: ExpressionUse,
) -> Result<Model, Diagnostic> {
    let inputs = AnalysisInputs { defines, providers, standalone: Some((snippet, usage)), value_names: &[] };
    analyse_to_first_error(source, inputs).map_err(|error| snippet.relocate_labels(error))
}

/// What a model's analysis takes beside its text.
#[derive(Default)]
pub(crate) struct AnalysisInputs<'a> {
    pub defines: &'a [String],
    pub providers: &'a [Arc<dyn Provider>],
    /// In a translation from another language: the alias of a range, and the names of its values from 0.
    pub value_names: &'a [(String, Vec<String>)],
    pub standalone: Option<(&'a Snippet, ExpressionUse)>,
}

pub(crate) fn analyse_to_first_error(source: &Source, inputs: AnalysisInputs) -> Result<Model, Diagnostic> {
    let (model, diagnostics) = run_analysis(source, inputs);
    model.ok_or_else(|| diagnostics.into_iter().find(Diagnostic::is_error).expect("a failed analysis reports an error"))
}

fn run_analysis(source: &Source, inputs: AnalysisInputs) -> (Option<Model>, Vec<Diagnostic>) {
    let mut system = match syntax::parse(source) {
        Ok(system) => system,
        Err(errors) => return (None, errors),
    };
    let (snippet, usage) = inputs.standalone.unzip();
    let parse_snippet = |snippet: &Snippet| {
        syntax::parse_expression(snippet, source, &mut system.strings).map_err(|error| snippet.offset_labels(error))
    };
    let expression = match snippet.map(parse_snippet).transpose() {
        Ok(expression) => expression,
        Err(error) => return (None, vec![error]),
    };
    let defines =
        constants::parse_defines(inputs.defines, source, &system, snippet.unwrap_or(&Snippet::new(source, "")));
    let mut checker = TypeChecker::new(source, &system);
    for (name, elements) in inputs.value_names {
        let id = checker.model.enums.push_and_get_key(model::Enum { name: name.clone(), elements: elements.clone() });
        checker.value_names.insert(name, id);
    }
    checker.snippets.extend(snippet);
    checker.check_system(&system, &defines, inputs.providers);
    if let Some((expression, usage)) = expression.as_ref().zip(usage) {
        checker.check_standalone(expression, usage);
    }
    checker.run_final_checks()
}

impl<'a> TypeChecker<'a> {
    fn check_system(
        &mut self,
        system: &'a syntax::ast::System,
        defines: &'a [constants::Define],
        providers: &[Arc<dyn Provider>],
    ) {
        self.providers = providers.into();
        self.declare_members(system, providers);
        self.apply_overrides(system);
        self.apply_defines(defines);
        self.link_records();
        self.evaluate_constants_and_aliases();
        self.evaluate_symmetric_sizes(system);
        self.check_extensions();
        self.check_fields();
        self.check_globals();
        self.check_signatures();
        self.check_tables();
        self.check_bodies();
        self.check_operation_properties(system);
    }

    fn run_final_checks(self) -> (Option<Model>, Vec<Diagnostic>) {
        let (mut model, transients, mut diagnostics) = self.into_parts();
        initialisers::check_initialiser_order(&model, &mut diagnostics);
        remote_references::check_thread_number_reuse(&model, &mut diagnostics);
        if !diagnostics.iter().any(Diagnostic::is_error) {
            ghosts::check_ghosts(&mut model, &mut diagnostics);
        }
        if diagnostics.iter().any(Diagnostic::is_error) {
            return (None, diagnostics);
        }
        transients::assign_storage_roles(&mut model, &transients, &mut diagnostics);
        live_sets::warn_dropped_variables(&model, &mut diagnostics);
        fresh_lookups::warn_fresh_lookups(&model, &mut diagnostics);
        (Some(model), diagnostics)
    }
}

/// Sorts `diagnostics` by source position, removes duplicates, and keeps the first `MAX_ERRORS` of each severity.
fn sort_and_limit_diagnostics(mut diagnostics: Vec<Diagnostic>) -> Vec<Diagnostic> {
    diagnostics.sort_by_key(|diagnostic| diagnostic.labels.first().map(|label| label.span.start));
    diagnostics.dedup();
    let mut error_count = 0;
    let mut warning_count = 0;
    diagnostics.retain(|diagnostic| {
        let count = if diagnostic.is_error() { &mut error_count } else { &mut warning_count };
        *count += 1;
        *count <= MAX_ERRORS
    });
    if warning_count > MAX_ERRORS {
        diagnostics.push(Diagnostic::warning("too-many", format!("only {MAX_ERRORS} warnings are shown")));
    }
    if error_count > MAX_ERRORS {
        diagnostics.push(Diagnostic::error("too-many", format!("only {MAX_ERRORS} errors are shown")));
    }
    diagnostics
}
