//! `--search`, `--store`, `--swarm` and `--max-preemptions`.

use serde_json::Value;

use crate::{TestDirectory, get_error_code, read_example};

/// 16 × 16 × 16 states, and no violation.
const GRID_MODEL: &str = "system S {
  int wrap (0, 15) x; int wrap (0, 15) y; int wrap (0, 15) z;
  active thread T() {
    loc a: do { x := x + 1; } goto a; do { y := y + 1; } goto a; do { z := z + 1; } goto a;
  }
}";

fn get_trail_steps(report: &Value) -> &[Value] {
    report["violations"][0]["trail"]["steps"].as_array().unwrap()
}

#[test]
fn each_strategy_finds_a_bug_too_deep_for_breadth_first_search() {
    let directory = TestDirectory::with_model(read_example("ring_indices_broken"));
    for search_flags in ["--search dfs", "--search best", "--search random", "--swarm"] {
        let report = directory.run_json(&format!("check m.bir -D C.INDICES=64 --max-time 1m {search_flags}"));
        assert_eq!(report["violations"][0]["kind"], "assertion", "{search_flags}");
        assert!(
            get_trail_steps(&report).len() > 64 && report["states"].as_u64() < Some(100_000),
            "{search_flags}: {}",
            report["states"]
        );
        directory.run_bir("replay m.bir m.trail").expect_exit_code(1);
    }
}

#[test]
fn only_an_exhaustive_exact_search_verifies() {
    let directory = TestDirectory::with_model(GRID_MODEL);
    for search_flags in
        ["--search dfs", "--search best", "--seed 1", "--heuristic fewest-switches", "--max-preemptions 0"]
    {
        let report = directory.run_json(&format!("check m.bir {search_flags}"));
        assert_eq!((&report["verdict"], &report["states"]), (&"verified".into(), &4_096.into()), "{search_flags}");
    }
    for (search_flags, reason) in [
        ("--search random --max-steps 5000", "random"),
        ("--store fingerprint", "lossy-store"),
        ("--store bitstate --search dfs --bitstate-size 1M", "lossy-store"),
        ("--swarm 2", "swarm"),
    ] {
        let report = directory.run_json(&format!("check m.bir {search_flags}"));
        assert_eq!((&report["verdict"], &report["reason"]), (&"incomplete".into(), &reason.into()), "{search_flags}");
    }
}

#[test]
fn the_omission_estimate_matches_the_store_size() {
    let directory = TestDirectory::with_model(GRID_MODEL);
    let fingerprint_report = directory.run_json("check m.bir --fingerprint-bits 40");
    let pair_count = 4_096.0 * 4_095.0 / 2.0;
    assert_eq!(fingerprint_report["states"], 4_096);
    assert!(
        (fingerprint_report["missed"]["chance"].as_f64().unwrap() / (pair_count / 2f64.powi(40)) - 1.0).abs() < 0.01,
        "{fingerprint_report}"
    );

    let bitstate_report = directory.run_json("check m.bir --bitstate-size 2K");
    let missed = 4_096.0 - bitstate_report["states"].as_f64().unwrap();
    let estimate = bitstate_report["missed"]["expected_states"].as_f64().unwrap();
    assert!(missed > 50.0 && (0.7..1.3).contains(&(estimate / missed)), "{bitstate_report}");
    assert!(
        directory
            .run_bir("check m.bir --bitstate-size 2K")
            .expect_exit_code(3)
            .contains("chance of a missed state: over 99%")
    );
}

/// DFS first reaches `c` by the longer path, on which the violation exceeds the depth limit.
#[test]
fn depth_limited_dfs_revisits_states_reached_by_a_shorter_path() {
    let directory = TestDirectory::with_model(
        "system S { active thread T() {
          loc s: do {} goto long1; do {} goto short;
          loc long1: do {} goto long2;
          loc long2: do {} goto c;
          loc short: do {} goto c;
          loc c: do {} goto d;
          loc d: do { assert false; } return;
        } }",
    );
    for store in ["exact", "fingerprint", "bitstate --bitstate-size 1M"] {
        assert_eq!(
            get_trail_steps(&directory.run_json(&format!("check m.bir --search dfs --max-depth 4 --store {store}")))
                .len(),
            4
        );
    }
    assert_eq!(directory.run_json("check m.bir --search dfs --max-depth 3")["reason"], "max-depth");
}

#[test]
fn a_failing_step_counts_as_a_preemption() {
    let directory = TestDirectory::with_model(
        "system S { int x;
          active thread Writer() { x := 1; x := 0; }
          active thread Reader() { assert x == 0; }
        }",
    );
    let report = directory.run_json("check m.bir --max-preemptions 0");
    assert_eq!(report["reason"], "max-preemptions");
    let disabled_reductions: Vec<_> =
        report["reduction_obstacles"].as_array().unwrap().iter().map(|note| &note["reduction"]).collect();
    assert_eq!(disabled_reductions, ["partial-order", "symmetry"]);
    assert_eq!(get_trail_steps(&directory.run_json("check m.bir --max-preemptions 1")).len(), 2);
}

#[test]
fn search_order_depends_on_the_seed_and_not_on_worker_count() {
    let directory = TestDirectory::with_model(read_example("philosophers_broken"));
    for search_flags in ["--search dfs", "--search random", "--swarm"] {
        let run =
            |extra_flags: &str| directory.run_json(&format!("check m.bir --no-reduce {search_flags} {extra_flags}"));
        let counts: Vec<_> = (0..4).map(|seed| run(&format!("--seed {seed}"))["states"].clone()).collect();
        assert!(counts.iter().any(|count| *count != counts[0]), "{search_flags}: {counts:?}");
        assert_eq!(run("--seed 1 --workers 1"), run("--seed 1 --workers 3 --engine jit"), "{search_flags}");
    }
}

