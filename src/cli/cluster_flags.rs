//! The flags of a distributed search.

use std::num::NonZeroUsize;
use std::time::Duration;

use clap::Args;
use itertools::Itertools;

use super::value_parsers::parse_count;
use crate::search::Cluster;

const MAX_PROCESSES: usize = 256;

#[derive(Args)]
#[command(next_help_heading = "Cluster")]
pub struct ClusterFlags {
    /// Search together with other machines, as in HOST:PORT,HOST:PORT. All give the same list, and the same
    /// BIR_CLUSTER_SECRET
    #[arg(long, value_name = "ADDRESSES", value_parser = parse_addresses, requires = "rank", group = "nodes_given")]
    pub cluster: Option<Addresses>,
    /// This machine's index in the address list, from 0
    #[arg(long, value_name = "I", requires = "cluster", conflicts_with = "processes")]
    pub rank: Option<usize>,
    /// Search as a cluster of N processes on this machine
    #[arg(long, value_name = "N", value_parser = parse_count::<MAX_PROCESSES>, group = "nodes_given")]
    pub processes: Option<NonZeroUsize>,
    /// Timeout for a node that has not joined, or has stopped responding [default: 30s]
    #[arg(long, value_name = "TIME", value_parser = parse_timeout, requires = "nodes_given")]
    pub cluster_timeout: Option<Duration>,
    /// The rank of a process that `--processes` has started
    #[arg(long = "started-as", hide = true, requires = "processes")]
    pub child_rank: Option<usize>,
}

#[derive(Clone)]
pub struct Addresses(pub Vec<String>);

impl ClusterFlags {
    pub fn is_leader(&self) -> bool {
        self.rank.or(self.child_rank).is_none_or(|rank| rank == 0)
    }
}

fn parse_addresses(text: &str) -> Result<Addresses, String> {
    let addresses = text.split(',').map(str::trim).collect_vec();
    let has_port = |(host, port): (&str, &str)| !host.is_empty() && port.parse::<u16>().is_ok_and(|port| port != 0);
    if let Some(address) = addresses.iter().find(|address| !address.rsplit_once(':').is_some_and(has_port)) {
        return Err(format!("expected a host and a port, as in 10.0.0.1:7400, and not `{address}`"));
    }
    match addresses.iter().duplicates().next() {
        Some(address) => Err(format!("`{address}` is in the list twice")),
        None => Ok(Addresses(addresses.into_iter().map(String::from).collect())),
    }
}

fn parse_timeout(text: &str) -> Result<Duration, &'static str> {
    let timeout = humantime::parse_duration(text).ok().filter(|&timeout| timeout >= Cluster::MIN_TIMEOUT);
    timeout.ok_or("expected a time of a second or more, as in 10s or 5m")
}
