//! One worker's part of a round: it expands states, and computes the visited-set keys of their successors.

use crate::engine::successors::{
    Outputs, StateInspector, SuccessorBatch, SuccessorGenerator, SuccessorWorker, TransitionSystem,
};
use crate::search::frontier::FrontierNode;
use crate::search::visited::duplicate_filter::DuplicateFilter;

/// What the visited set receives for each successor.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum VisitedKeyKind {
    Keys,
    Fingerprints,
    /// The visited set never accepts a state twice, so recent duplicates are filtered before fingerprinting.
    FilteredFingerprints,
}

pub struct TraversalWorker<'a> {
    pub successor_worker: SuccessorWorker<'a>,
    pub batch: SuccessorBatch,
    /// The batch indices of the successors to insert, parallel to `visited_keys`.
    pub indices: Vec<u32>,
    pub visited_keys: Vec<u64>,
    /// If context switches are counted, the thread whose transition produces each successor in the batch.
    pub threads: Vec<u16>,
    key_kind: VisitedKeyKind,
    inspector: StateInspector,
    duplicate_filter: Option<DuplicateFilter>,
    keys: Vec<u64>,
}

impl<'a> TraversalWorker<'a> {
    pub fn new(generator: &SuccessorGenerator<'a>, key_kind: VisitedKeyKind, counts_switches: bool) -> Self {
        let successor_worker = generator.create_worker(Outputs { labels: counts_switches, ..Outputs::default() });
        Self {
            successor_worker,
            batch: SuccessorBatch::default(),
            indices: Vec::new(),
            visited_keys: Vec::new(),
            threads: Vec::new(),
            key_kind,
            inspector: StateInspector::default(),
            duplicate_filter: None,
            keys: Vec::new(),
        }
    }

    /// Required when the key encoding changes, or when a batch is discarded.
    pub fn clear_duplicate_filter(&mut self) {
        self.duplicate_filter = None;
    }

    /// Generates the initial states if `parents` is `None`.
    pub fn expand_parents(&mut self, generator: &SuccessorGenerator<'a>, parents: Option<&[FrontierNode]>) {
        let Self {
            successor_worker,
            batch,
            indices,
            visited_keys,
            threads,
            key_kind,
            inspector,
            duplicate_filter,
            keys,
        } = self;
        keys.clear();
        keys.extend(parents.into_iter().flatten().map(|parent| parent.key));
        match parents {
            Some(_) => generator.expand_states(successor_worker, keys, batch),
            None => generator.expand_initial(successor_worker, batch),
        }
        threads.clear();
        threads.extend(
            batch.labels().iter().map(|label| label.thread().expect("each successor's label has a thread") as u16),
        );
        keys.clear();
        indices.clear();
        if *key_kind == VisitedKeyKind::FilteredFingerprints {
            duplicate_filter.get_or_insert_with(DuplicateFilter::new).filter_duplicates(
                0,
                batch.keys(),
                |index, key| {
                    indices.push(index as u32);
                    keys.push(key);
                },
            );
        } else {
            indices.extend(0..batch.keys().len() as u32);
            keys.extend_from_slice(batch.keys());
        }
        if *key_kind == VisitedKeyKind::Keys {
            std::mem::swap(keys, visited_keys)
        } else {
            generator.codec.compute_fingerprints(inspector, keys, visited_keys)
        }
    }
}
