//! The JSON encoding of a state timeline. It uses tuples and indices, since there may be millions of steps.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use serde::Serialize;

use super::data::SpanTable;
use crate::frontend::source::Source;
use crate::report::step_text::{StepSource, describe_changes, describe_step};
use crate::trail::timeline::{CellGroup, StateTimeline};
use crate::trail::timeline_content::{CellContent, ContentPart};
use crate::trail::{Counterexample, LinkKind};

#[derive(Serialize)]
pub struct TimelineData<'a> {
    threads: IndexSet<&'a str, FxBuildHasher>,
    /// For each group: its kind, its name (the thread's name for a frame), and a frame's depth.
    groups: Vec<(&'static str, &'a str, usize)>,
    /// For each cell: its group, whether it is the head, its label and its qualified name.
    cells: Vec<(usize, bool, &'a str, &'a str)>,
    contents: Vec<ContentData<'a>>,
    parts: Vec<PartData<'a>>,
    /// The interned descriptions of changes.
    descriptions: IndexSet<String, FxBuildHasher>,
    variables: &'a [String],
    deltas: Vec<DeltaData<'a>>,
    links: Vec<(usize, usize, LinkKind, &'a str, Option<&'a str>)>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum ContentData<'a> {
    SinglePart(usize),
    Parts(&'a [usize]),
    ControlPoint { part: usize, span: usize },
    Edited { base: usize, splices: Vec<(usize, usize, &'a [usize])> },
}

#[derive(Serialize)]
#[serde(untagged)]
enum PartData<'a> {
    Text(&'a str),
    /// The text, the element and the referenced groups.
    Full(&'a str, Option<&'a str>, &'a [usize]),
}

/// A step's thread, span, descriptions, updates (alternating cell and content indices) and accessed variables.
type DeltaData<'a> = (Option<usize>, Option<usize>, Vec<usize>, Vec<Option<usize>>, &'a [usize]);

impl<'a> TimelineData<'a> {
    pub fn new(
        timeline: &'a StateTimeline,
        counterexample: &'a Counterexample,
        source: &Source,
        spans: &mut SpanTable,
    ) -> Self {
        let groups = timeline.groups.iter().map(|group| match group {
            CellGroup::Globals => ("globals", "", 0),
            CellGroup::Frame { thread, depth } => ("frame", &**thread, *depth),
            CellGroup::Object { name } => ("object", &**name, 0),
        });
        let groups: Vec<_> = groups.collect();
        let contents = timeline.contents.iter().map(|content| match content {
            CellContent::Parts(parts) if parts.len() == 1 => ContentData::SinglePart(parts[0]),
            CellContent::Parts(parts) => ContentData::Parts(parts),
            &CellContent::ControlPoint(part, span) => ContentData::ControlPoint { part, span: spans.intern_span(span) },
            CellContent::Edited { base, splices } => ContentData::Edited {
                base: *base,
                splices: splices.iter().map(|splice| (splice.start, splice.removed_count, &*splice.inserted)).collect(),
            },
        });
        let parts = timeline.parts.iter().map(|ContentPart { text, element, targets }| match element {
            None if targets.is_empty() => PartData::Text(text),
            _ => PartData::Full(text, element.as_deref(), targets),
        });
        let mut data = Self {
            threads: groups.iter().filter(|&&(kind, ..)| kind == "frame").map(|&(_, name, _)| name).collect(),
            groups,
            cells: timeline
                .cells
                .iter()
                .map(|cell| (cell.group, cell.is_head, &*cell.label, &*cell.qualified_name))
                .collect(),
            contents: contents.collect(),
            parts: parts.collect(),
            descriptions: IndexSet::default(),
            variables: &timeline.variable_names,
            deltas: Vec::with_capacity(timeline.deltas.len()),
            links: timeline
                .links
                .iter()
                .map(|link| (link.from, link.to, link.kind, &*link.label, link.recipient.as_deref()))
                .collect(),
        };
        for (delta, step) in timeline.deltas.iter().zip([None].into_iter().chain(counterexample.steps.iter().map(Some)))
        {
            let (shown, descriptions) = match step {
                Some(step) => {
                    (Some(StepSource::new(step.span, &delta.changes)), describe_step(source, step, &delta.changes))
                }
                None => (
                    counterexample.init.as_ref().map(|&(span, _)| StepSource::Statement(span)),
                    describe_changes(source, &delta.changes),
                ),
            };
            data.deltas.push((
                step.map(|step| data.threads.insert_full(&step.thread).0),
                shown.map(|shown| spans.intern_step_source(shown)),
                descriptions.into_iter().map(|description| data.descriptions.insert_full(description).0).collect(),
                delta.updates.iter().flat_map(|&(cell, content)| [Some(cell), content]).collect(),
                &delta.accesses,
            ));
        }
        data
    }
}
