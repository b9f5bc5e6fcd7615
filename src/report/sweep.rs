//! The table of `--sweep`.

use std::fmt::{self, Display, Formatter};

use indicatif::{HumanBytes, HumanCount};
use serde::Serialize;

use super::Verdict;
use crate::report::wording::to_printable;

/// The result of the check for one value of a constant.
#[derive(Clone, Debug, Serialize)]
pub struct SweepRow {
    pub constant: String,
    pub value: i64,
    #[serde(with = "serde_with::As::<serde_with::DisplayFromStr>")]
    pub verdict: Verdict,
    pub states: u64,
    pub seconds: f64,
    /// The highest sample of the memory in use. `None` if the check ended before the first.
    pub memory_bytes: Option<u64>,
}

fn format_columns(constant: &str, [value, verdict, states, time, memory]: [&str; 5]) -> String {
    let width = constant.chars().count();
    format!("{value:>width$}  {verdict:10}  {states:>15}  {time:>10}  {memory:>11}")
}

pub fn format_header(constant: &str) -> String {
    format_columns(constant, [&to_printable(constant), "verdict", "states", "time", "memory"])
}

impl Display for SweepRow {
    fn fmt(&self, formatter: &mut Formatter) -> fmt::Result {
        let cells = [
            self.value.to_string(),
            self.verdict.to_string(),
            HumanCount(self.states).to_string(),
            format!("{:.2} s", self.seconds),
            self.memory_bytes.map_or("-".into(), |bytes| HumanBytes(bytes).to_string()),
        ];
        formatter.write_str(&format_columns(&self.constant, cells.each_ref().map(String::as_str)))
    }
}
