//! `cargo bench --bench peers [-- MODEL ...]`: compares `bir` with SPIN and Rumur on the same state graphs.

mod chart;
#[path = "../measure/mod.rs"]
mod measure;
mod peer;
mod symmetry;
mod table;

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use itertools::Itertools;

use crate::measure::{Cost, Counts, Result, get_project_path};
use crate::peer::Peer;

/// Times `bir check --no-reduce` beside SPIN and Rumur. BIR_BENCH_BINARY names another `bir`
#[derive(Parser)]
struct Arguments {
    /// Names from models/bench/counts.tsv [default: all]
    models: Vec<String>,
    /// Where to write the chart
    #[arg(long, value_name = "FILE", default_value = "book/src/benchmark.svg")]
    chart: PathBuf,
    /// Compare symmetry reduction with Rumur's instead
    #[arg(long)]
    symmetry: bool,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

struct Model {
    name: String,
    /// The counts that SPIN and Rumur report.
    counts: Counts,
    spin_depth: u64,
}

impl Model {
    fn parse(line: &str) -> Result<Self> {
        let (name, states, transitions, spin_depth) =
            line.split('\t').collect_tuple().ok_or_else(|| format!("counts.tsv has a bad line: {line}"))?;
        let counts = Counts { states: states.parse()?, transitions: transitions.parse()? };
        Ok(Self { name: name.to_owned(), counts, spin_depth: spin_depth.parse()? })
    }

    fn get_path(&self, suffix: &str) -> PathBuf {
        get_project_path(&format!("models/bench/{}{suffix}", self.name))
    }

    fn measure_variant(&self, suffix: &str, flags: &[&str]) -> Result<Cost> {
        let (cost, counts) = measure::measure_check(&self.get_path(suffix), flags)?;
        // BIR's initialization step adds one state and one transition.
        let expected = Counts { states: self.counts.states + 1, transitions: self.counts.transitions + 1 };
        if counts != expected {
            return Err(format!("{}{suffix} has {counts:?}, not {expected:?}", self.name).into());
        }
        Ok(cost)
    }
}

/// The measurements of every tool on one model.
struct ModelMeasurements {
    model: Model,
    /// In the order of [`Peer::ALL`].
    peers: Vec<Cost>,
    /// For the variant that declares integer ranges.
    ranged: BirCosts,
    /// For the variant without integer ranges.
    plain: BirCosts,
}

struct BirCosts {
    all_workers: Cost,
    one_worker: Cost,
}

fn measure_model(model: Model) -> Result<ModelMeasurements> {
    let measure_bir = |suffix| -> Result<BirCosts> {
        Ok(BirCosts {
            all_workers: model.measure_variant(suffix, &[])?,
            one_worker: model.measure_variant(suffix, &["--workers", "1"])?,
        })
    };
    let ranged = measure_bir(".bir")?;
    let plain = measure_bir("_plain.bir")?;
    let peers = Peer::ALL.iter().map(|peer| peer.measure(&model)).try_collect()?;
    Ok(ModelMeasurements { model, peers, ranged, plain })
}

fn select_models(names: &[String]) -> Result<Vec<Model>> {
    let listing = fs::read_to_string(get_project_path("models/bench/counts.tsv"))?;
    let mut models: Vec<_> = listing.lines().skip(1).map(Model::parse).try_collect()?;
    if let Some(unknown) = names.iter().find(|&name| models.iter().all(|model| model.name != *name)) {
        let known = models.iter().map(|model| &model.name).join(", ");
        return Err(format!("there is no model `{unknown}`; there are {known}").into());
    }
    models.retain(|model| names.is_empty() || names.contains(&model.name));
    Ok(models)
}

fn run_benchmark(arguments: Arguments) -> Result {
    let models = select_models(&arguments.models)?;
    Peer::require_programs()?;
    if arguments.symmetry {
        return symmetry::run_benchmark();
    }
    let results: Vec<_> = models.into_iter().map(measure_model).try_collect()?;
    table::print_results(&results);
    fs::write(&arguments.chart, chart::render_svg(&results))?;
    eprintln!("wrote {}", arguments.chart.display());
    Ok(())
}

fn main() -> ExitCode {
    measure::to_exit_code(run_benchmark(Arguments::parse()))
}
