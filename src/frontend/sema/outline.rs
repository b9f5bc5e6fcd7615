//! A model's symbols and the references to them, for the language server. Also works on a model with errors.

use std::sync::Arc;

use bir_ext::provider::Provider;
use itertools::Itertools;
use rustc_hash::FxHashMap;
use typed_index_collections::TiVec;

use super::bodies::BodySyntax;
use super::checker::TypeChecker;
use super::listing::{ProviderListing, format_typedef};
use super::members::Member;
use super::model::{BodyId, BodyKind, EnumId, ExtensionId, FieldId, Model, RecordId, Type};
use super::references::Resolution;
use super::types::filter_error_type;
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::source::{Source, Span};
use crate::frontend::syntax::{self, ast};
use crate::support::index::indices;

indices!(SymbolId);

#[derive(Clone, Default)]
pub struct Outline {
    /// Each symbol comes after its owner.
    pub symbols: TiVec<SymbolId, Symbol>,
    /// Every resolved or declared name, in source order. The `l` of `W[i]@l` may refer to several locations.
    pub references: Vec<(Span, SymbolId)>,
    /// The symbols of each record's fields, including inherited fields.
    pub fields: FxHashMap<RecordId, Vec<SymbolId>>,
    pub enums: FxHashMap<EnumId, SymbolId>,
}

#[derive(Clone)]
pub struct Symbol {
    pub name: String,
    pub kind: DeclarationKind,
    /// The span of the name. `None` for the types and operations that a `use` declares.
    pub span: Option<Span>,
    pub owner: Option<SymbolId>,
    /// The type of the symbol's value or result, or the type that the symbol denotes.
    pub ty: Option<Type>,
    /// The symbol's declaration, with type aliases expanded.
    pub signature: String,
    /// The documentation from the extension's provider, if any.
    pub doc: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[rustfmt::skip]
pub enum DeclarationKind {
    Constants, Constant, Enum, Element, Record, Field, Alias, Extension, ExtensionType, Operation,
    Global, Local, Bound, Thread, Function, Fun, Init, Location, Table, Property,
}

pub struct OutlineResult {
    /// After a syntax error, covers only the parts that the parser recovered.
    pub outline: Outline,
    pub is_parsed: bool,
    /// The same diagnostics as [`analyse_model`](super::analyse_model) returns.
    pub diagnostics: Vec<Diagnostic>,
    /// `None` after an error.
    pub model: Option<Model>,
}

/// Parses and checks `source`. Like [`analyse_model`](super::analyse_model), this needs a large stack.
pub fn analyse_outline(source: &Source, providers: &[Arc<dyn Provider>]) -> OutlineResult {
    let (system, mut diagnostics) = syntax::parse_with_recovery(source);
    let mut outline = Outline::default();
    let mut model = None;
    let is_parsed = diagnostics.is_empty();
    if let Some(system) = &system {
        let mut checker = check_with_references(source, system, providers);
        outline = OutlineBuilder::new(&mut checker).build(system);
        if is_parsed {
            (model, diagnostics) = checker.run_final_checks();
        }
    }
    OutlineResult { outline, is_parsed, model, diagnostics: super::sort_and_limit_diagnostics(diagnostics) }
}

/// Builds the outline of the already parsed `system`. This needs a large stack.
pub fn build_outline(source: &Source, system: &ast::System, providers: &[Arc<dyn Provider>]) -> Outline {
    OutlineBuilder::new(&mut check_with_references(source, system, providers)).build(system)
}

fn check_with_references<'a>(
    source: &'a Source,
    system: &'a ast::System,
    providers: &[Arc<dyn Provider>],
) -> TypeChecker<'a> {
    let mut checker = TypeChecker::new(source, system);
    checker.references = Some(Default::default());
    checker.check_system(system, &[], providers);
    checker
}

struct OutlineBuilder<'c, 'a> {
    checker: &'c mut TypeChecker<'a>,
    outline: Outline,
    symbols_by_span: FxHashMap<Span, SymbolId>,
    /// Symbols keyed by owner and name: constants, enum elements, locations, and extension types and operations.
    symbols_by_owner: FxHashMap<(SymbolId, String), SymbolId>,
    fields: FxHashMap<FieldId, SymbolId>,
}

