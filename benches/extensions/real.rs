//! Protocols and algorithms on collections and linked heaps.

use std::fs;
use std::path::Path;

use itertools::Itertools;

use crate::measure::{Result, get_project_path};
use crate::model::Model;
use crate::throughput::{self, Row};

pub fn print_throughput(binary: &Path, baseline: Option<&Path>) -> Result {
    let listing = fs::read_to_string(get_project_path("models/bench/real/counts.tsv"))?;
    let rows: Vec<_> = listing.lines().skip(1).map(|line| measure_row(line, binary, baseline)).try_collect()?;
    throughput::print_rows(&rows);
    Ok(())
}

fn measure_row(line: &str, binary: &Path, baseline: Option<&Path>) -> Result<Row> {
    let (name, defines, states) =
        line.split('\t').collect_tuple().ok_or_else(|| format!("counts.tsv needs 3 columns in this line: {line}"))?;
    let expected_states: u64 = states.parse()?;
    let model = Model::new(name, defines);
    let label = model.format_label();
    let (cost, counts) = model.measure_check(binary, None)?;
    if counts.states != expected_states {
        return Err(format!("{label} has {} states, expected {expected_states}", counts.states).into());
    }
    let baseline_cost = baseline.map(|baseline| model.measure_matching_check(baseline, None, counts)).transpose()?;
    Ok(Row { label, counts, cost, baseline_cost })
}
