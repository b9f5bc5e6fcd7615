//! Binds `use` and `extension` to providers, and checks the declared signatures against the providers'.

use std::sync::Arc;

use bir_ext::provider::{self, Description, Operation, Passing, Provider};
use rustc_hash::FxHashMap;

use super::checker::{TypeChecker, collect_checked};
use super::listing::{ProviderListing, format_typedef};
use super::members::Member;
use super::model::{Extension, ExtensionId, Type};
use super::references::Resolution;
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::source::Span;
use crate::frontend::syntax::ast::{self, BaseType};
use crate::frontend::syntax::{join_with_conjunction, quote};
use crate::support::arithmetic::NumberType;

/// The subset of a provider's types and operations that the model declares.
pub struct ExtensionInterface<'a> {
    syntax: Option<&'a ast::Extension>,
    /// Indices into the provider's types.
    pub types: FxHashMap<String, usize>,
    /// An empty overload list means that the operation's declaration has an error.
    pub operations: FxHashMap<String, Vec<Overload>>,
}

#[derive(Clone)]
pub struct Overload {
    pub operation: usize,
    /// The type variables in declaration order, each with its name and its index in the provider's signature.
    pub variables: Vec<(String, usize)>,
}

impl<'a> TypeChecker<'a> {
    pub fn bind_extension(
        &mut self,
        name: Span,
        syntax: Option<&'a ast::Extension>,
        providers: &[Arc<dyn Provider>],
    ) -> Member {
        let path = syntax
            .map(|declaration| declaration.path.iter().map(|&part| self.get_text(part)).collect::<Vec<_>>().join("."));
        let find_provider = |name: &str| providers.iter().find(|provider| provider.description().name == name);
        let Some(provider) = path.as_deref().and_then(find_provider).or_else(|| find_provider(self.get_text(name)))
        else {
            let known_names = providers.iter().map(|provider| provider.description().name.as_str());
            let help = self.suggest_name(self.get_text(name), known_names.clone()).unwrap_or_else(|| {
                let known_names: Vec<_> =
                    known_names.map(quote).chain(["those that `--plugin` loads".into()]).collect();
                format!("there are {}", join_with_conjunction(&known_names, "and"))
            });
            let names: Vec<_> = path.as_deref().into_iter().chain([self.get_text(name)]).map(quote).collect();
            let error = Diagnostic::error(
                "unknown-extension",
                format!("no extension is named {}", join_with_conjunction(&names, "or")),
            );
            self.report(error.with_label(name, "has no provider").with_help(help));
            return Member::Failed;
        };
        let description = provider.description();
        let mut interface =
            ExtensionInterface { syntax, types: FxHashMap::default(), operations: FxHashMap::default() };
        let is_declared = |ty: &str| {
            let defines_type = |declaration: &ast::Definition| matches!(declaration, ast::Definition::Type { name, .. } if self.get_text(*name) == ty);
            syntax.is_none_or(|syntax| syntax.definitions.iter().any(defines_type))
        };
        let types = description.types.iter().enumerate().filter(|(_, ty)| is_declared(&ty.name));
        interface.types = types.map(|(index, ty)| (ty.name.clone(), index)).collect();
        if syntax.is_none() {
            for (index, operation) in description.operations.iter().enumerate() {
                let overload = Overload {
                    operation: index,
                    variables: operation.type_parameters.iter().cloned().zip(0..).collect(),
                };
                interface.operations.entry(operation.name.clone()).or_default().push(overload);
            }
        }
        self.interfaces.push(interface);
        let extension = Extension { name: self.get_text(name).into(), provider: provider.clone() };
        Member::Extension(self.model.extensions.push_and_get_key(extension))
    }

    pub fn resolve_extension(&mut self, name: Span) -> Option<ExtensionId> {
        let text = self.get_text(name);
        match self.find_member(name) {
            Some(Member::Extension(id)) => Some(id),
            None if self.scope.find_local(text).is_none() => {
                let help =
                    self.suggest_name(text, self.model.extensions.iter().map(|extension| extension.name.as_str()));
                let help = help.unwrap_or_else(|| format!("declare it with {}", quote(&format!("use {text};"))));
                self.report_unknown_name(name, "an extension", Some(help))
            }
            _ => {
                let help = "values have no methods: an operation takes its receiver first, as in `Stack.push(s, 1)`";
                self.report_wrong_kind(name, "an extension", Some(help.into()))
            }
        }
    }

    pub fn find_extension_type(&mut self, name: &ast::QualifiedName) -> Option<(ExtensionId, usize)> {
        let id = self.resolve_extension(name.extension)?;
        self.record_reference(name.member, Resolution::MemberOf(name.extension));
        if let Some(&index) = self.interfaces[id].types.get(self.get_text(name.member)) {
            return Some((id, index));
        }
        let provider = self.model.extensions[id].provider.clone();
        self.report_missing_member(
            name,
            "type",
            provider.description().types.iter().map(|ty| ty.name.as_str()).collect(),
        )
    }

