//! Records: inheritance and fields.

use petgraph::graph::{DiGraph, NodeIndex};
use rustc_hash::{FxHashMap, FxHashSet};
use typed_index_collections::TiVec;

use super::checker::TypeChecker;
use super::members::Member;
use super::model::{Field, FieldId, Record, RecordId, Type};
use super::types::ERROR_TYPE;
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::source::Span;
use crate::frontend::syntax::ast::{self, Modifier};

/// The maximum number of ancestors of a record, including itself.
const MAX_ANCESTORS: usize = 256;
/// The maximum number of fields in all records. A field counts again in each record that inherits it.
const MAX_FIELDS: usize = 1 << 20;
/// The maximum number of fields of a value record, including those of nested value records.
const MAX_VALUE_FIELDS: usize = 256;

pub struct RecordInfo<'a> {
    pub syntax: &'a ast::Record,
    parents: Vec<RecordId>,
    /// The record itself and all its descendants.
    pub descendants: Vec<RecordId>,
    /// Whether a parent or a field was dropped after an error. If so, unknown fields are not reported.
    pub is_incomplete: bool,
}

impl<'a> TypeChecker<'a> {
    pub fn declare_record(&mut self, syntax: &'a ast::Record) -> Member {
        let info = RecordInfo { syntax, parents: Vec::new(), descendants: Vec::new(), is_incomplete: false };
        let id = self.records.push_and_get_key(info);
        self.model.records.push(Record {
            name: self.get_text(syntax.name).into(),
            ancestors: vec![id],
            fields: Vec::new(),
            is_top: syntax.is_top,
            by_value: syntax.by_value,
            cases: Vec::new(),
        });
        match self.top_record {
            Some(first) if syntax.is_top => self.report(
                Diagnostic::error("invalid-inheritance", "a model has at most one `top` record")
                    .with_label(syntax.name, "the second")
                    .with_label(self.records[first].syntax.name, "the first"),
            ),
            None if syntax.is_top => self.top_record = Some(id),
            _ => {}
        }
        Member::Record(id)
    }

    /// Resolves `name`, which may be an alias, to a record. Reports an error for a value record.
    pub fn resolve_record(&mut self, name: Span) -> Option<RecordId> {
        match self.resolve_named_type(name)? {
            Type::Record(id) if !self.model.records[id].by_value => Some(id),
            Type::Record(_) => {
                let message =
                    format!("{} is a value record, which has no identity or inheritance", self.quote_span(name));
                self.fail(Diagnostic::error("wrong-kind", message).with_label(name, "expected an ordinary record"))
            }
            _ => self.report_wrong_kind(name, "a record", None),
        }
    }

    pub fn is_throwable(&self, record: RecordId) -> bool {
        self.model.records[record].ancestors.iter().any(|&ancestor| self.records[ancestor].syntax.throwable)
    }

    /// Returns the records, each after its dependencies, and the dependency cycles.
    fn sort_by_dependencies(
        &self,
        get_dependencies: impl Fn(RecordId) -> Vec<RecordId>,
    ) -> (Vec<RecordId>, Vec<Vec<RecordId>>) {
        let mut graph = DiGraph::<RecordId, ()>::new();
        self.records.keys().for_each(|id| _ = graph.add_node(id));
        for id in self.records.keys() {
            graph.extend_with_edges(
                get_dependencies(id).iter().map(|dependency| (NodeIndex::from(id.0), NodeIndex::from(dependency.0))),
            );
        }
        let mut order = Vec::new();
        let mut cycles = Vec::new();
        // Unlike `tarjan_scc`, `kosaraju_scc` does not recurse.
        for component in petgraph::algo::kosaraju_scc(&graph) {
            let mut records: Vec<_> = component.iter().map(|&node| graph[node]).collect();
            records.sort();
            order.extend(&records);
            if records.len() > 1 || graph.contains_edge(component[0], component[0]) {
                cycles.push(records);
            }
        }
        (order, cycles)
    }

