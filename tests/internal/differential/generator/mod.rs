//! Generates well-typed models from a seed.

#[macro_use]
pub mod rng;
mod general;
mod interleavings;
mod library;
pub mod objects;
mod script;
mod text;
mod types;

pub use self::interleavings::IndexKind;
use self::rng::Rng;
pub use self::text::FILE_SEPARATOR;

/// The class of bug that a generated model is designed to detect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::VariantArray)]
pub enum Profile {
    /// A random subset of the whole language.
    General,
    /// Every operator on edge values, with the results deciding which states exist.
    Arithmetic,
    /// Objects that are changed while they are elements of collections, whose canonical order then changes too.
    Objects,
    /// Few shared variables, and one check that fails only in rare interleavings, if at all.
    Race,
    /// Local loops that never terminate, concurrent with a thread that may fail.
    SpinLoops,
    /// One property that distinguishes the orders of independent writes.
    WriteOrder,
    /// An object that is thread-local until it escapes.
    Escape,
    /// Data that is almost always guarded by a lock.
    Locking,
    /// Copies of one thread, sometimes with one use that breaks their symmetry.
    Symmetric,
    /// A shared effect, followed by a statement that may drop the transition, block or fault.
    StepBoundary,
    /// Concurrent method calls on an object of the standard library.
    Container,
    /// A server and its clients.
    Network,
    /// A quantifier whose body can fault or has a premise.
    Quantifier,
    /// Immutable collections and unions of thread indices, and the statements that select from them.
    Values,
    /// Indices and chosen values in collections, and loops over all indices.
    Protocol,
    /// Buffers with one sender and one receiver, and entries with one owner.
    Mailbox,
    /// Atomic operations on objects that are freed and reused.
    Reclamation,
    /// Imports, symmetric types and refinement.
    Specification,
    /// A concurrent object with a `linearizable` property.
    Linearizable,
}

impl Profile {
    /// The profiles of consecutive seeds. The length is prime, so it is independent of a test's own `seed % n`.
    const SCHEDULE: [Self; 31] = {
        use Profile::*;
        [
            General,
            StepBoundary,
            Container,
            Race,
            Quantifier,
            General,
            StepBoundary,
            Container,
            Symmetric,
            Objects,
            General,
            Escape,
            Values,
            StepBoundary,
            Locking,
            General,
            Network,
            Container,
            WriteOrder,
            Arithmetic,
            General,
            SpinLoops,
            Values,
            Protocol,
            Linearizable,
            Protocol,
            Symmetric,
            Reclamation,
            Specification,
            Mailbox,
            Mailbox,
        ]
    };

    pub fn from_seed(seed: u64) -> Self {
        Self::SCHEDULE[(seed % Self::SCHEDULE.len() as u64) as usize]
    }

    /// Whether its models have few checks, so that a missed interleaving changes their verdict.
    pub fn targets_interleavings(self) -> bool {
        !matches!(self, Self::General | Self::Arithmetic | Self::Objects)
    }
}

/// Returns a model's source text. Its state space is mostly small, but may be infinite; each transition is short.
pub fn generate_model(profile: Profile, seed: u64) -> String {
    let rng = &Rng::new(seed);
    let members = match profile {
        Profile::General => general::gen_swarm_model(rng),
        Profile::Arithmetic => general::gen_arithmetic_model(rng),
        Profile::Objects => general::gen_objects_model(rng),
        Profile::Race => interleavings::gen_race_model(rng),
        Profile::SpinLoops => interleavings::gen_spin_loop_model(rng),
        Profile::WriteOrder => interleavings::gen_write_order_model(rng),
        Profile::Escape => interleavings::gen_escape_model(rng),
        Profile::Locking => interleavings::gen_locking_model(rng),
        Profile::Symmetric => interleavings::gen_symmetric_model(rng),
        Profile::StepBoundary => interleavings::gen_step_boundary_model(rng),
        Profile::Container => interleavings::gen_container_model(rng),
        Profile::Mailbox => interleavings::gen_mailbox_model(rng),
        Profile::Reclamation => interleavings::gen_reclamation_model(rng),
        Profile::Linearizable => objects::gen_concurrent_object(rng).render_members(),
        Profile::Network => interleavings::gen_network_model(rng),
        Profile::Protocol => interleavings::gen_protocol_model(rng),
        Profile::Quantifier => interleavings::gen_quantifier_model(rng),
        Profile::Values => interleavings::gen_values_model(rng),
        Profile::Specification => {
            return generate_specification(
                seed,
                rng.choose([IndexKind::Symmetric, IndexKind::Integer, IndexKind::Asymmetric]),
            );
        }
    };
    text::render_braced(&format!("system {profile:?}{seed}"), &members) + "\n"
}

pub fn generate_specification(seed: u64, index_kind: IndexKind) -> String {
    interleavings::gen_specification(&Rng::new(seed), index_kind)
}

pub fn generate_liveness_model(seed: u64) -> interleavings::LivenessModel {
    interleavings::gen_liveness_model(&Rng::new(seed))
}

pub fn generate_concurrent_object(seed: u64) -> objects::ConcurrentObject {
    objects::gen_concurrent_object(&Rng::new(seed))
}
