//! Flattens a state into cells whose keys are stable from step to step.

use super::names::{HeapObject, ObjectIdentity};
use super::view::{FREED, StateView, Value, WaitStatus};
use crate::frontend::sema::model::{BodyId, StorageRole, Type};
use crate::frontend::source::Span;
use crate::ir::{ObjectPart, PointId};
use crate::state::unpacked::Location;
use crate::support::arithmetic::Word;

/// What a cell belongs to.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum CellOwner {
    Globals,
    /// `root` is the thread's entry body, which distinguishes it from an earlier thread with the same index.
    Frame {
        thread: usize,
        root: BodyId,
        depth: usize,
        body: BodyId,
    },
    Object(ObjectIdentity),
}

/// Identifies a cell within its owner.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum CellSlot {
    /// A frame's control point, or an object's class. Every frame and object has a head cell.
    Head,
    /// The number is a sort key that gives declaration order.
    Variable(u32),
    Element(u32),
    Content,
    Owner,
    Waiter(u32),
}

#[derive(Clone, Copy)]
pub enum CellValue<'a> {
    Point(PointId),
    /// In place of a `Point`, in a translated model.
    Position(BodyId, Span),
    Class(&'a str),
    Value(Value<'a>),
    Lock {
        owner: Word,
        count: Word,
    },
    Waiter(WaitStatus),
}

#[derive(Clone, Copy)]
pub struct StateCell<'a> {
    pub owner: CellOwner,
    pub slot: CellSlot,
    /// Empty unless the slot is a variable.
    pub name: &'a str,
    pub value: CellValue<'a>,
}

impl StateCell<'_> {
    /// Identifies the cell across all states of a trail.
    pub fn key(&self) -> (CellOwner, CellSlot) {
        (self.owner, self.slot)
    }

    /// Two cells with the same key have equal fingerprints if and only if their values are equal.
    pub fn fingerprint(&self) -> (Word, Word) {
        match self.value {
            CellValue::Point(point) => (point.0.into(), 0),
            CellValue::Position(_, span) => (span.start.into(), span.end.into()),
            CellValue::Class(_) => (0, 0),
            CellValue::Value(value) => (value.word, 0),
            CellValue::Lock { owner, count } => (owner, count),
            CellValue::Waiter(waiter) => (waiter as Word, 0),
        }
    }

    /// The cell's name within its owner.
    pub fn format_label(&self, view: StateView) -> String {
        match self.slot {
            CellSlot::Head | CellSlot::Content => String::new(),
            CellSlot::Variable(_) => self.name.into(),
            CellSlot::Element(index) => format!("[{index}]"),
            CellSlot::Owner => "held by".into(),
            CellSlot::Waiter(thread) => view.names.get_thread_name(thread as usize).to_string(),
        }
    }

    /// The cell's name as it appears in a `Change`.
    pub fn format_qualified_name(&self, view: StateView) -> String {
        match (self.owner, self.slot) {
            (CellOwner::Object(identity), CellSlot::Variable(_)) => {
                format!("{}.{}", view.names.get_object_name(identity), self.name)
            }
            (CellOwner::Object(identity), CellSlot::Element(index)) => {
                format!("{}[{index}]", view.names.get_object_name(identity))
            }
            (CellOwner::Object(identity), _) => view.names.get_object_name(identity),
            _ => self.name.into(),
        }
    }

    /// The cell's value as text. For a control point, this is the name of its body.
    pub fn format_value(&self, view: StateView) -> String {
        match self.value {
            CellValue::Point(point) => view.program().model.bodies[view.program().points[point].body].name.clone(),
            CellValue::Position(body, _) => view.program().model.bodies[body].name.clone(),
            CellValue::Class(name) => name.into(),
            CellValue::Value(value) => view.format_value(value),
            CellValue::Lock { owner, count: 1 } => view.names.format_tid(owner),
            CellValue::Lock { owner, count } => format!("{}, {count} times", view.names.format_tid(owner)),
            CellValue::Waiter(WaitStatus::Notified) => "is notified".into(),
            CellValue::Waiter(_) => "waits".into(),
        }
    }
}

