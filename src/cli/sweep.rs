//! `bir check --sweep`: checks a model for each value of one constant.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use super::output::print_line;
use super::progress::ProgressDisplay;
use super::value_parsers::Sweep;
use crate::checker::Checker;
use crate::report::sweep::{SweepRow, format_header};
use crate::report::{Report, Verdict};
use crate::support::memory::release_free_memory;

impl Sweep {
    /// Returns the report of the first value that is not verified, or else of the last, with a row for each value
    /// that was checked. If `prints_rows`, each is also printed as soon as it is known.
    pub fn run(&self, checker: &Checker, prints_rows: bool) -> Report {
        let mut rows = Vec::new();
        let mut value = *self.values.start();
        loop {
            let (mut report, row) = self.check_value(checker.clone(), value);
            if report.verdict != Verdict::Invalid || !rows.is_empty() {
                if prints_rows && rows.is_empty() {
                    print_line(format_header(&self.constant));
                }
                if prints_rows {
                    print_line(&row);
                }
                rows.push(row);
            }
            if report.verdict != Verdict::Verified || value == *self.values.end() {
                if prints_rows && !rows.is_empty() {
                    print_line("");
                }
                report.sweep = rows;
                return report;
            }
            value += 1;
        }
    }

    fn check_value(&self, checker: Checker, value: i64) -> (Report, SweepRow) {
        release_free_memory();
        let peak_memory = Arc::new(AtomicU64::new(0));
        let observed_memory = peak_memory.clone();
        let start_time = Instant::now();
        let report = ProgressDisplay::run_check(checker.define(&self.constant, value.to_string()), move |progress| {
            observed_memory.fetch_max(progress.memory, Ordering::Relaxed);
        });
        let row = SweepRow {
            constant: self.constant.clone(),
            value,
            verdict: report.verdict,
            states: report.states,
            seconds: start_time.elapsed().as_secs_f64(),
            memory_bytes: Some(peak_memory.load(Ordering::Relaxed)).filter(|&bytes| bytes > 0),
        };
        (report, row)
    }
}