impl<'c, 'a> OutlineBuilder<'c, 'a> {
    fn new(checker: &'c mut TypeChecker<'a>) -> Self {
        Self {
            checker,
            outline: Outline::default(),
            symbols_by_span: FxHashMap::default(),
            symbols_by_owner: FxHashMap::default(),
            fields: FxHashMap::default(),
        }
    }

    fn build(mut self, system: &ast::System) -> Outline {
        let references = self.checker.references.take().unwrap_or_default().into_inner();
        let members = self.checker.members.values().copied().sorted_by_key(|&(_, name)| name).collect_vec();
        members.into_iter().for_each(|(member, name)| self.add_member(member, name));
        for id in self.checker.signatures.keys() {
            self.add_body(id);
        }
        system.members.iter().for_each(|member| _ = self.add_nested_declarations(member));
        for (id, record) in self.checker.model.records.iter_enumerated() {
            let fields = record.fields.iter().filter_map(|field| self.fields.get(field).copied());
            self.outline.fields.insert(id, fields.collect());
        }
        let resolved = references
            .into_iter()
            .filter_map(|(name, resolution)| Some((name, self.resolve_reference(name, resolution)?)));
        self.outline.references = resolved.chain(self.symbols_by_span.clone()).sorted_unstable().dedup().collect();
        self.outline
    }

    fn resolve_reference(&self, name: Span, resolution: Resolution) -> Option<SymbolId> {
        let owner = match resolution {
            Resolution::Declared(span) => return self.symbols_by_span.get(&span).copied(),
            Resolution::Field(field) => return self.fields.get(&field).copied(),
            Resolution::MemberOf(owner) => {
                let (_, owner_span) = self.checker.members.get(self.checker.get_text(owner))?;
                self.symbols_by_span.get(owner_span)
            }
            Resolution::Element(id) => self.outline.enums.get(&id),
            Resolution::Location(body) => self.symbols_by_span.get(&self.checker.signatures[body].name),
        };
        self.symbols_by_owner.get(&(*owner?, self.checker.get_text(name).into())).copied()
    }

    fn push_symbol(&mut self, symbol: Symbol) -> SymbolId {
        let id = self.outline.symbols.next_key();
        self.symbols_by_span.extend(symbol.span.map(|span| (span, id)));
        if let Some(owner) = symbol.owner.filter(|_| {
            !matches!(symbol.kind, DeclarationKind::Local | DeclarationKind::Bound | DeclarationKind::Field)
        }) {
            self.symbols_by_owner.entry((owner, symbol.name.clone())).or_insert(id);
        }
        self.outline.symbols.push_and_get_key(symbol)
    }

    fn add_symbol(
        &mut self,
        kind: DeclarationKind,
        name: Span,
        owner: Option<SymbolId>,
        ty: Option<Type>,
        signature: String,
    ) -> SymbolId {
        let span = Some(name);
        let name = self.checker.get_text(name).into();
        self.push_symbol(Symbol { name, kind, span, owner, ty, signature, doc: String::new() })
    }

    fn format_type(&self, ty: &Type) -> String {
        filter_error_type(ty).map_or("?".into(), |ty| self.checker.model.format_type(&ty))
    }

    fn add_variable(&mut self, kind: DeclarationKind, name: Span, owner: Option<SymbolId>, ty: Type) -> SymbolId {
        let signature = format!("{} {}", self.format_type(&ty), self.checker.get_text(name));
        self.add_symbol(kind, name, owner, filter_error_type(&ty), signature)
    }

    fn add_member(&mut self, member: Member, name: Span) {
        let text = self.checker.get_text(name);
        match member {
            Member::Constants => {
                _ = self.add_symbol(DeclarationKind::Constants, name, None, None, format!("const {text}"))
            }
            Member::Table(_) => {
                _ = self.add_symbol(DeclarationKind::Table, name, None, None, format!("virtual {text}"))
            }
            Member::Global(id) => {
                _ = self.add_variable(DeclarationKind::Global, name, None, self.checker.model.globals[id].ty.clone())
            }
            Member::Alias(id) => {
                let ty = self.checker.resolve_alias(id, name);
                let signature =
                    format!("typealias {text} {}", ty.as_ref().map_or("?".into(), |ty| self.format_type(ty)));
                self.add_symbol(DeclarationKind::Alias, name, None, ty, signature);
            }
            Member::Enum(id) => {
                let symbol =
                    self.add_symbol(DeclarationKind::Enum, name, None, Some(Type::Enum(id)), format!("enum {text}"));
                self.outline.enums.insert(id, symbol);
            }
            Member::Symmetric(id) => {
                let signature = format!("symmetric {text}[{}]", self.checker.model.symmetric_types[id].size);
                self.add_symbol(DeclarationKind::Alias, name, None, Some(Type::Symmetric(id)), signature);
            }
            Member::Record(id) => self.add_record(id),
            Member::Extension(id) => self.add_extension(id, name),
            Member::Thread(_) | Member::Function(_) | Member::Fun(_) | Member::Failed => {}
        }
    }

