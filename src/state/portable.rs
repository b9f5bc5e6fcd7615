//! A state encoding that is identical in every process that runs the same program.
//!
//! The encoding is independent of the layout and of interned value ids, so two canonical states are equal exactly if
//! their encodings are. It is a sequence of zigzag varints:
//!
//! | part | numbers |
//! | --- | --- |
//! | sizes | the object count of each region |
//! | globals | a word for each |
//! | objects | region by region: a word for each field, then each row's length and words |
//! | threads | the thread count; for each thread, its frame count, control points and live registers |
//!
//! An interned value is encoded inline, in place of its id: the item count, then each item's tag and word.

use bir_ext::provider::Item;

use super::unpacked::{Frame, Location, State, Thread};
use super::values::{self, ValueInterner};
use super::view::StateView;
use super::{MAX_STATE_FRAMES, MAX_THREADS};
use crate::ir::{ObjectPart, PointId, PointKind, Sort, ValueOrigin, ValueTypeId};
use crate::support::arithmetic::Word;
use crate::support::varint;

const MAX_NESTING_DEPTH: usize = 1_000;
/// The initializers have `tid` -1, and the properties -2.
const VALID_TIDS: std::ops::RangeInclusive<Word> = -2..=MAX_THREADS as Word;

/// The reason why a byte sequence is not a valid state of the program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DecodeError(pub &'static str);

impl DecodeError {
    pub fn ensure(condition: bool, message: &'static str) -> Result<(), Self> {
        if condition { Ok(()) } else { Err(Self(message)) }
    }
}

impl std::fmt::Display for DecodeError {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(self.0)
    }
}

/// Appends the encoding of `state` to `bytes`.
pub fn write_state(values: &ValueInterner, state: &impl StateView, bytes: &mut Vec<u8>) {
    let program = values.program;
    let mut writer = StateWriter { values, bytes };
    program.regions.keys().for_each(|region| writer.write_count(state.object_count(region)));
    program.globals.iter_enumerated().for_each(|(global, &sort)| writer.write_word(sort, state.global(global)));
    for (id, region) in program.regions.iter_enumerated() {
        for object in 1..=state.object_count(id) as Word {
            region
                .fields
                .iter()
                .for_each(|&field| writer.write_word(program.columns[field].sort, state.field(field, object)));
            for &id in &region.vectors {
                let column = &program.columns[id];
                let get_row = || state.row(id, object);
                let is_significant = |word| column.length_column.is_some() || word != 0;
                let length = (1..)
                    .zip(get_row())
                    .filter(|&(_, word)| is_significant(word))
                    .last()
                    .map_or(0, |(position, _)| position);
                writer.write_count(length);
                get_row().take(length).for_each(|word| writer.write_word(column.sort, word));
            }
        }
    }
    let thread_count =
        (0..state.thread_count()).rfind(|&thread| !state.call_stack(thread).is_empty()).map_or(0, |last| last + 1);
    writer.write_count(thread_count);
    for thread in 0..thread_count {
        let call_stack = state.call_stack(thread);
        writer.write_count(call_stack.len());
        call_stack.iter().for_each(|&point| writer.write_count(point.into()));
        state.for_each_register(thread, |sort, word| writer.write_word(sort, word));
    }
}