/// All cells, sorted by key. `step_failed` means that `view` is the partial state of a failing step.
pub fn collect_cells(view: StateView<'_>, step_failed: bool) -> Vec<StateCell<'_>> {
    if let Some(presentation) = view.get_presentation() {
        return view.collect_presented_cells(presentation);
    }
    let program = view.program();
    let state = view.state;
    let mut cells = Vec::new();
    for (id, global) in program.model.globals.iter_enumerated().filter(|(_, global)| global.role == StorageRole::Stored)
    {
        let slot = CellSlot::Variable(id.0);
        let value = view.read_location(Location::Global(id));
        cells.extend(value.map(|value| StateCell {
            owner: CellOwner::Globals,
            slot,
            name: &global.name,
            value: CellValue::Value(value),
        }));
    }
    for (thread_index, thread) in state.threads.iter().enumerate() {
        let Some(root) = thread.body(program) else { continue };
        for (depth, &frame) in thread.frames.iter().enumerate() {
            let body = program.points[frame.point].body;
            if program.bodies[body].is_pure {
                break;
            }
            let cell_owner = CellOwner::Frame { thread: thread_index, root, depth, body };
            let first_cell_index = cells.len();
            cells.push(StateCell {
                owner: cell_owner,
                slot: CellSlot::Head,
                name: "",
                value: CellValue::Point(frame.point),
            });
            cells.extend(view.read_locals(thread, frame, !step_failed).map(|(local, value)| StateCell {
                owner: cell_owner,
                slot: CellSlot::Variable(local.span.start),
                name: &local.name,
                value: CellValue::Value(value),
            }));
            cells[first_cell_index..].sort_by_key(|cell| cell.slot);
        }
    }
    for object in HeapObject::collect_by_allocation_order(program, state) {
        add_object_cells(view, object, &mut cells);
    }
    cells
}

fn add_object_cells<'a>(view: StateView<'a>, object: HeapObject, cells: &mut Vec<StateCell<'a>>) {
    let program = view.program();
    let state = view.state;
    let cell_owner = CellOwner::Object(object.get_identity(state));
    let mut add_cell =
        |slot, name, cell_value| cells.push(StateCell { owner: cell_owner, slot, name, value: cell_value });
    let read_part = |ty, part| CellValue::Value(view.resolve_value(ty, object.read_part(program, state, &part)));
    add_cell(CellSlot::Head, "", CellValue::Class(object.get_class_name(program, state)));
    match object.get_class(program, state) {
        _ if view.is_freed(object) => add_cell(CellSlot::Content, "", CellValue::Class(FREED)),
        Type::Record(record) => {
            for (index, &id) in (0..).zip(&program.model.records[*record].fields) {
                let field = &program.model.fields[id];
                add_cell(CellSlot::Variable(index), &field.name, read_part(&field.ty, ObjectPart::Field(id)));
            }
        }
        Type::Array(ty) => {
            for (index, value) in (0..).zip(view.read_elements(object, ty)) {
                add_cell(CellSlot::Element(index), "", CellValue::Value(value));
            }
        }
        ty @ Type::Extension(..) => add_cell(CellSlot::Content, "", read_part(ty, ObjectPart::Content(ty.clone()))),
        _ => {}
    }
    let (owner, count) = view.get_lock_state(object);
    if owner != 0 {
        add_cell(CellSlot::Owner, "", CellValue::Lock { owner, count });
    }
    let waiter_count = object
        .find_column(program, &ObjectPart::Waiters)
        .map_or(0, |column| state.row(program, column, object.number).len());
    for (thread, waiter) in (0..waiter_count).map(|thread| (thread, view.get_wait_status(object, thread))) {
        if waiter != WaitStatus::Absent {
            add_cell(CellSlot::Waiter(thread as u32), "", CellValue::Waiter(waiter));
        }
    }
}
