//! `cargo bench --bench options`: each option's cost relative to the default search, on two models at two sizes.

mod measure;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use itertools::Itertools;

use crate::measure::{Cost, Counts, Result, format_count, get_project_path, print_heading};

const MODELS: [&str; 2] = ["ferry", "cache"];
const SCALES: [u32; 2] = [1, 10];
const OPTIONS: [&str; 20] = [
    "--workers 1",
    "--all-errors",
    "--races --all-errors",
    "--coverage",
    "--checkpoint saved",
    "--spill . --max-memory 64M",
    "--processes 2",
    "--local-deadlock",
    "--property recurs",
    "--property recovers",
    "--profile",
    "--seed 1",
    "--store fingerprint",
    "--store bitstate",
    "--search dfs",
    "--search dfs --max-depth 100000000",
    "--search best",
    "--heuristic fewest-switches",
    "--heuristic load",
    "--max-preemptions 1000",
];

fn main() -> ExitCode {
    measure::to_exit_code(run_benchmark())
}

fn run_benchmark() -> Result {
    let columns = MODELS.into_iter().cartesian_product(SCALES).collect_vec();
    let baseline = columns.iter().map(|&(name, scale)| {
        measure::measure_check(&get_model_path(name), &["-D", &format!("C.SCALE={scale}"), "--property", "safe"])
    });
    let baseline = baseline.collect::<Result<Vec<_>>>()?;
    let names = columns.iter().map(|(name, scale)| format!("`{name}` × {scale}")).collect_vec();
    print_heading(&["option"].into_iter().chain(names.iter().map(String::as_str)).collect_vec());
    println!("| states | {} |", baseline.iter().map(|(_, counts)| format_count(counts.states)).join(" | "));
    let cells = baseline.iter().map(|(cost, _)| format!("{:.2} s, {:.0} MiB", cost.seconds, cost.mebibytes));
    println!("| none | {} |", cells.format(" | "));
    for option in OPTIONS {
        let cells = columns.iter().zip(&baseline).map(|(&(name, scale), &(baseline, counts))| {
            let cost = measure_option(option, name, scale, counts)?;
            Ok(format!("{:.1}×, {:.1}×", cost.seconds / baseline.seconds, cost.mebibytes / baseline.mebibytes))
        });
        println!("| `{option}` | {} |", cells.collect::<Result<Vec<_>>>()?.join(" | "));
    }
    Ok(())
}

fn get_model_path(name: &str) -> PathBuf {
    get_project_path(&format!("models/bench/options/{name}.bir"))
}

/// Fails if the state count differs from `baseline` by more than 1%, which allows for lossy stores.
fn measure_option(option: &str, name: &str, scale: u32, baseline: Counts) -> Result<Cost> {
    let property = if option.contains("--property") { "" } else { "--property safe" };
    // The verdict depends on `option`, so ignore the exit code and validate the state count instead.
    let script = format!(r#""$0" check "$1" -D C.SCALE={scale} --no-reduce --format json {property} {option} || true"#);
    let bir = measure::find_bir_binary()?;
    let model = get_model_path(name);
    let arguments = ["-c", &script, &bir.to_string_lossy(), &model.to_string_lossy()];
    let (cost, report) = measure::measure_process(tempfile::tempdir()?.path(), Path::new("sh"), &arguments)?;
    let states = serde_json::from_str::<Counts>(&report)?.states;
    if states.abs_diff(baseline.states) > baseline.states / 100 {
        return Err(format!("{name} with {option}: {states} states, not {}", baseline.states).into());
    }
    Ok(cost)
}
