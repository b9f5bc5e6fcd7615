//! Random arguments, from small sets so that they often coincide.

use fastrand::Rng;

use crate::provider::{Argument, Fragment, Item, Passing, Provider, Type, Word};

/// A placeholder for any type of the model.
const OPAQUE: Type = Type::Variable(0);

/// Opaque words. They are far from any number that an extension would compute, and from each other.
pub const ELEMENT_WORDS: [Word; 3] = [0x5eed_0a11_71c3, 0x3b1d_92e4_0f56, 0x7c68_d5b7_a829];
pub const TID_WORDS: [Word; 3] = [0x61d3_44c9_be07, 0x2f9a_e870_135c, 0x4e25_1bf6_c7d2];

/// A value of one of the extension's types that some call has made.
#[derive(Clone, PartialEq)]
pub struct Sample {
    pub ty: usize,
    pub type_arguments: Vec<Type>,
    pub items: Vec<Item>,
}

#[derive(Clone)]
pub struct Invocation {
    pub operation: usize,
    pub type_arguments: Vec<Type>,
    pub arguments: Vec<Argument>,
    /// Seeds the results of lazy and function arguments.
    pub salt: u64,
}

impl Invocation {
    pub fn resolve_type(&self, ty: &Type) -> Type {
        if let Type::Variable(index) = *ty { self.type_arguments[index].clone() } else { ty.clone() }
    }

    pub fn format_call(&self, provider: &dyn Provider) -> String {
        let operation = &provider.description().operations[self.operation];
        let arguments = operation.argument_parameters().zip(&self.arguments);
        let formatted = arguments.map(|(parameter, argument)| match (self.resolve_type(&parameter.ty), argument) {
            (Type::Own(ty, _), Argument::Value(items)) => format_value(provider, ty, items),
            (Type::Boolean, &Argument::Word(word)) => (word != 0).to_string(),
            (Type::Float, &Argument::Word(word)) => format!("{:?}", f32::from_bits(word as u32)),
            (Type::Double, &Argument::Word(word)) => format!("{:?}", f64::from_bits(word as u64)),
            (_, &Argument::Word(word)) => format_word(word),
            (_, Argument::Text(text)) => format!("{text:?}"),
            (_, Argument::Value(items)) => format!("{items:?}"),
        });
        format!("{}({})", operation.name, formatted.collect::<Vec<_>>().join(", "))
    }
}

fn format_word(word: Word) -> String {
    let find_name = |prefix, words: [Word; 3]| {
        words.iter().position(|&candidate| candidate == word).map(|index| format!("{prefix}{index}"))
    };
    find_name("e", ELEMENT_WORDS).or(find_name("t", TID_WORDS)).unwrap_or_else(|| word.to_string())
}

pub fn format_value(provider: &dyn Provider, ty: usize, items: &[Item]) -> String {
    let fragments = provider.show(ty, items).into_iter().map(|fragment| match fragment {
        Fragment::Text(text) => text,
        Fragment::Element(_, word) | Fragment::Tid(word) => format_word(word),
    });
    fragments.collect()
}

fn choose_random<T: Copy, const N: usize>(rng: &mut Rng, values: [T; N]) -> T {
    values[rng.usize(..N)]
}

pub fn generate_word(rng: &mut Rng, ty: &Type) -> Word {
    match ty {
        Type::Boolean => rng.bool().into(),
        Type::Int | Type::Long if rng.usize(..10) == 0 => rng.i64(-3..300),
        Type::Int | Type::Long => rng.i64(0..4),
        Type::Float => choose_random(rng, [0.0, 0.5, 1.0, -2.0f32]).to_bits().into(),
        Type::Double => choose_random(rng, [0.0, 0.5, 1.0, -2.0f64]).to_bits() as Word,
        Type::Tid => choose_random(rng, TID_WORDS),
        _ => choose_random(rng, ELEMENT_WORDS),
    }
}

/// The type that the name of `variable` requires, or `None` if it is unconstrained.
fn get_required_type(variable: &str) -> Option<Type> {
    (variable.starts_with("integral$").then_some(Type::Int)).or(variable.starts_with("real$").then_some(Type::Double))
}

pub struct SamplePool<'a> {
    provider: &'a dyn Provider,
    pub rng: Rng,
    pub values: Vec<Sample>,
    /// The types for an unbound type variable: `OPAQUE`, or a type that some operation requires.
    candidate_types: Vec<Type>,
}

