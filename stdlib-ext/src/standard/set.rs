/// Distinct values. Order is no part of the state.
#[crate::extension(name = "Set")]
pub mod extension {
    use crate::prelude::*;
    use crate::standard::choose_and_remove;

    #[typedef]
    #[derive(PartialEq, Encode)]
    pub struct Set<A: Element>(Bag<A>);

    impl<A: Element> Set<A> {
        /// A set of the values.
        pub fn create(values: &[A]) -> Self {
            let mut set = Self(Bag::new());
            values.iter().for_each(|&value| set.add(value));
            set
        }

        /// A new set with the same members.
        pub fn copy(&self) -> Self {
            Self(self.0.clone())
        }

        /// Adds the value, unless it is a member.
        #[bir(commutes)]
        pub fn add(&mut self, value: A) {
            if !self.is_member(value) {
                self.0.insert(value);
            }
        }

        /// Removes the value, if it is a member.
        pub fn remove(&mut self, value: A) {
            self.0.remove(&value);
        }

        /// Removes all members.
        pub fn clear(&mut self) {
            self.0.clear();
        }

        /// Adds the other's members: a union.
        pub fn add_all(&mut self, other: &Self) {
            other.0.iter().for_each(|&value| self.add(value));
        }

        /// Removes the other's members: a difference.
        pub fn remove_all(&mut self, other: &Self) {
            self.0.retain(|&value| !other.is_member(value));
        }

        /// Keeps only the other's members: an intersection.
        pub fn retain_all(&mut self, other: &Self) {
            self.0.retain(|&value| other.is_member(value));
        }

        /// Whether the value is a member.
        pub fn is_member(&self, value: A) -> bool {
            self.0.contains(&value)
        }

        /// Whether every member is a member of the other.
        pub fn is_subset(&self, other: &Self) -> bool {
            self.0.iter().all(|&value| other.is_member(value))
        }

        /// Whether the two have the same members. `==` tells only whether they are one object.
        pub fn equals(&self, other: &Self) -> bool {
            self == other
        }

        /// The number of members.
        pub fn size(&self) -> i32 {
            self.0.len() as i32
        }

        /// Whether there is no member.
        pub fn is_empty(&self) -> bool {
            self.0.is_empty()
        }

        /// Chooses among the members. Fails if there is none.
        pub fn select_element(&self, choice: Choice) -> Step<A> {
            if self.is_empty() {
                return fail("the set is empty");
            }
            choice.among(self.members())
        }

        /// Removes and returns a member that matches; each is a choice. Blocks while there is none.
        pub fn take(&mut self, matches: Function<A, bool>, choice: Choice, wait: Wait) -> Step<A> {
            let candidates = matches.filter(&self.0)?;
            choose_and_remove(&mut self.0, candidates, &choice, &wait)
        }

        #[bir(elements)]
        fn members(&self) -> Vec<A> {
            self.0.iter().copied().collect()
        }
    }
}
