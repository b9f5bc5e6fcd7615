//! The settings that change a check's result.

use std::path::Path;

use itertools::Itertools;
use sha2::{Digest, Sha256};

use super::Checker;
use crate::frontend::diagnostic::Diagnostic;
use crate::search::{Identity, Options, SearchPlan};

impl Checker {
    /// The model and settings that a resumed checkpoint or another cluster node must share with this check.
    pub fn build_identity(&self) -> Result<Identity, Diagnostic> {
        // The pattern is exhaustive, so a new option is a compile error here. Options that change no result are `_`.
        let Options {
            workers: _,
            engine: _,
            reductions,
            max_shortest_trail_states: _,
            check_deadlock,
            all_errors,
            races,
            memory,
            max_buffer,
            // It excludes checkpoints and clusters.
            weaken: _,
            local_deadlock,
            termination,
            fairness,
            properties,
            skips_properties,
            witnesses: _,
            coverage,
            profile: _,
            // Only the default search can be checkpointed or distributed.
            exploration: _,
            max_depth: _,
            max_memory: _,
            max_time: _,
            checkpoints: _,
            spill: _,
            cluster: _,
        } = &self.options;
        Ok(Identity::new(self.get_source())
            .with("constants", self.defines.iter().map(|(name, value)| format!("-D {name}={value}")))
            .with(
                "plugins",
                self.plugins.iter().map(|file| compute_plugin_digest(file)).collect::<Result<Vec<_>, _>>()?,
            )
            .with(
                "checks",
                list_set_flags([
                    (!check_deadlock, "--no-deadlock"),
                    (*skips_properties, "--no-properties"),
                    (*all_errors, "--all-errors"),
                    (*races, "--races"),
                    (*local_deadlock, "--local-deadlock"),
                    (*coverage, "--coverage"),
                    (*termination, "--termination"),
                ])
                .chain(memory.map(|model| format!("--memory {model}")))
                .chain(max_buffer.map(|bound| format!("--max-buffer {bound}"))),
            )
            .with("properties", properties.iter().map(|name| format!("--property {name}")))
            .with("fairness rules", fairness.map(|fairness| format!("--fairness {fairness}")))
            .with(
                "reductions",
                list_set_flags([
                    (!SearchPlan::without_validation(&self.options).reductions.partial_order, "--no-por"),
                    (!reductions.symmetry, "--no-symmetry"),
                    (!reductions.dead_variables, "--no-dead-variables"),
                ]),
            ))
    }
}

fn list_set_flags<const N: usize>(flags: [(bool, &str); N]) -> impl Iterator<Item = String> {
    flags.into_iter().filter(|&(is_set, _)| is_set).map(|(_, flag)| flag.into())
}

/// Identifies `plugin` by its content, not its path: a rebuilt plugin may have the same signatures and other behaviour.
fn compute_plugin_digest(plugin: &Path) -> Result<String, Diagnostic> {
    let bytes = std::fs::read(plugin).map_err(|error| {
        Diagnostic::error("plugin-not-found", format!("cannot read plugin `{}`: {error}", plugin.display()))
    })?;
    Ok(format!("--plugin with SHA-256 {:02x}", Sha256::digest(bytes).iter().format("")))
}
