/// Messages between threads: through a bounded buffer that may lose or reorder them, or by rendezvous.
#[crate::extension(name = "Channel")]
pub mod extension {
    use std::collections::VecDeque;

    use crate::Shown;
    use crate::prelude::*;
    use crate::standard::{choose_and_remove, require_at_least};

    /// A bounded buffer. A quantifier ranges over the messages in it.
    #[typedef]
    #[derive(PartialEq, Encode)]
    #[shown_by(Self::show_messages)]
    pub struct Channel<A: Element> {
        buffer: Buffer<A>,
        capacity: u32,
        lossy: bool,
    }

    #[derive(PartialEq, Encode)]
    enum Buffer<A: Element> {
        InOrder(VecDeque<A>),
        AnyOrder(Bag<A>),
    }

    impl<A: Element> Channel<A> {
        /// A channel that delivers every message, in order. Fails unless the capacity is positive.
        pub fn create(capacity: i32) -> Step<Self> {
            let capacity = require_at_least(1, capacity, "a channel's capacity")?;
            Ok(Self { buffer: Buffer::InOrder(VecDeque::new()), capacity, lossy: false })
        }

        /// A channel that may lose any message.
        pub fn create_lossy(capacity: i32) -> Step<Self> {
            Ok(Self { lossy: true, ..Self::create(capacity)? })
        }

        /// A channel that delivers in any order.
        pub fn create_reordering(capacity: i32) -> Step<Self> {
            Ok(Self { buffer: Buffer::AnyOrder(Bag::new()), ..Self::create(capacity)? })
        }

        /// A channel that may both lose and reorder.
        pub fn create_unreliable(capacity: i32) -> Step<Self> {
            Ok(Self { lossy: true, ..Self::create_reordering(capacity)? })
        }

        /// Adds the message, and blocks while the channel is full.
        /// A lossy channel never blocks: losing is a choice, and the only one when it is full.
        pub fn send(&mut self, message: A, choice: Choice, wait: Wait) -> Step {
            if self.lossy && (self.is_full() || choice.flip()?) {
                return Ok(());
            }
            wait.until(!self.is_full())?;
            match &mut self.buffer {
                Buffer::InOrder(queue) => queue.push_back(message),
                Buffer::AnyOrder(bag) => bag.insert(message),
            }
            Ok(())
        }

        /// Removes and returns the oldest message, or, if the channel reorders, each distinct one as a choice.
        /// Blocks while there is none.
        pub fn receive(&mut self, choice: Choice, wait: Wait) -> Step<A> {
            self.deliver_message(self.get_deliverable_messages(), &choice, &wait)
        }

        /// The same, but blocks until a message that could be received next matches.
        #[bir(name = "receive")]
        pub fn receive_matching(&mut self, matches: Function<A, bool>, choice: Choice, wait: Wait) -> Step<A> {
            self.deliver_message(matches.filter(&self.get_deliverable_messages())?, &choice, &wait)
        }

        /// The number of messages.
        pub fn size(&self) -> i32 {
            self.messages().len() as i32
        }

        /// Whether there is no message.
        pub fn is_empty(&self) -> bool {
            self.size() == 0
        }

        /// Whether the channel is at its capacity.
        pub fn is_full(&self) -> bool {
            self.size() as u32 >= self.capacity
        }

        #[bir(elements)]
        fn messages(&self) -> Vec<A> {
            match &self.buffer {
                Buffer::InOrder(queue) => queue.iter().copied().collect(),
                Buffer::AnyOrder(bag) => bag.iter().copied().collect(),
            }
        }

        fn show_messages(&self, output: &mut Shown) {
            match &self.buffer {
                Buffer::InOrder(queue) => queue.show(output),
                Buffer::AnyOrder(bag) => bag.show(output),
            }
        }

        fn get_deliverable_messages(&self) -> Vec<A> {
            match &self.buffer {
                Buffer::InOrder(queue) => queue.front().copied().into_iter().collect(),
                Buffer::AnyOrder(bag) => bag.distinct().copied().collect(),
            }
        }

        fn deliver_message(&mut self, candidates: Vec<A>, choice: &Choice, wait: &Wait) -> Step<A> {
            match &mut self.buffer {
                Buffer::InOrder(queue) => wait.some(queue.pop_front_if(|front| candidates.contains(front))),
                Buffer::AnyOrder(bag) => choose_and_remove(bag, candidates, choice, wait),
            }
        }
    }

    /// A channel without a buffer. A sender calls `offer` and then `awaitAccepted`, as `wait` goes with `unwait`.
    #[typedef(name = "rendezvous")]
    #[derive(PartialEq, Encode)]
    pub struct Rendezvous<A: Element>(Bag<(Tid, A)>);

    impl<A: Element> Rendezvous<A> {
        /// A rendezvous with no offers.
        pub fn create_rendezvous() -> Self {
            Self(Bag::new())
        }

        /// Offers the message to receivers. Fails if this thread's last offer is still open.
        pub fn offer(&mut self, message: A, Caller(sender): Caller) -> Step {
            if self.is_offering(sender) {
                return fail("this thread's last offer is still open: `awaitAccepted` must follow `offer`");
            }
            self.0.insert((sender, message));
            Ok(())
        }

        /// Blocks while this thread has an open offer.
        pub fn await_accepted(&self, Caller(sender): Caller, wait: Wait) -> Step {
            wait.until(!self.is_offering(sender))
        }

        /// Takes an offer and returns its message; each is a choice. Blocks while there is none.
        pub fn accept(&mut self, choice: Choice, wait: Wait) -> Step<A> {
            let offers = self.0.iter().copied().collect();
            let (_, message) = choose_and_remove(&mut self.0, offers, &choice, &wait)?;
            Ok(message)
        }

        /// Whether `accept` would not block.
        pub fn has_offer(&self) -> bool {
            !self.0.is_empty()
        }

        fn is_offering(&self, thread: Tid) -> bool {
            self.0.iter().any(|&(sender, _)| sender == thread)
        }
    }
}
