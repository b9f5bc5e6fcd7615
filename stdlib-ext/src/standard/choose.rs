/// Nondeterministic values.
#[crate::extension(name = "Choose")]
pub mod extension {
    use crate::prelude::*;

    /// Each `int` from `lo` to `hi`, both included. Fails if there is none.
    pub fn range(lo: i32, hi: i32, choice: Choice) -> Step<i32> {
        if lo > hi {
            return fail(format!("the range from {lo} to {hi} is empty"));
        }
        let offset = choice.below(u64::from(hi.abs_diff(lo)) + 1)?;
        Ok(lo.wrapping_add_unsigned(offset as u32))
    }

    /// `false` and `true`.
    pub fn bool(choice: Choice) -> Step<bool> {
        choice.flip()
    }

    /// Each of the values. Fails if there is none.
    pub fn one_of<A: Element>(values: &[A], choice: Choice) -> Step<A> {
        choice.among(values).copied()
    }
}