    /// Reports that the extension has no such member. `provided` lists the provider's members of kind `item_kind`.
    pub fn report_missing_member<T>(
        &mut self,
        name: &ast::QualifiedName,
        item_kind: &str,
        provided: Vec<&str>,
    ) -> Option<T> {
        let member = self.get_text(name.member);
        let help = if provided.contains(&member) {
            Some("the provider has it, but the `extension` leaves it out; `use` declares everything".into())
        } else {
            self.suggest_alternatives(member, provided)
        };
        self.report_missing_item(&self.quote_span(name.extension), item_kind, name.member, help)
    }

    fn suggest_alternatives(&self, name: &str, mut provided: Vec<&str>) -> Option<String> {
        provided.dedup();
        let quoted: Vec<_> = provided.iter().map(|name| quote(name)).collect();
        self.suggest_name(name, provided)
            .or((!quoted.is_empty()).then(|| format!("it has {}", join_with_conjunction(&quoted, "and"))))
    }

    pub fn check_extensions(&mut self) {
        for id in self.interfaces.keys() {
            let provider = self.model.extensions[id].provider.clone();
            for definition in self.interfaces[id]
                .syntax
                .iter()
                .copied()
                .flat_map(|declaration| &declaration.definitions)
                .collect::<Vec<_>>()
            {
                match definition {
                    ast::Definition::Type { name, by_value, variables } => {
                        self.check_typedef(provider.description(), *name, *by_value, variables.len());
                    }
                    ast::Definition::Operation(signature) => {
                        let overload = self.check_operation(id, provider.description(), signature);
                        let name = self.get_text(signature.name).into();
                        self.interfaces[id].operations.entry(name).or_default().extend(overload);
                    }
                }
            }
        }
    }

    fn check_typedef(
        &mut self,
        provider: &Description,
        name: Span,
        by_value: bool,
        variable_count: usize,
    ) -> Option<()> {
        let Some(ty) = provider.types.iter().find(|ty| ty.name == self.get_text(name)) else {
            let help = self
                .suggest_alternatives(self.get_text(name), provider.types.iter().map(|ty| ty.name.as_str()).collect());
            return self.report_missing_item(&quote(&provider.name), "type", name, help);
        };
        if ty.by_value == by_value && ty.parameters.len() == variable_count {
            return Some(());
        }
        self.report_signature_mismatch(name, &[format!("`{}`", format_typedef(ty))])
    }

    fn report_signature_mismatch<T>(&mut self, name: Span, provided: &[String]) -> Option<T> {
        self.fail(
            Diagnostic::error(
                "signature-mismatch",
                format!("this signature does not match the provider's {}", self.quote_span(name)),
            )
            .with_label(name, "declared differently")
            .with_help(format!("the provider has {}", join_with_conjunction(provided, "and"))),
        )
    }

    fn check_operation(
        &mut self,
        id: ExtensionId,
        provider: &Description,
        syntax: &ast::Signature,
    ) -> Option<Overload> {
        let name = self.get_text(syntax.name);
        let candidates: Vec<_> =
            provider.operations.iter().enumerate().filter(|(_, operation)| operation.name == name).collect();
        if candidates.is_empty() {
            let help = self.suggest_alternatives(
                name,
                provider.operations.iter().map(|operation| operation.name.as_str()).collect(),
            );
            return self.report_missing_item(&quote(&provider.name), "operation", syntax.name, help);
        }
        // Strip the leading apostrophe or backquote.
        let variables: Vec<_> = syntax.variables.iter().map(|&variable| &self.get_text(variable)[1..]).collect();
        let declared = self.build_declared_shape(id, &variables, syntax)?;
        let matching_overload = candidates.iter().find_map(|&(index, operation)| {
            let order = declared.as_ref()?.match_operation(variables.len(), operation)?;
            Some(Overload {
                operation: index,
                variables: variables.iter().map(|&variable| variable.into()).zip(order).collect(),
            })
        });
        matching_overload.or_else(|| {
            let listing = ProviderListing::with_name(&self.model.extensions[id].name, provider);
            let provided: Vec<_> =
                candidates.iter().map(|(_, candidate)| format!("`{}`", listing.format_signature(candidate))).collect();
            self.report_signature_mismatch(syntax.name, &provided)
        })
    }

