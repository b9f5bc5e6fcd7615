//! Searches that a limit or a signal stops early.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::{CommandOutput, TestDirectory};

const UNBOUNDED_MODEL: &str = "system S { long a; long b;
  active thread T() { loc l: do { a := a + 1; } goto l; do { b := b + 1; } goto l; } }";

#[track_caller]
fn get_stop_reason(report: &Value) -> &str {
    assert_eq!(report["verdict"], "incomplete", "{report}");
    report["reason"].as_str().unwrap()
}

#[test]
fn each_limit_reports_its_stop_reason() {
    let directory = TestDirectory::with_model(UNBOUNDED_MODEL);
    assert_eq!(get_stop_reason(&directory.run_json("check m.bir --max-depth 3")), "max-depth");
    assert_eq!(get_stop_reason(&directory.run_json("check m.bir --max-time 50ms")), "max-time");
    assert_eq!(get_stop_reason(&directory.run_json("check m.bir --max-memory 1M")), "max-memory");
    insta::assert_snapshot!(directory.run_bir("check m.bir --max-depth 3").expect_exit_code(3), @r"
    incomplete: no violation so far, but the depth limit of 3 steps hid some states
      10 states, 20 transitions, depth 3
      partial-order: disabled because a depth limit counts the steps of the full graph
      likely cause, at line 1: `b` keeps growing (to 2,935 in a sampled run)
      likely cause, at line 1: `a` keeps growing (to 2,932 in a sampled run)
    ");
}

#[test]
fn unbounded_recursion_reports_its_source_line() {
    let directory = TestDirectory::with_model(
        "system S {\n  fun down(int n) returns int = down(n + 1) + 1;\n  active thread T() { assert down(0) > 0; }\n}",
    );
    let report = directory.run_json("check m.bir");
    assert_eq!((get_stop_reason(&report), report["reason_line"].as_u64()), ("recursion", Some(2)));
}

#[test]
fn exceeding_a_state_size_or_thread_limit_stops_the_search() {
    for (statement, expected_reason) in [
        ("a := new int[2147483647][0];", "state-size"),
        ("a := new int[1][16777217];", "state-size"),
        ("atomic for i in 0 .. 1024 do start U(); end end", "threads"),
    ] {
        let directory = TestDirectory::with_model(format!(
            "system S {{ int[][] a; main thread T() {{ {statement} }} thread U() {{ skip; }} }}"
        ));
        assert_eq!(get_stop_reason(&directory.run_json("check m.bir")), expected_reason);
    }
}

#[test]
fn a_violation_takes_precedence_over_a_limit() {
    let directory = TestDirectory::with_model(UNBOUNDED_MODEL.replace("long b;", "long b; invariant small: a < 2;"));
    let report = directory.run_json("check m.bir --all-errors --max-depth 4");
    assert_eq!([&report["verdict"], &report["reason"]], ["violated", "max-depth"]);
}

#[test]
fn a_signal_stops_the_search_and_reports_counts() {
    let directory = TestDirectory::with_model(UNBOUNDED_MODEL);
    let spawn_search = |signal| {
        // `--max-time` only prevents a leaked process if the test fails.
        let mut command =
            directory.build_command("check m.bir --format json --workers 1 --engine interpreter --max-time 2m");
        (signal, command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap())
    };
    for (signal, mut child) in ["INT", "TERM"].map(spawn_search) {
        let progress = BufReader::new(child.stderr.take().unwrap()).lines().next().unwrap().unwrap();
        assert!(progress.contains(" states (") && progress.contains("frontier"), "{progress}");
        assert!(Command::new("sh").args(["-c", &format!("kill -{signal} {}", child.id())]).status().unwrap().success());
        let report = CommandOutput::from(child.wait_with_output().unwrap()).into_json_report();
        assert_eq!(get_stop_reason(&report), "interrupted");
        assert!(report["states"].as_u64().unwrap() > 0);
    }
}
