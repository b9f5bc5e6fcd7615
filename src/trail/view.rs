//! Reads the values of one state, and formats them in the model's syntax.

use std::hash::{Hash, Hasher};

use bir_ext::provider::{Fragment, Item};
use itertools::Itertools;

use super::VariableValue;
use super::names::{HeapObject, NameTable, ObjectIdentity};
use super::value_structure::{Bracket, Delimiter};
use crate::engine::interpreter::{StableLocation, StableWord};
use crate::frontend::sema::model::{CollectionKind, Range, Type, Variable};
use crate::ir::{ColumnId, LiveRegister, ObjectPart, Program, Sort, ValueOrigin};
use crate::state::unpacked::{Frame, Location, State, Thread};
use crate::state::values::ValueInterner;
use crate::support::arithmetic::{NumberType, Word};

/// A longer array is truncated, and reads of it are reported by element.
const MAX_ELEMENTS: usize = 16;
/// Stands for the content of a freed object.
pub const FREED: &str = "freed";

#[derive(Clone, Copy)]
pub struct StateView<'a> {
    pub values: &'a ValueInterner<'a>,
    pub names: &'a NameTable<'a>,
    pub state: &'a State,
}

/// A typed word whose references are replaced by object identities, so that it is comparable across states.
#[derive(Clone, Copy)]
pub struct Value<'a> {
    pub ty: &'a Type,
    sort: Sort,
    pub word: Word,
}

impl<'a> Value<'a> {
    pub fn new(ty: &'a Type, StableWord { sort, word }: StableWord) -> Self {
        Self { ty, sort, word }
    }

    pub fn to_stable(self) -> StableWord {
        StableWord { sort: self.sort, word: self.word }
    }

    /// Whether this is a value record, a collection or another extension value.
    pub fn is_composite(self) -> bool {
        matches!(self.sort, Sort::Value(_))
    }
}

impl PartialEq for Value<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.to_stable() == other.to_stable()
    }
}

impl Eq for Value<'_> {}

impl Hash for Value<'_> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.to_stable().hash(hasher);
    }
}

pub enum ValueSegment<'a> {
    /// Text whose brackets, commas and colons give the value its structure.
    Text(String),
    /// Text that has the role of a bracket or a colon, such as `set(`.
    Delimiter(Delimiter, String),
    /// An identifier or a scalar, which may contain any character.
    Name(String),
    /// A model value nested in a composite value.
    Element(Value<'a>),
}

