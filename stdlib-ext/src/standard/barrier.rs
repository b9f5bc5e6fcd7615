/// A reusable barrier. A thread calls `arrive` and then `depart`, as `wait` goes with `unwait`.
#[crate::extension(name = "Barrier")]
pub mod extension {
    use crate::prelude::*;
    use crate::standard::require_at_least;

    #[typedef]
    #[derive(PartialEq, Encode)]
    pub struct Barrier {
        parties: u32,
        waiting: Bag<Tid>,
        released: Bag<Tid>,
    }

    impl Barrier {
        /// A barrier for this many threads. Fails unless that is positive.
        pub fn create(parties: i32) -> Step<Self> {
            let parties = require_at_least(1, parties, "the number of parties")?;
            Ok(Self { parties, waiting: Bag::new(), released: Bag::new() })
        }

        /// Joins the waiting threads; the last to arrive releases them all.
        /// Fails if this thread has not departed since it last arrived.
        pub fn arrive(&mut self, Caller(thread): Caller) -> Step {
            if self.has_arrived(thread) {
                return fail("this thread has already arrived: `depart` must follow `arrive`");
            }
            self.waiting.insert(thread);
            if self.waiting.len() == self.parties as usize {
                self.released.extend(self.waiting.iter().copied());
                self.waiting.clear();
            }
            Ok(())
        }

        /// Blocks until this thread is released. Fails if it has not arrived.
        pub fn depart(&mut self, Caller(thread): Caller, wait: Wait) -> Step {
            if !self.has_arrived(thread) {
                return fail("this thread has not arrived: `arrive` must come before `depart`");
            }
            wait.until(self.released.remove(&thread))
        }

        /// The number of threads that have arrived and are not yet released.
        pub fn waiting(&self) -> i32 {
            self.waiting.len() as i32
        }

        fn has_arrived(&self, thread: Tid) -> bool {
            self.waiting.contains(&thread) || self.released.contains(&thread)
        }
    }
}
