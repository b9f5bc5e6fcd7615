//! Compares `bir` with SPIN. These tests need `spin` and `tcc`, so they run only with `--ignored`.
//!
//! `BIR_SEEDS=0..2000 cargo test --release --test promela -- --ignored` is the long run. `BIR_EXECUTABLE` names another
//! build of `bir`.

mod generator;
mod spin;

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use itertools::Itertools;
use rayon::prelude::*;
use serde_json::Value;
use spin::Outcome;

const DEFAULT_SEEDS: std::ops::Range<u64> = 0..12;
/// A debug build takes too long on a larger model.
const MAX_STATES: u64 = if cfg!(debug_assertions) { 5_000 } else { u64::MAX };

fn run_bir(directory: &Path, arguments: &[&str]) -> Output {
    let executable = std::env::var_os("BIR_EXECUTABLE").unwrap_or(env!("CARGO_BIN_EXE_bir").into());
    Command::new(executable).args(arguments).current_dir(directory).output().expect("bir runs")
}

/// Checks `model`, and replays the trail if there is one.
fn check_model(directory: &Path, model: &str, flags: &[&str]) -> Result<Outcome, String> {
    let output = run_bir(
        directory,
        &[&["check", model, "--format", "json", "--trail", "m.trail", "--workers", "1"], flags].concat(),
    );
    std::fs::write(directory.join("m.json"), &output.stdout).unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).map_err(|error| format!("{flags:?}: {error}"))?;
    match report["verdict"].as_str() {
        Some("verified") => Ok(Outcome::Verified { state_count: report["states"].as_u64().unwrap() }),
        Some("violated") => match run_bir(directory, &["replay", model, "m.trail", "--html", "m.html"]) {
            replay if replay.status.code() == Some(1) => Ok(Outcome::Violated),
            replay => Err(format!("{flags:?}: the trail does not replay: {}", String::from_utf8_lossy(&replay.stdout))),
        },
        _ => Err(format!("{flags:?}: {}", report["diagnostics"])),
    }
}

/// Whether the last counterexample is of a kind that `pan -f` can miss: one that ends, and so is fair, or one in whose loop
/// a process takes no step, and `provided` or a priority may be what disables it.
fn may_miss_fair_run(directory: &Path) -> bool {
    let text = std::fs::read_to_string(directory.join("m.pml")).unwrap();
    let report: Value = serde_json::from_slice(&std::fs::read(directory.join("m.json")).unwrap()).unwrap();
    let threads = report["violations"][0]["threads"].as_array().unwrap();
    let may_be_disabled = |thread: &Value| {
        let name = thread["thread"].as_str().unwrap().split('#').next().unwrap();
        let header = text.lines().find(|line| line.contains(&format!("proctype {name}(")));
        thread["fate"] != "moves" && (text.contains("priority") || header.is_some_and(|line| line.contains("provided")))
    };
    threads.iter().all(|thread| thread["fate"] == "blocked") || threads.iter().any(may_be_disabled)
}

/// Expects SPIN's verdict with and without reductions, and from the output of `bir translate`.
fn compare_verdicts(
    directory: &Path,
    expected: Outcome,
    selection: &[&str],
    checks: &[&str],
) -> Result<Outcome, String> {
    let translation = run_bir(directory, &[&["translate", "m.pml"], selection].concat());
    if String::from_utf8_lossy(&translation.stderr).contains("under fairness and with a `never` claim") {
        return Ok(expected);
    }
    std::fs::write(directory.join("m.bir"), translation.stdout).unwrap();
    let fairness = selection.iter().copied().skip_while(|&flag| flag != "--fairness").collect_vec();
    let runs = [
        ("m.bir", [checks, &fairness].concat()),
        ("m.pml", [checks, selection].concat()),
        ("m.pml", [checks, selection, &["--no-reduce"]].concat()),
    ];
    let mut outcome = expected;
    for (model, flags) in runs {
        outcome = check_model(directory, model, &flags)?;
        if outcome == Outcome::Violated && outcome != expected && !fairness.is_empty() && may_miss_fair_run(directory) {
            println!("`pan -f` misses a fair run");
            return Ok(expected);
        }
        if (outcome == Outcome::Violated) != (expected == Outcome::Violated) {
            return Err(format!("{model} {flags:?}: {outcome:?}, and SPIN gives {expected:?}"));
        }
    }
    Ok(outcome)
}

