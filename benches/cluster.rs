//! `cargo bench --bench cluster`: compares two single-worker processes with one two-worker process, and measures the
//! network traffic.

#[expect(dead_code, reason = "the other benchmarks use the rest")]
mod measure;

use std::path::Path;
use std::process::ExitCode;

use serde_json::Value;

use crate::measure::{Counts, Result, get_project_path, print_heading};

const MODELS: [&str; 7] =
    ["philosophers_14", "filter_5", "bakery_4_6", "two_phase_9", "german_5", "election_10", "hanoi_14"];

fn main() -> ExitCode {
    measure::to_exit_code(run_benchmark())
}

fn run_benchmark() -> Result {
    let mut rows = Vec::new();
    let mut log_speed_sum = 0.0;
    let mut log_memory_sum = 0.0;
    for name in MODELS {
        let model = get_project_path(&format!("models/bench/{name}.bir"));
        let (single_process, counts) = measure::measure_check(&model, &["--workers", "2"])?;
        // Rank 0 waits for its child, so its reported peak memory is the maximum of both processes.
        let (two_processes, _) = measure::measure_check(&model, &["--processes", "2", "--workers", "1"])?;
        let bytes_per_transition = (1..=4)
            .map(|processes| measure_bytes_per_transition(&model, processes, counts))
            .collect::<Result<Vec<_>>>()?;
        let speed_ratio = single_process.seconds / two_processes.seconds;
        let memory_ratio = two_processes.mebibytes / single_process.mebibytes;
        log_speed_sum += speed_ratio.ln();
        log_memory_sum += memory_ratio.ln();
        let speed = 100.0 * speed_ratio;
        let memory = 100.0 * memory_ratio;
        rows.push(format!(
            "| `{name}` | {:.2} s | {speed:.0}% | {memory:.0}% | {:.1} |",
            two_processes.seconds, bytes_per_transition[1]
        ));
    }
    print_heading(&["model", "time", "speed", "memory of each", "bytes a transition"]);
    let [speed, memory] = [log_speed_sum, log_memory_sum].map(|sum| 100.0 * (sum / MODELS.len() as f64).exp());
    println!("{}\n| geometric mean | | {speed:.0}% | {memory:.0}% | |", rows.join("\n"));
    Ok(())
}

/// Bytes sent by all nodes per transition. Fails if the cluster's counts differ from `expected_counts`.
fn measure_bytes_per_transition(model: &Path, processes: usize, expected_counts: Counts) -> Result<f64> {
    let path = model.to_string_lossy();
    let processes = processes.to_string();
    let arguments = ["check", &path, "--no-reduce", "--format", "json", "--processes", &processes];
    let (_, text) = measure::measure_process(tempfile::tempdir()?.path(), &measure::find_bir_binary()?, &arguments)?;
    if serde_json::from_str::<Counts>(&text)? != expected_counts {
        return Err(
            format!("{path}: the counts with {processes} processes differ from the single-process counts").into()
        );
    }
    let report: Value = serde_json::from_str(&text)?;
    let nodes = report["cluster"]["nodes"].as_array().ok_or("the report has no nodes")?;
    Ok(nodes.iter().filter_map(|node| node["bytes_sent"].as_f64()).sum::<f64>() / expected_counts.transitions as f64)
}
