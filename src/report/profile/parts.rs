//! Partitions the words of a state by the model's variables, fields and threads.

use std::collections::VecDeque;

use indexmap::IndexMap;
use typed_index_collections::TiVec;

use crate::frontend::sema::model::{BodyId, GlobalId, LocalId, Type, Variable};
use crate::frontend::source::Span;
use crate::ir::{self, ColumnId, Program, RegionId, Sort};
use crate::state::digest::ValueHashCache;
use crate::state::unpacked::{Location, State, Thread};
use crate::state::values::ValueInterner;
use crate::support::arithmetic::{NumberType, Word};
use crate::support::hash::mix_all;

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StatePart {
    pub kind: PartKind,
    /// As in `count`, `Worker.i`, `Node.next` or `forks[]`.
    pub name: String,
    /// The declaration of the variable or thread, or of a variable that leads to the objects.
    pub span: Option<Span>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum PartKind {
    /// A global, or a local in all threads and frames.
    Variable,
    /// A field, in all objects.
    Field,
    Elements,
    Lock,
    /// The number and classes of the objects that a variable references.
    Objects,
    /// The control points and temporaries of all instances of a thread.
    Locations,
}

/// One word of a state.
pub struct StateWord {
    /// An index into [`StatePartition::parts`].
    pub part: usize,
    /// Distinguishes the word from the other words of its part.
    pub position: [usize; 3],
    pub sort: Sort,
    pub word: Word,
    pub kind: WordKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WordKind {
    Number(NumberType),
    Length,
    Objects,
    /// The depth of a thread's call stack.
    Frames,
    Other,
}

impl WordKind {
    fn from_type(ty: &Type) -> Self {
        if let &Type::Number(number_type, _) = ty { Self::Number(number_type) } else { Self::Other }
    }
}

pub struct StatePartition<'a> {
    values: &'a ValueInterner<'a>,
    pub parts: Vec<StatePart>,
    globals: TiVec<GlobalId, usize>,
    locals: TiVec<BodyId, TiVec<LocalId, usize>>,
    threads: TiVec<BodyId, usize>,
    regions: TiVec<RegionId, usize>,
    columns: TiVec<ColumnId, (usize, WordKind)>,
}

/// For each region, the shortest access path to one of its objects, and the span of the path's root variable.
fn find_region_paths(program: &Program) -> TiVec<RegionId, Option<(String, Span)>> {
    let model = &program.model;
    let globals =
        program.globals.iter().zip(&model.globals).map(|(&sort, global)| (sort, global.name.clone(), global.span));
    let locals = program.bodies.iter().zip(&model.bodies).flat_map(|(lowered, body)| {
        let variables = lowered.locals.iter().filter_map(|live| Some((live.sort, &body.locals[live.local?])));
        variables.map(|(sort, local)| (sort, format!("{}.{}", body.name, local.name), local.span))
    });
    let mut paths = TiVec::from(vec![None; program.regions.len()]);
    let mut visited_types = Vec::new();
    for roots in [globals.collect::<VecDeque<_>>(), locals.collect()] {
        let mut pending = roots;
        while let Some((sort, path, span)) = pending.pop_front() {
            match sort {
                Sort::Reference(region) if Option::is_none(&paths[region]) => {
                    pending.extend(program.regions[region].reference_columns.iter().map(|&id| {
                        let path = match program.columns[id].part {
                            ir::ObjectPart::Field(field) => format!("{path}.{}", model.fields[field].name),
                            ir::ObjectPart::Elements(_) => format!("{path}[]"),
                            _ => path.clone(),
                        };
                        (program.columns[id].sort, path, span)
                    }));
                    paths[region] = Some((path, span));
                }
                Sort::Value(ty) if !visited_types.contains(&ty) => {
                    visited_types.push(ty);
                    pending.extend(
                        program.value_types[ty].parameters.iter().map(|&sort| (sort, format!("{path}[]"), span)),
                    );
                }
                _ => {}
            }
        }
    }
    paths
}

impl<'a> StatePartition<'a> {
    pub fn new(values: &'a ValueInterner<'a>) -> Self {
        let program = values.program;
        let model = &values.program.model;
        let mut parts = IndexMap::new();
        let mut intern_part = |kind, name: String, span| {
            let entry = parts.entry((kind, name));
            let index = entry.index();
            entry.or_insert(span);
            index
        };
        let mut intern_variable =
            |name: String, variable: &Variable| intern_part(PartKind::Variable, name, Some(variable.span));
        let globals = model.globals.iter().map(|global| intern_variable(global.name.clone(), global)).collect();
        let locals = (model.bodies.iter())
            .map(|body| {
                body.locals
                    .iter()
                    .map(|local| intern_variable(format!("{}.{}", body.name, local.name), local))
                    .collect()
            })
            .collect();
        let threads = model
            .bodies
            .iter()
            .map(|body| intern_part(PartKind::Locations, body.name.clone(), Some(body.span)))
            .collect();
        let paths: TiVec<RegionId, _> = (find_region_paths(program).into_iter())
            .map(|path| path.map_or(("(a temporary)".to_owned(), None), |(path, span)| (path, Some(span))))
            .collect();
        let regions = paths.iter().map(|(path, span)| intern_part(PartKind::Objects, path.clone(), *span)).collect();
        let columns = program.columns.iter().map(|column| {
            let (path, span) = paths[column.region].clone();
            let (kind, name, word_kind) = match &column.part {
                ir::ObjectPart::Field(id) => {
                    let records = model.records.iter().filter(|record| record.fields.contains(id));
                    let record =
                        records.min_by_key(|record| record.ancestors.len()).map_or(&path, |record| &record.name);
                    (
                        PartKind::Field,
                        format!("{record}.{}", model.fields[*id].name),
                        WordKind::from_type(&model.fields[*id].ty),
                    )
                }
                ir::ObjectPart::Elements(ty) => (PartKind::Elements, format!("{path}[]"), WordKind::from_type(ty)),
                ir::ObjectPart::Length(_) => (PartKind::Elements, format!("{path}[]"), WordKind::Length),
                ir::ObjectPart::LockCount => (PartKind::Lock, path, WordKind::Number(NumberType::Int)),
                ir::ObjectPart::Owner | ir::ObjectPart::Waiters => (PartKind::Lock, path, WordKind::Other),
                ir::ObjectPart::Content(_) => (PartKind::Variable, path, WordKind::Other),
                ir::ObjectPart::Class
                | ir::ObjectPart::Freed
                | ir::ObjectPart::Parameter(_)
                | ir::ObjectPart::Subscript => (PartKind::Objects, path, WordKind::Other),
            };
            (intern_part(kind, name, span), word_kind)
        });
        let columns = columns.collect();
        let parts = parts.into_iter().map(|((kind, name), span)| StatePart { kind, name, span }).collect();
        Self { values, parts, globals, locals, threads, regions, columns }
    }

    pub fn visit_words(&self, state: &State, mut visit: impl FnMut(StateWord)) {
        let program = self.values.program;
        let model = &self.values.program.model;
        let mut visit_word =
            |(part, word_kind), position, sort, word| visit(StateWord { part, position, sort, word, kind: word_kind });
        for ((id, &sort), &word) in program.globals.iter_enumerated().zip(&state.globals) {
            visit_word((self.globals[id], WordKind::from_type(&model.globals[id].ty)), [0; 3], sort, word);
        }
        for (id, region) in program.regions.iter_enumerated() {
            visit_word(
                (self.regions[id], WordKind::Objects),
                [0, 0, id.into()],
                Sort::Scalar,
                state.object_count(id) as Word,
            );
            for (object, column) in (1..=state.object_count(id))
                .flat_map(|object| region.columns().map(move |column_id| (object, column_id)))
            {
                let ir::Column { sort, part, .. } = &program.columns[column];
                let visit_element = |(index, &word): (usize, &Word)| {
                    visit_word(self.columns[column], [object, index, column.into()], *sort, word)
                };
                if part.is_vector() {
                    state.row(program, column, object as Word).iter().enumerate().for_each(visit_element);
                } else {
                    [state.get(program, Location::Field(column, object as Word))]
                        .iter()
                        .enumerate()
                        .for_each(visit_element);
                }
            }
        }
        for (thread_index, thread) in state.threads.iter().enumerate() {
            let Some(thread_part) = thread.body(program).map(|body| self.threads[body]) else { continue };
            visit_word(
                (thread_part, WordKind::Frames),
                [thread_index, usize::MAX, 0],
                Sort::Scalar,
                thread.frames.len() as Word,
            );
            for (depth, frame) in thread.frames.iter().enumerate() {
                let body = program.points[frame.point].body;
                visit_word(
                    (thread_part, WordKind::Other),
                    [thread_index, depth, usize::MAX],
                    Sort::Scalar,
                    frame.point.0.into(),
                );
                for (index, live) in Thread::live_registers(std::slice::from_ref(frame), program) {
                    let classify_local =
                        |id: LocalId| (self.locals[body][id], WordKind::from_type(&model.bodies[body].locals[id].ty));
                    let position = [thread_index, depth, live.register.into()];
                    visit_word(
                        live.local.map_or((thread_part, WordKind::Other), classify_local),
                        position,
                        live.sort,
                        thread.registers[index],
                    );
                }
            }
        }
    }

    /// Replaces `hashes` with one for each part. A variable that is 0, dead or out of scope adds nothing.
    pub fn hash_parts(&self, state: &State, hash_cache: &mut ValueHashCache, hashes: &mut Vec<u64>) {
        hashes.clear();
        hashes.resize(self.parts.len(), 0);
        self.visit_words(state, |StateWord { part, position, sort, word, .. }| {
            if word != 0 {
                let content = hash_cache.get_content_hash(self.values, sort, word) as u64;
                let [outer, middle, inner] = position.map(|index| index as u64);
                hashes[part] = hashes[part].wrapping_add(mix_all([part as u64, outer, middle, inner, content]));
            }
        });
    }
}
