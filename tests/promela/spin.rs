//! Runs SPIN without any of its reductions.

use std::path::Path;
use std::process::Command;

/// The outcome of a complete search.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Verified { state_count: u64 },
    Violated,
}

/// Generates `pan.c` for `model` in `directory`.
pub fn generate_verifier(model: &Path, directory: &Path, defines: &[&str]) {
    let mut spin = Command::new("spin");
    let output = spin.args(["-o1", "-o2", "-o3", "-a"]).args(defines).arg(model).current_dir(directory).output();
    let output = output.expect("spin is installed");
    assert!(directory.join("pan.c").exists(), "spin rejects the model: {}", String::from_utf8_lossy(&output.stdout));
}

/// Compiles the verifier with tcc, which takes a thirtieth of gcc's time. Returns false if SPIN has generated
/// invalid C, as it does for some guards of a `d_step`.
#[must_use]
pub fn compile_verifier(directory: &Path, macros: &[&str]) -> bool {
    let mut compiler = Command::new("tcc");
    compiler
        .args(["-w", "-DNOREDUCE", "-DNFAIR=4", "-DVECTORSZ=4096", "-DMEMLIM=32", "-o", "pan", "pan.c"])
        .args(macros);
    compiler.current_dir(directory).output().expect("tcc is installed").status.success()
}

/// `None` if `pan` refuses the model, or reaches a limit first.
pub fn run_verifier(directory: &Path, flags: &[&str]) -> Option<Outcome> {
    let mut pan = Command::new(directory.join("pan"));
    let output =
        pan.args(["-n", "-w16", "-m50000"]).args(flags).current_dir(directory).output().expect("pan has been compiled");
    let text = String::from_utf8_lossy(&output.stdout);
    let (_, error_count) = text.split_once("errors: ")?;
    if text.contains("too small") || text.contains("-DMEMLIM bound") {
        return None;
    }
    if !error_count.starts_with('0') {
        return Some(Outcome::Violated);
    }
    let (before, _) = text.split_once(" states, stored")?;
    Some(Outcome::Verified { state_count: before.split_whitespace().last()?.parse().ok()? })
}
