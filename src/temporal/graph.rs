//! A state graph in compressed sparse row form.

use std::ops::Range;

use fixedbitset::FixedBitSet;
use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use typed_index_collections::TiVec;

use super::AnalysisError;
use crate::engine::edge::EdgeLabel;
use crate::frontend::sema::model::AtomId;
use crate::state::symmetry::ThreadRenaming;
use crate::support::memory::{MemoryBudget, PageVec};

/// A state's index in breadth-first order.
pub type NodeId = u32;

/// A bit for each node.
pub type NodeSet = FixedBitSet;

/// The target of an edge that is dropped, fails, or leads to a state outside the graph.
pub const NO_TARGET: NodeId = NodeId::MAX;

/// Labels below this value are stored directly. The others are stored as this value plus their index in
/// `interned_labels`.
const FIRST_INTERNED_LABEL: u64 = EdgeLabel::STUTTER.0 + 1;

pub struct StateGraph {
    /// Where each node's edges begin, and where the last one's end.
    edge_offsets: PageVec<u64>,
    /// A node's successors in the search's order, and then its dropped transitions.
    targets: PageVec<NodeId>,
    /// Kept only if fairness needs them.
    labels: Option<PageVec<u16>>,
    interned_labels: IndexSet<EdgeLabel, FxBuildHasher>,
    /// For each edge up to the last that renumbers threads, an index into `renamings`.
    renaming_ids: PageVec<u32>,
    /// The first is the identity.
    renamings: IndexSet<ThreadRenaming, FxBuildHasher>,
    renamed_thread_count: usize,
    pub initial: Vec<NodeId>,
    pub atoms: TiVec<AtomId, NodeSet>,
    /// The states without an enabled step. Each has a single self-loop.
    pub terminal_nodes: NodeSet,
    /// By thread: the nodes in which it is not a daemon and has no enabled step. Stored only for local deadlocks.
    pub blocked: Vec<NodeSet>,
    /// By the `runs_inside` of a `lockfree` property: the nodes in which a thread is blocked inside an operation.
    pub blocked_inside: Vec<NodeSet>,
    /// The nodes in which only daemons run. Stored only for termination and lock-freedom.
    pub terminated: NodeSet,
    /// Whether some edge has [`NO_TARGET`]. If none does, every state has a fair path.
    pub has_dangling_edges: bool,
}

impl StateGraph {
    /// Creates an empty graph. Once nodes are added, only [`Self::into_prefix`] or a copy of a prefix can be analysed.
    pub fn new(atom_count: usize, is_labelled: bool, budget: &MemoryBudget) -> Result<Self, AnalysisError> {
        Ok(Self {
            edge_offsets: PageVec::from_slice(&[0], budget)?,
            targets: PageVec::new(budget)?,
            labels: is_labelled.then(|| PageVec::new(budget)).transpose()?,
            interned_labels: IndexSet::default(),
            renaming_ids: PageVec::new(budget)?,
            renamings: IndexSet::from_iter([ThreadRenaming::default()]),
            renamed_thread_count: 0,
            initial: Vec::new(),
            atoms: vec![NodeSet::new(); atom_count].into(),
            terminal_nodes: NodeSet::new(),
            blocked: Vec::new(),
            blocked_inside: Vec::new(),
            terminated: NodeSet::new(),
            has_dangling_edges: false,
        })
    }

    /// Keeps at most the first `node_count` nodes. Edges to other states get [`NO_TARGET`], and each node set gets one
    /// bit for each node.
    pub fn into_prefix(mut self, node_count: usize) -> Self {
        let node_count = node_count.min(self.len());
        let edge_count = self.edge_offsets[node_count] as usize;
        self.edge_offsets.truncate(node_count + 1);
        self.targets.truncate(edge_count);
        if let Some(labels) = &mut self.labels {
            labels.truncate(edge_count);
        }
        let is_outside = |node: NodeId| node as usize >= node_count;
        self.has_dangling_edges = self.targets.iter().copied().max().is_some_and(is_outside);
        if self.has_dangling_edges {
            self.targets.iter_mut().filter(|target| is_outside(**target)).for_each(|target| *target = NO_TARGET);
        }
        // A path starts with an index in `initial`, so its entries keep their positions.
        self.initial.iter_mut().filter(|node| is_outside(**node)).for_each(|node| *node = 0);
        let node_sets = self.atoms.iter_mut().chain(&mut self.blocked).chain(&mut self.blocked_inside);
        for nodes in node_sets.chain([&mut self.terminal_nodes, &mut self.terminated]) {
            if nodes.len() > node_count {
                *nodes = nodes.ones().take_while(|&node| node < node_count).collect();
            }
            nodes.grow(node_count);
        }
        self
    }

    /// As [`Self::into_prefix`], for a graph that is still being built and has at least `node_count` nodes.
    pub fn copy_prefix(&self, node_count: usize, budget: &MemoryBudget) -> Result<Self, AnalysisError> {
        let edge_count = self.edge_offsets[node_count] as usize;
        let copy = Self {
            edge_offsets: PageVec::from_slice(&self.edge_offsets[..=node_count], budget)?,
            targets: PageVec::from_slice(&self.targets[..edge_count], budget)?,
            labels: self
                .labels
                .as_ref()
                .map(|labels| PageVec::from_slice(&labels[..edge_count], budget))
                .transpose()?,
            interned_labels: self.interned_labels.clone(),
            renaming_ids: PageVec::from_slice(&self.renaming_ids[..edge_count.min(self.renaming_ids.len())], budget)?,
            renamings: self.renamings.clone(),
            renamed_thread_count: self.renamed_thread_count,
            initial: self.initial.clone(),
            atoms: self.atoms.clone(),
            terminal_nodes: self.terminal_nodes.clone(),
            blocked: self.blocked.clone(),
            blocked_inside: self.blocked_inside.clone(),
            terminated: self.terminated.clone(),
            has_dangling_edges: false,
        };
        Ok(copy.into_prefix(node_count))
    }

