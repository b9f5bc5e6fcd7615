//! Random models of the whole language.
//!
//! Nearly every index, divisor, cast and dereference is made safe, so that the search reaches deep states. Loops that
//! can be inside one transition are counted or have few states, and recursion is bounded by the `fuel` parameter.

mod actions;
mod collections;
mod expressions;
mod locations;
mod members;
mod numbers;
mod places;
mod scope;
mod statements;

use strum::VariantArray;

use super::rng::Rng;

#[derive(Clone, Copy, PartialEq, Eq, VariantArray)]
enum Feature {
    LowLevel,
    HighLevel,
    Longs,
    Reals,
    EdgeValues,
    Arrays,
    WideArrays,
    Heap,
    Inheritance,
    Locks,
    Waiting,
    Starts,
    Exceptions,
    Functions,
    Dispatch,
    Funs,
    Quantifiers,
    /// `atomic` and invisible steps.
    Atomicity,
    Live,
    Transients,
    Await,
    Assume,
    Init,
    Choose,
    Collections,
    /// Every collection is a set or a multiset of nodes.
    ObjectSets,
    ValueRecords,
    /// Threads that never terminate.
    InfiniteLoops,
    Assertions,
    Labels,
    /// `volatile` globals and fields.
    Volatiles,
    Properties,
    /// Occasionally omits the guard of an operation that can fault.
    Faults,
}

/// Swarm testing: each model enables a random subset of the features, so that those interact more often.
pub fn gen_swarm_model(rng: &Rng) -> Vec<String> {
    let feature_percent = rng.choose([25, 40, 60]);
    let mut features: Vec<_> = Feature::VARIANTS.iter().copied().filter(|_| rng.gen_bool(feature_percent)).collect();
    features.retain(|&feature| feature != Feature::ObjectSets);
    features.push(rng.choose([Feature::LowLevel, Feature::HighLevel]));
    let dependencies = [
        (Feature::WideArrays, Feature::Arrays),
        (Feature::Inheritance, Feature::Heap),
        (Feature::Waiting, Feature::Locks),
        (Feature::Dispatch, Feature::LowLevel),
        (Feature::Labels, Feature::Properties),
    ];
    for (feature, dependency) in dependencies {
        if features.contains(&feature) {
            features.push(dependency);
        }
    }
    members::gen_members(rng, features)
}

pub fn gen_arithmetic_model(rng: &Rng) -> Vec<String> {
    use Feature::*;
    let optional = [Longs, Reals, Funs, Quantifiers, Arrays].into_iter().filter(|_| rng.gen_bool(60));
    members::gen_members(rng, optional.chain([LowLevel, EdgeValues, InfiniteLoops]).collect())
}

pub fn gen_objects_model(rng: &Rng) -> Vec<String> {
    use Feature::*;
    let optional = [HighLevel, ValueRecords, Atomicity, Live, Starts, Init].into_iter().filter(|_| rng.gen_bool(25));
    members::gen_members(rng, optional.chain([LowLevel, Heap, Collections, ObjectSets, InfiniteLoops]).collect())
}
