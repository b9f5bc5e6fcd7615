//! Randomized testing of an extension against the provider contract, for `bir ext test`.

mod behaviour;
mod properties;
mod samples;

use std::fmt;

use crate::contract::{ContractViolation, Fault, check_description};
use crate::provider::{Effect, Provider};
use samples::{Invocation, SamplePool};

/// Resetting the samples at this interval keeps values small, so that different call sequences reach the same value.
const CALLS_PER_ROUND: usize = 100;

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub calls: usize,
    pub seed: u64,
}

impl Default for Options {
    fn default() -> Self {
        Self { calls: 5000, seed: 0 }
    }
}

/// A fault, with the call that exposed it.
#[derive(Clone, Debug)]
pub struct Finding {
    pub fault: Fault,
    pub call: String,
}

impl fmt::Display for Finding {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}\n  in {}\n  {}", self.fault.violation, self.call, self.fault.detail)
    }
}

/// What a test without findings covered.
#[derive(Clone, Debug)]
pub struct Coverage {
    /// Operations that always failed or blocked, or for which no arguments could be made.
    pub never_completed: Vec<String>,
}

/// For a plugin's own `#[test]`s.
///
/// # Panics
/// If [`test`] finds a violation.
#[track_caller]
pub fn assert_sound(provider: &dyn Provider) {
    if let Err(finding) = test(provider, Options::default()) {
        panic!("{}: {finding}", provider.description().name);
    }
}

/// Stops at the first violation. The same options make the same calls.
pub fn test(provider: &dyn Provider, options: Options) -> Result<Coverage, Finding> {
    let description = provider.description();
    check_description(description).map_err(|message| Finding {
        fault: ContractViolation::Malformed.with_detail(message),
        call: "its description".into(),
    })?;
    let operations = &description.operations;
    let commuting_operations: Vec<_> =
        (0..operations.len()).filter(|&index| operations[index].effect == Effect::Commutes).collect();
    let mut completed = vec![false; operations.len()];
    let mut samples = SamplePool::new(provider, options.seed);

    for round_start in (0..options.calls).step_by(CALLS_PER_ROUND) {
        samples.reset();
        let mut history = Vec::new();
        for _ in round_start..options.calls.min(round_start + CALLS_PER_ROUND) {
            let Some(call) = samples.generate_any_invocation() else { continue };
            let behaviour = attach_call(provider, &call, properties::check_call(provider, &call, &mut samples))?;
            completed[call.operation] |= behaviour.can_complete();
            if commuting_operations.contains(&call.operation)
                && let Some(second_call) = samples.generate_invocation_on_receiver(&call, &commuting_operations)
            {
                attach_call(provider, &call, properties::check_commutativity(provider, &call, &second_call))?;
            }
            history.push((call, behaviour));
        }
        // Hidden state may change slowly, or only through other operations.
        for (call, behaviour) in &history {
            attach_call(provider, call, properties::check_determinism(provider, call, behaviour))?;
        }
    }
    let untested = operations.iter().zip(completed).filter(|(_, completed)| !completed);
    Ok(Coverage { never_completed: untested.map(|(operation, _)| operation.name.clone()).collect() })
}

fn attach_call<T>(provider: &dyn Provider, call: &Invocation, result: Result<T, Fault>) -> Result<T, Finding> {
    result.map_err(|fault| Finding { fault, call: call.format_call(provider) })
}
