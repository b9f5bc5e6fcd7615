//! Type checking of virtual tables and virtual calls.

use indexmap::IndexMap;

use super::checker::{TypeChecker, collect_checked};
use super::members::Member;
use super::model::{BodyId, Call, Callee, EnumId, RecordId, Type};
use super::types::filter_error_type;
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::source::Span;
use crate::frontend::syntax::{ast, quote};
use crate::support::index::indices;

indices!(TableId);

pub struct VirtualTable<'a> {
    syntax: &'a ast::Table,
    /// `None` if the table has an error.
    dispatch: Option<DispatchTable>,
}

#[derive(Clone)]
enum DispatchTable {
    Records(Vec<(RecordId, BodyId)>),
    Elements(EnumId, Vec<BodyId>),
}

impl<'a> VirtualTable<'a> {
    pub fn new(syntax: &'a ast::Table) -> Self {
        Self { syntax, dispatch: None }
    }
}

impl TypeChecker<'_> {
    pub fn check_tables(&mut self) {
        for id in self.tables.keys() {
            let syntax = self.tables[id].syntax;
            self.tables[id].dispatch = match syntax.on {
                Some(name) => self.check_enum_table(syntax, name),
                None => self.check_record_table(syntax),
            };
        }
    }

    fn check_record_table(&mut self, syntax: &ast::Table) -> Option<DispatchTable> {
        let mapping = self
            .check_table_entries(syntax, |checker, key| checker.resolve_record(key).map(|id| (id, Type::Record(id))))?;
        let mut descendants = mapping.keys().flat_map(|&record| &self.records[record].descendants);
        if let Some(&missing) = descendants.find(|&record| !mapping.contains_key(record)) {
            let missing = quote(&self.model.records[missing].name);
            return self.report_incomplete_table(
                syntax,
                &missing,
                "a table maps every sub-record of a record that it maps",
            );
        }
        Some(DispatchTable::Records(mapping.into_iter().collect()))
    }

    fn check_enum_table(&mut self, syntax: &ast::Table, enum_name: Span) -> Option<DispatchTable> {
        let Type::Enum(id) = self.resolve_named_type(enum_name)? else {
            return self.report_wrong_kind(enum_name, "an enum", None);
        };
        let mapping = self.check_table_entries(syntax, |checker, key| {
            Some((checker.resolve_enum_element(id, key)? as usize, Type::Enum(id)))
        })?;
        let elements = &self.model.enums[id].elements;
        if let Some(missing) = (0..elements.len()).find(|index| !mapping.contains_key(index)) {
            return self.report_incomplete_table(
                syntax,
                &quote(&elements[missing]),
                "a table on an enum maps every element",
            );
        }
        Some(DispatchTable::Elements(id, (0..elements.len()).map(|index| mapping[&index]).collect()))
    }

    /// Maps each key to its function. `resolve` returns a key, and the first argument's type when that key is selected.
    fn check_table_entries<Key: std::hash::Hash + Eq>(
        &mut self,
        syntax: &ast::Table,
        resolve: impl Fn(&mut Self, Span) -> Option<(Key, Type)>,
    ) -> Option<IndexMap<Key, BodyId>> {
        let mut mapping = IndexMap::new();
        collect_checked(syntax.entries.iter().map(|&(key_name, name)| {
            let ((key, ty), function) = resolve(self, key_name).zip(self.resolve_function(name))?;
            if mapping.insert(key, function).is_some() {
                let error =
                    Diagnostic::error("invalid-table", format!("{} is mapped twice", self.quote_span(key_name)));
                return self.fail(error.with_label(key_name, "mapped again"));
            }
            let signature = &self.signatures[function];
            if let Some(first) = signature.parameters.first()
                && self.is_assignable(&ty, &filter_error_type(first)?)
            {
                return Some(());
            }
            let message =
                format!("the first parameter of {} must accept {}", self.quote_span(name), self.quote_type(&ty));
            let error = Diagnostic::error("invalid-table", message)
                .with_label(name, "receives the dispatch value as its first argument");
            self.fail(error.with_label(signature.name, "declared here"))
        }))?;
        Some(mapping)
    }

    fn report_incomplete_table<T>(&mut self, syntax: &ast::Table, missing: &str, help: &str) -> Option<T> {
        let error =
            Diagnostic::error("invalid-table", format!("{} does not map {missing}", self.quote_span(syntax.name)));
        self.fail(error.with_label(syntax.name, "incomplete").with_help(help))
    }

    pub fn check_virtual_call(
        &mut self,
        name: Span,
        target: Option<&ast::Expr>,
        syntax: &[ast::Expr],
        span: Span,
    ) -> Option<Call> {
        let table =
            self.expect_member(
                name,
                "a virtual table",
                |member| if let Member::Table(id) = member { Some(id) } else { None },
            );
        let dispatch = self.tables[table?].dispatch.clone()?;
        let mut functions = match &dispatch {
            DispatchTable::Records(entries) => entries.iter().map(|&(_, function)| function).collect(),
            DispatchTable::Elements(_, functions) => functions.clone(),
        };
        functions.sort();
        functions.dedup();
        let expected_types =
            functions.first().map(|&function| self.signatures[function].parameters.clone()).unwrap_or_default();
        let target = self.check_call_target(target);
        let arguments = collect_checked(
            syntax.iter().enumerate().map(|(index, argument)| self.check_expr(argument, expected_types.get(index))),
        );
        let (target, mut arguments) = (target?, arguments?);
        let Some(first) = arguments.first_mut() else {
            let error = Diagnostic::error("argument-count", "a virtual call's first argument picks the function");
            return self.fail(error.with_label(span, "no arguments given"));
        };
        let callee = match dispatch {
            DispatchTable::Elements(id, functions) => {
                self.require_assignable(&first.ty, &Type::Enum(id), first.span)?;
                Callee::ByElement(functions)
            }
            DispatchTable::Records(entries) => {
                if let (Type::Null, Some(&(record, _))) = (&first.ty, entries.first()) {
                    first.ty = Type::Record(record);
                }
                if !matches!(first.ty, Type::Record(_)) || !self.is_reference(&first.ty) {
                    return self.report_type_mismatch("an ordinary record", &first.ty, first.span, None);
                }
                Callee::ByRecord(entries)
            }
        };
        for function in functions {
            let declaration_span = self.signatures[function].name;
            let parameters = self.signatures[function].parameters.clone();
            self.require_argument_count(declaration_span, parameters.len(), arguments.len(), span)?;
            for (argument, ty) in arguments.iter().zip(&*parameters).skip(1) {
                self.require_assignable(&argument.ty, ty, argument.span)?;
            }
            self.require_result(function, target.as_ref(), span)?;
        }
        Some(Call { span, target, callee, arguments })
    }
}
