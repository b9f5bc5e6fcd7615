//! The flags about properties and fairness.

use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::search::{Fairness, Options};

#[derive(clap::Args)]
pub struct PropertyFlags {
    /// Report a thread that can never move again while others run
    #[arg(long, help_heading = "Checks")]
    local_deadlock: bool,
    /// Report a state from which the threads can never all end, such as a spin loop that nothing releases
    #[arg(long, help_heading = "Checks")]
    termination: bool,
    #[command(flatten)]
    selection: PropertySelection,
    /// Show a run to a state in which each `reachable` property is true
    #[arg(long, help_heading = "Output")]
    witness: bool,
}

#[derive(clap::Args)]
pub struct PropertySelection {
    /// Check only this property; may be repeated
    #[arg(long = "property", value_name = "NAME", help_heading = "Checks")]
    properties: Vec<String>,
    /// Check no property: only assertions, faults and deadlock
    #[arg(long, help_heading = "Checks", conflicts_with = "properties")]
    no_properties: bool,
    /// The fairness assumption for every thread [default: as each is declared]
    #[arg(long, help_heading = "Checks", value_parser = PossibleValuesParser::new(["none", "weak", "strong"]).try_map(|word| word.parse::<Fairness>()))]
    fairness: Option<Fairness>,
}

impl PropertyFlags {
    pub fn apply_to_options(&self, options: Options) -> Options {
        let Self { local_deadlock, termination, ref selection, witness } = *self;
        selection.apply_to_options(Options { local_deadlock, termination, witnesses: witness, ..options })
    }
}

impl PropertySelection {
    pub fn apply_to_options(&self, options: Options) -> Options {
        let Self { ref properties, no_properties, fairness } = *self;
        Options { properties: properties.clone(), skips_properties: no_properties, fairness, ..options }
    }
}
