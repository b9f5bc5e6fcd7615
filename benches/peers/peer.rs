//! How SPIN and Rumur are built and run. Only their searches are timed.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::Model;
use crate::measure::{self, Cost, Result};

/// The allowed relative error in the state count, since SPIN's two-core search may miss a few states.
const TOLERANCE: f64 = 0.001;

#[derive(Clone, Copy)]
pub enum Peer {
    Spin,
    ParallelSpin,
    Rumur,
}

impl Peer {
    pub const ALL: [Self; 3] = [Self::Spin, Self::ParallelSpin, Self::Rumur];

    pub fn require_programs() -> Result {
        ["spin", "rumur", "gcc"].into_iter().try_for_each(|program| measure::require_program(program, program))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Spin => "SPIN, 1 core",
            Self::ParallelSpin => "SPIN, 2 cores",
            Self::Rumur => "Rumur, 2 cores",
        }
    }

    pub fn measure(self, model: &Model) -> Result<Cost> {
        eprintln!("{} on {}", self.name(), model.name);
        let directory = tempfile::tempdir()?;
        let directory = directory.path();
        for extension in [".pml", ".m"] {
            fs::copy(model.get_path(extension), directory.join(format!("model{extension}")))?;
        }
        let (cost, state_count) = self.build_and_run(directory, &self.get_search_flags(model))?;
        let expected_states = model.counts.states as f64;
        if (state_count - expected_states).abs() > TOLERANCE * expected_states {
            let (peer, model) = (self.name(), &model.name);
            return Err(format!("{peer} reached {state_count} states of {model}, not {expected_states}").into());
        }
        Ok(cost)
    }

    /// Searches `model.pml` or `model.m` in `directory`. Returns the cost and the state count.
    pub fn build_and_run(self, directory: &Path, search_flags: &str) -> Result<(Cost, f64)> {
        for command_line in self.build_commands() {
            let arguments: Vec<_> = command_line.split(' ').collect();
            measure::capture_stdout(Command::new(arguments[0]).args(&arguments[1..]).current_dir(directory))?;
        }
        let arguments = Vec::from_iter(search_flags.split_whitespace());
        let (cost, stdout) = measure::measure_process(directory, &directory.join("search"), &arguments)?;
        let state_count = self.parse_state_count(&stdout);
        Ok((cost, state_count.ok_or_else(|| format!("{} printed no state count:\n{stdout}", self.name()))?))
    }

    /// SPIN's reductions and optimisations are off, so that every tool searches the same graph.
    fn build_commands(self) -> [String; 2] {
        let gcc = "gcc -march=native -w -o search";
        let get_spin_commands = |extra_flags| {
            [
                "spin -o1 -o2 -o3 -a model.pml".into(),
                format!("{gcc} -O2 -DSAFETY -DNOREDUCE -DNOFAIR {extra_flags} pan.c"),
            ]
        };
        match self {
            Self::Spin => get_spin_commands("-DMEMLIM=20000"),
            Self::ParallelSpin => get_spin_commands("-DBFS_PAR -DMEMLIM=8000"),
            Self::Rumur => [
                // Tracking the permutations for a counterexample slows Rumur down, by a factor that grows with the size.
                "rumur --threads 2 --deadlock-detection stuck --scalarset-schedules off \
                 --output-format human-readable -o model.c model.m"
                    .into(),
                format!("{gcc} -std=c11 -O3 -mcx16 -fwhole-program model.c -lpthread"),
            ],
        }
    }

    /// SPIN needs its hash table size and stack depth as arguments.
    fn get_search_flags(self, model: &Model) -> String {
        let table_bits = model.counts.states.next_power_of_two().ilog2() + 1;
        match self {
            Self::Spin => format!("-n -w{table_bits} -m{}", model.spin_depth + 10),
            Self::ParallelSpin => format!("-n -w{table_bits} -m100000 -u2"),
            Self::Rumur => String::new(),
        }
    }

    /// From the last line like `4090602 states, stored` or `4090602 states, 13639151 rules fired`.
    fn parse_state_count(self, stdout: &str) -> Option<f64> {
        let marker = if matches!(self, Self::Rumur) { "rules fired" } else { "stored" };
        let (prefix, _) = stdout
            .lines()
            .filter_map(|line| line.split_once(" states, "))
            .rfind(|(_, after)| after.contains(marker))?;
        prefix.split_whitespace().last()?.parse().ok()
    }
}