    pub fn link_records(&mut self) {
        for id in self.records.keys() {
            self.resolve_parents(id);
        }
        let (order, cycles) = self.sort_by_dependencies(|id| self.records[id].parents.clone());
        for cycle in cycles {
            let name = self.records[cycle[0]].syntax.name;
            let error =
                Diagnostic::error("cyclic-definition", format!("{} is its own ancestor", self.quote_span(name)));
            self.report(error.with_label(name, "its parents lead back to it"));
            for id in cycle {
                self.records[id].parents.clear();
                self.records[id].is_incomplete = true;
            }
        }
        for id in order {
            let parents = &self.records[id].parents;
            let mut ancestors: Vec<_> =
                parents.iter().flat_map(|&parent_id| self.model.records[parent_id].ancestors.clone()).collect();
            ancestors.sort();
            ancestors.dedup();
            self.records[id].is_incomplete |= parents.iter().any(|&parent| self.records[parent].is_incomplete);
            if ancestors.len() >= MAX_ANCESTORS {
                if !std::mem::replace(&mut self.records[id].is_incomplete, true) {
                    let message = format!("a record has at most {} ancestors", MAX_ANCESTORS - 1);
                    self.report_limit_exceeded::<()>(message, self.records[id].syntax.name);
                }
                self.records[id].parents.clear();
                ancestors.clear();
            }
            self.model.records[id].ancestors.extend(ancestors);
        }
        for (id, record) in self.model.records.iter_enumerated() {
            record.ancestors.iter().for_each(|&ancestor| self.records[ancestor].descendants.push(id));
        }
    }

    fn resolve_parents(&mut self, id: RecordId) {
        let syntax = self.records[id].syntax;
        if syntax.is_top || syntax.by_value {
            if let Some(&parent) = syntax.parents.first() {
                let kind = if syntax.is_top { "the `top` record" } else { "a value record" };
                let error = Diagnostic::error("invalid-inheritance", format!("{kind} has no parents"));
                self.report(error.with_label(parent, "cannot be extended here"));
                self.records[id].is_incomplete = true;
            }
            return;
        }
        let declared_parents: Vec<_> = syntax.parents.iter().filter_map(|&name| self.resolve_record(name)).collect();
        self.records[id].is_incomplete = declared_parents.len() < syntax.parents.len();
        self.records[id].parents = self.top_record.into_iter().chain(declared_parents).collect();
    }

    pub fn check_fields(&mut self) {
        let mut names = FxHashMap::<FieldId, Span>::default();
        let mut order: Vec<_> = self.records.keys().collect();
        order.sort_by_key(|&id| self.model.records[id].ancestors.len());
        let mut total_field_count = 0;
        for (position, &id) in order.iter().enumerate() {
            let info = &self.records[id];
            let syntax = info.syntax;
            let parents = info.parents.iter().map(|&parent_id| &self.model.records[parent_id].fields);
            total_field_count += parents.clone().map(Vec::len).sum::<usize>() + syntax.fields.len();
            if total_field_count > MAX_FIELDS {
                order[position..].iter().for_each(|&remaining_id| self.records[remaining_id].is_incomplete = true);
                let message = format!("the records have more than {MAX_FIELDS} fields in all, with the inherited ones");
                self.report_limit_exceeded::<()>(message, syntax.name);
                return;
            }
            if !syntax.cases.is_empty() {
                self.declare_cases(id);
                continue;
            }
            let mut fields: Vec<_> = parents.flatten().copied().collect();
            for declaration in &syntax.fields {
                let field = self.check_field(declaration);
                let field = self.model.fields.push_and_get_key(field);
                names.insert(field, declaration.name);
                self.fields_with_defaults.extend(declaration.initial.as_ref().map(|_| field));
                fields.push(field);
            }
            for field in fields {
                let name = names[&field];
                match *self.field_names.entry((id, self.get_text(name))).or_insert(field) {
                    first if first != field => {
                        self.report_duplicate_field(syntax, name, names[&first]);
                        self.records[id].is_incomplete |= syntax.by_value;
                    }
                    _ => self.model.records[id].fields.push(field),
                }
            }
            // A field that is inherited along two paths has been added twice.
            let mut seen = FxHashSet::default();
            self.model.records[id].fields.retain(|&field| seen.insert(field));
        }
        self.check_value_records();
    }

