//! The `src/lib.rs` of a plugin, which the `plugin` part builds. It is not a module of the benchmark.

bir_ext::export!(extension::provider());

/// Messages in transit, which are received in any order.
#[bir_ext::extension(name = "MessagePool")]
pub mod extension {
    use bir_ext::prelude::*;

    #[typedef]
    #[derive(PartialEq, Encode)]
    pub struct Pool<A: Element> {
        messages: Bag<A>,
    }

    impl<A: Element> Pool<A> {
        /// An empty pool.
        pub fn create() -> Self {
            Self { messages: Bag::new() }
        }

        /// Adds one copy of `message`.
        #[bir(commutes)]
        pub fn send(&mut self, message: A) {
            self.messages.insert(message);
        }

        /// Removes and returns a message that satisfies `predicate`; each is a choice. Blocks while there is none.
        pub fn receive(&mut self, predicate: Function<A, bool>, choice: Choice, wait: Wait) -> Step<A> {
            let mut candidates = Vec::new();
            for &message in self.messages.iter() {
                if predicate.call(message)? {
                    candidates.push(message);
                }
            }
            wait.until(!candidates.is_empty())?;
            let message = choice.among(candidates)?;
            self.messages.remove(&message);
            Ok(message)
        }

        /// The number of messages.
        pub fn size(&self) -> i32 {
            self.messages.len() as i32
        }

        #[bir(elements)]
        fn list_messages(&self) -> Vec<A> {
            self.messages.iter().copied().collect()
        }
    }
}