/// Decodes one state from the front of `bytes`. Validates its structure, control points and references, but not its
/// reachability.
pub fn read_state(values: &ValueInterner, bytes: &mut &[u8]) -> Result<State, DecodeError> {
    let program = values.program;
    let mut reader = StateReader { values, bytes, object_counts: Vec::new() };
    reader.object_counts = program.regions.iter().map(|_| reader.read_count()).collect::<Result<_, _>>()?;
    // A canonical state has no garbage, so each object needs at least one byte for a reference to it.
    DecodeError::ensure(
        reader.object_counts.iter().sum::<usize>() <= reader.bytes.len(),
        "a state has too many objects",
    )?;
    let mut state = State::empty(program);
    for (word, &sort) in state.globals.iter_mut().zip(&program.globals) {
        *word = reader.read_word(sort, 0)?;
    }
    for (id, region) in program.regions.iter_enumerated() {
        for _ in 0..reader.object_counts[usize::from(id)] {
            let object = state.allocate(program, id);
            for &id in &region.fields {
                let column = &program.columns[id];
                let word = reader.read_word(program.columns[id].sort, 0)?;
                let is_class = (0..program.classes.len() as Word).contains(&word);
                DecodeError::ensure(column.part != ObjectPart::Class || is_class, "an object has an invalid class id")?;
                state.set(program, Location::Field(id, object), word);
            }
            for &id in &region.vectors {
                let column = &program.columns[id];
                let row = (0..reader.read_count()?)
                    .map(|_| reader.read_word(column.sort, 0))
                    .collect::<Result<Vec<_>, _>>()?;
                let is_valid = match column.length_column {
                    Some(length) => state.get(program, Location::Field(length, object)) == row.len() as Word,
                    None => row.last() != Some(&0) && row.len() <= MAX_THREADS,
                };
                DecodeError::ensure(is_valid, "a row has the wrong length")?;
                *state.row_mut(program, id, object) = row;
            }
        }
    }
    let thread_count = reader.read_count()?;
    DecodeError::ensure(thread_count <= MAX_THREADS, "a state has too many threads")?;
    state.threads = (0..thread_count).map(|_| reader.read_thread()).collect::<Result<_, _>>()?;
    DecodeError::ensure(state.threads.last().is_none_or(Thread::is_running), "a state's last thread has no frames")?;
    Ok(state)
}

/// Appends the inline encoding of `value` to `bytes`.
pub fn write_value(values: &ValueInterner, ty: ValueTypeId, value: Word, bytes: &mut Vec<u8>) {
    StateWriter { values, bytes }.write_value(ty, value);
}

/// Decodes one value. Its references are not checked against object counts, which belong to a state.
pub fn read_value(values: &ValueInterner, ty: ValueTypeId, bytes: &mut &[u8]) -> Result<Word, DecodeError> {
    StateReader { values, bytes, object_counts: vec![u32::MAX as usize; values.program.regions.len()] }
        .read_value(ty, 0)
}

/// Checks that `points`, outermost frame first, form a valid call stack.
pub fn check_call_stack(program: &crate::ir::Program, points: &[PointId]) -> Result<(), DecodeError> {
    let is_valid_frame = |(depth, &point): (usize, &PointId)| {
        program.points.get(point).is_some_and(|point| {
            matches!(point.kind, PointKind::Steps(_)) == (depth + 1 == points.len())
                && program.is_thread(point.body) == (depth == 0)
        })
    };
    let is_valid = points.len() <= MAX_STATE_FRAMES && points.iter().enumerate().all(is_valid_frame);
    DecodeError::ensure(is_valid, "a thread has an invalid call stack")
}

struct StateWriter<'a> {
    values: &'a ValueInterner<'a>,
    bytes: &'a mut Vec<u8>,
}

impl StateWriter<'_> {
    #[inline]
    fn write_number(&mut self, number: Word) {
        varint::write(self.bytes, varint::to_zigzag(number));
    }

    #[inline]
    fn write_count(&mut self, count: usize) {
        self.write_number(count as Word);
    }

    #[inline]
    fn write_word(&mut self, sort: Sort, word: Word) {
        if let Sort::Value(ty) = sort { self.write_value(ty, word) } else { self.write_number(word) }
    }

    fn write_value(&mut self, ty: ValueTypeId, value: Word) {
        let values = self.values;
        let items = values.to_vec(ty, value);
        self.write_count(items.len());
        for item in items {
            let (tag, word) = values::to_tag_and_word(item);
            self.write_number(tag.into());
            self.write_word(values.get_item_word(ty, item).map_or(Sort::Scalar, |(sort, _)| sort), word);
        }
    }
}

struct StateReader<'a, 'b> {
    values: &'a ValueInterner<'a>,
    bytes: &'a mut &'b [u8],
    /// The object count of each region.
    object_counts: Vec<usize>,
}

impl StateReader<'_, '_> {
    #[inline]
    fn read_number(&mut self) -> Result<Word, DecodeError> {
        let number;
        (number, *self.bytes) =
            postcard::take_from_bytes(self.bytes).map_err(|_| DecodeError("the state encoding is truncated"))?;
        Ok(number)
    }

