//! The table of transition rates, with optional speedups over a baseline binary.

use crate::measure::{Cost, Counts, format_count};

pub struct Row {
    pub label: String,
    pub counts: Counts,
    pub cost: Cost,
    pub baseline_cost: Option<Cost>,
}

impl Row {
    fn compute_speedup(&self) -> Option<f64> {
        self.baseline_cost.map(|baseline| baseline.seconds / self.cost.seconds)
    }

    fn format_markdown(&self) -> String {
        let Cost { seconds, mebibytes } = self.cost;
        let states = format_count(self.counts.states);
        let rate = self.counts.transitions as f64 / seconds / 1e6;
        let row = format!("| {} | {states} | {rate:.2} | {mebibytes:.0} MiB | {seconds:.2} s |", self.label);
        match self.baseline_cost.zip(self.compute_speedup()) {
            Some((baseline, speedup)) => format!("{row} {:.2} s | {speedup:.1}× |", baseline.seconds),
            None => row,
        }
    }
}

pub fn print_rows(rows: &[Row]) {
    let speedups = Vec::from_iter(rows.iter().filter_map(Row::compute_speedup));
    let mut columns = vec!["model", "states", "million transitions a second", "memory", "time"];
    let mut lines = Vec::from_iter(rows.iter().map(Row::format_markdown));
    if !speedups.is_empty() {
        columns.extend(["baseline", "speedup"]);
    }
    if speedups.len() > 1 {
        let mean = speedups.iter().product::<f64>().powf(1.0 / speedups.len() as f64);
        lines.push(format!("| geometric mean |{} {mean:.1}× |", " |".repeat(columns.len() - 2)));
    }
    crate::print_table(&columns, &lines);
}
