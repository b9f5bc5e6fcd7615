//! The compiler front end: source text to a typed model.

pub mod diagnostic;
pub mod format;
pub mod promela;
pub mod sema;
pub mod snippet;
pub mod source;
pub mod syntax;
