//! An example plugin with two extensions: an object with two type variables, and a value type.

#![forbid(unsafe_code)]

bir_ext::export!(cache::provider(), clock::provider());

/// A cache that evicts the key that was used least recently.
#[bir_ext::extension]
pub mod cache {
    use bir_ext::prelude::*;

    #[typedef]
    #[derive(PartialEq, Encode)]
    pub struct Cache<K, V> {
        /// Ordered from least to most recently used.
        entries: Vec<(K, V)>,
        capacity: u32,
    }

    impl<K: Element, V: Element> Cache<K, V> {
        /// An empty cache. Fails if the capacity is negative.
        pub fn create(capacity: i32) -> Step<Self> {
            Ok(Self { entries: Vec::new(), capacity: capacity.try_into().ok().or_fail("the capacity is negative")? })
        }

        /// The key's value. Only on a miss is `load` evaluated, and its value kept.
        pub fn get(&mut self, key: K, load: Lazy<V>) -> Step<V> {
            let value = match self.entries.iter().position(|&(entry_key, _)| entry_key == key) {
                Some(index) => self.entries.remove(index).1,
                None => load.get()?,
            };
            self.entries.push((key, value));
            if self.entries.len() > self.capacity as usize {
                self.entries.remove(0);
            }
            Ok(value)
        }

        /// Removes the entries that satisfy `matches`.
        pub fn invalidate(&mut self, matches: Function<(K, V), bool>) -> Step {
            let stale = matches.filter(&self.entries)?;
            self.entries.retain(|entry| !stale.contains(entry));
            Ok(())
        }

        /// A new cache from the values to their keys.
        pub fn inverse(&self) -> Cache<V, K> {
            Cache { entries: self.entries.iter().map(|&(key, value)| (value, key)).collect(), capacity: self.capacity }
        }

        #[bir(elements)]
        fn keys(&self) -> Vec<K> {
            self.entries.iter().map(|&(key, _)| key).collect()
        }
    }
}

/// Vector clocks.
#[bir_ext::extension(name = "org.example.Clock")]
pub mod clock {
    use std::collections::BTreeMap;

    use bir_ext::prelude::*;

    /// A count of events for each process. It starts with none.
    #[ptypedef]
    #[derive(Default, PartialEq, Encode)]
    pub struct Clock(BTreeMap<i64, u32>);

    impl Clock {
        /// This clock after one more event in the process.
        pub fn tick<P: Integral>(mut self, process: P) -> Self {
            *self.0.entry(process.value()).or_default() += 1;
            self
        }

        /// The least upper bound of the two clocks: their elementwise maximum.
        pub fn join(mut self, other: Self) -> Self {
            for (process, count) in other.0 {
                let maximum = self.0.entry(process).or_default();
                *maximum = count.max(*maximum);
            }
            self
        }

        /// Whether this clock happens before `other`: no count is greater, and the clocks differ.
        pub fn is_before(&self, other: &Self) -> bool {
            self != other && self.0.iter().all(|(process, count)| other.0.get(process) >= Some(count))
        }
    }
}
