//! Chooses the shape of the compression tree: which words of a state to pair.
//!
//! A pair's table has an entry for each combination that occurs, so the best pairs are words that are correlated in a
//! sample of states.

use rustc_hash::FxHashMap;

use crate::state::memo::hash_words;

/// The search for pairs is quadratic in the group count, so above this many words, adjacent words are paired without
/// measuring their correlation.
const MAX_GROUPS: usize = 16;

/// Node `leaf_count + i` has the children `pairs[i]`.
pub struct Grouping {
    pub pairs: Vec<(usize, usize)>,
    pub roots: Vec<usize>,
}

/// The values of a group of words in the sampled states.
struct SampleColumn {
    /// For each sampled state, the id of its values.
    ids: Vec<u32>,
    /// The number of distinct ids.
    cardinality: usize,
}

/// A subtree that has no parent yet.
struct Group {
    root: usize,
    column: SampleColumn,
}

fn intern_column<T: std::hash::Hash + Eq>(values: impl Iterator<Item = T>) -> SampleColumn {
    let (min_count, _) = values.size_hint();
    let mut ids = FxHashMap::with_capacity_and_hasher(min_count, Default::default());
    let mut intern_value = |value| {
        let next_id = ids.len() as u32;
        *ids.entry(value).or_insert(next_id)
    };
    SampleColumn { ids: values.map(&mut intern_value).collect(), cardinality: ids.len() }
}

fn join_columns(left: &SampleColumn, right: &SampleColumn) -> SampleColumn {
    intern_column(left.ids.iter().zip(&right.ids).map(|(&left, &right)| u64::from(left) << 32 | u64::from(right)))
}

impl Grouping {
    /// `sample` is a concatenation of states of `leaf_count` words each. It may be empty.
    pub fn new(leaf_count: usize, max_roots: usize, sample: &[u64]) -> Self {
        let mut grouping = Self { pairs: Vec::new(), roots: (0..leaf_count).collect() };
        if leaf_count <= max_roots {
            return grouping;
        }
        let build_column = |words: &[usize]| {
            intern_column(
                sample.chunks_exact(leaf_count).map(|state| hash_words(words.iter().map(|&word| state[word]))),
            )
        };
        // A high-cardinality word forms its own group, since each of its ancestors has at least its cardinality.
        let mut high_cardinality_words: Vec<_> = (0..leaf_count)
            .map(|word| (word, build_column(&[word]).cardinality))
            .filter(|&(_, cardinality)| 8 * cardinality * leaf_count > sample.len())
            .collect();
        high_cardinality_words.sort_by_key(|&(_, cardinality)| std::cmp::Reverse(cardinality));
        let high_cardinality_words: Vec<_> =
            high_cardinality_words.into_iter().take(MAX_GROUPS / 2).map(|(word, _)| word).collect();
        let low_cardinality_words: Vec<_> =
            (0..leaf_count).filter(|word| !high_cardinality_words.contains(word)).collect();
        let mut groups: Vec<_> = low_cardinality_words
            .chunks(low_cardinality_words.len().div_ceil(MAX_GROUPS).max(1))
            .chain(high_cardinality_words.chunks(1))
            .collect();
        groups.sort();
        let mut groups: Vec<_> = groups
            .into_iter()
            .map(|words| Group { root: grouping.build_subtree(leaf_count, words), column: build_column(words) })
            .collect();
        let mut joint_cardinalities = FxHashMap::default();
        while groups.len() > max_roots {
            let mut get_cost = |&(first_index, second_index): &(usize, usize)| {
                let (first, second) = (&groups[first_index], &groups[second_index]);
                let cardinality = *joint_cardinalities
                    .entry((first.root, second.root))
                    .or_insert_with(|| join_columns(&first.column, &second.column).cardinality);
                // When the cardinality approaches the sample size, all words appear correlated.
                let is_saturated = 3 * cardinality > first.column.ids.len();
                // Words that are constant in the sample are most likely correlated with adjacent words.
                (
                    is_saturated,
                    if is_saturated {
                        cardinality
                    } else {
                        16 * cardinality / first.column.cardinality.max(second.column.cardinality).max(1)
                    },
                    second_index - first_index,
                    cardinality,
                )
            };
            let candidates = (0..groups.len())
                .flat_map(|second_index| (0..second_index).map(move |first_index| (first_index, second_index)));
            let (first_index, second_index) = candidates.min_by_key(&mut get_cost).expect("at least two groups remain");
            let second = groups.remove(second_index);
            groups[first_index] = Group {
                root: grouping.add_pair(leaf_count, groups[first_index].root, second.root),
                column: join_columns(&groups[first_index].column, &second.column),
            };
        }
        grouping.roots = groups.into_iter().map(|group| group.root).collect();
        grouping
    }

    fn add_pair(&mut self, leaf_count: usize, low: usize, high: usize) -> usize {
        self.pairs.push((low, high));
        leaf_count + self.pairs.len() - 1
    }

    fn build_subtree(&mut self, leaf_count: usize, words: &[usize]) -> usize {
        if let [word] = words {
            return *word;
        }
        let (low, high) = words.split_at(words.len() / 2);
        let (low, high) = (self.build_subtree(leaf_count, low), self.build_subtree(leaf_count, high));
        self.add_pair(leaf_count, low, high)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The sample is empty if a cluster node owns no state yet, or if one state exceeds the sample size.
    #[test]
    fn empty_sample_pairs_adjacent_words() {
        let Grouping { pairs, roots } = Grouping::new(4, 2, &[]);
        assert_eq!((pairs, roots), (vec![(0, 1), (4, 2)], vec![5, 3]));
    }
}
