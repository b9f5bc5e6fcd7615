//! Calls of the standard library's operations, generated from the providers' descriptions.

use std::sync::LazyLock;

use bir_ext::provider::{self, Description, Operation, Passing};
use itertools::Itertools;

use super::rng::Rng;
use super::script::{Instruction, action, conditional_action, guarded_action};
use super::types::Type;

/// Omits `Net`, whose operations fail outside its protocol. The `Network` profile covers it.
static DESCRIPTIONS: LazyLock<Vec<Description>> = LazyLock::new(|| {
    let descriptions = bir_ext::standard().into_iter().map(|provider| provider.description().clone());
    descriptions.filter(|description| description.name != "Net").collect()
});

/// Operations that are used in pairs, in two steps: the second blocks until other threads have responded.
const OPERATION_PAIRS: [(&str, &str); 2] = [("arrive", "depart"), ("offer", "awaitAccepted")];

/// An object type of the standard library, such as `Map.type<int, boolean>`.
#[derive(Clone, PartialEq)]
pub struct LibraryType {
    extension_index: usize,
    type_index: usize,
    pub type_arguments: Vec<Type>,
}

/// An argument that the profile generates.
pub enum Operand {
    Value(Type),
    Lazy(Type),
    Lambda { parameter: Type, result: Type },
}

pub type OperandGenerator<'g> = &'g dyn Fn(Operand) -> String;

pub struct Call {
    pub text: String,
    /// A pure condition under which the call does not fail.
    pub precondition: Option<String>,
    pub result: Option<Type>,
    /// The action that must follow this call, in a later step.
    pub follow_up_action: Option<String>,
}

impl LibraryType {
    /// Chooses a type with a probability proportional to its number of operations. Every type argument is `element`.
    pub fn choose(rng: &Rng, element: &Type) -> Self {
        let all_types = DESCRIPTIONS.iter().enumerate().flat_map(|(extension_index, description)| {
            description.types.iter().enumerate().map(move |(type_index, info)| Self {
                extension_index,
                type_index,
                type_arguments: vec![element.clone(); info.parameters.len()],
            })
        });
        let mut all_types = all_types.collect_vec();
        let weights = all_types.iter().map(|ty| (ty.list_methods().count() + ty.list_constructors().count()) as i64);
        all_types.swap_remove(rng.choose_weighted(&weights.collect_vec()))
    }

    /// Returns the first type of the extension `name`.
    pub fn from_name(name: &str, type_arguments: Vec<Type>) -> Self {
        let extension_index = DESCRIPTIONS.iter().position(|description| description.name == name);
        Self {
            extension_index: extension_index.expect("`name` is a standard extension"),
            type_index: 0,
            type_arguments,
        }
    }

