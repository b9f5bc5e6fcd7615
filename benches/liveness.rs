//! `cargo bench --bench liveness`: compares starvation-freedom checks under weak fairness with SPIN, and `ctl` checks
//! with a safety search.

mod measure;

use std::fs;
use std::process::{Command, ExitCode};

use crate::measure::{Cost, Result, format_count, get_project_path, print_heading};

/// Each model with SPIN's hash table bits and stack depth, both just large enough for it.
const LOCK_MODELS: [(&str, u32, u64); 2] = [("bakery_4_6", 24, 100_000), ("filter_5", 25, 3_000_000)];

const FORMULAS: [&str; 3] =
    ["AG(EF(incs == 1))", "AG(EF(Worker@idle == 5))", "AG(Worker[0]@climb => AF(Worker[0]@critical))"];

fn format_cost(cost: Cost) -> String {
    format!("{:.2} s, {:.0} MiB", cost.seconds, cost.mebibytes)
}

/// Runs SPIN without partial-order reduction, to match `bir check --no-reduce`.
fn measure_spin(name: &str, table_bits: u32, depth: u64) -> Result<Cost> {
    let directory = tempfile::tempdir()?;
    fs::copy(get_project_path(&format!("models/bench/liveness/{name}.pml")), directory.path().join("model.pml"))?;
    for command_line in
        ["spin -o1 -o2 -o3 -a model.pml", "gcc -march=native -w -O2 -DNOREDUCE -DMEMLIM=20000 -o search pan.c"]
    {
        let arguments: Vec<_> = command_line.split(' ').collect();
        measure::capture_stdout(Command::new(arguments[0]).args(&arguments[1..]).current_dir(directory.path()))?;
    }
    let flags = ["-a", "-f", "-n", &format!("-w{table_bits}"), &format!("-m{depth}")];
    let (cost, stdout) = measure::measure_process(directory.path(), &directory.path().join("search"), &flags)?;
    if !stdout.contains("errors: 0") || stdout.contains("too small") || stdout.contains("not completed") {
        return Err(format!("SPIN did not verify {name}:\n{stdout}").into());
    }
    Ok(cost)
}

fn run_benchmark() -> Result {
    ["spin", "gcc"].into_iter().try_for_each(|program| measure::require_program(program, program))?;
    print_heading(&["model", "states", "SPIN", "bir", "speed", "memory"]);
    for (name, table_bits, depth) in LOCK_MODELS {
        let (bir_cost, counts) =
            measure::measure_check(&get_project_path(&format!("models/bench/liveness/{name}.bir")), &[])?;
        let spin_cost = measure_spin(name, table_bits, depth)?;
        let speed = spin_cost.seconds / bir_cost.seconds;
        let memory = bir_cost.mebibytes / spin_cost.mebibytes;
        let states = format_count(counts.states);
        println!(
            "| `{name}` | {states} | {} | {} | {speed:.1}× | {memory:.2}× |",
            format_cost(spin_cost),
            format_cost(bir_cost)
        );
    }

    println!();
    print_heading(&["formula on `filter_5`", "bir", "relative to no property"]);
    let text = fs::read_to_string(get_project_path("models/bench/liveness/filter_5.bir"))?;
    let file = tempfile::NamedTempFile::new()?;
    let (model, _) = text.split_once("ltl served").ok_or("filter_5.bir does not contain `ltl served`")?;
    let measure_property = |property: &str| -> Result<Cost> {
        fs::write(&file, format!("{model}{property}}}"))?;
        Ok(measure::measure_check(file.path(), &[])?.0)
    };
    let baseline = measure_property("")?;
    println!("| none | {} | |", format_cost(baseline));
    for formula in FORMULAS {
        let cost = measure_property(&format!("ctl p: {formula};"))?;
        println!("| `{formula}` | {} | {:.1}× |", format_cost(cost), cost.seconds / baseline.seconds);
    }
    Ok(())
}

fn main() -> ExitCode {
    measure::to_exit_code(run_benchmark())
}
