//! Computes the differences between two states of a trail.

use rustc_hash::FxHashMap;

use super::names::{HeapObject, ObjectIdentity};
use super::origins::OriginTable;
use super::value_diff::ValueDiff;
use super::view::{StateView, Value, WaitStatus};
use super::{Change, Changes, ElementChanges, Origin, VariableValue};
use crate::frontend::sema::model::StorageRole;
use crate::frontend::source::Span;
use crate::ir::ObjectPart;
use crate::state::unpacked::{Frame, Location, Thread};
use crate::support::arithmetic::Word;

/// The thread and the step that lead from one state to the other.
#[derive(Clone, Copy)]
pub struct ActingThread<'a> {
    pub thread: usize,
    pub span: Span,
    /// The step's reads or redundant writes. They are listed only if all its other changes are incidental.
    pub describe_accesses: &'a dyn Fn() -> Vec<Change>,
    /// Has recorded the step.
    pub origins: &'a OriginTable,
}

/// How much of a difference is listed.
#[derive(Clone, Copy)]
pub struct DiffLimits {
    /// Applies to the changes of a step, and to the changed elements of each value. The rest are counted as omitted.
    pub max_changes: usize,
    /// Whether a value whose changed elements are listed is also formatted whole.
    pub formats_whole_values: bool,
}

pub struct StateDiff<'a> {
    before: StateView<'a>,
    after: StateView<'a>,
    /// `None` for `init`, and for several steps together.
    actor: Option<ActingThread<'a>>,
    /// Whether `after` is the partial state left by a failing step.
    step_failed: bool,
    limits: DiffLimits,
    /// The objects of `before`.
    previous_objects: FxHashMap<ObjectIdentity, HeapObject>,
    changes: Changes,
    /// The number of leading `Call` changes: the calls that reach the body which contains the step.
    leading_call_count: usize,
}

impl<'a> StateDiff<'a> {
    pub fn compute_changes(
        before: StateView<'a>,
        after: StateView<'a>,
        actor: Option<ActingThread<'a>>,
        step_failed: bool,
        limits: DiffLimits,
    ) -> Changes {
        let previous_objects = HeapObject::iter_all(before.program(), before.state)
            .map(|object| (object.get_identity(before.state), object))
            .collect();
        let mut diff = Self {
            before,
            after,
            actor,
            step_failed,
            limits,
            previous_objects,
            changes: Changes::default(),
            leading_call_count: 0,
        };
        diff.compare_shared_memory();
        diff.compare_threads();
        let Self { mut changes, leading_call_count, .. } = diff;
        if let Some(actor) = actor
            && changes.listed.iter().all(is_incidental)
        {
            changes.listed.splice(leading_call_count..leading_call_count, (actor.describe_accesses)());
        }
        changes
    }

    fn add_change(&mut self, change: impl FnOnce() -> Change) {
        if self.changes.listed.len() < self.limits.max_changes {
            self.changes.listed.push(change());
        } else {
            self.changes.omitted_count += 1;
        }
    }

    fn compare_shared_memory(&mut self) {
        let after = self.after;
        let program = self.after.program();
        let mut objects: Vec<_> = HeapObject::iter_all(program, after.state)
            .map(|object| (object.get_identity(after.state), object))
            .collect();
        objects.sort_by_key(|&(identity, _)| identity);
        for &(identity, object) in &objects {
            let previous_object = self.previous_objects.get(&identity).copied();
            if previous_object.is_none() {
                self.add_change(|| match (after.get_object_name(object), after.format_content(object)) {
                    (object, content) if after.names.get_path(identity).is_none() => Change::New { object, content },
                    (name, new) if new.is_empty() => Change::set(name, None, "new lock".into()),
                    (name, new) => Change::set(name, None, new),
                });
            }
            self.compare_lock(previous_object, object);
        }
        for (id, _) in program.model.globals.iter_enumerated().filter(|(_, global)| global.role == StorageRole::Stored)
        {
            self.compare_location(Location::Global(id), Location::Global(id));
        }
        for &(identity, object) in &objects {
            let Some(&previous_object) = self.previous_objects.get(&identity) else { continue };
            if after.is_freed(object) {
                continue;
            }
            if self.before.is_freed(previous_object) {
                self.add_change(|| Change::Reuse {
                    object: after.get_object_name(object),
                    content: after.format_content(object),
                });
                continue;
            }
            let old_number = previous_object.number;
            for column in program.regions[object.region].columns() {
                if !program.columns[column].part.is_vector() {
                    self.compare_location(Location::Field(column, old_number), Location::Field(column, object.number));
                } else if program.columns[column].part != ObjectPart::Waiters {
                    for index in 0..after.state.row(program, column, object.number).len() as Word {
                        self.compare_location(
                            Location::Element(column, old_number, index),
                            Location::Element(column, object.number, index),
                        );
                    }
                }
            }
        }
    }