    /// Sets how the next edges that are added renumber the threads.
    pub fn add_renamings(&mut self, renamings: &[ThreadRenaming], budget: &MemoryBudget) -> Result<(), AnalysisError> {
        if renamings.is_empty() {
            return Ok(());
        }
        let gap = self.targets.len() - self.renaming_ids.len();
        let intern_renaming = |renaming: &ThreadRenaming| {
            self.renamed_thread_count = self.renamed_thread_count.max(renaming.get_end());
            self.renamings.get_index_of(renaming).unwrap_or_else(|| self.renamings.insert_full(renaming.clone()).0)
                as u32
        };
        let ids = std::iter::repeat_n(0, gap).chain(renamings.iter().map(intern_renaming));
        Ok(self.renaming_ids.extend(ids, gap + renamings.len(), budget)?)
    }

    /// No edge changes the number of a thread from this one on.
    pub fn count_renamed_threads(&self) -> usize {
        self.renamed_thread_count
    }

    #[inline]
    pub fn get_renaming(&self, edge: usize) -> &ThreadRenaming {
        &self.renamings[self.renaming_ids.get(edge).map_or(0, |&id| id as usize)]
    }

    /// Adds edges to the node that is being built.
    #[inline]
    pub fn add_edges(
        &mut self,
        targets: &[NodeId],
        labels: &[EdgeLabel],
        budget: &MemoryBudget,
    ) -> Result<(), AnalysisError> {
        self.targets.extend(targets.iter().copied(), targets.len(), budget)?;
        let Some(label_codes) = &mut self.labels else { return Ok(()) };
        // This common case is vectorized.
        if labels.iter().fold(0, |all_bits, &EdgeLabel(bits)| all_bits | bits) < FIRST_INTERNED_LABEL {
            return Ok(label_codes.extend(labels.iter().map(|&EdgeLabel(bits)| bits as u16), labels.len(), budget)?);
        }
        let encode_label = |&EdgeLabel(bits): &EdgeLabel| match bits {
            ..FIRST_INTERNED_LABEL => bits as u16,
            _ => {
                let (index, _) = self.interned_labels.insert_full(EdgeLabel(bits));
                (FIRST_INTERNED_LABEL + index as u64) as u16
            }
        };
        label_codes.extend(labels.iter().map(encode_label), labels.len(), budget)?;
        if FIRST_INTERNED_LABEL + self.interned_labels.len() as u64 > 1 << u16::BITS {
            Err(AnalysisError::TooManyEdgeLabels)
        } else {
            Ok(())
        }
    }

    /// Finishes one node for each of `ends`, the end offset of its edges relative to the first unfinished node.
    #[inline]
    pub fn finish_nodes(
        &mut self,
        ends: impl Iterator<Item = u32>,
        budget: &MemoryBudget,
    ) -> Result<(), AnalysisError> {
        let first_edge = self.edge_offsets[self.len()];
        let (node_count, _) = ends.size_hint();
        Ok(self.edge_offsets.extend(ends.map(|end| first_edge + u64::from(end)), node_count, budget)?)
    }

    pub fn len(&self) -> usize {
        self.edge_offsets.len() - 1
    }

    pub fn count_edges(&self) -> usize {
        self.targets.len()
    }

    /// Splits the nodes into at least `partition_count` ranges with similar edge counts, each of which fits in 32 bits.
    pub fn partition_nodes(&self, partition_count: usize) -> impl Iterator<Item = Range<usize>> {
        let edge_count = self.targets.len();
        let partition_count = partition_count.max(1 + (edge_count >> 31));
        let find_boundary = move |partition: usize| match partition == partition_count {
            true => self.len(),
            false => {
                self.edge_offsets.partition_point(|&start| (start as usize) < edge_count / partition_count * partition)
            }
        };
        (0..partition_count).map(move |partition| find_boundary(partition)..find_boundary(partition + 1))
    }

    pub fn all_nodes(&self) -> NodeSet {
        let mut nodes = NodeSet::with_capacity(self.len());
        nodes.insert_range(..);
        nodes
    }

    #[inline]
    pub fn get_edge_range(&self, node: NodeId) -> Range<usize> {
        self.edge_offsets[node as usize] as usize..self.edge_offsets[node as usize + 1] as usize
    }

    #[inline]
    pub fn get_targets(&self, node: NodeId) -> &[NodeId] {
        &self.targets[self.get_edge_range(node)]
    }

    #[inline]
    pub fn get_label(&self, edge: usize) -> EdgeLabel {
        match self.labels.as_ref().map(|labels| u64::from(labels[edge])) {
            None => EdgeLabel::STUTTER,
            Some(code @ ..FIRST_INTERNED_LABEL) => EdgeLabel(code),
            Some(code) => self.interned_labels[(code - FIRST_INTERNED_LABEL) as usize],
        }
    }

    /// The labels of all enabled edges of `node`.
    #[inline]
    pub fn get_labels(&self, node: NodeId) -> impl Iterator<Item = EdgeLabel> {
        self.get_edge_range(node).map(|edge| self.get_label(edge))
    }
}
