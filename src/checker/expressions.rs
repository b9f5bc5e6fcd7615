//! Compiles an expression against the model: that of `--heuristic`, or one that the simulator prints.

use std::sync::Arc;

use bir_ext::provider::Provider;

use super::Checker;
use super::compile::format_defines;
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::promela;
use crate::frontend::sema::model::Model;
use crate::frontend::sema::{self, ExpressionUse};
use crate::frontend::snippet::{Probe, Snippet};
use crate::frontend::source::Language;
use crate::frontend::syntax::quote;
use crate::search::{Heuristic, Order};

const DEFAULT_HELP: &str = "give `most-blocked`, `fewest-switches`, or an integer expression over the globals";

impl Checker {
    pub(super) fn get_heuristic_expression(&self) -> Option<&str> {
        let Order::BestFirst(Heuristic::Lowest(expression)) = &self.options.exploration.order else { return None };
        Some(expression)
    }

    /// Returns `model` with the heuristic expression if there is one.
    pub(super) fn add_heuristic(&self, model: Model, providers: &[Arc<dyn Provider>]) -> Result<Model, Diagnostic> {
        let Some(expression) = self.get_heuristic_expression() else { return Ok(model) };
        let probe = Probe { snippet: &Snippet::new(self.get_source(), expression), instance: None };
        self.analyse_with_expression(providers, &probe, ExpressionUse::Heuristic).map_err(|error| {
            let label = error.labels.first().filter(|label| error.code != "syntax" && !label.text.is_empty());
            let detail = label.map(|label| format!(" ({})", label.text)).unwrap_or_default();
            let message = format!("the heuristic {} is not valid: {}{detail}", quote(expression), error.message);
            Diagnostic::error("invalid-heuristic", message).with_help(error.help.unwrap_or(DEFAULT_HELP.into()))
        })
    }

    pub(super) fn analyse_with_expression(
        &self,
        providers: &[Arc<dyn Provider>],
        probe: &Probe,
        usage: ExpressionUse,
    ) -> Result<Model, Diagnostic> {
        let source = self.get_source();
        match source.language {
            Language::Bir => {
                sema::analyse_with_expression(source, &format_defines(&self.defines), providers, probe.snippet, usage)
            }
            Language::Promela => {
                promela::analyse_with_expression(source, &self.defines, &self.get_translation_options(), probe, usage)
            }
        }
    }
}
