/// Last in, first out. Order is part of the state.
#[crate::extension(name = "Stack")]
pub mod extension {
    use crate::prelude::*;

    #[typedef]
    #[derive(PartialEq, Encode)]
    pub struct Stack<A>(Vec<A>);

    impl<A: Element> Stack<A> {
        /// An empty stack.
        pub fn create() -> Self {
            Self(Vec::new())
        }

        /// An empty stack. The argument only fixes the type.
        #[bir(name = "create")]
        pub fn create_like(_example: A) -> Self {
            Self::create()
        }

        /// Puts the value on top.
        pub fn push(&mut self, value: A) {
            self.0.push(value);
        }

        /// Removes the top, if there is one.
        pub fn pop(&mut self) {
            self.0.pop();
        }

        /// The top. Fails if the stack is empty.
        pub fn get_top(&self) -> Step<A> {
            self.0.last().copied().or_fail("the stack is empty")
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
        fn bottom_to_top(&self) -> Vec<A> {
            self.0.clone()
        }
    }
}
