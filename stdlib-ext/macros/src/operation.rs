//! Turns one Rust function into a signature and the code that calls it.

use heck::ToLowerCamelCase;
use proc_macro2::{Group, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Attribute, Error, FnArg, Generics, Pat, ReceiverKind, Result, ReturnType, Signature, Type, parse_quote};

use crate::attributes::{AttributeOptions, extract_doc};
use crate::variables::TypeVariables;

/// The `impl` block that a method is in.
pub struct ImplContext<'a> {
    pub ty: &'a Type,
    pub generics: &'a Generics,
    pub receiver_name: String,
    pub by_value: bool,
}

pub struct Function<'a> {
    signature: &'a Signature,
    owner: Option<&'a ImplContext<'a>>,
    variables: TypeVariables,
}

#[derive(PartialEq)]
enum Borrow {
    Owned,
    Shared,
    Mutable,
}

struct Parameter {
    name: String,
    /// The type that the argument is decoded to, before it is borrowed for the call.
    owned_type: TokenStream,
    borrow: Borrow,
}

impl<'a> Function<'a> {
    /// The statement that registers the function, if it is a part of the extension.
    pub fn generate_registration(
        attributes: &mut Vec<Attribute>,
        is_public: bool,
        signature: &'a Signature,
        owner: Option<&'a ImplContext<'a>>,
    ) -> Result<Option<TokenStream>> {
        let options = match AttributeOptions::extract(attributes, "bir", &["name", "commutes", "elements"])? {
            None if !is_public => return Ok(None),
            Some(options) if !is_public && !options.elements => {
                return Err(Error::new_spanned(&signature.ident, "an operation must be `pub`"));
            }
            options => options.unwrap_or_default(),
        };
        let scopes: Vec<_> = owner.map(|owner| owner.generics).into_iter().chain([&signature.generics]).collect();
        let function = Self { signature, owner, variables: TypeVariables::from_scopes(&scopes)? };
        let aliases = function.variables.generate_aliases();
        let path = function.generate_path();
        let registration = if options.elements {
            quote!(extension.elements(#path);)
        } else {
            function.generate_operation(options, &extract_doc(attributes))?
        };
        Ok(Some(quote!({ #aliases #registration })))
    }

    fn generate_path(&self) -> TokenStream {
        let name = &self.signature.ident;
        let arguments = self.signature.generics.type_params().map(|parameter| &parameter.ident);
        let scope = self.owner.map_or(quote!(self), |ImplContext { ty, .. }| quote!(<#ty>));
        quote!(#scope::#name::<#(#arguments),*>)
    }

    fn generate_operation(&self, options: AttributeOptions, doc: &str) -> Result<TokenStream> {
        let ident = &self.signature.ident;
        let name = options.name.unwrap_or_else(|| ident.unraw().to_string().to_lower_camel_case());
        let inputs = self.signature.inputs.iter().enumerate();
        let parameters = inputs.map(|(index, input)| self.parse_parameter(index, input)).collect::<Result<Vec<_>>>()?;
        let mutates_receiver = parameters.first().is_some_and(|first| first.borrow == Borrow::Mutable);
        let effect = match (mutates_receiver, options.commutes) {
            (false, true) => return Err(Error::new_spanned(ident, "only an operation on `&mut self` can commute")),
            (false, false) => quote!(Reads),
            (true, false) => quote!(Writes),
            (true, true) => quote!(Commutes),
        };
        let result_type = match &self.signature.output {
            ReturnType::Default => quote!(()),
            ReturnType::Type(_, ty) => self.replace_self_type(ty.to_token_stream()),
        };

        let mut parameter_declarations = Vec::new();
        let mut decode_statements = Vec::new();
        let mut call_arguments = Vec::new();
        let mut post_call_statements = Vec::new();
        for (index, Parameter { name, owned_type, borrow }) in parameters.iter().enumerate() {
            let argument_name = format_ident!("argument{index}");
            let mutability = (*borrow == Borrow::Mutable).then(|| quote!(mut));
            parameter_declarations.push(quote_spanned!(owned_type.span()=> .parameter::<#owned_type>(#name)));
            decode_statements.push(quote!(let #mutability #argument_name = call.take::<#owned_type>()?;));
            call_arguments.push(if *borrow == Borrow::Owned {
                quote!(#argument_name)
            } else {
                quote!(&#mutability #argument_name)
            });
            match borrow {
                Borrow::Owned => {}
                Borrow::Shared => post_call_statements.push(quote!(call.audit_read_only_argument(&#argument_name);)),
                Borrow::Mutable => post_call_statements.push(quote!(call.write(&#argument_name)?;)),
            }
        }
        let type_variable_names = &self.variables.names;
        let function_path = self.generate_path();
        Ok(quote! {
            extension.operation(
                ::bir_ext::binding::Signature::new(#name, #doc, &[#(#type_variable_names),*], ::bir_ext::provider::Effect::#effect)
                    #(#parameter_declarations)*
                    .result::<#result_type>(),
                |call| {
                    #(#decode_statements)*
                    let result = #function_path(#(#call_arguments),*);
                    call.finish(result)?;
                    #(#post_call_statements)*
                    ::core::result::Result::Ok(())
                },
            );
        })
    }

    fn parse_parameter(&self, index: usize, input: &FnArg) -> Result<Parameter> {
        let receiver_type: Type;
        let (name, ty) = match input {
            FnArg::Receiver(receiver) => {
                receiver_type = match &receiver.kind {
                    ReceiverKind::Value => parse_quote!(Self),
                    ReceiverKind::Reference(_, _, mutability) => parse_quote!(&#mutability Self),
                    _ => return Err(Error::new_spanned(receiver, "expected `&self`, `&mut self` or `self`")),
                };
                (self.owner.map(|owner| owner.receiver_name.clone()), &receiver_type)
            }
            FnArg::Typed(typed) => match &*typed.pat {
                Pat::Ident(pattern) => (Some(pattern.ident.unraw().to_string().to_lower_camel_case()), &*typed.ty),
                _ => (None, &*typed.ty),
            },
        };
        let (borrow, ty) = match ty {
            Type::Reference(reference) if reference.mutability.is_some() => (Borrow::Mutable, &*reference.elem),
            Type::Reference(reference) => (Borrow::Shared, &*reference.elem),
            _ => (Borrow::Owned, ty),
        };
        if borrow == Borrow::Mutable && index > 0 {
            return Err(Error::new_spanned(input, "an operation may change only its first argument"));
        }
        if let (FnArg::Receiver(_), Some(owner)) = (input, self.owner) {
            match (&borrow, owner.by_value) {
                (Borrow::Mutable, true) => {
                    return Err(Error::new_spanned(input, "a `ptypedef` is immutable: return a new value"));
                }
                (Borrow::Owned, false) => {
                    return Err(Error::new_spanned(input, "a `typedef` is an object: take `&self` or `&mut self`"));
                }
                _ => {}
            }
        }
        let owned_type = match ty {
            Type::Slice(slice) => {
                let element = &slice.elem;
                quote!(::std::vec::Vec<#element>)
            }
            Type::Path(ty) if ty.path.is_ident("str") => quote!(::std::string::String),
            _ => ty.to_token_stream(),
        };
        let name = name.unwrap_or_else(|| format!("argument{}", index + 1));
        Ok(Parameter { name, owned_type: self.replace_self_type(owned_type), borrow })
    }

    /// Replaces `Self` with the concrete type, since the generated code is outside the `impl` block.
    fn replace_self_type(&self, tokens: TokenStream) -> TokenStream {
        let replace = |token| match (token, self.owner) {
            (TokenTree::Ident(ident), Some(owner)) if ident == "Self" => owner.ty.to_token_stream(),
            (TokenTree::Group(group), _) => {
                Group::new(group.delimiter(), self.replace_self_type(group.stream())).into_token_stream()
            }
            (token, _) => token.into(),
        };
        tokens.into_iter().map(replace).collect()
    }
}
