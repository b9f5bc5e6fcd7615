//! Graphs of a model: its state graph, or the control-flow graph of one body.

mod dot;
mod explore;
mod flow;
mod layout;
mod states;
mod svg;

use itertools::Itertools;

use self::explore::ExploredGraph;
use crate::engine::ModelInstance;
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::source::{Source, Span};
use crate::ir::violation::Violation;
use crate::report::excerpt::extract_excerpt;
use crate::report::wording;

const MAX_NODE_LINES: usize = 24;
const MAX_LINE_CHARS: usize = 60;
const MAX_STEP_CHARS: usize = 36;
const LEGEND: &str = "solid: communicates with other threads; dashed: stays within its thread; red: a violation";

/// What to draw.
#[derive(Clone, Debug)]
pub struct GraphRequest {
    /// The thread or function whose control flow to draw. `None` selects the state graph.
    pub body: Option<String>,
    /// How many states to draw, or to search for a body's violations.
    pub max_states: usize,
}

#[derive(Clone, Debug, Default)]
pub struct Graph {
    /// The first line is the title.
    caption: Vec<String>,
    nodes: Vec<Node>,
    edges: Vec<Edge>,
    /// Whether the state graph was truncated.
    pub(crate) is_partial: bool,
}

#[derive(Clone, Debug)]
struct Node {
    lines: Vec<String>,
    kind: NodeKind,
    is_initial: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
enum NodeKind {
    Plain,
    /// Some outgoing edges are omitted.
    #[strum(serialize = "cut")]
    Truncated,
    Violation,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Edge {
    from: usize,
    to: usize,
    label: Vec<String>,
    kind: EdgeKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display)]
#[strum(serialize_all = "kebab-case")]
enum EdgeKind {
    Local,
    Communicates,
    Fails,
}

impl Graph {
    pub(crate) fn build(
        instance: ModelInstance,
        request: &GraphRequest,
        checks_deadlock: bool,
    ) -> Result<Self, Diagnostic> {
        let explore = || ExploredGraph::explore(instance, request.max_states, checks_deadlock);
        Ok(match &request.body {
            None => states::build_state_graph(instance, &explore()),
            Some(name) => flow::build_flow_graph(instance, flow::find_body(instance, name)?, &explore()),
        })
    }

    /// The first line of the caption.
    pub fn title(&self) -> &str {
        &self.caption[0]
    }

    fn new(caption: Vec<String>) -> Self {
        let caption =
            caption.iter().map(String::as_str).chain([LEGEND]).map(|line| truncate_label(line, 200)).collect();
        Self { caption, ..Self::default() }
    }

    fn add_node(&mut self, lines: Vec<String>, kind: NodeKind, is_initial: bool) -> usize {
        self.nodes.push(Node { lines: truncate_lines(&lines), kind, is_initial });
        self.nodes.len() - 1
    }
}

impl EdgeKind {
    fn from_communication(communicates: bool) -> Self {
        if communicates { Self::Communicates } else { Self::Local }
    }

    fn colour(self) -> &'static str {
        match self {
            Self::Local => "#626c80",
            Self::Communicates => "#2459d3",
            Self::Fails => "#c62a2f",
        }
    }
}

impl NodeKind {
    fn get_stroke_and_fill_colours(self) -> (&'static str, &'static str) {
        match self {
            Self::Plain => ("#1c2230", "#f6f7fa"),
            Self::Truncated => ("#955f00", "#fff8e0"),
            Self::Violation => ("#c62a2f", "#ffe5e5"),
        }
    }
}

fn truncate_label(text: &str, max_chars: usize) -> String {
    wording::sanitize_for_xml(&wording::truncate_printable(text, max_chars)).replace('\t', " ")
}

/// The source of `step`. If it has no spaces, as with a single access, its whole line is shown.
fn format_step(source: &Source, step: Span) -> String {
    let step_source = source.slice(step).split_whitespace().take(MAX_STEP_CHARS).join(" ");
    truncate_label(&if step_source.contains(' ') { step_source } else { extract_excerpt(source, step) }, MAX_STEP_CHARS)
}

fn truncate_lines(lines: &[String]) -> Vec<String> {
    let ellipsis = (lines.len() > MAX_NODE_LINES).then(|| "…".into());
    lines.iter().take(MAX_NODE_LINES).map(|line| truncate_label(line, MAX_LINE_CHARS)).chain(ellipsis).collect()
}

fn describe_violation(source: &Source, violation: &Violation) -> String {
    if violation.kind.is_state_violation() || violation.property.is_some() {
        format!("{}: {}", violation.kind, violation.message)
    } else {
        format!("{} at line {}: {}", violation.kind, source.locate_line(violation.anchor), violation.message)
    }
}
