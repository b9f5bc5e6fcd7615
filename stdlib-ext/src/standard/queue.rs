/// First in, first out, without a bound.
#[crate::extension(name = "Queue")]
pub mod extension {
    use std::collections::VecDeque;

    use crate::prelude::*;

    #[typedef]
    #[derive(PartialEq, Encode)]
    pub struct Queue<A>(VecDeque<A>);

    impl<A: Element> Queue<A> {
        /// A queue of the values, the first at the front.
        pub fn create(values: &[A]) -> Self {
            Self(values.iter().copied().collect())
        }

        /// Adds the value at the back.
        pub fn enqueue(&mut self, value: A) {
            self.0.push_back(value);
        }

        /// Removes and returns the front. Blocks while the queue is empty.
        pub fn dequeue(&mut self, wait: Wait) -> Step<A> {
            wait.some(self.0.pop_front())
        }

        /// The front. Fails if the queue is empty.
        pub fn get_front(&self) -> Step<A> {
            self.0.front().copied().or_fail("the queue is empty")
        }

        /// The number of values.
        pub fn size(&self) -> i32 {
            self.0.len() as i32
        }

        /// Whether there is no value.
        pub fn is_empty(&self) -> bool {
            self.0.is_empty()
        }

        #[bir(elements)]
        fn front_to_back(&self) -> Vec<A> {
            self.0.iter().copied().collect()
        }
    }
}