    fn add_record(&mut self, id: RecordId) {
        let syntax = self.checker.records[id].syntax;
        let modifiers = [(syntax.is_top, "top "), (syntax.throwable, "throwable "), (syntax.by_value, "value ")];
        let modifiers: String =
            modifiers.into_iter().filter_map(|(is_set, modifier)| is_set.then_some(modifier)).collect();
        let parents = syntax.parents.iter().map(|&parent| self.checker.get_text(parent)).join(", ");
        let extends = if parents.is_empty() { "" } else { " extends " };
        let keyword = if syntax.cases.is_empty() { "record" } else { "enum" };
        let signature = format!("{modifiers}{keyword} {}{extends}{parents}", self.checker.get_text(syntax.name));
        let record = self.add_symbol(DeclarationKind::Record, syntax.name, None, Some(Type::Record(id)), signature);
        for (name, field_indices) in &syntax.cases {
            let fields = syntax.fields[field_indices.clone()]
                .iter()
                .map(|field| format!("{} {}", self.checker.get_text(field.ty.span), self.checker.get_text(field.name)));
            let signature = format!(
                "{}.{}({})",
                self.checker.get_text(syntax.name),
                self.checker.get_text(*name),
                fields.format(", ")
            );
            self.add_symbol(DeclarationKind::Element, *name, Some(record), Some(Type::Record(id)), signature);
        }
        for name in syntax.fields.iter().map(|field| field.name) {
            if let Some(&field) = self.checker.field_names.get(&(id, self.checker.get_text(name))) {
                // The cases of a union share a field, so its declarations are renamed together.
                if let Some(&symbol) = self.fields.get(&field).filter(|_| !syntax.cases.is_empty()) {
                    self.symbols_by_span.insert(name, symbol);
                    continue;
                }
                let symbol = self.add_variable(
                    DeclarationKind::Field,
                    name,
                    Some(record),
                    self.checker.model.fields[field].ty.clone(),
                );
                self.fields.entry(field).or_insert(symbol);
            }
        }
    }

    fn add_extension(&mut self, id: ExtensionId, name: Span) {
        let provider = self.checker.model.extensions[id].provider.clone();
        let description = provider.description();
        let listing = ProviderListing::new(provider.description());
        let signature = format!("extension {} for {}", self.checker.get_text(name), description.name);
        let owner = self.add_symbol(DeclarationKind::Extension, name, None, None, signature);
        self.outline.symbols[owner].doc = description.doc.clone();
        let interface = &self.checker.interfaces[id];
        let types = interface.types.iter().map(|(name, &index)| {
            let ty = &description.types[index];
            (name.clone(), DeclarationKind::ExtensionType, format_typedef(ty), ty.doc.clone())
        });
        let operations = interface.operations.iter().map(|(name, overloads)| {
            let overloads = overloads.iter().map(|overload| &description.operations[overload.operation]);
            let signatures =
                overloads.clone().map(|operation| listing.format_annotated_signature(operation)).join("\n");
            (
                name.clone(),
                DeclarationKind::Operation,
                signatures,
                overloads.map(|operation| &operation.doc).join("\n\n"),
            )
        });
        for (name, kind, signature, doc) in
            types.chain(operations).sorted_by(|(left_name, ..), (right_name, ..)| left_name.cmp(right_name))
        {
            self.push_symbol(Symbol { name, kind, span: None, owner: Some(owner), ty: None, signature, doc });
        }
    }

