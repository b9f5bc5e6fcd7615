//! Providers implemented without the SDK macros, which can violate the invariants that the macros enforce.

use std::sync::Arc;

use bir_ext::contract::ContractViolation;
use bir_ext::provider::{Argument, Description, Effect, Fragment, Item, Outcome, Passing, Provider, Type, Word};
use bir_ext::testing::{Options, test};
use bircheck::engine::plugin;

const PUSH: usize = 2;
const GET_TOP: usize = 4;

/// Has the signatures of `Stack`, and returns `outcome` from every call.
struct StubProvider {
    description: Description,
    outcome: Outcome,
}

impl StubProvider {
    fn new(outcome: Outcome) -> Self {
        let stack = bir_ext::standard().into_iter().find(|provider| provider.description().name == "Stack").unwrap();
        Self { description: stack.description().clone(), outcome }
    }

    fn into_validated(self) -> Result<Arc<dyn Provider>, String> {
        plugin::guard_providers(vec![Arc::new(self)])
            .map(|mut providers| providers.remove(0))
            .map_err(|diagnostic| diagnostic.message)
    }
}

impl Provider for StubProvider {
    fn description(&self) -> &Description {
        &self.description
    }

    fn call(&self, _: usize, _: &[Argument], _: &[Word]) -> Outcome {
        self.outcome.clone()
    }

    fn elements(&self, _: usize, _: &[Item]) -> Result<Vec<Word>, String> {
        panic!("injected panic")
    }

    fn show(&self, _: usize, _: &[Item]) -> Vec<Fragment> {
        vec![Fragment::Element(3, 5)]
    }
}

#[test]
fn malformed_descriptions_are_rejected() {
    type Mutation = fn(&mut Description);
    let cases: [(Mutation, &str); 10] = [
        (|description| description.name = "my stack".into(), "not an identifier"),
        (|description| description.types.push(description.types[0].clone()), "another type has the same name"),
        (|description| description.types[0].default = vec![Item::End], "do not balance"),
        (|description| description.types[0].by_value = true, "first parameter is not an object"),
        // Overloading by the number of arguments is allowed.
        (|description| description.operations[PUSH].name = "getTop".into(), "ok"),
        (|description| description.operations[GET_TOP].name = "size".into(), "takes as many arguments"),
        (|description| description.operations[GET_TOP].result = Some(Type::Variable(1)), "type variable that it lacks"),
        (
            |description| description.operations[GET_TOP].result = Some(Type::Own(0, vec![])),
            "wrong number of arguments",
        ),
        (|description| description.operations[PUSH].parameters[0].passing = Passing::Variadic, "only its last"),
        (|description| description.operations[PUSH].effect = Effect::Reads, "`effect` is inconsistent"),
    ];
    for (mutate, expected) in cases {
        let mut stub = StubProvider::new(Outcome::Block);
        mutate(&mut stub.description);
        let message = stub.into_validated().err().unwrap_or_else(|| "ok".into());
        assert!(message.contains(expected), "expected `{expected}`, got `{message}`");
    }
}

#[test]
fn malformed_outcomes_become_failures() {
    let create_write_outcome = |items: &[Item]| Outcome::Done { receiver: Some(items.to_vec()), result: None };
    let cases = [
        (PUSH, create_write_outcome(&[Item::Ordered]), "do not balance"),
        (PUSH, create_write_outcome(&[Item::Element(1, 5)]), "type variable that its type lacks"),
        (PUSH, create_write_outcome(&[Item::Element(0, 6)]), "not among those it was given"),
        (PUSH, create_write_outcome(&[Item::Tid(5)]), "not among those it was given"),
        (PUSH, Outcome::Ask { parameter: 9, arguments: vec![] }, "neither lazy nor a function"),
        (PUSH, Outcome::Choose(2), "it chooses, but"),
        (PUSH, Outcome::Block, "it blocks, but"),
        (GET_TOP, create_write_outcome(&[]), "not declared to write"),
        (GET_TOP, Outcome::Done { receiver: None, result: None }, "not of the declared type"),
    ];
    let arguments = [Argument::Value(vec![Item::Element(0, 5)]), Argument::Word(5)];
    for (operation, outcome, expected) in cases {
        let argument_count = if operation == PUSH { 2 } else { 1 };
        let guarded =
            StubProvider::new(outcome).into_validated().unwrap().call(operation, &arguments[..argument_count], &[]);
        assert!(matches!(&guarded, Outcome::Fail(message) if message.contains(expected)), "{guarded:?}");
    }
}

#[test]
fn invalid_elements_and_show_results_are_handled() {
    let guarded = StubProvider::new(Outcome::Block).into_validated().unwrap();
    assert!(guarded.elements(0, &[]).unwrap_err().ends_with("injected panic"));
    assert!(matches!(&guarded.show(0, &[])[..], [Fragment::Text(_)]));
}

#[test]
fn undeclared_blocking_violates_the_effect_declaration() {
    let finding = test(&StubProvider::new(Outcome::Block), Options::default()).unwrap_err();
    assert_eq!(finding.fault.violation, ContractViolation::FalseEffect);
}
