//! Every state of a trail, encoded as the initial state and one delta for each step.

use indexmap::{IndexMap, IndexSet};
use itertools::{EitherOrBoth, Itertools};
use rustc_hash::FxBuildHasher;

use super::changes::DiffLimits;
use super::explain::collect_object_names;
use super::links::{CausalLink, LinkBuilder};
use super::replay::{Replay, ReplayError};
use super::state_cells::{self, CellOwner, CellSlot, CellValue, StateCell};
use super::step_formatter::StepFormatter;
use super::timeline_content::{CellContent, ContentPart, ContentTable};
use super::view::{StateView, Value, ValueSegment};
use super::weak_memory::MemoryExplanation;
use super::{Change, Changes, Trail};
use crate::engine::ModelInstance;
use crate::engine::interpreter::TraceEvent;
use crate::frontend::sema::model::Type;
use crate::support::arithmetic::Word;

const MAX_ACCESSES: usize = 1_024;
/// Causal links are derived from this many changes of a step, of which only the first are kept.
const MAX_CHANGES: usize = 1_024;
const MAX_LISTED_CHANGES: usize = 24;

type FxIndexMap<K, V> = IndexMap<K, V, FxBuildHasher>;

/// Groups, cells, contents and parts refer to each other by their indices in these vectors.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StateTimeline {
    pub groups: Vec<CellGroup>,
    pub cells: Vec<CellName>,
    pub contents: Vec<CellContent>,
    pub parts: Vec<ContentPart>,
    /// The names of the variables that steps access, as they appear in a `Change`.
    pub variable_names: Vec<String>,
    /// The initial state, and then one for each step.
    pub deltas: Vec<StepDelta>,
    pub links: Vec<CausalLink>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CellGroup {
    Globals,
    Frame { thread: String, depth: usize },
    Object { name: String },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CellName {
    pub group: usize,
    /// Whether the cell holds a frame's control point or an object's class.
    pub is_head: bool,
    /// The cell's name within its group.
    pub label: String,
    /// The cell's name as it appears in a `Change`.
    pub qualified_name: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StepDelta {
    pub changes: Changes,
    /// Indices into `variable_names`: the shared locations and the locals that the step reads or writes.
    pub accesses: Vec<usize>,
    /// Pairs of a cell index and its new content index, which is `None` if the cell was removed.
    pub updates: Vec<(usize, Option<usize>)>,
}

impl StateTimeline {
    pub fn record(instance: ModelInstance, trail: &Trail) -> Result<Self, ReplayError> {
        let limits = DiffLimits { max_changes: MAX_CHANGES, formats_whole_values: false };
        let mut formatter = StepFormatter::new(instance, limits, collect_object_names(instance, trail)?);
        let mut replay = Replay::start_traced(instance, trail)?;
        let mut recorder = TimelineRecorder::default();
        let memory = MemoryExplanation::new(instance, trail)?;
        formatter.names.register_state(&replay.before);
        formatter.names.register_state(&replay.state);
        recorder.record_step(&formatter, &replay, formatter.describe_init(&replay));
        for (index, step) in trail.steps.iter().enumerate() {
            let thread = formatter.names.get_thread_name(step.thread);
            let taken = replay.replay_step(index)?;
            formatter.names.register_state(&replay.state);
            formatter.record_origins(&replay, &thread, index + 1);
            let mut changes = formatter.describe_step(&replay, step.thread, taken.span, &step.choices);
            memory.annotate_step(index, &mut changes);
            recorder.link_builder.record_step(index + 1, &thread, &changes);
            recorder.record_step(&formatter, &replay, changes);
        }
        Ok(Self {
            groups: recorder.groups.into_values().collect(),
            cells: recorder.cells.into_values().collect(),
            contents: recorder.content_table.contents.into_iter().collect(),
            parts: recorder.content_table.parts.into_iter().collect(),
            variable_names: recorder.variable_names.into_iter().collect(),
            deltas: recorder.deltas,
            links: recorder.link_builder.links,
        })
    }
}

#[derive(Default)]
struct TimelineRecorder {
    groups: FxIndexMap<CellOwner, CellGroup>,
    cells: FxIndexMap<(CellOwner, CellSlot), CellName>,
    content_table: ContentTable,
    variable_names: IndexSet<String, FxBuildHasher>,
    deltas: Vec<StepDelta>,
    link_builder: LinkBuilder,
    /// The keys and fingerprints of the previous state's cells.
    previous_cells: Vec<((CellOwner, CellSlot), (Word, Word))>,
}

impl TimelineRecorder {
    fn record_step(&mut self, formatter: &StepFormatter, replay: &Replay, mut changes: Changes) {
        truncate_list(&mut changes.listed, &mut changes.omitted_count);
        truncate_list(&mut changes.inputs, &mut changes.omitted_input_count);
        for change in &mut changes.listed {
            if let Change::Set { elements, .. } = change {
                truncate_list(&mut elements.listed, &mut elements.omitted_count);
            }
        }
        let updates = if replay.has_diverged() {
            Vec::new()
        } else {
            self.compute_updates(formatter.create_view(&replay.state), replay.failure.is_some())
        };
        let view = formatter.create_view(&replay.state);
        let events = || replay.get_trace().into_iter().flat_map(|trace| trace.iter_events());
        let locations = events().filter_map(|event| match event {
            // Reading the reference to an object that is named after that location does not count as an access.
            TraceEvent::Read(location, word) if !view.is_named_after(location, word) => Some(location),
            TraceEvent::Write { location, .. } => Some(location),
            _ => None,
        });
        let locations = locations.unique().filter(|&location| view.names.has_name(location)).take(MAX_ACCESSES);
        let program = view.program();
        let blocks = events().filter_map(|event| if let TraceEvent::Block(block) = event { Some(block) } else { None });
        let locals = blocks.flat_map(|block| {
            let body = program.blocks[block].body;
            program.trace.blocks[block].locals.iter().map(move |&local| (body, local))
        });
        let local_names = locals.unique().map(|(body, local)| program.model.bodies[body].locals[local].name.clone());
        let names = locations.map(|location| view.format_stable_location(location)).chain(local_names);
        let accesses = names.map(|name| self.variable_names.insert_full(name).0).collect();
        self.deltas.push(StepDelta { changes, accesses, updates });
    }

    fn compute_updates(&mut self, view: StateView, step_failed: bool) -> Vec<(usize, Option<usize>)> {
        let cells = state_cells::collect_cells(view, step_failed);
        let current_cells = cells.iter().map(|cell| (cell.key(), cell.fingerprint())).collect();
        let previous_cells = std::mem::replace(&mut self.previous_cells, current_cells);
        let pairs = previous_cells.into_iter().merge_join_by(&cells, |(old_key, _), new| old_key.cmp(&new.key()));
        pairs
            .filter_map(|pair| match pair {
                EitherOrBoth::Both((_, old_fingerprint), new) if old_fingerprint == new.fingerprint() => None,
                EitherOrBoth::Both(_, new) | EitherOrBoth::Right(new) => {
                    let cell_index = self.intern_cell(view, new);
                    Some((cell_index, Some(self.intern_content(view, cell_index, new))))
                }
                EitherOrBoth::Left((old_key, _)) => Some((self.cells.get_index_of(&old_key)?, None)),
            })
            .collect()
    }

    fn intern_group(&mut self, view: StateView, owner: CellOwner) -> usize {
        let entry = self.groups.entry(owner);
        let index = entry.index();
        entry.or_insert_with(|| match owner {
            CellOwner::Globals => CellGroup::Globals,
            CellOwner::Frame { thread, depth, .. } => {
                CellGroup::Frame { thread: view.names.get_thread_name(thread).to_string(), depth }
            }
            CellOwner::Object(identity) => CellGroup::Object { name: view.names.get_object_name(identity) },
        });
        index
    }

    fn intern_cell(&mut self, view: StateView, cell: &StateCell) -> usize {
        self.cells.get_index_of(&cell.key()).unwrap_or_else(|| {
            let group = self.intern_group(view, cell.owner);
            let is_head = cell.slot == CellSlot::Head;
            let name = CellName {
                group,
                is_head,
                label: cell.format_label(view),
                qualified_name: cell.format_qualified_name(view),
            };
            self.cells.insert_full(cell.key(), name).0
        })
    }

    fn intern_content(&mut self, view: StateView, cell_index: usize, cell: &StateCell) -> usize {
        let create_text_part = || ContentPart { text: cell.format_value(view), ..ContentPart::default() };
        let parts = match cell.value {
            CellValue::Point(point) => {
                return self.content_table.intern_control_point(create_text_part(), view.program().points[point].span);
            }
            CellValue::Position(_, span) => return self.content_table.intern_control_point(create_text_part(), span),
            CellValue::Value(value) if value.is_composite() && !matches!(value.ty, Type::Record(_)) => {
                self.split_into_parts(view, value)
            }
            CellValue::Value(value) => {
                vec![ContentPart { targets: self.intern_targets(view, value), ..create_text_part() }]
            }
            _ => vec![create_text_part()],
        };
        self.content_table.intern_content(cell_index, parts)
    }

    fn split_into_parts(&mut self, view: StateView, value: Value) -> Vec<ContentPart> {
        let mut parts = Vec::new();
        let mut text = String::new();
        for segment in view.split_value(value) {
            match segment {
                ValueSegment::Element(element) => parts.push(ContentPart {
                    text: std::mem::take(&mut text),
                    element: Some(view.format_value(element)),
                    targets: self.intern_targets(view, element),
                }),
                _ => text.push_str(&view.format_segment(&segment)),
            }
        }
        parts.push(ContentPart { text, ..ContentPart::default() });
        parts
    }

    fn intern_targets(&mut self, view: StateView, value: Value) -> Vec<usize> {
        let referents = view.collect_referents(value).into_iter();
        referents.map(|identity| self.intern_group(view, CellOwner::Object(identity))).collect()
    }
}

fn truncate_list<T>(list: &mut Vec<T>, omitted_count: &mut usize) {
    *omitted_count += list.len().saturating_sub(MAX_LISTED_CHANGES);
    list.truncate(MAX_LISTED_CHANGES);
    list.shrink_to_fit();
}
