//! The contents of a timeline's cells. A large collection is stored as edits of its previous content, so that the
//! timeline holds every element and still grows linearly with the trail.

use indexmap::IndexSet;
use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::frontend::source::Span;

/// A content with at most this many parts is always stored whole.
const MAX_UNEDITED_PARTS: usize = 16;

/// Parts and contents are referred to by their indices in the [`ContentTable`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum CellContent {
    Parts(Vec<usize>),
    /// A frame's head cell: the part with the body's name, and the span of the control point.
    ControlPoint(usize, Span),
    Edited {
        base: usize,
        splices: Vec<Splice>,
    },
}

/// Text, followed by a model value if the content is a collection or another extension value.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ContentPart {
    pub text: String,
    pub element: Option<String>,
    /// The indices of the groups of the objects that the part references.
    pub targets: Vec<usize>,
}

/// Replaces `removed_count` parts from `start` on. `start` is an index into the result of the preceding splices.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Splice {
    pub start: usize,
    pub removed_count: usize,
    pub inserted: Vec<usize>,
}

/// The last content of a cell with many parts.
struct LargeContent {
    index: usize,
    parts: Vec<usize>,
    /// The total size of the splices since the last content that is stored whole.
    edit_size: usize,
}

#[derive(Default)]
pub struct ContentTable {
    pub parts: IndexSet<ContentPart, FxBuildHasher>,
    pub contents: IndexSet<CellContent, FxBuildHasher>,
    /// By cell index.
    large_contents: FxHashMap<usize, LargeContent>,
}

impl ContentTable {
    pub fn intern_control_point(&mut self, part: ContentPart, span: Span) -> usize {
        let part = self.parts.insert_full(part).0;
        self.contents.insert_full(CellContent::ControlPoint(part, span)).0
    }

    /// Returns the index of the next content of `cell`.
    pub fn intern_content(&mut self, cell: usize, parts: Vec<ContentPart>) -> usize {
        let parts = parts.into_iter().map(|part| self.parts.insert_full(part).0).collect_vec();
        if parts.len() <= MAX_UNEDITED_PARTS {
            return self.contents.insert_full(CellContent::Parts(parts)).0;
        }
        let edited = self.large_contents.get(&cell).and_then(|previous| {
            let splices = compute_splices(&previous.parts, &parts);
            let edit_size = previous.edit_size + splices.iter().map(|splice| 1 + splice.inserted.len()).sum::<usize>();
            // Bounds the edits that a reader must apply to obtain one content.
            (edit_size < parts.len()).then_some((CellContent::Edited { base: previous.index, splices }, edit_size))
        });
        let (content, edit_size) = edited.unwrap_or_else(|| (CellContent::Parts(parts.clone()), 0));
        let index = self.contents.insert_full(content).0;
        self.large_contents.insert(cell, LargeContent { index, parts, edit_size });
        index
    }
}

/// Splices that turn `old` into `new`, in linear time. They are few if the common parts keep their order.
fn compute_splices(old: &[usize], new: &[usize]) -> Vec<Splice> {
    // For each part, its remaining occurrences in `new` minus those in `old`.
    let mut deficits = FxHashMap::<usize, isize>::default();
    for (parts, weight) in [(old, -1), (new, 1)] {
        parts.iter().for_each(|&part| *deficits.entry(part).or_default() += weight);
    }
    let mut splices = Vec::<Splice>::new();
    let (mut old_index, mut new_index) = (0, 0);
    while old_index < old.len() || new_index < new.len() {
        if old.get(old_index) == new.get(new_index) {
            old_index += 1;
            new_index += 1;
            continue;
        }
        if splices.last().is_none_or(|last| last.start + last.inserted.len() != new_index) {
            splices.push(Splice { start: new_index, removed_count: 0, inserted: Vec::new() });
        }
        let splice = splices.last_mut().expect("a splice ends at `new_index`");
        if let Some(&part) = new.get(new_index).filter(|&part| deficits[part] > 0) {
            *deficits.entry(part).or_default() -= 1;
            splice.inserted.push(part);
            new_index += 1;
        } else {
            *deficits.entry(old[old_index]).or_default() += 1;
            splice.removed_count += 1;
            old_index += 1;
        }
    }
    splices
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splices_turn_any_sequence_into_any_other() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2_000 {
            let [old, new] = [(); 2].map(|()| (0..rng.usize(..8)).map(|_| rng.usize(..4)).collect_vec());
            let mut result = old.clone();
            for Splice { start, removed_count, inserted } in compute_splices(&old, &new) {
                result.splice(start..start + removed_count, inserted);
            }
            assert_eq!(result, new, "from {old:?}");
        }
    }

    #[test]
    fn a_growing_collection_takes_linear_space() {
        let mut table = ContentTable::default();
        for size in 0..500 {
            let create_part = |element: usize| ContentPart { text: element.to_string(), ..ContentPart::default() };
            table.intern_content(0, (0..size).rev().map(create_part).collect());
        }
        let count_parts = |content: &CellContent| match content {
            CellContent::Parts(parts) => parts.len(),
            CellContent::Edited { splices, .. } => splices.iter().map(|splice| splice.inserted.len()).sum(),
            CellContent::ControlPoint(..) => 1,
        };
        assert!(table.contents.iter().map(count_parts).sum::<usize>() < 5 * 500);
    }
}
