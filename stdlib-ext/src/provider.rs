//! The checker's interface to an extension: signatures, and pure functions on encoded values.
//!
//! The checker owns every value. It sorts unordered groups, follows and renames references, stores
//! each value once and memoizes the outcome of each call, so a provider is stateless.

/// A BIR value of one word: a boolean as 0 or 1, an integer, a real's bits (`float` in the low
/// half), or an opaque word that supports only equality.
pub type Word = i64;

/// One extension, built in or loaded.
pub trait Provider: Send + Sync {
    fn description(&self) -> &Description;

    /// Runs operation number `operation` from its start. `answers` has the reply to each
    /// [`Outcome::Choose`] and [`Outcome::Ask`] so far, in order. Must not panic.
    fn call(&self, operation: usize, arguments: &[Argument], answers: &[Word]) -> Outcome;

    /// The elements that a quantifier ranges over, for a type whose [`TypeInfo::element`] is set.
    fn elements(&self, ty: usize, value: &[Item]) -> Result<Vec<Word>, String>;

    /// Formats `value` for a trail.
    fn show(&self, ty: usize, value: &[Item]) -> Vec<Fragment>;

    /// For `bir ext test` only: runs the call, and reports what cannot be seen from its outcome.
    fn audit(&self, _operation: usize, _arguments: &[Argument], _answers: &[Word]) -> Audit {
        Audit::default()
    }

    /// For `bir ext test` only: compares two values with the extension's `==`. `None` if that is unavailable.
    fn equal(&self, _ty: usize, _left: &[Item], _right: &[Item]) -> Option<bool> {
        None
    }
}

/// Faults that are detectable only on a value's Rust representation, before it is encoded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Audit {
    /// A value that the call made differs from what its encoding decodes to.
    pub loses_information: bool,
    /// The call changed an argument that it may only read.
    pub modifies_read_only_argument: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Description {
    /// The name after `use`, or a dotted path after `for`.
    pub name: String,
    pub doc: String,
    pub types: Vec<TypeInfo>,
    /// Several may share a name if they differ in their number of parameters.
    pub operations: Vec<Operation>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TypeInfo {
    pub name: String,
    pub doc: String,
    /// Type variables' names, without the quote.
    pub parameters: Vec<String>,
    /// A `ptypedef`: immutable, equal by content. Otherwise a `typedef`: an object.
    pub by_value: bool,
    /// The initial value of a variable of a `ptypedef` type.
    pub default: Vec<Item>,
    /// The type of a collection's elements, in terms of `parameters`. Never [`Type::Own`].
    pub element: Option<Type>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Operation {
    pub name: String,
    pub doc: String,
    /// Type variables' names, without the quote.
    pub type_parameters: Vec<String>,
    pub parameters: Vec<Parameter>,
    /// `None` for an `actiondef`.
    pub result: Option<Type>,
    /// May change its first argument, which is an object of one of the extension's types.
    pub writes: bool,
    pub chooses: bool,
    pub blocks: bool,
    pub effect: Effect,
}

/// What partial-order reduction may assume of an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Dependent on everything that it can reach.
    Undeclared,
    /// Reads its arguments and changes nothing.
    Reads,
    /// Changes its receiver.
    Writes,
    /// Changes its receiver, and two calls give the same results and value in either order.
    Commutes,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameter {
    pub name: String,
    pub passing: Passing,
    /// For [`Passing::Function`], the function's result.
    pub ty: Type,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Passing {
    /// One argument.
    Plain,
    /// Any number of arguments; last only.
    Variadic,
    /// No argument: the operation asks for it. Never of [`Type::Own`].
    Lazy,
    /// No argument: the operation asks for its result on values of these types. None is [`Type::Own`].
    Function(Vec<Type>),
    /// One argument that the model does not write: the `tid` of the calling thread.
    Caller,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Type {
    Boolean,
    Int,
    Long,
    Float,
    Double,
    Tid,
    /// As a plain parameter only.
    String,
    /// An index into the operation's or the type's variables.
    Variable(usize),
    /// An index into [`Description::types`], with type arguments. As the result, a `typedef` is a new object.
    Own(usize, Vec<Type>),
}

/// A piece of an encoded value. Two values are the same exactly if their items are, once the
/// members of each unordered group have been sorted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Item {
    /// The extension's own data.
    Data(Word),
    /// A value of the model, whose type is this variable of the enclosing extension type.
    Element(u8, Word),
    Tid(Word),
    /// Starts a group whose members (items or groups) keep their order.
    Ordered,
    /// Starts a group whose members' order is not part of the state.
    Unordered,
    End,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Argument {
    Word(Word),
    /// For [`Type::Own`]: the content of the object or value.
    Value(Vec<Item>),
    /// For [`Type::String`].
    Text(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Done {
        /// The first argument's new content, from an operation that `writes`.
        receiver: Option<Vec<Item>>,
        result: Option<Argument>,
    },
    /// Call again with one more answer: each number below this count, which is at least 1.
    Choose(u32),
    /// Call again with one more answer: the value of this lazy or function parameter.
    Ask {
        parameter: usize,
        arguments: Vec<Word>,
    },
    Block,
    Fail(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fragment {
    Text(String),
    Element(u8, Word),
    Tid(Word),
}

impl Fragment {
    /// The placeholder that a trail shows if the provider fails to format a value.
    pub(crate) fn from_display_error(reason: &str) -> Vec<Self> {
        vec![Self::Text(format!("<{reason}>"))]
    }
}

impl Operation {
    /// The parameter for each argument of a call. The iterator is infinite if the last parameter is variadic.
    pub fn argument_parameters(&self) -> impl Iterator<Item = &Parameter> {
        let fixed_parameters =
            self.parameters.iter().filter(|parameter| matches!(parameter.passing, Passing::Plain | Passing::Caller));
        fixed_parameters.chain(
            self.parameters.last().filter(|parameter| parameter.passing == Passing::Variadic).into_iter().cycle(),
        )
    }

    /// The parameters that are explicit in a model's call: all except [`Passing::Caller`].
    pub fn written_parameters(&self) -> impl Iterator<Item = &Parameter> {
        self.parameters.iter().filter(|parameter| parameter.passing != Passing::Caller)
    }
}