    fn add_body(&mut self, id: BodyId) {
        let body = &self.checker.model.bodies[id];
        let syntax = self.checker.signatures[id].syntax;
        let locals = body.locals.iter().filter(|local| local.name == self.checker.get_text(local.span));
        let locals = locals.map(|local| (local.span, local.role, local.ty.clone())).collect_vec();
        let parameters = body
            .locals
            .iter()
            .take(body.parameter_count)
            .map(|parameter| format!("{} {}", self.format_type(&parameter.ty), parameter.name));
        let result = body.result.as_ref().map(|ty| format!(" returns {}", self.format_type(ty))).unwrap_or_default();
        let header = format!("{}({}){result}", body.name, parameters.format(", "));
        let (kind, signature) = match (syntax, body.kind) {
            (BodySyntax::Body(_), BodyKind::Thread { .. }) => (DeclarationKind::Thread, format!("thread {header}")),
            (BodySyntax::Body(_), BodyKind::Setup) => (DeclarationKind::Init, "init".into()),
            (BodySyntax::Body(_), _) => (DeclarationKind::Function, format!("function {header}")),
            (BodySyntax::Fun(_), _) => (DeclarationKind::Fun, format!("fun {header}")),
            (BodySyntax::Generated, _) => return,
            (BodySyntax::Refinement(..), _) => (DeclarationKind::Property, format!("refines {}", body.name)),
            (BodySyntax::Initialisers, _) => {
                for (name, _, ty) in locals {
                    self.add_variable(DeclarationKind::Bound, name, None, ty);
                }
                return;
            }
            _ => (DeclarationKind::Property, body.name.clone()),
        };
        let name = body.span;
        let result = body.result.as_ref().and_then(filter_error_type);
        let owner = self
            .symbols_by_span
            .get(&name)
            .copied()
            .unwrap_or_else(|| self.add_symbol(kind, name, None, result, signature));
        for (name, role, ty) in locals {
            if !self.symbols_by_span.contains_key(&name) {
                self.add_variable(
                    if role.is_body_wide() { DeclarationKind::Local } else { DeclarationKind::Bound },
                    name,
                    Some(owner),
                    ty,
                );
            }
        }
        if let BodySyntax::Body(body) = syntax {
            let keyword = if body.code.locations.is_empty() { "label" } else { "loc" };
            for name in body.code.collect_location_names() {
                self.add_symbol(
                    DeclarationKind::Location,
                    name,
                    Some(owner),
                    None,
                    format!("{keyword} {}", self.checker.get_text(name)),
                );
            }
        }
    }

    /// Adds the details of `member` that only the syntax tree has, such as the spans of its nested declarations.
    fn add_nested_declarations(&mut self, member: &ast::Member) -> Option<()> {
        match member {
            ast::Member::Constants(group, constants) => {
                let owner = *self.symbols_by_span.get(group)?;
                let group = self.checker.get_text(*group);
                for &(name, _) in constants {
                    let text = self.checker.get_text(name);
                    let value = self.checker.evaluate_constant(self.checker.constant_names[&(group, text)], name);
                    let signature = match &value {
                        Some((Type::Boolean, word)) => format!("boolean {group}.{text} = {}", *word != 0),
                        Some((ty @ Type::Number(number_type, _), word)) if !number_type.is_real() => {
                            format!("{} {group}.{text} = {word}", self.format_type(ty))
                        }
                        Some((ty, _)) => format!("{} {group}.{text}", self.format_type(ty)),
                        None => format!("{group}.{text}"),
                    };
                    self.add_symbol(DeclarationKind::Constant, name, Some(owner), value.map(|(ty, _)| ty), signature);
                }
            }
            ast::Member::Enum(name, elements) => {
                let owner = *self.symbols_by_span.get(name)?;
                let text = self.checker.get_text(*name);
                for &element in elements {
                    self.add_symbol(
                        DeclarationKind::Element,
                        element,
                        Some(owner),
                        None,
                        format!("{text}.{}", self.checker.get_text(element)),
                    );
                }
            }
            ast::Member::Extension(extension) => {
                for definition in &extension.definitions {
                    let (&ast::Definition::Type { name, .. }
                    | &ast::Definition::Operation(ast::Signature { name, .. })) = definition;
                    if let Some(symbol) = self.resolve_reference(name, Resolution::MemberOf(extension.name)) {
                        self.outline.symbols[symbol].span.get_or_insert(name);
                        self.symbols_by_span.insert(name, symbol);
                    }
                }
            }
            ast::Member::Property(property) => {
                let signature =
                    format!("{} {}", self.checker.get_text(property.keyword), self.checker.get_text(property.name));
                self.outline.symbols[*self.symbols_by_span.get(&property.name)?].signature = signature;
            }
            _ => {}
        }
        Some(())
    }
}
