//! Small models whose violations change if the lowering or a reduction omits a necessary interleaving.

mod containers;
mod escape;
mod liveness;
mod locking;
mod mailboxes;
mod network;
mod protocols;
mod quantifiers;
mod reclamation;
mod shared;
mod specifications;
mod step_boundaries;
mod symmetric;
mod values;

pub use containers::gen_container_model;
pub use escape::gen_escape_model;
use itertools::Itertools;
pub use liveness::{LivenessModel, gen_liveness_model};
pub use locking::gen_locking_model;
pub use mailboxes::gen_mailbox_model;
pub use network::gen_network_model;
pub use protocols::gen_protocol_model;
pub use quantifiers::gen_quantifier_model;
pub use reclamation::gen_reclamation_model;
pub use shared::{gen_race_model, gen_spin_loop_model, gen_write_order_model};
pub use specifications::{IndexKind, gen_specification};
pub use step_boundaries::gen_step_boundary_model;
pub use symmetric::gen_symmetric_model;
pub use values::gen_values_model;

use super::rng::Rng;
use super::script::{Instruction, action};

/// Asserts that one of the disjoint `outcomes` does not occur (with probability `single_percent`), or that none does.
/// Each assertion has its own line, so in the second case the violations identify the reachable outcomes.
fn gen_assertions(rng: &Rng, single_percent: i64, outcomes: &[&str]) -> Instruction {
    let excluded = if rng.gen_bool(single_percent) { vec![*rng.choose(outcomes)] } else { outcomes.to_vec() };
    action(excluded.iter().map(|outcome| format!("assert !({outcome});")).join("\n"))
}

/// Generates assertions on the local `r`, of type `int wrap (0, 3)`.
fn gen_result_assertions(rng: &Rng) -> Instruction {
    gen_assertions(rng, 60, &["r == 1", "r == 2", "r == 3"])
}