    fn compare_location(&mut self, old_location: Location, new_location: Location) {
        let (before, after) = (self.before, self.after);
        if let (Some(old), Some(new)) = (before.read_location(old_location), after.read_location(new_location))
            && old.word != new.word
            // A new object that is named after this location is already listed as the location's value.
            && (!after.is_named_after(after.stabilize_location(new_location), new.to_stable()) || self.previous_objects.contains_key(&new.word))
        {
            let origins = self.actor.map(|actor| actor.origins);
            let get_origin =
                |element: Value| origins?.find_removed(after.stabilize_location(new_location), element.to_stable());
            self.add_update(|| after.format_location(new_location), Some(old), new, &get_origin);
        }
    }

    fn add_update(
        &mut self,
        format_place: impl FnOnce() -> String,
        old: Option<Value>,
        new: Value,
        get_origin: &dyn Fn(Value) -> Option<Origin>,
    ) {
        let Self { after: view, limits, .. } = *self;
        self.add_change(|| {
            let place = format_place();
            let elements = old.filter(|old| old.is_composite()).map_or_else(ElementChanges::default, |old| {
                ValueDiff::compute_changes(view, &place, (old, new), limits.max_changes, get_origin)
            });
            let is_formatted = limits.formats_whole_values || elements.listed.is_empty();
            let format_value = |value| if is_formatted { view.format_value(value) } else { String::new() };
            Change::Set { place, old: old.map(format_value), new: format_value(new), elements }
        });
    }

    fn compare_lock(&mut self, previous_object: Option<HeapObject>, object: HeapObject) {
        let (before, after) = (self.before, self.after);
        let (old_owner, old_count) =
            previous_object.map_or((0, 0), |previous_object| before.get_lock_state(previous_object));
        let (new_owner, new_count) = after.get_lock_state(object);
        let get_lock_name = || after.get_object_name(object);
        let Some(ActingThread { thread: actor, .. }) = self.actor else {
            let format_owner =
                |owner| if owner == 0 { "free".into() } else { format!("held by {}", after.names.format_tid(owner)) };
            if old_owner != new_owner {
                self.add_change(|| {
                    Change::set(get_lock_name(), Some(format_owner(old_owner)), format_owner(new_owner))
                });
            }
            return;
        };
        let get_wait_statuses = |thread| {
            (
                previous_object
                    .map_or(WaitStatus::Absent, |previous_object| before.get_wait_status(previous_object, thread)),
                after.get_wait_status(object, thread),
            )
        };
        let starts_waiting =
            matches!(get_wait_statuses(actor), (WaitStatus::Absent | WaitStatus::Notified, WaitStatus::Waiting));
        if old_count < new_count {
            self.add_change(|| Change::Lock { lock: get_lock_name(), old: old_count, new: new_count });
        }
        for thread in (0..after.state.threads.len())
            .filter(|&thread| get_wait_statuses(thread) == (WaitStatus::Waiting, WaitStatus::Notified))
        {
            self.add_change(|| Change::Notify {
                lock: get_lock_name(),
                thread: after.names.get_thread_name(thread).to_string(),
            });
        }
        if starts_waiting {
            self.add_change(|| Change::Wait { lock: get_lock_name() });
        } else if old_count > new_count {
            self.add_change(|| Change::Lock { lock: get_lock_name(), old: old_count, new: new_count });
        }
    }

