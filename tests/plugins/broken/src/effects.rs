//! Operations with undeclared effects.

/// Keeps state outside its values.
#[bir_ext::extension]
pub mod counting {
    use std::sync::atomic::{AtomicI32, Ordering};

    pub fn fresh() -> i32 {
        static CALLS: AtomicI32 = AtomicI32::new(0);
        CALLS.fetch_add(1, Ordering::Relaxed) / 50
    }
}

/// Depends on a hash set's order.
#[bir_ext::extension]
pub mod hashing {
    use std::collections::HashSet;

    pub fn any(values: &[i32]) -> i32 {
        values.iter().copied().collect::<HashSet<_>>().into_iter().next().unwrap_or(0)
    }
}

/// Claims that the order of two pushes does not matter.
#[bir_ext::extension]
pub mod false_commutativity {
    use bir_ext::prelude::*;

    #[typedef]
    #[derive(PartialEq, Encode)]
    pub struct Log<A>(Vec<A>);

    impl<A: Element> Log<A> {
        pub fn create() -> Self {
            Self(Vec::new())
        }

        #[bir(commutes)]
        pub fn push(&mut self, value: A) {
            self.0.push(value);
        }
    }
}

/// Changes its receiver through `&self`.
#[bir_ext::extension]
pub mod hidden_write {
    use std::cell::Cell;

    use bir_ext::Tree;
    use bir_ext::prelude::*;

    #[typedef]
    #[derive(PartialEq)]
    pub struct Counter(Cell<i32>);

    impl Encode for Counter {
        fn encode(&self) -> Tree {
            self.0.get().encode()
        }

        fn decode(tree: &Tree) -> Option<Self> {
            i32::decode(tree).map(Self::create)
        }
    }

    impl Counter {
        pub fn create(start: i32) -> Self {
            Self(Cell::new(start))
        }

        pub fn read(&self) -> i32 {
            self.0.replace(self.0.get() + 1)
        }
    }
}

#[bir_ext::extension]
pub mod panicking {
    pub fn halve(number: i32) -> i32 {
        assert!(number % 2 == 0, "{number} is odd");
        number / 2
    }
}
