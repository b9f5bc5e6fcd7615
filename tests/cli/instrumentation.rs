//! Races and coverage are independent of the search order and the state store.

use serde_json::{Value, json};

use crate::TestDirectory;

/// One race, deep in the search; a guard that is never true; and dead ends.
const MODEL: &str = "system S {
  volatile int (0, 6) a; volatile int (0, 6) b; int plain;
  active thread A() { while a < 6 do a := a + 1; end await b == 6; plain := 1; }
  active thread B() { while b < 6 do b := b + 1; end assume plain == 2; }
  active daemon thread C() { await a == 7; }
}";

const EXACT_SEARCH_FLAGS: [&str; 6] = [
    "--search dfs",
    "--search best --heuristic a",
    "--processes 2",
    "--spill spill",
    "--checkpoint saved",
    "--engine jit",
];

#[test]
fn every_search_finds_the_race() {
    for flags in
        EXACT_SEARCH_FLAGS.into_iter().chain(["--search random", "--store bitstate", "--swarm 2", "--local-deadlock"])
    {
        let directory = TestDirectory::with_model(MODEL);
        let violation = &directory.run_json(&format!("check m.bir --races {flags}"))["violations"][0];
        assert_eq!((&violation["kind"], &violation["race"]["place"]), (&json!("race"), &json!("plain")), "{flags}");
        directory.run_bir("replay m.bir m.trail").expect_exit_code(1);
    }
}

#[test]
fn every_exact_search_has_the_same_counts() {
    let get_coverage = |flags: &str| {
        let mut coverage = TestDirectory::with_model(MODEL)
            .run_json(&format!("check m.bir --coverage --no-reduce {flags}"))["coverage"]
            .take();
        assert_ne!(coverage["dead_end_trail"].take(), Value::Null, "{flags}");
        coverage
    };
    let expected = get_coverage("");
    assert_eq!(expected["unreached"].as_array().unwrap().len(), 2);
    EXACT_SEARCH_FLAGS.into_iter().for_each(|flags| assert_eq!(get_coverage(flags), expected, "{flags}"));
}

#[test]
fn a_resumed_search_counts_each_state_once() {
    let directory = TestDirectory::with_model(MODEL);
    let uninterrupted = directory.run_json("check m.bir --coverage --no-reduce");
    directory.run_bir("check m.bir --coverage --no-reduce --checkpoint saved --max-depth 9").expect_exit_code(3);
    assert_eq!(
        directory.run_json("check m.bir --coverage --no-reduce --resume saved")["coverage"],
        uninterrupted["coverage"]
    );
}

#[test]
fn a_non_exhaustive_search_reports_no_coverage() {
    for flags in ["--search random --max-steps 50", "--store bitstate", "--swarm 2", "--max-preemptions 0"] {
        assert_eq!(
            TestDirectory::with_model(MODEL).run_json(&format!("check m.bir {flags}"))["coverage"],
            Value::Null,
            "{flags}"
        );
    }
}

#[test]
fn a_temporal_property_does_not_change_coverage_counts() {
    let get_counts = |model: &str| {
        TestDirectory::with_model(model).run_json("check m.bir --coverage --no-reduce")["coverage"]["counts"].take()
    };
    let model = "system S { int n; active [2] thread T() { while true do <n := 1 - n;> end }\n}";
    assert_eq!(get_counts(&model.replace("\n", "\nctl small: AG(EF(n == 0));")), get_counts(model));
}
