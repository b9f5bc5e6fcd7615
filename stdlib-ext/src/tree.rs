//! An encoded value with its groups nested, which is easier to build and destructure than flat items.

use crate::provider::{Item, Word};

/// The maximum nesting depth of groups, which keeps recursive traversals from overflowing the stack.
pub(crate) const MAX_DEPTH: usize = 500;

/// The encoding of one value. The checker treats values with equal trees as equal.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Tree {
    /// The extension's own data. Never a value of the model, which the checker could not trace here.
    Data(Word),
    /// A value of the model, as [`Encode::encode`](crate::Encode::encode) gives it.
    Element(u8, Word),
    Tid(Word),
    Ordered(Vec<Tree>),
    /// The checker sorts these members, so their order is not part of the state.
    Unordered(Vec<Tree>),
}

impl Tree {
    pub fn as_ordered(&self) -> Option<&[Self]> {
        if let Self::Ordered(members) = self { Some(members) } else { None }
    }

    pub fn as_unordered(&self) -> Option<&[Self]> {
        if let Self::Unordered(members) = self { Some(members) } else { None }
    }

    /// The word of any kind of leaf, since a `Stack<i32>` reads as plain data what a `Stack<A>` wrote as elements.
    pub(crate) fn word(&self) -> Option<Word> {
        match *self {
            Self::Data(word) | Self::Element(_, word) | Self::Tid(word) => Some(word),
            Self::Ordered(_) | Self::Unordered(_) => None,
        }
    }

    /// The items as one tree, an ordered group unless there is just one. `None` if groups do not balance.
    pub fn from_items(items: &[Item]) -> Option<Self> {
        let mut rest = items;
        let first = match Self::parse_tree(&mut rest, 0) {
            Some(tree) if rest.is_empty() => return Some(tree),
            None if !items.is_empty() => return None,
            first => first,
        };
        let mut members = Vec::from_iter(first);
        while !rest.is_empty() {
            members.push(Self::parse_tree(&mut rest, 0)?);
        }
        Some(Self::Ordered(members))
    }

    /// Reads one tree from the front, inside `depth` groups.
    #[inline]
    fn parse_tree(items: &mut &[Item], depth: usize) -> Option<Self> {
        Some(match *items.split_off_first()? {
            Item::Data(word) => Self::Data(word),
            Item::Element(variable, word) => Self::Element(variable, word),
            Item::Tid(word) => Self::Tid(word),
            Item::Ordered => Self::Ordered(Self::parse_members(items, depth)?),
            Item::Unordered => Self::Unordered(Self::parse_members(items, depth)?),
            Item::End => return None,
        })
    }

    /// Reads the rest of a group, with its end.
    fn parse_members(items: &mut &[Item], depth: usize) -> Option<Vec<Self>> {
        if depth == MAX_DEPTH {
            return None;
        }
        // The capacity is exact in the common case, a group of only leaves.
        let leaf_count = items.iter().position(|item| matches!(item, Item::Ordered | Item::Unordered | Item::End))?;
        let mut members = Vec::with_capacity(leaf_count);
        while !matches!(items.first()?, Item::End) {
            members.push(Self::parse_tree(items, depth + 1)?);
        }
        *items = &items[1..];
        Some(members)
    }

    pub fn to_items(&self) -> Vec<Item> {
        let mut items = Vec::with_capacity(self.item_count());
        self.flatten(&mut items);
        items
    }

    #[inline]
    fn item_count(&self) -> usize {
        match self {
            Self::Ordered(members) | Self::Unordered(members) => {
                2 + members.iter().map(Self::item_count).sum::<usize>()
            }
            _ => 1,
        }
    }

    #[inline]
    fn flatten(&self, items: &mut Vec<Item>) {
        match self {
            &Self::Data(word) => items.push(Item::Data(word)),
            &Self::Element(variable, word) => items.push(Item::Element(variable, word)),
            &Self::Tid(word) => items.push(Item::Tid(word)),
            Self::Ordered(members) => Self::flatten_group(Item::Ordered, members, items),
            Self::Unordered(members) => Self::flatten_group(Item::Unordered, members, items),
        }
    }

    // Not inlined, so that the recursion breaks here and `flatten` is inlined: a leaf then costs no call.
    #[inline(never)]
    fn flatten_group(start: Item, members: &[Self], items: &mut Vec<Item>) {
        items.push(start);
        members.iter().for_each(|member| member.flatten(items));
        items.push(Item::End);
    }

    /// Applies `reorder` to each unordered group, innermost first, to simulate the checker's sorting.
    pub(crate) fn reorder_groups(&mut self, reorder: &mut impl FnMut(&mut [Self])) {
        if let Self::Ordered(members) | Self::Unordered(members) = self {
            members.iter_mut().for_each(|member| member.reorder_groups(reorder));
        }
        if let Self::Unordered(members) = self {
            reorder(members);
        }
    }
}
