//! Reads the files that a Promela model includes, and selects how it is translated.

use std::path::PathBuf;

use super::Checker;
use super::imports::{MAX_FILES, get_file_identity, read_bytes, resolve_path};
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::promela::{self, Translation, TranslationOptions};
use crate::frontend::sema::model::{Fairness, Model};
use crate::frontend::source::{Source, Span};
use crate::report::Report;
use crate::search::SearchPlan;

impl Checker {
    /// The model's file and those that it includes. A failure is recorded, and reported by the translation.
    pub(super) fn load_includes(&self) -> Source {
        let mut source = Source::clone(&self.root_source);
        let mut identities = vec![get_file_identity(source.name.as_ref())];
        promela::load_includes(&mut source, &self.defines, &mut |source, span, name, is_quoted| {
            let (path, relative_path) = self.find_include(source, span, name, is_quoted)?;
            let identity = get_file_identity(&path);
            if let Some(file) = identities.iter().position(|known| *known == identity) {
                return Ok(file);
            }
            if identities.len() == MAX_FILES {
                return Err(format!("a model has at most {MAX_FILES} files"));
            }
            let text = String::from_utf8_lossy(&read_bytes(source, &path)?).into_owned();
            identities.push(identity);
            Ok(source.append_file(path.display().to_string(), relative_path.display().to_string(), &text))
        });
        source
    }

    /// Returns the path of the file that the `#include` at `span` names, and the path that reports show.
    fn find_include(
        &self,
        source: &Source,
        span: Span,
        name: &str,
        is_quoted: bool,
    ) -> Result<(PathBuf, PathBuf), String> {
        if name.contains(char::is_control) {
            return Err("the name has a control character".into());
        }
        let includer = &source.files()[source.find_file(span)];
        let sibling =
            is_quoted.then(|| (resolve_path(&includer.path, name), resolve_path(&includer.relative_path, name)));
        let mut candidates = sibling
            .into_iter()
            .chain(self.include_directories.iter().map(|directory| (directory.join(name), name.into())));
        let locations =
            if is_quoted { "beside this file, or in a directory of `-I`" } else { "in a directory of `-I`" };
        candidates.find(|(path, _)| path.exists()).ok_or_else(|| format!("there is no such file {locations}"))
    }

    pub(super) fn get_translation_options(&self) -> TranslationOptions {
        let options = &self.options;
        let reductions = SearchPlan::without_validation(options).reductions;
        self.fixed_translation.clone().unwrap_or_else(|| TranslationOptions {
            // A failing step would hide what other processes do after the step before it.
            merges_steps: reductions.partial_order && !options.all_errors && !options.coverage,
            // A heuristic may read any global.
            clears_variables: reductions.dead_variables && self.get_heuristic_expression().is_none(),
            separates_statements: options.coverage,
            is_fair: options.fairness.is_some_and(|fairness| fairness != Fairness::None),
            claims: (options.skips_properties || !options.properties.is_empty()).then(|| options.properties.clone()),
        })
    }

    pub(super) fn analyse_promela(&self, report: &mut Report) -> Result<Model, Diagnostic> {
        let translation = self.translate_promela()?;
        report.excluded_properties.clone_from(&translation.excluded_claims);
        report.diagnostics.clone_from(&translation.warnings);
        translation.analyse()
    }

    pub(super) fn translate_promela(&self) -> Result<Translation, Diagnostic> {
        // These checks would see the variables and the threads of the translation, not those of the model.
        let flags = [
            (self.options.races, "--races"),
            (self.options.local_deadlock, "--local-deadlock"),
            (self.options.termination, "--termination"),
        ];
        if let Some((_, flag)) = flags.into_iter().find(|&(is_set, _)| is_set) {
            return Err(Diagnostic::error("conflicting-options", format!("`{flag}` is not supported for Promela")));
        }
        promela::translate_model(self.get_source(), &self.defines, &self.get_translation_options())
    }
}
