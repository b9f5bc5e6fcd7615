//! Names for objects and threads that are stable along a trail.
//!
//! An object that stays in one location is named by its access path, as in `forks[2]`. Other objects are numbered
//! within their class in allocation order, as in `Node#3`.

use std::collections::VecDeque;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use typed_index_collections::TiVec;

pub use crate::engine::interpreter::ObjectIdentity;
use crate::engine::interpreter::{StableLocation, WriteRanges, get_object_identity};
use crate::frontend::sema::model::{BodyId, GlobalId, Type};
use crate::ir::{ColumnId, ObjectPart, Program, RegionId, Sort};
use crate::state::unpacked::{Location, State};
use crate::support::arithmetic::Word;

/// A longer path, such as `a.next.next.next`, is harder to read than a numbered name.
const MAX_PATH_DEREFERENCES: usize = 2;

/// An object in one state. Its `number` may differ in the next state.
#[derive(Clone, Copy)]
pub struct HeapObject {
    pub region: RegionId,
    pub number: Word,
}

impl HeapObject {
    pub fn from_reference(sort: Sort, word: Word) -> Option<Self> {
        match sort {
            Sort::Reference(region) if word != 0 => Some(Self { region, number: word }),
            _ => None,
        }
    }

    pub fn iter_all<'a>(program: &'a Program, state: &'a State) -> impl Iterator<Item = Self> + 'a {
        program
            .regions
            .keys()
            .flat_map(|region| (1..=state.object_count(region) as Word).map(move |number| Self { region, number }))
    }

    pub fn collect_by_allocation_order(program: &Program, state: &State) -> Vec<Self> {
        let mut objects: Vec<_> = Self::iter_all(program, state).collect();
        objects.sort_by_key(|object| object.get_identity(state));
        objects
    }

    pub fn get_identity(self, state: &State) -> ObjectIdentity {
        get_object_identity(state, self.region, self.number)
    }

    /// The column that stores `part`, or `None` if the model never uses `part` in this object's region.
    pub fn find_column(self, program: &Program, part: &ObjectPart) -> Option<ColumnId> {
        program.regions[self.region].columns().find(|&column| program.columns[column].part == *part)
    }

    pub fn read_part(self, program: &Program, state: &State, part: &ObjectPart) -> (Sort, Word) {
        self.find_column(program, part).map_or((Sort::Scalar, 0), |column| {
            (program.columns[column].sort, state.get(program, Location::Field(column, self.number)))
        })
    }

    pub fn get_class<'a>(self, program: &'a Program, state: &State) -> &'a Type {
        let (_, class_index) = self.read_part(program, state, &ObjectPart::Class);
        &program.classes[class_index as usize]
    }

    pub fn get_class_name<'a>(self, program: &'a Program, state: &State) -> &'a str {
        match *self.get_class(program, state) {
            Type::Record(record) => &program.model.records[record].name,
            Type::Extension(extension, ..) => &program.model.extensions[extension].name,
            Type::Array(_) => "array",
            _ => "lock",
        }
    }
}

/// For each global, whether it references no object, one object or several objects along a trail.
pub struct GlobalReferents(TiVec<GlobalId, Referent>);

#[derive(Clone, Copy, PartialEq)]
enum Referent {
    Unassigned,
    Unique(ObjectIdentity),
    Multiple,
}

impl GlobalReferents {
    pub fn new(program: &Program) -> Self {
        Self(program.globals.iter().map(|_| Referent::Unassigned).collect())
    }

    pub fn record_state(&mut self, program: &Program, state: &State) {
        for ((referent, &sort), &word) in self.0.iter_mut().zip(&program.globals).zip(&state.globals) {
            let Some(object) = HeapObject::from_reference(sort, word) else { continue };
            let current = Referent::Unique(object.get_identity(state));
            *referent = if [Referent::Unassigned, current].contains(referent) { current } else { Referent::Multiple };
        }
    }
}

pub fn format_thread_name(program: &Program, body: BodyId, thread_index: usize) -> String {
    format!("{}#{thread_index}", program.model.bodies[body].name)
}

#[derive(Clone)]
pub struct NameTable<'a> {
    program: &'a Program,
    paths: FxHashMap<ObjectIdentity, String>,
    numbers: FxHashMap<ObjectIdentity, (&'a str, u32)>,
    class_counts: FxHashMap<&'a str, u32>,
    /// The allocation count of the last registered state. Older objects are already named.
    allocation_count: u64,
    /// By thread index: the body and name of the most recent thread with that index.
    threads: Vec<Option<(BodyId, Arc<str>)>>,
}

