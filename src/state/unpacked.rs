//! The unpacked state, with one word per value. The interpreter runs on it, and trails display it.

use typed_index_collections::TiVec;

use super::heap_order::{HeapCanonicalizer, HeapView, iterate_to_fixpoint};
use super::value_profile::get_call_stack;
use super::values::ValueInterner;
use super::view::StateView;
use crate::frontend::sema::model::{BodyId, GlobalId};
use crate::ir::{ColumnId, LiveRegister, ObjectPart, PointId, Program, RegionId, Sort};
use crate::support::arithmetic::Word;

/// Implements `Clone` so that `clone_from` reuses the buffers, which a derived one does not.
macro_rules! clone_in_place {
    ($name:ident: $($field:ident),*) => {
        impl Clone for $name {
            fn clone(&self) -> Self {
                Self { $($field: self.$field.clone()),* }
            }

            fn clone_from(&mut self, other: &Self) {
                $(self.$field.clone_from(&other.$field);)*
            }
        }
    };
}

#[derive(Default)]
pub struct State {
    pub globals: Vec<Word>,
    pub pools: Vec<ObjectPool>,
    /// Indexed by thread number.
    pub threads: Vec<Thread>,
    /// Runs the initializers and the properties. Empty in a stored state.
    pub auxiliary_thread: Thread,
    /// The number of objects allocated so far. Not part of the state's identity.
    pub allocation_count: u64,
}
clone_in_place!(State: globals, pools, threads, auxiliary_thread, allocation_count);

/// The objects of one region.
#[derive(Default)]
pub struct ObjectPool {
    fields: Vec<Word>,
    rows: Vec<Vec<Word>>,
    /// For each object, [`State::allocation_count`] at its allocation, so that a trail can track it across renumbering.
    /// Not part of the state's identity.
    pub serial_numbers: Vec<u64>,
}

impl Clone for ObjectPool {
    fn clone(&self) -> Self {
        Self { fields: self.fields.clone(), rows: self.rows.clone(), serial_numbers: self.serial_numbers.clone() }
    }

    /// Skips empty pools: in a model with many regions, most are usually empty.
    #[inline]
    fn clone_from(&mut self, other: &Self) {
        if !(self.serial_numbers.is_empty() && other.serial_numbers.is_empty()) {
            self.fields.clone_from(&other.fields);
            self.rows.clone_from(&other.rows);
            self.serial_numbers.clone_from(&other.serial_numbers);
        }
    }
}

/// A thread's call stack and registers. Without frames, it marks an unused thread number.
#[derive(Default)]
pub struct Thread {
    pub frames: Vec<Frame>,
    pub registers: Vec<Word>,
}
clone_in_place!(Thread: frames, registers);

#[derive(Clone, Copy, Debug)]
pub struct Frame {
    pub point: PointId,
    /// The index of the frame's first register in `Thread::registers`.
    pub base: usize,
}

/// The address of a global or heap word. Object numbers start at 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Location {
    Global(GlobalId),
    Field(ColumnId, Word),
    Element(ColumnId, Word, Word),
}

impl Location {
    pub fn get_sort(self, program: &Program) -> Sort {
        match self {
            Self::Global(global) => program.globals[global],
            Self::Field(column, _) | Self::Element(column, ..) => program.columns[column].sort,
        }
    }
}

impl Thread {
    /// The control point of each frame, outermost first.
    pub fn points(&self) -> impl Iterator<Item = PointId> + Clone {
        self.frames.iter().map(|frame| frame.point)
    }

    pub fn is_running(&self) -> bool {
        !self.frames.is_empty()
    }

    /// The control point of the innermost frame.
    pub fn point(&self) -> Option<PointId> {
        self.frames.last().map(|frame| frame.point)
    }

    /// The body of the outermost frame.
    pub fn body(&self, program: &Program) -> Option<BodyId> {
        self.frames.first().map(|frame| program.points[frame.point].body)
    }

    pub fn is_atomic(&self, program: &Program) -> bool {
        self.frames.iter().any(|frame| program.points[frame.point].is_atomic)
    }

    /// Pushes a frame at the body's start.
    pub fn push_frame(&mut self, program: &Program, body: BodyId, arguments: &[Word]) {
        let body = &program.bodies[body];
        let base = self.registers.len();
        self.frames.push(Frame { point: body.start, base });
        self.registers.extend(arguments.iter().chain(body.initial_values.iter().skip(arguments.len())));
        self.registers.resize(base + body.frame_size, 0);
    }

    pub fn pop_frame(&mut self) {
        self.registers.truncate(self.frames.pop().map_or(0, |frame| frame.base));
    }

