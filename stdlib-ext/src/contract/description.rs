//! Validation of a provider's [`Description`].

use super::outcome::is_balanced;
use crate::provider::{Description, Effect, Item, Operation, Passing, Type, TypeInfo};

type CheckResult = Result<(), String>;

fn require(condition: bool, message: &str) -> CheckResult {
    if condition { Ok(()) } else { Err(message.to_owned()) }
}

/// Returns the first validation error in `description`, if any.
pub fn check_description(description: &Description) -> CheckResult {
    require(description.name.split('.').all(is_identifier), "its name is not an identifier or dotted path")?;
    let types = &description.types;
    for (index, ty) in types.iter().enumerate() {
        require(types[..index].iter().all(|previous| previous.name != ty.name), "another type has the same name")
            .and_then(|()| check_type(types, ty))
            .map_err(|message| format!("type `{}`: {message}", ty.name))?;
    }
    for (index, operation) in description.operations.iter().enumerate() {
        let is_distinct =
            description.operations[..index].iter().all(|previous| !signatures_overlap(previous, operation));
        require(is_distinct, "another operation has the same name and takes as many arguments")
            .and_then(|()| check_operation(types, operation))
            .map_err(|message| format!("operation `{}`: {message}", operation.name))?;
    }
    Ok(())
}

fn is_identifier(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_numeric())
        && name.chars().all(|character| character.is_alphanumeric() || "_$".contains(character))
}

fn signatures_overlap(left: &Operation, right: &Operation) -> bool {
    let get_arity_range = |operation: &Operation| match operation.written_parameters().count() {
        count if operation.parameters.iter().any(|parameter| parameter.passing == Passing::Variadic) => {
            (count - 1, usize::MAX)
        }
        count => (count, count),
    };
    let ((left_min, left_max), (right_min, right_max)) = (get_arity_range(left), get_arity_range(right));
    left.name == right.name && left_min <= right_max && right_min <= left_max
}

/// The types and variables that a signature may mention.
struct Scope<'a> {
    types: &'a [TypeInfo],
    variable_count: usize,
}

impl<'a> Scope<'a> {
    fn new(types: &'a [TypeInfo], name: &str, variables: &[String]) -> Result<Self, String> {
        require(is_identifier(name), "its name is not an identifier")?;
        require(variables.len() <= u8::MAX.into(), "it has too many type variables")?;
        let is_valid_name = |(index, name): (usize, &String)| is_identifier(name) && !variables[..index].contains(name);
        require(variables.iter().enumerate().all(is_valid_name), "its type variables need distinct identifiers")?;
        Ok(Self { types, variable_count: variables.len() })
    }

    fn check_scalar_type(&self, ty: &Type) -> CheckResult {
        match ty {
            Type::String => Err("a string can only be a plain parameter".to_owned()),
            Type::Own(..) => Err("the extension's own types can only be plain parameters and results".to_owned()),
            &Type::Variable(index) => require(index < self.variable_count, "it uses a type variable that it lacks"),
            _ => Ok(()),
        }
    }

    fn check_value_type(&self, ty: &Type) -> CheckResult {
        let Type::Own(index, arguments) = ty else { return self.check_scalar_type(ty) };
        let type_info = self.types.get(*index).ok_or("it uses a type that the extension lacks")?;
        require(type_info.parameters.len() == arguments.len(), "it gives a type the wrong number of arguments")?;
        arguments.iter().try_for_each(|argument| self.check_scalar_type(argument))
    }
}

fn check_type(types: &[TypeInfo], ty: &TypeInfo) -> CheckResult {
    let scope = Scope::new(types, &ty.name, &ty.parameters)?;
    require(is_balanced(&ty.default), "its default's groups do not balance")?;
    let has_model_values = ty.default.iter().any(|item| matches!(item, Item::Element(..) | Item::Tid(_)));
    require(!has_model_values, "its default holds a value of the model")?;
    ty.element.iter().try_for_each(|element| scope.check_scalar_type(element))
}

fn check_operation(types: &[TypeInfo], operation: &Operation) -> CheckResult {
    let scope = Scope::new(types, &operation.name, &operation.type_parameters)?;
    for (index, parameter) in operation.parameters.iter().enumerate() {
        match &parameter.passing {
            Passing::Plain if parameter.ty == Type::String => {}
            Passing::Plain => scope.check_value_type(&parameter.ty)?,
            Passing::Variadic => {
                require(index + 1 == operation.parameters.len(), "only its last parameter can be variadic")?;
                scope.check_scalar_type(&parameter.ty)?;
            }
            Passing::Lazy => scope.check_scalar_type(&parameter.ty)?,
            Passing::Function(inputs) => {
                inputs.iter().chain([&parameter.ty]).try_for_each(|ty| scope.check_scalar_type(ty))?
            }
            Passing::Caller => require(parameter.ty == Type::Tid, "its `Caller` parameter must have type `tid`")?,
        }
    }
    operation.result.iter().try_for_each(|result| scope.check_value_type(result))?;
    let has_receiver =
        operation.parameters.first().is_some_and(|first| matches!(first.ty, Type::Own(ty, _) if !types[ty].by_value));
    require(has_receiver || !operation.writes, "it writes, but its first parameter is not an object of the extension")?;
    let is_effect_consistent =
        operation.effect == Effect::Undeclared || operation.writes == (operation.effect != Effect::Reads);
    require(is_effect_consistent, "its `effect` is inconsistent with its `writes` flag")
}