    pub fn check_field(&mut self, syntax: &ast::Variable) -> Field {
        if let Some((Modifier::Transient, span)) = syntax.modifier {
            let error = Diagnostic::error("misplaced", "a field cannot be `transient`");
            self.report(error.with_label(span, "only variables can"));
        }
        let ty = self.resolve_declared_type(&syntax.ty);
        let volatile = matches!(syntax.modifier, Some((Modifier::Volatile, _)));
        let default = syntax.initial.as_ref().and_then(|initial| self.evaluate_constant_expr(initial, &ty));
        Field {
            name: self.get_text(syntax.name).into(),
            default: default.unwrap_or_else(|| ty.get_default_word()),
            ty,
            volatile,
            is_ghost: syntax.is_ghost(),
        }
    }

    fn report_duplicate_field(&mut self, record: &ast::Record, second: Span, first: Span) {
        let message = format!("{} has two fields named {}", self.quote_span(record.name), self.quote_span(second));
        let mut error = Diagnostic::error("duplicate-name", message);
        if record.fields.binary_search_by_key(&second, |field| field.name).is_err() {
            error = error.with_label(record.name, "inherits both");
        }
        self.report(error.with_label(second, "declared again").with_label(first, "first declared"));
    }

    fn warn_references_in_values(&mut self) {
        for id in self.records.keys() {
            let syntax = self.records[id].syntax;
            for declaration in syntax.fields.iter().filter(|_| syntax.by_value) {
                let Some(&field) = self.field_names.get(&(id, self.get_text(declaration.name))) else { continue };
                let ty = &self.model.fields[field].ty;
                if *ty != ERROR_TYPE && self.is_reference(ty) {
                    let message = format!(
                        "{} compares its field {} by identity",
                        self.quote_span(syntax.name),
                        self.quote_span(declaration.name)
                    );
                    self.report(
                        Diagnostic::warning("identity-comparison", message)
                            .with_label(declaration.ty.span, "a reference")
                            .with_help("`set`, `bag`, `seq`, `map` and value records are compared by their content"),
                    );
                }
            }
        }
    }

    /// Rejects oversized and recursive value records. A value record is never `null`, so a recursive one would have
    /// infinite size.
    fn check_value_records(&mut self) {
        let get_nested_value_records = |checker: &Self, id: RecordId| -> Vec<RecordId> {
            let record = &checker.model.records[id];
            let model = &checker.model;
            let mut pending: Vec<_> =
                record.fields.iter().filter(|_| record.by_value).map(|&field| &model.fields[field].ty).collect();
            let mut nested = Vec::new();
            while let Some(ty) = pending.pop() {
                match ty {
                    &Type::Record(id) if model.records[id].by_value => nested.push(id),
                    Type::Collection(_, arguments) => pending.extend(&**arguments),
                    _ => {}
                }
            }
            nested
        };
        self.warn_references_in_values();
        let (order, cycles) = self.sort_by_dependencies(|id| get_nested_value_records(self, id));
        for cycle in cycles {
            let name = self.records[cycle[0]].syntax.name;
            self.report(
                Diagnostic::error(
                    "cyclic-definition",
                    format!("the value record {} contains itself", self.quote_span(name)),
                )
                .with_label(name, "values cannot be recursive")
                .with_help("a linked structure takes an ordinary record, which can be `null`"),
            );
        }
        let mut sizes: TiVec<RecordId, usize> = self.records.iter().map(|_| 0).collect();
        for id in order {
            let record = &self.model.records[id];
            sizes[id] = record.fields.len()
                + get_nested_value_records(self, id).iter().map(|&nested| sizes[nested]).sum::<usize>();
            if record.by_value && sizes[id] > MAX_VALUE_FIELDS {
                let message =
                    format!("a value record has at most {MAX_VALUE_FIELDS} fields, including nested value records");
                self.report_limit_exceeded::<()>(message, self.records[id].syntax.name);
                return;
            }
        }
    }
}
