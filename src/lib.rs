//! A compiler and explicit-state model checker for BIR.
//!
//! Start with [`Checker`], which takes a model's [`Source`] and gives a [`Report`].

mod checker;
mod cli;
mod engine;
mod frontend;
mod ir;
mod lsp;
pub mod report;
pub mod search;
mod state;
mod support;
mod temporal;
pub mod trail;

pub use checker::{Checker, testing};
/// The entry point of the `bir` program.
#[doc(hidden)]
pub use cli::run as run_command_line;
pub use frontend::diagnostic::{Diagnostic, Severity};
pub use frontend::source::{Line, Position, Source, SourceFile, Span};
pub use ir::violation::Kind;
pub use report::{Finding, Report, Verdict};

#[cfg(test)]
extern crate self as bircheck;
#[cfg(test)]
#[path = "../tests/internal/mod.rs"]
mod tests;