impl<'a> StateView<'a> {
    pub fn program(self) -> &'a Program {
        self.values.program
    }

    pub fn resolve_value(self, ty: &'a Type, (sort, word): (Sort, Word)) -> Value<'a> {
        Value::new(ty, StableWord::new(self.values, self.state, sort, word))
    }

    /// The type of `location`, or `None` if the model cannot name it, such as a lock's recursion count.
    pub fn get_location_type(self, location: Location) -> Option<&'a Type> {
        let program = self.program();
        match location {
            Location::Global(global) if program.model.is_hidden_global(global) => None,
            _ if self.get_presentation().is_some_and(|it| self.find_presented(it, location).is_none()) => None,
            Location::Global(global) => Some(&program.model.globals[global].ty),
            Location::Field(column, _) | Location::Element(column, ..) => match &program.columns[column].part {
                ObjectPart::Field(field) => Some(&program.model.fields[*field].ty),
                ObjectPart::Elements(ty) | ObjectPart::Content(ty) => Some(ty),
                _ => None,
            },
        }
    }

    /// The value at `location`, or `None` if the model cannot name it.
    pub fn read_location(self, location: Location) -> Option<Value<'a>> {
        let program = self.program();
        let ty = self.get_location_type(location)?;
        Some(self.resolve_value(ty, (location.get_sort(program), self.state.get(program, location))))
    }

    /// The variables of `frame`. After a failing step, the variables that `for` declares are unreliable, so
    /// `include_loop_variables` must be false.
    pub fn read_locals(
        self,
        thread: &'a Thread,
        frame: Frame,
        include_loop_variables: bool,
    ) -> impl Iterator<Item = (&'a Variable, Value<'a>)> {
        let program = self.program();
        let body = program.points[frame.point].body;
        let live_registers = program.get_live_registers(frame.point).take(if include_loop_variables {
            usize::MAX
        } else {
            program.bodies[body].locals.len()
        });
        live_registers.filter_map(move |&LiveRegister { register, sort, local, .. }| {
            let variable =
                Some(&program.model.bodies[body].locals[local?]).filter(|variable| !variable.name.is_empty())?;
            Some((
                variable,
                self.resolve_value(&variable.ty, (sort, thread.registers[frame.base + usize::from(register)])),
            ))
        })
    }

    pub fn get_containing_object(self, column: ColumnId, number: Word) -> HeapObject {
        HeapObject { region: self.program().columns[column].region, number }
    }

    /// Whether the object of `location` exists in this state. A step may read an object that it allocates and drops.
    pub fn contains_location(self, location: Location) -> bool {
        match location {
            Location::Global(_) => true,
            Location::Field(column, number) | Location::Element(column, number, _) => {
                number as usize <= self.state.object_count(self.program().columns[column].region)
            }
        }
    }

    pub fn get_object_name(self, object: HeapObject) -> String {
        self.names.get_object_name(object.get_identity(self.state))
    }

    pub fn stabilize_location(self, location: Location) -> StableLocation {
        StableLocation::new(self.program(), self.state, location)
    }

    pub fn format_location(self, location: Location) -> String {
        self.format_stable_location(self.stabilize_location(location))
    }

    pub fn format_stable_location(self, StableLocation(location): StableLocation) -> String {
        let program = self.program();
        match location {
            _ if let Some(presented) = self.get_presentation().and_then(|it| self.find_presented(it, location)) => {
                self.format_presented(presented)
            }
            Location::Global(global) => program.model.globals[global].name.clone(),
            Location::Element(_, object, index) => format!("{}[{index}]", self.names.get_object_name(object)),
            Location::Field(column, object) => {
                match (self.names.get_object_name(object), &program.columns[column].part) {
                    (object, ObjectPart::Field(field)) => format!("{object}.{}", program.model.fields[*field].name),
                    (object, _) => object,
                }
            }
        }
    }

    /// Whether `word` references the object that is named after `location`.
    pub fn is_named_after(self, location: StableLocation, StableWord { sort, word }: StableWord) -> bool {
        matches!(sort, Sort::Reference(_))
            && self.names.get_path(word).is_some_and(|path| path == self.format_stable_location(location))
    }

    /// The name and value of `location`. `None` if it is absent, has no name, or would read `forks = forks`.
    pub fn read_variable(self, location: Location) -> Option<VariableValue> {
        if !self.contains_location(location) {
            return None;
        }
        self.describe_access(self.stabilize_location(location), self.read_location(location)?.to_stable())
    }

    /// As [`Self::read_variable`], for a `word` that `location` had in any state.
    pub fn describe_access(self, location: StableLocation, word: StableWord) -> Option<VariableValue> {
        let ty = self.get_location_type(location.0).filter(|_| !self.is_named_after(location, word))?;
        Some(VariableValue::new(self.format_stable_location(location), self.format_value(Value::new(ty, word))))
    }

    /// The values of `reads`, without duplicates. An array of up to `MAX_ELEMENTS` elements is shown whole.
    pub fn read_variables(self, reads: &[Location]) -> Vec<VariableValue> {
        let to_variable = |&location: &Location| match location {
            Location::Element(column, number, _) if self.get_presentation().is_none() => {
                self.read_variable(location).map(|element| {
                    let array = self.get_containing_object(column, number);
                    let is_short = self.state.row(self.program(), column, number).len() <= MAX_ELEMENTS;
                    if is_short {
                        VariableValue::new(self.get_object_name(array), self.format_content(array))
                    } else {
                        element
                    }
                })
            }
            _ => self.read_variable(location),
        };
        reads.iter().unique().filter_map(to_variable).unique_by(|variable| variable.place.clone()).collect()
    }

    pub fn format_value(self, value @ Value { ty, sort, word }: Value) -> String {
        let model = &self.program().model;
        match (ty, sort) {
            (_, Sort::Value(_)) => self.split_value(value).iter().map(|segment| self.format_segment(segment)).collect(),
            (Type::Boolean, _) => (word != 0).to_string(),
            (Type::Number(NumberType::Float, _), _) => format!("{:?}", f32::from_bits(word as u32)),
            (Type::Number(NumberType::Double, _), _) => format!("{:?}", f64::from_bits(word as u64)),
            (Type::Number(_, Some(Range { value_names: Some(id), .. })), _)
                if let Some(name) = model.enums[*id].elements.get(word as usize) =>
            {
                name.clone()
            }
            (Type::Number(..), _) => word.to_string(),
            (Type::Enum(id), _) => model.enums[*id].elements[word as usize].clone(),
            (Type::Symmetric(id), _) => model.symmetric_types[*id].format_value(word),
            (Type::Tid, _) => self.names.format_tid(word),
            (Type::Collection(..), _) if model.presentation.is_some() => "[]".into(),
            (Type::Collection(kind, _), _) => format!("{kind}()"),
            _ if model.is_value_type(ty) => "default".into(),
            _ if word == 0 => "null".into(),
            (Type::String, _) => format!("{:?}", model.strings[word as usize - 1]),
            _ => self.names.get_object_name(word),
        }
    }

    /// Splits the text of `value` into segments. Only a composite value has more than one.
    pub fn split_value<'t>(self, value @ Value { ty, sort, word }: Value<'t>) -> Vec<ValueSegment<'t>>
    where
        'a: 't,
    {
        let Sort::Value(value_type) = sort else { return vec![ValueSegment::Name(self.format_value(value))] };
        let model = &self.program().model;
        let layout = &self.program().value_types[value_type];
        let items = self.values.to_vec(value_type, word);
        let create_element_segment = |ty, parameter: u8, word| {
            ValueSegment::Element(Value { ty, sort: layout.parameters[usize::from(parameter)], word })
        };
        match (layout.origin, ty) {
            (ValueOrigin::Extension(extension, index), Type::Extension(_, _, arguments)) => {
                let fragments = model.extensions[extension].provider.show(index, &items).into_iter();
                fragments
                    .map(|fragment| match fragment {
                        Fragment::Text(text) => ValueSegment::Text(text),
                        Fragment::Element(parameter, word) => {
                            create_element_segment(&arguments[usize::from(parameter)], parameter, word)
                        }
                        Fragment::Tid(tid) => ValueSegment::Name(self.names.format_tid(tid)),
                    })
                    .collect()
            }
            (ValueOrigin::Collection(kind), Type::Collection(_, arguments)) => {
                let bracket = if kind == CollectionKind::Sequence { Bracket::Square } else { Bracket::Curly };
                let (opener, closer) =
                    if model.presentation.is_some() { ("[".into(), "]") } else { (format!("{kind}("), ")") };
                let mut segments = vec![ValueSegment::Delimiter(Delimiter::Open(bracket), opener)];
                for item in items {
                    let Item::Element(parameter, word) = item else { continue };
                    if segments.len() > 1 {
                        segments.push(match parameter {
                            0 => ValueSegment::Text(", ".into()),
                            _ => ValueSegment::Delimiter(Delimiter::Colon, " -> ".into()),
                        });
                    }
                    segments.push(create_element_segment(&arguments[usize::from(parameter)], parameter, word));
                }
                segments.push(ValueSegment::Delimiter(Delimiter::Close, closer.into()));
                segments
            }
            (ValueOrigin::Record(record), _) => {
                let record = &model.records[record];
                let field_words: Vec<_> = (record.fields.iter().zip(items))
                    .filter_map(|(&field, item)| match item {
                        Item::Element(position, word) => Some((field, position, word)),
                        _ => None,
                    })
                    .collect();
                // A message of a translated model has only the values of its fields.
                if model.presentation.is_some() {
                    let values = field_words.iter().map(|&(id, position, word)| {
                        self.format_segment(&create_element_segment(&model.fields[id].ty, position, word))
                    });
                    return vec![ValueSegment::Name(format!("{{{}}}", values.format(",")))];
                }
                let case = field_words.first().and_then(|&(_, _, tag)| record.cases.get(tag as usize));
                let (name, fields) = case.map_or((&record.name, &record.fields), |case| (&case.name, &case.fields));
                let mut segments = vec![ValueSegment::Name(name.clone())];
                let shown_fields = fields.iter().filter_map(|id| field_words.iter().find(|(field, ..)| field == id));
                for (index, &(id, position, word)) in shown_fields.enumerate() {
                    segments.extend([
                        ValueSegment::Text(if index == 0 { " { " } else { ", " }.into()),
                        ValueSegment::Name(model.fields[id].name.clone()),
                        ValueSegment::Text(": ".into()),
                        create_element_segment(&model.fields[id].ty, position, word),
                    ]);
                }
                segments.extend((!fields.is_empty()).then(|| ValueSegment::Text(" }".into())));
                segments
            }
            (ValueOrigin::History | ValueOrigin::Memory, _) => unreachable!("such a value is in a hidden global"),
            (ValueOrigin::Collection(_), _) => unreachable!("a collection has a collection's type"),
            (ValueOrigin::Extension(..), _) => unreachable!("an extension's value has an extension's type"),
        }
    }

    pub fn format_segment(self, segment: &ValueSegment) -> String {
        match segment {
            ValueSegment::Text(text) | ValueSegment::Delimiter(_, text) | ValueSegment::Name(text) => text.clone(),
            ValueSegment::Element(value) => self.format_value(*value),
        }
    }

    /// The objects that `value` references, directly or through nested values.
    pub fn collect_referents(self, value: Value) -> Vec<ObjectIdentity> {
        let mut referents = Vec::new();
        if self.program().holds_references(value.sort) {
            self.values.for_each_word(value.sort, value.word, &mut |sort, word| {
                referents.extend(HeapObject::from_reference(sort, word).map(|_| word));
            });
        }
        referents
    }

    pub fn is_freed(self, object: HeapObject) -> bool {
        object.read_part(self.program(), self.state, &ObjectPart::Freed).1 != 0
    }

    /// The name of the object of `location`, if `word` at `location` marks it as freed.
    pub fn find_freed_object(self, location: StableLocation, word: StableWord) -> Option<String> {
        let Location::Field(column, object) = location.0 else { return None };
        (self.program().columns[column].part == ObjectPart::Freed && word.word != 0)
            .then(|| self.names.get_object_name(object))
    }

    /// Formats the fields, elements or extension value of `object`.
    pub fn format_content(self, object: HeapObject) -> String {
        let program = self.program();
        let state = self.state;
        match object.get_class(program, state) {
            _ if self.is_freed(object) => FREED.into(),
            Type::Record(record) => {
                let fields = program.model.records[*record].fields.iter().map(|&id| {
                    let field = &program.model.fields[id];
                    let value = self.resolve_value(&field.ty, object.read_part(program, state, &ObjectPart::Field(id)));
                    format!("{} = {}", field.name, self.format_value(value))
                });
                format!("{{{}}}", fields.format(", "))
            }
            Type::Array(ty) => {
                let elements = self.read_elements(object, ty);
                let ellipsis = (elements.len() > MAX_ELEMENTS).then(|| format!("… {} in all", elements.len()));
                let shown = elements.take(MAX_ELEMENTS).map(|element| self.format_value(element));
                format!("[{}]", shown.chain(ellipsis).format(", "))
            }
            ty @ Type::Extension(..) => self.format_value(
                self.resolve_value(ty, object.read_part(program, state, &ObjectPart::Content(ty.clone()))),
            ),
            _ => String::new(),
        }
    }

    /// The elements of `array`, whose element type is `ty`.
    pub fn read_elements(self, array: HeapObject, ty: &'a Type) -> impl ExactSizeIterator<Item = Value<'a>> {
        let program = self.program();
        let column =
            array.find_column(program, &ObjectPart::Elements(ty.clone())).expect("an array is made with its elements");
        let row = self.state.row(program, column, array.number);
        row.iter().map(move |&word| self.resolve_value(ty, (program.columns[column].sort, word)))
    }

    /// The owner of `lock` as a `tid`, and its recursion count.
    pub fn get_lock_state(self, lock: HeapObject) -> (Word, Word) {
        let (_, owner) = lock.read_part(self.program(), self.state, &ObjectPart::Owner);
        let (_, count) = lock.read_part(self.program(), self.state, &ObjectPart::LockCount);
        (owner, count)
    }

    pub fn get_lock_owner(self, lock: HeapObject) -> Word {
        let (owner, _) = self.get_lock_state(lock);
        owner
    }

    pub fn get_wait_status(self, lock: HeapObject, thread: usize) -> WaitStatus {
        let column = lock.find_column(self.program(), &ObjectPart::Waiters);
        match column
            .map_or(0, |column| self.state.get(self.program(), Location::Element(column, lock.number, thread as Word)))
        {
            0 => WaitStatus::Absent,
            entry if entry % 2 == 0 => WaitStatus::Waiting,
            _ => WaitStatus::Notified,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WaitStatus {
    Absent,
    Waiting,
    Notified,
}
