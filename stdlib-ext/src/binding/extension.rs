//! The provider that `#[extension]` builds.

use super::call::{Call, DECODE_ERROR, OperationFn, decode_items};
use super::{ExtensionType, Output, Parameter};
use crate::panics::catch_panic;
use crate::provider::{
    self, Argument, Audit, Description, Effect, Fragment, Item, Operation, Outcome, Passing, Provider, Type, TypeInfo,
    Word,
};
use crate::scalar::to_word;
use crate::{Scalar, Shown};

pub struct Signature {
    pub(super) operation: Operation,
}

impl Signature {
    pub fn new(name: &str, doc: &str, variables: &[&str], effect: Effect) -> Self {
        let operation = Operation {
            name: name.to_owned(),
            doc: doc.to_owned(),
            type_parameters: variables.iter().map(|&name| name.to_owned()).collect(),
            parameters: Vec::new(),
            result: None,
            writes: effect != Effect::Reads,
            chooses: false,
            blocks: false,
            effect,
        };
        Self { operation }
    }

    pub fn parameter<T: Parameter>(mut self, name: &str) -> Self {
        T::describe(name, &mut self);
        self
    }

    pub fn result<T: Output>(mut self) -> Self {
        self.operation.result = T::result_type();
        self
    }

    pub(super) fn push(&mut self, name: &str, passing: Passing, ty: Type) {
        self.operation.parameters.push(provider::Parameter { name: name.to_owned(), passing, ty });
    }
}

type ElementsFn = Box<dyn Fn(&[Item]) -> Option<Vec<Word>> + Send + Sync>;

/// The functions that need a value's concrete Rust type. Each returns `None` if the items do not decode.
struct TypeVtable {
    show: fn(&[Item]) -> Option<Vec<Fragment>>,
    equal: fn(&[Item], &[Item]) -> Option<bool>,
    elements: Option<ElementsFn>,
}

pub struct Extension {
    description: Description,
    types: Vec<TypeVtable>,
    operations: Vec<OperationFn>,
}

impl Extension {
    pub fn new(name: &str, doc: &str) -> Self {
        let description =
            Description { name: name.to_owned(), doc: doc.to_owned(), types: Vec::new(), operations: Vec::new() };
        Self { description, types: Vec::new(), operations: Vec::new() }
    }

    pub fn typedef<T: ExtensionType>(&mut self, name: &str, doc: &str, variables: &[&str]) {
        self.description.types.push(TypeInfo {
            name: name.to_owned(),
            doc: doc.to_owned(),
            parameters: variables.iter().map(|&name| name.to_owned()).collect(),
            by_value: false,
            default: Vec::new(),
            element: None,
        });
        self.types.push(TypeVtable {
            show: |items| Some(std::mem::take(&mut Shown::default().value(&decode_items::<T>(items)?).fragments)),
            equal: |left, right| Some(decode_items::<T>(left)? == decode_items::<T>(right)?),
            elements: None,
        });
    }

    pub fn ptypedef<T: ExtensionType + Default>(&mut self, name: &str, doc: &str, variables: &[&str]) {
        self.typedef::<T>(name, doc, variables);
        let info = &mut self.description.types[T::INDEX];
        info.by_value = true;
        info.default = T::default().encode().to_items();
    }

    pub fn elements<T: ExtensionType + 'static, E: Scalar>(&mut self, list_elements: fn(&T) -> Vec<E>) {
        self.description.types[T::INDEX].element = Some(E::bir_type());
        self.types[T::INDEX].elements =
            Some(Box::new(move |items| Some(list_elements(&decode_items(items)?).into_iter().map(to_word).collect())));
    }

    pub fn operation(&mut self, signature: Signature, run: OperationFn) {
        self.description.operations.push(signature.operation);
        self.operations.push(run);
    }
}

impl Provider for Extension {
    fn description(&self) -> &Description {
        &self.description
    }

    fn call(&self, operation: usize, arguments: &[Argument], answers: &[Word]) -> Outcome {
        catch_panic(|| Call::new(arguments, answers).into_outcome(self.operations[operation]))
            .unwrap_or_else(Outcome::Fail)
    }

    fn elements(&self, ty: usize, value: &[Item]) -> Result<Vec<Word>, String> {
        let list_elements =
            self.types.get(ty).and_then(|ty| ty.elements.as_ref()).ok_or("this type is not a collection")?;
        catch_panic(|| list_elements(value))?.ok_or_else(|| DECODE_ERROR.to_owned())
    }

    fn show(&self, ty: usize, value: &[Item]) -> Vec<Fragment> {
        let fragments = catch_panic(|| (self.types[ty].show)(value))
            .and_then(|fragments| fragments.ok_or_else(|| DECODE_ERROR.into()));
        fragments.unwrap_or_else(|message| Fragment::from_display_error(&message))
    }

    fn audit(&self, operation: usize, arguments: &[Argument], answers: &[Word]) -> Audit {
        catch_panic(|| Call::new(arguments, answers).into_audit(self.operations[operation])).unwrap_or_default()
    }

    fn equal(&self, ty: usize, left: &[Item], right: &[Item]) -> Option<bool> {
        catch_panic(|| (self.types[ty].equal)(left, right)).ok().flatten()
    }
}
