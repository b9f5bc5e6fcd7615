/// One value with atomic operations, for lock-free algorithms.
#[crate::extension(name = "Cell")]
pub mod extension {
    use crate::prelude::*;

    #[typedef]
    #[derive(PartialEq, Encode)]
    pub struct Cell<A>(A);

    impl<A: Element> Cell<A> {
        /// A cell that holds the value.
        pub fn create(value: A) -> Self {
            Self(value)
        }

        /// The value.
        pub fn get(&self) -> A {
            self.0
        }

        /// Replaces the value.
        pub fn set(&mut self, value: A) {
            self.0 = value;
        }

        /// Replaces the value, and returns the old one.
        pub fn swap(&mut self, value: A) -> A {
            std::mem::replace(&mut self.0, value)
        }

        /// Replaces the value if it is the expected one, and tells whether it did.
        pub fn compare_and_swap(&mut self, expected: A, value: A) -> bool {
            let matches = self.0 == expected;
            if matches {
                self.0 = value;
            }
            matches
        }

        /// The same, but as a choice it may also do nothing and return `false`.
        pub fn weak_compare_and_swap(&mut self, expected: A, value: A, choice: Choice) -> Step<bool> {
            Ok(self.0 == expected && choice.flip()? && self.compare_and_swap(expected, value))
        }

        /// Replaces the value by the function's result for it, and returns the old one.
        pub fn get_and_update(&mut self, update: Function<A, A>) -> Step<A> {
            Ok(self.swap(update.call(self.0)?))
        }
    }

    impl Cell<i32> {
        /// Adds to the value, wrapping as `int` does, and returns the old one.
        pub fn get_and_add(&mut self, amount: i32) -> i32 {
            self.swap(self.0.wrapping_add(amount))
        }
    }
}