    pub fn get_extension(&self) -> &'static Description {
        &DESCRIPTIONS[self.extension_index]
    }

    /// Returns the type of a quantifier's variable, if this is a collection.
    pub fn get_element_type(&self) -> Option<Type> {
        self.get_extension().types[self.type_index].element.as_ref().and_then(|ty| self.instantiate(ty))
    }

    pub fn get_result_type(&self, operation: &Operation) -> Option<Type> {
        operation.result.as_ref().and_then(|ty| self.instantiate(ty))
    }

    /// Substitutes `type_arguments` for the variables of `ty`. Returns `None` if `ty` needs more of them.
    fn instantiate(&self, ty: &provider::Type) -> Option<Type> {
        Some(match ty {
            provider::Type::Boolean => Type::Boolean,
            provider::Type::Int => Type::Int,
            provider::Type::Long => Type::Long,
            provider::Type::Float => Type::Float,
            provider::Type::Double => Type::Double,
            provider::Type::Tid => Type::Tid,
            provider::Type::String => Type::String,
            provider::Type::Variable(index) => self.type_arguments.get(*index)?.clone(),
            provider::Type::Own(type_index, arguments) => Type::Library(Self {
                extension_index: self.extension_index,
                type_index: *type_index,
                type_arguments: arguments.iter().map(|ty| self.instantiate(ty)).collect::<Option<_>>()?,
            }),
        })
    }

    fn is_same_type(&self, ty: Option<&provider::Type>) -> bool {
        matches!(ty.and_then(|ty| self.instantiate(ty)), Some(Type::Library(other)) if other == *self)
    }

    fn is_method(&self, operation: &Operation) -> bool {
        self.is_same_type(operation.parameters.first().map(|receiver| &receiver.ty))
    }

    /// Lists the operations whose receiver has this type, without the second of each pair.
    pub fn list_methods(&self) -> impl Iterator<Item = &'static Operation> {
        let is_follow_up = |operation: &Operation| OPERATION_PAIRS.iter().any(|&(_, second)| second == operation.name);
        let operations = self.get_extension().operations.iter();
        operations.filter(move |operation| self.is_method(operation) && !is_follow_up(operation))
    }

    fn list_constructors(&self) -> impl Iterator<Item = &'static Operation> {
        let operations = self.get_extension().operations.iter();
        operations.filter(|operation| !self.is_method(operation) && self.is_same_type(operation.result.as_ref()))
    }

    pub fn gen_constructor_call(&self, rng: &Rng, gen_operand: OperandGenerator) -> String {
        let constructor = rng.choose(self.list_constructors());
        // An `int` parameter is a capacity or a count, which must be positive.
        let arguments = self.gen_arguments(rng, constructor, &|| rng.gen_range(1..=2), gen_operand);
        let extension = &self.get_extension().name;
        format!("{extension}.{}{}({})", constructor.name, self.render_type_arguments(), arguments.join(", "))
    }

    pub fn gen_method_call(
        &self,
        rng: &Rng,
        method: &Operation,
        receiver: &str,
        gen_operand: OperandGenerator,
    ) -> Call {
        let extension = &self.get_extension().name;
        let mut arguments = self.gen_arguments(rng, method, &|| rng.gen_range(0..=1), gen_operand);
        arguments.insert(0, receiver.into());
        let precondition = match (extension.as_str(), method.name.as_str()) {
            (_, "getTop" | "getFront" | "leastPriority" | "selectElement" | "selectKey") => {
                Some(format!("!{extension}.isEmpty({receiver})"))
            }
            ("List", "get" | "set" | "removeAt") => Some(format!("{} < List.size({receiver})", arguments[1])),
            ("List", "insert") => Some(format!("{} <= List.size({receiver})", arguments[1])),
            ("Map", "get") => {
                // The key is evaluated twice, so it must be pure.
                arguments[1] = gen_operand(Operand::Lazy(self.type_arguments[0].clone()));
                Some(format!("Map.containsKey({receiver}, {})", arguments[1]))
            }
            _ => None,
        };
        let pair = OPERATION_PAIRS.iter().find(|&&(first, _)| first == method.name);
        Call {
            text: format!("{extension}.{}({})", method.name, arguments.join(", ")),
            precondition,
            result: self.get_result_type(method),
            follow_up_action: pair.map(|(_, second)| format!("{extension}.{second}({receiver});")),
        }
    }

    /// Generates the arguments after the receiver. `gen_int` supplies the parameters declared as `int`.
    fn gen_arguments(
        &self,
        rng: &Rng,
        operation: &Operation,
        gen_int: &dyn Fn() -> i64,
        gen_operand: OperandGenerator,
    ) -> Vec<String> {
        let instantiate = |ty| self.instantiate(ty).expect("an operation has only its type's variables");
        let parameters = operation.parameters.iter().skip(usize::from(self.is_method(operation)));
        let arguments = parameters.flat_map(|parameter| {
            let ty = instantiate(&parameter.ty);
            match &parameter.passing {
                Passing::Plain if parameter.ty == provider::Type::Int => vec![gen_int().to_string()],
                Passing::Plain => vec![gen_operand(Operand::Value(ty))],
                Passing::Variadic => rng.gen_vec(0..=3, |_| gen_operand(Operand::Value(ty.clone()))),
                Passing::Lazy => vec![gen_operand(Operand::Lazy(ty))],
                Passing::Function(types) => {
                    vec![gen_operand(Operand::Lambda { parameter: instantiate(&types[0]), result: ty })]
                }
                Passing::Caller => Vec::new(),
            }
        });
        arguments.collect()
    }

    fn render_type_arguments(&self) -> String {
        if self.type_arguments.is_empty() {
            String::new()
        } else {
            format!("<{}>", self.type_arguments.iter().join(", "))
        }
    }
}

impl std::fmt::Display for LibraryType {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let extension = self.get_extension();
        write!(f, "{}.{}{}", extension.name, extension.types[self.type_index].name, self.render_type_arguments())
    }
}

impl Call {
    /// Returns `statement`, which contains this call, under the precondition, and then `follow_up_action`.
    pub fn into_instructions(self, rng: &Rng, statement: String) -> Vec<Instruction> {
        let first = match self.precondition {
            Some(condition) if rng.gen_bool(70) => conditional_action(condition, statement),
            Some(condition) => guarded_action(condition, statement),
            None => action(statement),
        };
        [first].into_iter().chain(self.follow_up_action.map(action)).collect()
    }
}

/// Returns a `use` declaration for each extension that `members` mentions.
pub fn render_use_declarations(members: &[String]) -> String {
    let is_used = |name: &&String| members.iter().any(|member| member.contains(&format!("{name}.")));
    DESCRIPTIONS
        .iter()
        .map(|description| &description.name)
        .filter(is_used)
        .map(|name| format!("use {name};"))
        .join(" ")
}
