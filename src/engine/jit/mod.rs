//! Compiles steps to native code that reads and patches packed states.
//!
//! Code is specialised for one layout, and for each call stack that each thread has been
//! observed with. It handles only the common case: on a fault, a value that does not fit its slot, or any
//! other unsupported case, it bails out, and the interpreter expands the whole state.

mod access_log;
mod arithmetic;
mod backtracking;
mod call_cache;
mod code;
mod collection;
mod control_flow;
mod cost;
mod error;
mod instrumentation;
mod layout;
mod observation;
mod operation;
mod pure_call;
mod references;
mod runtime;
mod state_access;
mod step;
mod suppressed;
mod transition_checks;
mod translator;
mod unit;

pub use self::code::{CodeOptions, check_availability};
pub use self::error::{JitError, JitFallback};
pub use self::layout::{Executable, JitLayout};
pub use self::runtime::{Session, SessionOptions, Workspace};
pub use self::suppressed::SuppressedViolations;
