//! Resolution of type syntax, and formatting of types for diagnostics.

use std::sync::Arc;

use super::checker::{TypeChecker, collect_checked, format_count};
use super::members::Member;
use super::model::{Range, Type};
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::source::Span;
use crate::frontend::syntax::ast::{self, BaseType, Primitive};
use crate::frontend::syntax::quote;
use crate::support::arithmetic::NumberType;

/// The maximum total number of dimensions and type arguments in one type, with aliases expanded.
const MAX_TYPE_SIZE: usize = 255;

pub const INT: Type = Type::Number(NumberType::Int, None);

/// The placeholder for a declared type that has an error. No valid declaration has the type of `null`.
pub const ERROR_TYPE: Type = Type::Null;

/// Returns `declared`, or `None` if it is [`ERROR_TYPE`].
pub fn filter_error_type(declared: &Type) -> Option<Type> {
    (*declared != ERROR_TYPE).then(|| declared.clone())
}

fn get_type_size(ty: &Type) -> usize {
    match ty {
        Type::Array(element) => 1 + get_type_size(element),
        Type::Extension(_, _, arguments) | Type::Collection(_, arguments) => {
            arguments.iter().map(|argument| 1 + get_type_size(argument)).sum()
        }
        _ => 0,
    }
}

impl TypeChecker<'_> {
    /// Resolves the type of a declaration. Returns [`ERROR_TYPE`] after an error.
    pub fn resolve_declared_type(&mut self, syntax: &ast::Type) -> Type {
        self.resolve_type(syntax).unwrap_or(ERROR_TYPE)
    }

    pub fn resolve_type(&mut self, syntax: &ast::Type) -> Option<Type> {
        self.depth += 1;
        let base = self.resolve_base_type(&syntax.base);
        self.depth -= 1;
        let dimensions = syntax.dimensions.min(MAX_TYPE_SIZE + 1);
        let ty = (0..dimensions).fold(base?, |element, _| Type::Array(Arc::new(element)));
        self.check_type_size(ty, syntax.span)
    }

    pub fn check_type_size(&mut self, ty: Type, span: Span) -> Option<Type> {
        if get_type_size(&ty) > MAX_TYPE_SIZE {
            let message = format!("this type has more than {MAX_TYPE_SIZE} dimensions and type arguments");
            return self.report_limit_exceeded(message, span);
        }
        Some(ty)
    }

    fn resolve_base_type(&mut self, syntax: &BaseType) -> Option<Type> {
        Some(match syntax {
            BaseType::Primitive(Primitive::Boolean) => Type::Boolean,
            BaseType::Primitive(Primitive::Float) => Type::Number(NumberType::Float, None),
            BaseType::Primitive(Primitive::Double) => Type::Number(NumberType::Double, None),
            BaseType::Primitive(Primitive::Tid) => Type::Tid,
            BaseType::Primitive(Primitive::String) => Type::String,
            BaseType::Primitive(Primitive::Lock) => Type::Lock,
            BaseType::Integer(number_type, None) => Type::Number(*number_type, None),
            BaseType::Integer(number_type, Some(bounds)) => {
                Type::Number(*number_type, Some(self.resolve_range(*number_type, bounds)?))
            }
            BaseType::Named(name) => self.resolve_named_type(*name)?,
            BaseType::Extension(name) => self.resolve_extension_type(name)?,
            BaseType::Collection(ty) => self.resolve_collection_type(ty)?,
            BaseType::Variable(name) => {
                let error = Diagnostic::error("misplaced", "type variables belong in an extension's declaration");
                return self.fail(error.with_label(*name, "name a type here"));
            }
        })
    }

    fn resolve_range(&mut self, number_type: NumberType, bounds: &ast::Bounds) -> Option<Range> {
        let [low, high] = [&bounds.low, &bounds.high]
            .map(|bound| self.evaluate_constant_expr(bound, &Type::Number(number_type, None)));
        let (low, high) = (low?, high?);
        if low > high {
            let span = Span { start: bounds.low.span.start, end: bounds.high.span.end };
            let error = Diagnostic::error("invalid-range", "this range has no values");
            return self.fail(error.with_label(span, format!("{low} is above {high}")));
        }
        Some(Range { low, high, wraps: bounds.wraps, value_names: None })
    }

    pub fn resolve_named_type(&mut self, name: Span) -> Option<Type> {
        self.record_unqualified_reference(name);
        let text = self.get_text(name);
        match self.members.get(text) {
            Some(&(Member::Enum(id), _)) => Some(Type::Enum(id)),
            Some(&(Member::Symmetric(id), _)) => Some(Type::Symmetric(id)),
            Some(&(Member::Record(id), _)) => Some(Type::Record(id)),
            Some(&(Member::Alias(id), _)) => {
                let mut ty = self.resolve_alias(id, name)?;
                if let Type::Number(_, Some(range)) = &mut ty {
                    range.value_names = self.value_names.get(self.get_text(name)).copied();
                }
                Some(ty)
            }
            Some(&(Member::Extension(id), _)) => {
                let first = self.model.extensions[id].provider.description().types.first();
                let help = first.map(|ty| format!("its type is {}", quote(&format!("{text}.{}", ty.name))));
                self.report_wrong_kind(name, "a type", help)
            }
            Some(_) => self.report_wrong_kind(name, "a type", None),
            None => {
                let is_type = |member| {
                    matches!(member, Member::Enum(_) | Member::Symmetric(_) | Member::Record(_) | Member::Alias(_))
                };
                let declared = self.members.iter().filter(|(_, (member, _))| is_type(*member)).map(|(&name, _)| name);
                let built_in = ["boolean", "int", "long", "float", "double", "tid", "string", "lock"];
                let help = match text {
                    "bool" | "bit" => Some("did you mean `boolean`?".into()),
                    "set" | "bag" | "seq" | "map" => {
                        Some("a collection has type arguments, as in `set<int>` or `map<int, boolean>`".into())
                    }
                    "break" | "continue" => Some(format!(
                        "`{text};` takes no label, and applies to the innermost loop; to leave several loops, `return` from a function"
                    )),
                    "byte" => Some("a byte is written `int (0, 255)`".into()),
                    _ => self.suggest_name(text, declared.chain(built_in)),
                };
                self.report_unknown_name(name, "a type", help)
            }
        }
    }

    fn resolve_extension_type(&mut self, name: &ast::QualifiedName) -> Option<Type> {
        let arguments = collect_checked(name.arguments.iter().map(|argument| self.resolve_type(argument)));
        let (extension, index) = self.find_extension_type(name)?;
        let provider = self.model.extensions[extension].provider.clone();
        let variables = &provider.description().types[index].parameters;
        self.check_type_argument_count(name, variables.len())?;
        let arguments = arguments?;
        collect_checked(
            variables.iter().zip(&arguments).map(|(variable, ty)| self.check_constraint(variable, ty, name.span)),
        )?;
        Some(Type::Extension(extension, index, arguments.into()))
    }

    pub fn check_type_argument_count(&mut self, name: &ast::QualifiedName, expected: usize) -> Option<()> {
        if name.arguments.len() == expected {
            return Some(());
        }
        let qualified_name = self.quote_span(Span { start: name.extension.start, end: name.member.end });
        let message = format!("{qualified_name} takes {}", format_count(expected, "type argument"));
        self.fail(
            Diagnostic::error("argument-count", message)
                .with_label(name.span, format!("given {}", name.arguments.len())),
        )
    }

    /// Checks `ty` against the constraint in the name of `variable`: the prefix `integral$` or `real$`.
    pub fn check_constraint(&mut self, variable: &str, ty: &Type, span: Span) -> Option<()> {
        let is_real = if let Type::Number(number_type, _) = ty { Some(number_type.is_real()) } else { None };
        let expected = match variable.split_once('$') {
            Some(("integral", _)) if is_real != Some(false) => "an integer type",
            Some(("real", _)) if is_real != Some(true) => "`float` or `double`",
            _ => return Some(()),
        };
        let message = format!("{} stands for {expected}", quote(&format!("'{variable}")));
        self.fail(
            Diagnostic::error("type-mismatch", message).with_label(span, format!("here it is {}", self.quote_type(ty))),
        )
    }

    /// Formats `ty` in backquotes.
    pub fn quote_type(&self, ty: &Type) -> String {
        quote(&self.model.format_type(ty))
    }
}

/// Formats `arguments` as `<a, b>`, or as an empty string if there are none.
pub fn format_type_arguments(arguments: impl Iterator<Item = String>) -> String {
    let arguments: Vec<_> = arguments.collect();
    if arguments.is_empty() { String::new() } else { format!("<{}>", arguments.join(", ")) }
}
