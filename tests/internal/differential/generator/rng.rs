//! A random number generator with interior mutability, so that calls can nest within one expression.

use std::cell::RefCell;
use std::ops::RangeInclusive;

/// Evaluates one arm of `weight => value`. A weight of 0 disables its arm.
macro_rules! weighted {
    ($rng:expr, $($weight:expr => $arm:expr),+ $(,)?) => {{
        let chosen = $rng.choose_weighted(&[$($weight),+]); let mut arms = 0..;
        $(if arms.next() == Some(chosen) { $arm } else)+ { unreachable!() }
    }};
}

pub struct Rng(RefCell<fastrand::Rng>);

impl Rng {
    pub fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed).fork().into())
    }

    pub fn gen_range(&self, range: RangeInclusive<i64>) -> i64 {
        self.0.borrow_mut().i64(range)
    }

    /// Returns `true` with probability `percent`.
    pub fn gen_bool(&self, percent: i64) -> bool {
        self.gen_range(1..=100) <= percent
    }

    /// Returns `text` with probability `percent`, and otherwise the empty string.
    pub fn gen_optional<'t>(&self, percent: i64, text: &'t str) -> &'t str {
        if self.gen_bool(percent) { text } else { "" }
    }

    pub fn try_choose<T>(&self, items: impl IntoIterator<Item = T>) -> Option<T> {
        let items: Vec<_> = items.into_iter().collect();
        self.0.borrow_mut().choice(items)
    }

    pub fn choose<T>(&self, items: impl IntoIterator<Item = T>) -> T {
        self.try_choose(items).expect("`items` is not empty")
    }

    /// Chooses one of the whitespace-separated `words`.
    pub fn choose_word<'t>(&self, words: &'t str) -> &'t str {
        self.choose(words.split_whitespace())
    }

    pub fn gen_vec<T>(&self, count: RangeInclusive<i64>, generate: impl FnMut(i64) -> T) -> Vec<T> {
        (0..self.gen_range(count)).map(generate).collect()
    }

    pub fn insert_randomly<T>(&self, items: &mut Vec<T>, item: T) {
        items.insert(self.gen_range(0..=items.len() as i64) as usize, item);
    }

    pub fn shuffle<T>(&self, items: &mut [T]) {
        self.0.borrow_mut().shuffle(items);
    }

    pub fn choose_weighted(&self, weights: &[i64]) -> usize {
        let mut remaining = self.gen_range(1..=weights.iter().sum());
        let is_reached = |weight: &i64| {
            remaining -= weight;
            remaining <= 0
        };
        weights.iter().position(is_reached).expect("the sample is at most the sum of `weights`")
    }
}
