//! Declaration and lookup of a system's members, which share one namespace.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use bir_ext::provider::Provider;
use rustc_hash::{FxHashMap, FxHashSet};

use super::bodies::BodySyntax;
use super::checker::TypeChecker;
use super::constants::{Alias, AliasId};
use super::model::{
    BodyId, Enum, EnumId, ExtensionId, GlobalId, Property, PropertyId, PropertyKind, RecordId, SymmetricTypeId,
    TransitionCheck,
};
use super::virtual_tables::{TableId, VirtualTable};
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::source::Span;
use crate::frontend::syntax::ast;
use crate::support::arithmetic::Word;

#[derive(Clone, Copy)]
pub enum Member {
    Constants,
    Enum(EnumId),
    Symmetric(SymmetricTypeId),
    Record(RecordId),
    Extension(ExtensionId),
    Alias(AliasId),
    Global(GlobalId),
    Thread(BodyId),
    Function(BodyId),
    Fun(BodyId),
    Table(TableId),
    /// The declaration has an error, so errors at its uses are suppressed.
    Failed,
}

impl Member {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Constants => "a group of constants",
            Self::Enum(_) => "an enum",
            Self::Symmetric(_) => "a symmetric type",
            Self::Record(_) => "a record",
            Self::Extension(_) => "an extension",
            Self::Failed => "a member",
            Self::Alias(_) => "a type alias",
            Self::Global(_) => "a global variable",
            Self::Thread(_) => "a thread",
            Self::Function(_) => "a function",
            Self::Fun(_) => "a fun",
            Self::Table(_) => "a virtual table",
        }
    }
}

impl<'a> TypeChecker<'a> {
    /// Assigns an id to every member before any is checked, which allows forward references.
    pub fn declare_members(&mut self, system: &'a ast::System, providers: &[Arc<dyn Provider>]) {
        let mut properties = FxHashMap::default();
        let mut used_extensions = FxHashSet::default();
        for member in &system.members {
            let (name, member) = match member {
                ast::Member::Constants(name, constants) => (*name, self.declare_constants(*name, constants)),
                ast::Member::Enum(name, elements) => (*name, self.declare_enum(*name, elements)),
                ast::Member::Symmetric(name, _) => (*name, self.declare_symmetric_type(*name)),
                ast::Member::Record(record) => (record.name, self.declare_record(record)),
                ast::Member::Import(_) => continue,
                ast::Member::OperationProperty(property) => {
                    if let Some(first) = properties.insert(self.get_text(property.name), property.name) {
                        self.report_duplicate("property", property.name, first);
                    }
                    continue;
                }
                ast::Member::Refinement(refinement) => {
                    if let Some(first) = properties.insert(self.get_text(refinement.name), refinement.name) {
                        self.report_duplicate("property", refinement.name, first);
                    }
                    continue;
                }
                ast::Member::Use(name) if !used_extensions.insert(self.get_text(*name)) => {
                    self.record_unqualified_reference(*name);
                    continue;
                }
                ast::Member::Use(name) => (*name, self.bind_extension(*name, None, providers)),
                ast::Member::Extension(declaration) => {
                    (declaration.name, self.bind_extension(declaration.name, Some(declaration), providers))
                }
                ast::Member::Alias(name, ty) => (*name, Member::Alias(self.aliases.push_and_get_key(Alias::new(ty)))),
                ast::Member::Variable(global) => (global.name, Member::Global(self.globals.push_and_get_key(global))),
                ast::Member::Table(declaration) => {
                    (declaration.name, Member::Table(self.tables.push_and_get_key(VirtualTable::new(declaration))))
                }
                ast::Member::Fun(fun) => (fun.name, Member::Fun(self.declare_body(fun.name, BodySyntax::Fun(fun)))),
                ast::Member::Body(body) => {
                    let id = self.declare_body(body.name, BodySyntax::Body(body));
                    match body.kind {
                        ast::BodyKind::Thread { .. } => (body.name, Member::Thread(id)),
                        ast::BodyKind::Function(_) => (body.name, Member::Function(id)),
                        ast::BodyKind::Init => {
                            self.declare_init(id);
                            continue;
                        }
                    }
                }
                ast::Member::Property(property) => {
                    if let Some(first) = properties.insert(self.get_text(property.name), property.name) {
                        self.report_duplicate("property", property.name, first);
                    }
                    continue;
                }
            };
            match self.members.entry(self.get_text(name)) {
                Entry::Vacant(vacant) => _ = vacant.insert((member, name)),
                Entry::Occupied(mut occupied) => {
                    // Uses of the name are ambiguous, so suppress their errors.
                    let &(_, first_span) = occupied.get();
                    occupied.insert((Member::Failed, first_span));
                    self.report_duplicate("name", name, first_span);
                }
            }
        }
        // Properties are declared after the bodies whose labels and locals they refer to.
        for member in &system.members {
            match member {
                ast::Member::Property(property) => {
                    let span = Span { start: property.keyword.start, end: property.formula.span.end };
                    self.declare_property(property.name, property.kind, span, |id| {
                        BodySyntax::Property(id, &property.formula)
                    });
                }
                &ast::Member::OperationProperty(ast::OperationProperty { name, kind, span, .. }) => {
                    self.declare_property(name, kind, span, |_| BodySyntax::OperationProperty(span));
                }
                ast::Member::Refinement(refinement) if !self.is_abstract => {
                    let span = Span { start: refinement.keyword.start, end: refinement.system.path.end };
                    self.declare_property(refinement.name, PropertyKind::Refines, span, |id| {
                        BodySyntax::Refinement(id, refinement)
                    });
                }
                _ => {}
            }
        }
        self.model.initialisers = self.declare_body(system.name, BodySyntax::Initialisers);
    }

