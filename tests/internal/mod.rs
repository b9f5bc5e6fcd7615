//! Tests that use the crate's private modules. `src/lib.rs` includes them, so `cargo test --lib` runs them.

mod cases;
mod codes;
mod diagnostics;
mod differential;
#[path = "../cli/exact_store.rs"]
mod exact_store;
mod format;
mod fuzz;
mod highlighting;
mod plugin_contract;
mod plugin_loading;
mod stress;