    /// The value and sort of each live register, outermost frame first.
    pub fn live_words<'a>(&'a self, program: &'a Program) -> impl Iterator<Item = (Word, Sort)> {
        Self::live_registers(&self.frames, program)
            .map(|(index, live_register)| (self.registers[index], live_register.sort))
    }

    /// The live registers of `frames`, outermost frame first, each with its index in `registers`.
    pub fn live_registers<'a>(
        frames: &'a [Frame],
        program: &'a Program,
    ) -> impl Iterator<Item = (usize, &'a LiveRegister)> {
        frames.iter().flat_map(|frame| {
            program
                .get_live_registers(frame.point)
                .map(|live_register| (frame.base + usize::from(live_register.register), live_register))
        })
    }
}

impl State {
    pub fn empty(program: &Program) -> Self {
        Self {
            globals: vec![0; program.globals.len()],
            pools: vec![ObjectPool::default(); program.regions.len()],
            ..Self::default()
        }
    }

    pub fn as_view<'a>(&'a self, program: &'a Program) -> UnpackedView<'a> {
        UnpackedView { state: self, program }
    }

    /// Overwrites `self` with the state in `view`, reusing the buffers.
    pub fn assign(&mut self, view: &impl StateView) {
        let program = view.program();
        self.globals.clear();
        self.globals.extend(program.globals.keys().map(|global| view.global(global)));
        let thread_count =
            (0..view.thread_count()).rfind(|&thread| !view.call_stack(thread).is_empty()).map_or(0, |last| last + 1);
        self.threads.resize_with(thread_count, Thread::default);
        for (thread_index, Thread { frames, registers }) in self.threads.iter_mut().enumerate() {
            frames.clear();
            registers.clear();
            for &point in view.call_stack(thread_index).iter() {
                frames.push(Frame { point, base: registers.len() });
                registers.resize(registers.len() + program.bodies[program.points[point].body].frame_size, 0);
            }
            let mut live_registers = Thread::live_registers(frames, program);
            view.for_each_register(thread_index, |_, word| {
                let (index, _) = live_registers.next().expect("the view yields one word per live register");
                registers[index] = word;
            });
        }
        self.pools.resize_with(program.regions.len(), ObjectPool::default);
        for (id, region) in program.regions.iter_enumerated() {
            self.pools[usize::from(id)].clone_from(&ObjectPool::default());
            for _ in 0..view.object_count(id) {
                let object = self.allocate(program, id);
                region
                    .fields
                    .iter()
                    .for_each(|&column| self.set(program, Location::Field(column, object), view.field(column, object)));
                for &column in &region.vectors {
                    let row = self.row_mut(program, column, object);
                    row.extend(view.row(column, object));
                    while program.columns[column].length_column.is_none() && row.pop_if(|word| *word == 0).is_some() {}
                }
            }
        }
    }

    pub fn pool(&self, region: RegionId) -> &ObjectPool {
        &self.pools[usize::from(region)]
    }

    pub fn object_count(&self, region: RegionId) -> usize {
        self.pool(region).serial_numbers.len()
    }

    pub fn allocate(&mut self, program: &Program, region: RegionId) -> Word {
        let pool = &mut self.pools[usize::from(region)];
        let region_info = &program.regions[region];
        pool.fields.resize(pool.fields.len() + region_info.fields.len(), 0);
        pool.rows.resize(pool.rows.len() + region_info.vectors.len(), Vec::new());
        pool.serial_numbers.push(self.allocation_count);
        self.allocation_count += 1;
        pool.serial_numbers.len() as Word
    }

    /// Returns the pool index, and the index into that pool's `rows` if `is_vector`, or else into its `fields`.
    #[inline]
    fn locate_cell(program: &Program, column: ColumnId, object: Word, is_vector: bool) -> (usize, usize) {
        let column = &program.columns[column];
        let region = &program.regions[column.region];
        let width = if is_vector { region.vectors.len() } else { region.fields.len() };
        (column.region.into(), (object as usize - 1) * width + column.position)
    }

    pub fn row(&self, program: &Program, column: ColumnId, object: Word) -> &[Word] {
        let (pool, index) = Self::locate_cell(program, column, object, true);
        &self.pools[pool].rows[index]
    }

    pub fn row_mut(&mut self, program: &Program, column: ColumnId, object: Word) -> &mut Vec<Word> {
        let (pool, index) = Self::locate_cell(program, column, object, true);
        &mut self.pools[pool].rows[index]
    }

    #[inline]
    pub fn get(&self, program: &Program, location: Location) -> Word {
        match location {
            Location::Global(global) => self.globals[usize::from(global)],
            Location::Field(column, object) => {
                let (pool, index) = Self::locate_cell(program, column, object, false);
                self.pools[pool].fields[index]
            }
            Location::Element(column, object, index) => {
                self.row(program, column, object).get(index as usize).copied().unwrap_or(0)
            }
        }
    }

