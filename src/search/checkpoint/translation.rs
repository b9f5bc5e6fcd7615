//! Translates states from the schema of a checkpoint to the schema of the current program, by name.
//!
//! Objects are copied as they are reached from the globals and the frames, so the two schemas may divide the heap into
//! regions differently.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::dictionary::{INVALID_STATE, ValueTable};
use super::error::CheckpointError;
use super::schema::{CLASS_COLUMN, ColumnShape, Frame, Object, Point, Span, State, StateSchema, Variable, WordType};
use super::states::decode_item;
use crate::ir::ValueTypeId;
use crate::state::portable;
use crate::state::values::ValueInterner;

/// An object or a value: its region or type in the source and in the target, and its word in the source.
type SourceEntity = (u32, u32, i64);

pub struct Translator<'a> {
    source: &'a StateSchema,
    target: &'a StateSchema,
    values: &'a ValueInterner<'a>,
    /// For each global of the target, its index in the source.
    source_globals: Vec<usize>,
    /// For each point of the source, its index in the target.
    target_points: Vec<Option<u32>>,
    /// The translated values that contain no references, and are therefore the same in every state.
    value_cache: FxHashMap<SourceEntity, i64>,
}

/// The translation of one state.
struct StateTranslation<'t, 'a> {
    translator: &'t mut Translator<'a>,
    source_values: &'t [ValueTable],
    source_state: &'t State,
    regions: Vec<Vec<Object>>,
    objects: FxHashMap<SourceEntity, i64>,
    /// The objects that have a number in the target, but no content yet.
    pending_objects: Vec<SourceEntity>,
}

fn make_untranslatable_error(description: impl std::fmt::Display) -> CheckpointError {
    CheckpointError::Untranslatable(description.to_string().escape_debug().to_string())
}

/// Identifies each point by its body, its span, its kind and its ordinal among the points that share those.
fn list_point_keys(schema: &StateSchema) -> impl Iterator<Item = ((&str, Span, bool), usize)> {
    let mut counts = FxHashMap::default();
    schema.points.iter().map(move |point| {
        let key = (schema.bodies[point.body].name.as_str(), point.span, point.is_call);
        (key, *counts.entry(key).and_modify(|count| *count += 1).or_insert(0))
    })
}

fn find_variable(variables: &[Variable], name: &str) -> Option<usize> {
    variables.iter().position(|variable| variable.name == name)
}

impl<'a> Translator<'a> {
    /// `target` is the schema of `values.program`.
    pub fn new(
        source: &'a StateSchema,
        target: &'a StateSchema,
        values: &'a ValueInterner,
    ) -> Result<Self, CheckpointError> {
        if !target.strings.starts_with(&source.strings) {
            return Err(make_untranslatable_error("a different numbering of strings"));
        }
        let source_globals = target.globals.iter().map(|global| find_variable(&source.globals, &global.name));
        let source_globals =
            source_globals.collect::<Option<Vec<_>>>().filter(|indices| indices.len() == source.globals.len());
        let points: FxHashMap<_, u32> = list_point_keys(target).zip(0..).collect();
        // If the number of points with one key has changed, equal ordinals do not imply equal points.
        let [source_counts, target_counts] =
            [source, target].map(|schema| list_point_keys(schema).counts_by(|(key, _)| key));
        let find_point = |(key, ordinal): ((&str, Span, bool), usize)| {
            points.get(&(key, ordinal)).copied().filter(|_| source_counts[&key] == target_counts[&key])
        };
        Ok(Self {
            source,
            target,
            values,
            source_globals: source_globals.ok_or_else(|| make_untranslatable_error("a different set of globals"))?,
            target_points: list_point_keys(source).map(find_point).collect(),
            value_cache: FxHashMap::default(),
        })
    }

    /// Translates a state that is valid for the source schema. Its values are interned, and its heap is in any order.
    pub fn translate_state(&mut self, state: &State, source_values: &[ValueTable]) -> Result<State, CheckpointError> {
        let (source, target) = (self.source, self.target);
        let mut translation = StateTranslation {
            translator: self,
            source_values,
            source_state: state,
            regions: vec![Vec::new(); target.regions.len()],
            objects: FxHashMap::default(),
            pending_objects: Vec::new(),
        };
        let mut globals = Vec::new();
        for (index, global) in target.globals.iter().enumerate() {
            let index = translation.translator.source_globals[index];
            let source_type = source.globals[index].word_type;
            globals.push(translation.translate_word(source_type, global.word_type, state.globals[index])?);
        }
        let mut threads = Vec::new();
        for frames in &state.threads {
            threads.push(frames.iter().map(|frame| translation.translate_frame(frame)).try_collect()?);
        }
        while let Some(entity @ (_, target_region, _)) = translation.pending_objects.pop() {
            let object = translation.translate_object(entity)?;
            let number = translation.objects[&entity];
            translation.regions[target_region as usize][number as usize - 1] = object;
        }
        if !translation.objects.keys().map(|&(region, _, object)| (region, object)).all_unique() {
            return Err(make_untranslatable_error("an object that belongs to two heap regions"));
        }
        Ok(State { globals, regions: translation.regions, threads })
    }
}

