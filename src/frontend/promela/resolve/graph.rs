//! The control-flow graph of a body. It has the nodes of SPIN's, since they decide which states exist.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use typed_index_collections::TiVec;

use super::{create_duplicate_error, create_unknown_error};
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::promela::program::{LabelMarks, Statement};
use crate::frontend::promela::syntax::ast::Name;
use crate::frontend::source::Span;
use crate::support::index::indices;

indices!(NodeId, BlockId);

pub struct Node {
    pub kind: NodeKind,
    pub span: Span,
    /// For a jump, its target.
    pub next: NodeId,
    pub atomicity: Atomicity,
    /// The outermost `d_step` that contains the node.
    pub d_step: Option<NodeId>,
    /// The first node of each escape that applies here, innermost first.
    pub escapes: Vec<NodeId>,
    pub label: Option<Rc<str>>,
    pub marks: LabelMarks,
    /// Whether a jump is a step of its own, so that a process can be seen at its label.
    pub is_pinned: bool,
}

pub enum NodeKind {
    Statement(Rc<Statement>),
    Else,
    /// `if` or `do`, with the first node of each option. An `else` option is the last.
    Choice(Vec<NodeId>),
    Block(Fragment),
    DStep(NodeId),
    /// Follows the last statement of the enclosing `d_step`.
    DStepExit,
    /// `goto` or `break`.
    Jump,
    /// The end of an `if`, a `do` or an `unless`.
    Join,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Atomicity {
    Outside,
    Inside,
    /// The last node of an `atomic`, after which other processes may move.
    Last,
}

/// The first and the last node of a statement or a sequence. The last has no successor yet.
#[derive(Clone, Copy)]
pub struct Fragment {
    pub first: NodeId,
    pub last: NodeId,
}

#[derive(Default)]
pub struct ControlGraph {
    pub nodes: TiVec<NodeId, Node>,
    pub entry: NodeId,
    pub end: Span,
    /// Each expansion of an inline has its own copy of a label.
    pub labels: FxHashMap<Rc<str>, Vec<(BlockId, NodeId)>>,
    /// For each pair of braces, the enclosing one.
    block_parents: TiVec<BlockId, Option<BlockId>>,
    pub current_block: Option<BlockId>,
    /// For each open loop, the node after it.
    pub loop_exits: Vec<NodeId>,
    gotos: Vec<(NodeId, BlockId, Name)>,
}

impl From<NodeId> for Fragment {
    fn from(node: NodeId) -> Self {
        Self { first: node, last: node }
    }
}

impl LabelMarks {
    fn from_label(label: &str) -> Self {
        Self {
            is_end: label.starts_with("end"),
            is_accepting: label.starts_with("accept"),
            is_progress: label.starts_with("progress"),
        }
    }

    pub fn union(self, other: Self) -> Self {
        Self {
            is_end: self.is_end || other.is_end,
            is_accepting: self.is_accepting || other.is_accepting,
            is_progress: self.is_progress || other.is_progress,
        }
    }
}

impl ControlGraph {
    pub fn add_node(&mut self, kind: NodeKind, span: Span) -> NodeId {
        self.nodes.push_and_get_key(Node {
            kind,
            span,
            next: self.nodes.next_key(),
            atomicity: Atomicity::Outside,
            d_step: None,
            escapes: Vec::new(),
            label: None,
            marks: LabelMarks::default(),
            is_pinned: false,
        })
    }

    pub fn add_statement(&mut self, statement: Statement, span: Span) -> Fragment {
        self.add_node(NodeKind::Statement(statement.into()), span).into()
    }

    pub fn add_goto(&mut self, label: &Name, span: Span) -> NodeId {
        let node = self.add_node(NodeKind::Jump, span);
        self.gotos.push((node, self.current_block.unwrap_or_default(), label.clone()));
        node
    }

    /// Returns the block to restore as the current one at the closing brace.
    pub fn open_block(&mut self) -> Option<BlockId> {
        let block = self.block_parents.push_and_get_key(self.current_block);
        self.current_block.replace(block)
    }

    /// Makes `next` the successor of `node`, unless that is a jump.
    pub fn link(&mut self, node: NodeId, next: NodeId) {
        match self.nodes[node].kind {
            NodeKind::Jump => {}
            NodeKind::Block(content) => self.link(content.last, next),
            _ => self.nodes[node].next = next,
        }
    }

    /// `None` if `fragments` is empty.
    pub fn concatenate(&mut self, fragments: &[Fragment]) -> Option<Fragment> {
        fragments.windows(2).for_each(|pair| self.link(pair[0].last, pair[1].first));
        Some(Fragment { first: fragments.first()?.first, last: fragments.last()?.last })
    }

    /// Marks the nodes from `start` on, which `content` consists of, as those of an `atomic`.
    pub fn mark_atomic(&mut self, start: NodeId, content: Fragment) {
        self.nodes[start..].iter_mut().for_each(|node| node.atomicity = Atomicity::Inside);
        let mut last = content.last;
        while let NodeKind::Block(inner) = self.nodes[last].kind {
            last = inner.last;
        }
        self.nodes[last].atomicity = Atomicity::Last;
    }

    pub fn add_label(&mut self, label: &Name, id: NodeId) -> Result<(), Diagnostic> {
        let block = self.current_block.unwrap_or_default();
        let copies = self.labels.entry(label.text.clone()).or_default();
        if copies.iter().rev().take_while(|&&(other, _)| other >= block).any(|&(other, _)| other == block) {
            return Err(create_duplicate_error(label));
        }
        copies.push((block, id));
        let node = &mut self.nodes[id];
        node.label = Some(label.text.clone());
        node.marks = node.marks.union(LabelMarks::from_label(&label.text));
        node.is_pinned |= node.marks != LabelMarks::default();
        Ok(())
    }

    pub fn pin_label(&mut self, label: &Name) -> Result<(), Diagnostic> {
        let copies =
            self.labels.get(&label.text).ok_or_else(|| create_unknown_error("label", label, self.labels.keys()))?;
        copies.iter().for_each(|&(_, node)| self.nodes[node].is_pinned = true);
        Ok(())
    }

    /// Links each `goto` to the label in the nearest enclosing block, or else to the last of that name.
    pub fn resolve_gotos(&mut self) -> Result<(), Diagnostic> {
        let iter_copies = self
            .labels
            .iter()
            .flat_map(|(name, copies)| copies.iter().map(move |&(block, node)| ((name, block), node)));
        let nodes_by_block: FxHashMap<_, _> = iter_copies.collect();
        for (node, block, label) in &self.gotos {
            let mut blocks = std::iter::successors(Some(*block), |&block| self.block_parents[block]);
            let nearest = blocks.find_map(|block| nodes_by_block.get(&(&label.text, block)).copied());
            let target = nearest.or_else(|| self.labels.get(&label.text)?.last().map(|&(_, node)| node));
            self.nodes[*node].next = target.ok_or_else(|| create_unknown_error("label", label, self.labels.keys()))?;
        }
        Ok(())
    }
}
