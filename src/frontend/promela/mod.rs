//! The Promela front end. It translates a model to BIR text, whose typed model is then given Promela's positions and
//! names. The meaning of a model is the one that SPIN's verifier, `pan`, gives it.

mod analysis;
mod emit;
mod operator;
mod preprocessor;
mod probe;
mod program;
mod relocate;
mod resolve;
mod syntax;
mod walk;

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

pub use self::preprocessor::IncludeResolver;
pub use self::probe::analyse_with_expression;
pub use self::syntax::highlight::highlight_text;
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::sema::{self, AnalysisInputs, ExpressionUse, model::Model};
use crate::frontend::snippet::{Probe, Snippet};
use crate::frontend::source::{Import, Source, Span};

/// The depth of brackets, blocks and options.
const MAX_NESTING: usize = 256;

/// What a translation may leave out, and what it must preserve.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TranslationOptions {
    /// Whether a step may continue through the local steps that follow it.
    pub merges_steps: bool,
    /// Whether a variable may be cleared where it is dead, and omitted if it is never read.
    pub clears_variables: bool,
    /// Whether each statement is a BIR step of its own, as coverage needs.
    pub separates_statements: bool,
    pub is_fair: bool,
    /// The claims to check. `None` for all.
    pub claims: Option<Vec<String>>,
}

impl TranslationOptions {
    fn is_selected(&self, claim: &str) -> bool {
        self.claims.as_ref().is_none_or(|claims| claims.iter().any(|name| name == claim))
    }
}

pub struct Translation {
    pub text: String,
    source_map: SourceMap,
    legend: Legend,
    /// The claims that the options leave out.
    pub excluded_claims: Vec<String>,
    pub warnings: Vec<Diagnostic>,
}

#[derive(Default)]
struct SourceMap {
    /// For increasing offsets in the translation, the Promela text that the translation from there on stands for.
    spans: Vec<(u32, Span)>,
    /// By offset, the thread that receives the message which a `print` shows.
    recipients: FxHashMap<u32, String>,
}

/// How reports show the identifiers of a translation. They omit the variables that are not here.
struct Legend {
    globals: FxHashMap<String, GlobalLegend>,
    threads: FxHashMap<String, ThreadLegend>,
    /// For a type alias, the names of its values from 0.
    value_names: Vec<(String, Vec<String>)>,
    properties: FxHashMap<String, String>,
    merges_steps: bool,
    clears_variables: bool,
}

struct GlobalLegend {
    /// The thread whose locals it holds.
    thread: Option<String>,
    element_names: Vec<String>,
}

struct ThreadLegend {
    name: String,
    locals: FxHashMap<String, String>,
    control: Option<String>,
    /// The position for each value of the control variable, from 1.
    location_spans: Vec<Span>,
}

/// Adds the files that the model includes to `source`, and records the outcome of each `#include` there.
pub fn load_includes(source: &mut Source, defines: &BTreeMap<String, String>, resolve_include: IncludeResolver) {
    // `translate_model` meets any error again, and reports it.
    _ = preprocessor::preprocess(source, defines, None, &mut |source, span, path, is_quoted| {
        let target = resolve_include(source, span, path, is_quoted);
        source.imports.push(Import { path: span, target: target.clone(), is_abstract: false });
        target
    });
}

/// `source` must be the result of [`load_includes`] for the same `defines`. This needs a large stack.
pub fn translate_model(
    source: &Source,
    defines: &BTreeMap<String, String>,
    options: &TranslationOptions,
) -> Result<Translation, Diagnostic> {
    let program = resolve_program(source, defines, None)?;
    emit::emit_translation(source, &analysis::Analysis::new(&program, options)?)
}

fn resolve_program(
    source: &Source,
    defines: &BTreeMap<String, String>,
    probe: Option<&Probe>,
) -> Result<program::Program, Diagnostic> {
    let mut includes = source.imports.iter();
    let mut replay_include =
        |_: &mut Source, _, _: &str, _| includes.next().expect("the includes have been loaded").target.clone();
    let snippet = probe.map(|probe| probe.snippet);
    let output = preprocessor::preprocess(&mut source.clone(), defines, snippet, &mut replay_include)?;
    let probed_process = probe.and_then(|probe| probe.instance).map(|(name, _)| name);
    let program = resolve::resolve_units(&syntax::parse(source, &output.tokens)?, probed_process)?;
    Ok(program::Program { warnings: output.warnings, ..program })
}

impl Translation {
    /// The typed model, with the positions and the names of the Promela model.
    pub fn analyse(&self) -> Result<Model, Diagnostic> {
        self.analyse_text(&Source::new("", &self.text), None)
    }

    /// `source` holds [`Self::text`].
    fn analyse_text(
        &self,
        source: &Source,
        standalone: Option<(&Snippet, ExpressionUse)>,
    ) -> Result<Model, Diagnostic> {
        let inputs = AnalysisInputs { value_names: &self.legend.value_names, standalone, ..AnalysisInputs::default() };
        self.relocate(sema::analyse_to_first_error(source, inputs))
    }
}

fn create_syntax_error(message: impl Into<String>, span: Span) -> Diagnostic {
    Diagnostic::error("syntax", message).with_label(span, "here")
}

fn create_limit_error(message: String, span: Span) -> Diagnostic {
    Diagnostic::error("limit-exceeded", message).with_label(span, "the limit is reached here")
}

fn create_unsupported_error(feature: &str, span: Span) -> Diagnostic {
    Diagnostic::error("unsupported", format!("{feature} is not supported")).with_label(span, "used here")
}
