//! `cargo bench --bench extensions [-- PART ...]`: time and memory of models that use extensions.

mod fill;
#[path = "../measure/mod.rs"]
mod measure;
mod model;
mod plugin;
mod real;
mod throughput;

use std::env;
use std::path::Path;
use std::process::ExitCode;

use clap::{Parser, ValueEnum};

use crate::measure::{Cost, Result, format_count, print_heading};
use crate::model::Model;

const CALCULATOR_DEFINES: &str = "-D C.DEPTH=9";
const POOL_DEFINES: &str = "-D C.RESOURCES=4 -D C.CLIENTS=7";
const ECHO_DEFINES: &str = "-D N.CLIENTS=5 -D N.SERVERS=5";

/// Times models on extensions. BIR_BENCH_BINARY names another `bir`, and BIR_BENCH_BASELINE one to compare it with
#[derive(Parser)]
struct Arguments {
    /// [default: all]
    parts: Vec<Part>,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    /// The protocols and algorithms in models/bench/real/counts.tsv
    Real,
    /// Models on collections, each followed by the same model on arrays
    Arrays,
    /// Adding 10,000 and 100,000 elements to each collection
    Fill,
    /// A loaded type against the same type built in, and a user's plugin
    Plugin,
    /// Clients and servers on `Net`
    Echo,
}

fn main() -> ExitCode {
    measure::to_exit_code(run_benchmark(&Arguments::parse().parts))
}

fn run_benchmark(parts: &[Part]) -> Result {
    let binary = measure::find_bir_binary()?;
    let baseline = env::var_os("BIR_BENCH_BASELINE").map(|path| measure::resolve_binary(path.as_ref())).transpose()?;
    let parts = if parts.is_empty() { Part::value_variants() } else { parts };
    parts.iter().try_for_each(|part| match part {
        Part::Real => real::print_throughput(&binary, baseline.as_deref()),
        Part::Arrays => print_models(
            &binary,
            &[
                Model::new("calculator_stack", CALCULATOR_DEFINES),
                Model::new("calculator_array", CALCULATOR_DEFINES),
                Model::new("pool_multiset", POOL_DEFINES),
                Model::new("pool_array", POOL_DEFINES),
                Model::new("bench/real/two_phase_set", "-D N.MANAGERS=9"),
                Model::new("bench/two_phase_9_plain", ""),
            ],
        ),
        Part::Fill => fill::print_scaling(),
        Part::Plugin => {
            plugin::print_loading_overhead(&binary)?;
            plugin::print_message_pool(&binary, baseline.as_deref())
        }
        Part::Echo => print_models(&binary, &[Model::new("net/echo", ECHO_DEFINES)]),
    })
}

fn print_table(columns: &[&str], rows: &[String]) {
    print_heading(columns);
    println!("{}\n", rows.join("\n"));
}

fn print_models(binary: &Path, models: &[Model]) -> Result {
    let mut rows = Vec::new();
    for model in models {
        let (Cost { seconds, mebibytes }, counts) = model.measure_check(binary, None)?;
        let states = format_count(counts.states);
        rows.push(format!("| {} | {states} | {mebibytes:.0} MiB | {seconds:.2} s |", model.format_label()));
    }
    print_table(&["model", "states", "memory", "time"], &rows);
    Ok(())
}