fn count_states_until_violation(directory: &TestDirectory, flags: &str) -> u64 {
    let report = directory.run_json(&format!("check m.bir {flags}"));
    assert_eq!(report["verdict"], "violated", "{report}");
    report["states"].as_u64().unwrap()
}

#[test]
fn a_heuristic_can_read_thread_locations() {
    let directory = TestDirectory::with_model(
        "system S { int n; int wrap (0, 99) idle;
          active thread Idle() { while true do <idle := idle + 1;> end }
          active [3] thread W(int me) { int k := 1; <n := n + 1;> label inside: <n := n - k;> }
          invariant bounded: n < 3;
        }",
    );
    let count_states =
        |heuristic: &str| count_states_until_violation(&directory, &format!("--no-reduce --heuristic {heuristic}"));
    assert!(10 * count_states("W[0].k-W@inside") < count_states("W@inside"));
}

/// Each state has distinct wide values, enough of them that the search evicts those of expanded states.
#[test]
fn a_lossy_store_detects_duplicate_wide_states_after_key_eviction() {
    let directory = TestDirectory::with_model(
        "system S { int wrap (0, 179) x; int wrap (0, 179) y; long[] hashes := new long[8];
          function updateHashes() { for i in 0 .. 8 do hashes[i] := (x * 1000 + y + 1) * (i * 2 + 1) * 0x9e3779b97f4a7c15L; end }
          init { updateHashes(); }
          active thread T() { while true do atomic choose do x := x + 1; do y := y + 1; end updateHashes(); end end }
        }",
    );
    assert_eq!(directory.run_json("check m.bir --store fingerprint --no-reduce --max-time 5m")["states"], 180 * 180);
}

#[test]
fn a_heuristic_reduces_the_states_visited_before_a_violation() {
    let directory = TestDirectory::with_model(
        GRID_MODEL.replace("active", "invariant avoidsTarget: x != 9 || y != 9 || z != 9; int[] none; active"),
    );
    let count_states = |heuristic: &str| count_states_until_violation(&directory, &format!("--heuristic {heuristic}"));
    assert!(
        count_states("(x-9)*(x-9)+(y-9)*(y-9)+(z-9)*(z-9)+T@a") <= 1 + 3 * 28,
        "the search should expand only the 28 states of the shortest path"
    );
    assert!(count_states("x+y+z") > 2_000);
    assert_eq!(count_states("none[0]"), count_states("0"), "a fault in the heuristic must not count as a violation");

    let directory = TestDirectory::with_model(read_example("philosophers_broken"));
    let count_states = |search_flags| {
        count_states_until_violation(&directory, &format!("-D Table.SEATS=6 --no-reduce {search_flags}"))
    };
    assert!(5 * count_states("--heuristic most-blocked") < count_states(""));
}

#[test]
fn invalid_search_options_are_rejected() {
    let directory = TestDirectory::with_model(GRID_MODEL);
    for heuristic in ["w", "x>1", "x+", "1);int(y", "x);fun(", "/*", "Choose.bool()"] {
        assert_eq!(
            get_error_code(&directory.run_json(&format!("check m.bir --heuristic {heuristic}"))),
            "invalid-heuristic"
        );
    }
    assert_eq!(get_error_code(&directory.run_json("check m.bir --search dfs --local-deadlock")), "search-needs-graph");
    for flags in [
        "--search dfs --checkpoint saved",
        "--store bitstate --spill spilled",
        "--search dfs --heuristic x",
        "--search random --store bitstate",
        "--swarm --store exact",
        "--swarm --store fingerprint",
        "--store bitstate --fingerprint-bits 30",
        "--search bfs --max-steps 5",
    ] {
        assert_eq!(
            get_error_code(&directory.run_json(&format!("check m.bir {flags}"))),
            "conflicting-options",
            "{flags}"
        );
    }
}

#[test]
fn fingerprints_distinguish_values_that_differ_only_in_high_bits() {
    let directory = TestDirectory::with_model(
        "system S { double[] reals := new double[4]; long[] longs := new long[4];
           active [4] thread T(int i) { loc l: do { reals[i] := 2.0; } goto l; do { longs[i] := 1L shl 63; } goto l; } }",
    );
    for engine in ["interpreter", "jit"] {
        let report = directory.run_json(&format!("check m.bir --no-reduce --store fingerprint --engine {engine}"));
        assert_eq!(report["states"], 256, "{engine}");
    }
}

#[test]
fn dfs_trails_with_all_errors_are_independent_of_the_engine() {
    let directory = TestDirectory::with_model(
        "system S { int x; int y; int z;
           active thread A() {
             loc a: when x != 0 do { assert x + y + z != 6; } goto a; do { x := 2; } goto b;
             loc b: do { x := (x + 1) % 3; } goto a; when z != 1 do { y := 2; } goto c;
             loc c: when x != 1 do { x := (z + 1) % 3; } goto a; do { z := 2; } goto a; }
           active thread B() {
             loc a: when x != 1 do { z := (x + 1) % 3; } goto c; do { y := 2; } goto c;
             loc b: do { y := 1; } goto b; when z != 0 do { y := (x + 1) % 3; } goto a;
             loc c: when y != 2 do { y := 2; } goto c; when x != 2 do { y := (z + 1) % 3; } goto b; } }",
    );
    let [interpreted, compiled] = ["interpreter", "jit"].map(|engine| {
        directory.run_json(&format!(
            "check m.bir --all-errors --no-deadlock --search dfs --max-preemptions 5 --engine {engine}"
        ))
    });
    assert_eq!((&interpreted["verdict"], &interpreted), (&"violated".into(), &compiled));
}
