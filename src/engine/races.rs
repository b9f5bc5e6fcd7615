//! Finds the data races among the accesses of one state's transitions. Both engines use it.

use std::ops::ControlFlow;

use crate::frontend::sema::model::Type;
use crate::ir::violation::{Kind, Violation};
use crate::ir::{AccessId, AccessTarget, ObjectPart, Program, SharedAccess};
use crate::state::unpacked::Location;
use crate::support::arithmetic::Word;

/// One access by one thread. Compiled code writes these by offset.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct MemoryAccess {
    /// The object's number in the state that is being expanded.
    pub object: u32,
    pub index: u32,
    pub access: AccessId,
    pub tid: u16,
    /// 1 if the access, or a call that leads to it, is inside `atomic` or `<…>`.
    pub is_atomic: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Race {
    pub write: MemoryAccess,
    pub other: MemoryAccess,
}

impl MemoryAccess {
    pub fn access_info(self, program: &Program) -> &SharedAccess {
        &program.instrumentation.accesses[self.access]
    }

    pub fn location(self, program: &Program) -> Location {
        match self.access_info(program).target {
            AccessTarget::Global(global) => Location::Global(global),
            AccessTarget::Column(column) if program.columns[column].part.is_vector() => {
                Location::Element(column, self.object.into(), self.index.into())
            }
            AccessTarget::Column(column) => Location::Field(column, Word::from(self.object)),
        }
    }

    #[inline]
    fn hash(self, target: AccessTarget) -> u64 {
        let target = match target {
            AccessTarget::Global(global) => !global.0,
            AccessTarget::Column(column) => column.0,
        };
        let mixed = u64::from(target) << 40 ^ u64::from(self.object) << 20 ^ u64::from(self.index);
        mixed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32
    }
}

impl Race {
    /// The violation is anchored at the write, so two racing writes yield two violations.
    pub fn violation(self, program: &Program) -> Violation {
        let model = &program.model;
        let write = self.write.access_info(program);
        let target_description = match write.target {
            AccessTarget::Global(global) => format!("`{}`", model.globals[global].name),
            AccessTarget::Column(column) => match &program.columns[column].part {
                ObjectPart::Field(field) => format!("the field `{}`", model.fields[*field].name),
                ObjectPart::Content(Type::Extension(id, ..)) => format!("a `{}`", model.extensions[*id].name),
                _ => "an array's element".into(),
            },
        };
        let verb = if self.other.access_info(program).is_write { "write" } else { "read" };
        let message = format!("one thread can write {target_description} while another can {verb} it");
        Violation { kind: Kind::Race, message, anchor: write.anchor, span: write.span, property: None }
    }
}

/// Whether one of `accesses` reuses the freed object of `access`.
#[cold]
fn is_reused(program: &Program, accesses: &[MemoryAccess], access: MemoryAccess) -> bool {
    let get_object = |access: MemoryAccess| match access.access_info(program).target {
        AccessTarget::Global(_) => None,
        AccessTarget::Column(column) => Some((program.columns[column].region, access.object)),
    };
    accesses.iter().any(|&other| other.access_info(program).is_reuse && get_object(other) == get_object(access))
}

/// A chained hash table of one state's writes.
#[derive(Default)]
pub struct RaceDetector {
    /// For each bucket, the one-based index in `writes` of its newest entry, or 0. All are 0 between states.
    heads: Vec<u32>,
    writes: Vec<WriteEntry>,
}

#[derive(Clone, Copy)]
struct WriteEntry {
    access: MemoryAccess,
    target: AccessTarget,
    bucket: u32,
    /// The bucket's head before this entry was inserted.
    previous_head: u32,
}

impl RaceDetector {
    /// Visits each race whose write satisfies `should_check`. Each thread's entries in `accesses` must be contiguous.
    #[inline]
    pub fn for_each_race(
        &mut self,
        program: &Program,
        accesses: &[MemoryAccess],
        should_check: impl Fn(AccessId) -> bool,
        mut visit: impl FnMut(Race) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        if accesses.first().map(|access| access.tid) == accesses.last().map(|access| access.tid) {
            return ControlFlow::Continue(());
        }
        if self.heads.len() < 8 * accesses.len() {
            self.heads.resize((8 * accesses.len()).next_power_of_two().max(1_024), 0);
        }
        let mask = self.heads.len() as u64 - 1;
        for &access in accesses {
            let &SharedAccess { target, is_write, .. } = access.access_info(program);
            if is_write && should_check(access.access) {
                let bucket = (access.hash(target) & mask) as u32;
                if self.get_bucket_entries(bucket).all(|entry| entry.access != access) {
                    self.writes.push(WriteEntry { access, target, bucket, previous_head: self.heads[bucket as usize] });
                    self.heads[bucket as usize] = self.writes.len() as u32;
                }
            }
        }
        if self.writes.is_empty() {
            return ControlFlow::Continue(());
        }
        let flow = accesses.iter().try_for_each(|&other| {
            let target = other.access_info(program).target;
            let is_conflicting = |WriteEntry { access, target: written_target, .. }: &&WriteEntry| {
                access.tid != other.tid
                    && (*written_target, access.object, access.index) == (target, other.object, other.index)
                    && access.is_atomic & other.is_atomic == 0
                    && !is_reused(program, accesses, other)
            };
            let mut writes = self.get_bucket_entries((other.hash(target) & mask) as u32).filter(is_conflicting);
            writes.try_for_each(|entry| visit(Race { write: entry.access, other }))
        });
        self.writes.drain(..).for_each(|entry| self.heads[entry.bucket as usize] = 0);
        flow
    }

    #[inline]
    fn get_bucket_entries(&self, bucket: u32) -> impl Iterator<Item = &WriteEntry> {
        let get_entry = |one_based_index: u32| self.writes.get((one_based_index as usize).wrapping_sub(1));
        std::iter::successors(get_entry(self.heads[bucket as usize]), move |entry| get_entry(entry.previous_head))
    }
}
