//! Rust's type parameters as BIR's type variables.

use heck::ToLowerCamelCase;
use proc_macro2::TokenStream;
use quote::quote;
use syn::{Error, GenericParam, Generics, Ident, Result, Type, TypeParamBound, WherePredicate};

pub struct TypeVariables {
    pub idents: Vec<Ident>,
    /// The BIR names of `idents`, such as `a` or `integral$a`.
    pub names: Vec<String>,
}

impl TypeVariables {
    /// The parameters of all the scopes, outermost first.
    pub fn from_scopes(scopes: &[&Generics]) -> Result<Self> {
        let mut variables = Self { idents: Vec::new(), names: Vec::new() };
        for parameter in scopes.iter().flat_map(|generics| &generics.params) {
            let GenericParam::Type(parameter) = parameter else {
                return Err(Error::new_spanned(parameter, "BIR has type parameters only"));
            };
            let mut bounds = parameter.bounds.iter().chain(find_where_bounds(scopes, &parameter.ident));
            let prefix = if bounds.any(is_integral) { "integral$" } else { "" };
            variables.names.push(format!("{prefix}{}", parameter.ident.to_string().to_lower_camel_case()));
            variables.idents.push(parameter.ident.clone());
        }
        Ok(variables)
    }

    /// The opaque types that instantiate the type variables at run time.
    pub fn generate_placeholders(&self) -> Vec<TokenStream> {
        (0..self.idents.len() as u8).map(|index| quote!(::bir_ext::binding::Variable<#index>)).collect()
    }

    /// Type aliases from each parameter to its placeholder, so that signature types are valid outside their generic
    /// item.
    pub fn generate_aliases(&self) -> TokenStream {
        let idents = &self.idents;
        let placeholders = self.generate_placeholders();
        quote!(#(type #idents = #placeholders;)*)
    }
}

fn find_where_bounds<'a>(scopes: &'a [&Generics], ident: &'a Ident) -> impl Iterator<Item = &'a TypeParamBound> {
    let predicates = scopes.iter().flat_map(|generics| &generics.where_clause).flat_map(|clause| &clause.predicates);
    predicates
        .filter_map(move |predicate| match predicate {
            WherePredicate::Type(predicate) => {
                matches!(&predicate.bounded_ty, Type::Path(ty) if ty.path.is_ident(ident)).then_some(&predicate.bounds)
            }
            _ => None,
        })
        .flatten()
}

fn is_integral(bound: &TypeParamBound) -> bool {
    matches!(bound, TypeParamBound::Trait(bound) if bound.path.segments.last().is_some_and(|segment| segment.ident == "Integral"))
}

/// A copy of `generics` with `bound` added to every type parameter.
pub fn add_bound(generics: &Generics, bound: &TypeParamBound) -> Generics {
    let mut generics = generics.clone();
    generics.type_params_mut().for_each(|parameter| parameter.bounds.push(bound.clone()));
    generics
}
