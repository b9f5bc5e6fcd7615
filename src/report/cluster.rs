//! The statistics of each node of a cluster.

use std::io::{self, Write};

use indicatif::{HumanBytes, HumanCount};
use itertools::Itertools;
use serde::Serialize;

use super::Report;
use super::wording::format_count;
use crate::search::NodeStatistics;

/// Limits the text report only. The JSON report lists all nodes.
const MAX_ROWS: usize = 32;

#[derive(Serialize)]
pub struct ClusterObject<'a> {
    /// By rank.
    nodes: &'a [NodeStatistics],
    least_states: u64,
    most_states: u64,
}

impl<'a> ClusterObject<'a> {
    pub fn new(report: &'a Report) -> Option<Self> {
        let (min_states, max_states) = report.node_statistics.iter().map(|node| node.states).minmax().into_option()?;
        Some(Self { nodes: &report.node_statistics, least_states: min_states, most_states: max_states })
    }
}

pub fn write_node_statistics(out: &mut dyn Write, report: &Report) -> io::Result<()> {
    let Some(ClusterObject { nodes, least_states: min_states, most_states: max_states }) = ClusterObject::new(report)
    else {
        return Ok(());
    };
    let format_percentage = |states: u64| format!("{:.1}%", 100.0 * states as f64 / report.states.max(1) as f64);
    writeln!(
        out,
        "  {}: the smallest partition has {} ({}), the largest {} ({})",
        format_count(nodes.len() as u64, "node"),
        format_count(min_states, "state"),
        format_percentage(min_states),
        HumanCount(max_states),
        format_percentage(max_states)
    )?;
    for (rank, node) in nodes.iter().enumerate().take(MAX_ROWS) {
        let states = format_count(node.states, "state");
        let transitions = format_count(node.transitions, "transition");
        writeln!(out, "    rank {rank}: {states}, {transitions}, {} sent", HumanBytes(node.bytes_sent))?;
    }
    let omitted_count = nodes.len().saturating_sub(MAX_ROWS) as u64;
    if omitted_count > 0 { writeln!(out, "    … and {}", format_count(omitted_count, "more node")) } else { Ok(()) }
}
