//! Expressions and actions that use the standard library's types.

use bir_ext::provider::Operation;

use super::super::library::{Call, LibraryType, Operand};
use super::super::script::Instruction;
use super::super::types::Type;
use super::Feature::ObjectSets;
use super::scope::Scope;

impl Scope<'_> {
    fn gen_operand(&self, operand: Operand) -> String {
        let inner = self.descend();
        match operand {
            Operand::Value(ty) => inner.gen_exact_value(&ty),
            Operand::Lazy(ty) => inner.to_pure().gen_exact_value(&ty),
            Operand::Lambda { parameter, result: Type::Boolean } => inner.gen_predicate(&parameter, "->"),
            Operand::Lambda { parameter, result } => {
                let (name, body) = inner.to_pure().bind_variable(parameter);
                format!("{name} -> {}", body.gen_exact_value(&result))
            }
        }
    }

    pub fn gen_library_object(&self, ty: &LibraryType) -> String {
        ty.gen_constructor_call(self.rng, &|operand| match operand {
            Operand::Value(Type::Node) if self.has_feature(ObjectSets) => self.gen_allocation(&Type::Node),
            operand => self.gen_operand(operand),
        })
    }

    fn gen_receiver(&self) -> Option<(String, LibraryType)> {
        match self.gen_source(|ty| matches!(ty, Type::Library(_)))? {
            (name, Type::Library(ty)) => Some((name, ty)),
            _ => None,
        }
    }

    /// Generates a call on `receiver` of a method that satisfies `filter` and whose effects this scope allows.
    fn gen_method_call(&self, receiver: &str, ty: &LibraryType, filter: impl Fn(&Operation) -> bool) -> Option<Call> {
        let is_allowed = |method: &Operation| {
            let allocates = matches!(method.result, Some(bir_ext::provider::Type::Own(..)));
            let has_effects = method.writes || method.chooses || method.blocks || allocates;
            (self.may_block || !method.blocks) && !(self.is_pure && has_effects)
        };
        let method = self.rng.try_choose(ty.list_methods().filter(|method| is_allowed(method) && filter(method)))?;
        let mut call = ty.gen_method_call(self.rng, method, receiver, &|operand| self.gen_operand(operand));
        call.precondition.take_if(|_| self.omits_guard());
        Some(call)
    }

    /// Returns `call` as an expression of type `result`, with a fallback value for a false precondition.
    fn render_guarded_call(&self, call: Call, result: &Type) -> String {
        match call.precondition {
            Some(condition) => format!("({condition} ? {} : {})", call.text, self.descend().gen_exact_value(result)),
            None => call.text,
        }
    }

    pub fn gen_method_expression(&self, receiver: &str, ty: &LibraryType, result: &Type) -> Option<String> {
        let call = self.gen_method_call(receiver, ty, |method| ty.get_result_type(method).as_ref() == Some(result))?;
        Some(self.render_guarded_call(call, result))
    }

    /// Generates a method call of type `result`, or another expression if no method returns that type.
    pub fn gen_library_expression(&self, result: &Type) -> String {
        let call = self.gen_receiver().and_then(|(name, ty)| self.gen_method_expression(&name, &ty, result));
        call.unwrap_or_else(|| self.descend().gen_value(result))
    }

    /// Mutates an element of the collection `name` without storing a reference to it in any variable.
    fn gen_element_mutation(&self, name: &str, ty: &LibraryType) -> String {
        let extension = &ty.get_extension().name;
        let element_selection = format!("{extension}.isEmpty({name}) ? root : {extension}.selectElement({name})");
        let (_, field) = self.rng.choose(self.fields.iter().filter(|(record, _)| *record == "Node"));
        let value = self.descend().gen_value(&field.ty);
        format!("(let Node chosen = {element_selection} in chosen != null ? chosen : root).{} := {value};", field.name)
    }

    /// Generates an action that evaluates `expression`, and usually stores its `result`.
    fn gen_result_store(&self, expression: &str, result: Option<&Type>) -> String {
        match result.and_then(|result| self.gen_target(|ty| ty == result || *result == Type::Int && ty.is_wrap())) {
            Some((target, _)) => format!("{target} := {expression};"),
            None if result == Some(&Type::Boolean) => format!("clock := clock + ({expression} ? 1 : 0);"),
            None => format!("{expression};"),
        }
    }

    pub fn gen_library_action(&self) -> String {
        let (name, ty) = self.gen_receiver().expect("some global has a library type");
        if self.has_feature(ObjectSets) && self.rng.gen_bool(40) {
            return self.gen_element_mutation(&name, &ty);
        }
        let prefers_writes = self.rng.gen_bool(70);
        let call = self.gen_method_call(&name, &ty, |method| method.writes || !prefers_writes);
        match call.filter(|call| call.follow_up_action.is_none()) {
            Some(Call { text, precondition: None, result, .. }) => self.gen_result_store(&text, result.as_ref()),
            Some(call) if let Some(result) = call.result.clone() => {
                self.gen_result_store(&self.render_guarded_call(call, &result), Some(&result))
            }
            _ => self.gen_assignment(),
        }
    }

    /// Generates a call that may need several steps: a test of its precondition, or the second call of a pair.
    pub fn gen_library_instructions(&self) -> Vec<Instruction> {
        let (name, ty) = self.gen_receiver().expect("some global has a library type");
        let call = self.gen_method_call(&name, &ty, |method| method.writes).expect("every type has a mutating method");
        let statement = self.gen_result_store(&call.text, call.result.as_ref());
        call.into_instructions(self.rng, statement)
    }
}
