/// Values that leave in the order of their priorities, the least first. Ties are choices.
#[crate::extension(name = "PriorityQueue")]
pub mod extension {
    use crate::prelude::*;
    use crate::standard::choose_and_remove;

    #[typedef]
    #[derive(PartialEq, Encode)]
    pub struct Queue<A: Element>(Bag<(i32, A)>);

    impl<A: Element> Queue<A> {
        /// An empty queue.
        pub fn create() -> Self {
            Self(Bag::new())
        }

        /// Adds the value.
        #[bir(commutes)]
        pub fn enqueue(&mut self, priority: i32, value: A) {
            self.0.insert((priority, value));
        }

        /// Removes and returns a value of the least priority; each distinct one is a choice.
        /// Blocks while the queue is empty.
        pub fn dequeue(&mut self, choice: Choice, wait: Wait) -> Step<A> {
            let min_priority = self.find_min_priority();
            let candidates =
                self.0.distinct().copied().filter(|&(priority, _)| Some(priority) == min_priority).collect();
            let (_, value) = choose_and_remove(&mut self.0, candidates, &choice, &wait)?;
            Ok(value)
        }

        /// The least priority. Fails if the queue is empty.
        pub fn least_priority(&self) -> Step<i32> {
            self.find_min_priority().or_fail("the queue is empty")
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
        fn values(&self) -> Vec<A> {
            self.0.iter().map(|&(_, value)| value).collect()
        }

        fn find_min_priority(&self) -> Option<i32> {
            self.0.iter().map(|&(priority, _)| priority).min()
        }
    }
}