    /// Converts `syntax` to provider types. Returns `Some(None)` if it uses a type that a provider cannot express.
    fn build_declared_shape(
        &mut self,
        id: ExtensionId,
        variables: &[&str],
        syntax: &ast::Signature,
    ) -> Option<Option<SignatureShape>> {
        let mut is_expressible = true;
        let mut convert = |checker: &mut Self, ty: &ast::Type| {
            let ty = checker.convert_to_provider_type(id, variables, ty)?;
            is_expressible &= ty.is_some();
            Some(ty.unwrap_or(provider::Type::Boolean))
        };
        let result = syntax.result.as_ref().map_or(Some(None), |ty| convert(self, ty).map(Some));
        let parameters = collect_checked(syntax.parameters.iter().map(|(passing, ty)| {
            let passing = match passing {
                ast::Passing::Plain => Passing::Plain,
                ast::Passing::Variadic => Passing::Variadic,
                ast::Passing::Lazy => Passing::Lazy,
                ast::Passing::Function(input_types)
                    if input_types.len() == 1 && self.get_text(input_types[0].span) == "unit" =>
                {
                    Passing::Lazy
                }
                ast::Passing::Function(input_types) => {
                    Passing::Function(collect_checked(input_types.iter().map(|ty| convert(self, ty)))?)
                }
            };
            Some((passing, convert(self, ty)?))
        }));
        let shape = SignatureShape { parameters: parameters?, result: result? };
        Some(is_expressible.then_some(shape))
    }

    fn convert_to_provider_type(
        &mut self,
        id: ExtensionId,
        variables: &[&str],
        syntax: &ast::Type,
    ) -> Option<Option<provider::Type>> {
        let ty = match &syntax.base {
            BaseType::Variable(name) => {
                match variables.iter().position(|&variable| variable == &self.get_text(*name)[1..]) {
                    Some(index) => Some(provider::Type::Variable(index)),
                    None => {
                        let help = "list it after the operation's name, as in `push<'a>(…)`";
                        return self.report_missing_item("the operation", "type variable", *name, Some(help.into()));
                    }
                }
            }
            BaseType::Extension(name) => {
                let (owner, index) = self.find_extension_type(name)?;
                let arguments = collect_checked(
                    name.arguments.iter().map(|argument| self.convert_to_provider_type(id, variables, argument)),
                )?;
                let arguments: Option<Vec<_>> = arguments.into_iter().collect();
                arguments.filter(|_| owner == id).map(|arguments| provider::Type::Own(index, arguments))
            }
            _ => match self.resolve_type(syntax)? {
                Type::Boolean => Some(provider::Type::Boolean),
                Type::Number(NumberType::Int, None) => Some(provider::Type::Int),
                Type::Number(NumberType::Long, None) => Some(provider::Type::Long),
                Type::Number(NumberType::Float, _) => Some(provider::Type::Float),
                Type::Number(NumberType::Double, _) => Some(provider::Type::Double),
                Type::Tid => Some(provider::Type::Tid),
                Type::String => Some(provider::Type::String),
                _ => None,
            },
        };
        Some(ty.filter(|_| syntax.dimensions == 0))
    }
}

/// A declared signature, with its type variables numbered in declaration order.
struct SignatureShape {
    parameters: Vec<(Passing, provider::Type)>,
    result: Option<provider::Type>,
}

impl SignatureShape {
    /// Returns the provider's index for each declared type variable, if the signatures are equal up to renaming.
    fn match_operation(&self, variable_count: usize, operation: &Operation) -> Option<Vec<usize>> {
        let mut renaming = VariableRenaming(vec![None; variable_count]);
        let is_match = variable_count == operation.type_parameters.len()
            && self.parameters.len() == operation.written_parameters().count()
            && renaming.unify_type_lists(self.result.as_slice(), operation.result.as_slice())
            && self.parameters.iter().zip(operation.written_parameters()).all(|((passing, ty), provided)| {
                let has_same_passing = match (passing, &provided.passing) {
                    (Passing::Function(input_types), Passing::Function(provided)) => {
                        renaming.unify_type_lists(input_types, provided)
                    }
                    (Passing::Lazy, Passing::Function(provided)) => provided.is_empty(),
                    (passing, provided) => passing == provided,
                };
                has_same_passing && renaming.unify_types(ty, &provided.ty)
            });
        let mut unused = (0..variable_count).filter(|&index| !renaming.0.contains(&Some(index)));
        renaming.0.iter().map(|index| index.or_else(|| unused.next())).collect::<Option<_>>().filter(|_| is_match)
    }
}

/// A one-to-one map from declared type variables to a provider's.
struct VariableRenaming(Vec<Option<usize>>);

impl VariableRenaming {
    fn unify_type_lists(&mut self, declared: &[provider::Type], provided: &[provider::Type]) -> bool {
        declared.len() == provided.len()
            && declared
                .iter()
                .zip(provided)
                .all(|(declared_type, provided_type)| self.unify_types(declared_type, provided_type))
    }

    fn unify_types(&mut self, declared: &provider::Type, provided: &provider::Type) -> bool {
        use provider::Type::{Own, Variable};
        match (declared, provided) {
            (&Variable(declared_index), &Variable(provided_index)) => {
                if self.0[declared_index].is_none() && !self.0.contains(&Some(provided_index)) {
                    self.0[declared_index] = Some(provided_index);
                }
                self.0[declared_index] == Some(provided_index)
            }
            (Own(declared_index, declared), Own(provided_index, provided)) => {
                declared_index == provided_index && self.unify_type_lists(declared, provided)
            }
            _ => declared == provided,
        }
    }
}
