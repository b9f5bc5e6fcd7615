//! Static analyses of a program, on which the reductions rely.

pub mod accesses;
pub mod conflicts;
mod dataflow;
pub mod fairness;
pub mod faults;
pub mod fun_reads;
pub mod graph;
pub mod indices;
pub mod instances;
pub mod liveness;
pub mod loop_order;
pub mod ownership;
pub mod requirements;
pub mod symmetric_types;
pub mod transition;
