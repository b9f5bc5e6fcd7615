//! Formats one state as a few lines of text.

use itertools::Itertools;

use super::names::{GlobalReferents, HeapObject, NameTable};
use super::state_cells::{self, CellOwner, CellSlot, CellValue, StateCell};
use super::view::StateView;
use crate::engine::ModelInstance;
use crate::engine::interpreter::WriteRanges;
use crate::frontend::sema::model::Code;
use crate::frontend::source::Source;
use crate::ir::{PointId, Program};
use crate::state::unpacked::State;

/// Formats states outside a trail. An object's name is therefore valid only within one state.
pub struct StateFormatter<'a> {
    instance: ModelInstance<'a>,
    write_ranges: WriteRanges,
}

impl<'a> StateFormatter<'a> {
    pub fn new(instance: ModelInstance<'a>) -> Self {
        Self { instance, write_ranges: WriteRanges::from_store_targets(instance.values.program) }
    }

    pub fn format_state(&self, state: &State) -> Vec<String> {
        let program = self.instance.values.program;
        let mut referents = GlobalReferents::new(program);
        referents.record_state(program, state);
        let mut names = NameTable::new(program, state, &referents, &self.write_ranges);
        names.register_state(state);
        format_state_lines(
            StateView { values: self.instance.values, names: &names, state },
            self.instance.source,
            false,
        )
    }
}

/// The name of the low-level location at `point`, or else its line number. A body's entry is `start`.
pub fn format_control_point(program: &Program, source: &Source, point: PointId) -> String {
    let point = &program.points[point];
    let body = &program.model.bodies[point.body];
    match &body.code {
        _ if point.span == body.span => "start".into(),
        Code::Locations { locations, .. }
            if let Some(location) = locations.iter().find(|location| location.span == point.span) =>
        {
            location.name.clone()
        }
        _ => format!("line {}", source.locate_line(point.span)),
    }
}

/// Formats the globals, objects and threads. `step_failed` means that `view` is the partial state of a failing step.
pub(super) fn format_state_lines(view: StateView, source: &Source, step_failed: bool) -> Vec<String> {
    let program = view.program();
    let cells = state_cells::collect_cells(view, step_failed);
    let mut objects = HeapObject::collect_by_allocation_order(program, view.state).into_iter();
    // Omit a cell whose value is the object named after it, as in `forks = forks`.
    let is_informative = |cell: &&StateCell| cell.format_value(view) != cell.format_qualified_name(view);
    let format_assignment = |cell: &StateCell| format!("{} = {}", cell.name, cell.format_value(view));
    let mut data_lines = Vec::new();
    let mut thread_lines = Vec::new();
    for cells in cells.chunk_by(|a, b| a.owner == b.owner) {
        match (cells[0].owner, cells[0].value) {
            (CellOwner::Frame { thread, depth, .. }, head) => {
                let position = match head {
                    CellValue::Point(point) => format_control_point(program, source, point),
                    CellValue::Position(_, span) => format!("line {}", source.locate_line(span)),
                    _ => unreachable!("a frame's first cell is its position"),
                };
                let frame_name = match depth {
                    0 => view.names.get_thread_name(thread).to_string(),
                    _ => format!("  in {}", cells[0].format_value(view)),
                };
                let locals = cells[1..].iter().map(format_assignment).join(", ");
                let colon = if locals.is_empty() { "" } else { ": " };
                thread_lines.push(format!("{frame_name} at {position}{colon}{locals}"));
            }
            (CellOwner::Object(_), _) => {
                let object = objects.next().expect("each object has cells");
                let (content_cells, lock) =
                    cells[1..].split_at(cells[1..].partition_point(|cell| cell.slot < CellSlot::Owner));
                let content = content_cells
                    .iter()
                    .any(|cell| is_informative(&cell))
                    .then(|| format!("= {}", view.format_content(object)));
                let lock = lock.iter().map(|cell| format!("{} {}", cell.format_label(view), cell.format_value(view)));
                let description = content.into_iter().chain(lock).join(", ");
                if !description.is_empty() {
                    data_lines.push(format!("{} {description}", view.get_object_name(object)));
                }
            }
            _ => data_lines.extend(cells.iter().filter(is_informative).map(format_assignment)),
        }
    }
    data_lines.into_iter().chain(thread_lines).collect()
}
