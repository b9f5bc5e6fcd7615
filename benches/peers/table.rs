//! The results as Markdown.

use itertools::Itertools;

use crate::measure::{Cost, format_count, print_heading};
use crate::peer::Peer;
use crate::{BirCosts, ModelMeasurements};

const RATIO_HEADINGS: [&str; 3] = ["speed over fastest peer", "memory over leanest peer", "speed over 1 worker"];

pub fn print_results(results: &[ModelMeasurements]) {
    print_heading(
        &[&["model", "states"][..], &Peer::ALL.map(Peer::name), &["bir", "bir, 1 worker"], &RATIO_HEADINGS].concat(),
    );
    let mut all_ratios = Vec::new();
    for result in results {
        for (suffix, bir) in [("", &result.ranged), ("_plain", &result.plain)] {
            let costs = result.peers.iter().chain([&bir.all_workers, &bir.one_worker]);
            let costs = costs.map(|cost| format!("{:.2} s, {:.0} MiB", cost.seconds, cost.mebibytes)).join(" | ");
            let name = &result.model.name;
            let states = format_count(result.model.counts.states);
            let ratios = compute_ratios(bir, &result.peers);
            println!("| `{name}{suffix}` | {states} | {costs} | {} |", format_ratios(ratios));
            all_ratios.push(ratios);
        }
    }
    let compute_geometric_mean = |column: usize| {
        (all_ratios.iter().map(|ratios| ratios[column].ln()).sum::<f64>() / all_ratios.len() as f64).exp()
    };
    println!(
        "| **geometric mean** |{} {} |",
        " |".repeat(Peer::ALL.len() + 3),
        format_ratios(std::array::from_fn(compute_geometric_mean))
    );
}

fn compute_ratios(bir: &BirCosts, peers: &[Cost]) -> [f64; RATIO_HEADINGS.len()] {
    let find_peer_minimum = |metric: fn(&Cost) -> f64| peers.iter().map(metric).fold(f64::INFINITY, f64::min);
    let Cost { seconds, mebibytes } = bir.all_workers;
    [
        find_peer_minimum(|cost| cost.seconds) / seconds,
        mebibytes / find_peer_minimum(|cost| cost.mebibytes),
        bir.one_worker.seconds / seconds,
    ]
}

fn format_ratios(ratios: [f64; RATIO_HEADINGS.len()]) -> String {
    ratios.iter().map(|ratio| format!("{ratio:.2}×")).join(" | ")
}