    #[inline]
    pub fn set(&mut self, program: &Program, location: Location, word: Word) {
        match location {
            Location::Global(global) => self.globals[usize::from(global)] = word,
            Location::Field(column, object) => {
                let (pool, index) = Self::locate_cell(program, column, object, false);
                self.pools[pool].fields[index] = word;
            }
            // Initializers and properties have a negative `tid`, and thus no entry in a waiter row.
            Location::Element(_, _, ..0) => {}
            Location::Element(column, object, index) => {
                let row = self.row_mut(program, column, object);
                if index as usize >= row.len() {
                    row.resize(index as usize + 1, 0);
                }
                row[index as usize] = word;
                while program.columns[column].length_column.is_none() && row.pop_if(|word| *word == 0).is_some() {}
            }
        }
    }

    /// The approximate memory use in words.
    pub fn size_in_words(&self) -> usize {
        let count_pool_words =
            |pool: &ObjectPool| pool.fields.len() + pool.rows.iter().map(|row| 3 + row.len()).sum::<usize>();
        self.globals.len()
            + self.pools.iter().map(count_pool_words).sum::<usize>()
            + self.threads.iter().map(|thread| thread.registers.len()).sum::<usize>()
    }

    /// The approximate number of words that a clone copies, including the headers of empty pools.
    pub fn clone_size_in_words(&self) -> usize {
        self.size_in_words() + size_of_val(&self.pools[..]) / size_of::<Word>()
    }

    /// Flattens the state. Two canonical states are equal exactly if their state vectors are.
    pub fn to_state_vector(&self, program: &Program) -> Vec<Word> {
        let mut state_vector = self.globals.clone();
        for pool in &self.pools {
            state_vector.push(pool.serial_numbers.len() as Word);
            state_vector.extend(&pool.fields);
            pool.rows.iter().for_each(|row| state_vector.extend([row.len() as Word].iter().chain(row)));
        }
        for thread in [&self.auxiliary_thread].into_iter().chain(&self.threads) {
            state_vector.push(thread.frames.len() as Word);
            state_vector.extend(thread.frames.iter().map(|frame| Word::from(frame.point.0)));
            state_vector.extend(thread.live_words(program).map(|(word, _)| word));
        }
        state_vector
    }

    /// Applies `transform` to each word whose sort satisfies `should_update`.
    pub fn update_words(
        &mut self,
        program: &Program,
        should_update: impl Fn(Sort) -> bool,
        mut transform: impl FnMut(Sort, Word) -> Word,
    ) {
        let mut update_word = |sort, word: &mut Word| {
            if should_update(sort) {
                *word = transform(sort, *word);
            }
        };
        self.globals.iter_mut().zip(&program.globals).for_each(|(word, &sort)| update_word(sort, word));
        for thread in self.threads.iter_mut().chain([&mut self.auxiliary_thread]) {
            Thread::live_registers(&thread.frames, program)
                .for_each(|(index, live_register)| update_word(live_register.sort, &mut thread.registers[index]));
        }
        for (pool, region) in self.pools.iter_mut().zip(&program.regions) {
            let get_sort = |&column: &ColumnId| program.columns[column].sort;
            pool.fields
                .iter_mut()
                .zip(region.fields.iter().map(get_sort).cycle())
                .for_each(|(word, sort)| update_word(sort, word));
            for (row, sort) in pool
                .rows
                .iter_mut()
                .zip(region.vectors.iter().map(get_sort).cycle())
                .filter(|&(_, sort)| should_update(sort))
            {
                row.iter_mut().for_each(|word| update_word(sort, word));
            }
        }
    }

    /// The sorted `tid`s that a value or a lock's waiter entry references. The state must contain no garbage.
    pub fn find_referenced_threads(&mut self, values: &ValueInterner) -> Vec<Word> {
        let program = values.program;
        let mut referenced_threads = Vec::new();
        self.update_words(
            program,
            |sort| matches!(sort, Sort::Tid | Sort::Value(_)),
            |sort, word| {
                values.for_each_model_word(sort, word, &mut |sort, word| {
                    referenced_threads.extend((sort == Sort::Tid).then_some(word))
                });
                word
            },
        );
        for (id, column) in program.columns.iter_enumerated().filter(|(_, column)| column.part == ObjectPart::Waiters) {
            for object in 1..=self.object_count(column.region) as Word {
                referenced_threads.extend(
                    (1..)
                        .zip(self.row(program, id, object))
                        .filter(|(_, waiter_entry)| **waiter_entry != 0)
                        .map(|(tid, _)| tid),
                );
            }
        }
        referenced_threads.sort_unstable();
        referenced_threads.dedup();
        referenced_threads
    }