    /// The last `init` becomes that of the model, and first calls those of the imported files.
    fn declare_init(&mut self, id: BodyId) {
        let Some(previous) = self.model.init.replace(id) else { return };
        let [name, previous_name] = [id, previous].map(|body| self.signatures[body].name);
        if self.source.find_file(name) == self.source.find_file(previous_name) {
            self.report_duplicate("block", name, previous_name);
        }
        self.imported_inits.push(previous);
    }

    fn declare_enum(&mut self, name: Span, elements: &[Span]) -> Member {
        let id = self.model.enums.next_key();
        for (index, &element) in elements.iter().enumerate() {
            if let Some(first) = self.element_names.insert((id, self.get_text(element)), index as Word) {
                self.report_duplicate("element", element, elements[first as usize]);
            }
        }
        let elements = elements.iter().map(|&element| self.get_text(element).into()).collect();
        self.model.enums.push(Enum { name: self.get_text(name).into(), elements });
        Member::Enum(id)
    }

    fn declare_property(
        &mut self,
        name: Span,
        kind: PropertyKind,
        span: Span,
        make_syntax: impl FnOnce(PropertyId) -> BodySyntax<'a>,
    ) {
        let body = self.declare_body(name, make_syntax(self.model.properties.next_key()));
        let transition_check = matches!(kind, PropertyKind::Step | PropertyKind::Refines).then(|| TransitionCheck {
            snapshot: self.declare_body(name, BodySyntax::Generated),
            condition: self.declare_body(name, BodySyntax::Generated),
            abstract_system: None,
        });
        let name = self.get_text(name).into();
        self.model.properties.push(Property {
            name,
            span,
            kind,
            body,
            is_negated: false,
            formula: None,
            transition_check,
        });
    }

    /// Returns the member called `name`, unless a local shadows it.
    pub fn find_member(&self, name: Span) -> Option<Member> {
        self.record_unqualified_reference(name);
        let name = self.get_text(name);
        self.members.get(name).filter(|_| self.scope.find_local(name).is_none()).map(|&(member, _)| member)
    }

    /// Resolves `name` to a member that `select` accepts, or reports an error. `expected_kind` describes such a member,
    /// as in "a thread".
    pub fn expect_member<T>(
        &mut self,
        name: Span,
        expected_kind: &str,
        select: impl Fn(Member) -> Option<T>,
    ) -> Option<T> {
        self.record_unqualified_reference(name);
        let text = self.get_text(name);
        if let Some(found) = self.members.get(text).and_then(|&(member, _)| select(member)) {
            return Some(found);
        }
        if self.members.contains_key(text) || self.scope.find_local(text).is_some() {
            return self.report_wrong_kind(name, expected_kind, None);
        }
        let candidates = self.members.iter().filter(|(_, (member, _))| select(*member).is_some());
        let help = self.suggest_name(text, candidates.map(|(&name, _)| name));
        self.report_unknown_name(name, expected_kind, help)
    }

    /// Reports that `name` is declared, but is not `expected_kind`.
    pub fn report_wrong_kind<T>(&mut self, name: Span, expected_kind: &str, help: Option<String>) -> Option<T> {
        let text = self.get_text(name);
        let (actual_kind, declaration_span) = match (self.scope.find_local(text), self.members.get(text)) {
            (Some(local), _) => ("a local variable", self.scope.locals[local].span),
            (None, None | Some((Member::Failed, _))) => return None,
            (None, Some(&(member, declaration_span))) => (member.describe(), declaration_span),
        };
        let error =
            Diagnostic::error("wrong-kind", format!("{} is {actual_kind}, not {expected_kind}", self.quote_span(name)));
        self.fail(Diagnostic {
            help,
            ..error.with_label(name, format!("expected {expected_kind}")).with_label(declaration_span, "declared here")
        })
    }

    pub fn report_unknown_name<T>(&mut self, name: Span, expected_kind: &str, help: Option<String>) -> Option<T> {
        if !self.reported_unknown_names.insert(self.get_text(name)) {
            return None;
        }
        let noun = expected_kind.split_once(' ').map_or(expected_kind, |(_, noun)| noun);
        let error = Diagnostic::error("unknown-name", format!("there is no {noun} named {}", self.quote_span(name)));
        self.fail(Diagnostic { help, ..error.with_label(name, "not declared") })
    }
}
