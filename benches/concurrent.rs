//! `cargo bench --bench concurrent`: compares `linearizable` on the Michael-Scott queue with explicit linearization
//! points, and with Harmony's behaviour check.

#[expect(dead_code, reason = "the other benchmarks use the rest")]
mod measure;

use std::fs;
use std::process::ExitCode;

use crate::measure::{Cost, Result, format_count, get_project_path, print_heading};

const CALL_COUNTS: [u32; 2] = [2, 3];

/// Measures only the check of the queue, after another run has built the automaton of its specification.
fn measure_harmony(call_count: u32) -> Result<Cost> {
    let directory = tempfile::tempdir()?;
    fs::copy(get_project_path("models/bench/concurrent/ms_queue.hny"), directory.path().join("queue.hny"))?;
    let run_harmony = |flags: &str| -> Result<Cost> {
        let arguments = format!("--noweb -c CALLS={call_count} {flags} queue.hny");
        let arguments: Vec<_> = arguments.split(' ').collect();
        let (cost, stdout) = measure::measure_process(directory.path(), "harmony".as_ref(), &arguments)?;
        if stdout.contains("No issues found") { Ok(cost) } else { Err(format!("Harmony failed:\n{stdout}").into()) }
    };
    run_harmony("-c SPECIFICATION=True -o specification.hfa")?;
    run_harmony("-B specification.hfa")
}

fn run_benchmark() -> Result {
    let binary = measure::find_bir_binary()?;
    print_heading(&["calls of each thread", "states", "`linearizable`", "explicit points", "Harmony", "speed"]);
    for call_count in CALL_COUNTS {
        let constant = format!("-DC.CALLS={call_count}");
        let measure_model = |path, flags| measure::measure_reduced_check(&binary, &get_project_path(path), flags);
        let flags = [constant.as_str(), "--property", "queue"];
        let (cost, counts) = measure_model("models/concurrent/ms_queue.bir", &flags[..])?;
        let (points_cost, _) = measure_model("models/bench/concurrent/ms_queue_points.bir", &flags[..1])?;
        let harmony_cost = measure_harmony(call_count)?;
        let [bir, points, harmony] = [cost, points_cost, harmony_cost].map(|cost| cost.seconds);
        let states = format_count(counts.states);
        println!("| {call_count} | {states} | {bir:.2} s | {points:.2} s | {harmony:.1} s | {:.0}× |", harmony / bir);
    }
    Ok(())
}

fn main() -> ExitCode {
    measure::to_exit_code(run_benchmark())
}