/// Compares assertions, deadlock, the number of states and each claim. Returns the number of comparisons.
fn compare_with_spin(text: &str) -> Result<usize, String> {
    let directory = tempfile::tempdir().unwrap();
    let directory = directory.path();
    std::fs::write(directory.join("m.pml"), text).unwrap();
    let claim_start = ["\nltl claim", "\nnever claim"].iter().find_map(|keyword| text.find(keyword));
    spin::generate_verifier("m.pml".as_ref(), directory, &[]);
    if !spin::compile_verifier(directory, &["-DSAFETY", "-DNOCLAIM"]) {
        return Ok(0);
    }
    let is_small =
        |outcome: &Outcome| !matches!(*outcome, Outcome::Verified { state_count } if state_count > MAX_STATES);
    let Some(expected) = spin::run_verifier(directory, &["-E"]).filter(is_small) else { return Ok(0) };
    let outcome = compare_verdicts(directory, expected, &["--no-properties"], &["--no-deadlock"])?;
    // `pan` stores `_last` even if only unreachable code reads it.
    if outcome != expected && !text.contains("_last") {
        return Err(format!("{outcome:?}, and SPIN gives {expected:?}"));
    }
    if expected == Outcome::Violated {
        return Ok(1);
    }
    let mut comparison_count = 1;
    let mut compare = |pan_flags: &[&str], selection: &[&str], checks: &[&str]| {
        let Some(expected) = spin::run_verifier(directory, pan_flags) else { return Ok(None) };
        comparison_count += 1;
        compare_verdicts(directory, expected, selection, checks).map(Some)
    };
    compare(&[], &["--no-properties"], &[])?;
    // `pan` would add the `accept` labels of the processes to a claim's.
    let has_label = |prefix: &str| text[..claim_start.unwrap_or(text.len())].contains(&format!(" {prefix}"));
    let searches = [
        ("claim", claim_start.is_some() && !has_label("accept"), &[][..], "-a"),
        ("accept_labels", has_label("accept"), &["-DNOCLAIM"], "-a"),
        ("progress_labels", has_label("progress") && claim_start.is_none(), &["-DNP"], "-l"),
    ];
    for (property, _, macros, flag) in searches.into_iter().filter(|&(_, applies, ..)| applies) {
        // A label in unreachable code gives no claim.
        if run_bir(directory, &["translate", "m.pml", "--property", property]).status.success() {
            assert!(spin::compile_verifier(directory, macros));
            // Fairness only removes runs, though `pan -f` can report a cycle where `pan` finds none.
            if compare(&[flag, "-E"], &["--property", property], &["--no-deadlock"])? == Some(Outcome::Violated) {
                compare(&[flag, "-E", "-f"], &["--property", property, "--fairness", "weak"], &["--no-deadlock"])?;
            }
        }
    }
    Ok(comparison_count)
}

#[test]
#[ignore = "needs spin and tcc"]
fn generated_models_have_the_verdicts_and_the_state_counts_of_spin() {
    let parse_seeds = |text: String| {
        let (first, end) = text.split_once("..")?;
        Some(first.parse().ok()?..end.parse().ok()?)
    };
    let seeds = std::env::var("BIR_SEEDS")
        .map_or(DEFAULT_SEEDS, |text| parse_seeds(text).expect("BIR_SEEDS has the form 0..2000"));
    let check_seed = |seed| {
        let text = generator::generate_model(seed);
        compare_with_spin(&text).map_err(|error| format!("seed {seed}: {error}\n{text}"))
    };
    let results: Vec<_> = seeds.into_par_iter().map(check_seed).collect();
    let (counts, failures): (Vec<_>, Vec<_>) = results.into_iter().partition_result();
    let compared_count = counts.iter().filter(|&&count| count > 0).count();
    println!("{compared_count} of {} models were compared, in {} checks", counts.len(), counts.iter().sum::<usize>());
    assert!(failures.is_empty(), "{} seeds fail:\n\n{}", failures.len(), failures.join("\n"));
    assert!(2 * compared_count > counts.len(), "most models are too large to compare");
}

#[test]
#[ignore = "needs spin and tcc"]
fn the_cases_expect_what_spin_gives() {
    let entries = std::fs::read_dir("tests/cases/promela").unwrap().map(|entry| entry.unwrap().path());
    let paths: Vec<PathBuf> = entries.filter(|path| path.extension() == Some("pml".as_ref())).collect();
    let check_case = |path: &PathBuf| {
        let text = std::fs::read_to_string(path).unwrap();
        let get_header = |key: &str| text.lines().find_map(|line| line.strip_prefix(&format!("// {key}: ")));
        let flags = get_header("flags").unwrap_or_default().split_whitespace().collect_vec();
        let expected = match get_header("expect") {
            Some("violated") => Outcome::Violated,
            Some("verified") => {
                Outcome::Verified { state_count: get_header("states").map_or(0, |count| count.parse().unwrap()) }
            }
            _ => return None,
        };
        let directory = tempfile::tempdir().unwrap();
        let defines = flags.iter().copied().filter(|flag| flag.starts_with("-D")).collect_vec();
        spin::generate_verifier(&path.canonicalize().unwrap(), directory.path(), &defines);
        let has_claim = ["\nltl ", "\nnever ", "\naccept"].iter().any(|keyword| text.contains(keyword));
        let has_progress = text.contains("\nprogress");
        assert!(spin::compile_verifier(directory.path(), if has_progress { &["-DNP"] } else { &[] }));
        let options = [
            (has_claim, "-a"),
            (has_progress, "-l"),
            (flags.contains(&"--no-deadlock"), "-E"),
            (flags.contains(&"weak"), "-f"),
        ];
        let pan_flags = options.into_iter().filter_map(|(applies, flag)| applies.then_some(flag)).collect_vec();
        let outcome = match spin::run_verifier(directory.path(), &pan_flags) {
            Some(Outcome::Verified { .. }) if get_header("states").is_none() => {
                Some(Outcome::Verified { state_count: 0 })
            }
            outcome => outcome,
        };
        (outcome != Some(expected)).then(|| format!("{}: SPIN gives {outcome:?}", path.display()))
    };
    let failures: Vec<_> = paths.par_iter().filter_map(check_case).collect();
    assert!(!paths.is_empty() && failures.is_empty(), "{}", failures.join("\n"));
}
