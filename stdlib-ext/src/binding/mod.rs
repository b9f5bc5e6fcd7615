//! Runtime support for the code that `#[extension]` generates. Not for direct use.

mod call;
mod extension;
mod parameters;

pub use call::Call;
pub use extension::{Extension, Signature};
pub use parameters::{ExtensionType, Output, Parameter};

pub use crate::scalar::Variable;
