//! Tests of the code that `#[extension]` and `#[derive(Encode)]` generate.

use std::collections::BTreeMap;

use bir_ext::provider::{Argument, Fragment, Item, Outcome, Passing, Type};
use bir_ext::{Bag, Encode, Tree};

#[derive(Clone, Debug, PartialEq, Encode)]
struct UnitStruct;

#[derive(Clone, Debug, PartialEq, Encode)]
enum Shape {
    Dot,
    Line(u64, Option<UnitStruct>),
    Nested { name: String, inner: Box<Shape>, grid: [i8; 2], weights: BTreeMap<char, f32> },
}

#[test]
fn derived_encodings_are_distinct_and_round_trip() {
    let weights = BTreeMap::from([('é', -0.5)]);
    let shapes = [
        Shape::Dot,
        Shape::Line(u64::MAX, None),
        Shape::Line(u64::MAX, Some(UnitStruct)),
        Shape::Nested { name: "x".into(), inner: Box::new(Shape::Dot), grid: [-1, 1], weights },
    ];
    for (index, shape) in shapes.iter().enumerate() {
        let items = shape.encode().to_items();
        assert_eq!(Shape::decode(&Tree::from_items(&items).unwrap()).as_ref(), Some(shape));
        assert!(shapes[..index].iter().all(|previous| previous.encode().to_items() != items));
    }
    assert_eq!(Shape::decode(&Tree::Data(7)), None);
}

#[test]
fn all_nans_have_one_encoding() {
    assert_eq!(f64::NAN.encode(), (-f64::NAN).encode());
}

#[test]
fn bag_equality_compares_element_counts() {
    assert_eq!(Bag::from_iter([1, 2, 2]), Bag::from_iter([2, 1, 2]));
    assert_ne!(Bag::from_iter([1, 2, 2]), Bag::from_iter([1, 1, 2]));
}

#[bir_ext::extension]
mod sample_extension {
    use bir_ext::prelude::*;

    #[typedef]
    #[derive(PartialEq, Encode)]
    pub enum Slot<A> {
        Full { value: A, owner: Tid },
    }

    pub fn of_length(Caller(owner): Caller, text: &str) -> Slot<i32> {
        Slot::Full { value: text.len() as i32, owner }
    }

    pub fn ignore_stop(choice: Choice) -> bool {
        choice.flip().unwrap_or(false)
    }

    pub fn sum<N>(scale: f64, numbers: &[N]) -> f64
    where
        N: Integral,
    {
        scale * numbers.iter().map(|number| number.value()).sum::<i64>() as f64
    }
}

const OF_LENGTH: usize = 0;
const IGNORE_STOP: usize = 1;
const SUM: usize = 2;

#[test]
fn concrete_type_argument_is_encoded_as_element() {
    let provider = sample_extension::provider();
    let operation = &provider.description().operations[OF_LENGTH];
    assert_eq!((operation.name.as_str(), &operation.result), ("ofLength", &Some(Type::Own(0, vec![Type::Int]))));
    assert_eq!(operation.parameters[0].passing, Passing::Caller);

    let outcome = provider.call(OF_LENGTH, &[Argument::Word(9), Argument::Text("abc".into())], &[]);
    let items = vec![Item::Ordered, Item::Data(0), Item::Element(0, 3), Item::Tid(9), Item::End];
    assert_eq!(outcome, Outcome::Done { receiver: None, result: Some(Argument::Value(items.clone())) });
    let create_text_fragment = |text: &str| Fragment::Text(text.to_owned());
    let expected_fragments = [
        create_text_fragment("Full(value: "),
        Fragment::Element(0, 3),
        create_text_fragment(", owner: "),
        Fragment::Tid(9),
        create_text_fragment(")"),
    ];
    assert_eq!(provider.show(0, &items), expected_fragments);
}

#[test]
fn ignored_stop_still_requests_choice() {
    assert_eq!(sample_extension::provider().call(IGNORE_STOP, &[], &[]), Outcome::Choose(2));
}

#[test]
fn integral_and_real_arguments_are_decoded() {
    let provider = sample_extension::provider();
    assert_eq!(provider.description().operations[SUM].type_parameters, ["integral$n"]);
    let create_real_argument = |real: f64| Argument::Word(real.to_bits() as i64);
    let outcome = provider.call(SUM, &[create_real_argument(0.5), Argument::Word(4), Argument::Word(-1)], &[]);
    assert_eq!(outcome, Outcome::Done { receiver: None, result: Some(create_real_argument(1.5)) });
}
