//! The traits through which a library's user customizes a search.

use std::any::Any;

use super::state_view::State;

/// A handle to a state in the frontier.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ticket(pub(super) usize);

/// Decides the order in which states are expanded. Unless `take` returns every ticket, the verdict is not `verified`.
pub trait Strategy {
    fn add(&mut self, ticket: Ticket, state: &State);
    /// `None` ends the search.
    fn take(&mut self) -> Option<Ticket>;
}

/// A visited set.
pub trait Store {
    /// Returns whether the state is new.
    fn insert(&mut self, state: &State) -> bool;

    /// Whether `insert` returns true for every new state. If not, the verdict is not `verified`.
    fn is_exact(&self) -> bool {
        false
    }
}

/// Receives the events of a [`Listener`](super::Listener) that occur during the search, under the same names.
pub trait StepListener: Any + Send + Sync {
    fn follows_steps(&self) -> bool;
    fn state_found(&self, state: &State);
    fn step_taken(&self, step: &Step);
    fn call_made(&self, step: &Step, call: &Call);
}

/// A transition of one thread.
#[non_exhaustive]
pub struct Step<'s, 'a> {
    /// The name in the thread's declaration.
    pub thread: &'s str,
    /// The thread's number.
    pub number: usize,
    pub line: u32,
    /// The path of the imported file that has `line`, from the model's directory. `None` for the model's own file.
    pub file: Option<&'s str>,
    pub from: &'s State<'s, 'a>,
    /// `None` if the step fails.
    pub to: Option<&'s State<'s, 'a>>,
}

/// A call of a `function` during a step.
#[derive(Debug)]
#[non_exhaustive]
pub struct Call<'s> {
    /// The name of the calling thread or function.
    pub caller: &'s str,
    pub function: &'s str,
    pub line: u32,
    /// The path of the imported file that has `line`, from the model's directory. `None` for the model's own file.
    pub file: Option<&'s str>,
    /// `None` for an argument that is no integer, boolean or enum element.
    pub arguments: Vec<Option<i64>>,
}
