//! A state as a strategy, a store or a listener sees it.

use std::cell::RefCell;

use super::path_cost::PathCost;
use crate::engine::ModelInstance;
use crate::engine::interpreter::Interpreter;
use crate::engine::successors::{StateInspector, SuccessorGenerator};
use crate::frontend::sema::model::{BodyId, GlobalId, Type};
use crate::frontend::source::Line;
use crate::frontend::source::Source;
use crate::ir::{ObjectPart, Sort};
use crate::state::digest::{self, ValueHashCache};
use crate::state::unpacked::State as UnpackedState;
use crate::state::values::ValueInterner;
use crate::support::arithmetic::Word;

/// Decodes keys into state views.
pub struct StateDecoder<'a> {
    context: DecoderContext<'a>,
    inspector: StateInspector,
    state: UnpackedState,
}

struct DecoderContext<'a> {
    values: &'a ValueInterner<'a>,
    source: &'a Source,
    interpreter: RefCell<Interpreter<'a>>,
    hash_cache: RefCell<ValueHashCache>,
}

impl<'a> StateDecoder<'a> {
    pub fn new(values: &'a ValueInterner<'a>, instance: ModelInstance<'a>) -> Self {
        let interpreter = Interpreter::new(values, instance.cancellation).into();
        let context = DecoderContext { values, source: instance.source, interpreter, hash_cache: RefCell::default() };
        Self { context, inspector: StateInspector::default(), state: UnpackedState::default() }
    }

    pub fn decode_state(&mut self, generator: &SuccessorGenerator, key: u64, cost: PathCost) -> State<'_, 'a> {
        generator.codec.inspect_state(&mut self.inspector, key, &mut self.state);
        State { context: &self.context, state: &self.state, cost }
    }
}

/// With reductions on, it is a state of the reduced model.
pub struct State<'s, 'a> {
    context: &'s DecoderContext<'a>,
    pub(crate) state: &'s UnpackedState,
    pub(super) cost: PathCost,
}

/// A running thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ThreadInfo<'a> {
    /// The name in its declaration.
    pub thread: &'a str,
    pub number: usize,
    /// The current line of its innermost frame.
    pub line: u32,
    /// The path of the imported file that has `line`, from the model's directory. `None` for the model's own file.
    pub file: Option<&'a str>,
}

/// The word, if it is an integer, a boolean, an enum element or a symmetric value.
pub(super) fn decode_integer(ty: &Type, word: Word) -> Option<i64> {
    let is_integer = matches!(ty, Type::Number(number_type, _) if !number_type.is_real());
    (is_integer || matches!(ty, Type::Boolean | Type::Enum(_) | Type::Symmetric(_))).then_some(word)
}

impl<'s, 'a> State<'s, 'a> {
    /// The number of steps on the search's path to this state.
    pub fn depth(&self) -> u64 {
        self.cost.depth
    }

    /// A global that is an integer, a boolean (0 or 1) or an enum element (counted from 0).
    pub fn integer(&self, global: &str) -> Option<i64> {
        let (id, ty) = self.find_global(global)?;
        decode_integer(ty, self.state.globals[usize::from(id)])
    }

    /// A global array of such values, unless it is `null`.
    pub fn integers(&self, global: &str) -> Option<&'s [i64]> {
        let program = self.context.values.program;
        let (id, ty) = self.find_global(global)?;
        let (Type::Array(element), Sort::Reference(region)) = (ty, program.globals[id]) else { return None };
        let elements = ObjectPart::Elements((**element).clone());
        let array = self.state.globals[usize::from(id)];
        let column = program.regions[region].columns().find(|&column| program.columns[column].part == elements)?;
        decode_integer(element, array).filter(|&array| array != 0).map(|array| self.state.row(program, column, array))
    }

    fn find_global(&self, name: &str) -> Option<(GlobalId, &'a Type)> {
        let mut globals = self.context.values.program.model.globals.iter_enumerated();
        globals.find(|(_, global)| global.name == name).map(|(id, global)| (id, &global.ty))
    }

    pub fn threads(&self) -> impl Iterator<Item = ThreadInfo<'a>> + use<'s, 'a> {
        let program = self.context.values.program;
        let source = self.context.source;
        self.state.threads.iter().enumerate().filter_map(move |(number, thread)| {
            let Line { import: file, number: line } = source.locate_line(program.points[thread.point()?].span);
            Some(ThreadInfo { thread: &program.model.bodies[thread.body(program)?].name, number, line, file })
        })
    }

    /// The running threads that have no enabled step.
    pub fn blocked_threads(&self) -> usize {
        self.context.interpreter.borrow_mut().find_blocked_threads(self.state).count()
    }

    /// A hash that is the same in every run of this version.
    pub fn fingerprint(&self) -> u64 {
        let values = self.context.values;
        digest::digest_state(values, &self.state.as_view(values.program), &mut self.context.hash_cache.borrow_mut()).0
    }

    /// Within one search, two states are the same exactly if these are equal.
    pub fn words(&self) -> Vec<i64> {
        self.state.to_state_vector(self.context.values.program)
    }

    /// `None` if the fun fails.
    pub(super) fn evaluate_fun(&self, fun: BodyId) -> Option<Word> {
        self.context.interpreter.borrow_mut().evaluate_fun(self.state, fun)
    }

    pub(super) fn source(&self) -> &'a Source {
        self.context.source
    }

    /// A view of a successor of this state, one level deeper.
    pub(super) fn create_successor_view<'n>(&'n self, state: &'n UnpackedState) -> State<'n, 'a> {
        State { context: self.context, state, cost: self.cost.after_step() }
    }
}
