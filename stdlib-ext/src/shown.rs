//! Formatting of extension values for trails.

use crate::provider::Fragment;
use crate::{Encode, Tree};

/// Formatted text with placeholders, which the checker replaces with the model's values.
#[derive(Default)]
pub struct Shown {
    pub(crate) fragments: Vec<Fragment>,
}

impl Shown {
    pub fn text(&mut self, text: impl AsRef<str>) -> &mut Self {
        match self.fragments.last_mut() {
            Some(Fragment::Text(last)) => last.push_str(text.as_ref()),
            _ => self.fragments.push(Fragment::Text(text.as_ref().to_owned())),
        }
        self
    }

    pub fn value(&mut self, value: &impl Encode) -> &mut Self {
        value.show(self);
        self
    }

    /// Appends `values`, separated by commas, between `open` and `close`.
    pub fn list<'a, T: Encode + 'a>(
        &mut self,
        open: &str,
        values: impl IntoIterator<Item = &'a T>,
        close: &str,
    ) -> &mut Self {
        self.text(open);
        for (index, value) in values.into_iter().enumerate() {
            self.text(if index == 0 { "" } else { ", " }).value(value);
        }
        self.text(close)
    }

    /// Appends a map as `{key: value, key: value}`.
    pub fn entries<'a, K: Encode + 'a, V: Encode + 'a>(
        &mut self,
        entries: impl IntoIterator<Item = (&'a K, &'a V)>,
    ) -> &mut Self {
        self.text("{");
        for (index, (key, value)) in entries.into_iter().enumerate() {
            self.text(if index == 0 { "" } else { ", " }).value(key).text(": ").value(value);
        }
        self.text("}")
    }
}

impl Encode for Tree {
    fn encode(&self) -> Tree {
        self.clone()
    }

    fn decode(tree: &Tree) -> Option<Self> {
        Some(tree.clone())
    }

    fn show(&self, out: &mut Shown) {
        match self {
            Self::Data(word) => _ = out.text(word.to_string()),
            &Self::Element(variable, word) => out.fragments.push(Fragment::Element(variable, word)),
            &Self::Tid(word) => out.fragments.push(Fragment::Tid(word)),
            Self::Ordered(members) => _ = out.list("[", members, "]"),
            Self::Unordered(members) => _ = out.list("{", members, "}"),
        }
    }
}
