//! Values whose encodings are wrong.

/// A stack that is encoded as an unordered group.
#[bir_ext::extension]
pub mod sorted_stack {
    use bir_ext::prelude::*;

    #[typedef]
    #[derive(PartialEq, Encode)]
    pub struct Stack<A: Element>(Bag<A>);

    impl<A: Element> Stack<A> {
        pub fn create(values: &[A]) -> Self {
            Self(values.iter().copied().collect())
        }

        pub fn get_top(&self) -> Step<A> {
            self.0.iter().last().copied().or_fail("empty")
        }
    }
}

/// Leaves a field out of its encoding.
#[bir_ext::extension]
pub mod omitted_field {
    use bir_ext::Tree;
    use bir_ext::prelude::*;

    #[typedef]
    #[derive(PartialEq)]
    pub struct Point(i32, i32);

    impl Encode for Point {
        fn encode(&self) -> Tree {
            self.0.encode()
        }

        fn decode(tree: &Tree) -> Option<Self> {
            Some(Self(i32::decode(tree)?, 0))
        }
    }

    pub fn create(x: i32, y: i32) -> Point {
        Point(x, y)
    }
}

/// Stores where its content starts, which its `==` rightly ignores.
#[bir_ext::extension]
pub mod ring {
    use bir_ext::prelude::*;

    #[typedef]
    #[derive(Encode)]
    pub struct Ring {
        slots: [bool; 2],
        start: usize,
    }

    impl PartialEq for Ring {
        fn eq(&self, other: &Self) -> bool {
            (0..2).all(|offset| self.slots[(self.start + offset) % 2] == other.slots[(other.start + offset) % 2])
        }
    }

    impl Ring {
        pub fn create() -> Self {
            Self { slots: [false; 2], start: 0 }
        }

        pub fn shift(&mut self, bit: bool) {
            self.slots[self.start] = bit;
            self.start = (self.start + 1) % 2;
        }
    }
}

fn get_element_id(element: &impl bir_ext::Element) -> i64 {
    bir_ext::Encode::decode(&element.encode()).expect("an element is one word")
}

/// Keeps an element as plain data.
#[bir_ext::extension]
pub mod element_as_data {
    use bir_ext::prelude::*;

    #[typedef]
    #[derive(PartialEq, Encode)]
    pub struct Holder(i64);

    pub fn create<A: Element>(value: A) -> Holder {
        Holder(super::get_element_id(&value))
    }
}

/// Orders elements by their numbers.
#[bir_ext::extension]
pub mod number_sorter {
    use bir_ext::prelude::*;

    pub fn least<A: Element>(values: &[A]) -> Step<A> {
        values.iter().copied().min_by_key(super::get_element_id).or_fail("empty")
    }
}
