//! `#[derive(Encode)]`.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{Data, DeriveInput, Error, ExprPath, Fields, Ident, Result, parse_quote};

use crate::variables::add_bound;

pub fn encode(input: DeriveInput) -> Result<TokenStream> {
    let shapes = match &input.data {
        Data::Struct(data) => vec![VariantShape::new(None, &data.fields)],
        Data::Enum(data) => (0..)
            .zip(&data.variants)
            .map(|(tag, variant)| VariantShape::new(Some((tag, &variant.ident)), &variant.fields))
            .collect(),
        Data::Union(_) => return Err(Error::new_spanned(&input.ident, "a union cannot be encoded")),
    };
    let name = &input.ident;
    let generics = add_bound(&input.generics, &parse_quote!(::bir_ext::Encode));
    let (parameters, arguments, clause) = generics.split_for_impl();
    let patterns: Vec<_> = shapes.iter().map(VariantShape::generate_pattern).collect();
    let encodings = shapes.iter().map(VariantShape::generate_encode);
    let decodings = shapes.iter().map(VariantShape::generate_decode);
    let displays = shapes.iter().map(VariantShape::generate_show);
    let show = match input.attrs.iter().find(|attribute| attribute.path().is_ident("shown_by")) {
        Some(attribute) => attribute.parse_args::<ExprPath>().map(|function| quote!(#function(self, out)))?,
        None => quote!(match self { #(#patterns => { #displays })* }),
    };
    Ok(quote! {
        #[automatically_derived]
        impl #parameters ::bir_ext::Encode for #name #arguments #clause {
            fn encode(&self) -> ::bir_ext::Tree {
                match self { #(#patterns => #encodings,)* }
            }

            fn decode(tree: &::bir_ext::Tree) -> ::core::option::Option<Self> {
                #(#decodings)*
                ::core::option::Option::None
            }

            fn show(&self, out: &mut ::bir_ext::Shown) {
                #show
            }
        }
    })
}

/// A struct, or one variant of an enum.
struct VariantShape<'a> {
    variant: Option<(i64, &'a Ident)>,
    fields: &'a Fields,
    bindings: Vec<Ident>,
}

impl<'a> VariantShape<'a> {
    fn new(variant: Option<(i64, &'a Ident)>, fields: &'a Fields) -> Self {
        Self { variant, fields, bindings: (0..fields.len()).map(|index| format_ident!("field{index}")).collect() }
    }

    fn is_wrapper(&self) -> bool {
        self.variant.is_none() && self.fields.len() == 1
    }

    /// Tokens that are valid both as a pattern that binds the fields and as a constructor expression.
    fn generate_pattern(&self) -> TokenStream {
        let variant = self.variant.map(|(_, name)| quote!(::#name));
        let members = self.fields.members();
        let bindings = &self.bindings;
        quote!(Self #variant { #(#members: #bindings),* })
    }

    fn generate_tag(&self) -> Option<TokenStream> {
        self.variant.map(|(tag, _)| quote!(::bir_ext::Tree::Data(#tag)))
    }

    fn generate_encode(&self) -> TokenStream {
        let fields = self.bindings.iter().map(|binding| quote!(::bir_ext::Encode::encode(#binding)));
        let members: Vec<_> = self.generate_tag().into_iter().chain(fields).collect();
        match &members[..] {
            [member] => member.clone(),
            _ => quote!(::bir_ext::Tree::Ordered(::std::vec![#(#members),*])),
        }
    }

    fn generate_decode(&self) -> TokenStream {
        let pattern = self.generate_pattern();
        let bindings = &self.bindings;
        let members: Vec<_> =
            self.generate_tag().into_iter().chain(bindings.iter().map(|binding| quote!(#binding))).collect();
        let let_condition = match &members[..] {
            [member] => quote!(let [#member] = ::core::slice::from_ref(tree)),
            _ => quote!(let ::core::option::Option::Some([#(#members),*]) = tree.as_ordered()),
        };
        quote! {
            if #let_condition {
                #(let #bindings = ::bir_ext::Encode::decode(#bindings)?;)*
                return ::core::option::Option::Some(#pattern);
            }
        }
    }

    fn generate_show(&self) -> TokenStream {
        if self.is_wrapper() {
            return quote!(out.value(field0););
        }
        let name = self.variant.map(|(_, name)| name.to_string()).unwrap_or_default();
        if self.variant.is_some() && self.fields.is_empty() {
            return quote!(out.text(#name););
        }
        let labels = self.fields.iter().enumerate().map(|(index, field)| {
            let label = field.ident.as_ref().map(|name| format!("{name}: ")).unwrap_or_default();
            if index == 0 { label } else { format!(", {label}") }
        });
        let bindings = &self.bindings;
        quote!(out.text(#name).text("(") #(.text(#labels).value(#bindings))* .text(")");)
    }
}