    fn compare_threads(&mut self) {
        let (before, after) = (self.before, self.after);
        let get_running_thread = |view: StateView<'a>, thread_index: usize| {
            view.state.threads.get(thread_index).filter(|thread| thread.is_running())
        };
        let thread_count = before.state.threads.len().max(after.state.threads.len());
        for thread_index in 0..thread_count {
            if let (None, Some(thread)) =
                (get_running_thread(before, thread_index), get_running_thread(after, thread_index))
            {
                let arguments = self.get_arguments(thread, thread.frames[0]);
                self.add_change(|| Change::Start {
                    thread: after.names.get_thread_name(thread_index).to_string(),
                    arguments,
                });
            }
        }
        for thread_index in 0..thread_count {
            match (get_running_thread(before, thread_index), get_running_thread(after, thread_index), self.actor) {
                (Some(old), Some(new), Some(actor)) if actor.thread == thread_index => {
                    self.compare_call_stacks(old, new, actor.span)
                }
                (Some(_), None, _) => {
                    self.add_change(|| Change::End { thread: after.names.get_thread_name(thread_index).to_string() })
                }
                _ => {}
            }
        }
    }

    fn compare_call_stacks(&mut self, old: &'a Thread, new: &'a Thread, step: Span) {
        let before = self.before;
        let after = self.after;
        let program = self.after.program();
        let get_body = |frame: &Frame| program.points[frame.point].body;
        let get_function_name = |frame: &Frame| program.model.bodies[get_body(frame)].name.clone();
        // Two frames are the same activation if they have the same body and all their call sites are equal.
        let common_call_count =
            old.frames.iter().zip(&new.frames).take_while(|(old, new)| old.point == new.point).count();
        let common_frame_count = old
            .frames
            .iter()
            .zip(&new.frames)
            .take(common_call_count + 1)
            .take_while(|(old, new)| get_body(old) == get_body(new))
            .count();
        let contains_step = |frame: &Frame| {
            let body = &program.model.bodies[get_body(frame)];
            (body.span.start..=body.end.start).contains(&step.start)
        };
        // The calls that reach the step's body precede its other effects, so they are moved to the front.
        let step_frame_depth =
            new.frames.iter().position(contains_step).filter(|_| !old.frames.iter().any(contains_step));
        let effect_count = self.changes.listed.len();
        for frame in old.frames[common_frame_count..].iter().rev() {
            self.add_change(|| Change::Return { function: get_function_name(frame) });
        }
        for (depth, &frame) in
            new.frames.iter().enumerate().filter(|(_, frame)| !program.bodies[get_body(frame)].is_pure)
        {
            let mut locals = after.read_locals(new, frame, !self.step_failed);
            if depth >= common_frame_count {
                let arguments = self.get_arguments(new, frame);
                locals.by_ref().take(arguments.len()).for_each(drop);
                self.add_change(|| Change::Call { function: get_function_name(&frame), arguments });
                if step_frame_depth == Some(depth) {
                    self.changes.listed.rotate_left(effect_count);
                    self.leading_call_count = self.changes.listed.len() - effect_count;
                }
            }
            let previous_locals: Vec<_> = old.frames[..common_frame_count]
                .get(depth)
                .into_iter()
                .flat_map(|&frame| before.read_locals(old, frame, true))
                .collect();
            for (variable, value) in locals {
                let old =
                    previous_locals.iter().find(|&&(local, _)| std::ptr::eq(local, variable)).map(|&(_, value)| value);
                let initial_value = (variable.role == StorageRole::Stored)
                    .then(|| variable.initial.unwrap_or_else(|| variable.ty.get_default_word()));
                if old.map(|old| old.word).or(initial_value) != Some(value.word) {
                    self.add_update(|| variable.name.clone(), old, value, &|_| None);
                }
            }
        }
    }

    fn get_arguments(&self, thread: &'a Thread, frame: Frame) -> Vec<VariableValue> {
        let after = self.after;
        let program = self.after.program();
        let body = &program.model.bodies[program.points[frame.point].body];
        let parameters = after
            .read_locals(thread, frame, false)
            .take(body.locals.raw[..body.parameter_count].iter().filter(|local| !local.name.is_empty()).count());
        parameters
            .map(|(variable, value)| VariableValue::new(variable.name.clone(), after.format_value(value)))
            .collect()
    }
}

impl Change {
    fn set(place: String, old: Option<String>, new: String) -> Self {
        Self::Set { place, old, new, elements: ElementChanges::default() }
    }
}

/// Whether `change` is only control flow or an allocation, which does not show the step's effect.
fn is_incidental(change: &Change) -> bool {
    matches!(change, Change::Call { .. } | Change::Return { .. } | Change::End { .. } | Change::New { .. })
}