    /// Removes garbage and puts the heap in canonical order.
    pub fn canonicalize(&mut self, values: &ValueInterner, heap_canonicalizer: &mut HeapCanonicalizer) {
        while self.threads.pop_if(|thread| !thread.is_running()).is_some() {}
        iterate_to_fixpoint(|| {
            heap_canonicalizer.traverse_heap(values, &self.as_view(values.program));
            self.renumber_objects(values, heap_canonicalizer);
            heap_canonicalizer.has_ambiguous_order && heap_canonicalizer.has_any_moved_object()
        });
    }

    /// Removes garbage but preserves the order of the remaining objects, on which the order of choices depends.
    pub fn collect_garbage(&mut self, values: &ValueInterner, heap_canonicalizer: &mut HeapCanonicalizer) {
        heap_canonicalizer.traverse_heap(values, &self.as_view(values.program));
        heap_canonicalizer.preserve_order();
        self.renumber_objects(values, heap_canonicalizer);
    }

    fn renumber_objects(&mut self, values: &ValueInterner, heap_canonicalizer: &mut HeapCanonicalizer) {
        let program = values.program;
        let regions: &TiVec<RegionId, _> = &program.regions;
        for ((id, region), pool) in regions
            .iter_enumerated()
            .zip(&mut self.pools)
            .filter(|((id, _), _)| heap_canonicalizer.is_region_changed(*id))
        {
            let field_count = region.fields.len();
            let vector_count = region.vectors.len();
            let reachable_count = heap_canonicalizer.reachable_count(id);
            let new_pool = ObjectPool {
                fields: vec![0; reachable_count * field_count],
                rows: vec![Vec::new(); reachable_count * vector_count],
                serial_numbers: vec![0; reachable_count],
            };
            let mut old_pool = std::mem::replace(pool, new_pool);
            for old_index in 0..old_pool.serial_numbers.len() {
                let Some(new_index) =
                    (heap_canonicalizer.get_new_number(id, old_index as Word + 1) as usize).checked_sub(1)
                else {
                    continue;
                };
                pool.serial_numbers[new_index] = old_pool.serial_numbers[old_index];
                pool.fields[new_index * field_count..][..field_count]
                    .copy_from_slice(&old_pool.fields[old_index * field_count..][..field_count]);
                pool.rows[new_index * vector_count..][..vector_count]
                    .swap_with_slice(&mut old_pool.rows[old_index * vector_count..][..vector_count]);
            }
        }
        if heap_canonicalizer.may_change_values(program) {
            self.update_words(
                program,
                |sort| program.holds_references(sort),
                |sort, word| heap_canonicalizer.rename_word(values, sort, word),
            );
        }
    }
}

/// An unpacked state with the program needed to interpret it.
pub struct UnpackedView<'a> {
    state: &'a State,
    program: &'a Program,
}

impl StateView for UnpackedView<'_> {
    fn program(&self) -> &Program {
        self.program
    }

    fn global(&self, global: GlobalId) -> Word {
        self.state.globals[usize::from(global)]
    }

    fn thread_count(&self) -> usize {
        self.state.threads.len()
    }

    fn call_stack(&self, thread: usize) -> impl std::ops::Deref<Target = [PointId]> {
        get_call_stack(self.state.threads.get(thread))
    }

    fn for_each_register(&self, thread: usize, mut visit: impl FnMut(Sort, Word)) {
        self.state
            .threads
            .get(thread)
            .iter()
            .flat_map(|thread| thread.live_words(self.program))
            .for_each(|(word, sort)| visit(sort, word));
    }

    fn object_count(&self, region: RegionId) -> usize {
        self.state.object_count(region)
    }

    fn field(&self, column: ColumnId, object: Word) -> Word {
        self.state.get(self.program, Location::Field(column, object))
    }

    fn row(&self, column: ColumnId, object: Word) -> impl Iterator<Item = Word> {
        self.state.row(self.program, column, object).iter().copied()
    }
}

impl HeapView for UnpackedView<'_> {
    fn for_each_root(&self, mut visit: impl FnMut(Sort, Word)) {
        let Self { state, program } = self;
        if program.regions.is_empty() {
            return;
        }
        program.globals.iter().zip(&state.globals).for_each(|(&sort, &word)| visit(sort, word));
        for thread in state.threads.iter().chain([&state.auxiliary_thread]) {
            let mut roots: smallvec::SmallVec<[_; 16]> =
                thread.live_words(program).filter(|&(_, sort)| program.holds_references(sort)).collect();
            roots.sort_by_key(|&(_, sort)| sort);
            roots.into_iter().for_each(|(word, sort)| visit(sort, word));
        }
    }
}