impl<'a> NameTable<'a> {
    /// `write_ranges` holds the locations that the trail's steps write.
    pub fn new(program: &'a Program, initial: &State, referents: &GlobalReferents, write_ranges: &WriteRanges) -> Self {
        let mut names = Self {
            program,
            paths: FxHashMap::default(),
            numbers: FxHashMap::default(),
            class_counts: FxHashMap::default(),
            allocation_count: 0,
            threads: Vec::new(),
        };
        names.name_fixed_objects(initial, write_ranges);
        // `array#1[0]` is uninformative, so a non-record object is named after a global that references only it.
        for (global, referent) in program.model.globals.iter().zip(&referents.0) {
            if let Referent::Unique(identity) = *referent
                && !matches!(global.ty, Type::Record(_))
            {
                names.paths.entry(identity).or_insert_with(|| global.name.clone());
            }
        }
        names
    }

    /// Names each object that is reachable in `initial` through locations that no step writes.
    fn name_fixed_objects(&mut self, initial: &State, write_ranges: &WriteRanges) {
        let program = self.program;
        let model = &self.program.model;
        let unwritten_globals = model.globals.iter_enumerated().filter(|(id, _)| write_ranges.globals[*id].is_none());
        let mut pending: VecDeque<_> = unwritten_globals
            .map(|(id, global)| {
                (program.globals[id], initial.get(program, Location::Global(id)), global.name.clone(), 0)
            })
            .collect();
        while let Some((sort, word, path, dereference_count)) = pending.pop_front() {
            let Some(object) = HeapObject::from_reference(sort, word) else { continue };
            if dereference_count > MAX_PATH_DEREFERENCES || self.paths.contains_key(&object.get_identity(initial)) {
                continue;
            }
            for &id in program.regions[object.region]
                .reference_columns
                .iter()
                .filter(|&&id| write_ranges.columns[id].is_none())
            {
                let column = &program.columns[id];
                match column.part {
                    ObjectPart::Field(field) => {
                        let word = initial.get(program, Location::Field(id, object.number));
                        pending.push_back((
                            column.sort,
                            word,
                            format!("{path}.{}", model.fields[field].name),
                            dereference_count + 1,
                        ));
                    }
                    ObjectPart::Elements(_) => {
                        let row = initial.row(program, id, object.number).iter().enumerate();
                        pending.extend(row.map(|(index, &word)| {
                            (column.sort, word, format!("{path}[{index}]"), dereference_count + 1)
                        }));
                    }
                    _ => {}
                }
            }
            self.paths.insert(object.get_identity(initial), path);
        }
    }

    /// Names the threads and objects that are new in the trail's next state.
    pub fn register_state(&mut self, state: &State) {
        let program = self.program;
        self.threads.resize(self.threads.len().max(state.threads.len()), None);
        for (thread_index, (entry, thread)) in self.threads.iter_mut().zip(&state.threads).enumerate() {
            if let Some(body) =
                thread.body(program).filter(|&body| entry.as_ref().is_none_or(|&(known_body, _)| known_body != body))
            {
                *entry = Some((body, format_thread_name(program, body, thread_index).into()));
            }
        }
        let previous_allocation_count =
            std::mem::replace(&mut self.allocation_count, state.allocation_count) as ObjectIdentity;
        if previous_allocation_count == state.allocation_count as ObjectIdentity {
            return;
        }
        let mut new_objects: Vec<_> = HeapObject::iter_all(program, state)
            .filter(|object| object.get_identity(state) > previous_allocation_count)
            .collect();
        new_objects.sort_by_key(|object| object.get_identity(state));
        for object in new_objects.into_iter().filter(|object| !self.paths.contains_key(&object.get_identity(state))) {
            let class = object.get_class_name(program, state);
            let count = self.class_counts.entry(class).or_default();
            *count += 1;
            self.numbers.insert(object.get_identity(state), (class, *count));
        }
    }

    pub fn get_path(&self, identity: ObjectIdentity) -> Option<&str> {
        self.paths.get(&identity).map(String::as_str)
    }

    /// False for a location in an object that was allocated and dropped within one step.
    pub fn has_name(&self, location: StableLocation) -> bool {
        location
            .get_object()
            .is_none_or(|object| self.numbers.contains_key(&object) || self.paths.contains_key(&object))
    }

    pub fn get_object_name(&self, identity: ObjectIdentity) -> String {
        match self.numbers.get(&identity) {
            Some((class, number)) => format!("{class}#{number}"),
            None => self.get_path(identity).unwrap_or("an object").into(),
        }
    }

    pub fn get_thread_name(&self, thread_index: usize) -> Arc<str> {
        match self.threads.get(thread_index) {
            Some(Some((_, name))) => name.clone(),
            _ => format!("#{thread_index}").into(),
        }
    }

    /// The name of the thread that has `earlier_count` threads of the same `body` before it.
    pub fn get_instance_name(&self, body: BodyId, earlier_count: usize) -> Arc<str> {
        let mut names = self.threads.iter().flatten().filter(|&&(thread_body, _)| thread_body == body);
        names
            .nth(earlier_count)
            .map_or_else(|| self.program.model.bodies[body].name.as_str().into(), |(_, name)| name.clone())
    }

    pub fn format_tid(&self, tid: Word) -> String {
        match tid {
            0 => "no thread".into(),
            ..0 => "init".into(),
            _ => self.get_thread_name(tid as usize - 1).to_string(),
        }
    }
}
