//! The type checker's state: the partial model, the symbol tables and the diagnostics.

use std::cell::RefCell;
use std::sync::Arc;

use bir_ext::provider::Provider;
use indexmap::IndexSet;
use rustc_hash::{FxHashMap, FxHashSet};
use typed_index_collections::TiVec;

use super::bodies::BodySignature;
use super::constants::{Alias, AliasId, Constant, ConstantId};
use super::extensions::ExtensionInterface;
use super::members::Member;
use super::model::{Body, BodyId, EnumId, ExtensionId, FieldId, GlobalId, LocationId, Model, RecordId};
use super::records::RecordInfo;
use super::references::Resolution;
use super::scope::Scope;
use super::transients::VariableRef;
use super::virtual_tables::{TableId, VirtualTable};
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::snippet::Snippet;
use crate::frontend::source::{Source, Span};
use crate::frontend::syntax::{MAX_ERRORS, ast, quote, suggest_name};
use crate::support::arithmetic::Word;

pub struct TypeChecker<'a> {
    pub source: &'a Source,
    /// The texts outside the model that are checked with it.
    pub snippets: Vec<&'a Snippet>,
    pub model: Model,
    pub providers: Vec<Arc<dyn Provider>>,
    /// Whether the system is that of a `refines`. Its own `refines` are then ignored.
    pub is_abstract: bool,
    /// The bodies that checking a property has built, until their turn in [`Self::check_bodies`].
    pub generated_bodies: FxHashMap<BodyId, Body>,
    pub strings: IndexSet<String>,

    pub members: FxHashMap<&'a str, (Member, Span)>,
    pub constant_names: FxHashMap<(&'a str, &'a str), ConstantId>,
    pub element_names: FxHashMap<(EnumId, &'a str), Word>,
    /// Includes inherited fields.
    pub field_names: FxHashMap<(RecordId, &'a str), FieldId>,
    pub fields_with_defaults: FxHashSet<FieldId>,
    pub location_names: FxHashMap<(BodyId, &'a str), LocationId>,

    pub constants: TiVec<ConstantId, Constant<'a>>,
    pub aliases: TiVec<AliasId, Alias<'a>>,
    /// For the alias of a range in a translated model, the names of its values.
    pub value_names: FxHashMap<&'a str, EnumId>,
    pub records: TiVec<RecordId, RecordInfo<'a>>,
    pub top_record: Option<RecordId>,
    pub interfaces: TiVec<ExtensionId, ExtensionInterface<'a>>,
    pub globals: TiVec<GlobalId, &'a ast::Variable>,
    pub signatures: TiVec<BodyId, BodySignature<'a>>,
    pub tables: TiVec<TableId, VirtualTable<'a>>,
    pub transients: Vec<VariableRef>,
    /// The `init` blocks that precede [`Model::init`], in order.
    pub imported_inits: Vec<BodyId>,

    pub scope: Scope<'a>,
    /// The current recursion depth through expressions and types.
    pub depth: u32,
    /// The unknown names that have been reported, so that each is reported once.
    pub reported_unknown_names: FxHashSet<&'a str>,
    pub references: Option<RefCell<Vec<(Span, Resolution)>>>,
    diagnostics: Vec<Diagnostic>,
    error_count: usize,
}

impl<'a> TypeChecker<'a> {
    pub fn new(source: &'a Source, system: &ast::System) -> Self {
        Self {
            source,
            snippets: Vec::new(),
            providers: Vec::new(),
            is_abstract: false,
            generated_bodies: FxHashMap::default(),
            imported_inits: Vec::new(),
            model: Model { name: source.slice(system.name).into(), ..Model::default() },
            strings: system.strings.iter().cloned().collect(),
            members: FxHashMap::default(),
            constant_names: FxHashMap::default(),
            element_names: FxHashMap::default(),
            field_names: FxHashMap::default(),
            fields_with_defaults: FxHashSet::default(),
            location_names: FxHashMap::default(),
            constants: TiVec::new(),
            aliases: TiVec::new(),
            value_names: FxHashMap::default(),
            records: TiVec::new(),
            top_record: None,
            interfaces: TiVec::new(),
            globals: TiVec::new(),
            signatures: TiVec::new(),
            tables: TiVec::new(),
            transients: Vec::new(),
            scope: Scope::default(),
            depth: 0,
            reported_unknown_names: FxHashSet::default(),
            references: None,
            diagnostics: Vec::new(),
            error_count: 0,
        }
    }

    pub fn into_parts(mut self) -> (Model, Vec<VariableRef>, Vec<Diagnostic>) {
        self.model.strings = self.strings.into_iter().collect();
        (self.model, self.transients, self.diagnostics)
    }

    pub fn get_text(&self, span: Span) -> &'a str {
        self.snippets.iter().find_map(|snippet| snippet.slice(span)).unwrap_or_else(|| self.source.slice(span))
    }

    pub fn quote_span(&self, span: Span) -> String {
        quote(self.get_text(span))
    }

    pub fn report(&mut self, diagnostic: Diagnostic) {
        self.error_count += usize::from(diagnostic.is_error());
        self.diagnostics.push(diagnostic);
    }

    pub fn has_errors(&self) -> bool {
        self.error_count > 0
    }

    /// Reports `error` and returns `None`, which aborts the current check.
    pub fn fail<T>(&mut self, error: Diagnostic) -> Option<T> {
        self.report(error);
        None
    }

    /// Runs `check`, and returns the errors in snippets instead of reporting them. Their warnings are dropped.
    pub fn capture_errors<T>(&mut self, check: impl FnOnce(&mut Self) -> T) -> (T, Vec<Diagnostic>) {
        let reported_count = self.diagnostics.len();
        let checked = check(self);
        // A definition of the model that `check` evaluates on demand reports its own diagnostics.
        let snippet_start = self.source.text.len() as u32 + 1;
        let is_in_snippet = |diagnostic: &mut Diagnostic| {
            diagnostic.labels.first().is_some_and(|label| label.span.start >= snippet_start)
        };
        (checked, self.diagnostics.extract_if(reported_count.., is_in_snippet).filter(Diagnostic::is_error).collect())
    }

    /// Returns a "did you mean" hint. This scans all `candidates`, so it is skipped after `MAX_ERRORS` errors.
    pub fn suggest_name<'b>(&self, name: &str, candidates: impl IntoIterator<Item = &'b str>) -> Option<String> {
        if self.error_count <= MAX_ERRORS { suggest_name(name, candidates) } else { None }
    }

    pub fn report_duplicate(&mut self, item_kind: &str, duplicate_span: Span, first_span: Span) {
        let message = format!("the {item_kind} {} is declared twice", self.quote_span(duplicate_span));
        self.report(
            Diagnostic::error("duplicate-name", message)
                .with_label(duplicate_span, "declared again")
                .with_label(first_span, "first declared"),
        );
    }

    pub fn report_limit_exceeded<T>(&mut self, message: String, span: Span) -> Option<T> {
        self.fail(Diagnostic::error("limit-exceeded", message).with_label(span, "past the limit"))
    }
}

/// Collects `items` if all are `Some`. Unlike `collect`, it does not short-circuit, so every item is checked.
pub fn collect_checked<T>(items: impl IntoIterator<Item = Option<T>>) -> Option<Vec<T>> {
    let items = items.into_iter();
    // Most lists have one item, for which `Vec` would otherwise allocate a capacity of four.
    let mut checked = Vec::with_capacity(items.size_hint().0);
    let mut all_succeeded = true;
    checked.extend(items.inspect(|item| all_succeeded &= item.is_some()).flatten());
    all_succeeded.then_some(checked)
}

/// Formats a count with its noun: "1 argument", "2 arguments".
pub fn format_count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