impl<'a> SamplePool<'a> {
    pub fn new(provider: &'a dyn Provider, seed: u64) -> Self {
        let mut candidates = vec![OPAQUE];
        for operation in &provider.description().operations {
            let type_arguments = operation.parameters.iter().filter_map(|parameter| match &parameter.ty {
                Type::Own(_, arguments) => Some(arguments),
                _ => None,
            });
            let required_types = type_arguments.flatten().filter_map(|ty| match *ty {
                Type::Variable(index) => get_required_type(&operation.type_parameters[index]),
                _ => Some(ty.clone()),
            });
            for ty in required_types {
                if !candidates.contains(&ty) {
                    candidates.push(ty);
                }
            }
        }
        Self { provider, rng: Rng::with_seed(seed), values: Vec::new(), candidate_types: candidates }
    }

    /// Resets `values` to the defaults of the value types.
    pub fn reset(&mut self) {
        let value_types =
            self.provider.description().types.iter().enumerate().filter(|(_, type_info)| type_info.by_value);
        let defaults = value_types.map(|(ty, type_info)| Sample {
            ty,
            type_arguments: type_info.parameters.iter().map(|name| get_required_type(name).unwrap_or(OPAQUE)).collect(),
            items: type_info.default.clone(),
        });
        self.values = defaults.collect();
    }

    pub fn generate_any_invocation(&mut self) -> Option<Invocation> {
        let operation_count = self.provider.description().operations.len();
        let mut operation_indices: Vec<_> = (0..operation_count).collect();
        self.rng.shuffle(&mut operation_indices);
        operation_indices.into_iter().find_map(|operation| self.generate_invocation(operation, None))
    }

    /// Generates a call of one of `operations`, on the same receiver as `call`.
    pub fn generate_invocation_on_receiver(&mut self, call: &Invocation, operations: &[usize]) -> Option<Invocation> {
        let receiver = &self.provider.description().operations[call.operation].parameters.first()?.ty;
        let Some(Argument::Value(items)) = call.arguments.first() else { return None };
        let operation = *self.rng.choice(operations)?;
        self.generate_invocation(operation, Some(&Sample::new(call, receiver, items.clone())?))
    }

    fn generate_invocation(&mut self, index: usize, mut receiver: Option<&Sample>) -> Option<Invocation> {
        let operation = &self.provider.description().operations[index];
        let mut bindings: Vec<_> = operation.type_parameters.iter().map(|name| get_required_type(name)).collect();

        // Choose the extension-typed arguments first, since they bind the type variables.
        let mut values = Vec::new();
        for parameter in &operation.parameters {
            let Type::Own(ty, expected) = &parameter.ty else { continue };
            let available = receiver.take().map_or(&self.values[..], std::slice::from_ref);
            let mut matching: Vec<_> = (available.iter().filter(|sample| sample.ty == *ty))
                .filter_map(|sample| Some((sample, unify_types(expected, &sample.type_arguments, bindings.clone())?)))
                .collect();
            // Recent samples give long call sequences; older ones reach the same value by a different sequence.
            let start_index = if self.rng.bool() { matching.len().saturating_sub(2) } else { 0 };
            let (sample, new_bindings) = matching.swap_remove(self.rng.choice(start_index..matching.len())?);
            bindings = new_bindings;
            values.push(Argument::Value(sample.items.clone()));
        }

        let type_arguments =
            bindings.into_iter().map(|ty| ty.or_else(|| self.rng.choice(&self.candidate_types).cloned()));
        let type_arguments = type_arguments.collect::<Option<_>>()?;
        let mut call = Invocation { operation: index, type_arguments, arguments: Vec::new(), salt: self.rng.u64(..) };
        let mut values = values.into_iter();
        for parameter in &operation.parameters {
            let count = match parameter.passing {
                Passing::Plain | Passing::Caller => 1,
                Passing::Variadic => self.rng.usize(..4),
                Passing::Lazy | Passing::Function(_) => 0,
            };
            for _ in 0..count {
                call.arguments.push(match call.resolve_type(&parameter.ty) {
                    Type::Own(..) => values.next()?,
                    Type::String => Argument::Text(choose_random(&mut self.rng, ["", "a", "b", "ab"]).to_owned()),
                    ty => Argument::Word(generate_word(&mut self.rng, &ty)),
                });
            }
        }
        Some(call)
    }
}

impl Sample {
    /// The value that has type `declared` in this call.
    pub fn new(call: &Invocation, declared: &Type, items: Vec<Item>) -> Option<Self> {
        let Type::Own(ty, arguments) = declared else { return None };
        Some(Self { ty: *ty, type_arguments: arguments.iter().map(|ty| call.resolve_type(ty)).collect(), items })
    }
}

fn unify_types(expected: &[Type], actual: &[Type], mut bindings: Vec<Option<Type>>) -> Option<Vec<Option<Type>>> {
    let is_match = expected.iter().zip(actual).all(|(expected, actual)| match *expected {
        Type::Variable(index) => bindings[index].get_or_insert_with(|| actual.clone()) == actual,
        _ => expected == actual,
    });
    is_match.then_some(bindings)
}