    /// Reads an element count. Each element takes at least one byte, so the remaining input bounds the count.
    fn read_count(&mut self) -> Result<usize, DecodeError> {
        let count = usize::try_from(self.read_number()?).ok().filter(|&count| count <= self.bytes.len());
        count.ok_or(DecodeError("the state encoding is truncated"))
    }

    fn read_word(&mut self, sort: Sort, depth: usize) -> Result<Word, DecodeError> {
        let valid_range = match sort {
            Sort::Value(ty) => return self.read_value(ty, depth + 1),
            Sort::Reference(region) => 0..=self.object_counts[usize::from(region)] as Word,
            Sort::Tid => VALID_TIDS,
            Sort::Scalar | Sort::Index(_) => Word::MIN..=Word::MAX,
        };
        Some(self.read_number()?)
            .filter(|word| valid_range.contains(word))
            .ok_or(DecodeError("an object reference or thread id is out of range"))
    }

    fn read_value(&mut self, ty: ValueTypeId, depth: usize) -> Result<Word, DecodeError> {
        DecodeError::ensure(depth <= MAX_NESTING_DEPTH, "values nest too deeply")?;
        let values = self.values;
        let mut items = Vec::new();
        let parameters = &values.program.value_types[ty].parameters;
        for _ in 0..self.read_count()? {
            let tag = self.read_number()? as u64;
            let sort = match values::from_tag_and_word(tag, 0) {
                Item::Element(parameter, _) => parameters.get(usize::from(parameter)).copied(),
                Item::Tid(_) => Some(Sort::Tid),
                _ => Some(Sort::Scalar),
            };
            let word = self.read_word(sort.ok_or(INVALID_VALUE)?, depth)?;
            items.push(decode_item(tag, word)?);
        }
        check_value(values, ty, &items)?;
        Ok(values.intern(ty, &mut items))
    }

    fn read_thread(&mut self) -> Result<Thread, DecodeError> {
        let program = self.values.program;
        let points = (0..self.read_count()?)
            .map(|_| self.read_number().map(|point| PointId(point.try_into().unwrap_or(u32::MAX))));
        let points = points.collect::<Result<Vec<_>, _>>()?;
        let mut thread = Thread::default();
        check_call_stack(program, &points)?;
        for point in points {
            let base = thread.registers.len();
            thread.frames.push(Frame { point, base });
            thread.registers.resize(base + program.bodies[program.points[point].body].frame_size, 0);
        }
        for (index, live_register) in Thread::live_registers(&thread.frames, program) {
            thread.registers[index] = self.read_word(live_register.sort, 0)?;
        }
        Ok(thread)
    }
}

const INVALID_VALUE: DecodeError = DecodeError("a value does not match its type");

/// Decodes an item, and rejects a non-canonical `tag` or `word`.
fn decode_item(tag: u64, word: Word) -> Result<Item, DecodeError> {
    let item = values::from_tag_and_word(tag, word);
    if u16::try_from(tag).is_ok_and(|tag| values::to_tag_and_word(item) == (tag, word)) {
        Ok(item)
    } else {
        Err(INVALID_VALUE)
    }
}

/// Checks that `items` have the structure of a value of type `ty`. Their words are not validated.
pub(crate) fn check_value(values: &ValueInterner, ty: ValueTypeId, items: &[Item]) -> Result<(), DecodeError> {
    let ty = &values.program.value_types[ty];
    let get_parameter =
        |item: &Item| if let Item::Element(parameter, _) = *item { Some(parameter.into()) } else { None };
    let is_valid = match ty.origin {
        ValueOrigin::Record(_) => items.iter().map(get_parameter).eq((0..ty.parameters.len()).map(Some)),
        ValueOrigin::Collection(kind) => kind.parse_items(items).is_some(),
        ValueOrigin::Extension(..) if let Some(kind) = ty.collection_kind => kind.parse_items(items).is_some(),
        ValueOrigin::Extension(..) | ValueOrigin::History | ValueOrigin::Memory => {
            bir_ext::contract::is_balanced(items)
                && items.iter().filter_map(get_parameter).all(|index| index < ty.parameters.len())
        }
    };
    if is_valid { Ok(()) } else { Err(INVALID_VALUE) }
}
