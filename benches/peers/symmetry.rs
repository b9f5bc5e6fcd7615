//! Compares `bir`'s default search with Rumur's symmetry reduction, on models with scalarsets.

use std::fs;

use crate::measure::{self, Result, format_count, get_project_path, print_heading};
use crate::peer::Peer;

/// Each model in `models/bench/symmetric`, with the BIR constant for its size, and that size.
const MODELS: [(&str, &str, u32); 2] = [("german", "N.CACHES", 6), ("two_phase", "N.MANAGERS", 20)];
/// Murphi has no command-line constants.
const MURPHI_SIZE_DECLARATION: &str = "const SIZE: 3;";

pub fn run_benchmark() -> Result {
    print_heading(&["model", "Rumur's states", "Rumur", "`bir`'s states", "`bir`", "speed"]);
    for (name, constant, size) in MODELS {
        let get_path = |extension: &str| get_project_path(&format!("models/bench/symmetric/{name}.{extension}"));
        let definition = format!("{constant}={size}");
        let (cost, counts) =
            measure::measure_reduced_check(&measure::find_bir_binary()?, &get_path("bir"), &["-D", &definition])?;
        let directory = tempfile::tempdir()?;
        let murphi = fs::read_to_string(get_path("m"))?;
        let murphi = murphi.replace(MURPHI_SIZE_DECLARATION, &format!("const SIZE: {size};"));
        fs::write(directory.path().join("model.m"), murphi)?;
        let (peer_cost, peer_state_count) = Peer::Rumur.build_and_run(directory.path(), "")?;
        println!(
            "| `{name} -D {definition}` | {} | {:.2} s | {} | {:.2} s | {:.1}× |",
            format_count(peer_state_count as u64),
            peer_cost.seconds,
            format_count(counts.states),
            cost.seconds,
            peer_cost.seconds / cost.seconds
        );
    }
    Ok(())
}
