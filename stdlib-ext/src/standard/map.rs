/// Values under distinct keys. Order is no part of the state. A quantifier ranges over the keys.
#[crate::extension(name = "Map")]
pub mod extension {
    use crate::Shown;
    use crate::prelude::*;

    #[typedef]
    #[derive(PartialEq, Encode)]
    #[shown_by(Self::show_entries)]
    pub struct Map<K: Element, V: Element>(Bag<(K, V)>);

    impl<K: Element, V: Element> Map<K, V> {
        /// An empty map.
        pub fn create() -> Self {
            Self(Bag::new())
        }

        /// A new map with the same entries.
        pub fn copy(&self) -> Self {
            Self(self.0.clone())
        }

        /// Sets the key's value.
        pub fn put(&mut self, key: K, value: V) {
            self.remove(key);
            self.0.insert((key, value));
        }

        /// Removes the key, if it is there.
        pub fn remove(&mut self, key: K) {
            self.0.retain(|&(entry_key, _)| entry_key != key);
        }

        /// Removes all keys.
        pub fn clear(&mut self) {
            self.0.clear();
        }

        /// The key's value. Fails if the key is absent.
        pub fn get(&self, key: K) -> Step<V> {
            self.find_value(key).or_fail("the map has no such key")
        }

        /// The key's value. Only if the key is absent, evaluates and returns `otherwise`.
        pub fn get_or_else(&self, key: K, otherwise: Lazy<V>) -> Step<V> {
            self.find_value(key).map_or_else(|| otherwise.get(), Ok)
        }

        /// Whether the key has a value.
        pub fn contains_key(&self, key: K) -> bool {
            self.find_value(key).is_some()
        }

        /// The number of keys.
        pub fn size(&self) -> i32 {
            self.0.len() as i32
        }

        /// Whether there is no key.
        pub fn is_empty(&self) -> bool {
            self.0.is_empty()
        }

        /// Chooses among the keys. Fails if there is none.
        pub fn select_key(&self, choice: Choice) -> Step<K> {
            if self.is_empty() {
                return fail("the map is empty");
            }
            choice.among(self.keys())
        }

        #[bir(elements)]
        fn keys(&self) -> Vec<K> {
            self.0.iter().map(|&(key, _)| key).collect()
        }

        fn find_value(&self, key: K) -> Option<V> {
            self.0.iter().find(|&&(entry_key, _)| entry_key == key).map(|&(_, value)| value)
        }

        fn show_entries(&self, output: &mut Shown) {
            output.entries(self.0.iter().map(|(key, value)| (key, value)));
        }
    }
}