impl StateTranslation<'_, '_> {
    fn translate_frame(&mut self, frame: &Frame) -> Result<Frame, CheckpointError> {
        let (source, target) = (self.translator.source, self.translator.target);
        let source_point = &source.points[frame.point as usize];
        let has_same_temporaries = |point: &Point| {
            point
                .temporaries
                .iter()
                .map(|temporary| &temporary.name)
                .eq(source_point.temporaries.iter().map(|temporary| &temporary.name))
        };
        let point = self.translator.target_points[frame.point as usize]
            .filter(|&point| has_same_temporaries(&target.points[point as usize]))
            .ok_or_else(|| {
                make_untranslatable_error(format_args!(
                    "a control point in `{}`",
                    source.bodies[source_point.body].name
                ))
            })?;
        let target_point = &target.points[point as usize];
        let source_locals = source.get_locals(source_point);
        let mut words = Vec::new();
        for local in target.get_locals(target_point) {
            words.push(match find_variable(source_locals, &local.name) {
                Some(index) => {
                    self.translate_word(source_locals[index].word_type, local.word_type, frame.words[index])?
                }
                // The saved search omitted it as dead, so its value does not matter.
                None if find_variable(&source.bodies[source_point.body].locals, &local.name).is_some() => 0,
                None => {
                    return Err(make_untranslatable_error(format_args!("frames without the local `{}`", local.name)));
                }
            });
        }
        let temporaries = source_point.temporaries.iter().zip(&target_point.temporaries);
        for ((from, to), &word) in temporaries.zip(&frame.words[source_locals.len()..]) {
            words.push(self.translate_word(from.word_type, to.word_type, word)?);
        }
        Ok(Frame { point, words })
    }

    fn translate_object(&mut self, (from, to, number): SourceEntity) -> Result<Object, CheckpointError> {
        let (source, target) = (self.translator.source, self.translator.target);
        let (source_columns, target_columns) = (&source.regions[from as usize], &target.regions[to as usize]);
        let source_object = self.source_state.regions[from as usize].get(number as usize - 1).ok_or(INVALID_STATE)?;
        if target_columns.iter().any(|candidate| candidate.name == CLASS_COLUMN)
            && source_columns.iter().all(|candidate| candidate.name != CLASS_COLUMN)
        {
            return Err(make_untranslatable_error("objects without a class"));
        }
        // A column that the source lacks was never written.
        let make_default = |shape| if shape == ColumnShape::Single { smallvec![0] } else { SmallVec::new() };
        let mut object: Object = target_columns.iter().map(|column| make_default(column.shape)).collect();
        for (column, words) in source_columns.iter().zip(source_object) {
            let is_single = |shape| shape == ColumnShape::Single;
            let index = (target_columns.iter()).position(|candidate| {
                candidate.name == column.name && is_single(candidate.shape) == is_single(column.shape)
            });
            let Some(index) = index else {
                if column.name == CLASS_COLUMN || words.iter().all(|&word| word == 0) {
                    continue;
                }
                return Err(make_untranslatable_error(format_args!("objects with the column `{}`", column.name)));
            };
            object[index] = if column.name == CLASS_COLUMN && is_single(column.shape) {
                let name = source.classes.get(words[0] as usize).ok_or(INVALID_STATE)?;
                let class = target.classes.iter().position(|class_name| class_name == name);
                smallvec![
                    class.ok_or_else(|| make_untranslatable_error(format_args!("objects of the class `{name}`")))?
                        as i64
                ]
            } else {
                let target_type = target_columns[index].word_type;
                words.iter().map(|&word| self.translate_word(column.word_type, target_type, word)).try_collect()?
            };
        }
        Ok(object)
    }

    fn translate_word(&mut self, from: WordType, to: WordType, word: i64) -> Result<i64, CheckpointError> {
        match (from, to) {
            (
                WordType::Scalar | WordType::Index | WordType::LaterIndex(_),
                WordType::Scalar | WordType::Index | WordType::LaterIndex(_),
            )
            | (WordType::Thread, WordType::Thread) => Ok(word),
            (WordType::Value(from), WordType::Value(to)) => self.translate_value((from, to, word)),
            // In every type, 0 is the default. A field that no code accesses has the type `Scalar`.
            _ if word == 0 => Ok(0),
            (WordType::Reference(from), WordType::Reference(to)) => {
                Ok(*self.objects.entry((from, to, word)).or_insert_with(|| {
                    self.pending_objects.push((from, to, word));
                    self.regions[to as usize].push(Object::new());
                    self.regions[to as usize].len() as i64
                }))
            }
            _ => Err(make_untranslatable_error("a variable of a different type")),
        }
    }

    /// The recursion follows the target's value types, which are not cyclic.
    fn translate_value(&mut self, entity @ (from, to, index): SourceEntity) -> Result<i64, CheckpointError> {
        if let Some(&value) = self.translator.value_cache.get(&entity) {
            return Ok(value);
        }
        let Translator { source, target, values, .. } = *self.translator;
        let (source_type, target_type) = (&source.value_types[from as usize], &target.value_types[to as usize]);
        if source_type.name != target_type.name {
            return Err(make_untranslatable_error(format_args!("values of the type `{}`", source_type.name)));
        }
        let mut items = Vec::new();
        for (tag, word) in self.source_values[from as usize].get_items(index).ok_or(INVALID_STATE)? {
            let (from, to) = source_type.get_item_type(tag).zip(target_type.get_item_type(tag)).ok_or(INVALID_STATE)?;
            items.push(decode_item((tag, self.translate_word(from, to, word)?))?);
        }
        portable::check_value(values, ValueTypeId(to), &items)?;
        let value = values.intern(ValueTypeId(to), &mut items);
        if !values.program.value_types[ValueTypeId(to)].holds_references {
            self.translator.value_cache.insert(entity, value);
        }
        Ok(value)
    }
}
