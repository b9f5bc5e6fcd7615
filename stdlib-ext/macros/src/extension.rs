//! `#[extension]`: finds a module's types and operations.

use heck::{ToLowerCamelCase, ToUpperCamelCase};
use proc_macro2::TokenStream;
use quote::quote;
use syn::{
    Attribute, Error, Generics, Ident, ImplItem, Item, ItemImpl, ItemMod, Result, Type, Visibility, parse_quote,
};

use crate::attributes::{AttributeOptions, extract_doc};
use crate::operation::{Function, ImplContext};
use crate::variables::{TypeVariables, add_bound};

struct ExtensionType {
    ident: Ident,
    generics: Generics,
    name: String,
    doc: String,
    by_value: bool,
}

pub fn expand_module(name: Option<String>, mut module: ItemMod) -> Result<ItemMod> {
    let name = name.unwrap_or_else(|| module.ident.to_string().to_upper_camel_case());
    let module_doc = extract_doc(&module.attrs);
    let Some((_, items)) = &mut module.content else {
        return Err(Error::new_spanned(&module, "an extension's module needs its body here, in braces"));
    };

    let mut types = Vec::new();
    for item in items.iter_mut() {
        types.extend(match item {
            Item::Struct(definition) => {
                ExtensionType::from_attributes(&mut definition.attrs, &definition.ident, &definition.generics)?
            }
            Item::Enum(definition) => {
                ExtensionType::from_attributes(&mut definition.attrs, &definition.ident, &definition.generics)?
            }
            _ => None,
        });
    }

    let mut registrations = types.iter().map(ExtensionType::generate_registration).collect::<Result<Vec<_>>>()?;
    for item in items.iter_mut() {
        match item {
            Item::Fn(definition) => {
                let is_public = matches!(definition.vis, Visibility::Public(_));
                registrations.extend(Function::generate_registration(
                    &mut definition.attrs,
                    is_public,
                    &definition.sig,
                    None,
                )?);
            }
            Item::Impl(block) if block.trait_.is_none() => registrations.extend(register_methods(block, &types)?),
            _ => {}
        }
    }

    for (index, ty) in types.iter().enumerate() {
        items.push(ty.generate_extension_type_impl(index)?);
    }
    items.push(parse_quote! {
        /// This extension, for `export!` or to link into a checker.
        pub fn provider() -> ::std::sync::Arc<dyn ::bir_ext::provider::Provider> {
            let mut extension = ::bir_ext::binding::Extension::new(#name, #module_doc);
            #(#registrations)*
            ::std::sync::Arc::new(extension)
        }
    });
    Ok(module)
}

fn register_methods(block: &mut ItemImpl, types: &[ExtensionType]) -> Result<Vec<TokenStream>> {
    let Type::Path(path) = &*block.self_ty else { return Ok(Vec::new()) };
    let is_self_type = |ty: &&ExtensionType| path.path.segments.last().is_some_and(|last| last.ident == ty.ident);
    let Some(ty) = types.iter().find(is_self_type) else { return Ok(Vec::new()) };
    let owner = ImplContext {
        ty: &block.self_ty,
        generics: &block.generics,
        receiver_name: ty.ident.to_string().to_lower_camel_case(),
        by_value: ty.by_value,
    };
    let mut registrations = Vec::new();
    for item in &mut block.items {
        if let ImplItem::Fn(definition) = item {
            let is_public = matches!(definition.vis, Visibility::Public(_));
            registrations.extend(Function::generate_registration(
                &mut definition.attrs,
                is_public,
                &definition.sig,
                Some(&owner),
            )?);
        }
    }
    Ok(registrations)
}

impl ExtensionType {
    fn from_attributes(attributes: &mut Vec<Attribute>, ident: &Ident, generics: &Generics) -> Result<Option<Self>> {
        let object = AttributeOptions::extract(attributes, "typedef", &["name"])?;
        let value = AttributeOptions::extract(attributes, "ptypedef", &["name"])?;
        if object.is_some() && value.is_some() {
            return Err(Error::new_spanned(ident, "a type is a `typedef` or a `ptypedef`, not both"));
        }
        let by_value = value.is_some();
        Ok(object.or(value).map(|options| Self {
            ident: ident.clone(),
            generics: generics.clone(),
            name: options.name.unwrap_or_else(|| "type".to_owned()),
            doc: extract_doc(attributes),
            by_value,
        }))
    }

    fn generate_registration(&self) -> Result<TokenStream> {
        let Self { ident, name, doc, .. } = self;
        let variables = TypeVariables::from_scopes(&[&self.generics])?;
        let placeholders = variables.generate_placeholders();
        let names = &variables.names;
        let kind = if self.by_value { quote!(ptypedef) } else { quote!(typedef) };
        Ok(quote!(extension.#kind::<#ident<#(#placeholders),*>>(#name, #doc, &[#(#names),*]);))
    }

    fn generate_extension_type_impl(&self, index: usize) -> Result<Item> {
        let ident = &self.ident;
        let variables = TypeVariables::from_scopes(&[&self.generics])?;
        let placeholders = variables.generate_placeholders();
        let idents = &variables.idents;
        let generics = add_bound(&self.generics, &parse_quote!(::bir_ext::Element));
        let (parameters, arguments, clause) = generics.split_for_impl();
        Ok(parse_quote! {
            impl #parameters ::bir_ext::binding::ExtensionType for #ident #arguments #clause {
                const INDEX: usize = #index;
                type Declared = #ident<#(#placeholders),*>;

                fn type_arguments() -> ::std::vec::Vec<::bir_ext::provider::Type> {
                    ::std::vec![#(<#idents as ::bir_ext::Scalar>::bir_type()),*]
                }
            }
        })
    }
}
