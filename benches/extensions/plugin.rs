//! Builds plugins as a user does, and times models that load them.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::measure::{Result, capture_stdout, format_count};
use crate::model::Model;
use crate::throughput::{self, Row};

const MESSAGE_POOL_SOURCE: &str = include_str!("message_pool.rs");
const MESSAGE_POOL_DEFINES: &str = "-D N.ROUNDS=6";

struct Plugin {
    library: PathBuf,
    /// Contains `library`, and is deleted on drop.
    directory: TempDir,
}

impl Plugin {
    /// Builds `source` as the `src/lib.rs` of a crate from `binary`'s `ext new`, and so with that binary's SDK.
    fn build(binary: &Path, source: &str) -> Result<Self> {
        let directory = tempfile::tempdir()?;
        capture_stdout(Command::new(binary).args(["ext", "new", "loaded"]).current_dir(&directory))?;
        let crate_directory = directory.path().join("loaded");
        fs::write(crate_directory.join("src/lib.rs"), source)?;
        let target_directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("new-plugin");
        // Offline, since building `bir` fetched every crate that the SDK uses.
        let arguments = ["build", "--release", "--offline", "--target-dir"];
        capture_stdout(
            Command::new(env!("CARGO")).args(arguments).arg(&target_directory).current_dir(crate_directory),
        )?;
        // Copied, since the next build overwrites the library in the shared `target_directory`.
        let file_name = format!("{DLL_PREFIX}loaded{DLL_SUFFIX}");
        let library = directory.path().join(&file_name);
        fs::copy(target_directory.join("release").join(file_name), &library)?;
        Ok(Self { library, directory })
    }
}

/// Renames `PriorityQueue` in Rust or BIR `source`, since provider names must be unique.
fn rename_priority_queue(source: &str) -> String {
    source.replace("PriorityQueue", "LoadedPriorityQueue")
}

/// The source of the standard `PriorityQueue` as a plugin, with the private helper that it calls.
fn generate_priority_queue_source() -> Result<String> {
    let standard_module = include_str!("../../stdlib-ext/src/standard/mod.rs");
    let helper_offset =
        standard_module.find("fn choose_and_remove").ok_or("standard/mod.rs does not define `choose_and_remove`")?;
    let helpers = &standard_module[helper_offset..];
    let extension = rename_priority_queue(include_str!("../../stdlib-ext/src/standard/priority_queue.rs"))
        .replace("crate::standard::", "super::")
        .replace("crate::", "bir_ext::");
    Ok(format!("use bir_ext::prelude::*;\nbir_ext::export!(extension::provider());\n{extension}{helpers}"))
}

/// Uses `PriorityQueue` because it calls its provider even when built in, so loading is the only difference.
pub fn print_loading_overhead(binary: &Path) -> Result {
    let plugin = Plugin::build(binary, &generate_priority_queue_source()?)?;
    let model = Model::new("bench/plugin/job_scheduler", "");
    let loaded_model = Model { path: plugin.directory.path().join("loaded.bir"), defines: model.defines };
    fs::write(&loaded_model.path, rename_priority_queue(&fs::read_to_string(&model.path)?))?;
    let (built_in, counts) = model.measure_check(binary, None)?;
    let loaded = loaded_model.measure_matching_check(binary, Some(&plugin.library), counts)?;
    let label = model.format_label();
    let states = format_count(counts.states);
    let ratio = loaded.seconds / built_in.seconds;
    let row = format!("| {label} | {states} | {:.2} s | {:.2} s | {ratio:.2}× |", built_in.seconds, loaded.seconds);
    crate::print_table(&["model", "states", "built in", "as a plugin", "ratio"], &[row]);
    Ok(())
}

pub fn print_message_pool(binary: &Path, baseline: Option<&Path>) -> Result {
    let model = Model::new("bench/plugin/ricart_agrawala", MESSAGE_POOL_DEFINES);
    let plugin = Plugin::build(binary, MESSAGE_POOL_SOURCE)?;
    let (cost, counts) = model.measure_check(binary, Some(&plugin.library))?;
    let measure_baseline = |baseline| {
        let plugin = Plugin::build(baseline, MESSAGE_POOL_SOURCE)?;
        model.measure_matching_check(baseline, Some(&plugin.library), counts)
    };
    let baseline_cost = baseline.map(measure_baseline).transpose()?;
    throughput::print_rows(&[Row { label: model.format_label(), counts, cost, baseline_cost }]);
    Ok(())
}
